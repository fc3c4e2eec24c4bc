import pytest
from support.notation_rows import assert_answer, each_answer, example

import tilescope as ts
from tilescope.errors import CannotTell

DUMP = example("iree_matmul.mlir")
ALONE = DUMP[DUMP.index("#acc =") : DUMP.index("#launch =")]


@each_answer("iree")
def test_irees_answers(row):
    assert_answer(row, "iree")


def test_a_dump_gives_the_subgroup_size_and_the_dtype():
    acc = ts.read(DUMP).pick("%2")
    assert (acc.inputs["lane"], acc.inputs["warp"], acc.dtype.name, acc.notes) == (64, 4, "f32", ())


def test_the_subgroup_size_of_a_lone_attribute_is_said_to_be_assumed():
    assert "taken to have 64 lanes" in ts.parse(ALONE).notes[0]
    assert not ts.parse(ALONE, target="gfx942").notes


def test_a_vector_of_another_shape_is_refused():
    with pytest.raises(ts.Error, match="multiply to 64x64"):
        ts.read(DUMP.replace("64x64xf32", "64x32xf32")).pick("acc")


def test_overlapping_strides_are_not_guessed():
    with pytest.raises(CannotTell):
        ts.parse(ALONE.replace("[16, 1]", "[8, 1]"))
