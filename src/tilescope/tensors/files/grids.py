r"""Numbers out of text: CSV, printf, data frames, ruled tables, and arrays in brackets.

>>> read_grid("1;2,5\n3;4").values.tolist()
[[1.0, 2.5], [3.0, 4.0]]
>>> read_grid("step 7: tensor([1, 2])")
TextGrid(values=array([1, 2]), notes=("line 1: 'step 7:' was skipped as a label",), are_bits=False)

Every number is used, or skipped with a note. Whatever could be read two ways is refused, or read
one way with a note that says so.
"""

import csv
import re
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from tilescope.errors import Error, Span, quoted
from tilescope.ir.evaluate import Array
from tilescope.tensors.files.cells import Notes, array_of, is_number, number
from tilescope.tensors.files.prints import read_prints, without_settings

_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(?:,\d{3})+")
_RULE = re.compile(r"[\s|:+=]*+--[-\s|:+=]*+")
_COMMENT = re.compile(r"(?m)(?:^|(?<=\s))(?:#(?![A-Z]+[/!?])|//).*")
_LABEL = re.compile(r"\s*+(?:[A-Za-z_][^:=,;\t\n]{0,80}+|\d++)[:=](?=\s)")
_SERIES_END = re.compile(r"(?:Name: .*, )?dtype: \w+\s*")


class TextGrid(NamedTuple):
    values: Array
    notes: tuple[str, ...] = ()
    are_bits: bool = False


class _Row(NamedTuple):
    cells: list[str]
    span: Span


def read_grid(text: str, float_bits: int | None = None) -> TextGrid:
    """One row or one column gives rank 1. With `float_bits`, hexadecimal is a float's bits."""
    notes = Notes()
    for comment in _COMMENT.finditer(text):
        notes.skipped(Span(text, *comment.span()), "a comment")
    text = _COMMENT.sub(lambda comment: " " * len(comment[0]), text)
    if (gap := text.find("...")) >= 0:
        hint = "print it whole, or save a .npy"
        raise Error("the print leaves entries out", Span(text, gap, gap + 3), hint)
    text = _without_boxes(without_settings(text, notes), notes)
    if (nested := read_prints(text, notes)) is not None:
        values, are_bits = array_of(nested, float_bits)
        return TextGrid(values, tuple(notes), are_bits)
    lines = [Span(text, *line.span()) for line in re.finditer(r"(?m)^[^\S\n]*+\S.*", text)]
    rows = _ruled(lines, notes) if "|" in text else _delimited(lines, notes)
    if not rows or not rows[0].cells:
        raise Error("the text holds no numbers")
    for row in rows:
        if len(row.cells) != len(rows[0].cells):
            counts = f"{len(row.cells)} entries, but the first has {len(rows[0].cells)}"
            raise Error(f"this row has {counts}", row.span)
    nested = [[number(cell, row.span) for cell in row.cells] for row in rows]
    values, are_bits = array_of(nested, float_bits)
    return TextGrid(values.ravel() if 1 in values.shape else values, tuple(notes), are_bits)


def _without_boxes(text: str, notes: Notes) -> str:
    """A data frame as Polars draws it, with plain bars, and blanks for its heading."""
    top, rule = text.find("┌"), text.find("╡")
    if not 0 <= top < rule:
        return text
    notes.add("the names and types above the double line were read as a heading")
    text = text[:top] + re.sub(r"\S", " ", text[top:rule]) + text[rule:]
    return text.translate(str.maketrans("│┆╡└┴┘─", "||     "))


def _text(span: Span) -> str:
    return span.text[span.start : span.end]


def _counts(cells: Sequence[str]) -> bool:
    return list(cells) == [str(i) for i in range(len(cells))]


def _ruled(lines: Sequence[Span], notes: Notes) -> list[_Row]:
    """Tables with bars: CuTe's `print_layout`, Markdown, and our own `print`."""
    barred, ruler = _barred(lines, notes)
    is_rule = [bool(_RULE.fullmatch(_text(line))) for line in barred]
    rows = [_Row(_between_bars(line), line) for line in barred if not _RULE.fullmatch(_text(line))]
    labelled = all(_text(r.span).rstrip()[-1] == "|" != _text(r.span).lstrip()[0] for r in rows)
    if is_rule[:2] == [False, True] and sum(is_rule) == 1:
        heading, *rows = rows
        if len(heading.cells) == 1 and all(len(row.cells) == 2 for row in rows):
            rows = [_Row([row.cells[0], *row.cells[1].split()], row.span) for row in rows]
            heading = _Row(["", *heading.cells[0].split()], heading.span)
        labelled = not any(heading.cells[:1])
        if not (ruler := labelled and _counts(heading.cells[1:])):
            notes.skipped(heading.span, "a heading")
    elif labelled:
        labelled = _counts([row.cells[0] for row in rows])
    if labelled and not (ruler and _counts([row.cells[0] for row in rows])):
        notes.add("the first column was read as labels")
    return [_Row(row.cells[labelled:], row.span) for row in rows]


