// One panel on the stage: its canvases, and what the pointer and the keys do to it.

import { h, iconButton } from "../draw/dom.js";
import { FlatView } from "../draw/flat.js";
import { cellAt, placeOf, sliceOf } from "../model/geometry.js";
import { clamp, product, sizesOf } from "../model/model.js";
import { depthAxis, FIRST_POSE, MOST_SHEETS, StackView } from "../draw/stack.js";
import { CanvasSurface, rectangle } from "../draw/surface.js";

// Pixels to a sample: coarse while things move, fine once they rest.
const [COARSE, FINE, REST_MS] = [6, 1.5, 140];
const READABLE = 10;
const ARROWS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
const ZOOM_KEYS = { "+": 1.5, "=": 1.5, "-": 1 / 1.5 };

// Rows of memory are not the shape of the array that they lie in.
export const shapeOf = (panel) =>
  panel.scene.spaces.array && panel.axes[0].ticks ? "touched rows of memory" : sizesOf(panel)
    .filter((size, _, all) => size > 1 || product(all) === 1)
    .join("×");

export function titleOf(page, panel) {
  const { scene } = panel;
  if (page.scenes.length === 1 || !scene.title) return panel.title || "tensor";
  return panel.index === scene.main ? scene.title : `${scene.title}: ${panel.title}`;
}

/** Such as "warp = 1". A slice of any panel acts on every panel of its scene. */
export const slicesOf = ({ scene }, view) =>
  scene.panels
    .flatMap((panel) =>
      panel.axes.map(({ caption, ticks }, axis) => {
        const at = sliceOf(panel, axis, view);
        return at !== undefined && `${caption} = ${ticks?.[at] ?? at}`;
      }),
    )
    .filter(Boolean)
    .join(", ");

export class Card {
  constructor(app, page, panel) {
    Object.assign(this, { app, panel, title: titleOf(page, panel) });
    [this.base, this.overlay] = [h("canvas"), h("canvas")];
    this.body = h(
      ".plot",
      {
        tabindex: 0,
        role: "application",
        "aria-label": `${this.title}. Arrow keys move, Enter selects, plus and minus zoom.`,
        onpointerdown: (event) => this.press(event),
        onpointermove: (event) => this.move(event),
        onpointerup: (event) => this.release(event),
        onpointercancel: () => (this.drag = null),
        onpointerleave: () => app.point(null),
        oncontextmenu: (event) => event.preventDefault(),
        ondblclick: () => this.doubleClick(),
        onkeydown: (event) => this.key(event),
      },
      this.base,
      this.overlay,
    );
    this.body.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
    this.element = h("article.card", { "data-panel": panel.key }, this.header(), this.body);
  }

  header() {
    const { app, panel, title } = this;
    this.badge = h("span.badge", { hidden: true });
    this.slices = h("span.slices");
    this.spacing = h("input.spacing", {
      type: "range",
      min: 0.05,
      max: 2,
      step: 0.05,
      "aria-label": `Spacing of ${title}`,
      title: "Spacing",
      oninput: (event) => this.pose({ spacing: Number(event.target.value) }),
    });
    this.cube = iconButton("cube", `3D view of ${title}`, () => {
      if (this.stacked) delete this.view.stacks[panel.key];
      else this.view.stacks[panel.key] = { ...FIRST_POSE };
      app.refresh();
    });
    return h(
      "header",
      {},
      h("h2", { title }, title),
      h("span.shape", {}, shapeOf(panel)),
      this.slices,
      this.badge,
      h(
        ".tools",
        {},
        this.spacing,
        this.cube,
        iconButton("minus", `Zoom out of ${title}`, () => this.zoom(1 / 1.5)),
        iconButton("plus", `Zoom into ${title}`, () => this.zoom(1.5)),
        iconButton("fit", `Fit ${title}`, () => this.fit()),
        iconButton("hide", `Hide ${title}`, () => app.hide(panel.key, true)),
      ),
    );
  }

  get view() {
    return this.app.shown.view;
  }

  get stacked() {
    return (
      Boolean(this.view.stacks[this.panel.key]) && depthAxis(this.panel, this.view) !== undefined
    );
  }

