"""`tilescope equal`."""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from tilescope.cli.common import (
    Reading,
    json_option,
    output_option,
    reading_options,
    say,
    say_json,
    warn,
)
from tilescope.errors import quoted

if TYPE_CHECKING:
    from tilescope.core.layout import Layout
    from tilescope.dialects.document import Options
    from tilescope.dialects.pairs import LayoutReader

_STATUS = {"proved": 0, "refuted": 1, "unknown": 3}


@click.command()
@click.argument("a")
@click.argument("b")
@click.option("--name-b", help="The layout of B to pick, where it differs from --name.")
@output_option
@json_option
@reading_options
def command(
    a: str, b: str, name_b: str | None, output: str | None, as_json: bool, reading: Reading
) -> int:
    """Prove two layouts equal, in any two dialects, or show where they differ.

    A text with no shape takes the other's. Exit status: 0 equal, 1 not equal, 3 cannot tell.

    \b
    Example:
      tilescope equal 'Sw<3,3,3> o (64,64):(64,1)' \\
        '#ttg.swizzled_shared<{vec = 8, perPhase = 1, maxPhase = 8, order = [1, 0]}>'
    """
    from tilescope.core.compare import shared_view
    from tilescope.core.views import tensor_shape
    from tilescope.dialects.pairs import read_pair
    from tilescope.jobs.equal import compared, verdict_lines

    lacking: set[str] = set()
    first, second = read_pair(
        _reader("A", a, reading.name, False, lacking),
        _reader("B", b, name_b or reading.name, bool(name_b), lacking),
        reading.options,
    )
    if len(lacking) == 2 - bool(name_b):
        warn([f"--name is not used: no layout here is called {quoted(reading.name or '')}"])
    warn([*first.warnings, *second.warnings])
    verdict, views = compared(first, second), shared_view(first, second)
    shapes = [tensor_shape(view) for view in views]
    if as_json:
        say_json({**asdict(verdict), "shapes": shapes, "axes": list(views[0].inputs)})
    else:
        say("\n".join(verdict_lines(verdict, views)))
    if output or (verdict.witness is not None and not as_json):
        from tilescope.api.pictures import draw
        from tilescope.cli.show import present
        from tilescope.jobs.draw.values import difference_scene

        title = "Where the two layouts differ"
        if not output:
            say("")
        present(draw(difference_scene(*views, title=title, witness=verdict.witness)), output)
    return _STATUS[verdict.status]


def _reader(
    side: str, source: str, name: str | None, insists: bool, lacking: set[str]
) -> LayoutReader:
    """The name applies to a text that holds several layouts, so one flag serves both sides.

    A side with one layout of another name is added to `lacking`.
    """
    from tilescope import dialects
    from tilescope.jobs.files import source_text

    text = source_text(source)

    def read(options: Options) -> Layout:
        document = dialects.read(text, options)
        if name and not insists and len(document.layouts) == 1 and not document.holds(name):
            lacking.add(side)
            return document.pick()
        return document.pick(name)

    return read
