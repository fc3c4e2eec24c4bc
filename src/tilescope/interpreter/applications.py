"""Evaluate `f(x)` and `T<x>`, whether they are the text's, the vocabulary's or nobody's."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

from tilescope.errors import Error, Missing, quoted
from tilescope.interpreter.calls import ABSENT, Builtin
from tilescope.interpreter.names import LONGEST_KEY, written
from tilescope.interpreter.objects import Closure, Instance, Object, Record
from tilescope.interpreter.scopes import Place, attempt
from tilescope.interpreter.valueless import Valueless
from tilescope.interpreter.values import (
    ArrayOf,
    Failed,
    Free,
    PointerTo,
    UnknownFunction,
    describe,
    is_tolerant,
    require,
)
from tilescope.syntax import tree
from tilescope.syntax.arithmetic import Scalar
from tilescope.syntax.tree import Node, Steps

_OURS = (Closure, Instance, Record, Object)


class Applications(Valueless):
    @abstractmethod
    def instantiate(
        self, base: Any, values: Sequence[Any], node: Node, at: Place
    ) -> Steps[Any]: ...

    @abstractmethod
    def adopted(self, value: Instance, place: Place) -> Steps[Any]: ...

    @abstractmethod
    def special_call(self, node: tree.Call, place: Place) -> Steps[Any]: ...

    def application(self, node: tree.Call | tree.Template, place: Place) -> Steps[Any]:
        keywords = node.keywords if isinstance(node, tree.Call) else ()
        nodes = [*node.arguments, *(value for _, value in keywords)]
        special = (yield from self.special_call(node, place)) if type(node) is tree.Call else ABSENT
        if special is not ABSENT:
            return special
        if isinstance(node.base, tree.Derived) and node.base.symbol == "&" and len(nodes) == 1:
            kind = yield from attempt(self.evaluate(node.base, place))
            if not isinstance(kind, Scalar | Instance):  # `static_cast<T&&>(x)`
                return (yield self.evaluate(nodes[0], place))
        try:
            base = yield self.evaluate(node.base, place)
        except Missing as error:
            method = node.base.name if isinstance(node.base, tree.Member) else "()"
            if not isinstance(node.base, tree.Template) and method in self.library.tolerant_methods:
                raise  # It may do without its arguments' values, so they are not asked for yet.
            raise (yield from self.also_missing(error, nodes, place)) from None
        if isinstance(node, tree.Template) and written(node.base) in self.defines:
            return base
        if self.defines.is_reading and type(node) is tree.Template and not isinstance(base, _OURS):
            own = self.library.find(written(node.base))  # A parameter called `Layout` hides none.
            base = base if own is ABSENT else own
        if isinstance(base, Free):
            return (yield from self._unknown_application(base, node, place))
        if isinstance(base, Builtin) and base.name in self.library.takes_pointer:
            if isinstance(node, tree.Template):
                return base
            nodes = nodes[1:]
        if nodes and (made := self.library.method(base, "{}")):
            base = made if (yield from self._constructs(node, place)) else base
        is_ours = isinstance(base, _OURS)
        tolerates = _is_tolerant(self.library.method(base, "()") or base, node)
        lazy = is_ours or tolerates or isinstance(base, PointerTo)
        values = yield from self.each(nodes, place, lazy)
        for at, value in enumerate(values if tolerates else ()):
            if isinstance(value, Error | Free) and len(nodes) == len(values):
                values[at] = yield from self.described(value, nodes[at], place)
            elif isinstance(value, Error):
                values[at] = Failed(value)
        for at, value in enumerate(values if self.library.traits and not lazy else ()):
            values[at] = (yield self.adopted(value, place)) if type(value) is Instance else value
        arguments = values[: len(values) - len(keywords)]
        named: dict[str, Any] = {}
        for (name, _), value in zip(keywords, values[len(arguments) :], strict=True):
            given = (yield from self.memory.items(value, place)) if name == "**" else {name: value}
            if not isinstance(given, dict):
                require([given])
                raise given if isinstance(given, Error) else Error("** needs a dict")
            named |= given
        if isinstance(node, tree.Template):
            if is_ours:
                return (yield self.instantiate(base, arguments, node, place))
            return self._derived(self.library.instantiate(base, arguments), place)
        if is_ours or isinstance(base, ArrayOf):
            return (yield self.invoke(base, arguments, named, node, place))
        arguments, named = yield from self.memory.current((arguments, named), place)
        self.site = place
        value = self.library.call(base, arguments, named)
        self.complete(node)
        return self._derived(self.made(value, place), place)

    def _constructs(self, node: tree.Call | tree.Template, place: Place) -> Steps[bool]:
        """A type and its value are one thing here, so only the writing tells `T(x)` from `t(x)`."""
        if isinstance(node.base, tree.Name):
            cell = yield from self.find(node.base.name, place)
            if cell and cell.is_type:
                return True
        is_class = (
            isinstance(node.base, tree.Template)
            and tree.last_name(node.base) in self.library.classes
        )
        return is_class or node.span.text[node.span.end - 1] == "}"

    def _derived(self, value: Any, place: Place) -> Any:
        """A function may make a new unknown of one it is given, as `sizeof` does."""
        is_new = isinstance(value, Free) and value.name[-1] in ")>"
        found = self.resolve(value, place) if is_new else value
        if is_new and value.name.startswith("sizeof(") and isinstance(found, int):
            return self.library.call(self.library.find("size_t"), [found], {})
        return found

    def _unknown_application(
        self, base: Free, node: tree.Call | tree.Template, place: Place
    ) -> Steps[Any]:
        """`Get<Problem>()` or `Tile::at(0)` is one more unknown, for `defines` to name."""
        spelled, simple = [], not self.python
        is_local = isinstance(node.base, tree.Name | tree.Call) and (
            yield from self.find(tree.root(node.base), place)
        )
        for argument in () if self.python else node.arguments:
            value = yield from attempt(self.evaluate(argument, place))
            known = isinstance(value, int | Free | Scalar)
            simple &= known or isinstance(value, Missing) or isinstance(node, tree.Template)
            word = describe(value) if known else written(argument)
            spelled.append(word if len(word) < LONGEST_KEY // 2 else "...")
        member = self.library.unqualified(base.name)[-1] != base.last.rpartition(".")[2]
        if not simple or (spelled and isinstance(node, tree.Call) and not member):
            owner = node.base.base if isinstance(node.base, tree.Member) else None
            if owner and not self.python and (yield from self.find(tree.root(owner), place)):
                require([(yield self.evaluate(owner, self.memory.frozen(place)))])
            require([base] if is_local and not self.python else [])
            message = f"{quoted(base.name)} is not a known function"
            raise UnknownFunction(message, node.base.span, self.library.nearest(base.name))
        inside = ",".join(spelled)[:LONGEST_KEY]
        if isinstance(node, tree.Template):
            spellings = [f"{name}<{inside}>" for name in base.spellings]
        else:
            spellings = [f"{name}({inside})" for name in base.spellings]
            if not spelled:  # `T{}` stands for T, and `-D Get=8` serves for `Get<Problem>()`.
                bare = [name.partition("<")[0] for name in base.spellings if name[-1] == ">"]
                bare = [name for name in bare if self.library.find(name) is ABSENT]
                braces = node.span.text[node.span.end - 1] == "}"
                spellings = [*spellings * (not braces), *base.spellings, *bare]
        value = self.resolve(Free(tuple(spellings[:8]), node.span, base.given), place)
        called = node.base if isinstance(node, tree.Call) else None
        if isinstance(value, Free) and isinstance(called, tree.Member):
            # What `mma.get_slice(t)` lacks is `mma`. But `x.size(0)` may be of any library's `x`.
            is_known = called.separator == "." and called.name in self.library.method_names
            is_known &= bool(spelled) and self.library.find(called.name) is ABSENT
            is_known |= called.separator == "." and called.name == "layout" and not spelled
            require([(yield self.evaluate(called.base, place))] if is_known else [])
        return value


def _is_tolerant(callee: Any, node: tree.Call | tree.Template) -> bool:
    if isinstance(callee, Builtin):
        callee = callee.template if isinstance(node, tree.Template) else callee.function
    return is_tolerant(callee)
