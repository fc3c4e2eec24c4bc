import random
import runpy
from pathlib import Path

import pytest
from support.random_functions import layout_and_rows
from support.uop_rows import values

import tilescope as ts
from tilescope.core.axes import Axis, Role
from tilescope.core.layout import offset_layout
from tilescope.errors import Missing
from tilescope.ir.infix import infix
from tilescope.ir.node import lookup, var, where

X, Y = var("x", 8), var("y", 8)


def test_a_bare_expression_is_a_storage_layout():
    layout = ts.parse("row * 64 + (col ^ (row % 8) * 8)", ranges={"row": 16, "col": 64})
    assert ts.equal(layout, "Sw<3,3,3> o (16,64):(64,1)").status == "proved"
    assert not layout.warnings


def test_a_cuda_function_is_too():
    text = (Path(__file__).parents[3] / "examples/swizzle.cu").read_text()
    layout = ts.parse(text, ranges={"col": 64, "row": 16})
    assert ts.equal(layout, "Sw<3,3,3> o (16,64):(64,1)").status == "proved"


@pytest.mark.parametrize(
    ("text", "dialect", "want"),
    [
        ("(x - 2) // 3", "python", [-1, -1, 0, 0]),
        ("(x - 2) / 3", "c", [0, 0, 0, 0]),
        ("(x - 2) % 3", "python", [1, 2, 0, 1]),
        ("(x - 2) % 3", "c", [-2, -1, 0, 1]),
        ("(x - 2u) % 3", "c", [2, 0, 0, 1]),
        ("x & 2 == 2", "python", [0, 0, 1, 1]),
        ("x & 2 == 2", "c", [0, 1, 0, 1]),
        ("x and 5 or 7", "python", [7, 5, 5, 5]),
        ("x && 5 || 0", "c", [0, 1, 1, 1]),
        ("x if 0 < x < 3 else None", "python", [None, 1, 2, None]),
        ("min(2 ** x, 5) + abs(x - 1) + x ** 2", "python", [2, 3, 9, 16]),
        ("(5, 7, 9)[x - 1]", "python", [9, 5, 7, 9]),
        ("int t[] = {5, 7, 9}; return t[x - 1];", "c", [None, 5, 7, 9]),
        ("(unsigned char)(x * 100)", "c", [0, 100, 200, 44]),
        ("#define W 4\nint i = x * W; if (x > 1) i += 1; return i;", None, [0, 4, 9, 13]),
        ("int f(uint t) { return (t - 1) % 7; } int g(int x) { return f(x); }", None, [3, 0, 1, 2]),
        ("int f(unsigned x) { return x - 1; }", None, [-1, 0, 1, 2]),
        ("def f(a):\n  x = a * 2\n  return x\ndef g(x):\n  return f(x + 1)", None, [2, 4, 6, 8]),
        ("a = x // 2; a + 1", None, [1, 1, 2, 2]),
        ("// if odd, 1, else 0\nx % 2", None, [0, 1, 0, 1]),
        ("x * 2; // twice", None, [0, 2, 4, 6]),
    ],
)  # fmt: skip
def test_each_language_keeps_its_own_meaning(text, dialect, want):
    assert values(ts.parse(text, ranges={"x": 4}, dialect=dialect)) == want


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("(x - 3) % 4", "at x=0 it gives 1, but C gives -3"),
        ("(x - 3) // 4", "at x=0 it gives -1, but C gives 0"),
        ("(x - 3) / 4", "at x=0 it gives -1, but C gives 0"),
        ("return (x - 3) / 4;", "at x=0 it gives 0, but Python gives -1"),
        ("x & 2 == 2", "at x=1 it gives 0, but C gives 1"),
    ],
)
def test_a_language_that_matters_and_is_not_named_warns(text, words):
    (warning,) = ts.parse(text, ranges={"x": 8}).warnings
    assert words in warning


@pytest.mark.parametrize(
    ("text", "dialect"), [("x / 4 + x % 4", None), ("(x - 3) * 4 / 4", None), ("(x - 3) % 4", "c")]
)
def test_otherwise_nothing_warns(text, dialect):
    assert not ts.parse(text, ranges={"x": 8}, dialect=dialect).warnings


def test_a_declared_int_that_overflows_warns():
    layout = ts.parse("long f(int x) { return x * 65536; }", ranges={"x": 1 << 20}, dialect="c")
    assert "overflow" in layout.warnings[0]


def test_thread_ids_have_hardware_roles_with_x_fastest():
    ranges = {"threadIdx.x": 8, "threadIdx.y": 8}
    held = ts.distribution(ts.parse("threadIdx.y * 100 + threadIdx.x", ranges=ranges))
    assert held(0, 9, 1, 0) == (501,)


