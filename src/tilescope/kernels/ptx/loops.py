"""What happens at the end of a loop's trip: leaps over many trips, and loops on unknown data."""

from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from tilescope import limits
from tilescope.kernels.leaps import LEAP_WEIGHT, LeapPace, TripsDiffer
from tilescope.kernels.ptx.flow import BasicBlock
from tilescope.kernels.ptx.state import UNSET, BlockState, Doubt, ThreadGroup
from tilescope.kernels.ptx.values import (
    EVERYWHERE,
    RegisterValue,
    Words,
    add,
    blend,
    negative,
)
from tilescope.kernels.trace import ASSUMED_SCALAR, CutLoop, Lanes

if TYPE_CHECKING:
    from tilescope.kernels.ptx.machine import PtxMachine

_MOST_ASSUMED_TRIPS = ASSUMED_SCALAR**2
"""A longer loop has run away, as when an assumed size makes an unsigned bound wrap."""

_Registers = dict[str, RegisterValue]


@dataclass
class LoopVisit:
    """One pass through a loop, from entering it to leaving it."""

    began: int
    pace: LeapPace[_Registers] = field(default_factory=LeapPace)
    covered: tuple[ThreadGroup, int] | None = None
    """The states of doubted threads that have been run, and the memory's losses at the time."""


class LoopRunner:
    def __init__(self, machine: "PtxMachine") -> None:
        self.machine, self.state = machine, machine.state
        self.cut: set[BasicBlock] = set()
        self._carried: dict[BasicBlock, list[str]] = {}

    def come_round(
        self, latch: BasicBlock, head: BasicBlock, group: ThreadGroup
    ) -> ThreadGroup | None:
        """The group that starts the next trip, if any has to."""
        steps = self.machine.steps
        visit = group.loops.setdefault(head, LoopVisit(steps))
        if head not in self._carried:
            body = self.machine.graph.blocks[head.rank : latch.rank]
            self._carried[head] = self.machine.code.written(body, head)
        if steps > limits.KERNEL_STEPS and steps - visit.began > limits.KERNEL_STEPS // 20:
            self._cut(latch, head, group, f"{limits.KERNEL_STEPS:,} steps")
        elif self._long_by_assumption(latch, visit):
            self._cut(latch, head, group, f"{visit.pace.leapt:,} trips that rest on assumed values")
        inside = [d for at, d in group.doubts.items() if head.rank <= at.rank <= latch.rank]
        if inside:
            return self._widen(head, group, visit, inside)
        if not self.state.trips:
            self._try_leaps(latch, head, group, visit)
        return group

    def _long_by_assumption(self, latch: BasicBlock, visit: LoopVisit) -> bool:
        return visit.pace.leapt > _MOST_ASSUMED_TRIPS and bool(self.machine.block_taints[latch])

    def _cut(self, latch: BasicBlock, head: BasicBlock, group: ThreadGroup, after: str) -> None:
        """From here on, how many more trips there are is not known."""
        if self.state.trips:
            raise TripsDiffer
        kernel, body = self.state.kernel, self.machine.graph.blocks[head.rank : latch.rank]
        end = next(block.last for block in reversed(body) if block.last)
        taint = self.state.taints.cause(f"the loop at {kernel.where(end)}, which was cut")
        group.doubts = group.doubts | {latch: Doubt(group.threads, taint)}
        for name in self._carried[head]:
            group.registers[name] = group.registers.get(name, UNSET).tainted(taint)
        if self.cut.isdisjoint([latch]):
            self.cut.update([*body, latch])
            message = f"the loop at {kernel.where(end)} was cut after {after}"
            self.machine.recorder.cuts.append(CutLoop(end.frames, kernel.text_line(end), message))

    def _widen(
        self, head: BasicBlock, group: ThreadGroup, visit: LoopVisit, doubts: list[Doubt]
    ) -> ThreadGroup | None:
        """Forgets what changes between trips, and drops threads for which a trip adds nothing."""
        if self.state.trips:
            raise TripsDiffer
        doubted = np.logical_or.reduce([doubt.threads for doubt in doubts])
        losses, taint = self.machine.memory.losses, group.doubt_taint(doubted) or 0
        done = np.zeros_like(doubted)
        if visit.covered:
            before, earlier_losses = visit.covered
            again = doubted & before.threads
            done = again & (losses == earlier_losses)
            for name in self._carried[head]:
                old, new = before.registers.get(name, UNSET), group.registers.get(name, UNSET)
                if old is not new:
                    group.registers[name] = wide = blend(EVERYWHERE, again, new, old, taint)
                    done &= ~_unknown_in(wide) | _unknown_in(old)
                    done &= not wide.taint & ~old.taint & self.state.taints.assumed
        visit.covered = group.part(doubted), losses
        visit.covered[0].loops = {}
        rest = group.threads & ~done
        return group.part(rest) if rest.any() else None

    def _try_leaps(
        self, latch: BasicBlock, head: BasicBlock, group: ThreadGroup, visit: LoopVisit
    ) -> None:
        visit.pace.come_round(
            lambda: {name: group.registers.get(name, UNSET) for name in self._carried[head]},
            partial(self._leap, latch, head, group),
            lambda: (
                self.machine.steps > limits.KERNEL_STEPS or self._long_by_assumption(latch, visit)
            ),
        )

    def _leap(
        self,
        latch: BasicBlock,
        head: BasicBlock,
        group: ThreadGroup,
        before: _Registers,
        after: _Registers,
        period: int,
        reach: int,
    ) -> int:
        strides = {name: after[name].bits - before[name].bits for name in after}
        machine, state, trial = self.machine, self.state, group.part(group.threads)
        starts = {name: group.registers.get(name, UNSET) for name in strides}
        guesses = {n: _guess(starts[n], strides[n], group.threads, reach) for n in strides}
        trial.registers.update(guesses)
        steps, state.trips = machine.steps, reach
        machine.recorder.begin_trips()
        try:
            trial = machine.run_trips(latch, head, trial, period)
            ends = {name: trial.registers.get(name, UNSET) for name in strides}
            for name, guess in guesses.items():
                _verify(state, guess, ends[name], group.threads)
            trips = state.trips
            group.registers.update({name: _on_trip(end, trips - 1) for name, end in ends.items()})
            group.ran_ahead = trial.ran_ahead
        except TripsDiffer:
            trips = 0
        state.trips = 0
        machine.steps = steps + (machine.steps - steps + 4) * LEAP_WEIGHT
        machine.recorder.end_trips(trips)
        return trips


