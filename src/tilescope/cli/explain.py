"""`tilescope explain`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from tilescope.cli.common import Reading, json_option, reading_options, say, say_json
from tilescope.cli.kernel_options import kernel_options
from tilescope.cli.lines import line_in, say_explanation
from tilescope.errors import Error

if TYPE_CHECKING:
    from tilescope.jobs.kernel.options import KernelOptions


@click.command()
@click.argument("source")
@click.option("--index", metavar="3,5", help="The input to follow through the stages.")
@kernel_options
@json_option
@reading_options
def command(
    source: str, index: str | None, as_json: bool, reading: Reading, launch: KernelOptions
) -> None:
    """Explain a layout in words, as a formula, as a bit matrix, and stage by stage.

    FILE:LINE explains what that line of a kernel touches.

    \b
    Examples:
      tilescope explain examples/transpose.cu:9
      tilescope explain 'Sw<3,3,3> o (8,64):(64,1)' --dtype f16
    """
    if line := line_in(source, reading, launch):
        if index is not None:
            raise Error("--index is for a layout; `tilescope where` follows one thread of a line")
        say_explanation(line, as_json)
        return
    from tilescope.core.layout import checked_index
    from tilescope.core.positions import integers
    from tilescope.jobs.explain import explanation, formula

    document = reading.document(source)
    whole_instruction = document.matmul and reading.name is None
    answers = []
    for name in document.main_names if whole_instruction else [reading.name]:
        layout = reading.picked(document, name)
        point = None if index is None else checked_index(integers(index), layout.in_axes)
        sections = explanation(layout, point)
        if as_json:
            answers.append(
                {
                    "name": layout.name,
                    "inputs": layout.inputs,
                    "outputs": layout.outputs,
                    "formula": formula(layout),
                    "bases": layout.bases,
                    "sections": [section._asdict() for section in sections],
                }
            )
            continue
        if len(document.layouts) > 1:
            say(f"{layout.name}\n")
        for i, section in enumerate(sections):
            say("\n".join([section.title, *(f"  {line}".rstrip() for line in section.lines)]))
            if i + 1 < len(sections) or whole_instruction:
                say("")
    if as_json:
        say_json({"operands": answers} if whole_instruction else answers[0])
