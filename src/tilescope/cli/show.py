"""`tilescope show`: draw a layout, or list a file's layouts and draw the main ones."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tilescope.cli.common import (
    Reading,
    assignments,
    output_option,
    reading_options,
    say,
    wants_color,
    wants_unicode,
    warn,
)
from tilescope.errors import Missing

if TYPE_CHECKING:
    from tilescope.api.pictures import Picture
    from tilescope.dialects.document import Document
    from tilescope.render.scene import Scene

_PIPED = (80, 72)
_MOST_LISTED = 40


def terminal_size() -> tuple[int, int]:
    """Columns and lines. Piped text gets a fixed size, unless COLUMNS and LINES say otherwise."""
    try:
        own = tuple(os.get_terminal_size(sys.stdout.fileno()))
    except (OSError, ValueError):
        own = _PIPED
    given = (os.environ.get(name, "") for name in ("COLUMNS", "LINES"))
    width, height = (
        (int(text) if text.isdecimal() and len(text) < 5 else 0) or size or fallback
        for text, size, fallback in zip(given, own, _PIPED, strict=True)
    )
    return width, height


def present(picture: Picture, output: str | None) -> None:
    """Save the picture if there is an `output`, and otherwise print it to fit the terminal."""
    if output:
        picture.save(output)
        return
    width, height = terminal_size()
    depth = True if os.environ.get("COLORTERM") in ("truecolor", "24bit") else 256
    color = depth if wants_color() else False
    say(picture.text(width=width, height=height, color=color, unicode=wants_unicode()), styled=True)


@click.command()
@click.argument("source")
@reading_options
@output_option
@click.option("--highlight", multiple=True, metavar="CELLS", help="Mark 17,42 or 0:8,: or lane=5.")
@click.option("--window", "--slice", metavar="CELLS", help="Show only 0:16,32:64 or dim0=3.")
@click.option("--spaces", is_flag=True, help="Also draw the input space, and all along a chain.")
@click.option("--color", multiple=True, metavar="AXIS=H", help="Give an axis to H, S, L or none.")
@click.option("--color-range", multiple=True, metavar="H=0:0.8", help="The ends of a channel.")
@click.option(
    "--palette", type=click.Choice(["soft", "hsv", "safe"]), help="safe suits colour-blind readers."
)
@click.option("--title", help="The picture's title.")
def command(
    source: str, reading: Reading, output: str | None, title: str | None, **flags: Any
) -> int:
    """Draw a layout. For a whole file, list its layouts and draw the main ones.

    \b
    Examples:
      tilescope show examples/matmul_sm80.ttgir --name '#mma' --highlight lane=5
      tilescope show 'Sw<3,3,3> o (16,64):(64,1)' -o tile.svg
    """
    from tilescope.api.pictures import Picture
    from tilescope.jobs.draw.pages import document_page, titled
    from tilescope.jobs.draw.style import Style
    from tilescope.jobs.files import is_file_name

    axes = assignments(flags.pop("color"), "--color")
    ranges = assignments(flags.pop("color_range"), "--color-range")
    style = Style(title, color_axes=axes, color_ranges=ranges, **flags)
    document = reading.document(source)
    several = reading.name is None and len(document.layouts) > 1
    try:
        page = document_page(document, reading.name, style)
    except Missing:
        if several:  # A header's functions, of which one may need fewer values.
            say("\n".join(_listing(document, (), terminal_size()[0])))
            sys.stdout.flush()
        raise
    if not title and not reading.name and source != "-":
        page = titled(page, document, Path(source).name if is_file_name(source) else source)
    warn(warning for scene in page.scenes if scene.layout for warning in scene.layout.warnings)
    if several and not page.matmul:
        say("\n".join(_listing(document, page.scenes, terminal_size()[0])) + "\n" * (not output))
    present(Picture(page), output)
    return 0


def _listing(document: Document, scenes: Sequence[Scene], width: int) -> list[str]:
    """A line for each layout, the drawn ones first: its name, and what it is if there is room."""
    from tilescope.jobs.draw.layouts import other_side
    from tilescope.jobs.draw.pages import listed_names
    from tilescope.jobs.listing import entry

    drawn = [scene.layout for scene in scenes]
    names = listed_names(document)
    shown = names[:_MOST_LISTED]
    column = max(len(name) for name in shown if len(name) <= width // 2 or name is shown[0])
    legend = "* is drawn; " if scenes else ""
    lines = [f"{len(names):,} layouts ({legend}pick one with --name):"]
    is_cut = len(shown) < len(names)
    for name in shown:
        found = entry(document, name)
        layout = document.layouts[name] if found.status == "read" else None
        mark = " *"[layout is not None and any(layout is d for d in drawn)]
        details = [found.summary, other_side(layout) if layout else found.status]
        fuller = [f"{mark} {name:{column}}  {detail}" for detail in details]
        lines.append(next((line for line in fuller if len(line) <= width), f"{mark} {name}"))
        is_cut |= not layout and lines[-1] != fuller[0]
    if len(shown) < len(names):
        lines.append(f"  and {len(names) - len(shown):,} more")
    if is_cut:
        lines.append("`tilescope list FILE` has them all, with every reason")
    return [line if len(line) <= width else line[: width - 3] + "..." for line in lines]
