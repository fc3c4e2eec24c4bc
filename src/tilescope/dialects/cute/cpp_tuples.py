"""CuTe's C++ functions of integers and tuples, beyond those that the DSL shares."""

import math
from collections.abc import Callable
from functools import partial, reduce
from operator import mul
from typing import Any

from tilescope import limits
from tilescope.dialects.cute.algebra import modes, tuples
from tilescope.dialects.cute.algebra.layout import (
    Composed,
    CuteLayout,
    CuteTensor,
    Form,
    domain_of,
    flat_index,
    identity_layout,
    shape_of,
)
from tilescope.dialects.cute.algebra.operations import plain
from tilescope.dialects.cute.algebra.tuples import KEEP, Nested, Static, modes_of, text
from tilescope.dialects.cute.cpp_pointers import sizes_in
from tilescope.dialects.cute.operations import CuteFunction, layout_from
from tilescope.errors import Error
from tilescope.interpreter.program import Vocabulary, integer, symbolic
from tilescope.interpreter.values import Open, require, tolerant


def _keeping_marks(function: Callable[[list[int]], int]) -> CuteFunction:
    def run(*values: Nested) -> int:
        numbers = tuples.leaves(values)
        return tuples.like(function([integer(number) for number in numbers]), *numbers)

    return run


def shape_div(a: Nested, b: Nested) -> Nested:
    """What is left of the shape `a` once `b` is divided out of it, from the left."""
    if isinstance(a, tuple) and isinstance(b, tuple):
        if len(a) != len(b):
            raise Error(f"{text(a)} and {text(b)} differ in rank")
        return tuple(map(shape_div, a, b))
    if isinstance(a, tuple):
        before = tuples.leaves(tuples.compact_strides(tuples.product_each(a)))
        sizes = zip(a, before, strict=True)
        return tuple(shape_div(mode, tuples.ceil_div(b, max(n, tuples.ONE))) for mode, n in sizes)
    b = tuples.product(b)
    if tuples.is_static(a, b) and a % b and b % a:
        raise Error(f"neither of {a} and {b} divides the other")
    return tuples.ceil_div(a, b)


def _exact_quotient(a: int, b: int) -> int:
    """`safe_div`, which checks only static integers."""
    if tuples.is_static(a, b) and integer(a) % integer(b):
        raise Error(f"{b} does not divide {a}")
    return tuples.divided(a, b)


def _unwrapped(value: Any) -> Any:
    while isinstance(value, tuple) and len(value) == 1:
        (value,) = value
    return value


def _evenly_divides(shape: Any, tiler: Any) -> bool:
    if isinstance(tiler, tuple):
        own = modes_of(shape_of(shape))
        return len(tiler) <= len(own) and all(map(_evenly_divides, own, tiler))
    shape, count = shape_of(shape), tuples.product(shape_of(tiler))
    return tuples.product(shape) == count * tuples.product(tuples.ceil_div(shape, count))


def _coordinate(index: Nested, shape: Nested, stride: Nested = None) -> Nested:
    """`idx2crd`. With strides, each leaf is a digit of its own, and the last one wraps too."""
    if stride is None:
        return tuples.natural(index, shape)
    if isinstance(index, tuple):
        return tuple(_coordinate(*mode) for mode in zip(index, shape, stride, strict=True))
    digits = []
    for size, step in CuteLayout(shape, stride).pairs:
        is_one = isinstance(size, Static) and size == 1
        steps = tuples.ZERO if is_one else tuples.divided(index, step)
        digits.append(steps - tuples.divided(steps, size) * size)
    return tuples.nested_like(shape, digits)


@tolerant
def _open_coordinate(*parts: Any) -> Nested:
    """A tile's number that only the kernel knows gives a coordinate that a slice can do without."""
    index, *layout = sizes_in(parts)
    leaves = (leaf for part in (index, *layout) for leaf in tuples.leaves(part))
    unknown = [cause for leaf in leaves if isinstance(leaf, Open) for cause in leaf.causes]
    if unknown and not isinstance(index, tuple):
        return tuples.map_leaves(lambda _: Open(*unknown), layout[0])
    return _coordinate(index, *layout)


