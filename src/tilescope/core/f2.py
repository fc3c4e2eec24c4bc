"""Linear algebra over F2, on vectors packed into Python integers.

>>> span = Subspace([0b01, 0b11, 0b10])
>>> span.rank, span.solve(0b10), span.kernel
(2, 3, [7])

Vectors are taken in order and a dependent one is never used, so `solve` gives the smallest
combination, as Triton's pseudo-inverse does.
"""

from collections.abc import Iterable, Sequence

from tilescope.ir.bits import bit_count


class Subspace:
    """All XORs of some vectors. A combination of them is an integer whose bit i picks vector i."""

    def __init__(self, vectors: Iterable[int] = ()) -> None:
        self._pivots: list[tuple[int, int]] = []
        self.kernel: list[int] = []
        """A basis of the combinations that give 0."""
        for vector in vectors:
            self.add(vector)

    @property
    def rank(self) -> int:
        return len(self._pivots)

    def add(self, vector: int) -> bool:
        """Take one more vector, and say whether it enlarged the span."""
        rest, combination = self.reduce(vector)
        combination |= 1 << self.rank + len(self.kernel)
        if rest:
            self._pivots.append((rest, combination))
        else:
            self.kernel.append(combination)
        return bool(rest)

    def reduce(self, vector: int) -> tuple[int, int]:
        """(what is left outside the span, the combination taken off). Both are linear in it."""
        combination = 0
        for pivot, made_of in self._pivots:
            if vector ^ pivot < vector:
                vector, combination = vector ^ pivot, combination ^ made_of
        return vector, combination

    def solve(self, vector: int) -> int | None:
        rest, combination = self.reduce(vector)
        return None if rest else combination

    def __contains__(self, vector: int) -> bool:
        return not self.reduce(vector)[0]


def combine(vectors: Sequence[int], combination: int) -> int:
    """The XOR of the vectors that `combination` picks: a matrix times a vector."""
    result = 0
    for bit, vector in enumerate(vectors):
        if combination >> bit & 1:
            result ^= vector
    return result


def pack(values: Sequence[int], sizes: Sequence[int]) -> int:
    """One bit field for each axis, the first axis lowest."""
    packed = 0
    for value, size in zip(reversed(values), reversed(sizes), strict=True):
        packed = packed << bit_count(size) | value
    return packed


def unpack(packed: int, sizes: Sequence[int]) -> tuple[int, ...]:
    values = []
    for size in sizes:
        values.append(packed & (1 << bit_count(size)) - 1)
        packed >>= bit_count(size)
    return tuple(values)
