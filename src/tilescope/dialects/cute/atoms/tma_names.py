"""The names that CuTe's C++ has for TMA copies."""

from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn

from tilescope.dialects.cute.algebra import modes, tuples
from tilescope.dialects.cute.algebra.layout import (
    UNIT,
    CuteLayout,
    concatenate,
    domain_of,
    make_layout,
)
from tilescope.dialects.cute.algebra.operations import coalesce, plain
from tilescope.dialects.cute.algebra.steps import run_step
from tilescope.dialects.cute.algebra.tensors import as_tensor, every_mode, succeeded
from tilescope.dialects.cute.algebra.tuples import KEEP, ONE, ZERO
from tilescope.dialects.cute.atoms import tma
from tilescope.dialects.cute.atoms.atom import DIMENSIONS, TiledCopy, TiledMma
from tilescope.dialects.cute.cpp_pointers import element_type, require_all
from tilescope.dialects.cute.cutlass import TypeTag
from tilescope.errors import CannotTell, Error
from tilescope.interpreter.values import Vocabulary, describe, tolerant

_Tiling = Callable[[Any], CuteLayout]
"""From the global tensor's shape to the coordinates of a CTA's tile."""


class TmaOperation(TypeTag):
    """It has no layout until it is given a tensor and a tile."""


def _atom(kind: Any, op: Any, memory: Any, shared: Any, tiling: _Tiling) -> Any:
    """The atom, and its tile. The sizes of the global tensor do not change it."""
    require_all([op, memory, shared])
    if not isinstance(op, TmaOperation):
        raise CannotTell(f"of the TMA copies, only {', '.join(tma.OPERATIONS)} are modelled")
    dtype, layout = as_tensor(memory).pointer.dtype, plain(memory.layout)
    if not dtype:
        unknown = CannotTell("a TMA copy needs the tensor's element type, which is not known")
        raise memory.pointer.lacks or unknown
    if kind is not None and element_type(kind).bits != dtype.bits:
        raise CannotTell(f"a TMA copy of {dtype} in units of another width is not modelled")
    tile = tiling(layout.shape)
    return tma.tma_atom(op.name, layout, dtype, domain_of(shared), tile), tile


def _by(tiler: Any) -> _Tiling:
    require_all([tiler])
    return partial(tma.tile_of, tiler=tiler)


def _make_atom(kind: Any, op: Any, memory: Any, shared: Any, tiler: Any, ctas: Any = ONE) -> Any:
    return _atom(kind, op, memory, shared, _by(tiler))[0]


def _make_copy(kind: Any, op: Any, memory: Any, shared: Any, *rest: Any) -> TiledCopy:
    """After the layout come a number of CTAs, or a tiler and then that number."""
    require_all([shared, *rest])
    *tilers, ctas = rest or (ONE,)
    (tiler,) = tilers or [tuples.product_each(domain_of(shared).shape)]
    atom, tile = _atom(kind, op, memory, shared, _by(tiler))
    return tma.tiled_tma(atom, domain_of(shared), tile, make_layout(ctas))


def _sides(operand: str, tiler: Any) -> tuple[Any, ...]:
    return (*(tiler[i] for i in DIMENSIONS[operand]), *tiler[3:])


def _sm90_copy(
    operand: str, kind: Any, op: Any, memory: Any, shared: Any, tiler: Any, cluster: Any = None
) -> TiledCopy:
    """The CTAs along the dimension that an operand lacks share its loads."""
    require_all([tiler, cluster])
    ctas = ONE if operand == "C" else tuples.product(cluster[operand == "A"])
    return _make_copy(kind, op, memory, shared, _sides(operand, tiler), ctas)


def _own_part(operand: str, tiler: Any, mma: Any) -> _Tiling:
    """What one CTA of a tcgen05 MMA takes of a tile."""
    require_all([tiler, mma])
    if not isinstance(mma, TiledMma):
        raise Error(f"expected a tiled MMA, not {describe(mma)}")

    def own_part(shape: Any) -> CuteLayout:
        values = mma.divided(operand, tma.tile_of(shape, _sides(operand, tiler)))[1]
        return plain(modes.slice_of(values, (KEEP, every_mode(values[1]))))

    return own_part


def _sm100_atom(
    operand: str, kind: Any, op: Any, memory: Any, shared: Any, tiler: Any, mma: Any, cluster: Any
) -> Any:
    return _atom(kind, op, memory, shared, _own_part(operand, tiler, mma))[0]


def _sm100_copy(
    operand: str, kind: Any, op: Any, memory: Any, shared: Any, tiler: Any, mma: Any
) -> TiledCopy:
    """The MMA's own repeats along the dimension that an operand lacks share a multicast."""
    atom, tile = _atom(kind, op, memory, shared, _own_part(operand, tiler, mma))
    sharing = {"A": 2, "B": 1}[operand] if "MULTICAST" in op.name else None
    ctas = (
        CuteLayout(mode.size, ONE if at == sharing else ZERO)
        for at, mode in enumerate(mma.threads.modes)
    )
    return tma.tiled_tma(atom, domain_of(shared), tile, coalesce(concatenate(*ctas)))


@tolerant
def _partition(atom: Any, *operands: Any) -> tuple[Any, ...]:
    """Each global tensor's share, and then the shared one's. One may fail without the other."""
    operands = operands if len(operands) > 2 else (ZERO, UNIT, *operands)
    cta, ctas, shared, *others = operands
    require_all([atom, ctas, shared])
    atom = atom.atom if isinstance(atom, TiledCopy) else atom
    if not isinstance(atom, tma.TmaAtom):
        raise Error(f"expected a TMA atom, not {describe(atom)}")
    share = partial(tma.cta_share, atom, cta, plain(ctas))

    def outcome(tensor: Any) -> Any:
        try:
            return run_step("tma_partition", share, as_tensor(shared), as_tensor(succeeded(tensor)))
        except Error as error:
            return error

    return tuple(map(outcome, (*others, shared)))


def _load_for(ctas: Any) -> TmaOperation:
    return TmaOperation("SM90_TMA_LOAD" + "_MULTICAST" * (tuples.product(ctas) > 1))


@tolerant
def _descriptor_type(*_: Any) -> NoReturn:
    raise CannotTell("a TMA atom is read from the call that makes it, and not from its type")


def _with_unit(make: Callable[..., Any], kind: Any = None) -> Callable[..., Any]:
    """`make<kind>`, where `kind` is the type that the descriptor counts in."""
    return tolerant(lambda *operands: make(kind, *operands))


_MAKERS: dict[str, Callable[..., Any]] = {
    "make_tma_atom": _make_atom,
    "make_tma_copy": _make_copy,
    **{f"make_tma_copy_{x}_sm90": partial(_sm90_copy, x) for x in "ABC"},
    **{f"make_tma_copy_{x}_sm100": partial(_sm100_copy, x) for x in "AB"},
    **{f"make_tma_atom_{x}_sm100": partial(_sm100_atom, x) for x in "AB"},
}
_FUNCTIONS = {name: _with_unit(make) for name, make in _MAKERS.items()}
_FUNCTIONS.update(tma_partition=_partition, sm90_cluster_shape_to_tma_atom=_load_for)
TMA = Vocabulary(
    functions=_FUNCTIONS,
    templates={
        **{name: partial(_with_unit, make) for name, make in _MAKERS.items()},
        "AuxTmaParams": _descriptor_type,
    },
    constants={name: TmaOperation(name) for name in tma.OPERATIONS},
    methods={kind: {"get_tma_tensor": tma.tma_tensor} for kind in (tma.TmaAtom, TiledCopy)},
)
