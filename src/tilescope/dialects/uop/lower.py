"""Turn an imported index expression into index nodes, or name the node that stops it.

>>> from tilescope.dialects.uop.python_text import read_python
>>> from tilescope.ir.infix import infix
>>> graph = read_python("(cmod((r0*3), 4) if (r0<6) else Invalid)", {"r0": 8})
>>> index = Lowering(graph).value(graph.root)
>>> infix(index.value), infix(index.valid)
('r0 * 3 % 4', 'r0 < 6')

Each framework keeps its own division. A typed integer wraps, unless its bounds show that it fits.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from tilescope.core.dtypes import find_dtype
from tilescope.dialects.document import Options
from tilescope.dialects.uop.graphs import Graph
from tilescope.dialects.uop.variables import Declared, counter_name, declared
from tilescope.errors import Error, TooLarge
from tilescope.ir import masked
from tilescope.ir.masked import INVALID, Masked, chosen, combined, constant
from tilescope.ir.node import UOp, all_of, lookup, substitute, var, variables_of

# For each of `masked.OPERATORS`: its operands, and its names in morok, tinygrad and our own trees.
_SPELLINGS = {
    ("+", 2): "Add ADD", ("-", 2): "Sub SUB", ("*", 2): "Mul MUL", ("max", 2): "Max MAX",
    ("//", 2): "FLOORDIV DIV", ("%", 2): "FLOORMOD",
    ("cdiv", 2): "Idiv CDIV IDIV", ("cmod", 2): "Mod CMOD MOD",
    ("<<", 2): "Shl SHL", (">>", 2): "Shr SHR",
    ("&", 2): "And AND", ("|", 2): "Or OR", ("^", 2): "Xor XOR",
    ("<", 2): "Lt CMPLT LT", ("<=", 2): "Le", (">", 2): "Gt", (">=", 2): "Ge",
    ("==", 2): "Eq CMPEQ EQ", ("!=", 2): "Ne CMPNE",
    ("negative", 1): "Neg NEG", ("~", 1): "Not", ("abs", 1): "Abs", ("sign", 1): "Sign",
    ("square", 1): "Square", ("multiply-add", 3): "MulAcc MULACC",
    ("choice", 3): "Where WHERE", ("same", 1): "CAST BITCAST Trunc TRUNC Floor Ceil Round",
}  # fmt: skip
_ALU = {op: meaning for meaning, names in _SPELLINGS.items() for op in names.split()}
_DIVISIONS = ("//", "%", "cdiv", "cmod")
VECTORS = ("STACK", "VECTORIZE", "OUTPUTS")
_CONSTANT = re.compile(r"(?:U?Int\(|Bool\()?(-?\d{1,39}|[Tt]rue|[Ff]alse|Invalid)\)?")
_REASONS = {
    "LOAD": "its value is read from memory, so it depends on data",
    "INDEX": "its value is read from memory, so it depends on data",
    "VCONST": "its label does not show its values",
    "TABLE": "its label does not show its values",
}


class IntegerType(NamedTuple):
    bits: int
    """0 for one that never wraps, and 1 for bool."""
    signed: bool = True


def scalar_name(dtype: str | None) -> str:
    """The element's type in `Scalar(Int32)`, `dtypes.int.vec(4)`, a vector or a pointer."""
    found = re.search(r"(?:Scalar\(|scalar: |dtypes\.|^(?=index))(\w+)", dtype or "")
    return found[1] if found else ""


@lru_cache(256)
def integer_type(dtype: str | None) -> IntegerType | None:
    name = scalar_name(dtype).lower()
    if "ptr" in (dtype or "").lower():
        return None
    if name in ("index", "weakint", "bool"):
        return IntegerType(int(name == "bool"))
    found = find_dtype(name)
    return (
        IntegerType(found.bits, found.name[0] == "i") if found and found.name[0] in "iu" else None
    )


def element(width: int) -> UOp:
    """The place within a vector."""
    return var("element", width)


def vector_width(dtype: str | None) -> int:
    found = re.search(r"(?:\.vec\(|\bcount: )(\d{1,4})", dtype or "")
    return max(int(found[1]), 1) if found else 1


