"""All that is found about one kernel: its accesses, its bugs, and what they rest on."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tilescope.jobs.check.record import assumptions_of
from tilescope.jobs.kernel.accesses import KernelAccess, accesses_of
from tilescope.jobs.kernel.ran import KernelRun
from tilescope.jobs.status import CANNOT_TELL, FINDING, FINE
from tilescope.kernels.trace import BugKind, SharedBug
from tilescope.wording import plural


class KernelBug(NamedTuple):
    kind: BugKind
    file: str
    line: int
    message: str
    kernel: str
    column: int
    threads: tuple[int, ...]


class CheckedKernel(NamedTuple):
    run: KernelRun
    accesses: list[KernelAccess]
    bugs: list[KernelBug]
    assumptions: tuple[str, ...]
    open_names: tuple[str, ...]
    """The assumed scalars that decide addresses, or whether an access happens at all."""

    @property
    def status(self) -> int:
        if self.bugs or any(access.finding for access in self.accesses):
            return FINDING
        undecided = any(access.undecided for access in self.accesses)
        return CANNOT_TELL if undecided or self.run.trace.cuts or self.open_names else FINE

    def totals(self, space: str) -> tuple[int, int]:
        """The cost and the ideal of all that was counted."""
        own = [access for access in self.accesses if access.space == space]
        return sum(a.cost or 0 for a in own), sum(a.ideal or 0 for a in own)

    @property
    def gravity(self) -> tuple[int, ...]:
        excess = sum(access.counts.excess for access in self.accesses if access.counts)
        return bool(self.bugs), excess, bool(self.status)


def checked_kernel(run: KernelRun, notes: Sequence[str]) -> CheckedKernel:
    trace, accesses = run.trace, accesses_of(run)
    found = (_bug(run, bug) for bug in trace.bugs)
    bugs: dict[tuple[str, int, str], KernelBug] = {}
    for bug in found:
        bugs.setdefault((bug.file, bug.line, bug.kind), bug)
    modelled = (t for access in accesses if access.status != "not modelled" for t in access.traces)
    deciding = trace.skipped_on.union(*(site.addresses_rest_on for site in modelled))
    cuts = [
        f"line {run.chain(cut.frames, cut.text_line)[0].line}: {_clause(cut.message)}"
        for cut in trace.cuts
    ]
    said = [*_assumed(run, accesses), *cuts, *notes, *map(_clause, trace.notes)]
    said += map(_clause, run.compiled.notes)
    open_names = tuple(name for name in trace.assumed if name in deciding)
    ordered = [bugs[key] for key in sorted(bugs)]
    return CheckedKernel(run, accesses, ordered, assumptions_of(accesses, said), open_names)


def _clause(sentence: str) -> str:
    """As the other assumptions are written: with no capital to begin, and no full stop."""
    is_word = sentence.partition(" ")[0].istitle() and not sentence.startswith("Triton")
    return (sentence[:1].lower() + sentence[1:] if is_word else sentence).removesuffix(".")


def _bug(run: KernelRun, bug: SharedBug) -> KernelBug:
    place, message = run.place(bug.site), bug.message
    if region := run.trace.region_of("shared", bug.address):
        raw = f"byte {bug.address - region.start} of {region.name}"
        message = message.replace(raw, run.element("shared", bug.address))
    if bug.other:
        message += f"; the other access is on line {run.place(bug.other).line}"
    return KernelBug(bug.kind, *place[:2], message, run.entry.name, place.column, bug.threads)


def _assumed(run: KernelRun, accesses: Sequence[KernelAccess]) -> Iterator[str]:
    for name, value in run.trace.assumed.items():
        placed = {a.line for a in accesses if any(name in t.addresses_rest_on for t in a.traces)}
        counted = {a.line for a in accesses if any(name in t.rests_on for t in a.traces)} - placed
        uses = [
            f"the {what} of {_lines(lines)}"
            for what, lines in (("addresses", placed), ("requests", counted))
            if lines
        ]
        uses += ["whether some accesses run at all"] * (name in run.trace.skipped_on)
        label = f"argument {name}" if name[:1].isdigit() else name
        flag = "--grid" if name == "grid" else f"--arg {name}=..."
        yield f"{label} = {value:,}, which decides {' and '.join(uses)}: give {flag}"


def _lines(numbers: set[int], most: int = 6) -> str:
    listed = ", ".join(map(str, sorted(numbers)[:most]))
    rest = f" and {len(numbers) - most} more" * (len(numbers) > most)
    return f"{plural('line', len(numbers))} {listed}{rest}"
