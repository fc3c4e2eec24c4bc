"""Binary tensor files, mapped and never loaded whole. Nothing is ever unpickled."""

import json
import math
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from tilescope import limits
from tilescope.core.axes import shape_text
from tilescope.core.dtypes import DType, dtype_named
from tilescope.core.layout import Layout
from tilescope.errors import Error, Missing, TooLarge, quoted
from tilescope.ir.evaluate import Array
from tilescope.tensors.buffer import Buffer
from tilescope.tensors.tensor import Tensor, strided

Loaders = dict[str, Callable[[], Tensor]]

_PICKLE_SUFFIXES = (".pt", ".pth", ".pkl", ".pickle", ".ckpt")
_DAMAGED_ZIP = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError)


def open_binary(path: Path, dtype: DType | None) -> Tensor | Loaders | None:
    """One tensor, or a loader for each key; None if the file does not say what it holds."""
    with path.open("rb") as file:
        head = file.read(16)
    if head.startswith(b"\x93NUMPY") or path.suffix == ".npy":
        return _npy(path, dtype)
    if path.suffix in _PICKLE_SUFFIXES:
        raise _pickle_refusal()
    if head.startswith(b"PK\x03\x04") or path.suffix == ".npz":
        return _npz(path, dtype)
    if head[8:10] == b'{"' or path.suffix == ".safetensors":
        return _safetensors(path, dtype)
    return None


def _pickle_refusal() -> Error:
    return Error(
        "this is a pickle, which could run code when opened, so tilescope does not read it",
        hint='save it with safetensors.torch.save_file({"x": x.contiguous()}, "x.safetensors"), '
        'or np.save("x.npy", x.float().cpu().numpy())',
    )


def _npy(path: Path, dtype: DType | None) -> Tensor:
    try:
        array = np.lib.format.open_memmap(path, mode="r")  # type: ignore[no-untyped-call,unused-ignore]
    except (ValueError, SyntaxError, TokenError, OverflowError, TypeError) as error:
        if "Python objects" in str(error):
            raise _pickle_refusal() from None
        raise Error(f"this is not a whole .npy file: {error}") from None
    return Tensor(array, dtype=dtype)


def _npz(path: Path, dtype: DType | None) -> Loaders:
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
    except _DAMAGED_ZIP as error:
        raise Error(f"this is not a whole .npz file: {error}") from None
    if any(member.filename.endswith(".pkl") for member in members):
        raise _pickle_refusal()
    arrays = [member for member in members if member.filename.endswith(".npy")]
    return {member.filename[:-4]: partial(_npz_member, path, member, dtype) for member in arrays}


def _npz_member(path: Path, member: zipfile.ZipInfo, dtype: DType | None) -> Tensor:
    if member.file_size > limits.UNPACKED_BYTES:
        raise TooLarge(f"{quoted(member.filename)} unpacks to over {limits.UNPACKED_BYTES:,} bytes")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        unpacked = Path(folder, "array.npy")
        try:
            with zipfile.ZipFile(path) as archive, unpacked.open("wb") as file:
                shutil.copyfileobj(archive.open(member), file, 1 << 20)
        except _DAMAGED_ZIP as error:
            raise Error(f"{quoted(member.filename)} is damaged: {error}") from None
        return _npy(unpacked, dtype)


def _safetensors(path: Path, dtype: DType | None) -> Loaders:
    """The library checks the header. We map the data ourselves, as it has no bf16 for NumPy."""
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
    return np.memmap(path, np.uint8, "r") if path.stat().st_size else np.zeros(0, np.uint8)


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
