"""Find the shapes in a text, with the names and sizes that HLO and memory reports give them."""

import re
from contextlib import suppress
from dataclasses import replace
from functools import partial

from tilescope import limits
from tilescope.core.layout import Layout
from tilescope.dialects.document import Document, LazyLayouts, Options
from tilescope.dialects.xla.shape import parse_shape
from tilescope.dialects.xla.story import UNITS, XlaArray
from tilescope.errors import Error, Span, TooLarge, located

_LANDMARK = re.compile(
    rf"""(?<![\w.%-])(?:
        (?P<entry>\d{{1,9}})\.\ Size:\ (?P<size>\d{{1,9}}(?:\.\d{{1,9}})?)(?P<unit>[{UNITS}])
      | (?:(?P<reported>Shape:\ ++)|%?(?P<name>[\w.-]{{1,200}}+)\ =\ )?
        (?P<shape>(?:pred|bf16|[fsuc]\d\w{{0,12}}+)\[[\d,<=?\ ]*+\](?:\{{[^{{}}\n]{{0,400}}+\}}?)?)
    )""",
    re.VERBOSE | re.ASCII,
)


def read(text: str, options: Options) -> Document:
    spans, aliases, reported = _found(text)
    if not spans:
        hint = "a shape looks like f32[8,256]{1,0:T(8,128)}"
        raise Error("there is no XLA shape in the text", Span(text, 0, len(text)), hint)
    arrays: dict[str, XlaArray] = {}
    for key, span in spans.items():
        with suppress(Error):  # It is raised when this shape is asked for.
            arrays[key] = XlaArray(parse_shape(span), reported.get(key, 0))
    ranked = tuple(sorted(arrays.items(), key=lambda pair: -pair[1].wasted_bytes))

    def layout(key: str) -> Layout:
        array = XlaArray(parse_shape(spans[key]), reported.get(key, 0), ranked)
        with located(spans[key]):
            return replace(array.shape.layout(), origin=array)

    # A line is about its result, and a report or a module about what wastes most.
    candidates = [key for key, _ in ranked if key in reported or not reported]
    main = candidates[0] if candidates and "\n" in text.strip() else next(iter(reported or spans))
    return Document(LazyLayouts({key: partial(layout, key) for key in spans}), (main,), aliases)


def _found(text: str) -> tuple[dict[str, Span], dict[str, str], dict[str, float]]:
    """Each different shape; other names for them; and the bytes of those that a report lists."""
    spans: dict[str, Span] = {}
    aliases: dict[str, str] = {}
    reported: dict[str, float] = {}
    entry = None
    for found in _LANDMARK.finditer(text):
        if found["entry"]:
            entry = found
            continue
        key = found["shape"].replace(" ", "")
        spans.setdefault(key, Span(text, *found.span("shape")))
        if len(spans) > limits.TYPES:
            raise TooLarge(f"the text has more than {limits.TYPES:,} different shapes", spans[key])
        if found["name"]:
            aliases.setdefault(found["name"], key)
        elif found["reported"]:
            size = float(entry["size"]) * 1024 ** UNITS.index(entry["unit"]) if entry else 0
            reported.setdefault(key, size)
            if entry:
                aliases.setdefault(f"#{entry['entry']}", key)
        entry = None
    return spans, aliases, reported
