"""Are the right values in the wrong places? Find the move, and check it on every element.

A candidate is tried on a few faults, then on a sample, which also shows how much rounding it
leaves, and then on the whole tensor, or on the one batch or tile that is wrong.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tilescope.core.axes import coordinate_axes
from tilescope.core.layout import Layout
from tilescope.ir.evaluate import Array
from tilescope.ir.node import all_of, where, within
from tilescope.ir.simplify import simplify_all
from tilescope.tensors.diff.finding import FEWEST_FAULTS, MOST_LEFT, Finding
from tilescope.tensors.diff.noise import Gauge, Noise
from tilescope.tensors.diff.ranks import median
from tilescope.tensors.diff.regions import Box, box_text, dense_box, inside
from tilescope.tensors.diff.scan import Scan
from tilescope.tensors.diff.tally import Faults
from tilescope.tensors.diff.tolerance import distance
from tilescope.tensors.tensor import Tensor, coordinates, gather, run

if TYPE_CHECKING:
    from tilescope.tensors.diff.candidates import Move

_PROBES = 24
_SAMPLE = 1 << 11
_MOST_SAMPLED = 48
_MOST_VERIFIED = 4
_VERIFIED_AT_ONCE = 1 << 16


class _Seen(NamedTuple):
    """Some elements, and the values that a move says they should hold."""

    got: Array
    want: Array
    moved: Array
    has_source: Array


class _Account(NamedTuple):
    """What a move makes of some elements. Each is a count."""

    faults: int
    """Beyond the noise before the move."""
    explained: int
    """Faults that hold their source's value, within the noise."""
    sourceless: int
    misfits: int
    """Numbers that do not hold their source's value, whether or not they match."""
    inexact: int
    """Elements that do not hold it within the comparison's own tolerance."""
    settled: int
    """Mismatches that do, or that have no source."""
    unexplained: int

    @property
    def holds(self) -> bool:
        return self.misfits <= self.explained * MOST_LEFT and self.sourceless <= 2 * self.explained

    @property
    def cost(self) -> float:
        return self.misfits + self.sourceless / 2


def find_move(
    scan: Scan, faults: Faults, gauge: Gauge, noise: Noise, total: int, layout: Layout | None
) -> Finding | None:
    """`faults` are the mismatches beyond `noise`, of `total` in all."""
    if faults.finite < min(FEWEST_FAULTS, faults.size / 2) or not faults.shape:
        return None
    for box in _boxes(faults):
        search = _Search(scan, faults, gauge, noise, box)
        if best := search.best(layout):
            candidate, left, account = best
            unexplained = account.unexplained + faults.count - account.faults
            exact = not account.inexact and total == account.settled
            return Finding(
                "move", [_sentence(candidate, box, scan.shape, account.sourceless)], left,
                total - account.settled - unexplained, unexplained,
                _as_layout(candidate, box, scan.shape) if exact else None,
            )  # fmt: skip
    return None


def _boxes(faults: Faults) -> list[Box]:
    """Where to look: the whole tensor, the aligned block around the faults, and their own box."""
    whole, tight = tuple(map(range, faults.shape)), dense_box(faults)
    aligned = tuple(map(_aligned, tight, faults.shape))
    parts = [box for box in (aligned, tight) if _volume(box) <= faults.size * 0.8]
    boxes = [whole, *parts] if faults.count >= faults.size / 8 else [*parts, whole]
    # A move displaces half the elements or more, so it is not sought behind a sprinkling of faults.
    least = {box: _volume(box) / 256 if _volume(box) > 1 << 12 else 0 for box in boxes}
    return [box for box, count in least.items() if faults.count >= count]


