"""The few shapes that figures are made of. SVG and PNG draw the same list, so they agree."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from tilescope.errors import printable
from tilescope.ir.evaluate import Array
from tilescope.render.color import INK

Point = tuple[float, float]

ARROWHEAD = 6

MONO_ADVANCE = 0.61
"""The width of a character in fixed-width fonts, in units of the font's size."""

_NARROW, _WIDE = frozenset("iljtfr.,:;'|!()[] I-"), frozenset("mwMW%@#<>=+")


class Rect(NamedTuple):
    width: float
    height: float
    fill: int
    stroke: int | None = None
    radius: float = 0


class Text(NamedTuple):
    """Placed by its baseline. `turned` text reads upwards."""

    text: str
    size: int
    color: int = INK
    anchor: Literal["start", "middle", "end"] = "start"
    bold: bool = False
    turned: bool = False


class Lines(NamedTuple):
    """Runs of points. `curved` ones leave and reach each point vertically."""

    runs: Sequence[Sequence[Point]]
    color: int
    width: float = 1
    curved: bool = False
    pointed: bool = False
    """Each run ends in an arrowhead that points down."""


class Grid(NamedTuple):
    """Cells of one size. A negative fill is left blank. Each label has a line for each `\\n`."""

    fills: Array
    texts: Array
    width: int
    height: int
    size: int


Mark = Rect | Text | Lines | Grid


class Figure(NamedTuple):
    width: float = 0
    height: float = 0
    parts: Sequence[tuple[float, float, Mark | Figure]] = ()
    title: str = ""

    def shapes(self, x: float = 0, y: float = 0) -> Iterator[tuple[float, float, Mark]]:
        for dx, dy, part in self.parts:
            if isinstance(part, Figure):
                yield from part.shapes(x + dx, y + dy)
            else:
                yield x + dx, y + dy, part


def one_line(text: str, most: int = 400) -> str:
    """The user's text, fit for XML and of a bounded length."""
    line = printable(text).replace("\n", " ").replace("\ufffe", "?").replace("\uffff", "?")
    return line if len(line) <= most else line[: most - 3] + "..."


def text_width(text: str, size: int, bold: bool = False) -> int:
    """An estimate on the generous side, since the reader's browser picks the font."""
    units = sum(
        0.36
        if c in _NARROW
        else 1
        if c > "\u2e7f"
        else 0.88
        if c in _WIDE
        else 0.7
        if c.isupper()
        else 0.6
        for c in text
    )
    return round(units * size * (1.06 if bold else 1))


def paragraph(text: str, size: int, color: int, width: float, bold: bool = False) -> Figure:
    line = one_line(text, 4000)
    if not line:
        return Figure()
    full = text_width(line, size, bold)
    fitting = max(int(len(line) * width / full), 1)
    lines = [line] if full <= width else textwrap.wrap(line, fitting, break_on_hyphens=False)
    leading = round(size * 1.4)
    parts = [(0, size + i * leading, Text(t, size, color, bold=bold)) for i, t in enumerate(lines)]
    widest = max((text_width(t, size, bold) for t in lines), default=0)
    return Figure(widest, leading * len(lines), parts)


def stack(figures: Iterable[Figure], gap: float) -> Figure:
    return flow(figures, 0, 0, gap)


def flow(figures: Iterable[Figure], width: float, gap: float, leading: float) -> Figure:
    """Left to right, on a new line wherever the next would pass `width`."""
    parts: list[tuple[float, float, Figure]] = []
    x = y = right = bottom = 0.0
    for figure in figures:
        if not figure.parts:
            continue
        if parts and x + figure.width > width:
            x, y = 0, bottom + leading
        parts.append((x, y, figure))
        right, bottom = max(right, x + figure.width), max(bottom, y + figure.height)
        x += figure.width + gap
    return Figure(right, bottom, parts)


def padded(figure: Figure, margin: int, title: str) -> Figure:
    size = (round(figure.width) + 2 * margin, round(figure.height) + 2 * margin)
    return Figure(*size, [(margin, margin, figure)], one_line(title))


def label_lines(grid: Grid) -> Iterator[tuple[int, int, float, str]]:
    """(row, column, baseline from the top of the cell, text) of each line of each label."""
    middle, leading = grid.height / 2 + grid.size * 0.36, grid.size + 1
    for row, texts in enumerate(grid.texts.tolist()):
        for column, text in enumerate(texts):
            if "\n" in text:
                lines = text.split("\n")
                top = middle - (len(lines) - 1) * leading / 2
                for i, line in enumerate(lines):
                    yield row, column, top + i * leading, line
            elif text:
                yield row, column, middle, text


def arrowhead(end: Point) -> list[Point]:
    x, y = end
    return [(x - 3, y), (x + 3, y), (x, y + ARROWHEAD)]
