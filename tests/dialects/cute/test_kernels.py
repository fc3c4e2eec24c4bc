"""Whole C++ kernels, read from their parameters alone.

Layouts that CUTLASS's own code makes are as nvcc 13.0 printed them, with CUTLASS 4.7.
"""

import pytest

import tilescope as ts
from tilescope.errors import Missing

ROWS = "Layout<Shape<_8,_64>,Stride<_64,_1>>{}"
MMA = "auto mma = make_tiled_mma(SM90_64x8x16_F32F16F16_SS{});"


def read(text, name="t", **defines):
    return ts.read(text, defines=defines).layouts[name]


def printed(text, name="t", **defines):
    form = read(text, name, **defines).origin.form
    return getattr(form, "layout", form).text()


def test_a_helper_takes_what_its_calls_agree_on():
    text = """template <int N, class E, class L> void helper(Tensor<E,L> const& tile, int stage) {
            Tensor t = make_tensor<typename E::value_type>(make_shape(size<0>(L{}), Int<N>{}));
            Tensor row = tile(stage, _);
        }
        void kernel(half_t* p) {
            Tensor s = make_tensor(make_smem_ptr(p), %s);
            helper<2>(s, 0);
            helper<%d>(s, blockIdx.x);
        }"""
    layout = read(text % (ROWS, 2), "helper::t")
    assert (layout.in_sizes, layout.dtype.name) == ((8, 2), "f16")
    assert "helper as called on lines 7, 8" in " ".join(layout.warnings)
    assert printed(text % (ROWS, 3), "helper::row") == "(_64):(_1)"
    with pytest.raises(Missing, match=r"^N has no value"):
        read(text % (ROWS, 3), "helper::t")


def test_a_call_of_cutes_function_is_no_call_of_one_with_its_name():
    text = f"""template <class L> void coalesce(L whole) {{ auto t = right_inverse(whole); }}
        void kernel() {{ auto flat = cute::coalesce({ROWS}); }}"""
    with pytest.raises(Missing):
        read(text, "coalesce::t")


def test_a_parameter_that_is_given_tells_its_template_arguments():
    text = """template <class Engine, class Layout> void f(Tensor<Engine,Layout>& acc) {
        Tensor t = make_tensor<typename Engine::value_type>(select<1,0>(Layout{})); }"""
    assert printed(text, acc=f"make_tensor<float>({ROWS})") == "(_64,_8):(_1,_64)"


@pytest.mark.parametrize("mark", ["", "CUTE_GRID_CONSTANT", "__grid_constant__"])
def test_a_kernel_gets_a_struct_whose_arguments_are_deduced(mark):
    text = f"""template <class L> struct Params {{
            using Smem = L; L const smem;
            Params(L const& smem) : smem(smem) {{}}
        }};
        template <class P> __global__ void kernel({mark} P const params) {{
            auto t = make_layout(params.smem, typename P::Smem{{}});
        }}
        void host() {{
            Params params(Layout<_4,_2>{{}});
            void const* kernel_ptr = (void const*)kernel<decltype(params)>;
            for (int i = 0; i < n; ++i) launch_kernel_on_cluster(how, kernel_ptr, params);
        }}"""
    assert printed(text, "kernel::t") == "(_4,_4):(_2,_2)"


def test_a_method_that_is_defined_outside_its_struct_is_listed(tmp_path):
    (tmp_path / "config.h").write_text(
        "template <int D> struct Kernel { using Tile = Layout<Shape<_4,Int<D>>>;"
        "template <int N> static void run(); };"
    )
    (tmp_path / "kernel.cu").write_text(
        '#include "config.h"\ntemplate <int D> template <int N> void Kernel<D>::run() {'
        "auto t = make_layout(Tile{}, Layout<Int<N>,_0>{}); }"
    )
    layouts = ts.read(tmp_path / "kernel.cu", defines={"D": 8, "N": 2}).layouts
    assert list(layouts) == ["t"] and layouts["t"].in_sizes == (32, 2)


