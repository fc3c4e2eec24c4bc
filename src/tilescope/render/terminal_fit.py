"""Fit a panel into so many columns and lines of text, giving up the least detail."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tilescope.render import framing
from tilescope.render.framing import Region
from tilescope.render.owners import highlighted
from tilescope.render.scene import Label, Panel, Scene
from tilescope.render.sheets import Framing, Plot, plot, slice_count

GAP = 3
_LONGEST_RUN = 16
_MOST_SLICES = _WINDOW_ROWS = 32


class Room(NamedTuple):
    width: int
    rows: int
    """Lines for cells. Titles, legends and notes come on top of these."""
    detail: int | None = None
    """Allow only the full label (0), the brief one (1), or that without its prefix (2)."""


class Fitted(NamedTuple):
    plot: Plot
    label: Label
    cell: int
    """Characters across one cell."""
    margin: int
    """Characters before the first cell."""

    @property
    def width(self) -> int:
        return self.margin + self.cell * len(self.plot.sheets[0].columns)


def fit(scene: Scene, panel: Panel, room: Room) -> Fitted:
    region = framing.wanted(scene, panel)
    if framing.can_pool(scene, panel):
        return _map(scene, panel, region, room)
    if found := _entire(scene, panel, region, room, None):
        return found
    unit = framing.period(scene, panel)
    repeat = framing.unit_region(scene, panel, unit)
    found = _entire(scene, panel, repeat, room, unit) if repeat else None
    return found or _window(scene, panel, repeat or region, room, unit)


def fit_product(scenes: Sequence[Scene], room: Room) -> list[Fitted] | None:
    """A beside B and C, all whole and labelled alike, with B's columns over C's."""
    panels = [scene.panels[scene.main] for scene in scenes]
    if any(slice_count(p, framing.wanted(s, p)) > 1 for s, p in zip(scenes, panels, strict=True)):
        return None

    def whole(operand: int, width: int, detail: int) -> Fitted | None:
        scene, panel = scenes[operand], panels[operand]
        region = framing.wanted(scene, panel)
        return _entire(scene, panel, region, Room(width, room.rows, detail), None)

    for detail in range(3):
        left = room.width
        while a := whole(0, left, detail):
            right = room.width - a.width - GAP
            if (b := whole(1, right, detail)) and (c := whole(2, right, detail)):
                return [a, *_aligned([b, c], right)]
            left = a.width - 1
    return None


def _aligned(pair: Sequence[Fitted], width: int) -> Sequence[Fitted]:
    span, margin = max(f.width - f.margin for f in pair), max(f.margin for f in pair)
    if margin + span > width:
        return pair
    return [f._replace(cell=span // len(f.plot.sheets[0].columns), margin=margin) for f in pair]


def _measured(scene: Scene, panel: Panel, frame: Framing, room: Room) -> Fitted:
    drawn = plot(scene, panel, frame)
    longest = max(len(text) for sheet in drawn.sheets for text in sheet.texts.flat)
    first = drawn.sheets[0]
    margin = max(map(len, first.rows)) + 1
    if longest:
        cell = longest + 1 + bool(scene.highlights)
    else:
        cell = 2 if margin + 2 * len(first.columns) <= room.width else 1
    roomy = max(map(len, first.columns)) + 1
    if cell < roomy and margin + roomy * len(first.columns) <= room.width:
        cell = roomy
    return Fitted(drawn, frame.label, cell, margin)


def per_line(fitted: Fitted, width: int) -> int:
    """How many slices go side by side."""
    widest = max(fitted.width, *(len(sheet.caption) for sheet in fitted.plot.sheets))
    return max((width + GAP) // (widest + GAP), 1)


def _fits(fitted: Fitted, room: Room) -> bool:
    sheets = fitted.plot.sheets
    bands = -(-len(sheets) // per_line(fitted, room.width))
    return fitted.width <= room.width and bands * (len(sheets[0].rows) + 3) - 3 <= room.rows


def _map(scene: Scene, panel: Panel, region: Region, room: Room) -> Fitted:
    margin = max((len(str(axis.size)) for axis in panel.axes), default=0) + 1
    slices = min(slice_count(panel, region), max(room.rows // 11, 1))
    rows = max((room.rows + 3) // slices - 3, 1)
    frame = framing.pooled_frame(scene, panel, rows, max(room.width - margin, 1), slices)
    return _measured(scene, panel, frame, room)


def _entire(
    scene: Scene, panel: Panel, region: Region, room: Room, unit: tuple[int, ...] | None
) -> Fitted | None:
    """All of the region, in the first of its frames that fits."""
    if framing.cell_count(region) > room.width * room.rows * _LONGEST_RUN // 4:
        return None
    notes = framing.region_notes(scene, panel, region, unit)
    tried = set()
    for frame in _frames(scene, panel, region, room):
        rows, columns = _sides(panel, frame)
        if frame in tried or (panel.is_root and not frame.inline):
            continue
        tried.add(frame)
        if rows <= room.rows and columns * (_least_width(scene, panel, frame) + 1) < room.width:
            fitted = _measured(scene, panel, frame._replace(notes=notes + frame.notes), room)
            if _fits(fitted, room):
                return fitted
    return None


def _sides(panel: Panel, frame: Framing) -> tuple[int, int]:
    rows, columns = (1 if a is None else len(frame.window[a]) for a in (panel.down, panel.across))
    if frame.band:
        return rows * -(-columns // frame.band), frame.band
    return (-(-columns // frame.wrap), min(frame.wrap, columns)) if frame.wrap else (rows, columns)


def _least_width(scene: Scene, panel: Panel, frame: Framing) -> int:
    """The length of the last cell's label: enough to turn most frames down without drawing."""
    last = scene.cells([part[-1:] for part in frame.window], panel)
    texts = (prefix + str(last.fields[name].item()) for prefix, name in frame.label)
    return sum(map(len, texts)) if last.copies.item() else 0


