"""Every name that a text gives a value to, read off its tree: whether or not that line is run."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Literal, NamedTuple

from tilescope.errors import Span
from tilescope.interpreter.names import written
from tilescope.interpreter.program import Program
from tilescope.syntax import tree

Role = Literal["variable", "counter", "parameter", "definition"]
Owner = tree.Function | tree.Struct | None
"""The outermost function around a name; failing that, its struct."""
Variable = tuple[Owner, str]


class Assignment(NamedTuple):
    role: Role
    name: str
    span: Span
    value: tree.Node
    type: tree.Node | None = None
    sets_type: bool = True
    """In C++, only a declaration does."""


def owned(
    statements: Sequence[tree.Node], around: Owner = None
) -> Iterator[tuple[tree.Node, Owner, Owner]]:
    """Each node in the order of the text, with its owner and that of what is inside it."""
    pending: list[tuple[tree.Node, Owner]] = [(node, around) for node in reversed(statements)]
    while pending:
        node, owner = pending.pop()
        inner = owner
        if isinstance(node, tree.Function | tree.Struct) and not isinstance(owner, tree.Function):
            inner = node if node.name else owner
        yield node, owner, inner
        pending += [(child, inner) for child in reversed(tree.children(node))]


def untaken(program: Program) -> Iterator[tuple[tree.Node, Owner, Owner]]:
    """As `owned`, for what the branches of `#if` that are not taken hold."""
    walked = owned(program.statements) if program.untaken else ()
    owners = [inner for node, _, inner in walked if inner and node is inner and not node.span.file]
    for branch, statements in program.untaken_statements.items():
        at = branch.directive.start
        around = (each for each in reversed(owners) if each.span.start < at < each.span.end)
        yield from owned(statements, next(around, None) if statements else None)


def variables(program: Program) -> dict[Variable, list[Assignment]]:
    found = defaultdict(list)
    for node, owner, inner in chain(owned(program.statements), untaken(program)):
        for each in _assignments(node, program.is_python):
            is_global = isinstance(owner, tree.Function) and (each.name, "global") in owner.outer
            home = inner if each.role == "parameter" else None if is_global else owner
            found[home, each.name].append(each)
    return {key: [each for each in own if each.sets_type] or own for key, own in found.items()}


def _assignments(node: tree.Node, python: bool) -> Iterator[Assignment]:
    span = node.span
    match node:
        case tree.Bind(name=name, value=tree.Node() as value) if "using" not in node.marks:
            role: Role = "counter" if "counter" in node.marks else "variable"
            yield Assignment(role, name, span, value, node.type, python or node.declares)
        case tree.Operator(symbol="=", operands=(tree.Name(name=name), value)):
            yield Assignment("variable", name, span, value, sets_type=python)
        case tree.Store(target=tree.Member() as target, value=value) if python:
            yield Assignment("variable", written(target) or target.name, span, value)
        case tree.Loop(items=tree.Node() as items):
            yield Assignment("counter", node.item, span, tree.Operator(span, "[]", (items,)))
        case tree.Unknown():
            for name in (*node.declares, *node.assigns * python):
                yield Assignment("variable", name, span, node)
        case tree.Struct(name=name):
            yield Assignment("definition", name, span, node)
        case tree.Function(name=name):
            yield from [Assignment("definition", name, span, node)] * bool(name)
            for each in (*node.template, *(node.parameters or ())):
                yield Assignment("parameter", each.name, each.span, each, each.type)
