"""Two layouts side by side, with the verdict of `tilescope equal` and a map of the difference."""

from dataclasses import replace

from tilescope import dialects
from tilescope.core.compare import shared_view
from tilescope.core.layout import Layout
from tilescope.dialects.document import Options
from tilescope.dialects.pairs import read_beside
from tilescope.jobs.draw.layouts import layout_scene
from tilescope.jobs.draw.style import Style
from tilescope.jobs.draw.values import difference_scene
from tilescope.jobs.equal import compared, verdict_lines
from tilescope.render.scene import Page
from tilescope.workbench.page_data import page_json
from tilescope.workbench.sources import Json, Reader, Source, blamed_on, picked_in, source_from


def compare(reader: Reader, request: Json) -> Json:
    own = reader.subject(source_from(request.get("source"))).layout
    source = source_from(request.get("other"))
    with blamed_on(source):
        other = _other(reader, source, own)
    verdict, (first, second) = compared(own, other), shared_view(own, other)
    lines = verdict_lines(verdict, (first, second))
    if alike := first.in_sizes == second.in_sizes:
        # The same axes link the two pictures, and the same type gives them the same colours.
        second = second.reindexed(first.in_axes, first.variables)
        dtype = first.dtype or second.dtype
        first, second = (replace(x, dtype=x.dtype or dtype) for x in (first, second))
    scenes = [
        layout_scene(layout.derived(), Style(name))
        for name, layout in (("first", first), ("second", second))
    ]
    if verdict.witness is not None:
        scenes.append(difference_scene(first, second, title="difference", witness=verdict.witness))
    page = page_json(Page(tuple(scenes), "Comparison", notes=other.warnings), twins=alike)
    page["subtitle"] = "the first is this tab's layout"
    return {"status": verdict.status, "lines": lines, "page": page}


def _other(reader: Reader, source: Source, own: Layout) -> Layout:
    """A text with no shape, dtype or tile takes that of the tab's own layout."""
    if source.given in reader.given:
        return reader.subject(source).layout

    def read(options: Options) -> Layout:
        document = dialects.read(source.text, options)
        return document.pick(source.name and picked_in(document, source.name))

    return read_beside(read, own, source.reading)
