"""Read C++ statements, from one bare expression to a whole header.

>>> [type(node).__name__ for node in parse("using T = half_t; constexpr int n = 4; return n;")]
['Bind', 'Bind', 'Return']

A statement that is not understood is stepped over by matching brackets, and becomes `Unknown`.
"""

import re
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from tilescope import limits
from tilescope.errors import Error, Span, TooLarge
from tilescope.syntax import tree
from tilescope.syntax.cpp.declarations import Declarations
from tilescope.syntax.cpp.expressions import ASSIGNMENTS, let_out
from tilescope.syntax.cpp.preprocess import Conditions, preprocess, tokens_of
from tilescope.syntax.cpp.skipping import skip_group, skip_statement, unknown
from tilescope.syntax.cpp.untaken import Branch
from tilescope.syntax.tokens import Cursor, Token
from tilescope.syntax.tree import Node

_PRAGMA = re.compile(r"[A-Z_]*(?:UNROLL|PRAGMA)[A-Z_]*|_Pragma")
_CHANGES = (*ASSIGNMENTS, "++", "--", "[")
_MOST_CASES = 256


class _Case(NamedTuple):
    labels: list[Node | None]
    """None is `default`."""
    body: list[Node]


def parse(
    text: str,
    defines: Mapping[str, Any] | None = None,
    templates: Container[str] = (),
    conditions: Conditions | None = None,
) -> tuple[Node, ...]:
    """The statements of `text`. `templates` are names after which `<` is never less-than."""
    defines, conditions = defines or {}, conditions or Conditions()
    cursor = Cursor(text, tokens=preprocess(text, defines, conditions))
    statements = _all(_Statements(cursor, templates, defines))
    return (*conditions.errors, *statements)


def parse_untaken(branch: Branch, templates: Container[str]) -> list[Node]:
    """What it would declare. It may hold anything, and then declares nothing."""
    try:
        return _all(_Statements(Cursor(branch.directive.text, tokens=tokens_of(branch)), templates))
    except Error:
        return []


def _all(reader: "_Statements") -> list[Node]:
    cursor, statements = reader.cursor, []
    try:
        while not cursor.done:
            if not cursor.accept("}"):  # A paste often ends with the brace of what held it.
                statements += reader.statement()
    except RecursionError:
        raise TooLarge(f"the text nests more than {limits.NESTING} deep", cursor.span()) from None
    return statements


