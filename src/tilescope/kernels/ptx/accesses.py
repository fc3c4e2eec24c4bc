"""Runs the instructions that touch memory, and records what they touch."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from tilescope import limits
from tilescope.kernels.bugs import Footprint
from tilescope.kernels.ptx.arithmetic import type_bits
from tilescope.kernels.ptx.effects import (
    Effect,
    is_known,
    lane_bytes,
    lanes_with_addresses,
    op_of,
    space_of,
    unseen_parts,
)
from tilescope.kernels.ptx.link import WINDOW_BITS, WINDOWS, MemoryOperand, PtxInstruction
from tilescope.kernels.ptx.memory import FollowedMemory
from tilescope.kernels.ptx.slicing import KernelSlice
from tilescope.kernels.ptx.state import LANES, UNSET, BlockState, Guard
from tilescope.kernels.ptx.values import (
    RegisterValue,
    Taints,
    Words,
    add,
    apply,
    blend,
    either,
    fitted,
    number,
    unknown,
)
from tilescope.kernels.record import Recorder
from tilescope.kernels.trace import Lanes, Site

_Placed = tuple[Footprint, int, Words | None]


class MemoryUnit:
    def __init__(
        self, state: BlockState, code: KernelSlice, memory: FollowedMemory, recorder: Recorder
    ) -> None:
        self.state, self.code, self.memory, self.recorder = state, code, memory, recorder
        self.sites: dict[PtxInstruction, dict[str, Site]] = {}
        """Those that have run, by space and op."""
        self.guard_taints: Counter[PtxInstruction] = Counter()
        self.address_taints: Counter[Site] = Counter()
        self._order = {one: index for index, one in enumerate(state.kernel.instructions)}
        self._bases = _shared_bases(code)
        self._predicates = {
            out
            for one in code.code
            if one.name == "setp" or "pred" in one.types
            for out in one.outs
        }
        self._looped = {one for block in code.graph.looped() for one in block.instructions}
        self._latest: dict[int, tuple[RegisterValue, Lanes, _Placed]] = {}
        self._largest_copy = 0

    def run(self, one: PtxInstruction) -> list[RegisterValue]:
        """Its results. Those left off are unknown."""
        effect, guard = self.code.effects[one], self.state.guard(one)
        if guard.taint:
            self.guard_taints[one] |= guard.taint
        if guard.threads is not self.state.group.threads and not guard.threads.any():
            return []
        if effect is Effect.SYNCHRONISE:
            return self._synchronise(one, guard)
        if effect is Effect.UNSEEN:
            self._unseen(one, guard)
        elif effect is Effect.COPY:
            self._copy(one, guard)
        elif effect is Effect.ALLOCATE:
            self._allocate(one, guard)
        else:
            return self._by_lane(one, effect, guard)
        return []

    def give_up(self, one: PtxInstruction, why: str) -> None:
        """The run has ended, and `one` might have run again."""
        effect = self.code.effects.get(one)
        if effect is Effect.COPY:
            sides = [("shared", "store"), ("global", "load")]
        elif effect in (Effect.LOAD, Effect.STORE, Effect.UPDATE):
            sides = [(space, op_of(one)) for space in self.code.spaces(one)]
        else:
            sides = unseen_parts(one)[1] if effect is Effect.UNSEEN else []
        for space, op in sides:
            if space in ("shared", "global", ""):
                self.recorder.unknown(self._site(one, space or "global", op), why)

    def _site(self, one: PtxInstruction, space: str, op: str) -> Site:
        sites = self.sites.setdefault(one, {})
        if space + op not in sites:
            width = 0 if self.code.effects[one] is Effect.UNSEEN else lane_bytes(one)
            place = self._order[one], one.opcode, self.state.kernel.text_line(one), one.frames
            base = self._bases.get(one, ("", 0)) if space == "shared" else ("", 0)
            sites[space + op] = Site(*place, space, op, width, *base)
        return sites[space + op]

    def _by_lane(self, one: PtxInstruction, effect: Effect, guard: Guard) -> list[RegisterValue]:
        operand, op = one.addresses[0], op_of(one)
        if (lanes := lanes_with_addresses(one)) < LANES:
            guard = guard._replace(threads=guard.threads & (self.state.thread_ids % LANES < lanes))
        wanted = effect is Effect.LOAD and not self.code.needed.isdisjoint(one.outs)
        results: list[RegisterValue] = []
        for space, base, part in self._reach(operand, space_of(one), guard):
            if space in ("shared", "global"):
                self._record(self._site(one, space, op), base, operand.offset, part)
            if space == "shared" and _signals(one, wanted and one in self._looped):
                self.recorder.other_synchronisation("flags in shared memory")
            elif wanted and op == "load":
                loaded = self._load(one, space, base, part.threads)
                pairs = zip(loaded, results, strict=False)
                results = [blend(part.threads, None, a, b, 0) for a, b in pairs] or loaded
            if effect is not Effect.LOAD and self.memory.follows(space):
                self._store(one, space, base, part)
        return results

    def _reach(
        self, operand: MemoryOperand, space: str, guard: Guard
    ) -> Iterator[tuple[str, RegisterValue, Guard]]:
        """Each space that the address points into, the base within it, and for which threads."""
        base = self.state.read(operand.base)
        if space or len(self.code.generic_spaces) == 1:
            yield space or "global", base, guard
            return
        windows = self.state.each_thread(apply(_window, base), guard.threads)
        if windows is None:
            hints = {"shared": Taints.SHARED | Taints.OTHER_BLOCK, "local": Taints.LOCAL}
            for hinted in [s for s, bit in hints.items() if base.taint & bit] or ["global"]:
                yield hinted, unknown(base.taint), guard
            return
        rest = guard.threads
        for name, window in WINDOWS.items():
            if (threads := rest & (windows == window)).any():
                rest = rest & ~threads
                yield (
                    name,
                    add(base, number(-window << WINDOW_BITS)),
                    guard._replace(threads=threads),
                )
        if rest.any():
            yield "global", base, guard._replace(threads=rest)

    def _record(self, site: Site, base: RegisterValue, offset: int, guard: Guard) -> None:
        recorder, threads, causes = self.recorder, guard.threads, self.state.taints.causes
        if threads is not self.state.group.threads and not threads.any():
            return
        if base.taint:
            self.address_taints[site] |= base.taint
        if base.unknown is not None and (base.unknown & threads).any():
            if base.taint & Taints.OTHER_BLOCK:
                recorder.not_modelled(site, "it reaches the shared memory of another block")
            else:
                recorder.unknown(site, f"its address depends on {causes(base.taint)}")
            return
        doubt = self.doubt(guard)
        if doubt is not None:
            recorder.unknown(site, f"whether it runs depends on {causes(doubt)}", placed=True)
        footprint, first, drift = self._place(base, threads, 32 if site.space == "shared" else 64)
        recorder.add(site, footprint, first + offset, drift, doubt is None)

    def doubt(self, guard: Guard) -> int | None:
        doubt = self.state.group.doubt_taint(guard.threads)
        if guard.unsure is not None and (guard.unsure & guard.threads).any():
            return (doubt or 0) | guard.taint
        return doubt

    def _place(self, base: RegisterValue, threads: Lanes, width: int) -> _Placed:
        """The footprint, its first address and its drift. Unrolled accesses share one base."""
        latest = self._latest.get(key := id(base) + width)
        if latest and latest[1] is threads:
            return latest[2]
        value = fitted(base, width, signed=True)
        bits, drift = value.bits, value.drift
        if bits.ndim == 2:
            whole = value.whole
            lead = whole[:, threads.argmax(), None]
            bits, drift = self.state.steady(whole - lead, threads) + lead[0], lead - lead[0]
        footprint, first = self.recorder.footprint(np.broadcast_to(bits, threads.shape), threads)
        placed = (
            footprint,
            first % (1 << 62) if abs(first) >> 62 else first,
            None if drift is None else drift[:, 0],
        )
        if len(self._latest) > 16:
            self._latest.clear()
        self._latest[key] = base, threads, placed
        return placed

    def _address(self, space: str, base: RegisterValue, offset: int) -> RegisterValue:
        return add(base if space == "global" else fitted(base, 32, signed=True), number(offset))

    def _load(
        self, one: PtxInstruction, space: str, base: RegisterValue, threads: Lanes
    ) -> list[RegisterValue]:
        kind, offset = one.types[-1], one.addresses[0].offset
        width, cause = type_bits(kind), self.state.unknown_result(one, "data loaded").taint
        values = []
        for index in range(len(one.outs)):
            address = self._address(space, base, offset + index * width // 8)
            value = self.memory.load(space, address, threads, kind, cause)
            values.append(fitted(value, width, kind[0] == "s"))
        return values

    def _store(self, one: PtxInstruction, space: str, base: RegisterValue, guard: Guard) -> None:
        size, values = lane_bytes(one), [UNSET]
        if one.name == "st" and self.doubt(guard) is None:
            count = size * 8 // type_bits(one.types[-1])
            if len(one.ins) >= count:
                values = [self.state.read(x).tainted(guard.taint) for x in one.ins[:count]]
        size //= len(values)
        self.memory.taint |= guard.taint & self.state.taints.assumed
        for index, value in enumerate(values):
            address = self._address(space, base, one.addresses[0].offset + index * size)
            self.memory.store(space, address, guard.threads, size, value)

    def _copy(self, one: PtxInstruction, guard: Guard) -> None:
        """With a source size of 0, or a true predicate in its place, it reads nothing."""
        (to, of), read = one.addresses, self.state.read
        self._record(self._site(one, "shared", "store"), read(to.base), to.offset, guard)
        if self.memory.follows("shared"):
            self._store(one, "shared", read(to.base), guard)
        if len(one.ins) > 1 + ("L2::cache_hint" in one.modifiers):
            ignores = str(one.ins[1]).lstrip("!") in self._predicates
            test = np.invert if ignores else lambda size: np.minimum(size & 0xFFFFFFFF, 1)
            reads = self.state.where(apply(test, read(one.ins[1])), guard.threads)
            guard = Guard(
                reads.threads, either(guard.unsure, reads.unsure), guard.taint | reads.taint
            )
            self.guard_taints[one] |= guard.taint
        if guard.threads.any():
            self._record(self._site(one, "global", "load"), read(of.base), of.offset, guard)

    def _allocate(self, one: PtxInstruction, guard: Guard) -> None:
        operand = one.addresses[0]
        for _, base, part in self._reach(operand, space_of(one), guard):
            address = self._address("shared", base, operand.offset)
            self.memory.store("shared", address, part.threads, 4, UNSET)
            if (each := self.state.each_thread(address, part.threads)) is None:
                self.recorder.bugs.written_anywhere = True
            else:
                self.recorder.bugs.written_unseen(each[part.threads], 4)

    def _unseen(self, one: PtxInstruction, guard: Guard) -> None:
        why, sides = unseen_parts(one)
        if one.name == "call":
            self.recorder.unknown(self._site(one, "global", "store"), why)
            self.recorder.bugs.written_anywhere = True
            self.recorder.other_synchronisation("code that is not followed")
            self.memory.forget("shared")
            self.memory.forget("local")
            return
        refuse = self.recorder.not_modelled if is_known(one) else self.recorder.unknown
        for given, op in sides:
            spaces = (
                [given] if given else [s for s, _, _ in self._reach(one.addresses[0], "", guard)]
            )
            for space in spaces:
                if space in ("shared", "global"):
                    refuse(self._site(one, space, op), why)
                if op == "store" and self.memory.follows(space):
                    self._forget_tile(one, space, guard.threads)

    def _forget_tile(self, one: PtxInstruction, space: str, threads: Lanes) -> None:
        """A bulk copy writes no more than an mbarrier has been told to expect."""
        base = fitted(self.state.read(one.addresses[0].base), 32)
        if one.name != "cp" or (base.unknown is not None and (base.unknown & threads).any()):
            self.memory.forget(space)
            return
        starts = (base.whole + 0 * self.state.thread_ids)[..., threads] + one.addresses[0].offset
        for start in np.unique(starts).tolist():
            self.memory.forget(space, start, self._largest_copy or limits.SHARED_BYTES)

    def _synchronise(self, one: PtxInstruction, guard: Guard) -> list[RegisterValue]:
        """A wait on an mbarrier succeeds at once."""
        named = {"barrier": "cluster barriers", "fence": "fences", "membar": "fences"}
        self.recorder.other_synchronisation(named.get(one.name, "mbarriers"))
        if "expect_tx" in one.modifiers and one.ins and self.memory.follows("shared"):
            counts = self.state.each_thread(fitted(self.state.read(one.ins[0]), 32), guard.threads)
            most = limits.SHARED_BYTES if counts is None else int(counts[guard.threads].max())
            self._largest_copy = max(self._largest_copy, most)
        if not {"try_wait", "test_wait", "wait"}.isdisjoint(one.modifiers):
            self.state.group.ran_ahead = True
            return [number(1)]
        return []


def _window(address: Words) -> Words:
    """An address a little below a window still belongs to it."""
    return address + (1 << WINDOW_BITS - 1) >> WINDOW_BITS


def _signals(one: PtxInstruction, steers: bool) -> bool:
    """Whether a shared access looks like a flag or a lock, which others may be spinning on."""
    orders = {"acquire", "release", "acq_rel", "cas", "exch"}
    polls = steers and not {"volatile", "relaxed"}.isdisjoint(one.modifiers)
    return polls or not orders.isdisjoint(one.modifiers)


def _shared_bases(code: KernelSlice) -> dict[PtxInstruction, tuple[str, int]]:
    """`Site.base` and `Site.offset`."""
    bases = {}
    for block in code.graph.blocks:
        writes: Counter[str | int] = Counter()
        for one in block.instructions:
            if one.name in ("ld", "st") and one.addresses:
                base, offset, _ = one.addresses[0]
                guard = f"{one.guard}.{writes[one.guard.lstrip('!')]}"
                bases[one] = f"{block.rank} {base}.{writes[base]} {guard}", offset
            for out in one.outs:
                writes[out] += 1
    return bases
