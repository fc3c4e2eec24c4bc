"""A window of a panel as finished two-dimensional sheets, which any medium can draw."""

import math
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from tilescope.core.axes import Role
from tilescope.ir.evaluate import Array, tabulate
from tilescope.ir.node import substitute, var, where
from tilescope.render import color
from tilescope.render.color import Channels, Classes, Heat
from tilescope.render.owners import all_owners, first_labels, highlighted, replica_labels
from tilescope.render.scene import Cells, Label, Panel, Scene

ABSENT, VOID = -1, -2
"""In place of a colour: a cell that nothing reaches, and the room after a last, short line."""

_SWATCHES = 32


class Framing(NamedTuple):
    """What part of a panel to show, and in how much detail."""

    window: tuple[range, ...]
    label: Label
    wrap: int = 0
    inline: bool = True
    """Name every owner in the cell itself, if that is short enough."""
    labelled: bool = True
    pooled: bool = False
    """A cell shows the gravest class of the block between it and the next."""
    notes: tuple[str, ...] = ()
    band: int = 0
    """If not 0, each slice is cut into sheets of this many columns."""


class Sheet(NamedTuple):
    """One slice. Its arrays have a row for each of `rows` and a column for each of `columns`."""

    caption: str
    down: str
    across: str
    rows: list[str]
    columns: list[str]
    fills: Array
    texts: Array
    lit: Array
    groups: Array
    """Neighbours whose numbers differ have a line between them: the warps of a tensor."""


class Plot(NamedTuple):
    sheets: list[Sheet]
    notes: tuple[str, ...]


class Key(NamedTuple):
    """One entry of a legend. Swatches with an empty name are steps between named ones."""

    title: str
    swatches: tuple[tuple[int, str], ...] = ()


def plot(scene: Scene, panel: Panel, frame: Framing) -> Plot:
    cells = scene.cells(frame.window, panel)
    held, notes = cells.copies > 0, list(frame.notes)
    fills = (
        _pooled(scene, panel, frame)
        if frame.pooled
        else np.where(held, scene.colors(cells), ABSENT)
    )
    words, more = _texts(scene, panel, frame, cells)
    texts = np.where(held, np.array(words, object).reshape(held.shape), "")
    lit = _lit(scene, panel, frame, cells)
    if scene.highlights and not lit.any():
        notes.append("No highlighted cell is in this picture.")
    elif scene.highlights and isinstance(scene.paint, Channels):
        fills = np.where(held & ~lit, color.faded(fills, 0.3), fills)
    groups = np.where(held, _warps(scene, panel, cells), -1)
    return Plot(list(_sliced(panel, frame, [fills, texts, lit, groups])), (*notes, *more))


def _texts(scene: Scene, panel: Panel, frame: Framing, cells: Cells) -> tuple[list[str], list[str]]:
    most = int(cells.copies.max())
    if not frame.labelled or (not frame.label and cells.values is None):
        shared = [f"An element has up to {most:,} owners; its colour is the first's."] * (most > 1)
        return [""] * cells.copies.size, shared
    if not frame.label:
        assert cells.values is not None
        return [value_text(value) for value in cells.values.ravel().tolist()], []
    if most <= 1:
        return first_labels(frame.label, cells.fields), []
    owners = all_owners(scene, panel, frame.window, cells)
    return replica_labels(frame.label, owners, cells, frame.window, inline=frame.inline)


def value_text(value: object) -> str:
    if isinstance(value, float):
        text = f"{value:.0f}" if 1000 <= abs(value) < 1e6 else f"{value:.3g}"
        return text.replace("e+0", "e").replace("e+", "e").replace("e-0", "e-")
    return str(int(value) if isinstance(value, bool) else value)


def _lit(scene: Scene, panel: Panel, frame: Framing, cells: Cells) -> Array:
    if frame.pooled:  # A block is lit if it holds a picked cell, so each pick reaches back.
        steps = {a.name: part.step for a, part in zip(panel.axes, frame.window, strict=True)}
        scene = scene._replace(
            highlights=tuple(
                {
                    name: range(r.start - steps.get(name, 1) + 1, r.stop)
                    for name, r in picked.items()
                }
                for picked in scene.highlights
            )
        )
    return highlighted(scene, panel, frame.window, cells)


