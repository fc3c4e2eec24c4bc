"""Two distributions: how far data must move from one to the other."""

from typing import Any

from tilescope import dialects
from tilescope.analysis.conversion import conversion_cost
from tilescope.core.axes import shape_text
from tilescope.core.views import kind_of
from tilescope.dialects.pairs import LayoutReader, read_pair
from tilescope.errors import Error
from tilescope.jobs.check.asked import Asked
from tilescope.jobs.check.record import Report
from tilescope.jobs.check.report import conversion_json, conversion_lines


class ConversionReport(Report):
    title = "Conversion"

    def __init__(self, asked: Asked) -> None:
        def reader(text: str) -> LayoutReader:
            return lambda options: dialects.read(text, options).pick(asked.name)

        if asked.accesses:
            raise Error("with accesses there is one SOURCE, the memory layout")
        asked.require_no_tile_options()
        before, after = read_pair(reader(asked.content), reader(asked.destination), asked.options)
        if {kind_of(before), kind_of(after)} != {"distribution"}:
            raise Error(
                "two sources must both say which thread holds which element",
                hint="give an access to a memory layout with --load or --store; "
                "for CuTe (thread, value) layouts, give the tile's shape with --tile",
            )
        self.warnings = (*before.warnings, *after.warnings)
        self.shape = before.out_sizes
        self.cost = conversion_cost(before, after, before.target or after.target)

    def lines(self) -> list[str]:
        return [f"a {shape_text(self.shape)} tile", "", *conversion_lines(self.cost)]

    def json(self) -> dict[str, Any]:
        return {"shape": self.shape, **conversion_json(self.cost)}
