// What each kind of step says: its formula, its line of source, and its numbers.

const [MOST_FIGURES, LONG_FORMULA] = [24, 70];
const code = (text) => make("code", text);
const term = (sign, content) => make("div.term", make("span.sign", sign), content);
const valueFigure = (node, options) => figure(node.name, node.value, "value", options);
const gradientFigure = (node, options) => figure(gradientName(node), node.gradient, "gradient", options);

function heading(eyebrow, name, formula) {
  const title = make("h2", make("b", name), formula && ` = ${formula}`);
  title.classList.toggle("long", title.textContent.length > LONG_FORMULA);
  return [make("div.eyebrow", eyebrow), title];
}

function sourceLine({ source }) {
  if (!source) return null;
  const [place, before, own, after] = source;
  return make("div.source", make("code", before, make("mark", own), after), make("small", place));
}

function figures(list, draw) {
  const hidden = list.length - MOST_FIGURES;
  return [list.slice(0, MOST_FIGURES).map((node) => draw(node)), hidden > 0 && make("p", `and ${count(hidden)} more`)];
}

function startPanel() {
  const leaves = nodes.filter((node) => !node.op);
  return [
    heading("Start", `From the inputs to ${loss.name}, and back`),
    make("p", "The forward pass computes each value from these. The backward pass then finds each gradient: ",
      code("dx"), " is how fast ", code(loss.name), " changes with ", code("x"), "."),
    make("p", "Step with ", make("kbd", "→"), " and ", make("kbd", "←"), ", or click a box."),
    make("p", "Numbers are ", swatch(1), "positive or ", swatch(-1), "negative. Stronger is larger."),
    grids.some((grid) => grid.skipped) &&
      make("p", "This graph holds so many numbers that the backward pass stops early, to save time. ",
        "Every step has its formula. Use a smaller batch to see every gradient's numbers."),
    make("div.row", figures(leaves, valueFigure)),
  ];
}

function forwardPanel(node) {
  const operands = [...new Set(node.inputs.map(([id]) => nodes[id]))];
  return [
    heading(`Forward · ${node.op}`, node.name, node.formula),
    sourceLine(node),
    make("div.row", figures(operands, valueFigure), term("→", valueFigure(node, { result: true }))),
  ];
}

function seedPanel() {
  return [
    heading("Backward · the start", gradientName(loss), "1"),
    sourceLine(loss),
    make("p", code(loss.name), " changes exactly as fast as itself. The chain rule carries this 1 back through each op."),
    make("div.row", valueFigure(loss), gradientFigure(loss, { result: true })),
  ];
}

function broadcastNote(node, { sum }) {
  if (!sum) return null;
  const axes = sum.axes.length > 1 ? `axes ${tuple(sum.axes)}` : `axis ${sum.axes[0]}`;
  return [
    make("h3", "A broadcast is summed"),
    make("p", code(node.name), ` was stretched from ${tuple(grids[node.value].shape)} to ${tuple(sum.shape)}, so each `,
      `element was used ${count(sum.copies)} times. The gradients of its copies add up, along ${axes}.`),
    broadcastTable(sum, node),
  ];
}

/** The gradient that arrives at an op, and those of the op's values that its rule reads. */
function ingredients({ user, formula }) {
  const op = nodes[user];
  const words = (text) => ` ${text.replace(/[^\p{L}\p{N}_]+/gu, " ").trim()} `;
  const near = new Set([...op.inputs.map(([id]) => nodes[id]), op]);
  const read = [...near].filter((node) => words(formula).includes(words(node.name)));
  return [gradientFigure(op), figures(read, valueFigure)];
}

/** `dt2 @ A1.T = dZ2 @ A1.T`, where the temporary t2 only passed on the gradient of Z2. */
function asInTheNotes({ user, formula }) {
  const { name, paths = [] } = nodes[user];
  const isPassedOn = paths.length === 1 && paths[0].formula === gradientName(nodes[paths[0].user]);
  if (!isPassedOn || !/^t\d+$/.test(name)) return formula;
  const plain = formula.replace(new RegExp(`\\bd${name}\\b`, "g"), () => paths[0].formula);
  return plain === formula || formula.length > LONG_FORMULA / 2 ? formula : `${formula} = ${plain}`;
}

function onePathPanel(node, path) {
  const user = nodes[path.user];
  return [
    heading(`Backward · through ${user.op}`, gradientName(node), asInTheNotes(path)),
    sourceLine(user),
    broadcastNote(node, path),
    make("p", "Forward, this was ", code(`${user.name} = ${user.formula}`)),
    make("div.row", ingredients(path), term("→", gradientFigure(node, { result: true }))),
  ];
}

function manyPathsPanel(node) {
  const { paths, others } = node;
  const shares = paths.map((path, index) => [`path ${index + 1}`, path.share]);
  if (others) shares.push([`${count(others.count)} more`, others.share]);
  const total = count(paths.length + (others?.count ?? 0));
  const scale = largest([node.gradient, ...shares.map(([, place]) => place)].flatMap((place) => cellsOf(grids[place])));
  const terms = shares.map(([name, place]) => figure(name, place, "gradient", { scale }));
  const formula = paths.map(({ formula }) => (/^-|, where /.test(formula) ? `(${formula})` : formula));
  const written = formula.join("").length <= LONG_FORMULA ? formula : paths.map((_, index) => shares[index][0]);
  const sum = written.join(" + ") + (others ? " + …" : "");
  return [
    heading(`Backward · ${total} paths add up`, gradientName(node), sum),
    make("p", code(node.name), ` was used ${total} times. Each use sends back a share, and the gradient is their sum.`),
    make("div.row.paths", terms.map((share, index) => (index ? term("+", share) : share)),
      term("=", gradientFigure(node, { result: true, scale }))),
    paths.map((path, index) => [
      make("h3", `Path ${index + 1}, through ${nodes[path.user].name}: `, code(path.formula)),
      sourceLine(nodes[path.user]),
      broadcastNote(node, path),
    ]),
  ];
}

function endPanel() {
  const parameters = nodes.filter((node) => !node.op && node.gradient !== undefined);
  return [
    heading("Done", "Each parameter has its gradient"),
    make("p", "This is what ", code("backward()"), " adds to each ", code(".grad"), ". A small step against it lowers ", code(loss.name), "."),
    make("div.row", figures(parameters, gradientFigure)),
  ];
}

function backwardPanel(node) {
  if (!node.paths) return seedPanel();
  return node.paths.length === 1 ? onePathPanel(node, node.paths[0]) : manyPathsPanel(node);
}
