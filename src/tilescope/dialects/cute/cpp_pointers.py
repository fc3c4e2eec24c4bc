"""C++'s pointers as CuTe sees them, and the tensors that are made of them.

Where a plain pointer points changes no offset, so its address may be anything. A swizzled pointer
acts on the address: what is added to it is followed, and must have a value.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NoReturn

from tilescope.core.dtypes import DType, cuda_vector
from tilescope.core.swizzle import Swizzle
from tilescope.dialects.cute import operations
from tilescope.dialects.cute.algebra import tensors
from tilescope.dialects.cute.algebra.layout import (
    Composed,
    CuteLayout,
    CuteTensor,
    Pointer,
    PointerFlag,
    make_layout,
)
from tilescope.dialects.cute.algebra.slicing import advanced, moved, starting_at
from tilescope.dialects.cute.operations import CuteFunction
from tilescope.errors import CannotTell, Error, Missing
from tilescope.interpreter.objects import Instance
from tilescope.interpreter.program import Scalar, Vocabulary, describe, integer, symbolic
from tilescope.interpreter.values import (
    ArrayOf,
    Failed,
    Free,
    Open,
    PointerTo,
    merged,
    require,
    tolerant,
    unknowns,
)
from tilescope.ir.bits import is_power_of_two

_SPACES = ("gmem", "rmem")
_OWNERS = ("host_vector", "device_vector", "universal_vector", "vector", "DeviceAllocation")


def element_type(kind: Any) -> DType:
    if isinstance(kind, Instance) and (vector := cuda_vector(kind.node.name)):
        return vector
    if not isinstance(kind, Scalar | DType):
        require([kind])
        raise Error(f"expected an element type, such as half_t, not {describe(kind)}")
    if kind.bits < 1:
        raise Error(f"an element cannot be {kind.bits} bits wide")
    return DType(kind.name, kind.bits)


def _is_plain(pointer: Pointer) -> bool:
    return not (pointer.swizzle or pointer.share or pointer.printed) and pointer.start is None


def pointer_from(value: Any) -> Pointer:
    """`value` as a pointer. One that the text does not define is a plain one."""
    if isinstance(value, Failed):
        if value.base is None:
            raise value.error
        return _added(pointer_from(value.base), value)
    if isinstance(value, tuple) and value and isinstance(value[0], Free) and value[0].kind:
        value = PointerTo(value[0].kind)  # A short array is held item by item.
    value = value.kind if isinstance(value, Free) else value
    if isinstance(value, PointerTo | ArrayOf) and isinstance(value.element, Scalar):
        return Pointer(dtype=element_type(value.element) if value.element.bits else None)
    if isinstance(value, PointerTo | ArrayOf):
        return _retyped(value.element, Pointer())
    if isinstance(value, CuteLayout | Composed | CuteTensor | Swizzle):
        raise Error(f"expected a pointer, not {describe(value)}")
    return value if isinstance(value, Pointer) else Pointer()


def _retyped(kind: Any, pointer: Pointer) -> Pointer:
    """An element type that is not known matters only under a swizzle."""
    if (isinstance(kind, Scalar) and kind.bits) or not _is_plain(pointer):
        return tensors.recast_pointer(pointer, element_type(kind))
    lacks = None if getattr(kind, "given", True) else unknowns([kind])[0]
    return replace(pointer, dtype=None, lacks=lacks)


@tolerant
def _added(pointer: Pointer, count: Any) -> Pointer:
    if isinstance(count, int):
        return pointer_operation("+", (pointer, count))
    if not _is_plain(pointer):
        return moved(pointer, count)
    return Pointer(dtype=pointer.dtype, lacks=pointer.lacks, space=pointer.space)


@tolerant
def _in_shared(value: Any, swizzle: Any = Swizzle(0, 4, 3)) -> Pointer:  # noqa: B008
    pointer = pointer_from(value)
    require_all([swizzle])
    if not isinstance(swizzle, Swizzle):
        raise Error(f"a pointer is swizzled by a Swizzle<B,M,S>, not by {describe(swizzle)}")
    if not swizzle.bits:
        return pointer
    if pointer.swizzle or pointer.share:
        raise CannotTell("a second swizzle, or one of a thread's share, is not modelled")
    width = f"[{pointer.dtype.bits}b]" if pointer.dtype else ""
    return replace(pointer, printed=f"{swizzle}_smem_ptr{width}(unset)", swizzle=swizzle)


@tolerant
def _never_swizzled(value: Any) -> Pointer:
    """CuTe swizzles only shared memory, so even a pointer that cannot be followed is plain."""
    return pointer_from(value.base if isinstance(value, Failed) else value)


def _in(space: str) -> CuteFunction:
    return tolerant(lambda value: replace(_never_swizzled(value), space=space))


def _in_tensor_memory(kind: Any) -> Pointer:
    return tensors.tmem_pointer(element_type(kind))


def _typed(make: CuteFunction) -> CuteFunction:
    """`make<T>(pointer)`."""
    return symbolic(lambda kind: tolerant(lambda value: _retyped(kind, make(value))))


def _raw(value: Any) -> Pointer:
    """`raw_pointer_cast`, and `get()` of a swizzled pointer: the address without the swizzle."""
    pointer = pointer_from(value)
    if pointer.share and pointer.swizzle:
        raise CannotTell("a thread's share without its pointer's swizzle is not modelled")
    return replace(pointer, printed="", swizzle=None) if pointer.swizzle else pointer


@symbolic
def _cast(kind: PointerTo, value: Any) -> Any:
    """`(T*)p`. Raw memory as one of the text's own structs is that struct, with nothing set."""
    if isinstance(kind.element, Instance) and not cuda_vector(kind.element.node.name):
        is_raw = isinstance(value, Pointer | ArrayOf | Free)
        return kind.element if is_raw else value
    if isinstance(value, Pointer):
        return _retyped(kind.element, _raw(value))
    if isinstance(kind.element, Scalar):
        return pointer_from(kind)
    held = value.kind if isinstance(value, Free) else value
    return (
        pointer_from(kind)
        if isinstance(kind.element, Free) and isinstance(held, PointerTo | ArrayOf)
        else value
    )


