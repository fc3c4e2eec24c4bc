"""Read the trees that morok and `tilescope tree` print: compact or full, at any indent width.

>>> graph = read_trees('''[2] Add : Scalar(Index) shape=[]
... ├─ [1] CONST(Int(4)) : Scalar(Index) shape=[]
... └─ [1] → (see above)''')
>>> graph.root.src
(<UOp CONST 'Int(4)'>, <UOp CONST 'Int(4)'>)

A node's printed id is part of its identity, since labels such as `VCONST(len=2)` hide what tells
two nodes apart.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from tilescope.dialects.uop import TREE_ROOT
from tilescope.dialects.uop.graphs import Graph, one_root
from tilescope.errors import Error, Span
from tilescope.ir.node import UOp, collector_paused

ROOT = re.compile(TREE_ROOT)
_BRANCH = re.compile(r"[ \t│|]*+(?:(?P<more>[├+]|(?<=\|))|[└╰`\\])[─-]++ ?")
_STUMP = re.compile(r".?─ ?(?:\[\d*\]?)?")
_LINE = re.compile(r"\[(\d{1,20})\] ([^\n]*)")
_REFERENCE = re.compile(r"(?:→|->|\?) \(see (above|below)\)")
_LABEL = re.compile(r"([A-Za-z]\w*)(?:\((.*)\))?", re.DOTALL)
_CUSTOM = re.compile(r"CUSTOM(?:_I)?\('.{0,20}?'\) : [^\n]*", re.DOTALL)


@dataclass(slots=True)
class _Line:
    number: int
    text: str
    start: int
    end: int
    column: int
    """-1 for a root."""
    more: bool
    """Whether its branch promises another source below."""
    sources: list["_Line"] = field(default_factory=list)


@collector_paused()
def read_trees(text: str) -> Graph:
    places: dict[UOp, tuple[int, int]] = {}
    roots = [_Tree(text, lines).built(places) for lines in _trees(text)]
    return Graph(one_root(roots), text, places)


def _lines(text: str) -> Iterator[_Line]:
    at = 0
    while at < len(text):
        end = text.find("\n", at) % (len(text) + 1)
        branch = _BRANCH.match(text, at, end)
        found = _LINE.match(text, branch.end()) if branch else None
        if branch and not found and _STUMP.fullmatch(text, branch.end() - 2, end):
            raise _cut_short(Span(text, at, end))
        column = branch.end() - at if branch and found else -1
        if not found and (root := ROOT.search(text, at, end)):
            found = _LINE.match(text, root.start())
        if found:
            # morok does not escape the code of a CUSTOM, so its label can hold a newline.
            body = _CUSTOM.match(text, found.start(2))
            end = body.end() if body else end
            label = text[found.start(2) : end].rstrip().replace("\n", "\\n")
            more = column >= 0 and branch is not None and branch["more"] is not None
            yield _Line(int(found[1]), label, found.start(), end, column, more)
        at = end + 1


def _cut_short(span: Span) -> Error:
    return Error("the tree stops before its end", span, "paste all of its lines")


def _trees(text: str) -> list[list[_Line]]:
    """The lines of each tree, with their sources filled in."""
    trees: list[list[_Line]] = []
    path: list[_Line] = []
    promised: set[int] = set()
    for line in _lines(text):
        while path and path[-1].column >= line.column:
            path.pop()
        if path:
            siblings = path[-1].sources
            if siblings and (not siblings[-1].more or siblings[-1].column != line.column):
                span = Span(text, line.start, line.end)
                raise Error("this line is out of place in the tree", span, "keep the indents")
            siblings.append(line)
        elif line.number not in promised:
            trees.append([])
            promised = set()
        if line.text.endswith("(see below)"):
            promised.add(line.number)
        path.append(line)
        trees[-1].append(line)
    return trees


class _Tree:
    def __init__(self, text: str, lines: list[_Line]) -> None:
        self.text, self.root = text, lines[0]
        self.defined: dict[int, _Line] = {}
        for line in lines:
            if line.sources and line.sources[-1].more:
                raise _cut_short(self.span(line.sources[-1]))
            if _REFERENCE.fullmatch(line.text):
                continue
            first = self.defined.setdefault(line.number, line)
            if first is not line and _content(first) != _content(line):
                raise Error(f"[{line.number}] is printed twice, differently", self.span(line))

    def span(self, line: _Line) -> Span:
        return Span(self.text, line.start, line.end)

    def built(self, places: dict[UOp, tuple[int, int]]) -> UOp:
        nodes: dict[int, UOp] = {}
        entered: set[int] = set()
        stack = [(self.root, False)]
        while stack:
            line, ready = stack.pop()
            if ready:
                node = nodes[line.number] = self.node(line, nodes)
                places[node] = (line.start, line.end)
            elif line.number not in nodes:
                if line.number in entered:
                    raise Error(f"[{line.number}] is its own source", self.span(line))
                if line.number not in self.defined:
                    hint = "paste the whole tree, or print the full form"
                    raise Error(f"[{line.number}] is not in the text", self.span(line), hint)
                entered.add(line.number)
                line = self.defined[line.number]
                stack += [(line, True), *((source, False) for source in line.sources)]
        return nodes[self.root.number]

    def node(self, line: _Line, nodes: dict[int, UOp]) -> UOp:
        label, colon, kind = line.text.rpartition(" : ")
        if not (colon and (found := _LABEL.fullmatch(label))):
            raise Error("expected `[id] LABEL : dtype`", self.span(line))
        dtype, has_shape, shape = kind.partition(" shape=")
        if not dtype[:1].isalpha() and dtype != "?":
            raise Error("expected a dtype after the label", self.span(line))
        src = tuple(nodes[source.number] for source in line.sources)
        return UOp(found[1], src, found[2], dtype, shape if has_shape else None, line.number)


def _content(line: _Line) -> tuple[str, list[int]]:
    return line.text, [source.number for source in line.sources]