def test_a_headers_assembly_is_not_taken_for_the_file(tmp_path):
    (tmp_path / "asm.h").write_text('void load() { asm("cp.async.cg.shared.global [%0], 16;"); }')
    (tmp_path / "k.cu").write_text(
        '#include "asm.h"\nvoid k() { load(); auto t = make_tensor<float>(Shape<_4>{}); }'
    )
    assert ts.read(tmp_path / "k.cu").layouts["t"].in_sizes == (4,)


def test_each_variable_of_a_branch_is_listed():
    text = """void kernel() {
        if (warp < 4) { auto t = make_layout(_2{}); }
        else { auto t = make_layout(_3{}); }
        if constexpr (false) { auto t = make_layout(_5{}); } }"""
    assert (printed(text, "t@2"), printed(text, "t@3")) == ("_2:_1", "_3:_1")
    for name, reason in (("t", "warp has no value"), ("t@4", "not reached")):
        with pytest.raises(ts.Error, match=reason):
            read(text, name)


def test_a_branch_that_leaves_a_value_as_it_was_needs_no_condition():
    text = f"""{MMA} auto l = make_layout(4);
        if (warp == 0) {{ mma.accumulate_ = GMMA::ScaleOut::One; l = make_layout(8); }}
        auto t = partition_fragment_C(mma, Shape<_64,_8>{{}});"""
    assert read(text).in_sizes == (4, 1, 1)
    with pytest.raises(Missing, match=r"^warp has no value"):
        read(text, "l")


@pytest.mark.parametrize(("given", "is_said"), [("<64>", True), ("<32>", False), ("<>", False)])
def test_a_struct_says_when_the_file_overrides_its_default(given, is_said):
    text = "template <int N = 32> struct S { using t = Layout<Int<N>>; };\nusing Used = S%s;"
    layout = read(text % given)
    assert layout.in_sizes == (32,)
    assert any("line 2 gives it 64" in note for note in layout.warnings) == is_said
    assert not read(text % given, N=64).warnings


@pytest.mark.parametrize(
    "change", ["h.r = 5; n = 6;", "h.grow();", "h.r = 5; n = 6; n = h.r;", "n = h.read();"]
)
def test_only_what_a_reference_reaches_is_lost(change):
    text = f"""struct Holder {{ int& r; int own; void grow() {{ r += 1; }}
            int read() {{ return r; }} }};
        using Alias = Holder;
        int n = 2; Alias h{{n, 3}}; {change}
        auto t = make_layout(h.own); auto u = make_layout(n); auto v = make_layout(h.r);"""
    assert printed(text) == "3:_1"
    for name in "uv":
        with pytest.raises(ts.Error, match="reference"):
            read(text, name)


@pytest.mark.parametrize(
    ("declared", "pointer", "dtype"),
    [
        ("thrust::device_vector<half_t> d(n);", "d.data().get()", "f16"),
        (
            "thrust::host_vector<float> h(n); thrust::device_vector<half_t> d = h;",
            "thrust::raw_pointer_cast(d.data())",
            "f16",
        ),
        ("cutlass::DeviceAllocation<float> d;", "d.get()", "f32"),
    ],
)
def test_a_vector_gives_its_element_type(declared, pointer, dtype):
    text = f"{declared} auto t = make_tensor(make_gmem_ptr({pointer}), {ROWS});"
    assert read(text).dtype.name == dtype


def test_a_field_is_a_pointer_to_a_type_that_is_given():
    text = f"""template <class T> struct P {{ T *input; }};
        template <class T> void f(P<T> p) {{ auto t = make_tensor(p.input, {ROWS}); }}"""
    assert read(text, T="float").dtype.name == "f32"


def test_a_buffer_of_shared_storage_needs_no_index():
    text = f"auto t = make_tensor(make_smem_ptr(storage.k[i % 2].low.data()), {ROWS});"
    assert read(text)(1, 1) == (65,)


