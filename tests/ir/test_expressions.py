import gc
import os
import pickle
import random

import numpy as np
import pytest
from support.random_expressions import every_point, expression

import tilescope as ts
from tilescope.errors import Error, TooLarge
from tilescope.ir import arrange
from tilescope.ir import evaluate as evaluation
from tilescope.ir.bits import affine_form, from_columns
from tilescope.ir.evaluate import at, evaluate, tabulate
from tilescope.ir.node import (
    UOp,
    const,
    substitute,
    toposort,
    truncated_div,
    truncated_mod,
    var,
)
from tilescope.ir.simplify import simplify
from tilescope.ir.solve import maximum, minimum, solutions

ROUNDS = int(os.environ.get("TILESCOPE_FUZZ_ROUNDS", "400"))


def cases(seed, depth=4):
    rng = random.Random(seed)
    for _ in range(ROUNDS):
        variables = [var(name, rng.choice([1, 2, 3, 4, 6, 8, 16])) for name in "xyz"[: 2 + _ % 2]]
        node, function = expression(rng, variables, depth)
        yield variables, node, [function(point) for point in every_point(variables)]


def test_equal_structure_is_one_object_and_look_alike_arguments_are_not():
    assert var("x", 4) * 2 + 1 is var("x", 4) * 2 + 1
    assert len({UOp("CONST", arg=arg) for arg in (1, True, 1.0, 0.0, -0.0)}) == 5
    assert UOp("WMMA", tag=1) is not UOp("WMMA", tag=2)
    assert pickle.loads(pickle.dumps(var("x", 4) + 1)) is var("x", 4) + 1


def test_every_value_lies_in_the_bounds():
    for _, node, values in cases(1):
        assert node.lo <= min(values) and max(values) <= node.hi
        assert not any(value & ~node.bounds.ones for value in values)


def test_bounds_see_through_xor():
    r = var("r", 64)
    assert (r ^ (r >> 1)).hi == 63
    assert (var("row", 48) ^ var("phase", 8)).hi == 47


def test_all_evaluators_agree_with_python(monkeypatch):
    monkeypatch.setattr(evaluation, "_WORTH_REWRITING", 1)
    monkeypatch.setattr(evaluation, "BLOCK", 40)
    monkeypatch.setattr(arrange, "BLOCK", 4)
    monkeypatch.setattr(arrange, "_SHORTEST_LINE", 2)
    for variables, node, values in cases(2):
        points = every_point(variables)
        assert tabulate([node], variables)[0].ravel().tolist() == values
        assert tabulate([node], variables, as_written=True)[0].ravel().tolist() == values
        columns = dict(zip(variables, np.array(points).T, strict=True))
        assert evaluate([node], columns)[0].tolist() == values
        assert at([node], dict(zip(variables, points[-1], strict=True))) == (values[-1],)


def test_simplifying_never_changes_a_value():
    for variables, node, values in cases(3, depth=5):
        assert tabulate([simplify(node)], variables)[0].ravel().tolist() == values


def test_simplifier_undoes_splits_and_merges():
    x, y = var("x", 1 << 20), var("y", 6)
    assert simplify(x // 3 * 3 + x % 3) is x
    assert simplify(x // 4 // 8) is x // 32
    assert simplify(x // 8 % 4 * 8 + x % 8) is x % 32
    assert simplify((x * 6 + y) % 6) is y
    assert simplify(x ^ y ^ y) is x
    assert simplify(x - x) is const(0)


def test_a_bit_matrix_is_claimed_only_when_it_is_the_function():
    claimed = 0
    for variables, node, values in cases(4, depth=2):
        if forms := affine_form([node], variables):
            claimed += 1
            rebuilt = from_columns(variables, forms[0].columns) ^ forms[0].constant
            assert tabulate([rebuilt], variables)[0].ravel().tolist() == values
    assert claimed > ROUNDS // 10


@pytest.mark.slow
def test_search_finds_what_listing_finds(monkeypatch):
    monkeypatch.setattr("tilescope.ir.solve._LISTED", 1)
    monkeypatch.setattr("tilescope.ir.solve._SMALL_BOX", 16)
    for variables, node, values in list(cases(5, depth=3))[::4]:
        goal = values[len(values) // 2]
        want = [p for p, value in zip(every_point(variables), values, strict=True) if value == goal]
        assert sorted(solutions(node.eq(goal), variables)) == want
        assert (minimum(node), maximum(node)) == (min(values), max(values))


@pytest.mark.parametrize(
    ("a", "b", "quotient", "remainder"), [(-7, 3, -2, -1), (7, -3, -2, 1), (-7, -3, 2, -1)]
)
def test_c_division_truncates(a, b, quotient, remainder):
    x = var("x", 20)
    both = [truncated_div(x - 10, b), truncated_mod(x - 10, b)]
    assert at(both, {x: a + 10}) == (quotient, remainder)


def test_nothing_overflows_silently():
    x = var("x", 4)
    assert tabulate([x * 30000 // 7 * 100000], [x])[0][3] == 90000 // 7 * 100000
    assert tabulate([x * 2**40 >> 39], [x])[0].tolist() == [0, 2, 4, 6]
    assert at([x * 2**70], {x: 3}) == (3 * 2**70,)
    with pytest.raises(TooLarge, match="64-bit"):
        tabulate([x * 2**70 // 2**70], [x])


def test_a_divisor_that_can_be_zero_is_refused():
    with pytest.raises(Error, match="can be zero"):
        var("x", 4) // var("y", 2)


@pytest.mark.slow
def test_depth_ten_thousand():
    x, y = var("x", 8), var("y", 8)
    node, value = x, 3
    for i in range(5000):
        node, value = (node + i % 7 + 1) ^ y, (value + i % 7 + 1) ^ 5
    assert len(toposort([node])) > 10_000
    assert at([simplify(node)], {x: 3, y: 5}) == (value,)
    assert at(substitute([node], {x: y, y: x}), {x: 5, y: 3}) == (value,)
    assert tabulate([node], [x, y])[0][3, 5] == value
    del node
    gc.collect()


@pytest.mark.parametrize(
    "formula",
    [
        lambda x, y: x // 15 % 273 * 7 + x // 4095 * 105 + x % 3 + y,
        lambda x, y: (x // 195 + y) % 5,
        lambda x, y: (x // 585 ^ x % 117) * (y + 1),
        lambda x, y: y * 3,
    ],
)
def test_a_long_axis_that_is_split_keeps_its_order(formula):
    x, y = var("x", 4095 * 30), var("y", 2)
    expected = formula(*np.indices((4095 * 30, 2)))
    assert np.array_equal(tabulate([formula(x, y)], [x, y])[0], expected)
    assert np.array_equal(tabulate([formula(x, y)], [y, x])[0], expected.T)


@pytest.mark.parametrize(
    "decide",
    [lambda x: min(x, 3), lambda x: max(x, 3), lambda x: bool(x >= 3), lambda x: bool(x.ne(3))],
)
def test_a_comparison_has_no_truth_value(decide):
    with pytest.raises(TypeError, match="truth value"):
        decide(var("x", 8))


def test_a_pasted_graph_is_true_even_if_it_is_a_comparison():
    assert ts.read("UOp.range(8, 0) < 3").graph
