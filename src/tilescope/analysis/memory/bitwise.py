"""Wavefronts by ranks over F2: how the search screens hundreds of layouts in a few milliseconds.

When threads and memory are both linear, every lane group of every instruction is the first one
moved elsewhere, so they all cost the same. A group's lanes reach 2^r different words and 2^s
different banks, where r and s are ranks, and so it takes 2^(r - s) passes:

>>> from tilescope.core.gpus import TARGETS
>>> column = bit_access("load", [], [32, 64, 128, 256, 512], [], 32, TARGETS[2])
>>> column.cost(column.bases).wavefronts, column.cost([33, 66, 132, 264, 528]).wavefronts
(32, 1)

Elements are row-major numbers. Whatever is chosen this way is counted again by `wavefronts`.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tilescope.analysis.memory.matrices import TRANSPOSABLE_BITS, row_length
from tilescope.analysis.memory.vectors import widest_vector
from tilescope.core.f2 import Subspace, combine
from tilescope.core.gpus import BANK_BYTES, MATRIX_OPS, MATRIX_ROWS, WIDEST_BYTES, Op, Target
from tilescope.ir.bits import bit_count


class Score(NamedTuple):
    wavefronts: int
    ideal: int
    instructions: tuple[int, ...]
    """For each access."""

    def plus(self, other: "Score") -> "Score":
        return Score(self[0] + other[0], self[1] + other[1], self[2] + other[2])


NOTHING = Score(0, 0, ())


class InstructionKind(NamedTuple):
    """One kind of instruction that could do an access."""

    length: int
    """The lowest offset bits, which one lane's vector or one matrix row spans."""
    prefix: tuple[int, ...] | None
    """The positions in `bases` of the bits that must land there; None for any registers."""
    group: tuple[int, ...]
    """Combinations of `bases` that span the first lane group."""
    unit: int
    """Offset bits within the words that one lane touches."""
    banks: int
    """Offset bits within one sweep of all banks."""
    ideal: int
    instructions: int


class BitAccess(NamedTuple):
    bases: tuple[int, ...]
    """The element for each bit of the register, then the lane, then the warp."""
    registers: int
    modes: tuple[InstructionKind, ...]
    """The widest first."""

    def mode_for(self, chain: Sequence[int]) -> InstructionKind | None:
        """The widest mode, if the elements of `chain` are put at offsets 1, 2, 4 and so on."""
        return next((mode for mode in self.modes if self._fits(mode, self.bases, chain)), None)

    def _fits(self, mode: InstructionKind, bases: Sequence[int], chain: Sequence[int]) -> bool:
        if mode.prefix is not None:
            return [bases[position] for position in mode.prefix] == list(chain[: mode.length])
        registers = bases[: self.registers]
        return len(chain) >= mode.length and all(v in registers for v in chain[: mode.length])

    def cost(self, offsets: Sequence[int]) -> Score | None:
        """Under the layout that puts `bases` at these offsets; None if no mode is possible."""
        if (served := self.served(offsets)) is None:
            return None
        mode, ways = served
        return Score(mode.ideal * ways, mode.ideal, (mode.instructions,))

    def served(self, offsets: Sequence[int]) -> tuple[InstructionKind, int] | None:
        """The widest mode that these offsets allow, and the passes of each of its groups."""
        for mode in self.modes:
            low = (1 << mode.length) - 1
            aligned = sum(1 for offset in offsets if offset & low) == mode.length
            if aligned and self._fits(mode, offsets, _POWERS):
                words = [combine(offsets, lanes) >> mode.unit for lanes in mode.group]
                slots = (1 << mode.banks - mode.unit) - 1
                return mode, 1 << rank(words) - rank(word & slots for word in words)
        return None


_POWERS = tuple(1 << bit for bit in range(bit_count(widest_vector(1))))


def rank(vectors: Iterable[int]) -> int:
    return Subspace(vectors).rank


def bit_access(
    op: Op,
    registers: Sequence[int],
    lanes: Sequence[int],
    warps: Sequence[int],
    bits: int,
    chip: Target,
    rows: bool = False,
    vectors: range | None = None,
) -> BitAccess:
    """`rows` is as for matrix instructions. `vectors` holds the vector lengths allowed."""
    span = Subspace()
    distinct = [basis for basis in registers if span.add(basis)]
    bases = (*distinct, *lanes, *warps)
    turns = len(distinct) + len(warps)
    if op in MATRIX_OPS:
        modes = _matrix_modes(op, len(distinct), lanes, turns, bits, chip, rows)
    else:
        lengths = range(min(len(distinct), bit_count(widest_vector(bits))), -1, -1)
        modes = [
            _vector_mode(op, length, len(distinct), lanes, turns, bits, chip)
            for length in lengths
            if vectors is None or 1 << length in vectors
        ]
    return BitAccess(bases, len(distinct), tuple(modes))


def offset_bits(size: int, bits: int) -> int:
    """How many offset bits lie within `size` bytes."""
    return bit_count(8 * size // bits)


def _vector_mode(
    op: Op, length: int, registers: int, lanes: Sequence[int], turns: int, bits: int, chip: Target
) -> InstructionKind:
    width = max((bits << length) // 8, 1)
    rule = chip.rule(op, width)
    group = rule.paired_lanes if chip.pairs(op, width) and 0 in lanes[:2] else rule.lanes
    instructions = 1 << turns - length
    return InstructionKind(
        length,
        None,
        tuple(lane << registers for lane in group),
        offset_bits(max(width, BANK_BYTES), bits),
        offset_bits(rule.banks * BANK_BYTES, bits),
        instructions * chip.warp_size >> len(group),
        instructions,
    )


def _matrix_modes(
    op: Op, registers: int, lanes: Sequence[int], turns: int, bits: int, chip: Target, rows: bool
) -> list[InstructionKind]:
    length = bit_count(row_length(bits))
    lane = list(range(registers, registers + len(lanes)))
    banks = offset_bits(chip.rule(op, WIDEST_BYTES).banks * BANK_BYTES, bits)

    def mode(prefix: list[int], group: list[int], used: int, together: int) -> InstructionKind:
        """`used` register bits lie within one instruction, which moves 2^`together` matrices."""
        instructions = 1 << turns - used
        spanning = tuple(1 << position for position in group)
        ideal = instructions << together
        return InstructionKind(length, tuple(prefix), spanning, length, banks, ideal, instructions)

    row_bits = bit_count(MATRIX_ROWS)
    if rows:
        together = 2 if lanes[row_bits + 1] else 1 if lanes[row_bits] else 0
        return [mode(list(range(length)), lane[:row_bits], length, together)]
    modes = []
    if 0 <= (packed := length - 2) <= registers:
        together = min(registers - packed, 2)
        modes.append(mode([*range(packed), *lane[:2]], lane[2:], packed + together, together))
    if bits == TRANSPOSABLE_BITS and registers:
        together = min(registers - 1, 2)
        modes.append(mode(lane[2:], [0, *lane[:2]], 1 + together, together))
    return modes
