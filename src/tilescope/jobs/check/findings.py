"""A kernel's report for a build: lines as a compiler prints them, or SARIF 2.1.0."""

import re
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal, NamedTuple
from urllib.parse import quote

from tilescope.errors import Error
from tilescope.jobs.check.record import Costed, Report
from tilescope.jobs.check.ttgir import TtgirReport, row_cells
from tilescope.jobs.kernel.accesses import KernelAccess
from tilescope.jobs.kernel.outcome import CheckedKernel
from tilescope.jobs.kernel.report import KernelReport, why_unchecked
from tilescope.kernels.trace import SourceFrame

RULES = {
    "bank-conflict": "A shared access takes more wavefronts than it would with no conflict.",
    "wasted-sectors": "A global access touches more 32-byte sectors than its bytes need.",
    "out-of-bounds": "A shared access falls outside its array.",
    "uninitialized": "Shared memory is read before any thread has written it.",
    "race": "Threads touch the same shared memory with no barrier between, and one writes.",
    "misaligned": "An address is no multiple of the width of its access.",
    "not-checked": "Something could not be counted, so no verdict covers it.",
}
_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)


class Diagnostic(NamedTuple):
    place: SourceFrame
    rule: str
    message: str

    @property
    def level(self) -> Literal["warning", "note"]:
        return "note" if self.rule == "not-checked" else "warning"

    def __str__(self) -> str:
        file, line, column = self.place
        return f"{file}:{line or 1}:{column or 1}: {self.level}: {self.message} [{self.rule}]"


def diagnostics(report: Report, file: str) -> list[Diagnostic]:
    """A warning for each finding, and a note for all that was not checked, in line order."""
    if isinstance(report, KernelReport):
        found = [one for kernel in report.kernels for one in _of_kernel(kernel)]
        for name, error in report.failures:
            why = why_unchecked(error)
            place = SourceFrame(file, error.span.line if error.span else 0)
            found.append(Diagnostic(place, "not-checked", f"{name} was not checked: {why}"))
    elif isinstance(report, TtgirReport):
        found = list(_of_ttgir(report, file))
    else:
        raise Error(
            "--format is for a whole kernel, whose findings have lines",
            hint="use --json; or, for a source file with a kernel, give --kernel or --block",
        )
    return sorted(set(found))


def _of_kernel(kernel: CheckedKernel) -> Iterator[Diagnostic]:
    run, name = kernel.run, kernel.run.entry.name
    for access in kernel.accesses:
        if access.finding:
            rule = "bank-conflict" if access.banks else "wasted-sectors"
            yield Diagnostic(access.place, rule, _cost_message(access))
        elif access.undecided or (access.space == "shared" and not access.counts):
            message = f"{access.name} in {name} is {access.status}: {access.reason}"
            yield Diagnostic(access.place, "not-checked", message)
    for bug in kernel.bugs:
        place = SourceFrame(bug.file, bug.line, bug.column)
        yield Diagnostic(place, bug.kind, f"in {name}, {bug.message}")
    for cut in run.trace.cuts:
        place = run.chain(cut.frames, cut.text_line)[0]
        yield Diagnostic(place, "not-checked", f"in {name}: {cut.message}")
    if kernel.open_names:
        own = run.entry.place or (kernel.accesses[0].place[:2] if kernel.accesses else None)
        values = ", ".join(f"{key} = {run.trace.assumed[key]:,}" for key in kernel.open_names)
        message = f"{name} was counted assuming {values}: give --arg or --grid"
        yield Diagnostic(SourceFrame(*own or (run.code_file, 0)), "not-checked", message)


def _cost_message(access: KernelAccess) -> str:
    unit = "wavefronts" if access.banks else "sectors"
    calls = [str(call.callers[-1].line) for call in access.calls if call.finding]
    through = f", called from line {', '.join(dict.fromkeys(calls))}" * bool(calls)
    counts = f"takes {access.cost:,} {unit}, ideal {access.ideal:,}"
    return f"{access.name} in {access.kernel}{through} {counts}; {access.reason}"


def source_place(access: Costed) -> SourceFrame:
    """Of an operation of TTGIR: in the user's program, or else its own line with no file."""
    found = re.fullmatch(r"(.+?):(\d{1,9})(?::(\d{1,9}))?", access.location)
    if not found:
        return SourceFrame("", access.line)
    return SourceFrame(found[1], int(found[2]), int(found[3] or 0))


def _of_ttgir(report: TtgirReport, file: str) -> Iterator[Diagnostic]:
    for access in report.accesses:
        if access.finding or access.why_not:
            kind = "misaligned" if access.fault else "bank-conflict"
            place, (*_, result, detail) = source_place(access), row_cells(access)
            message = f"{access.label} of the TTGIR: {result}: {detail}"
            rule = kind if access.finding else "not-checked"
            yield Diagnostic(place._replace(file=place.file or file), rule, message)


def sarif(found: Sequence[Diagnostic], assumptions: Sequence[str]) -> dict[str, Any]:
    rules = [{"id": rule, "shortDescription": {"text": text}} for rule, text in RULES.items()]
    run = {
        "tool": {"driver": {"name": "tilescope", "version": version("tilescope"), "rules": rules}},
        "results": list(map(_result, found)),
        "properties": {"assumptions": list(assumptions)},
    }
    return {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}


def _result(found: Diagnostic) -> dict[str, Any]:
    file, line, column = found.place
    region = {"startLine": line or 1} | ({"startColumn": column} if column else {})
    return {
        "ruleId": found.rule,
        "ruleIndex": list(RULES).index(found.rule),
        "level": found.level,
        # Single braces would be placeholders.
        "message": {"text": found.message.replace("{", "{{").replace("}", "}}")},
        "locations": [
            {"physicalLocation": {"artifactLocation": {"uri": _uri(file)}, "region": region}}
        ],
    }


def _uri(file: str) -> str:
    """Relative to the working folder where it can be, which is how code hosts find a file."""
    path = Path(file)
    if path.is_relative_to(Path.cwd()):
        path = path.relative_to(Path.cwd())
    return path.as_uri() if path.is_absolute() else quote(path.as_posix(), errors="replace")
