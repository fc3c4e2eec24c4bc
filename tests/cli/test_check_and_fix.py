"""`check` and `fix` on the command line, and questions that people have asked in public."""

import json
from pathlib import Path

import pytest
from support.bank_counting import blocked, mma, operand, swizzled

import tilescope as ts
from tilescope.dialects.table import WRITABLE

EXAMPLES = Path(__file__).parents[2] / "examples"
PLAIN = ("(64,64):(64,1)", "--dtype", "f16")
TRANSPOSE = ("--dtype", "f32", "--store", "0, tid", "--load", "tid, 0")


def answer(cli, *arguments):
    return json.loads(cli(*arguments, "--json").out)


def test_which_swizzle_to_write(cli):
    """https://github.com/NVIDIA/cutlass/issues/1234; the counts are Gluon's, in Triton 3.9."""
    options = ("--load", operand(0, [2, 2]), "--shape", "64x64", "--dtype", "f16")
    layouts = [swizzled(1, 1, 1), *(swizzled(8, 1, phases) for phases in (2, 4, 8))]
    found = [answer(cli, "check", layout, *options)["accesses"][0] for layout in layouts]
    assert [access["ways"] - 1 for access in found] == [7, 3, 1, 0]
    assert "no row bit reaches the bank bits" in found[0]["reason"]
    status, out, _ = cli("fix", layouts[0], "--ldmatrix", *options[1:])
    assert status == 0
    assert f"use row-major with Sw<3,3,3>:\n\n{layouts[-1]}\n" in out


def test_a_counter_that_the_addresses_do_not_explain(cli):
    """https://github.com/NVIDIA/cutlass/issues/3172; the addresses are pycute's."""
    command = ("check", "Sw<3,3,4> o _0 o (_128,_16):(_1,_128)", "--dtype", "f16")
    command += ("--ldmatrix", "0, tid")
    status, out, _ = cli(*command)
    assert status == 0
    assert "ldmatrix: conflict-free" in out
    lanes = answer(cli, *command)["accesses"][0]["example"]["lanes"]
    assert [lane["address"] for lane in lanes] == [0, 272, 544, 816, 1088, 1360, 1632, 1904]


def test_lanes_of_different_groups_do_not_conflict(cli):
    """https://github.com/Dao-AILab/flash-attention/issues/738"""
    store = ("--store", blocked([1, 8], [4, 8], [4, 1]))
    status, out, _ = cli("check", swizzled(1, 1, 1), *store, "--shape", "16x64", "--dtype", "f16")
    assert status == 0
    assert "store: conflict-free" in out
    assert "16, ideal 16 (4 x 16-byte store)" in out


def test_an_xor_layout_sends_the_diagonal_to_one_bank(cli):
    """https://github.com/ROCm/rocm-libraries/issues/11597"""
    text = """
    constexpr auto raw = make_naive_tensor_descriptor(
        make_tuple(number<32>{}, number<32>{}, number<1>{}),
        make_tuple(number<32>{}, number<1>{}, number<1>{}));
    constexpr auto lds = transform_tensor_descriptor(raw,
        make_tuple(make_xor_transform(make_tuple(number<32>{}, number<32>{})),
                   make_pass_through_transform(number<1>{})),
        make_tuple(sequence<0, 1>{}, sequence<2>{}), make_tuple(sequence<0, 1>{}, sequence<2>{}));
    """
    status, out, _ = cli(
        "check", text, "--dtype", "f32", "--load", "tid, tid, 0", "--load", "tid, 0, 0"
    )
    assert status == 1
    assert "on gfx942" in out
    assert "load 1: 32-way conflict" in out
    assert "lanes 0-31 all hit bank 0: row bit 0 and column bit 0 cancel in the bank bits" in out
    assert "load 2: conflict-free" in out


@pytest.mark.parametrize(
    ("warps", "verdict"),
    [([4, 1], "none: every value is already"), ([2, 2], "shared: values move between warps")],
)
def test_whether_accumulator_to_operand_is_free(warps, verdict, cli):
    """https://github.com/triton-lang/triton/pull/7466; as Triton 3.9 compiles it for sm_80."""
    status, out, _ = cli("check", mma(warps), operand(0, warps), "--shape", "64x64")
    assert status == 0
    assert out.startswith(f"a 64x64 tile\n\n{verdict}")


