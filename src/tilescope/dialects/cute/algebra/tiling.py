"""CuTe's divides and products, which are all composition and complement, regrouped.

>>> from tilescope.dialects.cute.algebra.layout import static_layout
>>> print(zipped_divide(static_layout((8, 8), (8, 1)), static((2, 4))))
((_2,_4),(_4,_2)):((_8,_1),(_16,_4))

A tiler is a layout, an integer n for `n:1`, `KEEP`, or a tuple of tilers that goes mode by mode.
"""

from typing import Any

from tilescope.core.swizzle import Swizzle
from tilescope.dialects.cute.algebra import tuples
from tilescope.dialects.cute.algebra.layout import (
    Composed,
    CuteLayout,
    append,
    composed,
    concatenate,
    make_layout,
    zip_modes,
)
from tilescope.dialects.cute.algebra.operations import (
    by_mode,
    coalesce,
    complement,
    composition,
    moved_swizzle,
    plain,
    swizzle_masks,
)
from tilescope.dialects.cute.algebra.steps import on_domain, recorded
from tilescope.dialects.cute.algebra.tuples import KEEP, ONE, ZERO, Nested, Tag, static, text
from tilescope.errors import Error


def _as_layout(tiler: Any) -> CuteLayout:
    return make_layout(tiler) if isinstance(tiler, int) else plain(tiler)


@recorded
@on_domain
def logical_divide(layout: CuteLayout, tiler: Any) -> CuteLayout:
    """(place in the tile, which tile), for the whole layout or for each mode."""
    if isinstance(tiler, tuple):
        return concatenate(*by_mode(logical_divide, layout, tiler))
    if tiler is KEEP:
        return layout
    tile = _as_layout(tiler)
    rest = complement(tile, coalesce(layout).shape)
    return plain(composition(layout, concatenate(tile, rest)))


@recorded
@on_domain
def logical_product(block: CuteLayout, tiler: Any) -> Any:
    """(place in the block, which copy), with the copies arranged as `tiler` says."""
    if isinstance(tiler, tuple):
        return concatenate(*map(plain, by_mode(logical_product, block, tiler)))
    if tiler is KEEP:
        return block
    if isinstance(tiler, Composed):
        return _swizzled_product(block, tiler)
    copies = _as_layout(tiler)
    return concatenate(block, composition(complement(block, block.size * copies.cosize), copies))


