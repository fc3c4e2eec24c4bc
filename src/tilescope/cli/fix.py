"""`tilescope fix`: the shared layout with the fewest wavefronts, as code to paste."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from tilescope.cli.check import access_options, access_texts, deliver
from tilescope.cli.common import Reading, json_option, output_option, reading_options
from tilescope.cli.convert import DIALECTS_HELP, style_option
from tilescope.cli.kernel_options import kernel_options
from tilescope.jobs.files import source_of

if TYPE_CHECKING:
    from tilescope.jobs.kernel.options import KernelOptions


@click.command()
@click.argument("source", required=False)
@access_options
@click.option("--keep-vectors", is_flag=True, help="Let no vector get narrower than it is now.")
@click.option("--to", metavar="DIALECT", help=f"Answer in {DIALECTS_HELP}")
@style_option
@kernel_options
@json_option
@output_option
@reading_options
def command(
    source: str | None,
    vector: int | None,
    in_bytes: bool,
    keep_vectors: bool,
    to: str | None,
    style: str | None,
    as_json: bool,
    output: str | None,
    reading: Reading,
    launch: KernelOptions,
    **given: Sequence[str],
) -> int:
    """Find the shared layout with the fewest wavefronts for all the accesses together.

    SOURCE is a kernel, as for `check`: each array that has a conflict gets a padding and an XOR,
    and Triton's buffers get a layout. No file is edited. Or it is the layout in use: with no
    access, its rows, columns and ldmatrix are served. Exit status 1 means that a conflict remains.

    \b
    Examples:
      tilescope fix examples/transpose.cu
      tilescope fix examples/transpose_sm80.ttgir --to gluon
      tilescope fix '(64,64):(64,1)' --dtype f16 --to triton
      tilescope fix --shape 32x32 --dtype f32 --store '0, tid' --load 'tid, 0' --to c
    """
    from tilescope.jobs.fix import Asked, fix

    memory = None if source is None else source_of(source)
    asked = Asked(
        memory,
        access_texts(given),
        reading.options,
        reading.name,
        vector=vector,
        in_bytes=in_bytes,
        launch=launch,
    )
    return deliver(fix(asked, to, style, keep_vectors), as_json, output)
