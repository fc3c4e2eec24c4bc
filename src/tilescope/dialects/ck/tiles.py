"""Distributed tensors and tile windows, as far as they carry a distribution."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tilescope.core.layout import Layout
from tilescope.dialects.ck import transposed
from tilescope.dialects.ck.distribution import (
    TileDistribution,
    as_encoding,
    make_embed_tile_distribution_encoding,
    make_reduce_tile_distribution_encoding,
    make_static_tile_distribution,
    make_tile_distribution_encoding,
)
from tilescope.dialects.ck.warp_gemm import FP4, I4
from tilescope.errors import Error
from tilescope.interpreter.program import Scalar, describe, integers
from tilescope.interpreter.values import Callback, Failed, known, tolerant


@dataclass(frozen=True)
class DistributedTensor:
    element: Any
    """Its type, which need not be known until a size depends on it."""
    distribution: TileDistribution

    def layout(self) -> Layout:
        return self.distribution.layout()


@dataclass(frozen=True)
class TileWindow:
    """Where it lies is never looked at."""

    distribution: TileDistribution


@dataclass(frozen=True)
class _Transposition:
    result: TileDistribution


@dataclass(frozen=True)
class _LaneGroup:
    """What one group of a transposing load addresses."""

    rows: int
    columns: int


def scalar(kind: Any) -> Scalar:
    if not isinstance(found := known(kind), Scalar):
        raise Error(f"expected an element type such as half_t, not {describe(kind)}")
    return found


def _distribution(tile: Any) -> TileDistribution:
    if not isinstance(found := known(tile), DistributedTensor | TileWindow):
        raise Error(f"expected a distributed tensor or a tile window, not {describe(tile)}")
    return found.distribution


@tolerant
def _tensor(element: Any, distribution: Any, *_: Any) -> DistributedTensor:
    return DistributedTensor(element, make_static_tile_distribution(known(distribution)))


@tolerant
def _window(*arguments: Any) -> TileWindow:
    spread = [each for each in arguments if isinstance(each, TileDistribution)]
    if not spread:
        known(arguments[-1])
        raise Error("a tile window with no distribution is not read")
    return TileWindow(make_static_tile_distribution(spread[0]))


_OF_A_WINDOW = Failed(Error("the element type of a tile window is not followed"))


def _of_element(make: Callback) -> Callback:
    """`make<T>(...)`."""
    return tolerant(lambda element: tolerant(lambda *rest: make(element, *rest)))


def _reduced(element: Any, tile: Any, dims: Any, *_: Any) -> DistributedTensor:
    kept = make_reduce_tile_distribution_encoding(_distribution(tile), known(dims))
    return _tensor(element, kept)


def _buffer_size(tensor: DistributedTensor) -> int:
    count = math.prod(map(tensor.distribution.length, tensor.distribution.ys))
    return count // (2 if scalar(tensor.element) in (FP4, I4) else 1)


def _shuffled(encoding: Any, order: Any) -> TileDistribution:
    ys, picked = as_encoding(encoding).ys, integers(order, "the order")
    if not set(picked) <= set(range(len(ys))):
        raise Error(f"the encoding has only the Ys 0 to {len(ys) - 1}")
    return TileDistribution(encoding.factors, encoding.ps, tuple(ys[i] for i in picked))


def _transposition(loaded: bool) -> Callback:
    return lambda encoding, element: _Transposition(
        transposed.transposed(as_encoding(encoding), scalar(element).bits // 8, loaded)
    )


@tolerant
def _loaded_transposed(window: Any) -> DistributedTensor:
    """The element's size is that which the window's last factor requires: a lane reads 8 bytes."""
    addressed = _distribution(window)
    size = 2 if addressed.factors[-1][-1:] == (4,) else 1
    return _tensor(_OF_A_WINDOW, transposed.transposed(addressed, size, loaded=True))


def _lane_group(element: Any, lanes: int = 16) -> _LaneGroup:
    group = transposed.lane_group(lanes, scalar(element).bits // 8, loaded=False)
    return _LaneGroup(*group.get_lengths())


def _wave_to_transpose(element: Any, lanes: int, *counts: int) -> Callback:
    """Groups of lanes and repeats, along the rows and then along the columns."""
    rows, row_repeats, columns, column_repeats = counts
    outer = make_tile_distribution_encoding(
        [], [[rows, row_repeats], [columns, column_repeats]], [[1, 2]], [[0, 0]], [2, 1], [1, 1]
    )
    group = transposed.lane_group(lanes, scalar(element).bits // 8, loaded=False)
    return lambda: transposed.around(outer, group)


def _block_to_transpose(inner: Any, *counts: int) -> Callback:
    """Repeats and then warps, each along the columns and then along the rows."""
    column_repeats, row_repeats, columns, rows = counts
    outer = make_tile_distribution_encoding(
        [], [[row_repeats, rows], [column_repeats, columns]], [[2, 1]], [[1, 1]], [2, 1], [0, 0]
    )
    return lambda: make_embed_tile_distribution_encoding(outer, inner)


FUNCTIONS: dict[str, Callback] = {
    "make_tile_window": _window,
    "make_tile_window_linear": _window,
    "load_tile": tolerant(lambda window, *_: _tensor(_OF_A_WINDOW, _distribution(window))),
    "load_tile_transpose": _loaded_transposed,
}
TEMPLATES: dict[str, Callback] = {
    "static_distributed_tensor": _tensor,
    "make_static_distributed_tensor": _of_element(_tensor),
    "cast_tile": _of_element(lambda element, tile: _tensor(element, _distribution(tile))),
    "block_tile_reduce": _of_element(_reduced),
    "tile_distribution_encoding_shuffle": _shuffled,
    "tile_distribution_encoding_shuffle_t": _shuffled,
    "OutputTileDistributionTraits": _transposition(loaded=True),
    "InputTileDistributionTraits": _transposition(loaded=False),
    "LaneGroupTransposeTraits": _lane_group,
    "make_transposed_distr_encode": _wave_to_transpose,
    "InputTileDistributionEncoding": _block_to_transpose,
}
METHODS: dict[type, dict[str, Callback]] = {
    DistributedTensor: {
        "get_tile_distribution": _distribution,
        "get_lengths": lambda tensor: tensor.distribution.get_lengths(),
        "get_num_of_dimension": lambda tensor: len(tensor.distribution.get_lengths()),
        "get_thread_buffer_size": _buffer_size,
    },
    TileWindow: {"get_tile_distribution": _distribution, "load": FUNCTIONS["load_tile"]},
}
ATTRIBUTES: dict[type, dict[str, Callable[[Any], Any]]] = {
    DistributedTensor: {
        "DataType": lambda tensor: scalar(tensor.element),
        "StaticTileDistribution": _distribution,
    },
    TileWindow: {"TileDstr": _distribution},
    _LaneGroup: {"ksecondDim": lambda group: group.rows, "kleadDim": lambda group: group.columns},
    _Transposition: {"TransposedDstrEncode": lambda transposition: transposition.result},
}
