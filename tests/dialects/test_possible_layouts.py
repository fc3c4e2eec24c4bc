"""A name is in `layouts`, in `possible_layouts`, or known to hold no layout."""

import textwrap

import pytest

import tilescope as ts

DSL = "import torch\nimport cutlass.cute as cute\ntile = cute.make_layout((4, 8))\n"
CPP = "using Tile = Layout<Shape<_4,_8>>;\n"
GLUON = "tile = gl.BlockedLayout([1], [32], [4], [0])\n"


def in_python(head, body, parameters="p, q"):
    return ts.read(f"{head}def f({parameters}):\n{textwrap.indent(body, '    ')}\n")


def names(document):
    return " ".join(key.removeprefix("f::") for key in document.possible_layouts)


@pytest.mark.parametrize(
    ("body", "possible"),
    [
        ("x = other(p)", "x"),
        ("x, (y, *z) = other(p)", "x y z"),
        ("for i, x in enumerate(p):\n  q[i + 1] = x", "x"),
        ("xs = [x for x in p]", "x"),
        ("q(x := other())", "x"),
        ("with other() as x:\n  pass", "x"),
        ("match p:\n  case [x]:\n    y = x", "x y"),
        ("try:\n  x = 1\nexcept E:\n  x = other()", "x"),
        ("x = None\nif False:\n  x = other()", "x"),
        ("x = cute.make_layout(8)\nx = 3", "x"),
        ("p = other(p)", "p"),
        ("p.kept = other()", "p.kept"),
        ("class C:\n  x = other()", "x"),
        ("def g():\n  x = other()", "x"),
        ("xs = []\nxs.append(other())\nx = xs[0]", "x"),
        ("pair = (1, other())\nn, x = pair", "x"),
        ("x = p if q else 1\ny = p or 1\nz = max(p)", "x y z"),
        ("g = None\ng = other()\nx = g()", "g x"),
        ("x = p.load(q)", "x"),
        ("x = other()\nx = x.load()\ny = x * 2", "x"),
        ("return other()", "f"),
        ("def g():\n  match p:\n    case 1:\n      return q\n  return 0\nx = g()", "x"),
        ("from .math import other\nx = other()", "x"),
        # Known to be something else.
        ("n = p + 1\nsame = p is q\ntext = 'a'\npair = p, q\ng = lambda: p", ""),
        ("n = cute.size(p)\nrows, columns = p.shape\nvalues = p.load()", ""),
        ("n = other()\nm = n // 2", ""),
        ("t = torch.empty(p)\nu = t.permute(1, 0)[0]", ""),
        ("for i in range(p):\n  j = i", ""),
        ("def g():\n  return len(p)\nn = g()", ""),
        ("n = 4\nm = n", ""),
    ],
)
def test_only_what_is_known_to_be_no_layout_is_left_out(body, possible):
    assert names(in_python(DSL, body)) == possible


def test_an_annotation_tells_what_a_parameter_is():
    parameters = "p: Tuple[int, int], q: Optional[cute.Tensor], r: cutlass.Constexpr"
    assert names(in_python(DSL, "a, b = p\nx = q\ny = r", parameters)) == "x y"


def test_the_texts_own_member_is_not_the_vendors():
    text = DSL + "class A:\n  def load(self):\n    return other()\n"
    assert names(in_python(text, "x = p.load()")) == "load x"


def test_a_method_that_returns_nothing_may_be_overridden():
    methods = "  def make(self):\n    raise E\n  def f(self):\n    x = self.make()\n"
    assert names(ts.read(f"{DSL}class A:\n{methods}")) == "x"


def test_a_global_that_a_function_assigns_may_be_anything():
    text = DSL + "kept = None\ndef g():\n  global kept\n  kept = other()\n"
    assert names(in_python(text, "x = kept if p else None")) == "kept x"


@pytest.mark.parametrize(
    ("body", "possible"),
    [
        ("auto x = other(p); using Y = typename P::Inner;", "x Y"),
        ("auto [x, y] = other(p);", "x y"),
        ("for (auto x : p) { use(x); }", "x"),
        ("P x = other(p); P* at = other(p); auto y = *at;", "x y"),
        ("int n = other(p); float row[4]; auto m = n; auto k = size(p); n = other(n);", ""),
        ("auto n = other(p); auto m = 2 * n; auto g = [&](int i) { return p; };", ""),
    ],
)
def test_cute_cpp(body, possible):
    assert names(ts.read(f"{CPP}template <class P> void f(P p) {{ {body} }}")) == possible


