"""The GPUs: what people call each, how it serves shared memory, and how well each rule is known.

>>> target_named("MI300X").name, target_named("sm_90a").warp_size
('gfx942', 32)

A warp's instruction is served one group of lanes at a time, and only lanes of one group can
conflict. A group is all XORs of a few lane numbers, which covers runs of consecutive lanes and
AMD's interleaved groups alike:

>>> target_named("mi300").rule("load", 16)
Rule(lanes=(1, 2, 20), standing='measured', banks=32, rival=None)

docs/memory-model.md gives the source of every row.
"""

import re
from typing import Literal, NamedTuple

from tilescope.errors import Error, did_you_mean, quoted
from tilescope.ir.bits import bit_count

Op = Literal["load", "store", "ldmatrix", "stmatrix"]
Standing = Literal["measured", "documented", "assumed"]

MATRIX_OPS = ("ldmatrix", "stmatrix")
DIRECTIONS: dict[Op, Op] = {
    "load": "load",
    "ldmatrix": "load",
    "store": "store",
    "stmatrix": "store",
}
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
    rival: "Rule | None" = None
    """What other sources say, where they disagree."""

    @property
    def paired_lanes(self) -> tuple[int, ...]:
        return (*self.lanes, 1 << len(self.lanes))


class Target(NamedTuple):
    name: str
    vendor: str
    family: str
    warp_size: int
    aliases: str
    loads: tuple[Rule, ...] = ()
    """For up to 4, for 8 and for 16 bytes a lane, as are `stores`. Empty if not modelled."""
    stores: tuple[Rule, ...] = ()
    ldmatrix: Standing | None = None
    stmatrix: Standing | None = None
    pairing: Standing | None = None
    """Wide loads whose lanes share addresses in pairs are served in groups twice as large."""
    idle_cycle: Standing | None = None
    """A group with no active lane still takes a cycle."""
    narrow: Standing = "documented"
    """Accesses of 1 and 2 bytes are served as those of 4 are."""
    byte_matrices: bool = False
    """ldmatrix and stmatrix can transpose bytes."""
    transposing_reads: bool = False
    """It has `ds_read_b64_tr`, which is served as a load of 8 bytes is."""
    fused_loads: Rule | None = None
    """How each half of `ds_read2_b64` is served, where that is not as a load of 8 bytes is."""

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"<Target {self.name}>"

    def supports(self, op: Op) -> bool:
        return op not in MATRIX_OPS or self._matrix(op) is not None

    def _matrix(self, op: Op) -> Standing | None:
        return self.ldmatrix if op == "ldmatrix" else self.stmatrix

    def rule(self, op: Op, width: int) -> Rule:
        if op not in MATRIX_OPS:
            rules = self.loads if op == "load" else self.stores
            return rules[max(bit_count(width) - bit_count(BANK_BYTES), 0)]
        if (standing := self._matrix(op)) is None:
            first = next(chip.name for chip in TARGETS if chip.supports(op))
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
_CDNA4_WORDS = _run(64, _A, 64)._replace(rival=_run(32, _A))
_CDNA4_LOADS = _CDNA4_WORDS, _run(32, _M, 64), Rule((1, 2, 12, 20), _M, 64)

