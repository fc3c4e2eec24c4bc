"""The DSL's calls for TMA: an atom with its tensor of coordinates, and partitions by that atom."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from tilescope.dialects.cute.algebra import modes, tuples
from tilescope.dialects.cute.algebra.layout import (
    CuteLayout,
    CuteTensor,
    Pointer,
    domain_of,
    identity_layout,
)
from tilescope.dialects.cute.algebra.operations import plain
from tilescope.dialects.cute.algebra.slicing import starting_at
from tilescope.dialects.cute.algebra.tensors import as_tensor, succeeded
from tilescope.dialects.cute.algebra.tuples import ONE, ZERO
from tilescope.dialects.cute.atoms import tma
from tilescope.dialects.cute.atoms.atom import TiledMma
from tilescope.dialects.cute.dsl.values import (
    CtaGroup,
    Functions,
    dtype_from,
    expected,
    from_python,
)
from tilescope.errors import CannotTell, Error, TooLarge
from tilescope.interpreter.values import Failed, require, symbolic, tolerant


@dataclass(frozen=True)
class TmaOp:
    name: str


@dataclass(frozen=True)
class ShapeOnly(Pointer):
    """The start of a TMA tensor whose coordinates cannot be told. Its shape is still of use."""

    cause: Error | None = None


class TmaInfo(tuple[Any, Any]):
    """An atom and its tensor."""

    smem_layout: Any


def with_coordinates(value: Any) -> Any:
    if isinstance(value, CuteTensor) and isinstance(value.pointer, ShapeOnly):
        assert value.pointer.cause
        raise value.pointer.cause
    return value


def _outcome(compute: Callable[[], Any]) -> Any:
    try:
        return compute()
    except TooLarge:
        raise
    except Error as error:
        return error


def _known(*values: Any) -> None:
    require(map(succeeded, values))


def _load(suffix: str, cta_group: Any = CtaGroup.ONE) -> TmaOp:
    is_pair = expected(CtaGroup, cta_group) is CtaGroup.TWO
    return TmaOp(f"{'SM100_TMA_2SM' if is_pair else 'SM90_TMA'}_LOAD{suffix}")


def _at_run_time(memory: CuteTensor) -> CuteLayout:
    """Its layout, if the compiler knew only which mode is contiguous and which are broadcast."""

    def stride(size: int, step: int) -> int:
        return step if step in (0, 1) and size > 1 else int(step) or 1 << 40

    layout = plain(memory.layout)
    strides = tuples.nested_like(layout.shape, (stride(*pair) for pair in layout.integer_pairs))
    return CuteLayout(tuples.map_leaves(int, layout.shape), strides)


def _info(
    op: Any, gmem: Any, smem: Any, tile: Callable[[Any], CuteLayout], rank: int, unit: Any
) -> TmaInfo:
    """`tile` gives one CTA's coordinates in a shape. `smem` may have stages after `rank` modes."""
    memory = as_tensor(succeeded(gmem))
    shape, dtype = domain_of(memory).shape, memory.pointer.dtype

    def make_atom(layout: Any) -> tma.TmaAtom:
        _known(op, smem)
        if not dtype:
            raise CannotTell("the element type of the tensor in global memory is not known")
        stage = domain_of(smem)
        stage = modes.select(stage, *range(rank)) if stage.rank == rank + 1 else stage
        name = expected(TmaOp, op).name
        return tma.tma_atom(name, plain(layout), dtype, stage, tile(shape))

    def make_tensor() -> CuteTensor:
        _known(atom, unit)
        if dtype and unit is not None and dtype_from(unit).bits not in (dtype.bits, 8):
            raise CannotTell(
                f"this descriptor counts {dtype_from(unit)} for elements of {dtype}, "
                "and fractions of a coordinate are not read"
            )
        ours, other = (
            CuteLayout(shape, each.steps).pairs for each in (atom, make_atom(_at_run_time(memory)))
        )
        if any(a != b and a[0] > 1 for a, b in zip(ours, other, strict=True)):
            raise CannotTell(
                f"the descriptor's coordinates for {memory.layout.text(False)} depend on which of "
                "these numbers the compiler knows",
                hint="a mode of size 1 has a coordinate of its own only if it is dynamic",
            )
        return tma.tma_tensor(atom, shape)

    atom = _outcome(partial(make_atom, memory.layout))
    if isinstance(tensor := _outcome(make_tensor), Error):
        start = starting_at(tuples.map_leaves(lambda _: ZERO, shape), ShapeOnly(cause=tensor))
        tensor = CuteTensor(start, identity_layout(shape))
    info = TmaInfo((atom, tensor))
    info.smem_layout = smem
    return info


