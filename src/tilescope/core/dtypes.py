"""Element types, under every toolchain's spelling.

>>> dtype_named("torch.bfloat16"), dtype_named("cutlass::half_t").bits
(DType(name='bf16', bits=16), 16)
"""

import re
from typing import NamedTuple

from tilescope.errors import Error, did_you_mean, quoted


class DType(NamedTuple):
    name: str
    bits: int

    def __str__(self) -> str:
        return self.name


# Our name, its width, and other spellings: in lower case, without a namespace, `_` or `_t`.
_SPELLINGS = {
    ("bool", 8): "bool8 boolean",
    ("f64", 64): "float64 fp64 double",
    ("f32", 32): "float32 fp32 float single",
    ("tf32", 32): "tfloat32 xf32",
    ("f16", 16): "float16 fp16 half",
    ("bf16", 16): "bfloat16 bhalf nvbfloat16 hipbfloat16",
    ("f8e4m3", 8): "f8 fp8 e4m3 f8e4m3fn float8e4m3fn float8e4m3 floate4m3 fp8e4m3 fp8e4nv "
    "float8e4nv nvfp8e4m3",
    ("f8e5m2", 8): "bf8 e5m2 float8e5m2 floate5m2 fp8e5m2 fp8e5 float8e5 nvfp8e5m2",
    ("f8e4m3fnuz", 8): "float8e4m3fnuz fp8e4b8 float8e4b8",
    ("f8e5m2fnuz", 8): "float8e5m2fnuz fp8e5b16 float8e5b16",
    ("f8e8m0", 8): "e8m0 ue8m0 f8e8m0fnu float8e8m0fnu floatue8m0",
    ("f6e2m3", 6): "f6 fp6 e2m3 f6e2m3fn float6e2m3fn floate2m3",
    ("f6e3m2", 6): "bf6 e3m2 f6e3m2fn float6e3m2fn floate3m2",
    ("f4", 4): "fp4 e2m1 f4e2m1 f4e2m1fn float4e2m1fn floate2m1",
    ("c64", 64): "complex64",
    ("c128", 128): "complex128",
    ("i8", 8): "char signedchar",
    ("u8", 8): "uchar unsignedchar byte",
    ("i16", 16): "short",
    ("u16", 16): "ushort unsignedshort",
    ("i32", 32): "int",
    ("u32", 32): "uint unsigned unsignedint",
    ("i64", 64): "long longlong",
    ("u64", 64): "ulong unsignedlong size",
}
_BY_SPELLING = {
    spelling: DType(*dtype)
    for dtype, others in _SPELLINGS.items()
    for spelling in (dtype[0], *others.split())
}
_INTEGER = re.compile(r"(u|ui|uint|b|i|s|si|int)(1|2|4|6|8|16|32|64|128|256)b?")

_CUDA_VECTOR = re.compile(
    r"(u?(?:char|short|int|long|longlong)|float|double)([1-4])(?:(?<=4)(?:16|32)a)?"
    r"|(half|(?:nv|hip)?bfloat16)(2)"
)
_VECTOR = re.compile(r"(\w+)x(2|3|4|8|16)")
_WIDEST_VECTOR_BITS = 256


def _bare(spelling: str) -> str:
    return re.sub(r"[\s_]", "", re.split(r"::|\.", spelling.strip())[-1].removesuffix("_t")).lower()


def _vector(element: DType | None, count: str) -> DType | None:
    if element is None or count == "1":
        return element
    bits = element.bits * int(count)
    return DType(f"{element}x{count}", bits) if bits <= _WIDEST_VECTOR_BITS else None


def cuda_vector(spelling: str) -> DType | None:
    """A vector type as CUDA means it, which for `int4` and its kin is not what `find_dtype` gives.

    >>> cuda_vector("int4"), find_dtype("int4")
    (DType(name='i32x4', bits=128), DType(name='i4', bits=4))
    """
    found = None if spelling.endswith("_t") else _CUDA_VECTOR.fullmatch(_bare(spelling))
    return _vector(_BY_SPELLING[found[1] or found[3]], found[2] or found[4]) if found else None


def other_meaning(spelling: object) -> str | None:
    """A warning for a name that CUDA gives to another type."""
    if not isinstance(spelling, str) or not re.fullmatch("u?int[24]", spelling.strip()):
        return None
    ours, theirs = dtype_named(spelling), cuda_vector(spelling)
    assert theirs
    return (
        f"{spelling.strip()} is read as an integer of {ours.bits} bits ({ours}); "
        f"for CUDA's vector of {theirs.bits // 8} bytes, give {theirs}"
    )


def find_dtype(spelling: str) -> DType | None:
    bare = _bare(spelling)
    if integer := _INTEGER.fullmatch(bare):
        return DType(("u" if integer[1][0] in "ub" else "i") + integer[2], int(integer[2]))
    if vector := _VECTOR.fullmatch(bare):
        scalar = vector[1]
        return None if "x" in scalar else _vector(find_dtype(scalar), vector[2])
    return _BY_SPELLING.get(bare) or cuda_vector(spelling)


def dtype_named(dtype: object) -> DType:
    """The type that a name, or a NumPy or torch dtype object, stands for."""
    if isinstance(dtype, DType):
        return dtype
    spelling = dtype.__name__ if isinstance(dtype, type) else str(dtype)
    if found := find_dtype(spelling):
        return found
    hint = did_you_mean(spelling, _BY_SPELLING) or "try f16, bf16, f32, i8, f8e4m3 or f4"
    raise Error(f"{quoted(spelling)} is not an element type", hint=hint)
