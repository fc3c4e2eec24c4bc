"""What a tab is about: a text with its options, or an object that Python gave us."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from tilescope import dialects
from tilescope.core.axes import shape_text
from tilescope.core.layout import Layout
from tilescope.dialects.document import Document, Options
from tilescope.dialects.includes import KeptText
from tilescope.dialects.options import NAMED_OPTIONS, PLAIN_OPTIONS, checked_options
from tilescope.errors import Error, Missing, Span
from tilescope.ir.node import toposort
from tilescope.jobs.draw.pages import document_page, graph_diagram, is_product, titled
from tilescope.jobs.draw.style import Style
from tilescope.kernels.inputs.kinds import kind_of
from tilescope.render.scene import Page, Scene
from tilescope.syntax.cpp.headers import Kept
from tilescope.syntax.paste import cleaned

if TYPE_CHECKING:
    from tilescope.workbench.kernel.watching import WatchedKernel

Json = dict[str, Any]
Given = Mapping[str, "Document | Page | WatchedKernel | Kept"]
"""Objects by the keys that stand for them in the page."""

KERNEL_KEY = "kernel "
"""Starts the key of a kernel that the command line named."""
LAUNCH_FIELDS = ("block", "grid", "args", "shared")

_DRAWN_NODES = 300
"""A larger graph is left to the tree."""
_COMPILED = ("ptx", "amdgcn")


class Source(NamedTuple):
    text: str = ""
    options: str = "{}"
    """As JSON, which keeps a source hashable."""
    name: str | None = None
    given: str | None = None
    input_name: str = ""
    launch: tuple[tuple[str, str], ...] = ()
    """The fields that only pasted PTX or assembly has."""
    headers: str | None = None
    """The key of those that the command line's file led to."""

    @property
    def is_kernel(self) -> bool:
        """Whether it is shown line by line, and not read for layouts."""
        if (self.given or "").startswith(KERNEL_KEY):
            return True
        return not json.loads(self.options).get("dialect") and kind_of(self.text) in _COMPILED

    @property
    def reading(self) -> Options:
        return checked_options(**json.loads(self.options))


def source_from(sent: Any) -> Source:
    """The source in a request, which is checked like any other input."""
    kinds = {"text": str, "options": dict, "name": str, "given": str, "input_name": str}
    kinds["headers"] = str
    if not isinstance(sent, dict):
        raise Error("the request has no source")
    fields = {key: sent[key] for key in kinds if sent.get(key) is not None}
    if wrong := [key for key, value in fields.items() if not isinstance(value, kinds[key])]:
        raise Error(f"the source's {wrong[0]} is of the wrong type")
    options = fields.get("options", {})
    known = {key: str(options[key]) for key in PLAIN_OPTIONS if options.get(key)}
    known |= {key: options[key] for key in NAMED_OPTIONS if options.get(key)}
    launch = tuple((key, str(options[key])) for key in LAUNCH_FIELDS if options.get(key))
    return Source(**{**fields, "options": json.dumps(known), "launch": launch})


def option_fields(options: Options) -> Json:
    """Reading options as the text of the editor's fields."""
    plain = {key: getattr(options, key) for key in PLAIN_OPTIONS}
    fields: Json = {
        key: shape_text(value) if key in ("shape", "tile") else str(value)
        for key, value in plain.items()
        if value
    }
    named = zip(NAMED_OPTIONS, (options.defines, options.ranges), strict=True)
    return fields | {key: {n: str(v) for n, v in values.items()} for key, values in named if values}


class Subject(NamedTuple):
    document: Document
    page: Page

    @property
    def layouts(self) -> list[Layout]:
        return [scene.layout for scene in self.page.scenes if scene.layout and is_of_layout(scene)]

    @property
    def layout(self) -> Layout:
        if len(self.layouts) != 1:
            raise Error("this needs one layout", hint="pick one under Layouts")
        return self.layouts[0]


def is_of_layout(scene: Scene) -> bool:
    """As opposed to a scene of values or classes, which may also name a layout."""
    return scene.layout is not None and len(scene.panels) > 1