def test_a_flagged_layout_replaces_the_swizzle_of_its_pointer():
    text = """auto s = make_tensor(make_smem_ptr<half_t>(p), GMMA::Layout_K_SW128_Atom<half_t>{});
        auto t = make_tensor(s.data(), GMMA::Layout_K_SW32_Atom<half_t>{});"""
    assert read(text)(4, 0) == (72,)


def test_a_lazy_transform_has_a_layout_and_no_values():
    text = """auto c = make_identity_tensor(Shape<_4,_2>{});
        auto t = cute::lazy::transform(c, [&](auto x) { return elem_less(x, bound); });
        auto u = make_layout(get<0>(t(3, 0)));"""
    assert read(text)(3, 1) == (3, 1) and "not its value" in read(text).warnings[0]
    with pytest.raises(ts.Error, match="whose value is not known"):
        read(text, "u")


@pytest.mark.parametrize(
    ("expression", "wanted"),
    [
        (
            "transform_layout(Layout<Shape<_2,_3,_5>>{}, make_tuple(_2{},_4{}),"
            " [](auto m, auto n) { return make_layout(size(m) * n, stride(m)); })",
            "(_4,_12,_5):(_1,_2,_6)",
        ),
        (
            "recast<cutlass::AlignedArray<half_t,4>>(make_tensor<half_t>(Shape<_8,_3>{}))",
            "(_2,_3):(_1,_2)",
        ),
        (
            "decltype(make_cotiled_copy(Copy_Atom<UniversalCopy<uint32_t>,half_t>{},"
            " Layout<Shape<_4,_2>,Stride<_2,_1>>{}, Layout<Shape<_4,_4>,Stride<_4,_1>>{}))"
            "::TiledLayout_TV{}",
            "((_2,_2),_2):((_2,_1),_4)",
        ),
    ],
)
def test_further_functions(expression, wanted):
    assert printed(f"auto t = {expression};") == wanted


@pytest.mark.parametrize(
    ("arch", "tile", "cluster", "schedule", "member", "wanted"),
    [
        (
            90,
            "_128,_64,_64",
            "_2,_1,_1",
            "",
            "TiledLayout_TV",
            "(_2,((_4096,_1))):(_2048,((_1,_0)))",
        ),
        (100, "_256,_128,_64", "_2,_2,_1", "2SmSm100", "ValLayoutSrc", "(_2,_4096):(_4096,_1)"),
    ],
)
def test_a_collective_builder_gives_its_tma_copies(arch, tile, cluster, schedule, member, wanted):
    text = f"""using Tma = CollectiveBuilder<arch::Sm{arch}, OpClassTensorOp, half_t, RowMajor, 8,
            half_t, RowMajor, 8, float, Shape<{tile}>, Shape<{cluster}>, StageCount<2>,
            KernelTmaWarpSpecialized{schedule}>::CollectiveOp::Params::TMA_B;
        auto t = Tma{{}}.get_tma_tensor(make_shape(512, 256, 2));
        using Moved = Tma::{member};"""
    assert printed(text) == "(512,256,2):(_1@0,_1@1,_1@2)"
    assert printed(text, "Moved") == wanted


def test_no_index_is_asked_for_beside_the_sizes():
    text = """template <class Copy> void kernel(float* p, int m) {
        Tensor g = make_tensor(make_gmem_ptr(p), make_shape(m, m, 2))(_, _, blockIdx.z);
        Tensor tile = local_tile(g, Shape<_8,_8>{}, make_coord(blockIdx.x, blockIdx.y + 1));
        Tensor t = make_tiled_copy(Copy_Atom<DefaultCopy,float>{}, Layout<Int<N>>{})
            .get_slice(threadIdx.x).partition_S(tile); }"""
    with pytest.raises(Missing) as lacking:
        read(text)
    assert set(lacking.value.completed.names) == {"m", "N"}


