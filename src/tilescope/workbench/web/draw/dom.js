// Building the page. Text only ever enters as text nodes, so a user's name cannot become markup.

const SVG = "http://www.w3.org/2000/svg";
const PROPERTIES = new Set(["value", "checked", "selected", "disabled", "hidden", "open"]);

function filled(element, attributes, children) {
  element.append(...present(children));
  for (const [name, value] of Object.entries(attributes)) {
    if (value === undefined || value === null) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style")
      for (const pair of Object.entries(value)) element.style.setProperty(...pair);
    else if (PROPERTIES.has(name)) element[name] = value;
    else element.setAttribute(name, value);
  }
  return element;
}

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** `h("button.primary", {onclick}, "Fix")`. A child that is false or empty is left out. */
export function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes);
  return filled(element, attributes, children);
}

export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS(SVG, tag), attributes, children);

/** Replace what `parent` holds. The control that had the focus gets it back, by its label. */
export function fill(parent, ...children) {
  const labelOf = (element) => element.getAttribute("aria-label") ?? element.textContent;
  const focused = parent.contains(document.activeElement) && document.activeElement;
  const wanted = present(children);
  // A child that stays is never detached, so that a text field in it keeps its caret.
  for (const child of [...parent.childNodes]) if (!wanted.includes(child)) child.remove();
  let next = parent.firstChild;
  for (const child of wanted) {
    if (child === next) next = next.nextSibling;
    else if (next) next.before(child);
    else parent.append(child);
  }
  if (focused && !focused.isConnected) {
    const twins = [...parent.querySelectorAll(focused.tagName)];
    twins.find((twin) => labelOf(twin) === labelOf(focused))?.focus({ preventScroll: true });
  }
  return parent;
}

const ICONS = {
  plus: "M8 3v10M3 8h10",
  minus: "M3 8h10",
  close: "M4.5 4.5l7 7M11.5 4.5l-7 7",
  copy: "M6 6h7.5v7.5H6zM3.5 10h-1V2.5H10v1",
  fit: "M2.5 6V2.5H6M10 2.5h3.5V6M13.5 10v3.5H10M6 13.5H2.5V10",
  cube: "M8 2l6 3-6 3-6-3zM2 8l6 3 6-3M2 11l6 3 6-3",
  hide: "M2 8s2.2-4 6-4 6 4 6 4-2.2 4-6 4-6-4-6-4zM3 13.5l10-11",
  select: "M2.5 5V2.5H5M7 2.5h2M11 2.5h2.5V5M2.5 7v2M2.5 11v2.5H5M8 8l6 2.2-2.7 1.1L10.2 14z",
  pan: "M8 2v12M2 8h12M6.3 3.7L8 2l1.7 1.7M6.3 12.3L8 14l1.7-1.7M3.7 6.3L2 8l1.7 1.7M12.3 6.3L14 8l-1.7 1.7",
  theme:
    "M8 2.5a5.5 5.5 0 100 11 5.5 5.5 0 000-11zM8 2.5v11M8 5.5l3-2M8 8.5l4.7-3.2M8 11.5l5.4-3.7",
  help: "M5.7 6a2.3 2.3 0 113.5 2C8.4 8.5 8 8.9 8 10M8 12.6v.1",
  sidebar: "M2 3h12v10H2zM6.5 3v10",
  gallery: "M2.5 2.5h4.2v4.2H2.5zM9.3 2.5h4.2v4.2H9.3zM2.5 9.3h4.2v4.2H2.5zM9.3 9.3h4.2v4.2H9.3z",
  save: "M8 2.5v7.5M5 7.2L8 10l3-2.8M3 11v2.5h10V11",
  link: "M6.5 9.5l3-3M7.2 4.8l1.3-1.3a2.8 2.8 0 014 4l-1.3 1.3M8.8 11.2l-1.3 1.3a2.8 2.8 0 01-4-4l1.3-1.3",
  duplicate: "M5.5 5.5h8v8h-8zM3 10.5h-.5v-8h8V3M9.5 7.7v3.6M7.7 9.5h3.6",
  reopen: "M5.5 3L2.5 6l3 3M2.5 6h7a3.7 3.7 0 010 7.4H6",
  left: "M10 3.5L5.5 8l4.5 4.5",
  right: "M6 3.5L10.5 8 6 12.5",
  up: "M3.5 10L8 5.5l4.5 4.5",
};

