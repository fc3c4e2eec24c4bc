"""Find printed layouts among other text: labels, grids, tensor data and log lines."""

import re
from collections.abc import Iterator
from typing import Any

from tilescope import limits
from tilescope.dialects.cute import operations, pointers
from tilescope.dialects.cute.algebra.layout import Form, Pointer
from tilescope.dialects.cute.printed import Printed, has_marks, parse_printed
from tilescope.dialects.document import Options
from tilescope.errors import Error, Span, TooLarge

_CALLS = "|".join({**operations.LAYOUT_FUNCTIONS, **operations.LAYOUT_TEMPLATES})
_START = re.compile(
    rf"""(?<![\w.@])(?:
        (?P<call>(?:{_CALLS}|compose)(?:<[\d, ]{{1,40}}>)?)\(
      | (?P<memref>!cute\.memref<) | (?:Sw?|Swizzle)<\d | SW_\d | \(Swizzle\( | {pointers.STARTS}
      | [tT]ensor[<(](?:ptr<|raw_ptr|0x|\() | ArithTuple\( | counting_iter\(
      | _\d{{1,40}}:[-_\d] | \d{{1,40}}:_
      | (?P<bare>(?<!\S)[\d?]{{1,40}}\ ?:\ ?-?[\d?@]{{1,40}}(?=[ \t]{{0,80}}$))
    ) | (?P<tuple>\((?=[ (]{{0,99}}(?:_?-?\d|\?)))""",
    re.VERBOSE | re.MULTILINE,
)
_AFTER_SHAPE = re.compile(r" ?: ?\(| o ")
_LABEL = re.compile(r"([A-Za-z_][\w.]*)\s*[:=]\s*$")
_INSIDE_SOMETHING = re.compile(r"(?:(?<!\S)o|∘)\s*$|\):$")
_UNKNOWN_CALL = re.compile(r"\b(?!print)[a-z]\w*(?:<[\d,]*>)?\(\s*$")
_RUNS_ON = re.compile(r"[,:(][-_(]{0,9}\d|\){1,99}:|[*+@]")
_TIME = re.compile(r"[0-2]\d:[0-5]\d")


def printed_values(text: str, options: Options) -> dict[str, Any]:
    """Each layout in `text` by its label, or the error that stands in its place."""
    try:
        if isinstance(whole := parse_printed(text, options), Form):
            return {"layout": whole}
        failure = None
    except TooLarge:
        raise
    except Error as error:
        failure = error
    found: dict[str, Any] = {}
    for label, value in _scanned(text, options):
        found[f"{label}#{len(found) + 1}" if label in found else label] = value
    if failure and not found:
        raise failure
    return found or {"layout": whole}


def _closers(text: str) -> dict[int, int]:
    """Where each round bracket is closed."""
    closers, opened = {}, []
    for bracket in re.finditer(r"[()]", text):
        if bracket[0] == "(":
            opened.append(bracket.start())
        elif opened:
            closers[opened.pop()] = bracket.end()
    return closers


def _is_layout(start: re.Match[str], closers: dict[int, int]) -> bool:
    text = start.string
    if start["tuple"]:
        after = _AFTER_SHAPE.match(text, closers.get(start.start(), len(text)))
        # In `thread (0,1): (4,8):(1,4)`, the first tuple is only a label.
        labels = (
            after and after[0] == ": (" and text.startswith(":(", closers.get(after.end() - 1, 0))
        )
        return bool(after and not labels)
    if start["call"]:
        end = closers.get(start.end() - 1, len(text))
        return text.find(":", start.end(), min(end, start.end() + 4096)) >= 0
    if start["bare"]:
        before = text[max(start.start() - 80, 0) : start.start()].rpartition("\n")[2]
        stands_alone = not before.strip() or bool(_LABEL.search(before))
        return stands_alone and not _TIME.fullmatch(start[0])
    return True


def _scanned(text: str, options: Options) -> Iterator[tuple[str, Any]]:
    closers, marks = _closers(text), has_marks(text)
    seen: set[tuple[str, str]] = set()
    lengths: dict[str, int] = {}
    position = 0
    while start := _START.search(text, position):
        at, position = start.start(), start.start() + 1
        if not _is_layout(start, closers):
            continue
        before = text[max(at - 80, 0) : at].rpartition("\n")[2]
        label = named[1] if (named := _LABEL.search(before)) else "layout"
        line = text[at : at + 4096].partition("\n")[0]
        # Every thread prints the same line, so one that was read whole is not read again.
        if (label, line[: lengths.get(line, 0)]) in seen:
            position = at + lengths[line]
            continue
        call = _UNKNOWN_CALL.search(before)
        value, end = _value_at(start, at - len(call[0] if call else ""), options, marks)
        if isinstance(value, Error):
            end = max(end, at + len(line), closers.get(start.end() - 1, 0))
        if _INSIDE_SOMETHING.search(before):
            reason = "this layout is part of something that is not understood"
            value = Error(reason, Span(text, at - len(before), end))
        position, key = end, (label, text[at:end])
        if end <= at + len(line):
            lengths[line] = end - at
        if key not in seen:
            seen.add(key)
            yield label, value
        if len(lengths) > limits.PRINTS or len(seen) > limits.PRINTS:
            raise TooLarge(f"the text has more than {limits.PRINTS:,} different layouts")


def _value_at(start: re.Match[str], at: int, options: Options, marks: bool) -> tuple[Any, int]:
    text, pointer = start.string, None
    try:
        if start["memref"]:
            if not (pointer := pointers.pointer_at(text, at)):
                raise Error("this memref type is not understood", Span(text, at, start.end()))
            at = pointer[1]
        reader = Printed(text, at, options, marks)
        value = reader.read()
        if pointer and isinstance(pointer[0], Pointer):
            value = operations.tensor_of(pointer[0], value)
    except TooLarge:
        raise
    except Error as error:
        return error, start.end()
    end = reader.cursor.span(reader.cursor.since(0)[0]).end
    if _RUNS_ON.match(text, end):
        return reader.cursor.expected("the end of the layout"), end
    return value, end
