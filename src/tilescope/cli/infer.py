"""`tilescope infer`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from tilescope.cli.common import json_option, say, say_json, warn
from tilescope.cli.convert import DIALECTS_HELP, flags_to_read, say_written, style_option
from tilescope.errors import NotRepresentable

if TYPE_CHECKING:
    from tilescope.core.infer import Inferred
    from tilescope.core.layout import Layout
    from tilescope.dialects.document import Written

_BREAKS_SHOWN = 10


@click.command()
@click.argument("file")
@click.option("--to", metavar="DIALECT", help=DIALECTS_HELP + " [default: the first that fits]")
@click.option("--owners", is_flag=True, help="The numbers are threads, not offsets.")
@click.option("--shape", metavar="64x64", help="The table's shape, if the file is flat.")
@click.option("--target", metavar="GPU", help="The GPU whose warp size splits threads.")
@style_option
@json_option
def command(
    file: str,
    to: str | None,
    owners: bool,
    shape: str | None,
    target: str | None,
    style: str | None,
    as_json: bool,
) -> int:
    """Find the layout behind a table of offsets, or of owners such as T5:1.

    FILE is .npy, CSV, or a grid as printf, print_layout or triton-tensor-layout wrote it.
    Exit status 1: the table only nearly fits, and the entries that break it are listed.

    \b
    Example:
      tilescope infer examples/offsets.txt --to cute
    """
    from tilescope.dialects.options import checked_options

    options = checked_options(shape=shape, target=target)
    found, entries = _inferred(file, owners, options.shape)
    layout = found.layout.derived(target=options.target)
    dialect, written = _written(layout, to, style)
    breaks = [
        {"index": index, "table": entries(index), "layout": layout(*index)}
        for index in found.breaks[: None if as_json else _BREAKS_SHOWN]
    ]
    if as_json:
        text = {"dialect": dialect, "text": written.text, "read_with": flags_to_read(written)}
        say_json({"fits": not breaks, **text, "breaks": breaks})
    elif not breaks:
        say_written(written)
    else:
        say(f"No layout fits. The nearest misses {len(found.breaks)} of {layout.points} entries:")
        say_written(written)
        for entry in breaks:
            place = ", ".join(
                f"{n} {i}" for n, i in zip(layout.inputs, entry["index"], strict=True)
            )
            has, gives = (_plain(entry[side]) for side in ("table", "layout"))
            say(f"  {place}: the table has {has}, the layout gives {gives}")
        if len(found.breaks) > len(breaks):
            say(f"  and {len(found.breaks) - len(breaks):,} more; --json lists them all")
    return int(bool(breaks))


def _plain(values: Any) -> object:
    return "nothing" if values is None else values[0] if len(values) == 1 else values


def _inferred(file: str, owners: bool, shape: tuple[int, ...] | None) -> tuple[Inferred, Any]:
    """The inference, and a function from an index to what the table has there."""
    import numpy as np

    from tilescope.core.infer import infer_coordinates, infer_offsets
    from tilescope.jobs.tensor_files import Hints, content, open_tensor, reshaped, text_tensor
    from tilescope.tensors.files import owner_grids
    from tilescope.tensors.files.triton_views import read_view

    found = content(file, warn)
    held = None
    if isinstance(found, str):
        is_grid = owner_grids.names_owners(found)
        held = owner_grids.read_owners(found) if is_grid else read_view(found)
    if held is None:
        tensor = (
            text_tensor(found, None, lambda note: warn([note]))
            if isinstance(found, str)
            else open_tensor(str(found), Hints(warn=warn))
        )
        table = np.asarray(reshaped(tensor, shape) if shape else tensor)
        if not owners:
            return infer_offsets(table), lambda index: (int(table[index]),)
        warn(["the table names no registers, so each thread's are taken in row-major order"])
        held = owner_grids.owners_of_threads(table)

    def entry(index: tuple[int, ...]) -> tuple[int, ...] | None:
        element = tuple(int(axis[index]) for axis in held.coordinates)
        return element if element[0] >= 0 else None

    return infer_coordinates(*held), entry


def _written(layout: Layout, dialect: str | None, style: str | None) -> tuple[str, Written]:
    from tilescope.core.views import kind_of
    from tilescope.dialects.convert import convert

    as_triton = kind_of(layout) in ("distribution", "memory") and not style
    usual = ["triton", "cute"] if as_triton else ["cute"]
    for choice in usual if dialect is None else ():
        try:
            return choice, convert(layout, choice, style)
        except NotRepresentable:
            continue
    return dialect or "python", convert(layout, dialect or "python", style)
