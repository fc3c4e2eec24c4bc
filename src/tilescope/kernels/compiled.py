"""What any kernel input becomes: PTX or assembly, and all else that is known about its kernels."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from tilescope.errors import Error

Sizes = tuple[int, int, int]


class SourceLine(NamedTuple):
    file: str
    """As the `.file` directives of the compiled text spell it."""
    line: int


class KernelParameter(NamedTuple):
    name: str
    """Empty if the source gives none."""
    type: str
    """As it is written: 'const float*', 'int', 'i32'."""


@dataclass(frozen=True)
class KnownLaunch:
    """What every launch of a kernel in the input agrees on. The rest is None, or absent."""

    block: Sizes | None = None
    grid: Sizes | None = None
    shared_bytes: int | None = None
    args: Mapping[int, int] = field(default_factory=dict)
    """Integer arguments, by position."""
    origin: str = ""
    """Ends the phrase 'taken from': 'the launch on line 9', "Triton's metadata"."""
    blocks: tuple[Sizes, ...] = ()
    """Those of the launches whose block is known, whether or not they agree."""


class SharedDeclaration(NamedTuple):
    """One `__shared__` variable."""

    symbol: str
    """Its name in the PTX. Empty for AMD, whose assembly keeps none."""
    name: str
    element: str
    """The type, as it is written."""
    extents: tuple[str, ...]
    """As they are written: ('BM', 'BK + 1'), or ('',) for dynamic memory."""
    shape: tuple[int, ...] | None
    """None for dynamic memory, and where an extent is not known."""
    element_bytes: int | None
    place: SourceLine


class SassAccess(NamedTuple):
    """One shared memory instruction of the machine code."""

    op: Literal["load", "store", "ldmatrix", "stmatrix", "atomic"]
    width: int
    """Bytes a lane."""
    frames: tuple[SourceLine, ...]
    """Innermost first, then where that was inlined. Empty without line information."""
    opcode: str
    """'LDS.128'. LDGSTS, which is cp.async, counts as a store."""
    base: str
    """The address without its constant part: 'R4.X4', 'R2+UR4', or ''."""
    offset: int


class MachineCode(NamedTuple):
    accesses: Mapping[str, tuple[SassAccess, ...]]
    """By kernel."""
    why_not: str = ""
    """Why there are none: 'no ptxas was found (...)'."""


@dataclass(frozen=True)
class CompiledEntry:
    """One kernel."""

    symbol: str
    name: str
    """Plain, with its template arguments: 'gemm<128, 8>'."""
    place: SourceLine | None = None
    """Where it is defined, which may be in a header. None if no source was read."""
    parameters: tuple[KernelParameter, ...] = ()
    """By position. Empty if no source names them; Triton adds unnamed ones at the end."""
    launch: KnownLaunch = field(default_factory=KnownLaunch)
    """`__launch_bounds__` is not here: it is in the text, as `.maxntid`."""
    shared: tuple[SharedDeclaration, ...] = ()
    machine_code: Callable[[], MachineCode] = lambda: MachineCode({})
    """Of the whole unit. The first call takes up to seconds, so ask only where it matters."""

    @property
    def sass(self) -> tuple[SassAccess, ...] | None:
        """In program order, with those of the functions that it calls. None without a ptxas."""
        return self.machine_code().accesses.get(self.symbol)


@dataclass(frozen=True)
class Compiled:
    """One unit. Its text may hold more entries than `kernels`, which are those to check."""

    isa: Literal["ptx", "amdgcn"]
    text: str
    target: str
    """'sm_80', 'sm_90a', 'gfx942'."""
    file: str
    """What the user named, or a stand-in for pasted text."""
    kernels: tuple[CompiledEntry, ...]
    sources: Mapping[str, str] = field(default_factory=dict)
    """The user's own texts, uncut, by the names that `SourceLine.file` uses."""
    notes: tuple[str, ...] = ()
    """Sentences: what compiled it, what was cut and what was stood in for."""
    ttgir: str | None = None


class UnreadableKernel(NamedTuple):
    """A kernel or a cache entry that could not be compiled or read, among others that could."""

    name: str
    error: Error


@dataclass(frozen=True)
class LoadOptions:
    decode: Callable[[bytes], str]
    """Turns a file into text: `syntax.paste.decoded`."""
    kernel: str | None = None
    target: str | None = None
    """A compiler's name for a chip: 'sm_90', 'gfx942'."""
    defines: Mapping[str, object] = field(default_factory=dict)
    include: Sequence[Path] = ()
    replaced: Mapping[str, str] = field(default_factory=dict)
    """Texts to compile in place of some of `Compiled.sources`, to try a change."""
    progress: Callable[[str], None] = lambda doing: None
    """Hears of each slow step before it starts: 'compiling k.cu with NVRTC'; '' after some."""
