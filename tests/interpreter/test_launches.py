"""A kernel's parameters, from its launches."""

import pytest

import tilescope as ts
from tilescope.errors import Missing

KERNEL = """template <int kRows, int kPad = 1> __global__ void k(int columns) {
  auto tile = make_layout(make_shape(Int<kRows>{}, columns + kPad)); }
"""


def sizes(host, kernel=KERNEL, **defines):
    document = ts.read(kernel + host, defines=defines)
    return document.pick(next(n for n in document.layouts if n.endswith("tile"))).in_sizes


@pytest.mark.parametrize(
    "host",
    [
        "void f() { k<4><<<1, 32>>>(7); }",
        "k<4, 2><<<1, 32>>>(6);",
        "void f() { constexpr int n = 2; int c = 3; c += 4; k<2 * n><<<1, 32, 0, s>>>(c); }",
        "void f() { auto* p = &k<4>; p<<<1, 32>>>(7); }",
        "void f() { hipLaunchKernelGGL(HIP_KERNEL_NAME(k<4>), 1, 32, 0, 0, 7); }",
        "void f() { void const* p = (void const*) k<4>; c::launch_kernel_on_cluster(c, p, 7); }",
        "void f(int n) { for (int i = 0; i < n; ++i) k<4><<<1, 32>>>(7); k<4><<<2, 32>>>(7); }",
        "void f() { if constexpr (false) k<8><<<1, 32>>>(1); else k<4><<<1, 32>>>(7); }",
        "void f() { run([&] { k<4><<<1, 32>>>(7); }); }",
        "template <int n = 9> void f() { k<n><<<1, 32>>>(7); } int main() { f<4>(); }",
        "void g(int n) { if (n) g(n - 1); k<4><<<1, 32>>>(7); }",
    ],
)  # fmt: skip
def test_a_launch_gives_template_arguments_and_values(host):
    assert sizes(host) == (4, 8)


def test_it_says_so_and_a_define_wins():
    text = KERNEL + "void f() { k<4><<<1, 32>>>(7); }"
    assert "k as launched on line 3" in ts.parse(text).notes[0]
    assert ts.parse(text, defines={"kRows": 2}).in_sizes == (2, 8)


def test_launches_that_disagree_are_not_guessed_between():
    host = "void f() { k<4><<<1, 32>>>(7);\n k<2><<<1, 32>>>(7); }"
    with pytest.raises(Missing, match=r"launches of k \(lines 3, 4\) do not agree on kRows"):
        sizes(host)
    assert sizes(host, **{"launch.line": 4}) == (2, 8)
    assert sizes(host, kRows=5) == (5, 8)


@pytest.mark.parametrize(
    "host",
    [
        "void f(int n) { k<4><<<1, 32>>>(n); }",
        "void f() { for (int i = 0; i < 3; ++i) k<4><<<1, 32>>>(i); }",
        'void f() { int n = 7; scanf("%d", &n); k<4><<<1, 32>>>(n); }',
        "void f() { k<4, Unknown::pad><<<1, 32>>>(7); }",
        "void f(bool b) { auto p = k<4>; if (b) p = k<2>; p<<<1, 32>>>(7); }",
        "void f() { k<4><<<1, 32>>>(7);\n try { k<2><<<1, 32>>>(7); } catch (...) {} }",
        "template <int n = 4> void f() { k<n><<<1, 32>>>(7); } int main() { f<2>(); f<3>(); }",
    ],
)  # fmt: skip
def test_what_a_launch_does_not_tell_is_asked_for(host):
    with pytest.raises(Missing):
        sizes(host)


def test_types_are_deduced_from_layouts_and_pointers():
    kernel = """template <class T, class L> __global__ void k(const T* p, L given) {
      auto tile = make_layout(make_shape(size(L{}), Int<16 / sizeof(T)>{})); }"""
    host = "void f(const double* p) { k<<<1, 32>>>(p, Layout<Shape<_4, _8>>{}); }"
    assert sizes(host, kernel) == (32, 2)


def test_it_serves_ck_too():
    kernel = """template <int n> __global__ void k() {
      constexpr auto tile = make_naive_tensor_descriptor_packed(make_tuple(number<n>{}, 8)); }"""
    assert sizes("void f() { k<4><<<1, 64>>>(); }", kernel) == (4, 8)


SWITCHED = """#define SWITCH(C, NAME, ...) [&] { \\
    if (C) { constexpr bool NAME = true; __VA_ARGS__(); } \\
    else { constexpr bool NAME = false; __VA_ARGS__(); } }()
template <int N, bool B> __global__ void k(int m) {
    auto same = make_layout(make_shape(N, m)); auto differs = make_layout(1 + B); }
void host(bool g) { SWITCH(g, B, [&] { auto kernel = &k<4, B>; kernel<<<1, 32>>>(2); }); }"""


def test_each_copy_of_a_switched_lambda_launches_its_own_pointer():
    assert ts.read(SWITCHED).pick("same").in_sizes == (4, 2)
    assert ts.read(SWITCHED, defines={"g": 1}).pick("differs").in_sizes == (2,)
    with pytest.raises(ts.Error, match="B"):
        ts.read(SWITCHED).pick("differs")
