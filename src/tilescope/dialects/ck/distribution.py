"""Composable Kernel's tile distributions: which thread holds which element.

>>> rows_by_lane = make_tile_distribution_encoding([], [[4], [2, 8]], [[1, 2]], [[0, 0]], [2], [1])
>>> rows_by_lane.layout()(3, 5)  # Lane 3, element 5.
(1, 13)

Each tile dimension X is cut into factors H, the first slowest; R holds factors that only replicate.
A factor is named (major, minor): major 0 is R, and major i is X dimension i - 1. Each P (the lane,
or the warp and then the lane) merges some factors, and each Y is one factor within a thread.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from tilescope.core.axes import Axis, Role
from tilescope.core.layout import Layout
from tilescope.dialects.ck.descriptor import (
    Stage,
    TensorAdaptor,
    TensorDescriptor,
    TransformStep,
    make_naive_tensor_descriptor_packed,
)
from tilescope.dialects.ck.story import distribution_layout
from tilescope.dialects.ck.transforms import (
    Lengths,
    MergeTransform,
    MultiIndex,
    ReplicateTransform,
    UnmergeTransform,
    wholes,
)
from tilescope.errors import Error


class Factor(NamedTuple):
    major: int
    minor: int

    def __str__(self) -> str:
        return f"H{self.major - 1}[{self.minor}]" if self.major else f"R[{self.minor}]"


@dataclass(frozen=True)
class TileDistribution:
    """An encoding, and the distribution that it makes: CK's two types say the same thing."""

    factors: tuple[tuple[int, ...], ...]
    """The lengths of R, then of each X's factors."""
    ps: tuple[tuple[Factor, ...], ...]
    ys: tuple[Factor, ...]

    def length(self, factor: Factor) -> int:
        return self.factors[factor.major][factor.minor]

    @property
    def lists(self) -> tuple[tuple[Any, ...], ...]:
        """The six arguments of `tile_distribution_encoding`."""
        ps = (tuple(tuple(factor[part] for factor in p) for p in self.ps) for part in (0, 1))
        ys = (tuple(y[part] for y in self.ys) for part in (0, 1))
        return (self.factors[0], self.factors[1:], *ps, *ys)

    @property
    def every_factor(self) -> list[Factor]:
        return [Factor(i, j) for i, lengths in enumerate(self.factors) for j in range(len(lengths))]

    @property
    def axes(self) -> tuple[Axis, ...]:
        roles = (Role.WARP, Role.LANE)[2 - len(self.ps) :]
        sizes = [math.prod(map(self.length, factors)) for factors in self.ps]
        return (
            *(Axis(role.value, size, role) for role, size in zip(roles, sizes, strict=True)),
            *(Axis(f"y{i}", self.length(y), Role.REGISTER) for i, y in enumerate(self.ys)),
        )

    def checked(self) -> TileDistribution:
        """A part of a larger encoding may break these rules, but a distribution may not."""
        if len(self.ps) not in (1, 2):
            raise Error(
                f"a distribution has one P (lane) or two (warp, lane), not {len(self.ps)}",
                hint=None if self.ps else "an outer encoding needs make_embed_... round it",
            )
        if not self.ys:
            raise Error("a distribution needs at least one Y, even of length 1")
        if replicated := [y for y in self.ys if not y.major]:
            raise Error(f"a Y cannot name {replicated[0]}: only threads replicate")
        uses = Counter([*self.ys, *(factor for factors in self.ps for factor in factors)])
        if twice := [factor for factor, n in uses.items() if n > 1 and self.length(factor) > 1]:
            raise Error(f"{twice[0]} is named more than once by the Ps and Ys")
        return self

    @cached_property
    def ps_ys_to_xs_adaptor(self) -> TensorAdaptor:
        rank = len(self.checked().factors) - 1
        ids = {factor: rank + i for i, factor in enumerate(self.every_factor)}
        cuts = []
        for major, lengths in enumerate(self.factors):
            transform = UnmergeTransform(lengths) if major else ReplicateTransform(lengths)
            upper = tuple(ids[Factor(major, minor)] for minor in range(len(lengths)))
            cuts.append(TransformStep(transform, (major - 1,) if major else (), upper))
        merges = [
            TransformStep(MergeTransform(map(self.length, p)), tuple(ids[f] for f in p), (id,))
            if p
            else TransformStep(ReplicateTransform([1]), (), (id,))
            for id, p in enumerate(self.ps, rank + len(ids))
        ]
        top = (*(step.upper[0] for step in merges), *(ids[y] for y in self.ys))
        stages = Stage(tuple(cuts), tuple(ids.values())), Stage(tuple(merges), top)
        return TensorAdaptor(rank, stages)

    @property
    def ys_to_d_descriptor(self) -> TensorDescriptor:
        return make_naive_tensor_descriptor_packed(map(self.length, self.ys))

    def get_lengths(self) -> list[int]:
        return [math.prod(lengths) for lengths in self.factors[1:]]

    def calculate_index(self, partition_index: Iterable[int]) -> MultiIndex:
        """The coordinate of a thread's first element."""
        index = [*MultiIndex(len(self.ps), partition_index), *[0] * len(self.ys)]
        return self.ps_ys_to_xs_adaptor.calculate_bottom_index(index)

    def layout(self) -> Layout:
        return distribution_layout(self)


