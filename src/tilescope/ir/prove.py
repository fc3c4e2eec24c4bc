"""Decide whether two index expressions are equal everywhere, or say that we cannot.

>>> from tilescope.ir.node import var
>>> x = var("x", 1 << 40)
>>> prove_equal(x ^ (x >> 1) ^ x, x // 2).status
'proved'
>>> prove_equal(x + x // 64, x).witness[x]
64

The rungs are tried in order, and the first that decides wins. Sampling can only refute, and
every witness is checked on the expressions as they were given. An SMT solver reaches further,
but weighs 60 MB; the tests use one to check this module.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np

from tilescope.errors import CannotTell, TooLarge
from tilescope.ir.bits import affine_form, bit_count
from tilescope.ir.evaluate import at, blocks, evaluate, tabulate
from tilescope.ir.node import UOp, substitute, toposort, var, variables_of
from tilescope.ir.simplify import Sum, simplify, simplify_all
from tilescope.ir.solve import solutions

Status = Literal["proved", "refuted", "unknown"]
Assignment = Mapping[UOp, int]

ENUMERATED = 1 << 20
SAMPLES = 4096
_SPLITS = 64


class Proof(NamedTuple):
    """`witness` is a point where the two differ; a variable that it leaves out is 0."""

    status: Status
    method: str
    witness: Assignment


def prove_equal(a: UOp, b: UOp, variables: Sequence[UOp] | None = None) -> Proof:
    """`variables` sets the order in which points are tried, so the first difference is found."""
    if a is b:
        return Proof("proved", "the same expression", {})
    mentioned = a.variables | b.variables
    variables = [v for v in variables or variables_of([a, b]) if v in mentioned]
    for rung in (_by_enumeration, _by_sampling, _by_bits, _by_digits, _by_search):
        try:
            if proof := rung(a, b, variables):
                return proof
        except (CannotTell, TooLarge):
            continue
    return Proof("unknown", "no difference at the points sampled; not proved", {})


def _points(variables: Sequence[UOp]) -> int:
    return math.prod(variable.arg[1] for variable in variables)


def _refuted_at(a: UOp, b: UOp, point: Assignment, method: str) -> Proof | None:
    in_range = all(value < variable.arg[1] for variable, value in point.items())
    return Proof("refuted", method, point) if in_range and at([a.ne(b)], point)[0] else None


def _by_enumeration(a: UOp, b: UOp, variables: Sequence[UOp]) -> Proof | None:
    if _points(variables) > ENUMERATED:
        return None
    for window, (left, right) in blocks([a, b], variables):
        if (differs := np.not_equal(left, right)).any():
            shape = [part.stop - part.start for part in window]
            inside = np.unravel_index(np.broadcast_to(differs, shape).argmax(), shape)
            point = [part.start + int(i) for part, i in zip(window, inside, strict=True)]
            return Proof("refuted", "enumeration", dict(zip(variables, point, strict=True)))
    return Proof("proved", "enumeration", {})


def _by_sampling(a: UOp, b: UOp, variables: Sequence[UOp]) -> Proof | None:
    import random

    sizes = [variable.arg[1] for variable in variables]
    points = [[0] * len(sizes)]
    for axis in reversed(range(len(sizes))):
        for value in [*(1 << bit for bit in range(bit_count(sizes[axis]))), sizes[axis] - 1]:
            points.append([value * (other == axis) for other in range(len(sizes))])
    points.append([size - 1 for size in sizes])
    noise = np.frombuffer(random.Random(0).randbytes(SAMPLES * 8 * len(sizes)), np.uint64)
    drawn = (noise >> np.uint64(1)).astype(np.int64).reshape(SAMPLES, -1) % np.array(sizes)
    samples = np.concatenate([np.array(points, np.int64), drawn])
    (differs,) = evaluate([a.ne(b)], dict(zip(variables, samples.T, strict=True)))
    point = dict(zip(variables, samples[differs.argmax()].tolist(), strict=True))
    return _refuted_at(a, b, point, "a sampled point")


def _by_bits(a: UOp, b: UOp, variables: Sequence[UOp]) -> Proof | None:
    forms = affine_form([a, b], variables) or affine_form(simplify_all([a, b]), variables)
    # Unequal matrices differ at 0 or at a one-bit input, which sampling has tried.
    return Proof("proved", "equal bit matrices", {}) if forms and forms[0] == forms[1] else None


def _by_digits(a: UOp, b: UOp, variables: Sequence[UOp]) -> Proof | None:
    """Split variables into digits until `a - b` falls into small independent parts."""
    difference, originals = simplify(a - b), tuple(variables)
    for _ in range(_SPLITS):
        groups = _independent_parts(difference)
        if not (large := [part for part in groups if _points(variables_of([part])) > ENUMERATED]):
            break
        if not (cut := _cut(large[0])):
            return None
        (name, size), radix = cut[0].arg, cut[1]
        # A ragged top digit enlarges the domain, which is sound for proofs.
        digits = var(f"{name}/{radix}", -(-size // radix)) * radix + var(f"{name}%{radix}", radix)
        difference, *rest = substitute([difference, *originals], {cut[0]: digits})
        difference, originals = simplify(difference), tuple(rest)
    else:
        return None
    zero = dict.fromkeys(variables_of([difference, *originals]), 0)
    for part in groups:
        own = variables_of([part])
        (values,) = tabulate([part], own, as_written=True)
        if (varies := values != values.flat[0]).any():
            place = map(int, np.unravel_index(varies.argmax(), values.shape))
            point = at(originals, zero | dict(zip(own, place, strict=True)))
            return _refuted_at(a, b, dict(zip(variables, point, strict=True)), "digit by digit")
    if at([difference], zero)[0]:
        return _refuted_at(a, b, dict.fromkeys(variables, 0), "digit by digit")
    return Proof("proved", "digit by digit", {})


def _independent_parts(total: UOp) -> list[UOp]:
    groups: list[tuple[frozenset[UOp], Sum]] = []
    for term, coefficient in Sum.of(total).terms.items():
        variables, part = term.variables, Sum({term: coefficient})
        for other_variables, other in groups:
            if other_variables & term.variables:
                variables, part = variables | other_variables, part.add(other)
        groups = [group for group in groups if not group[0] & variables] + [(variables, part)]
    return [part.node() for _, part in groups]


def _cut(root: UOp) -> tuple[UOp, int] | None:
    """A variable that some division or bitwise operation cuts through, and the place."""
    for node in toposort([root]):
        if node.op in ("DIV", "MOD") and node.src[1].op == "CONST":
            places = [(node.src[0], abs(node.src[1].arg))]
        elif node.op in ("AND", "OR", "XOR"):
            pairs = [(x, y.bounds.ones) for x, y in (node.src, node.src[::-1]) if y.lo >= 0]
            places = [(x, p) for x, ones in pairs for p in (1 << ones.bit_length(), ones & -ones)]
        else:
            continue
        for operand, place in places:
            for term, coefficient in Sum.of(operand).terms.items():
                radix = place // math.gcd(place, coefficient)
                if term.op == "VAR" and 1 < radix < term.arg[1]:
                    return term, radix
    return None


def _by_search(a: UOp, b: UOp, variables: Sequence[UOp]) -> Proof | None:
    for found in solutions(simplify(a - b), variables):
        return _refuted_at(a, b, dict(zip(variables, found, strict=True)), "a search by bounds")
    return Proof("proved", "a search by bounds", {})
