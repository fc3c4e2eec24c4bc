"""Read tinygrad's `repr` a node at a time, wherever in a log it starts.

>>> read_reprs('''UOp(Ops.ADD, dtypes.int, arg=None, src=(
...   x0:=UOp(Ops.CONST, dtypes.int, arg=4, src=()),
...   x0,))''').root.src
(<UOp CONST '4'>, <UOp CONST '4'>)

This is the short way through text that is exactly as printed. Anything else, from a reformatted
paste to a fault that needs a good message, goes to the general parser in `python_text`.
"""

import re

from tilescope.dialects.uop.graphs import Graph, one_root
from tilescope.ir.node import UOp, collector_paused

_START = re.compile(r"(?:\bx\d+:=)?\bUOp\(U?Ops\.")
_STEP = re.compile(
    r"""\s*+(?:
        (?:(?P<name>x\d+):=)?UOp\(U?Ops\.(?P<op>\w+),\ (?P<fields>dtypes\.[^\n]*?),\ src=\(
      | (?P<close>\)\)),?
      | (?P<shared>x\d+),
    )""",
    re.VERBOSE,
)
_CONTINUED = re.compile(r"[ \t]*[-+*/%^&|<>.]")


@collector_paused()
def read_reprs(text: str) -> Graph | None:
    roots, at = [], 0
    places: dict[UOp, tuple[int, int]] = {}
    if "UOp." in text:
        return None
    while start := _START.search(text, at):
        if not (found := _one(text, start.start(), places)) or _CONTINUED.match(text, found[1]):
            return None
        roots.append(found[0])
        at = found[1]
    if not roots or _is_program(text, len(roots)):
        return None
    return Graph(one_root(roots), text, places)


def _is_program(text: str, count: int) -> bool:
    """Whether the reprs are named and then used, rather than only printed."""
    names = re.findall(r"(?m)^[ \t]*(\w+) ?= ?UOp\(", text)[:count]
    return any(len(re.findall(rf"\b{name}\b", text)) > names.count(name) for name in names[:8])


def _one(text: str, at: int, places: dict[UOp, tuple[int, int]]) -> tuple[UOp, int] | None:
    shared: dict[str, UOp] = {}
    open_nodes: list[tuple[re.Match[str], list[UOp]]] = []
    while step := _STEP.match(text, at):
        at = step.end()
        if step["op"]:
            open_nodes.append((step, []))
            continue
        if step["shared"]:
            node = shared.get(step["shared"])
        else:
            head, sources = open_nodes.pop()
            if node := _node(head, sources):
                places[node] = head.span("op")
                shared[head["name"]] = node
        if node is None:
            return None
        if not open_nodes:
            return node, at
        open_nodes[-1][1].append(node)
    return None


def _node(head: re.Match[str], sources: list[UOp]) -> UOp | None:
    dtype, has_arg, arg = head["fields"].partition(", arg=")
    tag = None
    if ", tag=" in arg:
        before, _, after = arg.rpartition(", tag=")
        if before.count("(") == before.count(")"):
            arg, tag = before, after
    if not has_arg or "UOp(" in arg:
        return None
    return UOp(head["op"], tuple(sources), None if arg == "None" else arg, dtype, None, tag)
