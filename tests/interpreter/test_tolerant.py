"""Functions that need only some of their arguments."""

import pytest

from tilescope.errors import Error, Missing
from tilescope.interpreter.program import Vocabulary, evaluate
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
