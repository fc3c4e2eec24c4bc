"""Whole accesses: to shared memory, to global memory, and from one distribution to another."""

import random

import pytest
from support.bank_counting import (
    LANES,
    blocked,
    cases,
    cost,
    elements,
    mma,
    operand,
    random_threads,
)

import tilescope as ts
from tilescope.analysis.conversion import LEVELS

ROWS = blocked([1, 8], [4, 8], [4, 1])


@cases("triton_banks")
def test_tritons_own_counts(case):
    found = ts.banks(
        case["access"], case["memory"], shape=case["shape"], dtype=f"i{case['bits']}", op="store"
    )
    ways = (case["conflicts"] + 1) * (2 if case.get("undercounts") else 1)
    assert (found.vector, found.ways) == (case["vector"], ways)


@pytest.mark.parametrize("target", LANES)
def test_ranks_and_tables_both_give_the_plain_count(target):
    chance = random.Random(target)
    for _ in range(25):
        swizzle = f"Sw<{chance.randint(1, 3)},{chance.randint(0, 3)},{chance.randint(3, 4)}> o "
        strides = chance.choice(["(32,1)", "(1,16)", "(64,1)", "(64,2)", "(33,1)", "(40,1)"])
        memory = ts.parse(chance.choice([swizzle, ""]) + f"(16,32):{strides}")
        threads = random_threads(chance, (16, 32), LANES[target])
        bits, op = chance.choice([4, 8, 16, 32, 64]), chance.choice(["load", "store"])
        found = ts.banks(threads, memory, dtype=f"i{bits}", op=op, target=target)
        expected = cost(elements(threads), memory.table()[0], bits, op, target)
        assert (found.vector, found.ways, found.wavefronts) == expected
        _, _, listed, passes = found.workings
        assert (listed.vector, passes.ways, passes.wavefronts) == expected
        assert (listed.width, len(listed.addresses)) == (found.width, found.instructions)
        assert passes.ideal == found.ideal


@pytest.mark.parametrize(
    ("memory", "ways", "reason"),
    [
        ("(64,64):(64,1)", 8, "lanes 0-7 all hit banks 0-3: no row bit reaches the bank bits"),
        ("Sw<2,3,3> o (64,64):(64,1)", 2, "lanes 0, 4 both hit banks 0-3: row bit 2 does not"),
        ("Sw<3,4,3> o (64,64):(64,1)", 2, "row bit 0 does not reach"),
        ("Sw<3,3,3> o (64,64):(64,1)", 1, "fall on different banks"),
        ("Sw<3,4,3> o smem_ptr[16b](unset) o (64,64):(64,1)", 1, "fall on different banks"),
        ("(64,64):(72,1)", 1, "fall on different banks"),
        ("(64,64):(80,1)", 2, "(0, 0) and (4, 0) are 640 bytes apart"),
    ],
)
def test_ldmatrix_of_a_triton_operand_from_cute_memory(memory, ways, reason):
    found = ts.banks(operand(0, [2, 2]), memory, dtype="f16", op="ldmatrix")
    assert (found.instruction, found.ways) == ("ldmatrix.x4", ways)
    assert reason in found.reason


def test_ldmatrix_transposes_when_the_memory_runs_the_other_way():
    found = ts.banks(operand(1, [2, 2]), "(64,64):(72,1)", dtype="f16", op="ldmatrix")
    assert (found.instruction, found.ways) == ("ldmatrix.x4.trans", 1)


def test_ldmatrix_refuses_rows_that_are_not_aligned():
    with pytest.raises(ts.Error, match=r"multiple of 16 bytes.* byte 132"):
        ts.banks(operand(0, [2, 2]), "(64,64):(66,1)", dtype="f16", op="ldmatrix")


@pytest.mark.parametrize(
    ("memory", "vector", "limit"),
    [
        ("(16,64):(64,1)", 8, "no instruction is wider"),
        ("(16,64):(68,1)", 4, "at offset 68, which is not aligned"),
        ("(16,64):(1,16)", 1, "do not lie side by side"),
        ("Sw<3,1,5> o (16,64):(64,1)", 2, "apart or swapped"),
    ],
)
def test_the_vector_says_what_limits_it(memory, vector, limit):
    found = ts.banks(ROWS, memory, dtype="f16")
    assert found.vector == vector
    assert limit in found.limit


