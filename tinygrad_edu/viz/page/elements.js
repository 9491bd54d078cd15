// Making HTML and SVG elements, and a few small functions that all the scripts use.

const byId = (id) => document.getElementById(id);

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

const button = (selector, onclick, ...children) =>
  Object.assign(make(`button${selector}`, children), { onclick });
const code = (text) => make("code", text);
const withCommas = (number) => number.toLocaleString("en");
const tuple = (items) => `(${items.join(", ")}${items.length === 1 ? "," : ""})`;
const sizeOf = (shape) => shape.reduce((product, size) => product * size, 1);
const clamp = (number, low, high) => Math.min(Math.max(number, low), high);
const distinct = (items) => [...new Set(items)];
