"""Checked kernels as a table, as JSON and as pictures."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from tilescope.core.gpus import BANK_BYTES
from tilescope.errors import Error
from tilescope.jobs.check.record import Report
from tilescope.jobs.check.report import assumption_lines
from tilescope.jobs.kernel.accesses import KernelAccess
from tilescope.jobs.kernel.launch import sizes_text
from tilescope.jobs.kernel.outcome import CheckedKernel
from tilescope.jobs.status import CANNOT_TELL, FINDING, FINE
from tilescope.kernels.compiled import UnreadableKernel
from tilescope.wording import aligned, counted

if TYPE_CHECKING:
    from tilescope.jobs.check.asked import Asked
    from tilescope.render.scene import Scene

COLUMNS = ("line", "source", "access", "requests", "cost", "ideal", "")
_MANY_COLUMNS = ("kernel", "target", "wavefronts", "ideal", "sectors", "ideal", "")
_SOURCE_WIDTH, _NAME_WIDTH = 40, 48
_PICTURES = 8


class KernelReport(Report):
    """Its kernels are in order of gravity, the worst first."""

    accesses: Sequence[KernelAccess]

    def __init__(
        self,
        kernels: Sequence[CheckedKernel],
        failures: Sequence[UnreadableKernel],
        asked: Asked,
    ) -> None:
        self.kernels = sorted(kernels, key=lambda kernel: kernel.gravity, reverse=True)
        self.failures, self.asked, path = failures, asked, asked.path
        self.title = f"Memory accesses of {path.name if path else 'a kernel'}"
        self.accesses = [access for kernel in self.kernels for access in kernel.accesses]
        self.bugs = [bug for kernel in self.kernels for bug in kernel.bugs]

    @property
    def is_single(self) -> bool:
        return len(self.kernels) == 1 and not self.failures

    @property
    def assumptions(self) -> tuple[str, ...]:
        """One that holds for only some kernels starts with their name."""
        times = Counter(text for kernel in self.kernels for text in kernel.assumptions)
        named = (
            text if times[text] == len(self.kernels) else f"{kernel.run.entry.name}: {text}"
            for kernel in self.kernels
            for text in kernel.assumptions
        )
        return tuple(dict.fromkeys(named))

    @property
    def status(self) -> int:
        statuses = {kernel.status for kernel in self.kernels}
        if FINDING in statuses:
            return FINDING
        return CANNOT_TELL if CANNOT_TELL in statuses or self.failures else FINE

    def lines(self) -> Iterator[str]:
        if self.is_single:
            yield from kernel_lines(self.kernels[0])
        else:
            yield from self._one_line_each()
        common = (a for a in self.assumptions if all(a in k.assumptions for k in self.kernels))
        yield from assumption_lines(common)

    def in_full(self) -> str:
        """With the table of each kernel that is not clear."""
        flagged = [] if self.is_single else [k for k in self.kernels if k.status]
        tables = [[*kernel_lines(k), *assumption_lines(k.assumptions)] for k in flagged]
        return "\n\n".join([str(self), *map("\n".join, tables)])

    def _one_line_each(self) -> Iterator[str]:
        rows = [kernel_cells(kernel) for kernel in self.kernels]
        rows += map(failure_cells, self.failures)
        names = {row[0] for row in rows}
        if len({_short(name, _NAME_WIDTH) for name in names}) == len(names):
            rows = [[_short(name, _NAME_WIDTH), *cells] for name, *cells in rows]
        yield from aligned([_MANY_COLUMNS, *rows], right=range(2, 6))
        flagged = sum(kernel.status == FINDING for kernel in self.kernels)
        parts = [f"{counted(len(rows), 'kernel')}, {flagged:,} with findings"]
        parts += [f"{len(self.failures):,} not checked"] * bool(self.failures)
        yield ""
        yield f"{', '.join(parts)}; --kernel NAME shows the lines of one, and what they rest on"

    def json(self) -> dict[str, Any]:
        return {
            "finding": self.status == FINDING,
            "status": self.status,
            "kernels": [_kernel_json(kernel) for kernel in self.kernels],
            "accesses": [access_json(access) for access in self.accesses],
            "bugs": [bug._asdict() for bug in self.bugs],
            "assumptions": list(self.assumptions),
            "not_checked": [{"name": name, "reason": str(why)} for name, why in self.failures],
        }

    def scenes(self) -> list[Scene]:
        from tilescope.jobs.check.scenes import cost_scene

        costs = [(a.counts, f"{a.kernel}: {a.label}") for a in self.accesses if a.counts]
        costs.sort(key=lambda pair: -pair[0].excess)
        shown = [pair for pair in costs if pair[0].excess][:_PICTURES] or costs[:1]
        return [cost_scene(*pair) for pair in shown]


def why_unchecked(error: Error) -> str:
    return "; ".join(filter(None, [error.message.partition("\n")[0], error.hint]))


def kernel_lines(kernel: CheckedKernel) -> Iterator[str]:
    """One kernel's table, bugs and summary."""
    run, rows = kernel.run, list[Sequence[str]]()
    files = {access.file for access in kernel.accesses}
    for access in kernel.accesses:
        line = f"{PurePath(access.file).name}:" * (len(files) > 1) + str(access.line)
        source = _short(source_cell(access), _SOURCE_WIDTH)
        rows.append([line, source, access_cell(access), *count_cells(access)])
        for call in access.calls:
            where = ", from ".join(str(frame.line) for frame in call.callers)
            cells = count_cells(call) if len(access.calls) > 1 else [""] * 4
            rows.append(["", _short(f"  called from line {where}", _SOURCE_WIDTH), "", *cells])
    if rows:
        yield from aligned([COLUMNS, *rows], right=[0, 3, 4, 5])
        yield ""
    for bug in kernel.bugs:
        yield f"{PurePath(bug.file).name}:{bug.line}: {bug.kind}: {bug.message}"
    block = sizes_text(run.trace.launch.block)
    yield f"{run.entry.name} on {run.target}, one block of {block}: {verdict_of(kernel)}"
    units = {"shared": "wavefronts in shared memory", "global": "32-byte sectors in global memory"}
    if used := [text for space, text in units.items() if kernel.totals(space)[0]]:
        yield f"cost is {', and '.join(used)}"


