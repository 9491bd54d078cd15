// Panning and zooming over the graph, by mouse, by touch, and to follow the steps.

const MARGIN = 26;
const [view, world] = [byId("graph"), byId("world")];
// The scene is the laid-out graph: see cutIntoColumns.
const camera = { x: 0, y: 0, scale: 1, chosenScale: null, scene: null };

/** The least scale that we choose. A low window is likely a projector's, and keeps full type. */
const readableScale = () => (innerHeight < 900 ? 1 : 0.8);
const fittingScale = ({ width, height } = camera.scene) =>
  Math.min(1.2, view.clientWidth / (width + 2 * MARGIN), view.clientHeight / (height + 2 * MARGIN));

function moveCamera(change, gliding) {
  const { x, y, scale } = Object.assign(camera, change);
  world.classList.toggle("gliding", gliding);
  world.style.transform = `translate(${x}px, ${y}px) scale(${scale})`;
}

/** Centre a point, as far as that wastes no room. A graph that fits stays still. */
function follow(x, y, scale = camera.chosenScale ?? Math.max(readableScale(), fittingScale())) {
  const offset = (wanted, size, room) => {
    const half = room / 2 / scale - MARGIN;
    return room / 2 - (size <= 2 * half ? size / 2 : clamp(wanted, half, size - half)) * scale;
  };
  const { width, height } = camera.scene;
  const place = {
    x: offset(x, width, view.clientWidth),
    y: offset(y, height, view.clientHeight),
    scale,
  };
  moveCamera(place, Boolean(world.style.transform));
}

function fit() {
  camera.chosenScale = null;
  follow(0, 0, fittingScale());
}

function zoom(factor, x = view.clientWidth / 2, y = view.clientHeight / 2) {
  const scale = clamp(camera.scale * factor, Math.min(0.2, fittingScale()), 3);
  const ratio = scale / camera.scale;
  moveCamera(
    { x: x - (x - camera.x) * ratio, y: y - (y - camera.y) * ratio, scale, chosenScale: scale },
    false,
  );
}

const pointOf = (event) => ({
  x: event.clientX - view.offsetLeft,
  y: event.clientY - view.offsetTop,
});
const distance = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);

view.onwheel = (event) => {
  event.preventDefault();
  const { x, y } = pointOf(event);
  zoom(Math.exp(-clamp(event.deltaY, -60, 60) / 300), x, y);
};

// One pointer drags the graph. With two, the graph stretches about the one that stays still.
const pointers = new Map();
view.onpointerdown = (event) => pointers.set(event.pointerId, pointOf(event));
onpointerup = onpointercancel = (event) => pointers.delete(event.pointerId);
view.onpointermove = (event) => {
  const [before, now] = [pointers.get(event.pointerId), pointOf(event)];
  if (
    !before ||
    !event.buttons ||
    (!view.hasPointerCapture(event.pointerId) && distance(before, now) < 4)
  )
    return;
  view.setPointerCapture(event.pointerId); // so that a drag does not end as a click on a box
  const other = [...pointers.values()].find((point) => point !== before);
  if (other) zoom(distance(now, other) / (distance(before, other) || 1), other.x, other.y);
  else moveCamera({ x: camera.x + now.x - before.x, y: camera.y + now.y - before.y }, false);
  pointers.set(event.pointerId, now);
};
