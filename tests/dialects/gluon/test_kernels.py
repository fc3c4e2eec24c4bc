"""Whole kernels and their launchers. `oracles/test_gluon.py` asks Triton about many more."""

import json
import re
from pathlib import Path

import pytest

import tilescope as ts
from tilescope.dialects.triton.encodings.lower import bases_of
from tilescope.errors import CannotTell, Missing

INFERRED = (Path(__file__).parent / "inferred.jsonl").read_text("utf-8").splitlines()
HEAD = "from triton.experimental.gluon import language as gl\n"
KERNEL = """
@gluon.jit
def kernel(x, ROWS: gl.constexpr):
    rows: gl.constexpr = gl.BlockedLayout([1], [32], [gl.num_warps()], [0])
    index = gl.arange(0, ROWS, rows)
"""
TILE = "x = gl.zeros([32, 64], gl.float32, gl.BlockedLayout([1, 4], [4, 8], [4, 1], [1, 0]))\n"


def picked(text, name, **options):
    return ts.read(HEAD + text, **options).pick(name)


def line(warps, size, per_thread=1):
    return ts.parse(f"gl.BlockedLayout([{per_thread}], [32], [{warps}], [0])", shape=(size,)).bases


@pytest.mark.parametrize("row", INFERRED, ids=range(len(INFERRED)))
def test_a_variable_has_the_bases_that_triton_inferred(row):
    """Kernels from the oracle's generators, with what the front end of Triton 3.9.0 gave."""
    row = json.loads(row)
    origin = picked("\n".join(row["lines"]), row["name"], defines=row["options"]).origin
    ours = {n: list(map(list, v)) for n, v in bases_of(origin.encoding, origin.shape).items() if v}
    assert (list(origin.shape), ours) == (row["shape"], row["bases"])


@pytest.mark.parametrize(
    ("launch", "warps"),
    [
        ("kernel[grid](x, 512)", 4),
        ("kernel[grid](x, ROWS=512, num_warps=8)", 8),
        (
            "def run(w=2):\n    kernel[grid](x, triton.next_power_of_2(300), num_warps=w)",
            2,
        ),
        ("if __name__ == '__main__':\n    kernel[grid](x, **{'ROWS': 512}, num_warps=1)", 1),
    ],
)
def test_a_kernel_has_the_sizes_and_warps_of_its_launch(launch, warps):
    assert picked(KERNEL + launch, "index").bases == line(warps, 512)
    assert picked(KERNEL + launch, "index", defines={"num_warps": 16}).bases == line(16, 512)


@pytest.mark.parametrize(
    "text",
    [
        KERNEL,
        KERNEL + "kernel[grid](x, 64)\nkernel[grid](x, 64, num_warps=8)",
        KERNEL + "kernel[grid](x, 64, **options)",
        KERNEL + "kernel[grid](x, 64, num_warps=chosen_elsewhere(x))",
        "@triton.autotune(configs, key=[])" + KERNEL + "kernel[grid](x, 64)",
    ],
)
def test_warps_that_no_launch_settles_are_asked_for(text):
    with pytest.raises(Missing) as caught:
        picked(text, "rows", shape=(64,))
    assert caught.value.names == ("num_warps",)


def test_a_worker_partition_has_its_own_warps():
    text = KERNEL + """
@gluon.jit
def whole(x):
    gl.warp_specialize([(first, ()), (kernel, (x, 256))], [2], [24])
whole[grid](x, num_warps=8)
"""  # fmt: skip
    assert picked(text, "index").bases == line(2, 256)


def test_bases_may_be_built_in_lists():
    text = """
lanes = [[1 << bit] for bit in range(5)]
warps = []
for bit in gl.static_range(triton.cdiv(3, 2)):
    warps.append([32 << bit])
built = gl.DistributedLinearLayout([], lanes, warps, [], [128])
"""
    assert picked(text, "built").bases == line(4, 128)


def test_a_layouts_fields_make_another():
    text = TILE + "y = gl.BlockedLayout(x.type.layout.size_per_thread[1:], [32], [x.shape[0]], [0])"
    assert picked(text, "y", shape=(4096,)).bases == line(32, 4096, per_thread=4)


@pytest.mark.parametrize(("given", "width"), [("torch.float16", 64), ("gl.float32", 128)])
def test_pytorchs_type_is_turned_into_gluons_by_name(given, width):
    text = """
def describe(x):
    kind = getattr(gl, str(x.dtype).split(".")[1])
    shared = gl.NVMMASharedLayout.get_default_for([64, 32], kind)
"""
    with pytest.raises(Missing, match=r"x\.dtype"):
        picked(text, "shared")
    shared = picked(text, "shared", defines={"x.dtype": given})
    assert shared.origin.encoding["swizzlingByteWidth"] == width


def test_a_type_is_asked_for_when_its_kind_is():
    text = "def wide(T):\n    return gl.BlockedLayout([16 if T.is_fp8() else 8], [32], [1], [0])"
    with pytest.raises(Missing) as caught:
        picked(text, "wide", shape=(512,))
    assert caught.value.names == ("T",)
    assert picked(text, "wide", shape=(512,), defines={"T": "float8e4nv"}).bases == line(1, 512, 16)


