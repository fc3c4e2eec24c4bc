"""Against what CuTe itself printed and computed: see data/README.md."""

import json
from pathlib import Path

import numpy as np
import pytest

import tilescope as ts
from tilescope.dialects.convert import convert


def cases(name, keep=lambda case: True):
    lines = (Path(__file__).parent / "data" / f"{name}.jsonl").read_text().splitlines()
    return [pytest.param(c, id=c["source"][:60]) for c in map(json.loads, lines) if keep(c)]


def is_strided(case):
    return "offsets" in case and case["kind"] not in ("composed", "tensor_unaligned")


def assert_offsets(layout, case):
    assert list(layout.inputs.values()) == case["sizes"]
    if "offsets" in case:
        assert layout.table()[0].ravel().tolist() == case["offsets"]
    for index, offset in case.get("points", ()):
        assert layout(*index) == (offset,)


@pytest.mark.parametrize("case", cases("layouts"))
def test_offsets_are_those_of_cute(case):
    layout = ts.parse(case["source"])
    assert_offsets(layout, case)
    assert (layout.dtype and layout.dtype.bits) == case.get("elem_bits")


@pytest.mark.parametrize("case", cases("layouts", lambda c: not c["kind"].startswith("dsl")))
def test_text_goes_out_as_cute_prints_it(case):
    assert ts.convert(ts.parse(case["source"]), "cute") == case.get("printed", case["source"])


@pytest.mark.parametrize("case", cases("layouts", lambda c: c["kind"] in ("cpp_type", "mixed")))
def test_the_cpp_style_keeps_nesting_and_marks(case):
    back = ts.parse(convert(ts.parse(case["source"]), "cute", "cpp").text)
    assert ts.convert(back, "cute") == case.get("printed", case["source"])


@pytest.mark.parametrize("case", cases("algebra", lambda c: not c.get("error")))
def test_the_algebra_gives_the_text_of_cpp(case):
    layout = ts.parse(case["source"])
    assert ts.convert(layout, "cute") == case["result"]
    assert_offsets(layout, case)
    if case["source"].startswith("composition"):
        assert any("not A(B(i))" in w for w in layout.warnings) == case.get("breaks_law", False)


@pytest.mark.parametrize("case", cases("algebra", lambda c: c.get("error")))
def test_what_cpp_refuses_is_refused_for_the_same_reason(case):
    ours = {
        "Stride Div": "stride divisibility",
        "Shape Div": "shape divisibility",
        "rank": "has only",
        "Too many modes": "has only",
        "Non-injective": "overlap or interleave",
        "Left inverse": "no left inverse",
        "does not divide": "does not divide",
        "adjacent": "no static stride of 1",
    }
    (words,) = (words for theirs, words in ours.items() if theirs in case["why"])
    with pytest.raises(ts.Error, match=words):
        ts.parse(case["source"])


@pytest.mark.parametrize("case", cases("layouts", is_strided))
def test_a_layout_with_no_origin_is_written_with_the_same_offsets(case):
    bare = ts.parse(case["source"]).derived()
    table = ts.parse(ts.convert(bare, "cute")).table()[0]
    assert np.array_equal(table, np.reshape(case["offsets"], case["sizes"]))
