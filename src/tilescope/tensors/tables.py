"""Tensors as labelled tables, one for each leading index. Several are zipped as `a/b`.

>>> print(format_tables([Tensor([[1, 2], [3, 4]]), Tensor([[1, 2], [3, 5]])], mark=True), end="")
    |    0    1
----+----------
  0 |  1/1  2/2
  1 |  3/3 *4/5
"""

import itertools
import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tilescope import limits
from tilescope.core.axes import shape_text
from tilescope.core.positions import position
from tilescope.errors import Error, Span, TooLarge
from tilescope.ir.evaluate import Array
from tilescope.tensors.diff.tolerance import Tolerance
from tilescope.tensors.tensor import Tensor, expanded, gather, open_grid, selected

_MOST_DIGITS = 30
_GAP = "..."
_MASKED = "."
_RED = "\x1b[1;31m{}\x1b[0m"


class _Look(NamedTuple):
    precision: int
    hex: bool
    mark: bool
    color: bool
    width: int | None
    height: int | None


def parse_filter(text: str) -> tuple[Any, ...]:
    """`[:, 3, 1:4]` as in NumPy, or `.,3,1-3`, whose ranges include their end."""
    like_numpy = text.strip().startswith("[") or ":" in text
    entries: list[Any] = []
    for part in re.finditer(r"[^,\[\]]+", text):
        word = part[0].strip()
        if (entry := Ellipsis if word == "..." else position(word)) is not None:
            entries.append(entry)
        elif word:
            hint = "write [:, 3, 1:4] as in NumPy, or .,3,1-3 with inclusive ranges"
            raise Error("this is not an index or a range", Span(text, *part.span()), hint)
    return (*entries, ...) if like_numpy and ... not in entries else tuple(entries)


def format_tables(
    tensors: Sequence[Tensor],
    select: Any = None,
    *,
    precision: int = 3,
    hex: bool = False,
    mark: bool = False,
    color: bool = False,
    width: int | None = None,
    height: int | None = None,
) -> str:
    if not tensors:
        raise Error("there is no tensor to print")
    if len(shapes := dict.fromkeys(tensor.shape for tensor in tensors)) > 1:
        raise Error(f"zipped tensors need one shape, not {' and '.join(map(shape_text, shapes))}")
    if not 0 <= precision <= _MOST_DIGITS:
        raise Error(f"the precision is a number of decimals from 0 to {_MOST_DIGITS}")
    ranges = _filtered(tensors[0].shape, select)
    look = _Look(precision, hex, mark, color, width, height)
    if not ranges:
        return _cells(tensors, [], look)[0][0] + "\n"
    if not all(ranges[:-2]):
        return f"(empty: the shape is {shape_text(tensors[0].shape)})\n"
    return "\n".join(_tables(tensors, ranges, look))


def _filtered(shape: Sequence[int], select: Any) -> list[range]:
    if select is None:
        return [range(size) for size in shape]
    if isinstance(select, str):
        select = parse_filter(select)
    entries = expanded(select if isinstance(select, Sequence) else [select], len(shape))
    ranges = selected(entries, shape)
    for axis, (picked, size) in enumerate(zip(ranges, shape, strict=True)):
        if size and not picked:
            raise Error(f"the filter selects nothing on axis {axis}, which has size {size}")
    return ranges


def _ends(values: Sequence[int], most: int | None) -> tuple[Sequence[int], int | None]:
    """At most `most` values from both ends, and the position of the gap between them."""
    if most is None or len(values) <= (most := max(most, 2)):
        return values, None
    head = (most + 1) // 2
    return [*values[:head], *values[head - most :]], head


