"""Runs block (0, 0, 0). Each wave runs alone, and waits for the others at accesses and barriers."""

from collections.abc import Generator, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from tilescope import limits
from tilescope.kernels.amdgcn.arguments import KernelStart
from tilescope.kernels.amdgcn.compute import any_bit
from tilescope.kernels.amdgcn.masks import Maybe, bounds
from tilescope.kernels.amdgcn.memory import WaveAccess
from tilescope.kernels.amdgcn.program import AsmBlock, AsmProgram
from tilescope.kernels.amdgcn.read import AsmModule
from tilescope.kernels.amdgcn.trips import Registers, TrialRegisters, common_drift
from tilescope.kernels.amdgcn.wave import (
    UNNAMED,
    LaneWord,
    Origins,
    Wave,
    drifts,
    joined,
    spread,
    steady,
)
from tilescope.kernels.leaps import LEAP_WEIGHT, LeapPace, TripsDiffer
from tilescope.kernels.record import Recorder
from tilescope.kernels.trace import CutLoop, Launch, Region, Site, Trace

LDS = "the block's LDS"
_DOUBTED_WEIGHT = 10
"""How many steps an instruction counts as where the active lanes are not known."""


class _Waiting(NamedTuple):
    """A wave at an access, or with none at a barrier or at a loop's `head`."""

    access: WaveAccess | None
    doubt: int = 0
    """What unknown data decides whether it gets here."""
    head: int | None = None


Run = Generator[_Waiting, None, int]


class _Round(NamedTuple):
    """The block at a loop's head."""

    registers: dict[Wave, Registers]
    steps: int


class _OutOfStepsError(Exception):
    pass


def trace_assembly(module: AsmModule, name: str, launch: Launch) -> Trace:
    start = KernelStart(module.kernels[name], launch, Origins())
    with np.errstate(all="ignore"):
        return _Block(AsmProgram(module, start)).run()


