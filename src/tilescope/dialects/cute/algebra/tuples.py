"""CuTe's integers and nested tuples.

An integer is static (`_4`, known to the C++ compiler) or dynamic (`4`). Both give the same
offsets, but CuTe merges modes, checks divisibility and vectorizes only over static ones, so the
mark is carried through arithmetic just as the C++ types carry it:

>>> text(compact_strides((Static(4), 6, Static(2))))
'(_1,_4,24)'
>>> text(compact_strides(static((4, 1, 2)), row_major=True))
'(_2,_0,_1)'
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import Enum
from functools import reduce
from typing import Any, TypeAlias

from tilescope.errors import Error
from tilescope.interpreter.values import Failed, Free, Open, describe

Nested: TypeAlias = Any
"""A leaf, or a tuple of `Nested`."""

Integer = int | Open
"""C++ builds the same types whatever a dynamic integer is, so its value can often stay open."""


def _marking(operation: Callable[[int, int], int]) -> Callable[[Static, Any], Any]:
    def method(a: Static, b: Any) -> Any:
        if not isinstance(b, int):
            return NotImplemented
        return like(operation(int(a), int(b)), a, b)

    return method


class Static(int):
    """An integer that the C++ compiler knows. A plain `int` is a run-time value."""

    __slots__ = ()
    __add__ = _marking(operator.add)
    __sub__ = _marking(operator.sub)
    __floordiv__ = _marking(operator.floordiv)
    __mod__ = _marking(operator.mod)

    def __mul__(self, other: Any) -> Any:
        if not isinstance(other, int):
            return NotImplemented
        result = int(self) * int(other)
        return Static(result) if self == 0 or isinstance(other, Static) else result

    __rmul__ = __mul__

    def __neg__(self) -> Static:
        return Static(-int(self))

    def __abs__(self) -> Static:
        return Static(abs(int(self)))


ZERO, ONE = Static(0), Static(1)


@dataclass(frozen=True)
class Basis:
    """The stride `2@1`: a step of `scale` in one coordinate. `path` goes from the outside in."""

    scale: int
    path: tuple[int, ...]

    def __mul__(self, factor: int) -> Basis:
        return Basis(self.scale * factor, self.path)

    __rmul__ = __mul__


class Tag(Enum):
    KEEP = "_"
    COLUMN_MAJOR = "LayoutLeft"
    ROW_MAJOR = "LayoutRight"

    def __str__(self) -> str:
        return self.value


KEEP = Tag.KEEP
"""CuTe's underscore: in a tiler or a coordinate, it leaves a mode as it is."""


def is_static(*values: Nested) -> bool:
    scales = (leaf.scale if isinstance(leaf, Basis) else leaf for leaf in leaves(values))
    return all(isinstance(scale, Static) for scale in scales)


def is_constant(value: Any, number: int) -> bool:
    """Whether the compiler knows that `value` is `number`."""
    return isinstance(value, Static) and value == number


def like(number: int, *operands: Any) -> int:
    """`number`, static if everything that it was computed from is."""
    if isinstance(number, Open):
        return number
    return Static(number) if all(isinstance(x, Static) for x in operands) else int(number)


def static(value: Nested) -> Nested:
    """`value` with every plain integer marked as static."""
    return map_leaves(lambda leaf: Static(leaf) if type(leaf) is int else leaf, value)


def divided(a: int, b: int) -> int:
    """`a / b` in C++, which rounds toward zero."""
    if not isinstance(b, Open) and b == 0:
        raise Error("this divides by zero")
    if isinstance(a, Open) or isinstance(b, Open):
        return a if isinstance(a, int) and not a else a // b
    quotient = abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)
    return ZERO if is_constant(a, 0) else like(quotient, a, b)


def sign(value: int) -> int:
    return like((value > 0) - (value < 0), value)


def ceil_div(a: Nested, b: Nested) -> Nested:
    """Tuples divide mode by mode. One integer is used up by a tuple's modes from the left."""
    if not isinstance(a, tuple):
        return divided(a + product(b) - ONE, product(b))
    if isinstance(b, tuple):
        if len(b) > len(a):
            raise Error(f"{text(b)} has more modes than {text(a)}")
        return tuple(map(ceil_div, a, padded(b, len(a), ONE)))
    quotients = []
    for mode in a:
        quotients.append(ceil_div(mode, b))
        b = ceil_div(b, mode)
    return tuple(quotients)


def modes_of(value: Nested) -> tuple[Nested, ...]:
    return value if isinstance(value, tuple) else (value,)


def padded(value: Nested, rank: int, filler: Nested) -> Nested:
    """`value` with `filler` appended up to `rank` modes. A leaf stays one at rank 1."""
    missing = rank - len(modes_of(value))
    if missing < 0:
        raise Error(f"{text(value)} already has more than {rank} modes")
    return modes_of(value) + (filler,) * missing if missing else value


def leaves(value: Nested) -> list[Any]:
    if not isinstance(value, tuple):
        return [value]
    found = []
    for mode in value:
        if isinstance(mode, tuple):
            found += leaves(mode)
        else:
            found.append(mode)
    return found


