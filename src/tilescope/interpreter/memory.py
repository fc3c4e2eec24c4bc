"""All that a program can change, and how two paths through it are joined.

A Python list or dict is never really changed: its contents are a cell, found by its identity.
"""

from bisect import bisect_left
from collections.abc import Callable
from functools import partial
from itertools import count
from operator import is_, itemgetter
from typing import Any

from tilescope import limits
from tilescope.errors import Error, Missing, Span, TooLarge
from tilescope.interpreter.scopes import Binding, Cell, Place, Scope, Time, settled
from tilescope.syntax.tree import Steps


class History:
    def __init__(self, spend: Callable[[int], None]) -> None:
        self.spend, self._clock = spend, count(1)
        self._trails: dict[Time, list[tuple[Time, Cell]]] = {}
        self._contents: dict[int, tuple[Any, Cell]] = {}
        self._any_changed = False

    def tick(self, place: Place) -> Time:
        return (*place.line, next(self._clock))

    def frozen(self, place: Place) -> Place:
        """`place` as it is now, whatever happens later."""
        return Place(place.scope, self.tick(place))

    def scope(self, kind: Any, parent: Scope | None, place: Place) -> Scope:
        return Scope(kind, parent, self.tick(place))

    def declare(self, name: str, place: Place, cell: Cell | None = None) -> Cell:
        cell = cell or Cell(name, place.scope.born)
        place.scope.names.setdefault(name, []).append((self.tick(place), cell))
        return cell

    def write(self, cell: Cell, binding: Binding | None, place: Place) -> None:
        cell.add(time := self.tick(place), binding)
        self._trails.setdefault(place.line, []).append((time, cell))

    def written(self, since: Time, place: Place) -> list[Cell]:
        """The cells older than `since` that have been written since."""
        trail = self._trails.get(place.line, [])
        recent = trail[bisect_left(trail, since, key=itemgetter(0)) :]
        self.spend(len(recent) // 16)
        return list(dict.fromkeys(cell for _, cell in recent if cell.born < since))

    def restore(self, time: Time, place: Place) -> None:
        for cell in self.written(time, place):
            if cell.at(time) is not cell.at(place.now):
                self.write(cell, cell.at(time), place)

    def contents(self, container: Any, born: Time = ()) -> Cell:
        if id(container) not in self._contents:
            cell = Cell("", born)
            cell.add((), settled("", Span("", 0, 0), container))
            self._contents[id(container)] = container, cell
        return self._contents[id(container)][1]

    def change(self, container: Any, binding: Binding, place: Place) -> None:
        self._any_changed = True
        self.write(self.contents(container), binding, place)

    def items(self, value: Any, place: Place) -> Steps[Any]:
        """What a list or dict holds now. Any other value is itself."""
        known = self._contents.get(id(value)) if self._any_changed else None
        binding = known and known[1].at(place.now)
        return (yield binding.steps()) if binding else value

    def current(self, value: Any, place: Place, depth: int = 0) -> Steps[Any]:
        """`value` with each list and dict in it as it is now."""
        if not self._any_changed or type(value) not in (list, tuple, dict):
            return value
        if depth > limits.NESTING:
            raise TooLarge("this value has too many parts, or nests too deeply")
        now = yield from self.items(value, place)
        old = list(now.values() if isinstance(now, dict) else now)
        self.spend(1 + len(old) // 16)
        new = list(old)
        for at, item in enumerate(old):
            if type(item) in (list, tuple, dict):
                new[at] = yield self.current(item, place, depth + 1)
        if now is value and all(map(is_, new, old)):
            return value
        copy = dict(zip(now, new, strict=True)) if isinstance(now, dict) else type(value)(new)
        if type(value) is not tuple:  # A function may hand it back, and it is still the same list.
            self._contents[id(copy)] = copy, self.contents(value)
        return copy

    def join(
        self,
        since: Time,
        other: Time,
        place: Place,
        choose: Callable[[Cell, Binding | None, Binding | None], Binding | None],
    ) -> list[Cell]:
        """Merge the present with the state at `other`. The two paths parted after `since`."""
        merged = []
        for cell in self.written(since, place):
            if (there := cell.at(other)) is not (here := cell.at(place.now)):
                self.write(cell, choose(cell, there, here), place)
                merged.append(cell)
        return merged


def deferred(name: str, span: Span, steps: Callable[..., Steps[Any]], *arguments: Any) -> Binding:
    return Binding(name, span, None, partial(steps, *arguments))


class _Lost(Error):
    pass


def lost(name: str, cause: Error) -> Error:
    """Why a value is not known, at the statement that may have changed it."""
    if isinstance(cause, Missing | _Lost):
        return cause
    message = f"{name} may be changed here, in a way that is not followed: {cause.message}"
    hint = f"give its value with -D {name}=?" if name.replace(".", "_").isidentifier() else None
    return _Lost(message, cause.span, cause.hint or hint)
