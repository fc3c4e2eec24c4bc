"""CuTe's tensors: tiles of them, a thread's share of them, and registers shaped like them.

>>> from tilescope.dialects.cute.algebra.layout import static_layout
>>> from tilescope.dialects.cute.algebra.lowering import lower
>>> from tilescope.interpreter.values import Free
>>> tile, threads = CuteTensor(Pointer(), static_layout((4, 4))), static_layout((2, 2))
>>> lower(local_partition(tile, threads, 3)).table()[0].tolist()
[[5, 13], [7, 15]]
>>> lower(local_partition(tile, threads, Free(("tid",))))
<Layout (thread: 4, dim0: 2, dim1: 2) -> (offset: 16)>

A share's offsets count from the start of the tensor that was partitioned. Where the thread has no
value, the tensor is thread 0's, exactly as CuTe builds it, and its pointer knows how to reach the
others. So every later operation applies unchanged.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tilescope.core.axes import Role
from tilescope.core.dtypes import DType
from tilescope.core.motion import Motion
from tilescope.core.swizzle import Swizzle
from tilescope.dialects.cute.algebra import modes, tuples
from tilescope.dialects.cute.algebra.layout import (
    Composed,
    CuteLayout,
    CuteTensor,
    Form,
    Pointer,
    Share,
    Threads,
    domain_of,
    flat_index,
    make_layout,
)
from tilescope.dialects.cute.algebra.lowering import dtype_of
from tilescope.dialects.cute.algebra.operations import plain
from tilescope.dialects.cute.algebra.slicing import advanced, shifted, sliced_tensor, steps_of
from tilescope.dialects.cute.algebra.tiling import zipped_divide
from tilescope.dialects.cute.algebra.tuples import KEEP, ZERO, Nested, text
from tilescope.errors import CannotTell, Error, Missing
from tilescope.interpreter.values import Failed, Open, describe, require, symbolic, tolerant


def as_tensor(value: Any) -> CuteTensor:
    require([value])
    if not isinstance(value, CuteTensor):
        hint = "make one with make_tensor(pointer, layout) or make_identity_tensor(shape)"
        raise Error(f"expected a tensor, not {describe(value)}", hint=hint)
    return value


def succeeded(value: Any) -> Any:
    if isinstance(value, Failed):
        raise value.error
    return value


def lacking(thread: Any) -> Missing | None:
    """What would give a thread's index its value, if it has none."""
    try:
        require([succeeded(thread)])
    except Missing as unknown:
        return unknown
    if not isinstance(thread, int) or thread < 0:
        raise Error(f"a thread's index is an integer from 0 up, not {describe(thread)}")
    return None


def every_mode(layout: CuteLayout) -> Nested:
    """The coordinate that keeps the modes of `layout` side by side."""
    return (KEEP,) * layout.rank if layout.rank > 1 else KEEP


@symbolic
def local_tile(tensor: Any, tiler: Any, coordinate: Nested, projection: Nested = None) -> Any:
    """The tile at `coordinate`, followed by the modes that count tiles where it has `KEEP`."""
    require([tensor, tiler, projection])
    if projection is not None:
        require([] if isinstance(coordinate, tuple) else [coordinate])
        tiler, coordinate = modes.dice(tiler, projection), modes.dice(coordinate, projection)
    tiles = zipped_divide(tensor, tiler)
    inside, counts = domain_of(tiles).modes
    if isinstance(coordinate, tuple):
        coordinate = tuples.padded(coordinate, counts.rank, KEEP)
    elif counts.rank > 1 and not isinstance(coordinate, Open):
        require([coordinate])  # It may be a tuple that keeps a mode.
    return modes.slice_of(tiles, (every_mode(inside), coordinate))


@symbolic
def outer_partition(tensor: Any, tiler: Any, coordinate: Nested) -> CuteTensor:
    """The element at `coordinate` of every tile."""
    require([tiler])
    tiles = zipped_divide(as_tensor(tensor), tiler)
    inside, counts = domain_of(tiles).modes
    if isinstance(coordinate, tuple):
        coordinate = tuples.padded(coordinate, inside.rank, KEEP)
    return sliced_tensor(tiles, (coordinate, every_mode(counts)))


