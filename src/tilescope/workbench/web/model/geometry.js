// Where cells go on the screen.
//
// An arrangement sends each axis down, across, into blocks (small copies of the grid, set out in
// rows) or to one fixed slice. A plan spells that as digits [target, size, weight] of the row
// number and of the column number. A target is an axis, or the block number after the last axis.
// The size of a cell is its height, and a plan's `aspect` gives its width.

import { clamp, flatten, product, range, sizesOf, unflatten } from "./model.js";

export const PLACES = ["down", "across", "blocks"];
export const LARGEST_CELL = 160;
const LARGEST_FIT = 56;
const THINNEST = 24;
const ASPECTS = [1, 1.25, 1.5, 1.75, 2, 2.5, 3];
const GAPS = { nested: 5, blockAcross: 12, blockDown: 20 };

export const sliceKey = (panel, axis) => `${panel.index}.${panel.axes[axis].name}`;

export function sliceOf(panel, axis, view) {
  const value = view.slices[sliceKey(panel, axis)];
  return Number.isInteger(value) && value >= 0 && value < panel.axes[axis].size ? value : undefined;
}

/** {down, across, blocks}, each a list of axes with the slowest first: the user's, or the scene's. */
export function placesOf(panel, view) {
  const shown = range(panel.axes.length).filter((axis) => panel.axes[axis].size > 1);
  const indexOf = (name) => panel.axes.findIndex((axis) => axis.name === name);
  const chosen = PLACES.map((place) => (view.places[panel.key]?.[place] ?? []).map(indexOf));
  if (
    chosen
      .flat()
      .sort((a, b) => a - b)
      .join() === shown.join()
  ) {
    return Object.fromEntries(PLACES.map((place, i) => [place, chosen[i]]));
  }
  const [down, across] = [panel.down, panel.across].map((axis) => shown.filter((a) => a === axis));
  const blocks = shown.filter((axis) => axis !== panel.down && axis !== panel.across);
  // Hardware axes are listed fastest first, and tensor axes slowest first.
  if (blocks.some((axis) => ["warp", "block"].includes(panel.axes[axis].role))) blocks.reverse();
  if (!across.length && blocks.length) across.push(blocks.pop());
  if (!down.length && blocks.length && !panel.wrap) down.push(blocks.pop());
  return { down, across, blocks };
}

/** The places without the sliced axes, which are in `fixed`. */
export function arrangementOf(panel, view, alsoFixed = {}) {
  const fixed = panel.axes.map((_, axis) => alsoFixed[axis] ?? sliceOf(panel, axis, view) ?? null);
  const places = Object.entries(placesOf(panel, view));
  const free = places.map(([place, axes]) => [place, axes.filter((axis) => fixed[axis] === null)]);
  return { ...Object.fromEntries(free), fixed };
}

function planOf(panel, { down, across, blocks, fixed }, blocksAcross) {
  const sizes = sizesOf(panel);
  let [rows, cols] = [down, across].map((axes) => axes.map((axis) => [axis, sizes[axis], 1]));
  const [only] = across;
  if (panel.wrap && !down.length && across.length === 1 && sizes[only] > panel.wrap) {
    // Whole lines side by side, where one under another would make a sliver.
    let line = panel.wrap;
    while (sizes[only] > 2 * line * line) line *= 2;
    // Only a line of memory that the colours follow has a length that means something.
    if (panel.scene.by_thread || panel.axes[only].role !== "offset")
      while (line % 2 === 0 && 2 * sizes[only] < line * line) line /= 2;
    rows = [[only, Math.ceil(sizes[only] / line), line]];
    cols = [[only, line, 1]];
  }
  for (const digits of [rows, cols]) if (!digits.length) digits.push([-1, 1, 0]);
  if (blocks.length) {
    const count = product(blocks.map((axis) => sizes[axis]));
    rows.unshift([sizes.length, Math.ceil(count / blocksAcross), blocksAcross]);
    cols.unshift([sizes.length, blocksAcross, 1]);
  }
  return { rows, cols, blocks, fixed, aspect: 1 };
}

/** What row or column `index` adds to each target. */
export function shareOf(digits, index, rank) {
  const share = new Array(rank + 1).fill(0);
  const values = unflatten(
    index,
    digits.map((digit) => digit[1]),
  );
  digits.forEach(([target, , weight], i) => target >= 0 && (share[target] += values[i] * weight));
  return share;
}

/** The cell at a row and a column. Null past the end of a ragged last row. */
export function cellAt(panel, plan, row, col) {
  const sizes = sizesOf(panel);
  const [down, across] = [
    shareOf(plan.rows, row, sizes.length),
    shareOf(plan.cols, col, sizes.length),
  ];
  const cell = sizes.map((_, axis) => plan.fixed[axis] ?? down[axis] + across[axis]);
  const [block, blockSizes] = [down.at(-1) + across.at(-1), plan.blocks.map((axis) => sizes[axis])];
  unflatten(block, blockSizes).forEach((value, i) => (cell[plan.blocks[i]] = value));
  return block < product(blockSizes) && cell.every((value, axis) => value < sizes[axis])
    ? cell
    : null;
}

