"""The answer rows for strided views and UOp graphs, and how a layout is checked against one."""

import json
from pathlib import Path

import numpy as np
import pytest

import tilescope as ts


def rows(name):
    lines = (
        (Path(__file__).parents[1] / "dialects/uop/data" / f"{name}.jsonl")
        .read_text("utf-8")
        .splitlines()
    )
    return [json.loads(line) for line in lines]


def each_row(name, only=lambda row: True):
    return pytest.mark.parametrize("row", list(filter(only, rows(name))), ids=lambda row: row["id"])


def points(row):
    if "offsets" in row:
        return list(zip(np.ndindex(*row["sizes"]), row["offsets"], strict=True))
    return row["points"]


def assert_offsets(layout, row, every=1):
    """Inputs meet the row's `ranges` by name, or else by position."""
    names = [name.lower() for name in row.get("ranges", layout.inputs)]
    places = [names.index(name.lower()) for name in layout.inputs]
    assert list(layout.inputs.values()) == [row["sizes"][place] for place in places]
    for index, offset in points(row)[::every]:
        got = layout(*(index[place] for place in places))
        assert got == (None if offset is None else (offset,)), index


def parsed(row):
    return ts.parse(row["source"], ranges=row["ranges"] if row["kind"] == "render" else None)


def values(layout):
    """The first output at every point, last axis fastest, with None where it is invalid."""
    pairs = zip(layout.table()[0].ravel().tolist(), layout.valid().ravel(), strict=True)
    return [value if valid else None for value, valid in pairs]
