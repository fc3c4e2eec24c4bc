"""One pass over two tensors, keeping only what later explanations need. Memory stays flat."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from tilescope.ir.evaluate import Array
from tilescope.tensors.diff.tolerance import Tolerance, distance, widened
from tilescope.tensors.tensor import Tensor, coordinates, run

Progress = Callable[[int], None]

CHUNK = 1 << 16
MAP_CLASSES = ("matches", "differs", "is infinite", "is NaN")
_BATCH = 1 << 14
_MAP_CELLS = 1 << 18
_MOST_TILES = 1 << 22
_SAMPLE = 1 << 12


class Worst(NamedTuple):
    error: float
    at: tuple[int, ...]
    got: Any
    want: Any


class Wrong(NamedTuple):
    """Some mismatches: row-major positions, both values, and the size of the values nearby."""

    flat: Array
    got: Array
    want: Array
    scale: Array


@dataclass
class Tally:
    shape: tuple[int, ...]
    tile: tuple[int, ...] | None
    count: int = 0
    nans: int = 0
    infinities: int = 0
    got_zero: int = 0
    got_nan: int = 0
    worst_absolute: Worst | None = None
    worst_relative: Worst | None = None
    worst_scaled: float = 0.0
    """The largest error over the size of the values around it: what rounding would bound."""
    edge_depth: int = 0
    """Every mismatch is within the last, partial block of 2 ** edge_depth of some axis."""
    sample: Array = field(default_factory=lambda: np.zeros(0, np.int64))
    """Positions of mismatches, spread evenly over all of them."""
    _sample_step: int = 1

    def __post_init__(self) -> None:
        rank = len(self.shape)
        self.lowest, self.highest = list(self.shape), [0] * rank
        self.always_set, self.ever_set = [-1] * rank, [0] * rank
        self.map_steps = _pooling(self.shape)
        self.map = np.zeros(_blocks(self.shape, self.map_steps), np.uint8)
        self.folded = np.zeros(self.tile, np.int64) if self.tile else None
        grid = _blocks(self.shape, self.tile) if self.tile else None
        self.wrong_tiles = np.zeros(grid, bool) if grid and math.prod(grid) <= _MOST_TILES else None

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def add(self, wrong: Wrong) -> None:
        index = coordinates(wrong.flat, self.shape)
        nan = np.isnan(wrong.got) | np.isnan(wrong.want)
        infinite = (np.isinf(wrong.got) | np.isinf(wrong.want)) & ~nan
        self._add_sample(wrong.flat)
        self.count += len(wrong.flat)
        self.nans += int(nan.sum())
        self.infinities += int(infinite.sum())
        self.got_zero += int((wrong.got == 0).sum())
        self.got_nan += int(np.isnan(wrong.got).sum())
        self._add_errors(Wrong(*(part[~(nan | infinite)] for part in wrong)))
        classes = (1 + infinite + 2 * nan).astype(np.uint8)
        if not index:
            self.map[...] = classes[0]
            return
        pooled = tuple(i // step for i, step in zip(index, self.map_steps, strict=True))
        np.maximum.at(self.map.reshape(-1), np.ravel_multi_index(pooled, self.map.shape), classes)
        self._add_places(index)

    def _add_sample(self, flat: Array) -> None:
        kept = flat[-self.count % self._sample_step :: self._sample_step]
        self.sample = np.concatenate([self.sample, kept])
        while len(self.sample) > _SAMPLE:
            self.sample, self._sample_step = self.sample[::2], self._sample_step * 2

    def _add_errors(self, finite: Wrong) -> None:
        if not finite.flat.size:
            return
        error, size = distance(finite.got, finite.want), np.abs(widened(finite.want))
        with np.errstate(all="ignore"):
            self.worst_absolute = self._worse(self.worst_absolute, error, finite)
            if size.any():  # Against a wanted 0 every error is infinite, which says nothing.
                relative = np.where(size > 0, error / size, 0)
                self.worst_relative = self._worse(self.worst_relative, relative, finite)
            scaled = float((error / np.fmax(size, finite.scale)).max())
        self.worst_scaled = max(self.worst_scaled, scaled)

    def _worse(self, worst: Worst | None, errors: Array, wrong: Wrong) -> Worst:
        at = int(errors.argmax())
        if worst and worst.error >= errors[at]:
            return worst
        index = tuple(int(i) for i in coordinates(wrong.flat[at], self.shape))
        return Worst(float(errors[at]), index, wrong.got[at].item(), wrong.want[at].item())

    def _add_places(self, index: Sequence[Array]) -> None:
        for axis, values in enumerate(index):
            self.lowest[axis] = min(self.lowest[axis], int(values.min()))
            self.highest[axis] = max(self.highest[axis], int(values.max()))
            self.always_set[axis] &= int(np.bitwise_and.reduce(values))
            self.ever_set[axis] |= int(np.bitwise_or.reduce(values))
        # An index is in the last, partial block of 2^k when its bits from k up are the size's.
        depths = [index[axis] ^ self.shape[axis] for axis in tiled_axes(self.shape)]
        if depths:
            self.edge_depth = max(self.edge_depth, int(np.min(depths, axis=0).max()).bit_length())
        if self.tile and self.folded is not None:
            inside = tuple(i % size for i, size in zip(index, self.tile, strict=True))
            np.add.at(self.folded.reshape(-1), np.ravel_multi_index(inside, self.tile), 1)
        if self.tile and self.wrong_tiles is not None:
            self.wrong_tiles[tuple(i // n for i, n in zip(index, self.tile, strict=True))] = True


def tiled_axes(shape: Sequence[int]) -> list[int]:
    """The axes long enough for a kernel to cut into tiles."""
    return [axis for axis, size in enumerate(shape) if size > 8]


def _blocks(shape: Sequence[int], steps: Sequence[int]) -> tuple[int, ...]:
    return tuple(-(-size // step) for size, step in zip(shape, steps, strict=True))


def _pooling(shape: Sequence[int]) -> list[int]:
    """How many elements of each axis share a cell of the map."""
    steps = [1] * len(shape)
    while math.prod(cells := _blocks(shape, steps)) > _MAP_CELLS:
        steps[cells.index(max(cells))] *= 2
    return steps


def mismatches(
    got: Tensor, want: Tensor, tolerance: Tolerance, progress: Progress | None = None
) -> Iterator[Wrong]:
    """All mismatches in row-major order, in batches large enough to be worth a NumPy call."""
    pending: list[Wrong] = []
    waiting, size = 0, got.layout.points
    for start in range(0, size, CHUNK):
        ours, theirs = (run(tensor, start, start + CHUNK) for tensor in (got, want))
        if (at := tolerance.mismatches(ours, theirs)).size:
            nearby = np.abs(widened(theirs[:: max(len(theirs) // 251, 1) | 1]))
            nearby = nearby[np.isfinite(nearby)]
            scale = np.full(len(at), nearby.mean() if nearby.size else 0.0)
            pending.append(Wrong(at + start, ours[at], theirs[at], scale))
            waiting += len(at)
        if pending and (waiting >= _BATCH or start + CHUNK >= size):
            yield Wrong(*map(np.concatenate, zip(*pending, strict=True)))
            pending, waiting = [], 0
        if progress:
            progress(len(ours))