class _Statements(Declarations):
    def statement(self) -> list[Node]:
        cursor, start, first = self.cursor, self.cursor.position, self.cursor.peek()
        if not isinstance(read := self.attempt(lambda: self._statement(first)), Error):
            return read
        skip_statement(cursor, stray=first.text not in ("if", "return", "template"))
        lost = unknown(cursor, start, read)
        if first.text != "return":
            return [lost, *([] if self.owner else _overlapping(cursor.since(start), lost))]
        lost.leaves = ()
        return [tree.Return(lost.span, lost)]

    def _statement(self, first: Token) -> list[Node]:
        cursor, start, after = self.cursor, self.cursor.position, self.cursor.peek(1)
        if keyword := _KEYWORDS.get(first.text):
            cursor.next()
            return keyword(self, first)
        if first.text == "template" and after.kind == "name":  # An instantiation declares nothing.
            skip_statement(cursor)
            return []
        if cursor.at("{"):
            body = self.block()
            return [tree.block(cursor.span(first), body)]
        if first.text == "inline" and after.text == "namespace":
            cursor.position += 2
            return self._namespace(first)
        if first.text == "extern" and after.kind == "string" and cursor.peek(2).text == "{":
            cursor.position += 2
            return list(self.block())
        if first.text == after.text == "[" or (
            _PRAGMA.fullmatch(first.text) and (after.kind == "name" or first.text == "_Pragma")
        ):
            cursor.skip()
            if first.text == "_Pragma":
                cursor.skip()
            with cursor.nested():
                return self.statement()
        if first.kind == "name" and after.text == ":" and first.text != "enum":
            return self._label(first)
        if first.text.isupper() and after.text == "(" and first.text != self.owner:
            if headed := self._test_case(first) or self._under_macro(first):
                return [headed]
            cursor.position = start
        if (read := self.declaration(first)) is None:
            cursor.position = start
            read = tree.as_statements(self.full_expression())
            if any(isinstance(node, tree.Operator) and node.symbol == ">>" for node in read):
                raise Error("it is read from a stream", cursor.span(first))
            self.end()
        return read

    def _test_case(self, first: Token) -> Node | None:
        """`TEST(suite, name) { ... }`, whose macro is in a header, defines a function."""
        cursor, start = self.cursor, self.cursor.position
        if "TEST" not in first.text or [cursor.peek(at).text for at in (3, 5, 6)] != [
            ",",
            ")",
            "{",
        ]:
            return None
        name, cursor.position = cursor.peek(4).text, start + 6
        body = self.block()
        return tree.Function(cursor.span(first), name, (), body)

    def _under_macro(self, first: Token) -> Node | None:
        """`FOR_EACH(x, xs) ++n;`: a macro that we do not have may run what follows, or not."""
        cursor, start = self.cursor, self.cursor.position
        cursor.next()
        skip_group(cursor)
        head = unknown(cursor, start, Error(f"{first.text} is not defined", cursor.span(first)))
        is_simple = cursor.peek().kind == "name" and cursor.peek(1).text in _CHANGES
        if not (
            cursor.at("{") or is_simple or (cursor.at("++", "--") and cursor.peek(1).kind == "name")
        ):
            return None
        body = self.block()
        return tree.Loop(cursor.span(first), body, head)

    def block(self) -> tuple[Node, ...]:
        """Statements in braces, or one without. The last brace of a paste may be missing."""
        cursor, body = self.cursor, []
        with cursor.nested():
            if not cursor.accept("{"):
                return tuple(self.statement())
            while not cursor.done and not cursor.accept("}"):
                body += self.statement()
        return tuple(body)

    def _label(self, first: Token) -> list[Node]:
        """Control may come here from anywhere, with any values."""
        cursor = self.cursor
        is_access = cursor.at("public", "private", "protected")
        if not is_access and not re.search(
            rf"\bgoto\s+{re.escape(first.text)}\b", first.header or cursor.text
        ):
            raise cursor.expected("a statement")
        cursor.position += 2
        span = cursor.span(first)
        return [] if is_access else [tree.Unknown(span, Error("goto is not followed", span), None)]

    def _namespace(self, first: Token) -> list[Node]:
        cursor, names = self.cursor, []
        while cursor.peek().kind == "name":
            names.append(cursor.name())
            cursor.accept("::")
        if names and cursor.accept("="):
            target = self.type()
            marks = frozenset(["const", "using"])
            return [tree.Bind(cursor.span(first), names[0], target, marks=marks)]
        if not cursor.at("{"):
            raise cursor.expected("'{'")
        self.namespaces.update(names)
        body = self.block()
        for name in reversed(names or [""]):
            body = (
                tree.NamespaceBody(
                    cursor.span(first), name, body, not name or first.text == "inline"
                ),
            )
        return list(body)

    def _condition(self) -> tuple[list[Node], Node]:
        """`(x)`, `(int y = x)` or `(int y = x; y)`: what to run first, and what to test."""
        cursor, start = self.cursor, self.cursor.position

        def read() -> tuple[list[Node], Node]:
            cursor.expect("(")
            opening = self.statement() if self._holds(";") else []
            if cursor.peek().kind == cursor.peek(1).kind == "name" and not cursor.at("typename"):
                first, marks = cursor.peek(), self.qualifiers()
                self.closers = (")",)
                opening += self.variable(first, self.type(pointers=False), marks)
                self.closers = ()
                condition: Node = tree.Name(cursor.span(first), getattr(opening[-1], "name", ""))
            else:
                condition = self.full_expression()
            cursor.expect(")")
            return opening, condition

        if not isinstance(found := self.attempt(read), Error):
            return found
        cursor.skip()
        lost = unknown(cursor, start, found)
        lost.leaves = ()
        return [], lost

    def _holds(self, symbol: str) -> bool:
        """Whether `symbol` comes before the bracket that we are in closes."""
        cursor, start = self.cursor, self.cursor.position
        while not cursor.at(symbol, ")", ""):
            skip_group(cursor)
        found, cursor.position = cursor.at(symbol), start
        return found

    def _if(self, first: Token) -> list[Node]:
        cursor, arms = self.cursor, []
        otherwise: tuple[Node, ...] = ()
        while True:  # A chain of `else if` does not count as nesting.
            cursor.accept("constexpr")
            arms.append((first, *self._condition(), self.block()))
            if not cursor.accept("else"):
                break
            first = cursor.peek()
            if not cursor.accept("if"):
                otherwise = self.block()
                break
        for start, opening, condition, then in reversed(arms):
            branch = tree.If(cursor.span(start), condition, then, otherwise)
            otherwise = (tree.block(branch.span, (*opening, branch)) if opening else branch,)
        return list(otherwise)

    def _while(self, first: Token) -> list[Node]:
        (head, condition), body = self._condition(), self.block()
        return [tree.Loop(self.cursor.span(first), body, condition, tuple(head))]

    def _do(self, first: Token) -> list[Node]:
        body = self.block()
        self.cursor.expect("while")
        (head, condition), span = self._condition(), self.cursor.span(first)
        leave = tree.If(span, condition, (), (tree.Jump(span, "break"),))
        return [tree.Loop(span, body, step=(*head, leave))]

    def _for(self, first: Token) -> list[Node]:
        cursor = self.cursor
        cursor.expect("(")
        if not self._holds(";"):
            return self._for_each(first)
        opening = self.statement()
        condition = None if cursor.at(";") else self.full_expression()
        cursor.expect(";")
        step = [] if cursor.at(")") else tree.as_statements(self.full_expression())
        cursor.expect(")")
        body = self.block()
        for node in opening:
            if isinstance(node, tree.Bind):
                node.marks |= {"counter"}
        loop = tree.Loop(cursor.span(first), body, condition, step=tuple(step))
        return [tree.block(loop.span, (*opening, loop))]

    def _for_each(self, first: Token) -> list[Node]:
        cursor, start, marks = self.cursor, self.cursor.peek(), self.qualifiers()
        kind = self.type(pointers=False)
        *_, bind = self.variable(start, kind, marks | self.qualifiers())
        assert isinstance(bind, tree.Bind)
        cursor.expect(":")
        items, item = self.expression(), tree.hidden_name()
        cursor.expect(")")
        body, span = self.block(), cursor.span(first)
        if "&" in bind.marks and "const" not in bind.marks:
            items = let_out(items)
        bind.value, bind.marks = tree.Name(bind.span, item), bind.marks - {"&"} | {"counter"}
        return [tree.Loop(span, body, head=(bind,), items=items, item=item)]

    def _switch(self, first: Token) -> list[Node]:
        cursor, cases = self.cursor, [_Case([], [])]
        opening, subject = self._condition()
        cursor.expect("{")
        with cursor.nested():
            while not cursor.done and not cursor.accept("}"):
                if not cursor.at("case", "default"):
                    cases[-1].body.extend(self.statement())
                    continue
                cases += [_Case([], [])] if cases[-1].body else []
                cases[-1].labels.append(self.expression() if cursor.next().text == "case" else None)
                cursor.expect(":")
        span, name = cursor.span(first), tree.hidden_name()
        inner = tree.statements(node for case in cases for node in case.body)
        lost = [node for node in inner if isinstance(node, tree.Unknown)]
        if len(cases) > _MOST_CASES or any(
            {"case", "default"} & {*(n.mentions or ())} for n in lost
        ):
            raise Error("this switch is not followed", cursor.span(first, first))
        chain = _chain(span, tree.Name(subject.span, name), cases)
        return [tree.Switch(span, (*opening, tree.Bind(Span(*span), name, subject), *chain))]

    def _return(self, first: Token) -> list[Node]:
        cursor = self.cursor
        value = tree.Constant(cursor.span(), None) if cursor.at(";") else self.full_expression()
        self.end()
        return [tree.Return(cursor.span(first), value)]

    def _jump(self, first: Token) -> list[Node]:
        skip_statement(self.cursor)
        span = self.cursor.span(first)
        if first.text == "throw":
            return [tree.Jump(span, "raise")]
        return [tree.Jump(span, "break" if first.text == "break" else "continue")]

    def _assembly(self, first: Token) -> list[Node]:
        """Only its outputs change: what stands between its first and its second colon."""
        cursor, outputs = self.cursor, []
        while cursor.peek().kind == "name":
            cursor.next()
        start, colons = cursor.position, 0
        cursor.skip()
        for token in cursor.since(start):
            colons += token.text.count(":") if token.kind == "symbol" else 0
            outputs += [token.text] if token.kind == "name" and colons == 1 else []
        error = Error("what an asm statement writes is not followed", cursor.span(first))
        return [tree.Unknown(cursor.span(first), error, tuple(outputs), tuple(outputs))]

    def _assertion(self, first: Token) -> list[Node]:
        self.cursor.next()
        read = self.attempt(lambda: self.arguments(")"))
        if isinstance(read, Error) or not read:
            self.cursor.position -= 1
            skip_statement(self.cursor)
            return []
        message = str(read[-1].value) if read[1:] and isinstance(read[-1], tree.Constant) else ""
        return [tree.Assert(self.cursor.span(first), read[0], message)]

    def _unsupported(self, first: Token) -> list[Node]:
        raise Error(f"{first.text!r} is not supported here", self.cursor.span(first))