def require_values(*values: Nested) -> None:
    """Ask for all that is open in them at once."""
    scales = (leaf.scale if isinstance(leaf, Basis) else leaf for leaf in leaves(values))
    if causes := [cause for scale in scales if isinstance(scale, Open) for cause in scale.causes]:
        raise Open(*causes).error


def map_leaves(function: Callable[[Any], Any], value: Nested) -> Nested:
    if isinstance(value, tuple):
        return tuple(map_leaves(function, mode) for mode in value)
    return function(value)


def nested_like(profile: Nested, items: Iterable[Any]) -> Nested:
    """`items` in turn, in the places of the leaves of `profile`."""
    remaining = iter(items)
    return map_leaves(lambda _: next(remaining), profile)


def paths(value: Nested, start: tuple[int, ...] = ()) -> Iterator[tuple[int, ...]]:
    """The position of each leaf."""
    if isinstance(value, tuple):
        for i, mode in enumerate(value):
            yield from paths(mode, (*start, i))
    else:
        yield start


def at_path(value: Nested, path: Iterable[int]) -> Nested:
    for i in path:
        if not 0 <= i < len(modes_of(value)):
            raise Error(f"{text(value)} has no mode {i}")
        value = modes_of(value)[i]
    return value


def matched(guide: Nested, value: Nested) -> list[tuple[Any, Nested]]:
    """Each leaf of `guide`, with the part of `value` in the same place."""
    if not isinstance(guide, tuple):
        return [(guide, value)]
    if not isinstance(value, tuple) or len(guide) != len(value):
        raise Error(f"{text(guide)} does not match the modes of {text(value)}")
    return [pair for g, v in zip(guide, value, strict=True) for pair in matched(g, v)]


def depth(value: Nested) -> int:
    return 1 + max(map(depth, value), default=0) if isinstance(value, tuple) else 0


def congruent(a: Nested, b: Nested) -> bool:
    if isinstance(a, tuple) and isinstance(b, tuple):
        return len(a) == len(b) and all(map(congruent, a, b))
    return not isinstance(a, tuple) and not isinstance(b, tuple)


def product(value: Nested) -> int:
    factors = leaves(value)
    for factor in factors:
        if not isinstance(factor, Integer):
            raise Error(f"a shape is made of integers, unlike {text(value)}")
    result: int = reduce(operator.mul, factors, ONE)
    return result


def natural(index: Nested, shape: Nested) -> Nested:
    """`idx2crd`: a coordinate with the nesting of `shape`. The last leaf runs on."""
    if isinstance(index, tuple):
        return tuple(natural(*pair) for pair in zip(index, shape, strict=True))
    digits = []
    for size in leaves(shape)[:-1]:
        rest = divided(index, size)
        digits.append(index - rest * size)
        index = rest
    return nested_like(shape, [*digits, index])


def product_each(value: Nested) -> tuple[int, ...]:
    return tuple(map(product, modes_of(value)))


def compact_strides(shape: Nested, start: int = ONE, *, row_major: bool = False) -> Nested:
    """Strides that leave no gap. Row-major reverses nested modes too; a static 1 gets stride 0."""
    direction = -1 if row_major else 1
    strides = []
    for size in leaves(shape)[::direction]:
        strides.append(ZERO if is_constant(size, 1) else start)
        start = start * product(size)
    return nested_like(shape, strides[::direction])


def ordered_strides(shape: Nested, order: Nested) -> Nested:
    """Compact strides that grow with `order`. Dynamic places come last, from left to right."""
    if order in (Tag.COLUMN_MAJOR, Tag.ROW_MAJOR):
        return compact_strides(shape, row_major=order is Tag.ROW_MAJOR)
    parts = matched(order, shape)
    if not all(isinstance(place, Integer) for place, _ in parts):
        raise Error(f"an order is made of integers, unlike {text(order)}")
    keys = [(0, place) if is_static(place) else (1, i) for i, (place, _) in enumerate(parts)]
    strides = []
    for key, (_, part) in zip(keys, parts, strict=True):
        earlier = tuple(other for k, (_, other) in zip(keys, parts, strict=True) if k < key)
        strides.append(compact_strides(part, product(earlier)))
    return nested_like(order, strides)


def text(value: Any, marks: bool = True) -> str:
    """What `cute::print` shows; without `marks`, what the Python DSL shows."""
    if isinstance(value, tuple):
        return f"({','.join(text(mode, marks) for mode in value)})"
    if isinstance(value, Basis):
        return text(value.scale, marks) + "".join(f"@{i}" for i in reversed(value.path))
    if isinstance(value, Static) and marks:
        return f"_{int(value)}"
    if isinstance(value, Error | Failed | Free):
        return value.name if isinstance(value, Free) else "?"
    if hasattr(value, "text"):
        return str(value.text(marks))
    has_own_text = any("__str__" in vars(kind) for kind in type(value).__mro__[:-1])
    return str(value) if has_own_text else describe(value)
