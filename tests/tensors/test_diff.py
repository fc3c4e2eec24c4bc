import numpy as np
import pytest

import tilescope as ts
from tilescope.tensors.diff.blame import _count_below
from tilescope.tensors.diff.explain import UNEXPLAINED
from tilescope.testing import assert_close

# The accumulator of mma.m16n8k16 on 2x2 warps, over a 32x32 tile.
MMA = ts.linear(
    {
        "register": [[0, 1], [8, 0], [0, 16]],
        "lane": [[0, 2], [0, 4], [1, 0], [2, 0], [4, 0]],
        "warp": [[0, 8], [16, 0]],
    },
    {"dim0": 32, "dim1": 32},
)
REGISTER, LANE, WARP = ts.inverse(MMA).table()


def normal(shape=(32, 32), dtype=np.float32, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


def report(got, want, **options):
    return " ".join(ts.diff(got, want, **options).findings)


@pytest.mark.parametrize(
    ("dtype", "fine", "wrong"), [("f2", 5e-4, 3e-3), ("f4", 1e-6, 2e-5), ("f8", 1e-7, 3e-7)]
)
def test_tolerances_default_by_dtype(dtype, fine, wrong):
    assert ts.diff(np.array([1 + fine, 1 + wrong], dtype), np.ones(2, dtype)).mismatches == 1


def test_the_count_agrees_with_numpy_at_the_very_edge_of_the_tolerance():
    want = normal(200_000)
    got = (want + (1e-4 + 1e-3 * abs(want)) * normal(200_000, seed=1).clip(-1, 1)).astype("f4")
    expected = ~np.isclose(got.astype(float), want.astype(float), rtol=1e-3, atol=1e-4)
    assert ts.diff(got, want, rtol=1e-3, atol=1e-4).mismatches == expected.sum() > 1000


def test_integers_are_compared_exactly():
    found = ts.diff(np.int64([2**62 + 1, 5, -(2**63)]), np.int64([2**62, 5, -(2**63)]))
    assert (found.mismatches, found.worst_absolute) == (1, (1.0, (0,), 2**62 + 1, 2**62))
    assert ts.diff(np.uint64([2**64 - 1]), np.int64([-1])).mismatches == 1


def test_nan_and_infinity_are_counted_apart():
    got, want = np.array(
        [[np.nan, np.nan, np.inf, np.inf, 1, 4], [np.nan, 1, np.inf, -np.inf, np.inf, 2]]
    )
    found = ts.diff(got, want)
    assert (found.mismatches, found.nans, found.infinities) == (5, 2, 2)
    assert (found.worst_absolute.error, found.worst_relative.error) == (2, 1)
    assert ts.diff(got, want, equal_nan=True).nans == 1


def test_the_lane_bit_and_the_registers_are_named():
    want = normal()
    found = ts.diff(
        want + ((LANE >= 16) & np.isin(REGISTER, [1, 3])) * normal(seed=1), want, layout=MMA
    )
    assert found.bits == {"lane[4]": 1, "register[0]": 1, "register[2]": 0}
    assert "in a lane with bit 4 set; register 1 or 3. All 128 elements" in found.findings[0]
    assert found.source is None


def test_lanes_with_no_bit_in_common_are_listed():
    want = normal()
    assert "lane 5 or 26" in report(want + np.isin(LANE, [5, 26]), want, layout=MMA)


def test_a_larger_tensor_is_folded_and_its_wrong_tiles_named():
    want, wrong = normal((2, 64, 90)), np.tile(WARP == 2, (2, 2, 3))[..., :90]
    wrong[0] = wrong[:, :32] = wrong[..., :32] = False
    found = ts.diff(want + wrong, want, layout=MMA)
    assert found.bits == {"warp[0]": 0, "warp[1]": 1}
    assert found.findings[-1].endswith("(1, 1, 1), (1, 1, 2).")


ROW, COL = np.indices((32, 32))
MOVES = {
    "it is transposed": (COL, ROW),
    "each 8x8 block is transposed": (ROW & 24 | COL & 7, COL & 24 | ROW & 7),
    "Sw<2,3,2> on rows of 32 was applied or left out": (ROW, COL ^ ROW % 4 * 8),
    "got[i, :] is want[(i+1) % 32, :]": ((ROW + 1) % 32, COL),
    "register bit 0 and lane bit 0 are swapped": (ROW, COL & 28 | (COL & 1) << 1 | COL >> 1 & 1),
    "warp bit 1 is inverted": (ROW ^ 16, COL),
    "dim0 is reversed": (31 - ROW, COL),
    "dim1 bit 0 is replaced by dim1 bit 1": (ROW ^ 5, COL >> 1 | (COL & 1) << 4),
}


@pytest.mark.parametrize("words", MOVES)
@pytest.mark.parametrize("dtype", ["f2", "f4"])
def test_a_move_is_found_through_noise_and_repeated_values(words, dtype):
    want = normal(dtype=dtype)
    got = (want[MOVES[words]] * (1 + 1e-4 * normal(seed=1))).astype(dtype)
    found = ts.diff(got, want, rtol=2e-3, layout=MMA)
    assert words in found.findings[0]
    assert np.array_equal(found.source.table(), MOVES[words])


def test_a_swap_is_found_among_only_four_different_values():
    want = np.random.default_rng(0).integers(4, size=(32, 32))
    words = "register bit 0 and lane bit 0 are swapped"
    assert words in report(want[MOVES[words]], want, layout=MMA)


def test_a_move_with_one_exception_is_not_claimed():
    want = normal((64, 64))
    got = want.T.copy()
    got[63, 62] += 1
    assert ts.diff(got, want).source is None


def test_a_shift_may_leave_junk_at_the_edge():
    want = normal((50, 30))
    found = ts.diff(np.vstack([want[1:], np.zeros((1, 30), "f4")]), want)
    assert "got[i, :] is want[i+1, :]. The 30 wrong elements at the edge" in found.findings[0]
    assert (found.source(3, 7), found.source(49, 7)) == ((4, 7), None)


def test_memory_order_mistakes_are_named():
    want = normal((12, 20))
    assert "holds the 20x12 transpose" in report(want.T.reshape(12, 20), want)
    tiled = ts.parse("((4,3),(5,4)):((5,80),(1,20))")
    raw = np.empty(240, "f4")
    raw[tiled.table()[0]] = want
    assert "raw memory" in report(raw.reshape(12, 20), want, layout=tiled)


def test_an_rdna4_accumulator_stored_by_the_wrong_lane_bits():
    """github.com/ROCm/legacy-rocm-build/issues/6025; bases from AMD's instruction calculator."""
    bases = {"lane": [[0, 1], [0, 2], [0, 4], [0, 8], [8, 0]], "register": [[1, 0], [2, 0], [4, 0]]}
    want = np.arange(256).reshape(16, 16)
    found = ts.diff(want.T, want, layout=ts.linear(bases, {"dim0": 16, "dim1": 16}))
    assert found.mismatches == 240
    assert "lane bits 0-3 should give dim1 bits 0-3, but were stored as dim0 bits 0-3" in str(found)


def test_other_signatures():
    want = normal((100, 70))
    edge, box = want.copy(), want.copy()
    edge[96:] = edge[:, 64:] = 0
    box[10:20, 3:9] = np.nan
    assert "ragged last tile is wrong (dim0 from 96 or dim1 from 64)" in report(edge, want)
    assert "is zero" in report(edge, want)
    assert "[10:20, 3:9], where all 60" in report(box, want) and "is NaN" in report(box, want)
    assert "times 0.125" in report(want / 8, want)
    assert "plus 3" in report(want + 3, want)


def test_rounding_is_told_from_a_fault():
    a, b = normal((64, 4096), seed=1), normal((4096, 64), seed=2)
    want = (a.astype(float) @ b).astype("f4")
    in_halves = a.astype("f2").astype("f4") @ b.astype("f2").astype("f4")
    assert "f32 rounding alone" in report(np.einsum("ik,kj", a, b), want)
    assert "tf32 or f16" in report(in_halves, want)
    assert report(want + normal((64, 64)) * 20, want) == UNEXPLAINED


@pytest.mark.parametrize("count", [1, 2, 3, 5, 8, 20, 300])
@pytest.mark.slow
def test_random_faults_get_no_pattern(count):
    for seed in range(30):
        rng = np.random.default_rng([count, seed])
        want = normal([(32, 32), (64, 96), (70, 50)][seed % 3], "f2", seed)
        got = want.copy()
        got.flat[rng.choice(want.size, count, replace=False)] += rng.uniform(1, 9, count).astype(
            "f2"
        )
        found = ts.diff(got, want, layout=MMA if seed % 2 else None)
        assert (found.mismatches, found.bits, found.findings[0]) == (count, {}, UNEXPLAINED)


def test_counting_indices_with_given_bits():
    for size, mask, value in np.ndindex(20, 16, 16):
        want = sum(i & mask == value & mask for i in range(size))
        assert _count_below(size, mask, value & mask) == want


def test_shapes_must_agree():
    with pytest.raises(ts.Error, match="transpose"):
        ts.diff(np.zeros((2, 3)), np.zeros((3, 2)))


def test_assert_close_fails_with_the_report():
    want = normal()
    assert_close(want + 1e-7, want)
    with pytest.raises(AssertionError, match=r"(?s)992 of 1,024.*it is transposed"):
        assert_close(want.T, want, layout=MMA)
