"""Some requests of a kernel's line, on the arrays that they touch.

A scene's root is (part, execution, lane, warp), where a part is one element of a lane's vector.
An array of several axes is drawn as it is declared. Any other is drawn as rows of memory, and only
the rows that are touched, since a request to global memory can span gigabytes.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tilescope.analysis.memory.coalescing import SECTOR_BYTES
from tilescope.core.axes import Axis, Role, flatten
from tilescope.core.gpus import BANK_BYTES
from tilescope.core.layout import Layout
from tilescope.ir.evaluate import Array
from tilescope.ir.node import ONE, UOp, all_of, lookup
from tilescope.jobs.draw.layouts import Fields, space_panel
from tilescope.jobs.draw.style import Style, channels
from tilescope.jobs.kernel.accesses import KernelAccess
from tilescope.jobs.kernel.lines import pointee_bytes
from tilescope.jobs.kernel.touches import LineRequest
from tilescope.kernels.trace import PERIOD, Region
from tilescope.render.scene import Panel, Scene, axis_fields, identity

_ROW_BYTES = (128, 256, 512, 1024, 2048)


class TouchedArray(NamedTuple):
    name: str
    element_bytes: int | None
    shape: tuple[int, ...] | None
    """If it is drawn as it is declared."""
    scene: Scene


class _Grid(NamedTuple):
    axes: tuple[Axis, ...]
    cells: Array
    """The flat number of the first cell of each touch."""
    parts: int = 1
    ticks: tuple[Sequence[object], ...] = ()
    captions: tuple[str, ...] = ()


def touched_arrays(
    access: KernelAccess, requests: Sequence[LineRequest], banks: int | None, is_whole: bool
) -> list[TouchedArray]:
    """`requests` are those of some executions in a row, or with `is_whole` of them all."""
    run, first = access.run, requests[0].execution
    warps = -(-run.trace.launch.threads // run.trace.lanes)
    sizes = requests[-1].execution - first + 1, run.trace.lanes, warps
    addresses, active = np.zeros(sizes, np.int64), np.zeros(sizes, np.bool_)
    for request in requests:
        at = request.execution - first, slice(None), request.warp
        addresses[at], active[at] = request.addresses, request.active
    names = f"execution past {first}" if first else "execution", "lane", "warp"
    axes = tuple(map(Axis, names, sizes, (Role.REGISTER, Role.LANE, Role.WARP)))
    regions = [region for region in run.trace.regions if region.space == access.space]
    regions = regions or [Region(access.space, f"{access.space} memory", 0, None)]
    nearest = np.argmin([_distance(addresses, region) for region in regions], axis=0)
    absent = "not touched by this line" if is_whole else "not touched in these executions"
    return [
        _array(access, regions[index], axes, addresses, active & (nearest == index), banks, absent)
        for index in np.unique(nearest[active]).tolist()
    ]


def _distance(addresses: Array, region: Region) -> Array:
    last = region.start + (region.size or 1) - 1
    return np.asarray(abs(addresses - addresses.clip(region.start, last)))


def _array(
    access: KernelAccess,
    region: Region,
    axes: tuple[Axis, ...],
    addresses: Array,
    active: Array,
    banks: int | None,
    absent: str,
) -> TouchedArray:
    run, touched = access.run, addresses[active] - region.start
    name, declared = run.array_name(region), run.declaration(region)
    size = declared.element_bytes if declared else pointee_bytes(run, name)
    shape = declared.shape if declared and declared.shape and len(declared.shape) > 1 else None
    grid = _as_declared(touched, access.width, shape, size) if shape and size else None
    shape, grid = shape if grid else None, grid or _as_rows(touched, access.width, size)
    point = flatten([axis.variable for axis in axes], active.shape)

    def by_point(values: Array) -> UOp:
        table = np.zeros(active.shape, np.int64)
        table[active] = values
        return lookup(table.ravel(), point)

    part = Axis("part", grid.parts, Role.REGISTER)
    cell, sizes = by_point(grid.cells) + part.variable, [axis.size for axis in grid.axes]
    places = tuple(cell // math.prod(sizes[i + 1 :]) % n for i, n in enumerate(sizes))
    mask = ONE if active.all() else all_of([by_point(np.ones_like(touched))])
    layout = Layout((part, *axes), grid.axes, places, mask, target=run.target)
    fields = Fields(axis_fields(layout.in_axes))
    _add_thread(fields, access, lane=axes[1], warp=axes[2])
    byte, end = by_point(touched), max(int(touched.max()), 0) + 1
    if shape:
        label = [fields.add(a.name, a.size, v) for a, v in zip(grid.axes, places, strict=True)]
    else:
        label = [fields.add("index", end // size + 1, byte // size) if size else "byte"]
    fields.add("byte", end, byte)
    within = byte + part.variable * (size or 0) + region.start % PERIOD
    colored = "lane"
    if banks:
        colored = fields.add("bank", banks, within // BANK_BYTES % banks)
    elif access.counts:
        fields.add("sector", end // SECTOR_BYTES + 1, within // SECTOR_BYTES)
    threads = Panel(
        "threads", identity(layout.in_axes, mask), 2, 1,
        tuple(("," * bool(i), field) for i, field in enumerate(label)), absent="idle",
    )  # fmt: skip
    elements = space_panel(name, layout)._replace(
        label=(("", "lane"),), absent=absent, ticks=grid.ticks, captions=grid.captions
    )
    paint = channels(fields, [colored], Style())._replace(chosen=True)
    scene = Scene(name, layout.in_axes, tuple(fields), (threads, elements), paint, layout=layout)
    return TouchedArray(name, size, shape, scene)


def _add_thread(fields: Fields, access: KernelAccess, lane: Axis, warp: Axis) -> None:
    number, below = warp.variable * lane.size + lane.variable, 1
    for name, size in zip("xyz", access.run.trace.launch.block, strict=True):
        if size > 1:
            fields.add(name, size, number // below % size, caption=f"threadIdx.{name}")
        below *= size


def _as_declared(touched: Array, width: int, shape: tuple[int, ...], size: int) -> _Grid | None:
    """None if a lane leaves the array."""
    if touched.min() < 0 or touched.max() + width > math.prod(shape) * size:
        return None
    names = [*(f"dim{i}" for i in range(len(shape) - 2)), "row", "column"]
    axes = tuple(Axis(name, n, Role.COORD) for name, n in zip(names, shape, strict=True))
    return _Grid(axes, touched // size, max(width // size, 1))


def _as_rows(touched: Array, width: int, size: int | None) -> _Grid:
    """A cell is what one lane moves. Rows are as long as makes the picture least like a sliver."""
    unit = width & -width
    starts = {n: np.unique(touched // n) for n in _ROW_BYTES}
    length = min(starts, key=lambda n: max(len(starts[n]), n // unit * 3 // 2))
    rows, columns = starts[length], length // unit
    cells = np.searchsorted(rows, touched // length) * columns + touched % length // unit
    step, noun = (size, "element") if size and size > 1 and unit % size == 0 else (1, "byte")
    ticks = (rows * length // step).tolist(), [f"+{i * unit // step}" for i in range(columns)]
    axes = Axis("row", len(rows), Role.COORD), Axis("column", columns, Role.COORD)
    return _Grid(axes, cells, width // unit, ticks, (f"from {noun}", "plus"))
