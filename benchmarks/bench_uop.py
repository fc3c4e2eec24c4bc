"""Reading and printing large graphs, and the length of our formulas against tinygrad's."""

import json
import random
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from tinygrad.uop.ops import UOp

import tilescope as ts
from benchmarks.harness import Row, seconds
from tilescope.core.code import shortest_expressions
from tilescope.ir.node import ONE, operation_count

EXPRESSIONS = Path(__file__).parents[1] / "tests/dialects/uop/data/tinygrad.jsonl"


def bushy(nodes: int) -> UOp:
    """A balanced graph of about so many nodes, with shared leaves."""
    rng = random.Random(0)
    ranges = [UOp.range(8, axis) for axis in range(4)]
    level = [rng.choice(ranges) * (leaf + 9) for leaf in range(nodes // 3)]
    while len(level) > 1:
        pairs = zip(level[::2], level[1::2], strict=False)
        level = [a ^ b for a, b in pairs] + level[len(level) & ~1 :]
    return level[0]


def chain(nodes: int) -> UOp:
    """A graph as deep as it is large."""
    node, other = UOp.range(8, 0), UOp.range(8, 1)
    for step in range(nodes):
        node = node + other if step % 2 else node ^ other
    return node


def read_and_print(text: str) -> str:
    return ts.tree(ts.read(text).graph)


def operations() -> Row:
    ours = theirs = 0
    for row in map(json.loads, EXPRESSIONS.read_text().splitlines()):
        layout = ts.parse(row["source"], ranges=row["ranges"] if row["kind"] == "render" else None)
        # tinygrad counts the WHERE that applies a mask.
        ours += operation_count(shortest_expressions(layout)) + (layout.mask is not ONE)
        theirs += row["simplified_ops"]
    what = "Simplified formulas: operations over tinygrad's"
    return Row(what, ours / theirs, f"{ours} against {theirs}", at_most=1)


def rows() -> Iterator[Row]:
    graph = bushy(10_000)
    texts = {"repr": repr(graph), "pyrender": graph.pyrender(), "tree": ts.tree(graph)}
    texts["pyrender, 10,000 deep"] = chain(10_000).pyrender()
    for kind, text in texts.items():
        time = seconds(partial(read_and_print, text), 3)
        yield Row("A 10,000-node graph read and printed: seconds", time, kind, at_most=1)
    yield operations()
