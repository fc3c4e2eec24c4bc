"""Operators on plain numbers, as C++ or Python has them, within the limits; and C's scalar types.

>>> compute("/", (-7, 2), python=False), compute("//", (-7, 2), python=True)
(-3, -4)
>>> compute("-", (1, cast(UNSIGNED, 2)), python=False)
4294967295

This is the one meaning of a C integer. A `Typed` number has the type that the text gave it; a plain
`int`, which comes from a dialect or the user, is signed and wide enough.
"""

import math
import operator
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from tilescope import limits
from tilescope.errors import Error, TooLarge


@dataclass(frozen=True)
class Scalar:
    """A C++ arithmetic type. `name` is one spelling for all its aliases, such as `f16` or `u8`."""

    name: str
    bits: int
    variant: str = field(default="", compare=False)
    """What tells it from another type with the same values, as `__half` from `half_t`."""
    qualifiers: frozenset[str] = field(default=frozenset(), compare=False)

    @property
    def unsigned(self) -> bool:
        return self.name[0] == "u"

    @property
    def integral(self) -> bool:
        return self.name[0] in "iu" or self.name == "bool"


_SPELLINGS = {
    ("bool", 8): "",
    ("i1", 1): "int1_t",
    ("u1", 1): "uint1_t uint1b_t bin1_t",
    ("i2", 2): "int2_t int2b_t",
    ("u2", 2): "uint2_t uint2b_t",
    ("i4", 4): "int4_t int4b_t",
    ("u4", 4): "uint4_t uint4b_t",
    ("i8", 8): "int8_t int_least8_t int_fast8_t",
    ("u8", 8): "uint8_t uint_least8_t uint_fast8_t uchar",
    ("i16", 16): "int16_t short int_least16_t",
    ("u16", 16): "uint16_t ushort uint_least16_t",
    ("i32", 32): "int32_t int signed index_t int_least32_t",
    ("u32", 32): "uint32_t unsigned uint uint_least32_t",
    ("i64", 64): "int64_t long long_index_t ptrdiff_t intptr_t ssize_t intmax_t int_least64_t",
    ("u64", 64): "uint64_t size_t uintptr_t ulong uintmax_t uint_least64_t",
    ("i128", 128): "int128_t __int128 __int128_t",
    ("u128", 128): "uint128_t __uint128_t",
    ("u256", 256): "uint256_t",
    ("f4", 4): "float_e2m1_t",
    ("f8e4m3", 8): "fp8_t f8_t fp8 float_e4m3_t",
    ("f8e5m2", 8): "bf8_t bf8 float_e5m2_t",
    ("f16", 16): "half_t fp16_t fp16 float16 _Float16",
    ("bf16", 16): "bfloat16_t bf16_t bhalf_t bfloat16",
    ("tf32", 32): "tfloat32_t tf32_t",
    ("f32", 32): "float fp32_t fp32 float32",
    ("f64", 64): "double fp64_t fp64 float64",
}
SCALARS = {word: Scalar(*key) for key, words in _SPELLINGS.items() for word in words.split()}
_VARIANTS = {
    ("i8", 8): "char",
    ("i64", 64): "long_long",
    ("u64", 64): "unsigned_long_long",
    ("f8e4m3", 8): "__nv_fp8_e4m3",
    ("f8e5m2", 8): "__nv_fp8_e5m2",
    ("f16", 16): "__half half",
    ("bf16", 16): "__nv_bfloat16 nv_bfloat16",
}
SCALARS |= {
    word: Scalar(*key, words.split()[0])
    for key, words in _VARIANTS.items()
    for word in words.split()
}
BOOL = SCALARS["bool"] = Scalar("bool", 8)
INT, UNSIGNED, LONG, SIZE, FLOAT, DOUBLE = (
    SCALARS[word] for word in ("int", "unsigned", "long", "size_t", "float", "double")
)
COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
LOGICAL = ("!", "&&", "||")
SHIFTS = ("<<", ">>")
ANY_VARIANT = "any"
SHORT_SCALARS = {name: Scalar(name, bits, ANY_VARIANT) for name, bits in _SPELLINGS}
"""`f16`, `i8`...: types only as the value of a define, since `i1` is a likely variable in code."""

_UNARY: dict[str, Callable[[Any], Any]] = {
    "-": operator.neg,
    "+": operator.pos,
    "~": lambda x: ~operator.index(x),
    "!": operator.not_,
}
_BINARY: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "**": operator.pow,
    "<<": operator.lshift,
    ">>": operator.rshift,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "&&": lambda a, b: bool(a and b),
    "||": lambda a, b: bool(a or b),
}


class Typed(int):
    """An integer of a C type."""

    scalar: Scalar


class Single(float):
    """A C `float`. A plain one is a `double`."""

    scalar = FLOAT


def holds(scalar: Scalar, low: int, high: int) -> bool:
    least = 0 if scalar.unsigned else -(1 << scalar.bits - 1)
    return least <= low and high < least + (1 << scalar.bits)


def wide_enough(low: int, high: int) -> Scalar:
    return next((s for s in (INT, LONG) if holds(s, low, high)), SCALARS["int128_t"])


def promoted_enumerator(value: int) -> Scalar:
    """With no stated type, it is promoted to the first that fits."""
    return next((s for s in (INT, SCALARS["unsigned"], LONG) if holds(s, value, value)), SIZE)


