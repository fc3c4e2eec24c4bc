"""Binary tensor files, mapped and never loaded whole. Nothing is ever unpickled."""

import io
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

_NPY, _ZIP = b"\x93NUMPY", b"PK\x03\x04"
_LONGEST_HEADER = 1 << 14
_IN_MEMORY = 1 << 20
_PICKLE_SUFFIXES = (".pt", ".pth", ".pkl", ".pickle", ".ckpt")
_DAMAGED_ZIP = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError)


def says_what_it_holds(head: bytes) -> bool:
    return head.startswith((_NPY, _ZIP)) or head[8:10] == b'{"'


def open_binary(
    path: Path, dtype: DType | None, warn: Callable[[str], None]
) -> Tensor | Loaders | None:
    """One tensor, or a loader for each key; None if the file does not say what it holds."""
    with path.open("rb") as file:
        head = file.read(16)
    if head.startswith(_NPY) or path.suffix == ".npy":
        return _npy(_mapped_bytes(path), dtype)
    if path.suffix in _PICKLE_SUFFIXES:
        raise _pickle_refusal()
    if head.startswith(_ZIP) or path.suffix == ".npz":
        return _npz(path, dtype, warn)
    if says_what_it_holds(head) or path.suffix == ".safetensors":
        return _safetensors(path, dtype)
    return None


def _pickle_refusal() -> Error:
    return Error(
        "this is a pickle, which could run code when opened, so tilescope does not read it",
        hint='save it with safetensors.torch.save_file({"x": x.contiguous()}, "x.safetensors"), '
        'or np.save("x.npy", x.float().cpu().numpy())',
    )


def _npy(data: Array, dtype: DType | None) -> Tensor:
    head = data[:_LONGEST_HEADER].tobytes()
    # ml_dtypes writes e5m2 as a float of one byte, which NumPy itself cannot read back.
    is_e5m2 = b"'descr': '<f1'" in head[:32]
    file = io.BytesIO(head.replace(b"'<f1'", b"'|V1'", 1) if is_e5m2 else head)
    npy: Any = np.lib.format
    try:
        is_first = npy.read_magic(file) == (1, 0)
        read = npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0
        shape, is_fortran, kind = read(file)
        if kind.hasobject:
            raise _pickle_refusal()
        array = np.ndarray(shape, kind, data, file.tell(), order="F" if is_fortran else "C")
    except Error:
        raise
    except (ValueError, SyntaxError, TokenError, OverflowError, TypeError) as error:
        raise Error(f"this is not a whole .npy file: {error}") from None
    if extra := len(data) - file.tell() - array.nbytes:
        hint = "np.save writes one array; put several in an .npz with np.savez"
        raise Error(f"{extra:,} more bytes follow the {shape_text(shape)} array", hint=hint)
    return Tensor(array, dtype=dtype or (dtype_named("f8e5m2") if is_e5m2 else None))


def _npz(path: Path, dtype: DType | None, warn: Callable[[str], None]) -> Loaders:
    try:
        archive = zipfile.ZipFile(path)  # Opened once, since that reads every member's entry.
    except _DAMAGED_ZIP as error:
        raise Error(f"this is not a whole .npz file: {error}") from None
    loaders: Loaders = {}
    for member in archive.infolist():
        key = member.filename.removesuffix(".npy")
        if key.endswith(".pkl"):
            raise _pickle_refusal()
        if key in loaders:
            raise Error(f"the key {quoted(key)} appears twice")
        if key != member.filename:
            loaders[key] = partial(_npz_member, archive, member, dtype)
        elif not member.is_dir():
            warn(f"{quoted(key)} is not a .npy, and was skipped")
    return loaders


def _npz_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo, dtype: DType | None) -> Tensor:
    try:
        with archive.open(member) as file:
            if member.file_size <= _IN_MEMORY:
                return _npy(np.frombuffer(file.read(), np.uint8), dtype)
            if member.file_size > limits.UNPACKED_BYTES:
                most = f"{limits.UNPACKED_BYTES:,} bytes"
                raise TooLarge(f"{quoted(member.filename)} unpacks to over {most}")
            with tempfile.TemporaryFile() as unpacked:
                shutil.copyfileobj(file, unpacked, 1 << 20)
                unpacked.flush()
                return _npy(np.memmap(unpacked, np.uint8, "r"), dtype)
    except _DAMAGED_ZIP as error:
        raise Error(f"{quoted(member.filename)} is damaged: {error}") from None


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
