"""Buffers in shared and tensor memory, their views, and the descriptors that fill them."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from tilescope.core.dtypes import DType, find_dtype
from tilescope.dialects.gluon.layouts import barrier_layout
from tilescope.dialects.gluon.tensors import converted, tensor
from tilescope.dialects.gluon.values import (
    Allocated,
    Descriptor,
    Distributed,
    MadeLayout,
    dtype_of,
    encoding_of,
    known_sizes,
    sizes_of,
    why_unknown,
)
from tilescope.dialects.triton.encodings import derived
from tilescope.dialects.triton.encodings.encoding import checked, permutation, sizes
from tilescope.dialects.triton.encodings.operands import tensor_memory_registers
from tilescope.errors import CannotTell, Error
from tilescope.interpreter.values import integer, known

Setting = Callable[[str], int]
"""Gives `num_warps` or `num_ctas`, for the code that is being evaluated."""


def _allocator(family: str) -> Callable[..., Allocated]:
    def allocate(element_ty: Any, shape: Any, layout: Any, value: Any = None) -> Allocated:
        return Allocated(encoding_of(layout, family), sizes_of(shape), dtype_of(element_ty))

    return allocate


def _buffer_type(element_ty: Any, shape: Any, layout: Any, alloc_shape: Any) -> Allocated:
    own, whole = sizes_of(shape), sizes_of(alloc_shape)
    is_whole = whole[-len(own) :] == own
    return Allocated(encoding_of(layout), own, dtype_of(element_ty), None if is_whole else whole)


def _index(buffer: Allocated, index: Any) -> Allocated:
    if len(buffer.sizes) <= len(buffer.laid_out) or buffer.whole:
        raise CannotTell("index is followed for a ring of whole buffers")
    return replace(buffer, sizes=buffer.sizes[1:])


def _slice(buffer: Allocated, start: Any, length: Any, dim: Any = None) -> Allocated:
    dim = int(buffer.encoding.family == "tensor memory") if dim is None else known(dim)
    own = list(buffer.sizes)
    own[dim] = why_unknown(length) or integer(length, "the length")
    part = replace(buffer, sizes=tuple(own))
    if part.laid_out == buffer.laid_out:
        return part
    return replace(part, whole=buffer.whole or buffer.sizes)


def _permute(buffer: Allocated, order: Any) -> Allocated:
    order = checked("the order", permutation, known(order))
    if len(order) != len(buffer.sizes) or buffer.laid_out != buffer.sizes:
        raise Error("the order must name each dimension of one buffer")
    is_free = derived.permutes_by_parameters(buffer.encoding, order)
    whole = buffer.whole and buffer.whole[-len(order) :]
    shape = () if is_free else known_sizes(whole or buffer.sizes)
    return Allocated(
        derived.permuted(buffer.encoding, shape, order),
        tuple(buffer.sizes[dim] for dim in order),
        buffer.dtype,
        whole and tuple(whole[dim] for dim in order),
    )


def _reshape(buffer: Allocated, shape: Any) -> Allocated:
    if buffer.whole or buffer.laid_out != buffer.sizes:
        raise CannotTell("reshape is followed for one whole buffer")
    new = checked("the shape", sizes, known(shape))
    return Allocated(derived.reshaped(buffer.encoding, buffer.shape, new), new, buffer.dtype)


def _reinterpret(
    buffer: Allocated, dtype: Any = None, shape: Any = None, layout: Any = None
) -> Allocated:
    return Allocated(
        buffer.encoding if layout is None else encoding_of(layout),
        buffer.sizes if shape is None else sizes_of(shape),
        buffer.dtype if dtype is None else dtype_of(dtype),
    )


VIEWS: dict[str, Callable[..., Any]] = {
    "index": _index,
    "slice": _slice,
    "permute": _permute,
    "reshape": _reshape,
    "reinterpret": _reinterpret,
    "_reinterpret": _reinterpret,
}


def loads(setting: Setting) -> dict[str, Callable[..., Any]]:
    def get_reg_layout(
        buffer: Allocated, num_warps: Any = None, instr_variant: Any = "32x32b"
    ) -> MadeLayout:
        if buffer.encoding.family != "tensor memory":
            raise Error("only tensor memory has a register layout of its own")
        warps = setting("num_warps") if num_warps is None else known(num_warps)
        whole = known_sizes((buffer.whole or buffer.sizes)[-2:])
        if len(buffer.sizes) != 2:
            raise Error("one buffer of the ring must be picked with index()")
        encoding = tensor_memory_registers(
            buffer.encoding, buffer.shape, whole, buffer.element.bits,
            integer(warps, "num_warps"), known(instr_variant),
        )  # fmt: skip
        return MadeLayout(encoding, buffer.shape, buffer.dtype)

    def load(buffer: Allocated, layout: Any = None) -> Distributed:
        return converted(buffer, get_reg_layout(buffer) if layout is None else layout)

    return {
        "get_reg_layout": get_reg_layout,
        "load": load,
        "gather": lambda buffer, indices, axis: replace(tensor(indices), dtype=buffer.dtype),
    }


def descriptor(
    base: Any, shape: Any, strides: Any, block_shape: Any, layout: Any, *_: Any, **__: Any
) -> Descriptor:
    """The element type is the tensor's. Only its width is known, and only for TMA."""
    encoding = encoding_of(layout, "shared")
    bits = encoding.parameters.get("elementBitWidth")
    return Descriptor(encoding, sizes_of(block_shape), bits and DType(f"b{bits}", bits))


def from_tensor(tensor: Any, block_shape: Any, layout: Any, *_: Any, **__: Any) -> Descriptor:
    return descriptor(tensor, None, None, block_shape, layout)


def _updated(desc: Any, *_: Any, **__: Any) -> Any:
    return known(desc)


def makers(setting: Setting) -> dict[str, Callable[..., Any]]:
    def allocate_mbarrier(batch: Any = None, two_ctas: Any = False) -> Allocated:
        one = barrier_layout(setting("num_ctas"), known(two_ctas))
        ring = sizes_of([] if batch is None else [batch])
        return Allocated(one.encoding, ring + one.sizes, find_dtype("i64"))

    return {
        "allocate_shared_memory": _allocator("shared"),
        "allocate_tensor_memory": _allocator("tensor memory"),
        "allocate_mbarrier": allocate_mbarrier,
        "shared_memory_descriptor_type": _buffer_type,
        "tensor_memory_descriptor_type": _buffer_type,
        "make_tensor_descriptor": descriptor,
        "update_tensor_descriptor": _updated,
    }
