"""Functions that need only some of their arguments."""

import pytest

from tilescope.errors import Error, Missing
from tilescope.interpreter.program import Vocabulary, evaluate, run
from tilescope.interpreter.values import Failed, describe, tolerant


@tolerant
def seen(value):
    return f"failed, from {describe(value.base)}" if isinstance(value, Failed) else value


def value_of(text):
    return evaluate(text, Vocabulary(functions={"seen": seen}), "cpp")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("seen(3 + 4)", 7),
        ("seen(3 + i - f(j))", "failed, from 3"),
        ("seen(p + i * 2)", "failed, from p"),
        ("float* p = q + i; seen(p + 1)", "failed, from p"),
        ("seen(f(1) + 2)", "failed, from None"),
    ],
)
def test_a_failed_sum_keeps_what_it_adds_to(text, expected):
    assert value_of(text) == expected


def test_only_the_chosen_type_needs_a_value():
    assert value_of("sizeof(std::conditional_t<true, short, decltype(f(1))>)") == 2
    with pytest.raises(Error, match="'f' is not a known function"):
        value_of("std::conditional_t<false, short, decltype(f(1))>")
    with pytest.raises(Missing, match="a and b have no value"):
        value_of("std::conditional_t<a == 1, b * 2, decltype(f(1))>")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("kind(i / 2)", True),
        ("int k = f(1); kind(k)", True),
        ("auto k = i % 2; auto j = k; kind(j)", True),
        ("kind(i ? 0 : f(1))", True),
        ("kind(int(f(1)))", True),
        ("struct S { int n; }; S s = f(1); kind(s.n)", True),
        ("struct S { T n; }; S s = f(1); kind(s.n)", False),
        ("auto k = f(1); kind(k)", False),
        ("kind(*f(1))", False),
    ],
)
def test_a_failed_argument_may_be_known_to_be_a_number(text, expected):
    vocabulary = Vocabulary({"kind": tolerant(lambda value: value.has_c_type)}, takes_open=True)
    assert evaluate(text, vocabulary, "cpp") is expected


def typed_value(text, **defines):
    vocabulary = Vocabulary(
        functions={"bits": tolerant(lambda p: getattr(p, "base", p).kind.element.bits)},
        templates={"Pair": lambda a, b: (a, b), "Tag": lambda n: f"tag {n}"},
        unset=lambda kind, unknown: f"{unknown.name} is {kind}",
    )
    program = run(text, vocabulary, "cpp", defines)
    return (program.result or program.functions["f"]).value()


def test_the_vocabulary_says_what_an_unset_value_of_its_type_is():
    text = "struct P { Pair<int, Tag<2>> pair; }; auto f(P const& p) { return p.pair; }"
    assert typed_value(text, **{"p.pair[0]": 5}) == (5, "p.pair[1] is tag 2")
    with pytest.raises(Missing, match=r"p.pair\[0\] has no value"):
        typed_value(text)


def test_an_unknown_pointer_keeps_its_type():
    assert typed_value("auto f(double const* p) { auto q = p; return bits(q); }") == 64
    assert typed_value("auto f(short* p) { return bits(p + i); }") == 16


def test_a_member_alias_may_take_the_name_of_its_template():
    assert typed_value("struct S { using Tag = Tag<3>; using U = Tag; }; S::U") == "tag 3"


def test_a_parameter_without_a_value_hides_nothing_from_a_define():
    text = "template <class Tag> auto f(Tag x) { return x; }"
    assert typed_value(text, x="Tag<4>{}") == "tag 4"


def test_calling_a_parameter_asks_for_it():
    with pytest.raises(Missing, match="t has no value"):
        typed_value("template <class T> auto f(T t) { return t(1, 2); }")


def test_a_constant_reference_to_an_unknown_type_is_a_field():
    holder = "struct S { Other const &other; int n; }; "
    assert typed_value(holder + "S{1, 2}.n") == 2
    with pytest.raises(Error, match="holds a reference"):
        typed_value(holder + "S{1, 2}.other")


def test_a_vocabulary_says_which_values_a_loop_carries_unchanged():
    words = Vocabulary(carried=lambda loop, value: isinstance(value, str))
    text = "a, b = 'type', 1\nfor i in range(n):\n    a = f(a)\n    b += 1"
    variables = run(text, words, "python").variables
    assert variables["a"].value() == "type"
    with pytest.raises(Error):
        variables["b"].value()
