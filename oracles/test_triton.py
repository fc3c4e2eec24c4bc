"""The Triton wheel builds what we read, and what we write, to the same bases as we do.

TILESCOPE_FUZZ_ROUNDS sets the number of random cases of each kind, and TILESCOPE_FUZZ_SEED
their seed.
"""

import json
import os
import random
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import tilescope as ts
from tilescope.dialects.triton.encodings.lower import bases_of

HERE = Path(__file__).parent
CASES = runpy.run_path(str(HERE / "random_triton.py"))["CASES"]
ROUNDS = int(os.environ.get("TILESCOPE_FUZZ_ROUNDS", 20))
SEED = os.environ.get("TILESCOPE_FUZZ_SEED", "0")
SEVERAL_OFFSETS = ("partitioned_shared", "tensor_memory", "tensor_memory_scales")


def ask_triton(requests):
    lines = "".join(json.dumps(request) + "\n" for request in requests)
    child = [sys.executable, HERE / "triton_child.py"]
    done = subprocess.run(child, input=lines, capture_output=True, text=True, check=True)
    return [json.loads(line) for line in done.stdout.splitlines()]


def their_bases(answer):
    """Read with none of our code, and with the coordinates in the tensor's order."""
    text = answer["linear"]
    dims = [int(dim) for dim in re.findall(r"dim(\d+) \(size", text)]
    bases = {}
    for name, basis in re.findall(r"(\w+)=\d+ -> \((.*)\)", text):
        named = dict(zip(dims, map(int, basis.split(",")), strict=True))
        bases.setdefault(name, []).append(tuple(named[dim] for dim in sorted(dims)))
    return bases


def covers_exactly(bases, shape):
    """At some shapes that are too small, Triton's result leaves the tensor or misses part of it."""
    try:
        return ts.linear(bases, {f"dim{dim}": size for dim, size in enumerate(shape)}).surjective
    except ts.Error:
        return False


def our_bases(layout):
    """Before padding, as Triton gives them."""
    found = layout.bases
    if layout.origin.encoding.kind == "padded_shared":
        found = bases_of(layout.origin.encoding, layout.origin.shape)
    return {name: list(map(tuple, vectors)) for name, vectors in found.items() if vectors}


def read_or_none(text, shape):
    try:
        return ts.parse(text, shape=shape)
    except ts.Error:
        return None


@pytest.fixture(scope="module")
def read():
    """For each kind: (text, shape, our layout or None, Triton's answer)."""
    cases = [
        (kind, *make(random.Random(f"{SEED} {kind} {number}")))
        for kind, make in CASES.items()
        for number in range(ROUNDS)
    ]
    answers = ask_triton({"attribute": text, "shape": shape} for _, text, shape in cases)
    found = {kind: [] for kind in CASES}
    for (kind, text, shape), answer in zip(cases, answers, strict=True):
        found[kind].append((text, shape, read_or_none(text, shape), answer))
    return found


@pytest.fixture(scope="module")
def written(read):
    """For each kind and dialect: (the layout, our text, its shape, Triton's answer)."""
    cases = []
    for kind, rows in read.items():
        for _, shape, layout, answer in rows:
            if layout is None or "refused" in answer:
                continue
            # Without its origin, the parameters have to be found again.
            for subject in [layout] + [layout.derived()] * (kind not in SEVERAL_OFFSETS):
                for dialect in ("triton", "gluon"):
                    try:
                        cases.append((kind, dialect, layout, ts.convert(subject, dialect), shape))
                    except ts.NotRepresentable as error:
                        assert "Gluon's padded layout" in str(error)
    keys = {"triton": "attribute", "gluon": "gluon"}
    answers = ask_triton({keys[case[1]]: case[3], "shape": case[4]} for case in cases)
    found = {}
    for (kind, dialect, *case), answer in zip(cases, answers, strict=True):
        found.setdefault((kind, dialect), []).append((*case, answer))
    return found


@pytest.mark.parametrize("kind", CASES)
def test_an_attribute_has_the_bases_that_triton_gives_it(read, kind):
    compared = 0
    for text, shape, layout, answer in read[kind]:
        if "linear" in answer and covers_exactly(their_bases(answer), shape):
            assert layout is not None, f"we refuse {text} at {shape}"
            assert our_bases(layout) == their_bases(answer), f"{text} at {shape}"
            compared += 1
    assert compared >= ROUNDS // 4


@pytest.mark.parametrize("kind", ["nvmma_shared", "partitioned_shared", "tensor_memory"])
def test_a_shape_that_triton_aborts_on_is_refused(read, kind):
    for text, shape, layout, answer in read[kind]:
        assert layout is None or "aborted" not in answer.get("refused", ""), f"{text} at {shape}"


