"""What CuTe's C++ may call and name, for `interpreter.program`."""

import re
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import Any

from tilescope.core.swizzle import Swizzle
from tilescope.dialects.cute import cutlass, operations
from tilescope.dialects.cute.algebra import modes, tuples
from tilescope.dialects.cute.algebra.layout import (
    Composed,
    CuteLayout,
    CuteTensor,
    Pointer,
    PointerFlag,
    make_layout,
)
from tilescope.dialects.cute.algebra.operations import plain
from tilescope.dialects.cute.algebra.tensors import as_tensor
from tilescope.dialects.cute.algebra.tuples import KEEP, ONE, Basis, Static, Tag
from tilescope.dialects.cute.cpp_makers import (
    built,
    constructed,
    made_tuple,
    makers,
    of_same_type,
    typed_tuple,
    unset,
    with_item,
)
from tilescope.dialects.cute.cpp_pointers import (
    POINTERS,
    pointer_operation,
    require_all,
)
from tilescope.dialects.cute.cpp_pointers import tensor as tensor
from tilescope.dialects.cute.cpp_tuples import TUPLES
from tilescope.dialects.cute.cutlass import bits_of
from tilescope.dialects.cute.operations import (
    ALGEBRA,
    LAYOUT_FUNCTIONS,
    LAYOUT_TEMPLATES,
    MEASURES,
    TUPLE_FUNCTIONS,
    CuteFunction,
    step,
)
from tilescope.dialects.cute.scale_configs import SCALE_CONFIGS
from tilescope.dialects.cute.selectors import SMEM_ATOMS
from tilescope.dialects.cute.unknowns import Hole
from tilescope.dialects.document import Options
from tilescope.errors import Error
from tilescope.interpreter.calls import Builtin
from tilescope.interpreter.objects import Instance
from tilescope.interpreter.program import (
    Scalar,
    Vocabulary,
    compute,
    integer,
)
from tilescope.interpreter.values import (
    Failed,
    Free,
    Open,
    known,
    require,
    symbolic,
    tolerant,
)

_UNDERSCORES = ("_", "X", "Underscore")
_PRINTS: dict[str, CuteFunction] = {
    f"print{kind}": lambda value, *_: value for kind in ("", "_layout", "_latex", "_svg", "_tensor")
}


def _static(value: Any) -> Static:
    return Static(integer(value, "a static integer's value"))


def _named(name: str) -> Any:
    """`_64`, `_m1`, and CUTLASS's tags and element types."""
    # Only with its arguments, since a bare `tensor` is far more often the user's own.
    if mode := re.fullmatch(r"tensor<(\d{1,2}(?:,\d{1,2})*)>", name):
        return Builtin(name, partial(_mode_of_tensor, tuple(map(int, mode[1].split(",")))))
    if number := re.fullmatch(r"_(m?)([0-9]{1,18})", name):
        return Static(-int(number[2]) if number[1] else int(number[2]))
    return cutlass.named(name)


def _mode_of_tensor(path: tuple[int, ...], whole: Any) -> CuteTensor:
    return operations.tensor_of(as_tensor(whole).pointer, modes.get(whole.layout, *path))


def operate(symbol: str, operands: tuple[Any, ...]) -> Any:
    if symbol == "*" and len(operands) == 2 and any(isinstance(x, Basis) for x in operands):
        return operands[0] * operands[1]
    if symbol == "*" and len(operands) == 1 and isinstance(operands[0], Instance):
        return operands[0]
    if symbol != "?:" and any(isinstance(x, Pointer) for x in operands):
        return pointer_operation(symbol, operands)
    if symbol in ("cast", "?:") or not all(isinstance(x, int) for x in operands):
        return NotImplemented
    result = compute(symbol, tuple(map(int, operands)), python=False)
    known_zero = symbol == "*" and any(tuples.is_constant(x, 0) for x in operands)
    return Static(result) if known_zero else tuples.like(result, *operands)


def basis(scale: Any, *path: Any) -> Any:
    places = tuple(integer(place, "the mode of a basis") for place in path)
    if not all(0 <= place < 32 for place in places):
        raise Error("a basis names a coordinate from 0 to 31")
    if isinstance(scale, Basis):
        return Basis(scale.scale, places + scale.path)
    if isinstance(scale, Hole | Scalar):
        raise Error("a basis with a run-time scale has no value here", hint="write n * E<0>{}")
    return Basis(scale, places) if places else scale


