import pytest

import tilescope as ts
from tilescope import ck

BASE = ck.make_naive_tensor_descriptor([4, 6], [10, 1])


def staged(below, *uses):
    return ck.transform_tensor_descriptor(below, *map(list, zip(*uses, strict=True)))


def lds():
    """Two rows of 32 elements to a line of banks, in packs of 4."""
    lines = ck.make_naive_tensor_descriptor([16, 32, 4], [4, 64, 1])
    pack = ck.make_pass_through_transform(4)
    mixed = staged(lines, (ck.make_xor_transform([32, 16]), [1, 0], [1, 0]), (pack, [2], [2]))
    split = (ck.make_unmerge_transform([2, 8]), [0], [0, 2])
    return staged(mixed, split, (ck.make_pass_through_transform(32), [1], [1]), (pack, [2], [3]))


def test_the_story_names_ids_and_follows_an_index():
    story = lds().layout().origin.story([0, 1, 2, 1])
    stages, top, followed = ([" ".join(line.split()) for line in s.lines] for s in story.sections)
    assert "T1 xor([32, 16]) lower [2, 1] upper [4, 5]" in stages
    assert "stage 2: lengths [2, 32, 8, 4], ids [7, 9, 8, 10]" in stages
    assert top[2] == "dim2 length 8 id 8 output 1 of T3 unmerge([2, 8])"
    assert followed[1:] == [
        "stage 1 [2, 1, 1] xor [1, 2] -> [1, 3]",
        "stage 0 [3, 1, 1] embed [3, 1, 1] -> [77]",
        "offset 77",
    ]


def test_the_diagram_has_a_box_for_each_id_and_transform_and_points_downwards():
    boxes = lds().layout().origin.story().diagram.boxes
    assert (len(boxes), sum(box.operation for box in boxes)) == (11 + 6, 6)
    assert all(boxes[source].layer < box.layer for box in boxes for source in box.sources)
    assert boxes[-1].label == "offset (id 0)"


def test_padding_is_named_where_it_happens():
    padded = ck.pad_tensor_view(BASE, [4, 4], [True, True])
    assert "right_pad: 7 is padding" in padded.layout().origin.story([0, 7]).sections[2].lines[0]


def xor_32_by_96():
    packs = ck.make_naive_tensor_descriptor_packed([32, 12, 8])
    pack = (ck.make_pass_through_transform(8), [2], [2])
    return staged(packs, (ck.make_xor_transform([32, 12]), [0, 1], [0, 1]), pack)


@pytest.mark.parametrize(
    ("descriptor", "words"),
    [
        (lds(), []),
        (ck.make_naive_tensor_descriptor_with_offset([4], [1], 100), []),
        (
            xor_32_by_96(),
            ["3072 valid points have only 2464", "3103, past the element space of 3072"],
        ),
        (staged(BASE, (ck.make_pass_through_transform(4), [0], [0])), ["Dimension 1 of stage 0"]),
        (staged(BASE, (ck.make_merge_transform([4, 5]), [0, 1], [0])), ["5 long, but it is 6"]),
        (ck.make_naive_tensor_descriptor_with_offset([4], [1], -1), ["down to -1"]),
        (ck.make_naive_tensor_descriptor_packed([4, 0]), ["no elements"]),
        (ck.make_tile_distribution_encoding([], [[2, 4, 8]], [[1]], [[1]], [1], [2]), ["H0[0]"]),
    ],
)
def test_each_fault_that_ck_lets_through_is_warned_of(descriptor, words):
    warnings = descriptor.layout().warnings
    assert len(warnings) == len(words)
    assert all(word in warning for word, warning in zip(words, warnings, strict=True))


def test_explain_says_all_that_a_chain_has(cli):
    text = ts.convert(lds(), "ck")
    out = cli("explain", text).out
    assert all(part in out for part in ("lower [2, 1]", "dim3 is contiguous", "offset = "))
