"""Runs all threads of a block at once. Threads that part at a branch go on as separate groups."""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from tilescope import limits
from tilescope.kernels.leaps import TripsDiffer
from tilescope.kernels.ptx.accesses import MemoryUnit
from tilescope.kernels.ptx.arithmetic import operation
from tilescope.kernels.ptx.barriers import OpenBarrier
from tilescope.kernels.ptx.effects import Effect
from tilescope.kernels.ptx.flow import BasicBlock, is_barrier
from tilescope.kernels.ptx.link import WINDOW_BITS, WINDOWS, PtxInstruction
from tilescope.kernels.ptx.loops import LoopRunner, LoopVisit
from tilescope.kernels.ptx.state import UNSET, Doubt, Guard, ThreadGroup
from tilescope.kernels.ptx.values import (
    RegisterValue,
    Taints,
    add,
    apply,
    fitted,
    number,
    select,
    unknown,
)
from tilescope.kernels.ptx.warps import WARP_INSTRUCTIONS, across_lanes
from tilescope.kernels.trace import Lanes

_Step = Callable[[], Sequence[RegisterValue]]


class PtxMachine:
    def __init__(self, unit: MemoryUnit) -> None:
        self.unit, self.state, self.code, self.graph = unit, unit.state, unit.code, unit.code.graph
        self.memory, self.recorder = unit.memory, unit.recorder
        self.steps = 0
        self.alive = self.state.group.threads
        self.waiting: dict[int, ThreadGroup] = {self.graph.entry.rank: self.state.group}
        """By the rank of the block that they run next."""
        self.barriers: dict[int, OpenBarrier] = {}
        self.trap: PtxInstruction | None = None
        self.block_taints: Counter[BasicBlock] = Counter()
        """The assumed scalars that decide whether each block runs."""
        self.loops = LoopRunner(self)
        self._branch_taints: Counter[BasicBlock] = Counter()
        self._join_taints: dict[BasicBlock, Counter[str]] = {}
        self._heads = {block.head for block in self.graph.blocks}
        self._steps: dict[BasicBlock, list[tuple[PtxInstruction, _Step]]] = {}
        self._taken: set[int] = set()
        """In a leap, the barriers at which other threads wait."""

    def run(self) -> set[BasicBlock]:
        """Returns the blocks that might still have run, if it stopped at the limit on steps."""
        while self.waiting or any(barrier.parked for barrier in self.barriers.values()):
            if self.steps > 2 * limits.KERNEL_STEPS:
                parked = [at for barrier in self.barriers.values() for at, _ in barrier.parked]
                return self.graph.reachable(
                    [*parked, *(self.graph.blocks[r] for r in self.waiting)]
                )
            if self.waiting:
                self._advance(*self._next())
            else:
                self._release(list(self.barriers), stuck=True)
        return set()

    def run_trips(
        self, latch: BasicBlock, head: BasicBlock, group: ThreadGroup, trips: int
    ) -> ThreadGroup:
        """Takes `group` round a loop while all others stand still, or raises `TripsDiffer`."""
        saved, threads, began = (self.waiting, self.barriers), group.threads, self.steps
        doubts, ran_ahead = set(group.doubts), group.ran_ahead
        self.waiting, self.barriers, self._taken = {}, {}, set(self.barriers)
        try:
            for _ in range(trips):
                self._arrive(head, group)
                self._execute(head, group)
                while True:
                    too_long = self.steps - began > limits.KERNEL_STEPS // 10
                    if not self.waiting or max(self.waiting) > latch.rank or too_long:
                        raise TripsDiffer
                    block, group = self._next()
                    if block is latch:
                        break
                    self._advance(block, group)
                if self.barriers or set(group.doubts) != doubts or (group.threads != threads).any():
                    raise TripsDiffer
            if group.ran_ahead != ran_ahead:
                self.state.trips = 1
            return group
        finally:
            (self.waiting, self.barriers), self._taken = saved, set()

    def _next(self) -> tuple[BasicBlock, ThreadGroup]:
        block = self.graph.blocks[min(self.waiting)]
        group = self.waiting.pop(block.rank)
        self._arrive(block, group)
        return block, group

    def _arrive(self, block: BasicBlock, group: ThreadGroup) -> None:
        """Where the sides of a branch meet, its doubt ends, and what they wrote depends on it."""
        if group.doubts:
            region = self.graph.region
            group.doubts = {at: d for at, d in group.doubts.items() if region(at)[1] is not block}
        if block in self._join_taints:
            for name, taint in self._join_taints[block].items():
                group.registers[name] = group.registers.get(name, UNSET).tainted(taint)

    def _advance(self, block: BasicBlock, group: ThreadGroup) -> None:
        if block is self.graph.exit:
            self.alive = self.alive & ~group.threads
            self._release([n for n, open_ in self.barriers.items() if open_.complete(self.alive)])
        elif block.head:
            if staying := self.loops.come_round(block, block.head, group):
                self._execute(block.head, staying)
        else:
            if block in self._heads:
                group.loops[block] = LoopVisit(self.steps)
            self._execute(block, group)

    def _send(self, block: BasicBlock, group: ThreadGroup) -> None:
        other = self.waiting.get(block.rank)
        self.waiting[block.rank] = other.joined(group, self.code.live(block)) if other else group

    def _execute(self, block: BasicBlock, group: ThreadGroup) -> None:
        state, registers = self.state, group.registers
        state.group, state.block_taint = group, self.block_taints[block]
        if block not in self._steps:
            self._steps[block] = [
                (i, self._step(i)) for i in block.instructions if self.code.runs(i)
            ]
        self.steps += len(self._steps[block]) + 2
        for one, step in self._steps[block]:
            results = step()
            if len(one.outs) == len(results) == 1 and not one.guard:
                registers[one.outs[0]] = results[0]
            elif one.outs:
                self._write(one, results)
        if block.last:
            self._leave(block, block.last, group)
        else:
            self._send(block.successors[0], group)

    def _write(self, one: PtxInstruction, results: Sequence[RegisterValue]) -> None:
        state = self.state
        guard = state.read(one.guard) if one.guard else None
        for index, out in enumerate(one.outs):
            if out in self.code.needed:
                value = results[index] if index < len(results) else self._not_followed(one)
                state.group.registers[out] = (
                    select(guard, value, state.read(out)) if guard else value
                )

    def _not_followed(self, one: PtxInstruction) -> RegisterValue:
        """Blames an unknown operand, if there is one, and not the instruction that it met."""
        if one.addresses:
            return self.state.unknown_result(one, "data loaded")
        for value in map(self.state.read, one.ins):
            if value.unknown is not None and value.taint & ~self.state.taints.assumed:
                return unknown(value.taint)
        return self.state.unknown_result(one, f"the result of {one.name}")

    def _step(self, one: PtxInstruction) -> _Step:
        read, ins = self.state.read, one.ins
        if one in self.code.effects:
            return lambda: self.unit.run(one)
        if one.name in WARP_INSTRUCTIONS:
            return lambda: across_lanes(self.state, one)
        if one.name == "mapa":
            return lambda: [unknown(Taints.OTHER_BLOCK)]
        if one.name in ("cvta", "isspacep") and one.spaces and len(ins) == 1:
            return lambda: [_between_spaces(one, read(ins[0]))]
        function = operation(one.opcode, one.types, len(one.outs), len(ins))
        return (lambda: function(*map(read, ins))) if function else tuple

    def _leave(self, block: BasicBlock, last: PtxInstruction, group: ThreadGroup) -> None:
        guard, rest = self.state.guard(last), group.threads
        self._depend(block, guard.taint)
        if last.name == "trap" and guard.threads.any() and self.unit.doubt(guard) is None:
            if self.state.trips:
                raise TripsDiffer
            self.trap, self.alive = self.trap or last, self.alive & ~guard.threads
        if last.name == "trap" or is_barrier(last):
            if last.guard and (passing := rest & ~guard.threads | self._none(guard.unsure)).any():
                self._send(block.successors[-1], group.part(passing))
            if last.name != "trap" and guard.threads.any():
                self._meet(block, last, group.part(guard.threads) if last.guard else group, guard)
        elif not last.guard and last.name == "bra":
            self._send(block.successors[0], group)
        else:
            self._branch(block, last, group, guard)

    def _none(self, threads: Lanes | None) -> Lanes:
        return np.zeros_like(self.alive) if threads is None else threads

    def _branch(
        self, block: BasicBlock, last: PtxInstruction, group: ThreadGroup, guard: Guard
    ) -> None:
        """Threads whose way is not known take every way, except into a failed assertion."""
        unsure, taint = self._none(guard.unsure), guard.taint
        ways = {block.successors[0]: guard.threads & ~unsure}
        if last.name == "brx":
            index = fitted(self.state.read(last.ins[0]), 32)
            self._depend(block, index.taint)
            chosen, taint = self.state.each_thread(index, guard.threads), taint | index.taint
            unsure = guard.threads if chosen is None else unsure
            ways = dict.fromkeys(block.successors, self._none(None))
            for nth, target in enumerate(block.successors[: len(last.targets)]):
                ways[target] = ways[target] | guard.threads & ~unsure & (chosen == nth)
        if last.guard:
            after = block.successors[-1]
            ways[after] = self._none(ways.get(after)) | group.threads & ~guard.threads
        if unsure.any():
            open_ways = [way for way in ways if not self.graph.doomed(way)] or list(ways)
            ways.update((way, ways[way] | unsure) for way in open_ways)
            if len(open_ways) > 1:
                old = group.doubts.get(block, Doubt(unsure, taint))
                group.doubts = group.doubts | {
                    block: Doubt(old.threads | unsure, old.taint | taint)
                }
        taken = [(way, threads) for way, threads in ways.items() if threads.any()]
        for way, threads in taken:
            self._send(way, group.part(threads) if len(taken) > 1 else group)

    def _depend(self, block: BasicBlock, taint: int) -> None:
        """A choice at the end of `block` rests on these assumed scalars."""
        taint &= self.state.taints.assumed
        if not taint & ~self._branch_taints[block]:
            return
        self._branch_taints[block] |= taint
        inside, join = self.graph.region(block)
        if block.last and is_barrier(block.last):
            self.recorder.bugs.barriers_rest_on.update(self.state.taints.names(taint))
        for other in inside:
            self.block_taints[other] |= taint
            stores = (i for i in other.instructions if self.code.effects.get(i) is Effect.STORE)
            if any(self.code.spaces(store) & self.code.followed for store in stores):
                self.memory.taint |= taint
        for name in self.code.written(inside, join):
            self._join_taints.setdefault(join, Counter())[name] |= taint

    def _meet(
        self, block: BasicBlock, one: PtxInstruction, group: ThreadGroup, guard: Guard
    ) -> None:
        """`group` comes to the barrier `one`."""
        state, after, reduces = self.state, block.successors[0], "red" in one.modifiers
        operands = (one.ins[:-1] if reduces else one.ins)[:2] or (0,)
        columns = [state.each_thread(fitted(state.read(x), 32), group.threads) for x in operands]
        if reduces:
            self._write(one, self._reduction(one, group))
        if columns[0] is None or columns[-1] is None or self.unit.doubt(guard) is not None:
            if len(operands) == 1 and not (self.alive & ~group.threads).any():
                self._whole_block_meets([group])
            else:
                self.recorder.other_synchronisation("barriers that depend on unknown data")
                group.ran_ahead = True
            self._send(after, group)
            return
        names = sorted(set(columns[0][group.threads].tolist()))
        for name in names:
            if name in self._taken:
                raise TripsDiffer
            part = group.part(group.threads & (columns[0] == name)) if len(names) > 1 else group
            count = int(columns[-1][part.threads][0]) if len(columns) > 1 else None
            barrier = self.barriers.setdefault(name, OpenBarrier(count, part.threads))
            barrier.arrived = barrier.arrived | part.threads
            if "arrive" in one.modifiers:
                self.recorder.other_synchronisation("named barriers")
                self._send(after, part)
            else:
                barrier.parked.append((after, part))
            if barrier.complete(self.alive):
                self._release([name])

    def _reduction(self, one: PtxInstruction, group: ThreadGroup) -> list[RegisterValue]:
        vote = self.state.read(one.ins[-1]) if one.ins else UNSET
        votes = self.state.each_thread(vote, group.threads)
        if votes is None:
            return [unknown(vote.taint)]
        if group.doubts or len(one.ins) != 2 or (self.alive & ~group.threads).any():
            return []
        ayes = votes[group.threads] & 1
        result = (
            ayes.sum()
            if "popc" in one.modifiers
            else ayes.all()
            if "and" in one.modifiers
            else ayes.any()
        )
        return [number(int(result), vote.taint | self.state.block_taint)]

    def _release(self, names: list[int], stuck: bool = False) -> None:
        for name in names:
            barrier = self.barriers.pop(name)
            groups = [group for _, group in barrier.parked]
            waited = np.logical_or.reduce([self._none(None), *(group.threads for group in groups)])
            if not (self.alive & ~waited).any():
                self._whole_block_meets(groups)
            else:
                self.recorder.other_synchronisation("named barriers")
            for block, group in barrier.parked:
                group.ran_ahead |= stuck
                self._send(block, group)

    def _whole_block_meets(self, groups: list[ThreadGroup]) -> None:
        self.recorder.barrier()
        if not any(group.doubts for group in groups):
            self.memory.settle()
            for group in groups:
                group.ran_ahead = False


def _between_spaces(one: PtxInstruction, address: RegisterValue) -> RegisterValue:
    """`cvta` and `isspacep`."""
    space = one.spaces[0]
    if one.name == "isspacep":
        windows = [WINDOWS[space]] if space in WINDOWS else list(WINDOWS.values())
        return apply(
            lambda bits: np.isin(bits >> WINDOW_BITS, windows, invert=space == "global").astype(
                np.int64
            ),
            address,
        )
    if space == "global":
        return address
    start = WINDOWS[space] << WINDOW_BITS
    if "to" in one.modifiers:
        return add(address, number(-start))
    hint = {"shared": Taints.SHARED, "local": Taints.LOCAL}.get(space, 0)
    return add(fitted(address, 32, signed=True), number(start, hint))
