// The middle of the window: the cards, set out so that their cells are as large as can be.

import { Card, titleOf } from "./card.js";
import { diagramCard } from "../draw/diagram.js";
import { fill, h, iconButton } from "../draw/dom.js";
import { bestSetting, GAP } from "../draw/floorplan.js";
import { legendElement, legendOf } from "../draw/legend.js";
import { sizesOf } from "../model/model.js";

const COLLIDING = { name: "colliding lanes", marker: "ring" };
const LONG_RUN = 128;

// A page of several scenes opens on the main panel of each. The offsets of a tile before
// its swizzle would only take a third of the room from the two pictures that matter.
function startsHidden(page, { scene, index, axes }) {
  if (!scene) return false;
  if (page.opening) return !page.opening.includes(scene.panels[index]);
  if (page.scenes.length > 1) return index !== scene.main;
  const last = scene.panels.at(-1);
  const isBetween = index > 0 && index < last.index;
  const isRun = axes.length === 1 && axes[0].role === "offset" && axes[0].size > LONG_RUN;
  return isBetween && isRun && `${sizesOf(last)}` === `${axes[0].size}`;
}

const isShown = (page, item, view) => !(view.hidden[item.key] ?? startsHidden(page, item));

const itemsOf = (page) => [
  ...page.panels,
  ...page.diagrams.map((diagram, i) => ({ diagram, key: `d${i}` })),
];

export class Stage {
  constructor(app) {
    Object.assign(this, { app, cards: [], known: new Map() });
    [this.header, this.notes, this.floor, this.legend] = [
      "header.bar",
      ".notes",
      ".floor",
      ".legend",
    ].map((s) => h(s));
    this.element = h("main.stage", {}, this.header, this.notes, this.floor, this.legend);
    this.floor.addEventListener(
      "click",
      (event) => event.target === this.floor && app.shown && app.select(null, event),
    );
    new ResizeObserver(() => app.redraw()).observe(this.floor);
  }

  /** Everything around the cards. */
  render() {
    const { app } = this;
    const { page, view } = app.shown ?? {};
    this.element.classList.toggle("stale", Boolean(page && app.tab.error));
    if (page !== this.page) Object.assign(this, { page, known: new Map(), setting: null, followed: null });
    this.items = page ? itemsOf(page).filter((item) => isShown(page, item, view)) : [];
    for (const item of this.items) {
      if (!this.known.has(item.key))
        this.known.set(item.key, item.diagram ? diagramCard(app, item) : new Card(app, page, item));
    }
    const cards = this.items.map((item) => this.known.get(item.key));
    for (const card of this.cards) if (!cards.includes(card)) clearTimeout(card.resting);
    if (
      !cards.length ||
      cards.length !== this.cards.length ||
      cards.some((card, i) => card !== this.cards[i])
    ) {
      fill(this.floor, cards.length ? cards.map((card) => card.element) : this.vacancy(page));
    }
    this.cards = cards;
    fill(this.header, page && this.heading(page, view));
    fill(
      this.notes,
      page?.notes.map((note) => h("p", {}, note)),
    );
    this.renderLegend();
  }

  keys() {
    const { shown } = this.app;
    if (!shown) return [];
    const panels = this.items.filter((item) => item.scene);
    const collides = [...(shown.rings?.values() ?? [])].some((cells) => cells.length);
    return [...legendOf(panels, shown.view), ...(collides ? [COLLIDING] : [])];
  }

  renderLegend() {
    const { app } = this;
    const pick = (step, event) => app.select(step, event);
    fill(
      this.legend,
      this.keys().map((key) => legendElement(key, app.theme, pick)),
    );
  }

  vacancy(page) {
    const { app } = this;
    if (app.tab.reply?.kernels && !page.scenes.length) {
      const isAsking = [...app.tab.answers.values()].includes(undefined);
      return h(".vacant", {}, !isAsking && h("p", {}, "There are no addresses by lane to draw here."));
    }
    if (page)
      return h(
        ".vacant",
        {},
        h(
          "p",
          {},
          itemsOf(page).length
            ? "Every panel is hidden."
            : "There is nothing to draw. Explain has the tree.",
        ),
      );
    if (app.tab.loading) return h(".vacant");
    if (app.tab.advice)
      return h(".vacant", {}, h("h2", {}, "Check this kernel"), h("p.code", {}, app.tab.advice.command));
    if (app.tab.isKernel) return h(".vacant", {}, h("h2", {}, "No report yet"));
    if (app.tab.error)
      return h(".vacant", {}, h("h2", {}, "No picture yet"), h("p", {}, app.tab.error.message));
    return h(
      ".vacant",
      {},
      h("h2", {}, "Paste a layout"),
      h(
        "p",
        {},
        "PTX or AMD assembly, a Triton dump or attribute, Gluon, a CuTe print or type, a CK header, TileLang, a TMA descriptor, XLA, IREE, a strided view, a UOp graph or an index expression.",
      ),
      app.server && h("button.primary", { onclick: () => app.openGallery() }, "Browse the gallery"),
    );
  }

  heading(page, view) {
    const { app } = this;
    const chip = (item) => {
      const shown = isShown(page, item, view);
      const title = item.diagram ? "diagram" : titleOf(page, item);
      return h(
        "button.chip",
        {
          "aria-pressed": shown,
          "aria-label": `Show ${title}`,
          title: `${shown ? "Hide" : "Show"} ${title}`,
          onclick: () => app.hide(item.key, shown),
        },
        title,
      );
    };
    const mode = (name, label, panning) =>
      iconButton(name, label, () => app.setPanning(panning), {
        "aria-pressed": app.panning === panning,
      });
    return [
      h(
        ".titles",
        {},
        h("h1", { title: page.title }, page.title || app.tab.label),
        h("p", { title: page.subtitle }, page.subtitle),
      ),
      itemsOf(page).length > 1 &&
        h(".chips", { role: "group", "aria-label": "Panels" }, itemsOf(page).map(chip)),
      h(
        ".segments",
        { role: "group", "aria-label": "What dragging does" },
        mode("select", "Drag to select", false),
        mode("pan", "Drag to pan", true),
      ),
    ];
  }

  // Searched for again only when something that takes room has changed.
  boxes(width, height) {
    const { view } = this.app.shown;
    const { places, labels, gaps, lines, numbers } = view;
    const shown = [this.items.map(({ key }) => key), [view.slices, view.stacks].map(Object.keys)];
    const key = JSON.stringify([width, height, shown, places, labels, gaps, lines, numbers]);
    if (this.setting?.key !== key)
      this.setting = { key, boxes: bestSetting(this.items, view, width, height) };
    return this.setting.boxes;
  }

  draw() {
    const { clientWidth: width, clientHeight: height } = this.floor;
    if (!this.cards.length || !width) return;
    const boxes = this.boxes(width, height);
    this.cards.forEach((card, i) => {
      const [left, top, wide, tall] = boxes[i].map((part, side) =>
        Math.round(part * (side % 2 ? height : width)),
      );
      card.element.style.cssText = `left:${left}px;top:${top}px;width:${wide - GAP}px;height:${tall - GAP}px`;
    });
    for (const card of this.cards) card.draw();
    const { follow } = this.app.shown;
    if (follow && follow.step !== this.followed)
      for (const card of this.cards) card.closeIn(follow.cells.get(card.panel));
    this.followed = follow?.step;
  }
}
