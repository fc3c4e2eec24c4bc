import random

import numpy as np
import pytest

import tilescope as ts
from tilescope.dialects.convert import convert

SHARED = "#ttg.swizzled_shared<{vec = 8, perPhase = 1, maxPhase = 8, order = [1, 0]}>"


def test_a_swizzled_tile_is_written_as_an_expert_would():
    layout = ts.parse(SHARED, shape=(64, 64))
    assert ts.convert(layout, "cute") == "Sw<3,3,3> o (64,64):(64,1)"
    cpp = "ComposedLayout<Swizzle<3,3,3>, _0, Layout<Shape<_64,_64>, Stride<_64,_1>>>"
    assert convert(layout, "cute", "cpp").text == cpp


def test_an_mma_accumulator_gets_the_layout_of_cutes_atom():
    bases = {"register": [[0, 1], [8, 0]], "lane": [[0, 2], [0, 4], [1, 0], [2, 0], [4, 0]]}
    written = convert(ts.linear(bases, {"dim0": 16, "dim1": 8}), "cute")
    assert (written.text, written.options.tile) == ("((4,8),(2,2)):((32,1),(16,8))", (16, 8))


def test_a_swizzle_and_then_padding_is_a_layout_after_a_swizzle():
    layout = ts.parse("(32,4):(1,36) o Sw<2,2,3> o (8,16):(16,1)").derived()
    assert ts.convert(layout, "cute") == "((32,4)):((1,36)) o Sw<2,2,3> o (8,16):(16,1)"


def test_one_nested_mode_stays_one_mode():
    assert ts.convert(ts.infer(np.array([0, 2, 4, 1, 3, 5])), "cute") == "((3,2)):((2,1))"


def test_a_base_offset_becomes_a_composition():
    text = ts.convert(ts.parse("strided((2, 3), (-3, 1), 10)"), "cute")
    assert ts.parse(text).table()[0].tolist() == [[10, 11, 12], [7, 8, 9]]


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("style", [None, "cpp"])
@pytest.mark.slow
def test_any_linear_storage_can_be_written(seed, style):
    rng = random.Random(seed)
    vectors = [[rng.randrange(64)] for _ in range(7)]
    layout = ts.linear({"dim0": vectors[:3], "dim1": vectors[3:]}, {"offset": 64})
    assert np.array_equal(ts.parse(convert(layout, "cute", style).text).table(), layout.table())


@pytest.mark.parametrize(
    ("text", "cpp"),
    [
        ("(_11,_3):(_-1,_129)", "Layout<Shape<Int<11>,_3>, Stride<Int<-1>,Int<129>>>"),
        ("(_8,_16):(1,_8)", "make_layout(Shape<_8,_16>{}, make_stride(1, _8{}))"),
        ("_2:_4294967296", "Layout<C<2LL>, C<4294967296LL>>"),
        ("(_4,_8):(_1@1,_2@0)", "Layout<Shape<_4,_8>, Stride<E<1>,ScaledBasis<_2,0>>>"),
    ],
)
def test_cpp_spellings(text, cpp):
    assert convert(ts.parse(text), "cute", "cpp").text == cpp


@pytest.mark.parametrize(
    ("layout", "reason"),
    [
        (ts.linear({"lane": [[1]], "block": [[2]]}, {"dim0": 4}), "2 blocks"),
        (ts.linear({"lane": [[1]], "warp": [[2]]}, {"dim0": 4}), "warps of 2 lanes"),
        (ts.parse("(32,4):(1,32)", tile=(8, 8)).derived(), "masked"),
        (ts.parse("(7,7):(1,1) o 0 o 11:3").derived(), "no nested strides"),
        (ts.parse("(4,8):(1@0,1@1)").derived(), "neither"),
    ],
)
def test_what_cute_cannot_say_is_refused(layout, reason):
    with pytest.raises(ts.NotRepresentable, match=reason):
        ts.convert(layout, "cute")
