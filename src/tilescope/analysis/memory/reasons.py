"""One lane group on the banks, and the words for what happens to it.

>>> ranges_text([0, 1, 2, 3, 20, 21, 22, 23]), ranges_text(range(0, 32, 2))
('0-3, 20-23', '0, 2, ..., 30')
"""

from collections.abc import Iterable, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from tilescope.analysis.memory.addresses import bit_offsets
from tilescope.core.dtypes import DType
from tilescope.core.gpus import BANK_BYTES
from tilescope.core.layout import Layout
from tilescope.core.views import storage
from tilescope.ir.bits import is_power_of_two, set_bits
from tilescope.wording import plural

_LISTED_IN_FULL = 4


class Lane(NamedTuple):
    lane: int
    element: tuple[int, ...]
    """The coordinate of the first element that it moves."""
    address: int
    """In bytes."""
    banks: range
    turn: int
    """The pass that serves it, from 0. Lanes that want the same word share one."""
    collides: bool


class Group(NamedTuple):
    """The active lanes that one instruction serves together."""

    instruction: int
    warp: int
    lanes: tuple[Lane, ...]
    passes: int

    @property
    def busiest(self) -> tuple[Lane, ...]:
        """The lanes that want the bank with the longest queue."""
        last = max(self.lanes, key=lambda lane: (lane.turn, -lane.banks[0]))
        return tuple(lane for lane in self.lanes if lane.banks == last.banks)


def ranges_text(numbers: Iterable[int]) -> str:
    ordered = sorted(set(numbers))
    steps = {b - a for a, b in pairwise(ordered)}
    if len(ordered) > _LISTED_IN_FULL and len(steps) == 1 and steps != {1}:
        return f"{ordered[0]}, {ordered[1]}, ..., {ordered[-1]}"
    runs = [[n for _, n in run] for _, run in groupby(enumerate(ordered), lambda p: p[1] - p[0])]
    return ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def numbered(noun: str, numbers: Iterable[int]) -> str:
    """Such as `lane 3` or `lanes 0-7`."""
    distinct = set(numbers)
    return f"{plural(noun, len(distinct))} {ranges_text(distinct)}"


def axis_words(shape: Sequence[int]) -> list[str]:
    """What to call each coordinate. Axes of size 1 do not count against rows and columns."""
    long = [axis for axis, size in enumerate(shape) if size > 1]
    words = [f"dim{axis}" for axis in range(len(shape))]
    if len(shape) == 2 or len(long) == 2:
        row, column = long if len(long) == 2 else (0, 1)
        words[row], words[column] = "row", "column"
    return ["index"] if len(shape) == 1 else words


def element_text(element: Sequence[int]) -> str:
    return str(element[0]) if len(element) == 1 else f"({', '.join(map(str, element))})"


def no_conflict(group: Group, matrices: bool) -> str:
    if matrices:
        return "the 8 rows of each matrix fall on different banks"
    lanes = numbered("lane", (lane.lane for lane in group.lanes))
    return f"no two lanes of one group (such as {lanes}) want different words of one bank"


def conflict(group: Group, memory: Layout | None, bits: int, span: int) -> str:
    """`span` is the bytes that all banks cover once."""
    lanes = group.busiest
    who = numbered("lane", (lane.lane for lane in lanes))
    who += f" of warp {group.warp}" * bool(group.warp)
    banks = numbered("bank", lanes[0].banks)
    cause = _lost_bits(lanes, memory, bits, span) if memory else None
    return f"{who} {'both' if len(lanes) == 2 else 'all'} hit {banks}: " + (
        cause or _distance(lanes, span)
    )


def _distance(lanes: Sequence[Lane], span: int) -> str:
    first, second = lanes[0], next(lane for lane in lanes if lane.turn)
    return (
        f"elements {element_text(first.element)} and {element_text(second.element)} are "
        f"{abs(second.address - first.address)} bytes apart, and the banks repeat every {span}"
    )


def _lost_bits(lanes: Sequence[Lane], memory: Layout, bits: int, span: int) -> str | None:
    """For a linear layout, the coordinate bits that tell these lanes apart but not their banks."""
    stored = storage(memory)
    if (columns := bit_offsets(stored)) is None or not is_power_of_two(bits):
        return None
    banks = [[offset * bits // 8 % span // BANK_BYTES for offset in axis] for axis in columns]
    words = axis_words(stored.in_sizes)
    first = lanes[0].element
    differences = [
        [(axis, bit) for axis, a in enumerate(first) for bit in set_bits(a ^ lane.element[axis])]
        for lane in lanes
        if lane.turn
    ]
    lost = {bit for found in differences if not any(banks[a][b] for a, b in found) for bit in found}
    if not lost:
        fewest = min(differences, key=len)
        return f"{_bits_text(fewest, words)} cancel in the bank bits"
    axes = {axis for axis, _ in lost}
    if len(axes) == 1 and not any(banks[min(axes)]):
        return f"no {words[min(axes)]} bit reaches the bank bits"
    return f"{_bits_text(lost, words)} {'does' if len(lost) == 1 else 'do'} not reach the bank bits"


def _bits_text(bits: Iterable[tuple[int, int]], words: Sequence[str]) -> str:
    by_axis = groupby(sorted(bits), lambda pair: pair[0])
    return " and ".join(
        numbered(f"{words[axis]} bit", (bit for _, bit in pairs)) for axis, pairs in by_axis
    )


def about_elements(dtype: DType, vector: int, op: str) -> list[str]:
    """What a count assumes about elements that are not whole bytes."""
    found = []
    if dtype.bits % 8:
        found.append(f"{dtype} elements are packed, with no unused bits between them")
    if vector * dtype.bits % 8 and op == "store":
        found.append("a store of part of a byte counts as one store; the read it needs does not")
    return found
