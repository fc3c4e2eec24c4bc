"""CuTe's everyday helpers: pick, regroup and slice modes, and make one layout like another.

>>> from tilescope.dialects.cute.algebra.layout import static_layout
>>> print(group(static_layout((2, 3, 4)), 0, 2), select((5, 6, 7), 2, 0))
((_2,_3),_4):((_1,_2),_6) (7, 5)

Those that rearrange modes take a tuple, a layout, a swizzled layout or a tensor alike.
"""

import math
from collections.abc import Callable
from functools import wraps
from typing import Any

from tilescope import limits
from tilescope.core.swizzle import Swizzle
from tilescope.dialects.cute.algebra import tuples
from tilescope.dialects.cute.algebra.layout import (
    UNIT,
    Composed,
    CuteLayout,
    CuteTensor,
    Form,
    PointerFlag,
    composed,
    concatenate,
    domain_of,
    from_pairs,
    make_layout,
    sliced,
    with_domain,
)
from tilescope.dialects.cute.algebra.lowering import in_elements
from tilescope.dialects.cute.algebra.operations import (
    coalesce,
    composition,
    downcast,
    filter_zeros,
    plain,
    right_inverse,
    upcast,
)
from tilescope.dialects.cute.algebra.slicing import settled, slice_and_offset, sliced_tensor
from tilescope.dialects.cute.algebra.tiling import tiled_product
from tilescope.dialects.cute.algebra.tuples import KEEP, ONE, ZERO, Nested, Static, modes_of, text
from tilescope.errors import Error


def _rearranging(function: Callable[..., Nested]) -> Callable[..., Any]:
    """Let a function of tuples take a layout, by applying it to the shape and to the stride."""

    @wraps(function)
    def run(value: Any, *others: Any) -> Any:
        if not isinstance(value, Form):
            return function(value, *others)
        layout = domain_of(value)
        shapes = [x.shape if isinstance(x, CuteLayout) else x for x in others]
        strides = [x.stride if isinstance(x, CuteLayout) else x for x in others]
        result = CuteLayout(function(layout.shape, *shapes), function(layout.stride, *strides))
        return with_domain(value, result)

    return run


@_rearranging
def get(value: Nested, *path: int) -> Nested:
    return tuples.at_path(value, path)


@_rearranging
def select(value: Nested, *modes: int) -> Nested:
    return tuple(tuples.at_path(value, [mode]) for mode in modes)


def _range(value: Nested, begin: int, end: int) -> slice:
    rank = len(modes_of(value))
    if not 0 <= begin < (stop := rank if end == -1 else end) <= rank:
        raise Error(f"{text(value)} has no modes from {begin} up to {end}")
    return slice(begin, stop)


@_rearranging
def take(value: Nested, begin: int, end: int) -> Nested:
    return modes_of(value)[_range(value, begin, end)]


@_rearranging
def group(value: Nested, begin: int, end: int) -> Nested:
    modes, part = modes_of(value), _range(value, begin, end)
    return (*modes[: part.start], modes[part], *modes[part.stop :])


@_rearranging
def flatten(value: Nested) -> Nested:
    return tuple(tuples.leaves(value)) if isinstance(value, tuple) else value


@_rearranging
def unflatten(value: Nested, profile: Nested) -> Nested:
    if len(tuples.leaves(profile)) != len(modes_of(value)):
        raise Error(f"{text(profile)} does not have a leaf for each mode of {text(value)}")
    return tuples.nested_like(profile, modes_of(value))


@_rearranging
def replace_mode(value: Nested, mode: int, new: Nested) -> Nested:
    modes = modes_of(value)
    tuples.at_path(value, [mode])
    return (*modes[:mode], new, *modes[mode + 1 :]) if isinstance(value, tuple) else new


@_rearranging
def reverse(value: Nested) -> Nested:
    return value[::-1] if isinstance(value, tuple) else value


@_rearranging
def transposed(value: Nested) -> Nested:
    """CuTe's `zip`: ((a,b),(x,y)) becomes ((a,x),(b,y))."""
    if not isinstance(tuples.at_path(value, [0]), tuple):
        return (value,) if isinstance(value, tuple) else value
    if any(not isinstance(mode, tuple) or len(mode) != len(value[0]) for mode in value):
        raise Error(f"only modes of one rank can be zipped, unlike those of {text(value)}")
    return tuple(zip(*value, strict=True))


