"""The text's own structs and classes: their members, their objects, and calls on them."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from tilescope import limits
from tilescope.errors import Error, TooLarge
from tilescope.interpreter import effects
from tilescope.interpreter.calls import ABSENT
from tilescope.interpreter.deduction import deduced_from
from tilescope.interpreter.functions import Functions, decorators
from tilescope.interpreter.memory import deferred
from tilescope.interpreter.objects import Closure, Instance, Object, Record
from tilescope.interpreter.paths import Frame
from tilescope.interpreter.scopes import Cell, Place, Scope, attempt, settled
from tilescope.interpreter.specialisations import Arguments
from tilescope.interpreter.values import ArrayOf, describe, require
from tilescope.syntax import tree
from tilescope.syntax.tree import Node, Steps

_STEPS_FOR_A_STRUCT = 100  # So that a template that instantiates itself for ever is soon stopped.


class Structs(Functions):
    @abstractmethod
    def run(self, body: Sequence[Node], place: Place, frame: Frame) -> Steps[None]: ...

    def members(self, instance: Instance, frame: Frame | None = None) -> Steps[Scope]:
        if instance.scope is None:
            node, home = instance.node, instance.place
            self.library.spend(_STEPS_FOR_A_STRUCT if node.template else 1)
            outer = home.within(Scope("block", home.scope, self.memory.tick(home), home.line))
            given = instance.template if instance.deduced is None else ()
            yield self.bind_template(
                node.template, given, instance.deduced or {}, outer, bool(frame)
            )
            instance.scope = scope = self.memory.scope("struct", outer.scope, home)
            own = {parameter.name for parameter in node.template}
            for base in () if node.is_enum else node.bases:
                binding = deferred(
                    "a base", base.span, self.evaluate, base, self.memory.frozen(outer)
                )
                scope.bases.append((binding, bool(tree.names(base) & own)))
            if node.template and not frame:  # Inside, its bare name is this instance.
                self.define(node.name, node.span, instance, outer, node)
            frame = frame or Frame()
            yield self.run(node.body, home.within(scope), frame)
            instance.failure = next(iter(frame.failures), None) if not frame.listed else None
        if instance.failure:
            raise instance.failure
        return instance.scope

    def lineage(self, kind: Instance) -> Steps[list[Instance]]:
        """A struct and those of its bases that we can see, in the order that they are searched."""
        found, pending = list[Instance](), [kind]
        while pending:
            found.append(each := pending.pop())
            if len(found) > limits.NESTING:
                raise TooLarge(f"a struct has more than {limits.NESTING} bases")
            for base, _ in reversed((yield self.members(each)).bases):
                parent = yield from attempt(base.steps())
                pending += [parent] if isinstance(parent, Instance) else []
        return list(reversed(dict.fromkeys(reversed(found))))

    def fields(self, kind: Instance) -> Steps[dict[str, tuple[tree.Bind, Cell]]]:
        """What each object has of its own, bases first."""
        found = {}
        for each in reversed((yield from self.lineage(kind))):
            assert each.scope
            if each.node.overlaps:
                raise Error("the members of a union are not followed", each.node.span)
            for node in () if each.node.is_enum else each.node.body:
                if isinstance(node, tree.Unknown) and not self.python:
                    if "operator" not in (node.mentions or ()):
                        raise node.error
                elif isinstance(node, tree.Bind) and self._is_field(node):
                    if node.name in found and not self.python:
                        raise Error(f"{kind.node.name} has two of {node.name}", node.span)
                    found[node.name] = node, each.scope.own(node.name) or Cell(node.name, ())
        return found

    def _is_field(self, node: tree.Bind) -> bool:
        return "annotation" in node.marks if self.python else "static" not in node.marks

    def attribute(self, base: Any, node: tree.Member, place: Place) -> Steps[Any]:
        name = node.name
        kind = base if isinstance(base, Instance) else base.kind
        self.require_plain(kind.node)
        if isinstance(base, Record) and name in base.fields:
            return (yield base.fields[name].steps())
        lineage = (yield from self.lineage(kind)) if self.python else []
        for each in lineage:
            self._require_in_sight(each, name, is_base=each is not kind)
        cell = base.scope.own(name) if isinstance(base, Object) and not base.after else None
        if cell and cell.at(place.now):
            return (yield from self.read(cell, cell.name, place))
        if self.python:
            after = lineage.index(base.after) + 1 if getattr(base, "after", None) in lineage else 0
            cells = [each.scope.own(name) for each in lineage[after:] if each.scope]
            cell = next((each for each in cells if each and each.at(place.now)), None)
        else:
            cell = yield from self.in_struct(name, kind)
        if not cell:
            return (yield from self._of_library_base(kind, name))
        value = yield from self.read(cell, name, place)
        if not isinstance(value, Closure):
            return value
        marks = decorators(value.overloads[-1])
        if "classmethod" in marks:
            return replace(value, receiver=kind)
        if "staticmethod" in marks or isinstance(base, Instance):
            return value
        method = replace(
            value, receiver=replace(base, after=None) if getattr(base, "after", 0) else base
        )
        if "property" in marks or "cached_property" in marks:
            return (yield self.call(method, Arguments(), place))
        return method

    def _require_in_sight(self, kind: Instance, name: str, is_base: bool) -> None:
        """Refuse an attribute that Python may change where no call or assignment shows it."""
        self.require_plain(kind.node)
        if is_base and kind.scope and kind.scope.own("__init_subclass__"):
            raise Error("a base with __init_subclass__ is not followed", kind.node.span)
        if site := self.effects.stored_unseen(kind.node).get(name):
            raise Error(f"{name} is assigned in code that runs with no call to it", site.span)

    def _of_library_base(self, kind: Instance, name: str) -> Steps[Any]:
        """A member of a base such as `true_type`, or ABSENT."""
        for each in (yield from self.lineage(kind)):
            for base, _ in each.scope.bases if each.scope else ():
                value = yield from attempt(base.steps())
                if name != "type" and self.library.has_member(value, name):
                    return self.library.member(value, name)
        return ABSENT

    def adopted(self, value: Instance, place: Place) -> Steps[Any]:
        """What the library makes of a struct for which the text specialises one of its traits."""
        for name, make in self.library.traits.items():
            traits = value if value.node.name == name else None
            for space in () if traits else (self.top, *self.spaces):
                if (cell := space.own(name)) and not traits:
                    template = yield from self.read(cell, name, place)
                    made = yield from attempt(
                        self.instantiate(template, [value], value.node, place)
                    )
                    traits = made if isinstance(made, Instance) else None
            if traits:
                own = next(iter(traits.template), None)
                label = (own if isinstance(own, Instance) else value).node.name
                return make(label, partial(self._trait, traits, place))
        return value

    def _trait(self, traits: Instance, place: Place, name: str) -> Any:
        if not name:
            return traits
        node = tree.Member(traits.node.span, traits.node, "::", name)
        value = tree.finish(self.attribute(traits, node, place))
        return None if value is ABSENT else value

    def is_complete(self, kind: Instance) -> Steps[bool]:
        """Whether all of its members are in sight."""
        lineage = yield from self.lineage(kind)
        is_read = not any(isinstance(n, tree.Unknown) for k in lineage for n in k.node.body)
        bases = sum(len(each.node.bases) for each in lineage)
        return (
            is_read
            and bases == len(lineage) - 1
            and kind.node.span.text[kind.node.span.end - 1] == "}"
        )

    @abstractmethod
    def opened(self, record: Record, place: Place) -> Steps[Object]: ...

    def invoke(
        self,
        callee: Any,
        values: Sequence[Any],
        named: Mapping[str, Any],
        node: tree.Call,
        at: Place,
    ) -> Steps[Any]:
        if isinstance(callee, ArrayOf):
            return (yield self.convert(tuple(values), callee, at))
        base = effects.callee(node)
        if isinstance(callee, Instance) and not (yield from self._is_functor(callee, node)):
            callee = yield from self._with_deduced(callee, values, node, at)
            is_type = not (self.python or values or (yield self.fields(callee)))
            made = (
                callee
                if is_type
                else (yield self.construct(callee, values, named, at, node.arguments))
            )
            self.complete(node)
            return made
        if isinstance(callee, Closure) and (own := self.library_overload(callee, values)):
            require(values, unless_open=True)
            self.complete(node)
            return self.library.call(own, values, {})
        holder = base
        if not isinstance(callee, Closure):
            member = tree.Member(node.span, base, ".", "__call__" if self.python else "operator()")
            if not isinstance(method := (yield self.attribute(callee, member, at)), Closure):
                raise Error(f"{describe(callee)} cannot be called")
            callee = method
        elif isinstance(base, tree.Member):
            holder = base.base
        elif not self.python and callee.place.scope.kind == "struct":
            cell = yield from self.find("this", at)  # One member function calls another.
            callee = replace(callee, receiver=cell and (yield from self.read(cell, "this", at)))
        if isinstance(record := callee.receiver, Record):
            callee = replace(callee, receiver=(yield self.opened(record, at)))
        given = Arguments(values, named, node.arguments, site=node)
        result = yield from attempt(self.call(callee, given, at))
        if given.followed:
            if isinstance(record, Record):
                new = self.snapshot(callee.receiver, at)
                if isinstance(result, Closure) or effects.returns_this(callee.overloads):
                    cause = Error("the result of this call still refers to it", node.span)
                    yield self.lose(holder, effects.Touch.LEAKED, cause, at)
                elif new.fields != record.fields and not isinstance(holder, tree.Call):
                    yield self.store(holder, settled(tree.root(holder), node.span, new), at)
            self.complete(node)
        if isinstance(result, Error):
            raise result
        return result

    def _with_deduced(
        self, kind: Instance, values: Sequence[Any], node: Node, at: Place
    ) -> Steps[Any]:
        """`S s(a, b)`, where the one constructor of the template `S` tells all its arguments."""
        members, wanted = kind.node.body, [p.name for p in kind.node.template]
        own = [m for m in members if isinstance(m, tree.Function) and m.name == tree.CONSTRUCTOR]
        if kind.template or not wanted or len(own) != 1:
            return kind
        deduced = dict(deduced_from(own[0], values))
        if not deduced.keys() >= set(wanted) or len(values) != len(own[0].parameters or ()):
            return kind
        made = yield self.instantiate(kind, [deduced[name] for name in wanted], node, at)
        return made if isinstance(made, Instance) else kind

    def _is_functor(self, kind: Instance, node: tree.Call) -> Steps[bool]:
        """A struct with no fields is its own one value, so `S{}(x)` and `s(x)` call an operator."""
        if self.python or not (yield from self.in_struct("operator()", kind)):
            return False
        names_type = tree.last_name(node.base) == kind.node.name
        return (
            not names_type
            and node.span.text[node.span.end - 1] == ")"
            and not (yield self.fields(kind))
        )
