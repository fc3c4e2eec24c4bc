"""What projects add to CuTe or take from an older one, and the C++ that they do it in."""

import json
from pathlib import Path

import pytest
from support.cute_source import DEFINITIONS, read_as_printed

import tilescope as ts
from tilescope.errors import CannotTell, Error, Missing

ROWS = "Layout<Shape<_8,_64>,Stride<_64,_1>>{}"


def kept(name):
    lines = (Path(__file__).parent / "data" / name).read_text().splitlines()
    return list(map(json.loads, lines))


def read(text, name="t", **defines):
    return ts.read(text, defines=defines).layouts[name]


@pytest.mark.parametrize("case", kept("source.jsonl"))
def test_a_layout_is_what_cute_prints(case):
    assert read_as_printed(case["source"]) == case["printed"]


@pytest.mark.parametrize("case", kept("tilings_3_3.jsonl"))
def test_a_tiled_mma_with_a_layout_of_values_is_that_of_cutlass_3_3(case):
    share = read(case["source"])
    assert list(share.in_sizes) == case["sizes"]
    assert share.table()[0].ravel(order="F").tolist() == case["offsets"]


def test_an_own_copy_of_several_threads_is_refused_since_its_instruction_is_not_read():
    text = DEFINITIONS.replace("Layout<Shape<_1,Int<sizeof", "Layout<Shape<_32,Int<sizeof")
    with pytest.raises(CannotTell, match="OwnCopy moves more than one thread's vector"):
        read(text + "Copy_Atom<OwnCopy<uint64_t>, half_t> t;")


def test_an_own_atom_keeps_its_further_traits():
    text = DEFINITIONS.replace("using BLayout", "using Scales = Layout<_6>; using BLayout")
    assert read(text + "using t = MMA_Atom<OwnMma>::Traits::Scales;").in_sizes == (6,)


@pytest.mark.parametrize("name", ["Layout", "Shape", "TiledMMA"])
def test_a_template_parameter_is_not_the_class_of_its_name(name):
    text = f"template <class {name}> void f() {{ auto t = make_layout(shape({name}{{}})); }}"
    with pytest.raises(Missing, match=f"{name} has no value"):
        read(text)


@pytest.mark.parametrize(
    "members",
    [
        "union { array_aligned<float,512> a; array_aligned<half_t,8> b; };",
        "union { struct { array_aligned<float,512> a; int n; }; int b; };",
    ],
)
@pytest.mark.parametrize("outer", ["struct", "union"])
def test_a_member_of_a_union_has_its_type(outer, members):
    text = f"""{outer} Storage {{ {members} }};
        void kernel(char* raw) {{
            Storage& storage = *reinterpret_cast<Storage*>(raw);
            Tensor t = make_tensor(make_smem_ptr(storage.a.data()), {ROWS});
        }}"""
    assert read(text).dtype.name == "f32"


@pytest.mark.parametrize(
    "made", ["U u;", "U u{};", "U& u = *reinterpret_cast<U*>(raw);", "U u = {3};"]
)
def test_what_is_stored_in_a_union_is_not_followed(made):
    text = f"union U {{ int a; int b; }}; {made} u.a = 2; u.b = 4; auto t = make_layout(u.a);"
    with pytest.raises(Error):
        read(text)


@pytest.mark.parametrize(
    "pointer",
    [
        "stage(k % 2)",
        "rows[k % 2]",
        "storage.tiles[k + 1].data()",
        "plan->tiles[k].data()",
        "host.data()",
    ],
)
def test_a_pointer_has_its_type_wherever_it_points(pointer):
    text = f"""struct Storage {{ array_aligned<float,512> tiles[2]; }};
        void kernel(float* base, int k, Storage& storage, Storage* plan) {{
            __shared__ float rows[2][512];
            std::vector<float> host(k);
            auto stage = [&](int at) {{ return base + at * 512; }};
            Tensor t = make_tensor(make_smem_ptr({pointer}), {ROWS});
        }}"""
    assert read(text).dtype.name == "f32"


def test_an_element_type_is_asked_for_where_it_is_needed():
    text = f"""template <class T> void f(T* p) {{
        auto t = recast<uint32_t>(make_tensor(make_gmem_ptr(p + 4), {ROWS})); }}"""
    with pytest.raises(Missing, match="T has no value"):
        read(text)
    assert read(text, T="half_t").in_sizes == (8, 32)


def test_each_specialisation_and_each_local_struct_is_listed():
    text = """template <int n> struct S;
        template <> struct S<1> { using Tile = Layout<_2>; };
        template <> struct S<2> { using Tile = Layout<_4>; };
        void f() { struct Inner { using Tile = Layout<_8>; }; }"""
    assert [each.in_sizes[0] for each in ts.read(text).layouts.values()] == [2, 4, 8]


