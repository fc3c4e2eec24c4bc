// @ts-check
// What of one picture's view still means something in another.

import { sliceKey, sliceOf } from "./geometry.js";
import { fieldNamed } from "./model.js";
import { queryTest } from "./query.js";
import { newView } from "./state.js";

/** @typedef {Record<string, any>} View As `newView` makes it. */
/** @typedef {{name: string, size: number}} Axis */
/** @typedef {{key: string, axes: Axis[]}} Panel */
/** @typedef {{scenes: object[], panels: Panel[]}} Page */

/** @param {Panel} panel */
const axesOf = (panel) => JSON.stringify(panel.axes.map(({ name, size }) => [name, size]));

/**
 * `part` of a view of `from`, with its panel's key in `to`. Null if `to` has no such panel.
 * @param {View | null} part
 * @param {Page} from
 * @param {Page} to
 */
function onTwin(part, from, to) {
  const panel = from.panels.find(({ key }) => key === part?.panel);
  const twins = to.panels.filter((other) => panel && axesOf(other) === axesOf(panel));
  const twin = twins.find(({ key }) => key === panel?.key) ?? twins[0];
  return twin ? { ...part, panel: twin.key } : null;
}

/**
 * @param {View} view
 * @param {Page} from
 * @param {Page} to
 */
function selectionIn(view, from, to) {
  /** @param {View} step */
  const moved = (step) => {
    if (step.panel) return onTwin(step, from, to);
    /** @param {object} scene */
    const bears = (scene) =>
      step.ask ? queryTest(step.ask, scene) : fieldNamed(scene, step.where?.[0][0]);
    return to.scenes.some(bears) ? step : null;
  };
  const steps = view.selection.map(moved);
  return steps.includes(null) ? [] : steps;
}

/**
 * @param {View} view
 * @param {Page} from
 * @param {Page} to
 */
function slicesIn(view, from, to) {
  /** @param {Page} page */
  const everyAxis = (page) =>
    page.panels.flatMap((panel) => panel.axes.map(({ name }, axis) => ({ panel, axis, name })));
  const pairs = everyAxis(from).flatMap(({ panel, axis, name }) => {
    const [value, key] = [sliceOf(panel, axis, view), sliceKey(panel, axis)];
    const alike = everyAxis(to).filter((other) => other.name === name);
    const twin = alike.find((other) => sliceKey(other.panel, other.axis) === key) ?? alike[0];
    return twin && value !== undefined ? [[sliceKey(twin.panel, twin.axis), value]] : [];
  });
  return Object.fromEntries(pairs);
}

/**
 * The palette, guides, slices and selection of a view of `from`, as they are written for `to`.
 * @param {View} view
 * @param {Page} from
 * @param {Page} to
 */
export function lookIn(view, from, to) {
  const { palette, ranges, gaps, lines, numbers } = view;
  const [selection, slices] = [selectionIn(view, from, to), slicesIn(view, from, to)];
  const pinned = onTwin(view.pinned, from, to);
  return structuredClone({ palette, ranges, gaps, lines, numbers, selection, slices, pinned });
}

/**
 * The colour channels of a view, if `to` has all their fields.
 * @param {View} view
 * @param {Page} to
 */
export function channelsIn({ fields }, to) {
  /** @param {string} name */
  const isKnown = (name) => to.scenes.some((scene) => fieldNamed(scene, name));
  return fields && Object.values(fields).every(isKnown) ? { ...fields } : null;
}

/**
 * The view with which `to` opens in the place of `from`.
 * @param {View} view
 * @param {Page} from
 * @param {Page} to
 */
export const carried = (view, from, to) => ({
  ...newView(),
  ...lookIn(view, from, to),
  fields: channelsIn(view, to),
});