def _lists(values: Any, what: str) -> list[tuple[int, ...]]:
    if not isinstance(values, tuple | list):
        raise Error(f"{what} must be a tuple of sequences")
    return [wholes(each, f"the entries of {what}") for each in values]


def _named(majors: Sequence[int], minors: Sequence[int], what: str) -> tuple[Factor, ...]:
    if len(majors) != len(minors):
        raise Error(f"{what} the majors {list(majors)} but the minors {list(minors)}")
    return tuple(map(Factor, majors, minors))


def make_tile_distribution_encoding(
    rs_lengths: Lengths,
    hs_lengthss: Sequence[Lengths],
    ps_to_rhss_major: Sequence[Lengths],
    ps_to_rhss_minor: Sequence[Lengths],
    ys_to_rhs_major: Lengths,
    ys_to_rhs_minor: Lengths,
) -> TileDistribution:
    factors = (wholes(rs_lengths, "the R lengths"), *_lists(hs_lengthss, "the H lengths"))
    for major, lengths in enumerate(factors):
        if min(lengths, default=1) < 1:
            where = Factor(major, lengths.index(min(lengths)))
            hint = "a division may have rounded down: is the tile too small for the block?"
            raise Error(f"{where} has the length {min(lengths)}", hint=hint)
    majors, minors = _lists(ps_to_rhss_major, "the Ps"), _lists(ps_to_rhss_minor, "the Ps")
    if len(majors) != len(minors):
        raise Error(f"{len(majors)} Ps have majors, but {len(minors)} have minors")
    ps = tuple(_named(*pair, "a P has") for pair in zip(majors, minors, strict=True))
    ys = _named(wholes(ys_to_rhs_major, "the Ys"), wholes(ys_to_rhs_minor, "the Ys"), "the Ys have")
    encoding = TileDistribution(factors, ps, ys)
    known = set(encoding.every_factor)
    for factor in (*ys, *(factor for p in ps for factor in p)):
        if factor not in known:
            raise Error(f"major {factor.major}, minor {factor.minor} names no entry of R or H")
    return encoding


def as_encoding(value: Any) -> TileDistribution:
    if not isinstance(value, TileDistribution):
        raise Error("expected a tile_distribution_encoding")
    return value


def make_static_tile_distribution(encoding: TileDistribution) -> TileDistribution:
    return as_encoding(encoding).checked()


def swapped(encoding: TileDistribution) -> TileDistribution:
    """The same threads and registers, with the two X dimensions exchanged."""

    def moved(factors: Iterable[Factor]) -> tuple[Factor, ...]:
        return tuple(Factor(major and 3 - major, minor) for major, minor in factors)

    copies, rows, columns = encoding.factors
    ps = tuple(map(moved, encoding.ps))
    return TileDistribution((copies, columns, rows), ps, moved(encoding.ys))


