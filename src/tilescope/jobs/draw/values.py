"""Scenes of things other than one layout: grids of classes, differences, and tensors' values.

>>> scene = class_scene([[0, 1, 1]], ["free", "busy"], axes=["word", "bank"])
>>> scene.cells([range(1), range(3)]).fields["class"].tolist()
[[0, 1, 1]]
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tilescope.core.axes import Axis, Role, coordinate_axes, flatten, shape_text
from tilescope.core.inverse import inverse
from tilescope.core.layout import Layout
from tilescope.core.views import distribution, kind_of, storage
from tilescope.errors import Error, likely_notes
from tilescope.ir.evaluate import Array
from tilescope.ir.node import ONE, UOp, all_of, lookup, total, where
from tilescope.jobs.draw.layouts import Fields, input_panel, space_panel
from tilescope.jobs.draw.style import selections
from tilescope.render import color
from tilescope.render.color import Classes, Heat, Paint
from tilescope.render.scene import Scene, axis_fields, identity

_CLASS_COLORS = (color.PLAIN, color.ALERT, *color.DISTINCT)
_CHUNK = 1 << 20


def class_scene(
    classes: ArrayLike,
    legend: Sequence[str] | Mapping[str, int],
    *,
    title: str = "",
    subtitle: str = "",
    axes: Sequence[str] = (),
    labels: ArrayLike | None = None,
    ticks: Mapping[str, Sequence[object]] | None = None,
    layout: Layout | None = None,
    notes: Sequence[str] = (),
) -> Scene:
    """A grid whose entries index `legend`: class names, or names with their colours.

    List the classes from the dullest to the gravest. By default the first is grey and the second
    red, and a grid too large to draw shows the gravest class of each block. `labels` are strings
    or numbers for the cells, and `ticks` what to write along a named axis. With a `layout`, cells
    also know their owner or offset.
    """
    grid = np.asarray(classes)
    root = _named_axes(grid.shape, axes)
    flat = flatten([axis.variable for axis in root], grid.shape)
    scene = map_scene(root, lookup(grid, flat), legend, layout)
    along = tuple((ticks or {}).get(axis.name) for axis in root)
    panel = scene.panels[0]._replace(ticks=along, wrap=0 if ticks else scene.panels[0].wrap)
    return scene._replace(
        title=title,
        subtitle=subtitle,
        notes=tuple(notes),
        panels=(panel,),
        values=None if labels is None else np.broadcast_to(labels, grid.shape),
    )


def map_scene(
    root: Sequence[Axis],
    classes: UOp,
    legend: Sequence[str] | Mapping[str, int],
    layout: Layout | None = None,
) -> Scene:
    """As `class_scene`, of any size, since each cell's class is an expression."""
    _require_elements([axis.size for axis in root])
    fields = _grid_fields(root, layout)
    paint = _classes(fields.add("class", len(legend), classes), legend)
    return _grid_scene(root, fields, paint)._replace(layout=layout)


def difference_scene(
    a: Layout, b: Layout, *, title: str = "", witness: Sequence[int] | None = None
) -> Scene:
    """Where two layouts with the same input sizes differ, at any size. Axes meet by position."""
    if a.in_sizes != b.in_sizes or len(a.out_axes) != len(b.out_axes):
        raise Error("only layouts with the same input sizes and as many outputs can be overlaid")
    theirs, their_mask = b.feed(a.variables)
    differs: UOp = total(x.ne(y) for x, y in zip(a.expressions, theirs, strict=True)) > 0
    legend = ["the same", "different"]
    if a.mask is not ONE or their_mask is not ONE:
        differs = where(a.mask.ne(their_mask), 2, differs)
        legend.append("valid in only one")
    fields = Fields(axis_fields(a.in_axes))
    for side, values in (("first", a.expressions), ("second", theirs)):
        for axis, value in zip(a.out_axes, values, strict=True):
            fields.add(f"{side} {axis.name}", max(value.hi + 1, 1), value)
    paint = _classes(fields.add("class", len(legend), differs), legend)
    spot = None if witness is None else dict(zip(a.inputs, witness, strict=True))
    either = input_panel(a.derived(mask=all_of([a.mask | their_mask])))
    scene = _grid_scene(a.in_axes, fields, paint, spot)
    return scene._replace(title=title, panels=(either,), notes=likely_notes(a.notes + b.notes))


