"""When two layouts differ, name the small change that would make them equal.

Each claim is proved, and none of them makes the layouts count as equal.
"""

from dataclasses import replace
from itertools import permutations

import numpy as np

from tilescope import limits
from tilescope.core.axes import Axis, flatten, shape_text, unflatten
from tilescope.core.compare import same_function
from tilescope.core.fit import Swizzled, fit_strides
from tilescope.core.inverse import inverse
from tilescope.core.layout import Layout
from tilescope.core.strides import find_strides
from tilescope.core.views import kind_of
from tilescope.errors import CannotTell, Error, TooLarge
from tilescope.ir.evaluate import Array, at
from tilescope.ir.node import ONE

_MOST_PERMUTED_AXES = 4


def near_miss(a: Layout, b: Layout) -> str | None:
    """`a` and `b` are in the view that they share, and are known to differ."""
    if not a.points or not b.points:
        return None
    if _same(a, b):
        return "only the elements' width differs: counted in elements, they are the same"
    holds_elements = kind_of(a) == "distribution"
    own = (_other_registers, _other_copies) if holds_elements else (_reshaped, _swizzle_units)
    for test in (_transposed, _shifted, *own):
        try:
            if found := test(a, b):
                return found
        except (CannotTell, TooLarge):
            continue
    return None


def _same(a: Layout, b: Layout) -> bool:
    return same_function(a, b).status == "proved"


def _transposed(a: Layout, b: Layout) -> str | None:
    on_outputs = kind_of(a) != "storage"
    rank = len(b.out_axes if on_outputs else b.in_axes)
    for order in list(permutations(range(rank)))[1:] if rank <= _MOST_PERMUTED_AXES else ():
        if on_outputs:
            turned = b.derived(expressions=tuple(b.expressions[i] for i in order))
        else:
            turned = b.derived(in_axes=tuple(b.in_axes[i] for i in order))
        if _same(a, turned):
            how = "swapped" if rank == 2 else f"taken in the order {order}"
            return f"transposed: they are equal with the second one's coordinates {how}"
    return None


def _shifted(a: Layout, b: Layout) -> str | None:
    if a.in_sizes != b.in_sizes or len(a.out_axes) != len(b.out_axes):
        return None
    starts = (at(x.expressions, dict.fromkeys(x.variables, 0)) for x in (a, b))
    shifts = [second - first for first, second in zip(*starts, strict=True)]
    moved = tuple(value + shift for value, shift in zip(a.expressions, shifts, strict=True))
    if not any(shifts) or not _same(a.derived(expressions=moved), b):
        return None
    amounts = [
        f"{shift:+} in {name}" for name, shift in zip(b.outputs, shifts, strict=True) if shift
    ]
    return f"shifted: the second is the first with {', '.join(amounts)}"


def _reshaped(a: Layout, b: Layout) -> str | None:
    if a.in_sizes == b.in_sizes or a.points != b.points:
        return None
    flat = Axis("index", a.points)
    for order, step in (("row-major", 1), ("column-major", -1)):
        x, y = (
            layout.reindexed([flat], unflatten(flat.variable, layout.in_sizes[::step])[::step])
            for layout in (a, b)
        )
        if _same(x, y):
            shapes = f"{shape_text(a.in_sizes)} and {shape_text(b.in_sizes)}"
            return f"reshaped: {shapes} give the same offsets, counted in {order} order"
    return None


def _swizzle_units(a: Layout, b: Layout) -> str | None:
    for one, other, names in ((a, b, ("first", "second")), (b, a, ("second", "first"))):
        if one.in_sizes != other.in_sizes or one.mask is not ONE or len(one.out_axes) != 1:
            return None
        searchable = one.bases is not None or one.points <= limits.INVERSE_POINTS
        fit = fit_strides(one.expressions[0], one.variables) if searchable else None
        if fit is None or len(fit.swizzles) != 1:
            continue
        if find_strides(other.expressions[0], other.variables):
            return None  # A swizzle too high to act on this tile is no swizzle in other units.
        known = a.dtype or b.dtype
        for step in range(1, 5):
            if known and known.bits != 8 << step:
                continue
            try:
                in_bytes = replace(fit.swizzles[0], base=fit.swizzles[0].base + step)
            except Error:
                break
            offset = Swizzled(fit.strides, (in_bytes,)).offset(one.variables)
            if _same(one.derived(expressions=(offset,)), other):
                return (
                    f"bytes against elements: the {names[1]} applies {in_bytes} to element "
                    f"offsets; applied to the byte offsets of {1 << step}-byte elements "
                    f"(--swizzle bytes) it is the {names[0]}"
                )
    return None


def _held(layout: Layout, sizes: list[int]) -> Array:
    """For each thread, its elements in ascending order; -1 for a register that holds none."""
    flat = layout.derived(
        out_axes=(Axis("element", 1),), expressions=(flatten(layout.expressions, sizes),)
    )
    elements = np.where(layout.valid(), flat.table()[0], -1)
    return np.sort(elements.reshape(layout.in_sizes[0], -1).T, axis=1)


def _other_registers(a: Layout, b: Layout) -> str | None:
    if a.in_sizes[1:] != b.in_sizes[1:] or len(a.out_axes) != len(b.out_axes):
        return None
    if max(a.points, b.points) > limits.INVERSE_POINTS:
        return None
    sizes = [max(x.hi, y.hi) + 1 for x, y in zip(a.expressions, b.expressions, strict=True)]
    first, second = _held(a, sizes), _held(b, sizes)
    if np.array_equal(first, second):
        return "another register order: every thread holds the same elements"
    if all(set(x) == set(y) for x, y in zip(first.tolist(), second.tolist(), strict=True)):
        return (
            "the same up to replication: every thread holds the same elements, "
            "but some of them in more registers"
        )
    return None


def _other_copies(a: Layout, b: Layout) -> str | None:
    if _same(inverse(a), inverse(b)):
        return (
            "the same up to replication: every element has the same first owner, "
            "and only the copies differ"
        )
    return None
