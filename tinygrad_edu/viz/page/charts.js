// Line charts of a gradient's size over the turns of a loop, on a log scale: does it vanish or explode?

/** The powers of ten at the bottom and the top of a chart. */
function logRange(sizes) {
  const powers = sizes.map(Math.log10).filter(Number.isFinite);
  const high = powers.length ? Math.ceil(Math.max(...powers)) : 0;
  return { low: Math.min(Math.floor(Math.min(...powers)), high - 1), high };
}

/** The line alone. A zero lies on the floor, an inf or a nan on the ceiling. */
function lineChart(kind, sizes, { low, high }) {
  const height = (size) => (size === "0" ? 0 : isFiniteCell(size) ? (Math.log10(size) - low) / (high - low) : 1);
  const points = sizes.flatMap((size, turn) => (size ? `${turn / (sizes.length - 1 || 1)},${1 - height(size)}` : []));
  return makeSvg("svg", { class: kind, viewBox: "0 0 1 1", preserveAspectRatio: "none" }, makeSvg("polyline", { points: points.join(" ") }));
}

/** The ops that run a whole loop, as `nn.LSTM`'s does. */
const recurrences = (ops) => ops.filter((op) => op.gateSizes);

function sparkline(box) {
  const loop = longLoopOf(box);
  const sizes = loop ? loop.carried[0]?.sizes : recurrences(box.ops)[0]?.gateSizes;
  return sizes && lineChart("gradient", loop ? turnsOf(box).map((turn) => sizes[turn.number - 1]) : sizes, logRange(sizes));
}

/** The chart with its labels. With `turns`, a click opens one. */
function sizeChart(name, sizes, turns) {
  const [powers, known] = [logRange(sizes), sizes.flatMap((size, at) => (size ? at : []))];
  if (!known.length) return null;
  const [plot, reading] = [lineChart("plot", sizes, powers), make("small", turns ? "Click to open a turn." : "Point for a number.")];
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