def test_a_specialisation_asks_for_what_decides_it():
    text = """template <bool wide> struct S { using Tile = Layout<_2>; };
        template <> struct S<true> { using Tile = Layout<_4>; };
        template <bool is_wide> void f() { typename S<is_wide>::Tile t; }"""
    with pytest.raises(Missing, match="is_wide has no value"):
        read(text)


def test_an_assertion_in_a_struct_hides_no_name_of_the_function_that_uses_it():
    text = f"""template <int n> struct S {{ static_assert(n == 4); static void run(int& x); }};
        void f() {{ int x = 0; S<8>::run(x); auto t = {ROWS}; }}"""
    assert read(text).in_sizes == (8, 64)


def test_a_tensor_that_is_assigned_again_is_listed_as_declared():
    text = """void f(int n) {
        Tensor t = make_tensor(p, 64);
        Tensor other = make_tensor(p, 8);
        for (int i = 0; i < n; ++i) t = make_tensor(p, i); }"""
    assert read(text, "t@2").in_sizes == (64,)
    with pytest.raises(Error):
        read(text)


def assigned_in_a_loop(first, then):
    return f"""void f(int n, half_t* p) {{
        auto x = {first};
        for (int i = 0; i < n; ++i) {{ auto t = {then}; x = next(); }} }}"""


def test_a_variable_that_is_lost_keeps_what_its_type_says():
    first = "make_tensor(make_gmem_ptr(p), Shape<_8,_64>{}, make_stride(128, _1{}))"
    assert str(read(assigned_in_a_loop(first, "x(3, _).layout()")).origin.form) == "(_64):(_1)"
    assert read(assigned_in_a_loop(first, "make_tensor<float>(shape(x))")).in_sizes == (8, 64)


@pytest.mark.parametrize(
    "first",
    [
        "make_tensor(p, Shape<_8,_64>{}, make_stride(128, _1{}))",
        "make_layout([] { int rows = _8{}; return rows; }())",
        "make_tensor(make_smem_ptr(p), GMMA::Layout_K_SW128_Atom<half_t>{})",
        "make_identity_tensor(Shape<_8,_4>{})",
        f"local_partition(make_tensor(p, {ROWS}), Layout<Shape<_8,_4>>{{}}, threadIdx.x)",
    ],
)
def test_a_variable_that_is_lost_keeps_nothing_that_can_change(first):
    with pytest.raises(Error, match="may be changed"):
        read(assigned_in_a_loop(first, "coalesce(x)"))


def test_an_overload_whose_template_arguments_cannot_be_deduced_leaves_the_call_to_cute():
    text = """template <int N, class A, class B> auto make_layout(A a, B b) {
        return make_layout(make_shape(a, Int<N>{}), make_stride(b, _1{})); }
        auto t = make_layout<4>(_2{}, _8{});"""
    assert str(read(text).origin.form) == "(_2,_4):(_8,_1)"


@pytest.mark.parametrize(
    ("macro", "chips"),
    [
        ("CUTE_ARCH_CP_ASYNC_SM80_ENABLED", [80, 90, 100, 120]),
        ("CUTE_ARCH_MMA_SM90A_ENABLED", [90]),
        ("CUTLASS_ARCH_CLC_ENABLED", [100, 120]),
        ("__CUDA_ARCH_FEAT_SM100_ALL", [100]),
        ("__CUDA_ARCH_FAMILY_SPECIFIC__", [90, 100, 120]),
    ],
)
def test_a_target_decides_the_macros_of_its_features(macro, chips):
    text = f"#ifdef {macro}\nusing t = Layout<_8>;\n#else\nusing t = Layout<_4>;\n#endif"
    for chip in (75, 80, 90, 100, 120):
        layout = ts.parse(text, target=f"sm_{chip}")
        assert (layout.in_sizes, layout.warnings) == ((8 if chip in chips else 4,), ())
    assert macro in ts.parse(text).warnings[0]


CONFIG = """template <int rows, int columns = 2> struct Config {
    static_assert(rows < 16, "too many");
    using t = Layout<Shape<Int<rows>, Int<columns>>>;
};
"""


@pytest.mark.parametrize(
    "use",
    [
        "using Used = Config<4, 8>;",
        "void f() { const int n = 4; Config<n, 8> config; } using Again = Config<4, 8>;",
        "template <int n> struct Outer { using In = Config<n, 8>; }; Outer<4> outer;",
    ],
)
def test_a_structs_parameters_are_those_of_its_uses(use):
    assert (tile := read(CONFIG + use)).in_sizes == (4, 8)
    assert "Template arguments are taken from the file: " in tile.warnings[0]
    assert read(CONFIG + use, rows=3).in_sizes == (3, 8)


