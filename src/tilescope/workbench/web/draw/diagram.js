// A chain of transforms or a UOp graph, which Python has already set out as shapes.

import { fill, h, iconButton } from "./dom.js";
import { clamp } from "../model/model.js";
import { SvgSurface } from "./surface.js";

function roundedBox(x, y, width, height, r) {
  const turn = (dx, dy) => `a${r} ${r} 0 0 1 ${dx} ${dy}`;
  const [wide, tall] = [width - 2 * r, height - 2 * r];
  return `M${x + r} ${y}h${wide}${turn(r, r)}v${tall}${turn(-r, r)}h${-wide}${turn(-r, -r)}v${-tall}${turn(r, -r)}z`;
}

function drawArrow(surface, points, color) {
  const curves = points.slice(1).map(([x, y], i) => {
    const [[fromX, fromY], end] = [points[i], i === points.length - 2 ? y - 5 : y];
    return `C${fromX} ${(fromY + end) / 2} ${x} ${(fromY + end) / 2} ${x} ${end}`;
  });
  surface.path(`M${points[0].join(" ")}${curves.join("")}`, { stroke: color });
  surface.path(`M${points.at(-1).join(" ")}l-3 -6h6z`, { fill: color });
}

export function drawDiagram(surface, { arrows, boxes, texts }, theme) {
  for (const points of arrows) drawArrow(surface, points, theme.muted);
  for (const [x, y, width, height, radius, plain] of boxes) {
    const outline = roundedBox(x, y, width, height, radius);
    surface.path(outline, { fill: theme.card, stroke: plain ? theme.rule : theme.accent });
    if (!plain) surface.path(outline, { fill: theme.accent, opacity: 0.12 });
  }
  for (const [x, y, text, size, bold, muted] of texts) {
    surface.text(text, x, y - size * 0.35, {
      size,
      bold,
      font: "sans",
      fill: muted ? theme.muted : theme.ink,
    });
  }
}

/** A card like a panel's. It fits the whole diagram, or scrolls once it is zoomed. */
export function diagramCard(app, { diagram, key }) {
  const body = h(".plot.diagram", { tabindex: 0, role: "img", "aria-label": diagram.title });
  const fitting = () =>
    Math.min(
      (body.offsetWidth - 24) / diagram.width,
      (body.offsetHeight - 24) / diagram.height,
      1.2,
    );
  let [scale, drawnIn] = [null, null];
  const draw = () => {
    if (drawnIn !== app.theme) {
      const surface = new SvgSurface();
      drawDiagram(surface, diagram, (drawnIn = app.theme));
      surface.root.setAttribute("viewBox", `-2 -2 ${diagram.width + 4} ${diagram.height + 4}`);
      fill(body, surface.root);
    }
    const shown = Math.max(scale ?? fitting(), 0.01);
    body.firstChild.style.cssText = `width:${diagram.width * shown}px;height:${diagram.height * shown}px`;
  };
  const zoom = (factor) => () => {
    scale = factor && clamp((scale ?? fitting()) * factor, fitting(), 3);
    draw();
  };
  const tools = h(
    ".tools",
    {},
    iconButton("minus", "Zoom out of the diagram", zoom(1 / 1.5)),
    iconButton("plus", "Zoom into the diagram", zoom(1.5)),
    iconButton("fit", "Fit the diagram", zoom(null)),
    iconButton("hide", "Hide the diagram", () => app.hide(key, true)),
  );
  const header = h("header", {}, h("h2", { title: diagram.title }, diagram.title), tools);
  return {
    element: h("article.card", { "data-panel": key }, header, body),
    diagram,
    draw,
    mark() {},
  };
}
