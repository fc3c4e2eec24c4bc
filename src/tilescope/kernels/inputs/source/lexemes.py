"""C++ as a tree of words and brackets. Any text can be read: the compiler is the one to object.

>>> [lexeme.text for lexeme in lex("int a[2] = {1, 2}; // two")]
['int', 'a', '[', '=', '{', ';']
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from tilescope import limits
from tilescope.errors import Span, TooLarge

_PIECE = re.compile(
    r"""(?P<gap>(?:[ \t\f\v\r]|\\\n)++|\n|//(?:[^\n\\]|\\.?)*+|/\*.*?(?:\*/|\Z))
      | (?:u8|[uUL])?R"(?P<fence>[^\s()\\"]{0,16})\(.*?(?:\)(?P=fence)"|\Z)
      | "(?:[^"\\\n]|\\.)*+"? | '(?:[^'\\\n]|\\.){1,10}+'
      | \.?\d(?:[eEpP][+-]|'?\w|\.)*+ | [\w$]++
      | <<= | >>= | :: | -> | \+\+ | -- | && | \|\| | \#\# | \.\.\. | [-+*/%&|^=!<>]= | .""",
    re.VERBOSE | re.DOTALL,
)
_REST_OF_DIRECTIVE = re.compile(
    r"""(?:/\*.*?(?:\*/|\Z) | //(?:[^\n\\]|\\.?)*+ | "(?:[^"\\\n]|\\.)*+"? | \\\n | [^\n])*+""",
    re.VERBOSE | re.DOTALL,
)
_CLOSERS = {"(": ")", "[": "]", "{": "}"}


class Lexeme(NamedTuple):
    """A word, a sign, a whole directive, or an opening bracket with all that it encloses."""

    text: str
    start: int
    end: int
    glued: bool = False
    """No space came before it. `<<` and `>>` are two lexemes each."""
    inner: Sequence["Lexeme"] = ()

    @property
    def is_word(self) -> bool:
        return self.text.isidentifier()

    @property
    def directive(self) -> str:
        """'include' for an `#include`, and '' for what is no directive."""
        found = re.match(r"#\s*(\w+)", self.text) if self.text[0] == "#" else None
        return found[1] if found else ""


Lexemes = Sequence[Lexeme]


def lex(text: str, *, directives: bool = True) -> list[Lexeme]:
    stack: list[tuple[Lexeme, list[Lexeme]]] = [(Lexeme("", 0, 0), [])]

    def close(end: int) -> None:
        opener, inner = stack.pop()
        stack[-1][1].append(opener._replace(end=end, inner=inner))

    for piece in _one_branch_where_unbalanced(_pieces(text, directives)):
        if piece.text in _CLOSERS:
            if len(stack) > limits.NESTING:
                place = Span(text, piece.start, piece.end)
                raise TooLarge(f"brackets are nested more than {limits.NESTING} deep", place)
            stack.append((piece, []))
        elif piece.text == _CLOSERS.get(stack[-1][0].text):
            close(piece.end)
        elif piece.text == "}" and any(opener.text == "{" for opener, _ in stack):
            while stack[-1][0].text != "{":
                close(piece.start)
            close(piece.end)
        else:
            stack[-1][1].append(piece)
    while len(stack) > 1:
        close(len(text))
    return stack[0][1]


def _pieces(text: str, directives: bool) -> Iterator[Lexeme]:
    at, glued, opens_line = 0, False, True
    while found := _PIECE.match(text, at):
        start, at = found.span()
        if found["gap"]:
            glued, opens_line = False, opens_line or found[0] == "\n"
            continue
        if directives and opens_line and found[0] == "#":
            at = (_REST_OF_DIRECTIVE.match(text, at) or found).end()
        yield Lexeme(text[start:at], start, at, glued)
        glued, opens_line = True, False


def _one_branch_where_unbalanced(pieces: Iterable[Lexeme]) -> Iterator[Lexeme]:
    """Leaves out code under `#if 0`, and an `#else` that would open the same bracket again."""
    depth, hidden_from = 0, 0
    conditions: list[tuple[int, bool]] = []  # The depth at each `#if`, and whether it is `#if 0`.
    for piece in pieces:
        name = piece.directive
        if name.startswith("if"):
            never = bool(re.match(r"#\s*if\s+0\s*(?:$|/)", piece.text))
            conditions.append((depth, never))
            hidden_from = hidden_from or never * len(conditions)
        elif name.startswith(("el", "endif")) and conditions:
            depth_before, never = conditions.pop()
            if hidden_from > len(conditions) and (never or name == "endif"):
                hidden_from = 0
            if name != "endif":
                conditions.append((depth_before, False))
                hidden_from = hidden_from or (depth != depth_before) * len(conditions)
        elif hidden_from:
            continue
        depth += (piece.text in _CLOSERS) - (piece.text in _CLOSERS.values())
        yield piece


def flattened(lexemes: Lexemes) -> Iterator[Lexeme]:
    for lexeme in lexemes:
        yield lexeme
        if lexeme.inner:
            yield from flattened(lexeme.inner)


def levels(lexemes: Lexemes) -> Iterator[Lexemes]:
    """`lexemes`, and the inside of every bracket in them."""
    yield lexemes
    yield from (lexeme.inner for lexeme in flattened(lexemes) if lexeme.inner)


def words(lexemes: Lexemes) -> set[str]:
    return {lexeme.text for lexeme in flattened(lexemes) if lexeme.is_word}


def text_at(lexemes: Lexemes, index: int) -> str:
    return lexemes[index].text if 0 <= index < len(lexemes) else ""


def spelled(lexemes: Lexemes) -> str:
    """On one line, without comments."""
    return "".join(
        " " * (not lexeme.glued)
        + lexeme.text
        + (spelled(lexeme.inner) + _CLOSERS[lexeme.text] if lexeme.text in _CLOSERS else "")
        for lexeme in lexemes
    ).strip()


def after_angles(lexemes: Lexemes, opening: int) -> int | None:
    """The index after the `>` that closes the `<` at `opening`."""
    depth = 0
    for index in range(opening, min(len(lexemes), opening + 2_000)):
        text = lexemes[index].text
        depth += (text == "<" and text_at(lexemes, index - 1) != "<") - (text == ">")
        if text == "<" and text_at(lexemes, index + 1) == "<":
            depth -= 1
        if text == ";":
            break
        if depth == 0:
            return index + 1 if text == ">" else None
    return None


def split(lexemes: Lexemes, separator: str = ",", *, angles: bool = True) -> list[Lexemes]:
    """
    >>> [spelled(part) for part in split(lex("pair<int, int> p, int n = 1 << 4"))]
    ['pair<int, int> p', 'int n = 1 << 4']
    """
    parts: list[Lexemes] = []
    start = index = 0
    while index < len(lexemes):
        if lexemes[index].text == separator:
            parts.append(lexemes[start:index])
            start = index + 1
        opens = angles and lexemes[index].text == "<" and text_at(lexemes, index - 1).isidentifier()
        index = (after_angles(lexemes, index) if opens else None) or index + 1
    return [*parts, lexemes[start:]] if lexemes else []
