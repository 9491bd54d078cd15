// The panel for the step of a closed fold: a module, a function or a loop that is shown as one box.

const MOST_LINES = 12; // a fold of no more ops than this lists their formulas
const foldTitle = (box) =>
  box.folds[0].kind === "loop" ? `the loop “${foldLabel(box)}”` : foldLabel(box);

/** A button to close each open fold that a step is inside. */
function breadcrumbs({ node, phase, box, throughFold }) {
  const around = node ? foldsAround(throughFold ? box.node : opBehind(node, phase)) : [];
  const closed = around.findIndex((fold) => !openFolds.has(fold));
  const closer = (fold) =>
    Object.assign(
      button("", () => showFold(fold, { open: false }), `− ${fold.label}`),
      { title: `Close ${fold.label}` },
    );
  const buttons = (closed < 0 ? around : around.slice(0, closed)).map(closer);
  return buttons.length > 0 && make("nav.breadcrumbs", "Inside", buttons);
}

const recurrenceNote = (ops) =>
  recurrences(ops)
    .slice(0, MOST_LINES)
    .map(({ name, gateSizes }) => [
      make(
        "p",
        code(name),
        ` runs ${withCommas(gateSizes.length)} steps in one op. Each hands its state to the next.`,
      ),
      make("div.row", sizeChart("the gates", gateSizes)),
    ]);

function loopNote(box) {
  const loop = longLoopOf(box) || box.folds[0];
  if (!loop.carried) return recurrenceNote(box.ops);
  const names = loop.carried.map(({ name }, at) => [at && ", ", code(name)]);
  const chooser = Object.assign(make("input"), {
    type: "number",
    min: 1,
    max: loop.turns.length,
    required: true,
    value: turnsOf(box)[0]?.number,
  });
  const openChosen = () =>
    chooser.reportValidity() && showFold(loop.turns[chooser.value - 1], { open: true });
  chooser.onkeydown = ({ key }) => key === "Enter" && openChosen();
  return [
    make(
      "p",
      code(loop.label),
      ` went round ${withCommas(loop.count)} times.`,
      names.length && [" Each turn hands ", names, " to the next."],
    ),
    loop.isLongLoop &&
      make("p", make("label", "Turn ", chooser), " ", button("", openChosen, "Open that turn")),
    loop.isLongLoop &&
      make(
        "div.row",
        loop.carried
          .slice(0, MOST_LINES)
          .map(({ name, sizes }) => sizeChart(name, sizes, loop.turns)),
      ),
  ];
}

/** The formulas inside a fold if they are few, and the button that opens it. */
function contentsNote(box, lines) {
  const isShort = lines.length <= MOST_LINES;
  const size = `${withCommas(box.ops.length)} op${box.ops.length > 1 ? "s" : ""}`;
  return [
    isShort &&
      make(
        "div.lines",
        lines.map(([node, phase, formula]) => make("div", link(node, phase), ` = ${formula}`)),
      ),
    isShort && meanings(...lines.map(([, , formula]) => formula)),
    make(
      "p",
      button(".open", () => openBox(box), "+ Open"),
      longLoopOf(box)
        ? ` to step through a turn. There are ${size} in all.`
        : ` to step through its ${size}.`,
    ),
  ];
}

const resultFigures = (list, draw) =>
  figures(list, (node) => draw(node, { result: true }))
    .flat()
    .map((figure, at) => (at ? figure : term("→", figure)));
const listed = (list, key) =>
  list
    .slice(0, 4)
    .map((node) => node[key])
    .join(", ") + (list.length > 4 ? ", …" : "");

function foldForwardPanel({ box }) {
  const [fold] = box.folds;
  const given = box.inputs.filter((node) => node.box);
  const isCall = fold.kind === "module" || fold.kind === "function";
  return [
    heading(
      `Forward · ${foldTitle(box)}`,
      listed(box.results, "name"),
      isCall && `${fold.label.split(":")[0]}(${listed(given, "name")})`,
    ),
    sourceLine(fold),
    loopNote(box),
    contentsNote(
      box,
      box.ops.map((op) => [op, "forward", op.formula]),
    ),
    make(
      "div.row",
      figures(distinct([...given, ...box.inputs.filter(hasGradient)]), valueFigure),
      resultFigures(box.results, valueFigure),
    ),
  ];
}

/** The share that a box sends back to an input that has other uses too. See folds.py. */
function shareFrom(box, { id }) {
  const totals = box.folds.map((fold) => fold.shares[id]).filter(Boolean);
  if (!isOtherTurns(box) || box.folds[0].number === 1) return grids[totals.at(-1)?.[0]];
  return box.folds.at(-1) === longLoopOf(box).turns.at(-1) && grids[totals[0]?.at(-1)];
}

function foldBackwardPanel({ box, privateInputs, inner }) {
  const shared = box.inputs.filter((node) => !privateInputs.includes(node));
  // What leaves the box: the gradient of an input that only it uses, and a share of any other.
  const sent = [
    ...privateInputs.map((node) => ({ node, name: node.gradientName, grid: node.gradient })),
    ...shared.map((node) => ({
      node,
      name: `share of ${node.gradientName}`,
      grid: shareFrom(box, node),
    })),
  ].filter(({ grid }) => grid);
  const sentFigure = ({ node, name, grid }, options) =>
    figure(link(node, "backward", name), grid, "gradient", options);
  const lines = [...inner, ...privateInputs].map((node) => [node, "backward", sumOfPaths(node)]);
  // One formula may go back through the whole fold: the textbook's, or that of its only op.
  const only = !inner.length && privateInputs[0]?.paths;
  const whole = sent.length === 1 && (box.folds[0].textbook ?? (only?.length === 1 && only[0]));
  const paths = whole
    ? [whole]
    : lines.length > MOST_LINES
      ? []
      : lines.flatMap(([node]) => node.paths);
  const reads = distinct(paths.flatMap((path) => path.reads));
  return [
    heading(
      `Backward · through ${foldTitle(box)}`,
      listed(sent, "name") || listed(inner, "gradientName"),
      whole?.formula,
    ),
    sourceLine(box.folds[0]),
    whole &&
      box.ops.every((op) => op.elementwise) &&
      workedBackward(whole.user ?? box.node, reads, sent[0].name, sent[0].grid),
    loopNote(box),
    contentsNote(box, lines),
    make(
      "div.row",
      figures(box.results.filter(hasGradient), gradientFigure),
      figures(reads, valueFigure),
      sent.length && resultFigures(sent, sentFigure),
    ),
  ];
}
