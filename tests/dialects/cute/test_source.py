"""CuTe's C++ as kernels have it: pointers, CUTLASS's names, parameters, and compilers' types."""

import pytest

import tilescope as ts
from tilescope.dialects.cute.algebra.layout import domain_of
from tilescope.errors import CannotTell, Missing

ROWS = "Layout<Shape<_8,_64>,Stride<_64,_1>>{}"
ATOM = "GMMA::Layout_K_SW128_Atom<half_t>{}"
SWIZZLED = f"auto s = make_tensor(make_smem_ptr(reinterpret_cast<half_t*>(memory)), {ATOM});\n"
COPY = """using Copy = decltype(make_tiled_copy(Copy_Atom<UniversalCopy<uint128_t>, half_t>{},
    Layout<Shape<_4,_8>,Stride<_8,_1>>{}, Layout<Shape<_1,_8>>{}));\n"""


def read(text, name="t", **defines):
    return ts.read(text, defines=defines).layouts[name]


def printed(text, name="t", **defines):
    return domain_of(read(text, name, **defines).origin.form).text()


@pytest.mark.parametrize(
    ("pointer", "offset"),
    [
        ("s.data()", 72),
        ("s.data() + 512", 72),
        ("s.data() + 64", 80),
        ("recast_ptr<bfloat16_t>(s.data())", 72),
        ("make_smem_ptr(reinterpret_cast<half_t*>(memory), Swizzle<3,4,3>{})", 72),
        ("s.data().get()", 64),
        ("raw_pointer_cast(s.data())", 64),
    ],
)
def test_a_pointer_keeps_its_swizzle_until_it_is_made_raw(pointer, offset):
    assert read(f"{SWIZZLED}auto t = make_tensor({pointer}, {ROWS});")(1, 0) == (offset,)


def test_only_a_swizzled_pointer_needs_what_is_added_to_it():
    line = f"auto t = make_tensor(s.data() + skipped, {ROWS});"
    assert read(SWIZZLED.replace(ATOM, ROWS) + line)(1, 0) == (64,)
    with pytest.raises(Missing, match="skipped has no value"):
        read(SWIZZLED + line)


@pytest.mark.parametrize(
    "pointer",
    ["p", "p + blockIdx.x * n", "(float*)raw", "make_gmem_ptr<float>(raw)", "both.x.data()"],
)
def test_a_tensor_has_the_type_of_its_pointer(pointer):
    text = f"""struct Both {{ cute::array_aligned<float, 512> x; }};
        void kernel(float const* p, char* raw, int n) {{
            Both& both = *reinterpret_cast<Both*>(raw);
            Tensor t = make_tensor({pointer}, {ROWS});
        }}"""
    assert read(text).dtype.name == "f32"


@pytest.mark.parametrize(
    ("number", "value"),
    [
        ("cutlass::NumThreadsPerWarpGroup / cutlass::NumThreadsPerWarp", 4),
        ("cutlass::arch::Sm90::kMinComputeCapability", 90),
        ("cute::is_same_v<cutlass::arch::Sm80, cutlass::arch::Sm90> ? 2 : 3", 3),
        ("cutlass::sizeof_bits<cutlass::float_e4m3_t>::value", 8),
        ("sizeof(cute::uint128_t) / sizeof(cutlass::bfloat16_t)", 8),
        (f"cutlass::detail::alignment_for_swizzle({ATOM})", 1024),
    ],
)
def test_cutlass_constants(number, value):
    assert read(f"using t = Layout<Int<({number})>>;").inputs == {"dim0": value}


def test_a_collective_builder_gives_its_shared_layouts():
    text = """using Op = cutlass::gemm::collective::CollectiveBuilder<
        cutlass::arch::Sm90, cutlass::arch::OpClassTensorOp, half_t, cutlass::layout::RowMajor, 8,
        half_t, cutlass::layout::ColumnMajor, 8, float, Shape<_64,_64,_64>, Shape<_1,_1,_1>,
        STAGES, cutlass::gemm::KernelTmaWarpSpecialized>::CollectiveOp;
        using t = Op::SmemLayoutA;"""
    layout = read(text.replace("STAGES", "StageCount<3>"))
    assert (layout(1, 0, 0), layout(0, 0, 2)) == ((72,), (8192,))
    with pytest.raises(ts.Error, match="number of stages"):
        read(text.replace("STAGES", "StageCountAuto"))


PARAMETERS = """struct Params { Shape<int, int> shape; Stride<int64_t, _1> stride; half_t* p; };
    void kernel(Params const& params) {
        Tensor t = make_tensor(make_gmem_ptr(params.p), params.shape, params.stride);
    }"""


def test_a_field_asks_only_for_its_run_time_integers():
    with pytest.raises(Missing) as caught:
        read(PARAMETERS)
    assert caught.value.names == ("params.shape[0]", "params.shape[1]", "params.stride[0]")
    given = dict(zip(caught.value.names, (4, 8, 16), strict=True))
    assert printed(PARAMETERS, **given) == "(4,8):(16,_1)"


def test_a_tuple_that_is_given_takes_the_marks_of_its_type():
    given = {"params.shape": "make_shape(4, 8)", "params.stride": "make_stride(16, 1)"}
    assert printed(PARAMETERS, **given) == "(4,8):(16,_1)"
    with pytest.raises(ts.Error, match="the type says 1 here, not 2"):
        read(PARAMETERS, **{**given, "params.stride": "make_stride(16, 2)"})