def test_a_pointer_type_has_an_element():
    text = """
def wide(kind):
    bits = (kind.element_ty if isinstance(kind, gl.pointer_type) else kind).primitive_bitwidth
    return gl.BlockedLayout([128 // bits], [32], [1], [0])
"""
    for given in ("gl.pointer_type(gl.float16)", "gl.float16"):
        assert picked(text, "wide", shape=(256,), defines={"kind": given}).bases == line(1, 256, 8)


def test_a_helper_is_read_from_the_module_beside_the_file(tmp_path):
    helper = "def row_layout(n):\n    return gl.BlockedLayout([1], [32], [n], [0])\n"
    (tmp_path / "common.py").write_text(HEAD + helper)
    text = "from common import row_layout\nindex = gl.arange(0, 128, layout=row_layout(2))\n"
    text += "plain = gl.SwizzledSharedLayout(1, 1, 1, [0])"
    assert picked(text, "index", include=[tmp_path]).bases == line(2, 128)
    with pytest.raises(ts.Error, match="row_layout"):
        picked(text, "index")


def test_a_file_of_only_imported_layouts_is_still_gluon():
    text = HEAD + "@gluon.jit\ndef kernel(layout):\n    index = gl.arange(0, 128, layout)"
    given = {"layout": "gl.BlockedLayout([1], [32], [2], [0])"}
    assert ts.read(text, defines=given).pick("index").bases == line(2, 128)


def test_every_layout_is_listed_under_its_own_name():
    text = """
class Config:
    def __init__(self, wide):
        self.layout = gl.BlockedLayout([1], [32], [1], [0])
        if False:
            self.never = gl.BlockedLayout([2], [32], [1], [0])
def kernel():
    chosen = gl.AutoLayout()
    for step in range(steps):
        inner = gl.BlockedLayout([4], [32], [1], [0])
"""
    document = ts.read(HEAD + text, shape=(128,))
    assert set(document.layouts) == {"self.layout", "self.never", "chosen", "inner"}
    assert document.pick("inner").bases == line(1, 128, per_thread=4)
    with pytest.raises(ts.Error, match="not reached"):
        document.pick("self.never")


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("y = gl.arange(0, 64, layout=None)", "the compiler chooses"),
        ("z = x.reshape([64, 32])\ny = gl.zeros([256, 64], x.dtype, z.type.layout)", "own shape"),
        ("a = gl.SwizzledSharedLayout(1, 1, 1, [1, 0])\n"
         "y = gl.allocate_shared_memory(gl.float16, [8, 8], a).slice(0, 4)", "a slice of a buffer"),
        ("a = x.type.layout\na.size_per_thread[0] = 2\ny = gl.SliceLayout(0, a)", "own lists"),
        ("a = x.type.layout\nb = copy.deepcopy(a)\na.warps_per_cta.reverse()\n"
         "y = gl.SliceLayout(0, a)", "own lists"),
        ("y = gl.SliceLayout(0 if [1, 0] == (1, 0) else 1, x.type.layout)", "a list equals"),
    ],
)  # fmt: skip
def test_what_only_triton_knows_is_not_guessed(text, says):
    with pytest.raises(CannotTell, match=re.escape(says)):
        picked(TILE + text, "y")


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("y = x.reshape([32, 32])", "32x64 cannot be reshaped to 32x32"),
        ("y = gl.sum(x, 2)", "has no axis 2"),
        ("y = gl.expand_dims(gl.sum(x, 0), 1)", "SliceLayout(1, ...)"),
        ("y = gl.SliceLayout(int(str(x.dtype) == 'fp32'), x.type.layout)", "a type's name"),
    ],
)
def test_a_fault_in_a_kernel_is_named(text, says):
    with pytest.raises(ts.Error, match=re.escape(says)):
        picked(TILE + text, "y")


LOOP = """
@gluon.{}
def kernel(steps):
    total = gl.arange(0, 128, gl.BlockedLayout([1], [32], [2], [0]))
    ring = gl.allocate_shared_memory(gl.int32, [2, 128], gl.SwizzledSharedLayout(1, 1, 1, [0]))
    turn = 0
    {}:
        stage = ring.index(turn)
        total = elsewhere(total, stage)
        turn ^= 1
    after = total * 2
"""


@pytest.mark.parametrize("loop", ["for _ in range(steps)", "while turn < steps"])
def test_a_tensor_keeps_its_type_through_a_kernels_loop(loop):
    """Triton 3.9 rejects a loop that changes the type of what it carries."""
    text = LOOP.format("jit", loop)
    assert picked(text, "total").bases == picked(text, "after").bases == line(2, 128)
    assert picked(text, "stage").out_sizes == picked(text, "ring").out_sizes


@pytest.mark.parametrize(
    ("decorator", "loop"),
    [("jit", "for _ in gl.static_range(steps)"), ("constexpr_function", "for _ in range(steps)")],
)
def test_a_loop_that_python_runs_may_change_a_type(decorator, loop):
    with pytest.raises(Missing, match="steps"):
        picked(LOOP.format(decorator, loop), "total")


def test_a_barrier_is_not_drawn_among_tiles():
    text = HEAD + "bar = gl.allocate_shared_memory(gl.int64, [1], mbarrier.MBarrierLayout())\n"
    assert ts.read(text + TILE).main_names == ("bar", "x")
    assert ts.read(text + TILE + "y" + TILE[1:]).main_names == ("x", "y")
