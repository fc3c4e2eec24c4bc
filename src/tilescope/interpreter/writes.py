"""Assignments: to variables, to parts of arrays and structs, and to Python's lists and objects."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tilescope.errors import Error, Span
from tilescope.interpreter.calls import ABSENT, Builtin
from tilescope.interpreter.containers import MUTATORS, changed
from tilescope.interpreter.conversions import Conversions
from tilescope.interpreter.effects import IN_PLACE
from tilescope.interpreter.memory import deferred, lost
from tilescope.interpreter.names import written
from tilescope.interpreter.objects import Instance, Object, Record
from tilescope.interpreter.scopes import Binding, Cell, Place, Scope, attempt, settled
from tilescope.interpreter.values import (
    ArrayOf,
    Free,
    can_change,
    describe,
    is_arithmetic,
    require,
)
from tilescope.syntax import tree
from tilescope.syntax.arithmetic import scalar_of
from tilescope.syntax.tree import Node, Steps


class Writes(Conversions):
    def variable(self, name: str, place: Place) -> Steps[Cell]:
        """The cell that an assignment to `name` writes, which is made if there is none."""
        scope = place.scope
        if self.python and name not in scope.outer:
            return scope.own(name) or self.memory.declare(name, place)
        if cell := (yield from self.find(name, place)):
            return cell
        while scope.parent and (scope.kind == "block" or self.python):
            scope = scope.parent
        return scope.own(name) or self.memory.declare(name, place.within(scope))

    def cell_of(self, node: Node, place: Place) -> Steps[Cell | None]:
        """The cell that `node` names as a whole: `x`, `S::x`, `this->x`, `self.x`."""
        if isinstance(node, tree.Name):
            return (yield from self.find(node.name, place))
        if not isinstance(node, tree.Member):
            return None
        base = yield from attempt(self.evaluate(node.base, place))
        if isinstance(base, Scope):
            return self.in_namespace(node.name, base)
        if isinstance(base, Instance) and not self.python:
            cell = yield from attempt(self.in_struct(node.name, base))
            # Raw memory that is read as a struct keeps nothing: other threads write there too.
            is_own = isinstance(cell, Cell) and (node.separator == "::" or not cell.is_field)
            return cell if is_own else None
        if not isinstance(base, Instance | Object):
            return None
        scope = base.scope if isinstance(base, Object) else (yield self.members(base))
        if not self.python:
            return scope.own(node.name) if scope else None
        if isinstance(base, Object) and (yield from self._intercepts(base.kind, node.name, place)):
            return None
        cell = Cell(written(node) or node.name, scope.born)
        return scope.own(node.name) or self.memory.declare(node.name, place.within(scope), cell)

    def _intercepts(self, kind: Instance, name: str, place: Place) -> Steps[bool]:
        """Whether a property, a descriptor or `__setattr__` decides what an assignment does."""
        own = yield from self.in_struct(name, kind)
        node = own and own.first and own.first.node
        is_property = isinstance(node, tree.Function) and bool(node.decorators)
        is_property |= bool(own) and "__set__" in self.effects.functions
        return is_property or bool((yield from self.in_struct("__setattr__", kind)))

    def assignment(self, node: tree.Operator, place: Place) -> Steps[Any]:
        target, source = node.operands
        if node.symbol in IN_PLACE:
            left, right = yield from self.each(node.operands, place)
            if type(left) is list and node.symbol == "+=":
                right = yield self.sequence(right, place)
            operands = (yield from self.memory.items(left, place)), right
            value = self.library.operate(node.symbol[0], operands)
            if type(left) is list:
                self.memory.change(left, settled("", node.span, value), place)
            self.complete(node)
            return left if type(left) is list else value
        self.require_once(target, source)
        old = (yield self.evaluate(target, place)) if node.symbol == "after" else None
        value = yield self.evaluate(source, place)
        yield self.store(target, settled(tree.root(target), node.span, value, source), place)
        self.complete(node)
        if node.symbol == "after" or self.effects.may_write(target):
            return old if node.symbol == "after" else value
        return (yield self.evaluate(target, place))

    def require_once(self, target: Node, source: Node) -> None:
        repeats = isinstance(source, tree.Operator) and source.operands[0] is target
        if repeats and self.effects.may_write(target):
            raise Error("a target that may itself write is not followed here")

    def store(self, target: Node, value: Binding, place: Place) -> Steps[Cell | None]:
        """Give `target` a value. Returns the cell that changed, if it has a name."""
        cell: Cell | None
        if isinstance(target, tree.Name):
            cell = yield from self.variable(target.name, place)
        else:
            cell = yield from self.cell_of(target, place)
        if cell:
            self.assign(cell, value, place)
            return cell
        if isinstance(target, tree.Call) and (yield from self._is_tuple_item(target, place)):
            (whole,), before = target.arguments, self.memory.frozen(place)
            new = deferred(tree.root(whole), value.span, self._with_part, target, value, before)
            return (yield from self.store(whole, new, place))
        is_item = isinstance(target, tree.Operator) and target.symbol == "[]"
        if not (is_item or isinstance(target, tree.Member)):
            raise Error("an assignment to this is not followed", target.span)
        whole, *index = tree.children(target)
        if self.python:
            container, *at = yield from self.each([whole, *index], place)
            if not is_item or type(container) not in (list, dict):
                raise Error(f"an assignment into {describe(container)} is not followed")
            arguments = [*at, (yield value.steps())]
            yield self.mutate(container, "__setitem__", arguments, {}, target.span, place)
            return None
        if not all(map(self.effects.leaks, self.effects.sites(whole))):
            raise Error("an assignment to this is not followed", target.span)
        step = (yield from attempt(self.evaluate(index[0], place))) if index else target
        before = self.memory.frozen(place)
        new = deferred(tree.root(target), value.span, self._updated, whole, step, value, before)
        new.doubtful = True  # What is stored in a tensor leaves its layout as it was.
        return (yield from self.store(whole, new, place))

    def _is_tuple_item(self, target: tree.Call, place: Place) -> Steps[bool]:
        """`get<0>(x)`, where `get` is the vocabulary's, and that can set an item."""
        getter = target.base
        if not (isinstance(getter, tree.Template) and len(target.arguments) == 1):
            return False
        if self.effects.may_write(target.arguments[0]):
            return False
        found = yield from attempt(self.evaluate(getter.base, place))
        return isinstance(found, Builtin) and self.library.find(f"{found.name}=") is not ABSENT

    def _with_part(self, target: tree.Call, value: Binding, place: Place) -> Steps[Any]:
        getter = target.base
        assert isinstance(getter, tree.Template)
        old, *path = yield from self.each([*target.arguments, *getter.arguments], place)
        setter = self.library.find(f"{tree.last_name(getter)}=")
        return self.library.call(setter, [old, (yield value.steps()), *path], {})

    def assign(self, cell: Cell, value: Binding, place: Place) -> None:
        before, old = self.memory.frozen(place), cell.at(place.now)

        def compute() -> Steps[Any]:
            new = yield value.steps()
            if not cell.type and old and is_arithmetic(new):  # `auto` keeps its first type.
                first = yield from attempt((cell.first or old).steps())
                if isinstance(first, Error) and cell.home:
                    raise first
                if cell.home and (scalar := scalar_of(first)):
                    return (yield self.convert(new, scalar, before))
            return (yield self.converted(new, cell.type, cell.home or before, before))

        typed = value if self.python else replace(value, compute=compute, _state="new")
        self.memory.write(cell, typed, place)

    def _updated(self, whole: Node, step: Any, value: Binding, place: Place) -> Steps[Any]:
        """A C++ array or struct, with one part replaced."""
        old = yield self.evaluate(whole, place)
        if isinstance(step, tree.Member):
            if isinstance(old, Record) and step.name in old.fields:
                cell = yield from self.in_struct(step.name, old.kind)
                new = deferred(step.name, value.span, self._held_by, cell, value, place)
                return Record(old.kind, old.fields | {step.name: new})
            if setter := self.library.method(old, f"{step.name}="):
                return self.library.call(setter, [], {})
            if isinstance(old, Instance):  # Raw memory, of which only the types are followed.
                return old
            if isinstance(old, Free):
                cause = lost(f"{old.name}.{step.name}", Error("it is assigned", value.span))
                return replace(old, assigned=(*old.assigned, (step.name, cause)))
        elif isinstance(old, tuple):
            if isinstance(step, Error):
                raise step
            kind = yield self.stated_type(whole, place)
            if kind and not isinstance(kind, ArrayOf):
                raise Error("a write through a pointer is not followed")
            element = kind.element if kind else old and scalar_of(old[0])
            item = yield self.convert((yield value.steps()), element, place)
            return tuple(self._with_item(old, step, item))
        elif not isinstance(old, Free) and not can_change(old):
            return old
        raise lost(tree.root(whole), Error("a part of it is assigned", value.span))

    def _held_by(self, cell: Cell, value: Binding, place: Place) -> Steps[Any]:
        if isinstance(cell.type, tree.Derived) and cell.type.symbol == "&":
            raise Error("a write through a reference is not followed", value.span)
        return (yield self.converted((yield value.steps()), cell.type, cell.home or place, place))

    def _with_item(self, items: Sequence[Any], index: Any, item: Any) -> list[Any]:
        library, new = self.library, list(items)
        library.spend(len(items) // 16)
        if isinstance(index, int):
            library.index(items, index)
            new[index] = item
            return new
        require([index])
        if self.python:
            index = library.operate("%", (index, len(items)))
        return [
            self.choose(library.operate("==", (index, at)), item, x) for at, x in enumerate(new)
        ]

    def mutate(
        self, container: Any, method: str, values: Sequence[Any], named: Any, span: Span, at: Place
    ) -> Steps[Any]:
        """Call one of the methods that change a Python list or dict."""
        old = yield from self.memory.items(container, at)
        self.library.spend(len(old) // 64)
        is_slice = bool(values) and isinstance(values[0], slice)
        if is_slice or method in ("extend", "update", "remove"):
            values = yield from self.memory.current(tuple(values), at)
        if method == "__setitem__" and type(old) is list and not is_slice:
            new, result = self._with_item(old, values[0], values[1]), None
        else:
            new, result = self.library.apply(method, changed, [old, method, values, named], {})
        self.memory.change(container, settled("", span, new), at)
        return result

    def mutating_call(self, node: tree.Call, place: Place) -> Steps[Any]:
        base = node.base
        if not (isinstance(base, tree.Member) and base.name in MUTATORS):
            return ABSENT
        if self.effects.may_write(base.base):
            raise Error(f"{base.name} is not followed here")
        container = yield self.evaluate(base.base, place)
        if type(container) not in (list, dict):
            return ABSENT
        values = yield from self.each(tree.children(node)[1:], place)
        count = len(values) - len(node.keywords)
        named = dict(zip((name for name, _ in node.keywords), values[count:], strict=True))
        result = yield self.mutate(container, base.name, values[:count], named, node.span, place)
        self.complete(node)
        return result
