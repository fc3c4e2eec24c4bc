"""A NumPy array or a torch tensor, by its shape and strides. Its values are never read."""

from dataclasses import replace
from typing import Any

import numpy as np

from tilescope.core.dtypes import find_dtype
from tilescope.core.layout import Layout
from tilescope.dialects.document import Options
from tilescope.dialects.strided.view import View, strided
from tilescope.errors import Error, quoted


def from_object(thing: Any, options: Options) -> Layout:
    if isinstance(thing, np.ndarray):
        view = _of_array(thing)
    elif hasattr(thing, "stride") and hasattr(thing, "storage_offset"):
        if not str(thing.layout).endswith("strided") or getattr(thing, "is_nested", False):
            raise Error("a sparse or nested tensor has no strides")
        view = strided(tuple(thing.shape), tuple(thing.stride()), thing.storage_offset())
    else:
        raise Error(f"expected an array or a tensor, but got a {quoted(type(thing).__name__)}")
    dtype = options.dtype or find_dtype(str(thing.dtype))
    return replace(view.layout(), dtype=dtype, target=options.target)


def _of_array(array: np.ndarray) -> View:
    """Offsets count from the start of the array that owns the memory, as torch's do."""
    width = array.itemsize
    steps = [step for step, size in zip(array.strides, array.shape, strict=True) if size > 1]
    if not width or any(step % width for step in steps):
        raise Error(
            f"the strides {array.strides} are not whole elements of {width} bytes",
            hint="a field of a record array has no layout in elements: copy it first",
        )
    owner, link = array, array.base
    while link is not None:
        owner = link if isinstance(link, np.ndarray) else owner
        link = link.base if hasattr(link, "base") else None
    start = _lowest_address(owner)
    if (array.ctypes.data - start) % width or not array.size:
        start = _lowest_address(array)
    strides = [step // width for step in array.strides]
    return strided(array.shape, strides, (array.ctypes.data - start) // width)


def _lowest_address(array: np.ndarray) -> int:
    ends = (max(size - 1, 0) * step for size, step in zip(array.shape, array.strides, strict=True))
    return array.ctypes.data + sum(end for end in ends if end < 0)