def test_gluons_arithmetic_may_give_a_tensor():
    body = "x = p + 1\nmask = x < q\nhalf = N // 2\nfirst = gl.program_id(0) * N\ny = gl.max(x)"
    assert names(in_python(GLUON, body, "p, q, N: gl.constexpr")) == "x mask y"


def test_a_name_that_one_function_lists_is_still_found_in_another():
    text = GLUON + "def g():\n  x = gl.arange(0, 128, layout=tile)\n"
    document = in_python(text, "x = other(p)")
    assert (list(document.layouts), list(document.possible_layouts)) == (["tile", "x"], ["f::x"])


def test_each_has_its_reason_and_none_is_drawn():
    document = in_python(DSL, "x = other(p)\ny = p.inner\nfor z in q:\n  pass")
    assert list(document.layouts) == ["tile"]
    assert document.pick().in_sizes == (4, 8)
    assert [reason.message for reason in document.possible_layouts.values()] == [
        "'other' is not a known function",
        "p.inner has no value",
        "it differs from one turn of the loop to the next",
    ]
    for name in ("z", "f::z"):
        with pytest.raises(ts.Error, match="z is not read: it differs from one turn"):
            document.pick(name)


def test_a_long_chain_of_names_needs_no_recursion():
    body = "x0 = len(p)\n" + "\n".join(f"x{i + 1} = x{i}" for i in range(1500))
    assert names(in_python(DSL, body)) == ""


def test_a_text_that_is_no_source_has_none():
    assert ts.read("(4,8):(1,4)").possible_layouts == {}


def test_ck():
    text = """template <class Policy> void f() {
      constexpr auto tile = make_naive_tensor_descriptor_packed(make_tuple(number<4>{}));
      constexpr index_t n = Policy::Count();
      auto window = make_tile_window(Policy::View(), Policy::Lengths(), {0}, Policy::Spread());
      auto loaded = load_tile(window);
      auto lengths = loaded.get_lengths();
    }"""
    assert names(ts.read(text)) == "window loaded"


UNDER_CONDITIONS = """using Tile = Layout<Shape<_4,_8>>;
#ifdef WIDE
using Wide = Layout<Shape<_4,_64>>;
constexpr int columns = 64;
#endif
__global__ void f(float* p, int n) {
#if defined(FAST) && \\
    __CUDA_ARCH__ >= 900
  auto twice = n * 2;
  #if DEBUG
  __shared__ float trace[32][33];
  #else
  auto whole = make_tensor(p, Tile{});
  #endif
#elif 1
  auto taken = make_tensor(p, Tile{});
#else
  auto never = make_tensor(p, Tile{});
#endif
}
#if 0
it's no code ( at all
#endif
"""


def test_the_names_under_an_if_that_is_not_taken_are_listed_with_that_branch():
    document = ts.read(UNDER_CONDITIONS)
    assert set(document.layouts) == {"Tile", "taken"}
    found = {key: (why.span.line, why.hint) for key, why in document.possible_layouts.items()}
    assert found == {
        "Wide": (2, "see -D WIDE=1"),
        "f::whole": (7, "see -D FAST=1"),
        "f::trace": (7, "see -D FAST=1"),
        "f::never": (17, "see -D FAST=1"),
    }
    with pytest.raises(ts.Error, match=r"Wide is not read: .* with WIDE counted as 0"):
        document.pick("Wide")


def test_a_branch_that_is_taken_leaves_the_list_of_other_names():
    document = ts.read(UNDER_CONDITIONS, defines={"WIDE": 1, "FAST": 1}, target="sm_90")
    assert set(document.layouts) == {"Tile", "Wide", "whole"}
    assert names(document) == "taken never trace"
    assert document.possible_layouts["f::trace"].hint == "see -D DEBUG=1"


def test_plain_cuda_names_the_macro_that_hides_its_only_array():
    with pytest.raises(ts.Error, match=r"k::a is not read: .* with PAD counted as 0"):
        ts.read("__global__ void k() {\n#ifdef PAD\n__shared__ float a[32][33];\n#endif\n}\n")


def test_a_function_under_an_if_that_is_not_taken_is_listed():
    text = CPP + "#if 0\nauto make() { return Tile{}; }\nint count() { return 4; }\n#endif\n"
    assert names(ts.read(text)) == "make"
