"""What to show of a panel that is too large: its repeating unit, a window, or a coarser map."""

import math
from collections.abc import Sequence

from tilescope import limits
from tilescope.core.axes import shape_text
from tilescope.errors import TooLarge
from tilescope.ir.bits import affine_form, bit_count, is_power_of_two
from tilescope.ir.evaluate import at
from tilescope.ir.node import UOp, substitute
from tilescope.render.color import CHANNELS, Channels, Classes
from tilescope.render.scene import Panel, Scene
from tilescope.render.sheets import Framing, range_text, slice_count

Region = tuple[range, ...]

LABELLED_CELLS = 1 << 14
_PLAIN_CELLS = 1 << 16
_LONGEST_SIDE, _WINDOW_SIDE = 256, 64
_MOST_SLICES = 64
_POOLED_POINTS = 1 << 24


def wanted(scene: Scene, panel: Panel) -> Region:
    """The user's window, or the whole panel."""
    chosen = scene.window if panel is scene.panels[scene.main] else {}
    return tuple(chosen.get(axis.name, range(axis.size)) for axis in panel.axes)


def cell_count(region: Sequence[range]) -> int:
    return math.prod(map(len, region))


def shown_panels(scene: Scene) -> list[Panel]:
    if not scene.every_panel:
        return [scene.panels[scene.main]]
    return [panel for panel in scene.panels if panel.backward is not None]


def scene_notes(scene: Scene) -> list[str]:
    """The scene's own notes, and one for each space that was asked for but cannot be drawn."""
    lost = [p.title for p in scene.panels if scene.every_panel and p.backward is None]
    return [*scene.notes, *(f"Not drawn, for want of an inverse: {title}." for title in lost)]


def period(scene: Scene, panel: Panel) -> tuple[int, ...] | None:
    """The proved period of the scene's `repeats` fields, if it is smaller than the panel."""
    if not scene.repeats or panel.backward is None or panel is not scene.panels[scene.main]:
        return None
    back = panel.backward.layout
    root = dict(zip((axis.variable for axis in scene.axes), back.expressions, strict=True))
    values = [back.mask, *substitute([scene.field(name).value for name in scene.repeats], root)]
    sizes = tuple(_period_along(values, variable, back.variables) for variable in back.variables)
    return sizes if sizes != back.in_sizes else None


def _period_along(values: Sequence[UOp], variable: UOp, variables: Sequence[UOp]) -> int:
    size: int = variable.arg[1]
    if all(is_power_of_two(v.arg[1]) for v in variables):
        others = [other for other in variables if other is not variable]
        if forms := affine_form(values, [variable, *others]):
            moving = [bit for bit in range(bit_count(size)) if any(f.columns[bit] for f in forms)]
            return 2 << max(moving) if moving else 1
    from tilescope.ir.prove import prove_equal

    for candidate in (1 << bit for bit in range(min(bit_count(size), 9))):
        folded = substitute(values, {variable: variable % candidate})
        if all(prove_equal(a, b).status == "proved" for a, b in zip(values, folded, strict=True)):
            return candidate
    return size


def unit_region(scene: Scene, panel: Panel, unit: Sequence[int] | None) -> Region | None:
    """One repeat, or a few if it is a sliver. None if the user asked for something else."""
    if unit is None or scene.window or scene.highlights:
        return None
    least = [{panel.down: 8, panel.across: 16}.get(axis, 1) for axis in range(len(unit))]
    return tuple(
        range(min(max(size, floor), axis.size))
        for size, floor, axis in zip(unit, least, panel.axes, strict=True)
    )


def focus(scene: Scene, panel: Panel) -> list[int]:
    """The cell that a window has to contain: the first highlighted one, or else the first held."""
    picked = scene.highlights[0] if scene.highlights else {}
    root = {a.variable: picked.get(a.name, range(1)).start for a in scene.axes}
    cell = at(panel.forward.expressions, root)
    return [
        picked[a.name].start if a.name in picked else i
        for a, i in zip(panel.axes, cell, strict=True)
    ]


