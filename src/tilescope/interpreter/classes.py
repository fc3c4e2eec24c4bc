"""Objects of Python classes."""

from collections.abc import Mapping, Sequence
from dataclasses import is_dataclass, replace
from typing import Any

from tilescope.errors import Error
from tilescope.interpreter.calls import ABSENT, Builtin
from tilescope.interpreter.functions import decorators
from tilescope.interpreter.memory import deferred
from tilescope.interpreter.objects import Closure, Instance, Object
from tilescope.interpreter.paths import Frame
from tilescope.interpreter.records import Records
from tilescope.interpreter.scopes import Binding, Place, settled
from tilescope.interpreter.specialisations import Arguments
from tilescope.interpreter.values import (
    Free,
    is_number,
    require,
)
from tilescope.syntax import tree
from tilescope.syntax.tree import Node, Steps

_BUILT_IN = {kind.__name__: kind for kind in (bool, int, float, str, tuple, list, dict)}
_OURS = (Object, Instance, Closure, Builtin)


class PythonClasses(Records):
    def construct(
        self,
        kind: Instance,
        values: Sequence[Any],
        named: Mapping[str, Any],
        place: Place,
        nodes: Sequence[Node] = (),
    ) -> Steps[Any]:
        if self.python:
            return self.new_object(kind, Arguments(values, named), place)
        return super().construct(kind, values, named, place, nodes)

    def new_object(
        self, kind: Instance, given: Arguments, place: Place, label: str = ""
    ) -> Steps[Any]:
        self.require_plain(kind.node)
        span = kind.node.span
        if "struct" in decorators(kind.node):  # A view of memory, with its class's own fields.
            return kind
        for name in ("__new__", "__getattribute__"):
            if (yield from self.in_struct(name, kind)):
                raise Error(f"a class with {name} is not followed", span)
        made = Object(kind, self.memory.scope("object", None, place), label)
        member = tree.Member(span, tree.Name(span, label or "self"), ".", tree.CONSTRUCTOR)
        method = yield self.attribute(made, member, place)
        if not isinstance(method, Closure):
            rest, fields = list(given.values), (yield from self.fields(kind))
            if len(rest) > len(fields) or not set(given.named) <= set(fields):
                raise Error(f"wrong arguments for {kind.node.name}")
            for name, (node, default) in fields.items():
                value = rest.pop(0) if rest else given.named.get(name, ABSENT)
                if value is ABSENT and label and (name in self.defines or not node.value):
                    value = self.resolve(Free((f"{label}.{name}", name), node.span), place)
                binding = (
                    default.at(place.now) if value is ABSENT else settled(name, node.span, value)
                )
                if given.alone and node in self.launched and name not in self.defines:
                    binding = deferred(name, node.span, self._as_called, node, binding)
                self.memory.write(
                    self.memory.declare(name, place.within(made.scope)), binding, place
                )
            method = yield self.attribute(made, replace(member, name="__post_init__"), place)
            given = Arguments(alone=given.alone)
        if isinstance(method, Closure) and given.alone:
            given.named = yield from self._passed_on(kind, method.overloads[0], place)
            yield self.enter(method, method.overloads[0], given, {}, place, Frame())
        elif isinstance(method, Closure):
            yield self.call(method, given, place)
        return made

    def _as_called(self, field: Node, otherwise: Binding) -> Steps[Any]:
        value = yield self.launched[field].steps()
        return (yield otherwise.steps()) if value is ABSENT else value

    def named_tuple(self, value: Object, place: Place) -> Steps[tuple[Any, ...] | None]:
        if "NamedTuple" not in map(tree.last_name, value.kind.node.bases):
            return None
        items = []
        for name in (yield from self.fields(value.kind)):
            cell = value.scope.own(name)
            assert cell
            items.append((yield from self.read(cell, name, place)))
        return tuple(items)

    def special_call(self, node: tree.Call, place: Place) -> Steps[Any]:
        if not self.python:
            return super().special_call(node, place)
        name = node.base.name if isinstance(node.base, tree.Name) else ""
        if name == "super" and not node.arguments:
            return self._super(node, place)
        if name == "isinstance" and len(node.arguments) == 2 and name not in self.effects.bound:
            return self._is_instance(node, place)
        if name not in self.effects.bound:
            if (name, len(node.arguments)) in (("getattr", 2), ("setattr", 3)):
                return self._by_name(node, place)
            if name == "SimpleNamespace" and not node.arguments and "**" not in dict(node.keywords):
                return self._namespace(node, place)
        is_partial = "partial" in (
            name,
            tree.root(node) == "functools" and tree.last_name(node.base),
        )
        if is_partial and node.arguments and "partial" not in self.effects.bound:
            return self._partial(node, place)
        return self.mutating_call(node, place)

    def _by_name(self, node: tree.Call, place: Place) -> Steps[Any]:
        """`getattr` and `setattr`."""
        owner, name, *value = node.arguments
        require([word := (yield self.evaluate(name, place))])
        if not isinstance(word, str) or not word.isidentifier() or word.startswith("__"):
            raise Error("this is not the name of an attribute that is followed", name.span)
        member, result = tree.Member(node.span, owner, ".", word), None
        if value:
            binding = yield self.lazy(word, node.span, value[0], place)
            yield self.store(member, binding, place)
        else:
            result = yield self.evaluate(member, place)
        self.complete(node)
        return result

    def _namespace(self, node: tree.Call, place: Place) -> Steps[Object]:
        kind = Instance(tree.Struct(node.span, "SimpleNamespace", (), ()), place)
        made = Object(kind, self.memory.scope("object", None, place))
        for name, value in node.keywords:
            binding = yield self.lazy(name, value.span, value, place)
            self.memory.write(self.memory.declare(name, place.within(made.scope)), binding, place)
        self.complete(node)
        return made

    def _partial(self, node: tree.Call, place: Place) -> Steps[Closure]:
        closure = yield self.evaluate(node.arguments[0], place)
        if not isinstance(closure, Closure) or "**" in dict(node.keywords):
            raise Error("partial is followed for the text's own functions")
        leading = yield from self.each(node.arguments[1:], place, lazy=True)
        values = yield from self.each(dict(node.keywords).values(), place, lazy=True)
        named = closure.named | dict(zip(dict(node.keywords), values, strict=True))
        self.complete(node)
        return replace(closure, leading=(*closure.leading, *leading), named=named)

    def _passed_on(self, kind: Instance, own: tree.Function, place: Place) -> Steps[dict[str, Any]]:
        """For an `__init__` that takes `**kwargs`: what the defines give the bases' `__init__`."""
        names = [parameter.name for parameter in own.parameters or ()]
        found: dict[str, Any] = {}
        passes_on = any(name.startswith("**") for name in names)
        for base in (yield from self.lineage(kind))[1:] if passes_on else ():
            for node in base.node.body:
                if isinstance(node, tree.Function) and node.name == tree.CONSTRUCTOR:
                    for each in (node.parameters or ())[1:]:
                        is_wanted = each.name in self.defines.given or not each.default
                        if is_wanted and each.name.isidentifier() and not each.variadic:
                            found[each.name] = self.resolve(Free((each.name,), each.span), place)
        return {name: value for name, value in found.items() if name not in names}

    def _super(self, node: tree.Call, place: Place) -> Steps[Object]:
        this = yield from self.name("$self", node.span, place)
        owner = next((scope for scope in place.scope.outwards() if scope.kind == "struct"), None)
        self.complete(node)
        for each in (yield from self.lineage(this.kind)) if isinstance(this, Object) else ():
            if each.scope is owner:
                return Object(this.kind, this.scope, this.label, after=each)
        raise Error("super() is not followed here")

    def _is_instance(self, node: tree.Call, place: Place) -> Steps[bool]:
        value = yield self.evaluate(node.arguments[0], place)
        require([value] if isinstance(value, Free) else [])
        kinds = node.arguments[1]
        answers = []
        for kind in kinds.items if isinstance(kinds, tree.Display) else [kinds]:
            name = kind.name if isinstance(kind, tree.Name) else ""
            is_plain = value is None or type(value) in _BUILT_IN.values() or isinstance(value, int)
            is_plain |= is_dataclass(value) and not (is_number(value) or isinstance(value, _OURS))
            if name in _BUILT_IN and name not in self.effects.bound and is_plain:
                answers.append(isinstance(value, _BUILT_IN[name]))
                continue
            wanted = yield self.evaluate(kind, place)
            if test := self.library.method(wanted, "__instancecheck__"):
                answers.append(self.library.call(test, [value], {}))
                continue
            if not isinstance(wanted, Instance) or not (is_plain or isinstance(value, Object)):
                raise Error("isinstance is followed for plain values and the text's own classes")
            answers.append(not is_plain and wanted in (yield from self.lineage(value.kind)))
        return any(answers)
