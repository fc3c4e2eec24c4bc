// The Compare tool: this layout beside another, with a proof or a map of where they differ.

import { choice, fill, h, problem } from "../draw/dom.js";
import { Editor } from "../parts/editor.js";
import { waiting } from "./explain.js";
import { newSource } from "../model/state.js";

const HEADLINES = {
  proved: ["good", "Equal"],
  refuted: ["bad", "Different"],
  unknown: ["plain", "Cannot tell"],
};

const comparison = (tab) =>
  tab.against.text.trim() || tab.against.given
    ? tab.answer("compare", { other: tab.against })
    : null;

const awaitsPick = (answer) => answer?.layouts?.length > 1 && !answer.picked;

function verdict(answer, tab) {
  if (answer && tab.error)
    return h(".verdict", {}, h("span.pill.plain", {}, "Not compared"), h("p", {}, "Mend the text above."));
  if (answer === undefined) return waiting();
  if (awaitsPick(answer))
    return h("p.muted", {}, `This text holds ${answer.layouts.length} layouts. Pick one.`);
  if (!answer || answer.error?.in_other) return null;
  if (answer.error) return problem(answer.error);
  const [kind, headline] = HEADLINES[answer.status];
  return h(
    ".verdict",
    {},
    h(`span.pill.${kind}`, {}, headline),
    answer.lines.map((line) => h("p", {}, line)),
  );
}

function otherTabs(app) {
  const others = app.tabs.filter((tab) => (tab === app.tab ? tab.listing.length > 1 : !tab.isBlank));
  const take = (other) => {
    app.tab.against = other ? structuredClone(other.source) : newSource();
    app.refresh();
  };
  return (
    others.length > 0 &&
    choice(
      "Take from a tab",
      [[null, "or take a tab…"], ...others.map((tab) => [tab, tab === app.tab ? "this tab" : tab.label])],
      null,
      take,
    )
  );
}

function otherLayouts(app, answer) {
  const { against } = app.tab;
  if (!(answer?.layouts?.length > 1)) return null;
  const pick = (name) => {
    against.name = name;
    app.refresh();
  };
  const options = answer.layouts.map((name) => [name, name]);
  if (!answer.picked) options.unshift([null, "pick a layout…"]);
  return choice("Layout to compare with", options, answer.picked, pick, { disabled: !app.server });
}

let parts;

export const compareTool = {
  id: "compare",
  label: "Compare",
  available: (tab) => tab.reply.kind && (tab.app.server || tab.against.text),
  stage(tab) {
    const answer = comparison(tab);
    return !tab.error && answer?.page && { page: tab.pageOf(answer), view: tab.views.compare };
  },
  render(app) {
    if (!parts) {
      const editor = new Editor({
        label: "Other layout",
        placeholder: "Paste a second layout, in any dialect",
        editable: Boolean(app.server),
        brief: true,
        changed: () => app.refresh(),
      });
      const heading = h("h3");
      parts = { editor, heading, section: h("section", {}, heading, editor.element) };
    }
    const answer = comparison(app.tab);
    const isFaulty = answer?.error?.in_other && !awaitsPick(answer);
    parts.editor.show(app.tab.against, isFaulty ? answer.error : null);
    fill(parts.heading, "Compare with", app.server && otherTabs(app));
    // The list stays while its next answer is on the way, so that it keeps the focus.
    if (answer !== undefined || parts.tab !== app.tab)
      Object.assign(parts, { tab: app.tab, list: otherLayouts(app, answer) });
    return [parts.section, parts.list, verdict(answer, app.tab)];
  },
};