def _flat_coordinate(layout: CuteLayout, offset: int) -> Nested:
    return tuple(flat_index(mode, offset) for mode in layout.modes)


def _repeated(count: Any, value: Any) -> tuple[Any, ...]:
    if not 0 <= integer(count) <= limits.MODES:
        raise Error(f"a tuple cannot have {count} modes")
    return (value,) * int(count)


def _is_static(value: Any) -> bool:
    if isinstance(value, Form):
        value = domain_of(value).shape, domain_of(value).stride
    return all(leaf is KEEP or tuples.is_static(leaf) for leaf in tuples.leaves(value))


def _transformed(*operands: Any) -> Any:
    """`transform_layout`: a function of the modes of one or two operands, as far as both go."""
    *values, function = operands
    sides = [value.modes if isinstance(value, CuteLayout) else modes_of(value) for value in values]
    made = [function(*parts) for parts in zip(*sides, strict=False)]
    return layout_from(*made, *(mode for side in sides for mode in side[len(made) :]))


@symbolic
def _chosen(condition: Any, then: Any, otherwise: Any) -> Any:
    require([condition])
    return then if integer(condition, "the condition") else otherwise


def _run_time_choice(condition: Any, then: Any, otherwise: Any) -> Any:
    """`conditional_return(b, x, y)`, whose two sides have one type."""
    chosen = _chosen(condition, then, otherwise)
    mixed = isinstance(then, int) and isinstance(otherwise, int) and then != otherwise
    return int(chosen) if mixed and not isinstance(condition, Static) else chosen


def _by_leaf(*operands: Any) -> Any:
    """`transform_leaf`: the first operand decides where the leaves are."""
    first, *others, function = operands
    places = zip(*(tuples.matched(first, each) for each in (first, *others)), strict=True)
    return tuples.nested_like(first, [function(*(part for _, part in row)) for row in places])


def _by_mode(*operands: Any) -> Any:
    """`transform` of tuples. That of a tensor's elements gives nothing."""
    *values, function = operands
    if isinstance(values[0], Form):
        raise Error("the elements of a tensor are not followed")
    if not isinstance(values[0], tuple):
        return function(*values)
    return tuple(function(*parts) for parts in zip(*values, strict=True))


def _is_below(a: Nested, b: Nested) -> bool:
    if isinstance(a, tuple) and isinstance(b, tuple):
        return len(a) <= len(b) and all(map(_is_below, a, b))
    return integer(a) < integer(b)


def _is_compatible(a: Any, b: Any) -> bool:
    """Whether each coordinate of `a` is one of `b`."""
    a, b = shape_of(a), shape_of(b)
    if not isinstance(a, tuple):
        return bool(a == tuples.product(b))
    return isinstance(b, tuple) and len(a) == len(b) and all(map(_is_compatible, a, b))


def _replaced(at: int, value: Any, new: Any) -> Any:
    return modes.replace_mode(value, at % len(modes_of(value)), new)


def _element(at: Any, value: Any) -> Any:
    return modes.get(value, integer(at))


def _counting(count: Any) -> tuple[int, ...]:
    return tuple(map(Static, range(len(_repeated(count, 0)))))


