"""A graph as a reader leaves it. Its nodes hold their argument, dtype and shape as printed."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from tilescope.errors import Error, Span, quoted
from tilescope.ir.node import UOp, toposort
from tilescope.ir.tree import label, numbered


@dataclass(frozen=True)
class Graph:
    root: UOp
    text: str = ""
    places: Mapping[UOp, tuple[int, int]] = field(default_factory=dict)
    """Where in the text each node is, for messages."""
    declared: tuple[UOp, ...] = ()
    """Variables that the user named, which are axes in this order even if nothing uses them."""
    notes: tuple[str, ...] = ()
    whole: "Graph | None" = None
    """The log that this is one graph of."""

    def parts(self) -> "list[Graph]":
        """The different graphs of a log."""
        if self.root.op != "GRAPHS" or not self.root.src:
            return [self]
        return [replace(self, root=root, whole=self) for root in dict.fromkeys(self.root.src)]

    @cached_property
    def order(self) -> list[UOp]:
        return toposort([self.root])

    @cached_property
    def ids(self) -> dict[UOp, int]:
        """The numbers that `tilescope tree` prints."""
        return self.whole.ids if self.whole else numbered(self.order)

    def refusal(self, node: UOp, reason: str, hint: str | None = None) -> Error:
        name = quoted(label(node)) if len(label(node)) > 60 else label(node)
        number = f"[{self.ids[node]}] " if node in self.ids else ""
        span = Span(self.text, *self.places[node]) if node in self.places else None
        return Error(f"cannot lower {number}{name}: {reason}", span, hint)


def one_root(roots: list[UOp]) -> UOp:
    """A log may hold several graphs. They become the sources of one node."""
    return roots[0] if len(roots) == 1 else UOp("GRAPHS", tuple(roots), None, "dtypes.void")
