// The gallery: examples, instructions, named layouts and swizzles, searched by word and by GPU.

import { dialog, fill, h, problem } from "../draw/dom.js";
import { post } from "../parts/post.js";

export class Gallery {
  constructor(app) {
    Object.assign(this, { app, architecture: "", turn: 0 });
    this.side = h("nav.architectures", { "aria-label": "Architecture" });
    this.list = h(".results");
    this.input = h("input.search", {
      type: "text",
      autofocus: "",
      "aria-label": "Search the gallery",
      spellcheck: false,
      placeholder: "Search: m16n8k16, wgmma fp16, ldmatrix, swizzle, hopper, a PTX or builtin name",
      oninput: () => this.search(),
    });
    this.box = dialog("Gallery", "gallery", this.input, h(".columns", {}, this.side, this.list));
    this.box.addEventListener("keydown", (event) => this.key(event));
    this.search();
  }

  /** Whether the list now shows this search, which a later one may have overtaken. */
  async search() {
    const [turn, { list, architecture }] = [++this.turn, this];
    list.setAttribute("aria-busy", true);
    const answer = await post("gallery", {
      query: this.input.value,
      architecture,
    });
    if (turn !== this.turn) return false;
    list.removeAttribute("aria-busy");
    const groups = answer.groups?.map(({ title, entries }) => [
      h("h3", {}, title),
      entries.map((found) => this.entry(found)),
    ]);
    if (answer.error) fill(list, problem(answer.error));
    else {
      fill(
        this.side,
        [["", "All"], ...answer.architectures].map((gpu) => this.filter(...gpu)),
      );
      fill(list, groups.length ? groups : h("p.muted", {}, "Nothing matches."));
    }
    list.scrollTop = 0;
    return true;
  }

  entry({ name, description, architecture, text, options }) {
    const onclick = () => {
      this.box.close();
      this.app.addTab({ title: name, titled_by: "gallery", source: { text, options } });
    };
    return h(
      "button.entry",
      { "aria-label": name, onclick },
      h("span.code", {}, name),
      h("small", {}, description),
      h("span.where", {}, architecture),
    );
  }

  filter(name, family) {
    const onclick = () => {
      this.architecture = name;
      this.search();
    };
    const attributes = { "aria-current": name === this.architecture, "aria-label": name || family };
    return h("button.entry", { ...attributes, onclick }, family, h("small", {}, name));
  }

  async key(event) {
    // Enter can come before the results do, and must not open one of the previous search.
    if (event.key === "Enter" && event.target === this.input && (await this.search()))
      return this.list.querySelector("button")?.click();
    // The search box comes before the first result. Within the lists, `listKeys` does the rest.
    const pair = [this.input, this.list.querySelector("button")];
    const [from, to] = { ArrowDown: pair, ArrowUp: pair.toReversed() }[event.key] ?? [];
    if (event.target !== from) return;
    event.preventDefault();
    to?.focus();
  }
}