@symbolic
def _declared(pointer: Pointer, kind: Any) -> Any:
    """What a variable of the type `kind` holds: a vector converts the elements that it is given."""
    if isinstance(kind, Scalar | bool):
        raise Error("the address in this pointer is not known")
    own = pointer_from(kind) if isinstance(kind, PointerTo | Pointer) else Pointer()
    return own if own.dtype and _is_plain(own) and _is_plain(pointer) else pointer


def _array(kind: Any, count: Any, *_: Any) -> Scalar:
    """`cutlass::Array`, as the unit of a copy or of a recast."""
    dtype = element_type(kind)
    if not is_power_of_two(bits := dtype.bits * integer(count)) or dtype.name == "bool":
        raise CannotTell(f"the size of an array of {count} {dtype} is not modelled")
    return Scalar(f"{dtype}x{int(count)}", max(bits, 8))


def require_all(values: list[Any] | tuple[Any, ...]) -> None:
    errors = [value.error for value in values if isinstance(value, Failed)]
    for error in errors:
        if not isinstance(error, Missing):
            raise error
    if wanted := [*(e for e in errors if isinstance(e, Missing)), *unknowns(values)]:
        raise merged(wanted)


def sizes_in(parts: tuple[Any, ...]) -> tuple[Any, ...]:
    """The arguments of a `tolerant` function, of which only run-time integers may lack a value."""
    require_all(opened := Open.in_place_of(parts))
    return tuple(opened)


def whole_or_made(parts: tuple[Any, ...], make: CuteFunction = make_layout) -> Any:
    """What follows the pointer in `make_tensor`: a layout, or the arguments that make one."""
    parts = sizes_in(parts)
    is_whole = len(parts) == 1 and isinstance(parts[0], CuteLayout | Composed)
    return parts[0] if is_whole else make(*parts)


@tolerant
def tensor(pointer: Any, *layout: Any) -> CuteTensor:
    """A flagged layout's swizzle takes the place of the pointer's."""
    form = whole_or_made(layout)
    is_flagged = isinstance(form, Composed) and isinstance(form.offset, PointerFlag)
    return operations.tensor_of((_raw if is_flagged else pointer_from)(pointer), form)


def _owning(kind: Any) -> CuteFunction:
    """`make_tensor<T>(layout)`."""
    dtype = element_type(kind) if isinstance(kind, Scalar) else None
    return lambda *layout: tensors.in_registers(whole_or_made(layout), dtype)


def _data(form: CuteTensor) -> Pointer:
    """Under a swizzled layout a thread's distance is no part of the pointer."""
    tensors.layout_of(form)
    return form.pointer


