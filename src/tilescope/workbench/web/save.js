// Saving the view: as a figure in SVG or PNG, or as a page that works offline.
//
// A figure shows the cells that are in view, drawn large enough for their text where it can.

import { caveatOf, shapeOf, slicesOf } from "./parts/card.js";
import { drawDiagram } from "./draw/diagram.js";
import { h, svg } from "./draw/dom.js";
import { FlatView } from "./draw/flat.js";
import { LARGEST_CELL, stripsOf } from "./model/geometry.js";
import { legibility } from "./draw/labels.js";
import { markerPaths } from "./draw/legend.js";
import { StackView } from "./draw/stack.js";
import { packed } from "./model/state.js";
import { rectangle, SvgSurface, textWidth } from "./draw/surface.js";

const [MARGIN, SPACE, WIDEST_LINE, LARGEST_SIDE, LABELLED_CELLS] = [24, 28, 3600, 4000, 2 ** 13];
const PNG_PIXELS = 2 ** 25;
const [TITLE, HEADING, NOTE] = [
  [18, true],
  [13, true],
  [12, false],
].map(([size, bold]) => ({ size, bold, font: "sans", align: "left" }));
// The page as it was loaded, before the workbench was built in it.
const pristine = document.documentElement.cloneNode(true);

// The least size from `cell` up at which the labels are as good as they get.
function legibleCell(panel, plan, cell, view) {
  const gradeOf = legibility(panel, view);
  const grade = (size) => gradeOf(Math.floor(size * plan.aspect), size);
  let size = Math.max(Math.floor(cell), 12);
  while (grade(size) < grade(LARGEST_CELL)) size++;
  return size;
}

function flatPart(context, { panel, picture, body }) {
  const { box, plan, cell, rows, cols } = picture;
  const seen = [
    [cols, box.width],
    [rows, box.height],
  ].map(([strip, length]) => Math.min(length / strip.extent, 1) * strip.count);
  const wanted =
    seen[0] * seen[1] <= LABELLED_CELLS ? legibleCell(panel, plan, cell, context.view) : cell;
  const size = Math.max(Math.min(wanted, Math.floor(LARGEST_SIDE / Math.max(...seen))), cell);
  const strips = stripsOf(plan, size, context.view.gaps);
  const [width, height] = [
    [strips.cols, seen[0]],
    [strips.rows, seen[1]],
  ].map(([strip, count]) => Math.ceil(Math.max((strip.extent * count) / strip.count, 60)));
  const flat = new FlatView(context, panel, body.clientWidth, body.clientHeight);
  flat.fit = { plan, cell: size, box: { ...box, width, height } };
  flat.aim({ ...context.view.cameras[panel.key], cell: size });
  return {
    picture: flat,
    width: width + body.clientWidth - box.width,
    height: height + body.clientHeight - box.height,
  };
}

// {title, width, height, draw} for a card.
function partOf(app, context, card) {
  const { diagram, panel, body } = card;
  if (diagram)
    return { ...diagram, draw: (surface) => drawDiagram(surface, diagram, context.theme) };
  const [width, height] = [body.clientWidth * 1.5, body.clientHeight * 1.5];
  const part = card.stacked
    ? { picture: new StackView(context, panel, width, height), width, height }
    : flatPart(context, card);
  const draw = (surface) => {
    const caveat = caveatOf(part.picture, part.picture.draw(surface, 1, true));
    part.picture.mark(surface, app.ringsFor(panel));
    return caveat?.[0];
  };
  const slices = slicesOf(panel, context.view);
  const title = `${card.title}, ${shapeOf(panel)}${slices && `, slice ${slices}`}`;
  return {
    title,
    draw,
    width: Math.max(part.width, textWidth(title, HEADING)),
    height: part.height,
  };
}

// Draws at (x, y) unless `surface` is null, and gives the width either way.
function drawKey(surface, key, x, y, theme) {
  let at = x;
  const write = (text, fill) => {
    surface?.text(text, at, y + 7, { ...NOTE, fill });
    at += textWidth(text, NOTE) + 6;
  };
  if (key.ends)
    [
      [key.title ?? key.name, theme.ink],
      [key.ends[0], theme.muted],
    ].forEach((pair) => write(...pair));
  const step = key.colors?.length > 8 ? 128 / key.colors.length : 14;
  if (key.marker) markerPaths(key.marker, at, y, theme).forEach((pair) => surface?.path(...pair));
  key.colors?.forEach((fill, i) =>
    surface?.path(rectangle(at + i * step, y, step + 0.3, 13), { fill }),
  );
  at += step * (key.colors?.length ?? 1) + 6;
  write(key.ends?.[1] ?? key.name, key.ends ? theme.muted : theme.ink);
  return at - x;
}

