// The order of the steps, and the buttons and keys that move between them.

const PLAY_MILLISECONDS = 1600;
const steps = [{ panel: startPanel }];
for (const node of nodes) node.forwardAt = node.op ? steps.push({ node, panel: forwardPanel }) - 1 : 0;
const turn = steps.length;

// A gradient is complete once the first op that used its tensor is undone: dW2 follows dZ2.
const firstUse = new Map([[loss, nodes.length]]);
for (const { operand, user } of arrows) if (!firstUse.has(operand)) firstUse.set(operand, user.id);
const returning = nodes.filter((node) => node.gradient !== undefined);
returning.sort((a, b) => firstUse.get(b) - firstUse.get(a) || Boolean(a.op) - Boolean(b.op));
for (const node of returning) node.backwardAt = steps.push({ node, panel: backwardPanel, backward: true }) - 1;
const last = steps.push({ panel: endPanel, backward: true }) - 1;

let at = 0;
let playing = null;

function show(wanted) {
  at = clamp(wanted, 0, last);
  const step = steps[at];
  document.body.classList.toggle("backward", Boolean(step.backward));
  byId("panel").replaceChildren(make("div", step.panel(step.node)));
  byId("panel").scrollTop = 0;
  byId("slider").value = at;
  byId("counter").textContent = `${at} / ${last}`;
  byId("previous").ariaDisabled = at === 0;
  byId("next").ariaDisabled = at === last;
  showGraph(step, at);
  if (at === last) play(false);
}

function play(on) {
  clearInterval(playing);
  if (on) show(at === last ? 0 : at + 1);
  playing = on && at < last ? setInterval(() => show(at + 1), PLAY_MILLISECONDS) : null;
  byId("play").textContent = playing ? "Pause" : "Play";
}

function go(wanted) {
  play(false);
  show(wanted);
}

function toggleNumbers() {
  byId("numbers").ariaPressed = preferences.numbers = !preferences.numbers;
  show(at);
}

const controls = [
  // [button, keys, action]
  ["next", ["ArrowRight"], () => go(at + 1)],
  ["previous", ["ArrowLeft"], () => go(at - 1)],
  ["to-forward", ["Home"], () => go(0)],
  ["to-backward", ["b"], () => go(turn)],
  [null, ["End"], () => go(last)],
  ["play", ["p"], () => play(!playing)],
  ["numbers", ["n"], toggleNumbers],
  ["theme", ["t"], () => document.documentElement.classList.toggle("dark")],
  ["zoom-in", ["+", "="], () => zoom(1.25)],
  ["zoom-out", ["-"], () => zoom(0.8)],
  ["fit", ["f"], fit],
];
for (const [button, , action] of controls) if (button) byId(button).onclick = action;
document.onkeydown = (event) => {
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  const control = controls.find(([, keys]) => keys.includes(key));
  if (!control || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  control[2]();
};

// A click stays in the present pass if it can. A second click goes to the box's other step.
for (const node of nodes) {
  node.box.onclick = () => {
    const own = [node.forwardAt, node.backwardAt];
    if (at >= turn) own.reverse();
    go(own.find((step) => step && step !== at) ?? node.forwardAt);
  };
}

byId("slider").max = last;
byId("slider").oninput = (event) => go(Number(event.target.value));
byId("timeline").style.setProperty("--turn", `${(100 * (turn - 0.5)) / last}%`);
document.documentElement.classList.toggle("dark", matchMedia("(prefers-color-scheme: dark)").matches);
new ResizeObserver(() => showGraph(steps[at], at)).observe(view);
show(0);