TARGETS = (
    Target("sm_70", "nvidia", "Volta", 32, "volta v100 sm_72",
           _runs(_M, _M, _M), _runs(_D, _D, _D), pairing=_M),
    Target("sm_75", "nvidia", "Turing", 32, "turing t4",
           _runs(_D, _D, _D), _runs(_D, _D, _D), _D, pairing=_D),
    Target("sm_80", "nvidia", "Ampere", 32, "ampere a100 a30 a800",
           _runs(_M, _M, _M), _runs(_D, _D, _D), _D, pairing=_M),
    Target("sm_86", "nvidia", "Ampere", 32,
           "a10 a10g a40 a5000 a6000 rtx3070 rtx3080 rtx3090 orin sm_87",
           _runs(_D, _D, _M), _runs(_D, _D, _D), _D, pairing=_M),
    Target("sm_89", "nvidia", "Ada", 32, "ada l4 l40 l40s rtx4070 rtx4080 rtx4090",
           _runs(_D, _D, _D), _runs(_D, _D, _D), _D, pairing=_A),
    Target("sm_90", "nvidia", "Hopper", 32, "hopper h100 h200 h800 h20 gh200",
           _runs(_D, _A, _M), _runs(_D, _A, _A), _A, _A, pairing=_M),
    Target("sm_100", "nvidia", "Blackwell", 32, "blackwell b100 b200 gb200 thor sm_101 sm_110",
           _runs(_D, _A, _A), _runs(_D, _A, _A), _A, _A, pairing=_A, byte_matrices=True),
    Target("sm_103", "nvidia", "Blackwell", 32, "b300 gb300",
           _runs(_D, _A, _A), _runs(_D, _A, _A), _A, _A, pairing=_A, byte_matrices=True),
    Target("sm_120", "nvidia", "Blackwell", 32, "rtx5070 rtx5080 rtx5090 gb10 sm_121",
           _runs(_D, _A, _A), _runs(_D, _A, _A), _A, _A, pairing=_A, byte_matrices=True),
    Target("gfx908", "amd", "CDNA1", 64, "cdna cdna1 mi100"),
    Target("gfx90a", "amd", "CDNA2", 64, "cdna2 mi200 mi210 mi250 mi250x",
           _interleaved(_M, _A), _runs(_A, _A, _A), idle_cycle=_M, narrow=_A),
    Target("gfx942", "amd", "CDNA3", 64, "cdna3 mi300 mi300a mi300x mi325 mi325x gfx940 gfx941",
           _interleaved(_M, _M), _runs(_D, _A, _D), idle_cycle=_A, narrow=_A),
    Target("gfx950", "amd", "CDNA4", 64, "cdna4 mi350 mi350x mi355 mi355x",
           _CDNA4_LOADS, _runs(_A, _M, _A), idle_cycle=_A, narrow=_A, transposing_reads=True,
           fused_loads=_run(16, _D)),
    Target("gfx1100", "amd", "RDNA3", 32,
           "rdna3 w7900 rx7900xtx gfx1101 gfx1102 gfx1103 gfx1150 gfx1151",
           _interleaved(_M, _M), _runs(_A, _A, _A), idle_cycle=_A, narrow=_A),
    Target("gfx1201", "amd", "RDNA4", 32, "rdna4 rx9070 rx9070xt gfx1200",
           _runs(_M, _M, _M), _runs(_A, _A, _A), idle_cycle=_A, narrow=_A),
)  # fmt: skip


def _key(name: str) -> str:
    """One spelling for `sm_90a`, `cuda:90`, `compute_90`, `9.0`; and for `hip:gfx942:xnack-`."""
    bare = re.sub(r"[\s_-]", "", name.lower()).removeprefix("hip:")
    bare = re.sub(r"^(?:cuda:|compute)|^(?=\d\d?\.\d[af]?$)", "sm", bare).partition(":")[0]
    return re.sub(r"^(sm\d+)\.?(\d)[af]?$", r"\1\2", bare)


_BY_NAME = {
    _key(name): target for target in TARGETS for name in (target.name, *target.aliases.split())
}


def find_target(name: str) -> Target | None:
    return _BY_NAME.get(_key(name))


def _in_device_name(text: str) -> Target | None:
    """The one GPU that a driver's name mentions, such as `NVIDIA GeForce RTX 4090`."""
    words = re.findall(r"[a-z0-9]+", text[:200].lower())
    runs = ("".join(words[at : at + n]) for at in range(len(words)) for n in (1, 2, 3))
    mentioned = {_BY_NAME[run] for run in runs if run in _BY_NAME}
    # A family's name, as in `RTX PRO 6000 Blackwell`, does not say which chip.
    chips = {gpu for gpu in mentioned if gpu.family != "Blackwell" or "blackwell" not in words}
    return chips.pop() if len(chips) == 1 else None


def _spelled(target: object) -> str:
    """Triton's `GPUTarget` and its print, and PyTorch's (major, minor), as text."""
    text = str(target)
    if found := re.fullmatch(r"GPUTarget\(backend='(\w+)', arch='?([\w:+-]+)'?, .*\)", text):
        return f"{found[1]}:{found[2]}"
    return re.sub(r"^\((\d+), ?(\d)\)$", r"\1.\2", text)


def unknown_chip(name: str) -> Target | None:
    """A chip that has no row, under its own name. It has no rules, so nothing is counted on it."""
    if re.fullmatch(r"sm\d{2,3}", key := _key(name)):
        return Target(f"sm_{key[2:]}", "nvidia", "", 32, "")
    if re.fullmatch(r"gfx\d{2,3}[\da-f]", key):
        return Target(key, "amd", "", 32 if len(key) == len("gfx1100") else 64, "")
    return None


def target_named(target: object) -> Target:
    if isinstance(target, Target):
        return target
    name = _spelled(target)
    if found := find_target(name) or unknown_chip(name) or _in_device_name(name):
        return found
    names = [name for known in TARGETS for name in (known.name, *known.aliases.split())]
    hint = did_you_mean(str(target), names) or "`tilescope list targets` names them all"
    raise Error(f"{quoted(str(target))} is not a known GPU", hint=hint)
