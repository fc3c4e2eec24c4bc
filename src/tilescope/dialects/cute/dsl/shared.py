"""The DSL's helpers that lay tiles out in shared memory, for sm90, sm100 and sm120.

The DSL shows their swizzles as it does any other. They act on bytes, so here they carry a flag.

>>> from tilescope.dialects.cute.dsl.values import CONSTANTS
>>> print(SM90["make_smem_layout_a"](LayoutEnum.ROW_MAJOR, (64, 8, 32), CONSTANTS["f16"], 1))
Sw<2,4,3> o smem_ptr[16b](unset) o ((_8,_8),(_32,_1),(_1,_1)):((_32,_256),(_1,_0),(_0,_0))
"""

from dataclasses import dataclass, replace
from typing import Any

from tilescope.dialects.cute.algebra import modes, smem, tuples
from tilescope.dialects.cute.algebra.layout import (
    Composed,
    CuteLayout,
    PointerFlag,
    shape_of,
    static_layout,
)
from tilescope.dialects.cute.algebra.operations import coalesce, right_inverse
from tilescope.dialects.cute.algebra.tiling import tile_to_shape
from tilescope.dialects.cute.algebra.tuples import ONE, Tag, static
from tilescope.dialects.cute.atoms.atom import DIMENSIONS, TiledMma
from tilescope.dialects.cute.atoms.partition import partition_shape
from tilescope.dialects.cute.dsl.mma import major_of
from tilescope.dialects.cute.dsl.values import (
    Functions,
    LayoutEnum,
    OperandMajorMode,
    dtype_from,
    expected,
    from_python,
    pythonic,
)
from tilescope.errors import Error

K, MN = OperandMajorMode.K, OperandMajorMode.MN


@dataclass(frozen=True)
class SmemLayoutAtomKind:
    major: str
    pattern: str


CONSTANTS = {
    f"SmemLayoutAtomKind.{major}_{name}": SmemLayoutAtomKind(major, name)
    for name, pattern in smem.PATTERNS.items()
    for major in pattern.majors
}


