"""Helpers of CUTLASS and QuACK that regroup an accumulator's modes.

An accumulator is (values of one instruction, instructions down, instructions across, ...). Its
values run along a row in pairs, then down to a second row, and in a wgmma then on along the row.

>>> from tilescope.dialects.cute.algebra.layout import Pointer, static_layout
>>> print(_rows_and_columns(CuteTensor(Pointer(), static_layout(((2, 2), 3, 4)))))
((_2,_3),(_2,_4)):((_2,_4),(_1,_12))
"""

from typing import Any

from tilescope.dialects.cute.algebra import modes
from tilescope.dialects.cute.algebra.layout import (
    CuteLayout,
    CuteTensor,
    concatenate,
    domain_of,
    static_layout,
    with_domain,
)
from tilescope.dialects.cute.algebra.tensors import as_tensor
from tilescope.dialects.cute.algebra.tiling import logical_divide
from tilescope.dialects.cute.dsl.values import Functions


def _modes(tensor: Any) -> tuple[CuteLayout, ...]:
    return domain_of(as_tensor(tensor)).modes


def _regrouped(tensor: CuteTensor, *parts: CuteLayout) -> CuteTensor:
    result: CuteTensor = with_domain(tensor, concatenate(*parts))
    return result


def _whole_tile(tensor: Any) -> CuteTensor:
    """For tcgen05, where one instruction's values are already (rows, columns)."""
    one, down, across, *rest = _modes(tensor)
    return _regrouped(tensor, concatenate(one[0], down), concatenate(one[1], across), *rest)


def _rows_and_columns(acc: Any, transpose: Any = False) -> CuteTensor:
    one, down, across, *rest = _modes(acc)
    pair, rows, *further = one.modes
    sides = concatenate(rows, down), concatenate(pair, *further, across)
    return _regrouped(acc, *(sides[::-1] if transpose else sides), *rest)


def _as_operand(acc: Any) -> CuteTensor:
    """Two groups of eight columns make the K of the next instruction."""
    one, down, across = _modes(acc)
    pair, rows, *further = one.modes
    groups = further[0] if further else across
    taken, left = logical_divide(groups, static_layout(2 - (groups.size % 2 and one.rank == 3)))
    steps = concatenate(left, across) if further else left
    return _regrouped(acc, concatenate(pair, rows, taken), down, steps)


FUNCTIONS: Functions = {
    f"{package}transform_partitioned_tensor_layout": _whole_tile for package in ("", "gemm.sm100.")
}
QUACK: Functions = {
    "select": lambda a, mode: modes.select(as_tensor(a), *mode),
    "transpose_view": lambda a: modes.select(a, 1, 0, *range(2, domain_of(a).rank)),
    **dict.fromkeys(["reshape_acc_to_mn", "make_acc_tensor_mn_view"], _rows_and_columns),
    "reshape_acc_to_frgA": _as_operand,
}
