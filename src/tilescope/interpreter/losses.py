"""What is not followed makes unknown whatever it could touch."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import is_dataclass, replace
from functools import cached_property
from typing import Any

from tilescope.errors import Error, quoted
from tilescope.interpreter.attributes import AttributeWrites, Handed, first_parameter, parameter_for
from tilescope.interpreter.containers import MUTATORS
from tilescope.interpreter.effects import Effects, Touch
from tilescope.interpreter.memory import deferred, lost
from tilescope.interpreter.objects import Closure, Instance, Object, Record
from tilescope.interpreter.scopes import Binding, Cell, Place, attempt, settled
from tilescope.interpreter.values import (
    Free,
    can_change,
    is_number,
)
from tilescope.interpreter.writes import Writes
from tilescope.syntax import tree
from tilescope.syntax.arithmetic import SCALARS
from tilescope.syntax.tree import Node, Steps

_PARTS_OF_A_LAYOUT = ("shape", "stride", "layout")
_SAME_OBJECT = ("?:", "||", "&&", ",", "=", "...", "unpack")
"""Operators whose value may be one of their operands, and no copy of it."""


def _doubted(record: Record, unknown: Binding, effects: Effects) -> Record:
    """Its tensors keep their layouts, as one handed over alone does, unless a method sets them."""
    methods = (m for m in record.kind.node.body if isinstance(m, tree.Function))
    replaced = {n for m in methods if m.name != tree.CONSTRUCTOR for n in effects.replaced_in(m)}

    def field(name: str, old: Binding) -> Steps[Any]:
        value = yield old.steps()
        if name in replaced:
            return (yield unknown.steps())
        if isinstance(value, Record):
            return _doubted(value, unknown, effects)
        is_fixed = is_dataclass(value) and not isinstance(value, Free) and not can_change(value)
        return value if is_fixed else (yield unknown.steps())

    fields = {k: deferred(k, old.span, field, k, old) for k, old in record.fields.items()}
    return Record(record.kind, fields)


class Losses(Writes):
    @abstractmethod
    def lineage(self, kind: Instance) -> Steps[list[Instance]]: ...

    def in_turn(self, node: Node, place: Place) -> Steps[Any]:
        """Evaluate now, and lose what was not followed. An error stands for the value."""
        sites = list(self.effects.sites(node))
        leaks = [site for site in sites if self.effects.leaks(site)]
        for leak in leaks:
            yield self.forget([leak], Error("it is reached under another name", leak.span), place)
        outer, self.completed = self.completed, set(leaks)
        try:
            value = yield from attempt(self.evaluate(node, place))
            sites = [site for site in sites if site not in self.completed]
        finally:
            self.completed = outer
        # After a success, ours that were not followed were in branches that were not taken.
        failure = value if isinstance(value, Error) else None
        for site in sites:
            if cause := self.unseen(site) or failure:
                yield self.forget([site], cause, place)
        return value

    def unseen(self, site: Node) -> Error | None:
        """Why a call is not followed, if that is because its code is not in the text."""
        if not isinstance(site, tree.Call) or self.effects.is_harmless(site):
            return None
        name = tree.last_name(site.base)
        if name in self.effects.callables or (self.python and name in MUTATORS):
            return None
        return Error(f"{quoted(name or 'this')} is not a known function", site.span)

    def forget(self, sites: Iterable[Node], cause: Error, place: Place) -> Steps[list[Cell]]:
        """Lose whatever `sites` could write. Returns the cells that they assign by name."""
        assigned: list[Cell] = []
        for site in sites:
            self.library.spend(1)
            why = site.error if isinstance(site, tree.Unknown) else cause
            why.span = why.span or site.span
            touches_all = isinstance(site, tree.Unknown) and site.mentions is None
            for node, touch in self.effects.touched(site):
                if self.python and touch is Touch.CALLED:
                    node = yield from self._callee(site, node, place)
                if self.python and (handed := (yield from self._handed(site, node, place))):
                    yield from self._lose_objects([handed], why, place)
                elif not touches_all or (yield from self.find(tree.root(node), place)):
                    assigned += yield self.lose(node, touch, why, place)
            for node, touch in self.effects.reach(site):
                found: list[Cell] = []
                for where in (place, place.within(self.top)):  # A local may hide a global.
                    cell = yield from self.find(tree.root(node), where)
                    if cell and cell not in found:
                        found.append(cell)
                        yield self._lose_outer(cell, node, touch, why, where)
        return assigned

    def _callee(self, site: Node, receiver: Node, place: Place) -> Steps[Node]:
        """A member of the text's own object, which may change less than all of its `receiver`."""
        member = getattr(site, "base", site)
        if not isinstance(member, tree.Member) or self.effects.may_write(member):
            return receiver
        owner, value = yield from self.each([receiver, member], self.memory.frozen(place), True)
        is_known = isinstance(owner, Object | Instance) and not isinstance(value, Error | Free)
        return member if is_known else receiver

    def _handed(self, site: Node, argument: Node, place: Place) -> Steps[Handed | None]:
        """An object that goes by name to a function of the text, which may only read it."""
        if not isinstance(site, tree.Call) or not isinstance(argument, tree.Name):
            return None
        if argument not in tree.children(site)[1:] or self.effects.may_write(site.base):
            return None
        now = self.memory.frozen(place)
        if not isinstance(value := (yield from attempt(self.evaluate(argument, now))), Object):
            return None
        if not isinstance(callee := (yield from attempt(self.evaluate(site.base, now))), Closure):
            return None
        function, filled = callee.overloads[-1], len(callee.leading) + (callee.receiver is not None)
        return Handed(value, function, parameter_for(function, site, argument, filled))

    @cached_property
    def _attribute_writes(self) -> AttributeWrites:
        return AttributeWrites(self.effects)

    def _lose_outer(
        self, cell: Cell, node: Node, touch: Touch, cause: Error, at: Place
    ) -> Steps[None]:
        if self.python and touch is Touch.ASSIGNED and isinstance(node, tree.Name):
            self.memory.write(cell, self.unknown(cell, cause, at), at)
        else:
            yield self.lose(node, touch, cause, at)

    def lose(self, node: Node, touch: Touch, cause: Error, place: Place) -> Steps[list[Cell]]:
        """Returns the cell that is sure to be assigned, if there is one."""
        cell = None
        if touch is Touch.ASSIGNED and self.python and isinstance(node, tree.Name):
            cell = yield from self.variable(node.name, place)
        elif touch is Touch.ASSIGNED or not self.python:
            cell = yield from self.cell_of(node, self.memory.frozen(place))
        if touch is Touch.DECAYED:
            if cell and tree.last_name(cell.type) in SCALARS and type(cell.type) is tree.Name:
                return []
            touch = Touch.PART_LEAKED
        if cell and cell.constant:
            return []
        if cell and touch is Touch.ASSIGNED:
            self.memory.write(cell, self.unknown(cell, cause, place), place)
            return [cell]
        if self.python:
            whole = tree.children(node)[:1] if touch is Touch.ASSIGNED else [node]
            yield from self._lose_objects(whole, cause, place)
        elif cell and touch in (Touch.LEAKED, Touch.PART_LEAKED):
            self.escape(cell, cause, place)
            cell.is_exposed |= touch is Touch.LEAKED
        elif cell:
            self._doubt(cell, cause, place, numbers=touch is not Touch.CALLED)
        else:
            inner = (
                Touch.PART_LEAKED if touch in (Touch.LEAKED, Touch.PART_LEAKED) else Touch.HANDED
            )
            called = [tree.last_name(n.base) for n in tree.walk(node) if isinstance(n, tree.Call)]
            is_part = (
                called and called[0] in ("get", *_PARTS_OF_A_LAYOUT) and type(node) is tree.Call
            )
            if touch is Touch.ASSIGNED and is_part and set(called) & {*_PARTS_OF_A_LAYOUT}:
                inner = touch
            for part in self._wholes(node, touch):
                yield self.lose(part, inner, cause, place)
        return []

    def _wholes(self, node: Node, touch: Touch) -> Sequence[Node]:
        """The expressions that a C++ one may be a part of, or another name for."""
        parts = tree.children(node)
        if isinstance(node, tree.Call):
            if isinstance(node.base, tree.Member) and node.base.separator == ".":
                return [node.base.base]
            name = tree.last_name(node.base)
            if name in self.effects.bound and name not in self.effects.callables:
                return [node.base]  # An element of a tensor.
            refers = name in ("get", "move", "forward", "begin", "data")
            return parts if refers or touch is Touch.ASSIGNED else ()
        if isinstance(node, tree.Operator):
            if node.symbol in _SAME_OBJECT:
                return parts[node.symbol == "?:" :]
            return (
                parts[:1] if node.symbol == "[]" or (node.symbol in "*&" and not parts[1:]) else ()
            )
        return parts if isinstance(node, tree.Member) else ()

    def escape(self, cell: Cell, cause: Error, place: Place) -> None:
        if not cell.constant and not cell.escape:
            cell.escape = self.memory.tick(place), lost(cell.name, cause)

    def unknown(self, cell: Cell, cause: Error, place: Place) -> Binding:
        """A value of which only the type is known, unless a define gives it."""
        name, before, old = cell.name, self.memory.frozen(place), cell.at(place.now)
        first = cell.first if self.library.of_same_type else None

        def compute() -> Steps[Any]:
            if name not in self.defines:
                value = (yield from attempt(first.steps())) if first else None
                return self.library.what_is_left(value, lost(name, cause))
            given = self.defines.value(before, name)
            return (yield self.converted(given, cell.type, cell.home or before, before))

        assert cause.span
        node, sources = (old.node, (old,)) if old else (None, ())
        is_new = self.python and (not old or old.is_placeholder)
        return Binding(name, cause.span, node, compute, sources=sources, is_placeholder=is_new)

    def _doubt(self, cell: Cell, cause: Error, place: Place, numbers: bool) -> None:
        old = cell.at(place.now)
        if old is None or cell.last_doubt in ((old, True), (old, numbers)):
            return
        unknown = self.unknown(cell, cause, place)

        def compute() -> Steps[Any]:
            value = yield old.steps()
            if isinstance(value, Record) and cell.name not in self.defines:
                return _doubted(value, unknown, self.effects)
            changes = can_change(value) and (numbers or not is_number(value))
            return (yield unknown.steps()) if changes else value

        cell.last_doubt = replace(unknown, compute=compute, doubtful=True), numbers
        self.memory.write(cell, cell.last_doubt[0], place)

    def _lose_objects(self, nodes: Sequence[Any], cause: Error, place: Place) -> Steps[None]:
        """Lose each Python list, dict and object that can be reached from `nodes`."""
        seen: dict[int, Any] = {}
        pending: list[tuple[Any, Place]] = [(node, self.memory.frozen(place)) for node in nodes]
        while pending:
            item, where = pending.pop()
            if item is None or isinstance(item, int | str) or id(item) in seen:
                continue
            seen[id(item)] = item
            if isinstance(item, Node):
                parts = yield from self._meanings(item, where)
            elif isinstance(item, Binding):
                # One that has no value may still be another name for a list.
                value, where = (yield from attempt(item.steps())), item.place or where
                unknown = [item.place and item.node, *item.sources]
                parts = unknown if isinstance(value, Error) else [value]
            else:
                parts = yield from self._lose_object(item, cause, place)
            pending += [(part, where) for part in parts]

    def _meanings(self, node: Node, place: Place) -> Steps[Sequence[Any]]:
        """The bindings, values and other expressions that may be the same object as `node`."""
        parts, symbol = tree.children(node), getattr(node, "symbol", "")
        if isinstance(node, tree.Name):
            cell = yield from self.find(node.name, place)
            return [cell and cell.at(place.now)]
        if isinstance(node, tree.Call) and tree.last_name(node.base) == "super":
            return [tree.Name(node.span, "$self")]
        if isinstance(node, tree.Call):
            return () if self.effects.is_harmless(node) else parts[1:]
        if isinstance(node, tree.Member) or symbol == "[]":
            if not self.effects.may_write(node):
                value = yield from attempt(self.evaluate(node, place))
                if not isinstance(value, Error):
                    return [value]
            return parts[:1] if symbol else ()
        return parts if isinstance(node, tree.Display) or symbol in _SAME_OBJECT else ()

    def _hide_class_values(self, own: Object, changed: set[str] | None, at: Place) -> Steps[None]:
        """Whatever assigns to an object may give it a value of its own in place of its class's."""
        for kind in (yield from self.lineage(own.kind)):
            for name in kind.scope.names if kind.scope else ():
                if not own.scope.own(name) and (changed is None or name in changed):
                    is_data = name not in self.effects.callables and not name.startswith("$")
                    if is_data:
                        self.memory.declare(name, at.within(own.scope), Cell(name, own.scope.born))

    def _lose_object(self, value: Any, cause: Error, place: Place) -> Steps[Sequence[Any]]:
        """Returns what it held."""
        changed, given = None, []
        if isinstance(value, Closure):
            given = [*value.leading, *value.named.values()]
            function = value.overloads[-1]
            value = Handed(value.receiver, function, first_parameter(function))
        if isinstance(value, Handed):
            value, function, parameter = value
            changed = value and self._attribute_writes.of(function, parameter)
        if isinstance(value, Object):
            yield from self._hide_class_values(value, changed, place)
        if isinstance(value, Object | Instance) and value.scope:
            cells = [cell for named in value.scope.names.values() for _, cell in named]
            cells = [cell for cell in cells if cell.name not in self.effects.callables]
            held = [*given, *(cell.at(place.now) for cell in cells)]
            for cell in cells:
                if changed is not None and cell.name.rpartition(".")[2] not in changed:
                    continue
                gone = replace(self.unknown(cell, cause, place), doubtful=True)
                self.memory.write(cell, gone, place)
            return held
        if type(value) not in (list, dict):
            return value if type(value) is tuple else given
        now = yield from attempt(self.memory.items(value, place))
        if isinstance(now, Error):
            return ()
        assert cause.span
        gone = settled("", cause.span, lost(f"this {type(value).__name__}", cause))
        self.memory.change(value, replace(gone, doubtful=True), place)
        return list(now.values() if type(now) is dict else now)
