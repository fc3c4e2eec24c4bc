"""Shared and tensor memory encodings: offsets to coordinates, before any padding."""

import math
from collections.abc import Callable, Sequence

from tilescope.core.axes import shape_text
from tilescope.core.f2 import unpack
from tilescope.dialects.triton.encodings.encoding import Encoding, Vector
from tilescope.dialects.triton.encodings.tile import Tile, clipped, last_first, per_cta
from tilescope.errors import Error

TMA_BOX_LIMIT = 256
"""Elements along one side of a TMA box."""
SWIZZLE_ROWS = 8
"""Rows after which the hardware's swizzles repeat."""


def memory_tile(encoding: Encoding, shape: Vector) -> Tile:
    return _BUILDERS[encoding.kind](encoding, shape)


def phase_of(encoding: Encoding, row: int) -> int:
    """The number that a row's vector positions are XORed with."""
    group, phases = row // encoding["perPhase"], encoding["maxPhase"]
    rotation = group // phases if encoding.kind == "amd_rotating_shared" else 0
    return int((group ^ rotation) % phases)


def _swizzled_rows(
    order: Sequence[int], shape: Sequence[int], shift: Callable[[int], int], tile: Tile
) -> Tile:
    """Lay out `shape` along `order`, with each row's columns XORed with `shift(row)`."""
    columns = order[0]
    tile.grow([columns], shape)
    for rows in order[1:2]:
        for row in (1 << bit for bit in range(shape[rows].bit_length() - 1)):
            tile.step("offset", {rows: row, columns: shift(row) % shape[columns]})
        tile.shape[rows] = shape[rows]
    tile.grow(order[2:], shape)
    return tile


def _swizzled(encoding: Encoding, shape: Vector) -> Tile:
    order, cluster = encoding["order"], encoding["CGALayout"]
    # The others are built on the whole shape, so a split leaves offsets that hold copies.
    on_share = encoding.kind == "swizzled_shared" or (
        encoding.kind == "amd_rotating_shared" and len(shape) == 1
    )
    built = list(per_cta(shape, cluster) if on_share else shape)
    if encoding.parameters.get("hasLeadingOffset") and len(shape) > 1:
        built[order[0]], built[order[1]] = encoding["vec"] * encoding["maxPhase"], SWIZZLE_ROWS
        _require_swizzle_fits(encoding, [shape[order[1]], shape[order[0]]], built[order[0]])
    tile = Tile(len(shape), "offset", "block")
    _swizzled_rows(order, built, lambda row: encoding["vec"] * phase_of(encoding, row), tile)
    return tile.fit([*order[1::-1], *order[2:]], shape, cluster)


def _require_swizzle_fits(encoding: Encoding, size: Sequence[int], width: int) -> None:
    if size[0] < SWIZZLE_ROWS or size[1] < width:
        raise Error(
            f"this swizzle needs {SWIZZLE_ROWS} rows of {width} contiguous elements, "
            f"but a CTA has {size[0]} rows of {size[1]}",
            encoding.span,
            "use a larger shape, or a narrower swizzle",
        )


