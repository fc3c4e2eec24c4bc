"""The C preprocessor, as far as pasted kernels need it: conditions, macros and headers.

>>> text = "#define PAD(n) (n + 1)\\n#if WIDE\\nPAD(64)\\n#else\\nPAD(32)\\n#endif"
>>> " ".join(token.text for token in preprocess(text, {"WIDE": 1}, Conditions()))
'( 64 + 1 )'

As in C, a name that nothing defines is 0 in a condition. `defines` wins over `#define`.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, NamedTuple

from tilescope import limits
from tilescope.errors import Error, Span, TooLarge, located, quoted
from tilescope.syntax import tree
from tilescope.syntax.arithmetic import LONG, SIZE, cast, compute, scalar_of, working_type
from tilescope.syntax.cpp.expressions import GLUED, Expressions
from tilescope.syntax.cpp.headers import Header, Headers
from tilescope.syntax.cpp.untaken import Branch
from tilescope.syntax.tokens import RAW_STRING, Cursor, Token, integer_literal, tokenize

_DIRECTIVE = re.compile(r"(?:[^\n\\/]|\\\r?\n|/\*.*?(?:\*/|\Z)|[\\/])*+", re.DOTALL)
_UP_TO_DIRECTIVE = re.compile(
    rf"""(?:[^#/"']++|{RAW_STRING}|"""
    r"""//[^\n]*+|/\*.*?(?:\*/|\Z)|"(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.){0,4}+'|[/'])*+""",
    re.DOTALL,
)
_WORDS = {
    "and": "&&",
    "or": "||",
    "not": "!",
    "xor": "^",
    "bitand": "&",
    "bitor": "|",
    "compl": "~",
}
_GUARD = re.compile(r"\w*_(?:H|HPP|CUH|H_INCLUDED)_*")
_VARIADIC = "__VA_ARGS__"
_MOST_TESTED = 64
_COST_OF_A_HEADER = 500  # In characters: even an empty one cannot be included without end.


class _Macro(NamedTuple):
    parameters: list[str] | None
    body: list[Token]


@dataclass
class Conditions:
    """What the compiler would define, and what the directives turned out to say."""

    macros: Mapping[str, int] = field(default_factory=dict)
    unset: str = "(?!)"
    """A pattern for the names that the compiler is known to leave undefined."""
    assumed: dict[str, None] = field(default_factory=dict)
    """Names in `#if` that nothing defines, and so were taken as 0."""
    untaken: list[Branch] = field(default_factory=list)
    """The outermost branches of the text itself that hold code and are not taken."""
    errors: list[tree.Assert] = field(default_factory=list)
    """Each `#error` that was reached, with no guess on the way."""
    headers: Headers | None = None
    """Without them, no `#include` is followed."""


def preprocess(text: str, defines: Mapping[str, Any], conditions: Conditions) -> Iterator[Token]:
    """The live tokens, macros expanded."""
    state = _Preprocessor(text, defines, conditions)
    headers = conditions.headers
    after = map(state.enter, (*headers.umbrellas, *headers.borrowed) if headers else ())
    return state.expand(chain(state.live(text), *after), frozenset())


def tokens_of(branch: Branch) -> Iterator[Token]:
    """As they are written, with those of all the branches inside it."""
    for start, end in branch.pieces:
        yield from _tokens(branch.directive.text, start, end)


def _tokens(text: str, start: int, end: int | None = None) -> Iterator[Token]:
    for token in tokenize(text, start, end):
        if token.text == ">" and text.startswith((">", "="), token.end):
            yield token._replace(kind=GLUED)
        elif token.text in _WORDS:
            yield token._replace(kind="symbol", text=_WORDS[token.text])
        elif token.text != "\\":
            yield token


def _end_of(pattern: re.Pattern[str], text: str, start: int) -> int:
    found = pattern.match(text, start)
    assert found
    return found.end()


def _widened(value: Any) -> Any:
    """A condition computes in 64 bits."""
    if not isinstance(value, int):
        raise Error("#if needs integers")
    scalar = scalar_of(value)
    return cast(SIZE if scalar and scalar.unsigned else LONG, value)


def _number(name: str, text: str) -> int:
    if text in ("true", "false"):
        return text == "true"
    if (number := integer_literal(text.removeprefix("-"), octal=True)) is None:
        raise Error(f"#if needs a plain number for {name}, not {quoted(text)}")
    return -number if text.startswith("-") else number


class _Preprocessor:
    def __init__(self, text: str, defines: Mapping[str, Any], conditions: Conditions) -> None:
        self.text, self.defines, self.conditions = text, defines, conditions
        self.macros = {
            name: _Macro(None, [Token("number", str(value), 0, 0)])
            for name, value in conditions.macros.items()
            if name not in defines
        }
        self.undefined: set[str] = set()
        self.branches: list[Branch] = []  # One for each open #if.
        self.expanded = self.depth = self.included = 0
        self.once: set[Header] = set()
        self.pushed: dict[str, list[_Macro | None]] = {}
        self.files = [conditions.headers.main] if conditions.headers else []
        """The text, and each header that is open."""

    def span(self, first: Token, end: int | None = None) -> Span:
        return Span(first.header or self.text, first.start, end or first.end)

    def live(self, text: str, has_code: bool = True) -> Iterator[Token]:
        start: int | None = 0
        while start is not None:
            alive = not self.branches or self.branches[-1].is_live
            if not (alive and has_code):
                skipped, start = start, _end_of(_UP_TO_DIRECTIVE, text, start)
                if not alive and text is self.text:
                    self.keep(skipped, start)
            tokens, start = _tokens(text, start), None
            for token in tokens:
                if token.text == "#":
                    start = _end_of(_DIRECTIVE, text, token.end)
                    line = list(_tokens(text, token.end, start))
                    with located(span := self.span(token, start)):
                        if alive and line[1:] and line[0].text == "include":
                            yield from self.include(line[1:], text[line[0].end : start])
                        else:
                            self.directive(line, span, alive)
                    break
                yield token

    def keep(self, start: int, end: int) -> None:
        outermost = self.branches[bisect_left(self.branches, True, key=lambda b: not b.is_live)]
        self.conditions.untaken += [outermost] * (not outermost.pieces)
        outermost.pieces.append((start, end))

    def include(self, line: list[Token], operand: str) -> Iterator[Token]:
        if not (headers := self.conditions.headers):
            return
        if is_computed := line[0].kind == "name":
            operand = "".join(token.text for token in self.expand(iter(line), frozenset()))
        header = headers.find(operand, self.files[-1])
        if header and is_computed:
            headers.take_whole(header)
        yield from self.enter(header)

    def enter(self, header: Header | None) -> Iterator[Token]:
        headers = self.conditions.headers
        if not (header and headers) or header not in headers.entered or header in self.once:
            return
        if header is headers.main and any(each in headers.borrowed for each in self.files):
            return
        self.included += _COST_OF_A_HEADER + len(header.text)
        if len(self.files) > limits.NESTING or self.included > limits.TEXT_CHARACTERS:
            raise TooLarge("the headers include each other too often", hint="is a guard missing?")
        branches, self.branches = self.branches, []
        self.files.append(header)
        yield from self.live(header.text, header in headers.parsed)
        self.files.pop()
        self.branches = branches

    def directive(self, line: list[Token], span: Span, alive: bool) -> None:
        word, rest = line[0].text if line else "", line[1:]
        if word in ("if", "ifdef", "ifndef"):
            self.open(word, rest, Branch(span, (), False, is_settled=not alive))
        elif word in ("elif", "elifdef", "elifndef", "else") and self.branches:
            self.open(word, rest, replace(self.branches.pop(), directive=span, pieces=[]))
        elif word == "endif" and self.branches:
            self.branches.pop()
        elif word == "pragma" and alive and rest and rest[0].text == "once":
            self.once.update(self.files[-1:])
        elif word == "pragma" and alive and len(rest) == 4 and rest[0].text.endswith("_macro"):
            self.stack(rest[0].text, rest[2].text.strip('"'))
        elif word == "undef" and alive and rest:
            self.macros.pop(rest[0].text, None)
            self.undefined.add(rest[0].text)
        elif word == "error" and alive and not self.conditions.assumed:
            span = self.span(line[0], line[-1].end)
            said = span.text[span.start : span.end]
            self.conditions.errors.append(tree.Assert(span, tree.Constant(span, False), f"#{said}"))
        elif word == "define" and alive and rest and rest[0].text not in self.defines:
            name, body, parameters = rest[0], rest[1:], None
            texts = [token.text for token in body]
            if texts[:1] == ["("] and body[0].start == name.end and ")" in texts:
                close = texts.index(")")
                parameters, body = texts[1:close:2], body[close + 1 :]
                if texts[close - 1] == "...":  # GNU's `args...` gives the rest a name.
                    own, parameters[-1] = parameters[-1].strip("."), _VARIADIC
                    body = [t._replace(text=_VARIADIC) if t.text == own else t for t in body]
            elif not body:  # `#ifndef X` and then a bare `#define X` guards a header.
                self.conditions.assumed.pop(name.text, None)
            self.macros[name.text] = _Macro(parameters, body)

    def stack(self, pragma: str, name: str) -> None:
        pushed = self.pushed.setdefault(name, [])
        if pragma == "push_macro":
            pushed.append(self.macros.get(name))
        elif pragma == "pop_macro" and pushed:
            self.macros.pop(name, None)
            self.macros |= {name: macro} if (macro := pushed.pop()) else {}

    def open(self, word: str, rest: list[Token], branch: Branch) -> None:
        branch.is_live = not branch.is_settled and self.is_true(word, rest)
        if not branch.is_settled:
            branch.tested = (*branch.tested, *(token.text for token in rest))[-_MOST_TESTED:]
        branch.is_settled |= branch.is_live
        self.branches.append(branch)

    def is_true(self, word: str, rest: list[Token]) -> bool:
        if word == "else":
            return True
        if not rest:
            raise Error(f"#{word} needs a condition")
        if word.endswith("def"):
            taken = self.defined(rest[0].text) != word.endswith("ndef")
        else:
            tokens = self.expand(self.without_defined(iter(rest)), frozenset())
            reader = Expressions(Cursor(self.text, tokens=self.without_defined(tokens)))
            reader.values = {token.text for token in rest}
            condition = reader.expression()
            taken = tree.finish(self.value(condition))
        return bool(taken)

    def defined(self, name: str) -> bool:
        known = name in self.macros or name in self.defines or name == "__cplusplus"
        unset = name in self.undefined or re.fullmatch(self.conditions.unset, name)
        if not (known or unset or _GUARD.fullmatch(name)):
            self.conditions.assumed[name] = None
        return known

    def without_defined(self, tokens: Iterator[Token]) -> Iterator[Token]:
        for token in tokens:
            if token.text == "defined":
                name = next(tokens, token)
                if name.text == "(":
                    name, _ = next(tokens, token), next(tokens, token)
                token = token._replace(kind="number", text=str(int(self.defined(name.text))))
            elif token.text.startswith("__has_") and next(tokens, token).text == "(":
                asked = "".join(part.text for parts in _arguments(tokens) for part in parts)
                headers = self.conditions.headers if token.text == "__has_include" else None
                if not (is_there := headers and headers.find(asked, self.files[-1])):
                    self.conditions.assumed[f"{token.text}({asked})"] = None
                token = token._replace(kind="number", text="1" if is_there else "0")
            yield token

    def value(self, node: tree.Node) -> tree.Steps[Any]:
        if isinstance(node, tree.Constant):
            return _widened(node.value)
        if isinstance(node, tree.Name) and node.name in self.defines:
            given = self.defines[node.name]
            return _widened(_number(node.name, given) if isinstance(given, str) else given)
        if not isinstance(node, tree.Operator):
            if self.defined(name := tree.root(node)):  # Defined, but as nothing that we know.
                self.conditions.assumed[name] = None
            return _widened(0)
        first = yield self.value(node.operands[0])
        if node.symbol == ("||" if first else "&&"):
            return _widened(bool(first))
        if node.symbol == "?:":
            taken = yield self.value(node.operands[1 if first else 2])
            written = [n.value for n in node.operands[1:] if isinstance(n, tree.Constant)]
            kinds = [_widened(value).scalar for value in (taken, *written)]
            return cast(working_type("+", kinds), taken)
        rest = [(yield self.value(node.operands[1]))] if len(node.operands) > 1 else []
        return _widened(compute(node.symbol, (first, *rest), python=False))

    def expand(self, tokens: Iterator[Token], open_macros: frozenset[str]) -> Iterator[Token]:
        again: list[Token] = []
        while token := again.pop() if again else next(tokens, None):
            macro = self.macros.get(token.text)
            if macro is None or token.text in open_macros:
                yield token
                continue
            given: dict[str, list[Token]] = {}
            if macro.parameters is not None:
                following = next(tokens, None)
                if following is None or following.text != "(":
                    again += filter(None, [following])
                    yield token
                    continue
                given = _matched(macro.parameters, _arguments(tokens), token)
            body = self.filled(token, macro, given, open_macros)
            body = self.replaced(token, body, open_macros | {token.text})
            # The last name may be that of a macro whose arguments follow.
            last = self.macros.get(body[-1].text) if body else None
            if last and last.parameters is not None and last is not macro:
                again.append(body.pop())
            yield from body

    def filled(
        self, use: Token, macro: _Macro, given: dict[str, list[Token]], opened: frozenset[str]
    ) -> list[Token]:
        """The body with its arguments, which are expanded first unless `#` or `##` touches them."""
        texts = ["", "", *(part.text for part in macro.body), ""]
        body: list[Token] = []
        parts: list[Token] = []
        for at, part in enumerate(macro.body, 2):
            if part.text == "#":
                continue
            moved, before = part.at(use), parts
            parts = given.get(part.text, [moved])
            if texts[at - 2 : at] == ["#", "#"]:
                if before and parts and before[-1].text != ",":
                    joined = tokenize(body.pop().text + parts[0].text)
                    parts = [*(token.at(use) for token in joined), *parts[1:]]
            elif texts[at - 1] == "#":
                parts = [moved._replace(kind="string", text='"..."')]
            elif part.text in given and texts[at + 1] != "#":
                parts = self.replaced(use, parts, opened)
            self.count(use, len(parts) - 1)
            body += parts
        return body

    def replaced(self, use: Token, body: list[Token], open_macros: frozenset[str]) -> list[Token]:
        self.depth += 1
        self.count(use, len(body))
        tokens = list(self.expand(iter(body), open_macros))
        self.depth -= 1
        return tokens

    def count(self, use: Token, tokens: int) -> None:
        self.expanded += tokens + 1
        most = limits.STEPS + len(self.text) + min(self.included, limits.CODE_CHARACTERS)
        if self.expanded > most or self.depth > limits.NESTING:
            raise TooLarge("the macros expand too far", self.span(use))


def _matched(names: list[str], values: list[list[Token]], use: Token) -> dict[str, list[Token]]:
    given = dict(zip(names, values, strict=False))
    if _VARIADIC in names:
        comma = use._replace(kind="symbol", text=",")
        rest = values[names.index(_VARIADIC) :]
        given[_VARIADIC] = [token for value in rest for token in (comma, *value)][1:]
    return given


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
