"""The padding and the XOR that best serve the requests which a running kernel made of one array.

Such an array keeps its order, and its indices are the user's to write. So the search is given only
the layouts that a declaration or an index can say:

>>> from tilescope.core.gpus import target_named
>>> lanes = np.arange(32)[None]
>>> column = Recorded("load", 4, 4, lanes * 128, lanes >= 0, np.array([1]))
>>> search = ArraySearch([column], (32, 32), 4, target_named("sm_80"))
>>> search.padding(search.wider_extents()).candidate.padding, search.xor().candidate.swizzle.terms
(1, (XorTerm(axis=1, bit=0, source_axis=0, source_bit=0, bits=5),))
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from tilescope import limits
from tilescope.analysis.fix.candidates import Candidate, IndexXor, XorTerm, padded, swizzled
from tilescope.analysis.fix.search import Demand, Search, Trial
from tilescope.analysis.memory.addresses import Holdings
from tilescope.analysis.memory.chips import modelled
from tilescope.core.gpus import BANK_BYTES, MATRIX_OPS, Op, Target
from tilescope.core.layout import offset_layout
from tilescope.core.swizzle import Swizzle
from tilescope.ir.bits import bit_count
from tilescope.ir.evaluate import Array

_FLAT = (0,)
_NO_TILE = offset_layout((), 0)
_MOST_PADDING = 1.01
"""Of the array's own size: rows of one vector need as much again."""
_STRIDES = 3


class Recorded(NamedTuple):
    """Different requests of one kind. Arrays have a row for each."""

    op: Op
    width: int
    """Bytes a lane."""
    whole: int
    """Bytes that must stay together and aligned. The compiler joined them into `width`."""
    addresses: Array
    """Bytes from the start of the array; 0 for an idle lane."""
    active: Array
    repeats: Array


