"""The values that stand for a text's own functions, structs and objects, and for C++ types."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from tilescope.errors import Error
from tilescope.interpreter.paths import Frame
from tilescope.interpreter.scopes import Binding, Place, Scope
from tilescope.interpreter.values import OwnObject
from tilescope.syntax import tree


@dataclass(frozen=True, eq=False)
class Closure:
    """A function of the text, with its overloads. A vocabulary may call it like any function."""

    run: Callable[["Closure", tuple[Any, ...]], Any] = field(repr=False)
    overloads: tuple[tree.Function, ...]
    place: Place = field(repr=False)
    template: tuple[Any, ...] = ()
    receiver: Any = None
    """The object or class that it is a method of."""
    defaults: dict[str, Binding] = field(default_factory=dict, repr=False)
    """Python works them out once, where the function is defined."""

    leading: tuple[Any, ...] = ()
    named: dict[str, Any] = field(default_factory=dict, repr=False)
    """With `leading`, the arguments that `functools.partial` gave it."""
    beside: tuple["Closure", ...] = field(default=(), repr=False)
    """The functions of its name that `using` declarations brought from other scopes."""

    def __call__(self, *arguments: Any) -> Any:
        return self.run(self, arguments)


@dataclass(eq=False)
class Instance:
    """A struct or class of the text, with the template arguments it has been given."""

    node: tree.Struct = field(repr=False)
    place: Place = field(repr=False)
    template: tuple[Any, ...] = ()
    others: tuple[tree.Struct, ...] = field(default=(), repr=False)
    """Its specialisations."""
    deduced: dict[str, Any] | None = None
    """The template parameters of `node`, if that is a specialisation."""
    scope: Scope | None = field(default=None, repr=False)
    failure: Error | None = None
    frame: Frame | None = field(default=None, repr=False)
    """What the body of a Python class left behind."""

    def __eq__(self, other: object) -> bool:
        same_struct = isinstance(other, Instance) and self.node is other.node
        return same_struct and self._arguments == getattr(other, "_arguments", None)

    @property
    def _arguments(self) -> list[Any]:
        """One that failed fails anew each time, and stands for itself by where it does."""
        return [(v.message, v.span) if isinstance(v, Error) else v for v in self.template]

    def __hash__(self) -> int:
        return id(self.node)


@dataclass(frozen=True, eq=False)
class Record(OwnObject):
    """A value of a C++ struct. To change a field is to make another."""

    kind: Instance
    fields: dict[str, Binding]


@dataclass(frozen=True, eq=False)
class Object(OwnObject):
    """A Python object; or C++'s `this`, while a member function runs."""

    kind: Instance
    scope: Scope = field(repr=False)
    label: str = ""
    """If it is a `self` that nobody made, its name: what it lacks can be given as `self.x`."""
    after: Instance | None = None
    """For `super()`: the class after which to look."""


@dataclass(frozen=True)
class Designated:
    """`{.a = 1}`, until it meets the struct that it is for."""

    fields: tuple[tuple[str, Any], ...]
    is_whole: bool
    """It is for the struct that is being made. In `T{{.a = 1}}` it is not."""
