"""The C++ names of the tensor cores' shared-memory atoms, and of CUTLASS's choices among them."""

from dataclasses import replace
from functools import partial
from typing import Any

from tilescope.dialects.cute.algebra import modes, tuples
from tilescope.dialects.cute.algebra.layout import Composed, PointerFlag, shape_of
from tilescope.dialects.cute.algebra.smem import (
    PATTERNS,
    smem_atom,
    umma_smem_atom,
    widest_smem_atom,
)
from tilescope.dialects.cute.cpp_pointers import element_type
from tilescope.dialects.cute.cutlass import is_major
from tilescope.dialects.cute.operations import CuteFunction
from tilescope.errors import Error


def _typed(atom: Composed, kind: Any) -> Composed:
    dtype = element_type(kind)
    return replace(atom, offset=PointerFlag(dtype.bits, dtype))


def _atom(name: str, kind: Any, major: str) -> Composed:
    return _typed(smem_atom(major, name, element_type(kind).bits), kind)


def _leading(extent: Any) -> int:
    """Of a nested extent, the selectors look only at the first mode."""
    return tuples.product(modes.get(shape_of(extent), 0))


def ss_smem_selector(major: str, kind: Any, mn: Any, k: Any) -> Composed:
    return _typed(widest_smem_atom(major, element_type(kind).bits, *map(_leading, (mn, k))), kind)


def sm100_smem_selector(major: str, kind: Any, mn: Any, k: Any) -> Composed:
    return _typed(umma_smem_atom(major, element_type(kind).bits, *map(_leading, (mn, k))), kind)


def rs_smem_selector(major: str, kind: Any, mn: Any, k: Any, transposed: Any = False) -> Composed:
    """For an operand that threads read: whole words along M or N get rows of at most 32 bytes."""
    bits, widest = element_type(kind).bits, ss_smem_selector(major, kind, mn, k)
    if major == "K" or bits == 16 or (bits == 8 and not transposed):
        return widest
    if bits < 8:
        raise Error(f"rs_smem_selector has no MN-major atom for {bits}-bit elements")
    atom = _atom("SW128" if bits == 8 else "SW32", kind, major)
    if _leading(mn) % tuples.product(shape_of(atom)[0]) == 0:
        return atom
    if transposed:
        raise Error(f"the atom for a transposed B, {atom}, does not divide {_leading(mn)}")
    return widest


SMEM_ATOMS: dict[str, CuteFunction] = {
    **{f.__name__: f for f in (ss_smem_selector, rs_smem_selector, sm100_smem_selector)},
    "sm90_get_epilogue_smem_swizzle_layout_atom": lambda stride, kind, tile: ss_smem_selector(
        "MN" if is_major(0, stride) else "K", kind, *tile[:2]
    ),
    "sm120_rr_smem_selector": lambda kind, k: ss_smem_selector("K", kind, 8, tuples.product(k)),
    **{f"Layout_{name}_Atom": partial(_atom, name) for name in PATTERNS},
    **{
        f"Layout_{major}_{name}_Atom": partial(_atom, name, major=major)
        for name, pattern in PATTERNS.items()
        for major in pattern.majors
    },
}
