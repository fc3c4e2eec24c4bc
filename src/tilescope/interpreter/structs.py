"""The text's own structs and classes: their members, their objects, and calls on them."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from tilescope import limits
from tilescope.errors import Error, Span, TooLarge
from tilescope.interpreter.calls import ABSENT
from tilescope.interpreter.conversions import type_of
from tilescope.interpreter.functions import Arguments, Functions, decorators, require_plain
from tilescope.interpreter.memory import deferred
from tilescope.interpreter.objects import Closure, Instance, Object, Record
from tilescope.interpreter.paths import Frame
from tilescope.interpreter.scopes import Cell, Place, Scope, attempt, settled
from tilescope.interpreter.values import ArrayOf, Free, describe
from tilescope.syntax import tree
from tilescope.syntax.arithmetic import SIZE, Scalar, cast
from tilescope.syntax.tree import Node, Steps

_STEPS_FOR_A_STRUCT = 100  # So that a template that instantiates itself for ever is soon stopped.
_LARGEST_UNSET_ARRAY = 1024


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

    def instantiate(self, base: Any, values: Sequence[Any], node: Node, at: Place) -> Steps[Any]:
        if isinstance(base, Instance) and base.scope and base.node.template:
            cell = base.place.scope.own(base.node.name)  # Its own name, used as a template again.
            base = (yield from self.read(cell, base.node.name, at)) if cell else base
        return (yield from super().instantiate(base, values, node, at))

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
            for node in () if each.node.is_enum else each.node.body:
                is_field = isinstance(node, tree.Bind) and "static" not in node.marks
                if (
                    isinstance(node, tree.Bind)
                    and is_field
                    and (not self.python or "annotation" in node.marks)
                ):
                    if node.name in found and not self.python:
                        raise Error(
                            f"{kind.node.name} has two members called {node.name}", node.span
                        )
                    assert each.scope
                    found[node.name] = node, each.scope.own(node.name) or Cell(node.name, ())
                elif (
                    isinstance(node, tree.Unknown)
                    and not self.python
                    and "operator" not in (node.mentions or ())
                ):
                    raise node.error
        return found

    def attribute(self, base: Any, node: tree.Member, place: Place) -> Steps[Any]:
        name = node.name
        kind = base if isinstance(base, Instance) else base.kind
        require_plain(kind.node, self.library.vendors)
        if isinstance(base, Record) and name in base.fields:
            return (yield base.fields[name].steps())
        cell = base.scope.own(name) if isinstance(base, Object) and not base.after else None
        if cell and cell.at(place.now):
            return (yield from self.read(cell, cell.name, place))
        if self.python:
            lineage = yield from self.lineage(kind)
            after = lineage.index(base.after) + 1 if getattr(base, "after", None) in lineage else 0
            cells = [each.scope.own(name) for each in lineage[after:] if each.scope]
            cell = next((each for each in cells if each and each.at(place.now)), None)
        else:
            cell = yield from self.in_struct(name, kind)
        if not cell:
            return ABSENT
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
        if isinstance(callee, Instance) and (self.python or values or (yield self.fields(callee))):
            made = yield self.construct(callee, values, named, at, node.arguments)
            self.complete(node)
            return made
        if isinstance(callee, Instance) and not (
            node.span.text[node.span.end - 1] == ")" and isinstance(node.base, tree.Call)
        ):
            self.complete(node)
            return callee
        base = node.base.base if isinstance(node.base, tree.Template) else node.base
        holder = (
            base.base if isinstance(base, tree.Member) and isinstance(callee, Closure) else base
        )
        if not isinstance(callee, Closure):
            member = tree.Member(node.span, base, ".", "__call__" if self.python else "operator()")
            if not isinstance(method := (yield self.attribute(callee, member, at)), Closure):
                raise Error(f"{describe(callee)} cannot be called")
            callee = method
        record = callee.receiver
        if isinstance(record, Record):
            callee = replace(callee, receiver=(yield self._opened(record, at)))
        elif (
            not self.python
            and record is None
            and callee.place.scope.kind == "struct"
            and isinstance(base, tree.Name)
        ) and (cell := (yield from self.find("this", at))):  # One member function calls another.
            callee = replace(callee, receiver=(yield from self.read(cell, "this", at)))
        given = Arguments(values, named, node.arguments)
        result = yield from attempt(self.call(callee, given, at))
        if given.followed:
            if isinstance(record, Record):
                new = self.snapshot(callee.receiver, at)
                if new.fields != record.fields and not isinstance(holder, tree.Call):
                    yield self.store(holder, settled(tree.root(holder), node.span, new), at)
            self.complete(node)
        if isinstance(result, Error):
            raise result
        return result

    def _opened(self, record: Record, place: Place) -> Steps[Object]:
        """A struct's fields as variables, for a member function to read and write."""
        inner = place.within(self.memory.scope("struct", None, place))
        for name, (_, declared) in (yield from self.fields(record.kind)).items():
            cell = Cell(name, inner.scope.born, declared.type, declared.home)
            self.memory.write(self.memory.declare(name, inner, cell), record.fields[name], place)
        self.define("this", record.kind.node.span, this := Object(record.kind, inner.scope), inner)
        return this

    def snapshot(self, this: Object, place: Place) -> Record:
        fields = {}
        for name, ((_, cell), *_) in this.scope.names.items():
            binding = self.binding(cell, place)
            if name != "this" and binding:
                fields[name] = (
                    settled(name, binding.span, cell.escape[1]) if cell.escape else binding
                )
        return Record(this.kind, fields)

    def construct(
        self,
        kind: Instance,
        values: Sequence[Any],
        named: Mapping[str, Any],
        place: Place,
        nodes: Sequence[Node] = (),
    ) -> Steps[Any]:
        if self.python:
            return (yield from self.new_object(kind, Arguments(values, named), place))
        if len(values) == 1 and (kind.node.is_enum or type_of(values[0]) == kind):
            return (yield self.convert(values[0], kind, place))
        scope, fields = (yield self.members(kind)), (yield from self.fields(kind))
        if any("&" in node.marks for node, _ in fields.values()):
            raise Error(f"{kind.node.name} holds a reference, which is not followed")
        for base in (yield from self.lineage(kind))[1:]:
            if base.scope and (
                base.scope.own(tree.CONSTRUCTOR) or (values and (yield self.fields(base)))
            ):
                raise Error(f"the construction of {kind.node.name}'s base is not followed")
        constructor = scope.own(tree.CONSTRUCTOR)
        if len(values) > len(fields) and not constructor:
            raise Error(f"{kind.node.name} has {len(fields)} fields, not {len(values)}")
        span = kind.node.span
        this = yield self._opened(
            Record(kind, {n: settled(n, span, Free((n,))) for n in fields}), place
        )
        inside = place.within(replace(this.scope, parent=scope))
        rest = [] if constructor else list(values)
        for name, (node, _) in fields.items():
            if rest or (node.value is node.type and not constructor):
                binding = settled(name, node.span, rest.pop(0) if rest else ())
            elif node.value and node.value is not node.type:
                binding = yield self.lazy(name, node.span, node.value, inside)
            else:
                binding = deferred(name, node.span, self.unset, name, node.span, node.type, inside)
            self.assign(this.scope.own(name), binding, place)
        if constructor:
            closure = yield from self.read(constructor, tree.CONSTRUCTOR, place)
            initialised = {
                s.target.name
                for f in closure.overloads
                for s in f.body
                if isinstance(s, tree.Store) and isinstance(s.target, tree.Member)
            }
            if any(tree.names(n.value) & initialised for n, _ in fields.values() if n.value):
                raise Error(f"the order in which {kind.node.name} is initialised is not followed")
            yield self.call(replace(closure, receiver=this), Arguments(values, {}, nodes), place)
        return self.snapshot(this, place)

    def new_object(
        self, kind: Instance, given: Arguments, place: Place, label: str = ""
    ) -> Steps[Any]:
        require_plain(kind.node, self.library.vendors)
        span = kind.node.span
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
                self.memory.write(
                    self.memory.declare(name, place.within(made.scope)), binding, place
                )
            method = yield self.attribute(made, replace(member, name="__post_init__"), place)
            given = Arguments(alone=given.alone)
        if isinstance(method, Closure) and given.alone:
            yield self.enter(method, method.overloads[0], given, {}, place, Frame())
        elif isinstance(method, Closure):
            yield self.call(method, given, place)
        return made

    def presented(self, value: Any, place: Place) -> Steps[Any]:
        """`value` for a dialect: its lists as they are now, and a struct as its fields."""
        if not isinstance(value, Record):
            return (yield from self.memory.current(value, place))
        fields = []
        for field in value.fields.values():
            fields.append((yield self.presented((yield field.steps()), place)))
        return tuple(fields)

    def named_tuple(self, value: Object, place: Place) -> Steps[tuple[Any, ...] | None]:
        if "NamedTuple" not in map(tree.last_name, value.kind.node.bases):
            return None
        items = []
        for name in (yield from self.fields(value.kind)):
            cell = value.scope.own(name)
            assert cell
            items.append((yield from self.read(cell, name, place)))
        return tuple(items)

    def unset(self, name: str, span: Span, kind: Node | None, place: Place) -> Steps[Any]:
        """A variable or parameter that nothing gave a value."""
        target = (yield from attempt(self.evaluate(kind, place))) if kind else None
        if isinstance(target, Instance):
            fields = yield from attempt(self.fields(target))
            if fields and not isinstance(fields, Error):
                made = {
                    field: deferred(
                        field, span, self._unset_field, f"{name}.{field}", span, cell, place
                    )
                    for field, (_, cell) in fields.items()
                }
                return Record(target, made)
        return Free((name,), span)

    def _unset_field(self, name: str, span: Span, cell: Cell, place: Place) -> Steps[Any]:
        value = self.resolve(Free((name,), span), place)
        if isinstance(value, Free):
            return (yield self.unset(name, span, cell.type, cell.home or place))
        return (yield self.converted(value, cell.type, cell.home or place, place))

    def default(self, name: str, span: Span, kind: Any, place: Place) -> Steps[Any]:
        """The value of `T name;`. For a dialect's own type, that is the type."""
        if isinstance(kind, Scalar):
            return Free((name,), span)
        if isinstance(kind, ArrayOf) and kind.size and kind.count <= _LARGEST_UNSET_ARRAY:
            items = []
            for at in range(kind.size):
                items.append((yield self.default(f"{name}[{at}]", span, kind.element, place)))
            return tuple(items)
        if (
            isinstance(kind, Instance)
            and not kind.node.is_enum
            and (fields := (yield self.fields(kind)))
        ):
            made = yield self.construct(kind, (), {}, place)
            if kind.scope and not kind.scope.own(tree.CONSTRUCTOR):
                for field, (node, cell) in fields.items():
                    if node.value is node.type:
                        inner = yield from attempt(self.evaluate(node.type, cell.home))
                        made.fields[field] = deferred(
                            field, span, self.default, f"{name}.{field}", span, inner, place
                        )
            return made
        if isinstance(kind, Error):
            raise kind
        return kind

    def special_call(self, node: tree.Call, place: Place) -> Steps[Any]:
        """Calls that look at more than the values of their arguments, or ABSENT."""
        name = node.base.name if isinstance(node.base, tree.Name) else ""
        if self.python:
            if name != "super" or node.arguments:
                return (yield from self.mutating_call(node, place))
            this = yield from self.name("$self", node.span, place)
            owner = next((s for s in place.scope.outwards() if s.kind == "struct"), None)
            lineage = (yield from self.lineage(this.kind)) if isinstance(this, Object) else []
            self.complete(node)
            for each in lineage:
                if each.scope is owner:
                    return replace(this, after=each)
            raise Error("super() is not followed here")
        if name not in ("sizeof", "decltype", "sizeof...") or len(node.arguments) != 1:
            return ABSENT
        (operand,) = node.arguments
        value = yield self.stated_type(operand, place)
        if isinstance(value, ArrayOf) and value.size is None:
            value = None
        if not value and isinstance(operand, tree.Operator) and self.effects.may_write(operand):
            value = yield self.operand_type(operand, place)
        if not value:
            before = self.memory.tick(place)
            value = yield from attempt(self.evaluate(operand, place))
            self.memory.restore(before, place)
            if isinstance(value, Error):
                raise value
        if name == "decltype":
            return type_of(value)
        if name == "sizeof..." and isinstance(value, tuple):
            return cast(SIZE, len(value))
        if isinstance(value, Free):
            unknown = Free(tuple(f"{name}({each})" for each in value.spellings), value.span)
            found = self.resolve(unknown, place)
            return cast(SIZE, found) if isinstance(found, int) else found
        return cast(SIZE, (yield self.size_of(type_of(value), place)))

    def size_of(self, value: Any, place: Place) -> Steps[int]:
        if not isinstance(value, Instance) or value.node.is_enum or value.node.bases:
            return (yield from super().size_of(value, place))
        sizes = []
        for _, cell in (yield from self.fields(value)).values():
            kind = (yield self.evaluate(cell.type, cell.home)) if cell.type and cell.home else None
            sizes.append((yield self.size_of(kind, place)) if isinstance(kind, Scalar) else 0)
        text, start, end = value.node.span
        if (
            len(set(sizes)) != 1
            or not sizes[0]
            or "align" in text[start:end]
            or "virtual" in text[start:end]
        ):
            raise Error(f"the size of {value.node.name} is not known")
        return sum(sizes)
