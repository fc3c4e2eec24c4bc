"""Python's and C's integer operators, on values that vary.

In C a value has a type where the text gives one: a declaration, a cast, a literal's suffix, or
`threadIdx`, which is unsigned. Unsigned arithmetic wraps. A variable of no stated type is a signed
integer that is wide enough.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

from tilescope.errors import Error
from tilescope.interpreter.values import Callback, Vocabulary, describe, spread
from tilescope.ir.masked import (
    INVALID,
    Masked,
    chosen,
    combined,
    constant,
    gated,
    truth,
    wrapped,
)
from tilescope.ir.node import ONE, lookup, within
from tilescope.syntax.arithmetic import SCALARS, Scalar, cast

TRUE_DIVISION = "`/` is read as integer division; in Python itself it gives a float"

_INT, _LONG = SCALARS["int"], SCALARS["long"]
_UNARY = {"-": "negative", "~": "~", "!": "!"}
_COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_BINARY = ("+", "-", "*", "/", "//", "%", "<<", ">>", "&", "|", "^", "min", "max", *_COMPARISONS)
_LARGEST_POWER = 8


@dataclass(frozen=True)
class Variable:
    """An integer that depends on the inputs."""

    masked: Masked
    scalar: Scalar | None = None


class Typed(int):
    """A constant with a C type. It is still an `int`, for sizes and template arguments."""

    scalar: Scalar


def typed(value: int, scalar: Scalar) -> Typed:
    number = Typed(cast(scalar, value))
    number.scalar = scalar
    return number


def as_masked(value: Any) -> Masked:
    if isinstance(value, Variable):
        return value.masked
    if value is None:
        return INVALID
    if isinstance(value, int) or (isinstance(value, float) and value.is_integer()):
        return constant(int(value))
    raise Error(f"an index is made of integers, unlike {describe(value)}")


def _result(value: Masked, scalar: Scalar | None) -> Any:
    if value.value.op != "CONST" or value.valid is not ONE:
        return Variable(value, scalar)
    return typed(value.value.arg, scalar) if scalar else value.value.arg


def _converted(value: Masked, scalar: Scalar) -> Masked:
    if scalar.name == "bool":
        return Masked(truth(value.value), value.valid)
    return wrapped(value, scalar.bits, signed=scalar.name[0] == "i")


def converted(scalar: Scalar, value: Any = 0) -> Any:
    """A C cast."""
    if not isinstance(value, Variable | float | int):
        return value
    if not scalar.integral:
        if isinstance(value, Variable):
            raise Error(f"an index is made of integers, unlike a {scalar.name}")
        return float(value)
    number = as_masked(int(value) if isinstance(value, float) else value)
    return _result(_converted(number, scalar), scalar)


def _promoted(value: Any) -> Scalar:
    if scalar := getattr(value, "scalar", None):
        return scalar if scalar.bits >= 32 else _INT
    node = as_masked(value).value
    return _INT if node.lo >= -(1 << 31) and node.hi < 1 << 31 else _LONG


def _common_type(operands: Sequence[Any]) -> Scalar | None:
    """C's usual arithmetic conversions; None for a signed integer of no stated width."""
    scalar = max(map(_promoted, operands), key=lambda s: (s.bits, s.name[0] == "u"))
    is_open = any(isinstance(value, Variable) and not value.scalar for value in operands)
    return None if is_open and scalar == _INT else scalar


