// "Copy as": the layout in every dialect that can say it, and the Python call for this view.

import { copy, dialog, fill, h } from "../draw/dom.js";
import { waiting } from "./explain.js";

function literal(value) {
  if (value === null || value === undefined) return "None";
  if (typeof value === "boolean") return value ? "True" : "False";
  if (Array.isArray(value)) return `[${value.map(literal).join(", ")}]`;
  if (typeof value !== "object") return JSON.stringify(value);
  const entries = Object.entries(value).filter(([, item]) => item !== undefined);
  return `{${entries.map(([key, item]) => `${literal(key)}: ${literal(item)}`).join(", ")}}`;
}

// JSON's escapes are Python's too, so a line of any text is a safe literal.
function textLiteral(text) {
  const lines = text.match(/[^\n]*\n|[^\n]+/g) ?? [""];
  return lines.length > 1
    ? `(\n${lines.map((line) => `    ${literal(line)}\n`).join("")})`
    : literal(text);
}

/** Python that opens this tab again, as it looks now. */
function pythonCall(tab) {
  const { text, options, input_name: inputName } = tab.read;
  const { picked, layouts } = tab.reply;
  const { tool, banks, against, views: { main, ...views } = {} } = tab.saved();
  const view = {
    ...main,
    tool,
    banks,
    against,
    views: Object.keys(views).length ? views : undefined,
  };
  const keywords = {
    name: tab.title || undefined,
    input_name: inputName || undefined,
    ...options,
    pick: layouts.length > 1 && picked !== null ? picked : undefined,
    view: Object.values(view).some((value) => value !== undefined) ? view : undefined,
  };
  const given = Object.entries(keywords).filter(([, value]) => value !== undefined);
  const lines = given.map(([key, value]) => `    ${key}=${literal(value)},\n`).join("");
  const call = lines ? `ts.visualize_layout(\n    text,\n${lines})` : "ts.visualize_layout(text)";
  return `import tilescope as ts\n\ntext = ${textLiteral(text)}\n${call}\n`;
}

function row(title, answer) {
  if (!answer) return h(".copy", {}, h("h3", {}, title), waiting());
  if (answer.error)
    return h(".copy.refused", {}, h("h3", {}, title), h("p.muted", {}, answer.error.message));
  const shown = answer.text.length > 4000 ? `${answer.text.slice(0, 4000)}…` : answer.text;
  return h(
    ".copy",
    {},
    h("h3", {}, title),
    h(
      "div",
      {},
      h("pre.code.wrapped", { tabindex: 0 }, shown.trimEnd()),
      answer.remark && h("p.muted", {}, answer.remark),
    ),
    h(
      "button",
      { "aria-label": `Copy as ${title}`, onclick: () => copy(answer.text, title) },
      "Copy",
    ),
  );
}

export function openCopies(app) {
  const { tab } = app;
  const list = h(".copies");
  const remark = tab.reply.kind
    ? "What is written in another dialect has been read back and proved equal to this layout."
    : "To write a layout in another dialect, first pick one under Layouts.";
  const box = dialog("Copy as", "wide", h("p.muted", {}, remark), list);
  const call = tab.read.text.trim() && row("Python call for this view", { text: pythonCall(tab) });
  const render = () => {
    const forms = tab.reply.kind ? app.boot.forms : [];
    const answers = forms.map(([form, title]) => [title, tab.answer("copy", { form })]);
    const refused = ([, answer]) => Number(Boolean(answer?.error));
    fill(
      list,
      call,
      answers.sort((a, b) => refused(a) - refused(b)).map((pair) => row(...pair)),
    );
  };
  const part = { render };
  app.dialogs.add(part);
  box.addEventListener("close", () => app.dialogs.delete(part));
  render();
}
