"""What TileLang prints: reprs and errors from 0.1.5 on, and the lines of its visualiser."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from tilescope.dialects.document import Options
from tilescope.dialects.tilelang import PRINTED_SIGNS
from tilescope.dialects.tilelang.forward import ForwardMap, coordinates, copy_number
from tilescope.dialects.tilelang.indices import FUNCTIONS, index_node, operate
from tilescope.errors import Error, Missing, Span, located
from tilescope.interpreter.program import Vocabulary, evaluate, integers

_LONGEST = 20_000
"""Characters of one print."""
_LABEL = re.compile(r"(?:\b|(?<=\\n))(?<!\\)(\w{1,80})(?: layout)?(?: ?[:=] *| )(?:Partial)?$")


def _group(depth: int) -> str:
    """A pattern for brackets with their contents."""
    inner = rf"|{_group(depth - 1)}" if depth > 1 else ""
    return rf"[(\[](?:[^()\[\]]++{inner})*+[)\]]"


_LIST = _group(24)
_SHAPES = rf"(?P<shape>{_LIST})\s*->\s*(?P<sizes>{_LIST})"
_NEXT = r"\s*(?:,|->)\s*"
_FORMS = (
    rf"Fragment(?:\(| Shape: ){_SHAPES}{_NEXT}replicate: (?P<copies>\w+)(?: \([^()]*\))?"
    rf"{_NEXT}thread: [^:]+?{_NEXT}forward_thread: (?P<thread>[^:]+?)"
    rf"{_NEXT}forward_index: (?P<index>{_LIST})"
    rf"(?:{_NEXT}thread_range: (?:I\.)?Range\((?P<first>[^,]+),[^:\n]*?\)|\)|(?!{_NEXT}t|\s*,))",
    rf"Fragment<(?:{_SHAPES},\s*)?thread=(?P<thread>[^:=]+?),\s*index=(?P<index>{_LIST})>",
    rf"Layout(?:[(<]| Shape: ){_SHAPES}(?:,\s*(?:transform: )?(?P<names>{_LIST}))?"
    rf"\s*->\s*(?P<index>{_LIST})",
    rf"infer\w+ layout:\s*+[^\n]{{0,200}}?Shape: +{_SHAPES}\s*+[^\n]{{0,200}}?"
    rf"Thread: +(?P<thread>[^\n:]+?)(?:\n[^\n]{{0,200}}?| +)Index: +(?P<index>{_LIST})"
    r"(?:\s*+[^\n]{0,200}?Replicate: +(?P<copies>\w+)(?P<partial> \(partials\))?)?",
)
_VOCABULARY = Vocabulary(
    functions={
        **FUNCTIONS,
        "int32": lambda value: value,
        "int64": lambda value: value,
        "Cast": lambda dtype, value: value,
    },
    namespaces=("T",),
    operate=operate,
)


class Print(NamedTuple):
    label: str
    span: Span
    parts: re.Match[str] | None
    """None if it is damaged."""

    @property
    def text(self) -> str:
        return self.span.text[self.span.start : self.span.end]


def prints(text: str) -> Iterator[Print]:
    heads = list(re.finditer(PRINTED_SIGNS, text))
    forms = [re.compile(form) for form in _FORMS] if heads else []
    for head, end in zip(heads, [*(h.start() for h in heads[1:]), len(text)], strict=False):
        start, end = head.start(), min(end, head.start() + _LONGEST)
        parts = next(filter(None, (form.match(text, start, end) for form in forms)), None)
        label = _LABEL.search(text, max(start - 100, 0), start)
        kind = "layout" if head[0].startswith("Layout") else "fragment"
        name = label[1] if label and label[1] != "Partial" else kind
        yield Print(name, Span(text, start, (parts or head).end()), parts)


def printed_map(found: Print, options: Options) -> ForwardMap:
    if (match := found.parts) is None:
        hint = "paste the whole of what TileLang printed"
        raise Error("this print of a TileLang layout is cut short or damaged", found.span, hint)
    parts, defines = match.groupdict(), dict[str, Any](options.defines)

    def value(group: str) -> Any:
        try:
            return evaluate(" ".join(match[group].split()), _VOCABULARY, "python", defines)
        except Error as error:
            error.span = Span(match.string, *match.span(group))
            raise

    with located(found.span):
        shape = integers(value("shape"), "the shape") if parts.get("shape") else options.shape
        if shape is None:
            hint = "give the buffer's shape, for example --shape 64x64"
            raise Missing("TileLang 0.1.5 prints no shape", hint=hint, option="shape")
        names = re.findall(r"\w+", parts.get("names") or "")
        names = names or [f"_{chr(ord('i') + i)}" for i in range(len(shape))]
        if len(names) != len(shape):
            raise Error(f"the shape has {len(shape)} sizes, for {len(names)} variables")
        copies = _copies(value("copies") if parts.get("copies") else None, found, options)
        defines |= {
            **dict(zip(names, coordinates(shape), strict=True)),
            "_rep": copy_number(copies),
        }
        index = value("index")
        index = tuple(map(index_node, index if isinstance(index, tuple | list) else [index]))
        sizes = integers(value("sizes"), "the output shape") if parts.get("sizes") else None
        if sizes is not None and len(sizes) != len(index):
            raise Error(f"the output shape has {len(sizes)} sizes, for {len(index)} indices")
        (first,) = integers([value("first") if parts.get("first") else 0], "the thread range")
        thread = index_node(value("thread")) if parts.get("thread") else None
        if thread is None and any(copy_number(1) in node.variables for node in index):
            raise Error("only a Fragment has _rep")
    partial = bool(parts.get("partial")) or match.string.endswith("Partial", 0, match.start())
    return ForwardMap(shape, index, thread, copies, sizes, first, partial)


def _copies(printed: Any, found: Print, options: Options) -> int:
    if printed is not None:
        return integers([printed], "replicate")[0]
    if not re.search(r"\b_rep\b", found.text):
        return 1
    if "_rep" not in options.ranges:
        raise Missing(
            "this print uses _rep, but does not say how many copies there are",
            hint="give the fragment's replicate: --range _rep=?",
            option="ranges",
            names=["_rep"],
        )
    return options.ranges["_rep"]
