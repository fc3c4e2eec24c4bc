// @ts-check
// A kernel's tools: the chosen line one request at a time, the file's kernels, and what is assumed.

import { bounded, groupView, lanesOf, stepper } from "./banks.js";
import { sectorChart } from "../draw/chart.js";
import { h, plural, problem, runs, section } from "../draw/dom.js";
import { waiting } from "./explain.js";
import { choiceOf, choose } from "../model/lines.js";
import { cellOf, cellsOf, range } from "../model/model.js";
import { remedyView } from "./remedy.js";

/**
 * @typedef {import("../model/lines.js").Choice} Choice
 * @typedef {import("../model/lines.js").Access} Access
 * @typedef {{lane: number, collides?: boolean}} Lane
 */

/** The request in view: the user's, or else the worst. @param {any} tab @param {Choice} choice */
function requestOf(tab, { number, index }) {
  if (index === undefined) return {};
  const question = { kernel: number, access: index };
  const line = tab.answer("line", question);
  if (!line?.requests) return { line, error: line?.error };
  const at = bounded(tab.banks.instruction, line.requests, line.worst);
  const window = line.starts.findLastIndex((/** @type {number} */ start) => start <= at);
  const answer = tab.answer("requests", { ...question, window });
  if (!answer || answer.error) return { line, at, error: answer?.error };
  const [execution, warp, kind, named] = answer.steps[at - line.starts[window]];
  const [page, pattern] = [tab.pageOf(answer), answer.patterns[kind]];
  /** @type {number[]} */
  const passes = pattern.groups?.map((/** @type {{passes: number}} */ one) => one.passes) ?? [1];
  const group = bounded(tab.banks.group, passes.length, passes.indexOf(Math.max(...passes)));
  /** @type {Lane[]} */
  const lanes = pattern.groups
    ? lanesOf(pattern.groups[group], pattern.base, pattern)
    : pattern.lanes.map((/** @type {number} */ lane, /** @type {number} */ i) => ({ lane, byte: pattern.bytes?.[i] }));
  const placed = lanes.map((lane) => {
    const cell = [0, execution, lane.lane, warp];
    const scene = page.scenes.find((/** @type {any} */ own) => cellOf(own.panels[0], cell));
    return { ...lane, spot: { panel: scene.panels[0].key, cell } };
  });
  return { line, at, page, execution, warp, named, pattern, group, passes, lanes: placed };
}

/** @param {any} tab */
function stage(tab) {
  const { page, at, execution, warp, lanes, pattern, group } = requestOf(tab, choiceOf(tab));
  if (!lanes) return null;
  /** @param {number[]} some */
  const cellsIn = (some) =>
    new Map(
      page.panels.map((/** @type {any} */ panel) => {
        const parts = range(panel.scene.axes[0].size);
        const roots = some.flatMap((lane) => parts.map((part) => [part, execution, lane, warp]));
        return [panel, cellsOf(panel, roots).filter(Boolean)];
      }),
    );
  const where = [
    [page.scenes[0].axes[1].name, execution, execution],
    ["warp", warp, warp],
  ];
  const rings = cellsIn(lanes.filter((lane) => lane.collides).map(({ lane }) => lane));
  const follow = { step: `${at} ${group}`, cells: cellsIn(lanes.map(({ lane }) => lane)) };
  const touched = cellsIn(pattern.lanes);
  page.opening = page.panels.filter((/** @type {any} */ panel) => panel.index && touched.get(panel).length);
  return { page, view: tab.views.banks, lit: { where }, rings, follow };
}

/** @param {any} app @param {object} change */
function go(app, change) {
  Object.assign(app.tab.banks, change);
  app.tab.views.banks.selection = [];
  app.inspector.clear();
  app.refresh();
}

/** @param {any} app @param {number} step */
export function stepRequest(app, step) {
  const { line, at } = requestOf(app.tab, choiceOf(app.tab));
  if (at !== undefined) go(app, { instruction: (at + step + line.requests) % line.requests, group: null });
}

/** @param {any} app */
export function flipFix(app) {
  app.tab.open("line");
  app.tab.banks.fixed = !app.tab.banks.fixed && Boolean(choiceOf(app.tab).access?.fixable);
  app.refresh();
}

/** @param {any} app @param {Access} access @param {ReturnType<typeof requestOf>} request */
function requestView(app, access, { line, page, warp, named, pattern, group, passes, lanes }) {
  if (!lanes) return waiting();
  /** @type {[number, string][]} */
  const ends = named;
  const touches = h(
    "ul.touches",
    { "aria-label": "Elements" },
    ends.map(([lane, element], i) => [
      i === 2 && pattern.lanes.length > 3 && h("li.muted", {}, "⋮"),
      h("li", {}, h("span.muted", {}, `lane ${lane}`), h("span.code", {}, element)),
    ]),
  );
  const [scene] = page.scenes;
  if (pattern.groups) {
    const cost = { banks: pattern.banks, width: line.width, pill: access };
    return h(".request", {}, groupView(app, scene, { cost, warp, lanes, passes: passes[group] }), touches);
  }
  const words = pattern.bytes && [
    ": ",
    h(pattern.cost > pattern.ideal ? "b.bad" : "b.good", {}, plural(pattern.cost, "sector")),
    `, ideal ${pattern.ideal}`,
  ];
  const said = h("p", {}, `warp ${warp}, lanes ${runs(pattern.lanes)}`, words);
  const chart = pattern.bytes && sectorChart(app, scene, line.width, lanes, pattern.cost);
  return h(".request", {}, h(".group", {}, said, chart), touches);
}

