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


VARIADIC = f"template <class...> struct S {ONE}"


@pytest.mark.parametrize(
    ("pattern", "two", "one"),
    [
        ("template <class T, class... R> struct S<T, R...>", "int, char", ""),
        ("template <class T> struct S<T>", "int", "int, int"),
        ("template <class T, class... R> struct S<T, T, R...>", "int, int, char", "int, char"),
        ("template <class... R> struct S<std::tuple<R...>>", "std::tuple<>", "int"),
        ("template <class... R> struct S<std::tuple<R...>, R...>", "std::tuple<int>, int", "int"),
        ("template <class T, class... R> struct S<P<T, R...>>", "P<int>", "P<>"),
    ],
)
def test_a_pack_in_a_specialisation_takes_the_rest(pattern, two, one):
    code = f"template <class...> struct P {{}}; {VARIADIC} {pattern} {TWO}"
    assert value_of_n(f"{code} int n = S<{two}>::v * 10 + S<{one}>::v;") == 21


def test_of_two_specialisations_the_one_without_a_pack_is_the_more_special():
    code = f"""template <class...> struct S; template <class T> struct S<T> {ONE}
        template <class T, class... R> struct S<T, R...> {TWO}"""
    assert value_of_n(code + "int n = S<int>::v * 10 + S<int, int>::v;") == 12


@pytest.mark.parametrize(
    "code",
    [
        f"{VARIADIC} template <class... R> struct S<R*...> {TWO} int n = S<int*>::v;",
        f"""{VARIADIC} template <class T> struct Uses {{ static const int v = S<T>::v; }};
            template <class T> struct S<T, enable_if_t<requires {{ T::x; }}>> {TWO}
            int n = Uses<int>::v;""",
        "template <int N = 1, enable_if_t<requires { N + 1; }, int> = 0> int f(int) { return 1; }"
        + FOR_LONG,
        f"template <int N> struct S {{ struct I {ONE} }}; template <> struct S<1>::I {TWO}"
        "int n = S<1>::I::v;",
    ],
)
def test_a_definition_that_is_not_read_is_not_passed_over(code):
    with pytest.raises(ts.Error, match="another definition"):
        value_of_n(code)


@pytest.mark.parametrize("argument", ["Layout<_8>{}", "Shape<_2,_4>{}", "_8{}"])
def test_an_overload_for_the_texts_own_struct_does_not_take_cutes_values(argument):
    own = "template <class T> struct V {}; template <class T> int size(V<T>) { return 3; }"
    assert value_of_n(f"{own} int n = size({argument}) * 10 + size(V<int>{{}});") == 83
