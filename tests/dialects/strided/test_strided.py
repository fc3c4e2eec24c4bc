import random

import numpy as np
import pytest
from support.random_functions import chain, offsets
from support.uop_rows import assert_offsets, each_row, values

import tilescope as ts


@each_row("movement", lambda row: row["kind"] != "error")
def test_a_view_has_numpys_offsets(row):
    layout = ts.parse(row["source"])
    assert list(layout.inputs.values()) == row["sizes"]
    assert_offsets(layout, row)


@each_row("movement", lambda row: row["kind"] == "error")
def test_what_numpy_refuses_is_refused_with_its_place(row):
    with pytest.raises(ts.Error) as refusal:
        ts.parse(row["source"])
    assert refusal.value.span


@pytest.mark.parametrize("seed", range(80))
@pytest.mark.slow
def test_a_random_chain_agrees_with_numpy_and_is_written_back(seed):
    shape, text, want = chain(random.Random(seed))
    layout = ts.parse(f"tensor{shape}{text}")
    assert np.array_equal(offsets(layout), want)
    assert np.array_equal(offsets(ts.parse(ts.convert(layout, "strided"))), want)
    stages = layout.origin.story().chain
    whole = stages[0]
    for stage in stages[1:]:
        whole = whole.then(stage)
    assert np.array_equal(offsets(whole), want)


@pytest.mark.parametrize(
    ("text", "want"),
    [
        ("torch.arange(6).view(2, 3).t()", [0, 3, 1, 4, 2, 5]),
        ("tensor(5).unfold(0, 3, 2)", [0, 1, 2, 2, 3, 4]),
        ("tensor(2, 3).narrow(1, -2, 2)", [1, 2, 4, 5]),
        ("tensor(1, 2, 2).mT.flatten()", [0, 2, 1, 3]),
        ("x = tensor(2, 3)\ny = x.T\ny = y[1]\nprint(y)", [1, 4]),
        ("step 12 starts\nview = tensor(2, 2)\n   .flip(0)\nall done now", [2, 3, 0, 1]),
        ("tensor(2)[:0].pad(((1, 0),))", [None]),
    ],
)
def test_other_spellings(text, want):
    assert values(ts.parse(text)) == want


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("tensor(2, 3, 4).T", "disagree"),
        ("tensor(4, 6).pad((1, 2))", "a pair"),
        ("tensor(4).pad(((-1, 0),))", "negative"),
        ("tensor(4).shrink(((1, 5),))", "no part"),
        ("tensor(4, 6).expand(8, 6)", "cannot expand"),
        ("tensor(4, 6)[[0, 1]]", "a copy"),
        ("tensor(4, 6).permutte(1, 0)", "permute"),
        ("tensor(N, 6)", "-D N="),
        ("strided((4, 6), (1,))", "2 axes"),
        ("x = tensor(4, 6)\nnot Python at all\nx.T", "not valid Python"),
    ],
)
def test_refusals(text, words):
    with pytest.raises(ts.Error, match=words):
        ts.parse(text)


def test_a_view_before_its_buffer_warns():
    assert "offset -3" in ts.parse("strided((4,), (-1,), 0)").warnings[0]


def test_a_huge_view_answers_point_questions():
    layout = ts.parse("tensor(1 << 20, 1 << 20).T[::-1]")
    assert layout(0, 5) == (5 * 2**20 + 2**20 - 1,)


@pytest.mark.parametrize(
    "view",
    [
        lambda a: a,
        lambda a: a.T[1:, ::-2],
        lambda a: np.broadcast_to(a[2], (3, 6)),
        lambda a: np.lib.stride_tricks.sliding_window_view(a[1:], 3, 1),
    ],
)
def test_a_live_array_is_read_by_its_strides(view):
    array = view(np.arange(24, dtype=np.int16).reshape(4, 6))
    layout = ts.parse(array)
    assert np.array_equal(layout.table()[0], array)
    assert layout.dtype.name == "i16"


def test_strides_of_part_of_an_element_are_refused():
    with pytest.raises(ts.Error, match="whole elements"):
        ts.parse(np.zeros(4, [("a", "i4"), ("b", "i1")])["a"])


def test_a_torch_tensor_is_read_without_torch():
    fields = {"shape": (3, 2), "layout": "torch.strided", "dtype": "torch.bfloat16"}
    methods = {"stride": lambda _: (1, 3), "storage_offset": lambda _: 6}
    layout = ts.parse(type("Tensor", (), {"__module__": "torch", **fields, **methods})())
    assert (values(layout), layout.dtype.name) == ([6, 9, 7, 10, 8, 11], "bf16")


@pytest.mark.parametrize(
    ("text", "contiguous", "broadcast", "overlapping", "strides"),
    [
        ("tensor(4, 6)[1:]", "yes, row-major, from offset 6", "no", "no", "yes"),
        ("tensor(4, 6).T", "no, but dense: column-major", "no", "no", "yes, strides (1, 6)"),
        ("tensor(3, 1).expand(3, 4)", "no", "yes, along dim1", "only through", "yes"),
        ("tensor(3, 1).expand(3, 4).flatten()", "no", "yes, within", "yes", "no, only with"),
        ("strided((6, 3), (1, 1))", "no", "no", "yes", "yes"),
        ("tensor(1, 3).pad(((1, 1), None))", "no", "no", "no", "only with a mask"),
        ("tensor(2, 3).pad((None, (0, 1))).flatten()", "no", "no", "no", "no, the valid"),
        ("tensor(4, 6).T.reshape(4, 6)", "no", "no", "no", "no, only a copy"),
    ],
)
def test_explain_says_what_kind_of_view(cli, text, contiguous, broadcast, overlapping, strides):
    lines = " ".join(cli("explain", text).out.split())
    assert f"contiguous: {contiguous} broadcast: {broadcast}" in lines
    assert f"overlapping: {overlapping}" in lines
    assert f"plain strides: {strides}" in lines


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("(4,6):(6,1)", "tensor(4, 6)"),
        ("(4,6):(1,8)", "strided((4, 6), (1, 8), 0)"),
        ("((2,3),4):((12,1),3)", "strided((3, 2, 4), (1, 12, 3), 0).reshape(6, 4)"),
        ("tensor(3).pad(((1, 2),)).flip(0)", "strided((3,), (-1,), 2).pad(((2, 1),))"),
    ],
)
def test_the_shortest_view_is_written(source, text):
    assert ts.convert(source, "strided") == text


@pytest.mark.parametrize(
    ("source", "reason"),
    [("Sw<3,3,3> o (8,64):(64,1)", "no strides"), (ts.linear({"lane": [[1]]}, {"x": 2}), "stored")],
)
def test_what_strides_cannot_say_is_refused(source, reason):
    with pytest.raises(ts.NotRepresentable, match=reason):
        ts.convert(source, "strided")
