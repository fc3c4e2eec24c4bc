"""What the page asks about a kernel: its report, a listing, a line's requests, and the fix."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import islice
from typing import Any

from tilescope.errors import Error, Missing
from tilescope.jobs.fix.kernel.answer import ArrayChange, ArrayFix
from tilescope.jobs.fix.kernel.report import fix_json, kernel_fix
from tilescope.jobs.kernel.accesses import KernelAccess
from tilescope.jobs.kernel.outcome import CheckedKernel
from tilescope.jobs.kernel.report import KernelReport
from tilescope.render.scene import Page
from tilescope.workbench.banks import position_in
from tilescope.workbench.kernel.listing import choices_of, kernel_list, source_listing, worst_first
from tilescope.workbench.kernel.pasted import pasted_report
from tilescope.workbench.kernel.stepping import LineSteps
from tilescope.workbench.kernel.watching import LastCheck, WatchedKernel
from tilescope.workbench.page_data import page_json
from tilescope.workbench.sources import Json, Reader, Source, error_json, source_from

SAVED_KERNELS, SAVED_LINES, SAVED_FIXES = 64, 256, 8
"""What a saved page holds, the worst first."""
_SAVED_WINDOWS = 4
"""Of each line of a small report, besides the worst. A large one gets only the first."""


def _watched(reader: Reader, source: Source) -> WatchedKernel | None:
    given = reader.given.get(source.given or "")
    if not isinstance(given, WatchedKernel) and not source.text:
        raise Error(
            "this server was not started on that kernel", hint="run `tilescope view` on its file"
        )
    return given if isinstance(given, WatchedKernel) else None


def last_check(reader: Reader, source: Source) -> LastCheck:
    watched = _watched(reader, source)
    return watched.latest() if watched else LastCheck(pasted_report(source), None)


def overview(reader: Reader, source: Source) -> Json:
    """The answer to `scene`. After a failed check, it has both the error and the last report."""
    reply: Json = {"is_kernel": True}
    try:
        watched = _watched(reader, source)
        report, error = last_check(reader, source)
    except Error as refusal:
        return reply | {"error": error_json(refusal, source.text)}
    if watched and watched.is_live:
        reply["checks"] = watched.checks
    if error:
        flags = isinstance(error, Missing) and "Start `tilescope view` again with that flag."
        reply["error"] = {"message": str(error), "hint": flags or None}
    if report is None:
        return reply
    first = report.kernels[0].run
    return reply | {
        "title": first.entry.name if report.is_single else "Kernels",
        "page": page_json(Page()),
        "found": {"target": first.target.name},
        "layouts": [],
        "picked": None,
        "about_whole_text": [],
        **kernel_list(report),
    }


def changed(reader: Reader, request: Json) -> Json:
    """Whether the page that has seen so many `checks` should ask for the report again."""
    watched = _watched(reader, source_from(request.get("source")))
    is_behind = watched and (watched.is_outdated or watched.checks != request.get("checks"))
    return {"changed": bool(is_behind)}


def _kernel(reader: Reader, request: Json) -> tuple[KernelReport, CheckedKernel]:
    source = source_from(request.get("source"))
    watched = _watched(reader, source)
    if (report := watched.last.report if watched else pasted_report(source)) is None:
        raise Error("this kernel has not been checked")
    return report, report.kernels[position_in(request, "kernel", len(report.kernels))]


def listing(reader: Reader, request: Json) -> Json:
    return source_listing(_kernel(reader, request)[1])


def _steps(reader: Reader, request: Json) -> LineSteps:
    report, kernel = _kernel(reader, request)
    access = position_in(request, "access", len(choices_of(kernel)))
    return _steps_of(report, request["kernel"], access)


@lru_cache(maxsize=4)
def _steps_of(report: KernelReport, kernel: int, access: int) -> LineSteps:
    return LineSteps(choices_of(report.kernels[kernel])[access])


def line(reader: Reader, request: Json) -> Json:
    return _steps(reader, request).outline()


def requests(reader: Reader, request: Json) -> Json:
    steps = _steps(reader, request)
    return steps.picture(position_in(request, "window", len(steps.starts)))


def remedy(reader: Reader, request: Json) -> Json:
    return _remedy(_kernel(reader, request)[0], request["kernel"])


@lru_cache(maxsize=SAVED_FIXES)
def _remedy(report: KernelReport, number: int) -> Json:
    """As `fix --json` gives it. `serves` are places among the listing's accesses."""
    fix = kernel_fix(report.kernels[number], report.asked)
    choices, arrays = choices_of(fix.kernel), fix_json(fix)["arrays"]
    for array, sent in zip(fix.arrays, arrays, strict=True):
        sent["serves"] = [i for i, access in enumerate(choices) if array.serves(access)]
        for change, own in zip(array.changes, sent["changes"], strict=True):
            own["recounts"] = list(_recounts(choices, array, change))
    return {"arrays": arrays}


def _recounts(
    choices: Sequence[KernelAccess], array: ArrayFix, change: ArrayChange
) -> Iterator[tuple[int, int, int]]:
    """(place, cost, ideal) of each access whose cost changes, if the array's count is all of it."""
    before, after = ({line[:3]: line for line in side} for side in (array.before, change.after))
    for place, access in enumerate(choices):
        key = access.file, access.line, access.op
        if access.banks and not access.callers and key in before and key in after:
            was, now = ((side[key].wavefronts, side[key].ideal) for side in (before, after))
            if (access.cost, access.ideal) == was != now:
                yield place, *now


def saved_answers(reader: Reader, source: Json, ask: Callable[..., Any]) -> Iterator[Any]:
    """What a saved page holds besides the overview. `ask` gives an answer with its question."""
    report, _ = _kernel(reader, {"source": source, "kernel": 0})
    kernels = list(enumerate(report.kernels[:SAVED_KERNELS]))
    yield from (ask("listing", kernel=number) for number, _ in kernels)
    conflicted = (n for n, k in kernels if any(a.finding and a.banks for a in k.accesses))
    yield from (ask("remedy", kernel=number) for number in islice(conflicted, SAVED_FIXES))
    # Every kernel's worst line comes before any kernel's second worst.
    ranked = sorted((rank, n, a) for n, k in kernels for rank, a in enumerate(worst_first(k)))
    windows = _SAVED_WINDOWS if len(ranked) * _SAVED_WINDOWS <= SAVED_LINES else 1
    for _, number, access in ranked[:SAVED_LINES]:
        yield ask("line", kernel=number, access=access)
        if (steps := _steps_of(report, number, access)).starts:
            for window in sorted({*range(len(steps.starts))[:windows], steps.worst_window}):
                yield ask("requests", kernel=number, access=access, window=window)
