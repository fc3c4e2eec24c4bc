"""From a flat function back to structure: nested strides, then as few swizzles as will do.

>>> from tilescope.ir.node import var
>>> row, col = var("row", 8), var("col", 64)
>>> print(fit_strides(row * 64 + (col ^ row * 8), [row, col]))
Sw<3,3,3> o (8,64):(64,1)

Every fit is proved before it is returned.
"""

import random
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import NamedTuple

from tilescope.core.axes import Axis
from tilescope.core.layout import offset_layout
from tilescope.core.strides import Probes, Strides, find_strides
from tilescope.core.swizzle import Swizzle
from tilescope.ir.bits import set_bits
from tilescope.ir.evaluate import evaluate
from tilescope.ir.node import Index, UOp

_WIDEST_SEARCHED_SWIZZLE = 8
_SAMPLES = 48


class Swizzled(NamedTuple):
    """`strides` give an offset, to which each of `swizzles` is applied in turn."""

    strides: Strides
    swizzles: tuple[Swizzle, ...] = ()

    def offset(self, index: Sequence[Index]) -> UOp:
        return reduce(lambda x, swizzle: swizzle(x), self.swizzles, self.strides.offset(index))

    def __str__(self) -> str:
        def nested(field: int) -> str:
            axes = [[str(mode[field]) for mode in modes] for modes in self.strides.modes]
            return _tuple([_tuple(digits or ["10"[field]]) for digits in axes])

        base = [str(self.strides.base)] if self.strides.base else []
        return " o ".join([*map(str, self.swizzles[::-1]), *base, f"{nested(0)}:{nested(1)}"])


def _tuple(items: Sequence[str]) -> str:
    return items[0] if len(items) == 1 else f"({','.join(items)})"


def fit_strides(value: UOp, variables: Sequence[UOp]) -> Swizzled | None:
    """Plain strides if they will do, else one swizzle, else (for a linear map) several."""
    if strides := find_strides(value, variables):
        return Swizzled(strides)
    if value.lo < 0:
        from tilescope.ir.solve import minimum

        if minimum(value) < 0:
            return None
    several = _by_elimination(value, variables)
    if several and len(several.swizzles) == 1:
        return several
    return _by_trying_each_swizzle(value, variables) or several


def swizzles_within(width: int) -> Iterator[Swizzle]:
    """The swizzles of `width`-bit offsets, the usual kind (a positive shift) and narrow first."""
    for sign in (1, -1):
        for bits in range(1, _WIDEST_SEARCHED_SWIZZLE + 1):
            for shift in range(bits, width - bits + 1):
                for base in range(width - bits - shift + 1):
                    yield Swizzle(bits, base, sign * shift)


def _unswizzled(value: UOp, variables: Sequence[UOp], undo: Sequence[Swizzle]) -> Swizzled | None:
    """A swizzle is its own inverse, so applying it again must leave plain strides."""
    strides = find_strides(reduce(lambda x, swizzle: swizzle(x), undo, value), variables)
    return Swizzled(strides, tuple(undo[::-1])) if strides else None


def _by_trying_each_swizzle(value: UOp, variables: Sequence[UOp]) -> Swizzled | None:
    probes, rng = Probes.of(value, variables), random.Random(0)
    points = [[rng.randrange(size) for size in probes.sizes] for _ in range(_SAMPLES)]
    (values,) = evaluate([value], dict(zip(variables, zip(*points, strict=True), strict=True)))
    samples = list(zip(points, values.tolist(), strict=True))
    for swizzle in swizzles_within(min(value.hi.bit_length(), 48)):
        strides = probes.strides(swizzle)
        plausible = all(strides.at(point) == swizzle(offset) for point, offset in samples)
        if plausible and (found := _unswizzled(value, variables, [swizzle])):
            return found
    return None


def _by_elimination(value: UOp, variables: Sequence[UOp]) -> Swizzled | None:
    """Row operations that leave one bit in each column of the bit matrix are one-bit swizzles."""
    bases = offset_layout([Axis(*variable.arg) for variable in variables], value).bases
    if bases is None:
        return None
    columns = [column for vectors in bases.values() for (column,) in vectors if column]
    columns.sort(key=lambda column: (column.bit_count(), column))
    undo: list[Swizzle] = []
    pivots = 0
    for i in range(len(columns)):
        if not (free := columns[i] & ~pivots):
            return None  # Two inputs cancel, which no bijection of strides can do.
        source = free.bit_length() - 1
        pivots |= 1 << source
        for destination in set_bits(columns[i] ^ 1 << source):
            step = Swizzle(1, min(source, destination), source - destination)
            columns = [step(column) for column in columns]
            _append_merged(undo, step)
    return _unswizzled(value, variables, undo)


def _append_merged(swizzles: list[Swizzle], step: Swizzle) -> None:
    """Widen an earlier swizzle by the one-bit `step`, if nothing between depends on the order."""
    for i, earlier in reversed(list(enumerate(swizzles))):
        adjoins = step.base in (earlier.base - 1, earlier.base + earlier.bits)
        if earlier.shift == step.shift and adjoins and earlier.bits < abs(step.shift):
            swizzles[i] = Swizzle(earlier.bits + 1, min(earlier.base, step.base), step.shift)
            return
        feeds_step = 0 <= step.source - earlier.destination < earlier.bits
        if feeds_step or 0 <= step.destination - earlier.source < earlier.bits:
            break
    swizzles.append(step)
