"""CuTe's functions under their C++ names. Printed text, C++ and Python all call these."""

from collections.abc import Callable
from functools import partial, wraps
from typing import Any

from tilescope.core.swizzle import Swizzle
from tilescope.dialects.cute.algebra import modes, tensors, tiling, tuples
from tilescope.dialects.cute.algebra import operations as algebra
from tilescope.dialects.cute.algebra.layout import (
    Composed,
    CuteLayout,
    CuteTensor,
    Form,
    Pointer,
    PointerFlag,
    composed,
    concatenate,
    domain_of,
    identity_layout,
    make_layout,
    shape_of,
)
from tilescope.dialects.cute.algebra.lowering import dtype_of
from tilescope.dialects.cute.algebra.slicing import domain_offset, starting_at
from tilescope.dialects.cute.algebra.smem import tile_to_mma_shape
from tilescope.dialects.cute.algebra.steps import on_domain, run_step
from tilescope.dialects.cute.algebra.tuples import KEEP, ZERO, Static
from tilescope.errors import Error
from tilescope.interpreter.values import integer, require, symbolic

CuteFunction = Callable[..., Any]


def step(name: str, function: CuteFunction) -> CuteFunction:
    """`function`, recorded for `explain` under `name`."""
    return wraps(function)(lambda *operands: run_step(name, function, *operands))


def swizzle(bits: Any, base: Any, shift: Any = None) -> Swizzle:
    fields = (bits, base, bits if shift is None else shift)
    return Swizzle(*(integer(field, "each parameter of a swizzle") for field in fields))


def layout_from(first: Any, *others: Any) -> Any:
    """`make_layout`: of a shape and perhaps a stride, or of layouts that become its modes."""
    if isinstance(first, CuteLayout):
        parts = map(algebra.plain, (first, *others))
        return run_step("make_layout", concatenate, *parts)
    if len(others) > 1:
        raise Error("make_layout takes a shape and one stride", hint="group them with make_shape")
    return make_layout(first, *others)


def tensor_of(pointer: Pointer, layout: Any) -> CuteTensor:
    """As in C++, a flagged layout hands its swizzle to the pointer."""
    domain_of(layout)
    if isinstance(layout, CuteTensor):
        raise Error("a tensor is one pointer and one layout, but this has two pointers")
    if isinstance(layout, Composed) and isinstance(layout.offset, PointerFlag):
        bits = layout.offset.bits
        if pointer.dtype and pointer.dtype.bits != bits:
            raise Error(
                f"the layout is for {bits}-bit elements, but the pointer's are {pointer.dtype}"
            )
        if pointer.swizzle or not isinstance(layout.outer, Swizzle):
            raise Error("the pointer and the layout both swizzle byte addresses")
        printed = f"{layout.outer}_smem_ptr[{bits}b](unset)"
        moved = Pointer(
            printed, pointer.dtype or dtype_of(layout), layout.outer, pointer.bit_address
        )
        return tensor_of(moved, layout.inner)
    return CuteTensor(pointer, layout)


def identity_tensor(shape: Any) -> CuteTensor:
    return CuteTensor(starting_at(tuples.map_leaves(lambda _: ZERO, shape)), identity_layout(shape))


def coordinate_tensor(form: Any) -> CuteTensor:
    """It counts from 0 in each coordinate that the layout's strides step in."""

    def origin(paths: list[tuple[int, ...]]) -> Any:
        rank = max((path[0] + 1 for path in paths if path), default=0)
        modes = ([path[1:] for path in paths if path[:1] == (at,)] for at in range(rank))
        return tuple(map(origin, modes)) or ZERO

    strides = tuples.leaves(algebra.plain(form).stride)
    paths = [stride.path for stride in strides if isinstance(stride, tuples.Basis)]
    return CuteTensor(starting_at(origin(paths)), form)


@symbolic
def called(form: Any, *coordinate: Any) -> Any:
    """`layout(i, j)`: an offset, or a slice if the coordinate has an underscore."""
    point = coordinate[0] if len(coordinate) == 1 else coordinate
    if any(leaf is KEEP for leaf in tuples.leaves(point)):
        return run_step("slice", lambda c, f: modes.slice_of(f, c), point, form)
    require([point])
    if isinstance(form, CuteTensor):
        return _element(form, point)
    if isinstance(form, Composed):
        offset = ZERO if isinstance(form.offset, PointerFlag) else form.offset
        return called(form.outer, offset + called(form.inner, point))
    if isinstance(form, Swizzle):
        return tuples.like(form(integer(point, "the argument of a swizzle")), point)
    return algebra.plain(form)(point)


def _element(tensor: CuteTensor, point: Any) -> Any:
    """Only a tensor of coordinates holds values that the text gives."""
    if tensor.pointer.start is None or tensor.pointer.is_transformed:
        raise Error("this is an element of a tensor, whose value is not known")
    for index in tensor.pointer.run_time:
        raise Error(f"this element depends on {index}, which has no value")
    for threads in tensor.pointer.threads:
        raise threads.unknown
    return modes.slice_of(tensor, point).pointer.start


layout_of = tensors.layout_of


def _composition(*parts: Any) -> Any:
    return composed(*parts) if len(parts) == 3 else algebra.composition(*parts)


def _zipped(*values: Any) -> Any:
    if len(values) > 1 and isinstance(values[0], Form):
        return modes.transposed(concatenate(*map(algebra.plain, values)))
    return modes.transposed(values[0] if len(values) == 1 else values)


