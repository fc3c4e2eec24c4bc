"""Composable Kernel's coordinate transforms. Each maps an upper index to a lower one.

>>> MergeTransform([4, 6]).lower([15]), XorTransform([8, 4]).lower([5, 2])
([2, 3], [5, 3])

Upper is the side of the user's coordinates, and lower the side of memory. `lower` takes integers
and index nodes alike, and follows the C++: division truncates, nothing wraps and nothing is
clamped. The class names and the `calculate_*` methods are those of the pytensor package.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable, Sequence
from typing import Any

from tilescope import limits
from tilescope.core.axes import row_major
from tilescope.errors import Error, TooLarge, quoted
from tilescope.ir.node import Index, UOp, where

Lengths = Iterable[int]


def whole(value: Any, what: str) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise Error(f"{what} must be an integer, not {quoted(str(value))}") from None


def wholes(values: Any, what: str) -> tuple[int, ...]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise Error(f"{what} must be a tuple of integers, not {quoted(str(values))}")
    numbers = tuple(whole(value, f"each of {what}") for value in values)
    if len(numbers) > limits.AXES:
        raise TooLarge(f"{what} are {len(numbers)}, past the limit of {limits.AXES} dimensions")
    return numbers


class MultiIndex(list[int]):
    """An index: a list that is built from its size."""

    def __init__(self, size: int, values: Iterable[int] | None = None) -> None:
        super().__init__([0] * size if values is None else (whole(v, "an index") for v in values))
        if len(self) != size:
            raise Error(f"expected an index of {size} values, but got {len(self)}")

    def to_list(self) -> list[int]:
        return list(self)

    def copy(self) -> MultiIndex:
        return MultiIndex(len(self), self)


class Transform:
    """Unless a subclass says otherwise, one lower index: `sum(upper * coefficients) + shift`."""

    kind = ""
    """As in CK's `make_KIND_transform`, which takes `arguments`."""
    arguments: tuple[int | tuple[int, ...], ...]
    upper_lengths: tuple[int, ...]
    lower_lengths: tuple[int, ...]
    """What it takes the dimensions below it to be. CK never checks."""
    exact = True
    """If not, `lower_lengths` is only how far it reaches, and a longer dimension is no fault."""
    coefficients: tuple[int, ...] = (1,)
    shift = 0
    valid_from: int | None = None
    valid_below: int | None = None
    """A pad's limits on its upper index."""

    def _set(self, upper: Sequence[int], lower: Sequence[int], *arguments: Any) -> None:
        self.upper_lengths, self.lower_lengths = tuple(upper), tuple(lower)
        self.arguments = arguments
        if min(upper, default=0) < 0:
            raise Error(f"{self} has the negative length {min(upper)}")

    def _reach(self, upper: Sequence[int], *arguments: Any) -> None:
        pairs = zip(upper, self.coefficients, strict=True)
        top = sum(max((length - 1) * step, 0) for length, step in pairs) + self.shift
        self.exact = False
        self._set(upper, [top + 1], *arguments)

    def _require_positive(self, lengths: Sequence[int]) -> None:
        if min(lengths, default=0) < 1:
            raise Error(f"{self} divides by its lengths, so it needs positive ones")

    def lower(self, upper: Sequence[Index], signed: bool = True) -> list[Index]:
        """`signed=False` promises that no upper index that matters is negative."""
        pairs = zip(upper, self.coefficients, strict=True)
        terms = [u if step == 1 else u * step for u, step in pairs if step]
        terms += [self.shift] if self.shift or not terms else []
        return [sum(terms[1:], terms[0])]

    def conditions(self, upper: Sequence[Index]) -> list[Index]:
        """What must hold for an upper index not to be padding."""
        low = [] if self.valid_from is None else [upper[0] >= self.valid_from]
        high = [] if self.valid_below is None else [upper[0] < self.valid_below]
        return [*low, *high]

    def _upper(self, lower: Sequence[int]) -> Sequence[Index]:
        rest, upper = lower[0] - self.shift, [0] * len(self.coefficients)
        for dim, step in sorted(enumerate(self.coefficients), key=lambda pair: -pair[1]):
            if step > 0 and (self.upper_lengths[dim] > 1 or len(upper) == 1):
                upper[dim], rest = divmod(rest, step)
        return upper

    def calculate_lower_index(self, idx_upper: Iterable[int]) -> MultiIndex:
        lower: Any = self.lower(MultiIndex(len(self.upper_lengths), idx_upper))
        return MultiIndex(len(lower), lower)

    def calculate_upper_index(self, idx_lower: Iterable[int]) -> MultiIndex:
        """An upper index that gives `idx_lower`. CK has no such direction, and it may not exist."""
        lower = MultiIndex(len(self.lower_lengths), idx_lower)
        upper: Any = self._upper(lower)
        if self.lower(upper) != lower:
            raise Error(f"found no upper index of {self} that gives {lower}")
        return MultiIndex(len(upper), upper)

    def get_upper_lengths(self) -> list[int]:
        return list(self.upper_lengths)

    def __repr__(self) -> str:
        shown = (str(list(a) if isinstance(a, tuple) else a) for a in self.arguments)
        return f"{self.kind}({', '.join(shown)})"


