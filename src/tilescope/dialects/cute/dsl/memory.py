"""The DSL's pointers, allocators and tensors, and the tensors that a user gives as inputs."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from tilescope.core.dtypes import dtype_named
from tilescope.core.swizzle import Swizzle
from tilescope.dialects.cute.algebra import modes, tensors, tuples
from tilescope.dialects.cute.algebra.layout import (
    Composed,
    CuteLayout,
    CuteTensor,
    Form,
    Pointer,
    domain_of,
    make_layout,
)
from tilescope.dialects.cute.algebra.lowering import dtype_of
from tilescope.dialects.cute.algebra.operations import plain
from tilescope.dialects.cute.algebra.slicing import starting_at
from tilescope.dialects.cute.algebra.tensors import tmem_pointer
from tilescope.dialects.cute.algebra.tuples import Tag, static
from tilescope.dialects.cute.dsl.transfers import with_coordinates
from tilescope.dialects.cute.dsl.values import (
    ElementType,
    Functions,
    LayoutEnum,
    dtype_from,
    expected,
    from_python,
    without_flag,
)
from tilescope.dialects.cute.operations import tensor_of
from tilescope.errors import CannotTell, Error
from tilescope.interpreter.values import Free, integer, require, symbolic, tolerant

_WORD = dtype_named("f32")


class Allocator:
    """Of shared or of tensor memory. Where it puts things changes no layout."""


@dataclass(frozen=True)
class MemRange:
    """A field of a `cute.struct`."""

    element: Any = None
    size: Any = None


def _known(value: Any) -> Any:
    require([tensors.succeeded(value)])
    return value


@symbolic
def make_tensor(iterator: Any, layout: Any) -> CuteTensor:
    require([layout])
    layout = without_flag(from_python(layout))
    layout = layout if isinstance(layout, Form) else make_layout(layout)
    if isinstance(iterator, int | tuple):
        require([iterator])
        iterator = starting_at(from_python(iterator))
    if isinstance(iterator, Free) and iterator.meaning.endswith(".iterator"):
        require([iterator])  # Another tensor's pointer may well be swizzled.
    # A pointer that the text only names is taken to be a plain one.
    return tensor_of(iterator if isinstance(iterator, Pointer) else Pointer(), layout)


@symbolic
def _recast_ptr(ptr: Any, swizzle_: Any = None, dtype: Any = None) -> Pointer:
    """Unlike the C++, this drops the pointer's old swizzle."""
    pointer = Pointer() if isinstance(ptr, Free) else expected(Pointer, ptr)
    if dtype is not None:
        pointer = tensors.recast_pointer(pointer, dtype_from(dtype))
    swizzle = None if swizzle_ is None else expected(Swizzle, swizzle_)
    if swizzle == pointer.swizzle:
        return pointer
    if pointer.share:
        raise CannotTell("a change of swizzle in a thread's share is not modelled")
    shown = f"ptr<{pointer.dtype}, smem, {swizzle}>" if swizzle and pointer.dtype else ""
    return replace(pointer, printed=shown.replace("Sw<", "S<"), swizzle=swizzle)


def _recast_tensor(src: Any, dtype: Any) -> CuteTensor:
    result = tensors.recast_tensor(src, dtype_from(dtype))
    return replace(result, pointer=_recast_ptr(result.pointer))


def _allocated(element: Any, layout: Any, swizzle: Any) -> CuteTensor:
    if isinstance(layout, Composed) and swizzle is not None:
        raise Error("a composed layout and a swizzle cannot both be given")
    return make_tensor(_recast_ptr(Pointer(), swizzle, element), layout)


@tolerant
def _make_ptr(dtype: Any, value: Any, mem_space: Any = None, **_: Any) -> Pointer:
    element = dtype_from(_known(dtype))
    if mem_space == "tmem":
        return tmem_pointer(element)
    return Pointer(dtype=element, space=mem_space if mem_space in ("gmem", "rmem") else "")


def _in_registers(layout_or_shape: Any, dtype: Any) -> CuteTensor:
    return tensors.in_registers(from_python(layout_or_shape), dtype_from(dtype))


def _registers_like(src: Any, dtype: Any = None) -> CuteTensor:
    element = dtype_of(src) if dtype is None else dtype_from(dtype)
    if domain_of(src).has_basis:
        return tensors.in_registers(domain_of(src).shape, element)
    return tensors.tensor_like(src, element)


def _fragment_like(src: Any, dtype: Any = None) -> Any:
    if isinstance(src, CuteTensor):
        return _registers_like(src, dtype)
    return tensors.fragment_like(from_python(src), dtype and dtype_from(dtype))


def input_tensor(
    dtype: Any, shape: Any, *, stride: Any = None, order: Any = None, major: Any = None
) -> CuteTensor:
    """Row-major unless told. After the `major` mode come the others, from the left."""
    shape = from_python(shape)
    if sum(x is not None for x in (stride, order, major)) > 1:
        raise Error("a tensor takes one of stride, order and major")
    if major is not None:
        tuples.at_path(shape, [integer(major, "major")])
        order = [0 if mode == major else mode + 1 for mode in range(len(shape))]
    if stride is not None:
        layout = CuteLayout(shape, from_python(stride))
    else:
        layout = modes.make_ordered_layout(shape, from_python(order or Tag.ROW_MAJOR))
    return CuteTensor(Pointer(dtype=dtype_from(dtype)), layout)