def test_a_define_may_name_a_collective_builder():
    built = (
        "CollectiveBuilder<arch::Sm90, OpClassTensorOp, half_t, RowMajor, 8, half_t, ColumnMajor, "
        "8, float, Shape<_64,_64,_64>, Shape<_1,_1,_1>, StageCount<2>, KernelTma>::CollectiveOp"
    )
    text = "template <class M> void f() { auto t = make_layout(shape(typename M::SmemLayoutA{})); }"
    assert read(text, M=built).in_sizes == (64, 64, 2)


def test_a_structured_binding_asks_for_what_it_unpacks():
    with pytest.raises(Missing) as lacking:
        read("auto [m, n] = problem.sizes(); auto t = make_layout(m);")
    assert lacking.value.names == ("problem.sizes()",)


def test_a_launch_gives_each_field_that_has_a_value_and_a_vectors_type():
    text = """struct Params { Layout<_4> tile; CUtensorMap map; };
        template <class T> __global__ void kernel(T const* p, Params params) {
            auto t = make_tensor<T>(params.tile); }
        void host() {
            thrust::device_vector<half_t> d(8);
            Params params = {Layout<_4>{}, encode(d, 1.5)};
            kernel<<<1, 32>>>(d.data().get(), params); }"""
    layout = read(text, "kernel::t")
    assert (layout.in_sizes, layout.dtype.name) == ((4,), "f16")


def test_a_variable_that_was_assigned_is_not_hidden_by_a_later_one():
    text = """void kernel() { { auto t = make_layout(2);
        t = make_layout(3); }
        { auto t = make_layout(5); } }"""
    assert (printed(text, "t@2"), printed(text)) == ("3:_1", "5:_1")


@pytest.mark.parametrize(
    ("part", "start", "layout"),
    [
        ("id", "((_0,_0),_0,_0)", "((_4,_2),_8,_3):((_1@0@0,_1@1@0),_1@1,_1@2)"),
        ("id(_,_,_1{})", "((_0,_0),_0)", "((_4,_2),_8):((_1@0@0,_1@1@0),_1@1)"),
        ("id(_1{},_,_)", "(_0,_0,_0)", "(_8,_3):(_1@1,_1@2)"),
    ],
)
@pytest.mark.parametrize("maker", ["make_coord_tensor", "make_counting_tensor"])
def test_a_tensor_of_coordinates_starts_at_zero(maker, part, start, layout):
    text = f"""auto id = make_identity_tensor(make_shape(Shape<_4,_2>{{}}, _8{{}}, _3{{}}));
        auto t = {maker}({part}.layout());"""
    assert read(text).origin.form.pointer.printed == f"ArithTuple{start}"
    assert printed(text) == layout


TENSORS = """half_t* p;
auto a = make_tensor(make_smem_ptr(p),
    Layout<Shape<Shape<_4,Shape<_2,_3>>,_8>,Stride<Stride<_8,Stride<_32,_64>>,_1>>{});
auto s = make_tensor(make_smem_ptr(p),
    composition(Swizzle<2,0,3>{}, Layout<Shape<Shape<_4,_8>,_2>,Stride<Stride<_8,_1>,_32>>{}));
auto box = make_shape(4, 3, 2);
auto cluster = cutlass::detail::select_cluster_shape(Shape<_2,_4,_1>{}, info.cluster_shape);
auto rows = cutlass::make_internal_packed_stride(Stride<int64_t,_1,int64_t>{}, box);
auto columns = cutlass::make_internal_packed_stride(Stride<_1,int64_t,_0>{}, box);
"""


