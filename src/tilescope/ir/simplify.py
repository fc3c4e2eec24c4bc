"""Rewrite an index expression as a sum of terms, undoing divisions wherever the bounds allow.

>>> from tilescope.ir.node import var
>>> row, col = var("row", 5), var("col", 6)
>>> flat = row * 6 + col
>>> simplify(flat // 6) is row, simplify(flat // 4 * 4 + flat % 4) is flat
(True, True)

Every rule is an identity on the variables' whole ranges, and terms are ordered by structure, so
the result never depends on what ran before.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from math import gcd

from tilescope.ir.bits import is_power_of_two
from tilescope.ir.node import INDEX, ONE, UOp, apply, const, toposort
from tilescope.ir.ops import OPS

# Rules call one another as they look into nested divisions; this keeps that off the C stack.
_RULE_DEPTH = 24


@dataclass
class Sum:
    """`constant`, plus each term times its coefficient. No term is a sum or a scaled node."""

    terms: dict[UOp, int] = field(default_factory=dict)
    constant: int = 0

    @staticmethod
    def of(node: UOp) -> Sum:
        """Read the sum at the top of an expression that is already simplified."""
        result, pending = Sum(), [(node, 1)]
        while pending:
            node, scale = pending.pop()
            if node.lo == node.hi:
                result.constant += node.lo * scale
            elif node.op == "ADD":
                pending += [(source, scale) for source in node.src]
            elif node.op == "MUL" and node.src[1].op == "CONST":
                pending.append((node.src[0], scale * node.src[1].arg))
            else:
                result.add(Sum({node: scale}))
        return result

    def add(self, other: Sum, scale: int = 1) -> Sum:
        """Add `other * scale` in place."""
        self.constant += other.constant * scale
        for term, coefficient in other.terms.items():
            self.terms[term] = self.terms.get(term, 0) + coefficient * scale
            if not self.terms[term]:
                del self.terms[term]
        return self

    def split(self, factor: int) -> tuple[Sum, Sum]:
        """(whole, rest) such that this is `whole * factor + rest`."""
        whole = {term: c // factor for term, c in self.terms.items() if c % factor == 0}
        rest = {term: c for term, c in self.terms.items() if c % factor}
        return Sum(whole, self.constant // factor), Sum(rest, self.constant % factor)

    def quotient(self, divisor: int) -> int | None:
        """`self // divisor`, if that is the same everywhere."""
        ends = [sorted((term.lo * c, term.hi * c)) for term, c in self.terms.items()]
        lo, hi = (self.constant + sum(end[side] for end in ends) for side in (0, 1))
        return lo // divisor if lo // divisor == hi // divisor else None

    def single(self, op: str) -> tuple[UOp, int] | None:
        """(x, c) if the only term is `x op c` for a positive constant c."""
        if list(self.terms.values()) == [1]:
            return by_constant(next(iter(self.terms)), op)
        return None

    def ordered(self) -> list[tuple[UOp, int]]:
        """The terms, largest coefficient first and negative ones last."""
        return sorted(self.terms.items(), key=lambda t: (t[1] < 0, -abs(t[1]), t[0].digest))

    def node(self) -> UOp:
        parts = [term if c == 1 else term * c for term, c in self.ordered()]
        if self.constant or not parts:
            parts.append(const(self.constant))
        return sum(parts[1:], parts[0])


def simplify(root: UOp) -> UOp:
    return simplify_all([root])[0]


def simplify_all(roots: Iterable[UOp]) -> tuple[UOp, ...]:
    roots = tuple(roots)
    order = toposort(roots)
    uses = Counter([source for node in order for source in node.src] + list(roots))
    sums: dict[UOp, Sum] = {}

    def take(node: UOp) -> Sum:
        # The last user takes the sum itself, which keeps a long chain of additions linear.
        uses[node] -= 1
        return Sum().add(sums[node]) if uses[node] else sums.pop(node)

    for node in order:
        sums[node] = _rewritten(node, [take(source) for source in node.src])
    return tuple(_recombined(take(root)).node() for root in roots)


def by_constant(node: UOp, op: str) -> tuple[UOp, int] | None:
    """(x, c) if `node` is `x op c` for a positive constant c."""
    if node.op == op and node.src[1].op == "CONST" and node.src[1].arg > 0:
        return node.src[0], node.src[1].arg
    return None


def _rewritten(node: UOp, operands: list[Sum]) -> Sum:
    if node.lo == node.hi or not operands:
        return Sum.of(node)
    if node.op == "ADD":
        smaller, larger = sorted(operands, key=lambda operand: len(operand.terms))
        return larger.add(smaller)
    if node.op == "MUL" and not (operands[0].terms and operands[1].terms):
        scale, other = sorted(operands, key=lambda operand: len(operand.terms))
        return Sum().add(other, scale.constant) if scale.constant else Sum()
    operands = [_recombined(operand) for operand in operands]
    if node.op in ("DIV", "MOD") and not operands[1].terms and operands[1].constant > 0:
        return (_divide if node.op == "DIV" else _modulo)(operands[0], operands[1].constant)
    sources = [operand.node() for operand in operands]
    if node.op == "TABLE":
        return Sum.of(_looked_up(node, sources[0]))
    if all(source.op == "CONST" for source in sources):
        return Sum({}, OPS[node.op].compute(*(source.arg for source in sources)))
    if node.op in ("AND", "OR", "XOR"):
        return _bitwise(node.op, *sorted(sources, key=lambda s: (s.op == "CONST", -s.hi, s.digest)))
    if node.op in ("LT", "EQ"):
        return Sum.of(_compared(node.op, *operands))
    if node.op == "WHERE":
        return Sum.of(_chosen(*sources))
    if node.op in ("DIV", "MOD") and sources[1].lo <= 0 <= sources[1].hi:
        sources[1] = node.src[1]  # Rewriting can loosen the bounds that kept a divisor from zero.
    return Sum.of(apply(node.op, *sources))


def _looked_up(node: UOp, index: UOp) -> UOp:
    if index.op == "CONST":
        return const(node.arg.values[min(max(index.arg, 0), len(node.arg.values) - 1)])
    return UOp("TABLE", (index,), node.arg, INDEX)


def _low_digit(value: Sum, divisor: int) -> tuple[int, Sum, Sum] | None:
    """(g, high, low) with `value = high * g + low`, `0 <= low < g` and g a factor of `divisor`."""
    factors = {gcd(c, divisor) for c in value.terms.values()}
    for factor in sorted(factors | {gcd(a, b) for a in factors for b in factors}, reverse=True):
        if 1 < factor < divisor:
            high, low = value.split(factor)
            if (carry := low.quotient(factor)) is not None:
                return factor, high.add(Sum({}, carry)), low.add(Sum({}, -carry * factor))
    return None


def _divide(value: Sum, divisor: int, depth: int = 0) -> Sum:
    whole, rest = value.split(divisor)
    if (quotient := rest.quotient(divisor)) is not None:
        return whole.add(Sum({}, quotient))
    if depth < _RULE_DEPTH:
        if digit := _low_digit(rest, divisor):  # (a*g + b) // (g*c) = a // c
            return whole.add(_divide(digit[1], divisor // digit[0], depth + 1))
        if inner := rest.single("DIV"):  # (x//a + k) // c = (x + k*a) // (a*c)
            shifted = Sum.of(inner[0]).add(Sum({}, rest.constant * inner[1]))
            return whole.add(_divide(shifted, inner[1] * divisor, depth + 1))
        if not rest.constant and (inner := rest.single("MOD")) and inner[1] % divisor == 0:
            upper = _divide(Sum.of(inner[0]), divisor, depth + 1)  # x % (a*c) // c = x // c % a
            return whole.add(_modulo(upper, inner[1] // divisor, depth + 1))
        if (kept := _untouched(rest, divisor, -divisor)) is not None:
            return whole.add(_divide(kept, divisor, depth + 1))
    if not whole.terms:  # Taking only a constant out would add an operation.
        return Sum.of(value.node() // divisor)
    return whole.add(Sum.of(rest.node() // divisor))


def _modulo(value: Sum, divisor: int, depth: int = 0) -> Sum:
    rest = value.split(divisor)[1]
    reduced = Sum({term: c % divisor for term, c in rest.terms.items()}, rest.constant)
    for candidate in (rest, reduced):
        if (quotient := candidate.quotient(divisor)) is not None:
            return candidate.add(Sum({}, -quotient * divisor))
    if depth < _RULE_DEPTH:
        for term, c in rest.terms.items():
            if (inner := by_constant(term, "MOD")) and inner[1] * c % divisor == 0:
                rest.add(Sum({term: -c})).add(Sum.of(inner[0]), c)  # x % (a*c) % c = x % c
                return _modulo(rest, divisor, depth + 1)
        if digit := _low_digit(rest, divisor):  # (a*g + b) % (g*c) = a % c * g + b
            return digit[2].add(_modulo(digit[1], divisor // digit[0], depth + 1), digit[0])
        if (kept := _untouched(rest, divisor, divisor - 1)) is not None:
            return _modulo(kept, divisor, depth + 1)
    if all(c > 0 for c in rest.terms.values()):
        rest = reduced
    return Sum.of(rest.node() % divisor)


def _untouched(value: Sum, divisor: int, kept_bits: int) -> Sum | None:
    """x, if `value` is `x ^ y` and y has none of the bits that survive the division."""
    if is_power_of_two(divisor) and not value.constant and list(value.terms.values()) == [1]:
        (term,) = value.terms
        if term.op == "XOR":
            for x, y in (term.src, term.src[::-1]):
                if not y.bounds.ones & kept_bits:
                    return Sum.of(x)
    return None


def _recombined(value: Sum) -> Sum:
    """Join neighbouring digits: x % c + x // c * c = x, and likewise below a second modulo."""
    for _ in range(_RULE_DEPTH * 4):
        if len(value.terms) < 2 or not any(_join(value, term) for term in list(value.terms)):
            break
    return value


