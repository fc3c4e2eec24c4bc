"""Search the checkout that a file lies in, for what its build would have told the compiler."""

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import takewhile
from pathlib import Path

from tilescope import limits

_MARKS_OF_A_ROOT = (".gitmodules", "LICENSE", "setup.py", "pyproject.toml")
"""For a copy without its `.git`. A part of a project may have them too."""
_ENDINGS = (".h", ".hh", ".hpp", ".hxx", ".cuh", ".inl", ".inc", ".cu", ".cc", ".cpp")
_NOT_ITS_OWN = re.compile(
    r"(?i)\..*|(?:3rd|third)[-_]?party|external|vendor|_?deps|node_modules|site-packages"
)
"""Other projects' headers are many, and build no layout of this one."""


class Checkout:
    def __init__(self, file: Path) -> None:
        self._file = Path(os.path.abspath(file))  # noqa: PTH100 (no `..`, and links as they stand)
        self._listed: dict[Path, list[Path]] = {}

    @cached_property
    def _around(self) -> Sequence[Path]:
        """From the file's folder out to the root; none if no root shows."""
        folders, found = self._file.parents, 0
        for depth, folder in enumerate(takewhile(Path.home().__ne__, folders), 1):
            if os.path.lexists(folder / ".git"):
                return folders[:depth]
            found = depth if any(os.path.lexists(folder / x) for x in _MARKS_OF_A_ROOT) else found
        return folders[:found]

    def folders_with(self, name: str) -> list[Path]:
        """Those that, given as -I, would lead to the header `name`."""
        steps = tuple(name.split("/"))
        # A file in `include/lib/a/` may say `#include "lib/b.h"`, with or without a root.
        own = (at.parent for at in self._file.parents if at.name == steps[0])
        usual = (folder for at in self._around for folder in (at, at / "include"))
        if found := _holding(own, name)[:1] or _holding(usual, name):
            return found
        sources = self._under(self._around[-1]) if self._around and name.endswith(_ENDINGS) else []
        count = len(steps)
        return [path.parents[count - 1] for path in sources if path.parts[-count:] == steps]

    def files_defining(self, name: str, folders: Sequence[Path]) -> list[Path]:
        return self._nearest(
            name, rf"\b(?:struct|class)\s+{name}\s*[:{{]|^using\s+{name}\s*=", folders
        )

    def files_with_type(self, member: str, folders: Sequence[Path]) -> list[Path]:
        """Those in which a struct has this member, and does not only pass on another's."""
        passed_on = rf"\s*(?:typename\s+)?\w+::{member}\b"
        return self._nearest(member, rf"\busing\s+{member}\s*=(?!{passed_on})", folders)

    def files_naming(self, kernels: Sequence[str], folders: Sequence[Path]) -> list[Path]:
        """Those that include the file, or else its one includer, and go on to name a kernel."""
        name, named = self._file.name, rf"(?s:.*)\b(?:{'|'.join(kernels)})\b"
        if found := self._nearest(name, _including(name) + named, folders):
            return found
        includers = self._nearest(name, _including(name), folders)
        if len(includers) != 1:
            return []
        return self._nearest(name := includers[0].name, _including(name) + named, folders)

    def _nearest(self, needle: str, pattern: str, folders: Sequence[Path]) -> list[Path]:
        """The files that match: beside the file, under `folders`, or else in the least distance."""
        word, signs, seen = (
            os.fsencode(needle),
            re.compile(os.fsencode(pattern), re.M),
            {self._file},
        )
        for folder in (None, *folders, *self._around):
            paths = self._under(folder) if folder else sorted(self._file.parent.glob("*"))
            fresh = [path for path in paths if path.name.endswith(_ENDINGS) and path not in seen]
            if found := [path for path in fresh if _has(path, word, signs)]:
                return found
            seen.update(fresh)
        return []

    def _under(self, top: Path) -> list[Path]:
        """None at all of a tree that is too large: a part cannot show that a file is alone."""
        if top not in self._listed:
            self._listed[top], found, count = [], list[Path](), 0
            for folder, inner, names in os.walk(top):
                inner[:] = sorted(name for name in inner if not _NOT_ITS_OWN.fullmatch(name))
                if (count := count + 1 + len(names)) > limits.CHECKOUT_FILES:
                    return []
                found += [Path(folder, name) for name in sorted(names) if name.endswith(_ENDINGS)]
            self._listed[top] = found
        return self._listed[top]


def _including(name: str) -> str:
    return rf'^#\s*include\s*["<](?:[^">\n]*/)?{re.escape(name)}[">]'


def _holding(folders: Iterable[Path], name: str) -> list[Path]:
    """Two that lead to one file count once."""
    held = (folder for folder in folders if os.path.isfile(folder / name))  # noqa: PTH113
    return list({os.path.realpath(folder / name): folder for folder in held}.values())


def _has(path: Path, word: bytes, signs: re.Pattern[bytes]) -> bool:
    with suppress(OSError):
        if path.is_file() and path.stat().st_size <= limits.CODE_CHARACTERS:
            return word in (data := path.read_bytes()) and bool(signs.search(data))
    return False