class Reader:
    """Reads sources. The page asks several things about each, so the last few are kept."""

    def __init__(self, given: Given) -> None:
        self.given = given
        self._read = lru_cache(maxsize=4)(self._document)
        self.subject = lru_cache(maxsize=16)(self._subject)

    def document(self, source: Source) -> Document:
        if (thing := self.given.get(source.given or "")) is not None:
            return thing if isinstance(thing, Document) else Document()
        return self._read(Source(source.text, source.options, headers=source.headers))

    def _document(self, source: Source) -> Document:
        kept = self.given.get(source.headers or "")
        text = KeptText(source.text, kept) if isinstance(kept, Kept) else source.text
        return dialects.read(text, source.reading)

    def _subject(self, source: Source) -> Subject:
        document = self.document(source)
        if isinstance(page := self.given.get(source.given or ""), Page):
            return Subject(document, page)
        picked = picked_in(document, source.name)
        page = opening_page(document, picked, Style(input_name=source.input_name))
        if source.given not in self.given:
            page = titled(page, document, source.text)
        if page.title and picked and len(document.layouts) > 1:
            page = page._replace(title=f"{picked} of {page.title}")
        return Subject(document, page)


def opening_page(document: Document, picked: str | None, style: Style) -> Page:
    """One layout or one product, and the text's graph if it is small enough to draw."""
    page = (
        document_page(document, picked, style) if document.layouts or not document.graph else Page()
    )
    if document.graph and len(toposort([document.graph])) <= _DRAWN_NODES:
        return page._replace(diagrams=(graph_diagram(document.graph),))
    return page


def picked_in(document: Document, name: str | None) -> str | None:
    """The layout that `name` means. Failing that, the first that can be read, or else that asks.

    None stands for a whole product, or for a graph with no layouts.
    """
    if name in document.layouts:
        return name
    if name is not None and name in document.aliases:
        return document.aliases[name]
    if is_product(document) or not document.layouts:
        return None
    asking = []
    for key in document.main_names:
        try:
            document.layouts[key]
        except Error as error:
            asking += [key] * isinstance(error, Missing)
        else:
            return key
    return (*asking, *document.main_names)[0]


class OtherError(Error):
    """A fault in the second text of a question, and not in the tab's own."""

    def __init__(self, cause: Error, text: str) -> None:
        super().__init__(cause.message, cause.span, cause.hint)
        self.cause, self.text = cause, text


@contextmanager
def blamed_on(other: Source) -> Iterator[None]:
    try:
        yield
    except Error as error:
        raise OtherError(error, other.text) from None


def error_json(error: Error, text: str) -> Json:
    """`span` is a range of `text` in UTF-16 units, as a browser counts."""
    if isinstance(error, OtherError):
        return {**error_json(error.cause, error.text), "in_other": True}
    missing: Json = {}
    if isinstance(error, Missing):
        error = error.completed
        missing = {"option": error.option, "names": error.names}
        if likely := {name: offer._asdict() for name, offer in error.likely.items()}:
            missing["likely"] = likely
    span = _place(error.span, text) if error.span else None
    return {"message": error.message, "hint": error.hint, "span": span, "missing": missing or None}


def _place(span: Span, text: str) -> list[int] | None:
    """Spans are in the cleaned text, whose lines keep their numbers but may lose a prefix."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    lines, versions = text.split("\n"), [text]
    with suppress(Error):
        versions.insert(0, cleaned(text))
    # A reader may have blanked comments or emptied lines. A span in some other text has no place.
    part = slice(span.start, span.end)
    alike = (v for v in versions if len(v) == len(span.text) and v[part][:1] == span.text[part][:1])
    read = next(alike, span.text)
    words = read.split("\n")[span.line - 1].strip()
    if read not in versions and not (words and words in "".join(lines[span.line - 1 : span.line])):
        return None

    def position(at: int, is_end: bool) -> int:
        spot = Span(read, at, at)
        number = min(spot.line, len(lines)) - 1
        bare = read[at - spot.column + 1 :].partition("\n")[0]
        indent = lines[number].rfind(bare)
        column = indent + spot.column - 1 if indent >= 0 else len(lines[number]) * is_end
        before = "\n".join([*lines[:number], lines[number][:column]])
        return len(before.encode("utf-16-le", "surrogatepass")) // 2

    start, end = position(span.start, False), position(span.end, True)
    return [start, max(end, start + 1)]
