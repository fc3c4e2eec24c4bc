import pytest
from support.notation_rows import assert_answer, each_answer, example
from support.samples import MMA, REPLICATED
from support.tilelang_places import places

import tilescope as ts
from tilescope.errors import CannotTell, Missing, NotRepresentable

OLD_REPR = "Fragment<[2]->[1], thread=_rep * 2 + _i, index=[0]>"


@each_answer("tilelang")
def test_tilelangs_answers(row):
    assert_answer(row, "tilelang")


def test_check_says_where_two_fragments_differ_and_how_far_the_data_moves(cli):
    status, out, _ = cli("check", example("tilelang_error.log"))
    assert status == 1
    assert "differ at 3,072 of 4,096 points" in out and "3,072 between warps" in out


def test_a_kernels_layouts_are_named_after_their_buffers():
    layouts = ts.read(example("tilelang_kernel.py")).layouts
    assert list(layouts) == ["staged", "held"]
    assert ts.equal(layouts["staged"], "Sw<3,3,3> o (64,64):(64,1)")
    assert places(layouts["held"])[33 * 64 + 5] == [[69, 1]]
    assert layouts["held"].dtype.name == "f16"


def test_an_old_repr_asks_for_its_copies():
    with pytest.raises(Missing, match="--range _rep"):
        ts.parse(OLD_REPR)
    assert places(ts.parse(OLD_REPR, ranges={"_rep": 2})) == [[[0, 0], [2, 0]], [[1, 0], [3, 0]]]


def test_a_live_object_gives_what_its_repr_leaves_out():
    members = {
        "__module__": "tilelang.layout.fragment",
        "__repr__": lambda _: "Fragment<thread=_rep * 2 + _i, index=[0]>",
        "get_input_shape": lambda _: [2],
        "replicate_size": 2,
    }
    live = ts.parse(type("Fragment", (), members)())
    assert places(live) == [[[0, 0], [2, 0]], [[1, 0], [3, 0]]]


def test_a_method_that_needs_tvm_is_not_guessed():
    with pytest.raises(CannotTell):
        ts.parse("T.Layout((4, 4), lambda i, j: [j, i]).inverse()")


@pytest.mark.parametrize("text", [MMA, REPLICATED, "Sw<2,3,3> o (24,32):(32,1)", "(8,8):(9,1)"])
def test_what_is_written_reads_back(text):
    layout = ts.parse(text)
    assert places(ts.parse(ts.convert(layout, "tilelang"))) == places(layout)


def test_elements_that_share_an_offset_are_not_written():
    with pytest.raises(NotRepresentable, match="share an offset"):
        ts.convert(ts.parse("(4,4):(1,0)"), "tilelang")


@pytest.mark.parametrize(
    "buffer",
    [
        "T.alloc_shared((8, 32), T.float)",
        "T.alloc_shared((8, 1024 // T.dtype('float32').bits), T.float32, 'shared')",
        "tirx.decl_buffer((8, 32), 'float32', name='s', scope='shared')",
    ],
)
def test_ways_to_make_a_buffer(buffer):
    layout = ts.parse(f"import tilelang.language as T\ns = {buffer}\nmake_swizzled_layout(s)")
    assert ts.equal(layout, "Sw<3,2,3> o (8,32):(32,1)")
