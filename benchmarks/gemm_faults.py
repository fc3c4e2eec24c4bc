"""Real NumPy GEMMs with honest rounding, and faults to plant in their output.

`python -m benchmarks.gemm_faults [TRIALS [SEED]]` lists how `diff` does on each fault.
"""

import sys
from collections import Counter
from typing import NamedTuple

import ml_dtypes
import numpy as np

import tilescope as ts

BF16 = ml_dtypes.bfloat16
# The type of the inputs, of the running sum, and of the output.
ARITHMETIC = {
    "f32": (np.float32, np.float32, np.float32),
    "tf32": ("tf32", np.float32, np.float32),
    "f16": (np.float16, np.float32, np.float16),
    "f16 sums": (np.float16, np.float16, np.float16),
    "bf16": (BF16, np.float32, BF16),
    "bf16 sums": (BF16, BF16, BF16),
    "bf16 inputs": (BF16, np.float32, np.float32),
}
SQUARES = [(64, 64), (128, 128), (192, 192), (256, 256), (3, 128, 128), (2, 2, 64, 64)]
SHAPES = [*SQUARES, (64, 192), (256, 64), (4, 64, 128)]
RAGGED = [(100, 128), (77, 64), (250, 96), (3, 70, 64), (130, 130)]
BATCHES = [(2, 64, 64), (5, 64, 64), (8, 128, 128), (3, 2, 64, 64)]
STEP = 16


class Gemm(NamedTuple):
    got: np.ndarray
    want: np.ndarray
    last_step: np.ndarray
    """What the last steps of K add."""
    dtype: type


def gemm(rng, shape, k, arithmetic, inputs="normal"):
    """`inputs` is `normal`, `positive`, or `uneven` for rows of very different sizes."""
    narrow, sums, dtype = ARITHMETIC[arithmetic]
    draw = rng.random if inputs == "positive" else rng.standard_normal
    a, b = draw((*shape[:-1], k), np.float32), draw((*shape[:-2], k, shape[-1]), np.float32)
    if inputs == "uneven":
        a *= np.exp(rng.standard_normal((*shape[:-1], 1), np.float32))
    if dtype is not np.float32:
        a, b = (x.astype(dtype).astype(np.float32) for x in (a, b))
    want = np.matmul(a, b, dtype=float)
    if narrow == "tf32":
        a, b = ((x.view(np.int32) >> 13 << 13).view(np.float32) for x in (a, b))
    else:
        a, b = (x.astype(narrow).astype(np.float32) for x in (a, b))
    got = np.zeros(shape, np.float32)
    for start in range(0, k, 4 * STEP):
        part = a[..., start : start + 4 * STEP] @ b[..., start : start + 4 * STEP, :]
        got = (got + part).astype(sums).astype(np.float32)
    return Gemm(got, want, a[..., -STEP:] @ b[..., -STEP:, :], dtype)


def _swapped_bits(x, rng):
    a, b = rng.choice(12, 2, replace=False)
    i, j = np.indices(x.shape[-2:])
    low = i % 64 * 64 + j % 64
    low ^= ((low >> a ^ low >> b) & 1) * (1 << a | 1 << b)
    return x[..., i & -64 | low >> 6, j & -64 | low & 63]


def _shuffled_bits(x, rng):
    i, j = np.indices(x.shape[-2:])
    low = i % 16 * 16 + j % 16
    low = sum((low >> bit & 1) << to for bit, to in enumerate(np.roll(rng.permutation(8), 1)))
    return x[..., i & -16 | low >> 4, j & -16 | low & 15]


def _swizzled(x, rng):
    i, j = np.indices(x.shape[-2:])
    return x[..., i, j ^ i % rng.choice([4, 8]) * rng.choice([4, 8])]


