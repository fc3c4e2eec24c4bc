"""A kernel's costs on its source: saved by `check -o`, served by `view`, and pasted."""

import json
import re
import subprocess

import pytest
from support.assembly import assembly
from support.browser import EXAMPLES, example
from support.ptx_snippets import kernel_text, loop

import tilescope as ts
from tilescope.workbench import session
from tilescope.workbench.server import Viewer

TRANSPOSE = example("transpose.cu")
STRIDED = kernel_text("mad.lo.u32 %r1, t, 32, s; st.shared.u32 [%r1], t;")
MIXED = """\
__device__ float pick(const float* from, int at) { return from[at]; }
__global__ void mixed(const float* in, const int* where, float* out, int n) {
  __shared__ float a[8][32], b[1024];  // <img src=x onerror=alert(1)></script>
  int t = threadIdx.x;
  a[0][t] = in[t * 64];
  b[t * 2] = in[where[t]];
  out[t * n] = a[t / 16][31 - t] + b[62 - t * 2];
  __syncthreads();
  out[t + 4096] = pick(in, t + 512);
  out[t + 8192] = pick(in, t * 8 + 2048);
}
void run(float* p, int* q, int n) { mixed<<<1, 32>>>(p, q, p, n); }
"""
_COSTS = """() => [...document.querySelectorAll("button.cost")].map((button) => [
  Number(button.closest(".line").dataset.line), ...[...button.children].map((c) => c.textContent),
])"""


def costs(bench):
    return [tuple(row) for row in bench.page.evaluate(_COSTS)]


def chosen(bench):
    return bench.page.locator("button.cost[aria-current=true]").get_attribute("aria-label")


@pytest.fixture
def report(bench, cli, tmp_path):
    """`tilescope check -o report.html`, opened. Gives what the terminal said."""

    def opened(source, *flags):
        ran = cli("check", source, *flags, "-o", tmp_path / "report.html")
        bench.goto((tmp_path / "report.html").as_uri())
        return ran.out

    return opened


@pytest.fixture
def served(bench, cli, servers, monkeypatch):
    """`tilescope view`, opened."""
    monkeypatch.setattr(Viewer, "wait", lambda viewer: servers.enter_context(viewer))

    def opened(*arguments):
        ran = cli("view", *arguments, "--no-browser")
        bench.goto(re.search(r"http\S+", ran.out)[0])
        return ran

    yield opened
    bench.page.goto("about:blank")  # It would go on asking a server that has stopped.


def save(bench, path, text):
    checks = bench.page.evaluate("app.tab.checks")
    path.with_suffix(".new").write_text(text)
    path.with_suffix(".new").replace(path)
    bench.until(f"app.tab.checks > {checks}")


def test_the_report_opens_on_the_conflict_and_steps_through_it(bench, report):
    report(EXAMPLES / "transpose.cu")
    assert bench.text(".line code").split("\n") == TRANSPOSE.splitlines()
    assert costs(bench) == [
        (6, "global load", "128 / 128"),
        (6, "shared store", "32 / 32"),
        (9, "shared load", "1,024 / 32"),
        (10, "global store", "128 / 128"),
    ]
    assert "32-way: no bit of x reaches the bank bits" in bench.text(".finding")
    assert bench.lit("tile") == {(row, 0) for row in range(32)}
    assert bench.page.locator(".word.collides").count() == 32
    bench.click("Previous request")
    assert bench.lit("tile") == {(row, 31) for row in range(32)}
    assert "warp 7, lanes 0–31: 32 passes" in bench.text(".group")

    bench.go("tile[3][13]")
    assert bench.readout()["threads"] == {"execution": "1", "lane": "3", "warp": "5"}
    assert bench.readout()["here"].items() >= {"threadIdx.x": "3", "threadIdx.y": "5"}.items()
    bench.go("x=3 y=5")
    assert bench.lit("tile") == {(3, 5), (3, 13), (3, 21), (3, 29)}

    bench.page.locator(".line[data-line='10'] code").click()
    bench.settle().go("out[1029]")
    assert bench.lit("out") == {(1, 5)}
    assert "4 sectors, ideal 4" in bench.text(".group")
    assert bench.page.locator(".sector.outline").count() == 4


def test_the_fix_is_the_commands_and_all_of_it_works_by_keyboard(bench, report, cli):
    report(EXAMPLES / "transpose.cu")
    fixed = json.loads(cli("fix", EXAMPLES / "transpose.cu", "--json").out)
    padding, xor = fixed["kernels"][0]["arrays"][0]["changes"]
    bench.press("f")
    for change in (padding, xor):
        assert f"{change['headline'].replace('`', '')}\n{change['verdict']}" in bench.text(".fix")
    assert bench.text(".line.added code") == "  __shared__ float tile[32][33];"
    assert bench.text(".cost.after .pill") == "32 / 32"
    bench.page.locator(".change .entry").last.focus()
    bench.press("Enter")
    assert bench.text(".line.added ins").split("\n") == [edit["new"] for edit in xor["edits"]]

    bench.control("Line 9: shared load").focus()
    bench.press("ArrowUp")
    assert bench.focused() == chosen(bench) == "Line 6: shared store"
    bench.press(".", ".")
    assert bench.lit("tile") == {(2, column) for column in range(32)}
    bench.goto(bench.copy("Copy a link to this view"))
    assert (chosen(bench), "request 3 of 32") == (
        "Line 6: shared store",
        bench.text(".stepper span"),
    )
    bench.press("j", "j", "j")
    assert chosen(bench) == "Line 10: global store"


