"""One number in text, and nested lists of them as an array."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from tilescope.errors import Error, Span, quoted
from tilescope.ir.evaluate import Array

_INTEGER = re.compile(r"[-+]?\d{1,20}", re.ASCII)
_HEX = re.compile(r"[-+]?0x[0-9a-f]{1,16}", re.I | re.ASCII)
_HEX_FLOAT = re.compile(r"[-+]?0x[01](?:\.[0-9a-f]*+)?p[-+]?\d{1,3}", re.I | re.ASCII)
_FLOAT = re.compile(
    r"[-+]?(?:(?:\d++(?:\.\d*+)?|\.\d++)(?:e[-+]?\d++)?|nan|inf(?:inity)?)", re.I | re.ASCII
)
_TRUTH = {"true": True, "false": False}


class Hex(int):
    """An integer that was written in hexadecimal, and so may be a float's bits."""


def is_number(cell: str) -> bool:
    return _value(cell) is not None


def _value(cell: str) -> Any:
    if _INTEGER.fullmatch(cell):
        return int(cell)
    if _FLOAT.fullmatch(cell):
        return float(cell)
    if _HEX.fullmatch(cell):
        return Hex(cell, 16)
    return float.fromhex(cell) if _HEX_FLOAT.fullmatch(cell) else _TRUTH.get(cell.lower())


def number(cell: str, line: Span) -> Any:
    if (value := _value(cell)) is not None:
        return value
    at = max(line.text.find(cell, line.start, line.end), line.start)
    what = f"{quoted(cell)} is not a number" if cell else "this row has an empty entry"
    raise Error(what, Span(line.text, at, at + len(cell)) if cell else line)


def array_of(nested: Any, bits: int | None = None) -> tuple[Array, bool]:
    """The values, and whether they are bit patterns: hexadecimal, where floats have `bits`."""
    try:
        values = np.array(nested)
    except ValueError:
        raise Error("the rows have different lengths") from None
    exact = np.array(nested, object)
    if bits and any(isinstance(x, Hex) for x in exact.flat):
        for x in exact.flat:  # C's %#x prints zero without its prefix.
            if not ((isinstance(x, Hex) and 0 <= x < 1 << bits) or (x == 0 and type(x) is int)):
                shown = hex(x) if isinstance(x, Hex) else x
                hint = "with a float --dtype, hexadecimal is the bits, and all must be written so"
                raise Error(f"{shown} is not a pattern of {bits} bits", hint=hint)
        return exact.astype(f"u{-(-bits // 8)}"), True
    if (
        values.dtype.kind not in "biu"
        and exact.size
        and all(isinstance(x, int) for x in exact.flat)
    ):
        try:  # NumPy falls back on floats when integers of both 64-bit kinds meet.
            return exact.astype(np.uint64), False
        except OverflowError:
            raise Error("the integers do not fit any one 64-bit type") from None
    wide = {"O": np.float64, "i": np.int64}.get(values.dtype.kind)  # Pyodide's integer is narrower.
    return values.astype(wide or values.dtype), False


class Notes:
    """What was skipped or assumed: each thing once, with the first place and how many more."""

    def __init__(self) -> None:
        self._places: dict[str, list[Span | None]] = {}

    def add(self, what: str, place: Span | None = None) -> None:
        self._places.setdefault(what, []).append(place)

    def skipped(self, place: Span, as_what: str) -> None:
        """Words may go unremarked, but no digit does."""
        if re.compile(r"\d").search(place.text, place.start, place.end):
            self.add(f"was skipped as {as_what}", place)

    def __iter__(self) -> Iterator[str]:
        for what, (first, *more) in self._places.items():
            if first is None:
                yield what
            else:
                text = quoted(first.text[first.start : first.end].strip())
                others = f" (and {len(more):,} more)" if more else ""
                yield f"line {first.line}: {text} {what}{others}"
