"""What to ask `fix` about a compiled kernel: each buffer with a conflict, and all who use it.

In a text, buffers are told apart by their layouts, since an edit to `#shared` changes all that have
it. Where the change is to be made in the kernel's source, each allocation can have its own.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import permutations
from typing import NamedTuple

import numpy as np

from tilescope import limits
from tilescope.analysis.fix.best import Fix
from tilescope.analysis.memory.addresses import Access
from tilescope.analysis.memory.banks import BankCost
from tilescope.analysis.memory.triton_choices import compiled_cost
from tilescope.core.axes import coordinate_axes
from tilescope.core.f2 import Subspace, pack
from tilescope.core.gpus import DIRECTIONS, MATRIX_OPS
from tilescope.core.layout import Layout, linear
from tilescope.core.views import kind_of, storage
from tilescope.dialects.document import Document
from tilescope.errors import CannotTell, Error
from tilescope.ir.bits import bit_count
from tilescope.jobs.check.inputs import Question
from tilescope.jobs.check.record import Costed
from tilescope.jobs.check.ttgir import lint
from tilescope.jobs.fix.repair import Repair, Wishes

_MOST_RANK = 5
_ALIAS = re.compile(r"^[^,]*, (#\w+)[,>]")


class _Use(NamedTuple):
    entry: Costed
    cost: BankCost
    order: tuple[int, ...]
    """For each axis of the buffer, that of the operation's tile."""
    start: tuple[int, ...]


class BufferRepair(Repair):
    def __init__(
        self,
        name: str,
        question: Question,
        uses: Sequence[_Use],
        wishes: Wishes,
        unseen: Sequence[str],
    ) -> None:
        # An asynchronous copy cannot be narrowed at will.
        keep = wishes.keep_vectors or any(use.entry.asynchronous for use in uses)
        super().__init__(question, wishes._replace(keep_vectors=keep))
        self.name, self.accesses, self.unseen = name, [use.entry for use in uses], tuple(unseen)
        self._uses = {use.entry.label: use for use in uses}

    def serves(self, access: Costed) -> bool:
        return access.label in self._uses

    def after(self, access: Costed) -> Costed:
        _, cost, order, start = self._uses[access.label]
        assert access.threads
        axes = coordinate_axes(access.threads.out_sizes)
        inside = [axes[own].variable + at for own, at in zip(order, start, strict=True)]
        view = self.proposal.fix.layout.reindexed(axes, inside)
        op, asynchronous = DIRECTIONS[cost.op], access.asynchronous
        counts = compiled_cost(access.threads, view, cost.dtype, op, cost.target, asynchronous)
        return replace(access, counts=counts, fault="", caveat="")

    def _search(self, allowed: Callable[[Layout], bool] | None = None) -> Fix:
        """With the linter's costs as `before`: Triton pairs the rows of `.trans` as suits it."""
        fix, question = super()._search(allowed), self.question
        memory, dtype, target = question.memory, question.dtype, question.target
        assert memory
        costs = tuple(
            compiled_cost(access.threads, memory, dtype, DIRECTIONS[access.op], target, False)
            if access.op in MATRIX_OPS
            else cost
            for access, cost in zip(question.accesses, fix.before.costs, strict=True)
        )
        return replace(fix, before=fix.before._replace(costs=costs))


def buffer_repairs(
    document: Document, wishes: Wishes, by_allocation: bool = False
) -> list[BufferRepair]:
    """The one with the worst conflict first."""
    entries, memories = lint(document).accesses, dict(_memories(document))
    doubt = next((entry for entry in entries if entry.undecided), None)
    if doubt and not any(entry.finding for entry in entries):
        raise CannotTell(f"line {doubt.line} has no known cost: {doubt.why_not}")
    uses: dict[str, list[_Use]] = {}
    for entry in entries:
        if cost := entry.banks:
            views = (
                (key, _view(cost, memory))
                for key, memory in memories.items()
                if not entry.kernel
                or key.startswith(f"{entry.kernel}: ")
                or f"{entry.kernel}: {key}" in document.aliases
            )
            key, view = next((pair for pair in views if pair[1]), ("", None))
            if view:
                uses.setdefault(key, []).append(_Use(entry, cost, *view))
            elif entry.finding:
                raise CannotTell(f"the text has no type for the whole buffer of line {entry.line}")
    owners = {transfer.line: transfer.allocations for transfer in document.transfers}
    blind = [entry for entry in entries if entry.why_not and entry.op]
    repairs = []
    for key, alike in uses.items():
        buffers = _by_allocation(alike, owners) if by_allocation else {"": alike}
        for allocation, own in buffers.items():
            if any(use.entry.finding for use in own):
                near = [
                    e
                    for e in blind
                    if not (allocation and owners[e.line]) or allocation in owners[e.line]
                ]
                unseen = [f"{e.label} of the TTGIR is not modelled: {e.why_not}" for e in near]
                question = _question(memories[key], own, bool(unseen), document.dialect)
                name = allocation or _name(key, own[0].entry.kernel)
                repairs.append(BufferRepair(name, question, own, wishes, unseen))
    return repairs