def _atom(kind: Any, element_type: Any) -> Composed:
    kind, dtype = expected(SmemLayoutAtomKind, kind), dtype_from(element_type)
    atom = smem.smem_atom(kind.major, kind.pattern, dtype.bits)
    if kind.pattern == "SW128_32B":  # The DSL's has eight rows, where the C++ has four.
        atom = replace(atom, inner=static_layout((1024 // dtype.bits, 8)))
    return replace(atom, offset=PointerFlag(dtype.bits, dtype))


def _kind(major: Any, element_type: Any, run: int, sm100: bool = False) -> SmemLayoutAtomKind:
    """The widest pattern for `run` contiguous elements."""
    name, bits = expected(OperandMajorMode, major).value, dtype_from(element_type).bits
    pattern = smem.widest_pattern(run * bits)
    if run % 8 or (sm100 and not pattern):
        raise Error(f"no {name}-major atom divides a run of {run} {bits}-bit elements")
    is_transposing = sm100 and major is MN and bits == 32 and pattern == "SW128"
    return SmemLayoutAtomKind(name, "SW128_32B" if is_transposing else pattern or "INTER")


def _kind_for_tile(major_mode: Any, element_type: Any, smem_shape_mn_k: Any) -> SmemLayoutAtomKind:
    sides = tuples.product_each(from_python(smem_shape_mn_k))
    return _kind(major_mode, element_type, sides[major_mode is K], sm100=True)


def _major(layout: Any) -> OperandMajorMode:
    return expected(LayoutEnum, layout).major


def _order(major: OperandMajorMode, rank: int = 3) -> Any:
    """Atoms are laid down along the mode that is not contiguous first."""
    return static((*((0, 1) if major is K else (1, 0)), *range(2, rank)))


def _tiled(kind: SmemLayoutAtomKind, element: Any, shape: Any, order: Any = None) -> Any:
    shape = from_python(shape)
    order = from_python(order) if order else _order(OperandMajorMode[kind.major], len(shape))
    return tile_to_shape(_atom(kind, element), shape, order)


def _sm90_tile(layout: Any, tile: Any, element: Any, stages: Any, run: Any = None) -> Any:
    sides = tuples.product_each(shape_of(from_python(tile)))
    kind = _kind(_major(layout), element, run or sides[_major(layout) is K])
    return _tiled(kind, element, sides if stages is None else (*sides, stages))


def _sm90_epilogue(
    epi_dtype: Any,
    epi_layout: Any,
    epi_tile: Any,
    epi_stage: Any,
    smem_trg_shape: Any = None,
    smem_order: Any = None,
) -> Any:
    kind = _kind(_major(epi_layout), epi_dtype, epi_tile[_major(epi_layout) is K])
    return _tiled(kind, epi_dtype, smem_trg_shape or (*epi_tile, epi_stage), smem_order)


def _by_instruction(atom: Any, mma_tile_shape: Any, order: Any = Tag.COLUMN_MAJOR) -> Any:
    return coalesce(smem.tile_to_mma_shape(atom, mma_tile_shape, order), mma_tile_shape)


def _sm100_operand(name: str, mma: Any, tiler: Any, element: Any, stages: Any, is_k: Any) -> Any:
    mma = expected(TiledMma, mma)
    major = major_of(name, mma.atom) if is_k is None else K if is_k else MN
    one, *counts = partition_shape(name, mma, modes.select(from_python(tiler), *DIMENSIONS[name]))
    kind = _kind_for_tile(major, element, tuple(zip(one, counts, strict=True)))
    return _by_instruction(_atom(kind, element), (one, *counts, static(stages)), _order(major))


def _sm100_tile(leading_mode: Any, smem_tile_shape: Any, a_dtype: Any, num_stages: Any) -> Any:
    kind = _kind_for_tile(leading_mode, a_dtype, smem_tile_shape)
    return coalesce(_tiled(kind, a_dtype, (*smem_tile_shape, num_stages)), (ONE,) * 3)


def _epilogue_kind(layout: Any, element_type: Any, epi_tile: Any) -> SmemLayoutAtomKind:
    """Only the contiguous part of a scattered tile counts."""
    runs = [right_inverse(x).size if isinstance(x, CuteLayout) else x for x in epi_tile]
    return _kind_for_tile(_major(layout), element_type, runs)


def _sm100_epilogue(epi_dtype: Any, epi_layout: Any, epi_tile: Any, epi_stage: Any) -> Any:
    sides = tuples.product_each(shape_of(from_python(epi_tile)))
    return _tiled(_epilogue_kind(epi_layout, epi_dtype, epi_tile), epi_dtype, (*sides, epi_stage))


FUNCTIONS: Functions = {
    "make_smem_layout_atom": _atom,
    "tile_to_mma_shape": pythonic(_by_instruction, "atom", "mma_tile_shape", "order"),
}
SM90: Functions = {
    "get_smem_layout_atom": lambda layout, element_type, major_mode_size: _kind(
        _major(layout), element_type, major_mode_size
    ),
    "make_smem_layout_a": lambda a_layout, mma_tiler_mnk, a_dtype, num_stages: _sm90_tile(
        a_layout, mma_tiler_mnk[::2], a_dtype, num_stages
    ),
    "make_smem_layout_b": lambda b_layout, mma_tiler_mnk, b_dtype, num_stages: _sm90_tile(
        b_layout, mma_tiler_mnk[1:], b_dtype, num_stages
    ),
    "make_smem_layout_epi": _sm90_epilogue,
}
SM100: Functions = {
    "get_smem_layout_atom_ab": _kind_for_tile,
    "get_smem_layout_atom_epi": _epilogue_kind,
    "make_smem_layout": _sm100_tile,
    "make_smem_layout_a": lambda tiled_mma, mma_tiler_mnk, a_dtype, num_stages, is_k_major=None: (
        _sm100_operand("A", tiled_mma, mma_tiler_mnk, a_dtype, num_stages, is_k_major)
    ),
    "make_smem_layout_b": lambda tiled_mma, mma_tiler_mnk, b_dtype, num_stages, is_k_major=None: (
        _sm100_operand("B", tiled_mma, mma_tiler_mnk, b_dtype, num_stages, is_k_major)
    ),
    "make_smem_layout_epi": _sm100_epilogue,
}
QUACK_SM90: Functions = {
    "make_smem_layout": lambda dtype, layout, tile, stage=None, major_mode_size=None: _sm90_tile(
        layout, tile, dtype, stage, major_mode_size
    ),
}