@tolerant
def local_partition(tensor: Any, threads: Any, thread: Any, projection: Nested = None) -> Any:
    """`threads` numbers the elements of a tile, and `thread` has its own in each tile."""
    require(map(succeeded, [tensor, threads, projection]))
    used = plain(threads) if projection is None else modes.dice(plain(threads), projection)
    tiles = zipped_divide(as_tensor(tensor), tuples.product_each(used.shape))
    kept = every_mode(domain_of(tiles)[1])
    return share_of(tiles, (used.modes, kept), thread, threads.cosize, tensor)


def share_of(
    divided: CuteTensor,
    pattern: Nested,
    thread: Any,
    count: int,
    whole: CuteTensor,
    motion: Motion = Motion(),  # noqa: B008
    role: Role = Role.THREAD,
) -> CuteTensor:
    """The slice of `divided` that `thread`, one of `count`, has.

    `pattern` has `KEEP` for the modes that stay. For each of the others it has a layout from the
    index in that mode to a thread.
    """
    if (unknown := lacking(thread)) and role is not Role.BLOCK:
        divided = _of_first_cta(divided)
    share = divided.pointer.share or Share(whole)
    if unknown:
        threads = Threads(unknown, getattr(thread, "spellings", ()), int(count), role=role)
        share, thread = _with_threads(share, _placed(threads, divided, pattern)), 0
    coordinate = tuples.map_leaves(lambda x: x if x is KEEP else flat_index(x, thread), pattern)
    pointer = replace(divided.pointer, share=share._replace(motion=motion))
    return sliced_tensor(CuteTensor(pointer, divided.layout), coordinate)


def _of_first_cta(tensor: CuteTensor) -> CuteTensor:
    """What one of a pair of CTAs has. The other's only starts elsewhere."""
    if not (share := tensor.pointer.share):
        return tensor
    ctas = [each for each in share.threads if each.role is Role.BLOCK]
    moves = [(each.unknown, steps_of(mode)) for each in ctas for _, mode in each.parts]
    share = share._replace(threads=tuple(t for t in share.threads if t.role is not Role.BLOCK))
    return CuteTensor(replace(shifted(tensor, moves).pointer, share=share), tensor.layout)


def _placed(threads: Threads, divided: CuteTensor, pattern: Nested) -> Threads:
    layout, swizzle = divided.layout, None
    if isinstance(layout, Composed):
        if not isinstance(layout.outer, Swizzle) or len(layout.parts) > 2:
            raise threads.unknown
        swizzle = layout.outer
    places = zip(tuples.paths(pattern), tuples.leaves(pattern), strict=True)
    parts = tuple((owners, domain_of(layout)[at]) for at, owners in places if owners is not KEEP)
    start = divided.pointer.share.offset if divided.pointer.share else ZERO
    return threads._replace(parts=parts, swizzle=swizzle, start=start)


def _with_threads(share: Share, threads: Threads) -> Share:
    if threads.size == 1 and threads.role is Role.BLOCK:
        return share
    for earlier in share.threads:
        if not set(earlier.spellings) & set(threads.spellings):
            raise earlier.unknown
    return share._replace(threads=(*share.threads, threads))


def layout_of(form: Any) -> Any:
    """A tensor's layout. Under a swizzle, each thread's share may have another."""
    if not isinstance(form, CuteTensor):
        return form
    for threads in form.pointer.threads:
        if threads.swizzle and threads.swizzle.bits:
            raise threads.unknown
    return form.layout


def tmem_pointer(dtype: DType | None) -> Pointer:
    return Pointer(f"tmem_[{dtype.bits if dtype else 32}b](unset)", dtype)


def descriptors(layout: Any, dtype: DType | None, family: str = "UMMA") -> CuteTensor:
    """Shared memory as a tensor core reads it: offsets in units of 16 bytes."""
    units = recast_tensor(CuteTensor(Pointer(dtype=dtype), layout), DType("u128", 128)).layout
    return CuteTensor(Pointer(f"{family}::DescriptorIterator"), units)


