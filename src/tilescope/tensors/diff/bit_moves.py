"""Moves that are affine in the low bits of the coordinates: swapped, flipped and XORed bits.

Two bits swapped, a swizzle, and a transpose of each 16x16 block are all of this one kind. The
simple ones can be listed. The rest are solved for, by matching values one bit at a time.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations, permutations
from typing import Any, NamedTuple

import numpy as np

from tilescope.core.f2 import Subspace, combine, pack, unpack
from tilescope.core.fit import swizzles_within
from tilescope.core.layout import Layout
from tilescope.ir.bits import bit_count, from_columns, set_bits
from tilescope.ir.evaluate import Array, xor_span
from tilescope.ir.node import UOp, substitute, var
from tilescope.tensors.diff.tolerance import Tolerance, widened

_MOST_HYPOTHESES = 1 << 21
_STEPS_CHECKED = 5
_MOST_STRAYS = 0.01


class BitMove(NamedTuple):
    """Position x takes its value from `constant` XOR the columns that the bits of x pick."""

    columns: tuple[int, ...]
    constant: int = 0

    def __call__(self, position: Any) -> Any:
        moved = position ^ self.constant
        for bit, column in enumerate(self.columns):
            if change := column ^ 1 << bit:
                moved = moved ^ (position >> bit & 1) * change
        return moved


class NamedBasis(NamedTuple):
    """A name for each of some independent directions of the bit space."""

    names: tuple[tuple[str, int], ...]
    vectors: tuple[int, ...]

    def outward(self, move: BitMove) -> BitMove:
        """The move in plain bits, given the move in this frame's bits."""
        span = Subspace(self.vectors)
        own = [span.reduce(1 << bit)[1] for bit in range(len(self.vectors))]
        columns = [combine(self.vectors, combine(move.columns, x)) for x in own]
        return BitMove(tuple(columns), combine(self.vectors, move.constant))

    def inward(self, move: BitMove) -> BitMove:
        span = Subspace(self.vectors)
        columns = [span.reduce(combine(move.columns, vector))[1] for vector in self.vectors]
        return BitMove(tuple(columns), span.reduce(move.constant)[1])


class BitSpace(NamedTuple):
    """The low bits of each coordinate, as one row-major position in a block of `sizes`."""

    sizes: tuple[int, ...]

    @staticmethod
    def of(shape: Sequence[int], tile: Sequence[int] | None) -> "BitSpace":
        pairs = zip(shape, tile or [1] * len(shape), strict=True)
        return BitSpace(tuple(max(size & -size, part & -part) for size, part in pairs))

    @property
    def width(self) -> int:
        return sum(map(bit_count, self.sizes))

    def coordinate_frame(self) -> NamedBasis:
        axes = reversed(list(enumerate(self.sizes)))
        names = tuple((f"dim{axis}", bit) for axis, size in axes for bit in range(bit_count(size)))
        return NamedBasis(names, tuple(1 << bit for bit in range(len(names))))

    def hardware_frame(self, held: Layout) -> NamedBasis | None:
        """The layout's input bits, completed by the coordinate bits that pick the tile."""
        if held.span is None:
            return None
        lead = [0] * (len(self.sizes) - len(held.out_axes))
        own = [
            ((name, bit), pack([*lead, *vector][::-1], self.sizes[::-1]))
            for name, vectors in (held.bases or {}).items()
            for bit, vector in enumerate(vectors)
        ]
        span, rest = Subspace(), zip(*self.coordinate_frame(), strict=True)
        kept = [(name, vector) for name, vector in (*own, *rest) if span.add(vector)]
        return NamedBasis(tuple(name for name, _ in kept), tuple(vector for _, vector in kept))

    def moved(self, move: BitMove, index: Sequence[Any]) -> list[Any]:
        """Where each coordinate takes its value from. It takes arrays and index nodes alike."""
        if isinstance(index[0], UOp):
            return self._moved_nodes(move, index)
        position = np.ravel_multi_index(tuple(index), self.sizes, "wrap")
        low = np.unravel_index(move(position), self.sizes)
        return [i & -size | part for i, size, part in zip(index, self.sizes, low, strict=True)]

    def _moved_nodes(self, move: BitMove, index: Sequence[UOp]) -> list[UOp]:
        low = [var(f"low{axis}", size) for axis, size in enumerate(self.sizes)]
        flips, *columns = (
            unpack(x, self.sizes[::-1])[::-1] for x in (move.constant, *move.columns)
        )
        parts = [from_columns(low[::-1], [c[axis] for c in columns]) for axis in range(len(low))]
        wrapped = {v: i % size for v, i, size in zip(low, index, self.sizes, strict=True)}
        return [
            i // size * size + (part ^ flip)
            for i, size, part, flip in zip(
                index, self.sizes, substitute(parts, wrapped), flips, strict=True
            )
        ]


