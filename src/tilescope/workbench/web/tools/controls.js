// The View tool: colours, cell text, the places of the axes, slices, and what is drawn around.

import { titleOf } from "../parts/card.js";
import { CHANNELS, paintOf } from "../model/color.js";
import { choice, h, iconButton, section, toggle } from "../draw/dom.js";
import { PLACES, placesOf, sliceKey, sliceOf } from "../model/geometry.js";
import { labelsOf } from "../draw/labels.js";

const PALETTE_NAMES = [
  ["soft", "Soft"],
  ["safe", "Colour-blind safe"],
  ["hsv", "Vivid (HSV)"],
];

const PLACE_NAMES = [
  ["down", "down"],
  ["across", "across"],
  ["blocks", "as blocks"],
  ["slice", "hide: one slice"],
];

/** [name, caption] of each field that varies. */
const fieldNames = (scenes) => [
  ...new Map(
    scenes.flatMap(({ fields }) => fields.filter((f) => f.size > 1).map((f) => [f.name, f.caption])),
  ),
];

function channelRow(app, channel, paint, names) {
  const { view } = app.shown;
  const assign = (name) => {
    const others = Object.entries(paint.fields ?? {}).filter(
      ([c, other]) => c !== channel && other !== name,
    );
    view.fields = Object.fromEntries(name ? [...others, [channel, name]] : others);
    app.refresh();
  };
  const end = (side) =>
    h("input", {
      type: "number",
      step: 0.05,
      min: channel === "H" ? null : 0,
      max: channel === "H" ? null : 1,
      value: paint.ranges?.[channel][side] ?? "",
      disabled: !paint.ranges,
      "aria-label": `${CHANNELS[channel]} ${side ? "to" : "from"}`,
      oninput: ({ target }) => {
        if (!Number.isFinite(target.valueAsNumber)) return;
        view.ranges[channel] = (view.ranges[channel] ?? paint.ranges[channel]).with(
          side,
          target.valueAsNumber,
        );
        app.redraw();
      },
    });
  const options = [["", "none"], ...names];
  return h(
    ".channel",
    {},
    h("span", {}, CHANNELS[channel]),
    choice(CHANNELS[channel], options, paint.fields?.[channel] ?? "", assign),
    end(0),
    end(1),
  );
}

function colours(app) {
  const { page, view } = app.shown;
  const scene = page.scenes.at(-1);
  const paint = paintOf(scene, view);
  const update = (change) => () => app.adjust(change);
  const changed = view.fields || view.palette || Object.keys(view.ranges).length > 0;
  return section(
    [
      "Colour",
      changed &&
        h("button.link", { onclick: update({ fields: null, palette: null, ranges: {} }) }, "Reset"),
    ],
    Object.keys(CHANNELS).map((channel) =>
      channelRow(app, channel, paint, fieldNames(page.scenes)),
    ),
    h(
      ".channel",
      {},
      h("span", {}, "Palette"),
      choice(
        "Palette",
        PALETTE_NAMES,
        paint.palette,
        (palette) => update({ palette, ranges: {} })(),
        { class: "span", disabled: !paint.palette },
      ),
    ),
  );
}

function axisRow(app, panel, title, places, place, axis) {
  const { view } = app.shown;
  const { name, caption, size } = panel.axes[axis];
  const [slice, key] = [sliceOf(panel, axis, view), sliceKey(panel, axis)];
  const move = (to, at) => {
    const moved = PLACES.map((p) => {
      const others = places[p].filter((other) => other !== axis);
      return [
        p,
        (p === to ? others.toSpliced(at, 0, axis) : others).map((a) => panel.axes[a].name),
      ];
    });
    view.places[panel.key] = Object.fromEntries(moved);
    delete view.cameras[panel.key];
    app.refresh();
  };
  const send = (to) => {
    if (to === "slice") view.slices[key] = 0;
    else delete view.slices[key];
    if (to === "slice" || to === place) app.refresh();
    else move(to, 0);
  };
  const position = places[place].indexOf(axis);
  const row = h(
    ".axis-row",
    {},
    h("span.code", { title: caption }, caption, h("small", {}, ` ${size}`)),
    position > 0
      ? iconButton("up", `Move ${name} outward in ${title}`, () => move(place, position - 1))
      : h("span"),
    choice(
      `Place of ${name} in ${title}`,
      PLACE_NAMES,
      slice === undefined ? place : "slice",
      send,
    ),
  );
  return [
    row,
    slice !== undefined && slider(app, key, `Slice of ${name} in ${title}`, size, slice),
  ];
}

function slider(app, key, label, size, value) {
  const set = ({ target }) => {
    if (!target.validity.valid || !target.value) return;
    app.shown.view.slices[key] = target.valueAsNumber;
    for (const input of inputs) if (input !== target) input.value = target.value;
    app.redraw();
  };
  const inputs = [
    ["range", label],
    ["number", `${label}, as a number`],
  ].map(([type, name]) =>
    h("input", { type, min: 0, max: size - 1, value, "aria-label": name, oninput: set }),
  );
  return h(".slider", {}, inputs);
}

function cellText(app, panel, title) {
  const { view } = app.shown;
  const chosen = (labelsOf(panel, view)[0] ?? []).map(([, name]) => name);
  const chip = ([name, caption]) =>
    h(
      "button.chip",
      {
        "aria-pressed": chosen.includes(name),
        "aria-label": `Write ${caption} in ${title}`,
        title: caption,
        onclick: () => {
          view.labels[panel.key] = chosen.includes(name)
            ? chosen.filter((other) => other !== name)
            : [...chosen, name];
          if (panel.scene.values && !view.labels[panel.key].length) delete view.labels[panel.key];
          app.refresh();
        },
      },
      caption,
    );
  return h(
    ".cell-text",
    {},
    h("span", {}, "Cell text"),
    h(".chips", {}, fieldNames([panel.scene]).map(chip)),
  );
}

function panelSection(app, panel) {
  const { page, view } = app.shown;
  const [places, title] = [placesOf(panel, view), titleOf(page, panel)];
  const rows = PLACES.flatMap((place) =>
    places[place].map((axis) => axisRow(app, panel, title, places, place, axis)),
  );
  return rows.length > 0 && section(title, rows, cellText(app, panel, title));
}

export const viewTool = {
  id: "view",
  label: "View",
  available: (tab) => tab.page.scenes.length > 0,
  render(app) {
    const { view } = app.shown;
    const guide = (key, label) => toggle(label, view[key], (on) => app.adjust({ [key]: on }));
    // A hidden panel's slices still act on the others, so its controls stay within reach.
    const sliced = (panel) =>
      panel.axes.some((_, axis) => sliceOf(panel, axis, view) !== undefined);
    const panels = app.shown.page.panels.filter(
      (panel) => app.stage.items.includes(panel) || sliced(panel),
    );
    return [
      colours(app),
      panels.map((panel) => panelSection(app, panel)),
      section(
        "Guides",
        h(
          ".toggles",
          {},
          guide("numbers", "Numbers"),
          guide("lines", "Dimension lines"),
          guide("gaps", "Block gaps"),
        ),
      ),
    ];
  },
};
