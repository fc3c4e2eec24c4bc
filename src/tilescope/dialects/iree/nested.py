"""A nested layout: each dimension splits into subgroup, batch, outer, thread and element."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from tilescope.core.axes import HARDWARE, Axis, coordinate_axes, flatten, shape_text, unflatten
from tilescope.core.layout import Layout
from tilescope.core.story import Section, Story
from tilescope.errors import CannotTell, Error, did_you_mean, quoted
from tilescope.ir.node import Index, UOp
from tilescope.ir.simplify import simplify_all
from tilescope.syntax.mlir import Attribute
from tilescope.wording import aligned

_TILES = ("subgroup_tile", "batch_tile", "outer_tile", "thread_tile", "element_tile")
_FIELDS = (*_TILES, "subgroup_strides", "thread_strides")
_EARLIER_NAMES = {
    "subgroups_per_workgroup": "subgroup_tile",
    "batches_per_subgroup": "batch_tile",
    "outers_per_batch": "outer_tile",
    "threads_per_outer": "thread_tile",
    "elements_per_thread": "element_tile",
}

Sizes = tuple[int, ...]


@dataclass(frozen=True)
class NestedLayout:
    subgroup_tile: Sizes
    batch_tile: Sizes
    outer_tile: Sizes
    thread_tile: Sizes
    element_tile: Sizes
    subgroup_strides: Sizes
    thread_strides: Sizes

    @property
    def tiles(self) -> list[Sizes]:
        """For each dimension, its five tiles from major to minor."""
        return list(zip(*(getattr(self, name) for name in _TILES), strict=True))

    @property
    def shape(self) -> Sizes:
        return tuple(map(math.prod, self.tiles))

    @property
    def held(self) -> Sizes:
        """The vector of one thread. Its registers count through this row-major."""
        return (*self.batch_tile, *self.outer_tile, *self.element_tile)

    @property
    def least_threads(self) -> int:
        return _covered("thread", self.thread_tile, self.thread_strides)

    @property
    def least_subgroups(self) -> int:
        return _covered("subgroup", self.subgroup_tile, self.subgroup_strides)

    def layout(self, lanes: int, threads: int) -> Layout:
        """Over the workgroup's `threads`, or as many more as it takes."""
        if self.least_threads > lanes and self.least_subgroups > 1:
            raise CannotTell(
                f"thread_tile spans {self.least_threads} threads, more than a subgroup's {lanes}, "
                "and so overlaps subgroup_tile"
            )
        subgroups = max(self.least_subgroups, -(-max(self.least_threads, threads) // lanes))
        sizes = (math.prod(self.held), lanes, subgroups, 1)
        axes = tuple(Axis(role.value, n, role) for role, n in zip(HARDWARE, sizes, strict=True))
        register, lane, subgroup, _ = (axis.variable for axis in axes)
        # IREE takes the digits of the whole thread id, and its copies use tiles that need that.
        thread = lane if lanes % self.least_threads == 0 else subgroup * lanes + lane
        rank, own = len(self.shape), unflatten(register, self.held)
        digits = zip(
            _digits(subgroup, self.subgroup_tile, self.subgroup_strides),
            own[:rank],
            own[rank : 2 * rank],
            _digits(thread, self.thread_tile, self.thread_strides),
            own[2 * rank :],
            strict=True,
        )
        coordinate = simplify_all(list(map(flatten, digits, self.tiles)))
        return Layout(axes, coordinate_axes(self.shape), tuple(coordinate), origin=self)

    def warnings(self) -> Sequence[str]:
        return ()

    def story(self, index: Sequence[int] | None = None) -> Story:
        rows = [["", "size", *(name.removesuffix("_tile") for name in _TILES)]]
        for i, (subgroup, batch, outer, thread, element) in enumerate(self.tiles):
            cells = [
                _chosen_by("subgroup", subgroup, self.subgroup_strides[i]),
                batch,
                outer,
                _chosen_by("thread", thread, self.thread_strides[i]),
                element,
            ]
            rows.append([f"dim{i}", str(self.shape[i]), *map(str, cells)])
        held = f"A thread's vector is {shape_text(self.held)}: all batches, outers, then elements."
        return Story((Section("Nested tiles, major to minor", (*aligned(rows), held)),))


def _chosen_by(name: str, tile: int, stride: int) -> str:
    return f"{tile} ({name}{f' // {stride}' * (stride > 1)} % {tile})" if tile > 1 else "1"


def _digits(number: UOp, tile: Sizes, strides: Sizes) -> list[Index]:
    return [number // stride % n if n > 1 else 0 for n, stride in zip(tile, strides, strict=True)]


def _covered(level: str, tile: Sizes, strides: Sizes) -> int:
    """How many threads or subgroups it takes to hold every element."""
    digits = sorted((stride, n) for n, stride in zip(tile, strides, strict=True) if n > 1)
    if digits and not digits[0][0]:
        raise Error(
            f"a {level}_tile of {digits[0][1]} has the stride 0, so most of it has no owner"
        )
    if any(upper % (stride * n) for (stride, n), (upper, _) in pairwise(digits)):
        raise CannotTell(
            f"{level}_strides {list(strides)} overlap on the tile {list(tile)}, and IREE does not "
            "distribute such a layout",
            hint="each stride must be a multiple of the next smaller stride times its tile",
        )
    return math.prod(digits[-1]) if digits else 1


def nested_layout(attribute: Attribute) -> NestedLayout:
    if "thread_basis" in attribute.entries:
        raise CannotTell("the form with thread_basis, from before June 2024, is not modelled")
    fields: dict[str, Sizes] = {}
    for key, values in attribute.entries.items():
        name, span = _EARLIER_NAMES.get(key, key), attribute.spans.get(key)
        if name not in _FIELDS or name in fields:
            problem = "is given twice" if name in fields else "is not a field of nested_layout"
            raise Error(f"{quoted(key)} {problem}", span, did_you_mean(key, _FIELDS))
        least = int(name in _TILES)
        if not isinstance(values, list) or any(type(v) is not int or v < least for v in values):
            raise Error(f"{key} must be a list of integers, each at least {least}", span)
        fields[name] = tuple(values)
        if len(values) != (rank := len(next(iter(fields.values())))):
            raise Error(f"{key} has length {len(values)}, but the first field has {rank}", span)
    if absent := [name for name in _FIELDS if name not in fields]:
        raise Error(f"the nested_layout lacks {', '.join(absent)}")
    return NestedLayout(**fields)
