"""What a slice keeps of a layout, and how far it moves a tensor's pointer.

>>> from tilescope.dialects.cute.algebra.layout import static_layout
>>> rows = Composed(Swizzle(2, 3, 3), ZERO, static_layout((8, 32), (32, 1)))
>>> print(*slice_and_offset(rows, (2, KEEP)))
((_8,_2,_2)):((_1,-8,16)) 72

A slice that no longer varies both a bit that the swizzle reads and the bit that it changes is
plain strides, whose signs depend on where it starts. CuTe orders a fragment by which of them the
compiler knows, so that is followed exactly.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

from tilescope.core.swizzle import Swizzle
from tilescope.dialects.cute.algebra import tuples
from tilescope.dialects.cute.algebra.layout import (
    UNIT,
    Composed,
    CuteLayout,
    CuteTensor,
    Pointer,
    PointerFlag,
    composed,
    concatenate,
    domain_of,
    sliced,
    swizzle_period,
)
from tilescope.dialects.cute.algebra.lowering import in_elements
from tilescope.dialects.cute.algebra.operations import composition, swizzle_masks
from tilescope.dialects.cute.algebra.tiling import bits_in_play, field_bits
from tilescope.dialects.cute.algebra.tuples import KEEP, ONE, ZERO, Basis, Nested, Static, text
from tilescope.errors import CannotTell, Error, Missing
from tilescope.interpreter.values import Failed, Free, Open, integer, require
from tilescope.ir.bits import is_power_of_two


class MixedBits(int):
    """An integer of which the compiler knows all bits but those of `unknown`."""

    unknown: int


def _mixed(value: int, unknown: int) -> int:
    if not unknown:
        return Static(value)
    result = MixedBits(value)
    result.unknown = unknown
    return result


def _unknown_bits(value: int) -> int:
    return 0 if isinstance(value, Static) else getattr(value, "unknown", -1)


def _xor(a: int, b: int) -> int:
    return _mixed(int(a) ^ int(b), _unknown_bits(a) | _unknown_bits(b))


def _fixed(layout: CuteLayout, coordinate: Nested) -> list[tuple[Any, CuteLayout]]:
    """Each index that `coordinate` gives, with the mode that it is in."""
    shapes, strides = (tuples.matched(coordinate, side) for side in (layout.shape, layout.stride))
    return [
        (index, CuteLayout(shape, stride))
        for (index, shape), (_, stride) in zip(shapes, strides, strict=True)
        if index is not KEEP
    ]


def _digits(fixed: list[tuple[Any, CuteLayout]]) -> list[tuple[int, int, Any]]:
    """(digit, size, stride) of every leaf. The last digit of a mode runs on, as in C++."""
    found = []
    for index, mode in fixed:
        if not isinstance(index, int):
            raise Error(f"a coordinate is made of integers, unlike {text(index)}")
        for position, (size, stride) in enumerate(mode.pairs, 1):
            rest = tuples.divided(index, size) if position < len(mode.pairs) else ZERO
            found.append((index - rest * size, size, stride))
            index = rest
    return found


def _steps(layout: CuteLayout, coordinate: Nested) -> list[int | Basis]:
    return [stride * digit for digit, _, stride in _digits(_fixed(layout, coordinate))]


def slice_and_offset(form: Any, coordinate: Nested) -> tuple[Any, int]:
    """The modes where `coordinate` has `KEEP`, and the offset that is taken out of them."""
    if isinstance(form, CuteLayout):
        steps = [step for step in _steps(form, coordinate) if not isinstance(step, Basis)]
        return sliced(form, coordinate), sum(steps, ZERO)
    inner, moved = slice_and_offset(form.inner, coordinate)
    if all(place is KEEP for place in tuples.leaves(coordinate)):
        return composed(form.outer, form.offset, inner), ZERO
    if domain_of(form).has_basis or (isinstance(form.offset, PointerFlag) and moved):
        raise CannotTell(
            f"what CuTe makes of this slice of {form} is not modelled",
            hint="slice a tensor that has this layout, or paste what cute::print shows",
        )
    offset = ZERO if isinstance(form.offset, PointerFlag) else form.offset  # C++ loses the flag.
    if not isinstance(form.outer, Swizzle):
        return Composed(form.outer, offset + moved, inner), ZERO
    if not isinstance(form.inner, CuteLayout):
        raise CannotTell(f"CuTe cannot slice {form}, whose swizzle follows another composition")
    return _swizzled_slice(form.outer, offset, inner, _fixed(form.inner, coordinate))


def _swizzled_slice(
    swizzle: Swizzle, offset: int, kept: CuteLayout, fixed: list[tuple[Any, CuteLayout]]
) -> tuple[Any, int]:
    """The start's bits in the swizzle's two fields stay inside it; the others move the pointer."""
    fields = field_bits(swizzle)
    places = tuples.leaves(tuples.compact_strides(fields.shape))
    others = [ZERO if own else place for own, place in zip(fields.stride, places, strict=True)]
    others[-1] = fields.size
    inside, outside = (
        _digits([(index, composition(part, mode)) for index, mode in fixed])
        for part in (fields, CuteLayout(fields.shape, tuple(others)))
    )
    if any(stride and not is_power_of_two(size * stride) for _, size, stride in inside):
        modes = concatenate(*(mode for _, mode in fixed))
        raise Error(f"CuTe slices under {swizzle} only in powers of two, unlike {modes}")
    bits = (
        step * digit if tuples.is_static(digit) else _mixed(step * digit & reach, reach)
        for digit, size, step in inside
        for reach in [int((size - 1) * step)]
    )
    offset = reduce(_xor, bits, offset)
    moved = sum((stride * digit for digit, _, stride in outside), ZERO)
    varied = bits_in_play(swizzle, kept)
    if tuples.is_static(varied) and varied & ~swizzle(varied):
        return Composed(swizzle, offset, kept), moved
    return composition(_as_strides(swizzle, offset), kept), moved + swizzle(int(offset))


def _as_strides(swizzle: Swizzle, offset: int) -> CuteLayout:
    """How far the swizzled `offset` moves when one of its bits is set."""
    read, changed = (mask & -mask for mask in map(int, swizzle_masks(swizzle)))

    def stride(own: int, partner: int) -> int:
        flipped = -1 if offset & partner else 1
        step = own + flipped * partner if own & swizzle_masks(swizzle)[0] else flipped * own
        return step if _unknown_bits(offset) & partner else Static(step)

    lower, upper = (
        tuple(stride(own << i, partner << i) for i in range(swizzle.bits))
        for own, partner in sorted([(read, changed), (changed, read)])
    )
    low, run, gap, *_ = field_bits(swizzle).shape
    twos = (Static(2),) * swizzle.bits
    period = Static(swizzle_period(swizzle) if swizzle.bits else low * gap)
    return CuteLayout((low, twos, gap, twos, ONE), (ONE, lower, low * run, upper, period))


def advanced(pointer: Pointer, count: int) -> Pointer:
    """`pointer + count`. Offsets then count from there, unless it is in a thread's share."""
    if pointer.start is not None:
        return _counted_on(pointer, [count])
    if pointer.share:
        return replace(pointer, share=pointer.share._replace(offset=pointer.share.offset + count))
    if not (pointer.swizzle if isinstance(count, Open) else count):
        return pointer
    if pointer.swizzle and not pointer.dtype:
        raise CannotTell(f"{pointer.swizzle} acts on bytes, but the pointer's type is not known")
    printed = re.sub(r"\(0x[\w.]+\)", "(unset)", pointer.printed)
    bits = pointer.dtype.bits if pointer.dtype else 0
    return replace(
        pointer,
        printed="" if "0x" in printed else printed,
        bit_address=pointer.bit_address + int(count) * bits,
    )


