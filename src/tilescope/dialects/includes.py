"""Which texts may read headers: a file that the user named, and any text once -I is given."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from tilescope.dialects.document import FileText, Options

if TYPE_CHECKING:
    from pathlib import Path

    from tilescope.syntax.cpp.headers import Headers

IN_HEADERS = ("ck", "cute")
"""The dialects that a text is read in if only its headers have their signs."""


def folders_of(given: str, options: Options) -> tuple[Path | None, ...]:
    """Where Python's imports may be read: the text's own folder, if it has one, and those of -I."""
    return (given.path.parent if isinstance(given, FileText) else None, *options.include)


def headers_of(given: str, text: str, options: Options) -> Headers | None:
    """`text` is what was `given`, cleaned."""
    file = given.path if isinstance(given, FileText) else None
    if not (file or options.include) or not re.search(r"#[ \t]*include\b|__has_include", text):
        return None
    from tilescope.syntax.cpp.headers import Headers

    # `-D Problem=MyProblem` can name what only a header declares.
    return Headers(text, file, options.include, map(str, options.defines.values()))
