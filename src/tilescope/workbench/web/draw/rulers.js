// Row and column numbers, dimension lines and block captions. They stay in view while panning.

import { cellAt } from "../model/geometry.js";
import { product } from "../model/model.js";
import { CHARACTER, textWidth } from "./surface.js";

const NUMBER = 10;
const LINE = 16;
const CAPTION = { size: 11, font: "sans" };

const tickText = (panel, [axis, , weight], value) =>
  String(panel.axes[axis].ticks?.[value * weight] ?? value * weight).slice(0, 16);

function tickWidth(panel, axis) {
  const { ticks, size } = panel.axes[axis];
  const longest = ticks
    ? ticks.reduce((most, tick) => Math.max(most, tick.length), 1)
    : String(size - 1).length;
  return Math.ceil(Math.min(longest, 16) * NUMBER * CHARACTER);
}

/** The room that the rulers need around the cells. */
export function marginsOf(panel, { down, across, blocks }, view) {
  const rows = down.length || !panel.wrap ? down : across.slice(0, 1);
  const [line, numbers] = [view.lines ? LINE : 0, view.numbers ? 1 : 0];
  return {
    left: 8 + rows.reduce((sum, axis) => sum + line + numbers * (tickWidth(panel, axis) + 6), 0),
    top: 4 + across.length * (line + numbers * 15),
    right: 10,
    bottom: blocks.length ? 22 : 10,
  };
}

// [position of its middle, value] for the items of one level that have room for a number.
function ticksOf(strip, level, from, to, room) {
  const [size, inner] = [strip.sizes[level], product(strip.sizes.slice(level + 1))];
  const step = 2 ** Math.max(Math.ceil(Math.log2(room / strip.pitches[level])), 0);
  if (level && strip.pitches[level - 1] < room) return [];
  const [first, last] = [from, to].map((position) =>
    Math.floor(strip.locate(position).index / inner),
  );
  const ticks = [];
  for (
    let item = first - ((first % size) % step);
    item <= last;
    item += Math.min(step, size - (item % size))
  ) {
    const start = strip.position(item * inner);
    const [low, high] = [Math.max(start, from), Math.min(start + strip.spans[level], to)];
    const middle = inner > 1 ? (low + high) / 2 : start + strip.cell / 2;
    const crowded = ticks.length && middle - ticks.at(-1)[0] < room * 0.8;
    if (high > low && middle >= from && middle <= to && !crowded) ticks.push([middle, item % size]);
  }
  return ticks;
}

// The part in view of the first whole run of one level.
function runOf(strip, level, from, to) {
  const cells = product(strip.sizes.slice(level));
  const span = level ? strip.spans[level - 1] : strip.extent;
  const first = Math.floor(strip.locate(from).index / cells) * cells;
  const parts = [first, first + cells]
    .filter((index) => index < strip.count)
    .map((index) => strip.position(index))
    .map((start) => [Math.max(start, from), Math.min(start + span, to)]);
  return parts.reduce((a, b) => (b[1] - b[0] > a[1] - a[0] + 1 ? b : a));
}

function captionOf(panel, [axis, size, weight]) {
  const { caption, size: whole, ticks } = panel.axes[axis];
  if (ticks && panel.scene.spaces?.array) return caption;
  if (weight > 1) return `${caption}: ${whole}`;
  return size < whole ? `+ 0 to ${size - 1}` : `${caption}: ${size}`;
}

function drawDimension(surface, text, [from, to], at, upward, theme) {
  const [middle, half] = [(from + to) / 2, textWidth(text, CAPTION) / 2 + 6];
  const point = (along, aside) => (upward ? `${at + aside} ${along}` : `${along} ${at + aside}`);
  const arm = (end, inner) =>
    `M${point(end, -3)}L${point(end, 3)}M${point(end, 0)}L${point(inner, 0)}`;
  if (to - from > 2 * half + 8) {
    surface.path(arm(from + 0.5, middle - half) + arm(to - 1.5, middle + half), {
      stroke: theme.rule,
    });
  }
  const along = Math.max(middle, half - 4);
  surface.text(text, ...(upward ? [at, along] : [along, at]), {
    ...CAPTION,
    fill: theme.ink,
    upward,
  });
}

