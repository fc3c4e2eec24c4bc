"""What the instructions of a running block see: its threads, in groups, and their registers."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tilescope.kernels.ptx.link import LinkedKernel, Operand, PtxInstruction
from tilescope.kernels.ptx.values import (
    EVERYWHERE,
    RegisterValue,
    Taints,
    Words,
    apply,
    blend,
    number,
    unknown,
)
from tilescope.kernels.trace import ASSUMED_GRID, Lanes, Launch

if TYPE_CHECKING:
    from tilescope.kernels.ptx.flow import BasicBlock
    from tilescope.kernels.ptx.loops import LoopVisit

LANES = 32
UNSET = unknown(0)


class Doubt(NamedTuple):
    """Threads that took both sides of a branch, because its condition is not known."""

    threads: Lanes
    taint: int


@dataclass
class ThreadGroup:
    """Threads at one place in the code. Its registers mean nothing for any other thread."""

    threads: Lanes
    registers: dict[Operand, RegisterValue] = field(default_factory=dict)
    doubts: dict["BasicBlock", Doubt] = field(default_factory=dict)
    """By the block that branched. Replaced, never changed."""
    loops: dict["BasicBlock", "LoopVisit"] = field(default_factory=dict)
    ran_ahead: bool = False
    """Since the whole block last met, it has passed a wait that we do not model."""

    def part(self, threads: Lanes) -> "ThreadGroup":
        doubts = {
            origin: Doubt(doubt.threads & threads, doubt.taint)
            for origin, doubt in self.doubts.items()
            if (doubt.threads & threads).any()
        }
        return ThreadGroup(threads, dict(self.registers), doubts, dict(self.loops), self.ran_ahead)

    def doubt_taint(self, threads: Lanes) -> int | None:
        """Why some of `threads` may not really be here; None if they all are."""
        taint = None
        for doubt in self.doubts.values():
            if (doubt.threads & threads).any():
                taint = (taint or 0) | doubt.taint
        return taint

    def joined(self, other: "ThreadGroup", live: list[str]) -> "ThreadGroup":
        """A thread that is in both keeps the values that they agree on."""
        doubts = dict(self.doubts)
        for origin, (threads, taint) in other.doubts.items():
            mine = doubts.get(origin, Doubt(threads, taint))
            doubts[origin] = Doubt(mine.threads | threads, mine.taint | taint)
        ahead = self.ran_ahead or other.ran_ahead
        group = ThreadGroup(
            self.threads | other.threads, {}, doubts, other.loops | self.loops, ahead
        )
        both = self.threads & other.threads
        overlap, taint = (both, group.doubt_taint(both) or 0) if both.any() else (None, 0)
        for name in live:
            a, b = self.registers.get(name, UNSET), other.registers.get(name, UNSET)
            group.registers[name] = a if a is b else blend(self.threads, overlap, a, b, taint)
        return group


class Guard(NamedTuple):
    """The threads that may run an instruction, and those of them for which that is not known."""

    threads: Lanes
    unsure: Lanes | None
    taint: int


class BlockState:
    def __init__(self, kernel: LinkedKernel, launch: Launch) -> None:
        self.kernel, self.launch = kernel, launch
        self.taints = Taints()
        self.thread_ids = np.arange(launch.threads, dtype=np.int64)
        self.group = ThreadGroup(np.ones(launch.threads, np.bool_))
        self.trips = 0
        """In a leap, how many of its trips have been alike so far. Otherwise 0."""
        self.block_taint = 0
        """The assumed scalars that decide whether the current basic block runs."""
        self._fixed: dict[Operand, RegisterValue] = {}

    def read(self, operand: Operand) -> RegisterValue:
        value = self.group.registers.get(operand) or self._fixed.get(operand)
        if value:
            return value
        if isinstance(operand, str) and operand[0] == "!":
            return apply(np.invert, self.read(operand[1:]))
        value = number(operand) if isinstance(operand, int) else self._special(operand)
        self._fixed[operand] = value
        return value

    def unknown_result(self, instruction: PtxInstruction, what: str) -> RegisterValue:
        return unknown(self.taints.cause(f"{what} at {{}}", self.kernel.where(instruction)))

    def steady(self, bits: Words, threads: Lanes) -> Words:
        """The first trip's row. A leap ends before a trip on which `threads` see another."""
        if bits.ndim == 1:
            return bits
        changes = bits[: self.trips] != bits[0]
        differs = (changes & threads).any(axis=1) if bits.shape[1] > 1 else changes[:, 0]
        if differs.any():
            self.trips = int(differs.argmax())
        row: Words = bits[0]
        return row

    def guard(self, instruction: PtxInstruction) -> Guard:
        threads = self.group.threads
        if not instruction.guard:
            return Guard(threads, None, 0)
        return self.where(self.read(instruction.guard), threads)

    def where(self, predicate: RegisterValue, threads: Lanes) -> Guard:
        if predicate.unknown is EVERYWHERE:
            return Guard(threads, threads, predicate.taint)
        unsure = None if predicate.unknown is None else predicate.unknown & threads
        holds = (
            self.steady(predicate.whole & 1, threads if unsure is None else threads & ~unsure) != 0
        )
        if unsure is not None and unsure.any():
            return Guard(threads & holds | unsure, unsure, predicate.taint)
        return Guard(threads if holds.all() else threads & holds, None, predicate.taint)

    def each_thread(self, value: RegisterValue, threads: Lanes) -> Words | None:
        """The value in each thread, if `threads` all know it."""
        if value.unknown is not None and (value.unknown & threads).any():
            return None
        return np.broadcast_to(self.steady(value.whole, threads), threads.shape)

    def _special(self, name: str) -> RegisterValue:
        ids, (x, y, _), launch = self.thread_ids, self.launch.block, self.launch
        stem, _, axis = name.partition(".")
        lane = ids % LANES
        if axis in ("x", "y", "z"):
            index = "xyz".index(axis)
            if stem == "%tid":
                along = (ids % x, ids // x % y, ids // (x * y))[index]
                return RegisterValue(along) if launch.block[index] > 1 else number(0)
            if stem == "%ntid":
                return number(launch.block[index])
            if stem == "%nctaid":
                if launch.grid:
                    return number(launch.grid[index])
                return number(ASSUMED_GRID[index], self.taints.assumption("grid"))
        if stem in ("%ctaid", "%clusterid", "%cluster_ctaid", "%cluster_ctarank"):
            return number(0)
        if stem == "%dynamic_smem_size" and launch.shared_bytes is not None:
            return number(launch.shared_bytes)
        by_lane = {
            "%laneid": lane,
            "%lanemask_eq": 1 << lane,
            "%lanemask_lt": (1 << lane) - 1,
            "%lanemask_le": (2 << lane) - 1,
            "%lanemask_ge": -1 << lane,
            "%lanemask_gt": -2 << lane,
        }
        if name in by_lane:
            return RegisterValue(by_lane[name])
        if name == "?":
            return unknown(self.taints.cause("an expression in the PTX that is not worked out"))
        return UNSET if "#" in name else unknown(self.taints.cause(name))
