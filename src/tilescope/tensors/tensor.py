"""A flat buffer read through a storage layout, so that any dump appears in logical order.

>>> from tilescope.core.layout import linear
>>> swizzled = linear({"offset": [[0, 1], [1, 1]]}, {"row": 2, "col": 2})
>>> np.asarray(Tensor([10, 11, 12, 13], swizzled)).tolist()
[[10, 11], [13, 12]]
"""

from __future__ import annotations

import itertools
import math
import operator
import sys
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from tilescope.core.axes import coordinate_axes, flatten, row_major, shape_text
from tilescope.core.dtypes import DType, dtype_named
from tilescope.core.layout import Layout, offset_layout
from tilescope.core.views import storage
from tilescope.errors import Error, quoted
from tilescope.ir.evaluate import Array, evaluate, require_table
from tilescope.ir.node import ONE, total
from tilescope.ir.simplify import simplify
from tilescope.ir.solve import maximum, minimum
from tilescope.tensors.buffer import Buffer


class OutOfRange(Error, IndexError):
    """An index outside the tensor."""


def strided(shape: Sequence[int], strides: Sequence[int] | None = None, start: int = 0) -> Layout:
    """Row-major, unless strides are given."""
    axes = coordinate_axes(shape)
    if strides is None:
        strides = row_major(shape)
    terms = [axis.variable * stride for axis, stride in zip(axes, strides, strict=True)]
    return offset_layout(axes, total([*terms, start]))


class Tensor:
    """Values behind a layout. Without one, an array keeps its own shape, strides and padding."""

    def __init__(self, buffer: Any, layout: Layout | None = None, *, dtype: Any = None) -> None:
        wanted = None if dtype is None else dtype_named(dtype)
        flat, own = _flattened(buffer, wanted, whole_memory=layout is not None)
        self._buffer = flat
        self.layout = own if layout is None else storage(layout)
        if len(self.layout.out_axes) != 1:
            names = ", ".join(self.layout.outputs)
            raise Error(f"a flat buffer has one offset, but this layout gives ({names})")
        if self.layout.points:
            self._require_room()

    def _require_room(self) -> None:
        (offset,), mask = self.layout.expressions, self.layout.mask
        if offset.lo < 0 and (least := minimum(offset, mask)) < 0:
            raise Error(f"the layout reaches offset {least}, before the start of the buffer")
        if offset.hi >= len(self._buffer) and (most := maximum(offset, mask)) >= len(self._buffer):
            raise Error(
                f"the layout reaches offset {most:,}, "
                f"but the buffer has only {len(self._buffer):,} {self.dtype} elements"
            )

    @property
    def shape(self) -> tuple[int, ...]:
        return self.layout.in_sizes

    @property
    def dtype(self) -> DType:
        return self._buffer.dtype

    def get(self, *index: Any) -> Any:
        """The value at `index`; None if that is out of range or masked."""
        point = tuple(index[0]) if len(index) == 1 and isinstance(index[0], Sequence) else index
        pairs = zip(point, self.shape, strict=False)
        if len(point) != len(self.shape) or not all(0 <= i < size for i, size in pairs):
            return None
        offset = self.layout(*point)
        return None if offset is None else self._buffer[np.array(offset)].item()

    def __getitem__(self, key: Any) -> Any:
        """As NumPy's basic indexing: a value, or a new array."""
        entries = expanded(key if isinstance(key, tuple) else (key,), len(self.shape), pad=True)
        window = values_in(self, selected(entries, self.shape))
        picked = window[tuple(slice(None) if isinstance(e, slice) else 0 for e in entries)]
        return picked if np.ndim(picked) else picked.item()

    def indices(self) -> Iterator[tuple[int, ...]]:
        """Every index, in row-major order."""
        return itertools.product(*map(range, self.shape))

    def __iter__(self) -> Iterator[tuple[tuple[int, ...], Any]]:
        """(index, value) in row-major order. A masked element reads as zero."""
        runs = (run(self, start, start + 4096) for start in range(0, self.layout.points, 4096))
        values = itertools.chain.from_iterable(part.tolist() for part in runs)
        return zip(self.indices(), values, strict=True)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise Error("a Tensor is read through its layout, which always copies")
        values = values_in(self, [range(size) for size in self.shape])
        return values if dtype is None else values.astype(dtype)

    def __repr__(self) -> str:
        return f"<Tensor {shape_text(self.shape)} of {self.dtype}>"

    @cached_property
    def _is_row_major(self) -> bool:
        dense = flatten(self.layout.variables, self.shape)
        return self.layout.mask is ONE and simplify(self.layout.expressions[0] - dense).bounds[
            :2
        ] == (0, 0)


