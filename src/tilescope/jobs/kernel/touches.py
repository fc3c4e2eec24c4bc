"""Which lane touches which element of which array, in each request of a counted line."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tilescope.analysis.memory.banks import BankCost
from tilescope.analysis.memory.coalescing import SectorCost
from tilescope.jobs.kernel.accesses import KernelAccess
from tilescope.jobs.kernel.costs import site_cost
from tilescope.jobs.kernel.ran import KernelRun
from tilescope.kernels.trace import Addresses, Lanes, RequestPattern, SiteTrace


class LaneTouch(NamedTuple):
    lane: int
    thread: tuple[int, int, int]
    """Its threadIdx."""
    array: str
    """Empty if the address lies in none that is known."""
    byte: int
    """From the start of the array. The access's `width` bytes begin here."""
    indices: tuple[int, ...] | None
    """Of the first element, where the array's shape is known."""
    element: str
    """Such as `tile[3][5]`, or `byte 404 of smem`."""


class LineRequest(NamedTuple):
    """One warp's part in one execution of a line."""

    run: KernelRun
    trace: SiteTrace
    execution: int
    warp: int
    addresses: Addresses
    active: Lanes

    def touches(self) -> list[LaneTouch]:
        """Of the active lanes."""
        return [self.touch(lane) for lane in np.flatnonzero(self.active).tolist()]

    def touch(self, lane: int) -> LaneTouch:
        run, space, address = self.run, self.trace.site.space, int(self.addresses[lane])
        width, height, _ = run.trace.launch.block
        rest, x = divmod(self.warp * run.trace.lanes + lane, width)
        region = run.trace.region_of(space, address)
        array, start = (run.array_name(region), region.start) if region else ("", 0)
        byte, declared, indices = address - start, run.declaration(region), None
        if declared and declared.shape and declared.element_bytes:
            number = byte // declared.element_bytes
            if 0 <= number < np.prod(declared.shape):
                indices = tuple(map(int, np.unravel_index(number, declared.shape)))
        thread = x, rest % height, rest // height
        return LaneTouch(lane, thread, array, byte, indices, run.element(space, address))

    def counts(self) -> BankCost | SectorCost:
        """Of this request alone. `jobs.check.scenes.cost_scene` draws it."""
        addresses = np.zeros((self.warp + 1, len(self.active)), np.int64)
        active = np.zeros(addresses.shape, np.bool_)
        addresses[-1], active[-1] = self.addresses, self.active
        alone = replace(self.trace, patterns=[RequestPattern(addresses, active, 1)])
        return site_cost(alone, self.run.target).counts


def in_order(traces: Sequence[SiteTrace]) -> Iterator[tuple[SiteTrace, int]]:
    """The executions whose order was kept, as an instruction and a place in its `sequence`."""
    trips = range(max(len(trace.sequence) for trace in traces))
    return ((trace, nth) for nth in trips for trace in traces if nth < len(trace.sequence))


def requests_of(access: KernelAccess) -> Iterator[LineRequest]:
    """In the order in which they run. `left_out` says whether a long loop has more."""
    for execution, (trace, nth) in enumerate(in_order(access.traces)):
        addresses, active = trace.execution(nth)
        for warp in np.flatnonzero(active.any(axis=1)).tolist():
            yield LineRequest(access.run, trace, execution, warp, addresses[warp], active[warp])


def left_out(access: KernelAccess) -> int:
    """Executions that were counted, but whose addresses were not kept."""
    return sum(trace.executions - len(trace.sequence) for trace in access.traces)
