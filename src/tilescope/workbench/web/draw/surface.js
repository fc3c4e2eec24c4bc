// Two things to draw on, with the same methods: a canvas for the screen, and SVG for a file.

import { css } from "../model/color.js";
import { svg } from "./dom.js";
import { eachSample, inside } from "../model/frame.js";
import { PASSED_OVER, SHOWN, VOID } from "../model/selection.js";

const FONTS = {
  sans: '-apple-system, "Segoe UI", Inter, Roboto, "Liberation Sans", system-ui, sans-serif',
  mono: 'ui-monospace, "SF Mono", Menlo, Consolas, "Liberation Mono", "DejaVu Sans Mono", monospace',
};
/** The width of a character of the mono font, in font sizes. */
export const CHARACTER = 0.602;

const fontOf = ({ size = 11, font = "mono", bold }) =>
  `${bold ? 600 : 400} ${size}px ${FONTS[font]}`;
const ruler = document.createElement("canvas").getContext("2d");

export function textWidth(text, style) {
  ruler.font = fontOf(style);
  return ruler.measureText(text).width;
}

// Sample i as 0xAARRGGBB.
function fillOf(frame, i, { empty, faint }) {
  const state = frame.states[i];
  if (state === SHOWN) return frame.colors[i] + 255 * 2 ** 24;
  return state === PASSED_OVER
    ? frame.colors[i] + faint * 2 ** 24
    : state === VOID
      ? 0
      : empty + 255 * 2 ** 24;
}

const shadesOf = (theme, faint) => ({
  empty: parseInt(theme.empty.slice(1), 16),
  faint: Math.round(faint * 255),
});
const seamOf = (cell) => (cell >= 6 ? 1 : 0);

// For each device pixel along one side, the sample that it shows, or -1 in a gap or a seam.
function pixelMap(strip, buckets, start, pixels, ratio) {
  // A little off the middle, which at a ratio such as 1.5 falls on the edge between two cells.
  const under = (pixel) => strip.locate(start + (pixel + 0.49) / ratio);
  const map = new Int32Array(pixels);
  for (let pixel = 0, here = under(0), next; pixel < pixels; pixel++, here = next) {
    next = under(pixel + 1);
    const isSeam = seamOf(strip.cell) && (next.index !== here.index || !inside(next));
    const bucket = Math.floor(here.index / buckets.step) - buckets.first;
    map[pixel] = inside(here) && !isSeam ? Math.min(bucket, buckets.count - 1) : -1;
  }
  return map;
}

function imageOf(frame, shades, ratio) {
  const { box, across, down } = frame;
  const [width, height] = [box.width, box.height].map((side) =>
    Math.max(Math.round(side * ratio), 1),
  );
  const cols = pixelMap(frame.cols, across, box.left - frame.x, width, ratio);
  const rows = pixelMap(frame.rows, down, box.top - frame.y, height, ratio);
  const image = new ImageData(width, height);
  const [pixels, line] = [new Uint32Array(image.data.buffer), new Uint32Array(across.count)];
  for (let y = 0; y < height; y++) {
    if (rows[y] < 0) continue;
    if (rows[y] === rows[y - 1]) {
      pixels.copyWithin(y * width, (y - 1) * width, y * width);
      continue;
    }
    for (let col = 0; col < across.count; col++) {
      const fill = fillOf(frame, rows[y] * across.count + col, shades);
      line[col] = (fill & 0xff00ff00) | ((fill & 255) << 16) | ((fill >> 16) & 255);
    }
    for (let x = 0; x < width; x++) if (cols[x] >= 0) pixels[y * width + x] = line[cols[x]];
  }
  return image;
}

export class CanvasSurface {
  /** Clears the canvas, and gives it `width` by `height` CSS pixels. */
  constructor(canvas, width, height, ratio = devicePixelRatio) {
    const [wide, tall] = [width, height].map((side) => Math.max(Math.round(side * ratio), 1));
    if (canvas.width !== wide || canvas.height !== tall)
      Object.assign(canvas, { width: wide, height: tall });
    Object.assign(this, { canvas, ratio, pen: canvas.getContext("2d") });
    this.pen.setTransform(ratio, 0, 0, ratio, 0, 0);
    this.pen.clearRect(0, 0, width + 1, height + 1);
    this.pen.textBaseline = "middle";
  }

  cells(frame, theme, faint) {
    const corner = [frame.box.left, frame.box.top].map((side) => Math.round(side * this.ratio));
    this.pen.putImageData(imageOf(frame, shadesOf(theme, faint), this.ratio), ...corner);
  }