def vector(items: Sequence[Masked]) -> Masked:
    return _picked(Masked(element(len(items))), items)


def lane(value: Masked, place: int) -> Masked:
    """One element of a vector."""
    nodes = value.value, value.valid
    places = {v: place for v in variables_of(nodes) if v.arg[0] == "element"}
    return Masked(*substitute(nodes, places))


def picks(gep: UOp, width: int) -> list[int]:
    """The places that a GEP takes from a vector so wide; none if one lies outside it."""
    places = [int(number) for number in re.findall(r"-?\d{1,9}", gep.arg or "")]
    return places if all(0 <= place < width for place in places) else []


class Lowering:
    """The values of one graph's nodes, each worked out once."""

    def __init__(self, graph: Graph, options: Options | None = None) -> None:
        self.graph, self.options = graph, options or Options()
        self.values: dict[UOp, Masked] = {}
        self.notes: dict[UOp, str] = {}
        """What a user should know about a variable."""

    def value(self, root: UOp) -> Masked:
        stack: list[tuple[UOp, Sequence[UOp] | None]] = [(root, None)]
        while stack:
            node, operands = stack.pop()
            if node in self.values:
                continue
            if operands is None:
                operands = self._operands(node)
                stack += [(node, operands), *((other, None) for other in reversed(operands))]
                continue
            try:
                self.values[node] = self._computed(node, [self.values[o] for o in operands])
            except Error as error:
                refusal = self.graph.refusal(node, error.message, error.hint)
                if isinstance(error, TooLarge):
                    raise TooLarge(refusal.message, refusal.span) from None
                raise refusal from None
        return self.values[root]

    def number(self, node: UOp) -> int:
        """A size or another value that must be the same everywhere."""
        value = self.value(node).value
        if value.lo != value.hi:
            free = " ".join(f"-D {name}=?" for name in sorted(v.arg[0] for v in value.variables))
            raise self.graph.refusal(node, "a shape needs a fixed size", f"fix it with {free}")
        return value.lo

    def _operands(self, node: UOp) -> Sequence[UOp]:
        """The sources that give `node` its value. Others only order a kernel's steps."""
        op, src = node.op, node.src
        if op in ("INVALID", "CONST") and (op == "INVALID" or node.arg == "Invalid"):
            return ()
        if op == "INDEX" and len(src) == 2 and src[0].op in VECTORS:
            return (src[1], *src[0].src)
        if op in _REASONS:
            raise self.graph.refusal(node, _REASONS[op])
        if op not in ("IF", *VECTORS) and integer_type(node.dtype) is None:
            kind = scalar_name(node.dtype) or "unknown"
            raise self.graph.refusal(node, f"its type is {kind}, and an index is an integer")
        if op == "CONST" or declared(node):
            return ()
        if op == "AFTER" and len(src) == 2 and declared(src[0]) and src[1].src[:1] == src[:1]:
            src = src[1].src[1:]  # tinygrad binds a variable by storing into it.
        if op in ("RANGE", "SPECIAL", "AFTER", "IF", "BIND") and src:
            return src[-1:] if op == "BIND" else src[:1]
        if (op in (*VECTORS, "CAT", "GEP") and src) or (op in _ALU and len(src) == _ALU[op][1]):
            return src
        if op in _ALU or op in ("RANGE", "SPECIAL"):
            raise self.graph.refusal(node, f"it has {len(src)} sources", "is the text cut short?")
        raise self.graph.refusal(node, "it is not index arithmetic")

    def _computed(self, node: UOp, operands: list[Masked]) -> Masked:
        if node.op in _ALU:
            return _typed(_arithmetic(node, operands), node)
        if node.op in ("RANGE", "SPECIAL"):
            return self._counter(counter_name(node), operands[0])
        if node.op in VECTORS:
            return vector(operands)
        if node.op == "CAT":
            parts = zip(operands, (vector_width(s.dtype) for s in node.src), strict=True)
            return vector([lane(part, i) for part, width in parts for i in range(width)])
        if node.op == "GEP":
            if not (places := picks(node, vector_width(node.src[0].dtype))):
                raise Error("it takes an element that its vector does not have")
            picked = [lane(operands[0], place) for place in places]
            return vector(picked) if len(picked) > 1 else picked[0]
        if node.op == "INDEX":
            return _picked(operands[0], operands[1:])
        if operands:
            return operands[0]
        if found := declared(node):
            return self._variable(found)
        if not (literal := _CONSTANT.fullmatch(node.arg or "Invalid")):
            raise Error("it is not an integer")
        if (word := literal[1].lower()) == "invalid":
            return INVALID
        return _typed(constant(int({"true": "1", "false": "0"}.get(word, word))), node)

    def _counter(self, name: str, size: Masked) -> Masked:
        if size.value.hi < 1:
            raise Error(f"its size is {size.value.hi}")
        counter = var(name, size.value.hi)
        runs = all_of([size.valid, counter < size.value])
        return Masked(counter, runs)

    def _variable(self, found: Declared) -> Masked:
        name, lo, hi, step = found
        if isinstance(fixed := self.options.defines.get(name), int):
            return constant(fixed)
        if lo > hi:
            raise Error("its range is empty")
        variable = var(name, hi + 1 - min(lo, 0))
        value = variable + lo if lo < 0 else variable
        if lo < 0:
            self.notes[variable] = f"input {name} counts from 0, where the variable is {lo}"
        allowed = all_of([value >= lo, (value % step).eq(0)])
        return Masked(value, allowed)


