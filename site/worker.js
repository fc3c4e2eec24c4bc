// @ts-check
// Python for a page that has no server. It is sent [id, route, request as JSON], and sends back
// {step} while it loads, {id, answer} for each question, or {failed} if it cannot go on.

/** @param {string} name */
const beside = (name) => new URL(name, import.meta.url).href;

/** @param {string} name */
async function download(name) {
  const response = await fetch(beside(name));
  if (!response.ok) throw new Error(`${name} is missing (${response.status})`);
  return response.arrayBuffer();
}

/** @returns {Promise<(route: string, request: string) => string>} */
async function start() {
  /** @type {typeof import("pyodide")} */
  const { loadPyodide } = await import(beside("pyodide.mjs"));
  const [python, ...archives] = await Promise.all([
    loadPyodide({ indexURL: beside("."), packageBaseUrl: beside(".") }),
    download("numpy.zip"),
    download("tilescope.zip"),
  ]);
  postMessage({ step: 1 });
  const extractDir = python.pyimport("sysconfig").get_path("purelib");
  for (const archive of archives) python.unpackArchive(archive, "zip", { extractDir });
  python.pyimport("numpy");
  postMessage({ step: 2 });
  const { answer } = python.pyimport("tilescope.workbench.in_browser");
  postMessage({ step: 3 });
  return answer;
}

/** @param {unknown} error */
const fail = (error) => postMessage({ failed: String(error).trim().split("\n").at(-1) });

const started = start();
started.catch(fail);

addEventListener("message", ({ data: [id, route, request] }) =>
  started.then((answer) => postMessage({ id, answer: answer(route, request) })).catch(fail),
);
