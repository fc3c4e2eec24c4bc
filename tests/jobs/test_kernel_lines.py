"""Questions about a counted line, and findings for a build. Owners are worked out by hand."""

import json
from pathlib import Path

import pytest

import tilescope as ts
from tilescope.jobs.kernel.touches import left_out, requests_of
from tilescope.kernels.compilers import drivers
from tilescope.testing import assert_conflict_free

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not drivers.nvrtc(), reason="needs NVRTC")]
ROOT = Path(__file__).parents[2]
TRANSPOSE = ROOT / "examples/transpose.cu"
MIXED = """__device__ float at(float* s, int i) { return s[i]; }
__global__ void k(float* p, const int* picks, int n) {
  __shared__ float s[64];
  s[threadIdx.x] = s[threadIdx.x + 32] = p[threadIdx.x * n];
  __syncthreads();
  p[threadIdx.x] = at(s, 2 * threadIdx.x);
  p[threadIdx.x + 32] = s[picks[threadIdx.x]];
  p[threadIdx.x + 64] = s[threadIdx.x + 33];
}
"""


@pytest.fixture
def mixed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("my k.cu").write_text(MIXED)
    return "my k.cu"


def matches(done):
    found = json.loads(done.out)["matches"]
    return [(m["line"], m["op"], m["thread"], m["element"]) for m in found]


def test_every_request_names_its_lanes_elements():
    load = ts.check(TRANSPOSE).accesses[2]
    requests = list(requests_of(load))
    assert (len(requests), left_out(load)) == (load.requests, 0)
    assert sum(request.counts().wavefronts for request in requests) == load.cost
    for request in requests:
        expected = [(x, request.warp + 8 * request.execution) for x in range(32)]
        assert [touch.indices for touch in request.touches()] == expected


@pytest.mark.parametrize(
    ("line", "question", "found"),
    [
        (":9", "tile[3][5]", [(9, "load", [3, 5, 0], "tile[3][5]")]),
        (":9:5", "byte 406 of tile", [(9, "load", [3, 5, 0], "tile[3][5]")]),
        (
            "",
            "tile[3][13]",
            [(6, "store", [13, 3, 0], "tile[3][13]"), (9, "load", [3, 5, 0], "tile[3][13]")],
        ),
        ("", "in[1027]", [(6, "load", [3, 1, 0], "byte 4,108 of in")]),
        (":9", "thread=33", [(9, "load", [1, 1, 0], f"tile[1][{c}]") for c in (1, 9, 17, 25)]),
        (":9", "x=2 y=0", [(9, "load", [2, 0, 0], f"tile[2][{c}]") for c in (0, 8, 16, 24)]),
    ],
)
def test_where_takes_a_line(cli, line, question, found):
    assert matches(cli("where", f"{TRANSPOSE}{line}", question, "--json")) == found


@pytest.mark.parametrize(
    ("line", "question", "message"),
    [
        (7, "thread=1", "nearest that have one are 6, 9, 10"),
        (9, "tile[3][32]", "outside tile[32][32]"),
        (9, "tile[3]", "takes 2 subscripts"),
        (9, "tiles[3][5]", "no array"),
        (9, "lane=32", "outside 0 to 31"),
        (9, "colour=1", "no question"),
    ],
)
def test_a_bad_question_gets_one_message(cli, line, question, message):
    done = cli("where", f"{TRANSPOSE}:{line}", question)
    assert done.status == 2 and message in done.err


def test_a_call_site_leads_to_its_helper_and_an_unknown_line_is_no_answer(cli, mixed):
    done = cli("where", f"{mixed}:6", "s[6]", "--block", 32, "--json")
    assert matches(done) == [(1, "load", [3, 0, 0], "s[6]")]
    done = cli("where", f"{mixed}:7", "s[6]", "--block", 32)
    assert done.status == 3 and "not searched: the shared load on line 7" in done.out


def test_explain_shows_the_worst_request_and_the_formula(cli):
    out = cli("explain", f"{TRANSPOSE}:9").out
    assert ["31", "31,0", "tile[31][0]", "0"] in [line.split() for line in out.splitlines()]
    assert "1,024 wavefronts, ideal 32" in out and "lane * 128" in out


def test_warnings_and_sarif_hold_the_same_findings(cli, mixed):
    text, log = (cli("check", mixed, "--block", 32, "--format", f) for f in ("warnings", "sarif"))
    assert text.status == log.status == 1
    printed = [line.split(":", 4) for line in text.out.splitlines()]
    assert {(int(p[1]), p[3].strip(), p[4].rpartition("[")[2][:-1]) for p in printed} == {
        (1, "warning", "bank-conflict"),
        (2, "note", "not-checked"),
        (4, "warning", "wasted-sectors"),
        (7, "note", "not-checked"),
        (8, "warning", "out-of-bounds"),
    }
    assert "called from line 6" in text.out and "assuming n = 256" in text.out
    log = json.loads(log.out)
    (run,) = log["runs"]
    assert log["version"] == "2.1.0" and run["tool"]["driver"]["name"] == "tilescope"
    for (file, line, column, level, message), result in zip(printed, run["results"], strict=True):
        ((place,),) = (location.values() for location in result["locations"])
        assert (file, place["artifactLocation"]["uri"]) == (mixed, "my%20k.cu")
        assert place["region"]["startLine"] == int(line)
        assert place["region"].get("startColumn", 1) == int(column) > 0
        assert run["tool"]["driver"]["rules"][result["ruleIndex"]]["id"] == result["ruleId"]
        assert result["level"] == level.strip()
        assert message == f" {result['message']['text']} [{result['ruleId']}]"


def test_a_clean_kernel_prints_nothing_and_a_tile_has_no_lines(cli):
    clean = TRANSPOSE.read_text().replace("[32][32]", "[32][33]")
    assert cli("check", clean, "--format", "warnings")[:2] == (0, "")
    assert cli("check", "(32,32):(32,1)", "--dtype", "f32", "--format", "sarif").status == 2


def test_ttgir_warns_too(cli):
    done = cli("check", ROOT / "examples/transpose_sm80.ttgir", "--format", "warnings")
    assert done.status == 1 and ": warning: local_load" in done.out


def test_the_assertion_fails_with_the_table():
    with pytest.raises(AssertionError, match=r"tile\[x\]\[y \+ j\]; +shared load +32 +1,024 +32"):
        assert_conflict_free(TRANSPOSE)
