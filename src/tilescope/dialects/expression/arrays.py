"""`__shared__` arrays as row-major layouts, in a program of any vocabulary."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial, reduce
from typing import Any, NamedTuple

from tilescope.core.axes import coordinate_axes
from tilescope.core.dtypes import DType, cuda_vector, find_dtype
from tilescope.core.layout import Layout, offset_layout
from tilescope.dialects.document import Options
from tilescope.errors import Error, Missing, located
from tilescope.interpreter.program import Program, Scalar, Station, integer
from tilescope.interpreter.values import ArrayOf, Free, merged, missing
from tilescope.ir.node import as_node
from tilescope.syntax import tree

_DECLARATOR = re.compile(r"(\w+)\s*\[")


class SharedArray(NamedTuple):
    name: str
    node: tree.Node
    function: str
    station: Station | None = None
    """None if its declaration is not reached, or not understood."""

    @property
    def is_dynamic(self) -> bool:
        kind = self.node.type if isinstance(self.node, tree.Bind) else None
        return isinstance(kind, tree.Derived) and kind.size is None

    @property
    def why_unread(self) -> Error:
        if isinstance(node := self.node, tree.Unknown):
            return Error(f"this declaration is not understood: {node.error.message}", node.span)
        return Error(f"{self.name} is not reached with these values", node.span)


class SharedArrays:
    def __init__(self, program: Program, options: Options) -> None:
        self.program, self.options = program, options
        found = list(self._declared())
        uses = Counter(array.name for array in found)
        self.by_name: dict[str, SharedArray] = {}
        for array in found:
            is_qualified = array.function and uses[array.name] > 1
            name = f"{array.function}::{array.name}" if is_qualified else array.name
            name = f"{name}@{array.node.span.line}" if name in self.by_name else name
            self.by_name[name] = array

    @property
    def builders(self) -> dict[str, Callable[[], Layout]]:
        return {name: partial(self.layout, name) for name in self.by_name}

    def _declared(self) -> Iterator[SharedArray]:
        program = self.program
        reached = {station.statement: station for station in program.stations(_last_declaration)}
        bodies = [("", [station.statement for station in program.stations(lambda _: False)], False)]
        bodies += [(name, [f.node], True) for name, f in program.functions.items() if f.node]
        seen = set()
        for function, body, inside in bodies:
            for node in filter(_is_shared, tree.walk(*body, functions=inside)):
                if node not in seen:
                    seen.add(node)
                    station = reached.get(node) if isinstance(node, tree.Bind) else None
                    for name in self._arrays_in(node, station):
                        yield SharedArray(name, node, function, station)

    def _arrays_in(self, node: tree.Node, station: Station | None) -> list[str]:
        if not isinstance(node, tree.Bind):
            text, start, end = node.span
            names = _DECLARATOR.findall(text[start:end].partition("__shared__")[2].split(";")[0])
            return names[:1]
        is_array = isinstance(node.type, tree.Derived) and node.type.symbol == "[]"
        if not is_array and node.type and station:
            is_array = isinstance(self.program.at(node.type, station).outcome(), ArrayOf)
        return [node.name] * is_array

    def layout(self, name: str) -> Layout:
        array = self.by_name[name]
        node, station = array.node, array.station
        if not (station and isinstance(node, tree.Bind) and node.type):
            raise array.why_unread
        self._require_extents(node.type, station)
        kind, sizes = self.program.at(node.type, station).value(), []
        with located(node.span):
            while isinstance(kind, ArrayOf):
                sizes.append(kind.size)
                kind = kind.element
            dtype = self._dtype(kind, node.type, station)
            if sizes and sizes[0] is None and None not in sizes[1:]:
                sizes[0] = self._dynamic_size(array, dtype, math.prod(filter(None, sizes[1:])))
            extents = [size or 0 for size in sizes]
            if not extents or min(extents) < 1:
                raise Error(f"{node.name} is no array with elements")
            axes = coordinate_axes(extents)
            offset = reduce(lambda at, axis: at * axis.size + axis.variable, axes, as_node(0))
            return replace(offset_layout(axes, offset), dtype=dtype)

    def _require_extents(self, kind: tree.Node, station: Station) -> None:
        """Ask at once for what any of them lacks."""
        outcomes = []
        while isinstance(kind, tree.Derived):
            outcomes += [self.program.at(kind.size, station).outcome()] if kind.size else []
            kind = kind.base
        if wanted := [outcome for outcome in outcomes if isinstance(outcome, Missing)]:
            raise merged(wanted)

    def kernel(self, array: SharedArray) -> tree.Node | None:
        function = self.program.functions.get(array.function)
        return function.node if function else None

    def _dynamic_size(self, array: SharedArray, dtype: DType | None, row: int) -> int:
        """As given; or else as many rows as the launch makes room for."""
        if (name := f"{array.name}.size") in self.options.defines:
            return integer(self.options.defines[name], name)
        if dtype and (size_bytes := self.program.launches.shared_bytes(self.kernel(array))):
            return 8 * size_bytes // (dtype.bits * row)
        raise missing([name], array.node.span)

    def _dtype(self, element: Any, kind: tree.Node, station: Station) -> DType | None:
        if isinstance(element, Scalar):
            known = find_dtype(element.name)
            return known if known and known.bits == element.bits else _opaque(element.bits)
        if isinstance(element, Free) and (vector := cuda_vector(element.name)):
            return vector
        while isinstance(kind, tree.Derived) and kind.symbol == "[]":
            kind = kind.base
        if isinstance(self.program.at(kind, station).outcome(), ArrayOf):
            return None
        if not (bits := self.bits(kind, station)):
            return None
        vector = cuda_vector(getattr(getattr(element, "node", None), "name", ""))
        return vector if vector and vector.bits == bits else _opaque(bits)

    def bits(self, kind: tree.Node, station: Station) -> int | None:
        while isinstance(kind, tree.Derived) and kind.symbol == "const":
            kind = kind.base
        size = tree.Call(kind.span, tree.Name(kind.span, "sizeof"), (kind,))
        size_bytes = self.program.at(size, station).outcome()
        if isinstance(size_bytes, int):
            return 8 * size_bytes
        vector = cuda_vector(kind.name) if isinstance(kind, tree.Name) else None
        return vector.bits if vector else None


def _is_shared(node: tree.Node) -> bool:
    if isinstance(node, tree.Unknown):
        return "__shared__" in (node.mentions or ())
    return isinstance(node, tree.Bind) and "__shared__" in node.marks


def _last_declaration(function: tree.Function) -> tree.Node | None:
    """What follows is the arithmetic, whose loops take seconds to follow."""
    holders = (node for node in reversed(function.body) if any(map(_is_shared, tree.walk(node))))
    return next(holders, None)


def _opaque(bits: int) -> DType | None:
    return find_dtype(f"u{bits}") or (None if bits % 32 else find_dtype(f"u32x{bits // 32}"))
