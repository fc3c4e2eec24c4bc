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
from tilescope.syntax.arithmetic import (
    BOOL,
    COMPARISONS,
    INT,
    SHIFTS,
    Scalar,
    cast,
    scalar_of,
    wide_enough,
    working_type,
)

TRUE_DIVISION = "`/` is read as integer division; in Python itself it gives a float"

_UNARY = {"-": "negative", "~": "~", "!": "!"}
_BINARY = ("+", "-", "*", "/", "//", "%", "<<", ">>", "&", "|", "^", "min", "max", *COMPARISONS)
_LARGEST_POWER = 8
_LONGEST_CHOICE = 256


@dataclass(frozen=True)
class Varying:
    """An integer that depends on the inputs."""

    masked: Masked
    scalar: Scalar | None = None


def as_masked(value: Any) -> Masked:
    if isinstance(value, Varying):
        return value.masked
    if value is None:
        return INVALID
    if isinstance(value, int):
        return constant(int(value))
    raise Error(f"an index is made of integers, unlike {describe(value)}")


def _result(value: Masked, scalar: Scalar | None) -> Any:
    if value.value.lo != value.value.hi or value.valid is not ONE:
        return Varying(value, scalar)
    return cast(scalar, value.value.lo) if scalar else value.value.lo


def _converted(value: Masked, scalar: Scalar) -> Masked:
    if scalar.name == "bool":
        return Masked(truth(value.value), value.valid)
    return wrapped(value, scalar.bits, signed=not scalar.unsigned)


def _cast(scalar: Scalar, value: Varying) -> Any:
    if not scalar.integral:
        raise Error(f"an index is made of integers, unlike a {scalar.name}")
    return _result(_converted(value.masked, scalar), scalar)


def _common_type(symbol: str, operands: Sequence[Any]) -> Scalar | None:
    """The type that C computes in; None for a signed integer of no stated width."""
    nodes = (as_masked(value).value for value in operands)
    kinds = [scalar_of(x) or wide_enough(n.lo, n.hi) for x, n in zip(operands, nodes, strict=True)]
    scalar = working_type(symbol, kinds)
    is_open = any(isinstance(value, Varying) and not value.scalar for value in operands)
    return None if is_open and scalar == INT else scalar