export const icon = (name) =>
  svg(
    "svg",
    { class: "icon", viewBox: "0 0 16 16", "aria-hidden": true },
    svg("path", { d: ICONS[name] }),
  );

export const iconButton = (name, label, onclick, attributes = {}) =>
  h(
    "button.quiet.square",
    { "aria-label": label, title: label, onclick, ...attributes },
    icon(name),
  );

/** A drop-down of [value, text] pairs. */
export function choice(label, options, value, onchange, attributes = {}) {
  const items = options.map(([key, text]) => h("option", { selected: key === value }, text));
  const pick = (event) => onchange(options[event.target.selectedIndex][0]);
  return h("select", { "aria-label": label, onchange: pick, ...attributes }, items);
}

export const toggle = (label, checked, onchange) =>
  h(
    "label.toggle",
    {},
    h("input", {
      type: "checkbox",
      "aria-label": label,
      checked,
      onchange: (event) => onchange(event.target.checked),
    }),
    label,
  );

export const section = (title, ...children) => h("section", {}, h("h3", {}, title), children);

export const problem = (error) =>
  h(
    ".problem",
    { role: "alert" },
    h("p", {}, error.message),
    error.hint && h("p.hint", {}, error.hint),
  );

/** Left and right arrows move along a row of tabs. */
export function arrowKeys(event) {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  const tabs = [...event.currentTarget.querySelectorAll("[role=tab]")];
  if (!step || !tabs.includes(event.target)) return;
  const next = tabs.at((tabs.indexOf(event.target) + step) % tabs.length);
  next.focus();
  next.click();
}

/** Up, Down, Home and End move the focus through the buttons of a list or a menu. */
export function listKeys(event) {
  const list = event.target.closest?.(".entries, .menu, .architectures, .results, .copies");
  if (!list || event.defaultPrevented || event.target.tagName !== "BUTTON") return;
  const stops = [...list.querySelectorAll("button:enabled")];
  const at = stops.indexOf(event.target);
  const to = { ArrowDown: at + 1, ArrowUp: at - 1, Home: 0, End: -1 }[event.key];
  if (to === undefined) return;
  event.preventDefault();
  stops.at(to % stops.length).focus();
}

/** A modal dialog, which is removed when it closes. */
export function dialog(title, kind, ...children) {
  const close = () => box.close();
  const box = h(
    `dialog.${kind}`,
    {
      "aria-label": title,
      onclose: () => box.remove(),
      onmousedown: (event) => event.target === box && close(),
    },
    h(
      ".sheet",
      {},
      h("header", {}, h("h2", {}, title), iconButton("close", "Close", close)),
      children,
    ),
  );
  document.body.append(box);
  box.showModal();
  return box;
}

export function toast(message) {
  document.querySelector(".toast")?.remove();
  const note = h(".toast", { role: "status" }, message);
  (document.querySelector("dialog[open]") ?? document.body).append(note);
  setTimeout(() => note.remove(), 2000 + 40 * message.length);
}

/** The clipboard is closed to plain HTTP and to most frames; there the user copies by hand. */
export async function copy(text, what) {
  try {
    if (document.featurePolicy?.allowsFeature("clipboard-write") === false) throw new Error();
    await navigator.clipboard.writeText(text);
    toast(`Copied ${what}`);
  } catch {
    const area = h("textarea.code", { readonly: "", rows: 10, "aria-label": what, value: text });
    dialog(`Copy ${what}`, "narrow", area);
    area.select();
  }
}

export const snippet = (code, what) =>
  h(
    ".snippet",
    {},
    h(code.includes("\n") ? "pre.code" : "pre.code.wrapped", { tabindex: 0 }, code),
    iconButton("copy", `Copy ${what}`, () => copy(code, what)),
  );

export const plural = (count, noun) =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** "0–3, 8" for [0, 1, 2, 3, 8]. */
export function runs(values) {
  const sorted = [...new Set(values)].sort((a, b) => a - b);
  const parts = [];
  for (let i = 0, start = 0; i < sorted.length; i++) {
    if (sorted[i + 1] === sorted[i] + 1) continue;
    parts.push(i > start ? `${sorted[start]}–${sorted[i]}` : `${sorted[i]}`);
    start = i + 1;
  }
  return parts.length > 6
    ? `${parts.slice(0, 4).join(", ")}, …, ${parts.at(-1)}`
    : parts.join(", ");
}
