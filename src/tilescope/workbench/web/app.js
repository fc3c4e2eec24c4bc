// The workbench: its tabs, what is on the stage, and the changes that every part can ask for.
//
// Parts change the state and then call `refresh` (everything), `redraw` (the pictures, leaving
// the control in the user's hand alone) or `point` (only the rings and the inspector).

import { themeColors } from "./model/color.js";
import { h, toast } from "./draw/dom.js";
import { cellIn, focusMarks, focusOf } from "./model/focus.js";
import { Gallery } from "./tools/gallery.js";
import { Inspector } from "./parts/inspector.js";
import { Sidebar, toolOf } from "./sidebar.js";
import { Stage } from "./parts/stage.js";
import { newView, writeLink } from "./model/state.js";
import { Tab } from "./parts/tab.js";
import { TopBar } from "./topbar.js";

const [LINK_MS, WATCH_MS, KEPT_CLOSED] = [250, 400, 20];

export class App {
  constructor(boot, state) {
    Object.assign(this, {
      boot,
      server: boot.server,
      panning: false,
      closed: [],
      dialogs: new Set(),
      due: new Set(),
    });
    this.tabs = state.tabs.map((saved) => new Tab(this, saved));
    this.setTheme(state.theme);
    this.topBar = new TopBar(this);
    this.stage = new Stage(this);
    this.sidebar = new Sidebar(this);
    this.inspector = new Inspector(this);
    const work = h(".work", {}, this.stage.element, this.inspector.element);
    document.body.append(this.topBar.element, h(".middle", {}, this.sidebar.element, work));
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () =>
      this.setTheme(this.chosenTheme),
    );
    this.activate(this.tabs[state.active] ?? this.tabs[0]);
    // The rest wait until they are opened, unless it is their reading that gives them a title.
    for (const tab of this.tabs) if (!tab.loaded && !tab.title) tab.load();
    if (this.server) this.watch();
  }

  async watch() {
    await this.tab.followFile();
    setTimeout(() => this.watch(), WATCH_MS);
  }

  setTheme(name) {
    this.chosenTheme = ["light", "dark"].includes(name) ? name : undefined;
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    document.documentElement.dataset.theme = this.chosenTheme ?? system;
    this.theme = themeColors();
    this.refresh();
  }

  flipTheme() {
    this.setTheme(document.documentElement.dataset.theme === "dark" ? "light" : "dark");
  }

  setPanning(panning) {
    this.panning = panning;
    document.body.classList.toggle("panning", panning);
    this.refresh();
  }

  activate(tab) {
    Object.assign(this, { tab, hovered: null });
    this.inspector.clear();
    if (!tab.loaded) tab.load();
    this.refresh();
  }

  addTab(saved, after = this.tabs.at(-1)) {
    const tab = new Tab(this, saved);
    this.tabs.splice(this.tabs.indexOf(after) + 1, 0, tab);
    this.activate(tab);
    if (tab.isBlank && this.server) this.edit();
  }

  closeTab(tab) {
    const at = this.tabs.indexOf(tab);
    if (at < 0) return;
    this.tabs.splice(at, 1);
    if (!tab.isBlank) this.closed = [...this.closed, [at, tab]].slice(-KEPT_CLOSED);
    if (!this.tabs.length) this.addTab({});
    else this.activate(tab === this.tab ? (this.tabs[at] ?? this.tabs[at - 1]) : this.tab);
  }

  reopenTab() {
    if (!this.closed.length) return;
    const [at, tab] = this.closed.pop();
    if (this.tabs.length === 1 && this.tab.isBlank) this.tabs.pop();
    this.tabs.splice(at, 0, tab);
    this.activate(tab);
  }

  edit() {
    this.sidebar.flip(false);
    this.flush();
    this.sidebar.editor.area.focus();
  }

  openGallery() {
    if (this.server) new Gallery(this);
  }

  adjust(change) {
    Object.assign(this.shown.view, change);
    this.refresh();
  }

  hide(key, hidden) {
    this.shown.view.hidden[key] = hidden;
    this.refresh();
  }

  /** Select by one step, or clear with none. `spot` stays in the inspector, `least` pixels wide. */
  select(step, { shiftKey, ctrlKey, metaKey }, spot = null, least = 0) {
    const { view } = this.shown ?? {};
    const remove = ctrlKey || metaKey;
    if (!view || ((shiftKey || remove) && !step) || (remove && !view.selection.length)) return;
    const kept = shiftKey || remove ? view.selection : [];
    view.selection = step ? [...kept, remove ? { ...step, remove: true } : step] : [];
    this.pin(kept.length ? null : spot, least);
  }

  pin(spot, least = 0) {
    const { page, view } = this.shown;
    [view.pinned, this.hovered] = [spot, null];
    const focus = focusOf(page, view, spot);
    for (const card of this.stage.cards) {
      const cell = card.panel && cellIn(focus, card.panel);
      if (cell) card.reveal(cell, least);
    }
    this.redraw();
  }

  point(spot) {
    if (JSON.stringify(spot) === JSON.stringify(this.hovered)) return;
    this.hovered = spot;
    this.schedule("marks");
  }

  /** What a picture is drawn from. With no selection of the user's, a tool's lit cells are one. */
  context() {
    const { page, view, lit } = this.shown;
    return {
      page,
      theme: this.theme,
      view: lit && !view.selection.length ? { ...view, selection: [{ lit, where: lit.where }] } : view,
    };
  }

  cellIn(panel) {
    return cellIn(this.focus, panel);
  }

  ringsFor(panel) {
    return [{ cells: this.shown.rings?.get(panel) ?? panel.rings ?? [], color: this.theme.alert }];
  }

  marksFor(panel) {
    return [...this.ringsFor(panel), ...focusMarks(this.focus, panel, this.theme)];
  }

  refresh() {
    this.schedule("all");
  }

  redraw(card) {
    this.schedule(card ?? "pictures");
  }

  schedule(what) {
    this.due.add(what);
    this.frame ||= requestAnimationFrame(() => this.flush());
  }

  /** Do at once what is due. */
  flush() {
    const { due } = this;
    cancelAnimationFrame(this.frame);
    Object.assign(this, { due: new Set(), frame: 0 });
    try {
      this.render(due);
    } catch (error) {
      // A link or a `view` argument can hold anything. If its view is at fault, the plain one works.
      if (this.tab.wasReset) throw error;
      for (const stage of Object.keys(this.tab.views)) this.tab.views[stage] = newView();
      Object.assign(this.tab, { wasReset: true, shelf: {} });
      this.render(new Set(["all"]));
      toast("This view could not be restored, so it was reset.");
    }
  }

  render(due) {
    const { tab, stage } = this;
    if (due.has("all")) {
      this.shown =
        tab.page && (toolOf(tab)?.stage?.(tab) || { page: tab.page, view: tab.views.main });
      if (this.shown) tab.lendTo(this.shown);
      for (const part of [this.topBar, stage, this.sidebar, ...this.dialogs]) part.render();
    } else if (due.has("pictures")) stage.renderLegend();
    const { page, view } = this.shown ?? {};
    this.focus = page && (focusOf(page, view, this.hovered) ?? focusOf(page, view, view.pinned));
    this.inspector.render();
    if (due.has("all") || due.has("pictures")) stage.draw();
    else for (const card of stage.cards) due.has(card) ? card.draw({ moved: true }) : card.mark();
    if (due.size === 1 && due.has("marks")) return;
    clearTimeout(this.linking);
    this.linking = setTimeout(() => this.remember(), LINK_MS);
  }

  /** Put the state in the address bar. A saved page has its texts, so its links need none. */
  remember() {
    clearTimeout(this.linking);
    const tabs = this.tabs.map((tab) => tab.saved());
    if (!this.server)
      for (const tab of tabs) tab.source = { given: tab.source.given, name: tab.source.name };
    return writeLink({ active: this.tabs.indexOf(this.tab), theme: this.chosenTheme, tabs });
  }
}
