"""The vendors' answers for TileLang, TMA, XLA and IREE, which share one form."""

import json
from pathlib import Path

import pytest

import tilescope as ts
from tilescope.core.inverse import owners
from tilescope.core.views import tensor_shape

ROOT = Path(__file__).parents[2]


def example(name):
    return (ROOT / "examples" / name).read_text("utf-8")


def each_answer(dialect):
    lines = (ROOT / "tests/dialects" / dialect / "data/answers.jsonl").read_text("utf-8")
    rows = list(map(json.loads, lines.splitlines()))
    return pytest.mark.parametrize("row", rows, ids=[row["id"] for row in rows])


def assert_answer(row, dialect):
    if row.get("refused"):
        with pytest.raises(ts.Error):
            ts.parse(row["text"], **row["options"])
        return
    document = ts.read(row["text"], **row["options"])
    assert document.dialect == dialect
    want = list(row["shape"]), row.get("offsets") or row["owners"]
    # `nth` counts repeats, which a document lists once.
    layouts = document.layouts.values() if "nth" in row else [document.pick()]
    assert want in [_sampled(layout, row) for layout in layouts]


def _sampled(layout, row):
    if (shape := list(tensor_shape(layout))) != row["shape"]:
        return shape, None
    if "offsets" in row:
        return shape, [[point, *layout(*point)] for point, _ in row["offsets"]]
    held = ts.distribution(layout)
    lanes = held.inputs["lane"]
    return shape, [
        [point, sorted([o["warp"] * lanes + o["lane"], o["register"]] for o in owners(held, point))]
        for point, _ in row["owners"]
    ]
