"""Which texts may read headers: a file that the user named, and any text once -I is given."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from tilescope.dialects.document import FileText, Options

if TYPE_CHECKING:
    from collections.abc import Callable
    from pathlib import Path

    from tilescope.syntax.cpp.headers import Headers, Kept

IN_HEADERS = ("ck", "cute")
"""The dialects that a text is read in if only its headers have their signs."""


class KeptText(str):
    """A text that may include the headers that were kept from another, and no others."""

    kept: Kept

    def __new__(cls, text: str, kept: Kept) -> KeptText:
        made = super().__new__(cls, text)
        made.kept = kept
        return made


def folders_of(given: str, options: Options) -> tuple[Path | None, ...]:
    """Where Python's imports may be read: the text's own folder, if it has one, and those of -I."""
    return (given.path.parent if isinstance(given, FileText) else None, *options.include)


def borrow_for(
    headers: Headers, options: Options, unknown: Callable[[list[str]], list[str]] = list
) -> None:
    """Add the launch of the text's kernels, and those types of its defines that are `unknown`."""
    from tilescope.syntax.cpp.borrowing import CHOICE, borrow_launch, borrow_types

    borrow_launch(headers, options.defines.get(CHOICE))
    borrow_types(headers, unknown(_types_named(options)))


def _types_named(options: Options) -> list[str]:
    """`Traits` of `-D Config=ns::Traits<64>`."""
    texts = (value for value in options.defines.values() if isinstance(value, str))
    found = (re.match(r"\s*(?:[a-z]\w*::)*([A-Za-z]\w*)\s*(?:<|::|\{\}|$)", text) for text in texts)
    return list(dict.fromkeys(each[1] for each in found if each))


def headers_of(given: str, text: str, options: Options) -> Headers | None:
    """`text` is what was `given`, cleaned."""
    file = given.path if isinstance(given, FileText) else None
    kept = given.kept if isinstance(given, KeptText) else None
    file, folders = (kept.file, kept.folders) if kept else (file, options.include)
    if not (file or folders) or not re.search(r"#[ \t]*include\b|__has_include", text):
        return None
    from tilescope.dialects.ck.headers import config_of, umbrellas_of
    from tilescope.syntax.cpp.headers import Headers

    # `-D Problem=MyProblem` can name what only a header declares.
    names = map(str, options.defines.values())
    headers = Headers(text, file, folders, names, kept, umbrellas_of(file))
    config_of(headers)  # Now, so that it is among those that are kept.
    return headers
