// One tab: its saved state, and what Python has answered about its text.
//
// A live page asks the server. A saved page has the answers with it, under the same keys.

import { carried, channelsIn, lookIn } from "../model/carry.js";
import { changedSpan } from "../model/edits.js";
import { keep } from "../model/lines.js";
import { prepared } from "../model/model.js";
import { post } from "./post.js";
import { restoredTab, savedTab } from "../model/state.js";

const OFFLINE = {
  error: {
    message: "This was not saved with the file.",
    hint: "Open it with `tilescope view` to ask it.",
  },
};
const [KEPT_ANSWERS, KEPT_VIEWS] = [400, 32];

const keyOf = (route, name, extra = {}) =>
  JSON.stringify([route, name, Object.entries(extra).sort()]);

const digest = (text) =>
  [...text].reduce((sum, letter) => (Math.imul(sum, 31) + letter.codePointAt(0)) >>> 0, 0);

// The letter keeps the keys of a shelf in the order in which they were added.
const shelfKey = (reply, page) => `v${digest(`${reply.picked} ${page.signature}`).toString(36)}`;

export class Tab {
  constructor(app, saved) {
    Object.assign(this, restoredTab(saved), { app, reply: null, page: null, error: null, turn: 0 });
    const answers = app.server ? [] : app.boot.answers[this.source.given];
    this.answers = new Map(
      answers.map(([route, name, extra, answer]) => [keyOf(route, name, extra), answer]),
    );
    this.isKernel = String(this.source.given).startsWith("kernel ");
    Object.assign(this, { pages: new WeakMap(), loans: new WeakMap() });
  }

  get label() {
    return this.title || this.reply?.title || (this.source.text.trim() ? "Untitled" : "New tab");
  }

  get isBlank() {
    return !this.source.text.trim() && !this.source.given;
  }

  saved() {
    return savedTab(this);
  }

  rename(title) {
    Object.assign(this, { title, titled_by: title && "user" });
  }

  pick(name) {
    this.source.name = name;
    this.load();
  }

  /** After an edit. A `rewrite` has put another text in the place of the old one. */
  edited(rewrite) {
    const outdated = this.titled_by === "gallery" && this.source.text !== this.read?.text;
    if (outdated || (rewrite && this.titled_by !== "user")) this.rename("");
    if (rewrite) this.among = null;
    this.load();
  }

  /** Read the source. The last good picture stays if that fails, and a stale reply is dropped. */
  async load() {
    const [turn, source, { server }] = [++this.turn, structuredClone(this.source), this.app];
    const blank = server && this.isBlank;
    this.loading = this.loaded = true;
    const reply = blank
      ? {}
      : server
        ? await post("scene", { source, among: this.among })
        : (this.answers.get(keyOf("scene", source.name)) ?? OFFLINE);
    if (turn !== this.turn) return;
    Object.assign(this, { loading: false, error: reply.error ?? null, guessed: reply.guessed });
    Object.assign(this, { advice: reply.advice, checks: reply.checks });
    if (!reply.error || this.source.text) this.isKernel = Boolean(reply.is_kernel);
    else this.isKernel ||= Boolean(reply.is_kernel);
    if (reply.error?.gone && this.read)
      reply.error.span ??= changedSpan(this.read.text.replaceAll(/\r\n?/g, "\n"), source.text);
    if (reply.layouts || blank) Object.assign(this, { listing: reply.layouts, picked: reply.picked });
    if (reply.page || blank || (reply.layouts && reply.error.missing)) this.hold(reply, source);
    if (reply.page || blank) this.accept(blank ? null : reply, source);
    this.app.refresh();
  }

  /** Check a kernel again if its file has been saved. */
  async followFile() {
    if (!this.checks || this.loading) return;
    const { changed, error } = await post("changed", { source: this.source, checks: this.checks });
    if (changed && this.reply) keep(this);
    if (error) Object.assign(this, { error, checks: 0 });
    else if (changed) this.load();
    if (error || changed) this.app.refresh();
  }

  // From now on the tab stays with this layout, whatever an edit does to it or to the others.
  hold({ layouts, picked }, source) {
    this.among = layouts?.map(({ name }) => name);
    const isCurrent = this.source.text === source.text;
    if (this.app.server || layouts.length > 1) source.name = layouts?.length > 1 ? picked : null;
    if (isCurrent) this.source.name = source.name;
  }