def test_a_vector_can_be_capped():
    found = ts.banks(ROWS, "(16,64):(64,1)", dtype="f16", vector=2)
    assert (found.vector, found.ways, found.limit) == (2, 4, "that is the width asked for")


@pytest.mark.parametrize(("target", "wavefronts", "ideal"), [("a100", 4, 1), ("mi250", 5, 2)])
def test_masked_lanes_cost_nothing_but_an_amd_group_does(target, wavefronts, ideal):
    found = ts.banks("tid * 32 if tid < 4 else None", dtype="f32", target=target)
    assert (found.ways, found.wavefronts, found.ideal) == (4, wavefronts, ideal)


@pytest.mark.parametrize(("pitch", "ways"), [(32, 20), (20, 3), (21, 1)])
def test_a_thread_counter_runs_to_the_edge_of_an_odd_tile(pitch, ways):
    found = ts.banks("tid, 0", f"(20,20):({pitch},1)", dtype="f32")
    assert found.ways == ways
    assert "tid runs from 0 to 19" in found.assumptions


def test_six_bit_elements_fill_three_instructions():
    found = ts.banks("(32,64):(64,1)", dtype="f6e2m3")
    assert (found.vector, found.width, found.instructions, found.ways) == (64, 16, 3, 1)


@pytest.mark.parametrize(
    ("access", "options", "assumed"),
    [
        ("(32,4):(4,1)", {"target": "a100"}, None),
        ("(64,4):(4,1)", {"target": "mi300"}, None),
        ("(32,4):(4,1)", {"target": "b200"}, "sm_100 serves 16-byte loads 8 lanes at a time"),
        ("(64,4):(4,1)", {"target": "mi250"}, "gfx90a serves 16-byte loads"),
        ("(64,2):(2,1)", {"target": "mi300", "op": "store"}, "gfx942 serves 8-byte stores"),
        ("(32,2):(0,1)", {"target": "a100", "op": "store"}, "no larger groups"),
        ("(32,2):(0,1)", {"target": "sm_89"}, "merges the groups"),
        ("4:1", {"target": "mi300"}, "idle lanes still takes a cycle"),
        ("32:1", {"target": "a100", "dtype": "f4"}, "f4 elements are packed"),
        ("32:1", {}, "the GPU is sm_80"),
    ],
)
def test_a_result_names_the_assumptions_that_it_rests_on(access, options, assumed):
    found = ts.banks(ts.parse(access), **{"dtype": "f32", **options}).assumptions
    found = [text for text in found if "first mode" not in text]
    assert [assumed in text for text in found] == [True] if assumed else not found


@pytest.mark.parametrize(
    ("access", "sectors", "ideal", "cause"),
    [
        ("(32,4):(4,1)", 16, 16, "no request"),
        ("32:2", 8, 4, "8 bytes apart"),
        ("tid + 1", 5, 4, "start 4 bytes into a sector"),
        ("tid // 4 * 64 + tid % 4", 8, 4, "8 separate runs"),
    ],
)
def test_sectors_against_the_ideal(access, sectors, ideal, cause):
    found = ts.coalescing(access, dtype="f32")
    assert (found.sectors, found.ideal) == (sectors, ideal)
    assert cause in found.reason


@cases("triton_conversions")
def test_tritons_own_conversion_levels(case):
    level = ts.conversion(case["src"], case["dst"], shape=case["shape"]).level
    # Triton has no level beyond shared memory.
    level = "shared" if (level, case["kind"]) == ("cluster", "cluster") else level
    assert level in LEVELS[: LEVELS.index(case["level"]) + 1]
    assert level == case["level"] or not case["tight"]


def test_a_conversion_names_the_bits_that_move_and_a_value_that_does():
    before, after = (ts.parse(text, shape=(64, 64)) for text in (mma([2, 2]), ROWS))
    found = ts.conversion(before, after)
    assert "column bit 1: lane bit 0 -> register bit 1" in map(str, found.moves)
    element, source, destination = found.example
    assert before(*source) == after(*destination) == element
    assert (found.level, sum(found.counts)) == ("shared", 64 * 64)
    assert source[2] != destination[2]


@pytest.mark.parametrize("access", ["tensor(0,4)", "tensor(4,0)"])
def test_an_access_without_threads_or_values_is_refused(access):
    with pytest.raises(ts.Error, match="the threads hold nothing"):
        ts.fix([("load", ts.parse(access))], dtype="f32")