def test_fewer_sectors_a_request_is_not_better(cli):
    """https://forums.developer.nvidia.com/t/profiling-coalesced-memory-accesses-confusion/169185"""
    status, out, _ = cli("check", "--global", "--load", "32:0", "--load", "32:1", "--dtype", "i32")
    assert (status, out.count(": coalesced")) == (0, 2)
    assert out.index("1, ideal 1") < out.index("4, ideal 4")


@pytest.mark.parametrize(
    ("arguments", "ways"),
    [
        (PLAIN, {"rows": 1, "columns": 8, "ldmatrix": 8}),
        ((*PLAIN, "--vector", "1"), {"rows": 1, "columns": 32}),
        ((*PLAIN, "--target", "mi300"), {"rows": 1, "columns": 8}),
        (("Sw<3,3,3> o (64,64):(64,1)", *PLAIN[1:]), {"rows": 1, "columns": 1, "ldmatrix": 1}),
        (("(64,64):(1,64)", *PLAIN[1:]), {"rows": 8, "columns": 1, "ldmatrix": 8}),
        (("(64,64):(66,1)", *PLAIN[1:]), {"rows": 1, "columns": 1}),
        (("(64,128):(128,1)", "--dtype", "f4"), {"rows": 1, "columns": 4, "ldmatrix": 4}),
        (("(4096,4096):(4096,1)", *PLAIN[1:]), {"rows": 1, "columns": 8, "ldmatrix": 8}),
    ],
)
def test_a_memory_layout_alone_gets_the_usual_accesses(arguments, ways, cli):
    status, out, _ = cli("check", *arguments, "--json")
    found = json.loads(out)
    assert {a["name"]: a["ways"] for a in found["accesses"] if not a["advisory"]} == ways
    assert status == found["finding"] == (max(ways.values()) > 1)


def test_a_padding_that_breaks_alignment_says_so(cli):
    out = cli("check", "(64,64):(66,1)", "--dtype", "f16").out
    assert "2 elements: lane 8 would start a 4-element vector at offset 66" in out
    assert "ldmatrix: not possible" in out


def test_memory_and_access_can_be_picked_from_one_file(cli):
    defines = ("-D", "Problem::kM=64", "-D", "Problem::kK=64", "-D", "Problem::ADataType=half_t")
    command = ("check", EXAMPLES / "ck_policy.hpp", *defines, "--dtype", "f16")
    found = answer(
        cli, *command, "--name", "MakeSwizzledDescriptor", "--load", "MakeLoadDistribution"
    )
    assert (found["target"], found["shape"], found["accesses"][0]["vector"]) == (
        "gfx942",
        [64, 64],
        8,
    )


