"""A kernel that the command line named, checked again whenever one of its files is saved.

This is the only way by which the workbench reaches a compiler or a file. A request can name one of
these objects by its key, and gives it nothing.
"""

import threading
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tilescope.errors import Error
from tilescope.jobs.check.asked import Asked
from tilescope.jobs.kernel.choice import kernel_input
from tilescope.jobs.kernel.report import KernelReport
from tilescope.jobs.kernel.run import checked_kernels
from tilescope.kernels.inputs.triton import cached_kernels

_Stamps = dict[Path, tuple[int, int] | None]


class LastCheck(NamedTuple):
    report: KernelReport | None
    """The last good one."""
    error: Error | None
    """Why that is not the latest."""


class WatchedKernel:
    def __init__(self, asked: Asked, report: KernelReport | None = None) -> None:
        """With a `report`, that one is final."""
        self.asked, self.last, self.checks = asked, LastCheck(report, None), int(bool(report))
        self.is_live = asked.path is not None and report is None
        self._seen: _Stamps = {}
        self._checking = threading.Lock()

    @property
    def is_outdated(self) -> bool:
        return not self.checks or (self.is_live and self._seen != _stamps(self._files()))

    def latest(self) -> LastCheck:
        with self._checking:
            if self.is_outdated:
                before = _stamps(self._files())
                self.last = self._check()
                # A file that was saved during the check must still count as changed.
                self._seen = {p: before.get(p, now) for p, now in _stamps(self._files()).items()}
                self.checks += 1
            return self.last

    def _check(self) -> LastCheck:
        asked, old = replace(self.asked), self.last.report  # A copy has not read the file yet.
        try:
            report = checked_kernels(kernel_input(asked), asked)
        except Error as error:
            return LastCheck(old, error)
        # In a file of several kernels, a typo fails only one. A cache's entries are never edited.
        is_edited = isinstance(kernel_input(asked), str)
        good = {kernel.run.entry.name for kernel in old.kernels} if old and is_edited else set()
        broken = [error for name, error in report.failures if name in good]
        return LastCheck(old, broken[0]) if broken else LastCheck(report, None)

    def _files(self) -> list[Path]:
        """The file with the headers that its lines lie in, or the entries of a cache."""
        if (path := self.asked.path) is None:
            return []
        if path.is_dir():
            with suppress(Error):
                return cached_kernels(path)
        kernels = self.last.report.kernels if self.last.report else ()
        return [path, *map(Path, {name for k in kernels for name in k.run.compiled.sources})]


def _stamps(paths: Iterable[Path]) -> _Stamps:
    stamps: _Stamps = dict.fromkeys(paths)
    for path in stamps:
        with suppress(OSError):
            status = path.stat()
            stamps[path] = status.st_mtime_ns, status.st_size
    return stamps
