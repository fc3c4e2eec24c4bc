"""Names, the cells that they stand for, and lazy values.

A binding is evaluated long after its statement was passed, perhaps after later statements have
changed what it reads. So a cell keeps every value with its time. Times are paths: a binding made at
(7,) is evaluated at (7, 1), (7, 2)..., which is after all that came before it, and before (8,).
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from tilescope.errors import Error, Span, TooLarge, located
from tilescope.interpreter.values import require
from tilescope.syntax import tree
from tilescope.syntax.arithmetic import plain

Time = tuple[int, ...]

_LATEST = 1 << 62
END_OF_TIME: Time = (_LATEST,)


@dataclass(eq=False)
class Binding:
    """A variable, a result, or a call of a function: evaluated once, when first asked for."""

    name: str
    span: Span
    node: tree.Node | None
    compute: Callable[[], tree.Steps[Any]] = field(repr=False)
    place: "Place | None" = field(default=None, repr=False)
    """Where `node` stands."""
    sources: tuple["Binding", ...] = field(default=(), repr=False)
    """The bindings that it chooses among."""
    doubtful: bool = False
    """It only says that code which we do not see may have changed the last value."""
    is_placeholder: bool = False
    """It stands for whatever a loop or unknown code gave a Python name that had no value before."""
    is_twin: bool = False
    """It stands for two variables of one name, on the two sides of a branch that is not decided."""
    declaration: tree.Bind | None = field(default=None, repr=False)
    _state: str = "new"
    _outcome: Any = None

    def value(self) -> Any:
        """The value, with nothing `Free` in it and no C types; or the error that prevents one."""
        value = tree.finish(self.steps())
        with located(self.span):
            require([value])
        return plain(value)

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
                error.span = error.span or self.span
                self._state, self._outcome = "failed", error
        if self._state == "failed":
            raise self._outcome
        return self._outcome


def settled(name: str, span: Span, value: Any, node: tree.Node | None = None) -> Binding:
    """A binding whose value, or error, is already known."""

    def compute() -> tree.Steps[Any]:
        yield from ()
        if isinstance(value, Error):
            raise value
        return value

    return Binding(name, span, node, compute)


def attempt(steps: tree.Steps[Any]) -> tree.Steps[Any]:
    """The value of `steps`, or the error that it raised."""
    try:
        return (yield steps)
    except TooLarge:
        raise
    except Error as error:
        return error


@dataclass(eq=False)
class Cell:
    """A variable, an attribute, or the contents of a Python list or dict."""

    name: str
    born: Time
    """When its scope or object was made. What is younger than a branch needs no merging."""
    type: tree.Node | None = None
    home: "Place | None" = None
    """Where `type` stands."""
    constant: bool = False
    escape: tuple[Time, Error] | None = None
    """From when on it can change behind our back, as after `&x`."""
    is_exposed: bool = False
    """The whole of it has escaped, so that even a layout in it can be replaced."""
    is_field: bool = False
    """In a C++ struct, and not static."""
    is_pack: bool = False
    is_type: bool = False
    is_counter: bool = False
    """Declared by a C++ loop, and gone after it."""
    last_doubt: tuple[Binding, bool] | None = None
    """With whether it doubts numbers too. To doubt that value again changes nothing."""
    times: list[Time] = field(default_factory=list)
    versions: list[Binding | None] = field(default_factory=list)

    @property
    def first(self) -> Binding | None:
        return self.versions[0] if self.versions else None

    def at(self, time: Time) -> Binding | None:
        earlier = bisect_left(self.times, time)
        return self.versions[earlier - 1] if earlier else None

    def add(self, time: Time, binding: Binding | None) -> None:
        at = bisect_left(self.times, time)
        self.times.insert(at, time)
        self.versions.insert(at, binding)


@dataclass(eq=False)
class Scope:
    kind: Literal["namespace", "function", "block", "struct", "object"]
    parent: "Scope | None"
    born: Time
    horizon: Time = END_OF_TIME
    """C++ sees only those names of the parent that were declared before this."""
    names: dict[str, list[tuple[Time, Cell]]] = field(default_factory=dict)
    bases: list[tuple[Binding, bool]] = field(default_factory=list)
    """Each with whether it depends on a template parameter."""
    usings: list[tuple[Time, "Scope"]] = field(default_factory=list)
    outer: dict[str, str] = field(default_factory=dict)
    """Python's `global` and `nonlocal` names."""

    def own(self, name: str, before: Time = END_OF_TIME) -> Cell | None:
        for time, cell in reversed(self.names.get(name, ())):
            if time < before:
                return cell
        return None

    def outwards(self) -> Iterator["Scope"]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.parent


class Place(NamedTuple):
    scope: Scope
    line: Time
    """The line of time that we are on. All that happens here is at `(*line, n)`."""

    @property
    def now(self) -> Time:
        return (*self.line, _LATEST)

    def within(self, scope: Scope) -> "Place":
        return Place(scope, self.line)
