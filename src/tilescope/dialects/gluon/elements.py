"""Element types and pointer types, and the idiom that turns PyTorch's into Gluon's."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from tilescope.core.dtypes import DType, find_dtype
from tilescope.errors import CannotTell, Error
from tilescope.interpreter.values import Callback, Free, describe, require

_WORDS = {"f": "float", "bf": "bfloat", "i": "int", "u": "uint"}
_KINDS = {
    "is_fp8": "f8.*", "is_fp16": "f16", "is_bf16": "bf16", "is_fp32": "f32", "is_fp64": "f64",
    "is_floating": "b?f.*", "is_int": "[iu].*",
}  # fmt: skip


@dataclass(frozen=True)
class PointerType:
    element: Any


@dataclass(frozen=True)
class TypeClass:
    """`gl.pointer_type`."""


@dataclass(frozen=True)
class TypeName:
    """`str(dtype)`. Each library prints its own, so the letters are not known."""

    dtype: DType


def named(name: str) -> DType | Callback | None:
    """A type; or a method of one that has no value, so that calling it asks for the type."""
    owner, _, method = name.rpartition(".")
    if owner and method in _KINDS:
        return lambda: require([Free((owner,))])
    return find_dtype(name) if re.fullmatch(r"(b?float|u?int)\d\w*", name) else None


def full_name(dtype: DType) -> str:
    if re.fullmatch(r"b\d+", dtype.name):
        raise CannotTell(f"only the width of this element type is known: {dtype.bits} bits")
    return dtype.name


def printed(value: Any) -> TypeName | str:
    if isinstance(value, DType):
        return TypeName(value)
    if type(value) not in (int, str):
        raise Error(f"what {describe(value)} prints as is not followed")
    return str(value)


def _split(name: TypeName, separator: str) -> tuple[str, str]:
    """Of `torch.float16`. Gluon's own types have no dot to split at."""
    found = re.fullmatch(r"(b?f|i|u)(\d+)", full_name(name.dtype))
    if separator != "." or not found:
        raise Error("a type's name is followed only as str(dtype).split('.'), and not for fp8")
    return "torch", _WORDS[found[1]] + found[2]


def _is_of_kind(pattern: str, dtype: DType) -> bool:
    return bool(re.fullmatch(pattern, full_name(dtype)))


METHODS: dict[type, Mapping[str, Callback]] = {
    DType: {name: partial(_is_of_kind, kind) for name, kind in _KINDS.items()},
    TypeName: {"split": _split},
    TypeClass: {
        "()": lambda _, element_ty: PointerType(element_ty),
        "__instancecheck__": lambda _, value: isinstance(value, PointerType),
    },
}
ATTRIBUTES: dict[type, Mapping[str, Callback]] = {
    DType: {
        "primitive_bitwidth": lambda dtype: dtype.bits,
        "itemsize": lambda dtype: dtype.bits // 8,
        "value": lambda dtype: dtype,
    },
    PointerType: {"element_ty": lambda pointer: pointer.element},
}
