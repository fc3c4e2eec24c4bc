"""The layouts in a graph: one for each load, store and movement chain, or the index that it is."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from tilescope import limits
from tilescope.core.axes import Axis, Role
from tilescope.core.dtypes import find_dtype
from tilescope.core.gpus import Op
from tilescope.core.layout import Layout, output_axes
from tilescope.core.motion import Motion
from tilescope.dialects.document import Document, LazyLayouts, Options
from tilescope.dialects.uop.accesses import (
    INDEXES,
    MemoryOp,
    accesses,
    buffer_at,
    buffer_name,
    is_gate,
)
from tilescope.dialects.uop.graphs import Graph
from tilescope.dialects.uop.lower import (
    VECTORS,
    Lowering,
    element,
    integer_type,
    lane,
    scalar_name,
    vector,
)
from tilescope.dialects.uop.movement import MOVEMENTS, Views, base_of
from tilescope.dialects.uop.variables import axis_named, axis_order, counter_name
from tilescope.ir.masked import Masked, combined, constant, gated, valid_together
from tilescope.ir.node import UOp, all_of, variables_of

_Builder = Callable[[], Layout]
_COLLECTIONS = ("SINK", "GROUP", "GRAPHS")


def document(graph: Graph, options: Options) -> Document:
    kernels = {part.root: list(_Finder(part, options).found()) for part in graph.parts()}
    users = Counter(name for found in kernels.values() for name in _numbered(found))
    builders = _numbered(
        ("index", builder)
        if name.startswith("index")
        else (f"{title}.{name}" if users[name] > 1 else name, builder)
        for title, found in zip(_kernel_titles(list(kernels)), kernels.values(), strict=True)
        for name, builder in _numbered(found).items()
    )
    indexes = tuple(name for name in builders if name.startswith("index"))
    in_memory = tuple(name for name in builders if "_reg" not in name)
    return Document(LazyLayouts(builders), indexes or in_memory, graph=graph.root, dialect="uop")


def _numbered(found: Iterable[tuple[str, _Builder]]) -> dict[str, _Builder]:
    builders: dict[str, _Builder] = {}
    counts: Counter[str] = Counter()
    for name, builder in found:
        counts[name] += 1
        builders[name if counts[name] == 1 else f"{name}_{counts[name]}"] = builder
    return builders


def _kernel_titles(roots: Sequence[UOp]) -> list[str]:
    """Their own names, if those tell them apart. tinygrad calls all `test` until it lowers them."""
    uncoloured = (re.sub(r"\\x1b\[\d+m", "", root.arg or "") for root in roots)
    names = [re.match(r"KernelInfo\(name='(?!test')(\w+)'", arg) for arg in uncoloured]
    own = [name[1] for name in names if name]
    return own if len(set(own)) == len(roots) else [f"k{i + 1}" for i in range(len(roots))]


class _Finder:
    def __init__(self, graph: Graph, options: Options) -> None:
        self.graph, self.lowering = graph, Lowering(graph, options)
        self.views = Views(self.lowering)
        self.local_ids = [
            node
            for node in graph.order
            if node.op == "SPECIAL" and counter_name(node).startswith("lidx")
        ]

    def found(self) -> Iterator[tuple[str, _Builder]]:
        graph = self.graph
        in_kernel = accesses(graph)
        for access in in_kernel:
            buffer = buffer_at(access.address or access.node) if access.node.src else None
            name = buffer_name(buffer or access.node, graph)
            yield f"{access.direction}_{name}", partial(self.access, access)
        chains = self._chain_ends({access.address for access in in_kernel})
        for node in chains:
            yield f"view_{buffer_name(base_of(node), graph)}", partial(self.chain, node)
        accessed = {access.node for access in in_kernel}
        for root in [] if chains else self._roots():
            is_number = integer_type(root.dtype) and root not in accessed
            if is_number or not in_kernel:
                yield "index", partial(self.index, root)

    def _roots(self) -> list[UOp]:
        roots, stack = [], [self.graph.root]
        seen: set[UOp] = set()
        while stack:
            if (node := stack.pop()) not in seen:
                seen.add(node)
                if node.op in _COLLECTIONS and node.src:
                    stack += reversed(node.src)
                else:
                    roots.append(node)
        return roots

    def _chain_ends(self, addresses: set[UOp | None]) -> list[UOp]:
        """Movements that something other than a movement uses, but not to spread a constant."""
        used = {self.graph.root}
        starts: dict[UOp, UOp] = {}
        for node in self.graph.order:
            if node.op in MOVEMENTS and node.src:
                starts[node] = starts.get(node.src[0], node.src[0])
            elif node not in addresses:
                used.update(node.src)
        return [
            node
            for node, start in starts.items()
            if node in used and node not in addresses
            if start.op != "CONST" or node is self.graph.root
        ]

    def chain(self, node: UOp) -> Layout:
        return replace(self.views.view(node).layout(), dtype=find_dtype(scalar_name(node.dtype)))

    def index(self, root: UOp) -> Layout:
        listed = self.graph.declared
        if root.op == "END" and root.src:
            root, listed = root.src[0], root.src[1:]
        parts = root.src if root.op in VECTORS and root.src else [root]
        layout = self._layout([self.lowering.value(part) for part in parts], listed)
        return replace(layout, motion=Motion("the graph's index", elements=_vector_of(layout)))

    def access(self, access: MemoryOp) -> Layout:
        if (address := access.address) is None:
            raise self.graph.refusal(access.node, "its address is not an INDEX")
        buffer = buffer_at(address)
        if access.gathered:
            index = [vector([self._gathered(buffer, *place) for place in access.gathered])]
        else:
            index = self._pointed(address)
            width = self.lowering.number(address.src[2]) if address.op == "SHRINK" else access.width
            if width > 1:
                index[-1] = combined("+", index[-1], Masked(element(width)))
        for gate in access.gates:
            index[0] = gated(index[0], self.lowering.value(gate))
        layout = self._layout(index, (), in_kernel=True)
        dtype = find_dtype(scalar_name(buffer.dtype))
        op: Op = "store" if access.direction == "store" else "load"
        return replace(
            layout, dtype=dtype, motion=Motion(f"the graph's {op}", op, _vector_of(layout))
        )

    def _gathered(self, buffer: UOp, address: UOp, step: int) -> Masked:
        first, *others = self._pointed(address)
        if buffer_at(address) is not buffer or others or lane(first, 0) != first:
            raise self.graph.refusal(address, "a PTR_CAT joins single offsets into one buffer")
        return combined("+", first, constant(step))

    def _pointed(self, address: UOp) -> list[Masked]:
        """Where an address points, under its own gate."""
        buffer, *rest = address.src[:2] if address.op == "SHRINK" else address.src
        if address.op == "PTR_INDEX" and (len(rest) != 1 or buffer.op in ("CAST", "BITCAST")):
            raise self.graph.refusal(address, "it is not one step in its buffer's own elements")
        has_gate = len(rest) > 1 and (address.op == "INDEX_GATED" or is_gate(rest[-1]))
        gate = rest.pop() if has_gate else None
        index = [self.lowering.value(part) for part in rest]
        if address.op == "PTR_INDEX" and buffer.op in INDEXES and buffer.src:
            *outer, last = self._pointed(buffer)
            return [*outer, combined("+", last, index[0])]
        index = self._through(buffer, address, index)
        return [gated(index[0], self.lowering.value(gate)), *index[1:]] if gate else index

    def _through(self, buffer: UOp, address: UOp, index: list[Masked]) -> list[Masked]:
        """The offset of `index`, if the buffer is a view or has a shape; else the index itself."""
        while buffer.op == "AFTER" and buffer.src:
            buffer = buffer.src[0]
        is_view = buffer.op in MOVEMENTS
        if not is_view and (len(index) == 1 or buffer.op in ("STAGE", "BUFFERIZE")) and index:
            return index
        view = self.views.view(buffer)
        if len(view.shape) != len(index):
            if index and not is_view:
                return index
            reason = f"it has {len(index)} indices for {len(view.shape)} axes"
            raise self.graph.refusal(address, reason)
        offset, valid = view.located([part.value for part in index])
        return [Masked(offset, all_of([valid, valid_together(index)]))]

    def _layout(
        self, outputs: Sequence[Masked], listed: Sequence[UOp], in_kernel: bool = False
    ) -> Layout:
        lowering, mask = self.lowering, valid_together(outputs)
        values = tuple(output.value for output in outputs)
        first = [v for node in listed for v in variables_of([lowering.value(node).value])]
        axes = _axes(variables_of([mask, *values]))
        if in_kernel and any(axis.role is Role.THREAD for axis in axes):
            # A local id that this access ignores still decides which threads share a warp.
            axes += _axes(variables_of(lowering.value(n).value for n in self.local_ids))
        ordered = tuple(dict.fromkeys([*_axes(first), *sorted(axes, key=axis_order)]))
        self._require_distinct(ordered)
        notes = [lowering.notes[a.variable] for a in ordered if a.variable in lowering.notes]
        notes += [*self.graph.notes, *([] if in_kernel else _skipped_ids(ordered))]
        return Layout(ordered, output_axes(values, mask), values, mask, notes=tuple(notes))

    def _require_distinct(self, axes: Sequence[Axis]) -> None:
        names = [axis.name for axis in axes]
        for axis in axes[: limits.AXES]:
            for node, value in self.lowering.values.items() if names.count(axis.name) > 1 else ():
                if value.value is axis.variable:
                    reason = f"a variable of another size is also called {axis.name}"
                    raise self.graph.refusal(node, reason)


def _vector_of(layout: Layout) -> int:
    """Each turn of a loop is an instruction of its own."""
    return layout.inputs.get("element", 1)


def _axes(variables: Iterable[UOp]) -> list[Axis]:
    return [axis_named(*variable.arg) for variable in variables]


def _skipped_ids(axes: Sequence[Axis]) -> Iterator[str]:
    places = {axis.significance for axis in axes if axis.name.startswith("lidx")}
    if skipped := [f"lidx{i}" for i in range(max(places, default=0)) if i not in places]:
        yield f"the text has no {' or '.join(skipped)}: threads are numbered as if its size were 1"
