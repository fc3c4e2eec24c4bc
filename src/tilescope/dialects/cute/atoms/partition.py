"""A thread's view of a tiled MMA or a tiled copy: what it gets of a tensor, and its registers.

>>> from tilescope.dialects.cute.algebra.layout import static_layout
>>> from tilescope.dialects.cute.atoms.mma import mma_named
>>> mma = tiled_mma(mma_named("SM80_16x8x16_F32F16F16F32_TN"), static_layout((2, 2)))
>>> print(partition("C", thread_slice(mma, 37), identity_tensor(tuples.static((64, 16)))))
ArithTuple(17,2) o ((_2,_2),_2,_1):((_1@1,_8@0),_32@0,_0)

C++ and the DSL share these names, so `with_partitions` serves both.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from tilescope.core.axes import Role, coordinate_axes
from tilescope.core.dtypes import DType
from tilescope.core.layout import Layout
from tilescope.dialects.cute.algebra import modes, tensors, tuples
from tilescope.dialects.cute.algebra.layout import (
    UNIT,
    CuteLayout,
    CuteTensor,
    Form,
    domain_of,
    flat_index,
    make_layout,
    shape_of,
    with_domain,
)
from tilescope.dialects.cute.algebra.lowering import inside_tile, lower
from tilescope.dialects.cute.algebra.operations import composition, right_inverse, upcast
from tilescope.dialects.cute.algebra.steps import operand_text, run_step
from tilescope.dialects.cute.algebra.tensors import as_tensor, every_mode
from tilescope.dialects.cute.algebra.tiling import flat_divide, logical_product, zipped_divide
from tilescope.dialects.cute.algebra.tuples import KEEP, ONE, ZERO, text
from tilescope.dialects.cute.atoms.atom import DIMENSIONS, MmaAtom, TiledCopy, TiledMma, tiled_mma
from tilescope.dialects.cute.atoms.tmem import tmem_fragment
from tilescope.dialects.cute.cpp_pointers import require_all
from tilescope.dialects.cute.operations import identity_tensor
from tilescope.errors import CannotTell, Error
from tilescope.interpreter.values import Failed, Free, Open, Vocabulary, describe, tolerant


@dataclass(frozen=True)
class ThreadSlice:
    """What `get_slice` gives. A thread with no value stands for all of them."""

    tiling: TiledMma | TiledCopy
    thread: int | Free | Failed

    def text(self, marks: bool = True) -> str:
        return f"thread {operand_text(self.thread)} of {self.tiling.atom.name}"


class ThrMma(ThreadSlice):
    tiling: TiledMma

    @property
    def as_template(self) -> dict[str, tuple[Any, ...]]:
        """It derives from its tiling."""
        own = self.tiling.cpp_types[:1]
        return {kind.name: tuple(value for _, value in kind.arguments) for kind in own}


class ThrCopy(ThreadSlice):
    tiling: TiledCopy


@tolerant
def thread_slice(tiling: TiledMma | TiledCopy, thread: Any) -> ThreadSlice:
    unknown = tensors.lacking(thread)
    if isinstance(tiling, TiledMma):
        return ThrMma(tiling, thread)
    if not unknown and thread >= (count := tiling.reference[0].size):
        raise Error(f"this copy has {count} threads, so there is no thread {thread}")
    return ThrCopy(tiling, thread)


def _require_rank(form: Any, rank: int, who: str) -> None:
    if (layout := domain_of(form)).rank < rank:
        raise Error(f"{who} needs at least {rank} modes, but {layout} has {layout.rank}")


def partition(name: str, own: ThreadSlice, tensor: Any) -> CuteTensor:
    """`partition_A` and its kin: (values of one instruction, repeats in each mode...)."""
    share = _mma_share if isinstance(own, ThrMma) else _copy_share
    result: CuteTensor = run_step(f"partition_{name}", partial(share, name), own, as_tensor(tensor))
    return result


def _mma_share(name: str, own: ThrMma, tensor: CuteTensor) -> CuteTensor:
    _require_rank(tensor, 2, f"partition_{name}")
    mma = own.tiling
    divided = mma.divided(name, tensor)
    lanes, *atoms = mma.threads.modes
    owners = (lanes, tuple(atoms[i] for i in DIMENSIONS[name]))
    pattern = (owners, (KEEP, every_mode(domain_of(divided)[1, 1])))
    role = Role.BLOCK if mma.atom.per_cta else Role.THREAD
    motion = mma.atom.operand(name).motion
    return tensors.share_of(divided, pattern, own.thread, mma.threads.cosize, tensor, motion, role)


def _copy_share(name: str, own: ThrCopy, tensor: CuteTensor) -> CuteTensor:
    copy = own.tiling
    _require_rank(tensor, len(copy.shape), f"partition_{name}")
    divided = copy.divided(name, tensor)
    count = copy.reference[0].size
    pattern = ((CuteLayout(count, ONE), KEEP), every_mode(domain_of(tensor)))
    motion = copy.atom.operand(name).motion
    motion = motion._replace(op=motion.op or ("load" if name == "S" else "store"))
    role = Role.BLOCK if copy.atom.per_cta else Role.THREAD
    return tensors.share_of(divided, pattern, own.thread, count, tensor, motion, role)


def over_tile(
    instruction: MmaAtom | TiledMma | TiledCopy, name: str, tile: tuple[int, ...]
) -> Layout:
    """Who holds each element of `tile`. Repeats that run past its edge are masked."""
    tiling = tiled_mma(instruction) if isinstance(instruction, MmaAtom) else instruction
    own = thread_slice(tiling, Free(("thread",)))
    share = partition(name, own, identity_tensor(tuples.static(tuple(tile))))
    layout = lower(share)
    inside = inside_tile(layout.derived(out_axes=coordinate_axes(tile)))
    return replace(inside, dtype=instruction.operand(name).dtype)


def _tiling(value: Any) -> Any:
    return value.tiling if isinstance(value, ThreadSlice) else value


def as_tiled_mma(value: Any) -> TiledMma:
    """A thread's slice of an MMA derives from its tiling."""
    if not isinstance(mma := _tiling(value), TiledMma):
        raise Error(f"expected a tiled MMA, not {describe(value)}")
    return mma


