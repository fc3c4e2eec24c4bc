"""The accesses to check when only a memory layout is known: rows, columns and ldmatrix.

>>> from tilescope.core.axes import coordinate_axes
>>> from tilescope.core.dtypes import dtype_named
>>> from tilescope.core.layout import offset_layout
>>> from tilescope.core.gpus import target_named
>>> row, col = axes = coordinate_axes([32, 32])
>>> padded = offset_layout(axes, row.variable * 33 + col.variable)
>>> [u.name for u in usual_accesses(padded, dtype_named("f32"), target_named("gfx942"))]
['rows', 'columns']

Each is one warp that walks the tile with the widest vector that the layout keeps whole.
"""

import math
from typing import NamedTuple

from tilescope.analysis.memory.addresses import holdings, reach
from tilescope.analysis.memory.chips import modelled
from tilescope.analysis.memory.reasons import axis_words
from tilescope.analysis.memory.vectors import vectorized, widest_vector
from tilescope.core.axes import HARDWARE, Axis, Role, unflatten
from tilescope.core.dtypes import DType
from tilescope.core.gpus import BANK_BYTES, MATRIX_ROWS, WIDEST_BYTES, Op, Target
from tilescope.core.layout import Layout
from tilescope.core.views import storage
from tilescope.errors import Error
from tilescope.ir.node import ZERO, all_of, as_node, within

WINDOW = 256
"""Of a longer axis, only so many indices are walked."""


class Usual(NamedTuple):
    name: str
    op: Op
    threads: Layout
    advisory: bool = False
    """It ignores the vectors that the layout allows, so its conflicts are no finding."""
    limit: str = ""
    """Why its threads were given no longer vectors, where the layout is the cause."""


def contiguous_axis(memory: Layout) -> int:
    """The axis whose first step is the shortest in memory; the last, of those that tie."""
    return stored_order(memory)[-1]


def stored_order(memory: Layout) -> tuple[int, ...]:
    """The axes by their first step in memory, from the longest."""
    stored = storage(memory)
    rank = len(stored.in_axes)
    if not rank or not stored.points:
        raise Error("the memory layout has no elements to walk over")
    output = [axis.role for axis in stored.out_axes].index(Role.OFFSET)

    def step(axis: int) -> float:
        if stored.in_sizes[axis] == 1:
            return math.inf
        middle = [0] * rank
        if stored(*middle) is None:
            middle = [(size - 1) // 2 for size in stored.in_sizes]
        ends = stored(*middle), stored(*(at + (i == axis) for i, at in enumerate(middle)))
        distance = abs(ends[1][output] - ends[0][output]) if ends[0] and ends[1] else 0
        return distance or 2.0**64

    return tuple(sorted(range(rank), key=step, reverse=True))


def usual_accesses(
    memory: Layout, dtype: DType, target: Target, most: int | None = None
) -> list[Usual]:
    """Over the contiguous axis and the longest other one. Any further axes stay at index 0."""
    stored = storage(memory)
    shape, fast = stored.in_sizes, contiguous_axis(stored)
    others = [axis for axis in range(len(shape)) if axis != fast and shape[axis] > 1]
    slow = max(others, key=shape.__getitem__, default=None)
    extents = {axis: min(shape[axis], WINDOW) for axis in (fast, slow) if axis is not None}
    extents = _in_first_block(stored, extents)

    def walk(along: int, vector: int, lengths: dict[int, int] = extents) -> Layout:
        return _walk(stored, lengths, along, fast, vector, target.warp_size)

    widest = min(widest_vector(dtype.bits), most or widest_vector(dtype.bits))
    whole = math.gcd(extents[fast], widest)
    probe = vectorized(reach(holdings(walk(fast, whole), target), stored), dtype.bits, whole)
    vector = probe.vector
    short = f"the contiguous dimension has size {extents[fast]}" * (whole < widest)
    limit = probe.limit if vector < whole else short
    words = {"column": "rows", "row": "columns", "index": "in order"}
    names = [words.get(word, f"along {word}") for word in axis_words(shape)]
    found = [Usual(names[a], "load", walk(a, vector), limit=limit) for a in sorted(extents)[::-1]]
    if slow is None:
        return found
    if vector * dtype.bits > 8 * BANK_BYTES and vector > 1:
        found.append(Usual(f"{names[slow]}, by element", "load", walk(slow, 1), advisory=True))
    row, rest = divmod(8 * WIDEST_BYTES, dtype.bits)
    fits = not rest and 1 < row <= min(extents[fast], most or row) and extents[slow] >= MATRIX_ROWS
    if fits and target.vendor == "nvidia" and modelled(target).supports("ldmatrix"):
        matrices = {fast: extents[fast] // row * row, slow: extents[slow] & -MATRIX_ROWS}
        found.append(Usual("ldmatrix", "ldmatrix", walk(slow, row, matrices)))
    return found


def _in_first_block(stored: Layout, extents: dict[int, int]) -> dict[int, int]:
    """Of a tile that is spread over a cluster, the part that the first block keeps."""
    blocks = [i for i, axis in enumerate(stored.out_axes) if axis.role is Role.BLOCK]
    bases = list((stored.bases or {}).values()) if blocks else []
    kept = dict(extents)
    for axis in extents if bases else ():
        elsewhere = [1 << bit for bit, basis in enumerate(bases[axis]) if basis[blocks[0]]]
        kept[axis] = min([extents[axis], *elsewhere])
    return kept


def _walk(
    stored: Layout, extents: dict[int, int], along: int, fast: int, vector: int, lanes: int
) -> Layout:
    """Lanes step along one axis, and then the other. Each holds `vector` elements of `fast`.

    Successive instructions are written as warps, so that they never merge into wider vectors.
    """
    steps = {axis: size // vector if axis == fast else size for axis, size in extents.items()}
    order = sorted(steps, key=lambda axis: axis == along)
    count = math.prod(steps.values())
    sizes = (vector, lanes, -(-count // lanes), 1)
    axes = tuple(Axis(role.value, size, role) for role, size in zip(HARDWARE, sizes, strict=True))
    register, lane, turn, _ = (axis.variable for axis in axes)
    number = turn * lanes + lane
    digits = dict(zip(order, unflatten(number, [steps[axis] for axis in order]), strict=True))
    digits[fast] = digits[fast] * vector + register
    values = tuple(as_node(digits.get(axis, ZERO)) for axis in range(len(stored.in_axes)))
    return Layout(axes, stored.in_axes, values, all_of([within(number, count)]))
