"""Read Python into the same tree as C++, by way of `ast.parse`. Nothing is compiled or run.

>>> [type(node).__name__ for node in parse("import torch\\nn: int = 4\\nf(n, order=[1, 0])")]
['Namespace', 'Bind', 'Call']
"""

import ast
import re
import threading
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator

from tilescope.errors import Error, Span, TooLarge
from tilescope.syntax import tree
from tilescope.syntax.python.expressions import SYMBOLS, USED_UP, PythonExpressions, is_iterator
from tilescope.syntax.tokens import check_length
from tilescope.syntax.tree import Node, Steps

_CHANGE_MEANINGS = ("__class__", "__bases__", "__code__", "__defaults__", "__kwdefaults__")
_CHANGE = re.compile(r"\] ?[-+*|^&]?=[^=]|\.(?:append|extend|insert|pop|sort|reverse|update)\(")
_PARSING = threading.Lock()  # Neither `ast.parse` nor the warnings filter is safe in threads.
_INDENTED = re.compile(r"(?:[ \t]*(?:#[^\r\n]*)?(?:\r\n?|\n))*+[ \t]")


def parse(text: str) -> tuple[Node, ...]:
    """The statements of `text`, which may be indented as a whole."""
    check_length(text)
    prefix = "if 1:\n" if _INDENTED.match(text) and text.strip() else ""
    reader = _Statements(text, skipped_lines=prefix.count("\n"))
    try:
        with _PARSING, warnings.catch_warnings(action="ignore"):
            body = ast.parse(prefix + text).body
    except SyntaxError as error:
        at = reader.line_start(error.lineno or 1) + max((error.offset or 1) - 1, 0)
        span = Span(text, min(at, len(text)), min(at + 1, len(text)))
        if "too many" in error.msg or "Exceeds the limit" in error.msg:
            raise TooLarge("the text nests too deeply or has too long a number", span) from None
        raise Error(f"this is not valid Python: {error.msg}", span) from None
    except (RecursionError, MemoryError):
        raise TooLarge("the text nests too deeply for Python's parser") from None
    except ValueError:
        raise Error("this is not valid Python: it holds characters that are not text") from None
    if prefix and isinstance(body[0], ast.If):
        body = body[0].body + body[1:]
    return tree.finish(reader.block(body))


