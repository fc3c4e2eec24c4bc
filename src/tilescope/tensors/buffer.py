"""A flat run of elements of any dtype, decoded to NumPy's own types only where it is read.

>>> from tilescope.core.dtypes import dtype_named
>>> Buffer.from_bytes(np.array([0x21, 0x0F], np.uint8), dtype_named("i4"))[0:4].tolist()
[1, 2, -1, 0]
"""

from __future__ import annotations

import mmap
from functools import cache
from typing import Any

import numpy as np

from tilescope.core.dtypes import DType, find_dtype
from tilescope.errors import Error
from tilescope.ir.evaluate import Array

_NATIVE = {
    "bool": "?", "f16": "<f2", "f32": "<f4", "tf32": "<f4", "f64": "<f8", "c64": "<c8",
    "c128": "<c16", "i8": "i1", "i16": "<i2", "i32": "<i4", "i64": "<i8", "u8": "u1", "u16": "<u2",
    "u32": "<u4", "u64": "<u8",
}  # fmt: skip
# Under their names in ml_dtypes, which is slow to import and so is asked once, for a table.
_BY_TABLE = {
    "f8e4m3": "float8_e4m3fn",
    "f8e5m2": "float8_e5m2",
    "f8e4m3fnuz": "float8_e4m3fnuz",
    "f8e5m2fnuz": "float8_e5m2fnuz",
    "f8e8m0": "float8_e8m0fnu",
    "f4": "float4_e2m1fn",
}
_RESIDENT_BYTES = 1 << 24


@cache
def _value_of_each_code(dtype: DType) -> Array:
    codes = np.arange(1 << dtype.bits, dtype=np.uint8)
    if dtype.name in ("i4", "u4"):
        return codes if dtype.name == "u4" else (codes ^ 8).astype(np.int8) - 8
    import ml_dtypes  # noqa: F401  # It teaches NumPy the names.

    values: Array = codes.view(np.dtype(_BY_TABLE[dtype.name])).astype(np.float32)
    return values