def _tables(tensors: Sequence[Tensor], ranges: list[range], look: _Look) -> list[str]:
    leading, plane = ranges[:-2], ranges[-2:]
    count = math.prod(map(len, leading))
    rows = len(plane[0]) if len(plane) == 2 else 1
    room = look.height and max(look.height // (min(rows, 6) + 4), 1)
    shown, gap = _ends(range(count), room)
    look = look._replace(height=look.height and look.height // len(shown) - 5)
    columns = min(len(plane[-1]), look.width or len(plane[-1]))
    if len(shown) * min(rows, max(look.height or rows, 2)) * columns > limits.PRINTED_CELLS:
        raise TooLarge(
            f"printing more than {limits.PRINTED_CELLS:,} cells is refused",
            hint="pick a part with a filter, such as --select '[0, :8, :8]'",
        )
    tables = []
    for i, number in enumerate(shown):
        if i == gap:
            tables.append(f"{_GAP} {count - len(shown):,} more tables\n")
        place = np.unravel_index(number, [len(values) for values in leading]) if leading else ()
        index = [values[at] for values, at in zip(leading, place, strict=True)]
        heading = f"[{', '.join(map(str, index))}, *, *]:\n" if index else ""
        tables.append(heading + _table(tensors, index, plane, look))
    return tables


def _table(tensors: Sequence[Tensor], index: list[int], plane: list[range], look: _Look) -> str:
    rows, row_gap = _ends(plane[0], look.height) if len(plane) == 2 else ([0], None)
    gutter = max(3, *(len(str(row)) for row in [0, *rows]))
    most = look.width and look.width // 3
    while True:
        columns, column_gap = _ends(plane[-1], most)
        window = [*([i] for i in index), *[rows][: len(plane) - 1], columns]
        cells, marked = _cells(tensors, window, look)
        size = max(2, *map(len, itertools.chain([""], cells, map(str, columns))))
        room = (look.width or 0) - gutter - 2
        fits = len(columns) * (size + 1) + (column_gap is not None) * (len(_GAP) + 1) <= room
        if look.width is None or fits or len(columns) <= 2:
            break
        most = min(len(columns) - 1, (room - len(_GAP) - 1) // (size + 1))

    def line(label: object, texts: Sequence[object], red: Sequence[bool] = ()) -> str:
        parts = [f" {text:>{size}}" for text in texts]
        for i in itertools.compress(itertools.count(), red):
            parts[i] = _RED.format(parts[i])
        if column_gap is not None:
            parts.insert(column_gap, f" {_GAP}")
        return f"{label:>{gutter}} |{''.join(parts)}\n"

    header = line("", columns)
    lines = [header, f"{'-' * (gutter + 1)}+{'-' * (len(header) - gutter - 3)}\n"]
    for i, row in enumerate(rows):
        part = slice(i * len(columns), (i + 1) * len(columns))
        lines += [f"{_GAP:>{gutter}} |\n"] * (i == row_gap)
        lines.append(line(row, cells[part], marked[part] if look.color else ()))
    return "".join(lines)


def _cells(
    tensors: Sequence[Tensor], window: Sequence[Sequence[int]], look: _Look
) -> tuple[list[str], list[bool]]:
    """The text of each cell in row-major order, and whether it is marked as differing."""
    grid = open_grid(window)
    values, texts = [], []
    for tensor in tensors:
        own, valid = gather(tensor, grid)
        shown = gather(tensor, grid, bits=True)[0] if look.hex else own
        digits = max(shown.itemsize * 2 * (tensor.dtype.bits > 4), 1)
        words = (
            [f"{value:0{digits}x}" for value in shown.ravel().tolist()]
            if look.hex
            else [value_text(value, look.precision) for value in own.ravel().tolist()]
        )
        texts.append([w if ok else _MASKED for w, ok in zip(words, valid.flat, strict=True)])
        values.append(own.ravel())
    marked: list[bool] = (differing(values) & look.mark).tolist()
    cells = ["/".join(parts) for parts in zip(*texts, strict=True)]
    stars = ["*" * (mark and not look.color) for mark in marked]
    return [star + cell for star, cell in zip(stars, cells, strict=True)], marked


def differing(values: Sequence[Array]) -> Array:
    first, differs = values[0], np.zeros(len(values[0]), bool)
    for other in values[1:]:
        differs |= ~Tolerance(0, 0, equal_nan=True).close(first, other)
    return differs


def value_text(value: complex, precision: int) -> str:
    if isinstance(value, int):
        return str(value).lower()
    return "NaN" if value != value else f"{value:.{precision}f}"
