"""The part of each language's own library that every dialect gets, unless it has its own."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

from tilescope import limits
from tilescope.errors import Error, Missing, TooLarge, UndeclaredValue
from tilescope.interpreter.values import (
    ArrayOf,
    Callback,
    Failed,
    Free,
    PointerTo,
    SubstitutionFailure,
    Vocabulary,
    constants,
    describe,
    integer,
    is_decided,
    is_number,
    merged,
    missing,
    require,
    spread,
    symbolic,
    tolerant,
    unknowns,
)
from tilescope.syntax.arithmetic import (
    ANY_VARIANT,
    SCALARS,
    SIZE,
    UNSIGNED,
    Scalar,
    cast,
    compute,
    working_type,
)

_VOID = Scalar("void", 0)


@symbolic
def _itself(value: Any) -> Any:
    return value


@symbolic
def same(a: Any, b: Any) -> bool:
    """Compare types or enumerators. One that a define names needs no declaration."""
    free = sorted((v for v in (a, b) if isinstance(v, Free)), key=lambda v: not v.given)
    if not free:
        scalars = [value for value in (a, b) if isinstance(value, Scalar)]
        variants = {scalar.variant for scalar in scalars} - {ANY_VARIANT}
        return bool(a == b) and len(variants) < 2 and len({s.qualifiers for s in scalars}) < 2
    if not free[0].given and not (len(free) == 2 and a.name == b.name):
        raise missing([free[0].name], free[0].span)
    other = b if free[0] is a else a
    name, rival = free[0].last, other.last if isinstance(other, Free) else other
    is_short_for = (
        isinstance(rival, str) and name != rival and name.lower() in rival.lower()[: len(name)]
    )
    if is_short_for or not isinstance(rival, str | Scalar):
        message = f"{name}, the value of a define, is not declared: it may be {describe(other)}"
        raise UndeclaredValue(message, hint="write the name as the text does")
    return bool(name == rival)


def _without(*qualifiers: str) -> Callback:
    @symbolic
    def trait(kind: Any) -> Any:
        is_scalar = isinstance(kind, Scalar)
        return replace(kind, qualifiers=kind.qualifiers - {*qualifiers}) if is_scalar else kind

    return trait


@symbolic
def _enable_if(condition: Any, kind: Any = _VOID) -> Any:
    require([condition])
    if not integer(condition, "the condition"):
        raise SubstitutionFailure("the condition of this enable_if is false")
    return kind


@symbolic
def _void(*kinds: Any) -> Scalar:
    if any(getattr(kind, "is_absent", False) for kind in kinds):
        raise SubstitutionFailure("there is no such member")
    require(kinds)
    return _VOID


@symbolic
def _integral_constant(kind: Any, value: Any) -> Any:
    wraps = isinstance(kind, Scalar) and kind.unsigned and isinstance(value, int)
    return cast(kind, value) if wraps else value


def _value(number: int) -> int:
    return number if is_number(number) else int(number)


class _Limits(NamedTuple):
    kind: Scalar

    def highest(self) -> Any:
        return cast(self.kind, (1 << self.kind.bits - (not self.kind.unsigned)) - 1)


def _signed(prefix: str) -> Callback:
    return lambda kind: SCALARS[f"{prefix}int{kind.bits}_t"]


def _extreme(pick: Callback) -> Callback:
    def extreme(*values: Any) -> Any:
        numbers = _numbers(values)
        kinds = [value.scalar for value in numbers if hasattr(value, "scalar")]
        if not kinds:
            return pick(numbers)
        return pick(
            cast(
                working_type("?:", kinds) if len(set(kinds)) == 1 else working_type("+", kinds),
                value,
            )
            for value in numbers
        )

    return extreme


def _absolute(value: Any) -> Any:
    return abs(_numbers((value,))[0])


def _nonzero(value: Any) -> int:
    if not (bits := cast(UNSIGNED, integer(value))):
        raise Error("this count of bits is not defined for 0")
    return int(bits)


def _zip(*lists: Any, strict: bool = False) -> list[Any]:
    return list(zip(*map(_items, lists), strict=strict))


def _items(value: Any) -> Any:
    if not isinstance(value, tuple | list | dict | str):
        require([value])
        raise Error(f"{describe(value)} has no items to go through")
    return value


def _truths(values: Any) -> list[bool]:
    if not all(map(is_decided, values)):
        raise Error("this needs values that do not vary")
    return [bool(value) for value in values]


@tolerant
def _conditional(condition: Any, then: Any, otherwise: Any) -> Any:
    """Only the side that is taken must have a value."""
    if isinstance(condition, Failed) and not isinstance(condition.error, Missing):
        raise condition.error
    if isinstance(condition, Failed | Free):
        errors = [x.error for x in (condition, then, otherwise) if isinstance(x, Failed)]
        raise merged([*unknowns([condition]), *(e for e in errors if isinstance(e, Missing))])
    chosen = then if integer(condition, "the condition") else otherwise
    if isinstance(chosen, Failed):
        raise chosen.error
    return chosen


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


_SHARED: dict[str, Callback] = {
    "min": _extreme(min),
    "max": _extreme(max),
    "abs": _absolute,
    "gcd": lambda *values: math.gcd(*values),
    "lcm": lambda *values: math.lcm(*values),
}
_BIT_COUNTS: dict[str, Callback] = {
    **dict.fromkeys(["__builtin_popcount", "__popc"], lambda x: cast(UNSIGNED, x).bit_count()),
    "__builtin_ctz": lambda x: _nonzero(x & -x).bit_length() - 1,
    "__builtin_clz": lambda x: UNSIGNED.bits - _nonzero(x).bit_length(),
}
_TRAITS: dict[str, Callback] = {
    **dict.fromkeys(["remove_cvref", "decay"], _without("const", "&")),
    **dict.fromkeys(["remove_cv", "remove_const"], _without("const")),
    "remove_reference": _without("&"),
    "remove_extent": lambda kind: kind.element if isinstance(kind, ArrayOf) else kind,
    "remove_pointer": lambda kind: kind.element if isinstance(kind, PointerTo) else kind,
    "make_unsigned": _signed("u"),
    "make_signed": _signed(""),
    "conditional": _conditional,
    "enable_if": _enable_if,
}
TYPED = (_value, _SHARED["min"], _SHARED["max"], _itself)
"""The functions that see the C types of numbers."""

CPP = Vocabulary(
    functions={
        **_SHARED,
        "move": _itself,
        **_BIT_COUNTS,
        "clamp": lambda x, low, high: min(max(_numbers((x, low))), high),
    },
    templates={
        **_TRAITS,
        **{f"{name}_t": trait for name, trait in _TRAITS.items()},
        "declval": symbolic(lambda kind: lambda: kind),
        "tuple_element_t": _tuple_element,
        "forward": symbolic(lambda _: _itself),
        "is_void_v": lambda kind: same(kind, _VOID),
        "is_same": same,
        "is_same_v": same,
        "array": symbolic(lambda element, size: ArrayOf.of(element, size, is_copied=True)),
        "integral_constant": _integral_constant,
        "void_t": _void,
        "numeric_limits": lambda kind: _Limits(kind),
        "is_signed_v": lambda kind: not kind.unsigned and kind.name != "bool",
        "is_unsigned_v": lambda kind: kind.unsigned or kind.name == "bool",
        "is_integral_v": lambda kind: kind.integral,
        "bool_constant": lambda value: bool(integer(value)),
    },
    constants={**SCALARS, "void": _VOID, "true_type": True, "false_type": False},
    methods={
        tuple: {"size": symbolic(lambda items: cast(SIZE, len(items)))},
        _Limits: {"max": _Limits.highest},
    },
    attributes={int: {"value": _value}},
    namespaces=("std", "cuda"),
)

_SEQUENCE_METHODS: dict[str, Callback] = {
    "index": lambda items, item: constants(items).index(constants(item)),
    "count": lambda items, item: constants(items).count(constants(item)),
}
_METHODS: dict[type, dict[str, Callback]] = {
    int: {"bit_length": int.bit_length, "bit_count": int.bit_count},
    tuple: _SEQUENCE_METHODS,
    list: {**_SEQUENCE_METHODS, "copy": symbolic(lambda items: list(items))},
    dict: {
        "get": lambda table, key, default=None: table.get(constants(key), default),
        "items": symbolic(lambda table: list(table.items())),
        "keys": symbolic(lambda table: list(table)),
        "values": symbolic(lambda table: list(table.values())),
    },
}
PYTHON = Vocabulary(
    functions={
        **_SHARED,
        "all": lambda values: all(_truths(values)),
        "any": lambda values: any(_truths(values)),
        "bool": lambda value=False: _truths([value])[0],
        "dict": symbolic(lambda pairs=(), **named: dict(_items(pairs), **named)),
        "divmod": lambda a, b: divmod(integer(a), integer(b)),
        "enumerate": symbolic(lambda items, start=0: list(enumerate(_items(items), start))),
        "int": lambda value=0: int(_numbers((value,))[0]),
        "len": symbolic(lambda items: len(_items(items))),
        "list": symbolic(lambda items=(): list(_items(items))),
        "tuple": symbolic(lambda items=(): tuple(_items(items))),
        "next": symbolic(lambda items, *default: [*_items(items), *default][0]),
        "reversed": symbolic(lambda items: list(reversed(_items(items)))),
        "sorted": lambda items, reverse=False: sorted(constants(items), reverse=constants(reverse)),
        "sum": lambda values, start=0: sum(_numbers((values,)), *_numbers((start,))),
        "zip": symbolic(_zip),
        "pow": lambda a, b, *by: (
            pow(integer(a), integer(b), *by) if by else compute("**", (a, b), python=True)
        ),
        "round": lambda value: round(_numbers((value,))[0]),
        "prod": _product,
        "range": _range,
        **{f.__name__: f for f in (math.ceil, math.floor, math.log2, math.isqrt, math.sqrt)},
    },
    methods=_METHODS,
    namespaces=("math",),
)
