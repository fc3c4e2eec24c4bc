"""Arrays in brackets, as NumPy, torch, JAX and C write them, with their labels and settings."""

import re
from typing import Any

from tilescope import limits
from tilescope.errors import Error, Span, TooLarge
from tilescope.tensors.files.cells import Notes, is_number, number

_CALL = r"(?:tensor|[aA]rray|DeviceArray|(?:tf\.)?Tensor|(?:np|numpy)\.[a-z]++\d*+_?)\("
# A bracket after a name is a subscript, and one before a word is a unit or a tag.
_START = re.compile(
    rf"(?<![\w\].])(?:{_CALL}|[\[{{](?=\s*+(?:[][{{}}]|[-+.]*\d|[-+]?(?i:nan|inf|true|false)\b|{_CALL})))"
)
_SHAPE = (
    r"(?:torch\.Size\(\[[\d, ]*+\]\)|\b(?:shape|size)(?:=|: )\([\d, ]*+\)"
    r"|\[ C\w{2,30}Type\{[\d,]*+\} \]|\[\d++ rows x \d++ columns\])"
)
_SETTING = re.compile(
    r"(?:,\s*+)?\b(?:dtype=(?:'[^'\n]{1,9}'|[\w.]++)|device='[\w:]++'|requires_grad=\w++"
    rf"|weak_type=\w++|grad_fn=<[^<>\n]{{1,200}}>)|(?:,\s*+)?(?P<shape>{_SHAPE})"
)
_TOKEN = re.compile(rf"{_CALL}|[][{{}})]|,\s*+,|[^][{{}}),\s]++")
_TUPLE = re.compile(r"\s*+\((?:\d++,\s?)++\d*+\)\s*+")
_CLOSERS = {"[": "]", "{": "}", "(": ")"}


def without_settings(text: str, notes: Notes) -> str:
    """With blanks for `dtype=...`, `device=...` and shapes, so that every place stays."""

    def blank(found: re.Match[str]) -> str:
        if found["shape"]:
            notes.skipped(Span(text, *found.span("shape")), "a shape")
        return re.sub(r"\S", " ", found[0])

    return _SETTING.sub(blank, text)


def read_prints(text: str, notes: Notes) -> Any:
    """Nested lists, or None if the text has no array. Several arrays are stacked."""
    arrays: list[Any] = []
    at = 0
    while start := _START.search(text, at):
        _skip_label(text, at, start.start(), len(arrays), notes)
        array, at = _bracketed(text, start.start())
        if arrays and _shape(array) != _shape(arrays[0]):
            hint = "put each tensor in a file of its own"
            raise Error("this array's shape is not the first's", Span(text, *start.span()), hint)
        arrays.append(array)
    if not arrays:
        return None
    _skip_label(text, at, len(text), None, notes)
    if len(arrays) > 1:
        notes.add(f"the {len(arrays):,} arrays were stacked along a new first axis")
    return arrays if len(arrays) > 1 else arrays[0]


def _shape(nested: Any) -> list[int]:
    sizes = []
    while isinstance(nested, list):
        sizes.append(len(nested))
        nested = nested[0] if nested else None
    return sizes


def _skip_label(text: str, start: int, end: int, ordinal: int | None, notes: Notes) -> None:
    """Between arrays there may be words, a shape or a row's number, but no bare values."""
    for line in re.compile(r"[^\n]++").finditer(text, start, end):
        place, words = Span(text, *line.span()), re.findall(r"[^\s,;:=()]++", line[0])
        if _TUPLE.fullmatch(line[0]):
            notes.skipped(place, "a shape")
        elif words and all(map(is_number, words)) and words != [str(ordinal)]:
            raise Error("these numbers are outside the array's brackets", place)
        elif re.search(r"[][{}]", re.sub(r"\[[^][]*+\]", "", line[0])):
            raise Error("this bracket belongs to no array", place)
        else:
            notes.skipped(place, "a label")


def _bracketed(text: str, start: int) -> tuple[Any, int]:
    """The array that starts here, and where it ends."""
    stack: list[tuple[str, list[Any]]] = []
    for token in _TOKEN.finditer(text, start):
        word, span = token[0], Span(text, *token.span())
        if word in "[{" or (word[-1] == "(" and re.fullmatch(_CALL, word)):
            if len(stack) >= limits.AXES:
                raise TooLarge(f"more than {limits.AXES} levels of brackets", span)
            stack.append((_CLOSERS[word[-1]], []))
        elif word in "]})":
            closer, inner = stack.pop()
            if word != closer or (closer == ")" and len(inner) != 1):
                raise Error("this bracket does not close one array", span)
            whole = inner[0] if closer == ")" else inner
            if not stack:
                return whole, token.end()
            stack[-1][1].append(whole)
        else:
            stack[-1][1].append(number(word, span))
    raise Error("a bracket is never closed", Span(text, start, start + 1))
