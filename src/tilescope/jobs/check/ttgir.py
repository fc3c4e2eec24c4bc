"""The linter: what each shared-memory operation and conversion of a compiled kernel costs."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from tilescope import dialects
from tilescope.analysis.conversion import LEVELS, ConversionCost, conversion_cost
from tilescope.analysis.memory.banks import BankCost
from tilescope.analysis.memory.triton_choices import compiled_cost
from tilescope.core.axes import shape_text
from tilescope.core.gpus import Target
from tilescope.core.layout import Layout
from tilescope.dialects.document import Conversion, Document, Options, Transfer
from tilescope.errors import CannotTell, Missing, TooLarge
from tilescope.jobs.check.report import (
    assumption_lines,
    conversion_cells,
    conversion_json,
    cost_json,
    verdict,
)
from tilescope.wording import aligned, counted

_NOT_MODELLED = "not modelled"


class Entry(NamedTuple):
    operation: str
    line: int
    location: str
    tile: str
    """Such as `128x32 f16`; empty if it is not modelled."""
    cost: BankCost | ConversionCost | str
    """Or why there is none."""
    undecided: bool = False
    """Threads do this access, but its cost could not be found."""
    asynchronous: bool = False

    @property
    def conflict(self) -> bool:
        return isinstance(self.cost, BankCost) and self.cost.ways > 1

    @property
    def gravity(self) -> tuple[int, ...]:
        """Conflicts, then conversions that move data, then the rest that is modelled."""
        if isinstance(self.cost, BankCost):
            return (3, self.cost.excess) if self.conflict else (1, 0)
        if isinstance(self.cost, ConversionCost) and self.cost.level != "none":
            return 2, LEVELS.index(self.cost.level), sum(self.cost.counts[1:])
        return (0, 0) if isinstance(self.cost, str) else (1, 0)


class Lint(NamedTuple):
    target: Target | None
    entries: tuple[Entry, ...]
    """The worst first."""
    assumptions: tuple[str, ...]

    @property
    def conflicts(self) -> int:
        return sum(entry.conflict for entry in self.entries)

    @property
    def summary(self) -> str:
        kinds = [type(entry.cost) for entry in self.entries]
        accesses = counted(kinds.count(BankCost), "shared-memory access")
        parts = [
            f"{counted(self.conflicts, 'bank conflict')} in {accesses}",
            counted(kinds.count(ConversionCost), "conversion"),
        ]
        parts += [f"{kinds.count(str):,} {_NOT_MODELLED}"] * (str in kinds)
        return f"{self.target}: " * bool(self.target) + ", ".join(parts)


def lint(document: Document) -> Lint:
    linter = _Linter(document)
    entries = [
        *map(linter.transfer, document.transfers),
        *map(linter.conversion, document.conversions),
    ]
    entries.sort(key=lambda entry: entry.line)
    entries.sort(key=lambda entry: entry.gravity, reverse=True)
    costs = [entry.cost for entry in entries if isinstance(entry.cost, BankCost)]
    assumptions = dict.fromkeys([*linter.notes, *(a for cost in costs for a in cost.assumptions)])
    return Lint(document.target, tuple(entries), tuple(assumptions))


class _Linter:
    """A pipelined loop repeats its operations many times, so each distinct one is costed once."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self.notes: list[str] = []
        self._known: dict[object, BankCost | ConversionCost] = {}

    def transfer(self, transfer: Transfer) -> Entry:
        place = transfer.operation, transfer.line, transfer.location
        if transfer.layouts is None:
            return Entry(*place, "", transfer.not_modelled)
        if (target := self.document.target) is None:
            hint = "name the GPU, for example --target sm_90"
            raise Missing("the text does not say its target", hint=hint, option="target")
        try:
            threads, memory = transfer.layouts()
            self.notes += threads.notes
            if (dtype := memory.dtype) is None:
                raise CannotTell("the size of its elements is not known")
            key = threads, memory, dtype, transfer.direction, target, transfer.asynchronous
            if key not in self._known:
                self._known[key] = compiled_cost(*key)
        except (CannotTell, TooLarge) as refusal:
            return Entry(*place, "", refusal.message, undecided=True)
        return Entry(*place, _tile(threads), self._known[key], asynchronous=transfer.asynchronous)

    def conversion(self, conversion: Conversion) -> Entry:
        place = "convert_layout", conversion.line, conversion.location
        key = conversion.source, conversion.destination
        try:
            source, destination = (self.document.layouts[name] for name in key)
            self.notes += source.notes
            if key not in self._known:
                self._known[key] = conversion_cost(source, destination, self.document.target)
        except (CannotTell, TooLarge) as refusal:
            return Entry(*place, "", refusal.message)
        return Entry(*place, _tile(source), self._known[key])


def kernel_in(text: str, options: Options) -> Document | None:
    """The text's document if it is a compiled kernel, and not just a layout."""
    if (options.dialect or dialects.detect(text)) != "triton":
        return None
    document = dialects.read(text, options)
    return document if document.transfers or document.conversions or "tt.func" in text else None


def _tile(threads: Layout) -> str:
    return f"{shape_text(threads.out_sizes)} {threads.dtype or ''}".strip()


def entry_cells(entry: Entry) -> list[str]:
    """Line, source, operation, tile, verdict and cost."""
    cost = entry.cost
    if isinstance(cost, BankCost):
        result = verdict(cost)
        detail = (
            f"{counted(cost.wavefronts, 'wavefront')}, ideal {cost.ideal:,} ({cost.instruction})"
        )
        detail += f"; {cost.reason}" * entry.conflict
    elif isinstance(cost, ConversionCost):
        result, detail = conversion_cells(cost)
    else:
        result, detail = _NOT_MODELLED, cost
    source = entry.location.replace("\\", "/").rpartition("/")[2]
    return [str(entry.line), source or "-", entry.operation, entry.tile or "-", result, detail]


COLUMNS = ("line", "source", "operation", "tile", "result", "cost")


def lint_lines(report: Lint) -> Iterator[str]:
    if report.entries:
        yield from aligned([COLUMNS, *map(entry_cells, report.entries)], right=[0])
        yield ""
    yield report.summary
    yield from assumption_lines(report.assumptions)


def _entry_json(entry: Entry) -> dict[str, Any]:
    cost = entry.cost
    if isinstance(cost, str):
        details = {"kind": "not_modelled", "reason": cost}
    elif isinstance(cost, BankCost):
        details = {"kind": "access", **cost_json(cost)}
    else:
        details = {"kind": "conversion", **conversion_json(cost)}
    place = {"line": entry.line, "location": entry.location, "tile": entry.tile}
    return {"operation": entry.operation, **place, "conflict": entry.conflict, **details}


def lint_json(report: Lint) -> dict[str, Any]:
    return {
        "target": report.target and report.target.name,
        "finding": report.conflicts > 0,
        "conflicts": report.conflicts,
        "assumptions": list(report.assumptions),
        "operations": [_entry_json(entry) for entry in report.entries],
    }