@pytest.mark.parametrize(
    ("made", "layout"),
    [
        ("tensor<0>(a)", "(_4,(_2,_3)):(_8,(_32,_64))"),
        ("cute::tensor<0,1>(a)", "(_2,_3):(_32,_64)"),
        ("tensor<0>(s)", "Sw<2,0,3> o _0 o (_4,_8):(_8,_1)"),
        (
            "make_layout(make_shape(safe_div(_8{},_2{}), safe_div(9,_2{}), unwrap(wrap(_3{}))))",
            "(_4,4,_3):(_1,_4,16)",
        ),
        ("make_layout(cluster)", "(_2,_4,_1):(_1,_2,_0)"),
        ("make_layout(box, rows)", "(4,3,2):(3,_1,12)"),
        ("make_layout(box, columns)", "(4,3,2):(_1,4,_0)"),
    ],
)
def test_small_helpers_give_what_nvcc_printed(made, layout):
    assert printed(f"{TENSORS}auto t = {made};") == layout


def test_a_counting_iterator_starts_where_it_is_told():
    assert read("auto t = make_tensor(counting_iterator<int>{7}, Shape<_2,_3>{});")(1, 2) == (12,)


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("auto t = make_layout(make_shape(tuple_element_t<1, Tile3>{} / _2{}));", "Tile3"),
        ("using L = typename Traits::Smem; Tensor t = L{}(_, _0{});", "Traits::Smem"),
        ("template <class... Ts> void f() { auto t = make_layout(Shape<_2, Ts...>{}); }", "Ts"),
        ("auto own = mma.get_slice(tid); Tensor t = own.partition_C(tile);", "^mma "),
        ("void f(torch::Tensor a) { auto M = a.size(0); auto t = make_layout(M); }", "^M "),
        ("auto t = local_tile(tensor, Shape<_2>{}, 0);", "tensor"),
    ],
)
def test_an_unknown_is_asked_for(text, wanted):
    with pytest.raises(Missing, match=wanted):
        ts.read(text, dialect="cute").pick("t")


@pytest.mark.parametrize("attribute", ["__maxnreg__(128)", "__cluster_dims__(2, 1, 1)"])
def test_a_kernel_may_have_attributes(attribute):
    text = f"template <int N> {attribute} __global__ void k() {{ auto t = make_layout(N); }}"
    assert printed(text, N=4) == "4:_1"


def test_an_explicit_instantiation_is_no_layout():
    text = """template <class T> int run(T* p) { auto t = make_layout(4); return 0; }
        template int run<cute::half_t>(cute::half_t* p);"""
    assert list(ts.read(text).layouts) == ["t"]


def test_a_recursion_asks_for_what_would_end_it():
    text = """constexpr int bits(int n) { return n < 2 ? 0 : 1 + bits(n / 2); }
        auto t = make_layout(bits(64 / N));"""
    assert printed(text, N=4) == "4:_1"
    with pytest.raises(Missing, match=r"^N has"):
        read(text)


@pytest.mark.parametrize(
    ("text", "layout"),
    [
        ("cute::Layout const t{make_layout(make_shape(4, 2))};", "(4,2):(_1,4)"),
        ("Tensor t(make_identity_tensor(make_shape(4, 2)));", "(4,2):(_1@0,_1@1)"),
    ],
)
def test_a_copy_in_braces_is_the_same_layout(text, layout):
    assert printed(text) == layout


@pytest.mark.parametrize("kind", ["void", "char"])
@pytest.mark.parametrize("pointer", ["make_gmem_ptr((T*)p)", "make_gmem_ptr<T>(p)"])
def test_raw_memory_has_the_type_that_it_is_cast_to(kind, pointer):
    text = f"template <class T> void f({kind}* p) {{ Tensor t = make_tensor({pointer}, {ROWS}); }}"
    assert read(text).dtype is None
    assert read(text, T="half_t").dtype.name == "f16"


@pytest.mark.parametrize(
    ("stride", "strides"),
    [
        ("Stride<int,_1,int>", "((_1,_64),(_8,_128),(_0,_512))"),
        ("Stride<_1,int,int>", "((_1,_256),(_8,_64),(_0,_512))"),
    ],
)
def test_the_stages_of_a_mixed_input_mainloop_follow_its_stride(stride, strides):
    text = f"""using t = decltype(detail::get_smem_layout<2>(
        Layout<Shape<_8,_8>>{{}}, Shape<_16,_32>{{}}, {stride}{{}}));"""
    assert printed(text) == f"((_8,_2),(_8,_4),(_1,_2)):{strides}"


