// @ts-check
// The one way by which the page asks Python anything: a question's name and a request go in, and
// an answer comes out. A failure is an answer too, with an `error`. The other end is
// `workbench.session.routes`, behind a server or in a worker.

import { askPython } from "./python.js";

/** @typedef {{limit: number} & ({} | import("./python.js").Site)} Server */

/** @type {Server} */
let server = { limit: 0 };

/** @param {Server} described As the page's boot data has it. */
export function connect(described) {
  server = described;
}

/**
 * @param {string} route
 * @param {object} request
 * @returns {Promise<Record<string, any>>}
 */
export async function post(route, request) {
  const body = new Blob([JSON.stringify(request)]);
  if (body.size > server.limit) {
    const [size, limit] = [body.size, server.limit].map((bytes) => bytes.toLocaleString("en"));
    return {
      error: { message: `the text is too large: ${size} bytes, and the limit is ${limit}` },
    };
  }
  if ("worker" in server) return askPython(server, route, request);
  try {
    const token = new URLSearchParams(location.search).get("token") ?? "";
    const reply = await fetch(route, { method: "POST", headers: { "X-Token": token }, body });
    return await reply.json();
  } catch {
    return {
      error: { message: "the server has stopped", hint: "start it again with `tilescope view`" },
    };
  }
}
