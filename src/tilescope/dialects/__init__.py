"""Text to layouts: detect the dialect, and hand the text to its reader.

Each dialect is a row of `table`, and a package with the same parts:

| Module | Holds |
|---|---|
| `__init__` | `SIGNS`, a pattern that only its text matches. No imports: every start loads it. |
| `read` | `read(text, options) -> Document` |
| `write` | `write(layout, style) -> Written`, if it can be written |
| `live` | `from_object(thing, options) -> Layout`, if its vendor has objects; `as_text(thing)` |
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from importlib import import_module
from itertools import chain
from types import ModuleType
from typing import Any, NamedTuple

from tilescope.core.axes import shape_text
from tilescope.core.layout import Layout
from tilescope.core.views import tensor_shape
from tilescope.dialects.document import Document, LazyLayouts, Options
from tilescope.dialects.includes import IN_HEADERS, folders_of, headers_of
from tilescope.dialects.macros import reading_for
from tilescope.dialects.table import DETECTED, DIALECTS, LIVE
from tilescope.errors import Error, Missing, Span, TooLarge, UndeclaredValue, quoted
from tilescope.interpreter.reading import SharedReading
from tilescope.syntax.paste import cleaned

_COMMENTS = re.compile(r"(?m)/\*(?s:.*?)(?:\*/|\Z)|^[ \t]*(?://|#[ \t]).*|;[ \t]*//.*")
_REMARK_MARKS = ('"""', "'''", " # ", " // ")
_REMARKS = re.compile(
    r"""(?m)^[ \t]*+r?(\"{3}|'{3})(?s:.*?)(?:\1|\Z)|(?<=[ \t])#[ \t].*|(?<=[{},] )[ \t]*+// .*"""
)

Refused = Callable[[Document], None]


def part(dialect: str, module: str) -> ModuleType:
    return import_module(f"{__name__}.{DIALECTS[dialect].folder or dialect}.{module}")


def detect(text: str) -> str | None:
    return next(_signed(_code(text), DETECTED), None)


def _code(text: str) -> str:
    """The text without its comments, unless a docstring or a remark is all that shows a dialect."""
    code = _COMMENTS.sub(" ", text)
    bare = _REMARKS.sub(" ", code) if any(mark in code for mark in _REMARK_MARKS) else code
    return bare if bare != code and any(_signed(bare, DETECTED)) else code


def _signed(code: str, dialects: Iterable[str]) -> Iterator[str]:
    return (d for d in dialects if re.search(import_module(f"{__name__}.{d}").SIGNS, code))


def read(text: str, options: Options, refused: Refused | None = None) -> Document:
    """If source is refused, `refused` first gets a document with only its `possible_layouts`."""
    if not isinstance(text, str):
        raise Error(f"expected text, but got a {type(text).__name__}")
    given, text = text, cleaned(text)
    if not text.strip():
        raise Error("the text is empty", hint="paste a layout, such as (8,64):(64,1)")
    reading = replace(reading_for(options.target), headers=headers_of(given, text, options))
    reading.folders = folders_of(given, options)
    if options.dialect:
        only_launches = options.dialect == "c" and "<<<" in text and "__shared__" not in text
        if reading.headers and only_launches:
            reading.headers.list_layouts()
        return _read_as(options.dialect, text, options, reading, refused=refused)
    code = _code(text)
    first = next(_signed(code, (d for d in DETECTED if not DIALECTS[d].yields)), None)
    first = first or ("expression" if options.ranges else None)
    has_own = first not in (None, "expression") or options.ranges or "__shared__" in code
    if (headers := reading.headers) and not has_own:
        if "<<<" in code or ";" not in code:
            headers.list_layouts()
        first = "expression" if "__shared__" in headers.code and headers.are_listed else first
        first = next(_signed(_code(headers.code), IN_HEADERS), first)
    second = next(_signed(code, (d for d in DETECTED if DIALECTS[d].yields)), None)
    # Arrays do not hide what else a CUDA file has: they are listed beside it.
    is_beside = first == "expression" and "__shared__" in code and not options.ranges
    if first and second and not (is_beside and DIALECTS[second].in_cuda):
        note = f"the text also has signs of {DIALECTS[second].title}: try --dialect {second}"
        with suppress(Error):
            if _gives_something(document := _read_as(first, text, options, reading, (note,))):
                return document
    if (dialect := second or first) is None:
        start = len(text) - len(text.lstrip())
        raise Error(
            "this is not a layout in any dialect that tilescope reads",
            Span(text, start, len(text)),
            "paste Triton, Gluon, CuTe, CUTLASS, CK, TileLang, XLA or IREE text, a TMA descriptor, "
            "a strided view or a UOp graph; name its dialect with --dialect to learn what stops it",
        )
    return _read_as(dialect, text, options, reading, refused=refused)