def _nvmma(encoding: Encoding, shape: Vector) -> Tile:
    rank, cluster = len(shape), encoding["CGALayout"]
    box = [min(size, TMA_BOX_LIMIT) for size in per_cta(shape, cluster)]
    order = [0, *last_first(rank)[:-1]] if encoding["transposed"] else last_first(rank)
    tile = Tile(rank, "offset", "block")
    if not encoding["swizzlingByteWidth"]:
        if encoding["fp4Padded"]:
            box[order[0]] = min(box[order[0]], TMA_BOX_LIMIT // 2)
        tile.grow(order, box)
        return tile.fit(range(rank), shape, cluster)
    width = 8 * encoding["swizzlingByteWidth"] // encoding["elementBitWidth"]
    width //= 1 + encoding["fp4Padded"]
    rows = box[-1] if encoding["transposed"] and rank > 1 else math.prod(box[:-1])
    _require_swizzle_fits(encoding, [rows, box[order[0]]], width)
    box[order[0]] = width
    columns = math.prod(box) // rows
    # The box is swizzled as a matrix, whose row-major index is then cut up along `order`.
    for row, column in _swizzled_box(encoding, rows, columns).bases["offset"]:
        digits = unpack(row * columns + column, [box[dim] for dim in order])
        tile.step("offset", dict(zip(order, digits, strict=True)))
    tile.shape = box
    return tile.fit(range(rank), shape, cluster)


def _swizzled_box(encoding: Encoding, rows: int, columns: int) -> Tile:
    chunks = encoding["swizzlingByteWidth"] // 16
    vector = 128 // encoding["elementBitWidth"] // (1 + encoding["fp4Padded"])
    tile = Tile(2, "offset")
    tile.spread("offset", 1, vector)
    tile.spread("offset", None, 1 + encoding["fp4Padded"])  # Half of each 16 bytes is padding.
    atom = (SWIZZLE_ROWS, vector * chunks)
    _swizzled_rows([1, 0], atom, lambda row: vector * (row * chunks // SWIZZLE_ROWS), tile)
    tile.grow([0, 1], (rows, columns))
    return tile


def _listed(encoding: Encoding, shape: Vector) -> Tile:
    tile = Tile(len(shape), "offset", "block")
    if order := encoding.parameters.get("order"):
        if encoding["offset"] or encoding["block"]:
            raise encoding.refusal("order", "cannot be given together with bases")
        tile.grow(order, encoding["shape"] or shape)
    else:
        tile.arrange(offset=encoding["offset"], block=encoding["block"])
    if tuple(tile.shape) != shape:
        raise Error(
            f"this layout is for the shape {shape_text(tile.shape)}, not {shape_text(shape)}",
            encoding.span,
        )
    return tile


def _partitioned(encoding: Encoding, shape: Vector) -> Tile:
    dim, inner = encoding["partitionDim"], encoding["partitionLayout"]
    pieces = encoding["numPartitions"] * encoding["numGroups"]
    if inner.kind == "partitioned_shared":
        raise encoding.refusal("partitionLayout", "cannot be partitioned again")
    if dim >= len(shape):
        raise encoding.refusal("partitionDim", f"is {dim}, but the rank is {len(shape)}")
    if shape[dim] < pieces:
        raise Error(f"{shape_text(shape)} is too small for {pieces} pieces", encoding.span)
    tile = memory_tile(inner, (*shape[:dim], shape[dim] // pieces, *shape[dim + 1 :]))
    tile.bases["partition"] = []
    tile.spread("partition", dim, encoding["numPartitions"])
    tile.spread("offset", dim, encoding["numGroups"])
    return tile


def _tensor_memory_share(encoding: Encoding, shape: Vector) -> Vector:
    if clipped(cluster := encoding["CGALayout"], shape) != list(cluster):
        raise encoding.refusal("CGALayout", f"splits further than {shape_text(shape)} allows")
    return per_cta(shape, cluster)


def _tensor_memory(encoding: Encoding, shape: Vector) -> Tile:
    share, rows = _tensor_memory_share(encoding, shape), encoding["blockM"]
    columns = min(encoding["blockN"], share[1])
    if share[0] < rows:
        raise encoding.refusal("blockM", f"is {rows}, but a CTA has only {share[0]} rows")
    if encoding["twoCTAs"] and encoding["CGALayout"][:1] != ((1, 0),):
        raise encoding.refusal("twoCTAs", "needs a cluster whose first basis is [1, 0]")
    tile = Tile(2, "row", "col", "block")
    tile.spread("col", None, encoding["colStride"] * (1 + encoding["fp4Padded"]))
    tile.spread("row", 0, rows)
    tile.spread("col", 1, columns)
    if rows == 64 and encoding["twoCTAs"]:
        # The right half of the block goes in the lower 64 of the 128 rows.
        if not tile.bases["col"]:
            raise encoding.refusal("twoCTAs", "needs at least 2 columns a CTA")
        tile.bases["row"].append(tile.bases["col"].pop())
    elif rows == 64:
        # A block fills 16 of each warp's 32 rows; the next block, if any, fills the others.
        tile.spread("row", 0 if share[0] > rows else 1 if share[1] > columns else None, 2)
        tile.bases["row"].insert(4, tile.bases["row"].pop())
    tile.grow([0, 1], share, "col")
    return tile.fit([], shape, encoding["CGALayout"])


def _tensor_memory_scales(encoding: Encoding, shape: Vector) -> Tile:
    share = _tensor_memory_share(encoding, shape)
    tile = Tile(2, "row", "col", "block")
    tile.spread("row", 0, 32)
    tile.spread("row", None, 4)
    tile.spread("col", 1, 4)
    tile.spread("col", 0, 4 if share[0] > 64 else 2)
    tile.grow([1, 0] if encoding["blockRepOrder"] == "kThenMn" else [0, 1], share, "col")
    return tile.fit([], shape, encoding["CGALayout"])


_BUILDERS: dict[str, Callable[[Encoding, Vector], Tile]] = {
    "swizzled_shared": _swizzled,
    "amd_rotating_shared": _swizzled,
    "shared": _swizzled,
    "nvmma_shared": _nvmma,
    "padded_shared": _listed,
    "shared_linear": _listed,
    "partitioned_shared": _partitioned,
    "tensor_memory_encoding": _tensor_memory,
    "tensor_memory_scales_encoding": _tensor_memory_scales,
}
