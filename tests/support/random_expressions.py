"""Seeded random index expressions, each with the plain Python function that it should compute."""

import itertools
import operator

from tilescope.ir.node import as_node, lookup, where

CONSTANTS = (1, 2, 2, 3, 4, 4, 5, 6, 7, 8, 8, 12, 15, 16, 24, 32)
BINARY = (operator.add, operator.add, operator.sub, operator.xor, operator.and_, operator.or_)
BY_CONSTANT = (operator.mul, operator.floordiv, operator.mod) * 3 + BINARY


def expression(rng, variables, depth, tables=True):
    """(node, function of a tuple of the variables' values)."""
    if depth == 0 or rng.random() < 0.08:
        i = rng.randrange(len(variables))
        return variables[i], lambda point: point[i]
    a, f = expression(rng, variables, depth - 1, tables)
    roll = rng.random()
    if roll < 0.5:
        op, c = rng.choice(BY_CONSTANT), rng.choice(CONSTANTS) * rng.choice([1] * 12 + [-1])
        return op(a, c), lambda point: op(f(point), c)
    if roll < 0.56:
        c, k = rng.choice(CONSTANTS), rng.choice(CONSTANTS)
        return a // c % k * c + a % c, lambda point: f(point) // c % k * c + f(point) % c
    if roll < 0.58 and tables:
        entries = [rng.randrange(-3, 20) for _ in range(5)]
        return lookup(entries, a % 5), lambda point: entries[f(point) % 5]
    b, g = expression(rng, variables, depth - 1, tables)
    c = rng.choice(CONSTANTS)
    if roll < 0.64:
        return where(a < c, a, b), lambda point: f(point) if f(point) < c else g(point)
    if roll < 0.67:
        return a.eq(b), lambda point: int(f(point) == g(point))
    if roll < 0.70:
        return a < b, lambda point: int(f(point) < g(point))
    if roll < 0.72:
        return a * b, lambda point: f(point) * g(point)
    if roll < 0.74:
        return a // (b % 3 + 1), lambda point: f(point) // (g(point) % 3 + 1)
    op = rng.choice(BINARY)
    return as_node(op(a * c, b)), lambda point: op(f(point) * c, g(point))


def every_point(variables):
    return list(itertools.product(*(range(variable.arg[1]) for variable in variables)))
