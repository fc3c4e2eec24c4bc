"""Turn CuTe's values into a `Layout`: one input for each top-level mode, offsets in elements.

>>> from tilescope.dialects.cute.algebra.layout import static_layout
>>> rows = Composed(Swizzle(3, 4, 3), PointerFlag(16), static_layout((8, 64), (64, 1)))
>>> lower(rows)(1, 0), str(in_elements(Swizzle(3, 4, 3), 16))
((72,), 'Sw<3,3,3>')
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

from tilescope.core.axes import Axis, Role, coordinate_axes, shape_text, unflatten
from tilescope.core.dtypes import DType
from tilescope.core.layout import Layout, output_axis
from tilescope.core.swizzle import Swizzle
from tilescope.dialects.cute.algebra import tuples
from tilescope.dialects.cute.algebra.layout import (
    Composed,
    CuteLayout,
    CuteTensor,
    Form,
    PointerFlag,
    Threads,
    domain_of,
    flat_index,
    require_known,
)
from tilescope.dialects.cute.algebra.tuples import Basis, text
from tilescope.errors import Error, Missing
from tilescope.ir.bits import is_power_of_two
from tilescope.ir.node import (
    ZERO,
    UOp,
    all_of,
    as_node,
    total,
    truncated_div,
    truncated_mod,
    within,
)

Outputs = dict[tuple[int, ...], UOp]
"""By the path of each coordinate. An offset has the empty path."""


def untyped(bits: int) -> DType:
    """An element of which only the width is known, spelled as in PTX."""
    return DType(f"b{bits}", bits)


def dtype_of(form: Any) -> DType | None:
    """The element type that a pointer in `form` implies."""
    if isinstance(form, CuteTensor):
        return form.pointer.dtype or dtype_of(form.layout)
    if not isinstance(form, Composed):
        return None
    if isinstance(form.offset, PointerFlag):
        return form.offset.dtype or untyped(form.offset.bits)
    return dtype_of(form.inner)


def in_elements(swizzle: Swizzle, bits: int) -> Swizzle:
    """The swizzle of element offsets that does what `swizzle` does to byte addresses."""
    base = swizzle.base + 3 - (bits.bit_length() - 1)
    if not swizzle.bits:
        return Swizzle(0, max(base, 0), swizzle.shift)
    if not is_power_of_two(bits) or base < 0:
        raise Error(
            f"{swizzle} moves pieces of {1 << swizzle.base} bytes, "
            f"which would cut {bits}-bit elements apart"
        )
    return Swizzle(swizzle.bits, base, swizzle.shift)


def _terms(layout: CuteLayout, index: UOp) -> list[tuple[tuple[int, ...], UOp]]:
    """Each leaf's share of the outputs at `index`, which may run on past the last leaf."""
    terms, below = [], 1
    pairs = layout.pairs
    for position, (size, stride) in enumerate(pairs, 1):
        path, scale = (stride.path, stride.scale) if isinstance(stride, Basis) else ((), stride)
        digit = truncated_div(index, below) if below > 1 else index
        below *= max(int(size), 1)
        if position < len(pairs) and not 0 <= index.lo <= index.hi < below:
            digit = truncated_mod(digit, max(size, 1))
        if scale and (digit.lo or digit.hi):
            terms.append((path, digit if scale == 1 else digit * scale))
        elif path:
            terms.append((path, ZERO))
    return terms


def _summed(terms: Sequence[tuple[tuple[int, ...], UOp]]) -> Outputs:
    paths = sorted({path for path, _ in terms}) or [()]
    if any(later[: len(path)] == path for path, later in pairwise(paths)):
        raise Error("these strides add an integer to a coordinate tuple, which has no meaning")
    return {path: total(term for own, term in terms if own == path) for path in paths}


def outputs_at(form: Any, indices: Sequence[UOp], thread: UOp = ZERO) -> Outputs:
    """What `form` gives for one index a mode, or for one index over all its modes."""
    if isinstance(form, CuteTensor):
        return _through_pointer(form, outputs_at(form.layout, indices), thread)
    if isinstance(form, Swizzle):
        return {(): form(_scalar(dict(enumerate(indices)), form))}
    if isinstance(form, CuteLayout):
        modes = form.modes if len(indices) != 1 else (form,)
        pairs = zip(modes, indices, strict=True)
        return _summed([term for mode, index in pairs for term in _terms(mode, index)])
    inner = outputs_at(form.inner, indices)
    if isinstance(form.offset, PointerFlag):
        return {(): in_elements(form.outer, form.offset.bits)(_scalar(inner, form.outer))}
    if () not in inner and isinstance(form.outer, CuteLayout) and not form.offset:
        parts = [_terms(form.outer[path], index) for path, index in inner.items()]
        return _summed([term for part in parts for term in part])
    return outputs_at(form.outer, [total([_scalar(inner, form.outer), form.offset])])


def _scalar(values: dict[Any, UOp], taker: Any) -> UOp:
    if len(values) != 1 or next(iter(values)):
        raise Error(f"{text(taker)} takes an offset, but is given a coordinate")
    return next(iter(values.values()))


def _for_thread(outputs: Outputs, threads: Threads, thread: UOp) -> Outputs:
    """From thread 0's outputs to those of `thread`."""
    indices = ((mode, as_node(flat_index(owners, thread))) for owners, mode in threads.parts)
    terms = [term for mode, index in indices for term in _terms(mode, index)]
    if not (swizzle := threads.swizzle):
        return _summed([(p, node) for p, node in outputs.items() if p or node is not ZERO] + terms)
    # A swizzle is its own inverse.
    unswizzled = swizzle(total([_scalar(outputs, swizzle), -threads.start]))
    return {(): total([swizzle(total([unswizzled, *(t for _, t in terms)])), threads.start])}