def test_new_of_an_array_gives_a_typed_pointer_and_keeps_its_size():
    text = "void f() { int n = 8; half_t* p = new half_t[n * n++]; auto t = make_tensor(p, n); }"
    assert (read(text).in_sizes, read(text).dtype.name) == ((9,), "f16")


def test_a_number_is_not_lost_with_an_array_of_its_name():
    text = """void other(float* out) { float x[4]; fill(x); }
        constexpr int rounded(int x) { return (x + 7) & ~7; }
        using t = Layout<Int<rounded(13)>>;"""
    assert printed(text) == "_16:_1"


def test_an_overload_that_passes_a_member_on_to_cutes_own_hides_nothing():
    text = f"""template <class S> struct Strided {{
            template <class D> friend auto safe_div(Strided const& s, D const& d) {{
                return Strided<decltype(safe_div(s.step, d))>(safe_div(s.step, d));
            }}
            S step;
        }};
        auto t = {ROWS};"""
    assert printed(text) == "(_8,_64):(_64,_1)"


def test_a_file_whose_layouts_are_all_under_a_macro_names_it():
    text = f"#ifdef FAST\nint n;\n#endif\n#ifdef WITH_CUTE\nauto t = {ROWS};\n#endif\n"
    with pytest.raises(ts.Error, match=r"(?s)WITH_CUTE counts as 0 \(line 4\).*-D WITH_CUTE=1"):
        read(text)
    assert printed(text, WITH_CUTE=1) == "(_8,_64):(_64,_1)"


FILLED = """int f(int n) { Tensor acc = make_tensor<float>(Shape<_64,_64,_64>{});
        for (int i = 0; i < 64; ++i) for (int j = 0; j < 64; ++j) { acc(i, j, 0) = i * j; %s }
        return n; }
    auto t = make_layout(f(3) + f(4) + f(5) + f(6) + f(7) + f(8) + counted());"""
COUNTED = "int counted() { int n = 0; for (int i = 0; i < 500; ++i) n += 2; return n; }"


def test_loops_that_only_fill_a_tensor_leave_the_steps_to_those_that_count():
    assert printed(COUNTED + FILLED % "") == "1033:_1"


def test_a_loop_that_changes_a_number_only_in_a_late_turn_is_followed_to_it():
    text = COUNTED + FILLED.replace("< 64", "< 4") % "if (i == 3 && j == 2) n += 100;"
    assert printed(text) == "1633:_1"


@pytest.mark.parametrize(
    "made", ["Own p = {8, *alpha};", "Own p; p = {8, *alpha};", "Own p = made(alpha);"]
)
def test_one_unknown_in_braces_leaves_the_other_fields(made):
    text = f"""struct Params {{ int rows; float scale; }}; using Own = Params;
        Params made(float* alpha) {{ return {{8, *alpha}}; }}
        void f(float* alpha) {{ {made} auto t = make_layout(p.rows); }}"""
    assert printed(text, "f::t") == "8:_1"


def test_a_launch_from_a_template_asks_for_its_type_and_not_for_a_scalar_of_it():
    text = """template <class T> __global__ void kernel(T* a, T alpha) {
            Tensor t = make_tensor(a, Layout<Int<16 / sizeof(T)>>{});
        }
        template <class T> void host(T* a, T* alpha) { kernel<<<1, 32>>>(a, *alpha); }"""
    with pytest.raises(Missing, match=r"^sizeof\(T\) has no value"):
        read(text, "kernel::t")


def test_a_verdict_for_the_default_gpu_is_about_the_code_that_it_would_run(cli):
    text = """#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 750
        using Tile = Layout<Shape<_32,_32>,Stride<_32,_1>>;
        #else
        using Tile = Layout<Shape<_32,_32>,Stride<_33,_1>>;
        #endif"""
    asked = ("check", text, "--dtype", "f32", "--load", "32:1")
    unnamed, named = cli(*asked), cli(*asked, "--target", "sm_80")
    assert unnamed.status == named.status == 1
    assert "the GPU is sm_80, since none was named" in unnamed.out


