"""What the DSL's helpers choose for an epilogue: its tile, and the copies that move it."""

from functools import partial
from typing import Any

from tilescope.dialects.cute.algebra import tuples
from tilescope.dialects.cute.algebra.layout import shape_of, static_layout
from tilescope.dialects.cute.algebra.operations import coalesce
from tilescope.dialects.cute.atoms.atom import CopyAtom
from tilescope.dialects.cute.atoms.tmem import TmemCopy, register_copy
from tilescope.dialects.cute.dsl.copies import byte_matrix_store, matrix_copy, per_thread
from tilescope.dialects.cute.dsl.values import (
    Functions,
    LayoutEnum,
    dtype_from,
    expected,
    from_python,
)
from tilescope.errors import Error
from tilescope.interpreter.values import integers


def _is_m_major(layout: Any) -> bool:
    return expected(LayoutEnum, layout) is LayoutEnum.COL_MAJOR


def _warps(rows: int, is_pair: Any, given: Any) -> tuple[int, ...]:
    """How four warps share the accumulator. A pair of CTAs with 64 rows each folds it in two."""
    return integers(given or ((2, 2) if rows == 64 and is_pair else (4, 1)), "the warps")


def _narrowest(layout: Any, element: Any) -> int:
    """The fewest columns that a warp can store."""
    if element is None or layout is None or _is_m_major(layout):
        return 8
    bits = dtype_from(element).bits
    return 128 if bits == 6 else 128 // bits


def _sm100_tile(
    cta_tile_shape: Any,
    use_2cta_instrs: Any,
    layout_d: Any,
    elem_ty_d: Any,
    layout_c: Any = None,
    elem_ty_c: Any = None,
    tmem_warp_shape_mn: Any = None,
) -> Any:
    m, n = integers(cta_tile_shape[:2], "the tile")
    down, across = _warps(m, use_2cta_instrs, tmem_warp_shape_mn)
    rows, bits = min(m, 32 * down), dtype_from(elem_ty_d).bits
    if elem_ty_c is None:
        wanted = (8192 if bits == 4 else 4096) // rows
    else:
        narrow, wide = {32: (16 if m > 64 else 32, 32), 16: (32, 64)}.get(
            max(bits, dtype_from(elem_ty_c).bits), (64, 64)
        )
        wanted = narrow if n <= 128 else wide
    while n % wanted:
        wanted //= 2
    least = across * max(_narrowest(layout_d, elem_ty_d), _narrowest(layout_c, elem_ty_c))
    if n < least:
        raise Error(f"an epilogue needs {least} columns here, and the tile has {n}")
    columns = n if n % max(wanted, least) else max(wanted, least)
    spread = static_layout((columns // across, across), (1, n // across))
    return static_layout(rows), coalesce(spread)


def _sm90_tile(
    tile_shape_mnk: Any, element_type: Any, is_cooperative: Any = 0, epi_tile_override: Any = None
) -> Any:
    most = (128, 32) if is_cooperative else (64, 64 if dtype_from(element_type).bits == 8 else 32)
    return epi_tile_override or tuple(map(min, most, tuples.product_each(tile_shape_mnk)))


def _tmem_load(
    cta_tile_shape: Any,
    layout_d: Any,
    elem_ty_d: Any,
    elem_ty_acc: Any,
    epi_tile: Any,
    use_2cta_instrs: Any,
    tmem_warp_shape_mn: Any = None,
) -> TmemCopy:
    """The load whose registers suit the store that follows: a row for each thread if it can."""
    down, across = _warps(cta_tile_shape[0], use_2cta_instrs, tmem_warp_shape_mn)
    m, n = tuples.product_each(shape_of(from_python(epi_tile)))
    accumulator, stored = dtype_from(elem_ty_acc), dtype_from(elem_ty_d).bits
    widths, m_major = (accumulator.bits, stored), _is_m_major(layout_d)
    # The bits of the 16-lane shape, for an N-major and an M-major result.
    shapes = {(32, 32): (128, 256), (32, 16): (256, 256), (32, 8): (32, 256), (16, 16): (128, 128)}
    by_row = m == 32 * down and not (m_major and stored in (8, 16))
    if by_row and (widths in shapes or widths in ((32, 4), (32, 6))):
        lanes, bits = 32, 32
    elif m in (16 * down, 32 * down) and widths in shapes:
        lanes, bits = 16, shapes[widths][m_major]
    else:
        raise Error(f"no load takes {m // down} rows a warp from {widths[0]} to {stored} bits")
    step = max(bits, 1024 // lanes)
    count, rest = divmod(n // across * accumulator.bits, step)
    if rest or not count:
        raise Error(f"{lanes}x{bits}b loads do not divide a tile of {n} columns")
    repeats = min(count & -count, 128 * 1024 // (lanes * step))
    return register_copy(lanes, bits, repeats, accumulator, packed=accumulator.bits == 16)


def _sm100_store(layout_d: Any, elem_ty_d: Any, elem_ty_acc: Any, tiled_tmem_load: Any) -> CopyAtom:
    """`stmatrix`, where the load leaves registers as that wants them."""
    dtype, m_major = dtype_from(elem_ty_d), _is_m_major(layout_d)
    load = expected(CopyAtom, getattr(tiled_tmem_load, "atom", tiled_tmem_load))
    lanes, bits, repeats = load.form if isinstance(load, TmemCopy) else (0, 0, 0)
    packed = isinstance(load, TmemCopy) and load.places[1].pairs[0][1] == 2
    case = (lanes, bits, dtype_from(elem_ty_acc).bits, dtype.bits, packed)
    if case == (16, 256, 32, 8, False) and m_major:
        return byte_matrix_store(True, min(repeats, 4)).of(dtype)
    is_words = case == (16, 128, 32, 32, False) and not m_major
    if is_words or case in ((16, 256, 32, 16, False), (16, 128, 16, 16, True)):
        return matrix_copy("STSM", m_major, min(2 * repeats, 4)).of(dtype)
    return per_thread("UniversalCopy", dtype)


def _register_store(matrices: int, layout_d: Any, elem_ty_d: Any, elem_ty_acc: Any) -> CopyAtom:
    if (dtype := dtype_from(elem_ty_d)).bits == 16:
        return matrix_copy("STSM", _is_m_major(layout_d), matrices).of(dtype)
    return per_thread("UniversalCopy", dtype)


SM90: Functions = {
    "compute_tile_shape_or_override": _sm90_tile,
    **dict.fromkeys(["get_smem_store_op", "sm90_get_smem_store_op"], partial(_register_store, 4)),
}
SM100: Functions = {
    "compute_epilogue_tile_shape": _sm100_tile,
    "get_tmem_load_op": _tmem_load,
    "get_smem_store_op": _sm100_store,
    "sm120_get_smem_store_op": partial(_register_store, 2),
}
