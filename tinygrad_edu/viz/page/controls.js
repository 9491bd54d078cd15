// What each button and key does. This script comes last, and its last lines start the page.

function toggleNumbers() {
  byId("numbers").ariaPressed = preferences.numbers = !preferences.numbers;
  show(current);
}

/** Move through what a search found, or else scroll the step. */
function moveDown(by) {
  const found = [...byId("panel").querySelectorAll(".found > :first-child")];
  if (found.length) (found[found.indexOf(document.activeElement) + by] ?? byId("search")).focus();
  else byId("panel").scrollBy(0, (by * byId("panel").clientHeight) / 4);
}

const controls = [
  // [button, keys, action]
  ["next", ["ArrowRight", "PageDown"], () => go(current + 1)],
  ["previous", ["ArrowLeft", "PageUp"], () => go(current - 1)],
  [null, ["ArrowDown"], () => moveDown(1)],
  [null, ["ArrowUp"], () => moveDown(-1)],
  ["to-forward", ["Home"], () => jump(() => go(0))],
  ["to-backward", ["b"], () => jump(() => go(loss.stepIn.backward))],
  [null, ["End"], () => jump(() => go(Infinity))],
  ["play", ["p"], () => play(!playing)],
  [null, ["o"], () => byId("panel").querySelector(".open")?.click()],
  [null, ["c"], () => byId("panel").querySelector(".breadcrumbs :last-child")?.click()],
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
  const [, , action] = controls.find(([, keys]) => keys.includes(key)) ?? [];
  // Up and down belong to a menu or a number. Other keys belong to what can be typed in.
  const owners = /^Arrow(Up|Down)/.test(key) ? "select, [type=number]" : "input:not(#slider)";
  const isTyping = event.target.matches(owners) && !key.startsWith("Page");
  if (!action || isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
};

byId("search").oninput = ({ target: { value } }) => {
  play(false);
  if (value.trim()) showPanel(searchPanel(value.trim()));
  else show(current);
};
byId("search").onkeydown = ({ key, target }) => {
  if (key === "Enter") byId("panel").querySelector(".found > :first-child")?.click();
  if (key === "Escape") show(current);
  if (!target.value && (key === "Enter" || key === "Escape")) target.blur();
};
byId("slider").oninput = (event) => go(Number(event.target.value));
document.documentElement.classList.toggle(
  "dark",
  matchMedia("(prefers-color-scheme: dark)").matches,
);
onpopstate = readAddress;
readAddress();
new ResizeObserver(() => {
  layOut(); // another number of columns may fit
  showGraph(steps[current]);
}).observe(view);
