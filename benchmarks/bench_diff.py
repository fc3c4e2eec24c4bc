"""`tilescope diff` on large files, start-up and picture included; its rate of false patterns."""

import sys
import tempfile
from pathlib import Path

import numpy as np

import tilescope as ts
from benchmarks.harness import Row, faster, process_cost
from tilescope.tensors.diff.explain import UNEXPLAINED

ASSERT_ALLCLOSE = """
import sys, numpy as np
try:
    np.testing.assert_allclose(np.load(sys.argv[1]), np.load(sys.argv[2]), rtol=1.3e-6, atol=1e-5)
except AssertionError:
    sys.exit(1)
"""
SIDE = 1 << 13


def write_pair(folder, rows):
    """Two f32 files of `rows` x 8192 that differ in one element of a thousand."""
    rng = np.random.default_rng(0)
    block = rng.standard_normal((256, SIDE), np.float32)
    paths = [Path(folder, name) for name in ("got.npy", "want.npy")]
    header = {"descr": "<f4", "fortran_order": False, "shape": (rows, SIDE)}
    with paths[0].open("wb") as got, paths[1].open("wb") as want:
        for file in (got, want):
            np.lib.format.write_array_header_1_0(file, header)
        for _ in range(rows // len(block)):
            wrong = block.copy()
            wrong.flat[rng.integers(block.size, size=block.size // 1000)] += rng.uniform(1, 2)
            wrong.tofile(got)
            block.tofile(want)
    return paths


def false_patterns(trials):
    layout = ts.parse(
        "#ttg.nvidia_mma<{versionMajor = 2, versionMinor = 0, warpsPerCTA = [2, 2], "
        "instrShape = [16, 8]}>",
        shape=(64, 64),
    )
    claimed = 0
    for seed in range(trials):
        rng = np.random.default_rng(seed)
        want = rng.standard_normal([(64, 64), (128, 192), (100, 70)][seed % 3]).astype("f2")
        count = rng.choice([1, 2, 3, 4, 6, 8, 12, 20, 100, 1000])
        got = want.copy()
        got.flat[rng.choice(want.size, count, replace=False)] += rng.uniform(1, 9, count).astype(
            "f2"
        )
        found = ts.diff(got, want, layout=layout if seed % 2 else None)
        claimed += bool(found.bits) or found.findings[0] != UNEXPLAINED
    return claimed


def rows():
    diff = [sys.executable, "-m", "tilescope", "diff"]
    with tempfile.TemporaryDirectory() as folder:
        paths = write_pair(folder, SIDE)
        ours, peak = process_cost([*diff, *paths], 3)
        theirs, their_peak = process_cost([sys.executable, "-c", ASSERT_ALLCLOSE, *paths], 3)
        yield faster("`diff`, 2^26 f32: times faster than `assert_allclose`", ours, theirs, 5)
        yield Row(
            "`diff`, 2^26 f32: peak MB",
            peak / 1e6,
            f"against {their_peak / 1e6:,.0f} MB",
            at_most=150,
        )
        large, large_peak = process_cost([*diff, *write_pair(folder, SIDE * 10)], 1)
        yield Row("`diff`, 10x that: peak MB", large_peak / 1e6, f"in {large:.2g} s", at_most=150)
    trials = 2000
    yield Row(
        "`diff`, random faults: patterns claimed",
        false_patterns(trials),
        f"of {trials:,}",
        at_most=0,
    )
