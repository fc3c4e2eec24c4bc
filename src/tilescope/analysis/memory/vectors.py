"""From the offsets that threads touch to warp instructions: the widest vector, and its limit.

A vector is registers that are adjacent in memory and aligned, in every thread. As in Triton they
may come in any order, since naming registers costs nothing:

>>> offsets = np.arange(32)[None, :, None] * 6 + np.array([0, 2, 1, 3])
>>> found = vectorized(Reach(offsets, None), 16)
>>> found.vector, found.width, found.limit
(2, 4, 'lane 1 would start a 4-element vector at offset 6, which is not aligned')
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tilescope.analysis.memory.addresses import Reach
from tilescope.core.axes import HARDWARE, Axis, Role, flatten
from tilescope.core.gpus import WIDEST_BYTES
from tilescope.core.layout import Layout
from tilescope.ir.evaluate import Array
from tilescope.ir.node import ONE, all_of, lookup
from tilescope.wording import counted


class Instructions(NamedTuple):
    """Warp instructions of one kind. Arrays are [instruction, lane], one warp after another."""

    addresses: Array
    """In bytes."""
    active: Array | None
    """None if every lane takes part."""
    points: Array
    """Where the first element of each lane is in the flattened [warp, lane, register] tables."""
    warps: Array
    """The warp of each instruction."""
    vector: int
    """Elements a lane."""
    width: int
    """Bytes a lane."""
    limit: str
    """Why the vector is no wider."""
    suffix: str = ""
    """For a matrix instruction, such as `.x4.trans`."""


class Folded(NamedTuple):
    """One column for each vector: its first offset, and the register that holds that element."""

    offsets: Array
    active: Array | None
    registers: Array
    vector: int

    def picked(self, columns: Array, vector: int) -> "Folded":
        active = None if self.active is None else self.active[..., columns]
        return Folded(self.offsets[..., columns], active, self.registers[columns], vector)


def widest_vector(bits: int) -> int:
    """In elements. Six-bit elements fill whole instructions three at a time."""
    return max(8 * WIDEST_BYTES // (bits & -bits), 1)


def distinct_registers(reach: Reach) -> Folded:
    """Leave out each register that repeats an earlier one in every thread."""
    count = reach.offsets.shape[-1]
    whole = Folded(reach.offsets, reach.active, np.arange(count), 1)
    if len(set(reach.offsets[0, 0].tolist())) == count:
        return whole
    keys = reach.offsets if reach.active is None else 2 * reach.offsets + reach.active
    firsts: dict[bytes, int] = {}
    for register, column in enumerate(np.ascontiguousarray(keys.reshape(-1, count).T)):
        firsts.setdefault(column.tobytes(), register)
    return whole.picked(np.array(list(firsts.values())), 1)


def pairings(count: int) -> Iterator[tuple[Array, Array]]:
    """Each way to pair `count` registers by one binary digit of their number: (low, high)."""
    if count % 2 == 0:
        numbers = np.arange(count)
        for distance in np.flatnonzero(count // 2 % (numbers[: count // 2] + 1) == 0) + 1:
            low = numbers.reshape(-1, 2, distance)[:, 0].ravel()
            yield low, low + distance


def fold(folded: Folded, most: int, in_order: bool = False) -> tuple[Folded, str]:
    """Double the vector up to `most` elements. Also what stopped it short, if anything did."""
    while folded.vector < most:
        vector, stop = folded.vector, ""
        for low, high in pairings(len(folded.registers)):
            # One thread rules out most pairings, for a fraction of the work.
            first = folded.offsets[0, 0]
            if folded.active is not None or first[high[0]] - first[low[0]] == vector:
                lower = folded.picked(low, 2 * vector)
                obstacle = _obstacle(lower, folded.picked(high, vector))
                if obstacle is None:
                    folded = lower
                    break
                stop = stop or obstacle
            if in_order:
                break
        if folded.vector == vector:
            return folded, stop or _not_adjacent(folded)
    return folded, ""


def _obstacle(low: Folded, high: Folded) -> str | None:
    """Why the two halves make no vector: None if they do, empty if they are simply apart."""
    size = low.vector
    apart = high.offsets - low.offsets != high.vector
    if low.active is not None and high.active is not None:
        both = low.active & high.active
        if (apart & both).any() or not both.any():
            return ""
        if (cut := low.active != high.active).any():
            return f"the mask would cut a {size}-element vector of {_thread(cut)}"
    elif apart.any():
        broken = _thread(apart)
        return f"{broken} would find the halves of a {size}-element vector apart or swapped"
    if (unaligned := low.offsets & size - 1 != 0).any():
        return (
            f"{_thread(unaligned)} would start a {size}-element vector at offset "
            f"{low.offsets[unaligned][0]}, which is not aligned"
        )
    return None


def _thread(where: Array) -> str:
    warp, lane, _ = np.unravel_index(int(where.argmax()), where.shape)
    return f"lane {lane} of warp {warp}" if warp else f"lane {lane}"


def _not_adjacent(folded: Folded) -> str:
    vector, count = folded.vector, len(folded.registers)
    if count % 2:
        return f"a thread holds {counted(count * vector, 'element')}"
    if vector == 1:
        return "a thread's elements do not lie side by side in memory"
    return f"a thread's elements lie side by side only in runs of {vector}"


def first_points(reach: Reach, folded: Folded) -> Array:
    """The flat (warp, lane, register) number of the first element of each vector."""
    warps, lanes, registers = reach.offsets.shape
    points: Array = np.arange(warps * lanes).reshape(warps, lanes, 1) * registers + folded.registers
    return points


def vectorized(
    reach: Reach, bits: int, most: int | None = None, in_order: bool = False
) -> Instructions:
    """Plain loads or stores, of at most `most` elements. `in_order` forbids renaming registers."""
    widest = widest_vector(bits)
    folded, limit = fold(distinct_registers(reach), min(most or widest, widest), in_order)
    if not limit:
        capped = folded.vector < widest
        limit = "that is the width asked for" if capped else "no instruction is wider"
    warps, lanes, _ = reach.offsets.shape
    points = first_points(reach, folded)
    starts, width = _pieces(folded.vector * bits)
    addresses = (folded.offsets[..., None] * np.int64(bits) + starts) >> 3

    def by_instruction(table: Array) -> Array:
        pieces = table if table.ndim == 4 else np.repeat(table[..., None], len(starts), axis=3)
        return pieces.transpose(0, 2, 3, 1).reshape(-1, lanes)

    found = Instructions(
        by_instruction(addresses),
        None if folded.active is None else by_instruction(folded.active),
        by_instruction(points),
        np.repeat(np.arange(warps), len(folded.registers) * len(starts)),
        folded.vector,
        width,
        limit,
    )
    return without_idle(found)


def no_vector(reach: Reach, bits: int, vector: int) -> str:
    """Why registers, in their own order, make no vectors of this length; empty if they do."""
    most = min(vector, widest_vector(bits))
    folded, obstacle = fold(distinct_registers(reach), most, in_order=True)
    return obstacle if folded.vector < most else ""


def _pieces(bits: int) -> tuple[Array, int]:
    """The instructions that move one vector: the bit at which each starts, and their bytes."""
    piece = min(bits & -bits, 8 * WIDEST_BYTES)
    if piece >= 8 or piece == bits:
        return np.arange(0, bits, piece), max(piece // 8, 1)
    return np.array([0, bits - 1]), 1  # One or two six-bit elements can straddle two bytes.


def without_idle(found: Instructions) -> Instructions:
    """An instruction with no active lane is never issued."""
    if found.active is None:
        return found
    kept = found.active.any(axis=1)
    return found._replace(
        addresses=found.addresses[kept],
        active=found.active[kept],
        points=found.points[kept],
        warps=found.warps[kept],
    )


def address_layout(found: Instructions) -> Layout:
    """From (register, lane, warp) to the byte address. A register is one of a warp's requests."""
    turns = np.arange(len(found.warps)) - np.searchsorted(found.warps, found.warps)
    sizes = int(turns.max()) + 1, found.addresses.shape[1], int(found.warps.max()) + 1
    addresses, active = np.zeros(sizes, np.int64), np.zeros(sizes, np.int64)
    addresses[turns, :, found.warps] = found.addresses
    active[turns, :, found.warps] = 1 if found.active is None else found.active
    axes = tuple(Axis(role.value, size, role) for role, size in zip(HARDWARE, sizes, strict=False))
    point = flatten([axis.variable for axis in axes], sizes)
    address = Axis("address", int(addresses.max()) + 1, Role.OFFSET)
    mask = ONE if active.all() else all_of([lookup(active.ravel().tolist(), point)])
    return Layout(axes, (address,), (lookup(addresses.ravel().tolist(), point),), mask)
