"""Text to layouts: detect the dialect, and hand the text to its reader.

Each dialect is a row of `table`, and a package with the same parts:

| Module | Holds |
|---|---|
| `__init__` | `SIGNS`, a pattern that only its text matches. No imports: every start loads it. |
| `read` | `read(text, options) -> Document` |
| `write` | `write(layout, style) -> Written`, if it can be written |
| `live` | `from_object(thing, options) -> Layout`, if its vendor has Python objects |
"""

import re
from dataclasses import replace
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

from tilescope.core.axes import shape_text
from tilescope.core.layout import Layout
from tilescope.core.views import tensor_shape
from tilescope.dialects.document import Document, LazyLayouts, Options
from tilescope.dialects.table import DETECTED, DIALECTS, LIVE
from tilescope.errors import Error, Span, TooLarge, quoted
from tilescope.syntax.paste import cleaned

_COMMENTS = re.compile(r"(?m)/\*(?s:.*?)(?:\*/|\Z)|^[ \t]*(?://|#[ \t]).*|;[ \t]*//.*")


def part(dialect: str, module: str) -> ModuleType:
    return import_module(f"{__name__}.{DIALECTS[dialect].folder or dialect}.{module}")


def detect(text: str) -> str | None:
    code = _COMMENTS.sub(" ", text)
    for dialect in DETECTED:
        if re.search(import_module(f"{__name__}.{dialect}").SIGNS, code):
            return dialect
    return None


def read(text: str, options: Options) -> Document:
    if not isinstance(text, str):
        raise Error(f"expected text, but got a {type(text).__name__}")
    text = cleaned(text)
    if not text.strip():
        raise Error("the text is empty", hint="paste a layout, such as (8,64):(64,1)")
    dialect = options.dialect or detect(text) or ("expression" if options.ranges else None)
    if dialect is None:
        start = len(text) - len(text.lstrip())
        raise Error(
            "this is not a layout in any dialect that tilescope reads",
            Span(text, start, len(text)),
            "paste Triton, Gluon, CuTe, CUTLASS or CK text, a strided view or a UOp graph; "
            "name its dialect with --dialect to learn what stops it",
        )
    try:
        document: Document = part(dialect, "read").read(text, options)
    except RecursionError:
        raise TooLarge("the text is nested too deeply") from None
    document = replace(
        document, dialect=document.dialect or dialect, target=options.target or document.target
    )
    builders = {name: partial(_finished, document, name, options) for name in document.layouts}
    return replace(document, layouts=LazyLayouts(builders))


def _finished(document: Document, name: str, options: Options) -> Layout:
    try:
        layout = document.layouts[name]
    except RecursionError:
        raise TooLarge("the text is nested too deeply") from None
    if not DIALECTS[document.dialect].fits_to_shape:
        _require_shape(layout, options)
    return replace(
        layout,
        name=layout.name or name,
        # An instruction's operands differ in type, so one --dtype cannot speak for them all.
        dtype=layout.dtype if document.matmul and layout.dtype else options.dtype or layout.dtype,
        target=options.target or layout.target or document.target,
    )


def _require_shape(layout: Layout, options: Options, what: str = "text") -> None:
    if options.shape is not None and options.shape != (own := tensor_shape(layout)):
        raise Error(
            f"the {what} has the shape {shape_text(own)}, not {shape_text(options.shape)}",
            hint=f"leave the shape out: this {what} has its own",
        )


def as_layout(thing: Any, options: Options | None = None) -> Layout:
    """A layout from text, from a vendor's live object, or from one of our own forms."""
    options = options or Options()
    if isinstance(thing, Layout):
        return thing
    if isinstance(thing, str):
        return read(thing, options).pick()
    if isinstance(thing, Document):
        return thing.pick()
    for kind in type(thing).__mro__:
        package = kind.__module__.partition(".")[0]
        if package == "tilescope" and hasattr(thing, "layout"):
            return as_layout(thing.layout() if callable(thing.layout) else thing.layout)
        if dialect := LIVE.get(package):
            layout: Layout = part(dialect.name, "live").from_object(thing, options)
            if not dialect.fits_to_shape:
                _require_shape(layout, options, "object")
            return layout
    raise Error(f"expected a layout or its text, but got a {quoted(type(thing).__name__)}")
