"""Why a line has a conflict or wastes sectors, in the words of its source."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from tilescope.analysis.memory.banks import BankCost
from tilescope.analysis.memory.coalescing import SECTOR_BYTES, Request, SectorCost
from tilescope.analysis.memory.reasons import Lane, numbered
from tilescope.core.gpus import BANK_BYTES, MATRIX_OPS
from tilescope.jobs.kernel.ran import KernelRun
from tilescope.kernels.trace import RequestPattern, Site


def bank_reason(run: KernelRun, site: Site, cost: BankCost) -> str:
    group, span = cost.example, cost.rule.banks * BANK_BYTES
    if not group.lanes:
        return f"{cost.ways}-way"
    first, names = group.warp * run.trace.lanes, run.axis_names(run.place(site))
    threads = np.array([first + lane.lane for lane in group.lanes])
    indices = np.unravel_index(threads, run.trace.launch.block[::-1])[::-1]
    places = list(zip(*(axis.tolist() for axis in indices), strict=True))
    if cause := _lost_bits(dict(zip(places, group.lanes, strict=True)), names):
        return f"{cost.ways}-way: {cause}"
    lanes = group.busiest
    one, other = lanes[0], next(lane for lane in lanes if lane.turn)
    who = numbered("lane", (lane.lane for lane in lanes))
    who += f" of warp {group.warp}" * bool(group.warp)
    what = "rows at " * (site.op in MATRIX_OPS)
    return (
        f"{cost.ways}-way: {who} {'both' if len(lanes) == 2 else 'all'} hit "
        f"{numbered('bank', one.banks)}; {what}{run.element('shared', one.address)} and "
        f"{run.element('shared', other.address)} are a multiple of {span} bytes apart"
    )


def _lost_bits(lanes: dict[tuple[int, ...], Lane], names: Sequence[str]) -> str:
    """The bits of the thread index that always change the word, and never its bank."""
    causes = []
    for axis, name in enumerate(names):
        lost, kept, steps = [], [], set()
        for bit in range(10):
            pairs = [
                (lane, lanes[other])
                for place, lane in lanes.items()
                if not place[axis] >> bit & 1
                and (other := (*place[:axis], place[axis] | 1 << bit, *place[axis + 1 :])) in lanes
            ]
            steps |= {(b.address - a.address) / (1 << bit) for a, b in pairs}
            if pairs and all(a.banks == b.banks and a.turn != b.turn for a, b in pairs):
                lost.append(bit)
            elif any(a.banks != b.banks for a, b in pairs):
                kept.append(bit)
        if lost and not kept:
            causes.append(f"no bit of {name} reaches the bank bits")
        elif lost:
            whose = f"{name} steps {abs(steps.pop()):,.0f} bytes, so its" if len(steps) == 1 else ""
            bits = (
                f"{whose} {numbered('bit', lost)}"
                if whose
                else f"{numbered('bit', lost)} of {name}"
            )
            causes.append(f"{bits} {'does' if len(lost) == 1 else 'do'} not reach the bank bits")
    return ", and ".join(causes)


def sector_reason(run: KernelRun, site: Site, cost: SectorCost, pattern: RequestPattern) -> str:
    """`pattern` holds the cost's example."""
    names, steps = run.axis_names(run.place(site)), _steps(run, pattern)
    verdict = f"{cost.sectors / cost.ideal:.3g}x the sectors"
    region = run.trace.region_of("global", int(pattern.addresses[pattern.active][0]))
    array = f" of {run.array_name(region)}" if region else ""
    step = steps[0]
    if step and step > site.width and site.width in steps:
        walk = f"{names[0]} walks rows {step:,} bytes apart"
        return f"{verdict}: {walk}; {names[steps.index(site.width)]} is the contiguous one"
    return f"{verdict}: {_runs(cost.example, site.width, names[0], array) or cost.reason}"


def _runs(request: Request, width: int, name: str, array: str) -> str:
    """For a warp that takes equal runs of bytes, most of them one distance apart."""
    starts = np.array(list(dict.fromkeys(a for a in request.addresses if a is not None)))
    gaps = np.abs(np.diff(starts))
    firsts = np.flatnonzero([True, *(gaps != width)])
    lengths = set(np.diff([*firsts, len(starts)]).tolist())
    jumps = Counter(np.abs(np.diff(starts[firsts])).tolist())
    if not jumps:
        into = int(starts.min()) % SECTOR_BYTES
        return f"the warp's bytes{array} are contiguous, but start {into} bytes into a sector"
    ((jump, times),), length = jumps.most_common(1), lengths.pop()
    if lengths or 2 * times <= jumps.total():
        return ""
    if length == 1:
        return f"{name} steps {jump:,} bytes{array}, and a thread takes only {width}"
    taken = f"{length} neighbouring threads take only {length * width:,} bytes{array}"
    into = int(max(np.minimum.reduceat(starts, firsts) % SECTOR_BYTES))
    taken += f", from up to {into} bytes into a sector" * bool(into)
    return f"{taken}, and then {name} moves to a row {jump:,} bytes on"


def _steps(run: KernelRun, pattern: RequestPattern) -> list[int | None]:
    """For x, y and z: the bytes from a thread to the next, if the whole block agrees."""
    addresses = run.by_thread(pattern.addresses)
    active = run.by_thread(pattern.active.astype(np.int64))
    steps: list[int | None] = []
    for axis in (2, 1, 0):
        both = np.delete(active, 0, axis) & np.delete(active, -1, axis)
        found = set(np.diff(addresses, axis=axis)[both == 1].tolist())
        steps.append(abs(found.pop()) if len(found) == 1 else None)
    return steps
