"""The DSL's MMA operations, and the calls that tile them."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from tilescope.core.dtypes import DType, dtype_named
from tilescope.dialects.cute.algebra.layout import (
    CuteLayout,
    make_layout,
    static_layout,
)
from tilescope.dialects.cute.atoms import mma as mma_atoms
from tilescope.dialects.cute.atoms import names
from tilescope.dialects.cute.atoms.atom import (
    MmaAtom,
)
from tilescope.dialects.cute.dsl.values import (
    CtaGroup,
    ElementType,
    Functions,
    OperandMajorMode,
    OperandSource,
    dtype_from,
    expected,
    from_python,
)
from tilescope.errors import Error
from tilescope.interpreter.values import (
    integers,
)

K = OperandMajorMode.K
_F32, _I32, _TF32, _F4 = (ElementType(dtype_named(x)) for x in ("f32", "i32", "tf32", "f4"))
_WGMMA_WORDS = {"i8": "S8", "i32": "S32", "f8e4m3": "E4M3", "f8e5m2": "E5M2"}


@dataclass(frozen=True, kw_only=True)
class MmaOp(MmaAtom):
    """An atom that reads memory, and how it does so."""

    majors: tuple[OperandMajorMode, ...]
    source: OperandSource


def major_of(name: str, atom: Any) -> OperandMajorMode:
    return expected(MmaOp, atom).majors["AB".index(name)]


def _reading(atom: MmaAtom, source: Any, *majors: Any) -> MmaOp:
    checked = tuple(expected(OperandMajorMode, major) for major in majors)
    return MmaOp(**vars(atom), majors=checked, source=expected(OperandSource, source))


def warp_mma(ab_dtype: Any, acc_dtype: Any, shape_mnk: Any) -> MmaAtom:
    inputs, result = (dtype_from(kind).name.upper() for kind in (ab_dtype, acc_dtype))
    shape = "x".join(map(str, integers(shape_mnk, "the shape")))
    atom = mma_atoms.mma_named(f"SM80_{shape}_{result}{inputs}{inputs}{result}_TN")
    if atom is None or inputs not in ("F16", "BF16"):
        raise Error(f"MmaF16BF16Op has no {shape} form for {inputs} into {result}")
    return atom


def warpgroup_mma(
    a_dtype: Any,
    b_dtype: Any,
    acc_dtype: Any,
    instruction_shape: Any,
    a_src: Any,
    a_major_mode: Any,
    b_major_mode: Any,
) -> MmaOp:
    kinds = [dtype_from(kind).name for kind in (acc_dtype, a_dtype, b_dtype)]
    words = "".join(_WGMMA_WORDS.get(kind, kind.upper()) for kind in kinds)
    shape = "x".join(map(str, integers(instruction_shape, "the shape")))
    name = f"SM90_{shape}_{words}_{expected(OperandSource, a_src).value}"
    if not (atom := mma_atoms.mma_named(name) or mma_atoms.mma_named(f"{name}_TN")):
        raise Error("no wgmma of {0} multiplies {2} by {3} into {1}".format(shape, *kinds))
    return _reading(atom, a_src, a_major_mode, b_major_mode)


def tcgen05_mma(
    kind: str,
    a_dtype: Any,
    b_dtype: Any,
    acc_dtype: Any,
    instruction_shape: Any,
    cta_group: Any,
    a_src: Any,
    a_major_mode: Any = K,
    b_major_mode: Any = K,
) -> MmaOp:
    m, n, k = integers(instruction_shape, "the shape")
    dtypes = [dtype_from(each) for each in (a_dtype, b_dtype, acc_dtype)]
    pair = "2x1SM_" * (expected(CtaGroup, cta_group) is CtaGroup.TWO)
    is_ultra = kind == "MXF4" and k == 96
    name = f"SM103_MXF4_ULTRA_{pair}SS_VS" if is_ultra else f"SM100_MMA_{kind}_{pair}SS"
    atom = mma_atoms.tcgen05_mma(name, dtypes, m, n)
    if k != atom.shape[2]:
        raise Error(f"for these types K is {atom.shape[2]}, not {k}")
    if a_src is OperandSource.TMEM:
        atom = replace(atom, name=name.replace("_SS", "_TS"))
    return _reading(atom, a_src, a_major_mode, b_major_mode)


def tcgen05_kind(a: DType, b: DType, scaled: bool) -> tuple[str, int]:
    """The family of instructions that multiplies these, and its K."""
    if scaled:
        return ("MXF4", 64) if a.bits == b.bits == 4 else ("MXF8F6F4", 32)
    kinds = {32: ("TF32", 8), 16: ("F16BF16", 16)}
    return kinds.get(a.bits, ("S8" if a.name[0] in "iu" else "F8F6F4", 32))


def _tiled_mma(
    op_or_atom: Any, atom_layout_mnk: Any = (1, 1, 1), permutation_mnk: Any = None
) -> Any:
    atoms = from_python(atom_layout_mnk)
    layout = atoms if isinstance(atoms, CuteLayout) else make_layout(atoms)
    order = from_python(permutation_mnk or [None])
    return names.FUNCTIONS["make_tiled_mma"](op_or_atom, layout, order)


def _sm90_trivial(
    a_dtype: Any,
    b_dtype: Any,
    a_leading_mode: Any,
    b_leading_mode: Any,
    acc_dtype: Any,
    atom_layout_mnk: Any,
    tiler_mn: Any,
    a_source: Any = OperandSource.SMEM,
) -> Any:
    shape = (*tiler_mn, 256 // dtype_from(a_dtype).bits)
    op = warpgroup_mma(a_dtype, b_dtype, acc_dtype, shape, a_source, a_leading_mode, b_leading_mode)
    return _tiled_mma(op, atom_layout_mnk)


def _sm100_trivial(
    a_dtype: Any,
    b_dtype: Any,
    a_leading_mode: Any,
    b_leading_mode: Any,
    acc_dtype: Any,
    cta_group: Any,
    mma_tiler_mn: Any,
    a_source: Any = OperandSource.SMEM,
    *,
    scaled: bool = False,
) -> Any:
    kind, k = tcgen05_kind(dtype_from(a_dtype), dtype_from(b_dtype), scaled)
    result = {"TF32": _F32, "S8": _I32}.get(kind, acc_dtype)
    majors = (K, K) if kind == "MXF4" else (a_leading_mode, b_leading_mode)
    shape = (*mma_tiler_mn, k)
    return _tiled_mma(
        tcgen05_mma(kind, a_dtype, b_dtype, result, shape, cta_group, a_source, *majors)
    )


def _sm100_scaled(
    a_dtype: Any,
    b_dtype: Any,
    a_leading_mode: Any,
    b_leading_mode: Any,
    sf_dtype: Any,
    sf_vec_size: Any,
    *rest: Any,
    **named: Any,
) -> Any:
    majors = (a_leading_mode, b_leading_mode)
    return _sm100_trivial(a_dtype, b_dtype, *majors, _F32, *rest, **named, scaled=True)


def _or_one_type(function: Any, always: bool = False) -> Any:
    """`function`, whose first two types may be given once, as `ab_dtype`."""

    def run(*values: Any, **named: Any) -> Any:
        if "ab_dtype" in named:
            values = (named.pop("ab_dtype"),)
        has_both = "b_dtype" in named or (len(values) > 1 and isinstance(values[1], ElementType))
        return function(*(() if has_both and not always else values[:1]), *values, **named)

    return run


def _fp4_mma(instruction_shape: Any, cta_group: Any, a_src: Any) -> MmaOp:
    return tcgen05_mma("MXF4", _F4, _F4, _F32, instruction_shape, cta_group, a_src)


def _sm120_fp4(k: int, ab_dtype: Any, acc_dtype: Any, sf_type: Any) -> MmaAtom:
    dtypes = [dtype_from(each) for each in (ab_dtype, ab_dtype, acc_dtype)]
    return mma_atoms.sm120_mma(f"SM120_16x8x{k}_TN_VS", dtypes)


FUNCTIONS: Functions = {
    "MmaF16BF16Op": warp_mma,
    "MmaUniversalOp": lambda abacc_dtype: mma_atoms.scalar_mma(
        "UniversalFMA", (1, 1, 1), [dtype_from(abacc_dtype)] * 3
    ),
    "make_mma_atom": lambda op: op,
    "make_tiled_mma": _tiled_mma,
}
WARP: Functions = {
    "MmaF16BF16Op": warp_mma,
    **dict.fromkeys(["MmaMXF4Op", "MmaMXF4NVF4Op"], partial(_sm120_fp4, 64)),
    "MmaMXF8Op": partial(_sm120_fp4, 32),
}
WARPGROUP: Functions = {
    "MmaF16BF16Op": _or_one_type(warpgroup_mma, always=True),
    **dict.fromkeys(["MmaF8Op", "MmaI8Op"], warpgroup_mma),
}
TCGEN05: Functions = {
    "MmaF16BF16Op": _or_one_type(partial(tcgen05_mma, "F16BF16"), always=True),
    "MmaFP8Op": _or_one_type(partial(tcgen05_mma, "F8F6F4"), always=True),
    "MmaF8F6F4Op": partial(tcgen05_mma, "F8F6F4"),
    "MmaTF32Op": partial(tcgen05_mma, "TF32", _TF32, _TF32, _F32),
    "MmaI8Op": lambda ab_dtype, *rest, **named: tcgen05_mma(
        "S8", ab_dtype, ab_dtype, _I32, *rest, **named
    ),
    **dict.fromkeys(["MmaMXF4Op", "SM103MmaMXF4Op"], _fp4_mma),
    **dict.fromkeys(
        ["MmaMXF4NVF4Op", "SM103MmaMXF4NVF4Op"],
        lambda sf_dtype, *rest, **named: _fp4_mma(*rest, **named),
    ),
}
SM90: Functions = {"make_trivial_tiled_mma": _sm90_trivial}
SM100: Functions = {
    "make_trivial_tiled_mma": _or_one_type(_sm100_trivial),
    "make_blockscaled_trivial_tiled_mma": _or_one_type(_sm100_scaled),
    "get_permutation_mnk": lambda tile_shape_mnk, sf_vec_size, use_mxf8f6f4: (
        min(tile_shape_mnk[0], 128),
        static_layout((8, 2, 2), (1, 16, 8)),
        32 if use_mxf8f6f4 else 64,
    ),
}
