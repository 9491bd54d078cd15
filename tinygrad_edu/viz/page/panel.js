// The panel beside the graph, with a function for each kind of step: its formula, its source line,
// its numbers.

const [MOST_FIGURES, MOST_FOUND, LONG_FORMULA] = [24, 100, 70];
const term = (sign, content) => make("div.term", make("span.sign", sign), content);
const valueFigure = (node, options) => figure(link(node, "forward"), node.value, "value", options);
const gradientFigure = (node, options) =>
  figure(link(node, "backward"), node.gradient, "gradient", options);

/** In the order in which the forward pass meets them, which need not be the order of making. */
const leavesByUse = distinct([...nodes.flatMap((node) => node.inputs), loss]).filter(
  (node) => !node.op,
);
const parameters = leavesByUse.filter(hasGradient);

function heading(eyebrow, name, formula) {
  const title = make("h2", make("b", name), formula && ` = ${formula}`);
  title.classList.toggle("long", title.textContent.length > LONG_FORMULA);
  return [make("div.eyebrow", eyebrow), title];
}

function sourceLine({ source } = {}) {
  if (!source) return null;
  const [place, before, own, after] = source;
  return make("div.source", make("code", before, make("mark", own), after), make("small", place));
}

function figures(list, draw, most = MOST_FIGURES) {
  const hidden = list.length - most;
  return [
    list.slice(0, most).map((node) => draw(node)),
    hidden > 0 && make("p", `and ${withCommas(hidden)} more`),
  ];
}

