"""Pictures of a comparison of tensors. At any size, they speak the tensor's own coordinates."""

import math
from collections.abc import Sequence

import numpy as np

from tilescope import limits
from tilescope.core.axes import coordinate_axes, flatten, shape_text
from tilescope.core.layout import Layout
from tilescope.errors import Error
from tilescope.ir.evaluate import Array
from tilescope.ir.node import UOp, const, lookup, where
from tilescope.jobs.draw.values import alike, class_scene, map_scene, values_scene
from tilescope.render import color
from tilescope.render.scene import Scene
from tilescope.tensors.diff.compare import Diff
from tilescope.tensors.diff.scan import Pairs, Scan
from tilescope.tensors.diff.tally import (
    DIFFERS,
    MATCHES,
    ROUNDED,
    BlockMap,
    block_of,
    blocks,
    classes_of,
    pooling,
)
from tilescope.tensors.diff.tolerance import distance
from tilescope.tensors.tables import differing
from tilescope.tensors.tensor import Tensor, coordinates, gather

_EVERY_VALUE = 1 << 18
"""Up to this size, a page has the values of matching elements too."""
_HELD_MISMATCHES = 1 << 17
_BUCKETS = 1 << 16
_PLAIN_TO_SEE = 1 << 14
_MOST_RINGS = 256
_CLASSES = (
    ("matches", color.PLAIN),
    ("is within rounding", 0xF3D9C4),
    ("differs", color.ALERT),
    ("is infinite", color.DISTINCT[0]),
    ("is NaN", color.DISTINCT[1]),
)
_PERHAPS_ROUNDED = ("matches, or is within rounding", _CLASSES[ROUNDED][1])
_UNKNOWN = ("in a block with mismatches", color.DISTINCT[3])


def mismatch_scene(found: Diff) -> Scene:
    """Where the mismatches are, for a terminal or a picture, which draw a large map in blocks."""
    pooled = math.prod(found._map.steps) > 1
    layout = None if pooled else found._layout
    scene = _scene(found, _block_class(found._map), _legend(found), layout)
    return scene._replace(grain=tuple(found._map.steps) if pooled else ())


def page_scene(found: Diff, got: Tensor, want: Tensor) -> Scene:
    """For the browser: each element's own class and owners, and its values as far as they fit."""
    flat = flatten([axis.variable for axis in coordinate_axes(got.shape)], got.shape)
    kept, legend, notes = _Kept(found, got, want), _legend(found), []
    held, row = kept.held, _row_of(flat, kept.held.flat, found.elements)
    if kept.every_class is not None:
        classes = lookup(kept.every_class, flat)
    else:
        block, others = _block_class(found._map), const(int(MATCHES))
        if kept.skips_rounding:
            others, legend[ROUNDED] = where(block > 0, int(ROUNDED), others), _PERHAPS_ROUNDED
        if kept.last is not None:
            others = where((flat > kept.last) & (block > int(ROUNDED)), len(legend), others)
            legend.append(_UNKNOWN)
        classes = where(row < 0, others, lookup(np.append(kept.classes, MATCHES), row))
    scene = _scene(found, classes, legend, found._layout)
    if found.elements <= _EVERY_VALUE:
        scene = scene._replace(values=_readings(np.asarray(got), np.asarray(want)))
    elif held.flat.size:
        scene = scene._replace(values=_readings(held.got, held.want), value_row=row)
    if len(held.flat) < found.mismatches and found.elements > _EVERY_VALUE:
        which = "the" if kept.last is None else f"the first {_HELD_MISMATCHES:,}"
        beyond = " beyond rounding" * kept.skips_rounding
        notes.append(f"The page holds the values of {which} mismatches{beyond}.")
    rings = tuple(zip(*(i.tolist() for i in coordinates(kept.lonely, got.shape)), strict=True))
    if rings:
        notes.append("Rings mark mismatches that are too small to see from afar.")
    return scene._replace(panels=(scene.panels[0]._replace(rings=rings),), notes=tuple(notes))


def _scene(
    found: Diff, classes: UOp, legend: list[tuple[str, int]], layout: Layout | None
) -> Scene:
    if found._rounding is None:
        classes, legend = classes - (classes > 0), [legend[MATCHES], *legend[DIFFERS:]]
    scene = map_scene(coordinate_axes(found._map.shape), classes, dict(legend), layout)
    return scene._replace(title=f"{found.mismatches:,} of {found.elements:,} elements differ")


def _legend(found: Diff) -> list[tuple[str, int]]:
    return list(_CLASSES[: found._map.classes.max(initial=DIFFERS) + 1])


def _block_class(mapped: BlockMap) -> UOp:
    axes = zip(coordinate_axes(mapped.shape), mapped.steps, strict=True)
    block = [axis.variable // step if step > 1 else axis.variable for axis, step in axes]
    return lookup(mapped.classes, flatten(block, mapped.classes.shape))


def _readings(got: Array, want: Array) -> Array:
    return np.rec.fromarrays([distance(got, want), got, want], formats=None, names="error,got,want")


class _Kept:
    """What a page keeps of the mismatches. If they are too many, the rounding goes first."""

    last: int | None = None
    """The position after which there was no room for more."""

    def __init__(self, found: Diff, got: Tensor, want: Tensor) -> None:
        is_crowded = found.mismatches > _HELD_MISMATCHES
        self.skips_rounding = is_crowded and found._rounding is not None
        is_listed = found.elements <= (limits.PAGE_VALUES if is_crowded else _EVERY_VALUE)
        self.every_class = np.zeros(found.elements, np.uint8) if is_listed else None
        places, count, crowds = [np.zeros(0, np.int64)], 0, _Crowds(got.shape)
        for wrong in Scan(got, want, found._tolerance) if found.mismatches else ():
            classes = classes_of(wrong, found._rounding)
            faulty = classes > ROUNDED
            crowds.add(wrong.flat[faulty], classes[faulty])
            if self.every_class is not None:
                self.every_class[wrong.flat] = classes
            if count <= _HELD_MISMATCHES:
                places.append(wrong.flat[faulty] if self.skips_rounding else wrong.flat)
                count += len(places[-1])
        first, self.lonely = np.concatenate(places)[:_HELD_MISMATCHES], crowds.lonely()
        if count > len(first):
            self.last = int(first[-1])
        flat = np.union1d(first, self.lonely)
        index = coordinates(flat, got.shape)
        self.held = Pairs(flat, *(np.resize(gather(t, index)[0], len(flat)) for t in (got, want)))
        self.classes = classes_of(self.held, found._rounding)


class _Crowds:
    """For each class and each block of the tensor: how many mismatches, and where one is."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._shape, self._steps = shape, pooling(shape, _PLAIN_TO_SEE // 4)
        sizes = len(_CLASSES), math.prod(blocks(shape, self._steps))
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
