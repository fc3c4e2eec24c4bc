"""A compiler's log, as errors with places.

>>> errors_in('k.cu(2): error: identifier "oops" is undefined')
[CompilerError(message='identifier "oops" is undefined', frames=[SourceLine(file='k.cu', line=2)])]
"""

import re
from typing import NamedTuple

from tilescope.kernels.compiled import SourceLine

_MESSAGE = re.compile(
    r"(?P<file>\S.*?)(?:\((?P<edg>\d+)\)|:(?P<line>\d+)(?::\d+)?): "
    r"(?:catastrophic |fatal )?(?P<level>[Ee]rror|warning|note)(?: #[\w-]+)?: (?P<message>.*)"
)
_INSTANTIATED = re.compile(r"\s+(?:detected|inst|impl|proc).* at line (\d+)(?: of (.+?))?\s*$")
_MISSING = re.compile(
    r"""open source file "([^"]+)"|^'([^']+)' file not found|^(\S+): No such file"""
)


class CompilerError(NamedTuple):
    message: str
    frames: list[SourceLine]
    """Where it is, and then what instantiated that."""

    @property
    def missing_header(self) -> str | None:
        found = _MISSING.search(self.message)
        return found[found.lastindex or 0] if found else None


def errors_in(log: str) -> list[CompilerError]:
    errors: list[CompilerError] = []
    frames: list[SourceLine] = []
    for line in log.split("\n"):
        if found := _MESSAGE.match(line):
            place = SourceLine(found["file"], int(found["edg"] or found["line"]))
            if found["level"] != "note":
                frames = [place]
                if found["level"] != "warning":
                    errors.append(CompilerError(found["message"].strip(), frames))
            elif "requested here" in line or "called by" in line:
                frames.append(place)
        elif frames and (found := _INSTANTIATED.match(line)):
            frames.append(SourceLine(found[2] or frames[0].file, int(found[1])))
    return errors


def complaint_in(log: str) -> str:
    """The line that says most, of a log whose errors have no places."""
    lines = [line.strip() for line in log.split("\n") if line.strip()] or ["it gave no reason"]
    line = next((line for line in lines if re.search(r"(?i)\b(error|fatal)\b", line)), lines[-1])
    return re.sub(r"(?i)^.*?\b(?:error|fatal)\s*:\s*", "", line[:400])
