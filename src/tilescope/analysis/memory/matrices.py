"""ldmatrix and stmatrix: from the elements that threads hold to the rows that lanes name.

One 8x8 matrix is eight aligned 16-byte rows. Lanes 4r to 4r + 3 hold 4 bytes each of row r; with
`.trans`, lane 4c + k holds element c of rows 2k and 2k + 1. Lane r gives the address of row r.

>>> lane = np.arange(32)[None, :, None]
>>> fragment = lane // 4 * 64 + lane % 4 * 2 + np.arange(2)
>>> found = from_fragments(Reach(fragment, None), 16)[0]
>>> found.suffix, found.addresses[0, :3].tolist()
('.x1', [0, 128, 256])
"""

import numpy as np

from tilescope.analysis.memory.addresses import Holdings, Reach
from tilescope.analysis.memory.vectors import (
    Folded,
    Instructions,
    distinct_registers,
    first_points,
    fold,
    pairings,
    vectorized,
)
from tilescope.core.gpus import BANK_BYTES, MATRIX_ROWS, WIDEST_BYTES
from tilescope.errors import Error
from tilescope.ir.bits import is_power_of_two
from tilescope.ir.evaluate import Array

_LANES = 32
_QUAD = _LANES // MATRIX_ROWS
_LIMIT = f"a matrix row is {WIDEST_BYTES} bytes"
TRANSPOSABLE_BITS = 16


class NoMatrices(Error):
    """The elements do not lie in memory as ldmatrix and stmatrix need them."""


def row_length(bits: int) -> int:
    if not is_power_of_two(bits) or bits > 8 * WIDEST_BYTES:
        raise NoMatrices(f"{bits}-bit elements do not fill a row of {WIDEST_BYTES} bytes")
    return 8 * WIDEST_BYTES // bits


def names_rows(held: Holdings, bits: int) -> bool:
    """Whether each lane is given a whole row, as in a copy atom's source, and not a fragment.

    The threads alone decide this, so that no choice of memory layout can change their meaning.
    """
    length = row_length(bits)
    if held.sizes[2] % length:
        return False
    firsts = [(table[0, 0, :length] - table[0, 0, 0]).tolist() for table in held.coordinates]
    return [steps for steps in firsts if any(steps)] == [list(range(length))][: length - 1]


def matrix_instructions(reach: Reach, bits: int, rows: bool) -> Instructions:
    return from_rows(reach, bits) if rows else from_fragments(reach, bits)[0]


def from_rows(reach: Reach, bits: int) -> Instructions:
    found = vectorized(reach, bits, in_order=True)
    if found.vector < row_length(bits):
        raise NoMatrices(f"each row must be {WIDEST_BYTES} aligned bytes, but {found.limit}")
    active = np.ones(found.addresses.shape, bool) if found.active is None else found.active.copy()
    used = _LANES
    # An x1 or x2 ignores its upper lanes, which CuTe writes as copies of the lower ones.
    while used > MATRIX_ROWS:
        half = used // 2
        repeats = found.addresses[:, half:used] == found.addresses[:, :half]
        if not (repeats | ~active[:, half:used]).all():
            break
        active[:, half:], used = False, half
    matrices = active.reshape(-1, MATRIX_ROWS)
    if (matrices.any(axis=1) != matrices.all(axis=1)).any():
        raise NoMatrices(f"each matrix needs the addresses of all its {MATRIX_ROWS} rows")
    return found._replace(active=active, limit=_LIMIT, suffix=f".x{used // MATRIX_ROWS}")


def from_fragments(reach: Reach, bits: int) -> list[Instructions]:
    """Every way to move these fragments. The first pairs the registers as they are numbered."""
    if reach.active is not None:
        raise NoMatrices("all 32 lanes must take part, but some are idle or masked")
    if bits > 8 * BANK_BYTES:
        raise NoMatrices(f"a lane holds {BANK_BYTES} bytes of a row, less than one element")
    length = row_length(bits)
    registers = distinct_registers(reach)
    packed, _ = fold(registers, length // _QUAD)
    points = first_points(reach, packed)
    # [warp, row, lane of the quad, matrix]
    quads = packed.offsets.reshape(len(points), MATRIX_ROWS, _QUAD, -1)
    whole = packed.vector == length // _QUAD
    if whole and (quads == quads[:, :, :1] + np.arange(_QUAD)[:, None] * packed.vector).all():
        return [_instructions(quads[:, :, 0], points[:, ::_QUAD], bits, "")]
    if bits == TRANSPOSABLE_BITS and (ways := _transposed(reach, registers)):
        return ways
    raise NoMatrices(
        f"lanes 0-3 must hold one run of {WIDEST_BYTES} bytes in order, {BANK_BYTES} bytes each "
        "(for .trans, lanes 0, 4, ..., 28 one 16-bit element each), and so must the other lanes; "
        f"but lanes 0-4 start at offsets {', '.join(map(str, reach.offsets[0, :5, 0]))}"
    )


def _transposed(reach: Reach, registers: Folded) -> list[Instructions]:
    warps = len(reach.offsets)
    # [warp, element of the row, lane of the quad, register]
    columns = registers.offsets.reshape(warps, MATRIX_ROWS, _QUAD, -1)
    if (columns != columns[:, :1] + np.arange(MATRIX_ROWS)[:, None, None]).any():
        return []
    starts, points = columns[:, 0], first_points(reach, registers)[:, :_QUAD]
    ways = []
    for pair in pairings(len(registers.registers)):
        rows = [t[:, :, np.array(pair)].reshape(warps, MATRIX_ROWS, -1) for t in (starts, points)]
        ways.append(_instructions(rows[0], rows[1], TRANSPOSABLE_BITS, ".trans"))
    return ways


def _instructions(starts: Array, points: Array, bits: int, trans: str) -> Instructions:
    """`starts` is [warp, row, matrix]. Up to four matrices go in one instruction."""
    length = row_length(bits)
    if (unaligned := starts % length != 0).any():
        raise NoMatrices(
            f"each row must start at a multiple of {WIDEST_BYTES} bytes, but one starts at byte "
            f"{int(starts[unaligned][0]) * bits // 8}"
        )
    warps, _, matrices = starts.shape
    together = min(matrices & -matrices, _QUAD)

    def by_instruction(table: Array) -> Array:
        lanes = table.transpose(0, 2, 1).reshape(-1, together * MATRIX_ROWS)
        return lanes if together == _QUAD else np.pad(lanes, ((0, 0), (0, _LANES - lanes.shape[1])))

    return Instructions(
        by_instruction(starts * np.int64(bits) >> 3),
        None if together == _QUAD else by_instruction(np.ones(starts.shape, bool)),
        by_instruction(points),
        np.repeat(np.arange(warps), matrices // together),
        length,
        WIDEST_BYTES,
        _LIMIT,
        f".x{together}{trans}",
    )
