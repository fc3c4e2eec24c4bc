"""Which layout would cost less?"""

from tilescope.dialects.convert import require_style
from tilescope.dialects.options import dialect_named
from tilescope.dialects.table import WRITABLE
from tilescope.errors import Error
from tilescope.jobs.check.asked import Asked
from tilescope.jobs.check.inputs import checked_vector, question_in
from tilescope.jobs.fix.repair import Repair, Wishes
from tilescope.jobs.fix.report import FixReport, KernelFixReport
from tilescope.jobs.kernel.choice import kernel_advice, kernel_report

__all__ = ["Asked", "FixReport", "fix"]


def fix(
    asked: Asked, to: str | None = None, style: str | None = None, keep_vectors: bool = False
) -> FixReport:
    """The one entry. The answer is in the dialect `to`, or else in the source's own."""
    dialect = dialect_named(to or "cute", WRITABLE)
    require_style(dialect, style)
    most = checked_vector(asked.vector)
    wishes = Wishes(dialect if to or style else None, style, most, keep_vectors)
    if asked.source is None and not (asked.accesses or asked.one_tile):
        raise Error("there is nothing to fix", hint="give a memory layout, or --store and --load")
    if (asked.is_whole or asked.launch.flags) and (checked := kernel_report(asked)):
        from tilescope.jobs.fix.kernel.report import ArrayFixReport
        from tilescope.jobs.kernel.report import KernelReport

        if isinstance(checked, KernelReport):
            return ArrayFixReport(checked, asked, wishes)
    if kernel := asked.kernel():
        from tilescope.jobs.fix.ttgir import buffer_repairs

        if asked.in_bytes:
            raise Error("--bytes is for the accesses to one memory layout, not for a kernel")
        return KernelFixReport(buffer_repairs(kernel, wishes))
    advice = kernel_advice(asked.content, str(asked.path or ""))
    try:
        report = FixReport([Repair(question_in(asked), wishes)])
    except Error as error:
        error.hint = "; or, ".join(filter(None, [error.hint, advice])) or None
        raise
    report.warnings = (f"only a tile of this file was fixed: {advice}",) if advice else ()
    return report
