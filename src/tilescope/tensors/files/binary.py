"""Binary tensor files, mapped and never loaded whole. Nothing is ever unpickled."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from tilescope.core.axes import shape_text
from tilescope.core.dtypes import DType, dtype_named
from tilescope.core.layout import Layout
from tilescope.errors import Error, Missing
from tilescope.ir.evaluate import Array
from tilescope.tensors.buffer import Buffer
from tilescope.tensors.files.npy import pickle_refusal, read_npy
from tilescope.tensors.tensor import Tensor, strided

Loaders = dict[str, Callable[[], Tensor]]

_NPY, _ZIP = b"\x93NUMPY", b"PK\x03\x04"
_PICKLE_SUFFIXES = (".pt", ".pth", ".pkl", ".pickle", ".ckpt")


def says_what_it_holds(head: bytes) -> bool:
    return head.startswith((_NPY, _ZIP)) or head[8:10] == b'{"'


def open_binary(
    path: Path, dtype: DType | None, warn: Callable[[str], None]
) -> Tensor | Loaders | None:
    """One tensor, or a loader for each key; None if the file does not say what it holds."""
    with path.open("rb") as file:
        head = file.read(16)
    if head.startswith(_NPY) or path.suffix == ".npy":
        return read_npy(_mapped_bytes(path), dtype)
    if path.suffix in _PICKLE_SUFFIXES:
        raise pickle_refusal()
    if head.startswith(_ZIP) or path.suffix == ".npz":
        from tilescope.tensors.files.npz import read_npz

        return read_npz(path, dtype, warn)
    if says_what_it_holds(head) or path.suffix == ".safetensors":
        return _safetensors(path, dtype)
    return None


def _safetensors(path: Path, dtype: DType | None) -> Loaders:
    """The library checks the header. We map the data ourselves, as it has no bf16 for NumPy."""
    import json

    import safetensors

    try:
        safetensors.safe_open(path, "numpy")  # type: ignore[no-untyped-call,unused-ignore]
    except safetensors.SafetensorError as error:
        raise Error(f"this is not a whole .safetensors file: {error}") from None
    data = _mapped_bytes(path)
    start = 8 + int.from_bytes(data[:8].tobytes(), "little")
    header = json.loads(data[8:start].tobytes())
    header.pop("__metadata__", None)

    def load(entry: dict[str, Any]) -> Tensor:
        own = Buffer.from_bytes(
            data[start:][slice(*entry["data_offsets"])], dtype_named(entry["dtype"])
        )
        flat, shape = own.as_type(dtype) if dtype else own, list(entry["shape"])
        if len(flat) != len(own):
            last, rest = divmod(math.prod(shape[-1:]) * len(flat), len(own))
            if rest:
                raise Error(f"the last axis is odd, so its rows are not whole {dtype} elements")
            shape[-1:] = [last]
        return Tensor(flat, strided(shape))

    return {key: partial(load, entry) for key, entry in header.items()}


def _mapped_bytes(path: Path) -> Array:
    empty = not path.stat().st_size
    return np.zeros(0, np.uint8) if empty else np.asarray(np.memmap(path, np.uint8, "r"))


def open_raw(
    path: Path, dtype: DType | None, shape: tuple[int, ...] | None, layout: Layout | None
) -> Tensor:
    if dtype is None:
        hint = "give --dtype, and --shape or --layout"
        raise Missing("raw binary data does not say what it holds", hint=hint, option="dtype")
    flat = Buffer.from_bytes(_mapped_bytes(path), dtype)
    if layout is not None:
        return Tensor(flat, layout)
    padded_to_a_byte = dtype.bits == 4 and shape is not None and math.prod(shape) + 1 == len(flat)
    if shape is not None and math.prod(shape) != len(flat) and not padded_to_a_byte:
        raise Error(
            f"the file holds {len(flat):,} {dtype} elements, "
            f"but the shape {shape_text(shape)} has {math.prod(shape):,}"
        )
    return Tensor(flat, strided(shape or [len(flat)]))
