"""`tilescope view`: the browser workbench, served or saved as one file."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from tilescope.cli.common import Reading, reading_options, say, warn
from tilescope.cli.main import FINE
from tilescope.errors import Error, quoted


@click.command()
@click.argument("sources", nargs=-1, metavar="[SOURCE]...")
@reading_options
@click.option("-o", "--output", metavar="FILE.html", help="Save one file that works offline.")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="By default a free one.")
@click.option("--no-browser", is_flag=True, help="Only print the URL.")
def command(
    sources: tuple[str, ...],
    reading: Reading,
    output: str | None,
    host: str,
    port: int,
    no_browser: bool,
) -> int:
    """Open the browser workbench, with a tab for each SOURCE, or else on examples.

    \b
    Examples:
      tilescope view examples/matmul_sm80.ttgir
      tilescope view 'Sw<3,3,3> o (64,64):(64,1)' --dtype f16 -o tile.html
    """
    if output and not output.lower().endswith((".html", ".htm")):
        hint = "for SVG or PNG, use `tilescope show`"
        raise Error(f"view saves HTML, but {quoted(output)} does not end in .html", hint=hint)
    tabs = [_tab(source, reading) for source in sources]
    if output:
        from tilescope.jobs.files import write_whole
        from tilescope.workbench.session import saved

        write_whole(output, saved(tabs, {}))
        return FINE
    from tilescope.api.viewer import launch

    with suppress(KeyboardInterrupt):
        viewer = launch(tabs, {}, not no_browser, host=host, port=port, keep_alive=False)
        say("Ctrl-C stops it.")
        viewer.wait()
    return FINE


def _tab(source: str, reading: Reading) -> dict[str, Any]:
    """A text that cannot be read still gets its tab, where the editor shows what is wrong."""
    from tilescope import dialects
    from tilescope.jobs.files import is_file_name, source_text
    from tilescope.jobs.kernel.choice import kernel_advice
    from tilescope.workbench.sources import option_fields

    text = source_text(source)
    if advice := kernel_advice(text, source if is_file_name(source) else ""):
        warn([f"the workbench shows only the layouts of a kernel's file: {advice}"])
    name = reading.name and dialects.read(text, reading.options).resolve(reading.name)
    return {
        "title": Path(source).name if is_file_name(source) else "",
        "source": {"text": text, "options": option_fields(reading.options), "name": name},
    }
