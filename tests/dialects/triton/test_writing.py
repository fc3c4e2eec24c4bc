import re

import pytest
from support.triton_answers import BLOCKED, each_row, rows

import tilescope as ts

LISTED = ("linear", "generic_linear", "shared_linear")
ALWAYS_NAMED = (
    "blocked", "nvidia_mma_v2", "nvidia_mma_v3", "amd_mfma", "dot_mma_v2", "dot_mfma",
    "swizzled_shared", "nvmma_shared",
)  # fmt: skip


def has_one_offset(row):
    return "row" not in row["bases"] and "partition" not in row["bases"]


@each_row("encodings", lambda row: row["kind"] not in LISTED and "linear" not in row["source"])
def test_an_attribute_goes_out_as_triton_printed_it(row):
    assert ts.convert(ts.parse(row["source"], shape=row["shape"]), "triton") == row["source"]


@each_row("encodings", has_one_offset)
@pytest.mark.slow
def test_bases_alone_are_written_in_each_dialect(row):
    """`convert` proves what it writes, so what is left to check is that a name is found."""
    layout = ts.linear(row["bases"], {f"dim{dim}": size for dim, size in enumerate(row["out"])})
    for dialect in ("triton", "gluon", "spec"):
        text = ts.convert(layout, dialect)
        assert ts.equal(layout, ts.parse(text, shape=row["shape"])).status == "proved"
        if row["kind"] in ALWAYS_NAMED:
            assert "linear" not in text.lower()


@each_row("padded")
def test_padding_is_found_from_the_offsets(row):
    layout = ts.parse(row["source"]).derived()
    is_dense = row["footprint"] == layout.points
    assert ("padded_shared" in ts.convert(layout, "triton")) != is_dense
    assert ("PaddedSharedLayout" in ts.convert(layout, "gluon")) != is_dense


def test_old_spellings_go_out_in_todays():
    for row in rows("legacy")[::3]:
        text = ts.convert(ts.parse(row["source"], shape=row["shape"]), "triton")
        assert not re.search(r"triton_gpu|CTAsPerCGA|hasLeadingOffset|mfma<{versionMajor", text)


@pytest.mark.parametrize(
    ("source", "options", "dialect", "wanted"),
    [
        (
            "Sw<3,3,3> o (64,64):(64,1)",
            {},
            "triton",
            "#ttg.swizzled_shared<{vec = 8, perPhase = 1, maxPhase = 8, order = [1, 0]}>",
        ),
        (
            "Sw<3,3,3> o (64,(64,2)):(64,(1,4096))",
            {"dtype": "f16"},
            "gluon",
            "gl.NVMMASharedLayout(swizzle_byte_width=128, element_bitwidth=16, transposed=False)",
        ),
        (
            "(32,64):(1,40)",
            {},
            "triton",
            "#ttg.padded_shared<[32:+8] {order = [0, 1], shape = [32, 64]}>",
        ),
        (
            "(32,32):(33,1)",
            {},
            "gluon",
            "gl.PaddedSharedLayout.with_identity_for([[32, 1]], [32, 32], [1, 0])",
        ),
        (
            "((_4,_8),(_2,_2,_2)):((_32,_1),(_16,_8,_128))",
            {"tile": (16, 16)},
            "triton",
            "#ttg.nvidia_mma<{versionMajor = 2, versionMinor = 0, warpsPerCTA = [1, 1], "
            "instrShape = [16, 8]}>",
        ),
        (
            BLOCKED,
            {"shape": (16, 32)},
            "spec",
            "Layout: [T,W,R] -> [Y,X]\nT: [[0,4],[0,8],[0,16],[1,0],[2,0]]\nW: [[4,0],[8,0]]\n"
            "R: [[0,1],[0,2]]",
        ),
    ],
)
def test_what_an_expert_would_write(source, options, dialect, wanted):
    assert ts.convert(ts.parse(source, **options), dialect) == wanted


@pytest.mark.parametrize(
    ("source", "dialect", "says"),
    [
        ("(48,64):(64,1)", "triton", "power-of-two sizes, but this one is 48x64"),
        ("(32,32):(35,1)", "gluon", "pads by powers of two only"),
        ("(8,8):(0,1)", "triton", "some share one"),
        ("strided((4, 4), (4, 1), 16)", "triton", "starts at 16"),
        ("(4,4):(5,1)", "spec", "linear over F2"),
        ("L: [A] -> [B]\nA: [[1]]", "triton", "neither threads nor offsets"),
        ("L: [T] -> [X]\nT: [[2]]", "gluon", "every element has an owner"),
        ("L: [T] -> [Y,X]\nT: [[0,1],[1,1]]", "triton", "lane bit 1 moves by (1, 1)"),
        ("L: [T] -> [offset]\nT: [[1]]", "triton", "threads to offsets"),
    ],
)
def test_what_cannot_be_said_is_refused_with_the_reason(source, dialect, says):
    with pytest.raises(ts.NotRepresentable, match=re.escape(says)):
        ts.convert(source, dialect)
