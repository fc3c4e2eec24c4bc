"""Which lanes, warps, registers or bits all the mismatches have in common."""

import math
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from tilescope.core.axes import shape_text
from tilescope.core.inverse import inverse
from tilescope.core.layout import Layout
from tilescope.core.views import distribution, kind_of, storage, tensor_shape
from tilescope.errors import Error
from tilescope.ir.bits import bit_count, set_bits
from tilescope.ir.evaluate import Array
from tilescope.tensors.diff.significance import is_significant
from tilescope.tensors.diff.tally import Faults

_VALUES_LISTED = 4
_MOST_RUNS = 8
_TILES_NAMED = 8


class Blame(NamedTuple):
    bits: dict[str, int]
    findings: list[str]
    volume: float = math.inf
    """How many elements the findings point at."""


class _Common(NamedTuple):
    """The bits of one axis that are the same in every mismatch, but not in the whole tensor."""

    axis: str
    mask: int
    value: int


def tile_of(layout: Layout, shape: Sequence[int]) -> tuple[int, ...]:
    """The layout's tile, with a 1 for each leading axis of the tensor that it does not cover."""
    tile = tensor_shape(layout)
    if not 0 < len(tile) <= len(shape) or not all(tile):
        raise Error(
            f"the layout's {shape_text(tile)} tile does not fit a {shape_text(shape)} tensor",
            hint="the layout covers the tensor's last axes; --shape gives a flat file its shape",
        )
    return (1,) * (len(shape) - len(tile)) + tile


def places_of(layout: Layout) -> Layout:
    """Coordinate to its first owner, or to its offset."""
    kind = kind_of(layout)
    if kind == "distribution":
        return inverse(distribution(layout))
    return inverse(layout) if kind == "map" else storage(layout)


def blame(faults: Faults, layout: Layout | None) -> Blame:
    if layout is None or faults.tile is None or faults.folded is None:
        return _by_coordinate(faults)
    places = places_of(layout)
    held = places.valid().ravel()
    wrong = faults.folded.ravel() > 0
    if stray := int(faults.folded.ravel()[~held].sum()):
        return Blame({}, [f"{stray:,} of the wrong elements are ones that the layout leaves out."])
    weights = _elements_per_cell(faults.shape, faults.tile).ravel() * held
    tables = {n: t.ravel() for n, t in zip(places.outputs, places.table(), strict=True)}
    common, matching = [], held.copy()
    for name, table in tables.items():
        mask = _varying(table[weights > 0]) & ~_varying(table[wrong])
        common.append(_Common(name, mask, int(table[wrong][0]) & mask))
        matching &= table & mask == common[-1].value
    width = sum(map(bit_count, places.out_sizes))
    if not _bits_are_significant(faults, common, int(weights[matching].sum()), width):
        common, matching = [_Common(name, 0, 0) for name in tables], held.copy()
    phrases = []
    for bits, table in zip(reversed(common), reversed(tables.values()), strict=True):
        seen, possible = np.unique(table[wrong]), np.unique(table[matching & (weights > 0)])
        narrower = matching & np.isin(table, seen)
        share = weights[narrower].sum() / weights[matching].sum()
        # A long list, or one that rules out little, is only the shadow of some other shape.
        telling = share <= 0.5 and len(number_runs(seen.tolist())) <= _MOST_RUNS
        if telling and is_significant(faults.count, share, _subsets(possible, seen)):
            matching = narrower
            phrases.append(f"{bits.axis} {_alternatives(seen.tolist())}")
        elif bits.mask and len(possible) <= _VALUES_LISTED:
            phrases.append(f"{bits.axis} {_alternatives(possible.tolist())}")
        elif bits.mask:
            phrases.append(_bit_phrase(bits))
    return _blamed(common, phrases, faults.count, int(weights[matching].sum()))


def _varying(values: Array) -> int:
    return int(np.bitwise_or.reduce(values ^ values[0]))


def _subsets(possible: Array, seen: Array) -> float:
    return float(min(math.comb(len(possible), min(len(seen), 64)) * len(possible), 10**300))


