"""`where` and `explain` about a counted line of a kernel, which is written FILE:LINE."""

from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING

from tilescope.cli.common import Reading, say, say_json
from tilescope.jobs.files import is_file_name, source_of

if TYPE_CHECKING:
    from tilescope.jobs.kernel.lines import AskedLine
    from tilescope.jobs.kernel.options import KernelOptions

_PLACE = re.compile(r"(.+?):(\d{1,9})(?::\d{1,9})?:?")
_ABOUT_AN_ARRAY = re.compile(r"\s*(?:[A-Za-z_][\w$]*\s*\[|byte\s+[\d,]+\s+of\s)")


def line_in(
    source: str, reading: Reading, launch: KernelOptions, question: str = ""
) -> AskedLine | None:
    """None if it is a layout that is asked about."""
    place = None if os.path.lexists(source) else _PLACE.fullmatch(source)
    line = int(place[2]) if place and is_file_name(place[1]) else None
    if line is None and not (
        launch.flags or (_ABOUT_AN_ARRAY.match(question) and is_file_name(source))
    ):
        return None
    from tilescope.jobs.check import Asked
    from tilescope.jobs.kernel.lines import asked_line

    file = source_of(place[1] if place and line is not None else source)
    return asked_line(Asked(file, (), reading.options, reading.name, launch=launch), line)


def say_who_touches(line: AskedLine, question: str, as_json: bool) -> int:
    from tilescope.jobs.kernel.lines import who_touches

    found = who_touches(line, question)
    if as_json:
        say_json(found.json())
    else:
        say("\n".join(found.lines()))
    return found.status


def say_explanation(line: AskedLine, as_json: bool) -> None:
    from tilescope.jobs.check.report import assumption_lines
    from tilescope.jobs.kernel.lines import line_sections

    sections = [section for access in line.accesses for section in line_sections(access)]
    if as_json:
        say_json({"sections": [s._asdict() for s in sections], "assumptions": line.assumptions})
        return
    texts = ["\n  ".join([section.title, *section.lines]) for section in sections]
    say("\n\n".join([*texts, "\n".join(assumption_lines(line.assumptions))]).rstrip())
