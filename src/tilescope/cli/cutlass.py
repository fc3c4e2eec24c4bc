"""`tilescope cutlass`: the flags and output of CUTLASS's `03_visualize_layout`."""

from __future__ import annotations

import re
import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from tilescope.cli.common import Reading, json_option, reading_options, say, say_json, warn
from tilescope.errors import Error, printable, quoted

if TYPE_CHECKING:
    from tilescope.core.layout import Layout
    from tilescope.dialects.cutlass.classes import Named
    from tilescope.render.listing import Memory

_ORIGINAL_FLAGS = ("--extent", "--stride", "--output-shape", "--vectorize")
_HELP_FLAGS = ("--help", "-h", "--h")
_DEFAULT_EXTENT, _DEFAULT_OUTPUT_SHAPE = (32, 8), (16, 8)
_LONGEST_DELIMITER = 64


class _OriginalRules(click.Command):
    """Refuse what the original refuses, so that a command line means the same to both."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if args and args[0].startswith("--") and args[0] not in _HELP_FLAGS:
            raise Error("the layout must come first", hint="tilescope cutlass NAME --extent=8,8")
        for flag in _ORIGINAL_FLAGS:
            if flag in args:
                raise Error(f"{flag} needs its value after an equals sign: {flag}=...")
        return super().parse_args(ctx, args)


@click.command(
    cls=_OriginalRules,
    add_help_option=False,
    context_settings={"ignore_unknown_options": True, "allow_extra_args": True},
)
@click.argument("source", metavar="NAME", required=False)
@click.option("--extent", multiple=True, metavar="A,B", help="The tensor's shape. [32,8]")
@click.option("--stride", multiple=True, metavar="N", help="Its stride. [packed]")
@click.option(
    "--output-shape", multiple=True, metavar="W,H", help="Cells a line, lines a paragraph. [16,8]"
)
@click.option("--vectorize", default="1", metavar="N", help="Cells a group. [1]")
@click.option("--delimiter", default="|", help="What stands between groups. [|]")
@click.option("--verify", is_flag=True, help="Report overlaps, holes and the widest vector.")
@json_option
@reading_options
@click.option(*_HELP_FLAGS, "helps", is_flag=True, help="Show this, or the ranks of NAME.")
def command(source: str | None, reading: Reading, helps: bool, **flags: Any) -> int:
    """List memory cell by cell, each with the coordinate that is stored there.

    NAME is a CUTLASS layout class (see `tilescope list cutlass`), or a memory layout in any
    dialect. A group of three or more consecutive cells is shown as one range. As in
    CUTLASS's own tool, the first four options take their values after an equals sign.

    \b
    Example:
      tilescope cutlass 'TensorOpMultiplicand<16,64>' --extent=64,8 --vectorize=8 --output-shape=64
    """
    context = click.get_current_context()
    if source is None:
        say(context.get_help())
        return 0
    warn(f"{quoted(word)} is ignored" for word in context.args)
    extent, stride = (_numbers(flags[name], name) for name in ("extent", "stride"))
    if helps:
        say(_ranks(source, reading, extent))
        return 0
    vector, line, paragraph = _arrangement(flags["vectorize"], flags["output_shape"])
    delimiter = flags["delimiter"].replace("\\t", "\t")
    if len(delimiter) > _LONGEST_DELIMITER or printable(delimiter) != delimiter.replace("\t", " "):
        raise Error(f"a delimiter is at most {_LONGEST_DELIMITER} printable characters")
    memory = _memory(source, reading, extent, stride, vector)
    if flags["verify"] or flags["as_json"]:
        return _verify(memory, vector, flags["as_json"])
    if len(memory.cells) % vector:
        raise Error(f"--vectorize={vector} must divide the capacity, {len(memory.cells)} elements")
    if memory.overlaps:
        warn([f"{_overlap(memory)}; only the last is shown"])

    from tilescope.render.listing import listing

    sys.stdout.flush()
    for text in listing(memory, vector=vector, line=line, paragraph=paragraph, delimiter=delimiter):
        sys.stdout.buffer.write(text)
    return 0


def _numbers(lists: Sequence[str], flag: str) -> list[int]:
    """As in the original, a repeated flag appends, `2,,3` is 2,3 and `2,` is 2,2."""
    numbers: list[int] = []
    for listed in lists:
        items = [item for item in listed.split(",") if item.strip()]
        if not items or not all(re.fullmatch(r"\s*[-+]?[0-9]{1,18}\s*", item) for item in items):
            raise Error(f"--{flag} takes integers with commas between, not {quoted(listed)}")
        numbers += map(int, items + items[-1:] if listed.rstrip().endswith(",") else items)
    return numbers


def _arrangement(vectorize: str, output_shape: Sequence[str]) -> tuple[int, int, int]:
    """Cells a group, cells a line and lines a paragraph."""
    shape = _numbers(output_shape, "output-shape")
    line, paragraph = [*shape, *_DEFAULT_OUTPUT_SHAPE[len(shape) :]][:2]
    vector = _numbers([vectorize], "vectorize")[0]
    if vector < 1 or not line:
        raise Error("--vectorize and the first value of --output-shape must be at least 1")
    if line % vector:
        raise Error(
            f"--vectorize={vector} must divide the {line} cells of a line",
            hint=f"try --output-shape={vector * 4},{paragraph}",
        )
    return vector, abs(line), paragraph


def _named(text: str, reading: Reading) -> tuple[Named, Sequence[int] | None] | None:
    """The CUTLASS class that `text` names, unless it is in another dialect."""
    from tilescope import dialects
    from tilescope.syntax.paste import cleaned

    text = cleaned(text)
    dialect = reading.options.dialect or dialects.detect(text)
    if dialect == "cutlass" or (dialect is None and re.fullmatch(r"\s*\w+\s*(<[^<>]*>\s*)?", text)):
        from tilescope.dialects.cutlass.read import named

        return named(text, reading.options, reading.name)
    return None


def _stored(text: str, reading: Reading, extent: Sequence[int]) -> Layout:
    from tilescope import dialects
    from tilescope.core.views import storage
    from tilescope.dialects.options import sizes_from

    shape = sizes_from(extent, "extent") if extent else reading.options.shape
    layout = dialects.read(text, replace(reading.options, shape=shape)).pick(reading.name)
    warn(layout.warnings)
    return storage(layout)


def _ranks(source: str, reading: Reading, extent: Sequence[int]) -> str:
    from tilescope.jobs.files import source_text

    text = source_text(source)
    found = _named(text, reading)
    ranks = found[0].ranks if found else (len(_stored(text, reading, extent).in_axes), 0)
    return "TensorCoord rank {}, Stride rank: {}".format(*ranks)


def _memory(
    source: str, reading: Reading, extent: Sequence[int], stride: Sequence[int], vector: int
) -> Memory:
    from tilescope.jobs.files import source_text
    from tilescope.render.listing import filled

    text = source_text(source)
    if found := _named(text, reading):
        kind, own_extent = found
        extent = extent or own_extent or reading.options.shape or _DEFAULT_EXTENT
        layout = (kind.strided(stride) if stride else kind).layout(extent)
        return filled(replace(layout, dtype=reading.options.dtype or layout.dtype))
    if stride:
        raise Error("--stride is for CUTLASS's named layouts; this one has strides of its own")
    layout = _stored(text, reading, extent)
    # No other dialect has a capacity, so a last group that is not full ends in holes.
    return filled(layout, -(-layout.out_sizes[0] // vector) * vector)


def _overlap(memory: Memory) -> str:
    offset, first, last = memory.first_overlap()
    count = (
        "1 coordinate shares" if memory.overlaps == 1 else f"{memory.overlaps} coordinates share"
    )
    return f"{count} a cell with a later one, first {first} with {last} at offset {offset}"


def _verify(memory: Memory, vector: int, as_json: bool) -> int:
    layout, runs = memory.layout, memory.run_lengths()
    widths = {axis.name: run & -run for axis, run in zip(layout.in_axes, runs, strict=True)}
    widest = max([1, *widths.values()])
    along = max(widths, key=widths.__getitem__) if widest > 1 else None
    fits = vector == 1 or any(run % vector == 0 for run in runs)
    if as_json:
        counts = {"capacity": len(memory.cells), "overlaps": memory.overlaps, "holes": memory.holes}
        say_json({**counts, "widest_vector": widest, "vector_axis": along, "vectorize_fits": fits})
    else:
        holes = f"{memory.holes}, first at offset {memory.first_hole()}" if memory.holes else "none"
        size = f" ({widest * layout.dtype.bits / 8:g} bytes)" if layout.dtype else ""
        say(f"capacity: {len(memory.cells)} elements")
        say(f"overlaps: {_overlap(memory) if memory.overlaps else 'none'}")
        say(f"holes: {holes}")
        say(f"widest vector: {widest}{size}" + (f", along {along}" if along else ""))
        if not fits:
            say(f"--vectorize={vector} is not legal: some group of {vector} cells is not one run")
    return int(bool(memory.overlaps) or not fits)
