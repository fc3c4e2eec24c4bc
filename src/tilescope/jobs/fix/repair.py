"""One buffer to fix: the search, and its answer in a dialect that can say it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from tilescope.analysis.fix.best import CURRENT, Fix, Outcome, best_layout
from tilescope.core.layout import Layout
from tilescope.dialects.convert import convert
from tilescope.dialects.table import DIALECTS, WRITABLE
from tilescope.errors import CannotTell, Error, NotRepresentable
from tilescope.jobs.check.inputs import Question
from tilescope.jobs.check.record import Costed
from tilescope.jobs.check.tile import other_elements, with_usual_accesses

_FALLBACKS = ("cute", "triton", "python")


class Code(NamedTuple):
    dialect: str
    text: str
    remark: str = ""
    """Why it is not in the dialect that was wanted."""


class Alternative(NamedTuple):
    merit: str
    """`simpler`, or `better` where the user's dialect cannot say it."""
    outcome: Outcome
    code: Code


class Proposal(NamedTuple):
    question: Question
    fix: Fix
    code: Code
    alternative: Alternative | None


def _writable(dialects: Sequence[str]) -> list[str]:
    nearest = (DIALECTS[name].answers_in or name for name in dialects if name)
    return [name for name in nearest if name in WRITABLE]


def code_for(layout: Layout, dialects: Sequence[str] = (), style: str | None = None) -> Code:
    """`layout` in the first of the user's `dialects`, or else in one that can say it."""
    wanted = _writable(dialects)
    refusals: list[NotRepresentable | CannotTell] = []
    for dialect in dict.fromkeys([*wanted, *_FALLBACKS]):
        try:
            text = convert(
                layout, dialect, style if style in DIALECTS[dialect].styles else None
            ).text.rstrip("\n")
        except (NotRepresentable, CannotTell) as refusal:
            refusals.append(refusal)
            continue
        if wanted and refusals:
            return Code(dialect, text, f"not in {wanted[0]}: {refusals[0].message}")
        return Code(dialect, text)
    raise refusals[0]


class Wishes(NamedTuple):
    dialect: str | None = None
    style: str | None = None
    most: int | None = None
    """Caps every vector."""
    keep_vectors: bool = False


class Repair:
    """The search runs when its answer is first asked for."""

    name = ""
    """What the user's text calls the buffer."""

    def __init__(self, question: Question, wishes: Wishes) -> None:
        self.wishes = wishes
        self.question = (
            question._replace(dialects=(wishes.dialect,)) if wishes.dialect else question
        )

    def serves(self, access: Costed) -> bool:
        """Whether one of `check`'s accesses is among those that this repair is for."""
        return not access.advisory

    def after(self, access: Costed) -> Costed:
        """What `check` would say of an access that is served, once the proposal is applied."""
        fix = self.proposal.fix
        return records(fix, fix.after)[fix.names.index(access.name)]

    def _search(self, allowed: Callable[[Layout], bool] | None = None) -> Fix:
        # The usual accesses are made to fit the layout's vectors, and mean nothing without them.
        keep_vectors, most = (
            self.wishes.keep_vectors or not self.question.accesses,
            self.wishes.most,
        )
        question = with_usual_accesses(self.question, most)
        aligns = all(DIALECTS[name].aligns_vectors for name in _writable(question.dialects)[:1])
        found = best_layout(
            question.accesses, question.memory, question.dtype, question.target,
            shape=question.shape, most=most, keep_vectors=keep_vectors, allowed=allowed,
            aligns_vectors=aligns,
        )  # fmt: skip
        faults = [
            other_elements(access.threads.motion, question.dtype) for access in question.accesses
        ]
        return replace(found, notes=(*question.notes, *filter(None, faults)))

    @cached_property
    def best(self) -> Fix:
        """Whether or not the user's dialect can say it."""
        return self._search()

    @cached_property
    def proposal(self) -> Proposal:
        """The best layout that the question's first dialect can say, if it can say any."""
        fix = self.best
        question, code = self.question._replace(shape=fix.layout.in_sizes), self._code(fix.layout)
        if code.remark and self._can_say(fix.before.layout):
            with suppress(Error):
                own, better = self._search(self._can_say), Alternative("better", fix.after, code)
                return Proposal(question, own, self._code(own.layout), better)
        if fix.classical is None or fix.classical.form == CURRENT:
            return Proposal(question, fix, code, None)
        simpler = Alternative("simpler", fix.classical, self._code(fix.classical.layout))
        return Proposal(question, fix, code, simpler)

    def _code(self, layout: Layout) -> Code:
        return code_for(layout, self.question.dialects, self.wishes.style)

    def _can_say(self, layout: Layout) -> bool:
        with suppress(NotRepresentable, CannotTell):
            return bool(convert(layout, _writable(self.question.dialects)[0]))
        return False


def records(fix: Fix, outcome: Outcome) -> list[Costed]:
    """What one layout does for each access."""
    return [
        Costed(name, why_not=cost, impossible=True)
        if isinstance(cost, str)
        else Costed(name, cost.op, cost)
        for name, cost in zip(fix.names, outcome.costs, strict=True)
    ]


def changes(fix: Fix) -> list[tuple[Costed, Costed]]:
    """Each access before and after."""
    return list(zip(records(fix, fix.before), records(fix, fix.after), strict=True))


def gain(change: tuple[Costed, Costed]) -> int:
    before, after = (side.banks for side in change)
    return before.wavefronts - after.wavefronts if before and after else 0