def _gives_something(document: Document) -> bool:
    for name in document.layouts:
        with suppress(Error):
            return bool(document.layouts[name])
    return bool(document.graph or document.transfers)


class _Reading(NamedTuple):
    """One text, as one dialect reads it."""

    dialect: str
    text: str
    options: Options
    shared: SharedReading
    notes: tuple[str, ...]

    @contextmanager
    def explained(self, *layouts: str) -> Iterator[None]:
        try:
            yield
        except RecursionError:
            raise TooLarge("the text is nested too deeply") from None
        except Missing as error:
            if error.option != "defines" or not self.shared.programs:
                raise
            raise self._with_follow_up(error, layouts) from None
        except UndeclaredValue as error:
            if self.shared.headers:
                self.shared.headers.explain(error)
            raise

    def possible(self) -> Mapping[str, Error]:
        with self.explained(), replace(self.shared, reports=[], programs=[]).current():
            found = self.shared.possible[0]() if self.shared.possible else {}
            if not (self.shared.programs and "__shared__" in self.text):
                return found
            from tilescope.dialects.possible import untaken_arrays

            return {**found, **untaken_arrays(self.shared.programs[0])}

    def why_not(self, name: str) -> Error | None:
        with self.explained(), self.shared.current():
            walked = (each for program in self.shared.programs[:1] for each in program.walk())
            lost = (
                e.binding.outcome() for e in walked if name in (e.name, f"{e.function}::{e.name}")
            )
            possible = self.possible().items()
            named = (why for key, why in possible if name in (key, key.rpartition("::")[2]))
            cause = next((why for why in chain(named, lost) if isinstance(why, Error)), None)
        return cause and Error(f"{name} is not read: {cause.message}", cause.span, cause.hint)

    def _with_follow_up(self, error: Missing, layouts: tuple[str, ...]) -> Missing:
        from tilescope.dialects.searching import FollowUp

        dialect, text, options, shared, notes = self
        # Several layouts can fail with one error.
        own = Missing(error.message, error.span, error.hint, option="defines", names=error.names)
        if shared.headers:
            shared.headers.explain(own)
        again = partial(_with_given_values, dialect, text, notes=notes)
        own.follow_up = FollowUp(again, options, shared, len(text), layouts)
        return own


def _read_as(
    dialect: str,
    text: str,
    options: Options,
    reading: SharedReading,
    notes: tuple[str, ...] = (),
    refused: Refused | None = None,
) -> Document:
    plain = partial(_with_given_values, dialect, text, options, reading.afresh(), notes)
    if not options.likely:
        return plain(refused)
    from tilescope.dialects.taking import with_likely_values

    return with_likely_values(plain, DIALECTS[dialect].instructions)


def _with_given_values(
    dialect: str,
    text: str,
    options: Options,
    reading: SharedReading,
    notes: tuple[str, ...],
    refused: Refused | None = None,
) -> Document:
    how = _Reading(dialect, text, options, replace(reading, possible=[]), notes)
    with how.explained(), how.shared.current():
        reader = part(dialect, "read").read
        if DIALECTS[dialect].in_cuda and not options.dialect and _has_arrays(text, reading):
            from tilescope.dialects.shared_arrays import read_with_arrays

            reader = partial(read_with_arrays, reader, shared=how.shared)
        try:
            document: Document = reader(text, options)
        except Error as error:
            if refused and not isinstance(error, TooLarge):
                refused(Document(find_possible=how.possible))
            raise
    document = replace(
        document, dialect=document.dialect or dialect, target=options.target or document.target
    )
    builders = {key: partial(_finished, document, how, key) for key in document.layouts}
    return replace(
        document, layouts=LazyLayouts(builders), why_not=how.why_not, find_possible=how.possible
    )


def _has_arrays(text: str, reading: SharedReading) -> bool:
    headers = reading.headers
    return "__shared__" in text + (headers.code if headers and headers.are_listed else "")


def _finished(document: Document, how: _Reading, name: str) -> Layout:
    options, reading = how.options, how.shared
    with how.explained(name), replace(reading, reports=[]).current():
        layout = document.layouts[name]
    if not DIALECTS[document.dialect].fits_to_shape:
        _require_shape(layout, options)
    return replace(
        layout,
        name=layout.name or name,
        notes=tuple(dict.fromkeys((*layout.notes, *reading.notes(), *how.notes))),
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


def as_text(thing: Any) -> Any:
    """The text that stands for a live object with several layouts, such as an MMA; or `thing`."""
    dialect = LIVE.get(type(thing).__module__.partition(".")[0])
    spell = dialect and getattr(part(dialect.name, "live"), "as_text", None)
    return spell(thing) if spell else thing


def as_layout(thing: Any, options: Options | None = None) -> Layout:
    """A layout from text, from a vendor's live object, or from one of our own forms."""
    thing, options = as_text(thing), options or Options()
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
