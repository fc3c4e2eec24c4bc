"""CuTe's algebra: coalesce, composition, complement, inverses and casts.

Each gives the same nested result as the C++, and refuses what the C++ refuses.

>>> from tilescope.dialects.cute.algebra.layout import static_layout
>>> a, b = static_layout((10, 2), (16, 4)), static_layout((5, 4), (1, 5))
>>> print(composition(a, b), complement(static_layout(4, 2), Static(24)))
(_5,(_2,_2)):(_16,(_80,_4)) (_2,_3):(_1,_8)

The C++ decides everything at compile time, so it can only merge, drop or check static integers;
the same holds here. Its composition treats each leaf of B alone, which is not always A(B(i)).
We follow it all the same, since that is what the kernel computes, and `cute_story` warns.
"""

from collections.abc import Callable, Iterable
from typing import Any

from tilescope.core.swizzle import Swizzle
from tilescope.dialects.cute.algebra import tuples
from tilescope.dialects.cute.algebra.layout import (
    Composed,
    CuteLayout,
    CuteTensor,
    PointerFlag,
    composed,
    concatenate,
    domain_of,
    from_pairs,
    shape_of,
)
from tilescope.dialects.cute.algebra.steps import on_domain, operand_text, recorded
from tilescope.dialects.cute.algebra.tuples import (
    KEEP,
    ONE,
    ZERO,
    Basis,
    Integer,
    Nested,
    Static,
    ceil_div,
    divided,
    is_constant,
    is_static,
    text,
)
from tilescope.errors import Error
from tilescope.interpreter.values import Open
from tilescope.ir.bits import is_power_of_two

Pair = tuple[int, Any]


def by_mode(
    operation: Callable[[CuteLayout, Any], CuteLayout], layout: CuteLayout, tiler: tuple[Any, ...]
) -> list[CuteLayout]:
    """`operation` on each mode that `tiler` has an entry for, then the other modes as they are."""
    if len(tiler) > layout.rank:
        raise Error(
            f"{operand_text(tiler)} has {len(tiler)} modes, but {layout} has only {layout.rank}"
        )
    modes = layout.modes
    return [*map(operation, modes, tiler), *modes[len(tiler) :]]


def _merged(pairs: Iterable[Pair]) -> list[Pair]:
    """Without static 1s, and with each leaf joined to the next where that one continues it."""
    kept: list[Pair] = []
    for size, stride in reversed([pair for pair in pairs if not is_constant(pair[0], 1)]):
        if kept and is_static(size * stride, kept[-1]) and size * stride == kept[-1][1]:
            size = size * kept.pop()[0]
        kept.append((size, stride))
    return kept[::-1]


@recorded
@on_domain
def coalesce(layout: CuteLayout, profile: Nested = ONE) -> CuteLayout:
    """The same function with the fewest leaves. A tuple `profile` keeps those modes apart."""
    if isinstance(profile, tuple):
        return concatenate(*by_mode(coalesce, layout, profile))
    return from_pairs(_merged(layout.pairs))


def filter_zeros(layout: CuteLayout) -> CuteLayout:
    sizes = (ONE if is_constant(stride, 0) else size for size, stride in layout.pairs)
    return CuteLayout(tuples.nested_like(layout.shape, sizes), layout.stride)


@recorded
@on_domain
def filter_layout(layout: CuteLayout, profile: Nested = ONE) -> CuteLayout:
    """Coalesced, and without the leaves of stride 0."""
    if isinstance(profile, tuple):
        return concatenate(*by_mode(filter_layout, layout, profile))
    return from_pairs(_merged(filter_zeros(layout).pairs))


