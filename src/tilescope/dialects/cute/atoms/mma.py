"""NVIDIA's MMA atoms from SM70 to SM120, by CuTe's names.

>>> print(mma_named("SM80_16x8x16_F32F16F16F32_TN").layouts[1])
((_4,_8),(_2,_2)):((_16,_1),(_8,_64))

From Turing on, one rule (`fragment`) gives every operand that is held in registers. The tables
say only which shapes and types exist.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import product
from typing import NamedTuple

from tilescope.core.dtypes import DType, dtype_named
from tilescope.dialects.cute.algebra.layout import CuteLayout, static_layout
from tilescope.dialects.cute.atoms.atom import MmaAtom, from_steps
from tilescope.errors import Error

MNK = tuple[int, int, int]


class Family(NamedTuple):
    """Each accumulator goes with each shape, and with each pair of `inputs` for A and B."""

    sm: int
    shapes: str
    accumulators: str
    inputs: str
    suffixes: str = "TN"

    def members(self) -> Iterator[tuple[str, str, str, str, str]]:
        """(shape, accumulator, A, B, suffix)."""
        shapes, results, inputs, suffixes = (field.split() for field in map(str, self[1:]))
        return product(shapes, results, inputs, inputs, suffixes)


_SATURATING = "TN TN_SATURATE"
WARP_FAMILIES = (
    Family(70, "8x8x4", "F32 F16", "F16", "TN NT NN TT"),
    Family(75, "16x8x8", "F32", "F16"),
    Family(75, "8x8x16", "S32", "S8"),
    Family(80, "16x8x16 16x8x8", "F32 F16", "F16"),
    Family(80, "16x8x16 16x8x8", "F32", "BF16"),
    Family(80, "16x8x8 16x8x4", "F32", "TF32"),
    Family(80, "8x8x4", "F64", "F64"),
    Family(80, "8x8x4", "C64 GC64", "C64"),
    Family(80, "16x8x32 16x8x16 8x8x16", "S32", "S8 U8", _SATURATING),
    Family(80, "16x8x64 16x8x32 8x8x32", "S32", "S4 U4", _SATURATING),
    Family(80, "16x8x256 16x8x128 8x8x128", "S32", "U1", "TN_XORPOPC TN_ANDPOPC"),
    Family(89, "16x8x32", "F32 F16", "E4M3 E5M2"),
    Family(90, "16x8x4 16x8x8 16x8x16", "F64", "F64"),
    Family(90, "16x8x4 16x8x8 16x8x16", "C64", "C64"),
)
# The shape is K alone: M is 64, and N is any of `warpgroup_widths`. Sparse forms double K.
WARPGROUP_FAMILIES = (
    Family(90, "16", "F32 F16", "F16", "SS RS"),
    Family(90, "16", "F32", "BF16", "SS RS"),
    Family(90, "8", "F32", "TF32", "SS_TN RS_TN"),
    Family(90, "32", "F32 F16", "E4M3 E5M2", "SS_TN RS_TN"),
    Family(90, "32", "S32", "S8 U8", "SS_TN RS_TN SS_TN_SATURATE RS_TN_SATURATE"),
)
# Of SM100_MMA_<kind>_[2x1SM_]<form>: K, the narrowest and widest inputs in bits, and the forms.
_TCGEN05 = {
    "TF32": (8, 32, 32, "SS TS SS_SPARSE"),
    "F16BF16": (16, 16, 16, "SS TS SS_SPARSE SS_SCALED TS_SCALED"),
    "S8": (32, 8, 8, "SS TS SS_SPARSE"),
    "F8F6F4": (32, 4, 8, "SS TS SS_SPARSE"),
    "MXF8F6F4": (32, 4, 8, "SS SS_SPARSE"),
    "MXF4": (64, 4, 4, "SS"),
    "MXF4NVF4": (64, 4, 4, "SS_SPARSE"),
    "MXF4_ULTRA": (96, 4, 4, "SS_VS"),
}
# K, and the bits that an input takes up in a register.
SM120 = {
    "SM120_16x8x32_TN": (32, 8),
    "SM120_16x8x32_TN_VS": (32, 8),
    "SM120_16x8x64_TN_VS": (64, 4),
    "SM120_SPARSE_16x8x64_TN": (64, 8),
    "SM120_SPARSE_16x8x64_TN_VS": (64, 8),
    "SM120_SPARSE_16x8x128_TN_VS": (128, 4),
}
# Instructions of one thread: the shape, and the types of the inputs and of the accumulator.
SCALAR = {
    "SM61_DP4A": ((1, 1, 4), "S8", "S32"),
    "SM61_DP2A": ((1, 1, 2), "S16", "S32"),
    "SM100_2x1x1_F32F32F32F32": ((2, 1, 1), "F32", "F32"),
    "SM100_1x2x1_F32F32F32F32": ((1, 2, 1), "F32", "F32"),
}
_WARPGROUP_NAME = re.compile(r"(SM90_|MMA_|GMMA_)64x(\d{1,3})x(\d{1,2})_(\w+)")
_SPARSE = (
    "A",
    "A is sparse: its coordinates are those of the dense matrix, and half the values are stored",
)
_FAULT_OF_4_2 = (
    "B",
    "CUTLASS 4.2 gives B a thread stride of 32, which misses elements; this is the later layout",
)


def element(word: str) -> DType:
    """The type that a word of an atom's name stands for. There, C64 is a pair of doubles."""
    return dtype_named("c128" if word.endswith("C64") else word)


