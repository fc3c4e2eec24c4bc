"""From any layout back to a CK descriptor or distribution encoding.

>>> from tilescope.core.axes import coordinate_axes
>>> from tilescope.core.layout import offset_layout
>>> row, col = axes = coordinate_axes([16, 64])
>>> padded = offset_layout(axes, row.variable * 72 + (col.variable ^ row.variable % 8 * 8))
>>> fit_descriptor(padded).get_transforms()[:2]
[embed([16, 8, 8], [72, 8, 1]), xor([16, 8])]

A storage is taken apart as strides, then swizzles, then strides again (padding). The offset between
them is cut into fields wherever one of the three needs it; each field is a dimension of the base
descriptor, each swizzle is a stage of xors, and merges put the user's dimensions back together.
"""

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise
from operator import mul

import numpy as np

from tilescope import limits
from tilescope.core.axes import Role, flatten
from tilescope.core.fit import Swizzled, fit_strides
from tilescope.core.layout import Layout
from tilescope.core.strides import Mode, Strides, find_strides
from tilescope.core.swizzle import Swizzle
from tilescope.dialects.ck.descriptor import (
    TensorDescriptor,
    make_naive_tensor_descriptor,
    make_naive_tensor_descriptor_with_offset,
    transform_tensor_descriptor,
)
from tilescope.dialects.ck.distribution import Factor, TileDistribution
from tilescope.dialects.ck.transforms import (
    EmbedTransform,
    InsertTransform,
    MergeTransform,
    OffsetTransform,
    PadTransform,
    PassThroughTransform,
    Transform,
    XorTransform,
)
from tilescope.errors import NotRepresentable
from tilescope.ir.node import ONE, UOp, lookup, var

_Use = tuple[Transform, Sequence[int], Sequence[int]]
_MOST_ENTRIES = 10  # kMaxNumDim in CK's tile_distribution.hpp.


def fit_descriptor(storage: Layout) -> TensorDescriptor:
    if len(storage.out_axes) != 1:
        names = ", ".join(storage.outputs)
        raise NotRepresentable(f"a CK descriptor gives one offset, but this layout gives ({names})")
    if not storage.in_axes or not storage.points:
        raise NotRepresentable("a CK descriptor has at least one dimension and one element")
    if storage.mask is not ONE:
        return _padded(storage)
    (offset,), variables = storage.expressions, storage.variables
    if found := fit_strides(offset, variables):
        return _swizzled(found, None) if found.swizzles else _strided(found.strides)
    if storage.points <= limits.INVERSE_POINTS and (descriptor := _with_gaps(storage)):
        return descriptor
    raise NotRepresentable(
        "these offsets are not nested strides, a swizzle of them, or a padded swizzle, "
        "so no short chain of CK transforms was found"
    )


def _stage(below: TensorDescriptor, uses: Sequence[_Use]) -> TensorDescriptor:
    if all(t.kind == "pass_through" and list(lower) == list(upper) for t, lower, upper in uses):
        return below
    transforms, lowers, uppers = zip(*uses, strict=True)
    return transform_tensor_descriptor(below, transforms, lowers, uppers)


def _merged(below: TensorDescriptor, groups: Sequence[Sequence[int]]) -> TensorDescriptor:
    """One dimension for each group of the dimensions below, slowest first."""
    uses: list[_Use] = []
    for dim, group in enumerate(groups):
        lengths = [below.get_length(each) for each in group]
        if len(group) > 1:
            uses.append((MergeTransform(lengths), group, [dim]))
        else:
            single = PassThroughTransform(*lengths) if group else InsertTransform(1)
            uses.append((single, group, [dim]))
    return _stage(below, uses)


def _base(modes: Sequence[Mode], start: int) -> TensorDescriptor:
    lengths, strides = zip(*modes, strict=True)
    if start:
        return make_naive_tensor_descriptor_with_offset(lengths, strides, start)
    return make_naive_tensor_descriptor(lengths, strides)


def _digits(strides: Strides) -> tuple[list[Mode], list[range]]:
    """Every digit, each axis slowest first; and which of them each axis has."""
    digits: list[Mode] = []
    groups = []
    for modes in strides.modes:
        own = modes[::-1] or (Mode(1, 1),)
        groups.append(range(len(digits), len(digits) + len(own)))
        digits += own
    return digits, groups


def _strided(strides: Strides) -> TensorDescriptor:
    digits, groups = _digits(strides)
    return _merged(_base(digits, strides.base), groups)


