"""Run statements. One that only computes waits until its value is asked for."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

from tilescope.errors import Error
from tilescope.interpreter.calls import Library
from tilescope.interpreter.declarations import Binder
from tilescope.interpreter.memory import deferred
from tilescope.interpreter.paths import Frame
from tilescope.interpreter.scopes import Binding, Place, Scope, attempt, settled
from tilescope.syntax import tree
from tilescope.syntax.tree import Node, Steps

RESULT = "the result"


class Machine(Binder):
    def __init__(
        self, library: Library, defines: Mapping[str, Any], statements: Sequence[Node]
    ) -> None:
        super().__init__(library, defines, statements)
        self.site, self.completed, self.calling = Place(self.top, ()), set(), []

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
            node, *others = group
            if not frame.live:
                if not frame.listed:
                    return
                last = frame.exits[-1]
                why = f"it comes after this {last.kind}"
                self.pass_over(
                    [node, *others], why, last.value.span if last.value else node.span, frame
                )
                continue
            self.library.spend(1)
            if frame.listed:
                frame.places |= dict.fromkeys([node, *others], self.memory.frozen(place))
                frame.guards |= dict.fromkeys([node, *others], frame.condition)
            if isinstance(node, tree.Bind):
                yield from self.bind(
                    [n for n in (node, *others) if isinstance(n, tree.Bind)], place, frame
                )
            else:
                yield from self._statement(node, place, frame)

    def _statement(self, node: Node, place: Place, frame: Frame) -> Steps[None]:
        match node:
            case tree.Function() | tree.Struct() if node.name:
                yield from self.definition(node, place, frame)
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
                yield from self.namespace(node, place, frame)
            case tree.Using():
                if isinstance(
                    used := (yield from attempt(self.evaluate(node.target, place))), Scope
                ):
                    place.scope.usings.append((self.memory.tick(place), used))
            case tree.Namespace():
                yield from self.imported(node, place)
            case tree.Unknown():
                yield from self._unknown(node, place, frame)
            case _:
                frame.expressions.append((yield self.lazy(RESULT, node.span, node, place)))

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
