"""How far data must move to get from one distribution to another, and which bits move.

>>> from tilescope.core.layout import linear
>>> before = linear({"register": [[1]], "lane": [[2]]}, {"x": 4})
>>> after = linear({"register": [[2]], "lane": [[1]]}, {"x": 4})
>>> cost = conversion_cost(before, after)
>>> cost.level, str(cost.moves[1])
('warp', 'index bit 0: register bit 0 -> lane bit 0')

Each value comes from the nearest thread that holds it, so where data is replicated the answer can
be lower than what a compiler does. It is a class and counts, never cycles.
"""

import math
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, get_args

import numpy as np

from tilescope.analysis.memory.addresses import require_points
from tilescope.analysis.memory.reasons import axis_words, element_text
from tilescope.core.axes import HARDWARE, Role, flatten, shape_text
from tilescope.core.f2 import Subspace, pack
from tilescope.core.gpus import Target
from tilescope.core.layout import Layout
from tilescope.core.views import distribution
from tilescope.errors import Error
from tilescope.ir.bits import set_bits
from tilescope.ir.evaluate import Array, tabulate

Level = Literal["none", "registers", "warp", "shared", "cluster"]
LEVELS: tuple[Level, ...] = get_args(Level)

MEANINGS: dict[Level, str] = {
    "none": "every value is already in its register",
    "registers": "values stay in their threads, and only change registers",
    "warp": "values move between the lanes of a warp, which shuffles can do",
    "shared": "values move between warps, which takes shared memory",
    "cluster": "values move between blocks, which takes distributed shared memory",
}

Bit = tuple[Role, int]


class MovedBit(NamedTuple):
    """A bit of the destination's hardware index that means something else in the source."""

    element: str
    """The coordinate bits that it selects."""
    sources: tuple[Bit, ...]
    """The source's bits that select the same; none where the destination holds copies."""
    destination: Bit

    def __str__(self) -> str:
        *before, after = (f"{role} bit {bit}" for role, bit in (*self.sources, self.destination))
        if not before:
            return f"{after} holds copies afterwards"
        return f"{self.element}: {' ^ '.join(before)} -> {after}"


class Journey(NamedTuple):
    """One value. Places are (register, lane, warp, block)."""

    element: tuple[int, ...]
    source: tuple[int, ...]
    destination: tuple[int, ...]

    def __str__(self) -> str:
        before, after = (
            ", ".join(
                f"{role} {place[i]}"
                for i, role in reversed(list(enumerate(HARDWARE)))
                if role is not Role.BLOCK or self.source[i] or self.destination[i]
            )
            for place in (self.source, self.destination)
        )
        return f"element {element_text(self.element)} goes from {before} to {after}"


@dataclass(frozen=True)
class ConversionCost:
    level: Level
    """The farthest that any value must move."""
    counts: tuple[int, ...]
    """The destination's values by how far each moves, in the order of the levels."""
    moves: tuple[MovedBit, ...] = field(repr=False)
    """Empty unless both layouts are linear."""
    example: Journey | None = field(repr=False)
    """One of the values that move farthest."""

    @property
    def reason(self) -> str:
        return MEANINGS[self.level]


def conversion_cost(
    source: Layout, destination: Layout, target: Target | None = None
) -> ConversionCost:
    before, after = distribution(source, target), distribution(destination, target)
    _require_comparable(before, after)
    sizes = tuple(map(max, before.in_sizes, after.in_sizes))
    (had, owners), (wanted, places) = _values(before, sizes), _values(after, sizes)
    elements = math.prod(before.out_sizes)
    counts, example = [], None
    for level in range(len(LEVELS)):
        # A place is a number with the register fastest: dividing names its thread, warp or block.
        unit = math.prod(sizes[:level])
        near = _among(places // unit * elements + wanted, owners // unit * elements + had)
        counts.append(int(near.sum()))
        if level and counts[-1]:
            element, place = wanted[near][0], places[near][0]
            owner = owners[(had == element) & (owners // unit == place // unit)][0]
            ends = (_digits(number, sizes[::-1])[::-1] for number in (owner, place))
            example = Journey(_digits(element, before.out_sizes), *ends)
        wanted, places = wanted[~near], places[~near]
        if not len(wanted):
            counts += [0] * (len(LEVELS) - len(counts))
            return ConversionCost(LEVELS[level], tuple(counts), _moves(before, after), example)
    missing = element_text(_digits(wanted[0], before.out_sizes))
    raise Error(f"the destination holds element {missing}, which no thread of the source has")


def _require_comparable(before: Layout, after: Layout) -> None:
    if before.out_sizes != after.out_sizes:
        raise Error(
            f"the source is a {shape_text(before.out_sizes)} tile, "
            f"but the destination is {shape_text(after.out_sizes)}"
        )
    (_, lanes, warps, _), (_, new_lanes, new_warps, _) = before.in_sizes, after.in_sizes
    if lanes != new_lanes and (warps if lanes < new_lanes else new_warps) > 1:
        raise Error(f"the source has warps of {lanes} lanes, but the destination of {new_lanes}")
    require_points(max(before.points, after.points, math.prod(before.out_sizes)))


def _values(layout: Layout, sizes: tuple[int, ...]) -> tuple[Array, Array]:
    """(the row-major number of the element, the number of the place) for each value held."""
    element = flatten(layout.expressions, layout.out_sizes)
    place = flatten(layout.variables[::-1], sizes[::-1])
    tables = tabulate([element, place, layout.mask], layout.variables[::-1])
    elements, places, valid = (table.ravel().astype(np.int64) for table in tables)
    return elements[valid != 0], places[valid != 0]


def _among(keys: Array, known: Array) -> Array:
    """`np.isin`, without the slow `np.unique` inside it."""
    ordered = np.append(np.sort(known), np.iinfo(known.dtype).max)
    found: Array = ordered[np.searchsorted(ordered, keys)] == keys
    return found


def _digits(number: int, sizes: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(map(int, np.unravel_index(number, sizes)))


def _moves(before: Layout, after: Layout) -> tuple[MovedBit, ...]:
    if before.bases is None or after.bases is None:
        return ()
    old, new = _bits(before), _bits(after)
    sizes, words = before.out_sizes, axis_words(before.out_sizes)
    span, names = Subspace(pack(basis, sizes) for basis in old.values()), list(old)
    moves = []
    for bit, basis in new.items():
        combination = span.solve(pack(basis, sizes))
        if old.get(bit) != basis and combination is not None:
            selected = [
                (word, b) for word, v in zip(words, basis, strict=True) for b in set_bits(v)
            ]
            element = " ^ ".join(f"{word} bit {b}" for word, b in selected)
            moves.append(MovedBit(element, tuple(names[i] for i in set_bits(combination)), bit))
    return tuple(moves)


def _bits(layout: Layout) -> dict[Bit, list[int]]:
    bases = layout.bases or {}
    return {(role, bit): basis for role in HARDWARE for bit, basis in enumerate(bases[role])}
