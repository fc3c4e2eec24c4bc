"""What all commands share: the reading options, sources, and safe printing."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import click

from tilescope.cli.streams import answering, remark
from tilescope.errors import Error, likely_in, likely_notes, printable, quoted
from tilescope.wording import name_and_value

if TYPE_CHECKING:
    from tilescope.core.layout import Layout
    from tilescope.dialects.document import Document, Options

Command = Callable[..., int | None]

json_option = click.option("--json", "as_json", is_flag=True, help="Answer as JSON.")
output_option = click.option(
    "-o", "--output", type=click.Path(), metavar="FILE", help="Save as .svg, .png or .html."
)


_READING_OPTIONS = (
    click.option("--name", help="Pick one layout of a document: an alias, a type, a variable."),
    click.option("--shape", metavar="64x64", help="The tensor's shape, for text that has none."),
    click.option("--dtype", metavar="f16", help="The element type."),
    click.option("--tile", metavar="16x16", help="Read CuTe text as (thread, value) on this tile."),
    click.option(
        "-D", "--define", multiple=True, metavar="NAME=VALUE", help="A free name, or @FILE of them."
    ),
    click.option("--likely", is_flag=True, help="Take likely values for names that have none."),
    click.option("-I", "--include", multiple=True, metavar="DIR", help="Where headers are."),
    click.option(
        "--range", "range_", multiple=True, metavar="NAME=SIZE", help="A variable's size."
    ),
    click.option(
        "--swizzle", type=click.Choice(["elements", "bytes"]), help="What a CuTe swizzle acts on."
    ),
    click.option("--target", metavar="GPU", help="sm_80, h100, gfx942, mi300, ..."),
    click.option("--dialect", help="Name the dialect instead of detecting it."),
)


@dataclass(frozen=True)
class Reading:
    """The reading options of one command line, ready to apply to its sources."""

    options: Options
    name: str | None

    def document(self, source: str, **overrides: Any) -> Document:
        from tilescope import dialects
        from tilescope.jobs.files import source_text

        return dialects.read(source_text(source), replace(self.options, **overrides))

    def layout(self, source: str, **overrides: Any) -> Layout:
        """The layout that --name picks, or the main one."""
        return self.picked(self.document(source, **overrides), self.name)

    @staticmethod
    def picked(document: Document, name: str | None) -> Layout:
        """One layout of a document. Its warnings go to standard error."""
        layout = document.pick(name)
        warn(layout.warnings)
        return layout


def assignments(pairs: Iterable[str], flag: str) -> dict[str, str]:
    values: dict[str, list[str]] = {}
    for pair in pairs:
        name, value = name_and_value(pair)
        if not (name and value):
            raise Error(f"{flag} takes NAME=VALUE, not {quoted(pair)}")
        values.setdefault(name, []).append(value)
    return {name: last_of(given, f"{flag} {name}") for name, given in values.items()}


def _defines(given: Sequence[str]) -> dict[str, str]:
    """Those of each `@FILE`, under those on the command line."""
    flags = assignments((word for word in given if not word.startswith("@")), "-D")
    if files := [word[1:] for word in given if word.startswith("@")]:
        from pathlib import Path

        from tilescope.jobs.value_files import gathered

        return gathered([*map(Path, files), flags])
    return flags


def last_of(values: Sequence[str], what: str) -> str:
    """The value that counts, with a warning if another is dropped."""
    if len(set(values)) > 1:
        warn([f"{what} is given {len(values)} times; the last, {quoted(values[-1])}, is used"])
    return values[-1]


def reading_options(command: Command) -> Command:
    """Give a command the reading options, as its one argument `reading`."""

    @functools.wraps(command)
    def with_reading(
        *, name: str | None, define: list[str], range_: list[str], **arguments: Any
    ) -> int | None:
        from tilescope.core.dtypes import other_meaning
        from tilescope.dialects.options import PLAIN_OPTIONS, checked_options

        plain = {key: arguments.pop(key) for key in PLAIN_OPTIONS}
        options = checked_options(
            defines=_defines(define),
            ranges=assignments(range_, "--range"),
            include=arguments.pop("include"),
            **plain,
        )
        warn(filter(None, [other_meaning(plain["dtype"])]))
        return command(reading=Reading(options, name), **arguments)

    decorated: Command = with_reading
    for option in reversed(_READING_OPTIONS):
        decorated = option(decorated)
    return decorated


def wants_color() -> bool:
    if os.environ.get("NO_COLOR"):
        return False
    is_terminal = sys.stdout.isatty() and os.environ.get("TERM") != "dumb"
    return is_terminal or bool(os.environ.get("FORCE_COLOR"))


def wants_unicode() -> bool:
    return "utf" in (sys.stdout.encoding or "").lower()


def say(text: str, *, styled: bool = False) -> None:
    """Print a line. `styled` text has our own colour codes, around names already made printable."""
    encoding = sys.stdout.encoding or "utf-8"
    line = text if styled else printable(text)
    with answering():
        sys.stdout.write(line.encode(encoding, "replace").decode(encoding) + "\n")


def say_json(answer: Mapping[str, Any]) -> None:
    import json

    if likely := likely_in(_likely_told()):
        answer = {**answer, "likely": {name: offer._asdict() for name, offer in likely.items()}}
    say(json.dumps(answer, indent=2))


def _likely_told() -> list[str]:
    """The notes about likely values that this command has warned of."""
    context = click.get_current_context(silent=True)
    told: list[str] = context.meta.setdefault(__name__, []) if context else []
    return told


def warn(messages: Iterable[str]) -> None:
    """One that another only goes on from, as a growing list does, is left out."""
    unique = list(dict.fromkeys(messages))
    if likely := likely_notes(unique):
        from tilescope.dialects.taking import told_in_full

        _likely_told().extend(likely)
        unique = [message for message in unique if message not in likely] + told_in_full(likely)
    ordered = sorted(unique, key=lambda message: message.rstrip("."))
    shorter = {a for a, b in pairwise(ordered) if b.startswith(f"{a.rstrip('.')}; ")}
    for message in (message for message in unique if message not in shorter):
        remark(printable(f"warning: {message}"))


@contextmanager
def progress(label: str, steps: int, worth_it: int = 2) -> Iterator[Callable[[int], None]]:
    """A bar on a terminal's standard error, from `worth_it` steps on. Call it with steps done."""
    hidden = steps < worth_it or not sys.stderr.isatty()
    bar: Any = click.progressbar(length=steps, label=label, file=sys.stderr, hidden=hidden)
    with bar:
        yield bar.update
