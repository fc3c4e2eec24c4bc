// @ts-check
// A kernel's source, with each line's cost beside it, its bugs under it, and the edits of a fix.

import { fill, h, plural, problem } from "../draw/dom.js";
import { choiceOf, choose, readingOrder } from "../model/lines.js";

/**
 * @typedef {import("../model/lines.js").Choice} Choice
 * @typedef {import("../model/lines.js").Listing} Listing
 * @typedef {import("../model/lines.js").Access} Access
 * @typedef {import("../model/lines.js").Edit} Edit
 * @typedef {import("../model/lines.js").File} File
 */

const [CONTEXT, SHORTEST_FOLD, UNFOLDED_AT_ONCE, LONGEST_LINE] = [6, 24, 400, 400];
const KEYWORDS =
  "__\\w+__|auto|bool|const|constexpr|def|double|else|extern|float[24]?|for|half|if|in(?= \\w)|int|" +
  "return|static|struct|template|typename|unsigned|using|void|while";
const TOKENS = `(?<comment>COMMENT)|\\b(?<keyword>${KEYWORDS})\\b|(?<number>(?<![\\w%$.])\\d[\\w.]*)`;
const [C_TOKENS, PYTHON_TOKENS] = ["//.*|/\\*.*?(?:\\*/|$)|^\\s*\\*(?: .*|/|$)", "#.*"].map(
  (comment) => new RegExp(TOKENS.replace("COMMENT", () => comment), "g"),
);

/** @param {string} whole @param {File} file */
function coloured(whole, file) {
  const text = whole.length > LONGEST_LINE ? `${whole.slice(0, LONGEST_LINE)}…` : whole;
  const parts = [];
  let end = 0;
  for (const found of text.matchAll(file.name.endsWith(".py") ? PYTHON_TOKENS : C_TOKENS)) {
    const kind = Object.entries(found.groups ?? {}).find(([, token]) => token)?.[0];
    parts.push(text.slice(end, found.index), h(`span.${kind}`, {}, found[0]));
    end = found.index + found[0].length;
  }
  // A long line wraps under its own start.
  const indent = (text.match(/^\s*/)?.[0] ?? "").replaceAll("\t", "    ").length;
  return h(/\S{40}/.test(text) ? "code.unbroken" : "code", { style: { "--hang": `${Math.min(indent, 24) + 2}ch` } }, parts, text.slice(end));
}

/** The line as some edits leave it. @param {string} text @param {Edit[]} edits */
function edited(text, edits) {
  const [letters, parts] = [[...text], /** @type {(string | Element)[]} */ ([])];
  let end = 0;
  for (const edit of edits.toSorted((a, b) => a.column - b.column)) {
    parts.push(letters.slice(end, edit.column - 1).join(""), h("ins", {}, edit.new));
    end = edit.column - 1 + [...edit.old].length;
  }
  return h("code", {}, parts, letters.slice(end).join(""));
}

/** @template {{file: string, line: number}} T @param {T[]} things @param {File} file */
function byLine(things, file) {
  /** @type {Map<number, T[]>} */
  const lines = new Map();
  for (const one of things)
    if (one.file === file.name) lines.set(one.line, [...(lines.get(one.line) ?? []), one]);
  return lines;
}

export class SourceListing {
  /** @param {any} app */
  constructor(app) {
    this.app = app;
    this.heading = h("header");
    this.lines = h(".lines", {
      role: "group",
      "aria-label": "Source",
      onkeydown: (/** @type {KeyboardEvent} */ event) => this.key(event),
    });
    this.element = h(".listing", {}, this.heading, this.lines);
    /** @type {Set<string>} */
    this.unfolded = new Set();
    /** @type {Map<Access, HTMLElement>} */
    this.buttons = new Map();
    /** What the rows were built from, and the line that was last scrolled to. @type {unknown[]} */
    this.built = [];
    this.seen = "";
  }

