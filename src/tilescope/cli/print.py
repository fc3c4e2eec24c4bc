"""`tilescope print`."""

from __future__ import annotations

import shutil
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click
from click.core import ParameterSource

from tilescope.cli.common import Reading, output_option, reading_options, say, wants_color, warn
from tilescope.errors import Error, printable

if TYPE_CHECKING:
    from tilescope.jobs.tensor_files import Hints
    from tilescope.tensors.tensor import Tensor

_NOT_FOR_PICTURES = {
    "select": ("--select", "shows the whole tensor"),
    "precision": ("--precision", "writes as many digits as fit a cell"),
    "as_hex": ("--hex", "shows values and not their bits"),
}

layout_option = click.option(
    "--layout", metavar="SOURCE", help="Who holds each element, or how a raw dump is stored."
)


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option("--select", metavar="FILTER", help="'[:, 3, 1:4]', or '.,3,1-3' (inclusive).")
@click.option("--precision", type=int, default=3, show_default=True, help="Decimals of a float.")
@click.option("--hex", "as_hex", is_flag=True, help="Show each element's bits.")
@click.option("--mark/--no-mark", default=None, help="Mark cells that differ. [default: in colour]")
@click.option("--full", is_flag=True, help="Elide nothing, even on a terminal.")
@layout_option
@output_option
@reading_options
def command(
    files: tuple[str, ...],
    select: str | None,
    precision: int,
    as_hex: bool,
    mark: bool | None,
    full: bool,
    layout: str | None,
    output: str | None,
    reading: Reading,
) -> None:
    """Print tensors as labelled tables. Several files are zipped, as a/b.

    A FILE is .npy, .npz or .safetensors (FILE:KEY picks a tensor), CSV, a grid of numbers, or raw
    binary with --dtype and --shape or --layout.

    \b
    Example:
      tilescope print examples/got.csv examples/want.csv --select '[:4, 8:12]' --mark
    """
    from tilescope.jobs.tensor_files import open_tensor, open_tensors, through
    from tilescope.tensors.tables import format_tables

    hints = file_hints(reading, layout)
    if len(files) == 1:
        groups = {key: [load()] for key, load in open_tensors(files[0], hints).items()}
    else:
        groups = {"": [open_tensor(file, hints) for file in files]}
    if memory := hints.memory:
        for tensors in groups.values():
            tensors[:] = [t if _is_read_through(t, hints) else through(t, memory) for t in tensors]
    if output:
        _save(groups, files, hints, bool(mark), output)
        return
    screen = shutil.get_terminal_size()
    fitted = sys.stdout.isatty() and not full
    width, height = (screen.columns, max(screen.lines, 24)) if fitted else (None, None)
    for i, (key, tensors) in enumerate(groups.items()):
        text = format_tables(
            tensors, select, precision=precision, hex=as_hex, color=wants_color(),
            mark=wants_color() if mark is None else mark, width=width, height=height,
        )  # fmt: skip
        if len(groups) > 1:
            say(("\n" if i else "") + f"{printable(key)}:")
        say(text.removesuffix("\n"), styled=True)


def _is_read_through(tensor: Tensor, hints: Hints) -> bool:
    from tilescope.core.views import storage

    return hints.memory is not None and tensor.layout == storage(hints.memory)


def file_hints(reading: Reading, layout: str | None, shape: tuple[int, ...] | None = None) -> Hints:
    """`shape` is the one to give a layout that has none, if --shape does not."""
    from tilescope.errors import Missing
    from tilescope.jobs.tensor_files import Hints

    options, read = reading.options, None
    if layout is not None:
        try:  # --shape is the tensor's, which may be larger than a tile that the text states.
            read = reading.layout(layout, shape=None)
        except Missing:
            read = reading.layout(layout, shape=options.shape or shape)
    return Hints(options.dtype, options.shape, read, warn)


def _save(
    groups: dict[str, list[Tensor]], files: Sequence[str], hints: Hints, mark: bool, output: str
) -> None:
    from tilescope.api.pictures import draw
    from tilescope.cli.show import present
    from tilescope.jobs.diff import tensor_scenes

    source = click.get_current_context().get_parameter_source
    for name, (flag, why) in _NOT_FOR_PICTURES.items():
        if source(name) is not ParameterSource.DEFAULT:
            raise Error(f"a picture {why}, so {flag} cannot go with -o")
    if mark and len(files) == 1:
        raise Error("--mark shows where files differ, so it needs two or more")
    scenes = [
        scene
        for key, tensors in groups.items()
        for scene in tensor_scenes(tensors, [key] if key else files, hints.layout, mark)
    ]
    present(draw(*scenes), output)
