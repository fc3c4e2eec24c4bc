"""The flags that say how a kernel is launched, and the display while it compiles."""

import functools
import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import click

from tilescope.cli.common import Command, assignments, progress
from tilescope.errors import printable

_OPTIONS = (
    click.option("--kernel", metavar="NAME", help="One kernel of a file, such as 'gemm<128, 8>'."),
    click.option("--block", metavar="32,8", help="The threads of a block."),
    click.option("--grid", metavar="64,64", help="The blocks. Counts are for the first."),
    click.option(
        "--arg", multiple=True, metavar="NAME=VALUE", help="A scalar, by name or position."
    ),
    click.option("--shared-bytes", metavar="N", help="Dynamic shared memory."),
)


def kernel_options(command: Command) -> Command:
    """Give a command these flags, as its one argument `launch`."""

    @functools.wraps(command)
    def with_launch(*, arg: Sequence[str], **arguments: Any) -> int | None:
        from tilescope.jobs.kernel.options import checked_kernel_options

        plain = ("kernel", "block", "grid", "shared_bytes")
        given = {key: arguments.pop(key) for key in plain}
        given["include"] = arguments["include"]  # A reading option, which kernels share.
        launch = checked_kernel_options(args=assignments(arg, "--arg"), **given)
        return command(launch=replace(launch, doing=_doing, progress=progress), **arguments)

    decorated: Command = with_launch
    for option in reversed(_OPTIONS):
        decorated = option(decorated)
    return decorated


def _doing(step: str) -> None:
    """Show a slow step on a terminal, in place of the one before. An empty one clears the line."""
    if sys.stderr.isatty():
        click.echo(f"\r\x1b[K{printable(step)[:76]}{'...' * bool(step)}", err=True, nl=False)
