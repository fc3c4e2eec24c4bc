"""Tensors of values: reading them through a layout, printing them and comparing them."""

from typing import Any

from tilescope.dialects import as_layout
from tilescope.dialects.document import Options
from tilescope.errors import Missing
from tilescope.tensors import tensor as data
from tilescope.tensors.diff.compare import Diff, compare
from tilescope.tensors.tables import format_tables


class Tensor(data.Tensor):
    """A flat buffer read through any storage layout; or an array, through its own strides.

    `dtype` says what raw bits mean: a uint16 array as `bf16`, or bytes as packed `f4`.
    """

    def __init__(self, buffer: Any, layout: Any = None, *, dtype: Any = None) -> None:
        super().__init__(buffer, None if layout is None else as_layout(layout), dtype=dtype)


def format_tensors(
    *tensors: Any,
    select: Any = None,
    precision: int = 3,
    hex: bool = False,
    mark: bool = False,
    color: bool = False,
    width: int | None = None,
    height: int | None = None,
) -> str:
    """Labelled tables, one for each leading index; several tensors are zipped as `a/b`.

    `select` holds an int or a slice for each axis, or is a filter such as "[:, 3, 1:4]". `mark`
    flags cells that differ, with `*` or with `color`. `width` and `height` elide to fit.
    """
    return format_tables(
        [data.as_tensor(tensor) for tensor in tensors], select, precision=precision, hex=hex,
        mark=mark, color=color, width=width, height=height,
    )  # fmt: skip


def diff(
    got: Any,
    want: Any,
    *,
    rtol: float | None = None,
    atol: float | None = None,
    layout: Any = None,
    equal_nan: bool = False,
) -> Diff:
    """Compare and explain. Tolerances default by dtype; a layout with no shape takes `got`'s."""
    ours, theirs = data.as_tensor(got), data.as_tensor(want)
    try:
        layout = None if layout is None else as_layout(layout)
    except Missing as missing:
        if missing.option != "shape":
            raise
        layout = as_layout(layout, Options(shape=ours.shape))
    return compare(ours, theirs, rtol=rtol, atol=atol, equal_nan=equal_nan, layout=layout)
