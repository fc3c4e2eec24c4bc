"""`tilescope view`: the browser workbench, served or saved as one file."""

from __future__ import annotations

import re
import secrets
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import click

from tilescope.cli.common import Reading, reading_options, say, warn
from tilescope.cli.kernel_options import kernel_options
from tilescope.cli.main import FINE
from tilescope.errors import Error, quoted

if TYPE_CHECKING:
    from tilescope.jobs.kernel.options import KernelOptions


@click.command()
@click.argument("sources", nargs=-1, metavar="[SOURCE]...")
@kernel_options
@reading_options
@click.option("-o", "--output", metavar="FILE.html", help="Save one file that works offline.")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="By default a free one.")
@click.option("--no-browser", is_flag=True, help="Only print the URL.")
def command(
    sources: tuple[str, ...],
    reading: Reading,
    launch: KernelOptions,
    output: str | None,
    host: str,
    port: int,
    no_browser: bool,
) -> int:
    """Open the browser workbench, with a tab for each SOURCE, or else on examples.

    A kernel is shown with each line's cost, and is checked again whenever its file is saved.

    \b
    Examples:
      tilescope view examples/transpose.cu
      tilescope view examples/matmul_sm80.ttgir
      tilescope view 'Sw<3,3,3> o (64,64):(64,1)' --dtype f16 -o tile.html
    """
    if output and not output.lower().endswith((".html", ".htm")):
        hint = "for SVG or PNG, use `tilescope show`"
        raise Error(f"view saves HTML, but {quoted(output)} does not end in .html", hint=hint)
    if launch.flags and not sources:
        raise Error(f"{launch.flags[0]} is for a kernel, and none is given")
    given: dict[str, Any] = {}
    tabs = [_tab(source, reading, launch, given) for source in sources]
    if output:
        from tilescope.jobs.files import write_whole
        from tilescope.workbench.session import saved

        write_whole(output, saved(tabs, given))
        return FINE
    from tilescope.api.viewer import launch as serve

    with suppress(KeyboardInterrupt):
        viewer = serve(tabs, given, not no_browser, host=host, port=port, keep_alive=False)
        say("Ctrl-C stops it.")
        viewer.wait()
    return FINE


def _tab(
    argument: str, reading: Reading, launch: KernelOptions, given: dict[str, Any]
) -> dict[str, Any]:
    """A text that cannot be read still gets its tab, which shows what is wrong."""
    from tilescope import dialects
    from tilescope.dialects.includes import borrow_for, headers_of
    from tilescope.jobs.check import Asked
    from tilescope.jobs.files import source_of
    from tilescope.jobs.kernel.choice import (
        declares_layouts,
        is_whole_kernel,
        kernel_advice,
        kernel_input,
    )
    from tilescope.kernels.inputs.kinds import kind_of
    from tilescope.workbench.session import kernel_tab
    from tilescope.workbench.sources import option_fields

    asked = Asked(source_of(argument), (), reading.options, reading.name, launch=launch)
    name = str(asked.path or "")
    # Triton source is never compiled, so all that it can show is its Gluon layouts.
    if is_whole_kernel(asked) and kind_of(kernel_input(asked), name) != "triton source":
        from tilescope.workbench.kernel.watching import WatchedKernel

        kernel = WatchedKernel(asked)
        # Its layouts need no compiler, nor the headers and flags of its build.
        if launch.flags or not declares_layouts(asked) or not (error := kernel.latest().error):
            return kernel_tab(kernel, given)
        warn([f"the kernel was not checked: {str(error).splitlines()[0]}"])
    text = asked.content
    if advice := kernel_advice(text, name):
        warn([f"only the layouts of this file are shown: {advice}"])
    picked = reading.name and dialects.read(text, reading.options).resolve(reading.name)
    source = {"text": text, "options": option_fields(reading.options), "name": picked}
    has_neighbours = asked.path and re.search(r'#[ \t]*include[ \t]*(?:"|<\w+/)|\bimport ', text)
    if reading.options.include or has_neighbours:
        # No request may read another file, so this is read now. An edit keeps only C++ headers.
        if headers := headers_of(text, text, reading.options):
            borrow_for(headers, reading.options)
            key = secrets.token_hex(6)
            given[key], source["headers"] = headers.kept, key
        with suppress(Error):
            key = secrets.token_hex(6)
            document = asked.document or dialects.read(text, reading.options)
            given[key], source["given"] = document, key
    return {"title": asked.path.name if asked.path else "", "source": source}
