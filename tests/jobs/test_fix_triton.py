"""A real Triton cache: the layout that `fix` gives is compiled, and costs what was predicted."""

import json
import os
import subprocess
import sys
from importlib.util import find_spec

import pytest

import tilescope as ts

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not find_spec("triton"), reason="needs Triton")]
PLAIN = "gl.SwizzledSharedLayout(1, 1, 1, [1, 0])"
PROGRAM = f"""
import triton
from triton.backends.compiler import GPUTarget
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon._runtime import GluonASTSource

@gluon.jit
def two(a, c):
    R: gl.constexpr = gl.BlockedLayout([1, 1], [1, 32], [4, 1], [1, 0])
    C: gl.constexpr = gl.BlockedLayout([1, 1], [32, 1], [1, 4], [0, 1])
    i = gl.arange(0, 32, gl.SliceLayout(1, R))[:, None] * 32
    i += gl.arange(0, 32, gl.SliceLayout(0, R))[None, :]
    j = gl.arange(0, 32, gl.SliceLayout(1, C))[:, None]
    j += gl.arange(0, 32, gl.SliceLayout(0, C))[None, :] * 32
    turned = gl.allocate_shared_memory(gl.float32, [32, 32], FIRST)
    straight = gl.allocate_shared_memory(gl.float32, [32, 32], {PLAIN})
    turned.store(gl.load(a + i))
    straight.store(gl.load(a + i + 1024))
    gl.store(c + j, turned.load(C))
    gl.store(c + i + 1024, straight.load(R))

source = GluonASTSource(two, dict(a="*fp32", c="*fp32"))
triton.compile(source, target=GPUTarget("cuda", 80, 32))
"""


def compiled(folder, layout):
    folder.mkdir()
    (folder / "k.py").write_text(PROGRAM.replace("FIRST", layout))
    environment = os.environ | {"TRITON_CACHE_DIR": str(folder / "cache")}
    subprocess.run([sys.executable, folder / "k.py"], env=environment, check=True)
    return folder / "cache"


def test_only_the_allocation_with_the_conflict_gets_a_layout(cli, tmp_path):
    done = cli("fix", compiled(tmp_path / "before", PLAIN), "--to", "gluon", "--json")
    (array,) = json.loads(done.out)["kernels"][0]["arrays"]
    (change,) = array["changes"]
    assert (done.status, array["name"], change["recounted"]) == (0, "%turned", False)
    after = ts.check(compiled(tmp_path / "after", change["code"]))
    costs = {access.line: access.cost for access in after.accesses if access.space == "shared"}
    promised = {line["line"]: line["wavefronts"] for line in change["after"]["lines"]}
    assert len(promised) == 2 and promised.items() <= costs.items() and after.status == 0