def in_registers(layout: Any, dtype: DType | None) -> CuteTensor:
    """`make_tensor<T>(layout)`, of a layout or a shape."""
    layout = layout if isinstance(layout, CuteLayout | Composed) else make_layout(layout)
    if not tuples.is_static(domain_of(layout).shape):
        raise Error(f"a tensor in registers needs a static shape, unlike {text(layout)}")
    return CuteTensor(Pointer(dtype=dtype, space="rmem"), layout)


def fragment_like(form: Any, dtype: DType | None = None) -> Any:
    """`make_fragment_like`. It gives a tensor if it has one, or an element type."""
    layout = modes.make_fragment_like(form)
    is_tensor = dtype or isinstance(form, CuteTensor)
    return in_registers(layout, dtype or dtype_of(form)) if is_tensor else layout


def tensor_like(form: Form, dtype: DType | None = None) -> CuteTensor:
    """`make_tensor_like`."""
    return in_registers(modes.make_layout_like(domain_of(form)), dtype or dtype_of(form))


def recast_pointer(pointer: Pointer, dtype: DType) -> Pointer:
    """The same address, with its swizzle, as a pointer to `dtype`."""
    old, share = pointer.dtype, pointer.share
    if share and not old:
        raise pointer.lacks or CannotTell(
            "the element type of the tensor that was partitioned is not known"
        )
    if share and old and old.bits != dtype.bits:
        share = _recast_share(share, old.bits, dtype.bits)
    printed = pointer.printed.replace(f"[{old.bits}b]", f"[{dtype.bits}b]") if old else ""
    drift = pointer.drift * (old.bits if old else 1)
    pointer = replace(pointer, drift=1 if drift % dtype.bits else drift // dtype.bits)
    return replace(pointer, printed=printed if "[" in printed else "", dtype=dtype, share=share)


def _recast_share(share: Share, old: int, new: int) -> Share:
    def scaled(offset: int) -> int:
        if offset * old % new:
            raise Error(f"a thread starts {offset * old} bits in, inside a {new}-bit element")
        return int(offset) * old // new

    def scaled_parts(parts: Sequence[tuple[CuteLayout, CuteLayout]]) -> Any:
        for owners, mode in parts:
            strides = (scaled(stride) if size > 1 else 0 for size, stride in mode.integer_pairs)
            yield owners, CuteLayout(mode.shape, tuples.nested_like(mode.shape, strides))

    threads = tuple(
        each._replace(
            parts=tuple(scaled_parts(each.parts)),
            swizzle=each.swizzle and modes.recast(each.swizzle, old, new),
            start=scaled(each.start),
        )
        for each in share.threads
    )
    return Share(None, scaled(share.offset), threads)


def recast_tensor(tensor: Any, dtype: DType) -> CuteTensor:
    """`recast<T>(tensor)`."""
    pointer, layout = as_tensor(tensor).pointer, tensor.layout
    if not (old := pointer.dtype):
        raise pointer.lacks or CannotTell(
            "a recast needs the tensor's element type, which is not known"
        )
    result = modes.recast(layout, old.bits, dtype.bits)
    if old.bits < dtype.bits and isinstance(layout, CuteLayout):
        # A wider element starts at its lowest part, which a negative stride reaches last.
        pairs = zip(layout.integer_pairs, result.pairs, strict=True)
        back = sum(min((size - fewer) * stride, 0) for (size, stride), (fewer, _) in pairs)
        pointer = advanced(pointer, back)
    return CuteTensor(recast_pointer(pointer, dtype), result)


def with_swizzle_in_layout(tensor: Any) -> CuteTensor:
    """`as_position_independent_swizzle_tensor`."""
    pointer = as_tensor(tensor).pointer
    if not pointer.swizzle or not pointer.swizzle.bits:
        return CuteTensor(pointer, tensor.layout)
    if not pointer.dtype or pointer.phase or pointer.share:
        raise CannotTell(f"this needs a typed pointer at the start of {pointer.swizzle}'s pattern")
    swizzle = modes.recast(pointer.swizzle, 8, pointer.dtype.bits)
    return CuteTensor(Pointer(dtype=pointer.dtype), Composed(swizzle, ZERO, tensor.layout))
