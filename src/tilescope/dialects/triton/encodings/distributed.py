"""Distributed encodings: (register, lane, warp, block) to coordinates.

In a matrix layout, M and N are the last two dimensions. An operand's reduced dimension is K, and
the one that it keeps is called X.
"""

from collections.abc import Callable

from tilescope.core.axes import HARDWARE
from tilescope.dialects.triton.encodings.encoding import Encoding, Vector
from tilescope.dialects.triton.encodings.tile import Tile, clipped, flattened, last_first
from tilescope.errors import CannotTell, Error

INPUTS = tuple(role.value for role in HARDWARE)
MFMA_SHAPES = ((32, 32), (16, 16), (64, 4), (4, 64))


def distributed_tile(encoding: Encoding, shape: Vector) -> Tile:
    return _BUILDERS[encoding.kind](encoding, shape)


def _blocked(encoding: Encoding, shape: Vector) -> Tile:
    tile, order = Tile(len(shape), *INPUTS), encoding["order"]
    tile.spread_all("register", order, encoding["sizePerThread"])
    tile.spread_all("lane", order, encoding["threadsPerWarp"])
    tile.spread_all("warp", order, encoding["warpsPerCTA"])
    tile.fit(order, shape, encoding["CGALayout"])
    if not encoding.old:
        tile.drop_idle_registers()
    return tile


def _slice(encoding: Encoding, shape: Vector) -> Tile:
    dim = encoding["dim"]
    if dim > len(shape):
        raise encoding.refusal("dim", f"is {dim}, but the parent has rank {len(shape) + 1}")
    tile = distributed_tile(encoding["parent"], (*shape[:dim], 1, *shape[dim:]))
    tile.bases = {name: [v[:dim] + v[dim + 1 :] for v in vs] for name, vs in tile.bases.items()}
    del tile.shape[dim]
    tile.drop_idle_registers()
    return tile


def _linear(encoding: Encoding, shape: Vector) -> Tile:
    tile, own = Tile(len(shape), *INPUTS), encoding["register"]
    tile.arrange(**{name: encoding[name] for name in INPUTS})
    seen = [next(dim for dim, v in enumerate(vector) if v) for vector in own if any(vector)]
    tile.grow([*seen, *last_first(len(shape))], shape)
    registers = tile.bases["register"]
    tile.clip(shape)
    # A register that the shape empties is dropped; one that was written as 0 is meant.
    pairs = zip(registers, clipped(registers, shape), strict=True)
    tile.bases["register"] = [after for before, after in pairs if any(after) or not any(before)]
    return tile


def _matrix(encoding: Encoding, shape: Vector) -> tuple[Tile, int, int]:
    """An empty tile, and the dimensions M and N."""
    if len(shape) not in (2, 3):
        raise Error(f"{encoding.kind} is for rank 2 or 3, not {len(shape)}", encoding.span)
    return Tile(len(shape), *INPUTS), len(shape) - 2, len(shape) - 1


def _nvidia_instruction(mma: Encoding, rank: int) -> tuple[int, int, list[int]]:
    """The rows and columns that one warp computes, and the order of the warps."""
    instruction, hopper = mma["instrShape"], mma["versionMajor"] == 3
    if mma["versionMajor"] == 1:
        raise CannotTell("Triton never gave Volta's mma (version 1) a linear layout", mma.span)
    if hopper and rank != 2:
        raise mma.refusal("warpsPerCTA", "must be for rank 2 in version 3")
    if len(instruction) != (3 if hopper else rank):
        raise mma.refusal("instrShape", f"must have {3 if hopper else rank} entries")
    rows, columns = instruction[:2] if hopper else instruction[-2:]
    if rows < 8 or columns < 8:
        raise mma.refusal("instrShape", "must be at least 8 by 8")
    return rows, columns, [0, 1] if hopper else last_first(rank)


