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

function verdict(answer) {
  if (answer === undefined) return waiting();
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
  const others = app.tabs.filter(
    (tab) => tab !== app.tab && (tab.source.text.trim() || tab.source.given),
  );
  const take = (other) => {
    app.tab.against = other ? structuredClone(other.source) : newSource();
    app.refresh();
  };
  return (
    others.length > 0 &&
    choice(
      "Take from a tab",
      [[null, "or take a tab…"], ...others.map((tab) => [tab, tab.label])],
      null,
      take,
    )
  );
}

let parts;

export const compareTool = {
  id: "compare",
  label: "Compare",
  available: (tab) => tab.reply.kind && (tab.app.server || tab.against.text),
  stage(tab) {
    const answer = comparison(tab);
    return answer?.page && { page: tab.pageOf(answer), view: tab.views.compare };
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
    parts.editor.show(app.tab.against, answer?.error?.in_other ? answer.error : null);
    fill(parts.heading, "Compare with", app.server && otherTabs(app));
    return [parts.section, verdict(answer)];
  },
};
