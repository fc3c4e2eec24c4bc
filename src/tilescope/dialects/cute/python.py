"""What text written for the CuTe DSL, pycute or tensor-layouts may call."""

import math
from dataclasses import replace
from typing import Any

from tilescope.core.swizzle import Swizzle
from tilescope.dialects.cute import operations
from tilescope.dialects.cute.algebra import modes, tuples
from tilescope.dialects.cute.algebra.layout import (
    Composed,
    CuteLayout,
    CuteTensor,
    PointerFlag,
    concatenate,
    domain_of,
    flat_index,
    make_layout,
    sliced,
    with_domain,
)
from tilescope.dialects.cute.algebra.operations import plain, right_inverse
from tilescope.dialects.cute.algebra.tuples import KEEP, ONE, Basis
from tilescope.dialects.cute.cpp import basis, measured, operate
from tilescope.dialects.cute.dsl.values import from_python, pythonic, without_flag
from tilescope.dialects.cute.operations import (
    ALGEBRA,
    LAYOUT_FUNCTIONS,
    MEASURES,
    TUPLE_FUNCTIONS,
    CuteFunction,
    step,
)
from tilescope.errors import Error
from tilescope.interpreter.program import (
    Vocabulary,
    symbolic,
)
from tilescope.interpreter.values import require


def _measure_by_mode(measure: CuteFunction) -> CuteFunction:
    return pythonic(
        lambda x, mode=(): measured(measure, x, *tuples.modes_of(mode)), "input", "mode"
    )


def _python_composed(outer: Any, second: Any, third: Any = tuples.ZERO) -> Composed:
    """pycute puts the offset second, and tensor-layouts last."""
    return (
        Composed(outer, second, third)
        if isinstance(second, int)
        else Composed(outer, third, second)
    )


def _python_layout(shape: Any, stride: Any = KEEP, *others: Any) -> Any:
    return operations.layout_from(shape, *([] if stride is KEEP else [stride, *others]))


def _grouped(value: Any, begin: int, end: Any = KEEP) -> Any:
    """Negative modes count from the end, as in a slice. In the C++, -1 is the end itself."""
    rank = MEASURES["rank"](value)
    end = rank if end is KEEP else end + rank * (end < 0)
    if (begin := max(begin + rank * (begin < 0), 0)) >= end:
        raise Error(f"there are no modes from {begin} up to {end}")
    return modes.group(value, begin, end)


@symbolic
def _sliced(form: Any, coordinate: Any) -> Any:
    """A slice that stays swizzled still acts on bytes, if the whole did."""
    require([form])
    if not isinstance(form, Composed) or not isinstance(form.offset, PointerFlag):
        return modes.slice_of(form, coordinate)
    part = modes.slice_of(without_flag(form), coordinate)
    if isinstance(part, Composed) and part.offset == 0:
        return replace(part, offset=form.offset)
    if isinstance(form.outer, Swizzle) and not form.outer.bits:
        return with_domain(form, sliced(domain_of(form), coordinate))
    return part


def _divided(name: str) -> CuteFunction:
    """The DSL takes even a single mode of the tile, or of the rest, out of its brackets."""

    def divide(target: Any, tiler: Any) -> Any:
        tiles = ALGEBRA["zipped_divide"](target, tiler)
        tile, rest = domain_of(tiles).modes
        first = tile.modes if name == "flat_divide" else [tile]
        return with_domain(tiles, concatenate(*first, *rest.modes))

    return pythonic(step(name, divide), "target", "tiler")


def _picked(pick: CuteFunction) -> CuteFunction:
    """`get` and `select`. Only a tuple's modes can be counted from the end."""

    def run(value: Any, mode: Any) -> Any:
        from_end = isinstance(value, tuple) and pick is modes.select
        return pick(value, *(i + len(value) if from_end and i < 0 else i for i in mode))

    return run


def _shape_div(a: Any, b: Any) -> Any:
    if isinstance(b, tuple):
        return tuple(_shape_div(*pair) for pair in zip(a, b, strict=True))
    quotients = []
    for size in tuples.leaves(a):
        if size % b and b % size:
            raise Error(f"neither of {size} and {b} divides the other")
        quotients.append(tuples.ceil_div(size, b))
        b = tuples.ceil_div(b, size)
    return tuples.nested_like(a, quotients)


def _round_up(a: Any, b: Any) -> Any:
    if isinstance(a, tuple):
        return tuple(map(_round_up, a, tuples.padded(b, len(a), ONE)))
    return TUPLE_FUNCTIONS["round_up"](a, b)


def _flat_coordinate(layout: Any, index: int) -> Any:
    return tuple(flat_index(mode, index) for mode in plain(layout).modes)


