"""Evaluate expressions. Writes, calls of the text's own functions and statements build on this."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from tilescope.errors import Error, Missing, quoted
from tilescope.interpreter.calls import ABSENT
from tilescope.interpreter.effects import WRITES, is_address
from tilescope.interpreter.names import Names, written
from tilescope.interpreter.objects import Closure, Designated, Instance, Object, Record
from tilescope.interpreter.scopes import Binding, Cell, Place, Scope, attempt, settled
from tilescope.interpreter.values import (
    ArrayOf,
    Failed,
    Free,
    PointerTo,
    describe,
    is_arithmetic,
    is_decided,
    is_number,
    merged,
    require,
    unknowns,
)
from tilescope.syntax import tree
from tilescope.syntax.arithmetic import Scalar, cast, promoted_enumerator
from tilescope.syntax.tree import Node, Steps


class Evaluator(Names):
    site: Place
    """Where a function of the vocabulary was last called. It may call the text's own."""
    completed: set[Node]
    """The writes of the present statement that have been followed."""

    @abstractmethod
    def closure(self, function: tree.Function, place: Place) -> Steps[Closure]: ...

    @abstractmethod
    def invoke(
        self,
        callee: Any,
        values: Sequence[Any],
        named: Mapping[str, Any],
        node: tree.Call,
        at: Place,
    ) -> Steps[Any]: ...

    @abstractmethod
    def attribute(self, base: Any, node: tree.Member, place: Place) -> Steps[Any]: ...

    @abstractmethod
    def unset_member(self, owner: Any, name: str, unknown: Free, place: Place) -> Steps[Any]: ...

    @abstractmethod
    def moved_pointer(self, pointer: Any, node: tree.Operator, place: Place) -> Steps[Any]: ...

    @abstractmethod
    def is_complete(self, kind: Instance) -> Steps[bool]: ...

    @abstractmethod
    def assignment(self, node: tree.Operator, place: Place) -> Steps[Any]: ...

    @abstractmethod
    def application(self, node: tree.Call | tree.Template, place: Place) -> Steps[Any]: ...

    @abstractmethod
    def comprehension(self, node: tree.Comprehension, place: Place) -> Steps[Any]: ...

    def evaluate(self, node: Node, place: Place) -> Steps[Any]:
        try:
            self.library.spend(1)
            match node:
                case tree.Constant():
                    return node.value
                case tree.Name():
                    return (yield from self.name(node.name, node.span, place))
                case tree.Operator():
                    return (yield from self._operator(node, place))
                case tree.Display(kind="results"):  # One that fails leaves the others of use.
                    return tuple((yield from self.each(node.items, place, lazy=True)))
                case tree.Display(kind="tuple") if self.library.partial_tuples or not self.python:
                    return (yield from self._partial_tuple(node, place))
                case tree.Display(kind="fields" | "own fields"):
                    items = yield from self._partial_tuple(node, place)
                    pairs = tuple(zip(items[::2], items[1::2], strict=True))
                    return Designated(pairs, node.kind != "fields")
                case tree.Display():
                    return self.display(node.kind, (yield from self.each(node.items, place)), place)
                case tree.Function():
                    return (yield self.closure(node, place))
                case tree.Member():
                    if self.defines.given and (yield from self._is_given(node, place)):
                        return (yield from self._given_member(node, place))
                    return (yield from self._member(node, place))
                case tree.Template() | tree.Call():
                    if self.defines.given and (yield from self._is_given(node, place)):
                        return self.defines.value(place, written(node))
                    return (yield from self.application(node, place))
                case tree.Derived():
                    return (yield from self._derived_type(node, place))
                case tree.Comprehension():
                    return (yield self.comprehension(node, place))
                case tree.Unreadable():
                    raise node.error
            raise Error("expected an expression")
        except Error as error:
            error.span = error.span or node.span
            raise

    def _partial_tuple(self, node: tree.Display, place: Place) -> Steps[tuple[Any, ...]]:
        items: list[Any] = []
        for item in node.items:
            items += (found := (yield from self.each([item], place, lazy=True)))
            if any(isinstance(value, Error) for value in found) and (
                self.effects.runs_own_code(item) or (yield from self._may_be_none(item, place))
            ):
                require(items)
        return tuple(items)

    def _may_be_none(self, node: Node, place: Place) -> Steps[bool]:
        """Whether the text shows that `node` could be None, or a tuple, and so not a number."""
        pending: list[tuple[Any, Place]] = [(node, place)]
        while pending:
            self.library.spend(1)
            each, where = pending.pop()
            if isinstance(each, Binding):
                pending += [(part, each.place or where) for part in each.sources]
                pending += [(each.node, each.place)] if each.place else []
            elif isinstance(each, tree.Name) and (cell := (yield from self.find(each.name, where))):
                pending.append((cell.at(where.now), where))
            elif isinstance(each, tree.Operator) and each.symbol in ("?:", "&&", "||"):
                pending += [(part, where) for part in each.operands[each.symbol == "?:" :]]
            elif isinstance(each, tree.Display) or (
                isinstance(each, tree.Constant) and each.value is None
            ):
                return True
        return False

    def display(self, kind: str, items: list[Any], place: Place) -> Any:
        if kind == "text":
            self.library.spend(require(items) + sum(len(x) for x in items if type(x) is str))
            if not all(isinstance(item, int | str) for item in items):
                raise Error("an f-string is followed for integers and strings")
            return "".join(str(x if isinstance(x, bool | str) else int(x)) for x in items)
        if kind in ("tuple", "slice"):
            return tuple(items) if kind == "tuple" else slice(*items)
        made: Any = items
        if kind == "dict":
            made = dict(zip(map(self.library.dict_key, items[::2]), items[1::2], strict=True))
        return self.made(made, place)

    def made(self, value: Any, place: Place) -> Any:
        """Note when a list was made: a path on which it does not exist has no say in it."""
        if type(value) in (list, dict):
            self.memory.contents(value, self.memory.tick(place))
        return value

    def each(self, nodes: Iterable[Node], place: Place, lazy: bool = False) -> Steps[list[Any]]:
        """Evaluate all of `nodes`, going on past a missing name to find the others.

        If `lazy`, an error takes the place of the value, to be raised if that is ever used.
        """
        values: list[Any] = []
        wanted: list[Missing] = []
        for node in nodes:
            try:
                if isinstance(node, tree.Operator) and node.symbol == "...":
                    values += yield from self._expanded(node.operands[0], place)
                elif lazy:
                    values.append((yield from attempt(self.evaluate(node, place))))
                else:
                    values.append((yield self.evaluate(node, place)))
            except Missing as error:
                wanted += [*unknowns(values), error]
                values = []
        if wanted:
            wanted += unknowns(values)
            self.library.spend(sum(len(error.names) for error in wanted) // 8)
            raise merged(wanted)
        return values

    def _expanded(self, pattern: Node, place: Place) -> Steps[list[Any]]:
        """`*items`; and C++'s `f(a, b)...`, which is `f` of the items of its packs, in step."""
        packs = {}
        for name in () if self.python else sorted(_unexpanded(pattern)):
            if (cell := (yield from self.find(name, place))) and cell.is_pack:
                packs[name] = yield self.sequence((yield from self.read(cell, name, place)), place)
        if not packs:
            return list((yield self.sequence((yield self.evaluate(pattern, place)), place)))
        if len(set(map(len, packs.values()))) > 1:
            raise Error("these packs differ in length", pattern.span)
        values = []
        for items in zip(*packs.values(), strict=True):
            inner = place.within(self.memory.scope("block", place.scope, place))
            for name, item in zip(packs, items, strict=True):
                cell = self.memory.declare(name, inner)
                self.memory.write(cell, settled(name, pattern.span, item), inner)
            values.append((yield self.evaluate(pattern, inner)))
        return values

    def sequence(self, value: Any, place: Place) -> Steps[list[Any]]:
        """The items that a loop or a `*` takes from `value`."""
        items = yield from self.memory.items(value, place)
        require([items] if isinstance(items, Free) else [])
        if isinstance(items, Object) and (fields := (yield self.named_tuple(items, place))):
            items = fields
        if isinstance(items, Record):
            items = yield self.each_field(items)
        if not isinstance(items, tuple | list | dict):
            raise Error(f"{describe(items)} has no items to go through")
        self.library.spend(len(items) // 8)
        return list(items)

    @abstractmethod
    def named_tuple(self, value: Object, place: Place) -> Steps[tuple[Any, ...] | None]: ...

    def _derived_type(self, node: tree.Derived, place: Place) -> Steps[Any]:
        if node.symbol == "*":
            element = yield from attempt(self.evaluate(node.base, place))
            return PointerTo(Free((written(node.base),)) if isinstance(element, Error) else element)
        base = yield self.evaluate(node.base, place)
        if node.symbol == "[]":
            size = node.size and (yield from attempt(self.evaluate(node.size, place)))
            is_open = self.library.takes_open and isinstance(size, Missing | Free)
            return ArrayOf.of(base, None if is_open else size)
        if isinstance(base, Scalar):
            return replace(base, qualifiers=base.qualifiers | {node.symbol})
        return base

    def _is_given(self, node: Node, place: Place) -> Steps[bool]:
        """`-D Problem::kM` is for the `Problem` that is free, not for a struct that goes by it."""
        if written(node) not in self.defines:
            return False
        root = written(node).partition("::")[0]
        is_shared = root in self.effects.free or (node.span.file and not self.top.own(root))
        if self.python or root in self.defines or not is_shared:
            return True
        owner = yield from self.speculate(self.name(root, node.span, place))
        return not isinstance(owner, Instance)

    def _given_member(self, node: tree.Member, place: Place) -> Steps[Any]:
        """`WG::kK` as it is written is a define, whatever WG is; but record what that is."""
        base = yield from self.speculate(self.evaluate(node.base, place))
        meaning = base.meaning + node.separator + node.name if isinstance(base, Free) else ""
        value = self.defines.value(place, written(node), meaning=meaning)
        if type(value) is tuple and isinstance(base, Record) and self.library.method(value, "()"):
            kind = yield from self.declared_type((yield from self.in_struct(node.name, base.kind)))
            return self.library.call(kind, value, {}) if type(kind) is tuple else value
        return value

    def _member(self, node: tree.Member, place: Place) -> Steps[Any]:
        patch = self.effects.patched.get(node.name)
        if patch and not (yield from self.find(tree.root(node), place)):
            raise Error(f"{node.name} is patched here, which is not followed", patch.span)
        if isinstance(node.base, tree.Name) and not (yield from self.find(node.base.name, place)):
            known = self.library.find(node.base.name + node.separator + node.name)
            if known is not ABSENT and node.base.name not in self.defines:
                return known
        base, is_absent = (yield self.evaluate(node.base, place)), False
        if isinstance(base, Scope):
            if cell := self.in_namespace(node.name, base):
                return (yield from self.read(cell, node.name, place))
            return self.resolve(Free((written(node).removeprefix("::"),), node.span), place)
        if isinstance(base, Instance | Record | Object):
            if (value := (yield self.attribute(base, node, place))) is not ABSENT:
                return value
            is_absent = isinstance(base, Instance) and (yield self.is_complete(base))
            base = Free((getattr(base, "label", "") or written(node.base) or "?",), node.span)
        if isinstance(base, Scalar) and not self.library.has_member(base, node.name):
            base = Free((written(node.base) or base.name,), node.span)
        if not isinstance(base, Free):
            return self.library.member((yield from self.memory.current(base, place)), node.name)
        if cause := dict(base.assigned).get(node.name):
            raise cause
        if self.python and node.name.startswith("__"):
            raise Error(f"{node.name} is not something that a layout can use")
        spellings = tuple(name + node.separator + node.name for name in base.spellings)
        value = self.resolve(Free(spellings, node.span, base.given, is_absent), place)
        if base.kind and isinstance(value, Free) and not value.given:
            return (yield self.unset_member(base.kind, node.name, value, place))
        return value

    def declared_type(self, cell: Cell | Error | None) -> Steps[Any]:
        if isinstance(cell, Cell) and cell.type and cell.home:
            return (yield from attempt(self.evaluate(cell.type, cell.home)))
        return None

    def complete(self, node: Node) -> None:
        if not self.speculating:
            self.completed.add(node)

    def also_missing(self, error: Missing, nodes: Iterable[Node], place: Place) -> Steps[Missing]:
        """`error`, with the names that `nodes` would go on to miss."""
        wanted = [error]
        for node in nodes:
            outcome = yield from self.speculate(self.evaluate(node, place))
            wanted += [outcome] if isinstance(outcome, Missing) else unknowns([outcome])
        return merged(wanted)

    def _operator(self, node: tree.Operator, place: Place) -> Steps[Any]:
        symbol = node.symbol
        if symbol in WRITES:
            return (yield self.assignment(node, place))
        if symbol in ("?:", "&&", "||"):
            return (yield from self._conditional(node, place))
        if symbol == ",":
            yield self.evaluate(node.operands[0], place)
            return (yield self.evaluate(node.operands[1], place))
        if symbol == "<<<":
            raise Error("a launch has no value")
        if is_address(node):
            return Free((written(node) or "&",), node.span)
        lazy = self.library.tolerates and symbol not in ("unpack", "[]", "is", "is not")
        if symbol in ("+", "[]") and len(node.operands) == 2 and self.library.takes_open:
            left = yield from attempt(self.evaluate(node.operands[0], place))
            if (moved := (yield from self.moved_pointer(left, node, place))) is not ABSENT:
                return moved
            failed = tree.Unreadable(node.operands[0].span, left)
            first = failed if isinstance(left, Error) else tree.Constant(node.span, left)
            node = tree.Operator(node.span, symbol, (first, node.operands[1]))
        operands = yield from self.each(node.operands, place, lazy)
        operands = [Failed(value) if isinstance(value, Error) else value for value in operands]
        if symbol == "enumerator":
            (value,) = operands
            return cast(promoted_enumerator(value), value) if isinstance(value, int) else value
        if symbol == "unpack":
            return _unpacked((yield self.sequence(operands[0], place)), *operands[1])
        if symbol == "[]":
            return (yield from self.item(node, operands[0], operands[1], place))
        if symbol == "*" and len(operands) == 1 and isinstance(operands[0], Object):
            return operands[0]
        if symbol in ("/", "//", "%") and isinstance(operands[1], int) and not operands[1]:
            text, start, end = node.operands[1].span
            named = "" if text[start:end] == "0" else f": {quoted(text[start:end])} is 0"
            raise Error(f"division by zero{named}")
        now = yield from self.memory.current(tuple(operands), place)
        return self.made(self.library.operate(symbol, now), place)

    def item(self, node: tree.Operator, base: Any, index: Any, place: Place) -> Steps[Any]:
        if isinstance(base, Free) and isinstance(index, int):
            spellings = tuple(f"{name}[{int(index)}]" for name in base.spellings)
            return self.resolve(Free(spellings, node.span), place)
        if isinstance(base, Object) and (fields := (yield self.named_tuple(base, place))):
            base = fields
        elif isinstance(base, Object | Record):
            name = "__getitem__" if self.python else "operator[]"
            method = yield self.attribute(base, tree.Member(node.span, node, ".", name), place)
            if isinstance(method, Closure):
                call = tree.Call(node.span, node.operands[0], node.operands[1:])
                return (yield self.invoke(method, [index], {}, call, place))
        if isinstance(index, int | str):
            item = self.library.index((yield from self.memory.items(base, place)), index)
            if isinstance(item, Error):
                raise item
            return item
        base, index = yield from self.memory.current((base, index), place)
        if is_number(index) and type(base) in (tuple, list, dict):
            self._require_unchanging(base.values() if type(base) is dict else base)
        return self.made(self.library.index(base, index), place)

    def choose(self, condition: Any, then: Any, otherwise: Any) -> Any:
        self._require_unchanging((then, otherwise))
        return self.library.operate("?:", (condition, then, otherwise))

    def _require_unchanging(self, candidates: Iterable[Any]) -> None:
        """What is chosen by a value that varies is a copy, and would miss a later change."""
        for value in candidates if self.effects.mutates else ():
            if type(value) in (list, dict):
                raise Error("a choice that varies, among lists that may change, is not followed")
            self._require_unchanging(value if type(value) is tuple else ())

    def presented(self, value: Any, place: Place) -> Steps[Any]:
        """`value` for a dialect: its lists as they are now, and a struct as its fields."""
        if not isinstance(value, Record):
            return (yield from self.memory.current(value, place))
        fields = []
        for field in (yield from self.each_field(value)):
            fields.append((yield self.presented(field, place)))
        return tuple(fields)

    def each_field(self, record: Record) -> Steps[list[Any]]:
        values = []
        for field in record.fields.values():
            values.append((yield field.steps()))
        return values

    def truth(self, node: Node, place: Place) -> Steps[tuple[Any, Any]]:
        """The value of a condition; and True, False, or a value of the dialect's own."""
        value = yield self.evaluate(node, place)
        now = yield from self.memory.items(value, place)
        if isinstance(now, Object | Record):
            raise Error("the truth of an object of the text's own is not followed", node.span)
        require([] if isinstance(now, tuple | list | dict) else [now])
        return value, bool(now) if is_decided(now) else now

    def _conditional(self, node: tree.Operator, place: Place) -> Steps[Any]:
        symbol, (first, *rest) = node.symbol, node.operands
        try:
            value, holds = yield from self.truth(first, place)
        except Missing as error:
            raise (yield from self.also_missing(error, rest, place)) from None
        if not isinstance(holds, bool):
            before = self.memory.tick(place)
            sides = yield from self.each(rest, place)
            if self.memory.written(before, place):
                self.completed -= set(tree.walk(*rest))
                raise Error("a write under a condition that varies is not followed")
            self._require_unchanging(sides)
            return self.library.operate(symbol, (value, *(yield self.presented((*sides,), place))))
        if symbol != "?:":
            value = value if holds == (symbol == "||") else (yield self.evaluate(rest[0], place))
            return value if self.python else self.library.operate("!=", (value, 0))
        value = yield self.evaluate(rest[not holds], place)
        if self.python or not is_arithmetic(value):
            return value
        # The side that is not taken still has a say in the type.
        other = yield self.operand_type(rest[holds], place)
        if not is_number(value):
            twin = yield from self.speculate(self.evaluate(rest[holds], self.memory.frozen(place)))
            if not other and (not isinstance(twin, int) or twin == value):
                return value
            value = int(value)
        return self.library.balanced(value, other)

    @abstractmethod
    def operand_type(self, node: Node, place: Place) -> Steps[Scalar | None]: ...


def _unexpanded(node: Node) -> set[str]:
    """The names in `node`, but for those that an inner `...` takes."""
    nodes = list(tree.walk(node))
    spread = (n for n in nodes if getattr(n, "symbol", "") == "...")
    counted = (n for n in nodes if type(n) is tree.Call and tree.last_name(n.base) == "sizeof...")
    taken = set(tree.walk(*spread, *counted))
    return {n.name for n in nodes if isinstance(n, tree.Name) and n not in taken}


def _unpacked(items: list[Any], count: int, star: int | None = None) -> tuple[Any, ...]:
    if star is not None and len(items) >= count - 1:
        end = len(items) - (count - 1 - star)
        items = [*items[:star], items[star:end], *items[end:]]
    if len(items) != count:
        raise Error(f"{len(items)} values cannot be unpacked into {count} names")
    return tuple(items)
