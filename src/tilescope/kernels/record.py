"""Keeps what each access of a running block touches, in memory that does not grow with its trips.

A machine calls `add` for each execution, `barrier` when the whole block meets, and `finish`.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from tilescope import limits
from tilescope.kernels.bugs import BugFinder, Footprint
from tilescope.kernels.trace import (
    PERIOD,
    Addresses,
    CutLoop,
    Lanes,
    Launch,
    Region,
    RequestPattern,
    Site,
    SiteTrace,
    Trace,
)

_LONGEST_CYCLE = 32


class _Execution(NamedTuple):
    site: Site
    footprint: Footprint
    first: int
    drift: Addresses | None
    certain: bool


@dataclass
class _Tally:
    trace: SiteTrace
    patterns: dict[tuple[Footprint, int], list[int]] = field(default_factory=dict)
    """By footprint and place within the period: its index, first address and repeats."""

    def count(self, footprint: Footprint, first: int, times: int) -> None:
        fresh = [len(self.patterns), first, 0]
        self.patterns.setdefault((footprint, first % PERIOD), fresh)[2] += times

    def place(self, footprint: Footprint, first: int) -> tuple[int, int]:
        index, origin, _ = self.patterns[footprint, first % PERIOD]
        return index, first - origin

    def add_trips(self, executions: list[_Execution], trips: int) -> None:
        """`executions` are those of one trip."""
        room = limits.KEPT_EXECUTIONS - len(self.trace.sequence)
        kept = min(trips, -(-room // len(executions)))
        columns = []
        for _, footprint, first, drift, _ in executions:
            if drift is None:
                self.count(footprint, first, trips)
                columns.append([self.place(footprint, first)] * kept)
                continue
            firsts = first + drift[:trips]
            _, at, times = np.unique(firsts % PERIOD, return_index=True, return_counts=True)
            for address, repeats in zip(firsts[at].tolist(), times.tolist(), strict=True):
                self.count(footprint, address, repeats)
            columns.append([self.place(footprint, address) for address in firsts[:kept].tolist()])
        self.trace.sequence += [one for trip in zip(*columns, strict=True) for one in trip][:room]


class Recorder:
    """Arrays that it takes have one entry for each thread of the block."""

    def __init__(
        self, launch: Launch, lanes: int, regions: list[Region], *, must_align: bool = True
    ) -> None:
        self.launch, self.lanes, self.regions = launch, lanes, regions
        self.bugs = BugFinder(regions, lanes, must_align)
        self.cuts: list[CutLoop] = []
        self.notes: list[str] = []
        self.footprints: dict[tuple[bytes, bytes], Footprint] = {}
        self._tallies: dict[Site, _Tally] = {}
        self._trip: list[_Execution | None] | None = None

    def of(self, site: Site) -> SiteTrace:
        return self._tally(site).trace

    def reached(self, site: Site) -> bool:
        return site in self._tallies

    def footprint(self, addresses: Addresses, active: Lanes) -> tuple[Footprint, int]:
        """The shape of an execution that has an active thread, and that thread's address."""
        touched = addresses[active]
        key = (touched - touched[0]).tobytes(), active.tobytes()
        if key not in self.footprints:
            offsets = np.frombuffer(key[0], np.int64)
            self.footprints[key] = Footprint(np.flatnonzero(active), offsets)
        return self.footprints[key], int(touched[0])

    def add(
        self,
        site: Site,
        footprint: Footprint,
        first: int,
        drift: Addresses | None = None,
        certain: bool = True,
    ) -> None:
        """One execution. If it is not `certain` to happen, also call `unknown` with `placed`.

        After `begin_trips`, `drift` is how far it has moved on each trip.
        """
        if self._trip is not None:
            self._trip.append(_Execution(site, footprint, first, drift, certain))
            return
        tally = self._tally(site)
        tally.count(footprint, first, 1)
        if len(tally.trace.sequence) < limits.KEPT_EXECUTIONS:
            tally.trace.sequence.append(tally.place(footprint, first))
        if site.space == "shared":
            self.bugs.touch(site, footprint, first, certain)

    def rests(self, site: Site, names: Iterable[str], address_names: Iterable[str] = ()) -> None:
        trace = self.of(site)
        trace.addresses_rest_on = trace.addresses_rest_on.union(address_names)
        trace.rests_on = trace.rests_on.union(names, trace.addresses_rest_on)

    def unknown(self, site: Site, why: str, *, placed: bool = False) -> None:
        """`placed` says that every address that it may touch has been given to `add`."""
        trace = self.of(site)
        if trace.status == "counted":
            trace.status, trace.why = "unknown", why
        if not placed and site.space == "shared" and site.op not in ("load", "ldmatrix"):
            self.bugs.written_anywhere = True

    def not_modelled(self, site: Site, why: str) -> None:
        self.unknown(site, why)
        self.of(site).status = "not modelled"

    def barrier(self) -> None:
        """Every thread of the block that is still running has met."""
        if self._trip is None:
            self.bugs.barrier()
        else:
            self._trip.append(None)

    def other_synchronisation(self, what: str) -> None:
        """Threads order themselves by `what`, so no race is sought between the nearest barriers."""
        self.bugs.unordered = True
        self.note(f"Races were not looked for where threads synchronise by {what}.")

    def note(self, sentence: str) -> None:
        if sentence not in self.notes:
            self.notes.append(sentence)

    def begin_trips(self) -> None:
        """What follows is one trip of a loop that stands for many, until `end_trips`."""
        self._trip = []

    def end_trips(self, trips: int) -> None:
        trip, self._trip = self._trip or [], None
        if not trips:
            return
        by_site: dict[Site, list[_Execution]] = {}
        for execution in filter(None, trip):
            by_site.setdefault(execution.site, []).append(execution)
        for site, executions in by_site.items():
            self._tally(site).add_trips(executions, trips)
        shared = [step for step in trip if step is None or step.site.space == "shared"]
        drifts = [step.drift[:trips] for step in shared if step and step.drift is not None]
        for nth in range(_trips_that_show_all(drifts, trips)):
            for step in shared:
                if step is None:
                    self.bugs.barrier()
                else:
                    moved = 0 if step.drift is None else int(step.drift[nth])
                    self.bugs.touch(step.site, step.footprint, step.first + moved, step.certain)

    def finish(
        self, kernel: str, assumed: dict[str, int | float], skipped_on: Iterable[str] = ()
    ) -> Trace:
        """`assumed` may hold scalars that nothing rests on. `skipped_on` is as in `Trace`."""
        for tally in self._tallies.values():
            tally.trace.patterns = [
                self._pattern(footprint, first, repeats)
                for (footprint, _), (_, first, repeats) in tally.patterns.items()
            ]
        sites = sorted((t.trace for t in self._tallies.values()), key=lambda t: t.site.order)
        bugs = self.bugs.finish({trace.site: trace.rests_on for trace in sites})
        skipped = frozenset(skipped_on)
        used = skipped.union(*(trace.rests_on for trace in sites))
        assumed = {name: value for name, value in assumed.items() if name in used}
        notes = self.notes + self.bugs.notes
        ran = kernel, self.launch, self.lanes, sites, self.regions
        return Trace(*ran, assumed, bugs, self.cuts, notes, skipped)

    def _tally(self, site: Site) -> _Tally:
        if site not in self._tallies:
            self._tallies[site] = _Tally(SiteTrace(site))
        return self._tallies[site]

    def _pattern(self, footprint: Footprint, first: int, repeats: int) -> RequestPattern:
        shape = -(-self.launch.threads // self.lanes), self.lanes
        addresses, active = np.zeros(shape, np.int64), np.zeros(shape, np.bool_)
        addresses.reshape(-1)[footprint.threads] = footprint.offsets + first
        active.reshape(-1)[footprint.threads] = True
        return RequestPattern(addresses, active, repeats)


def _trips_that_show_all(drifts: list[Addresses], trips: int) -> int:
    """How many leading trips hold every pair of neighbours, and end as the last trip does."""
    table = np.array(drifts).reshape(len(drifts), trips)
    for cycle in range(1, min(trips, _LONGEST_CYCLE)):
        if np.array_equal(table[:, cycle:], table[:, :-cycle]):
            return cycle + 1 + (trips - cycle - 1) % cycle
    return trips
