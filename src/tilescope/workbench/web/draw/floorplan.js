// Where the cards go, so that their cells are as large as can be.
//
// Cards keep their order. A setting is a box [left, top, width, height] for each, in fractions.

import { fitOf } from "./flat.js";
import { range } from "../model/model.js";

export const GAP = 10;
const [HEADER, LEGIBLE, NARROWEST, LOWEST] = [34, 30, 170, 90];
const [UNITS, MOST_SEARCHED] = [12, 6];
const sum = (values) => values.reduce((a, b) => a + b, 0);

// How good an item looks in a card of this size, as the pixels of a cell that looks as good.
function meritOf(item, view, width, height) {
  const { diagram } = item;
  if (diagram) return 16 * Math.min(width / diagram.width, height / diagram.height, 1);
  if (view.stacks[item.key]) return (Math.min(width, height) / 90) ** 2;
  const { cell, grade } = fitOf(item, view, width, height);
  return Math.min(cell, LEGIBLE) * (grade ? 1.4 : 1);
}

function grid(count, columns) {
  const rows = Math.ceil(count / columns);
  return range(count).map((i) => {
    const row = Math.floor(i / columns);
    const inRow = Math.min(columns, count - row * columns);
    return [(i % columns) / inRow, row / rows, 1 / inRow, 1 / rows];
  });
}

// The cheapest setting in columns of any width, each of which stacks some cards evenly.
function columnsOf(count, costOf) {
  const known = new Map();
  const rest = (first, used) => {
    if (first === count) return { cost: used === UNITS ? 0 : Infinity, boxes: [] };
    const key = first * (UNITS + 1) + used;
    if (known.has(key)) return known.get(key);
    let best = { cost: Infinity, boxes: [] };
    for (let cards = 1; first + cards <= count; cards++) {
      for (let units = 2; used + units <= UNITS; units++) {
        const after = rest(first + cards, used + units);
        if (after.cost >= best.cost) continue;
        const boxes = range(cards).map((i) => [used / UNITS, i / cards, units / UNITS, 1 / cards]);
        // Of settings that are as good, the one with the most even columns.
        const cost = sum(boxes.map((box, i) => costOf(first + i, box) * (1 + box[2] / 20)));
        if (cost + after.cost < best.cost)
          best = { cost: cost + after.cost, boxes: [...boxes, ...after.boxes] };
      }
    }
    known.set(key, best);
    return best;
  };
  return rest(0, 0).boxes;
}

export function bestSetting(items, view, width, height) {
  const costs = new Map();
  // The reciprocal, so that one tiny picture is not made up for by a huge one.
  const costOf = (i, [, , across, down]) => {
    const [wide, tall, key] = [across * width - GAP, down * height - GAP, `${i} ${across} ${down}`];
    if (!costs.has(key)) {
      const sides = [wide, tall - HEADER].map((side) => Math.max(side, 20));
      const cramped = wide < NARROWEST || tall - HEADER < LOWEST;
      costs.set(key, (cramped ? 4 : 1) / meritOf(items[i], view, ...sides));
    }
    return costs.get(key);
  };
  const { length: count } = items;
  const settings = range(count).map((i) => grid(count, count - i));
  if (count > 1 && count <= MOST_SEARCHED) settings.push(columnsOf(count, costOf));
  const priced = settings.map((boxes) => [boxes, sum(boxes.map((box, i) => costOf(i, box)))]);
  // Earlier settings are plainer, so a later one must be clearly better.
  return priced.reduce((best, next) => (next[1] < 0.9 * best[1] ? next : best))[0];
}
