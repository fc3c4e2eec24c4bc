"""Turn any layout the way that a question needs, by the roles of its axes alone.

| View | Map |
|---|---|
| `distribution` | (register, lane, warp, block) -> coordinate |
| `storage` | coordinate -> offset in elements (and block, if there are several) |
| `access` | (register, lane, warp, block) -> offset |

>>> from tilescope.core.layout import linear
>>> shared = linear({"offset": [[0, 1], [1, 1]]}, {"row": 2, "col": 2})
>>> storage(shared).table()[0].tolist()
[[0, 1], [3, 2]]
"""

import math
from collections.abc import Sequence
from typing import Literal

from tilescope.core.axes import HARDWARE, Axis, Role, flatten, shape_text, unflatten
from tilescope.core.gpus import Target
from tilescope.core.inverse import inverse
from tilescope.core.layout import Layout
from tilescope.errors import Error
from tilescope.ir.node import ONE, Index, UOp, all_of, lookup, within

Kind = Literal["distribution", "storage", "memory", "map"]

_THREADS = (Role.REGISTER, Role.LANE, Role.WARP, Role.THREAD)


def kind_of(layout: Layout) -> Kind:
    """Which way it points: from hardware, to offsets, from offsets (`memory`), or none of these."""
    roles = {axis.role for axis in layout.in_axes}
    if roles.intersection(_THREADS):
        return "distribution"
    if any(axis.role is Role.OFFSET for axis in layout.out_axes):
        return "storage"
    return "memory" if Role.OFFSET in roles else "map"


def tensor_axes(layout: Layout) -> tuple[Axis, ...]:
    """The axes of the tensor that the layout is about, on whichever side they are."""
    has_coordinates = any(axis.role is Role.COORD for axis in layout.in_axes)
    return layout.in_axes if kind_of(layout) == "storage" or has_coordinates else layout.out_axes


def tensor_shape(layout: Layout) -> tuple[int, ...]:
    return tuple(axis.size for axis in tensor_axes(layout))


def storage(layout: Layout) -> Layout:
    """Coordinate to offset. Where several offsets hold one element, the smallest, as in Triton."""
    kind = kind_of(layout)
    if kind == "storage":
        return layout
    if kind != "memory":
        what = "threads" if kind == "distribution" else "axes that are not offsets"
        raise Error(
            f"this layout maps {what} to elements, and does not say where they are stored",
            hint="a memory layout is wanted here, such as a shared encoding or shape:stride",
        )
    turned = inverse(layout)
    kept = [i for i, a in enumerate(turned.out_axes) if a.role is Role.OFFSET or a.size > 1]
    return turned.derived(
        out_axes=tuple(turned.out_axes[i] for i in kept),
        expressions=tuple(turned.expressions[i] for i in kept),
    )


def distribution(layout: Layout, target: Target | None = None) -> Layout:
    """The same map from exactly (register, lane, warp, block). Loop counters become registers."""
    if kind_of(layout) != "distribution":
        raise Error(
            "this layout has no thread, lane or register axis, so it does not say who holds what",
            hint="for a CuTe (thread, value) layout, give the tile's shape with --tile",
        )
    if tuple((axis.name, axis.role) for axis in layout.in_axes) == tuple((r, r) for r in HARDWARE):
        return layout
    target = target or layout.target
    groups = by_role(layout.in_axes)
    sizes = {role: math.prod(axis.size for axis in axes) for role, axes in groups.items()}
    threads = next((axis.threads for axis in layout.in_axes if axis.threads), ())
    if groups[Role.THREAD]:
        count = max(threads) + 1 if threads else sizes[Role.THREAD]
        warp_size = target.warp_size if target else 32
        # Threads with gaps between them, as in SM70's atoms, are some lanes of a whole warp.
        sizes[Role.LANE] = warp_size if count > sizes[Role.THREAD] else min(count, warp_size)
        sizes[Role.WARP] = -(-count // max(sizes[Role.LANE], 1))
    axes = {role: Axis(role.value, sizes[role], role) for role in HARDWARE}
    numbers: dict[Role, Index] = {role: axis.variable for role, axis in axes.items()}
    mask = ONE
    if groups[Role.THREAD]:
        hardware = [Role.WARP, Role.LANE]
        thread = flatten([numbers[role] for role in hardware], [sizes[role] for role in hardware])
        numbers[Role.THREAD], mask = _logical_thread(thread, sizes[Role.THREAD], threads)
    values: dict[Axis, UOp] = {}
    for role, members in groups.items():
        if members:
            digits = unflatten(numbers[role], [axis.size for axis in members])
            values.update(zip(members, digits, strict=True))
    turned = layout.reindexed(axes.values(), [values[axis] for axis in layout.in_axes], mask)
    return turned.derived(target=target)


def by_role(axes: Sequence[Axis]) -> dict[Role, list[Axis]]:
    """The axes of each hardware role, slowest first."""
    roles = {axis.role for axis in axes}
    # Beside a warp axis, "thread" means the thread in its warp; beside a lane axis, the warp.
    thread = Role.LANE if Role.WARP in roles else Role.WARP if Role.LANE in roles else Role.THREAD
    groups: dict[Role, list[Axis]] = {role: [] for role in (*HARDWARE, Role.THREAD)}
    for axis in sorted(axes, key=lambda axis: -axis.significance):
        role = thread if axis.role is Role.THREAD else axis.role
        groups[role if role in groups else Role.REGISTER].append(axis)
    return groups


def _logical_thread(thread: UOp, count: int, threads: Sequence[int]) -> tuple[UOp, UOp]:
    """The layout's own number for a hardware thread, and whether that thread takes part."""
    if not threads:
        return thread, within(thread, count)
    numbers = {hardware: logical for logical, hardware in enumerate(threads)}
    every = range(thread.hi + 1)
    takes_part = lookup([int(t in numbers) for t in every], thread)
    return lookup([numbers.get(t, 0) for t in every], thread), all_of([takes_part])


def access(threads: Layout, memory: Layout, target: Target | None = None) -> Layout:
    """The offset that each register of each thread touches. Coordinates meet by position."""
    held, stored = distribution(threads, target), storage(memory)
    if held.out_sizes != stored.in_sizes and (
        len(held.out_sizes) != len(stored.in_sizes)
        or any(a > b for a, b in zip(held.out_sizes, stored.in_sizes, strict=True))
    ):
        raise Error(
            f"the threads cover a {shape_text(held.out_sizes)} tile, "
            f"but the memory layout is {shape_text(stored.in_sizes)}"
        )
    return held.derived(out_axes=stored.in_axes).then(stored)
