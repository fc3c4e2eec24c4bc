"""What a register holds in every thread of the block, and on every trip of a leap.

Only the low bits of a value mean anything: whoever reads it cuts it to the type that it wants.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from tilescope.kernels.leaps import TripsDiffer
from tilescope.kernels.trace import Lanes

Words = NDArray[np.int64]

EVERYWHERE: Lanes = np.ones(1, np.bool_)
_ZERO: Words = np.zeros(1, np.int64)


class RegisterValue:
    """`bits + drift`. Never changed, so a copy of the registers is a copy of a dictionary.

    `bits` has one entry, one for each thread, or in a leap a row of those for each trip. `drift` is
    a column with an entry for each trip, and starts at 0. `unknown` marks threads. `taint` is a set
    of `Taints`.
    """

    __slots__ = ("bits", "drift", "taint", "unknown")

    def __init__(
        self, bits: Words, unknown: Lanes | None = None, taint: int = 0, drift: Words | None = None
    ) -> None:
        self.bits, self.unknown, self.taint, self.drift = bits, unknown, taint, drift

    @property
    def whole(self) -> Words:
        return self.bits if self.drift is None else self.bits + self.drift

    @property
    def uniform(self) -> bool:
        return self.bits.size == 1 and self.drift is None and self.unknown is None

    @property
    def plainly_zero(self) -> bool:
        """As the block's index is. Its product with a stride does not rest on the stride."""
        return not self.taint and self.uniform and not self.bits[0]

    def tainted(self, taint: int) -> "RegisterValue":
        if not taint & ~self.taint:
            return self
        return RegisterValue(self.bits, self.unknown, self.taint | taint, self.drift)


class Taints:
    """Gives a bit to each thing that a value can depend on."""

    SHARED, LOCAL, OTHER_BLOCK = 1, 2, 4
    """The value was made from a generic address in that memory."""

    def __init__(self) -> None:
        self._bits: dict[tuple[str, str], int] = {}
        """By a clause and its detail. An assumption has no clause."""
        self.assumed = 0

    def cause(self, clause: str, detail: str = "") -> int:
        """Something that is not known. The details of one clause share its `{}`."""
        return self._bits.setdefault((clause, detail), 8 << len(self._bits))

    def assumption(self, name: str) -> int:
        bit = self._bits.setdefault(("", name), 8 << len(self._bits))
        self.assumed |= bit
        return bit

    def names(self, taint: int) -> list[str]:
        taint &= self.assumed
        return [name for (_, name), bit in self._bits.items() if bit & taint] if taint else []

    def causes(self, taint: int) -> str:
        taint &= ~self.assumed
        details: dict[str, list[str]] = {}
        for (clause, detail), bit in self._bits.items():
            if bit & taint:
                details.setdefault(clause, []).append(detail)
        found = [
            clause.replace("{}", ", ".join(own[:6] + ["..."] * (len(own) > 6)))
            for clause, own in details.items()
        ]
        return " and ".join(found[:3]) or "a register that nothing has set"


def number(value: int, taint: int = 0) -> RegisterValue:
    return RegisterValue(np.array([value % (1 << 64)], np.uint64).view(np.int64), None, taint)


def unknown(taint: int) -> RegisterValue:
    return RegisterValue(_ZERO, EVERYWHERE, taint)


def either(a: Lanes | None, b: Lanes | None) -> Lanes | None:
    if a is None or b is EVERYWHERE:
        return b
    return a if b is None or a is EVERYWHERE else a | b


def marked(threads: Lanes) -> Lanes | None:
    """`threads` as a value's `unknown`, which is the same on every trip."""
    if threads.ndim == 2:
        if (threads != threads[0]).any():
            raise TripsDiffer
        threads = threads[0]
    return None if not threads.any() else EVERYWHERE if threads.all() else threads


def gathered(bits: Words, missing: Lanes | None, taint: int) -> RegisterValue:
    """A value of these bits, with their drift taken out if all threads share it."""
    if bits.ndim == 2:
        drift = bits[:, :1] - bits[0, 0]
        if bits.shape[1] == 1 or (bits - drift == bits[0]).all():
            return RegisterValue(bits[0].copy(), missing, taint, drift if drift.any() else None)
    return RegisterValue(bits, missing, taint)


def apply(function: Callable[..., Words], *values: RegisterValue) -> RegisterValue:
    missing, taint = None, 0
    for value in values:
        missing, taint = either(missing, value.unknown), taint | value.taint
    if missing is EVERYWHERE:
        return unknown(taint)
    return gathered(function(*[value.whole for value in values]), missing, taint)


def low_bits(bits: Words, width: int, signed: bool = False) -> Words:
    if width >= 64:
        return bits
    return bits << 64 - width >> 64 - width if signed else bits & (1 << width) - 1


def fitted(value: RegisterValue, width: int, signed: bool = False) -> RegisterValue:
    """The low `width` bits, extended."""
    if width >= 64 or value.unknown is EVERYWHERE:
        return value
    bits = low_bits(value.bits, width, signed)
    if value.drift is not None:
        lowest = -(1 << width - 1) if signed else 0
        low, high = (
            int(bits.min()) + int(value.drift.min()),
            int(bits.max()) + int(value.drift.max()),
        )
        if low < lowest or high >= lowest + (1 << width):
            return apply(lambda whole: low_bits(whole, width, signed), value)
    return RegisterValue(bits, value.unknown, value.taint, value.drift)


def add(a: RegisterValue, b: RegisterValue) -> RegisterValue:
    drift = a.drift if b.drift is None else b.drift if a.drift is None else a.drift + b.drift
    return RegisterValue(a.bits + b.bits, either(a.unknown, b.unknown), a.taint | b.taint, drift)


def negative(a: RegisterValue) -> RegisterValue:
    return RegisterValue(-a.bits, a.unknown, a.taint, None if a.drift is None else -a.drift)


def multiply(a: RegisterValue, b: RegisterValue) -> RegisterValue:
    if a.plainly_zero or b.plainly_zero:
        return a if a.plainly_zero else b
    for factor, other in ((b, a), (a, b)):
        if factor.uniform:
            drift = None if other.drift is None else other.drift * factor.bits
            return RegisterValue(other.bits * factor.bits, other.unknown, a.taint | b.taint, drift)
    return apply(np.multiply, a, b)


def select(choice: RegisterValue, a: RegisterValue, b: RegisterValue) -> RegisterValue:
    """`a` where the predicate holds. Where it is not known, what `a` and `b` agree on."""
    first = choice.whole & 1 != 0
    if choice.unknown is None and (first.all() or not first.any()):
        return (a if first.flat[0] else b).tainted(choice.taint)
    return blend(first, choice.unknown, a, b, choice.taint)


def blend(
    first: Lanes, both: Lanes | None, a: RegisterValue, b: RegisterValue, taint: int
) -> RegisterValue:
    """`a` in the threads `first` and `b` in the rest, but either one in the threads `both`."""
    taint |= a.taint | b.taint
    if a.unknown is EVERYWHERE and b.unknown is EVERYWHERE:
        return unknown(taint)
    missing = None
    if a.unknown is not None or b.unknown is not None:
        in_a, in_b = (False if v.unknown is None else v.unknown for v in (a, b))
        missing = np.where(first, in_a, in_b)
        if both is not None:
            missing = missing | both & (in_a | in_b)
    if both is not None:
        missing = either(missing, both & (a.whole != b.whole))
    missing = None if missing is None else marked(missing)
    return gathered(np.where(first, a.whole, b.whole), missing, taint)
