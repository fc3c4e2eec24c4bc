"""Deduce a C++ function's template arguments from the types of what is passed to it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tilescope.interpreter.conversions import type_of
from tilescope.interpreter.objects import Instance, Record
from tilescope.interpreter.values import integer
from tilescope.syntax import tree
from tilescope.syntax.arithmetic import BOOL, Scalar
from tilescope.syntax.tree import Node

TUPLES = ("tuple", "Shape", "Stride")
_SEQUENCES = ("index_sequence", "int_sequence", "seq")


@dataclass(frozen=True)
class CppType:
    """A class of a vendor's. A dialect's value may have `cpp_types`: its own, then its bases."""

    name: str
    arguments: tuple[tuple[str, Any], ...] | None
    """The type of each (empty for a class) and its value. None if they are not known."""
    template: Any = None
    """What a template template parameter stands for."""

    def is_named(self, name: str) -> bool | None:
        """None if `name` may be an alias of it."""
        return name == self.name or None


@dataclass
class Deduction:
    """One parameter's type, laid over a `CppType`."""

    own: Mapping[str, tree.Parameter]
    found: dict[str, Any] = field(default_factory=dict)
    fixed: list[tuple[Node, Any]] = field(default_factory=list)
    """The parts that deduce nothing, each with the value that it must have."""
    is_certain: bool = True

    def may_fit(self, node: tree.Template, kind: CppType) -> bool:
        head, nodes = tree.last_name(node), list(node.arguments)
        is_own = isinstance(node.base, tree.Name) and head in self.own
        if not is_own and not (is_named := kind.is_named(head)):
            # Releases differ in whether a class is wrapped in another, so that rules nothing out.
            inner = any(kind.is_named(getattr(part, "name", "")) for part in nodes)
            return self._doubt(is_named is None or inner)
        if kind.arguments is None:
            return self._doubt()
        last = nodes[-1] if nodes else None
        pack = nodes.pop() if isinstance(last, tree.Operator) and last.symbol == "..." else None
        if len(nodes) > len(kind.arguments) or not kind.arguments:
            return False
        if is_own:  # Its own parameters are not read, so they may not suit.
            self._doubt()
            self.found |= {head: kind.template} if kind.template else {}
        rest = tuple(value for _, value in kind.arguments[len(nodes) :])
        if pack and (name := self._own(tree.children(pack)[0])):
            self.is_certain &= name not in self.found and self.own[name].variadic
            self.found[name] = rest
        elif pack or rest:
            self._doubt()
        types = {wanted for wanted, _ in kind.arguments if wanted}
        for part, (wanted, value) in zip(nodes, kind.arguments, strict=False):
            stated = tree.last_name(self.own[name].type) if (name := self._own(part)) else wanted
            if stated != wanted and not self._doubt(stated not in types):
                return False
            if not self._part(part, value):
                return False
        return True

    def _part(self, node: Node, value: Any) -> bool:
        if name := self._own(node):
            if name in self.found:
                return self.may_equal(self.found[name], value)
            self.found[name] = value
            return True
        types = getattr(value, "cpp_types", ())
        if isinstance(node, tree.Template) and types:
            return self.may_fit(node, types[0])
        if isinstance(node, tree.Template) and isinstance(value, int | str) and node.arguments:
            name = self._own(node.arguments[-1])  # `number<I>` and `constant<T, I>`.
            self.found |= {name: value} if name else {}
        if types or tree.names(node) & self.own.keys():
            return self._doubt()
        self.fixed.append((node, value))
        return True

    def _own(self, node: Node) -> str:
        return node.name if isinstance(node, tree.Name) and node.name in self.own else ""

    def _doubt(self, may_fit: bool = True) -> bool:
        self.is_certain = False
        return may_fit

    def may_equal(self, a: Any, b: Any) -> bool:
        if any(isinstance(a, kind) and isinstance(b, kind) for kind in (int, str)):
            return bool(a == b)
        if isinstance(a, Scalar) and isinstance(b, Scalar) and a != b:
            return False
        return self._doubt()


def has_class(value: Any) -> bool:
    return bool(getattr(value, "cpp_types", ()))


def unqualified(kind: Node | None) -> Node | None:
    while isinstance(kind, tree.Derived) and kind.symbol in ("&", "const"):
        kind = kind.base
    return kind


def deductions(
    function: tree.Function, parameter: tree.Parameter, value: Any
) -> Iterator[tuple[int, Deduction]]:
    """Each of the value's `cpp_types` that may have the form of the parameter's type."""
    pattern = None if parameter.variadic else unqualified(parameter.type)
    for at, kind in enumerate(getattr(value, "cpp_types", ())):
        fit = Deduction({p.name: p for p in function.template})
        if isinstance(pattern, tree.Template) and fit.may_fit(pattern, kind):
            yield at, fit


def deduced_from(function: tree.Function, arguments: Sequence[Any]) -> Iterator[tuple[str, Any]]:
    """Template arguments that a call implies: `T` from `T x`, and `I` from `number<I>`.

    A dialect's value may have `as_template`: its type's arguments, by the name of the template.
    """
    for parameter, value in zip(function.parameters or (), arguments, strict=False):
        kind = unqualified(parameter.type)
        if isinstance(kind, tree.Name) and not parameter.variadic:
            yield kind.name, BOOL if type(value) is bool else type_of(value)
        elif deduction := next(deductions(function, parameter, value), None):
            yield from deduction[1].found.items()
        elif isinstance(kind, tree.Template):
            yield from _deduced_within(kind, value)


def _deduced_within(kind: tree.Template, value: Any) -> Iterator[tuple[str, Any]]:
    owner, name = value.kind if isinstance(value, Record) else value, tree.last_name(kind)
    given = owner.template if isinstance(owner, Instance) else ()
    given = getattr(value, "as_template", {}).get(name, given)
    given = (value,) if isinstance(value, int) and len(kind.arguments) == 1 else given
    if type(value) is tuple and name in (*TUPLES, *_SEQUENCES):
        given = value if name in TUPLES else tuple(map(integer, value))
    for at, argument in enumerate(kind.arguments):
        if isinstance(argument, tree.Operator) and argument.symbol == "..." and given:
            yield tree.last_name(argument.operands[0]), tuple(given[at:])
        elif isinstance(argument, tree.Name) and given[at:]:
            yield argument.name, given[at]
        elif isinstance(argument, tree.Template) and given[at:]:
            yield from _deduced_within(argument, given[at])