/** [row, column] of a cell. Null if it is outside the panel or in another slice. */
export function placeOf(panel, plan, cell) {
  const inside = (value, axis) =>
    value >= 0 && value < panel.axes[axis].size && (plan.fixed[axis] ?? value) === value;
  if (!cell.every(inside)) return null;
  const block = flatten(
    plan.blocks.map((axis) => cell[axis]),
    plan.blocks.map((axis) => panel.axes[axis].size),
  );
  const number = (digits) =>
    digits.reduce(
      (sum, [target, size, weight]) =>
        target < 0 ? sum : sum * size + (Math.floor((cell[target] ?? block) / weight) % size),
      0,
    );
  return [number(plan.rows), number(plan.cols)];
}

/** The rows, or the columns, of a plan in pixels. */
class Strip {
  constructor(digits, cell, gaps) {
    this.digits = digits;
    this.sizes = digits.map((digit) => digit[1]);
    this.count = product(this.sizes);
    // The short side of a very long tensor stays wide enough to be seen.
    this.cell = Math.max(cell, Math.min(3, THINNEST / this.count));
    [this.spans, this.pitches] = [[], []];
    let span = this.cell;
    for (let level = digits.length - 1; level >= 0; level--) {
      const gap = Math.floor(Math.min(gaps[level], span * 0.75));
      [this.spans[level], this.pitches[level]] = [span, span + gap];
      span = (span + gap) * this.sizes[level] - gap;
    }
    this.extent = span;
  }

  position(index) {
    return unflatten(index, this.sizes).reduce(
      (sum, value, level) => sum + value * this.pitches[level],
      0,
    );
  }

  /** The index at a position, with a fraction for how far into the cell. It passes 1 in a gap. */
  locate(position) {
    let index = 0;
    for (let level = 0; level < this.sizes.length; level++) {
      const value = clamp(Math.floor(position / this.pitches[level]), 0, this.sizes[level] - 1);
      index = index * this.sizes[level] + value;
      position -= value * this.pitches[level];
    }
    return { index, fraction: position / this.cell };
  }

  /** A position as a fractional index, which does not depend on the zoom; and back. */
  toIndex(position) {
    const { index, fraction } = this.locate(position);
    return index + (index < this.count - 1 ? Math.min(fraction, 1) : fraction);
  }

  fromIndex(fractional) {
    const index = clamp(Math.floor(fractional), 0, this.count - 1);
    return this.position(index) + (fractional - index) * this.cell;
  }
}

export function stripsOf(plan, cell, withGaps) {
  const gaps = (digits, blockGap) =>
    digits.map((_, level) => {
      if (!withGaps || level === digits.length - 1) return 0;
      return level === 0 && plan.blocks.length
        ? blockGap
        : GAPS.nested * (digits.length - 1 - level);
    });
  return {
    rows: new Strip(plan.rows, cell, gaps(plan.rows, GAPS.blockDown)),
    cols: new Strip(plan.cols, snapped(cell * plan.aspect), gaps(plan.cols, GAPS.blockAcross)),
  };
}

function largestCell(plan, width, height, withGaps) {
  const [rows, cols] = [plan.rows, plan.cols].map((digits) =>
    product(digits.map((digit) => digit[1])),
  );
  let high = Math.min(width / cols / plan.aspect, height / rows);
  let low = high / 8;
  if (plan.rows.length + plan.cols.length === 2 || !withGaps) return high;
  for (let round = 0; round < 12; round++) {
    const middle = (low + high) / 2;
    const strips = stripsOf(plan, middle, true);
    if (strips.cols.extent <= width && strips.rows.extent <= height) low = middle;
    else high = middle;
  }
  return low;
}

/** Whole pixels, so that all cells are the same size. */
export const snapped = (cell) => (cell >= 4 ? Math.floor(cell) : cell);

/**
 * {plan, cell, grade}: the plan that shows the whole arrangement largest in a box. Cells are
 * square unless wider ones get a better grade from `legibility`.
 */
export function fitted(panel, arrangement, width, height, withGaps, legibility = () => 0) {
  const count = product(arrangement.blocks.map((axis) => panel.axes[axis].size));
  const powers = range(Math.ceil(Math.log2(count)) + 1).map((i) => Math.min(2 ** i, count));
  const sized = (plan) => Math.min(largestCell(plan, width, height, withGaps), LARGEST_FIT);
  let best = null;
  for (const blocksAcross of count <= 12 ? range(count).map((i) => i + 1) : powers) {
    const plan = planOf(panel, arrangement, blocksAcross);
    const score = sized(plan) * (count % blocksAcross ? 0.8 : 1);
    if (!best || score >= best.score) best = { plan, score };
  }
  const fits = ASPECTS.map((aspect) => {
    const plan = { ...best.plan, aspect };
    const cell = snapped(sized(plan));
    return { plan, cell, grade: legibility(snapped(cell * aspect), cell) };
  });
  return fits.reduce((a, b) => (b.grade > a.grade ? b : a));
}
