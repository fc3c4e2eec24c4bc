"""A report as the page lists it: its kernels, and the lines of one, in the terminal's words."""

from collections import Counter
from pathlib import PurePath

from tilescope.jobs.kernel.accesses import KernelAccess
from tilescope.jobs.kernel.launch import sizes_text
from tilescope.jobs.kernel.outcome import CheckedKernel
from tilescope.jobs.kernel.report import (
    KernelReport,
    access_cell,
    count_cells,
    failure_cells,
    kernel_cells,
    source_cell,
    verdict_of,
)
from tilescope.jobs.status import FINDING, FINE
from tilescope.workbench.sources import Json

_TONES = {FINE: "good", FINDING: "bad"}


def kernel_list(report: KernelReport) -> Json:
    names = Counter(kernel.run.entry.name for kernel in report.kernels)
    kernels = []
    for kernel in report.kernels:
        name, target, *totals, verdict = kernel_cells(kernel)
        entry = f" ({PurePath(kernel.run.compiled.file).parent.name[:8]})" * (names[name] > 1)
        block = sizes_text(kernel.run.trace.launch.block)
        kernels.append(
            {
                "name": name + entry,
                "target": target,
                "launch": f"on {target}, one block of {block}",
                "totals": totals,
                "summary": verdict,
                "verdict": verdict_of(kernel),
                "tone": _TONES.get(kernel.status, "plain"),
            }
        )
    failures = [(cells[0], cells[-1]) for cells in map(failure_cells, report.failures)]
    return {"kernels": kernels, "failures": failures}


def choices_of(kernel: CheckedKernel) -> list[KernelAccess]:
    """What can be chosen: each access, and then its share at each call site."""
    return [one for access in kernel.accesses for one in (access, *access.calls)]


def worst_first(kernel: CheckedKernel) -> list[int]:
    """Places in `choices_of`."""
    buggy = {(bug.file, bug.line) for bug in kernel.bugs}
    gravity = [
        (
            not a.callers,
            (a.file, a.line) in buggy and a.space == "shared",
            a.counts.excess if a.counts else -1,
            a.space == "shared",
        )
        for a in choices_of(kernel)
    ]
    return sorted(range(len(gravity)), key=gravity.__getitem__, reverse=True)


def source_listing(kernel: CheckedKernel) -> Json:
    run, choices = kernel.run, choices_of(kernel)
    texts = {run.code_file: run.compiled.text, **run.compiled.sources}
    accesses = list(map(_access, choices))
    bugs = [
        {k: getattr(bug, k) for k in ("file", "line", "kind", "message")} for bug in kernel.bugs
    ]
    start = run.entry.place
    own = [start.file] if start and start.file in texts else []
    names = dict.fromkeys([*own, *(one["file"] for one in (*accesses, *bugs))])
    files = [
        {
            "name": name,
            "title": PurePath(name).name,
            "text": texts.get(name),
            "start": start.line if start and start.file == name else None,
        }
        for name in names
    ]
    return {
        "files": files,
        "accesses": accesses,
        "bugs": bugs,
        "assumptions": kernel.assumptions,
        "first": next(iter(worst_first(kernel)), None),
    }


def _access(access: KernelAccess) -> Json:
    """A call's share stands at the kernel's own line."""
    place = access.callers[-1] if access.callers else access.place
    requests, cost, ideal, reason = count_cells(access)
    calls = ", from ".join(str(frame.line) for frame in access.callers)
    return {
        "file": place.file,
        "line": place.line,
        "source": access.run.text(place) or source_cell(access),
        "name": access_cell(access),
        "via": access.line if calls else None,
        "title": f"Line {access.line}" + f", called from line {calls}" * bool(calls),
        "status": access.status,
        "requests": requests,
        "cost": cost,
        "ideal": ideal,
        "unit": "wavefront" if access.space == "shared" else "sector",
        "reason": reason,
        "tone": "bad" if access.finding else "good" if access.counts else "plain",
        "fixable": bool(access.finding and access.banks),
    }
