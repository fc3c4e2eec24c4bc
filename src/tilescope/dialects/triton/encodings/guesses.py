"""Encodings that some bases might be, the most usual first. The caller tries each one."""

from collections.abc import Iterator, Sequence
from itertools import islice, permutations, product
from typing import Any

from tilescope.core.dtypes import DType
from tilescope.core.gpus import Target
from tilescope.dialects.triton.encodings.encoding import Encoding, Vector
from tilescope.dialects.triton.encodings.lower import BasisLists, bases_of
from tilescope.dialects.triton.encodings.tile import Tile, cluster_of, last_first
from tilescope.errors import Error

_MOST_ORDERS = 120
_MFMA_VERSIONS = {"CDNA1": 1, "CDNA2": 2, "CDNA3": 3, "CDNA4": 4}
_MFMA_INSTRUCTIONS = ((32, 32, 8), (16, 16, 16), (4, 64, 64), (64, 4, 64))
_K_WIDTHS = (2, 4, 8, 16, 1, 32)
_WMMA_K_WIDTHS = (8, 16)

Parameters = dict[str, Any]


def _orders(rank: int) -> Iterator[Vector]:
    return islice(permutations(last_first(rank)), _MOST_ORDERS)


def _counts(vectors: Sequence[Vector], order: Sequence[int]) -> Iterator[list[int]]:
    """Each way to read `vectors` as one run along each dimension in turn. A zero fits any run."""
    dim, *later = order
    run = next((n for n, v in enumerate(vectors) if sum(v) != v[dim]), len(vectors))
    for taken in range(run, -1, -1):
        if later:
            yield from ([1 << taken, *rest] for rest in _counts(vectors[taken:], later))
        elif taken == len(vectors):
            yield [1 << taken]


def _grids(vectors: Sequence[Vector], order: Sequence[int]) -> list[list[int]]:
    """`_counts`, by dimension."""
    found = islice(_counts(vectors, order), _MOST_ORDERS)
    return [[counts[order.index(dim)] for dim in range(len(order))] for counts in found]


def distributed_guesses(
    bases: BasisLists, shape: Vector, target: Target | None
) -> Iterator[Encoding]:
    yield from _unsliced(bases, shape, target)
    for dim in reversed(range(len(shape) + 1)) if len(shape) < 3 else ():
        wider = {name: [(*v[:dim], 0, *v[dim:]) for v in vs] for name, vs in bases.items()}
        for parent in _unsliced(wider, (*shape[:dim], 1, *shape[dim:]), target):
            yield Encoding("slice", {"dim": dim, "parent": parent})


def _unsliced(bases: BasisLists, shape: Vector, target: Target | None) -> Iterator[Encoding]:
    if (cluster := cluster_of(bases, len(shape))) is None:
        return
    yield from _blocked(bases, shape, cluster)
    if len(shape) not in (2, 3):
        return
    # Lanes depend on neither warps nor tiles, so one warp's lanes rule most instructions out.
    for operand in (None, *product((0, 1), _K_WIDTHS)):
        for kind, instruction in _instructions(len(bases["lane"]), len(shape), target):
            if operand and kind == "amd_wmma" and operand[1] not in _WMMA_K_WIDTHS:
                continue
            given = {**instruction, "CGALayout": cluster}
            alone = {"warp": []} if kind == "amd_wmma" else {"warpsPerCTA": [1] * len(shape)}
            try:
                if bases_of(_matrix(kind, given | alone, operand), shape)["lane"] != bases["lane"]:
                    continue
            except Error:
                continue
            for warps in _warps(kind, given, bases, len(shape)):
                yield _matrix(kind, given | warps, operand)


def _blocked(bases: BasisLists, shape: Vector, cluster: list[Vector]) -> Iterator[Encoding]:
    registers = bases["register"]
    for order in _orders(len(shape)):
        grids = list(product(_grids(bases["lane"], order), _grids(bases["warp"], order)))
        for count in range(len(registers), -1, -1) if grids else ():
            for held, (lanes, warps) in product(_grids(registers[:count], order)[:1], grids):
                counts = {"sizePerThread": held, "threadsPerWarp": lanes, "warpsPerCTA": warps}
                yield Encoding("blocked", {**counts, "order": order, "CGALayout": cluster})