def test_the_terminal_picture_is_short_and_shows_the_busiest_bank(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    picture = cli("check", "--load", "tid * 32 + 29", "--dtype", "f32").out.split("\n\n")[-1]
    _, _, banks, first, *rest = picture.splitlines()
    assert first.split()[1:][banks.split().index("29")] == "=0"
    assert rest[-1].startswith("showing 8 of 32 passes and 16 of 32 banks")


@pytest.mark.parametrize(
    "command", [("check", *PLAIN), ("check", "--global", *PLAIN), ("fix", *PLAIN)]
)
@pytest.mark.parametrize(("suffix", "mark"), [("svg", b"<svg"), ("html", b"<svg"), ("png", b"PNG")])
def test_pictures_are_saved(command, suffix, mark, cli, tmp_path):
    assert cli(*command, "-o", tmp_path / f"out.{suffix}").status == (command[0] == "check")
    assert mark in (tmp_path / f"out.{suffix}").read_bytes()


@pytest.mark.parametrize("dialect", WRITABLE)
def test_fix_answers_in_every_dialect(dialect, cli):
    found = answer(cli, "fix", "(32,32):(32,1)", *TRANSPOSE, "--to", dialect)
    assert (found["dialect"], found["wavefronts"], found["remark"]) == (dialect, 2, "")
    layout = ts.parse(found["text"], shape=(32, 32) if dialect in ("triton", "gluon") else None)
    table = (ts.storage(layout) if dialect in ("triton", "gluon") else layout).table()[0]
    assert len(set(table[0] % 32)) == len(set(table[:, 0] % 32)) == 32


@pytest.mark.parametrize("dialect", ["triton", "gluon", "cute", "ck", "strided", "python", "c"])
def test_fix_answers_in_the_dialect_that_it_was_asked_in(dialect, cli):
    text = ts.convert("(32,32):(32,1)", dialect)
    assert answer(cli, "fix", text, "--shape", "32x32", *TRANSPOSE)["dialect"] == dialect


def test_a_dialect_with_no_swizzle_gets_padding_and_is_told_what_it_misses(cli):
    found = answer(cli, "fix", "(32,32):(32,1)", *TRANSPOSE, "--to", "strided")
    other = found["alternative"]
    assert (found["text"], found["bytes"]) == ("strided((32, 32), (33, 1), 0)", 4220)
    assert (other["merit"], other["dialect"], other["bytes"]) == ("better", "cute", 4096)


def test_a_dialect_that_cannot_say_the_tile_gets_another_and_the_reason(cli):
    status, out, _ = cli("fix", "(48,48):(48,1)", *TRANSPOSE, "--to", "triton")
    assert status == 0
    assert "(not in triton: " in out
    assert " o (48,48):(48,1)" in out


def test_fix_fails_if_a_conflict_remains(cli):
    accesses = (
        "--store",
        blocked([1, 4], [4, 8], [4, 1]),
        "--load",
        blocked([1, 1], [32, 1], [1, 32]),
    )
    command = ("fix", *accesses, "--shape", "32x32", "--dtype", "f32")
    status, out, _ = cli(*command)
    assert status == 0
    assert "vectors narrow: store from 16 to 8 bytes" in out
    assert cli(*command, "--keep-vectors").status == 1


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (("check",), 2, "nothing to check"),
        (("fix",), 2, "nothing to fix"),
        (("check", PLAIN[0]), 2, "--dtype"),
        (("check", "missing.ttgir"), 2, "no such file"),
        (("check", "(64,64):(64,1", *PLAIN[1:]), 2, "the text ends"),
        (("check", *PLAIN, "--vector", "3"), 2, "power of two"),
        (("check", *PLAIN, "--load", "tid"), 2, "give each coordinate"),
        (("check", *PLAIN, "--load", "tid, 0", "--range", "tid=128"), 2, "reach index 127"),
        (("check", *PLAIN, "--load", swizzled(1, 1, 1)), 2, "has no threads"),
        (("check", *PLAIN, "--ldmatrix", "tid, 0", "--target", "rdna3"), 2, "has no ldmatrix"),
        (("check", *PLAIN, "--ldmatrix", "tid, 0", "--global"), 2, "shared memory only"),
        (("check", PLAIN[0], *PLAIN), 2, "two sources must both"),
        (("check", EXAMPLES / "accumulator.ttgir"), 2, "not where the elements are stored"),
        (("check", EXAMPLES / "matmul_sm80.ttgir", "--global"), 2, "one memory layout"),
        (("fix", *PLAIN, "--to", "klingon"), 2, "not a dialect"),
        (("fix", *PLAIN, "--to", "triton", "--style", "cpp"), 2, "only cute"),
        (("check", *PLAIN, "--target", "mi100"), 3, "no model of the shared memory"),
        (("check", *PLAIN, "--target", "mi300", "--global"), 3, "no model of the global memory"),
    ],
)
def test_bad_input_gets_one_clear_error(arguments, status, words, cli):
    ran = cli(*arguments)
    assert (ran.status, ran.out) == (status, "")
    assert words in ran.err


def test_a_word_that_names_nothing_in_the_file_gets_the_files_names(cli):
    text = "using Tile = Layout<Shape<_32,_32>>; using Threads = Layout<Shape<_32,_1>>;"
    ran = cli("check", text, "--dtype", "f32", "--name", "Tile", "--load", "Threds")
    assert ran.status == 2 and "no layout is called 'Threds'" in ran.err and "'Threads'" in ran.err
