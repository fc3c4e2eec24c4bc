r"""Numbers out of text: CSV, printf, NumPy's and torch's prints, and ruled tables.

>>> read_grid("1;2,5\n3;4").values.tolist()
[[1.0, 2.5], [3.0, 4.0]]
>>> read_grid("tensor([[1, 2],\n        [3, 4]])").values.shape
(2, 2)

Whatever could be read two ways is refused, or read one way with a note that says so.
"""

import csv
import re
from collections.abc import Sequence
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np

from tilescope import limits
from tilescope.errors import Error, Span, TooLarge, quoted
from tilescope.ir.evaluate import Array

_INTEGER = re.compile(r"[-+]?(?:\d{1,20}|0[xX][0-9a-fA-F]{1,16})", re.ASCII)
_FLOAT = re.compile(
    r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan|inf(?:inity)?)", re.I | re.ASCII
)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(?:,\d{3})+")
_RULE = re.compile(r"[\s|:+=]*-{2,}[-\s|:+=]*")
_BRACKETED = re.compile(r"\s*(?:[\w.]+\s*=\s*)?(?:[\w.]+\()?\s*(?=[\[{])")
_TRUTH = {"true": True, "false": False}


class TextGrid(NamedTuple):
    values: Array
    notes: tuple[str, ...] = ()


class _Row(NamedTuple):
    cells: list[str]
    span: Span


def read_grid(text: str) -> TextGrid:
    """One row or one column gives rank 1. Blank lines and `#` or `//` comments are skipped."""
    text = re.sub(r"(?m)(?:^|(?<=\s))(?:#(?![A-Z]+[/!?])|//).*", lambda m: " " * len(m[0]), text)
    if (gap := text.find("...")) >= 0:
        raise Error(
            "the print leaves entries out",
            Span(text, gap, gap + 3),
            "print it whole, or save a .npy",
        )
    if start := _BRACKETED.match(text):
        return TextGrid(_bracketed(text, start.end()))
    lines = [Span(text, *line.span()) for line in re.finditer(r"(?m)^.*\S.*$", text)]
    rows, notes = (_ruled(lines), []) if "|" in text else _delimited(lines)
    if not rows:
        raise Error("the text holds no numbers")
    for row in rows:
        if len(row.cells) != len(rows[0].cells):
            counts = f"{len(row.cells)} entries, but the first has {len(rows[0].cells)}"
            raise Error(f"this row has {counts}", row.span)
    values = _array([[_number(cell, row.span) for cell in row.cells] for row in rows])
    return TextGrid(values.ravel() if 1 in values.shape else values, tuple(notes))


def _text(span: Span) -> str:
    return span.text[span.start : span.end]


def _is_number(cell: str) -> bool:
    return bool(_INTEGER.fullmatch(cell) or _FLOAT.fullmatch(cell) or cell.lower() in _TRUTH)


def _number(cell: str, line: Span) -> Any:
    if _INTEGER.fullmatch(cell):
        return int(cell, 16 if "x" in cell.lower() else 10)
    if _is_number(cell):
        return _TRUTH[cell.lower()] if cell.lower() in _TRUTH else float(cell)
    at = line.start + max(_text(line).find(cell), 0)
    what = f"{quoted(cell)} is not a number" if cell else "this row has an empty entry"
    raise Error(what, Span(line.text, at, at + len(cell)) if cell else line)


def _array(nested: Any) -> Array:
    try:
        values = np.array(nested)
    except ValueError:
        raise Error("the rows have different lengths") from None
    exact = np.array(nested, object)
    if values.dtype.kind not in "biu" and exact.size and all(type(x) is int for x in exact.flat):
        try:  # NumPy falls back on floats when integers of both 64-bit kinds meet.
            return exact.astype(np.uint64)
        except OverflowError:
            raise Error("the integers do not fit any one 64-bit type") from None
    return values.astype(float) if values.dtype.kind == "O" else values


def _bracketed(text: str, start: int) -> Array:
    stack: list[list[Any]] = [[]]
    for token in re.compile(r"[][{}]|,\s*,|[^][{},\s]+").finditer(text, start):
        span = Span(text, *token.span())
        if token[0] in "[{":
            if len(stack) > limits.AXES:
                raise TooLarge(f"more than {limits.AXES} levels of brackets", span)
            stack.append([])
        elif token[0] in "]}" and len(stack) > 1:
            inner = stack.pop()
            stack[-1].append(inner)
            if len(stack) == 1 and not re.compile(r"[,\s]*[\[{]").match(text, token.end()):
                if stray := re.compile(r"\n\s*[-+\[{\d]").search(text, token.end()):
                    raise Error("more numbers follow the array", Span(text, *[stray.end() - 1] * 2))
                return _array(stack[0][0] if len(stack[0]) == 1 else stack[0])
        else:
            stack[-1].append(_number(token[0], span))
    raise Error("a bracket is never closed", Span(text, start, start + 1))


