"""NVIDIA's copy instructions, by CuTe's names. Their layouts count bits.

>>> from tilescope.core.dtypes import dtype_named
>>> print(copies()["SM75_U32x4_LDSM_N"].of(dtype_named("f16")).layouts[1])
(_32,(_2,_4)):(_2,(_1,_64))

For `ldmatrix` and `stmatrix`, the tile is the 16-byte rows that the lanes point to, end to end.
"""

from collections.abc import Iterator
from functools import cache

from tilescope.core.dtypes import DType
from tilescope.dialects.cute.algebra.layout import CuteLayout, static_layout
from tilescope.dialects.cute.algebra.lowering import untyped
from tilescope.dialects.cute.atoms.atom import CopyOperation, from_steps
from tilescope.errors import Error

# Copies of one thread that take its unit as a template argument: their widths in bits, and GPU.
PER_THREAD: dict[str, tuple[tuple[int, ...], str | None]] = {
    "UniversalCopy": ((), None),
    "SM80_CP_ASYNC_CACHEALWAYS": ((32, 64, 128), "sm_80"),
    "SM80_CP_ASYNC_CACHEALWAYS_ZFILL": ((32, 64, 128), "sm_80"),
    "SM80_CP_ASYNC_CACHEGLOBAL": ((128,), "sm_80"),
    "SM80_CP_ASYNC_CACHEGLOBAL_ZFILL": ((128,), "sm_80"),
}


def _rows(matrices: int) -> CuteLayout:
    """Eight lanes point to the rows of each matrix. The other lanes' addresses go unused."""
    return from_steps([(8 * matrices, 128), (4 // matrices, 0)], [(128, 1)])


def _words(matrices: int) -> CuteLayout:
    return from_steps([(32, 32)], [(32, 1), (matrices, 1024)])


def _transposed(bits: int, matrices: int) -> CuteLayout:
    """A lane has one column of two rows; of 8-bit elements, also the column eight further on."""
    values = [(bits, 1), (2, 128), (16 // bits, 64), (matrices, 1024)]
    return from_steps([(4, 256), (8, bits)], values)


def _load(name: str, rows: CuteLayout, held: CuteLayout, bits: int) -> CopyOperation:
    return CopyOperation(name, (rows, held, held), untyped(bits), _target(name))


def _store(name: str, held: CuteLayout, rows: CuteLayout, bits: int) -> CopyOperation:
    return CopyOperation(name, (held, rows, held), untyped(bits), _target(name))


def _target(name: str) -> str | None:
    sm = int(name[2:].partition("_")[0])
    return f"sm_{sm}" if sm >= 70 else None


def _matrix_copies() -> Iterator[CopyOperation]:
    for n in (1, 2, 4):
        yield _load(f"SM75_U32x{n}_LDSM_N", _rows(n), _words(n), 16)
        yield _load(f"SM75_U16x{2 * n}_LDSM_T", _rows(n), _transposed(16, n), 16)
        yield _store(f"SM90_U32x{n}_STSM_N", _words(n), _rows(n), 16)
        yield _store(f"SM90_U16x{2 * n}_STSM_T", _transposed(16, n), _rows(n), 16)
        yield _store(f"SM100_U8x{4 * n}_STSM_T", _transposed(8, n), _rows(n), 8)
        for packed in (4, 6):
            yield _load(f"SM100_SU{packed}_DU8x16_x{n}_LDSM_N", _rows(n), _words(n), 8)
    for n, last in ((2, 0), (4, 2048)):
        rows = from_steps([(2, 128), (2, 1024), (4, 256), (2, last)], [(128, 1)])
        yield _load(f"SM100_U8x{4 * n}_LDSM_T", rows, _transposed(8, n), 8)


def _register_copies() -> Iterator[CopyOperation]:
    pairs = from_steps([(32, 64)], [(64, 1)])
    swapped = {
        1: from_steps([(2, 32), (16, 128)], [(32, 1), (2, 64)]),
        4: from_steps([(4, 64), (2, 32), (4, 512)], [(32, 1), (2, 256)]),
    }
    for lanes, after in swapped.items():
        yield _store(f"SM50_Shuffle_U32_2x2Trans_XOR{lanes}", pairs, after, 32)
    yield _load("SM75_U32x1_MOVM_T", _words(1), _words(1), 16)
    wide = static_layout((1, 256))
    for direction in ("LOAD", "STORE"):
        yield _load(f"SM100_{direction}_256bit_CACHE_NOALLOCATION", wide, wide, 32)


def auto_vectorizing(name: str) -> CopyOperation:
    """One element of any type. `cute::copy` widens it later, where the tensors allow."""
    one = static_layout((1, 1))
    return CopyOperation(name, (one, one, one), untyped(8))


@cache
def copies() -> dict[str, CopyOperation]:
    """Every copy that is not a template."""
    automatic = map(auto_vectorizing, ("DefaultCopy", "AutoVectorizingCopy"))
    return {copy.name: copy for copy in (*_matrix_copies(), *_register_copies(), *automatic)}


def per_thread_copy(name: str, source: DType, destination: DType) -> CopyOperation:
    widths, target = PER_THREAD[name]
    if widths and (source.bits not in widths or destination.bits != source.bits):
        raise Error(f"{name} moves {' or '.join(str(bits // 8) for bits in widths)} bytes at once")
    if min(source.bits, destination.bits) < 8:
        raise Error(f"{name} moves at least a byte")
    read, written = (static_layout((1, dtype.bits)) for dtype in (source, destination))
    return CopyOperation(name, (read, written, read), source, target)
