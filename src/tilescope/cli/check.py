"""`tilescope check`: bank conflicts, sectors and conversions, of a kernel or of one tile."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import PurePath
from typing import TYPE_CHECKING, Any, NamedTuple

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
from tilescope.cli.main import CANNOT_TELL, FINDING, FINE
from tilescope.errors import Error

if TYPE_CHECKING:
    from tilescope.dialects.document import Document
    from tilescope.dialects.pairs import LayoutReader
    from tilescope.jobs.check.inputs import Question
    from tilescope.render.scene import Scene

_ACCESSES = {
    "store": "Who writes what: a distributed layout, (thread, value), or an expression in tid.",
    "stmatrix": "The fragments that stmatrix writes, or the row that each lane names.",
    "load": "Who reads what.",
    "ldmatrix": "The fragments that ldmatrix fills, or the row that each lane names.",
}


def access_options(command: Command) -> Command:
    """Give a command the arguments `vector`, and one for each operation."""
    options = [
        click.option(f"--{op}", multiple=True, metavar="ACCESS", help=text)
        for op, text in _ACCESSES.items()
    ]
    about = "Move at most N elements a lane at once."
    for option in reversed([*options, click.option("--vector", type=int, metavar="N", help=about)]):
        command = option(command)
    return command


def access_texts(given: Mapping[str, Sequence[str]]) -> list[tuple[str, str]]:
    """(op, text) for each access, stores before loads."""
    from tilescope.jobs.files import source_text

    return [(op, source_text(source)) for op in _ACCESSES for source in given[op]]


class Report(NamedTuple):
    """One answer in all its forms. Only those that are asked for get built."""

    title: str
    lines: Callable[[], Iterable[str]]
    json: Callable[[], Mapping[str, Any]]
    scenes: Callable[[], list[Scene]] = list
    shown: Callable[[], list[Scene]] = list
    """The pictures that are worth their room in a terminal."""
    page: Callable[[], str] | None = None

    def deliver(self, as_json: bool, output: str | None) -> None:
        if output:
            self._save(output)
        if as_json:
            return say_json(self.json())
        say("\n".join(self.lines()))
        for scene in [] if output else self.shown():
            from tilescope.api.pictures import draw
            from tilescope.cli.show import present

            say("")
            present(draw(scene), None)
        return None

    def _save(self, output: str) -> None:
        from tilescope.api.pictures import draw
        from tilescope.jobs.check.page import report_page
        from tilescope.jobs.files import write_whole

        if PurePath(output).suffix.lower() == ".html":
            page = (
                self.page() if self.page else report_page(self.title, self.lines(), self.scenes())
            )
            write_whole(output, page)
        elif scenes := self.scenes():
            draw(*scenes).save(output)
        else:
            raise Error("this answer has no picture", hint="save the report as .html")


@click.command()
@click.argument("source", required=False)
@click.argument("destination", required=False)
@access_options
@click.option("--global", "in_global", is_flag=True, help="Count global memory's sectors instead.")
@json_option
@output_option
@reading_options
def command(
    source: str | None,
    destination: str | None,
    vector: int | None,
    in_global: bool,
    as_json: bool,
    output: str | None,
    reading: Reading,
    **given: Sequence[str],
) -> int:
    """Find bank conflicts, and say why they happen.

    SOURCE is a TTGIR file, or a memory layout with the accesses to it. With no access, rows,
    columns and ldmatrix are checked. With no SOURCE, accesses give offsets. For two distributions,
    it says how far data must move. Exit status 1 means a conflict, or wasted sectors.

    \b
    Examples:
      tilescope check examples/matmul_sm80.ttgir -o report.html
      tilescope check '(32,32):(32,1)' --dtype f32 --load 'tid, 0'
      tilescope check --global --load 32:2 --dtype f32
    """
    from tilescope.jobs.files import source_text

    texts = [source_text(text) for text in (source, destination) if text is not None]
    accesses = access_texts(given)
    if len(texts) == 2 and accesses:
        raise Error("with accesses there is one SOURCE, the memory layout")
    if not texts and not accesses:
        raise Error("there is nothing to check", hint="give a TTGIR file, or a memory layout")
    report, status = _answered(source or "", texts, accesses, reading, in_global, vector)
    report.deliver(as_json, output)
    return status


def _answered(
    source: str,
    texts: Sequence[str],
    accesses: Sequence[tuple[str, str]],
    reading: Reading,
    in_global: bool,
    vector: int | None,
) -> tuple[Report, int]:
    from tilescope.jobs.check.ttgir import kernel_in

    whole = len(texts) == 1 and not (accesses or reading.name)
    kernel = kernel_in(texts[0], reading.options) if whole else None
    if not kernel and len(texts) < 2:
        from tilescope.jobs.check.inputs import gather

        question = gather(texts[0] if texts else None, accesses, reading.options, reading.name)
        return _checked(question, in_global, vector)
    if in_global or vector is not None:
        raise Error("--global and --vector are for the accesses to one memory layout")
    return _linted(kernel, source) if kernel else _converted(texts, reading)


def _linted(document: Document, source: str) -> tuple[Report, int]:
    from tilescope.jobs.check.ttgir import lint, lint_json, lint_lines
    from tilescope.jobs.files import is_file_name

    found = lint(document)
    title = f"Shared memory of {PurePath(source).name if is_file_name(source) else 'a kernel'}"

    def page() -> str:
        from tilescope.jobs.check.page import lint_page

        return lint_page(title, found)

    def scenes() -> list[Scene]:
        from tilescope.analysis.memory.banks import BankCost
        from tilescope.jobs.check.scenes import bank_scene

        for entry in found.entries:
            if isinstance(entry.cost, BankCost):
                return [bank_scene(entry.cost, f"{entry.operation} at line {entry.line}")]
        return []

    report = Report(title, lambda: lint_lines(found), lambda: lint_json(found), scenes, page=page)
    undecided = any(entry.undecided for entry in found.entries)
    return report, FINDING if found.conflicts else CANNOT_TELL if undecided else FINE


def _converted(texts: Sequence[str], reading: Reading) -> tuple[Report, int]:
    from tilescope import dialects
    from tilescope.analysis.conversion import conversion_cost
    from tilescope.core.axes import shape_text
    from tilescope.core.views import kind_of
    from tilescope.dialects.pairs import read_pair
    from tilescope.jobs.check.report import conversion_json, conversion_lines

    def reader(text: str) -> LayoutReader:
        return lambda options: dialects.read(text, options).pick(reading.name)

    before, after = read_pair(reader(texts[0]), reader(texts[1]), reading.options)
    if {kind_of(before), kind_of(after)} != {"distribution"}:
        raise Error(
            "two sources must both say which thread holds which element",
            hint="give an access to a memory layout with --load or --store; "
            "for CuTe (thread, value) layouts, give the tile's shape with --tile",
        )
    warn([*before.warnings, *after.warnings])
    cost = conversion_cost(before, after, before.target or after.target)
    shape = before.out_sizes
    return Report(
        "Conversion",
        lambda: [f"a {shape_text(shape)} tile", "", *conversion_lines(cost)],
        lambda: {"shape": shape, **conversion_json(cost)},
    ), FINE


def _checked(question: Question, in_global: bool, vector: int | None) -> tuple[Report, int]:
    from tilescope.jobs.check.report import check_json, check_lines
    from tilescope.jobs.check.tile import check, checked_vector

    results = check(question, in_global=in_global, most=checked_vector(vector))
    costs = [(f, f.cost) for f in results if not (f.advisory or isinstance(f.cost, str))]

    def scenes(brief: bool = False) -> list[Scene]:
        from tilescope.jobs.check.scenes import cost_scene

        findings = [pair for pair in costs if pair[0].finding]
        worst = sorted(findings, key=lambda pair: -pair[1].excess / pair[1].ideal)[:1]
        return [cost_scene(cost, found.name, brief) for found, cost in (worst if brief else costs)]

    finding = any(found.finding for found in results)
    report = Report(
        "Sectors" if in_global else "Bank conflicts",
        lambda: check_lines(question, results, in_global),
        lambda: check_json(question, results, in_global),
        scenes,
        lambda: scenes(brief=True) if finding else [],
    )
    return report, FINDING if finding else FINE
