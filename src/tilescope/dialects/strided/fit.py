"""The shortest strided view that gives a storage layout, proved equal to it.

>>> from tilescope.dialects.strided.view import strided
>>> fit_view(strided((4, 6), (6, 1)).flip([1]).shrink([(1, 3), (0, 6)]).layout()).text
'strided((2, 6), (6, -1), 11)'
"""

from tilescope.core.axes import coordinate_axes, row_major
from tilescope.core.layout import Layout
from tilescope.core.strides import find_strides
from tilescope.dialects.strided.view import View, strided, tensor
from tilescope.errors import CannotTell
from tilescope.ir.node import ONE, all_of, within
from tilescope.ir.prove import prove_equal
from tilescope.ir.simplify import simplify
from tilescope.ir.solve import maximum, minimum


def valid_box(layout: Layout) -> list[tuple[int, int]] | None:
    """The (start, end) of the valid points on each axis, if they fill a box."""
    if layout.mask is ONE or not layout.points:
        return [(0, size) for size in layout.in_sizes]
    try:
        if maximum(layout.mask) == 0:
            return [(0, 0) for _ in layout.in_sizes] or None
        box = [(minimum(v, layout.mask), maximum(v, layout.mask) + 1) for v in layout.variables]
    except CannotTell:
        return None
    inside = all_of(within(v - a, b - a) for v, (a, b) in zip(layout.variables, box, strict=True))
    return box if prove_equal(layout.mask, inside).status == "proved" else None


def fit_view(layout: Layout) -> View | None:
    """Strides, then a reshape if an axis needs several, then a pad if there is a mask."""
    if (box := valid_box(layout)) is None:
        return None
    shape = tuple(end - start for start, end in box)
    view = tensor(shape) if 0 in shape else _unmasked(layout, box, shape)
    if view is None or shape == layout.in_sizes:
        return view
    return view.pad([(a, size - b) for (a, b), size in zip(box, layout.in_sizes, strict=True)])


def _unmasked(layout: Layout, box: list[tuple[int, int]], shape: tuple[int, ...]) -> View | None:
    variables = [axis.variable for axis in coordinate_axes(shape)]
    (offset,), _ = layout.feed([v + start for v, (start, _) in zip(variables, box, strict=True)])
    if (found := find_strides(simplify(offset), variables)) is None:
        return None
    if all(len(modes) < 2 for modes in found.modes):
        # An axis of size 1 may have any stride: it takes the one that a dense tensor would.
        pairs = zip(found.modes, row_major(shape), strict=True)
        return strided(shape, [m[0].stride if m else dense for m, dense in pairs], found.base)
    sizes, strides = zip(*(mode for modes in found.modes for mode in reversed(modes)), strict=True)
    return strided(sizes, strides, found.base).reshape(shape)
