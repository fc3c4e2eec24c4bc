import random
from types import SimpleNamespace

import pytest
from support.damage import damaged

import tilescope as ts
from tilescope.dialects import detect
from tilescope.errors import Missing

ROWS = "Sw<3,3,3> o _0 o (_8,_64):(_64,_1)"


def cute(text, **options):
    return ts.convert(ts.parse(text, **options), "cute")


def test_a_pointer_flag_swizzles_bytes():
    """CUTLASS issue 1396; the column is from as_position_independent_swizzle_layout."""
    strides = "((_8,_1),(_64,_1)):((_64,_0),(_1,_0))"
    layout = ts.parse(f"Sw<3,4,3> o smem_ptr[16b](unset) o {strides}")
    assert layout.table()[0][:, 0].tolist() == [0, 72, 144, 216, 288, 360, 432, 504]
    assert ts.equal(layout, f"Sw<3,3,3> o _0 o {strides}").status == "proved"


def test_thread_values_index_the_tile_in_column_major_order():
    """CUTLASS issue 1644."""
    layout = ts.parse("((_4,_8),(_2,_2,_2)):((_32,_1),(_16,_8,_128))", tile=(16, 16))
    held = [(1, 2), (1, 3), (9, 2), (9, 3), (1, 10), (1, 11), (9, 10), (9, 11)]
    assert [layout(5, value) for value in range(8)] == held


def test_a_thread_stride_of_0_gives_every_thread_the_tile():
    """CUTLASS issue 2431."""
    text = "(_128,(_32,_16)):(_0,(_1,_32))"
    assert [ts.parse(text)(thread, 37) for thread in (0, 127)] == [(37,), (37,)]
    assert len(ts.owners(ts.parse(text, tile=(32, 16)), (5, 1))) == 128


def test_a_dynamic_1_stays_dynamic():
    """CUTLASS issue 1358: the offsets agree, but CuTe vectorizes only over the static 1."""
    a, b = "(_8,_16):(1,_8)", "(_8,_16):(_1,_8)"
    assert (cute(a), cute(b), ts.equal(a, b).status) == (a, b, "proved")
    static = "Layout<Shape<_8,_16>>{}"
    dynamic = "make_layout(Shape<_8,_16>{}, make_stride(1, _8{}))"
    vector = "make_layout(max_common_vector({}, {}))"
    assert [ts.parse(vector.format(x, static)).points for x in (dynamic, static)] == [1, 128]


def test_values_outside_the_tile_are_masked_and_noted():
    layout = ts.parse("(32,4):(1,32)", tile=(8, 8))
    assert (layout(31, 1), layout(0, 2)) == ((7, 7), None)
    assert "outside the 8x8 tile" in layout.notes[0]


def test_the_dsl_swizzle_is_read_in_elements_unless_told():
    text = "S<3,4,3> o 0 o (8,32):(32,1)"
    assert ts.parse(text)(4, 0) == (128 ^ 16,)
    assert "--swizzle bytes" in ts.parse(text).notes[0]
    in_bytes = ts.parse(text, swizzle="bytes", dtype="f32")
    assert not in_bytes.notes
    assert ts.equal(in_bytes, "GMMA::Layout_K_SW128_Atom<float>").status == "proved"
    with pytest.raises(Missing) as raised:
        ts.parse(text, swizzle="bytes")
    assert raised.value.option == "dtype"


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("(?,8):(1,?{div=8})", ("shape0", "stride1")),
        ("(8,(?,2)):(1,(8,?))", ("shape1_0", "stride1_1")),
        ("(M,K):(K,1)", ("M", "K")),
        ("Layout<Shape<int,_8>,Stride<_1,int>>", ("shape0", "stride1")),
        ("Layout<Shape<Int<kM>,Int<Block::kN>>>", ("kM", "Block::kN")),
        ("cute.make_layout((m, 8), stride=(1, ld))", ("m", "ld")),
    ],
)
def test_unknown_values_are_asked_for_together(text, names):
    with pytest.raises(Missing) as raised:
        ts.parse(text)
    assert raised.value.names == names
    assert 8 in ts.parse(text, defines=dict.fromkeys(names, 8)).inputs.values()


def test_a_shape_fills_unknown_sizes_and_divisibility_is_checked():
    assert cute("(?,8):(1,?{div=8})", shape=(5, 8), defines={"stride1": 16}) == "(5,8):(1,16)"
    with pytest.raises(ts.Error, match="8 divides it"):
        ts.parse("(4,8):(1,?{div=8})", defines={"stride1": 12})