def _by_allocation(uses: list[_Use], owners: Mapping[int, Sequence[str]]) -> dict[str, list[_Use]]:
    """They stay together, under no name, if any could not be followed to its allocation."""
    found: dict[str, list[_Use]] = {}
    for use in uses:
        if len(own := owners[use.entry.line]) != 1:
            return {"": uses}
        found.setdefault(own[0], []).append(use)
    return found


def _name(key: str, kernel: str) -> str:
    return f"{kernel}: " * bool(kernel) + alias[1] if (alias := _ALIAS.search(key)) else key


def _memories(document: Document) -> Iterator[tuple[str, Layout]]:
    for key in document.layouts:
        with suppress(Error):
            if kind_of(layout := document.layouts[key]) in ("memory", "storage"):
                stored = storage(layout)
                if stored.points <= limits.HELD_VALUES and len(stored.in_axes) <= _MOST_RANK:
                    yield key, stored


def _view(cost: BankCost, whole: Layout) -> tuple[tuple[int, ...], tuple[int, ...]] | None:
    """(order, start), if the operation's memory is `whole` transposed or sliced."""
    assert cost.workings.memory
    part = storage(cost.workings.memory)
    alike = part.out_sizes == whole.out_sizes and len(part.in_axes) == len(whole.in_axes)
    if not alike or cost.dtype != whole.dtype:
        return None
    offsets, every = part.table()[0], whole.table()[0]
    for start in np.argwhere(every == offsets.flat[0])[:1].tolist():
        for order in permutations(range(every.ndim)):
            turned = offsets.transpose(order)
            window = tuple(slice(at, at + n) for at, n in zip(start, turned.shape, strict=True))
            if np.array_equal(every[window], turned):
                return order, tuple(start)
    return None


def _alike(uses: Sequence[_Use]) -> list[list[_Use]]:
    """Operations that differ only in their slice are searched for as one."""
    alike: dict[object, list[_Use]] = {}
    for use in sorted(uses, key=lambda use: use.entry.line):
        alike.setdefault((use.cost.op, use.cost.workings.held.layout, use.order), []).append(use)
    return list(alike.values())


def _question(memory: Layout, uses: Sequence[_Use], unseen: bool, dialect: str) -> Question:
    alike = _alike(uses)
    firsts = [same[0] for same in alike]
    notes = [
        f"line {use.entry.line} uses this buffer transposed"
        for use in firsts
        if list(use.order) != sorted(use.order)
    ]
    notes += ["no operation that is not modelled uses this buffer"] * unseen
    notes += [note for use in firsts for note in use.cost.notes]
    accesses = tuple(_access(same, memory) for same in alike)
    dtype, target = uses[0].cost.dtype, uses[0].cost.target
    return Question(memory, accesses, memory.in_sizes, dtype, target, (dialect,), tuple(notes))


def _access(uses: Sequence[_Use], memory: Layout) -> Access:
    """Operations that differ only in their slice, as one pass over all those slices."""
    entry, cost, order, first = uses[0]
    own = cost.workings.held.layout.bases
    assert own is not None, "all of Triton's distributions are linear"
    bases = {
        role: [[basis[axis] for axis in order] for basis in own[role]]
        for role in ("register", "lane", "warp")
    }
    # Slices are written as further warps, so that they never merge into wider vectors. So are the
    # vectors of an asynchronous copy, which are what they are in global memory.
    if entry.asynchronous:
        length = bit_count(cost.vector)
        bases["warp"] += filter(any, bases["register"][length:])
        del bases["register"][length:]
    steps, span = (
        ([a ^ b for a, b in zip(first, use.start, strict=True)] for use in uses),
        Subspace(),
    )
    bases["warp"] += [step for step in steps if span.add(pack(step, memory.in_sizes))]
    lines = {use.start: str(use.entry.line) for use in reversed(uses)}
    listed = " + ".join(sorted(lines.values(), key=int))
    name = f"{entry.name}, lines {listed}" if len(lines) > 1 else entry.label
    return Access(name, cost.op, linear(bases, memory.inputs))