/** @param {any} app @param {Choice} choice @param {Access} access */
function walk(app, choice, access) {
  const request = requestOf(app.tab, choice);
  const { line, at, group = 0, passes = [1], error } = request;
  if (at === undefined) return error ? problem(error) : !line && waiting();
  const isCut = access.status === "counted" && line.requests.toLocaleString("en") !== access.requests;
  return [
    h(
      ".steppers",
      {},
      stepper("request", at, line.requests, (/** @type {number} */ instruction) => go(app, { instruction, group: null })),
      access.tone === "bad" && at !== line.worst &&
        h("button.link", { onclick: () => go(app, { instruction: null, group: null }) }, "Go to the worst"),
      passes.length > 1 &&
        stepper("group", group, passes.length, (/** @type {number} */ next) => go(app, { instruction: at, group: next })),
    ),
    error ? problem(error) : requestView(app, access, request),
    access.status === "unknown" &&
      h("p.muted", {}, "Only requests whose addresses are known are drawn, and some may not run."),
    isCut && h("p.muted", {}, "The later requests were counted, but their addresses were not kept."),
  ];
}

/** @param {Access} access */
function finding({ title, name, status, cost, ideal, unit, requests, reason, tone }) {
  const some = (/** @type {string} */ count, /** @type {string} */ noun) => `${count} ${noun}${count === "1" ? "" : "s"}`;
  const figures = [
    ": ",
    h(`b.${tone}`, {}, some(cost, unit)),
    `, ideal ${ideal}, in ${some(requests, "request")}`,
  ];
  const advice = "Wasted sectors go when neighbouring threads take neighbouring bytes.";
  return h(
    "div",
    {},
    h("p", {}, h("b", {}, `${title}, ${name}`), status === "counted" && figures),
    reason && h("p.reason", {}, reason),
    unit === "sector" && tone === "bad" && h("p.muted", {}, advice),
  );
}

/** @param {any} app */
function lineView(app) {
  const choice = choiceOf(app.tab);
  const { access, listing } = choice;
  if (!access) return listing ? h("p.muted", {}, `${choice.kernel.verdict}.`) : !choice.error && waiting();
  const isFixing = app.tab.banks.fixed && access.fixable;
  const button =
    access.fixable &&
    h(
      isFixing ? "button" : "button.primary",
      { "aria-label": "Fix", "aria-pressed": isFixing, onclick: () => flipFix(app) },
      isFixing ? "Back" : "Fix",
    );
  return h(
    ".banks",
    {},
    h(".finding", {}, finding(access), button),
    isFixing ? remedyView(app, choice) : walk(app, choice, access),
  );
}

/** @param {any} app */
function kernelList(app) {
  const { tab } = app;
  const { kernel: current } = choiceOf(tab);
  /** @param {import("../model/lines.js").Kernel} kernel */
  const entry = (kernel) => {
    const { name, totals, summary, tone } = kernel;
    const onclick = () => {
      choose(tab, { name });
      app.refresh();
    };
    const counts = ["wavefronts", "sectors"].map(
      (unit, i) => totals[2 * i] !== "-" && h("span", {}, h("b", {}, totals[2 * i]), ` / ${totals[2 * i + 1]} ${unit}`),
    );
    const label = { "aria-current": kernel === current, "aria-label": name, onclick };
    const words = [h("span.code", {}, name), h("small.totals", {}, counts, kernel.target), h(`small.${tone}`, {}, summary)];
    return h("li", {}, h("button.entry.kernel", label, words));
  };
  /** @param {[string, string]} failure */
  const failed = ([name, why]) => h("li.failure", {}, h("span.code", {}, name), h("small", {}, why));
  const entries = [tab.reply.kernels.map(entry), tab.reply.failures.map(failed)];
  return h("ul.entries", { "aria-label": "Kernels" }, entries);
}

/** @param {any} tab */
const kernelCount = (tab) => tab.reply.kernels.length + tab.reply.failures.length;
/** @param {any} tab */
const assumptionsOf = (tab) => choiceOf(tab).listing?.assumptions ?? [];

export const kernelTools = [
  {
    id: "kernels",
    label: "Kernels",
    count: kernelCount,
    available: (/** @type {any} */ tab) => kernelCount(tab) > 1,
    render: kernelList,
  },
  { id: "line", label: "Line", available: () => true, render: lineView },
  {
    id: "assumed",
    label: "Assumed",
    count: (/** @type {any} */ tab) => assumptionsOf(tab).length,
    available: (/** @type {any} */ tab) => assumptionsOf(tab).length > 0,
    render: (/** @type {any} */ app) =>
      section(
        "Block (0, 0, 0) was run, and its counts rest on this",
        h("ul.assumed", {}, assumptionsOf(app.tab).map((text) => h("li", {}, text))),
      ),
  },
].map((tool) => ({ ...tool, stage }));
