"""PTX's integer and predicate instructions, and what it says exactly of floats."""

import operator
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np

from tilescope.kernels.ptx.floats import float_operation
from tilescope.kernels.ptx.values import (
    RegisterValue,
    Words,
    add,
    apply,
    either,
    fitted,
    low_bits,
    marked,
    multiply,
    negative,
    number,
    select,
)

Operation = Callable[..., Sequence[RegisterValue]]
_Single = Callable[..., RegisterValue]

_ORDERS = {"lo": "lt", "ls": "le", "hi": "gt", "hs": "ge"}
_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
_TRUE, _FALSE = number(1), number(0)


def type_bits(kind: str) -> int:
    """
    >>> type_bits("s16"), type_bits("bf16x2"), type_bits("pred")
    (16, 32, 1)
    """
    digits = kind.partition("x")[0].lstrip("bsuft")
    return (int(digits) if digits.isdigit() else 1) * (2 if kind.endswith("x2") else 1)


@lru_cache(maxsize=4096)
def operation(opcode: str, types: tuple[str, ...], outs: int, ins: int) -> Operation | None:
    """A function from an instruction's operands to its results, if we know one."""
    name, *modifiers = opcode.split(".")
    if not types or type_bits(types[-1]) not in (1, 8, 16, 32, 64):
        return None
    width = type_bits(types[-1])
    if name == "mov" and ins and (outs == 1 or ins == 1):
        return _move(width, outs, ins)
    if name in ("setp", "set") and modifiers and outs <= 2:
        return _comparison(name, modifiers, types, outs, ins)
    if "cc" in modifiers or name in ("addc", "subc", "madc"):
        return _carrying(name, modifiers, types[-1], ins)
    single: tuple[int, _Single] | None
    if name == "selp":
        single = 3, lambda a, b, choice: select(choice, a, b)
    elif all(kind == "pred" or (kind[0] in "bsu" and kind[1:].isdigit()) for kind in types):
        single = _integer(name, modifiers, types)
    else:
        single = float_operation(name, modifiers, types)
    if not single or (outs, ins) != (1, single[0]):
        return None
    function = single[1]
    return lambda *values: (function(*values),)