  /** `moved` says that only the camera has changed since the last time. */
  draw({ moved = false, pitch = COARSE } = {}) {
    const { app, panel, stacked } = this;
    const { clientWidth: width, clientHeight: height } = this.body;
    clearTimeout(this.resting);
    if (!width || !height) return;
    this.picture = stacked
      ? new StackView(app.context(), panel, width, height, moved ? this.picture?.sheets : undefined)
      : new FlatView(app.context(), panel, width, height);
    const frames = this.picture.draw(
      new CanvasSurface(this.base, width, height),
      pitch,
      pitch === FINE,
    );
    const rough = pitch === COARSE && (stacked ? moved : frames[0].sampled);
    if (rough) this.resting = setTimeout(() => this.refine(), REST_MS);
    this.element.dataset.drawn = rough ? "rough" : "final";
    this.slices.textContent = this.slices.title = slicesOf(panel, this.view);
    if (!rough) this.showCaveat(frames);
    this.cube.hidden = depthAxis(panel, this.view) === undefined;
    this.cube.setAttribute("aria-pressed", stacked);
    Object.assign(this.spacing, {
      hidden: !stacked,
      value: this.view.stacks[panel.key]?.spacing ?? 1,
    });
    this.mark();
  }

  refine() {
    this.draw({ pitch: FINE });
  }

  showCaveat(frames) {
    const caveat = caveatOf(this.picture, frames);
    Object.assign(this.badge, {
      hidden: !caveat,
      textContent: caveat?.[0] ?? "",
      title: caveat?.[1] ?? "",
    });
  }

  mark() {
    if (!this.picture) return;
    const surface = new CanvasSurface(this.overlay, this.body.clientWidth, this.body.clientHeight);
    this.picture.mark(surface, this.app.marksFor(this.panel));
    if (this.drag?.kind !== "select" || !this.drag.moved) return;
    const { from, to } = this.drag;
    const box = rectangle(from[0], from[1], to[0] - from[0], to[1] - from[1]);
    surface.path(box, { fill: this.app.theme.accent, opacity: 0.15 });
    surface.path(box, { stroke: this.app.theme.accent, width: 1.5 });
  }

  aim(camera) {
    this.view.cameras[this.panel.key] = camera;
    this.app.redraw(this);
  }

  pose(change) {
    Object.assign(this.view.stacks[this.panel.key], change);
    this.app.redraw(this);
  }

  turn(across, down) {
    const { yaw, pitch } = this.view.stacks[this.panel.key];
    this.pose({ yaw: yaw + across, pitch: clamp(pitch - down, -1.4, 1.4) });
  }

  fit() {
    if (this.stacked)
      this.pose({ ...FIRST_POSE, spacing: this.view.stacks[this.panel.key].spacing });
    else this.aim(undefined);
  }

  // Its two clicks have each selected a cell, which is not what they were for.
  doubleClick() {
    Object.assign(this.view, this.beforeClicks?.[0]);
    this.fit();
    this.app.redraw();
  }

  // Events can come faster than frames, so the picture is first brought up to date.
  flat() {
    this.picture.aim(this.view.cameras[this.panel.key]);
    return this.picture;
  }

  zoom(factor, x, y) {
    if (!this.stacked) return this.aim(this.flat().zoomed(factor, x, y));
    this.pose({
      zoom: clamp(this.view.stacks[this.panel.key].zoom * factor, 0.5, 20),
    });
  }

  reveal(cell, least) {
    const camera = !this.stacked && this.picture && this.flat().revealing(cell, least);
    if (camera) this.aim(camera);
  }

  /** Where the whole panel is too small to read, zoom to some cells, or to the first of them. */
  closeIn(cells) {
    if (this.stacked || !this.picture || !cells.length) return;
    const { box, plan, cell } = this.flat().fit;
    if (cell >= READABLE) return;
    const places = cells.map((one) => placeOf(this.panel, plan, one)).filter(Boolean);
    const size = 1.4 * READABLE;
    const [row, col] = [box.height / size, box.width / size / plan.aspect].map((room, side) => {
      const along = places.map((place) => place[side]);
      const [low, high] = [Math.min(...along), Math.max(...along) + 1];
      return low + Math.min(high - low, room) / 2;
    });
    if (places.length) this.aim({ cell: size, row, col });
  }

  at(event) {
    const { left, top } = this.body.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  }

  cellUnder(point) {
    const hit = this.picture?.pick(...point);
    return hit && cellAt(this.panel, hit.plan, ...hit.place);
  }

  wheel(event) {
    // In a notebook the wheel scrolls the page, until the picture has been clicked.
    if (window !== window.top && !event.ctrlKey && document.activeElement !== this.body) return;
    event.preventDefault();
    const distance = event.deltaY * (event.deltaMode ? 30 : 1) * (event.ctrlKey ? 4 : 1);
    this.zoom(Math.exp(-clamp(distance, -200, 200) / 400), ...this.at(event));
  }

