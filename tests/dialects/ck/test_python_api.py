import pytest

import tilescope as ts
from tilescope import ck


def test_descriptors_answer_in_plain_lists_under_pytensors_names():
    rows = ck.make_naive_tensor_descriptor_aligned(ck.make_tuple(ck.number(4), 5), align=8)
    flat = ck.transform_tensor_descriptor(
        input_descriptor=rows,
        transforms=[ck.make_merge_transform([4, 5])],
        lower_dimension_hidden_idss=[ck.sequence(0, 1)],
        upper_dimension_hidden_idss=[ck.sequence(0)],
    )
    assert [type(t).__name__ for t in flat.get_transforms()] == ["EmbedTransform", "MergeTransform"]
    assert (flat.get_lengths(), flat.get_element_space_size()) == ([20], 29)
    assert ts.equal(flat, "make_naive_tensor_descriptor([20], [1])").status == "refuted"


@pytest.mark.parametrize(
    ("transform", "upper", "lower"),
    [
        (ck.EmbedTransform([2, 3], [1, 12]), [1, 2], [25]),
        (ck.UnmergeTransform([3, 4, 2]), [1, 3, 0], [14]),
        (ck.MergeTransform([4, 5]), [13], [2, 3]),
        (ck.MergeTransform([4, 5]), [-7], [-1, -2]),
        (ck.PadTransform(3, 1, 1), [0], [-1]),
        (ck.OffsetTransform(48, 16), [5], [21]),
        (ck.XorTransform([8, 4]), [5, 2], [5, 3]),
        (ck.XorTransform([8, 4], apply_modulo=False), [5, 2], [5, 7]),
        (ck.PassThroughTransform(1), [0], [0]),
        (ck.ReplicateTransform([3]), [0], []),
    ],
    ids=repr,
)
def test_a_transform_goes_down_and_back_up(transform, upper, lower):
    assert transform.calculate_lower_index(ck.MultiIndex(len(upper), upper)).to_list() == lower
    assert transform.calculate_upper_index(ck.MultiIndex(len(lower), lower)).to_list() == upper


def test_a_lower_index_that_is_never_reached_is_refused():
    with pytest.raises(ts.Error, match="no upper index"):
        ck.EmbedTransform([4], [2]).calculate_upper_index([3])


def test_a_coordinate_moves_in_place_and_knows_padding():
    padded = ck.pad_tensor_view(ck.make_naive_tensor_descriptor_packed([3, 3]), [4, 4], [1, 1])
    coordinate = ck.make_tensor_coordinate(padded, [1, 1])
    ck.move_tensor_coordinate(padded, coordinate, ck.MultiIndex(2, [1, 1]))
    assert coordinate.get_offset() == 8 and ck.coordinate_has_valid_offset(padded, coordinate)
    ck.move_tensor_coordinate(padded, coordinate, [0, 1])
    assert not ck.coordinate_has_valid_offset(padded, coordinate)


def test_a_distribution_gives_each_threads_coordinates():
    encoding = ck.make_tile_distribution_encoding(
        rs_lengths=[],
        hs_lengthss=[[2, 4], [4, 2]],
        ps_to_rhss_major=[[2, 1]],
        ps_to_rhss_minor=[[0, 1]],
        ys_to_rhs_major=[2, 1],
        ys_to_rhs_minor=[1, 0],
    )
    distribution = ck.make_static_tile_distribution(encoding)
    assert distribution.calculate_index([3]) == [3, 0]
    assert distribution.ps_ys_to_xs_adaptor.calculate_bottom_index([3, 1, 1]) == [7, 1]
