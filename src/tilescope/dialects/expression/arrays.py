"""`__shared__` arrays as layouts, and a subscript of one as the coordinates that it names."""

import re
from collections import Counter
from dataclasses import replace
from functools import reduce
from typing import Any, NamedTuple

from tilescope.core.axes import coordinate_axes
from tilescope.core.dtypes import DType, cuda_vector, find_dtype
from tilescope.core.layout import Layout, offset_layout
from tilescope.dialects.document import Options
from tilescope.errors import Error, Missing, located
from tilescope.interpreter.names import written
from tilescope.interpreter.program import Binding, Program, Scalar, Station, integer
from tilescope.interpreter.values import ArrayOf, Free, missing
from tilescope.ir.node import as_node
from tilescope.syntax import tree

_MOST_PLACES = 64


class SharedArray(NamedTuple):
    node: tree.Bind
    station: Station


class SharedArrays:
    def __init__(self, program: Program, options: Options) -> None:
        self.program, self.options = program, options
        stations = program.stations(lambda function: any(map(_is_shared, tree.walk(function))))
        found = {
            station.statement: SharedArray(station.statement, station)
            for station in stations
            if isinstance(station.statement, tree.Bind) and self._is_array(station)
        }
        uses = Counter(node.name for node in found)
        self.by_name: dict[str, SharedArray] = {}
        for node, array in found.items():
            owner = array.station.function if uses[node.name] > 1 else ""
            name = f"{owner}::{node.name}" if owner else node.name
            self.by_name[f"{name}@{node.span.line}" if name in self.by_name else name] = array

    def _is_array(self, station: Station) -> bool:
        node = station.statement
        if not (isinstance(node, tree.Bind) and node.type and _is_shared(node)):
            return False
        return _is_written_as_array(node.type) or isinstance(
            self.program.at(node.type, station).outcome(), ArrayOf
        )

    def layout(self, name: str) -> Layout:
        node, station = self.by_name[name]
        assert node.type
        kind, sizes = self.program.at(node.type, station).value(), []
        with located(node.span):
            while isinstance(kind, ArrayOf):
                sizes.append(self._dynamic_size(node) if kind.size is None else kind.size)
                kind = kind.element
            if not sizes or min(sizes) < 1:
                raise Error(f"{node.name} is no array with elements")
            axes = coordinate_axes(sizes)
            offset = reduce(lambda at, axis: at * axis.size + axis.variable, axes, as_node(0))
            return replace(offset_layout(axes, offset), dtype=self._dtype(kind, node, station))

    def _dynamic_size(self, node: tree.Bind) -> int:
        if (name := f"{node.name}.size") not in self.options.defines:
            raise missing([name], node.span)
        return integer(self.options.defines[name], name)

    def _dtype(self, element: Any, node: tree.Bind, station: Station) -> DType | None:
        if isinstance(element, Scalar):
            known = find_dtype(element.name)
            return known if known and known.bits == element.bits else _opaque(element.bits)
        if isinstance(element, Free):
            return cuda_vector(element.name)
        kind = node.type
        while isinstance(kind, tree.Derived) and kind.symbol == "[]":
            kind = kind.base
        assert kind
        size = tree.Call(node.span, tree.Name(node.span, "sizeof"), (kind,))
        if isinstance(self.program.at(kind, station).outcome(), ArrayOf):
            return None
        if not isinstance(size_bytes := self.program.at(size, station).outcome(), int):
            return None
        vector = cuda_vector(getattr(getattr(element, "node", None), "name", ""))
        return vector if vector and vector.bits == 8 * size_bytes else _opaque(8 * size_bytes)

    def subscript(self, text: str) -> tuple[str, list[Binding]] | None:
        """If `text` ends in a bare subscript: its array, and its indices wherever it is meant.

        That is where the text has the same subscript; failing that, the last place that has its
        names.
        """
        end = len(text.rstrip())
        nodes = tree.walk(*self.program.statements) if text[:end].endswith("]") else ()
        whole = next((n for n in nodes if n.span.end == end and _subscripts(n)[1]), None)
        base, indices = _subscripts(whole)
        if not whole or (name := written(base)) not in self.by_name:
            return None
        array = self.by_name[name]
        stations = [
            station
            for station in self.program.stations(
                lambda f: not array.station.function or array.node in tree.walk(f)
            )
            if array.station.place.scope in station.place.scope.outwards()
        ]
        stations = stations or [array.station]
        same = [
            self._indices(_subscripts(node)[1], station)
            for station in stations
            for node in tree.own_parts(station.statement)
            if node is not whole and _is_same(node, array.node.name, indices)
        ]
        scopes = {station.place.scope: station for station in stations}
        last = sorted(scopes.values(), key=lambda station: -station.statement.span.end)
        tried = (self._indices(indices, station) for station in last[:_MOST_PLACES])
        return name, same[:_MOST_PLACES] or [min(tried, key=_lack)]

    def block(self, name: str) -> tuple[int, ...] | None:
        """The threads that the array's kernel is launched with."""
        kernel = self.program.functions.get(self.by_name[name].station.function)
        return self.program.launches.block(kernel.node if kernel else None)

    def _indices(self, nodes: list[tree.Node], station: Station) -> Binding:
        return self.program.at(tree.Display(nodes[0].span, "tuple", tuple(nodes)), station)


def _is_shared(node: tree.Node) -> bool:
    return isinstance(node, tree.Bind) and "__shared__" in node.marks


def _is_written_as_array(kind: tree.Node) -> bool:
    return isinstance(kind, tree.Derived) and kind.symbol == "[]"


def _opaque(bits: int) -> DType | None:
    return find_dtype(f"u{bits}") or (None if bits % 32 else find_dtype(f"u32x{bits // 32}"))


def _subscripts(node: Any) -> tuple[tree.Node, list[tree.Node]]:
    """`a` and [`i`, `j`] of `a[i][j]`."""
    indices: list[tree.Node] = []
    while isinstance(node, tree.Operator) and node.symbol == "[]":
        node, index = node.operands
        indices.insert(0, index)
    return node, indices


def _is_same(node: tree.Node, array: str, indices: list[tree.Node]) -> bool:
    base, own = _subscripts(node)
    is_alike = len(own) == len(indices) and tree.last_name(base) == array
    return is_alike and [*map(written, own)] == [*map(written, indices)] and all(map(written, own))


def _lack(indices: Binding) -> int:
    """How many names have no value. An index that is refused is the last to be chosen."""
    if isinstance(outcome := indices.outcome(), Missing):
        return sum(not re.match(r"(thread|block)Idx\b", name) for name in outcome.names)
    return 1 << 30 if isinstance(outcome, Error) else 0
