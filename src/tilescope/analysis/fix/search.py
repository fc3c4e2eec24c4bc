"""Search the shared layouts of a tile for the one that serves some accesses best.

The order of preference: fewest wavefronts; no conflict; vectors no narrower than a plain layout
allows; least memory; simplest form. Each kind of layout is tried from its simplest, and only a
strictly better one replaces the best so far, so ties go to the simpler.
"""

import math
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from tilescope import limits
from tilescope.analysis.fix import construction
from tilescope.analysis.fix.candidates import Candidate, Order, numbered_in, padded, swizzled
from tilescope.analysis.fix.construction import Plan
from tilescope.analysis.memory.addresses import Holdings, Reach
from tilescope.analysis.memory.bitwise import NOTHING, BitAccess, Score, bit_access
from tilescope.analysis.memory.matrices import NoMatrices, matrix_instructions
from tilescope.analysis.memory.vectors import vectorized
from tilescope.analysis.memory.wavefronts import count, distinct
from tilescope.core.axes import Axis, Role, coordinate_axes
from tilescope.core.f2 import Subspace, combine
from tilescope.core.gpus import BANK_BYTES, MATRIX_OPS, WIDEST_BYTES, Op, Target
from tilescope.core.layout import Layout, from_bases
from tilescope.errors import TooLarge
from tilescope.ir.bits import bit_count, is_power_of_two
from tilescope.ir.evaluate import Array, xor_span

_MOST_PLANS = 48
_RETRIES = 12

Preference = tuple[int, bool, int, int]
Allowed = Callable[[Layout], bool] | None
"""Whether a layout may be the answer; None allows all."""


class Demand(NamedTuple):
    """One access that the layout must serve."""

    op: Op
    held: Holdings
    rows: bool
    """For a matrix instruction: each lane is given a whole row."""
    vectors: range
    """The vector lengths allowed."""
    repeats: Array | None = None
    """For requests that were recorded, one to a warp of `held`: how often each is made."""


class Trial(NamedTuple):
    tally: Score
    extra: int
    """Elements of memory beyond the tile's own."""
    form: str
    build: Callable[[], Layout]
    candidate: Candidate | None = None