def _move(width: int, outs: int, ins: int) -> Operation:
    def pack(*parts: Words) -> Words:
        each = width // ins
        return sum(
            (low_bits(p, each) << each * i for i, p in enumerate(parts[1:], 1)),
            low_bits(parts[0], each),
        )

    def unpack(value: RegisterValue) -> list[RegisterValue]:
        return [apply(np.right_shift, value, number(width // outs * i)) for i in range(outs)]

    if ins > 1:
        return lambda *parts: (apply(pack, *parts),)
    return unpack if outs > 1 else lambda value: (value,)


def _carrying(name: str, modifiers: list[str], kind: str, ins: int) -> Operation | None:
    """The carry is the last operand of `addc`, `subc` and `madc`, and the second result."""
    stem, width = name.removesuffix("c"), type_bits(kind)
    if ins != {"add": 2, "sub": 2, "mad": 3}.get(stem, 0) + (stem != name) or ins < 2:
        return None
    sign, product = -1 if stem == "sub" else 1, _product(width, kind[0] == "s", modifiers)

    def carries(*terms: Words) -> Words:
        first, *rest = (term.astype(object) % (1 << width) for term in terms)
        return np.array((first + sign * sum(rest)) >> width != 0, np.int64)

    def run(*terms: RegisterValue) -> list[RegisterValue]:
        terms = (product(*terms[:2]), *terms[2:]) if stem == "mad" else terms
        total = apply(lambda first, *rest: first + sign * sum(rest), *terms)
        return [total, apply(carries, *terms)]

    return run


def _not(a: RegisterValue) -> RegisterValue:
    return apply(np.bitwise_xor, a, _TRUE)


_LOGIC: dict[str, _Single] = {
    "and": lambda a, b: _decided(a, b, 0) or select(a, b, _FALSE),
    "or": lambda a, b: _decided(a, b, 1) or select(a, _TRUE, b),
    "xor": lambda a, b: apply(np.bitwise_xor, a, b),
}


def _decided(a: RegisterValue, b: RegisterValue, deciding: int) -> RegisterValue | None:
    """`b`, if it settles the answer alone and so frees it from what `a` rests on."""
    return b if a.taint and b.unknown is None and (b.whole & 1 == deciding).all() else None


def _comparison(
    name: str, modifiers: list[str], types: tuple[str, ...], outs: int, ins: int
) -> Operation | None:
    kind, order = types[-1], _ORDERS.get(modifiers[0], modifiers[0])
    joined = next((_LOGIC[m] for m in modifiers if m in _LOGIC), None)
    if kind[0] in "bsu" and kind[1:].isdigit() and order in _COMPARISONS:
        compare = getattr(operator, order)
        test = _typed(kind, lambda a, b: compare(a, b).astype(np.int64))
    elif found := float_operation("setp", modifiers, (kind,)):
        test = found[1]
    else:
        return None
    if ins != (3 if joined else 2) or (name == "set" and types[0] not in ("u32", "s32")):
        return None

    def run(a: RegisterValue, b: RegisterValue, *rest: RegisterValue) -> list[RegisterValue]:
        holds = test(a, b)
        results = [holds, _not(holds)] if outs == 2 else [holds]
        results = [joined(result, *rest) for result in results] if joined else results
        return [negative(fitted(results[0], 1))] if name == "set" else results

    return run


def _typed(kind: str, function: Callable[..., Any], typed: int = 3) -> _Single:
    """`function` of values, of which the first `typed` are read as `kind` and the rest as u32."""
    width, signed = type_bits(kind), kind[0] == "s"

    def read(bits: Words) -> Any:
        return bits.view(np.uint64) if width == 64 and not signed else low_bits(bits, width, signed)

    def run(*operands: Words) -> Words:
        given = [read(x) if i < typed else low_bits(x, 32) for i, x in enumerate(operands)]
        result: Words = function(*given).astype(np.int64, copy=False)
        return result

    return lambda *values: apply(run, *values)


def _integer(name: str, modifiers: list[str], types: tuple[str, ...]) -> tuple[int, _Single] | None:
    """The number of operands, and the function."""
    kind = types[-1]
    width, signed = type_bits(kind), kind[0] == "s"
    if name == "cvt":
        return (1, _conversion(types, "sat" in modifiers)) if len(types) == 2 else None
    if "sat" in modifiers or "relu" in modifiers:
        return None
    if kind == "pred":
        return (2, _LOGIC[name]) if name in _LOGIC else (1, _not) if name == "not" else None
    if name in ("mul", "mad") or (name in ("mul24", "mad24") and "lo" in modifiers):
        product = _product(24 if "24" in name else width, signed, modifiers)
        return (2, product) if "mul" in name else (3, lambda a, b, c: add(product(a, b), c))
    if name == "dp4a" and len(types) == 2:
        return 3, lambda *values: apply(partial(_dot_of_bytes, types), *values)
    if name in ("div", "rem"):
        return 2, _division(kind, name == "rem")
    if name in _UNTYPED and (name != "prmt" or len(modifiers) == 1):
        return _UNTYPED[name]
    wraps = "wrap" in modifiers
    typed: dict[str, tuple[int, int, Callable[..., Any]]] = {
        "min": (2, 2, np.minimum),
        "max": (2, 2, np.maximum),
        "abs": (1, 1, np.abs),
        "cnot": (1, 1, lambda a: a == 0),
        "sad": (3, 3, lambda a, b, c: np.maximum(a, b) - np.minimum(a, b) + c),
        "shr": (2, 1, lambda a, n: a >> n.astype(a.dtype)),
        "popc": (1, 1, lambda a: np.bitwise_count(a)),
        "clz": (1, 1, lambda a: width - _length(a)),
        "bfind": (1, 1, lambda a: _highest(a, width, "shiftamt" in modifiers)),
        "brev": (1, 1, lambda a: sum((a >> i & 1) << width - 1 - i for i in range(width))),
        "bfe": (3, 1, lambda a, at, n: _extract(a, at & 255, n & 255, width, signed)),
        "bmsk": (2, 0, lambda at, n: _ones(n & 31) << (at & 31) if wraps else _ones(n) << at),
        "szext": (2, 1, lambda a, n: _extract(a, n * 0, n & 31 if wraps else n, 32, signed)),
        "shf": (3, 0, lambda a, b, n: _funnel(a, b, n & 31 if wraps else n, "l" in modifiers)),
    }
    if name not in typed:
        return None
    count, typed_count, function = typed[name]
    return count, _typed(kind, function, typed_count)


def _conversion(types: tuple[str, ...], saturates: bool) -> _Single:
    (to, to_signed), (of, of_signed) = ((type_bits(kind), kind[0] == "s") for kind in types)
    if not saturates:
        return lambda a: fitted(fitted(a, of, of_signed), to, to_signed)
    low = -(1 << min(to, of) - 1) if to_signed and of_signed else 0
    high = min((1 << to - to_signed) - 1, (1 << of - of_signed) - 1)
    return _typed(types[1], lambda a: np.clip(a, low, high))


def _product(width: int, signed: bool, modifiers: list[str]) -> _Single:
    def wide(a: RegisterValue, b: RegisterValue) -> RegisterValue:
        return multiply(fitted(a, width, signed), fitted(b, width, signed))

    def high(a: Any, b: Any) -> Any:
        return (a.astype(object) * b.astype(object) >> 64).astype(a.dtype)

    if "hi" not in modifiers:
        return wide if "wide" in modifiers or width == 24 else multiply
    if width == 64:
        return _typed("s64" if signed else "u64", high)
    return lambda a, b: apply(lambda product: product >> width, wide(a, b))


def _division(kind: str, remainder: bool) -> _Single:
    def divide(a: Any, b: Any) -> Any:
        b = np.where(b == 0, 1, b).astype(a.dtype)
        rest = np.fmod(a, b)
        return rest if remainder else (a - rest) // b

    def run(a: RegisterValue, b: RegisterValue) -> RegisterValue:
        result = a if a.plainly_zero and b.unknown is None else quotient(a, b)
        missing = either(result.unknown, marked(low_bits(b.whole, type_bits(kind)) == 0))
        taint = result.taint if missing is None else a.taint | b.taint
        return RegisterValue(result.bits, missing, taint, result.drift)

    quotient = _typed(kind, divide)
    return run


def _shift_left(a: RegisterValue, amount: RegisterValue) -> RegisterValue:
    return multiply(a, apply(lambda n: 1 << low_bits(n, 32), amount))


def _ones(count: Words) -> Words:
    return (1 << count) - 1


def _length(a: Any) -> Any:
    for shift in (1, 2, 4, 8, 16, 32):
        a = a | a >> shift
    return np.bitwise_count(a).astype(np.int64)


def _highest(a: Any, width: int, as_shift: bool) -> Any:
    length = _length(np.where(a < 0, ~a, a))
    return np.where(length == 0, -1, width - length if as_shift else length - 1)


def _extract(a: Any, at: Words, count: Words, width: int, signed: bool) -> Words:
    field: Words = (a >> at.astype(a.dtype)).astype(np.int64) & _ones(count)
    if signed:
        top = a >> np.clip(at + count - 1, 0, width - 1) & 1
        field = np.where(count == 0, 0, field | -top << count)
    return field


def _insert(field: Words, into: Words, at: Words, count: Words) -> Words:
    mask = _ones(count & 255) << (at & 255)
    return into & ~mask | field << (at & 255) & mask


def _funnel(low: Words, high: Words, amount: Words, left: bool) -> Words:
    both, amount = high << 32 | low, np.minimum(amount, 32)
    return both << amount >> 32 if left else both >> amount


def _permute(low: Words, high: Words, choice: Words) -> Words:
    both, result = high << 32 | low_bits(low, 32), choice & 0
    for index in range(4):
        nibble = choice >> 4 * index
        byte = both >> 8 * (nibble & 7) & 255
        result = result | np.where(nibble & 8, (byte >> 7) * 255, byte) << 8 * index
    return result


def _dot_of_bytes(types: tuple[str, ...], a: Words, b: Words, total: Words) -> Words:
    for at in range(0, 32, 8):
        x, y = (low_bits(v >> at, 8, t[0] == "s") for v, t in zip((a, b), types, strict=True))
        total = total + x * y
    return total


def _truth_table(a: Words, b: Words, c: Words, table: Words) -> Words:
    result = table & 0
    for row in range(8):
        term = (a if row & 4 else ~a) & (b if row & 2 else ~b) & (c if row & 1 else ~c)
        result = result | term & -(table >> row & 1)
    return result


_UNTYPED: dict[str, tuple[int, _Single]] = {
    "add": (2, add),
    "sub": (2, lambda a, b: add(a, negative(b))),
    "neg": (1, negative),
    "shl": (2, _shift_left),
    "not": (1, lambda a: add(negative(a), number(-1))),
    "and": (2, lambda a, b: apply(np.bitwise_and, a, b)),
    "or": (2, lambda a, b: apply(np.bitwise_or, a, b)),
    "xor": (2, lambda a, b: apply(np.bitwise_xor, a, b)),
    "bfi": (4, lambda *values: apply(_insert, *values)),
    "prmt": (3, lambda *values: apply(_permute, *values)),
    "lop3": (4, lambda *values: apply(_truth_table, *values)),
}
