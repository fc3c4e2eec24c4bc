// The text in cells: what it says, and whether it fits.
//
// A label is a list of [prefix, field]. It is written on one line, or on a line for each field.

import { fieldNamed, valueText } from "../model/model.js";
import { CHARACTER } from "./surface.js";

export const SMALLEST_TEXT = 7.5;
const [CLEAR_TEXT, LARGEST_TEXT] = [9, 13];
const VALUE_DIGITS = [4, 3, 2];
export const LEADING = 1.08;

/** The labels that a panel may use, longest first. */
export function labelsOf(panel, view) {
  const chosen = view.labels[panel.key]?.filter((name) => fieldNamed(panel.scene, name));
  if (!chosen) return [panel.label, panel.brief].filter((label) => label.length);
  return chosen.length ? [chosen.map((name, i) => [i ? "," : "", name])] : [];
}

/** For each label, its ways of being written: {width, lines}. A line is (frame, i) to text. */
function wordingsOf(panel, view) {
  const { scene } = panel;
  const labels = labelsOf(panel, view);
  if (!labels.length && scene.values && !view.labels[panel.key]) {
    const ways = VALUE_DIGITS.map((digits) => {
      const text = (value) => valueText(value, digits);
      const some = Array.from(scene.values.slice(0, 64), (value) => text(value).length);
      return { width: Math.max(...some), lines: [(frame, i) => text(frame.valueOf(i))] };
    });
    return [ways];
  }
  const widthOf = ([prefix, name]) =>
    prefix.length + String(fieldNamed(scene, name).size - 1).length;
  const wording = (lines) => ({
    width: Math.max(...lines.map((parts) => parts.reduce((sum, part) => sum + widthOf(part), 0))),
    lines: lines.map(
      (parts) => (frame, i) =>
        parts.map(([prefix, name]) => prefix + frame.fields.get(name)[i]).join(""),
    ),
  });
  const stacked = (label) => label.map(([prefix, name]) => [[prefix.replace(/^[,:]/, ""), name]]);
  return labels.map((label) => [wording([label]), wording(stacked(label))]);
}

const textSize = (width, height, characters, lines) =>
  Math.min(
    (width - 3) / (characters * CHARACTER),
    (height - 2.5) / (lines * LEADING),
    LARGEST_TEXT,
  );

/** (cell width, cell height) to a grade: 0 if no label fits, and more for a longer or clearer one. */
export function legibility(panel, view) {
  const labels = wordingsOf(panel, view);
  return (width, height) => {
    const sizes = labels.map((ways) =>
      Math.max(...ways.map((way) => textSize(width, height, way.width, way.lines.length))),
    );
    const rank = sizes.findIndex((size) => size >= SMALLEST_TEXT);
    return rank < 0 ? 0 : 2 * (labels.length - rank) + Number(sizes[rank] >= CLEAR_TEXT);
  };
}

/** {texts, size}: the lines for each of `samples`, in the longest label that fits. Or null. */
export function cellTexts(frame, view, samples) {
  const [width, height] = [frame.cols.cell, frame.rows.cell];
  for (const ways of wordingsOf(frame.panel, view)) {
    let best = null;
    for (const { width: expected, lines } of ways) {
      if (
        best?.size >= CLEAR_TEXT ||
        textSize(width, height, expected, lines.length) < SMALLEST_TEXT
      )
        continue;
      const texts = new Map(samples.map((i) => [i, lines.map((line) => line(frame, i))]));
      let widest = expected;
      for (const text of texts.values())
        for (const line of text) widest = Math.max(widest, line.length);
      const size = Math.floor(textSize(width, height, widest, lines.length) * 2) / 2;
      if (size >= SMALLEST_TEXT && (!best || size > best.size + 1)) best = { texts, size };
    }
    if (best) return best;
  }
  return null;
}
