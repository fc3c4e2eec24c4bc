"""What is kept of the mismatches as they pass: how large they are, and where the faults lie."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tilescope.ir.evaluate import Array
from tilescope.tensors.diff.scan import Pairs
from tilescope.tensors.diff.tolerance import Tolerance, distance, widened
from tilescope.tensors.tensor import coordinates

MATCHES, ROUNDED, DIFFERS, INFINITE, NAN = np.arange(5, dtype=np.uint8)
"""The classes of an element, from the mildest."""
_MAP_CELLS = 1 << 18
_MOST_TILES = 1 << 22
_SAMPLE = 1 << 12


class Worst(NamedTuple):
    error: float
    at: tuple[int, ...]
    got: Any
    want: Any


def classes_of(wrong: Pairs, rounding: Tolerance | None = None) -> Array:
    nan = np.isnan(wrong.got) | np.isnan(wrong.want)
    classes: Array = DIFFERS + ~wrong.finite + nan
    return classes - rounding.close(wrong.got, wrong.want) if rounding else classes


class BlockMap:
    """The gravest class in each block of a tensor."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.shape, self.steps = shape, pooling(shape, _MAP_CELLS)
        self.classes = np.zeros(blocks(shape, self.steps), np.uint8)

    def add(self, flat: Array, classes: Array) -> None:
        np.maximum.at(self.classes.reshape(-1), block_of(flat, self.shape, self.steps), classes)


class Tally:
    """All the mismatches: their number, the worst, and a map of the gravest in each block."""

    def __init__(self, shape: tuple[int, ...], batches: Iterable[Pairs]) -> None:
        self.shape, self.size = shape, math.prod(shape)
        self.count = self.nans = self.infinities = 0
        self.worst_absolute: Worst | None = None
        self.worst_relative: Worst | None = None
        self.map = BlockMap(shape)
        for wrong in batches:
            self._add(wrong)

    def _add(self, wrong: Pairs) -> None:
        classes = classes_of(wrong)
        self.count += len(classes)
        self.infinities += int(np.count_nonzero(classes == INFINITE))
        self.nans += int(np.count_nonzero(classes == NAN))
        self._add_errors(wrong.only(classes == DIFFERS))
        self.map.add(wrong.flat, classes)

    def _add_errors(self, finite: Pairs) -> None:
        if not finite.flat.size:
            return
        error, size = distance(finite.got, finite.want), np.abs(widened(finite.want))
        self.worst_absolute = self._worse(self.worst_absolute, error, finite)
        if size.any():  # Against a wanted 0 every error is infinite, which says nothing.
            relative = np.where(size > 0, error / size, 0)
            self.worst_relative = self._worse(self.worst_relative, relative, finite)

    def _worse(self, worst: Worst | None, errors: Array, wrong: Pairs) -> Worst:
        at = int(errors.argmax())
        if worst and worst.error >= errors[at]:
            return worst
        index = tuple(int(i) for i in coordinates(wrong.flat[at], self.shape))
        return Worst(float(errors[at]), index, wrong.got[at].item(), wrong.want[at].item())


class Faults:
    """The mismatches that a cause has to explain, and what their places have in common."""

    def __init__(
        self, shape: tuple[int, ...], tile: tuple[int, ...] | None, batches: Iterable[Pairs]
    ) -> None:
        self.shape, self.size, self.tile = shape, math.prod(shape), tile
        self.count = self.finite = self.got_zero = self.got_nan = 0
        self.lowest, self.highest = list(shape), [0] * len(shape)
        self.always_set, self.ever_set = [-1] * len(shape), [0] * len(shape)
        self.edge_depth = 0
        """Every fault is within the last, partial block of 2 ** edge_depth of some axis."""
        self.sample = Pairs(*[np.zeros(0, np.int64)] * 3)
        """Faults spread evenly over all of them."""
        self._sample_step = 1
        self.folded = np.zeros(tile, np.int64) if tile else None
        grid = blocks(shape, tile) if tile else None
        self.wrong_tiles = np.zeros(grid, bool) if grid and math.prod(grid) <= _MOST_TILES else None
        for wrong in batches:
            if wrong.flat.size:
                self._add(wrong)

    def _add(self, wrong: Pairs) -> None:
        kept = wrong.only(slice(-self.count % self._sample_step, None, self._sample_step))
        self.sample = Pairs.joined([self.sample, kept]) if self.count else kept
        while len(self.sample.flat) > _SAMPLE:
            # By threes, since faults often come in runs of a power of two.
            self.sample = self.sample.only(slice(None, None, 3))
            self._sample_step *= 3
        self.count += len(wrong.flat)
        self.finite += int(np.count_nonzero(wrong.finite))
        self.got_zero += int(np.count_nonzero(wrong.got == 0))
        self.got_nan += int(np.count_nonzero(np.isnan(wrong.got)))
        self._add_places(coordinates(wrong.flat, self.shape))

    def _add_places(self, index: Sequence[Array]) -> None:
        for axis, values in enumerate(index):
            self.lowest[axis] = min(self.lowest[axis], int(values.min()))
            self.highest[axis] = max(self.highest[axis], int(values.max()))
            self.always_set[axis] &= int(np.bitwise_and.reduce(values))
            self.ever_set[axis] |= int(np.bitwise_or.reduce(values))
        if tiled_axes(self.shape):
            depth = int(edge_distance(index, self.shape).max()).bit_length()
            self.edge_depth = max(self.edge_depth, depth)
        if self.tile and self.folded is not None:
            inside = tuple(i % size for i, size in zip(index, self.tile, strict=True))
            np.add.at(self.folded.reshape(-1), np.ravel_multi_index(inside, self.tile), 1)
        if self.tile and self.wrong_tiles is not None:
            self.wrong_tiles[tuple(i // n for i, n in zip(index, self.tile, strict=True))] = True


def tiled_axes(shape: Sequence[int]) -> list[int]:
    """The axes long enough for a kernel to cut into tiles."""
    return [axis for axis, size in enumerate(shape) if size > 8]


def edge_distance(index: Sequence[Array], shape: Sequence[int]) -> Array:
    """Below 2^k in the last, partial block of 2^k, where the bits from k up are the size's."""
    least: Array = np.min([index[axis] ^ shape[axis] for axis in tiled_axes(shape)], axis=0)
    return least


def blocks(shape: Sequence[int], steps: Sequence[int]) -> tuple[int, ...]:
    return tuple(-(-size // step) for size, step in zip(shape, steps, strict=True))


def block_of(flat: Array, shape: Sequence[int], steps: Sequence[int]) -> Array:
    """The row-major number of the block that holds each position."""
    number = np.zeros_like(flat)
    for i, step, count in zip(coordinates(flat, shape), steps, blocks(shape, steps), strict=True):
        number = number * count + i // step
    return number


def pooling(shape: Sequence[int], most: int) -> list[int]:
    """How many elements of each axis share a block, so that there are at most `most` blocks."""
    steps = [1] * len(shape)
    while math.prod(cells := blocks(shape, steps)) > most:
        steps[cells.index(max(cells))] *= 2
    return steps
