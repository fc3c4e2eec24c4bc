import pytest

import tilescope as ts
from tilescope.errors import Missing


@pytest.mark.parametrize(
    ("source", "options", "same"),
    [
        ("RowMajor", {}, "(8,64):(64,1)"),
        ("cutlass::layout::ColumnMajor", {}, "(8,64):(1,8)"),
        ("RowMajor(72)", {}, "(8,64):(72,1)"),
        ("RowMajor", {"defines": {"stride": 72}}, "(8,64):(72,1)"),
        ("using L = cutlass::layout::RowMajor;\nL layout(72);", {}, "(8,64):(72,1)"),
        ("ColumnMajorInterleaved<32>", {}, "(8,(32,2)):(32,(1,256))"),
        ("RowMajorTensorOpMultiplicandCrosswise<16, 64>", {}, "Sw<3,3,3> o (8,64):(64,1)"),
        ("RowMajorTensorOpMultiplicandCongruous<32, 32>", {}, "Sw<2,3,3> o (8,64):(64,1)"),
    ],
)
def test_a_name_and_a_shape_make_a_layout(source, options, same):
    assert ts.equal(ts.parse(source, shape=(8, 64), **options), same).status == "proved"


def test_packed_brings_its_own_extent():
    layout = ts.parse("TensorNCHW::packed({2, 3, 4, 5})")
    assert layout.inputs == {"n": 2, "h": 3, "w": 4, "c": 5}
    assert layout(1, 1, 1, 1) == (60 + 4 + 1 + 12,)


def test_the_element_size_is_the_width_of_the_dtype():
    assert ts.parse("TensorOpMultiplicand<4,128>", shape=(128, 8)).dtype.bits == 4


def test_a_shape_is_asked_for():
    with pytest.raises(Missing) as caught:
        ts.parse("RowMajor")
    assert caught.value.option == "shape"


def test_offsets_past_the_capacity_are_warned_of():
    (warning,) = ts.parse("TensorOpMultiplicand<16,64>", shape=(32, 8)).warnings
    assert "allocates 256" in warning


def test_a_header_lists_its_layouts_and_skips_the_rest():
    text = """
        using LayoutA = cutlass::layout::RowMajor;
        using LayoutB = cutlass::layout::ColumnMajorInterleaved<kInterleave>;
        using Gemm = cutlass::gemm::device::Gemm<float, cutlass::layout::RowMajor>;
    """
    document = ts.read(text, shape=(4, 4))
    assert list(document.layouts) == ["LayoutA", "LayoutB"]
    with pytest.raises(Missing, match="kInterleave"):
        document.layouts["LayoutB"]


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("TensorOpMultiplicand", "takes <ElementSize, Crosswise>"),
        ("TensorOpMultiplicand<16,256>", "16 to 128 bytes"),
        ("TensorOpMultiplicand<16,4>", "16 to 128 bytes"),
        ("TensorOpMultiplicand<0,64>", "1 to 128 bits"),
        ("TensorOpMultiplicandd<16,64>", "did you mean 'TensorOpMultiplicand'"),
        ("VoltaTensorOpMultiplicandCrosswise<128,32>", "64-bit access"),
        ("RowMajor<4>", "no template arguments"),
        ("RowMajor(1, 2)", "must have rank 1"),
        ("TensorNHWC", "must have rank 4"),
    ],
)
def test_refusals_say_why(source, words):
    with pytest.raises(ts.Error, match=words):
        ts.parse(source, shape=(8, 8))
