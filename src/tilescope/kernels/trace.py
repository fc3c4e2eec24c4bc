"""What running one block of a kernel gives, whichever vendor's code it was."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Addresses = NDArray[np.int64]
Lanes = NDArray[np.bool_]
SiteStatus = Literal["counted", "unknown", "not modelled"]
BugKind = Literal["out-of-bounds", "uninitialized", "race", "misaligned"]

PERIOD = 256
"""Moving a request by a multiple of this many bytes changes neither its banks nor its sectors."""

ASSUMED_SCALAR = 256
"""The value of an integer argument that was not given."""

ASSUMED_GRID = (256, 1, 1)
"""Wide, so that one block of a persistent kernel does not do all the work; and K is not split."""


@dataclass(frozen=True)
class Launch:
    """How the kernel is started. Block (0, 0, 0) is the one that runs."""

    block: tuple[int, int, int]
    grid: tuple[int, int, int] | None = None
    """If not given it is assumed, and named as "grid" by whatever rests on it."""
    args: Mapping[tuple[int, int], int | float] = field(default_factory=dict)
    """By (position, byte offset); a scalar's offset is 0."""
    shared_bytes: int | None = None
    """Dynamic shared memory. If not given, that region has no known end."""
    names: tuple[str, ...] = ()
    """The parameters' names in the source, where known. Otherwise one is named by its position."""
    pointers: frozenset[int] | None = None
    """Positions of the pointers, where known. Otherwise their use in the code tells."""
    guess: int = ASSUMED_SCALAR
    """For each integer that `args` lacks."""

    @property
    def threads(self) -> int:
        return self.block[0] * self.block[1] * self.block[2]

    def name_of(self, position: int) -> str:
        """What `--arg` calls a parameter."""
        return (self.names[position] if position < len(self.names) else "") or str(position)


class SourceFrame(NamedTuple):
    """A place in a source file. A column of 0 is not known."""

    file: str
    line: int
    column: int = 0


@dataclass(frozen=True, eq=False)
class Site:
    """One memory instruction, in one space. `cp.async` and `ds_read2` are two sites each."""

    order: int
    """The instruction's place in the kernel, after calls are inlined."""
    instruction: str
    """The opcode as written, such as `ld.shared.v4.f32`."""
    text_line: int
    """Its line in the PTX or assembly."""
    frames: tuple[SourceFrame, ...]
    """Innermost first, the kernel's own line last. Empty without line information."""
    space: str
    """`shared` or `global`."""
    op: str
    """`load`, `store`, `ldmatrix`, `stmatrix` or `atomic`."""
    width: int
    """Bytes a lane; 0 where the instruction has no addresses by lane."""
    base: str = ""
    """Sites with one non-empty `base` run together, under one guard and with no barrier between,
    and their addresses differ by exactly their `offset`s. Only those can have been merged."""
    offset: int = 0


@dataclass(eq=False)
class RequestPattern:
    """One execution by the block: a request for each warp that has an active lane."""

    addresses: Addresses
    """Bytes, shaped (warps, lanes), as first seen. An idle lane has 0."""
    active: Lanes
    repeats: int = 0
    """Executions that were this one, moved by a multiple of `PERIOD`."""


class Region(NamedTuple):
    """A shared array, or what a pointer points to. Regions lie far apart, so overruns show."""

    space: str
    name: str
    """A shared array's symbol as the code spells it, or a pointer's `Launch.name_of`."""
    start: int
    size: int | None
    """Bytes, if known."""
    dynamic: bool = False


@dataclass(eq=False)
class SiteTrace:
    """What one site did. A site that no thread reached has none."""

    site: Site
    status: SiteStatus = "counted"
    why: str = ""
    """Unless counted, a clause: "its address depends on data loaded at line 12"."""
    patterns: list[RequestPattern] = field(default_factory=list)
    """An unknown site keeps those whose addresses were known, for the cost of one request."""
    sequence: list[tuple[int, int]] = field(default_factory=list)
    """The first `limits.KEPT_EXECUTIONS`, in order: (index of the pattern, bytes to add to it)."""
    rests_on: frozenset[str] = frozenset()
    """Assumed scalars that its addresses, lanes or trips rest on: keys of `Trace.assumed`."""
    addresses_rest_on: frozenset[str] = frozenset()
    """Those of them that the addresses themselves rest on."""
    cut: bool = False
    """It is unknown because it lies in a loop that was cut."""

    @property
    def executions(self) -> int:
        return sum(pattern.repeats for pattern in self.patterns)

    def execution(self, nth: int) -> tuple[Addresses, Lanes]:
        """The true addresses and the active lanes of one of `sequence`."""
        index, shift = self.sequence[nth]
        pattern = self.patterns[index]
        return np.where(pattern.active, pattern.addresses + shift, 0), pattern.active


class SharedBug(NamedTuple):
    """A fault in the use of shared memory. A race lies at its load, if it has one."""

    kind: BugKind
    site: Site
    message: str
    """A sentence with the threads and the address. It does not say where `other` is."""
    threads: tuple[int, ...]
    address: int
    other: Site | None = None
    """The other access of a race."""


class CutLoop(NamedTuple):
    """A loop that was left at the limit on steps. Its sites are unknown."""

    frames: tuple[SourceFrame, ...]
    text_line: int
    message: str


@dataclass
class Trace:
    """One block's run."""

    kernel: str
    launch: Launch
    lanes: int
    sites: list[SiteTrace]
    """In the order of the code."""
    regions: list[Region]
    assumed: dict[str, int | float]
    """The assumed scalars that some site rests on, by the name that `--arg` takes, or "grid"."""
    bugs: list[SharedBug]
    cuts: list[CutLoop]
    notes: list[str]
    """Sentences on what was not checked, such as races in a kernel that uses mbarriers."""
    skipped_on: frozenset[str] = frozenset()
    """Assumed scalars that kept every thread away from some access, which so has no site here."""

    def region_of(self, space: str, address: int) -> Region | None:
        return nearest_region(self.regions, space, address)


def nearest_region(regions: list[Region], space: str, address: int) -> Region | None:
    """The region that an address lies in, or has run out of."""
    inside = (region for region in regions if region.space == space)
    return min(
        inside,
        key=lambda r: max(r.start - address, address - r.start - (r.size or 1) + 1, 0),
        default=None,
    )
