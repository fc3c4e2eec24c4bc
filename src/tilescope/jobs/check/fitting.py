"""Turn an access, as its text has it, into threads over the memory layout's tile."""

import operator
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tilescope.analysis.memory.addresses import Access, require_points
from tilescope.analysis.memory.default_accesses import contiguous_axis
from tilescope.core.axes import Axis, Role, coordinate_axes, shape_text, unflatten
from tilescope.core.dtypes import DType
from tilescope.core.gpus import BANK_BYTES, MATRIX_OPS, WIDEST_BYTES
from tilescope.core.layout import Layout, output_axis
from tilescope.core.views import by_role, kind_of
from tilescope.errors import Error, quoted
from tilescope.ir.node import ZERO

_MEANINGS = {
    Role.THREAD: "threads are",
    Role.LANE: "lanes are",
    Role.WARP: "warps are",
    Role.REGISTER: "a thread's own elements are",
    Role.BLOCK: "blocks, of which the first is checked, are",
}
_NICKNAMES = ("tx", "ty", "tz")


def as_rows(access: Access, memory: Layout | None, dtype: DType) -> Access:
    """One element a lane is too little for a fragment, so it is the row's address."""
    threads, (length, rest) = access.threads, divmod(8 * WIDEST_BYTES, dtype.bits)
    if access.op not in MATRIX_OPS or rest or dtype.bits >= 8 * BANK_BYTES:
        return access
    if any(axis.size > 1 for axis in by_role(threads.in_axes)[Role.REGISTER]):
        return access
    along = contiguous_axis(memory) if memory else len(threads.out_axes) - 1
    element = Axis("element of the row", length, Role.REGISTER)
    axes, values = list(threads.out_axes), list(threads.expressions)
    if 0 <= along < len(axes):
        values[along] += element.variable
        axes[along] = axes[along]._replace(size=values[along].hi + 1)
    rows = threads.derived(
        in_axes=(*threads.in_axes, element), out_axes=tuple(axes), expressions=tuple(values)
    )
    return access._replace(threads=replace(rows, motion=threads.motion))


def fitted(layout: Layout, tile: tuple[int, ...] | None) -> Layout:
    motion = layout.motion
    if tile and (parts := through_tile(layout)):
        layout = parts[0]
    if tile and motion.repeats:
        layout = _repeated(layout, tile)
    layout = _with_thread_nicknames(layout)
    kind, notes = kind_of(layout), layout.warnings
    if kind == "memory" or not layout.in_axes:
        raise Error(
            "an access must say which thread moves which element, but this layout has no threads",
            hint="give a distributed layout, a CuTe (thread, value) layout or an expression in tid",
        )
    if kind != "distribution":
        first, *rest = layout.in_axes
        if not re.fullmatch(r"(dim|mode)\d+", first.name):
            others = ", ".join(axis.name for axis in rest)
            notes += (
                f"{first.name} is the thread"
                + f"; its elements are counted by {others}" * bool(rest),
            )
        elif rest:
            notes += ("the access's first mode is the thread, and the rest are its values",)
        axes = [Axis("thread", first.size, Role.THREAD)]
        axes += [Axis(f"value{i}", a.size, Role.REGISTER, i) for i, a in enumerate(rest)]
        layout = layout.reindexed(axes, [axis.variable for axis in axes])
    else:
        notes += _roles(layout)
    if tile is not None and len(tile) != len(layout.out_axes):
        long = [axis for axis, size in enumerate(tile) if size > 1]
        if len(layout.out_axes) == 1 and len(long) > 1:
            layout = _split(layout, tile, kind == "distribution")
            notes += (f"the access counts over the {shape_text(tile)} tile as CuTe does, "
                      "first coordinate fastest",)  # fmt: skip
        else:
            layout = _without_unit_axes(layout, tile, long)
    if (notes, motion) == (layout.warnings, layout.motion):
        return layout
    return replace(layout, notes=notes, origin=None, motion=motion)


def _with_thread_nicknames(layout: Layout) -> Layout:
    """Where nothing else is the thread, `tx`, `ty` and `tz` are `threadIdx`'s three."""
    if kind_of(layout) == "distribution" or not set(layout.inputs) & set(_NICKNAMES):
        return layout
    axes = tuple(
        axis._replace(role=Role.THREAD, significance=_NICKNAMES.index(axis.name))
        if axis.name in _NICKNAMES
        else axis
        for axis in layout.in_axes
    )
    return replace(layout, in_axes=axes, notes=layout.warnings, origin=None)


