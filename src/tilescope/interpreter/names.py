"""Look names up as each language does: in blocks, structs and their bases, and namespaces.

Methods that recurse are generators run by `tree.finish`, so depth costs no Python stack.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

from tilescope.errors import Error, Span, TooLarge
from tilescope.interpreter.calls import ABSENT, Builtin, Library
from tilescope.interpreter.defines import Defines
from tilescope.interpreter.effects import Effects
from tilescope.interpreter.memory import History
from tilescope.interpreter.objects import Instance
from tilescope.interpreter.scopes import END_OF_TIME, Binding, Cell, Place, Scope, attempt
from tilescope.interpreter.tracing import TracedCalls
from tilescope.interpreter.values import ArrayOf, Free, PointerTo, can_change, key
from tilescope.syntax import tree
from tilescope.syntax.cpp.builtin import builtin_struct
from tilescope.syntax.tree import Node, Steps

LONGEST_KEY = 200
_NOT_REPLACED = (Free, ArrayOf, PointerTo, tuple, Instance)
_STEPS_FOR_A_BASE = 8  # A struct can be its own base.


class Names(ABC):
    def __init__(
        self, library: Library, defines: Mapping[str, Any], statements: Sequence[Node]
    ) -> None:
        self.library, self.python = library, library.python
        self.memory, self.effects = History(library.spend), Effects(statements, library)
        self.top = Scope("namespace", None, ())
        self.defines = Defines(defines, library, lambda n, at: tree.finish(self.evaluate(n, at)))
        self.trace = TracedCalls()
        self.renamed: dict[str, str] = {}
        self.launched: dict[Node, Binding] = {}
        """What the launches of a function that is listed give for its parameters."""
        self.defaulted: set[Node] = set()
        """The parameters of what is listed that have taken their defaults."""
        self.spaces: list[Scope] = []
        self.speculating = 0
        """Above 0 while following a branch that may be dead, only to learn what it would miss."""
        self.doubting = 0
        """Above 0 while running statements that may never be reached."""

    @abstractmethod
    def evaluate(self, node: Node, place: Place) -> Steps[Any]: ...

    @abstractmethod
    def members(self, instance: Instance) -> Steps[Scope]: ...

    def speculate(self, steps: Steps[Any]) -> Steps[Any]:
        self.speculating += 1
        try:
            return (yield from attempt(steps))
        finally:
            self.speculating -= 1

    def resolve(self, free: Free, place: Place) -> Any:
        """What an unknown stands for, if the defines or the vocabulary know by now."""
        if len(free.name) > 4 * LONGEST_KEY:
            raise TooLarge("this name is too long")
        paths = [path for name in free.spellings for path in self.library.unqualified(name)]
        # An entry's parameter `arch` is not the vendor's `cute.arch`.
        paths = [
            path for path in paths if path in free.spellings or path not in self.defines.inputs
        ]
        value = self.defines.value(place, *paths, meaning=free.meaning)
        for name in free.spellings:
            # A parameter called `Layout` is not the library's.
            if value is ABSENT and (own := self.library.find(name)) is not ABSENT:
                cell = tree.finish(self.find(name, place)) if name.isidentifier() else None
                value = ABSENT if cell and (cell.is_type or isinstance(own, Builtin)) else own
        if value is ABSENT and not self.python and (struct := builtin_struct(free.name)):
            return Instance(struct, Place(Scope("namespace", None, ()), ()))
        return free if value is ABSENT else value

    def find(self, name: str, place: Place) -> Steps[Cell | None]:
        """The cell that `name` means here."""
        if self.python:
            return self._find_in_python(name, place)
        before, usings = place.now, list[Scope]()
        for scope in place.scope.outwards():
            cell = scope.own(name, END_OF_TIME if scope.kind == "struct" else before)
            # In `using Atom = Atom<T>;` the member is not declared yet.
            if cell and not (cell.first and cell.first.place == place):
                return cell
            if scope.bases and (cell := (yield from self._inherited(name, scope, False))):
                return cell
            usings += [used for time, used in scope.usings if time < before]
            for used in usings if scope.kind == "namespace" else ():
                if scope in used.outwards() and (cell := self.in_namespace(name, used)):
                    return cell
            before = min(before, scope.horizon)
        # What a prototype declared, and what a fragment takes from a base without saying so.
        for scope in place.scope.outwards():
            cell = scope.own(name)
            if cell and isinstance(getattr(cell.first, "node", 0), tree.Function | tree.Struct):
                return cell
            if cell and cell.constant and scope.kind == "namespace" and self.defines.is_reading:
                return cell  # A define stands after the whole text, as a template's argument would.
            if scope.bases and (cell := (yield from self._inherited(name, scope, True))):
                return cell
        return None

    def _find_in_python(self, name: str, place: Place) -> Cell | None:
        for scope in place.scope.outwards():
            if scope.outer.get(name) == "global":
                return self._find_in_python(name, place.within(self.top))
            hidden = scope.kind == "struct" and scope is not place.scope
            if not hidden and (cell := scope.own(name)) and cell.at(place.now):
                return cell
        return None

    def in_namespace(self, name: str, space: Scope) -> Cell | None:
        spaces = [space]
        for each in spaces:
            if cell := each.own(name):
                return cell
            self.library.spend(len(each.usings))
            spaces += [used for _, used in each.usings if used not in spaces]
        return None

    def in_struct(self, name: str, instance: Instance) -> Steps[Cell | None]:
        scope = yield self.members(instance)
        cell: Cell | None = scope.own(name) or (yield self._inherited(name, scope, True))
        return cell

    def _inherited(self, name: str, scope: Scope, dependent_too: bool) -> Steps[Cell | None]:
        for base, is_dependent in scope.bases:
            parent = (yield from attempt(base.steps())) if dependent_too or not is_dependent else 0
            if isinstance(parent, Instance):
                # A base without bases ends the search, and its own steps are paid for.
                is_last = parent.scope and not parent.scope.bases and len(scope.bases) == 1
                self.library.spend(0 if is_last else _STEPS_FOR_A_BASE)
                if cell := (yield self.in_struct(name, parent)):
                    found: Cell = cell
                    return found
        return None

    def binding(self, cell: Cell, place: Place) -> Binding | None:
        """What `cell` holds here. A struct's members are there before their time."""
        return cell.at(place.now) or (None if self.python else cell.first)

    def read(self, cell: Cell, name: str, place: Place) -> Steps[Any]:
        binding = self.binding(cell, place)
        value = (yield binding.steps()) if binding else Free((name,))
        is_exposed = cell.is_exposed and not isinstance(value, _NOT_REPLACED)
        if cell.escape and cell.escape[0] < place.now and (is_exposed or can_change(value)):
            if name not in self.defines:
                return self.library.what_is_left(value, cell.escape[1])
            return self.defines.value(place, name)
        if not isinstance(value, Free):
            return value
        if name in self.defines and not value.given:
            return self.defines.value(place, name, meaning=value.meaning)
        return value if name.startswith("$") else value.alias(name)

    def name(self, name: str, span: Span, place: Place) -> Steps[Any]:
        if cell := (yield from self.find(name, place)):
            value = yield from self.read(cell, name, place)
            # In a define, `Layout` is the library's, and not a template parameter without a value.
            is_hidden = self.defines.is_reading and isinstance(value, Free)
            return value if not is_hidden or (own := self.library.find(name)) is ABSENT else own
        if name == tree.GLOBAL:
            return self.top
        if name.startswith("$"):
            raise Error("this has no value here")
        # A line that is added below a pasted header, or a define, need not name the namespace.
        cells = [cell for space in self.spaces if (cell := space.own(name))]
        is_outside = place.scope is self.top or self.defines.is_reading
        if len(cells) == 1 and is_outside and self.library.find(name) is ABSENT:
            return (yield from self.read(cells[0], name, place))
        return self.resolve(Free((self.renamed.get(name, name),), span), place)


def written(node: Node) -> str:
    """The text of `node`, as a key of the defines."""
    text, start, end = node.span
    return key(text[start:end]) if end - start <= LONGEST_KEY else ""
