"""Atoms that a C++ text defines by its own `MMA_Traits` or `Copy_Traits`, and their usual parts."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from tilescope.dialects.cute.algebra.layout import CuteLayout, static_layout
from tilescope.dialects.cute.algebra.lowering import untyped
from tilescope.dialects.cute.algebra.operations import plain
from tilescope.dialects.cute.algebra.tuples import product_each
from tilescope.dialects.cute.atoms.atom import CopyOperation, MmaAtom
from tilescope.dialects.cute.cpp_pointers import element_type
from tilescope.errors import CannotTell
from tilescope.interpreter.values import integer, known, tolerant
from tilescope.syntax.arithmetic import Scalar

Members = Callable[[str], Any]
"""None for one that the traits do not have."""

_WIDEST_VECTOR = 256
_PLACES = {
    1: [
        ("descriptor", "1sm Interleaved"),
        ("1sm NonInterleaved",) * 2,
        ("descriptor", "ws_1sm Interleaved"),
        ("1sm NonInterleaved", "ws_1sm Interleaved"),
    ],
    2: [("descriptor", "2sm Interleaved"), ("2sm Duplicated", "2sm Interleaved")],
}
"""By the number of CTAs, where CuTe's own tcgen05 atoms keep A and C."""


def _member(name: str, members: Members, wanted: str) -> Any:
    if (value := members(wanted)) is None:
        raise CannotTell(f"the traits of {name} show no {wanted}")
    return known(value)


def _mma(name: str, members: Members) -> MmaAtom:
    layouts = (plain(_member(name, members, f"{operand}Layout")) for operand in "ABC")
    dtypes = []
    for operand in "ABC":
        own, held = members(f"ValType{operand}"), members(f"FrgType{operand}")
        is_plain = isinstance(own, Scalar) and (held == own or not isinstance(held, Scalar))
        dtypes.append(element_type(own) if is_plain else None)
    shape, threads = (_member(name, members, wanted) for wanted in ("Shape_MNK", "ThrID"))
    sides = tuple(map(int, product_each(shape)))
    atom = MmaAtom(name, sides, plain(threads), tuple(layouts), tuple(dtypes), traits=members(""))
    for a, c in _PLACES[atom.thread_ids.size] if atom.per_cta and dtypes[0] else ():
        # A is packed, and each element of C has a word of its own.
        usual = (a if a == "descriptor" else (a, dtypes[0] and dtypes[0].bits), (c, 32))
        if (members("FrgTypeA"), members("FrgTypeC")) == usual:
            atom = replace(atom, target="sm_100", takes_a_from_tmem=a != "descriptor")
            return replace(atom, is_weight_stationary=c.startswith("ws"))
    return atom


def _copy(name: str, members: Members) -> CopyOperation:
    """Its instruction is not read, and only one thread's vector needs none to have a cost."""
    source, destination, reference = (
        plain(_member(name, members, f"{side}Layout")) for side in ("Src", "Dst", "Ref")
    )
    if source[0].size > 1 or source.size > _WIDEST_VECTOR:
        raise CannotTell(f"{name} moves more than one thread's vector, in a way that is not read")
    return CopyOperation(name, (source, destination, reference), untyped(int(source.size)))


def _in_tensor_memory(ctas: str, value: Any, storage: Any = None, mode: str = "Interleaved") -> Any:
    storage_bits = element_type(storage).bits if storage else 32
    return f"{ctas} {mode}", storage_bits


def _of_warpgroup(run: int, *repeats: int) -> CuteLayout:
    """A tile of 64 rows, in which a thread holds `run` neighbours in each of two rows."""
    values = [(run, 64)] * (run > 1) + [(2, 8)] + [(count, 256 * run) for count in repeats]
    sizes, strides = zip(*values, strict=True)
    return static_layout(((4, 8, 4), sizes), ((64 * run, 1, 16), strides))


TRAITS = {"MMA_Traits": _mma, "Copy_Traits": _copy}
TEMPLATES: dict[str, Callable[..., Any]] = {
    "smem_desc": tolerant(lambda _: "descriptor"),
    **{f"tmem_frg_{ctas}": partial(_in_tensor_memory, ctas) for ctas in ("1sm", "2sm", "ws_1sm")},
    "CLayout_64xN": lambda n: _of_warpgroup(2, integer(n) // 8),
    "ABLayout": lambda m, k: static_layout((128, (integer(m), integer(k))), (0, (1, integer(m)))),
}
CONSTANTS = {
    **{f"TmemAllocMode::{mode}": mode for mode in ("Interleaved", "NonInterleaved", "Duplicated")},
    **{f"CLayout_64x{n}": _of_warpgroup(2, n // 8) for n in (8, 16, 32, 64, 96, 128, 192, 256)},
    **{f"ALayout_64x{8 * run}": _of_warpgroup(run, 2) for run in (1, 2, 4, 8)},
    "SM80_8x4": static_layout(((4, 8), 1), ((8, 1), 0)),
    "SM80_8x8_Row": static_layout(((4, 8), 2), ((16, 1), 8)),
    "SM80_8x16_Row": static_layout(((4, 8), 4), ((32, 1), 8)),
    "SM80_16x8_Row": static_layout(((4, 8), (2, 2)), ((32, 1), (16, 8))),
}