def _arithmetic(node: UOp, operands: list[Masked]) -> Masked:
    symbol = _ALU[node.op][0]
    if node.op == "MOD" and (node.dtype or "").startswith("index"):
        symbol = "%"  # Our own trees floor; tinygrad's MOD, while it had one, did not.
    if symbol == "~" and integer_type(node.dtype) == IntegerType(1):
        symbol = "!"
    if node.op == "BITCAST":
        widths = {getattr(integer_type(n.dtype), "bits", 0) for n in (node, node.src[0])}
        if len(widths) > 1:
            raise Error("it changes the width of its elements")
    if symbol == "same":
        return operands[0]
    if symbol == "choice":
        return chosen(*operands)
    if (
        symbol in _DIVISIONS
        and node.op.isupper()
        and operands[1].value.lo <= 0 <= operands[1].value.hi
    ):
        return _division_by_any(symbol, *operands)
    return combined(symbol, *operands)


def _division_by_any(symbol: str, a: Masked, b: Masked) -> Masked:
    """tinygrad defines x div 0 as 0, and x mod 0 as x."""
    divisor = b.value
    result = Masked(constant(0).value if symbol in ("//", "cdiv") else a.value, a.valid)
    # Each modulo leaves the divisors of one sign as they are, and keeps the bounds from zero.
    if divisor.hi > 0:
        positive = Masked((divisor - 1) % divisor.hi + 1)
        result = chosen(Masked(divisor > 0), combined(symbol, a, positive), result)
    if divisor.lo < 0:
        negative = Masked((divisor - divisor.lo) % -divisor.lo + divisor.lo)
        result = chosen(Masked(divisor < 0), combined(symbol, a, negative), result)
    return Masked(result.value, masked.valid_together([result, b]))


def _typed(value: Masked, node: UOp) -> Masked:
    bits, signed = integer_type(node.dtype) or IntegerType(0)
    if bits == 1:
        return Masked(masked.truth(value.value), value.valid)
    return masked.wrapped(value, bits, signed=signed) if bits else value


def _picked(index: Masked, items: Sequence[Masked]) -> Masked:
    """`items[index]`."""
    if not items:
        raise Error("it picks from an empty vector")
    if all(
        item.value.op == "CONST" and item.valid.lo and abs(item.value.lo) < 1 << 63
        for item in items
    ):
        return Masked(lookup([item.value.arg for item in items], index.value), index.valid)
    result = items[-1]
    for place in reversed(range(len(items) - 1)):
        result = chosen(combined("==", index, constant(place)), items[place], result)
    return result
