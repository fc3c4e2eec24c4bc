"""What an encoding's parameters mean, in plain words."""

import textwrap
from collections.abc import Callable, Iterator

from tilescope.core.axes import shape_text
from tilescope.core.story import Section, Story
from tilescope.dialects.triton.encodings.encoding import Encoding, Vector
from tilescope.dialects.triton.encodings.memory import SWIZZLE_ROWS, TMA_BOX_LIMIT, phase_of
from tilescope.dialects.triton.encodings.tile import extent, per_cta
from tilescope.wording import counted

Sentences = Iterator[str]

_WIDTH = 88
_ROWS_SHOWN = 16


def story(encoding: Encoding, shape: Vector, use: str) -> Story:
    sections = []
    part: Encoding | None = encoding
    while part:
        paragraphs = [*_WORDS[part.kind](part, shape), *_cluster(part, shape)]
        if use and part is encoding:
            paragraphs.append(f"{use}.")
        lines = [line for text in paragraphs for line in textwrap.wrap(text, _WIDTH)]
        title = f"The {part.kind} parameters" if part is encoding else f"Its inner {part.kind}"
        sections.append(Section(title, tuple(lines)))
        shape = _inner_shape(part, shape)
        part = part.inner
    return Story(tuple(sections))


def _inner_shape(outer: Encoding, shape: Vector) -> Vector:
    if outer.kind == "slice":
        return (*shape[: outer["dim"]], 1, *shape[outer["dim"] :])
    if outer.kind == "partitioned_shared":
        pieces = outer["numPartitions"] * outer["numGroups"]
        return tuple(n // pieces if d == outer["partitionDim"] else n for d, n in enumerate(shape))
    return shape


def _cluster(encoding: Encoding, shape: Vector) -> Sentences:
    if cluster := encoding.parameters.get("CGALayout"):
        grid = shape_text(extent(cluster, len(shape)))
        copies = 1 << sum(not any(vector) for vector in cluster)
        shared = f", and {copies} CTAs have a copy of each piece" if copies > 1 else ""
        yield f"CGALayout: a cluster of {1 << len(cluster)} CTAs splits the tensor {grid}{shared}."


def _blocked(encoding: Encoding, shape: Vector) -> Sentences:
    sizes, lanes, warps = (encoding[k] for k in ("sizePerThread", "threadsPerWarp", "warpsPerCTA"))
    warp = [size * count for size, count in zip(sizes, lanes, strict=True)]
    tile = [size * count for size, count in zip(warp, warps, strict=True)]
    yield f"sizePerThread: a lane holds a {shape_text(sizes)} block of neighbouring elements."
    yield f"threadsPerWarp: {shape_text(lanes)} lanes side by side cover {shape_text(warp)}."
    yield f"warpsPerCTA: {shape_text(warps)} warps side by side cover {shape_text(tile)}."
    dims = ", then ".join(f"dim{dim}" for dim in encoding["order"])
    yield f"order: registers, lanes and warps are each numbered along {dims}."
    yield "A larger tensor repeats this tile in more registers; in a smaller one, owners overlap."


def _slice(encoding: Encoding, shape: Vector) -> Sentences:
    yield (
        f"dim: the parent layout with dim{encoding['dim']} taken out, as after a reduction along "
        "it. Lanes and warps that differed only there hold the same elements."
    )


def _listed(encoding: Encoding, shape: Vector) -> Sentences:
    what = "an offset" if encoding.family == "shared" else "a register, lane, warp or block number"
    yield (
        f"Each list has one basis for each bit of {what}, lowest bit first. The element is the XOR "
        "of the bases of the bits that are set, so a basis of zeros makes copies."
    )


def _nvidia_mma(encoding: Encoding, shape: Vector) -> Sentences:
    hopper, instruction = encoding["versionMajor"] == 3, encoding["instrShape"]
    name, tile = ("wgmma", instruction[:2]) if hopper else ("mma.sync", instruction[-2:])
    yield f"versionMajor {encoding['versionMajor']}: the accumulator of {name}."
    yield (
        f"instrShape: a warp holds {shape_text(tile)} of it. In each 8x8 block, four lanes share "
        "a row, and each has two neighbouring columns."
    )
    first = "down the rows" if hopper else "along the columns"
    yield f"warpsPerCTA: {shape_text(encoding['warpsPerCTA'])} warps, numbered {first} first."


def _amd_mfma(encoding: Encoding, shape: Vector) -> Sentences:
    tile = shape_text(encoding["instrShape"][:2])
    yield f"version {encoding['version']}: the accumulator of a CDNA{encoding['version']} MFMA."
    yield f"instrShape: the 64 lanes of a wave hold a {tile} tile."
    lanes, registers = ("column", "row") if encoding["isTransposed"] else ("row", "column")
    run = "1 element" if encoding["elementBitWidth"] == 64 else "runs of 4 elements"
    yield (
        f"isTransposed = {str(encoding['isTransposed']).lower()}: neighbouring lanes go along a "
        f"{lanes}, and each holds {run} of a {registers}."
    )
    if not encoding.is_default("tilesPerWarp"):
        yield f"tilesPerWarp: a wave has {shape_text(encoding['tilesPerWarp'])} adjacent tiles."
    yield f"warpsPerCTA: {shape_text(encoding['warpsPerCTA'])} waves, along the columns first."


def _amd_wmma(encoding: Encoding, shape: Vector) -> Sentences:
    chip = ("RDNA3", "RDNA4", "gfx1250")[encoding["version"] - 1]
    lanes, registers = ("column", "row") if encoding["isTranspose"] else ("row", "column")
    held = "every other element" if encoding["version"] == 1 else "8 neighbouring elements"
    yield f"version {encoding['version']}: the accumulator of a WMMA on {chip}."
    yield (
        f"isTranspose = {str(encoding['isTranspose']).lower()}: 16 lanes go along a {lanes}, and "
        f"each holds {held} of a {registers}; the other 16 lanes hold the rest."
    )
    grid = shape_text(extent([*encoding["register"], *encoding["warp"]], len(shape)))
    yield f"{counted(1 << len(encoding['warp']), 'wave')} hold {grid} such tiles between them."


def _dot_operand(encoding: Encoding, shape: Vector) -> Sentences:
    name, k = ("B (K x N)", len(shape) - 2) if encoding["opIdx"] else ("A (M x K)", len(shape) - 1)
    yield f"opIdx {encoding['opIdx']}: operand {name} of a dot whose result has the parent layout."
    if encoding["parent"].kind == "blocked":
        yield f"The dot is made of plain multiply-adds, so a lane holds the whole of K (dim{k})."
    else:
        run = counted(encoding["kWidth"], "neighbouring element")
        yield f"kWidth: a lane holds runs of {run} along K (dim{k})."
    other = "rows" if encoding["opIdx"] else "columns"
    yield f"Warps that differ only in which {other} of the result they compute hold the same data."


def _swizzled(encoding: Encoding, shape: Vector) -> Sentences:
    order, vec, rows, phases = (encoding[k] for k in ("order", "vec", "perPhase", "maxPhase"))
    yield f"order: dim{order[0]} is contiguous in memory; call each run along it a row."
    if phases == 1 or len(shape) == 1:
        yield "There is no swizzle: with one phase, or one row, vec and perPhase change nothing."
        return
    yield f"vec: a row is cut into chunks of {counted(vec, 'element')}, which stay together."
    yield f"perPhase: a phase is a group of rows, here {rows}. It has nothing to do with lanes."
    yield f"maxPhase: there are {phases} phases, and then the pattern repeats."
    group = "row" if rows == 1 else f"(row // {rows})"
    rule = f"{group} % {phases}"
    if encoding.kind == "amd_rotating_shared":
        rule = f"({rule}) ^ (row // {rows * phases} % {phases})"
    yield f"So a chunk's number in its row is XORed with {rule}."
    height = min(shape[order[1]], _ROWS_SHOWN)
    listed = " ".join(str(phase_of(encoding, row)) for row in range(height))
    yield f"For rows 0 to {height - 1} that is {listed}."
    chunks = per_cta(shape, encoding["CGALayout"])[order[0]] // vec
    if encoding.parameters.get("hasLeadingOffset"):
        yield f"hasLeadingOffset: the tensor is stored as strips {vec * phases} elements wide."
    elif chunks < phases:
        yield f"A row has only {counted(max(chunks, 1), 'chunk')}, so higher phase bits are lost."


def _nvmma(encoding: Encoding, shape: Vector) -> Sentences:
    width, bits = encoding["swizzlingByteWidth"], encoding["elementBitWidth"]
    dim = 0 if encoding["transposed"] else len(shape) - 1
    yield "This is the layout that TMA writes, and that wgmma and tcgen05 read."
    yield f"transposed = {str(encoding['transposed']).lower()}: dim{dim} is contiguous in memory."
    if not width:
        yield f"swizzlingByteWidth 0: no swizzle, in boxes of at most {TMA_BOX_LIMIT} a side."
        return
    chunks, elements = width // 16, 8 * width // bits // (1 + encoding["fp4Padded"])
    group = "row" if chunks == SWIZZLE_ROWS else f"(row // {SWIZZLE_ROWS // chunks})"
    yield (
        f"swizzlingByteWidth: the tensor is stored as strips {width} bytes ({elements} elements) "
        f"wide. In a strip, the number of each 16-byte chunk is XORed with {group} % {chunks}."
    )
    if encoding["fp4Padded"]:
        yield "fp4Padded: the last 8 of each 16 bytes are padding, drawn as copies of the first 8."


def _padded(encoding: Encoding, shape: Vector) -> Sentences:
    if encoding["order"]:
        yield f"order: before padding, the tensor is dense with dim{encoding['order'][0]} fastest."
    else:
        yield "offset: before padding, each bit of the offset selects the basis listed for it."
    for interval, padding in encoding["padding"]:
        skipped = counted(padding, "slot")
        yield f"{interval}:+{padding}: skip {skipped} after every {counted(interval, 'element')}."


def _partitioned(encoding: Encoding, shape: Vector) -> Sentences:
    partitions, groups = encoding["numPartitions"], encoding["numGroups"]
    yield (
        f"The tensor is cut into {partitions * groups} pieces along dim{encoding['partitionDim']}, "
        f"which are dealt in turn to {partitions} separate buffers, {groups} to each."
    )


def _tensor_memory(encoding: Encoding, shape: Vector) -> Sentences:
    yield "Tensor memory has 128 rows, of which each warp reaches 32; col counts elements."
    yield f"blockM, blockN: the tensor is cut in {encoding['blockM']}x{encoding['blockN']} blocks."
    if encoding["blockM"] == 64 and encoding["twoCTAs"]:
        yield "twoCTAs: the right half of each block is stored under the left, in rows 64 to 127."
    elif encoding["blockM"] == 64:
        yield "A block takes 16 of each warp's rows. Rows that no block takes are drawn as copies."
    if (stride := encoding["colStride"] * (1 + encoding["fp4Padded"])) > 1:
        yield f"Elements are {stride} slots apart; the unused slots between are drawn as copies."


def _scales(encoding: Encoding, shape: Vector) -> Sentences:
    yield (
        "Block scales for tcgen05: 32 rows of the tensor at a time, 4 scales to a 32-bit column, "
        "copied to the rows of all four warps."
    )
    first = "K" if encoding["blockRepOrder"] == "kThenMn" else "the rows"
    yield f"blockRepOrder: blocks of 128x4 scales follow one another along {first} first."


_WORDS: dict[str, Callable[[Encoding, Vector], Sentences]] = {
    "blocked": _blocked,
    "slice": _slice,
    "linear": _listed,
    "generic_linear": _listed,
    "nvidia_mma": _nvidia_mma,
    "amd_mfma": _amd_mfma,
    "amd_wmma": _amd_wmma,
    "dot_op": _dot_operand,
    "swizzled_shared": _swizzled,
    "amd_rotating_shared": _swizzled,
    "shared": _swizzled,
    "nvmma_shared": _nvmma,
    "padded_shared": _padded,
    "shared_linear": _listed,
    "partitioned_shared": _partitioned,
    "tensor_memory_encoding": _tensor_memory,
    "tensor_memory_scales_encoding": _scales,
}
