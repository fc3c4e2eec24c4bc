"""Read a memory layout and its accesses together, each lending what the others do not say.

>>> from tilescope.core.dtypes import dtype_named
>>> question = gather("(32,32):(32,1)", [("load", "32:1")], Options(dtype=dtype_named("f32")))
>>> question.accesses[0].threads, question.target.name
(<Layout (thread: 32) -> (dim0: 32, dim1: 32)>, 'sm_80')
"""

from __future__ import annotations

import math
import operator
import re
from bisect import bisect_left
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from tilescope import dialects
from tilescope.analysis.memory.addresses import Access
from tilescope.analysis.memory.chips import op_named
from tilescope.analysis.memory.default_accesses import contiguous_axis
from tilescope.core.axes import Axis, Role, coordinate_axes, role_named, shape_text, unflatten
from tilescope.core.dtypes import DType
from tilescope.core.gpus import BANK_BYTES, MATRIX_OPS, WIDEST_BYTES, Target, target_named
from tilescope.core.layout import Layout
from tilescope.core.views import by_role, kind_of, storage, tensor_shape
from tilescope.dialects.document import Document, Options
from tilescope.dialects.table import DIALECTS
from tilescope.errors import Error, Missing, quoted
from tilescope.ir.bits import is_power_of_two
from tilescope.ir.node import ZERO
from tilescope.jobs.check.asked import Asked

_DEFAULT_TARGETS = {"nvidia": "sm_80", "amd": "gfx942"}
_BARE_TUPLE = re.compile(r"[\w\s,.()]{1,200}")
_THREAD_ROLES = (Role.THREAD, Role.LANE)


class Question(NamedTuple):
    memory: Layout | None
    accesses: tuple[Access, ...]
    shape: tuple[int, ...] | None
    dtype: DType
    target: Target
    dialects: tuple[str, ...]
    """Of the texts, the memory layout's first."""
    notes: tuple[str, ...]
    """What was assumed in reading them."""


class _Source:
    """Text, a live object or a layout, which may not be readable until others have been read."""

    def __init__(self, thing: Any, name: str | None, host: _Source | None = None) -> None:
        self.thing, self.name, self.host = thing, name, host
        self.layout: Layout | None = None
        self.document: Document | None = None
        self.lacks: Missing | None = None

    def read(self, options: Options) -> Layout:
        if not isinstance(self.thing, str):
            return dialects.as_layout(self.thing, options)
        if self.host and self.host.holds(self.thing):
            self.document = dialects.read(self.host.thing, options)
            return self.document.pick(self.thing)
        if self.is_bare_tuple and not options.dialect:
            options = replace(options, dialect="python")
        self.document = dialects.read(self.thing, options)
        return self.document.pick(self.name if self.name and self.holds(self.name) else None)

    @property
    def is_bare_tuple(self) -> bool:
        """Such as `tid, 0`, which has no operator to be detected by."""
        if not _BARE_TUPLE.fullmatch(self.thing) or dialects.detect(self.thing):
            return False
        return any(role_named(word) in _THREAD_ROLES for word in re.findall(r"\w+", self.thing))

    def holds(self, name: str) -> bool:
        with suppress(Error):
            return bool(self.document and self.document.resolve(name))
        return False

    def attempt(self, options: Options, **changes: Any) -> None:
        try:
            self.layout = self.layout or self.read(replace(options, **changes))
        except Missing as missing:
            self.lacks = missing

    @property
    def counter(self) -> str | None:
        """The one thread variable whose range the text lacks, if that is what stops it."""
        names = self.lacks.names if self.lacks and self.lacks.option == "ranges" else ()
        counters = [name for name in names if role_named(name) in _THREAD_ROLES]
        return counters[0] if len(counters) == 1 else None

    @property
    def is_access(self) -> bool:
        return kind_of(self.layout) == "distribution" if self.layout else bool(self.counter)

    @property
    def dialect(self) -> str:
        return self.document.dialect if self.document else ""


def checked_vector(vector: Any) -> int | None:
    try:
        if vector is None or is_power_of_two(operator.index(vector)):
            return None if vector is None else int(vector)
    except TypeError:
        pass
    raise Error(f"the elements of a vector must number a power of two, not {quoted(str(vector))}")


def question_in(asked: Asked) -> Question:
    question = gather(asked.content, asked.accesses, asked.options, asked.name)
    return question._replace(dialects=(*asked.written_in, *question.dialects))


def gather(
    memory: Any, accesses: Sequence[tuple[Any, Any]], options: Options, name: str | None = None
) -> Question:
    """`memory` may be None. `name` picks from each text that holds it; an access may also be the
    name of a layout in the memory's own text."""
    ops = [op_named(op) for op, _ in accesses]
    stored = None if memory is None else _Source(memory, name)
    held = [_Source(thing, name, stored) for _, thing in accesses]
    sources = [stored, *held] if stored else held
    _read_all(stored, held, options)
    if stored and not held and stored.is_access:
        return gather(None, [("load", memory)], options, name)
    target, notes = _target(sources, options)
    if stored and stored.layout is None and stored.lacks:
        raise stored.lacks
    memory_layout = stored.layout if stored else None
    tile = storage(memory_layout).in_sizes if memory_layout else _tile(held, options)
    threads = [_threads(source, replace(options, shape=None), tile, target) for source in held]
    if name and not any(source.holds(name) for source in sources):
        (sources[0].document or Document()).resolve(name)
    layouts = [memory_layout, *threads] if memory_layout else threads
    notes += [warning for layout in layouts for warning in layout.warnings]
    dtype = options.dtype or _dtype(layouts)
    return Question(
        memory_layout,
        tuple(_as_rows(a, memory_layout, dtype) for a in map(Access, _names(ops), ops, threads)),
        tile,
        dtype,
        target,
        tuple(source.dialect for source in sources if source.dialect),
        tuple(dict.fromkeys(notes)),
    )


