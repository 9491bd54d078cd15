// Arrays as tables of numbers and as heat maps. A grid is the corner of an array that the page
// kept, and its `cells` are text: "1 2;3 4|5 6;7 8" is two matrices. document.py defines HUES.

const [TABLE_ROWS, TABLE_COLUMNS] = [8, 6];
const preferences = { numbers: false, indices: {} };

/** Menus for axes of one length move together, as a filter and its channel of the result should.
 * Where two axes of an array have that length we cannot tell which is meant, so they go alone. */
const menuName = ({ shape, axes, kept = [] }, axis) =>
  shape.some(
    (size, at) => size === shape[axis] && at !== axis && !axes.includes(at) && kept[at] > 1,
  )
    ? `${shape}:${axis}`
    : `${shape[axis]}`;

/** The rows of one matrix of a grid: the first, or the one at an index of the array. */
function cellsOf({ cells, kept = [], axes }, index = []) {
  const place = kept.reduce(
    (place, size, axis) => (axes.includes(axis) ? place : place * size + (index[axis] ?? 0)),
    0,
  );
  return cells
    ? cells
        .split("|", place + 1)
        [place].split(";")
        .map((row) => row.split(" "))
    : [];
}

const isFiniteCell = (cell) => Number.isFinite(Number(cell));
const largest = (cells) =>
  cells
    .flat()
    .filter(isFiniteCell)
    .reduce((most, cell) => Math.max(most, Math.abs(cell)), 0);
const largestOfAll = (grid) => grid && (grid.largestOfAll ??= largest(grid.cells.split(/[ ;|]/)));

/** The cube root keeps an array visible beside one that is a hundred times as large. */
function colour(cell, scale, strength = 1) {
  if (!isFiniteCell(cell)) return cell === "nan" ? HUES.nan : "#8a93a3";
  const opacity = Math.round(255 * strength * Math.cbrt(Math.abs(cell) / (scale || 1)));
  return HUES[cell < 0 ? "negative" : "positive"] + opacity.toString(16).padStart(2, "0");
}

const tinted = (element, background) =>
  Object.assign(element, { style: `background: ${background}` });
const numberCell = (cell, scale) =>
  isFiniteCell(cell) ? tinted(make("td", cell), colour(cell, scale, 0.42)) : make("td.bad", cell);
const unbroken = (text) => make("span.unbroken", text); // or a line may end in "6.2e-"
const swatch = (cell) => tinted(make("i.swatch"), colour(cell, 1));

/** Give a canvas one pixel for each cell. */
function paint(canvas, cells, scale) {
  [canvas.height, canvas.width] = [cells.length, cells[0].length];
  const pen = canvas.getContext("2d", { willReadFrequently: true }); // or each is a GPU layer
  cells.flat().forEach((cell, at) => {
    pen.fillStyle = colour(cell, scale);
    pen.fillRect(at % canvas.width, Math.floor(at / canvas.width), 1, 1);
  });
  return canvas;
}

/** A heat map, and a line for the number that was last pointed at or tapped. */
function heatMap(cells, scale, indexOf) {
  const [canvas, reading] = [paint(make("canvas"), cells, scale), make("small.reading", "\u00a0")];
  const room = clamp(byId("panel").clientWidth / (canvas.height > TABLE_ROWS ? 4.2 : 3), 150, 256);
  const side = clamp(Math.floor(room / Math.max(canvas.width, canvas.height)), 4, 20);
  const height = Math.max(side, Math.min(20, Math.floor(64 / canvas.height)));
  canvas.style.cssText = `width: ${canvas.width * side}px; height: ${canvas.height * height}px`;
  canvas.onpointermove = canvas.onpointerdown = ({ offsetX, offsetY, type }) => {
    const row = clamp(Math.floor(offsetY / height), 0, canvas.height - 1);
    const column = clamp(Math.floor(offsetX / side), 0, canvas.width - 1);
    reading.replaceChildren(
      `[${indexOf(row, column).join(", ")}] = `,
      unbroken(cells[row][column]),
    );
    if (type === "pointerdown") reading.scrollIntoView({ block: "nearest" });
  };
  return [canvas, reading];
}

/** The index of the cells shown, such as `[0, :, :32]`, with a menu where the page has others. */
function sliceMenu(grid, cells, redraw) {
  const shown = [cells.length, cells[0].length].slice(2 - grid.axes.length);
  const parts = grid.shape.map((size, axis) => {
    const taken = shown[grid.axes.indexOf(axis)];
    if (taken) return taken < size ? `:${taken}` : ":";
    if (!(grid.kept?.[axis] > 1)) return "0";
    const menu = make(
      "select",
      Array.from({ length: grid.kept[axis] }, (_, at) => make("option", `${at}`)),
    );
    return Object.assign(menu, {
      value: grid.index[axis],
      ariaLabel: `Index along axis ${axis}`,
      name: axis,
      onchange: redraw,
    });
  });
  return ["[", parts.map((part, axis) => [axis && ", ", part]), "]"];
}

