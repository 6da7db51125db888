// Gives each entity a cell of its own, so that no label covers another. The same graph always looks the same.

export const CELL = { width: 128, height: 50 };
const SPARE_CELLS = 1.2;
const MOST_ROUNDS = 8;
const NEIGHBOURHOOD = 60;

const distance = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);

/** Cells in staggered rows, as bricks lie, in a rectangle of about this shape. Those near its middle come first. */
function cellsFor(number, aspect) {
  const wanted = Math.ceil(number * SPARE_CELLS) + 2;
  const columns = Math.max(2, Math.round(Math.sqrt((wanted * aspect * CELL.height) / CELL.width)));
  const rows = Math.ceil(wanted / columns);
  const cells = Array.from({ length: rows * columns }, (_, index) => {
    const [row, column] = [Math.floor(index / columns), index % columns];
    return { x: (column - (columns - 1) / 2 + (row % 2) / 2) * CELL.width, y: (row - (rows - 1) / 2) * CELL.height };
  });
  return nearest(cells, { x: 0, y: 0 });
}

const nearest = (cells, point) => cells.toSorted((a, b) => distance(a, point) - distance(b, point));

/** Each connected part breadth first, so that an entity comes soon after its neighbours. */
function inOrder(nodes) {
  const ordered = new Set();
  for (const start of nodes) {
    const part = new Set(ordered.has(start) ? [] : [start]);
    for (const node of part) {
      ordered.add(node);
      for (const other of node.near) part.add(other);
    }
  }
  return [...ordered];
}

/** Sets `x` and `y` on nodes that have `near`, a set of their neighbours. The first gets the middle. */
export function layOut(nodes, aspect) {
  const cells = cellsFor(nodes.length, aspect);
  const [cellOf, nodeAt] = [new Map(), new Map()];
  const put = (node, cell) => {
    nodeAt.set(cell, node);
    if (node) cellOf.set(node, cell);
  };
  const swap = (a, b) => {
    const [first, second] = [nodeAt.get(a), nodeAt.get(b)];
    put(first, b);
    put(second, a);
  };
  const strain = (cell) =>
    [...(nodeAt.get(cell)?.near ?? [])].reduce((sum, other) => sum + distance(cell, cellOf.get(other)) ** 2, 0);
  const firstPlaced = (node) => cellOf.get([...node.near].find((other) => cellOf.has(other))) ?? cells[0];

  for (const node of inOrder(nodes)) {
    const free = cells.filter((cell) => !nodeAt.has(cell));
    put(node, nearest(free, firstPlaced(node))[0]);
  }
  // Two entities change places whenever that shortens their lines.
  const around = new Map(cells.map((cell) => [cell, nearest(cells, cell).slice(1, NEIGHBOURHOOD)]));
  for (let round = 0; round < MOST_ROUNDS; round++) {
    for (const [cell, others] of around) {
      for (const other of others) {
        const before = strain(cell) + strain(other);
        swap(cell, other);
        if (strain(cell) + strain(other) >= before) swap(cell, other);
      }
    }
  }
  for (const node of nodes) Object.assign(node, cellOf.get(node));
}
