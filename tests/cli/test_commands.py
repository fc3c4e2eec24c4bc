"""What holds for every command, and `where` and `explain` as a user runs them."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import tilescope as ts
from tilescope.cli.group import COMMANDS
from tilescope.jobs.files import write_whole

ACCUMULATOR = (
    "#mma = #ttg.nvidia_mma<{versionMajor = 2, versionMinor = 0, warpsPerCTA = [2, 2], "
    "instrShape = [16, 8]}>\n%acc = arith.constant dense<0.0> : tensor<64x64xf32, #mma>"
)
BLOCKED = (
    "#ttg.blocked<{sizePerThread = [1, 4], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], "
    "order = [1, 0]}>"
)
SWIZZLED = "Sw<3,3,3> o (8,64):(64,1)"


def matches(cli, *arguments):
    return json.loads(cli("where", *arguments, "--json").out)["matches"]


def test_who_holds_an_element(cli):
    """github.com/triton-lang/triton/issues/9789; the answer is Triton 3.9's."""
    assert "warp 3, lane 5, register 8 (thread 101)" in cli("where", ACCUMULATOR, "17,42").out


@pytest.mark.parametrize("question", [["lane=5", "warp=3"], ["thread=101"], ["Lane = 5, warp=3"]])
def test_what_a_thread_holds(cli, question):
    held = matches(cli, ACCUMULATOR, *question)
    assert (len(held), held[8]["element"], held[8]["place"]["register"]) == (32, [17, 42], 8)


def test_every_owner_of_a_replicated_element_is_listed(cli):
    found = matches(cli, BLOCKED, "--shape", "4x32", "(1, 5)")
    assert [match["place"]["thread"] for match in found] == [9, 41, 73, 105]


def test_offsets_both_ways(cli):
    assert (
        cli("where", SWIZZLED, "1,0", "--dtype", "f16").out == "(1, 0) is at offset 72 (byte 144)\n"
    )
    assert matches(cli, SWIZZLED, "offset=72")[0]["element"] == [1, 0]
    assert "no element" in cli("where", "(2,2):(4,1)", "offset=2").out
    assert len(matches(cli, "(3,2):(0,1)", "offset=1")) == 3


@pytest.mark.parametrize(
    ("question", "words"),
    [("64,0", "outside"), ("1", "expected 2"), ("lame=1", "'lane'"), ("a,b", "integers"),
     ("thread=128", "outside"), ("lane=1 dim0=2", "dim0"), ("lane=", "one value")],
)  # fmt: skip
def test_a_bad_question_gets_a_reason(cli, question, words):
    status, _, message = cli("where", ACCUMULATOR, question)
    assert status == 2 and words in message


def test_explain_says_what_a_lane_holds_and_how_warps_tile(cli):
    out = cli("explain", BLOCKED, "--shape", "8x64").out
    assert "registers 0, 1, 2, 3 take 4 neighbouring columns" in out
    assert "warps 0, 2 hold copies" in out and "has 2 owners" in out
    assert "dim0[2] | . . .    | . . . . . | 1 ." in out


@pytest.mark.parametrize(
    "source", [[ACCUMULATOR], [SWIZZLED], ["tensor(3,5).pad(((1,0),(0,2))).reshape(14,2)"]]
)
def test_the_formula_computes_the_layout(cli, source):
    answer, layout = json.loads(cli("explain", *source, "--json").out), ts.parse(*source)
    for step in range(0, 200, 7):
        index = [step * (i + 2) % size for i, size in enumerate(layout.in_sizes)]
        names = dict(zip(answer["inputs"], index, strict=True)) | {"valid": True}
        exec("\n".join(answer["formula"]), names)
        computed = tuple(names[name] for name in answer["outputs"]) if names["valid"] else None
        assert computed == layout(*index)


def test_explain_counts_holes_and_overlap(cli):
    assert "offsets 0 to 34, with 3 holes" in cli("explain", "(4,8):(9,1)").out
    assert "32 of them share 11 offsets" in cli("explain", "(4,8):(1,1)").out


def test_a_trillion_points_are_explained(cli):
    out = cli("explain", "Sw<3,3,17> o (1048576,1048576):(1048576,1)").out
    assert "contiguous in runs of 8" in out and "no holes" in out


@pytest.mark.parametrize("name", COMMANDS)
def test_every_help_has_an_example(cli, name):
    status, out, _ = cli(name, "--help")
    assert status == 0 and f"  tilescope {name}" in out.partition("Example")[2]


def test_a_mistyped_file_is_a_missing_file(cli, tmp_path):
    (tmp_path / "kernel.ttgir").write_text(ACCUMULATOR)
    status, _, message = cli("show", tmp_path / "kernl.ttgir")
    assert status == 2 and "no such file" in message and "'kernel.ttgir'" in message
    assert "no such file" in cli("show", "kernel.ttgri").err
    assert "directory" in cli("show", tmp_path).err


def test_control_characters_never_reach_the_terminal(cli):
    for arguments in (["--name", "\x1b]0;x\x07"], ["--dtype", "\x9b2J"], ["-D", "\x08"]):
        _, out, message = cli("explain", ACCUMULATOR, *arguments)
        assert message and not {"\x1b", "\x07", "\x9b", "\x08"} & set(out + message)


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    (path := tmp_path / "tile.svg").write_text("old")

    def full_disk(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "replace", full_disk)
    with pytest.raises(ts.Error, match="No space"):
        write_whole(path, "new")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def python(*arguments, **options):
    return subprocess.run([sys.executable, *arguments], capture_output=True, **options)


def test_help_needs_no_numpy():
    imported = python("-X", "importtime", "-m", "tilescope", "--help").stderr
    assert b"click" in imported and b"numpy" not in imported


def test_standard_input_in_utf16():
    done = python("-m", "tilescope", "where", "-", "1,0", input=SWIZZLED.encode("utf-16"))
    assert b"offset 72" in done.stdout


@pytest.mark.parametrize(
    ("words", "offered"), [("ex", "explain"), ("show x --sh", "--shape"), ("show pyproj", "file")]
)
def test_shell_completion(words, offered):
    asked = {"COMP_WORDS": f"tilescope {words}", "COMP_CWORD": str(len(words.split()))}
    environment = {**os.environ, **asked, "_TILESCOPE_COMPLETE": "bash_complete"}
    assert offered in python("-m", "tilescope", env=environment, text=True).stdout
