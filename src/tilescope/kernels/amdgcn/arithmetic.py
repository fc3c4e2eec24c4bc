"""What each integer and float32 opcode computes, for the scalar and the vector unit alike.

Operands are int64, alone or in arrays, that hold unsigned words. Results are cut to size later.
"""

import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

Function = Callable[..., Any]


class AluOperation(NamedTuple):
    function: Function
    sources: tuple[int, ...]
    """The words of each."""
    words: int = 1
    """Of the result. In a pair, the low word rests on low words alone unless it is `downward`."""
    downward: bool = False
    bits: int = 32


def signed(value: Any, bits: int = 32) -> Any:
    sign = 1 << bits - 1
    return (value & 2 * sign - 1 ^ sign) - sign


def _real(word: Any) -> Any:
    return np.asarray(word).astype(np.uint32).view(np.float32).astype(np.float64)


def _rounded(real: Any) -> Any:
    return np.asarray(real).astype(np.float32).view(np.uint32).astype(np.int64)


def _floats(function: Function) -> Function:
    return lambda *words: _rounded(function(*map(_real, words)))


def _truncated(low: int, high: int) -> Function:
    return lambda word: np.clip(np.nan_to_num(_real(word)), low, high).astype(np.int64)


def _field(value: Any, start: Any, count: Any) -> Any:
    return value >> (start & 31) & (1 << np.minimum(count, 32)) - 1


def _signed_field(value: Any, start: Any, count: Any) -> Any:
    sign = 1 << np.minimum(count, 32) >> 1
    return (_field(signed(value), start, count) ^ sign) - sign


def _ones(value: Any) -> Any:
    return sum(value >> bit & 1 for bit in range(32))


def _reversed(value: Any) -> Any:
    return sum((value >> bit & 1) << 31 - bit for bit in range(32))


def _leading_zeros(value: Any) -> Any:
    return np.where(value == 0, -1, 32 - np.frexp(value)[1]).astype(np.int64)


def _trailing_zeros(value: Any) -> Any:
    return np.where(value == 0, -1, 31 - _leading_zeros(value & -value))


def _shifted_down(pair: Any, count: Any) -> Any:
    return (np.asarray(pair).astype(np.uint64) >> (count & 63).astype(np.uint64)).astype(np.int64)


def _trailing_zeros_of_pair(pair: Any) -> Any:
    return np.where(pair == 0, -1, np.bitwise_count(~pair & pair - 1).astype(np.int64))


def _wide_field(pair: Any, where: Any) -> Any:
    return _shifted_down(pair, where) & ~(np.int64(-1) << (where >> 16 & 0x7F))


def _signed_wide_field(pair: Any, where: Any) -> Any:
    spare = np.maximum(64 - (where >> 16 & 0x7F), 0)
    return pair >> (where & 63) << spare >> spare


def _permuted(high: Any, low: Any, selectors: Any) -> Any:
    pair, result = high << 32 | low, low & 0
    for place in range(0, 32, 8):
        pick = selectors >> place & 0xFF
        sign = (pair >> (pick & 3) * 16 + 15 & 1) * 0xFF
        other = np.where(pick < 12, sign, np.where(pick == 12, np.int64(0), 0xFF))
        result |= np.where(pick < 8, pair >> (pick & 7) * 8 & 0xFF, other) << place
    return result


def _median(a: Any, b: Any, c: Any) -> Any:
    return np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))


def by_table(table: int) -> Function:
    """`v_bitop3`: bit 4a + 2b + c of the table is the result."""

    def function(a: Any, b: Any, c: Any) -> Any:
        rows = (row for row in range(8) if table >> row & 1)
        terms = ((a if r & 4 else ~a) & (b if r & 2 else ~b) & (c if r & 1 else ~c) for r in rows)
        return sum(terms, a & 0)

    return function


def _signing(function: Function, bits: int = 32) -> Function:
    return lambda *values: function(*(signed(value, bits) for value in values))


def _u24(a: Any, b: Any) -> Any:
    return (a & 0xFFFFFF) * (b & 0xFFFFFF)


_i24 = _signing(operator.mul, 24)

