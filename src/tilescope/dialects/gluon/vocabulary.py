"""What Gluon text may call: the layout classes, and the few functions that give one a shape."""

import math
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from tilescope.core.dtypes import DType, find_dtype
from tilescope.dialects.triton.encodings.constructors import CONSTRUCTORS, UNDECIDED, construct
from tilescope.dialects.triton.encodings.encoding import (
    Encoding,
    Vector,
    checked,
    cluster_bases,
    permutation,
    sizes,
)
from tilescope.dialects.triton.encodings.memory import SWIZZLE_ROWS
from tilescope.dialects.triton.encodings.tile import Tile, per_cta
from tilescope.errors import Error
from tilescope.interpreter.program import Vocabulary, describe, integer, integers, symbolic
from tilescope.interpreter.values import require

NAMESPACES = (
    "gl", "ttgl", "tl", "triton", "experimental", "gluon", "language", "amd", "nvidia", "ampere",
    "hopper", "blackwell", "rubin", "cdna5", "gfx1250", "mbarrier",
)  # fmt: skip


class LayoutClass:
    def __init__(self, name: str) -> None:
        self.name = name


class PaddedClass(LayoutClass):
    pass


class SharedClass(LayoutClass):
    pass


class Shaped(NamedTuple):
    """A tensor or buffer that the text makes."""

    encoding: Encoding
    shape: Vector
    dtype: DType | None = None


def _with_identity_for(
    _: PaddedClass, interval_padding_pairs: Any, shape: Any, order: Any, cga_layout: Any = ()
) -> Encoding:
    shape, order = checked("shape", sizes, shape), checked("order", permutation, order)
    cluster = checked("cga_layout", cluster_bases, cga_layout)
    if any(len(other) != len(shape) for other in (order, *cluster)):
        raise Error("shape, order and cga_layout must be for the same rank")
    if not cluster:
        given = {"padding": interval_padding_pairs, "order": order, "shape": shape}
        return Encoding("padded_shared", given)
    tile = Tile(len(shape), "offset", "block").fit(order, shape, cluster)
    return Encoding("padded_shared", {"padding": interval_padding_pairs, **tile.bases})


def _get_default_for(
    _: SharedClass,
    block_shape: Any,
    dtype: Any,
    transposed: bool = False,
    fp4_padded: bool = False,
    cga_layout: Any = None,
) -> Shaped:
    """The widest swizzle that the contiguous dimension fills."""
    shape = checked("block_shape", sizes, block_shape)
    if not isinstance(dtype, DType):
        raise Error(f"dtype must be a type such as gl.float16, not {describe(dtype)}")
    share = per_cta(shape, checked("cga_layout", cluster_bases, cga_layout or ()))
    contiguous = share[0 if transposed else -1]
    width = min(contiguous * (1 + fp4_padded) * dtype.bits // 8, 128)
    if width < 32 or math.prod(share) // contiguous < SWIZZLE_ROWS:
        width = 0
    arguments = (width, dtype.bits, len(shape), transposed, fp4_padded, cga_layout)
    return Shaped(construct("NVMMASharedLayout", arguments, {}), shape, dtype)


def _shaped(layout: Any, shape: Any, dtype: Any = None) -> Shaped:
    """An element type that the text does not give, such as `ptr.dtype`, is simply left out."""
    require([layout, shape])
    encoding = _encoding(layout)
    whole = integers(shape, "the shape")
    if encoding.family != "distributed":
        whole = whole[-(encoding.rank or 0) :]  # One buffer of a ring.
    return Shaped(encoding, whole, dtype if isinstance(dtype, DType) else None)


def _encoding(layout: Any) -> Encoding:
    encoding = layout.encoding if isinstance(layout, Shaped) else layout
    if not isinstance(encoding, Encoding):
        raise Error(f"expected a layout, not {describe(layout)}")
    return encoding


def _arange(start: Any, end: Any, layout: Any) -> Shaped:
    return _shaped(layout, [integer(end, "end") - integer(start, "start")], find_dtype("i32"))


def _allocate(element_ty: Any, shape: Any, layout: Any, value: Any = None) -> Shaped:
    return _shaped(layout, shape, element_ty)


def vocabulary(dtype: DType | None) -> Vocabulary:
    def called(kind: LayoutClass, /, *positional: Any, **keywords: Any) -> Encoding:
        given = {key: _unshaped(value) for key, value in keywords.items()}
        return construct(kind.name, list(map(_unshaped, positional)), given, dtype)

    kinds = {"PaddedSharedLayout": PaddedClass, "NVMMASharedLayout": SharedClass}
    return Vocabulary(
        functions={**_SHAPING, **dict.fromkeys(TRANSPARENT, lambda value: value)},
        constants={n: kinds.get(n, LayoutClass)(n) for n in (*CONSTRUCTORS, *UNDECIDED)},
        methods={
            LayoutClass: {"()": called},
            PaddedClass: {"with_identity_for": _with_identity_for},
            SharedClass: {"get_default_for": _get_default_for},
        },
        attributes={DType: {"primitive_bitwidth": lambda dtype: dtype.bits}},
        namespaces=NAMESPACES,
        fallback=lambda name: (
            find_dtype(name) if re.fullmatch(r"(b?float|u?int)\d\w*", name) else None
        ),
    )


def _unshaped(value: Any) -> Any:
    return value.encoding if isinstance(value, Shaped) else value


_SHAPING: dict[str, Callable[..., Shaped]] = {
    "to_linear_layout": lambda layout, shape: _shaped(layout, shape),
    "arange": _arange,
    "zeros": symbolic(lambda shape, dtype, layout: _shaped(layout, shape, dtype)),
    "full": symbolic(lambda shape, value, dtype, layout: _shaped(layout, shape, dtype)),
    "allocate_shared_memory": symbolic(_allocate),
    "allocate_tensor_memory": symbolic(_allocate),
}
MAKERS = (*_SHAPING, "with_identity_for", "get_default_for")
"""Functions that give a layout, if they are given one or belong to a layout class."""
TRANSPARENT = ("constexpr", "static_print", "print")
