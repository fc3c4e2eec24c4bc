"""Finds out-of-bounds, misaligned, unwritten and racing accesses to shared memory.

Accesses are gathered from one barrier to the next and judged together, so the order in which the
machine ran the warps does not matter, and a stretch that repeats is judged once.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from tilescope import limits
from tilescope.kernels.trace import (
    Addresses,
    BugKind,
    Lanes,
    Region,
    SharedBug,
    Site,
    nearest_region,
)
from tilescope.wording import counted

_READS = ("load", "ldmatrix")
_NOBODY = np.iinfo(np.int32).max


class Footprint:
    """The active threads of an execution, and their addresses from the first one's."""

    def __init__(self, threads: Addresses, offsets: Addresses) -> None:
        self.threads, self.offsets = threads, offsets


class SharedCells:
    """Numbers the bytes of all shared regions from 0, with no gaps."""

    def __init__(self, regions: list[Region]) -> None:
        shared = sorted((r.start, r.size) for r in regions if r.space == "shared") or [(0, 0)]
        most = limits.SHARED_BYTES
        self._starts = np.array([start for start, _ in shared])
        self._sizes = np.array([most if size is None else min(size, most) for _, size in shared])
        self._firsts = np.cumsum(self._sizes) - self._sizes
        self.count = int(self._sizes.sum())

    def find(self, addresses: Addresses, width: int) -> tuple[Addresses, Lanes]:
        """The cell of each address, and whether all `width` bytes lie in one region."""
        index = np.searchsorted(self._starts, addresses, "right") - 1
        offsets = addresses - self._starts[index]
        inside = (offsets >= 0) & (offsets <= self._sizes[index] - width)
        return self._firsts[index] + offsets, inside


class _Touch(NamedTuple):
    site: Site
    certain: bool
    threads: Addresses
    addresses: Addresses
    cells: Addresses
    """Shaped (bytes, threads)."""