class ArraySearch:
    """Candidates count in `unit` bytes: an element, or less where accesses take a part of one."""

    def __init__(
        self, accesses: Sequence[Recorded], shape: Sequence[int], element: int, target: Target
    ) -> None:
        self.accesses, self.unit = accesses, math.gcd(element, *(a.whole for a in accesses))
        self.shape = (*shape, element // self.unit)
        values = sum(a.addresses.size * a.width // self.unit for a in accesses)
        # Half the limit leaves room for each kind's share to be rounded up.
        share = limits.FIX_COUNTED_VALUES / 2 / values
        demands = [self._demand(access, share) for access in accesses]
        self.search = Search(demands, (math.prod(self.shape),), 8 * self.unit, modelled(target))
        self._vectors = [
            (a.whole // self.unit, np.unique(a.addresses[a.active]) // self.unit)
            for a in accesses
            if a.whole > self.unit
        ]

    def _demand(self, access: Recorded, share: float) -> Demand:
        """Of too many requests, a sample stands for all."""
        count, length = len(access.repeats), access.width // self.unit
        kept = np.random.default_rng(0).permutation(count)[: math.ceil(count * share)]
        repeats = access.repeats[kept] * access.repeats.sum() // access.repeats[kept].sum()
        offsets = access.addresses[kept, :, None] // self.unit + np.arange(length)
        active = np.broadcast_to(access.active[kept, :, None], offsets.shape)
        held = Holdings(_NO_TILE, (offsets,), None if active.all() else active, offsets.shape)
        vectors = range(access.whole // self.unit, length + 1)
        return Demand(access.op, held, access.op in MATRIX_OPS, vectors, repeats)

    def _better(self, current: Candidate, others: Iterable[Candidate]) -> Trial | None:
        return self.search.better(current, filter(self._keeps_vectors, others))

    def _keeps_vectors(self, candidate: Candidate) -> bool:
        """All of them, whether or not they are in the sample."""
        for length, starts in self._vectors:
            first, last = candidate.place(starts), candidate.place(starts + length - 1)
            if (first % length).any() or (last - first != length - 1).any():
                return False
        return True

    def padding(self, candidates: Iterable[Candidate], room: float = math.inf) -> Trial | None:
        """`room` is the bytes that it may add."""
        elements = self.search.elements
        fitting = (c for c in candidates if c.extra(elements) * self.unit <= room)
        return self._better(Candidate(_FLAT), sorted(fitting, key=lambda c: c.extra(elements)))

    def wider_extents(self) -> Iterator[Candidate]:
        """Every way to add to one extent but the first, up to where the banks repeat."""
        sweep = self.search.banks * BANK_BYTES
        for axis in reversed(range(1, len(self.shape) - 1)):
            step = math.prod(self.shape[axis + 1 :])
            different = sweep // math.gcd(sweep, step * self.unit)
            for added in range(1, min(different, self.shape[axis] + 1)):
                yield Candidate(_FLAT, None, self.shape[axis] * step, added * step)

    def gaps(self) -> Iterator[Candidate]:
        """Within the last index: at the strides of the lanes, and at powers of two."""
        steps = [
            np.abs(np.diff(a.addresses))[a.active[:, 1:] & a.active[:, :-1]] for a in self.accesses
        ]
        strides, times = np.unique(np.concatenate(steps) // self.unit, return_counts=True)
        usual = [int(s) for s in strides[np.argsort(-times)] if s > 1][:_STRIDES]
        elements, part, row = self.search.elements, self.shape[-1], math.prod(self.shape[-2:])
        found: dict[Candidate, None] = {}
        for line in [*usual, elements]:
            shape = -(-elements // line), line
            for one in padded(shape, (0, 1), 8 * self.unit, self.search.banks, _MOST_PADDING):
                even = row == elements or (row % one.interval == 0 and one.interval < row)
                if even and not (one.interval % part or one.padding % part):
                    found[one._replace(order=_FLAT)] = None
        return iter(found)

    def xor(self) -> Trial | None:
        """The best swizzle, and a second on top where that helps."""
        rounded = [1 << bit_count(size) for size in self.shape]
        listed = swizzled(rounded, tuple(range(len(rounded))), 8 * self.unit, self.search.banks)
        swizzles = [c.swizzle for c in listed if isinstance(c.swizzle, Swizzle)]
        singles = [terms for terms in map(self._terms, swizzles) if terms]
        first = self._better(Candidate(_FLAT), map(self._xored, singles))
        if not first or first.tally.wavefronts == first.tally.ideal:
            return first
        assert first.candidate and isinstance(first.candidate.swizzle, IndexXor)
        chosen = first.candidate.swizzle.terms
        pairs = (chosen + terms for terms in singles if _independent(chosen + terms))
        return self._better(first.candidate, map(self._xored, pairs)) or first

    def _xored(self, terms: tuple[XorTerm, ...]) -> Candidate:
        return Candidate(_FLAT, IndexXor(self.shape, terms))

    def _terms(self, swizzle: Swizzle) -> tuple[XorTerm, ...]:
        """Index by index. None if it would split an element, or take an index past its extent."""
        axes = reversed(range(len(self.shape)))
        places = [(axis, bit) for axis in axes for bit in range(bit_count(self.shape[axis]))]
        terms: list[XorTerm] = []
        for nth in range(swizzle.bits):
            (axis, bit), source = places[swizzle.base + nth], places[swizzle.source + nth]
            if axis == len(self.shape) - 1 or self.shape[axis] % (2 << bit):
                return ()
            if terms and (terms[-1].axis, terms[-1].source_axis) == (axis, source[0]):
                terms[-1] = terms[-1]._replace(bits=terms[-1].bits + 1)
            else:
                terms.append(XorTerm(axis, bit, *source, 1))
        return tuple(terms)


def _independent(terms: Sequence[XorTerm]) -> bool:
    """No bit is both read and changed, so each element keeps a place of its own."""
    return not any(
        one.axis == other.source_axis
        and one.bit < other.source_bit + other.bits
        and other.source_bit < one.bit + one.bits
        for one, other in product(terms, repeat=2)
    )
