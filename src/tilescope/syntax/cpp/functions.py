"""Read C++ functions, constructors and lambdas, with their qualifiers and parameters."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable

from tilescope import limits
from tilescope.errors import Error
from tilescope.syntax import tree
from tilescope.syntax.cpp.expressions import Expressions, let_out
from tilescope.syntax.cpp.skipping import skip_statement
from tilescope.syntax.tokens import CLOSERS, Token
from tilescope.syntax.tree import Node, Parameter

QUALIFIER = re.compile(
    r"const|constexpr|consteval|constinit|static|inline|extern|volatile|friend|explicit|virtual"
    r"|mutable|register|thread_local"
    r"|__(host|device|global|shared|constant|forceinline|noinline|inline|grid_constant)__"
    r"|(CK_TILE|CUTE|CUTLASS)_(HOST|DEVICE|INLINE|GLOBAL|CONSTEXPR|STATIC_CONSTEXPR|GRID)\w*"
)
_ATTRIBUTES = (
    "__launch_bounds__",
    "__maxnreg__",
    "__cluster_dims__",
    "__block_size__",
    "__attribute__",
    "alignas",
    "__align__",
    "__declspec",
    "CUTE_ALIGNAS",
)

Template = tuple[Parameter, ...]


class FunctionReader(Expressions, ABC):
    owner = ""
    """The struct whose members are being read."""

    @abstractmethod
    def block(self) -> tuple[Node, ...]: ...

    def inner_scope(self) -> set[str]:
        """Open one. Gives the values of the outer, to be put back at its end."""
        outer = self.values
        self.values = set(outer) if len(outer) < limits.NESTING**2 else outer
        return outer

    def qualifiers(self) -> set[str]:
        cursor, marks = self.cursor, set()
        while True:
            if QUALIFIER.fullmatch(word := cursor.peek().text):
                if cursor.next().text == "extern" and cursor.peek().kind == "string":
                    cursor.next()
                is_constant = word in ("const", "constexpr") or "CONST" in word
                marks |= {"const"} if is_constant else {word} & {"__shared__"}
                marks |= {"constexpr"} if "constexpr" in word.lower() else set()
                marks |= {"static"} if "static" in word.lower() else set()
            elif cursor.accept(*_ATTRIBUTES) or cursor.peek().text == cursor.peek(1).text == "[":
                cursor.skip()
            else:
                return marks

    def template_header(self) -> Template:
        parameters: Template = ()
        while self.cursor.at("template") and self.cursor.peek(1).text == "<":
            self.cursor.position += 2
            parameters = self._parameters(">")
        if self.cursor.accept("requires"):
            self._constrain(parameters)
        if self.cursor.at("concept"):
            self.concepts.add(self.cursor.peek(1).text)
        return parameters

    def _constrain(self, template: Template) -> None:
        """Read what follows `requires`."""
        clause = self._joined("||", lambda: self._joined("&&", self._constraint))
        for last in template[-1:]:
            last.constraints += (clause,)

    def _joined(self, symbol: str, read: Callable[[], Node]) -> Node:
        first, left = self.cursor.peek(), read()
        while self.cursor.accept(symbol):
            operands = (left, read())
            left = tree.Operator(self.cursor.span(first), symbol, operands)
        return left

    def _constraint(self) -> Node:
        cursor, first = self.cursor, self.cursor.peek()
        if not cursor.at("("):
            return self.type(pointers=False)
        if isinstance(read := self.attempt(self._primary), Error):
            cursor.skip()
            return tree.Unreadable(cursor.span(first), read)
        return read

    def converted_to(self, kind: Node | None) -> Node | None:
        """The struct among `converters` that a value of this type is, if any."""
        while isinstance(kind, tree.Derived) and kind.symbol in ("const", "&"):
            kind = kind.base
        return kind if tree.last_name(kind) in self.converters else None

    def _parameters(self, closer: str) -> Template:
        if self.cursor.at("void") and self.cursor.peek(1).text == closer:
            self.cursor.next()
        return tuple(self.cursor.separated(lambda: self._parameter(closer), closer))

    def _parameter(self, closer: str) -> Parameter:
        cursor, first = self.cursor, self.cursor.peek()
        self.template_header()
        constant = "const" in self.qualifiers()
        is_type = cursor.at("typename", "class") and cursor.peek(2).text not in ("::", "<")
        untyped = cursor.at("...") or (is_type and cursor.next())
        kind = None if untyped else self.type(pointers=False)
        constant |= "const" in self.qualifiers()
        kind = kind and self.pointers(first, kind)
        variadic, name, start = False, "", cursor.position
        while not cursor.at(",", "=", closer, ""):
            variadic |= cursor.at("...")
            name = cursor.peek().text if cursor.peek().kind == "name" else name
            cursor.skip()
        rest = cursor.since(start)
        if kind and any(token.text == "[" for token in rest):
            name = next((token.text for token in rest if token.kind == "name"), "")
            kind = tree.Derived(kind.span, "*", kind)
        constraints: tuple[Node, ...] = ()
        if kind and closer == ">" and tree.last_name(kind) in self.concepts:
            concept, *others = tree.children(kind) if isinstance(kind, tree.Template) else (kind,)
            constraints = (
                tree.Template(kind.span, concept, (tree.Name(kind.span, name), *others)),
            )
            kind, is_type = None, True
        default = self.expression(0, closer == ">") if cursor.accept("=") else None
        self.values.discard(name)
        (self.types if is_type else self.values).add(name)
        pointer = isinstance(kind, tree.Derived) and kind.symbol == "*"
        kind = kind if stated(kind) or isinstance(kind, tree.Derived) else None
        shared = isinstance(kind, tree.Derived) and not constant
        if not shared and (made := self.converted_to(kind)):
            kind, shared = made, True
        constant &= not pointer
        return Parameter(
            cursor.span(first), name, default, variadic, kind, shared, constant, constraints
        )

    def function(
        self, first: Token, template: Template, name: str, result: Node | None
    ) -> tree.Function:
        cursor, outer = self.cursor, (self.inner_scope(), self.owner)
        self.owner, opening = "", []
        self.own_templates.update([name] * bool(template))
        try:
            if cursor.accept("<"):
                template = self._parameters(">")
            parameters = self._parameters(")") if cursor.accept("(") else ()
            while not cursor.at("{", ";", ""):
                if cursor.accept("->"):
                    result = self.type()
                elif cursor.accept("requires"):
                    self._constrain(template or parameters)
                elif name == tree.CONSTRUCTOR and cursor.accept(":", ","):
                    if cursor.at(outer[1]):
                        raise Error("a delegating constructor is not followed", cursor.span())
                    opening.append(self._member_initializer())
                else:
                    cursor.skip()
            if not cursor.at("{"):
                raise cursor.expected("the body of the function")
            body = (*opening, *self.block())
        finally:
            self.values, self.owner = outer
        if isinstance(result, tree.Derived) and result.symbol == "&":
            _return_references(body)
        if first.text == "virtual":
            error = Error("a virtual function is not followed", cursor.span(first, first))
            body = (tree.Unknown(cursor.span(first), error, leaves=("return",)), *body)
        return tree.Function(cursor.span(first), name, parameters, body, template, stated(result))

    def constructor(self, first: Token, template: Template) -> list[Node]:
        start = self.cursor.position
        self.cursor.next()
        read = self.attempt(lambda: self.function(first, template, tree.CONSTRUCTOR, None))
        if not isinstance(read, Error):
            own = read.parameters or ()
            if any(p.shared and getattr(p.type, "symbol", "") == "&" for p in own):
                self.has_writing_holder = True
                self.converters.update([self.owner] * all(p.default for p in own[1:]))
            return [read]
        skip_statement(self.cursor)
        if any(token.text in ("default", "delete") for token in self.cursor.since(start)):
            return []
        return [tree.Unknown(self.cursor.span(first), read, declares=(tree.CONSTRUCTOR,))]

    def _member_initializer(self) -> Node:
        cursor, first = self.cursor, self.cursor.peek()
        name = tree.last_name(self.type(pointers=False))
        if not cursor.at("(", "{"):
            raise cursor.expected("'('")
        arguments = self.arguments(CLOSERS[cursor.next().text])
        span = cursor.span(first)
        value = arguments[0] if len(arguments) == 1 else tree.Display(span, "tuple", arguments)
        return tree.Store(span, tree.Member(span, tree.Name(span, "this"), ".", name), value)

    def lambda_expression(self) -> Node:
        cursor, first = self.cursor, self.cursor.next()
        copies: dict[str, Node | None] = {}
        references = set()

        def capture() -> None:
            if cursor.accept("&"):
                references.add(cursor.next().text if cursor.peek().kind == "name" else "")
            else:
                cursor.accept("*")
                word = cursor.next().text
                copies[word] = self.expression() if word != "=" and cursor.accept("=") else None

        cursor.separated(capture, "]")
        function = self.function(first, (), "", None)
        if "=" in copies:
            copies = dict.fromkeys(sorted(tree.names(function) - references)) | copies
        span = cursor.span(first, first)
        function.copies = tuple(tree.Bind(span, name, value) for name, value in copies.items())
        return function


def _return_references(body: tuple[Node, ...]) -> None:
    """To return a reference is to take an address."""
    for node in tree.statements(body):
        if isinstance(node, tree.Return):
            node.value = let_out(node.value)


def stated(kind: Node | None) -> Node | None:
    """`kind`, unless it is left to be deduced or is `void`."""
    inner = kind
    while isinstance(inner, tree.Derived):
        inner = inner.base
    deduced = inner and "auto" in (
        tree.last_name(inner),
        *map(tree.last_name, tree.children(inner)),
    )
    return None if deduced or tree.last_name(kind) == "void" else kind
