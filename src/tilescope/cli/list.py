"""`tilescope list`: what can be opened by name."""

from __future__ import annotations

import shlex
from collections import Counter
from itertools import groupby
from typing import TYPE_CHECKING

import click

from tilescope.cli.common import Reading, json_option, reading_options, say, say_json, warn
from tilescope.errors import Error, did_you_mean, quoted
from tilescope.wording import aligned, counted

if TYPE_CHECKING:
    from tilescope.dialects.document import Document

_WIDEST = 60


@click.command()
@click.argument("words", metavar="[WORD]...", nargs=-1)
@json_option
@reading_options
def command(words: tuple[str, ...], as_json: bool, reading: Reading) -> int:
    """List known instructions, atoms, named layouts, swizzles and targets; or a file's layouts.

    A WORD is a kind (mma, copy, cutlass, swizzle, targets), a GPU, or any part of a name or
    description. With several, an entry must match them all. Given a FILE, it lists every layout
    that the file names, read or with its reason; and then the other names that may hold one.

    \b
    Examples:
      tilescope list mma gfx942 bf16
      tilescope list examples/ck_policy.hpp -D Problem::kM=64
    """
    from tilescope.dialects.document import Options

    if len(words) == 1 and _is_file(words[0]):
        from tilescope import dialects
        from tilescope.jobs.files import source_text

        refused = None if as_json or reading.name else _say_possible
        document = dialects.read(source_text(words[0]), reading.options, refused)
        return _list_file(document, reading.name, as_json)
    if reading.options != Options() or reading.name:
        raise Error("the reading options are for one FILE", hint="give a GPU or a type as a WORD")
    from tilescope.jobs.catalog import KINDS, entries, find

    query = " ".join(words)
    if not (found := find(query)):
        hint = did_you_mean(query, [*KINDS, *(entry.name for entry in entries())])
        raise Error(f"nothing matches {quoted(query)}", hint=hint or f"try {', '.join(KINDS)}")
    if as_json:
        rows = ({k: v for k, v in entry._asdict().items() if k != "tags"} for entry in found)
        say_json({"entries": list(rows)})
        return 0
    for position, (kind, group) in enumerate(groupby(found, lambda entry: entry.kind)):
        cells = [(e.name, "" if kind == "target" else e.architecture, e.description) for e in group]
        say("\n" * bool(position) + KINDS[kind])
        columns = [column for column in zip(*cells, strict=True) if any(column)]
        for line in aligned(list(zip(*columns, strict=True))):
            say(f"  {line}")
    if first := next((entry for entry in found if entry.source), None):
        flags = [word for key, value in first.options.items() for word in (f"--{key}", value)]
        say(f"\nTo open one: tilescope show {shlex.join([first.source, *flags])}")
    return 0


def _is_file(word: str) -> bool:
    """A word of the catalogue stays one, even beside a file of that name. `copy.cu` is none."""
    from tilescope.jobs.catalog import find
    from tilescope.jobs.files import is_file_name, is_spelled_as_file

    return word == "-" or (is_file_name(word) and (is_spelled_as_file(word) or not find(word)))


def _list_file(document: Document, name: str | None, as_json: bool) -> int:
    from tilescope.jobs.draw.pages import listed_names
    from tilescope.jobs.listing import entry, unread

    names = [document.resolve(name)] if name else listed_names(document)
    entries = [entry(document, each, placed=True) for each in names]
    read = [document.layouts[each.name] for each in entries if each.status == "read"]
    warn(warning for layout in read for warning in layout.warnings)
    if as_json:
        possible = {} if name else document.possible_layouts
        others = [unread(key, why, placed=True)._asdict() for key, why in possible.items()]
        rows = {each.name: each._asdict() for each in entries}
        for each in entries:  # Two layouts may have taken different values for one name.
            if each.status == "read" and (likely := document.layouts[each.name].likely):
                rows[each.name]["likely"] = {k: offer._asdict() for k, offer in likely.items()}
        say_json({"layouts": list(rows.values()), "possible_layouts": others})
        return 0
    counts = Counter(each.status for each in entries)
    shares = ", ".join(f"{status}: {count:,}" for status, count in counts.most_common())
    say(counted(len(entries), "layout") + f" ({shares})" * bool(entries))
    column = max((len(each.name) for each in entries if len(each.name) <= _WIDEST), default=0)
    for each in entries:
        say(f"  {each.name:{column}}  {each.summary}")
    if not name:
        _say_possible(document)
    return 0


def _say_possible(document: Document) -> None:
    from tilescope.jobs.listing import possible_by_cause

    if count := len(document.possible_layouts):
        heading = f"{counted(count, 'other name')} may hold a layout (--name says more of one):"
        say("\n" * bool(document.layouts) + heading)
        for names, cause in possible_by_cause(document):
            say(f"  {names}  {cause}")