function drawSide(surface, frame, upward, { view, theme }) {
  const { panel, box } = frame;
  const [strip, origin, start, length] = upward
    ? [frame.rows, frame.y, box.top, box.height]
    : [frame.cols, frame.x, box.left, box.width];
  const [from, to] = [start - origin, start + length - origin];
  let edge = Math.round(upward ? Math.max(frame.x, box.left) : Math.max(frame.y, box.top));
  for (let level = strip.digits.length - 1; level >= 0; level--) {
    const digit = strip.digits[level];
    if (digit[0] < 0 || digit[0] >= panel.axes.length) continue;
    if (view.numbers) {
      const width = tickWidth(panel, digit[0]);
      const room = upward
        ? strip.pitches[level] < 11
          ? 18
          : 11
        : (digit[1] < panel.axes[digit[0]].size ? String(digit[1] - 1).length * 6 : width) + 7;
      for (const [middle, value] of ticksOf(strip, level, from, to, room)) {
        const place = upward ? [edge - 5, origin + middle] : [origin + middle - 0.5, edge - 8];
        const style = { size: NUMBER, fill: theme.muted, align: upward ? "right" : "center" };
        surface.text(tickText(panel, digit, value), ...place, style);
      }
      edge -= upward ? width + 6 : 15;
    }
    if (view.lines) {
      const run = runOf(strip, level, from, to).map((position) => Math.round(origin + position));
      drawDimension(surface, captionOf(panel, digit), run, edge - 7.5, upward, theme);
      edge -= LINE;
    }
  }
}

export const blockCaption = (panel, axes, cell) =>
  axes
    .map((axis) => {
      const { caption, ticks } = panel.axes[axis];
      return `${caption}${/\d$/.test(caption) ? " =" : ""} ${ticks?.[cell[axis]] ?? cell[axis]}`;
    })
    .join(", ");

function drawBlockCaptions(surface, frame, theme) {
  const { panel, plan, rows, cols, box } = frame;
  if ((rows.sizes[0] > 1 && rows.pitches[0] - rows.spans[0] < 13) || cols.pitches[0] < 16) return;
  const visible = (strip, from, length) => {
    const inner = strip.count / strip.sizes[0];
    const [first, last] = [from, from + length].map((at) =>
      Math.floor(strip.locate(at).index / inner),
    );
    return Array.from({ length: Math.min(last - first + 1, 64) }, (_, i) => (first + i) * inner);
  };
  for (const row of visible(rows, box.top - frame.y, box.height)) {
    for (const col of visible(cols, box.left - frame.x, box.width)) {
      const [cell, start] = [cellAt(panel, plan, row, col), frame.x + cols.position(col)];
      const y = frame.y + rows.position(row) + rows.spans[0] + 7;
      if (!cell || y < box.top || y > box.top + box.height + 14) continue;
      const [left, right] = [
        Math.max(start, box.left),
        Math.min(start + cols.spans[0], box.left + box.width),
      ];
      const style = { size: 10, font: "sans", fill: theme.muted };
      const texts = [
        blockCaption(panel, plan.blocks, cell),
        plan.blocks.map((axis) => cell[axis]).join(","),
      ];
      const text = texts.find((candidate) => textWidth(candidate, style) <= right - left + 8);
      if (text) surface.text(text, (left + right) / 2, y, style);
    }
  }
}

export function drawRulers(surface, frame, context) {
  drawSide(surface, frame, false, context);
  drawSide(surface, frame, true, context);
  if (frame.plan.blocks.length && context.view.numbers)
    drawBlockCaptions(surface, frame, context.theme);
}