def values_scene(values: ArrayLike, layout: Layout | None = None, *, title: str = "") -> Scene:
    """A tensor as text and heat. A `layout` says who holds each element, or where it is stored.

    A tensor larger than a distribution's tile is folded over it.
    """
    array = np.asarray(values)
    subtitle = f"{shape_text(array.shape)} {array.dtype}"
    if array.dtype.kind not in "biuf":
        if array.dtype.kind != "V" or array.dtype.names or not np.can_cast(array.dtype, "f8"):
            raise Error(f"values of type {array.dtype} cannot be drawn")
        array = array.astype(np.float32)  # bf16, fp8 and the other types of ml_dtypes.
    root = _named_axes(array.shape, ())
    scene = _grid_scene(root, _grid_fields(root, layout), _heat(array))
    return scene._replace(title=title, subtitle=subtitle, values=array, layout=layout)


def alike(scenes: Sequence[Scene]) -> list[Scene]:
    """Scenes of values on one scale, so that a colour means the same in each."""
    ends = [end for s in scenes for end in _finite_ends(s.values)]
    return [scene._replace(paint=_heat(np.array(ends))) for scene in scenes]


def _require_elements(shape: Sequence[int]) -> None:
    if 0 in shape:
        raise Error(f"a {shape_text(shape)} array has no elements to draw")


def _named_axes(shape: Sequence[int], names: Sequence[str]) -> tuple[Axis, ...]:
    _require_elements(shape)
    if not names:
        return coordinate_axes(shape)
    return tuple(Axis(name, size, Role.COORD) for name, size in zip(names, shape, strict=True))


def _classes(field: str, legend: Sequence[str] | Mapping[str, int]) -> Classes:
    if isinstance(legend, Mapping):
        return Classes(field, tuple(legend), tuple(legend.values()))
    colors = [_CLASS_COLORS[i % len(_CLASS_COLORS)] for i in range(len(legend))]
    return Classes(field, tuple(legend), tuple(colors))


def _grid_scene(root: Sequence[Axis], fields: Fields, paint: Paint, highlight: Any = None) -> Scene:
    panel = space_panel("", identity(root))
    chosen = selections(highlight, fields, panel)
    return Scene("", tuple(root), tuple(fields), (panel,), paint, main=0, highlights=chosen)


def _grid_fields(root: Sequence[Axis], layout: Layout | None) -> Fields:
    """The grid's own axes, and each element's smallest owner or its offset: -1 if it has none."""
    fields = Fields(axis_fields(root))
    if layout is None:
        return fields
    held = kind_of(layout) == "distribution"
    back = inverse(distribution(layout)) if held else storage(layout)
    shape, tile = tuple(axis.size for axis in root), back.in_sizes
    if len(tile) > len(shape) or (not held and tile != shape[len(shape) - len(tile) :]):
        raise Error(f"a {shape_text(tile)} layout does not fit a {shape_text(shape)} tensor")
    last = root[len(root) - len(tile) :]
    values, valid = back.feed([a.variable % size for a, size in zip(last, tile, strict=True)])
    for axis, value in zip(back.out_axes, values, strict=True):
        if axis.size > 1:
            fields.add(axis.name, axis.size, value if valid is ONE else where(valid, value, -1))
    return fields


def _finite_ends(array: Any) -> list[float]:
    """The least and the greatest finite value, if there is any."""
    low, high = math.inf, -math.inf
    for chunk in np.nditer(array, ["external_loop", "buffered", "zerosize_ok"], buffersize=_CHUNK):
        finite = np.asarray(chunk)[np.isfinite(chunk)]
        if finite.size:
            low, high = min(low, float(finite.min())), max(high, float(finite.max()))
    return [low, high] * (low <= high)


def _heat(array: Array) -> Heat:
    """One hue for values of one sign, and two that meet at zero otherwise."""
    low, high = _finite_ends(array) or (0.0, 0.0)
    if low < 0 < high:
        return Heat(-max(-low, high), max(-low, high), color.SIGNED)
    return Heat(low, high, color.RISING)
