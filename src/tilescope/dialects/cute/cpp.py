"""What CuTe's C++ may call and name, for `interpreter.program`."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from tilescope.core.dtypes import DType, find_dtype
from tilescope.core.swizzle import Swizzle
from tilescope.dialects.cute import operations
from tilescope.dialects.cute.algebra import modes, tuples
from tilescope.dialects.cute.algebra.layout import (
    Composed,
    CuteLayout,
    CuteTensor,
    Pointer,
    PointerFlag,
    make_layout,
)
from tilescope.dialects.cute.algebra.smem import PATTERNS, smem_atom, widest_smem_atom
from tilescope.dialects.cute.algebra.tuples import KEEP, ONE, Basis, Static, Tag
from tilescope.dialects.cute.operations import (
    ALGEBRA,
    LAYOUT_FUNCTIONS,
    LAYOUT_TEMPLATES,
    MEASURES,
    TUPLE_FUNCTIONS,
    CuteFunction,
    step,
)
from tilescope.dialects.cute.unknowns import Hole, filled
from tilescope.dialects.document import Options
from tilescope.errors import Error
from tilescope.interpreter.program import (
    Scalar,
    Vocabulary,
    compute,
    describe,
    integer,
    symbolic,
)
from tilescope.interpreter.values import require

_PRINTS = ("print", "print_layout", "print_latex", "print_svg", "print_tensor")
_POINTERS = ("make_smem_ptr", "make_gmem_ptr", "make_rmem_ptr", "recast_ptr")


def _bits(kind: Any) -> int:
    if not isinstance(kind, Scalar):
        raise Error(f"expected an element type such as half_t, not {describe(kind)}")
    return kind.bits


def _static(value: Any) -> Static:
    return Static(integer(value, "a static integer's value"))


def _named(name: str) -> Any:
    """`_64`, `_m1`, and element types that C++ itself does not have."""
    if number := re.fullmatch(r"_(m?)([0-9]{1,18})", name):
        return Static(-int(number[2]) if number[1] else int(number[2]))
    dtype = find_dtype(name) if name.endswith("_t") and "::" not in name else None
    return dtype and Scalar(*dtype)


def operate(symbol: str, operands: tuple[Any, ...]) -> Any:
    if symbol == "*" and len(operands) == 2 and any(isinstance(x, Basis) for x in operands):
        return operands[0] * operands[1]
    if symbol in ("cast", "?:") or not all(isinstance(x, int) for x in operands):
        return NotImplemented
    result = compute(symbol, tuple(map(int, operands)), python=False)
    known_zero = symbol == "*" and any(tuples.is_constant(x, 0) for x in operands)
    return Static(result) if known_zero else tuples.like(result, *operands)


def _keeping_marks(function: Callable[..., int]) -> CuteFunction:
    return lambda *values: tuples.like(function(tuples.leaves(values)), *tuples.leaves(values))


def basis(scale: Any, *path: Any) -> Any:
    places = tuple(integer(place, "the mode of a basis") for place in path)
    if not all(0 <= place < 32 for place in places):
        raise Error("a basis names a coordinate from 0 to 31")
    if isinstance(scale, Basis):
        return Basis(scale.scale, places + scale.path)
    if isinstance(scale, Hole | Scalar):
        raise Error("a basis with a run-time scale has no value here", hint="write n * E<0>{}")
    return Basis(scale, places) if places else scale


def _layout_type(options: Options, shape: Any, stride: Any = Tag.COLUMN_MAJOR) -> CuteLayout:
    """`Layout<Shape<int,_8>>` asks for the value of its `int`."""

    def holes(value: Any) -> Any:
        return tuples.map_leaves(lambda x: Hole() if isinstance(x, Scalar) else x, value)

    return make_layout(*filled({"shape": holes(shape), "stride": holes(stride)}, options))


def _constructed(kinds: tuple[Any, ...], *values: Any) -> tuple[Any, ...]:
    """`Shape<int,_8>{m, _8{}}`."""
    if len(kinds) != len(values):
        raise Error(f"a tuple of {len(kinds)} modes cannot be made from {len(values)} values")
    pairs = zip(kinds, values, strict=True)
    return tuple(integer(value) if isinstance(kind, Scalar) else value for kind, value in pairs)


@symbolic
def _pointer(*_: Any) -> Pointer:
    """Where a tensor lies does not change its offsets, so the address may be anything."""
    return Pointer()


def _typed_pointer(kind: Any) -> CuteFunction:
    return symbolic(lambda *_: Pointer(dtype=DType(kind.name, _bits(kind))))


@symbolic
def tensor(pointer: Any, *layout: Any) -> CuteTensor:
    require(layout)
    whole = len(layout) == 1 and isinstance(layout[0], CuteLayout | Composed)
    known = pointer if isinstance(pointer, Pointer) else Pointer()
    return operations.tensor_of(known, layout[0] if whole else make_layout(*layout))


def _typed(atom: Composed, kind: Scalar) -> Composed:
    return replace(atom, offset=PointerFlag(kind.bits, DType(kind.name, kind.bits)))


def _smem_atoms() -> dict[str, CuteFunction]:
    def atom(major: str, name: str, kind: Any) -> Composed:
        return _typed(smem_atom(major, name, _bits(kind)), kind)

    def either_major(name: str, kind: Any, major: str) -> Composed:
        return atom(major, name, kind)

    def selector(major: str, kind: Any, mn: Any, k: Any) -> Composed:
        return _typed(widest_smem_atom(major, _bits(kind), *map(MEASURES["size"], (mn, k))), kind)

    atoms: dict[str, CuteFunction] = {"ss_smem_selector": selector}
    for name, pattern in PATTERNS.items():
        atoms[f"Layout_{name}_Atom"] = partial(either_major, name)
        atoms |= {f"Layout_{m}_{name}_Atom": partial(atom, m, name) for m in pattern.majors}
    return atoms


def _of_mode(measure: CuteFunction, *path: int) -> CuteFunction:
    return lambda value: measure(modes.get(value, *path))


def measured(measure: CuteFunction, value: Any, *path: int) -> Any:
    return measure(modes.get(value, *path))


def _one(values: tuple[Any, ...]) -> Any:
    return values[0] if len(values) == 1 else values


_METHODS: dict[str, CuteFunction] = {
    "()": operations.called,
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
    **_smem_atoms(),
    "ComposedLayout": LAYOUT_FUNCTIONS["make_composed_layout"],
    "recast_layout": lambda old, new: step(
        "recast_layout", lambda form: modes.recast(form, _bits(old), _bits(new))
    ),
}
_CPP = Vocabulary(
    functions={
        **LAYOUT_FUNCTIONS,
        **MEASURES,
        **TUPLE_FUNCTIONS,
        **operations.TUPLE_MAKERS,
        **dict.fromkeys(_PRINTS, lambda value, *_: value),
        **dict.fromkeys(_POINTERS, _pointer),
        "Layout": operations.layout_from,
        "ComposedLayout": LAYOUT_FUNCTIONS["make_composed_layout"],
        "make_tensor": tensor,
        "min": _keeping_marks(min),
        "max": _keeping_marks(max),
        "compact_col_major": tuples.compact_strides,
        "compact_row_major": partial(tuples.compact_strides, row_major=True),
        "compact_order": tuples.ordered_strides,
        "get_swizzle_portion": lambda x: x.outer if isinstance(x, Composed) else Swizzle(0, 4, 3),
    },
    templates={
        **LAYOUT_TYPES,
        **dict.fromkeys(operations.TUPLE_TYPES, lambda *parts: parts),
        **dict.fromkeys(["Int", "C"], _static),
        **dict.fromkeys(_POINTERS, _typed_pointer),
        **{name: partial(_of_mode, measure) for name, measure in MEASURES.items()},
        **{f"{name}_v": lambda x, f=measure: int(f(x)) for name, measure in MEASURES.items()},
        **dict.fromkeys(["constant", "integral_constant"], lambda kind, value: _static(value)),
        "sizeof_bits": lambda kind: Static(_bits(kind)),
        "sizeof_bits_v": _bits,
        "uint_bit_t": lambda bits: Scalar(f"u{integer(bits)}", int(bits)),
        "uint_byte_t": lambda count: Scalar(f"u{integer(count) * 8}", int(count) * 8),
        "Swizzle": operations.swizzle,
        "smem_ptr_flag_bits": lambda bits: PointerFlag(integer(bits)),
        "E": partial(basis, ONE),
        "ScaledBasis": basis,
        "make_tensor": lambda kind: partial(tensor, _typed_pointer(kind)()),
    },
    constants={
        **dict.fromkeys(["_", "X", "Underscore"], KEEP),
        **dict.fromkeys(["LayoutLeft", "GenColMajor"], Tag.COLUMN_MAJOR),
        **dict.fromkeys(["LayoutRight", "GenRowMajor"], Tag.ROW_MAJOR),
        **{f"Major::{major}": major for major in ("K", "MN")},
        "smem_ptr_flag": PointerFlag(1),
    },
    methods={
        CuteLayout: _METHODS,
        Composed: {**_METHODS, **_COMPOSED_METHODS},
        CuteTensor: _METHODS,
        Swizzle: {"()": operations.called},
        tuple: {"()": _constructed},
    },
    namespaces=(
        *("cute", "cutlass", "GMMA", "UMMA", "SM90", "SM100"),
        *("gemm", "collective", "detail"),
    ),
    fallback=_named,
    operate=operate,
)


def cpp_vocabulary(options: Options) -> Vocabulary:
    return replace(_CPP, templates={**_CPP.templates, "Layout": partial(_layout_type, options)})
