"""Two distributions: how far data must move from one to the other."""

from functools import partial
from typing import Any

from tilescope import dialects
from tilescope.analysis.conversion import conversion_cost
from tilescope.analysis.repetition import over_one_tile
from tilescope.core.axes import shape_text
from tilescope.core.layout import Layout
from tilescope.core.views import kind_of
from tilescope.dialects.document import Document, Options
from tilescope.dialects.pairs import read_pair
from tilescope.errors import Error
from tilescope.jobs.check.asked import Asked
from tilescope.jobs.check.record import Report
from tilescope.jobs.check.report import assumption_lines, conversion_json, conversion_lines


def _source(asked: Asked, options: Options) -> Layout:
    return dialects.read(asked.content, options).pick(asked.name)


def _destination(asked: Asked, options: Options) -> Layout:
    """A text of its own, or a name in the source's."""
    try:
        beside = dialects.read(asked.content, options)
    except Error:
        beside = Document()
    if not asked.destination_name and beside.holds(asked.destination):
        return beside.pick(asked.destination)
    return dialects.read(asked.destination, options).pick(asked.destination_name or asked.name)


class ConversionReport(Report):
    title = "Conversion"

    def __init__(self, asked: Asked) -> None:
        if asked.accesses:
            raise Error("with accesses there is one SOURCE, the memory layout")
        asked.require_no_tile_options()
        before, after = read_pair(
            partial(_source, asked), partial(_destination, asked), asked.options
        )
        if {kind_of(before), kind_of(after)} != {"distribution"}:
            raise Error(
                "two sources must both say which thread holds which element",
                hint="give an access to a memory layout with --load or --store; "
                "for CuTe (thread, value) layouts, give the tile's shape with --tile",
            )
        before, after = over_one_tile(before, after, asked.options.shape)
        self.warnings = (*before.warnings, *after.warnings)
        self.shape = before.out_sizes
        self.cost = conversion_cost(before, after, before.target or after.target)

    def lines(self) -> list[str]:
        lines = [f"a {shape_text(self.shape)} tile", "", *conversion_lines(self.cost)]
        return lines + assumption_lines(self.likely_notes)

    def json(self) -> dict[str, Any]:
        return {"shape": self.shape, **conversion_json(self.cost)}
