"""Two distributions over one tile, where instructions repeat until they cover it.

An accumulator of 16x8 and an A operand of 16x16 meet on 16x16: two accumulators side by side.
"""

import math
from dataclasses import replace

from tilescope.core.axes import shape_text
from tilescope.core.layout import Layout
from tilescope.errors import Error


def over_one_tile(
    a: Layout, b: Layout, shape: tuple[int, ...] | None = None
) -> tuple[Layout, Layout]:
    """Both over `shape`, or the smallest tile that each fills. Unchanged unless both can be."""
    if len(a.out_sizes) != len(b.out_sizes) or 0 in (*a.out_sizes, *b.out_sizes):
        return a, b
    tile = shape or tuple(map(math.lcm, a.out_sizes, b.out_sizes))
    if any(layout.out_sizes != tile and not layout.motion.over for layout in (a, b)):
        return a, b
    return _filling(a, tile), _filling(b, tile)


def _filling(layout: Layout, tile: tuple[int, ...]) -> Layout:
    if layout.out_sizes == tile or not layout.motion.over:
        return layout
    own, whole = shape_text(layout.out_sizes), shape_text(tile)
    if len(tile) != len(layout.out_sizes) or any(map(int.__mod__, tile, layout.out_sizes)):
        raise Error(f"copies of the {own} {layout.name or 'layout'} do not fill a {whole} tile")
    note = f"the {own} {layout.name or 'layout'} is repeated over the {whole} tile"
    return replace(layout.motion.over(tile), notes=(*layout.warnings, note))
