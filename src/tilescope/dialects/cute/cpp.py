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
from tilescope.dialects.cute.algebra.slicing import starting_at
from tilescope.dialects.cute.algebra.tensors import as_tensor
from tilescope.dialects.cute.algebra.tuples import KEEP, ONE, Basis, Static, Tag
from tilescope.dialects.cute.cpp_pointers import (
    POINTERS,
    pointer_operation,
    require_all,
    sizes_in,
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
from tilescope.dialects.cute.selectors import SMEM_ATOMS
from tilescope.dialects.cute.unknowns import Hole, partly_filled
from tilescope.dialects.document import Options
from tilescope.errors import Error
from tilescope.interpreter.calls import Builtin
from tilescope.interpreter.objects import Instance
from tilescope.interpreter.program import (
    Scalar,
    Vocabulary,
    compute,
    describe,
    integer,
)
from tilescope.interpreter.values import (
    Failed,
    Free,
    Open,
    known,
    missing,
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


def _given(options: Options, **parts: Any) -> list[Any]:
    """The parts of a type, with a value from the options for each `int` in them."""
    holes = {
        name: tuples.map_leaves(lambda x: Hole() if isinstance(x, Scalar) else x, part)
        for name, part in parts.items()
    }
    return partly_filled(holes, options)


def _made_layout(options: Options, *parts: Any) -> Any:
    """`make_layout(shape, Stride<int,_1>{})` is written for its type, and asks for its `int`."""
    parts = sizes_in(parts)
    if len(parts) < 3 and not isinstance(parts[0], CuteLayout):
        parts = tuple(_given(options, **dict(zip(("shape", "stride"), parts, strict=False))))
    return operations.layout_from(*parts)


def _made_tensor(options: Options, pointer: Any, *layout: Any) -> CuteTensor:
    is_whole = len(layout) == 1 and isinstance(layout[0], CuteLayout | Composed)
    return tensor(pointer, layout[0] if is_whole else _made_layout(options, *layout))


@tolerant
def _tuple(*parts: Any) -> tuple[Any, ...]:
    return sizes_in(parts)


def _typed_tuple(*kinds: Any) -> CuteFunction:
    """`make_stride<int64_t>(...)`, which states the types of its first items."""
    return tolerant(
        lambda *parts: (*map(_as_declared, kinds, _tuple(*parts)), *_tuple(*parts)[len(kinds) :])
    )


def _run_time_types(options: Options) -> dict[str, CuteFunction]:
    return {
        "Layout": lambda shape, stride=Tag.COLUMN_MAJOR: make_layout(
            *_given(options, shape=shape, stride=stride)
        ),
        "ComposedLayout": lambda outer, offset, inner: Composed(
            outer, _given(options, offset=offset)[0], inner
        ),
        "ArithmeticTupleIterator": lambda start: starting_at(*_given(options, start=start)),
    }


@symbolic
def _constructed(kinds: tuple[Any, ...], *values: Any) -> tuple[Any, ...]:
    """`Shape<int,_8>{m, _8{}}`."""
    if len(kinds) != len(values):
        raise Error(f"a tuple of {len(kinds)} modes cannot be made from {len(values)} values")
    return tuple(map(_as_declared, kinds, values))


def _built(kind: Any, *parts: Any) -> Any:
    """`L{other}`, and `Layout<S, D>{shape, stride}`."""
    if len(parts) == 1 and type(parts[0]) is type(kind):
        return parts[0]
    if not isinstance(kind, CuteLayout) or len(parts) != 2:
        raise Error(f"this constructor of {describe(kind)} is not followed")
    return CuteLayout(*map(_as_declared, (kind.shape, kind.stride), parts))


def _as_declared(kind: Any, value: Any) -> Any:
    if isinstance(kind, tuple) and isinstance(value, tuple):
        return _constructed(kind, *value)
    if isinstance(kind, Static) and isinstance(value, int):
        if value != kind:
            raise Error(f"the type says {kind} here, not {value}")
        return kind
    return int(value) if isinstance(kind, Scalar | Open) and isinstance(value, int) else value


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


def _unset(kind: Any, unknown: Free) -> Any:
    """A type says all about a value that has no run-time part. One thread's slice is not one."""
    if hasattr(kind, "thread"):
        return replace(kind, thread=Free((f"{unknown.name}.thread",), unknown.span))
    if isinstance(kind, CuteLayout) and not _is_fixed(kind):
        asked = partial(_or_open, Open(missing([unknown.name], unknown.span)))
        return CuteLayout(*(tuples.map_leaves(asked, side) for side in (kind.shape, kind.stride)))
    return kind if _is_fixed(kind) else unknown


def _or_open(unknown: Open, leaf: Any) -> Any:
    if isinstance(leaf, Basis):
        return Basis(_or_open(unknown, leaf.scale), leaf.path)
    return leaf if isinstance(leaf, Static) else unknown


def _is_fixed(kind: Any) -> bool:
    if isinstance(kind, tuple):
        return all(map(_is_fixed, kind))
    if isinstance(kind, CuteTensor):
        return not kind.pointer.share and kind.pointer.start is None and _is_fixed(kind.layout)
    if isinstance(kind, Composed):
        return _is_fixed((kind.outer, kind.offset, kind.inner))
    if isinstance(kind, CuteLayout):
        return tuples.is_static(kind.shape, kind.stride)
    return isinstance(kind, Static) or not isinstance(
        kind, int | Open | Scalar | Hole | Free | Basis
    )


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
        methods=by_type("methods"),
        attributes=by_type("attributes"),
        namespaces={name for each in every for name in each.namespaces},
    )


_METHODS: dict[str, CuteFunction] = {
    "()": _called,
    "{}": _built,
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
        **dict.fromkeys(["make_shape", "make_stride"], _tuple),
        "make_coord": _coordinate,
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
        **dict.fromkeys(["make_shape", "make_stride"], _typed_tuple),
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
        tuple: {"()": _constructed},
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
    unset=_unset,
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
_CPP = combined(_LAYOUTS, TUPLES, POINTERS, cutlass.CUTLASS)


def cpp_vocabulary(options: Options) -> Vocabulary:
    functions: dict[str, CuteFunction] = {
        "make_layout": tolerant(lambda *parts: _made_layout(options, *parts)),
        "make_tensor": tolerant(lambda *parts: _made_tensor(options, *parts)),
    }
    return combined(_CPP, Vocabulary(functions, _run_time_types(options)))