def as_tensor(thing: Any) -> Tensor:
    return thing if isinstance(thing, Tensor) else Tensor(thing)


def gather(tensor: Tensor, index: Sequence[Any], *, bits: bool = False) -> tuple[Array, Array]:
    """(values, validity) at arrays of in-range coordinates. Masked elements read as zero."""
    layout, buffer = tensor.layout, tensor._buffer
    points = dict(zip(layout.variables, index, strict=True))
    offsets, valid = evaluate([layout.expressions[0], layout.mask], points)
    read = buffer.bit_patterns if bits else buffer.__getitem__
    valid = valid.astype(bool)
    if valid.all():
        return read(offsets.ravel()).reshape(valid.shape), valid
    found = read(offsets[valid])
    values = np.zeros(valid.shape, found.dtype)
    values[valid] = found
    return values, valid


def open_grid(ranges: Sequence[Sequence[int]]) -> tuple[Array, ...]:
    require_table(math.prod(map(len, ranges)))
    return np.ix_(*(np.asarray(values, np.int64) for values in ranges))


def values_in(tensor: Tensor, ranges: Sequence[Sequence[int]]) -> Array:
    return gather(tensor, open_grid(ranges))[0]


def coordinates(flat: Array, shape: Sequence[int]) -> tuple[Array, ...]:
    """As `np.unravel_index`, but several times as fast, and in 64 bits on every platform."""
    rest, index = np.asarray(flat, np.int64), []
    for size in shape[:0:-1]:
        outer = rest // size
        index.append(rest - outer * size)
        rest = outer
    return (rest, *index[::-1]) if shape else ()


def run(tensor: Tensor, start: int, stop: int) -> Array:
    """The elements from `start` to `stop` in row-major order."""
    stop = min(stop, tensor.layout.points)
    if tensor._is_row_major:
        if start % (1 << 20) == 0:
            tensor._buffer.release()
        return tensor._buffer[start:stop]
    return gather(tensor, coordinates(np.arange(start, stop, dtype=np.int64), tensor.shape))[
        0
    ].ravel()


def expanded(entries: Sequence[Any], rank: int, pad: bool = False) -> list[Any]:
    """One entry for each axis: `...` stands for as many `:` as are missing."""
    given = list(entries)
    dots = next((i for i, entry in enumerate(given) if entry is Ellipsis), None)
    if dots is not None or pad:
        at = len(given) if dots is None else dots
        given[at : at + 1] = [slice(None)] * (rank - len(given) + (dots is not None))
    if len(given) != rank:
        raise OutOfRange(f"the index has {len(given)} entries, but the tensor has rank {rank}")
    return given


def selected(entries: Sequence[Any], shape: Sequence[int]) -> list[range]:
    """The coordinates that an integer or a slice picks on each axis."""
    ranges = []
    for axis, (entry, size) in enumerate(zip(entries, shape, strict=True)):
        try:
            if isinstance(entry, slice):
                ranges.append(range(size)[entry])
            else:
                one = range(size)[operator.index(entry)]
                ranges.append(range(one, one + 1))
        except IndexError:
            raise OutOfRange(f"index {entry} is outside axis {axis}, of size {size}") from None
        except (TypeError, ValueError):
            raise Error(f"{quoted(repr(entry))} is neither an integer nor a slice") from None
    return ranges


