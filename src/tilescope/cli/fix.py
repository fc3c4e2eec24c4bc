"""`tilescope fix`: the shared layout with the fewest wavefronts, as code to paste."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

import click

from tilescope.cli.check import Report, access_options, access_texts
from tilescope.cli.common import Reading, json_option, output_option, reading_options
from tilescope.cli.convert import DIALECTS_HELP, style_option
from tilescope.cli.main import FINDING, FINE
from tilescope.errors import Error

if TYPE_CHECKING:
    from tilescope.analysis.fix.best import Fix
    from tilescope.dialects.document import Document
    from tilescope.jobs.check.inputs import Question
    from tilescope.jobs.fix.report import Proposal
    from tilescope.render.scene import Scene

    Solver = Callable[[Question, bool], Proposal]
    """Of a question, and whether its vectors must be kept."""


@click.command()
@click.argument("source", required=False)
@access_options
@click.option("--keep-vectors", is_flag=True, help="Let no vector get narrower than it is now.")
@click.option("--to", metavar="DIALECT", help=f"Answer in {DIALECTS_HELP}")
@style_option
@json_option
@output_option
@reading_options
def command(
    source: str | None,
    vector: int | None,
    keep_vectors: bool,
    to: str | None,
    style: str | None,
    as_json: bool,
    output: str | None,
    reading: Reading,
    **given: Sequence[str],
) -> int:
    """Find the shared layout with the fewest wavefronts for all the accesses together.

    SOURCE is the layout in use, if there is one: with no access, its rows, columns and ldmatrix
    are served. For a TTGIR file, each buffer that has a conflict is fixed. Exit status 1 means
    that a conflict remains.

    \b
    Examples:
      tilescope fix examples/transpose_sm80.ttgir --to gluon
      tilescope fix '(64,64):(64,1)' --dtype f16 --to triton
      tilescope fix --shape 32x32 --dtype f32 --store '0, tid' --load 'tid, 0' --to c
    """
    from tilescope.jobs.check.tile import checked_vector
    from tilescope.jobs.fix.report import answer

    chosen, most = _chosen(to, style), checked_vector(vector)

    def solve(question: Question, keep: bool) -> Proposal:
        question = question._replace(dialects=chosen or question.dialects)
        return answer(question, style, most, keep or keep_vectors)

    report, answers = _answered(source, access_texts(given), reading, solve)
    report.deliver(as_json, output)
    return FINDING if any(found.fix.wavefronts > found.fix.ideal for found in answers) else FINE


def _answered(
    source: str | None, accesses: Sequence[tuple[str, str]], reading: Reading, solve: Solver
) -> tuple[Report, list[Proposal]]:
    from tilescope.jobs.check.inputs import gather
    from tilescope.jobs.check.ttgir import kernel_in
    from tilescope.jobs.files import source_text
    from tilescope.jobs.fix.report import fix_json, fix_lines

    if source is None and not accesses:
        raise Error("there is nothing to fix", hint="give a memory layout, or --store and --load")
    text = None if source is None else source_text(source)
    if text and not (accesses or reading.name) and (kernel := kernel_in(text, reading.options)):
        return _of_kernel(kernel, solve)
    found = solve(gather(text, accesses, reading.options, reading.name), False)
    parts = partial(fix_lines, found), partial(fix_json, found), partial(_sides, found.fix)
    return Report("Shared layout", *parts), [found]


def _chosen(to: str | None, style: str | None) -> tuple[str, ...]:
    """The dialect that the options ask for, if any."""
    from tilescope.dialects.convert import require_style
    from tilescope.dialects.options import dialect_named
    from tilescope.dialects.table import WRITABLE

    chosen = dialect_named(to or "cute", WRITABLE)
    require_style(chosen, style)
    return (chosen,) if to or style else ()


def _of_kernel(kernel: Document, solve: Solver) -> tuple[Report, list[Proposal]]:
    from tilescope.jobs.fix.report import fix_json, fix_lines
    from tilescope.jobs.fix.ttgir import conflicted_buffers

    answers = []
    for buffer in conflicted_buffers(kernel):
        found = solve(buffer.question, buffer.keep_vectors)
        answers.append((buffer.name, found._replace(fix=buffer.as_compiled(found.fix))))

    def lines() -> list[str]:
        sections = [line for name, a in answers for line in ("", *fix_lines(a, name))]
        return sections[1:] or ["no bank conflict was found, so there is nothing to fix"]

    report = Report(
        "Shared layouts",
        lines,
        lambda: {"buffers": [{"name": name, **fix_json(a)} for name, a in answers]},
        lambda: [scene for _, found in answers for scene in _sides(found.fix)],
    )
    return report, [found for _, found in answers]


def _sides(fix: Fix) -> list[Scene]:
    """Before and after: the worst lane group of the access that gains the most."""
    from tilescope.jobs.check.scenes import bank_scene

    def gain(position: int) -> int:
        old, new = fix.before.costs[position], fix.after.served[position]
        return 0 if isinstance(old, str) else old.wavefronts - new.wavefronts

    position = max(range(len(fix.names)), key=gain)
    sides = {"before": fix.before.costs[position], "after": fix.after.costs[position]}
    return [
        bank_scene(cost, f"{fix.names[position]}, {side}")
        for side, cost in sides.items()
        if not isinstance(cost, str)
    ]
