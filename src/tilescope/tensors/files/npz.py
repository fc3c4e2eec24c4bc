"""An archive of .npy files, each unpacked only when it is asked for."""

import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from tilescope import limits
from tilescope.core.dtypes import DType
from tilescope.errors import Error, TooLarge, quoted
from tilescope.tensors.files.npy import pickle_refusal, read_npy
from tilescope.tensors.tensor import Tensor

_IN_MEMORY = 1 << 20
_DAMAGED_ZIP = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError)


def read_npz(
    path: Path, dtype: DType | None, warn: Callable[[str], None]
) -> dict[str, Callable[[], Tensor]]:
    try:
        archive = zipfile.ZipFile(path)  # Opened once, since that reads every member's entry.
    except _DAMAGED_ZIP as error:
        raise Error(f"this is not a whole .npz file: {error}") from None
    loaders: dict[str, Callable[[], Tensor]] = {}
    for member in archive.infolist():
        key = member.filename.removesuffix(".npy")
        if key.endswith(".pkl"):
            raise pickle_refusal()
        if key in loaders:
            raise Error(f"the key {quoted(key)} appears twice")
        if key != member.filename:
            loaders[key] = partial(_member, archive, member, dtype)
        elif not member.is_dir():
            warn(f"{quoted(key)} is not a .npy, and was skipped")
    return loaders


def _member(archive: zipfile.ZipFile, member: zipfile.ZipInfo, dtype: DType | None) -> Tensor:
    try:
        with archive.open(member) as file:
            if member.file_size <= _IN_MEMORY:
                return read_npy(np.frombuffer(file.read(), np.uint8), dtype)
            if member.file_size > limits.UNPACKED_BYTES:
                most = f"{limits.UNPACKED_BYTES:,} bytes"
                raise TooLarge(f"{quoted(member.filename)} unpacks to over {most}")
            with tempfile.TemporaryFile() as unpacked:
                shutil.copyfileobj(file, unpacked, 1 << 20)
                unpacked.flush()
                return read_npy(np.memmap(unpacked, np.uint8, "r"), dtype)
    except _DAMAGED_ZIP as error:
        raise Error(f"{quoted(member.filename)} is damaged: {error}") from None