// Left to right, on a new line where the next would pass `widest`. Gives [right, bottom].
function flow(items, top, widest, leading, place) {
  let [x, y, right, bottom] = [MARGIN, top, 0, top];
  for (const item of items) {
    if (x > MARGIN && x + item.width > widest) [x, y] = [MARGIN, bottom + leading];
    place(item, x, y);
    [right, bottom] = [Math.max(right, x + item.width), Math.max(bottom, y + item.height)];
    x += item.width + SPACE;
  }
  return [right, bottom];
}

// Each of these draws one band of the figure from `top` down, and gives [right, bottom].
function drawHeading(surface, app, top) {
  const [{ page }, { theme }] = [app.shown, app];
  const stale = app.tab.error && "The last good picture: the text has changed since.";
  const notes = [page.subtitle, stale, ...page.notes].filter(Boolean).map((line) => [line, NOTE]);
  const lines = [[page.title || app.tab.label, TITLE], ...notes];
  lines.forEach(([text, style], i) =>
    surface.text(text, MARGIN, top + 8 + i * 18 + (i && 6), {
      ...style,
      fill: i ? theme.muted : theme.ink,
    }),
  );
  return [MARGIN + Math.max(...lines.map((line) => textWidth(...line))), top + lines.length * 18];
}

function drawParts(surface, app, top) {
  const context = app.context();
  const parts = app.stage.cards
    .map((card) => partOf(app, context, card))
    .map((part) => ({ ...part, height: part.height + 24 }));
  return flow(parts, top, WIDEST_LINE, SPACE, (part, x, y) => {
    let caveat;
    const matrix = [1, 0, 0, 1, Math.round(x), Math.round(y) + 24];
    surface.within({ matrix }, () => (caveat = part.draw(surface)));
    const title = part.title + (caveat ? ` (${caveat})` : "");
    surface.text(title, x, y + 8, { ...HEADING, fill: app.theme.ink });
  });
}

function drawLegend(surface, { stage, theme }, top, widest) {
  const keys = stage
    .keys()
    .map((key) => ({ key, width: drawKey(null, key, 0, 0, theme), height: 14 }));
  return flow(keys, top, widest, 8, ({ key }, x, y) => drawKey(surface, key, x, y, theme));
}

function figure(app) {
  const surface = new SvgSurface();
  const { root } = surface;
  root.append(svg("rect", { width: "100%", height: "100%", fill: app.theme.card }));
  const heading = drawHeading(surface, app, MARGIN);
  const parts = drawParts(surface, app, heading[1] + 20);
  const legend = drawLegend(surface, app, parts[1] + 12, Math.max(parts[0], 600));
  const right = Math.max(heading[0], parts[0], legend[0]);
  const [width, height] = [right, legend[1]].map((side) => Math.ceil(side + MARGIN));
  for (const pair of Object.entries({ width, height, viewBox: `0 0 ${width} ${height}` }))
    root.setAttribute(...pair);
  const text = new XMLSerializer().serializeToString(root);
  return { width, height, blob: new Blob([text], { type: "image/svg+xml" }) };
}

async function png({ width, height, blob }) {
  const image = h("img", { src: URL.createObjectURL(blob) });
  await image.decode();
  const scale = Math.min(
    2,
    Math.sqrt(PNG_PIXELS / (width * height)),
    16000 / Math.max(width, height),
  );
  const canvas = h("canvas", {
    width: Math.round(width * scale),
    height: Math.round(height * scale),
  });
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  URL.revokeObjectURL(image.src);
  return new Promise((resolve) => canvas.toBlob(resolve));
}

async function offlinePage(app) {
  const good = app.tabs.filter((tab) => !tab.isBlank);
  await Promise.all(good.filter((tab) => !tab.loaded || tab.loading).map((tab) => tab.load()));
  const answers = await Promise.all(good.map((tab) => tab.allAnswers()));
  const stamp = Date.now().toString(36);
  const saved = good.map((tab, i) => ({
    ...tab.saved(),
    source: { ...tab.source, name: (tab.reply ? tab.read : tab.source).name, given: `${stamp}-${i}` },
  }));
  const boot = {
    ...app.boot,
    server: null,
    active: Math.max(good.indexOf(app.tab), 0),
    tabs: saved,
    answers: Object.fromEntries(saved.map((tab, i) => [tab.source.given, answers[i]])),
  };
  const root = pristine.cloneNode(true);
  root.querySelector("#boot").textContent = await packed(boot);
  return new Blob(["<!doctype html>\n", root.outerHTML], { type: "text/html" });
}

export async function save(app, format) {
  const blob = await {
    svg: () => figure(app).blob,
    png: () => png(figure(app)),
    html: () => offlinePage(app),
  }[format]();
  const stem =
    app.tab.label
      .replace(/[^\p{L}\p{N}]+/gu, "-")
      .replace(/^-|-$/g, "")
      .slice(0, 60) || "layout";
  const link = h("a", { href: URL.createObjectURL(blob), download: `${stem}.${format}` });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