/** What each function in these formulas does. The pattern is glossary.py's `CALL`. */
function meanings(...formulas) {
  const called = distinct(
    formulas.flatMap((formula) => formula.match(/(?<=\btg\.|[^\w.]|^)\w+(?=\()/g) ?? []),
  );
  const entries = called
    .filter((name) => Object.hasOwn(glossary, name))
    .map((name) => glossary[name]);
  const marked = (text) => text.split("`").map((part, at) => (at % 2 ? code(part) : part));
  return entries.map(([call, meaning]) => make("p.meaning", code(call), ": ", marked(meaning)));
}

const equations = (pairs) =>
  pairs.map(([name, number], at) => [at && ", ", code(`${name} = ${number}`)]);

/**
 * An op that works element by element can be checked by hand, on the first. Each array is a `[name,
 * grid]`.
 */
function workedExample(op, operands, result) {
  const [, { shape, cells, range }] = result;
  if (!op.elementwise || !cells || !range || sizeOf(shape) !== sizeOf(op.value.shape)) return null;
  const first = ([name, grid]) => [name, grid.cells.match(/[^ ;|]*/)[0]];
  const index = `[${shape.map(() => 0).join(", ")}]`;
  return make(
    "p.check",
    `At ${index}: `,
    equations(operands.map(first)),
    " gives ",
    equations([first(result)]),
    ".",
  );
}

const namedValue = ({ name, value }) => [name, value];
const workedBackward = (op, reads, name, share) =>
  workedExample(op, [[op.gradientName, op.gradient], ...reads.map(namedValue)], [name, share]);

/** Where an inf or a nan was born. */
function alarm({ word, phase, node, name, formula, index, number, operands }) {
  const step = link(node, phase, formula ? `${name} = ${formula}` : name);
  return make(
    "p.alarm",
    make("b", word === "inf" ? "An inf" : "A nan"),
    formula ? ` was born in the ${phase} pass, in ` : " came in with ",
    step,
    index.length ? `. At [${index.join(", ")}] it is ` : ". It is ",
    code(number),
    operands.length && [", from ", equations(operands)],
    ".",
  );
}

/** Where `binary_cross_entropy` is not its formula. */
const stoppedLogNote = (node) =>
  node.stoppedLogs &&
  make(
    "p.alarm",
    make("b", "A log was stopped at -100"),
    " in ",
    link(node, "forward"),
    `, for ${withCommas(node.stoppedLogs)} of the predictions. `,
    "They are certain and wrong, so the formula gives more than this, and learning may stop. ",
    code("binary_cross_entropy_with_logits"),
    " has no such limit.",
  );

const alarms = () => [
  births.map((birth) => [alarm(birth), sourceLine(birth.op)]),
  nodes.map(stoppedLogNote),
];

function startPanel() {
  return [
    heading("Start", `From the inputs to ${loss.name}, and back`),
    alarms(),
    make(
      "p",
      "The forward pass computes each value from these. ",
      "The backward pass then finds each gradient: ",
      code("dx"),
      " is how fast ",
      code(loss.name),
      " changes with ",
      code("x"),
      ".",
    ),
    make(
      "p",
      "Step with ",
      make("kbd", "→"),
      " and ",
      make("kbd", "←"),
      ", or click a box.",
      folds.length && " A box with a + on it is a layer, a function or a loop: the + opens it.",
    ),
    make(
      "p",
      "Numbers are ",
      swatch(1),
      "positive or ",
      swatch(-1),
      "negative. Stronger is larger.",
    ),
    grids.some((grid) => grid.skipped) &&
      make(
        "p",
        "This graph holds so many numbers that the backward pass stops early, to save time. ",
        "Every step has its formula. Use a smaller batch to see every gradient's numbers.",
      ),
    make(
      "div.row",
      figures(
        leavesByUse.filter((leaf) => leaf.box && !hasGradient(leaf)),
        valueFigure,
      ),
      figures(parameters, valueFigure, Infinity),
    ),
  ];
}

function forwardPanel({ node }) {
  const operands = distinct(node.inputs);
  return [
    heading(`Forward · ${node.op}`, node.name, node.formula),
    sourceLine(node),
    meanings(node.formula),
    stoppedLogNote(node),
    recurrenceNote([node]),
    node.reduction && make("p", `The result is the ${node.reduction} of these losses.`),
    workedExample(node, operands.map(namedValue), namedValue(node)),
    make("div.row", figures(operands, valueFigure), term("→", valueFigure(node, { result: true }))),
  ];
}

function seedPanel() {
  return [
    heading("Backward · the start", loss.gradientName, "1"),
    sourceLine(loss),
    make(
      "p",
      code(loss.name),
      " changes exactly as fast as itself. The chain rule carries this 1 back through each op.",
    ),
    make("div.row", valueFigure(loss), gradientFigure(loss, { result: true })),
  ];
}

function broadcastNote(node, { sum }) {
  if (!sum) return null;
  const axes = sum.axes.length > 1 ? `axes ${tuple(sum.axes)}` : `axis ${sum.axes[0]}`;
  return [
    make("h3", "A broadcast is summed"),
    make(
      "p",
      code(node.name),
      ` was stretched from ${tuple(node.value.shape)} to ${tuple(sum.shape)}, so each `,
      `element was used ${withCommas(sum.copies)} times. `,
      `The gradients of its copies add up, along ${axes}.`,
      sum.others && ` The last term of each sum stands for ${withCommas(sum.others)} copies.`,
    ),
    broadcastSums(sum, node),
  ];
}

/** How one op finds a share: from the gradient that arrives, and the values that its rule reads. */
function pathNote(node, path, name, result) {
  const { user: op, reads } = path;
  return [
    sourceLine(op),
    broadcastNote(node, path),
    make("p", "Forward, this was ", code(`${op.name} = ${op.formula}`)),
    meanings(path.formula, op.formula),
    workedBackward(op, reads, name, path.share),
    make("div.row", gradientFigure(op), figures(reads, valueFigure), term("→", result)),
  ];
}

/** `dtmp2 @ A1.T = dZ2 @ A1.T`, where the temporary tmp2 only passed on the gradient of Z2. */
function asInTheNotes({ user, formula }) {
  const { name, paths = [] } = user;
  const isPassedOn = paths.length === 1 && paths[0].formula === paths[0].user.gradientName;
  if (!isPassedOn || !/^tmp\d+$/.test(name)) return formula;
  const plain = formula.replace(new RegExp(`\\bd${name}\\b`, "g"), () => paths[0].formula);
  return plain === formula || formula.length > LONG_FORMULA / 2 ? formula : `${formula} = ${plain}`;
}

function sumOfPaths({ paths, others }) {
  const terms = paths.map(({ formula }) =>
    paths.length > 1 && /^-|, where /.test(formula) ? `(${formula})` : formula,
  );
  return terms.join(" + ") + (others ? " + …" : "");
}

function manyPathsPanel(node) {
  const { paths, others } = node;
  const shares = paths.map((path, index) => [`path ${index + 1}`, path.share]);
  const sum =
    sumOfPaths(node).length <= LONG_FORMULA
      ? sumOfPaths(node)
      : shares.map(([name]) => name).join(" + ") + (others ? " + …" : "");
  if (others) shares.push([`${withCommas(others.count)} more`, others.share]);
  const total = withCommas(paths.length + (others?.count ?? 0));
  const shareFigure = (index) => figure(...shares[index], "gradient");
  return [
    heading(`Backward · ${total} paths add up`, node.gradientName, sum),
    make(
      "p",
      code(node.name),
      ` was used ${total} times. Each use sends back a share, and the gradient is their sum.`,
    ),
    make(
      "div.row.paths",
      shares.map((_, index) => (index ? term("+", shareFigure(index)) : shareFigure(0))),
      term("=", gradientFigure(node, { result: true })),
    ),
    paths.map((path, index) =>
      make(
        "section.path",
        make(
          "h3",
          `Path ${index + 1}, through `,
          link(path.user, "forward"),
          ": ",
          code(path.formula),
        ),
        pathNote(node, path, shares[index][0], shareFigure(index)),
      ),
    ),
  ];
}

function backwardPanel({ node }) {
  if (node.paths.length > 1) return manyPathsPanel(node);
  const [path] = node.paths;
  return [
    heading(`Backward · through ${path.user.op}`, node.gradientName, asInTheNotes(path)),
    pathNote(node, path, node.gradientName, gradientFigure(node, { result: true })),
  ];
}

function endPanel() {
  const isZero = ({ gradient: { cells, range = [cells], nan } }) =>
    !nan && range.every((end) => end === "0");
  return [
    heading(
      "Done",
      births.length ? "Not every number is finite" : "Each parameter has its gradient",
    ),
    alarms(),
    make(
      "p",
      "This is what ",
      code("backward()"),
      " adds to each ",
      code(".grad"),
      ".",
      parameters.length &&
        parameters.every(isZero) &&
        " Every gradient is 0, so a step changes nothing.",
    ),
    make("div.row", figures(parameters, gradientFigure, Infinity)),
  ];
}

/** What has every word in its name: the exact name, then parameters, other tensors and folds. */
function searchPanel(text) {
  const words = text.toLowerCase().split(/\s+/);
  const hasWords = (name) => words.every((word) => name.toLowerCase().includes(word));
  const found = distinct([...parameters, ...nodes])
    .filter((node) => isCalled(node, text) || hasWords(node.name))
    .sort((a, b) => isCalled(b, text) - isCalled(a, text));
  found.push(...folds.filter((fold) => fold.kind !== "turn" && hasWords(fold.label)));
  const foldLine = (fold) =>
    make(
      "p.found",
      button("", () => showFold(fold, { open: false }), fold.label),
      fold.source?.[0],
    );
  const line = (node) => {
    const links = [link(node, "forward"), hasGradient(node) && link(node, "backward")];
    // Of a parameter, it is the gradient that has a step to see.
    if (!node.op || node.gradientName === text) links.reverse();
    return make("p.found", links, tuple(node.value.shape));
  };
  return [
    heading(
      "Search",
      found.length ? `${withCommas(found.length)} found` : `Nothing is called “${text}”`,
    ),
    figures(found, (each) => (each.label ? foldLine : line)(each), MOST_FOUND),
  ];
}