def _max_alignment(layout: CuteLayout) -> int:
    """The longest run of elements that is contiguous, and starts at a multiple of its length."""
    run = right_inverse(layout).size
    others = (step for size, step in layout.integer_pairs if size > 1 and step * size > run)
    return math.gcd(run, *others)


_KEYWORDS = {
    "coalesce": "input target_profile",
    "composition": "lhs rhs",
    "complement": "input cotarget",
    "tile_to_shape": "atom trg_shape order",
    "make_ordered_layout": "shape order",
    "make_composed_layout": "inner offset outer",
    "local_tile": "input tiler coord proj",
    "local_partition": "target tiler index proj",
    "domain_offset": "coord tensor",
    "make_identity_tensor": "shape",
    **{name: "target tiler" for name in ALGEBRA if name.endswith("_divide")},
    **{name: "block tiler" for name in ALGEBRA if name.endswith("_product")},
}
PYTHON_LAYOUTS: dict[str, CuteFunction] = {
    **{name: pythonic(f, *_KEYWORDS.get(name, "").split()) for name, f in LAYOUT_FUNCTIONS.items()},
    **dict.fromkeys(["make_layout", "Layout"], pythonic(_python_layout, "shape", "stride")),
    "ComposedLayout": pythonic(_python_composed, "outer", "inner", "offset"),
    **{name: _divided(name) for name in ("flat_divide", "tiled_divide")},
    "compose": pythonic(ALGEBRA["composition"]),
    "append": pythonic(step("append", modes.extended), "input", "elem", "up_to_rank"),
    "prepend": pythonic(LAYOUT_FUNCTIONS["prepend"], "input", "elem", "up_to_rank"),
    "get": pythonic(step("get", _picked(modes.get)), "input", "mode"),
    "select": pythonic(step("select", _picked(modes.select)), "input", "mode"),
    "group_modes": pythonic(step("group_modes", _grouped), "input", "begin", "end"),
    "slice_": pythonic(step("slice_", _sliced), "src", "coord"),
    "dice": pythonic(step("dice", modes.dice), "src", "dicer"),
    "recast_layout": pythonic(
        step("recast_layout", lambda new, old, form: modes.recast(without_flag(form), old, new)),
        *("new_type_bits", "old_type_bits", "src_layout"),
    ),
    "append_ones": pythonic(lambda x, rank=None: modes.extended(x, None, rank), "t", "up_to_rank"),
    "prepend_ones": pythonic(
        lambda x, rank=None: modes.extended(x, None, rank, in_front=True), "t", "up_to_rank"
    ),
}
_ATTRIBUTES = {name: MEASURES[name] for name in ("shape", "stride")}
_PYTHON_METHODS = {
    "()": pythonic(operations.called),
    "[]": modes.get,
    "get_flat_coord": _flat_coordinate,
}
PYTHON = Vocabulary(
    functions={
        **PYTHON_LAYOUTS,
        **{name: _measure_by_mode(measure) for name, measure in MEASURES.items()},
        **{name: pythonic(function) for name, function in TUPLE_FUNCTIONS.items()},
        "shape_div": pythonic(_shape_div),
        "round_up": pythonic(_round_up),
        "idx2crd": pythonic(tuples.natural, "idx", "shape"),
        "crd2idx": pythonic(
            lambda at, x: operations.called(make_layout(x) if isinstance(x, tuple) else x, at),
            *("coord", "layout"),
        ),
        **dict.fromkeys(["make_swizzle", "Swizzle"], pythonic(operations.swizzle, "b", "m", "s")),
        **dict.fromkeys(["print", "printf"], lambda *values: values[-1]),
        "E": pythonic(lambda mode: basis(ONE, *tuples.modes_of(mode)), "mode"),
        "Tile": pythonic(lambda *parts: parts),
    },
    methods={
        CuteLayout: _PYTHON_METHODS,
        Composed: _PYTHON_METHODS,
        CuteTensor: {"[]": pythonic(operations.called)},
    },
    attributes={
        CuteLayout: {
            **_ATTRIBUTES,
            "max_alignment": _max_alignment,
            # It may have come with a swizzle of no bits, which the DSL keeps and the algebra drops.
            "inner": lambda _: Swizzle(0, 4, 3),
            "outer": lambda layout: layout,
        },
        # The DSL calls the swizzle "inner", and the layout "outer".
        Composed: {
            **_ATTRIBUTES,
            "inner": lambda x: x.outer,
            "outer": lambda x: x.inner,
            "offset": lambda x: without_flag(x).offset,
        },
        CuteTensor: {**_ATTRIBUTES, "layout": operations.layout_of},
    },
    namespaces=("cute", "cutlass", "pycute", "tensor_layouts"),
    operate=lambda symbol, operands: (
        operate(symbol, from_python(operands))
        if any(isinstance(x, Basis) for x in operands)
        else NotImplemented
    ),
)