_INVERSES: dict[str, CuteFunction] = {
    "get_flat_coord": _flat_coordinate,
    "get_hier_coord": lambda layout, at: tuples.natural(flat_index(layout, at), layout.shape),
    "get_1d_coord": flat_index,
}
_BIT_FUNCTIONS: dict[str, Callable[[int], int]] = {
    "log_2": lambda n: n.bit_length() - 1,
    "bit_width": int.bit_length,
    "bit_ceil": lambda n: 1 << max(n - 1, 0).bit_length(),
    "bit_floor": lambda n: 1 << n.bit_length() >> 1,
    "popcount": int.bit_count,
    "has_single_bit": lambda n: n.bit_count() == 1,
}
_TRAITS: dict[str, CuteFunction] = {
    "is_layout": lambda value: isinstance(value, CuteLayout | Composed),
    "is_composed_layout": lambda value: isinstance(value, Composed),
    "is_tensor": lambda value: isinstance(value, CuteTensor),
    "tuple_size": len,
    "is_static": _is_static,
    "is_tuple": lambda value: isinstance(value, tuple),
    "is_constant": lambda number, value: tuples.is_constant(value, number),
}
TUPLES = Vocabulary(
    functions={
        "min": _keeping_marks(min),
        "max": _keeping_marks(max),
        "gcd": _keeping_marks(lambda numbers: math.gcd(*numbers)),
        "lcm": _keeping_marks(lambda numbers: math.lcm(*numbers)),
        "std::size": lambda array: len(array),  # CuTe's would multiply the items.
        "sum": _keeping_marks(sum),
        **{name: lambda n, f=f: f(integer(n)) for name, f in _BIT_FUNCTIONS.items()},
        "transform": _by_mode,
        "transform_leaf": _by_leaf,
        "apply": lambda value, function: function(*value),
        "fold": lambda value, first, function: reduce(function, modes_of(value), first),
        "find_if": lambda value, test: Static(
            [*map(bool, map(test, modes_of(value))), True].index(True)
        ),
        "replace_front": partial(_replaced, 0),
        "replace_back": partial(_replaced, -1),
        "product_like": lambda value, guide: _by_leaf(guide, value, lambda _, x: tuples.product(x)),
        "elem_scale": lambda a, b: _by_leaf(a, b, lambda x, y: x * tuples.product(y)),
        "inner_product": lambda a, b: sum(tuples.leaves(_by_leaf(a, b, mul)), tuples.ZERO),
        "elem_less": _is_below,
        "compatible": _is_compatible,
        "make_basis_like": lambda shape: identity_layout(shape).stride,
        "CUTE_STATIC_V": lambda number: number if type(number) is bool else integer(number),
        "compact_col_major": tuples.compact_strides,
        "compact_row_major": lambda shape: tuples.compact_strides(shape, row_major=True),
        "compact_order": tuples.ordered_strides,
        "shape_div": shape_div,
        "evenly_divides": _evenly_divides,
        "congruent": tuples.congruent,
        "idx2crd": _open_coordinate,
        "crd2idx": lambda point, *layout: CuteLayout(
            layout[0], layout[1] if layout[1:] else tuples.compact_strides(layout[0])
        )(point),
        "front": lambda value: tuples.leaves(value)[0],
        "back": lambda value: tuples.leaves(value)[-1],
        "wrap": modes_of,
        "unwrap": _unwrapped,
        "safe_div": _exact_quotient,
        "tuple_cat": lambda *parts: tuple(mode for part in parts for mode in part),
        "flatten_to_tuple": lambda value: tuple(tuples.leaves(value)),
        "repeat_like": lambda profile, value: tuples.map_leaves(lambda _: value, profile),
        "conditional_return": _run_time_choice,
        "make_arithmetic_tuple": lambda *parts: parts,
        "transform_layout": _transformed,
    },
    templates={
        "conditional_return": lambda test: symbolic(lambda a, b: _chosen(test, a, b)),
        "repeat": lambda count: lambda value: value if count == 1 else _repeated(count, value),
        "tuple_repeat": lambda count: lambda value: _repeated(count, value),
        **dict.fromkeys(["make_seq", "make_int_sequence", "make_index_sequence"], _counting),
        **dict.fromkeys(["int_sequence", "index_sequence"], lambda *n: tuple(map(Static, n))),
        "tuple_element": _element,
        "tuple_element_t": _element,
        "tuple_seq": lambda value: _counting(len(value)),
        "insert": lambda at: lambda value, new: (*value[:at], new, *value[at:]),
        "remove": lambda at: lambda value: (*value[:at], *value[at + 1 :]),
        **{name + end: trait for name, trait in _TRAITS.items() for end in ("", "_v")},
    },
    methods={
        CuteLayout: _INVERSES,
        CuteTensor: {n: lambda t, at, f=f: f(plain(t.layout), at) for n, f in _INVERSES.items()},
    },
)
