"""Which attributes of an object a Python function could assign, told from the tree alone."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

from tilescope.interpreter.effects import Effects, is_write, target
from tilescope.syntax import tree
from tilescope.syntax.tree import Node

_Use = tuple[tree.Function, str]
"""A function, and its parameter that holds the object."""


class Handed(NamedTuple):
    """An object, as it is given to a function of the text."""

    value: Any
    function: tree.Function
    parameter: str


def parameter_for(function: tree.Function, call: tree.Call, argument: Node, skipped: int) -> str:
    """The parameter that takes `argument`, once so many are filled; empty if that is not plain."""
    names = [p.name for p in function.parameters or () if not p.variadic]
    for keyword, value in call.keywords:
        if value is argument:
            return keyword if keyword in names else ""
    at = call.arguments.index(argument)
    before = (function.parameters or ())[: skipped + at + 1]
    is_spread = any(getattr(node, "symbol", "") == "..." for node in call.arguments[:at])
    if is_spread or len(before) <= skipped + at or any(p.variadic for p in before):
        return ""
    return before[-1].name


def first_parameter(function: tree.Function) -> str:
    first = next(iter(function.parameters or ()), None)
    return first.name if first and not first.variadic else ""


class AttributeWrites:
    def __init__(self, effects: Effects) -> None:
        self._effects = effects
        self._direct: dict[_Use, tuple[set[str], list[_Use]] | None] = {}

    def of(self, function: tree.Function, parameter: str) -> set[str] | None:
        """None if any could be assigned: the object reaches code that we do not see."""
        uses, names = {(function, parameter): None}, set[str]()
        pending = list(uses)
        for use in pending:
            self._effects.library.spend(1)
            if use not in self._direct:
                self._direct[use] = self._in_body(*use)
            if not (found := self._direct[use]):
                return None
            names |= found[0]
            pending += [other for other in found[1] if other not in uses]
            uses |= dict.fromkeys(found[1])
        return names

    def _in_body(self, function: tree.Function, name: str) -> tuple[set[str], list[_Use]] | None:
        nodes = list(tree.walk(*function.body))
        loose = {node for node in nodes if _is_object(node, name)}
        called = {node.base for node in nodes if isinstance(node, tree.Call)}
        uses: list[_Use] = []
        for node in nodes:
            if isinstance(node, tree.Unknown) and (node.mentions is None or name in node.mentions):
                return None
            if isinstance(node, tree.Member) and node.base in loose:
                if node.name == "__dict__" or (node in called and node.name not in self._members):
                    return None
                loose.remove(node.base)
                methods = self._effects.functions.get(node.name, ())
                uses += [(m, first_parameter(m)) for m in methods if not _has(m, "staticmethod")]
            elif isinstance(node, tree.Call) and self._callees(node):
                for argument in loose.intersection(tree.children(node)[1:]):
                    loose.remove(argument)
                    uses += self._passed(node, argument)
        if loose or not name.isidentifier():
            return None
        return {tree.last_name(target(node)) for node in nodes if is_write(node)}, uses

    def _callees(self, call: tree.Call) -> list[tree.Function]:
        return self._effects.functions.get(tree.last_name(call.base) or "?", [])

    def _passed(self, call: tree.Call, argument: Node) -> Iterator[_Use]:
        """`a.f(x)` may call a method on an object, or on its class."""
        owner = tree.last_name(call.base.base) if isinstance(call.base, tree.Member) else None
        for callee in self._callees(call):
            is_bound = owner is not None and not _has(callee, "staticmethod")
            counts = {1} if is_bound and owner == "self" else {0, int(is_bound)}
            yield from ((callee, parameter_for(callee, call, argument, n)) for n in counts)

    @cached_property
    def _members(self) -> set[str]:
        stores = (n for n in tree.walk(*self._effects.statements) if isinstance(n, tree.Store))
        return {*self._effects.callables, *(tree.last_name(node.target) for node in stores)}


def _has(function: tree.Function, decorator: str) -> bool:
    return decorator in map(tree.last_name, function.decorators)


def _is_object(node: Node, name: str) -> bool:
    is_super = isinstance(node, tree.Call) and tree.last_name(node.base) == "super"
    return is_super or (isinstance(node, tree.Name) and node.name == name)