def _join(value: Sum, term: UOp) -> bool:
    """Join `term` with the digit below it (for a quotient) or above it (for a remainder)."""
    coefficient, remainder = value.terms[term], by_constant(term, "MOD")
    inner, size = remainder or (term, None)
    if (quotient := by_constant(inner, "DIV")) and coefficient % quotient[1] == 0:
        x, radix = quotient
        if _replaced(value, Sum.of(x), radix, size, coefficient // radix):
            return True
    if remainder is None or coefficient * remainder[1] not in value.terms.values():
        return False
    above = [high for high, c in value.terms.items() if c == coefficient * remainder[1]]
    sizes = [found[1] if (found := by_constant(high, "MOD")) else None for high in above]
    return any(_replaced(value, Sum.of(inner), remainder[1], n, coefficient) for n in sizes)


def _replaced(value: Sum, x: Sum, radix: int, size: int | None, scale: int) -> bool:
    """Put x % (radix * size) in place of its two digits, if `value` holds both."""
    low, high = _modulo(x, radix), _divide(x, radix)
    high = _modulo(high, size) if size else high
    digits = Sum().add(low, scale).add(high, scale * radix)
    joined = _modulo(x, radix * size) if size else x
    present = all(value.terms.get(term) == c for term, c in digits.terms.items())
    if not present or not digits.terms or joined.terms.keys() == digits.terms.keys():
        return False
    value.add(digits, -1).add(joined, scale)
    return True


def _apart(x: UOp, touched: int) -> tuple[Sum, UOp]:
    """(a, b) with `x = a + b`, where a shares no bit with b or with `touched`."""
    value = Sum.of(x)
    parts = [Sum({term: c}) for term, c in value.terms.items()] + [Sum({}, value.constant)]
    aside, kept = Sum(), Sum()
    for part in parts if len(parts) <= _RULE_DEPTH else ():
        (kept if part.node().bounds.ones & touched else aside).add(part)
    if len(parts) > _RULE_DEPTH or aside.node().bounds.ones & (touched | kept.node().bounds.ones):
        return Sum(), x
    return aside, kept.node()


def _bitwise(op: str, a: UOp, b: UOp) -> Sum:
    if a is b:
        return Sum() if op == "XOR" else Sum.of(a)
    if not a.bounds.ones & b.bounds.ones:
        return Sum() if op == "AND" else Sum.of(a).add(Sum.of(b))
    aside, a = _apart(a, b.bounds.ones)
    if op == "AND":
        if b.op == "CONST" and not a.bounds.ones & ~b.arg:
            return Sum.of(a)
        if b.op == "CONST" and is_power_of_two(b.arg + 1):
            return _modulo(Sum.of(a), b.arg + 1)
        return Sum.of(a & b)
    if op == "XOR" and a.op == "XOR" and b in a.src:  # (x ^ y) ^ y = x
        return aside.add(Sum.of(a.src[a.src[0] is b]))
    if op == "XOR" and b.op == "CONST" and b.arg == -1 and a.op == "WHERE":
        flipped = [_complement(branch) for branch in a.src[1:]]
        if flipped[0] is not None and flipped[1] is not None:  # tinygrad's min is ~max(~x, ~y).
            return aside.add(Sum.of(_chosen(a.src[0], flipped[0], flipped[1])))
    if b.op != "CONST":
        more, b = _apart(b, a.bounds.ones | aside.node().bounds.ones)
        aside.add(more)
    left, right = Sum.of(a), Sum.of(b)
    common = gcd(left.constant, right.constant, *left.terms.values(), *right.terms.values())
    scale = common & -common or 1  # (x*8) ^ (y*8) = (x ^ y) * 8
    a, b = left.split(scale)[0].node(), right.split(scale)[0].node()
    return aside.add(Sum.of(apply(op, a, b)), scale)


def _complement(node: UOp) -> UOp | None:
    """`~node`, if that takes no operation."""
    if node.op == "CONST":
        return const(~node.arg)
    is_flipped = node.op == "XOR" and node.src[1].op == "CONST" and node.src[1].arg == -1
    return node.src[0] if is_flipped else None


def _compared(op: str, a: Sum, b: Sum) -> UOp:
    if len(a.terms) < 2 and len(b.terms) < 2 and (a.terms or b.terms):
        left, right = _complement(a.node()), _complement(b.node())
        if left is not None and right is not None:  # ~x < ~y is y < x
            a, b = Sum.of(right), Sum.of(left)
    difference = Sum().add(a).add(b, -1)
    if (folded := apply(op, difference.node(), 0)).lo == folded.hi:
        return folded
    limit, difference.constant = -difference.constant, 0
    common = gcd(*difference.terms.values())
    if op == "LT" and common > 1 and not (a.terms and b.terms):  # x*g < c is x < ceil(c / g)
        difference, limit = difference.split(common)[0], -(-limit // common)
    if op == "LT" and difference.terms and max(difference.terms.values()) < 0:
        return apply(op, -limit, Sum().add(difference, -1).node())  # -x < c is -c < x
    if not b.terms or (not a.terms and min(difference.terms.values(), default=0) > 0):
        if op == "LT" and limit > 1:  # x*g + y < c*g is x < c, when 0 <= y < g
            high, low = difference.split(limit)
            if low.quotient(limit) == 0:
                return high.node() < 1
            if digit := _low_digit(difference, limit):
                return digit[1].node() < limit // digit[0]
        return apply(op, difference.node(), limit)
    if not a.terms:
        return apply(op, -limit, Sum().add(difference, -1).node())
    return apply(op, a.node(), b.node())


def _chosen(condition: UOp, a: UOp, b: UOp) -> UOp:
    if condition.lo > 0 or condition.hi < 0 or a is b:
        return a
    if condition.lo == condition.hi:
        return b
    if condition.op == "XOR" and condition.src[1] is ONE and condition.src[0].bounds.ones == 1:
        condition, a, b = condition.src[0], b, a
    if condition.bounds.ones == 1 and a.op == b.op == "CONST" and b.arg == 0:
        return condition * a
    return apply("WHERE", condition, a, b)