LOGIC: dict[str, Function] = {
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "andn2": lambda a, b: a & ~b,
    "orn2": lambda a, b: a | ~b,
    "andn1": lambda a, b: ~a & b,
    "orn1": lambda a, b: ~a | b,
    "nand": lambda a, b: ~(a & b),
    "nor": lambda a, b: ~(a | b),
    "xnor": lambda a, b: ~(a ^ b),
}

_UNARY: dict[str, Function] = {
    "mov_b32 mov_b16 accvgpr_read_b32 accvgpr_write_b32 accvgpr_mov_b32": lambda a: a,
    "not_b32 not_b16": lambda a: ~a,
    "abs_i32": _signing(abs),
    "movk_i32 sext_i32_i16 cvt_i32_i16": lambda a: signed(a, 16),
    "sext_i32_i8": lambda a: signed(a, 8),
    "bfrev_b32 brev_b32": _reversed,
    "bcnt1_i32_b32": _ones,
    "ffbh_u32 clz_i32_u32 flbit_i32_b32": _leading_zeros,
    "ffbl_b32 ctz_i32_b32 ff1_i32_b32": _trailing_zeros,
    "cvt_f32_u32": _rounded,
    "cvt_f32_i32": _signing(_rounded),
    "cvt_f32_ubyte0": lambda a: _rounded(a & 0xFF),
    "cvt_u32_f32": _truncated(0, 2**32 - 1),
    "cvt_i32_f32": _truncated(-(2**31), 2**31 - 1),
    "cvt_f32_ubyte1": lambda a: _rounded(a >> 8 & 0xFF),
    "cvt_f32_ubyte2": lambda a: _rounded(a >> 16 & 0xFF),
    "cvt_f32_ubyte3": lambda a: _rounded(a >> 24),
    "ffbh_i32 cls_i32 flbit_i32": lambda a: _leading_zeros(a ^ signed(a) >> 31 & 0xFFFFFFFF),
    "rndne_f32": _floats(np.rint),
    "rcp_f32 rcp_iflag_f32": _floats(lambda a: 1 / a),
    "trunc_f32": _floats(np.trunc),
    "floor_f32": _floats(np.floor),
    "ceil_f32": _floats(np.ceil),
}
_BINARY: dict[str, Function] = {
    **{f"{name}_b32 {name}_b16": function for name, function in LOGIC.items()},
    "add_u32 add_i32 add_u16 add_i16": operator.add,
    "sub_u32 sub_i32 sub_u16 sub_i16": operator.sub,
    "subrev_u32 subrev_u16": lambda a, b: b - a,
    "mul_lo_u32 mul_i32 mul_lo_u16": operator.mul,
    "mul_hi_u32": lambda a, b: a * b >> 32,
    "mul_hi_i32": _signing(lambda a, b: a * b >> 32),
    "mul_u32_u24": _u24,
    "mul_i32_i24": _i24,
    "mul_hi_u32_u24": lambda a, b: _u24(a, b) >> 32,
    "mul_hi_i32_i24": lambda a, b: _i24(a, b) >> 32,
    "min_u32 min_u16": np.minimum,
    "max_u32 max_u16": np.maximum,
    "min_i32": _signing(np.minimum),
    "max_i32": _signing(np.maximum),
    "min_i16": _signing(np.minimum, 16),
    "max_i16": _signing(np.maximum, 16),
    "lshl_b32": lambda a, b: a << (b & 31),
    "lshr_b32": lambda a, b: a >> (b & 31),
    "ashr_i32": lambda a, b: signed(a) >> (b & 31),
    "lshlrev_b32": lambda a, b: b << (a & 31),
    "lshrrev_b32": lambda a, b: b >> (a & 31),
    "ashrrev_i32": lambda a, b: signed(b) >> (a & 31),
    "lshlrev_b16": lambda a, b: b << (a & 15),
    "lshrrev_b16": lambda a, b: b >> (a & 15),
    "ashrrev_i16": lambda a, b: signed(b, 16) >> (a & 15),
    "lshl1_add_u32": lambda a, b: (a << 1) + b,
    "lshl2_add_u32": lambda a, b: (a << 2) + b,
    "lshl3_add_u32": lambda a, b: (a << 3) + b,
    "lshl4_add_u32": lambda a, b: (a << 4) + b,
    "bfm_b32": lambda a, b: (1 << (a & 31)) - 1 << (b & 31),
    "bitset0_b32": lambda a, b: a & ~(1 << (b & 31)),
    "bitset1_b32": lambda a, b: a | 1 << (b & 31),
    "bcnt_u32_b32": lambda a, b: _ones(a) + b,
    "pack_ll_b32_b16": lambda a, b: a & 0xFFFF | b << 16,
    "pack_lh_b32_b16": lambda a, b: a & 0xFFFF | b >> 16 << 16,
    "pack_hl_b32_b16": lambda a, b: a >> 16 | b << 16,
    "pack_hh_b32_b16": lambda a, b: a >> 16 | b >> 16 << 16,
    "subrev_f32": _floats(lambda a, b: b - a),
    "min_f32": _floats(np.fmin),
    "max_f32": _floats(np.fmax),
    "s_bfe_u32": lambda a, b: _field(a, b, b >> 16 & 0x7F),
    "s_bfe_i32": lambda a, b: _signed_field(a, b, b >> 16 & 0x7F),
    "add_f32": _floats(operator.add),
    "sub_f32": _floats(operator.sub),
    "mul_f32": _floats(operator.mul),
}
_TERNARY: dict[str, Function] = {
    "add3_u32": lambda a, b, c: a + b + c,
    "or3_b32": lambda a, b, c: a | b | c,
    "xor3_b32": lambda a, b, c: a ^ b ^ c,
    "xad_u32": lambda a, b, c: (a ^ b) + c,
    "and_or_b32": lambda a, b, c: a & b | c,
    "lshl_or_b32": lambda a, b, c: a << (b & 31) | c,
    "lshl_add_u32": lambda a, b, c: (a << (b & 31)) + c,
    "add_lshl_u32": lambda a, b, c: a + b << (c & 31),
    "mad_u32_u24": lambda a, b, c: _u24(a, b) + c,
    "mad_i32_i24": lambda a, b, c: _i24(a, b) + c,
    "mad_u32_u16": lambda a, b, c: (a & 0xFFFF) * (b & 0xFFFF) + c,
    "mad_i32_i16": lambda a, b, c: signed(a, 16) * signed(b, 16) + c,
    "alignbyte_b32": lambda a, b, c: (a << 32 | b) >> 8 * (c & 3),
    "sad_u32": lambda a, b, c: abs(a - b) + c,
    "minmax_u32": lambda a, b, c: np.maximum(np.minimum(a, b), c),
    "maxmin_u32": lambda a, b, c: np.minimum(np.maximum(a, b), c),
    "minmax_i32": _signing(lambda a, b, c: np.maximum(np.minimum(a, b), c)),
    "maxmin_i32": _signing(lambda a, b, c: np.minimum(np.maximum(a, b), c)),
    "mad_legacy_u16 mad_u16 mad_legacy_i16 mad_i16": lambda a, b, c: a * b + c,
    "bfe_u32": lambda a, b, c: _field(a, b, c & 31),
    "bfe_i32": lambda a, b, c: _signed_field(a, b, c & 31),
    "bfi_b32": lambda a, b, c: a & b | ~a & c,
    "alignbit_b32": lambda a, b, c: (a << 32 | b) >> (c & 31),
    "perm_b32": _permuted,
    "min3_u32": lambda a, b, c: np.minimum(np.minimum(a, b), c),
    "max3_u32": lambda a, b, c: np.maximum(np.maximum(a, b), c),
    "min3_i32": _signing(lambda a, b, c: np.minimum(np.minimum(a, b), c)),
    "max3_i32": _signing(lambda a, b, c: np.maximum(np.maximum(a, b), c)),
    "med3_u32": _median,
    "med3_i32": _signing(_median),
    "fma_f32 fmac_f32 fmamk_f32 fmaak_f32": _floats(lambda a, b, c: a * b + c),
    "mad_f32 mac_f32 madmk_f32 madak_f32": _floats(lambda a, b, c: _real(_rounded(a * b)) + c),
}


