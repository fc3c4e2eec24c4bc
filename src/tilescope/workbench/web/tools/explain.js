// The Layouts and Explain tools: what a text holds, and one layout in words, bits and nodes.

import { axisColor } from "../model/color.js";
import { copy, fill, h, iconButton, plural, problem, section } from "../draw/dom.js";
import { range } from "../model/model.js";
import { post } from "../parts/post.js";

const OPEN_LEVELS = 2;
const OPENED_AT_ONCE = 2000;
const OTHERS = "Other names that may hold a layout";

export const waiting = () => h("p.muted.waiting", { role: "status" }, "Working…");

// By the listing that they belong to, which each reading of the text replaces.
const possible = new WeakMap();

function possibleLayouts(app) {
  const { listing, source } = app.tab;
  const ask = async () => {
    possible.set(listing, null);
    app.refresh();
    possible.set(listing, await post("possible", { source }));
    app.refresh();
  };
  if (!possible.has(listing)) return h("button", { "aria-label": OTHERS, onclick: ask }, OTHERS);
  const answer = possible.get(listing);
  if (!answer) return waiting();
  if (answer.error) return problem(answer.error);
  if (!answer.causes.length) return h("p.muted", {}, "No other name may hold a layout.");
  const row = ([names, cause]) => h("p.possible", {}, h("span.code", {}, names), h("small.muted", {}, cause));
  return section("May hold a layout", answer.causes.map(row));
}

export const layoutsTool = {
  id: "layouts",
  label: "Layouts",
  needsPicture: false,
  count: (tab) => tab.listing.filter(({ name }) => name !== null).length,
  available: (tab) => tab.listing?.length > 1 || tab.error?.gone,
  render(app) {
    const { tab } = app;
    const entry = ({ name, title, summary }) =>
      h(
        "li",
        {},
        h(
          "button.entry",
          {
            "aria-current": name === tab.picked,
            "aria-label": title,
            onclick: () => tab.pick(name),
          },
          h("span.code", {}, title),
          summary && h(summary.startsWith("not read") ? "small.bad" : "small", {}, summary),
        ),
      );
    const list = h("ul.entries", { "aria-label": "Layouts" }, tab.listing.map(entry));
    return [list, app.server && possibleLayouts(app)];
  },
};

/** A row for each output bit, and a column for each input bit in the colour of its axis. */
function bitMatrix({ inputs, outputs }) {
  const columns = inputs.flatMap(({ axis, bases }) =>
    bases.map((vector, bit) => ({ axis, vector, bit })),
  );
  const cell = (tag, { axis, bit }, attributes, text) =>
    h(
      `${tag}${bit ? "" : ".first"}`,
      { style: { "--first": axisColor(axis) }, ...attributes },
      text,
    );
  const rows = outputs.flatMap(({ name, bits }, output) =>
    range(bits).map((bit) =>
      h(
        bit ? "tr" : "tr.first",
        {},
        h("th", { scope: "row" }, `${name}[${bit}]`),
        columns.map((column) => {
          const set = (BigInt(column.vector[output]) >> BigInt(bit)) & 1n;
          return cell("td", column, {}, set ? h("b", {}, "1") : "·");
        }),
      ),
    ),
  );
  const names = inputs.map(({ name, axis, bases }) =>
    cell("th", { axis, bit: 0 }, { colspan: bases.length, scope: "colgroup" }, name),
  );
  const bits = columns.map((column) => cell("th", column, {}, String(column.bit)));
  const head = [names, bits].map((cells) => h("tr", {}, h("td"), cells));
  const table = h("table.matrix", {}, h("thead", {}, head), h("tbody", {}, rows));
  return h(".scroll", { tabindex: 0 }, table);
}

// A node's sources are built when it is opened, since the full tree can be exponential.
function treeNode(nodes, index, levels) {
  const [id, label, type, sources] = nodes[index];
  const line = [
    h("span.muted", {}, `[${id}] `),
    h("b", {}, label),
    h("span.muted", {}, ` : ${type}`),
  ];
  if (!sources.length) return h(".leaf", {}, line);
  const children = h(".sources");
  const grow = (deeper) =>
    children.hasChildNodes() ||
    fill(
      children,
      sources.map((source) => treeNode(nodes, source, deeper)),
    );
  const node = h(
    "details",
    { open: levels > 0, ontoggle: () => node.open && grow(0) },
    h("summary", {}, line),
    children,
  );
  node.grow = grow;
  if (levels > 0) grow(levels - 1);
  return node;
}

function tree(nodes) {
  const box = h(
    ".scroll.tree.code",
    { tabindex: 0 },
    treeNode(nodes, nodes.length - 1, OPEN_LEVELS),
  );
  const expand = () => {
    const all = box.getElementsByTagName("details");
    for (let i = 0; all[i] && i < OPENED_AT_ONCE; i++) {
      all[i].grow(0);
      all[i].open = true;
    }
  };
  const collapse = () => box.querySelectorAll("details").forEach((node) => (node.open = false));
  const buttons = [
    ["Expand", expand],
    ["Collapse", collapse],
  ].map(([text, onclick]) => h("button.link", { onclick }, text));
  return section([`UOp tree, ${plural(nodes.length, "node")}`, buttons], box);
}

function part(item) {
  if (item.tree) return tree(item.tree);
  if (item.matrix)
    return section(
      item.title,
      bitMatrix(item.matrix),
      h("p.muted", {}, "Each output bit is the XOR of the input bits in its row."),
    );
  if (item.prose)
    return section(
      item.title,
      h(
        ".words",
        {},
        item.lines.map((line) => h(line.startsWith(" ") ? "p.item" : "p", {}, line)),
      ),
    );
  const text = item.lines.join("\n");
  return section(
    [
      item.title,
      iconButton("copy", `Copy ${item.title}`, () => copy(text, item.title.toLowerCase())),
    ],
    h(`pre.scroll.code.${item.wraps ? "wrapped" : "table"}`, { tabindex: 0 }, text),
  );
}

const built = new WeakMap();

export const explainTool = {
  id: "explain",
  label: "Explain",
  wide: true,
  available: (tab) => tab.reply.explains,
  render({ tab }) {
    const answer = tab.answer("explain");
    if (!answer) return waiting();
    if (answer.error) return problem(answer.error);
    // Built once, so that the tree stays as the user opened it.
    if (!built.has(answer)) built.set(answer, h(".explanation", {}, answer.parts.map(part)));
    return built.get(answer);
  },
};
