"""What `fix` finds for a kernel: for each array with a conflict, the changes that help."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal, NamedTuple

from tilescope.jobs.status import CANNOT_TELL, FINDING, FINE

if TYPE_CHECKING:
    from tilescope.jobs.kernel.accesses import KernelAccess
    from tilescope.jobs.kernel.outcome import CheckedKernel

MUST_MATCH = (
    "the accesses that are not covered take the layout from a stride or a descriptor, and give "
    "wrong results unless that can be changed to match"
)


class LineCount(NamedTuple):
    """What one line's loads or stores of one array cost."""

    file: str
    line: int
    op: str
    widths: tuple[int, ...]
    """Bytes a lane."""
    wavefronts: int
    ideal: int


class SourceEdit(NamedTuple):
    """`old` is the exact text that starts at this place. Lines and columns count from 1."""

    file: str
    line: int
    column: int
    old: str
    new: str


class ArrayChange(NamedTuple):
    kind: Literal["padding", "xor", "layout"]
    advice: str
    """Such as "declare `float tile[32][33]`". Code stands between backquotes."""
    extra_bytes: int
    after: tuple[LineCount, ...]
    recounted: bool = False
    """A copy with the edits was compiled, and `after` is its count. Otherwise it is predicted."""
    edits: tuple[SourceEdit, ...] = ()
    """All that it takes, or none."""
    code: str = ""
    """A function of the byte `a`, or a layout, where the change is no edit."""
    remarks: tuple[str, ...] = ()

    @property
    def wavefronts(self) -> int:
        return sum(line.wavefronts for line in self.after)

    @property
    def conflicts(self) -> bool:
        return any(line.wavefronts > line.ideal for line in self.after)

    @property
    def headline(self) -> str:
        more = f"{self.extra_bytes:,} more bytes" if self.extra_bytes > 0 else "no more memory"
        return f"{self.advice}: {more}"


class ArrayFix(NamedTuple):
    name: str
    """Such as `tile`, `bytes 0 to 8,191 of smem`, or Triton's `%a`."""
    declared: str
    """Such as `float tile[32][32]`; empty if the source does not say."""
    before: tuple[LineCount, ...]
    changes: tuple[ArrayChange, ...]
    """Alternatives, the best first. Each takes fewer wavefronts than `before`."""
    unseen: tuple[str, ...] = ()
    """Accesses that may use the array and were not counted. No change answers for them."""
    remarks: tuple[str, ...] = ()
    """Why a kind of change is missing, and what else the changes bear on."""

    @property
    def wavefronts(self) -> int:
        return sum(line.wavefronts for line in self.before)

    @property
    def is_cured(self) -> bool:
        return any(not change.conflicts for change in self.changes)

    def serves(self, access: KernelAccess) -> bool:
        place = access.file, access.line
        return access.space == "shared" and any(place == line[:2] for line in self.before)

    def verdict(self, change: ArrayChange) -> str:
        """Conflict-free is said only if every access to the array was counted."""
        ideal = sum(line.ideal for line in change.after)
        clear = "no conflict in what was counted" if self.unseen else "conflict-free"
        result = f"a conflict remains (ideal {ideal:,})" if change.conflicts else clear
        how = "a copy was compiled and counted again" if change.recounted else "a prediction"
        return f"{self.wavefronts:,} -> {change.wavefronts:,} wavefronts, {result}; {how}"


class KernelFix(NamedTuple):
    kernel: CheckedKernel
    arrays: tuple[ArrayFix, ...]

    @property
    def wasteful(self) -> list[KernelAccess]:
        """The global accesses with wasted sectors. Their `reason` has the cause."""
        return [a for a in self.kernel.accesses if a.space == "global" and a.finding]

    @property
    def uncounted(self) -> list[KernelAccess]:
        return [a for a in self.kernel.accesses if a.space == "shared" and not a.counts]

    @property
    def status(self) -> int:
        """As for a layout, a finding is a bank conflict that remains."""
        if not all(array.is_cured for array in self.arrays):
            return FINDING
        trace = self.kernel.run.trace
        assumed = any(t.addresses_rest_on for t in trace.sites if t.site.space == "shared")
        unknown = any(access.undecided for access in self.uncounted)
        doubtful = any(array.unseen for array in self.arrays)
        return (
            CANNOT_TELL
            if assumed or unknown or doubtful or trace.cuts or trace.skipped_on
            else FINE
        )
