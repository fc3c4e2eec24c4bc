"""Move the assignments inside an expression out into statements, so that expressions are pure.

`m = n++` becomes `$1 = n; n = n + 1; m = $1`. One that cannot be moved safely (it is conditional,
or its name was read just before) stays where it is, and the interpreter loses that name.
"""

from dataclasses import replace

from tilescope.errors import Span
from tilescope.syntax import tree
from tilescope.syntax.tree import Node, Steps

WRITES = ("=", "after")
"""Operators on (target, new value). `=` gives the new value, and `after` the old one, as `n++`."""


def assignment(span: Span, target: Node, value: Node) -> Node:
    if isinstance(target, tree.Name):
        return tree.Bind(span, target.name, value, declares=False)
    return tree.Store(span, target, value)


def is_pure(node: Node) -> bool:
    parts = tree.walk(node, functions=False)
    return not any(isinstance(n, tree.Operator) and n.symbol in (*WRITES, ",") for n in parts)


def sequenced(node: Node) -> tuple[list[Node], Node]:
    """Statements to run first, and what is left of the expression."""
    if is_pure(node):
        return [], node
    mover = _Mover()
    return mover.statements, tree.finish(mover.value(node))


def as_statements(node: Node) -> list[Node]:
    """An expression whose value is not used."""
    mover = _Mover()
    tree.finish(mover.statement(node))
    return mover.statements


class _Mover:
    def __init__(self) -> None:
        self.statements: list[Node] = []
        self.read: set[str] = set()
        """Names whose reading is still to come, and so must not be changed before it."""

    def statement(self, node: Node) -> Steps[None]:
        waiting = set(self.read)
        match node:
            case tree.Operator(symbol=","):
                for operand in node.operands:
                    yield self.statement(operand)
            case tree.Operator(symbol="=" | "after") if self._may_write(node):
                yield self._write(node)
            case tree.Operator(symbol="?:" | "&&" | "||") if not waiting and not is_pure(node):
                condition = yield self.value(node.operands[0])
                sides = [tuple(as_statements(side)) for side in node.operands[1:]]
                sides = [(), *sides] if node.symbol == "||" else sides
                self.statements.append(tree.If(node.span, condition, *sides))
            case _:
                self.statements.append((yield self.value(node)))
        self.read = waiting

    def _may_write(self, node: tree.Operator) -> bool:
        target, value = node.operands
        repeats = isinstance(value, tree.Operator) and value.operands[0] is target
        return tree.root(target) not in self.read and (is_pure(target) or not repeats)

    def _write(self, node: tree.Operator) -> Steps[Node]:
        waiting = set(self.read)
        value = yield self.value(node.operands[1])
        target: Node = yield self.value(node.operands[0])
        self.statements.append(assignment(node.span, target, value))
        self.read = waiting
        return target

    def _kept(self, node: Node, span: Span) -> Node:
        name = tree.hidden_name()
        self.statements.append(tree.Bind(Span(*span), name, node))
        return tree.Name(span, name)

    def _each(self, nodes: tuple[Node, ...]) -> Steps[tuple[Node, ...]]:
        moved = []
        for node in nodes:
            moved.append((yield self.value(node)))
        return tuple(moved)

    def value(self, node: Node) -> Steps[Node]:
        match node:
            case tree.Name():
                self.read.add(node.name)
            case tree.Operator(symbol="=" | "after") if not self._may_write(node):
                pass
            case tree.Operator(symbol="="):
                return self._kept((yield self._write(node)), node.span)
            case tree.Operator(symbol="after"):
                old = self._kept(node.operands[0], node.span)
                yield self._write(node)
                return old
            case tree.Operator(symbol=","):
                yield self.statement(node.operands[0])
                return (yield from self.value(node.operands[1]))
            case tree.Operator(symbol="?:" | "&&" | "||"):
                first, rest = (yield self.value(node.operands[0])), node.operands[1:]
                self.read |= tree.names(*rest)
                return replace(node, operands=(first, *rest))
            case tree.Operator():
                return replace(node, operands=(yield self._each(node.operands)))
            case tree.Call(base=tree.Name(name="sizeof" | "decltype")):
                pass
            case tree.Call():
                base, *arguments = yield self._each((node.base, *node.arguments))
                return replace(node, base=base, arguments=tuple(arguments))
            case tree.Display():
                return replace(node, items=(yield self._each(node.items)))
            case _:
                self.read |= tree.names(node)
        return node
