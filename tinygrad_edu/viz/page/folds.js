// What the step of a closed fold says, and the gradient's size over the turns of a loop.

const MOST_LINES = 12; // a fold of no more ops than this lists their formulas

const turnsOf = (box) => (isTurns(box) ? box.folds : box.folds[0].turns);
const foldLabel = ({ folds: [first, ...others] }) =>
  others.length ? `${first.label.split(" ")[0]}s ${first.number} to ${others.at(-1).number}` : first.label;
const foldTitle = (box) => (box.folds[0].kind === "loop" ? `the loop “${foldLabel(box)}”` : foldLabel(box));

/** The open folds around a step. */
function trail({ node, phase, box, own }) {
  const around = node ? foldsAround(own ? box.node : opBehind(node, phase)) : [];
  const closed = around.findIndex((fold) => !openFolds.has(fold));
  return closed < 0 ? around : around.slice(0, closed);
}

function trailButtons(step) {
  const buttons = trail(step).map((fold) => Object.assign(button("", () => closeFold(fold), `− ${fold.label}`), { title: `Close ${fold.label}` }));
  return buttons.length > 0 && make("nav.trail", "Inside", buttons);
}

/** A line through sizes on a scale of powers of ten, in a square of side 1. Zeros lie on its floor. */
function sizeLine(sizes, { low, high }) {
  const height = (size) => (size === "0" ? 0 : isFiniteCell(size) ? (Math.log10(size) - low) / (high - low) : 1);
  const points = sizes.flatMap((size, turn) => (size ? `${turn / (sizes.length - 1 || 1)},${1 - height(size)}` : []));
  return makeSvg("polyline", { points: points.join(" ") });
}

function powersOf(sizes) {
  const powers = sizes.map(Math.log10).filter(Number.isFinite);
  const high = powers.length ? Math.ceil(Math.max(...powers)) : 0;
  return { low: Math.min(Math.floor(Math.min(...powers)), high - 1), high };
}

const chart = (kind, sizes, powers) => makeSvg("svg", { class: kind, viewBox: "0 0 1 1", preserveAspectRatio: "none" }, sizeLine(sizes, powers));

/** The ops of a box that run a whole loop, as `nn.LSTM`'s does. */
const recurrences = (ops) => ops.filter((op) => op.times);

function sparkline(box) {
  const loop = loopOf(box);
  const sizes = loop ? loop.carried[0]?.sizes : recurrences(box.ops)[0]?.times;
  return sizes && chart("gradient", loop ? turnsOf(box).map((turn) => sizes[turn.number - 1]) : sizes, powersOf(sizes));
}

/** With `turns`, a click opens one. */
function sizeChart(name, sizes, turns) {
  const [powers, known] = [powersOf(sizes), sizes.flatMap((size, at) => (size ? at : []))];
  if (!known.length) return null;
  const [plot, reading] = [chart("plot", sizes, powers), make("small", turns ? "Click to open a turn." : "Point for a number.")];
  const turnAt = ({ clientX }) => {
    const { left, width } = plot.getBoundingClientRect();
    return clamp(Math.round(((clientX - left) / width) * (sizes.length - 1)), 0, sizes.length - 1);
  };
  const text = (at) => `${turns?.[at].label ?? `step ${at + 1}`}: ${sizes[at] ?? "none"}`;
  plot.onpointermove = plot.onpointerdown = (event) => (reading.textContent = text(turnAt(event)));
  plot.onclick = (event) => turns && openTurn(turns[turnAt(event)]);
  return make("figure.sizes",
    make("figcaption", "The largest element of the gradient at ", make("b", name)),
    make("div", make("span.powers", make("span", `1e${powers.high}`), make("span", `1e${powers.low}`)), plot),
    make("small.ends", make("span", text(known[0])), make("span", text(known.at(-1)))), reading);
}

