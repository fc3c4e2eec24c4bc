"""Step over C++ that is not understood, and list all that it could touch."""

import re

from tilescope.errors import Error, TooLarge
from tilescope.syntax import tree
from tilescope.syntax.tokens import CLOSERS, Cursor, Token

_WRITES = ("=", "+=", "-=", "*=", "/=", "%=", "^=", "&=", "|=", "<<=", "++", "--")
_LEAVES = {"return": "return", "goto": "return", "break": "break", "continue": "continue"}
_CONTROL = ("if", "else", "for", "while", "switch", "do")
_TAKES_BRACKETS = re.compile(r"alignas|decltype|requires|__\w+__|&&|\|\|")
_STARTS = ("constexpr", "const", "static", "using", "template", "auto", "return")


def skip_group(cursor: Cursor) -> None:
    try:
        cursor.skip()
    except TooLarge:
        raise
    except Error:
        pass  # The text is cut short, as the error that brought us here will say.


def on_new_line(cursor: Cursor) -> bool:
    """Whether the next token is the first of its line."""
    return "\n" in cursor.text[cursor.peek(-1).end : cursor.peek().start]


def skip_statement(cursor: Cursor, stray: bool = False) -> None:
    """If `stray`, this may be a line of a log: it ends where a line starts a declaration."""
    while not cursor.done and not cursor.accept(";"):
        block = cursor.at("{")
        skip_group(cursor)
        ended = block and (cursor.peek().kind == "name" or cursor.at("[")) and not cursor.at("else")
        if cursor.at("}") or ended or (stray and cursor.at(*_STARTS) and on_new_line(cursor)):
            return


def unknown(cursor: Cursor, start: int, error: Error, declares: bool = True) -> tree.Unknown:
    """The tokens read since `start`. Any name in them may be changed, whatever stands around it."""
    tokens = cursor.since(start) or [cursor.peek()]
    texts = ["", *(token.text for token in tokens), ""]
    names = [(at, token.text) for at, token in enumerate(tokens, 1) if token.kind == "name"]
    return tree.Unknown(
        cursor.span(tokens[0]),
        error,
        mentions=tuple(dict.fromkeys(name for _, name in names)),
        assigns=tuple(dict.fromkeys(name for at, name in names if texts[at + 1] in _WRITES)),
        declares=_declared(tokens) if declares else (),
        leaves=tuple(dict.fromkeys(_LEAVES[name] for _, name in names if name in _LEAVES)),
        defines=_defined(tokens),
    )


def _defined(tokens: list[Token]) -> str:
    """The last name in the head of a template, or of a function with a body."""
    texts = [token.text for token in tokens]
    if texts[0] != "template" and "}" not in texts[-2:]:
        return ""
    names, depth, angles = list[str](), 0, 0
    for before, token in zip(["", *texts], tokens, strict=False):
        if not depth and not angles:
            opens_parameters = token.text == "(" and not _TAKES_BRACKETS.fullmatch(before)
            if opens_parameters or token.text in ("=", "{", ":", ";"):
                is_function = opens_parameters and len(names) > 1 and names[0] not in _CONTROL
                return names[-1] if names and (is_function or texts[0] == "template") else ""
            names += [token.text] * (token.kind == "name" and token.text != "final")
        angles += 0 if depth else (token.text == "<") - (token.text == ">" and angles > 0)
        depth += (token.text in CLOSERS) - (token.text in CLOSERS.values())
    return ""


def _declared(tokens: list[Token]) -> tuple[str, ...]:
    """Names that stand where a declaration would put them, and so may hide others."""
    found, depth = [], 0
    for before, token, after in zip(tokens, tokens[1:], [*tokens[2:], None], strict=False):
        depth += (before.text in CLOSERS) - (before.text in CLOSERS.values())
        follows_type = before.kind == "name" or before.text in (">", "*", "&", ",", "}")
        ends = after and after.text in ("=", "{", ";", ",", "[", ":")
        if token.kind == "name" and not depth and follows_type and ends:
            found.append(token.text)
    return tuple(dict.fromkeys(found))