def _tiles_transposed(x, rng):
    side = rng.choice([16, 32])
    *batch, rows, columns = x.shape
    tiles = x.reshape(-1, rows // side, side, columns // side, side).transpose(0, 3, 1, 2, 4)
    tiles = tiles.reshape(-1, rows // side, columns // side, side, side)
    return tiles.swapaxes(2, 3).reshape(*batch, rows, columns)


def _wrong_pitch(x, rng):
    columns = x.shape[-1]
    pitch = columns + rng.choice([1, 4, 8, 24, 64])
    if rng.random() < 0.5:
        padded = np.zeros((x.size // columns, pitch), x.dtype)
        padded[:, :columns] = x.reshape(-1, columns)
        return padded.ravel()[: x.size].reshape(x.shape)
    offsets = np.arange(x.size // columns)[:, None] * pitch + np.arange(columns)
    return np.append(x, 0).take(offsets, mode="clip").reshape(x.shape)


def _in_part(choose):
    def fault(x, rng):
        x, part = x.copy(), choose(x.shape, rng)
        moves = [_swapped_bits, _swizzled, lambda x, _: x.swapaxes(-1, -2)]
        x[part] = moves[rng.integers(3)](x[part], rng)
        return x

    return fault


def _one_tile(shape, rng):
    corner = [64 * rng.integers(size // 64) for size in shape[-2:]]
    return (*map(rng.integers, shape[:-2]), *(slice(at, at + 64) for at in corner))


def _tail(x, rng):
    x = x.copy()
    x[..., x.shape[-2] // 32 * 32 :, :] = rng.choice([0, np.nan])
    return x


def _one_lane(x, rng):
    i, j = np.indices(x.shape[-2:])
    lane = i % 8 * 4 + j % 8 // 2
    return np.where(lane == rng.integers(32), rng.standard_normal(x.shape) * x.std(), x)


def _scattered(x, rng):
    x, count = x.copy(), rng.choice([1, 2, 3, 4, 6, 8, 12, 20, 100, 1000])
    at = rng.choice(x.size, count, replace=False)
    x.flat[at] += rng.choice([-1, 1], count) * rng.uniform(1, 9, count) * abs(x).mean()
    return x


def _bias(x, rng):
    along = (x.shape[-2], 1) if rng.random() < 0.5 else x.shape[-1]
    return x - rng.standard_normal(along) * abs(x).mean() * rng.choice([0.3, 1])


# The fault, the shapes that it needs, and the right cause.
FAULTS = {
    "bits swapped": (_swapped_bits, SHAPES, "move"),
    "bits shuffled": (_shuffled_bits, SHAPES, "move"),
    "swizzled": (_swizzled, SHAPES, "move"),
    "transposed": (lambda x, _: x.swapaxes(-1, -2), SQUARES, "move"),
    "shifted": (lambda x, r: np.roll(x, r.choice([1, -2, 8]), r.choice([-1, -2])), RAGGED, "move"),
    "tile grid": (_tiles_transposed, SHAPES, "move"),
    "pitch": (_wrong_pitch, [*SHAPES, *RAGGED], "move"),
    "batch stride": (lambda x, _: np.broadcast_to(x[:1], x.shape), BATCHES, "move"),
    "one batch": (_in_part(lambda shape, rng: rng.integers(shape[0])), BATCHES, "move"),
    "one tile": (_in_part(_one_tile), SHAPES[1:], "move"),
    "factor": (lambda x, r: x * r.choice([0.125, 2, -1, 0.0883883, 1.25]), SHAPES, "factor"),
    "bias": (_bias, [*SHAPES, *RAGGED], "offset"),
    "tail": (_tail, RAGGED, "region"),
    "one lane": (_one_lane, SHAPES, "owners"),
}
PATTERNLESS = {
    "scattered": (_scattered, [*SHAPES, *RAGGED], None),
    "unrelated": (lambda x, r: r.permuted(x.ravel()).reshape(x.shape), SHAPES, None),
}
OTHERS = {
    "none": (lambda x, _: x, [*SHAPES, *RAGGED], "rounding"),
    "short sum": (None, SHAPES, None),
}
EVERY = FAULTS | PATTERNLESS | OTHERS
ACCUMULATOR = ts.parse(
    "#ttg.nvidia_mma<{versionMajor = 2, versionMinor = 0, warpsPerCTA = [2, 2], "
    "instrShape = [16, 8]}>",
    shape=(64, 64),
)


def trial(name, seed):
    """The diff of one random GEMM with this fault, and that GEMM in words."""
    rng = np.random.default_rng([seed, *name.encode()])
    fault, shapes, _ = EVERY[name]
    shape, k = shapes[rng.integers(len(shapes))], rng.choice([64, 256, 1024, 2048])
    arithmetic = rng.choice(list(ARITHMETIC))
    inputs = rng.choice(["normal", "positive", "uneven"], p=[0.6, 0.2, 0.2])
    right = gemm(rng, shape, k, arithmetic, inputs)
    got = np.array(fault(right.got, rng) if fault else right.got - right.last_step, order="C")
    nans = rng.choice([0, 0, 3]) if name in FAULTS else 0
    got.flat[rng.choice(got.size, nans)] = np.nan
    layout = ACCUMULATOR if seed % 2 else None
    found = ts.diff(got.astype(right.dtype), right.want.astype(right.dtype), layout=layout)
    return found, f"{shape}, K={k}, {arithmetic}, {inputs}, {nans} NaN"


def causes(name, seeds):
    """How often each cause is given, among the trials that have a mismatch."""
    diffs = (trial(name, seed)[0] for seed in seeds)
    return Counter(found.cause for found in diffs if found.mismatches)


if __name__ == "__main__":
    trials, first = [*map(int, sys.argv[1:]), 0, 0][:2]
    for name, (*_, cause) in EVERY.items():
        given = causes(name, range(first, first + (trials or 50)))
        print(f"{name:14} {given.pop(cause, 0):4} {cause or 'no cause':9}", dict(given) or "")