def _cuts(swizzles: Sequence[Swizzle], places: set[int], extent: int) -> list[int] | None:
    """Where to cut offsets below `extent` so that each swizzle XORs whole fields, if possible."""
    cuts = {1, *places}
    for swizzle in swizzles:
        cuts |= {1 << swizzle.source, 1 << swizzle.destination}
        cuts.add(1 << swizzle.destination + swizzle.bits)
    for _ in range(extent.bit_length()):
        for swizzle in swizzles:
            for bit in range(1, swizzle.bits):
                pair = {1 << swizzle.source + bit, 1 << swizzle.destination + bit}
                cuts |= pair if pair & cuts else set()
    ordered = sorted({*cuts, extent})
    fits = ordered[-1] == extent and all(above % below == 0 for below, above in pairwise(ordered))
    return ordered if fits else None


def _xored(swizzles: Sequence[Swizzle], cuts: list[int], gaps: Strides | None) -> TensorDescriptor:
    """A dimension for each field between `cuts`, the highest first, with the swizzles applied."""
    places = cuts[-2::-1]
    lengths = [above // below for above, below in zip(cuts[:0:-1], places, strict=True)]
    strides = [gaps.at([place]) - gaps.base if gaps else place for place in places]
    descriptor = _base(list(map(Mode, lengths, strides)), gaps.base if gaps else 0)
    for swizzle in reversed(swizzles):
        uses: list[_Use] = []
        for bit in range(swizzle.bits):
            if 1 << swizzle.destination + bit in places:
                pair = [places.index(1 << at + bit) for at in (swizzle.source, swizzle.destination)]
                uses.append((XorTransform(lengths[dim] for dim in pair), pair, pair))
        paired = {dim for _, pair, _ in uses for dim in pair}
        rest = [dim for dim in range(len(places)) if dim not in paired]
        uses += [(PassThroughTransform(lengths[dim]), [dim], [dim]) for dim in rest]
        descriptor = _stage(descriptor, sorted(uses, key=lambda use: min(use[1])))
    return descriptor


def _swizzled(found: Swizzled, gaps: Strides | None) -> TensorDescriptor:
    strides, swizzles = found
    digits, groups = _digits(strides)
    moving = sorted((d for d in digits if d.size > 1), key=lambda digit: digit.stride)
    ends = [1, *(digit.size * digit.stride for digit in moving)]
    gap_places = accumulate((mode.size for mode in gaps.modes[0]), mul) if gaps else ()
    compact = not strides.base and [digit.stride for digit in moving] == ends[:-1]
    if compact and (cuts := _cuts(swizzles, {*ends, *gap_places}, ends[-1])):
        places = cuts[-2::-1]
        fields = [
            [
                dim
                for size, stride in reversed(modes)
                for dim, place in enumerate(places)
                if stride <= place < size * stride
            ]
            for modes in strides.modes
        ]
        if all(1 << swizzle.source + swizzle.bits - 1 < ends[-1] for swizzle in swizzles):
            return _merged(_xored(swizzles, cuts, gaps), fields)
    if gaps:
        raise NotRepresentable("the padding of this layout cuts across its swizzle")
    # The digits do not tile the fields, so they meet in one flat dimension.
    embed = EmbedTransform(*zip(*digits, strict=True))
    period = max(1 << max(s.source, s.destination) + s.bits for s in swizzles)
    extent = -(-(embed.lower_lengths[0] + strides.base) // period) * period
    cuts = _cuts(swizzles, set(), extent)
    assert cuts
    flat = _merged(_xored(swizzles, cuts, None), [range(len(cuts) - 1)])
    if strides.base:
        flat = _stage(flat, [(OffsetTransform(embed.lower_lengths[0], strides.base), [0], [0])])
    return _merged(_stage(flat, [(embed, [0], range(len(digits)))]), groups)


def _with_gaps(storage: Layout) -> TensorDescriptor | None:
    """A swizzle under padding: the order of the offsets is the one, and their values the other."""
    table = storage.table()[0].ravel()
    order = np.argsort(table, kind="stable")
    rank = var("rank", storage.points)
    gaps = find_strides(lookup(table[order], rank), [rank])
    ranks = lookup(np.argsort(order), flatten(storage.variables, storage.in_sizes))
    found = fit_strides(ranks, storage.variables) if gaps else None
    return _swizzled(found, gaps) if found and found.swizzles else None


def _padded(storage: Layout) -> TensorDescriptor:
    valid = storage.valid()
    spans = []
    for dim in range(valid.ndim):
        others = tuple(other for other in range(valid.ndim) if other != dim)
        inside = np.flatnonzero(valid.any(axis=others))
        spans.append(range(inside[0], inside[-1] + 1) if inside.size else range(0))
    if not valid.any() or math.prod(map(len, spans)) != valid.sum():
        raise NotRepresentable("CK pads the ends of a dimension, but these valid points are no box")
    axes = [
        axis._replace(size=len(span)) for axis, span in zip(storage.in_axes, spans, strict=True)
    ]
    moved = [axis.variable + span.start for axis, span in zip(axes, spans, strict=True)]
    box = fit_descriptor(storage.reindexed(axes, moved).derived(mask=ONE))
    uses: list[_Use] = []
    for dim, (span, size) in enumerate(zip(spans, storage.in_sizes, strict=True)):
        pad = PadTransform(len(span), span.start, size - span.stop)
        uses.append((pad if len(span) < size else PassThroughTransform(size), [dim], [dim]))
    return _stage(box, uses)


def fit_encoding(held: Layout) -> TileDistribution:
    """`held` maps (register, lane, warp, block) to coordinates."""
    digits = _hardware_digits(held)
    factors: list[list[int]] = [[] for _ in range(len(held.out_axes) + 1)]
    names: dict[tuple[int, int], Factor] = {}
    for key, (size, dim, _) in digits.items():
        if dim is None:
            names[key] = Factor(0, len(factors[0]))
            factors[0].append(size)
    for dim, axis in enumerate(held.out_axes):
        own = [(stride, size, key) for key, (size, d, stride) in digits.items() if d == dim]
        above, lengths = axis.size, factors[dim + 1]
        for stride, size, digit in [*sorted(own, reverse=True), (1, 1, None)]:
            if stride < 1 or above % (stride * size):
                raise NotRepresentable(f"the steps along {axis.name} do not nest, as CK's H must")
            lengths += [above // (stride * size)] if above > stride * size else []
            if digit:
                names[digit] = Factor(dim + 1, len(lengths))
                lengths.append(size)
            above = stride
        lengths += [] if lengths else [1]
    ys, lanes, warps = ([names[key] for key in digits if key[0] == axis] for axis in range(3))
    for empty, major in ((ys, len(factors) - 1), (lanes, 0)):
        if not empty:
            empty.append(Factor(major, len(factors[major])))
            factors[major].append(1)
    if max(len(ys), *map(len, factors)) > _MOST_ENTRIES:
        raise NotRepresentable(f"CK allows {_MOST_ENTRIES} entries in each list of an encoding")
    ps = (tuple(warps), tuple(lanes)) if warps else (tuple(lanes),)
    return TileDistribution(tuple(map(tuple, factors)), ps, tuple(ys))


def _hardware_digits(held: Layout) -> dict[tuple[int, int], tuple[int, int | None, int]]:
    """By (hardware axis, digit), slowest first: its size, the dimension it moves and how far."""
    if held.in_sizes[3] > 1:
        raise NotRepresentable(
            "a CK distribution covers one workgroup, but this has several blocks"
        )
    if (
        held.mask is not ONE
        or not held.out_axes
        or any(a.role is Role.OFFSET for a in held.out_axes)
    ):
        raise NotRepresentable("in a CK distribution every thread holds coordinates of a tile")
    # Room between the dimensions, so that no digit runs on from one into the next.
    radices = [2 * size + 1 for size in held.out_sizes]
    flat: UOp = flatten(held.expressions, radices)
    strides = find_strides(flat, held.variables[:3])
    if not strides or strides.base:
        raise NotRepresentable("a CK distribution only adds factors; it has no XOR and no offset")
    digits = {}
    for axis, modes in enumerate(strides.modes):
        for digit, (size, stride) in enumerate(reversed(modes)):
            steps = [stride // math.prod(radices[d + 1 :]) % n for d, n in enumerate(radices)]
            moved = [dim for dim, step in enumerate(steps) if step]
            if len(moved) > 1 or stride < 0:
                raise NotRepresentable("each factor of a CK distribution goes up one dimension")
            if not moved and axis == 0:
                raise NotRepresentable("some registers hold copies, but a CK Y cannot replicate")
            digits[axis, digit] = (size, moved[0] if moved else None, sum(steps))
    return digits
