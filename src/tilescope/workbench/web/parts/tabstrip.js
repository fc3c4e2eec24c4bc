// @ts-check
// The row of tabs: opening, renaming and closing each.

import { arrowKeys, fill, h, iconButton } from "../draw/dom.js";

/** @typedef {{label: string, rename: (title: string) => void}} Titled */
/**
 * @typedef {object} Owner
 * @property {Titled[]} tabs
 * @property {Titled} tab
 * @property {object | null} server
 * @property {(tab: Titled) => void} activate
 * @property {(tab: Titled) => void} closeTab
 * @property {() => void} refresh
 */

export class TabStrip {
  /** @type {Titled | null} */
  renaming = null;
  hasJustClosed = false;

  /** @param {Owner} app */
  constructor(app) {
    this.app = app;
    this.element = h(".tabs", { role: "tablist", "aria-label": "Tabs", onkeydown: arrowKeys });
    addEventListener("click", (event) => this.guard(event), { capture: true });
  }

  /**
   * The second click of a double click on "close" lands on whatever has moved into its place.
   * @param {MouseEvent} event
   */
  guard(event) {
    if (this.hasJustClosed && event.detail > 1) event.stopPropagation();
    else this.hasJustClosed = false;
  }

  /** @param {Titled} tab */
  rename(tab) {
    /** @param {boolean} keep */
    const finish = (keep) => {
      if (!this.renaming) return;
      this.renaming = null;
      if (keep && input.value !== tab.label) tab.rename(input.value.trim());
      this.app.refresh();
    };
    /** @param {KeyboardEvent} event */
    const onkeydown = (event) => {
      event.stopPropagation();
      if (event.key === "Enter" || event.key === "Escape") finish(event.key === "Enter");
    };
    const attributes = { type: "text", "aria-label": "Name of the tab", value: tab.label };
    const input = h("input", { ...attributes, onkeydown, onblur: () => finish(true) });
    this.render();
    this.renaming = tab;
    this.element.querySelector(".current [role=tab]")?.replaceWith(input);
    input.focus();
    input.select();
  }

  /** @param {Titled} tab */
  tabElement(tab) {
    const { app } = this;
    const current = tab === app.tab;
    const tabindex = current ? 0 : -1;
    const name = h(
      "button",
      {
        role: "tab",
        "aria-selected": current,
        tabindex,
        title: `${tab.label}\nDouble click or F2 renames it.`,
        "aria-label": tab.label,
        /** @param {MouseEvent} event */
        onclick: (event) =>
          tab === app.tab && event.detail === 2 ? this.rename(tab) : app.activate(tab),
      },
      tab.label,
    );
    const close = () => {
      this.hasJustClosed = true;
      app.closeTab(tab);
    };
    const closes = app.server || app.tabs.length > 1;
    const cross = closes && iconButton("close", `Close ${tab.label}`, close, { tabindex });
    return h(current ? ".tab.current" : ".tab", {}, name, cross);
  }

  render() {
    if (this.renaming) return;
    const { element } = this;
    const focused = element.contains(document.activeElement);
    fill(
      element,
      this.app.tabs.map((tab) => this.tabElement(tab)),
    );
    const current = element.querySelector(".current");
    if (focused) current.firstChild.focus();
    element.scrollLeft = Math.max(
      Math.min(element.scrollLeft, current.offsetLeft),
      current.offsetLeft + current.offsetWidth - element.clientWidth,
    );
  }
}
