// Start: open the data that came with the page, or the state in the link, and bind the keys.

import { App } from "./app.js";
import { palettes } from "./model/color.js";
import { listKeys, toast } from "./draw/dom.js";
import { flipFix, stepRequest } from "./tools/kernel.js";
import { connect } from "./parts/post.js";
import { opened, readLink } from "./model/state.js";
import { openHelp } from "./topbar.js";

// A saved page takes from a link only the tabs that it has the answers for.
function withOwnSources(boot, linked) {
  const tabs = linked.tabs.flatMap((tab) => {
    const own = boot.tabs.find(({ source }) => source.given === tab?.source?.given);
    return own ? [{ ...tab, source: { ...own.source, name: tab.source.name } }] : [];
  });
  return tabs.length ? { ...linked, tabs } : boot;
}

function bindKeys(app) {
  const turn = (step) =>
    app.activate(app.tabs.at((app.tabs.indexOf(app.tab) + step) % app.tabs.length));
  const inKernel = (act) => () => app.tab.reply?.kernels && act();
  const actions = {
    j: inKernel(() => app.sidebar.listing.move(1)),
    k: inKernel(() => app.sidebar.listing.move(-1)),
    ".": inKernel(() => stepRequest(app, 1)),
    ",": inKernel(() => stepRequest(app, -1)),
    f: inKernel(() => flipFix(app)),
    "/": () => app.inspector.input.select(),
    "?": openHelp,
    "[": () => turn(-1),
    "]": () => turn(1),
    e: () => app.edit(),
    g: () => app.openGallery(),
    n: () => app.server && app.addTab({}),
    u: () => app.reopenTab(),
    F2: () => app.topBar.tabs.rename(app.tab),
    Escape: () => app.select(null, {}),
  };
  addEventListener("keydown", listKeys);
  addEventListener("keydown", (event) => {
    if (document.querySelector("dialog[open], :popover-open") || event.ctrlKey || event.metaKey)
      return;
    if (event.target.matches("textarea, select, input:is([type=text], [type=number])")) {
      if (event.key === "Escape") event.target.blur();
    } else if (Object.hasOwn(actions, event.key)) {
      event.preventDefault();
      actions[event.key]();
    }
  });
}

async function start() {
  const boot = await opened(document.querySelector("#boot").textContent);
  Object.assign(palettes, boot.palettes);
  if (boot.server) connect(boot.server);
  const linked = await readLink().catch((error) => toast(error.message));
  const app = new App(boot, !linked ? boot : boot.server ? linked : withOwnSources(boot, linked));
  bindKeys(app);
  // Our own changes to the address fire no event, so this is a link that the user pasted.
  addEventListener("hashchange", () => location.reload());
  return app;
}

export const started = start();
