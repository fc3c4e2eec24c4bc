"""What a text suggests for flags and enums."""

import pytest

from tilescope.interpreter.likely import Clues
from tilescope.syntax.cpp.statements import parse


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("template <bool x> struct S {};", ["0", "1"]),
        ("template <bool x = true> struct S {};", ["1", "0"]),
        ("void f() { if (P::x == KindEnum::HALF) g(); }", ["KindEnum::HALF"]),
        ("enum struct Order { A, B }; void f() { if (P::x == Order::B) g(); }", ["Order::B"]),
        ("int n = P::x == 3 ? 1 : 2;", ["3"]),
        ("void f() { if (P::x == P::y) g(); }", []),
    ],
)
def test_flags_and_enums_have_likely_values(text, values):
    assert list(Clues(parse(text)).about("P::x")) == values
