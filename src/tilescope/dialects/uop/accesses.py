"""Find the loads and stores of a kernel: for each, its buffer, indices, gates and width."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tilescope import limits
from tilescope.dialects.uop.graphs import Graph
from tilescope.dialects.uop.lower import picks, scalar_name, vector_width
from tilescope.dialects.uop.movement import MOVEMENTS
from tilescope.dialects.uop.variables import slot
from tilescope.ir.node import UOp

INDEXES = ("INDEX", "INDEX_GATED", "PTR_INDEX")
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
    gathered: tuple[tuple[UOp, int], ...] = ()
    """For each element of morok's vector of pointers, an address and the step from it."""


def buffer_at(address: UOp) -> UOp:
    while address.op == "PTR_INDEX" and address.src[0].op in INDEXES and address.src[0].src:
        address = address.src[0]
    node = address.src[0]
    while node.src and (node.op in _WRAPPERS or (node.op, len({*node.src})) == ("VECTORIZE", 1)):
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
    return node.op in INDEXES and bool(node.src) and buffer_at(node).op in _BUFFERS


def _used_as_values(graph: Graph, explicit: dict[UOp, MemoryOp]) -> Iterator[UOp]:
    for node in graph.order:
        if node in explicit:
            own = explicit[node].address
            yield from (s for at, s in enumerate(node.src) if s is not own or _is_stored(node, at))
        elif node.op == "PTR_INDEX":
            yield from node.src[1:]
        elif not (node.op in ("CAST", "PTR_CAT") and "ptr" in (node.dtype or "").lower()):
            yield from node.src


def _is_stored(node: UOp, position: int) -> bool:
    return node.op == "STORE" and position == 1


def _explicit(node: UOp) -> MemoryOp:
    """morok has LOAD(buffer, index, alt); tinygrad LOAD(index, alt, gate), and STORE alike."""
    direction = node.op.lower()
    for position, source in enumerate(node.src[: 1 + (direction == "load")]):
        gates = () if position else tuple(filter(is_gate, node.src[2:]))
        if gathered := _gathered(source):
            return MemoryOp(direction, node, gathered[0][0], gates, gathered=gathered)
        source, width = _uncast(source)
        if source.op in INDEXES and source.src:
            return MemoryOp(direction, node, source, gates, max(width, _moved_width(node, source)))
        if source.op == "SHRINK" and _is_vector(source):
            return MemoryOp(direction, node, source, gates)
    return MemoryOp(direction, node, None)


def _uncast(pointer: UOp) -> tuple[UOp, int]:
    """What is under a pointer's casts, and the elements that it points to."""
    width = 1
    while pointer.op == "CAST" and pointer.src:
        width, pointer = max(width, vector_width(pointer.dtype)), pointer.src[0]
    return pointer, width


def _moved_width(node: UOp, address: UOp) -> int:
    """morok moves a whole vector at an address that names only its first element."""
    moved = node.src[1] if node.op == "STORE" and len(node.src) > 1 else node
    is_scalar = all(vector_width(part.dtype) == 1 for part in address.src)
    return vector_width(moved.dtype) if is_scalar and "Vector {" in (moved.dtype or "") else 1


def _gathered(pointer: UOp) -> tuple[tuple[UOp, int], ...]:
    """The elements of a PTR_CAT, in the order of the GEP over it if there is one."""
    joined = pointer.src[0] if pointer.op == "GEP" and pointer.src else pointer
    parts = list(map(_uncast, joined.src)) if joined.op == "PTR_CAT" else []
    if not all(address.op in INDEXES and address.src for address, _ in parts):
        return ()
    if sum(width for _, width in parts) > limits.NODES:
        return ()
    places = [(address, step) for address, width in parts for step in range(width)]
    order = range(len(places)) if joined is pointer else picks(pointer, len(places))
    return tuple(places[i] for i in order)


def _is_vector(shrink: UOp) -> bool:
    """In a tensor graph a SHRINK is a movement, whose start is fixed and has no machine type."""
    if len(shrink.src) != 3 or not (shrink.dtype or "").startswith("dtypes."):
        return False
    return shrink.src[1].op != "STACK" and shrink.src[0].op not in MOVEMENTS
