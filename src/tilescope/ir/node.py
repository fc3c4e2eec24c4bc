"""One node class for every graph. Equal structure is the same object, so `is` compares graphs.

>>> row, col = var("row", 8), var("col", 64)
>>> offset = row * 64 + (col ^ row * 8)
>>> offset is row * 64 + (col ^ row * 8), offset.lo, offset.hi
(True, 0, 511)

Index nodes, built by `const`, `var`, `where`, `lookup` and the operators, have a meaning (see
`ops`). Any other node is opaque: it is walked, printed and drawn as a toolchain printed it. One
enum of operations would be wrong for some toolchain at every release.

Constructors never simplify, since an explanation shows the expression as it was written, and
no walk recurses, since pasted graphs are thousands of nodes deep.
"""

from __future__ import annotations

import gc
import operator
import threading
import zlib
from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import reduce
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import ArrayLike

from tilescope import limits
from tilescope.errors import Error, TooLarge
from tilescope.ir.ops import OPS, Bounds, interval

INDEX = "<index>"
"""The dtype of index nodes. No toolchain prints it, so theirs never pass for ours."""

_interned: WeakValueDictionary[Hashable, UOp] = WeakValueDictionary()
_lock = threading.Lock()
_NO_VARIABLES: frozenset[UOp] = frozenset()


class Table:
    """The integers that a TABLE node looks up, compared by content."""

    def __init__(self, values: ArrayLike) -> None:
        self.values = np.array(values, np.int64).ravel()
        self.values.flags.writeable = False
        self.checksum = zlib.crc32(self.values.data)

    def __hash__(self) -> int:
        return self.checksum

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Table) and np.array_equal(self.values, other.values)

    def __repr__(self) -> str:
        return f"{len(self.values)} entries"


