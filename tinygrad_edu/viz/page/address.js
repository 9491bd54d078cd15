// Each step has an address (URL), such as `#backward=W1`, so that links, reloading and Back work.

const SETTLE_MILLISECONDS = 100; // browsers refuse to change the address many times a second
const hasHistory = location.protocol !== "about:"; // in a notebook, the history is the notebook's
let settling = null;

/** A link to the step that finds a node's value or, in the backward phase, its gradient. */
function link(node, phase, text = phase === "backward" ? node.gradientName : node.name) {
  const address = `#${new URLSearchParams({ [phase]: node.name })}`;
  const onclick = (event) => {
    if (hasHistory && (event.ctrlKey || event.metaKey)) return; // to a new tab
    event.preventDefault();
    jump(() => reveal(node, phase));
  };
  return Object.assign(make("a", text), { href: address, onclick });
}

function presentAddress() {
  const { phase, node } = steps[current];
  const opened = folds.length ? `&open=${[...openFolds].map(({ id }) => id).join(".")}` : "";
  return `#${node ? new URLSearchParams({ [phase]: node.name }) : phase}${opened}`;
}

function writeAddress(method = "replaceState") {
  clearTimeout(settling);
  if (hasHistory) history[method](null, "", presentAddress());
}

function writeAddressSoon() {
  clearTimeout(settling);
  settling = setTimeout(writeAddress, SETTLE_MILLISECONDS);
}

/** Go somewhere in a way that Back undoes. Single steps leave no such trace. */
function jump(move) {
  const before = presentAddress();
  writeAddress();
  move();
  if (presentAddress() !== before) writeAddress("pushState");
}

/** An address that does not say which folds are open opens those that hide its step. */
function readAddress() {
  const address = new URLSearchParams(location.hash.slice(1));
  const opened = address.get("open")?.split(".");
  openFolds.clear();
  for (const fold of folds) if (opened?.includes(`${fold.id}`) ?? fold.open) openFolds.add(fold);
  refold();
  const phase = address.has("backward") ? "backward" : "forward";
  const name = address.get(phase);
  const node = nodes.find((node) => isCalled(node, name) && node.stepIn[phase] !== undefined);
  if (node && !opened) reveal(node, phase);
  else go(node?.stepIn[phase] ?? (address.has("end") ? Infinity : 0));
  if (name && !node) showPanel(searchPanel(name));
}
