"""Give names their meanings: variables, references, functions, structs, namespaces and imports."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tilescope.errors import Error, Span
from tilescope.interpreter.calls import Builtin
from tilescope.interpreter.control import Control
from tilescope.interpreter.effects import Touch, referred
from tilescope.interpreter.memory import deferred
from tilescope.interpreter.objects import Closure, Instance
from tilescope.interpreter.paths import Frame
from tilescope.interpreter.scopes import Binding, Cell, Place, Scope, attempt, settled
from tilescope.interpreter.values import (
    ArrayOf,
    Free,
    Open,
    PointerTo,
    UnknownFunction,
    missing,
)
from tilescope.syntax import tree
from tilescope.syntax.arithmetic import Scalar
from tilescope.syntax.tree import Node, Steps


class Binder(Control):
    def bind(self, nodes: list[tree.Bind], place: Place, frame: Frame) -> Steps[None]:
        """`a, b = b, a` takes both values before it writes either."""
        values = []
        for node in nodes:
            is_alias = "&" in node.marks and (yield from self._reference(node, place))
            values.append(None if is_alias else (yield from self._value(node, place)))
        for node, value in zip(nodes, values, strict=True):
            if value is None:
                continue
            if "using" in node.marks and (earlier := place.scope.own(node.name)) and earlier.first:
                value = deferred(node.name, node.span, _brought_beside, earlier.first, value)
            if node.declares and not self.python:
                is_constant = "const" in node.marks
                cell = Cell(node.name, place.scope.born, node.type, value.place, is_constant)
                cell.is_type, cell.is_counter = "type" in node.marks, "counter" in node.marks
                cell.is_field = place.scope.kind == "struct" and "static" not in node.marks
                self.memory.declare(node.name, place, cell)
            else:
                cell = yield from self.variable(node.name, place)
            if not self.python and "constexpr" not in node.marks:
                value = self._or_input(value, cell, place)
            self.assign(cell, self._given(node, value, cell, place), place)
            if frame.listed and node.marks.isdisjoint(("using", "counter")):
                shown = len(frame.bindings)
                self.show([cell], place, frame)
                for binding in frame.bindings[shown:] if node.declares else ():
                    binding.declaration = node

    def _or_input(self, value: Binding, cell: Cell, place: Place) -> Binding:
        """A number that a function from elsewhere gives, as `atoi` does, can be asked for."""
        if not (cell.type and self.library.takes_open):
            return value
        before = self.memory.frozen(place)

        def compute() -> Steps[Any]:
            try:
                return (yield value.steps())
            except UnknownFunction as cause:
                if not isinstance((yield from self.declared_type(cell)), Scalar):
                    raise
                if cell.name in self.defines:
                    return self.defines.value(before, cell.name)
                error = missing([cell.name], cause.span)
                error.message += f": {cause.message}"
                raise error from None

        return replace(value, compute=compute, _state="new")

    def _reference(self, node: tree.Bind, place: Place) -> Steps[bool]:
        """Make a name another for a whole variable. A reference to a part loses the whole."""
        if not node.value or node.value is node.type:
            return False
        cell = yield from self.cell_of(node.value, self.memory.frozen(place))
        if not cell:
            for part in referred(node.value):
                if "const" not in node.marks or tree.root(part) in self.effects.assigned:
                    cause = Error(f"{node.name} refers to it, or to a part of it", node.span)
                    yield self.lose(part, Touch.LEAKED, cause, place)
            return False
        if cell.constant or (node.type and not (yield from self.same_type(cell, node.type, place))):
            return False
        self.memory.declare(node.name, place, cell)
        return True

    def lazy(
        self, name: str, span: Span, node: Node, place: Place, pure: bool = False
    ) -> Steps[Binding]:
        before = self.memory.frozen(place)
        if pure or not self.effects.may_write(node):
            return Binding(name, span, node, lambda: self.evaluate(node, before), before)
        binding = settled(name, span, (yield self.in_turn(node, place)), node)
        binding.place = before
        return binding

    def show(self, cells: Sequence[Cell], place: Place, frame: Frame) -> None:
        for cell in cells if frame.listed else ():
            binding = cell.at(place.now)
            is_code = (
                binding
                and isinstance(binding.node, tree.Function | tree.Struct)
                and binding.node.name
            )
            if binding and cell.name and not binding.doubtful and not is_code:
                frame.bindings.append(deferred(cell.name, binding.span, binding.steps))
                frame.bindings[-1].node, frame.bindings[-1].sources = binding.node, binding.sources

    def _value(self, node: tree.Bind, place: Place) -> Steps[Binding | None]:
        name, span, value, marks = node.name, node.span, node.value, node.marks
        if value is None:
            return None
        is_member = place.scope.kind == "struct" and not self.python
        if "static" in marks and "const" not in marks and name in self.effects.assigned:
            return settled(
                name, span, Error(f"{name} is static and changes, which is not followed", span)
            )
        if is_member and "static" not in marks:
            # Each object has its own, and a constructor may have set it.
            is_set = value is node.type or tree.CONSTRUCTOR in self.effects.callables
            if is_set or name in self.effects.assigned:
                before = self.memory.frozen(place)
                return Binding(name, span, value, lambda: self._field(node, before), before)
        is_pure = is_member or not marks.isdisjoint(("constexpr", "type"))
        binding: Binding = yield self.lazy(name, span, value, place, is_pure)
        if value is node.type and "__shared__" not in marks:
            kind, before = binding, self.memory.frozen(place)

            def compute() -> Steps[Any]:
                return (yield self.default(name, span, (yield kind.steps()), before))

            return Binding(name, span, value, compute, before)
        return binding

    def _field(self, node: tree.Bind, place: Place) -> Steps[Any]:
        kind = (yield self.evaluate(node.type, place)) if node.type else None
        if (
            isinstance(kind, Instance | Scalar | ArrayOf | PointerTo | None)
            or node.value is not node.type
            or (self.library.unset and not isinstance(kind, Free))
        ):
            return (yield self.unset(node.name, node.span, node.type, place))
        return kind

    def _given(self, node: tree.Bind, value: Binding, cell: Cell, place: Place) -> Binding:
        """A define replaces a first value. If the name is free elsewhere, only one that fails."""
        name, before, label = node.name, self.memory.frozen(place), self.library.named
        is_first = cell.at(place.now) is None or isinstance(node.value, tree.Unreadable)
        is_given = is_first and name in self.defines and "counter" not in node.marks
        is_given = is_given and name not in tree.names(*tree.children(node))
        if not is_given and not (label and name.isidentifier()):
            return value

        def compute() -> Steps[Any]:
            if is_given and name in self.defines:
                own = (yield from attempt(value.steps())) if name in self.effects.free else None
                if name not in self.effects.free or isinstance(own, Error | Free | Open):
                    return self.defines.value(before, name)
            own = yield value.steps()
            return label(own, name) if label else own

        return replace(value, compute=compute, _state="new")

    def namespace(self, node: tree.NamespaceBody, place: Place, frame: Frame) -> Steps[None]:
        cell = place.scope.own(node.name)
        space = cell and (yield from attempt(self.read(cell, node.name, place)))
        if not isinstance(space, Scope):
            space = Scope("namespace", place.scope, place.scope.born)
            self.define(node.name, node.span, space, place)
            self.library.namespaces.add(node.name)
            self.spaces.append(space)
            place.scope.usings += [((), space)] if node.open else []
        shown = len(frame.bindings)
        yield self.run(node.body, place.within(space), frame)
        for binding in frame.bindings[shown:] if node.name else ():
            frame.owners[binding] = f"{node.name}::{frame.owners.get(binding, '')}"

    def definition(
        self, node: tree.Function | tree.Struct, place: Place, frame: Frame
    ) -> Steps[None]:
        value: Any
        if isinstance(node, tree.Function):
            value = yield self.closure(node, place)
        elif self.python:  # The body of a class runs here and now.
            value = Instance(node, place, frame=Frame(listed=frame.listed))
            yield self.members(value, value.frame)
        else:
            value = Instance(node, self.memory.frozen(place))
        for decorator in self.unknown_decorators(node):
            cause = Error("this decorator is not followed", decorator.span)
            yield self.forget([tree.Call(decorator.span, decorator, ())], cause, place)
        is_given = node.name in self.defines and node.name not in self.effects.parameters
        if isinstance(node, tree.Function) and is_given:
            self.define(node.name, node.span, self.defines.value(place, node.name), place, node)
            return
        frame.bindings.append(settled(node.name, node.span, value, node))
        cell = None if self.python else place.scope.own(node.name)
        earlier = (yield from attempt(cell.first.steps())) if cell and cell.first else None
        if cell and type(earlier) is type(value):
            # What came before sees it too, as a template's body would.
            self.library.spend(len(getattr(earlier, "overloads", ())))
            cell.versions[0] = settled(node.name, node.span, _together(earlier, value), node)
        else:
            self.define(node.name, node.span, value, place, node)

    def imported(self, node: tree.Namespace, place: Place) -> Steps[None]:
        self.library.imported(node.name, node.package)
        self.renamed[node.name] = node.original or node.name
        if cell := place.scope.own(node.name):
            self.memory.write(cell, None, place)
        if node.name == "*" and place.scope.names:
            error = Error("this import may replace any name", node.span)
            yield self.forget([tree.Unknown(node.span, error, None)], error, place)


def _brought_beside(earlier: Binding, brought: Binding) -> Steps[Any]:
    """A `using` declaration adds to the functions of its name, and does not hide them."""
    own, other = (yield from attempt(earlier.steps())), (yield brought.steps())
    if isinstance(own, Closure) and isinstance(other, Closure):
        return _together(other, own)
    return own if isinstance(own, Closure) and isinstance(other, Builtin) else other


def _together(earlier: Any, later: Any) -> Closure | Instance:
    """Two C++ definitions of one name: overloads, or a template and a specialisation."""
    if isinstance(later, Closure):
        sets = (replace(earlier, beside=()), *earlier.beside, *later.beside)
        own = [f for c in sets if c.place.scope is later.place.scope for f in c.overloads]
        beside = tuple(c for c in sets if c.place.scope is not later.place.scope)
        overloads = tuple(dict.fromkeys((*own, *later.overloads)))
        return replace(later, overloads=overloads, beside=beside)
    assert isinstance(earlier, Instance)
    if later.node.pattern is None:
        return Instance(later.node, later.place, others=earlier.others)
    return Instance(earlier.node, later.place, others=(*earlier.others, later.node))
