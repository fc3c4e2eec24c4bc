// The Banks tool: what each access costs, one lane group at a time, and the layout that mends it.

import { cellsOfLane, chart } from "../draw/chart.js";
import { choice, h, iconButton, plural, problem, runs, section, snippet } from "../draw/dom.js";
import { Editor } from "../parts/editor.js";
import { waiting } from "./explain.js";
import { cellsOf, ownersOf } from "../model/model.js";
import { newSource } from "../model/state.js";

const OPS = ["load", "store", "ldmatrix", "stmatrix"].map((op) => [op, op]);

export const bounded = (value, count, otherwise) =>
  Number.isInteger(value) && value >= 0 && count > 0 ? Math.min(value, count - 1) : otherwise;

// The lane group in view for one cost: the user's, or else the worst.
function stepOf(tab, cost, extra) {
  if (!cost.instructions) return null;
  const instruction = bounded(tab.banks.instruction, cost.instructions, cost.worst[0]);
  const first = instruction - (instruction % cost.window);
  const answer = tab.answer("steps", { ...extra, first });
  if (!answer || answer.error) return { cost, instruction, error: answer?.error };
  const { warp, base, groups } = answer.instructions[instruction - first];
  const index = bounded(
    tab.banks.group,
    groups.length,
    instruction === cost.worst[0] ? cost.worst[1] : 0,
  );
  const [passes, lanes] = [groups[index].passes, lanesOf(groups[index], base, cost)];
  return { cost, instruction, warp, index, count: groups.length, passes, lanes };
}

// Addresses come as steps from the instruction's first, which repeat, so a saved page packs well.
export function lanesOf({ lanes, steps, turns, collide }, base, cost) {
  let address = base;
  return lanes.map((lane, i) => {
    address += steps[i];
    const bank = ((Math.floor(address / 4) % cost.banks) + cost.banks) % cost.banks;
    return { lane, address, bank, turn: turns[i], collides: collide[i] > 0 };
  });
}

/** Everything that the tool and the stage show, as far as it has arrived. */
function situation(tab) {
  const { other, op } = tab.banks;
  const question = other.text.trim() ? { other, op } : {};
  const report = tab.answer("banks", question);
  if (!report?.accesses?.length) return { report };
  const index = bounded(tab.banks.access, report.accesses.length, report.first);
  const [access, extra] = [report.accesses[index], { ...question, access: index }];
  const fix = tab.banks.fixed && access.fixable ? tab.answer("fix", extra) : null;
  if (fix?.page) {
    const steps = fix.costs
      .map((cost, side) => stepOf(tab, cost, { ...extra, side }))
      .filter(Boolean);
    return { report, index, access, fix, steps, page: tab.pageOf(fix), stage: "fix" };
  }
  const page = access.page === null ? null : tab.pageOf(report.pages[access.page]);
  return {
    report,
    index,
    access,
    fix,
    steps: [stepOf(tab, access.cost, extra)],
    page,
    stage: "banks",
  };
}

function stage(tab) {
  const { page, steps, stage: name } = situation(tab);
  if (!page) return null;
  const cells = (scene, wanted) => {
    const step = steps[page.scenes.indexOf(scene)];
    return (step?.lanes ?? [])
      .filter(wanted)
      .flatMap((lane) => cellsOfLane(scene, step.cost, lane));
  };
  const lit = new Map(
    page.scenes.map((scene) => [scene, new Set(cells(scene, () => true).map(String))]),
  );
  const rings = new Map(
    page.scenes.flatMap((scene) => {
      const memory = scene.panels.at(-1);
      const roots = cells(scene, (lane) => lane.collides).flatMap(
        (cell) => ownersOf(memory, cell, 1)?.roots ?? [],
      );
      return scene.panels.map((panel) => [panel, cellsOf(panel, roots).filter(Boolean)]);
    }),
  );
  return { page, view: tab.views[name], lit: steps.some((step) => step?.lanes) && lit, rings };
}

export function groupView(app, scene, step, title) {
  if (!step) return null;
  if (!step.lanes) return step.error ? problem(step.error) : waiting();
  const lanes = step.lanes.length
    ? `lanes ${runs(step.lanes.map(({ lane }) => lane))}`
    : "no active lane";
  const verdict = h(
    step.passes > 1 ? (step.cost.pill.tone === "bad" ? "b.bad" : "b") : "b.good",
    {},
    step.passes > 1 ? `${step.passes} passes` : "1 pass",
  );
  return h(
    ".group",
    {},
    h("p", {}, title && h("b", {}, `${title}: `), `warp ${step.warp}, ${lanes}: `, verdict),
    chart(app, scene, step),
  );
}

export function stepper(label, at, count, go) {
  return h(
    ".stepper",
    {},
    iconButton("left", `Previous ${label}`, () => go((at + count - 1) % count), {
      disabled: count < 2,
    }),
    h("span", {}, `${label} `, h("b", {}, (at + 1).toLocaleString("en")), ` of ${count.toLocaleString("en")}`),
    iconButton("right", `Next ${label}`, () => go((at + 1) % count), { disabled: count < 2 }),
  );
}