def _nvidia_mma(encoding: Encoding, shape: Vector) -> Tile:
    tile, m, n = _matrix(encoding, shape)
    rows, columns, warp_order = _nvidia_instruction(encoding, len(shape))
    tile.spread("register", n, 2)
    tile.spread("lane", n, 4)
    tile.spread("lane", m, 8)
    tile.spread("register", m, rows // 8)
    tile.spread("register", n, columns // 8)
    tile.spread_all("warp", warp_order, encoding["warpsPerCTA"])
    return tile.fit(last_first(len(shape)), shape, encoding["CGALayout"])


def _mfma_instruction(mfma: Encoding, rank: int) -> tuple[Vector, Vector]:
    """(rows, columns) of the instruction, and tilesPerWarp."""
    instruction = mfma["instrShape"][:2]
    if instruction not in MFMA_SHAPES or len(mfma["instrShape"]) > 3:
        raise mfma.refusal("instrShape", "must be M, N, K with M x N 32x32, 16x16, 64x4 or 4x64")
    if instruction == (64, 4) and not mfma["isTransposed"]:
        raise mfma.refusal("isTransposed", "must be true for a 64x4 instruction")
    return instruction, mfma["tilesPerWarp"] or (1,) * rank


def _amd_mfma(encoding: Encoding, shape: Vector) -> Tile:
    tile, m, n = _matrix(encoding, shape)
    (rows, columns), tiles = _mfma_instruction(encoding, len(shape))
    height = 1 if encoding["elementBitWidth"] == 64 else 4
    down, across, width = (n, m, rows) if encoding["isTransposed"] else (m, n, columns)
    tile.spread("register", down, height)
    tile.spread("lane", across, width)
    tile.spread("lane", down, 64 // width)
    tile.spread("register", down, rows * columns // (64 * height))
    tile.spread("register", n, tiles[n])
    tile.spread("warp", n, encoding["warpsPerCTA"][n])
    tile.grow([n], shape)
    tile.spread("register", m, tiles[m])
    tile.spread_all("warp", last_first(len(shape))[1:], encoding["warpsPerCTA"])
    return tile.fit(last_first(len(shape)), shape, encoding["CGALayout"])


def _wmma_instruction(wmma: Encoding) -> tuple[int, int]:
    """The instruction's M and K."""
    instruction = wmma["instrShape"]
    allowed = [(16, 16), (32, 16)][: 1 + (wmma["version"] > 1)]
    if len(instruction) != 3 or instruction[:2] not in allowed:
        raise wmma.refusal("instrShape", "must be [16, 16, K], or [32, 16, K] after version 1")
    return instruction[0], instruction[2]


def _amd_wmma(encoding: Encoding, shape: Vector) -> Tile:
    tile, m, n = _matrix(encoding, shape)
    rows, _ = _wmma_instruction(encoding)
    down, across = (n, m) if encoding["isTranspose"] else (m, n)
    tile.spread("lane", across, 16)
    for name, count in [("lane", 2), ("register", 8)][:: 1 if encoding["version"] == 1 else -1]:
        tile.spread(name, down, count)
    tile.spread("register", down, rows // 16)
    tile.arrange(register=encoding["register"], warp=encoding["warp"])
    return tile.fit(last_first(len(shape)), shape, encoding["CGALayout"])


def _dot_operand(encoding: Encoding, shape: Vector) -> Tile:
    parent = encoding["parent"]
    if parent.kind not in _OPERANDS:
        raise encoding.refusal("parent", f"must be one of {', '.join(_OPERANDS)}")
    if parent.kind != "blocked" and not encoding["kWidth"]:
        raise encoding.refusal("kWidth", f"is needed over {parent.kind}")
    tile, m, n = _matrix(encoding, shape)
    k, x = (m, n) if encoding["opIdx"] else (n, m)
    _OPERANDS[parent.kind](tile, encoding, shape, k, x)
    order = parent["order"] if parent.kind == "blocked" else [k, x, *range(m)]
    cluster = parent["CGALayout"]
    return tile.fit(order, shape, cluster if parent.kind == "amd_mfma" else flattened(cluster, k))


def _over_blocked(tile: Tile, operand: Encoding, shape: Vector, k: int, x: int) -> None:
    parent = operand["parent"]
    held = [shape[k] if dim == k else size for dim, size in enumerate(parent["sizePerThread"])]
    tile.spread_all("register", parent["order"], held)
    tile.spread_all("lane", parent["order"], parent["threadsPerWarp"], skipped=k)
    tile.spread_all("warp", parent["order"], parent["warpsPerCTA"], skipped=k)


def _over_nvidia_mma(tile: Tile, operand: Encoding, shape: Vector, k: int, x: int) -> None:
    parent = operand["parent"]
    rows, _, warp_order = _nvidia_instruction(parent, len(shape))
    if operand["opIdx"] and parent["versionMajor"] == 3:
        raise operand.refusal("opIdx", "must be 0 over version 3: wgmma reads B from shared memory")
    tile.spread("register", k, operand["kWidth"])
    tile.spread("lane", k, 4)
    tile.spread("lane", x, 8)
    tile.spread("register", x, 1 if operand["opIdx"] else rows // 8)
    tile.spread("register", k, 1 if rows == 8 else 2)
    tile.spread_all("warp", warp_order, parent["warpsPerCTA"], skipped=k)


def _over_mfma(tile: Tile, operand: Encoding, shape: Vector, k: int, x: int) -> None:
    parent = operand["parent"]
    instruction, tiles = _mfma_instruction(parent, len(shape))
    kept = instruction[operand["opIdx"]]
    tile.spread("register", k, operand["kWidth"])
    tile.spread("lane", x, kept)
    tile.spread("lane", k, 64 // kept)
    tile.spread("register", k, 16 if kept == 64 else 1)
    tile.grow([k], shape)
    tile.spread("register", x, tiles[x])
    tile.spread_all("warp", last_first(len(shape)), parent["warpsPerCTA"], skipped=k)


def _over_wmma(tile: Tile, operand: Encoding, shape: Vector, k: int, x: int) -> None:
    parent = operand["parent"]
    rows, depth = _wmma_instruction(parent)
    tile.spread("register", k, operand["kWidth"])
    tile.spread("lane", x, 16)
    tile.spread("lane", None if parent["version"] == 1 else k, 2)
    tile.spread("register", k, depth // (2 * operand["kWidth"]))
    tile.spread("register", x, rows // 16 if operand["opIdx"] == parent["isTranspose"] else 1)
    registers = [vector for vector in flattened(parent["register"], k) if any(vector)]
    tile.arrange(register=registers, warp=flattened(parent["warp"], k))


_OPERANDS = {
    "blocked": _over_blocked,
    "nvidia_mma": _over_nvidia_mma,
    "amd_mfma": _over_mfma,
    "amd_wmma": _over_wmma,
}
_BUILDERS: dict[str, Callable[[Encoding, Vector], Tile]] = {
    "blocked": _blocked,
    "slice": _slice,
    "linear": _linear,
    "generic_linear": _linear,
    "nvidia_mma": _nvidia_mma,
    "amd_mfma": _amd_mfma,
    "amd_wmma": _amd_wmma,
    "dot_op": _dot_operand,
}
