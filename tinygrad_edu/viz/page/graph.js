// The graph: its boxes and arrows, and the camera that pans and zooms over them.

const [BOX_HEIGHT, ROW_HEIGHT, MARGIN] = [50, 82, 28];
const READABLE = 0.72; // following a step never zooms out beyond this
const [view, world] = [byId("graph"), byId("world")];
const topOf = (row) => -row * ROW_HEIGHT;
const camera = { x: 0, y: 0, scale: 1, chosenScale: null };
const arrows = [];

// Thousands of boxes are fine if only those that come into view get their heat maps.
const thumbnails = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
    target.paint();
    thumbnails.unobserve(target);
  }
});

function thumbnail(place, kind) {
  const grid = grids[place];
  if (!grid?.cells) return null;
  if (!grid.range) return make(`span.${kind}`, grid.cells);
  const canvas = make(`canvas.${kind}`);
  canvas.paint = () => paint(canvas, cellsOf(grid).slice(0, 8).map((row) => row.slice(0, 11)));
  thumbnails.observe(canvas);
  return canvas;
}

function drawBox(node) {
  const { shape, range, nan, cells } = grids[node.value];
  const title = make("div", make("b", node.name), make("small", node.op ?? node.kind));
  const size = range && make("span.shape", shape.join("×"));
  const numbers = make("div", size, thumbnail(node.value, "value"), thumbnail(node.gradient, "gradient"));
  node.box = make(`div.node.${node.kind}`, title, numbers);
  node.box.classList.toggle("broken", Boolean(nan) || cells === "nan");
  node.box.title = node.name;
  node.box.style.cssText = `left: ${node.x - node.width / 2}px; top: ${topOf(node.row)}px; width: ${node.width}px`;
  world.append(node.box);
}

function drawArrow(user, [operandId, ...lane], position) {
  const operand = nodes[operandId];
  let [x, y] = [operand.x, topOf(operand.row) + BOX_HEIGHT];
  let path = `M${x} ${y}`;
  const curveTo = (toX, toY) => {
    path += `C${x} ${(y + toY) / 2} ${toX} ${(y + toY) / 2} ${toX} ${toY}`;
    [x, y] = [toX, toY];
  };
  lane.reverse().forEach((laneX, crossed) => {
    curveTo(laneX, topOf(operand.row - 1 - crossed));
    curveTo(x, y + BOX_HEIGHT);
  });
  const spacing = Math.min(28, (user.width - 30) / user.inputs.length);
  curveTo(user.x + (position - (user.inputs.length - 1) / 2) * spacing, topOf(user.row));
  const element = document.createElementNS(byId("arrows").namespaceURI, "path");
  element.setAttribute("d", path);
  byId("arrows").append(element);
  arrows.push({ operand, user, element });
}

/** Light this step's box and arrows, and show of the others only what is known by now. */
function showGraph(step, at) {
  const involved = new Set();
  for (const { operand, user, element } of arrows) {
    const carriesGradient = operand.backwardAt !== undefined && user.backwardAt !== undefined;
    const lit = step.backward ? operand === step.node && carriesGradient : user === step.node;
    const returned = carriesGradient && operand.backwardAt <= at;
    element.setAttribute("class", lit ? "lit" : user.forwardAt > at ? "waiting" : returned ? "returned" : "");
    if (lit) involved.add(operand).add(user);
  }
  for (const node of nodes) {
    node.box.classList.toggle("waiting", node.forwardAt > at);
    node.box.classList.toggle("returned", node.backwardAt <= at);
    node.box.classList.toggle("involved", involved.has(node));
    node.box.classList.toggle("lit", node === step.node);
  }
  const node = step.node ?? nodes.find((node) => node.op) ?? loss;
  const neighbours = [node, ...involved].map(({ x }) => clamp(x, node.x - 200, node.x + 200));
  follow({ row: node.row, x: (Math.min(...neighbours) + Math.max(...neighbours)) / 2 });
}

nodes.forEach(drawBox);
const arrivesFrom = ([operandId, ...lane]) => lane[0] ?? nodes[operandId].x;
for (const node of nodes) {
  const leftToRight = node.inputs.toSorted((a, b) => arrivesFrom(a) - arrivesFrom(b));
  leftToRight.forEach((input, position) => drawArrow(node, input, position));
}

const bounds = {
  left: Math.min(...nodes.map((node) => node.x - node.width / 2)) - MARGIN,
  right: Math.max(...nodes.map((node) => node.x + node.width / 2)) + MARGIN,
  top: Math.min(...nodes.map((node) => topOf(node.row))) - MARGIN,
  bottom: BOX_HEIGHT + 2.5 * MARGIN,
};

function moveCamera(change, gliding) {
  const { x, y, scale } = Object.assign(camera, change);
  world.classList.toggle("gliding", gliding);
  world.style.transform = `translate(${x}px, ${y}px) scale(${scale})`;
}

const fittingScale = () =>
  Math.min(1.15, view.clientWidth / (bounds.right - bounds.left), view.clientHeight / (bounds.bottom - bounds.top));

/** Centre a node, as far as that wastes no room. A graph that fits stays still. */
function follow(node, scale = camera.chosenScale ?? Math.max(READABLE, fittingScale())) {
  const offset = (wanted, low, high, room) => {
    const half = room / 2 / scale;
    const centre = high - low <= 2 * half ? (low + high) / 2 : clamp(wanted, low + half, high - half);
    return room / 2 - centre * scale;
  };
  const x = offset(node.x, bounds.left, bounds.right, view.clientWidth);
  const y = offset(topOf(node.row) + BOX_HEIGHT / 2, bounds.top, bounds.bottom, view.clientHeight);
  moveCamera({ x, y, scale }, Boolean(world.style.transform));
}

function fit() {
  camera.chosenScale = null;
  follow(loss, fittingScale());
}

function zoom(factor, x = view.clientWidth / 2, y = view.clientHeight / 2) {
  const scale = clamp(camera.scale * factor, Math.min(0.2, fittingScale()), 3);
  const ratio = scale / camera.scale;
  moveCamera({ x: x - (x - camera.x) * ratio, y: y - (y - camera.y) * ratio, scale, chosenScale: scale }, false);
}

view.onwheel = (event) => {
  event.preventDefault();
  const { left, top } = view.getBoundingClientRect();
  zoom(Math.exp(-clamp(event.deltaY, -60, 60) / 300), event.clientX - left, event.clientY - top);
};

view.onpointerdown = (down) => {
  const [x, y] = [camera.x - down.clientX, camera.y - down.clientY];
  view.onpointermove = (move) => {
    if (!move.buttons || Math.hypot(move.clientX - down.clientX, move.clientY - down.clientY) < 4) return;
    view.setPointerCapture(move.pointerId); // so that a drag does not end as a click on a box
    moveCamera({ x: x + move.clientX, y: y + move.clientY }, false);
  };
  view.onpointerup = () => (view.onpointermove = null);
};
