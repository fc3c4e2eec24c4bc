"""The addresses of one line as a layout, which can be drawn, compared and asked like any other."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from tilescope import limits
from tilescope.analysis.memory.vectors import Instructions, address_layout
from tilescope.core.layout import Layout
from tilescope.jobs.kernel.ran import KernelRun
from tilescope.jobs.kernel.touches import in_order
from tilescope.kernels.trace import PERIOD, Addresses, Lanes, SiteTrace


def line_layout(run: KernelRun, traces: Sequence[SiteTrace]) -> Layout:
    """From (register, lane, warp) to bytes, where a register is one of a thread's executions."""
    every = (trace.execution(nth) for trace, nth in in_order(traces))
    kept = list(islice(every, limits.HELD_VALUES // traces[0].patterns[0].active.size))
    addresses, active = np.array([one[0] for one in kept]), np.array([one[1] for one in kept])
    notes = _from_array_starts(run, traces[0].site.space, addresses, active)
    if len(kept) < (executions := sum(trace.executions for trace in traces)):
        notes.append(f"it holds the first {len(kept):,} of {executions:,} executions")
    own = np.argsort(~active, axis=0, kind="stable")[: active.sum(axis=0).max()]
    registers, warps, lanes = own.shape
    addresses, active = (
        np.take_along_axis(table, own, 0).swapaxes(0, 1).reshape(-1, lanes)
        for table in (addresses, active)
    )
    width = traces[0].site.width
    found = Instructions(
        addresses, active, addresses, np.arange(warps).repeat(registers), width, width, ""
    )
    return replace(address_layout(found), target=run.target, notes=tuple(notes))


def _from_array_starts(
    run: KernelRun, space: str, addresses: Addresses, active: Lanes
) -> list[str]:
    """Arrays lie far apart while a kernel runs. Put them side by side, on the same banks."""
    regions = [region for region in run.trace.regions if region.space == space]
    touched, notes, free = addresses[active], [], 0
    starts = np.array([region.start for region in regions] or [0])
    ends = starts + [region.size or 0 for region in regions] if regions else starts
    nearest = np.maximum(starts[:, None] - touched, touched - ends[:, None] + 1).argmin(axis=0)
    for index in np.unique(nearest).tolist():
        own = nearest == index
        shift = free - min(starts[index], touched[own].min()) // PERIOD * PERIOD
        touched[own] += shift
        free = math.ceil((touched[own].max() + 1) / PERIOD) * PERIOD
        if regions:
            notes.append(
                f"{run.array_name(regions[index])} starts at byte {starts[index] + shift:,}"
            )
    addresses[active] = touched
    return notes