def _frames(scene: Scene, panel: Panel, region: Region, room: Room) -> Iterator[Framing]:
    """Ways to show all of the region, fullest first."""
    if panel.down is None and panel.across is not None:
        for inline in (True, False):
            yield from (
                Framing(region, panel.label, wrap, inline) for wrap in _wraps(panel, region)
            )
        return
    if not room.detail:
        yield Framing(region, panel.label)
    in_bands = room.detail is None and region == framing.wanted(scene, panel)
    views = dict([(region, ()), _merged(scene, panel, region, room)])
    labels: dict[Label, tuple[str, ...]] = {panel.label: ()}
    if panel.brief and panel.brief != panel.label:
        said = (f"There is no room for the {panel.label[-1][1]} numbers.",)
        labels |= dict.fromkeys([panel.brief, (("", panel.brief[0][1]), *panel.brief[1:])], said)
    if room.detail is not None:
        labels = dict([list(labels.items())[min(room.detail, len(labels) - 1)]])
    for label, left_out in labels.items():
        for inline in (True, False):
            for window, notes in views.items():
                yield Framing(window, label, inline=inline, notes=notes + left_out)
            if in_bands and label is panel.label:
                yield Framing(
                    region,
                    label,
                    inline=inline,
                    band=-(-_sides(panel, Framing(region, ()))[1] // 2),
                )


def _wraps(panel: Panel, region: Region) -> list[int]:
    assert panel.across is not None
    longest = panel.wrap or len(region[panel.across])
    return [longest, *(1 << bit for bit in reversed(range((longest - 1).bit_length())))]


def _merged(
    scene: Scene, panel: Panel, region: Region, room: Room
) -> tuple[Region, tuple[str, ...]]:
    """One cell for each run of elements in which only the label's last field counts up."""
    if not panel.label or panel.across is None:
        return region, ()
    cells = scene.cells(region, panel)
    *steady, counted = (cells.fields[name] for _, name in panel.label)
    steady += [cells.copies, highlighted(scene, panel, region, cells)]
    for axis in (panel.across, panel.down):
        if axis is None or (axis == panel.down and len(region[axis]) <= room.rows):
            continue
        shape = [-1 if other == axis else 1 for other in range(len(region))]
        for run in (_LONGEST_RUN >> halving for halving in range(_LONGEST_RUN.bit_length() - 1)):
            if len(region[axis]) % run or len(region[axis]) < 4 * run:
                continue
            places = np.arange(len(region[axis]))
            firsts, within = places // run * run, (places % run).reshape(shape)
            same = [*steady, np.where(cells.copies, counted - within, 0)]
            if all((array == array.take(firsts, axis)).all() for array in same):
                part = range(region[axis].start, region[axis].stop, run)
                note = (
                    f"One cell is {run} elements along {panel.caption(axis)}; "
                    f"the {panel.label[-1][1]} counts up along it."
                )
                return (*region[:axis], part, *region[axis + 1 :]), (note,)
    return region, ()


def _window(
    scene: Scene, panel: Panel, region: Region, room: Room, unit: tuple[int, ...] | None
) -> Fitted:
    """The largest window that fits, in round numbers."""
    rows = min(1 << room.rows.bit_length() - 1, _WINDOW_ROWS)
    if panel.down is not None:
        rows = (
            len(region[panel.down])
            if len(region[panel.down]) <= min(room.rows, _WINDOW_ROWS)
            else rows
        )
    longest = min(room.width * (rows if panel.down is None else _LONGEST_RUN // 4), 1 << 12)
    columns = 1 << longest.bit_length() - 1
    while True:
        one = framing.clipped(
            scene, panel, region, framing.axis_counts(panel, region, rows, columns, 1)
        )
        found = _entire(scene, panel, one, room, unit)
        if found or columns == 1:
            break
        across = 1 if panel.across is None else len(one[panel.across])
        power = 1 << max((across - 1).bit_length() - 1, 0)
        columns = power * 3 // 2 if power * 3 // 2 < across else power
    if found is None:
        notes = framing.region_notes(scene, panel, one, unit)
        return _measured(scene, panel, Framing(one, panel.label, inline=False, notes=notes), room)
    bands = (room.rows + 3) // (len(found.plot.sheets[0].rows) + 3)
    slices = min(per_line(found, room.width) * bands, _MOST_SLICES, slice_count(panel, region))
    while slices > 1:
        counts = framing.axis_counts(panel, region, rows, columns, slices)
        if more := _entire(scene, panel, framing.clipped(scene, panel, region, counts), room, unit):
            return more
        slices //= 2
    return found
