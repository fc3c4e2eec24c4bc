"""Two layouts side by side, with the verdict of `tilescope equal` and a map of the difference."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

from tilescope import dialects
from tilescope.core.compare import shared_view
from tilescope.core.inverse import inverse
from tilescope.core.layout import Layout
from tilescope.core.views import distribution, kind_of
from tilescope.dialects.document import Document, Options
from tilescope.dialects.pairs import read_beside
from tilescope.errors import Error
from tilescope.jobs.draw.layouts import layout_scene
from tilescope.jobs.draw.pages import listed_names
from tilescope.jobs.draw.style import Style
from tilescope.jobs.draw.values import difference_scene
from tilescope.jobs.equal import compared, verdict_lines
from tilescope.jobs.question import Spaces, spaces_of
from tilescope.render.scene import Page
from tilescope.workbench.page_data import page_json
from tilescope.workbench.page_spaces import moved
from tilescope.workbench.sources import Json, Reader, Source, blamed_on, error_json, source_from


def compare(reader: Reader, request: Json) -> Json:
    own = reader.subject(source_from(request.get("source"))).layout
    source = source_from(request.get("other"))
    listed: Json = {}
    with suppress(Error):
        document = reader.document(source)
        listed = {"layouts": listed_names(document), "picked": _picked(document, source.name)}
    try:
        with blamed_on(source):
            if listed and not listed["picked"] and (count := len(listed["layouts"])) > 1:
                raise Error(f"the text holds {count} layouts", hint="pick one by its name")
            other = _other(reader, source, own)
        return {**_comparison(own, other), **listed}
    except Error as error:
        return {"error": error_json(error, ""), **listed}


def _picked(document: Document, name: str | None) -> str | None:
    """Of several layouts, only the one that the user has chosen is compared."""
    if name in document.layouts or name in document.aliases:
        return document.resolve(name)
    is_alone = len(document.layouts if name else document.main_names) == 1
    return document.main_names[0] if is_alone else None


def _comparison(own: Layout, other: Layout) -> Json:
    verdict, (first, second) = compared(own, other), shared_view(own, other)
    lines = verdict_lines(verdict, (first, second))
    spaces = [_spaces(own, first), _spaces(other, second)]
    if alike := first.in_sizes == second.in_sizes:
        # The same axes link the two pictures, and the same type gives them the same colours.
        over_first = partial(Layout.reindexed, axes=first.in_axes, values=first.variables)
        second, spaces[1] = over_first(second), moved(spaces[1], over_first)
        dtype = first.dtype or second.dtype
        first, second = (replace(x, dtype=x.dtype or dtype) for x in (first, second))
    scenes = [
        layout_scene(layout.derived(), Style(name))
        for name, layout in (("first", first), ("second", second))
    ]
    if verdict.witness is not None:
        scenes.append(difference_scene(first, second, title="difference", witness=verdict.witness))
        spaces.append(spaces[0])
    shown = Page(tuple(scenes), "Comparison", notes=other.warnings)
    page = page_json(shown, twins=alike, spaces=spaces)
    page["subtitle"] = "the first is this tab's layout"
    return {"status": verdict.status, "lines": lines, "page": page}


def _spaces(layout: Layout, view: Layout) -> Spaces:
    """A layout keeps its own words for "Go to", whatever view it is compared in."""
    if kind_of(layout) == "memory":
        return moved(spaces_of(layout), inverse(layout).then)
    if kind_of(layout) != "distribution":
        return spaces_of(layout)
    return moved(spaces_of(replace(layout, target=view.target)), distribution)


def _other(reader: Reader, source: Source, own: Layout) -> Layout:
    """A text with no shape, dtype or tile takes that of the tab's own layout."""
    if source.given in reader.given:
        return reader.subject(source).layout

    def read(options: Options) -> Layout:
        document = dialects.read(source.text, options)
        return document.pick(_picked(document, source.name))

    return read_beside(read, own, source.reading)
