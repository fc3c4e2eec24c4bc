"""The classical shared layouts of a tile: each order, alone, swizzled or padded.

>>> found = swizzled((64, 64), (0, 1), 16, 32)
>>> next(c for c in found if c.swizzle == Swizzle(3, 3, 3)).form
'row-major with Sw<3,3,3>'
>>> padded((32, 32), (1, 0), 32, 32)[0].form
'column-major with 1 element of padding after every 256'
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from tilescope.analysis.memory.bitwise import offset_bits
from tilescope.core.axes import coordinate_axes, flatten
from tilescope.core.gpus import BANK_BYTES
from tilescope.core.layout import Layout, offset_layout
from tilescope.core.swizzle import Offset, Swizzle
from tilescope.ir.bits import bit_count, is_power_of_two
from tilescope.wording import counted

Order = tuple[int, ...]
"""Axes from the slowest to the fastest."""

MOST_PADDING = 0.25
"""Of the tile's own size."""


class XorTerm(NamedTuple):
    """Some `bits` of one index, from `source_bit` up, go into another from `bit` up."""

    axis: int
    bit: int
    source_axis: int
    source_bit: int
    bits: int


class IndexXor(NamedTuple):
    """An XOR among the indices of a row-major array, whose extents need be no powers of two.

    >>> IndexXor((2, 6), (XorTerm(1, 0, 0, 0, 1),))(6)
    7
    """

    shape: tuple[int, ...]
    terms: tuple[XorTerm, ...]

    def __call__(self, number: Offset) -> Offset:
        def index(axis: int) -> Any:
            own = number // math.prod(self.shape[axis + 1 :])
            return own % self.shape[axis] if axis else own

        moved = number
        for axis in {term.axis for term in self.terms}:
            new = old = index(axis)
            for _, bit, source_axis, source_bit, bits in (t for t in self.terms if t.axis == axis):
                new = new ^ index(source_axis) // (1 << source_bit) % (1 << bits) * (1 << bit)
            moved = moved + (new - old) * math.prod(self.shape[axis + 1 :])
        return moved


class Candidate(NamedTuple):
    order: Order
    swizzle: Swizzle | IndexXor | None = None
    interval: int = 0
    padding: int = 0
    """Unused elements after every `interval`."""

    def place(self, number: Offset) -> Offset:
        """The offset of the element that is `number` in `order`: an integer, array or node."""
        if self.swizzle:
            return self.swizzle(number)
        offset: Offset = number + number // self.interval * self.padding if self.padding else number
        return offset

    def extra(self, elements: int) -> int:
        return (elements - 1) // self.interval * self.padding if self.padding else 0

    def layout(self, shape: Sequence[int]) -> Layout:
        axes = coordinate_axes(shape)
        values, sizes = [axes[i].variable for i in self.order], [shape[i] for i in self.order]
        if self.padding and self.interval == sizes[-1]:
            return offset_layout(axes, flatten(values, [*sizes[:-1], sizes[-1] + self.padding]))
        return offset_layout(axes, self.place(flatten(values, sizes)))

    @property
    def form(self) -> str:
        ascending = tuple(sorted(self.order))
        names = {ascending[::-1]: "column-major", ascending: "row-major"}
        order = names.get(self.order, f"dim{self.order[-1]} fastest")
        if self.padding:
            amount = counted(self.padding, "element")
            return f"{order} with {amount} of padding after every {self.interval}"
        return f"{order} with {self.swizzle}" if self.swizzle else order


def numbered_in(order: Order, coordinates: Sequence[Any], shape: Sequence[int]) -> Any:
    """The number of an element, or of each in arrays of them, when axes run in this order."""
    number = 0
    for axis in order:
        number = number * shape[axis] + coordinates[axis]
    return number


def orders(shape: Sequence[int], own: Order | None = None) -> list[Order]:
    """Row-major, column-major, and each other axis fastest. Those most like `own` lead."""
    axes, fastest = tuple(range(len(shape))), own[-1] if own else None
    found = [axes, axes[::-1], *((*axes[:a], *axes[a + 1 :], a) for a in axes)]
    if own and sum(size > 1 for size in shape) > 2:  # So that stages stay apart.
        found.insert(0, own)
    distinct: dict[Order, Order] = {}
    for order in found:
        distinct.setdefault(tuple(axis for axis in order if shape[axis] > 1), order)
    return sorted(distinct.values(), key=lambda order: order[-1] != fastest)


def _line(shape: Sequence[int], order: Order) -> int:
    return next((shape[axis] for axis in reversed(order) if shape[axis] > 1), 1)


def swizzled(shape: Sequence[int], order: Order, bits: int, banks: int) -> list[Candidate]:
    """Every swizzle that changes bank bits and no others, the simplest first."""
    elements, line = math.prod(shape), bit_count(_line(shape, order))
    word, sweep = (offset_bits(n * BANK_BYTES, bits & -bits) for n in (1, banks))
    found = [
        Swizzle(count, base, shift)
        for base in reversed(range(word, sweep))
        for count in range(1, sweep - base + 1)
        if elements % (1 << base + count) == 0
        for shift in range(count, bit_count(elements) - base - count + 1)
    ]
    # Row bits into column bits is what vec, perPhase and maxPhase can say.
    found.sort(key=lambda s: (not s.base + s.bits <= line <= s.source, s.bits))
    return [Candidate(order, swizzle) for swizzle in found]


def padded(
    shape: Sequence[int], order: Order, bits: int, banks: int, most: float = MOST_PADDING
) -> list[Candidate]:
    """Padding after each line, or after each few short ones, the least memory first."""
    elements, line = math.prod(shape), _line(shape, order)
    sweep = offset_bits(banks * BANK_BYTES, bits & -bits)
    powers = [1 << bit for bit in range(sweep)]
    # Lines that are an odd multiple of a vector apart fall on different banks.
    amounts = sorted({*powers, *((power - line) % (2 * power) for power in powers)} - {0})
    found = [Candidate(order, None, line, amount) for amount in amounts]
    intervals = [line << bit for bit in range(1, 4)]
    if is_power_of_two(line) or line == elements:
        intervals = sorted({*intervals, 1 << sweep, 2 << sweep} - {line})
    found += [Candidate(order, None, n, amount) for n in intervals for amount in powers]
    affordable = [c for c in found if 0 < c.extra(elements) < most * elements]
    return sorted(affordable, key=lambda candidate: candidate.extra(elements))
