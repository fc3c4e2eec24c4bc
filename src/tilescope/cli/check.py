"""`tilescope check`: bank conflicts, sectors and conversions, of a kernel or of one tile."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import TYPE_CHECKING

import click

from tilescope.cli.common import (
    Command,
    Reading,
    json_option,
    output_option,
    reading_options,
    say,
    say_json,
    warn,
)
from tilescope.cli.kernel_options import kernel_options
from tilescope.errors import Error
from tilescope.jobs.files import source_of, source_text, write_whole

if TYPE_CHECKING:
    from tilescope.jobs.check import Report
    from tilescope.jobs.kernel.options import KernelOptions

_ACCESSES = {
    "store": "Who writes what: a distributed layout, (thread, value), or an expression in tid.",
    "stmatrix": "The fragments that stmatrix writes, or the row that each lane names.",
    "load": "Who reads what.",
    "ldmatrix": "The fragments that ldmatrix fills, or the row that each lane names.",
}


def access_options(command: Command) -> Command:
    """Give a command the arguments `vector`, `in_bytes`, and one for each operation."""
    options = [
        click.option(f"--{op}", multiple=True, metavar="ACCESS", help=text)
        for op, text in _ACCESSES.items()
    ]
    about = "The offsets given count bytes, not elements."
    options.append(click.option("--bytes", "in_bytes", is_flag=True, help=about))
    about = "Move at most N elements a lane at once."
    for option in reversed([*options, click.option("--vector", type=int, metavar="N", help=about)]):
        command = option(command)
    return command


def access_texts(given: Mapping[str, Sequence[str]]) -> list[tuple[str, str]]:
    """(op, text) for each access, stores before loads."""
    return [(op, source_text(source)) for op in _ACCESSES for source in given[op]]


def deliver(report: Report, as_json: bool, output: str | None) -> int:
    """Print and save an answer. Returns its exit status."""
    warn([*report.warnings, *report.likely_notes])
    if output:
        _save(report, output)
    if as_json:
        say_json(report.json())
        return report.status
    say(str(report))
    for scene in [] if output else report.brief_scenes():
        from tilescope.api.pictures import draw
        from tilescope.cli.show import present

        say("")
        present(draw(scene), None)
    return report.status


def _deliver_to_build(report: Report, file: str, as_sarif: bool, output: str | None) -> int:
    from tilescope.jobs.check.findings import diagnostics, sarif

    found = diagnostics(report, file)
    if output:
        _save(report, output)
    if as_sarif:
        say_json(sarif(found, report.assumptions))
    elif found:
        say("\n".join(map(str, found)))
    return report.status


def _save(report: Report, output: str) -> None:
    from tilescope.api.pictures import draw
    from tilescope.jobs.kernel.report import KernelReport
    from tilescope.workbench.session import saved_report

    if PurePath(output).suffix.lower() == ".html":
        write_whole(
            output, saved_report(report) if isinstance(report, KernelReport) else report.page()
        )
    elif scenes := report.scenes():
        draw(*scenes).save(output)
    else:
        raise Error("this answer has no picture", hint="save the report as .html")


@click.command()
@click.argument("source", required=False)
@click.argument("destination", required=False)
@click.option("--name-b", help="The layout of DESTINATION to pick, where it differs from --name.")
@access_options
@click.option("--global", "in_global", is_flag=True, help="Count global memory's sectors instead.")
@kernel_options
@click.option(
    "--format",
    "form",
    type=click.Choice(["table", "warnings", "sarif"]),
    help="For a build: file:line:column: warning: ..., or SARIF.",
)
@json_option
@output_option
@reading_options
def command(
    source: str | None,
    destination: str | None,
    name_b: str | None,
    vector: int | None,
    in_bytes: bool,
    in_global: bool,
    form: str | None,
    as_json: bool,
    output: str | None,
    reading: Reading,
    launch: KernelOptions,
    **given: Sequence[str],
) -> int:
    """Find bank conflicts, and say why they happen.

    SOURCE is a kernel (CUDA, HIP, PTX, AMDGCN, TTGIR or a Triton cache folder), or a memory layout
    with the accesses to it. With no access, rows, columns and ldmatrix are checked. With no SOURCE,
    accesses give offsets. For two distributions, it says how far data must move. Exit status 1
    means a conflict, or wasted sectors.

    \b
    Examples:
      tilescope check examples/transpose.cu
      tilescope check examples/matmul_sm80.ttgir -o report.html
      tilescope check '(32,32):(32,1)' --dtype f32 --load 'tid, 0'
      tilescope check --global --load 32:2 --dtype f32
    """
    from tilescope.jobs.check import Asked, check

    asked = Asked(
        None if source is None else source_of(source),
        access_texts(given),
        reading.options,
        reading.name,
        destination=None if destination is None else source_text(destination),
        in_global=in_global,
        vector=vector,
        launch=launch,
        in_bytes=in_bytes,
        destination_name=name_b,
    )
    if form and as_json:
        raise Error("give either --json or --format")
    if form in (None, "table"):
        return deliver(check(asked), as_json, output)
    return _deliver_to_build(check(asked), str(asked.path or "source"), form == "sarif", output)
