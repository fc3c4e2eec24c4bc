"""Bases under construction. Nearly every encoding is a list of steps on one of these.

>>> tile = Tile(2, "register", "lane")
>>> tile.spread("register", 1, 2)  # Two registers along dim1,
>>> tile.spread("lane", 0, 2)  # two lanes along dim0,
>>> tile.grow([1, 0], [2, 4])  # and more registers until the tile is 2x4.
>>> tile.bases
{'register': [(0, 1), (0, 2)], 'lane': [(1, 0)]}
"""

from collections.abc import Iterable, Mapping, Sequence

from tilescope.dialects.triton.encodings.encoding import Vector, cluster_bases
from tilescope.errors import Error


def extent(vectors: Iterable[Vector], rank: int) -> Vector:
    """The least power-of-two shape that holds `vectors`."""
    columns = zip((0,) * rank, *vectors, strict=True)
    return tuple(1 << max(column).bit_length() for column in columns)


def per_cta(shape: Vector, cluster: Sequence[Vector]) -> Vector:
    """The share of `shape` that one CTA of a cluster has."""
    splits = extent(cluster, len(shape))
    return tuple(max(size // split, 1) for size, split in zip(shape, splits, strict=True))


def cluster_of(bases: Mapping[str, Sequence[Vector]], rank: int) -> list[Vector] | None:
    """The block bases, counted in one CTA's share; None if no CGALayout gives them."""
    share = extent((v for name, vectors in bases.items() if name != "block" for v in vectors), rank)
    found = [tuple(v // n for v, n in zip(block, share, strict=True)) for block in bases["block"]]
    if [_scaled(vector, share) for vector in found] != list(bases["block"]):
        return None
    try:
        return list(cluster_bases(found))
    except Error:
        return None


def clipped(vectors: Iterable[Vector], shape: Sequence[int]) -> list[Vector]:
    """With 0 for each component that leaves `shape`."""
    return [tuple(v * (v < size) for v, size in zip(vs, shape, strict=True)) for vs in vectors]


def flattened(vectors: Iterable[Vector], dim: int) -> list[Vector]:
    """With 0 along `dim`."""
    return [(*vector[:dim], 0, *vector[dim + 1 :]) for vector in vectors]


def last_first(rank: int) -> list[int]:
    return list(reversed(range(rank)))


class Tile:
    def __init__(self, rank: int, *inputs: str) -> None:
        self.bases: dict[str, list[Vector]] = {name: [] for name in inputs}
        self.shape = [1] * rank

    def step(self, name: str, moves: dict[int, int]) -> None:
        """One more basis, given as its components that are not 0."""
        self.bases[name].append(tuple(moves.get(dim, 0) for dim in range(len(self.shape))))

    def spread(self, name: str, dim: int | None, count: int) -> None:
        """`count` copies of the tile so far along `dim`; with None, on top of one another."""
        for _ in range(count.bit_length() - 1):
            self.step(name, {} if dim is None else {dim: self.shape[dim]})
            if dim is not None:
                self.shape[dim] *= 2

    def spread_all(
        self, name: str, order: Iterable[int], counts: Sequence[int], skipped: int | None = None
    ) -> None:
        """`spread` along each dimension in turn. Copies along `skipped` do not move."""
        for dim in order:
            self.spread(name, None if dim == skipped else dim, counts[dim])

    def arrange(self, **inputs: Sequence[Vector]) -> None:
        """Add bases that count in whole tiles."""
        unit = self.shape
        for name, vectors in inputs.items():
            self.bases[name] += [_scaled(vector, unit) for vector in vectors]
        counts = extent((vector for vectors in inputs.values() for vector in vectors), len(unit))
        self.shape = list(_scaled(counts, unit))

    def grow(self, order: Iterable[int], shape: Sequence[int], name: str = "") -> None:
        """Repeat the tile with the input `name`, or the first, until it covers `shape`."""
        for dim in order:
            self.spread(name or next(iter(self.bases)), dim, shape[dim] // self.shape[dim])

    def clip(self, shape: Sequence[int]) -> None:
        self.bases = {name: clipped(vectors, shape) for name, vectors in self.bases.items()}
        self.shape = list(map(min, self.shape, shape))

    def fit(self, order: Iterable[int], shape: Vector, cluster: Sequence[Vector]) -> "Tile":
        """Grow or shrink to one CTA's share of `shape`, and deal the shares out to the cluster."""
        share = per_cta(shape, cluster)
        self.grow(order, share)
        self.clip(share)
        self.arrange(block=clipped(cluster, shape))
        return self

    def drop_idle_registers(self) -> None:
        self.bases["register"] = [vector for vector in self.bases["register"] if any(vector)]


def _scaled(vector: Sequence[int], unit: Sequence[int]) -> Vector:
    return tuple(v * size for v, size in zip(vector, unit, strict=True))
