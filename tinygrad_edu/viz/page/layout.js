// Where each box goes: a layered (Sugiyama) drawing, in rows from the loss upwards. An arrow keeps
// a "lane" free in each row that it crosses, as that method's dummy nodes do.
// A tall graph is then cut into columns, as a newspaper's text is.

const [BOX_HEIGHT, ROW_HEIGHT, GAP, GUTTER] = [48, 68, 18, 44]; // pixels
// Arrows that cross more rows, or more arrows from one box, get no lane and pass behind the boxes.
const [LONGEST_LANE, MOST_LANES] = [40, 6];
// How hard each holds its place, so chains stay straight.
const WEIGHT = { op: 1, lane: 1e-2, leaf: 1e-4 };

/** Give each box a `row` and an `x`, and each arrow a `lane`: its x in each row that it crosses.
 * A row takes `mostLeaves` leaves, and any more go in the rows above. */
function arrange(boxes, mostLeaves) {
  const [rows, leavesIn] = [[], []];
  for (const box of boxes.toReversed()) {
    box.row = Math.max(0, ...box.out.map((arrow) => arrow.to.row + 1));
    if (!box.node.op) {
      while (leavesIn[box.row] >= mostLeaves) box.row++;
      leavesIn[box.row] = (leavesIn[box.row] ?? 0) + 1;
    }
    (rows[box.row] ??= []).push(box);
    for (const arrow of box.out) arrow.lane = [];
    for (const arrow of box.out
      .slice(0, MOST_LANES)
      .filter(({ to }) => box.row - to.row <= LONGEST_LANE)) {
      for (let crossed = arrow.to.row + 1; crossed < box.row; crossed++) rows[crossed].push(arrow);
    }
  }
  return rows.map((row) => {
    const blocks = removeOverlaps(row.map(preferredBlock));
    for (const { centre, width, members } of blocks) {
      let left = centre - width / 2;
      for (const { item, width } of members) {
        if (item.lane) item.lane.push(left + width / 2);
        else item.x = left + width / 2;
        left += width;
      }
    }
    return {
      left: blocks[0].centre - blocks[0].width / 2,
      right: blocks.at(-1).centre + blocks.at(-1).width / 2,
    };
  });
}

/** How far an arrow has got, on its way up. Operands start a hair apart, to keep them in order. */
const reached = (arrow) =>
  arrow.lane.at(-1) ?? arrow.to.x + (arrow.position - (arrow.to.in.length - 1) / 2) / 100;

/** A box or a lane, as a block of its own at the place where it would like to be. */
function preferredBlock(item) {
  const block = (centre, weight, width) => ({ centre, weight, width, members: [{ item, width }] });
  if (item.lane) return block(reached(item), WEIGHT.lane, GAP);
  const pulling = item.out.filter(({ to }) => !item.node.op || to.row === item.row - 1);
  const centre = pulling.reduce((sum, arrow) => sum + reached(arrow) / pulling.length, 0);
  return block(centre, item.node.op ? WEIGHT.op : WEIGHT.leaf, item.width + GAP);
}

/**
 * Join blocks that overlap, side by side, where their weighted pulls balance ("pool adjacent
 * violators").
 */
function removeOverlaps(blocks) {
  const placed = [];
  for (let right of blocks.sort((a, b) => a.centre - b.centre)) {
    while (
      placed.length &&
      right.centre - placed.at(-1).centre < (placed.at(-1).width + right.width) / 2
    ) {
      const left = placed.pop();
      const pull =
        left.weight * (left.centre + right.width / 2) +
        right.weight * (right.centre - left.width / 2);
      left.weight += right.weight;
      left.centre = pull / left.weight;
      left.width += right.width;
      left.members.push(...right.members);
      right = left;
    }
    placed.push(right);
  }
  return placed;
}

/** Cut the rows into columns. Returns the size of it all, and each row's top, column and shift. */
function cutIntoColumns(rows, columns) {
  const length = Math.ceil(rows.length / columns);
  const places = [];
  let width = 0;
  for (let first = rows.length - 1; first >= 0; first -= length) {
    const column = rows.slice(Math.max(first - length + 1, 0), first + 1);
    const [left, right] = [
      Math.min(...column.map((row) => row.left)),
      Math.max(...column.map((row) => row.right)),
    ];
    if (width) width += GUTTER;
    column.forEach(
      (_, line) =>
        (places[first - line] = { top: line * ROW_HEIGHT, start: width, shift: width - left }),
    );
    width += right - left;
  }
  return { places, width, height: (length - 1) * ROW_HEIGHT + BOX_HEIGHT };
}