def _operation(name: str, function: Function, count: int) -> AluOperation:
    narrow = name.endswith("16") and "32" not in name
    return AluOperation(function, (1,) * count, bits=16 if narrow else 32)


OPERATIONS = {
    name: _operation(name, function, count)
    for count, table in enumerate((_UNARY, _BINARY, _TERNARY), 1)
    for names, function in table.items()
    for name in names.split()
} | {
    "cvt_u32_u16": AluOperation(lambda a: a & 0xFFFF, (1,)),
    "mov_b64": AluOperation(lambda a: a, (2,), 2),
    "lshl_b64": AluOperation(lambda a, b: a << (b & 63), (2, 1), 2),
    "lshlrev_b64": AluOperation(lambda a, b: b << (a & 63), (1, 2), 2),
    "lshr_b64": AluOperation(_shifted_down, (2, 1), 2, True),
    "lshrrev_b64": AluOperation(lambda a, b: _shifted_down(b, a), (1, 2), 2, True),
    "ashr_i64": AluOperation(lambda a, b: a >> (b & 63), (2, 1), 2, True),
    "ashrrev_i64": AluOperation(lambda a, b: b >> (a & 63), (1, 2), 2, True),
    "lshl_add_u64": AluOperation(lambda a, b, c: (a << (b & 7)) + c, (2, 1, 2), 2),
    "mad_u64_u32": AluOperation(lambda a, b, c: a * b + c, (1, 1, 2), 2),
    "mad_i64_i32": AluOperation(lambda a, b, c: signed(a) * signed(b) + c, (1, 1, 2), 2),
    "s_bfe_u64": AluOperation(_wide_field, (2, 1), 2, True),
    "s_bfe_i64": AluOperation(_signed_wide_field, (2, 1), 2, True),
    "ff1_i32_b64": AluOperation(_trailing_zeros_of_pair, (2,), 1, True),
    "ctz_i32_b64": AluOperation(_trailing_zeros_of_pair, (2,), 1, True),
    "bcnt1_i32_b64": AluOperation(lambda a: _ones(a) + _ones(a >> 32), (2,), 1, True),
}


