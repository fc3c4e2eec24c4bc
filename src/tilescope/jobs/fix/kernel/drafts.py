"""The changes that the search finds for one buffer, in words and as edits, before any is tried."""

import math
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Literal, NamedTuple

from tilescope.analysis.fix.arrays import ArraySearch
from tilescope.analysis.fix.candidates import Candidate, IndexXor, XorTerm
from tilescope.analysis.fix.search import Trial
from tilescope.core.swizzle import Swizzle
from tilescope.ir.bits import bit_count
from tilescope.jobs.fix.kernel.answer import MUST_MATCH, ArrayChange
from tilescope.jobs.fix.kernel.buffers import SharedBuffer
from tilescope.jobs.fix.kernel.spelling import ArraySource, RowLength, Spelt, gapped, xored
from tilescope.kernels.trace import Addresses

_STATIC_BYTES = {"nvidia": 48 << 10, "amd": 64 << 10}
"""What the compilers let a kernel declare."""


class Draft(NamedTuple):
    change: ArrayChange
    """With predicted counts."""
    candidate: Candidate
    unit: int

    def move(self, addresses: Addresses) -> Addresses:
        return self.candidate.place(addresses // self.unit) * self.unit + addresses % self.unit


def _xor_of(trial: Trial) -> IndexXor:
    assert trial.candidate and isinstance(trial.candidate.swizzle, IndexXor)
    return trial.candidate.swizzle


def _cute_name(terms: Iterable[XorTerm]) -> str:
    """Of an XOR within one index."""
    return " and ".join(str(Swizzle(t.bits, t.bit, t.source_bit - t.bit)) for t in terms)


class Drafter:
    """Each kind of change comes best first. The later ones are for when the compiler objects."""

    def __init__(
        self,
        buffer: SharedBuffer,
        source: ArraySource | None,
        row: RowLength | None,
        keep_vectors: bool,
    ) -> None:
        self.keep_vectors = keep_vectors
        self.buffer, self.source, self.row = buffer, source, row
        declared = buffer.declaration
        if declared and declared.shape and declared.element_bytes:
            self.shape, self.element = declared.shape, declared.element_bytes
        else:
            self.element = math.gcd(*(trace.site.width for trace in buffer.traces))
            self.shape = (-(-buffer.size // self.element),)
        self._in_rows = (self.shape[0] // row.value, row.value) if row else self.shape
        self._recorded = cache(buffer.recorded)

    def _search(
        self, shape: tuple[int, ...], merging: bool = True, splitting: bool = True
    ) -> ArraySearch:
        target = self.buffer.kernel.run.target
        splitting &= not self.keep_vectors
        return ArraySearch(self._recorded(merging, splitting), shape, self.element, target)

    @property
    def room(self) -> float:
        run = self.buffer.kernel.run
        fixed = sum(r.size or 0 for r in run.trace.regions if r.space == "shared" and not r.dynamic)
        left = _STATIC_BYTES[run.target.vendor] - fixed
        return math.inf if self.buffer.region.dynamic or left < 0 else left

    def paddings(self) -> Iterator[Draft]:
        for splitting in (True, False)[: 1 + self.buffer.is_merged]:
            drafts = []
            if len(self._in_rows) > 1:
                search = self._search(self._in_rows, splitting=splitting)
                if trial := search.padding(search.wider_extents(), self.room):
                    drafts.append(self._padding(trial, search, in_rows=True))
            # Gaps make every index longer, so they come second to a declaration that will do.
            yield from (draft for draft in drafts if not draft.change.conflicts)
            search = self._search(self.shape, splitting=splitting)
            if trial := search.padding(search.gaps(), self.room):
                drafts.append(self._padding(trial, search, in_rows=False))
            yield from sorted(drafts, key=lambda draft: draft.change.wavefronts)

    def _padding(self, trial: Trial, search: ArraySearch, in_rows: bool) -> Draft:
        assert trial.candidate
        interval, gap = (n * search.unit for n in trial.candidate[2:])
        extra, source = self.buffer.size // interval * gap, self.source
        if not source:
            extra = trial.extra * search.unit
            return self._of_bytes("padding", gapped("a", interval, gap), trial, search, extra)
        interval, gap, shape = interval // self.element, gap // self.element, search.shape[:-1]
        if not in_rows:
            spelt = source.with_gaps(interval, gap)
        elif self.row:
            spelt = source.with_longer_rows(self.row, gap)
        else:
            axis = max(a for a in range(len(shape)) if math.prod(shape[a:]) == interval)
            spelt = source.wider(axis, gap // math.prod(shape[axis + 1 :]))
        return self._draft("padding", spelt, trial, search, extra)

    def xors(self) -> Iterator[Draft]:
        for shape in dict.fromkeys([self._in_rows, self.shape]):
            for merging in (True, False)[: 1 + self.buffer.is_merged]:
                search = self._search(shape, merging)
                if trial := search.xor():
                    yield self._xor(trial, search, merging)
                    if merging and self.source and (apart := self._untouched_bits(trial)):
                        yield self._xor(trial, search, merging, apart)

    def _untouched_bits(self, trial: Trial) -> int:
        """Of the last index, if they are all that lies within a merged access."""
        xor = _xor_of(trial)
        within = bit_count(max(trace.site.width for trace in self.buffer.counted) // self.element)
        bits = [term.bit for term in xor.terms if term.axis == len(xor.shape) - 2]
        return within if self.buffer.is_merged and bits and min(bits) >= within else 0

    def _xor(self, trial: Trial, search: ArraySearch, merging: bool, apart: int = 0) -> Draft:
        xor = _xor_of(trial)
        if self.source:
            row = self.row if search.shape[:-1] != self.shape else None
            spelt = self.source.with_xor(xor, row, apart)
            if len(xor.shape) == 2 and not spelt.edits:
                spelt = spelt._replace(advice=f"{spelt.advice}, which is {_cute_name(xor.terms)}")
            return self._draft("xor", spelt, trial, search, 0, merging)
        low = bit_count(self.element)
        terms = [t._replace(bit=t.bit + low, source_bit=t.source_bit + low) for t in xor.terms]
        # The mask is always written, so that the function holds whatever the buffer's size.
        code = xored(["a"], [1 << 62], terms)[0]
        return self._of_bytes(
            "xor", code, trial, search, 0, f", which is {_cute_name(terms)} on bytes"
        )

    def _of_bytes(
        self,
        kind: Literal["padding", "xor"],
        code: str,
        trial: Trial,
        search: ArraySearch,
        extra: int,
        aside: str = "",
    ) -> Draft:
        first = self.buffer.start - self.buffer.region.start
        counting = f", counting from byte {first:,}" * bool(first)
        spelt = Spelt(f"move byte `a` to `{code}`{counting}{aside}", ())
        draft = self._draft(kind, spelt, trial, search, extra)
        return draft._replace(change=draft.change._replace(code=code))

    def _draft(
        self,
        kind: Literal["padding", "xor"],
        spelt: Spelt,
        trial: Trial,
        search: ArraySearch,
        extra: int,
        merging: bool = True,
    ) -> Draft:
        assert trial.candidate
        if self.buffer.has_described_layout:
            spelt = Spelt(spelt.advice, (), MUST_MATCH)
        remarks = (spelt.remark,) * bool(spelt.remark)
        change = ArrayChange(kind, spelt.advice, extra, (), edits=spelt.edits, remarks=remarks)
        draft = Draft(change, trial.candidate, search.unit)
        after = self.buffer.predicted(draft.move, merging)
        return draft._replace(change=change._replace(after=after))
