"""The constructors and methods of `Layout` and `Fragment`, with TileLang's own parameters."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from tilescope.core.axes import flatten, shape_text, unflatten
from tilescope.dialects.tilelang.forward import ForwardMap, coordinates, copy_number, unused_digits
from tilescope.dialects.tilelang.indices import extent, index_node, is_arithmetic
from tilescope.errors import CannotTell, Error
from tilescope.interpreter.values import describe, integer, integers, require
from tilescope.ir.node import UOp

Function = Callable[..., Any]


def _results(function: Function, *arguments: UOp) -> tuple[UOp, ...]:
    if not callable(function):
        raise Error(f"expected a function, not {describe(function)}")
    require([value := function(*arguments)])
    return tuple(map(index_node, value if isinstance(value, tuple | list) else [value]))


def layout(shape: Any, forward_fn: Function) -> ForwardMap:
    sizes = integers(shape, "the shape")
    return ForwardMap(sizes, _results(forward_fn, *coordinates(sizes)))


def fragment(
    shape: Any,
    forward_fn: Function | None = None,
    forward_thread_fn: Function | None = None,
    replicate: int = 1,
    forward_index_fn: Function | None = None,
) -> ForwardMap:
    sizes, copies = integers(shape, "the shape"), max(integer(replicate, "replicate"), 1)
    element = coordinates(sizes)
    copy = [copy_number(copies)] * (copies > 1)
    if forward_fn:
        results = _results(forward_fn, *element, *copy)
    elif not forward_thread_fn:
        raise Error("a Fragment needs forward_fn or forward_thread_fn")
    else:
        results = _results(forward_thread_fn, *element, *copy)
        if forward_index_fn:
            results += _results(forward_index_fn, *element)
        elif results:
            results += (unused_digits(results[0], sizes, copies),)
    if len(results) != 2:
        raise Error(
            f"a Fragment's functions give one thread and one index, not {len(results)} values"
        )
    thread, index = results
    if index.variables.intersection(copy):
        raise Error("a Fragment's index must not depend on rep")
    return ForwardMap(sizes, (index,), thread, copies)


def partial_fragment(*arguments: Any, combine: Any = None, **keywords: Any) -> ForwardMap:
    return replace(fragment(*arguments, **keywords), partial=True)


def eight_by_eight(transposed: bool) -> ForwardMap:
    row, column = coordinates((8, 8))[:: -1 if transposed else 1]
    return ForwardMap((8, 8), (column % 2,), row * 4 + column // 2)


def _threads(forward: ForwardMap) -> tuple[UOp, int]:
    if forward.thread is None:
        raise Error("only a Fragment has threads")
    if not is_arithmetic(forward.thread):
        raise CannotTell("TileLang cannot count the threads of a fragment with bitwise operators")
    return forward.thread, extent(forward.thread)


def repeat(forward: ForwardMap, *arguments: Any, **keywords: Any) -> ForwardMap:
    method: Function = _repeat_layout if forward.thread is None else _repeat_fragment
    repeated: ForwardMap = method(forward, *arguments, **keywords)
    return repeated


def _tiled(forward: ForwardMap, counts: tuple[int, ...]) -> tuple[ForwardMap, list[UOp]]:
    """The map repeated `counts` times with nothing changed, and which repeat an element is in."""
    shape = [size * count for size, count in zip(forward.shape, counts, strict=True)]
    pairs = list(zip(coordinates(shape), forward.shape, strict=True))
    return forward.over(shape, [x % size for x, size in pairs]), [x // size for x, size in pairs]


def _repeat_layout(forward: ForwardMap, dim: int, factor: int) -> ForwardMap:
    rank = len(forward.shape)
    if not -rank <= integer(dim, "dim") < rank:
        raise Error(f"a layout of {rank} dimensions has no dimension {dim}")
    counts = tuple(integer(factor, "factor") if i == dim % rank else 1 for i in range(rank))
    tiled, which = _tiled(forward, counts)
    return replace(tiled, index=(which[dim], *tiled.index), stated_sizes=(factor, *forward.sizes()))


def _repeat_fragment(
    forward: ForwardMap, repeats: Any, repeat_on_thread: bool = False, lower_dim_first: bool = True
) -> ForwardMap:
    counts = integers(repeats, "the repeats")
    if len(counts) != len(forward.shape):
        raise Error(f"repeat needs a count for each dimension of {shape_text(forward.shape)}")
    tiled, which = _tiled(forward, counts)
    step = 1 if lower_dim_first else -1
    number = flatten(which[::step], counts[::step])
    if repeat_on_thread:
        return replace(tiled, thread=_threads(tiled)[0] + number * _threads(forward)[1])
    (size,) = forward.sizes()
    index = tiled.flat_index + number * size
    return replace(tiled, index=(index,), stated_sizes=(size * math.prod(counts),))


def replicate(forward: ForwardMap, replicate: int) -> ForwardMap:
    copies = forward.copies * integer(replicate, "replicate")
    above = copy_number(copies) // forward.copies * _threads(forward)[1]
    wider = forward.over(forward.shape, coordinates(forward.shape), copies)
    return replace(wider, thread=_threads(wider)[0] + above)


def expand(forward: ForwardMap, leading_shape: Any) -> ForwardMap:
    sizes = [leading_shape] if isinstance(leading_shape, int) else leading_shape
    if not (leading := integers(sizes, "the leading shape")):
        return forward
    if forward.thread is not None:
        raise Error("expand drops a Fragment's threads", hint="repeat it instead")
    variables = coordinates(shape := (*leading, *forward.shape))
    wider = forward.over(shape, variables[len(leading) :])
    index = (*variables[: len(leading)], *wider.index)
    return replace(wider, index=index, stated_sizes=(*leading, *forward.sizes()))


def reshape(forward: ForwardMap, shape: Any) -> ForwardMap:
    sizes = integers(shape, "the shape")
    if math.prod(sizes) != math.prod(forward.shape):
        raise Error(f"{shape_text(forward.shape)} cannot be reshaped to {shape_text(sizes)}")
    return forward.over(sizes, unflatten(flatten(coordinates(sizes), sizes), forward.shape))
