"""Pictures of a comparison of tensors. At any size, they speak the tensor's own coordinates."""

import math
from collections.abc import Sequence

import numpy as np

from tilescope import limits
from tilescope.core.axes import coordinate_axes, flatten, shape_text
from tilescope.core.layout import Layout
from tilescope.errors import Error
from tilescope.ir.evaluate import Array
from tilescope.ir.node import UOp, lookup, where
from tilescope.jobs.draw.values import alike, class_scene, map_scene, values_scene
from tilescope.render.scene import Scene
from tilescope.tensors.diff.compare import Diff
from tilescope.tensors.diff.scan import Pairs, Scan
from tilescope.tensors.diff.tally import MAP_CLASSES, Tally, block_of, blocks, classes_of, pooling
from tilescope.tensors.diff.tolerance import distance
from tilescope.tensors.tables import differing
from tilescope.tensors.tensor import Tensor, coordinates, gather

_EVERY_VALUE = 1 << 18
"""Up to this size, a page has the values of matching elements too."""
_HELD_MISMATCHES = 1 << 17
_BUCKETS = 1 << 16
_PLAIN_TO_SEE = 1 << 14
_MOST_RINGS = 256
_UNKNOWN = "in a block with mismatches"


def mismatch_scene(found: Diff) -> Scene:
    """Where the mismatches are, for a terminal or a picture, which draw a large map in blocks."""
    tally = found._tally
    pooled = math.prod(tally.map_steps) > 1
    scene = _scene(found, _block_class(tally), _legend(tally), None if pooled else found._layout)
    return scene._replace(grain=tuple(tally.map_steps) if pooled else ())


def page_scene(found: Diff, got: Tensor, want: Tensor) -> Scene:
    """For the browser: each element's own class and owners, and its values as far as they fit."""
    tally, index = found._tally, [axis.variable for axis in coordinate_axes(got.shape)]
    flat, legend, notes = flatten(index, got.shape), _legend(tally), []
    first, lonely, every_class = _collected(Scan(got, want, found._tolerance), tally)
    held = first
    if (later := lonely[lonely > first.flat.max(initial=-1)]).size:
        values = (gather(tensor, coordinates(later, got.shape))[0] for tensor in (got, want))
        held = Pairs.joined([first, Pairs(later, *values)])
    row = _row_of(flat, held.flat, tally.size)
    if every_class is not None:
        classes = lookup(every_class, flat)
    else:
        classes = lookup(np.append(np.uint8(0), classes_of(held)), row + 1)
    if len(held.flat) < tally.count and tally.size > _EVERY_VALUE:
        notes.append(f"The page holds the values of the first {len(first.flat):,} mismatches.")
    if len(held.flat) < tally.count and every_class is None:
        block = shape_text(tally.map_steps)
        notes.append(f"After those, it knows only which blocks of {block} have a mismatch.")
        unknown = (_block_class(tally) > 0) * len(legend)
        classes = where((flat > int(first.flat[-1])) & (row < 0), unknown, classes)
        legend = (*legend, _UNKNOWN)
    scene = _scene(found, classes, legend, found._layout)
    if tally.size <= _EVERY_VALUE:
        scene = scene._replace(values=_readings(np.asarray(got), np.asarray(want)))
    elif tally.count:
        scene = scene._replace(values=_readings(held.got, held.want), value_row=row)
    rings = tuple(zip(*(axis.tolist() for axis in coordinates(lonely, got.shape)), strict=True))
    if rings:
        notes.append("Rings mark mismatches that are too small to see from afar.")
    return scene._replace(panels=(scene.panels[0]._replace(rings=rings),), notes=tuple(notes))


def _scene(found: Diff, classes: UOp, legend: Sequence[str], layout: Layout | None) -> Scene:
    scene = map_scene(coordinate_axes(found._tally.shape), classes, legend, layout)
    return scene._replace(title=f"{found.mismatches:,} of {found.elements:,} elements differ")