class Arithmetic:
    """One reading of the operators. It collects what the user should be told."""

    def __init__(self, is_c: bool, truncates: bool, is_python: bool) -> None:
        self.is_python = is_python
        """The text cannot be C, so `/` does not mean what it does there."""
        self.is_c, self.truncates = is_c, truncates
        self.notes: dict[str, None] = {}

    def vocabulary(self, constants: dict[str, Any], inputs: dict[str, Any]) -> Vocabulary:
        functions: dict[str, Callback] = {
            "min": partial(self._extreme, "min"),
            "max": partial(self._extreme, "max"),
            "abs": lambda x: self._finished(
                combined("abs", as_masked(x)), _common_type("+", [x]) if self.is_c else None
            ),
            **dict.fromkeys(["ceil_div", "tl.cdiv", "triton.cdiv"], self._ceil_div),
        }
        if self.is_c:
            functions["clamp"] = lambda x, a, b: self._extreme("min", self._extreme("max", x, a), b)
        else:
            functions["sum"] = lambda items, start=0: reduce(
                partial(self._binary, "+"), items, start
            )
            functions["bool"] = lambda value: self._binary("!=", value, 0)
            functions["any"] = lambda items: self._binary("!=", self._all("||", items), 0)
            functions["all"] = lambda items: self._binary("!=", self._all("&&", items), 0)
            functions["pow"] = lambda a, b, *by: pow(a, b, *by) if by else self._power(a, b)
            functions["int"] = lambda value: value if isinstance(value, Varying) else int(value)
            functions["divmod"] = lambda a, b: (self._binary("//", a, b), self._binary("%", a, b))
        return Vocabulary(
            functions=functions,
            constants={
                "INVALID": Varying(INVALID),
                "Invalid": Varying(INVALID),
                **constants,
                **inputs,
            },
            methods={
                tuple: {"[]": self._entry},
                list: {"[]": self._entry},
                dict: {"[]": self._keyed},
            },
            operate=self.operate,
            inputs=inputs,
            typed=True,
        )

    def operate(self, symbol: str, operands: tuple[Any, ...]) -> Any:
        if symbol == "cast":
            return _cast(*operands) if isinstance(operands[1], Varying) else NotImplemented
        if symbol == "?:":
            return self._choice(*operands)
        if not all(isinstance(value, Varying | int | float) for value in operands):
            return NotImplemented
        kinds = set(map(type, operands))
        if float in kinds and Varying not in kinds:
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
        scalar = (BOOL if symbol == "!" else _common_type(symbol, [operand])) if self.is_c else None
        return self._finished(combined(_UNARY[symbol], as_masked(operand)), scalar)

    def _binary(self, symbol: str, a: Any, b: Any) -> Any:
        left, right, shifts = as_masked(a), as_masked(b), symbol in SHIFTS
        scalar = _common_type(symbol, [a] if shifts else [a, b]) if self.is_c else None
        if scalar and scalar.name[0] == "u" and not shifts:
            left, right = _converted(left, scalar), _converted(right, scalar)
        if symbol == "/" and not self.is_c:
            self.notes[TRUE_DIVISION] = None
            if self.is_python and (rest := combined("%", left, right).value).lo != rest.hi:
                hint = "write // for the integer quotient, or choose --dialect c"
                raise Error("in Python `/` gives a float, and an index is an integer", hint=hint)
        if symbol in ("/", "//"):
            symbol = "cdiv" if self.truncates else "//"
        elif symbol == "%" and self.truncates:
            symbol = "cmod"
        value = combined(symbol, left, right)
        if symbol == "<<" and scalar and (scalar_of(b) or scalar.unsigned):
            value = _converted(value, scalar)
        return self._finished(value, BOOL if self.is_c and symbol in COMPARISONS else scalar)

    def _finished(self, value: Masked, scalar: Scalar | None) -> Any:
        if scalar and scalar.name[0] == "u":
            value = _converted(value, scalar)
        elif scalar and _converted(value, scalar) != value:
            note = f"this may overflow a {scalar.bits}-bit integer; exact values are shown"
            self.notes[note] = None
        return _result(value, scalar)

    def _logical(self, symbol: str, a: Any, b: Any) -> Any:
        """In C the answer is 0 or 1; in Python it is the operand that decided."""
        left, right = as_masked(a), as_masked(b)
        if self.is_c:
            left, right = (Masked(truth(x.value), x.valid) for x in (left, right))
        plain = right.valid is ONE and all(truth(x.value) is x.value for x in (left, right))
        scalar = BOOL if self.is_c else None
        if plain:
            return _result(combined(symbol[0], left, right), scalar)
        branches = (right, left) if symbol == "&&" else (left, right)
        return _result(chosen(left, *branches), scalar)

    def _all(self, symbol: str, items: Sequence[Any]) -> Any:
        return reduce(partial(self._logical, symbol), items, symbol == "&&")

    def _choice(self, condition: Any, then: Any, otherwise: Any) -> Any:
        if sizes := {len(x) for x in (then, otherwise) if isinstance(x, tuple | list)}:
            sides = [[None] * max(sizes) if x is None else x for x in (then, otherwise)]
            if len(sizes) > 1 or not all(isinstance(side, tuple | list) for side in sides):
                raise Error("the two branches give different numbers of values")
            return tuple(self._choice(condition, *pair) for pair in zip(*sides, strict=True))
        sides = [side for side in (then, otherwise) if side is not None]
        scalar = _common_type("?:", sides) if self.is_c and sides else None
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

    def _keyed(self, table: dict[Any, Any], key: Any) -> Any:
        if not isinstance(key, Varying):
            return table[key]
        if not 0 < len(table) <= _LONGEST_CHOICE:
            raise Error(f"a table of values that vary has 1 to {_LONGEST_CHOICE} entries")
        found = None
        for each, entry in table.items():
            found = self._choice(self._binary("==", key, each), entry, found)
        return found

    def _entry(self, table: Sequence[Any], index: Any) -> Any:
        """`table[index]`. A point whose index is outside the table is invalid."""
        if not isinstance(index, Varying):
            if isinstance(index, int) and not -len(table) * (not self.is_c) <= index < len(table):
                raise Error(f"a table of {len(table)} entries has no entry {index}")
            return table[index]
        place = index.masked
        if not self.is_c and place.value.lo < 0:
            from_end = combined("+", place, constant(len(table)))
            place = chosen(combined("<", place, constant(0)), from_end, place)
        if not table or not all(isinstance(entry, int) for entry in table):
            return self._keyed(dict(enumerate(table)), Varying(place))
        entry = Masked(lookup(table, place.value), place.valid)
        scalar = scalar_of(table[0]) if self.is_c else None
        return Varying(gated(entry, Masked(within(place.value, len(table)))), scalar)
