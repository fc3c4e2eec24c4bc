"""AMD's dense matrix instructions: which lane holds which element of A, B, C and D.

>>> mfma = next(i for i in INSTRUCTIONS if i.name("gfx942") == "v_mfma_f32_32x32x8_f16")
>>> mfma.name("gfx90a"), operand(mfma, "A", 64)(33, 2), operand(mfma, "D", 64)(33, 6)
('v_mfma_f32_32x32x8f16', (1, 6), (14, 1))

A layout maps (lane, element) to ([block,] row, column). Elements are counted from the low bits
of the first register. A is M x K and B is K x N, as in AMD's manuals.
"""

from collections.abc import Iterator
from typing import NamedTuple

from tilescope.core.axes import Axis, Role
from tilescope.core.dtypes import DType, dtype_named
from tilescope.core.layout import Layout
from tilescope.ir.node import ONE, UOp
from tilescope.ir.simplify import simplify_all

CDNA1, CDNA2, CDNA3, CDNA4 = "gfx908", "gfx90a", "gfx942", "gfx950"
RDNA3, RDNA4 = "gfx1100", "gfx1201"
OPERANDS = ("A", "B", "C", "D")
MIXED = "f8f6f4"
"""The inputs of the instructions that take each operand's format from a modifier."""

_CDNA = (CDNA1, CDNA2, CDNA3, CDNA4)
_FLOAT8 = "fp8_fp8 fp8_bf8 bf8_fp8 bf8_bf8"

# Result, inputs, GPUs, and the shapes as side x K x blocks. M and N are both the side.
_MFMA = (
    ("f32", "f32", _CDNA, "32x2x1 16x4x1 32x1x2 16x1x4 4x1x16"),
    ("f32", "f16", _CDNA, "32x8x1 16x16x1 32x4x2 16x4x4 4x4x16"),
    ("f32", "bf16", _CDNA[:2], "32x4x1 16x8x1 32x2x2 16x2x4 4x2x16"),
    ("f32", "bf16_1k", _CDNA[1:], "32x8x1 16x16x1 32x4x2 16x4x4 4x4x16"),
    ("i32", "i8", _CDNA, "32x4x2 16x4x4 4x4x16"),
    ("i32", "i8", _CDNA[:2], "32x8x1 16x16x1"),
    ("f64", "f64", _CDNA[1:], "16x4x1 4x4x4"),
    ("i32", "i8", _CDNA[2:], "32x16x1 16x32x1"),
    ("f32", _FLOAT8, _CDNA[2:], "32x16x1 16x32x1"),
    ("f32", "xf32", (CDNA3,), "32x4x1 16x8x1"),
    ("f32", "f16 bf16", (CDNA4,), "32x16x1 16x32x1"),
    ("i32", "i8", (CDNA4,), "32x32x1 16x64x1"),
    ("f32", MIXED, (CDNA4,), "32x64x1 16x128x1"),
)
_SCALED = (("f32", MIXED, (CDNA4,), "32x64x1 16x128x1"),)
_WMMA_COMMON = (("f32", "f16 bf16"), ("f16", "f16"), ("bf16", "bf16"), ("i32", "iu8 iu4"))
_WMMA = (
    *((*types, (gpu,), "16x16x1") for gpu in (RDNA3, RDNA4) for types in _WMMA_COMMON),
    ("f32", _FLOAT8, (RDNA4,), "16x16x1"),
    ("i32", "iu4", (RDNA4,), "16x32x1"),
)
_TYPES = {"iu8": "i8", "iu4": "i4", MIXED: "fp8"}


class AmdInstruction(NamedTuple):
    kind: str
    result: str
    inputs: str
    side: int
    k: int
    blocks: int
    targets: tuple[str, ...]

    @property
    def wave_sizes(self) -> tuple[int, ...]:
        return (32, 64) if self.kind == "wmma" else (64,)

    def name(self, target: str) -> str:
        """Its mnemonic on that GPU. CDNA3 renamed them all, and put the blocks in the name."""
        stem = f"v_{self.kind}_{self.result}_{self.side}x{self.side}x{self.k}"
        if target in (CDNA1, CDNA2):
            return stem + self.inputs
        blocks = f"_{self.blocks}b" if self.blocks > 1 else ""
        return f"{stem}{blocks}_{self.inputs.removesuffix('_1k')}"

    def dtype(self, operand: str, target: str) -> DType:
        if operand not in "AB":
            return dtype_named(self.result)
        spelling = self.inputs.removesuffix("_1k").split("_")[0 if operand == "A" else -1]
        dtype = dtype_named(_TYPES.get(spelling, spelling))
        unsigned_zero = target == CDNA3 and dtype.name.startswith("f8")
        return dtype_named(f"{dtype}fnuz") if unsigned_zero else dtype