def scalar_of(value: Any) -> Scalar | None:
    """The C type of a number, or of a dialect's own value that has a `scalar`."""
    if isinstance(scalar := getattr(value, "scalar", None), Scalar):
        return scalar
    if isinstance(value, int):
        return BOOL if isinstance(value, bool) else wide_enough(value, value)
    return DOUBLE if isinstance(value, float) else None


def working_type(symbol: str, kinds: Sequence[Scalar]) -> Scalar:
    """The type that C computes an operator in: promotion, then the usual conversions."""
    kinds = kinds[:1] if symbol in SHIFTS else kinds
    if symbol == "?:" and kinds[0] == kinds[-1]:
        return kinds[0]
    widest = max(kinds, key=lambda kind: (not kind.integral, kind.bits, kind.unsigned))
    return INT if widest.integral and widest.bits < INT.bits else widest


def wraps(symbol: str, scalar: Scalar) -> bool:
    """Whether a result that does not fit is defined. Otherwise it is an overflow."""
    return scalar.unsigned or symbol == "<<"


def truncated(a: int, b: int) -> int:
    """`a / b` in C."""
    return a // b if (a < 0) == (b < 0) else -(-a // b)


def bounded(value: Any) -> Any:
    """`value`, unless it is an integer past the limit."""
    if isinstance(value, int) and value.bit_length() > limits.INTEGER_BITS:
        raise _too_large()
    return value


def _too_large() -> TooLarge:
    return TooLarge(f"this number has more than {limits.INTEGER_BITS} bits")


def compute(symbol: str, operands: tuple[Any, ...], *, python: bool) -> Any:
    """Apply a unary or binary operator to ints, bools or floats."""
    if python or symbol in LOGICAL or not any(isinstance(x, Typed | Single) for x in operands):
        return _exactly(symbol, operands, python)
    scalar = working_type(symbol, [scalar_of(x) or INT for x in operands])
    numbers = operands if symbol in SHIFTS else tuple(cast(scalar, x) for x in operands)
    if symbol in SHIFTS and scalar.bits <= numbers[1] <= limits.INTEGER_BITS:
        raise Error(f"a shift of {scalar.bits} bits by {numbers[1]} is not defined")
    result = _exactly(symbol, numbers, python)
    if symbol in COMPARISONS:
        return result
    if scalar.integral and not wraps(symbol, scalar) and not holds(scalar, result, result):
        raise Error(f"{result} overflows a {scalar.bits}-bit integer")
    return cast(scalar, result)


def _exactly(symbol: str, operands: tuple[Any, ...], python: bool) -> Any:
    try:
        if len(operands) == 1:
            return _UNARY[symbol](operands[0])
        a, b = operands
        if symbol in ("<<", ">>") and b < 0:
            raise Error(f"a shift by {b} bits is not defined")
        grows = (symbol == "<<" and a) or (symbol == "**" and abs(a) > 1)
        if grows and b > limits.INTEGER_BITS:
            raise _too_large()
        if not python and symbol in "/%" and isinstance(a, int) and isinstance(b, int):
            return truncated(a, b) if symbol == "/" else a - b * truncated(a, b)
        return bounded(_BINARY[symbol](a, b))
    except ZeroDivisionError:
        raise Error("division by zero") from None
    except OverflowError:
        raise _too_large() from None
    except (KeyError, TypeError):
        raise Error(f"{symbol!r} does not apply to {' and '.join(map(str, operands))}") from None


def cast(scalar: Scalar, value: float) -> Any:
    """A number converted as C++ does: a fraction is cut off, and an integer wraps."""
    if scalar.name == "bool":
        return bool(value)
    if scalar == DOUBLE:
        return float(value)
    if scalar == FLOAT and abs(value) < 2.0**127:
        return Single(struct.unpack("f", struct.pack("f", value))[0])
    if not scalar.integral:
        raise Error(f"arithmetic in {scalar.name} is not followed")
    if isinstance(value, float) and not (
        math.isfinite(value) and holds(scalar, int(value), int(value))
    ):
        raise Error(f"{value} does not fit {scalar.name}")
    low = 0 if scalar.unsigned else -(1 << scalar.bits - 1)
    number = Typed((int(value) - low) % (1 << scalar.bits) + low)
    number.scalar = (
        Scalar(scalar.name, scalar.bits, scalar.variant) if scalar.qualifiers else scalar
    )
    return number


def literal(text: str, value: int) -> int:
    """The number written as `text`, in the first type that its suffix allows and that holds it."""
    suffix = text[len(text.rstrip("uUlLzZ")) :].lower()
    longs = ("long_long", "unsigned_long_long") if "ll" in suffix else ("long", "size_t")
    for scalar in (INT, UNSIGNED, *(SCALARS[word] for word in longs)):
        signed_right = scalar.unsigned == ("u" in suffix) or (scalar.unsigned and text[0] == "0")
        long_enough = scalar.bits > INT.bits or not suffix.strip("u")
        if signed_right and long_enough and holds(scalar, value, value):
            typed: int = cast(scalar, value)
            return typed
    return value


def plain(value: Any) -> Any:
    """`value` with no C types in it, as dialects and users get it."""
    if isinstance(value, Typed):
        return int(value)
    if type(value) in (tuple, list) and any(isinstance(x, Typed | tuple | list) for x in value):
        items = [plain(item) for item in value]
        return value if all(map(operator.is_, items, value)) else type(value)(items)
    return value
