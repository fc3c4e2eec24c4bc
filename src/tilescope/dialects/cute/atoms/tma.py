"""TMA copies: the box that one instruction moves, and tensors of a descriptor's coordinates.

The box is the longest start of the shared-memory tile that walks modes of the global tensor from
their first element. The descriptor counts those modes first, so a row-major matrix has its column
as coordinate 0:

>>> from tilescope.dialects.cute.algebra.layout import static_layout
>>> matrix = CuteLayout((512, 256), (256, ONE))
>>> rows = static_layout((128, 64), (64, 1))
>>> tile = tile_of(matrix.shape, rows.shape)
>>> atom = tma_atom("SM90_TMA_LOAD", matrix, DType("f16", 16), rows, tile)
>>> print(atom.count, tma_tensor(atom, matrix.shape))
8192 ArithTuple(_0,_0) o (512,256):(_1@1,_1@0)
"""

import math
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any, NamedTuple

from tilescope.core.dtypes import DType
from tilescope.core.motion import Motion
from tilescope.dialects.cute.algebra import tuples
from tilescope.dialects.cute.algebra.layout import (
    CuteLayout,
    CuteTensor,
    Share,
    concatenate,
    domain_of,
    identity_layout,
    make_layout,
)
from tilescope.dialects.cute.algebra.operations import coalesce, composition, right_inverse
from tilescope.dialects.cute.algebra.slicing import domain_offset, is_open, shifted, starting_at
from tilescope.dialects.cute.algebra.tiling import logical_divide, tile_to_shape
from tilescope.dialects.cute.algebra.tuples import KEEP, ONE, ZERO, Basis, Nested, Static, text
from tilescope.dialects.cute.atoms.atom import CopyAtom, Operand, TiledCopy
from tilescope.errors import Error
from tilescope.interpreter.values import Failed, known

OPERATIONS = (
    *(f"SM90_TMA_{kind}" for kind in ("LOAD", "LOAD_MULTICAST", "STORE", "REDUCE_ADD")),
    *(f"SM100_TMA_2SM_{kind}" for kind in ("LOAD", "LOAD_MULTICAST")),
)
_LONGEST_SIDE = 256
_MOST_AXES = 5
_BY_TMA = Motion(not_by_lanes=True)
_NOTE = "a thread of a TMA copy is a whole CTA, and its values are in memory"


@dataclass(frozen=True, kw_only=True)
class TmaAtom(CopyAtom):
    per_cta = True

    steps: Nested
    """What a step in each leaf of the global tensor adds to the descriptor's coordinates."""

    @property
    def count(self) -> int:
        """The elements in a box."""
        return self.layouts[0][1].size

    def operand(self, name: str) -> Operand:
        return replace(super().operand(name), per_cta=True, notes=(_NOTE,), motion=_BY_TMA)


class _Axis(NamedTuple):
    """One dimension of the descriptor, and the leaves of the global tensor that it counts."""

    side: int
    paths: tuple[tuple[int, ...], ...]


def _box(memory: CuteLayout, shared: CuteLayout, tile: CuteLayout) -> list[_Axis]:
    if shared.size != tile.size:
        raise Error(f"the tile has {tile.size} elements, but {shared} has {shared.size}")
    walk = coalesce(composition(tile, right_inverse(shared))).pairs
    axes: list[_Axis] = []
    for size, step in takewhile(
        lambda x: tuples.is_constant(getattr(x[1], "scale", x[1]), 1), walk
    ):
        path = getattr(step, "path", ())
        if axes and _continues(memory, axes[-1], size, path):
            last = axes.pop()
            axes.append(_Axis(last.side * size, (*last.paths, path)))
        else:
            axes.append(_Axis(size, (path,)))
    if not axes or not tuples.is_static(*(axis.side for axis in axes)):
        raise Error(f"no run of {shared} starts at the first element of a mode of the tensor")
    return axes


def _continues(memory: CuteLayout, axis: _Axis, size: int, path: tuple[int, ...]) -> bool:
    end, stride = axis.side * memory[axis.paths[0]].stride, memory[path].stride
    return tuples.is_static(end, stride) and end == stride and axis.side * size <= _LONGEST_SIDE


def _is_idle(leaf: CuteLayout) -> bool:
    return tuples.is_constant(leaf.shape, 1) or tuples.is_constant(leaf.stride, 0)


