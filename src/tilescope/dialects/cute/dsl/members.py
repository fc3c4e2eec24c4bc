"""The attributes and methods that the DSL gives atoms, tilings and a thread's slice of one."""

from functools import partial
from typing import Any

from tilescope.dialects.cute.algebra import tuples
from tilescope.dialects.cute.algebra.layout import (
    CuteLayout,
    CuteTensor,
    domain_of,
    make_layout,
)
from tilescope.dialects.cute.algebra.tensors import tmem_pointer
from tilescope.dialects.cute.algebra.tuples import KEEP, static
from tilescope.dialects.cute.atoms import partition, tmem
from tilescope.dialects.cute.atoms.atom import (
    CopyAtom,
    MmaAtom,
    TiledCopy,
    TiledMma,
)
from tilescope.dialects.cute.dsl.mma import MmaOp, major_of
from tilescope.dialects.cute.dsl.values import (
    CtaGroup,
    ElementType,
    Functions,
    OperandSource,
    expected,
    from_python,
)
from tilescope.interpreter.values import (
    symbolic,
)


def _fragment(name: str, mma: Any, input: Any) -> CuteTensor:
    atom, share = atom_of(mma), from_python(input)
    a_in_tmem = isinstance(atom, MmaOp) and atom.source is OperandSource.TMEM
    if not atom.per_cta or not (name == "C" or (name == "A" and a_in_tmem)):
        return partition.make_fragment(name, atom, share)
    shape = share if isinstance(share, tuple) else domain_of(share).shape
    dtype = atom.dtypes[atom.operands.index(name)]
    return CuteTensor(tmem_pointer(dtype), tmem.tmem_fragment(name, atom, shape, a_in_tmem))


def tiling_of(value: Any) -> Any:
    return value.tiling if isinstance(value, partition.ThreadSlice) else value


def atom_of(value: Any) -> Any:
    return getattr(tiling_of(value), "atom", value)


_FRAGMENTS: Functions = {f"make_fragment_{x}": partial(_fragment, x) for x in "ABC"}
_OF_MMA_ATOM: Functions = {
    "op": lambda atom: atom,
    "thr_id": lambda atom: atom.thread_ids,
    "shape_mnk": lambda atom: static(atom.shape),
    "a_src": lambda atom: expected(MmaOp, atom).source,
    "cta_group": lambda atom: CtaGroup(atom.thread_ids.size),
    **{f"{x.lower()}_major_mode": partial(major_of, x) for x in "AB"},
    **{f"tv_layout_{x}": lambda atom, i=i: atom.layouts[i] for i, x in enumerate("ABC")},
    **{
        f"{x}_dtype": lambda atom, i=i: ElementType(atom.dtypes[i])
        for i, x in enumerate(("a", "b", "acc"))
    },
}
_OF_COPY_ATOM: Functions = {
    "thr_id": lambda atom: atom.thread_ids,
    "value_type": lambda atom: ElementType(atom.dtype),
    "layout_src_tv": lambda atom: atom.layouts[0],
    "layout_dst_tv": lambda atom: atom.layouts[1],
}
_OF_TILED_MMA: Functions = {
    **{name: lambda mma, get=get: get(mma.atom) for name, get in _OF_MMA_ATOM.items()},
    "size": lambda mma: mma.threads.size,
    "thr_layout_vmnk": lambda mma: mma.threads,
    "permutation_mnk": lambda mma: tuple(
        None if x is KEEP else x if isinstance(x, CuteLayout) else make_layout(x)
        for x in mma.permutation
    ),
    **{f"tv_layout_{x}_tiled": partial(TiledMma.thread_value, name=x, as_cute=True) for x in "ABC"},
}
_OF_TILED_COPY: Functions = {
    **{name: lambda copy, get=get: get(copy.atom) for name, get in _OF_COPY_ATOM.items()},
    "size": lambda copy: copy.reference[0].size,
    "layout_tv_tiled": lambda copy: copy.reference,
    "layout_src_tv_tiled": partial(TiledCopy.thread_value, name="S"),
    "layout_dst_tv_tiled": partial(TiledCopy.thread_value, name="D"),
    "tiler_mn": lambda copy: tuple(
        x if isinstance(x, CuteLayout) else make_layout(x) for x in tuples.modes_of(copy.tiler)
    ),
}


def _of_slice(table: Functions) -> Functions:
    own = {name: lambda thread, get=get: get(thread.tiling) for name, get in table.items()}
    return {**own, "thr_idx": symbolic(lambda thread: thread.thread)}


ATTRIBUTES: dict[type, Functions] = {
    MmaAtom: _OF_MMA_ATOM,
    CopyAtom: _OF_COPY_ATOM,
    TiledMma: _OF_TILED_MMA,
    TiledCopy: _OF_TILED_COPY,
    partition.ThrMma: _of_slice(_OF_TILED_MMA),
    partition.ThrCopy: _of_slice(_OF_TILED_COPY),
}
METHODS: dict[type, Functions] = {
    MmaAtom: _FRAGMENTS,
    TiledMma: {
        **_FRAGMENTS,
        "get_tile_size": lambda mma, mode_idx: mma.shape[mode_idx],
    },
}
