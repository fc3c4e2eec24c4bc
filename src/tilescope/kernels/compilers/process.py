"""Running a tool: no shell, a folder of its own, and a time limit."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from tilescope import limits
from tilescope.errors import Error, TooLarge


class ToolOutput(NamedTuple):
    succeeded: bool
    text: str
    """Both streams."""


class Workspace:
    """A temporary folder, and the time that is left to the tools that run in it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._deadline = time.monotonic() + limits.COMPILE_SECONDS

    def write(self, name: str, text: str) -> None:
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text, "utf-8", "replace", newline="\n")

    def read(self, name: str) -> str:
        return (self.folder / name).read_text("utf-8", "replace")

    def run(self, tool: str, command: Sequence[str | Path]) -> ToolOutput:
        # A stopped compiler leaves its own temporary files, so they go in here too.
        environment = {**os.environ, "LC_ALL": "C", "TMPDIR": str(self.folder)}
        with (self.folder / "output.txt").open("wb") as output:
            try:
                child = subprocess.Popen(
                    command,
                    cwd=self.folder,
                    env=environment,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=subprocess.STDOUT,
                    start_new_session=True,
                )
            except OSError as error:
                raise Error(f"cannot start {tool} ({command[0]}): {error.strerror}") from None
        try:
            status = child.wait(max(self._deadline - time.monotonic(), 0))
        except subprocess.TimeoutExpired:
            raise TooLarge(
                f"{tool} was stopped: compiling has a limit of {limits.COMPILE_SECONDS} seconds",
                hint="name one kernel with --kernel, or compile it yourself and check the result",
            ) from None
        finally:
            _stop(child)
        return ToolOutput(status == 0, self.read("output.txt"))


def _stop(child: "subprocess.Popen[bytes]") -> None:
    if child.poll() is None:
        if sys.platform != "win32":
            with suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
        child.kill()
        child.wait()


@contextmanager
def workspace() -> Iterator[Workspace]:
    with tempfile.TemporaryDirectory(prefix="tilescope-", ignore_cleanup_errors=True) as folder:
        yield Workspace(Path(folder).resolve())
