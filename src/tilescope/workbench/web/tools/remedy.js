// @ts-check
// What `tilescope fix` says of the chosen line's arrays. The listing shows the chosen change's edits.

import { h, plural, problem, snippet } from "../draw/dom.js";

/**
 * @typedef {import("../model/lines.js").Choice} Choice
 * @typedef {import("../model/lines.js").Change} Change
 */

/** Code stands between backquotes. @param {string} text */
const withCode = (text) => text.split("`").map((part, i) => (i % 2 ? h("code", {}, part) : part));

/** @param {string} text */
const remark = (text) => h("p.muted", {}, withCode(text));

/** @param {any} app @param {Choice} choice */
export function remedyView(app, { remedy, arrays = [], change: current }) {
  if (!remedy) return h("p.muted.waiting", { role: "status" }, "Trying changes on a copy…");
  if (remedy.error) return problem(remedy.error);
  if (!arrays.length) return remark("No change was found for this line.");
  const changes = arrays.flatMap((array) => array.changes);
  /** @param {Change} change @param {number} nth */
  const option = (change, nth) => {
    const onclick = () => {
      app.tab.kernel.change = changes.indexOf(change);
      app.refresh();
    };
    const edits = change.edits.map((edit) => `line ${edit.line}: ${edit.new}`);
    const code = change.code || edits.join("\n");
    return h(
      "li.change",
      {},
      h(
        "button.entry",
        { "aria-current": change === current, onclick },
        h("span", {}, nth > 0 && "or ", withCode(change.headline)),
        h(change.conflict_free ? "small.good" : "small", {}, change.verdict),
      ),
      change.remarks.map(remark),
      change === current && code && snippet(code, "the fix"),
    );
  };
  return arrays.map(({ name, declared, before, remarks, unseen, changes: own }) =>
    h(
      ".fix",
      {},
      h(
        "h3",
        {},
        `${declared || name}: ${plural(before.wavefronts, "wavefront")}, ideal ${before.ideal.toLocaleString("en")}`,
      ),
      h("ul.entries", { "aria-label": `Changes to ${name}` }, own.map(option)),
      remarks.map(remark),
      unseen.map((text) => remark(`not covered: ${text}`)),
    ),
  );
}
