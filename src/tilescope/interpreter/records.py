"""Values of C++ structs; variables that nothing has set; and `sizeof` and `decltype`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from tilescope.errors import Error, Span
from tilescope.interpreter.calls import ABSENT
from tilescope.interpreter.conversions import type_of
from tilescope.interpreter.effects import Touch, is_write
from tilescope.interpreter.memory import deferred
from tilescope.interpreter.objects import Designated, Instance, Object, Record
from tilescope.interpreter.scopes import Cell, Place, attempt, settled
from tilescope.interpreter.specialisations import Arguments
from tilescope.interpreter.structs import Structs
from tilescope.interpreter.values import (
    ArrayOf,
    Free,
    PointerTo,
    is_number,
)
from tilescope.syntax import tree
from tilescope.syntax.arithmetic import INT, SIZE, Scalar, cast
from tilescope.syntax.tree import Node, Steps

_LARGEST_UNSET_ARRAY = 1024
_IMPLICIT_CODE = re.compile(r"\boperator\s*=\s*\([^;{=]*\{|~\s*\w+\s*\(\s*\)\s*\{|initializer_list")
"""Members that run where no call shows it."""


class Records(Structs):
    def opened(self, record: Record, place: Place) -> Steps[Object]:
        """A struct's fields as variables, for a member function to read and write."""
        inner = place.within(self.memory.scope("struct", None, place))
        for name, (node, declared) in (yield from self.fields(record.kind)).items():
            cell = Cell(name, inner.scope.born, declared.type, declared.home)
            if "&" in node.marks:  # What it refers to may change under another name.
                cell.escape, cell.is_exposed = ((), _holds_reference(record.kind)), True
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
        if len(values) == 1 and (kind.node.is_enum or type_of(values[0]) == kind):
            return (yield self.convert(values[0], kind, place))
        scope, fields = (yield self.members(kind)), (yield from self.fields(kind))
        if any("&" in node.marks for node, _ in fields.values()):
            if len(nodes) != len(values):
                raise _holds_reference(kind)
            for argument in nodes:
                yield self.lose(argument, Touch.LEAKED, _holds_reference(kind), place)
        for text, start, end in [each.node.span for each in (yield from self.lineage(kind))]:
            if found := _IMPLICIT_CODE.search(text, start, end):
                raise Error("such a member is not followed", Span(text, *found.span()))
        for base in (yield from self.lineage(kind))[1:]:
            if base.scope and (
                base.scope.own(tree.CONSTRUCTOR) or (values and (yield self.fields(base)))
            ):
                raise Error(f"the construction of {kind.node.name}'s base is not followed")
        constructor = scope.own(tree.CONSTRUCTOR)
        given = {} if constructor else _by_field(kind, list(fields), values)
        for name in list(given)[:-1] if len(given) == len(values) else ():
            if is_number(given[name]) and (yield from self._takes_several(fields[name][1])):
                raise Error(f"write the field {name} of {kind.node.name} in braces of its own")
        span = kind.node.span
        this = yield self.opened(
            Record(kind, {n: settled(n, span, Free((n,))) for n in fields}), place
        )
        inside = place.within(replace(this.scope, parent=scope))
        for name, (node, _) in fields.items():
            if name in given or (node.value is node.type and not constructor):
                binding = settled(name, node.span, given.get(name, ()))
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

    def _takes_several(self, field: Cell) -> Steps[bool]:
        """Whether, with its braces left out, it takes the values that follow it too."""
        kind = yield from self.declared_type(field)
        if isinstance(kind, Instance) and not kind.node.is_enum:
            return len((yield self.fields(kind))) > 1
        return isinstance(kind, ArrayOf)

    def unset(self, name: str, span: Span, kind: Node | None, place: Place) -> Steps[Any]:
        """A variable or parameter that nothing gave a value."""
        if self.python:  # An annotation such as `T.Tensor(shape, dtype)` describes it.
            described = (yield from attempt(self.evaluate(kind, place))) if kind else None
            return Free((name,), span) if isinstance(described, Error | None) else described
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
        return self._unset_of(target, Free((name,), span), place)

    def _unset_of(self, kind: Any, unknown: Free, place: Place) -> Any:
        if isinstance(kind, PointerTo | ArrayOf | Scalar | Instance):
            return replace(unknown, kind=kind)
        hook = self.library.unset
        if not hook or isinstance(kind, Free | Error | None):
            return unknown
        if type(kind) is not tuple:
            return hook(kind, unknown)
        items = []
        for at, part in enumerate(kind):
            item = self.resolve(Free((f"{unknown.name}[{at}]",), unknown.span), place)
            items.append(self._unset_of(part, item, place) if isinstance(item, Free) else item)
        return tuple(items)

    def unset_member(self, owner: Any, name: str, unknown: Free, place: Place) -> Steps[Any]:
        """What its type tells of a field that is reached through a pointer, or in a union."""
        owner = owner.element if isinstance(owner, PointerTo) else owner
        cell = isinstance(owner, Instance) and (yield from attempt(self.in_struct(name, owner)))
        if not (isinstance(cell, Cell) and cell.is_field):
            return unknown
        return self._unset_of((yield from self.declared_type(cell)), unknown, place)

    def _unset_field(self, name: str, span: Span, cell: Cell, place: Place) -> Steps[Any]:
        value = self.resolve(Free((name,), span), place)
        if isinstance(value, Free):
            return (yield self.unset(name, span, cell.type, cell.home or place))
        return (yield self.converted(value, cell.type, cell.home or place, place))

    def default(self, name: str, span: Span, kind: Any, place: Place) -> Steps[Any]:
        """The value of `T name;`. For a dialect's own type, that is the type."""
        if isinstance(kind, Scalar):
            return Free((name,), span, kind=kind)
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

    def size_of(self, value: Any, place: Place) -> Steps[int]:
        if isinstance(value, Instance) and value.node.is_enum:
            bases = yield from self.each(value.node.bases, value.place)
            value = bases[0] if bases else INT
        if not isinstance(value, Instance) or value.node.bases:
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

    def special_call(self, node: tree.Call, place: Place) -> Steps[Any]:
        """Calls that look at more than the values of their arguments, or ABSENT."""
        name = node.base.name if isinstance(node.base, tree.Name) else ""
        if name not in ("sizeof", "decltype", "sizeof...") or not node.arguments:
            return ABSENT
        operand = node.arguments[-1]  # Any comma in there is the operator.
        value = yield self.stated_type(operand, place)
        if isinstance(value, ArrayOf) and value.size is None:
            value = None
        if (
            not value
            and isinstance(operand, tree.Operator)
            and any(map(is_write, tree.walk(operand)))
        ):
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


def _by_field(kind: Instance, fields: Sequence[str], values: Sequence[Any]) -> dict[str, Any]:
    """What the braces of a struct with no constructor give."""
    if len(values) == 1 and isinstance(values[0], Designated):
        if not values[0].is_whole:
            raise Error(f"these braces may be for {kind.node.name} or for its first field")
        if unknown := [name for name, _ in values[0].fields if name not in fields]:
            raise Error(f"{kind.node.name} has no field {unknown[0]!r}")
        return dict(values[0].fields)
    if values and kind.node.bases and not kind.node.is_enum:
        raise Error(f"the construction of {kind.node.name}'s base is not followed")
    if len(values) > len(fields):
        raise Error(f"{kind.node.name} has {len(fields)} fields, not {len(values)}")
    return dict(zip(fields, values, strict=False))


def _holds_reference(kind: Instance) -> Error:
    return Error(f"{kind.node.name} holds a reference, which is not followed", kind.node.span)