@pytest.mark.parametrize(
    ("text", "point", "outputs"),
    [
        ("(4,8):(1@0,1@1)", (3, 5), (3, 5)),
        ("tensor<(0,0) o (4,8):(1@1,2@0)>", (3, 5), (10, 3)),
        ("ArithTuple(_0,64) o (_4,_8):(_1@0,_1@1)", (3, 5), (3, 69)),
        ("((2,2),8):((1@1@0,1@0@0),1@1)", (1, 5), (0, 1, 5)),
        ("(4,8):(1@2,0)", (3, 5), (0, 0, 3)),
        ("zipped_divide(make_identity_layout(Shape<_4,_8>{}), Shape<_2,_2>{})", (3, 5), (3, 5)),
    ],
)
def test_basis_strides_give_one_output_a_coordinate(text, point, outputs):
    assert ts.parse(text)(*point) == outputs


@pytest.mark.parametrize(
    "text",
    [
        f"starting at 12:30\n  sA : {ROWS}\n  sA : {ROWS}\ndone (ok)",
        f"thread (0,1): {ROWS}",
        f"{ROWS}\n      0   1\n    +---+---+\n 0  | 0 | 1 |",
        f"smem_ptr[16b](0x7f0e00000400) o {ROWS}:\n  1.00e+00  2.00e+00",
        "tensor<ptr<f16, smem, align<1024>, S<3,4,3>> o (8,64):(64,1)>",
        '%0 = op : !cute.memref<f16, smem, align<1024>, S<3,4,3>, "(8,64):(64,1)">',
        "Sw<3,3,3> o M_0|(0&56)=0 o (_8,_64):(_64,_1)",
        "SW_3_3_3 o 0 o (8, 64):(64, 1)",
        "(Swizzle(3, 3, 3)) o ((8, 64) : (64, 1))",
        "a.cu(3): error: no match for cute::ComposedLayout<cute::Swizzle<3, 3, 3>, cute::_0, "
        "cute::Layout<cute::tuple<cute::_8, cute::C<64>>, cute::tuple<cute::_64, cute::_1>>> here",
        "cute.make_composed_layout(cute.make_swizzle(3, 3, 3), 0, "
        "cute.make_ordered_layout((8, 64), order=(1, 0)))",
        "ss_smem_selector<GMMA::Major::K, half_t, _64, _64>()",
    ],
)
def test_other_spellings_of_one_layout(text):
    assert ts.equal(text, ROWS).status == "proved"


def test_a_log_lists_its_layouts_by_label_and_a_bad_one_hides_no_other():
    layouts = ts.read(f"gA: (4,8):(_1,4)\nbad: (4,8):(1,4,2)\nsA = {ROWS}").layouts
    assert list(layouts) == ["gA", "bad", "sA"]
    assert layouts["sA"](1, 0) == (72,)
    with pytest.raises(ts.Error, match="do not match"):
        layouts["bad"]


def test_the_main_layout_of_code_is_the_one_that_nothing_else_uses():
    text = """template <int kRows> struct Traits {
      static constexpr int kBits = kRows % 64 == 0 ? 3 : 2;  // gives (8,64):(64,1)
      using Atom = decltype(composition(Swizzle<kBits,3,3>{},
                                        Layout<Shape<_8,_64>,Stride<_64,_1>>{}));
      using Tiled = decltype(tile_to_shape(Atom{}, Shape<Int<kRows>,_64>{}));
      static constexpr int kBytes = cosize_v<Tiled> * sizeof(Element);
    };"""
    document = ts.read(text, defines={"kRows": 128})
    assert list(document.layouts) == ["Atom", "Tiled"]
    tiled = "Sw<3,3,3> o _0 o ((_8,_16),(_64,_1)):((_64,_512),(_1,_0))"
    assert ts.convert(document.pick(), "cute") == tiled


