"""How much of an array's memory is padding, and which order of its dimensions wastes least."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import permutations

from tilescope.core.axes import shape_text
from tilescope.core.story import Section, Story
from tilescope.dialects.xla.shape import MERGED, TiledShape, tile_text
from tilescope.wording import aligned, counted

UNITS = "BKMGTPE"
_MOST_ORDERS = 10_000
_LISTED = 10
_USUAL_TILES = ((8, 128),)
_ROUNDING = 0.01
"""A report prints three or four digits."""


@dataclass(frozen=True)
class XlaArray:
    shape: TiledShape
    reported_bytes: float = 0
    """The size that a memory report gives it."""
    neighbours: tuple[tuple[str, "XlaArray"], ...] = ()
    """All the arrays of its text, by name, the most wasteful first."""

    @property
    def hides_tiling(self) -> bool:
        least = self.shape.padded_bytes * (1 + _ROUNDING)
        return not self.shape.tiles and self.reported_bytes > least

    @property
    def taken_bytes(self) -> float:
        return self.reported_bytes if self.hides_tiling else self.shape.padded_bytes

    @property
    def wasted_bytes(self) -> float:
        return self.taken_bytes - self.shape.data_bytes

    def warnings(self) -> Sequence[str]:
        notes = ["a dynamic dimension is taken at its bound"] * self.shape.dynamic
        if self.hides_tiling:
            notes.append(
                f"the report gives this array {size_text(self.reported_bytes)} but leaves out its "
                "tiles, so the offsets shown are those without tiles"
            )
        return notes

    def story(self, index: Sequence[int] | None = None) -> Story:
        sections = [Section("Padding", tuple(self._padding()))]
        if self.shape.tiles:
            sections.append(Section("Tiles", tuple(_stages(self.shape, index))))
        if len(self.neighbours) > 1:
            sections.append(Section("Arrays of the text, by padding", tuple(self._table())))
        return Story(tuple(sections))

    def _padding(self) -> list[str]:
        shape, data, taken = self.shape, self.shape.data_bytes, self.taken_bytes
        if not self.wasted_bytes:
            return [f"It takes {size_text(taken)}, and none of that is padding."]
        lines = [
            f"It takes {size_text(taken)} for {size_text(data)} of data: "
            f"{_share(self)} is padding ({taken / max(data, 1):.1f}x expansion)."
        ]
        if self.hides_tiling:
            shape = replace(shape, tiles=_USUAL_TILES)
            if not math.isclose(shape.padded_bytes, taken, rel_tol=_ROUNDING):
                return [*lines, "The report leaves out the tiles, so no order can be advised."]
            lines.append(f"The report leaves out the tiles; {shape.tiling} would give this size.")
        return [*lines, *_padded_dimensions(shape), *_advice(shape)]

    def _table(self) -> list[str]:
        rows = [
            [size_text(array.taken_bytes), size_text(array.wasted_bytes), _share(array), name]
            for name, array in self.neighbours[:_LISTED]
        ]
        more = len(self.neighbours) - _LISTED
        lines = aligned([["size", "padding", "share", "array"], *rows], right=[0, 1, 2])
        return lines + [f"and {more:,} more"] * (more > 0)


def size_text(count: float) -> str:
    """In XLA's units, which are powers of 1024.

    >>> size_text(96), size_text(98304), size_text(2 << 20)
    ('96B', '96.0K', '2.00M')
    """
    power = min(max(int(count).bit_length() - 1, 0) // 10, len(UNITS) - 1)
    return f"{count / 1024**power:.{min(power, 2)}f}{UNITS[power]}"


def _share(array: XlaArray) -> str:
    return f"{array.wasted_bytes / max(array.taken_bytes, 1):.1%}"


def _padded_dimensions(shape: TiledShape) -> list[str]:
    tile = shape.tiles[0] if shape.tiles and MERGED not in shape.tiles[0] else ()
    return [
        f"dim{dimension} is padded from {size:,} to {size + -size % side:,}."
        for dimension, side in zip(shape.minor_to_major, reversed(tile), strict=False)
        if (size := shape.sizes[dimension]) % side
    ]


def _advice(shape: TiledShape) -> list[str]:
    best = least_wasteful(shape)
    if best is None:
        return ["There are too many orders of the dimensions to try."]
    if best.room == shape.room:
        return ["With these tiles, no other order of the dimensions wastes less."]
    sizes = shape_text(best.stages[0])
    axes = tuple(reversed(best.minor_to_major))
    return [
        f"With these tiles, the order that wastes least is {best}: "
        f"{size_text(best.padded_bytes)}, {_share(XlaArray(best))} of it padding.",
        f"That is the array transposed to {sizes}, by the axes {axes}, and stored row-major.",
    ]


def least_wasteful(shape: TiledShape) -> TiledShape | None:
    """Only the minor dimensions that some tile reaches matter. The present order wins a tie."""
    order, rank = shape.minor_to_major, len(shape.sizes)
    pairs = zip(shape.tiles, shape.stages, strict=False)
    reached = min(max((len(tile) - len(sizes) + rank for tile, sizes in pairs), default=0), rank)
    if math.perm(rank, reached) > _MOST_ORDERS:
        return None
    candidates = (
        replace(shape, minor_to_major=(*minor, *(d for d in order if d not in minor)))
        for minor in permutations(order, reached)
    )
    return min(candidates, key=lambda candidate: candidate.room)


def _stages(shape: TiledShape, index: Sequence[int] | None) -> list[str]:
    index = [max(size - 1, 0) for size in shape.sizes] if index is None else index
    steps = ["major to minor", *(f"tile {tile_text(tile)}" for tile in shape.tiles)]
    rows = [
        [step, shape_text(sizes), str(tuple(place))]
        for step, sizes, place in zip(steps, shape.stages, shape.digits(index), strict=True)
    ]
    last = f"The last of these is stored row-major, in {counted(shape.room, 'element')}."
    return [*aligned([["", "sizes", f"element {tuple(index)}"], *rows]), last]
