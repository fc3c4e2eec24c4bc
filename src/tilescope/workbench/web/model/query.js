// The "Go to" box, which takes what `tilescope where` takes: `17,42`, `0:8,42`, `lane=5 warp=3`
// or `T37:2`. It follows jobs/question.py, which also sends each scene's spaces; a test holds the
// two together.

import { evaluate, evaluateAt, pointAt } from "./evaluate.js";
import { cellOf, everyPoint, LISTED_POINTS, product, sizesOf } from "./model.js";

const DIGITS = "(?:0x[\\da-f]{1,30}|0b[01]{1,64}|\\d{1,30})";
const [ONE, INCLUSIVE, SLICE] = [
  `(-?${DIGITS})`,
  `(${DIGITS})-(${DIGITS})`,
  `(-?${DIGITS})?:(-?${DIGITS})?(?::0*1|:)?|[.*]`,
].map((pattern) => new RegExp(`^(?:${pattern})$`, "i"));
const LABEL = /^(?:B(?<block>\d+):)?T(?<thread>\d+)(?::(?<register>\d+))?$/i;
const [ELEMENT, BYTE] = [/^([\w$]+)\s*((?:\[\s*\d+\s*\]\s*)+)$/, /^byte\s+([\d,]+)\s+of\s+(.+)$/];
const NAME_THEN_NUMBER = /(?<![\w.])([A-Za-z_][\w.']*)\s+(?=\d)/g;

const numberOf = (word) => (word[0] === "-" ? -Number(word.slice(1)) : Number(word));
const namesOf = (axes) => axes.map((axis) => axis.name);
const varying = (space) => space.axes.filter(({ low, high }) => low < high);

const wordsOf = (text) =>
  text
    .replace(/\s*=\s*/g, "=")
    .replace(/^[\s()[\],]+|[\s()[\],]+$/g, "")
    .split(/[\s,]+/)
    .filter(Boolean);

// `0:8` stops before 8 and `0-7` includes 7.
function positions(word, { name, low, high }) {
  const [listed, slice] = [word.match(ONE) ?? word.match(INCLUSIVE), word.match(SLICE)];
  if (!listed && !slice) throw new Error(`“${word}” is no position: write 5, 0:8 or 0-7`);
  const [first, last] = listed
    ? [numberOf(listed[1]), numberOf(listed.at(-1))]
    : [slice[1] ? numberOf(slice[1]) : low, slice[2] ? numberOf(slice[2]) - 1 : high];
  if (first < low || first > high) throw new Error(`${name} goes from ${low} to ${high}`);
  if (last < first) throw new Error(`“${word}” selects nothing: 0:8 stops before 8`);
  return [first, Math.min(last, high)];
}

function nameOf(word, { every, spellings }) {
  const [names, lower] = [[...new Set(every.flatMap((s) => namesOf(s.axes)))], word.toLowerCase()];
  if (names.includes(word)) return word;
  if (Object.hasOwn(spellings, lower)) return spellings[lower];
  const own = new Set(every.flatMap((space) => (space.kind === "fields" ? [] : namesOf(space.axes))));
  const longer = [...own].filter((name) => word.length > 1 && name.toLowerCase().includes(lower));
  if (longer.length !== 1) throw new Error(`“${word}” does not name one of: ${names.join(", ")}`);
  return longer[0];
}

function byName(text, spaces) {
  const named = new Map();
  for (const part of wordsOf(text)) {
    const [, word, value] = part.match(/^([^=]*)=?(.*)$/);
    const name = nameOf(word, spaces);
    if (named.has(name) || !value) throw new Error(`give ${name} one value, as in ${name}=0`);
    named.set(name, value);
  }
  const [names, tensor] = [[...named.keys()], spaces.every[spaces.tensor]];
  const hasAll = (space) => names.every((name) => namesOf(space.axes).includes(name));
  const isTensor = hasAll(tensor) && varying(tensor).every(({ name }) => named.has(name));
  const space = isTensor ? tensor : spaces.every.find(hasAll);
  if (!space) throw new Error(`${names.join(" and ")} cannot be asked together`);
  return [space, named];
}

function byPosition(text, { every, tensor }) {
  const parts = wordsOf(text);
  for (const space of [every[tensor], ...every.filter(({ kind }) => kind === "between")]) {
    const axes = [space.axes, varying(space)].find((some) => some.length === parts.length);
    if (axes) return [space, new Map(axes.map(({ name }, i) => [name, parts[i]]))];
  }
  const names = namesOf(every[tensor].axes).join(", ");
  throw new Error(`write one number for each of ${names}, or name an axis`);
}

function byLabel(label, { every }) {
  const space = every.find(({ kind }) => kind === "threads");
  if (!space) throw new Error(`“${label[0]}” names a thread, and this layout has none`);
  return [space, new Map(Object.entries(label.groups).filter(([, word]) => word))];
}

// A kernel's array is also asked as `tile[3][5]` or `byte 404 of smem`.
function inAxes(text, array) {
  const [element, byte] = [text.trim().match(ELEMENT), text.trim().match(BYTE)];
  if (!element && !byte) return text.replaceAll("threadIdx.", "");
  const { name, size, shape, width } = array;
  const wanted = element?.[1] ?? byte[2];
  if (wanted !== name) throw Object.assign(new Error(`${wanted} is not drawn here`), { isOther: true });
  const indices = element?.[2].match(/\d+/g);
  if (indices && shape) return indices.join();
  if (indices && (!size || indices.length > 1)) throw new Error(`ask for byte N of ${name}`);
  const first = indices ? indices[0] * size : Number(byte[1].replaceAll(",", ""));
  return `byte=${Math.max(first - width + 1, 0)}:${first + (indices ? size : 1)}`;
}

/** {space, ranges}, with [low, high] or null for each axis. Throws an Error that says what is wrong. */
export function readQuery(asked, scene) {
  const text = scene.spaces.array ? inAxes(asked, scene.spaces.array) : asked;
  const [label, spelled] = [text.trim().match(LABEL), text.replace(NAME_THEN_NUMBER, "$1=")];
  const [space, named] = label
    ? byLabel(label, scene.spaces)
    : spelled.includes("=")
      ? byName(spelled, scene.spaces)
      : byPosition(text, scene.spaces);
  if (space.held && product(sizesOf(scene.holders)) > LISTED_POINTS)
    throw new Error("this layout has too many registers to search: ask `tilescope where`");
  const rangeOf = (axis) => (named.has(axis.name) ? positions(named.get(axis.name), axis) : null);
  return { space, ranges: space.axes.map(rangeOf) };
}

function rangeTest({ space, ranges }, scene, roots, count) {
  const { forward } = scene.panels[space.panel] ?? space;
  const [valid, ...columns] = evaluate(forward, roots, count);
  return (i) =>
    valid[i] && ranges.every((r, axis) => !r || (columns[axis][i] >= r[0] && columns[axis][i] <= r[1]));
}

// In a tensor of values, an element is meant if any of its owners is. The tensor folds over a tile.
function heldTest(query, { holders }) {
  const [points, count] = [everyPoint(holders), product(sizesOf(holders))];
  const [tile, isMeant] = [sizesOf(holders.panels[0]), rangeTest(query, holders, points, count)];
  const [valid, ...cells] = evaluate(holders.panels[0].forward, points, count);
  const held = new Set();
  for (let i = 0; i < count; i++) if (valid[i] && isMeant(i)) held.add(pointAt(cells, i).join());
  return (roots) => (i) =>
    held.has(tile.map((size, axis) => roots.at(axis - tile.length)[i] % size).join());
}

function newTest(text, scene) {
  try {
    const query = readQuery(text, scene);
    if (query.space.held) return heldTest(query, scene);
    return (roots, count) => rangeTest(query, scene, roots, count);
  } catch {
    return null;
  }
}

/** (root columns, count) to a test of the i-th. Null if the text means nothing in this scene. */
export function queryTest(text, scene) {
  scene.tests ??= new Map();
  if (!scene.tests.has(text)) scene.tests.set(text, newTest(text, scene));
  return scene.tests.get(text);
}

/** The {panel, cell} that a query means, if it pins down every axis of its space. */
export function spotOf({ space, ranges }, scene) {
  const ends = ranges.map((range, i) => range ?? [space.axes[i].low, space.axes[i].high]);
  if (ends.some(([low, high]) => low < high)) return null;
  const cell = ends.map(([low]) => low);
  if (space.panel !== null) return { panel: scene.panels[space.panel].key, cell };
  const [copies, ...root] = space.backward ? evaluateAt(space.backward, cell) : [0];
  const found = copies && (space.held ? cellOf(scene.holders.panels[0], root) : root);
  if (!found || found.length !== scene.axes.length) return null;
  const [panel] = scene.panels;
  return cellOf(panel, found) && { panel: panel.key, cell: cellOf(panel, found) };
}
