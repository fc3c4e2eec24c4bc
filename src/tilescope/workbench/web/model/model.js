// What is in a cell, and who owns it.
//
// A scene has one root space, and each panel is a space that the root maps into. A panel's
// `forward` program gives [valid, ...cell] for a root point. Its `backward` program gives
// [copies, ...smallest root point] for a cell. Many points travel as columns, one array an axis.

import { columnsOf, evaluate, evaluateAt, pointAt, unpacked, xor } from "./evaluate.js";

export const LISTED_POINTS = 2 ** 22;

export const sizesOf = (space) => space.axes.map((axis) => axis.size);
export const product = (sizes) => sizes.reduce((a, b) => a * b, 1);
export const flatten = (point, sizes) =>
  point.reduce((flat, value, i) => flat * sizes[i] + value, 0);
export const clamp = (value, low = 0, high = 1) => Math.min(Math.max(value, low), high);
export const range = (count) => Array.from({ length: count }, (_, i) => i);

export function unflatten(flat, sizes) {
  const point = [];
  for (let i = sizes.length - 1; i >= 0; i--) {
    point[i] = flat % sizes[i];
    flat = Math.floor(flat / sizes[i]);
  }
  return point;
}

/** A page as Python sent it, with the links between its parts filled in. */
export function prepared(sent) {
  const page = structuredClone(sent);
  page.scenes.forEach((scene, s) => {
    scene.signature = JSON.stringify(scene.axes.map(({ name, size }) => [name, size]));
    // [name, values] pairs. The first is written in the cells, and all are in the inspector.
    scene.readings = scene.readings.map(([name, values]) => [name, unpacked(values)]);
    scene.values = scene.readings[0]?.[1];
    scene.panels.forEach((panel, index) =>
      Object.assign(panel, { scene, index, key: `${s}.${index}` }),
    );
  });
  page.panels = page.scenes.flatMap((scene) => scene.panels);
  page.signature = JSON.stringify(page.panels.map((panel) => [panel.key, panel.axes]));
  return page;
}

/** Scenes over the same root, such as a tile before and after a fix, move together. */
export const linked = (a, b) => a.signature === b.signature;

/** The cell that a root point lands on, or null. */
export function cellOf(panel, root) {
  const [valid, ...cell] = evaluateAt(panel.forward, root);
  return valid ? cell : null;
}

export function cellsOf(panel, roots) {
  const [valid, ...cells] = evaluate(
    panel.forward,
    columnsOf(roots, panel.scene.axes.length),
    roots.length,
  );
  return roots.map((_, i) => (valid[i] ? pointAt(cells, i) : null));
}

/** Every root point as columns, first axis fastest. */
export function everyPoint(scene) {
  const count = product(sizesOf(scene));
  let stride = 1;
  return sizesOf(scene).map((size) => {
    const column = new Float64Array(count);
    for (let i = 0; i < count; i++) column[i] = Math.floor(i / stride) % size;
    stride *= size;
    return column;
  });
}

// Keys cell * points + root in order, so that the owners of one cell are neighbours.
function listing(panel) {
  const [points, sizes] = [product(sizesOf(panel.scene)), sizesOf(panel)];
  if (points > LISTED_POINTS || points * product(sizes) > Number.MAX_SAFE_INTEGER) return null;
  const [valid, ...cells] = evaluate(panel.forward, everyPoint(panel.scene), points);
  const keys = valid.map((holds, i) => {
    let flat = 0;
    for (let axis = 0; axis < sizes.length; axis++) {
      if (cells[axis][i] < 0 || cells[axis][i] >= sizes[axis]) return Infinity;
      flat = flat * sizes[axis] + cells[axis][i];
    }
    return holds ? flat * points + i : Infinity;
  });
  return keys.sort();
}

function firstAtLeast(sorted, value) {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (sorted[middle] < value) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** (cell, its smallest owner, k) to its k-th owner. Null if only the smallest can be found. */
export function ownerFinder(panel) {
  if (panel.kernel) {
    return (cell, smallest, k) =>
      panel.kernel.reduce(
        (root, vector, bit) =>
          Math.floor(k / 2 ** bit) % 2 ? root.map((v, i) => xor(v, vector[i])) : root,
        smallest,
      );
  }
  if (panel.listing === undefined) panel.listing = listing(panel);
  const [keys, rootSizes] = [panel.listing, sizesOf(panel.scene).reverse()];
  const [points, sizes] = [product(rootSizes), sizesOf(panel)];
  if (!keys) return null;
  return (cell, smallest, k) => {
    const key = keys[firstAtLeast(keys, flatten(cell, sizes) * points) + k];
    return unflatten(key % points, rootSizes).reverse();
  };
}

/** {count, roots}: how many own the cell, and the first `most` of them. Null with no inverse. */
export function ownersOf(panel, cell, most) {
  if (!panel.backward) return null;
  const [count, ...smallest] = evaluateAt(panel.backward, cell);
  const find = count > 1 && ownerFinder(panel);
  if (!find) return { count, roots: count ? [smallest] : [] };
  return { count, roots: range(Math.min(count, most)).map((k) => find(cell, smallest, k)) };
}

/** Field name to its values. */
export function fieldsAt(scene, roots, count) {
  const values = evaluate(scene.program, roots, count);
  return new Map(scene.fields.map((field, i) => [field.name, values[i]]));
}

export const fieldNamed = (scene, name) => scene.fields.find((field) => field.name === name);

export const valueAt = (scene, root, values = scene.values) =>
  values[scene.value_row ? evaluateAt(scene.value_row, root)[0] : flatten(root, sizesOf(scene))];

/** A value with at most `digits` digits, or else with as few as name it exactly in its `array`. */
export function valueText(value, digits, array) {
  if (typeof value !== "number") return String(value ?? "");
  if (!Number.isFinite(value)) return Number.isNaN(value) ? "nan" : value > 0 ? "inf" : "-inf";
  if (Number.isInteger(value) && Math.abs(value) < (digits ? 1e7 : 2 ** 53)) return String(value);
  const rounded = (count) => Number(value.toPrecision(count));
  if (digits) {
    const plain = String(rounded(digits));
    return plain.length > digits + 4 ? value.toExponential(1) : plain;
  }
  const exact =
    array instanceof Float32Array && range(9).find((n) => Math.fround(rounded(n + 1)) === value);
  return String(typeof exact === "number" ? rounded(exact + 1) : value);
}
