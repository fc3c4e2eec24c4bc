"""A fix as text and as JSON: before and after, what is proved, and code to paste."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from tilescope.analysis.fix.best import CURRENT, Fix, Outcome
from tilescope.core.gpus import MATRIX_OPS
from tilescope.errors import Error
from tilescope.jobs.check.record import Costed, Report
from tilescope.jobs.check.report import (
    assumption_lines,
    cost_json,
    heading,
    picked_lines,
    verdict,
)
from tilescope.jobs.fix.repair import Code, Proposal, Repair, changes, gain, records
from tilescope.jobs.status import FINDING
from tilescope.wording import aligned, counted

if TYPE_CHECKING:
    from tilescope.render.scene import Scene


def _cell(access: Costed) -> list[str]:
    if (cost := access.banks) is None:
        return ["", "not possible"]
    return [f"{cost.wavefronts:,}", f"{verdict(cost)}, {cost.instruction}"]


def _table(fix: Fix) -> list[str]:
    sides = (fix.before,) if fix.unchanged else (fix.before, fix.after)
    titles = ["now", ""] if fix.unchanged else ["before", "", "after", ""]
    rows = [["", *titles]]
    for change in changes(fix):
        rows.append([change[0].name, *(t for side in change[: len(sides)] for t in _cell(side))])
    totals = ["" if side.wavefronts is None else f"{side.wavefronts:,}" for side in sides]
    rows.append(["wavefronts", *(text for total in totals for text in (total, ""))])
    rows.append(["bytes", *(text for side in sides for text in (f"{side.bytes:,}", ""))])
    return aligned(rows, right=(1, 3))


def narrowed(fix: Fix, outcome: Outcome) -> list[str]:
    """The accesses whose vectors are narrower than before, in words."""
    return [
        f"{was.name} from {old.width} to {counted(new.width, 'byte')}"
        for was, now in zip(records(fix, fix.before), records(fix, outcome), strict=True)
        if (old := was.banks) and (new := now.banks)
        if new.vector < old.vector and new.op not in MATRIX_OPS
    ]


def _code_lines(code: Code) -> list[str]:
    return [f"({code.remark})"] * bool(code.remark) + [code.text]


def fix_lines(found: Proposal, name: str = "") -> list[str]:
    """`name` is what the user's text calls the layout."""
    question, fix, code, other = found
    start = "keep the layout given" if fix.unchanged else f"use {fix.form}"
    lines = [f"{name}: " * bool(name) + heading(question), *picked_lines(question)]
    lines += ["", f"{start}:", "", *_code_lines(code)]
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
    return {
        "form": outcome.form,
        "wavefronts": outcome.wavefronts,
        "bytes": outcome.bytes,
        "accesses": [{"name": a.name, **cost_json(a)} for a in records(fix, outcome)],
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


class FixReport(Report):
    title = "Shared layout"

    def __init__(self, repairs: Sequence[Repair]) -> None:
        self.repairs = repairs

    @property
    def _fixes(self) -> list[Fix]:
        return [repair.proposal.fix for repair in self.repairs]

    @property
    def assumptions(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(text for fix in self._fixes for text in fix.assumptions))

    @property
    def status(self) -> int:
        return FINDING if any(f.wavefronts > f.ideal for f in self._fixes) else super().status

    def repair_of(self, access: Costed) -> Repair:
        """That of the buffer which one of `check`'s accesses uses."""
        for repair in self.repairs:
            if repair.serves(access):
                return repair
        raise Error("this access is part of no conflict that counts, so there is nothing to fix")

    def lines(self) -> list[str]:
        lines = [line for r in self.repairs for line in ("", *fix_lines(r.proposal, r.name))]
        return lines[1:] or ["no bank conflict was found, so there is nothing to fix"]

    def json(self) -> dict[str, Any]:
        return fix_json(self.repairs[0].proposal)

    def scenes(self) -> list[Scene]:
        """Before and after: the worst lane group of the access that gains the most."""
        from tilescope.jobs.check.scenes import bank_scene

        return [
            self.qualified(bank_scene(access.banks, f"{access.name}, {side}"))
            for fix in self._fixes
            for side, access in zip(("before", "after"), max(changes(fix), key=gain), strict=True)
            if access.banks
        ]


class KernelFixReport(FixReport):
    """A repair for each buffer that has a conflict."""

    title = "Shared layouts"

    def json(self) -> dict[str, Any]:
        return {"buffers": [{"name": r.name, **fix_json(r.proposal)} for r in self.repairs]}
