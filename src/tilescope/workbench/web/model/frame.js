// One window of a panel, computed: which cells are in it, and their owners and colours.
//
// The cost follows the window and never the layout. Where cells are smaller than `pitch` pixels,
// one stands for each bucket of them. Its place in the bucket is jittered, since a power-of-two
// step would make every swizzle look uniform.

import { colorist, paintOf } from "./color.js";
import { pointAt } from "./evaluate.js";
import { shareOf, stripsOf } from "./geometry.js";
import { fieldsAt, product, sizesOf, valueAt } from "./model.js";
import { inspected, judgeOf, SLICED, stepsFor, UNHELD, VOID } from "./selection.js";

const SEARCHED_CELLS = 2 ** 22;

const jitter = (bucket, salt) =>
  ((Math.imul((bucket % 2 ** 31) ^ salt, 0x9e3779b1) >>> 8) * 1.618034) % 1;

function bucketsOf(strip, from, to, pitch) {
  const step = Math.max(Math.ceil(pitch / strip.cell), 1);
  const [first, last] = [from, to].map((position) =>
    Math.floor(strip.locate(position).index / step),
  );
  return { step, first, count: last - first + 1 };
}

function indexesOf(strip, { step, first, count }, offsetOf) {
  return Array.from({ length: count }, (_, i) =>
    Math.min((first + i) * step + offsetOf(first + i), strip.count - 1),
  );
}

// The cells at every pair of a row and a column, as columns.
function crossed(panel, plan, rows, cols) {
  const sizes = sizesOf(panel);
  const [down, across] = [
    [plan.rows, rows],
    [plan.cols, cols],
  ].map(([digits, indexes]) => indexes.map((index) => shareOf(digits, index, sizes.length)));
  const exists = new Uint8Array(rows.length * cols.length).fill(1);
  const summed = (target, size) => {
    const [column, shares] = [
      new Float64Array(exists.length),
      Float64Array.from(across, (share) => share[target]),
    ];
    for (let row = 0, i = 0; row < rows.length; row++) {
      const base = down[row][target];
      for (let col = 0; col < cols.length; col++, i++) {
        if (base + shares[col] < size) column[i] = base + shares[col];
        else exists[i] = 0;
      }
    }
    return column;
  };
  const cells = sizes.map((size, axis) => summed(axis, size).map((v) => plan.fixed[axis] ?? v));
  let stride = product(plan.blocks.map((axis) => sizes[axis]));
  const blocks = plan.blocks.length && summed(sizes.length, stride);
  for (const axis of plan.blocks) {
    stride /= sizes[axis];
    cells[axis] = blocks.map((block) => Math.floor(block / stride) % sizes[axis]);
  }
  return { cells, exists };
}

function contentOf({ page, view }, panel, plan, rows, cols) {
  const { scene } = panel;
  const { cells, exists } = crossed(panel, plan, rows, cols);
  const colors = new Int32Array(exists.length);
  if (!panel.backward) return { states: exists.map((cell) => (cell ? SLICED : VOID)), colors };
  const found = inspected(panel, cells, exists, judgeOf(page, scene, view));
  const fields = fieldsAt(scene, found.roots, exists.length);
  const valueOf = (i) => valueAt(scene, pointAt(found.roots, i));
  const colorOf = colorist(scene, paintOf(scene, view), fields, valueOf);
  for (let i = 0; i < colors.length; i++) if (found.states[i] > UNHELD) colors[i] = colorOf(i);
  return { ...found, fields, colors, valueOf };
}

// A sample could miss the one wrong element of a diff, so each bucket shows its gravest class.
function keepGravest(context, frame, field) {
  const { panel, plan, rows, cols, down, across } = frame;
  const gravest = frame.fields.get(field);
  for (let offset = 0; offset < down.step * across.step; offset++) {
    const other = contentOf(
      context,
      panel,
      plan,
      indexesOf(rows, down, () => offset % down.step),
      indexesOf(cols, across, () => Math.floor(offset / down.step)),
    );
    other.fields.get(field).forEach((value, i) => {
      if (other.states[i] <= UNHELD || value <= gravest[i]) return;
      [gravest[i], frame.colors[i], frame.states[i]] = [value, other.colors[i], other.states[i]];
    });
  }
}

/**
 * `camera` is {cell, x, y}: the size of a cell, and where the first one is.
 * `box` is {left, top, width, height}: the window. `thorough` allows a slower, better sample.
 */
export function frameOf(context, panel, plan, camera, box, pitch, thorough = false) {
  const { rows, cols } = stripsOf(plan, camera.cell, context.view.gaps);
  const down = bucketsOf(rows, box.top - camera.y, box.top + box.height - camera.y, pitch);
  const across = bucketsOf(cols, box.left - camera.x, box.left + box.width - camera.x, pitch);
  const [rowIndexes, colIndexes] = [
    [rows, down, 0x2545],
    [cols, across, 0x6c07],
  ].map(([strip, buckets, salt]) =>
    indexesOf(strip, buckets, (bucket) => Math.floor(jitter(bucket, salt) * buckets.step)),
  );
  const frame = {
    ...camera,
    panel,
    plan,
    box,
    rows,
    cols,
    down,
    across,
    rowIndexes,
    colIndexes,
    ...contentOf(context, panel, plan, rowIndexes, colIndexes),
    sampled: down.step > 1 || across.step > 1,
    selecting: stepsFor(context.page, panel.scene, context.view).length > 0,
  };
  const paint = paintOf(panel.scene, context.view);
  const covered =
    Math.min(down.count * down.step, rows.count) * Math.min(across.count * across.step, cols.count);
  if (thorough && frame.sampled && paint.kind === "classes" && panel.backward) {
    frame.gravest =
      covered <= SEARCHED_CELLS && frame.colors.length * down.step ** 2 <= 2 * SEARCHED_CELLS;
    if (frame.gravest) keepGravest(context, frame, paint.field);
  }
  return frame;
}

/** Calls `visit` with the number, left, top and column of each sample. */
export function eachSample(frame, visit) {
  const lefts = frame.colIndexes.map((col) => frame.x + frame.cols.position(col));
  frame.rowIndexes.forEach((row, r) => {
    const top = frame.y + frame.rows.position(row);
    lefts.forEach((left, c) => visit(r * lefts.length + c, left, top, c));
  });
}

/** Whether what a strip has located is in a cell, and not in a gap. */
export const inside = ({ fraction }) => fraction >= 0 && fraction < 1;

/** [row, column] under a point. `nearest` takes the closest cell for a point outside any. */
export function placeUnder(frame, x, y, nearest = false) {
  const [down, across] = [frame.rows.locate(y - frame.y), frame.cols.locate(x - frame.x)];
  return nearest || (inside(down) && inside(across)) ? [down.index, across.index] : null;
}

/** The top left corner of a cell. */
export const cornerOf = (frame, [row, col]) => [
  frame.x + frame.cols.position(col),
  frame.y + frame.rows.position(row),
];
