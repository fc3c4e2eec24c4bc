// The bar along the top: the tabs, and what can be done with the whole view.

import { openCopies } from "./tools/copies.js";
import { copy, dialog, h, icon, iconButton, svg, toast } from "./draw/dom.js";
import { save } from "./save.js";
import { TabStrip } from "./parts/tabstrip.js";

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
      ["u", "Reopen the tab that was closed last"],
      ["F2", "Rename the tab"],
      ["Esc", "Clear the selection"],
      ["?", "This list"],
    ],
  ],
  [
    "In a kernel",
    [
      ["j  k", "Next and previous access; also arrows in the source"],
      [".  ,", "Next and previous request"],
      ["f", "Show or hide the fix"],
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

function saveMenu(app) {
  const item = (format, text) =>
    h(
      "button.entry",
      {
        role: "menuitem",
        "data-format": format,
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
    {
      popover: "auto",
      id: "save-menu",
      role: "menu",
      ontoggle: ({ newState }) => newState === "open" && menu.querySelector(":enabled").focus(),
    },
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
    this.tabs = new TabStrip(app);
    this.reopen = iconButton("reopen", "Reopen closed tab", () => app.reopenTab());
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
      this.tabs.element,
      app.server && iconButton("plus", "New tab", () => app.addTab({})),
      iconButton("duplicate", "Duplicate tab", () => app.addTab(app.tab.saved(), app.tab)),
      this.reopen,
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
    this.tabs.render();
    this.reopen.hidden = !app.closed.length;
    this.save.disabled = app.tabs.every((tab) => tab.isBlank);
    for (const item of this.element.querySelectorAll("[role=menuitem]"))
      item.disabled = (!app.shown || (app.tab.isKernel && !app.shown.lit)) && item.dataset.format !== "html";
    this.copyAs.hidden = app.tab.isKernel;
    this.copyAs.disabled = !app.shown || !(app.tab.reply.kind || app.tab.read.text.trim());
    document.title = `${app.tab.label} · tilescope`;
  }
}
