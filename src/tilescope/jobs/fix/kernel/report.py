"""The fixes of some kernels, as text and as JSON."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from tilescope.analysis.memory.reasons import numbered
from tilescope.errors import Error
from tilescope.jobs.check.asked import Asked
from tilescope.jobs.check.report import assumption_lines
from tilescope.jobs.fix.kernel.answer import ArrayChange, ArrayFix, KernelFix, LineCount
from tilescope.jobs.fix.kernel.trials import array_fixes
from tilescope.jobs.fix.repair import Wishes
from tilescope.jobs.fix.report import FixReport
from tilescope.jobs.kernel.launch import sizes_text
from tilescope.jobs.kernel.outcome import CheckedKernel
from tilescope.jobs.kernel.report import KernelReport, access_json, why_unchecked
from tilescope.jobs.status import CANNOT_TELL, FINDING, FINE
from tilescope.wording import aligned, counted

if TYPE_CHECKING:
    from tilescope.render.scene import Scene

_TITLES = {"padding": "padded", "xor": "XOR", "layout": "after"}
_MOST_LINES = 24
_NO_WISHES = Wishes()


def kernel_fix(kernel: CheckedKernel, asked: Asked, wishes: Wishes = _NO_WISHES) -> KernelFix:
    """`asked` is what `check` was asked. Each kind of change costs one to three compilations."""
    if not any(access.banks and access.finding for access in kernel.accesses):
        return KernelFix(kernel, ())
    if ttgir := kernel.run.compiled.ttgir:
        from tilescope.jobs.fix.kernel.triton import triton_fixes

        return KernelFix(kernel, tuple(triton_fixes(kernel, ttgir, wishes)))
    return KernelFix(kernel, tuple(array_fixes(kernel, asked, wishes.keep_vectors)))


class ArrayFixReport(FixReport):
    title = "Fixes"

    def __init__(self, checked: KernelReport, asked: Asked, wishes: Wishes) -> None:
        super().__init__(())
        if wishes.dialect and not any(kernel.run.compiled.ttgir for kernel in checked.kernels):
            raise Error(
                "--to and --style are for a layout, and a kernel is answered in its own code"
            )
        self.checked, self.fixes = checked, list[KernelFix]()
        with asked.launch.progress("fixes", len(checked.kernels)) as advance:
            for kernel in checked.kernels:
                self.fixes.append(kernel_fix(kernel, asked, wishes))
                advance(1)

    @property
    def assumptions(self) -> tuple[str, ...]:
        return self.checked.assumptions

    @property
    def status(self) -> int:
        statuses = {fix.status for fix in self.fixes}
        if FINDING in statuses:
            return FINDING
        return CANNOT_TELL if CANNOT_TELL in statuses or self.checked.failures else FINE

    def lines(self) -> list[str]:
        return list(self._lines())

    def _lines(self) -> Iterator[str]:
        kernels = self.checked.kernels
        common = [a for a in self.assumptions if all(a in k.assumptions for k in kernels)]
        quiet = []
        for fix in self.fixes:
            lines = list(_kernel_lines(fix, kernels))
            if len(lines) == 1 and not fix.status:
                quiet += lines
                continue
            lines += assumption_lines(a for a in fix.kernel.assumptions if a not in common)
            yield from lines
            yield from [""] * (len(kernels) > 1 and bool(lines[-1]))
        yield from quiet
        for name, error in self.checked.failures:
            why = why_unchecked(error)
            yield f"not checked: {name}: {why}"
        yield from assumption_lines(common)

    def json(self) -> dict[str, Any]:
        checked = self.checked.json()
        pairs = zip(checked["kernels"], self.fixes, strict=True)
        return {
            "status": self.status,
            "kernels": [kernel | fix_json(fix) for kernel, fix in pairs],
            **{key: checked[key] for key in ("bugs", "assumptions", "not_checked")},
        }

    def scenes(self) -> list[Scene]:
        return self.checked.scenes()


def _name(kernel: CheckedKernel, kernels: Sequence[CheckedKernel]) -> str:
    """With its file, if that is a header, or its entry, if a cache has several of this name."""
    entry, file = kernel.run.entry, PurePath(kernel.run.compiled.file)
    if sum(other.run.entry.name == entry.name for other in kernels) > 1:
        return f"{entry.name} ({file.parent.name[:8]})"
    elsewhere = entry.place and kernel.run.compiled.sources and PurePath(entry.place.file) != file
    return (
        f"{entry.name} ({PurePath(entry.place.file).name})"
        if entry.place and elsewhere
        else entry.name
    )


def _sharers(fix: KernelFix, kernels: Sequence[CheckedKernel]) -> list[str]:
    """Other kernels that are made from the same declarations."""
    own, names = fix.kernel.run.entry, {array.name for array in fix.arrays if array.changes}
    places = {declared.place for declared in own.shared if declared.name in names}
    others = (kernel.run.entry for kernel in kernels if kernel is not fix.kernel)
    return [entry.name for entry in others if any(d.place in places for d in entry.shared)]


def _kernel_lines(fix: KernelFix, kernels: Sequence[CheckedKernel]) -> Iterator[str]:
    kernel, run = fix.kernel, fix.kernel.run
    block = sizes_text(run.trace.launch.block)
    heading = f"{_name(kernel, kernels)} on {run.target}, one block of {block}"
    if fix.arrays:
        yield f"{heading}: bank conflicts in {counted(len(fix.arrays), 'array')}"
    else:
        shared = sum(bool(access.banks) for access in kernel.accesses)
        none = f"no bank conflict in {counted(shared, 'counted shared access')}"
        yield f"{heading}: {none if shared else 'no shared access was counted'}"
    for array in fix.arrays:
        yield from ("", *_array_lines(array))
    if fix.wasteful:
        yield from (
            "",
            "wasted sectors, which go when neighbouring threads take neighbouring bytes",
        )
    for access in fix.wasteful:
        counts = f"{access.cost:,} sectors, ideal {access.ideal:,}"
        yield f"  line {access.line}, {access.op}: {counts}; {access.reason}"
    yield from [""] * bool(fix.arrays or fix.wasteful)
    for bug in kernel.bugs:
        yield f"not fixed: {PurePath(bug.file).name}:{bug.line}: {bug.kind}: {bug.message}"
    if left := [
        a for a in kernel.accesses if not a.counts and (a.undecided or a.space == "shared")
    ]:
        lines = numbered("line", (access.line for access in left))
        yield f"not counted: accesses on {lines}; `tilescope check` says why"
    if sharers := _sharers(fix, kernels):
        yield f"not counted again: {', '.join(sharers)}, which these edits would change too"


def _array_lines(array: ArrayFix) -> Iterator[str]:
    ideal = sum(line.ideal for line in array.before)
    yield f"{array.declared or array.name}: {array.wavefronts:,} wavefronts, ideal {ideal:,}"
    for nth, change in enumerate(array.changes):
        yield f"  {'or ' * bool(nth)}{change.headline}"
        details = change.code.splitlines() * (change.kind == "layout")
        details += [array.verdict(change), *change.remarks]
        details += [f"line {edit.line}: {edit.new}" for edit in change.edits]
        yield from (f"    {line}" for line in details)
    yield from (f"  {remark}" for remark in array.remarks)
    yield from (f"  not covered: {text}" for text in array.unseen)
    yield from ("", *(f"  {line}" for line in _table(array)))


def _table(array: ArrayFix) -> list[str]:
    """Wavefronts. A copy's lines may differ, where the compiler has moved an access."""
    sides = [array.before, *(change.after for change in array.changes)]
    columns = [{line[:3]: line for line in side} for side in sides]
    keys = sorted(set().union(*columns))
    many = len({key[0] for key in keys}) > 1
    rows = [["line", "access", "now", "ideal", *(_TITLES[c.kind] for c in array.changes)]]
    for key in keys[:_MOST_LINES]:
        now, *after = (column.get(key) for column in columns)
        cells = [now and now.wavefronts, now and now.ideal, *(a and a.wavefronts for a in after)]
        line = f"{PurePath(key[0]).name}:" * many + str(key[1])
        rows.append([line, key[2], *(f"{n:,}" if n else "-" for n in cells)])
    rows += [[f"and {len(keys) - _MOST_LINES:,} more, in --json"]] * (len(keys) > _MOST_LINES)
    return aligned(rows, right=[0, *range(2, len(rows[0]))])


def _side_json(lines: Sequence[LineCount]) -> dict[str, Any]:
    return {
        "wavefronts": sum(line.wavefronts for line in lines),
        "ideal": sum(line.ideal for line in lines),
        "lines": [line._asdict() for line in lines],
    }


def _change_json(array: ArrayFix, change: ArrayChange) -> dict[str, Any]:
    return change._asdict() | {
        "after": _side_json(change.after),
        "edits": [edit._asdict() for edit in change.edits],
        "headline": change.headline,
        "verdict": array.verdict(change),
        "conflict_free": not (change.conflicts or array.unseen),
    }


def fix_json(fix: KernelFix) -> dict[str, Any]:
    arrays = [
        array._asdict()
        | {
            "before": _side_json(array.before),
            "changes": [_change_json(array, change) for change in array.changes],
        }
        for array in fix.arrays
    ]
    return {
        "status": fix.status,
        "arrays": arrays,
        "wasted_sectors": list(map(access_json, fix.wasteful)),
        "not_counted": list(map(access_json, fix.uncounted)),
    }
