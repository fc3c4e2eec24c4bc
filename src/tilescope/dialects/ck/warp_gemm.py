"""CK's warp GEMMs: one matrix instruction, repeated along K, with its three encodings.

>>> gemm = WarpGemm(instruction(F16, F16, 32, 32, 8), repeats=2, transposed=True)
>>> gemm.shape, gemm.encoding("A").layout()(33, 2), gemm.encoding("C").layout()(33, 1, 2)
((32, 32, 16), (1, 10), (1, 14))

A is M x K, B is N x K and C is M x N. A sum over K may take its terms in any order, so CK gives a
lane one run of K, whatever the instruction calls those elements. A transposed GEMM hands its B to
the instruction as A.
"""

from dataclasses import dataclass, field, replace
from functools import cache

from tilescope.dialects.amd import instructions as amd
from tilescope.dialects.ck.distribution import Factor, TileDistribution, swapped
from tilescope.errors import Error
from tilescope.syntax.arithmetic import SCALARS, Scalar

F32, F16, BF16, FP8, BF8, I8, I32 = (
    SCALARS[f"{name}_t"] for name in ("fp32", "fp16", "bf16", "fp8", "bf8", "int8", "int32")
)
FP4, I4 = Scalar("pk_f4", 8), Scalar("pk_i4", 8)
"""Two values in a byte."""

_AMD_NAMES = {F32: "f32", F16: "f16", BF16: "bf16", FP8: "fp8", BF8: "bf8", I8: "i8"}


@dataclass(frozen=True)
class WarpInstruction:
    """What CK calls an `Impl`. Its blocks lie side by side, along M or along N."""

    a: Scalar
    b: Scalar
    side: int
    k: int
    blocks: tuple[int, int]
    k_lanes: int
    """The groups of lanes that share K."""
    copies: int
    """The groups of lanes that hold the same inputs."""
    rows: tuple[int, int, int]
    """A block's result rows: the runs of a lane, the groups of lanes, and the rows of a run."""
    is_wmma: bool = False

    @property
    def c(self) -> Scalar:
        return I32 if self.a == I8 else F32

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.side * self.blocks[0], self.side * self.blocks[1], self.k


@cache
def instruction(a: Scalar, b: Scalar, m: int, n: int, k: int, rdna: str = "") -> WarpInstruction:
    """An MFMA, or the WMMA of the GPU `rdna`."""
    side, wave = max(min(m, n), 1), 32 if rdna else 64
    first, second = _AMD_NAMES.get(a), _AMD_NAMES.get(b)
    inputs = {f"{first}_{second}", *([first, f"{first}_1k"] if a == b else [])}
    inputs |= {amd.MIXED} if {a, b} <= {FP8, BF8, FP4} else {"iu8"} if a == b == I8 else set()
    for found in amd.INSTRUCTIONS:
        fits = (found.side, found.side * found.blocks, found.k) == (side, max(m, n), k)
        is_there = rdna in found.targets if rdna else found.kind == "mfma"
        if fits and is_there and found.inputs in inputs and found.result in ("f32", "i32"):
            break
    else:
        raise Error(f"no matrix instruction multiplies {a.name} by {b.name} in {m}x{n}x{k}")
    held = amd.operand(found, "A", wave).in_axes[1].size
    result = amd.operand(found, "D", wave)
    count = result.in_axes[1].size
    first_rows = [(result(0, each) or ())[-2:][0] for each in range(count)]
    run = next((each for each, row in enumerate(first_rows) if row != each), count)
    rows = (count // run, side // count, run)
    copies = wave * held // (max(m, n) * k)
    return WarpInstruction(
        a, b, side, k, (m // side, n // side), k // held, copies, rows, bool(rdna)
    )


@dataclass(frozen=True)
class WarpGemm:
    """A `WarpGemmImpl`, and the attribute inside it: the two say the same thing."""

    instruction: WarpInstruction
    repeats: int = 1
    transposed: bool = False
    swizzle: int = 0
    """Permute the instruction's rows, so that a lane's runs of results are this much longer."""
    accesses: int = 1
    """The pieces into which a lane's run of K is cut, a whole wave's worth apart."""
    parameter: str = field(default="", compare=False)
    """The field that a template argument after its name sets."""

    def __post_init__(self) -> None:
        if self.repeats < 1 or self.accesses < 1 or self.k_per_lane % self.accesses:
            raise Error(f"a lane cannot read {self.k_per_lane} of K in {self.accesses} accesses")
        if self.swizzle < 0 or (self.swizzle and self.instruction.rows[0] % self.swizzle):
            raise Error(f"a lane's result rows cannot be swizzled by {self.swizzle}")
        if self.instruction.blocks != (1, 1) and (self.swizzle or self.accesses > 1):
            raise Error("an instruction of several blocks takes no swizzle, and only one access")

    @property
    def shape(self) -> tuple[int, int, int]:
        m, n, k = self.instruction.shape
        return (n, m, k * self.repeats) if self.transposed else (m, n, k * self.repeats)

    @property
    def k_per_lane(self) -> int:
        return self.instruction.k // self.instruction.k_lanes * self.repeats

    def dtype(self, operand: str) -> Scalar:
        unit = self.instruction
        if operand == "C":
            return unit.c
        is_swapped = self.transposed and not unit.is_wmma
        return unit.a if (operand == "A") != is_swapped else unit.b

    def encoding(self, operand: str) -> TileDistribution:
        if operand == "C":
            return swapped(self._result()) if self.transposed else self._result()
        return self._input(is_first=(operand == "A") != self.transposed)

    def _result(self) -> TileDistribution:
        unit, longer = self.instruction, self.swizzle or 1
        runs, groups, run = unit.rows
        rows = (runs // longer, groups * unit.blocks[0], run * longer)
        lane, ys = (Factor(1, 1), Factor(2, 0)), (Factor(1, 0), Factor(1, 2))
        return TileDistribution(((), rows, (unit.shape[1],)), (lane,), ys)

    def _input(self, is_first: bool) -> TileDistribution:
        unit = self.instruction
        depth = (self.accesses, unit.k_lanes, self.k_per_lane // self.accesses)
        lengths = depth if self.accesses > 1 or unit.is_wmma else depth[1:]
        *pieces, group, element = (Factor(2, minor) for minor in range(len(lengths)))
        own, other = unit.blocks if is_first else unit.blocks[::-1]
        copies = (other * unit.copies,) if other > 1 or unit.is_wmma else ()
        lines: tuple[int, ...] = (unit.side,)
        lane: tuple[Factor, ...] = (group, Factor(1, 0))
        if other * unit.copies > 1:
            lane = (Factor(0, 0), *lane)
        elif own > 1:
            lines, lane = (own, unit.side), (Factor(1, 0), group, Factor(1, 1))
        elif self.swizzle and is_first:
            runs, groups, run = unit.rows
            lines = (runs // self.swizzle, groups, self.swizzle, run)
            lane = (group, *(Factor(1, minor) for minor in (0, 2, 1, 3)))
        return TileDistribution((copies, lines, lengths), (lane,), (*pieces, element))


def sparse(m: int, n: int, k: int) -> WarpInstruction:
    """To CK, whose A is still dense, an SMFMAC is the MFMA of half its K with twice the inputs."""
    return replace(instruction(F16, F16, m, n, k // 2), k=k)
