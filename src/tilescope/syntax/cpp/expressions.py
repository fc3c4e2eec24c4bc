"""A Pratt parser for C++ expressions and types.

The hard part is `name <`. It is less-than after a known value, or with a space on both sides unless
the name is a known template. Otherwise we try template arguments, and back off if they do not close
or a name or number follows. Attempts are remembered by position, which keeps the search linear.
"""

import re
from collections.abc import Callable, Container
from itertools import islice
from typing import TypeVar

from tilescope.errors import Error, TooLarge, located
from tilescope.syntax import tree
from tilescope.syntax.arithmetic import FLOAT, INT, SCALARS, cast, literal
from tilescope.syntax.cpp.skipping import on_new_line
from tilescope.syntax.tokens import Cursor, Token, integer_literal
from tilescope.syntax.tree import Node

T = TypeVar("T")

GLUED = "glued"
"""The kind of a `>` that touches a following `>` or `=`."""

_LEVELS = ("?", "||", "&&", "|", "^", "&", "== !=", "< <= > >=", "<< >>", "+ -", "* / %")
_POWER = {symbol: power for power, level in enumerate(_LEVELS, 1) for symbol in level.split()}
_LITERALS = {"true": True, "false": False, "nullptr": None}
_NOISE = ("typename", "const", "volatile", "struct", "enum", "union")
RESTRICTS = ("const", "volatile", "__restrict__", "__restrict")
_KEYWORDS = ("new", "delete", "throw", "goto", "case", "else", "operator", "return", "co_await")
_INTEGER_WORDS = ("unsigned", "signed", "long", "short", "int", "char")
_CASTS = ("static_cast", "const_cast", "reinterpret_cast")
_CHARACTER = re.compile(r"""'(?:[ -[\]-~]|\\(?:[abfnrtv\\'"]|[0-7]{1,3}|x[\da-fA-F]{2}))'""")
_ALTERNATIVE_READINGS = 4

ASSIGNMENTS = ("=", "+=", "-=", "*=", "/=", "%=", "^=", "&=", "|=", "<<=", ">>=")


