"""Values for `-D`, kept in a file."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from tilescope.errors import Error, HeaderText, Span
from tilescope.jobs.files import file_text
from tilescope.syntax.paste import cleaned
from tilescope.wording import name_and_value

_DEFINE = re.compile(r"#\s*define\s+(\w+)\s+(.+)")
_REMARK = re.compile(r"(?:^|\s)(?://|#(?!\s*define\b)).*")


def gathered(parts: Iterable[Any]) -> dict[str, Any]:
    """The values of mappings and of files together. The last for a name counts."""
    values: dict[str, Any] = {}
    for part in parts:
        if isinstance(part, os.PathLike):
            part = values_in(file_text(Path(part).expanduser()), os.fspath(part))
        if not isinstance(part, Mapping):
            raise Error("defines must map names to values, such as {'kM': 64}, or be a file's Path")
        values |= part
    return values


def values_in(content: str, file: str) -> dict[str, str]:
    """Each line is `NAME = VALUE`, `#define NAME VALUE`, or `-D` flags."""
    text, values = HeaderText(cleaned(content), file), {}
    for line in re.finditer(".+", text):
        try:
            for key, value in _pairs(_REMARK.sub("", line[0]).rstrip(" \t\\;").strip()):
                if not key.strip() or value.strip() in ("", "?"):
                    raise ValueError
                values[key.strip()] = value.strip()
        except ValueError:
            raise Error(
                "this gives no name a value",
                Span(text, *line.span()),
                "write NAME = VALUE, #define NAME VALUE, or -D NAME=VALUE",
            ) from None
    return values


def _pairs(line: str) -> Iterator[tuple[str, str]]:
    if found := _DEFINE.fullmatch(line):
        yield found[1], found[2]
    else:
        words = shlex.split(line) if line.startswith("-D") else [line]
        for word in filter(None, (word.removeprefix("-D") for word in words)):
            yield name_and_value(word)