def partition_shape(name: str, mma: Any, shape: Any) -> Any:
    """The shape that `partition` gives a tensor of this `shape`."""
    _require_rank(whole := make_layout(shape_of(shape)), 2, f"partition_shape_{name}")
    values, repeats = as_tiled_mma(mma).divided(name, whole)[1].shape
    return (values, *repeats)


def make_fragment(name: str, mma: Any, share: Any) -> CuteTensor:
    """What the instruction takes for a partitioned tensor, or for one of that shape."""
    atom = mma if isinstance(mma, MmaAtom) else as_tiled_mma(mma).atom
    position = atom.operands.index(name)
    form = share if isinstance(share, Form) else make_layout(share)
    _require_rank(form, 3, f"make_fragment_{name}")
    held, dtype = atom.layouts[position], atom.dtypes[position]
    if (count := domain_of(form)[0].size) != held[1].size:
        raise Error(
            f"{name} of {atom.name} has {held[1].size} values a thread, but the first mode of "
            f"{text(domain_of(form).shape)} has {count}",
            hint=f"give it what partition_{name} returns",
        )
    if atom.per_cta and not atom.target:
        raise CannotTell(f"where {atom.name} keeps its operands is not read")
    a_in_tmem = atom.takes_a_from_tmem if atom.traits else "_TS" in atom.name
    if atom.per_cta and (name == "C" or (name == "A" and a_in_tmem)):
        if not dtype or "SPARSE" in atom.name:
            raise CannotTell(f"{name} of {atom.name} in tensor memory is not modelled")
        layout = tmem_fragment(name, atom, domain_of(form).shape, a_in_tmem)
        return CuteTensor(tensors.tmem_pointer(dtype), layout)
    if atom.per_cta or (held[0].size > 1 and held[0].cosize == 1):
        return _descriptors(as_tensor(share), dtype, "UMMA" if atom.per_cta else "GMMA")
    if name == "C":
        return tensors.in_registers(domain_of(form).shape, dtype)
    return tensors.in_registers(modes.make_fragment_like(form), dtype)


def _descriptors(share: CuteTensor, dtype: DType | None, family: str) -> CuteTensor:
    """An operand in shared memory: one descriptor for each instruction."""
    whole = tensors.descriptors(share.layout, share.pointer.dtype or dtype, family)
    return CuteTensor(whole.pointer, modes.replace_mode(whole.layout, 0, UNIT))


def partition_fragment(name: str, own: ThrMma, tensor: Any) -> CuteTensor:
    return make_fragment(name, own, partition(name, own, tensor))


def retile(copy: Any, fragment: Any) -> Any:
    """The same registers, grouped as this copy moves them."""
    return run_step("retile", partial(_retiled, _tiling(copy)), fragment)


