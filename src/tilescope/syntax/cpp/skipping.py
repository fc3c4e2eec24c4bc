"""Step over C++ that is not understood, and say which names it may have changed."""

from tilescope.errors import Error, TooLarge
from tilescope.syntax import tree
from tilescope.syntax.tokens import CLOSERS, Cursor

ASSIGNMENTS = ("=", "+=", "-=", "*=", "/=", "%=", "^=", "&=", "|=", "<<=", "++", "--")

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


def effects(cursor: Cursor, start: int, error: Error, returns: bool = False) -> list[tree.Node]:
    """What the tokens read since `start` may do: assign names, and perhaps return."""
    tokens = cursor.since(start)
    texts = ["", *(token.text for token in tokens), "", "", ""]
    closes, opened = {}, []
    for at, text in enumerate(texts):
        if text in CLOSERS:
            opened.append(at)
        elif text in (")", "]", "}") and opened:
            closes[opened.pop()] = at
    found: list[tree.Node] = []
    for at, token in enumerate(tokens, 1):
        if token.kind != "name":
            continue
        lost = tree.Unreadable(cursor.span(token, token), error)
        after = (closes.get(at + 1, at) if texts[at + 1] in ("(", "[") else at) + 1
        assigned = texts[after] in ASSIGNMENTS or texts[after : after + 3] == [">", ">", "="]
        declared = at > 1 and tokens[at - 2].kind == "name" and texts[at - 1] not in ("else", "do")
        if token.text == "return" and returns:
            found.append(tree.Return(lost.span, lost))
        elif (assigned or texts[at - 1] in ("++", "--")) and not declared:
            found.append(tree.Bind(lost.span, token.text, lost, declares=False))
    return found
