"""The DSL's MMA and copy operations, and the calls that tile them."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from tilescope.core.dtypes import DType, dtype_named
from tilescope.dialects.cute.algebra import tuples
from tilescope.dialects.cute.algebra.layout import (
    CuteLayout,
    CuteTensor,
    Pointer,
    domain_of,
    make_layout,
    static_layout,
)
from tilescope.dialects.cute.algebra.lowering import untyped
from tilescope.dialects.cute.algebra.operations import filter_zeros, plain
from tilescope.dialects.cute.algebra.tensors import as_tensor
from tilescope.dialects.cute.algebra.tuples import KEEP, static
from tilescope.dialects.cute.atoms import copy as copy_atoms
from tilescope.dialects.cute.atoms import mma as mma_atoms
from tilescope.dialects.cute.atoms import names, partition, tmem
from tilescope.dialects.cute.atoms.atom import (
    CopyAtom,
    CopyOperation,
    MmaAtom,
    TiledCopy,
    TiledMma,
    tiled_copy,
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
    describe,
    integer,
    integers,
    symbolic,
    tolerant,
)

K = OperandMajorMode.K
_F32, _I32, _TF32, _F4 = (ElementType(dtype_named(x)) for x in ("f32", "i32", "tf32", "f4"))
_WGMMA_WORDS = {"i8": "S8", "i32": "S32", "f8e4m3": "E4M3", "f8e5m2": "E5M2"}
_TMEM_SHAPES = {"16x64b": 64, "16x128b": 128, "16x256b": 256, "16x32bx2": 32, "32x32b": 32}


@dataclass(frozen=True, kw_only=True)
class MmaOp(MmaAtom):
    """An atom that reads memory, and how it does so."""

    majors: tuple[OperandMajorMode, ...]
    source: OperandSource


@dataclass(frozen=True)
class CopyOp:
    """A copy whose layouts depend on what `make_copy_atom` is told."""

    make: Any
    """Of the element type and the bits in a copy."""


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


def _or_one_type(function: Any) -> Any:
    """`function`, whose first two types may be given once, as `ab_dtype`."""

    def run(*values: Any, **named: Any) -> Any:
        if "ab_dtype" in named:
            values = (named.pop("ab_dtype"),)
        has_both = "b_dtype" in named or (len(values) > 1 and isinstance(values[1], ElementType))
        return function(*(() if has_both else values[:1]), *values, **named)

    return run


def _fp4_mma(instruction_shape: Any, cta_group: Any, a_src: Any) -> MmaOp:
    return tcgen05_mma("MXF4", _F4, _F4, _F32, instruction_shape, cta_group, a_src)


def _sm120_fp4(k: int, ab_dtype: Any, acc_dtype: Any, sf_type: Any) -> MmaAtom:
    dtypes = [dtype_from(each) for each in (ab_dtype, ab_dtype, acc_dtype)]
    return mma_atoms.sm120_mma(f"SM120_16x8x{k}_TN_VS", dtypes)


def matrix_copy(direction: str, transpose: Any = False, num_matrices: Any = 1) -> CopyOperation:
    if (count := integer(num_matrices, "num_matrices")) not in (1, 2, 4):
        raise Error(f"num_matrices is 1, 2 or 4, not {count}")
    form = f"U16x{2 * count}_{direction}_T" if transpose else f"U32x{count}_{direction}_N"
    return copy_atoms.copies()[f"{'SM75' if direction == 'LDSM' else 'SM90'}_{form}"]


def byte_matrix_store(transpose: Any = False, num_matrices: Any = 1) -> CopyOperation:
    if not transpose or num_matrices not in (1, 2, 4):
        raise Error("StMatrix16x8x8bOp stores 1, 2 or 4 matrices, and only transposed")
    return copy_atoms.copies()[f"SM100_U8x{4 * num_matrices}_STSM_T"]


def per_thread(name: str, dtype: DType, bits: int = 0) -> CopyAtom:
    unit = untyped(bits or max(dtype.bits, 8))
    return copy_atoms.per_thread_copy(name, unit, unit).of(dtype)


def _tmem_op(
    shape: str, store: bool, repeat: Any = 1, pack: Any = False, unpack: Any = 0
) -> CopyOp:
    form = int(shape[:2]), _TMEM_SHAPES[shape], integer(repeat, "the repetition")
    return CopyOp(lambda dtype, _: tmem.register_copy(*form, dtype, bool(pack or unpack), store))


def _copy_atom(op: Any, copy_internal_type: Any, num_bits_per_copy: Any = 0, **_: Any) -> Any:
    """The other keywords are about caches and the order of memory."""
    dtype = dtype_from(copy_internal_type)
    if isinstance(op, CopyOp):
        return op.make(dtype, integer(num_bits_per_copy, "num_bits_per_copy"))
    if not isinstance(op, CopyOperation):
        raise Error(f"expected a copy operation, not {describe(op)}")
    return op.of(dtype)


def _layout_tv(thr_layout: Any, val_layout: Any) -> tuple[Any, CuteLayout]:
    copy = tiled_copy(per_thread("UniversalCopy", untyped(8)), plain(thr_layout), plain(val_layout))
    return copy.tiler, copy.reference


def _tmem_copy(atom: Any, tmem_tensor: Any, filtered: bool = False) -> TiledCopy:
    layout = plain(as_tensor(tmem_tensor).layout)
    return tmem.tmem_copy(
        expected(tmem.TmemCopy, atom), filter_zeros(layout) if filtered else layout
    )


def _quack_copy(dtype: Any, threads: CuteLayout, count: Any, is_async: Any) -> TiledCopy:
    name, element = "SM80_CP_ASYNC_CACHEALWAYS" if is_async else "UniversalCopy", dtype_from(dtype)
    values = static_layout((1, count) if threads.rank == 2 else count)
    return tiled_copy(per_thread(name, element, count * element.bits), threads, values)


def _quack_rows(
    dtype: Any, threads_per_row: Any, num_threads: Any, num_copy_elems: Any = 1, is_async: Any = 0
) -> TiledCopy:
    if num_threads % threads_per_row:
        raise Error(f"{num_threads} threads do not make rows of {threads_per_row}")
    shape = static((num_threads // threads_per_row, threads_per_row))
    return _quack_copy(dtype, make_layout(shape, tuples.Tag.ROW_MAJOR), num_copy_elems, is_async)


def _fragment(name: str, mma: Any, input: Any) -> CuteTensor:
    atom, share = _atom_of(mma), from_python(input)
    a_in_tmem = isinstance(atom, MmaOp) and atom.source is OperandSource.TMEM
    if not atom.per_cta or not (name == "C" or (name == "A" and a_in_tmem)):
        return partition.make_fragment(name, atom, share)
    shape = share if isinstance(share, tuple) else domain_of(share).shape
    dtype = atom.dtypes[atom.operands.index(name)]
    return CuteTensor(tmem_pointer(dtype), tmem.tmem_fragment(name, atom, shape, a_in_tmem))


def tmem_pointer(dtype: DType | None) -> Pointer:
    return Pointer(f"tmem_[{dtype.bits if dtype else 32}b](unset)", dtype)


def _tiling_of(value: Any) -> Any:
    return value.tiling if isinstance(value, partition.ThreadSlice) else value


def _atom_of(value: Any) -> Any:
    return getattr(_tiling_of(value), "atom", value)


CONSTANTS: dict[str, Any] = {
    **{f"Repetition.x{1 << i}": 1 << i for i in range(8)},
    **dict.fromkeys(["Pack.NONE", "Unpack.NONE"], False),
    **dict.fromkeys(["Pack.PACK_16b_IN_32b", "Unpack.UNPACK_32b_IN_16b"], True),
}
FUNCTIONS: Functions = {
    "MmaF16BF16Op": warp_mma,
    "MmaUniversalOp": lambda abacc_dtype: mma_atoms.scalar_mma(
        "UniversalFMA", (1, 1, 1), [dtype_from(abacc_dtype)] * 3
    ),
    "LdMatrix8x8x16bOp": partial(matrix_copy, "LDSM"),
    "StMatrix8x8x16bOp": partial(matrix_copy, "STSM"),
    "StMatrix16x8x8bOp": byte_matrix_store,
    "CopyUniversalOp": lambda: CopyOp(partial(per_thread, "UniversalCopy")),
    "CopyG2SOp": tolerant(
        lambda cache_mode=None: CopyOp(partial(per_thread, "SM80_CP_ASYNC_CACHEALWAYS"))
    ),
    "Repetition": integer,
    **{
        f"{word}{shape}Op": partial(_tmem_op, shape, word == "St")
        for word in ("Ld", "St")
        for shape in _TMEM_SHAPES
    },
    "Cp4x32x128bOp": lambda cta_group: CopyOp(
        lambda dtype, _: tmem.broadcast_copy(expected(CtaGroup, cta_group).value, dtype)
    ),
    "make_mma_atom": lambda op: op,
    "make_copy_atom": _copy_atom,
    "make_tiled_mma": _tiled_mma,
    # Unlike the C++ function of that name, it takes a finished (thread, value) layout.
    "make_tiled_copy": lambda atom, layout_tv, tiler_mn: TiledCopy(
        expected(CopyAtom, atom), plain(layout_tv), from_python(tiler_mn)
    ),
    "make_tiled_copy_tv": names.FUNCTIONS["make_tiled_copy"],
    **{
        name: lambda atom, tiled, name=name: names.FUNCTIONS[name](
            _atom_of(atom), _tiling_of(tiled)
        )
        for name in (f"make_tiled_copy_{x}" for x in (*"ABCSD", "C_atom"))
    },
    "make_cotiled_copy": lambda atom, atom_layout_tv, data_layout: tmem.cotiled_copy(
        expected(CopyAtom, atom), plain(atom_layout_tv), plain(data_layout)
    ),
    "make_layout_tv": _layout_tv,
    "make_tmem_copy": _tmem_copy,
    "make_s2t_copy": partial(_tmem_copy, filtered=True),
}
WARP: Functions = {
    "MmaF16BF16Op": warp_mma,
    **dict.fromkeys(["MmaMXF4Op", "MmaMXF4NVF4Op"], partial(_sm120_fp4, 64)),
    "MmaMXF8Op": partial(_sm120_fp4, 32),
}
WARPGROUP: Functions = {
    "MmaF16BF16Op": _or_one_type(warpgroup_mma),
    **dict.fromkeys(["MmaF8Op", "MmaI8Op"], warpgroup_mma),
}
TCGEN05: Functions = {
    "MmaF16BF16Op": _or_one_type(partial(tcgen05_mma, "F16BF16")),
    **dict.fromkeys(["MmaFP8Op", "MmaF8F6F4Op"], _or_one_type(partial(tcgen05_mma, "F8F6F4"))),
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
QUACK_COPY: Functions = {
    "tiled_copy_1d": lambda dtype, num_threads, num_copy_elems=1, is_async=False: _quack_copy(
        dtype, static_layout(num_threads), num_copy_elems, is_async
    ),
    "tiled_copy_2d": _quack_rows,
}

_FRAGMENTS: Functions = {f"make_fragment_{x}": partial(_fragment, x) for x in "ABC"}
_OF_MMA_ATOM: Functions = {
    "op": lambda atom: atom,
    "thr_id": lambda atom: atom.thread_ids,
    "shape_mnk": lambda atom: static(atom.shape),
    "a_src": lambda atom: expected(MmaOp, atom).source,
    "cta_group": lambda atom: CtaGroup(atom.thread_ids.size),
    **{f"{x.lower()}_major_mode": partial(major_of, x) for x in "AB"},
    **{f"tv_layout_{x}": lambda atom, i=i: atom.layouts[i] for i, x in enumerate("ABC")},
    **{
        f"{x}_dtype": lambda atom, i=i: ElementType(atom.dtypes[i])
        for i, x in enumerate(("a", "b", "acc"))
    },
}
_OF_COPY_ATOM: Functions = {
    "thr_id": lambda atom: atom.thread_ids,
    "value_type": lambda atom: ElementType(atom.dtype),
    "layout_src_tv": lambda atom: atom.layouts[0],
    "layout_dst_tv": lambda atom: atom.layouts[1],
}
_OF_TILED_MMA: Functions = {
    **{name: lambda mma, get=get: get(mma.atom) for name, get in _OF_MMA_ATOM.items()},
    "size": lambda mma: mma.threads.size,
    "thr_layout_vmnk": lambda mma: mma.threads,
    "permutation_mnk": lambda mma: tuple(
        None if x is KEEP else x if isinstance(x, CuteLayout) else make_layout(x)
        for x in mma.permutation
    ),
    **{f"tv_layout_{x}_tiled": partial(TiledMma.thread_value, name=x, as_cute=True) for x in "ABC"},
}
_OF_TILED_COPY: Functions = {
    **{name: lambda copy, get=get: get(copy.atom) for name, get in _OF_COPY_ATOM.items()},
    "size": lambda copy: copy.reference[0].size,
    "layout_tv_tiled": lambda copy: copy.reference,
    "layout_src_tv_tiled": partial(TiledCopy.thread_value, name="S"),
    "layout_dst_tv_tiled": partial(TiledCopy.thread_value, name="D"),
    "tiler_mn": lambda copy: tuple(
        x if isinstance(x, CuteLayout) else make_layout(x) for x in tuples.modes_of(copy.tiler)
    ),
}


def _of_slice(table: Functions) -> Functions:
    own = {name: lambda thread, get=get: get(thread.tiling) for name, get in table.items()}
    return {**own, "thr_idx": symbolic(lambda thread: thread.thread)}


ATTRIBUTES: dict[type, Functions] = {
    MmaAtom: _OF_MMA_ATOM,
    CopyAtom: _OF_COPY_ATOM,
    TiledMma: _OF_TILED_MMA,
    TiledCopy: _OF_TILED_COPY,
    partition.ThrMma: _of_slice(_OF_TILED_MMA),
    partition.ThrCopy: _of_slice(_OF_TILED_COPY),
}
METHODS: dict[type, Functions] = {
    MmaAtom: _FRAGMENTS,
    TiledMma: {
        **_FRAGMENTS,
        "get_tile_size": lambda mma, mode_idx: mma.shape[mode_idx],
    },
}