def _ruled(lines: Sequence[Span]) -> list[_Row]:
    """Tables with bars: CuTe's `print_layout`, Markdown, and our own `print`."""
    rows: list[_Row] = []
    barred = [line for line in lines if "|" in _text(line) or _RULE.fullmatch(_text(line))]
    is_rule = [bool(_RULE.fullmatch(_text(line))) for line in barred]
    headed = is_rule[:2] == [False, True] and sum(is_rule) == 1
    corner_is_empty = headed and not _text(barred[0]).strip().strip("|").split("|")[0].strip()
    for line, rule in list(zip(barred, is_rule, strict=True))[2 * headed :]:
        label, *cells = (cell.strip() for cell in _text(line).split("|"))
        if len(cells) == 1 and headed:
            cells = cells[0].split()
        elif cells and not cells[-1]:
            cells = cells[:-1][corner_is_empty and not label :]
            cells = cells if not label or label == str(len(rows)) else [label, *cells]
        else:
            cells = [label, *cells]
        rows += [] if rule else [_Row(cells, line)]
    return rows


def _delimited(lines: list[Span]) -> tuple[list[_Row], list[str]]:
    lines = [line for line in lines if not re.fullmatch(r"[\s,;\"]*|\s*sep=.\s*", _text(line))]
    headings = len(list(takewhile(_is_heading, map(_text, lines[:-1]))))
    notes = [f"line {line.line} was read as a heading" for line in lines[:headings]]
    body = "\n".join(_text(line).strip() for line in lines[headings:])
    delimiter = next((mark for mark in ";\t," if mark in body), None)
    if delimiter == "\t" and re.search(r",\s|,$", body):
        delimiter = ","
    rows = [_Row(_split(line, delimiter), line) for line in lines[headings:]]
    if rows and all(len(row.cells) > 1 and not row.cells[-1] for row in rows):
        rows = [_Row(row.cells[:-1], row.span) for row in rows]
        notes.append("every row ends in an empty entry, which was left out")
    _decimal_commas(rows)
    if delimiter == ";" and "." in body and not re.search(r"\.(?!\d{3}\b)|\b(?:0|\d{4})\.", body):
        notes.append("points were read as decimal points, though they could group thousands")
    named = _split(lines[headings - 1], delimiter) if headings else None
    return _without_labels(rows, named, notes), notes


def _counts(cells: Sequence[str]) -> bool:
    return list(cells) == [str(i) for i in range(len(cells))]


def _without_labels(rows: list[_Row], heading: list[str] | None, notes: list[str]) -> list[_Row]:
    """Drop the index that pandas writes: an empty corner, above rows that count from 0."""
    if heading is None and len(rows) > 1 and not rows[0].cells[0] and _counts(rows[0].cells[1:]):
        heading, below = rows[0].cells, rows[1:]
    else:
        below = rows
    if heading and not heading[0] and _counts([row.cells[0] for row in below]):
        notes.append("the first row and column were read as labels")
        return [_Row(row.cells[1:], row.span) for row in below]
    has_fractions = any("." in cell for row in rows for cell in row.cells)
    if has_fractions and len(rows) > 1 and _counts(rows[0].cells):
        notes.append("the first row counts 0, 1, 2, ... and was read as data, not as a heading")
    return rows


def _is_heading(line: str) -> bool:
    """Words alone. A line with any number in it is data, so that a typo there is reported."""
    words = re.findall(r"[^\s,;\"']+", line)
    return not any(_is_number(word) or re.match(r"[-+.]?\d", word) for word in words)


def _split(line: Span, delimiter: str | None) -> list[str]:
    text = _text(line)
    if delimiter is None or (delimiter == "\t" and re.search(r"[\d.] +[-+\d]|^\t[^\t]*$", text)):
        words = [word.strip("\"'") for word in re.sub(r"^\s*(?:row\s*)?\d+:\s", "", text).split()]
        return words or [""]
    try:
        cells = next(csv.reader([text.rstrip()], delimiter=delimiter, skipinitialspace=True))
    except csv.Error as error:
        raise Error(f"this line is not CSV: {error}", line) from None
    return [cell.strip() for cell in cells]


def _decimal_commas(rows: Sequence[_Row]) -> None:
    """A comma inside a cell is a decimal point, unless it could as well group thousands."""
    found = [(row, i) for row in rows for i, c in enumerate(row.cells) if re.search(r"\d,\d", c)]
    if not found:
        return
    mixed = any(re.search(r"\d\.\d", cell) for row in rows for cell in row.cells)
    if mixed or all(_THOUSANDS.fullmatch(row.cells[i]) for row, i in found):
        row, i = found[0]
        hint = "write numbers with a decimal point and no separators"
        raise Error(f"the comma in {quoted(row.cells[i])} could mean two things", row.span, hint)
    for row, i in found:
        row.cells[i] = row.cells[i].replace(",", ".")
