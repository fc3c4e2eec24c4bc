"""Read a memory layout and its accesses together, each lending what the others do not say.

>>> from tilescope.core.dtypes import dtype_named
>>> question = gather("(32,32):(32,1)", [("load", "32:1")], Options(dtype=dtype_named("f32")))
>>> question.accesses[0].threads, question.target.name
(<Layout (thread: 32) -> (dim0: 32, dim1: 32)>, 'sm_80')
"""

from __future__ import annotations

import math
import operator
from bisect import bisect_left
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from tilescope.analysis.memory.addresses import Access
from tilescope.analysis.memory.chips import op_named
from tilescope.core.axes import Role
from tilescope.core.dtypes import DType
from tilescope.core.gpus import (
    DIRECTIONS,
    MATRIX_OPS,
    Target,
    target_named,
)
from tilescope.core.layout import Layout
from tilescope.core.views import kind_of, storage, tensor_shape
from tilescope.dialects.document import Document, Options
from tilescope.dialects.table import DIALECTS
from tilescope.errors import Error, ForNoChip, Missing, quoted
from tilescope.ir.bits import is_power_of_two
from tilescope.jobs.check.asked import Asked
from tilescope.jobs.check.fitting import as_rows, fitted, in_elements, through_tile
from tilescope.jobs.check.picking import Given
from tilescope.jobs.check.subscripts import with_subscripts

_DEFAULT_TARGETS = {"nvidia": "sm_80", "amd": "gfx942"}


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
    picked: tuple[tuple[str, str], ...] = ()
    """For the memory and each access, what its text calls it, where there was a choice."""
    is_partitioned: bool = False
    """No memory was named: it is the tile that the accesses are shares of."""

    @property
    def aligns_vectors(self) -> bool:
        return self.memory is None or self.memory.motion.aligns_vectors


def checked_vector(vector: Any) -> int | None:
    try:
        if vector is None or is_power_of_two(operator.index(vector)):
            return None if vector is None else int(vector)
    except TypeError:
        pass
    raise Error(f"the elements of a vector must number a power of two, not {quoted(str(vector))}")


def question_in(asked: Asked) -> Question:
    question = gather(
        asked.content, asked.accesses, asked.options, asked.name, asked.in_bytes, asked.written_in
    )
    if asked.in_global or not (question.memory and question.memory.motion.in_global):
        return question
    if question.is_partitioned:
        hint = "`check --global` counts its sectors"
        raise Error("this is a share of global memory, which has no banks", hint=hint)
    note = "the tile is in shared memory, though its pointer is a global one; see --global"
    return question._replace(notes=(*question.notes, note))


def gather(
    memory: Any,
    accesses: Sequence[tuple[Any, Any]],
    options: Options,
    name: str | None = None,
    in_bytes: bool = False,
    written_in: str = "",
) -> Question:
    """`memory` may be None. `name` picks from each text that holds it; an access may also be the
    name of a layout in the memory's own text. With `in_bytes`, offsets count bytes."""
    accesses, name = with_subscripts(memory, accesses, options, name)
    stored = None if memory is None else Given(memory, name)
    held = [Given(thing, name, op_named(op), stored) for op, thing in accesses]
    sources = [stored, *held] if stored else held
    for source in sources:
        source.written_in = written_in
    _read_all(stored, held, options)
    for source in sources:
        source.require_a_cost()
    if stored and not held and stored.is_access:
        op = stored.layout and stored.layout.motion.op
        return gather(None, [(op or "load", memory)], options, name, in_bytes, written_in)
    target, notes = _target(sources, options)
    own_notes = (note for source in sources if source.layout for note in source.layout.notes)
    if not options.target and any(isinstance(note, ForNoChip) for note in own_notes):
        with suppress(Error):  # The verdict is for this chip, so it must be about that chip's code.
            for_chip = replace(options, target=target)
            again = gather(memory, accesses, for_chip, name, in_bytes, written_in)
            return again._replace(notes=(*notes, *again.notes))
    if stored and stored.layout is None and stored.lacks:
        raise stored.lacks
    memory_layout = stored.layout if stored else _partitioned(held)
    tile = storage(memory_layout).in_sizes if memory_layout else _tile(held, options)
    threads = [_threads(source, replace(options, shape=None), tile, target) for source in held]
    if name and not any(source.holds(name) for source in sources):
        (sources[0].document or Document()).resolve(name)
    layouts = [memory_layout, *threads] if memory_layout else threads
    notes += [warning for layout in layouts for warning in layout.warnings]
    dtype = options.dtype or _dtype(layouts)
    notes += ["offsets are given in bytes; every layout in the answer counts elements"] * in_bytes
    if in_bytes and memory_layout:
        memory_layout = in_elements(memory_layout, dtype)
    elif in_bytes:
        threads = [in_elements(layout, dtype) for layout in threads]
    found = [as_rows(access, memory_layout, dtype) for access in _accesses(held, threads)]
    labels = ["memory"] * bool(stored) + [access.name for access in found]
    return Question(
        memory_layout, tuple(found), tile, dtype, target,
        tuple(source.dialect for source in sources if source.dialect),
        tuple(dict.fromkeys(notes)),
        tuple((label, s.choice) for label, s in zip(labels, sources, strict=True) if s.choice),
        is_partitioned=not stored,
    )  # fmt: skip