def _barred(lines: Sequence[Span], notes: Notes) -> tuple[list[Span], bool]:
    """The lines of a ruled table, and whether a line above it numbers its columns."""
    barred: list[Span] = []
    ruler = False
    for line, below in zip(lines, [*lines[1:], lines[0]], strict=True):
        words = re.findall(r"[^\s,;]++", _text(line))
        if "|" in _text(line) or _RULE.fullmatch(_text(line)):
            barred.append(line)
        elif not barred and _counts(words) and _RULE.fullmatch(_text(below)):
            ruler = True
        elif words and all(map(is_number, words)):
            raise Error("this line of numbers has no bars, but others have", line)
        else:
            notes.skipped(line, "a caption")
    return barred, ruler


def _between_bars(line: Span) -> list[str]:
    inner = _text(line).strip().removeprefix("|").removesuffix("|")
    return [cell.strip() for cell in inner.split("|")]


def _delimited(lines: list[Span], notes: Notes) -> list[_Row]:
    lines = [line for line in lines if not re.fullmatch(r"[\s,;\"]*|\s*sep=.\s*", _text(line))]
    is_series = len(lines) > 1 and _SERIES_END.fullmatch(_text(lines[-1])) is not None
    lines = lines[:-1] if is_series else lines
    headings = list(takewhile(lambda line: _is_heading(_text(line)), lines[:-1]))
    for heading in headings:
        notes.add("was read as a heading", heading)
    lines = [_unlabelled(line, notes) for line in lines[len(headings) :]]
    body = "\n".join(_text(line).strip() for line in lines)
    delimiter = next((mark for mark in ";\t," if mark in body), None)
    if delimiter == "\t" and re.search(r",\s|,$", body):
        delimiter = ","
    rows = [_Row(_split(line, delimiter), line) for line in lines]
    if rows and all(len(row.cells) > 1 and not row.cells[-1] for row in rows):
        rows = [_Row(row.cells[:-1], row.span) for row in rows]
        notes.add("every row ends in an empty entry, which was left out")
    _decimal_commas(rows)
    if delimiter == ";" and "." in body and not re.search(r"\.(?!\d{3}\b)|\b(?:0|\d{4})\.", body):
        notes.add("points were read as decimal points, though they could group thousands")
    if is_series and all(len(row.cells) == 2 for row in rows):
        notes.add("the first column was read as labels")
        return [_Row(row.cells[1:], row.span) for row in rows]
    if delimiter is None and len(headings) > 1 and len(_text(headings[-1]).split()) == 1:
        headings.pop()  # pandas gives the name of an index a line of its own.
    named = _Row(_split(headings[-1], delimiter), headings[-1]) if headings else None
    return _without_index(rows, named, notes)


def _unlabelled(line: Span, notes: Notes) -> Span:
    """Without `row 3:` or `out =` in front."""
    if not (label := _LABEL.match(line.text, line.start, line.end)):
        return line
    notes.skipped(Span(line.text, *label.span()), "a label")
    return line._replace(start=label.end())


def _without_index(rows: list[_Row], heading: _Row | None, notes: Notes) -> list[_Row]:
    """Drop the labels of a data frame, which are known by the empty corner above them."""
    if len(rows) > 1 and _is_frame(rows[0], rows[1:]):
        below = rows[1:]
    elif heading and rows and _is_frame(heading, rows):
        below = rows
    else:
        has_fractions = any("." in cell for row in rows for cell in row.cells)
        if has_fractions and len(rows) > 1 and _counts(rows[0].cells):
            notes.add("the first row counts 0, 1, 2, ... and was read as data, not as a heading")
        return rows
    notes.add("the first row and column were read as labels")
    return [_Row(row.cells[1:], row.span) for row in below]


def _is_frame(heading: _Row, rows: Sequence[_Row]) -> bool:
    names, index = [cell for cell in heading.cells if cell], [row.cells[0] for row in rows]
    if len(names) != len(rows[0].cells) - 1 or not names:
        return False
    are_names = _counts(names) or not any(map(is_number, names))
    if not heading.cells[0]:
        return are_names and (
            _counts(index) or not _counts(names) or not any(map(is_number, index))
        )
    # In a print, each name ends above its column's last character.
    top, first = (_text(row.span).rstrip() for row in (heading, rows[0]))
    return are_names and top[0] == " " and len(top) == len(first)


def _is_heading(line: str) -> bool:
    """Words alone, or ending in a colon. Other lines are data, so that a typo is reported."""
    words = re.findall(r"[^\s,;\"']++", line)
    if line.rstrip().endswith(":") and re.match(r"\s*+[A-Za-z_]", line):
        return True
    return not any(is_number(word) or re.match(r"[-+.]?\d", word) for word in words)


def _split(line: Span, delimiter: str | None) -> list[str]:
    text = _text(line)
    if delimiter is None or (delimiter == "\t" and re.search(r"[\d.] ++[-+\d]|^\t[^\t]*$", text)):
        words = [word.strip("\"'") for word in text.split()]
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