  accept(reply, source) {
    const wasKernel = Boolean(this.reply?.kernels);
    if (wasKernel !== Boolean(reply?.kernels) && this.reply) this.views = restoredTab({}).views;
    const before = this.page && !wasKernel && { page: this.page, key: shelfKey(this.reply, this.page) };
    Object.assign(this, { reply, read: source, page: reply && prepared(reply.page) });
    if (this.app.server) this.answers = new Map();
    // An emptied text has no picture, so the views are still those of the one before it.
    const last = before ?? this.last;
    this.last = last;
    if (reply?.kernels) this.last = null;
    else if (last && this.page && last.key !== shelfKey(reply, this.page)) this.exchangeViews(last);
  }

  // Each layout has its own views. One that is seen for the first time takes what it can of these.
  exchangeViews({ page, key }) {
    const [{ views }, { main }] = [structuredClone(this.saved()), this.views];
    const [own, isAlike] = [shelfKey(this.reply, this.page), page.signature === this.page.signature];
    const others = Object.entries(this.shelf).filter(([other]) => other !== key && other !== own);
    if (this.shelf[own]) this.views = restoredTab({ views: this.shelf[own] }).views;
    else if (!isAlike)
      this.views = { ...restoredTab({}).views, main: carried(main, page, this.page) };
    this.shelf = Object.fromEntries([...others, ...(views ? [[key, views]] : [])].slice(-KEPT_VIEWS));
    if (!isAlike && !this.reply.about_whole_text.length)
      Object.assign(this.banks, { access: null, instruction: null, group: null, fixed: false });
  }

  open(tool) {
    Object.assign(this, { tool, hasOpened: true });
  }

  /** A tool's own picture takes the look of the main one, and again whenever that has changed. */
  lendTo({ page, view, lit }) {
    if (!this.hasOpened || this.reply.kernels || view === this.views.main) return;
    // Where cells are lit, the tool has chosen colours of its own to explain them.
    const fields = lit === undefined ? channelsIn(this.views.main, page) : null;
    const look = { ...lookIn(this.views.main, this.page, page), fields };
    const [text, step] = [look, this.banks].map((part) => JSON.stringify(part));
    const loan = this.loans.get(view);
    const isPlain = !loan && !this.saved().views?.main;
    if (text !== loan?.text && !isPlain) Object.assign(view, look);
    // A borrowed selection gives way to the lanes that the user steps to.
    else if (step !== loan?.step && view.selection === loan?.selection) view.selection = [];
    this.loans.set(view, { text, step, selection: text === loan?.text ? loan.selection : look.selection });
  }

  /** The answer to a question about the picture's text, or undefined until it comes. */
  answer(route, extra = {}) {
    const name = this.reply.about_whole_text.includes(route) ? null : this.reply.picked;
    const [key, { answers }] = [keyOf(route, name, extra), this];
    if (!this.app.server) return answers.get(key) ?? OFFLINE;
    if (!answers.has(key)) {
      if (answers.size > KEPT_ANSWERS) answers.clear();
      answers.set(key, undefined);
      post(route, { source: this.read, ...extra }).then((answer) => {
        answers.set(key, answer);
        this.app.refresh();
      });
    }
    return answers.get(key);
  }

  pageOf(answer) {
    if (!this.pages.has(answer)) this.pages.set(answer, prepared(answer.page));
    return this.pages.get(answer);
  }

  /** Every answer that a saved page needs, as [route, name, extra, answer]. */
  async allAnswers() {
    const known = [...this.answers]
      .filter(([, answer]) => answer)
      .map(([key, answer]) => {
        const [route, name, extra] = JSON.parse(key);
        return [route, name, Object.fromEntries(extra), answer];
      });
    if (!this.app.server) return known;
    const { error, listing: layouts, picked } = this;
    if (!this.reply) return [["scene", this.source.name, {}, { error, layouts, picked }]];
    const bundle = await post("bundle", { source: this.read });
    if (bundle.error) throw new Error(bundle.error.message);
    // A text in error is saved as it is seen: with its fault, and with the last good pictures.
    const marked = ([route, name, extra, answer]) =>
      [route, name, extra, error && route === "scene" ? { ...answer, error } : answer];
    return [...bundle.answers.map(marked), ...known];
  }
}