def _matrix(kind: str, given: Parameters, operand: tuple[int, int] | None) -> Encoding:
    parent = Encoding(kind, given)
    if operand is None:
        return parent
    return Encoding("dot_op", {"opIdx": operand[0], "parent": parent, "kWidth": operand[1]})


def _instructions(
    lane_bits: int, rank: int, target: Target | None
) -> Iterator[tuple[str, Parameters]]:
    if lane_bits == 6:
        version = _MFMA_VERSIONS.get(target.family if target else "", 3)
        for bits, instruction, flipped in product((32, 64), _MFMA_INSTRUCTIONS, (False, True)):
            given = {"instrShape": instruction, "isTransposed": flipped, "elementBitWidth": bits}
            yield "amd_mfma", {"version": version, **given}
    vendor = target.vendor if target else None
    if lane_bits == 5 and vendor != "amd":
        for rows in (16, 8):
            tile = (1, rows, 8)[-rank:]
            yield "nvidia_mma", {"versionMajor": 2, "versionMinor": 0, "instrShape": tile}
        for columns in (256, 128, 64, 32, 16, 8):
            instruction = (16, columns, 16)
            yield "nvidia_mma", {"versionMajor": 3, "versionMinor": 0, "instrShape": instruction}
    if lane_bits == 5 and vendor != "nvidia":
        for version, flipped in product((1, 2), (False, True)):
            yield "amd_wmma", {"version": version, "isTranspose": flipped}


def _warps(kind: str, given: Parameters, bases: BasisLists, rank: int) -> Iterator[Parameters]:
    order = list(range(rank)) if given.get("versionMajor") == 3 else last_first(rank)
    grids = _grids(bases["warp"], order)
    if kind == "amd_mfma":
        for tiles, grid in product(product((1, 2, 4), repeat=2), grids):
            yield {"warpsPerCTA": grid, "tilesPerWarp": (1, *tiles)[-rank:]}
    elif kind == "nvidia_mma":
        # wgmma is issued by four warps, one under another.
        is_wgmma = given["versionMajor"] == 3
        yield from ({"warpsPerCTA": grid} for grid in grids if not is_wgmma or grid[0] >= 4)
    else:
        for grid in grids:
            tile = Tile(rank, "warp")
            tile.spread_all("warp", order, grid)
            yield {"warp": tile.bases["warp"]}


def memory_guesses(bases: BasisLists, shape: Vector, dtype: DType | None) -> Iterator[Encoding]:
    if (cluster := cluster_of(bases, len(shape))) is None:
        return
    for order in _orders(len(shape)):
        columns, rows = order[0], order[:2][-1]
        shifted = [v for v in bases["offset"] if rows != columns and v[rows] and v[columns]]
        first = shifted[0] if shifted else (1,) * len(shape)
        swizzle = {"vec": first[columns], "perPhase": first[rows], "maxPhase": 1 << len(shifted)}
        if first[columns].bit_count() == first[rows].bit_count() == 1:
            yield Encoding("swizzled_shared", {**swizzle, "order": order, "CGALayout": cluster})
    widths = [bits for bits in (16, 8, 32, 64) if dtype is None or dtype.bits == bits]
    for bits, width, transposed in product(widths, (128, 64, 32, 0), (False, True)):
        given: Parameters = {"rank": len(shape), "CGALayout": cluster, "transposed": transposed}
        given |= {"swizzlingByteWidth": width, "elementBitWidth": bits}
        if width or not transposed or len(shape) < 3:  # Triton builds that one wrongly.
            yield Encoding("nvmma_shared", given)
        if (bits, width) == (8, 128):
            yield Encoding("nvmma_shared", {**given, "fp4Padded": True})
