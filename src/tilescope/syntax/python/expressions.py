"""Python's expressions and assignment targets, from `ast` into our tree."""

import ast
import re
from collections.abc import Iterable, Sequence
from itertools import accumulate, count

from tilescope import limits
from tilescope.errors import Error, Span, TooLarge
from tilescope.syntax import tree
from tilescope.syntax.tree import Node, Steps

SYMBOLS: dict[type, str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.Pow: "**",
    ast.MatMult: "@",
    ast.LShift: "<<",
    ast.RShift: ">>",
    ast.BitAnd: "&",
    ast.BitOr: "|",
    ast.BitXor: "^",
    ast.And: "&&",
    ast.Or: "||",
    ast.Not: "!",
    ast.Invert: "~",
    ast.UAdd: "+",
    ast.USub: "-",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Is: "is",
    ast.IsNot: "is not",
    ast.In: "in",
    ast.NotIn: "not in",
}
_ITERATORS = ("zip", "enumerate", "reversed", "map", "keys", "values", "items")
USED_UP = "an iterator that is kept for later is not followed; make a list of it"
_SEE_ALL_NAMES = ("globals", "locals", "exec", "eval")


class PythonExpressions:
    def __init__(self, text: str, skipped_lines: int) -> None:
        self.text, self.skipped_lines = text, skipped_lines
        self.lines = re.split(r"(?<=\n)|(?<=\r)(?!\n)", text)
        self.starts = [0, *accumulate(map(len, self.lines))]
        self.count = count(1)
        self.defined = set(re.findall(r"\bdef (\w+)", text))
        self.characters: dict[int, list[int]] = {}

    def line_start(self, line: int) -> int:
        return self.starts[min(max(line - 1 - self.skipped_lines, 0), len(self.lines))]

    def offset(self, line: int, byte: int) -> int:
        """`ast` counts columns in bytes of UTF-8."""
        text = self.lines[line - 1 - self.skipped_lines]
        if text.isascii():
            return self.line_start(line) + byte
        if line not in self.characters:
            self.characters[line] = [at for at, c in enumerate(text + " ") for _ in c.encode()]
        return self.line_start(line) + self.characters[line][byte]

    def span(self, node: ast.expr | ast.stmt | ast.arg) -> Span:
        end = self.offset(node.end_lineno or node.lineno, node.end_col_offset or 0)
        return Span(self.text, self.offset(node.lineno, node.col_offset), end)

    def refusal(self, node: ast.expr | ast.stmt) -> Error:
        what = re.sub(r"(?<!^)(?=[A-Z])", " ", type(node).__name__).lower()
        what = "comprehension" if what.endswith(("comp", "exp")) else what
        hint = "write out the value that it gives, or give that with -D"
        return Error(f"a Python {what!r} is not supported", self.span(node), hint)

    def unknown(self, node: ast.expr | ast.stmt) -> tree.Unknown:
        """What is not understood may rebind the names it assigns, and change any that it names."""
        mentions, assigns, leaves = (dict[str, bool]() for _ in range(3))
        for inner in ast.walk(node):
            if isinstance(inner, ast.Name):
                (mentions if isinstance(inner.ctx, ast.Load) else assigns)[inner.id] = True
            elif isinstance(inner, ast.Attribute):
                mentions[inner.attr] = True
            elif isinstance(inner, ast.Return | ast.Break | ast.Continue):
                leaves[type(inner).__name__.lower()] = True
            elif isinstance(inner, ast.AugAssign) and isinstance(inner.target, ast.Name):
                mentions[inner.target.id] = True
            elif isinstance(name := getattr(inner, "name", getattr(inner, "rest", None)), str):
                assigns[name] = not isinstance(inner, ast.alias)
        rebound = tuple(name for name, is_variable in assigns.items() if is_variable)
        span, error = self.span(node), self.refusal(node)
        return tree.Unknown(span, error, tuple(mentions), rebound, leaves=tuple(leaves))

    def assign(self, span: Span, target: ast.expr, value: Node) -> Steps[list[Node]]:
        if isinstance(target, ast.Name):
            return [tree.Bind(span, target.id, value)]
        if not isinstance(target, ast.Tuple | ast.List):
            return [tree.Store(span, (yield self.expression(target)), value)]
        bound: list[Node] = []
        starred = [at for at, part in enumerate(target.elts) if isinstance(part, ast.Starred)]
        if all(isinstance(part, ast.Name) for part in target.elts) and _has(value, target.elts):
            parts: Sequence[Node] = tree.children(value)
        else:
            shape = tree.Constant(span, (len(target.elts), *starred))
            whole = tree.Operator(span, "unpack", (value, shape))
            bound.append(tree.Bind(Span(*span), name := tree.hidden_name(), whole))
            indexes = (tree.Constant(span, at) for at in range(len(target.elts)))
            parts = [tree.Operator(span, "[]", (tree.Name(span, name), at)) for at in indexes]
        for each, part in zip(target.elts, parts, strict=True):
            bound += yield self.assign(
                span, each.value if type(each) is ast.Starred else each, part
            )
        return bound

    def loop(
        self, span: Span, target: ast.expr, items: Node, body: tuple[Node, ...]
    ) -> Steps[Node]:
        item = tree.hidden_name()
        head = yield self.assign(self.span(target), target, tree.Name(span, item))
        for bind in head:
            if isinstance(bind, tree.Bind):
                bind.marks = frozenset(["counter"])
        return tree.Loop(span, body, head=tuple(head), items=items, item=item)

    def comprehension(self, node: ast.ListComp | ast.GeneratorExp | ast.DictComp) -> Steps[Node]:
        span, loops = self.span(node), []
        # Lambdas made in one would all share its last item.
        if any(isinstance(inner, ast.Lambda | ast.NamedExpr) for inner in ast.walk(node)):
            return self.unknown(node)
        for clause in node.generators:
            items, conditions = (yield self.expression(clause.iter)), (yield self.each(clause.ifs))
            loops.append((yield self.loop(span, clause.target, items, conditions)))
        if isinstance(node, ast.DictComp):
            pair = tree.Display(span, "tuple", (yield self.each([node.key, node.value])))
            return tree.Comprehension(span, "dict", pair, tuple(loops))
        return tree.Comprehension(span, "list", (yield self.expression(node.elt)), tuple(loops))

    def parameters(self, node: ast.arguments) -> Steps[tuple[tree.Parameter, ...]]:
        positional = node.posonlyargs + node.args
        defaults = [None] * (len(positional) - len(node.defaults)) + node.defaults
        rest = [node.vararg] if node.vararg else []
        parameters = []
        for argument, default in zip(
            positional + rest + node.kwonlyargs,
            defaults + [None] * len(rest) + node.kw_defaults,
            strict=True,
        ):
            value = (yield self.expression(default)) if default else None
            span = self.span(argument)
            note = argument.annotation
            kind = (yield self.expression(note)) if isinstance(note, ast.Call) else None
            is_rest = argument is node.vararg
            parameters.append(tree.Parameter(span, argument.arg, value, is_rest, kind))
        if node.kwarg:
            parameters.append(tree.Parameter(self.span(node.kwarg), f"**{node.kwarg.arg}"))
        return tuple(parameters)

    def each(self, nodes: Iterable[ast.expr]) -> Steps[tuple[Node, ...]]:
        items = []
        for node in nodes:
            items.append((yield self.expression(node)))
        return tuple(items)

    def optional(self, node: ast.expr | None, span: Span) -> Steps[Node]:
        return (yield self.expression(node)) if node else tree.Constant(span, None)

    def expression(self, node: ast.expr) -> Steps[Node]:
        span = self.span(node)
        if next(self.count) > limits.NODES:
            raise TooLarge(f"the Python has more than {limits.NODES:,} expressions", span)
        match node:
            case ast.Constant(int() as number) if number.bit_length() > limits.INTEGER_BITS:
                raise TooLarge(f"this number has more than {limits.INTEGER_BITS} bits", span)
            case ast.Constant(constant):
                return tree.Constant(span, constant)
            case ast.Name(name):
                return tree.Name(span, name)
            case ast.Attribute(value, name):
                return tree.Member(span, (yield self.expression(value)), ".", name)
            case ast.Call(ast.Name("vars"), [owner]):
                return tree.Member(span, (yield self.expression(owner)), ".", "__dict__")
            case ast.Call(ast.Name(name)) if name in _SEE_ALL_NAMES:
                return tree.Unknown(span, Error(f"{name} is not followed", span), None)
            case ast.Call(ast.Name(name), arguments) if name in self.defined and any(
                is_iterator(argument) for argument in arguments
            ):
                return tree.Unknown(span, Error(USED_UP, span), self.unknown(node).mentions)
            case ast.Call(ast.Name("next"), [source, *_]) if not is_iterator(source):
                return tree.Unknown(span, Error(USED_UP, span), self.unknown(node).mentions)
            case ast.Call(function, arguments, keywords):
                names = [keyword.arg or "**" for keyword in keywords]
                values = yield self.each(keyword.value for keyword in keywords)
                base, *given = yield self.each([function, *arguments])
                return tree.Call(span, base, tuple(given), tuple(zip(names, values, strict=True)))
            case ast.Tuple(items) | ast.List(items):
                return tree.Display(span, type(node).__name__.lower(), (yield self.each(items)))
            case ast.Dict(keys, entries) if None not in keys:
                parts = (part for pair in zip(keys, entries, strict=True) for part in pair if part)
                return tree.Display(span, "dict", (yield self.each(parts)))
            case ast.JoinedStr(pieces) if all(map(_is_plain_text, pieces)):
                shown = (p.value if isinstance(p, ast.FormattedValue) else p for p in pieces)
                return tree.Display(span, "text", (yield self.each(shown)))
            case ast.Slice(lower, upper, step):
                bounds = []
                for bound in (lower, upper, step):
                    bounds.append((yield self.optional(bound, span)))
                return tree.Display(span, "slice", tuple(bounds))
            case ast.JoinedStr(parts):  # Its parts may have effects; the text itself is not made.
                inner = yield self.each(p.value for p in parts if isinstance(p, ast.FormattedValue))
                error = Error("an f-string is not supported", span)
                return tree.Display(span, "tuple", (*inner, tree.Unreadable(span, error)))
            case ast.Lambda(signature, body):
                result = tree.Return(span, (yield self.expression(body)))
                return tree.Function(span, "", (yield self.parameters(signature)), (result,))
            case ast.ListComp() | ast.GeneratorExp() | ast.DictComp():
                return (yield from self.comprehension(node))
        return (yield from self.operator(node, span))

    def operator(self, node: ast.expr, span: Span) -> Steps[Node]:
        match node:
            case ast.BinOp(left, op, right):
                return tree.Operator(span, SYMBOLS[type(op)], (yield self.each([left, right])))
            case ast.UnaryOp(unary, operand):
                return tree.Operator(span, SYMBOLS[type(unary)], (yield self.each([operand])))
            case ast.BoolOp(logical, terms):
                return _joined(span, SYMBOLS[type(logical)], (yield self.each(terms)))
            case ast.Compare(left, comparisons, rest):
                sides = yield self.each([left, *rest])
                for at, comparison in enumerate(comparisons, 1):
                    if isinstance(comparison, ast.In | ast.NotIn) and type(rest[at - 1]) is ast.Set:
                        members = yield self.each(getattr(rest[at - 1], "elts", ()))
                        sides = (
                            *sides[:at],
                            tree.Display(span, "tuple", members),
                            *sides[at + 1 :],
                        )
                tests, first = [], sides[0]
                for comparison, side in zip(comparisons, sides[1:], strict=True):
                    second = following = side
                    if side is not sides[-1] and tree.Call in map(type, tree.walk(side)):
                        following = tree.Name(side.span, tree.hidden_name())  # It runs only once.
                        second = tree.Operator(side.span, "=", (following, side))
                    tests.append(tree.Operator(span, SYMBOLS[type(comparison)], (first, second)))
                    first = following
                return _joined(span, "&&", tests)
            case ast.IfExp(test, body, orelse):
                return tree.Operator(span, "?:", (yield self.each([test, body, orelse])))
            case ast.Subscript(value, index):
                return tree.Operator(span, "[]", (yield self.each([value, index])))
            case ast.NamedExpr(target, value):
                return tree.Operator(span, "=", (yield self.each([target, value])))
            case ast.Starred(value):
                return tree.Operator(span, "...", (yield self.each([value])))
        return self.unknown(node)


def is_iterator(node: ast.expr | None) -> bool:
    """Iterators are read as lists, which is right only if they are used at once, and once."""
    called = node.func if isinstance(node, ast.Call) else None
    name = getattr(called, "id", getattr(called, "attr", ""))
    return name in _ITERATORS or isinstance(node, ast.GeneratorExp)


def _is_plain_text(piece: ast.expr) -> bool:
    """A part of an f-string with no format of its own."""
    return not isinstance(piece, ast.FormattedValue) or (
        piece.conversion < 0 and not piece.format_spec
    )


def _has(value: Node, targets: Sequence[ast.expr]) -> bool:
    """Whether `value` is written out with one item for each target."""
    if not isinstance(value, tree.Display) or value.kind == "dict":
        return False
    spreads = any(isinstance(n, tree.Operator) and n.symbol == "..." for n in value.items)
    return len(value.items) == len(targets) and not spreads


def _joined(span: Span, symbol: str, operands: Iterable[Node]) -> Node:
    left, *rest = operands
    for right in rest:
        left = tree.Operator(span, symbol, (left, right))
    return left
