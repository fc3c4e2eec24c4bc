import pytest
from support.notation_rows import assert_answer, each_answer, example

import tilescope as ts


@each_answer("xla")
def test_xlas_answers(row):
    assert_answer(row, "xla")


def test_a_report_is_explained_by_the_array_that_wastes_most(cli):
    status, out, _ = cli("explain", example("xla_memory.log"))
    assert status == 0 and "512.00M for 12.00M of data" in out
    assert "wastes least is f32[16384,64,3]{0,1,2:T(8,128)}: 12.00M" in out


def test_an_array_is_picked_by_its_entry_or_its_instruction():
    document = ts.read(example("xla_memory.log"))
    assert document.pick("2").in_sizes == (16384, 64, 96)
    assert document.pick("fusion.3").in_sizes == (16384, 64, 3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("f32[4,4]{1,1}", "must name"),
        ("f32[?,4]{1,0}", "without a bound"),
        ("f32[4,4]{1,0:T(0,2)}", "at least 1"),
    ],
)
def test_a_shape_without_offsets_is_refused(text, message):
    with pytest.raises(ts.Error, match=message):
        ts.parse(text)


def test_a_shape_in_a_log_leaves_the_text_to_the_dialect_that_reads_it():
    document = ts.read("input f32[8,4]{1,0}\ntile = Sw<3,3,3> o _0 o (_8,_64):(_64,_1)")
    assert document.dialect == "cute" and "--dialect xla" in document.pick().notes[-1]