def _scaled_basis(scale: Any, *path: Any) -> Any:
    """In a type, the scale may be `int`."""
    if not isinstance(scale, Scalar | Hole):
        return basis(scale, *path)
    hole = Hole()
    hole.basis = basis(ONE, *path).path + getattr(scale, "basis", ())
    return hole


def _index(value: Any) -> Any:
    """A slice may not need an index that failed, unless that could be an underscore."""
    if isinstance(value, Failed) and (value.sources is None or {*value.sources} & {*_UNDERSCORES}):
        raise value.error
    return value.error if isinstance(value, Failed) else value


@tolerant
def _coordinate(*parts: Any) -> tuple[Any, ...]:
    return tuple(map(_index, parts))


@tolerant
def _called(form: Any, *coordinate: Any) -> Any:
    return operations.called(form, *_coordinate(*coordinate))


@tolerant
def _offset(at: Any, form: Any) -> Any:
    """`domain_offset`, whose coordinate has no underscore, whatever else it is."""
    at = at.error if isinstance(at, Failed) else at
    return LAYOUT_FUNCTIONS["domain_offset"](at, known(form))


@tolerant
def _tile(form: Any, tiler: Any, at: Any, *projection: Any) -> Any:
    """`local_tile`, which asks for no index before it knows that it needs one."""
    require_all([form, tiler, *projection])
    return LAYOUT_FUNCTIONS["local_tile"](form, tiler, _index(Open.in_place_of(at)), *projection)


def _ordered(shape: Any, *order: Any) -> CuteLayout:
    """Up to CUTLASS 3.4, a layout alone gave both the shape and the order."""
    parts = (shape, *order) if order else (plain(shape).shape, shape.stride)
    return modes.make_ordered_layout(*parts)


def _picking(name: str, *places: Any) -> CuteFunction:
    """`get` and its kin, which need only the parts that they pick."""
    pick = LAYOUT_TEMPLATES[name](*places)

    @symbolic
    def run(value: Any) -> Any:
        require([] if isinstance(value, tuple) else [value])
        if isinstance(part := pick(value), Error):
            raise part
        return part

    return run


def _of_mode(measure: CuteFunction, *path: int) -> CuteFunction:
    return lambda value: measure(modes.get(value, *path))


def measured(measure: CuteFunction, value: Any, *path: int) -> Any:
    return measure(modes.get(value, *path))


def _lengthened(in_front: bool, rank: Any) -> CuteFunction:
    """`append<N>` and `prepend<N>`. With anything but a layout beside it, a layout is one mode."""
    shared = LAYOUT_TEMPLATES["prepend" if in_front else "append"](rank)

    def run(value: Any, *new: Any) -> Any:
        is_tiler = isinstance(value, CuteLayout) and new and not isinstance(new[0], CuteLayout)
        return shared((value,) if is_tiler else value, *new)

    return run


def _one(values: tuple[Any, ...]) -> Any:
    return values[0] if len(values) == 1 else values


def combined(first: Vocabulary, *others: Vocabulary) -> Vocabulary:
    """`first`, with the names of the `others`. A later one wins."""
    every = (first, *others)

    def table(field: str) -> dict[Any, Any]:
        return {key: value for each in every for key, value in getattr(each, field).items()}

    def by_type(field: str) -> dict[type, Any]:
        tables = [getattr(each, field) for each in every]
        return {
            kind: {name: f for own in tables for name, f in own.get(kind, {}).items()}
            for kind in table(field)
        }

    return replace(
        first,
        functions=table("functions"),
        templates=table("templates"),
        constants=table("constants"),
        traits=table("traits"),
        classes=table("classes"),
        methods=by_type("methods"),
        attributes=by_type("attributes"),
        namespaces={name for each in every for name in each.namespaces},
    )


