"""From a table of numbers to the layout that made it.

>>> print(infer_offsets([[0, 1, 2], [4, 5, 6]]).form)
(2,3):(4,1)
>>> infer_offsets([0, 2, 4, 6, 8, 11, 12, 14]).breaks
[(5,)]

An exact fit is tried first. Failing that, each stride or basis is taken by majority over the whole
table, so that a few wrong entries cannot hide the layout that the others follow.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tilescope import limits
from tilescope.core.axes import Axis, coordinate_axes, flatten, unflatten
from tilescope.core.fit import Swizzled, fit_strides, swizzles_within
from tilescope.core.layout import Layout, offset_layout
from tilescope.core.strides import Mode, Strides, divisors, find_strides
from tilescope.errors import Error, NotRepresentable, TooLarge
from tilescope.ir.bits import bit_count, from_columns, is_power_of_two
from tilescope.ir.evaluate import Array, tabulate
from tilescope.ir.node import UOp, lookup
from tilescope.ir.simplify import simplify_all

_MOST_BROKEN = 0.25
_SWIZZLES_TRIED_UP_TO = 1 << 13


class Inferred(NamedTuple):
    layout: Layout
    form: str
    """The structure that was found, in a few words or as shape:stride."""
    breaks: list[tuple[int, ...]]
    """The entries that `layout` does not give. With any, it is only the nearest layout."""


def infer_offsets(offsets: ArrayLike) -> Inferred:
    table = _integers(offsets)
    axes = coordinate_axes(table.shape)
    value, form, breaks = _fitted(table, [axis.variable for axis in axes])
    return Inferred(offset_layout(axes, value), form, breaks)


def infer_coordinates(
    in_axes: Sequence[Axis], shape: Sequence[int], coordinates: Sequence[Array]
) -> Inferred:
    """A layout from `in_axes` to a tile, given one table for each coordinate; -1 is unknown."""
    # First coordinate fastest, as CuTe counts the elements of a tile.
    table = np.ravel_multi_index(tuple(coordinates), shape, "clip", "F")
    table = _integers(np.where(coordinates[0] < 0, -1, table))
    value, form, breaks = _fitted(table, [axis.variable for axis in in_axes])
    expressions = simplify_all(unflatten(value, shape[::-1])[::-1])
    return Inferred(Layout(tuple(in_axes), coordinate_axes(shape), expressions), form, breaks)


def _integers(values: ArrayLike) -> Array:
    try:
        table = np.asarray(values)
    except ValueError:
        raise Error("the rows of the table have different lengths") from None
    if not table.size or not table.ndim:
        raise Error("the table has no entries")
    if table.size > limits.INVERSE_POINTS:
        raise TooLarge(f"{table.size:,} entries are past the limit of {limits.INVERSE_POINTS:,}")
    if table.dtype.kind not in "iuf":
        raise Error("a table of offsets holds integers of up to 53 bits")
    wide = table.astype(np.float64)
    if (bad := np.argwhere((wide != np.round(wide)) | ~(abs(wide) < 2**53))).size:
        place = tuple(bad[0].tolist())
        raise Error(f"entry {place} is {table[place]}, which is no integer of up to 53 bits")
    return table.astype(np.int64)


def _fitted(table: Array, variables: Sequence[UOp]) -> tuple[UOp, str, list[tuple[int, ...]]]:
    if exact := _exact(table, variables):
        return *exact, []
    candidates = [(int((guess != table).sum()), guess) for guess in _by_majority(table)]
    wrong, nearest = min(candidates, key=lambda candidate: candidate[0])
    if wrong > table.size * _MOST_BROKEN or not (fit := _exact(nearest, variables)):
        raise NotRepresentable(
            "no layout made of strides, padding, swizzles or F2 bases comes near this table",
            hint="check that the table is whole, and give its shape with --shape if it is flat",
        )
    return *fit, [tuple(place) for place in np.argwhere(nearest != table).tolist()]


def _exact(table: Array, variables: Sequence[UOp]) -> tuple[UOp, str] | None:
    position = flatten(variables, table.shape)
    fit = fit_strides(lookup(table, position), variables)
    if fit and len(fit.swizzles) <= 1:
        return fit.offset(variables), str(fit)
    if (linear := _linear_by_majority(table, variables)) is not None and np.array_equal(
        tabulate([linear], variables)[0], table
    ):
        return linear, "F2 bases"
    # Padding applied last keeps the order of the offsets, so their ranks show what was padded.
    ordered = np.sort(table, axis=None)
    if (np.diff(ordered) > 0).all() and ordered[-1] - ordered[0] >= table.size:
        dense = Axis("dense", table.size).variable
        padding = find_strides(lookup(ordered, dense), [dense])
        if padding and (inner := _exact(np.searchsorted(ordered, table), variables)):
            return padding.offset([inner[0]]), f"{inner[1]}, then padded as {Swizzled(padding)}"
    return None


def _commonest(values: Array) -> int:
    found, counts = np.unique(values, return_counts=True)
    return int(found[counts.argmax()])


def _by_majority(table: Array) -> Iterator[Array]:
    """The tables of the likeliest layouts of each kind."""
    variables = [axis.variable for axis in coordinate_axes(table.shape)]
    yield _strided_by_majority(table)
    if (linear := _linear_by_majority(table, variables)) is not None:
        yield tabulate([linear], variables)[0]
    if table.size <= _SWIZZLES_TRIED_UP_TO and table.min() >= 0:
        # Wrong entries may be wild, so the width comes from the bulk of the table.
        for swizzle in swizzles_within(min(int(np.median(table)).bit_length() + 1, 16)):
            if swizzle.shift > 0:
                yield swizzle(_strided_by_majority(swizzle(table)))


def _strided_by_majority(table: Array) -> Array:
    modes = tuple(_modes_by_majority(np.moveaxis(table, axis, 0)) for axis in range(table.ndim))
    index = np.indices(table.shape, sparse=True)
    offsets: Array = np.broadcast_to(Strides(0, modes).at(index), table.shape)
    return offsets + _commonest(table - offsets)


def _modes_by_majority(lines: Array) -> tuple[Mode, ...]:
    """The digits of the first axis. A digit ends where most steps stop being its stride."""
    modes = []
    while len(lines) > 1:
        steps = np.diff(lines, axis=0)
        stride = _commonest(steps[::2])
        sizes = divisors(len(lines))[1:-1]
        size = next((n for n in sizes if (steps[n - 1 :: n] != stride).mean() > 0.5), len(lines))
        modes.append(Mode(size, stride))
        lines = lines.reshape(len(lines) // size, -1)
    return tuple(modes)


def _linear_by_majority(table: Array, variables: Sequence[UOp]) -> UOp | None:
    if not is_power_of_two(table.size) or np.median(table) < 0:
        return None
    pairs = (table.reshape(-1, 2, 1 << bit) for bit in range(bit_count(table.size)))
    columns = [max(_commonest(pair[:, 0] ^ pair[:, 1]), 0) for pair in pairs]
    linear = from_columns(variables[::-1], columns)
    constant = _commonest(table ^ tabulate([linear], variables)[0])
    return linear ^ constant if constant else linear
