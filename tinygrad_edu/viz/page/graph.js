// Drawing the graph's boxes and arrows as HTML and SVG, and lighting those of the present step.

const [MOST_COLUMNS, LEAVES_IN_A_ROW] = [4, [Infinity, 4, 3, 2, 1]];
const CHUNK = 150; // boxes. Of thousands, only the step's chunk and the two beside it are drawn.
let drawn = {};

function thumbnail(grid, kind) {
  if (!grid?.cells) return null;
  if (!grid.range) return make(`span.${kind}`, grid.cells);
  // Each has the whole range of colour, unless it is small among the graph's arrays.
  const cells = cellsOf(grid)
    .slice(0, 8)
    .map((row) => row.slice(0, 11));
  return paint(make(`canvas.${kind}`), cells, Math.max(largest(cells), usualSize[kind]));
}

const median = (numbers) => numbers.sort((a, b) => a - b)[Math.floor(numbers.length / 2)] ?? 0;
const usualSize = Object.fromEntries(
  ["value", "gradient"].map((kind) => [
    kind,
    median(nodes.map((node) => largestOfAll(node[kind])).filter(Boolean)),
  ]),
);

/** What a box says: a name and a remark above, and a detail beside its numbers. */
function boxText(box) {
  const {
    node,
    folds: [fold],
  } = box;
  const [loop, [recurrence], { shape, range }] = [
    longLoopOf(box),
    recurrences(box.ops),
    node.value,
  ];
  if (loop) {
    const carried = loop.carried.map(({ name }) => name).join(", ");
    return [foldLabel(box), `×${withCommas(turnsOf(box).length)}`, carried && `carries ${carried}`];
  }
  const [name, remark] = fold ? [fold.label, node.name] : [node.name, node.op ?? node.kind];
  return [
    name,
    recurrence ? `×${withCommas(recurrence.gateSizes.length)}` : remark,
    range && shape.join("×"),
  ];
}

function widthOf(box) {
  const [name, remark, detail] = boxText(box);
  const { value, gradient = value } = box.node;
  const numbers = value.range ? 19 : Math.max(19, value.cells.length + gradient.cells.length + 1);
  const letters = Math.max(name.length + remark.length + 1, detail ? detail.length + 7 : numbers);
  return clamp((box.folds.length ? 36 : 22) + 8.5 * letters, 120, Math.max(320, 10 * numbers));
}

/** A box and, if it is a fold, the button that opens it. */
function drawBox(box) {
  const { node, middle, top, width } = box;
  const [name, remark, detail] = boxText(box);
  const numbers = sparkline(box) ?? [
    thumbnail(node.value, "value"),
    thumbnail(node.gradient, "gradient"),
  ];
  const lines = [
    make("span", make("b", name), make("small", remark)),
    make("span", detail && make("span.shape", detail), numbers),
  ];
  const born = distinct(
    births
      .filter((birth) => steps[birth.node.stepIn[birth.phase]].box === box)
      .map(({ word }) => word),
  );
  const mark = born.length && make("span.born", born.join(", "));
  box.element = button(
    `.node.${box.folds.length ? "fold" : node.kind}`,
    (event) => goToBox(box, event),
    lines,
    mark,
  );
  box.element.title = `${name}: ${remark}`;
  box.element.style.cssText = `left: ${middle - width / 2}px; top: ${top}px; width: ${width}px`;
  box.element.onfocus = () => box.element.matches(":focus-visible") && follow(middle, top);
  if (!box.folds.length) return box.element;
  const opener = Object.assign(
    button(".opener", () => openBox(box), "+"),
    { title: `Open ${name}` },
  );
  opener.style.cssText = `left: ${middle + width / 2}px; top: ${top + BOX_HEIGHT / 2}px`;
  return [box.element, opener];
}

