"""The DSL's slices. `algebra.slicing` says what becomes of an index that has no value."""

from collections.abc import Callable
from typing import Any

from tilescope.dialects.cute.algebra import tuples
from tilescope.dialects.cute.algebra.layout import CuteTensor, domain_of
from tilescope.dialects.cute.algebra.slicing import is_open
from tilescope.dialects.cute.dsl.values import Functions
from tilescope.dialects.cute.python import PYTHON
from tilescope.interpreter.values import require, symbolic


def _nested(value: Any) -> Any:
    return tuple(map(_nested, value)) if isinstance(value, tuple | list) else value


def _cut(cut: Callable[[Any, Any], Any], tensor: Any, coordinate: Any, *others: Any) -> Any:
    """`cut(tensor, coordinate)`, where some of the indices may be open."""
    require([tensor, *others])
    if is_open(coordinate) and domain_of(tensor).rank > 1:
        require([coordinate])  # It may be a whole coordinate, which keeps some modes.
    return cut(tensor, _nested(coordinate))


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


@symbolic
def _slice(src: Any, coord: Any) -> Any:
    cut = PYTHON.functions["slice_"]
    if not isinstance(src, tuple) or not any(map(is_open, src)):
        return _cut(cut, src, coord)
    # A part of a coordinate is picked by its place, whatever the indices are.
    require([coord])
    items = tuples.leaves(src)
    places = cut(tuples.nested_like(src, range(len(items))), _nested(coord))
    return tuples.map_leaves(items.__getitem__, places)


FUNCTIONS: Functions = {
    "local_tile": _local_tile,
    "slice_": _slice,
    "domain_offset": symbolic(
        lambda coord, tensor: _cut(
            lambda form, at: PYTHON.functions["domain_offset"](at, form), tensor, coord
        )
    ),
}
METHODS: dict[type, Functions] = {CuteTensor: {"[]": _item}}
