"""What TileLang source may call. A buffer that the text does not allocate is the options'."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

from tilescope.core.dtypes import DType, dtype_named, find_dtype
from tilescope.dialects.document import Options
from tilescope.dialects.tilelang import methods, swizzles
from tilescope.dialects.tilelang.forward import ForwardMap
from tilescope.dialects.tilelang.indices import FUNCTIONS, operate
from tilescope.dialects.tilelang.swizzles import TileBuffer
from tilescope.errors import CannotTell, Error, Missing
from tilescope.interpreter.values import (
    Callback,
    Free,
    Vocabulary,
    describe,
    integers,
    require,
    symbolic,
)

_OF_BUFFERS: dict[str, Callable[..., ForwardMap]] = {
    "make_swizzled_layout": swizzles.general,
    "make_wgmma_swizzled_layout": swizzles.wgmma,
    "make_tcgen05mma_swizzled_layout": swizzles.tcgen05,
    "make_volta_swizzled_layout": swizzles.volta,
    "make_mma_swizzle_layout": swizzles.mma,
    "make_full_bank_swizzled_layout": partial(swizzles.banked, 128),
    "make_half_bank_swizzled_layout": partial(swizzles.banked, 64),
    "make_quarter_bank_swizzled_layout": partial(swizzles.banked, 32),
    "make_linear_layout": swizzles.linear,
    "make_fully_replicated_layout_fragment": lambda buffer, threads: methods.fragment(
        buffer.shape, None, lambda *index: index[-1] if threads > 1 else 0, threads
    ),
}
_CONSTRUCTORS: dict[str, Callback] = {
    "Layout": methods.layout,
    "Fragment": methods.fragment,
    "PartialFragment": methods.partial_fragment,
    "make_gemm_fragment_8x8": lambda: methods.eight_by_eight(transposed=False),
    "make_gemm_fragment_8x8_transposed": lambda: methods.eight_by_eight(transposed=True),
}
MAKERS = frozenset([*_CONSTRUCTORS, *_OF_BUFFERS])
_NAMESPACES = ("T", "tl", "tilelang", "language", "layout", "intrinsics", "tvm", "tir", "tirx")


def _not_followed(forward: ForwardMap) -> None:
    raise CannotTell("this method rests on TVM's analysis", hint="paste what print(layout) shows")


METHODS: dict[str, Callback] = {
    "repeat": methods.repeat,
    "replicate": methods.replicate,
    "expand": methods.expand,
    "reshape": methods.reshape,
    "inverse": _not_followed,
    "condense_rep_var": _not_followed,
}


def vocabulary(options: Options) -> Vocabulary:
    @symbolic
    def allocate(shape: Any, dtype: Any, name: Any = None, scope: Any = None) -> TileBuffer:
        require([shape, *([] if options.dtype else [dtype])])
        sizes = integers([shape] if isinstance(shape, int) else shape, "the shape")
        return TileBuffer(sizes, options.dtype or dtype_named(dtype))

    def fallback(name: str) -> Any:
        if name.endswith(".shape"):
            return _unallocated(name.removesuffix(".shape"), options).shape
        if name.endswith(".dtype"):
            return options.dtype
        return find_dtype(name) if re.fullmatch(r"float|(b?float|u?int)\d\w*", name) else None

    return Vocabulary(
        functions={
            **FUNCTIONS,
            **_CONSTRUCTORS,
            **{name: _of_buffer(make, options) for name, make in _OF_BUFFERS.items()},
            "alloc_shared": allocate,
            "alloc_fragment": allocate,
            "alloc_local": allocate,
            "decl_buffer": allocate,
            "DataType": dtype_named,
            "dtype": dtype_named,
        },
        methods={ForwardMap: METHODS, TileBuffer: {"[]": symbolic(lambda buffer, part: buffer)}},
        attributes={
            TileBuffer: {
                "shape": lambda buffer: buffer.shape,
                "dtype": lambda buffer: buffer.dtype,
            },
            DType: {"bits": lambda dtype: dtype.bits},
        },
        namespaces=_NAMESPACES,
        fallback=fallback,
        operate=operate,
    )


def _unallocated(name: str, options: Options) -> TileBuffer:
    if options.shape is None:
        hint = "paste its T.alloc_shared too, or give --shape and --dtype"
        raise Missing(f"the shape of {name} is not known", hint=hint, option="shape")
    return TileBuffer(options.shape, options.dtype)


def _of_buffer(make: Callable[..., ForwardMap], options: Options) -> Callback:
    @symbolic
    def made(buffer: Any, *arguments: Any, **keywords: Any) -> ForwardMap:
        require([*arguments, *keywords.values()])
        if isinstance(buffer, Free):
            buffer = _unallocated(buffer.name, options)
        elif isinstance(buffer, int) and arguments:  # Until 0.1.7: rows, columns and bits.
            rows, columns, *bits = integers([buffer, *arguments], "the sizes")
            dtype = dtype_named(f"u{bits[0]}") if bits else None
            buffer, arguments = TileBuffer((rows, columns), dtype), ()
        elif not isinstance(buffer, TileBuffer):
            raise Error(f"expected a buffer, not {describe(buffer)}")
        return make(buffer, *arguments, **keywords)

    return made
