"""Walks of a graph of basic blocks."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

T = TypeVar("T")


def reversed_edges(successors: Mapping[T, Sequence[T]]) -> dict[T, list[T]]:
    sources: dict[T, list[T]] = {node: [] for node in successors}
    for node, targets in successors.items():
        for target in targets:
            sources.setdefault(target, []).append(node)
    return sources


def postorder(start: T, edges: Mapping[T, Sequence[T]], seen: set[T]) -> list[T]:
    """The nodes that `start` reaches and that are not yet `seen`, which gains them."""
    order: list[T] = []
    path, pending = [], [iter([start])]
    while pending:
        for node in pending[-1]:
            if node not in seen:
                seen.add(node)
                path.append(node)
                pending.append(iter(edges.get(node, ())))
                break
        else:
            pending.pop()
            if path:
                order.append(path.pop())
    return order


def post_dominators(successors: Mapping[T, Sequence[T]], exit: T) -> dict[T, T]:
    """The first node that every path from each node to `exit` goes through, if there is a path.

    This is Cooper, Harvey and Kennedy's iteration, on the reversed graph.

    >>> post_dominators({0: [1, 2], 1: [2], 2: [3], 3: []}, 3)[0]
    2
    """
    order = postorder(exit, reversed_edges(successors), set())
    number = {node: index for index, node in enumerate(order)}
    parent, changed = {exit: exit}, True
    while changed:
        changed = False
        for node in reversed(order[:-1]):
            common, *others = [s for s in successors[node] if s in parent]
            for other in others:
                while other != common:
                    other, common = sorted((other, common), key=number.__getitem__)
                    other = parent[other]
            changed |= parent.get(node) != common
            parent[node] = common
    return parent
