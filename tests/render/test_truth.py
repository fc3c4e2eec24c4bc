"""What a picture says of each cell is what Triton's own bases say."""

import json
import re
from collections import defaultdict
from itertools import product
from pathlib import Path

import pytest
from support.picture_reading import owners_named, svg_cells, svg_words, terminal_cells

import tilescope as ts

ROWS = [
    json.loads(line)
    for line in (Path(__file__).parent / "data/triton.jsonl").read_text().splitlines()
]
each_row = pytest.mark.parametrize("row", ROWS, ids=[row["id"] for row in ROWS])


def holders(bases):
    """Coordinate to its (block, thread, register) triples; an offset counts as a register."""
    found = defaultdict(set)
    for index in product(*(range(1 << len(vectors)) for vectors in bases.values())):
        row = column = 0
        for value, vectors in zip(index, bases.values(), strict=True):
            for bit, (down, across) in enumerate(vectors):
                if value >> bit & 1:
                    row, column = row ^ down, column ^ across
        at = defaultdict(int, zip(bases, index, strict=True))
        thread = (at["warp"] << len(bases.get("lane", []))) + at["lane"]
        found[row, column].add((at["block"], thread, at["register"] + at["offset"]))
    return found


@each_row
@pytest.mark.slow
def test_svg_names_every_owner_of_every_cell(row):
    svg = ts.draw(row["source"], shape=row["shape"]).svg()
    notes = " ".join(svg_words(svg))
    drawn = {
        at: owners_named((";" if ":" in lines[0] and ":" in lines[-1] else ":").join(lines), notes)
        for at, (_, lines, _) in svg_cells(svg).items()
    }
    assert drawn == holders(row["bases"])


@each_row
def test_a_wide_terminal_names_every_owner_of_every_cell(row):
    text = ts.draw(row["source"], shape=row["shape"]).text(width=1200)
    drawn = {at: owners_named(label, text) for at, label in terminal_cells(text).items()}
    assert drawn == holders(row["bases"])


@each_row
@pytest.mark.parametrize(("width", "height"), [(80, 24), (120, 72)])
@pytest.mark.slow
def test_what_a_small_terminal_shows_and_claims_is_true(row, width, height):
    text = ts.draw(row["source"], shape=row["shape"]).text(width=width, height=height)
    assert max(map(len, text.splitlines())) <= width and len(text.splitlines()) < height
    notes, truth, covered = " ".join(text.split()), holders(row["bases"]), 0
    run = re.search(r"One cell is (\d+) elements along dim(\d)", notes)
    length, axis = map(int, run.groups()) if run else (1, 0)
    for (i, j), label in terminal_cells(text).items():
        named = owners_named("T" + label if "cell = <thread>" in notes else label, notes)
        for step in range(length):
            actual, covered = truth[i + step * (1 - axis), j + step * axis], covered + 1
            if "no room for the register" in notes:
                assert {owner[1] for owner in named} == {owner[1] for owner in actual}
            else:
                assert {(b, t, r + step) for b, t, r in named} == actual
    assert covered and (covered == len(truth)) == ("Showing" not in notes)
    if (unit := re.search(r"thread repeats every (\d+)x(\d+)", notes)) is not None:
        rows, columns = map(int, unit.groups())
        for (i, j), actual in truth.items():
            assert min(actual)[:2] == min(truth[i % rows, j % columns])[:2]
