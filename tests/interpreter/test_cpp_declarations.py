"""Which definition C++ means. Each value is that of g++ with -std=c++20."""

import pytest

import tilescope as ts

ONE = "{ static const int v = 1; };"
TWO = "{ static const int v = 2; };"
BIG = "template <class T> concept Big = sizeof(T) > 2;"
SHORT_AND_INT = "int n = S<short>::v * 10 + S<int>::v;"
IN_A = "namespace a { const int k = 1; int f(int) { return k; } }"
FOR_LONG = "int f(long) { return 2; } int n = f(1);"


def value_of_n(code):
    return ts.parse(f"{code}\nauto l = make_layout(make_shape(n, 4));").in_sizes[0]


@pytest.mark.parametrize(
    ("code", "n"),
    [
        (f"{BIG} template <class T> struct S {ONE} template <Big T> struct S<T> {TWO}", 12),
        (
            "template <class T, int N> concept Over = sizeof(T) > N;"
            f"template <class T> struct S {ONE} template <Over<2> T> struct S<T> {TWO}",
            12,
        ),
        (
            f"template <class T> struct S {ONE} template <class T>"
            f"requires (sizeof(T) > 8) && Unknown<T> || std::is_same_v<T, int> struct S<T> {TWO}",
            12,
        ),
        (
            f"namespace a {{ template <class T> struct S {ONE} }}"
            f"template <> struct a::S<short> {TWO} using a::S;",
            21,
        ),
        (
            f"struct O {{ template <class T> struct I {ONE} }};"
            f"template <> struct O::I<short> {TWO} template <class T> using S = O::I<T>;",
            21,
        ),
    ],
)
def test_a_specialisation_counts_where_it_is_placed_and_if_its_constraints_hold(code, n):
    assert value_of_n(code + SHORT_AND_INT) == n


@pytest.mark.parametrize(
    ("code", "n"),
    [
        (
            "template <int N> int f() requires (N > 2) { return 1; }"
            "template <int N> int f() requires (N <= 2) { return 2; }"
            "int n = f<1>() * 10 + f<4>();",
            21,
        ),
        (
            "namespace a { template <class T> constexpr int v = 1; }"
            "template <> constexpr int a::v<int> = 2; int n = a::v<int> * 10 + a::v<char>;",
            21,
        ),
        (
            "struct O { template <int N> static int f() { return 1; } };"
            "template <> int O::f<2>() { return 2; } int n = O::f<2>() * 10 + O::f<3>();",
            21,
        ),
        (
            "namespace a { int f(); } int f() { return 1; } int a::f() { return 2; }"
            "int n = a::f() * 10 + f();",
            21,
        ),
        (f"struct I {ONE} struct O {{ struct I; }}; struct O::I {TWO} int n = I::v;", 1),
        ('int n = 1; const char* s = R"(" ; n = 2; ")";', 1),
        (
            'const char* s = R"x(\n#define N 5\n)"\n)x";'
            "\n#ifndef N\n#define N 2\n#endif\nint n = N;",
            2,
        ),
        ('#if 0\nauto s = R"(\n#else\n)";\nint n = 1;\n#else\nint n = 2;\n#endif', 2),
        (
            "#define CALL(f, rest...) f(1, rest)\n"
            "int g(int a, int b = 5, int c = 7) { return a + b + c; } int n = CALL(g, 2, 3);",
            6,
        ),
        (IN_A + "const int k = 2; using a::f; int f(int, int) { return 7; } int n = f(1);", 1),
        (IN_A + "int f(int, int) { return 7; } using a::f; int n = f(1) * 10 + f(1, 1);", 17),
        ("int a[] = {2, 2, 5}; int n = std::size(a);", 3),
        ("std::array<std::array<int, 2>, 2> a{{{1, 2}, {3, 4}}}; int n = a[1][0];", 3),
    ],
)
def test_a_name_means_what_it_does_to_the_compiler(code, n):
    assert value_of_n(code) == n


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        (
            f"template <class T> struct S {ONE} template <Elsewhere T> struct S<T> {TWO}"
            + SHORT_AND_INT,
            "no value",
        ),
        ("template <std::floating_point T> int f(T) { return 1; }" + FOR_LONG, "overloads"),
        (
            "template <class T, enable_if_t<Unknown<T>, int> = 0> int f(T) { return 1; }"
            + FOR_LONG,
            "overloads",
        ),
        ("template <class T> auto f(T x) -> decltype(x.y) { return 1; }" + FOR_LONG, "overloads"),
        (IN_A + "using namespace a;" + FOR_LONG, "overloads"),
        (IN_A + "using a::f;" + FOR_LONG, "overloads"),
        (
            IN_A + "namespace b { int f(long) { return 7; } using a::f; } int n = b::f(1L);",
            "overloads",
        ),
        (
            "struct B { static int f(int) { return 1; } };"
            "struct D : B { static int f(long) { return 7; } using B::f; }; int n = D::f(1L);",
            "overloads",
        ),
        (
            "struct I { int x, y; }; struct S { I i; int b, c; }; S s{1, 2, 3}; int n = s.b;",
            "braces of its own",
        ),
        ("struct B {}; struct D : B { int y, z; }; D d{{}, 2}; int n = d.z;", "base"),
        (
            "enum class E { A, B }; bool operator<(E, E) { return false; } int n = E::A < E::B;",
            "operator of its own",
        ),
    ],
)
def test_a_definition_that_cannot_be_told_is_not_guessed(code, reason):
    with pytest.raises(ts.Error, match=reason):
        value_of_n(code)
