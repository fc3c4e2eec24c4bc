"""Sorts instructions by what they do to memory."""

import re
from enum import Enum, auto

from tilescope.kernels.ptx.arithmetic import type_bits
from tilescope.kernels.ptx.link import PtxInstruction


class Effect(Enum):
    LOAD = auto()
    STORE = auto()
    UPDATE = auto()
    """An atomic."""
    COPY = auto()
    """`cp.async`, lane by lane."""
    UNSEEN = auto()
    """It touches memory, but the PTX has no address for each lane."""
    SYNCHRONISE = auto()
    """It orders threads in a way that is not modelled."""
    ALLOCATE = auto()
    """`tcgen05.alloc`, which leaves the address of some tensor memory in a shared word."""


_BY_LANE = {
    "ld": Effect.LOAD,
    "ldu": Effect.LOAD,
    "ldmatrix": Effect.LOAD,
    "st": Effect.STORE,
    "stmatrix": Effect.STORE,
    "atom": Effect.UPDATE,
    "red": Effect.UPDATE,
}
_HINTS = {"prefetch", "prefetchu", "applypriority", "discard", "createpolicy", "tensormap", "txq"}
_HARMLESS_CALLS = ("vprintf", "malloc", "free")
_WITHOUT_LANES = {"cp", "wmma", "tex", "tld4", "suld", "sust", "sured", "suq", "multimem"}
_WITHOUT_LANES |= {"wgmma", "tcgen05", "clusterlaunchcontrol"}
_ACCESS_MODIFIER = re.compile(
    r"(shared|global|local|const|param|L1|L2|mbarrier|sync_restrict)(::.+)?|v[248]|x[124]|m\d+n\d+"
    r"|([bsuf]|bf)\d+(x\d+)?(_p\d+)?|weak|volatile|relaxed|acquire|release|acq_rel|mmio|nc|unified"
    r"|cta|cluster|gpu|sys|c[agsv]|lu|w[bt]|sync|aligned|trans|async|bulk|noftz"
    r"|and|or|xor|cas|exch|add|inc|dec|min|max"
)


def effect_of(one: PtxInstruction) -> Effect | None:
    name, modes = one.name, set(one.modifiers)
    if name in ("mbarrier", "membar", "barrier") or "mbarrier" in modes:
        return None if modes & {"init", "inval"} else Effect.SYNCHRONISE
    if name == "fence":
        return None if modes & {"proxy", "mbarrier_init"} else Effect.SYNCHRONISE
    if name == "call":
        return None if one.modifiers[0] in _HARMLESS_CALLS else Effect.UNSEEN
    if name == "tcgen05" and "alloc" in modes and one.addresses:
        return Effect.ALLOCATE
    if name in ("wgmma", "tcgen05"):
        return Effect.UNSEEN if modes & {"mma_async", "mma", "cp"} else None
    if not one.addresses or name in _HINTS or "prefetch" in modes:
        return None
    if name in _BY_LANE and not modes & {"async", "bulk"} and lane_bytes(one) and is_known(one):
        return _BY_LANE[name]
    copies = name == "cp" and "bulk" not in modes and len(one.addresses) == 2
    return Effect.COPY if copies and lane_bytes(one) else Effect.UNSEEN


def is_known(one: PtxInstruction) -> bool:
    """Of one that touches memory. A misspelt or a future one must not pass as all clear."""
    if one.name in _BY_LANE:
        return all(map(_ACCESS_MODIFIER.fullmatch, one.modifiers))
    return one.name in _WITHOUT_LANES


def space_of(one: PtxInstruction) -> str:
    """The space of its first address, or "" for a generic one."""
    if one.addresses and one.addresses[0].space:
        return one.addresses[0].space
    return one.spaces[0] if one.spaces else ""


def lane_bytes(one: PtxInstruction) -> int:
    if one.name.endswith("matrix"):
        return 16
    if one.name == "cp":
        return next((size for size in (4, 8, 16) if one.ins[:1] == (size,)), 0)
    vector = next((int(m[1]) for m in one.modifiers if m in ("v2", "v4", "v8")), 1)
    size = type_bits(one.types[-1]) // 8 if one.types else 0
    return vector * size if size in (1, 2, 4, 8, 16) else 0


def lanes_with_addresses(one: PtxInstruction) -> int:
    """`ldmatrix` and `stmatrix` take the address of one row from each of their first lanes."""
    if not one.name.endswith("matrix"):
        return 32
    matrices = next((int(m[1]) for m in one.modifiers if m in ("x1", "x2", "x4")), 4)
    return matrices * (16 if "m16n16" in one.modifiers else 8)


def op_of(one: PtxInstruction) -> str:
    effect = _BY_LANE[one.name]
    plain = "load" if effect is Effect.LOAD else "store" if effect is Effect.STORE else "atomic"
    return one.name if one.name.endswith("matrix") else plain


def unseen_parts(one: PtxInstruction) -> tuple[str, list[tuple[str, str]]]:
    """Why an `UNSEEN` instruction is not counted, and the space and op of each of its sides."""
    if one.name == "call":
        return f"it calls {one.modifiers[0].partition('#')[0]}, which is not followed", [
            ("", "store")
        ]
    if one.name in ("wgmma", "tcgen05"):
        why = f"{one.name} reads shared memory through a descriptor, with no address for each lane"
        return why, [("shared", "load")]
    if one.name == "cp":
        why = "TMA copies a whole tile, with no address for each lane"
        return why, list(zip(one.spaces, ("store", "load"), strict=False))
    if one.name == "wmma":
        op = "load" if "load" in one.modifiers else "store"
        return "the PTX of wmma does not say which lane touches what", [(space_of(one), op)]
    reads = one.name in ("tex", "tld4", "suld", "suq") or "ld_reduce" in one.modifiers
    op = "load" if reads or _BY_LANE.get(one.name) is Effect.LOAD else "store"
    why = "we have no model of {}" if is_known(one) else "{} is no instruction that we know"
    return why.format(one.opcode), [(space_of(one) or "global", op)]
