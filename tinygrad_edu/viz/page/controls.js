// What each button and key does. This script comes last, and its last lines start the page.

function toggleNumbers() {
  byId("numbers").ariaPressed = preferences.numbers = !preferences.numbers;
  show(current);
}

const controls = [
  // [button, keys, action]
  ["next", ["ArrowRight", "PageDown"], () => go(current + 1)],
  ["previous", ["ArrowLeft", "PageUp"], () => go(current - 1)],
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
  const isTyping = event.target.matches("select, input:not(#slider)") && !key.startsWith("Page");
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
  if (key === "Enter") byId("panel").querySelector(".found a")?.click();
  if (key === "Escape") show(current);
  if (!target.value && (key === "Enter" || key === "Escape")) target.blur();
};
byId("slider").oninput = (event) => go(Number(event.target.value));
document.documentElement.classList.toggle("dark", matchMedia("(prefers-color-scheme: dark)").matches);
onpopstate = readAddress;
readAddress();
new ResizeObserver(() => {
  layOut(); // another number of columns may fit
  showGraph(steps[current]);
}).observe(view);
