"""The C preprocessor, as far as pasted kernels need it: conditions and macros.

>>> text = "#define PAD(n) (n + 1)\\n#if WIDE\\nPAD(64)\\n#else\\nPAD(32)\\n#endif"
>>> " ".join(token.text for token in preprocess(text, {"WIDE": 1}))
'( 64 + 1 )'

As in C, a name that nothing defines is 0 in a condition. `defines` wins over `#define`.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from tilescope import limits
from tilescope.errors import Error, Span, TooLarge, located, quoted
from tilescope.syntax import tree
from tilescope.syntax.arithmetic import compute
from tilescope.syntax.cpp.expressions import GLUED, Expressions
from tilescope.syntax.tokens import Cursor, Token, integer_literal, tokenize

_DIRECTIVE = re.compile(r"(?:[^\n\\/]|\\\r?\n|/\*.*?(?:\*/|\Z)|[\\/])*+", re.DOTALL)
_WORDS = {"and": "&&", "or": "||", "not": "!"}


class _Macro(NamedTuple):
    parameters: list[str] | None
    body: list[Token]


def preprocess(
    text: str, defines: Mapping[str, Any], assumed: list[str] | None = None
) -> Iterator[Token]:
    """The live tokens, macros expanded. `assumed` collects the names that were taken as unset."""
    state = _Preprocessor(text, defines, [] if assumed is None else assumed)
    return state.expand(state.live(), frozenset())


def _number(name: str, text: str) -> int:
    if text in ("true", "false"):
        return text == "true"
    if (number := integer_literal(text.removeprefix("-"), octal=True)) is None:
        raise Error(f"#if needs a plain number for {name}, not {quoted(text)}")
    return -number if text.startswith("-") else number


class _Preprocessor:
    def __init__(self, text: str, defines: Mapping[str, Any], assumed: list[str]) -> None:
        self.text, self.defines, self.assumed = text, defines, assumed
        self.macros: dict[str, _Macro] = {}
        self.branches: list[str] = []  # For each open #if: "live", "waiting" or "done".
        self.expanded = self.depth = 0

    def tokens(self, start: int, end: int | None = None) -> Iterator[Token]:
        for token in tokenize(self.text, start, end):
            if token.text == ">" and self.text.startswith((">", "="), token.end):
                yield token._replace(kind=GLUED)
            elif token.text in _WORDS:
                yield token._replace(kind="symbol", text=_WORDS[token.text])
            elif token.text != "\\":
                yield token

    def live(self) -> Iterator[Token]:
        start: int | None = 0
        while start is not None:
            tokens, start = self.tokens(start), None
            alive = not self.branches or self.branches[-1] == "live"
            for token in tokens:
                if token.text == "#":
                    found = _DIRECTIVE.match(self.text, token.end)
                    assert found
                    start = found.end()
                    with located(Span(self.text, token.start, start)):
                        self.directive(list(self.tokens(token.end, start)), alive)
                    break
                if alive:
                    yield token

    def directive(self, line: list[Token], alive: bool) -> None:
        word, rest = line[0].text if line else "", line[1:]
        if word in ("if", "ifdef", "ifndef"):
            self.branches.append(self.branch(word, rest) if alive else "done")
        elif word in ("elif", "else") and self.branches:
            waiting = self.branches[-1] == "waiting"
            self.branches[-1] = self.branch(word, rest) if waiting else "done"
        elif word == "endif" and self.branches:
            self.branches.pop()
        elif word == "undef" and alive and rest:
            self.macros.pop(rest[0].text, None)
        elif word == "define" and alive and rest and rest[0].text not in self.defines:
            name, body, parameters = rest[0], rest[1:], None
            texts = [token.text for token in body]
            if texts[:1] == ["("] and body[0].start == name.end and ")" in texts:
                close = texts.index(")")
                parameters, body = texts[1:close:2], body[close + 1 :]
            self.macros[name.text] = _Macro(parameters, body)

    def branch(self, word: str, rest: list[Token]) -> str:
        if word == "else":
            return "live"
        if not rest:
            raise Error(f"#{word} needs a condition")
        if word in ("ifdef", "ifndef"):
            taken = self.defined(rest[0].text) == (word == "ifdef")
        else:
            tokens = self.expand(self.without_defined(iter(rest)), frozenset())
            condition = Expressions(Cursor(self.text, tokens=tokens)).expression()
            taken = tree.finish(self.value(condition))
        return "live" if taken else "waiting"

    def defined(self, name: str) -> bool:
        known = name in self.macros or name in self.defines
        if not known:
            self.assumed.append(name)
        return known

    def without_defined(self, tokens: Iterator[Token]) -> Iterator[Token]:
        for token in tokens:
            if token.text == "defined":
                name = next(tokens, token)
                if name.text == "(":
                    name, _ = next(tokens, token), next(tokens, token)
                token = token._replace(kind="number", text=str(int(self.defined(name.text))))
            yield token

    def value(self, node: tree.Node) -> tree.Steps[Any]:
        if isinstance(node, tree.Constant):
            return node.value
        if isinstance(node, tree.Name) and self.defined(node.name):
            given = self.defines.get(node.name, 0)
            return _number(node.name, given) if isinstance(given, str) else given
        if not isinstance(node, tree.Operator):
            return 0
        first = yield self.value(node.operands[0])
        if node.symbol == "?:":
            return (yield self.value(node.operands[1 if first else 2]))
        if node.symbol == ("||" if first else "&&"):
            return bool(first)
        rest = [(yield self.value(node.operands[1]))] if len(node.operands) > 1 else []
        return compute(node.symbol, (first, *rest), python=False)

    def expand(self, tokens: Iterator[Token], open_macros: frozenset[str]) -> Iterator[Token]:
        for token in tokens:
            macro = self.macros.get(token.text)
            if macro is None or token.text in open_macros:
                yield token
                continue
            given: dict[str, list[Token]] = {}
            if macro.parameters is not None:
                following = next(tokens, None)
                if following is None or following.text != "(":
                    yield from (token, following) if following else (token,)
                    continue
                values = [self.replaced(token, each, open_macros) for each in _arguments(tokens)]
                given = dict(zip(macro.parameters, values, strict=False))
            body: list[Token] = []
            for part in macro.body:
                moved = part._replace(start=token.start, end=token.end)
                body += given.get(part.text, [moved])
                self.count(token, len(given.get(part.text, ())))
            yield from self.replaced(token, body, open_macros | {token.text})

    def replaced(self, use: Token, body: list[Token], open_macros: frozenset[str]) -> list[Token]:
        self.depth += 1
        self.count(use, len(body))
        tokens = list(self.expand(iter(body), open_macros))
        self.depth -= 1
        return tokens

    def count(self, use: Token, tokens: int) -> None:
        self.expanded += tokens + 1
        if self.expanded > limits.STEPS + len(self.text) or self.depth > limits.NESTING:
            raise TooLarge("the macros expand too far", Span(self.text, use.start, use.end))


def _arguments(tokens: Iterator[Token]) -> list[list[Token]]:
    arguments: list[list[Token]] = [[]]
    depth = 0
    for token in tokens:
        depth += (token.text == "(") - (token.text == ")")
        if depth < 0:
            break
        if token.text == "," and not depth:
            arguments.append([])
        else:
            arguments[-1].append(token)
    return arguments
