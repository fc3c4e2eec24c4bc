"""What a picture shows, as expressions. Cells are computed only for the window being drawn.

A scene has one *root* space, such as (register, lane, warp). Its *fields* are named expressions
over the root, and give the colours and labels. Each *panel* is a space that the root maps into.
A cell shows the fields of its smallest preimage, which is what links the panels.

>>> from tilescope.core.layout import linear
>>> tile = linear({"lane": [[0, 1], [1, 0], [0, 0]]}, {"row": 2, "col": 2})
>>> lane = Field("lane", 8, tile.variables[0])
>>> panel = Panel("tensor", tile, down=0, across=1)
>>> scene = Scene("", tile.in_axes, (lane,), (panel,), Classes("lane", (), ()))
>>> cells = scene.cells([range(2), range(2)])
>>> cells.fields["lane"].tolist(), cells.copies.tolist()
([[0, 1], [2, 3]], [[2, 2], [2, 2]])
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from tilescope.core.axes import Axis, Role
from tilescope.core.inverse import Inverse, invert
from tilescope.core.layout import Layout
from tilescope.core.story import Diagram
from tilescope.errors import Error
from tilescope.ir.evaluate import Array, evaluate
from tilescope.ir.node import ONE, UOp
from tilescope.render.color import Channels, Classes, Paint, channel_colors, heat_colors

Window = Sequence[range]
"""The positions wanted on each axis of a panel."""

Selection = Mapping[str, range]
"""The cells where every named field or panel axis is in its range, for any of their owners."""

Label = tuple[tuple[str, str], ...]
"""Pairs of a literal prefix and a field: (("T", "thread"), (":", "register")) writes `T5:1`."""


class Field(NamedTuple):
    """An integer for each point of the root. Colours spread over 0 to size - 1."""

    name: str
    size: int
    value: UOp
    role: Role = Role.FREE
    caption: str = ""
    """What to call it, if not by its name. Links and options hold the name."""


class Panel(NamedTuple):
    """One space. Its axes other than `down` and `across` are shown as slices."""

    title: str
    forward: Layout
    """Root to cell. Its mask says which points of the root arrive here."""
    down: int | None
    across: int | None
    label: Label = ()
    """Without one, cells show the scene's values, if it has any."""
    brief: Label = ()
    """A shorter label, for where room is short."""
    absent: str = "held by nobody"
    """What to call a cell that no point reaches."""
    wrap: int = 0
    """If not 0 there is no `down`, and `across` is folded into lines of this many cells."""
    captions: tuple[str, ...] = ()
    """What to call each axis, if not by its name."""
    ticks: tuple[Sequence[object] | None, ...] = ()
    """For each axis, what to write at each position, if not the position."""
    rings: tuple[tuple[int, ...], ...] = ()
    """Cells that the browser rings, since they would be too small to find."""

    @property
    def axes(self) -> tuple[Axis, ...]:
        return self.forward.out_axes

    @property
    def is_root(self) -> bool:
        return self.forward.expressions == self.forward.variables

    @property
    def backward(self) -> Inverse | None:
        """Cell to smallest root, and the count of roots. None if no inverse can be found."""
        return Inverse(self.forward, ONE) if self.is_root else _inverse(self.forward)

    @property
    def whole(self) -> tuple[range, ...]:
        return tuple(range(axis.size) for axis in self.axes)

    def caption(self, axis: int) -> str:
        return self.captions[axis] if self.captions else self.axes[axis].name


@lru_cache(maxsize=16)
def _inverse(forward: Layout) -> Inverse | None:
    try:
        return invert(forward)
    except Error:
        return None


class Cells(NamedTuple):
    """Arrays with one axis for each of the panel's. Where `copies` is 0 the rest mean nothing."""

    copies: Array
    root: tuple[Array, ...]
    fields: dict[str, Array]
    values: Array | None


class Scene(NamedTuple):
    title: str
    axes: tuple[Axis, ...]
    """The root space."""
    fields: tuple[Field, ...]
    panels: tuple[Panel, ...]
    paint: Paint
    main: int = -1
    """The panel to draw where there is room for only one. It always has an inverse."""
    subtitle: str = ""
    notes: tuple[str, ...] = ()
    values: Array | None = None
    """Numbers or strings, shaped like the root. It may be a memory map: read only a window."""
    highlights: tuple[Selection, ...] = ()
    layout: Layout | None = None
    """The layout that the scene is about, as it was read."""
    diagram: Diagram | None = None
    repeats: tuple[str, ...] = ()
    """Fields whose period is the repeating unit, which stands for a tile too large to draw."""
    window: Selection = MappingProxyType({})
    """The part of the main panel that the user asked for, by the names of its axes."""
    every_panel: bool = False
    """Draw all the panels in a static picture too, and not only the main one."""
    value_row: UOp | None = None
    """If given, `values` is a flat table for the browser: each point's row in it, or -1."""
    grain: tuple[int, ...] = ()
    """For each root axis, a power of two: a map's class is the same throughout such a block."""
    threads: Layout | None = None
    """For a stored tile: the distribution that moves it, or a part of it, in the access on show."""

    def field(self, name: str) -> Field:
        return next(field for field in self.fields if field.name == name)

    def fields_at(self, root: Sequence[Array]) -> dict[str, Array]:
        points = {axis.variable: values for axis, values in zip(self.axes, root, strict=True)}
        values = evaluate([field.value for field in self.fields], points)
        return {field.name: value for field, value in zip(self.fields, values, strict=True)}

    def cells(self, window: Window, panel: Panel | None = None) -> Cells:
        """The cells in a window of a panel, by default the main one."""
        backward = (panel or self.panels[self.main]).backward
        if backward is None:
            raise Error("this space cannot be drawn, since the layout has no inverse")
        back, grids = backward.layout, np.ix_(*(np.arange(r.start, r.stop, r.step) for r in window))
        held, copies, *found = evaluate(
            [back.mask, backward.copies, *back.expressions],
            dict(zip(back.variables, grids, strict=True)),
        )
        root = tuple(np.where(held, values, 0) for values in found)
        shape = tuple(map(len, window))
        fields = {name: np.broadcast_to(v, shape) for name, v in self.fields_at(root).items()}
        dense = self.values if self.value_row is None else None
        values = None if dense is None else np.broadcast_to(dense[root], shape)
        return Cells(np.where(held, copies, 0), root, fields, values)

    def colors(self, cells: Cells) -> Array:
        paint = self.paint
        if isinstance(paint, Channels):
            driven = {c: (cells.fields[f], self.field(f).size) for c, f in paint.fields.items()}
            return np.broadcast_to(channel_colors(paint, driven), cells.copies.shape)
        if isinstance(paint, Classes):
            return np.asarray(np.take(paint.colors, cells.fields[paint.field], mode="clip"))
        assert cells.values is not None
        return heat_colors(paint, cells.values)


class Page(NamedTuple):
    """Everything in one picture."""

    scenes: tuple[Scene, ...] = ()
    title: str = ""
    diagrams: tuple[Diagram, ...] = ()
    """Those that belong to no scene, such as a pasted graph."""
    matmul: bool = False
    """The first three scenes are A, B and C, to be set out as a matrix product."""
    notes: tuple[str, ...] = ()


def axis_fields(axes: Sequence[Axis]) -> tuple[Field, ...]:
    return tuple(Field(axis.name, axis.size, axis.variable, axis.role) for axis in axes)


def identity(axes: Sequence[Axis], mask: UOp = ONE) -> Layout:
    """The `forward` of a panel that shows the root itself."""
    return Layout(tuple(axes), tuple(axes), tuple(axis.variable for axis in axes), mask)
