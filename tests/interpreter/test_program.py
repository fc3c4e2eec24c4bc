import pytest

from tilescope.errors import Error, Missing, TooLarge
from tilescope.interpreter.program import Vocabulary, evaluate, run, symbolic


class Symbol:
    def __init__(self, text):
        self.text = text

    def __str__(self):
        return self.text


def spell(symbol, operands):
    if any(isinstance(operand, Symbol) for operand in operands):
        return Symbol(f"({symbol} {' '.join(map(str, operands))})")
    return NotImplemented


def refuse():
    raise Error("refused")


WORDS = Vocabulary(
    functions={
        "make_tuple": symbolic(lambda *items: items),
        "pair": lambda left, right=0: (left, right),
        "generate": lambda function, count: tuple(function(i) for i in range(count)),
        "refuse": refuse,
        "Node.leaf": lambda: "leaf",
        "Node": lambda: "node",
    },
    templates={"number": lambda value: value, "sequence": lambda *values: values},
    methods={tuple: {"at": lambda items, index: items[index]}},
    namespaces={"ns"},
    operate=spell,
)


def cpp(text, **defines):
    return evaluate(text, WORDS, "cpp", defines)


def python(text, **defines):
    return evaluate(text, WORDS, "python", defines)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1 + 2 * 3 << 1 | 1", 15),
        ("make_tuple(-7 / 2, -7 % 2, 7 / -2, 7 % -2)", (-3, -1, -3, 1)),
        ("0 ? 1 : 0 ? 2 : 3", 3),
        ("0x10u + 010 + 1'000", 1024),
        ("64 >> 2 >= 16", True),
        ("sequence<sequence<1, (8 >> 1)>>{}", ((1, 4),)),
        ("int a = 3; number<a < 4 ? 1 : 2>{}", 1),
        ("int a = 3; number<a >= 4 ? 1 : 1 << a>{}", 8),
        ("static_cast<unsigned char>(257) + (int)2.5 + index_t{1}", 4),
        ("sizeof(unsigned long long) + sizeof(half_t)", 10),
        ("ns::pair(1, /* two */ 2).template at<1>()", 2),
        ("false && 1 / 0", False),
        ("true and not false", True),
        ("int a = 1; int b = a; a += 4; a++; return pair(a, b);", (6, 1)),
        ("int a = 1; if (a) { a = 2; int b = 0; } { int a = 9; } return a;", 2),
        ("auto [a, b] = pair(1, 2); return b;", 2),
        ("int a[2] = {4, 5}, b{1}; return a[b];", 5),
        ("auto x = [&]() { if constexpr(0) return 1; else { return 2; } }();", 2),
        ("generate([&](auto i) { return i * i; }, 3)", (0, 1, 4)),
        ("auto bad = 1 / 0; auto worse = ) ] ?; return 3;", 3),
        ("if constexpr(Unknown::flag) { static_assert(false); } return 3;", 3),
        ("template <int N> using Twice = number<2 * N>; Twice<4>{}", 8),
        ("typedef number<4> Four; std::conditional_t<true, Four, Other>::value", 4),
        ("template <int I = 1> auto f(number<I> = {}) { return I; } pair(f(), f(5))", (1, 5)),
        ("int f(int a) { return 1; } int f(int a, int b) { return 2; } f(0, 0)", 2),
        ("template <int... N> auto f() { return sequence<N..., 3>{}; } f<1, 2>()", (1, 2, 3)),
        ("struct A { static int f() { return k; } static const int k = 2; }; A::f()", 2),
        (
            "template <int N> struct A { static const int k = N; };"
            "struct B : public A<3> { static const int j = k; }; B::j",
            3,
        ),
        ("namespace a::b { MY_MACRO int f() { return 1; } } a::b::f()", 1),
        (
            "template <int A> int f() { return 1; }"
            "template <int A, int B> int f() { return 2; } f<0, 0>()",
            2,
        ),
        ("template <int A, int B> int f() { return A; } f<1, 1 / 0>()", 1),
        ("[12:00] a log's line\nconstexpr int a = 3;\nreturn a\none more", 3),
        ("#define N 1 + 1\n#define F(x) (x * \\\n 3)\nF(N)", 4),
        ("#if 0\ndon't\n#elif defined(X) || 1\n2\n#else\n3\n#endif", 2),
    ],
)
def test_cpp_means_what_a_compiler_makes_of_it(text, value):
    assert cpp(text) == value


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("(-7 // 2, -7 % 2, 2 ** 3, 1 < 2 < 2)", (-4, 1, 8, False)),
        ("a = 1\nb = a\na = a + 1\na, b = b, a\n(a, b)", (1, 2)),
        ("    x: int = 2\n    pair(right=x, left=[1] * 2)", ([1, 1], 2)),
        ("import some.module as m\nm.pair(*[1, 2])", (1, 2)),
        ("from module import pair as p\np(**{'left': 1})", (1, 0)),
        ("[1, 2, 3][::-2]", [3, 1]),
        ("def f(a, b=2):\n  if a: return b\n  return 0\nf(1)", 2),
        ("n = 1\ndef f(): return n\nx = f()\nn = 2\n(x, f())", (1, 2)),
        ("pair(x := 3, x)", (3, 3)),
        ("(Node(), Node.leaf())", ("node", "leaf")),
        ("'é' and 0 or 5", 5),
    ],
)
def test_python_means_what_python_makes_of_it(text, value):
    assert python(text) == value


