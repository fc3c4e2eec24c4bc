"""Names and their lazy values.

A binding is evaluated long after its statement was passed, perhaps after later statements have
rebound the names that it uses. So a scope keeps every binding of a name with the time it was made,
and a `Place` is a scope as it stood at one time.
"""

from bisect import bisect_left, insort
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, NamedTuple

from tilescope.errors import Error, Span, TooLarge, located
from tilescope.interpreter.values import require
from tilescope.syntax import tree

END_OF_TIME = 1 << 62

_TIME = attrgetter("time")


@dataclass(eq=False)
class Binding:
    """A variable, a result, or a call of a function: evaluated once, when first asked for."""

    name: str
    span: Span
    node: tree.Node | None
    compute: Callable[[], tree.Steps[Any]] = field(repr=False)
    time: int = 0
    _state: str = "new"
    _outcome: Any = None

    def value(self) -> Any:
        """The value, with nothing `Free` in it; or the error that prevents one."""
        value = tree.finish(self.steps())
        with located(self.span):
            require([value])
        return value

    def outcome(self) -> Any:
        """The value, or the error that stands in its place. Only a limit is raised."""
        try:
            return self.value()
        except TooLarge:
            raise
        except Error as error:
            return error

    def steps(self) -> tree.Steps[Any]:
        if self._state == "running":
            raise Error(f"{self.name} is defined in terms of itself", self.span)
        if self._state == "new":
            self._state = "running"
            try:
                self._outcome = yield self.compute()
                self._state = "done"
            except Error as error:
                self._state, self._outcome = "failed", error
        if self._state == "failed":
            raise self._outcome
        return self._outcome


def settled(value: Any) -> Callable[[], tree.Steps[Any]]:
    """The `compute` of a binding whose value, or error, is already known."""

    def compute() -> tree.Steps[Any]:
        yield from ()
        if isinstance(value, Error):
            raise value
        return value

    return compute


@dataclass(eq=False)
class Scope:
    parent: "Scope | None" = None
    horizon: int = END_OF_TIME
    """The latest time of the parent that can be seen from here."""
    is_block: bool = False
    is_struct: bool = False
    names: dict[str, list[Binding]] = field(default_factory=dict)
    bases: list[Binding] = field(default_factory=list)

    def add(self, binding: Binding) -> Binding:
        insort(self.names.setdefault(binding.name, []), binding, key=_TIME)
        return binding


class Place(NamedTuple):
    scope: Scope
    time: int

    def outwards(self) -> Iterator["Place"]:
        scope, time = self
        while True:
            yield Place(scope, END_OF_TIME if scope.is_struct else time)
            if not scope.parent:
                return
            scope, time = scope.parent, min(time, scope.horizon)

    def own(self, name: str) -> Binding | None:
        bindings = self.scope.names.get(name, ())
        earlier = bisect_left(bindings, self.time, key=_TIME)
        return bindings[earlier - 1] if earlier else None
