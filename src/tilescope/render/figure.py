"""Set out a page as a figure: titles, grids with their axes, legends, notes and diagrams."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tilescope.ir.evaluate import Array
from tilescope.render import framing
from tilescope.render.color import EMPTY, INK, MUTED, PAPER, RULE
from tilescope.render.scene import Page, Panel, Scene
from tilescope.render.shapes import (
    MONO_ADVANCE,
    Figure,
    Grid,
    Lines,
    Mark,
    Point,
    Rect,
    Text,
    flow,
    one_line,
    padded,
    paragraph,
    stack,
    text_width,
)
from tilescope.render.sheets import (
    ABSENT,
    VOID,
    Key,
    Sheet,
    label_key,
    legend,
    plot,
    selection_text,
)

MARGIN = 24
_NARROWEST, _WIDEST = 520, 1500
_TICK, _CAPTION, _NOTE = 10, 11, 12
_LONGEST_LABEL = 48
_LETTERS = {"value": "V", "element": "E"}  # Two of AMD's elements may share a register.
_CROSS, _WARP_RULE = 0xA5ADBB, 0x4A5263
_Parts = list[tuple[float, float, Mark | Figure]]


class _Drawn(NamedTuple):
    """One panel, computed but not yet placed."""

    sheets: list[Sheet]
    keys: list[Key]
    notes: list[str]
    reading: str
    """How to read a cell."""


class _Metrics(NamedTuple):
    """The size of a cell and of its text, and the room left of the grid."""

    width: int
    height: int
    size: int
    left: int


def page_figure(page: Page) -> Figure:
    together = page.matmul and not any(scene.every_panel for scene in page.scenes)
    bodies = [_product(page.scenes[:3])] if together else []
    bodies += [_scene(scene, len(page.scenes)) for scene in page.scenes[3 * together :]]
    if page.diagrams:
        from tilescope.render.diagram import diagram_figure

        bodies += map(diagram_figure, page.diagrams)
    body = flow(bodies, _line_length(bodies), 48, 36)
    width = max(body.width, _NARROWEST)
    notes = stack((paragraph(note, _NOTE, MUTED, width) for note in page.notes), 2)
    whole = stack([paragraph(page.title, 18, INK, width, bold=True), stack([body, notes], 6)], 14)
    names = [scene.title or scene.subtitle for scene in page.scenes]
    names += [diagram.title for diagram in page.diagrams]
    return padded(whole, MARGIN, page.title or ", ".join(names))


def _line_length(figures: Sequence[Figure]) -> float:
    """Wide enough for a landscape page, and for a pair to stand side by side."""
    area = sum(figure.width * figure.height for figure in figures)
    return max(_WIDEST, math.sqrt(area) * 1.6, *(figure.width for figure in figures))


def _drawn(scene: Scene, panel: Panel, sharing: int = 1) -> _Drawn:
    frame = framing.figure_frame(scene, panel, sharing)
    scene = framing.recolored(scene, panel, frame.window)
    sheets, notes = plot(scene, panel, frame)
    keys, reading = legend(scene, panel, sheets), ""
    if frame.labelled and panel.label:
        reading = label_key(panel.label)
        if panel.brief and panel.brief != panel.label:
            name = panel.label[-1][1]
            letter = _LETTERS.get(name, "R")
            sheets = [sheet._replace(texts=_two_lines(sheet.texts, letter)) for sheet in sheets]
            reading = f"{label_key(panel.brief)} over {letter}<{name}>"
    if scene.highlights:
        keys.append(Key("", ((VOID, selection_text(scene)),)))
    return _Drawn(sheets, keys, list(notes), reading and f"cell = {reading}")


def _two_lines(texts: Array, letter: str) -> Array:
    """`T5:1` as `T5` over `R1`, which keeps cells square."""
    lines = [
        t if "\n" in t else f"\n{letter}".join(t.rsplit(":", 1)) for t in texts.ravel().tolist()
    ]
    return np.array(lines, object).reshape(texts.shape)


def _scene(scene: Scene, sharing: int) -> Figure:
    panels = framing.shown_panels(scene)
    drawn = [_drawn(scene, panel, sharing) for panel in panels]
    bodies = []
    for panel, one in zip(panels, drawn, strict=True):
        metrics = _metrics(one.sheets)
        sheets = [
            _captioned(sheet.caption, _sheet(sheet, metrics), metrics) for sheet in one.sheets
        ]
        heading = Figure()
        if len(panels) > 1:
            title = paragraph(panel.title, 13, INK, _NARROWEST, bold=True)
            heading = stack([title, paragraph(one.reading, _NOTE, MUTED, _NARROWEST)], 0)
        bodies.append(stack([heading, flow(sheets, _line_length(sheets) * 0.8, 24, 18)], 6))
    if len(panels) > 1:
        drawn = [one._replace(reading="") for one in drawn]
    body = flow(bodies, _line_length(bodies), 40, 24)
    width = max(body.width, _NARROWEST)
    tile = stack(
        [
            body,
            _footer([panel.title for panel in panels], drawn, framing.scene_notes(scene), width),
        ],
        16,
    )
    if scene.diagram:
        from tilescope.render.diagram import diagram_figure

        tile = flow([diagram_figure(scene.diagram), tile], math.inf, 48, 0)
    return stack([_heading(scene.title, scene.subtitle, max(tile.width, width)), tile], 14)


def _captioned(caption: str, figure: Figure, metrics: _Metrics) -> Figure:
    """A slice, under the coordinates that pick it."""
    if not caption:
        return figure
    text = paragraph(caption, _NOTE, INK, max(figure.width - metrics.left, 200), bold=True)
    size = (max(figure.width, metrics.left + text.width), text.height + figure.height)
    return Figure(*size, [(metrics.left, 0, text), (0, text.height, figure)])


def _heading(title: str, subtitle: str, width: float) -> Figure:
    if not title:
        title, subtitle = subtitle, ""
    lines = [
        paragraph(one_line(title), 16, INK, width, True),
        paragraph(subtitle, _NOTE, MUTED, width),
    ]
    return stack(lines, 1)


def _product(scenes: Sequence[Scene]) -> Figure:
    """B above C and A beside it, so that a row of A and a column of B meet at their element."""
    drawn = [_drawn(scene, scene.panels[scene.main]) for scene in scenes]
    metrics = _metrics([sheet for one in drawn for sheet in one.sheets])
    columns = [
        [_sheet(sheet, metrics, scene.title) for sheet in one.sheets]
        for scene, one in zip(scenes, drawn, strict=True)
    ]
    captions = [[sheet.caption for sheet in one.sheets] for one in drawn]
    if captions[0] == captions[1] == captions[2]:
        captions, figures = (
            captions[:1],
            [[_corner(*three) for three in zip(*columns, strict=True)]],
        )
    else:
        figures = columns
    groups = [
        _captioned(caption, figure, metrics)
        for names, column in zip(captions, figures, strict=True)
        for caption, figure in zip(names, column, strict=True)
    ]
    body = flow(groups, _line_length(groups), 56, 48)
    names, notes = (
        [s.title for s in scenes],
        list(dict.fromkeys(n for s in scenes for n in s.notes)),
    )

    def caption(width: float) -> Figure:
        sizes = (paragraph(f"{s.title}: {s.subtitle}", _NOTE, MUTED, width) for s in scenes)
        return stack([stack(sizes, 0), _footer(names, drawn, notes, width)], 14)

    corner = caption(max(columns[0][0].width - 20, 260))
    if (
        captions == [[""]]
        and corner.width <= columns[0][0].width
        and corner.height <= columns[1][0].height
    ):
        return body._replace(parts=[*body.parts, (0, 0, corner)])
    return stack([body, caption(max(body.width, _NARROWEST))], 16)


def _corner(a: Figure, b: Figure, c: Figure) -> Figure:
    x, y = a.width + 20, b.height + 16
    size = (x + max(b.width, c.width), y + max(a.height, c.height))
    return Figure(*size, [(0, y, a), (x, 0, b), (x, y, c)])


def _metrics(sheets: Sequence[Sheet]) -> _Metrics:
    texts = {text for sheet in sheets for text in sheet.texts.ravel().tolist()}
    letters = max(map(len, "\n".join(texts).split("\n")))
    lines = max(text.count("\n") for text in texts) + 1
    longest = max(max(sheet.fills.shape) for sheet in sheets)
    left = max(text_width(one_line(name, 24), _TICK) for sheet in sheets for name in sheet.rows) + 6
    left += 18 * any(sheet.down for sheet in sheets)
    if not letters:
        side = max(min(22, 800 // longest), 3)
        return _Metrics(side, side, 0, left)
    size, padding = (11, 10) if longest <= 32 else (9, 5)
    width = math.ceil(min(letters, _LONGEST_LABEL) * size * MONO_ADVANCE) + padding
    height = lines * (size + 1) + padding - lines + 1
    square = max(width, height)
    return _Metrics(square, square if square <= height * 1.25 else height + 2, size, left)


def _sheet(sheet: Sheet, metrics: _Metrics, title: str = "") -> Figure:
    rows, columns = sheet.fills.shape
    width, height = columns * metrics.width, rows * metrics.height
    title, left = one_line(title, 80), metrics.left
    top = 16 * bool(sheet.across or title) + 16 * any(sheet.columns)
    parts: _Parts = [(left, top, _cells(sheet, metrics))]
    parts += _ticks(sheet, metrics, top)
    across, taken = one_line(sheet.across, 40), 0
    if title:
        parts.append((left, 11, Text(title, 13, INK, bold=True)))
        taken = text_width(title, 13, True) + 12
    caption = text_width(across, _CAPTION)
    start = max((width - caption) // 2, taken)
    if across:
        parts.append((left + start + caption / 2, 11, Text(across, _CAPTION, MUTED, "middle")))
    down = one_line(sheet.down, 40)
    side = text_width(down, _CAPTION)
    middle = max(top + height / 2, side / 2)
    if down:
        parts.append((10, middle, Text(down, _CAPTION, MUTED, "middle", turned=True)))
    return Figure(left + max(width, start + caption), max(top + height, middle + side / 2), parts)


def _ticks(sheet: Sheet, metrics: _Metrics, top: int) -> _Parts:
    parts: _Parts = []
    names = [one_line(name, 24) for name in sheet.columns]
    every = _every(max(text_width(name, _TICK) for name in names) + 4, metrics.width)
    for i in range(0, len(names), every):
        x = metrics.left + (i + 0.5) * metrics.width
        parts.append((x, top - 5, Text(names[i], _TICK, MUTED, "middle")))
    for i in range(0, len(sheet.rows), _every(_TICK + 3, metrics.height)):
        y = top + (i + 0.5) * metrics.height + 3.5
        parts.append((metrics.left - 5, y, Text(one_line(sheet.rows[i], 24), _TICK, MUTED, "end")))
    return [part for part in parts if isinstance(part[2], Text) and part[2].text]


def _every(needed: int, step: int) -> int:
    return 1 << (-(-needed // step) - 1).bit_length()


def _cells(sheet: Sheet, metrics: _Metrics) -> Figure:
    w, h = metrics.width, metrics.height
    rows, columns = sheet.fills.shape
    absent, texts = sheet.fills == ABSENT, sheet.texts
    distinct = set(texts.ravel().tolist())
    if (
        max(map(len, distinct)) > _LONGEST_LABEL
        or not "".join(distinct).replace("\n", "").isprintable()
    ):
        texts = np.vectorize(lambda text: one_line(text, _LONGEST_LABEL), [object])(texts)
    shapes: list[Mark] = [Grid(np.where(absent, EMPTY, sheet.fills), texts, w, h, metrics.size)]
    if min(w, h) >= 7:
        rules = [[(x * w, 0), (x * w, rows * h)] for x in range(1, columns)]
        rules += [[(0, y * h), (columns * w, y * h)] for y in range(1, rows)]
        shapes.append(Lines(rules, PAPER))
        centres = [((x + 0.5) * w, (y + 0.5) * h) for y, x in np.argwhere(absent).tolist()]
        shapes.append(Lines([run for at in centres for run in _cross(at, min(w, h))], _CROSS))
    shapes.append(Lines(_borders(sheet.fills != VOID, w, h, outer=True), RULE))
    between = _borders(sheet.groups, w, h, outer=False)
    if sheet.groups.max() > 0 and not sheet.lit.any():
        shapes.append(Lines(between, _WARP_RULE))
    shapes.append(Lines(_borders(sheet.lit, w, h, outer=True), INK, 2))
    drawn = [shape for shape in shapes if not isinstance(shape, Lines) or shape.runs]
    return Figure(columns * w, rows * h, [(0, 0, shape) for shape in drawn])


def _cross(centre: Point, side: float) -> list[list[Point]]:
    (x, y), arm = centre, min(side / 4, 3.5)
    return [[(x - arm, y - arm), (x + arm, y + arm)], [(x - arm, y + arm), (x + arm, y - arm)]]


def _borders(values: Array, w: int, h: int, *, outer: bool) -> list[list[Point]]:
    """Straight runs between neighbours that differ; `outer` counts the outside as zero."""
    framed = np.pad(values, 1, "constant" if outer else "edge")
    runs: list[list[Point]] = []
    for turned, grid in ((False, framed), (True, framed.T)):
        changes = np.diff((grid[1:, 1:-1] != grid[:-1, 1:-1]).astype(np.int8), prepend=0, append=0)
        starts, ends = np.argwhere(changes > 0).tolist(), np.argwhere(changes < 0).tolist()
        for (line, start), (_, end) in zip(starts, ends, strict=True):
            runs.append(
                [(line * w, at * h) if turned else (at * w, line * h) for at in (start, end)]
            )
    return runs


def _footer(
    names: Sequence[str], drawn: Sequence[_Drawn], notes: Sequence[str], width: float
) -> Figure:
    """The legend and the notes, each said once, and marked with its panels unless all have it."""

    def whose(members: list[str]) -> str:
        return "" if len(members) == len(names) else ", ".join(members) + ": "

    keys: dict[Key, list[str]] = {}
    said: dict[str, list[str]] = {}
    for name, one in zip(names, drawn, strict=True):
        for key in [*one.keys, *[Key(one.reading)] * bool(one.reading)]:
            keys.setdefault(key, []).append(name)
        for note in one.notes:
            said.setdefault(note, []).append(name)
    ordered = sorted(keys, key=lambda key: not key.swatches)
    strip = flow((_key(key, whose(keys[key])) for key in ordered), width, 26, 8)
    texts = [*(whose(members) + note for note, members in said.items()), *notes]
    return stack(
        [strip, stack((paragraph(t, _NOTE, MUTED, min(width, 1000)) for t in texts), 2)], 10
    )


def _key(key: Key, prefix: str) -> Figure:
    parts: _Parts = []
    x = 0.0

    def write(text: str, ink: int) -> None:
        nonlocal x
        if line := one_line(text, 100):
            parts.append((x, 12, Text(line, _NOTE, ink)))
            x += text_width(line, _NOTE) + 6

    write(prefix + key.title, INK)
    if not key.title:
        ((fill, name),) = key.swatches
        stroke = {ABSENT: RULE, VOID: INK}.get(fill, RULE)
        parts.append((x, 0, Rect(16, 16, {ABSENT: EMPTY, VOID: PAPER}.get(fill, fill), stroke, 2)))
        parts += [(x, 0, Lines(_cross((8, 8), 16), _CROSS))] * (fill == ABSENT)
        x += 22
        write(name, INK)
    elif key.swatches:
        fills = np.array([[fill for fill, _ in key.swatches]])
        names = np.array([[name for _, name in key.swatches]], object)
        numbered = all(names.flat)
        write("" if numbered else names[0, 0], MUTED)
        step = max(20, 7 * max(map(len, names.flat)) + 6) if numbered else max(128 // fills.size, 4)
        parts.append(
            (x, 0, Grid(fills, names if numbered else np.full(fills.shape, ""), step, 16, 10))
        )
        x += step * fills.size + 6
        write("" if numbered else names[0, -1], MUTED)
    return Figure(x - 6, 16, parts)