function walk(app, { page, steps, fix }) {
  const lead = steps.find(Boolean);
  if (!lead) return null;
  const go = (change) => {
    Object.assign(app.tab.banks, { instruction: lead.instruction }, change);
    app.refresh();
  };
  return [
    h(
      ".steppers",
      {},
      stepper("instruction", lead.instruction, lead.cost.instructions, (instruction) =>
        go({ instruction, group: lead.index ?? 0 }),
      ),
      stepper("group", lead.index ?? 0, lead.count ?? 1, (group) => go({ group })),
    ),
    steps.map((step, i) => groupView(app, page.scenes[i], step, fix?.page && page.scenes[i].title)),
  ];
}

const verdictPill = ({ text, tone }) => h(`span.pill.${tone}`, {}, text);

function accessList(app, { report, index, fix }) {
  const mended = (pill, i) => {
    const after = fix?.after?.[i];
    return after && after.text !== pill.text
      ? [verdictPill({ ...pill, tone: "plain" }), verdictPill(after)]
      : verdictPill(pill);
  };
  const entry = ({ name, cost }, i) =>
    h(
      "li",
      {},
      h(
        "button.entry.access",
        {
          "aria-current": i === index,
          "aria-label": name,
          title: cost.instruction,
          onclick: () => {
            Object.assign(app.tab.banks, { access: i, instruction: null, group: null });
            app.refresh();
          },
        },
        h("span", {}, name),
        h("small", {}, cost.instruction ?? ""),
        mended(cost.pill, i),
      ),
    );
  return h("ul.entries.accesses", { "aria-label": "Accesses" }, report.accesses.map(entry));
}

function fixView(fix) {
  if (!fix) return waiting();
  if (fix.error) return problem(fix.error);
  return h(
    ".fix",
    {},
    h("p", {}, h("b", {}, fix.summary), ` ${fix.verdict}`),
    fix.code && snippet(fix.code, "the fix"),
    fix.remark && h("p.muted", {}, fix.remark),
  );
}

function findings(app, now) {
  const { access, fix } = now;
  const { banks } = app.tab;
  const { cost } = access;
  const flip = () => {
    Object.assign(banks, { fixed: !banks.fixed, instruction: null, group: null });
    app.refresh();
  };
  const button =
    access.fixable &&
    h(
      banks.fixed || cost.pill.tone !== "bad" ? "button" : "button.primary",
      { "aria-label": "Fix", "aria-pressed": banks.fixed, onclick: flip },
      banks.fixed ? "Back" : "Fix",
    );
  const words = cost.ways
    ? [h("b", {}, `${plural(cost.wavefronts, "wavefront")}, ideal ${cost.ideal}. `), cost.reason]
    : cost.reason;
  const assumptions = [
    ...(now.report.assumptions ?? []),
    ...(fix?.assumptions ?? cost.assumptions ?? []),
  ];
  return [
    h(".finding", {}, banks.fixed && access.fixable ? fixView(fix) : h("p", {}, words), button),
    now.page && walk(app, now),
    assumptions.length > 0 &&
      section(
        "Assumed",
        assumptions.map((line) => h("p.muted", {}, line)),
      ),
    now.report.not_checked?.length > 0 &&
      section(
        "Not checked",
        now.report.not_checked.map((line) => h("p.muted", {}, line)),
      ),
  ];
}

let editor;

function ownAccess(app, report) {
  const { tab } = app;
  if (!app.server) return null;
  const label = tab.reply.kind === "distribution" ? "Memory layout" : "Your own access";
  const changed = () => {
    Object.assign(app.tab.banks, { access: null, instruction: null, group: null });
    app.refresh();
  };
  if (editor?.label !== label) {
    const placeholder =
      tab.reply.kind === "distribution"
        ? "Paste the shared layout that these threads use"
        : "Who moves what, in any dialect. For a column: tid, 0";
    editor = new Editor({ label, placeholder, editable: true, changed, brief: true });
  }
  editor.show(tab.banks.other, report?.error?.in_other ? report.error : null);
  const setOp = (op) => {
    tab.banks.op = op;
    changed();
  };
  const clear = () => {
    tab.banks.other = newSource();
    changed();
  };
  editor.heading ??= h("h3");
  editor.section ??= h("section", {}, editor.heading, editor.element);
  editor.heading.replaceChildren(
    label,
    ...(tab.banks.other.text ? [h("button.link", { onclick: clear }, "Clear")] : []),
    choice("Operation", OPS, tab.banks.op, setOp),
  );
  return editor.section;
}

export const banksTool = {
  id: "banks",
  label: "Banks",
  available: (tab) => tab.reply.has_banks,
  stage,
  render(app) {
    const now = situation(app.tab);
    const { report } = now;
    const trouble =
      report?.error &&
      !report.error.in_other &&
      problem(
        report.error.missing && app.server
          ? { ...report.error, hint: `Fill in ${report.error.missing.option}, above.` }
          : report.error,
      );
    const body = now.access
      ? [accessList(app, now), findings(app, now)]
      : report
        ? trouble || (report.remark && h("p.muted", {}, report.remark))
        : waiting();
    return [h(".banks", {}, body), ownAccess(app, report)];
  },
};
