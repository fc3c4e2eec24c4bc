// The state that a link holds: `#v1.` and then JSON, deflated and in URL-safe base64.
//
// Version 1 is {active, tabs: [tab]}, with every value that equals its default left out.
// A reader ignores keys that it does not know, so adding one needs no new version.

import { bytesOf } from "./evaluate.js";

const VERSION = 1;
const LONGEST_LINK = 500_000;

export const newSource = () => ({
  text: "",
  options: {},
  name: null,
  given: null,
  headers: null,
  input_name: "",
});

export const newView = () => ({
  hidden: {},
  places: {},
  slices: {},
  labels: {},
  cameras: {},
  stacks: {},
  selection: [],
  pinned: null,
  fields: null,
  palette: null,
  ranges: {},
  gaps: true,
  lines: true,
  numbers: true,
});

const STAGES = ["main", "banks", "fix", "compare"];

const defaults = () => ({
  title: "",
  // "gallery" for a title that an edit outdates, and "user" for one that nothing does.
  titled_by: "",
  tool: "",
  source: newSource(),
  views: Object.fromEntries(STAGES.map((stage) => [stage, newView()])),
  banks: {
    access: null,
    instruction: null,
    group: null,
    fixed: false,
    op: "load",
    other: newSource(),
  },
  against: newSource(),
  kernel: { name: "", access: {}, change: 0 },
  // The views of the layouts that the tab showed before.
  shelf: {},
});

const isRecord = (value) => value?.constructor === Object;

// `base` with the values of `given` that are of the same kind.
function merged(base, given) {
  if (given === undefined || given === null) return base;
  if (base === null) return given;
  if (given.constructor !== base.constructor) return base;
  if (!isRecord(base) || !Object.keys(base).length) return given;
  return Object.fromEntries(Object.keys(base).map((key) => [key, merged(base[key], given[key])]));
}

function difference(value, base) {
  if (JSON.stringify(value) === JSON.stringify(base)) return undefined;
  if (!isRecord(base) || !Object.keys(base).length) return value;
  const changes = Object.keys(base).map((key) => [key, difference(value[key], base[key])]);
  return Object.fromEntries(changes.filter(([, change]) => change !== undefined));
}

export const restoredTab = (saved) => merged(defaults(), structuredClone(saved));

export function savedTab(tab) {
  const base = defaults();
  return (
    difference(Object.fromEntries(Object.keys(base).map((key) => [key, tab[key]])), base) ?? {}
  );
}

const through = async (data, stream) =>
  new Uint8Array(await new Response(new Blob([data]).stream().pipeThrough(stream)).arrayBuffer());

export async function packed(value) {
  const bytes = await through(JSON.stringify(value), new CompressionStream("deflate"));
  let text = "";
  for (let i = 0; i < bytes.length; i += 8192)
    text += String.fromCharCode(...bytes.subarray(i, i + 8192));
  return btoa(text).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
}

export async function opened(text) {
  const bytes = bytesOf(text.replaceAll("-", "+").replaceAll("_", "/"));
  return JSON.parse(
    new TextDecoder().decode(await through(bytes, new DecompressionStream("deflate"))),
  );
}

/** The state in the address bar, or null. A link that cannot be read throws, with the reason. */
export async function readLink() {
  const [, version, body] = location.hash.match(/^#v(\d+)\.(.*)$/) ?? [];
  if (!version) return history.state?.tabs ? history.state : null;
  if (Number(version) !== VERSION)
    throw new Error(`This link is of version ${version}, which needs a newer tilescope.`);
  const state = await opened(body).catch(() => null);
  if (!Array.isArray(state?.tabs) || !state.tabs.length)
    throw new Error("This link is cut or damaged.");
  return state;
}

let writes = 0;

/** Returns false if the state is too long for a link. It then only survives a reload. */
export async function writeLink(state) {
  // A notebook's frame has no address of its own.
  if (location.protocol === "about:") return false;
  const turn = ++writes;
  const body = await packed(state);
  const fits = body.length <= LONGEST_LINK;
  const address = location.href.split("#")[0] + (fits ? `#v${VERSION}.${body}` : "");
  try {
    if (turn === writes) history.replaceState(fits ? null : state, "", address);
  } catch {
    return false;
  }
  return fits;
}
