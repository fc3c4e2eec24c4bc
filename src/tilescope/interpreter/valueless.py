"""What is still known of a C++ expression that has no value: that it is a pointer, or a number."""

from abc import abstractmethod
from dataclasses import replace
from typing import Any

from tilescope.errors import Error
from tilescope.interpreter.calls import ABSENT
from tilescope.interpreter.expressions import Evaluator
from tilescope.interpreter.names import written
from tilescope.interpreter.objects import Instance
from tilescope.interpreter.scopes import Place, attempt
from tilescope.interpreter.values import (
    ArrayOf,
    Failed,
    Free,
    PointerTo,
    UnknownFunction,
    is_number,
)
from tilescope.syntax import tree
from tilescope.syntax.arithmetic import INT, SCALARS, Scalar
from tilescope.syntax.tree import Node, Steps

_LAUNCH_INDICES = ("threadIdx", "blockIdx", "blockDim", "gridDim")
_ARITHMETIC = ("+", "-", "*", "/", "%", "<<", ">>", "&", "|", "^")


class Valueless(Evaluator):
    @abstractmethod
    def stated_type(self, node: Node, place: Place) -> Steps[Any]: ...

    def moved_pointer(self, pointer: Any, node: tree.Operator, place: Place) -> Steps[Any]:
        """`p + n`, or an item of an unknown array, with what is known of its type. Else ABSENT."""
        kind = pointer.kind if isinstance(pointer, Free) else pointer
        if node.symbol == "[]":
            row = kind.element if isinstance(kind, ArrayOf) else None
            is_typed = isinstance(row, ArrayOf | Instance) or self.library.method(row, "+")
            if not (is_typed or isinstance(pointer, Free)):
                return ABSENT
            index = yield from attempt(self.evaluate(node.operands[1], place))
            if not is_typed and isinstance(index, int):
                return (yield from self.item(node, pointer, index, place))
            unknown = Free((written(node) or "an item",), node.span, kind=row if is_typed else None)
            return row if self.library.method(row, "+") else self.resolve(unknown, place)
        add = self.library.method(pointer, "+")
        if not (add or isinstance(kind, PointerTo | ArrayOf)):
            return ABSENT
        count = yield from attempt(self.evaluate(node.operands[1], place))
        if add:
            return self.library.call(
                add, [Failed(count) if isinstance(count, Error) else count], {}
            )
        return Free((written(node) or "a pointer",), node.span, kind=PointerTo(kind.element))

    def described(self, value: Error | Free, node: Node, place: Place) -> Steps[Failed | Free]:
        """An argument without a value, with what the way that it is written tells of it."""
        is_asked = self.library.takes_open
        has_c_type = is_asked and (yield self._has_c_type(node, place))
        if isinstance(value, Free):
            return replace(value, kind=INT) if has_c_type and not value.kind else value
        is_foreign = not is_asked or isinstance(value, UnknownFunction)
        sources = (
            set() if has_c_type else None if is_foreign else (yield self._sources(node, place))
        )
        name = written(node) if isinstance(node, tree.Name | tree.Member) else ""
        return Failed(value, (yield self._base_of(node, place)), sources, has_c_type, name)

    def _base_of(self, node: Node, place: Place) -> Steps[Any]:
        """What a sum that failed adds to, or None. A variable declared as a pointer is a base.

        So is the unknown `a` of `a[i].b.data()`.
        """
        if isinstance(kind := (yield self.stated_type(node, place)), PointerTo):
            return Free((written(node),), node.span, kind=kind)
        before = self.memory.frozen(place)
        if isinstance(node, tree.Call) and tree.last_name(part := node.base) in ("data", "begin"):
            while isinstance(part, tree.Member) or getattr(part, "symbol", "") == "[]":
                part = tree.children(part)[0]
                whole = yield from self.speculate(self.evaluate(part, before))
                if not isinstance(whole, Error):
                    return whole if isinstance(whole, Free) else None
        if not isinstance(node, tree.Operator) or node.symbol not in ("+", "-"):
            return None
        value = yield from self.speculate(self.evaluate(node.operands[0], before))
        return (yield self._base_of(node.operands[0], place)) if isinstance(value, Error) else value

    def _has_c_type(self, node: Node, place: Place) -> Steps[bool]:
        """Whether it is an `int` or the like. One of those makes a sum or a product one."""
        self.library.spend(1)
        if isinstance((yield self.stated_type(node, place)), Scalar):
            return True
        if isinstance(node, tree.Operator) and node.symbol in ("?:", *_ARITHMETIC):
            for operand in node.operands[-2:] if node.operands[1:] else ():
                if (yield self._has_c_type(operand, place)):
                    return True
        if isinstance(node, tree.Name) and (cell := (yield from self.find(node.name, place))):
            origin = cell.first  # A C++ variable keeps the type of its first value.
            if origin and origin.node and origin.place and origin.place.line < place.line:
                return bool((yield self._has_c_type(origin.node, origin.place)))
        if isinstance(node, tree.Member) and isinstance(node.base, tree.Name):
            owner = yield from self.declared_type((yield from self.find(node.base.name, place)))
            if isinstance(owner, Instance):
                member = yield from attempt(self.in_struct(node.name, owner))
                return isinstance((yield from self.declared_type(member)), Scalar)
            return node.base.name in _LAUNCH_INDICES
        if isinstance(node, tree.Call):
            return tree.last_name(node.base) in (*SCALARS, "index")  # As of a pipeline's state.
        return isinstance(node, tree.Constant) and is_number(node.value)

    def _sources(self, node: Node, place: Place) -> Steps[set[str] | None]:
        """None for what is made of no variable: only a template's parameters can decide that."""
        if isinstance(node, tree.Operator) and node.symbol in _ARITHMETIC and node.operands[1:]:
            return set()
        names, seen, pending, varies = set[str](), {node}, [(node, place)], False
        for each, where in pending:
            self.library.spend(1)
            names |= (own := tree.names(each))
            for called in {tree.last_name(n.base) for n in tree.walk(each) if type(n) is tree.Call}:
                names |= tree.names(*self.effects.functions.get(called or "?", ()))
            for name in own:
                cell = yield from self.find(name, where)
                varies |= name in _LAUNCH_INDICES or bool(cell and not cell.constant)
                origin = cell and cell.first
                is_typed = isinstance((yield from self.declared_type(cell)), Scalar | Instance)
                if origin and origin.node and origin.place and not is_typed:
                    pending += [(origin.node, origin.place)] * (origin.node not in seen)
                    seen.add(origin.node)
        return names if varies else None
