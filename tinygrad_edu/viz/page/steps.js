// The order of the steps: each box forward, then each gradient. A step has a box to light and a
// function that writes its panel. `node.stepIn.forward` and `.backward` number the steps that find
// its value and gradient.

let steps = [];
const addStep = (phase, panel, node, box, more) =>
  steps.push({ phase, panel, node, box, ...more }) - 1;

function findSteps() {
  const opBoxes = boxes.filter((box) => box.node.op);
  steps = [];
  addStep("start", startPanel);
  for (const box of opBoxes) {
    const forward = addStep(
      "forward",
      box.folds.length ? foldForwardPanel : forwardPanel,
      box.node,
      box,
    );
    for (const op of box.ops) op.stepIn = { forward };
  }
  for (const leaf of leaves) leaf.stepIn = { forward: leaf.users[0]?.stepIn.forward ?? 0 };
  loss.stepIn.backward = addStep("backward", seedPanel, loss, loss.box);
  opBoxes.toReversed().forEach(addBackwardSteps);
  addStep("end", endPanel);
}

/**
 * A gradient is complete once we are back through the first box that used its tensor: dW2 follows
 * dZ2.
 */
function addBackwardSteps(box) {
  const isComplete = (node) =>
    hasGradient(node) && node.users.find((user) => user.box !== node.box).box === box;
  const complete = box.inputs.filter(isComplete).sort((a, b) => Boolean(a.op) - Boolean(b.op));
  // A closed fold has one step for the tensors inside it and the inputs that no other box uses.
  const isPrivate = (node) => box.folds.length && node.users.every((user) => user.box === box);
  const [privateInputs, results] = [complete.filter(isPrivate), new Set(box.results)];
  const inner = box.ops.filter((op) => hasGradient(op) && !results.has(op)).reverse();
  const together = [...privateInputs, ...inner];
  if (together.length)
    box.backwardStep = addStep("backward", foldBackwardPanel, together[0], box, {
      throughFold: true,
      privateInputs,
      inner,
    });
  for (const node of together) node.stepIn.backward = box.backwardStep;
  for (const node of complete)
    if (!isPrivate(node))
      node.stepIn.backward = addStep("backward", backwardPanel, node, node.box ?? box);
}

/** The op whose formula gives a node's value or gradient. Open the folds around it to see that. */
const opBehind = (node, phase) =>
  phase === "backward" && node.paths
    ? node.paths[0].user
    : node.op
      ? node
      : (node.users[0] ?? node);

/** Whether that formula has a step of its own, with the folds as they are. */
const hasOwnStep = (node, phase) =>
  phase === "backward"
    ? !steps[node.stepIn.backward].throughFold
    : !opBehind(node, phase).box.folds.length;
