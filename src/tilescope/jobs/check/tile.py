"""Answer a question about memory: each access on the banks or in sectors, or the best layout."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

from tilescope.analysis.memory.addresses import Access
from tilescope.analysis.memory.banks import BankCost, bank_cost
from tilescope.analysis.memory.coalescing import SectorCost, sector_cost
from tilescope.analysis.memory.default_accesses import WINDOW, usual_accesses
from tilescope.analysis.memory.matrices import NoMatrices
from tilescope.core.gpus import MATRIX_OPS, Op
from tilescope.core.layout import Layout
from tilescope.core.views import storage
from tilescope.errors import Error, quoted
from tilescope.ir.bits import is_power_of_two
from tilescope.jobs.check.inputs import Question

if TYPE_CHECKING:
    from tilescope.analysis.fix.best import Fix


class Checked(NamedTuple):
    """One access, and its cost or the reason why it cannot be done."""

    name: str
    op: Op
    threads: Layout
    cost: BankCost | SectorCost | str
    advisory: bool = False
    """Shown for information, and never a finding."""
    limit: str = ""
    """Why the vector is no wider, where the cost's own reason would not say."""

    @property
    def finding(self) -> bool:
        return not self.advisory and (isinstance(self.cost, str) or self.cost.excess > 0)


def checked_vector(vector: Any) -> int | None:
    try:
        if vector is None or is_power_of_two(operator.index(vector)):
            return None if vector is None else int(vector)
    except TypeError:
        pass
    raise Error(f"the elements of a vector must number a power of two, not {quoted(str(vector))}")


def access_cost(question: Question, op: Op, threads: Layout, most: int | None) -> BankCost:
    memory, dtype, target = question.memory, question.dtype, question.target
    return bank_cost(threads, memory, dtype, op, target, most, question.notes)


def global_cost(question: Question, op: Op, threads: Layout, most: int | None) -> SectorCost:
    if op in MATRIX_OPS:
        raise Error(f"{op} works on shared memory only")
    cost = sector_cost(threads, question.memory, question.dtype, question.target, most)
    return replace(cost, assumptions=(*question.notes, *cost.assumptions))


def check(question: Question, *, in_global: bool = False, most: int | None = None) -> list[Checked]:
    """The question's accesses, or the usual ones if it has none. `most` caps the vectors."""

    def cost(op: Op, threads: Layout) -> BankCost | SectorCost | str:
        try:
            return (global_cost if in_global else access_cost)(question, op, threads, most)
        except NoMatrices as error:
            return error.message

    if question.accesses or question.memory is None:
        return [Checked(*access, cost(access.op, access.threads)) for access in question.accesses]
    question = _with_window_note(question, question.memory)
    assert question.memory
    found = []
    for usual in usual_accesses(question.memory, question.dtype, question.target, most):
        if not (in_global and (usual.advisory or usual.op in MATRIX_OPS)):
            result = cost(usual.op, usual.threads)
            advisory = usual.advisory or isinstance(result, str)
            found.append(
                Checked(usual.name, usual.op, usual.threads, result, advisory, usual.limit)
            )
    return found


def _with_window_note(question: Question, memory: Layout) -> Question:
    shape = storage(memory).in_sizes
    if max(shape, default=0) <= WINDOW and sum(size > 1 for size in shape) <= 2:
        return question
    note = f"the first {WINDOW} indices of two dimensions stand for the whole tile"
    return question._replace(notes=(*question.notes, note))


def with_usual_accesses(question: Question, most: int | None = None) -> Question:
    """The question itself if it has accesses; else with those that `check` would judge."""
    if question.accesses or question.memory is None:
        return question
    usual = [found for found in check(question, most=most) if not found.advisory]
    accesses = tuple(Access(f.name, f.op, f.threads) for f in usual)
    return _with_window_note(question, question.memory)._replace(accesses=accesses)


def fixed(
    question: Question,
    *,
    most: int | None = None,
    keep_vectors: bool = False,
    allowed: Callable[[Layout], bool] | None = None,
) -> Fix:
    from tilescope.analysis.fix.best import best_layout

    # The usual accesses are made to fit the layout's vectors, and mean nothing without them.
    keep_vectors = keep_vectors or not question.accesses
    question = with_usual_accesses(question, most)
    found = best_layout(
        question.accesses, question.memory, question.dtype, question.target,
        shape=question.shape, most=most, keep_vectors=keep_vectors, allowed=allowed,
    )  # fmt: skip
    return replace(found, notes=question.notes)
