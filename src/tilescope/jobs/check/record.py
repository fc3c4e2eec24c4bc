"""The record of a costed access, and the report that every answer of `check` and `fix` is."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

from tilescope.analysis.memory.banks import BankCost
from tilescope.analysis.memory.triton_choices import misaligned
from tilescope.analysis.memory.vectors import address_layout
from tilescope.errors import likely_notes, printable
from tilescope.jobs.status import CANNOT_TELL, FINDING, FINE

if TYPE_CHECKING:
    from tilescope.analysis.conversion import ConversionCost
    from tilescope.analysis.memory.coalescing import SectorCost
    from tilescope.core.gpus import Op
    from tilescope.core.layout import Layout
    from tilescope.render.scene import Scene


@dataclass(frozen=True)
class Costed:
    """One access, with its cost or with the reason why it has none."""

    name: str
    op: Op | Literal["atomic"] | None = None
    """None for a change of distribution."""
    counts: BankCost | SectorCost | None = None
    why_not: str = ""
    impossible: bool = False
    """There is no cost because the instruction cannot be used here."""
    undecided: bool = False
    """There is no cost because it could not be found, though threads do this access."""
    advisory: bool = False
    """Shown for information, and never a finding."""
    threads: Layout | None = None
    limit: str = ""
    """Why the vector is no wider, where the cost's own reason would not say."""
    line: int = 0
    """Of the text that was read; 0 unless that is a kernel."""
    location: str = ""
    """The place in the user's own program, such as `matmul.py:41:20`."""
    tile: str = ""
    """Such as `128x32 f16`."""
    asynchronous: bool = False
    conversion: ConversionCost | None = None
    kernel: str = ""
    file: str = ""
    fault: str = ""
    """What is wrong with the access, whatever it costs."""
    caveat: str = ""
    """What the verdict would be if an assumption about the compiler failed."""

    @property
    def banks(self) -> BankCost | None:
        """The cost, if it is one of shared memory."""
        return self.counts if isinstance(self.counts, BankCost) else None

    @property
    def finding(self) -> bool:
        excess = self.counts is not None and self.counts.excess > 0
        return not self.advisory and (excess or self.impossible or bool(self.fault))

    @property
    def status(self) -> str:
        return "counted" if self.counts else "unknown" if self.undecided else "not modelled"

    @property
    def space(self) -> str:
        return "global" if self.counts and not self.banks else "shared"

    @property
    def width(self) -> int:
        """Bytes a lane."""
        return self.counts.width if self.counts else 0

    @property
    def requests(self) -> int | None:
        return self.counts.instructions if self.counts else None

    @property
    def cost(self) -> int | None:
        """Wavefronts, or sectors."""
        return self.counts.ideal + self.counts.excess if self.counts else None

    @property
    def ideal(self) -> int | None:
        return self.counts.ideal if self.counts else None

    @property
    def reason(self) -> str:
        return self.fault or (self.counts.reason if self.counts else self.why_not)

    @property
    def layout(self) -> Layout | None:
        """From (register, lane, warp) to the byte address; register counts a thread's requests."""
        return address_layout(self.banks.workings.instructions) if self.banks else None

    @property
    def label(self) -> str:
        return f"{self.name}, line {self.line}" if self.line else self.name


def with_alignment(access: Costed) -> Costed:
    """For a compiler that keeps its vectors whatever the padding."""
    if not (cost := access.banks) or not (fault := misaligned(cost)):
        return access
    if cost.target.vendor == "nvidia":
        return replace(access, fault=f"{fault}: the kernel stops with an error")
    return replace(access, fault=f"{fault}: what that costs on this GPU is not modelled")


def assumptions_of(accesses: Iterable[Costed], notes: Iterable[str] = ()) -> tuple[str, ...]:
    own = (text for access in accesses if access.counts for text in access.counts.assumptions)
    return tuple(dict.fromkeys([*notes, *own]))


class Report(ABC):
    """One answer in all its forms. Only those that are asked for get built."""

    title: str
    accesses: Sequence[Costed] = ()
    bugs: Sequence[Any] = ()
    """Faults that running a kernel shows."""
    warnings: Sequence[str] = ()
    """For standard error."""

    @abstractmethod
    def lines(self) -> Iterable[str]: ...

    @abstractmethod
    def json(self) -> dict[str, Any]: ...

    @property
    def assumptions(self) -> tuple[str, ...]:
        return assumptions_of(self.accesses)

    @property
    def status(self) -> int:
        """The command's exit status."""
        if any(access.finding for access in self.accesses):
            return FINDING
        is_open = self.likely_notes or any(access.undecided for access in self.accesses)
        return CANNOT_TELL if is_open else FINE

    @property
    def likely_notes(self) -> Sequence[str]:
        """Of values that were taken and not given. With any, no verdict is clean."""
        return likely_notes((*self.assumptions, *self.warnings))

    @property
    def not_checked(self) -> Sequence[str]:
        """What the input has that no verdict covers."""
        return ()

    def scenes(self) -> list[Scene]:
        return []

    def qualified(self, scene: Scene) -> Scene:
        return scene._replace(notes=(*scene.notes, *self.likely_notes))

    def brief_scenes(self) -> list[Scene]:
        """The pictures that are worth their room in a terminal."""
        return []

    def page(self) -> str:
        """As one HTML file."""
        from tilescope.jobs.check.page import report_page

        return report_page(self.title, self.lines(), self.scenes())

    def __str__(self) -> str:
        return "\n".join(self.lines())

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        from html import escape

        return f"<pre>{escape(printable(str(self)))}</pre>"