def _counted_on(pointer: Pointer, steps: list[int | Basis]) -> Pointer:
    """A tensor of coordinates, or of counted integers, starts so much later."""
    values = dict(zip(tuples.paths(pointer.start), tuples.leaves(pointer.start), strict=True))
    for step in steps:
        path, scale = (step.path, step.scale) if isinstance(step, Basis) else ((), step)
        if path in values:
            values[path] += scale
        elif scale:
            raise Error(f"{text(step)} cannot be added to the coordinate {text(pointer.start)}")
    return starting_at(tuples.nested_like(pointer.start, values.values()), pointer)


def starting_at(start: Nested, pointer: Pointer = Pointer()) -> Pointer:  # noqa: B008
    kind = "ArithTuple{}" if isinstance(start, tuple) else "counting_iter({})"
    return replace(pointer, printed=kind.format(text(start)), start=start)


def sliced_tensor(tensor: CuteTensor, coordinate: Nested) -> CuteTensor:
    tensor, coordinate = settled(tensor, coordinate)
    layout, offset = slice_and_offset(tensor.layout, coordinate)
    if tensor.pointer.start is not None and isinstance(tensor.layout, CuteLayout):
        return CuteTensor(_counted_on(tensor.pointer, _steps(tensor.layout, coordinate)), layout)
    return CuteTensor(advanced(tensor.pointer, offset), layout)


