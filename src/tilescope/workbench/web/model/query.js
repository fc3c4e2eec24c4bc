// The "Go to" box: `17,42`, `0:8,42`, `lane=5 warp=3`, `T37` or `T37:2`.

const shorthand = (text) =>
  text
    .replace(/^t\s*(\d+):(\d+)$/i, "thread=$1 register=$2")
    .replace(/^t\s*(\d+)$/i, "thread=$1")
    .replace(/([a-z_][\w']*)\s+(?=\d)/gi, "$1=")
    .replace(/\s*=\s*/g, "=");

// `0:8` stops before 8 and `0-7` includes 7, as on the command line.
function positions(text, { name, size }) {
  const [, start, stop, first, last] = text.match(
    /^(?:(\d*):(\d*)|(0x[\da-f]+|0b[01]+|\d+)(?:-(\d+))?|[.*])$/i,
  ) ?? [null, null];
  if (start === null) throw new Error(`“${text}” is no position: write 5, 0:8 or 0-7`);
  const [low, high] = first
    ? [Number(first), Number(last ?? first)]
    : [Number(start ?? 0), stop ? Number(stop) - 1 : size - 1];
  if (low > high || low >= size) throw new Error(`${name} goes from 0 to ${size - 1}`);
  return [name, low, Math.min(high, size - 1)];
}

function axisNamed(word, scene) {
  const all = [...scene.fields, ...scene.panels.flatMap((panel) => panel.axes)];
  const axes = all.filter((axis, i) => all.findIndex(({ name }) => name === axis.name) === i);
  const lower = word.toLowerCase();
  const tests = [
    (axis) => axis.name === word,
    (axis) => axis.name.toLowerCase() === lower,
    (axis) => axis.role === lower,
    (axis) => axis.name.toLowerCase().includes(lower),
    // In a layout of one warp, a lane and a thread are the same thing.
    (axis) => lower === "thread" && axis.role === "lane",
  ];
  const found = tests.map((test) => axes.filter(test)).find((matches) => matches.length === 1);
  if (!found)
    throw new Error(`“${word}” does not name one of: ${axes.map((axis) => axis.name).join(", ")}`);
  return found[0];
}

function byPosition(parts, scene) {
  const panels = [scene.panels[scene.main], ...scene.panels.toReversed()];
  for (const panel of panels) {
    const axes = [panel.axes, panel.axes.filter((axis) => axis.size > 1)].find(
      (some) => some.length === parts.length,
    );
    if (!axes) continue;
    const ranges = panel.axes.map((axis) =>
      axes.includes(axis) ? positions(parts[axes.indexOf(axis)], axis) : [axis.name, 0, 0],
    );
    if (ranges.some(([, low, high]) => low < high))
      return { step: { where: ranges, panel: panel.key } };
    const spot = { panel: panel.key, cell: ranges.map(([, low]) => low) };
    return { step: spot, spot };
  }
  throw new Error(
    `write one number for each of ${panels[0].axes.map((axis) => axis.name).join(", ")}, or name an axis`,
  );
}

/** {step, spot}: what to select, and the cell to inspect. Throws an Error that says what is wrong. */
export function parseQuery(text, scene) {
  const parts = shorthand(text.trim().replace(/^[([]|[)\]]$/g, ""))
    .split(/[\s,]+/)
    .filter(Boolean);
  if (!parts.some((part) => part.includes("="))) return byPosition(parts, scene);
  const where = parts.map((part) => {
    const [name, value] = part.split("=");
    if (value === undefined) throw new Error(`“${part}” has no axis: write lane=5`);
    return positions(value, axisNamed(name, scene));
  });
  return { step: { where }, spot: onlyMatch(where, scene) };
}

// The one cell that is meant, if the names pin down every axis of some panel.
function onlyMatch(where, scene) {
  if (where.some(([, low, high]) => low < high)) return null;
  const wanted = new Map(where.map(([name, low]) => [name, low]));
  const [lane, warp] = ["lane", "warp"].map((role) =>
    scene.axes.find((axis) => axis.role === role),
  );
  if (wanted.has("thread") && lane && warp && !scene.axes.some(({ name }) => name === "thread")) {
    const thread = wanted.get("thread");
    wanted.set(lane.name, thread % lane.size).set(warp.name, Math.floor(thread / lane.size));
    wanted.delete("thread");
  }
  const named = (axis) => wanted.has(axis.name);
  const panel = scene.panels.find(
    ({ axes }) =>
      axes.every((axis) => named(axis) || axis.size === 1) &&
      axes.filter(named).length === wanted.size,
  );
  return panel
    ? { panel: panel.key, cell: panel.axes.map((axis) => wanted.get(axis.name) ?? 0) }
    : null;
}
