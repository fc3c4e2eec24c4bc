"""Where the scale factors of a block-scaled MMA lie: in global, shared and tensor memory.

They come in chunks of 512 bytes; see `scale_chunk`.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from tilescope.dialects.cute.algebra import tuples
from tilescope.dialects.cute.algebra.layout import (
    CuteLayout,
    CuteTensor,
    append,
    concatenate,
    domain_of,
    static_layout,
)
from tilescope.dialects.cute.algebra.lowering import dtype_of
from tilescope.dialects.cute.algebra.modes import flatten, group, make_fragment_like
from tilescope.dialects.cute.algebra.operations import coalesce, plain
from tilescope.dialects.cute.algebra.smem import scale_chunk, scales_over
from tilescope.dialects.cute.algebra.tensors import in_registers, succeeded
from tilescope.dialects.cute.algebra.tiling import logical_divide, tiled_divide
from tilescope.dialects.cute.algebra.tuples import static
from tilescope.dialects.cute.atoms.atom import TiledMma
from tilescope.dialects.cute.atoms.partition import partition, thread_slice
from tilescope.dialects.cute.atoms.tmem import LANE_BITS
from tilescope.dialects.cute.dsl.members import tiling_of
from tilescope.dialects.cute.dsl.values import (
    Functions,
    OperandMajorMode,
    expected,
    from_python,
)
from tilescope.errors import CannotTell, Error
from tilescope.interpreter.values import integer, integers, tolerant

_ROWS, _FACTORS = 128, 4


@dataclass(frozen=True)
class BasicChunk:
    layout: CuteLayout


def _chunk(vector: Any, major: Any = OperandMajorMode.K) -> CuteLayout:
    is_k = expected(OperandMajorMode, major) is OperandMajorMode.K
    return scale_chunk(integer(vector), "K" if is_k else "MN")


def _filled(shape: Any, vector: Any) -> CuteLayout:
    return plain(scales_over(from_python(shape), integer(vector)))


def _staged(layout: CuteLayout, stages: Any) -> CuteLayout:
    return append(layout, static_layout(integer(stages, "num_stages"), layout.cosize))


def _sm100(side: int, tiled_mma: Any, mma_tiler_mnk: Any, sf_vec_size: Any, num_stages: Any) -> Any:
    """((rows, K of one instruction), instructions down, instructions along K, stages)."""
    mma, tile = expected(TiledMma, tiled_mma), integers(mma_tiler_mnk, "the tiler")
    rows = -(-tile[1] // _ROWS) * _ROWS if side else tile[0] // mma.atom.thread_ids.size
    one = static((rows // (tile[side] // mma.atom.shape[side]), mma.atom.shape[2]))
    divided = tiled_divide(_filled((rows, tile[2]), sf_vec_size), one)
    return _staged(logical_divide(divided, static(((_ROWS, sf_vec_size),))), num_stages)


def _sm120(
    side: int, tiled_mma: Any, tile_shape_mnk: Any, sf_vec_size: Any, num_stages: Any
) -> Any:
    """Here chunks follow each other down the rows first, and B may use part of one."""
    tile = integers(tile_shape_mnk, "the tile")
    rows, used = tile[side], expected(TiledMma, tiled_mma).atom.shape[2] // sf_vec_size
    is_part = side and rows < _ROWS and rows % 32 == 0
    if (rows % _ROWS and not is_part) or tile[2] % (sf_vec_size * _FACTORS):
        raise Error(f"chunks of {_ROWS} rows and {_FACTORS} factors do not divide this tile")
    size, down, across = _ROWS * _FACTORS, -(-rows // _ROWS), tile[2] // sf_vec_size // _FACTORS
    return static_layout(
        (
            ((32, min(rows // 32, 4)), down),
            ((sf_vec_size, used), _FACTORS // used, across),
            num_stages,
        ),
        (((16, 4), size), ((0, 1), used, down * size), across * down * size),
    )


def _in_tensor_memory(
    tiled_mma: Any, mma_tiler_mnk: Any, sf_vec_size: Any, smem_layout: Any
) -> CuteLayout:
    """Each 32 rows take a column of four bytes, and every quarter of the lanes has a copy."""
    mma, shared = expected(TiledMma, tiled_mma), plain(smem_layout)
    rows = mma_tiler_mnk[0] // mma.atom.thread_ids.size
    if rows != _ROWS or shared.rank != 3 or shared[1].size != 1 or shared[0].rank != 2:
        raise CannotTell("scale factors in tensor memory are modelled for 128 rows a CTA")
    columns, used = shared[0, 0].size // 32, shared[0, 1].size // sf_vec_size
    if _FACTORS % used or shared[2].size * used % _FACTORS:
        raise CannotTell(f"{shared} does not fill whole columns of tensor memory")
    lane = LANE_BITS // 8
    one = static_layout(
        (((32, columns), 4), (sf_vec_size, used)), (((lane, 4), 32 * lane), (0, int(used > 1)))
    )
    steps = (_FACTORS // used, shared[2].size * used // _FACTORS)
    along = coalesce(static_layout(steps, (used, 4 * columns)))
    return concatenate(one, CuteLayout(tuples.ONE, tuples.ZERO), along)


def _for_factors(tiled_mma: Any) -> TiledMma:
    """An sm120 MMA, with its scale factors in the places of A and B.

    The lanes of a group of four hold the factors of one row of B, or in turn those of two of A.
    """
    mma = expected(TiledMma, tiling_of(tiled_mma))
    if mma.atom.shape != (16, 8, 64):
        raise CannotTell("scale factors in registers are modelled for 16x8x64 instructions")
    a, b = static_layout(((2, 2, 8), 64), ((8, 0, 1), 16)), static_layout(((4, 8), 64), ((0, 1), 8))
    return replace(mma, atom=replace(mma.atom, layouts=(a, b, mma.atom.layouts[2])))


def _held(name: str, tensor: Any, thr_mma: Any, tidx: Any) -> CuteTensor:
    own = thread_slice(_for_factors(succeeded(thr_mma)), tidx)
    share = flatten(domain_of(partition(name, own, succeeded(tensor))))
    share = group(share, 0, 2)
    share = group(share, 1, 3) if name == "B" else share
    return in_registers(make_fragment_like(share), dtype_of(tensor))


FUNCTIONS: Functions = {
    **{f"partition_fragment_SF{x}": tolerant(lambda *values, x=x: _held(x, *values)) for x in "AB"},
    **{f"get_layoutSF{x}_TV": lambda mma, x=x: _for_factors(mma).thread_value(x) for x in "AB"},
    "BlockScaledBasicChunk": lambda sf_vec_size, major_mode=OperandMajorMode.K: BasicChunk(
        _chunk(sf_vec_size, major_mode)
    ),
    "tile_atom_to_shape_SF": lambda Shape, sf_vec_size: _filled(Shape, sf_vec_size),
    "make_smem_layout_sf": lambda tile_shape, sf_vec_size, num_stages: _staged(
        _filled(tile_shape, sf_vec_size), num_stages
    ),
    **{f"make_smem_layout_sf{x}": partial(_sm100, side) for side, x in enumerate("ab")},
    **{f"sm120_make_smem_layout_sf{x}": partial(_sm120, side) for side, x in enumerate("ab")},
    **{f"make_tmem_layout_sf{x}": _in_tensor_memory for x in "ab"},
}
