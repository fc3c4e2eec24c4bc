"""Are the right values in the wrong places? Find the move, and check it on every element.

Candidates are tried from the simplest, first on a few mismatches and then on the whole tensor,
with the comparison's own tolerance. So rounding noise and repeated values can hide a move, but
never invent one.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice, permutations
from typing import Any, NamedTuple

import numpy as np

from tilescope.core.axes import coordinate_axes, flatten, shape_text, unflatten
from tilescope.core.inverse import inverse
from tilescope.core.layout import Layout
from tilescope.core.views import distribution, kind_of, storage, tensor_shape
from tilescope.ir.evaluate import Array, evaluate
from tilescope.ir.node import ONE, UOp, all_of, within
from tilescope.ir.simplify import simplify_all
from tilescope.tensors.diff import bit_moves
from tilescope.tensors.diff.bit_moves import BitMove, BitSpace, NamedBasis
from tilescope.tensors.diff.move_words import block_transpose, described, misplaced_bits
from tilescope.tensors.diff.tally import Tally
from tilescope.tensors.diff.tolerance import Tolerance
from tilescope.tensors.tensor import Tensor, coordinates, gather, run, values_in

_PROBES = 24
_MOST_VERIFIED = 24
_FEWEST_MISMATCHES = 8
_SOLVED_BLOCK = 1 << 18
_VERIFIED_AT_ONCE = 1 << 18
_SHIFTS = (*range(1, 17), 32, 64, 128, 256)


class Move(NamedTuple):
    source: Layout
    """got[c] == want[source(c)] wherever this is valid."""
    words: str


class _Candidate(NamedTuple):
    source: Callable[[Sequence[Any]], Sequence[Any]]
    """Coordinates to coordinates, on arrays and on index nodes alike."""
    words: Callable[[], str]


def find_move(
    tally: Tally, got: Tensor, want: Tensor, tolerance: Tolerance, layout: Layout | None
) -> Move | None:
    too_few = tally.count < min(_FEWEST_MISMATCHES, tally.size / 2)
    # A move displaces half the elements or more, so it is not sought behind a sprinkling of faults.
    if too_few or not tally.shape or (tally.size > 1 << 20 and tally.count < tally.size / 256):
        return None
    tolerance = tolerance._replace(equal_nan=True)
    rng = np.random.default_rng(0)
    probes = np.concatenate(
        [rng.choice(tally.sample, _PROBES), rng.integers(tally.size, size=_PROBES)]
    )
    index = coordinates(probes, tally.shape)
    candidates = _candidates(tally, got, want, tolerance, layout)
    plausible = _plausible(candidates, index, gather(got, index)[0], want, tolerance)
    for candidate in islice(plausible, _MOST_VERIFIED):
        source = _as_layout(candidate, tally.shape)
        if (left_out := _unexplained(source, got, want, tolerance)) is not None:
            if left_out > tally.count / 2:
                continue
            edge = f" The {left_out:,} wrong elements at the edge have no source." * bool(left_out)
            return Move(
                source, f"The right values are in the wrong places: {candidate.words()}.{edge}"
            )
    return None


def _plausible(
    candidates: Iterator[_Candidate],
    index: Sequence[Array],
    held: Array,
    want: Tensor,
    tolerance: Tolerance,
) -> Iterator[_Candidate]:
    """Those that explain the probes, the first half of which are mismatches."""
    sizes = np.array(want.shape)[:, None]
    while batch := list(islice(candidates, 256)):
        sources = np.array([candidate.source(index) for candidate in batch])
        inside: Any = ((sources >= 0) & (sources < sizes)).all(axis=1)
        values = gather(want, list(np.moveaxis(sources.clip(0, sizes - 1), 1, 0)))[0]
        fits = (tolerance.close(held, values) | ~inside).all(axis=1)
        fits &= inside[:, :_PROBES].mean(axis=1) > 0.4
        yield from (batch[i] for i in np.flatnonzero(fits).tolist())


def _as_layout(candidate: _Candidate, shape: Sequence[int]) -> Layout:
    axes = coordinate_axes(shape)
    sources = simplify_all(candidate.source([axis.variable for axis in axes]))
    return Layout(axes, axes, sources, all_of(map(within, sources, shape)))


def _unexplained(source: Layout, got: Tensor, want: Tensor, tolerance: Tolerance) -> int | None:
    """How many wrong elements have no source; None if any element contradicts its source."""
    left_out = 0
    for start in range(0, source.points, _VERIFIED_AT_ONCE):
        ours = run(got, start, start + _VERIFIED_AT_ONCE)
        index = coordinates(np.arange(start, start + len(ours)), got.shape)
        points = dict(zip(source.variables, index, strict=True))
        mask, *sources = evaluate([source.mask, *source.expressions], points)
        valid = mask.astype(bool)
        if tolerance.mismatches(ours[valid], gather(want, [s[valid] for s in sources])[0]).size:
            return None
        if source.mask is not ONE:
            left_out += tolerance.mismatches(
                ours[~valid], run(want, start, start + len(ours))[~valid]
            ).size
    return left_out


def _candidates(
    tally: Tally, got: Tensor, want: Tensor, tolerance: Tolerance, layout: Layout | None
) -> Iterator[_Candidate]:
    shape, space = tally.shape, BitSpace.of(tally.shape, tally.tile)
    is_held = layout is not None and kind_of(layout) == "distribution"
    hardware = space.hardware_frame(distribution(layout)) if layout and is_held else None
    yield from _transposes(shape, space, hardware)
    if layout is not None and kind_of(layout) in ("storage", "memory"):
        yield from _through_memory(layout, shape)
    yield from _shifts(shape)
    for move in _bit_moves(space, hardware):
        yield _Candidate(partial(space.moved, move), partial(described, move, space, hardware))
    yield from _reversals(shape)
    block, window = _block_around(space, coordinates(tally.sample[0], shape), shape)
    ours, theirs = (values_in(tensor, window).ravel() for tensor in (got, want))
    for solved in bit_moves.solved_moves(ours, theirs, tolerance):
        move = bit_moves.embedded(solved, block, space)
        yield _Candidate(partial(space.moved, move), partial(described, move, space, hardware))


def _bit_moves(space: BitSpace, hardware: NamedBasis | None) -> Iterator[BitMove]:
    if hardware:
        yield from map(hardware.outward, bit_moves.simple_moves(space.width))
    yield from bit_moves.simple_moves(space.width)
    if len(space.sizes) > 1:
        yield from (block_transpose(space, k) for k in range(1, min(space.sizes[-2:]).bit_length()))
    yield from bit_moves.swizzle_moves(space.width)


def _block_around(
    space: BitSpace, index: Sequence[Any], shape: Sequence[int]
) -> tuple[BitSpace, list[range]]:
    """An aligned block of the tensor that holds `index`, small enough to sort."""
    sizes = [min(part, size & -size) for part, size in zip(space.sizes, shape, strict=True)]
    while math.prod(sizes) > _SOLVED_BLOCK:
        sizes[sizes.index(max(sizes))] //= 2
    starts = [int(i) & -size for i, size in zip(index, sizes, strict=True)]
    return BitSpace(tuple(sizes)), [range(s, s + n) for s, n in zip(starts, sizes, strict=True)]


def _reordered(order: Sequence[int], index: Sequence[Any]) -> list[Any]:
    return [index[axis] for axis in order]


def _transposes(
    shape: tuple[int, ...], space: BitSpace, hardware: NamedBasis | None
) -> Iterator[_Candidate]:
    rank = len(shape)
    swap_last = (*range(rank - 2), rank - 1, rank - 2)
    orders = list(permutations(range(rank)))[1:] if rank <= 4 else [swap_last]
    for order in orders:
        if tuple(_reordered(order, shape)) == shape:
            words = (
                "it is transposed"
                if order == swap_last
                else f"its axes are read in the order {order}"
            )
            if hardware and order == swap_last and space.sizes[-1] == space.sizes[-2] > 1:
                move = block_transpose(space, space.sizes[-1].bit_length() - 1)
                words += f": {misplaced_bits(move, space, hardware)}"
            yield _Candidate(partial(_reordered, order), partial(str, words))
    if rank > 1 and shape[-1] != shape[-2]:
        rows, columns = shape[-2:]

        def stored_transposed(index: Sequence[Any]) -> list[Any]:
            flat = index[-2] * columns + index[-1]
            return [*index[:-2], flat % rows, flat // rows]

        def read_transposed(index: Sequence[Any]) -> list[Any]:
            flat = index[-1] * rows + index[-2]
            return [*index[:-2], flat // columns, flat % columns]

        other = shape_text([columns, rows])
        yield _Candidate(stored_transposed, lambda: f"its memory holds the {other} transpose")
        yield _Candidate(read_transposed, lambda: f"it is the transpose of memory read as {other}")


def _shifts(shape: tuple[int, ...]) -> Iterator[_Candidate]:
    def shifted(axis: int, by: int, wraps: bool, index: Sequence[Any]) -> list[Any]:
        moved = (index[axis] + by) % shape[axis] if wraps else index[axis] + by
        return [*index[:axis], moved, *index[axis + 1 :]]

    def slid(by: int, index: Sequence[Any]) -> list[Any]:
        flat = sum(i * math.prod(shape[axis + 1 :]) for axis, i in enumerate(index)) + by
        return [
            flat // math.prod(shape[a + 1 :]) % (n if a else 1 << 62) for a, n in enumerate(shape)
        ]

    for wraps in (True, False):
        for by in (sign * distance for distance in _SHIFTS for sign in (1, -1)):
            if len(shape) > 1 and not wraps and abs(by) < shape[-1]:
                words = f"memory is shifted, and got.flat[i] is want.flat[i{by:+}]"
                yield _Candidate(partial(slid, by), partial(str, words))
            for axis, size in enumerate(shape):
                if abs(by) * 2 < size:
                    ours = ", ".join("i" if a == axis else ":" for a in range(len(shape)))
                    theirs = ours.replace("i", f"(i{by:+}) % {size}" if wraps else f"i{by:+}")
                    words = f"it is shifted along dim{axis}, and got[{ours}] is want[{theirs}]"
                    yield _Candidate(partial(shifted, axis, by, wraps), partial(str, words))


def _reversals(shape: tuple[int, ...]) -> Iterator[_Candidate]:
    def reversed_along(axis: int, index: Sequence[Any]) -> list[Any]:
        return [*index[:axis], shape[axis] - 1 - index[axis], *index[axis + 1 :]]

    for axis in range(len(shape)):
        yield _Candidate(partial(reversed_along, axis), partial(str, f"dim{axis} is reversed"))


def _through_memory(layout: Layout, shape: tuple[int, ...]) -> Iterator[_Candidate]:
    """The layout's own permutation, left in or applied twice."""
    stored = storage(layout)
    if (
        tensor_shape(layout) != shape
        or stored.out_sizes != (stored.points,)
        or not stored.injective
    ):
        return
    axes = coordinate_axes(shape)
    plain = [axis.variable for axis in axes]
    sources = {
        "it is the layout's raw memory, not yet read through it": inverse(stored).feed(
            [flatten(plain, shape)]
        )[0],
        "row-major data was read through the layout": unflatten(stored.feed(plain)[0][0], shape),
    }

    def applied(roots: Sequence[UOp], index: Sequence[Any]) -> Sequence[Any]:
        return (
            roots
            if isinstance(index[0], UOp)
            else evaluate(roots, dict(zip(plain, index, strict=True)))
        )

    for words, roots in sources.items():
        yield _Candidate(partial(applied, roots), partial(str, words))