def packed_operation(half: AluOperation, low: list[int], high: list[int]) -> AluOperation:
    """`v_pk_*`: `low` and `high` say which half of each source makes that half of the result."""

    def part(picks: list[int], words: tuple[Any, ...]) -> Any:
        halves = (word >> 16 * pick & 0xFFFF for word, pick in zip(words, picks, strict=False))
        return half.function(*halves) & 0xFFFF

    return AluOperation(lambda *words: part(low, words) | part(high, words) << 16, half.sources)


def clamped(name: str) -> AluOperation | None:
    """An unsigned sum or difference that stops at the ends of its range."""
    if name not in ("add_u32", "sub_u32", "subrev_u32", "add_u16", "sub_u16", "subrev_u16"):
        return None
    plain = OPERATIONS[name]
    most = (1 << plain.bits) - 1
    return plain._replace(function=lambda a, b: np.clip(plain.function(a, b), 0, most))


CARRYING: dict[str, Function] = {
    "add addc add_ci": lambda a, b, carry=0: a + b + carry,
    "sub subb sub_ci": lambda a, b, carry=0: a - b - carry,
    "subrev subbrev subrev_ci": lambda a, b, carry=0: b - a - carry,
}
CARRYING = {name: function for names, function in CARRYING.items() for name in names.split()}

_RELATIONS: dict[str, Function] = {
    "eq": operator.eq, "ne": operator.ne, "lt": operator.lt, "le": operator.le,
    "gt": operator.gt, "ge": operator.ge, "lg": lambda a, b: (a < b) | (a > b),
}  # fmt: skip
_ORDERS: dict[str, Function] = {
    "u16": lambda a: a & 0xFFFF, "i16": lambda a: signed(a, 16),
    "u32": lambda a: a, "i32": signed, "f32": _real,
    "u64": lambda a: a ^ -(2**63), "i64": lambda a: a,
}  # fmt: skip


def comparison(relation: str, kind: str) -> AluOperation | None:
    """Such as `lt` of `i32`, or `nge` of `f32`."""
    inverted = relation not in _RELATIONS
    test, order = _RELATIONS.get(relation.removeprefix("n" * inverted)), _ORDERS.get(kind)
    if test is None or order is None:
        return None
    words = 1 + kind.endswith("64")
    return AluOperation(lambda a, b: test(order(a), order(b)) != inverted, (words, words), 1, True)
