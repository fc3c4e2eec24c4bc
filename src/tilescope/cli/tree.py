"""`tilescope tree`: a graph as a tree of text, or drawn as a DAG."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from tilescope.cli.common import (
    Reading,
    json_option,
    output_option,
    reading_options,
    say,
    say_json,
    wants_unicode,
    warn,
)

if TYPE_CHECKING:
    from tilescope.ir.node import UOp


@click.command()
@click.argument("source")
@click.option("--full", is_flag=True, help="Print a shared node at every use.")
@output_option
@json_option
@reading_options
def command(source: str, full: bool, output: str | None, as_json: bool, reading: Reading) -> int:
    """Print a pasted graph as a tree, or the index expression of any layout.

    With --name, it is the expression of that layout, such as one load of a kernel.
    With -o, the graph is drawn with each node once.

    \b
    Examples:
      tilescope tree examples/padded_copy.morok.txt --full
      tilescope tree 'Sw<3,3,3> o (8,64):(64,1)' -o graph.svg
    """
    from tilescope.ir.tree import tree
    from tilescope.jobs.tree import graph_of

    document = reading.document(source)
    if (root := document.graph) is None or reading.name is not None:
        layout = document.pick(reading.name)
        warn(layout.warnings)
        root = graph_of(layout)
    if as_json:
        say_json({"nodes": _nodes(root)})
    if output and output.lower().endswith(".txt"):
        from tilescope.jobs.files import write_whole

        write_whole(output, tree(root, full=full) + "\n")
    elif output:
        from tilescope.api.pictures import draw

        draw(root).save(output)
    elif not as_json:
        say(tree(root, full=full, unicode=wants_unicode()))
    return 0


def _nodes(root: UOp) -> list[dict[str, Any]]:
    """Sources before their users, and so the root last."""
    from tilescope.ir.node import toposort
    from tilescope.ir.tree import label, numbered, type_text

    ids = numbered(toposort([root]))
    return [
        {
            "id": number,
            "op": node.op,
            "label": label(node),
            "type": type_text(node),
            "sources": [ids[source] for source in node.src],
        }
        for node, number in ids.items()
    ]