def _pooled(scene: Scene, panel: Panel, frame: Framing) -> Array:
    assert isinstance(scene.paint, Classes)
    shown = where(panel.forward.mask, scene.field(scene.paint.field).value, -1)
    grain = scene.grain or (1,) * len(panel.axes)
    blocks = [var(a.name, -(-a.size // n)) for a, n in zip(scene.axes, grain, strict=True)]
    corners = {a.variable: b * n for a, b, n in zip(scene.axes, blocks, grain, strict=True)}
    (classes,) = tabulate(substitute([shown], corners), blocks)
    for axis, (cells, n) in enumerate(zip(frame.window, grain, strict=True)):
        part = range(cells.start // n, -(-cells.stop // n), cells.step // n)
        classes = classes[(slice(None),) * axis + (slice(part.start, part.stop),)]
        classes = np.maximum.reduceat(classes, range(0, classes.shape[axis], part.step), axis)
    return np.where(classes < 0, ABSENT, np.take(scene.paint.colors, classes, mode="clip"))


def _warps(scene: Scene, panel: Panel, cells: Cells) -> Array | int:
    if panel.is_root:
        return 0
    number: Array | int = 0
    for axis, values in zip(scene.axes, cells.root, strict=True):
        if axis.role in (Role.WARP, Role.BLOCK):
            number = number * axis.size + values.astype(np.int64)
        elif axis.role is Role.THREAD and (target := scene.layout and scene.layout.target):
            number = number * axis.size + values.astype(np.int64) // target.warp_size
    return number


def _sliced(panel: Panel, frame: Framing, arrays: Sequence[Array]) -> Iterator[Sheet]:
    shown = [axis for axis in (panel.down, panel.across) if axis is not None]
    others = [axis for axis in range(len(panel.axes)) if axis not in shown]
    down, across = ("" if a is None else panel.caption(a) for a in (panel.down, panel.across))
    rows, columns = _ticks(panel, frame, panel.down), _ticks(panel, frame, panel.across)
    stacks = [a.transpose(others + shown).reshape(-1, len(rows), len(columns)) for a in arrays]
    if 0 < frame.wrap < len(columns):
        padding = -len(columns) % frame.wrap
        blanks: list[Any] = [VOID, "", False, -1]
        stacks = [
            np.pad(stack, [(0, 0), (0, 0), (0, padding)], constant_values=blank).reshape(
                len(stack), -1, frame.wrap
            )
            for stack, blank in zip(stacks, blanks, strict=True)
        ]
        step = frame.window[shown[-1]].step
        rows, columns = columns[:: frame.wrap], [f"+{i * step}" for i in range(frame.wrap)]
        down, across = across, ""
    for i, places in enumerate(product(*(_ticks(panel, frame, axis) for axis in others))):
        caption = ", ".join(
            f"{panel.caption(axis)} = {place}"
            for axis, place in zip(others, places, strict=True)
            if panel.axes[axis].size > 1
        )
        for first in range(0, len(columns), band := frame.band or len(columns)):
            part = slice(first, first + band)
            yield Sheet(
                caption, down, across, rows, columns[part], *(s[i][:, part] for s in stacks)
            )


def _ticks(panel: Panel, frame: Framing, axis: int | None) -> list[str]:
    if axis is None:
        return [""]
    names = panel.ticks[axis] if panel.ticks else None
    part = frame.window[axis]
    if names is None and frame.pooled and axis not in (panel.down, panel.across):
        return [range_text(range(i, min(i + part.step, part.stop))) for i in part]
    return [str(i if names is None else names[i]) for i in part]


def slice_count(panel: Panel, window: Sequence[range]) -> int:
    return math.prod(len(r) for i, r in enumerate(window) if i not in (panel.down, panel.across))


def legend(scene: Scene, panel: Panel, sheets: Sequence[Sheet]) -> list[Key]:
    """What the colours of these sheets mean."""
    paint, keys = scene.paint, []
    if isinstance(paint, Channels):
        keys = [_channel_key(scene, paint, c) for c in color.CHANNELS if c in paint.fields]
    elif isinstance(paint, Classes):
        keys = [Key("", (pair,)) for pair in zip(paint.colors, paint.names, strict=True)]
    else:
        keys = [_heat_key(paint)]
        if any((sheet.fills == paint.not_finite).any() for sheet in sheets):
            keys.append(Key("", ((paint.not_finite, "NaN or infinite"),)))
    if any((sheet.fills == ABSENT).any() for sheet in sheets):
        keys.append(Key("", ((ABSENT, panel.absent),)))
    return keys


def label_key(label: Label) -> str:
    """How to read a cell, such as `T<thread>:<register>`."""
    return "".join(f"{prefix}<{name}>" for prefix, name in label)


def _channel_key(scene: Scene, paint: Channels, channel: str) -> Key:
    field = scene.field(paint.fields[channel])
    count = min(field.size, _SWATCHES)
    values = [i * (field.size - 1) // max(count - 1, 1) for i in range(count)]
    axes = {channel: (values, field.size)}
    if channel != "H" and "H" in paint.fields:
        size = scene.field(paint.fields["H"]).size
        axes["H"] = ([size * 3 // 4], size)
    colors = color.channel_colors(paint, axes).tolist()
    names = [str(v) if count <= 8 or v in (0, field.size - 1) else "" for v in values]
    return Key(field.caption or field.name, tuple(zip(colors, names, strict=True)))


def _heat_key(paint: Heat) -> Key:
    shares = np.linspace(0, 1, _SWATCHES if paint.low < paint.high else 1)
    values = (paint.low * (1 - shares) + paint.high * shares).tolist()
    names = [value_text(v) if i in (0, len(values) - 1) else "" for i, v in enumerate(values)]
    return Key("value", tuple(zip(color.heat_colors(paint, values).tolist(), names, strict=True)))


def selection_text(scene: Scene) -> str:
    """The highlights in words."""
    return "; ".join(
        ", ".join(f"{name} {range_text(part)}" for name, part in selection.items())
        for selection in scene.highlights
    )


def range_text(part: range) -> str:
    return f"{part.start}-{part.stop - 1}" if part.stop - part.start > 1 else str(part.start)