def test_less_than_inside_template_arguments_needs_no_declaration():
    with pytest.raises(Missing) as caught:
        cpp("number<Shape::kM<32 ? 1 : 2>{}")
    assert caught.value.names == ("Shape::kM",)


POLICY = """
template <typename Problem> CK_TILE_HOST_DEVICE static constexpr auto Make() {
    using Gemm = Dispatcher<typename Problem::A, 32>;
    using Shape = remove_cvref_t<typename Problem::Shape>;
    constexpr index_t kPack = GetPack<Problem>();
    if constexpr(std::is_same_v<typename Problem::Layout, layouts::RowMajor>)
        return pair(Gemm::kK * kPack, Shape::Tile::at(number<0>{}));
    return pair(sizeof(typename Problem::A), 0);
}"""


def test_all_missing_names_come_at_once_and_are_enough():
    with pytest.raises(Missing) as caught:
        cpp(POLICY)
    names = caught.value.names
    assert names == (
        "Problem::Layout",
        "Gemm::kK",
        "kPack",
        "Problem::Shape::Tile::at(0)",
        "sizeof(Problem::A)",
    )
    given = dict.fromkeys(names, 2)
    assert cpp(POLICY, **given | {"Problem::Layout": "RowMajor"}) == (4, 2)
    assert cpp(POLICY, **{"Problem::Layout": "ColumnMajor", "Problem::A": "f64"}) == (8, 0)


@pytest.mark.parametrize("name", ["kPack", "GetPack", "GetPack<Problem>()", "GetPack< Problem >()"])
def test_an_unknown_has_several_spellings(name):
    assert cpp("int kPack = GetPack<Problem>(); return kPack;", **{name: "4 * 2"}) == 8


def test_a_define_overrides_a_local_and_a_macro():
    assert cpp("#define A 1\nint b = 2; return A + b;", A=10, b=20) == 30


@pytest.mark.parametrize(
    ("read", "text", "spelt"),
    [
        (cpp, "int f(int x) { if (x < 2) return 1; return -x; }", "(?: (< x 2) 1 (- x))"),
        (cpp, "int y = 0; if (x) { y = x >> 1; } return y;", "(?: x (>> x 1) 0)"),
        (python, "if x and 1:\n  y = 2\nelse:\n  y = 3\ny", "(?: (&& x 1) 2 3)"),
    ],
)
def test_a_dialects_values_take_part_in_operators_and_branches(read, text, spelt):
    assert str(read(text, x=Symbol("x"))) == spelt


def test_names_that_only_a_branch_returns_are_missing_too():
    with pytest.raises(Missing) as caught:
        cpp("if (a) { if (b) return 1; } return c;")
    assert caught.value.names == ("a", "b", "c")


