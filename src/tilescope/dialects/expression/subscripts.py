"""A subscript of a `__shared__` array, in the source's own names: where it stands, and what moves.

The question comes as the source with the bare subscript on a last line, so that macros apply to it.
"""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from tilescope.dialects.expression.arrays import SharedArrays
from tilescope.errors import CannotTell, Error, Missing
from tilescope.interpreter.names import written
from tilescope.interpreter.program import Binding, Station
from tilescope.syntax import tree

_MOST_PLACES = 64
_REFERENCE = re.compile(r"\w+_cast\s*<\s*(?:const\s+)?(\w+)(?:\s+const)?\s*&\s*>")


class Use(NamedTuple):
    """One place where the subscript is evaluated."""

    station: Station
    indices: list[tree.Node]
    around: tuple[tree.Node, ...] = ()
    """The subscript and the nodes that hold it, from the inside out. Empty if it is not there."""

    @property
    def line(self) -> int:
        text, start, end = (self.around[0] if self.around else self.station.statement).span
        is_end = isinstance(self.station.statement, tree.Function)
        return text.count("\n", 0, end if is_end else start) + 1

    @property
    def direction(self) -> str:
        """`load`, `store`, or `address` where only that is taken."""
        whole, *outer = self.around[_cast(self).depth :]
        while outer and isinstance(outer[0], tree.Member):
            whole = outer.pop(0)
        if outer and _is_operator(outer[0], "&", 1):
            return "address"
        return "store" if outer and _target(outer[0]) is whole else "load"


class _Cast(NamedTuple):
    """`((T*)&a[i])[step]`, `*(T*)&a[i]` or `reinterpret_cast<T&>(a[i])`."""

    kind: tree.Node | None = None
    step: tree.Node | None = None
    depth: int = 0
    """How far out from the subscript the whole of it is."""


class Subscript:
    def __init__(self, shared: SharedArrays, name: str, whole: tree.Node) -> None:
        self.shared, self.name, self.whole, self.indices = shared, name, whole, _parts(whole)[1]
        self.array = array = shared.by_name[name]
        kernel = shared.kernel(array)
        stations = list(shared.program.stations(lambda function: kernel in (None, function)))
        if not (home := next((s for s in stations if s.statement is array.node), array.station)):
            raise array.why_unread
        self._stations = [s for s in stations if home.place.scope in s.place.scope.outwards()]
        self._stations = self._stations or [home]
        self._written = [
            Use(station, _parts(around[0])[1], around)
            for station in self._stations
            for around in self._matches(station.statement)
            if around[0] is not whole
        ]
        reached = {whole, *(use.around[0] for use in self._written)}
        body = tree.walk(*[kernel] if kernel else shared.program.statements)
        self._unreached = [node for node in body if self._is_same(node) and node not in reached]

    @classmethod
    def ending(cls, text: str, shared: SharedArrays) -> "Subscript | None":
        end = len(text.rstrip())
        nodes = tree.walk(*shared.program.statements) if text[:end].endswith("]") else ()
        last_line = text.rfind("\n", 0, end) + 1, end
        last = (node for node in nodes if node.span[1:] == last_line and not node.span.file)
        whole = next((node for node in last if _parts(node)[1]), None)
        names = {re.sub(r"\W", "_", name): name for name in shared.by_name}
        name = whole and names.get(written(_parts(whole)[0]))
        return cls(shared, name, whole) if whole and name else None

    @property
    def lines(self) -> list[int]:
        uses = [*self._written, *(Use(station, []) for station in self._stations)]
        return sorted({use.line for use in uses})

    def uses(self, direction: str, line: int | None = None) -> list[Use]:
        """Where the text has the same subscript; failing that, the last place with its names."""
        same = [use for use in self._written if line in (None, use.line)]
        for wanted in (direction, "address"):
            if found := [use for use in same if use.direction == wanted]:
                return found[:_MOST_PLACES]
        dead = [node for node in self._unreached if line in (None, node.span.line)]
        if dead and not same:
            hint = "give the block's size, as in --range threadIdx.x=256, or other values"
            raise Error("none of these threads makes this access", dead[0].span, hint)
        anywhere = [Use(station, self.indices) for station in self._stations]
        if same or line:
            return same[:_MOST_PLACES] or [use for use in anywhere if use.line == line][-1:]
        scopes = {use.station.place.scope: use for use in anywhere}
        last = sorted(scopes.values(), key=lambda use: -use.station.statement.span.end)
        return [min(last[:_MOST_PLACES], key=lambda use: _lack(self.coordinates(use)))]

    def coordinates(self, use: Use) -> Binding:
        """Of the first element that moves."""
        *outer, last = use.indices
        if step := _cast(use).step:
            count = tree.Constant(step.span, self.elements(use))
            last = tree.Operator(
                last.span, "+", (last, tree.Operator(step.span, "*", (step, count)))
            )
        node = tree.Display(use.indices[0].span, "tuple", (*outer, last))
        return self.shared.program.at(node, use.station)

    def elements(self, use: Use) -> int:
        """How many a thread moves at once."""
        kind, _, depth = _cast(use)
        if field := [n for n in use.around[depth + 1 : depth + 2] if isinstance(n, tree.Member)]:
            message = "this moves one field of an element, and only whole ones are counted"
            raise CannotTell(message, field[0].span, "check the whole kernel instead")
        if not kind:
            return 1
        dtype = self.shared.options.dtype or self.shared.layout(self.name).dtype
        if not dtype:
            raise Missing("no dtype is given", kind.span, "give one with --dtype", option="dtype")
        if not (bits := self.shared.bits(kind, use.station)) or bits % dtype.bits:
            raise CannotTell(f"this type is no known number of {dtype} elements", kind.span)
        return bits // dtype.bits

    def guards(self, use: Use) -> Iterator[Any]:
        """The conditions under which it is made: values, or the errors that stand for them."""
        if use.around and use.station.guard is not None:
            yield use.station.guard
        for inner, outer in zip(use.around, use.around[1:], strict=False):
            if isinstance(outer, tree.Operator) and outer.symbol in ("?:", "&&", "||"):
                test = outer.operands[0]
                if outer.symbol == "||" or inner in outer.operands[2:]:
                    test = tree.Operator(test.span, "!", (test,))
                if inner is not outer.operands[0]:
                    yield self.shared.program.at(test, use.station).outcome()

    def _is_same(self, node: tree.Node) -> bool:
        base, indices = _parts(node)
        if not indices or tree.last_name(base) != self.array.name:
            return False
        wanted = [*map(written, self.indices)]
        return all(wanted) and [*map(written, indices)] == wanted

    def _matches(self, statement: tree.Node) -> Iterator[tuple[tree.Node, ...]]:
        parts = list(tree.own_parts(statement))
        own = set(parts)
        pending: list[tuple[tree.Node, ...]] = [(part,) for part in parts[:1]]
        for around in pending:
            if self._is_same(around[0]):
                yield around
            pending += [(n, *around) for n in tree.children(around[0]) if n in own]


