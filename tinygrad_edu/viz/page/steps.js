// The boxes and the steps that there are while some folds are open and the others closed.
// A fold is a module, a function, a loop or a turn. Python found them; here they only open.

const openFolds = new Set();
let [boxes, steps] = [[], []];

/** The folds that a node is in, from the outermost. */
function foldsAround(node) {
  const around = [];
  for (let fold = node.fold; fold; fold = fold.parent) around.unshift(fold);
  return around;
}

const isTurns = ({ folds: [fold] }) => fold?.parent?.repeats;

/** The loop that a box stands for: for all its turns, or for some. */
const loopOf = (box) => (isTurns(box) ? box.folds[0].parent : box.folds[0]?.repeats && box.folds[0]);

/** A box is a leaf, an op, a closed fold, or closed turns of a loop that follow one another. */
function findBoxes() {
  const newBox = (node, fold) => ({ node, folds: fold ? [fold] : [], ops: [], in: [], out: [] });
  const working = [];
  for (const node of nodes.filter((node) => node.op)) {
    const fold = foldsAround(node).find((fold) => !openFolds.has(fold));
    const before = working.at(-1)?.folds.at(-1);
    const isNextTurn = fold !== before && fold?.parent?.repeats && fold.parent === before?.parent;
    if (isNextTurn) working.at(-1).folds.push(fold);
    else if (!fold || fold !== before) working.push(newBox(node, fold));
    node.box = Object.assign(working.at(-1), { node });
    node.box.ops.push(node);
  }
  for (const leaf of leaves) {
    const shows = ({ box }) => !box.folds.length || box.folds[0].leaves.includes(leaf);
    leaf.box = leaf === loss || leaf.users.some(shows) ? newBox(leaf) : null;
  }
  for (const box of working) {
    box.inputs = distinct(box.ops.flatMap((op) => op.inputs)).filter((node) => node.box !== box);
    box.results = box.ops.filter((op) => op === loss || op.users.some((user) => user.box !== box));
    // Every turn uses a loop's weights, but their arrows go only to the turn that is open.
    const isShownElsewhere = (node) => !node.op && isTurns(box) && !node.users.every((user) => isTurns(user.box));
    const sources = box.inputs.filter((node) => node.box && !isShownElsewhere(node));
    for (const from of box.folds.length ? distinct(sources.map((node) => node.box)) : box.node.inputs.map((node) => node.box)) {
      const arrow = { from, to: box, position: box.in.length, tensors: sources.filter((node) => node.box === from) };
      from.out.push(arrow);
      box.in.push(arrow);
    }
  }
  const leavesOf = (box) => box.inputs.filter((node) => !node.op && node.box).map((node) => node.box);
  boxes = distinct([...working.flatMap((box) => [...leavesOf(box), box]), loss.box]);
  return working;
}

/** List the steps, and tell each node at which of them its value and its gradient are found. */
function findSteps() {
  const working = findBoxes();
  const add = (phase, panel, node, box, more) => steps.push({ phase, panel, node, box, ...more }) - 1;
  steps = [];
  add("start", startPanel);
  for (const box of working) {
    const at = add("forward", box.folds.length ? foldForwardPanel : forwardPanel, box.node, box);
    for (const op of box.ops) op.forward = at;
  }
  for (const leaf of leaves) leaf.forward = leaf.users[0]?.forward ?? 0;

  // A gradient is complete once the first box that used its tensor is undone: dW2 follows dZ2.
  loss.backward = add("backward", seedPanel, loss, loss.box);
  for (const box of working.toReversed()) {
    const isComplete = (node) => hasGradient(node) && node.users.find((user) => user.box !== node.box).box === box;
    const complete = box.inputs.filter(isComplete).sort((a, b) => Boolean(a.op) - Boolean(b.op));
    const leaving = new Set(box.results);
    // A closed fold is undone in one step, which gives the gradients of all that only it used.
    const own = new Set(box.folds.length ? complete.filter((node) => node.users.every((user) => user.box === box)) : []);
    const inner = box.ops.filter((op) => hasGradient(op) && !leaving.has(op)).reverse();
    const found = [...own, ...inner];
    if (found.length) box.backward = add("backward", foldBackwardPanel, found[0], box, { own: [...own], inner });
    for (const op of inner) op.backward = box.backward;
    for (const node of complete) {
      node.backward = own.has(node) ? box.backward : add("backward", backwardPanel, node, node.box ?? box);
    }
  }
  add("end", endPanel);
}

/** The op whose formula gives a node's value or gradient. Open the folds around it to see that. */
const opBehind = (node, phase) => (phase === "backward" && node.paths ? node.paths[0].user : node.op ? node : (node.users[0] ?? node));

/** Whether that formula has a step of its own, now. */
const hasOwnStep = (node, phase) =>
  phase === "backward" ? steps[node.backward].node === node && !steps[node.backward].own : !opBehind(node, phase).box.folds.length;
