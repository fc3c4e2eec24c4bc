"""Causes under a real GEMM's rounding."""

import re

import ml_dtypes
import numpy as np
import pytest

import tilescope as ts
from benchmarks.gemm_faults import ACCUMULATOR, EVERY, gemm, trial
from tilescope.testing import assert_close

NOISY = ["f32", "tf32", "f16 sums", "bf16 sums"]


def product(arithmetic, shape=(64, 64), k=1024, inputs="normal"):
    right = gemm(np.random.default_rng(0), shape, k, arithmetic, inputs)
    return right.got.astype(right.dtype), right.want.astype(right.dtype)


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(EVERY.keys() - {"short sum"}))
def test_planted_faults_are_named(name):
    for found, what in (trial(name, seed) for seed in range(8)):
        assert found.cause == (EVERY[name][2] if found.mismatches else None), what


@pytest.mark.parametrize("arithmetic", NOISY)
def test_a_move_is_told_from_the_rounding_and_the_strays_beside_it(arithmetic):
    got, want = product(arithmetic)
    honest = ts.diff(got, want)
    assert (honest.cause, honest.unexplained) == ("rounding", 0)
    found = ts.diff(got.T, want)
    assert (found.cause, found.unexplained, found.source) == ("move", 0, None)
    assert str(found).splitlines()[1].endswith("it is transposed.")
    assert arithmetic.split()[0] in found.findings[1]
    turned = ts.diff(got.T, want.T).mismatches
    assert turned * 0.9 <= int(found.findings[1].split()[3].replace(",", "")) <= turned
    got[5, 9] = got[40, 3] = np.nan
    found = ts.diff(got.T, want)
    assert (found.cause, found.unexplained) == ("move", 2)


def test_rounding_with_a_stray_is_no_verdict():
    got, want = product("bf16 sums")
    got[7, 7] += 50
    found = ts.diff(got, want)
    assert (found.cause, found.unexplained) == (None, 1)
    assert f"The other {found.mismatches - 1:,} mismatches look like bf16 rounding" in str(found)


def test_the_rounding_of_values_that_were_widened_or_printed():
    got, want = product("bf16 sums")
    assert "bf16 rounding alone" in str(ts.diff(got.astype("f4"), want.astype("f4")))
    got, want = (x.astype(float).round(4) for x in product("f32"))
    assert "the print's rounding" in str(ts.diff(got, want))