def test_a_copy_into_tensor_memory_has_no_verdict_since_no_thread_moves_it(cli):
    text = """auto copy = make_utccp_copy(SM100_UTCCP_128dp256bit_1cta{}, make_tensor(
            make_tmem_ptr<half_t>(), Layout<Shape<_128,_64>,Stride<Int<131072>,_1>>{}));
        auto t = copy.get_slice(cta).partition_S(
            make_tensor(make_smem_ptr<half_t>(p), Layout<Shape<_128,_64>,Stride<_64,_1>>{}));"""
    assert cli("check", text, "--name", "t").status == 3


def test_a_size_out_of_a_vector_can_be_given():
    text = """std::vector<Shape<int,int>> problems;
        void f(int i) { auto M = get<0>(problems.at(i)); auto t = make_layout(M); }"""
    with pytest.raises(ts.Error, match="what a vector holds is not followed"):
        read(text)
    assert printed(text, M=512) == "512:_1"


@pytest.mark.parametrize("kind", ["int", "auto", "bool"])
def test_a_given_number_that_a_late_turn_changes_is_followed_too(kind):
    text = f"""{kind} n = 0; for (int i = 0; i < 4; ++i) if (i == 2) n = 1;
        auto t = make_layout(n + 1);"""
    assert printed(text, n=0) == printed(text, n=False) == "2:_1"


@pytest.mark.parametrize("step", ["", "+ 4", "- 4", "+ n"])
@pytest.mark.parametrize("kind", ["", "<float>"])
def test_a_global_pointer_that_is_moved_has_no_banks(cli, kind, step):
    text = f"""auto copy = make_tiled_copy(
            Copy_Atom<UniversalCopy<float>,float>{{}}, Layout<Shape<_32,_1>>{{}});
        auto t = copy.get_slice(tid).partition_S(make_tensor(
            make_gmem_ptr{kind}(p) {step}, Layout<Shape<_32,_32>,Stride<_32,_1>>{{}}));"""
    assert "a share of global memory" in cli("check", text, "--name", "t", "--dtype", "f32").err


@pytest.mark.parametrize(
    ("condition", "flag"),
    [
        ("defined(VERSION) && (VERSION >= 12080)", "VERSION=12080"),
        ("(VERSION) > 2", "VERSION=3"),
        ("VERSION == 2 && OTHER", "VERSION=2"),
    ],
)
def test_the_value_offered_for_a_macro_is_one_that_its_condition_wants(condition, flag):
    with pytest.raises(ts.Error, match=f"give -D {flag}$"):
        read(f"#if {condition}\nauto t = {ROWS};\n#endif\nint n;")


@pytest.mark.parametrize(
    "change",
    [
        "get<0>(s) = n;",
        "if (n) get<0>(s) = 6;",
        "get<1>(s) = 3;",
        "get<2>(s) = 3;",
        "int& first = get<0>(s); first = 6;",
        "auto* p = &s; get<0>(*p) = 6;",
    ],
)
def test_a_shape_whose_item_is_set_to_what_is_not_known_is_not_read_as_it_was(change):
    with pytest.raises(ts.Error):
        read(
            f"void f(int n) {{ auto s = make_shape(4, _2{{}}); {change} auto t = make_layout(s); }}"
        )


def test_a_template_parameter_hides_another_meaning_of_its_name_only_in_its_template():
    text = """constexpr int N = 4;
        template <int S> struct Count {};
        template <class S, class N> auto pair(S first, N second) {
            S a = first;
            N b = second;
            return make_shape(a, b);
        }
        auto t = make_layout(pair(_2{}, Int<(N < 8) + (8 > N)>{}));"""
    assert printed(text) == "(_2,_2):(_1,_2)"