def _overlapping(tokens: Sequence[Token], lost: tree.Unknown) -> Iterator[Node]:
    """The members of a union with no name are variables, and a write to one changes them all."""
    texts = [token.text for token in tokens]
    if texts[-2:] == ["}", ";"] and "{" in texts and texts[texts.index("{") - 1] == "union":
        for token, following in pairwise(tokens):
            if token.kind == "name" and following.text in (";", ",", "[", ":", "="):
                yield tree.Bind(lost.span, token.text, tree.Unreadable(lost.span, lost.error))
                member = tree.Name(lost.span, token.text)
                yield tree.Bind(lost.span, tree.hidden_name(), let_out(member))


def _chain(span: Span, subject: Node, cases: list[_Case]) -> tuple[Node, ...]:
    """The cases as `if` and `else if`. Each arm runs on into those that it falls through to."""
    arms: list[_Case] = []
    following: list[Node] = []
    for labels, body in reversed(cases):
        stops = body and isinstance(body[-1], tree.Jump | tree.Return)
        following = body if stops else body + following
        arms.append(_Case(labels, following))
    chain = next((tuple(body) for labels, body in arms if None in labels), ())
    for labels, body in arms:
        tests = [tree.Operator(n.span, "==", (subject, n)) for n in labels if n]
        while len(tests) > 1:
            tests[:2] = [tree.Operator(span, "||", (tests[0], tests[1]))]
        chain = (tree.If(span, tests[0], tuple(body), chain),) if tests else chain
    return chain


_KEYWORDS: dict[str, Callable[[_Statements, Token], list[Node]]] = {
    ";": lambda *_: [],
    "namespace": _Statements._namespace,
    "if": _Statements._if,
    "while": _Statements._while,
    "do": _Statements._do,
    "for": _Statements._for,
    "switch": _Statements._switch,
    "return": _Statements._return,
    **dict.fromkeys(["break", "continue", "throw"], _Statements._jump),
    **dict.fromkeys(["asm", "__asm", "__asm__"], _Statements._assembly),
    **dict.fromkeys(["static_assert", "_Static_assert"], _Statements._assertion),
    **dict.fromkeys(["goto", "try", "catch", "case", "default"], _Statements._unsupported),
}
