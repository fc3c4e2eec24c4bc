import random
from pathlib import Path

import numpy as np
import pytest

import tilescope as ts
from tilescope.dialects.convert import convert
from tilescope.dialects.document import Written
from tilescope.dialects.table import WRITABLE

SWIZZLED = "(r * 32 + (c ^ r % 4 * 8))"
LANES = "X: [T,R] -> [Y,X]\nT: [{},[2,0],[4,0],[8,0]]\nR: [[0,1]]"
SOURCES = {
    "Power-of-two strides": ("(8,16):(16,1)", {}),
    "Nested strides": ("((2,4),16):((64,16),1)", {}),
    "Padded rows": ("(8,16):(17,1)", {}),
    "Other sizes": ("(6,10):(1,6)", {}),
    "Negative strides": ("tensor(4,8).flip(0)", {}),
    "Stride 0": ("(8,16):(0,1)", {}),
    "Masked points": ("tensor(4,6).pad(((1,1),(0,2)))", {}),
    "A swizzle": ("Sw<3,3,3> o (8,64):(64,1)", {}),
    "Any invertible bit matrix": ("X: [offset] -> [Y,X]\noffset: [[1,1],[0,3],[3,0],[2,3]]", {}),
    "A swizzle, then padding": (
        f"{SWIZZLED} + {SWIZZLED} // 64 * 8",
        {"ranges": {"r": 8, "c": 32}},
    ),
    "Threads": ("((4,8),(2,2)):((32,1),(16,8))", {"tile": [16, 8]}),
    "Threads with copies": (LANES.format("[1,0],[0,0]"), {}),
    "Threads on other sizes": ("(32,3):(3,1)", {"tile": [12, 8]}),
    "Threads with XORed bits": (LANES.format("[1,1],[0,2]"), {}),
}


def promised(row, dialect):
    """What the manual's table says."""
    lines = (Path(__file__).parents[2] / "docs/jobs/translate.md").read_text().splitlines()
    columns, cells = (
        next(line for line in lines if line.startswith(f"| {label} |")).strip("| ").split(" | ")
        for label in ("Can it say", row)
    )
    pairs = zip(columns, cells, strict=True)
    return next(cell == "yes" for column, cell in pairs if dialect in column.split(", "))


@pytest.mark.parametrize("dialect", WRITABLE)
@pytest.mark.parametrize("name", SOURCES)
def test_a_conversion_is_exact_or_refused_as_the_manual_says(name, dialect):
    layout = ts.parse(SOURCES[name][0], **SOURCES[name][1])
    if not promised(name, dialect):
        with pytest.raises(ts.NotRepresentable, match=r"^(?!.*nearest text)"):
            convert(layout, dialect)
        return
    text, options = convert(layout, dialect)
    given = {key: value for key, value in vars(options).items() if value and key != "dialect"}
    back = ts.parse(text, dialect=dialect, **given)
    if dialect not in ("python", "c", "uop"):
        view = ts.distribution if "Threads" in name else ts.storage
        layout, back = view(layout), view(back)
    assert np.array_equal(back.valid(), layout.valid())
    for ours, theirs in zip(layout.table(), back.table(), strict=True):
        assert np.array_equal(ours[layout.valid()], theirs[layout.valid()])


@pytest.mark.parametrize("dialect", ["triton", "gluon", "spec", "cute", "ck", "python", "c"])
def test_any_bit_matrix_can_be_written(dialect):
    rng = random.Random(dialect)
    for _ in range(5):
        bases = [[1 << bit >> 3, (1 << bit) % 8] for bit in range(6)]
        for _ in range(3):
            a, b = rng.sample(range(6), 2)
            bases[a] = [x ^ y for x, y in zip(bases[a], bases[b], strict=True)]
        assert ts.convert(ts.linear({"offset": bases}, {"dim0": 8, "dim1": 8}), dialect)


def test_a_wrong_writer_is_caught_by_reading_back(monkeypatch):
    monkeypatch.setattr("tilescope.dialects.cute.write.write", lambda *_: Written("(4,4):(1,4)"))
    with pytest.raises(ts.NotRepresentable, match="differs at"):
        ts.convert("tensor(4,4)", "cute")


def test_an_unknown_dialect_gets_the_nearest(cli):
    status, _, message = cli("convert", "8:1", "--to", "trition")
    assert status == 2 and "'triton'" in message
