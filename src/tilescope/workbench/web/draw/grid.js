// Drawing a frame: its cells, their text, and the marks on them.

import { inkOn } from "../model/color.js";
import { cornerOf, eachSample } from "../model/frame.js";
import { placeOf } from "../model/geometry.js";
import { cellTexts, LEADING, SMALLEST_TEXT } from "./labels.js";
import { clamp } from "../model/model.js";
import { PASSED_OVER, SHOWN, UNHELD } from "../model/selection.js";
import { rectangle } from "./surface.js";

function drawLabels(surface, frame, { view, theme }) {
  if (frame.cell < SMALLEST_TEXT) return;
  const written = [...frame.states.keys()].filter((i) => frame.states[i] >= PASSED_OVER);
  const { texts, size } = cellTexts(frame, view, written) ?? {};
  if (!texts) return;
  const [across, down] = [(frame.cols.cell - 1) / 2, frame.cell / 2];
  const faint = view.selection.length > 0;
  eachSample(frame, (i, left, top) => {
    const fill = frame.states[i] === SHOWN || !faint ? inkOn(frame.colors[i]) : theme.muted;
    texts.get(i)?.forEach((line, n, lines) => {
      const y = top + down + (n - (lines.length - 1) / 2) * size * LEADING;
      surface.text(line, left + across, y, { size, fill });
    });
  });
}

export function crossMark(left, top, width, height) {
  const side = Math.min(height * 0.4, 14);
  const [x, y] = [left + (width - 1 - side) / 2, top + (height - 1 - side) / 2];
  return `M${x} ${y}l${side} ${side}m0 ${-side}l${-side} ${side}`;
}

export function cornerMark(left, top, width, height) {
  const side = clamp(height * 0.28, 3, 8);
  return `M${left + width - 1 - side} ${top}h${side}v${side}z`;
}

function drawMarkers(surface, frame, { view, theme }) {
  const [crosses, corners, edges] = [[], [], []];
  const [{ states, across }, width, height] = [frame, frame.cols.cell, frame.cell];
  eachSample(frame, (i, left, top, col) => {
    if (states[i] === UNHELD) crosses.push(crossMark(left, top, width, height));
    if (states[i] !== SHOWN) return;
    if (frame.copies[i] > 1 && height >= 8) corners.push(cornerMark(left, top, width, height));
    if (!frame.selecting) return;
    const [x, y] = [left - 0.5, top - 0.5];
    if (states[i - across.count] !== SHOWN) edges.push(`M${x} ${y}h${width}`);
    if (states[i + across.count] !== SHOWN) edges.push(`M${x} ${y + height}h${width}`);
    if (!col || states[i - 1] !== SHOWN) edges.push(`M${x} ${y}v${height}`);
    if (col === across.count - 1 || states[i + 1] !== SHOWN)
      edges.push(`M${x + width} ${y}v${height}`);
  });
  surface.path(crosses.join(""), { stroke: theme.muted, opacity: 0.6 });
  surface.path(corners.join(""), { fill: "#000000", opacity: 0.55 });
  surface.path(edges.join(""), { stroke: theme.ink, width: view.selection.length ? 1 : 2.5 });
}

const widened = ({ left, top, width, height }, by) => ({
  left: left - by,
  top: top - by,
  width: width + 2 * by,
  height: height + 2 * by,
});

export function drawFrame(surface, frame, context) {
  // The user's selection should stand alone, but a scene's highlight only points into the picture.
  const [step] = context.view.selection;
  surface.cells(frame, context.theme, step ? (step.lit ? 0.4 : 0.22) : 1);
  if (frame.sampled || frame.cell < 4) return;
  surface.within({ clip: widened(frame.box, 1) }, () => {
    drawMarkers(surface, frame, context);
    if (frame.fields) drawLabels(surface, frame, context);
  });
}

/** Ring some cells. `marks` is a list of {cells, color, strong}. */
export function drawMarks(surface, frame, marks, theme) {
  const cell = [frame.cols.cell, frame.rows.cell];
  const [width, height] = cell.map((side) => Math.max(side, 5));
  const shift = [(width - cell[0] + 1) / 2, (height - cell[1] + 1) / 2];
  surface.within({ clip: widened(frame.box, 3) }, () => {
    for (const { cells, color, strong } of marks) {
      const places = cells.map((one) => placeOf(frame.panel, frame.plan, one)).filter(Boolean);
      const corners = places.map((place) =>
        cornerOf(frame, place).map((at, side) => at - shift[side]),
      );
      const rings = joined(corners, cell)
        .map(([x, y, wider, taller]) => rectangle(x, y, width + wider, height + taller))
        .join("");
      if (strong && corners.length && height < 10)
        drawGuides(surface, frame, corners[0], width, height, theme);
      surface.path(rings, { stroke: theme.card, width: strong ? 4.5 : 3.5 });
      surface.path(rings, { stroke: color, width: strong ? 2.5 : 1.5 });
    }
  });
}

// Neighbours along a row or a column share one ring: [x, y, extra width, extra height].
function joined(corners, [width, height]) {
  const runs = [];
  const near = (a, b) => Math.abs(a - b) < 0.01;
  for (const [x, y] of corners) {
    const last = runs.at(-1) ?? [NaN];
    if (!last[3] && last[1] === y && near(last[0] + last[2] + width, x)) last[2] += width;
    else if (!last[2] && last[0] === x && near(last[1] + last[3] + height, y)) last[3] += height;
    else runs.push([x, y, 0, 0]);
  }
  return runs;
}

// Lines out to the row and column numbers, by which the eye finds a small cell.
function drawGuides(surface, frame, [x, y], width, height, theme) {
  const [left, top] = [Math.max(frame.x, frame.box.left), Math.max(frame.y, frame.box.top)];
  const steps = `M${left} ${y + height / 2}H${x}M${x + width / 2} ${top}V${y}`;
  surface.path(steps, { stroke: theme.ink, opacity: 0.55 });
}
