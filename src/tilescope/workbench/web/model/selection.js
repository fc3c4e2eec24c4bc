// Which root points are selected, and which are sliced away.
//
// A selection is a list of steps, each of which adds points or removes them. A step is
// {panel, cell}, {panel, plan, box: [top, bottom, left, right]}, {where: [[name, low, high]]},
// {ask}, a text of "Go to" that each scene reads by its own layout, or {lit}, which gives each
// scene a set of cells of its last panel.
// It is tested when a cell is drawn, so selecting half of a huge tensor costs nothing.

import { columnsOf, evaluate, pointAt } from "./evaluate.js";
import { placeOf, sliceOf } from "./geometry.js";
import { everyPoint, fieldsAt, linked, ownerFinder, product, sizesOf } from "./model.js";
import { queryTest } from "./query.js";

// The state of a cell, from least to most visible.
export const VOID = 0;
export const UNHELD = 1;
export const SLICED = 2;
export const PASSED_OVER = 3;
export const SHOWN = 4;

const OWNERS_TRIED = 2 ** 20;
const COUNTED_POINTS = 2 ** 18;

// Each panel's cells and the fields for some root points, computed when first wanted.
class Points {
  constructor(scene, roots, count) {
    Object.assign(this, { scene, roots, count, known: new Map() });
  }

  in(panel) {
    if (!this.known.has(panel))
      this.known.set(panel, evaluate(panel.forward, this.roots, this.count));
    return this.known.get(panel);
  }

  /** [valid, values] of an axis of panel `own`, or else of a field or of any panel's axis. */
  named(name, own) {
    this.fields ??= fieldsAt(this.scene, this.roots, this.count);
    const owned = own?.axes.some((axis) => axis.name === name);
    if (!owned && this.fields.has(name)) return [null, this.fields.get(name)];
    for (const panel of owned ? [own] : this.scene.panels) {
      const axis = panel.axes.findIndex((candidate) => candidate.name === name);
      if (axis >= 0) return [this.in(panel)[0], this.in(panel)[axis + 1]];
    }
    return null;
  }
}

function whereTest(conditions, points, panel) {
  const columns = conditions.map(([name]) => points.named(name, panel));
  if (columns.includes(null)) return () => false;
  return (i) =>
    columns.every(
      ([valid, values], c) =>
        (!valid || valid[i]) && values[i] >= conditions[c][1] && values[i] <= conditions[c][2],
    );
}

function stepTest(step, page, points) {
  const panel = page.panels.find(({ key }) => key === step.panel);
  if (step.ask)
    return queryTest(step.ask, points.scene)?.(points.roots, points.count) ?? (() => false);
  if (step.where) return whereTest(step.where, points, panel);
  if (step.lit) {
    const [valid, ...cells] = points.in(points.scene.panels.at(-1));
    const lit = step.lit.get(points.scene);
    return (i) => valid[i] && lit?.has(pointAt(cells, i).join());
  }
  const [valid, ...cells] = points.in(panel);
  if (step.cell)
    return (i) => valid[i] && cells.every((column, axis) => column[i] === step.cell[axis]);
  const [top, bottom, left, right] = step.box;
  return (i) => {
    const place = valid[i] && placeOf(panel, step.plan, pointAt(cells, i));
    return place && place[0] >= top && place[0] <= bottom && place[1] >= left && place[1] <= right;
  };
}

/** The steps that bear on a scene: the user's, or else the scene's own highlights. */
export function stepsFor(page, scene, view) {
  if (!view.selection.length)
    return scene.highlights.map((where) => ({ where, panel: scene.panels[scene.main].key }));
  const bears = (step) => page.panels.some((p) => p.key === step.panel && linked(p.scene, scene));
  return view.selection.filter((step) => !step.panel || bears(step));
}

/** (root columns, count) to SLICED, PASSED_OVER or SHOWN for each. Null if all are shown. */
export function judgeOf(page, scene, view) {
  const steps = stepsFor(page, scene, view);
  const slices = scene.panels
    .flatMap((panel) => panel.axes.map((_, axis) => [panel, axis, sliceOf(panel, axis, view)]))
    .filter((slice) => slice[2] !== undefined);
  if (!steps.length && !slices.length) return null;
  return (roots, count) => {
    const points = new Points(scene, roots, count);
    const states = new Uint8Array(count).fill(steps.length ? PASSED_OVER : SHOWN);
    for (const step of steps) {
      const holds = stepTest(step, page, points);
      for (let i = 0; i < count; i++) if (holds(i)) states[i] = step.remove ? PASSED_OVER : SHOWN;
    }
    for (const [panel, axis, value] of slices) {
      const [valid, ...cells] = points.in(panel);
      for (let i = 0; i < count; i++) if (!valid[i] || cells[axis][i] !== value) states[i] = SLICED;
    }
    return states;
  };
}

// A replicated cell shows its best owner: with warp 1 picked, it is warp 1's.
function tryOtherOwners(panel, cells, found, judge) {
  const { states, copies, roots } = found;
  let pending = [...states.keys()].filter(
    (i) => copies[i] > 1 && states[i] > UNHELD && states[i] < SHOWN,
  );
  const find = pending.length && ownerFinder(panel);
  const smallest = new Map(pending.map((i) => [i, pointAt(roots, i)]));
  for (let k = 1, tried = 0; find && pending.length && tried < OWNERS_TRIED; k++) {
    const others = pending.map((i) => find(pointAt(cells, i), smallest.get(i), k));
    const verdicts = judge(columnsOf(others, roots.length), others.length);
    pending.forEach((i, n) => {
      if (verdicts[n] <= states[i]) return;
      states[i] = verdicts[n];
      roots.forEach((column, axis) => (column[i] = others[n][axis]));
    });
    tried += pending.length + 64;
    pending = pending.filter((i) => copies[i] > k + 1 && states[i] < SHOWN);
  }
  return pending.length > 0;
}

/** {states, copies, roots, partial} of cells. `exists` is 0 where there is no cell. */
export function inspected(panel, cells, exists, judge) {
  const count = exists.length;
  const [copies, ...roots] = evaluate(panel.backward, cells, count);
  const states = judge ? judge(roots, count) : new Uint8Array(count).fill(SHOWN);
  for (let i = 0; i < count; i++)
    if (!exists[i] || !copies[i]) states[i] = exists[i] ? UNHELD : VOID;
  const found = { states, copies, roots };
  return { ...found, partial: Boolean(judge) && tryOtherOwners(panel, cells, found, judge) };
}

/** {count, values}: how many root points are selected, and each axis's values among them. */
export function census(page, scene, view) {
  const [count, judge] = [product(sizesOf(scene)), judgeOf(page, scene, view)];
  if (!judge || count > COUNTED_POINTS) return null;
  const roots = everyPoint(scene);
  const [states, [valid]] = [
    judge(roots, count),
    evaluate(scene.panels.at(-1).forward, roots, count),
  ];
  const chosen = [...states.keys()].filter((i) => states[i] === SHOWN && valid[i]);
  const points = chosen.length ? new Points(scene, roots, count) : null;
  const valuesIn = (panel) =>
    points
      .in(panel)
      .slice(1)
      .map((column) => new Set(chosen.map((i) => column[i])));
  return { count: chosen.length, valuesIn };
}