def test_a_field_whose_type_names_thread_0_is_any_threads():
    text = f"""{COPY}struct Loader {{
        decltype(Copy{{}}.get_slice(0)) own;
        void load() {{ Tensor t = own.partition_S(make_identity_tensor(Shape<_4,_64>{{}})); }}
    }};"""
    assert read(text)(9, 0, 0, 0) == (1, 8)


def test_a_slice_does_without_a_number_but_not_without_what_may_hold_an_underscore():
    start = f"auto s = make_tensor(p, {ROWS}); int row = unknown(1); auto place = unknown(2);\n"
    assert printed(start + "auto t = s(row, _);") == "(_64):(_1)"
    tile = "auto t = local_tile(s, Shape<_2,_2>{}, select<1,0>(make_coord(row, n / 2)));"
    assert printed(start + tile) == "(_2,_2):(_64,_1)"
    for line in ("s(_, place)", "local_tile(s, Shape<_2,_2>{}, coordinate)"):
        with pytest.raises(ts.Error):
            read(f"{start}auto t = {line};")


@pytest.mark.parametrize("null", ["nullptr", 0])
@pytest.mark.parametrize("test", ["p && n", "p != nullptr", "!(p == 0)"])
def test_a_null_pointer_is_false(test, null):
    assert printed(f"auto t = make_layout({test} ? 2 : 3);", p=null, n=1) == "3:_1"


def test_setting_how_an_mma_accumulates_changes_no_layout():
    text = """auto mma = make_tiled_mma(SM90_64x8x16_F32F16F16_SS{});
        mma.accumulate_ = GMMA::ScaleOut::Zero;
        auto t = partition_fragment_C(mma, Shape<_64,_16>{});"""
    assert printed(text) == "((_2,_2),_1,_2):((_1,_2),_0,_4)"


@pytest.mark.parametrize("access", ["tma.D", "share", "mma.B"])
def test_what_no_thread_moves_has_no_cost(access):
    text = f"""{SWIZZLED}auto g = make_tensor(make_gmem_ptr<half_t>(p), {ROWS});
        auto tma = make_tma_copy(SM90_TMA_LOAD{{}}, g, {ATOM});
        auto share = tma.get_slice(0).partition_D(s);
        auto mma = make_tiled_mma(SM90_64x8x16_F32F16F16_SS{{}});"""
    layouts = ts.read(text).layouts
    with pytest.raises(CannotTell, match="not by threads"):
        ts.banks(layouts[access], layouts["s"])


def test_a_tma_copys_type_is_enough_for_its_coordinates():
    text = f"""using Tile = decltype(tile_to_shape({ATOM}, Shape<_64,_64>{{}}));
        using Load = decltype(make_tma_copy(SM90_TMA_LOAD{{}}, make_tensor(
            make_gmem_ptr(static_cast<half_t*>(nullptr)), Shape<int,int>{{}}, Stride<int,_1>{{}}),
            Tile{{}}));
        void kernel(Load const load) {{ Tensor t = load.get_tma_tensor(make_shape(256, 128)); }}"""
    assert printed(text) == "(256,128):(_1@1,_1@0)"


LAYOUT = "cute::Layout<cute::tuple<cute::C<8>, cute::C<64>>, cute::tuple<cute::C<64>, cute::C<1>>>"
ENGINE = (
    "cute::ViewEngine<cute::swizzle_ptr<cute::Swizzle<3, 4, 3>, cute::smem_ptr<cutlass::half_t *>>>"
)


@pytest.mark.parametrize(
    ("message", "offset"),
    [
        (
            'copy.hpp(207): error: static assertion failed with "no vectorization"\n'
            f'  detected during instantiation of "void cute::copy(T) [with SrcEngine={ENGINE}, '
            f'SrcLayout={LAYOUT}]" at line 9 of k.cu',
            72,
        ),
        (f"k.cu:9:3: error: no match for 'f' [with L = {LAYOUT}; int n = 2]", 64),
        (f"k.cu:9:3: note: 'Smem' (aka '{LAYOUT}') is not a tensor", 64),
        (f"void kernel<cute::Tensor<{ENGINE}, {LAYOUT} >, 4>(float*, int)", 72),
    ],
)
def test_a_compilers_type_is_read_with_its_pointer(message, offset):
    assert ts.parse(message)(1, 0) == (offset,)


def test_nvcc_may_spell_an_integer_as_the_alias_that_it_came_through():
    one = "std::conditional_t<true, cute::C<8>, const cute::C<8> &>"
    twice = f"std::conditional_t<true, {one}, {one} &&>"
    message = f'k.cu(9): error: no instance of "f [with L={LAYOUT.replace("cute::C<8>", twice)}]"'
    assert ts.parse(message).inputs == {"dim0": 8, "dim1": 64}


def test_a_message_without_a_layout_says_so():
    with pytest.raises(ts.Error, match="quotes no whole layout"):
        ts.read('k.cu(5): error: no operator "+" for "cute::tuple<int, int>"')


def test_a_type_asks_for_its_run_time_integers():
    name = f"void kernel<{LAYOUT.replace('tuple<cute::C<64>', 'tuple<int')} >(float*)"
    with pytest.raises(Missing, match="stride0"):
        ts.parse(name)
    assert ts.parse(name, defines={"stride0": 72})(1, 0) == (72,)
