"""`tilescope convert`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from tilescope.cli.common import Reading, json_option, reading_options, say, say_json
from tilescope.dialects.table import WRITABLE

if TYPE_CHECKING:
    from tilescope.dialects.document import Written

DIALECTS_HELP = f"{', '.join(WRITABLE[:-1])} or {WRITABLE[-1]}."
style_option = click.option("--style", type=click.Choice(["cpp"]), help="CuTe as its C++ type.")


@click.command()
@click.argument("source")
@click.option("--to", required=True, metavar="DIALECT", help=DIALECTS_HELP)
@style_option
@json_option
@reading_options
def command(source: str, to: str, style: str | None, as_json: bool, reading: Reading) -> None:
    """Write a layout in another dialect. The text is read back and proved equal first.

    \b
    Example:
      tilescope convert 'Sw<3,3,3> o (64,64):(64,1)' --to triton
    """
    from tilescope.dialects.convert import convert

    written = convert(reading.layout(source), to, style)
    if as_json:
        say_json({"dialect": to, "text": written.text, "read_with": flags_to_read(written)})
    else:
        say_written(written)


def say_written(written: Written) -> None:
    say(written.text.rstrip("\n"))
    if flags := flags_to_read(written):
        click.echo(f"note: this holds for {' '.join(flags)}", err=True)


def flags_to_read(written: Written) -> list[str]:
    """The reading options without which the text does not say the whole layout."""
    from tilescope.core.axes import shape_text
    from tilescope.errors import printable

    options, flags = written.options, []
    for flag, sizes in (("--shape", options.shape), ("--tile", options.tile)):
        flags += [flag, shape_text(sizes)] if sizes else []
    for name, size in options.ranges.items():
        flags += ["--range", printable(f"{name}={size}")]
    for flag, value in (("--dtype", options.dtype), ("--target", options.target)):
        flags += [flag, str(value)] if value else []
    return flags