def is_open(index: Any) -> bool:
    """Whether only the running kernel knows it."""
    return isinstance(index, Error | Open) or (isinstance(index, Free) and not index.given)


def settled(form: Any, coordinate: Nested) -> tuple[Any, Nested]:
    """`form` as `shifted` by the open indices of `coordinate`, and that with 0 for each of them."""
    fixed = _fixed(domain_of(form), coordinate)
    require(index for index, _ in fixed if not is_open(index))
    moves = [(index, steps_of(mode)) for index, mode in fixed if is_open(index)]
    return shifted(form, moves), tuples.map_leaves(lambda x: 0 if is_open(x) else x, coordinate)


def steps_of(mode: CuteLayout) -> list[Any]:
    moving = (stride for size, stride in mode.pairs if isinstance(size, Open) or size > 1)
    return [stride for stride in moving if not isinstance(stride, int) or stride]


def shifted(form: Any, moves: Sequence[tuple[Any, Sequence[Any]]]) -> Any:
    """`form`, which each open index moves by multiples of its steps, as it is at index 0.

    That stands for every other index, unless one changes a swizzle's phase: then it is needed.
    Where offsets count from an earlier start, the pointer names the indices that stand at 0.
    """
    if not (moves := [(index, steps) for index, steps in moves if steps]):
        return form
    period = _period(form)
    require(index for index, steps in moves if not _keeps_phase(steps, period))
    if not isinstance(form, CuteTensor) or not (
        form.pointer.share or form.pointer.start is not None
    ):
        return form
    names = dict.fromkeys([*form.pointer.run_time, *(_name(index) for index, _ in moves)])
    plain = (step for _, steps in moves for step in steps if not isinstance(step, Basis))
    strides = (1 if isinstance(step, Open) else step for step in plain)
    drift = math.gcd(form.pointer.drift, *strides)
    return CuteTensor(replace(form.pointer, run_time=tuple(names), drift=drift), form.layout)


def moved(pointer: Pointer, count: Any) -> Pointer:
    """`pointer + count`, where `count` may be open."""
    count = count.error if isinstance(count, Failed) else count
    if is_open(count):
        tensor: CuteTensor = shifted(CuteTensor(pointer, UNIT), [(count, [1])])
        return tensor.pointer
    require([count])
    return advanced(pointer, integer(count, "an offset"))


def _name(index: Free | Error | Open) -> str:
    """Of `k + 1` it is the sum that stands at 0, and not `k`."""
    index = index.error if isinstance(index, Open) else index
    if isinstance(index, Free):
        return index.name
    if isinstance(index, Missing) and index.names:
        return f"an index made from {' and '.join(index.names[:4])}"
    return f"an index that comes from {index.span.where if index.span else 'elsewhere'}"


def _keeps_phase(steps: Sequence[Any], period: int | None) -> bool:
    if period is None or period == 1:
        return period == 1
    return all(isinstance(step, int) and step % period == 0 for step in steps)


def _period(form: Any) -> int | None:
    """How far apart two slices of `form` must start to differ only by that, if any do."""
    if isinstance(form, CuteLayout):
        return 1
    if isinstance(form, Composed):
        simple = isinstance(form.inner, CuteLayout) and not isinstance(form.offset, PointerFlag)
        return swizzle_period(form.outer) if simple and isinstance(form.outer, Swizzle) else None
    pointer, period = form.pointer, _period(form.layout)
    # Thread 0's strides do not show the swizzle that the other threads are under.
    swizzles = [each.swizzle for each in pointer.threads if each.swizzle]
    if pointer.swizzle and pointer.swizzle.bits:
        if not pointer.dtype:
            return None
        swizzles.append(in_elements(pointer.swizzle, pointer.dtype.bits))
    return period and max([period, *map(swizzle_period, swizzles)])


def domain_offset(coordinate: Nested, tensor: CuteTensor) -> CuteTensor:
    """The same shape, starting at `coordinate`."""
    tensor, coordinate = settled(tensor, coordinate)
    layout = tensor.layout
    if isinstance(layout, CuteLayout):
        return CuteTensor(sliced_tensor(tensor, coordinate).pointer, layout)
    if not isinstance(layout.inner, CuteLayout) or not isinstance(layout.offset, int):
        raise CannotTell(f"domain_offset of {layout} is not modelled")
    offset = layout.offset + layout.inner(coordinate)
    return CuteTensor(tensor.pointer, Composed(layout.outer, offset, layout.inner))
