"""Index nodes as Python or C that a person would write.

>>> from tilescope.ir.node import var
>>> row, col = var("row", 64), var("col", 64)
>>> infix(row * 64 + (col ^ row % 8 * 8) - 1)
'row * 64 + (col ^ (row % 8) * 8) - 1'

C rounds toward zero, so a dividend that can be negative is first raised above it:

>>> infix((col - 3) // 4, "c")
'(col + 1) / 4 - 1'

A long part that is used twice gets a name and a line of its own. Written in place, a chain of
shared nodes would double the text at each link.
"""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from tilescope.ir.node import ONE, UOp, apply, const, toposort, variables_of, where
from tilescope.ir.ops import OPS

_LONGEST_REPEATED = 20
_LONGEST_UNNAMED = 160
"""Characters. It also keeps brackets well inside what any parser can nest."""
_ENTRIES_SHOWN = 32

# The kinds of text that go without brackets on the (left, right) of each operator. Both
# languages agree on all of these, and leave a reader in no doubt.
_TIGHT = {"atom", "negative"}
_ARITHMETIC = _TIGHT | {"*", "/", "+"}
_CONDITIONS = {"atom", "<"}
_BARE = {
    "+": (_ARITHMETIC, {"atom", "*", "/", "+"}),
    "-": (_ARITHMETIC, {"atom", "*", "/"}),
    "*": (_TIGHT | {"*"}, _TIGHT),
    "/": ({"atom", "*", "/"}, _TIGHT),
    "&": (_TIGHT | {"&"}, _TIGHT | {"&"}),
    "|": (_TIGHT | {"*", "|"}, _TIGHT | {"*", "|"}),
    "^": (_TIGHT | {"*", "^"}, _TIGHT | {"*", "^"}),
    "<": (_ARITHMETIC, _ARITHMETIC),
    "&&": (_CONDITIONS | {"&&"}, _CONDITIONS | {"&&"}),
    "||": (_CONDITIONS | {"||"}, _CONDITIONS | {"||"}),
}
_FAMILIES = {"//": "/", "%": "/", "==": "<", "!=": "<", ">=": "<"}
_WORDS = {"python": {"&&": "and", "||": "or"}, "c": {"//": "/"}, "tinygrad": {}}


class Listing(NamedTuple):
    """Statements that name the tables and shared parts, and then an expression for each root."""

    statements: tuple[str, ...]
    results: tuple[str, ...]


class _Text(NamedTuple):
    text: str
    kind: str = "atom"
    condition: bool = False

    def among(self, bare: set[str]) -> str:
        return self.text if self.kind in bare else f"({self.text})"


def infix(node: UOp, language: str = "python") -> str:
    """`node` for a reader: any named parts, a line each, and then the expression."""
    statements, results = listing([node], language, whole_tables=False)
    return "\n".join(statements + results)


def listing(
    roots: Iterable[UOp],
    language: str = "python",
    names: Mapping[UOp, str] | None = None,
    *,
    whole_tables: bool = True,
) -> Listing:
    """Several expressions that share their named parts. `names` respells variables.

    `language` is python, c, or tinygrad for Python whose variables are tinygrad's UOps.
    """
    roots = spelt_out(roots, truncating=language == "c")
    spellings = {found: found.arg[0] for found in variables_of(roots)} | dict(names or {})
    kind = _TinygradPrinter if language == "tinygrad" else _Printer
    printer = kind(language, spellings, whole_tables)
    order = _post_order(roots)
    uses = Counter(itertools.chain(roots, *(_operands(node)[1] for node in order)))
    for node in order:
        printer.add(node, uses[node] > 1, is_root=node in roots)
    return Listing(tuple(printer.statements), tuple(printer.texts[root].text for root in roots))


def c_type(*nodes: UOp) -> str:
    return "long long" if any(map(_is_wide, nodes)) else "int"


def _is_wide(node: UOp) -> bool:
    return max(node.hi, -node.lo) >= 1 << 31


