"""Which way control goes when a condition is not decided: it varies, or nobody has given it.

Both ways are run. A condition is None for "always", an `Error`, or a value of the dialect's own.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tilescope.errors import Error, Missing, TooLarge
from tilescope.interpreter.calls import Library
from tilescope.interpreter.scopes import Binding, Place, Time
from tilescope.interpreter.values import merged
from tilescope.syntax.tree import Node


class Exit(NamedTuple):
    """A `return`, `break`, `continue` or `raise`, whose path has yet to be joined."""

    kind: str
    condition: Any
    time: Time
    value: Binding | None = None


@dataclass
class Frame:
    """The state of control in one body, and what running it leaves behind."""

    listed: bool = False
    """Whether its bindings are to be shown, and not only its result."""
    live: bool = True
    condition: Any = None
    """Under which control gets here."""
    exits: list[Exit] = field(default_factory=list)
    result: Binding | None = None
    failures: list[Error] = field(default_factory=list)
    """The assertions that are known to be false."""
    bindings: list[Binding] = field(default_factory=list)
    unreached: list[Binding] = field(default_factory=list)
    expressions: list[Binding] = field(default_factory=list)
    owners: dict[Binding, str] = field(default_factory=dict)
    """The namespaces of those bindings that are in one, as `a::b::`."""
    places: dict[Node, Place] = field(default_factory=dict)
    """Where each statement that was reached stands."""
    guards: dict[Node, Any] = field(default_factory=dict)
    """The condition under which each is reached."""


def negated(condition: Any, library: Library) -> Any:
    return condition if isinstance(condition, Error) else _operate("!", (condition,), library)


def both(a: Any, b: Any, library: Library) -> Any:
    return b if a is None else _operate("&&", (a, b), library)


def either(a: Any, b: Any, library: Library) -> Any:
    return None if a is None or b is None else _operate("||", (a, b), library)


def _operate(symbol: str, operands: tuple[Any, ...], library: Library) -> Any:
    if errors := [each for each in operands if isinstance(each, Error)]:
        wanted = [error for error in errors if isinstance(error, Missing)]
        library.spend(sum(len(error.names) for error in wanted) // 16)
        return (
            merged(wanted)
            if len(wanted) == len(errors)
            else next(e for e in errors if e not in wanted)
        )
    try:
        return library.operate(symbol, operands)
    except TooLarge:
        raise
    except Error as error:
        return error