/** An array under its name. It stays empty until `fillFigures` has seen the others beside it. */
function figure(name, grid, kind, { result = false } = {}) {
  const shape =
    grid.shape.length && make(grid.shape.length > 2 ? "div" : "span", ` ${tuple(grid.shape)}`);
  const caption = make("figcaption", make("b", name), shape);
  if (!grid.cells)
    return make(
      "figure",
      caption,
      make("small", grid.skipped ? "not computed:\nuse a smaller batch" : "empty"),
    );
  return Object.assign(make(`figure.${kind}${result ? ".result" : ""}`, caption), { grid });
}

/** In a panel, all values share one scale of colour, and all gradients another. */
function fillFigures(panel) {
  const room = panel.clientWidth / parseFloat(getComputedStyle(panel).fontSize) - 4;
  for (const kind of ["value", "gradient"]) {
    const elements = [...panel.querySelectorAll(`figure.${kind}`)];
    const scale = largest(elements.map(({ grid }) => largestOfAll(grid)));
    for (const element of elements) fill(element, scale, room);
  }
}

function fill(element, scale, room) {
  const { grid } = element;
  const chosen = grid.shape.map((_, axis) => preferences.indices[menuName(grid, axis)]);
  grid.index = chosen.map((at, axis) =>
    at < grid.kept?.[axis] && !grid.axes.includes(axis) ? at : 0,
  );
  let cells = cellsOf(grid, grid.index);
  const width = 1.1 + 0.53 * Math.max(9, ...cells.flat().map((cell) => cell.length)); // in ems
  const columns = clamp(Math.floor(room / width), 1, TABLE_COLUMNS);
  const isTable = preferences.numbers || (cells.length <= TABLE_ROWS && cells[0].length <= columns);
  if (isTable) cells = cells.slice(0, TABLE_ROWS).map((row) => row.slice(0, columns));
  const indexOf = (...place) =>
    grid.index.map((at, axis) => place.slice(2 - grid.axes.length)[grid.axes.indexOf(axis)] ?? at);
  const redraw = ({ target: { name, value } }) => {
    preferences.indices[menuName(grid, Number(name))] = Number(value);
    fillFigures(byId("panel"));
    element.querySelector(`[name="${name}"]`).focus();
  };
  const isPart = cells.flat().length < sizeOf(grid.shape);
  const isPlain = new Set(cells.flat()).size === 1; // a map of zeros would look like a fault
  const table = () =>
    make(
      grid.range ? "table" : "table.scalar",
      cells.map((row) =>
        make(
          "tr",
          row.map((cell) => numberCell(cell, scale)),
        ),
      ),
    );
  const [picture, reading] = isTable ? [table()] : heatMap(cells, scale, indexOf);
  const parts = [
    element.firstChild,
    picture,
    isPart &&
      make(
        "small",
        "showing ",
        sliceMenu(grid, cells, redraw),
        isPlain && [", ", unbroken(`all\u00a0${cells[0][0]}`)],
      ),
    (isPart || !isTable) &&
      make("small", unbroken(`min ${grid.range[0]}`), ", ", unbroken(`max ${grid.range[1]}`)),
    ["nan", "inf"].map(
      (word) => grid[word] && make("small.bad", swatch(word), `${withCommas(grid[word])} ${word}`),
    ),
    reading,
  ];
  element.replaceChildren(...parts.flat().filter(Boolean));
}

/** The sums that undo a broadcast, one for each element of the operand, written as at school. */
function broadcastSums(sum, node) {
  const lines = cellsOf(sum);
  const { shape } = node.value;
  const scale = largest(lines);
  const index = (flat) =>
    shape.map((size, axis) => Math.floor(flat / sizeOf(shape.slice(axis + 1))) % size);
  const tables = lines.map((line, flat) => {
    const sign = (at) => (at === line.length - 1 ? "=" : at && "+");
    const rows = line.map((cell, at) => make("tr", make("th", sign(at)), numberCell(cell, scale)));
    return make("table", shape.length && make("caption", `[${index(flat).join(", ")}]`), rows);
  });
  const hidden = sizeOf(shape) - lines.length;
  return make(
    "div.row.broadcast",
    tables,
    hidden && make("p", `and likewise for the other ${withCommas(hidden)}`),
  );
}
