// A panel as a flat grid in a window: fitting, panning, zooming and picking.
//
// A saved camera is {cell, row, col}: the cell size, and the fractional row and column in the
// middle of the window. It means the same in a window of any size. With none, the panel fits.

import { cornerOf, frameOf, placeUnder } from "../model/frame.js";
import { arrangementOf, fitted, LARGEST_CELL, placeOf, snapped, stripsOf } from "../model/geometry.js";
import { drawFrame, drawMarks } from "./grid.js";
import { legibility } from "./labels.js";
import { clamp } from "../model/model.js";
import { drawRulers, marginsOf } from "./rulers.js";

/** The window for the cells of a panel in a card of this size, and how they fit it. */
export function fitOf(panel, view, width, height) {
  const arrangement = arrangementOf(panel, view);
  const { left, top, right, bottom } = marginsOf(panel, arrangement, view);
  const box = {
    left,
    top,
    width: Math.max(width - left - right, 8),
    height: Math.max(height - top - bottom, 8),
  };
  return {
    box,
    ...fitted(panel, arrangement, box.width, box.height, view.gaps, legibility(panel, view)),
  };
}

function originOf(strip, middle, start, length) {
  if (strip.extent <= length) return Math.round(start + (length - strip.extent) / 2);
  const offset = strip.fromIndex(middle ?? strip.count / 2) - length / 2;
  return Math.round(start - clamp(offset, 0, strip.extent - length));
}

export class FlatView {
  constructor(context, panel, width, height) {
    Object.assign(this, { context, panel, fit: fitOf(panel, context.view, width, height) });
    this.aim(context.view.cameras[panel.key]);
  }

  aim(saved) {
    const { box, plan } = this.fit;
    const cell = Math.max(snapped(saved?.cell ?? 0), this.fit.cell);
    const { rows, cols } = stripsOf(plan, cell, this.context.view.gaps);
    const [x, y] = [
      originOf(cols, saved?.col, box.left, box.width),
      originOf(rows, saved?.row, box.top, box.height),
    ];
    Object.assign(this, { cell, x, y, rows, cols, box, plan });
  }

  draw(surface, pitch, thorough) {
    const camera = { cell: this.cell, x: this.x, y: this.y };
    this.frame = frameOf(this.context, this.panel, this.plan, camera, this.box, pitch, thorough);
    drawFrame(surface, this.frame, this.context);
    drawRulers(surface, this.frame, this.context);
    return [this.frame];
  }

  mark(surface, marks) {
    drawMarks(surface, this, marks, this.context.theme);
  }

  /** {plan, place} under a point, or null. */
  pick(x, y, nearest = false) {
    const { left, top, width, height } = this.box;
    const within = [
      clamp(x, left, left + width - 1),
      clamp(y, top, top + height - 1),
    ];
    const place =
      (nearest || (within[0] === x && within[1] === y)) && placeUnder(this, ...within, nearest);
    return place ? { plan: this.plan, place } : null;
  }

  /** The camera with everything moved by so many pixels. */
  panned(dx, dy) {
    const { left, top, width, height } = this.box;
    const col = this.cols.toIndex(left + width / 2 - this.x - dx);
    const row = this.rows.toIndex(top + height / 2 - this.y - dy);
    return { cell: this.context.view.cameras[this.panel.key]?.cell ?? this.cell, row, col };
  }

  /** The camera zoomed about a point, by default the middle. Undefined once it all fits. */
  zoomed(factor, x, y) {
    const { left, top, width, height } = this.box;
    const before = Math.max(this.context.view.cameras[this.panel.key]?.cell ?? 0, this.cell);
    const cell = Math.min(before * factor, LARGEST_CELL);
    if (cell <= this.fit.cell) return undefined;
    const after = stripsOf(this.plan, snapped(cell), this.context.view.gaps);
    const middle = (old, strip, origin, centre, at = centre) =>
      strip.toIndex(strip.fromIndex(old.toIndex(at - origin)) + centre - at);
    return {
      cell,
      row: middle(this.rows, after.rows, this.y, top + height / 2, y),
      col: middle(this.cols, after.cols, this.x, left + width / 2, x),
    };
  }

  /** A camera that shows `cell`, at a size of at least `least`. Null if this one already does. */
  revealing(cell, least = 0) {
    const place = placeOf(this.panel, this.plan, cell);
    if (!place) return null;
    const [x, y] = cornerOf(this, place);
    const { left, top, width, height } = this.box;
    const seen =
      x >= left &&
      y >= top &&
      x + this.cols.cell <= left + width + 1 &&
      y + this.cell <= top + height + 1;
    if (seen && this.cell >= least) return null;
    return { cell: this.cell >= least ? this.cell : 24, row: place[0] + 0.5, col: place[1] + 0.5 };
  }
}