def test_slicing_loses_the_pointer_flag_as_in_cpp_and_says_so():
    layout = ts.parse(
        "tile_to_shape(GMMA::Layout_K_SW128_Atom<half_t>{}, Shape<_64,_64,_2>{})(_,_,_0{})"
    )
    assert ts.convert(layout, "cute") == "Sw<3,4,3> o _0 o ((_8,_8),(_64,_1)):((_64,_512),(_1,_0))"
    assert "drops the smem_ptr flag" in layout.warnings[0]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("(_8,_64):(_64,", "text ends"),
        ("3,3> o _0 o (8,64):(64,1)", "not understood"),
        ("(4,8):(1,4),(2,2))", "end of the layout"),
        ("coalese((4,8):(1,4))", "did you mean 'coalesce'"),
        ("log\nSw<3,3,1> o _0 o (8,64):(64,1)\nlog", "fields overlap"),
        ("(-4,8):(1,4)", "from 0 up"),
        ("(2.5,8):(1,4)", "expected an integer"),
        ("Sw<3,3,3>", "has no shape"),
        ("Sw<3,3,3> o smem_ptr[128b](unset) o (8,8):(8,1)", "cut 128-bit elements"),
        ("(4,8):(1,1@0)", "integer to a coordinate"),
        ("using A = Layout<_4>;\nusing B = decltype(tile_to_shap(A{}, _8{}));", "tile_to_shape"),
        ("GMMA::Layout_K_SW128_Atom<half_t>{}(1,_)", "modelled"),
    ],
)
def test_bad_text_is_refused_with_its_reason(text, reason):
    with pytest.raises(ts.Error, match=reason):
        ts.parse(text)


@pytest.mark.parametrize("text", ["x<4?(x+1):(x-1)", "x < 4 ? 1 : 2", "x<4?x%2:3"])
def test_a_c_conditional_is_not_taken_for_cute(text):
    assert detect(text) != "cute"


def test_a_dtype_must_have_the_width_of_the_pointer():
    with pytest.raises(ts.Error, match="16-bit"):
        ts.parse("gmem_ptr[16b](0x7f42efc00000) o (4,8):(8,1)", dtype="f32")


@pytest.mark.parametrize(
    "text",
    [
        "(" * 500 + "(4,2):(1,4)",
        "Sw<1,0,1> o " * 500 + "4:1",
        "(2,2):(1,2) o " * 99 + "(4294967296,4294967296):(1,1)",
        "using A0 = Layout<_2>;"
        + "".join(
            f"using A{i + 1} = decltype(make_layout(A{i}{{}}, A{i}{{}}));" for i in range(60)
        ),
    ],
    ids=["deep", "long", "huge", "doubling"],
)
def test_text_past_a_limit_is_refused(text):
    with pytest.raises(ts.TooLarge):
        ts.parse(text)


def test_explain_shows_the_steps_and_follows_an_index(cli):
    out = cli("explain", "logical_divide((4,2,3):(2,1,8), 4:2)", "--index", "3,1").out
    for line in ("complement(4:2, (4,2,3))", "= ((2,2),(2,3)):((4,1),(2,8))", "1*4 + 1*1 + 1*2"):
        assert line in out


def test_the_stages_of_a_swizzle_give_the_layout():
    layout = ts.parse("Sw<2,1,3> o 5 o (_4,_6):(_16,_1)")
    strides, swizzle = layout.origin.story().chain
    assert ts.equal(strides.then(swizzle), layout).status == "proved"


def test_live_objects_are_read_by_their_fields():
    def thing(**fields):
        return type("Thing", (SimpleNamespace,), {"__module__": "pycute.layout"})(**fields)

    strides, swizzle = thing(shape=(8, 64), stride=(64, 1)), thing(bits=3, base=3, shift=3)
    for live in (
        thing(layoutB=swizzle, offset=0, layoutA=strides),
        thing(outer=swizzle, offset=0, inner=strides),
    ):
        assert ts.equal(live, ROWS).status == "proved"
    with pytest.raises(ts.Error, match="made of integers"):
        ts.storage(thing(shape=2.5, stride=1))


def test_damaged_text_that_still_reads_is_written_back_equal():
    rng = random.Random(0)
    sources = [
        "zipped_divide(Sw<3,0,3> o 0 o (8,8):(8,1), <2, 4:2>)",
        "Sw<2,4,3>_smem_ptr[16b](0x7f0e00000480) o (_8,_32):(_32,_1)",
        "tile_to_shape(GMMA::Layout_K_SW64_Atom<half_t>{}, Shape<_16,_64>{}, Step<_1,_0>{})",
        "cute.complement(cute.make_layout((4, 2), stride=(1, 16)), 64)",
    ]
    read = 0
    for _ in range(400):
        try:
            layout = ts.parse(damaged(rng, rng.choice(sources)), dialect="cute")
        except ts.Error:
            continue
        read += ts.equal(layout, ts.convert(layout, "cute")).status == "proved"
    assert read > 20
