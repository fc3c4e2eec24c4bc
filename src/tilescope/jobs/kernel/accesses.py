"""From the instructions that ran to one access for each line, space, op and width."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, cast

from tilescope.analysis.memory.banks import BankCost
from tilescope.analysis.memory.coalescing import require_sectors
from tilescope.core.layout import Layout
from tilescope.errors import CannotTell
from tilescope.jobs.check.record import Costed
from tilescope.jobs.kernel.costs import SiteCost, site_cost, total
from tilescope.jobs.kernel.merging import merged
from tilescope.jobs.kernel.ran import KernelRun
from tilescope.jobs.kernel.reasons import bank_reason, sector_reason
from tilescope.kernels.trace import SiteTrace, SourceFrame


@dataclass(frozen=True, kw_only=True, repr=False)
class KernelAccess(Costed):
    """What one source line does to one space, with one op and one width."""

    run: KernelRun = field(compare=False)
    traces: tuple[SiteTrace, ...] = field(compare=False)
    """Its instructions, after merging."""
    place: SourceFrame
    explanation: str = ""
    callers: tuple[SourceFrame, ...] = ()
    """Of one of `calls`: where it was inlined, innermost first."""
    calls: tuple[KernelAccess, ...] = ()
    """For a line of an inlined helper: its share at each call site."""

    @property
    def space(self) -> str:
        return self.traces[0].site.space

    @property
    def width(self) -> int:
        return self.traces[0].site.width

    @property
    def reason(self) -> str:
        return self.why_not or self.explanation

    @cached_property
    def layout(self) -> Layout | None:
        from tilescope.jobs.kernel.layouts import line_layout

        return line_layout(self.run, self.traces) if self.counts else None

    def __repr__(self) -> str:
        result = f"{self.cost:,}, ideal {self.ideal:,}" if self.counts else self.status
        return f"<line {self.line}: {self.width}-byte {self.name}, {result}>"


class _Key(NamedTuple):
    file: str
    line: int
    space: str
    op: str
    width: int


def accesses_of(run: KernelRun) -> list[KernelAccess]:
    """In the order of the source."""
    sites, remarks = _as_ptxas_leaves(run)
    costs = _Costs(run, remarks)
    rows: dict[_Key, list[SiteTrace]] = defaultdict(list)
    for trace in sites:
        site, place = trace.site, run.place(trace.site)
        rows[_Key(place.file, place.line, site.space, site.op, site.width)].append(trace)
    files = list(dict.fromkeys(key.file for key in rows))
    keys = sorted(rows, key=lambda key: (files.index(key.file), key.line))
    return [costs.with_calls(rows[key]) for key in keys]


def _as_ptxas_leaves(run: KernelRun) -> tuple[list[SiteTrace], dict[SiteTrace, str]]:
    """The sites after merging, and remarks on some. The SASS is slow, so it is asked last."""
    sites = run.trace.sites
    joinable = set(sites) - set(merged(sites, None).sites)
    if not joinable:
        return sites, {}
    if (sass := run.entry.sass) is None:
        why = run.entry.machine_code().why_not or "there is no machine code"
        return sites, dict.fromkeys(joinable, f"this line may be merged by ptxas: {why}")
    sites, doubtful = merged(sites, sass)
    return sites, dict.fromkeys(doubtful, "approximate: the SASS has other widths on this line")


class _Costs:
    def __init__(self, run: KernelRun, remarks: dict[SiteTrace, str]) -> None:
        self.run, self.remarks = run, remarks
        self._known: dict[SiteTrace, SiteCost | str] = {}

    def with_calls(self, traces: Sequence[SiteTrace]) -> KernelAccess:
        by_callers: dict[tuple[SourceFrame, ...], list[SiteTrace]] = defaultdict(list)
        for trace in traces:
            chain = self.run.chain(trace.site.frames, trace.site.text_line)
            by_callers[tuple(frame._replace(column=0) for frame in chain[1:])].append(trace)
        calls = [
            replace(self.access(own), callers=at) for at, own in sorted(by_callers.items()) if at
        ]
        return replace(self.access(traces), calls=tuple(calls))

    def access(self, traces: Sequence[SiteTrace]) -> KernelAccess:
        run, site = self.run, traces[0].site
        place = run.place(site)
        access = KernelAccess(
            f"{site.space} {site.op}", cast(Any, site.op), kernel=run.entry.name, file=place.file,
            line=place.line, location=f"{place.file}:{place.line}", run=run, traces=tuple(traces),
            place=place,
        )  # fmt: skip
        found = [self._cost(trace) for trace in traces]
        costs = [cost for cost in found if isinstance(cost, SiteCost)]
        whole = total(costs) if costs else None
        unknown = [trace.why for trace in traces if trace.status == "unknown"]
        refusals = [*unknown, *(why for why in found if isinstance(why, str))]
        if not refusals and site.space == "global":
            try:
                require_sectors(run.target)
            except CannotTell as refusal:
                refusals.append(refusal.message)
        if refusals or not whole:
            why = refusals[0] + (self._aside(whole) if whole else "")
            return replace(access, why_not=why, undecided=bool(unknown))
        remarks = dict.fromkeys(self.remarks[t] for t in traces if t in self.remarks)
        reasons = [self._reason(whole)] if whole.counts.excess else []
        return replace(access, counts=whole.counts, explanation="; ".join([*reasons, *remarks]))

    def _cost(self, trace: SiteTrace) -> SiteCost | str:
        if trace not in self._known:
            try:
                counts = trace.status != "not modelled" and trace.patterns
                self._known[trace] = site_cost(trace, self.run.target) if counts else trace.why
            except CannotTell as refusal:
                self._known[trace] = refusal.message
        return self._known[trace]

    def _reason(self, cost: SiteCost) -> str:
        if isinstance(cost.counts, BankCost):
            return bank_reason(self.run, cost.trace.site, cost.counts)
        return sector_reason(self.run, cost.trace.site, cost.counts, cost.worst)

    def _aside(self, cost: SiteCost) -> str:
        """What can still be said of a line that has no total."""
        counts = cost.counts
        if isinstance(counts, BankCost):
            each = _mean(counts.wavefronts, counts.instructions, "wavefront")
        elif self.run.target.vendor == "nvidia":
            each = _mean(counts.sectors, counts.instructions, "sector")
        else:
            return f"; in 32-byte sectors it is {self._reason(cost)}" if counts.excess else ""
        seen = f"; one request takes {each}, ideal {counts.ideal / counts.instructions:.3g}"
        return seen + (f" ({self._reason(cost)})" if counts.excess else "")


def _mean(cost: int, requests: int, unit: str) -> str:
    return f"{cost / requests:.3g} {unit}" + "s" * (cost != requests)