def test_bugs_unknowns_calls_and_assumptions_are_in_the_terminals_words(bench, report, tmp_path):
    (path := tmp_path / "<b>mixed.cu").write_text(MIXED)
    out, checked = report(path), ts.check(path)
    assert "<img src=x onerror=alert(1)></script>" in bench.text(".lines")
    assert (bench.tabs(), bench.page.locator("img").count()) == (["<b>mixed.cu"], 0)
    assert f"one block of 32: {bench.text('.summary .pill')}\n" in out
    assert bench.text(".bug").split("\n") == [f"{b.kind}: {b.message}" for b in checked.bugs] != []
    assert (6, "global load", "unknown") in costs(bench)
    assert {(9, "line 1: load", "4 / 4"), (10, "line 1: load", "32 / 4")} <= set(costs(bench))
    for access in checked.accesses:
        bench.click(f"Line {access.line}: {access.name}")
        assert access.reason in bench.text(".finding")
        assert ("some may not run" in bench.text(".tool")) == (access.status == "unknown")
    bench.click("Line 7: shared load")
    first = bench.titles()
    bench.press(".")
    assert sorted(first + bench.titles()) == ["a", "b"]
    bench.tool("Assumed")
    assert bench.text(".assumed li").split("\n") == list(checked.assumptions)


def test_view_checks_again_on_saving_and_keeps_the_last_good_report(bench, served, tmp_path):
    (path := tmp_path / "k.cu").write_text(TRANSPOSE)
    served(path)
    bench.press("f")
    assert "conflict-free" in bench.text(".fix")
    save(bench, path, TRANSPOSE.replace("float v", "flaot v"))
    for _ in ("at once", "after a reload"):
        assert "flaot" in bench.text(".problem") and "last good report" in bench.text(".watch")
        assert (9, "shared load", "1,024 / 32") in costs(bench) and bench.titles() == ["tile"]
        bench.goto(bench.copy("Copy a link to this view"))
    save(bench, path, "\n\n" + TRANSPOSE.replace("[32][32]", "[32][33]"))
    assert (chosen(bench), bench.text(".problem")) == ("Line 11: shared load", "")
    assert (11, "shared load", "32 / 32") in costs(bench)
    assert bench.geometry("tile")["shape"] == [32, 33]

    bench.goto(bench.save("HTML", tmp_path).as_uri())
    assert (chosen(bench), bench.titles()) == ("Line 11: shared load", ["tile"])


def test_view_follows_a_header_and_waits_for_a_file_that_does_not_compile(bench, served, tmp_path):
    kernel, launch = TRANSPOSE.split("void run")
    (header := tmp_path / "k.cuh").write_text(kernel)
    (path := tmp_path / "k.cu").write_text('#include "k.cuh"\n__global__ void broken(')
    served(path, "--kernel", "transpose", "--block", "32,8")
    save(bench, path, f'#include "k.cuh"\nvoid run{launch}')
    assert (9, "shared load", "1,024 / 32") in costs(bench)
    save(bench, header, kernel.replace("[32][32]", "[32][34]"))
    assert (9, "shared load", "64 / 32") in costs(bench)


def test_a_typo_in_one_kernel_of_several_loses_none(bench, served, tmp_path):
    (path := tmp_path / "k.cu").write_text(text := example("sgemm.cu"))
    served(path)
    names = bench.text(".entry.kernel .code")
    save(bench, path, text.replace("float a = A[", "float a = Z["))
    assert '"Z"' in bench.text(".problem") and bench.text(".entry.kernel .code") == names
    assert "Line 8: global load" in bench.save("SVG", tmp_path).read_text()


def test_a_cache_lists_its_kernels_and_shows_a_new_one(bench, served, cli, tmp_path):
    def add(name, text):
        (folder := tmp_path / name.upper()).mkdir()
        (folder / f"{name}.json").write_text('{"num_warps": 1, "warp_size": 64}')
        (folder / "draft").write_text(text.replace(".entry k", f".entry {name}"))
        (folder / "draft").rename(folder / f"{name}.{'ptx' if '.entry' in text else 'amdgcn'}")

    add("clean", kernel_text("st.shared.u32 [at], t;"))
    add("cut", STRIDED[:-20])
    add("amd", assembly("v_lshlrev_b32 v1, 4, v0", "ds_write_b32 v1, v0", name="amd"))
    served(tmp_path)
    assert bench.text("[aria-label=Kernels] .code").split("\n")[:2] == ["amd", "clean"]
    assert bench.text(".failure small") in cli("check", tmp_path).out
    assert costs(bench) == [(2, "shared store", "8 / 2")]
    assert "source is not at hand" in bench.text(".line.titles")
    bench.click("clean")
    add("worst", STRIDED)
    bench.until("app.tab.reply.kernels.length === 3")
    assert bench.text(".summary h2") == "clean"
    bench.click("worst")
    assert costs(bench) == [(10, "shared store", "8 / 1")]