def _steps(memory: CuteLayout, box: list[_Axis], bits: int) -> Nested:
    paths = list(tuples.paths(memory.shape))
    axes = [axis.paths for axis in box]
    axes += [(p,) for p in paths if not _is_idle(memory[p]) and not any(p in a for a in axes)]
    if len(axes) > _MOST_AXES:
        axes[_MOST_AXES - 1 :] = [sum(axes[_MOST_AXES - 1 :], ())]

    def step(path: tuple[int, ...]) -> Any:
        if _is_idle(memory[path]):
            return ZERO
        at = next(i for i, axis in enumerate(axes) if path in axis)
        if at and len(axes[at]) == 1:
            return Basis(ONE, (at,))
        strides, own = [memory[each].stride for each in axes[at]], memory[path].stride
        if not at and len(strides) == 1:
            return Basis(own, (at,))
        unit = max(math.gcd(*strides) * bits // 8, 16)
        return Basis(-(-(own * bits // unit) // 8) if at else own, (at,))

    return tuples.nested_like(memory.shape, map(step, paths))


def tma_atom(
    name: str,
    memory: CuteLayout,
    dtype: DType,
    shared: CuteLayout,
    tile: CuteLayout,
) -> TmaAtom:
    """`tile` takes an index of `shared` to a coordinate of `memory`."""
    box = _box(memory, shared, tile)
    count, ctas = tuples.product(tuple(axis.side for axis in box)), Static(1 + ("2SM" in name))
    moved = CuteLayout((ctas, count), (count if ctas > 1 else ZERO, ONE))
    target = name.partition("_")[0].replace("SM", "sm_")
    steps = _steps(memory, box, dtype.bits)
    return TmaAtom(name, make_layout(ctas), (moved, moved), moved, dtype, target, steps=steps)


def tile_of(shape: Nested, tiler: Any) -> CuteLayout:
    """The coordinates of the first tile of a tensor."""
    tile: CuteLayout = composition(identity_layout(shape), tiler)
    return tile


def tma_tensor(copy: TmaAtom | TiledCopy, shape: Nested) -> CuteTensor:
    """`get_tma_tensor`."""
    atom = copy.atom if isinstance(copy, TiledCopy) else copy
    if not isinstance(atom, TmaAtom):
        raise Error(f"{atom.name} is not a TMA copy")
    layout = CuteLayout(shape, atom.steps)
    rank = max(step.path[0] for _, step in layout.pairs if isinstance(step, Basis)) + 1
    return CuteTensor(starting_at((ZERO,) * rank), layout)


def tiled_tma(atom: TmaAtom, shared: CuteLayout, tile: CuteLayout, ctas: CuteLayout) -> TiledCopy:
    """`make_tma_copy`: each of `ctas` loads an equal part of every box for all of them."""
    if atom.count % ctas.cosize:
        raise Error(f"{ctas.cosize} CTAs cannot share a box of {atom.count} elements")
    places = right_inverse(shared)
    values = tile_to_shape(concatenate(composition(places, atom.count)), tile.size)
    starts = composition(CuteLayout(ctas.cosize, atom.count // ctas.cosize), ctas)
    reference = concatenate(composition(places, starts), values)
    return TiledCopy(atom, reference, tuples.product_each(tile.shape))


def tma_share(atom: TmaAtom, start: int, shared: CuteTensor, tensor: CuteTensor) -> CuteTensor:
    """`tma_partition` of `tensor`: ((place in a box, which box), the further modes)."""
    tile, layout = domain_of(shared)[0], domain_of(tensor)
    if tile.size != layout[0].size:
        raise Error(
            f"the first modes of {text(tile.shape)} and {text(layout.shape)} differ in size"
        )
    order = tile_to_shape(concatenate(right_inverse(tile)), tile.size)
    tiler = (logical_divide(order, make_layout(atom.count)), *[KEEP] * (layout.rank - 1))
    boxes = coalesce(composition(tensor, tiler), ((ONE, ONE),))
    pointer = replace(boxes.pointer, share=boxes.pointer.share or Share(tensor, motion=_BY_TMA))
    origin = ((start, ZERO), *[ZERO] * (layout.rank - 1))
    return domain_offset(origin, CuteTensor(pointer, boxes.layout))


def cta_share(atom: TmaAtom, cta: Any, ctas: CuteLayout, *tensors: CuteTensor) -> CuteTensor:
    """`tma_share` for one of the `ctas` that multicast. Each starts further in a box."""
    if ctas.cosize == 1:
        return tma_share(atom, ZERO, *tensors)
    cta = cta.error if isinstance(cta, Failed) else cta
    part = tuples.divided(atom.count, ctas.cosize)
    first = known(tuples.map_leaves(lambda x: 0 if is_open(x) else x, cta))
    moves = [(index, [part]) for index in tuples.leaves(cta) if is_open(index)]
    share: CuteTensor = shifted(tma_share(atom, ctas(first) * part, *tensors), moves)
    return share