WANT = np.random.default_rng(1).standard_normal((3, 96, 96)).astype("f4")
ROW, COL = np.indices((96, 96))
EXACT_MOVES = {
    "the 3x3 grid of 32x32 tiles is transposed": WANT[
        :, COL // 32 * 32 + ROW % 32, ROW // 32 * 32 + COL % 32
    ],
    "every batch repeats the first": WANT[[0, 0, 0]],
    "written with a pitch of 133, not 96": np.pad(WANT, ((0, 0), (0, 0), (0, 37)))
    .ravel()[: WANT.size]
    .reshape(WANT.shape),
    "read with a pitch of 90, not 96": WANT.reshape(3, -1)[:, ROW * 90 + COL],
    "Only in [1, :, :], the right values are in the wrong places: it is transposed": np.stack(
        [WANT[0], WANT[1].T, WANT[2]]
    ),
    "Only in [:, 32:64, 64:96]": np.where(
        (ROW // 32 == 1) & (COL // 32 == 2), WANT[:, ROW, COL ^ ROW % 4 * 8], WANT
    ),
    "it holds what belongs in [0, :, :]": WANT[[0, 1, 0]],
}


@pytest.mark.parametrize("words", EXACT_MOVES)
def test_a_source_holds_for_every_element_that_has_one(words):
    got = EXACT_MOVES[words]
    found = ts.diff(got, WANT)
    assert words in found.findings[0]
    valid = found.source.valid()
    assert valid.mean() > 0.7
    assert np.array_equal(got[valid], WANT[tuple(axis[valid] for axis in found.source.table())])


@pytest.mark.parametrize("dtype", [ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2])
@pytest.mark.parametrize("factor", [0.125, 0.3, 1.5])
def test_a_factor_in_fp8(dtype, factor):
    found = ts.diff((WANT * 8 * factor).astype(dtype), (WANT * 8).astype(dtype))
    assert (found.cause, found.unexplained) == ("factor", 0)
    assert float(found.findings[0].split()[-1].rstrip(".")) == pytest.approx(factor, rel=0.03)


@pytest.mark.parametrize(("along", "line"), [((64,), "column"), ((64, 1), "row")])
@pytest.mark.parametrize("size", [0.02, 5])
def test_a_missing_bias_even_as_small_as_bf16_rounding(along, line, size):
    got, want = product("f32")
    found = ts.diff(got, want + size * np.random.default_rng(2).standard_normal(along, "f4"))
    assert (found.cause, found.unexplained) == ("offset", 0)
    assert f"for each {line}" in found.findings[0]


@pytest.mark.parametrize("blank", [0, np.nan])
def test_a_ragged_tail_is_not_a_list_of_lanes(blank):
    got, want = product("f16 sums", (100, 128))
    got[96:] = blank
    got[3, 70] = got[50, 1] = np.nan
    found = ts.diff(got, want, layout=ACCUMULATOR)
    assert (found.cause, found.unexplained) == ("region", 2)
    assert "ragged last tile is wrong (dim0 from 96)" in found.findings[0]
    assert "lane" not in str(found) and "register" not in str(found)


@pytest.mark.parametrize("fill", [-1e9, -1e4, -np.inf])
def test_a_masks_fill_does_not_set_the_scale(fill):
    got, want = product("tf32")
    mask = np.where(np.tri(64, k=-8, dtype=bool), 0, fill).astype("f4")
    assert ts.diff(got + mask, want + mask).cause == "rounding"
    assert ts.diff(got + WANT[0, :64, :64] * 9 + mask, want + mask).cause in (None, "region")


@pytest.mark.parametrize("arithmetic", ["f32", "f16"])
def test_a_missing_step_of_k_is_not_rounding(arithmetic):
    right = gemm(np.random.default_rng(0), (64, 64), 4096, arithmetic, "positive")
    found = ts.diff(
        (right.got - right.last_step).astype(right.dtype), right.want.astype(right.dtype)
    )
    assert found.cause in (None, "factor", "offset")
    assert re.search("sum (may lack|lacked) some terms", found.findings[0])


def test_a_missing_term_as_small_as_the_rounding_shows_by_its_rank():
    right = gemm(np.random.default_rng(0), (128, 128), 1024, "bf16 sums")
    term = np.outer(WANT.flat[:128], WANT.flat[128:256]) / 2
    want = right.want.astype(right.dtype)
    assert ts.diff(right.got.astype(right.dtype), want).cause == "rounding"
    found = ts.diff((right.got - term).astype(right.dtype), want)
    assert found.cause is None and "rows and columns share them" in found.findings[0]


def test_a_factor_and_an_offset_that_cannot_be_told_apart_are_both_named():
    got, want = product("f16 sums", inputs="positive", k=4096)
    assert "too alike to tell" in ts.diff(got - np.float16(9), want).findings[0]


def test_tf32s_truncation_is_one_sided_but_is_rounding():
    got, want = product("tf32", (4, 64, 64), inputs="positive")
    assert ts.diff(got, want).cause == "rounding"
    assert ts.diff(got * np.float32(0.95), want).cause == "factor"
    got[2] = got[2].T.copy()
    assert ts.diff(got, want).cause == "move"


def test_a_move_among_nearly_equal_values_is_not_rounding():
    want = 1000 + WANT[0]
    assert ts.diff(want.T, want).cause == "move"


@pytest.mark.parametrize("columns", [COL[0, ::-1], COL[0] ^ 4, np.roll(COL[0], 1)])
def test_a_move_of_values_that_count_up_is_no_offset(columns):
    want = ROW * 96.0 + COL
    assert ts.diff(want[:, columns], want).source(0, 0) == (0, columns[0])
    assert ts.diff(want + 1, want).cause == "offset"


def test_more_mismatches_than_are_remembered(monkeypatch):
    got, want = product("tf32")
    remembered = str(ts.diff(got * 2, want))
    monkeypatch.setattr("tilescope.tensors.diff.scan._REMEMBERED", 100)
    assert str(ts.diff(got * 2, want)) == remembered


@pytest.mark.parametrize("whole", [2**53 + 1, 2**62 + 1, -(2**63) + 1])
def test_a_64_bit_integer_is_not_rounded_to_meet_a_float(whole):
    for a, b in [
        (np.int64([whole]), np.float64([whole])),
        (np.float32([whole]), np.int64([whole])),
    ]:
        assert ts.diff(a, b, rtol=0, atol=0.5).worst_absolute.error == 1
        assert ts.diff(a, b, rtol=0, atol=1).mismatches == 0
    assert ts.diff(np.uint64([2**64 - 1]), np.float64([2**64]), rtol=0, atol=0).mismatches == 1


def test_the_map_tells_the_fault_from_the_rounding():
    got, want = product("tf32", (40, 32))
    got[32:] = 0
    with pytest.raises(AssertionError) as failure:
        assert_close(got, want)
    rows = re.findall(r"(?m)^ *\d+ +([.=# ]+)$", str(failure.value))
    assert ["#" in row for row in rows] == [False] * 32 + [True] * 8
    assert "is within rounding" in str(failure.value)