def _short(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 3] + "..."


def source_cell(access: KernelAccess) -> str:
    return access.run.text(access.place) or access.traces[0].site.instruction


def access_cell(access: KernelAccess) -> str:
    return access.name + f", {access.width} B" * (access.width not in (0, BANK_BYTES))


def count_cells(access: KernelAccess) -> list[str]:
    numbers = (access.requests, access.cost, access.ideal)
    reason = access.reason if access.counts else f"{access.status}: {access.reason}"
    return [*(f"{number:,}" if number else "-" for number in numbers), reason]


def verdict_of(kernel: CheckedKernel) -> str:
    """All is called clear only if all was counted."""
    accesses = kernel.accesses
    findings = Counter(access.space for access in accesses if access.finding)
    statuses = Counter(access.status for access in accesses)
    parts = [counted(len(kernel.bugs), "bug")] * bool(kernel.bugs)
    parts += ["no access to shared or global memory ran"] * (not accesses)
    parts += [counted(findings["shared"], "bank conflict")] * bool(findings["shared"])
    parts += [f"{counted(findings['global'], 'access')} with wasted sectors"] * bool(
        findings["global"]
    )
    if not parts and statuses["counted"]:
        parts.append(f"no finding in {counted(statuses['counted'], 'counted access')}")
    parts += [f"{n:,} {status}" for status, n in sorted(statuses.items()) if status != "counted"]
    parts += ["a loop was cut"] * bool(kernel.run.trace.cuts)
    if kernel.open_names:
        names = (f"argument {n}" if n[:1].isdigit() else n for n in kernel.open_names)
        parts.append(f"assuming {', '.join(names)}")
    return ", ".join(parts)


def kernel_cells(kernel: CheckedKernel) -> list[str]:
    totals = (*kernel.totals("shared"), *kernel.totals("global"))
    verdict = verdict_of(kernel)
    if findings := [access for access in kernel.accesses if access.finding]:
        worst = max(findings, key=lambda access: access.counts.excess if access.counts else 0)
        verdict += f"; line {worst.line} is {worst.reason.partition(':')[0]}"
    name = kernel.run.entry.name
    return [name, str(kernel.run.target), *(f"{n:,}" if n else "-" for n in totals), verdict]


def failure_cells(failure: UnreadableKernel) -> list[str]:
    name, error = failure
    where = f" (line {error.span.line})" if error.span else ""
    return [name, *"-----", f"not checked{where}: {why_unchecked(error)}"]


def _kernel_json(kernel: CheckedKernel) -> dict[str, Any]:
    run, launch = kernel.run, kernel.run.trace.launch
    return {
        "name": run.entry.name,
        "symbol": run.entry.symbol,
        "file": run.compiled.file,
        "target": run.target.name,
        "block": launch.block,
        "grid": launch.grid,
        "shared_bytes": launch.shared_bytes,
        "assumed": run.trace.assumed,
        "loop_cut": bool(run.trace.cuts),
        "status": kernel.status,
    }


def _counts_json(access: KernelAccess) -> dict[str, Any]:
    return {key: getattr(access, key) for key in ("status", "requests", "cost", "ideal", "reason")}


def access_json(access: KernelAccess) -> dict[str, Any]:
    return {
        **{key: getattr(access, key) for key in ("kernel", "file", "line", "space", "op", "width")},
        "column": access.place.column,
        "source": access.run.text(access.place),
        **_counts_json(access),
        "finding": access.finding,
        "rests_on": sorted({name for trace in access.traces for name in trace.rests_on}),
        "calls": [
            {"lines": [frame.line for frame in call.callers], **_counts_json(call)}
            for call in access.calls
        ],
    }