@recorded
def composition(a: Any, b: Any) -> Any:
    """A after B, in the shape of B. A tuple B goes mode by mode, and drops A's further modes."""
    if isinstance(a, Swizzle):
        return _joined_swizzles(a, b) if isinstance(b, Swizzle) else _swizzled(a, b)
    if isinstance(a, CuteTensor):
        return CuteTensor(a.pointer, composition(a.layout, b))
    if isinstance(a, Composed):
        return composed(a.outer, a.offset, composition(a.inner, b))
    a = domain_of(a)
    if isinstance(b, tuple):
        return concatenate(*by_mode(composition, a, b)[: len(b)])
    if isinstance(b, Swizzle):
        return composed(moved_swizzle(*map(a, swizzle_masks(b))), ZERO, a)
    if isinstance(b, Composed):
        if not b.starts_at_zero:
            raise Error(f"a layout composes with {b} only if its offset is a static 0")
        return composition(composition(a, b.outer), b.inner)
    if b is KEEP:
        return a
    return _composed_leaves(a, CuteLayout(b, ONE) if isinstance(b, Integer) else plain(b))


def plain(value: Any) -> CuteLayout:
    """`value`, where only `shape:stride` will do."""
    if not isinstance(value, CuteLayout):
        raise Error(f"expected a plain shape:stride layout, not {operand_text(value)}")
    return value


def _swizzled(swizzle: Swizzle, layout: Any) -> Any:
    if not isinstance(layout, CuteLayout):
        raise Error(
            f"a swizzle composes with a plain layout, not with {operand_text(layout)}",
            hint="put an offset between them, as in composition(swizzle, _0{}, layout)",
        )
    return composed(swizzle, ZERO, layout)


def _composed_leaves(a: CuteLayout, b: CuteLayout) -> CuteLayout:
    parts = []
    for size, stride in b.pairs:
        source = a[stride.path] if isinstance(stride, Basis) else a
        parts.append(_walked(source, size, stride.scale if isinstance(stride, Basis) else stride))
    return CuteLayout(
        tuples.nested_like(b.shape, (part.shape for part in parts)),
        tuples.nested_like(b.shape, (part.stride for part in parts)),
    )


def _walked(a: CuteLayout, count: int, step: int) -> CuteLayout:
    """The offsets that `a` gives to `count` indices `step` apart. Its last leaf has no end."""
    if is_constant(step, 0) or not a.pairs:
        return CuteLayout(count, ZERO)
    failure = f"{a} cannot be composed with {CuteLayout(count, step)}"
    *front, (last_size, last_stride) = a.pairs
    last_size = Static(2) if is_constant(last_size, 1) else last_size
    *bounded, (_, endless_stride) = _merged([*front, (last_size, last_stride)])
    found: list[Pair] = []
    for size, stride in bounded:
        if is_static(size, step) and step >= size > 0 and step % size:
            raise Error(
                f"{failure}: a step of {step} passes a mode of size {size} without being a "
                "multiple of it (CuTe's stride divisibility condition)"
            )
        room = ceil_div(size, abs(step))
        if not is_constant(room, 1) and not is_constant(count, 1):
            taken = tuples.like(min(room, count), room, count)
            if is_static(taken) and taken and count % taken:
                raise Error(
                    f"{failure}: a mode of size {size} holds {taken} of its steps, which does not "
                    f"divide the {count} to be placed (CuTe's shape divisibility condition)"
                )
            found.append((taken, step * stride))
            count = divided(count, taken)
        step = ceil_div(abs(step), size) * tuples.sign(step)
    if not found or not is_constant(count, 1):
        found.append((count, step * endless_stride))
    return from_pairs(found)


def swizzle_masks(swizzle: Swizzle) -> tuple[int, int]:
    """The bits that are read, and the bits that are changed."""
    ones = (1 << swizzle.bits) - 1
    return Static(ones << swizzle.source), Static(ones << swizzle.destination)


def moved_swizzle(read: int, changed: int) -> Swizzle:
    """The swizzle with these two masks."""
    if not is_static(read, changed):
        raise Error("a swizzle can only be moved through a static layout")
    if read == changed == 0:
        return Swizzle(0, 0, 0)
    source, destination = ((mask & -mask).bit_length() - 1 for mask in (read, changed))
    bits = read.bit_count()
    if min(read, changed) > 0 and abs(source - destination) >= bits:
        swizzle = Swizzle(bits, min(source, destination), source - destination)
        if swizzle_masks(swizzle) == (read, changed):
            return swizzle
    raise Error(
        f"the swizzle would read the bits {read:#b} and change the bits {changed:#b}, "
        "which are not two separate runs of one length"
    )


