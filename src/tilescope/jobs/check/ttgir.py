"""The linter: what each shared-memory operation and conversion of a compiled kernel costs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tilescope.analysis.conversion import LEVELS, ConversionCost, conversion_cost
from tilescope.analysis.memory.banks import ways_text
from tilescope.analysis.memory.triton_choices import compiled_cost, if_fused, if_narrower
from tilescope.core.axes import shape_text
from tilescope.core.dtypes import DType
from tilescope.core.gpus import BANK_BYTES, Op, Target
from tilescope.core.layout import Layout
from tilescope.dialects.document import Conversion, Document, Transfer
from tilescope.errors import CannotTell, Missing, TooLarge
from tilescope.jobs.check.record import Costed, Report, assumptions_of, with_alignment
from tilescope.jobs.check.report import (
    assumption_lines,
    conversion_cells,
    conversion_json,
    cost_json,
    fault_word,
    verdict,
)
from tilescope.wording import aligned, counted

if TYPE_CHECKING:
    from tilescope.render.scene import Scene

COLUMNS = ("line", "source", "operation", "tile", "result", "cost")
_NOT_MODELLED, _CANNOT_TELL = "not modelled", "cannot tell"


class TtgirReport(Report):
    """Its accesses are in order of gravity, the worst first."""

    def __init__(
        self, title: str, document: Document, accesses: Sequence[Costed], notes: Sequence[str]
    ) -> None:
        self.title, self.accesses, self.notes = title, accesses, (*document.notes, *notes)
        self.target, self.global_accesses = document.target, document.global_accesses

    @property
    def assumptions(self) -> tuple[str, ...]:
        return assumptions_of(self.accesses, self.notes)

    @property
    def conflicts(self) -> int:
        return sum(map(_is_conflict, self.accesses))

    @property
    def summary(self) -> str:
        costed = counted(sum(bool(a.counts) for a in self.accesses), "shared-memory access")
        parts = [
            f"{counted(self.conflicts, 'bank conflict')} in {costed}",
            counted(sum(bool(access.conversion) for access in self.accesses), "conversion"),
        ]
        if faults := sum(bool(access.fault) for access in self.accesses):
            parts.append(f"{faults:,} misaligned")
        if unseen := sum(bool(a.why_not) and not a.undecided for a in self.accesses):
            parts.append(f"{unseen:,} {_NOT_MODELLED}")
        if untold := sum(access.undecided for access in self.accesses):
            parts.append(f"{_CANNOT_TELL} for {untold:,}")
        gpus = [a.counts.target for a in self.accesses if a.counts] + [self.target]
        names = ", ".join(sorted({gpu.name for gpu in gpus if gpu}))
        return f"{names}: " * bool(names) + ", ".join(parts)

    @property
    def not_checked(self) -> list[str]:
        if not self.global_accesses:
            return []
        accesses = counted(self.global_accesses, "global-memory access")
        return [f"{accesses}; for those, give the kernel's PTX, AMDGCN or cache folder"]

    @property
    def remarks(self) -> list[str]:
        return [
            *(f"not checked: {text}" for text in self.not_checked),
            *assumption_lines(self.assumptions),
        ]

    def lines(self) -> Iterator[str]:
        if self.accesses:
            yield from aligned([COLUMNS, *map(row_cells, self.accesses)], right=[0])
            yield ""
        yield self.summary
        yield from self.remarks

    def json(self) -> dict[str, Any]:
        return {
            "target": self.target and self.target.name,
            "finding": any(access.finding for access in self.accesses),
            "conflicts": self.conflicts,
            "assumptions": list(self.assumptions),
            "not_checked": self.not_checked,
            "operations": list(map(_row_json, self.accesses)),
        }

    def scenes(self) -> list[Scene]:
        from tilescope.jobs.check.scenes import cost_scene

        costs = [(a.counts, f"{a.name} at line {a.line}") for a in self.accesses if a.counts]
        return [cost_scene(*worst) for worst in costs[:1]]

    def page(self) -> str:
        from tilescope.jobs.check.page import lint_page

        return lint_page(self)


def lint(document: Document, path: Path | None = None) -> TtgirReport:
    linter = _Linter(document)
    accesses = [
        *map(linter.transfer, document.transfers),
        *map(linter.conversion, document.conversions),
    ]
    accesses.sort(key=lambda access: access.line)
    accesses.sort(key=_gravity, reverse=True)
    title = f"Shared memory of {path.name if path else 'a kernel'}"
    return TtgirReport(title, document, accesses, linter.notes)


def _is_conflict(access: Costed) -> bool:
    return access.finding and not access.fault


def _gravity(access: Costed) -> tuple[int, ...]:
    """Conflicts, then conversions that move data, then the rest that is modelled."""
    if access.counts and access.finding:
        return 3 + bool(access.fault), access.counts.excess
    if (moved := access.conversion) and moved.level != "none":
        return 2, LEVELS.index(moved.level), sum(moved.counts[1:])
    return (0, 0) if access.why_not else (1, 0)


class _Linter:
    """A pipelined loop repeats its operations many times, so each distinct one is costed once."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self.notes: list[str] = []
        self._judged = cache(_judged)
        self._moved: dict[tuple[str, str], ConversionCost] = {}

    def transfer(self, transfer: Transfer) -> Costed:
        record = partial(
            Costed, transfer.operation, transfer.direction, line=transfer.line,
            location=transfer.location, asynchronous=transfer.asynchronous, kernel=transfer.kernel,
        )  # fmt: skip
        if transfer.layouts is None:
            return record(why_not=transfer.not_modelled)
        if (target := self.document.target) is None:
            hint = "name the GPU, for example --target sm_90"
            raise Missing("the text does not say its target", hint=hint, option="target")
        try:
            threads, memory = transfer.layouts()
            self.notes += threads.notes
            target = threads.target or target
            if (dtype := memory.dtype) is None:
                raise CannotTell("the size of its elements is not known")
            key = threads, memory, dtype, transfer.direction, target, transfer.asynchronous
            found = self._judged(*key, transfer.contiguity)
        except (CannotTell, TooLarge) as refusal:
            return record(why_not=refusal.message, undecided=True)
        return record(
            found.counts,
            threads=threads,
            tile=_tile(threads),
            fault=found.fault,
            caveat=found.caveat,
        )

    def conversion(self, conversion: Conversion) -> Costed:
        record = partial(
            Costed, "convert_layout", line=conversion.line, location=conversion.location,
            kernel=conversion.kernel,
        )  # fmt: skip
        key = conversion.source, conversion.destination
        try:
            source, destination = (self.document.layouts[name] for name in key)
            self.notes += source.notes
            if key not in self._moved:
                self._moved[key] = conversion_cost(source, destination, self.document.target)
        except (CannotTell, TooLarge) as refusal:
            return record(why_not=refusal.message)
        return record(conversion=self._moved[key], tile=_tile(source))


