"""Any graph as a tree of text, in the two forms that morok prints.

>>> from tilescope.ir.node import var
>>> x = var("x", 8)
>>> print(tree(x * 4 + x))
[3] ADD : index 0..35
├─ [2] MUL : index 0..28
│  ├─ [0] VAR('x', size=8) : index 0..7
│  └─ [1] CONST(4) : index 4..4
└─ [0] → (see above)

The compact form prints a shared node once. The full form prints it at every use, which can be
exponential, so it stops at `limits.TREE_LINES`. The indent alone is quadratic in the depth: a tree
too deep to be pasted back is cut into pieces, joined by `[id] → (see below)`.
"""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from itertools import count, islice
from typing import NamedTuple

from tilescope import limits
from tilescope.ir.node import INDEX, UOp, collector_paused, toposort

CUT_SHORT = "... cut short"
_PIECE_DEPTH = 32


class _Glyphs(NamedTuple):
    branch: str
    last: str
    bar: str
    arrow: str


_UNICODE, _ASCII = _Glyphs("├─ ", "└─ ", "│  ", "→"), _Glyphs("|- ", "`- ", "|  ", "->")

_Row = tuple[UOp, int, bool, str]
"""A node, its depth, whether it is the last source, and where it is printed if not here."""


def label(node: UOp) -> str:
    """The operation with its argument, such as `RANGE(R0, Loop)`."""
    if node.dtype == INDEX and node.op == "VAR":
        return f"VAR({node.arg[0]!r}, size={node.arg[1]})"
    arg = "" if node.arg is None else str(node.arg)
    is_flat_tuple = arg.rfind("(") == 0 and arg.find(")") == len(arg) - 1 > 1
    return node.op + (arg if is_flat_tuple or node.arg is None else f"({arg})")


def type_text(node: UOp) -> str:
    """The dtype and shape as they were printed; for an index node, the values it can take."""
    if node.dtype == INDEX:
        return f"index {node.lo}..{node.hi}"
    return (node.dtype or "?") + (f" shape={node.shape}" if node.shape is not None else "")


def numbered(order: Sequence[UOp]) -> dict[UOp, int]:
    """Each node's printed id, or else the next free number, so that no earlier work shows."""
    printed = {node.tag for node in order}
    free = (number for number in count() if number not in printed)
    # Two trees of one log may use the same ids: the first node keeps each.
    owners = {node.tag: node for node in reversed(order) if isinstance(node.tag, int)}
    kept = {node: number for number, node in owners.items()}
    return {node: kept[node] if node in kept else next(free) for node in order}


@collector_paused()
def tree(root: UOp, *, full: bool = False, unicode: bool = True) -> str:
    ids = numbered(toposort([root]))
    most = limits.TREE_LINES if full else None
    rows = list(islice(_rows(root, full, None), most and most + 1))
    if 3 * sum(row[1] for row in rows) > limits.TEXT_CHARACTERS:
        rows = list(islice(_rows(root, full, _PIECE_DEPTH), most and most + 1))
    lines = list(_lines(rows[:most], ids, _UNICODE if unicode else _ASCII))
    if len(lines) < len(rows):
        lines.append(
            f"{CUT_SHORT} at the limit of {most:,} lines; "
            f"the compact tree shows all {len(ids):,} nodes"
        )
    return "\n".join(lines)


def _rows(root: UOp, full: bool, deepest: int | None) -> Iterator[_Row]:
    pieces = deque([root])
    places: dict[UOp, str] = {}
    while pieces:
        stack = [(pieces.popleft(), 0, True)]
        while stack:
            node, depth, last = stack.pop()
            if depth == deepest and node.src and node not in places:
                pieces.append(node)
                places[node] = "below"
            if depth and node in places:
                yield node, depth, last, places[node]
                continue
            yield node, depth, last, ""
            if not full or not depth:
                places[node] = "above"
            stack += [(src, depth + 1, not i) for i, src in enumerate(reversed(node.src))]


def _lines(rows: Sequence[_Row], ids: Mapping[UOp, int], glyphs: _Glyphs) -> Iterator[str]:
    texts = {node: f"[{n}] {label(node)} : {type_text(node)}" for node, n in ids.items()}
    indents = [""]
    for node, depth, last, place in rows:
        text = f"[{ids[node]}] {glyphs.arrow} (see {place})" if place else texts[node]
        if depth:
            indent = indents[depth - 1]
            indents[depth:] = [indent + ("   " if last else glyphs.bar)]
            text = indent + (glyphs.last if last else glyphs.branch) + text
        yield text
