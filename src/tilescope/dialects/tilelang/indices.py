"""TVM's integer expressions as index nodes, and the bound that TVM would find for one."""

import operator
from collections.abc import Callable
from typing import Any

from tilescope.errors import CannotTell, Error
from tilescope.interpreter.values import Callback, describe
from tilescope.ir.node import (
    INDEX,
    UOp,
    as_node,
    toposort,
    truncated_div,
    truncated_mod,
    var,
    where,
)
from tilescope.ir.simplify import simplify_all

_BITWISE = ("AND", "OR", "XOR")
_OPERATORS: dict[tuple[str, int], Callable[..., UOp]] = {
    ("+", 2): operator.add,
    ("-", 2): operator.sub,
    ("-", 1): operator.neg,
    ("*", 2): operator.mul,
    ("//", 2): operator.floordiv,
    ("%", 2): operator.mod,
    ("&", 2): operator.and_,
    ("|", 2): operator.or_,
    ("^", 2): operator.xor,
    # To TVM a shift is a bitwise operation and no product. The `& -1` remembers that.
    ("<<", 2): lambda a, b: (a << b) & -1,
    (">>", 2): lambda a, b: (a >> b) & -1,
    ("<", 2): operator.lt,
    ("<=", 2): operator.le,
    (">", 2): operator.gt,
    (">=", 2): operator.ge,
    ("==", 2): UOp.eq,
    ("!=", 2): UOp.ne,
}


def index_node(value: Any) -> UOp:
    if not isinstance(value, UOp | int):
        raise Error(f"an index is made of integers, unlike {describe(value)}")
    return as_node(value)


def operate(symbol: str, operands: tuple[Any, ...]) -> Any:
    if not any(isinstance(value, UOp) for value in operands):
        return NotImplemented
    if not (function := _OPERATORS.get((symbol, len(operands)))):
        hint = "write //" if symbol == "/" else "a choice is T.Select(condition, a, b)"
        raise Error(f"{symbol!r} does not apply to an index in TileLang", hint=hint)
    return function(*map(index_node, operands))


def _on_indices(function: Callable[..., UOp]) -> Callback:
    """Integers give an integer, which can then be a size."""

    def called(*values: Any) -> Any:
        node = function(*map(index_node, values))
        return node if node.variables or node.lo != node.hi else node.lo

    return called


_NAMED_OPERATORS = {
    "bitwise_and": "&", "bitwise_or": "|", "bitwise_xor": "^", "shift_left": "<<",
    "shift_right": ">>", "floordiv": "//", "floormod": "%", "FloorDiv": "//", "FloorMod": "%",
}  # fmt: skip
_FUNCTIONS: dict[str, Callable[..., UOp]] = {
    **{name: _OPERATORS[symbol, 2] for name, symbol in _NAMED_OPERATORS.items()},
    "truncdiv": truncated_div,
    "truncmod": truncated_mod,
    "ceildiv": lambda a, b: (a + b - 1) // b,
    "min": lambda a, b: where(a < b, a, b),
    "max": lambda a, b: where(a < b, b, a),
    "Select": where,
    "if_then_else": lambda condition, a, b: where(condition, a, b) & -1,
}
FUNCTIONS: dict[str, Callback] = {name: _on_indices(f) for name, f in _FUNCTIONS.items()}


def is_arithmetic(value: UOp) -> bool:
    return not any(node.op in _BITWISE for node in toposort([value]))


def extent(value: UOp) -> int:
    """TVM's upper bound plus one. It follows intervals, and rounds `^` and `|` up to all ones."""
    rough: dict[UOp, UOp] = {}
    for node in toposort([value]):
        sources = tuple(rough[source] for source in node.src)
        if node.op in _BITWISE:
            tops = [source.hi for source in simplify_all(sources) if source.lo >= 0]
            if len(tops) < (1 if node.op == "AND" else 2):
                raise CannotTell("cannot tell what size TVM gives the bits of a negative number")
            size = min(tops) + 1 if node.op == "AND" else 1 << max(tops).bit_length()
            rough[node] = var(f"bits {len(rough)}", size)
        else:
            rough[node] = UOp(node.op, sources, node.arg, INDEX)
    (bounded,) = simplify_all([rough[value]])
    if bounded.lo and not is_arithmetic(value):
        raise CannotTell("cannot tell what size TVM gives a bitwise index that does not start at 0")
    return max(bounded.hi + 1, 1)
