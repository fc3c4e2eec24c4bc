"""C++'s types: of an expression, and the conversion of a value to a declared one."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from tilescope import limits
from tilescope.errors import Error, Missing
from tilescope.interpreter.applications import Applications
from tilescope.interpreter.objects import Closure, Designated, Instance, Object, Record
from tilescope.interpreter.scopes import Place, attempt
from tilescope.interpreter.values import (
    ArrayOf,
    Free,
    PointerTo,
    describe,
    is_arithmetic,
    is_number,
    missing,
    require,
)
from tilescope.syntax import arithmetic, tree
from tilescope.syntax.arithmetic import BOOL, INT, Scalar, scalar_of, working_type
from tilescope.syntax.tree import Node, Steps

_SMALL = range(1 << 15)
"""What any type that an index may have can hold."""


class Conversions(Applications):
    @abstractmethod
    def construct(
        self,
        kind: Instance,
        values: Sequence[Any],
        named: Mapping[str, Any],
        place: Place,
        nodes: Sequence[Node] = (),
    ) -> Steps[Any]: ...

    @abstractmethod
    def snapshot(self, this: Object, place: Place) -> Record: ...

    def converted(self, value: Any, kind: Node | None, home: Place, place: Place) -> Steps[Any]:
        """`value` as a variable of the type `kind`, which is written at `home`, holds it."""
        if isinstance(value, Object) and not self.python:
            value = self.snapshot(value, place)
        if kind is None or self.python:
            return value
        converts = is_arithmetic(value) or type(value) in (tuple, Scalar, Record, Designated)
        if not (converts or self.library.method(value, "=")):
            return value
        target = yield from attempt(self.evaluate(kind, home))
        if isinstance(target, Error | Free):
            is_array = isinstance(kind, tree.Derived) and kind.symbol == "[]"
            is_sure = not is_number(value) or (isinstance(value, int) and int(value) in _SMALL)
            if is_sure and (not is_array or isinstance(target, Missing)):
                return value
            raise target if isinstance(target, Error) else missing([target.name], target.span)
        return (yield self.convert(value, target, place))

    def convert(self, value: Any, target: Any, place: Place) -> Steps[Any]:
        if isinstance(value, Error):
            raise value
        if isinstance(value, Free):
            return value
        if method := self.library.method(value, "="):
            return self.library.call(method, [target], {})
        if isinstance(target, Scalar | bool):
            scalar = BOOL if isinstance(target, bool) else target
            if isinstance(value, tuple) and len(value) < 2:
                value = value[0] if value else 0
            if isinstance(value, Record):
                raise Error(f"the conversion of a struct to {scalar.name} is not followed")
            return self.library.cast(scalar, value)
        if isinstance(target, ArrayOf) and isinstance(value, tuple):
            items, _ = yield self._array(list(value), target, place, whole=True)
            return items
        if isinstance(target, Instance):
            if target.node.is_enum:
                base = next(iter(target.node.bases), None)
                return (yield self.converted(value, base, target.place, place))
            if isinstance(value, Designated):
                return (yield self.construct(target, [replace(value, is_whole=True)], {}, place))
            if isinstance(value, tuple) or is_number(value):
                values = value if isinstance(value, tuple) else (value,)
                return (yield self.construct(target, values, {}, place))
            is_deduced = isinstance(value, Record) and value.kind.node is target.node
            is_deduced &= not all(p.default for p in target.node.template) and not target.template
            if isinstance(value, Record) and value.kind != target and not is_deduced:
                raise Error(f"the conversion to {target.node.name} is not followed")
            return value
        is_whole = type(target) is type(value) is tuple and len(target) == len(value)
        if is_whole and (construct := self.library.method(target, "()")):
            return self.library.call(construct, value, {})
        is_empty = type(value) is tuple and not value  # `S s = {}`, and a type is its one value.
        return target if is_empty and target is not None else value

    def _array(self, given: list[Any], kind: ArrayOf, place: Place, whole: bool) -> Steps[Any]:
        """Items from the front of `given`, whose inner braces may be left out; and the rest."""
        inner = kind.element
        is_wrapped = isinstance(inner, Scalar) or kind.is_copied
        if whole and is_wrapped and len(given) == 1 and isinstance(given[0], tuple):
            given = list(given[0])  # `std::array<int, 2>{{1, 2}}`
        items: list[Any] = []
        given = given[::-1]
        self.library.spend((kind.size or len(given)) // 16)
        while given and len(items) != kind.size:
            if isinstance(inner, ArrayOf) and not isinstance(given[-1], tuple):
                item, rest = yield self._array(given[::-1], inner, place, whole=False)
                given = rest[::-1]
            elif isinstance(inner, Instance) and is_number(given[-1]) and not inner.node.is_enum:
                raise Error("write each struct of this array in braces of its own")
            else:
                item = yield self.convert(given.pop(), inner, place)
            items.append(item)
        if whole and given:
            raise Error(f"an array of {kind.size} has more initialisers than that")
        if short := (kind.size or 0) - len(items):
            if short > limits.ITEMS:
                raise Error("this array is too large to follow")
            zero = 0 if isinstance(inner, Free) else (yield self.convert((), inner, place))
            items += [zero] * short
        return tuple(items), given[::-1]

    def operand_type(self, node: Node, place: Place) -> Steps[Scalar | None]:
        """The arithmetic type of an expression that is not evaluated, if it can be told."""
        self.library.spend(1)
        if isinstance(node, tree.Operator) and node.symbol != "[]":
            symbol, operands = node.symbol, node.operands
            if symbol in (*arithmetic.COMPARISONS, *arithmetic.LOGICAL):
                return BOOL
            operands = {"?:": operands[1:], ",": operands[1:]}.get(symbol, operands)
            kinds = []
            for operand in operands[: 1 if symbol in ("=", "after", *arithmetic.SHIFTS) else None]:
                kinds.append((yield self.operand_type(operand, place)))
            if symbol in ("=", "after", ",") or not any(kinds):
                first: Scalar | None = kinds[0]
                return first
            return working_type(symbol, [kind or INT for kind in kinds])
        if stated := (yield from self.stated_type(node, place)):
            return stated if isinstance(stated, Scalar) else None
        if isinstance(node, tree.Call):
            callee = yield from self.speculate(self.evaluate(node.base, self.memory.frozen(place)))
            if isinstance(callee, Scalar):
                return callee
            if isinstance(callee, Closure) and len(callee.overloads) == 1:
                function = callee.overloads[0]
                if function.result and not function.template:
                    result = yield from attempt(self.evaluate(function.result, callee.place))
                    return result if isinstance(result, Scalar) else None
        before = self.memory.tick(place)
        value = yield from self.speculate(self.evaluate(node, place))
        self.memory.restore(before, place)
        return scalar_of(value) if is_number(value) else None

    def stated_type(self, node: Node, place: Place) -> Steps[Any]:
        """The declared type of a variable, or of an item of one; or None."""
        if isinstance(node, tree.Operator) and node.symbol == "[]":
            whole = yield self.stated_type(node.operands[0], place)
            return whole.element if isinstance(whole, ArrayOf | PointerTo) else None
        cell = (yield from self.find(node.name, place)) if isinstance(node, tree.Name) else None
        kind = yield from self.declared_type(cell)
        return kind if isinstance(kind, Scalar | ArrayOf | PointerTo) else None

    def size_of(self, value: Any, place: Place) -> Steps[int]:
        if isinstance(value, tuple):
            return len(value) * (yield self.size_of(value[0], place)) if value else 0
        if isinstance(value, ArrayOf) and value.size is not None:
            element: int = yield self.size_of(value.element, place)
            return value.size * element
        if isinstance(value, PointerTo):
            return 8
        require([value])
        scalar = value if isinstance(value, Scalar) else getattr(value, "scalar", None)
        if not (scalar := BOOL if isinstance(value, bool) else scalar):
            raise Error(f"the size of {describe(value)} is not known")
        return -(-scalar.bits // 8)


def type_of(value: Any) -> Any:
    """A number's C type. Any other value is its own type."""
    if isinstance(value, Record):
        return value.kind
    if type(value) is float or hasattr(value, "scalar"):
        return replace(scalar_of(value) or INT, qualifiers=frozenset())
    return value