def _names(ops: Sequence[str]) -> list[str]:
    """Each access is called by its operation, with a number where there are several."""
    return [
        f"{op} {ops[:i].count(op) + 1}" if ops.count(op) > 1 else op for i, op in enumerate(ops)
    ]


def _read_all(stored: _Source | None, held: Sequence[_Source], options: Options) -> None:
    """Read what can be read, then the rest with a borrowed shape and dtype."""
    if stored:
        stored.attempt(options, tile=None)
    for source in held:
        try:
            source.attempt(options)
        except Error:
            if options.shape is None:
                raise
            # An access need not have the tile's shape: it may cover a part, or give offsets.
            source.attempt(options, shape=None)
            if source.layout is None:
                raise
    sources = [stored, *held] if stored else held
    known = [source.layout for source in sources if source.layout]
    if len(known) == len(sources):
        return
    shapes = [
        tensor_shape(layout)
        for layout in known
        if (stored and layout is stored.layout) or _gives_coordinates(layout)
    ]
    shape = options.shape or options.tile or next(iter(shapes), None)
    dtype = options.dtype or next((layout.dtype for layout in known if layout.dtype), None)
    for source in sources:
        lent = replace(options, dtype=dtype, tile=None if source is stored else options.tile)
        source.attempt(lent, shape=None)
        if source.lacks and source.lacks.option == "shape":
            source.attempt(lent, shape=shape)
        if source.lacks and source.lacks.option == "tile":
            source.attempt(lent, tile=shape)


def _tile(held: Sequence[_Source], options: Options) -> tuple[int, ...] | None:
    """With no memory layout, the shape given, or one that accesses of different kinds can share."""
    layouts = [source.layout for source in held if source.layout]
    shapes = [tensor_shape(layout) for layout in layouts if _gives_coordinates(layout)]
    mixed = shapes and len(shapes) < len(held)
    return options.shape or options.tile or (max(shapes, key=math.prod) if mixed else None)


def _gives_coordinates(layout: Layout) -> bool:
    roles = {axis.role for axis in layout.out_axes}
    return kind_of(layout) == "distribution" and Role.OFFSET not in roles


def _target(sources: Sequence[_Source], options: Options) -> tuple[Target, list[str]]:
    layouts = [source.layout for source in sources if source.layout]
    if named := options.target or next(
        (layout.target for layout in layouts if layout.target), None
    ):
        return named, []
    lanes = (math.prod(a.size for a in layout.in_axes if a.role is Role.LANE) for layout in layouts)
    amd = 64 in lanes or any(DIALECTS[s.dialect].vendor == "amd" for s in sources if s.dialect)
    target = target_named(_DEFAULT_TARGETS["amd" if amd else "nvidia"])
    return target, [f"the GPU is {target}, since none was named"]


def _dtype(layouts: Sequence[Layout]) -> DType:
    dtypes = [layout.dtype for layout in layouts if layout.dtype]
    if len({dtype.bits for dtype in dtypes}) == 1:
        return dtypes[0]
    names = " and ".join(dict.fromkeys(map(str, dtypes)))
    raise Missing(
        f"the layouts have different element types, {names}" if dtypes else "no dtype is given",
        hint="say what the memory holds, for example --dtype f16",
        option="dtype",
    )


def _threads(
    source: _Source, options: Options, tile: tuple[int, ...] | None, target: Target
) -> Layout:
    """The access as a distribution over the tile."""
    if source.layout is not None:
        return _fitted(source.layout, tile)
    assert source.lacks
    if (counter := source.counter) is None:
        raise source.lacks

    def over(lanes: int) -> Layout:
        layout = source.read(replace(options, ranges={**options.ranges, counter: lanes}))
        note = f"{counter} runs from 0 to {lanes - 1}"
        return _fitted(replace(layout, notes=(*layout.notes, note)), tile)

    def leaves_tile(lanes: int) -> bool:
        return any(v.hi >= n for v, n in zip(over(lanes).expressions, tile or (), strict=False))

    # One warp, or the part of one that stays inside the tile.
    lanes = bisect_left(range(1, target.warp_size + 1), True, key=leaves_tile)
    if lanes < 2:
        raise source.lacks
    return over(lanes)


def _as_rows(access: Access, memory: Layout | None, dtype: DType) -> Access:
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
    return access._replace(threads=rows)


def _fitted(layout: Layout, tile: tuple[int, ...] | None) -> Layout:
    kind, notes = kind_of(layout), layout.warnings
    if kind == "memory" or not layout.in_axes:
        raise Error(
            "an access must say which thread moves which element, but this layout has no threads",
            hint="give a distributed layout, a CuTe (thread, value) layout or an expression in tid",
        )
    if kind != "distribution":
        first, *rest = layout.in_axes
        if rest:
            notes += ("the access's first mode is the thread, and the rest are its values",)
        axes = [Axis("thread", first.size, Role.THREAD)]
        axes += [Axis(f"value{i}", a.size, Role.REGISTER, i) for i, a in enumerate(rest)]
        layout = layout.reindexed(axes, [axis.variable for axis in axes])
    if tile is not None and len(tile) != len(layout.out_axes):
        long = [axis for axis, size in enumerate(tile) if size > 1]
        if len(layout.out_axes) == 1 and len(long) > 1:
            layout = _split(layout, tile, kind == "distribution")
            notes += (f"the access counts over the {shape_text(tile)} tile as CuTe does, "
                      "first coordinate fastest",)  # fmt: skip
        else:
            layout = _without_unit_axes(layout, tile, long)
    return layout if notes == layout.warnings else replace(layout, notes=notes, origin=None)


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