function drawArrow(arrow) {
  const [{ from, to, position }, { places }] = [arrow, camera.scene];
  let [x, y, row] = [from.middle, from.top + BOX_HEIGHT, from.row];
  let path = `M${x} ${y}`;
  const goTo = (nextRow, nextX) => {
    const { top, start, shift } = places[nextRow];
    if (start === places[row].start) {
      path += `C${x} ${(y + top) / 2} ${nextX + shift} ${(y + top) / 2} ${nextX + shift} ${top}`;
    } else {
      const apart =
        8 + 4 * ((places[nextRow].crossings = (places[nextRow].crossings ?? 0) + 1) % 5);
      // Up the gutter.
      path += `V${y + apart}H${start - apart}V${top - apart}H${nextX + shift}V${top}`;
    }
    [x, y, row] = [nextX + shift, top, nextRow];
  };
  for (const laneX of arrow.lane.toReversed()) {
    goTo(row - 1, laneX);
    path += `V${(y += BOX_HEIGHT)}`;
  }
  const spacing = Math.min(28, (to.width - 30) / to.in.length);
  goTo(to.row, to.x + (position - (to.in.length - 1) / 2) * spacing);
  return (arrow.element = makeSvg("path", { d: path }));
}

/** Place the boxes, in the longest rows and then the fewest columns that fit the window. */
function layOut() {
  for (const box of boxes) box.width = widthOf(box);
  const fits = (scene) => fittingScale(scene) >= readableScale();
  const fitsAcross = (most) => fits({ ...cutIntoColumns(arrange(boxes, most), 1), height: 0 });
  const rows = arrange(boxes, LEAVES_IN_A_ROW.find(fitsAcross) ?? Infinity);
  const scenes = Array.from({ length: MOST_COLUMNS }, (_, more) => cutIntoColumns(rows, 1 + more));
  camera.scene = scenes.find(fits) ?? scenes[0];
  for (const box of boxes) {
    const { top, shift } = camera.scene.places[box.row];
    [box.middle, box.top] = [box.x + shift, top];
    const arrivesFrom = ({ lane, from }) => lane[0] ?? from.x;
    box.in
      .sort((a, b) => arrivesFrom(a) - arrivesFrom(b))
      .forEach((arrow, position) => (arrow.position = position));
  }
  drawn = {};
}

function drawAround(box) {
  const chunk = boxes.length > 3 * CHUNK ? Math.floor(boxes.indexOf(box) / CHUNK) : 1;
  if (chunk === drawn.chunk) return;
  const near = new Set(boxes.slice(Math.max(chunk - 1, 0) * CHUNK, (chunk + 2) * CHUNK));
  drawn = {
    chunk,
    boxes: [...near],
    arrows: [...near].flatMap((box) => box.in).filter(({ from }) => near.has(from)),
  };
  byId("boxes").replaceChildren(...drawn.boxes.flatMap(drawBox));
  byId("arrows").replaceChildren(...drawn.arrows.map(drawArrow));
}

/** Light this step's box and arrows, and show of the others only what is known by now. */
function showGraph(step) {
  const box = step.box ?? boxes.find((box) => box.node.op) ?? loss.box;
  drawAround(box);
  const involved = new Set();
  for (const { from, to, tensors, element } of drawn.arrows) {
    const withGradient = tensors.filter(hasGradient);
    const lightsAllInputs = step.phase === "forward" || (step.throughFold && withGradient.length);
    const lit = lightsAllInputs ? to === step.box : withGradient.includes(step.node);
    const returned = withGradient.some((node) => node.stepIn.backward <= current);
    element.setAttribute(
      "class",
      lit ? "lit" : to.node.stepIn.forward > current ? "waiting" : returned ? "returned" : "",
    );
    if (lit) involved.add(from).add(to);
  }
  for (const box of drawn.boxes) {
    box.element.classList.toggle("waiting", box.ops[0]?.stepIn.forward > current);
    box.element.classList.toggle("returned", box.node.stepIn.backward <= current);
    box.element.classList.toggle("involved", involved.has(box));
    box.element.classList.toggle("lit", box === step.box);
  }
  const reach = Math.max(0, view.clientWidth - box.width - 2 * GAP) / camera.scale;
  const neighbours = [box, ...involved].map(({ middle }) =>
    clamp(middle, box.middle - reach, box.middle + reach),
  );
  follow((Math.min(...neighbours) + Math.max(...neighbours)) / 2, box.top + BOX_HEIGHT / 2);
}
