// Line charts of a gradient's size over the turns of a loop, on a log scale: does it vanish or
// explode?

const hasLog = (size) => Number.isFinite(Math.log10(size));

/** The powers of ten at the bottom and the top of a chart. */
function logRange(sizes) {
  const powers = sizes.map(Math.log10).filter(Number.isFinite);
  const high = powers.length ? Math.ceil(Math.max(...powers)) : 0;
  return { low: Math.min(Math.floor(Math.min(...powers)), high - 1), high };
}

/** The line alone. A log scale has no place for 0, inf or nan: each leaves a gap, with a mark. */
function lineChart(kind, sizes, { low, high }) {
  let [line, marks] = ["", ""];
  sizes.forEach((size, turn) => {
    const [x, y] = [turn / (sizes.length - 1 || 1), (high - Math.log10(size)) / (high - low)];
    if (hasLog(size)) line += `${hasLog(sizes[turn - 1]) ? "L" : "M"}${x},${y}h0`;
    else if (size) marks += `M${x},0V1`;
  });
  return makeSvg(
    "svg",
    { class: kind, viewBox: "0 0 1 1", preserveAspectRatio: "none" },
    makeSvg("path", { class: "line", d: line }),
    makeSvg("path", { class: "marks", d: marks }),
  );
}

/** The ops that run a whole loop, as `nn.LSTM`'s does. */
const recurrences = (ops) => ops.filter((op) => op.gateSizes);

function sparkline(box) {
  const loop = longLoopOf(box);
  const sizes = loop ? loop.carried[0]?.sizes : recurrences(box.ops)[0]?.gateSizes;
  return (
    sizes &&
    lineChart(
      "gradient",
      loop ? turnsOf(box).map((turn) => sizes[turn.number - 1]) : sizes,
      logRange(sizes),
    )
  );
}

/** The chart with its labels. With `turns`, a click opens one. */
function sizeChart(name, sizes, turns) {
  const [powers, known] = [logRange(sizes), sizes.flatMap((size, at) => (size ? at : []))];
  if (!known.length) return null;
  const [plot, reading] = [
    lineChart("plot", sizes, powers),
    make("small", turns ? "Click to open a turn." : "Point for a number."),
  ];
  const turnAt = ({ clientX }) => {
    const { left, width } = plot.getBoundingClientRect();
    return clamp(Math.round(((clientX - left) / width) * (sizes.length - 1)), 0, sizes.length - 1);
  };
  const text = (at) => `${turns?.[at].label ?? `step ${at + 1}`}: ${sizes[at] ?? "none"}`;
  plot.onpointermove = plot.onpointerdown = (event) => (reading.textContent = text(turnAt(event)));
  plot.onclick = (event) => turns && showFold(turns[turnAt(event)], { open: true });
  const gaps = distinct(sizes.filter((size) => size && !hasLog(size))).join(" or ");
  return make(
    "figure.sizes",
    make(
      "figcaption",
      "The gradient at ",
      make("b", name),
      ": its largest size, sign aside, on a log scale",
    ),
    make(
      "div",
      make("span.powers", make("span", `1e${powers.high}`), make("span", `1e${powers.low}`)),
      plot,
    ),
    make("small.ends", make("span", text(known[0])), make("span", text(known.at(-1)))),
    gaps && make("small.gaps", `An upright line marks a size of ${gaps}.`),
    reading,
  );
}