def _computed(form: Any, function: Any) -> CuteTensor:
    """Its elements are a function of those of `form`, whose layout it keeps."""
    pointer = replace(tensors.as_tensor(form).pointer, is_transformed=True)
    if pointer.start is None:
        raise CannotTell("a lazy transform is modelled only for a tensor of coordinates")
    return CuteTensor(pointer, form.layout)


def pointer_operation(symbol: str, operands: tuple[Any, ...]) -> Pointer:
    pointer, count = operands[:: -1 if symbol == "+" and isinstance(operands[0], int) else 1][:2]
    if symbol not in ("+", "-") or not isinstance(count, int) or not isinstance(pointer, Pointer):
        raise Error(f"{symbol!r} needs the address in a pointer, which is not known")
    if pointer.dtype is None and _is_plain(pointer):
        return Pointer(lacks=pointer.lacks, space=pointer.space)
    return advanced(pointer, count if symbol == "+" else -count)


def _pointed(value: Pointer | CuteTensor) -> Scalar:
    pointer = value.pointer if isinstance(value, CuteTensor) else value
    if not pointer.dtype:
        raise pointer.lacks or Error("the type of this tensor's elements is not known")
    return Scalar(*pointer.dtype)


@tolerant
def _item(*_: Any) -> NoReturn:
    hint = "give the variables that are set from it, such as -D M=512"
    raise CannotTell("what a vector holds is not followed", hint=hint)


def _of_type(make: Callable[[Any, DType], Any]) -> CuteFunction:
    return lambda kind: lambda form: make(form, element_type(kind))


_POINTER_METHODS: dict[str, CuteFunction] = {
    "get": _raw,
    "+": _added,
    "at": _item,
    **dict.fromkeys(["begin", "data"], pointer_from),
    "()": tolerant(lambda owner, *sizes: owner),
    "=": _declared,
}
POINTERS = Vocabulary(
    functions={
        **{f"make_{space}_ptr": _in(space) for space in _SPACES},
        **dict.fromkeys(["make_smem_ptr", "make_swizzle_ptr"], _in_shared),
        "raw_pointer_cast": tolerant(lambda value: _raw(value)),
        "vector": tolerant(lambda *_: Pointer()),
        "lazy::transform": symbolic(_computed),
        "make_inttuple_iter": lambda *start: starting_at(start[0] if len(start) == 1 else start),
    },
    templates={
        **{f"make_{space}_ptr": _typed(_in(space)) for space in _SPACES},
        **dict.fromkeys(["make_smem_ptr", "recast_ptr"], _typed(_in_shared)),
        "make_tensor": symbolic(_owning),
        "counting_iterator": lambda kind: lambda start=0: starting_at(int(integer(start))),
        "make_fragment_like": _of_type(tensors.fragment_like),
        "make_tensor_like": _of_type(tensors.tensor_like),
        "recast": _of_type(tensors.recast_tensor),
        # The types, as compilers print them.
        **{f"{space}_ptr": _in(space) for space in _SPACES},
        **dict.fromkeys(["smem_ptr", "ViewEngine", "ConstViewEngine"], pointer_from),
        **dict.fromkeys(
            ["ArrayEngine", "array_aligned", "array_subbyte", "subbyte_iterator"],
            tolerant(lambda kind, *_: pointer_from(PointerTo(kind))),
        ),
        # What owns memory stands for the pointer to it.
        **dict.fromkeys(_OWNERS, tolerant(lambda kind, *_: pointer_from(PointerTo(kind)))),
        **dict.fromkeys(["Array", "AlignedArray"], _array),
        "swizzle_ptr": lambda swizzle, pointer: _in_shared(pointer, swizzle),
        "tmem_ptr": _in_tensor_memory,
        "make_tmem_ptr": lambda kind: tolerant(lambda *_: _in_tensor_memory(kind)),
        "ArithmeticTuple": lambda *parts: parts,
        "Tensor": lambda engine, layout: tensor(engine, layout),
    },
    constants={"DescriptorIterator": Pointer("GMMA::DescriptorIterator")},
    methods={
        PointerTo: dict[str, CuteFunction]({"()": _cast}),
        Pointer: _POINTER_METHODS,
        CuteTensor: dict.fromkeys(["data", "engine"], _data),
        ArrayOf: dict.fromkeys(["data", "begin"], pointer_from),
    },
    namespaces=("thrust",),
    attributes={
        CuteTensor: {
            "value_type": _pointed,
            "element_type": _pointed,
            "layout_type": tensors.layout_of,
            "engine_type": _data,
        },
        Pointer: {"value_type": _pointed, "element_type": _pointed},
    },
)
