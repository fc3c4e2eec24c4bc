"""`fix` against brute force, and its two claims against every layout there is."""

import itertools
import random
from collections import Counter

import numpy as np
import pytest
from support.bank_counting import LANES, blocked, cases, cost, elements, operand, random_threads

import tilescope as ts
from tilescope.analysis.fix.best import best_layout
from tilescope.analysis.memory.addresses import Access
from tilescope.core.dtypes import dtype_named
from tilescope.core.gpus import Rule, Target


def recounted(fixed, accesses, bits, target):
    table = ts.storage(fixed.layout).table()[0]
    assert len(np.unique(table)) == table.size
    assert 0 <= table.min() <= table.max() < 1.25 * table.size
    return sum(cost(elements(threads), table, bits, op, target)[2] for op, threads in accesses)


def classical_tables(shape):
    size = shape[0] * shape[1]
    width = size.bit_length() - 1
    numbers = np.arange(size)
    for table, line in (
        (numbers.reshape(shape), shape[1]),
        (numbers.reshape(shape[::-1]).T, shape[0]),
    ):
        yield from (table + table // line * n for n in (0, 1, 2, 4, 8) if 4 * n < line)
        for bits, base, shift in itertools.product(range(1, 6), range(5), range(1, width)):
            if bits <= shift <= width - bits - base:
                yield table ^ (table >> shift & (1 << bits) - 1 << base)


@cases("fixes")
def test_no_swizzle_or_padding_is_better_on_real_kernels_tiles(case):
    accesses = [(op, ts.parse(case[op], shape=case["shape"])) for op in ("store", "load")]
    fixed = ts.fix(accesses, dtype=case["dtype"], target=case["target"])
    assert fixed.before.wavefronts == case["row_major"]
    assert fixed.wavefronts <= case["best"]
    assert fixed.wavefronts == recounted(fixed, accesses, fixed.layout.dtype.bits, case["target"])
    if case["id"] in ("fix-16", "fix-17", "fix-32"):
        assert fixed.wavefronts < fixed.classical.wavefronts == case["best"]


@pytest.mark.parametrize("target", LANES)
@pytest.mark.parametrize("count", (2, 3))
def test_no_swizzle_or_padding_is_better_on_random_accesses(target, count):
    chance, shape = random.Random(f"{target} {count}"), (16, 16)
    bits, ops = chance.choice([16, 32, 64]), ["store", "load", "load"][:count]
    accesses = [(op, random_threads(chance, shape, LANES[target])) for op in ops]
    held = [(op, elements(threads)) for op, threads in accesses]
    best = min(
        sum(cost(own, table, bits, op, target)[2] for op, own in held)
        for table in classical_tables(shape)
    )
    fixed = ts.fix(accesses, dtype=f"i{bits}", target=target)
    assert fixed.least <= fixed.wavefronts == recounted(fixed, accesses, bits, target) <= best


# A GPU so small that all 8! layouts of a tile can be tried: four lanes, and four banks or two.
LAYOUT_NUMBERS = {table: n for n, table in enumerate(itertools.permutations(range(8)))}
EVERY_LAYOUT = np.array(list(LAYOUT_NUMBERS), np.int8)


def toy_costs(bases, size, banks):
    """(vector, wavefronts, ideal) under every layout, for elements of `size` bytes."""
    xors = [0]
    for basis in (*bases["register"], *bases["lane"], *bases["warp"]):
        xors += [x ^ basis for x in xors]
    # [layout, warp, lane, register]
    offsets = EVERY_LAYOUT[:, xors].reshape(len(EVERY_LAYOUT), -1, 4, 1 << len(bases["register"]))

    def counted(starts, vector):
        unit = max(vector * size, 4)
        slots = 4 * banks // unit
        units = np.moveaxis(starts * size // unit, 2, 3).reshape(len(starts), -1, slots)
        same_bank = units[..., None] % slots == units[..., None, :] % slots
        repeats = np.tril(units[..., None] == units[..., None, :], -1).any(axis=-1)
        passes = (same_bank & ~repeats[..., None, :]).sum(axis=-1).max(axis=-1).sum(axis=-1)
        return np.stack([0 * passes + vector, passes, 0 * passes + units.shape[1]])

    if not bases["register"]:
        return counted(offsets, 1)
    low, high = offsets[..., :1], offsets[..., 1:]
    whole = ((high == low + 1) & (low % 2 == 0)).all(axis=(1, 2, 3))
    return np.where(whole, counted(low, 2), counted(offsets, 1))


def toy_access(chance):
    bits = chance.sample([1, 2, 4], 3)
    if chance.random() < 0.3:
        bits[chance.randrange(2)] ^= bits[2]
    first, *lanes = bits
    kind = chance.choice(["register", "register", "warp", "warp", "part"])
    return {
        "register": [first] * (kind == "register"),
        "lane": lanes,
        "warp": [first] * (kind == "warp"),
    }


@pytest.mark.parametrize(("size", "banks"), [(4, 4), (4, 2), (2, 2)])
@pytest.mark.slow
def test_what_is_claimed_holds_for_every_layout(size, banks):
    groups = [(1, 2)[: (4 * banks // width).bit_length() - 1] for width in (4, 8, 8)]
    rules = tuple(Rule(lanes, "documented", banks) for lanes in groups)
    toy = Target("toy", "amd", "", 4, "", rules, rules)
    chance, claims = random.Random(banks + size), Counter()
    # A vector, a walk across it, and a walk along it; then whatever comes.
    pool = [{"register": [1], "lane": [2, 4], "warp": []}]
    pool += [
        {"register": [], "lane": [4, 2], "warp": [1]},
        {"register": [], "lane": [1, 4], "warp": [2]},
    ]
    pool += [toy_access(chance) for _ in range(4)]
    costs = [toy_costs(bases, size, banks) for bases in pool]
    threads = [
        ts.linear({k: [[b] for b in v] for k, v in bases.items()}, {"x": 8}) for bases in pool
    ]
    choices = [c for n in (2, 3) for c in itertools.combinations(range(len(pool)), n)]
    for chosen, keep in itertools.product(choices, (False, True)):
        accesses = [Access(str(n), "load", threads[n]) for n in chosen]
        fixed = best_layout(
            accesses, None, dtype_named(f"i{8 * size}"), toy, shape=(8,), most=2, keep_vectors=keep
        )
        vectors, wavefronts, ideal = np.stack([costs[n] for n in chosen], axis=1)
        allowed = (vectors >= vectors[:, :1] * keep).all(axis=0)
        wavefronts, ideal = wavefronts.sum(axis=0), ideal.sum(axis=0)
        own = LAYOUT_NUMBERS[tuple(fixed.layout.table()[0].tolist())]
        assert allowed[own]
        assert fixed.least <= wavefronts[allowed].min() <= wavefronts[own] == fixed.wavefronts
        assert ("provably the fewest" in fixed.verdict) == (fixed.least == fixed.wavefronts)
        if "no conflict-free layout exists" in fixed.verdict:
            assert (wavefronts > ideal)[allowed].all()
        claims.update(optimal=fixed.optimal, unavoidable=fixed.unavoidable)
    assert claims["optimal"] > 40
    assert claims["unavoidable"] > 3 or size == 2


def test_ldmatrix_and_a_column_of_single_elements_cannot_both_be_served():
    # Every row starts at a multiple of 16 bytes, so the first column has 8 banks for 32 lanes.
    column = blocked([1, 1], [32, 1], [1, 64], (0, 1))
    fixed = ts.fix(
        [("store", column), ("ldmatrix", "(32,(8,8)):(1,(32,256))")], shape=(32, 64), dtype="f16"
    )
    assert fixed.verdict.startswith("no conflict-free layout exists")
    assert [found.ways for found in fixed.after.costs] == [4, 1]


def test_at_equal_cost_no_memory_is_added_and_the_simplest_form_wins():
    rows = blocked([1, 8], [4, 8], [4, 1])
    assert (
        ts.fix([("store", rows), ("load", rows)], shape=(64, 64), dtype="f16").form == "row-major"
    )
    accesses = [("store", rows), ("ldmatrix", operand(0, [2, 2]))]
    fixed = ts.fix(accesses, memory="(64,64):(72,1)", dtype="f16")
    assert (fixed.form, fixed.bytes) == ("row-major with Sw<3,3,3>", 8192)
    assert fixed.before.wavefronts == fixed.wavefronts
    assert ts.fix(accesses, memory=fixed.layout).unchanged


def test_keeping_vectors_can_cost_wavefronts():
    accesses = [
        ("store", blocked([1, 4], [4, 8], [4, 1])),
        ("load", blocked([1, 1], [32, 1], [1, 32])),
    ]
    free, kept = (
        ts.fix(accesses, shape=(32, 32), dtype="f32", keep_vectors=k) for k in (False, True)
    )
    assert (free.wavefronts, free.after.costs[0].vector) == (64, 2)
    assert (kept.wavefronts, kept.after.costs[0].vector) == (32 + 2 * 32, 4)
    assert kept.verdict.startswith("with these vectors: no conflict-free layout exists")


@pytest.mark.parametrize("shape", [(24, 40), (20, 20), (48, 48), (17, 34)])
def test_tiles_of_any_size_are_fixed(shape):
    fixed = ts.fix([("store", "0, tid"), ("load", "tid, 0")], shape=shape, dtype="f32")
    table = ts.storage(fixed.layout).table()[0]
    assert len(np.unique(table)) == table.size
    for line in (table[0, :32], table[:32, 0]):
        assert len(set(line % 32)) == len(line)
    assert fixed.before.wavefronts > fixed.wavefronts == 2


def test_bare_offsets_are_fixed():
    fixed = ts.fix([("store", "tid"), ("load", "tid * 32")], dtype="f32")
    assert (fixed.before.wavefronts, fixed.wavefronts, fixed.bytes) == (33, 2, 4096)


@pytest.mark.parametrize(
    ("accesses", "options", "words"),
    [
        ([], {}, "1 to 8 accesses"),
        ([("load", "tid, 0")] * 9, {}, "1 to 8 accesses"),
        (["load"], {}, "list of pairs"),
        ([("load", "tid, 0"), ("load", "tid")], {}, "one tile"),
        ([("load", "tid, 0")], {"shape": (4096, 4096)}, "past the limit"),
        ([("load", "tid, 0")], {"vector": 3}, "power of two"),
        ([("ldmatrix", "tid * 4")], {}, "no layout was found"),
    ],
)
def test_bad_questions_are_refused(accesses, options, words):
    with pytest.raises(ts.Error, match=words):
        ts.fix(accesses, dtype="f16", **options)