class _Block:
    def __init__(self, program: AsmProgram) -> None:
        self.program, start = program, program.start
        self.launch, self.origins, self.lanes = start.launch, start.origins, start.lanes
        fixed, dynamic = (
            start.kernel.settings.get("group_segment_fixed_size", 0),
            self.launch.shared_bytes,
        )
        # The text does not say whether dynamic memory follows the fixed part, but a kernel that
        # has a fixed part seldom uses any.
        size = fixed + (dynamic or 0) if fixed or dynamic is not None else None
        regions = [Region("shared", LDS, 0, size, not fixed), *start.regions]
        self.recorder = Recorder(self.launch, self.lanes, regions, must_align=False)
        self.waves = [start.wave(index) for index in range(-(-self.launch.threads // self.lanes))]
        self.steps = 0
        self.places: dict[Wave, int] = {}
        self.skipped: dict[int, int] = {}
        """For each side of a branch that was not taken, what that rests on."""
        self.idle: dict[Site, int] = {}
        self.trap: AsmBlock | None = None
        self.entered: set[int] = set()
        self.paces: dict[int, LeapPace[_Round]] = {}
        self.trial_ends: int | None = None
        """In a leap, the step by which it has to be back at its loop's head."""

    def run(self) -> Trace:
        try:
            waves, head = self.waves, 0
            while stop := next(self._heads(waves, head), None):
                waves, head = stop
                self._come_round(waves, head)
        except _OutOfStepsError:
            self._cut()
        if self.trap:
            self._trapped(self.trap)
        return self.recorder.finish(
            self.program.start.kernel.name, self.origins.assumed, self._skipped_on()
        )

    def _heads(self, waves: list[Wave], start: int) -> Iterator[tuple[list[Wave], int]]:
        """Runs on, and stops wherever all waves that are left have come round one loop."""
        runs = {wave: self._run(wave, start) for wave in waves}
        waiting: dict[Wave, _Waiting] = {}
        ready = list(runs)
        while True:
            for wave in ready:
                waiting.pop(wave, None)
                if stop := next(runs[wave], None):
                    waiting[wave] = stop
            if not waiting:
                return
            accesses = {wave: stop.access for wave, stop in waiting.items() if stop.access}
            if accesses:
                site = min((access.site for access in accesses.values()), key=lambda s: s.order)
                ready = [wave for wave, access in accesses.items() if access.site is site]
                self._record(site, {wave: (accesses[wave], waiting[wave].doubt) for wave in ready})
            elif ready := [wave for wave, stop in waiting.items() if stop.head is not None]:
                head, *others = {stop.head for stop in waiting.values()}
                if head is not None and not others:
                    yield [wave for wave in waves if wave in waiting], head
                else:  # Those in the innermost loop catch up with the others.
                    last = max(waiting[wave].head or 0 for wave in ready)
                    ready = [wave for wave in ready if waiting[wave].head == last]
            else:
                ready = list(waiting)
                self.recorder.barrier()
                for wave in ready:
                    self.recorder.bugs.barriers_rest_on |= self.origins.assumed_in(
                        wave.branches_why
                    )

    def _come_round(self, waves: list[Wave], head: int) -> None:
        self.paces.setdefault(head, LeapPace()).come_round(
            lambda: _Round({wave: dict(wave.registers) for wave in waves}, self.steps),
            partial(self._leap, waves, head),
            lambda: self.steps > limits.WAVE_STEPS,
        )

    def _leap(
        self, waves: list[Wave], head: int, before: _Round, after: _Round, period: int, reach: int
    ) -> int:
        starts, trips = {wave: wave.registers for wave in waves}, 0
        while reach > 1 and not trips:
            steps, self.trial_ends = self.steps, self.steps + 2 * (after.steps - before.steps)
            trials = {
                wave: TrialRegisters(
                    start, before.registers[wave], after.registers[wave], reach, self.lanes
                )
                for wave, start in starts.items()
            }
            self.recorder.begin_trips()
            try:
                for wave, trial in trials.items():
                    wave.restore(trial)
                rounds = (stop for stop in self._heads(waves, head) if stop[1] == head)
                if any(next(rounds, None) != (waves, head) for _ in range(period)):
                    raise TripsDiffer
                trips = min(trial.proved() for trial in trials.values())
            except TripsDiffer as differ:
                reach = differ.alike
            self.trial_ends, self.steps = None, steps + (self.steps - steps) * LEAP_WEIGHT
            self.recorder.end_trips(trips)
            for wave, trial in trials.items():
                wave.restore(trial.after_trips(trips) if trips else starts[wave])
                self.places[wave] = head
        return trips

    def _record(self, site: Site, accesses: dict[Wave, tuple[WaveAccess, int]]) -> None:
        shape = len(self.waves), self.lanes
        each = (access.address.data for access, _ in accesses.values())
        trips = max((len(data) for data in each if drifts(data)), default=1)
        addresses, active = np.zeros((trips, *shape), np.int64), np.zeros(shape, np.bool_)
        why = address_why = doubts = 0
        for wave, (access, doubt) in accesses.items():
            why |= wave.exec_why | wave.branches_why | access.lanes_why
            if not access.lanes:
                continue
            if access.refusal:
                return self.recorder.not_modelled(site, access.refusal)
            if not wave.covers(access.address.known | ~access.lanes):
                cause = self.origins.cause_in(access.address.why)
                return self.recorder.unknown(site, f"its address depends on {cause}")
            row = self.waves.index(wave)
            addresses[:, row], active[row] = access.address.data, spread(access.lanes, self.lanes)
            address_why |= access.address.why
            doubts |= doubt | (wave.exec_why | UNNAMED if isinstance(wave.exec, Maybe) else 0)
        threads = active.ravel()[: self.launch.threads]
        if not threads.any():
            self.idle[site] = self.idle.get(site, 0) | why
            return None
        rows = addresses.reshape(trips, -1)[:, : self.launch.threads]
        drift = common_drift(rows, threads) if trips > 1 else None
        self.recorder.add(site, *self.recorder.footprint(rows[0], threads), drift, not doubts)
        self.recorder.rests(site, *map(self.origins.assumed_in, (why, address_why)))
        if doubts:
            cause = self.origins.cause_in(doubts)
            self.recorder.unknown(site, f"whether it runs depends on {cause}", placed=False)
        return None

    def _run(self, wave: Wave, number: int) -> Iterator[_Waiting]:
        while number != self.program.exit:
            block = yield from self._through(wave, number, 0)
            if len(ways := self._ways(wave, block)) > 1:
                if self.trial_ends is not None:
                    raise TripsDiffer
                number = yield from self._explore(wave, number, ())
                continue
            if not ways and bounds(wave.exec)[0]:
                self.trap = self.trap or block
            if ways and ways[0] <= number:
                yield _Waiting(None, head=ways[0])
            number = ways[0] if ways else self.program.exit

    def _through(self, wave: Wave, number: int, doubt: int) -> Generator[_Waiting, None, AsmBlock]:
        block, self.places[wave] = self.program.blocks[number], number
        weight = _DOUBTED_WEIGHT if doubt or isinstance(wave.exec, Maybe) else 1
        self.steps += (len(block.steps) + 1) * weight
        if self.trial_ends is None and self.steps > limits.WAVE_STEPS:
            raise _OutOfStepsError
        if self.trial_ends is not None and (
            self.steps > self.trial_ends or number not in self.entered
        ):
            raise TripsDiffer
        self.entered.add(number)
        for step in block.steps:
            for access in step(wave) or ():
                yield _Waiting(access, doubt)
        if block.last.text.startswith("s_barrier"):
            if doubt:
                self.recorder.other_synchronisation("a barrier that depends on unknown data")
            else:
                yield _Waiting(None)
        return block

    def _condition(self, wave: Wave, block: AsmBlock) -> LaneWord:
        name = block.condition
        return wave.get(name) if name == "scc" else any_bit(*wave.mask_named(name))

    def _ways(self, wave: Wave, block: AsmBlock) -> list[int]:
        if not block.condition:
            return block.successors
        condition = self._condition(wave, block)
        if condition.known == 0:
            # Skipping code that no lane runs only saves time, so entering it is always right.
            skips = block.condition == "exec" and not block.loops
            return block.successors[skips:]
        is_set = bool(steady(condition.data))
        wave.branches_why |= condition.why
        if condition.why:
            other = block.successors[not is_set]
            self.skipped[other] = self.skipped.get(other, 0) | condition.why
        return [block.successors[is_set]]

    def _explore(self, wave: Wave, origin: int, within: tuple[int, ...]) -> Run:
        """Take both ways until what is known stops changing. Returns the block where they meet."""
        branch, meeting = self.program.blocks[origin], self.program.meeting(origin)
        doubt = self._condition(wave, branch).why | UNNAMED
        entered = branch.departed and wave.read_mask(branch.departed)[0] | wave.exec
        pending = {number: dict(wave.registers) for number in branch.successors}
        seen: dict[int, dict[str, LaneWord]] = {}
        while pending:
            number = min(pending)
            registers = pending.pop(number)
            if before := seen.get(number):
                registers = joined(before, registers)
                if all(word is before[register] for register, word in registers.items()):
                    continue
            seen[number] = registers
            if number in (meeting, self.program.exit):
                continue
            wave.restore(dict(registers))
            block = yield from self._through(wave, number, doubt)
            ways, outer = self._ways(wave, block), (*within, origin)
            if (
                len(ways) > 1
                and block.departed
                and number not in outer
                and len(outer) < limits.NESTING
            ):
                ways = [(yield from self._explore(wave, number, outer))]
            for way in ways:
                other = pending.get(way)
                pending[way] = joined(other, wave.registers) if other else dict(wave.registers)
        if meeting not in seen:
            return self.program.exit
        wave.restore(dict(seen[meeting]))
        if branch.departed and entered and meeting == branch.successors[0]:
            wave.write_mask(branch.departed.registers, entered, doubt * isinstance(entered, Maybe))
            wave.set_exec(0, 0)
        return meeting

    def _cut(self) -> None:
        last = self.program.blocks[max(self.places.values(), default=0)].last
        message = f"A loop was cut after {limits.WAVE_STEPS:,} instructions."
        self.recorder.cuts.append(CutLoop(last.frames, last.line, message))
        for number in self.program.reachable(list(self.places.values())):
            for site in self.program.blocks[number].sites:
                ran = self.recorder.reached(site)
                self.recorder.unknown(
                    site, f"it lies {'in' if ran else 'after'} a loop that was cut"
                )
                self.recorder.of(site).cut = ran

    def _trapped(self, trap: AsmBlock) -> None:
        """Accesses that a trap kept from running are unknown."""
        last = trap.last
        line = f"{last.frames[-1].line}" if last.frames else f"{last.line} of the assembly"
        why = f"the block traps, or fails an assertion, at line {line}"
        self.recorder.note(f"With these arguments {why}.")
        for block in self.program.blocks:
            for site in block.sites:
                if not self.recorder.reached(site):
                    self.recorder.unknown(site, why)

    def _skipped_on(self) -> frozenset[str]:
        """The assumed scalars that kept every thread from some access."""
        missed = dict(self.idle)
        for number, why in self.skipped.items():
            if self.origins.assumed_in(why):
                for other in self.program.reachable([number]):
                    for site in self.program.blocks[other].sites:
                        missed[site] = missed.get(site, 0) | why
        names: set[str] = set()
        for site, why in missed.items():
            if not self.recorder.reached(site):
                names |= self.origins.assumed_in(why)
                if site.space == "shared" and site.op != "load":
                    self.recorder.bugs.stores_rest_on |= self.origins.assumed_in(why)
        return frozenset(names)
