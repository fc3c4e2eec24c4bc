"""The DSL's element types and enumerations, and how Python values reach the algebra."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum
from functools import wraps
from typing import Any, TypeVar

from tilescope.core.dtypes import DType, dtype_named
from tilescope.dialects.cute.algebra import tuples
from tilescope.dialects.cute.algebra.layout import Composed
from tilescope.dialects.cute.algebra.tuples import KEEP
from tilescope.errors import Error
from tilescope.interpreter.values import Free, describe, integer, require, symbolic

T = TypeVar("T")
Functions = dict[str, Callable[..., Any]]


@dataclass(frozen=True)
class ElementType:
    """`cutlass.Float16`. It is no tuple, as a `DType` is, so text cannot take it apart."""

    dtype: DType

    @property
    def width(self) -> int:
        return 1 if self.dtype.name == "bool" else self.dtype.bits


class OperandMajorMode(Enum):
    K = "K"
    MN = "MN"


class MajorModes:
    """The enumeration itself, which text may call with a name."""


class LayoutEnum(Enum):
    """Which of a matrix's two modes is contiguous."""

    COL_MAJOR = 0
    ROW_MAJOR = 1

    @property
    def major(self) -> OperandMajorMode:
        return OperandMajorMode.K if self.value else OperandMajorMode.MN


class OperandSource(Enum):
    RMEM = "RS"
    SMEM = "SS"
    TMEM = "TS"


class CtaGroup(Enum):
    ONE = 1
    TWO = 2


_TYPE_NAMES = (
    "Boolean Int4 Int8 Int16 Int32 Int64 Int128 Uint8 Uint16 Uint32 Uint64 Uint128 Float16 "
    "BFloat16 TFloat32 Float32 Float64 Float8E4M3 Float8E4M3FN Float8E5M2 Float8E8M0FNU "
    "Float6E2M3FN Float6E3M2FN Float4E2M1FN "
    # Not the DSL's own, but short enough for a command line.
    "f16 bf16 tf32 f32 f64 i8 u8 i32 i64 e4m3 e5m2 e8m0 e2m1"
)
CONSTANTS: dict[str, Any] = {
    "WARP_SIZE": 32,
    "OperandMajorMode": MajorModes(),
    **{name: ElementType(dtype_named(name)) for name in _TYPE_NAMES.split()},
    **{
        f"{kind.__name__}.{member.name}": member
        for kind in (LayoutEnum, OperandSource, CtaGroup)
        for member in kind
    },
}


def expected(kind: type[T], value: Any) -> T:
    require([value])
    if not isinstance(value, kind):
        words = describe(type(kind.__name__, (), {})())
        raise Error(f"expected {words}, not {describe(value)}")
    return value


def dtype_from(value: Any) -> DType:
    return expected(ElementType, value).dtype


def from_python(value: Any) -> Any:
    """Every integer that the text gives is static; None keeps a mode."""
    if isinstance(value, tuple | list):
        return tuple(map(from_python, value))
    return KEEP if value is None else tuples.static(value)


def without_flag(form: Any) -> Any:
    """`form` as the DSL itself computes with it: its swizzle acts on whatever it is given."""
    has_flag = isinstance(form, Composed) and not isinstance(form.offset, int)
    return replace(form, offset=tuples.ZERO) if has_flag else form


def pythonic(function: Callable[..., Any], *names: str) -> Callable[..., Any]:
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


@symbolic
def number(kind: ElementType, value: Any) -> Any:
    """`Int32(n)`. Floating-point values are no part of any layout."""
    name, bits = kind.dtype
    if isinstance(value, Free):
        return value
    if name == "bool":
        return bool(integer(value))
    least = 0 if name[0] == "u" else -(1 << bits - 1)
    if name[0] not in "iu" or not least <= integer(value) < least + (1 << bits):
        raise Error(f"{describe(value)} as {name} is not followed")
    return value
