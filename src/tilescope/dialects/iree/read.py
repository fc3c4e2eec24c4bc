"""Find the nested layouts of a text, the vectors that they are given to, and the launch's sizes."""

import math
import re
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from tilescope import limits
from tilescope.core.axes import shape_text
from tilescope.core.dtypes import find_dtype
from tilescope.core.gpus import Target, find_target
from tilescope.core.layout import Layout
from tilescope.dialects.document import Document, LazyLayouts, Options
from tilescope.dialects.iree import SIGNS
from tilescope.dialects.iree.nested import NestedLayout, nested_layout
from tilescope.dialects.naming import uniquely_named
from tilescope.errors import Error, Span, located
from tilescope.syntax.mlir import Attribute, parse_attribute, squeezed

_ATTRIBUTE = rf"{SIGNS}\s*+(?:<[^<>#]*+>?)?"
_LANDMARK = re.compile(
    r"(?<!\S)//[^\n]*+"
    rf"|(?:(?P<alias>#[\w$]++)\s*+=\s*+)?(?P<attribute>{_ATTRIBUTE})"
    r"|(?P<result>%[\w$.-]++) = iree_vector_ext\.to_layout \S++ to layout\(\s*+"
    rf"(?:(?P<inline>{_ATTRIBUTE})|(?P<named>#[\w$]++))\s*+\)"
    r"(?=(?:\s*+\{[^{}]{0,2000}+\})?\s*+:\s*+(?P<type>(?:vector|tensor)<[\w?]{1,200}+>)|)"
)
_SUBGROUP_SIZE = re.compile(r"subgroup_size = (\d{1,4})\b")
_WORKGROUP_SIZE = re.compile(r"workgroup_size = \[([\d, ]{1,20})\]")
_ARCHITECTURE = re.compile(r'arch = "(\w{1,20})"')


@dataclass
class _Found:
    label: str
    span: Span
    types: dict[str, Span] = field(default_factory=dict)
    """Of the values that are given this layout."""


class _Launch(NamedTuple):
    """What the text or the options say of the GPU. A size is 0 unless all its mentions agree."""

    target: Target | None
    lanes: int
    threads: int


def read(text: str, options: Options) -> Document:
    found, others = _layouts(text)
    if not found:
        hint = "paste the line that defines it too: #nested = #iree_vector_ext.nested_layout<...>"
        raise Error("there is no nested_layout in the text", Span(text, 0, len(text)), hint)
    launch = _launch(text, options)
    named = uniquely_named(((one.label, one) for one in found), limits.TYPES)
    keys = {id(one): name for name, one in named.items()}
    aliases = {name: keys[id(one)] for name, one in others.items() if name not in named}
    builders = {name: partial(_layout, one, launch) for name, one in named.items()}
    return Document(LazyLayouts(builders), aliases=aliases, target=launch.target)


def _layouts(text: str) -> tuple[list[_Found], dict[str, _Found]]:
    """Each different attribute, and what the names of aliases and results stand for."""
    by_text: dict[str, _Found] = {}
    by_name: dict[str, _Found] = {}
    for match in _LANDMARK.finditer(text):
        name = match["alias"] or match["result"]
        if group := next((group for group in ("attribute", "inline") if match[group]), None):
            span = Span(text, *match.span(group))
            one = by_text.setdefault(squeezed(span), _Found(name or "layout", span))
        elif match["named"] in by_name:
            one = by_name[match["named"]]
        else:
            continue
        if name:
            by_name[name] = one
        if match["type"]:
            one.types.setdefault(match["type"], Span(text, *match.span("type")))
    return list(by_text.values()), by_name


def _launch(text: str, options: Options) -> _Launch:
    def agreed(pattern: re.Pattern[str]) -> str:
        values = set(pattern.findall(text))
        return values.pop() if len(values) == 1 else ""

    target = options.target or find_target(agreed(_ARCHITECTURE))
    lanes = int(agreed(_SUBGROUP_SIZE) or 0) or (target.warp_size if target else 0)
    sizes = re.findall(r"\d+", agreed(_WORKGROUP_SIZE))
    return _Launch(target, lanes, math.prod(map(int, sizes)) if sizes else 0)


def _layout(found: _Found, launch: _Launch) -> Layout:
    with located(found.span):
        attribute = parse_attribute(found.span)
        assert isinstance(attribute, Attribute)
        nested = nested_layout(attribute)
        lanes = launch.lanes or (32 if nested.least_threads <= 32 else 64)
        layout = nested.layout(lanes, launch.threads)
    elements = {_element(span, nested) for span in found.types.values()}
    assumed = f"a subgroup is taken to have {lanes} lanes; name the GPU with --target"
    return replace(
        layout,
        dtype=find_dtype(elements.pop()) if len(elements) == 1 else None,
        notes=() if launch.lanes else (assumed,),
    )


def _element(span: Span, nested: NestedLayout) -> str:
    """The element type. A vector must have the layout's shape; a tensor may yet be masked."""
    kind, _, inside = span.text[span.start : span.end - 1].partition("<")
    *sizes, element = re.split(r"(?<=[\d?])x", inside)
    if kind == "vector" and sizes != list(map(str, nested.shape)):
        raise Error(f"the layout's tiles multiply to {shape_text(nested.shape)}, unlike this", span)
    return element
