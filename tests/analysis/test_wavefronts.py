"""One instruction, against what has been published about the hardware."""

import random
from pathlib import Path

import pytest
from support.bank_counting import EIGHTS, LANES, SIXTEENS, cases, passes

import tilescope as ts
from tilescope.analysis.memory.chips import lane_groups
from tilescope.core.gpus import TARGETS


@cases("published")
def test_published_counts(case):
    addresses, width = case["addresses"], case["bytes"]
    if case["space"] == "global":
        assert ts.sectors(addresses, width) == case["sectors"]
    else:
        found = ts.wavefronts(addresses, width, op=case["op"], target=case["arch"])
        assert found == case["wavefronts"]


@cases("timings")
def test_published_timings(case):
    found = ts.wavefronts(case["addresses"], case["bytes"], op=case["op"], target=case["arch"])
    assert found == round(case["ms"] / case["unit_ms"])


@pytest.mark.parametrize(
    ("target", "width", "banks", "group"),
    [
        ("gfx942", 4, 32, range(32)),
        ("gfx942", 8, 32, range(16)),
        ("gfx942", 16, 32, EIGHTS[0]),
        ("gfx950", 4, 64, range(64)),
        ("gfx950", 8, 64, range(32)),
        ("gfx950", 16, 64, SIXTEENS[0]),
        ("gfx1100", 4, 32, range(32)),
        ("gfx1100", 8, 32, range(16)),
        ("gfx1100", 16, 32, EIGHTS[0]),
        ("gfx1201", 4, 32, range(32)),
        ("gfx1201", 8, 32, range(16)),
        ("gfx1201", 16, 32, range(8)),
    ],
)
def test_amd_lanes_conflict_with_lane_0_only_in_its_measured_group(target, width, banks, group):
    def waits(lane, distance):
        addresses = [0, *[None] * (lane - 1), distance]
        alone = ts.wavefronts([0], width, op="load", target=target)
        return ts.wavefronts(addresses, width, op="load", target=target) > alone

    assert [lane for lane in range(1, LANES[target]) if waits(lane, 4 * banks)] == list(group)[1:]
    assert not waits(1, 2 * banks)


@pytest.mark.parametrize("target", LANES)
def test_random_instructions_cost_what_a_plain_count_gives(target):
    chance = random.Random(target)
    for _ in range(60):
        width, op = chance.choice([1, 2, 4, 8, 16]), chance.choice(["load", "store"])
        slots = [chance.randrange(chance.choice([4, 512])) for _ in range(64)]
        shared, idle = chance.choice([0, 0, 1, 2]), chance.choice([0, 0.2, 0.9])
        addresses = [
            None if lane and chance.random() < idle else width * slots[lane & ~shared]
            for lane in range(LANES[target])
        ]
        expected = sum(passes(addresses, width, op, target))
        assert ts.wavefronts(addresses, width, op=op, target=target) == expected, addresses


@pytest.mark.parametrize("op", ["ldmatrix", "stmatrix"])
@pytest.mark.parametrize("matrices", [1, 2, 4])
def test_each_matrix_is_one_group(op, matrices):
    def cost(pitch):
        return ts.wavefronts([pitch * r for r in range(8 * matrices)], 16, op=op, target="h100")

    assert (cost(128), cost(144)) == (8 * matrices, matrices)


@pytest.mark.parametrize(
    ("addresses", "width", "op", "target", "words"),
    [
        ([0], 3, "load", "a100", "1, 2, 4, 8 or 16 bytes"),
        ([0, 4], 8, "load", "a100", "lane 1 .* no multiple of 8"),
        ([0, 4], 8, "load", "mi300", "no model of unaligned"),
        ([0, -4], 4, "load", "a100", "negative"),
        ([0] * 33, 4, "load", "a100", "do not fit a warp"),
        ([0] * 64, 4, "load", "rdna3", "wave64"),
        (["a"], 4, "load", "a100", "an integer, or None"),
        ([0], 4, "lod", "a100", "not a memory operation"),
        ([0], 4, "load", "mi100", "no model"),
        ([0] * 8, 16, "stmatrix", "a100", "has no stmatrix"),
        ([0] * 8, 8, "ldmatrix", "a100", "exactly 16"),
        ([0] * 9, 16, "ldmatrix", "a100", "lanes 0-7, 0-15 or 0-31"),
    ],
)
def test_impossible_instructions_are_refused(addresses, width, op, target, words):
    with pytest.raises(ts.Error, match=words):
        ts.wavefronts(addresses, width, op=op, target=target)


@pytest.mark.parametrize("chip", [gpu for gpu in TARGETS if gpu.loads], ids=lambda chip: chip.name)
def test_the_manual_has_each_chips_rules(chip):
    def cell(rule):
        (group, *_) = lane_groups(rule.lanes, chip.warp_size).tolist()
        name = len(group) if group[-1] < len(group) else {8: "I", 16: "J"}[len(group)]
        return f"{name} {rule.standing[0]}"

    cells = [", ".join(map(cell, rules)) for rules in (chip.loads, chip.stores)]
    others = (chip.ldmatrix, chip.stmatrix, chip.pairing, chip.idle_cycle)
    cells += [standing[0] if standing else "-" for standing in others]
    manual = (Path(__file__).parents[2] / "docs/memory-model.md").read_text("utf-8")
    assert f"| {chip.name} | {' | '.join(cells)} |" in manual
