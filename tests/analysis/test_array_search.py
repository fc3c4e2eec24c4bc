"""The search over recorded requests, against counting every padding one request at a time."""

import math

import numpy as np
import pytest

import tilescope as ts
from tilescope.analysis.fix.arrays import ArraySearch, Recorded
from tilescope.core.gpus import target_named


def random_case(seed):
    """Two kinds of request to a tile of floats, each a patch of rows and columns."""
    chance = np.random.default_rng(seed)
    shape = int(chance.choice([32, 40, 64])), int(chance.choice([16, 32, 48, 64]))
    accesses, lanes = [], np.arange(32)
    for op in ("store", "load"):
        length, across = chance.choice([1, 2, 4]), chance.choice([1, 2, 4])
        rows = (lanes // across + chance.integers(0, 8, (3, 1))) % shape[0]
        addresses = 4 * (rows * shape[1] + lanes % across * length)
        width, active = int(4 * length), np.ones(addresses.shape, bool)
        accesses.append(Recorded(op, width, width, addresses, active, chance.integers(1, 9, 3)))
    return shape, accesses


def cost(accesses, place):
    """Infinite if a vector is split or misaligned."""
    total = 0
    for op, width, _, addresses, _, repeats in accesses:
        moved = 4 * place(addresses[..., None] // 4 + np.arange(width // 4))
        if (moved[..., 0] % width).any() or (np.diff(moved) != 4).any():
            return math.inf
        each = [ts.wavefronts(row, width=width, op=op, target="sm_80") for row in moved[..., 0]]
        total += int(repeats @ each)
    return total


@pytest.mark.parametrize("seed", range(12))
def test_the_padding_is_the_best_and_the_xor_is_a_permutation(seed):
    shape, accesses = random_case(seed)
    search, now = ArraySearch(accesses, shape, 4, target_named("sm_80")), cost(accesses, np.asarray)
    paddings = range(min(32, shape[1] + 1))
    costs = [cost(accesses, lambda i, p=p: i + i // shape[1] * p) for p in paddings]
    found = search.padding(search.wider_extents())
    assert (found.candidate.padding if found else 0) == costs.index(min(costs))
    assert (found.tally.wavefronts if found else now) == min(costs)
    xor, every = search.xor(), np.arange(math.prod(shape))
    assert sorted(xor.candidate.place(every)) == every.tolist()
    assert cost(accesses, xor.candidate.place) == xor.tally.wavefronts < now