@pytest.mark.parametrize(
    ("read", "text", "message", "marked"),
    [
        (cpp, "pair(1, refuse())", "refused", "refuse()"),
        (cpp, "pair(1, 2, 3)", "wrong arguments for pair", "pair(1, 2, 3)"),
        (cpp, "pare(1, 2)", "did you mean 'pair'", "pare"),
        (cpp, "1 + 4 / 0", "division by zero", "4 / 0"),
        (cpp, "pair(1, pair(2", "cut short", ""),
        (cpp, "int n = 0; for (;;) n++; return n;", "too many turns", "for"),
        (python, "pair(lefft=1)", "did you mean 'left'", "pair(lefft=1)"),
        (python, "n = [1]\nmix(n)\nn", "may be changed", "mix(n)"),
        (python, "__import__('math').sqrt(4)", "not a known function", "__import__"),
        (python, "pair.__globals__", "no member", "pair.__globals__"),
        (python, "pair(1,", "not valid Python", "("),
    ],
)
def test_an_error_points_at_its_cause(read, text, message, marked):
    with pytest.raises(Error, match=message) as caught:
        read(text)
    _, start, end = caught.value.span
    assert text[start:end] == marked


@pytest.mark.parametrize(
    ("read", "text"),
    [
        (cpp, "(" * 200_000 + "4" + ")" * 200_000),
        (cpp, "A<B<" * 200_000 + "4" + ">>" * 200_000),
        (cpp, "-" + " -" * 5000 + "1"),
        (cpp, "{" * 5000),
        (cpp, "1 << 4000000000"),
        (cpp, "9" * 5000),
        (cpp, "template <int N> struct A { static const int x = A<N + 1>::x; }; A<0>::x"),
        (cpp, "int f(int n) { return f(n + 1); } f(0)"),
        (
            cpp,
            "#define A0 1\n" + "".join(f"#define A{i + 1} A{i}+A{i}\n" for i in range(40)) + "A40",
        ),
        (python, "(" * 200_000 + "4" + ")" * 200_000),
        (python, "9**9**9**9"),
        (python, "[0] * 10**12"),
        (python, "t = 1\n" + "t = (t, t)\n" * 60 + "t"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else value.__name__,
)
def test_runaway_input_is_refused(read, text):
    with pytest.raises(TooLarge):
        read(text)


@pytest.mark.slow
def test_long_chains_need_no_recursion():
    assert cpp("1" + " + 1" * 10_000) == 10_001
    assert python("x = 0\n" + "x = x + 1\n" * 10_000) == 10_000


def test_a_header_lists_its_functions_and_reports_false_assertions():
    text = """
    struct A { A() : x{1} {} int operator+(int i) const { return i; }
               static int f() { static_assert(1 > 2, "no"); static_assert(B::x); return 1; } };
    struct B { static int f() { return 2; } };"""
    program = run(text, WORDS, "cpp")
    assert {name: f.value() for name, f in program.functions.items()} == {"f": 1, "B::f": 2}
    assert [error.message for error in program.failed_assertions()] == ["an assertion fails: no"]


@pytest.mark.parametrize(
    ("declarations", "use"),
    [
        ("template <int N> struct A { int x = 4; }; template <> int A<1>::x = 8;", "A<1>::x"),
        ("template <> struct A<2> { static constexpr int x = 4; };", "A<1>::x"),
    ],
)
def test_a_specialised_template_is_asked_for_and_never_guessed(declarations, use):
    with pytest.raises(Missing) as caught:
        cpp(f"{declarations}\n{use} + 1")
    (name,) = caught.value.names
    assert evaluate(f"{declarations}\n{use} + 1", Vocabulary(), "cpp", {name: 8}) == 9


@pytest.mark.parametrize(
    ("text", "value"),
    [
        (
            "namespace a { int k = 4; } namespace b { int k = 8; } using namespace a; k",
            4,
        ),
        ("const int k = 2; namespace a { const int k = 4; } k", 2),
        (
            "namespace a { struct S { static const int k = 4; }; }"
            "namespace b { struct S { static const int k = 8; }; } a::S::k",
            4,
        ),
        ("void g(int& x) { x = 7; } int f() { int y = 1; g(y); return y; } f()", 7),
        ("int f() { int y = 1; int& r = y; r = 5; return y; } f()", 5),
        ("int f() { int y = 1; int& r = y; y = 5; return r; } f()", 5),
        ("int f() { int y = 1; auto l = [&] { y = 5; }; l(); return y; } f()", 5),
        ("int f() { int y = 1; auto l = [y = 3] { return y; }; return l(); } f()", 3),
        ("struct S { int x = 3; }; int f() { S s; s.x = 6; return s.x; } f()", 6),
        ("struct S { int x = 3; S() : x(6) {} }; S{}.x", 6),
        ("int n = 0; for (int i = 0; i < 4; ++i) n += i; return n;", 6),
        ("template <int N> int f() { return 4; } template <> int f<1>() { return 8; } f<1>()", 8),
        ("template <int N> constexpr int v = 4; template <> constexpr int v<1> = 8; v<1>", 8),
        ("template <class A, int N> int v = 4; template <class A> int v<A, 1> = 8; v<int,1>", 8),
    ],
)
def test_names_references_and_specialisations_are_followed(text, value):
    assert cpp(text) == value


@pytest.mark.parametrize(
    "text",
    [
        "void g(int* x) { *x = 7; } int f() { int y = 1; g(&y); return y; } f()",
        "int f() { int x = 1, y = 2; std::swap(x, y); return x; } f()",
        "template <int N> requires (N > 2) int f() { return 3; }"
        "template <int N> int f() { return 5; } f<4>()",
    ],
)
def test_what_is_not_modelled_is_refused_and_not_misread(text):
    with pytest.raises(Error):
        cpp(text)


def test_what_only_looks_like_a_hazard_still_reads():
    assert cpp("int f() { int y = 1; auto l = [=] { return y; }; y = 5; return l(); } f()") == 1
    assert cpp("int f() { int y = 1; auto l = [&] { return y; }; y = 5; return l(); } f()") == 5
    assert cpp("int g(const int& x) { return x; } int y = 2; const int& r = y; g(y) + r + y") == 6
    assert cpp("namespace a { const int k = 4; } namespace a { const int j = k & 6; } j") == 4


@pytest.mark.parametrize("change", ["b[0] = 5", "b.insert(0, 5)", "b[:] = [5]", "b.reverse()"])
def test_a_list_changes_under_all_its_names(change):
    assert python(f"a = [1, 5]\nb = a\n{change}\na[0]") == 5


@pytest.mark.parametrize("change", ["del b[0]", "shuffle(b)"])
def test_a_change_that_is_not_followed_loses_the_list(change):
    with pytest.raises(Error, match="may be changed here"):
        python(f"a = [1, 2]\nb = a\n{change}\na[0]")


def test_a_define_for_a_free_parameter_leaves_alone_a_struct_under_the_same_name():
    text = """
    template <int M> struct Half { static constexpr int kM = M / 2; static int n() { return M; } };
    template <class Given> struct Gemm {
        using Problem = Given;
        static constexpr int rows = Problem::kM + Problem::n();
    };
    template <class Problem> int Policy() { return 0; }
    return pair(Problem::kM + Problem::n(), Gemm<Half<Problem::kM>>::rows);"""
    assert cpp(text, **{"Problem::kM": 8, "Problem::n()": 100}) == (108, 12)


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("cpp", "int a = 3, n = 0; for (int j = 0; j < 5000000; ++j) n += j;"),
        ("cpp", "int a = 3, n = 9000000; while (n != 0) n -= 2;"),
        ("python", "a, n = 3, 0\nfor j in range(20000):\n    n += j"),
    ],
)
def test_a_loop_that_is_far_too_long_is_given_up_early(language, text):
    program = run(text, Vocabulary(), language)
    assert program.variables["a"].value() == 3 and program.steps < 25_000
    with pytest.raises(Error, match="too many turns"):
        program.variables["n"].value()


@pytest.mark.parametrize(
    "text",
    [
        "int n = 0; for (long s = 1; s < 1l << 40; s *= 2) ++n;",
        "int n = 0; for (int j = 0; j < 1 << 30; ++j) { if (j == 40) break; ++n; }",
    ],
)
def test_a_far_bound_alone_is_no_reason_to_give_up(text):
    assert run(text, Vocabulary(), "cpp").variables["n"].value() == 40
