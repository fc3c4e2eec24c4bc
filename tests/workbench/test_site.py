"""The static site, built and then served from a sub-path of a plain file server on loopback."""

import json
import os
import runpy
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest
from support.assembly import assembly
from support.browser import Bench, example
from support.firefox import PROGRAMS, firefox
from support.ptx_snippets import kernel_text
from support.samples import SWIZZLE, VERSION_1

from tilescope.workbench import gallery, in_browser

TESTS = Path(__file__).parents[1]
pytestmark = pytest.mark.browser
_ASK = """async ([route, request]) =>
  JSON.stringify(await tilescope.post.post(route, request))"""
_IN_PYODIDE = """async ([code, rows]) => {
  const { loadPyodide } = await import("./pyodide.mjs");
  const python = await loadPyodide();
  const extractDir = python.pyimport("sysconfig").get_path("purelib");
  for (const name of ["numpy.zip", "tilescope.zip"])
    python.unpackArchive(await (await fetch(name)).arrayBuffer(), "zip", { extractDir });
  return python.runPython(`${code}\\njudged`)(rows);
}"""


def need(what):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"the site was not tested: {what}")


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    builder = runpy.run_path(str(TESTS.parent / "site/build.py"))
    if not builder["PYODIDE"].is_dir():
        need("run `npm ci`")
    root = tmp_path_factory.mktemp("host")
    builder["build"](root / "some/path")
    return root


@pytest.fixture
def site(built):
    """Python's own files wait until `released` is set, and those in `missing` are not there."""
    state = SimpleNamespace(released=threading.Event(), missing=set(), paths=[])
    state.released.set()

    class Files(SimpleHTTPRequestHandler):
        def do_GET(self):
            state.paths.append(self.path)
            if self.path.endswith((".wasm", ".zip")):
                state.released.wait()
            if self.path.rpartition("/")[2] in state.missing:
                return self.send_error(404)
            return super().do_GET()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Files, directory=built)) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        state.url = f"http://127.0.0.1:{server.server_port}/some/path/"
        yield state
        state.released.set()
        server.shutdown()


def test_the_first_picture_shows_before_python_and_the_rest_after_it(bench, site, tmp_path):
    fetched = []
    bench.page.context.on("request", lambda request: fetched.append(request.url))
    site.released.clear()
    bench.goto(site.url)
    assert bench.tabs() == [tab["title"] for tab in gallery.first_tabs()]
    assert bench.titles()
    assert "Loading Python" in bench.text(".starting")
    site.released.set()
    bench.until("!document.querySelector('.starting')")
    bench.fill("Layout text", SWIZZLE)
    bench.go("3,5")
    assert bench.lit("tensor") == {(3, 5)}
    assert site.url + "python/numpy.zip" in fetched
    assert [url for url in fetched if not url.startswith(site.url)] == []

    bench.goto(bench.save("HTML", tmp_path).as_uri())
    assert bench.lit("tensor") == {(3, 5)}


def test_links_open_in_both_the_site_and_the_server(home, site):
    def seen():
        return home.tabs(), home.colors("tensor"), home.owners()

    server = home.page.url.split("#")[0]
    home.goto(server + VERSION_1)
    want = seen()
    home.goto(site.url + VERSION_1)
    assert seen() == want
    home.goto(server + "#" + home.copy("Copy a link to this view").partition("#")[2])
    assert seen() == want


def test_the_site_answers_as_the_server_does(bench, site):
    huge = "Sw<3,3,3> o (1048576,1048576):(1048576,1)"
    tile = {"text": "(64,64):(64,1)", "options": {"dtype": "f16"}}
    dump = {"text": example("transpose_sm80.ttgir")}
    sources = [tile, dump, {"text": huge}, {"text": "(4,8):(1,"}, {"text": example("swizzle.spec")}]
    questions = [(route, {"source": s}) for s in sources for route in ("scene", "explain")]
    questions += [("banks", {"source": s}) for s in (tile, dump)]
    questions += [("fix", {"source": tile, "access": 1}), ("gallery", {"query": "wgmma"})]
    pair = "mad.lo.u32 v, t, 16, s; st.shared.u32 [v], t; st.shared.u32 [v+4], t;"
    far = "\nmad.wide.u32 %rd1, t, 268435456, g; st.global.u32 [%rd1], t;"
    lds = assembly("v_lshlrev_b32 v1, 4, v0", "ds_write_b32 v1, v0")
    for text, access in ((kernel_text(pair + far), 0), (kernel_text(pair + far), 1), (lds, 0)):
        source = {"text": text, "options": {"block": "64"}}
        request = {"source": source, "kernel": 0, "access": access, "window": 0}
        questions += [(r, request) for r in ("scene", "listing", "line", "requests", "remedy")]
        assert "steps" in json.loads(in_browser.answer("requests", json.dumps(request)))
    questions += [("scene", {"source": {"text": example("transpose.cu")}})]
    bench.goto(site.url)
    for route, request in questions:
        want = json.loads(in_browser.answer(route, json.dumps(request)))
        assert json.loads(bench.page.evaluate(_ASK, [route, request])) == want, (route, request)


def test_the_vendors_answers_hold_with_32_bit_integers(browser, site):
    def sample(file, key, step):
        rows = map(json.loads, (TESTS / f"{file}.jsonl").read_text("utf-8").splitlines())
        usable = [row for row in rows if key in row and row.get("kind") != "triton_defect"]
        assert usable, file
        return [(key, row) for row in usable[::step]]

    rows = [
        *sample("dialects/cute/data/layouts", "offsets", 5),
        *sample("dialects/ck/data/descriptors", "offsets", 5),
        *sample("dialects/uop/data/movement", "offsets", 5),
        *sample("dialects/triton/data/encodings", "bases", 5),
        *sample("analysis/data/published", "wavefronts", 1),
        *sample("analysis/data/fixes", "best", 4),
        *sample("jobs/data/equal", "equal", 2),
        ("offsets", {"source": "(2,2):(4294967296,3)", "offsets": [0, 3, 2**32, 2**32 + 3]}),
    ]
    browser.goto(site.url + "python/")
    code = (TESTS / "support/answer_sample.py").read_text("utf-8")
    found = json.loads(browser.evaluate(_IN_PYODIDE, [code, json.dumps(rows)]))
    assert found == {"bits": 32, "failed": []}


def test_a_missing_file_is_named_and_an_edit_tries_again(browser, site):
    site.missing.add("numpy.zip")
    bench = Bench(browser).goto(site.url)
    bench.fill("Layout text", SWIZZLE)
    assert "numpy.zip is missing" in bench.text("body")
    site.missing.clear()
    bench.fill("Layout text", "(4,8):(8,1)")
    assert len(bench.lit("tensor")) == 32


def test_the_site_works_in_firefox(site, tmp_path):
    if not (program := next(filter(None, map(shutil.which, PROGRAMS)), None)):
        need("install Firefox, as with `apt-get install firefox-esr`")
    with firefox(program, tmp_path) as page:
        page.command("WebDriver:Navigate", url=site.url + VERSION_1)
        colours = page.evaluate(
            """
            const app = await window.tilescope.main.started;
            while (app.tab.loading || app.frame) await new Promise((go) => setTimeout(go, 50));
            if (app.tab.error) throw new Error(app.tab.error.message);
            const { base } = app.stage.cards[0];
            const { data } = base.getContext("2d").getImageData(0, 0, base.width, base.height);
            return [app.tab.label, new Set(new Uint32Array(data.buffer)).size];
            """
        )
    assert colours[0] == "Accumulator"
    assert colours[1] > 16
