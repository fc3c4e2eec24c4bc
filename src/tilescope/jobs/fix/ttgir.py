"""What to ask `fix` about a compiled kernel: each buffer with a conflict, and all who use it.

Buffers are told apart by their layouts, since an edit to `#shared` changes all that have it.
"""

import re
from collections.abc import Iterator, Sequence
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
from tilescope.core.f2 import Subspace, pack
from tilescope.core.gpus import Op
from tilescope.core.layout import Layout, linear
from tilescope.core.views import kind_of, storage
from tilescope.dialects.document import Document
from tilescope.errors import CannotTell, Error
from tilescope.ir.bits import bit_count
from tilescope.jobs.check.inputs import Question
from tilescope.jobs.check.ttgir import Entry, lint

_MOST_RANK = 5
_DIRECTIONS: dict[Op, Op] = {"ldmatrix": "load", "stmatrix": "store"}
_ALIAS = re.compile(r"^[^,]*, (#\w+)[,>]")


class SharedBuffer(NamedTuple):
    name: str
    """As the text has it, such as `#shared`."""
    question: Question
    keep_vectors: bool
    """An asynchronous copy fills it, and those cannot be narrowed at will."""

    def as_compiled(self, fix: Fix) -> Fix:
        """With the linter's costs as `before`: Triton pairs the rows of `.trans` as suits it."""
        memory, accesses, _, dtype, target, _, _ = self.question
        assert memory
        costs = tuple(
            compiled_cost(threads, memory, dtype, _DIRECTIONS[op], target, False)
            if op in _DIRECTIONS
            else cost
            for (_, op, threads), cost in zip(accesses, fix.before.costs, strict=True)
        )
        return replace(fix, before=fix.before._replace(costs=costs))


class _Use(NamedTuple):
    entry: Entry
    cost: BankCost
    order: tuple[int, ...]
    """For each axis of the buffer, that of the operation's tile."""
    start: tuple[int, ...]


def conflicted_buffers(document: Document) -> list[SharedBuffer]:
    """The one with the worst conflict first."""
    entries, memories = lint(document).entries, dict(_memories(document))
    doubt = next((entry for entry in entries if entry.undecided), None)
    if doubt and not any(entry.conflict for entry in entries):
        raise CannotTell(f"line {doubt.line} has no known cost: {doubt.cost}")
    uses: dict[str, list[_Use]] = {}
    for entry in entries:
        if isinstance(cost := entry.cost, BankCost):
            views = ((key, _view(cost, memory)) for key, memory in memories.items())
            key, view = next((pair for pair in views if pair[1]), ("", None))
            if view:
                uses.setdefault(key, []).append(_Use(entry, cost, *view))
            elif entry.conflict:
                raise CannotTell(f"the text has no type for the whole buffer of line {entry.line}")
    unseen = any(isinstance(entry.cost, str) for entry in entries)
    return [
        SharedBuffer(
            alias[1] if (alias := _ALIAS.search(key)) else key,
            _question(memories[key], own, unseen),
            any(use.entry.asynchronous for use in own),
        )
        for key, own in uses.items()
        if any(use.entry.conflict for use in own)
    ]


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


def _question(memory: Layout, uses: Sequence[_Use], unseen: bool) -> Question:
    uses = sorted(uses, key=lambda use: use.entry.line)
    alike: dict[object, list[_Use]] = {}
    for use in uses:
        alike.setdefault((use.cost.op, use.cost.workings.held.layout, use.order), []).append(use)
    firsts = [same[0] for same in alike.values()]
    notes = [
        f"line {use.entry.line} uses this buffer transposed"
        for use in firsts
        if list(use.order) != sorted(use.order)
    ]
    notes += ["no operation that is not modelled uses this buffer"] * unseen
    notes += [note for use in firsts for note in use.cost.notes]
    accesses = tuple(_access(same, memory) for same in alike.values())
    dtype, target = uses[0].cost.dtype, uses[0].cost.target
    return Question(memory, accesses, memory.in_sizes, dtype, target, ("triton",), tuple(notes))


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
    return Access(f"{entry.operation}, line {entry.line}", cost.op, linear(bases, memory.inputs))