class Search:
    """The accesses, in the forms that are quickest to cost under one layout after another."""

    def __init__(
        self, demands: Sequence[Demand], shape: tuple[int, ...], bits: int, chip: Target
    ) -> None:
        self.demands, self.shape, self.bits, self.chip = demands, shape, bits, chip
        self.elements = math.prod(shape)
        self.size = bit_count(self.elements)
        self.banks = max(chip.rule(demand.op, WIDEST_BYTES).banks for demand in demands)
        self.linear = self._as_bits()
        self.exact = bool(self.linear) and all(d.held.active is None for d in demands)
        """Ranks give the true cost. With idle lanes they only propose."""
        self.whole: list[tuple[int, ...]] = []
        """Instructions of each access in the best plain layouts, where vectors count as whole."""
        self._numbers: dict[Order, list[Array]] = {}
        self._bases: dict[Order, list[list[int]]] = {}
        points = sum(math.prod(demand.held.sizes) for demand in demands)
        if not self.exact and points > limits.FIX_COUNTED_VALUES:
            raise TooLarge(
                f"the threads hold {points:,} values; where a layout is not linear over F2 the "
                f"search takes at most {limits.FIX_COUNTED_VALUES:,}"
            )

    def _as_bits(self) -> list[BitAccess]:
        all_bases = [demand.held.layout.bases for demand in self.demands]
        sound = (
            all(map(is_power_of_two, (*self.shape, self.bits))) and self.bits <= 8 * WIDEST_BYTES
        )
        if not sound or None in all_bases or any(d.repeats is not None for d in self.demands):
            return []
        found = []
        for demand, bases in zip(self.demands, all_bases, strict=True):
            registers, lanes, warps, _ = (
                [numbered_in(tuple(range(len(self.shape))), basis, self.shape) for basis in vectors]
                for vectors in (bases or {}).values()
            )
            lanes += [0] * (bit_count(self.chip.warp_size) - len(lanes))
            found.append(
                bit_access(
                    demand.op, registers, lanes, warps, self.bits, self.chip, demand.rows,
                    demand.vectors,
                )
            )  # fmt: skip
        return found if all(access.modes for access in found) else []

    def preference(self, tally: Score, extra: int = 0) -> Preference:
        """Lower is better. A vector that gets wider does not make up for one that is cut."""
        added = (
            sum(max(a - b, 0) for a, b in zip(tally.instructions, plain, strict=False))
            for plain in self.whole
        )
        cut = min(added, default=sum(tally.instructions))
        return tally.wavefronts, tally.wavefronts > tally.ideal, cut, extra

    def run(
        self, current: Trial | None, orders: Sequence[Order], allowed: Allowed
    ) -> tuple[Trial | None, Trial | None]:
        """The best of the plain and swizzled layouts, and the best of all."""
        plain = [current, *(self.tried(Candidate(order)) for order in orders)]
        counts = [found.tally.instructions for found in plain if found]
        self.whole = [own for own in counts if sum(own) == min(map(sum, counts))]
        classical = self.best(chain(plain, self.swizzles(orders)), allowed)
        others = chain([classical], self.constructions(), self.paddings(orders))
        return classical, self.best(others, allowed)

    def better(self, current: Candidate, others: Iterable[Candidate]) -> Trial | None:
        """The best of `others`, if it takes fewer wavefronts than `current`."""
        if (now := self.tried(current)) is None:
            return None
        self.whole = [now.tally.instructions]
        best = self.best(map(self.tried, others), None)
        return best if best and best.tally.wavefronts < now.tally.wavefronts else None

    def best(self, finds: Iterable[Trial | None], allowed: Allowed) -> Trial | None:
        """The first of the most preferred. It stops at one that nothing can beat."""
        best = None
        for found in filter(None, finds):
            preference = self.preference(found.tally, found.extra)
            better = best is None or preference < self.preference(best.tally, best.extra)
            if better and (allowed is None or allowed(found.build())):
                best = found
                if preference <= self.preference(self.bound):
                    break
        return best

    def counted(self, reaches: Iterable[Reach]) -> Score | None:
        """By the one counter; None if an access cannot be done, or not with its vector."""
        total = NOTHING
        for demand, reach in zip(self.demands, reaches, strict=True):
            try:
                found = (
                    matrix_instructions(reach, self.bits, demand.rows)
                    if demand.op in MATRIX_OPS
                    else vectorized(reach, self.bits, demand.vectors[-1])
                )
            except NoMatrices:
                return None
            if demand.op not in MATRIX_OPS and found.vector not in demand.vectors:
                return None
            passes = count(found.addresses, found.active, found.width, demand.op, self.chip)
            if demand.repeats is None:
                score = Score(passes.wavefronts, passes.ideal, (len(found.addresses),))
            else:
                times, groups = demand.repeats[found.warps], passes.by_group
                ideal = np.count_nonzero(groups, axis=1) @ times
                score = Score(int(groups.sum(axis=1) @ times), int(ideal), (int(times.sum()),))
            total = total.plus(score)
        return total

    def _placed(self, order: Order, place: Callable[[Array], Array]) -> Iterator[Reach]:
        if order not in self._numbers:
            tables = (demand.held.coordinates for demand in self.demands)
            self._numbers[order] = [numbered_in(order, table, self.shape) for table in tables]
        for demand, numbers in zip(self.demands, self._numbers[order], strict=True):
            yield Reach(place(numbers), demand.held.active)

    def _ranked(self, order: Order, place: Callable[[int], int]) -> Score | None:
        if order not in self._bases:
            self._bases[order] = [
                [
                    int(numbered_in(order, np.unravel_index(b, self.shape), self.shape))
                    for b in bases
                ]
                for bases, _, _ in self.linear
            ]
        total = NOTHING
        for access, bases in zip(self.linear, self._bases[order], strict=True):
            if (cost := access.cost([place(basis) for basis in bases])) is None:
                return None
            total = total.plus(cost)
        return total

    def tried(self, candidate: Candidate) -> Trial | None:
        if self.exact and not candidate.padding:
            tally = self._ranked(candidate.order, candidate.place)
        else:
            tally = self.counted(self._placed(candidate.order, candidate.place))
        extra = candidate.extra(self.elements)
        build = partial(candidate.layout, self.shape)
        return tally and Trial(tally, extra, candidate.form, build, candidate)

    def swizzles(self, orders: Sequence[Order]) -> Iterator[Trial | None]:
        for order in orders:
            yield from map(self.tried, swizzled(self.shape, order, self.bits, self.banks))

    def paddings(self, orders: Sequence[Order]) -> Iterator[Trial | None]:
        for order in orders:
            yield from map(self.tried, padded(self.shape, order, self.bits, self.banks))

    @cached_property
    def plans(self) -> list[Plan]:
        """The most promising first."""
        found = construction.plans(self.linear, self.size) if self.linear else []
        return sorted(found, key=lambda plan: self.preference(plan.bound))

    def constructions(self) -> Iterator[Trial | None]:
        """A layout for each plan that could still be better than those before it."""
        reached: list[Preference] = []
        chance = random.Random(0)
        for plan in self.plans[:_MOST_PLANS]:
            # With three accesses or more, the simplest choices can lead to a dead end.
            for attempt in range(1 + _RETRIES * (len(self.linear) > 2)):
                if reached and min(reached) <= self.preference(plan.bound):
                    return
                varied = chance if attempt else None
                found = self._linear(construction.complete(plan, self.linear, self.size, varied))
                if found:
                    reached.append(self.preference(found.tally))
                    yield found

    def _linear(self, elements: Sequence[int]) -> Trial | None:
        """The layout with these elements at offsets 1, 2, 4 and so on."""
        span, row_major = Subspace(elements), tuple(range(len(self.shape)))
        columns = [span.reduce(1 << bit)[1] for bit in range(self.size)]
        if self.exact:
            tally = self._ranked(row_major, lambda element: combine(columns, element))
        else:
            tally = self.counted(self._placed(row_major, xor_span(columns).__getitem__))

        def build() -> Layout:
            axes, rest = coordinate_axes(self.shape), iter(columns)
            bases = {a.name: [[next(rest)] for _ in range(bit_count(a.size))] for a in axes[::-1]}
            return from_bases(axes, [Axis("offset", self.elements, Role.OFFSET)], bases)

        return tally and Trial(tally, 0, "a constructed XOR layout", build)

    @cached_property
    def proved_by_plans(self) -> bool:
        """Vectors must nest into one chain only if every access covers the whole tile."""
        whole = all(construction.covers(access, self.size) for access in self.linear)
        return self.exact and whole and bool(self.plans)

    @property
    def must_conflict(self) -> bool:
        """It is proved that every layout has a conflict."""
        crowded = (plan.bound.wavefronts > plan.bound.ideal for plan in self.plans)
        return self.proved_by_plans and all(crowded)

    @cached_property
    def bound(self) -> Score:
        """No layout that gives each element a place of its own can do better."""
        if self.proved_by_plans:
            return self.plans[0].bound
        if self.exact:
            least = sum(min(mode.ideal for mode in access.modes) for access in self.linear)
        else:
            least = sum(map(self._bandwidth_bound, range(len(self.demands))))
        return Score(least, least, ())

    def _bandwidth_bound(self, position: int) -> int:
        """A wavefront gives a warp at most one word from each bank."""
        demand = self.demands[position]
        reach = list(self._placed(tuple(range(len(self.shape))), np.asarray))[position]
        warps = len(reach.offsets)
        active = None if reach.active is None else reach.active.reshape(warps, -1)
        bits = distinct(reach.offsets.reshape(warps, -1), active) * self.bits
        sweep = 8 * BANK_BYTES * self.chip.rule(demand.op, WIDEST_BYTES).banks
        return int((-(-bits // sweep) * (1 if demand.repeats is None else demand.repeats)).sum())
