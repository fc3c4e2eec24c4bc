// One tab: its saved state, and what Python has answered about its text.
//
// A live page asks the server. A saved page has the answers with it, under the same keys.

import { prepared } from "../model/model.js";
import { newView, restoredTab, savedTab } from "../model/state.js";
import { askPython } from "./python.js";

const OFFLINE = {
  error: {
    message: "This was not saved with the file.",
    hint: "Open the layout with `tilescope view` to ask it.",
  },
};
const KEPT_ANSWERS = 400;

const keyOf = (route, name, extra = {}) =>
  JSON.stringify([route, name, Object.entries(extra).sort()]);

export async function post(server, route, request) {
  const body = new Blob([JSON.stringify(request)]);
  if (body.size > server.limit) {
    const [size, limit] = [body.size, server.limit].map((bytes) => bytes.toLocaleString("en"));
    return {
      error: { message: `the text is too large: ${size} bytes, and the limit is ${limit}` },
    };
  }
  if (server.worker) return askPython(server, route, request);
  try {
    const token = new URLSearchParams(location.search).get("token");
    return await (
      await fetch(route, { method: "POST", headers: { "X-Token": token }, body })
    ).json();
  } catch {
    return {
      error: { message: "the server has stopped", hint: "start it again with `tilescope view`" },
    };
  }
}

export class Tab {
  constructor(app, saved) {
    Object.assign(this, restoredTab(saved), { app, reply: null, page: null, error: null, turn: 0 });
    const answers = app.server ? [] : app.boot.answers[this.source.given];
    this.answers = new Map(
      answers.map(([route, name, extra, answer]) => [keyOf(route, name, extra), answer]),
    );
    this.pages = new WeakMap();
  }

  get label() {
    return this.title || this.reply?.title || (this.source.text.trim() ? "Untitled" : "New tab");
  }

  saved() {
    return savedTab(this);
  }

  /** Read the source. The last good picture stays if that fails, and a stale reply is dropped. */
  async load() {
    const [turn, source, { server }] = [++this.turn, structuredClone(this.source), this.app];
    const blank = server && !source.text.trim() && !source.given;
    this.loading = this.loaded = true;
    const reply = blank
      ? {}
      : server
        ? await post(server, "scene", { source })
        : (this.answers.get(keyOf("scene", source.name)) ?? OFFLINE);
    if (turn !== this.turn) return;
    Object.assign(this, { loading: false, error: reply.error ?? null });
    if (reply.layouts || blank)
      Object.assign(this, { listing: reply.layouts, picked: reply.picked });
    if (reply.page || blank) this.accept(blank ? null : reply, source);
    this.app.refresh();
  }

  accept(reply, source) {
    const before = this.page;
    Object.assign(this, { reply, read: source, page: reply && prepared(reply.page) });
    if (this.app.server) this.answers = new Map();
    if (!before || before.signature === this.page?.signature) return;
    // Other axes: what pointed into the old ones means nothing now, but tastes carry over.
    for (const [stage, { palette, gaps, lines, numbers }] of Object.entries(this.views)) {
      this.views[stage] = { ...newView(), palette, gaps, lines, numbers };
    }
    Object.assign(this.banks, { access: null, instruction: null, group: null, fixed: false });
  }

  /** The answer to a question about the picture's text, or undefined until it comes. */
  answer(route, extra = {}) {
    const name = this.reply.about_whole_text.includes(route) ? null : this.reply.picked;
    const [key, { answers }] = [keyOf(route, name, extra), this];
    if (!this.app.server) return answers.get(key) ?? OFFLINE;
    if (!answers.has(key)) {
      if (answers.size > KEPT_ANSWERS) answers.clear();
      answers.set(key, undefined);
      post(this.app.server, route, { source: this.read, ...extra }).then((answer) => {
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
    const bundle = await post(this.app.server, "bundle", { source: this.read });
    if (bundle.error) throw new Error(bundle.error.message);
    return [...bundle.answers, ...known];
  }
}
