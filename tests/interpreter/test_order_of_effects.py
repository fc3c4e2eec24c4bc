"""A program gives the value that its language would, or is refused. Never a stale one."""

import pytest

import tilescope as ts

CPP = "\nauto l = make_layout(make_shape(n, 4));"
PYTHON = "\nl = cute.make_layout((n, 4))"
CHOICE = "#if P == 16\nint n = P;\n#else\nint n = 2;\n#endif" + CPP


@pytest.mark.parametrize(
    ("code", "rows"),
    [
        ("int n = 8; int m = n++;", 9),
        ("int n = 8; int m = ++n;", 9),
        ("int n = 8, m = n++;", 9),
        ("int k = 8; int m = k++; int n = k;", 9),
        ("int n = 8; int m = 1; m = n = 2;", 2),
        ("int n = 8; int m = 1; m += n++;", 9),
        ("int n = 8; if (n++ > 0) {}", 9),
        ("int n = 1; do n *= 2; while (n < 8);", 8),
    ],
)
def test_an_assignment_inside_an_expression_is_followed(code, rows):
    assert ts.parse(code + CPP).in_sizes == (rows, 4)


def test_an_unreadable_value_loses_no_other_name():
    assert ts.parse("int n = 8; int k = 1; int m = n + k++;" + CPP).in_sizes == (8, 4)


@pytest.mark.parametrize("value", ["16", "16u", "0x10"])
def test_a_condition_reads_a_define_as_c_does(value):
    assert ts.parse(CHOICE, defines={"P": value}).in_sizes == (16, 4)


@pytest.mark.parametrize("value", ["4*4", "(16)"])
def test_a_condition_does_not_guess_at_a_define(value):
    with pytest.raises(ts.Error, match="plain number for P"):
        ts.parse(CHOICE, defines={"P": value})


@pytest.mark.parametrize(
    ("code", "rows"),
    [
        ("k = 4\nk = n = k * 2", 8),
        ("k = 4\ndef f(x=k):\n    return x\nk = 8\nn = f()", 4),
        ("s = (4,)\nt = s\nt += (2,)\nn = len(s)", 1),
    ],
)
def test_python_values_are_taken_when_python_takes_them(code, rows):
    assert ts.parse(code + PYTHON).in_sizes == (rows, 4)


def test_a_list_grows_under_all_its_names():
    assert ts.parse("s = [4]\nt = s\nt += (2,)\nn = len(s)" + PYTHON).in_sizes == (2, 4)


@pytest.mark.parametrize(
    "change",
    [
        "first.shape() = make_shape(2, 2);",
        "get<0>(first.shape()) = 2;",
        "auto* p = &first; *p = make_layout(make_shape(2, 2));",
        "std::cin >> n;",
        "FOR_EACH(x, xs)\n n++;",
        "static_for<0, 4, 1>{}([&](auto i) { n += 1; });",
    ],
)
def test_a_write_that_is_not_followed_is_refused_at_its_line(change):
    text = f"int n = 8; auto first = make_layout(make_shape(8, 4));\n{change}\n"
    with pytest.raises(ts.Error, match="may be changed") as refusal:
        ts.read(text + "auto l = make_layout(make_shape(size(first), n));").pick("l")
    assert refusal.value.span.line == 2


def test_a_launch_changes_none_of_its_arguments():
    assert ts.parse("int n = 8; k<<<n, n>>>(n);" + CPP).in_sizes == (8, 4)


def test_empty_braces_give_a_types_own_value():
    text = "template <class S = _8> auto f(S s = {}) { return s; } auto n = f();"
    assert ts.parse(text + CPP).in_sizes == (8, 4)


@pytest.mark.parametrize("target", ["n", "true ? n : m"])
def test_a_loop_writes_through_a_reference_that_it_declares(target):
    code = "int n = 1, m = 1; for (int k = 0; k < %d; ++k) { auto& r = %s; r += 1; }" + CPP
    if target == "n":
        assert ts.parse(code % (3, target)).in_sizes == (4, 4)
    with pytest.raises(ts.Error, match="n may be changed"):
        ts.parse(code % (10**6, target))


SETS = "template <class L> void set(L& given) { given = make_layout(5); }"
HOLDS = "struct Holder { Layout<int> own = make_layout(1); void set() { own = make_layout(5); } };"


