"""The DSL's copy operations, and the calls that tile them."""

import re
from dataclasses import dataclass
from functools import partial
from typing import Any

from tilescope.core.dtypes import DType
from tilescope.dialects.cute.algebra import tuples
from tilescope.dialects.cute.algebra.layout import (
    CuteLayout,
    make_layout,
    static_layout,
)
from tilescope.dialects.cute.algebra.lowering import untyped
from tilescope.dialects.cute.algebra.operations import filter_zeros, plain
from tilescope.dialects.cute.algebra.tensors import as_tensor
from tilescope.dialects.cute.algebra.tuples import static
from tilescope.dialects.cute.atoms import copy as copy_atoms
from tilescope.dialects.cute.atoms import names, tmem
from tilescope.dialects.cute.atoms.atom import (
    CopyAtom,
    CopyOperation,
    TiledCopy,
    tiled_copy,
)
from tilescope.dialects.cute.dsl.members import atom_of, tiling_of
from tilescope.dialects.cute.dsl.values import (
    CtaGroup,
    Functions,
    dtype_from,
    expected,
    from_python,
)
from tilescope.errors import CannotTell, Error
from tilescope.interpreter.values import (
    describe,
    integer,
    require,
    symbolic,
    tolerant,
)

_TMEM_SHAPES = {"16x64b": 64, "16x128b": 128, "16x256b": 256, "16x32bx2": 32, "32x32b": 32}


@dataclass(frozen=True)
class CopyOp:
    """A copy whose layouts depend on what `make_copy_atom` is told."""

    make: Any
    """Of the element type and the bits in a copy."""


class Repetitions:
    """`Repetition(32)` and `Repetition.x32` are both the plain count."""


def matrix_copy(direction: str, transpose: Any = False, num_matrices: Any = 1) -> CopyOperation:
    if (count := integer(num_matrices, "num_matrices")) not in (1, 2, 4):
        raise Error(f"num_matrices is 1, 2 or 4, not {count}")
    form = f"U16x{2 * count}_{direction}_T" if transpose else f"U32x{count}_{direction}_N"
    return copy_atoms.copies()[f"{'SM75' if direction == 'LDSM' else 'SM90'}_{form}"]


def byte_matrix_store(transpose: Any = False, num_matrices: Any = 1) -> CopyOperation:
    if not transpose or num_matrices not in (1, 2, 4):
        raise Error("StMatrix16x8x8bOp stores 1, 2 or 4 matrices, and only transposed")
    return copy_atoms.copies()[f"SM100_U8x{4 * num_matrices}_STSM_T"]


def per_thread(name: str, dtype: DType, bits: int = 0) -> CopyAtom:
    unit = untyped(bits or max(dtype.bits, 8))
    return copy_atoms.per_thread_copy(name, unit, unit).of(dtype)


def _tmem_op(
    shape: str, store: bool, repeat: Any = 1, pack: Any = False, unpack: Any = 0
) -> CopyOp:
    form = int(shape[:2]), _TMEM_SHAPES[shape], integer(repeat, "the repetition")
    return CopyOp(lambda dtype, _: tmem.register_copy(*form, dtype, bool(pack or unpack), store))


@symbolic
def _copy_atom(op: Any, copy_internal_type: Any, num_bits_per_copy: Any = 0, **_: Any) -> Any:
    """The other keywords are about caches and the order of memory."""
    require([op, copy_internal_type, num_bits_per_copy])
    dtype = dtype_from(copy_internal_type)
    if isinstance(op, CopyOp):
        return op.make(dtype, integer(num_bits_per_copy, "num_bits_per_copy"))
    if not isinstance(op, CopyOperation):
        raise Error(f"expected a copy operation, not {describe(op)}")
    return op.of(dtype)


def _layout_tv(thr_layout: Any, val_layout: Any) -> tuple[Any, CuteLayout]:
    copy = tiled_copy(per_thread("UniversalCopy", untyped(8)), plain(thr_layout), plain(val_layout))
    return copy.tiler, copy.reference


def _tmem_copy(atom: Any, tmem_tensor: Any, filtered: bool = False) -> TiledCopy:
    layout = plain(as_tensor(tmem_tensor).layout)
    return tmem.tmem_copy(
        expected(tmem.TmemCopy, atom), filter_zeros(layout) if filtered else layout
    )


