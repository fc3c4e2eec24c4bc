import re

import pytest
from support.triton_answers import BLOCKED, each_row, without_idle_registers

import tilescope as ts
from tilescope.errors import CannotTell, Missing

MMA = "#ttg.nvidia_mma<{versionMajor = 2, versionMinor = 0, warpsPerCTA = [2, 2], instrShape = [16, 8]}>"  # noqa: E501
SWIZZLED = "#ttg.swizzled_shared<{vec = 2, perPhase = 2, maxPhase = 4, order = [1, 0]}>"


def story_text(layout):
    return " ".join(line for section in layout.origin.story().sections for line in section.lines)


@each_row("encodings")
def test_an_attribute_has_tritons_bases_in_tritons_order(row):
    layout = ts.parse(row["source"], shape=row["shape"])
    assert list(layout.bases.items()) == list(row["bases"].items())
    assert list(layout.out_sizes) == row["out"]
    assert len(story_text(layout)) > 40


@each_row("legacy")
def test_earlier_releases_are_read_in_their_own_spellings(row):
    found = ts.parse(row["source"], shape=row["shape"]).bases
    if "triton_gpu" in row["source"] and row["kind"] == "blocked":
        assert found == row["bases"]
    assert without_idle_registers(found) == without_idle_registers(row["bases"])


@each_row("padded")
def test_a_padded_layout_has_tritons_offsets_and_footprint(row):
    stored = ts.storage(ts.parse(row["source"], shape=row["shape"]))
    assert stored.out_sizes == (row["footprint"],)
    if "offsets" in row:
        assert stored.table()[0].ravel().tolist() == row["offsets"]
    for index, offset in row.get("points", []):
        assert stored(*index) == (offset,)


@each_row("printed")
def test_a_printed_linear_layout_is_read_inside_a_log(row):
    layout = ts.parse(f"pass 3: src = {row['source']}\npass 4 begins")
    assert (layout.bases, layout.outputs) == (row["bases"], row["out"])


def test_outputs_out_of_order_are_kept_and_noted():
    layout = ts.parse(" - lane=1 -> (1, 0)\nwhere out dims are: [dim1 (size 2), dim0 (size 1)]")
    assert list(layout.outputs) == ["dim1", "dim0"]
    assert "dim1, dim0" in layout.notes[0]


def test_a_phase_is_a_group_of_rows():
    """The question of triton-lang/triton#2675; offsets from Triton 3.9's format_tensor_view."""
    layout = ts.parse(SWIZZLED, shape=(8, 8))
    assert ts.storage(layout).table()[0][::2].tolist() == [
        [0, 1, 2, 3, 4, 5, 6, 7],
        [18, 19, 16, 17, 22, 23, 20, 21],
        [36, 37, 38, 39, 32, 33, 34, 35],
        [54, 55, 52, 53, 50, 51, 48, 49],
    ]
    assert "a phase is a group of rows" in story_text(layout)
    assert "XORed with (row // 2) % 4" in story_text(layout)


def test_an_alias_line_and_one_operation_say_who_owns_an_element():
    """The wish of triton-lang/triton#9789; the answer from Triton 3.9's format_tensor_view."""
    layout = ts.parse(f"#mma = {MMA}\n%acc = arith.constant dense<0.0> : tensor<64x64xf32, #mma>")
    assert ts.owners(layout, (17, 42)) == [{"register": 8, "lane": 5, "warp": 3, "block": 0}]
    assert layout.dtype.name == "f32"


def test_listed_bases_give_their_own_shape():
    text = "#ttg.linear<{register = [[0, 1]], lane = [[1, 0], [2, 0]], warp = [], block = []}>"
    assert ts.parse(text).out_sizes == (4, 2)


@pytest.mark.parametrize(
    ("old", "dtype", "new"),
    [
        (
            "#ttng.tensor_memory_encoding<blockM = 128, blockN = 64, unpacked = true>",
            "f16",
            "#ttng.tensor_memory_encoding<blockM = 128, blockN = 64, colStride = 2>",
        ),
        (
            "#ttg.padded_shared<[64:+8] {order = [1, 0]}>",
            None,
            "#ttg.padded_shared<[64:+8] {order = [1, 0], shape = [128, 64]}>",
        ),
    ],
)
def test_a_spelling_that_left_something_out_takes_it_from_the_options(old, dtype, new):
    assert ts.parse(old, shape=(128, 64), dtype=dtype) == ts.parse(new, shape="128x64", dtype=dtype)


def test_a_missing_shape_names_the_option():
    with pytest.raises(Missing, match="--shape 64x64") as caught:
        ts.parse(BLOCKED)
    assert caught.value.option == "shape"


