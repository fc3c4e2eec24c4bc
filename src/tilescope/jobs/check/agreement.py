"""Two layouts that a text says must be the same: where they differ, and how far data would move."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Any

from tilescope.analysis.conversion import ConversionCost, conversion_cost
from tilescope.core import compare
from tilescope.core.inverse import inverse
from tilescope.core.views import kind_of
from tilescope.dialects.document import Conversion, Document
from tilescope.errors import Error
from tilescope.jobs.check.record import Report
from tilescope.jobs.check.report import conversion_json, conversion_lines
from tilescope.jobs.equal import compared, verdict_lines
from tilescope.jobs.status import CANNOT_TELL, FINDING, FINE
from tilescope.render.scene import Scene


class _Pair:
    def __init__(self, document: Document, conversion: Conversion) -> None:
        self.conversion = conversion
        first, second = map(document.layouts.__getitem__, conversion[:2])
        self.warnings = (*first.warnings, *second.warnings)
        self.verdict = compared(first, second)
        self.views = compare.shared_view(first, second)
        self.cost: ConversionCost | None = None
        self.why_not = ""
        if kind_of(first) == "distribution":
            try:
                self.cost = conversion_cost(*self.views)
            except Error as refusal:
                self.why_not = refusal.message
            self._by_element()

    def _by_element(self) -> None:
        """Users ask who holds an element, so say it that way unless only the copies differ."""
        owners = inverse(self.views[0]), inverse(self.views[1])
        if (verdict := compare.same_function(*owners)).witness is not None:
            verdict = replace(verdict, near_miss=self.verdict.near_miss)
            self.verdict = compare.counted(verdict, *owners)
            self.views = owners

    def lines(self) -> Iterator[str]:
        source, destination = self.conversion[:2]
        yield f"line {self.conversion.line}: {source} (first) and {destination} (second) must agree"
        yield from verdict_lines(self.verdict, self.views)
        if self.verdict.status == "refuted" and (self.cost or self.why_not):
            yield ""
            yield f"to move the data from {source} to {destination}:"
            yield from conversion_lines(self.cost) if self.cost else [f"  {self.why_not}"]

    def json(self) -> dict[str, Any]:
        return {
            "source": self.conversion.source,
            "destination": self.conversion.destination,
            "line": self.conversion.line,
            **asdict(self.verdict),
            "axes": list(self.views[0].inputs),
            "conversion": self.cost and conversion_json(self.cost),
        }


class AgreementReport(Report):
    title = "Layouts that must agree"

    def __init__(self, document: Document) -> None:
        self.pairs = [_Pair(document, one) for one in document.conversions if one.required_equal]
        self.warnings = [warning for pair in self.pairs for warning in pair.warnings]

    @property
    def status(self) -> int:
        found = {pair.verdict.status for pair in self.pairs}
        return FINDING if "refuted" in found else CANNOT_TELL if "unknown" in found else FINE

    def lines(self) -> list[str]:
        return [line for pair in self.pairs for line in ("", *pair.lines())][1:]

    def json(self) -> dict[str, Any]:
        return {"finding": self.status == FINDING, "pairs": [pair.json() for pair in self.pairs]}

    def scenes(self) -> list[Scene]:
        from tilescope.jobs.draw.values import difference_scene

        return [
            difference_scene(*pair.views, title="Where they differ", witness=pair.verdict.witness)
            for pair in self.pairs
            if pair.verdict.witness is not None
        ]
