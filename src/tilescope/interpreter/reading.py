"""What all the programs of one reading share, whichever dialect runs them.

The reader of a text sets this up and collects from it, so no dialect can drop a guess.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field


@dataclass
class SharedReading:
    macros: Mapping[str, int] = field(default_factory=dict)
    """What the compiler would define."""
    unset: str = "(?!)"
    """A pattern for the names that it is known to leave undefined."""
    reports: list[Callable[[], list[str]]] = field(default_factory=list)

    @contextmanager
    def current(self) -> Iterator[None]:
        token = READING.set(self)
        try:
            yield
        finally:
            READING.reset(token)

    def notes(self) -> list[str]:
        return [note for report in self.reports for note in report()]


READING: ContextVar[SharedReading | None] = ContextVar("reading", default=None)