@pytest.mark.parametrize(
    ("text", "shape", "says", "at"),
    [
        (BLOCKED, (24, 32), "24, which is no power of two", "#ttg.blocked"),
        (BLOCKED, (16,), "has rank 2, but the shape 16 has rank 1", "#ttg.blocked"),
        (
            BLOCKED.replace("PerThread", "PerThred"),
            (16, 32),
            "mean 'sizePerThread'",
            "sizePerThred",
        ),
        (BLOCKED.replace("[1, 4]", "[1, 3]"), (16, 32), "3, which is no power", "sizePerThread"),
        (BLOCKED.replace("[4, 1]", "[4]"), (16, 32), "is for rank 1", "warpsPerCTA"),
        (BLOCKED.replace("[1, 0]", "[1, 1]"), (16, 32), "each dimension", "order"),
        (BLOCKED.replace("}>", ", CGALayout = [[0, 2]]}>"), (16, 32), "by 1, 2, 4", "CGALayout"),
        (BLOCKED.replace("blocked", "blockd"), (16, 32), "did you mean 'blocked'", "#ttg.blockd"),
        (BLOCKED.replace(", order = [1, 0]", ""), (16, 32), "lacks order", "#ttg.blocked"),
        (BLOCKED[:60], (16, 32), "cut short", "<"),
        ("tensor<64x64xf32, #mma>", None, "#mma is not defined", "#mma"),
        (f"#b = {BLOCKED}\ntensor<16x32xf32, #b>", (8, 8), "shape 16x32, not 8x8", "tensor<"),
        (f"#b = {BLOCKED}\n#b = {MMA}", (16, 32), "defined otherwise on line 1", "#ttg.nvidia"),
        ("#a = #ttg.slice<{dim = 0, parent = #a}>\ntensor<4xi8, #a>", None, "of itself", "#a"),
        ("#a = #b\n#b = #a\ntensor<4xi8, #a>", None, "of itself", "#"),
        (f"#ttg.slice<{{dim = 0, parent = {SWIZZLED}}}>", (8,), "a distributed layout", "parent"),
        (f"#ttg.dot_op<{{opIdx = 0, parent = {MMA}}}>", (16, 16), "kWidth is needed", "#ttg.dot"),
        ("#ttg.shared_linear<{offset = [[1], [2]]}, alignment = 16>", (8,), "shape 4, not 8", "#"),
        ("#ttg.linear<{register = [[2]], lane = [], warp = []}>", None, "only 1 in 2", "#ttg"),
        (
            "#ttg.nvmma_shared<{swizzlingByteWidth=128, transposed=false, elementBitWidth=16}>",
            (64, 32),
            "needs 8 rows of 64",
            "#ttg.nvmma_shared",
        ),
        ("%0 = tt.load %p : tensor<16x!tt.ptr<f16>>", None, "paste the .ttgir file", "tensor<"),
        (" - lane=1 -> (1)\n   lane=4 -> (2)\n", None, "expected lane=2", "lane=4"),
        (" - lane=1 -> (1)\n   lane=2 -> (2)\n", None, "where out dims are", "lane=2"),
    ],
)
def test_bad_input_gets_its_cause_and_place(text, shape, says, at):
    with pytest.raises(ts.Error, match=re.escape(says)) as caught:
        ts.parse(text, shape=shape)
    span = caught.value.span
    assert span.text[span.start :].startswith(at)


def test_a_layout_that_triton_has_no_bases_for_is_not_guessed():
    with pytest.raises(CannotTell, match="Volta"):
        ts.parse(MMA.replace("versionMajor = 2", "versionMajor = 1"), shape=(64, 64))


def test_deep_nesting_is_too_large_whether_inline_or_through_aliases():
    inline = "#ttg.slice<{dim = 0, parent = " * 500 + BLOCKED + "}>" * 500
    lines = [f"#a{n} = #ttg.slice<{{dim = 0, parent = #a{n + 1}}}>" for n in range(500)]
    for text in (inline, "\n".join([*lines, f"#a500 = {BLOCKED}", "tensor<4xi8, #a0>"])):
        with pytest.raises(ts.TooLarge):
            ts.parse(text, shape=[4])


def test_a_layout_of_2_to_the_40_points_answers_at_once():
    layout = ts.parse(BLOCKED, shape=(1 << 20, 1 << 20))
    assert layout(3, 1, 0, 0) == (0, 7)
    with pytest.raises(ts.TooLarge):
        layout.table()


def test_a_pair_of_ctas_must_split_the_rows_of_tensor_memory():
    """As Triton 3.9's verifier has it."""
    text = "#ttng.tensor_memory_encoding<blockM = 128, blockN = 64, colStride = 1, twoCTAs = true>"
    with pytest.raises(ts.Error, match=r"first basis is \[1, 0\]"):
        ts.parse(text, shape=(128, 64))
