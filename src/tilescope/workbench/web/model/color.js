// The colour of a cell, as an integer 0xRRGGBB. It follows render/color.py, which also sends the
// palettes; a test holds the two together.

import { clamp, fieldNamed } from "./model.js";

export const CHANNELS = { H: "Hue", L: "Lightness", S: "Saturation" };
export const palettes = {};
// The colour of a class that means "nothing to see". It follows the theme.
let neutral = 0;

const split = (color) => [(color >> 16) / 255, ((color >> 8) & 255) / 255, (color & 255) / 255];
const byte = (value) => Math.floor(value * 255 + 0.5);
const joined = (red, green, blue) => (byte(red) << 16) | (byte(green) << 8) | byte(blue);

export const css = (color) => `#${color.toString(16).padStart(6, "0")}`;

function along(stops, position) {
  const place = clamp(position) * (stops.length - 1);
  const below = Math.min(Math.floor(place), stops.length - 2);
  const [from, to] = [split(stops[below]), split(stops[below + 1])];
  return from.map((value, i) => value + (to[i] - value) * (place - below));
}

/** The scene's paint, or the user's channels, without the fields that this scene lacks. */
export function paintOf(scene, view) {
  const own = scene.paint;
  if (!view.fields && own.kind === "classes") {
    return { ...own, colors: own.colors.map((color) => color ?? neutral) };
  }
  if (!view.fields && own.kind === "heat") return own;
  const palette = Object.hasOwn(palettes, view.palette) ? view.palette : (own.palette ?? "soft");
  const defaults = palette === own.palette ? own.ranges : palettes[palette].ranges;
  const chosen = Object.entries(view.fields ?? own.fields);
  const fields = Object.fromEntries(chosen.filter(([, name]) => fieldNamed(scene, name)));
  return { kind: "channels", palette, fields, ranges: { ...defaults, ...view.ranges } };
}

/** (hue's value, saturation's, lightness's) to a colour. `sizes` are those of their axes. */
export function channelColor({ palette, ranges }, sizes) {
  const { stops, few } = palettes[palette];
  const level = (channel) => {
    const [[start, stop], last] = [ranges[channel], Math.max((sizes[channel] ?? 1) - 1, 1)];
    return (value) => start + (stop - start) * clamp(value / last);
  };
  const [hueAt, saturationAt, lightnessAt] = ["H", "S", "L"].map(level);
  const baseOf = (value) => {
    if ((sizes.H ?? 1) <= few.length)
      return split(few[clamp(value, 0, few.length - 1)]);
    const hue = hueAt(value);
    return along(stops, stops[0] === stops.at(-1) ? hue - Math.floor(hue) : hue);
  };
  const bases = new Map();
  return (h, s, l) => {
    let base = bases.get(h);
    if (!base) bases.set(h, (base = baseOf(h)));
    const [saturation, lightness] = [clamp(saturationAt(s)), clamp(lightnessAt(l))];
    return joined(
      (1 - saturation * (1 - base[0])) * lightness,
      (1 - saturation * (1 - base[1])) * lightness,
      (1 - saturation * (1 - base[2])) * lightness,
    );
  };
}

export function heatColor({ low, high, stops, not_finite }, value) {
  if (!Number.isFinite(value)) return not_finite;
  return joined(...along(stops, (value / 2 - low / 2) / (high / 2 - low / 2 || 1)));
}

export const channelSizes = (scene, paint) =>
  Object.fromEntries(
    Object.entries(paint.fields).map(([c, name]) => [c, fieldNamed(scene, name).size]),
  );

/** A cell's number to its colour. `fields` holds columns, and `valueOf` gives the scene's value. */
export function colorist(scene, paint, fields, valueOf) {
  if (paint.kind === "heat") return (i) => heatColor(paint, Number(valueOf(i)));
  if (paint.kind === "classes") {
    const classes = fields.get(paint.field);
    return (i) => paint.colors[clamp(classes[i], 0, paint.colors.length - 1)];
  }
  const color = channelColor(paint, channelSizes(scene, paint));
  const [h, s, l] = ["H", "S", "L"].map((channel) => fields.get(paint.fields[channel]));
  return (i) => color(h ? h[i] : 0, s ? s[i] : 0, l ? l[i] : 0);
}

/** Black or white, whichever has more contrast on `color`. */
export function inkOn(color) {
  const [red, green, blue] = split(color).map((v) =>
    v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4,
  );
  return 0.2126 * red + 0.7152 * green + 0.0722 * blue < 0.179 ? "#ffffff" : "#000000";
}

/** The style sheet's colours, for drawing where CSS does not reach. */
export function themeColors() {
  const style = getComputedStyle(document.documentElement);
  const names = ["ink", "muted", "rule", "card", "empty", "accent", "alert"];
  const get = (name) => style.getPropertyValue(`--${name}`).trim();
  neutral = parseInt(get("edge").slice(1), 16);
  return Object.fromEntries(names.map((name) => [name, get(name)]));
}

/** The colour that stands for a root axis wherever its bits are shown. */
export const axisColor = (axis) => `var(--axis-${axis % 6})`;
