"""Seeded random layouts, movement chains and C expressions, each with an independent answer."""

import math

import numpy as np
from support.random_expressions import every_point, expression

from tilescope.core.axes import Axis, Role
from tilescope.core.layout import Layout
from tilescope.ir.node import ONE


def layout_and_rows(rng):
    """A layout with masks, tables and several outputs, and {point: outputs or None}."""
    axes = tuple(Axis(name, rng.choice([1, 3, 4, 7, 8]), Role.COORD) for name in "ab")
    variables = [axis.variable for axis in axes]
    scale = rng.choice([1, 1, 1, 1 << 29])
    outputs = [expression(rng, variables, 4) for _ in range(rng.choice([1, 1, 2]))]
    tested, test = expression(rng, variables, 2)
    limit = rng.choice([None, 2, 5])
    layout = Layout(
        axes,
        tuple(Axis(f"dim{i}", 1, Role.COORD) for i in range(len(outputs))),
        tuple(node * scale for node, _ in outputs),
        ONE if limit is None else tested < limit,
    )
    rows = {
        point: tuple(function(point) * scale for _, function in outputs)
        if limit is None or test(point) < limit
        else None
        for point in every_point(variables)
    }
    return layout, rows


def _movement(rng, array):
    shape, axes = array.shape, range(array.ndim)
    match rng.choice(["reshape", "reshape", "permute", "flip", "pad", "shrink", "slice", "expand"]):
        case "reshape":
            first = rng.choice([n for n in range(1, array.size + 1) if array.size % n == 0])
            new = rng.choice([(first, array.size // first), (array.size // first, 1, first)])
            return f".reshape({new})", array.reshape(new)
        case "permute":
            order = tuple(rng.sample(axes, array.ndim))
            return f".permute({order})", array.transpose(order)
        case "flip":
            axis = rng.choice(axes)
            return f".flip({axis})", np.flip(array, axis)
        case "pad":
            pairs = tuple((rng.randrange(2), rng.randrange(2)) for _ in axes)
            return f".pad({pairs})", np.pad(array, pairs, constant_values=-1)
        case "shrink":
            pairs = tuple(tuple(sorted(rng.sample(range(size + 1), 2))) for size in shape)
            return f".shrink({pairs})", array[tuple(slice(*pair) for pair in pairs)]
        case "slice":
            step = rng.choice([-2, -1, 2])
            return f"[..., ::{step}]", array[..., ::step]
    new = tuple(rng.choice([2, 3]) if size == 1 else size for size in shape)
    return f".expand({new})", np.broadcast_to(array, new)


def chain(rng):
    """(first shape, the movements as text, NumPy's offsets with -1 for padding)."""
    shape = tuple(rng.randint(2, 6) for _ in range(rng.randint(1, 3)))
    array, text = np.arange(math.prod(shape)).reshape(shape), ""
    for _ in range(rng.randint(1, 6)):
        more, array = _movement(rng, array)
        text += more
    return shape, text, array


def offsets(layout):
    return np.where(layout.valid(), layout.table()[0], -1)


def c_expression(rng, depth):
    """C over `int a`, `unsigned b` and `long c`, with only some of its brackets."""
    if not depth:
        return rng.choice(["a", "a", "b", "c", "3", "5u", "(a - 4)", "(c - 3)"])
    x, y = c_expression(rng, depth - 1), c_expression(rng, depth - 1)
    n, cast = rng.randint(1, 7), rng.choice(["int", "unsigned", "short", "unsigned char", "long"])
    operator = rng.choice(["+", "-", "&", "|", "^", "<", ">=", "==", "&&", "||"])
    return rng.choice(
        [
            f"{x} {operator} {y}",
            f"({x} {operator} {y})",
            f"({x}) / {n}",
            f"({x}) % {n}",
            f"({x}) / -{n}",
            f"(({x}) >> {n})",
            f"({cast})({x})",
            f"({x} ? {y} : {n})",
            f"{rng.choice('-~!')}({x})",
        ]
    )
