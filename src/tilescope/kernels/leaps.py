"""When to leap over many trips of a loop, whichever vendor's code it is.

A leap guesses that each register goes on changing as it did over the last few trips, runs the body
once on the guessed registers of many trips together, and checks that each trip ends with what the
next was guessed to start with. The first trip starts from the truth, so by induction every trip up
to the first wrong guess is exact. Only those are kept.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

PERIODS = (1, 2, 3, 4, 6, 8, 10)
"""Trips that are tried as one, for rings of stages with a phase bit."""

LEAP_WEIGHT = 4
"""How many steps an instruction of a leap counts as."""

_FIRST_LEAP, _LONGEST_LEAP = 64, 256
_Registers = TypeVar("_Registers")


class TripsDiffer(Exception):
    """The trips of a leap cannot be run together."""

    def __init__(self, alike: int = 0) -> None:
        self.alike = alike
        """How many of the first still can."""


@dataclass
class LeapPace(Generic[_Registers]):
    """One loop's attempts. Each failure tries another period, and then waits ever longer."""

    history: list[_Registers] = field(default_factory=list)
    leapt: int = 0
    """Trips that leaps have covered."""
    failures: int = 0
    rest: int = 1
    """Trips to run one by one before the next leap is tried."""

    def come_round(
        self,
        registers: Callable[[], _Registers],
        leap: Callable[[_Registers, _Registers, int, int], int],
        is_spent: Callable[[], bool],
    ) -> None:
        """`leap(before, after, period, reach)` runs `period` trips up to `reach` times.

        It says how many times. `before` and `after` are the registers one period apart.
        """
        if not PERIODS or self.rest > 1:
            self.rest -= 1
            return
        period = PERIODS[self.failures % len(PERIODS)]
        self.history.append(registers())
        if len(self.history) <= period:
            return
        before, after, reach = self.history[-1 - period], self.history[-1], _FIRST_LEAP
        while True:
            trips = leap(before, after, period, reach)
            self.leapt += trips * period
            if trips < reach or is_spent():
                break
            reach = _LONGEST_LEAP
        self.history = [registers()]
        if trips < 8 and reach == _FIRST_LEAP:
            self.failures += 1
            if self.failures % len(PERIODS) == 0:
                self.history, self.rest = [], 16 << 2 * (self.failures // len(PERIODS))
