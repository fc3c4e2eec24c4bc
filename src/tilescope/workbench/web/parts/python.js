// @ts-check
// Where the page has no server, its questions go to Python in a worker (see site/worker.js).

import { h } from "../draw/dom.js";

/**
 * @typedef {{text?: string, options?: object, name?: string | null, input_name?: string}} Source
 * @typedef {{worker: string, scenes: [Source, object][]}} Site
 */

const STEPS = ["Loading Python", "Starting NumPy", "Starting tilescope"];

class Python {
  /** @param {string} address */
  constructor(address) {
    /** @type {Map<number, (answer: object) => void>} */
    this.waiting = new Map();
    this.asked = 0;
    this.stopped = false;
    this.note = h(".starting", { role: "status" });
    document.body.append(this.note);
    this.show(0);
    this.worker = new Worker(address, { type: "module" });
    this.worker.onerror = () => this.stop("its files could not be loaded");
    this.worker.onmessage = ({ data }) => {
      if (data.step) this.show(data.step);
      else if (data.failed) this.stop(data.failed);
      else {
        this.waiting.get(data.id)?.(JSON.parse(data.answer));
        this.waiting.delete(data.id);
      }
    };
  }

  /** @param {number} step */
  show(step) {
    if (step === STEPS.length) return this.note.remove();
    const bar = h("progress", { max: STEPS.length + 1, value: step + 1 });
    this.note.replaceChildren(bar, `${STEPS[step]}…`);
  }

  /** @param {string} reason */
  stop(reason) {
    this.stopped = true;
    this.worker.terminate();
    this.note.remove();
    const error = { message: `Python has stopped: ${reason}`, hint: "an edit starts it again" };
    for (const give of this.waiting.values()) give({ error });
  }

  /** @param {string} route @param {object} request @returns {Promise<object>} */
  ask(route, request) {
    this.worker.postMessage([++this.asked, route, JSON.stringify(request)]);
    return new Promise((give) => this.waiting.set(this.asked, give));
  }
}

/** @type {Python | undefined} */
let python;

/** @param {Source} source */
const keyOf = ({ text, options, name, input_name }) =>
  JSON.stringify([text, Object.entries(options ?? {}).sort(), name ?? null, input_name ?? ""]);

/**
 * The first pictures came with the page, so they need not wait for Python.
 * @param {Site} site @param {string} route @param {{source?: Source}} request
 */
export async function askPython(site, route, request) {
  if (location.protocol === "file:") {
    const hint = "serve this folder, as with `python -m http.server`";
    return (
      readyAnswer(site, route, request) ?? {
        error: { message: "Python cannot load from a file", hint },
      }
    );
  }
  if (!python || python.stopped) python = new Python(site.worker);
  return readyAnswer(site, route, request) ?? python.ask(route, request);
}

/** @param {Site} site @param {string} route @param {{source?: Source}} request */
function readyAnswer(site, route, { source }) {
  const found =
    route === "scene" && source && site.scenes.find(([s]) => keyOf(s) === keyOf(source));
  return found ? structuredClone(found[1]) : undefined;
}
