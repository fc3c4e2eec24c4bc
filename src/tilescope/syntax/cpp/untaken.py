"""The branches of `#if` that are not taken, kept so that their names can be listed."""

import re
from collections.abc import Container
from dataclasses import dataclass, field

from tilescope.errors import Error, Span


def tests_chip(macro: str) -> bool:
    """Whether `--target` would define it."""
    return "_ARCH" in macro or "gfx" in macro


@dataclass(eq=False)
class Branch:
    """One of `#if`, `#elif` and `#else`, with the branches inside it."""

    directive: Span
    tested: tuple[str, ...]
    """The words of its condition, and of those before it."""
    is_live: bool
    is_settled: bool
    """No later branch of this `#if` can be taken."""
    pieces: list[tuple[int, int]] = field(default_factory=list)
    """If it is not taken, where its code starts and ends between directives."""

    def holds(self, span: Span) -> bool:
        within = self.pieces and self.pieces[0][0] <= span.start < self.pieces[-1][1]
        return bool(within) and not span.file

    def open_names(self, assumed: Container[str]) -> list[str]:
        return [name for name in dict.fromkeys(self.tested) if name in assumed]

    def flags(self, assumed: Container[str]) -> str:
        """Those that would settle what was only assumed."""
        names = self.open_names(assumed)
        flags = ("--target" if tests_chip(n) else f"-D {n}={self._least(n)}" for n in names)
        return " ".join(dict.fromkeys(flags))

    def _least(self, name: str) -> int:
        """What the condition compares it with, as it does a version."""
        words = " ".join(self.tested)
        bound = re.search(rf"\b{re.escape(name)}[ )]+(> =|==|>) ([1-9]\d{{0,9}})\b", words)
        return int(bound[2]) + (bound[1] == ">") if bound else 1

    def why_not(self, assumed: Container[str]) -> Error:
        said = f"the branch on line {self.directive.line} is not taken"
        if not (names := self.open_names(assumed)):
            return Error(said, self.directive)
        said += f", with {', '.join(names)} counted as 0"
        return Error(said, self.directive, f"see {self.flags(assumed)}")