@tolerant
def _tiled_atom(
    op: Any,
    gmem_tensor: Any,
    smem_layout_: Any,
    cta_tiler: Any,
    num_multicast: Any = 1,
    *,
    internal_type: Any = None,
) -> TmaInfo:
    def tile(shape: Any) -> CuteLayout:
        _known(cta_tiler)
        return tma.tile_of(shape, from_python(cta_tiler))

    rank = cta_tiler.rank if isinstance(cta_tiler, CuteLayout) else len(tuples.modes_of(cta_tiler))
    return _info(op, gmem_tensor, smem_layout_, tile, rank, internal_type)


def _operand_atom(name: str) -> Callable[..., TmaInfo]:
    @tolerant
    def make(
        op: Any,
        gmem_tensor: Any,
        smem_layout: Any,
        mma_tiler_mnk: Any,
        tiled_mma: Any,
        cluster_shape_vmnk: Any = None,
        *,
        internal_type: Any = None,
    ) -> TmaInfo:
        def tile(shape: Any) -> CuteLayout:
            _known(mma_tiler_mnk, tiled_mma)
            sides = from_python((mma_tiler_mnk["AB".index(name)], *mma_tiler_mnk[2:]))
            whole = tma.tile_of(shape, sides)
            own = expected(TiledMma, tiled_mma).divided(name, whole)[1]
            return plain(modes.dice(own, (ONE, (ONE,) * whole.rank)))

        return _info(op, gmem_tensor, smem_layout, tile, 3, internal_type)

    return make


def _load_for(side: int, cluster_shape_mnk: Any, atom_thr_id: Any) -> TmaOp:
    """A is shared along N, and B along M by all but the two CTAs of one instruction."""
    ctas = plain(atom_thr_id).size
    sharers = cluster_shape_mnk[side] // (1 if side else ctas)
    return _load("_MULTICAST" * (sharers > 1), CtaGroup(ctas))


def _scales_load(cluster_shape_mnk: Any, atom_thr_id: Any) -> TmaOp:
    """Both CTAs of a pair need all of B's scale factors."""
    return _load("_MULTICAST" * (cluster_shape_mnk[0] > 1), CtaGroup(plain(atom_thr_id).size))


@tolerant
def _partition(
    atom: Any, cta_coord: Any, cta_layout: Any, smem_tensor: Any, gmem_tensor: Any
) -> tuple[Any, ...]:
    """Each tensor's share, or why it has none."""
    _known(atom, cta_layout, smem_tensor)
    copy, ctas = expected(tma.TmaAtom, atom), plain(cta_layout)
    cta = cta_coord if isinstance(cta_coord, Failed) else from_python(cta_coord)

    def share(tensor: Any) -> CuteTensor:
        return tma.cta_share(copy, cta, ctas, as_tensor(smem_tensor), as_tensor(succeeded(tensor)))

    others = gmem_tensor if isinstance(gmem_tensor, tuple | list) else [gmem_tensor]
    return tuple(_outcome(partial(share, tensor)) for tensor in (smem_tensor, *others))


FUNCTIONS: Functions = {
    "CopyBulkTensorTileG2SOp": partial(_load, ""),
    "CopyBulkTensorTileG2SMulticastOp": partial(_load, "_MULTICAST"),
    "CopyBulkTensorTileS2GOp": lambda: TmaOp("SM90_TMA_STORE"),
    "CopyReduceBulkTensorTileS2GOp": symbolic(lambda *_, **__: TmaOp("SM90_TMA_REDUCE_ADD")),
    "cluster_shape_to_tma_atom_A": partial(_load_for, 1),
    "cluster_shape_to_tma_atom_B": partial(_load_for, 0),
    "cluster_shape_to_tma_atom_SFB": _scales_load,
    "make_tiled_tma_atom": _tiled_atom,
    **{f"make_tiled_tma_atom_{name}": _operand_atom(name) for name in "AB"},
    "tma_partition": _partition,
}
ATTRIBUTES: dict[type, Functions] = {
    TmaInfo: {
        "atom": symbolic(lambda info: expected(tma.TmaAtom, info[0])),
        "tma_tensor": symbolic(lambda info: info[1]),
        "smem_layout": symbolic(lambda info: succeeded(info.smem_layout)),
    }
}
