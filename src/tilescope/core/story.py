"""How a layout came to be, told in terms that no dialect owns.

A CuTe product, a CK descriptor chain and a spec operation each have stages that the flat function
forgets. The form that knows them rides along as `Layout.origin`; reports and pictures ask it for
a `Story`, and never ask what it is.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol

if TYPE_CHECKING:
    from tilescope.core.layout import Layout


class Section(NamedTuple):
    """Plain text, shown in a fixed-width font under its title."""

    title: str
    lines: tuple[str, ...]


class Box(NamedTuple):
    """A box of a diagram. `sources` are the positions of earlier boxes with an arrow to it."""

    label: str
    detail: str = ""
    sources: tuple[int, ...] = ()
    operation: bool = False
    layer: int | None = None
    """Its row, from the top. Without one it sits just below its lowest source."""


class Diagram(NamedTuple):
    title: str
    boxes: tuple[Box, ...]


class Story(NamedTuple):
    sections: tuple[Section, ...] = ()
    steps: tuple[Layout, ...] = ()
    """Operands and intermediate results, each with its `name`."""
    chain: tuple[Layout, ...] = ()
    """Layouts that give this one when applied in turn, so every space between can be drawn."""
    diagram: Diagram | None = None
    fold: int = 0
    """If the first input is itself a tile: the length of that tile's faster side."""


class Origin(Protocol):
    def story(self, index: Sequence[int] | None = None) -> Story:
        """`index` is the input to follow through the stages, where that is part of the story."""

    def warnings(self) -> Sequence[str]:
        """Faults that the vendor does not check. Asked only when they will be shown."""
