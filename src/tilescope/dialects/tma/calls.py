"""Calls of `cuTensorMapEncodeTiled` in C or C++, with the arrays that they are given."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from tilescope import limits
from tilescope.dialects.document import Options
from tilescope.dialects.tma import CALL
from tilescope.dialects.tma.box import TmaBox
from tilescope.dialects.tma.descriptor import ENUMERATIONS, MOST_DIMENSIONS, TensorMap
from tilescope.errors import Error, Span, TooLarge, located
from tilescope.interpreter.program import Binding, Vocabulary, integer, integers, run
from tilescope.syntax import tree
from tilescope.syntax.tokens import Cursor

_PARAMETERS = (
    "own_address", "format", "rank", "address", "sizes", "strides", "box", "element_strides",
    "interleave", "swizzle", "promotion", "fill",
)  # fmt: skip
_TYPES = ("DataType", "Interleave", "Swizzle", "L2promotion", "FloatOOBfill")
_NAME = "cuTensorMapEncodeTiled"
# What only turns an array into a pointer. Blanks take its place, so every span stays true.
_POINTER = re.compile(
    r"\((?:const )?[\w:]+(?: const)? ?\*\)|\b\w+_cast<[\w: ]{1,80}\*>|\.data\(\)"
    r"|(?<=[\s,(])&(?=\w[\w.>-]*+\s*,)"
)


def _offset(symbol: str, operands: tuple[Any, ...]) -> Any:
    """`strides + 1`, which is how CUTLASS and its readers skip the first stride."""
    array, count = operands[0], operands[-1]
    is_offset = symbol == "+" and isinstance(array, tuple) and isinstance(count, int)
    return array[count:] if is_offset and count >= 0 else NotImplemented


_VOCABULARY = Vocabulary(
    functions={
        name: lambda value=0: value
        for name in ("cuuint32_t", "cuuint64_t", *(f"CUtensorMap{kind}" for kind in _TYPES))
    },
    constants={
        f"{scope}CU_TENSOR_MAP_{prefix}_{word}": value
        for kind, (prefix, words) in zip(_TYPES, ENUMERATIONS.values(), strict=True)
        for value, word in enumerate(words)
        for scope in ("", f"CUtensorMap{kind}::")
    },
    operate=_offset,
)


def called_boxes(text: str, options: Options) -> Iterator[TmaBox | Error]:
    """The box of each call that can be reached, or why it cannot be read."""
    plain = _without_pointers(text)
    program = run(plain, _VOCABULARY, "cpp", options.defines)
    calls = [
        node
        for node in tree.walk(*program.statements)
        if isinstance(node, tree.Call) and _NAME in plain[node.base.span.start : node.base.span.end]
        if len(node.arguments) == len(_PARAMETERS)
    ]
    bindings = program.in_place([argument for call in calls for argument in call.arguments])
    for call in calls:
        span = Span(text, call.base.span.start, call.base.span.end)
        if call.arguments[0] not in bindings:
            continue
        try:
            with located(span):
                given = dict(
                    zip(_PARAMETERS, map(bindings.__getitem__, call.arguments), strict=True)
                )
                yield TmaBox(_tensor_map(given), span)
        except Error as error:
            error.span = error.span and error.span._replace(text=text)
            yield error


def _without_pointers(text: str) -> str:
    parts, at = [], 0
    for count, call in enumerate(re.finditer(CALL, text)):
        if count >= limits.INSTRUCTIONS:
            raise TooLarge(f"the text has more than {limits.INSTRUCTIONS:,} calls of {_NAME}")
        if call.end() > at:
            cursor = Cursor(text, call.end() - 1)
            cursor.skip()
            end = cursor.since(0)[-1].end
            inside = _POINTER.sub(lambda found: " " * len(found[0]), text[call.end() - 1 : end])
            inside = re.sub(r"&(\w++)\[(\d)\]", r" \1+\2 ", inside)
            parts += [text[at : call.end() - 1], inside]
            at = end
    return "".join([*parts, text[at:]])


def _tensor_map(given: dict[str, Binding]) -> TensorMap:
    def number(name: str) -> int:
        with located(given[name].span):
            return integer(given[name].value(), f"the {name}")

    def array(name: str, length: int) -> tuple[int, ...]:
        with located(given[name].span):
            value = given[name].value() if length > 0 else ()
            values = integers([value] if isinstance(value, int) else value, "this argument")
            if len(values) < length:
                raise Error(f"this array gives {len(values)} of the {length} values that are read")
            return values[:length]

    rank = number("rank")
    length = rank if 1 <= rank <= MOST_DIMENSIONS else 0
    # These do not shape the box, and are often known only when the program runs.
    open_ones: dict[str, Any] = dict.fromkeys(["address", "promotion", "fill"])
    for name in list(open_ones):
        with suppress(Error):
            open_ones[name] = number(name)
    for name, count in (("sizes", length), ("strides", length - 1)):
        open_ones[name] = (None,) * count
        with suppress(Error):
            open_ones[name] = array(name, count)
    return TensorMap(
        format=number("format"),
        rank=rank,
        box=array("box", length),
        element_strides=array("element_strides", length),
        swizzle=number("swizzle"),
        interleave=number("interleave"),
        **{**open_ones, "address": open_ones["address"] or None},
    )
