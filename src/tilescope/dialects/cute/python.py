"""What text written for the CuTe DSL, pycute or tensor-layouts may call."""

from functools import wraps
from typing import Any

from tilescope.dialects.cute import operations
from tilescope.dialects.cute.algebra import modes, tuples
from tilescope.dialects.cute.algebra.layout import (
    Composed,
    CuteLayout,
    CuteTensor,
)
from tilescope.dialects.cute.algebra.tuples import KEEP, ONE, Basis
from tilescope.dialects.cute.cpp import basis, measured, operate, tensor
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


def from_python(value: Any) -> Any:
    """Every integer that the text gives is static; None keeps a mode."""
    if isinstance(value, tuple | list):
        return tuple(map(from_python, value))
    return KEEP if value is None else tuples.static(value)


def _pythonic(function: CuteFunction, *names: str) -> CuteFunction:
    """`function`, with the DSL's `names` for its parameters. None as a keyword leaves it out."""

    @wraps(function)
    def run(*values: Any, **named: Any) -> Any:
        given = {name: value for name, value in named.items() if value is not None}
        rest = names[len(values) : len(values) + len(given)]
        if set(rest) != set(given):
            hint = f"it takes ({', '.join(names)})" if names else "give them by position"
            raise Error(f"{', '.join(given)} cannot be given by name here", hint=hint)
        return function(*map(from_python, [*values, *(given[name] for name in rest)]))

    return run


def _measure_by_mode(measure: CuteFunction) -> CuteFunction:
    return _pythonic(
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


def _grouped(value: Any, begin: int, end: int = -1) -> Any:
    return modes.group(value, begin, end)


_KEYWORDS = {
    "coalesce": "input target_profile",
    "composition": "lhs rhs",
    "complement": "input cotarget",
    "tile_to_shape": "atom trg_shape order",
    "make_ordered_layout": "shape order",
    "make_composed_layout": "inner offset outer",
    "local_tile": "input tiler coord proj",
    **{name: "target tiler" for name in ALGEBRA if name.endswith("_divide")},
    **{name: "block tiler" for name in ALGEBRA if name.endswith("_product")},
}
PYTHON_LAYOUTS: dict[str, CuteFunction] = {
    **{
        name: _pythonic(f, *_KEYWORDS.get(name, "").split()) for name, f in LAYOUT_FUNCTIONS.items()
    },
    **dict.fromkeys(["make_layout", "Layout"], _pythonic(_python_layout, "shape", "stride")),
    "ComposedLayout": _pythonic(_python_composed, "outer", "inner", "offset"),
    "compose": _pythonic(ALGEBRA["composition"]),
    "append": _pythonic(step("append", modes.extended), "input", "elem", "up_to_rank"),
    "prepend": _pythonic(LAYOUT_FUNCTIONS["prepend"], "input", "elem", "up_to_rank"),
    "get": _pythonic(step("get", lambda x, mode: modes.get(x, *mode)), "input", "mode"),
    "select": _pythonic(step("select", lambda x, mode: modes.select(x, *mode)), "input", "mode"),
    "group_modes": _pythonic(step("group_modes", _grouped), "input", "begin", "end"),
    "slice_": _pythonic(step("slice_", modes.slice_of), "src", "coord"),
    "dice": _pythonic(step("dice", modes.dice), "src", "dicer"),
    "recast_layout": _pythonic(
        step("recast_layout", lambda new, old, form: modes.recast(form, old, new)),
        *("new_type_bits", "old_type_bits", "src_layout"),
    ),
    "make_tensor": symbolic(lambda pointer, layout: tensor(pointer, from_python(layout))),
}
_ATTRIBUTES = {name: MEASURES[name] for name in ("shape", "stride")}
_PYTHON_METHODS = {"()": _pythonic(operations.called), "[]": modes.get}
PYTHON = Vocabulary(
    functions={
        **PYTHON_LAYOUTS,
        **{name: _measure_by_mode(measure) for name, measure in MEASURES.items()},
        **{name: _pythonic(function) for name, function in TUPLE_FUNCTIONS.items()},
        **dict.fromkeys(["make_swizzle", "Swizzle"], _pythonic(operations.swizzle, "b", "m", "s")),
        **dict.fromkeys(["print", "printf"], lambda *values: values[-1]),
        "E": _pythonic(lambda mode: basis(ONE, *tuples.modes_of(mode)), "mode"),
        "Tile": _pythonic(lambda *parts: parts),
    },
    methods={CuteLayout: _PYTHON_METHODS, Composed: _PYTHON_METHODS},
    attributes={
        CuteLayout: _ATTRIBUTES,
        # The DSL calls the swizzle "inner", and the layout "outer".
        Composed: {**_ATTRIBUTES, "inner": lambda x: x.outer, "outer": lambda x: x.inner},
        CuteTensor: {**_ATTRIBUTES, "layout": operations.layout_of},
    },
    namespaces=("cute", "cutlass", "pycute", "tensor_layouts"),
    operate=lambda symbol, operands: (
        operate(symbol, from_python(operands))
        if any(isinstance(x, Basis) for x in operands)
        else NotImplemented
    ),
)
