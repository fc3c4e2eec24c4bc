"""A C compiler judges the C that we write, and our reading of C."""

import ctypes
import itertools
import random
import subprocess

import numpy as np
import pytest
from support.random_functions import c_expression, layout_and_rows

import tilescope as ts

COMPILERS = {"c99": ["gcc", "-std=c99", "-xc"], "c++": ["g++", "-std=c++17", "-xc++"]}
STRICT = ["-pedantic-errors", "-Wall", "-Werror", "-Wno-tautological-compare", "-Wno-bool-compare"]
SOURCES = [
    ("Sw<3,3,3> o (16,64):(64,1)", {}),
    ("tensor(4,6).permute(1,0).reshape(3,8).pad(((1,0),(0,2)))[1:, ::-2]", {}),
    ("strided((3, 4), (5000000000, -3), 1)", {}),
    (
        "#ttg.nvidia_mma<{versionMajor = 2, versionMinor = 0, warpsPerCTA = [2, 2], "
        "instrShape = [16, 8]}>",
        {"shape": (32, 32)},
    ),
    (
        "#ttg.swizzled_shared<{vec = 8, perPhase = 1, maxPhase = 8, order = [1, 0]}>",
        {"shape": (16, 64)},
    ),
]


def driver(number, layout):
    """One generated function, under names of its own, and a loop that prints its table."""
    text = ts.convert(layout, "c")
    own = ("index", "INVALID", "Coordinate")
    counters = [f"i{axis}" for axis in range(len(layout.inputs))]
    call = f"index({', '.join(counters)})"
    values = [f"{call}.{name}" for name in layout.outputs] if len(layout.outputs) > 1 else [call]
    prints = "".join(
        f'if ({value} == INVALID) printf("x "); else printf("%lld ", (long long){value});'
        if "INVALID" in text
        else f'printf("%lld ", (long long){value});'
        for value in values
    )
    pairs = zip(counters, layout.inputs.values(), strict=True)
    loops = "".join(f"for (int {i} = 0; {i} < {size}; ++{i}) " for i, size in pairs)
    return "\n".join(
        [
            *(f"#define {name} {name}{number}" for name in own),
            text,
            f'static void print{number}(void) {{ {loops}{{ {prints} }}\nputs(""); }}',
            *(f"#undef {name}" for name in own),
        ]
    )


def words(rows, width):
    return [str(value) for row in rows for value in row or ["x"] * width]


@pytest.fixture(scope="module")
def cases():
    rng = random.Random(7)
    drawn = [layout_and_rows(rng) for _ in range(120)]
    found = [(layout, words(rows.values(), len(layout.outputs))) for layout, rows in drawn]
    for text, options in SOURCES:
        layout = ts.parse(text, **options)
        table = np.stack([axis.ravel() for axis in layout.table()], -1).tolist()
        pairs = zip(table, layout.valid().ravel(), strict=True)
        rows = [row if valid else None for row, valid in pairs]
        found.append((layout, words(rows, len(layout.outputs))))
    return found


@pytest.mark.parametrize("language", COMPILERS)
def test_our_c_compiles_and_agrees_with_the_table(language, cases, tmp_path):
    calls = "".join(f"print{number}();" for number in range(len(cases)))
    parts = [driver(number, layout) for number, (layout, _) in enumerate(cases)]
    source = "\n".join(["#include <stdio.h>", *parts, f"int main(void) {{ {calls} }}\n"])
    # -ftrapv turns a signed overflow into a crash.
    command = [*COMPILERS[language], *STRICT, "-ftrapv", "-", "-o", tmp_path / "table"]
    subprocess.run(command, input=source, text=True, check=True)
    printed = subprocess.run([tmp_path / "table"], capture_output=True, text=True, check=True)
    assert [line.split() for line in printed.stdout.splitlines()] == [want for _, want in cases]


def test_we_read_c_as_the_compiler_does(tmp_path):
    rng = random.Random(11)
    functions = [
        f"long f{i}(int a, unsigned b, long c) {{ return {c_expression(rng, 3)}; }}"
        for i in range(300)
    ]
    library = tmp_path / "functions.so"
    command = ["gcc", "-xc", "-w", "-shared", "-fPIC", "-", "-o", library]
    subprocess.run(command, input="\n".join(functions), text=True, check=True)
    compiled = ctypes.CDLL(str(library))
    for i, text in enumerate(functions):
        function = compiled[f"f{i}"]
        function.restype = ctypes.c_long
        function.argtypes = ctypes.c_int, ctypes.c_uint, ctypes.c_long
        layout = ts.parse(text, ranges={"a": 8, "b": 3, "c": 5}, dialect="c")
        for point in itertools.product(range(8), range(3), range(5)):
            assert layout(*point) == (function(*point),), text
