"""The layout classes of CUTLASS 2, `cutlass::layout::RowMajor` and its kin.

>>> tile = Named("TensorOpMultiplicand", (16, 64)).layout((64, 8))
>>> [tile(0, row) for row in range(3)], tile.outputs
([(0,), (72,), (144,)], {'offset': 512})

Each class is a function of a coordinate and of strides, a rule for packed strides, and a
capacity. CUTLASS never checks that the function stays inside the capacity, and with a small
extent many do not.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from tilescope.core.axes import Axis, Role
from tilescope.core.dtypes import find_dtype
from tilescope.core.layout import Layout
from tilescope.errors import Error
from tilescope.ir.node import UOp, total
from tilescope.ir.simplify import simplify_all

Sizes = Sequence[int]
_PITCH, _MATRIX = ("contiguous", "strided"), ("row", "col")


class ClassTemplate(NamedTuple):
    """A class template. Its functions take the template arguments last."""

    about: str
    axes: tuple[str, ...]
    parameters: tuple[str, ...]
    offset: Callable[..., UOp]
    """Of (coordinate, strides)."""
    packed: Callable[..., Sizes]
    """The strides, of (extent)."""
    capacity: Callable[..., int]
    """Of (extent, strides)."""
    bits: int = 0
    """The element width, unless the first parameter is `ElementSize`."""


def _swizzled(c: UOp, s: UOp, pitch: int, bits: int, crosswise: int) -> UOp:
    """Short rows share a line of eight 16-byte slots, and the line's number permutes them."""
    vector = 128 // bits
    rows = 8 * vector // crosswise
    if not 1 <= rows <= 8:
        raise Error(
            f"Crosswise = {crosswise} must span 16 to 128 bytes: "
            f"from {vector} to {8 * vector} elements of {bits} bits"
        )
    slots, line = 8 // rows, s // rows
    slot = (c // vector % slots + s % rows * slots) ^ line % max(slots, 4)
    return line * (rows * pitch) + (c // (vector * slots) * 8 + slot) * vector + c % vector


def _congruous(c: UOp, s: UOp, pitch: int, bits: int, crosswise: int) -> UOp:
    if bits == 32:  # Specialised for tf32, which is read without ldmatrix.
        return s * pitch + (c ^ s % 4 * 8)
    return _swizzled(c, s, pitch, bits, crosswise)


def _congruous_64(c: UOp, s: UOp, pitch: int) -> UOp:
    row = c // 2 % 4
    return (s // 4 * 4 + row) * pitch + c // 16 * 16 + c % 2 * 8 + (row ^ s % 4) * 2 + c // 8 % 2


def _crosswise_64(c: UOp, s: UOp, pitch: int) -> UOp:
    column = (c // 8 % 2 ^ s % 2) * 8 + c % 4 * 2 + (s // 8 % 2 ^ c // 4 % 2)
    return (c // 4 * 4 + s // 2 % 4) * pitch + s // 16 * 16 + column


def _crosswise_128(c: UOp, s: UOp, pitch: int) -> UOp:
    return (c // 4 * 4 + s // 2 % 4) * pitch + s // 8 * 8 + (c % 8 ^ s % 2 * 4)


def _volta(c: UOp, s: UOp, pitch: int, bits: int, operand: str = "A") -> UOp:
    """In a tile of 8 vectors by 4 rows, two bits of the vector's number trade with the row."""
    vector = 128 // bits
    slot = c // vector % 8
    row, half = (slot // 2, slot % 2) if operand == "A" else (slot % 4, slot // 4)
    column = c // (8 * vector) * 8 + half * 4 + (row ^ s % 4)
    return (s // 4 * 4 + row) * pitch + column * vector + c % vector


def _volta_crosswise(c: UOp, s: UOp, pitch: int, bits: int, _k_block: int) -> UOp:
    if bits > 64:
        raise Error(f"an element of {bits} bits does not fit this layout's 64-bit access")
    vector = 64 // bits
    column = s // 16 * 16 + s % 4 * 4 + (s // 4 % 4 ^ s // 16 % 2 * 2 ^ c // (2 * vector) % 4)
    return (c // vector * pitch + column) * vector + c % vector


def _pitched(
    about: str, function: Callable[..., UOp], parameters: str = "", bits: int = 0
) -> ClassTemplate:
    """A class with one stride, which holds a row of contiguous elements when packed."""
    return ClassTemplate(
        about,
        _PITCH,
        tuple(parameters.split()),
        lambda at, strides, *arguments: function(*at, *strides, *arguments),
        lambda extent, *_: extent[:1],
        lambda extent, strides, *_: extent[1] * strides[0],
        bits,
    )


def _across(extent: Sizes, *_: int) -> Sizes:
    return extent[1:]


def _column_major(family: ClassTemplate, about: str = "") -> ClassTemplate:
    return family._replace(about=about or f"{family.about}, as (row, col)", axes=_MATRIX)


def _row_major(family: ClassTemplate, about: str = "") -> ClassTemplate:
    return _column_major(family, about)._replace(
        offset=lambda at, *rest: family.offset(at[::-1], *rest),
        packed=lambda extent, *rest: family.packed(extent[::-1], *rest),
        capacity=lambda extent, *rest: family.capacity(extent[::-1], *rest),
    )


def _images(axes: str, order: str) -> ClassTemplate:
    """A tensor whose axes lie in `order` from the fastest, with a stride for all but that one."""
    places = [axes.index(axis) for axis in order]
    return ClassTemplate(
        f"a tensor with {order[0]} contiguous, and a stride for each of {', '.join(order[1:])}",
        tuple(axes),
        (),
        lambda at, strides: total(at[i] * s for i, s in zip(places, (1, *strides), strict=True)),
        lambda extent: [math.prod(extent[i] for i in places[:n]) for n in range(1, len(places))],
        lambda extent, strides: extent[0] * strides[-1],
    )


_OP, _VOLTA, _SIZED = "TensorOpMultiplicand", "VoltaTensorOpMultiplicand", "ElementSize Crosswise"
_LINEAR = _pitched("rows of contiguous elements, a stride apart", lambda c, s, pitch: s * pitch + c)
_INTERLEAVED = ClassTemplate(
    "",
    _MATRIX,
    ("Interleave",),
    lambda at, strides, n: at[1] // n * strides[0] + at[0] * n + at[1] % n,
    lambda extent, n: [extent[0] * n],
    lambda extent, strides, n: -(-extent[1] // n) * strides[0],
)
# Each of these also has a RowMajor and a ColumnMajor form.
_OPERANDS = {
    f"{_OP}Congruous": _pitched("swizzled, M or N contiguous", _congruous, _SIZED),
    f"{_OP}Crosswise": _pitched("swizzled, K contiguous", _swizzled, _SIZED),
    f"{_OP}Congruous64b": _pitched("f64, M or N contiguous", _congruous_64, bits=64),
    f"{_OP}64bCrosswise": _pitched("f64, K contiguous", _crosswise_64, bits=64),
    f"{_OP}Congruous128b": _pitched(
        "complex f64, M or N contiguous", partial(_volta, bits=128), bits=128
    ),
    f"{_OP}Crosswise128x4": _pitched("complex f64, K contiguous", _crosswise_128, bits=128),
    f"{_VOLTA}Congruous": _pitched("Volta's A, M contiguous", _volta, "ElementSize"),
    f"{_VOLTA}BCongruous": _pitched(
        "Volta's B, N contiguous", partial(_volta, operand="B"), "ElementSize"
    ),
    f"{_VOLTA}Crosswise": _pitched(
        "Volta's A or B, K contiguous", _volta_crosswise, "ElementSize KBlock"
    )._replace(capacity=lambda extent, strides, *_: extent[0] * strides[0], packed=_across),
}
# The matrix forms of these two pack along the other axis than the bare class does.
_MATRIX_BASES = _OPERANDS | {
    name: _OPERANDS[name]._replace(packed=_across)
    for name in (f"{_OP}64bCrosswise", f"{_OP}Crosswise128x4")
}
FAMILIES = {
    "PitchLinear": _LINEAR,
    "ColumnMajor": _column_major(_LINEAR, "contiguous columns, a stride apart"),
    "RowMajor": _row_major(_LINEAR, "contiguous rows, a stride apart"),
    "ColumnMajorInterleaved": _column_major(_INTERLEAVED, "groups of columns, interleaved"),
    "RowMajorInterleaved": _row_major(_INTERLEAVED, "groups of rows, interleaved"),
    _OP: _pitched("16-byte vectors swizzled for ldmatrix", _swizzled, _SIZED),
    **_OPERANDS,
    **{f"ColumnMajor{name}": _column_major(base) for name, base in _MATRIX_BASES.items()},
    **{f"RowMajor{name}": _row_major(base) for name, base in _MATRIX_BASES.items()},
    "TensorNHWC": _images("nhwc", "cwhn"),
    "TensorNCHW": _images("nhwc", "whcn"),
    "TensorNDHWC": _images("ndhwc", "cwhdn"),
}


@dataclass(frozen=True)
class Named:
    """A class with its template arguments, and its strides if they are not the packed ones."""

    name: str
    arguments: tuple[int, ...] = ()
    strides: tuple[int, ...] | None = None

    def __post_init__(self) -> None:
        parameters = self.family.parameters
        if len(self.arguments) != len(parameters):
            wanted = f"<{', '.join(parameters)}>" if parameters else "no template arguments"
            raise Error(f"{self.name} takes {wanted}")
        for parameter, value in zip(parameters, self.arguments, strict=True):
            if value < 1 or (parameter == "ElementSize" and value > 128):
                allowed = "1 to 128 bits" if parameter == "ElementSize" else "at least 1"
                raise Error(f"{parameter} of {self.name} must be {allowed}, not {value}")

    @property
    def family(self) -> ClassTemplate:
        return FAMILIES[self.name]

    @property
    def ranks(self) -> tuple[int, int]:
        """Of a coordinate, and of the strides."""
        rank = len(self.family.axes)
        return rank, len(self.family.packed([1] * rank, *self.arguments))

    def strided(self, strides: Sizes) -> "Named":
        if len(strides) != self.ranks[1]:
            raise Error(
                f"the stride of {self} must have rank {self.ranks[1]} (given: {len(strides)})"
            )
        if min(strides) < 0:
            raise Error(f"the stride of {self} must not be negative")
        return replace(self, strides=tuple(strides))

    def layout(self, extent: Sizes) -> Layout:
        """Coordinate to offset. The output's size is the capacity, which offsets may overrun."""
        family = self.family
        if len(extent) != len(family.axes):
            raise Error(
                f"the extent of {self} must have rank {len(family.axes)} (given: {len(extent)})",
                hint=f"its axes are ({', '.join(family.axes)})",
            )
        axes = tuple(Axis(n, size, Role.COORD) for n, size in zip(family.axes, extent, strict=True))
        strides = self.strides or family.packed(extent, *self.arguments)
        offset = family.offset([axis.variable for axis in axes], strides, *self.arguments)
        capacity = Axis("offset", family.capacity(extent, strides, *self.arguments), Role.OFFSET)
        bits = self.arguments[0] if "ElementSize" in family.parameters else family.bits
        dtype = find_dtype(f"i{bits}")
        return Layout(axes, (capacity,), simplify_all([offset]), dtype=dtype, name=str(self))

    def __str__(self) -> str:
        return self.name + (f"<{','.join(map(str, self.arguments))}>" if self.arguments else "")