class Arithmetic:
    """One reading of the operators. It collects what the user should be told."""

    def __init__(self, is_c: bool, truncates: bool) -> None:
        self.is_c, self.truncates = is_c, truncates
        self.notes: dict[str, None] = {}

    def vocabulary(self, constants: dict[str, Any]) -> Vocabulary:
        functions: dict[str, Callback] = {
            "min": partial(self._extreme, "min"),
            "max": partial(self._extreme, "max"),
            "abs": lambda value: _result(combined("abs", as_masked(value)), None),
            **dict.fromkeys(["ceil_div", "tl.cdiv", "triton.cdiv"], self._ceil_div),
        }
        if not self.is_c:
            functions["int"] = lambda value: value if isinstance(value, Variable) else int(value)
            functions["divmod"] = lambda a, b: (self._binary("//", a, b), self._binary("%", a, b))
        return Vocabulary(
            functions=functions,
            constants={"INVALID": Variable(INVALID), "Invalid": Variable(INVALID), **constants},
            methods={
                Scalar: {"()": converted},
                tuple: {"[]": self._entry},
                list: {"[]": self._entry},
            },
            operate=self.operate,
        )

    def operate(self, symbol: str, operands: tuple[Any, ...]) -> Any:
        if symbol == "?:":
            return self._choice(*operands)
        if not all(isinstance(value, Variable | int | float) for value in operands):
            return NotImplemented
        kinds = set(map(type, operands))
        if float in kinds and Variable not in kinds:
            return NotImplemented
        if len(operands) == 1:
            return self._unary(symbol, operands[0])
        if symbol in ("&&", "||"):
            return self._logical(symbol, *operands)
        if symbol == "**":
            return self._power(*operands)
        return self._binary(symbol, *operands) if symbol in _BINARY else NotImplemented

    def _unary(self, symbol: str, operand: Any) -> Any:
        if symbol not in _UNARY:
            return operand if symbol == "+" else NotImplemented
        scalar = _common_type([operand]) if self.is_c and symbol != "!" else None
        return self._finished(combined(_UNARY[symbol], as_masked(operand)), scalar)

    def _binary(self, symbol: str, a: Any, b: Any) -> Any:
        left, right, shifts = as_masked(a), as_masked(b), symbol in ("<<", ">>")
        scalar = _common_type([a] if shifts else [a, b]) if self.is_c else None
        if scalar and scalar.name[0] == "u" and not shifts:
            left, right = _converted(left, scalar), _converted(right, scalar)
        if symbol == "/" and not self.is_c:
            self.notes[TRUE_DIVISION] = None
        if symbol in ("/", "//"):
            symbol = "cdiv" if self.truncates else "//"
        elif symbol == "%" and self.truncates:
            symbol = "cmod"
        is_open = symbol in _COMPARISONS or (symbol == "<<" and type(a) is int)
        return self._finished(combined(symbol, left, right), None if is_open else scalar)

    def _finished(self, value: Masked, scalar: Scalar | None) -> Any:
        if scalar and scalar.name[0] == "u":
            value = _converted(value, scalar)
        elif scalar and _converted(value, scalar) is not value:
            note = f"this may overflow a {scalar.bits}-bit integer; exact values are shown"
            self.notes[note], scalar = None, None
        return _result(value, scalar)

    def _logical(self, symbol: str, a: Any, b: Any) -> Any:
        """In C the answer is 0 or 1; in Python it is the operand that decided."""
        left, right = as_masked(a), as_masked(b)
        if self.is_c:
            left, right = (Masked(truth(x.value), x.valid) for x in (left, right))
        plain = right.valid is ONE and all(truth(x.value) is x.value for x in (left, right))
        if plain:
            return _result(combined(symbol[0], left, right), None)
        branches = (right, left) if symbol == "&&" else (left, right)
        return _result(chosen(left, *branches), None)

    def _choice(self, condition: Any, then: Any, otherwise: Any) -> Any:
        if sizes := {len(x) for x in (then, otherwise) if isinstance(x, tuple | list)}:
            sides = [[None] * max(sizes) if x is None else x for x in (then, otherwise)]
            if len(sizes) > 1 or not all(isinstance(side, tuple | list) for side in sides):
                raise Error("the two branches give different numbers of values")
            return tuple(self._choice(condition, *pair) for pair in zip(*sides, strict=True))
        scalar = _common_type([then, otherwise]) if self.is_c else None
        value = chosen(as_masked(condition), as_masked(then), as_masked(otherwise))
        return self._finished(value, scalar)

    def _power(self, base: Any, exponent: Any) -> Any:
        if base == 2:
            return self._binary("<<", 1, exponent)
        if not isinstance(exponent, int) or not 0 <= exponent <= _LARGEST_POWER:
            raise Error(f"a power needs the base 2, or a fixed exponent up to {_LARGEST_POWER}")
        return reduce(partial(self._binary, "*"), [base] * exponent or [1])

    def _extreme(self, symbol: str, *values: Any) -> Any:
        return reduce(partial(self._binary, symbol), spread(values))

    def _ceil_div(self, a: Any, b: Any) -> Any:
        return self._binary("//", self._binary("+", a, self._binary("-", b, 1)), b)

    def _entry(self, table: Sequence[Any], index: Any) -> Any:
        """`table[index]`. A point whose index is outside the table is invalid."""
        if not isinstance(index, Variable):
            if isinstance(index, int) and not -len(table) * (not self.is_c) <= index < len(table):
                raise Error(f"a table of {len(table)} entries has no entry {index}")
            return table[index]
        place = index.masked
        if not self.is_c and place.value.lo < 0:
            from_end = combined("+", place, constant(len(table)))
            place = chosen(combined("<", place, constant(0)), from_end, place)
        if not table or not all(isinstance(entry, int) for entry in table):
            raise Error("only a flat table of constants can have an index that varies")
        entry = Masked(lookup(table, place.value), place.valid)
        return Variable(gated(entry, Masked(within(place.value, len(table)))))
