"""`tilescope diff` by the wall clock, start-up and picture included; and how often it is wrong."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.gemm_faults import FAULTS, PATTERNLESS, causes, trial
from benchmarks.harness import Row, faster, process_cost, within

DIFF = [sys.executable, "-m", "tilescope", "diff"]
ASSERT_ALLCLOSE = """
import sys, numpy as np
try:
    np.testing.assert_allclose(np.load(sys.argv[1]), np.load(sys.argv[2]), rtol=1.3e-6, atol=1e-5)
except AssertionError:
    sys.exit(1)
"""
BARE_COUNT = """
import sys, numpy as np
got, want = (np.load(path, mmap_mode="r") for path in sys.argv[1:])
print(np.count_nonzero(got != want))
"""
SIDE = 1 << 13


def write_pair(folder, rows, noise=0):
    """Two f32 files of `rows` x 8192 that differ in one element of a thousand, or by `noise`."""
    rng = np.random.default_rng(0)
    block = rng.standard_normal((256, SIDE), np.float32)
    paths = [Path(folder, name) for name in ("got.npy", "want.npy")]
    header = {"descr": "<f4", "fortran_order": False, "shape": (rows, SIDE)}
    with paths[0].open("wb") as got, paths[1].open("wb") as want:
        for file in (got, want):
            np.lib.format.write_array_header_1_0(file, header)
        for _ in range(rows // len(block)):
            wrong = (
                block + noise * rng.standard_normal(block.shape, "f4") if noise else block.copy()
            )
            wrong.flat[rng.integers(block.size, size=block.size // 1000)] += rng.uniform(1, 2)
            wrong.tofile(got)
            block.tofile(want)
    return paths


def raced(commands, paths, runs):
    """For each command, run in turns: the least seconds by the wall clock, and peak bytes."""
    costs = [[] for _ in commands]
    for _ in range(runs):
        for command, own in zip(commands, costs, strict=True):
            start = time.perf_counter()
            _, peak = process_cost([*command, *paths], 1)
            own.append((time.perf_counter() - start, peak))
    return [tuple(map(min, zip(*own, strict=True))) for own in costs]


def speed_rows(folder):
    allclose, count = ([sys.executable, "-c", code] for code in (ASSERT_ALLCLOSE, BARE_COUNT))
    paths = write_pair(folder, SIDE)
    (ours, peak), (bare, _), (theirs, their_peak) = raced([DIFF, count, allclose], paths, 7)
    yield faster("`diff`, 2^26 f32: times faster than `assert_allclose`", ours, theirs, 5)
    yield within("`diff`, 2^26 f32: time over a bare count of unequal elements", ours, bare, 2)
    against = f"against {their_peak / 1e6:,.0f} MB"
    yield Row("`diff`, 2^26 f32: peak MB", peak / 1e6, against, at_most=150)

    (ours, peak), (theirs, _) = raced([DIFF, allclose], write_pair(folder, SIDE, 1e-3), 2)
    what = "`diff`, the same with noise in every element: time over `assert_allclose`"
    yield Row(what, ours / theirs, f"{ours:.2g} s in {peak / 1e6:.0f} MB, against {theirs:.2g} s")

    ((large, peak),) = raced([DIFF], write_pair(folder, SIDE * 10), 1)
    yield Row("`diff`, 10 x 2^26 f32: peak MB", peak / 1e6, f"in {large:.2g} s", at_most=150)

    paths, rng = [Path(folder, name) for name in ("got.npz", "want.npz")], np.random.default_rng(0)
    for path in paths:
        np.savez(path, **{f"key{i}": rng.standard_normal(64, "f4") for i in range(2000)})
    (differing, _), (same, _) = (raced([DIFF], p, 1)[0] for p in (paths, paths[:1] * 2))
    what = "`diff`, 2,000 small keys that all differ: seconds"
    yield Row(what, differing, f"{same:.2g} s if they match", at_most=30)


def verdict_rows():
    """On GEMMs with honest rounding."""
    planted = {name: causes(name, range(50)) for name in FAULTS}
    total = sum(given.total() for given in planted.values())
    named = sum(given[FAULTS[name][2]] for name, given in planted.items())
    yield Row("`diff`, planted faults: given their cause", named, f"of {total:,}")
    planted["short sum"] = causes("short sum", range(300))
    total = sum(given.total() for given in planted.values())
    excused = sum(given["rounding"] for given in planted.values())
    yield Row("`diff`, those and short sums: called rounding", excused, f"of {total:,}", at_most=0)
    honest = causes("none", range(300))
    yield Row("`diff`, no fault: called rounding", honest["rounding"], f"of {honest.total():,}")
    random = [trial(name, seed)[0] for name in PATTERNLESS for seed in range(500)]
    claimed = sum(bool(found.cause or found.bits) for found in random)
    yield Row("`diff`, random faults: given a cause", claimed, f"of {len(random):,}", at_most=0)


def rows():
    with tempfile.TemporaryDirectory() as folder:
        yield from speed_rows(folder)
    yield from verdict_rows()