class BugFinder:
    def __init__(self, regions: list[Region], lanes: int, must_align: bool) -> None:
        self._regions, self._lanes, self._must_align = regions, lanes, must_align
        self.written_anywhere = False
        """Something has written where we cannot see."""
        self.unordered = False
        """Since the last barrier, threads have synchronised in a way that is not modelled."""
        self.stores_rest_on: set[str] = set()
        """Assumed scalars that decide whether some store that never ran would."""
        self.barriers_rest_on: set[str] = set()
        self.notes: list[str] = []
        self._cells = SharedCells(regions)
        self._written = np.zeros(self._cells.count, np.bool_)
        self._stretch: dict[tuple[Site, Footprint, int, bool], None] = {}
        self._judged: set[int] = set()
        self._found: dict[tuple[BugKind, Site], SharedBug] = {}
        self._work = 0

    def touch(self, site: Site, footprint: Footprint, first: int, certain: bool) -> None:
        if self._work + len(self._stretch) < limits.JUDGED_ACCESSES:
            self._stretch[site, footprint, first, certain] = None
        elif not self.notes:
            self.written_anywhere = True
            many = counted(limits.JUDGED_ACCESSES, "different shared access")
            self.notes.append(f"Bugs were looked for in the first {many} only.")

    def written_unseen(self, addresses: Addresses, width: int) -> None:
        """The chip writes these bytes, and no thread does."""
        cells, inside = self._cells.find(addresses, width)
        self._written[cells[inside] + np.arange(width)[:, None]] = True

    def barrier(self) -> None:
        stretch, unordered = tuple(self._stretch), self.unordered
        self._stretch, self.unordered = {}, False
        if stretch and (key := hash((stretch, unordered))) not in self._judged:
            self._judged.add(key)
            self._work += len(stretch)
            self._judge([self._in_bounds(*touch) for touch in stretch], unordered)

    def finish(self, rests_on: Mapping[Site, frozenset[str]]) -> list[SharedBug]:
        """The bugs that hold whatever the assumed scalars are."""
        self.barrier()
        stores = (s for s in rests_on if s.space == "shared" and s.op not in _READS)
        also = {
            "uninitialized": self.stores_rest_on.union(*(rests_on[site] for site in stores)),
            "race": self.barriers_rest_on,
        }
        bugs: list[SharedBug] = []
        doubts: set[str] = set()
        for bug in self._found.values():
            names = rests_on[bug.site].union(
                rests_on[bug.other or bug.site], also.get(bug.kind, ())
            )
            doubts |= names
            if not names:
                bugs.append(bug)
        if doubts:
            wanted = ", ".join(sorted(doubts))
            self.notes.append(f"Bugs that rest on assumed values are not reported: give {wanted}.")
        return sorted(bugs, key=lambda bug: bug.site.order)

    def _in_bounds(self, site: Site, footprint: Footprint, first: int, certain: bool) -> _Touch:
        """The part of an access that lies in its array. Reports the rest, and bad alignment."""
        addresses = footprint.offsets + first
        cells, inside = self._cells.find(addresses, site.width)
        touch = _Touch(site, certain, footprint.threads, addresses, cells)
        if self._must_align and (addresses & site.width - 1).any():
            wrong = addresses & site.width - 1 != 0
            self._report("misaligned", touch, wrong, f", which is not a multiple of {site.width}")
        if not inside.all():
            region = nearest_region(self._regions, "shared", int(addresses[inside.argmin()]))
            size = f", which has {counted(region.size, 'byte')}" if region and region.size else ""
            self._report("out-of-bounds", touch, ~inside, size or ", which lies outside it")
            touch = _Touch(site, certain, touch.threads[inside], addresses[inside], cells[inside])
        return touch._replace(cells=touch.cells + np.arange(site.width)[:, None])

    def _judge(self, touches: list[_Touch], unordered: bool) -> None:
        writes = [touch for touch in touches if touch.site.op not in _READS]
        for touch in writes:
            if unordered or not touch.certain:
                self._written[touch.cells] = True
        writes = [] if unordered else [touch for touch in writes if touch.certain]
        writers = self._writers(writes)
        only_atomics = all(touch.site.op == "atomic" for touch in writes)
        raced = False
        for touch in filter(lambda touch: touch.certain, touches):
            reads = touch.site.op in _READS
            if reads or (touch.site.op == "atomic" and only_atomics):
                racing = reads and self._race(touch, writes, writers)
                raced |= racing
                if not racing and not self.written_anywhere:
                    unwritten = ~np.logical_or.reduce(self._written[touch.cells])
                    self._report("uninitialized", touch, unwritten, ", which nothing has written")
            if not reads:
                self._written[touch.cells] = True
        for touch in writes:
            if not raced and touch.site.op != "atomic":
                self._race(touch, writes, writers)

    def _writers(self, writes: list[_Touch]) -> list[Addresses]:
        """For each byte the lowest and the highest thread that writes it, with which write."""
        if not writes:
            return []
        lowest, highest = np.full(self._cells.count, _NOBODY), np.full(self._cells.count, -1)
        for index, touch in enumerate(writes):
            who = np.tile(touch.threads * len(writes) + index, touch.site.width)
            np.minimum.at(lowest, touch.cells.ravel(), who)
            np.maximum.at(highest, touch.cells.ravel(), who)
        lowest[highest < 0] = -1
        return [lowest] if np.array_equal(lowest, highest) else [lowest, highest]

    def _race(self, touch: _Touch, writes: list[_Touch], writers: list[Addresses]) -> bool:
        """Whether another warp writes what `touch` touches."""
        for table in writers:
            who = table[touch.cells]
            if who.max(initial=-1) < 0:
                return False
            clash = (who >= 0) & (
                who // (len(writes) * self._lanes) != touch.threads // self._lanes
            )
            if touch.site.op not in _READS and clash.any():
                # Warps that hold copies of one value store it to one place, from one line.
                apart = np.array([_line(write.site) != _line(touch.site) for write in writes])
                clash &= apart[who % len(writes)]
            if clash.any():
                thread, index = divmod(int(who.T[clash.T][0]), len(writes))
                ending = f", which thread {thread} of another warp writes with no barrier between"
                self._report("race", touch, clash.any(axis=0), ending, writes[index].site)
                return True
        return False

    def _report(
        self, kind: BugKind, touch: _Touch, wrong: Lanes, ending: str, other: Site | None = None
    ) -> None:
        site = touch.site
        if not touch.certain or (kind, site) in self._found or not wrong.any():
            return
        if other and (mirror := self._found.get((kind, other))) and mirror.other is site:
            return
        threads, address = touch.threads[wrong].tolist(), int(touch.addresses[wrong][0])
        region = nearest_region(self._regions, "shared", address)
        place = f"byte {address - region.start} of {region.name}" if region else f"byte {address}"
        verb = "reads" if site.op in _READS else "updates" if site.op == "atomic" else "writes"
        message = f"thread {threads[0]} {verb} {counted(site.width, 'byte')} at {place}{ending}"
        if len(threads) > 1:
            message += f" (and so for {counted(len(threads) - 1, 'more thread')})"
        self._found[kind, site] = SharedBug(kind, site, message, tuple(threads), address, other)


def _line(site: Site) -> tuple[tuple[str, int], ...]:
    return tuple((frame.file, frame.line) for frame in site.frames)
