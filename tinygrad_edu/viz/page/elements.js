// The story that Python wrote, and the one way in which elements are made from it.

const byId = (id) => document.getElementById(id);
const { nodes, grids, folds, births, glossary } = JSON.parse(byId("story").textContent);
const loss = nodes.at(-1);

// The story refers to a node or a fold by its place in the list. Here it can be the thing itself.
for (const fold of folds) fold.parent = folds[fold.parent];
for (const node of nodes) {
  node.inputs = node.inputs.map((id) => nodes[id]);
  node.fold = folds[node.fold];
  node.users = [];
  for (const operand of node.inputs) operand.users.push(node);
}

/** `make("td.bad", "nan")`. A child that is a string stays text, whatever is in it. */
function make(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  element.append(...children.flat(Infinity).filter(Boolean));
  return element;
}

function makeSvg(tag, attributes, ...children) {
  const element = document.createElementNS(byId("arrows").namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

const button = (selector, onclick, ...children) => Object.assign(make(`button${selector}`, children), { onclick });
const code = (text) => make("code", text);
const count = (number) => number.toLocaleString("en");
const tuple = (items) => `(${items.join(", ")}${items.length === 1 ? "," : ""})`;
const sizeOf = (shape) => shape.reduce((product, size) => product * size, 1);
const clamp = (number, low, high) => Math.min(Math.max(number, low), high);
const distinct = (items) => [...new Set(items)];
const hasGradient = (node) => node.gradient !== undefined;
