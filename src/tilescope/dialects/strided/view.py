"""A strided view and the movements made on it, as in NumPy, torch and tinygrad.

>>> view = tensor((2, 3)).permute((1, 0)).pad([(0, 1), (0, 0)])
>>> view.shape, [view.layout()(row, 1) for row in range(4)]
((4, 2), [(3,), (4,), (5,), None])

Each movement maps an index of its result back to one of its source, so the layout is all of them
in reverse. Keeping strides instead would lose a reshape that no strides express, and a mask that
is no longer a box.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from tilescope import limits
from tilescope.core.axes import (
    Axis,
    Role,
    coordinate_axes,
    flatten,
    row_major,
    shape_text,
    unflatten,
)
from tilescope.core.layout import Layout
from tilescope.core.story import Story
from tilescope.errors import Error, TooLarge
from tilescope.ir.node import ONE, ZERO, UOp, all_of, const, total, within
from tilescope.ir.simplify import simplify_all

Shape = tuple[int, ...]
Pairs = Sequence[tuple[int, int]]


class Movement(NamedTuple):
    text: str
    """As it is written after a view, such as `.permute(1, 0)`."""
    shape: Shape
    source: Callable[[Sequence[UOp]], Sequence[UOp]]
    pads: bool = False
    """Whether `source` can give an index outside the source, which is then invalid."""


def _call(name: str, *arguments: object) -> str:
    return f"{name}({', '.join(map(str, arguments))})"


def _checked(shape: Sequence[int]) -> Shape:
    if len(shape) > limits.AXES:
        raise TooLarge(f"{len(shape)} axes are past the limit of {limits.AXES}")
    if min(shape, default=0) < 0:
        raise Error(f"a size must not be negative, but one is {min(shape)}")
    if math.prod(filter(None, shape)) > limits.POINTS:
        raise TooLarge(f"this shape is past the limit of {limits.POINTS:,} points")
    return tuple(shape)


def tensor(shape: Sequence[int]) -> View:
    return View(_checked(shape), row_major(shape))


def strided(shape: Sequence[int], strides: Sequence[int], offset: int = 0) -> View:
    if len(shape) != len(strides):
        raise Error(f"the shape has {len(shape)} axes, but there are {len(strides)} strides")
    return View(_checked(shape), tuple(strides), offset)


@dataclass(frozen=True)
class View:
    """Movements on a first view of a buffer. Strides and offsets count elements."""

    first_shape: Shape
    strides: Shape
    offset: int = 0
    movements: tuple[Movement, ...] = field(default=(), repr=False)

    @property
    def shape(self) -> Shape:
        return self.movements[-1].shape if self.movements else self.first_shape

    @property
    def first_text(self) -> str:
        if not self.offset and self.strides == row_major(self.first_shape):
            return _call("tensor", *self.first_shape)
        return _call("strided", self.first_shape, self.strides, self.offset)

    @property
    def text(self) -> str:
        return self.first_text + "".join(movement.text for movement in self.movements)

    def before(self, count: int) -> View:
        """The view after only its first `count` movements."""
        return replace(self, movements=self.movements[:count])

    def located(self, index: Sequence[UOp]) -> tuple[UOp, UOp]:
        """The offset of `index`, and whether it is valid."""
        conditions: list[UOp] = []
        shapes = [self.first_shape, *(movement.shape for movement in self.movements)]
        for movement, shape in zip(self.movements[::-1], shapes[-2::-1], strict=True):
            index = simplify_all(movement.source(index))
            if movement.pads:
                conditions += map(within, index, shape)
        terms = [value * stride for value, stride in zip(index, self.strides, strict=True)]
        offset, valid = simplify_all([total([*terms, self.offset]), all_of(conditions)])
        return offset, valid

    def _reach(self) -> tuple[int, int]:
        """The first view's lowest and highest offsets."""
        ends = [(n - 1) * stride for n, stride in zip(self.first_shape, self.strides, strict=True)]
        below, above = sum(end for end in ends if end < 0), sum(end for end in ends if end > 0)
        return self.offset + below, self.offset + above

    def layout(self) -> Layout:
        axes = coordinate_axes(self.shape)
        if 0 in self.first_shape or any(0 in movement.shape for movement in self.movements):
            offset, valid = ZERO, (ONE if 0 in self.shape else ZERO)
        else:
            offset, valid = self.located([axis.variable for axis in axes])
        memory = Axis("offset", max(self._reach()[1] + 1, 1), Role.OFFSET)
        return Layout(axes, (memory,), (offset,), valid, origin=self)

    def story(self, index: Sequence[int] | None = None) -> Story:
        from tilescope.dialects.strided.story import story

        return story(self, index)

    def warnings(self) -> Sequence[str]:
        if 0 in self.first_shape or (lowest := self._reach()[0]) >= 0:
            return ()
        return (f"{self.first_text} reaches offset {lowest}, before the start of its buffer",)

    def axis(self, number: int, spare: int = 0) -> int:
        """An axis counted from either end. `spare` is how many are about to be added."""
        rank = len(self.shape) + spare
        if not -rank <= number < rank:
            raise Error(f"a {shape_text(self.shape)} view has no axis {number}")
        return number % rank

    def _one_each(self, values: Sequence[object], what: str) -> None:
        if len(values) != len(self.shape):
            raise Error(
                f"{what} takes one entry for each of the {len(self.shape)} axes of a "
                f"{shape_text(self.shape)} view, not {len(values)}"
            )

    def _distinct(self, axes: Sequence[int], what: str) -> Shape:
        numbers = tuple(map(self.axis, axes))
        if len(set(numbers)) < len(numbers):
            raise Error(f"{_call(what, *axes)} names an axis twice")
        return numbers

    def _moved(
        self,
        text: str,
        shape: Sequence[int],
        source: Callable[[Sequence[UOp]], Sequence[UOp]],
        pads: bool = False,
    ) -> View:
        if len(self.movements) >= limits.MOVEMENTS:
            raise TooLarge(f"a chain has at most {limits.MOVEMENTS:,} movements")
        movement = Movement(text, _checked(shape), source, pads)
        return replace(self, movements=(*self.movements, movement))

    def reshape(self, shape: Sequence[int]) -> View:
        """The same elements in logical order. One size may be -1, for what is left."""
        old, count = self.shape, math.prod(self.shape)
        known = math.prod(_checked([size for size in shape if size != -1]))
        fits = list(shape).count(-1) == 1 and known and count % known == 0
        new = tuple(count // known if size == -1 and fits else size for size in shape)
        if -1 in new or math.prod(new) != count:
            raise Error(f"the {count:,} elements of {shape_text(old)} do not fill {tuple(shape)}")
        return self._moved(
            _call(".reshape", *new), new, lambda index: unflatten(flatten(index, new), old)
        )

    def permute(self, order: Sequence[int]) -> View:
        """`order` lists the source axis of each result axis."""
        self._one_each(order, "permute")
        axes = self._distinct(order, "permute")
        return self._moved(
            _call(".permute", *axes),
            [self.shape[axis] for axis in axes],
            lambda index: [index[axes.index(axis)] for axis in range(len(axes))],
        )

    def flip(self, axes: Sequence[int]) -> View:
        flipped, shape = self._distinct(axes, "flip"), self.shape
        return self._moved(
            _call(".flip", *flipped),
            shape,
            lambda index: [shape[a] - 1 - i if a in flipped else i for a, i in enumerate(index)],
        )

    def expand(self, shape: Sequence[int]) -> View:
        """Repeat axes of size 1, and any new leading ones. -1 keeps a size."""
        old, added = self.shape, len(shape) - len(self.shape)
        if added < 0 or any(
            size != 1 and new not in (size, -1)
            for size, new in zip(old, shape[added:], strict=True)
        ):
            raise Error(
                f"a {shape_text(old)} view cannot expand to {tuple(shape)}",
                hint="only an axis of size 1, or a new leading axis, can grow",
            )
        new = [old[a - added] if n == -1 and a >= added else n for a, n in enumerate(shape)]
        return self._moved(
            _call(".expand", *new),
            new,
            lambda index: [i if n > 1 else ZERO for i, n in zip(index[added:], old, strict=True)],
        )

    def pad(self, pairs: Pairs) -> View:
        """`pairs` are (before, after). The new points are invalid."""
        self._one_each(pairs, "pad")
        if any(min(pair) < 0 for pair in pairs):
            raise Error("padding must not be negative", hint="to crop, use shrink or a slice")
        return self._moved(
            _call(".pad", tuple(pairs)),
            [size + sum(pair) for size, pair in zip(self.shape, pairs, strict=True)],
            lambda index: [i - before for i, (before, _) in zip(index, pairs, strict=True)],
            pads=True,
        )

    def shrink(self, pairs: Pairs) -> View:
        """`pairs` are (start, end)."""
        self._one_each(pairs, "shrink")
        for axis, ((start, end), size) in enumerate(zip(pairs, self.shape, strict=True)):
            if not 0 <= start <= end <= size:
                raise Error(f"({start}, {end}) is no part of axis {axis}, which has size {size}")
        return self._moved(
            _call(".shrink", tuple(pairs)),
            [end - start for start, end in pairs],
            lambda index: [i + start for i, (start, _) in zip(index, pairs, strict=True)],
        )

    def select(self, entries: Sequence[int | slice | None]) -> View:
        """NumPy's basic indexing, with an integer or a slice for every axis; None adds one."""
        picks: list[tuple[int, int, int | None]] = []  # Start, step and result axis.
        shape: list[int] = []
        for entry in entries:
            size = 1 if entry is None else self.shape[len(picks)]
            if isinstance(entry, int):
                if not -size <= entry < size:
                    raise Error(f"index {entry} is outside axis {len(picks)}, of size {size}")
                picks.append((entry % size, 0, None))
                continue
            if entry is not None:
                if entry.step == 0:
                    raise Error("a slice's step must not be 0")
                kept = range(size)[entry]
                picks.append((kept.start, kept.step, len(shape)))
                size = len(kept)
            shape.append(size)
        return self._moved(
            f"[{', '.join(map(_entry_text, entries)) or '...'}]",
            shape,
            lambda index: [const(a) if at is None else index[at] * b + a for a, b, at in picks],
        )

    def unfold(self, dimension: int, size: int, step: int) -> View:
        """torch's sliding windows, which become a new last axis."""
        axis = self.axis(dimension)
        if not 0 < size <= self.shape[axis] or step < 1:
            raise Error(f"windows of {size} in steps of {step} do not fit axis {axis}")
        shape = [*self.shape, size]
        shape[axis] = (shape[axis] - size) // step + 1
        return self._moved(
            _call(".unfold", axis, size, step),
            shape,
            lambda index: [*index[:axis], index[axis] * step + index[-1], *index[axis + 1 : -1]],
        )


def _entry_text(entry: int | slice | None) -> str:
    if not isinstance(entry, slice):
        return str(entry)
    parts = ["" if part is None else str(part) for part in (entry.start, entry.stop, entry.step)]
    return ":".join(parts if parts[2] else parts[:2])
