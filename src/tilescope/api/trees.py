"""Graphs as trees."""

from typing import Any

from tilescope.ir import tree as trees
from tilescope.jobs.tree import graph_of


def tree(node_or_layout: Any, *, full: bool = False) -> str:
    """The graph as a tree. A shared node is printed once, unless `full`."""
    return trees.tree(graph_of(node_or_layout), full=full)
