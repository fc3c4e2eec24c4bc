"""For test suites: a failing comparison that names its cause, and a check of a kernel."""

from dataclasses import replace
from typing import Any

from tilescope.api.tensors import diff

__all__ = ["assert_close", "assert_conflict_free"]


def assert_close(
    got: Any,
    want: Any,
    *,
    rtol: float | None = None,
    atol: float | None = None,
    layout: Any = None,
    equal_nan: bool = False,
) -> None:
    """Raise an AssertionError that holds the report and the map of `tilescope diff`."""
    __tracebackhide__ = True  # pytest then points at the caller's line.
    found = diff(got, want, rtol=rtol, atol=atol, layout=layout, equal_nan=equal_nan)
    if found.mismatches:
        from tilescope.api.pictures import draw
        from tilescope.jobs.diff import mismatch_scene

        picture = draw(mismatch_scene(found)).text(width=100, height=48, color=False, unicode=False)
        raise AssertionError(f"{found}\n\n{picture}")


def assert_conflict_free(source: Any, **options: Any) -> None:
    """Raise an AssertionError with the table, unless `tilescope.check` finds all clear.

    A conflict, a wasted sector or a bug fails, and so does whatever could not be checked.
    """
    __tracebackhide__ = True
    from tilescope.api.kernels import asked_about
    from tilescope.errors import printable
    from tilescope.jobs.check import check
    from tilescope.jobs.kernel.report import KernelReport
    from tilescope.jobs.status import FINDING

    asked = asked_about(source, **options)
    report = check(replace(asked, launch=replace(asked.launch, insist=True)))
    unchecked = any(access.space == "shared" and access.why_not for access in report.accesses)
    if isinstance(report, KernelReport):
        table, unchecked = report.in_full(), unchecked or not report.accesses
    else:
        table = str(report)
    if report.status or unchecked:
        problem = "there are findings" if report.status == FINDING else "not all could be checked"
        raise AssertionError(printable(f"{problem}\n\n{table}"))
