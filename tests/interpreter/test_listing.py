"""Every named layout of a file is listed, read or with its reason."""

import pytest

import tilescope as ts
from tilescope.errors import Missing


def sizes(text, **defines):
    """Each layout's sizes, or its refusal."""
    document, found = ts.read(text, defines=defines), {}
    for name in document.layouts:
        try:
            found[name.rpartition("::")[2]] = document.layouts[name].in_sizes
        except ts.Error as error:
            found[name.rpartition("::")[2]] = error
    return found


def python(body):
    lines = ["    " + line for line in body.replace("L(", "cute.make_layout(").split("\n")]
    return "\n".join(["import cutlass.cute as cute", "def kernel(n, flag):", *lines])


@pytest.mark.parametrize(
    "guard",
    [
        "if flag:\n    return",
        "if not supported(flag):\n    raise ValueError(f'no {flag}')",
        "if flag:\n    n = 1\n    return n",
        "try:\n    check(flag)\nexcept KeyError:\n    raise TypeError",
    ],
)
def test_a_guard_hides_nothing(guard):
    assert sizes(python(f"{guard}\ntile = L((n, 4))"), n=8)["tile"] == (8, 4)


def test_a_cpp_guard_hides_nothing():
    text = "void k(int m) { if (blockIdx.x >= m) return; auto tile = make_layout(_8{}); }"
    assert sizes(text)["tile"] == (8,)


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("if n % 2:\n    raise ValueError\ntile = L((n, 4))", "after this raise"),
        ("if n > 8:\n    tile = L((n, 4))", "condition is false"),
    ],
)
def test_what_is_not_reached_says_why(body, reason):
    assert reason in sizes(python(f"other = L(2)\n{body}"), n=3)["tile"].message


def test_a_layout_in_a_loop_asks_only_for_the_counter_that_it_uses():
    text = python("for k in range(4):\n    fixed = L((2, 4))\n    growing = L((k + 1, 4))")
    assert sizes(text)["fixed"] == (2, 4)
    assert sizes(text)["growing"].names == ("k",)
    assert sizes(text, k=2)["growing"] == (3, 4)


def test_a_value_that_a_loop_changes_is_not_its_first():
    text = python("m = 1\nfor k in range(3):\n    inside = L(m)\n    m *= 2\nafter = L(m)")
    assert sizes(text)["after"] == (8,)
    assert "one turn" in sizes(text)["inside"].message


CLASS = """
import cutlass.cute as cute
class Gemm:
    def __init__(self, rows):
        self.rows, self.stages = rows, 1
    def prepare(self):
        self.stages = 3
        self.ring = cute.make_layout((self.rows, self.stages))
    def launch(self):
        self.prepare()
        whole = cute.make_layout((self.rows, self.stages * 2))
    def alone(self):
        part = cute.make_layout(self.stages)
"""


def test_methods_see_what_self_is_sure_to_hold():
    found = sizes(CLASS, rows=8)
    assert (found["self.ring"], found["whole"]) == ((8, 3), (8, 6))
    assert isinstance(found["part"], Missing)


def test_blocks_and_lambdas_that_share_a_name_are_all_listed():
    text = """TEST(Suite, tiles) {
        { auto tile = make_layout(_2{}); }
        { auto tile = make_layout(_4{}); }
        for_each(parts, [&](auto part) { auto inner = make_layout(_8{}); });
    }"""
    assert sizes(text) == {"tile@2": (2,), "tile": (4,), "inner": (8,)}


def test_a_define_for_a_parameter_leaves_another_functions_local():
    text = """void a(int n) { auto x = make_layout(n); }
        void b() { int n = 2; auto y = make_layout(n); }"""
    assert sizes(text, n=8) == {"x": (8,), "y": (2,)}


MEMBERS = """template <bool B> struct Rotary {
  int n;
  Rotary(int m) : n(m * 2) {
    Tensor own = make_tensor<float>(Shape<_4, _8>{});
    auto wide = make_layout(make_shape(n, m));
  }
  void f() {
    if constexpr (!B) { Tensor b = make_tensor<float>(Shape<_2, _4>{}); Tensor row = b(_0{}, _); }
    auto odd = mystery(3);
  }
};"""


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("wide", "n has no value"),
        ("row", "row is not reached with these values"),
        ("odd", "odd is not read: 'mystery' is not a known function"),
    ],
)
def test_a_constructors_layouts_are_listed_and_any_variable_gives_its_reason(name, reason):
    document = ts.read(MEMBERS, defines={"B": 1, "m": 3})
    assert document.pick("Rotary::own").in_sizes == (4, 8)
    with pytest.raises(ts.Error, match=reason):
        document.pick(name)


def test_a_main_that_dispatches_to_every_variant_leaves_the_rest_listed():
    levels = (f"void run{n + 1}(int k) {{ run{n}(k); run{n}(k + 1); }}" for n in range(14))
    text = f"""int runs; void run0(int k) {{ runs += k; }} {" ".join(levels)}
        void kernel() {{ auto tile = make_layout(make_shape(4, 8)); }}
        int main() {{ run14(0); auto late = make_layout(make_shape(runs, 8)); }}"""
    document = ts.read(text)
    assert document.pick("tile").in_sizes == (4, 8)
    with pytest.raises(ts.Error, match=r"runs may be changed here.*too many steps"):
        document.pick("late")
