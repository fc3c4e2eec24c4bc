"""The shared layout with the fewest wavefronts for several accesses, and what is proved about it.

>>> from tilescope.core.dtypes import dtype_named
>>> from tilescope.core.layout import linear
>>> from tilescope.core.gpus import target_named
>>> across, down = ([[b * i, b * (1 - i)] for b in (1, 2, 4, 8, 16)] for i in (0, 1))
>>> rows = linear({"lane": across, "warp": down}, {"row": 32, "col": 32})
>>> columns = linear({"lane": down, "warp": across}, {"row": 32, "col": 32})
>>> accesses = [Access("in", "store", rows), Access("out", "load", columns)]
>>> fixed = best_layout(accesses, None, dtype_named("f32"), target_named("sm_80"))
>>> fixed.form, fixed.before.wavefronts, fixed.wavefronts, fixed.optimal
('row-major with Sw<5,0,5>', 1056, 64, True)
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from tilescope import limits
from tilescope.analysis.fix.candidates import Candidate, orders
from tilescope.analysis.fix.search import Allowed, Demand, Search, Trial
from tilescope.analysis.memory.addresses import (
    Access,
    Holdings,
    holdings,
    reach,
    require_inside,
)
from tilescope.analysis.memory.banks import BankCost, cost_of
from tilescope.analysis.memory.bitwise import offset_bits
from tilescope.analysis.memory.chips import modelled
from tilescope.analysis.memory.default_accesses import stored_order
from tilescope.analysis.memory.matrices import NoMatrices, names_rows
from tilescope.analysis.memory.stated import no_instruction
from tilescope.analysis.memory.triton_choices import is_padded, misaligned_in
from tilescope.analysis.memory.vectors import vectorized, widest_vector
from tilescope.core.axes import Role, shape_text
from tilescope.core.dtypes import DType
from tilescope.core.gpus import BANK_BYTES, MATRIX_OPS, Op, Target
from tilescope.core.layout import Layout
from tilescope.core.views import storage
from tilescope.errors import CannotTell, Error, TooLarge
from tilescope.ir.node import ONE

CURRENT = "the layout given"


class Outcome(NamedTuple):
    """What one layout does for all the accesses."""

    layout: Layout
    form: str
    """In words, such as `row-major with Sw<3,3,3>`."""
    bytes: int
    costs: tuple[BankCost | str, ...]
    """For each access its cost, or why this layout cannot serve it."""

    @property
    def served(self) -> tuple[BankCost, ...]:
        return tuple(cost for cost in self.costs if isinstance(cost, BankCost))

    @property
    def wavefronts(self) -> int | None:
        """None if some access cannot be done."""
        possible = len(self.served) == len(self.costs)
        return sum(cost.wavefronts for cost in self.served) if possible else None


@dataclass(frozen=True)
class Fix:
    """The best layout found. Counts are for one block: all warps and instructions together."""

    layout: Layout
    form: str
    wavefronts: int
    ideal: int
    """The wavefronts of the same instructions with no conflict."""
    least: int
    """No layout of any kind takes fewer wavefronts than this."""
    bytes: int
    target: Target
    names: tuple[str, ...] = field(repr=False)
    """Of the accesses."""
    before: Outcome = field(repr=False)
    """The layout given, or else row-major."""
    after: Outcome = field(repr=False)
    classical: Outcome | None = field(repr=False)
    """The best single swizzle or plain order, where the answer is neither."""
    unavoidable: bool = field(repr=False)
    """It is proved that every layout has a conflict."""
    restricted: bool = field(repr=False)
    """`least` and `unavoidable` are about layouts that keep the vectors, not about all."""
    notes: tuple[str, ...] = field(default=(), repr=False)

    @property
    def optimal(self) -> bool:
        return self.wavefronts == self.least

    @property
    def unchanged(self) -> bool:
        """Nothing found is better than the layout given."""
        return self.form == CURRENT

    @property
    def assumptions(self) -> tuple[str, ...]:
        costs = (*self.before.served, *self.after.served)
        return tuple(dict.fromkeys(chain(self.notes, *(cost.assumptions for cost in costs))))

    @property
    def verdict(self) -> str:
        """What is proved, in words."""
        if self.wavefronts == self.ideal:
            conflicts = "conflict-free"
        elif self.unavoidable:
            conflicts = "no conflict-free layout exists for these accesses"
        elif self.optimal:
            conflicts = "a conflict remains, but avoiding it would save nothing"
        else:
            conflicts = "no conflict-free layout was found"
        proof = (
            "provably the fewest wavefronts"
            if self.optimal
            else f"not proved the fewest wavefronts (the lower bound is {self.least:,})"
        )
        return "with these vectors: " * self.restricted + f"{conflicts}; {proof}"


def best_layout(
    accesses: Sequence[Access],
    current: Layout | None,
    dtype: DType,
    target: Target,
    *,
    shape: tuple[int, ...] | None = None,
    most: int | None = None,
    keep_vectors: bool = False,
    allowed: Allowed = None,
    aligns_vectors: bool = True,
) -> Fix:
    """`most` caps every vector; `keep_vectors` lets none be narrower than it was before.

    Without `aligns_vectors`, no padding is proposed that would misalign a vector.
    """
    if not 0 < len(accesses) <= limits.FIX_ACCESSES:
        raise Error(
            f"a fix needs 1 to {limits.FIX_ACCESSES} accesses, but there are {len(accesses)}"
        )
    held = [(access.op, holdings(access.threads, target)) for access in accesses]
    demanded = _Demanded(accesses, [own for _, own in held], dtype, target, most, aligns_vectors)
    shape = storage(current).in_sizes if current else shape or _extent([h for _, h in held], dtype)
    _require_tile(held, shape, current, target)

    def usable(layout: Layout) -> bool:
        return demanded.can_use(layout) and (allowed is None or allowed(layout))

    outcome = demanded.outcome
    tried = orders(shape, stored_order(current) if current else None)
    start = Candidate(tried[0])
    before = outcome(current, CURRENT) if current else outcome(start.layout(shape), start.form)
    demands = demanded.demands(before, keep_vectors)
    search = Search(demands, shape, dtype.bits, modelled(target))
    classical, best = search.run(_as_found(search, current), tried, usable)
    if best is None:
        raise _nothing_serves(search, before)
    after, other = outcome(best.build(), best.form), None if classical is best else classical
    return Fix(
        layout=after.layout, form=after.form, wavefronts=after.wavefronts or 0,
        ideal=sum(cost.ideal for cost in after.served), least=search.bound.wavefronts,
        bytes=after.bytes, target=target, names=tuple(access.name for access in accesses),
        before=before, after=after, unavoidable=search.must_conflict, restricted=keep_vectors,
        classical=other and outcome(other.build(), other.form),
    )  # fmt: skip


def _extent(held: Sequence[Holdings], dtype: DType) -> tuple[int, ...]:
    """The smallest tile that holds all that the first block touches."""
    shapes = [
        tuple(int(table.max()) + 1 for table in h.coordinates)
        if h.layout.in_sizes[-1] > 1
        else h.layout.out_sizes
        for h in held
    ]
    if len(set(map(len, shapes))) > 1:
        listed = " and ".join(dict.fromkeys(map(shape_text, shapes)))
        raise Error(f"the accesses must be to one tile, but they cover {listed}")
    shape = tuple(map(max, zip(*shapes, strict=True)))
    # Bare offsets do not say where the buffer ends, and a swizzle needs whole rows of banks.
    sweep = 1 << offset_bits(32 * BANK_BYTES, dtype.bits & -dtype.bits)
    return (shape[0] + -shape[0] % sweep,) if len(shape) == 1 and shape[0] > sweep else shape


def _require_tile(
    held: Sequence[tuple[Op, Holdings]],
    shape: tuple[int, ...],
    current: Layout | None,
    target: Target,
) -> None:
    for op, holding in held:
        modelled(target).rule(op, BANK_BYTES)
        require_inside(holding, shape)
    if not shape:
        raise Error("the tile is a scalar, which has only one layout")
    if math.prod(shape) > limits.FIX_ELEMENTS:
        raise TooLarge(
            f"a {shape_text(shape)} tile is past the limit of {limits.FIX_ELEMENTS:,} elements",
            hint="give the tile that one block keeps in shared memory",
        )
    if current and any(axis.role is Role.BLOCK for axis in storage(current).out_axes):
        raise CannotTell(
            "the tile is spread over the blocks of a cluster",
            hint="leave the memory layout out, to fix the part that one block keeps",
        )


class _Demanded:
    """The accesses, with what their instructions and their compiler ask of a layout."""

    def __init__(
        self,
        accesses: Sequence[Access],
        held: Sequence[Holdings],
        dtype: DType,
        target: Target,
        most: int | None,
        aligns_vectors: bool,
    ) -> None:
        self.dtype, self.target, self.aligns_vectors = dtype, target, aligns_vectors
        self.widest = min(most or widest_vector(dtype.bits), widest_vector(dtype.bits))
        capped = [a._replace(vector=a.vector and min(a.vector, self.widest)) for a in accesses]
        self.accesses = list(zip(capped, held, strict=True))

    def _vector(self, access: Access, held: Holdings, layout: Layout) -> int | str:
        """The longest vector that the access may use in this layout, or why it cannot be done."""
        most, bits = access.vector or self.widest, self.dtype.bits
        if self.aligns_vectors or access.op in MATRIX_OPS or not is_padded(layout):
            return no_instruction(access, layout, self.dtype, self.target) or most
        touched = reach(held, layout)
        in_order = vectorized(touched, bits, most, in_order=True).vector
        return misaligned_in(touched, bits, access.op) or in_order

    def can_use(self, layout: Layout) -> bool:
        """Whether each access gets the vectors that the search has counted on."""
        for access, held in self.accesses:
            vector, most = self._vector(access, held, layout), access.vector or self.widest
            if isinstance(vector, str):
                return False
            if (
                vector < most
                and vectorized(reach(held, layout), self.dtype.bits, most).vector > vector
            ):
                return False
        return True

    def outcome(self, layout: Layout, form: str) -> Outcome:
        dtype, target = self.dtype, self.target
        layout = layout.derived(dtype=dtype, target=target)
        costs: list[BankCost | str] = []
        for access, held in self.accesses:
            most = self._vector(access, held, layout)
            try:
                costs.append(
                    most
                    if isinstance(most, str)
                    else cost_of(held, layout, dtype, access.op, target, most)
                )
            except NoMatrices as error:
                costs.append(error.message)
        return Outcome(layout, form, -(-_footprint(layout) * dtype.bits // 8), tuple(costs))

    def demands(self, before: Outcome, keep_vectors: bool) -> list[Demand]:
        demands = []
        for (access, held), cost in zip(self.accesses, before.costs, strict=True):
            matrix = access.op in MATRIX_OPS
            least = cost.vector if keep_vectors and not matrix and isinstance(cost, BankCost) else 1
            vectors = range(access.vector or least, (access.vector or self.widest) + 1)
            demands.append(
                Demand(access.op, held, matrix and names_rows(held, self.dtype.bits), vectors)
            )
        return demands


def _footprint(layout: Layout) -> int:
    stored = storage(layout)
    offsets = stored.table()[0] if stored.mask is ONE else stored.table()[0][stored.valid()]
    return int(offsets.max()) - int(offsets.min()) + 1


def _as_found(search: Search, current: Layout | None) -> Trial | None:
    """The user's own layout as a candidate, if it gives every element a place of its own."""
    if current is None or (stored := storage(current)).mask is not ONE or not stored.injective:
        return None
    tally = search.counted(reach(demand.held, stored) for demand in search.demands)
    return tally and Trial(tally, _footprint(stored) - search.elements, CURRENT, lambda: current)


def _nothing_serves(search: Search, before: Outcome) -> Error:
    reasons = [cost for cost in before.costs if isinstance(cost, str)]
    start = f"; in {before.form}, {reasons[0]}" if reasons else ""
    return Error(
        f"no layout was found that can serve all these accesses{start}",
        hint="each matrix instruction and kept vector needs its own elements side by side",
    )
