"""The layouts and shapes that operations give to tensors in registers."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from tilescope.core.dtypes import DType, find_dtype
from tilescope.dialects.gluon.layouts import are_equal
from tilescope.dialects.gluon.values import (
    Distributed,
    Size,
    dtype_of,
    encoding_of,
    sizes_of,
    why_unknown,
)
from tilescope.dialects.triton.encodings import derived
from tilescope.dialects.triton.encodings.encoding import Encoding, checked, permutation, sizes
from tilescope.errors import CannotTell, Error
from tilescope.interpreter.values import Failed, Free, describe, integer, known, spread

_KEEP_THE_TYPE = ("+", "-", "*", "&", "|", "^", "~")
_SCALAR = "this is one value, which has no layout"


def tensor(value: Any) -> Distributed:
    if not isinstance(value, Distributed):
        raise Error(f"expected a tensor, not {describe(known(value))}")
    return value


def _made(layout: Any, shape: Any, dtype: Any = None) -> Distributed:
    encoding = encoding_of(layout, "distributed")
    if isinstance(shape, Failed | Free) and encoding.rank:
        shape = [shape] * encoding.rank
    return _fitted(encoding, sizes_of(shape), dtype_of(dtype))


def _fitted(encoding: Encoding, own: tuple[Size, ...], dtype: DType | Error | None) -> Distributed:
    if encoding.rank not in (None, len(own)):
        raise Error(f"the layout has rank {encoding.rank}, but the tensor has rank {len(own)}")
    return Distributed(encoding, own, dtype)


def _arange(start: Any, end: Any, layout: Any = None) -> Distributed:
    unknown = [bound for bound in (end, start) if why_unknown(bound)]
    shape = unknown[:1] or [integer(end, "end") - integer(start, "start")]
    return _made(layout, shape, find_dtype("i32"))


def _full_like(
    input: Any, value: Any = 0, shape: Any = None, dtype: Any = None, layout: Any = None
) -> Distributed:
    if shape is not None and layout is not None:
        return _made(layout, shape, dtype)
    like = tensor(input)
    return _fitted(
        like.encoding if layout is None else encoding_of(layout, "distributed"),
        like.sizes if shape is None else sizes_of(shape),
        like.dtype if dtype is None else dtype_of(dtype),
    )


def converted(value: Any, layout: Any, assert_trivial: Any = False) -> Distributed:
    """The elements of a tensor or buffer, held in `layout`."""
    if isinstance(value, Failed | Free):
        return _made(layout, value)
    return _fitted(encoding_of(layout, "distributed"), value.sizes, value.dtype)


def elementwise(*operands: Any, dtype: DType | Error | None = None) -> Distributed:
    """Gluon lets only tensors of one layout and rank meet, so one operand tells the layout.

    One that is unknown may still be broadcast along a dimension where the others have size 1.
    """
    tensors = [operand for operand in operands if isinstance(operand, Distributed)]
    doubt = next(filter(None, map(why_unknown, operands)), None)
    if not tensors:
        raise doubt or Error(_SCALAR)
    if len({len(each.sizes) for each in tensors}) > 1:
        raise Error("these tensors differ in rank")
    shape = tuple(_broadcast(own, doubt) for own in zip(*(t.sizes for t in tensors), strict=True))
    first = min(tensors, key=lambda each: _is_pinned(each.encoding)).encoding
    if any(not _may_be_equal(first, each.encoding) for each in tensors):
        raise Error("these tensors differ in layout", hint="Triton needs a convert_layout here")
    return Distributed(first, shape, dtype)


def _is_pinned(encoding: Encoding) -> bool:
    return isinstance(encoding, derived.Pinned) or bool(
        encoding.inner and _is_pinned(encoding.inner)
    )


def _may_be_equal(a: Encoding, b: Encoding) -> bool:
    return a is b or _is_pinned(b) or are_equal(a, b)


def _broadcast(own: Sequence[Size], doubt: Error | None) -> Size:
    wide = {size for size in own if isinstance(size, int) and size != 1}
    if len(wide) > 1:
        raise Error(f"the sizes {min(wide)} and {max(wide)} cannot be broadcast together")
    return wide.pop() if wide else next((s for s in own if isinstance(s, Error)), doubt or 1)


def operated(symbol: str, operands: Sequence[Any]) -> Distributed:
    types = {
        each.dtype if isinstance(each, Distributed) else None
        for each in operands
        if type(each) is not int
    }
    dtype = types.pop() if len(types) == 1 and symbol in _KEEP_THE_TYPE else None
    return elementwise(*operands, dtype=dtype)


def _axis(axis: Any, rank: int) -> int:
    if not -rank <= integer(known(axis), "the axis") < rank:
        raise Error(f"a tensor of rank {rank} has no axis {axis}")
    return int(axis % rank)


def _expand_dims(input: Any, axis: Any) -> Distributed:
    result, axes = tensor(input), spread([known(axis)])
    for dim in sorted(_axis(each, len(result.sizes) + len(axes)) for each in axes):
        if result.encoding.kind != "slice" or result.encoding["dim"] != dim:
            raise Error(f"only a tensor in a SliceLayout({dim}, ...) can gain the dimension {dim}")
        own = (*result.sizes[:dim], 1, *result.sizes[dim:])
        result = Distributed(result.encoding["parent"], own, result.dtype)
    return result


def indexed(input: Distributed, index: Any) -> Distributed:
    parts = index if isinstance(known(index), tuple) else (index,)
    if any(part not in (None, slice(None)) for part in parts):
        raise Error("a tensor is indexed only by None and ':'")
    return _expand_dims(input, [dim for dim, part in enumerate(parts) if part is None])


def _reduced(input: Any, axis: Any, keep_dims: Any, keeps_type: bool = False) -> Any:
    if isinstance(input, tuple):
        return tuple(_reduced(each, axis, keep_dims) for each in input)
    whole = tensor(input)
    if known(axis) is None or len(whole.sizes) == 1:
        raise CannotTell("a reduction to one value is not followed")
    dim = _axis(axis, len(whole.sizes))
    # Narrow types are widened first.
    dtype = whole.dtype if keeps_type and getattr(whole.dtype, "bits", 0) >= 32 else None
    rest = whole.sizes[:dim] + whole.sizes[dim + 1 :]
    result = Distributed(Encoding("slice", {"dim": dim, "parent": whole.encoding}), rest, dtype)
    return _expand_dims(result, dim) if known(keep_dims) else result


def _sum(input: Any, axis: Any = None, keep_dims: Any = False, dtype: Any = None) -> Any:
    return _reduced(input, axis, keep_dims, keeps_type=dtype is None)


def _extreme(
    input: Any,
    axis: Any = None,
    return_indices: Any = False,
    return_indices_tie_break_left: Any = True,
    keep_dims: Any = False,
) -> Any:
    return _reduced((input, input) if known(return_indices) else input, axis, keep_dims, True)


def _permute(input: Any, *dims: Any) -> Distributed:
    whole, order = tensor(input), checked("the order", permutation, spread(known(dims)))
    if len(order) != len(whole.sizes):
        raise Error(f"the order must name all {len(whole.sizes)} dimensions")
    is_free = derived.permutes_by_parameters(whole.encoding, order)
    encoding = derived.permuted(whole.encoding, () if is_free else whole.shape, order)
    return Distributed(encoding, tuple(whole.sizes[dim] for dim in order), whole.dtype)


def _trans(input: Any, *dims: Any) -> Distributed:
    order = list(range(len(tensor(input).sizes)))
    return _permute(input, *(dims or [*order[:-2], *order[:-3:-1]]))


def _reshape(input: Any, *shape: Any, can_reorder: Any = False) -> Distributed:
    if known(can_reorder):
        raise Error("Gluon has no reshape that may reorder")
    new = checked("the shape", sizes, spread(list(map(known, shape))))
    whole = tensor(input)
    return Distributed(derived.reshaped(whole.encoding, whole.shape, new), new, whole.dtype)


def _join(a: Any, b: Any) -> Distributed:
    both = elementwise(a, b, dtype=getattr(a, "dtype", None))
    return Distributed(derived.joined(both.encoding, both.shape), (*both.shape, 2), both.dtype)


def _split(a: Any) -> tuple[Distributed, Distributed]:
    whole = tensor(a)
    if len(whole.sizes) == 1:
        raise Error(_SCALAR)
    half = Distributed(derived.halved(whole.encoding, whole.shape), whole.shape[:-1], whole.dtype)
    return half, half


def _cast(input: Any, dtype: Any, *_: Any, **__: Any) -> Distributed:
    return replace(tensor(input), dtype=dtype_of(dtype))


def _each(*operands: Any, **named: Any) -> Distributed:
    return elementwise(*operands, *named.values())


def _same(input: Any, *_: Any, **__: Any) -> Distributed:
    return replace(tensor(input), dtype=None)


def _broadcast_to(input: Any, *shape: Any) -> Distributed:
    whole = tensor(input)
    return _fitted(whole.encoding, sizes_of(spread(shape)), whole.dtype)


def _accumulated(a: Any, b: Any, acc: Any, *_: Any, **__: Any) -> Distributed:
    return tensor(acc)


def _scaled(
    a: Any, a_scale: Any, a_format: Any, b: Any, b_scale: Any, b_format: Any, acc: Any, **_: Any
) -> Distributed:
    return tensor(acc)


def _load(pointer: Any, mask: Any = None, other: Any = None, **_: Any) -> Distributed:
    return elementwise(pointer, mask, other)


def _waited(num_outstanding: Any = 0, deps: Any = None) -> Any:
    return deps[0] if isinstance(deps, tuple | list) and len(deps) == 1 else known(deps)


MAKERS: dict[str, Callable[..., Any]] = {
    "arange": _arange,
    "zeros": lambda shape, dtype, layout=None: _made(layout, shape, dtype),
    "full": lambda shape, value, dtype, layout=None: _made(layout, shape, dtype),
    "full_like": _full_like,
    "zeros_like": lambda input, *given, **named: _full_like(input, 0, *given, **named),
    "convert_layout": converted,
    "set_auto_layout": converted,
    "load_shared_relaxed": lambda smem, layout: converted(smem, layout),
}
"""Functions that are told the layout."""

VIEWS: dict[str, Callable[..., Any]] = {
    "sum": _sum,
    "max": _extreme,
    "min": _extreme,
    "xor_sum": lambda input, axis=None, keep_dims=False: _reduced(input, axis, keep_dims),
    "reduce_or": lambda input, axis, keep_dims=False: _reduced(input, axis, keep_dims),
    "reduce": lambda input, axis, combine_fn, keep_dims=False: _reduced(input, axis, keep_dims),
    "expand_dims": _expand_dims,
    "permute": _permute,
    "trans": _trans,
    "reshape": _reshape,
    "ravel": lambda x: _reshape(x, math.prod(tensor(x).shape)),
    "join": _join,
    "split": _split,
    "broadcast_to": _broadcast_to,
}
"""Functions of `gl`, and methods, that make one layout of another."""

_UNARY = (
    "abs exp exp2 log log2 sqrt sqrt_rn rsqrt sin cos erf floor ceil cumsum cumprod "
    "associative_scan multiple_of max_contiguous max_constancy to_tensor"
)
_BINARY = "add sub mul fma fdiv div_rn umulhi maximum minimum clamp where"
KEEPERS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(_UNARY.split(), _same),
    **dict.fromkeys(_BINARY.split(), _each),
    **dict.fromkeys(("cast", "to"), _cast),
    "load": _load,
    "gather": lambda src, index, axis: replace(tensor(index), dtype=getattr(src, "dtype", None)),
}
"""Those that keep the layout."""

INSTRUCTIONS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("mfma", "wmma", "mma_v2", "dot_fma", "warpgroup_mma"), _accumulated),
    **dict.fromkeys(("mfma_scaled", "wmma_scaled"), _scaled),
    "warpgroup_mma_init": lambda value: tensor(value),
    "warpgroup_mma_wait": _waited,
    "buffer_load": lambda ptr, offsets, mask=None, other=None, cache=None: elementwise(
        offsets, mask, other
    ),
}
"""A vendor's own, whose names mean nothing else."""
