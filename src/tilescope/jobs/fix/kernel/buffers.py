"""Every access that a kernel made to shared memory, gathered by the array that it touches."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tilescope.analysis.fix.arrays import Recorded
from tilescope.analysis.memory.chips import op_named
from tilescope.core.gpus import WIDEST_BYTES
from tilescope.jobs.fix.kernel.answer import LineCount
from tilescope.jobs.kernel.accesses import KernelAccess
from tilescope.jobs.kernel.costs import site_cost
from tilescope.jobs.kernel.merging import merged
from tilescope.jobs.kernel.outcome import CheckedKernel
from tilescope.jobs.kernel.ran import KernelRun
from tilescope.kernels.compiled import SharedDeclaration
from tilescope.kernels.trace import PERIOD, Addresses, Lanes, Region, RequestPattern, SiteTrace

Move = Callable[[Addresses], Addresses]
"""From the bytes of an array to where a change puts them."""

_MOST_PARTS = 8


@dataclass(frozen=True, eq=False)
class SharedBuffer:
    """A declared array, or a stretch of memory that no line shares with another."""

    kernel: CheckedKernel
    region: Region
    start: int
    size: int
    declaration: SharedDeclaration | None
    """Only if its shape is known."""
    traces: Sequence[SiteTrace]
    """As the PTX or assembly has them, with a pattern for each different execution."""

    @property
    def name(self) -> str:
        if self.declaration:
            return self.declaration.name
        whole, first = self.kernel.run.array_name(self.region), self.start - self.region.start
        is_whole = not first and self.size == self.region.size
        return whole if is_whole else f"bytes {first:,} to {first + self.size - 1:,} of {whole}"

    @cached_property
    def counted(self) -> list[SiteTrace]:
        """As ptxas leaves them."""
        orders = {trace.site.order for trace in self.traces}
        accesses = (a for a in self.kernel.accesses if a.space == "shared" and a.counts)
        return [t for access in accesses for t in access.traces if t.site.order in orders]

    @cached_property
    def lines(self) -> tuple[LineCount, ...]:
        return line_counts(self.kernel.run, self.counted)

    @property
    def conflicts(self) -> bool:
        return any(line.wavefronts > line.ideal for line in self.lines)

    @cached_property
    def is_merged(self) -> bool:
        own = {trace.site for trace in self.traces}
        return any(trace.site not in own for trace in self.counted)

    @property
    def is_overrun(self) -> bool:
        """Some address lies outside it, and in no other array."""
        run, end = self.kernel.run.trace, self.start + self.size
        ends = {a for t in self.traces for a in _extent(t) if not self.start <= a <= end}
        return any(run.region_of("shared", address) == self.region for address in ends)

    @property
    def is_sampled(self) -> bool:
        """A loop was too long for all its addresses to be kept."""
        return any(len(trace.sequence) < trace.executions for trace in self.traces)

    def _own(self, addresses: Addresses, active: Lanes) -> tuple[Addresses, Lanes]:
        """Bytes from its start, and the lanes that touch it."""
        inside = active & (addresses >= self.start) & (addresses < self.start + self.size)
        return np.where(inside, addresses - self.start, 0), inside

    def recorded(self, merging: bool = True, splitting: bool = True) -> list[Recorded]:
        """With `splitting`, what ptxas merged may come apart. Without `merging`, it all has."""
        written = {trace.site.order: trace.site.width for trace in self.traces}
        traces = list(map(_spread, self.counted)) if merging else self._counted_as_written
        kinds: dict[tuple[str, int, int], list[RequestPattern]] = defaultdict(list)
        for trace in traces:
            site = trace.site
            op = "store" if site.op == "atomic" else site.op
            kinds[op, site.width, written[site.order] if splitting else site.width] += (
                trace.patterns
            )
        found = []
        for (op, width, whole), patterns in kinds.items():
            tables = zip(*((p.addresses, p.active) for p in patterns), strict=True)
            addresses, active = self._own(*map(np.concatenate, tables))
            repeats = np.repeat([p.repeats for p in patterns], len(patterns[0].active))
            busy = active.any(axis=1)
            rows = np.where(active, addresses, -1)[busy]
            rows, which = np.unique(rows, axis=0, return_inverse=True)
            times = np.bincount(which.ravel(), repeats[busy]).astype(np.int64)
            found.append(Recorded(op_named(op), width, whole, rows.clip(0), rows >= 0, times))
        return found

    @cached_property
    def _counted_as_written(self) -> list[SiteTrace]:
        left = (a for a in self.kernel.accesses if not a.counts)
        uncounted = {trace.site.order for access in left for trace in access.traces}
        return [trace for trace in self.traces if trace.site.order not in uncounted]

    def predicted(self, move: Move, merging: bool = True) -> tuple[LineCount, ...]:
        """The counts if only the addresses change. What stays whole and aligned stays merged."""

        def moved(pattern: RequestPattern) -> RequestPattern:
            own, inside = self._own(pattern.addresses, pattern.active)
            return replace(
                pattern, addresses=np.where(inside, self.start + move(own), pattern.addresses)
            )

        run = self.kernel.run
        traces = [
            replace(t, patterns=list(map(moved, t.patterns))) for t in self._counted_as_written
        ]
        if merging and self.is_merged:
            orders = {trace.site.order for trace in traces}
            others = [t for t in run.trace.sites if t.site.order not in orders]
            joined = merged([*traces, *others], run.entry.sass).sites
            traces = [t for t in joined if t.site.order in orders and t.site.space == "shared"]
        return line_counts(run, traces)

    def footprint(self, unit: int, move: Move = np.asarray) -> Addresses:
        """Each (unit, thread, direction) that occurs, as one number."""
        found = [np.zeros(0, np.int64)]
        for trace in self.traces:
            stores = trace.site.op not in ("load", "ldmatrix")
            tables = np.array([[p.addresses, p.active] for p in trace.patterns])
            own, inside = self._own(tables[:, 0], tables[:, 1] != 0)
            threads = np.flatnonzero(inside) % inside[0].size
            units = move(own[inside][:, None] + np.arange(0, trace.site.width, unit)) // unit
            found.append(np.unique((units * inside[0].size + threads[:, None]) * 2 + stores))
        return np.unique(np.concatenate(found))

    def uncounted(self) -> Iterator[KernelAccess]:
        """A line with no addresses may touch any array, unless it names only others."""
        run, orders = self.kernel.run, {trace.site.order for trace in self.traces}
        for access in self.kernel.accesses:
            if access.space != "shared" or access.counts:
                continue
            named = _named_on(run, access.traces[0])
            placed = all(t.patterns and t.status != "unknown" for t in access.traces)
            elsewhere = placed or (self.declaration and named and self.declaration not in named)
            if not elsewhere or any(trace.site.order in orders for trace in access.traces):
                yield access

    @property
    def has_described_layout(self) -> bool:
        """It may be used by an instruction with no addresses by lane, such as TMA or wmma."""
        return any(not (a.undecided or a.traces[0].patterns) for a in self.uncounted())


def line_counts(run: KernelRun, traces: Iterable[SiteTrace]) -> tuple[LineCount, ...]:
    by_line: dict[tuple[str, int, str], list[SiteTrace]] = defaultdict(list)
    for trace in traces:
        place = run.place(trace.site)
        by_line[place.file, place.line, trace.site.op].append(trace)
    found = []
    for key, own in sorted(by_line.items()):
        costs = [site_cost(trace, run.target).counts for trace in own]
        ideal, widths = sum(c.ideal for c in costs), tuple(sorted({c.width for c in costs}))
        found.append(LineCount(*key, widths, ideal + sum(c.excess for c in costs), ideal))
    return tuple(found)


def _spread(trace: SiteTrace) -> SiteTrace:
    """A pattern stands for all its shifts by whole periods, which a change moves differently.

    Past the executions that were kept, a loop is taken to go on as it began.
    """
    shifts: dict[int, Counter[int]] = defaultdict(Counter)
    for index, shift in trace.sequence:
        shifts[index][shift] += 1
    patterns = []
    for index, pattern in enumerate(trace.patterns):
        seen = shifts[index] or Counter([0])
        kept, before = seen.total(), 0
        for shift, times in seen.items():
            share = (before + times) * pattern.repeats // kept - before * pattern.repeats // kept
            addresses = pattern.addresses + shift * pattern.active
            patterns.append(RequestPattern(addresses, pattern.active, share))
            before += times
    return replace(trace, patterns=patterns)


def _extent(trace: SiteTrace) -> tuple[int, int]:
    touched = np.concatenate([pattern.addresses[pattern.active] for pattern in trace.patterns])
    return int(touched.min()), int(touched.max()) + trace.site.width


def _named_on(run: KernelRun, trace: SiteTrace) -> list[SharedDeclaration]:
    texts = map(run.text, run.chain(trace.site.frames, trace.site.text_line))
    words = set(re.findall(r"(?<![\w.])\w+", " ".join(texts)))
    return [declared for declared in run.entry.shared if declared.name in words]


def _bytes_of(declared: SharedDeclaration | None) -> int | None:
    """None unless it is an array of elements that one access can move."""
    if declared and declared.shape and 0 < (declared.element_bytes or 0) <= WIDEST_BYTES:
        return math.prod(declared.shape) * (declared.element_bytes or 0)
    return None


def buffers_of(kernel: CheckedKernel) -> list[SharedBuffer]:
    run, by_region = kernel.run, defaultdict[Region, list[SiteTrace]](list)
    for trace in run.trace.sites:
        if trace.site.space == "shared" and trace.patterns:
            spread = _spread(trace)
            touched = (pattern.addresses[pattern.active] for pattern in spread.patterns)
            ends = {int(end) for own in touched for end in (own.min(), own.max())}
            for region in {run.trace.region_of("shared", address) for address in ends}:
                by_region[region or Region("shared", "shared memory", 0, None)].append(spread)
    found = []
    for region, traces in sorted(by_region.items(), key=lambda pair: pair[0].start):
        declared = run.declaration(region)
        if size := _bytes_of(declared):
            found.append(SharedBuffer(kernel, region, region.start, size, declared, traces))
        else:
            found += _parts(kernel, region, traces)
    return found


def _parts(
    kernel: CheckedKernel, region: Region, traces: Sequence[SiteTrace]
) -> Iterator[SharedBuffer]:
    """Dynamic memory and AMD's LDS hold several tiles. A line's accesses are to one of them."""
    run, by_line = kernel.run, defaultdict[object, list[SiteTrace]](list)
    for trace in traces:
        by_line[run.chain(trace.site.frames, 0), trace.site.op].append(trace)
    parts: list[tuple[int, int, list[SiteTrace]]] = []
    spans = []
    for own in by_line.values():
        extents = [
            e for e in map(_extent, own) if run.trace.region_of("shared", e[0]) in (region, None)
        ]
        lows, highs = zip(*(extents or [(region.start, region.start)]), strict=True)
        spans.append((max(min(lows) // WIDEST_BYTES * WIDEST_BYTES, region.start), max(highs), own))
    for low, high, own in sorted(spans, key=lambda span: span[:2]):
        if parts and low < parts[-1][1]:
            parts[-1] = parts[-1][0], max(parts[-1][1], high), parts[-1][2] + own
        else:
            parts.append((low, high, own))
    if len(parts) == 1 or len(parts) > _MOST_PARTS:
        parts = [(region.start, parts[-1][1], list(traces))]
    last = region.start + region.size if region.size else math.inf
    for (low, high, own), limit in zip(parts, [*(p[0] for p in parts[1:]), last], strict=True):
        size = int(min(high + (low - high) % PERIOD, limit)) - low
        if declared := _array_in(run, own, high - low, int(min(limit - low, 2 * size))):
            size = _bytes_of(declared) or size
        yield SharedBuffer(kernel, region, low, size, declared, own)


def _array_in(
    run: KernelRun, traces: Sequence[SiteTrace], touched: int, room: int
) -> SharedDeclaration | None:
    """AMD's assembly names no array. A part is the one that all its lines name, if it fills it."""
    common = set.intersection(*(set(_named_on(run, trace)) for trace in traces))
    fitting = [
        declared
        for declared in common
        if not declared.symbol or run.compiled.isa != "ptx"
        if (size := _bytes_of(declared)) and size / 2 < touched <= size <= room
    ]
    return fitting[0] if len(fitting) == 1 else None
