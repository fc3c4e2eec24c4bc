"""Which `local_alloc` each operation's buffers come from.

Allocations that can reach one value, as in a loop that swaps them, must keep one layout. So they
are one buffer, with both names.
"""

import re
from collections.abc import Iterable, Sequence

from tilescope.syntax.mlir import Module, Operation

_PASSING = r"memdesc_\w+|trans|select|\w*dot_wait|func|for|if|while|yield"


class _Origins:
    """Each value that was followed has the number of an allocation."""

    def __init__(self) -> None:
        self.values: dict[str, int] = {}
        self.names: list[str] = []
        self._joined: dict[int, int] = {}

    def root(self, number: int) -> int:
        while number in self._joined:
            number = self._joined[number]
        return number

    def allocate(self, name: str) -> None:
        self.values[name] = len(self.names)
        self.names.append(name)

    def flow(self, source: str, target: str) -> None:
        if source in self.values:
            new = self.root(self.values[source])
            if (old := self.root(self.values.setdefault(target, new))) != new:
                self._joined[new] = old

    def buffers(self) -> list[str]:
        """For each allocation, the names of all that it is joined with."""
        roots, members = list(map(self.root, range(len(self.names)))), dict[int, list[str]]()
        for root, name in zip(roots, self.names, strict=True):
            members.setdefault(root, []).append(name)
        names = {root: " and ".join(own) for root, own in members.items()}
        return [names[root] for root in roots]


def allocations(module: Module, users: Iterable[str]) -> dict[int, tuple[str, ...]]:
    """By the line of each of the `users`: those of its buffers that were followed, such as `%a`."""
    users, origins = list(users), _Origins()
    used: dict[int, list[int]] = {}
    yielded_to: dict[int, Sequence[str]] = {}  # By the depth of the region.
    depth, at, text = 0, module.start, module.text
    for operation in module.operations("|".join([*users, _PASSING])):
        name, results, operands, _, line, span = operation
        depth += text.count("{", at, span.start) - text.count("}", at, span.start)
        if count := re.search(r":(\d{1,3}) = $", text[max(at, span.start - 8) : span.start]):
            results = list(numbered(results, int(count[1])))
        at = span.start
        for result in results:
            origins.values.pop(result, None)
        if name == "local_alloc" and results:
            origins.allocate(results[0])
        if name in users:
            used[line] = [origins.values[v] for v in (*results, *operands) if v in origins.values]
        elif name == "func":
            origins.values.clear()
        elif name in ("for", "if", "while"):
            yielded_to[depth + 1] = () if name == "while" else results
            for (argument, first), result in zip(
                carried(operation), yielded_to[depth + 1], strict=False
            ):
                origins.values.pop(argument, None)
                origins.flow(first, argument)
                origins.flow(first, result)
        elif name == "yield" or name.endswith("dot_wait"):
            targets = yielded_to.get(depth, ()) if name == "yield" else results
            for source, target in zip(operands, targets, strict=False):
                origins.flow(source, target)
        else:
            for source in operands if results else ():
                origins.flow(source, results[0])
    buffers = origins.buffers()
    return {line: tuple(buffers[number] for number in numbers) for line, numbers in used.items()}


def carried(loop: Operation) -> list[tuple[str, str]]:
    """Each argument of a loop, and its first value."""
    return re.findall(r"[(,]\s*+(%[\w$.-]++) = (%[\w$.#-]++)", loop.text)


def numbered(results: Sequence[str], count: int) -> Sequence[str]:
    """The names of `count` results that were written `%name:count`."""
    if len(results) != 1 or count == 1:
        return results
    return [f"{results[0]}#{number}" for number in range(count)]