def _judged(
    threads: Layout,
    memory: Layout,
    dtype: DType,
    op: Op,
    target: Target,
    asynchronous: bool,
    contiguity: int,
) -> Costed:
    """The cost, with what later stages of the compiler can still change about it."""
    cost = compiled_cost(threads, memory, dtype, op, target, asynchronous)
    note, condition, ways = "", "", if_fused(cost)
    if ways is not None:
        note = "the back end fuses no 8-byte loads into ds_read2_b64, which sees 32 banks"
        condition = "fused into ds_read2_b64"
    elif asynchronous and cost.vector > contiguity and cost.width > BANK_BYTES:
        note = f"pointers and masks are aligned enough for copies of {cost.width} bytes"
        condition, ways = f"alignment allows only {BANK_BYTES} bytes", if_narrower(cost)
    if note:
        cost = replace(cost, notes=(*cost.notes, f"{note}; the compiled kernel would tell"))
    caveat = f"{ways_text(ways)} if {condition}" if ways and ways != cost.ways else ""
    return with_alignment(Costed("", op, cost, caveat=caveat))


def _tile(threads: Layout) -> str:
    return f"{shape_text(threads.out_sizes)} {threads.dtype or ''}".strip()


def row_cells(access: Costed) -> list[str]:
    """One for each of `COLUMNS`."""
    if access.fault:
        result, detail = fault_word(access), access.fault
    elif cost := access.banks:
        result = verdict(cost)
        detail = (
            f"{counted(cost.wavefronts, 'wavefront')}, ideal {cost.ideal:,} ({cost.instruction})"
        )
        detail += f"; {cost.reason}" * access.finding
        detail += f"; {access.caveat}" * bool(access.caveat)
    elif access.conversion:
        result, detail = conversion_cells(access.conversion)
    else:
        result, detail = _CANNOT_TELL if access.undecided else _NOT_MODELLED, access.why_not
    source = access.location.replace("\\", "/").rpartition("/")[2]
    source = ", ".join(filter(None, [access.kernel, source]))
    return [str(access.line), source or "-", access.name, access.tile or "-", result, detail]


def _row_json(access: Costed) -> dict[str, Any]:
    details: dict[str, Any]
    if access.counts:
        details = {"kind": "access", **cost_json(access)}
    elif access.conversion:
        details = {"kind": "conversion", **conversion_json(access.conversion)}
    else:
        details = {"kind": "not_modelled", "reason": access.why_not}
    details |= {key: text for key in ("kernel", "caveat") if (text := getattr(access, key))}
    place = {"line": access.line, "location": access.location, "tile": access.tile}
    return {"operation": access.name, **place, "conflict": _is_conflict(access), **details}