  text(text, x, y, style) {
    const [pen, font] = [this.pen, fontOf(style)];
    if (this.font !== font) pen.font = this.font = font;
    pen.fillStyle = style.fill;
    pen.textAlign = style.align ?? "center";
    if (style.upward) this.within({ matrix: [0, -1, 1, 0, x, y] }, () => pen.fillText(text, 0, 0));
    else pen.fillText(text, x, y);
  }

  path(steps, { stroke, fill, width = 1, opacity = 1 }) {
    const [pen, path] = [this.pen, new Path2D(steps)];
    pen.globalAlpha = opacity;
    if (fill) pen.fillStyle = fill;
    if (fill) pen.fill(path);
    if (stroke) Object.assign(pen, { strokeStyle: stroke, lineWidth: width });
    if (stroke) pen.stroke(path);
    pen.globalAlpha = 1;
  }

  within({ matrix, clip }, draw) {
    this.pen.save();
    if (matrix) this.pen.transform(...matrix);
    if (clip) this.pen.clip(new Path2D(rectangle(clip.left, clip.top, clip.width, clip.height)));
    draw();
    this.pen.restore();
    this.font = null;
  }
}

const short = (number) => Math.round(number * 100) / 100;

export const rectangle = (x, y, width, height) =>
  `M${short(x)} ${short(y)}h${short(width)}v${short(height)}h${short(-width)}z`;

// XML has no way to write these, even escaped.
const xmlText = (text) =>
  String(text)
    .toWellFormed()
    .replace(/[^\t\n\x20-\ufffd]/g, "?");

export class SvgSurface {
  constructor() {
    this.root = this.parent = svg("svg", { "font-family": FONTS.mono, "text-anchor": "middle" });
    this.clips = 0;
  }

  cells(frame, theme, faint) {
    const [shades, { box }] = [shadesOf(theme, faint), frame];
    if (frame.sampled || frame.cell < 4) {
      const surface = new CanvasSurface(document.createElement("canvas"), box.width, box.height, 1);
      surface.pen.putImageData(imageOf(frame, shades, 1), 0, 0);
      const { left: x, top: y, width, height } = box;
      const href = surface.canvas.toDataURL();
      this.parent.append(
        svg("image", { x, y, width, height, href, "image-rendering": "pixelated" }),
      );
      return;
    }
    const [paths, sides] = [
      new Map(),
      [frame.cols, frame.rows].map(({ cell }) => cell - seamOf(cell)),
    ];
    eachSample(frame, (i, left, top) => {
      const fill = fillOf(frame, i, shades);
      if (fill) paths.set(fill, (paths.get(fill) ?? "") + rectangle(left, top, ...sides));
    });
    this.within({ clip: box }, () => {
      for (const [fill, steps] of paths)
        this.path(steps, { fill: css(fill & 0xffffff), opacity: (fill >>> 24) / 255 });
    });
  }

  text(text, x, y, { size = 11, font, bold, fill, align, upward }) {
    // Groups carry the style, which neighbouring labels share.
    const style = {
      "font-size": size,
      "font-family": font && FONTS[font],
      "font-weight": bold ? 600 : null,
      "text-anchor": { left: "start", right: "end" }[align],
    };
    const key = JSON.stringify(style);
    if (this.run?.key !== key || this.run.group !== this.parent.lastChild) {
      this.run = { key, group: this.parent.appendChild(svg("g", style)) };
    }
    const transform = upward ? `rotate(-90 ${short(x)} ${short(y)})` : null;
    const attributes = {
      x: short(x),
      y: short(y + size * 0.35),
      fill: fill === "#000000" ? null : fill,
      transform,
    };
    this.run.group.append(svg("text", attributes, xmlText(text)));
  }

  path(steps, { stroke, fill = "none", width, opacity = 1 }) {
    if (!steps) return;
    const faded = opacity < 1 ? short(opacity) : null;
    this.parent.append(
      svg("path", { d: steps, fill, stroke, "stroke-width": width, opacity: faded }),
    );
  }

  within({ matrix, clip }, draw) {
    const [outer, id] = [this.parent, clip && `clip${this.clips++}`];
    if (clip) {
      outer.append(
        svg(
          "clipPath",
          { id },
          svg("path", { d: rectangle(clip.left, clip.top, clip.width, clip.height) }),
        ),
      );
    }
    const attributes = {
      transform: matrix && `matrix(${matrix})`,
      "clip-path": clip && `url(#${id})`,
    };
    this.parent = outer.appendChild(svg("g", attributes));
    draw();
    this.parent = outer;
  }
}
