"""The calls that a view may use, with torch's and tinygrad's ways of giving their arguments."""

import math
from collections.abc import Sequence
from types import EllipsisType
from typing import Any

from tilescope.dialects.strided.view import View, strided, tensor
from tilescope.errors import Error
from tilescope.interpreter.values import Vocabulary, describe, integer, integers, spread


def _listed(values: Sequence[Any], what: str) -> tuple[int, ...]:
    """Integers given one by one, or as one tuple."""
    return integers(spread(values), what)


def _pairs(entries: Any, defaults: Sequence[tuple[int, int]], what: str) -> list[tuple[int, int]]:
    listed = isinstance(entries, tuple | list)
    if not listed or any(
        entry is not None and not (isinstance(entry, tuple | list) and len(entry) == 2)
        for entry in entries
    ):
        raise Error(
            f"{what} takes a pair, or None, for each axis",
            hint=f"for a matrix: {what}(((0, 1), None))",
        )
    spare = [*defaults, *[(0, 0)] * len(entries)]
    pairs = [integers(entry or spare[axis], what) for axis, entry in enumerate(entries)]
    return [(first, second) for first, second in pairs]


def _transpose(view: View, *axes: Any) -> View:
    if not axes:
        return _matrix_transpose(view)
    order = _listed(axes, "the axes")
    if len(axes) != 2:
        return view.permute(order)
    a, b = map(view.axis, order)
    return view.permute([{a: b, b: a}.get(axis, axis) for axis in range(len(view.shape))])


def _matrix_transpose(view: View) -> View:
    if len(view.shape) > 2:
        raise Error(
            f"libraries disagree on the transpose of {len(view.shape)} axes: "
            "NumPy reverses all, and tinygrad swaps the first two",
            hint="say which with permute",
        )
    return view.permute(range(len(view.shape))[::-1])


def _flatten(view: View, start_dim: int = 0, end_dim: int = -1) -> View:
    if not view.shape:
        return view.reshape([1])
    start, end, shape = view.axis(integer(start_dim)), view.axis(integer(end_dim)) + 1, view.shape
    if start >= end:
        raise Error("flatten's first axis comes after its last")
    return view.reshape([*shape[:start], math.prod(shape[start:end]), *shape[end:]])


def _squeeze(view: View, dim: Any = None) -> View:
    every = range(len(view.shape))
    axes = every if dim is None else [view.axis(axis) for axis in _listed([dim], "the axis")]
    return view.reshape([n for axis, n in enumerate(view.shape) if n != 1 or axis not in axes])


def _unsqueeze(view: View, dim: int) -> View:
    axis = view.axis(integer(dim, "the axis"), spare=1)
    return view.reshape([*view.shape[:axis], 1, *view.shape[axis:]])


def _narrow(view: View, dim: int, start: int, length: int) -> View:
    axis, pairs = view.axis(integer(dim)), [(0, size) for size in view.shape]
    start = integer(start) + view.shape[axis] * (start < 0)
    pairs[axis] = (start, start + integer(length))
    return view.shrink(pairs)


def _flip(view: View, *axes: Any, dims: Any = None, axis: Any = None) -> View:
    given = [*axes, *(named for named in (dims, axis) if named is not None)]
    if not given:
        raise Error("flip takes the axes to reverse", hint="for example: flip(0)")
    return view.flip(_listed(given, "the axes"))


def _select(view: View, key: Any) -> View:
    entries = list(key) if isinstance(key, tuple) else [key]
    for entry in entries:
        parts = (entry.start, entry.stop, entry.step) if isinstance(entry, slice) else (entry,)
        if entry is not ... and any(part is not None and type(part) is not int for part in parts):
            raise Error(
                f"{describe(entry)} picks a copy, not a view",
                hint="index with integers, slices, None and ...",
            )
    used = sum(not isinstance(entry, EllipsisType | None) for entry in entries)
    if used > len(view.shape):
        raise Error(f"{used} indices are too many for {len(view.shape)} axes")
    if entries.count(...) > 1:
        raise Error("an index can hold only one ...")
    at = entries.index(...) if ... in entries else len(entries)
    entries[at : at + 1] = [slice(None)] * (len(view.shape) - used)
    return view.select(entries)


def _strided(shape: Any, strides: Any, offset: int = 0) -> View:
    sizes, steps = _listed([shape], "the shape"), _listed([strides], "the strides")
    return strided(sizes, steps, integer(offset, "the offset"))


def _tensor(*shape: Any) -> View:
    return tensor(_listed(shape, "the shape"))


def _reshape(view: View, *shape: Any) -> View:
    return view.reshape(_listed(shape, "the shape"))


def _expand(view: View, *shape: Any) -> View:
    return view.expand(_listed(shape, "the shape"))


_LIBRARIES = ("torch", "Tensor")
_FILLED = ("empty", "zeros", "ones", "rand", "randn")

VOCABULARY = Vocabulary(
    functions={
        "tensor": _tensor,
        "strided": _strided,
        **{f"{library}.{name}": _tensor for library in _LIBRARIES for name in _FILLED},
        **{f"{library}.arange": lambda end: tensor([integer(end)]) for library in _LIBRARIES},
    },
    methods={
        View: {
            "[]": _select,
            "reshape": _reshape,
            "view": _reshape,
            "expand": _expand,
            "broadcast_to": _expand,
            "permute": lambda view, *order: view.permute(_listed(order, "the axes")),
            "transpose": _transpose,
            "swapaxes": lambda view, a, b: _transpose(view, a, b),
            "t": _matrix_transpose,
            "flip": _flip,
            "pad": lambda view, pairs: view.pad(_pairs(pairs, [], "pad")),
            "shrink": lambda view, pairs: view.shrink(
                _pairs(pairs, [(0, size) for size in view.shape], "shrink")
            ),
            "narrow": _narrow,
            "flatten": _flatten,
            "squeeze": _squeeze,
            "unsqueeze": _unsqueeze,
            "unfold": lambda view, dimension, size, step: view.unfold(
                *integers([dimension, size, step], "unfold's arguments")
            ),
        }
    },
    attributes={
        View: {
            "T": _matrix_transpose,
            "mT": lambda view: _transpose(view, -2, -1),
            "shape": lambda view: view.shape,
        }
    },
)
