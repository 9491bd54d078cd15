// Start here: the data that story.py wrote into the page. The scripts are joined into one, so
// each sees the names of all the others.
//   node   a tensor: name, gradientName, value, gradient, paths; of an op, also formula and inputs
//   path   one use of a tensor: the op (`user`), and the formula and grid of the `share` of the
//          gradient that comes back from it. `reads` are the tensors in that formula.
//   grid   the first corner of an array, as text (grids.py)
//   fold   a module, a function, a loop or one turn of a loop, which can be shown closed (folds.py)
//          Its `shares` are what it sends back to inputs that have other uses too.
//   birth  the step that first made an inf or a nan (births.py)

const { nodes, grids, folds, births, glossary } = JSON.parse(byId("story").textContent);
const loss = nodes.at(-1);
const leaves = nodes.filter((node) => !node.op);
const isCalled = (node, name) => node.name === name || node.gradientName === name;
const hasGradient = (node) => node.gradient !== undefined;

// JSON refers to a node, a grid or a fold by its place in the list. From here on it is the thing
// itself.
const nodesAt = (ids = []) => ids.map((id) => nodes[id]);
for (const node of nodes) {
  Object.assign(node, {
    inputs: nodesAt(node.inputs),
    value: grids[node.value],
    gradient: grids[node.gradient],
    fold: folds[node.fold],
    users: [],
  });
  for (const operand of node.inputs) operand.users.push(node);
  for (const path of node.paths ?? [])
    Object.assign(path, {
      user: nodes[path.user],
      reads: nodesAt(path.reads),
      share: grids[path.share],
    });
  if (node.others) node.others.share = grids[node.others.share];
}
for (const fold of folds) {
  Object.assign(fold, { parent: folds[fold.parent], leaves: nodesAt(fold.leaves), turns: [] });
  if (fold.kind === "turn" && fold.parent?.carried) fold.number = fold.parent.turns.push(fold);
  if (fold.textbook) fold.textbook.reads = nodesAt(fold.textbook.reads);
}
for (const birth of births) Object.assign(birth, { node: nodes[birth.node], op: nodes[birth.op] });
