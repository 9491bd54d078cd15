// The graph: its boxes and arrows, and which of them each step lights.

const MOST_COLUMNS = 4;

function thumbnail(place, kind) {
  const grid = grids[place];
  if (!grid?.cells) return null;
  if (!grid.range) return make(`span.${kind}`, grid.cells);
  // Each has the whole range of colour, unless it is small among the graph's arrays.
  const cells = cellsOf(grid).slice(0, 8).map((row) => row.slice(0, 11));
  return paint(make(`canvas.${kind}`), cells, Math.max(largest(cells), usualSize[kind]));
}

const median = (numbers) => numbers.sort((a, b) => a - b)[Math.floor(numbers.length / 2)] ?? 0;
const usualSize = Object.fromEntries(
  ["value", "gradient"].map((kind) => [kind, median(nodes.map((node) => strongest(grids[node[kind]])).filter(Boolean))]),
);

/** What a box says: a name and a remark above, and its shape and its numbers below. */
function wording(box) {
  const { node, folds: [fold] } = box;
  const loop = loopOf(box);
  if (loop) {
    const carried = loop.carried.map(({ name }) => name).join(", ");
    return [foldLabel(box), `×${count(turnsOf(box).length)}`, carried && `carries ${carried}`, sparkline(box)];
  }
  const { shape, range } = grids[node.value];
  const words = fold ? [fold.label, node.name] : [node.name, node.op ?? node.kind];
  const [recurrence] = recurrences(box.ops);
  if (recurrence) return [words[0], `×${count(recurrence.times.length)}`, shape.join("×"), sparkline(box)];
  return [...words, range && shape.join("×"), [thumbnail(node.value, "value"), thumbnail(node.gradient, "gradient")]];
}

function drawBox(box) {
  const [name, remark, shape, numbers] = wording(box);
  const born = distinct(births.filter((birth) => steps[nodes[birth.node][birth.phase]].box === box).map(({ word }) => word));
  const kind = box.folds.length ? "fold" : box.node.kind;
  const lines = [make("span", make("b", name), make("small", remark)), make("span", shape && make("span.shape", shape), numbers)];
  box.element = button(`.node.${kind}`, (event) => choose(box, event), lines, born.length && make("span.born", born.join(", ")));
  box.element.title = `${name}: ${remark}`;
  box.element.onfocus = () => box.element.matches(":focus-visible") && follow(box.middle, box.top);
  box.opener = box.folds.length && Object.assign(button(".opener", () => openBox(box), "+"), { title: `Open ${name}` });
  const letters = Math.max(name.length + remark.length + 1, shape ? shape.length + (loopOf(box) ? 8 : 7) : 19);
  box.width = clamp((box.opener ? 32 : 22) + 8.5 * letters, 120, 320);
}

function drawArrow(arrow, position, places) {
  const { from, to } = arrow;
  let [x, y, row] = [from.middle, from.top + BOX_HEIGHT, from.row];
  let path = `M${x} ${y}`;
  const goTo = (nextRow, nextX) => {
    const { top, start, shift } = places[nextRow];
    if (start === places[row].start) {
      path += `C${x} ${(y + top) / 2} ${nextX + shift} ${(y + top) / 2} ${nextX + shift} ${top}`;
    } else {
      const apart = 8 + 4 * ((places[nextRow].crossings = (places[nextRow].crossings ?? 0) + 1) % 5);
      path += `V${y + apart}H${start - apart}V${top - apart}H${nextX + shift}V${top}`; // up the gutter
    }
    [x, y, row] = [nextX + shift, top, nextRow];
  };
  for (const laneX of arrow.lane.toReversed()) {
    goTo(row - 1, laneX);
    path += `V${(y += BOX_HEIGHT)}`;
  }
  const spacing = Math.min(28, (to.width - 30) / to.in.length);
  goTo(to.row, to.x + (position - (to.in.length - 1) / 2) * spacing);
  arrow.element = makeSvg("path", { d: path });
}

function drawGraph() {
  boxes.forEach(drawBox);
  const rows = arrange(boxes);
  const scenes = Array.from({ length: MOST_COLUMNS }, (_, more) => cut(rows, 1 + more));
  camera.scene = scenes.find((scene) => fittingScale(scene) >= readableScale()) ?? scenes[0];
  for (const box of boxes) {
    const { top, shift } = camera.scene.places[box.row];
    [box.middle, box.top] = [box.x + shift, top];
    box.element.style.cssText = `left: ${box.middle - box.width / 2}px; top: ${top}px; width: ${box.width}px`;
    if (box.opener) box.opener.style.cssText = `left: ${box.middle + box.width / 2}px; top: ${top + BOX_HEIGHT / 2}px`;
    const arrivesFrom = ({ lane, from }) => lane[0] ?? from.x;
    const leftToRight = box.in.toSorted((a, b) => arrivesFrom(a) - arrivesFrom(b));
    leftToRight.forEach((arrow, position) => drawArrow(arrow, position, camera.scene.places));
  }
  byId("arrows").replaceChildren(...arrows.map((arrow) => arrow.element));
  byId("boxes").replaceChildren(...boxes.flatMap((box) => [box.element, box.opener]).filter(Boolean));
}

/** Light this step's box and arrows, and show of the others only what is known by now. */
function showGraph(step, at) {
  const involved = new Set();
  for (const { from, to, tensors, element } of arrows) {
    const returning = tensors.filter(hasGradient);
    const isOwn = step.phase === "forward" || (step.own && returning.length);
    const lit = isOwn ? to === step.box : returning.includes(step.node);
    const returned = returning.some((node) => node.backward <= at);
    element.setAttribute("class", lit ? "lit" : to.node.forward > at ? "waiting" : returned ? "returned" : "");
    if (lit) involved.add(from).add(to);
  }
  for (const box of boxes) {
    box.element.classList.toggle("waiting", box.ops[0]?.forward > at);
    box.element.classList.toggle("returned", box.node.backward <= at);
    box.element.classList.toggle("involved", involved.has(box));
    box.element.classList.toggle("lit", box === step.box);
  }
  const box = step.box ?? boxes.find((box) => box.node.op) ?? loss.box;
  const reach = Math.max(0, view.clientWidth - box.width - 2 * GAP) / camera.scale;
  const neighbours = [box, ...involved].map(({ middle }) => clamp(middle, box.middle - reach, box.middle + reach));
  follow((Math.min(...neighbours) + Math.max(...neighbours)) / 2, box.top + BOX_HEIGHT / 2);
}