class _Statements(PythonExpressions):
    def __init__(self, text: str, skipped_lines: int) -> None:
        super().__init__(text, skipped_lines)
        self.outer: list[tuple[str, str]] = []
        self.words: Counter[str] | None = None

    def block(self, statements: Iterable[ast.stmt]) -> Steps[tuple[Node, ...]]:
        body: list[Node] = []
        previous = None
        for statement in statements:
            if previous and self.continues(previous, statement):
                span = self.span(statement)
                hint = "put the whole expression in brackets, or on one line"
                raise Error("this line starts with a sign: is it part of the last?", span, hint)
            body += yield self.statement(previous := statement)
        return tuple(body)

    def continues(self, previous: ast.stmt, node: ast.stmt) -> bool:
        """Whether `node` is a line like `+ j`, which Python would take for a new statement."""
        open_ended = isinstance(previous, ast.Expr | ast.Assign | ast.AugAssign | ast.Return)
        is_sum = isinstance(node, ast.Expr) and self.text[self.span(node).start] in "+-*"
        return open_ended and is_sum and previous.end_lineno != node.lineno

    def statement(self, node: ast.stmt) -> Steps[Iterable[Node]]:
        span = self.span(node)
        match node:
            case ast.Import(names) | ast.ImportFrom(_, names):
                return [part for alias in names for part in _imported(span, node, alias)]
            case ast.Assign(targets, value):
                return (yield from self.assignment(span, targets, value))
            case ast.AnnAssign(target, _, ast.expr() as value):
                bound = yield from self.assignment(span, [target], value)
                if isinstance(bound[0], tree.Bind):
                    bound[0].marks = frozenset(["annotation"])
                return bound
            case ast.AugAssign(target, op, value):
                return [self.augmented(span, SYMBOLS[type(op)], (yield self.each([target, value])))]
            case ast.AnnAssign(ast.Name(name)):
                return [tree.Bind(span, name, None, marks=frozenset(["annotation"]))]
            case ast.Expr(ast.Constant(str())) | ast.AnnAssign() | ast.Pass():
                return []
            case ast.Expr(
                ast.Call(
                    ast.Attribute(ast.Name("object"), "__setattr__"),
                    [owner, ast.Constant(str() as name), value],
                )
            ):  # How a frozen dataclass assigns.
                target = ast.copy_location(ast.Attribute(owner, name), owner)
                return (yield from self.assignment(span, [target], value))
            case ast.Expr(value):
                return tree.as_statements((yield self.expression(value)))
            case ast.Return(value) if is_iterator(value):
                return [tree.Return(span, tree.Unreadable(span, Error(USED_UP, span)))]
            case ast.Return(ast.Tuple(items)):
                return [tree.Return(span, tree.Display(span, "results", (yield self.each(items))))]
            case ast.Return(value):
                return [tree.Return(span, (yield self.optional(value, span)))]
            case ast.Global(shared) | ast.Nonlocal(shared):
                self.outer += [(name, type(node).__name__.lower()) for name in shared]
                return []
            case ast.Assert(test):
                return [tree.Assert(span, (yield self.expression(test)))]
            case ast.Raise():
                return [tree.Jump(span, "raise")]
            case ast.Break() | ast.Continue():
                return [tree.Jump(span, "break" if isinstance(node, ast.Break) else "continue")]
            case ast.FunctionDef():
                return [(yield from self.function(node))]
            case ast.ClassDef(name, bases, keywords, body, decorators):
                _mangle(name, body)
                if any(getattr(mark, "attr", "") == "struct" for mark in decorators):
                    body = list(map(_as_its_type, body))
                parents, members = (yield self.each(bases)), (yield self.block(body))
                marks = yield self.each(decorators)
                # A metaclass can make anything of a class, as a decorator can.
                makers = yield self.each(k.value for k in keywords if k.arg == "metaclass")
                marks += tuple(maker for maker in makers if tree.last_name(maker) != "ABCMeta")
                for member in members if "Enum" in map(tree.last_name, parents) else ():
                    if isinstance(member, tree.Bind):  # It is equal to no number.
                        member.value = tree.Constant(member.span, f"{name}.{member.name}")
                return [tree.Struct(span, name, parents, members, decorators=marks)]
        return (yield from self.compound(node, span))

    def compound(self, node: ast.stmt, span: Span) -> Steps[Iterable[Node]]:
        match node:
            case ast.If(test, body, orelse):
                condition = yield self.expression(test)
                branches = (yield self.block(body)), (yield self.block(orelse))
                return [tree.If(span, condition, *branches)]
            case ast.While(test, body, orelse):
                condition = yield self.expression(test)
                turn, last = (yield self.block(body)), (yield self.block(orelse))
                return [tree.Loop(span, turn, condition, otherwise=last)]
            case ast.For(target, iterable, body, orelse):
                items = yield self.expression(iterable)
                loop = yield self.loop(span, target, items, (yield self.block(body)))
                loop.otherwise = yield self.block(orelse)
                return [loop]
            case ast.With(managers, body) if not any(map(_catches, managers)):
                opened: list[Node] = []
                for manager in managers:
                    opened.append(call := (yield self.expression(manager.context_expr)))
                    if manager.optional_vars:
                        entered = tree.Unreadable(call.span, self.refusal(node))
                        opened += yield self.assign(call.span, manager.optional_vars, entered)
                return [*opened, *(yield self.block(body))]
            case ast.Try(body, _, orelse, final) if self.runs_straight(node):
                return (yield from self.block([*body, *orelse, *final]))
            case ast.Try(body, _, orelse, final):
                # The body's imports and layouts are found; what it assigns is then not sure.
                lost = self.unknown(node)
                tried = tree.If(span, tree.Unreadable(span, lost.error), (yield self.block(body)))
                # What is made with a module exists only where its import has worked.
                kept = [n for n in tried.then if isinstance(n, tree.Namespace) and n.name != "*"]
                only_imports = all(isinstance(n, ast.Import | ast.ImportFrom) for n in body)
                return [tried, lost, *(kept if only_imports and not (orelse or final) else ())]
        return [self.unknown(node)]

    def runs_straight(self, node: ast.Try) -> bool:
        """Whether any exception goes on out of it, and nothing can jump past its `finally`."""
        raises = all(isinstance(handler.body[-1], ast.Raise) for handler in node.handlers)
        inside = (inner for part in node.handlers for inner in ast.walk(part))
        jumps = ast.Return | ast.Break | ast.Continue
        return raises and not any(
            isinstance(n, jumps) for n in (ast.walk(node) if node.finalbody else inside)
        )

    def assignment(self, span: Span, targets: list[ast.expr], value: ast.expr) -> Steps[list[Node]]:
        bound: list[Node] = []
        whole = yield self.expression(value)
        first = targets[0]
        if isinstance(first, ast.Attribute) and first.attr in _CHANGE_MEANINGS:
            return [tree.Unknown(span, Error(f"a new {first.attr} is not followed", span), None)]
        if isinstance(first, ast.Name) and self.is_used_up(first.id, value):
            whole = tree.Unreadable(span, Error(USED_UP, span))
        if len(targets) > 1 and not isinstance(first, ast.Name):
            targets = [first := ast.Name(tree.hidden_name()), *targets]
        for target in targets:
            bound += yield self.assign(Span(*span), target, whole)
            whole = tree.Name(span, getattr(first, "id", ""))
        return list(bound)

    def is_used_up(self, name: str, value: ast.expr) -> bool:
        """Whether an iterator may be used twice, or after its source has changed."""
        if not is_iterator(value):
            return False
        self.words = self.words or Counter(re.findall(r"\w+", self.text))
        return self.words[name] > 2 or bool(_CHANGE.search(self.text))

    def augmented(self, span: Span, symbol: str, operands: tuple[Node, Node]) -> Node:
        target, result = (
            operands[0],
            tree.Operator(span, symbol + "=" * (symbol in ("+", "*", "|")), operands),
        )
        if isinstance(target, tree.Name):
            return tree.Bind(span, target.name, result)
        return tree.Store(span, target, result)

    def function(self, node: ast.FunctionDef) -> Steps[Node]:
        span, around, self.outer = self.span(node), self.outer, []
        parameters, body = (yield self.parameters(node.args)), (yield self.block(node.body))
        outer, self.outer = tuple(self.outer), around
        if "yield" in self.text[span.start : span.end]:
            yields = [n for n in ast.walk(node) if isinstance(n, ast.Yield | ast.YieldFrom)]
            body = (
                *(tree.Unknown(span, self.refusal(n), leaves=("return",)) for n in yields),
                *body,
            )
        decorators = yield self.each(node.decorator_list)
        return tree.Function(span, node.name, parameters, body, decorators=decorators, outer=outer)