class UOp:
    """An operation `op` on the nodes `src`. `tag` is the id that an imported node was printed with.

    Index nodes also have `bounds`, the `variables` they mention, and a `digest` of their
    structure, which orders them the same way in every run.
    """

    __slots__ = (
        "__weakref__", "arg", "bounds", "digest", "dtype", "op", "shape", "src", "tag", "variables",
    )  # fmt: skip
    __array_ufunc__ = None  # NumPy integers on the left then defer to the reflected operators.

    op: str
    src: tuple[UOp, ...]
    arg: Any
    dtype: str | None
    shape: str | None
    tag: Hashable
    bounds: Bounds
    variables: frozenset[UOp]
    digest: int

    def __new__(
        cls,
        op: str,
        src: tuple[UOp, ...] = (),
        arg: Hashable = None,
        dtype: str | None = None,
        shape: str | None = None,
        tag: Hashable = None,
    ) -> UOp:
        # 1, True and 1.0 are equal in Python, as are 0.0 and -0.0, but they print differently.
        spelling = None if dtype == INDEX or arg is None else repr(arg)
        # Ids, not nodes: a key that held its sources would free a deep chain recursively.
        key = (op, tuple(map(id, src)), arg, spelling, dtype, shape, tag)
        if (node := _interned.get(key)) is None:
            node = object.__new__(cls)
            node.op, node.src, node.arg = op, src, arg
            node.dtype, node.shape, node.tag = dtype, shape, tag
            if dtype == INDEX:
                node._derive_facts()
            with _lock:
                node = _interned.setdefault(key, node)
        return node

    def _derive_facts(self) -> None:
        self.variables = _NO_VARIABLES
        for source in self.src:
            if not source.variables <= self.variables:
                known = self.variables
                self.variables = known | source.variables if known else source.variables
        if self.op == "CONST":
            self.bounds, own = Bounds(self.arg, self.arg, self.arg), self.arg
        elif self.op == "VAR":
            self.bounds, own = interval(0, self.arg[1] - 1), zlib.crc32(ascii(self.arg).encode())
            self.variables = frozenset([self])
        elif self.op == "TABLE":
            values = self.arg.values
            self.bounds, own = interval(int(values.min()), int(values.max())), self.arg.checksum
        else:
            self.bounds = OPS[self.op].bounds(*[source.bounds for source in self.src])
            own = zlib.crc32(self.op.encode())
        self.digest = hash((own, *[source.digest for source in self.src]))
        if max(self.bounds.hi, -self.bounds.lo).bit_length() > limits.INTEGER_BITS:
            raise TooLarge(f"this expression can pass the limit of {limits.INTEGER_BITS} bits")

    @property
    def lo(self) -> int:
        return self.bounds.lo

    @property
    def hi(self) -> int:
        return self.bounds.hi

    def __reduce__(self) -> tuple[type[UOp], tuple[Any, ...]]:
        return UOp, (self.op, self.src, self.arg, self.dtype, self.shape, self.tag)

    def __repr__(self) -> str:
        return f"<UOp {self.op}{'' if self.arg is None else f' {self.arg!r}'}>"

    def __bool__(self) -> bool:
        """`min`, `max` and `if x < 3` would otherwise take every comparison for true."""
        compared = self.src[0] if self.op == "XOR" and self.src[1:] == (ONE,) else self
        if self.dtype == INDEX and compared.op in ("LT", "EQ"):
            raise TypeError("a comparison of index nodes has no one truth value: use where()")
        return True

    def __add__(self, other: Index) -> UOp:
        return apply("ADD", self, other)

    def __radd__(self, other: int) -> UOp:
        return apply("ADD", other, self)

    def __mul__(self, other: Index) -> UOp:
        return apply("MUL", self, other)

    def __rmul__(self, other: int) -> UOp:
        return apply("MUL", other, self)

    def __neg__(self) -> UOp:
        return self * -1

    def __sub__(self, other: Index) -> UOp:
        return self + -other

    def __rsub__(self, other: int) -> UOp:
        return other + -self

    def __floordiv__(self, other: Index) -> UOp:
        return apply("DIV", self, other)

    def __rfloordiv__(self, other: int) -> UOp:
        return apply("DIV", other, self)

    def __mod__(self, other: Index) -> UOp:
        return apply("MOD", self, other)

    def __rmod__(self, other: int) -> UOp:
        return apply("MOD", other, self)

    def __and__(self, other: Index) -> UOp:
        return apply("AND", self, other)

    def __rand__(self, other: int) -> UOp:
        return apply("AND", other, self)

    def __or__(self, other: Index) -> UOp:
        return apply("OR", self, other)

    def __ror__(self, other: int) -> UOp:
        return apply("OR", other, self)

    def __xor__(self, other: Index) -> UOp:
        return apply("XOR", self, other)

    def __rxor__(self, other: int) -> UOp:
        return apply("XOR", other, self)

    def __lshift__(self, count: Index) -> UOp:
        return self * _two_to_the(count)

    def __rlshift__(self, other: int) -> UOp:
        return other * _two_to_the(self)

    def __rshift__(self, count: Index) -> UOp:
        return self // _two_to_the(count)

    def __rrshift__(self, other: int) -> UOp:
        return other // _two_to_the(self)

    def __lt__(self, other: Index) -> UOp:
        return apply("LT", self, other)

    def __gt__(self, other: Index) -> UOp:
        return apply("LT", other, self)

    def __le__(self, other: Index) -> UOp:
        return self < other + 1

    def __ge__(self, other: Index) -> UOp:
        return self > other - 1

    def eq(self, other: Index) -> UOp:
        """1 where the values are equal. `==` itself compares the graphs."""
        return apply("EQ", self, other)

    def ne(self, other: Index) -> UOp:
        return self.eq(other) ^ 1


Index = UOp | int


def const(value: int) -> UOp:
    return UOp("CONST", (), operator.index(value), INDEX)


def var(name: str, size: int) -> UOp:
    """A variable that takes the values 0 to size - 1."""
    return UOp("VAR", (), (name, max(operator.index(size), 1)), INDEX)


def as_node(value: Index) -> UOp:
    return value if isinstance(value, UOp) else const(value)


def apply(op: str, *operands: Index) -> UOp:
    return UOp(op, tuple(map(as_node, operands)), None, INDEX)


