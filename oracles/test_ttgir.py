"""The linter on a real kernel's TTGIR, against the kernel checker on its PTX or AMDGCN."""

import runpy
from pathlib import Path

import pytest
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

import tilescope as ts
from tilescope.core.gpus import DIRECTIONS

MATMUL = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "kernels.py"))["matmul"]
TARGETS = [("cuda", 80, 32), ("cuda", 90, 32), ("cuda", 120, 32)]
TARGETS += [("hip", "gfx942", 64), ("hip", "gfx950", 64), ("hip", "gfx1100", 32)]


def verdicts(report):
    """By line of Python: the direction, the bytes a lane, the ways, and the cost over the ideal."""
    return {
        (a.location.split(":")[1], DIRECTIONS[a.op], a.width, a.counts.ways, a.cost / a.ideal)
        for a in report.accesses
        if a.counts and a.space == "shared" and a.location
    }


@pytest.mark.filterwarnings("ignore:TRITON_DEFAULT_FP_FUSION")
@pytest.mark.parametrize("target", TARGETS, ids=lambda target: str(target[1]))
@pytest.mark.parametrize(
    ("dtype", "multiple", "tile"), [("fp16", 16, 64), ("fp16", 2, 32), ("fp32", 1, 64)]
)
def test_ttgir_gets_the_verdicts_of_its_code(target, dtype, multiple, tile, tmp_path, monkeypatch):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    constants = {"TILE": tile, "DEPTH": 32}
    signature = {"a": f"*{dtype}", "b": f"*{dtype}", "c": "*fp16", "size": "i32"}
    aligned = {(at,): [["tt.divisibility", n]] for at, n in enumerate([16, 16, 16, multiple])}
    source = ASTSource(
        MATMUL, signature | dict.fromkeys(constants, "constexpr"), constants, aligned
    )
    kernel = triton.compile(source, target=GPUTarget(*target))
    linted = verdicts(ts.check(kernel.asm["ttgir"]))
    lines = {line for line, *_ in linted}
    assert len(lines) == 2
    assert {one for one in verdicts(ts.check(kernel, args={"3": 256})) if one[0] in lines} == linted
