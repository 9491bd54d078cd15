// The buttons and keys that move between the steps, and that open and close folds.

const PLAY_MILLISECONDS = 1600;
let at = 0;
let playing = null;

const isBackward = () => at >= loss.backward;

function showPanel(...content) {
  byId("panel").replaceChildren(make("div", content));
  fillFigures(byId("panel"));
  byId("panel").scrollTop = 0;
}

function show(wanted) {
  const last = steps.length - 1;
  at = clamp(wanted, 0, last);
  const step = steps[at];
  const born = births.filter(({ node, phase }) => step.node && node[phase] === at);
  document.body.classList.toggle("backward", isBackward());
  showPanel(trailButtons(step), step.panel(step).toSpliced(1, 0, born.map(alarm)));
  byId("search").value = "";
  byId("slider").value = at;
  byId("counter").textContent = `${at} / ${last}`;
  byId("previous").ariaDisabled = at === 0;
  byId("next").ariaDisabled = at === last;
  showGraph(step, at);
  writeAddressSoon();
  if (at === last) play(false);
}

function play(on) {
  clearInterval(playing);
  if (on) show((at + 1) % steps.length);
  playing = on && at < steps.length - 1 ? setInterval(() => show(at + 1), PLAY_MILLISECONDS) : null;
  byId("play").textContent = playing ? "Pause" : "Play";
}

function go(wanted) {
  play(false);
  show(wanted);
}

/** A click stays in the present pass if it can. A later one goes to the box's other step. */
function choose({ node, backward = node.backward }, event) {
  if (event.detail > 1) return; // a double click is one choice
  const own = node.kind === "parameter" ? [backward] : [node.forward, backward];
  if (isBackward()) own.reverse();
  jump(() => go(own.find((step) => step && step !== at) ?? at));
}

// Folds

function refold() {
  findSteps();
  layOut();
  byId("slider").max = steps.length - 1;
  byId("timeline").style.setProperty("--turn", `${(100 * (loss.backward - 0.5)) / (steps.length - 1)}%`);
}

/** Open as much as it takes for a value or a gradient to have a step of its own, and go there. */
function reveal(node, phase) {
  if (!hasOwnStep(node, phase)) {
    for (const fold of foldsAround(opBehind(node, phase))) openFolds.add(fold);
    refold();
  }
  go(node[phase]);
}

/** Open or close some folds, and go to the first step that comes to these ops in the present pass. */
function changeFolds(change, ops) {
  const [backward, hadFocus] = [isBackward(), view.contains(document.activeElement)];
  jump(() => {
    change();
    refold();
    const { box } = ops.at(-1);
    const returned = box.inputs.filter(hasGradient).map((node) => node.backward);
    go(backward && returned.length ? (box.backward ?? Math.min(...returned)) : ops[0].forward);
  });
  if (hadFocus) steps[at].box.element.focus();
}

const opsOf = (fold) => nodes.filter((node) => foldsAround(node).includes(fold));
const closeFold = (fold) => changeFolds(() => openFolds.delete(fold), opsOf(fold));

function openBox(box) {
  const [fold] = box.folds;
  if (loopOf(box)) openTurn(isTurns(box) ? box.folds.at(isBackward() ? -1 : 0) : fold.turns[fold.shownTurn]);
  else changeFolds(() => openFolds.add(fold), box.ops);
}

/** A loop shows one turn at a time. */
function openTurn(turn) {
  changeFolds(() => {
    for (const other of turn.parent.turns) openFolds.delete(other);
    openFolds.add(turn.parent).add(turn);
  }, opsOf(turn));
}

// Controls

function toggleNumbers() {
  byId("numbers").ariaPressed = preferences.numbers = !preferences.numbers;
  show(at);
}

const controls = [
  // [button, keys, action]
  ["next", ["ArrowRight", "PageDown"], () => go(at + 1)],
  ["previous", ["ArrowLeft", "PageUp"], () => go(at - 1)],
  ["to-forward", ["Home"], () => jump(() => go(0))],
  ["to-backward", ["b"], () => jump(() => go(loss.backward))],
  [null, ["End"], () => jump(() => go(Infinity))],
  ["play", ["p"], () => play(!playing)],
  [null, ["o"], () => byId("panel").querySelector(".open")?.click()],
  [null, ["c"], () => byId("panel").querySelector(".trail :last-child")?.click()],
  [null, ["/"], () => byId("search").focus()],
  ["numbers", ["n"], toggleNumbers],
  ["theme", ["t"], () => document.documentElement.classList.toggle("dark")],
  ["zoom-in", ["+", "="], () => zoom(1.25)],
  ["zoom-out", ["-"], () => zoom(0.8)],
  ["fit", ["f"], fit],
];
for (const [id, , action] of controls) if (id) byId(id).onclick = action;
document.onkeydown = (event) => {
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  const control = controls.find(([, keys]) => keys.includes(key));
  const isTyping = event.target.matches("select, input:not(#slider)") && !key.startsWith("Page");
  if (!control || isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  control[2]();
};

byId("search").oninput = ({ target: { value } }) => {
  play(false);
  if (value.trim()) showPanel(searchPanel(value.trim()));
  else show(at);
};
byId("search").onkeydown = ({ key, target }) => {
  if (key === "Enter") byId("panel").querySelector(".found a")?.click();
  if (key === "Escape") show(at);
  if (!target.value && (key === "Enter" || key === "Escape")) target.blur();
};
byId("slider").oninput = (event) => go(Number(event.target.value));
document.documentElement.classList.toggle("dark", matchMedia("(prefers-color-scheme: dark)").matches);
onpopstate = readAddress;
readAddress();
new ResizeObserver(() => {
  layOut(); // another number of columns may fit
  showGraph(steps[at], at);
}).observe(view);
