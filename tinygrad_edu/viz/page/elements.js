// The story that Python wrote, and the one way in which elements are made from it.

const byId = (id) => document.getElementById(id);
const { nodes, grids } = JSON.parse(byId("story").textContent);
const loss = nodes.at(-1);

/** `make("td.bad", "nan")`. A child that is a string stays text, whatever is in it. */
function make(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  element.append(...children.flat(Infinity).filter(Boolean));
  return element;
}

const count = (number) => number.toLocaleString("en");
const tuple = (items) => `(${items.join(", ")}${items.length === 1 ? "," : ""})`;
const sizeOf = (shape) => shape.reduce((product, size) => product * size, 1);
const clamp = (number, low, high) => Math.min(Math.max(number, low), high);
const gradientName = (node) => node.gradientName;
