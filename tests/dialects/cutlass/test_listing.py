import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import tilescope as ts
from tilescope.render import listing

LINES = (Path(__file__).parent / "data/visualizer.jsonl").read_text().splitlines()
CASES = [json.loads(line) for line in LINES]


def cases(keep):
    return pytest.mark.parametrize(
        "case", list(filter(keep, CASES)), ids=lambda c: " ".join(c["args"])
    )


@cases(lambda case: not case["exit"] and not case.get("misleading"))
def test_the_output_is_that_of_the_original(cli, case):
    ran = cli("cutlass", *case["args"])
    assert (ran.status, ran.out) == (0, case["stdout"])


@cases(lambda case: case["exit"])
def test_what_the_original_refuses_or_dies_of_is_refused_in_words(cli, case):
    ran = cli("cutlass", *case["args"])
    assert (ran.status, ran.out) == (2, "")
    assert ran.err.startswith("error: ")


def test_a_false_range_gives_way_to_the_true_cells(cli):
    name = "TensorOpMultiplicand<32,32>"
    lines = cli("cutlass", name, "--vectorize=8", "--output-shape=32").out.splitlines()
    assert lines[0] == "(0..7, 0)|(8..15, 0)|(16..23, 0)|(24..31, 0)"
    assert lines[1].startswith("(4, 1)(5, 1)(6, 1)(7, 1)(0, 1)(1, 1)(2, 1)(3, 1)|")


def test_the_first_coordinate_outside_the_capacity_is_named(cli):
    ran = cli("cutlass", "RowMajor", "--extent=4,8", "--stride=4")
    assert "coordinate (3, 4) has the offset 16, outside the capacity of 16" in ran.err


def test_the_last_of_overlapping_coordinates_is_shown_with_a_warning(cli):
    ran = cli("cutlass", "(2,2):(1,1)")
    assert (ran.status, ran.out) == (0, "(0, 0)|(1, 0)|(1, 1)\n")
    assert "first (0, 1) with (1, 0) at offset 1" in ran.err


@pytest.mark.parametrize(
    "spelling",
    [
        ["TensorOpMultiplicand< 16, 64 >"],
        ["cutlass::layout::TensorOpMultiplicand<cutlass::sizeof_bits<half_t>::value, 64>"],
        ["TensorOpMultiplicand<16, kK>", "-D", "kK=64"],
        ["Sw<3,3,3> o (64,8):(1,64)"],
        ["#ttg.swizzled_shared<{vec = 8, perPhase = 1, maxPhase = 8, order = [0, 1]}>"],
    ],
)
def test_any_spelling_or_dialect_stands_for_a_name(cli, spelling):
    flags = ["--extent=64,8", "--vectorize=8"]
    want = cli("cutlass", "TensorOpMultiplicand<16,64>", *flags)
    assert cli("cutlass", *spelling, *flags) == want


@pytest.mark.parametrize(
    ("flags", "out"),
    [
        (["--extent=2,,1"], "(0, 0)|(1, 0)\n"),
        (["--extent=1,"], "(0, 0)\n"),
        (["--extent=1,2", "stray", "--unknown=3"], "(0, 0)|(0, 1)\n"),
        (["--extent=1,3", "--delimiter= -> "], "(0, 0) -> (0, 1) -> (0, 2)\n"),
        (["--extent=1,2", "--delimiter="], "(0, 0)(0, 1)\n"),
        (["--extent=1,2", r"--delimiter=\t"], "(0, 0)\t(0, 1)\n"),
        (["--shape", "1x2"], "(0, 0)|(0, 1)\n"),
        (["--help"], "TensorCoord rank 2, Stride rank: 1\n"),
    ],
)
def test_flags(cli, flags, out):
    assert cli("cutlass", "RowMajor", *flags)[:2] == (0, out)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--extent=4,4", "RowMajor"], "must come first"),
        (["RowMajor", "--extent", "4,4"], "equals sign"),
        (["RowMajor", "--extent=4x4"], "integers"),
        (["RowMajor", "--vectorize=-4"], "at least 1"),
        (["RowMajor", "--extent=3,3", "--vectorize=4"], "must divide the capacity"),
        (["RowMajor", "--extent=2,2", "--stride=999999999"], "past the limit"),
        (["RowMajor", "--delimiter=\x1b[2J"], "printable"),
        (["RowMjor"], "did you mean 'RowMajor'"),
        (["(4,4):(4,1)", "--stride=8"], "strides of its own"),
        (["4:-1"], "has the offset -1"),
    ],
)
def test_refusals_say_why(cli, arguments, words):
    ran = cli("cutlass", *arguments)
    assert ran.status == 2
    assert words in ran.err


