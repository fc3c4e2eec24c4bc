"""How each GPU serves shared memory: its banks, its lane groups, and how well each rule is known.

A warp's instruction is served one group of lanes at a time, and only lanes of one group can
conflict. A group is all XORs of a few lane numbers, which covers runs of consecutive lanes and
AMD's interleaved groups alike:

>>> from tilescope.core.gpus import target_named
>>> rule = chip_for(target_named("mi300")).rule("load", 16)
>>> lane_groups(rule.lanes, 64)[0].tolist(), rule.standing
([0, 1, 2, 3, 20, 21, 22, 23], 'measured')

docs/memory-model.md gives the source of every row.
"""

from functools import cache
from typing import Literal, NamedTuple, cast, get_args

import numpy as np

from tilescope.core.gpus import Target
from tilescope.errors import CannotTell, Error, did_you_mean, quoted
from tilescope.ir.bits import bit_count
from tilescope.ir.evaluate import Array, xor_span

Op = Literal["load", "store", "ldmatrix", "stmatrix"]
Standing = Literal["measured", "documented", "assumed"]

MATRIX_OPS = ("ldmatrix", "stmatrix")
BANK_BYTES = 4
WIDEST_BYTES = 16
"""The most that one lane moves in one instruction, and one row of an 8x8 matrix."""
WIDTHS = (1, 2, 4, 8, 16)
MATRIX_ROWS = 8
PAIRING_DISTANCES = (1, 2)
"""A wide load pairs if every lane has the address of lane ^ 1, or every lane that of lane ^ 2."""


class Rule(NamedTuple):
    lanes: tuple[int, ...]
    """The lanes whose XORs make up the group of lane 0."""
    standing: Standing
    banks: int = 32

    @property
    def paired_lanes(self) -> tuple[int, ...]:
        return (*self.lanes, 1 << len(self.lanes))


class Chip(NamedTuple):
    name: str
    warp_size: int
    loads: tuple[Rule, ...]
    """For up to 4, for 8 and for 16 bytes a lane, as are `stores`."""
    stores: tuple[Rule, ...]
    ldmatrix: Standing | None = None
    stmatrix: Standing | None = None
    pairing: Standing | None = None
    """Wide loads whose lanes share addresses in pairs are served in groups twice as large."""
    idle_cycle: Standing | None = None
    """A group with no active lane still takes a cycle."""
    narrow: Standing = "documented"
    """Accesses of 1 and 2 bytes are served as those of 4 are."""

    def supports(self, op: Op) -> bool:
        return op not in MATRIX_OPS or self._matrix(op) is not None

    def _matrix(self, op: Op) -> Standing | None:
        return self.ldmatrix if op == "ldmatrix" else self.stmatrix

    def rule(self, op: Op, width: int) -> Rule:
        if op not in MATRIX_OPS:
            rules = self.loads if op == "load" else self.stores
            return rules[max(bit_count(width) - bit_count(BANK_BYTES), 0)]
        if (standing := self._matrix(op)) is None:
            first = next(chip.name for chip in CHIPS if chip.supports(op))
            raise Error(f"{self.name} has no {op}", hint=f"NVIDIA has it from {first} on")
        return _run(MATRIX_ROWS, standing)

    def pairs(self, op: Op, width: int) -> bool:
        return self.pairing is not None and op == "load" and width > BANK_BYTES


def _run(count: int, standing: Standing, banks: int = 32) -> Rule:
    """Groups of `count` consecutive lanes."""
    return Rule(tuple(1 << bit for bit in range(bit_count(count))), standing, banks)


def _runs(up_to_4: Standing, of_8: Standing, of_16: Standing) -> tuple[Rule, ...]:
    """As many consecutive lanes as fill 32 banks."""
    return _run(32, up_to_4), _run(16, of_8), _run(8, of_16)


def _interleaved(up_to_4: Standing, wider: Standing) -> tuple[Rule, ...]:
    return _run(32, up_to_4), _run(16, wider), Rule((1, 2, 20), wider)


_M: Standing = "measured"
_D: Standing = "documented"
_A: Standing = "assumed"
_CDNA4_LOADS = _run(64, _M, 64), _run(32, _M, 64), Rule((1, 2, 12, 20), _M, 64)

CHIPS = (
    Chip("sm_70", 32, _runs(_M, _M, _M), _runs(_D, _D, _D), pairing=_M),
    Chip("sm_75", 32, _runs(_D, _D, _D), _runs(_D, _D, _D), _D, pairing=_D),
    Chip("sm_80", 32, _runs(_M, _M, _M), _runs(_D, _D, _D), _D, pairing=_M),
    Chip("sm_86", 32, _runs(_D, _D, _D), _runs(_D, _D, _D), _D, pairing=_A),
    Chip("sm_89", 32, _runs(_D, _D, _D), _runs(_D, _D, _D), _D, pairing=_A),
    Chip("sm_90", 32, _runs(_D, _A, _A), _runs(_D, _A, _A), _A, _A, pairing=_A),
    Chip("sm_100", 32, _runs(_D, _A, _A), _runs(_D, _A, _A), _A, _A, pairing=_A),
    Chip("sm_103", 32, _runs(_D, _A, _A), _runs(_D, _A, _A), _A, _A, pairing=_A),
    Chip("sm_120", 32, _runs(_D, _A, _A), _runs(_D, _A, _A), _A, _A, pairing=_A),
    Chip("gfx90a", 64, _interleaved(_M, _A), _runs(_A, _A, _A), idle_cycle=_M, narrow=_A),
    Chip("gfx942", 64, _interleaved(_M, _M), _runs(_D, _A, _D), idle_cycle=_A, narrow=_A),
    Chip("gfx950", 64, _CDNA4_LOADS, _runs(_A, _A, _A), idle_cycle=_A, narrow=_A),
    Chip("gfx1100", 32, _interleaved(_M, _M), _runs(_A, _A, _A), idle_cycle=_A, narrow=_A),
    Chip("gfx1201", 32, _runs(_M, _M, _M), _runs(_A, _A, _A), idle_cycle=_A, narrow=_A),
)
_BY_NAME = {chip.name: chip for chip in CHIPS}


def chip_for(target: Target) -> Chip:
    if target.name not in _BY_NAME:
        near = [chip.name for chip in CHIPS if chip.name[:2] == target.name[:2]]
        raise CannotTell(
            f"there is no model of the shared memory of {target.name} ({target.family})",
            hint=f"there is one for {', '.join(near)}",
        )
    return _BY_NAME[target.name]


def op_named(op: object) -> Op:
    names = get_args(Op)
    if not isinstance(op, str) or op not in names:
        hint = did_you_mean(str(op), names) or f"choose from {', '.join(names)}"
        raise Error(f"{quoted(str(op))} is not a memory operation", hint=hint)
    return cast(Op, op)


@cache
def lane_groups(lanes: tuple[int, ...], warp_size: int) -> Array:
    """One row of lane numbers for each group, in the order of their first lanes."""
    first = xor_span(lanes).tolist()
    groups = {tuple(sorted(lane ^ other for other in first)) for lane in range(warp_size)}
    return np.array(sorted(groups))


def require_lanes(count: int, target: Target) -> None:
    """Refuse more lanes than a warp of this GPU has."""
    if count <= target.warp_size:
        return
    if target.vendor == "amd" and count == 2 * target.warp_size == 64:
        raise CannotTell(f"there is no model of {target.name} in wave64 mode")
    raise Error(f"{count} lanes do not fit a warp of {target.name}, which has {target.warp_size}")
