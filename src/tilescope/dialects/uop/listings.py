"""Read the numbered rows that tinygrad's `print_uops` gives.

>>> read_listings('''0 Ops.CONST : dtypes.int [] 4
... 1 Ops.RANGE : 0 dtypes.int ['4'] (0, AxisType.LOOP)
... 2 Ops.MUL : 0 dtypes.int [1, '4'] None''').root.src
(<UOp RANGE '(0, AxisType.LOOP)'>, <UOp CONST '4'>)

A source is the number of an earlier row, but a constant is given by its value.
"""

import re

from tilescope.dialects.uop import LISTED_OP
from tilescope.dialects.uop.graphs import Graph, one_root
from tilescope.errors import Error, Span
from tilescope.ir.node import UOp, collector_paused

ROW = re.compile(
    rf"(?m)^ *+(?P<number>\d{{1,9}}) (?={LISTED_OP})Ops\.(?P<op>\w+) *+:[\dm_, ]*+"
    r"(?:(?P<dtype>[^\[\n]*+)\[(?P<sources>[^\]\n]*+)\] ++(?P<arg>\S.*))?"
)
_WHOLE = "paste all of the rows, from row 0"


@collector_paused()
def read_listings(text: str) -> Graph:
    places: dict[UOp, tuple[int, int]] = {}
    listings: list[_Listing] = []
    for row in ROW.finditer(text):
        if row["number"] == "0" or not listings:
            listings.append(_Listing())
        places.setdefault(listings[-1].add(row), row.span("op"))
    return Graph(one_root([listing.root() for listing in listings]), text, places)


class _Listing:
    def __init__(self) -> None:
        self.rows: list[UOp] = []
        self.constants: dict[str, UOp] = {}
        self.gates: list[UOp] = []
        """The conditions of the IFs that are open."""
        self.span = Span("", 0, 0)

    def add(self, row: re.Match[str]) -> UOp:
        self.span = Span(row.string, row.start("number"), row.end())
        if int(row["number"]) != len(self.rows):
            raise Error(f"row {len(self.rows)} is missing before this one", self.span, _WHOLE)
        if not row["arg"]:
            raise Error("this row is cut short", self.span, _WHOLE)
        op, arg = row["op"], row["arg"].rstrip()
        src = [self.source(word.strip()) for word in row["sources"].split(",") if word.strip()]
        if op == "IF":
            self.gates += src[:1]
        elif op == "ENDIF":
            del self.gates[-1:]
        elif op == "STORE":
            # To put a kernel in order, tinygrad moves a store's gate to an IF around it.
            src += self.gates
        elif op == "SPECIAL" and arg.isidentifier():
            arg = repr(arg)
        node = UOp(op, tuple(src), None if arg == "None" else arg, row["dtype"].strip())
        if op == "CONST":
            self.constants[repr(arg)] = node
        self.rows.append(node)
        return node

    def source(self, word: str) -> UOp:
        if re.fullmatch("[0-9]{1,9}", word) and int(word) < len(self.rows):
            return self.rows[int(word)]
        if word not in self.constants:
            hint = "print the whole graph: print_uops(list(sink.toposort()))"
            raise Error("a source of this row is not among the rows before it", self.span, hint)
        return self.constants[word]

    def root(self) -> UOp:
        used = {source for node in self.rows for source in node.src}
        *loose, last = (node for node in self.rows if node not in used)
        loose = [node for node in loose if node.op not in ("CONST", "IF", "ENDIF")]
        if loose and last.op != "SINK":
            raise Error("the rows stop before their SINK", self.span, _WHOLE)
        return UOp(last.op, (*last.src, *loose), last.arg, last.dtype)