def _catches(manager: ast.withitem) -> bool:
    called = getattr(manager.context_expr, "func", None)
    return getattr(called, "id", getattr(called, "attr", "")) == "suppress"


def _mangle(owner: str, body: list[ast.stmt]) -> None:
    """Inside `class A`, `__n` is `_A__n`."""
    pending: list[ast.AST] = list(body)
    while pending:
        if not isinstance(node := pending.pop(), ast.ClassDef):
            pending += ast.iter_child_nodes(node)
        for field in ("attr", "id", "name"):
            name = getattr(node, field, None)
            if isinstance(name, str) and name.startswith("__") and not name.endswith("__"):
                setattr(node, field, f"_{owner.lstrip('_')}{name}")


def _as_its_type(field: ast.stmt) -> ast.stmt:
    """A field of a `cute.struct` has no value but its annotation."""
    if isinstance(field, ast.AnnAssign) and not field.value:
        field.value = field.annotation
    return field


def _imported(span: Span, statement: ast.stmt, alias: ast.alias) -> Iterator[Node]:
    is_from = isinstance(statement, ast.ImportFrom)
    package = (getattr(statement, "module", None) or alias.name).partition(".")[0]
    for part in alias.name.split("."):
        yield tree.Namespace(span, part, package=package)
    if alias.asname:
        yield tree.Namespace(span, alias.asname, alias.name if is_from else "", package)