def fragment(rows: int, columns: int, run: int) -> CuteLayout:
    """Four threads share a row, each taking `run` columns in turn; eight such quads go down.

    A thread's further values lie 8 rows down, and then to the right. Of 64 rows, each of four
    warps has 16.
    """
    threads = [(4, rows * run), (8, 1), (rows // 16, 16)]
    values = [(run, rows), (min(rows // 8, 2), 8), (columns // (4 * run), rows * 4 * run)]
    return from_steps(threads, values)


def _whole(rows: int, columns: int, threads: int, split: bool = False) -> CuteLayout:
    """An operand in memory. Every thread has all of it, unless they `split` its rows."""
    own = rows // threads if split else rows
    return static_layout((threads, (own, columns)), (own if own < rows else 0, (1, rows)))


def _run(dtype: DType) -> int:
    return max(32 // dtype.bits, 1)


def warp_mma(name: str, shape: MNK, dtypes: Sequence[DType], sm: int) -> MmaAtom:
    """An `mma.sync` of a whole warp. `dtypes` are those of A, B and C, as they lie in registers."""
    m, n, k = shape
    layouts = (fragment(m, k, _run(dtypes[0])), fragment(n, k, _run(dtypes[1])), fragment(m, n, 2))
    return MmaAtom(name, shape, static_layout(32), layouts, tuple(dtypes), f"sm_{sm}")


def _quad_pair_mma(name: str, dtypes: Sequence[DType], order: str) -> MmaAtom:
    """Volta's: eight threads, each with a row of K or, transposed, four rows at one k."""
    by_row, by_column = static_layout((8, 4)), static_layout(((4, 2), 4), ((8, 4), 1))
    wide = static_layout(((2, 2, 2), (2, 2, 2)), ((1, 16, 4), (8, 2, 32)))
    layouts = (
        by_row if order[0] == "T" else by_column,
        by_row if order[1] == "N" else by_column,
        wide if dtypes[2].bits == 32 else static_layout((8, 8)),
    )
    return MmaAtom(name, (8, 8, 4), static_layout((4, 2), (1, 16)), layouts, tuple(dtypes), "sm_70")


def scalar_mma(name: str, shape: MNK, dtypes: Sequence[DType]) -> MmaAtom:
    m, n, k = shape
    layouts = tuple(static_layout((1, count)) for count in (m * k, n * k, m * n))
    return MmaAtom(name, shape, static_layout(1), layouts, tuple(dtypes))


@cache
def warp_names() -> dict[str, tuple[int, str, str, str, str, str]]:
    """Each `mma.sync` atom that is not a template, with its SM and `Family.members`."""
    return {
        f"SM{family.sm}_{shape}_{c}{a}{b}{c}_{suffix}": (family.sm, shape, c, a, b, suffix)
        for family in WARP_FAMILIES
        for shape, c, a, b, suffix in family.members()
    }


@cache
def warpgroup_forms() -> dict[str, tuple[int, str, str, str]]:
    """What follows the shape in the name of a `wgmma` atom, to (dense K, accumulator, A, B)."""
    return {
        f"{c}{a}{b}_{suffix}": (int(k), c, a, b)
        for family in WARPGROUP_FAMILIES
        for k, c, a, b, suffix in family.members()
    }


def warpgroup_widths(accumulator: str) -> list[int]:
    return [n for n in range(8, 257, 8) if accumulator != "S32" or n % 16 == 0 or n < 32]


def _warpgroup_mma(name: str, prefix: str, n: int, k: int, form: str) -> MmaAtom:
    dense_k, c, a, b = warpgroup_forms()[form]
    packing = 2 if prefix == "GMMA_" else 1
    if k != dense_k * packing:
        raise Error(f"{name} does not exist: for these types, K is {dense_k * packing}")
    return warpgroup_mma(name, n, k, (c, a, b), "_RS" in form, packing)


def warpgroup_mma(
    name: str, n: int, k: int, types: Sequence[str], a_in_registers: bool, packing: int = 1
) -> MmaAtom:
    c, a, b = types
    if n not in warpgroup_widths(c):
        rule = "8, 24 or a multiple of 16" if c == "S32" else "a multiple of 8"
        raise Error(f"{name} does not exist: N is {rule}, up to 256")
    dtypes = tuple(map(element, (a, b, c)))
    left = fragment(64, k, _run(dtypes[0]) * packing) if a_in_registers else _whole(64, k, 128)
    layouts = (left, _whole(n, k, 128), fragment(64, n, 2))
    notes = (_SPARSE,) * (packing - 1)
    return MmaAtom(name, (64, n, k), static_layout(128), layouts, dtypes, "sm_90", notes)


def mma_named(name: str) -> MmaAtom | None:
    """The atom of that name, if its name alone fixes its layouts."""
    if name in SCALAR:
        shape, inputs, result = SCALAR[name]
        return scalar_mma(name, shape, [element(word) for word in (inputs, inputs, result)])
    if (found := _WARPGROUP_NAME.fullmatch(name)) and found[4] in warpgroup_forms():
        return _warpgroup_mma(name, found[1], int(found[2]), int(found[3]), found[4])
    if (member := warp_names().get(re.sub("^MMA_", "SM90_", name))) is None:
        return None
    sm, sizes, c, a, b, suffix = member
    dtypes = [element(word) for word in (a, b, c)]
    if sm == 70:
        return _quad_pair_mma(name, dtypes, suffix)
    m, n, k = map(int, sizes.split("x"))
    atom = warp_mma(name, (m, n, k), dtypes, sm)
    return replace(atom, notes=(_FAULT_OF_4_2,)) if (m, k, dtypes[0].bits) == (16, 32, 4) else atom


def _contained(name: str, dtypes: Sequence[DType], least: int, most: int) -> list[DType]:
    """The types as they are stored: where widths may be mixed, each input takes the widest."""
    for dtype in dtypes[:2]:
        if not least <= dtype.bits <= most:
            widths = f"{least} to {most}" if least < most else most
            raise Error(f"{name} takes inputs of {widths} bits, not {dtype}")
    return [*(d if d.bits == most else dtype_named("u8") for d in dtypes[:2]), dtypes[2]]


def sm120_mma(name: str, dtypes: Sequence[DType]) -> MmaAtom:
    k, bits = SM120[name]
    atom = warp_mma(name, (16, 8, k), _contained(name, dtypes, 4, bits), 120)
    if "SPARSE" not in name:
        return atom
    return replace(atom, layouts=(fragment(16, k, 64 // bits), *atom.layouts[1:]), notes=(_SPARSE,))


@cache
def tcgen05_names() -> dict[str, str]:
    """Each atom of Blackwell's tensor-memory MMA, to its kind."""
    return {
        f"{'SM103' if 'ULTRA' in kind else 'SM100_MMA'}_{kind}_{pair}{form}": kind
        for kind, (*_, forms) in _TCGEN05.items()
        for pair in ("", "2x1SM_")
        for form in forms.split()
    }


def tcgen05_mma(name: str, dtypes: Sequence[DType], m: int, n: int) -> MmaAtom:
    kind, ctas, sparse = tcgen05_names()[name], 1 + ("2x1SM" in name), "SPARSE" in name
    k, least, most, _ = _TCGEN05[kind]
    k *= 1 + sparse
    heights = [128] if "MX" in kind and ctas == 1 else [64 * ctas, 128 * ctas]
    if m not in heights or not 0 < n <= 256 or n % (8 * ctas):
        raise Error(
            f"{name} has no shape {m}x{n}: M is {' or '.join(map(str, heights))}, "
            f"and N a multiple of {8 * ctas} up to 256"
        )
    layouts = tuple(_whole(*sides, ctas, split=True) for sides in ((m, k), (n, k), (m, n)))
    stored = tuple(_contained(name, dtypes, least, most))
    target = name[:5].replace("SM", "sm_")
    return MmaAtom(
        name, (m, n, k), static_layout(ctas), layouts, stored, target, (_SPARSE,) * sparse
    )
