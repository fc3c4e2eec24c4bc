"""For test suites: a failing comparison that names its cause."""

from typing import Any

from tilescope.api.tensors import diff

__all__ = ["assert_close"]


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
