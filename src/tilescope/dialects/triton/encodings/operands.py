"""Register layouts that an instruction dictates: tensor memory's loads, and AMD's scales.

>>> accumulator = Encoding("tensor_memory_encoding", {"blockM": 128, "blockN": 4, "colStride": 1})
>>> loaded = tensor_memory_registers(accumulator, (128, 4), (128, 4), 32, 8, "32x32b")
>>> loaded["register"], loaded["warp"]
(((0, 1),), ((32, 0), (64, 0), (0, 2)))
"""

from tilescope.core.axes import shape_text
from tilescope.dialects.triton.encodings.derived import linear
from tilescope.dialects.triton.encodings.distributed import INPUTS
from tilescope.dialects.triton.encodings.encoding import Encoding, Vector
from tilescope.dialects.triton.encodings.lower import BasisLists, bases_of
from tilescope.dialects.triton.encodings.tile import Tile, clipped, last_first
from tilescope.errors import CannotTell, Error
from tilescope.ir.bits import bit_count, is_power_of_two

_COLUMN = None
# For each shape of tcgen05.ld: what its register bits and lane bits step through. A number is a
# bit of the row; the others take the next bit of the column.
_LOADS: dict[str, tuple[list[int | None], list[int | None]]] = {
    "32x32b": ([], [0, 1, 2, 3, 4]),
    "16x64b": ([], [3, _COLUMN, 0, 1, 2]),
    "16x128b": ([3], [_COLUMN, _COLUMN, 0, 1, 2]),
    "16x256b": ([_COLUMN, 3], [_COLUMN, _COLUMN, 0, 1, 2]),
}
_SPLIT_N = "32x32b_splitn"
_NOWHERE = (0, 0)


def tensor_memory_registers(
    encoding: Encoding, shape: Vector, whole: Vector, bits: int, warps: int, variant: str
) -> Encoding:
    """Who gets what when `warps` warps load `shape`, a part of the buffer `whole`."""
    if variant not in (*_LOADS, _SPLIT_N):
        raise Error(f"instr_variant must be {', '.join(_LOADS)} or {_SPLIT_N}")
    if warps < 4 or not is_power_of_two(warps):
        raise Error("tensor memory is read by 4, 8, 16 or more warps")
    cells = {name: clipped(vectors, shape) for name, vectors in bases_of(encoding, whole).items()}
    rows, columns = cells["row"], cells["col"]
    while len(columns) > bit_count(32 // bits) and columns[-1] == _NOWHERE:
        columns.pop()
    in_word, columns = _words(columns, bits)
    load = _LOADS[variant.removesuffix("_splitn")]
    unfit = Error(f"{variant} loads cannot read this {shape_text(shape)} buffer")
    if sum(part.count(_COLUMN) for part in load) > len(columns):
        raise unfit
    registers, lanes = (
        [columns.pop(0) if bit is _COLUMN else rows[bit] for bit in part] for part in load
    )
    has_32_rows = 4 in load[1]
    if _NOWHERE in (*registers, *lanes[: 5 - has_32_rows]):
        raise unfit
    # Four warps take a quarter of the rows each. More take the rows that are left, then columns.
    others, spare = rows[5:], bit_count(warps) - 2
    lower = [] if has_32_rows or rows[4] == _NOWHERE else [rows[4]]
    if spare and lower:
        others, lower, spare = others + lower, [], spare - 1
    kept = max(len(columns) - spare, 0)
    others += (columns[kept:] + [_NOWHERE] * spare)[:spare]
    del columns[kept:]
    if has_32_rows and rows[4] == _NOWHERE and columns:
        lanes[4] = columns.pop()
    registers = [*in_word, *registers, *columns, *lower]
    bases = {"register": registers, "lane": lanes, "warp": others, "block": cells["block"]}
    if variant == _SPLIT_N:
        _halve_in_registers(bases, (0, shape[1] // 2), bit_count(32 // bits), unfit)
    return linear(bases)


def _words(columns: list[Vector], bits: int) -> tuple[list[Vector], list[Vector]]:
    """The steps between the elements of one 32-bit column, and those between columns."""
    count = bit_count(32 // bits)
    inside = [(0, 1 << bit) for bit in range(min(count, len(columns)))]
    if columns[:count] == inside:
        return columns[:count], columns[count:]
    if bits == 16 and columns[:2] == [_NOWHERE, (0, 1)]:  # The load packs two columns into one.
        return columns[1:2], columns[2:]
    if columns[:count] == [_NOWHERE] * count:
        return [], columns[count:]
    raise CannotTell("loads of tensor memory with this col_stride and type are not modelled")


def _halve_in_registers(bases: BasisLists, half: Vector, packed: int, unfit: Error) -> None:
    """Make the last register bit choose between the left and the right half of the columns."""
    registers = bases["register"]
    if not registers and bases["lane"][4] == half:
        registers.append(half)
        bases["lane"][4] = _NOWHERE
    if registers[-1:] == [half]:
        return
    for name, first in (("lane", 0), ("warp", 2)):
        if half in bases[name][first:] and len(registers) > packed:
            at = bases[name].index(half)
            bases[name][at], registers[-1] = registers[-1], half
            return
    raise unfit


def _parent(operand: Encoding, kind: str, shape: Vector) -> Encoding:
    if operand.kind != "dot_op" or operand["parent"].kind != kind:
        raise Error(f"this needs a DotOperandLayout over {kind}")
    if len(shape) != 2 or operand.rank not in (2, None):
        raise CannotTell("scale layouts are modelled for rank 2 only")
    parent: Encoding = operand["parent"]
    return parent


def mfma_scales(operand: Encoding, shape: Vector) -> Encoding:
    """Either operand's scales are (its kept dimension) x (blocks along K)."""
    mfma, side = _parent(operand, "amd_mfma", shape), operand["opIdx"]
    rows = mfma["instrShape"][0]
    if rows not in (16, 32):
        raise Error("scaled mfma instructions are 16x16 or 32x32")
    tile = Tile(2, *INPUTS)
    tile.spread("lane", 0, rows)
    tile.spread("lane", 1, 64 // rows)
    tile.grow([1], shape)
    tile.spread("register", 0, (mfma["tilesPerWarp"] or (1, 1))[side])
    for dim in last_first(2):
        tile.spread("warp", 0 if dim == side else None, mfma["warpsPerCTA"][dim])
    return linear(tile.fit([0], shape, ()).bases)


def wmma_scales(operand: Encoding, shape: Vector, block: int) -> Encoding:
    """`block` elements along K share a scale."""
    wmma, side = _parent(operand, "amd_wmma", shape), operand["opIdx"]
    if block not in (16, 32):
        raise Error("scale_factor must be 16 or 32")
    rows = wmma["instrShape"][0]
    kept = rows if side == wmma["isTranspose"] else 16
    tile = Tile(2, *INPUTS)
    tile.spread("register", 1, 128 // block)
    tile.spread("lane", 0, kept)
    tile.spread("lane", None, 32 // kept)
    tile.grow([1], shape)
    along_k = len(tile.bases["register"])
    tile.arrange(
        register=[(vector[side], 0) for vector in wmma["register"] if vector[side]],
        warp=[(vector[side], 0) for vector in wmma["warp"]],
    )
    bases = tile.fit([0, 1], shape, [(vector[side], 0) for vector in wmma["CGALayout"]]).bases
    if rows == 16 and bases["register"][along_k:]:  # The upper lanes hold the next tile's.
        bases["lane"][4] = bases["register"].pop(along_k)
    return linear(bases)
