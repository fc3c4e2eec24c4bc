"""Fixes for whole kernels. What is promised is held against `check` of the edited file."""

import json
from pathlib import Path

import pytest

import tilescope as ts
from tilescope.kernels.compilers import drivers

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not drivers.nvrtc(), reason="needs NVRTC")]
CONFLICTED = Path(__file__).parent / "data/conflicted.cu"
TRANSPOSE = Path(__file__).parents[2] / "examples/transpose.cu"


@pytest.fixture
def fix(cli, tmp_path):
    """The status, the first kernel's arrays, and the text."""

    def run(text, *flags, name="k.cu"):
        (tmp_path / name).write_text(text)
        done = cli("fix", tmp_path / name, "--json", *flags)
        assert done.status != 2, done.err
        arrays = json.loads(done.out)["kernels"][0]["arrays"]
        return done.status, arrays, cli("fix", tmp_path / name, *flags).out

    return run


def kernel(*body):
    return "#define T threadIdx.x\n__global__ void k(float* p, const int* picks) {\n" + (
        "\n".join(body) + "\n}\n"
    )


def applied(text, edits):
    for edit in sorted(edits, key=lambda edit: (edit["line"], edit["column"]), reverse=True):
        start = len("".join(text.splitlines(True)[: edit["line"] - 1])) + edit["column"] - 1
        assert text.startswith(edit["old"], start)
        text = text[:start] + edit["new"] + text[start + len(edit["old"]) :]
    return text


def shared_cost(report, name="k"):
    own = [a for a in report.accesses if a.kernel == name and a.space == "shared"]
    return sum(access.cost for access in own), sum(access.ideal for access in own)


def test_every_proposed_fix_gets_its_promised_counts(cli):
    text = CONFLICTED.read_text()
    done = cli("fix", CONFLICTED, "--json")
    kernels, before = json.loads(done.out)["kernels"], ts.check(text)
    assert done.status == 0 and len(kernels) == 13 and CONFLICTED.read_text() == text
    for kind in ("padding", "xor"):
        changes = {
            k["name"]: [c for array in k["arrays"] for c in array["changes"] if c["kind"] == kind]
            for k in kernels
        }
        edits = [edit for own in changes.values() for change in own for edit in change["edits"]]
        after = ts.check(applied(text, edits))
        assert after.bugs == []
        for found in kernels:
            name, own = found["name"], changes[found["name"]]
            now = sum(array["before"]["wavefronts"] for array in found["arrays"])
            promised = sum(change["after"]["wavefronts"] for change in own)
            assert shared_cost(before, name)[0] == now > promised, name
            assert shared_cost(after, name) == (promised, promised), name
            assert all(change["recounted"] and change["conflict_free"] for change in own), name


def test_the_answer_is_in_the_arrays_own_name(cli):
    done = cli("fix", TRANSPOSE)
    assert "declare `float tile[32][33]`: 128 more bytes" in done.out
    assert "index it as `tile[r][c ^ r]`: no more memory" in done.out
    assert "1,056 -> 64 wavefronts, conflict-free; a copy was compiled" in done.out
