"""A layout as CuTe text. One that came in as CuTe keeps its nesting and its static marks."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tilescope.core.axes import Axis, Role, flatten
from tilescope.core.f2 import Subspace
from tilescope.core.fit import Swizzled, fit_strides
from tilescope.core.gpus import Target, target_named
from tilescope.core.layout import Layout, offset_layout
from tilescope.core.views import distribution, kind_of, storage
from tilescope.dialects.cute.algebra.layout import (
    Composed,
    CuteLayout,
    CuteTensor,
    Form,
    PointerFlag,
    concatenate,
    from_pairs,
    static_layout,
)
from tilescope.dialects.cute.algebra.story import CuteOrigin
from tilescope.dialects.cute.algebra.tuples import ZERO, Static, static, text
from tilescope.dialects.cute.cpp_text import cpp_text
from tilescope.dialects.document import Options, Written
from tilescope.errors import NotRepresentable
from tilescope.ir.bits import from_columns
from tilescope.ir.node import ONE, UOp, lookup, var
from tilescope.ir.prove import prove_equal

_MOST_LISTED = 1 << 20
_TARGET_BY_LANES = {32: "sm_80", 64: "gfx942"}


def write(layout: Layout, style: str | None = None) -> Written:
    if isinstance(origin := layout.origin, CuteOrigin) and _prints_whole(origin.form):
        options = Options(tile=origin.tile, dtype=layout.dtype, target=layout.target)
        if style == "cpp":
            return Written(cpp_text(_without_pointer(origin.form)), options)
        return Written(text(origin.form, origin.marks), options)
    form, options = (_thread_value if kind_of(layout) == "distribution" else _stored)(layout)
    return Written(cpp_text(form) if style == "cpp" else _short_text(form), options)


def _prints_whole(form: Form) -> bool:
    """CuTe's print of a partition shows one thread, and not where its offsets start."""
    share = form.pointer.share if isinstance(form, CuteTensor) else None
    return not share or not (share.offset or share.threads)


def _short_text(form: Any) -> str:
    if not isinstance(form, Composed):
        return text(form, marks=False)
    parts = [form.outer, *[form.offset] * bool(form.offset), form.inner]
    return " o ".join(map(_short_text, parts))


def _without_pointer(form: Form) -> CuteLayout | Composed:
    """The layout with a tensor's offsets."""
    if not isinstance(form, CuteTensor):
        return form
    pointer = form.pointer
    if pointer.moves_offsets:
        raise NotRepresentable(
            f"the values depend on the tensor's start, {pointer}, which no C++ type holds",
            hint="leave out the style to keep the tensor as it is printed",
        )
    if pointer.swizzle and pointer.dtype:
        return Composed(pointer.swizzle, PointerFlag(pointer.dtype.bits), form.layout)
    return form.layout


def _stored(layout: Layout) -> tuple[CuteLayout | Composed, Options]:
    if kind_of(layout) == "map":
        raise NotRepresentable(
            "CuTe text gives offsets or the owners of a tile, and this layout gives neither"
        )
    stored = storage(layout)
    if len(stored.out_axes) != 1:
        names = " and ".join(stored.outputs)
        raise NotRepresentable(f"a CuTe layout gives one offset, but this one gives {names}")
    _require_unmasked(stored)
    return _fitted(stored.expressions[0], stored.in_axes), Options(dtype=layout.dtype)


def _thread_value(layout: Layout) -> tuple[CuteLayout | Composed, Options]:
    held = distribution(layout)
    registers, lanes, warps, blocks = held.in_sizes
    if blocks > 1:
        raise NotRepresentable(
            f"this layout spans {blocks} blocks, but a (thread, value) layout has no block mode"
        )
    threads = lanes * warps
    if held.mask is not ONE:  # The last warp may be short, which a thread mode can say.
        threads = next((a.size for a in layout.in_axes if a.role is Role.THREAD), threads)
    thread, value = Axis("thread", threads), Axis("value", registers)
    lane, warp = thread.variable % lanes, thread.variable // lanes
    flat = held.reindexed([thread, value], [value.variable, lane, warp, 0])
    _require_unmasked(flat)
    index = flatten(flat.expressions[::-1], flat.out_sizes[::-1])
    options = Options(tile=held.out_sizes, dtype=layout.dtype, target=_target(held, lanes, warps))
    return _fitted(index, flat.in_axes), options


