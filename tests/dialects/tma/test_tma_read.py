import pytest
from support.notation_rows import assert_answer, each_answer, example

import tilescope as ts
from tilescope.errors import CannotTell

INVALID = example("tma_failure.log")
VALID = INVALID.replace("2002", "2016")


@each_answer("tma")
def test_the_vendors_answers(row):
    assert_answer(row, "tma")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("2016", "2002", "multiple of 16: pad it to 2016"),
        ("(64,128,", "(64,512,", "512.*256"),
        ("(64,128,", "(128,128,", "256 bytes.*128B"),
        ("0x7f1c48000000", "0x7f1c48000008", "address 0x7f1c48000008 must be a multiple of 16"),
        ("boxDim ", "boxDim 3\nboxDim ", "mixed with other output"),
    ],
)
def test_the_broken_rule_is_named(old, new, message):
    with pytest.raises(ts.Error, match=message):
        ts.parse(VALID.replace(old, new))


def test_a_valid_dump_failed_for_another_reason(cli):
    status, out, _ = cli("explain", VALID.replace("descriptor 1", "descriptor 700"))
    assert status == 0 and "failure lies elsewhere" in out and "an illegal address" in out


def test_the_invalid_descriptor_of_a_log_is_the_one_to_report():
    with pytest.raises(ts.Error, match="pad it to 2016"):
        ts.parse(VALID + VALID + INVALID)


@pytest.mark.parametrize(
    ("old", "new"),
    [("(64,128,", "(32,128,"), ("(1,1,1,1,1)", "(1,2,1,1,1)"), ("swizzle        3", "swizzle 6")],
)
def test_a_mode_without_a_source_is_not_guessed(old, new):
    with pytest.raises(CannotTell):
        ts.parse(VALID.replace(old, new))


def test_the_box_of_a_call_is_held_against_the_layout_that_reads_it():
    box = ts.read(example("tma_call.cu")).layouts["box.T"]
    assert ts.equal(box, "Sw<3,3,3> o (128,64):(64,1)")
    assert not ts.equal(box, "Sw<2,3,3> o (128,64):(64,1)")
