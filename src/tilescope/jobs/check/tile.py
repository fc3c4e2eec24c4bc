"""Answer a question about memory: each access on the banks or in sectors."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from tilescope.analysis.memory.addresses import Access, holdings, reach
from tilescope.analysis.memory.banks import BankCost, bank_cost
from tilescope.analysis.memory.coalescing import SectorCost, sector_cost
from tilescope.analysis.memory.default_accesses import WINDOW, usual_accesses
from tilescope.analysis.memory.matrices import NoMatrices
from tilescope.analysis.memory.stated import no_instruction
from tilescope.analysis.memory.triton_choices import is_padded
from tilescope.analysis.memory.vectors import vectorized, widest_vector
from tilescope.core.dtypes import DType
from tilescope.core.gpus import MATRIX_OPS
from tilescope.core.layout import Layout
from tilescope.core.motion import Motion
from tilescope.core.views import storage
from tilescope.errors import Error
from tilescope.jobs.check.asked import Asked
from tilescope.jobs.check.inputs import Question, checked_vector, question_in
from tilescope.jobs.check.record import Costed, Report, assumptions_of, with_alignment
from tilescope.jobs.check.report import (
    assumption_lines,
    cost_json,
    cost_lines,
    heading,
    picked_lines,
)
from tilescope.wording import counted

if TYPE_CHECKING:
    from tilescope.render.scene import Scene


def _counts(
    question: Question, access: Access, in_global: bool, most: int | None
) -> BankCost | SectorCost:
    memory, dtype, target = question.memory, question.dtype, question.target
    if not in_global:
        return bank_cost(access.threads, memory, dtype, access.op, target, most, question.notes)
    if access.op in MATRIX_OPS:
        raise Error(f"{access.op} works on shared memory only")
    cost = sector_cost(access.threads, memory, dtype, target, most)
    return replace(cost, assumptions=(*question.notes, *cost.assumptions))


def _record(question: Question, access: Access, in_global: bool, most: int | None) -> Costed:
    name, op, threads, vector = access
    record, motion = partial(Costed, name, op, threads=threads), threads.motion
    fault = other_elements(motion, question.dtype)
    question = question._replace(notes=(*question.notes, *[fault] * bool(fault)))
    stated = not fault and vector is not None and vector <= (most or vector)
    limit = f"that is what {motion.instruction} moves" * stated
    as_triton = bool(question.accesses) and not question.aligns_vectors and not in_global
    if as_triton and question.memory and op not in MATRIX_OPS and is_padded(question.memory):
        touched = reach(holdings(threads, question.target), question.memory)
        ordered = vectorized(touched, question.dtype.bits, most, in_order=True)
        most, limit = ordered.vector, ordered.limit
    try:
        counts = _counts(
            question, access, in_global, min(filter(None, (most, vector)), default=None)
        )
    except NoMatrices as error:
        return record(why_not=error.message, impossible=True)
    if stated and (
        obstacle := no_instruction(access, question.memory, question.dtype, question.target)
    ):
        return record(why_not=obstacle, impossible=True)
    found = record(_with_strides(counts, question.memory), limit=limit, fault=fault)
    return with_alignment(found) if as_triton else found


def other_elements(motion: Motion, dtype: DType) -> str:
    if motion.dtype is None or motion.dtype.bits == dtype.bits:
        return ""
    return (
        f"the element types disagree: {motion.instruction} copies {motion.dtype} but the tile "
        f"holds {dtype}"
    )


def _with_strides(counts: BankCost | SectorCost, memory: Layout | None) -> BankCost | SectorCost:
    """A compiler makes no vector out of what it cannot know."""
    strides = memory.motion.run_time_strides if memory else ()
    if not strides or counts.vector == 1:
        return counts
    listed = " and ".join(map(str, dict.fromkeys(strides)))
    note = (
        f"the vector of {counts.vector} rests on strides known only at run time, here {listed}; "
        "without them a compiler may move single elements, as --vector 1 does"
    )
    if isinstance(counts, BankCost):
        return replace(counts, notes=(*counts.notes, note))
    return replace(counts, assumptions=(*counts.assumptions, note))


def costed(question: Question, in_global: bool = False, most: int | None = None) -> list[Costed]:
    """The question's accesses, or the usual ones if it has none. `most` caps the vectors."""
    if question.accesses or question.memory is None:
        return [_record(question, access, in_global, most) for access in question.accesses]
    memory = question.memory
    question = _with_window_note(question, memory)
    if not (question.aligns_vectors or in_global):
        question = _with_padding_note(question, memory, most)
    found = []
    for usual in usual_accesses(memory, question.dtype, question.target, most):
        if not (in_global and (usual.advisory or usual.op in MATRIX_OPS)):
            own = _record(question, Access(usual.name, usual.op, usual.threads), in_global, most)
            found.append(replace(own, advisory=usual.advisory or own.impossible, limit=usual.limit))
    return found


def _with_window_note(question: Question, memory: Layout) -> Question:
    shape = storage(memory).in_sizes
    if max(shape, default=0) <= WINDOW and sum(size > 1 for size in shape) <= 2:
        return question
    note = f"the first {WINDOW} indices of two dimensions stand for the whole tile"
    return question._replace(notes=(*question.notes, note))


def _with_padding_note(question: Question, memory: Layout, most: int | None) -> Question:
    """The usual accesses narrow their vectors to suit the padding, which Triton does not."""
    if not is_padded(memory):
        return question
    dtype, target = question.dtype, question.target
    along = usual_accesses(memory, dtype, target, most)[0]
    vector = along.threads.in_sizes[0]
    if not along.limit or vector >= widest_vector(dtype.bits):
        return question
    note = (
        f"no thread holds more than {counted(vector, 'adjacent element')}; Triton would move more "
        "in one vector, even where this padding misaligns it, so give --store and --load"
    )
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
        lines = [heading(self.question, self.space), *picked_lines(self.question)]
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
            "picked": dict(self.question.picked),
            "finding": any(access.finding for access in self.accesses),
            "accesses": [
                {"name": a.name, "op": a.op, "advisory": a.advisory, **cost_json(a)}
                for a in self.accesses
            ],
        }

    def scenes(self) -> list[Scene]:
        from tilescope.jobs.check.scenes import cost_scene

        shown = (cost_scene(a.counts, a.name) for a in self.accesses if a.counts and not a.advisory)
        return list(map(self.qualified, shown))

    def brief_scenes(self) -> list[Scene]:
        if not (
            findings := [
                (a.counts, a.name)
                for a in self.accesses
                if a.counts and a.counts.excess and a.finding and not a.fault
            ]
        ):
            return []
        from tilescope.jobs.check.scenes import cost_scene

        cost, name = max(findings, key=lambda pair: pair[0].excess / pair[0].ideal)
        return [cost_scene(cost, name, brief=True)]
