"""Write a storage layout as a strided view."""

from tilescope.core.layout import Layout
from tilescope.core.views import kind_of, storage
from tilescope.dialects.document import Options, Written
from tilescope.dialects.strided.fit import fit_view, valid_box
from tilescope.dialects.strided.view import View
from tilescope.errors import NotRepresentable


def write(layout: Layout, style: str | None = None) -> Written:
    if kind_of(layout) not in ("storage", "memory"):
        raise NotRepresentable(
            "a strided view says where elements are stored, and this layout does not",
            hint="python and c can write any layout",
        )
    stored = storage(layout)
    if len(stored.out_axes) != 1:
        names = ", ".join(stored.outputs)
        raise NotRepresentable(f"a strided view gives one offset, and this layout gives ({names})")
    view = fit_view(stored) or (layout.origin if isinstance(layout.origin, View) else None)
    if view is None:
        raise NotRepresentable(
            "the valid elements are not a box, which is all that pad can say"
            if valid_box(stored) is None
            else "no strides give these offsets, even with the axes split (a swizzle has none)",
            hint="python and c can write any layout",
        )
    return Written(view.text, Options(dtype=layout.dtype))