def test_a_kernels_variables_are_layouts():
    text = """__global__ void copy(const float* in, float* out) {
        const int lane = threadIdx.x % 32, row = threadIdx.x / 32;
        const int slot = row * (blockDim.x / 2 + 1) + lane;
        out[slot] = in[threadIdx.x];
    }"""
    document = ts.read(text, ranges={"threadIdx.x": 64})
    assert list(document.layouts) == ["lane", "row", "slot"]
    assert document.pick()(34) == (35,)


def test_all_missing_ranges_are_asked_for_at_once():
    with pytest.raises(Missing) as refusal:
        ts.parse("row * kWidth + col", defines={"kWidth": 8})
    assert (refusal.value.option, refusal.value.names) == ("ranges", ("row", "col"))


@pytest.mark.parametrize(
    "text",
    ["8 // x", "x * 0.5", "x << (x - 1)", "x ** x", "open(x)", "x.__class__", "x +"],
)
def test_what_is_no_index_is_refused_with_its_place(text):
    with pytest.raises(ts.Error) as refusal:
        ts.parse(text, ranges={"x": 4})
    assert refusal.value.span


@pytest.mark.parametrize("seed", range(80))
@pytest.mark.slow
def test_generated_python_runs_and_both_languages_read_back(seed, tmp_path):
    layout, want = layout_and_rows(random.Random(seed))
    script = tmp_path / "generated.py"
    script.write_text(ts.convert(layout, "python"))
    index = runpy.run_path(script)["index"]
    bare = {point: row[0] if row and len(row) == 1 else row for point, row in want.items()}
    assert {point: index(*point) for point in want} == bare
    for dialect in ("python", "c"):
        back = ts.parse(ts.convert(layout, dialect))
        assert {point: back(*point) for point in want} == want


@pytest.mark.parametrize("dialect", ["python", "c", "uop"])
def test_any_name_becomes_a_safe_identifier(dialect):
    names = ["lambda", "int", "lane); launch(\n", "t0", "a-b", "a_b", "é", "*/ 9", "INVALID"]
    axes = [Axis(name, 2, Role.LANE if "lane" in name else Role.COORD) for name in names]
    layout = offset_layout(axes, sum(axis.variable << at for at, axis in enumerate(axes)))
    text = ts.convert(layout, dialect)
    assert text.isascii()
    assert "launch(" not in text
    assert values(ts.parse(text)) == values(layout)


@pytest.mark.parametrize("dialect", ["python", "c"])
def test_generated_code_keeps_roles_that_its_names_do_not_say(dialect):
    axes = [Axis("p0", 2, Role.WARP), Axis("p1", 32, Role.LANE), Axis("y0", 2, Role.REGISTER)]
    layout = offset_layout(axes, axes[0].variable * 64 + axes[1].variable * 2 + axes[2].variable)
    assert ts.parse(ts.convert(layout, dialect)).in_axes == layout.in_axes


@pytest.mark.slow
def test_c_refuses_what_64_bits_cannot_hold():
    with pytest.raises(ts.NotRepresentable, match="64 bits"):
        ts.convert(ts.parse("x * x % 1000003", ranges={"x": 1 << 61}), "c")


@pytest.mark.parametrize(
    ("node", "python", "c"),
    [
        (X - Y * 3 - 1, "x - y * 3 - 1", "x - y * 3 - 1"),
        (X - (Y + 1), "x - (y + 1)", "x - (y + 1)"),
        ((X + 1) ^ Y & 3, "(x + 1) ^ (y & 3)", "(x + 1) ^ (y & 3)"),
        (X * (Y // 2) % 3, "x * (y // 2) % 3", "x * (y / 2) % 3"),
        ((X - 3) % 4, "(x - 3) % 4", "(x + 1) % 4"),
        ((X >= 2) & X.ne(Y), "x >= 2 and x != y", "x >= 2 && x != y"),
        (where(X < Y, X, Y) * 2, "(x if x < y else y) * 2", "(x < y ? x : y) * 2"),
        (X * (1 << 30), "x * 1073741824", "x * 1073741824LL"),
    ],
)
def test_infix_has_the_brackets_that_a_reader_needs(node, python, c):
    assert (infix(node), infix(node, "c")) == (python, c)


@pytest.mark.parametrize("dialect", ["python", "c"])
def test_a_lookup_past_its_table_is_clamped_in_code(dialect):
    layout = offset_layout([Axis("x", 8, Role.COORD)], lookup([4, 9, 2], X - 2))
    assert values(ts.parse(ts.convert(layout, dialect))) == [4, 4, 4, 9, 2, 2, 2, 2]


def test_shared_parts_keep_the_text_linear():
    node = X
    for _ in range(2000):
        node = (node ^ node // 2) % 7
    assert len(infix(node)) < 100_000
