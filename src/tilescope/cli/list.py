"""`tilescope list`: what can be opened by name."""

import shlex
from itertools import groupby

import click

from tilescope.cli.common import json_option, say, say_json
from tilescope.errors import Error, did_you_mean, quoted
from tilescope.wording import aligned


@click.command()
@click.argument("words", metavar="[WORD]...", nargs=-1)
@json_option
def command(words: tuple[str, ...], as_json: bool) -> int:
    """List known instructions, atoms, named layouts, swizzles and targets.

    A WORD is a kind (mma, copy, cutlass, swizzle, targets), a GPU, or any part of a name or
    description. With several, an entry must match them all.

    \b
    Example:
      tilescope list mma gfx942 bf16
    """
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
