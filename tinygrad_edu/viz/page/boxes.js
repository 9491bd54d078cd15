// The boxes and arrows of the graph, where each closed fold is one box. inspection/boxes.py does
// this for the picture. It is done again here because a click opens a fold when Python is gone.

const openFolds = new Set();
let boxes = [];

/** The folds that a node is in, from the outermost. */
function foldsAround(node) {
  const around = [];
  for (let fold = node.fold; fold; fold = fold.parent) around.unshift(fold);
  return around;
}

// A long loop opens at one turn. The other turns share two boxes: those before it, and those after.
const isOtherTurns = ({ folds: [fold] }) => fold?.parent?.isLongLoop;
const longLoopOf = (box) =>
  isOtherTurns(box) ? box.folds[0].parent : box.folds[0]?.isLongLoop && box.folds[0];
const turnsOf = (box) => (isOtherTurns(box) ? box.folds : box.folds[0].turns);
const foldLabel = ({ folds: [first, ...others] }) =>
  others.length
    ? `${first.label.split(" ")[0]}s ${first.number} to ${others.at(-1).number}`
    : first.label;

/** A box is a leaf, an op, a closed fold, or closed turns in a row. `node` is the last in it. */
const newBox = (node, fold) => ({ node, folds: fold ? [fold] : [], ops: [], in: [], out: [] });

/** Give each node its `box`, and list the boxes, each after its inputs. */
function findBoxes() {
  const opBoxes = [];
  for (const node of nodes.filter((node) => node.op)) {
    const closed = foldsAround(node).find((fold) => !openFolds.has(fold));
    const before = opBoxes.at(-1)?.folds.at(-1);
    const isNextTurn =
      closed !== before && closed?.parent?.isLongLoop && closed.parent === before?.parent;
    if (isNextTurn) opBoxes.at(-1).folds.push(closed);
    else if (!closed || closed !== before) opBoxes.push(newBox(node, closed));
    node.box = Object.assign(opBoxes.at(-1), { node });
    node.box.ops.push(node);
  }
  for (const leaf of leaves) {
    // A layer hides its weights.
    const shows = ({ box }) => !box.folds.length || box.folds[0].leaves.includes(leaf);
    leaf.box = leaf === loss || leaf.users.some(shows) ? newBox(leaf) : null;
  }
  opBoxes.forEach(connect);
  const leavesOf = (box) =>
    box.inputs.filter((node) => !node.op && node.box).map((node) => node.box);
  boxes = distinct([...opBoxes.flatMap((box) => [...leavesOf(box), box]), loss.box]);
}

/** Find the tensors that go into a box and come out of it, and add the arrows that lead to it. */
function connect(box) {
  box.inputs = distinct(box.ops.flatMap((op) => op.inputs)).filter((node) => node.box !== box);
  box.results = box.ops.filter((op) => op === loss || op.users.some((user) => user.box !== box));
  // Every turn uses a loop's weights, but their arrows go only to the turn that is open.
  const isShownElsewhere = (node) =>
    !node.op && isOtherTurns(box) && !node.users.every((user) => isOtherTurns(user.box));
  const sources = box.inputs.filter((node) => node.box && !isShownElsewhere(node));
  for (const from of box.folds.length
    ? distinct(sources.map((node) => node.box))
    : box.node.inputs.map((node) => node.box)) {
    const arrow = {
      from,
      to: box,
      position: box.in.length,
      tensors: sources.filter((node) => node.box === from),
    };
    from.out.push(arrow);
    box.in.push(arrow);
  }
}
