"""The Python DSL's calls that build warp-level atoms and tile them."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from tilescope.core.dtypes import DType, find_dtype
from tilescope.dialects.cute.algebra.layout import CuteLayout, make_layout
from tilescope.dialects.cute.algebra.lowering import untyped
from tilescope.dialects.cute.atoms import copy as copy_atoms
from tilescope.dialects.cute.atoms import mma as mma_atoms
from tilescope.dialects.cute.atoms.atom import CopyAtom, CopyOperation, MmaAtom
from tilescope.dialects.cute.atoms.names import FUNCTIONS, element_type
from tilescope.dialects.cute.python import from_python
from tilescope.errors import Error
from tilescope.interpreter.program import Vocabulary, describe, integer, integers, symbolic

_NAMESPACES = ("nvgpu", "warp", "cpasync")


def _warp_mma(ab_dtype: Any, acc_dtype: Any, shape_mnk: Any) -> MmaAtom:
    inputs, result = (element_type(kind).name.upper() for kind in (ab_dtype, acc_dtype))
    shape = "x".join(map(str, integers(shape_mnk, "the shape")))
    atom = mma_atoms.mma_named(f"SM80_{shape}_{result}{inputs}{inputs}{result}_TN")
    if atom is None or inputs not in ("F16", "BF16"):
        raise Error(f"MmaF16BF16Op has no {shape} form for {ab_dtype} into {acc_dtype}")
    return atom


def _matrix_copy(prefix: str, direction: str, transpose: Any = False, num_matrices: Any = 1) -> Any:
    if (count := integer(num_matrices, "num_matrices")) not in (1, 2, 4):
        raise Error(f"num_matrices is 1, 2 or 4, not {count}")
    form = f"U16x{2 * count}_{direction}_T" if transpose else f"U32x{count}_{direction}_N"
    return copy_atoms.copies()[f"{prefix}_{form}"]


def _copy_atom(op: Any, copy_internal_type: Any, num_bits_per_copy: Any = 0) -> CopyAtom:
    """An operation of one thread arrives as its name, since its width is given only here."""
    dtype = element_type(copy_internal_type)
    if isinstance(op, str) and op in copy_atoms.PER_THREAD:
        unit = untyped(integer(num_bits_per_copy, "num_bits_per_copy") or max(dtype.bits, 8))
        op = copy_atoms.per_thread_copy(op, unit, unit)
    if not isinstance(op, CopyOperation):
        raise Error(f"expected a copy operation, not {describe(op)}")
    return op.of(dtype)


def _tiled_mma(
    op_or_atom: Any, atom_layout_mnk: Any = (1, 1, 1), permutation_mnk: Any = None
) -> Any:
    atoms = from_python(atom_layout_mnk)
    layout = atoms if isinstance(atoms, CuteLayout) else make_layout(atoms)
    return FUNCTIONS["make_tiled_mma"](op_or_atom, layout, from_python(permutation_mnk or [None]))


def _given_copy(atom: Any, layout_tv: Any, tiler_mn: Any) -> Any:
    return FUNCTIONS["make_tiled_copy_impl"](atom, layout_tv, from_python(tiler_mn))


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "MmaF16BF16Op": _warp_mma,
    "MmaUniversalOp": lambda abacc_dtype: mma_atoms.scalar_mma(
        "UniversalFMA", (1, 1, 1), [element_type(abacc_dtype)] * 3
    ),
    "LdMatrix8x8x16bOp": partial(_matrix_copy, "SM75", "LDSM"),
    "StMatrix8x8x16bOp": partial(_matrix_copy, "SM90", "STSM"),
    "CopyUniversalOp": lambda: "UniversalCopy",
    "CopyG2SOp": symbolic(lambda cache_mode=None: "SM80_CP_ASYNC_CACHEALWAYS"),
    "make_mma_atom": lambda op: op,
    "make_copy_atom": _copy_atom,
    "make_tiled_mma": _tiled_mma,
    # Unlike the C++ function of that name, it takes a finished (thread, value) layout.
    "make_tiled_copy": _given_copy,
    "make_tiled_copy_tv": FUNCTIONS["make_tiled_copy"],
}


def with_dsl_atoms(vocabulary: Vocabulary) -> Vocabulary:
    """`vocabulary` already has the C++ names, most of which the DSL shares."""

    def named(name: str) -> DType | Any:
        known = vocabulary.fallback(name) if vocabulary.fallback else None
        is_type = name.startswith(("Float", "BFloat", "TFloat", "Int", "Uint"))
        return find_dtype(name) if known is None and is_type else known

    return replace(
        vocabulary,
        functions={**vocabulary.functions, **_FUNCTIONS},
        namespaces={*vocabulary.namespaces, *_NAMESPACES},
        fallback=named,
    )