  press(event) {
    const picking = event.shiftKey || event.ctrlKey || event.metaKey;
    const pans =
      event.button > 0 ||
      event.altKey ||
      (!picking && (this.app.panning || event.pointerType === "touch"));
    const [from, { selection, pinned }] = [this.at(event), this.view];
    this.beforeClicks = [this.beforeClicks?.[1], { selection, pinned }];
    this.drag = {
      kind: pans ? "pan" : this.stacked ? "orbit" : "select",
      from,
      to: from,
      moved: false,
    };
    this.body.setPointerCapture(event.pointerId);
  }

  move(event) {
    const [point, { drag }] = [this.at(event), this];
    if (!drag) {
      const cell = this.cellUnder(point);
      return this.app.point(cell && { panel: this.panel.key, cell });
    }
    drag.moved ||= Math.hypot(point[0] - drag.from[0], point[1] - drag.from[1]) > 3;
    if (!drag.moved) return;
    const [dx, dy] = [point[0] - drag.to[0], point[1] - drag.to[1]];
    const pose = this.stacked && this.view.stacks[this.panel.key];
    drag.to = point;
    if (drag.kind === "select") this.mark();
    else if (!pose) this.aim(this.flat().panned(dx, dy));
    else if (drag.kind === "pan") this.pose({ x: pose.x + dx, y: pose.y + dy });
    else this.turn(dx / 150, dy / 150);
  }

  release(event) {
    const { drag } = this;
    this.drag = null;
    if (!drag) return;
    if (!drag.moved && event.button === 0) this.choose(this.cellUnder(drag.from), event);
    if (!drag.moved || drag.kind !== "select") return;
    const [a, b] = [drag.from, drag.to].map((point) => this.picture.pick(...point, true).place);
    this.selectBox(a, b, event);
  }

  choose(cell, keys) {
    const spot = cell && { panel: this.panel.key, cell };
    this.app.select(spot, keys, spot);
  }

  selectBox(a, b, keys) {
    const box = [0, 1].flatMap((side) => [Math.min(a[side], b[side]), Math.max(a[side], b[side])]);
    this.app.select({ panel: this.panel.key, plan: this.picture.plan, box }, keys);
  }

  key(event) {
    const { pinned } = this.view;
    const cell = pinned?.panel === this.panel.key ? pinned.cell : this.app.cellIn(this.panel);
    if (event.key in ARROWS) this.arrow(event, cell);
    else if (event.ctrlKey || event.metaKey ? event.key !== "Enter" : event.altKey) return;
    else if (event.key === "Enter" || event.key === " ") this.choose(cell, event);
    else if (event.key in ZOOM_KEYS) this.zoom(ZOOM_KEYS[event.key]);
    else if (event.key === "0") this.fit();
    else return;
    event.preventDefault();
  }

  arrow(event, cell) {
    const [down, across] = ARROWS[event.key];
    if (this.stacked) return this.turn(across / 10, down / 10);
    const { plan, rows, cols } = this.flat();
    const from = cell && placeOf(this.panel, plan, cell);
    const stride = event.ctrlKey || event.metaKey ? 8 : 1;
    const moved = (at, step, strip) => clamp(at + step * stride, 0, strip.count - 1);
    const to = from ? [moved(from[0], down, rows), moved(from[1], across, cols)] : [0, 0];
    const next = cellAt(this.panel, plan, ...to);
    if (!next) return;
    this.anchor = event.shiftKey ? (this.anchor ?? from ?? to) : null;
    if (this.anchor) this.selectBox(this.anchor, to, {});
    this.app.pin({ panel: this.panel.key, cell: next });
  }
}

/** [badge, its explanation] if the picture is not the whole truth. */
export function caveatOf({ panel, axis }, frames) {
  if (!panel.backward)
    return [
      "no inverse",
      "Hover works one way: point at another panel to see where its cells land.",
    ];
  if (panel.axes[axis]?.size > MOST_SHEETS)
    return [`first ${MOST_SHEETS} slices`, "The 3D view leaves out the rest."];
  if (frames.some((frame) => frame.partial))
    return ["some owners", "There are too many owners to try each against the selection."];
  if (frames.some((frame) => frame.gravest))
    return ["worst of each", "Each dot shows the gravest of the cells under it."];
  return frames.some((frame) => frame.sampled)
    ? ["sampled", "Cells are smaller than pixels. Zoom in to see them all."]
    : null;
}
