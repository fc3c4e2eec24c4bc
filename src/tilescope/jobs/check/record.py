"""The record of a costed access, and the report that every answer of `check` and `fix` is."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from tilescope.analysis.memory.banks import BankCost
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
    op: Op | None = None
    """None for a change of distribution."""
    cost: BankCost | SectorCost | None = None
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

    @property
    def banks(self) -> BankCost | None:
        """The cost, if it is one of shared memory."""
        return self.cost if isinstance(self.cost, BankCost) else None

    @property
    def finding(self) -> bool:
        return not self.advisory and (self.cost.excess > 0 if self.cost else self.impossible)

    @property
    def label(self) -> str:
        return f"{self.name}, line {self.line}" if self.line else self.name


def assumptions_of(accesses: Iterable[Costed], notes: Iterable[str] = ()) -> tuple[str, ...]:
    own = (text for access in accesses if access.cost for text in access.cost.assumptions)
    return tuple(dict.fromkeys([*notes, *own]))


class Report(ABC):
    """One answer in all its forms. Only those that are asked for get built."""

    title: str
    accesses: Sequence[Costed] = ()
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
        return CANNOT_TELL if any(access.undecided for access in self.accesses) else FINE

    def scenes(self) -> list[Scene]:
        return []

    def brief_scenes(self) -> list[Scene]:
        """The pictures that are worth their room in a terminal."""
        return []

    def page(self) -> str:
        """As one HTML file."""
        from tilescope.jobs.check.page import report_page

        return report_page(self.title, self.lines(), self.scenes())

    def __str__(self) -> str:
        return "\n".join(self.lines())
