"""A compiled Triton kernel has no indices to edit. Its buffers get layouts, from its TTGIR."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePath

from tilescope import dialects
from tilescope.core.gpus import DIRECTIONS
from tilescope.dialects.document import Options
from tilescope.errors import CannotTell
from tilescope.jobs.check.findings import source_place
from tilescope.jobs.check.record import Costed
from tilescope.jobs.fix.kernel.answer import MUST_MATCH, ArrayChange, ArrayFix, LineCount
from tilescope.jobs.fix.kernel.buffers import line_counts
from tilescope.jobs.fix.repair import Wishes
from tilescope.jobs.fix.report import narrowed
from tilescope.jobs.fix.ttgir import BufferRepair, buffer_repairs
from tilescope.jobs.kernel.outcome import CheckedKernel

_ONE_RUN = "these counts are for one run of each operation of the TTGIR, not for all of a loop"
_WHERE_TO_SAY = "Triton picks layouts itself: edit the TTGIR, or set it in Gluon (--to gluon)"
_NO_LAYOUT = (
    "no layout in the TTGIR has this conflict: it lies in the compiler's own scratch memory, as "
    "for a convert_layout or a reduction, or comes from its back end"
)


def triton_fixes(kernel: CheckedKernel, ttgir: str, wishes: Wishes) -> list[ArrayFix]:
    run, why = kernel.run, _NO_LAYOUT
    try:
        document = dialects.read(ttgir, Options(dialect="triton", target=run.target))
        repairs = buffer_repairs(document, wishes, by_allocation=True)
        fixes = [_buffer_fix(repair, [a.file for a in kernel.accesses]) for repair in repairs]
    except CannotTell as refusal:
        fixes, why = [], f"the TTGIR gives no layout to change: {refusal.message}"
    conflicts = [access for access in kernel.accesses if access.banks and access.finding]
    # With no line information, a conflict cannot be told from those that have a fix.
    explained = {
        (line.file, line.line, line.op)
        for fix in fixes
        for line in fix.before
        if line.wavefronts > line.ideal
    }
    rest = [a for a in conflicts if (a.file, a.line, _direction(a)) not in explained]
    if rest:
        lines = line_counts(run, [trace for access in rest for trace in access.traces])
        fixes.append(ArrayFix("other shared memory", "", lines, (), remarks=(why,)))
    return fixes


def _direction(access: Costed) -> str:
    return "store" if access.op in (None, "atomic") else DIRECTIONS[access.op]


def _buffer_fix(repair: BufferRepair, files: Sequence[str]) -> ArrayFix:
    question, fix, code, _ = repair.proposal
    before = _counts(repair.accesses, files)
    after = _counts(map(repair.after, repair.accesses), files)
    remarks = [code.remark, _WHERE_TO_SAY * (code.dialect == "triton")]
    remarks += [MUST_MATCH] * bool(repair.unseen)
    remarks += [f"assumed: {text}" for text in question.notes]
    remarks += [f"it narrows {text}" for text in narrowed(fix, fix.after)]
    advice = f"lay it out as {fix.form}"
    change = ArrayChange(
        "layout", advice, fix.bytes - fix.before.bytes, after,
        code=code.text, remarks=tuple(filter(None, remarks)),
    )  # fmt: skip
    helps = change.wavefronts < sum(line.wavefronts for line in before)
    declared = f"{repair.name}, {'x'.join(map(str, question.shape or ()))} {question.dtype.name}"
    said = (_ONE_RUN,) if helps else (_ONE_RUN, f"no layout helps: {fix.verdict}")
    return ArrayFix(repair.name, declared, before, (change,) * helps, repair.unseen, said)


def _counts(accesses: Iterable[Costed], files: Sequence[str]) -> tuple[LineCount, ...]:
    """By the line of the Python source, under the name that the compiled code gives its file."""
    spelt = {PurePath(file).name: file for file in files}
    by_line: dict[tuple[str, int, str], list[Costed]] = defaultdict(list)
    for access in accesses:
        file, line, _ = source_place(access)
        by_line[spelt.get(PurePath(file).name, file or "TTGIR"), line, _direction(access)].append(
            access
        )
    return tuple(_summed(by_line))


def _summed(by_line: dict[tuple[str, int, str], list[Costed]]) -> Iterator[LineCount]:
    for key, own in sorted(by_line.items()):
        widths = tuple(sorted({access.width for access in own}))
        yield LineCount(*key, widths, sum(a.cost or 0 for a in own), sum(a.ideal or 0 for a in own))