def _elements_per_cell(shape: Sequence[int], tile: Sequence[int]) -> Array:
    """How many elements of the tensor fold onto each cell of the tile."""
    along = [-((np.arange(n) - size) // n) for size, n in zip(shape, tile, strict=True)]
    counts: Array = math.prod(np.ix_(*along), start=np.ones((), np.int64))
    return counts


def _bits_are_significant(faults: Faults, common: list[_Common], matching: int, width: int) -> bool:
    fixed = sum(bits.mask.bit_count() for bits in common)
    patterns = math.comb(max(width, fixed), fixed) << fixed
    return is_significant(faults.count, matching / faults.size, patterns)


def _by_coordinate(faults: Faults) -> Blame:
    common, matching = [], 1
    for axis, size in enumerate(faults.shape):
        every = (1 << bit_count(size)) - 1
        mask = every & ~(faults.ever_set[axis] ^ faults.always_set[axis])
        common.append(_Common(f"dim{axis}", mask, faults.always_set[axis] & mask))
        matching *= _count_below(size, mask, common[-1].value)
    if not _bits_are_significant(faults, common, matching, sum(map(bit_count, faults.shape))):
        return Blame({}, [])
    # Bits above all the varying ones only bound a region, which is said better as a range.
    patterned = any(
        bits.mask & (1 << (low ^ high).bit_length()) - 1
        for bits, low, high in zip(common, faults.lowest, faults.highest, strict=True)
    )
    phrases = [_bit_phrase(bits) for bits in common if bits.mask and patterned]
    return _blamed(common, phrases, faults.count, matching)


def _count_below(size: int, mask: int, value: int) -> int:
    """How many of 0 to size - 1 have `value` in the bits of `mask`."""
    count = 0
    for bit in set_bits(size):
        prefix = size >> bit + 1 << bit + 1
        if not ((prefix ^ value) & mask) >> bit:
            count += 1 << bit - (mask & (1 << bit) - 1).bit_count()
    return count


def _as_dict(common: Iterable[_Common]) -> dict[str, int]:
    return {f"{c.axis}[{bit}]": c.value >> bit & 1 for c in common for bit in set_bits(c.mask)}


def number_runs(numbers: Sequence[int]) -> list[str]:
    """[0, 1, 2, 5] as ["0-2", "5"]."""
    runs = [
        [n for _, n in group] for _, group in groupby(enumerate(numbers), lambda p: p[1] - p[0])
    ]
    return [text for r in runs for text in ([f"{r[0]}-{r[-1]}"] if len(r) > 2 else map(str, r))]


def _alternatives(numbers: Sequence[int]) -> str:
    *most, last = number_runs(numbers)
    return f"{', '.join(most)} or {last}" if most else last


def _bit_phrase(bits: _Common) -> str:
    states = []
    for word, chosen in (("set", bits.value), ("clear", bits.mask & ~bits.value)):
        if chosen:
            noun = "bit" if chosen.bit_count() == 1 else "bits"
            states.append(f"{noun} {', '.join(number_runs(set_bits(chosen)))} {word}")
    article = "an" if bits.axis[0] in "aeiou" else "a"
    return f"{article} {bits.axis} with {' and '.join(states)}"


def _blamed(common: list[_Common], phrases: Sequence[str], count: int, matching: int) -> Blame:
    if not phrases:
        return Blame(_as_dict(common), [])
    extent = "All" if count == matching else f"{count:,} of the"
    sentence = (
        f"Every wrong element is in {'; '.join(phrases)}. "
        f"{extent} {matching:,} elements there are wrong."
    )
    return Blame(_as_dict(common), [sentence], matching)


def wrong_tiles(faults: Faults) -> list[str]:
    if faults.tile is None or faults.wrong_tiles is None or faults.wrong_tiles.size == 1:
        return []
    tile, total = shape_text(faults.tile), faults.wrong_tiles.size
    if faults.wrong_tiles.all():
        return [f"All {total:,} tiles of {tile} have wrong elements."]
    found = np.flatnonzero(faults.wrong_tiles)
    first = np.unravel_index(found[:_TILES_NAMED], faults.wrong_tiles.shape)
    names = [f"({', '.join(map(str, place))})" for place in zip(*first, strict=True)]
    names += [f"and {len(found) - len(names):,} more"] * (len(found) > len(names))
    return [f"Of {total:,} tiles of {tile}, these have wrong elements: {', '.join(names)}."]
