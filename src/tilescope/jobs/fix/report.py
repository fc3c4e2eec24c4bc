"""A fix as text and as JSON: before and after, what is proved, and code to paste."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from tilescope.analysis.fix.best import CURRENT, Fix, Outcome
from tilescope.analysis.memory.banks import BankCost
from tilescope.core.gpus import MATRIX_OPS
from tilescope.core.layout import Layout
from tilescope.dialects.convert import convert
from tilescope.dialects.table import DIALECTS, WRITABLE
from tilescope.errors import CannotTell, Error, NotRepresentable
from tilescope.jobs.check.inputs import Question
from tilescope.jobs.check.report import (
    assumption_lines,
    cost_json,
    heading,
    verdict,
)
from tilescope.jobs.check.tile import fixed
from tilescope.wording import aligned, counted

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


def answer(question: Question, style: str | None, most: int | None, keep_vectors: bool) -> Proposal:
    """The best layout that the question's first dialect can say, if it can say any."""

    def written(layout: Layout) -> Code:
        return code_for(layout, question.dialects, style)

    def can_say(layout: Layout) -> bool:
        with suppress(NotRepresentable, CannotTell):
            return bool(convert(layout, _writable(question.dialects)[0]))
        return False

    fix = fixed(question, most=most, keep_vectors=keep_vectors)
    question, code = question._replace(shape=fix.layout.in_sizes), written(fix.layout)
    if code.remark and can_say(fix.before.layout):
        with suppress(Error):
            own = fixed(question, most=most, keep_vectors=keep_vectors, allowed=can_say)
            return Proposal(
                question, own, written(own.layout), Alternative("better", fix.after, code)
            )
    if fix.classical is None or fix.classical.form == CURRENT:
        return Proposal(question, fix, code, None)
    simpler = Alternative("simpler", fix.classical, written(fix.classical.layout))
    return Proposal(question, fix, code, simpler)


def _cell(cost: BankCost | str) -> list[str]:
    if isinstance(cost, str):
        return ["", "not possible"]
    return [f"{cost.wavefronts:,}", f"{verdict(cost)}, {cost.instruction}"]


def _table(fix: Fix) -> list[str]:
    sides = (fix.before,) if fix.unchanged else (fix.before, fix.after)
    titles = ["now", ""] if fix.unchanged else ["before", "", "after", ""]
    rows = [["", *titles]]
    for position, name in enumerate(fix.names):
        rows.append([name, *(text for side in sides for text in _cell(side.costs[position]))])
    totals = ["" if side.wavefronts is None else f"{side.wavefronts:,}" for side in sides]
    rows.append(["wavefronts", *(text for total in totals for text in (total, ""))])
    rows.append(["bytes", *(text for side in sides for text in (f"{side.bytes:,}", ""))])
    return aligned(rows, right=(1, 3))


def narrowed(fix: Fix, outcome: Outcome) -> list[str]:
    """The accesses whose vectors are narrower than before, in words."""
    return [
        f"{name} from {old.width} to {counted(new.width, 'byte')}"
        for name, old, new in zip(fix.names, fix.before.costs, outcome.costs, strict=True)
        if isinstance(old, BankCost) and isinstance(new, BankCost)
        if new.vector < old.vector and new.op not in MATRIX_OPS
    ]


def _code_lines(code: Code) -> list[str]:
    return [f"({code.remark})"] * bool(code.remark) + [code.text]


def fix_lines(found: Proposal, name: str = "") -> list[str]:
    """`name` is what the user's text calls the layout."""
    question, fix, code, other = found
    start = "keep the layout given" if fix.unchanged else f"use {fix.form}"
    lines = [f"{name}: " * bool(name) + heading(question), "", f"{start}:", "", *_code_lines(code)]
    lines += ["", *_table(fix), "", fix.verdict]
    if fix.before.form not in (fix.form, CURRENT):
        lines.append(f"before is {fix.before.form}")
    if cut := narrowed(fix, fix.after):
        lines.append(f"vectors narrow: {', '.join(cut)}; --keep-vectors forbids that")
    if other:
        outcome, cut = other.outcome, narrowed(fix, other.outcome)
        lines += [
            "",
            f"{other.merit}: {outcome.form} takes {outcome.wavefronts:,} wavefronts"
            + f" and {outcome.bytes:,} bytes" * (outcome.bytes != fix.bytes)
            + f", and narrows {', '.join(cut)}" * bool(cut),
            *_code_lines(other.code),
        ]
    assumed = assumption_lines(fix.assumptions)
    return [*lines, "", *assumed] if assumed else lines


def _outcome_json(fix: Fix, outcome: Outcome) -> dict[str, Any]:
    costs = zip(fix.names, outcome.costs, strict=True)
    return {
        "form": outcome.form,
        "wavefronts": outcome.wavefronts,
        "bytes": outcome.bytes,
        "accesses": [{"name": name, **cost_json(cost)} for name, cost in costs],
    }


def fix_json(found: Proposal) -> dict[str, Any]:
    question, fix, code, other = found
    return {
        "target": fix.target.name,
        "dtype": question.dtype.name,
        "shape": question.shape,
        "form": fix.form,
        **code._asdict(),
        "unchanged": fix.unchanged,
        "wavefronts": fix.wavefronts,
        "ideal": fix.ideal,
        "least": fix.least,
        "bytes": fix.bytes,
        "optimal": fix.optimal,
        "conflict_free": fix.wavefronts == fix.ideal,
        "conflict_unavoidable": fix.unavoidable,
        "verdict": fix.verdict,
        "assumptions": list(fix.assumptions),
        "before": _outcome_json(fix, fix.before),
        "after": _outcome_json(fix, fix.after),
        "alternative": other
        and {"merit": other.merit, **other.code._asdict(), **_outcome_json(fix, other.outcome)},
    }
