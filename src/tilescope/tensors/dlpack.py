"""Arrays through DLPack, including those of the float types that NumPy lacks."""

import ctypes
from typing import Any

import numpy as np

from tilescope.core.dtypes import DType, dtype_named
from tilescope.ir.evaluate import Array

# From dlpack.h: DLDataTypeCode, and where a capsule of each name has its tensor's `dtype.code`.
_UNSIGNED = 1
_FOREIGN = {4: "bf16", 10: "f8e4m3", 11: "f8e4m3fnuz", 12: "f8e5m2", 13: "f8e5m2fnuz", 14: "f8e8m0"}
_CODE_AT = {b"dltensor": 20, b"dltensor_versioned": 52}

_name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _AsBits:
    """Hands a tensor on with a foreign float type relabelled as unsigned integers."""

    def __init__(self, exporter: Any) -> None:
        self._exporter = exporter
        self.foreign: DType | None = None

    def __dlpack_device__(self) -> Any:
        return self._exporter.__dlpack_device__()

    def __dlpack__(self, **options: Any) -> Any:
        capsule = self._exporter.__dlpack__(**options)
        if (name := _name_of(capsule)) in _CODE_AT:
            code = ctypes.c_uint8.from_address(_pointer_in(capsule, name) + _CODE_AT[name])
            if code.value in _FOREIGN:
                self.foreign, code.value = dtype_named(_FOREIGN[code.value]), _UNSIGNED
        return capsule


def from_dlpack(exporter: Any, **options: Any) -> tuple[Array, DType | None]:
    """The array; and if it holds bit patterns, their type."""
    relabelled = _AsBits(exporter)
    return np.from_dlpack(relabelled, **options), relabelled.foreign