def _aligned(part: range, size: int) -> range:
    """A move leaves some rows in place, so the faults may fall a little short of their tile."""
    step = 1 << max(len(part).bit_length() - 2, 0)
    return range(part.start // step * step, min(-(-part.stop // step) * step, size))


def _volume(box: Box) -> int:
    return math.prod(map(len, box))


class _Search:
    """For a move of the elements in one box."""

    def __init__(self, scan: Scan, faults: Faults, gauge: Gauge, noise: Noise, box: Box) -> None:
        self.scan, self.gauge, self.noise, self.box = scan, gauge, noise, box
        self.tile, self.fewest = faults.tile, min(FEWEST_FAULTS, faults.size / 2)
        rng = np.random.default_rng(0)
        wrong = np.array(coordinates(faults.sample.flat[faults.sample.finite], scan.shape))
        wrong = rng.permutation(wrong[:, inside(box, list(wrong))], axis=1)
        anywhere = rng.choice(_volume(box), min(_volume(box), _SAMPLE), replace=False)
        self.faulty, self.anywhere = wrong[:, :_SAMPLE], np.array(self._index(anywhere))

    def _index(self, flat: Array) -> list[Array]:
        own = coordinates(flat, [len(part) for part in self.box])
        return [i + part.start for i, part in zip(own, self.box, strict=True)]

    def best(self, layout: Layout | None) -> tuple[Move, Noise, _Account] | None:
        from tilescope.tensors.diff.candidates import candidates

        if not self.faulty.size:
            return None
        sample = list(np.hstack([self.faulty, self.anywhere]))
        got, want = (gather(tensor, sample)[0] for tensor in (self.scan.got, self.scan.want))
        tolerances = [self.noise.tolerance] if self.noise.name else self.gauge.guesses(want)
        tolerances = [tolerance._replace(equal_nan=True) for tolerance in tolerances]
        fault = self.faulty[:, 0].tolist()
        tried = candidates(self.scan, self.box, layout, self.tile, fault, tolerances)
        verified: list[tuple[Move, Noise, _Account]] = []
        least = math.inf
        for candidate in islice(self._plausible(tried), _MOST_SAMPLED):
            seen = _Seen(got, want, *_at_source(self.scan.want, candidate.source(sample)))
            left = self.gauge.measure(seen.got[seen.has_source], seen.moved[seen.has_source])
            trial = self._account(seen, left := left or self.noise)
            if not trial.holds or trial.cost > least:
                continue
            least, account = trial.cost, self._verified(candidate, left)
            if account.holds and account.explained >= self.fewest:
                verified.append((candidate, left, account))
                if not account.misfits or len(verified) == _MOST_VERIFIED:
                    break
        return min(verified, key=lambda found: found[2].cost, default=None)

    def _plausible(self, tried: Iterator[Move]) -> Iterator[Move]:
        """Those that take most of the error out of a few faults, and put little into the rest."""
        count = min(_PROBES, self.faulty.shape[1])
        index = list(np.hstack([self.faulty[:, :count], self.anywhere[:, :_PROBES]]))
        got, want = (gather(tensor, index)[0] for tensor in (self.scan.got, self.scan.want))
        before = distance(got, want)
        allowed = np.fmax(before, median(before[:count])) / 4
        while batch := list(islice(tried, 256)):
            sources = np.array([candidate.source(index) for candidate in batch])
            moved, has_source = _at_source(self.scan.want, list(np.moveaxis(sources, 1, 0)))
            misses = (distance(got, moved) > allowed) & ~self.noise.tolerance.close(got, moved)
            misses &= has_source
            fits = misses[:, :count].sum(axis=1) <= has_source[:, :count].sum(axis=1) / 6
            fits &= (misses.mean(axis=1) <= 1 / 6) & (has_source[:, :count].mean(axis=1) > 0.2)
            yield from (batch[i] for i in np.flatnonzero(fits).tolist())

    def _verified(self, candidate: Move, left: Noise) -> _Account:
        def parts() -> Iterable[_Account]:
            for start in range(0, _volume(self.box), _VERIFIED_AT_ONCE):
                stop = min(start + _VERIFIED_AT_ONCE, _volume(self.box))
                index = self._index(np.arange(start, stop, dtype=np.int64))
                got, want = (
                    run(t, start, stop)
                    if _volume(self.box) == self.scan.size
                    else gather(t, index)[0]
                    for t in (self.scan.got, self.scan.want)
                )
                moved = _at_source(self.scan.want, candidate.source(index))
                yield self._account(_Seen(got, want, *moved), left)

        return _Account(*map(sum, zip(*parts(), strict=True)))

    def _account(self, seen: _Seen, left: Noise) -> _Account:
        got, want, moved, has_source = seen
        wrong = ~self.scan.tolerance.close(got, want)
        faulty = ~self.noise.tolerance.close(got, want) if self.noise.name else wrong
        exact = self.scan.tolerance._replace(equal_nan=True).close(got, moved)
        fits = exact | left.tolerance.close(got, moved)
        masks = (
            faulty,
            faulty & has_source & fits,
            faulty & ~has_source,
            has_source & ~fits & np.isfinite(got),
            has_source & ~exact,
            wrong & (exact | ~has_source),
            faulty & has_source & ~fits,
        )
        return _Account(*(int(np.count_nonzero(mask)) for mask in masks))


def _at_source(want: Tensor, source: Sequence[Array]) -> tuple[Array, Array]:
    """The values at coordinates that may be outside the tensor, and which are inside."""
    clipped = [i.clip(0, size - 1) for i, size in zip(source, want.shape, strict=True)]
    return gather(want, clipped)[0], inside(tuple(map(range, want.shape)), source)


def _sentence(candidate: Move, box: Box, shape: tuple[int, ...], sourceless: int) -> str:
    is_part = _volume(box) < math.prod(shape)
    opening = f"Only in {box_text(box, shape)}, the" if is_part else "The"
    edge = f" The {sourceless:,} wrong elements at the edge have no source." * bool(sourceless)
    return f"{opening} right values are in the wrong places: {candidate.words()}.{edge}"


def _as_layout(candidate: Move, box: Box, shape: Sequence[int]) -> Layout:
    axes = coordinate_axes(shape)
    index = [axis.variable for axis in axes]
    sources = candidate.source(index)
    if _volume(box) < math.prod(shape):
        moves = all_of(within(i - r.start, len(r)) for i, r in zip(index, box, strict=True))
        sources = [where(moves, source, i) for source, i in zip(sources, index, strict=True)]
    sources = simplify_all(sources)
    return Layout(axes, axes, sources, all_of(map(within, sources, shape)))
