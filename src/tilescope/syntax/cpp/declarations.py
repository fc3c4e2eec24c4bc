"""Tell C++ declarations apart, and read variables, structs, enums and aliases."""

from tilescope.errors import Error
from tilescope.syntax import tree
from tilescope.syntax.arithmetic import INT, SCALARS, cast
from tilescope.syntax.cpp.expressions import RESTRICTS, let_out
from tilescope.syntax.cpp.functions import QUALIFIER, FunctionReader, Template, stated
from tilescope.syntax.cpp.skipping import on_new_line, skip_group, skip_statement, unknown
from tilescope.syntax.tokens import CLOSERS, Token
from tilescope.syntax.tree import Node

_ON_NUMBERS = (*"+-*/%&|^~<>!", "==", "!=", "<=")
_ALIAS = frozenset(["const", "static", "type"])


class Declarations(FunctionReader):
    closers: tuple[str, ...] = ()
    """What else may end an initialiser: the bracket of a condition."""

    def at_end(self) -> bool:
        """A missing `;` is forgiven at the end of the paste, or before a line of other words."""
        cursor = self.cursor
        return cursor.at(";", "", "}") or (cursor.peek().kind == "name" and on_new_line(cursor))

    def end(self) -> None:
        if not self.at_end():
            raise self.cursor.expected("';'")
        self.cursor.accept(";")

    def declaration(self, first: Token) -> list[Node] | None:
        """None if this is an expression after all."""
        if first.text != "template":
            return self._declaration(first)
        outer = self.inner_scope()
        try:
            return self._declaration(first)
        finally:
            self.values = outer

    def _declaration(self, first: Token) -> list[Node] | None:
        cursor = self.cursor
        template = self.template_header()
        if cursor.at("using", "typedef"):
            return self._alias(first, template)
        start, marks = cursor.position, self.qualifiers()
        certain = cursor.position > start or first.text == "template"
        if defined := self._definition(first, template):
            if cursor.accept(";") or cursor.peek().kind != "name" or on_new_line(cursor):
                return defined
            kind = tree.Name(defined[0].span, getattr(defined[0], "name", ""))
            return defined + self._variables(first, kind, marks, ())
        if self.owner and cursor.at(self.owner) and cursor.peek(1).text == "(":
            return self.constructor(first, template)
        is_given = first.text in self.given and cursor.peek(1).kind != "name"
        is_given &= first.text not in self.types
        if not certain and (is_given or first.text in self.values):
            return None
        kind_or_error = self.attempt(lambda: self._specifiers(marks))
        if isinstance(kind_or_error, Error):
            return None
        return self._declarators(first, kind_or_error, marks, template, certain)

    def _specifiers(self, marks: set[str]) -> Node:
        cursor = self.cursor
        kind = self.type(pointers=False)
        while True:
            marks |= self.qualifiers()
            # Names in a row: all but the last two are macros that stand for qualifiers.
            after = cursor.peek(1)
            is_type = after.kind == "name" and not QUALIFIER.fullmatch(cursor.peek().text)
            is_type |= _is_macro(kind) and after.text in ("::", "<", "*", "&")
            if cursor.peek().kind != "name" or cursor.at("operator") or not is_type:
                return kind
            kind = self.type(pointers=False)

    def _declarators(
        self, first: Token, kind: Node, marks: set[str], template: Template, certain: bool
    ) -> list[Node] | None:
        cursor, start = self.cursor, self.cursor.position
        whole = self.pointers(first, kind)
        ahead = [cursor.peek(at).text for at in range(4)]
        if cursor.at("[") and tree.last_name(kind) == "auto":
            return self._structured_binding(first, whole is not kind and "const" not in marks)
        if ahead in (["operator", "(", ")", "("], ["operator", "[", "]", "("]):
            cursor.position += 3
            return [self.function(first, template, "".join(ahead[:3]), whole)]
        if cursor.peek().kind == "name" and not cursor.at("operator"):
            if ahead[1] == "::" or (ahead[1] == "<" and first.text == "template"):
                return self._specialisation(first, whole, template)
            if ahead[1] == "(" and self._body_follows():
                return [self.function(first, template, cursor.name(), whole)]
            certain |= tree.last_name(kind) in self.types or tree.last_name(kind) in SCALARS
            is_function = bool(template) or (whole is kind and tree.last_name(kind) == "void")
            if ahead[1] == "(" and (is_function or self._is_prototype()):
                certain = True
            elif ahead[1] in ("=", "{", "(", ";", ",", "["):
                certain |= cursor.peek(-1).text in RESTRICTS
                if not (certain or "const" in marks) and whole is not kind and ahead[1] != "=":
                    return None
                cursor.position = start
                return self._variables(first, kind, marks, template)
            elif certain:
                raise cursor.expected("a declaration")
        if not (cursor.at("operator") or (certain and not cursor.at("(")) or "static" in marks):
            return None
        is_arithmetic = ahead[0] == "operator" and ahead[1] in _ON_NUMBERS
        skip_statement(cursor)
        # An enumerator is held as a number, so an operator of its own would go unseen.
        taken = (token.text for token in cursor.since(start) if is_arithmetic)
        lost = tuple(name for word in taken for name in self.enums.get(word, ()))
        error = Error("an enum with an operator of its own is not followed", cursor.span(first))
        return [tree.Unknown(cursor.span(first), error, declares=lost)] * bool(lost)

    def _definition(self, first: Token, template: Template) -> list[Node]:
        """A struct or an enum with its body. Otherwise nothing is read."""
        cursor, start = self.cursor, self.cursor.position
        if not cursor.accept("struct", "class", "enum", "union"):
            return []
        is_enum, is_union = (cursor.peek(-1).text == word for word in ("enum", "union"))
        scoped = cursor.accept("class", "struct")
        self.qualifiers()
        unnamed = tree.Name(cursor.span(), tree.hidden_name())
        head = unnamed if cursor.at("{", ":") else self.type(pointers=False)
        self.types.add(name := tree.last_name(head))
        self.own_templates.update([name] * bool(template))
        cursor.accept("final")
        if cursor.at(";"):  # A template may have no definition but its specialisations.
            is_primary = template and isinstance(head, tree.Name) and name not in self.templates
            span = cursor.span(first)
            return [
                tree.Struct(span, name, (), (), template) if is_primary else tree.block(span, ())
            ]
        if not cursor.at(":", "{"):
            cursor.position = start
            return []
        bases = []
        while cursor.accept(":", ","):
            while cursor.accept("public", "private", "protected", "virtual"):
                pass
            bases.append(self.type())
        if is_enum:
            return self._enum(first, name, tuple(bases), scoped)
        outer, self.owner = (self.owner, self.inner_scope()), name
        try:
            body = self.block()
        finally:
            self.owner, self.values = outer
        pattern = head.arguments if isinstance(head, tree.Template) else None
        for node in (each for each in body if isinstance(each, tree.Bind)):
            if "&" in node.marks or tree.last_name(node.type) in self.holders:
                self.holders.add(name)
            self.has_writing_holder |= "&" in node.marks and "const" not in node.marks
        struct = tree.Struct(cursor.span(first), name, tuple(bases), body, template, pattern)
        struct.overlaps = is_union
        for inner in [n for n in body if isinstance(n, tree.Struct) and n.name in self.inline]:
            struct.overlaps |= inner.overlaps
            struct.body = tuple(m for n in struct.body for m in (n.body if n is inner else [n]))
        if head is unnamed and cursor.at(";"):
            if is_union and not self.owner:
                raise Error("'union' is not supported here", cursor.span(first, first))
            self.inline.add(name)
        self.structs.setdefault(name, []).append(struct)
        return self._placed(head, [struct, *_changed_by_destructor(body)])

    def _placed(self, head: Node, definition: list[Node]) -> list[Node]:
        """The definition of `a::b` belongs inside `a`, if the text has that."""
        name = head.base if isinstance(head, tree.Template) else head
        if not isinstance(name, tree.Member):
            return definition
        if struct := self._owner(name.base):
            added = (node for node in definition if all(m.span != node.span for m in struct.body))
            struct.body += tuple(added)
            return [tree.block(head.span, ())]
        if isinstance(name.base, tree.Template):
            error = Error("a member of one instance is not followed", head.span)
            return [tree.Unknown(head.span, error, defines=tree.last_name(name.base))]
        if (space := tree.last_name(name.base)) not in self.namespaces:
            return definition
        inside = tree.NamespaceBody(definition[0].span, space, tuple(definition), False)
        return self._placed(name.base, [inside])

    def _enum(self, first: Token, name: str, bases: tuple[Node, ...], scoped: bool) -> list[Node]:
        cursor = self.cursor
        members: list[tree.Bind] = []

        def enumerator() -> None:
            span, word = cursor.span(), cursor.name()
            value: Node = tree.Constant(span, cast(INT, bool(members)))
            if cursor.accept("="):
                value = self.expression()
            elif members:
                value = tree.Operator(span, "+", (tree.Name(span, members[-1].name), value))
            kind = bases[0] if bases else None
            value = value if kind else tree.Operator(value.span, "enumerator", (value,))
            members.append(tree.Bind(span, word, value, type=kind, marks=_ALIAS - {"type"}))

        cursor.expect("{")
        cursor.separated(enumerator, "}")
        read: list[Node] = [tree.Struct(cursor.span(first), name, bases, (*members,), is_enum=True)]
        self.enums[name] = (name, *(member.name for member in members if not scoped))
        for member in () if scoped else members:
            self.values.add(member.name)
            value = tree.Member(member.span, tree.Name(member.span, name), "::", member.name)
            read.append(tree.Bind(member.span, member.name, value, marks=member.marks))
        return read

    def _alias(self, first: Token, template: Template) -> list[Node]:
        cursor, value, before = self.cursor, None, []
        if cursor.accept("typedef"):
            before = self._definition(first, ())
            kind = (
                tree.Name(before[0].span, getattr(before[0], "name", "")) if before else self.type()
            )
            name = cursor.name()
            value = self._extents(first, kind)
        elif cursor.peek(1).text in ("namespace", "enum"):
            cursor.position += 2
            return [tree.Using(cursor.span(), self.type())]
        elif cursor.peek(2).text == "=":
            name = cursor.peek(1).text
            cursor.position += 3
            value = self._initializer(is_type=True)
        else:
            cursor.next()
            value = self.type()
            self.end()
            marks = _ALIAS | {"using"}
            return [tree.Bind(cursor.span(first), tree.last_name(value), value, marks=marks)]
        self.end()
        self.values.discard(name)
        self.types.add(name)
        if isinstance(value, tree.Derived) and value.symbol == "&":
            self.references.add(name)
        bind = tree.Bind(cursor.span(first), name, value, marks=_ALIAS)
        is_repeat = isinstance(value, tree.Name) and value.name == name
        return before + [self._templated(bind, template)] * (not is_repeat)

    def _templated(self, bind: tree.Bind, template: Template) -> Node:
        if not (template and bind.value):
            return bind
        self.values.discard(bind.name)
        self.own_templates.add(bind.name)
        body = (tree.Return(bind.span, bind.value),)
        return tree.Function(bind.span, bind.name, None, body, template, bind.type)

    def _initializer(self, is_type: bool = False) -> Node:
        """What follows `=`. If it cannot be read, all that it could touch is lost with it."""
        cursor, start = self.cursor, self.cursor.position

        def read() -> Node:
            value = self._extents(cursor.peek(), self.type()) if is_type else self.expression()
            if not cursor.at(",", *self.closers) and not self.at_end():
                raise cursor.expected("';'")
            return value

        if not isinstance(value := self.attempt(read), Error):
            return value
        while not cursor.at(";", "}", ""):
            skip_group(cursor)
        lost = unknown(cursor, start, value)
        lost.leaves = ()
        return tree.Unreadable(lost.span, value) if is_type else lost

    def _specialisation(self, first: Token, kind: Node, template: Template) -> list[Node]:
        """`f<1>`; or `S::x`, whose definition outside `S` counts if it is a function's."""
        cursor = self.cursor
        head = self.type(pointers=False)
        name = head.base if isinstance(head, tree.Template) else head
        owner = name.base if isinstance(name, tree.Member) else None
        struct = self._owner(owner) if owner else None
        is_ours = not owner or struct or tree.last_name(owner) in self.namespaces
        if isinstance(head, tree.Member) and cursor.at("(") and is_ours:
            outer = struct and [p.name for p in struct.template] == [p.name for p in template]
            method = self.function(first, () if outer else template, head.name, kind)
            return self._placed(head, [method])
        if not isinstance(head, tree.Template) or not is_ours:
            skip_statement(cursor)
            if not isinstance(owner, tree.Template) or template:
                return []
            lost = tree.Unreadable(head.span, Error("this specialisation is not read", head.span))
            return [tree.Struct(head.span, tree.last_name(owner), (), (), pattern=(lost,))]
        if cursor.at("("):
            function = self.function(first, template, tree.last_name(head), kind)
        else:
            cursor.accept("=")
            body = (tree.Return(cursor.span(), self._initializer()),)
            span = cursor.span(first)
            function = tree.Function(span, tree.last_name(head), None, body, template, stated(kind))
        function.pattern = head.arguments
        return self._placed(head, [function])

    def _owner(self, named: Node) -> tree.Struct | None:
        """The one struct that `S` or `S<T>` is, if its parameters have their own names there."""
        found = self.structs.get(tree.last_name(named), [])
        given = named.arguments if isinstance(named, tree.Template) else ()
        names = [node.name if isinstance(node, tree.Name) else "" for node in given]
        is_plain = len({s.span for s in found}) == 1 and found[-1].pattern is None
        return found[-1] if is_plain and names == [p.name for p in found[-1].template] else None

    def _body_follows(self) -> bool:
        cursor, start = self.cursor, self.cursor.position
        cursor.next()
        skip_group(cursor)
        follows = cursor.at("{", "const", "noexcept", "->", "override", "requires")
        while follows and not cursor.at("{", ";", ""):
            skip_group(cursor)
        follows &= not cursor.at(";")
        cursor.position = start
        return follows

    def _is_prototype(self) -> bool:
        word, after = self.cursor.peek(2), self.cursor.peek(3)
        is_type = word.text in SCALARS and word.text not in self.values
        named = word.kind == after.kind == "name"
        return word.text in (")", "void") or named or (is_type and after.text not in "({")

    def _extents(self, first: Token, kind: Node) -> Node:
        cursor, sizes = self.cursor, []
        while cursor.peek(1).text != "[" and cursor.accept("["):
            sizes.append(None if cursor.at("]") else self.expression())
            cursor.expect("]")
        for size in reversed(sizes):
            kind = tree.Derived(cursor.span(first), "[]", kind, size)
        return kind

    def _variables(
        self, first: Token, base: Node, marks: set[str], template: Template
    ) -> list[Node]:
        variables: list[Node] = []
        while True:
            *before, bind = self.variable(first, base, marks)
            assert isinstance(bind, tree.Bind)
            variables += [*before, self._templated(bind, template)]
            if not self.cursor.accept(","):
                self.end()
                return variables

    def variable(self, first: Token, base: Node, marks: set[str]) -> list[Node]:
        """One declarator with its initialiser, after any assignments inside that."""
        cursor = self.cursor
        kind, name = self.pointers(first, base), cursor.name()
        if isinstance(kind, tree.Derived) and kind.symbol != "const":
            marks = marks | {"&"} if kind.symbol == "&" else marks - {"const"} | {"*"}
        kind = self._extents(first, kind)
        self.qualifiers()
        value = kind
        if cursor.accept("="):
            value = self._initializer()
            is_struct = tree.last_name(kind) in self.structs and not isinstance(kind, tree.Derived)
            if (
                is_struct
                and isinstance(value, tree.Display)
                and value.kind == "tuple"
                and value.items
            ):
                value = self.call(first, kind, value.items)  # One field may fail without the rest.
            elif (
                tree.last_name(kind) in self.holders
                or self.converted_to(kind)
                or _is_declared_as_given(kind)
            ):
                value = let_out(value)
        elif cursor.at("{", "("):
            arguments = self.arguments(CLOSERS[cursor.next().text])
            value = self.call(first, kind, arguments)
            if len(arguments) == 1 and ("&" in marks or not stated(kind)):
                value = arguments[0]
        self.values.add(name)
        span = cursor.span(first)
        return [tree.Bind(span, name, value, True, stated(kind), frozenset(marks))]

    def _structured_binding(self, first: Token, by_reference: bool) -> list[Node]:
        cursor = self.cursor
        cursor.expect("[")
        names = cursor.separated(cursor.name, "]")
        cursor.expect("=")
        whole, span = self._initializer(), cursor.span(first)
        self.values.update(names)
        if by_reference:
            whole = let_out(whole)
        kept = tree.Bind(cursor.span(first), tree.hidden_name(), whole)
        shape = tree.Constant(span, (len(names),))
        whole = tree.Operator(span, "unpack", (tree.Name(span, kept.name), shape))
        parts = (
            tree.Operator(span, "[]", (whole, tree.Constant(span, n))) for n in range(len(names))
        )
        return [
            kept,
            *(tree.Bind(span, *pair) for pair in zip(names, parts, strict=True)),
        ]


def _changed_by_destructor(members: tuple[Node, ...]) -> list[Node]:
    """It runs where no call shows it, so what it assigns outside its struct is let out for good."""
    own = {node.name for node in members if isinstance(node, tree.Bind)}
    return [
        let_out(tree.Name(node.span, name))
        for node in members
        if isinstance(node, tree.Unknown) and node.span.text[node.span.start] == "~"
        for name in node.assigns
        if name not in own
    ]


def _is_declared_as_given(kind: Node) -> bool:
    """`decltype(auto)`, which may be a reference."""
    return isinstance(kind, tree.Call) and not stated(kind)


def _is_macro(kind: Node) -> bool:
    return isinstance(kind, tree.Name) and kind.name.isupper() and "_" in kind.name
