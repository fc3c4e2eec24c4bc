import random

import pytest
from support.random_expressions import every_point, expression

from tilescope.ir.evaluate import tabulate
from tilescope.ir.infix import infix
from tilescope.ir.node import operation_count, var, where
from tilescope.ir.shorten import shortest

X, Y = var("x", 64), var("y", 9)


def test_shortening_never_changes_a_value_or_adds_an_operation():
    rng = random.Random(5)
    for _ in range(400):
        variables = [var(name, rng.choice([3, 8, 13])) for name in "ab"]
        node, function = expression(rng, variables, 4)
        c, k = rng.randint(2, 6), rng.randint(-9, 9)
        padded = (node + k) // c * (c + 1) + (node + k) % c
        flipped = where((node ^ -1) < k, k, node ^ -1) ^ -1
        roots = [node, padded, flipped, node * -c < k, node * c > k]
        short = shortest(roots)
        assert operation_count(short) <= operation_count(roots)
        tables = [table.ravel().tolist() for table in tabulate(short, variables, as_written=True)]
        assert list(zip(*tables, strict=True)) == [
            (v, v + k + (v + k) // c, min(v, ~k), v * -c < k, v * c > k)
            for v in map(function, every_point(variables))
        ]


@pytest.mark.parametrize(
    ("node", "text"),
    [
        (X * 6 + Y * 6 + 1, "(x + y) * 6 + 1"),
        (X // 8 * 9 + X % 8, "x + x // 8"),
        (X * 2 + Y * 2 < 13, "x + y < 7"),
        (4 - Y < 4, "y >= 1"),
        (where((Y ^ -1) < -6, -6, Y ^ -1) ^ -1, "5 if y >= 6 else y"),
    ],
)
def test_rules(node, text):
    assert infix(*shortest([node])) == text