  /** Choose the access so many places on, staying within the listing. @param {number} step */
  move(step) {
    const { listing, index } = choiceOf(this.app.tab);
    if (!listing || index === undefined) return;
    const order = readingOrder(listing);
    const to = Math.min(Math.max(order.indexOf(index) + step, 0), order.length - 1);
    this.pick(listing.accesses[order[to]]);
  }

  /** @param {Access} access */
  pick(access) {
    const { tab } = this.app;
    if (access !== choiceOf(tab).access) choose(tab, { access });
    tab.open("line");
    this.app.inspector.clear();
    this.app.refresh();
  }

  /** @param {KeyboardEvent} event */
  key(event) {
    const step = { ArrowDown: 1, ArrowUp: -1, End: Infinity, Home: -Infinity }[event.key];
    if (!step) return;
    event.preventDefault();
    this.move(step);
  }

  render() {
    const { tab } = this.app;
    const choice = tab.reply?.kernels && choiceOf(tab);
    fill(this.heading, this.summary(choice), !tab.source.text && tab.error && problem(tab.error));
    this.element.classList.toggle("outdated", Boolean(tab.error));
    if (choice?.listing) return this.renderLines(choice, choice.listing);
    // The rows of the last check stay until those of the new one come.
    if (choice && !choice.error && this.built[0] === tab) return;
    this.built = [];
    fill(this.lines, choice?.error && problem(choice.error));
  }

  /** @param {Choice | undefined} choice */
  summary(choice) {
    const { tab } = this.app;
    const [state, words] = tab.loading
      ? ["busy", "checking…"]
      : tab.error
        ? ["late", choice && "last good report"]
        : ["live", tab.checks && "checked on each save"];
    return h(
      ".summary",
      {},
      choice && [
        h("h2.code", {}, choice.kernel.name),
        h("span.muted", {}, choice.kernel.launch),
        h(`span.pill.${choice.kernel.tone}`, {}, choice.kernel.verdict),
      ],
      words && h(`small.watch.${state}`, { role: "status" }, words),
    );
  }

  /** @param {Choice} choice @param {Listing} listing */
  renderLines({ kernel, access, change }, listing) {
    const { tab } = this.app;
    const hadFocus = this.lines.contains(document.activeElement);
    const from = [tab, listing, change, this.unfolded.size];
    if (from.some((part, i) => part !== this.built[i])) {
      const { scrollTop } = this.lines;
      this.built = from;
      this.buttons.clear();
      this.lines.replaceChildren(...listing.files.map((file) => this.table(file, listing, change)));
      this.lines.scrollTop = scrollTop;
    }
    for (const row of this.lines.querySelectorAll(".chosen")) row.classList.remove("chosen");
    for (const [own, button] of this.buttons) {
      button.setAttribute("aria-current", String(own === access));
      button.tabIndex = own === access ? 0 : -1;
    }
    const button = access && this.buttons.get(access);
    const row = button?.closest(".line");
    row?.classList.add("chosen");
    if (hadFocus) button?.focus({ preventScroll: true });
    const seen = JSON.stringify([tab.label, kernel.name, access?.title]);
    if (row && seen !== this.seen) this.reveal(row);
    this.seen = seen;
  }

  /** @param {Element} row */
  reveal(row) {
    const [own, frame] = [row, this.lines].map((part) => part.getBoundingClientRect());
    if (own.top < frame.top + 24 || own.bottom > frame.bottom)
      this.lines.scrollTop += own.top - frame.top - frame.height / 2;
  }

