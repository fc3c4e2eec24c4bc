// The strip along the bottom: the cell in focus in every panel, in decimal and in binary.

import { titleOf } from "./card.js";
import { axisColor } from "../model/color.js";
import { fill, h, plural, runs } from "../draw/dom.js";
import { cellIn } from "../model/focus.js";
import { fieldNamed, linked, range, valueAt, valueText } from "../model/model.js";
import { queryTest, readQuery, spotOf } from "../model/query.js";
import { census } from "../model/selection.js";

const DERIVED_DIGITS = 6;
const HARDWARE = ["register", "lane", "warp", "block", "thread"];
const shownAxes = (axes) =>
  range(axes.length).filter((i) => axes[i].size > 1 || axes.every((axis) => axis.size === 1));

/** Each bit has the colour of the input axis that gives it; of several, if it is their XOR. */
function binary(value, size, sourcesOf) {
  if (value < 0) return h("span.bits");
  const digits = value.toString(2).padStart((size - 1).toString(2).length, "0");
  return h(
    "span.bits",
    {},
    [...digits].map((digit, i) => {
      const colors = sourcesOf(digits.length - 1 - i).map(axisColor);
      const style = {
        "--first": colors[0] ?? "var(--muted)",
        "--last": colors.at(-1) ?? "var(--muted)",
      };
      return h(`b.${digit === "1" ? "set" : "unset"}`, { style }, digit);
    }),
  );
}

function coordinates(page, panel, cell, note) {
  const rows =
    cell &&
    shownAxes(panel.axes).map((axis) => {
      const { caption, size, ticks } = panel.axes[axis];
      const sourcesOf = (bit) => (panel.is_root ? [axis] : (panel.bits?.[axis][bit] ?? []));
      return h(
        ".row",
        {},
        h("span.axis", { style: panel.is_root ? { color: axisColor(axis) } : null }, caption),
        h("span.number", {}, ticks?.[cell[axis]] ?? String(cell[axis])),
        ticks ? h("span") : binary(cell[axis], size, sourcesOf),
      );
    });
  return h(
    ".block",
    { "data-panel": panel.key },
    h("h3", {}, titleOf(page, panel)),
    h(".rows", {}, rows),
    note && h("p.muted", {}, note),
  );
}

function ownerList({ scene, count, roots }) {
  const axes = shownAxes(scene.axes);
  const threads = scene.axes.some((axis) => HARDWARE.includes(axis.role));
  if (!threads && count < 2) return null;
  const line = (root) =>
    h(
      "li",
      {},
      axes.map((axis) =>
        h(
          "span",
          { style: { color: axisColor(axis) } },
          `${scene.axes[axis].name} `,
          h("b", {}, `${root[axis]} `),
        ),
      ),
    );
  return h(
    ".block.owners",
    {},
    h("h3", {}, threads ? plural(count, "owner") : `${plural(count, "input")} land here`),
    h(
      "ul",
      { tabindex: count > 4 ? 0 : null, "aria-label": "Owners" },
      roots.map(line),
      count > roots.length &&
        h("li.muted", {}, `and ${(count - roots.length).toLocaleString("en")} more`),
    ),
  );
}