class Expressions:
    def __init__(self, cursor: Cursor, templates: Container[str] = (), values: Container[str] = ()):
        self.cursor, self.templates, self.given = cursor, templates, values
        self.values: set[str] = set()
        self.types = {"void"}
        self.references: set[str] = set()
        """The aliases of reference types."""
        self.enums: dict[str, tuple[str, ...]] = {}
        """The names that each enum declares."""
        self.structs: dict[str, list[tree.Struct]] = {}
        self.holders: set[str] = set()
        """The structs that have a reference among their fields."""
        self.has_writing_holder = False
        """Whether a field or a constructor's parameter is a reference to what may change."""
        self.converters: set[str] = set()
        """The structs that one such reference is enough to make, with no call in sight."""
        self.concepts: set[str] = set()
        self.namespaces: set[str] = set()
        self.own_templates: set[str] = set()
        self.inline: set[str] = set()
        """The structs and unions with no name and no object, whose members are their owner's."""
        self._attempts: dict[int, tuple[tuple[Node, ...], int] | Error] = {}
        self._guesses: list[int] = []

    def lambda_expression(self) -> Node:
        """Only a reader of statements can read one."""
        raise self.cursor.expected("an expression")

    def attempt(self, read: Callable[[], T]) -> T | Error:
        """What `read` gives; or its error, with the cursor put back."""
        start = self.cursor.position
        try:
            return read()
        except TooLarge:
            raise
        except Error as error:
            self.cursor.position = start
            return error

    def full_expression(self) -> Node:
        """An expression in which a comma is an operator."""
        first, left = self.cursor.peek(), self.expression()
        while self.cursor.accept(","):
            operands = (left, self.expression())
            left = tree.Operator(self.cursor.span(first), ",", operands)
        return left

    def expression(self, power: int = 0, angled: bool = False) -> Node:
        """Operators that bind tighter than `power`. If `angled`, a `>` ends the expression."""
        cursor = self.cursor
        first = cursor.peek()
        left = self._unary(angled)
        while True:
            symbol, length = self._operator(angled)
            if symbol in ASSIGNMENTS and not power and not angled:
                cursor.position += length
                with cursor.nested():
                    value = self.expression()
                return self._assignment(first, "=", left, symbol[:-1], value)
            if symbol in ("*", "&", "&&") and cursor.peek(1).text in (",", ">", ")", *RESTRICTS):
                return self.pointers(first, left)
            if _POWER.get(symbol, 0) <= power:
                return left
            cursor.position += length
            if symbol == "?":
                with cursor.nested():
                    then = self.full_expression()
                    cursor.expect(":")
                    operands: tuple[Node, ...] = (left, then, self.expression(0, angled))
                symbol = "?:"
            else:
                operands = (left, self.expression(_POWER[symbol], angled))
            left = tree.Operator(cursor.span(first), symbol, operands)

    def _assignment(self, first: Token, kind: str, target: Node, symbol: str, value: Node) -> Node:
        span = self.cursor.span(first)
        value = tree.Operator(span, symbol, (target, value)) if symbol else value
        return tree.Operator(span, kind, (target, value))

    def _stepped(self, first: Token, kind: str, target: Node, symbol: str) -> Node:
        one = tree.Constant(target.span, cast(INT, 1))
        return self._assignment(first, kind, target, symbol[0], one)

    def _operator(self, angled: bool) -> tuple[str, int]:
        token = self.cursor.peek()
        if token.kind == GLUED:
            after = self.cursor.peek(1)
            if after.text == "=":
                return ">=", 2
            if after.text == ">" and not angled:
                assigns = after.kind == GLUED and self.cursor.peek(2).text == "="
                return (">>=", 3) if assigns else (">>", 2)
        return ("", 0) if angled and token.text == ">" else (token.text, 1)

    def _unary(self, angled: bool) -> Node:
        cursor = self.cursor
        first = cursor.peek()
        if cursor.accept("-", "+", "!", "~", "&", "*"):
            with cursor.nested():
                operand = self._unary(angled)
            return tree.Operator(cursor.span(first), first.text, (operand,))
        if cursor.accept("throw"):
            with cursor.nested():
                self.expression()
            return tree.Unreadable(span := cursor.span(first), Error("this throws", span))
        if first.text == "new" and not isinstance(array := self.attempt(self._new_array), Error):
            return array
        if cursor.accept("++", "--"):
            with cursor.nested():
                return self._stepped(first, "=", self._unary(angled), first.text)
        if first.text == "sizeof" and cursor.peek(1).text != "(":
            cursor.next()
            name = tree.Name(cursor.span(first), "sizeof" + "..." * cursor.accept("..."))
            with cursor.nested():
                operand = self._unary(angled)
            return tree.Call(cursor.span(first), name, (operand,))
        if first.text == "(" and (target := self._cast_type()):
            with cursor.nested():
                operand = self._unary(angled)
            return tree.Call(cursor.span(first), target, (operand,))
        return self._postfix(first, self._primary())

    def _new_array(self) -> Node:
        """`new T[n]`: a pointer to `T`, of which nothing more is known."""
        cursor, first = self.cursor, self.cursor.next()
        kind = self.type(pointers=False)
        cursor.expect("[")
        with cursor.nested():
            count = self.full_expression()
        cursor.expect("]")
        span = cursor.span(first)
        memory = tree.Unreadable(span, Error("what `new` gives is not followed", span))
        counted = tree.Operator(span, ",", (count, memory))
        return tree.Call(span, tree.Derived(span, "*", kind), (counted,))

    def _cast_type(self) -> Node | None:
        """The type in `(int)x`, if that is what follows."""
        cursor, start = self.cursor, self.cursor.position
        word, after = cursor.peek(1), cursor.peek(2)
        goes_on = after.kind == "name" or after.text in ("::", ")", "*", "&")
        is_type = word.text in self.types or word.text in self.templates or word.text == "decltype"
        if word.kind != "name" or word.text in self.values or not (goes_on or is_type):
            return None
        cursor.next()
        with cursor.nested():
            target = self.attempt(self.type)
        if not isinstance(target, Error) and cursor.accept(")"):
            name, following = tree.last_name(target), cursor.peek()
            known = name in self.types or (name in SCALARS and name not in self.given)
            known |= isinstance(target, tree.Derived | tree.Call)
            starts = following.kind in ("name", "number") or following.text in ("~", "!")
            may_start = following.text in ("(", "-", "+", "*", "&", "++", "--", "::")
            if (starts and (known or not on_new_line(cursor))) or (known and may_start):
                return target
        cursor.position = start
        return None

    def _primary(self) -> Node:
        cursor = self.cursor
        while cursor.accept(*_NOISE):
            pass
        token = cursor.peek()
        if token.kind == "number":
            return tree.Constant(cursor.span(), self._number())
        if token.text[:1] == "'" and _CHARACTER.fullmatch(token.text):
            code = ord(cursor.next().text[1:-1].encode().decode("unicode_escape"))
            return tree.Constant(cursor.span(token), cast(SCALARS["char"], code))
        if token.kind == "string":
            parts = []
            while cursor.peek().kind == "string":
                parts.append(cursor.next().text[1:-1])
            return tree.Constant(cursor.span(token), "".join(parts))
        if token.text in _LITERALS:
            return tree.Constant(cursor.span(), _LITERALS[cursor.next().text])
        if token.text in _CASTS:
            cursor.position += 1
            cursor.expect("<")
            with cursor.nested():
                target = self.type()
            cursor.expect(">")
            if token.text != "static_cast" and _is_reference(target):
                return tree.Unreadable(target.span, Error(f"{token.text} is not followed"))
            return target
        if token.text == "operator" and cursor.peek(1).text == "(":
            cursor.position += 3
            return tree.Name(cursor.span(token), "operator()")
        if token.text == "::" or (token.kind == "name" and token.text not in _KEYWORDS):
            return self._name()
        if cursor.accept("("):
            with cursor.nested():
                inner = self.full_expression()
            cursor.expect(")")
            return inner
        if cursor.accept("{"):
            if cursor.at("."):
                return self._designated(token)
            items = tuple(map(self._held, self.arguments("}")))
            return tree.Display(cursor.span(token), "tuple", items)
        if cursor.at("["):
            return self.lambda_expression()
        raise cursor.expected("an expression")

    def _held(self, item: Node) -> Node:
        """Bare braces do not show their type, which may be one that writes through a reference."""
        is_object = isinstance(item, tree.Name | tree.Member | tree.Operator | tree.Call)
        return let_out(item) if self.has_writing_holder and is_object else item

    def _designated(self, first: Token, kind: str = "fields") -> Node:
        """`{.a = 1, .b{2}}`, after its brace."""
        cursor = self.cursor

        def field() -> tuple[Node, Node]:
            cursor.expect(".")
            name = tree.Constant(cursor.span(), cursor.name())
            if not cursor.at("{"):
                cursor.expect("=")
            return name, self._held(self.expression())

        with cursor.nested():
            items = tuple(part for pair in cursor.separated(field, "}") for part in pair)
        return tree.Display(cursor.span(first), kind, items)

    def _number(self) -> float:
        span, text = self.cursor.span(), self.cursor.peek().text
        with located(span):
            value: float | None = integer_literal(text, octal=True)
        try:
            if isinstance(value, int):
                value = literal(text, value)
            elif set(text) & set(".eE"):
                value = float(text.rstrip("fF"))
                value = cast(FLOAT, value) if text[-1] in "fF" else value
        except ValueError:
            pass
        if value is None:
            raise self.cursor.expected("a number")
        self.cursor.next()
        return value

    def _name(self) -> Node:
        cursor, first = self.cursor, self.cursor.peek()
        if cursor.accept("::"):
            outermost, name = tree.Name(cursor.span(first), tree.GLOBAL), cursor.name()
            return tree.Member(cursor.span(first), outermost, "::", name)
        words = [cursor.name()]
        while words[0] in _INTEGER_WORDS and cursor.at(*_INTEGER_WORDS):
            words.append(cursor.next().text)
        if len(words) == 1:
            return tree.Name(cursor.span(first), words[0])
        if words.count("long") == 2:
            return tree.Name(cursor.span(first), "unsigned_" * ("unsigned" in words) + "long_long")
        bits = 8 if "char" in words else 16 if "short" in words else 64 if "long" in words else 32
        return tree.Name(cursor.span(first), f"{'u' * ('unsigned' in words)}int{bits}_t")

    def _postfix(self, first: Token, node: Node) -> Node:
        cursor = self.cursor
        while True:
            if cursor.at("::", ".", "->"):
                separator = "::" if cursor.next().text == "::" else "."
                certain = cursor.accept("template")
                name = cursor.name()
                node = tree.Member(cursor.span(first), node, separator, name)
                if certain and cursor.at("<"):
                    node = self._template(first, node)
            elif cursor.at("++", "--"):
                node = self._stepped(first, "after", node, cursor.next().text)
            elif cursor.at("<<") and cursor.peek(1).text == "<":
                node = self._launch(first, node)
            elif cursor.at("<") and (instance := self._maybe_template(first, node)):
                node = instance
            elif cursor.at("(") or (cursor.at("{") and not isinstance(node, tree.Constant)):
                arguments = self.arguments(")" if cursor.next().text == "(" else "}")
                node = self.call(first, node, arguments)
            elif cursor.accept("["):
                with cursor.nested():
                    index = self.full_expression()
                cursor.expect("]")
                node = tree.Operator(cursor.span(first), "[]", (node, index))
            else:
                return node

    def _launch(self, first: Token, kernel: Node) -> Node:
        """`kernel<<<grid, block>>>(x)` is the operator `<<<` on the call and its configuration."""
        cursor = self.cursor
        cursor.position += 2
        configuration = self.arguments(">")
        for symbol in ">>(":
            cursor.expect(symbol)
        arguments = self.arguments(")")
        call = tree.Call(cursor.span(first), kernel, arguments)
        return tree.Operator(call.span, "<<<", (call, *configuration))

    def call(self, first: Token, callee: Node, arguments: tuple[Node, ...]) -> Node:
        """A holder of a reference, and `f<int&>`, take addresses where no parameter shows it."""
        given = callee.arguments if isinstance(callee, tree.Template) else ()
        if tree.last_name(callee) in self.holders or any(map(_is_reference, given)):
            arguments = tuple(map(let_out, arguments))
        return tree.Call(self.cursor.span(first), callee, arguments)

    def arguments(self, closer: str) -> tuple[Node, ...]:
        cursor, items = self.cursor, []
        if closer == "}" and cursor.at("."):
            return (self._designated(cursor.peek(-1), "own fields"),)
        with cursor.nested():
            while not cursor.accept(closer):
                first = cursor.peek()
                item = self.expression(0, closer == ">")
                if cursor.accept("const") or first.text == "const":
                    item = self.pointers(first, tree.Derived(cursor.span(first), "const", item))
                if cursor.accept("..."):
                    item = tree.Operator(cursor.span(first), "...", (item,))
                items.append(item)
                if not cursor.accept(",") and not cursor.at(closer):
                    raise cursor.expected(f"',' or {closer!r}")
        return tuple(items)

    def _maybe_template(self, first: Token, node: Node) -> Node | None:
        if not isinstance(node, tree.Name | tree.Member):
            return None
        cursor, start = self.cursor, self.cursor.position
        if isinstance(node, tree.Name) and node.name in self.values:
            return None
        if node.name in self.templates:
            return self._template(first, node, certain=True)
        bracket = cursor.peek()
        is_spaced = node.span.end < bracket.start and bracket.end < cursor.peek(1).start
        if is_spaced and (
            node.name not in self.own_templates or getattr(node, "separator", "") == "."
        ):
            return None
        try:
            instance = self._template(first, node)
            after = cursor.peek()
            fits = after.kind != "number" and (after.kind != "name" or after.text == "const")
            if node.name in self.given:  # A value, unless it stands for `Get<Problem>()`.
                fits = after.text + cursor.peek(1).text == "()" or after.text == "::"
            if fits:
                self._guesses.append(start)
                return instance
        except TooLarge:
            raise
        except Error:
            pass
        cursor.position = start
        return None

    def _template(self, first: Token, base: Node, certain: bool = False) -> Node:
        cursor, start = self.cursor, self.cursor.position
        if start not in self._attempts:
            guessed = len(self._guesses)
            self._attempts[start] = self._attempt(start)
            # In `number<a<4 ? 1 : 2>{}`, a guess inside has taken the bracket that we need.
            for guess in islice(self._guesses[guessed:], _ALTERNATIVE_READINGS if certain else 0):
                if isinstance(failure := self._attempts[start], Error):
                    kept, self._attempts[guess] = self._attempts[guess], failure
                    if isinstance(retry := self._attempt(start), Error):
                        self._attempts[guess] = kept
                    else:
                        self._attempts[start] = retry
            del self._guesses[guessed:]
        attempt = self._attempts[start]
        if isinstance(attempt, Error):
            raise attempt.with_traceback(None)
        arguments, cursor.position = attempt
        return tree.Template(cursor.span(first), base, arguments)

    def _attempt(self, start: int) -> tuple[tuple[Node, ...], int] | Error:
        self.cursor.position = start + 1
        try:
            return self.arguments(">"), self.cursor.position
        except TooLarge:
            raise
        except Error as error:
            return error

    def type(self, pointers: bool = True) -> Node:
        """A type, where `<` can only open template arguments."""
        cursor = self.cursor
        constant = False
        while cursor.at(*_NOISE):
            constant |= cursor.next().text == "const"
        first = cursor.peek()
        node = self._name()
        is_reference = first.text in self.references and not cursor.at("::")
        if first.text == "decltype":
            is_reference = cursor.peek(1).text == "("
            cursor.expect("(")
            arguments = self.arguments(")")
            node = tree.Call(cursor.span(first), node, arguments)
        while cursor.at("<", "::"):
            if cursor.accept("::"):
                cursor.accept("template")
                name = cursor.name()
                node = tree.Member(cursor.span(first), node, "::", name)
            else:
                name = node.name if isinstance(node, tree.Name | tree.Member) else ""
                node = self._template(first, node, certain=name in self.templates)
        if constant or (pointers and cursor.accept("const")):
            node = tree.Derived(node.span, "const", node)
        if is_reference:
            node = tree.Derived(node.span, "&", node)
        return self.pointers(first, node) if pointers else node

    def pointers(self, first: Token, node: Node) -> Node:
        """`node`, with the stars and ampersands that follow it."""
        cursor = self.cursor
        while cursor.at("*", "&", "&&", *RESTRICTS):
            if (symbol := cursor.next().text) not in RESTRICTS:
                node = tree.Derived(cursor.span(first), "*" if symbol == "*" else "&", node)
        return node


def let_out(node: Node) -> Node:
    """`node`, to which a reference is kept: `(&node, node)`."""
    return tree.Operator(node.span, ",", (tree.Operator(node.span, "&", (node,)), node))


def _is_reference(kind: Node) -> bool:
    return isinstance(kind, tree.Derived) and kind.symbol == "&"
