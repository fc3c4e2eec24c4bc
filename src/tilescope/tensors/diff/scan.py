"""The mismatches of two tensors, in batches. Memory stays flat, however many there are."""

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import count
from typing import NamedTuple

import numpy as np

from tilescope.ir.evaluate import Array
from tilescope.tensors.diff.tolerance import Tolerance
from tilescope.tensors.tensor import Tensor, run

Progress = Callable[[int], None]

_CHUNK = 1 << 18
_BATCH = 1 << 14
_REMEMBERED = 1 << 18
_BACKGROUND = 1 << 14


class Pairs(NamedTuple):
    """Some elements: their row-major positions, and both values."""

    flat: Array
    got: Array
    want: Array

    @staticmethod
    def joined(parts: Iterable["Pairs"]) -> "Pairs":
        return Pairs(*map(np.concatenate, zip(*parts, strict=True)))

    def only(self, chosen: Array | slice) -> "Pairs":
        """By a mask or a slice."""
        if not isinstance(chosen, slice) and chosen.all():
            return self
        return Pairs(self.flat[chosen], self.got[chosen], self.want[chosen])

    @property
    def finite(self) -> Array:
        both: Array = np.isfinite(self.got) & np.isfinite(self.want)
        return both


class Scan:
    """Iterate for the mismatches in row-major order. If they are few, the files are read once."""

    background: Pairs
    """Elements spread evenly over the tensor, right or wrong. The first pass collects them."""

    def __init__(
        self, got: Tensor, want: Tensor, tolerance: Tolerance, progress: Progress | None = None
    ) -> None:
        self.got, self.want, self.tolerance = got, want, tolerance
        self.shape, self.size = got.shape, got.layout.points
        self._progress = progress
        self._remembered: list[Pairs] | None = None

    def __iter__(self) -> Iterator[Pairs]:
        if self._remembered is not None:
            yield from self._remembered
            return
        batches, total = [], 0
        for suspects in self._suspects():
            wrong = suspects.only(~self.tolerance.close(suspects.got, suspects.want))
            total += len(wrong.flat)
            if wrong.flat.size:
                batches += [wrong] * (total <= _REMEMBERED)
                yield wrong
        self._remembered = batches if total <= _REMEMBERED else None

    def _suspects(self) -> Iterator[Pairs]:
        """In batches large enough to be worth a NumPy call, and small enough to stay in cache."""
        progress, self._progress = self._progress, None
        # A step with a factor in common with the shape would see only some of the columns.
        step = next(n for n in count(self.size // _BACKGROUND or 1) if math.gcd(n, self.size) == 1)
        pending, seen, waiting = [], [], 0
        for start in range(0, self.size, _CHUNK):
            ours, theirs = (run(tensor, start, start + _CHUNK) for tensor in (self.got, self.want))
            at = self.tolerance.suspects(ours, theirs)
            pending.append(Pairs(np.add(at, start, dtype=np.int64), ours[at], theirs[at]))
            waiting += len(at)
            at = np.arange(-start % step, len(ours), step, dtype=np.int64)
            seen.append(Pairs(at + start, ours[at], theirs[at]))
            if waiting >= _BATCH or start + _CHUNK >= self.size:
                joined = Pairs.joined(pending)
                yield from (joined.only(slice(i, i + _BATCH)) for i in range(0, waiting, _BATCH))
                pending, waiting = [], 0
            if progress:
                progress(len(ours))
        if seen:
            self.background = Pairs.joined(seen)