_METHODS: dict[str, CuteFunction] = {
    "()": _called,
    "{}": built,
    "compose": lambda form, *tiler: ALGEBRA["composition"](form, _one(tiler)),
    "with_shape": lambda form, *shape: ALGEBRA["composition"](form, make_layout(_one(shape))),
    "tile": lambda form, *tiler: ALGEBRA["tiled_divide"](form, _one(tiler)),
    "layout": operations.layout_of,
    **{name: partial(measured, MEASURES[name]) for name in ("shape", "stride", "size")},
}
_COMPOSED_METHODS: dict[str, CuteFunction] = {
    "layout_a": lambda form: form.outer,
    "offset": lambda form: form.offset,
    "layout_b": lambda form: form.inner,
    "swizzle_fn": lambda form: form.outer,  # These two are CUTLASS 3.1's.
    "layout_fn": lambda form: form.inner,
}
LAYOUT_TYPES: dict[str, CuteFunction] = {
    **LAYOUT_TEMPLATES,
    **SMEM_ATOMS,
    **{name: partial(_picking, name) for name in ("get", "select", "take")},
    "append": partial(_lengthened, False),
    "prepend": partial(_lengthened, True),
    "ComposedLayout": LAYOUT_FUNCTIONS["make_composed_layout"],
    "recast_layout": lambda old, new: step(
        "recast_layout", lambda form: modes.recast(form, bits_of(old), bits_of(new))
    ),
}
_LAYOUTS = Vocabulary(
    functions={
        **LAYOUT_FUNCTIONS,
        **MEASURES,
        **TUPLE_FUNCTIONS,
        **operations.TUPLE_MAKERS,
        **_PRINTS,
        **dict.fromkeys(["make_shape", "make_stride", "Shape", "Stride"], made_tuple),
        "make_coord": _coordinate,
        "get=": with_item,
        "make_ordered_layout": _ordered,
        "domain_offset": _offset,
        "local_tile": _tile,
        "__shfl_sync": tolerant(lambda *_: Free(("__shfl_sync()",))),
        "Layout": operations.layout_from,
        "ComposedLayout": LAYOUT_FUNCTIONS["make_composed_layout"],
    },
    templates={
        **LAYOUT_TYPES,
        **dict.fromkeys(operations.TUPLE_TYPES, lambda *parts: parts),
        **dict.fromkeys(["make_shape", "make_stride"], typed_tuple),
        **dict.fromkeys(["Int", "C"], _static),
        **{name: partial(_of_mode, measure) for name, measure in MEASURES.items()},
        **{f"{name}_v": lambda x, f=measure: int(f(x)) for name, measure in MEASURES.items()},
        **dict.fromkeys(["constant", "integral_constant"], lambda kind, value: _static(value)),
        "cosize_t": MEASURES["cosize"],
        "Swizzle": operations.swizzle,
        "smem_ptr_flag_bits": lambda bits: PointerFlag(integer(bits)),
        "MixedBits": lambda known, unknown: Hole(),
        "E": partial(basis, ONE),
        "ScaledBasis": _scaled_basis,
    },
    constants={
        **dict.fromkeys(_UNDERSCORES, KEEP),
        **dict.fromkeys(["LayoutLeft", "GenColMajor"], Tag.COLUMN_MAJOR),
        **dict.fromkeys(["LayoutRight", "GenRowMajor"], Tag.ROW_MAJOR),
        **{f"Major::{major}": major for major in ("K", "MN")},
        "smem_ptr_flag": PointerFlag(1),
    },
    methods={
        CuteLayout: _METHODS,
        Composed: {**_METHODS, **_COMPOSED_METHODS},
        CuteTensor: _METHODS,
        Swizzle: {"()": operations.called, "apply": operations.called},
        tuple: {"()": constructed},
    },
    attributes={
        **{
            kind: {"rank": lambda form: int(MEASURES["rank"](form))}
            for kind in (CuteLayout, Composed, CuteTensor)
        },
        Swizzle: {
            "num_bits": attrgetter("bits"),
            "num_base": attrgetter("base"),
            "num_shft": attrgetter("shift"),
        },
    },
    namespaces=("cute", "GMMA", "UMMA", "SM90", "SM100"),
    fallback=_named,
    unset=unset,
    of_same_type=of_same_type,
    binds_helpers=True,
    takes_open=True,
    classes={
        **dict.fromkeys(operations.TUPLE_TYPES, tuple),
        "Layout": CuteLayout,
        "ComposedLayout": Composed,
        "Tensor": CuteTensor,
    },
    operate=operate,
)
_CPP = combined(_LAYOUTS, TUPLES, POINTERS, cutlass.CUTLASS, SCALE_CONFIGS)


def cpp_vocabulary(options: Options) -> Vocabulary:
    return combined(_CPP, makers(options))
