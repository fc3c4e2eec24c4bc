"""What do these accesses cost?"""

from tilescope.errors import Error
from tilescope.jobs.check.asked import Asked
from tilescope.jobs.check.record import Report

__all__ = ["Asked", "Report", "check"]


def check(asked: Asked) -> Report:
    """The one entry. Each kind of input loads only its own code."""
    from tilescope.jobs.kernel.choice import kernel_report

    if asked.source is None and not asked.accesses:
        raise Error("there is nothing to check", hint="give a kernel, or a memory layout")
    if report := kernel_report(asked):
        return report
    if asked.destination is not None:
        from tilescope.jobs.check.conversion import ConversionReport

        return ConversionReport(asked)
    if kernel := asked.kernel():
        from tilescope.jobs.check.ttgir import lint

        asked.require_no_tile_options()
        return lint(kernel, asked.path)
    if asked.document and any(one.required_equal for one in asked.document.conversions):
        from tilescope.jobs.check.agreement import AgreementReport

        asked.require_no_tile_options()
        return AgreementReport(asked.document)
    from tilescope.jobs.check.tile import TileReport

    return TileReport(asked)