def _retiled(copy: TiledCopy, fragment: Any) -> Any:
    layout = domain_of(fragment)
    values = layout[0].size
    numbered = composition(right_inverse(copy.reference), make_layout(shape_of(copy.tiler)))
    # The order in which one pass of the copy visits the fragment's instructions.
    order = upcast(numbered, copy.reference[0].size * values)
    visits = logical_product(make_layout(values), right_inverse(order))
    moves = zipped_divide(visits, make_layout(copy.atom_reference[1].size))
    passes = zipped_divide(layout, (values, *tuples.product_each(order.shape)))
    result = composition(passes, (moves, KEEP))
    rest = tuples.padded(ZERO, layout.rank, KEEP)
    return modes.slice_of(with_domain(fragment, result), (KEEP, rest))


def _place_of(own: ThrMma) -> tuple[Any, ...]:
    """(lane, atom along M, along N, along K)."""
    unknown = tensors.lacking(own.thread)
    parts = own.tiling.threads.modes
    return tuple(Open(unknown) if unknown else flat_index(mode, own.thread) for mode in parts)


def _of_tiling(method: Callable[..., Any]) -> Callable[..., Any]:
    def run(own: ThreadSlice, *operands: Any) -> Any:
        return method(own.tiling, *operands)

    run.__dict__.update(method.__dict__)
    return run


def for_epilogue(side: str, tensor: Any, *rest: Any) -> CuteTensor:
    """`sm90_partition_for_epilogue`, of a CTA's tile, or of the output with the CTA's place."""
    *place, part, copy, thread = rest
    require_all([tensor, *place[:1], part, copy])
    if place:
        tile, (m, n, _, batch) = place[0], _four(place[1])
        tensor = tensors.local_tile(tensor, tile[:2], (m, n, batch))
    return partition(side, thread_slice(copy, thread), flat_divide(tensor, part))


def _epilogue_share(of_source: Any) -> Callable[..., Any]:
    return tolerant(lambda *parts: for_epilogue("S" if of_source else "D", *parts))


def _four(place: Any) -> Any:
    return (place,) * 4 if isinstance(place, Free) else tensors.succeeded(place)


_SLICES = dict.fromkeys(["get_slice", "get_thread_slice"], thread_slice)
_FRAGMENTS = {f"make_fragment_{x}": partial(make_fragment, x) for x in "ABC"}
_SHAPES = {f"partition_shape_{x}": partial(partition_shape, x) for x in "ABC"}
METHODS: dict[type, dict[str, Callable[..., Any]]] = {
    MmaAtom: dict(_FRAGMENTS),
    TiledMma: {
        **_SLICES,
        **_FRAGMENTS,
        **_SHAPES,
        **{f"thrfrg_{x}": lambda mma, form, x=x: mma.divided(x, form) for x in "ABC"},
    },
    TiledCopy: {**_SLICES, "retile": retile},
    ThrMma: {
        **{f"partition_{x}": partial(partition, x) for x in "ABC"},
        **{f"partition_fragment_{x}": partial(partition_fragment, x) for x in "ABC"},
    },
    ThrCopy: {
        **{f"partition_{x}": partial(partition, x) for x in "SD"},
        **dict.fromkeys(["retile_S", "retile_D"], retile),
    },
}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    **_SHAPES,
    "partition_fragment_C": lambda mma, shape: make_fragment(
        "C", mma, partition_shape("C", mma, shape)
    ),
}


def with_partitions(
    vocabulary: Vocabulary, adapted: Callable[[Any], Any] = lambda function: function
) -> Vocabulary:
    """`vocabulary`, with what it does not yet have of these names, each one `adapted`."""
    methods = dict(vocabulary.methods)
    for kind, own in METHODS.items():
        methods[kind] = {**{k: adapted(f) for k, f in own.items()}, **methods.get(kind, {})}
    for kind, tiling in ((ThrMma, TiledMma), (ThrCopy, TiledCopy)):
        methods[kind] = {**{k: _of_tiling(f) for k, f in methods[tiling].items()}, **methods[kind]}
    functions = {name: adapted(function) for name, function in FUNCTIONS.items()}
    inherited = {k: _of_tiling(f) for k, f in vocabulary.attributes.get(TiledMma, {}).items()}
    attributes = {ThrMma: {**inherited, "thr_vmnk_": _place_of}, **vocabulary.attributes}
    functions |= vocabulary.functions
    templates = {"sm90_partition_for_epilogue": _epilogue_share, **vocabulary.templates}
    return replace(
        vocabulary, templates=templates, functions=functions, methods=methods, attributes=attributes
    )
