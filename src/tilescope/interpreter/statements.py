"""Run statements. One that only computes waits until its value is asked for."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

from tilescope.errors import Error, Span
from tilescope.interpreter.calls import Library
from tilescope.interpreter.control import Control
from tilescope.interpreter.memory import deferred
from tilescope.interpreter.objects import Closure, Instance
from tilescope.interpreter.paths import Frame
from tilescope.interpreter.scopes import Binding, Cell, Place, Scope, attempt, settled
from tilescope.interpreter.values import ArrayOf, Free, PointerTo
from tilescope.syntax import tree
from tilescope.syntax.arithmetic import Scalar
from tilescope.syntax.tree import Node, Steps

RESULT = "the result"


class Machine(Control):
    def __init__(
        self, library: Library, defines: Mapping[str, Any], statements: Sequence[Node]
    ) -> None:
        super().__init__(library, defines, statements)
        self.site, self.completed = Place(self.top, ()), set()

    def run_body(self, function: tree.Function, place: Place, frame: Frame) -> Steps[None]:
        """Run a body to its end, and work out what it returns."""
        start = self.memory.tick(place)
        yield self.run(function.body, place, frame)
        exits = [each for each in frame.exits if each.kind in ("return", "raise")]
        end = self.memory.frozen(place)
        nothing = (
            None
            if self.python
            else Error("a branch on a value that varies must lead to a return", function.span)
        )
        result = settled(RESULT, function.span, nothing) if frame.live else None
        for each in reversed(exits):
            assert each.value
            value = deferred(
                RESULT, each.value.span, self._returned, each.value, function.result, end
            )
            if result:
                value = deferred(
                    RESULT, value.span, self.choice, each.condition, value, result, end
                )
            result = replace(value, node=each.value.node)
        frame.result = result if exits else None
        if not frame.listed:
            self.rejoin(["return"], start, place, frame)

    def _returned(self, value: Binding, kind: Node | None, place: Place) -> Steps[Any]:
        return (yield self.converted((yield value.steps()), kind, place, place))

    def run(self, body: Sequence[Node], place: Place, frame: Frame) -> Steps[None]:
        for _, group in groupby(body, key=lambda n: id(n.span) if type(n) is tree.Bind else id(n)):
            if not frame.live:
                return
            self.library.spend(1)
            node, *others = group
            if frame.listed:
                frame.places |= dict.fromkeys([node, *others], self.memory.frozen(place))
            if isinstance(node, tree.Bind):
                yield from self._bind(
                    [n for n in (node, *others) if isinstance(n, tree.Bind)], place, frame
                )
            else:
                yield from self._statement(node, place, frame)

    def _statement(self, node: Node, place: Place, frame: Frame) -> Steps[None]:
        match node:
            case tree.Function() | tree.Struct() if node.name:
                yield from self._declare(node, place, frame)
            case tree.Store():
                yield from self._store(node, place, frame)
            case tree.If():
                yield self.branch(node, place, frame)
            case tree.Loop():
                yield self.loop(node, place, frame)
            case tree.Switch():
                yield self.switch(node, place, frame)
            case tree.Return():
                value = yield self.lazy(RESULT, node.span, node.value, place)
                self.leave("return", place, frame, value)
            case tree.Jump():
                raised = settled(RESULT, node.span, Error("this raises an exception", node.span))
                self.leave(node.kind, place, frame, raised)
            case tree.Assert():
                yield from self._assert(node, place, frame)
            case tree.NamespaceBody():
                yield from self._space(node, place, frame)
            case tree.Using():
                if isinstance(
                    used := (yield from attempt(self.evaluate(node.target, place))), Scope
                ):
                    place.scope.usings.append((self.memory.tick(place), used))
            case tree.Namespace():
                self.library.imported(node.name, node.package)
                self.renamed[node.name] = node.original or node.name
            case tree.Unknown():
                yield from self._unknown(node, place, frame)
            case _:
                frame.expressions.append((yield self.lazy(RESULT, node.span, node, place)))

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
            if binding and cell.name and not binding.doubtful:
                frame.bindings.append(deferred(cell.name, binding.span, binding.steps))
                frame.bindings[-1].node = binding.node

    def _bind(self, nodes: list[tree.Bind], place: Place, frame: Frame) -> Steps[None]:
        """`a, b = b, a` takes both values before it writes either."""
        values = []
        for node in nodes:
            values.append((yield from self._value(node, place)))
        for node, value in zip(nodes, values, strict=True):
            if value is None:
                continue
            if node.declares and not self.python:
                if "&" in node.marks and (yield from self._reference(node, place)):
                    continue
                cell = Cell(
                    node.name, place.scope.born, node.type, value.place, "const" in node.marks
                )
                yield from self._decay(node, place)
                self.memory.declare(node.name, place, cell)
            else:
                cell = yield from self.variable(node.name, place)
            self.assign(cell, self._given(node, value, cell, place), place)
            if "using" not in node.marks and "counter" not in node.marks:
                self.show([cell], place, frame)
                if frame.listed and node.declares:
                    frame.bindings[-1].declaration = node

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
        ):
            return (yield self.unset(node.name, node.span, node.type, place))
        return kind

    def _given(self, node: tree.Bind, value: Binding, cell: Cell, place: Place) -> Binding:
        """A define replaces a first value. If the name is free elsewhere, only one that fails."""
        name, before, label = node.name, self.memory.frozen(place), self.library.named
        is_first = cell.at(place.now) is None or isinstance(node.value, tree.Unreadable)
        is_given = (
            is_first and name in self.defines and name not in tree.names(*tree.children(node))
        )
        if not is_given and not (label and name.isidentifier()):
            return value

        def compute() -> Steps[Any]:
            if is_given and name in self.defines:
                own = (yield from attempt(value.steps())) if name in self.effects.free else None
                if name not in self.effects.free or isinstance(own, Error | Free):
                    return self.defines.value(before, name)
            own = yield value.steps()
            return label(own, name) if label else own

        return replace(value, compute=compute, _state="new")

    def _reference(self, node: tree.Bind, place: Place) -> Steps[bool]:
        """Make a name another for a whole variable. A reference to a part loses the whole."""
        assert node.value
        if node.value is node.type:
            return False
        cell = yield from self.cell_of(node.value, self.memory.frozen(place))
        if (
            cell
            and not cell.constant
            and (not node.type or (yield from self.same_type(cell, node.type, place)))
        ):
            self.memory.declare(node.name, place, cell)
            return True
        if not cell and (
            "const" not in node.marks
            or tree.root(node.value) in self.effects.assigned
            or place.scope is self.top
        ):
            yield self.lose(node.value, "escapes", Error("", node.span), place)
        return False

    def _decay(self, node: tree.Bind, place: Place) -> Steps[None]:
        """A pointer to an array may outlive any value that we know the array to have."""
        is_pointer = isinstance(node.type, tree.Derived) and node.type.symbol == "*"
        pending = [node.value] if is_pointer or not node.type else []
        while pending:
            part = pending.pop()
            if isinstance(part, tree.Operator) and part.symbol in ("+", "-", "?:"):
                pending += part.operands
            elif isinstance(part, tree.Call) and is_pointer:
                pending += tree.children(part)
            elif isinstance(part, tree.Name | tree.Member | tree.Operator):
                kind = yield self.stated_type(part, place)
                if is_pointer or (isinstance(kind, ArrayOf) and not kind.is_copied):
                    if (
                        is_pointer
                        and not isinstance(part, tree.Member)
                        and not isinstance(kind, ArrayOf)
                    ):
                        continue
                    yield self.lose(part, "escapes", Error("", node.span), place)

    def _store(self, node: tree.Store, place: Place, frame: Frame) -> Steps[None]:
        failure = yield from attempt(self._stored(node, place, frame))
        if failure:
            failure.span = failure.span or node.span
            yield self.forget([node, *self.effects.sites(node.target)], failure, place)

    def _stored(self, node: tree.Store, place: Place, frame: Frame) -> Steps[None]:
        self.require_once(node.target, node.value)
        name = tree.last_name(node.target) or tree.root(node.target)
        value = yield self.lazy(name, node.span, node.value, place)
        cell = yield self.store(node.target, value, place)
        self.show([cell] if cell else [], place, frame)

    def _declare(
        self, node: tree.Function | tree.Struct, place: Place, frame: Frame
    ) -> Steps[None]:
        cell = None if self.python else place.scope.own(node.name)
        earlier = cell and cell.versions[0] and (yield from attempt(cell.versions[0].steps()))
        value: Any
        if isinstance(node, tree.Function):
            value = yield self.closure(node, place)
            if isinstance(earlier, Closure):
                self.library.spend(len(earlier.overloads))
                frame.bindings.append(settled(node.name, node.span, value, node))
                value = replace(value, overloads=(*earlier.overloads, node))
            if node.name in self.defines:
                value = yield from attempt(self._define(node.name, place))
        else:
            value = Instance(node, self.memory.frozen(place))
            if isinstance(earlier, Instance) and node.pattern is not None:
                frame.bindings.append(settled(node.name, node.span, value, node))
                value = replace(earlier, others=(*earlier.others, node), scope=None)
            elif self.python:  # The body runs here and now.
                value.place, value.frame = place, Frame(listed=frame.listed)
                yield self.members(value, value.frame)
        if cell and isinstance(earlier, type(value)) and isinstance(value, Closure | Instance):
            # Those that came first see it too, as they would through a prototype.
            cell.versions[0] = binding = settled(node.name, node.span, value, node)
            if isinstance(value, Instance) and node.pattern is None:
                frame.bindings.append(binding)
        elif (binding := self.define(node.name, node.span, value, place, node)) and isinstance(
            value, Closure | Instance
        ):
            frame.bindings.append(binding)

    def _define(self, name: str, place: Place) -> Steps[Any]:
        yield from ()
        return self.defines.value(place, name)

    def _space(self, node: tree.NamespaceBody, place: Place, frame: Frame) -> Steps[None]:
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

    def _assert(self, node: tree.Assert, place: Place, frame: Frame) -> Steps[None]:
        if self.speculating or self.doubting:
            return
        holds = yield from self.decide(node.condition, place)
        if holds is False and (frame.condition is None or isinstance(frame.condition, Error)):
            reason = f": {node.message}" if node.message else ""
            frame.failures.append(Error(f"an assertion fails{reason}", node.span))

    def _unknown(self, node: tree.Unknown, place: Place, frame: Frame) -> Steps[None]:
        error = node.error
        if place.scope.kind != "struct" or self.python:
            self.show((yield self.forget([node], error, place)), place, frame)
        for name in node.declares:
            cell = self.memory.declare(name, place)
            self.memory.write(cell, self.unknown(cell, error, place), place)
        for kind in node.leaves:
            self.may_leave(kind, error, place, frame, settled(RESULT, node.span, error))
        frame.expressions.append(settled(RESULT, node.span, error, node))