def _joined_swizzles(a: Swizzle, b: Swizzle) -> Swizzle:
    if a.shift != b.shift:
        raise Error(f"{a} and {b} have different shifts, so they do not merge into one swizzle")
    masks = zip(swizzle_masks(a), swizzle_masks(b), strict=True)
    return moved_swizzle(*(Static(x ^ y) for x, y in masks))


def _merged_sizes(shape: Nested) -> list[int]:
    """The leaves of `shape`, with each run of static or of dynamic ones multiplied out."""
    sizes: list[int] = []
    for size in tuples.leaves(shape):
        joins = sizes and is_static(sizes[-1]) == is_static(size)
        sizes.append(sizes.pop() * size if joins else size)
    return sizes


@recorded
def complement(form: Any, bound: Nested = None) -> CuteLayout:
    """The layout that fills the gaps of this one, in order, until the two cover `bound`."""
    layout = domain_of(form)
    filtered = from_pairs(_merged(filter_zeros(layout).integer_pairs))
    bound = layout.cosize if bound is None else shape_of(bound)
    if is_constant(filtered.stride, 0):
        return from_pairs(_continued(_merged_sizes(bound), ONE))
    if filtered.rank > 1 and not is_static(filtered.stride):
        raise Error(f"{layout} has several modes, so its complement needs static strides")
    gaps: list[Pair] = []
    covered: int = ONE
    for size, stride in sorted(filtered.pairs, key=lambda pair: pair[1]):
        if stride < 0:
            raise Error(f"{layout} has a negative stride, so its complement has a negative size")
        if stride < covered:
            raise Error(
                f"{layout} has no complement: its modes overlap or interleave, since the stride "
                f"{stride} falls inside the {covered} offsets that the smaller strides span "
                "(CuTe calls this non-injective)"
            )
        gaps.append((divided(stride, covered), covered))
        covered = stride * size
    return from_pairs(_merged(gaps + _continued(_merged_sizes(ceil_div(bound, covered)), covered)))


def _continued(sizes: list[int], start: int) -> list[Pair]:
    return list(zip(sizes, tuples.compact_strides(tuple(sizes), start), strict=True))


def _by_stride(layout: CuteLayout) -> list[tuple[int, int, int]]:
    """(stride, size, step of the index) for the coalesced leaves of static stride, ascending."""
    found = []
    place: int = ONE
    for size, stride in from_pairs(_merged(layout.integer_pairs)).pairs:
        found += [(stride, size, place)] if is_static(stride) else []
        place = place * size
    # Not a stable sort: which of two equal strides comes first shows in CuTe's results.
    for i in range(len(found)):
        for j in range(i + 1, len(found)):
            if found[j][0] < found[i][0]:
                found[i], found[j] = found[j], found[i]
    return found


def _inverted(inverse: Callable[[Any], Any], form: Any) -> Any:
    if isinstance(form, Swizzle) or form is KEEP:
        return form
    if not isinstance(form, Composed):
        raise Error(f"expected a layout, not {operand_text(form)}")
    offset = ZERO if isinstance(form.offset, PointerFlag) else form.offset
    if isinstance(form.outer, Swizzle) and is_constant(form.offset, 0):
        return composition(inverse(form.inner), form.outer)
    return composed(inverse(form.inner), -offset, inverse(form.outer))


@recorded
def right_inverse(layout: Any) -> Any:
    """The largest R with layout(R(i)) = i."""
    if not isinstance(layout, CuteLayout):
        return _inverted(right_inverse, layout)
    pairs: list[Pair] = []
    reached: int = ONE
    for stride, size, place in _by_stride(layout):
        if is_constant(reached, stride):
            pairs.append((size, place))
            reached = size * stride
    return from_pairs(_merged(pairs))