def _legend(tally: Tally) -> tuple[str, ...]:
    return MAP_CLASSES[: max(int(tally.map.max(initial=0)), 1) + 1]


def _block_class(tally: Tally) -> UOp:
    axes = zip(coordinate_axes(tally.shape), tally.map_steps, strict=True)
    block = [axis.variable // step if step > 1 else axis.variable for axis, step in axes]
    return lookup(tally.map, flatten(block, tally.map.shape))


def _readings(got: Array, want: Array) -> Array:
    return np.rec.fromarrays([distance(got, want), got, want], formats=None, names="error,got,want")


def _collected(scan: Scan, tally: Tally) -> tuple[Pairs, Array, Array | None]:
    """The first mismatches, the places of those to ring, and every element's class if need be."""
    parts, room, crowds = [], _HELD_MISMATCHES, _Crowds(tally.shape)
    is_needed = room < tally.count and tally.size <= limits.PAGE_VALUES
    classes = np.zeros(tally.size, np.uint8) if is_needed or tally.size <= _EVERY_VALUE else None
    for wrong in scan if tally.count else ():
        if room:
            parts.append(wrong.only(slice(room)))
            room -= len(parts[-1].flat)
        crowds.add(wrong.flat, own := classes_of(wrong))
        if classes is not None:
            classes[wrong.flat] = own
    return Pairs.joined(parts or [Pairs(*[np.zeros(0, np.int64)] * 3)]), crowds.lonely(), classes


class _Crowds:
    """For each class and each block of the tensor: how many mismatches, and where one is."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._shape, self._steps = shape, pooling(shape, _PLAIN_TO_SEE // 4)
        sizes = len(MAP_CLASSES), math.prod(blocks(shape, self._steps))
        self._counts, self._places = np.zeros(sizes, np.int64), np.zeros(sizes, np.int64)

    def add(self, flat: Array, classes: Array) -> None:
        cells = classes, block_of(flat, self._shape, self._steps)
        np.add.at(self._counts.reshape(-1), np.ravel_multi_index(cells, self._counts.shape), 1)
        self._places[cells] = flat

    def lonely(self) -> Array:
        """In order, those with few of their class nearby, unless such ones are everywhere."""
        sparse = (self._counts > 0) & (self._counts * 16 <= max(math.prod(self._steps), 16))
        sparse &= sparse.sum(axis=1, keepdims=True) <= _MOST_RINGS
        return np.sort(self._places[sparse & (math.prod(self._shape) > _PLAIN_TO_SEE)])


def _row_of(flat: UOp, positions: Array, size: int) -> UOp:
    """Where `flat` is among the sorted `positions`, or -1: a table of buckets, then bisection."""
    width = -(-size // _BUCKETS) or 1
    starts = np.searchsorted(positions, np.arange(0, size + width, width))
    table = np.append(positions, size)  # A lookup past the end reads this, which nothing equals.
    row = lookup(starts, flat // width) - 1
    for bit in reversed(range(int(np.diff(starts).max(initial=0)).bit_length())):
        row = row + (lookup(table, row + (1 << bit)) <= flat) * (1 << bit)
    return where(lookup(table, row).eq(flat), row, -1)


def tensor_scenes(
    tensors: Sequence[Tensor], names: Sequence[str], layout: Layout | None, mark: bool
) -> list[Scene]:
    """The values of each tensor under its name; with `mark`, also where they differ."""
    arrays = [np.asarray(tensor) for tensor in tensors]
    scenes = alike([values_scene(a, layout, title=n) for a, n in zip(arrays, names, strict=True)])
    if not mark:
        return scenes
    if len(shapes := dict.fromkeys(array.shape for array in arrays)) > 1:
        raise Error(f"--mark needs one shape, not {' and '.join(map(shape_text, shapes))}")
    marks = differing([array.ravel() for array in arrays]).reshape(arrays[0].shape)
    title, legend = "where they differ", ["the same", "different"]
    return [*scenes, class_scene(marks.astype(np.uint8), legend, title=title, layout=layout)]
