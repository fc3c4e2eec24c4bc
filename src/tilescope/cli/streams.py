"""Standard streams that are closed, full, or no longer read."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TextIO

from tilescope.errors import Error


def discard(stream: TextIO) -> None:
    """Drop all further output; Python would otherwise complain when it flushes at exit."""
    with suppress(OSError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def stand_in_for_closed() -> None:
    """Python has None for a closed stream. Using these fails as the stream itself would."""
    if sys.stdin is None:
        sys.stdin = os.fdopen(os.open(os.devnull, os.O_WRONLY))
    if sys.stdout is None:
        sys.stdout = os.fdopen(os.open(os.devnull, os.O_RDONLY), "w")
    if sys.stderr is None:
        sys.stderr = os.fdopen(os.open(os.devnull, os.O_WRONLY), "w")


@contextmanager
def answering() -> Iterator[None]:
    """Around writes to standard output. After `| head` the command goes on, to its own status."""
    try:
        yield
    except OSError as error:
        discard(sys.stdout)
        if not isinstance(error, BrokenPipeError):
            raise Error(f"cannot write standard output: {error.strerror or error}") from None


def remark(text: str) -> None:
    """A line on standard error, whose failure must not change the exit status."""
    try:
        print(text, file=sys.stderr, flush=True)
    except OSError:
        discard(sys.stderr)