class Buffer:
    """`stored` holds the values themselves, or with `encoded` their bit patterns.

    `packed` elements come two to a byte, the first in the low half, as in CUDA and PyTorch.
    """

    def __init__(
        self, stored: Array, dtype: DType, encoded: bool = False, packed: bool = False
    ) -> None:
        self.stored, self.dtype, self.encoded = stored, dtype, encoded
        self._packed = packed
        owner: Any = stored
        while (base := getattr(owner, "base", getattr(owner, "obj", None))) is not None:
            owner = base
        # Dropping the pages of a private mapping would lose its changes; a read-only one has none.
        releasable = isinstance(owner, mmap.mmap) and memoryview(owner).readonly
        self._mapping = owner if releasable and hasattr(mmap, "MADV_DONTNEED") else None

    @staticmethod
    def of(array: Array) -> Buffer:
        """The values of a one-dimensional array."""
        if array.dtype.type.__module__.startswith("ml_dtypes"):
            wider = array.astype(np.int8 if "int" in array.dtype.name else np.float32)
            return Buffer(wider, find_dtype(array.dtype.name) or DType(array.dtype.name, 8))
        if array.dtype.kind not in "biufc" or not (dtype := find_dtype(array.dtype.name)):
            raise Error(
                f"the elements are of type {array.dtype.str}, not numbers",
                hint="if these are raw bits, such as bfloat16, say so with --dtype",
            )
        return Buffer(array, dtype)

    @staticmethod
    def from_bytes(data: Array, dtype: DType) -> Buffer:
        """Little-endian elements in an array of bytes."""
        if dtype.name not in (*_NATIVE, *_BY_TABLE, "bf16", "i4", "u4"):
            raise Error(f"elements of type {dtype} cannot be read from bytes")
        if len(data) * 8 % dtype.bits:
            raise Error(f"{len(data):,} bytes are not a whole number of {dtype} elements")
        if dtype.name in _NATIVE:
            return Buffer(data.view(_NATIVE[dtype.name]), dtype)
        return Buffer(
            data.view("<u2") if dtype.name == "bf16" else data, dtype, True, dtype.bits == 4
        )

    @staticmethod
    def of_codes(data: Array, dtype: DType) -> Buffer:
        """As `from_bytes`, but a 4-bit element has a byte to itself."""
        flat = Buffer.from_bytes(data, dtype)
        return Buffer(flat.stored, dtype, flat.encoded)

    def as_type(self, dtype: DType) -> Buffer:
        """Integers and raw bits are read as `dtype`; floats keep their values, at its precision."""
        if dtype == self.dtype:
            return self
        holds_bits = self.encoded or self.stored.dtype.kind in "iu"
        if holds_bits and self.stored.itemsize * 8 == max(dtype.bits, 8):
            little = self.stored.astype(self.stored.dtype.newbyteorder("<"), copy=False)
            return Buffer.from_bytes(np.ascontiguousarray(little).view(np.uint8), dtype)
        if self.encoded:
            raise Error(f"the elements are {self.dtype}, and cannot be read as {dtype}")
        return Buffer(self.stored, dtype)

    def __len__(self) -> int:
        return len(self.stored) * (2 if self._packed else 1)

    def __getitem__(self, where: slice | Array) -> Array:
        stored = self._read(where)
        if not self.encoded:
            return stored
        if self.dtype.name == "bf16":
            return (stored.astype(np.uint32) << 16).view(np.float32)
        if self.dtype.bits == 4 and stored.max(initial=0) > 15:
            hint = "4-bit elements that come two to a byte are read from an array of uint8"
            raise Error(f"a byte holds more than one {self.dtype} element", hint=hint)
        decoded: Array = _value_of_each_code(self.dtype)[stored]
        return decoded

    def bit_patterns(self, where: Array) -> Array:
        stored = self._read(where)
        if stored.dtype.kind == "c":
            raise Error("complex numbers cannot be shown in hexadecimal")
        if not self.encoded and stored.itemsize * 8 != self.dtype.bits:
            if self.dtype.name in _NATIVE:
                stored = stored.astype(_NATIVE[self.dtype.name])
            elif self.dtype.name == "bf16":
                stored = (stored.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16)
            elif self.dtype.name in _BY_TABLE:
                import ml_dtypes

                stored = stored.astype(getattr(ml_dtypes, _BY_TABLE[self.dtype.name]))
            elif self.dtype.bits == 4:
                stored = stored.astype(np.uint8) & 15
        return stored.astype(stored.dtype.newbyteorder("=")).view(f"u{stored.itemsize}")

    def _read(self, where: slice | Array) -> Array:
        if self._packed:
            index = np.arange(*where.indices(len(self))) if isinstance(where, slice) else where
            halves: Array = self._gather(index >> 1) >> ((index & 1) * 4).astype(np.uint8) & 15
            return halves
        return self.stored[where] if isinstance(where, slice) else self._gather(where)

    def _gather(self, index: Array) -> Array:
        if self._mapping is None or self.stored.nbytes <= _RESIDENT_BYTES or not index.size:
            return np.asarray(self.stored[index])
        # Scattered reads would page in the whole file, so take one region at a time.
        flat = index.ravel()
        regions = (flat // (_RESIDENT_BYTES // self.stored.itemsize)).astype(np.uint16)
        order = np.argsort(regions, kind="stable")
        values = np.empty(len(flat), self.stored.dtype)
        for members in np.split(order, np.flatnonzero(np.diff(regions[order])) + 1):
            values[members] = self.stored[flat[members]]
            self.release()
        return values.reshape(index.shape)

    def release(self) -> None:
        """Give back the pages of a mapped file, so that memory stays flat however large it is."""
        if self._mapping is not None:
            self._mapping.madvise(mmap.MADV_DONTNEED)
