"""What the instructions of one line cost, by the counters that tiles use."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from tilescope.analysis.memory.addresses import Holdings
from tilescope.analysis.memory.banks import BankCost, counted
from tilescope.analysis.memory.chips import op_named
from tilescope.analysis.memory.coalescing import Request, SectorCost, request_sectors
from tilescope.analysis.memory.vectors import Instructions
from tilescope.analysis.memory.wavefronts import distinct
from tilescope.core.dtypes import dtype_named
from tilescope.core.gpus import WIDTHS, Target
from tilescope.core.layout import offset_layout
from tilescope.errors import CannotTell
from tilescope.ir.evaluate import Array
from tilescope.kernels.trace import RequestPattern, SiteTrace

_BYTE = dtype_named("u8")
_NO_TILE = offset_layout((), 0)
_AS_COMPILED = "it is the width of the compiled instruction"
_FUSED_PAIR = re.compile(r"ds_read2\w*_b64")


class SiteCost(NamedTuple):
    trace: SiteTrace
    counts: BankCost | SectorCost
    worst: RequestPattern
    """The execution that holds the counts' example."""


class _Requests(NamedTuple):
    """The different requests of a site. Arrays have a row for each."""

    addresses: Array
    active: Array
    repeats: Array
    patterns: Array
    warps: Array


def _requests(trace: SiteTrace) -> _Requests:
    active = np.array([pattern.active for pattern in trace.patterns])
    patterns, warps = busy = np.nonzero(active.any(axis=2))
    addresses = np.array([pattern.addresses for pattern in trace.patterns])[busy]
    repeats = np.array([pattern.repeats for pattern in trace.patterns], np.int64)[patterns]
    return _Requests(addresses, active[busy], repeats, patterns, warps)


def site_cost(trace: SiteTrace, target: Target) -> SiteCost:
    """Raises `CannotTell` where the chip has no rule for what the site does."""
    requests = _requests(trace)
    counts, worst = (_banks if trace.site.space == "shared" else _sectors)(trace, requests, target)
    return SiteCost(trace, counts, trace.patterns[requests.patterns[worst]])


def _banks(trace: SiteTrace, requests: _Requests, target: Target) -> tuple[BankCost, int]:
    site, (addresses, active, repeats, _, warps) = trace.site, requests
    if addresses.shape[1] != target.warp_size:
        raise CannotTell(f"there is no model of {target.name} in wave{addresses.shape[1]} mode")
    if site.width not in WIDTHS:
        raise CannotTell(f"no bank rule is known for {site.width} bytes a lane")
    if (addresses % site.width).any():
        raise CannotTell(f"an address is no multiple of {site.width}, and that has no bank rule")
    if site.op == "atomic" and (distinct(addresses, active) < active.sum(axis=1)).any():
        raise CannotTell("lanes of one warp update one address, and how they queue has no model")
    if target.fused_loads and _FUSED_PAIR.match(site.instruction):
        target = target._replace(loads=(target.fused_loads,) * len(target.loads))
    op = op_named("store" if site.op == "atomic" else site.op)
    if not target.supports(op):
        raise CannotTell(f"{target.name} has no {op}")
    points = np.arange(addresses.size).reshape(addresses.shape)
    held = Holdings(_NO_TILE, (addresses,), active, (len(warps), target.warp_size, 1))
    found = Instructions(addresses, active, points, warps, site.width, site.width, _AS_COMPILED)
    once = counted(held, None, found, _BYTE, op, target)
    groups = once.workings.passes.by_group
    counts = replace(
        once,
        wavefronts=int(groups.sum(axis=1) @ repeats),
        ideal=int(np.count_nonzero(groups, axis=1) @ repeats),
        instructions=int(repeats.sum()),
        notes=("an atomic meets the banks as a store does",) * (site.op == "atomic"),
    )
    return counts, int(groups.max(axis=1).argmax())


def _sectors(trace: SiteTrace, requests: _Requests, target: Target) -> tuple[SectorCost, int]:
    width, (addresses, active, repeats, _, warps) = trace.site.width, requests
    touched, ideal = request_sectors(addresses, active, width)
    worst = int((touched - ideal).argmax())
    pairs = zip(addresses[worst].tolist(), active[worst], strict=True)
    lanes = tuple(address if busy else None for address, busy in pairs)
    example = Request(int(warps[worst]), lanes, int(touched[worst]), int(ideal[worst]))
    totals = int(touched @ repeats), int(ideal @ repeats), int(repeats.sum())
    return SectorCost(width, width, *totals, _BYTE, target, _AS_COMPILED, example, ()), worst


def total(costs: Sequence[SiteCost]) -> SiteCost:
    """The worst of some sites of one kind, with the counts of them all."""
    worst = max(costs, key=_gravity)
    counts = worst.counts
    sums = {
        name: sum(getattr(cost.counts, name) for cost in costs)
        for name in ("wavefronts" if isinstance(counts, BankCost) else "sectors", "ideal")
    }
    sums["instructions"] = sum(cost.counts.instructions for cost in costs)
    assumed = tuple(dict.fromkeys(text for cost in costs for text in cost.counts.assumptions))
    notes = {"notes": assumed} if isinstance(counts, BankCost) else {}
    changes: dict[str, Any] = {**sums, **notes}
    return worst._replace(counts=replace(counts, **changes))


def _gravity(cost: SiteCost) -> int:
    counts = cost.counts
    return (
        counts.ways
        if isinstance(counts, BankCost)
        else counts.example.sectors - counts.example.ideal
    )
