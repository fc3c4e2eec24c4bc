import ast
import re
from dataclasses import dataclass

import pytest
from support.triton_answers import BLOCKED, EXAMPLES, each_row

import tilescope as ts
from tilescope.errors import CannotTell, Missing

CALL = "gl.BlockedLayout([1, 4], [4, 8], [4, 1], [1, 0])"


@each_row("encodings", lambda row: "gluon" in row)
def test_a_constructor_has_tritons_bases(row):
    assert ts.parse(row["gluon"], shape=row["shape"]).bases == row["bases"]


@each_row("padded")
def test_a_padded_constructor_is_the_attribute_that_triton_printed_for_it(row):
    assert ts.parse(row["gluon"]) == ts.parse(row["source"])


def test_a_padded_constructors_cluster_counts_in_ctas():
    """The attribute is what Triton 3.9 prints for the call."""
    call = "gl.PaddedSharedLayout([[2, 1]], [[0, 1], [1, 0]], [[1, 0]], [4, 2])"
    printed = "#ttg.padded_shared<[2:+1] {offset = [[0, 1], [1, 0]], block = [[2, 0]]}>"
    assert ts.parse(call) == ts.parse(printed)
    assert ts.parse(ts.convert(printed, "gluon")) == ts.parse(printed)


@pytest.mark.parametrize(
    "text",
    [
        f"layout: gl.constexpr = {CALL}",
        f"    layout={CALL},",
        f"x = gl.convert_layout(y, {CALL})",
        f"step 1: 50%\nthe layout is {CALL}, it seems\nall done",
        f"a = {CALL}\nb = gl.SliceLayout(0, a)\na",
        "W = 2\nttgl.BlockedLayout([1, 8 // W], [4, 8], [2 * W, 1], order=(1, 0))",
        "def pick(warps=4):\n    return BlockedLayout([1, 4], [4, 8], [warps, 1], [1, 0])",
        CALL[:-1] + ", ctas_per_cga=[1, 1], cta_split_num=[1, 1], cta_order=[1, 0])",
        f"@gluon.jit\ndef kernel():\n    for _ in range(3):\n        inner: gl.constexpr = {CALL}",
    ],
)
def test_a_layout_is_found_wherever_it_stands(text):
    assert ts.parse(text, shape=(16, 32)) == ts.parse(BLOCKED, shape=(16, 32))


def test_a_kernel_gives_its_buffers_their_shape_and_type():
    text = (EXAMPLES / "kernels.py").read_text()
    tile = ts.read(text, defines={"TILE": 32}).pick("tile")
    assert (tile.out_sizes, tile.dtype.name) == ((32, 32), "f32")
    with pytest.raises(Missing) as caught:
        ts.read(text).pick("tile")
    assert caught.value.names == ("TILE",)


@pytest.mark.parametrize(("columns", "width"), [(8, 0), (16, 32), (32, 64), (64, 128), (256, 128)])
def test_the_default_swizzle_is_the_widest_that_a_row_fills(columns, width):
    default = ts.parse(f"gl.NVMMASharedLayout.get_default_for([64, {columns}], gl.float16)")
    explicit = ts.parse(f"gl.NVMMASharedLayout({width}, 16)", shape=(64, columns))
    assert default.bases == explicit.bases


@pytest.mark.parametrize(
    ("text", "says"),
    [
        (CALL.replace("[1, 4]", "[1, 3]"), "size_per_thread holds 3"),
        ("gl.BlockedLayout(size_per_thred=[1])", "did you mean 'size_per_thread'"),
        ("gl.BlokedLayout([1])", "did you mean 'BlockedLayout'"),
        ("gl.BlockedLayout([1], [32])", "lacks warps_per_cta, order"),
        ("gl.SliceLayout(0, dim=1)", "given dim twice"),
        ("gl.NVMMADistributedLayout(2, [4, 1], [16, 8])", "version must be a list of 2"),
        ("gl.DistributedLinearLayout([[0, 1]], [], [], [], [4, 4])", "the bases cover 1x2"),
        (CALL[:30], "never closed"),
        (f"{CALL}.__class__", "no member"),
        ("gl.BlockedLayout.__init__.__globals__", "no member"),
    ],
)
def test_bad_input_is_refused_in_gluons_own_terms(text, says):
    with pytest.raises(ts.Error, match=re.escape(says)) as caught:
        ts.parse(text, shape=(16, 32))
    assert caught.value.span


def test_a_layout_left_to_the_compiler_is_not_guessed():
    with pytest.raises(CannotTell, match="TTGIR"):
        ts.parse("gl.AutoLayout()", shape=(16, 32))


def test_live_objects_are_read_by_their_fields():
    @dataclass
    class BlockedLayout:
        __module__ = "triton.experimental.gluon.language._layouts"
        size_per_thread: list
        threads_per_warp: list
        warps_per_cta: list
        order: tuple

    class LinearLayout:
        __module__ = "triton._C.libtriton.linear_layout"
        bases = (("lane", [[1], [3]]),)
        out_dims = (("dim0", 4),)

    live = BlockedLayout([1, 4], [4, 8], [4, 1], (1, 0))
    assert ts.parse(live, shape=(16, 32)) == ts.parse(BLOCKED, shape=(16, 32))
    assert ts.parse(LinearLayout()).table()[0].tolist() == [0, 1, 3, 2]
    with pytest.raises(ts.Error, match="shape 4, not 8"):
        ts.parse(LinearLayout(), shape=[8])


def test_a_kernel_with_a_syntax_error_says_that_only_its_constructors_are_read(cli):
    text = "@gluon.jit\ndef f(x):\n    a = gl.BlockedLayout([1], [32], [4], [0])\n    x y\n"
    ran = cli("show", text, "--shape", "128")
    assert ran.status == 0 and "Only calls of layout classes" in ran.err and "line 4" in ran.err
    assert not cli("show", text.replace("x y", "x"), "--shape", "128").err


def test_a_kernel_with_a_syntax_error_is_parsed_once(monkeypatch):
    text = "def f(x):\n    a = gl.BlockedLayout([1], [32], [4], [0])\n    x y\n"
    parsed, parse = [], ast.parse
    monkeypatch.setattr(ast, "parse", lambda code: parsed.append(code) or parse(code))
    assert list(ts.read(text).layouts) == ["a"]
    monkeypatch.undo()
    assert sum("x y" in code for code in parsed) == 1
