"""What each register of each thread touches: the tables that every memory analysis starts from.

>>> from tilescope.core.layout import linear
>>> threads = linear({"register": [[0, 1]], "lane": [[1, 0]]}, {"row": 2, "col": 2})
>>> memory = linear({"offset": [[1, 0], [0, 1]]}, {"row": 2, "col": 2})
>>> from tilescope.core.gpus import target_named
>>> reach(holdings(threads, target_named("sm_80")), memory).offsets[0, :2].tolist()
[[0, 2], [1, 3]]

Tables are [warp, lane, register], for the first block, with idle lanes added to fill a warp.
"""

from typing import NamedTuple

import numpy as np

from tilescope import limits
from tilescope.analysis.memory.chips import require_lanes
from tilescope.core.axes import Role, shape_text
from tilescope.core.gpus import Op, Target
from tilescope.core.layout import Layout
from tilescope.core.views import distribution, storage
from tilescope.errors import CannotTell, Error, TooLarge
from tilescope.ir.bits import affine_form, bit_count
from tilescope.ir.evaluate import Array, evaluate, tabulate
from tilescope.ir.node import ONE, UOp


class Access(NamedTuple):
    name: str
    op: Op
    threads: Layout
    vector: int | None = None
    """The elements that a lane moves at once, where its instruction fixes that."""


class Holdings(NamedTuple):
    """The element in each register. `active` is None if every register takes part."""

    layout: Layout
    coordinates: tuple[Array, ...]
    active: Array | None
    sizes: tuple[int, int, int]


class Reach(NamedTuple):
    """The offset of each register's element, in elements."""

    offsets: Array
    active: Array | None


def require_points(points: int) -> None:
    if points > limits.HELD_VALUES:
        raise TooLarge(
            f"the threads hold {points:,} values, past the limit of {limits.HELD_VALUES:,}",
            hint="ask about one tile",
        )


def holdings(threads: Layout, target: Target) -> Holdings:
    held = distribution(threads, target)
    registers, lanes, warps, blocks = held.in_sizes
    require_lanes(lanes, target)
    if lanes < target.warp_size and warps > 1:
        raise Error(
            f"the layout has warps of {lanes} lanes, but {target.name} has {target.warp_size}",
            hint="name the GPU that it was made for with --target",
        )
    if not held.points:
        raise Error("the threads hold nothing: an axis has size 0")
    require_points(registers * target.warp_size * warps)
    register, lane, warp, _ = held.variables
    values, mask = held.feed([register, lane, warp, 0]) if blocks > 1 else _own(held)
    coordinates = tabulate(values, [warp, lane, register])
    active = None if mask is ONE else tabulate([mask], [warp, lane, register], truth=True)[0]
    if lanes < target.warp_size:
        padding = ((0, 0), (0, target.warp_size - lanes), (0, 0))
        coordinates = tuple(np.pad(table, padding) for table in coordinates)
        active = np.pad(np.ones((1, lanes, registers), bool) if active is None else active, padding)
    if active is not None:
        coordinates = tuple(np.where(active, table, 0) for table in coordinates)
    return Holdings(held, coordinates, active, (warps, target.warp_size, registers))


def _own(layout: Layout) -> tuple[tuple[UOp, ...], UOp]:
    return layout.expressions, layout.mask


def require_inside(held: Holdings, shape: tuple[int, ...]) -> None:
    """Refuse threads that reach outside a tile of this shape. They may cover only a part."""
    own = held.layout.out_sizes
    if len(own) != len(shape):
        raise Error(
            f"the threads cover a {shape_text(own)} tile, but the memory layout is "
            f"{shape_text(shape)}"
        )
    triples = zip(held.layout.expressions, held.coordinates, shape, strict=True)
    for axis, (value, table, size) in enumerate(triples):
        if (value.lo < 0 and table.min() < 0) or (value.hi >= size and table.max() >= size):
            outside = table.min() if table.min() < 0 else table.max()
            raise Error(
                f"the threads reach index {outside} of dimension {axis}, but the memory layout is "
                f"{shape_text(shape)}"
            )


def reach(held: Holdings, memory: Layout | None) -> Reach:
    """With no `memory`, the threads' one output is itself the offset."""
    if memory is None:
        if len(held.coordinates) != 1:
            raise Error(
                "the access says who holds each element, but not where the elements are stored",
                hint="give a memory layout too: tilescope check MEMORY --load ACCESS",
            )
        return _checked(held.coordinates[0], held.active)
    stored = storage(memory)
    roles = [axis.role for axis in stored.out_axes]
    if roles.count(Role.OFFSET) != 1:
        raise Error("this is a layout of tensor memory, whose rows and columns have no banks")
    require_inside(held, stored.in_sizes)
    points = dict(zip(stored.variables, held.coordinates, strict=True))
    roots = stored.expressions if stored.mask is ONE else (*stored.expressions, stored.mask)
    values = [np.broadcast_to(table, held.sizes) for table in evaluate(roots, points)]
    active = held.active
    if stored.mask is not ONE:
        active = values[-1] != 0 if active is None else active & (values[-1] != 0)
    for role, table in zip(roles, values, strict=False):
        if role is Role.BLOCK and (table if active is None else table[active]).any():
            raise CannotTell("the threads reach into another block's memory, which has no model")
    return _checked(values[roles.index(Role.OFFSET)], active)


def bit_offsets(stored: Layout) -> list[list[int]] | None:
    """For each axis, what each of its bits XORs into the offset; None where there are carries.

    A slice counts too: it only adds a constant to a linear map.
    """
    output = [axis.role for axis in stored.out_axes].index(Role.OFFSET)
    if forms := affine_form([stored.expressions[output]], stored.variables):
        columns = iter(forms[0].columns)
        return [[next(columns) for _ in range(bit_count(size))] for size in stored.in_sizes]
    if stored.bases is None:
        return None
    return [[basis[output] for basis in axis] for axis in stored.bases.values()]


def _checked(offsets: Array, active: Array | None) -> Reach:
    if active is None or active.all():
        found = Reach(offsets, None)
    elif active.any():
        found = Reach(np.where(active, offsets, 0), active)
    else:
        raise Error("every element that the threads reach is masked, so nothing is accessed")
    if offsets.itemsize > 4 and int(np.abs(found.offsets).max()) > limits.ACCESSED_OFFSET:
        raise TooLarge(f"an offset is past the limit of {limits.ACCESSED_OFFSET:,}")
    return found
