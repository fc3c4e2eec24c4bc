"""Index arithmetic in which a point can be invalid, as in tinygrad, morok and guarded code.

>>> from tilescope.ir.node import var
>>> x = Masked(var("x", 8))
>>> inside = chosen(combined("<", x, constant(5)), x, INVALID)
>>> doubled = combined("*", inside, constant(2))
>>> doubled.value is x.value * 2, doubled.valid is (x.value < 5)
(True, True)

Invalidity spreads through every operator. A choice takes it only from the branch that it picks.
"""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from tilescope.ir.evaluate import at
from tilescope.ir.node import (
    ONE,
    ZERO,
    Index,
    UOp,
    all_of,
    const,
    truncated_div,
    truncated_mod,
    where,
)


@dataclass(frozen=True, slots=True)
class Masked:
    value: UOp
    valid: UOp = ONE


INVALID = Masked(ZERO, ZERO)


def constant(number: int) -> Masked:
    return Masked(const(number))


def truth(value: UOp) -> UOp:
    """1 where `value` is not 0."""
    return value if value.lo >= 0 and value.hi <= 1 else value.ne(0)


def _at_least(a: UOp, b: Index) -> UOp:
    return a >= b if isinstance(b, int) else (a < b) ^ 1


def _at_most(a: UOp, b: Index) -> UOp:
    return a <= b if isinstance(b, int) else (b < a) ^ 1


def _toward_zero(a: UOp, b: Index, remainder: bool) -> UOp:
    """By a constant, a negative dividend is raised just enough for flooring to give C's answer."""
    if not isinstance(b, int) or a.lo >= 0 or not b:
        return truncated_mod(a, b) if remainder else truncated_div(a, b)
    raised_by = (a < 0) * (abs(b) - 1)
    if remainder:
        return (a + raised_by) % abs(b) - raised_by
    return (a + raised_by) // b if b > 0 else -((a + raised_by) // -b)


# `//` and `%` floor; `cdiv` and `cmod` round toward zero.
OPERATORS: dict[str, Callable[..., UOp]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "//": operator.floordiv,
    "%": operator.mod,
    "cdiv": partial(_toward_zero, remainder=False),
    "cmod": partial(_toward_zero, remainder=True),
    "<<": operator.lshift,
    ">>": operator.rshift,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<": operator.lt,
    ">": operator.gt,
    "<=": _at_most,
    ">=": _at_least,
    "==": UOp.eq,
    "!=": lambda a, b: a ^ 1 if b == 1 and truth(a) is a else a.ne(b),
    "max": lambda a, b: where(a < b, b, a),
    "min": lambda a, b: where(a < b, a, b),
    "negative": operator.neg,
    "~": lambda a: -a - 1,
    "!": lambda a: a ^ 1 if truth(a) is a else a.eq(0),
    "abs": lambda a: where(a < 0, -a, a) if a.lo < 0 else a,
    "sign": lambda a: (a > 0) - (a < 0),
    "square": lambda a: a * a,
    "multiply-add": lambda a, b, c: a * b + c,
}


def combined(symbol: str, first: Masked, *rest: Masked) -> Masked:
    """One of `OPERATORS`, applied. Constants fold, as in any compiler; nothing else does."""
    others = [other.value.arg if other.value.op == "CONST" else other.value for other in rest]
    value = OPERATORS[symbol](first.value, *others)
    return Masked(_folded(value), valid_together([first, *rest]))


def _folded(value: UOp) -> UOp:
    return value if value.variables else const(at([value], {})[0])


def valid_together(parts: Sequence[Masked]) -> UOp:
    masks = [part.valid for part in parts if part.valid is not ONE]
    return ONE if not masks else ZERO if ZERO in masks else all_of(masks)


def gated(value: Masked, gate: Masked) -> Masked:
    return Masked(value.value, all_of([gate.valid, truth(gate.value), value.valid]))


def chosen(condition: Masked, then: Masked, otherwise: Masked) -> Masked:
    if otherwise.valid is ZERO:
        return gated(then, condition)
    if then.valid is ZERO:
        is_negation = condition.value.op == "XOR" and condition.value.src[1] is ONE
        if is_negation and truth(inner := condition.value.src[0]) is inner:
            return gated(otherwise, Masked(inner, condition.valid))
        return gated(otherwise, combined("!", condition))
    same = then.valid is otherwise.valid
    valid = then.valid if same else where(condition.value, then.valid, otherwise.valid)
    value = where(condition.value, then.value, otherwise.value)
    return Masked(_folded(value), all_of([condition.valid, valid]))


def wrapped(number: Masked, bits: int, *, signed: bool) -> Masked:
    """`number` as an integer of that width holds it. It is unchanged if its bounds fit."""
    value, low = number.value, -(1 << bits - 1) if signed else 0
    if low <= value.lo and value.hi < low + (1 << bits):
        return number
    value = (value - low) % (1 << bits) + low if signed else value % (1 << bits)
    return Masked(_folded(value), number.valid)