def field_bits(swizzle: Swizzle) -> CuteLayout:
    """From an offset to those of its bits that lie in the swizzle's two fields."""
    run, low, gap = 1 << swizzle.bits, 1 << swizzle.base, 1 << abs(swizzle.shift)
    return CuteLayout(*static(((low, run, gap // run, run, 1), (0, low, 0, low * gap, 0))))


def bits_in_play(swizzle: Swizzle, layout: CuteLayout) -> int:
    """Which bits of the swizzle's two fields `layout` varies, judged by its last offset."""
    return plain(composition(field_bits(swizzle), layout))(layout.size - ONE)


def _swizzled_product(block: CuteLayout, tiler: Composed) -> Any:
    swizzle, copies = tiler.outer, plain(tiler.inner)
    if not isinstance(swizzle, Swizzle) or not tiler.starts_at_zero:
        raise Error(f"a product takes a swizzled tiler only with a static offset of 0: {tiler}")
    result = logical_product(block, copies)
    reached = bits_in_play(swizzle, copies)
    masks = (tuples.like(reached & mask, reached) for mask in swizzle_masks(swizzle))
    return composed(moved_swizzle(*(result((ZERO, copies(m))) for m in masks)), ZERO, result)


def _unzipped(layout: CuteLayout, tiler: Any) -> tuple[CuteLayout, CuteLayout]:
    """The first halves of the modes that `tiler` split, and everything else."""
    modes = layout.modes
    if not isinstance(tiler, tuple):
        if len(modes) != 2:
            raise Error(
                f"the tiler's _ leaves the mode {layout} whole, but zipping needs two halves",
                hint="use the logical_ form, or give that mode's size in the tiler",
            )
        return modes[0], modes[1]
    halves = list(map(_unzipped, modes, tiler))
    rest = [*(second for _, second in halves), *modes[len(tiler) :]]
    return concatenate(*(first for first, _ in halves)), concatenate(*rest)


def _spread(half: CuteLayout) -> tuple[CuteLayout, ...]:
    """The modes of `half`. CuTe leaves a lone mode in its brackets."""
    return half.modes if half.rank > 1 else (half,)


@recorded
@on_domain
def zipped_divide(layout: CuteLayout, tiler: Any) -> CuteLayout:
    """((tile modes), (rest modes))."""
    return concatenate(*_unzipped(logical_divide(layout, tiler), tiler))


@recorded
@on_domain
def tiled_divide(layout: CuteLayout, tiler: Any) -> CuteLayout:
    """((tile modes), rest modes...)."""
    tile, rest = _unzipped(logical_divide(layout, tiler), tiler)
    return concatenate(tile, *_spread(rest))


@recorded
@on_domain
def flat_divide(layout: CuteLayout, tiler: Any) -> CuteLayout:
    """(tile modes..., rest modes...)."""
    tile, rest = _unzipped(logical_divide(layout, tiler), tiler)
    return concatenate(*_spread(tile), *_spread(rest))


@on_domain
def _regrouped(product: CuteLayout, tiler: Any, spread_block: bool, spread_copies: bool) -> Any:
    block, copies = _unzipped(product, tiler)
    return concatenate(
        *(_spread(block) if spread_block else [block]),
        *(_spread(copies) if spread_copies else [copies]),
    )


@recorded
def zipped_product(block: Any, tiler: Any) -> Any:
    """((block modes), (copy modes))."""
    return _regrouped(logical_product(block, tiler), tiler, False, False)


@recorded
def tiled_product(block: Any, tiler: Any) -> Any:
    """((block modes), copy modes...)."""
    return _regrouped(logical_product(block, tiler), tiler, False, True)


@recorded
def flat_product(block: Any, tiler: Any) -> Any:
    """(block modes..., copy modes...)."""
    return _regrouped(logical_product(block, tiler), tiler, True, True)


def _interleaved(first: CuteLayout, second: CuteLayout) -> CuteLayout:
    if not isinstance(first.shape, tuple):
        return concatenate(concatenate(first, second))
    if not isinstance(second.shape, tuple) or first.rank != second.rank:
        raise Error(f"the modes of {first} and {second} do not pair up")
    return zip_modes(first, second)


def _same_rank_product(block: CuteLayout, tiler: Any) -> tuple[CuteLayout, ...]:
    rank = max(block.rank, plain(tiler).rank)
    return plain(logical_product(append(block, rank=rank), append(tiler, rank=rank))).modes


@recorded
@on_domain
def blocked_product(block: CuteLayout, tiler: Any) -> CuteLayout:
    """Whole copies of `block` side by side: each mode is (place in the block, which copy)."""
    return _interleaved(*_same_rank_product(block, tiler))


@recorded
@on_domain
def raked_product(block: CuteLayout, tiler: Any) -> CuteLayout:
    """Copies of `block` dealt out in turn: each mode is (which copy, place in the block)."""
    return _interleaved(*reversed(_same_rank_product(block, tiler)))


@recorded
@on_domain
def tile_to_shape(block: CuteLayout, shape: Nested, order: Nested = Tag.COLUMN_MAJOR) -> Any:
    """Copies of `block` that fill `shape`, laid down in the `order` of its modes."""
    shape = shape.shape if isinstance(shape, CuteLayout) else shape
    target = tuples.product_each(shape)
    if block.rank > len(target):
        raise Error(f"the block {block} has more modes than the shape {text(shape)}")
    block = append(block, rank=len(target))
    own = tuples.product_each(block.shape)
    counts = tuples.ceil_div(target, own)
    for mode, (size, count, wanted) in enumerate(zip(own, counts, target, strict=True)):
        if tuples.is_static(target) and size * count != wanted:
            raise Error(
                f"the block does not divide the shape {text(shape)}: "
                f"mode {mode} has size {wanted}, which is no multiple of {size}"
            )
    return blocked_product(block, CuteLayout(counts, tuples.ordered_strides(counts, order)))