@pytest.mark.parametrize(
    ("before", "late", "result"),
    [
        ("", "auto& r = form; r = make_layout(5);", "form"),
        (SETS, "set(form);", "form"),
        (SETS + "template <class L> void pass(L& on) { set(on); }", "pass(form);", "form"),
        (HOLDS + "Holder holder;", "holder.set();", "holder.own"),
    ],
)
def test_a_layout_that_a_late_turn_replaces_under_another_name(before, late, result):
    def size(turns):
        text = f"""{before} auto form = make_layout(1);
            for (int k = 0; k < {turns}; ++k) if (k == 2) {{ {late} }}
            auto l = make_layout(size({result}));"""
        return ts.read(text).pick("l").in_sizes

    assert size(4) == (5,)
    with pytest.raises(ts.Error, match="may be changed"):
        size(10**6)


FIELDS = "struct In { int x; int y = 7; }; struct P { int m; int k = 5; In in; short s; };"


@pytest.mark.parametrize(
    ("code", "rows"),
    [
        ("P p{.m = 2}; int n = p.m * 100 + p.k * 10 + p.s;", 250),
        ("P p = {.m = 2, .k = 3,}; int n = p.m * p.k;", 6),
        ("auto p = P{.in = {.x = 4}}; int n = p.in.x * 10 + p.in.y;", 47),
        ("P p{.in{1, 2}}; int n = p.in.x * 10 + p.in.y + p.m;", 12),
        ("P make(int q) { return {.m = q}; } int n = make(3).m;", 3),
        ("int take(P p) { return p.m * 10 + p.k; } int n = take({.m = 2});", 25),
        ("P p{.m = 1, .k = 9}; p = {.m = 4}; int n = p.m * 10 + p.k;", 45),
        ("int a = 2; P p{.m = a++, .k = a}; int n = p.m * 100 + p.k * 10 + a;", 233),
        ("In v[2] = {{.x = 1}, {.x = 2, .y = 3}}; int n = v[0].y * 10 + v[1].y;", 73),
        ("P p{.m = unknown(1), .k = 3}; int n = p.k;", 3),
        ("struct GEMM { int x; GEMM(int a) { x = 2 * a; } }; GEMM g(3); int n = g.x;", 6),
        ("struct A { A(int& a, int) { a = 5; } }; int n = 2; A q{n, 1};", 5),
        ("enum : int { kA = 3, kB }; int n = kA * 10 + kB;", 34),
        ("int n [[maybe_unused]] = 4;", 4),
        ("int n = 4; template <class T> void fill(T *data, int n);", 4),
        ("int n = 4; void fill(In &in, int n);", 4),
    ],
)
def test_fields_given_by_name_and_other_declarations_are_followed(code, rows):
    assert ts.parse(FIELDS + code + CPP).in_sizes == (rows, 4)


@pytest.mark.parametrize(
    "code",
    [
        "struct V { In in; int x; }; V v{{.x = 3}}; int n = v.x;",
        "P p{.other = 3}; int n = p.m;",
    ],
)
def test_names_in_braces_that_may_be_for_another_struct_are_refused(code):
    with pytest.raises(ts.Error, match=r"first field|no field 'other'"):
        ts.parse(FIELDS + code + CPP)


@pytest.mark.parametrize(
    "holder",
    [
        "struct R { int& r; int v; void set() { r = 5; } };",
        "struct R { int* p; R(int& a, int) : p(&a) {} void set() { *p = 5; } };",
        "struct R { R(int& a, int) { a = 5; } void set() {} };",
    ],
)
@pytest.mark.parametrize(
    "code",
    [
        "R hold(int& a) { return {a, 1}; } int n = 2; R q = hold(n); q.set();",
        "void poke(R q) { q.set(); } int n = 2; poke({n, 1});",
        "int n = 2; R q[1] = {{n, 1}}; q[0].set();",
        "struct O { R q; }; int n = 2; O o{{n, 1}}; o.q.set();",
    ],
)
def test_a_reference_that_bare_braces_take_leaves_no_stale_value(holder, code):
    with pytest.raises(ts.Error, match="n may be changed here"):
        ts.parse(holder + code + CPP)


@pytest.mark.parametrize(
    "code", ["void f(R q) {} f(n);", "void f(const R& q) {} f(n);", "R q = n;"]
)
def test_a_conversion_that_takes_a_reference_leaves_no_stale_value(code):
    with pytest.raises(ts.Error, match="n may be changed here"):
        ts.parse("struct R { R(int& a) { a = 5; } }; int n = 2;" + code + CPP)