def where(condition: Index, chosen: Index, otherwise: Index) -> UOp:
    return apply("WHERE", condition, chosen, otherwise)


def lookup(values: ArrayLike, index: Index) -> UOp:
    """`values[index]`. An index out of range, as at a masked point, reads the nearer end."""
    return UOp("TABLE", (as_node(index),), Table(values), INDEX)


ZERO, ONE = const(0), const(1)


def total(terms: Iterable[Index]) -> UOp:
    """The sum of `terms`, without the leading 0 that `sum` would write."""
    nodes = [node for node in map(as_node, terms) if node is not ZERO]
    return reduce(operator.add, nodes) if nodes else ZERO


def all_of(conditions: Iterable[Index]) -> UOp:
    """1 where every condition, each 0 or 1, holds."""
    open_ones = dict.fromkeys(node for node in map(as_node, conditions) if node.lo != 1)
    return reduce(operator.and_, open_ones) if open_ones else ONE


def within(value: Index, size: int) -> UOp:
    """1 where `0 <= value < size`."""
    return all_of([as_node(value) >= 0, as_node(value) < size])


def truncated_div(a: Index, b: Index) -> UOp:
    """C's division, which rounds toward zero."""
    a, b = as_node(a), as_node(b)
    if b.hi < 0:
        return -truncated_div(a, -b)
    return a // b if a.lo >= 0 else where(a < 0, -(-a // b), a // b)


def truncated_mod(a: Index, b: Index) -> UOp:
    """C's remainder, which has the sign of `a`."""
    a, b = as_node(a), as_node(b)
    b = -b if b.hi < 0 else b
    return a % b if a.lo >= 0 else where(a < 0, -(-a % b), a % b)


def _two_to_the(count: Index) -> UOp:
    lo, hi, _ = as_node(count).bounds
    if lo < 0:
        raise Error("a shift count must not be negative")
    if hi > limits.INTEGER_BITS:
        raise TooLarge(f"a shift by {hi} passes the limit of {limits.INTEGER_BITS} bits")
    power = const(1 << hi)
    for value in reversed(range(lo, hi)):
        power = where(as_node(count).eq(value), 1 << value, power)
    return power


@contextmanager
def collector_paused() -> Iterator[None]:
    """For work that keeps a few objects for each node of a large graph, and makes no cycles.

    As they pile up, Python's collector would walk the whole heap again and again and free nothing.
    """
    was_running = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_running:
            gc.enable()


def toposort(roots: Iterable[UOp]) -> list[UOp]:
    """Every node under `roots` once, sources first and in order."""
    done: dict[UOp, None] = {}
    stack = [(root, False) for root in reversed(list(roots))]
    while stack:
        node, sources_done = stack.pop()
        if sources_done:
            done[node] = None
        elif node not in done:
            stack.append((node, True))
            stack += [(source, False) for source in reversed(node.src) if source not in done]
    if len(done) > limits.NODES:
        raise TooLarge(f"the graph has {len(done):,} nodes; the limit is {limits.NODES:,}")
    return list(done)


def substitute(roots: Iterable[UOp], replacements: Mapping[UOp, Index]) -> tuple[UOp, ...]:
    """`roots` with all replacements made at once: what is put in is not searched again."""
    roots = tuple(roots)
    new = {old: as_node(value) for old, value in replacements.items()}
    for node in toposort(roots):
        if node not in new:
            src = tuple(new[source] for source in node.src)
            unchanged = src == node.src
            new[node] = (
                node if unchanged else UOp(node.op, src, node.arg, node.dtype, node.shape, node.tag)
            )
    return tuple(new[root] for root in roots)


def variables_of(roots: Iterable[UOp]) -> list[UOp]:
    """The variables that `roots` mention, ordered by name."""
    return sorted({found for root in roots for found in root.variables}, key=lambda v: v.arg)


def operation_count(roots: Iterable[UOp]) -> int:
    """Distinct nodes that compute something."""
    return sum(1 for node in toposort(roots) if node.src)