  /** @param {File} file @param {Listing} listing @param {Choice["change"]} change */
  table(file, listing, change) {
    const [accesses, bugs] = [byLine(listing.accesses, file), byLine(listing.bugs, file)];
    const edits = byLine(change?.edits ?? [], file);
    const after = new Map(change?.recounts.map(([place, ...counts]) => [listing.accesses[place], counts]));
    const texts = file.text?.replace(/\n$/, "").split("\n");
    const row = (/** @type {number} */ line) => {
      const own = accesses.get(line) ?? [];
      const text = texts?.[line - 1] ?? own[0]?.source ?? "";
      const gravest = own.find(({ tone }) => tone === "bad") ?? own[0];
      const tone = bugs.has(line) ? "bad" : (gravest?.tone ?? "bare");
      const onclick = gravest && (() => getSelection()?.isCollapsed && this.pick(gravest));
      return [
        h(
          `.line.is-${tone}${edits.has(line) ? ".removed" : ""}`,
          { "data-line": line, onclick },
          h("span.at", {}, String(line)),
          coloured(text, file),
          h(".costs", {}, own.map((access) => this.cost(access, after.get(access)))),
        ),
        edits.has(line) &&
          h(".line.added", {}, h("span.at", {}, "+"), edited(text, edits.get(line) ?? [])),
        bugs.get(line)?.map((bug) => h("p.bug", {}, h("b", {}, bug.kind), `: ${bug.message}`)),
      ];
    };
    const noted = [...new Set([accesses, bugs, edits].flatMap((lines) => [...lines.keys()]))];
    const head = h(
      ".line.titles",
      {},
      h("span", { title: file.name }, file.title || "pasted text", !texts && ": its source is not at hand"),
      h("span", {}, "cost / ideal"),
    );
    const anchors = [...noted, ...(file.start ? [file.start] : [])].sort((a, b) => a - b);
    const rows = texts ? this.folded(file, anchors, texts.length, row) : anchors.map(row);
    return h("section", {}, head, rows);
  }

  /**
   * The anchors with their surroundings. A long stretch between two is folded away.
   * @param {File} file @param {number[]} anchors @param {number} count
   * @param {(line: number) => unknown} row
   */
  folded(file, anchors, count, row) {
    const rows = [];
    let line = 1;
    for (const anchor of [...anchors, Math.max(count, ...anchors.slice(-1)) + 1]) {
      const end = anchor - (anchor > count ? 0 : CONTEXT);
      const writeTo = (/** @type {number} */ stop) => {
        for (; line < stop; line++) if (line <= count) rows.push(row(line));
      };
      if (line > 1) writeTo(Math.min(line + CONTEXT, anchor));
      const keyOf = () => JSON.stringify([file.name, line]);
      while (line < end && this.unfolded.has(keyOf())) writeTo(Math.min(line + UNFOLDED_AT_ONCE, end));
      if (end - line >= SHORTEST_FOLD) {
        const key = keyOf();
        const onclick = () => {
          this.unfolded.add(key);
          this.app.refresh();
        };
        rows.push(h("button.fold", { onclick }, plural(end - line, "more line")));
        line = end;
      }
      writeTo(anchor);
      if (line === anchor && anchors.includes(anchor)) rows.push(row(line++));
    }
    return rows;
  }

  /** @param {Access} access @param {number[]} [mended] Its cost and ideal with the chosen fix. */
  cost(access, mended) {
    const { name, via, status, cost, ideal, tone } = access;
    const onclick = (/** @type {Event} */ event) => {
      event.stopPropagation();
      this.pick(access);
    };
    const figures = status === "counted" ? [h("b", {}, cost), ` / ${ideal}`] : status;
    const button = h(
      "button.cost",
      { onclick, title: access.reason || null, "aria-label": `${access.title}: ${name}` },
      h("span", {}, via ? `line ${via}: ${name.replace(/^\w+ /, "")}` : name),
      h(`span.pill.${tone}`, {}, figures),
    );
    this.buttons.set(access, button);
    if (!mended) return button;
    const verdict = mended[0] > mended[1] ? "bad" : "good";
    const [now, best] = mended.map((n) => n.toLocaleString("en"));
    const pill = h(`span.pill.${verdict}`, {}, h("b", {}, now), ` / ${best}`);
    return [button, h(".cost.after", {}, h("span", {}, "with the fix"), pill)];
  }
}