def _target(layout: Layout, lanes: int, warps: int) -> Target | None:
    """CuTe numbers threads, so reading the text back must split them into the same warps."""
    size = layout.target.warp_size if layout.target else 32
    if lanes == size or (warps == 1 and lanes < size):
        return layout.target
    size = lanes if warps > 1 else 32 if lanes <= 32 else max(lanes, 64)
    if size not in _TARGET_BY_LANES:
        raise NotRepresentable(
            f"this layout has warps of {lanes} lanes, but CuTe's threads form warps of 32 or 64"
        )
    return target_named(_TARGET_BY_LANES[size])


def _require_unmasked(layout: Layout) -> None:
    if prove_equal(layout.mask, ONE).status != "proved":
        raise NotRepresentable(
            "this layout has padded or masked points, and a CuTe layout gives every point a value"
        )


def _fitted(value: UOp, axes: Sequence[Axis]) -> CuteLayout | Composed:
    variables = [axis.variable for axis in axes]
    if fit := fit_strides(value, variables):
        return _form_of(fit, value.hi + 1)
    if form := _through_spare_bits(value, axes) or _through_gaps(value, axes):
        return form
    raise NotRepresentable(
        "no nested strides, swizzles or padding that give this layout were found",
        hint="--to python or --to c can write any layout",
    )


def _form_of(fit: Swizzled, extent: int) -> CuteLayout | Composed:
    modes = [from_pairs(static(tuple(map(tuple, digits)))) for digits in fit.strides.modes]
    bare = len(modes) == 1 and modes[0].rank == 1
    form: CuteLayout | Composed = modes[0] if bare else concatenate(*modes)
    offset = Static(fit.strides.base)
    if offset and not fit.swizzles:  # A layout starts at 0, but a composition has an offset.
        return Composed(static_layout(max(extent, 2), 1), offset, form)
    for swizzle in fit.swizzles:
        form, offset = Composed(swizzle, offset, form), ZERO
    return form


def _through_spare_bits(value: UOp, axes: Sequence[Axis]) -> Composed | None:
    """Swizzles lose nothing, so inputs that cancel get bits of their own, dropped at the end."""
    if (bases := offset_layout(axes, value).bases) is None:
        return None
    columns = [column for vectors in bases.values() for (column,) in vectors]
    span, spare = Subspace(), 1 << max(columns, default=0).bit_length()
    extent = spare
    for i, column in enumerate(columns):
        if column and not span.add(column):
            columns[i], spare = column | spare, spare * 2
    variables = [axis.variable for axis in axes]
    if not (fit := fit_strides(from_columns(variables, columns), variables)):
        return None
    return Composed(static_layout((extent, spare // extent), (1, 0)), ZERO, _form_of(fit, spare))


def _through_gaps(value: UOp, axes: Sequence[Axis]) -> Composed | None:
    """A swizzle and then padding: one layout ranks the offsets, and another spreads the ranks."""
    sizes, variables = [axis.size for axis in axes], [axis.variable for axis in axes]
    if math.prod(sizes) > _MOST_LISTED:
        return None
    offsets, ranks = np.unique(offset_layout(axes, value).table()[0], return_inverse=True)
    if offsets[-1] == len(offsets) - 1 and offsets[0] == 0:
        return None
    rank = var("rank", len(offsets))
    outer = fit_strides(lookup(offsets, rank), [rank])
    inner = outer and fit_strides(lookup(ranks, flatten(variables, sizes)), variables)
    if not outer or not inner:
        return None
    return Composed(_form_of(outer, int(offsets[-1]) + 1), ZERO, _form_of(inner, len(offsets)))
