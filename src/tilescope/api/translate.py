"""Between dialects: equality, conversion, and inference from a table."""

from typing import Any

from numpy.typing import ArrayLike

from tilescope.core.compare import Verdict
from tilescope.core.layout import Layout
from tilescope.dialects import as_layout
from tilescope.dialects import convert as conversion
from tilescope.errors import NotRepresentable

_BREAKS_NAMED = 5


def equal(a: Any, b: Any) -> Verdict:
    """Prove two layouts equal, or find where they differ. Text with no shape takes the other's."""
    from tilescope.jobs.equal import compared

    return compared(a, b)


def convert(layout: Any, dialect: str, *, style: str | None = None) -> str:
    """`layout` as text in `dialect`, proved equal. `style="cpp"` gives CuTe's C++ type."""
    return conversion.convert(as_layout(layout), dialect, style).text


def infer(offsets: ArrayLike) -> Layout:
    """The layout whose table is `offsets`. One that almost fits is refused, and described."""
    from tilescope.core.infer import infer_offsets

    layout, form, breaks = infer_offsets(offsets)
    if breaks:
        more = f" and {len(breaks) - _BREAKS_NAMED} more" if len(breaks) > _BREAKS_NAMED else ""
        raise NotRepresentable(
            f"no layout gives this table; the nearest is {form}, which is broken by the entries "
            f"at {', '.join(map(str, breaks[:_BREAKS_NAMED]))}{more}"
        )
    return layout