def _filter_zeros(form: Any) -> Any:
    return on_domain(algebra.filter_zeros)(form)


ALGEBRA: dict[str, CuteFunction] = {
    "coalesce": algebra.coalesce,
    "filter": algebra.filter_layout,
    "composition": _composition,
    "complement": algebra.complement,
    "right_inverse": algebra.right_inverse,
    "left_inverse": algebra.left_inverse,
    "logical_divide": tiling.logical_divide,
    "zipped_divide": tiling.zipped_divide,
    "tiled_divide": tiling.tiled_divide,
    "flat_divide": tiling.flat_divide,
    "logical_product": tiling.logical_product,
    "zipped_product": tiling.zipped_product,
    "tiled_product": tiling.tiled_product,
    "flat_product": tiling.flat_product,
    "blocked_product": tiling.blocked_product,
    "raked_product": tiling.raked_product,
    "tile_to_shape": tiling.tile_to_shape,
    "tile_to_mma_shape": tile_to_mma_shape,
}
_HELPERS: dict[str, CuteFunction] = {
    "flatten": modes.flatten,
    "unflatten": modes.unflatten,
    "append": modes.extended,
    "prepend": partial(modes.extended, in_front=True),
    "zip": _zipped,
    "filter_zeros": _filter_zeros,
    "slice": lambda coordinate, form: modes.slice_of(form, coordinate),
    "dice": lambda coordinate, form: modes.dice(form, coordinate),
    "local_tile": tensors.local_tile,
    "inner_partition": tensors.local_tile,
    "outer_partition": tensors.outer_partition,
    "local_partition": tensors.local_partition,
    "domain_offset": symbolic(lambda at, tensor: domain_offset(at, tensors.as_tensor(tensor))),
    "make_tensor_like": tensors.tensor_like,
    "as_position_independent_swizzle_tensor": tensors.with_swizzle_in_layout,
    "nullspace": modes.nullspace,
    "max_common_layout": modes.max_common_layout,
    "make_layout_like": modes.make_layout_like,
    "make_fragment_like": tensors.fragment_like,
    "as_position_independent_swizzle_layout": modes.position_independent,
}
LAYOUT_FUNCTIONS: dict[str, CuteFunction] = {
    **ALGEBRA,
    **{name: step(name, function) for name, function in _HELPERS.items()},
    "make_layout": layout_from,
    "make_ordered_layout": modes.make_ordered_layout,
    "make_identity_layout": identity_layout,
    "make_identity_tensor": identity_tensor,
    **dict.fromkeys(["make_coord_tensor", "make_counting_tensor"], coordinate_tensor),
    "make_composed_layout": lambda outer, offset, inner: Composed(outer, offset, inner),
    "get_nonswizzle_portion": domain_of,
    "layout": layout_of,
}
"""Those that give a layout when they are given one."""

LAYOUT_TEMPLATES: dict[str, CuteFunction] = {
    "upcast": lambda factor: lambda form: algebra.upcast(form, factor),
    "downcast": lambda factor: lambda form: algebra.downcast(form, factor),
}
"""`f<a>(b)`, as a function of `a` that gives a function of `b`."""


def _add_template(name: str, function: CuteFunction) -> None:
    """`function(first operand, template arguments..., other operands...)`."""

    def instantiate(*numbers: Any) -> CuteFunction:
        places = [integer(number, f"each template argument of {name}") for number in numbers]
        shown = f"{name}<{','.join(map(str, places))}>"
        return step(shown, lambda value, *others: function(value, *places, *others))

    LAYOUT_TEMPLATES[name] = instantiate


for _name, _function in {
    "get": modes.get,
    "layout": lambda form, *path: modes.get(layout_of(form), *path),
    "select": modes.select,
    "take": modes.take,
    "group": modes.group,
    "group_modes": modes.group,
    "replace": modes.replace_mode,
    "append": lambda value, rank, new=None: modes.extended(value, new, rank),
    "prepend": lambda value, rank, new=None: modes.extended(value, new, rank, in_front=True),
}.items():
    _add_template(_name, _function)

MEASURES: dict[str, CuteFunction] = {
    "shape": shape_of,
    "stride": lambda form: algebra.plain(layout_of(form)).stride,
    "size": lambda value: tuples.product(shape_of(value)),
    "cosize": lambda form: domain_of(form).cosize,
    "rank": lambda x: Static(domain_of(x).rank if isinstance(x, Form) else len(tuples.modes_of(x))),
    "depth": lambda value: Static(tuples.depth(shape_of(value))),
}
"""Each can also be asked of one mode, as in `size<0>(layout)`."""

TUPLE_TYPES = ("Shape", "Stride", "Step", "Coord", "Tile", "tuple")
TUPLE_MAKERS: dict[str, CuteFunction] = {
    f"make_{name.lower()}": lambda *parts: parts for name in TUPLE_TYPES
} | {"make_coord": symbolic(lambda *parts: parts)}
TUPLE_FUNCTIONS: dict[str, CuteFunction] = {
    "product": tuples.product,
    "product_each": tuples.product_each,
    "ceil_div": tuples.ceil_div,
    "round_up": lambda a, b: tuples.ceil_div(a, b) * tuples.product(b),
    "reverse": modes.reverse,
    "max_common_vector": modes.max_common_vector,
}