def _parts(node: tree.Node) -> tuple[tree.Node, list[tree.Node]]:
    """`a` and [`i`, `j`] of `a[i][j]`."""
    indices: list[tree.Node] = []
    while isinstance(node, tree.Operator) and node.symbol == "[]":
        node, index = node.operands
        indices.insert(0, index)
    return node, indices


def _is_operator(node: tree.Node, symbol: str, operands: int) -> bool:
    is_one = isinstance(node, tree.Operator) and node.symbol == symbol
    return is_one and len(tree.children(node)) == operands


def _target(node: tree.Node) -> tree.Node | None:
    if isinstance(node, tree.Operator) and node.symbol in ("=", "after"):
        return node.operands[0]
    return node.target if isinstance(node, tree.Store) else None


def _cast(use: Use) -> _Cast:
    match use.around[1:4]:
        case (tree.Call(base=tree.Unreadable(), span=(text, start, end)), *_):
            found = _REFERENCE.match(text, start, end)
            return _Cast(tree.Name(use.around[1].span, found[1] if found else "?"), None, 1)
        case (address, tree.Call(base=tree.Derived(symbol="*", base=kind)) as cast, whole):
            if _is_operator(address, "&", 1) and _is_operator(whole, "*", 1):
                return _Cast(kind, None, 3)
            if _is_operator(address, "&", 1) and _is_operator(whole, "[]", 2):
                base, step = tree.children(whole)
                return _Cast(kind, step, 3) if base is cast else _Cast()
    return _Cast()


def _lack(indices: Binding) -> int:
    """How many names have no value. An index that is refused is the last to be chosen."""
    if isinstance(outcome := indices.outcome(), Missing):
        return sum(not re.match(r"(thread|block)Idx\b", name) for name in outcome.names)
    return 1 << 30 if isinstance(outcome, Error) else 0
