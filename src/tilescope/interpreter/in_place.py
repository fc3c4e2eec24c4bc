"""Evaluate chosen expressions where they stand: in nested functions, branches and conditions.

>>> from tilescope.interpreter.program import Vocabulary, run
>>> program = run("def f(n=4):\\n  def g():\\n    show(n + 1)", Vocabulary(), "python")
>>> sums = [node for node in tree.walk(*program.statements) if isinstance(node, tree.Operator)]
>>> program.in_place(sums)[sums[0]].value()
5

A function's parameters take their defaults or are free. Nothing returns early, since the question
is what an expression would be if it were reached. A branch that is known to be dead is left out.
"""

from collections.abc import Collection, Sequence
from itertools import groupby

from tilescope.errors import Error, TooLarge
from tilescope.interpreter.expressions import is_decided
from tilescope.interpreter.scopes import Binding, Scope
from tilescope.interpreter.statements import Frame, Machine
from tilescope.syntax import tree
from tilescope.syntax.tree import Node, Steps


def bound_in_place(
    machine: Machine, statements: Sequence[Node], wanted: Collection[Node]
) -> dict[Node, Binding]:
    leading = set(wanted)
    for node in reversed(list(tree.walk(*statements))):
        if not leading.isdisjoint(tree.children(node)):
            leading.add(node)
    visitor = _Visitor(machine, set(wanted), leading)
    tree.finish(visitor.body(statements, Scope()))
    return visitor.found


class _Visitor:
    def __init__(self, machine: Machine, wanted: set[Node], leading: set[Node]) -> None:
        self.machine, self.wanted = machine, wanted
        self.leading = leading
        """The wanted nodes, and all that hold one."""
        self.found: dict[Node, Binding] = {}

    def body(self, statements: Sequence[Node], scope: Scope) -> Steps[None]:
        for _, group in groupby(statements, key=lambda node: id(node.span)):
            together = list(group)  # `a, b = b, a` is two bindings at one time.
            for node in together:
                yield self._visit(node, scope)
            yield self.machine.run(together, scope, Frame())

    def _visit(self, node: Node, scope: Scope) -> Steps[None]:
        if node not in self.leading:
            return
        if node in self.wanted:
            self.found[node] = yield self._bound(node, scope)
        elif isinstance(node, tree.Function | tree.Struct):
            own = (node.parameters or ()) if isinstance(node, tree.Function) else ()
            given = [tree.Bind(p.span, p.name, p.default) for p in (*node.template, *own)]
            yield self.body([*given, *node.body], Scope(scope))
        elif isinstance(node, tree.If):
            yield self._visit(node.condition, scope)
            for branch in _live(node, (yield self._bound(node.condition, scope))):
                yield self.body(branch, Scope(scope))
        else:
            for child in tree.children(node):
                yield self._visit(child, scope)

    def _bound(self, expression: Node, scope: Scope) -> Steps[Binding]:
        frame = Frame()
        yield self.machine.run([tree.Return(expression.span, expression)], scope, frame)
        assert frame.result
        return frame.result


def _live(node: tree.If, condition: Binding) -> list[tuple[Node, ...]]:
    try:
        if is_decided(value := condition.value()):
            return [node.then if value else node.otherwise]
    except TooLarge:
        raise
    except Error:
        pass
    return [node.then, node.otherwise]
