"""Positions as people type them, for every command and option that takes one.

>>> integers("(0x10, 42)"), by_name("lane = 5, warp=0:2")
([16, 42], [('lane', '5'), ('warp', '0:2')])
>>> position("0x8:0x10"), position("0-7"), position("."), position("-1"), position("x")
(slice(8, 16, None), slice(0, 8, None), slice(None, None, None), -1, None)
"""

import re

from tilescope.errors import Error, quoted

_DIGITS = r"(?:0[xX][0-9a-fA-F]{1,30}|0[bB][01]{1,64}|[0-9]{1,30})"
_BOUND = rf"\s*(-?{_DIGITS})?\s*"


def _value(number: str) -> int:
    return int(number, 10 if number.lstrip("-").isdigit() else 0)


def position(word: str) -> int | slice | None:
    """`5`, `0:8` (which stops before 8), `0:8:2`, `0-7` (which includes 7), or `:`, `.` or `*`."""
    if word in (".", "*"):
        return slice(None)
    if re.fullmatch(f"-?{_DIGITS}", word):
        return _value(word)
    if inclusive := re.fullmatch(rf"({_DIGITS})\s*-\s*({_DIGITS})", word):
        return slice(_value(inclusive[1]), _value(inclusive[2]) + 1)
    if bounds := re.fullmatch(f"{_BOUND}:{_BOUND}(?::{_BOUND})?", word):
        return slice(*(bound and _value(bound) for bound in bounds.groups()))
    return None


def words(text: str) -> list[str]:
    """The parts of `17,42`, `(17, 42)` or `lane = 5 warp=3`."""
    return re.split(r"[\s,]+", "=".join(map(str.strip, text.split("="))).strip("()[], \t\n"))


def by_name(text: str) -> list[tuple[str, str]]:
    """(name, value) for each part. The value is empty where the part has no `=`."""
    return [(name, value) for name, _, value in (word.partition("=") for word in words(text))]


def integers(text: str) -> list[int]:
    found = list(map(position, words(text)))
    numbers = [number for number in found if isinstance(number, int)]
    if numbers != found:
        raise Error(f"{quoted(text)} is not a list of integers, such as 17,42")
    return numbers