@_rearranging
def _extended(value: Nested, new: Nested, rank: int | None, in_front: bool) -> Nested:
    own = len(modes_of(value))
    if rank is not None and rank > limits.MODES:
        raise Error(f"a shape cannot have {rank} modes")
    longer = tuples.padded(value, own + 1 if rank is None else rank, new)
    return longer[own:] + longer[:own] if in_front and isinstance(longer, tuple) else longer


def extended(value: Any, new: Any = None, rank: int | None = None, in_front: bool = False) -> Any:
    """CuTe's `append` and `prepend`: once, or until there are `rank` modes."""
    if isinstance(value, Form):
        new = UNIT if new is None else plain(new)
    return _extended(value, ONE if new is None else new, rank, in_front)


def slice_of(form: Any, coordinate: Nested) -> Any:
    """The modes where `coordinate` has `KEEP`. A tensor's pointer moves to the slice's start."""
    if not isinstance(form, Form):
        parts = tuple(part for place, part in tuples.matched(coordinate, form) if place is KEEP)
        return form if coordinate is KEEP else parts
    if isinstance(form, CuteTensor):
        return sliced_tensor(form, coordinate)
    return slice_and_offset(*settled(form, coordinate))[0]


def dice(form: Any, coordinate: Nested) -> Any:
    """The modes that a slice at `coordinate` drops."""
    opposite = tuples.map_leaves(lambda x: ZERO if x is KEEP else KEEP, coordinate)
    if isinstance(form, Form):
        return with_domain(form, sliced(domain_of(form), opposite))
    return slice_of(form, opposite)


def make_ordered_layout(shape: Nested, order: Nested) -> CuteLayout:
    return CuteLayout(shape, tuples.ordered_strides(make_layout(shape).shape, order))


def make_layout_like(layout: CuteLayout) -> CuteLayout:
    """Compact, with its strides in the same order. Those of 0 stay so."""
    sizes = filter_zeros(plain(layout)).shape
    return CuteLayout(layout.shape, tuples.ordered_strides(sizes, layout.stride))


def make_fragment_like(form: Any) -> Any:
    """Compact, with the first mode fastest and the others in their old order."""
    if not isinstance(form, Form):
        return make_layout(form)
    layout = domain_of(form)
    if layout.rank == 1 or not tuples.is_static(layout.shape):
        return make_layout(layout.shape)
    first = CuteLayout(layout[0].shape, tuples.compact_strides(filter_zeros(layout[0]).shape))
    rest = concatenate(*layout.modes[1:])
    return tiled_product(first, make_ordered_layout(rest.shape, rest.stride))


def nullspace(layout: CuteLayout) -> CuteLayout:
    """The indices that `layout` sends to 0 by a stride of 0."""
    places = tuples.leaves(tuples.compact_strides(plain(layout).shape))
    pairs = zip(layout.pairs, places, strict=True)
    return from_pairs((size, at) for (size, step), at in pairs if tuples.is_constant(step, 0))


def max_common_vector(a: CuteLayout, b: CuteLayout) -> int:
    """How many elements the compiler can see to be contiguous in both."""
    first = coalesce(composition(plain(a), right_inverse(plain(b))))[0]
    return (
        first.size if tuples.is_static(first.shape) and tuples.is_constant(first.stride, 1) else ONE
    )


def max_common_layout(a: CuteLayout, b: CuteLayout) -> Any:
    count = max_common_vector(a, b)
    return composition(right_inverse(b), count) if count > 1 else UNIT


def recast(form: Any, old_bits: int, new_bits: int) -> Any:
    """The same memory in elements of another width."""
    common = math.gcd(old_bits, new_bits)
    if new_bits != common:
        form = upcast(form, Static(new_bits // common))
    return downcast(form, Static(old_bits // common)) if old_bits != common else form


def position_independent(form: Any) -> Any:
    """A swizzle of byte addresses, rewritten as one of element offsets."""
    if not isinstance(form, Composed) or not isinstance(form.offset, PointerFlag):
        raise Error(f"{text(form)} has no smem_ptr flag, so it is already in elements")
    assert isinstance(form.outer, Swizzle)
    return composed(in_elements(form.outer, form.offset.bits), ZERO, form.inner)
