"""Names whose value would be misread, since references, objects and namespaces are not modelled."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise

from tilescope.errors import Error
from tilescope.syntax import tree
from tilescope.syntax.cpp.skipping import effects
from tilescope.syntax.tokens import Cursor, Token


def without_default(member: tree.Node) -> tree.Node:
    """A constructor or a method may change a member that is not static."""
    text = member.span.text[member.span.start : member.span.end]
    is_fixed = re.search(r"\b(?:static|using|typedef)\b|CONSTEXPR", text)
    if isinstance(member, tree.Bind) and "=" in text and not is_fixed:
        member.value = None
    return member


class Hazards:
    """Gives bindings that make such a name unreadable from that point on, rather than wrong."""

    def __init__(self, cursor: Cursor) -> None:
        self.cursor = cursor
        self.changers = {"swap"}
        self.namespace = ""
        self.homes: dict[str, str] = {}

    def note_function(self, function: tree.Function, start: int) -> None:
        """Remember a function that assigns to a parameter which it takes by reference."""
        texts = [token.text for token in self.cursor.since(start)]
        head = texts[: texts.index("{")]
        shared = {name for mark, name in pairwise(head) if mark in ("&", "*")}
        if shared and (shared & self._assigned(start) or self.changers.intersection(texts)):
            self.changers.add(function.name)

    def _assigned(self, start: int) -> set[str]:
        changes = effects(self.cursor, start, Error(""))
        return {node.name for node in changes if isinstance(node, tree.Bind)}

    def of_statement(self, start: int) -> list[tree.Node]:
        """What a declaration or an expression may change besides the name that it binds."""
        tokens = self.cursor.since(start)
        texts = [token.text for token in tokens]
        if "&" not in texts and self.changers.isdisjoint(texts):
            return []
        error = Error("changes through a reference are not followed", self.cursor.span(tokens[0]))
        equals = texts.index("=") if "=" in texts else 0
        if equals > 2 and texts[equals - 2] == "&" and not {"const", "constexpr"} & set(texts):
            return self._lost(tokens[equals - 1 : equals + 2], error)
        found: list[tree.Node] = []
        for at, text in enumerate(texts[:-1]):
            if text in self.changers and texts[at + 1] in ("(", "<"):
                whole = [i for i in range(at + 2, len(texts) - 1) if texts[i + 1] in (",", ")")]
                return self._lost([tokens[i] for i in whole], error)
            if text in ("[", ",") and texts[at + 1] == "&" and not found:
                found = effects(self.cursor, start + at, error)
        return found

    def _lost(self, tokens: Iterable[Token], error: Error) -> list[tree.Node]:
        spans = {t.text: self.cursor.span(t, t) for t in tokens if t.kind == "name"}
        return [
            tree.Bind(span, name, tree.Unreadable(span, error), declares=False)
            for name, span in spans.items()
        ]

    def note_declarations(self, statements: Sequence[tree.Node]) -> list[tree.Node]:
        """Call it as a namespace ends. Names that another one declared are then ambiguous."""
        ambiguous: list[tree.Node] = []
        for node in statements:
            if isinstance(node, tree.Struct) or (isinstance(node, tree.Bind) and node.declares):
                home = self.homes.setdefault(node.name, self.namespace)
                if home != self.namespace and not home.startswith(self.namespace + "::"):
                    error = Error(f"{node.name} is declared in two namespaces", node.span)
                    lost = tree.Unreadable(node.span, error)
                    ambiguous.append(tree.Bind(node.span, node.name, lost, declares=False))
        return ambiguous
