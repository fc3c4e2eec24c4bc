"""The moves that are tried, from the simplest. Each says where an element's value came from."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import permutations, product
from typing import Any, NamedTuple

import numpy as np

from tilescope.core.axes import coordinate_axes, flatten, shape_text, unflatten
from tilescope.core.inverse import inverse
from tilescope.core.layout import Layout
from tilescope.core.views import distribution, kind_of, storage, tensor_shape
from tilescope.ir.evaluate import evaluate
from tilescope.ir.node import UOp
from tilescope.tensors.diff import bit_moves
from tilescope.tensors.diff.bit_moves import BitMove, BitSpace, NamedBasis
from tilescope.tensors.diff.move_words import block_transpose, described, misplaced_bits
from tilescope.tensors.diff.regions import Box, box_text
from tilescope.tensors.diff.scan import Scan
from tilescope.tensors.diff.tally import blocks
from tilescope.tensors.diff.tolerance import Tolerance, distance
from tilescope.tensors.tensor import run, values_in

_SOLVED_BLOCK = 1 << 18
_SHIFTS = (*range(1, 17), 32, 64, 128, 256)
_TILE_SIDES = (256, 192, 128, 96, 64, 48, 32, 16, 8)
_MOST_COPIES = 1 << 10
_WIDEST_PITCH = 1 << 16


class Move(NamedTuple):
    source: Callable[[Sequence[Any]], Sequence[Any]]
    """Coordinates to coordinates, on arrays and on index nodes alike."""
    words: Callable[[], str]


def candidates(
    scan: Scan,
    box: Box,
    layout: Layout | None,
    tile: tuple[int, ...] | None,
    fault: Sequence[int],
    tolerances: Sequence[Tolerance],
) -> Iterator[Move]:
    """For the elements of `box`. The last are solved for around one `fault`, at each tolerance."""
    shape, space = scan.shape, BitSpace.of(scan.shape, tile)
    is_held = layout is not None and kind_of(layout) == "distribution"
    hardware = space.hardware_frame(distribution(layout)) if layout and is_held else None
    if (own := tuple(map(len, box))) != shape:
        for moves in (_transposes(own, space, None), _shifts(own), _reversals(own)):
            yield from (Move(partial(_within, box, one.source), one.words) for one in moves)
        yield from _copies(box, shape)
    # Past one tile, a transpose is no fault of the registers, and listing them says nothing.
    yield from _transposes(shape, space, hardware if tile and tile[-2:] == shape[-2:] else None)
    if layout is not None and kind_of(layout) in ("storage", "memory"):
        yield from _through_memory(layout, shape)
    yield from _zero_strides(shape)
    yield from _shifts(shape)
    yield from _tile_grids(shape, tile)
    yield from _pitches(scan)
    for move in _bit_moves(space, hardware):
        yield Move(partial(space.moved, move), partial(described, move, space, hardware))
    yield from _reversals(shape)
    block, window = _block_around(space, fault, box)
    ours, theirs = (values_in(tensor, window).ravel() for tensor in (scan.got, scan.want))
    for tolerance in tolerances if len(ours) > 1 else ():
        for solved in bit_moves.solved_moves(ours, theirs, tolerance):
            move = bit_moves.embedded(solved, block, space)
            yield Move(partial(space.moved, move), partial(described, move, space, hardware))


def _within(box: Box, source: Callable[..., Sequence[Any]], index: Sequence[Any]) -> list[Any]:
    moved = source([i - part.start for i, part in zip(index, box, strict=True)])
    return [i + part.start for i, part in zip(moved, box, strict=True)]


def _copies(box: Box, shape: tuple[int, ...]) -> Iterator[Move]:
    """The box holds what belongs in another of its size: the wrong batch, or the wrong tile."""

    def shifted(by: Sequence[int], index: Sequence[Any]) -> list[Any]:
        return [i + step for i, step in zip(index, by, strict=True)]

    starts = [
        range(r.start % len(r), n - len(r) + 1, len(r)) for r, n in zip(box, shape, strict=True)
    ]
    for corner in product(*starts) if math.prod(map(len, starts)) <= _MOST_COPIES else ():
        other = tuple(range(s, s + len(r)) for s, r in zip(corner, box, strict=True))
        by = [s - r.start for s, r in zip(corner, box, strict=True)]
        if any(by):
            words = partial("it holds what belongs in {}".format, box_text(other, shape))
            yield Move(partial(shifted, by), words)


def _zero_strides(shape: tuple[int, ...]) -> Iterator[Move]:
    def first_along(axis: int, index: Sequence[Any]) -> list[Any]:
        return [*index[:axis], index[axis] * 0, *index[axis + 1 :]]

    for axis in (axis for axis, size in enumerate(shape) if size > 1):
        kind = "batch" if axis < len(shape) - 2 else "index"
        words = f"the stride of dim{axis} is 0, so that every {kind} repeats the first"
        yield Move(partial(first_along, axis), partial(str, words))


def _tile_grids(shape: tuple[int, ...], tile: tuple[int, ...] | None) -> Iterator[Move]:
    """Whole tiles in the wrong order, as when a program id is split the wrong way round."""

    def regridded(sides: Sequence[int], grid: Sequence[int], back: bool, index: Any) -> list[Any]:
        down, across = index[-2] // sides[0], index[-1] // sides[1]
        if back:
            number = across * grid[0] + down
            down, across = number // grid[1], number % grid[1]
        else:
            number = down * grid[1] + across
            down, across = number % grid[0], number // grid[0]
        rows, columns = down * sides[0], across * sides[1]
        return [*index[:-2], rows + index[-2] % sides[0], columns + index[-1] % sides[1]]

    stated = [tile[-2:]] if tile else []
    for sides in [*stated, *product(_TILE_SIDES, repeat=2)] if len(shape) > 1 else ():
        grid = blocks(shape[-2:], sides)
        if min(grid) > 1 and max(sides) <= 4 * min(sides):
            words = f"the {shape_text(grid)} grid of {shape_text(sides)} tiles is transposed"
            for back in (False, True)[: 1 + (grid[0] != grid[1])]:
                yield Move(partial(regridded, sides, grid, back), partial(str, words))


def _pitches(scan: Scan) -> Iterator[Move]:
    """Rows written or read at another pitch. Where the second row turns up says which."""
    shape = scan.shape
    if len(shape) < 2 or shape[-2] < 2 or not 4 <= shape[-1] <= _WIDEST_PITCH:
        return
    columns = shape[-1]

    def repitched(ours: int, theirs: int, first: int, index: Sequence[Any]) -> list[Any]:
        """The axes from `first` on share one run of memory."""
        row = sum(index[a] * math.prod(shape[a + 1 : -1]) for a in range(first, len(shape) - 1))
        offset = row * ours + index[-1]
        rows = _split(offset // theirs, shape[first:-1])
        return [*index[:first], *rows, offset % theirs]

    got, want = (run(t, 0, 4 * columns + 256) for t in (scan.got, scan.want))
    for verb, row, memory in (("written", want, got), ("read", got, want)):
        start = row[columns : columns + min(columns // 2, 16)]
        errors = distance(np.lib.stride_tricks.sliding_window_view(memory, len(start)), start)
        pitch = 1 + int(np.sort(errors[1:])[:, -2].argmin())  # The worst may be a stray NaN.
        words = f"its rows were {verb} with a pitch of {pitch}, not {columns}"
        pitches = (columns, pitch) if verb == "written" else (pitch, columns)
        for first in {0, len(shape) - 2} if pitch != columns else ():
            yield Move(partial(repitched, *pitches, first), partial(str, words))


def _split(flat: Any, shape: Sequence[int]) -> list[Any]:
    """Row-major coordinates. The first is not wrapped, so that running off the end shows."""
    steps = [flat // math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    return [steps[0], *(step % size for step, size in zip(steps[1:], shape[1:], strict=True))]


def _bit_moves(space: BitSpace, hardware: NamedBasis | None) -> Iterator[BitMove]:
    if hardware:
        yield from map(hardware.outward, bit_moves.simple_moves(space.width))
    yield from bit_moves.simple_moves(space.width)
    if len(space.sizes) > 1:
        yield from (block_transpose(space, k) for k in range(1, min(space.sizes[-2:]).bit_length()))
    yield from bit_moves.swizzle_moves(space.width)


def _block_around(space: BitSpace, index: Sequence[Any], box: Box) -> tuple[BitSpace, list[range]]:
    """An aligned block of the box that holds `index`, small enough to sort."""
    ends = [part.start | part.stop for part in box]
    sizes = [min(size, end & -end) for size, end in zip(space.sizes, ends, strict=True)]
    while math.prod(sizes) > _SOLVED_BLOCK:
        sizes[sizes.index(max(sizes))] //= 2
    starts = [int(i) & -size for i, size in zip(index, sizes, strict=True)]
    return BitSpace(tuple(sizes)), [range(s, s + n) for s, n in zip(starts, sizes, strict=True)]


def _reordered(order: Sequence[int], index: Sequence[Any]) -> list[Any]:
    return [index[axis] for axis in order]


def _transposes(
    shape: tuple[int, ...], space: BitSpace, hardware: NamedBasis | None
) -> Iterator[Move]:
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
            yield Move(partial(_reordered, order), partial(str, words))
    if rank > 1 and shape[-1] != shape[-2]:
        rows, columns = shape[-2:]

        def stored_transposed(index: Sequence[Any]) -> list[Any]:
            flat = index[-2] * columns + index[-1]
            return [*index[:-2], flat % rows, flat // rows]

        def read_transposed(index: Sequence[Any]) -> list[Any]:
            flat = index[-1] * rows + index[-2]
            return [*index[:-2], flat // columns, flat % columns]

        other = shape_text([columns, rows])
        yield Move(stored_transposed, lambda: f"its memory holds the {other} transpose")
        yield Move(read_transposed, lambda: f"it is the transpose of memory read as {other}")


def _shifts(shape: tuple[int, ...]) -> Iterator[Move]:
    def shifted(axis: int, by: int, wraps: bool, index: Sequence[Any]) -> list[Any]:
        moved = (index[axis] + by) % shape[axis] if wraps else index[axis] + by
        return [*index[:axis], moved, *index[axis + 1 :]]

    def slid(by: int, index: Sequence[Any]) -> list[Any]:
        flat = sum(i * math.prod(shape[axis + 1 :]) for axis, i in enumerate(index)) + by
        return _split(flat, shape)

    for wraps in (True, False):
        for by in (sign * step for step in _SHIFTS for sign in (1, -1)):
            if len(shape) > 1 and not wraps and abs(by) < shape[-1]:
                words = f"memory is shifted, and got.flat[i] is want.flat[i{by:+}]"
                yield Move(partial(slid, by), partial(str, words))
            for axis, size in enumerate(shape):
                if abs(by) * 2 < size:
                    ours = ", ".join("i" if a == axis else ":" for a in range(len(shape)))
                    theirs = ours.replace("i", f"(i{by:+}) % {size}" if wraps else f"i{by:+}")
                    words = f"it is shifted along dim{axis}, and got[{ours}] is want[{theirs}]"
                    yield Move(partial(shifted, axis, by, wraps), partial(str, words))


def _reversals(shape: tuple[int, ...]) -> Iterator[Move]:
    def reversed_along(axis: int, index: Sequence[Any]) -> list[Any]:
        return [*index[:axis], shape[axis] - 1 - index[axis], *index[axis + 1 :]]

    for axis in range(len(shape)):
        yield Move(partial(reversed_along, axis), partial(str, f"dim{axis} is reversed"))


def _through_memory(layout: Layout, shape: tuple[int, ...]) -> Iterator[Move]:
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
        yield Move(partial(applied, roots), partial(str, words))
