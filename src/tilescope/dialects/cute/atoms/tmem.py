"""Blackwell's tensor memory: 128 lanes of 32-bit columns, its fragments and its copies.

An address has the lane above the 16 bits of the column, so lanes lie 65,536 words apart.

>>> from tilescope.core.dtypes import dtype_named
>>> print(register_copy(16, 256, 2, dtype_named("f32")).layouts[1])
((_4,_8),(_2,_2,_2)):((_2,_16),(_1,_128,_8))
"""

from dataclasses import dataclass, replace
from typing import Any

from tilescope.core.dtypes import DType
from tilescope.core.motion import Motion
from tilescope.dialects.cute.algebra import tuples
from tilescope.dialects.cute.algebra.layout import (
    CuteLayout,
    concatenate,
    make_layout,
    static_layout,
)
from tilescope.dialects.cute.algebra.operations import (
    coalesce,
    composition,
    filter_layout,
    left_inverse,
    plain,
    upcast,
)
from tilescope.dialects.cute.algebra.tiling import tiled_product
from tilescope.dialects.cute.algebra.tuples import ONE, ZERO, Static
from tilescope.dialects.cute.atoms.atom import CopyAtom, MmaAtom, Operand, TiledCopy, from_steps
from tilescope.errors import Error

LANE_BITS = 32 << 16
_LANES = 128
_MOST_REGISTERS = 128
_SHARED_COPIES = {
    "128x256b": (128, 256, []),
    "128x128b": (128, 128, []),
    "32x128b.warpx4": (32, 128, [(4, 0, 32)]),
    "64x128b.warpx2::02_13": (64, 128, [(2, 0, 64)]),
    "64x128b.warpx2::01_23": (32, 128, [(2, 32 * 128, 64), (2, 0, 32)]),
}
"""Rows, bits, and each further mode: its size, its step in the source, and its step in lanes."""


@dataclass(frozen=True, kw_only=True)
class TmemCopy(CopyAtom):
    places: CuteLayout
    """(thread of the CTA, value of the atom) to an offset in tensor memory."""
    form: tuple[int, int, int] = (0, 0, 0)
    """Of a load: lanes, bits, repeats."""


class _SharedCopy(TmemCopy):
    def operand(self, name: str) -> Operand:
        return replace(super().operand(name), motion=Motion(not_by_lanes=True))


def register_copy(
    lanes: int, bits: int, repeats: int, dtype: DType, packed: bool = False, store: bool = False
) -> TmemCopy:
    """`tcgen05.ld` or `.st` of that shape. Its tile is its `lanes` rows, end to end."""
    halves = (lanes, bits) == (16, 32)
    row = bits * repeats * (1 + halves)
    name = f"tcgen05.{'st' if store else 'ld'}.{lanes}x{bits}b{'x2' * halves}.x{repeats}"
    if repeats < 1 or repeats & repeats - 1 or lanes * row > 32 * 32 * _MOST_REGISTERS:
        raise Error(f"{name} does not exist")
    if lanes == 32 or halves:
        held = from_steps([(lanes, row), (32 // lanes, 32 * repeats)], [(32 * repeats, 1)])
    elif bits == 64:
        held = from_steps([(2, 8 * row), (2, 32), (8, row)], [(32, 1), (repeats, bits)])
    else:
        values = [(bits // 4, 1), (2, 8 * row), (repeats, bits)]
        held = from_steps([(4, bits // 4), (8, row)], values)
    whole = static_layout((32, lanes * row), (0, 1))
    columns = ((16, row // 16), (1, 32)) if packed else (row, 1)
    warps = static_layout((32, 4), (0, 32 * LANE_BITS))
    places = concatenate(warps, static_layout((columns[0], lanes), (columns[1], LANE_BITS)))
    memory, registers, places = (upcast(x, dtype.bits) for x in (whole, held, places))
    sides = (registers, memory) if store else (memory, registers)
    form = (0, 0, 0) if store else (lanes, bits, repeats)
    return TmemCopy(
        name, static_layout(32), sides, memory, dtype, "sm_100", places=places, form=form
    )


def shared_copy(ctas: int, dtype: DType, form: str = "32x128b.warpx4") -> TmemCopy:
    """`tcgen05.cp`. Fewer than 128 rows of shared memory are repeated to fill the lanes."""
    rows, bits, warps = _SHARED_COPIES[form]
    count, shape = _LANES * bits, (rows, bits, *(size for size, _, _ in warps))
    read = (shape, (1, rows, *(step for _, step, _ in warps))) if warps else (count, 1)
    written = (shape, (LANE_BITS, 1, *(lanes * LANE_BITS for _, _, lanes in warps)))
    source, destination, places = (
        upcast(static_layout((ctas, sizes), (0, strides)), dtype.bits)
        for sizes, strides in (read, (count, 1), written)
    )
    name, sides = f"tcgen05.cp.{form}", (source, destination)
    return _SharedCopy(
        name, static_layout(ctas), sides, destination, dtype, "sm_100", places=places
    )


def cotiled_copy(atom: CopyAtom, places: CuteLayout, data: CuteLayout) -> TiledCopy:
    """The copy whose (thread, value) reach `places`, tiled over a tensor with the layout `data`."""
    inverse = left_inverse(data)
    indices = composition(concatenate(inverse, CuteLayout(ONE, ZERO)), places)
    if coalesce(composition(data, indices[1])) != coalesce(places[1]):
        raise Error(f"{atom.name} reaches places that {data} does not have")
    sides = tuples.product_each(data.shape)
    picks = (tuple(Static(i == mode) for i in range(len(sides))) for mode in range(len(sides)))
    tiler = tuple(filter_layout(composition(CuteLayout(sides, x), indices)) for x in picks)
    into_tiler = left_inverse(composition(make_layout(sides), tiler))
    return TiledCopy(atom, composition(into_tiler, indices), tiler)


def tmem_copy(atom: TmemCopy, data: CuteLayout) -> TiledCopy:
    """`make_tmem_copy`, for a tensor with the layout `data`."""
    return cotiled_copy(atom, concatenate(atom.places[0], coalesce(atom.places[1])), data)


def tmem_fragment(name: str, atom: MmaAtom, shape: Any, a_in_tmem: bool) -> CuteLayout:
    """The accumulator, or an A that is read from tensor memory, for a partitioned `shape`."""
    dtype, pair = atom.dtypes[atom.operands.index(name)], atom.thread_ids.size == 2
    assert dtype
    rows, columns = tuples.product_each(shape[0])
    repeats = make_layout(shape[1:])
    # Places are first counted down the lanes, and then given their addresses.
    if rows == _LANES or (pair and name == "A"):
        one = static_layout((_LANES, columns))
    elif pair or (name == "C" and atom.is_weight_stationary):
        folds = _LANES // rows
        one = static_layout((rows, (columns // folds, folds)), (1, (_LANES, rows)))
    else:
        one = static_layout(((16, 4), columns), ((1, 32), _LANES))
        if a_in_tmem:  # Otherwise every second tile takes the lanes that the first leaves.
            repeats = composition(static_layout(repeats.size, 2), repeats)
    step = 1 if name == "A" else 32 // dtype.bits
    addresses = static_layout((_LANES, 1 << 14), (LANE_BITS // dtype.bits, step))
    return plain(composition(addresses, tiled_product(one, repeats)))
