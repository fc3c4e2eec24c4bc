"""From outputs back to inputs: the smallest preimage, how many there are, and all of them.

>>> from tilescope.core.layout import linear
>>> shared = linear({"lane": [[1], [0]]}, {"x": 4})
>>> owners(shared, [1])
[{'lane': 1}, {'lane': 3}]
>>> inverse(shared)(1), inverse(shared)(2)
((1,), None)

"Smallest" counts the first input fastest, so it is the lowest register of the lowest thread.
Letting the last writer win instead would hide replication and overlap.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

import numpy as np

from tilescope import limits
from tilescope.core.axes import Axis, flatten, unflatten
from tilescope.core.f2 import Subspace, combine, pack, unpack
from tilescope.core.layout import Layout, checked_index, from_bases, offset_layout
from tilescope.errors import CannotTell, Error, TooLarge, likely_notes
from tilescope.ir.bits import bit_count, from_columns
from tilescope.ir.evaluate import Array, at
from tilescope.ir.node import (
    ONE,
    Index,
    UOp,
    all_of,
    const,
    lookup,
    substitute,
    toposort,
    total,
    within,
)
from tilescope.ir.simplify import simplify_all


class Inverse(NamedTuple):
    layout: Layout
    """Outputs to their smallest preimage; invalid where there is none."""
    copies: UOp
    """The number of preimages, in the variables of `layout`, where that is valid."""


def inverse(layout: Layout) -> Layout:
    return invert(layout).layout


def invert(layout: Layout) -> Inverse:
    if layout.mask is not ONE or any(value.lo < 0 for value in layout.expressions):
        _refuse_negative(layout)
    found = _by_structure(layout) or _by_listing(layout)
    labelled = found.layout.derived(
        dtype=layout.dtype, target=layout.target, name=layout.name, notes=likely_notes(layout.notes)
    )
    return Inverse(labelled, found.copies)


def _refuse_negative(layout: Layout) -> None:
    from tilescope.ir.solve import minimum

    for axis, value in zip(layout.out_axes, layout.expressions, strict=True):
        if value.lo < 0 and (least := minimum(value, layout.mask)) < 0:
            raise Error(f"{axis.name} goes down to {least}, and an inverse's inputs start at 0")


@lru_cache(maxsize=16)
def _by_structure(layout: Layout) -> Inverse | None:
    if layout.span is not None:
        return _by_elimination(layout, layout.span)
    if layout.mask is not ONE or not layout.points or not _stays_inside(layout):
        return None
    return _by_strides(layout) or _by_peeling(layout)


def _stays_inside(layout: Layout) -> bool:
    from tilescope.ir.solve import maximum

    pairs = zip(layout.expressions, layout.out_sizes, strict=True)
    return all(value.lo >= 0 and (value.hi < n or maximum(value) < n) for value, n in pairs)


def _by_elimination(layout: Layout, span: Subspace) -> Inverse:
    variables = [axis.variable for axis in layout.out_axes]
    reduced = [span.reduce(1 << bit) for bit in range(sum(map(bit_count, layout.out_sizes)))]
    preimages = iter(unpack(combination, layout.in_sizes) for _, combination in reduced)
    bases = {a.name: list(islice(preimages, bit_count(a.size))) for a in layout.out_axes}
    outside = from_columns(variables, [rest for rest, _ in reduced])
    back = from_bases(layout.out_axes, layout.in_axes, bases)
    return Inverse(back.derived(mask=all_of([outside.eq(0)])), const(1 << len(span.kernel)))


def _by_strides(layout: Layout) -> Inverse | None:
    """Peel digits off the offset, largest stride first, if each clears all those below it."""
    from tilescope.core.strides import find_strides

    strides = find_strides(flatten(layout.expressions, layout.out_sizes), layout.variables)
    if strides is None:
        return None
    digits = [
        (mode, axis, math.prod(lower.size for lower in modes[:i]))
        for axis, modes in enumerate(strides.modes)
        for i, mode in enumerate(modes)
    ]
    moving = sorted((d for d in digits if d[0].stride), key=lambda d: abs(d[0].stride))
    reach = 0
    for mode, _, _ in moving:
        if abs(mode.stride) <= reach:
            return None
        reach += abs(mode.stride) * (mode.size - 1)
    least = strides.base + sum(min(mode.stride, 0) * (mode.size - 1) for mode, _, _ in moving)
    rest = flatten([axis.variable for axis in layout.out_axes], layout.out_sizes) - least
    terms: list[list[Index]] = [[] for _ in layout.in_axes]
    conditions = []
    for (size, stride), axis, weight in reversed(moving):
        digit, rest = rest // abs(stride), rest % abs(stride)
        conditions.append(within(digit, size))
        terms[axis].append((digit if stride > 0 else size - 1 - digit) * weight)
    mask, *inputs = simplify_all([all_of([*conditions, rest.eq(0)]), *map(total, terms)])
    count = math.prod(mode.size for mode, _, _ in digits if not mode.stride)
    return Inverse(Layout(layout.out_axes, layout.in_axes, tuple(inputs), mask), const(count))


def _by_peeling(layout: Layout) -> Inverse | None:
    """Undo outer(inner(x)) in two steps, as for a swizzle or a padding applied to strides."""
    if len(layout.expressions) != 1:
        return None
    (root,) = layout.expressions
    candidates = [node for node in toposort([root])[-2::-1] if node.variables == root.variables]
    for inner in candidates[:16]:
        if inner.op == "VAR" or inner.lo < 0:
            continue
        # A whole power of two, so that a swizzle of it is linear.
        middle = Axis("middle offset", 1 << inner.hi.bit_length())
        (outer,) = substitute([root], {inner: middle.variable})
        if outer.variables != {middle.variable} or middle.size > limits.POINTS:
            continue
        second = offset_layout([middle], outer)
        back = _by_elimination(second, second.span) if second.span else _by_strides(second)
        if back and back.copies is ONE and outer.lo >= 0:
            first = _by_structure(Layout(layout.in_axes, (middle,), (inner,)))
            if first is None:
                return None
            offset = layout.out_axes[0].variable
            values, reached = back.layout.feed([offset])
            reached = all_of([within(offset, second.out_sizes[0]), reached])
            return Inverse(first.layout.reindexed(layout.out_axes, values, reached), first.copies)
    return None


def _flat_outputs(layout: Layout) -> tuple[Array, Array]:
    """(row-major output, input counted first axis fastest) of valid points inside the outputs."""
    keep = layout.valid().ravel(order="F")
    flat = np.zeros(layout.points, np.int64)
    for table, size in zip(layout.table(), layout.out_sizes, strict=True):
        values = table.ravel(order="F")
        keep = keep & (values >= 0) & (values < size)
        flat = flat * size + values
    return flat[keep], np.flatnonzero(keep)


def _by_listing(layout: Layout) -> Inverse:
    cells = math.prod(layout.out_sizes)
    if max(layout.points, cells) > limits.INVERSE_POINTS:
        raise TooLarge(
            "this layout has no structure to invert it by, and listing it is past the limit of "
            f"{limits.INVERSE_POINTS:,} points"
        )
    outputs, inputs = _flat_outputs(layout)
    counts = np.bincount(outputs, minlength=max(cells, 1))
    smallest = np.full(len(counts), max(layout.points - 1, 0))
    np.minimum.at(smallest, outputs, inputs)
    cell = flatten([axis.variable for axis in layout.out_axes], layout.out_sizes)
    count = const(counts[0]) if counts.min() == counts.max() else lookup(counts, cell)
    preimage = tuple(unflatten(lookup(smallest, cell), layout.in_sizes[::-1])[::-1])
    return Inverse(Layout(layout.out_axes, layout.in_axes, preimage, all_of([count > 0])), count)


def owners(layout: Layout, coord: Sequence[int]) -> list[dict[str, int]]:
    """Every input that gives `coord`, smallest first."""
    signed = any(value.lo < 0 for value in layout.expressions)
    wanted = checked_index(coord, layout.out_axes, bounded=not signed)
    if layout.span is not None:
        first, kernel = layout.span.solve(pack(wanted, layout.out_sizes)), layout.span.kernel
        if first is None:
            return []
        _require_few(1 << len(kernel))
        packed = (first ^ combine(kernel, choice) for choice in range(1 << len(kernel)))
        points = [unpack(point, layout.in_sizes) for point in packed]
    else:
        points = _searched_owners(layout, wanted) if layout.points else []
        _require_few(len(points))
    points.sort(key=lambda point: point[::-1])
    return [dict(zip(layout.inputs, point, strict=True)) for point in points]


def _searched_owners(layout: Layout, wanted: Sequence[int]) -> list[tuple[int, ...]]:
    from tilescope.ir.solve import solutions

    if layout.points > 1 << 20 and (found := _by_structure(layout)) and found.copies is ONE:
        return [point] if (point := found.layout(*wanted)) else []
    hits = [value.eq(goal) for value, goal in zip(layout.expressions, wanted, strict=True)]
    return list(
        islice(solutions(all_of([layout.mask, *hits]), layout.variables), limits.OWNERS + 1)
    )


def _require_few(count: int) -> None:
    if count > limits.OWNERS:
        raise TooLarge(f"this element has more than {limits.OWNERS:,} owners, too many to list")


def distinct_outputs(layout: Layout) -> int:
    """How many different outputs the valid points give."""
    if (bases := layout.bases) is not None:
        vectors = [vector for axis in bases.values() for vector in axis]
        sizes = [max(column) + 1 for column in zip(*vectors, strict=True)]
        return 1 << Subspace(pack(vector, sizes) for vector in vectors).rank
    if layout.points > 1 << 16 and (found := _by_structure(layout)):
        return layout.points // at([found.copies], {})[0]
    if layout.points > limits.TABLE_POINTS:
        raise CannotTell("the layout is too large to list, and has no structure to count by")
    valid = layout.valid()
    columns = [table[valid] for table in layout.table()]
    if not valid.any() or not columns:
        return int(valid.any())
    order = np.lexsort(columns) if len(columns) > 1 else None
    ordered = [np.sort(column) if order is None else column[order] for column in columns]
    return 1 + int(np.any([column[1:] != column[:-1] for column in ordered], axis=0).sum())


def valid_points(layout: Layout) -> int:
    return layout.points if layout.mask is ONE else int(layout.valid().sum())


def is_injective(layout: Layout) -> bool:
    if layout.mask is ONE and _stays_inside(layout) and layout.points > math.prod(layout.out_sizes):
        return False
    return distinct_outputs(layout) == valid_points(layout)


def is_surjective(layout: Layout) -> bool:
    cells = math.prod(layout.out_sizes)
    if cells > layout.points:
        return False
    if not _stays_inside(layout):
        inside = map(within, layout.expressions, layout.out_sizes)
        layout = layout.derived(mask=all_of([layout.mask, *inside]))
    return distinct_outputs(layout) == cells
