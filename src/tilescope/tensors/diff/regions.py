"""Faults known by their place: a ragged edge or a box, perhaps with a few strays outside."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from tilescope.ir.evaluate import Array
from tilescope.tensors.diff.ranks import median, quantile
from tilescope.tensors.diff.significance import is_significant
from tilescope.tensors.diff.tally import Faults, edge_distance, tiled_axes
from tilescope.tensors.tensor import coordinates

Box = tuple[range, ...]

_MOST_STRAYS = 0.05
_FEWEST_TO_TRIM = 40
_BINS = 64


class FaultRegion(NamedTuple):
    sentences: list[str]
    volume: int
    ragged: bool


def box_text(box: Box, shape: Sequence[int]) -> str:
    parts = (
        ":" if len(r) == size else f"{r.start}:{r.stop}" if len(r) > 1 else str(r.start)
        for r, size in zip(box, shape, strict=True)
    )
    return f"[{', '.join(parts)}]"


def inside(box: Box, index: Sequence[Array]) -> Array:
    within: Array = np.all(
        [(i >= r.start) & (i < r.stop) for i, r in zip(index, box, strict=True)], axis=0
    )
    return within


def region(faults: Faults) -> FaultRegion | None:
    """The ragged edge or the box that holds every fault, if luck cannot account for it."""
    # One axis may fall short of its ends by luck, while another is truly confined.
    box = tuple(
        range(low, high + 1)
        if is_significant(faults.count, (high - low + 1) / size, size * size * len(faults.shape))
        else range(size)
        for low, high, size in zip(faults.lowest, faults.highest, faults.shape, strict=True)
    )
    volume, edge = math.prod(map(len, box)), _ragged_edge(faults)
    if volume > faults.size * 0.75:
        return edge
    extent = "all" if volume == faults.count else f"{faults.count:,} of the"
    sentence = (
        f"The wrong elements lie within {box_text(box, faults.shape)}, "
        f"where {extent} {volume:,} elements are wrong."
    )
    # A small box that happens to be near the end is no tail.
    if edge and volume >= edge.volume / 4:
        return FaultRegion([*edge.sentences, sentence], min(volume, edge.volume), True)
    return FaultRegion([sentence], volume, False)


def _ragged_edge(faults: Faults) -> FaultRegion | None:
    axes, block = tiled_axes(faults.shape), 1 << faults.edge_depth
    starts = {axis: faults.shape[axis] // block * block for axis in axes}
    ragged = {a: start for a, start in starts.items() if start < faults.shape[a]}
    alone = [a for a, start in ragged.items() if faults.lowest[a] >= start]
    edges = alone[:1] or [a for a, start in ragged.items() if faults.highest[a] >= start]
    inner = math.prod(start / faults.shape[axis] for axis, start in starts.items())
    if not inner or not is_significant(faults.count, 1 - inner, 64):
        return None
    where = " or ".join(f"dim{axis} from {starts[axis]}" for axis in edges)
    share = 1 - math.prod(starts[axis] / faults.shape[axis] for axis in edges)
    sentence = f"Only the ragged last tile is wrong ({where}): check the mask or the bounds test."
    return FaultRegion([sentence], round(share * faults.size), True)


def dense_box(faults: Faults) -> Box:
    """A box around the faults that leaves out a few strays, if they lie far from the rest."""
    index = coordinates(faults.sample.flat, faults.shape)
    whole = tuple(map(range, faults.lowest, (high + 1 for high in faults.highest)))
    if len(faults.sample.flat) < _FEWEST_TO_TRIM or not index:
        return whole
    kept = np.ones(len(index[0]), bool)
    for values in index * 2:
        low = values[kept].min()
        bins = (values[kept] - low) // ((values[kept].max() - low) // _BINS + 1)
        counts = np.bincount(bins)
        crowded = np.flatnonzero(counts * 4 >= median(counts[bins]))
        kept[kept] = (bins >= crowded[0]) & (bins <= crowded[-1])
    if kept.mean() < 1 - _MOST_STRAYS:
        return whole
    return tuple(range(int(values[kept].min()), int(values[kept].max()) + 1) for values in index)


def without_strays(faults: Faults) -> Callable[[Array], Array] | None:
    """A test of positions that keeps a region's faults, if a few strays hide that region."""
    shape, index = faults.shape, coordinates(faults.sample.flat, faults.shape)
    if len(faults.sample.flat) < _FEWEST_TO_TRIM or not tiled_axes(shape):
        return None
    box = dense_box(faults)
    if len(faults.sample.flat) < faults.count:  # The sample may have missed the box's rim.
        box = tuple(range(r.start - len(r) // 16, r.stop + len(r) // 16) for r in box)
    tests: list[Callable[[Sequence[Array]], Array]] = [lambda index: inside(box, index)]
    block = 1 << int(quantile(edge_distance(index, shape), 1 - _MOST_STRAYS)).bit_length()
    tests.append(lambda index: edge_distance(index, shape) < block)
    inner = math.prod(shape[a] // block * block / shape[a] for a in tiled_axes(shape))
    share, test = min(
        zip((math.prod(map(len, box)) / faults.size, 1 - inner), tests, strict=True),
        key=lambda pair: pair[0],
    )
    spanned = math.prod(b - a + 1 for a, b in zip(faults.lowest, faults.highest, strict=True))
    if share > 0.5 or share * faults.size > spanned / 1.5:
        return None
    return lambda flat: test(coordinates(flat, shape))