def _flattened(thing: Any, dtype: DType | None, whole_memory: bool) -> tuple[Buffer, Layout]:
    """The memory behind an array of any library, and the strides by which the array reads it."""
    if isinstance(thing, Tensor):
        return thing._buffer, thing.layout
    if isinstance(thing, Buffer):
        return thing, strided([len(thing)])
    if isinstance(thing, bytes | bytearray):
        thing = np.frombuffer(thing, np.uint8)
        flat = Buffer.from_bytes(thing, dtype) if dtype else Buffer.of(thing)
        return flat, strided([len(flat)])
    is_torch = hasattr(thing, "as_strided") and "torch" in sys.modules
    array, own = (thing, None) if is_torch else _as_array(thing)
    if whole_memory and len(array.shape) == 1:  # The visible elements are the buffer.
        array = array.contiguous() if is_torch else np.ascontiguousarray(array)
    flat, strides, start = _torch_memory(array) if is_torch else _numpy_memory(array, dtype)
    shape, count = tuple(array.shape), len(flat.stored)
    for wanted in filter(None, (own, dtype)):
        flat = flat.as_type(wanted)
    if len(flat) != count:  # Two elements to a byte, along the last axis.
        if not shape or (strides[-1] != 1 and shape[-1] > 1):
            raise Error("packed 4-bit elements need a contiguous last axis")
        shape, strides = (*shape[:-1], shape[-1] * 2), [*(s * 2 for s in strides[:-1]), 1]
    return flat, strided(shape, strides, start * len(flat) // max(count, 1))


def _as_array(thing: Any) -> tuple[Any, DType | None]:
    """The array; and if it holds bit patterns, their type."""
    try:
        if not hasattr(thing, "__dlpack__") or isinstance(thing, np.ndarray):
            return np.asarray(thing), None
        from tilescope.tensors.dlpack import from_dlpack

        try:
            return from_dlpack(thing)
        except (BufferError, RuntimeError, TypeError):  # On a GPU, or of a type that NumPy lacks.
            if hasattr(thing, "__array__") and not hasattr(thing, "__cuda_array_interface__"):
                return np.asarray(thing), None
            return from_dlpack(thing, device="cpu", copy=True)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise Error(f"cannot read a {type(thing).__name__} as an array: {error}") from None


def _extent(shape: Sequence[int], strides: Sequence[int]) -> int:
    reach = sum((size - 1) * abs(stride) for size, stride in zip(shape, strides, strict=True))
    return reach + 1 if all(shape) else 0


def _numpy_memory(array: Array, dtype: DType | None) -> tuple[Buffer, list[int], int]:
    if not array.itemsize or array.dtype.hasobject:
        raise Error("the array holds Python objects or nothing, not numbers")
    if any(stride % array.itemsize for stride in array.strides):
        array = np.ascontiguousarray(array)
    strides = [stride // array.itemsize for stride in array.strides]
    backwards = tuple(axis for axis, stride in enumerate(strides) if stride < 0)
    forwards = np.flip(array, backwards) if backwards else array
    if forwards.flags.forc:
        flat = forwards.ravel(order="K")
    else:
        extent = _extent(array.shape, strides)
        flat = np.lib.stride_tricks.as_strided(forwards, (extent,), (array.itemsize,))
    start = sum((size - 1) * -s for size, s in zip(array.shape, strides, strict=True) if s < 0)
    # This is how NumPy saves the types of ml_dtypes, whose 4-bit values take a byte each.
    if dtype and flat.dtype.type is np.void and flat.itemsize * 8 == max(dtype.bits, 8):
        return Buffer.of_codes(flat.view(np.uint8), dtype), strides, start
    return Buffer.of(flat), strides, start


def _torch_memory(tensor: Any) -> tuple[Buffer, list[int], int]:
    """Copy the span that the strides reach, as bytes, since NumPy lacks some of torch's dtypes."""
    try:
        tensor = tensor.detach().resolve_conj().resolve_neg()
        strides = list(tensor.stride())
        span = tensor.as_strided((_extent(tensor.shape, strides),), (1,), tensor.storage_offset())
        data = span.cpu().view(sys.modules["torch"].uint8).numpy()
    except RuntimeError as error:
        reason = str(error).splitlines()[0].partition(". ")[0]
        raise Error(f"cannot copy this torch tensor: {reason}") from None
    dtype = dtype_named(str(tensor.dtype).removesuffix("_x2"))
    return Buffer.from_bytes(data, dtype), strides, 0