def _tmem_form(atom: Any) -> tuple[Any, ...]:
    """Lanes, bits, repeats, and whether 16-bit halves are packed."""
    if not (form := re.search(r"\.(\d+)x(\d+)b\w*\.x(\d+)", expected(tmem.TmemCopy, atom).name)):
        raise Error("expected a load or a store of tensor memory")
    return (*map(int, form.groups()), CannotTell("whether this copy packs is not followed"))


def _quack_copy(dtype: Any, threads: CuteLayout, count: Any, is_async: Any) -> TiledCopy:
    name, element = "SM80_CP_ASYNC_CACHEALWAYS" if is_async else "UniversalCopy", dtype_from(dtype)
    values = static_layout((1, count) if threads.rank == 2 else count)
    return tiled_copy(per_thread(name, element, count * element.bits), threads, values)


def _quack_rows(
    dtype: Any, threads_per_row: Any, num_threads: Any, num_copy_elems: Any = 1, is_async: Any = 0
) -> TiledCopy:
    if num_threads % threads_per_row:
        raise Error(f"{num_threads} threads do not make rows of {threads_per_row}")
    shape = static((num_threads // threads_per_row, threads_per_row))
    return _quack_copy(dtype, make_layout(shape, tuples.Tag.ROW_MAJOR), num_copy_elems, is_async)


CONSTANTS: dict[str, Any] = {
    "Repetition": Repetitions(),
    **dict.fromkeys(["Pack.NONE", "Unpack.NONE"], False),
    **dict.fromkeys(["Pack.PACK_16b_IN_32b", "Unpack.UNPACK_32b_IN_16b"], True),
}
FUNCTIONS: Functions = {
    "LdMatrix8x8x16bOp": partial(matrix_copy, "LDSM"),
    "StMatrix8x8x16bOp": partial(matrix_copy, "STSM"),
    "StMatrix16x8x8bOp": byte_matrix_store,
    **dict.fromkeys(
        [f"Copy{way}Op" for way in ("Universal", "G2R", "R2G", "S2R", "R2S")],
        lambda: CopyOp(partial(per_thread, "UniversalCopy")),
    ),
    "CopyG2SOp": tolerant(
        lambda cache_mode=None: CopyOp(partial(per_thread, "SM80_CP_ASYNC_CACHEALWAYS"))
    ),
    **{
        f"{word}{shape}Op": partial(_tmem_op, shape, word == "St")
        for word in ("Ld", "St")
        for shape in _TMEM_SHAPES
    },
    # It also reduces what it loads, into a register of its own.
    "LdRed32x32bOp": symbolic(lambda repeat=1, **_: _tmem_op("32x32b", False, repeat)),
    "Cp4x32x128bOp": lambda cta_group: CopyOp(
        lambda dtype, _: tmem.shared_copy(expected(CtaGroup, cta_group).value, dtype)
    ),
    "make_copy_atom": _copy_atom,
    # Unlike the C++ function of that name, it takes a finished (thread, value) layout.
    "make_tiled_copy": lambda atom, layout_tv, tiler_mn: TiledCopy(
        expected(CopyAtom, atom), plain(layout_tv), from_python(tiler_mn)
    ),
    "make_tiled_copy_tv": names.FUNCTIONS["make_tiled_copy"],
    **{
        name: lambda atom, tiled, name=name: names.FUNCTIONS[name](atom_of(atom), tiling_of(tiled))
        for name in (f"make_tiled_copy_{x}" for x in (*"ABCSD", "C_atom"))
    },
    "make_cotiled_copy": lambda atom, atom_layout_tv, data_layout: tmem.cotiled_copy(
        expected(CopyAtom, atom), plain(atom_layout_tv), plain(data_layout)
    ),
    "get_tmem_copy_properties": _tmem_form,
    "make_layout_tv": _layout_tv,
    "make_tmem_copy": _tmem_copy,
    "make_s2t_copy": partial(_tmem_copy, filtered=True),
}
QUACK_COPY: Functions = {
    "tiled_copy_1d": lambda dtype, num_threads, num_copy_elems=1, is_async=False: _quack_copy(
        dtype, static_layout(num_threads), num_copy_elems, is_async
    ),
    "tiled_copy_2d": _quack_rows,
}

METHODS: dict[type, Functions] = {Repetitions: {"()": lambda _, count: integer(count)}}
ATTRIBUTES: dict[type, Functions] = {
    Repetitions: {f"x{1 << i}": partial(lambda count, _: count, 1 << i) for i in range(8)}
}