def _partitioned(held: Sequence[Given]) -> Layout | None:
    """The tile that every access is a partition of, if there is one."""
    parts = [source.layout and through_tile(source.layout) for source in held]
    tiles = {part[1] if part else None for part in parts}
    return tiles.pop() if len(tiles) == 1 else None


def _accesses(held: Sequence[Given], threads: Sequence[Layout]) -> list[Access]:
    """A copy of matrices is one whether or not the user calls it so."""
    for source, layout in zip(held, threads, strict=True):
        motion = layout.motion
        if source.op in MATRIX_OPS and motion.dtype and motion.op not in MATRIX_OPS:
            raise Error(
                f"this copy runs {motion.instruction}, which is no {source.op}",
                hint=f"give it as --{DIRECTIONS[source.op]}",
            )
    ops = [
        own if (own := layout.motion.op) and DIRECTIONS[own] == source.op else source.op or "load"
        for source, layout in zip(held, threads, strict=True)
    ]
    return [
        Access(name, op, layout, None if op in MATRIX_OPS else layout.motion.elements)
        for name, op, layout in zip(_names(ops), ops, threads, strict=True)
    ]


def _names(ops: Sequence[str]) -> list[str]:
    """Each access is called by its operation, with a number where there are several."""
    return [
        f"{op} {ops[:i].count(op) + 1}" if ops.count(op) > 1 else op for i, op in enumerate(ops)
    ]


def _read_all(stored: Given | None, held: Sequence[Given], options: Options) -> None:
    """Read what can be read, then the rest with a borrowed shape and dtype."""
    if stored:
        stored.attempt(options, tile=None)
    for before, source in zip([stored, *held], held, strict=False):
        options = options.beside(before.layout if before else None)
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
        for other in sources:
            options = options.beside(other.layout)
        lent = replace(options, dtype=dtype, tile=None if source is stored else options.tile)
        source.attempt(lent, shape=None)
        if source.lacks and source.lacks.option == "shape":
            source.attempt(lent, shape=shape)
        if source.lacks and source.lacks.option == "tile":
            source.attempt(lent, tile=shape)


def _tile(held: Sequence[Given], options: Options) -> tuple[int, ...] | None:
    """With no memory layout, the shape given, or one that accesses of different kinds can share."""
    layouts = [source.layout for source in held if source.layout]
    shapes = [tensor_shape(layout) for layout in layouts if _gives_coordinates(layout)]
    mixed = shapes and len(shapes) < len(held)
    return options.shape or options.tile or (max(shapes, key=math.prod) if mixed else None)


def _gives_coordinates(layout: Layout) -> bool:
    roles = {axis.role for axis in layout.out_axes}
    return kind_of(layout) == "distribution" and Role.OFFSET not in roles


def _target(sources: Sequence[Given], options: Options) -> tuple[Target, list[str]]:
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
    source: Given, options: Options, tile: tuple[int, ...] | None, target: Target
) -> Layout:
    """The access as a distribution over the tile."""
    if source.layout is not None:
        return fitted(source.layout, tile)
    assert source.lacks
    if (counter := source.counter) is None:
        raise source.lacks

    def over(lanes: int) -> Layout:
        layout = source.read(replace(options, ranges={**options.ranges, counter: lanes}))
        note = f"{counter} runs from 0 to {lanes - 1}"
        return fitted(replace(layout, notes=(*layout.notes, note)), tile)

    def leaves_tile(lanes: int) -> bool:
        return any(v.hi >= n for v, n in zip(over(lanes).expressions, tile or (), strict=False))

    # One warp, or the part of one that stays inside the tile.
    lanes = bisect_left(range(1, target.warp_size + 1), True, key=leaves_tile)
    if lanes < 2:
        raise source.lacks
    return over(lanes)
