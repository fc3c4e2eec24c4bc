"""The one counter of shared-memory wavefronts, for many warp instructions at once.

A group of lanes takes as many passes as the most different words that it wants from one bank:

>>> from tilescope.core.gpus import target_named
>>> column = np.arange(32)[None] * 128
>>> passes = count(column, None, 16, "load", modelled(target_named("sm_80")))
>>> passes.by_group.tolist(), passes.wavefronts, passes.ideal
([[8, 8, 8, 8]], 32, 4)

The ideal is one pass a group. Counting a whole warp as one group would call 512 contiguous bytes
a 4-way conflict, though nothing can move them faster.
"""

import operator
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from tilescope import limits
from tilescope.analysis.memory.chips import lane_groups, modelled, require_lanes
from tilescope.core.gpus import (
    BANK_BYTES,
    MATRIX_OPS,
    MATRIX_ROWS,
    PAIRING_DISTANCES,
    WIDEST_BYTES,
    WIDTHS,
    Op,
    Rule,
    Target,
)
from tilescope.errors import CannotTell, Error, TooLarge, quoted
from tilescope.ir.bits import bit_count
from tilescope.ir.evaluate import Array

_WIDEST_WARP = 64


class Passes(NamedTuple):
    by_group: Array
    """[instruction, group]. A paired instruction has half the groups, and then zeros."""
    paired: Array | None
    """For each instruction, whether its groups are twice as large; None if they cannot be."""

    @property
    def wavefronts(self) -> int:
        return int(self.by_group.sum())

    @property
    def ideal(self) -> int:
        return int(np.count_nonzero(self.by_group))

    @property
    def ways(self) -> int:
        return int(self.by_group.max(initial=0))


def count(
    addresses: Array,
    active: Array | None,
    width: int,
    op: Op,
    chip: Target,
    rule: Rule | None = None,
) -> Passes:
    """`addresses` is [instruction, lane], in bytes, aligned. `active` is None if all lanes are.

    `rule` stands in for the chip's own.
    """
    rule = rule or chip.rule(op, width)
    # Aligned accesses of one width cover the same run of banks or none in common.
    unit = max(width, BANK_BYTES)
    units, slots = addresses >> bit_count(unit), rule.banks * BANK_BYTES // unit
    by_group = _deepest(units, active, lane_groups(rule.lanes, chip.warp_size), slots)
    paired = pair_up(addresses, active) if chip.pairs(op, width) else None
    if paired is not None and paired.any():
        groups = lane_groups(rule.paired_lanes, chip.warp_size)
        merged = _deepest(units[paired], None if active is None else active[paired], groups, slots)
        by_group[paired] = np.pad(merged, ((0, 0), (0, len(groups))))
    if chip.idle_cycle and active is not None:
        by_group = np.maximum(by_group, active.any(axis=1, keepdims=True))
    return Passes(by_group, paired)


def _sorted_rows(values: Array, active: Array | None) -> tuple[Array, Array]:
    """Each row in order, and where an active value first appears in it."""
    idle = np.iinfo(values.dtype).max
    ordered = np.sort(values if active is None else np.where(active, values, idle), axis=-1)
    ordered = ordered.reshape(-1, values.shape[-1])
    new = ordered != idle
    new[:, 1:] &= ordered[:, 1:] != ordered[:, :-1]
    return ordered, new


def distinct(values: Array, active: Array | None) -> Array:
    """How many different values the active entries of each row have."""
    counts: Array = _sorted_rows(values, active)[1].sum(axis=1)
    return counts


def _deepest(units: Array, active: Array | None, groups: Array, slots: int) -> Array:
    """For each instruction and group, the most different units that fall in one slot."""
    wanted, new = _sorted_rows(units[:, groups], None if active is None else active[:, groups])
    cells = (wanted & slots - 1) * len(wanted) + np.arange(len(wanted))[:, None]
    depths = np.bincount(cells[new], minlength=slots * len(wanted)).reshape(slots, -1)
    deepest: Array = depths.max(axis=0).reshape(len(units), len(groups))
    return deepest


def pair_up(addresses: Array, active: Array | None) -> Array:
    """Which instructions have lanes that share addresses in pairs, the same way over the warp."""
    paired = np.zeros(len(addresses), bool)
    for distance in PAIRING_DISTANCES:
        partner = np.arange(addresses.shape[1]) ^ distance
        agrees = addresses == addresses[:, partner]
        if active is not None:
            agrees |= ~(active & active[:, partner])
        paired |= agrees.all(axis=1)
    return paired


def listed_lanes(addresses: Iterable[Any], width: Any) -> tuple[Array, Array]:
    """One instruction from a user's list, as ([1, lane] addresses, [1, lane] activity)."""
    if not isinstance(width, int | np.integer) or width not in (*WIDTHS, 2 * WIDEST_BYTES):
        raise Error(f"a lane moves 1, 2, 4, 8 or 16 bytes, not {quoted(str(width))}")
    try:
        given = zip(range(_WIDEST_WARP + 1), addresses, strict=False)
        listed = [None if address is None else operator.index(address) for _, address in given]
    except TypeError:
        raise Error("addresses are a list with an integer, or None, for each lane") from None
    if len(listed) > _WIDEST_WARP:
        raise Error(f"one instruction has at most {_WIDEST_WARP} lanes, and so as many addresses")
    numbers = [address or 0 for address in listed]
    if min(numbers, default=0) < 0:
        raise Error(f"lane {numbers.index(min(numbers))} has the negative address {min(numbers)}")
    if max(numbers, default=0) > limits.POINTS:
        raise TooLarge(f"an address is past the limit of {limits.POINTS:,}")
    return np.array([numbers], np.int64), np.array([[a is not None for a in listed]], bool)


def wavefronts(addresses: Iterable[Any], width: int, op: Op, target: Target) -> int:
    """Of one instruction. Lanes past the end of the list are idle."""
    chip = modelled(target)
    starts, active = listed_lanes(addresses, width)
    require_lanes(starts.shape[1], target)
    if width > WIDEST_BYTES or (op in MATRIX_OPS and width != WIDEST_BYTES):
        limit = "exactly" if op in MATRIX_OPS else "at most"
        raise Error(f"a shared {op} moves {limit} {WIDEST_BYTES} bytes a lane, not {width}")
    if (starts % width).any():
        lane = int(np.flatnonzero(starts % width)[0])
        problem = f"lane {lane} has the address {starts[0, lane]}, which is no multiple of {width}"
        if target.vendor == "amd":
            raise CannotTell(f"{problem}, and there is no model of unaligned accesses")
        raise Error(problem, hint="the GPU would stop with a misaligned address")
    padding = ((0, 0), (0, chip.warp_size - starts.shape[1]))
    starts, active = np.pad(starts, padding), np.pad(active, padding)
    if op in MATRIX_OPS and chip.supports(op):
        rows = int(active.sum())
        if rows not in (MATRIX_ROWS, 2 * MATRIX_ROWS, 4 * MATRIX_ROWS) or active[0, rows:].any():
            raise Error(f"{op} takes addresses from lanes 0-7, 0-15 or 0-31, and from no others")
    return count(starts, active, int(width), op, chip).wavefronts
