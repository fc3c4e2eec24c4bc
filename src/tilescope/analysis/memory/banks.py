"""What one access to shared memory costs, lane group by lane group.

Thirty-two lanes read one column of a row-major 32x32 tile of f32:

>>> from tilescope.core.dtypes import dtype_named
>>> from tilescope.core.layout import linear
>>> from tilescope.core.gpus import target_named
>>> shape, bits = {"row": 32, "col": 32}, [1, 2, 4, 8, 16]
>>> column = linear({"lane": [[bit, 0] for bit in bits]}, shape)
>>> tile = linear({"offset": [[0, bit] for bit in bits] + [[bit, 0] for bit in bits]}, shape)
>>> cost = bank_cost(column, tile, dtype_named("f32"), "load", target_named("sm_80"))
>>> cost.wavefronts, cost.ideal, cost.reason
(32, 1, 'lanes 0-31 all hit bank 0: no row bit reaches the bank bits')
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from tilescope.analysis.memory import reasons
from tilescope.analysis.memory.addresses import Holdings, holdings, reach
from tilescope.analysis.memory.chips import lane_groups, modelled
from tilescope.analysis.memory.matrices import matrix_instructions, names_rows
from tilescope.analysis.memory.ranked import ranked_totals
from tilescope.analysis.memory.reasons import Group, Lane
from tilescope.analysis.memory.vectors import Instructions, vectorized
from tilescope.analysis.memory.wavefronts import Passes, count, pair_up
from tilescope.core.dtypes import DType
from tilescope.core.gpus import BANK_BYTES, MATRIX_OPS, Op, Rule, Target
from tilescope.core.layout import Layout
from tilescope.ir.evaluate import Array


class Workings(NamedTuple):
    """The tables behind a count, for those who draw it."""

    held: Holdings
    memory: Layout | None
    instructions: Instructions
    passes: Passes


@dataclass(frozen=True)
class BankCost:
    """The cost of one access for one block: all its warps and instructions together."""

    op: Op
    vector: int
    """Elements that a lane moves in one instruction."""
    width: int
    """Bytes that a lane moves in one instruction."""
    ways: int
    """Passes of the worst lane group; 1 is conflict-free."""
    wavefronts: int
    ideal: int
    """The wavefronts of the same instructions with no conflict."""
    instructions: int
    dtype: DType
    target: Target
    work_out: Callable[[], Workings] = field(repr=False, compare=False)
    notes: tuple[str, ...] = field(default=(), repr=False)
    """What was assumed about the question, as opposed to the hardware."""

    @cached_property
    def workings(self) -> Workings:
        return self.work_out()

    @property
    def excess(self) -> int:
        """What Nsight Compute counts as bank conflicts."""
        return self.wavefronts - self.ideal

    @property
    def limit(self) -> str:
        """Why the vector is no wider."""
        return self.workings.instructions.limit

    @property
    def instruction(self) -> str:
        """Such as `16-byte load` or `ldmatrix.x4.trans`."""
        suffix = self.workings.instructions.suffix
        return self.op + suffix if suffix else f"{self.width}-byte {self.op}"

    @property
    def rule(self) -> Rule:
        return modelled(self.target).rule(self.op, self.width)

    def groups(self, instruction: int) -> tuple[Group, ...]:
        """The lane groups of one instruction, counted from 0 over all warps, as they are served."""
        passes = self.workings.passes
        paired = passes.paired is not None and passes.paired[instruction]
        lanes = self.rule.paired_lanes if paired else self.rule.lanes
        warp = int(self.workings.instructions.warps[instruction])
        return tuple(
            Group(instruction, warp, self._lanes(instruction, members), int(cycles))
            for members, cycles in zip(
                lane_groups(lanes, self.target.warp_size).tolist(),
                passes.by_group[instruction],
                strict=False,
            )
            if cycles
        )

    def _lanes(self, instruction: int, members: list[int]) -> tuple[Lane, ...]:
        held, _, found, _ = self.workings
        words = max(self.width // BANK_BYTES, 1)
        queues: dict[int, list[int]] = {}
        placed = []
        for lane in members:
            if found.active is None or found.active[instruction, lane]:
                address = int(found.addresses[instruction, lane])
                word = address // BANK_BYTES
                queue = queues.setdefault(word % self.rule.banks, [])
                queue += [word] * (word not in queue)
                point = found.points[instruction, lane]
                element = tuple(int(table.flat[point]) for table in held.coordinates)
                banks = range(word % self.rule.banks, word % self.rule.banks + words)
                placed.append(Lane(lane, element, address, banks, queue.index(word), False))
        return tuple(lane._replace(collides=len(queues[lane.banks[0]]) > 1) for lane in placed)

    @cached_property
    def example(self) -> Group:
        """The first of the worst lane groups."""
        instruction = int(self.workings.passes.by_group.max(axis=1).argmax())
        return max(self.groups(instruction), key=lambda group: (group.passes, bool(group.lanes)))

    @cached_property
    def reason(self) -> str:
        """Which lanes collide and why, or why none do."""
        if self.ways == 1:
            return reasons.no_conflict(self.example, self.op in MATRIX_OPS)
        span = self.rule.banks * BANK_BYTES
        return reasons.conflict(self.example, self.workings.memory, self.dtype.bits, span)

    @cached_property
    def assumptions(self) -> tuple[str, ...]:
        """Everything that this count rests on and that is neither measured nor documented."""
        found, passes = self.workings.instructions, self.workings.passes
        hardware = hardware_assumptions(
            found.addresses, found.active, self.width, self.op, self.target, passes
        )
        return (*self.notes, *hardware, *reasons.about_elements(self.dtype, self.vector, self.op))


def ways_text(ways: int) -> str:
    return f"{ways}-way conflict" if ways > 1 else "conflict-free"


def hardware_assumptions(
    addresses: Array, active: Array | None, width: int, op: Op, chip: Target, passes: Passes
) -> list[str]:
    """The rules behind `passes` that are neither measured nor documented."""
    rule = chip.rule(op, width)
    what = op if op in MATRIX_OPS else f"{max(width, BANK_BYTES)}-byte {op}s"
    wide_store = op != "load" and width > BANK_BYTES and chip.pairing is not None
    groups = lane_groups(rule.lanes, chip.warp_size)
    idle = active is not None and not active[:, groups].any(axis=2).all()
    paired = passes.paired is not None and bool(passes.paired.any())
    served = f"{chip.name} serves {what} {groups.shape[1]} lanes at a time from {rule.banks} banks"
    if rival := rule.rival:
        ways = count(addresses, active, width, op, chip, rival).ways
        if (ways > 1) != (passes.ways > 1):
            served += (
                f"; other sources say {rival.banks} banks, and then the verdict flips from "
                f"{ways_text(passes.ways)} to {ways_text(ways)}"
            )
    rests_on = {
        served: rule.standing == "assumed",
        f"{chip.name} serves 1- and 2-byte accesses as it does 4-byte ones": (
            width < BANK_BYTES and chip.narrow == "assumed"
        ),
        f"{chip.name} merges the groups of a load whose lanes share addresses in pairs": (
            paired and chip.pairing == "assumed"
        ),
        f"{what} whose lanes share addresses in pairs get no larger groups, unlike loads": (
            wide_store and bool(pair_up(addresses, active).any())
        ),
        f"on {chip.name} a group of idle lanes still takes a cycle": (
            idle and chip.idle_cycle == "assumed"
        ),
    }
    return [assumption for assumption, applies in rests_on.items() if applies]


def counted(
    held: Holdings, memory: Layout | None, found: Instructions, dtype: DType, op: Op, target: Target
) -> BankCost:
    passes = count(found.addresses, found.active, found.width, op, modelled(target))
    return BankCost(
        op, found.vector, found.width, passes.ways, passes.wavefronts, passes.ideal,
        len(found.addresses), dtype, target, lambda: Workings(held, memory, found, passes),
    )  # fmt: skip


def cost_of(
    held: Holdings, memory: Layout | None, dtype: DType, op: Op, target: Target, most: int | None
) -> BankCost:
    touched = reach(held, memory)
    if op in MATRIX_OPS:
        found = matrix_instructions(touched, dtype.bits, names_rows(held, dtype.bits))
    else:
        found = vectorized(touched, dtype.bits, most)
    return counted(held, memory, found, dtype, op, target)


def bank_cost(
    threads: Layout,
    memory: Layout | None,
    dtype: DType,
    op: Op,
    target: Target,
    most: int | None = None,
    notes: tuple[str, ...] = (),
) -> BankCost:
    """`most` caps the vector of a plain load or store. With no `memory`, threads give offsets."""
    chip = modelled(target)
    chip.rule(op, BANK_BYTES)

    def by_tables() -> BankCost:
        return cost_of(holdings(threads, target), memory, dtype, op, target, most)

    if totals := ranked_totals(threads, memory, dtype.bits, op, chip, most):
        return BankCost(op, *totals, dtype, target, lambda: by_tables().workings, notes)
    return replace(by_tables(), notes=notes)