@pytest.mark.parametrize(
    ("arguments", "status", "facts"),
    [
        (["TensorOpMultiplicand<16,64>", "--extent=64,8"], 0, (0, 0, 8, "contiguous")),
        (["RowMajor", "--extent=3,6", "--stride=8"], 0, (0, 6, 2, "col")),
        (["RowMajor", "--extent=3,6", "--stride=8", "--vectorize=4"], 1, (0, 6, 2, "col")),
        (["ColumnMajorInterleaved<4>"], 0, (0, 0, 4, "col")),
        (["ColumnMajor", "--extent=3,3"], 0, (0, 0, 1, None)),
        (["(2,2):(1,1)"], 1, (1, 0, 1, None)),
    ],
)
def test_verify(cli, arguments, status, facts):
    ran = cli("cutlass", *arguments, "--verify", "--json")
    found = json.loads(ran.out)
    keys = ("overlaps", "holes", "widest_vector", "vector_axis")
    assert (ran.status, tuple(found[key] for key in keys)) == (status, facts)
    assert f"widest vector: {facts[2]}" in cli("cutlass", *arguments, "--verify").out


@given(
    st.lists(st.tuples(st.integers(1, 6), st.integers(0, 12)), min_size=1, max_size=3),
    st.integers(1, 5),
    st.integers(1, 4),
    st.integers(1, 3),
)
def test_a_listing_tells_the_truth_wherever_its_blocks_end(modes, vector, groups, paragraph):
    shape, stride = (f"({','.join(map(str, side))})" for side in zip(*modes, strict=True))
    layout = ts.parse(f"{shape}:{stride}")
    memory = listing.filled(layout, -(-layout.out_sizes[0] // vector) * vector)
    style = {"vector": vector, "line": vector * groups, "paragraph": paragraph}
    whole = b"".join(listing.listing(memory, **style))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(listing, "_CHUNK", 7)
        assert b"".join(listing.listing(memory, **style)) == whole
    for number, group in enumerate(re.split(r"\||\n+", whole.decode().rstrip("\n"))):
        for place, cell in enumerate(re.findall(r"\(.*?\)| ", group)):
            ends = [re.sub(r"(\d+)\.\.(\d+)", end, cell) for end in (r"\1", r"\2")]
            offsets = [place, vector - 1 if ".." in cell else place]
            for end, offset in zip(ends, offsets, strict=True) if cell != " " else ():
                assert layout(*map(int, re.findall(r"\d+", end))) == (number * vector + offset,)


def test_numbers_of_more_than_four_digits(cli):
    out = cli("cutlass", "RowMajor", "--extent=1,100002").out
    assert re.findall(r"\(0, (\d+)\)", out) == list(map(str, range(100002)))


def test_a_closed_pipe_ends_it_quietly():
    command = [sys.executable, "-m", "tilescope", "cutlass", "RowMajor", "--extent=1024,1024"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        assert child.stdout.readline().startswith(b"(0, 0)|(0, 1)")
        child.stdout.close()
        assert (child.stderr.read(), child.wait()) == (b"", 0)