def spelt_out(roots: Iterable[UOp], *, truncating: bool) -> tuple[UOp, ...]:
    """The same values, with no lookup out of range and, if `truncating`, no negative division."""
    roots = tuple(roots)
    new: dict[UOp, UOp] = {}
    for node in toposort(roots):
        src = tuple(new[source] for source in node.src)
        if node.op == "TABLE":
            src = (_clamped(src[0], len(node.arg.values) - 1),)
        if truncating and node.op in ("DIV", "MOD"):
            new[node] = _without_negatives(node.op, *src)
        else:
            new[node] = node if src == node.src else UOp(node.op, src, node.arg, node.dtype)
    return tuple(new[root] for root in roots)


def _clamped(index: UOp, last: int) -> UOp:
    clamped = where(index < last, index, last) if index.hi > last else index
    return where(index < 0, 0, clamped) if index.lo < 0 else clamped


def _without_negatives(op: str, a: UOp, b: UOp) -> UOp:
    if b.hi < 0:
        flipped = _without_negatives(op, -a, const(-b.lo) if b.op == "CONST" else -b)
        return flipped if op == "DIV" else -flipped
    if a.lo >= 0:
        return apply(op, a, b)
    count = -(a.lo // b.lo)
    if b.op != "CONST":
        raised = a + b * count
    elif a.op == "ADD" and a.src[1].op == "CONST":
        rest = a.src[1].arg + count * b.lo
        raised = a.src[0] + rest if rest else a.src[0]
    else:
        raised = a + count * b.lo
    return raised // b - count if op == "DIV" else raised % b


def _negated(node: UOp) -> UOp | None:
    """`-node`, if that is the one without a minus sign."""
    if node.op == "CONST":
        return const(-node.arg) if node.arg < 0 else None
    if node.op == "MUL" and node.src[1].op == "CONST" and (factor := node.src[1].arg) < 0:
        return node.src[0] if factor == -1 else node.src[0] * -factor
    return None


def _operands(node: UOp) -> tuple[str, tuple[UOp, ...]]:
    """The operator that a person would write for `node`, and what it acts on."""
    if node.op not in OPS:
        return node.op, node.src
    a, b = node.src[:2]
    if node.op == "ADD":
        if (positive := _negated(b)) is not None:
            return "-", (a, positive)
        if (positive := _negated(a)) is not None:
            return "-", (b, positive)
    if node.op == "MUL" and b.op == "CONST" and b.arg == -1:
        return "negative", (a,)
    if node.op == "LT" and a.op == "CONST":
        return ">=", (b, const(a.arg + 1))
    if node.op == "XOR" and b is ONE and a.op in ("EQ", "LT"):
        symbol, operands = _operands(a)
        return {"==": "!=", "<": ">=", ">=": "<"}[symbol], operands
    return OPS[node.op].symbol, node.src


def _post_order(roots: tuple[UOp, ...]) -> list[UOp]:
    """As `toposort`, over the operands as they will be written."""
    done: dict[UOp, None] = {}
    stack = [(root, False) for root in reversed(roots)]
    while stack:
        node, ready = stack.pop()
        if ready:
            done[node] = None
        elif node not in done:
            stack += [(node, True), *((other, False) for other in reversed(_operands(node)[1]))]
    return list(done)


class _Printer:
    table_form = "({})"

    def __init__(self, language: str, spellings: Mapping[UOp, str], whole_tables: bool) -> None:
        self.is_c, self.words = language == "c", _WORDS[language]
        self.spellings, self.whole_tables = spellings, whole_tables
        self.texts: dict[UOp, _Text] = {}
        self.tables: dict[object, str] = {}
        self.statements: list[str] = []
        taken = set(spellings.values())
        self.part_names = (f"t{i}" for i in itertools.count() if f"t{i}" not in taken)
        self.table_names = (f"table{i}" for i in itertools.count() if f"table{i}" not in taken)

    def add(self, node: UOp, shared: bool, is_root: bool) -> None:
        text = self._text(node)
        too_long = len(text.text) > (_LONGEST_REPEATED if shared else _LONGEST_UNNAMED)
        if node.src and too_long and (shared or not is_root):
            name = next(self.part_names)
            line = f"{name} = {text.text}"
            self.statements.append(f"const {c_type(node)} {line};" if self.is_c else line)
            text = _Text(name, condition=text.condition)
        self.texts[node] = text

    def _text(self, node: UOp) -> _Text:
        symbol, operands = _operands(node)
        if symbol == "CONST":
            return _Text(str(node.arg), "negative" if node.arg < 0 else "atom")
        if symbol == "VAR":
            return _Text(self.spellings[node])
        parts = [self.texts[operand] for operand in operands]
        if symbol == "TABLE":
            return self._entry(self._table(node), parts[0])
        if symbol == "?":
            return self._choice(*parts)
        if self.is_c and _is_wide(node) and not any(map(_is_wide, operands)):
            if operands[-1].op == "CONST":
                parts[-1] = parts[-1]._replace(text=f"{parts[-1].text}LL")
            else:
                parts[0] = _Text(f"(long long){parts[0].among({'atom'})}", "negative")
        return self._negative(*parts) if symbol == "negative" else self._binary(symbol, *parts)

    def _negative(self, part: _Text) -> _Text:
        return _Text(f"-{part.among({'atom'})}", "negative")

    def _binary(self, symbol: str, a: _Text, b: _Text) -> _Text:
        if symbol in ("&", "|") and a.condition and b.condition:
            symbol *= 2
        family = _FAMILIES.get(symbol, symbol)
        left, right = _BARE[family]
        text = f"{a.among(left)} {self.words.get(symbol, symbol)} {b.among(right)}"
        return _Text(text, "+" if family == "-" else family, family in ("<", "&&", "||"))

    def _choice(self, *parts: _Text) -> _Text:
        condition = parts[0].among(_CONDITIONS | {"&&", "||"})
        chosen, otherwise = parts[1].among(_ARITHMETIC), parts[2].among(_ARITHMETIC | {"?"})
        if self.is_c:
            return _Text(f"{condition} ? {chosen} : {otherwise}", "?")
        return _Text(f"{chosen} if {condition} else {otherwise}", "?")

    def _entry(self, table: str, index: _Text) -> _Text:
        return _Text(f"{table}[{index.text}]")

    def _table(self, node: UOp) -> str:
        if node.arg not in self.tables:
            name = self.tables[node.arg] = next(self.table_names)
            values = node.arg.values
            shown = values if self.whole_tables else values[:_ENTRIES_SHOWN]
            entries = ", ".join(map(str, shown.tolist())) + ", ..." * (len(shown) < len(values))
            self.statements.append(
                f"static const {c_type(node)} {name}[] = {{{entries}}};"
                if self.is_c
                else f"{name} = {self.table_form.format(entries + ',' * (len(values) == 1))}"
            )
        return self.tables[node.arg]


class _TinygradPrinter(_Printer):
    """In tinygrad a condition is no number (True + True is True), and `==` compares graphs."""

    table_form = "UOp.const(({}))"

    def _receiver(self, part: _Text) -> str:
        is_literal = part.text.lstrip("-").isdigit()
        return f"UOp.const({part.text})" if is_literal else part.among({"atom"})

    def _number(self, part: _Text) -> _Text:
        return _Text(f"{part.among({'atom'})}.where(1, 0)") if part.condition else part

    def _negative(self, part: _Text) -> _Text:
        return super()._negative(self._number(part))

    def _binary(self, symbol: str, a: _Text, b: _Text) -> _Text:
        if symbol in ("&", "|") and a.condition and b.condition:
            bare = {"atom", symbol}
            return _Text(f"{a.among(bare)} {symbol} {b.among(bare)}", symbol, condition=True)
        a, b = self._number(a), self._number(b)
        if symbol == "==":
            return _Text(f"{self._receiver(a)}.eq({b.text})", condition=True)
        return super()._binary(symbol, a, b)

    def _choice(self, *parts: _Text) -> _Text:
        condition = self._receiver(parts[0]) + ".ne(0)" * (not parts[0].condition)
        chosen, otherwise = (self._number(part).text for part in parts[1:])
        return _Text(f"{condition}.where({chosen}, {otherwise})")

    def _entry(self, table: str, index: _Text) -> _Text:
        return _Text(f"{table}.index({self._number(index).text})")
