"""The part of each language's own library that every dialect gets, unless it has its own."""

import math
from typing import Any

from tilescope import limits
from tilescope.errors import Error, TooLarge
from tilescope.interpreter.values import (
    Free,
    Vocabulary,
    describe,
    integer,
    missing,
    require,
    spread,
    symbolic,
)
from tilescope.syntax.arithmetic import SCALARS, Scalar


@symbolic
def _itself(value: Any) -> Any:
    return value


@symbolic
def _sizeof(value: Any) -> Any:
    if isinstance(value, Free):
        return Free(tuple(f"sizeof({name})" for name in value.spellings), value.span)
    if not isinstance(value, Scalar):
        raise Error(f"the size of {describe(value)} is not known")
    return -(-value.bits // 8)


@symbolic
def same(a: Any, b: Any) -> bool:
    """Compare types or enumerators. One that a define names needs no declaration."""
    free = [value for value in (a, b) if isinstance(value, Free)]
    if len(free) == 2 and (a.given or b.given or a.name == b.name):
        return bool(a.last == b.last)
    if free and not free[0].given:
        raise missing([free[0].name], free[0].span)
    return bool(a == b)


@symbolic
def _conditional(condition: Any, then: Any, otherwise: Any) -> Any:
    require([condition])
    return then if integer(condition, "the condition") else otherwise


@symbolic
def _tuple_element(index: Any, items: Any) -> Any:
    if isinstance(items, Free) and isinstance(index, int):
        spellings = tuple(f"tuple_element_t<{index},{name}>" for name in items.spellings)
        return Free(spellings, items.span)
    require([index])
    return items[range(len(items)).index(index)]


def _range(*bounds: int) -> list[int]:
    if len(range(*bounds)[: limits.ITEMS + 1]) > limits.ITEMS:
        raise TooLarge(f"this range has more than {limits.ITEMS:,} items")
    return list(range(*bounds))


def _numbers(values: tuple[Any, ...]) -> list[Any]:
    """The arguments of `min` or `max`, given one by one or as a list."""
    listed = spread(values)
    for value in listed:
        if not isinstance(value, int | float):
            raise Error(f"expected a number, not {describe(value)}")
    return list(listed)


def _product(values: Any) -> Any:
    numbers = _numbers((values,))
    if all(numbers) and sum(int(n).bit_length() - 1 for n in numbers) > limits.INTEGER_BITS:
        raise TooLarge(f"this product has more than {limits.INTEGER_BITS} bits")
    return math.prod(numbers) if all(numbers) else 0


_SHARED = {
    "min": lambda *values: min(_numbers(values)),
    "max": lambda *values: max(_numbers(values)),
    "abs": lambda value: abs(integer(value)),
    "gcd": lambda *values: math.gcd(*values),
    "lcm": lambda *values: math.lcm(*values),
}
_TRAITS = ("remove_cvref", "remove_cv", "remove_const", "remove_reference", "decay")

CPP = Vocabulary(
    functions={**_SHARED, "sizeof": _sizeof, "decltype": _itself, "move": _itself},
    templates={
        **{f"{trait}_t": _itself for trait in _TRAITS},
        "declval": _itself,
        "tuple_element_t": _tuple_element,
        "is_same": same,
        "is_same_v": same,
        "conditional": _conditional,
        "conditional_t": _conditional,
        "integral_constant": symbolic(lambda kind, value: value),
        "bool_constant": lambda value: bool(integer(value)),
    },
    constants={**SCALARS, "true_type": True, "false_type": False},
    attributes={int: {"value": lambda number: number if type(number) is bool else int(number)}},
    namespaces=("std",),
)

PYTHON = Vocabulary(
    functions={
        **_SHARED,
        "len": lambda items: len(items),
        "list": list,
        "tuple": tuple,
        "reversed": lambda items: list(reversed(items)),
        "sum": lambda values: sum(_numbers((values,))),
        "prod": _product,
        "range": _range,
    },
    namespaces=("math",),
)
