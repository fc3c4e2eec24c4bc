// The bar along the top: the tabs, and what can be done with the whole view.

import { openCopies } from "./tools/copies.js";
import { arrowKeys, copy, dialog, fill, h, icon, iconButton, svg, toast } from "./draw/dom.js";
import { save } from "./save.js";

const LOGO = ["#ff8a7a", "#ffc85e", "#55d6a0", "#64a8ff"];
const KEYS = [
  [
    "Anywhere",
    [
      ["/", "Go to a coordinate or a thread"],
      ["e", "Edit the text"],
      ["g", "Open the gallery"],
      ["[  ]", "Previous and next tab"],
      ["n", "New tab"],
      ["Esc", "Clear the selection"],
      ["?", "This list"],
    ],
  ],
  [
    "In a panel",
    [
      ["Arrows", "Move; with ctrl by 8; in 3D, turn"],
      ["Shift arrows", "Select a box"],
      ["Enter", "Select; shift adds, ctrl removes"],
      ["+  −  0", "Zoom in, zoom out, fit"],
    ],
  ],
  [
    "With the mouse",
    [
      ["Drag", "Select; shift adds, ctrl removes; in 3D, turn"],
      ["Right drag", "Pan (also alt drag)"],
      ["Wheel", "Zoom"],
      ["Double click", "Fit"],
      ["Click a swatch", "Select that lane, warp or bank"],
    ],
  ],
];

export function openHelp() {
  const group = ([title, keys]) => [
    h("h3", {}, title),
    h(
      "dl",
      {},
      keys.map(([key, does]) => [h("dt", {}, h("kbd", {}, key)), h("dd", {}, does)]),
    ),
  ];
  dialog("Keys and gestures", "narrow", h(".keys", {}, KEYS.map(group)));
}

function tabElement(app, tab) {
  const current = tab === app.tab;
  return h(
    current ? ".tab.current" : ".tab",
    {},
    h(
      "button",
      {
        role: "tab",
        "aria-selected": current,
        tabindex: current ? 0 : -1,
        title: tab.label,
        "aria-label": tab.label,
        onclick: () => app.activate(tab),
      },
      tab.label,
    ),
    (app.server || app.tabs.length > 1) &&
      iconButton("close", `Close ${tab.label}`, () => app.closeTab(tab), {
        tabindex: current ? 0 : -1,
      }),
  );
}

function saveMenu(app) {
  const item = (format, text) =>
    h(
      "button.entry",
      {
        role: "menuitem",
        "aria-label": `Save as ${format.toUpperCase()}`,
        onclick: () => {
          menu.hidePopover();
          save(app, format).catch((error) => toast(`Not saved: ${error.message}`));
        },
      },
      format.toUpperCase(),
      h("small", {}, text),
    );
  const menu = h(
    ".menu",
    { popover: "auto", id: "save-menu", role: "menu" },
    item("svg", "this view, with real text"),
    item("png", "this view, for a chat"),
    item("html", "every tab, working offline"),
  );
  return menu;
}

async function copyLink(app) {
  if (await app.remember()) copy(location.href, "the link");
  else toast("The text is too long for a link. Save as HTML instead.");
}

export class TopBar {
  constructor(app) {
    this.app = app;
    this.tabs = h(".tabs", { role: "tablist", "aria-label": "Tabs", onkeydown: arrowKeys });
    const action = (name, text, attributes) =>
      h("button.quiet", { "aria-label": text, ...attributes }, icon(name), h("span", {}, text));
    this.copyAs = action("copy", "Copy as", { onclick: () => openCopies(app) });
    this.save = action("save", "Save", { popovertarget: "save-menu" });
    const squares = LOGO.map((color, i) =>
      svg("rect", { x: (i % 2) * 9, y: (i >> 1) * 9, width: 8, height: 8, rx: 2, fill: color }),
    );
    this.element = h(
      "header.top",
      {},
      h(
        ".brand",
        {},
        svg("svg", { width: 17, height: 17, "aria-hidden": true }, squares),
        h("span", {}, "tilescope"),
      ),
      iconButton("sidebar", "Show or hide the sidebar", () => app.sidebar.flip()),
      this.tabs,
      app.server && iconButton("plus", "New tab", () => app.addTab({})),
      iconButton("duplicate", "Duplicate tab", () => app.addTab(app.tab.saved(), app.tab)),
      h(".spacer"),
      app.server && action("gallery", "Gallery", { onclick: () => app.openGallery() }),
      this.copyAs,
      this.save,
      saveMenu(app),
      location.protocol !== "about:" &&
        iconButton("link", "Copy a link to this view", () => copyLink(app)),
      iconButton("theme", "Switch between light and dark", () => app.flipTheme()),
      iconButton("help", "Keys and gestures", openHelp),
    );
  }

  render() {
    const { app } = this;
    const focused = this.tabs.contains(document.activeElement);
    fill(
      this.tabs,
      app.tabs.map((tab) => tabElement(app, tab)),
    );
    const current = this.tabs.querySelector(".current");
    if (focused) current.firstChild.focus();
    this.tabs.scrollLeft = Math.max(
      Math.min(this.tabs.scrollLeft, current.offsetLeft),
      current.offsetLeft + current.offsetWidth - this.tabs.clientWidth,
    );
    this.save.disabled = !app.shown;
    this.copyAs.disabled = !app.shown || !(app.tab.reply.kind || app.tab.read.text.trim());
    document.title = `${app.tab.label} · tilescope`;
  }
}
