"""Every number in a text is used, or skipped with a word, or the file is refused."""

import random
import re

import numpy as np
import pytest

import tilescope as ts
from tilescope.tensors.files.grids import read_grid

SQUARE = [[1, 2], [3, 4]]
TORCH = "tensor([[1., 2.],\n        [3., 4.]]"
# The text, and a word of the note that it must get.
SQUARES = {
    f"torch.Size([2, 2]) {TORCH})": "a shape",
    "(2, 2) [[1. 2.]\n [3. 4.]]": "a shape",
    f"out: {TORCH}, device='cuda:1', dtype=torch.bfloat16,\n  grad_fn=<MmBackward0>)": "",
    f"step 7 {TORCH})": "'step 7' was skipped",
    f"Parameter containing:\n{TORCH}, requires_grad=True)": "",
    "tensor([1., 2.])\ntensor([3., 4.])": "stacked",
    "0 [1 2]\n1 [3 4]": "a label",
    "[tensor([1., 2.]), tensor([3., 4.])]": "",
    "tf.Tensor(\n[[1. 2.]\n [3. 4.]], shape=(2, 2), dtype=float32)": "a shape",
    " 1  2\n 3  4\n[ CPUFloatType{2,2} ]": "a shape",
    "1 2 # 9\n3 4": "a comment",
    "     a    b\n0  1.0  2.0\n1  3.0  4.0": "labels",
    "     0    1\n0  1.0  2.0\n1  3.0  4.0\n\n[2 rows x 2 columns]": "labels",
    "       a    b\nrow          \n0    1.0  2.0\n1    3.0  4.0": "labels",
    "shape: (2, 2)\n┌─────┬─────┐\n│ a   ┆ b   │\n│ --- ┆ --- │\n│ f64 ┆ f64 │\n╞═════╪═════╡\n"
    "│ 1.0 ┆ 2.0 │\n│ 3.0 ┆ 4.0 │\n└─────┴─────┘": "heading",
}


@pytest.mark.parametrize("text", SQUARES)
def test_prints(text):
    values, notes, _ = read_grid(text)
    assert values.tolist() == SQUARE
    assert SQUARES[text] in " ".join(notes) if SQUARES[text] else not notes


@pytest.mark.parametrize("text", ["tensor(3.5)", "array(3.5, dtype=float32)", "np.float32(3.5)"])
def test_no_axes(text):
    assert read_grid(text).values.tolist() == 3.5


@pytest.mark.parametrize(
    "text", ["1 2\n3 4\n5 | 6", "[1 2]\n3 4", "[0] 1.5\n[1] 2.5", "[2] [1 2]", "0.01 *\n1 2"]
)
def test_numbers_with_no_place_in_the_tensor_are_refused(text):
    with pytest.raises(ts.Error):
        read_grid(text)


def test_no_number_is_dropped_in_silence():
    rng = random.Random(0)
    marks = [*"[]|,;(){}#:=\t", *" \n" * 4, "tensor(", "a", "---", *"N" * 10]
    read = 0
    for _ in range(3000):
        pieces = rng.choices(marks, k=rng.randint(2, 12))
        text = "".join(f" {100 + i} " if p == "N" else p for i, p in enumerate(pieces))
        try:
            values, notes, _ = read_grid(text)
        except ts.Error:
            continue
        read += 1
        if not re.search("skipped|labels|as a heading", " ".join(notes)):
            assert np.ravel(values).tolist() == list(map(int, re.findall(r"\d+", text))), text
    assert read > 200


@pytest.mark.parametrize(
    ("dtype", "text"),
    [("bf16", "0x3f80 0xc000 0"), ("f32", "0x3F800000 0xC0000000 0x0"), ("f4", "0x2 0xc 0x0")],
)
def test_hexadecimal_is_a_floats_bits(dtype, text, cli, tmp_path):
    (tmp_path / "x.txt").write_text(text)
    shown = cli("print", tmp_path / "x.txt", "--dtype", dtype).out
    assert shown.split()[-3:] == ["1.000", "-2.000", "0.000"]
    (tmp_path / "x.txt").write_text(f"{text} 1.5")
    assert cli("print", tmp_path / "x.txt", "--dtype", dtype).status == 2


def test_integers_have_64_bits_on_every_platform():
    assert read_grid("1 2").values.dtype == np.int64
