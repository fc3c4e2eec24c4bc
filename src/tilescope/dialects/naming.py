"""Names for the layouts that are found in a log or a dump."""

from collections import Counter
from collections.abc import Iterable
from typing import TypeVar

from tilescope import limits
from tilescope.errors import TooLarge

T = TypeVar("T")


def uniquely_named(labelled: Iterable[tuple[str, T]], most: int = limits.PRINTS) -> dict[str, T]:
    """Each value under its label, with a number from the label's second use on.

    >>> uniquely_named([("box", 1), ("tile", 2), ("box", 3)])
    {'box': 1, 'tile': 2, 'box#2': 3}
    """
    named: dict[str, T] = {}
    uses: Counter[str] = Counter()
    for label, value in labelled:
        if len(named) >= most:
            raise TooLarge(f"the text holds more than {most:,} layouts", hint="paste a part of it")
        uses[label] += 1
        named[label if uses[label] == 1 else f"{label}#{uses[label]}"] = value
    return named