def _split(layout: Layout, tile: tuple[int, ...], ambiguous: bool) -> Layout:
    if ambiguous:
        example = ", ".join(["tid", *["0"] * (len(tile) - 1)])
        raise Error(
            f"the access gives one number, but the memory layout is {shape_text(tile)}",
            hint=f"give each coordinate, as in {quoted(example)}; "
            "or leave the memory layout out if the number is already an offset",
        )
    (index,) = layout.expressions
    values = unflatten(index, tile[::-1])[::-1]
    return layout.derived(out_axes=coordinate_axes(tile), expressions=tuple(values))


def _without_unit_axes(layout: Layout, tile: tuple[int, ...], long: Sequence[int]) -> Layout:
    """Match the coordinates that remain when both sides drop their axes of size 1."""
    kept = list(range(len(layout.out_axes)))
    if len(kept) != len(long):
        kept = [axis for axis in kept if layout.out_sizes[axis] > 1]
    if len(kept) != len(long):
        return layout
    values = {axis: layout.expressions[own] for axis, own in zip(long, kept, strict=True)}
    expressions = tuple(values.get(axis, ZERO) for axis in range(len(tile)))
    return layout.derived(out_axes=coordinate_axes(tile), expressions=expressions)


def _roles(layout: Layout) -> tuple[str, ...]:
    """What each variable is taken for, where names alone decided that and left a choice."""
    axes = [axis for axis in layout.in_axes if axis.size > 1]
    kinds = [axis.role for axis in axes]
    threads = kinds.count(Role.THREAD)
    unnamed = Role.FREE in kinds or Role.COORD in kinds
    unclear = unnamed or threads > 1 or (threads and Role.LANE in kinds)
    if not unclear or len(axes) < 2:
        return ()
    groups = by_role(axes)
    parts = [
        f"{meaning} counted by {', '.join(axis.name for axis in groups[role][::-1])}"
        + " (first fastest)" * (len(groups[role]) > 1)
        for role, meaning in _MEANINGS.items()
        if groups[role]
    ]
    return ("; ".join(parts),)


def _repeated(layout: Layout, tile: tuple[int, ...]) -> Layout:
    """A tiled copy or MMA goes over all of a larger tile, its stages included, as CuTe does."""
    own, over = layout.out_sizes, layout.motion.over
    if any(map(operator.gt, own, tile)):  # One stage may be cut out in front, as in 1x128x64.
        tile = tuple(size for size in tile if size > 1)
    if not over or len(tile) < len(own) or own == tile or any(map(operator.gt, own, tile)):
        return layout
    whole = over(tile)
    what = "copy" if layout.motion.instruction else "operand"
    note = f"the {shape_text(own)} {what} is repeated over the {shape_text(tile)} tile"
    return replace(whole, notes=(*layout.warnings, note, *whole.notes))


def through_tile(layout: Layout) -> tuple[Layout, Layout] | None:
    """Threads to offsets, as (who holds which element, where it is stored), if its text says."""
    if kind_of(layout) != "distribution" or not layout.origin:
        return None
    if len(chain := layout.origin.story().chain) != 2 or kind_of(chain[1]) != "storage":
        return None
    held, stored = (replace(x, dtype=layout.dtype, target=layout.target, name="") for x in chain)
    stored = replace(stored, motion=stored.motion._replace(in_global=layout.motion.in_global))
    return replace(held, notes=layout.warnings, motion=layout.motion), stored


def in_elements(layout: Layout, dtype: DType) -> Layout:
    """A layout whose one output counts bytes, as one whose output counts elements."""
    if len(layout.out_axes) != 1 or kind_of(layout) == "memory":
        raise Error("--bytes is for a layout or function that gives one number, the address")
    require_points(layout.points)
    addresses = layout.table()[0][layout.valid()].astype(np.int64)
    if (odd := addresses[addresses * 8 % dtype.bits != 0]).size:
        raise Error(
            f"byte {odd[0]} is misaligned: no {dtype} element starts there",
            hint="leave --bytes out if the numbers count elements",
        )
    offset = layout.expressions[0] * 8 // dtype.bits
    axes = (output_axis("offset", offset, layout.mask),)
    return replace(layout, out_axes=axes, expressions=(offset,), notes=layout.warnings, origin=None)