// The fields that are not already on show as some panel's axis.
function extras({ panel: { scene }, root, fields }) {
  const listed = [...scene.panels, ...(scene.holders ? [scene.holders] : [])].flatMap((space) =>
    space.axes.map((axis) => axis.name),
  );
  const { field, names } = scene.paint;
  const pairs = [...fields]
    .filter(([name]) => !listed.includes(name.replace(/'+$/, "")))
    .map(([name, value]) => [
      fieldNamed(scene, name).caption,
      name === field ? names[value] : String(value),
    ]);
  return table("here", pairs);
}

function readings({ panel: { scene }, root }) {
  // The first of several is worked out from the others, so its last digits are only noise.
  const digits = (i) => (i === 0 && scene.readings.length > 1 ? DERIVED_DIGITS : 0);
  const pairs = scene.readings.map(([name, values], i) => [
    name,
    valueText(valueAt(scene, root, values), digits(i), values),
  ]);
  return table("element", pairs.filter(([, text]) => text));
}

function table(title, pairs) {
  const rows = pairs.map(([name, text]) =>
    h(".row", {}, h("span.axis", {}, name), h("span.number", {}, text), h("span")),
  );
  return pairs.length > 0 && h(".block.extras", {}, h("h3", {}, title), h(".rows", {}, rows));
}

function details(page, focus, onStage) {
  const { scene } = focus.panel;
  if (!focus.root) {
    const note = focus.panel.backward
      ? focus.panel.absent
      : "no inverse, so what lands here is not known";
    return coordinates(page, focus.panel, focus.cell, note);
  }
  // A twin scene adds only the panels that differ from this one's.
  const twins = page.twins
    ? page.panels.filter((p) => p.scene !== scene && linked(p.scene, scene) && !p.is_root)
    : [];
  const ends = [scene.panels[0], scene.panels.at(-1)];
  const own = scene.panels.filter((panel) => ends.includes(panel) || onStage.includes(panel));
  return [
    [...own, ...twins].map((panel) => {
      const cell = cellIn(focus, panel);
      return coordinates(page, panel, cell, !cell && "masked");
    }),
    readings(focus),
    focus.owners && !(scene.spaces.array && focus.owners.count < 2) && ownerList(focus.owners),
    extras(focus),
  ];
}

const ticked = ({ ticks }, positions) =>
  ticks?.every((tick) => /^[-+]?\d+$/.test(tick)) ? [...positions].map((at) => Number(ticks[at])) : positions;

function selectionSummary(page, view) {
  const [{ panel: key, ask }] = view.selection;
  const scene =
    page.panels.find((panel) => panel.key === key)?.scene ??
    page.scenes.find((candidate) => ask && queryTest(ask, candidate)) ??
    page.scenes[0];
  const found = census(page, scene, view);
  if (!found?.count)
    return h(
      ".block",
      {},
      h("h3", {}, found ? "Nothing is selected" : "Selection"),
      h("p.muted", {}, page.drawn ?? "Escape clears it."),
    );
  return scene.panels.map((panel) => {
    const values = found.valuesIn(panel);
    const rows = shownAxes(panel.axes).map((axis) =>
      h(
        ".row",
        {},
        h(
          "span.axis",
          { style: panel.is_root ? { color: axisColor(axis) } : null },
          panel.axes[axis].caption,
        ),
        h("span.runs", {}, runs(ticked(panel.axes[axis], values[axis]))),
        h("span"),
      ),
    );
    const title =
      titleOf(page, panel) +
      (panel.is_root ? `: ${found.count.toLocaleString("en")} selected` : "");
    return h(".block", { "data-panel": panel.key }, h("h3", {}, title), h(".rows", {}, rows));
  });
}

function examples({ every, tensor, array }) {
  if (array?.shape) return array.name + array.shape.map((n, i) => `[${Math.min(3 + 2 * i, n - 1)}]`).join("");
  if (array) return array.size ? `${array.name}[5]` : "lane=5 warp=0";
  const within = ({ high }, value) => Math.min(value, high);
  const others = every.filter((_, i) => i !== tensor).flatMap((space) => space.axes);
  const named = others.find(({ name, high }) => name === "lane" && high) ?? others[0];
  const point = every[tensor].axes.map((axis, i) => within(axis, 3 + 2 * i)).join(",");
  return named ? `${point} or ${named.name}=${within(named, 5)}` : point;
}

const HINTS = [
  ["Point", "at a cell to follow it through every panel"],
  ["Drag", "to select; shift adds and ctrl removes"],
  ["Scroll", "to zoom; drag with the right button to pan"],
];

export class Inspector {
  constructor(app) {
    this.app = app;
    this.input = h("input.code", {
      type: "text",
      "aria-label": "Go to",
      spellcheck: false,
      autocomplete: "off",
      oninput: () => this.say(""),
      onkeydown: (event) => event.key === "Enter" && this.go(event),
    });
    [this.message, this.body] = [
      h("p.message", { role: "status" }),
      h(".readout", { "aria-live": "polite" }),
    ];
    const finder = h(
      "label.finder",
      {},
      h("h3", {}, "Go to ", h("kbd", {}, "/")),
      this.input,
      this.message,
    );
    this.element = h("footer.inspector", { "aria-label": "Inspector" }, finder, this.body);
  }

  say(message) {
    this.input.setAttribute("aria-invalid", Boolean(message));
    this.message.textContent = message;
  }

  clear() {
    this.input.value = "";
    this.say("");
  }

  /** The scenes in the order in which "Go to" looks for a cell to inspect. */
  scenes() {
    const { page, view } = this.app.shown ?? {};
    if (!page) return [];
    const pinned = page.panels.filter(({ key }) => key === view.pinned?.panel);
    const isProduct = page.scenes.length === 3 && page.scenes.every((s) => s.panels.length > 1);
    const rest = isProduct ? page.scenes.toReversed() : page.scenes;
    return [...pinned.map(({ scene }) => scene), ...rest];
  }

  go(event) {
    const ask = this.input.value.trim();
    if (!ask) return this.app.select(null, {});
    let refusal;
    for (const scene of this.scenes()) {
      try {
        return this.app.select({ ask }, event, spotOf(readQuery(ask, scene), scene), 4);
      } catch (error) {
        if (!refusal || refusal.isOther) refusal = error;
      }
    }
    return this.say(refusal.message);
  }

  render() {
    const { shown, focus } = this.app;
    const [scene] = this.scenes();
    this.input.disabled = !scene;
    if (!scene) return fill(this.body);
    this.input.placeholder = examples(scene.spaces);
    if (shown.view !== this.view && document.activeElement !== this.input) {
      this.clear();
      this.input.value = shown.view.selection.at(-1)?.ask ?? "";
    }
    this.view = shown.view;
    if (focus) return fill(this.body, details(shown.page, focus, this.app.stage.items));
    if (!shown.view.selection.length) {
      return fill(
        this.body,
        h(
          "ul.hints",
          {},
          HINTS.map(([verb, rest]) => h("li", {}, h("b", {}, verb), ` ${rest}`)),
        ),
      );
    }
    const key = JSON.stringify([shown.view.selection, shown.view.slices]);
    if (this.summary?.key !== key || this.summary.page !== shown.page) {
      this.summary = { key, page: shown.page, blocks: selectionSummary(shown.page, shown.view) };
    }
    return fill(this.body, this.summary.blocks);
  }
}
