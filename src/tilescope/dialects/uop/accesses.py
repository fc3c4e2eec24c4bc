"""Find the loads and stores of a kernel: for each, its buffer, indices, gates and width."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tilescope.dialects.uop.graphs import Graph
from tilescope.dialects.uop.lower import scalar_name
from tilescope.dialects.uop.movement import MOVEMENTS
from tilescope.dialects.uop.variables import slot
from tilescope.ir.node import UOp

_INDEXES = ("INDEX", "INDEX_GATED")
_WRAPPERS = ("AFTER", "CAST", "BITCAST", "MSELECT", *MOVEMENTS)
_BUFFERS = {
    "PARAM": "p", "DEFINE_GLOBAL": "p", "BUFFER": "b", "DEFINE_LOCAL": "local", "DEFINE_REG": "reg",
    "Discriminant": "n", "BUFFER_VIEW": "n", "BUFFERIZE": "n", "STAGE": "n", "MSTACK": "n",
}  # fmt: skip


class MemoryOp(NamedTuple):
    direction: str
    node: UOp
    address: UOp | None
    """An INDEX, or the SHRINK by which tinygrad takes several elements at once."""
    gates: tuple[UOp, ...] = ()
    width: int = 1
    """The elements of a vector pointer that the address is cast to."""


def buffer_of(node: UOp) -> UOp:
    while node.op in _WRAPPERS and node.src:
        node = node.src[0]
    return node


def buffer_name(buffer: UOp, graph: Graph) -> str:
    """tinygrad's `p0` and `b0`, `local0`, `reg0`; or `n` and the node's id if it has no number."""
    prefix, number = _BUFFERS.get(buffer.op, "n"), slot(buffer)
    if space := re.search(r"AddrSpace\.(LOCAL|REG)", buffer.arg or ""):
        prefix = space[1].lower()
    if own := re.search(r"\bid=(\d+)", buffer.arg or ""):
        number = own[1]
    if buffer.src and buffer.src[0].op == "UNIQUE":
        number = slot(buffer.src[0])
    return f"n{graph.ids[buffer]}" if prefix == "n" else prefix + number


def is_gate(node: UOp) -> bool:
    return node.op == "IF" or scalar_name(node.dtype).lower() == "bool"


def accesses(graph: Graph) -> list[MemoryOp]:
    """In the order of execution. An INDEX into a buffer that is used as a value is a load too."""
    explicit = {node: _explicit(node) for node in graph.order if node.op in ("LOAD", "STORE")}
    as_values = {graph.root, *_used_as_values(graph, explicit)}
    found = []
    for node in graph.order:
        if node in explicit:
            found.append(explicit[node])
        elif node in as_values and _indexes_a_buffer(node):
            found.append(MemoryOp("load", node, node))
    return [access for access in found if access.address is not None or access.node.op == "LOAD"]


def _indexes_a_buffer(node: UOp) -> bool:
    return node.op in _INDEXES and bool(node.src) and buffer_of(node.src[0]).op in _BUFFERS


def _used_as_values(graph: Graph, explicit: dict[UOp, MemoryOp]) -> Iterator[UOp]:
    for node in graph.order:
        if node in explicit:
            own = explicit[node].address
            yield from (s for at, s in enumerate(node.src) if s is not own or _is_stored(node, at))
        elif not (node.op == "CAST" and "ptr" in (node.dtype or "").lower()):
            yield from node.src


def _is_stored(node: UOp, position: int) -> bool:
    return node.op == "STORE" and position == 1


def _explicit(node: UOp) -> MemoryOp:
    """morok has LOAD(buffer, index, alt); tinygrad LOAD(index, alt, gate), and STORE alike."""
    direction = node.op.lower()
    for position, source in enumerate(node.src[: 1 + (direction == "load")]):
        width = 1
        while source.op == "CAST" and source.src:
            vector = re.search(r"(?:\.vec\(|\bcount: )(\d{1,4})", source.dtype or "")
            width, source = int(vector[1]) if vector else width, source.src[0]
        if (source.op in _INDEXES and source.src) or (source.op == "SHRINK" and _is_vector(source)):
            gates = () if position else tuple(filter(is_gate, node.src[2:]))
            return MemoryOp(direction, node, source, gates, width)
    return MemoryOp(direction, node, None)


def _is_vector(shrink: UOp) -> bool:
    """In a tensor graph a SHRINK is a movement, whose start is fixed and has no machine type."""
    if len(shrink.src) != 3 or not (shrink.dtype or "").startswith("dtypes."):
        return False
    return shrink.src[1].op != "STACK" and shrink.src[0].op not in MOVEMENTS
