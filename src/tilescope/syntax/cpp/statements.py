"""Read C++ statements, from one bare expression to a whole header.

>>> [type(node).__name__ for node in parse("using T = half_t; constexpr int n = 4; return n;")]
['Bind', 'Bind', 'Return']

Declarations, functions, structs, `if` and `return` are understood. Anything else is stepped over by
matching brackets, and each name that it may assign becomes unreadable rather than wrong.
"""

import re
from collections.abc import Container, Mapping
from typing import Any

from tilescope import limits
from tilescope.errors import Error, TooLarge
from tilescope.syntax import tree
from tilescope.syntax.arithmetic import SCALARS
from tilescope.syntax.cpp.expressions import Expressions
from tilescope.syntax.cpp.hazards import Hazards, without_default
from tilescope.syntax.cpp.preprocess import preprocess
from tilescope.syntax.cpp.skipping import (
    ASSIGNMENTS,
    effects,
    on_new_line,
    skip_group,
    skip_statement,
)
from tilescope.syntax.tokens import CLOSERS, Cursor, Token
from tilescope.syntax.tree import Node, Parameter

_QUALIFIER = re.compile(
    r"const|constexpr|consteval|constinit|static|inline|extern|volatile|friend|explicit|virtual"
    r"|mutable|__(host|device|global|shared|constant|forceinline|noinline|inline)__"
    r"|(CK_TILE|CUTE|CUTLASS)_(HOST|DEVICE|INLINE|GLOBAL|CONSTEXPR|STATIC_CONSTEXPR)\w*"
)
_ATTRIBUTES = ("__launch_bounds__", "__attribute__", "alignas", "__align__", "__declspec")
_LOOPS = ("for", "while", "do", "switch")


def parse(
    text: str,
    defines: Mapping[str, Any] | None = None,
    templates: Container[str] = (),
    assumed: list[str] | None = None,
) -> tuple[Node, ...]:
    """The statements of `text`. `templates` are names after which `<` is never less-than."""
    defines = defines or {}
    cursor = Cursor(text, tokens=preprocess(text, defines, assumed))
    reader = _Statements(cursor, templates, defines)
    statements: list[Node] = []
    try:
        while not cursor.done:
            if not cursor.accept("}"):  # A paste often ends with the brace of what held it.
                statements += (read := reader.statement())
                reader.hazards.note_declarations(read)
    except RecursionError:
        raise TooLarge(f"the text nests more than {limits.NESTING} deep", cursor.span()) from None
    return tuple(statements)


