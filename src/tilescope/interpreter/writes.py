"""Assignments that are followed, and the loss of whatever the others could touch."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import Any

from tilescope.errors import Error, Missing, Span, quoted
from tilescope.interpreter.calls import ABSENT
from tilescope.interpreter.containers import MUTATORS, changed
from tilescope.interpreter.conversions import Conversions
from tilescope.interpreter.effects import is_address
from tilescope.interpreter.memory import deferred, lost
from tilescope.interpreter.names import written
from tilescope.interpreter.objects import Closure, Instance, Object, Record
from tilescope.interpreter.scopes import Binding, Cell, Place, Scope, attempt, settled
from tilescope.interpreter.values import ArrayOf, Free, describe, is_number, require
from tilescope.syntax import tree
from tilescope.syntax.arithmetic import scalar_of
from tilescope.syntax.tree import Node, Steps

_SURE_WRITERS = ("swap", "tie", "exchange", "setattr")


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
            return (yield from self.in_struct(node.name, base))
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
        """Whether a property or `__setattr__` decides what an assignment does."""
        own = yield from self.in_struct(name, kind)
        node = own and own.versions[0] and own.versions[0].node
        is_property = isinstance(node, tree.Function) and bool(node.decorators)
        return is_property or bool((yield from self.in_struct("__setattr__", kind)))

    def assignment(self, node: tree.Operator, place: Place) -> Steps[Any]:
        target, source = node.operands
        if node.symbol in ("+=", "*="):  # Python's, which change a list and replace all else.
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
        if repeats and any(isinstance(site, tree.Operator) for site in self.effects.sites(target)):
            raise Error("an assignment inside the target of another is not followed")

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
        if self.effects.may_write(whole):
            raise Error("an assignment to this is not followed", target.span)
        step = (yield from attempt(self.evaluate(index[0], place))) if index else target
        before = self.memory.frozen(place)
        new = deferred(tree.root(target), value.span, self._updated, whole, step, value, before)
        new.doubtful = True  # What is stored in a tensor leaves its layout as it was.
        return (yield from self.store(whole, new, place))

    def assign(self, cell: Cell, value: Binding, place: Place) -> None:
        before, old = self.memory.frozen(place), cell.at(place.now)

        def compute() -> Steps[Any]:
            new = yield value.steps()
            if not cell.type and old and is_number(new):  # `auto` keeps its first type.
                first = yield from attempt((cell.versions[0] or old).steps())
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
                assert cell and cell.home

                def field() -> Steps[Any]:
                    return (
                        yield self.converted(
                            (yield value.steps()), cell.type, cell.home or place, place
                        )
                    )

                new = Binding(step.name, value.span, None, field)
                return Record(old.kind, old.fields | {step.name: new})
        elif not isinstance(old, tuple | Record | Free) and not is_number(old):
            return old
        elif isinstance(old, tuple):
            if isinstance(step, Error):
                raise step
            require([step])
            kind = yield self.stated_type(whole, place)
            item = yield value.steps()
            element = kind.element if isinstance(kind, ArrayOf) else old and scalar_of(old[0])
            if kind and not isinstance(kind, ArrayOf):
                raise Error("a write through a pointer is not followed")
            item = yield self.convert(item, element, place)
            self.library.spend(len(old) // 16)
            if isinstance(step, int):
                self.library.index(old, step)
                return (*old[:step], item, *old[step + 1 :])
            operate = self.library.operate
            tests = (operate("==", (step, at)) for at in range(len(old)))
            return tuple(operate("?:", (t, item, x)) for t, x in zip(tests, old, strict=True))
        raise lost(tree.root(whole), Error("a part of it is assigned", value.span))

    def mutate(
        self, container: Any, method: str, values: Sequence[Any], named: Any, span: Span, at: Place
    ) -> Steps[Any]:
        """Call one of the methods that change a Python list or dict."""
        old = yield from self.memory.items(container, at)
        self.library.spend(len(old) // 64)
        if (
            method in ("extend", "update", "sort", "remove")
            or type(values[:1] and values[0]) is slice
        ):
            values = yield from self.memory.current(tuple(values), at)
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

    def forget(
        self, sites: Iterable[Node], cause: Error, place: Place, spared: Collection[str] = ()
    ) -> Steps[list[Cell]]:
        """Lose whatever `sites` could write. Returns the cells that they assign by name."""
        sure: list[Cell] = []
        runs_our_code = False
        for site in sites:
            self.library.spend(1)
            why = site.error if isinstance(site, tree.Unknown) else cause
            why = Error(why.message, why.span or site.span, why.hint) if not why.span else why
            for node, manner in self._touched(site, place):
                if tree.root(node) not in spared:
                    sure += yield self.lose(node, manner, why, place)
            if isinstance(site, tree.Unknown):
                runs_our_code |= not self.effects.callables.isdisjoint(site.mentions or ())
            elif isinstance(site, tree.Call):
                callee = tree.last_name(site.base)
                runs_our_code |= callee in self.effects.bound or self.effects.hands_code(site)
                runs_our_code |= not callee
        for site, own in self.effects.outside if runs_our_code and not spared else ():
            why = Error(cause.message, site.span)
            for where in dict.fromkeys([place, place.within(self.top)]):
                for node, manner in self._touched(site, where):
                    if tree.root(node) not in own and (
                        yield from self.find(tree.root(node), where)
                    ):
                        yield self.lose(node, manner, why, where)
        return sure

    def _touched(self, site: Node, place: Place) -> Sequence[tuple[Node, str]]:
        """What a site is `assigned`, `given` to code that we do not follow, or `escapes`."""
        match site:
            case tree.Bind():
                return [(tree.Name(site.span, site.name), "assigned")] * (
                    self.python or not site.declares
                )
            case tree.Unknown():
                everything = [name for scope in place.scope.outwards() for name in scope.names]
                assigned = site.assigns if site.mentions is not None else everything
                manner = "given" if self.python else "mentioned"
                return [(tree.Name(site.span, name), manner) for name in site.mentions or ()] + [
                    (tree.Name(site.span, name), "assigned") for name in assigned
                ]
            case tree.Call() if not self.effects.is_harmless(site):
                base = site.base.base if isinstance(site.base, tree.Template) else site.base
                name, arguments = tree.last_name(base), tree.children(site)[1:]
                is_method = isinstance(base, tree.Member) and base.separator == "."
                touched = [(tree.children(base)[0] if is_method else base, "called")]
                own = [f for f in self.effects.functions if f.name == name]
                for at, argument in enumerate(arguments):
                    taken = [p for f in own for p in (f.parameters or ())[at : at + 1]]
                    if self.python or not taken or any(p.shared for p in taken):
                        touched.append(
                            (
                                argument,
                                "assigned"
                                if name in _SURE_WRITERS and not self.python
                                else "given",
                            )
                        )
                return touched
            case tree.Operator(symbol="+=" | "*="):
                return [(site.operands[0], "given")]
            case tree.Store() | tree.Operator():
                return [(tree.children(site)[0], "escapes" if is_address(site) else "assigned")]
        return []

    def lose(self, node: Node, manner: str, cause: Error, place: Place) -> Steps[list[Cell]]:
        if self.python:
            return (yield from self._lose_in_python(node, manner, cause, place))
        is_whole = True
        while not (cell := (yield from self.cell_of(node, self.memory.frozen(place)))):
            parts, is_whole = tree.children(node), False
            if isinstance(node, tree.Call | tree.Display) or getattr(node, "symbol", "") in (
                "?:",
                ",",
                "+",
                "-",
            ):
                is_sum = getattr(node, "symbol", "") in ("+", "-")
                if (
                    isinstance(node, tree.Call)
                    and manner == "given"
                    and self.effects.is_harmless(node)
                ):
                    parts = (
                        parts[:1]
                        if tree.last_name(node.base) not in ("ref", "move", "get")
                        else parts
                    )
                for part in parts:
                    yield self.lose(
                        part,
                        "array"
                        if is_sum
                        else "given"
                        if manner == "called"
                        else manner + "?" * (not manner.endswith("?") and manner == "assigned"),
                        cause,
                        place,
                    )
                return []
            if (
                isinstance(node, tree.Name)
                and manner == "assigned"
                and node.name in self.effects.bound
            ):
                cell = yield from self.variable(node.name, place)
                break
            if not (
                isinstance(node, tree.Member)
                or (
                    isinstance(node, tree.Operator)
                    and (
                        node.symbol in ("[]", "=", "&", "*")
                        and (node.symbol in "[]=" or len(parts) == 1)
                    )
                )
            ):
                return []
            node = parts[0]
        if cell.constant:
            return []
        is_array = isinstance(cell.type, tree.Derived) and cell.type.symbol == "[]"
        if manner == "escapes":
            self.escape(cell, Error("its address is taken", node.span), place)
        elif manner == "assigned" and is_whole:
            self.memory.write(cell, self.unknown(cell, cause, place), place)
            return [cell]
        elif manner != "array" or is_array:
            self._doubt(cell, cause, place, numbers=manner != "called")
        return []

    def escape(self, cell: Cell, cause: Error, place: Place) -> None:
        """From now on a number, array or struct can change at any time."""
        old = cell.at(place.now)
        if not cell.constant and not cell.escape and old:
            value = tree.finish(attempt(old.steps()))
            if isinstance(value, Error) or _can_change(value):
                cell.escape = self.memory.tick(place), lost(cell.name, cause)

    def unknown(self, cell: Cell, cause: Error, place: Place) -> Binding:
        """A value that only a define can give."""
        name, before = cell.name, self.memory.frozen(place)

        def compute() -> Steps[Any]:
            if name not in self.defines:
                raise cause if isinstance(cause, Missing) else lost(name or "this value", cause)
            given = self.defines.value(before, name)
            return (yield self.converted(given, cell.type, cell.home or before, before))

        old = cell.at(place.now)
        assert cause.span
        return Binding(
            name, cause.span, old.node if old else None, compute, sources=(old,) if old else ()
        )

    def _doubt(self, cell: Cell, cause: Error, place: Place, numbers: bool = True) -> None:
        old, unknown = cell.at(place.now), self.unknown(cell, cause, place)
        if old is None:
            return

        def compute() -> Steps[Any]:
            value = yield old.steps()
            changes = _can_change(value) and (numbers or not is_number(value))
            return (yield unknown.steps()) if changes else value

        self.memory.write(cell, replace(unknown, compute=compute, doubtful=True), place)

    def _lose_in_python(
        self, node: Node, manner: str, cause: Error, place: Place
    ) -> Steps[list[Cell]]:
        frozen = self.memory.frozen(place)
        if manner == "assigned":
            cell = (
                yield from self.cell_of(node, frozen)
                if isinstance(node, tree.Member)
                else self.variable(node.name, place)
                if isinstance(node, tree.Name)
                else self.cell_of(node, frozen)
            )
            if cell:
                self.memory.write(cell, self.unknown(cell, cause, place), place)
                return [cell]
            node = next(iter(tree.children(node)), node)
        seen: dict[int, Any] = {}
        pending: list[tuple[Any, Place]] = [(node, frozen)]
        while pending:
            item, where = pending.pop()
            if id(item) not in seen:
                seen[id(item)] = item
                pending += yield self._reached(item, where, cause, place)
        return []

    def _reached(self, item: Any, where: Place, cause: Error, place: Place) -> Steps[list[Any]]:
        """Lose one expression, binding or value; and give what can be reached from it."""
        parts: Iterable[Any] = ()
        if isinstance(item, Node):
            cell = (yield from self.find(item.name, where)) if isinstance(item, tree.Name) else None
            if cell:
                parts = [cell.at(where.now)]
            elif isinstance(item, tree.Call):
                parts = () if self.effects.is_harmless(item) else tree.children(item)[1:]
            elif isinstance(item, tree.Member) or getattr(item, "symbol", "") == "[]":
                value = (
                    Error("")
                    if self.effects.may_write(item)
                    else (yield from attempt(self.evaluate(item, where)))
                )
                is_item = isinstance(value, Error) and not isinstance(item, tree.Member)
                parts = tree.children(item)[:1] if is_item else [value]
            elif isinstance(item, tree.Display) or getattr(item, "symbol", "") in (
                "?:",
                "||",
                "&&",
                "...",
                "unpack",
            ):
                parts = tree.children(item)
        elif isinstance(item, Binding):
            value = yield from attempt(item.steps())
            parts = [item.node, *item.sources] if isinstance(value, Error) else [value]
            where = item.place or where
            parts = [p for p in parts if item.place or not isinstance(p, Node)]
        elif type(item) in (list, dict, tuple):
            now = yield from attempt(self.memory.items(item, place))
            parts = () if isinstance(now, Error) else now.values() if type(now) is dict else now
            parts = [part for part in parts if not isinstance(part, int | str)]
            if type(item) is not tuple and not isinstance(now, Error):
                why = lost(f"this {type(item).__name__}", cause)
                gone = settled(
                    "", why.span or Span("", 0, 0), cause if isinstance(cause, Missing) else why
                )
                gone.doubtful = True
                self.memory.change(item, gone, place)
        elif isinstance(item, Object):
            cells = [cell for named in item.scope.names.values() for _, cell in named]
            parts = [cell.at(place.now) for cell in cells]
            for cell in cells:
                self.memory.write(
                    cell, replace(self.unknown(cell, cause, place), doubtful=True), place
                )
        elif isinstance(item, Closure):
            parts = [item.receiver]
        return [(part, where) for part in parts if part is not None]

    def in_turn(self, node: Node, place: Place) -> Steps[Any]:
        """Evaluate now, and lose what was not followed. An error stands for the value."""
        outer, self.completed = self.completed, set()
        try:
            value = yield from attempt(self.evaluate(node, place))
            completed = self.completed
        finally:
            self.completed = outer
        sites = [site for site in self.effects.sites(node) if site not in completed]
        if not isinstance(value, Error):  # The others were in branches that were not taken.
            sites = [
                s
                for s in sites
                if not isinstance(s, tree.Bind | tree.Store)
                and (is_address(s) or (isinstance(s, tree.Call) and not self.is_ours(s)))
            ]
        for site in sites:
            cause = value if isinstance(value, Error) else None
            if (
                isinstance(site, tree.Call)
                and not self.is_ours(site)
                and not (self.python and tree.last_name(site.base) in MUTATORS and cause)
            ):
                cause = self.unseen(site)
            yield self.forget([site], cause or Error("this is not followed", site.span), place)
        return value

    def unseen(self, call: Node) -> Error:
        called = tree.last_name(tree.children(call)[0])
        return Error(f"{quoted(called or 'this')} is not a known function", call.span)

    def is_ours(self, call: tree.Call) -> bool:
        return tree.last_name(call.base) in self.effects.callables or self.effects.is_harmless(call)


def _can_change(value: Any) -> bool:
    """A layout, a tensor's layout and a static integer are fixed by their types."""
    if isinstance(value, tuple):
        return any(map(_can_change, value))
    return is_number(value) or isinstance(value, Record)
