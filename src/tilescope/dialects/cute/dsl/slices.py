"""Slices at an index that only the running kernel knows, such as a pipeline's stage.

The DSL compiles such a slice to one layout and a start that it leaves open. Here the start is that
of index 0, and the tensor says so. An index that would change a swizzle's phase is still needed.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

from tilescope.core.axes import Role
from tilescope.dialects.cute.algebra import tuples
from tilescope.dialects.cute.algebra.layout import (
    Composed,
    CuteTensor,
    Pointer,
    domain_of,
    swizzle_period,
)
from tilescope.dialects.cute.algebra.slicing import advanced
from tilescope.dialects.cute.algebra.tensors import as_tensor, lacking
from tilescope.dialects.cute.atoms.partition import ThrCopy, partition
from tilescope.dialects.cute.dsl.values import Functions
from tilescope.dialects.cute.python import PYTHON
from tilescope.errors import Error, Missing
from tilescope.interpreter.values import Failed, Free, integer, require, symbolic


def is_open(index: Any) -> bool:
    return isinstance(index, Error) or (isinstance(index, Free) and not index.given)


def _names(index: Free | Error) -> Iterable[str]:
    if isinstance(index, Free):
        return [index.name]
    if isinstance(index, Missing) and index.names:
        return index.names
    return [f"an index that comes from {index.span.where if index.span else 'elsewhere'}"]


def _marked(pointer: Pointer, indices: list[Any]) -> Pointer:
    names = dict.fromkeys(chain(pointer.run_time, *map(_names, indices)))
    return replace(pointer, run_time=tuple(names))


def _nested(value: Any) -> Any:
    return tuple(map(_nested, value)) if isinstance(value, tuple | list) else value


def _from_its_own_start(tensor: CuteTensor) -> CuteTensor:
    """Only the swizzles are left of where it lies. One thread's strides do not show the others'."""
    layout = tensor.layout
    for swizzle in {each.swizzle for each in tensor.pointer.threads if each.swizzle}:
        layout = Composed(swizzle, tuples.ZERO, domain_of(layout))
    return CuteTensor(replace(tensor.pointer, share=None, start=None), layout)


def _cut(cut: Callable[[Any, Any], Any], tensor: Any, coordinate: Any, *others: Any) -> Any:
    """`cut(tensor, coordinate)`, whatever the coordinate's open indices are."""
    require([tensor, *others])
    if is_open(coordinate) and domain_of(tensor).rank > 1:
        require([coordinate])  # It may be a whole coordinate, which keeps some modes.
    coordinate = _nested(coordinate)
    indices = list(filter(is_open, tuples.leaves(coordinate)))
    if not indices:
        return cut(tensor, coordinate)

    def filled(filler: Any) -> Any:
        return tuples.map_leaves(lambda x: filler if is_open(x) else x, coordinate)

    def needs_them(form: Any) -> bool:
        try:
            cut(form, filled(Free(("index",))))
        except Missing:
            return True
        except Error:
            cut(form, filled(0))  # The same fault, told with numbers.
            raise
        return False

    if not needs_them(tensor):
        return cut(tensor, filled(0))
    if not isinstance(tensor, CuteTensor) or needs_them(_from_its_own_start(tensor)):
        require(indices)
    return cut(CuteTensor(_marked(tensor.pointer, indices), tensor.layout), filled(0))


@symbolic
def _item(tensor: CuteTensor, coordinate: Any) -> Any:
    if None not in tuples.leaves(_nested(coordinate)):
        require([coordinate])
    return _cut(PYTHON.methods[CuteTensor]["[]"], tensor, coordinate)


@symbolic
def _local_tile(input: Any, tiler: Any, coord: Any, proj: Any = None) -> Any:
    def cut(tensor: Any, at: Any) -> Any:
        sides = tiler
        if proj is not None:  # Unlike the C++, a coordinate may go on past the projection.
            used = [i for i, place in enumerate(at) if i >= len(proj) or proj[i] is not None]
            sides, at = PYTHON.functions["dice"](tiler, proj), tuple(at[i] for i in used)
        return PYTHON.functions["local_tile"](tensor, sides, at)

    return _cut(cut, input, coord, tiler, proj)


def shifted(tensor: CuteTensor, step: int, indices: list[Any]) -> CuteTensor:
    """`tensor`, which these `indices` move by some multiple of `step` elements."""
    pointer = tensor.pointer
    period = 8 * swizzle_period(pointer.swizzle) if pointer.swizzle else 1
    if (
        isinstance(_from_its_own_start(tensor).layout, Composed)
        or step * (pointer.dtype.bits if pointer.dtype else 1) % period
    ):
        require(indices)
    return CuteTensor(_marked(pointer, indices), tensor.layout)


def moved(pointer: Pointer, count: Any) -> Pointer:
    """`pointer + count`. Where it points matters only under a swizzle."""
    count = count.error if isinstance(count, Failed) else count
    if is_open(count) and not (pointer.swizzle and pointer.swizzle.bits):
        return _marked(pointer, [count]) if pointer.share or pointer.start is not None else pointer
    require([count])
    return advanced(pointer, integer(count, "an offset"))


def _thread_share(name: str, own: ThrCopy, tensor: Any) -> CuteTensor:
    """A thread's share of what one of a pair of CTAs has, whichever of the two that is."""
    pointer = as_tensor(tensor).pointer
    ctas = [each for each in pointer.threads if each.role is Role.BLOCK]
    if pointer.share and ctas and lacking(own.thread):
        others = tuple(each for each in pointer.threads if each.role is not Role.BLOCK)
        first = replace(pointer, share=pointer.share._replace(threads=others))
        tensor = shifted(CuteTensor(first, tensor.layout), 1, [each.unknown for each in ctas])
    return partition(name, own, tensor)


FUNCTIONS: Functions = {
    "local_tile": _local_tile,
    "slice_": symbolic(lambda src, coord: _cut(PYTHON.functions["slice_"], src, coord)),
    "domain_offset": symbolic(
        lambda coord, tensor: _cut(
            lambda form, at: PYTHON.functions["domain_offset"](at, form), tensor, coord
        )
    ),
}
METHODS: dict[type, Functions] = {
    CuteTensor: {"[]": _item},
    ThrCopy: {f"partition_{x}": partial(_thread_share, x) for x in "SD"},
}