class _Statements(Expressions):
    def __init__(self, cursor: Cursor, templates: Container[str], values: Container[str]) -> None:
        super().__init__(cursor, templates, values)
        self.hazards = Hazards(cursor)
        self.skipped: list[Node] = []
        """What the unreadable parts of the current statement may assign."""

    def statement(self) -> list[Node]:
        cursor, start, first = self.cursor, self.cursor.position, self.cursor.peek()
        outer, self.skipped = self.skipped, []
        try:
            read = self._statement(first)
            # On both sides, since one statement may declare, change and use a name in any order.
            return [*self.skipped, *read, *self.skipped]
        except TooLarge:
            raise
        except Error as error:
            cursor.position = start
            skip_statement(cursor, stray=first.text not in ("if", "return", "template"))
            unreadable = tree.Unreadable(cursor.span(first), error)
            lost: Node = unreadable
            if first.text == "return":
                lost = tree.Return(unreadable.span, unreadable)
            elif first.text == "if":
                lost = tree.If(lost.span, unreadable, tuple(effects(cursor, start, error, True)))
            return [*effects(cursor, start, error), lost]
        finally:
            self.skipped = outer

    def _statement(self, first: Token) -> list[Node]:
        cursor, start = self.cursor, self.cursor.position
        if cursor.accept(";"):
            return []
        if cursor.at("public", "private", "protected") and cursor.peek(1).text == ":":
            cursor.position += 2
            return []
        if cursor.at("{"):
            body = self._block()
            return [tree.If(cursor.span(first), tree.Constant(cursor.span(first), True), body)]
        if cursor.accept("namespace"):
            return self._namespace()
        if cursor.accept("if"):
            return [self._if(first)]
        if cursor.accept("return"):
            value = tree.Constant(cursor.span(), None) if cursor.at(";") else self.expression()
            self._end()
            return [tree.Return(cursor.span(first), value)]
        if cursor.accept("static_assert"):
            return self._assertion(first)
        if cursor.at(*_LOOPS, "enum", "union"):
            skip_statement(self.cursor)
            error = Error(f"{first.text!r} is not supported here", cursor.span(first, first))
            return effects(cursor, start, error, returns=True) if first.text in _LOOPS else []
        template = self._template_header()
        if cursor.at("struct", "class"):
            return self._struct(first, template)
        if cursor.at("using", "typedef"):
            return self._alias(first, template)
        if (read := self._declaration(first, template)) is None:
            cursor.position = start
            read = self._expression_statement(first)
        if read and isinstance(read[0], tree.Function) and read[0].parameters is not None:
            self.hazards.note_function(read[0], start)
            return read
        return [*read, *self.hazards.of_statement(start)]

    def _at_end(self) -> bool:
        """A missing `;` is forgiven at the end of the paste, or before a line of other words."""
        cursor = self.cursor
        return cursor.at(";", "", "}") or (cursor.peek().kind == "name" and on_new_line(cursor))

    def _end(self) -> None:
        if not self._at_end():
            raise self.cursor.expected("';'")
        self.cursor.accept(";")

    def _block(self) -> tuple[Node, ...]:
        """Statements in braces, or one without. The last brace of a paste may be missing."""
        cursor, body = self.cursor, []
        with cursor.nested():
            if not cursor.accept("{"):
                return tuple(self.statement())
            while not cursor.done and not cursor.accept("}"):
                body += self.statement()
        return tuple(body)

    def _namespace(self) -> list[Node]:
        cursor = self.cursor
        names: list[tree.Namespace] = []
        while not cursor.at("{", "=", ""):
            names.append(tree.Namespace(cursor.span(), cursor.next().text))
        if cursor.at("{"):
            outer = self.hazards.namespace
            self.hazards.namespace += "::" + "".join(name.name for name in names)
            body = self._block()
            ambiguous = self.hazards.note_declarations(body)
            self.hazards.namespace = outer
            return [*names, *body, *ambiguous]
        skip_statement(self.cursor)
        return [*names]

    def _if(self, first: Token) -> Node:
        cursor = self.cursor
        cursor.accept("constexpr")
        start = cursor.position
        cursor.expect("(")
        try:
            condition = self.expression()
            cursor.expect(")")
        except TooLarge:
            raise
        except Error as error:
            cursor.position = start
            cursor.skip()
            self.skipped += effects(cursor, start, error)
            condition = tree.Unreadable(cursor.span(first), error)
        then = self._block()
        otherwise = self._block() if cursor.accept("else") else ()
        return tree.If(cursor.span(first), condition, then, otherwise)

    def _assertion(self, first: Token) -> list[Node]:
        start = self.cursor.position
        try:
            self.cursor.expect("(")
            condition, *rest = self.arguments(")")
        except TooLarge:
            raise
        except ValueError:
            self.cursor.position = start
            skip_statement(self.cursor)
            return []
        message = str(rest[0].value) if rest and isinstance(rest[0], tree.Constant) else ""
        return [tree.Assert(self.cursor.span(first), condition, message)]

    def _template_header(self) -> tuple[Parameter, ...]:
        parameters: tuple[Parameter, ...] = ()
        while self.cursor.accept("template"):
            self.cursor.expect("<")
            parameters = self._parameters(">")
        if self.cursor.accept("requires"):
            if self.cursor.at("("):
                self.cursor.skip()
            else:
                self.type(pointers=False)
        return parameters

    def _parameters(self, closer: str) -> tuple[Parameter, ...]:
        return tuple(self.cursor.separated(lambda: self._parameter(closer), closer))

    def _parameter(self, closer: str) -> Parameter:
        cursor, first = self.cursor, self.cursor.peek()
        self._template_header()
        self._qualifiers()
        is_type = cursor.at("typename", "class") and cursor.peek(2).text not in ("::", "<")
        untyped = cursor.at("...") or (is_type and cursor.next())
        kind = None if untyped else self.type()
        variadic, name = False, ""
        while not cursor.at(",", "=", closer, ""):
            variadic |= cursor.at("...")
            name = cursor.peek().text if cursor.peek().kind == "name" else name
            cursor.skip()
        default = self.expression(0, closer == ">") if cursor.accept("=") else None
        if not is_type:
            self.values.add(name)
        return Parameter(cursor.span(first), name, default, variadic, kind)

    def _struct(self, first: Token, template: tuple[Parameter, ...]) -> list[Node]:
        cursor, bases = self.cursor, []
        cursor.next()
        self._qualifiers()
        head = self.type()
        named = head.base if isinstance(head, tree.Template) else head
        cursor.accept("final")
        if not cursor.at(":", "{") or not isinstance(named, tree.Name | tree.Member):
            skip_statement(self.cursor)
            return []
        while cursor.accept(":", ","):
            while cursor.accept("public", "private", "protected", "virtual"):
                pass
            bases.append(self.type())
        body = tuple(map(without_default, self._block()))
        special = head is not named
        return [tree.Struct(cursor.span(first), named.name, tuple(bases), body, template, special)]

    def _alias(self, first: Token, template: tuple[Parameter, ...]) -> list[Node]:
        cursor = self.cursor
        if cursor.accept("typedef"):
            value = self.type()
            name = cursor.name()
            self._end()
        elif cursor.peek(2).text == "=":
            name = cursor.peek(1).text
            cursor.position += 3
            value = self._initializer(is_type=True)
        else:
            skip_statement(self.cursor)
            return []
        self.values.discard(name)
        return [self._bind(first, name, value, template)]

    def _bind(
        self, first: Token, name: str, value: Node | None, template: tuple[Parameter, ...]
    ) -> Node:
        span = self.cursor.span(first)
        if template and value:
            self.values.discard(name)
            return tree.Function(span, name, None, (tree.Return(span, value),), template)
        return tree.Bind(span, name, value)

    def _initializer(self, is_type: bool = False) -> Node:
        """What follows `=`. If it cannot be read, this name and any that it assigns are lost."""
        cursor, start, first = self.cursor, self.cursor.position, self.cursor.peek()
        try:
            value = self.type() if is_type else self.expression()
            if not cursor.at(",") and not self._at_end():
                raise cursor.expected("';'")
        except TooLarge:
            raise
        except Error as error:
            cursor.position = start
            while not cursor.at(";", "}", ""):
                skip_group(cursor)
            self.skipped += effects(cursor, start, error)
            return tree.Unreadable(cursor.span(first), error)
        return value

    def _qualifiers(self) -> bool:
        cursor, start = self.cursor, self.cursor.position
        while True:
            if _QUALIFIER.fullmatch(cursor.peek().text):
                if cursor.next().text == "extern" and cursor.peek().kind == "string":
                    cursor.next()
            elif cursor.accept(*_ATTRIBUTES) or cursor.peek().text == cursor.peek(1).text == "[":
                cursor.skip()
            else:
                return cursor.position > start

    def _declaration(self, first: Token, template: tuple[Parameter, ...]) -> list[Node] | None:
        """Variables or a function; or None if this is an expression after all."""
        cursor = self.cursor
        certain = self._qualifiers() or first.text == "template"
        if not certain and (first.text in self.values or first.text in self.given):
            return None
        try:
            kind = self.type(pointers=False)
            # Names in a row: all but the last two are macros that stand for qualifiers.
            while self._qualifiers() or cursor.peek().kind == cursor.peek(1).kind == "name":
                if cursor.peek(1).kind == "name" or cursor.peek(1).text in ("::", "<"):
                    kind = self.type(pointers=False)
        except TooLarge:
            raise
        except Error:
            return None
        pointer = False
        while cursor.accept("*", "&", "&&", "const", "__restrict__", "__restrict"):
            pointer = True
        if cursor.at("[") and isinstance(kind, tree.Name) and kind.name == "auto":
            return self._structured_binding(first)
        if [cursor.peek(ahead).text for ahead in range(4)] == ["operator", "(", ")", "("]:
            cursor.position += 3
            return [self.function_rest(first, template, "operator()")]
        named = cursor.peek().kind == "name" and not cursor.at("operator")
        if named and cursor.peek(1).text == "<" and first.text == "template":
            return self._specialisation(first, template)
        if named and cursor.peek(1).text == "(" and self._body_follows():
            name = cursor.name()
            return [self.function_rest(first, template, name)]
        if named and cursor.peek(1).text in ("=", "{", "(", ";", ",", "["):
            if certain or not pointer or cursor.peek(1).text == "=":
                return self._variables(first, kind, template)
        elif certain or cursor.at("operator"):
            skip_statement(self.cursor)
            return []
        return None

    def _specialisation(self, first: Token, template: tuple[Parameter, ...]) -> list[Node]:
        """They are not matched, so the name becomes an unknown: the general case may be wrong."""
        name = self.cursor.peek().text
        defines_a_member = isinstance(self.type(pointers=False), tree.Member) and bool(template)
        skip_statement(self.cursor)
        return [] if defines_a_member else [tree.Bind(self.cursor.span(first), name, None)]

    def _body_follows(self) -> bool:
        cursor, start = self.cursor, self.cursor.position
        cursor.next()
        skip_group(cursor)
        follows = cursor.at("{", "const", "noexcept", "->", "override", "requires")
        cursor.position = start
        return follows

    def function_rest(
        self, first: Token, template: tuple[Parameter, ...], name: str = ""
    ) -> tree.Function:
        cursor, outer = self.cursor, self.values
        self.values = set(outer) if len(outer) < limits.NESTING**2 else outer
        try:
            if cursor.accept("<"):
                template = self._parameters(">")
            parameters = self._parameters(")") if cursor.accept("(") else ()
            while not cursor.at("{", ";", ""):
                cursor.skip()
            if not cursor.at("{"):
                raise cursor.expected("the body of the function")
            body = self._block()
        finally:
            self.values = outer
        return tree.Function(cursor.span(first), name, parameters, body, template)

    def _variables(self, first: Token, kind: Node, template: tuple[Parameter, ...]) -> list[Node]:
        cursor, variables = self.cursor, []
        word = kind.name if isinstance(kind, tree.Name | tree.Member) else ""
        while True:
            name, array = cursor.name(), cursor.at("[")
            while cursor.at("["):
                cursor.skip()
            value: Node | None = None if array or word in SCALARS else kind
            if cursor.accept("="):
                value = self._initializer()
                if word in SCALARS and not array:
                    value = tree.Call(value.span, kind, (value,))
            elif cursor.at("{", "("):
                arguments = self.arguments(CLOSERS[cursor.next().text])
                value = tree.Call(cursor.span(first), kind, arguments)
                if array:
                    value = tree.Display(value.span, "tuple", arguments)
                elif word == "auto" and len(arguments) == 1:
                    value = arguments[0]
            self.values.add(name)
            variables.append(self._bind(first, name, value, template))
            if not cursor.accept(","):
                self._end()
                return variables

    def _structured_binding(self, first: Token) -> list[Node]:
        cursor = self.cursor
        cursor.expect("[")
        names = cursor.separated(cursor.name, "]")
        cursor.expect("=")
        whole, span = self._initializer(), cursor.span(first)
        self.values.update(names)
        return [
            tree.Bind(span, name, tree.Operator(span, "[]", (whole, tree.Constant(span, at))))
            for at, name in enumerate(names)
        ]

    def _expression_statement(self, first: Token) -> list[Node]:
        cursor, start = self.cursor, self.cursor.position
        target = self.expression()
        symbol = cursor.peek().text
        if isinstance(target, tree.Name) and cursor.accept(*ASSIGNMENTS):
            value = tree.Constant(target.span, 1) if symbol in ("++", "--") else self._initializer()
            if symbol != "=":
                value = tree.Operator(cursor.span(first), symbol[:-1], (target, value))
            self._end()
            return [tree.Bind(cursor.span(first), target.name, value, declares=False)]
        self._end()
        error = Error("assignments inside this statement are not followed", cursor.span(first))
        return [*effects(cursor, start, error), target]
