"""Instantiate a C++ template, and choose the specialisation that its arguments mean."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from tilescope.errors import Error, Missing
from tilescope.interpreter import standard
from tilescope.interpreter.calls import Builtin
from tilescope.interpreter.deduction import TUPLES
from tilescope.interpreter.losses import Losses
from tilescope.interpreter.names import written
from tilescope.interpreter.objects import Closure, Instance
from tilescope.interpreter.scopes import Cell, Place, Scope, attempt
from tilescope.interpreter.values import (
    Free,
    PointerTo,
    SubstitutionFailure,
)
from tilescope.syntax import tree
from tilescope.syntax.arithmetic import Scalar
from tilescope.syntax.tree import Node, Steps

D = TypeVar("D", tree.Function, tree.Struct)


@dataclass
class Arguments:
    values: Sequence[Any] = ()
    named: Mapping[str, Any] = field(default_factory=dict)
    nodes: Sequence[Node] = ()
    """What was written for each value, so that a reference can be bound to it."""
    alone: bool = False
    """Nobody calls the function: its parameters are what the defines say, or are free."""
    site: Node | None = None
    """The call, if it is written as one."""
    followed: bool = False
    """Set once the body has run, whatever became of its result."""


class Specialisations(Losses):
    @abstractmethod
    def call(self, closure: Closure, given: Arguments, caller: Place) -> Steps[Any]: ...

    @abstractmethod
    def bind_template(
        self,
        parameters: Sequence[tree.Parameter],
        values: Sequence[Any],
        deduced: Mapping[str, Any],
        place: Place,
        alone: bool = False,
    ) -> Steps[None]: ...

    def instantiate(self, base: Any, values: Sequence[Any], node: Node, at: Place) -> Steps[Any]:
        if isinstance(base, Closure):
            closure = replace(base, template=tuple(values))
            is_alias = closure.overloads[0].parameters is None
            return (yield self.call(closure, Arguments(), at)) if is_alias else closure
        if not isinstance(base, Instance):
            raise Error("this takes no template arguments")
        base = yield from self._template_of(base, at)
        self.require_all_read(base.node.name)
        chosen = None
        if base.node.pattern is None:
            chosen = yield self.specialised(base.node, base.others, values, {}, base.place)
        elif isinstance(own := self.library.find(base.node.name), Builtin):
            # The text only adds to a template of the library's.
            fits = yield from self._matches((base.node, *base.others), values, base.place)
            if not fits:
                return self.library.instantiate(own, values)
            chosen = _most_special(fits)
        if not chosen:
            return self.resolve(Free((written(node) or "this template",), node.span), at)
        return Instance(chosen[0], base.place, tuple(values), base.others, chosen[1])

    def require_all_read(self, name: str) -> None:
        if cause := self.effects.unread.get(name):
            raise Error(f"another definition of {name} is not read: {cause.message}", cause.span)

    def _template_of(self, instance: Instance, place: Place) -> Steps[Instance]:
        """Inside a struct its bare name is the instance, but with arguments it is the template."""
        cell = instance.place.scope.own(instance.node.name)
        template = (yield from self.read(cell, instance.node.name, place)) if cell else None
        return template if isinstance(template, Instance) else instance

    def with_template(
        self, node: D, values: Sequence[Any], deduced: Mapping[str, Any], home: Place
    ) -> Steps[Place]:
        inner = home.within(self.memory.scope("block", home.scope, home))
        yield self.bind_template(node.template, values, deduced, inner)
        return inner

    def specialised(
        self, primary: D, others: Sequence[D], values: Sequence[Any], deduced: Any, home: Place
    ) -> Steps[tuple[D, dict[str, Any] | None] | None]:
        """The definition for these arguments, and its own parameters; or None if we cannot tell."""
        if not others:
            return primary, None
        inner = yield from self.with_template(primary, values, deduced, home)
        actual: list[Any] = []
        for parameter, (_, cell) in zip(primary.template, _cells(inner.scope), strict=True):
            value = yield from attempt(self.read(cell, parameter.name, inner))
            actual += value if parameter.variadic and isinstance(value, tuple) else [value]
        # Where a pack is not known, or defaults could fill it, no length rules anything out.
        is_variadic = _has_known_pack(primary, actual)
        matches = yield from attempt(self._matches(others, actual, home, is_variadic))
        if isinstance(matches, Missing) and self.library.takes_open:
            raise matches
        if isinstance(matches, Error):
            return None
        return _most_special(matches) if matches else (primary, None)

    def _matches(
        self, others: Sequence[D], actual: Sequence[Any], home: Place, is_variadic: bool = False
    ) -> Steps[list[tuple[D, dict[str, Any], set[int]]]]:
        matches = []
        for other in others:
            found: dict[str, Any] = {}
            if (fixed := (yield self._match(other, actual, found, home, is_variadic))) is not None:
                matches.append((other, found, fixed))
        return matches

    def _match(
        self, other: D, actual: Sequence[Any], found: dict[str, Any], home: Place, is_variadic: bool
    ) -> Steps[set[int] | None]:
        """The places that a specialisation fixes, if it fits. Its parameters go in `found`."""
        own, pattern = {parameter.name for parameter in other.template}, other.pattern or ()
        fixed, later = set[int](), list[tuple[Node, Any]]()
        if (pairs := _paired(pattern, actual)) is None and is_variadic:
            return None
        # To name an argument outside a pack is more special, and so is to have no pack.
        fixed.update(range(_has_pack(pattern) - len(pattern), 0))
        fixed.update([len(actual)] * (not _has_pack(pattern)))
        for at, (node, value) in enumerate(pairs or zip(pattern, actual, strict=False)):
            if not (isinstance(node, tree.Name) and node.name in own - found.keys()):
                fixed.add(at)
            if not (yield self._unify(node, value, own, found, later, home)):
                return None
        inner = yield from self.with_template(other, (), found, home)
        for node, value in later:
            wanted = yield from attempt(self.evaluate(node, inner))
            if isinstance(wanted, SubstitutionFailure) or getattr(wanted, "is_absent", False):
                return None
            if isinstance(wanted, Error) or not own <= found.keys():
                raise Error("this specialisation is not matched")
            if not standard.same(value, wanted):
                return None
        if pairs is None:
            raise Error("this specialisation is not matched")
        # `Big T`, for a concept that the text does not have, looks like a number's parameter.
        typed = (found.get(p.name) for p in other.template if p.type)
        holds = yield from self.meets_constraints(other, inner)
        if holds is None or any(isinstance(value, Scalar | Instance) for value in typed):
            raise Error("the constraints of this specialisation are not decided")
        return fixed if holds else None

    def meets_constraints(self, node: D, inner: Place) -> Steps[bool | None]:
        for constraint in constraints_of(node):
            value = yield from attempt(self.evaluate(constraint, inner))
            if not (isinstance(value, int) and value):
                return False if isinstance(value, int) else None
        return True

    def _unify(
        self,
        node: Node,
        value: Any,
        own: set[str],
        found: dict[str, Any],
        later: list[tuple[Node, Any]],
        home: Place,
    ) -> Steps[bool]:
        """False if `value` cannot have the form of `node`. What needs all parameters waits."""
        if isinstance(value, Error):
            raise value
        if isinstance(node, tree.Name) and node.name in own - found.keys():
            found[node.name] = value
            return True
        parts: Iterable[tuple[Node, Any]] | None = None
        is_open = bool(tree.names(node) & own) and not isinstance(value, Free)
        if is_open and isinstance(node, tree.Derived) and node.symbol == "*":
            if not isinstance(value, PointerTo):
                return False
            parts = [(node.base, value.element)]
        elif is_open and isinstance(node, tree.Derived) and isinstance(value, Scalar | PointerTo):
            if isinstance(value, PointerTo) or node.symbol not in value.qualifiers:
                return False
            parts = [(node.base, replace(value, qualifiers=value.qualifiers - {node.symbol}))]
        elif is_open and isinstance(node, tree.Template):
            template = yield from attempt(self.evaluate(node.base, home))
            if isinstance(template, Instance):
                if not isinstance(value, Instance) or value.node.name != template.node.name:
                    return False
                given = list(value.template)
                if len(given) < len(node.arguments) == len(value.node.template):
                    inner = yield from self.with_template(value.node, given, {}, value.place)
                    for p in value.node.template[len(given) :]:
                        given.append((yield from self.name(p.name, p.span, inner)))
                parts = _paired(node.arguments, given)
                if parts is None and _has_known_pack(value.node, given):
                    return False
            elif tree.last_name(node) in TUPLES and isinstance(template, Builtin):
                parts = _paired(node.arguments, value) if type(value) is tuple else None
                if parts is None:
                    return False
        for part, inner in parts or ():
            if not (yield self._unify(part, inner, own, found, later, home)):
                return False
        later += [(node, value)] if parts is None else []
        return True


def _most_special(
    matches: Sequence[tuple[D, dict[str, Any], set[int]]],
) -> tuple[D, dict[str, Any]] | None:
    best = [m for m in matches if all(m[2] >= rival[2] for rival in matches)]
    return best[0][:2] if len(best) == 1 else None


def _has_pack(nodes: Sequence[Node]) -> bool:
    return bool(nodes) and getattr(nodes[-1], "symbol", "") == "..."


def _has_known_pack(primary: tree.Function | tree.Struct, actual: Sequence[Any]) -> bool:
    is_plain = not any(p.default for p in primary.template)
    is_known = not any(isinstance(value, Error | Free) for value in actual)
    return is_plain and is_known and any(p.variadic for p in primary.template)


def _paired(nodes: Sequence[Node], values: Sequence[Any]) -> list[tuple[Node, Any]] | None:
    """Each node with its value, and a last `Ts...` with the rest. None if the counts differ."""
    if _has_pack(nodes) and len(values) >= (single := len(nodes) - 1):
        if not isinstance(pack := tree.children(nodes[-1])[0], tree.Name):
            raise Error("a pattern that is repeated over a pack is not matched", pack.span)
        nodes = (*nodes[:single], pack)
        values = (*values[:single], tuple(values[single:]))
    return list(zip(nodes, values, strict=True)) if len(nodes) == len(values) else None


def _cells(scope: Scope) -> list[tuple[Any, Cell]]:
    return sorted((each for named in scope.names.values() for each in named), key=lambda p: p[0])


def constraints_of(node: tree.Function | tree.Struct) -> list[Node]:
    own = node.parameters or () if isinstance(node, tree.Function) else ()
    return [each for p in (*node.template, *own) for each in p.constraints]