def _unknown_in(value: RegisterValue) -> Lanes:
    return ~EVERYWHERE if value.unknown is None else value.unknown


def _guess(now: RegisterValue, stride: Words, threads: Lanes, reach: int) -> RegisterValue:
    strides = np.broadcast_to(stride, threads.shape)[threads & ~_unknown_in(now)]
    if not strides.any():
        return now
    trips = np.arange(reach, dtype=np.int64)[:, None]
    if (strides == strides[0]).all():
        return RegisterValue(now.bits, now.unknown, now.taint, trips * strides[0])
    return RegisterValue(now.bits + trips * stride, now.unknown, now.taint)


def _verify(state: BlockState, guess: RegisterValue, end: RegisterValue, threads: Lanes) -> None:
    """Keeps the trips up to the first that does not end as the next was guessed to start."""
    known = threads & ~_unknown_in(guess)
    if end.taint & ~guess.taint & state.taints.assumed or (known & _unknown_in(end)).any():
        state.trips = 1
    if state.trips == 1 or not known.any():
        return
    gap = add(_rows(end, slice(state.trips - 1)), negative(_rows(guess, slice(1, state.trips))))
    if gap.bits.ndim == 2:
        wrong = ((gap.whole != 0) & known).any(axis=1)
    else:
        gaps = np.broadcast_to(gap.bits, known.shape)[known]
        drift = np.zeros(1, np.int64) if gap.drift is None else gap.drift[:, 0]
        wrong = (gaps[0] + drift != 0) | (gaps != gaps[0]).any()
    if wrong.any():
        state.trips = int(wrong.argmax()) + 1


def _rows(value: RegisterValue, trips: slice) -> RegisterValue:
    bits = value.bits[trips] if value.bits.ndim == 2 else value.bits
    return RegisterValue(bits, drift=None if value.drift is None else value.drift[trips])


def _on_trip(value: RegisterValue, trip: int) -> RegisterValue:
    row = _rows(value, slice(trip, trip + 1)).whole
    return RegisterValue(row.reshape(-1).copy(), value.unknown, value.taint)