def _instructions() -> Iterator[AmdInstruction]:
    for kind, rows in (("mfma", _MFMA), ("mfma_scale", _SCALED), ("wmma", _WMMA)):
        for result, inputs, targets, shapes in rows:
            for types in inputs.split():
                for shape in shapes.split():
                    side, k, blocks = map(int, shape.split("x"))
                    yield AmdInstruction(kind, result, types, side, k, blocks, targets)


INSTRUCTIONS = tuple(_instructions())


class _Place(NamedTuple):
    """Where (lane, element) lies. `line` is along M for A, and along N for B and the result."""

    block: UOp
    line: UOp
    depth: UOp
    """Along K for an input, and along M for the result."""
    mask: UOp = ONE


def operand(instruction: AmdInstruction, name: str, wave: int, bits: int = 0) -> Layout:
    """One of `OPERANDS`. `bits` is the element width of an input whose format is a modifier."""
    side, k, blocks = instruction.side, instruction.k, instruction.blocks
    depth = k if name in "AB" else side
    count = blocks * side * depth // wave
    bits = bits or instruction.dtype(name, instruction.targets[0]).bits
    if name in "AB" and instruction.kind == "wmma":
        count = k if RDNA3 in instruction.targets else max(count, 32 // bits)
    inputs = (Axis("lane", wave, Role.LANE), Axis("element", count, Role.REGISTER))
    lane, element = (axis.variable for axis in inputs)
    if instruction.kind == "wmma":
        place = _wmma(instruction, name, lane, element, bits)
    elif name in "AB":
        place = _mfma_input(instruction, lane, element, bits)
    else:
        place = _mfma_result(instruction, lane, element)
    matrix = [(side, place.line), (depth, place.depth)][:: 1 if name == "A" else -1]
    outputs = dict(zip(("block", "row", "col"), [(blocks, place.block), *matrix], strict=True))
    if blocks == 1:
        del outputs["block"]
    axes = tuple(Axis(axis, size, Role.COORD) for axis, (size, _) in outputs.items())
    return Layout(inputs, axes, simplify_all([value for _, value in outputs.values()]), place.mask)


def _mfma_input(instruction: AmdInstruction, lane: UOp, element: UOp, bits: int) -> _Place:
    """Lanes run along the side, then the blocks, then K. A lane's run of K is 16 bytes at most."""
    side, blocks = instruction.side, instruction.blocks
    run, groups = min(element.hi + 1, 128 // bits), 64 // (side * blocks)
    k = element % run + lane // (side * blocks) * run + element // run * (run * groups)
    return _Place(lane // side % blocks, lane % side, k)


def _mfma_result(instruction: AmdInstruction, lane: UOp, element: UOp) -> _Place:
    """Lanes run along a row. Each has runs of four rows, or of one in double precision."""
    side, blocks = instruction.side, instruction.blocks
    if instruction.result == "f64":
        return _Place(lane // side % blocks, lane % side, lane // 16 + element * 4)
    if side == 4:
        return _Place(lane // 4, lane % 4, element)
    per_block = side * side // 64
    row = element % 4 + lane // side * 4 + element % per_block // 4 * 8
    return _Place(element // per_block, lane % side, row)


def _wmma(instruction: AmdInstruction, name: str, lane: UOp, element: UOp, bits: int) -> _Place:
    line, block, wave = lane % 16, lane // 64, lane.hi + 1
    if RDNA3 in instruction.targets:  # Every 16 lanes hold all of an input.
        return _Place(block, line, element if name in "AB" else element * (wave // 16) + lane // 16)
    # On RDNA4, the second half of a wave64 takes the upper half of the registers of a wave32.
    count = instruction.k // 2 if name in "AB" else 8
    run = min(count, 64 // bits) if name in "AB" else count
    idle_half = wave == 64 and element.hi + 1 == count
    held = element if idle_half else element + lane // 32 * (count // 2)
    depth = held % run + lane // 16 % 2 * run + held // run * (2 * run)
    return _Place(block, line, depth, lane < 32 if idle_half else ONE)
