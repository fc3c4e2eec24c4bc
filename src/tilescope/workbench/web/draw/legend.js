// What the colours and the markers mean.

import { channelColor, channelSizes, css, heatColor, paintOf } from "../model/color.js";
import { h, svg } from "./dom.js";
import { cornerMark, crossMark } from "./grid.js";
import { fieldNamed, range, valueText } from "../model/model.js";
import { rectangle } from "./surface.js";

const [NUMBERED, SWATCHES] = [8, 64];

function channelKeys(scene, paint) {
  const sizes = channelSizes(scene, paint);
  const color = channelColor(paint, sizes);
  return ["H", "L", "S"]
    .filter((channel) => sizes[channel] > 1)
    .map((channel) => {
      const [size, count] = [sizes[channel], Math.min(sizes[channel], SWATCHES)];
      const values = range(count).map((i) => Math.round((i * (size - 1)) / (count - 1)));
      const colors = values.map((value) =>
        css(color(...["H", "S", "L"].map((c) => (c === channel ? value : 0)))),
      );
      const name = paint.fields[channel];
      return {
        name: fieldNamed(scene, name).caption,
        colors,
        ends: ["0", String(size - 1)],
        picks: size <= SWATCHES && values.map((v) => [name, v, v]),
      };
    });
}

function paintKeys(scene, view) {
  const paint = paintOf(scene, view);
  if (paint.kind === "channels") return channelKeys(scene, paint);
  if (paint.kind === "classes") {
    return paint.names.map((name, i) => ({
      name,
      colors: [css(paint.colors[i])],
      picks: [[paint.field, i, i]],
    }));
  }
  const colors = range(SWATCHES).map((i) =>
    css(heatColor(paint, paint.low * (1 - i / 63) + (paint.high * i) / 63)),
  );
  const keys = [
    { name: "value", colors, ends: [paint.low, paint.high].map((end) => valueText(end, 3)) },
  ];
  scene.hasOddValues ??= scene.values.some((value) => !Number.isFinite(Number(value)));
  return scene.hasOddValues
    ? [...keys, { name: "NaN or infinite", colors: [css(paint.not_finite)] }]
    : keys;
}

/** Keys {name, colors, ends, picks} and {name, marker} for the panels in view, without repeats. */
export function legendOf(panels, view) {
  const scenes = [...new Set(panels.map((panel) => panel.scene))];
  const keys = scenes.flatMap((scene) =>
    paintKeys(scene, view).map((key) => ({ ...key, scene: scene.title })),
  );
  const meaning = (key) => JSON.stringify([key.name, key.colors, key.ends]);
  const unique = [...new Map(keys.map((key) => [meaning(key), key])).values()];
  for (const key of unique) {
    const sharers = keys.filter((other) => meaning(other) === meaning(key));
    const isEverywhere = sharers.length === scenes.length;
    const isAlone = unique.filter((other) => other.name === key.name).length < 2;
    if (isEverywhere || (isAlone && !key.ends)) continue;
    key.title = `${key.name} (${sharers.map((other) => other.scene).join(", ")})`;
  }
  const absent = new Set(panels.filter((panel) => panel.gappy).map((panel) => panel.absent));
  return [
    ...unique,
    ...(panels.some((panel) => panel.shared) ? [{ name: "several owners", marker: "corner" }] : []),
    ...(absent.size ? [{ name: [...absent].join(", or "), marker: "cross" }] : []),
  ];
}

/** [path, style] pairs that draw a marker in a 14-pixel cell. */
export function markerPaths(marker, x, y, theme) {
  const cell = rectangle(x, y, 13, 13);
  return {
    cross: [
      [cell, { fill: theme.empty }],
      [crossMark(x, y, 14, 14), { stroke: theme.muted, fill: "none" }],
    ],
    corner: [
      [cell, { fill: "#9fc4f5" }],
      [cornerMark(x, y, 14, 20), { fill: "#3d4a5c" }],
    ],
    ring: [
      [cell, { fill: theme.alert }],
      [rectangle(x + 2, y + 2, 9, 9), { fill: theme.card }],
    ],
  }[marker];
}

export function legendElement(key, theme, pick) {
  const name = h("span.name", {}, key.title ?? key.name);
  if (key.marker) {
    const paths = markerPaths(key.marker, 0, 0, theme).map(([d, style]) =>
      svg("path", { d, ...style }),
    );
    return h(".key", {}, svg("svg", { width: 13, height: 13, "aria-hidden": true }, paths), name);
  }
  const swatches = key.colors.map((background, i) =>
    h("i", {
      style: { background },
      title: key.picks && key.ends ? `Select ${key.name} ${key.picks[i][1]}` : null,
      onclick: key.picks ? (event) => pick({ where: [key.picks[i]] }, event) : null,
    }),
  );
  const bar = h(`.swatches.${key.colors.length > NUMBERED ? "many" : "few"}`, {}, swatches);
  if (!key.ends) return h(".key", {}, bar, name);
  return h(".key", {}, name, h("small", {}, key.ends[0]), bar, h("small", {}, key.ends[1]));
}
