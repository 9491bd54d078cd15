// Arrays as tables of numbers and as heat maps. HUES comes from colours.py.

const [TABLE_ROWS, TABLE_COLUMNS] = [8, 6];
const preferences = { numbers: false };

const cellsOf = (grid) => (grid.cells ? grid.cells.split(";").map((row) => row.split(" ")) : []);
const isFiniteCell = (cell) => Number.isFinite(Number(cell));
const largest = (cells) => Math.max(0, ...cells.flat().filter(isFiniteCell).map(Math.abs));

function colour(cell, scale, strength) {
  if (!isFiniteCell(cell)) return cell === "nan" ? HUES.nan : "#8a93a3";
  const hue = HUES[cell < 0 ? "negative" : "positive"];
  return `rgb(${hue.match(/\w\w/g).map((pair) => parseInt(pair, 16)).join(" ")} / ${(strength * Math.abs(cell)) / (scale || 1)})`;
}

function numberCell(cell, scale) {
  if (!isFiniteCell(cell)) return make("td.bad", cell);
  const element = make("td", cell);
  if (Number(cell)) element.style.background = colour(cell, scale, 0.42);
  return element;
}

function swatch(cell) {
  const element = make("i.swatch");
  element.style.background = colour(cell, 1, 1);
  return element;
}

/** Give a canvas one pixel for each cell. */
function paint(canvas, cells, scale = largest(cells)) {
  [canvas.height, canvas.width] = [cells.length, cells[0].length];
  const pen = canvas.getContext("2d");
  cells.forEach((row, y) =>
    row.forEach((cell, x) => {
      pen.fillStyle = colour(cell, scale, 1);
      pen.fillRect(x, y, 1, 1);
    }),
  );
}

function heatMap(cells, scale) {
  const canvas = make("canvas");
  paint(canvas, cells, scale);
  const room = clamp(byId("panel").clientWidth / (canvas.height > TABLE_ROWS ? 4.2 : 3), 128, 256);
  const side = clamp(Math.floor(room / Math.max(canvas.width, canvas.height)), 4, 20);
  const height = Math.max(side, Math.min(20, Math.floor(64 / canvas.height)));
  canvas.style.cssText = `width: ${canvas.width * side}px; height: ${canvas.height * height}px`;
  canvas.onpointermove = ({ offsetX, offsetY }) => {
    const row = clamp(Math.floor(offsetY / height), 0, canvas.height - 1);
    const column = clamp(Math.floor(offsetX / side), 0, canvas.width - 1);
    canvas.title = `row ${row}, column ${column}: ${cells[row][column]}`;
  };
  return canvas;
}

/** The index that picks out the cells shown, such as `[0, :, :32]`. */
function cornerText({ shape, axes }, cells) {
  const shown = [cells.length, cells[0].length].slice(2 - axes.length);
  const parts = shape.map((size, axis) => {
    const taken = shown[axes.indexOf(axis)];
    return taken === undefined ? "0" : taken < size ? `:${taken}` : ":";
  });
  return `[${parts.join(", ")}]`;
}

/** An array under its name. `kind` picks the style, and `scale` is the size of the strongest. */
function figure(name, place, kind, { result = false, scale } = {}) {
  const grid = grids[place];
  const shape = grid.shape.length && make(grid.shape.length > 2 ? "div" : "span", ` ${tuple(grid.shape)}`);
  const caption = make("figcaption", make("b", name), shape);
  const element = make(`figure.${kind}${result ? ".result" : ""}`, caption);
  let cells = cellsOf(grid);
  if (!cells.length) return make("figure", caption, make("small", grid.skipped ? "not computed:\nuse a smaller batch" : "empty"));
  scale ??= largest(cells);
  if (preferences.numbers || (cells.length <= TABLE_ROWS && cells[0].length <= TABLE_COLUMNS)) {
    cells = cells.slice(0, TABLE_ROWS).map((row) => row.slice(0, TABLE_COLUMNS));
    const rows = cells.map((row) => make("tr", row.map((cell) => numberCell(cell, scale))));
    element.append(make(grid.range ? "table" : "table.scalar", rows));
  } else {
    element.append(heatMap(cells, scale));
  }
  const isPart = cells.flat().length < sizeOf(grid.shape);
  const isPlain = new Set(cells.flat()).size === 1; // a map of zeros would look like a fault
  const notes = [
    isPart && `showing ${cornerText(grid, cells)}${isPlain ? `, all\u00a0${cells[0][0]}` : ""}`,
    (isPart || element.querySelector("canvas")) && `min\u00a0${grid.range[0]}, max\u00a0${grid.range[1]}`,
  ];
  element.append(make("small", notes.filter(Boolean).join("\n")));
  for (const word of ["nan", "inf"]) {
    if (grid[word]) element.append(make("small.bad", swatch(word), `${count(grid[word])} ${word}`));
  }
  return element;
}

/** The sums that undo a broadcast, written out: one line for each element of the operand. */
function broadcastTable(sum, node) {
  const lines = cellsOf(sum);
  const { shape } = grids[node.value];
  const scale = largest(lines.map((line) => line.slice(0, sum.others ? -2 : -1)));
  const last = lines[0].length - 1;
  const heading = (column) =>
    column === last ? "sum" : sum.others && column === last - 1 ? `${count(sum.others)} more` : `copy ${column + 1}`;
  const index = (flat) => shape.map((size, axis) => Math.floor(flat / sizeOf(shape.slice(axis + 1))) % size);
  const rows = lines.map((line, flat) =>
    make(
      "tr",
      make("th", shape.length && `[${index(flat).join(",")}]`),
      line.map((cell, column) => {
        const element = numberCell(cell, Math.max(scale, Math.abs(cell)));
        element.classList.toggle("total", column === last);
        return [make("th", column && (column === last ? "=" : "+")), element];
      }),
    ),
  );
  const head = make("tr", make("th"), lines[0].map((_, column) => [make("th"), make("th", heading(column))]));
  const hidden = sizeOf(shape) - lines.length;
  const note = hidden && make("small", `and likewise for the other ${count(hidden)}`);
  return make("figure.broadcast", make("table", head, rows), note);
}
