import json
from pathlib import Path

import pytest

import tilescope as ts

PAIRS = [json.loads(line) for line in (Path(__file__).parent / "data/equal.jsonl").open()]
SHARED = "#ttg.swizzled_shared<{vec = 8, perPhase = 1, maxPhase = 8, order = [1, 0]}>"
MMA = (
    "#ttg.nvidia_mma<{versionMajor = 2, versionMinor = 0, warpsPerCTA = [1, 1], "
    "instrShape = [16, 8]}>"
)


@pytest.mark.parametrize("case", PAIRS, ids=lambda case: case["id"])
def test_verdicts_agree_with_the_vendors_tables(case):
    a, b = (ts.parse(case[side], shape=case["shape"]) for side in "ab")
    verdict = ts.equal(a, b)
    assert bool(verdict) == case["equal"]
    if not case["equal"]:
        assert ts.storage(a)(*verdict.witness) != ts.storage(b)(*verdict.witness)
    if case.get("differing"):
        assert verdict.differing == case["differing"]


def test_parameters_that_agree_at_one_row_length_differ_at_another(cli):
    """github.com/facebookexperimental/triton/pull/1994; tables from pycute and Triton 3.9."""
    assert cli("equal", "Sw<3,3,3> o _0 o (_64,_64):(_64,_1)", SHARED).status == 0
    status, out, _ = cli("equal", SHARED, "Sw<3,3,3> o _0 o (_64,_128):(_128,_1)", "--json")
    answer = json.loads(out)
    assert (status, answer["shapes"][0], answer["differing"]) == (1, [64, 128], 7168)
    assert (answer["witness"], answer["values"]) == ([0, 64], [[64], [72]])


def threads(register, lane):
    return ts.linear({"register": register, "lane": lane}, {"dim0": 2, "dim1": 4})


HELD = threads([[0, 1], [1, 0]], [[0, 2]])
NEAR_MISSES = [
    ("transposed", "(4,8):(8,1)", "(8,4):(1,8)"),
    ("transposed", "(8,8):(8,1)", "(8,8):(1,8)"),
    ("shifted: the second is the first with +5", "(4,8):(8,1)", "strided((4,8),(8,1),5)"),
    ("reshaped", "(4,8):(8,1)", "tensor(2,16)"),
    (
        "bytes against elements: the second",
        "Sw<3,3,3> o (8,64):(64,1)",
        "Sw<3,4,3> o (8,64):(64,1)",
    ),
    ("another register order", HELD, threads([[1, 0], [0, 1]], [[0, 2]])),
    ("the same up to replication", HELD, threads([[0, 1], [0, 0], [1, 0]], [[0, 2]])),
    (
        "the same up to replication",
        threads([[0, 1], [1, 0]], [[0, 2], [0, 0]]),
        threads([[0, 1], [1, 0]], [[0, 2], [0, 2]]),
    ),
]


@pytest.mark.parametrize(("words", "a", "b"), NEAR_MISSES)
def test_a_near_miss_is_named_and_is_never_equal(words, a, b):
    verdict = ts.equal(a, b)
    assert verdict.status == "refuted" and verdict.near_miss.startswith(words)


def test_unrelated_layouts_have_no_near_miss():
    assert ts.equal("(4,8):(8,1)", "(4,8):(9,1)").near_miss is None
    assert ts.equal("Sw<3,3,3> o (16,64):(64,1)", "(16,64):(64,1)").near_miss is None


def test_masks_count_and_what_lies_under_them_does_not():
    padded = "tensor(4).pad(((1, 0),))"
    assert ts.equal(padded, "tensor(5).shrink(((0, 4),)).pad(((1, 0),))")
    verdict = ts.equal(padded, "tensor(4).pad(((0, 1),))")
    assert (verdict.witness, verdict.values, verdict.differing) == ((0,), (None, (0,)), 5)


def test_element_widths_must_agree():
    assert not ts.equal(ts.parse("8:1", dtype="f16"), ts.parse("8:1", dtype="f32"))
    assert ts.equal(ts.parse("8:1", dtype="f16"), ts.parse("8:1", dtype="bf16"))


def test_a_thread_value_layout_takes_its_tile_from_the_other_side(cli):
    status, out, warning = cli("equal", "((4,8),(2,2)):((32,1),(16,8))", MMA, "--shape", "16x8")
    assert (status, "16x8" in out, "(thread, value)" in warning) == (0, True, True)


def test_different_views_are_refused():
    with pytest.raises(ts.Error, match="which thread holds"):
        ts.equal(ts.parse(MMA, shape=[16, 8]), "tensor(16,8)")


def test_unknown_is_neither_true_nor_false(cli):
    rare = "x if x * y % 1000003 != 77 or (x ^ y) * 7919 % 1000033 != 5 else y"
    ranges = {"x": 1 << 20, "y": 1 << 20}
    verdict = ts.equal(*(ts.parse(text, ranges=ranges) for text in (rare, "x + 0 * y")))
    assert verdict.status == "unknown"
    with pytest.raises(ts.Error):
        bool(verdict)
    flags = [f"--range={name}={size}" for name, size in ranges.items()]
    assert cli("equal", rare, "x + 0 * y", *flags).status == 3


@pytest.mark.parametrize("sizes", [(32, 0), (0, 2)])
def test_an_empty_layout_differs_from_a_full_one(sizes):
    text = "// inputs: tid < {}, b < {}\nint index(int tid, int b) {{ return tid * 2 + b; }}"
    full, empty = text.format(32, 2), text.format(*sizes)
    assert ts.equal(full, empty).status == ts.equal(empty, full).status == "refuted"