def simple_moves(width: int) -> Iterator[BitMove]:
    """One bit flipped, two swapped, or one XORed into another."""
    same = [1 << bit for bit in range(width)]
    for bit in range(width):
        yield BitMove(tuple(same), 1 << bit)
    for a, b in combinations(range(width), 2):
        yield BitMove(tuple(same[{a: b, b: a}.get(bit, bit)] for bit in range(width)))
    for a, b in permutations(range(width), 2):
        yield BitMove(tuple(column ^ (bit == a) << b for bit, column in enumerate(same)))


def swizzle_moves(width: int) -> Iterator[BitMove]:
    for swizzle in swizzles_within(min(width, 20)):
        if swizzle.bits > 1 and swizzle.shift > 0:
            yield BitMove(tuple(swizzle(1 << bit) for bit in range(width)))


def solved_moves(got: Array, want: Array, tolerance: Tolerance) -> Iterator[BitMove]:
    """The moves that explain a flat block of 2^n values, if its values are distinct enough.

    A value may match many others. But each further bit doubles the values that a guess must
    explain, so wrong guesses die out within a few bits.
    """
    order = np.argsort(widened(want).real)
    keys, values = widened(want).real[order], widened(got).real
    reach = (tolerance.atol + tolerance.rtol * np.abs(values)) * (1 + 4 * tolerance.rtol)
    reach[~np.isfinite(reach)] = 0
    first, last = keys.searchsorted(values - reach), keys.searchsorted(values + reach, "right")
    stray = (first == last) | np.isnan(values)
    if (first == last).mean() > _MOST_STRAYS or stray.all():
        return
    rarest = np.argsort(last - first, kind="stable")
    anchor, *others = rarest[~stray[rarest]].tolist()
    steps: list[int] = []
    span = Subspace()
    # A row for each guess: the anchor's source, then what each step XORs into it.
    guesses = order[first[anchor] : last[anchor], None]
    for position in others:
        if span.add(position ^ anchor):
            options = order[first[position] : last[position]]
            checked = min(len(steps), _STEPS_CHECKED)
            if len(guesses) * len(options) << checked > _MOST_HYPOTHESES:
                return
            changes = np.zeros((len(guesses), 1), np.int64)
            for i in range(checked):
                changes = np.hstack([changes, changes ^ guesses[:, 1 + i, None]])
            expected = want[changes[:, None, :] ^ options[None, :, None]]
            places = xor_span(steps[:checked], start=position)
            agree = tolerance.close(got[places], expected) | stray[places]
            rows, picks = np.nonzero(agree.all(axis=-1))
            guesses = np.column_stack([guesses[rows], options[picks] ^ guesses[rows, 0]])
            steps.append(position ^ anchor)
            if not len(guesses) or len(steps) == bit_count(len(got)):
                break
    for source, *images in guesses[:4].tolist():
        columns = [
            combine(images, Subspace(steps).reduce(1 << bit)[1]) for bit in range(len(steps))
        ]
        yield BitMove(tuple(columns), source ^ combine(columns, anchor))


def embedded(move: BitMove, block: BitSpace, space: BitSpace) -> BitMove:
    """`move` on the bits of a smaller `block`, as a move of the whole `space`."""
    place = {name: 1 << bit for bit, name in enumerate(space.coordinate_frame().names)}
    vectors = [place[name] for name in block.coordinate_frame().names]
    columns = [1 << bit for bit in range(space.width)]
    for vector, column in zip(vectors, move.columns, strict=True):
        columns[set_bits(vector)[0]] = combine(vectors, column)
    return BitMove(tuple(columns), combine(vectors, move.constant))
