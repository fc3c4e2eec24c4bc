// A panel in 3D: its slices as flat sheets, one behind another, in an orthographic view.
//
// Each sheet is drawn through one affine matrix, back to front, and picking inverts the same
// matrices. Sheets, unlike cubes, leave the inside of the tensor in sight.

import { frameOf, placeUnder } from "../model/frame.js";
import { arrangementOf, fitted, stripsOf } from "../model/geometry.js";
import { drawFrame, drawMarks } from "./grid.js";
import { clamp, range } from "../model/model.js";
import { blockCaption } from "./rulers.js";
import { CanvasSurface, rectangle } from "./surface.js";

export const MOST_SHEETS = 64;
export const FIRST_POSE = { yaw: -0.65, pitch: 0.4, spacing: 0.55, zoom: 1, x: 0, y: 0 };

/** The axis that goes into the screen, if the panel has one to spare. */
export function depthAxis(panel, view) {
  const { down, across, blocks } = arrangementOf(panel, view);
  return (
    blocks.at(-1) ??
    (down.length + across.length > 2 ? (down.length > 1 ? down : across)[0] : undefined)
  );
}

export class StackView {
  /** `sheets` may come from an earlier view in which only the pose was different. */
  constructor(context, panel, width, height, sheets) {
    Object.assign(this, { context, panel, width, height, axis: depthAxis(panel, context.view) });
    this.sheets = sheets ?? this.cut();
    this.aim(context.view.stacks[panel.key]);
  }

  cut() {
    const { context, panel, axis } = this;
    const count = Math.min(panel.axes[axis].size, MOST_SHEETS);
    // About the size at which a sheet is shown, so that its text is left out unless it can be read.
    const shown = Math.min(this.width, this.height) * 0.55 * context.view.stacks[panel.key].zoom;
    const side = clamp(shown, 64, count > 16 ? 256 : 720);
    return range(count).map((depth) => {
      const { plan, cell } = fitted(
        panel,
        arrangementOf(panel, context.view, { [axis]: depth }),
        side,
        side,
        context.view.gaps,
      );
      const { rows, cols } = stripsOf(plan, cell, context.view.gaps);
      const box = {
        left: 0,
        top: 0,
        width: Math.ceil(cols.extent),
        height: Math.ceil(rows.extent),
      };
      return { frame: frameOf(context, panel, plan, { cell, x: 0, y: 0 }, box, 4) };
    });
  }

  aim({ yaw, pitch, spacing, zoom, x, y }) {
    const { width, height } = this.sheets[0].frame.box;
    const [cosYaw, sinYaw, cosPitch, sinPitch] = [
      Math.cos(yaw),
      Math.sin(yaw),
      Math.cos(pitch),
      Math.sin(pitch),
    ];
    const [right, down, back] = [
      [cosYaw, -sinYaw * sinPitch],
      [0, cosPitch],
      [-sinYaw, -cosYaw * sinPitch],
    ];
    const last = this.sheets.length - 1;
    const depth = Math.max(width, height) * spacing * Math.min(last, 4);
    const extent = (i) =>
      Math.abs(right[i]) * width + Math.abs(down[i]) * height + Math.abs(back[i]) * depth;
    const scale =
      zoom * Math.min((this.width - 90) / extent(0), (this.height - 50) / extent(1), 1.5);
    this.sheets.forEach((sheet, n) => {
      const corner = (i) =>
        scale * (back[i] * depth * (n / last - 0.5) - (right[i] * width + down[i] * height) / 2);
      const sides = [...right, ...down].map((value) => value * scale);
      sheet.matrix = [...sides, this.width / 2 + x + corner(0), this.height / 2 + y + corner(1)];
    });
    this.backToFront = cosYaw * cosPitch > 0 ? this.sheets.toReversed() : this.sheets;
  }

  drawSheet(surface, sheet) {
    const { frame } = sheet;
    const { width, height } = frame.box;
    surface.path(rectangle(-1, -1, width + 1, height + 1), {
      fill: this.context.theme.card,
      opacity: 0.5,
    });
    if (surface instanceof CanvasSurface) {
      if (!sheet.canvas) {
        sheet.canvas = document.createElement("canvas");
        const ratio = this.sheets.length > 16 ? 1 : 2;
        drawFrame(new CanvasSurface(sheet.canvas, width, height, ratio), frame, this.context);
      }
      surface.pen.imageSmoothingQuality = "high";
      surface.pen.drawImage(sheet.canvas, 0, 0, width, height);
    } else drawFrame(surface, frame, this.context);
    surface.path(rectangle(-1, -1, width + 1, height + 1), { stroke: this.context.theme.muted });
  }

  draw(surface) {
    for (const sheet of this.backToFront)
      surface.within({ matrix: sheet.matrix }, () => this.drawSheet(surface, sheet));
    this.drawAxes(surface);
    let previous = null;
    for (const { frame, matrix } of this.sheets) {
      const [x, y] = matrix.slice(4);
      if (previous && Math.abs(y - previous[1]) < 11 && Math.abs(x - previous[0]) < 56) continue;
      const style = { size: 10, font: "sans", fill: this.context.theme.muted, align: "right" };
      surface.text(blockCaption(this.panel, [this.axis], frame.plan.fixed), x - 5, y - 5, style);
      previous = [x, y];
    }
    return this.sheets.map((sheet) => sheet.frame);
  }

  // Along two edges of the nearest sheet.
  drawAxes(surface) {
    const [{ frame, matrix }, { panel }] = [this.backToFront.at(-1), this];
    const style = { size: 12, font: "sans", fill: this.context.theme.ink };
    const caption = (digits) =>
      digits
        .filter(([axis]) => panel.axes[axis])
        .map(([axis, size]) => `${panel.axes[axis].caption}: ${size}`)
        .join(", ");
    if (matrix[0] < 0) return;
    surface.within({ matrix }, () => {
      surface.text(caption(frame.plan.cols), frame.box.width / 2, frame.box.height + 12, style);
      surface.text(caption(frame.plan.rows), -12, frame.box.height / 2, { ...style, upward: true });
    });
  }

  mark(surface, marks) {
    for (const { frame, matrix } of this.backToFront) {
      surface.within({ matrix }, () => drawMarks(surface, frame, marks, this.context.theme));
    }
  }

  pick(x, y) {
    for (const { frame, matrix } of this.backToFront.toReversed()) {
      const point = new DOMMatrix(matrix).inverse().transformPoint({ x, y });
      const place = placeUnder(frame, point.x, point.y);
      if (place) return { plan: frame.plan, place };
    }
    return null;
  }
}
