"""TileLang judges our reading of its source and its prints, and the source that we write."""

import itertools
import json
import os
import random
import subprocess
import sys
from pathlib import Path

import pytest
from support.samples import MMA, REPLICATED
from support.tilelang_places import places

import tilescope as ts
from tilescope.errors import CannotTell

ROOT = Path(__file__).parents[1]


@pytest.fixture
def tilelang(tmp_path):
    def ask(sources, lower=False):
        questions = json.dumps([{"source": source, "lower": lower} for source in sources])
        child = [sys.executable, Path(__file__).with_name("tilelang_child.py"), tmp_path / "out"]
        paths = [ROOT / "tests", *filter(None, [os.environ.get("PYTHONPATH")])]
        env = {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, paths))}
        done = subprocess.run(
            child, input=questions, env=env, capture_output=True, text=True, timeout=600
        )
        assert done.returncode == 0, done.stderr[-2000:]
        return json.loads((tmp_path / "out").read_text())

    return ask


def agreeing(sources, answers):
    """How many we read. Each of those agrees, as source, as printed and as an object."""
    count = 0
    for source, answer in zip(sources, answers, strict=True):
        try:
            layout = ts.parse(source)
        except CannotTell:
            continue
        except ts.Error as error:
            assert "refused" in answer or "both in register" in str(error), source
            continue
        assert places(layout) == sorted_copies(answer.get("places")), (source, answer)
        assert places(ts.parse(answer["printed"])) == places(layout), answer["printed"]
        assert answer["live"] == places(layout), source
        count += 1
    return count


def sorted_copies(found):
    if not found or isinstance(found[0], int):
        return found
    return [sorted(map(list, {*map(tuple, copies)})) for copies in found]


SWIZZLES = [
    "make_swizzled_layout(s)",
    "make_swizzled_layout(s, k_major=False)",
    "make_swizzled_layout(s, allow_pad=False)",
    "make_wgmma_swizzled_layout(s, 8, False)",
    "make_tcgen05mma_swizzled_layout(s)",
    "make_full_bank_swizzled_layout(s)",
    "make_half_bank_swizzled_layout(s).repeat(-1, 2)",
    "make_quarter_bank_swizzled_layout(s).expand([2])",
    "make_mma_swizzle_layout(s)",
    "make_volta_swizzled_layout(s)",
    "make_volta_swizzled_layout(s, False, False)",
    "make_linear_layout(s)",
]


def test_the_swizzle_functions(tilelang):
    leading = [(4,), (8,), (12,), (32,), (2, 4), (3, 8), (2, 6)]
    columns, dtypes = [8, 16, 24, 32, 48, 64, 96, 128], ["int8", "float16", "float32", "float64"]
    every = list(itertools.product(leading, columns, dtypes, SWIZZLES))
    sources = [
        f"s = T.alloc_shared({(*rows, n)}, '{dtype}')\n{call}"
        for rows, n, dtype, call in random.Random(0).sample(every, 100)
    ]
    assert agreeing(sources, tilelang(sources)) > 70


def random_digits(rng, names, shape):
    digits = []
    for name, size in zip(names, shape, strict=True):
        cut = rng.choice([n for n in range(1, size + 1) if size % n == 0])
        digits += [(f"{name} // {cut}", size // cut), (f"{name} % {cut}", cut)]
    return rng.sample(digits, len(digits))


def summed(digits):
    text = "0"
    for digit, size in digits:
        text = f"({text}) * {size} + {digit}"
    return text


def random_fragment(rng):
    shape, copies = [rng.choice([2, 4, 6, 8]) for _ in "ij"], rng.choice([1, 1, 2, 3])
    digits, cut = random_digits(rng, "ij", shape), rng.randint(1, 3)
    threads = rng.sample([*digits[:cut], ("rep", copies)], cut + 1) if copies > 1 else digits[:cut]
    text = f"T.Fragment({shape}, forward_thread_fn=lambda i, j{', rep' * (copies > 1)}: "
    text += f"{summed(threads)}, replicate={copies}"
    text += rng.choice([")", f", forward_index_fn=lambda i, j: {summed(digits[cut:])})"])
    for _ in range(rng.randint(0, 2)):
        counts, flags = rng.choices([1, 2, 3], k=2), rng.choices([True, False], k=2)
        text += rng.choice([".replicate(2)", ".repeat({}, {}, {})".format(counts, *flags)])
    return text


def random_index(rng, depth):
    if not depth:
        return rng.choice("ij")
    symbol = rng.choice(["+", "^", "|", "*", "//", "%", "&", "<<", ">>"])
    other = random_index(rng, depth - 1) if symbol in "+^|" else rng.choice([1, 2, 3, 4])
    return f"({random_index(rng, depth - 1)} {symbol} {other})"


def test_fragments_and_their_methods(tilelang):
    rng = random.Random(1)
    sources = [random_fragment(rng) for _ in range(150)]
    assert agreeing(sources, tilelang(sources)) == len(sources)


def test_the_sizes_that_tvm_gives_a_layout(tilelang):
    rng = random.Random(2)
    sources = [
        f"T.Layout({rng.choices([4, 6, 8, 12], k=2)}, "
        f"lambda i, j: [i, {random_index(rng, rng.randint(1, 3))}])"
        for _ in range(300)
    ]
    assert agreeing(sources, tilelang(sources)) > 150


WRITTEN = [
    (MMA, {}),
    (REPLICATED, {}),
    ("((4,8),(2,3)):((16,1),(8,64))", {"tile": (8, 24)}),
    ("Sw<3,3,3> o (64,64):(64,1)", {}),
    ("Sw<2,3,3> o (24,32):(32,1)", {}),
    ("(16,64):(72,1)", {}),
    ("f32[12,20]{0,1:T(4,4)}", {}),
    (
        "#ttg.swizzled_shared<{vec = 4, perPhase = 2, maxPhase = 4, order = [0, 1]}>",
        {"shape": (32, 16)},
    ),
]


def test_tilelang_compiles_a_kernel_with_what_we_write(tilelang):
    layouts = [ts.parse(text, **options) for text, options in WRITTEN]
    sources = [ts.convert(layout, "tilelang") for layout in layouts]
    for layout, source, answer in zip(layouts, sources, tilelang(sources, lower=True), strict=True):
        assert sorted_copies(answer.get("places")) == places(layout), (source, answer)
