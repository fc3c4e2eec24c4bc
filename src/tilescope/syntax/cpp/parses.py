"""Parse a text once, though it is read with many values. Only some can change its statements."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from tilescope.syntax.cpp.preprocess import Conditions
from tilescope.syntax.cpp.statements import parse
from tilescope.syntax.cpp.untaken import Branch
from tilescope.syntax.tree import Node

_MOST_KEPT = 8


class _Watched(dict[str, Any]):
    """Defines that note which of their values were looked at."""

    def __init__(self, defines: Mapping[str, Any]) -> None:
        super().__init__(defines)
        self.seen: dict[str, Any] = {}

    def __getitem__(self, name: str) -> Any:
        return self.seen.setdefault(name, super().__getitem__(name))


class _Parsed(NamedTuple):
    given: tuple[object, ...]
    seen: Mapping[str, Any]
    statements: tuple[Node, ...]
    assumed: Mapping[str, None]
    untaken: list[Branch]


class Parses:
    def __init__(self) -> None:
        self._kept: list[_Parsed] = []

    def of(
        self, text: str, defines: Mapping[str, Any], templates: Collection[str], how: Conditions
    ) -> tuple[Node, ...]:
        words = {name: value for name, value in defines.items() if name.isidentifier()}
        headers = set(how.headers.parsed) if how.headers else None
        given = (text, set(words), set(templates), dict(how.macros), how.unset, headers)
        for kept in self._kept:
            if kept.given == given and all(words[name] == v for name, v in kept.seen.items()):
                how.assumed |= kept.assumed
                how.untaken = kept.untaken
                return kept.statements
        statements = parse(text, watched := _Watched(words), templates, how)
        self._kept[_MOST_KEPT - 1 :] = []
        self._kept.insert(
            0, _Parsed(given, watched.seen, statements, dict(how.assumed), how.untaken)
        )
        return statements