def clipped(scene: Scene, panel: Panel, region: Region, counts: Sequence[int]) -> Region:
    """At most `counts` positions of each axis of the region: the aligned block with the focus."""
    spot = focus(scene, panel) if scene.highlights else [0] * len(region)
    parts = []
    for part, count, place in zip(region, counts, spot, strict=True):
        index = (place - part.start) // part.step if part.start <= place < part.stop else 0
        first = max(min(index // count * count, len(part) - count), 0)
        parts.append(part[first : first + count])
    return tuple(parts)


def axis_counts(panel: Panel, region: Region, rows: int, columns: int, slices: int) -> list[int]:
    """Positions to keep on each axis. The last slice axis gets its share first."""
    counts = []
    for axis in reversed(range(len(region))):
        if axis in (panel.down, panel.across):
            counts.append(columns if axis == panel.across else rows)
        else:
            counts.append(max(min(len(region[axis]), slices), 1))
            slices //= counts[-1]
    return counts[::-1]


def region_notes(
    scene: Scene, panel: Panel, region: Region, unit: Sequence[int] | None
) -> tuple[str, ...]:
    """Say so, if the region is not the whole panel."""
    spans = [
        range(part.start, min(part.stop, a.size))
        for part, a in zip(region, panel.axes, strict=True)
    ]
    cut = [
        f"{panel.caption(i)} {range_text(span)}"
        for i, (span, axis) in enumerate(zip(spans, panel.axes, strict=True))
        if len(span) < axis.size
    ]
    if not cut:
        return ()
    whole = shape_text(panel.forward.out_sizes)
    repeats = f"{':'.join(scene.repeats)} repeats every {shape_text(unit or ())}"
    if tuple(spans) == unit_region(scene, panel, unit):
        shown = shape_text([len(span) for span in spans])
        return (f"Showing the repeating unit, {shown} of {whole}: {repeats}.",)
    return (f"Showing a window of {whole}: {', '.join(cut)}{f'; {repeats}' if unit else ''}.",)


def can_pool(scene: Scene, panel: Panel) -> bool:
    is_map = isinstance(scene.paint, Classes) and scene.values is None and not panel.label
    blocks = panel.forward.points // math.prod(scene.grain)
    return is_map and panel.is_root and blocks <= _POOLED_POINTS


def pooled_frame(scene: Scene, panel: Panel, rows: int, columns: int, slices: int) -> Framing:
    """The wanted region in blocks, a power of two long, so that no grave cell is lost."""
    region, wrap = wanted(scene, panel), 0
    if panel.wrap:
        wrap = min(panel.wrap, 1 << columns.bit_length() - 1)
        columns = rows * wrap
    counts = axis_counts(panel, region, rows, columns, slices)
    steps = [1 << bit_count(-(-len(part) // n)) for part, n in zip(region, counts, strict=True)]
    steps = list(map(max, steps, scene.grain or steps))
    window = tuple(range(r.start, r.stop, step) for r, step in zip(region, steps, strict=True))
    notes = region_notes(scene, panel, region, None)
    if max(steps, default=1) == 1:
        return Framing(window, (), wrap, notes=notes)
    note = f"One cell is {shape_text(steps)} elements, and shows the worst of them."
    return Framing(window, (), wrap, pooled=True, notes=(*notes, note))


def figure_frame(scene: Scene, panel: Panel, sharing: int = 1) -> Framing:
    """The frame for SVG and PNG, on a page of `sharing` scenes. A crowd gets less room each."""
    region, unit = wanted(scene, panel), None
    if can_pool(scene, panel):
        slices = min(slice_count(panel, region), _MOST_SLICES // 4)
        side = _LONGEST_SIDE // math.isqrt(slices)
        side //= 1 + (max(map(len, region), default=0) > side)  # Larger blocks, easier to spot.
        return pooled_frame(scene, panel, side, side, slices)
    room = LABELLED_CELLS if isinstance(scene.paint, Channels) else _PLAIN_CELLS
    side = _LONGEST_SIDE if sharing <= 2 else _WINDOW_SIDE
    if panel is scene.panels[scene.main] and len(scene.window) == len(region):
        _require_drawable(panel, region)
    elif not _is_handy(panel, region, room, side):
        unit = period(scene, panel)
        repeat = unit_region(scene, panel, unit) or region
        region = repeat if _is_handy(panel, repeat, room, side) else _window(scene, panel, repeat)
    labelled = cell_count(region) <= LABELLED_CELLS
    notes = region_notes(scene, panel, region, unit)
    if not labelled:
        notes += (f"Labels are left out past {LABELLED_CELLS:,} cells.",)
    return Framing(region, panel.label, panel.wrap, labelled=labelled, notes=notes)


def recolored(scene: Scene, panel: Panel, region: Region) -> Scene:
    """In a part of a tile, "largest axis first" goes by how many values of each are seen there."""
    paint = scene.paint
    if not isinstance(paint, Channels) or paint.chosen or region == panel.whole:
        return scene
    if scene.every_panel:  # Panels are linked by their colours.
        return scene
    cells = scene.cells(region, panel)
    seen = {
        name: len(set(cells.fields[name][cells.copies > 0].tolist()))
        for name in paint.fields.values()
    }
    ranked = sorted(seen, key=lambda name: -seen[name])
    return scene._replace(paint=paint._replace(fields=dict(zip(CHANNELS, ranked, strict=False))))


def _require_drawable(panel: Panel, region: Region) -> None:
    """A window that gives every axis is drawn as asked, or not at all."""
    for count, most, what in (
        (cell_count(region), limits.PICTURE_CELLS, "cells"),
        (slice_count(panel, region), 4 * _MOST_SLICES, "slices"),
    ):
        if count > most:
            raise TooLarge(
                f"a picture of {count:,} {what} is past the limit of {most:,}",
                hint="choose a smaller window, or save as .html, which has no such limit",
            )


def _is_handy(panel: Panel, region: Region, room: int, side: int) -> bool:
    sides = [len(region[axis]) for axis in (panel.down, panel.across) if axis is not None]
    longest = max(sides, default=1) // (panel.wrap or 1)
    few = slice_count(panel, region) <= _MOST_SLICES
    return few and cell_count(region) <= room and longest <= side


def _window(scene: Scene, panel: Panel, region: Region) -> Region:
    side = _WINDOW_SIDE
    columns = side * (panel.wrap or 1)
    one = clipped(scene, panel, region, axis_counts(panel, region, side, columns, 1))
    slices = min(max(LABELLED_CELLS // cell_count(one), 1), _MOST_SLICES)
    return clipped(scene, panel, region, axis_counts(panel, region, side, columns, slices))