def _through_pointer(tensor: CuteTensor, outputs: Outputs, thread: UOp) -> Outputs:
    pointer = tensor.pointer
    if pointer.share and pointer.share.offset:
        outputs = {(): total([_scalar(outputs, pointer), pointer.share.offset])}
    for threads in reversed(pointer.threads):
        outputs = _for_thread(outputs, threads, thread)
    if pointer.start is not None:
        starts = zip(tuples.paths(pointer.start), tuples.leaves(pointer.start), strict=True)
        terms = [(path, node) for path, node in outputs.items() if path or node is not ZERO]
        return _summed(terms + [(path, as_node(start)) for path, start in starts])
    if not pointer.swizzle or not pointer.swizzle.bits:
        return outputs
    if not pointer.dtype:
        hint = "give it with --dtype, such as --dtype f16"
        raise Missing("a swizzled pointer needs the element type", hint=hint, option="dtype")
    swizzle = in_elements(pointer.swizzle, pointer.dtype.bits)
    if pointer.bit_address % pointer.dtype.bits:
        raise Error(f"{pointer.printed} is not aligned to its elements")
    phase = pointer.phase // pointer.dtype.bits
    return {(): total([swizzle(total([_scalar(outputs, swizzle), phase])), -phase])}


def mode_sizes(form: Form) -> list[int]:
    return [int(size) for size in tuples.product_each(domain_of(form).shape)]


def with_tile_first(axes: Sequence[Axis]) -> tuple[Axis, ...]:
    """CuTe's first two modes are a tile, and the further ones count stages or tiles."""
    return tuple(axis._replace(significance=max(i - 1, 0)) for i, axis in enumerate(axes))


def lower(form: Form) -> Layout:
    """Coordinate to offset; with basis strides, coordinate to coordinate."""
    require_known(form)
    axes = coordinate_axes(mode_sizes(form))
    is_share = isinstance(form, CuteTensor) and form.pointer.share
    axes = with_tile_first(axes) if is_share else axes
    indices, thread = [axis.variable for axis in axes], ZERO
    if isinstance(form, CuteTensor) and (threads := form.pointer.threads):
        values = (a._replace(role=Role.REGISTER, significance=i) for i, a in enumerate(axes))
        axes = (Axis("thread", max(each.size for each in threads), threads[-1].role), *values)
        thread = axes[0].variable
    Layout(axes, (), ())  # Refuses too many points before any expression is built.
    outputs = outputs_at(form, indices, thread)
    if () in outputs:
        out_axes = [output_axis("offset", outputs[()])]
    else:
        outputs = _with_unused_coordinates(outputs)
        out_axes = [
            output_axis("coord" + "_".join(map(str, path)), value, role=Role.COORD)
            for path, value in outputs.items()
        ]
    later = with_tile_first(out_axes) if is_share else tuple(out_axes)
    return Layout(axes, later, tuple(outputs.values()), dtype=dtype_of(form))


def _with_unused_coordinates(outputs: Outputs) -> Outputs:
    """`1@2` alone still gives three coordinates, of which the first two are 0."""
    prefixes = {path[:end] for path in outputs for end in range(1, len(path) + 1)}
    unused = {(*prefix[:-1], i) for prefix in prefixes for i in range(prefix[-1])} - prefixes
    return {path: outputs.get(path, ZERO) for path in sorted({*outputs, *unused})}


def thread_value(
    form: Form, tile: Sequence[int], names: Sequence[str] | None = None, threads: Sequence[int] = ()
) -> Layout:
    """(thread, value) to the coordinates of `tile`, of which `form` gives a column-major index.

    `threads` is the hardware thread of each, where they are not 0, 1, 2, ... A point whose index
    is outside the tile is masked, with a note.
    """
    sizes, tile = mode_sizes(form), [int(size) for size in tile]
    if len(sizes) not in (1, 2):
        raise Error(
            f"a (thread, value) layout has two modes, but {form} has {len(sizes)}",
            hint="put the thread modes in one pair of brackets, and the value modes in another",
        )
    if 0 in sizes:
        raise Error(f"{form} is empty, so no thread holds anything")
    axes = (
        Axis("thread", sizes[0], Role.THREAD, threads=tuple(map(int, threads))),
        Axis("value", math.prod(sizes[1:]), Role.REGISTER),
    )
    out_axes = coordinate_axes(tile)
    if names:
        out_axes = tuple(a._replace(name=name) for a, name in zip(out_axes, names, strict=True))
    outputs = outputs_at(form, [axis.variable for axis in axes[: len(sizes)]])
    if () in outputs:
        coordinates = unflatten(outputs[()], tile[::-1])[::-1]
    elif all(len(path) == 1 and path[0] < len(tile) for path in outputs):
        coordinates = [outputs.get((i,), ZERO) for i in range(len(tile))]
    else:
        raise Error(f"the coordinates of {form} are not those of a {shape_text(tile)} tile")
    return inside_tile(Layout(axes, out_axes, tuple(coordinates), dtype=dtype_of(form)))


def inside_tile(layout: Layout) -> Layout:
    from tilescope.ir.solve import maximum, minimum

    conditions = [
        within(value, size)
        for value, size in zip(layout.expressions, layout.out_sizes, strict=True)
        if (value.hi >= size and maximum(value) >= size) or (value.lo < 0 and minimum(value) < 0)
    ]
    if not conditions:
        return layout
    note = f"Some values fall outside the {shape_text(layout.out_sizes)} tile, and are masked."
    return replace(layout, mask=all_of(conditions), notes=(note,))