class PassThroughTransform(Transform):
    kind = "pass_through"

    def __init__(self, length: int) -> None:
        self.length = whole(length, "the length")
        self._set([self.length], [self.length], self.length)


class PadTransform(Transform):
    kind = "pad"

    def __init__(
        self, lower_length: int, left_pad: int, right_pad: int, skip_check: bool = False
    ) -> None:
        length, left, right = wholes([lower_length, left_pad, right_pad], "a length and its pads")
        checks_left, checks_right = self.kind != "right_pad", self.kind != "left_pad"
        self.shift = -left
        if not whole(skip_check, "the flag that skips the check"):
            self.valid_from = left if checks_left else None
            self.valid_below = left + length if checks_right else None
        pads = [left] * checks_left + [right] * checks_right + [True] * bool(skip_check)
        self._set([left + length + right], [length], length, *pads)


class LeftPadTransform(PadTransform):
    kind = "left_pad"

    def __init__(self, lower_length: int, left_pad: int, skip_check: bool = False) -> None:
        super().__init__(lower_length, left_pad, 0, skip_check)


class RightPadTransform(PadTransform):
    kind = "right_pad"

    def __init__(self, lower_length: int, right_pad: int, skip_check: bool = False) -> None:
        super().__init__(lower_length, 0, right_pad, skip_check)


class EmbedTransform(Transform):
    kind = "embed"

    def __init__(self, lengths: Lengths, strides: Lengths) -> None:
        self.lengths, self.strides = wholes(lengths, "the lengths"), wholes(strides, "the strides")
        if len(self.lengths) != len(self.strides):
            raise Error(
                f"the lengths {list(self.lengths)} and the strides {list(self.strides)} "
                "differ in number"
            )
        self.coefficients = self.strides
        self._reach(self.lengths, self.lengths, self.strides)


class UnmergeTransform(Transform):
    kind = "unmerge"

    def __init__(self, lengths: Lengths) -> None:
        self.lengths = wholes(lengths, "the lengths")
        self.coefficients = self.strides = row_major(self.lengths)
        self._set(self.lengths, [math.prod(self.lengths)], self.lengths)


class SliceTransform(Transform):
    kind = "slice"

    def __init__(self, lower_length: int, begin: int, end: int) -> None:
        length, self.shift, end = wholes([lower_length, begin, end], "a length and its bounds")
        self._reach([end - self.shift], length, self.shift, end)


class OffsetTransform(Transform):
    kind = "offset"

    def __init__(self, element_space_size: int, offset: int) -> None:
        length, self.shift = wholes([element_space_size, offset], "a length and its offset")
        self._reach([length], length, self.shift)


