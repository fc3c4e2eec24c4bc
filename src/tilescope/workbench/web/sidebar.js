// The sidebar: the editor, and under it one tool at a time.
//
// A tool is {id, label, available(tab), render(app)}. One with `stage(tab)` may put a page of
// its own on the stage while it is open.

import { banksTool } from "./tools/banks.js";
import { compareTool } from "./tools/compare.js";
import { viewTool } from "./tools/controls.js";
import { arrowKeys, fill, h, snippet } from "./draw/dom.js";
import { Editor } from "./parts/editor.js";
import { explainTool, layoutsTool } from "./tools/explain.js";
import { kernelTools } from "./tools/kernel.js";
import { SourceListing } from "./parts/listing.js";
import { clamp } from "./model/model.js";

const TOOLS = [layoutsTool, viewTool, explainTool, banksTool, compareTool];
const [NARROWEST, ROOMY_WINDOW] = [280, 900];

const toolsOf = (tab) =>
  (tab.reply?.kernels ? kernelTools : TOOLS).filter((tool) => (tab.reply || tool.needsPicture === false) && tool.available(tab));
export const toolOf = (tab) => toolsOf(tab).find(({ id }) => id === tab.tool) ?? toolsOf(tab)[0];

export class Sidebar {
  constructor(app) {
    this.app = app;
    this.editor = new Editor({
      label: "Layout text",
      placeholder: "Paste a layout, a dump or a header",
      editable: Boolean(app.server),
      changed: (source, rewrite) =>
        [...app.tabs, ...app.closed.map(([, tab]) => tab)]
          .find((tab) => tab.source === source)
          ?.edited(rewrite),
    });
    this.switches = h(".switches", {
      role: "tablist",
      "aria-label": "Tools",
      onkeydown: arrowKeys,
    });
    this.body = h(".tool", { role: "tabpanel" });
    // A saved page with no kernel comes without the listing's module.
    [this.listing, this.advice] = [SourceListing && new SourceListing(app), h(".advice")];
    const isReport = app.boot.answers?.[app.tabs[0].source.given]?.[0][3].is_kernel;
    const hidden = !app.server && !isReport && (window !== window.top || innerWidth < ROOMY_WINDOW);
    this.element = h(
      "aside.sidebar",
      { hidden },
      this.editor.element,
      this.advice,
      this.listing?.element,
      this.switches,
      this.body,
      this.grip(),
    );
  }

  grip() {
    const resize = (width) => {
      this.element.style.width = `${clamp(width, NARROWEST, innerWidth - NARROWEST)}px`;
    };
    return h(".grip", {
      role: "separator",
      tabindex: 0,
      "aria-label": "Sidebar width",
      "aria-orientation": "vertical",
      onpointerdown: (event) => event.target.setPointerCapture(event.pointerId),
      onpointermove: (event) =>
        event.target.hasPointerCapture(event.pointerId) && resize(event.clientX),
      onkeydown: ({ key }) =>
        resize(this.element.offsetWidth + ({ ArrowLeft: -40, ArrowRight: 40 }[key] ?? 0)),
    });
  }

  flip(hidden = !this.element.hidden) {
    this.element.hidden = hidden;
    this.app.refresh();
  }

  render() {
    const { app, editor } = this;
    const { tab } = app;
    if (this.element.hidden) return;
    const tool = toolOf(tab);
    const isListed = Boolean(tab.isKernel || tab.reply?.kernels);
    editor.element.hidden = (!app.server || tab.isKernel) && !tab.source.text;
    editor.isKernel = tab.isKernel;
    this.element.classList.toggle("kernel", isListed);
    if (this.listing) this.listing.element.hidden = !isListed;
    if (isListed) this.listing.render();
    this.advice.hidden = !tab.advice;
    fill(this.advice, tab.advice && [h("p", {}, tab.advice.words), snippet(tab.advice.command, "the command")]);
    editor.show(tab.source, tab.error, app.boot.dialects, tab.error ? {} : tab.reply?.found, tab.guessed);
    const button = ({ id, label, count }) =>
      h(
        "button",
        {
          role: "tab",
          "aria-selected": id === tool.id,
          tabindex: id === tool.id ? 0 : -1,
          onclick: () => {
            tab.open(id);
            this.body.scrollTop = 0;
            app.refresh();
          },
        },
        label,
        count && h("small", {}, String(count(tab))),
      );
    fill(this.switches, toolsOf(tab).map(button));
    this.element.dataset.tool = tool?.id ?? "";
    this.element.classList.toggle("wide", Boolean(tool?.wide));
    const { scrollTop } = this.body;
    // A tool's findings are about the text as it was last read, and must not pass for today's.
    const isStale = Boolean(tab.error && tool && tool.needsPicture !== false && tool !== viewTool);
    this.body.classList.toggle("outdated", isStale);
    const caution = isStale && !isListed && h("p.caution", {}, "This is about the last text that could be read.");
    fill(this.body, caution, tool?.render(app));
    this.body.scrollTop = scrollTop;
  }
}