const recurrenceNote = (ops) =>
  recurrences(ops).slice(0, MOST_LINES).map(({ name, times }) => [
    make("p", code(name), ` runs ${count(times.length)} steps in one op. Each hands its state to the next.`),
    make("div.row", sizeChart("the gates", times)),
  ]);

function loopNote(box) {
  const loop = loopOf(box) || box.folds[0];
  if (!loop.carried) return recurrenceNote(box.ops);
  const names = loop.carried.map(({ name }, at) => [at && ", ", code(name)]);
  const chooser = Object.assign(make("input"), { type: "number", min: 1, max: loop.turns.length, required: true, value: turnsOf(box)[0]?.number });
  const openChosen = () => chooser.reportValidity() && openTurn(loop.turns[chooser.value - 1]);
  chooser.onkeydown = ({ key }) => key === "Enter" && openChosen();
  return [
    make("p", code(loop.label), ` went round ${count(loop.count)} times.`, names.length && [" Each turn hands ", names, " to the next."]),
    loop.repeats && make("p", make("label", "Turn ", chooser), " ", button("", openChosen, "Open that turn")),
    loop.repeats && make("div.row", loop.carried.slice(0, MOST_LINES).map(({ name, sizes }) => sizeChart(name, sizes, loop.turns))),
  ];
}

/** The formulas inside a fold if they are few, and the button that opens it. */
function inside(box, lines) {
  const isShort = lines.length <= MOST_LINES;
  const size = `${count(box.ops.length)} op${box.ops.length > 1 ? "s" : ""}`;
  return [
    isShort && make("div.lines", lines.map(([node, phase, formula]) => make("div", link(node, phase), ` = ${formula}`))),
    isShort && meanings(...lines.map(([, , formula]) => formula)),
    make("p", button(".open", () => openBox(box), "+ Open"), loopOf(box) ? ` to step through a turn. There are ${size} in all.` : ` to step through its ${size}.`),
  ];
}

const listed = (list, key) => list.slice(0, 4).map((node) => node[key]).join(", ") + (list.length > 4 ? ", …" : "");

function foldForwardPanel({ box }) {
  const [fold] = box.folds;
  const given = box.inputs.filter((node) => node.box);
  const isCall = fold.kind === "module" || fold.kind === "function";
  return [
    heading(`Forward · ${foldTitle(box)}`, listed(box.results, "name"), isCall && `${fold.label}(${listed(given, "name")})`),
    sourceLine(box.node),
    loopNote(box),
    inside(box, box.ops.map((op) => [op, "forward", op.formula])),
    make("div.row", figures(distinct([...given, ...box.inputs.filter(hasGradient)]), valueFigure),
      results(figures(box.results, (node) => valueFigure(node, { result: true })))),
  ];
}

/** `own` are the inputs that only this fold used. Any other's gradient has more to wait for. */
function foldBackwardPanel({ box, own, inner }) {
  const lines = [...inner, ...own].map((node) => [node, "backward", sumOfPaths(node)]);
  // One formula for the whole fold is the textbook's, or that of its only op.
  const whole = own.length === 1 && (box.folds[0].textbook ?? (!inner.length && own[0].paths.length === 1 && own[0].paths[0]));
  const paths = whole ? [whole] : lines.length > MOST_LINES ? [] : lines.flatMap(([node]) => node.paths);
  const read = distinct(paths.flatMap(({ reads }) => reads));
  return [
    heading(`Backward · through ${foldTitle(box)}`, listed(own, "gradientName") || "The shares of its inputs", whole?.formula),
    sourceLine(box.node),
    whole && box.ops.every((op) => op.elementwise) && workedBackward(whole.user ?? box.node, read, own[0].gradientName, own[0].gradient),
    loopNote(box),
    inside(box, lines),
    make("div.row", figures(box.results.filter(hasGradient), gradientFigure), figures(read, valueFigure),
      own.length && results(figures(own, (node) => gradientFigure(node, { result: true })))),
  ];
}