@pytest.mark.parametrize("dialect", ["triton", "gluon"])
@pytest.mark.parametrize("kind", CASES)
def test_triton_builds_our_text_to_the_same_layout(written, kind, dialect):
    for layout, text, shape, answer in written[kind, dialect]:
        assert "refused" not in answer, f"{text} at {shape}: {answer['refused']}"
        back = ts.parse(text, shape=shape)
        assert our_bases(back) == their_bases(answer), f"{text} at {shape}"
        assert ts.equal(layout, back).status == "proved"


@pytest.mark.parametrize("kind", [kind for kind in CASES if kind != "padded_shared"])
def test_our_attributes_are_spelled_as_triton_prints_them(written, kind):
    """Triton rewrites a padded layout's bases as an order wherever it can, so that is left out."""
    for _, text, _, answer in written[kind, "triton"]:
        assert text == answer["printed"]


LIVE = """
import tilescope as ts
from triton.experimental.gluon import language as gl
from triton.tools import LinearLayout

bases = [("register", [[0, 1]]), ("lane", [[1, 2], [0, 2], [2, 0]])]
theirs = LinearLayout.from_bases(bases, ["dim0", "dim1"])
ours = ts.parse(theirs)
assert ours == ts.parse(str(theirs)) == ts.parse(repr(theirs))
for lane in range(8):
    assert ours(1, lane) == tuple(dict(theirs.apply({"register": 1, "lane": lane})).values())

mma = gl.NVMMADistributedLayout(gl.constexpr([2, 0]), [2, 2], [16, 8])
assert ts.parse(mma, shape=(64, 64))(8, 5, 3, 0) == (17, 42)
shared = gl.SwizzledSharedLayout(8, 1, 8, [1, 0])
padded = gl.PaddedSharedLayout.with_identity_for([[64, 8]], [128, 64], [0, 1], [[1, 0]])
for live in [
    gl.SliceLayout(0, gl.BlockedLayout([1, 2, 1], [2, 4, 4], [1, 1, 4], [2, 0, 1])),
    gl.DotOperandLayout(1, gl.amd.AMDMFMALayout(3, [32, 32, 8], True, [2, 2]), 4),
    gl.amd.AMDWMMALayout(2, True, [[0, 1]]),
    gl.DistributedLinearLayout([[0, 1]], [[1, 0]], [], [], [2, 2]),
    gl.amd.cdna5.PartitionedSharedLayout(2, 2, 0, shared),
    gl.nvidia.blackwell.TensorMemoryLayout((128, 32), 2),
    gl.nvidia.rubin.TensorMemoryScalesLayout(block_rep_order="kThenMn"),
    gl.NVMMASharedLayout(64, 16, transposed=True),
    padded,
]:
    assert ts.parse(live, shape=(128, 64)) == ts.parse(repr(live), shape=(128, 64)), live
assert ts.parse(gl.nvidia.hopper.mbarrier.MBarrierLayout(), shape=[2]).bases["offset"] == [[1]]

text = "gl.PaddedSharedLayout.with_identity_for([[64, 8]], [128, 64], [0, 1], [[1, 0]])"
assert ts.parse(text) == ts.parse(padded)
for shape in ([64, 8], [64, 16], [16, 32], [4, 256], [128, 128], [32, 2, 64]):
    for rest in ("gl.float16", "gl.float32, True", "gl.int8, False, False, None"):
        text = f"gl.NVMMASharedLayout.get_default_for({shape}, {rest})"
        assert ts.parse(text).bases == ts.parse(eval(text), shape=shape).bases, text
"""


def test_live_objects_and_their_text_agree():
    done = subprocess.run([sys.executable, "-c", LIVE], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[:2000]


@pytest.mark.parametrize("shared", ["swizzled", "nvmma", "padded"])
def test_a_view_in_a_compiled_kernel_has_the_offsets_of_the_same_numpy_view(shared, tmp_path):
    child = [sys.executable, HERE / "triton_views.py", shared]
    environment = {**os.environ, "TRITON_CACHE_DIR": str(tmp_path)}
    done = subprocess.run(child, capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stderr[:2000]
    tile, *views = (ts.storage(t.layouts()[1]).table()[0] for t in ts.read(done.stdout).transfers)
    wanted = [tile.T, tile.reshape(64, 32), tile[16:, 32:], tile[16:].T, tile.T[32:]]
    assert [view.tolist() for view in views] == [view.tolist() for view in wanted]