@recorded
def left_inverse(layout: Any) -> Any:
    """An L with L(layout(i)) = i, if the layout is injective."""
    if not isinstance(layout, CuteLayout):
        return _inverted(left_inverse, layout)
    if not is_static(from_pairs(_merged(layout.pairs)).stride):
        raise Error(f"a left inverse needs static strides, unlike those of {layout}")
    leaves = _by_stride(layout)
    pairs: list[Pair] = []
    reached: int = ONE
    place_below: int = ZERO
    for stride, _, place in leaves:
        if stride < 0:
            raise Error(f"{layout} has a negative stride, so its left inverse has a negative size")
        if stride % reached:
            raise Error(
                f"{layout} has no left inverse: the stride {stride} is not a multiple of the next "
                f"smaller one, {reached} (CuTe's left inverse divisibility condition)"
            )
        if stride:
            pairs.append((Static(stride // reached), place_below))
            reached, place_below = stride, place
    return from_pairs(_merged([*pairs, (leaves[-1][1], place_below)]))


def _cast_leaves(layout: CuteLayout, cast: Callable[[int, int], Pair]) -> CuteLayout:
    pairs = [cast(size, stride) for size, stride in layout.integer_pairs]
    sides = ([pair[side] for pair in pairs] for side in (0, 1))
    return CuteLayout(*(tuples.nested_like(layout.shape, side) for side in sides))


def _factor(factor: Any, form: Any) -> Static:
    if not isinstance(factor, int) or factor < 1:
        raise Error(f"the factor of a cast is a positive integer, not {text(factor)}")
    if isinstance(form, Swizzle) and not is_power_of_two(factor):
        raise Error(f"{form} can only be cast by a power of two, not by {factor}")
    return Static(factor)


@recorded
def upcast(form: Any, factor: int) -> Any:
    """The same memory, in elements `factor` times as wide."""
    factor = _factor(factor, form)
    if isinstance(form, Swizzle):
        base = form.base - factor.bit_length() + 1
        return Swizzle(max(form.bits + min(base, 0), 0), max(base, 0), form.shift)
    if isinstance(form, Composed):
        if isinstance(form.offset, PointerFlag):
            flag = PointerFlag(form.offset.bits * int(factor))
            return Composed(form.outer, flag, upcast(form.inner, factor))
        if form.offset % factor:
            raise Error(f"the offset {form.offset} is not a multiple of {factor}")
        offset = divided(form.offset, factor)
        return composed(upcast(form.outer, factor), offset, upcast(form.inner, factor))

    def widened(size: int, stride: int) -> Pair:
        if isinstance(stride, Open) or stride % factor == 0:
            return size, divided(stride, factor)
        if not is_static(stride):
            raise Error(f"in {form}, the dynamic stride {stride} is not a multiple of {factor}")
        if factor % stride:
            raise Error(f"in {form}, neither of the stride {stride} and {factor} divides the other")
        return ceil_div(size, divided(factor, abs(stride))), tuples.sign(stride)

    return _cast_leaves(plain(form), widened)


@recorded
def downcast(form: Any, factor: int) -> Any:
    """The same memory, with each element split into `factor` narrower ones."""
    factor = _factor(factor, form)
    if isinstance(form, Swizzle):
        return Swizzle(form.bits, form.base + factor.bit_length() - 1, form.shift)
    if isinstance(form, Composed):
        if isinstance(form.offset, PointerFlag):
            flag = PointerFlag(form.offset.bits // int(factor))
            return Composed(form.outer, flag, downcast(form.inner, factor))
        offset = form.offset * factor
        return composed(downcast(form.outer, factor), offset, downcast(form.inner, factor))
    if not any(is_constant(stride, 1) for _, stride in plain(form).pairs):
        raise Error(f"{form} has no static stride of 1, so no mode can take the split elements")

    def narrowed(size: int, stride: int) -> Pair:
        adjacent = is_constant(abs(stride), 1)
        return (size * factor, stride) if adjacent else (size, stride * factor)

    return _cast_leaves(form, narrowed)
