// One lane group on the banks: banks across, passes down, and a box for each word that is wanted.

import { channelColor, css, inkOn, paintOf } from "../model/color.js";
import { runs, svg } from "./dom.js";
import { clamp, range } from "../model/model.js";

const [WIDTH, TOP, USUAL_HEIGHT, RULES] = [320, 14, 104, 8];

/** The cells of memory that a lane's bytes cover. */
export function cellsOfLane(scene, cost, { address }) {
  const { axes } = scene.panels.at(-1);
  const offset = Math.max(
    axes.findIndex((axis) => axis.role === "offset"),
    0,
  );
  const first = Math.floor((address * 8) / cost.bits);
  return range(Math.max(Math.floor((cost.width * 8) / cost.bits), 1)).map((i) =>
    axes.map((_, axis) => (axis === offset ? first + i : 0)),
  );
}

// `sharing` are the lanes that want this word.
function word(app, scene, cost, sharing, row) {
  const [{ bank, turn, collides, address }] = sharing;
  const [unit, span] = [WIDTH / cost.banks, Math.max(cost.width / 4, 1)];
  const [x, y, width] = [bank * unit, TOP + turn * row, span * unit];
  const color = channelColor(paintOf(scene, app.shown.view), { H: cost.banks });
  const fill = sharing[0].fill ?? color(bank + Math.floor(span / 2), 0, 0);
  const names = runs(sharing.map(({ lane }) => lane));
  const size = Math.min(row - 3, 10, (width - 1) / (names.length * 0.6));
  const spot = sharing[0].spot ?? {
    panel: scene.panels.at(-1).key,
    cell: cellsOfLane(scene, cost, sharing[0])[0],
  };
  const place = sharing[0].spot ? "" : `: byte ${address}, pass ${turn + 1}`;
  const box = { x: x + 0.5, y: y + 0.5, width: width - 1, height: row - 1, rx: 1.5 };
  const middle = { x: x + width / 2, y: y + row / 2 + size * 0.36 };
  return svg(
    "g",
    {
      class: collides ? "word collides" : "word",
      onpointerenter: () => app.point(spot),
      onpointerleave: () => app.point(null),
    },
    svg("title", {}, `lane ${names}${place}`),
    svg("rect", { ...box, fill: css(fill) }),
    size >= 6 && svg("text", { ...middle, "font-size": size, fill: inkOn(fill) }, names),
  );
}

export function chart(app, scene, { cost, lanes, passes }) {
  const row = clamp(USUAL_HEIGHT / passes, 4, 20);
  const words = Map.groupBy(lanes, (lane) => `${lane.bank} ${lane.turn}`);
  const [height, lefts] = [passes * row, range(RULES).map((i) => (i * WIDTH) / RULES)];
  const tick = (x) =>
    svg("text", { class: "tick", x: x + 1, y: 9 }, x ? `${(x / WIDTH) * cost.banks}` : "bank 0");
  return svg(
    "svg",
    {
      class: row < 8 ? "chart dense" : "chart",
      viewBox: `0 0 ${WIDTH} ${TOP + height + 1}`,
      role: "img",
      "aria-label": `The lanes on ${cost.banks} banks, a row for each pass`,
    },
    svg("rect", { class: "ground", y: TOP, width: WIDTH, height }),
    svg("path", { d: lefts.map((x) => `M${x} ${TOP}v${height}`).join("") }),
    lefts.filter((_, i) => i % 2 === 0).map(tick),
    [...words.values()].map((sharing) => word(app, scene, cost, sharing, row)),
  );
}

/** One request on its sectors, four to a row. A lane's `byte` counts through those sectors only. */
export function sectorChart(app, scene, width, lanes, sectors) {
  const [row, cost, rows] = [15, { banks: 32, width }, Math.ceil(sectors / 4)];
  const color = channelColor(paintOf(scene, app.shown.view), { H: scene.axes[2].size });
  const placed = lanes.map((lane) => ({
    ...lane,
    bank: Math.floor(lane.byte / 4) % 32,
    turn: Math.floor(lane.byte / 128),
    fill: color(lane.lane, 0, 0),
  }));
  const words = Map.groupBy(placed, (lane) => `${lane.bank} ${lane.turn}`);
  const corner = (i) => ({ x: ((i % 4) * WIDTH) / 4, y: TOP + Math.floor(i / 4) * row });
  const boxes = (kind) =>
    range(sectors).map((i) => svg("rect", { class: kind, ...corner(i), width: WIDTH / 4, height: row, rx: 2 }));
  return svg(
    "svg",
    {
      class: "chart",
      viewBox: `0 0 ${WIDTH} ${TOP + rows * row + 1}`,
      role: "img",
      "aria-label": `The lanes on ${sectors} sectors`,
    },
    svg("text", { class: "tick", x: 1, y: 9 }, "a box is a 32-byte sector; grey goes unused"),
    boxes("sector"),
    [...words.values()].map((sharing) => word(app, scene, cost, sharing, row)),
    boxes("sector outline"),
  );
}