@pytest.mark.parametrize(
    "use", ["Config<4> a; Config<8> b;", "template <int n> void f() { Config<n> a; Config<4> b; }"]
)
def test_uses_that_differ_give_a_struct_no_value(use):
    with pytest.raises(Missing, match="rows has no value"):
        read(CONFIG + use)


def test_a_structs_assertion_sees_the_values_of_its_use():
    assert "too many" in read(CONFIG + "using Used = Config<32>;").warnings[0]


def test_a_struct_that_unseen_code_gets_keeps_only_its_layouts():
    text = """struct S { Layout<_4> tile; int n; };
        void f(bool b) { S s{Layout<_4>{}, 2}; if (b) unseen(s); auto t = coalesce(s.tile);
            auto u = make_layout(s.n); }"""
    assert read(text).in_sizes == (4,)
    with pytest.raises(Error):
        read(text, "u")


def test_cutlasss_own_shapes_give_their_sizes():
    text = """using G = cutlass::gemm::GemmShape<2,3,5>; using M = cutlass::MatrixShape<7,11>;
        auto t = make_layout(cute::Shape{G::kK, G::kMN, M::kColumn, M::kCount});"""
    assert read(text).in_sizes == (5, 6, 11, 77)


LAUNCHED = "template <class L, bool b> __global__ void kernel(L) { L t; }\n"


@pytest.mark.parametrize(
    "host",
    [
        "void* f() { using L = Layout<_4>; return (void*)&kernel<L, true>; }",
        """void f(bool wide) { using L = Layout<_4>;
            if (wide) { const bool b = true; auto k = kernel<L, b>; k<<<1, 1>>>(make()); }
            else { const bool b = false; auto k = kernel<L, b>; k<<<1, 1>>>(make()); } }""",
        """__global__ void other(int) {}
        void f(bool b) { void* k;
            if (b) k = (void*)kernel<Layout<_4>, true>; else k = (void*)other;
            launch_kernel_on_cluster(sizes, k, Layout<_8>{}); }""",
        """void f() { using L = Layout<_4>; auto k = kernel<L, true>;
            { using L = Layout<_8>; k<<<1, 1>>>(make()); } }""",
    ],
)
def test_a_kernels_template_arguments_are_those_where_its_address_is_taken(host):
    assert read(LAUNCHED + host, "kernel::t").in_sizes == (4,)


def test_a_define_for_a_parameter_leaves_a_function_of_its_name():
    text = "auto tile() { return Layout<_2>{}; } void f(L tile) { auto t = coalesce(tile); }"
    document = ts.read(text, defines={"tile": "Layout<_4>{}"})
    assert [document.layouts[name].in_sizes for name in ("tile", "f::t")] == [(2,), (4,)]


def test_a_tensor_of_torchs_is_no_layout():
    assert list(ts.read(f"void f() {{ torch::Tensor out; auto t = {ROWS}; }}").layouts) == ["t"]


def test_an_operands_error_is_the_same_whatever_uses_it():
    text = f"""auto tile = make_tensor<float>({ROWS})(_, 0, 0);
        auto part = local_partition(tile, Layout<_2>{{}}, 0);"""
    messages = []
    for name in ("part", "tile"):
        with pytest.raises(Error) as refused:
            read(text, name)
        messages.append(refused.value.message)
    assert messages[0] == messages[1]
    assert "local_partition" not in messages[0]


def test_a_struct_for_a_stride_is_described_in_words():
    text = "struct Gather { int* rows; }; auto t = make_layout(_4{}, Gather{nullptr});"
    with pytest.raises(Error, match=r"strides are integers, unlike a record \("):
        read(text)


def test_a_tiles_number_needs_no_value_on_its_way_through_idx2crd():
    text = """void f(int i) { auto at = idx2crd(i, Shape<_2,_4>{});
        auto t = local_tile(make_tensor(p, Shape<_8,_8>{}), Shape<_4,_2>{}, at);
        auto u = make_layout(get<0>(at) + 1); }"""
    assert read(text).table()[0].tolist() == [[0, 8], [1, 9], [2, 10], [3, 11]]
    assert read(text, "u", i=3).in_sizes == (2,)
    with pytest.raises(Missing, match="i has no value"):
        read(text, "u")


def test_a_tensor_keeps_its_type_in_and_beside_a_struct_that_refers_to_it():
    text = """template <class T> struct Holder { T& held; auto get() { return coalesce(held); } };
        void f(int n) {
        auto fixed = make_tensor<float>(Shape<_4,_2>{});
        auto sized = make_tensor(p, 8);
        Holder<decltype(fixed)> a{fixed};
        Holder<decltype(sized)> b{sized};
        auto t = coalesce(fixed);
        auto u = coalesce(sized); }"""
    assert read(text, "f::t").in_sizes == (8,)
    with pytest.raises(Error, match="may be changed"):
        read(text, "f::u")
