import random

import pytest
import z3
from support.random_expressions import every_point, expression

from tilescope.ir import prove
from tilescope.ir.evaluate import at
from tilescope.ir.node import toposort, var, where
from tilescope.ir.prove import prove_equal
from tilescope.ir.simplify import simplify


def pairs(rng, variables, count, depth):
    """Unrelated pairs, and equal or nearly equal ones in different words."""
    for _ in range(count):
        a, _ = expression(rng, variables, depth, tables=False)
        b, _ = expression(rng, variables, depth, tables=False)
        c = rng.choice([2, 3, 4, 8])
        yield a, b
        yield a, simplify(a)
        yield (a + b * c) // c, a // c + b
        yield (a + b) // c, a // c + b // c
        yield a ^ b, (a | b) - (a & b)
        yield a % (c * 2) % c, a % c + (b.eq(7) & a.eq(1))


@pytest.mark.parametrize("rung", ["_by_sampling", "_by_bits", "_by_digits", "_by_search"])
@pytest.mark.slow
def test_no_rung_contradicts_enumeration(rung, monkeypatch):
    monkeypatch.setattr(prove, "ENUMERATED", 16)
    monkeypatch.setattr("tilescope.ir.solve._LISTED", 1)
    monkeypatch.setattr("tilescope.ir.solve._SMALL_BOX", 64)
    variables = [var("x", 16), var("y", 12)]
    points = [dict(zip(variables, point, strict=True)) for point in every_point(variables)]
    decided = 0
    for a, b in pairs(random.Random(rung), variables, 30, 2):
        if proof := getattr(prove, rung)(a, b, variables):
            decided += 1
            differs = a.ne(b)
            assert (proof.status == "refuted") == any(at([differs], p)[0] for p in points)
    assert decided >= 10


def as_z3(root, symbols):
    """In signed 64-bit vectors, which the bounds of these expressions never fill."""
    one, zero = z3.BitVecVal(1, 64), z3.BitVecVal(0, 64)
    rules = {
        "ADD": lambda a, b: a + b,
        "MUL": lambda a, b: a * b,
        "DIV": lambda a, b: (a - a % b) / b,
        "MOD": lambda a, b: a % b,
        "AND": lambda a, b: a & b,
        "OR": lambda a, b: a | b,
        "XOR": lambda a, b: a ^ b,
        "LT": lambda a, b: z3.If(a < b, one, zero),
        "EQ": lambda a, b: z3.If(a == b, one, zero),
        "WHERE": lambda c, a, b: z3.If(c != 0, a, b),
    }
    values = dict(symbols)
    for node in toposort([root]):
        if node.op == "CONST":
            values[node] = z3.BitVecVal(node.arg, 64)
        elif node.src:
            values[node] = rules[node.op](*(values[source] for source in node.src))
    return values[root]


@pytest.mark.slow
def test_z3_finds_no_difference_where_we_claim_a_proof():
    variables = [var("x", 1 << 12), var("y", 3000)]
    symbols = {variable: z3.BitVec(variable.arg[0], 64) for variable in variables}
    confirmed = 0
    for a, b in pairs(random.Random(7), variables, 14, 2):
        proof = prove_equal(a, b)
        if proof.status == "refuted":
            assert at([a.ne(b)], dict.fromkeys(variables, 0) | dict(proof.witness)) == (1,)
        elif proof.status == "proved" and a is not b:
            solver = z3.Solver()
            solver.set(rlimit=100_000)
            solver.add(*(z3.ULT(symbol, v.arg[1]) for v, symbol in symbols.items()))
            solver.add(as_z3(a, symbols) != as_z3(b, symbols))
            answer = solver.check()
            assert answer != z3.sat
            confirmed += answer == z3.unsat
    assert confirmed >= 10


ROW, COL = var("row", 1 << 20), var("col", 1 << 20)
FLAT = ROW * (1 << 20) + COL
SWIZZLED = FLAT ^ (FLAT >> 17 & 56)
ODD = var("odd", 999983 * 1009)
HUGE_EQUAL = {
    "swizzle": (SWIZZLED, ROW * (1 << 20) + (COL ^ ROW % 8 * 8)),
    "padded rows": (FLAT + FLAT // (1 << 20) * 8, ROW * ((1 << 20) + 8) + COL),
    "swizzled, then padded": (
        SWIZZLED + SWIZZLED // (1 << 20) * 8,
        ROW * ((1 << 20) + 8) + COL // 64 * 64 + (COL % 64 ^ ROW % 8 * 8),
    ),
    "odd digits": (ODD // 1009 * 1013 + ODD % 1009 + COL, ODD + ODD // 1009 * 4 + COL),
    "ring buffer": ((ROW + 5) % 3 * 7 + COL, (ROW % 3 + 2) % 3 * 7 + COL),
}


@pytest.mark.parametrize("name", HUGE_EQUAL)
def test_huge_equal_pairs_are_proved(name):
    assert prove_equal(*HUGE_EQUAL[name]).status == "proved"


def test_a_difference_at_one_point_of_a_trillion_is_found():
    proof = prove_equal(FLAT, FLAT + where(ROW.eq(123457) & COL.eq(765431), 1, 0))
    assert (proof.status, proof.witness) == ("refuted", {ROW: 123457, COL: 765431})


def test_what_no_rung_decides_is_unknown_and_never_proved():
    rare = (ROW * COL % 1000003).eq(77) & ((ROW ^ COL) * 7919 % 1000033).eq(5)
    proof = prove_equal(rare, ROW * 0)
    assert (proof.status, "not proved" in proof.method) == ("unknown", True)