def test_pasted_ptx_asks_for_its_block_and_a_layout_can_follow(home):
    home.fill("Layout text", STRIDED)
    assert "block of k is not known" in home.text(".problem")
    home.fill("block", "32")
    assert costs(home) == [(10, "shared store", "8 / 1")]
    home.click("Fix")
    assert "8 -> 1 wavefronts" in home.text(".fix") and "a prediction" in home.text(".fix")
    home.retype("st.shared", "}}} st.shared")
    assert home.text(".problem") and costs(home) == [(10, "shared store", "8 / 1")]
    home.fill("Layout text", "(4,8):(8,1)")
    assert len(home.lit("tensor")) == 32 and not home.page.locator(".listing").is_visible()


def test_a_long_loop_is_drawn_a_window_at_a_time(home):
    body = "mad.lo.u32 %r1, %r90, 32, t; mad.wide.u32 %rd1, %r1, 4, g; st.global.u32 [%rd1], t;"
    home.fill("Layout text", kernel_text(loop(body)))
    home.fill("block", "32")
    home.fill("args", "1=2000")
    home.click("Previous request")
    assert home.text(".stepper span") == "request 1,024 of 1,024"
    assert f"byte {1023 * 128:,} of argument 0" in home.text(".touches")
    assert "executions 768 to 1,023 of 2,000" in home.text(".bar")
    assert "addresses were not kept" in home.text(".tool")


def test_pasted_cuda_is_told_the_command(home):
    home.fill("Layout text", TRANSPOSE)
    assert home.copy("Copy the command") == "tilescope view kernel.cu"
    assert home.text(".advice pre") == "tilescope view kernel.cu"
    home.press("n")
    home.fill("Layout text", TRANSPOSE.replace("__shared__", ""))
    assert not home.titles() and "tilescope view kernel.cu" in home.text(".vacant")


def test_a_file_that_is_read_for_its_tiles_still_shows_them(bench, served):
    ran = served(EXAMPLES / "transpose.cu", "--dtype", "f32")
    assert "only the layouts" in ran.err and not costs(bench)
    assert bench.control("Layout text").input_value() == TRANSPOSE


def test_no_request_starts_a_tool_or_names_a_file(monkeypatch):
    monkeypatch.setattr(subprocess, "Popen", lambda *a, **k: pytest.fail(f"it ran {a}"))
    routes, path = session.routes({}), str(EXAMPLES / "transpose.cu")
    pair = kernel_text("mad.lo.u32 v, t, 16, s; st.shared.u32 [v], t; st.shared.u32 [v+4], t;")
    pasted = {"source": {"text": pair, "options": {"block": "32"}}, "kernel": 0}
    assert "not assembled" in routes["listing"](pasted)["accesses"][0]["reason"]
    assert routes["remedy"](pasted)["arrays"]
    for source in ({"text": TRANSPOSE}, {"text": path}, {"given": f"kernel {path}"}):
        assert "kernels" not in routes["scene"]({"source": source})
        for route in ("listing", "remedy"):
            assert "error" in routes[route]({"source": source, "kernel": 0})
    for wrong in ({"access": 9}, {"access": 0, "window": -1}, {"kernel": "0"}):
        assert "error" in routes["requests"](pasted | wrong)


def test_a_report_that_would_hold_only_an_error_is_not_written(cli, tmp_path):
    (path := tmp_path / "k.ptx").write_text(STRIDED)
    ran = cli("view", path, "-o", tmp_path / "k.html")
    assert (ran.status, "--block" in ran.err, list(tmp_path.iterdir())) == (2, True, [path])


def test_a_named_files_layouts_are_read_with_its_headers(bench, served, tmp_path):
    (tmp_path / "sizes.h").write_text("constexpr int kRows = 4;")
    layout = "using Tile = cute::Layout<cute::Shape<cute::Int<kRows>, cute::_8>>;"
    (tmp_path / "tile.hpp").write_text(f'#include "sizes.h"\n{layout}')
    served(tmp_path / "tile.hpp")
    assert bench.geometry("tensor")["shape"] == [4, 8]


def test_view_shows_the_layouts_of_a_kernel_that_needs_its_build(bench, cli, tmp_path):
    (path := tmp_path / "k.cu").write_text(
        """#include "from_the_build.h"
        template <int kRows> __global__ void k(float* p) {
            Tensor rows = make_tensor(make_smem_ptr(p), Layout<Shape<Int<kRows>,_8>>{});
            Tensor columns = make_tensor(make_smem_ptr(p), Layout<Shape<_8,Int<kRows>>>{});
        }"""
    )
    status, _, err = cli("view", str(path), "-D", "kRows=4", "-o", str(tmp_path / "k.html"))
    assert status == 0
    assert "the kernel was not checked" in err
    bench.goto((tmp_path / "k.html").as_uri())
    assert bench.geometry("tensor")["shape"] == [4, 8]
