"""Answer a question about memory: each access on the banks or in sectors."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from tilescope.analysis.memory.addresses import Access
from tilescope.analysis.memory.banks import BankCost, bank_cost
from tilescope.analysis.memory.coalescing import SectorCost, sector_cost
from tilescope.analysis.memory.default_accesses import WINDOW, usual_accesses
from tilescope.analysis.memory.matrices import NoMatrices
from tilescope.core.gpus import MATRIX_OPS, Op
from tilescope.core.layout import Layout
from tilescope.core.views import storage
from tilescope.errors import Error
from tilescope.jobs.check.asked import Asked
from tilescope.jobs.check.inputs import Question, checked_vector, question_in
from tilescope.jobs.check.record import Costed, Report, assumptions_of
from tilescope.jobs.check.report import assumption_lines, cost_json, cost_lines, heading

if TYPE_CHECKING:
    from tilescope.render.scene import Scene


def _bank_cost(question: Question, op: Op, threads: Layout, most: int | None) -> BankCost:
    memory, dtype, target = question.memory, question.dtype, question.target
    return bank_cost(threads, memory, dtype, op, target, most, question.notes)


def _sector_cost(question: Question, op: Op, threads: Layout, most: int | None) -> SectorCost:
    if op in MATRIX_OPS:
        raise Error(f"{op} works on shared memory only")
    cost = sector_cost(threads, question.memory, question.dtype, question.target, most)
    return replace(cost, assumptions=(*question.notes, *cost.assumptions))


def costed(question: Question, in_global: bool = False, most: int | None = None) -> list[Costed]:
    """The question's accesses, or the usual ones if it has none. `most` caps the vectors."""

    def record(name: str, op: Op, threads: Layout) -> Costed:
        try:
            cost = (_sector_cost if in_global else _bank_cost)(question, op, threads, most)
        except NoMatrices as error:
            return Costed(name, op, why_not=error.message, impossible=True, threads=threads)
        return Costed(name, op, cost, threads=threads)

    if question.accesses or question.memory is None:
        return [record(*access) for access in question.accesses]
    question = _with_window_note(question, question.memory)
    assert question.memory
    found = []
    for usual in usual_accesses(question.memory, question.dtype, question.target, most):
        if not (in_global and (usual.advisory or usual.op in MATRIX_OPS)):
            own = record(usual.name, usual.op, usual.threads)
            found.append(replace(own, advisory=usual.advisory or own.impossible, limit=usual.limit))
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
    accesses = tuple(
        Access(found.name, found.banks.op, found.threads)
        for found in costed(question, most=most)
        if found.banks and found.threads and not found.advisory
    )
    return _with_window_note(question, question.memory)._replace(accesses=accesses)


class TileReport(Report):
    """One memory layout and the accesses to it."""

    def __init__(self, asked: Asked) -> None:
        self.question = question = question_in(asked)
        self.space = "global" if asked.in_global else "shared"
        self.title = "Sectors" if asked.in_global else "Bank conflicts"
        self.accesses = costed(question, asked.in_global, checked_vector(asked.vector))

    @property
    def assumptions(self) -> tuple[str, ...]:
        return assumptions_of(self.accesses, self.question.notes)

    def lines(self) -> list[str]:
        lines = [heading(self.question, self.space)]
        for access in self.accesses:
            lines += ["", *cost_lines(access)]
        assumed = assumption_lines(self.assumptions)
        return [*lines, "", *assumed] if assumed else lines

    def json(self) -> dict[str, Any]:
        return {
            "space": self.space,
            "target": self.question.target.name,
            "dtype": self.question.dtype.name,
            "shape": self.question.shape,
            "finding": any(access.finding for access in self.accesses),
            "accesses": [
                {"name": a.name, "op": a.op, "advisory": a.advisory, **cost_json(a)}
                for a in self.accesses
            ],
        }

    def scenes(self) -> list[Scene]:
        from tilescope.jobs.check.scenes import cost_scene

        return [cost_scene(a.counts, a.name) for a in self.accesses if a.counts and not a.advisory]

    def brief_scenes(self) -> list[Scene]:
        if not (findings := [(a.counts, a.name) for a in self.accesses if a.counts and a.finding]):
            return []
        from tilescope.jobs.check.scenes import cost_scene

        cost, name = max(findings, key=lambda pair: pair[0].excess / pair[0].ideal)
        return [cost_scene(cost, name, brief=True)]
