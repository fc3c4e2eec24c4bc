"""Evaluate expressions. Statements and calls of the text's own functions are in `machine`.

Methods that recurse are generators run by `tree.finish`, so depth costs no Python stack.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from tilescope.errors import Error, Missing, Span, TooLarge, quoted
from tilescope.interpreter.calls import ABSENT, Builtin, Library
from tilescope.interpreter.defines import Defines
from tilescope.interpreter.scopes import END_OF_TIME, Binding, Place, Scope, settled
from tilescope.interpreter.values import Free, describe, key, merged, require, unknowns
from tilescope.syntax import tree
from tilescope.syntax.arithmetic import Scalar
from tilescope.syntax.tree import Node, Steps

_LONGEST_KEY = 200
_STEPS_FOR_A_BASE = 8  # A struct can be its own base.
_DISPLAYS: dict[str, Callable[[list[Any]], Any]] = {
    "tuple": tuple,
    "list": list,
    "slice": lambda items: slice(*items),
    "dict": lambda items: dict(zip(items[::2], items[1::2], strict=True)),
}


@dataclass(frozen=True, eq=False)
class Closure:
    """A function of the text, with its overloads. A vocabulary may call it like any function."""

    machine: "Evaluator"
    overloads: tuple[tree.Function, ...]
    place: Place
    template: tuple[Any, ...] = ()

    def __call__(self, *arguments: Any) -> Any:
        return tree.finish(self.machine.call(self, arguments, {}, self.place))


@dataclass(eq=False)
class Instance:
    """A struct of the text, with the template arguments it has been given."""

    node: tree.Struct
    place: Place
    template: tuple[Any, ...] = ()
    scope: Scope | None = None


class Evaluator(ABC):
    def __init__(self, library: Library, defines: Mapping[str, Any]) -> None:
        self.library, self.python = library, library.python
        self.defines = Defines(
            defines, library, lambda node: tree.finish(self.evaluate(node, Place(Scope(), 0)))
        )
        self.top = Scope()
        self.renamed: dict[str, str] = {}
        self.speculating = 0
        """Above 0 while following a branch that may be dead, only to learn what it would miss."""

    @abstractmethod
    def call(
        self, closure: Closure, arguments: Sequence[Any], named: Mapping[str, Any], caller: Place
    ) -> Steps[Any]: ...

    @abstractmethod
    def members(self, instance: Instance) -> Steps[Scope]: ...

    def resolve(self, free: Free) -> Any:
        """What an unknown stands for, if the defines or the vocabulary know by now."""
        if len(free.name) > 4 * _LONGEST_KEY:
            raise TooLarge("this name is too long")
        paths = [path for name in free.spellings for path in self.library.unqualified(name)]
        value = self.defines.value(*paths, meaning=free.meaning)
        for name in free.spellings:
            value = self.library.find(name) if value is ABSENT else value
        return free if value is ABSENT else value

    def evaluate(self, node: Node, place: Place) -> Steps[Any]:
        try:
            self.library.spend(1)
            match node:
                case tree.Constant():
                    return node.value
                case tree.Name():
                    return (yield from self._name(node.name, node.span, place))
                case tree.Operator():
                    return (yield from self._operator(node, place))
                case tree.Display():
                    items = yield from self._each(node.items, place)
                    if node.kind == "dict" and any(type(k) not in (str, int) for k in items[::2]):
                        raise Error("the keys of a dict must be strings or integers")
                    return _DISPLAYS[node.kind](items)
                case tree.Function():
                    return Closure(self, (node,), place)
                case tree.Member() if self.defines.given and _written(node) in self.defines:
                    return (yield from self._given_member(node, place))
                case tree.Member():
                    return (yield from self._member(node, place))
                case tree.Template() | tree.Call():
                    if (
                        self.defines.given
                        and (given := self.defines.value(_written(node))) is not ABSENT
                    ):
                        return given
                    return (yield from self._application(node, place))
                case tree.Unreadable():
                    raise node.error
            raise Error("expected an expression")
        except Error as error:
            error.span = error.span or node.span
            raise

    def _each(self, nodes: Iterable[Node], place: Place, lazy: bool = False) -> Steps[list[Any]]:
        """Evaluate all of `nodes`, going on past a missing name to find the others.

        If `lazy`, an error takes the place of the value, to be raised if that is ever used.
        """
        values: list[Any] = []
        wanted: list[Missing] = []
        for node in nodes:
            try:
                if isinstance(node, tree.Operator) and node.symbol == "...":
                    items = yield self.evaluate(node.operands[0], place)
                    self.library.spend(require([items]))
                    if not isinstance(items, tuple | list):
                        raise Error(f"{describe(items)} cannot be spread", node.span)
                    values += items
                elif lazy:
                    values.append((yield from self._attempt(self.evaluate(node, place))))
                else:
                    values.append((yield self.evaluate(node, place)))
            except Missing as error:
                wanted += [*unknowns(values), error]
                values = []
        if wanted:
            wanted += unknowns(values)
            self.library.spend(sum(len(error.names) for error in wanted) // 8)
            raise merged(wanted)
        return values

    def _find(self, name: str, place: Place, inherited: bool = False) -> Steps[Binding | None]:
        binding: Binding | None
        for outer in [place] if inherited else place.outwards():
            if binding := outer.own(name):
                return binding
            for base in outer.scope.bases:
                self.library.spend(_STEPS_FOR_A_BASE)
                parent = yield from self._attempt(base.steps())
                if isinstance(parent, Instance):
                    inside = Place((yield self.members(parent)), END_OF_TIME)
                    found: Binding | None = yield self._find(name, inside, inherited=True)
                    if found:
                        return found
        for outer in [] if inherited else place.outwards():
            later = outer.scope.names.get(name, [])
            if later and isinstance(later[0].node, tree.Function | tree.Struct):
                return later[-1]
        return None

    def _attempt(self, steps: Steps[Any]) -> Steps[Any]:
        """The value of `steps`, or the error that it raised."""
        try:
            return (yield steps)
        except TooLarge:
            raise
        except Error as error:
            return error

    def _name(self, name: str, span: Span, place: Place) -> Steps[Any]:
        binding = place.own(name) or (yield from self._find(name, place))
        if not binding:
            return self.resolve(Free((self.renamed.get(name, name),), span))
        value = yield binding.steps()
        if not isinstance(value, Free):
            return value
        if name in self.defines and not value.given:
            return self.defines.value(name, meaning=value.meaning)
        return value.alias(name)

    def _given_member(self, node: tree.Member, place: Place) -> Steps[Any]:
        """`WG::kK` as it is written is a define, whatever WG is; but record what that is."""
        base = yield from self._speculate(self.evaluate(node.base, place))
        meaning = base.meaning + node.separator + node.name if isinstance(base, Free) else ""
        return self.defines.value(_written(node), meaning=meaning)

    def _member(self, node: tree.Member, place: Place) -> Steps[Any]:
        if isinstance(node.base, tree.Name) and not (yield from self._find(node.base.name, place)):
            known = self.library.find(node.base.name + node.separator + node.name)
            if known is not ABSENT and node.base.name not in self.defines:
                return known
        base = yield self.evaluate(node.base, place)
        if isinstance(base, Instance):
            inside = Place((yield self.members(base)), END_OF_TIME)
            if (yield from self._find(node.name, inside, inherited=True)):
                return (yield from self._name(node.name, node.span, inside))
            base = Free((_written(node.base) or base.node.name,), node.span)
        if isinstance(base, Scalar) and node.name != "type":
            base = Free((_written(node.base) or base.name,), node.span)
        if not isinstance(base, Free):
            return self.library.member(base, node.name)
        if self.python and node.name.startswith("__"):
            raise Error(f"{node.name} is not something that a layout can use")
        spellings = tuple(name + node.separator + node.name for name in base.spellings)
        value = self.resolve(Free(spellings, node.span, base.given))
        qualified = self.library.unqualified(spellings[0])[-1] == node.name
        if isinstance(value, Free) and qualified and not self.python:
            declared = self.top.names.get(node.name, [])
            if declared and isinstance(declared[-1].node, tree.Function | tree.Struct):
                return (yield declared[-1].steps())
        return value

    def _application(self, node: tree.Call | tree.Template, place: Place) -> Steps[Any]:
        keywords = node.keywords if isinstance(node, tree.Call) else ()
        nodes = [*node.arguments, *(value for _, value in keywords)]
        try:
            base = yield self.evaluate(node.base, place)
        except Missing as error:
            raise (yield from self._also(error, nodes, place)) from None
        if isinstance(node, tree.Template) and _written(node.base) in self.defines:
            return base
        if isinstance(base, Free):
            return (yield from self._unknown_application(base, node, place))
        if isinstance(base, Builtin) and base.name in self.library.takes_pointer:
            if isinstance(node, tree.Template):
                return base
            nodes = nodes[1:]
        values = yield from self._each(nodes, place, isinstance(base, Closure | Instance))
        arguments = values[: len(values) - len(keywords)]
        named: dict[str, Any] = {}
        for (name, _), value in zip(keywords, values[len(arguments) :], strict=True):
            named |= value if name == "**" and isinstance(value, dict) else {name: value}
        if isinstance(node, tree.Template):
            return (yield from self._instantiate(base, arguments, node, place))
        if isinstance(base, Closure):
            return (yield self.call(base, arguments, named, place))
        value = self.library.call(base, arguments, named)
        return self._derived(value)

    def _derived(self, value: Any) -> Any:
        """A function may make a new unknown of one it is given, as `sizeof` does."""
        return self.resolve(value) if isinstance(value, Free) and value.name[-1] in ")>" else value

    def _instantiate(self, base: Any, arguments: list[Any], node: Node, place: Place) -> Steps[Any]:
        if isinstance(base, Instance):
            if base.node.specialised or len(base.place.scope.names[base.node.name]) > 1:
                # Specialisations are not matched.
                return Free((_written(node) or base.node.name,), node.span)
            return Instance(base.node, base.place, tuple(arguments))
        if not isinstance(base, Closure):
            return self._derived(self.library.instantiate(base, arguments))
        closure = replace(base, template=tuple(arguments))
        if closure.overloads[0].parameters is None:
            return (yield self.call(closure, (), {}, place))
        return closure

    def _unknown_application(
        self, base: Free, node: tree.Call | tree.Template, place: Place
    ) -> Steps[Any]:
        """`Get<Problem>()` or `Tile::at(0)` is one more unknown, for `defines` to name."""
        spelled, simple = [], not self.python
        for argument in () if self.python else node.arguments:
            value = yield from self._attempt(self.evaluate(argument, place))
            known = isinstance(value, int | Free | Scalar)
            simple &= known or isinstance(value, Missing) or isinstance(node, tree.Template)
            word = describe(value) if known else _written(argument)
            spelled.append(word if len(word) < _LONGEST_KEY // 2 else "...")
        member = self.library.unqualified(base.name)[-1] != base.last.rpartition(".")[2]
        if not simple or (spelled and isinstance(node, tree.Call) and not member):
            message = f"{quoted(base.name)} is not a known function"
            raise Error(message, node.base.span, self.library.nearest(base.name))
        inside = ",".join(spelled)[:_LONGEST_KEY]
        if isinstance(node, tree.Template):
            spellings = [f"{name}<{inside}>" for name in base.spellings]
        else:
            spellings = [f"{name}({inside})" for name in base.spellings]
            if not spelled:  # `T{}` stands for T, and `-D Get=8` serves for `Get<Problem>()`.
                bare = [name.partition("<")[0] for name in base.spellings if name[-1] == ">"]
                braces = node.span.text[node.span.end - 1] == "}"
                spellings = [*spellings * (not braces), *base.spellings, *bare]
        return self.resolve(Free(tuple(spellings[:8]), node.span, base.given))

    def _also(self, error: Missing, nodes: Iterable[Node], place: Place) -> Steps[Missing]:
        """`error`, with the names that `nodes` would go on to miss."""
        wanted = [error]
        for node in nodes:
            outcome = yield from self._speculate(self.evaluate(node, place))
            wanted += [outcome] if isinstance(outcome, Missing) else unknowns([outcome])
        return merged(wanted)

    def _speculate(self, steps: Steps[Any]) -> Steps[Any]:
        self.speculating += 1
        try:
            return (yield from self._attempt(steps))
        finally:
            self.speculating -= 1

    def _operator(self, node: tree.Operator, place: Place) -> Steps[Any]:
        symbol, (first, *rest) = node.symbol, node.operands
        if symbol == ":=" and isinstance(first, tree.Name):
            value = yield self.evaluate(rest[0], place)
            place.scope.add(Binding(first.name, node.span, node, settled(value), place.time - 1))
            return value
        if symbol not in ("?:", "&&", "||"):
            operands = yield from self._each(node.operands, place)
            if symbol == "[]" and isinstance(operands[0], Free) and isinstance(operands[1], int):
                spellings = tuple(f"{name}[{int(operands[1])}]" for name in operands[0].spellings)
                return self.resolve(Free(spellings, node.span))
            if symbol in ("/", "//", "%") and isinstance(operands[1], int) and not operands[1]:
                text, start, end = rest[0].span
                named = "" if text[start:end] == "0" else f": {quoted(text[start:end])} is 0"
                raise Error(f"division by zero{named}")
            return self.library.operate(symbol, tuple(operands))
        try:
            condition = yield self.evaluate(first, place)
            require([condition])
        except Missing as error:
            raise (yield from self._also(error, rest, place)) from None
        if not is_decided(condition):
            return self.library.operate(symbol, (condition, *(yield from self._each(rest, place))))
        if symbol == "?:":
            return (yield self.evaluate(rest[0 if condition else 1], place))
        short = bool(condition) == (symbol == "||")
        value = condition if short else (yield self.evaluate(rest[0], place))
        return value if self.python else self.library.operate("!=", (value, 0))


def _written(node: Node) -> str:
    text, start, end = node.span
    return key(text[start:end]) if end - start <= _LONGEST_KEY else ""


def is_decided(condition: Any) -> bool:
    return (
        condition is None
        or type(condition) in (str, tuple, list)
        or isinstance(condition, int | float)
    )