def _leading(shape: Any, stride: Any) -> Any:
    """The first leaf with stride 1 and more than one element."""
    leaves = zip(tuples.paths(shape), tuples.leaves(shape), tuples.leaves(stride), strict=True)
    path = next((path for path, size, step in leaves if step == 1 and size != 1), None)
    return path[0] if path and len(path) == 1 else path


def _layout_of(tensor: Any) -> Any:
    return tensors.layout_of(with_coordinates(tensors.as_tensor(tensor)))


def _leading_of(tensor: Any) -> Any:
    layout = plain(_layout_of(tensor))
    return _leading(layout.shape, layout.stride)


def _order_of(tensor: Any) -> LayoutEnum:
    if (mode := tuples.modes_of(_leading_of(tensor))[0]) not in (0, 1):
        hint = "give an input's contiguous mode as in tensor(f16, (M, K, L), major=1)"
        raise Error(f"neither mode 0 nor mode 1 of {tensor.layout} is contiguous", hint=hint)
    return LayoutEnum(mode)


def _element_type(tensor: Any) -> Any:
    if not (dtype := tensor.dtype if isinstance(tensor, Pointer) else dtype_of(tensor)):
        raise CannotTell("the element type is not known, since the pointer's is not")
    return ElementType(dtype)


def _columns(tensor: Any) -> int:
    words = tensors.recast_tensor(tensor, _WORD)
    return int(domain_of(words).cosize) & 0xFFFF


def _allocated_columns(tmem_tensors: Any, rounding: Any = True, arch: Any = None) -> int:
    count = sum(map(_columns, tuples.modes_of(from_python(tmem_tensors))))
    return max(1 << (count - 1).bit_length(), 32) if rounding else count


def _descriptors(atom: Any, smem_tensor: Any) -> CuteTensor:
    return tensors.descriptors(dtype=dtype_of(smem_tensor), layout=_layout_of(smem_tensor))


def _not_modelled(what: str, *values: Any, **named: Any) -> Any:
    raise CannotTell(f"{what} is not modelled")


@symbolic
def _range_of(field: MemRange, parameters: Any) -> Any:
    """`MemRange[type, size]` and `Align[field, bytes]`."""
    inner = parameters[0]
    return inner if isinstance(inner, MemRange) else MemRange(*parameters[:2])


CONSTANTS: dict[str, Any] = {
    **dict.fromkeys(["struct.MemRange", "struct.Align"], MemRange()),
    **{f"AddressSpace.{space}": space for space in ("generic", "gmem", "smem", "rmem", "tmem")},
}
FUNCTIONS: Functions = {
    "tensor": input_tensor,
    "make_tensor": make_tensor,
    "make_ptr": _make_ptr,
    "recast_ptr": _recast_ptr,
    "recast_tensor": _recast_tensor,
    **dict.fromkeys(["make_rmem_tensor", "make_fragment"], _in_registers),
    "make_rmem_tensor_like": _registers_like,
    "make_fragment_like": _fragment_like,
    **dict.fromkeys(["SmemAllocator", "TmemAllocator"], tolerant(lambda *_, **__: Allocator())),
    "retrieve_tmem_ptr": tolerant(
        lambda element_type, *_, **__: tmem_pointer(dtype_from(_known(element_type)))
    ),
    "LayoutEnum.from_tensor": _order_of,
    "leading_dim": lambda shape, stride: _leading(static(shape), static(stride)),
    "get_s2t_smem_desc_tensor": _descriptors,
    "find_tmem_tensor_col_offset": _columns,
    "get_num_tmem_alloc_cols": _allocated_columns,
}
METHODS: dict[type, Functions] = {
    Allocator: {
        # A struct's class stands for its one object, and its fields are their annotations.
        "allocate": lambda allocator, size_or_type, *_, **__: (
            Pointer() if isinstance(size_or_type, int) else size_or_type
        ),
        "allocate_array": lambda allocator, element_type, *_, **__: Pointer(
            dtype=dtype_from(element_type)
        ),
        "allocate_tensor": lambda _, element_type, layout, byte_alignment=1, swizzle=None: (
            _allocated(element_type, layout, swizzle)
        ),
        "retrieve_ptr": lambda _, dtype=None: tmem_pointer(dtype_from(dtype) if dtype else _WORD),
    },
    MemRange: {
        "[]": _range_of,
        "size_in_bytes": partial(_not_modelled, "the size of a struct"),
        "data_ptr": lambda field: Pointer(dtype=dtype_from(field.element)),
        "get_tensor": lambda field, layout, swizzle=None, dtype=None: _allocated(
            dtype or field.element, layout, swizzle
        ),
    },
    Pointer: {"align": lambda pointer, min_align: pointer},
    CuteTensor: {
        # What the compiler may assume of a size changes no offset.
        name: lambda tensor, *_, **__: tensor
        for name in ("mark_layout_dynamic", "mark_compact_shape_dynamic")
    },
}
ATTRIBUTES: dict[type, Functions] = {
    MemRange: {"_size": lambda field: _known(field.size)},
    Pointer: dict.fromkeys(["dtype", "value_type"], _element_type),
    CuteTensor: {
        "layout": _layout_of,
        "stride": lambda tensor: plain(_layout_of(tensor)).stride,
        "iterator": lambda tensor: tensor.pointer,
        "leading_dim": _leading_of,
        **dict.fromkeys(("element_type", "dtype", "_dtype"), _element_type),
    },
}
