"""The requests of one line, a window of executions at a time, each with its picture."""

from bisect import bisect_right
from functools import cached_property
from itertools import accumulate

import numpy as np

from tilescope.analysis.memory.banks import BankCost
from tilescope.analysis.memory.coalescing import SECTOR_BYTES, require_sectors
from tilescope.errors import CannotTell
from tilescope.jobs.draw.requests import touched_arrays
from tilescope.jobs.kernel.accesses import KernelAccess
from tilescope.jobs.kernel.costs import site_cost, total
from tilescope.jobs.kernel.touches import LineRequest, in_order, left_out
from tilescope.kernels.trace import PERIOD
from tilescope.render.scene import Page
from tilescope.workbench.banks import instruction_json
from tilescope.workbench.page_data import page_json
from tilescope.workbench.sources import Json

_WINDOW_LANES, _WINDOW_BYTES = 1 << 13, 1 << 15
"""The most that the executions of one picture move, unless a single one moves more."""


class LineSteps:
    def __init__(self, access: KernelAccess) -> None:
        self.access, traces = access, access.traces
        self.executions = list(in_order(traces)) if access.width else []
        warps = {p: int(p.active.any(axis=1).sum()) for t in traces for p in t.patterns}
        counts = (warps[trace.patterns[trace.sequence[nth][0]]] for trace, nth in self.executions)
        self.before = [0, *accumulate(counts)]
        """The number of requests before each execution."""
        lanes = min(_WINDOW_LANES, _WINDOW_BYTES // max(access.width, 1))
        self.window = max(lanes // access.run.trace.launch.threads, 1)
        self.starts = self.before[: -1 : self.window]

    @cached_property
    def worst(self) -> int:
        """The request that the terminal's reason is about."""
        access = self.access
        if not (access.counts and access.counts.excess):
            return 0
        trace, counts, pattern = total([site_cost(t, access.run.target) for t in access.traces])
        for number, (own, nth) in enumerate(self.executions):
            if own is trace and own.patterns[own.sequence[nth][0]] is pattern:
                return self.before[number] + int(pattern.active[: counts.example.warp].any(1).sum())
        return 0

    @property
    def worst_window(self) -> int:
        return bisect_right(self.starts, self.worst) - 1

    def outline(self) -> Json:
        return {
            "requests": self.before[-1],
            "starts": self.starts,
            "worst": self.worst if self.starts else None,
            "width": self.access.width,
        }

    def picture(self, window: int) -> Json:
        first = window * self.window
        executions = range(first, min(first + self.window, len(self.executions)))
        requests = [request for number in executions for request in self._requests(number)]
        patterns: dict[tuple[bytes, bytes], tuple[int, Json]] = {}
        steps = []
        for request in requests:
            # Requests that lie a multiple of the period apart cost the same.
            base = request.addresses[request.active][0] // PERIOD * PERIOD
            near = request._replace(addresses=(request.addresses - base) * request.active)
            if (key := (near.addresses.tobytes(), near.active.tobytes())) not in patterns:
                patterns[key] = len(patterns), self._pattern(near)
            ends = np.flatnonzero(request.active).tolist()
            named = [(n, request.touch(n).element) for n in sorted({*ends[:2], ends[-1]})]
            steps.append([request.execution - first, request.warp, patterns[key][0], named])
        kinds = [pattern for _, pattern in patterns.values()]
        page = self._page(requests, kinds[0].get("banks"))
        return {"page": page, "steps": steps, "patterns": kinds}

    def _page(self, requests: list[LineRequest], banks: int | None) -> Json:
        access, first, last = self.access, requests[0].execution, requests[-1].execution
        every = len(self.executions) + left_out(access)
        is_whole = last + 1 - first == every and access.status != "unknown"
        arrays = touched_arrays(access, requests, banks, is_whole)
        page = page_json(Page(tuple(array.scene for array in arrays)))
        page |= {"title": f"Line {access.line}: {access.name}", "subtitle": "a cell shows its lane"}
        if not is_whole:
            drawn = f"executions {first:,} to {last:,} of {every:,}"
            drawn += " known" * (access.status == "unknown")
            page["subtitle"] = f"{drawn}; {page['subtitle']}"
            page["drawn"] = f"Only {drawn} were searched."
        for scene, array in zip(page["scenes"], arrays, strict=True):
            spelled = {"name": array.name, "size": array.element_bytes, "shape": array.shape}
            scene["spaces"]["array"] = spelled | {"width": access.width}
        return page

    def _requests(self, number: int) -> list[LineRequest]:
        trace, nth = self.executions[number]
        addresses, active = trace.execution(nth)
        return [
            LineRequest(self.access.run, trace, number, warp, addresses[warp], active[warp])
            for warp in np.flatnonzero(active.any(axis=1)).tolist()
        ]

    def _pattern(self, request: LineRequest) -> Json:
        lanes = np.flatnonzero(request.active).tolist()
        if self.access.status == "not modelled" or request.trace.status == "not modelled":
            return {"lanes": lanes}
        try:
            if self.access.space == "global":
                require_sectors(request.run.target)
            counts = request.counts()
        except CannotTell:  # The line is unknown, which hid that the chip has no rule for it.
            return {"lanes": lanes}
        costs = {"lanes": lanes, "cost": counts.ideal + counts.excess, "ideal": counts.ideal}
        if isinstance(counts, BankCost):
            return costs | instruction_json(counts, 0) | {"banks": counts.rule.banks}
        sectors, within = np.divmod(request.addresses[request.active], SECTOR_BYTES)
        order = np.unique(sectors, return_inverse=True)[1]
        return costs | {"bytes": (order * SECTOR_BYTES + within).tolist()}
