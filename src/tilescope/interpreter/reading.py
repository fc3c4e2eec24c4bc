"""What all the programs of one reading share, whichever dialect runs them.

The reader of a text sets this up and collects from it, so no dialect can drop a guess.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pathlib import Path

    from tilescope.errors import Error
    from tilescope.interpreter.program import Program
    from tilescope.syntax.cpp.headers import Headers
    from tilescope.syntax.cpp.parses import Parses


@dataclass
class SharedReading:
    macros: Mapping[str, int] = field(default_factory=dict)
    """What the compiler would define."""
    unset: str = "(?!)"
    """A pattern for the names that it is known to leave undefined."""
    reports: list[Callable[[], list[str]]] = field(default_factory=list)
    headers: "Headers | None" = None
    folders: "tuple[Path | None, ...]" = (None,)
    """For Python's imports: the folder of a file that the user named, and then those of -I."""
    programs: "list[Program]" = field(default_factory=list)
    possible: "list[Callable[[], Mapping[str, Error]]]" = field(default_factory=list)
    """For each program, how to find the names that are not listed and may be layouts."""
    parses: "Parses | None" = None

    @contextmanager
    def current(self) -> Iterator[None]:
        token = READING.set(self)
        try:
            yield
        finally:
            READING.reset(token)

    def afresh(self) -> "SharedReading":
        """For another reading of the same text."""
        return replace(self, reports=[], programs=[], possible=[])

    def notes(self) -> list[str]:
        unread = self.headers.notes() if self.headers else []
        return [note for report in self.reports for note in report()] + unread


READING: ContextVar[SharedReading | None] = ContextVar("reading", default=None)


def included_code() -> str:
    """The headers that the text being read depends on. A dialect's signs may be only there."""
    reading = READING.get()
    return reading.headers.code if reading and reading.headers else ""