class FreezeTransform(Transform):
    kind = "freeze"
    coefficients = ()

    def __init__(self, index: int) -> None:
        self.shift = whole(index, "the frozen index")
        self._reach([], self.shift)


class VectorizeTransform(Transform):
    kind = "vectorize"

    def __init__(self, vector_size: int, upper_length: int) -> None:
        size, length = wholes([vector_size, upper_length], "a vector size and a length")
        self.coefficients = (size,)
        self._reach([length], size, length)


class ReplicateTransform(Transform):
    kind = "replicate"

    def __init__(self, lengths: Lengths) -> None:
        self.lengths = wholes(lengths, "the lengths")
        self._set(self.lengths, [], self.lengths)

    def lower(self, upper: Sequence[Index], signed: bool = True) -> list[Index]:
        return []

    def _upper(self, lower: Sequence[int]) -> Sequence[Index]:
        return [0] * len(self.lengths)


class InsertTransform(ReplicateTransform):
    kind = "insert"

    def __init__(self, length: int) -> None:
        super().__init__([length])
        self.arguments = self.lengths


class MergeTransform(Transform):
    """The last dimension is fastest. The first is not wrapped, so an overrun shows there."""

    kind = "merge"

    def __init__(self, lengths: Lengths) -> None:
        self.lengths = wholes(lengths, "the lengths")
        self._set([math.prod(self.lengths)], self.lengths, self.lengths)
        self._require_positive(self.lengths)

    def lower(self, upper: Sequence[Index], signed: bool = True) -> list[Index]:
        return _digits(upper[0], self.lengths, signed)

    def _upper(self, lower: Sequence[int]) -> Sequence[Index]:
        return UnmergeTransform(self.lengths).lower(lower)


class ModuloTransform(Transform):
    kind = "modulo"
    exact = False

    def __init__(self, modulus: int, upper_length: int) -> None:
        self.modulus, length = wholes([modulus, upper_length], "a modulus and a length")
        self._set([length], [min(self.modulus, length)], self.modulus, length)
        self._require_positive([self.modulus])

    def lower(self, upper: Sequence[Index], signed: bool = True) -> list[Index]:
        return _digits(upper[0], [1, self.modulus], signed)[1:]


class XorTransform(Transform):
    """`(a, b) -> (a, b ^ a % lengths[1])`. `ck::make_xor_transform` leaves out the modulo."""

    kind = "xor"

    def __init__(self, lengths: Lengths, apply_modulo: bool = True) -> None:
        self.lengths, self.apply_modulo = wholes(lengths, "the lengths"), bool(apply_modulo)
        self._set(self.lengths, self.lengths, self.lengths)
        if len(self.lengths) != 2:
            raise Error(f"xor takes two lengths, not {len(self.lengths)}")
        self._require_positive(self.lengths[1:])

    def lower(self, upper: Sequence[Index], signed: bool = True) -> list[Index]:
        a, b = upper
        return [a, b ^ (_digits(a, [1, self.lengths[1]], signed)[1] if self.apply_modulo else a)]

    def _upper(self, lower: Sequence[int]) -> Sequence[Index]:
        return self.lower(lower)

    def __repr__(self) -> str:
        return super().__repr__() + ("" if self.apply_modulo else " without modulo")


def _digits(value: Index, lengths: Sequence[int], signed: bool) -> list[Index]:
    """Row-major digits by C's division: those of a negative number are all negative."""

    def unsigned(number: Index) -> list[Index]:
        quotients = [number // stride if stride > 1 else number for stride in row_major(lengths)]
        return [quotients[0], *(q % n for q, n in zip(quotients[1:], lengths[1:], strict=True))]

    if not signed or (value.lo if isinstance(value, UOp) else value) >= 0:
        return unsigned(value)
    if not isinstance(value, UOp):
        return [-digit for digit in unsigned(-value)]
    pairs = zip(unsigned(-value), unsigned(value), strict=True)
    return [where(value < 0, -below, above) for below, above in pairs]
