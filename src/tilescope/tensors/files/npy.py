"""One array in NumPy's own format, over the file's bytes."""

import io
from tokenize import TokenError
from typing import Any

import numpy as np

from tilescope.core.axes import shape_text
from tilescope.core.dtypes import DType, dtype_named
from tilescope.errors import Error
from tilescope.ir.evaluate import Array
from tilescope.tensors.tensor import Tensor

_LONGEST_HEADER = 1 << 14


def pickle_refusal() -> Error:
    return Error(
        "this is a pickle, which could run code when opened, so tilescope does not read it",
        hint='save it with safetensors.torch.save_file({"x": x.contiguous()}, "x.safetensors"), '
        'or np.save("x.npy", x.float().cpu().numpy())',
    )


def read_npy(data: Array, dtype: DType | None) -> Tensor:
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
            raise pickle_refusal()
        array = np.ndarray(shape, kind, data, file.tell(), order="F" if is_fortran else "C")
    except Error:
        raise
    except (ValueError, SyntaxError, TokenError, OverflowError, TypeError) as error:
        raise Error(f"this is not a whole .npy file: {error}") from None
    if extra := len(data) - file.tell() - array.nbytes:
        hint = "np.save writes one array; put several in an .npz with np.savez"
        raise Error(f"{extra:,} more bytes follow the {shape_text(shape)} array", hint=hint)
    return Tensor(array, dtype=dtype or (dtype_named("f8e5m2") if is_e5m2 else None))