def make_embed_tile_distribution_encoding(
    outer: TileDistribution, inner: TileDistribution
) -> TileDistribution:
    """Put a whole `inner` tile at each element of `outer`."""
    if len(as_encoding(outer).factors) != len(as_encoding(inner).factors):
        raise Error(
            f"the outer encoding has {len(outer.factors) - 1} X dimensions, "
            f"but the inner has {len(inner.factors) - 1}"
        )

    def moved(factors: Iterable[Factor]) -> tuple[Factor, ...]:
        return tuple(Factor(major, minor + len(outer.factors[major])) for major, minor in factors)

    pairs = zip(outer.factors, inner.factors, strict=True)
    factors = tuple(wholes(a + b, "the factors of a dimension") for a, b in pairs)
    ys = outer.ys + moved(inner.ys)
    wholes([0] * len(outer.ps + inner.ps + ys), "the Ps and Ys")
    return TileDistribution(factors, (*outer.ps, *map(moved, inner.ps)), ys)


def make_reduce_tile_distribution_encoding(
    encoding: TileDistribution, reduce_dims: Lengths
) -> TileDistribution:
    """What is left after a reduction: the threads that shared a dimension now hold copies."""
    majors = range(len(as_encoding(encoding).factors))
    gone = {dim + 1 for dim in wholes(reduce_dims, "the reduced dimensions")}
    if not gone <= set(majors[1:]):
        raise Error(f"the encoding has only the X dimensions 0 to {len(majors) - 2}")
    kept = [major for major in majors if major not in gone]
    factors = [list(encoding.factors[major]) for major in kept]
    new = {}
    for factor in encoding.every_factor:
        if factor.major in kept:
            new[factor] = Factor(kept.index(factor.major), factor.minor)
        elif factor not in encoding.ys:
            new[factor] = Factor(0, len(factors[0]))
            factors[0].append(encoding.length(factor))
    return TileDistribution(
        tuple(map(tuple, factors)),
        tuple(tuple(new[factor] for factor in p if factor in new) for p in encoding.ps),
        tuple(new[y] for y in encoding.ys if y in new),
    )


RAKES = {
    "thread_raked": ("warp", "lane", "repeat"),
    "warp_raked": ("warp", "repeat", "lane"),
    "block_raked": ("repeat", "warp", "lane"),
}
"""How each of CK's 2D load patterns divides the rows, slowest first."""


@dataclass(frozen=True)
class Pattern2D:
    """`tile_distribution_encoding_pattern_2d`: lanes cover a row, a vector each."""

    rake: tuple[str, ...]
    rows: tuple[int, ...]
    columns: tuple[int, int]
    grouped: bool = False
    """The waves of one group all hold the same elements."""

    def distribution(self, shuffled: bool = False) -> TileDistribution:
        warp, lane, repeat = (Factor(1, self.rake.index(n)) for n in ("warp", "lane", "repeat"))
        factors: tuple[tuple[int, ...], ...] = ((1,), self.rows, self.columns)
        if self.grouped:
            warp, lane, repeat = Factor(0, 0), Factor(1, 0), Factor(1, 1)
            factors = (self.rows[:1], self.rows[1:], self.columns)
        ys = (Factor(2, 1), repeat) if shuffled else (repeat, Factor(2, 1))
        encoding = TileDistribution(factors, ((warp,), (lane, Factor(2, 0))), ys)
        return swapped(encoding) if shuffled else encoding


def pattern_2d(
    wave: int, threads: int, rows: int, columns: int, vector: int, rake: str, groups: int = 1
) -> Pattern2D:
    wholes((threads, rows, columns, vector, groups), "the sizes")
    if rake not in RAKES:
        raise Error(f"the patterns that are known are {', '.join(RAKES)}")
    if min(threads, rows, columns, vector) < 1 or threads % wave or columns % vector:
        raise Error(f"{threads} threads with vectors of {vector} cannot tile {rows}x{columns}")
    groups = groups if rake == "thread_raked" else 1  # The others ignore it.
    if groups < 1 or threads // wave % groups:
        raise Error(f"{threads // wave} waves do not make {groups} groups")
    vector = min(vector, rows * columns // threads)
    if not vector:
        raise Error(f"{rows}x{columns} has fewer elements than {threads} threads")
    across, warps = columns // vector, threads // wave // groups
    if wave % across or rows % (warps * (wave // across)):
        raise Error(f"{warps} waves, {across} lanes to a row, do not cover {rows} rows evenly")
    counts = {"warp": warps, "lane": wave // across, "repeat": rows * across // (warps * wave)}
    lengths = tuple(counts[name] for name in RAKES[rake])
    return Pattern2D(RAKES[rake], lengths, (across, vector), groups > 1)
