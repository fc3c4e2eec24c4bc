"""CuTe's own headers judge the C++ that kernels write around their layouts.

`python -m oracles.test_cute_source FILE` writes the answers that the tests keep.
"""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from support.cute_source import DEFINITIONS, read_as_printed

from benchmarks.cutlass_sources import build, include_flags
from tilescope.core.gpus import TARGETS
from tilescope.dialects.cute.features import CHIPS, conditions_for
from tilescope.dialects.macros import reading_for

HEADERS = """#include <vector>
#include <cute/tensor.hpp>
#include <cutlass/fast_math.h>
#include <cutlass/detail/blockwise_scale_layout.hpp>
#include <cutlass/detail/layout.hpp>
#include <cutlass/util/packed_stride.hpp>
#include <cutlass/detail/sm100_blockscaled_layout.hpp>
"""
MMA = "make_tiled_mma(SM80_16x8x16_F32F16F16F32_TN{}, Layout<Shape<_2,_2>>{}, Tile<_32,_32,_16>{})"
COPY = (
    "make_tiled_copy(Copy_Atom<UniversalCopy<uint64_t>,half_t>{}, "
    "Layout<Shape<_4,_2>,Stride<_2,_1>>{}, Layout<Shape<_1,_4>>{})"
)
TILE = "make_tensor(make_smem_ptr(memory), Layout<Shape<_32,_32>,Stride<_32,_1>>{})"
NESTED = "Shape<_2,Shape<_3,_4>>{}"
SHAPES = [
    f"replace_front({NESTED}, 7)",
    f"replace_back({NESTED}, _8{{}})",
    f"transform({NESTED}, [](auto x) {{ return size(x) * _2{{}}; }})",
    f"transform_leaf({NESTED}, [](auto x) {{ return x + _1{{}}; }})",
    "transform(Shape<_8,_6>{}, make_shape(_2{}, 3), [](auto a, auto b) { return a / b; })",
    f"product_like({NESTED}, Shape<_1,_1>{{}})",
    f"elem_scale(Shape<_2,_3>{{}}, {NESTED})",
    f"inner_product({NESTED}, {NESTED})",
    "find_if(make_shape(_4{}, _2{}, _1{}), [](auto x) { return is_constant<1, decltype(x)>{}; })",
    "fold(Shape<_2,_3>{}, _1{}, [](auto a, auto b) { return a * b; })",
    "cute::apply(Shape<_2,_3>{}, [](auto a, auto b) { return make_shape(b, a); })",
    "make_shape(bit_ceil(5u), bit_floor(5u), bit_width(5u), popcount(7u))",
    "Shape<Int<cutlass::log2_down<12>::value>, Int<cutlass::log2_up<12>::value>>{}",
    "make_shape(cutlass::const_max(3, 5), cutlass::round_nearest(5, 4))",
    "Shape<cosize_t<Layout<Shape<_4,_2>,Stride<_1,_8>>>, tuple_element_t<0,Shape<_5,_6>>>{}",
    "Int<1 + is_layout<Layout<_4>>::value + 2 * is_layout<_4>::value>{}",
    f"Int<1 + decltype(compatible(Shape<_2,_12>{{}}, {NESTED}))::value>{{}}",
    "decltype(_64{} / (get<0>(typename MMA_Traits<SM80_16x8x8_F16F16F16F16_TN>::Shape_MNK{}))){}",
    *(
        f"Int<sizeof_bits_v<typename cutlass::detail::get_unpacked_element_type<{kind}>::type>>{{}}"
        for kind in ("half_t", "cutlass::float_e2m1_t", "cutlass::float_e3m2_t")
    ),
    "make_shape(true ? _4{} : 8, true ? _4{} : _4{}, false ? _4{} : _8{}, 1 ? _4{} : 4)",
    "[] { int a = _4{}; auto b = 1; b = _2{}; auto c = _3{}; return make_shape(a, b, c); }()",
    "[](int a, auto b) { return make_shape(a, b); }(_4{}, _2{})",
    "Int<1 + cuda::std::is_same_v<cuda::std::conditional_t<true, float, int>, float>>{}",
    "doubled(make_index_sequence<3>{})",
    "idx2crd(29, make_shape(4, 6), make_stride(6, 1))",
    "idx2crd(Int<23>{}, Shape<Shape<_2,_3>,_4>{}, Stride<Stride<_12,_1>,_3>{})",
    "make_shape(get<0>(idx2crd(7, Shape<_1,_4>{}, Stride<_0,_1>{})) + _1{})",
    "idx2crd(make_coord(3, _7{}), Shape<_4,Shape<_2,_4>>{}, Stride<_1,Stride<_4,_1>>{})",
    "with_items_set(make_shape(4, make_shape(_2{}, 3)))",
    "swapped(Layout<Shape<_4,_8>>{})",
    f"make_shape(thr_size({MMA}), {MMA}.template permutation_mnk<1>())",
    f"make_shape(decltype({COPY})::AtomNumThr{{}}, decltype({COPY})::AtomNumVal{{}})",
]

TO_TMEM = "make_utccp_copy(SM100_UTCCP_{0}{{}}, {1})"
IN_TMEM = (
    "make_tensor(make_tmem_ptr<{0}>(), "
    "Layout<Shape<_128,_64>,Stride<Int<(32 << 16) / sizeof_bits_v<{0}>>,_1>>{{}})"
)
IN_SHARED = "make_tensor(make_smem_ptr<{}>(memory), Layout<Shape<_128,_64>,Stride<_1,_128>>{{}})"
COPIES_TO_TMEM = {
    "128dp256bit_1cta": "half_t",
    "128dp128bit_2cta": "float",
    "4x32dp128bit_1cta": "uint8_t",
    "2x64dp128bitlw0213_1cta": "half_t",
    "2x64dp128bitlw0123_2cta": "half_t",
}
ROWS_OF_16_BYTES = (
    "make_tensor(make_smem_ptr(memory), "
    "Layout<Shape<_128,Shape<_8,_8>>,Stride<_8,Stride<_1,_1024>>>{})"
)


def copied_to_tmem(operation, element):
    copy = TO_TMEM.format(operation, IN_TMEM.format(element))
    return [
        f"{copy}.get_slice(0).partition_D({IN_TMEM.format(element)}).layout()",
        f"{copy}.get_slice(0).partition_S({IN_SHARED.format(element)}).layout()",
    ]


LAYOUTS = [
    *(layout for each in COPIES_TO_TMEM.items() for layout in copied_to_tmem(*each)),
    "decltype(get_utccp_smem_desc_tensor<SM100_UTCCP_128dp256bit_1cta>("
    f"{TO_TMEM.format('128dp256bit_1cta', IN_TMEM.format('half_t'))}"
    f".get_slice(0).partition_S({ROWS_OF_16_BYTES})).layout()){{}}",
    *(
        f"partition_fragment_C(make_tiled_mma(OwnStationary<{rows}>{{}}), Shape<_128,_128>{{}})"
        ".layout()"
        for rows in (32, 64, 128)
    ),
    *(f"make_layout({shape})" for shape in SHAPES),
    f"make_layout({NESTED}, make_basis_like({NESTED}))",
    "make_layout(make_shape(4, 8), make_stride<int64_t>(8, _1{}))",
    "Layout<Shape<int,_8>,Stride<_1,int>>{make_shape(3, _8{}), make_stride(_1{}, 5)}",
    "tile_to_shape(Layout<Shape<_2,_2>>{}, Layout<Shape<_4,_6>>{})",
    "forwarded(Layout<Shape<_4,_8>>{})",
    "select<1,0>(Layout<Shape<_4,_8>>{})",
    "select<1,0>(composition(Swizzle<1,0,2>{}, Layout<Shape<_4,_8>>{}))",
    f"{COPY}.tidfrg_S(Layout<Shape<_8,_16>>{{}})",
    *(f"GMMA::{name}{{}}" for name in ("CLayout_64x32", "CLayout_64xN<24>", "ABLayout<64,16>")),
    *(f"GMMA::ALayout_64x{k}{{}}" for k in (8, 16, 32, 64)),
    *(f"SM80_{name}{{}}" for name in ("8x4", "8x8_Row", "8x16_Row", "16x8_Row")),
    *(
        f"make_tiled_mma({atom}{{}}, Layout<Shape<_2,_2>>{{}}).get_slice(5).partition_{x}({TILE})"
        ".layout()"
        for atom in ("OwnMma", "DerivedMma")
        for x in "AC"
    ),
    *(
        f"make_tiled_mma(OwnUmma{{}}).make_fragment_{x}("
        f"partition_shape_{x}(make_tiled_mma(OwnUmma{{}}), Shape<_128,_32>{{}})).layout()"
        for x in "AC"
    ),
    "make_tiled_copy(Copy_Atom<OwnCopy<uint64_t>,half_t>{}, Layout<Shape<_4,_2>>{}, "
    f"Layout<Shape<_1,_4>>{{}}).get_slice(1).partition_S({TILE}).layout()",
    *(
        f"cutlass::detail::Sm1xxBlockScaledConfig<{vector}>::tile_atom_to_shape_SF{x}({problem})"
        for vector, x, problem in [
            (16, "A", "make_shape(256, 384, 128, 2)"),
            (32, "B", "make_shape(256, 200, 256, 1)"),
        ]
    ),
    *(
        f"cutlass::detail::Sm1xxBlockScaledOutputConfig<{kind}>::tile_atom_to_shape_SFD({problem})"
        for kind in ("16", "32, UMMA::Major::MN")
        for problem in ("make_shape(256, 384, 128, 2)", "make_shape(384, 200, 64)")
    ),
    *(
        f"cutlass::detail::{config}::{member.format(x)}"
        for config in (
            "Sm90BlockwiseScaleConfig<1, 128, 64>",
            "Sm100BlockwiseScaleConfig<4, 32, 128, UMMA::Major::K>",
            "Sm120BlockwiseScaleConfig<128, 1, 128, UMMA::Major::MN, UMMA::Major::K>",
        )
        for member in (
            "tile_atom_to_shape_SF{}(make_shape(130, 200, 256, 2))",
            "tile_atom_to_shape_SF{}(Shape<_256,_128,_256>{{}})",
            "smem_atom_layoutSF{}(Shape<_128,_256,_128>{{}})",
        )
        for x in "AB"
    ),
    "decltype(cutlass::detail::sm100_trivial_blockwise_scale_config(Shape<_128,_64,_32>{}))"
    "::tile_atom_to_shape_SFB(make_shape(256, 256, 96, 1))",
    *(
        f"make_tmem_copy(TMEM::op_repeater<cute::SM100::TMEM::LOAD::SM100_TMEM_LOAD_{single}, "
        f"{bits}>(), {IN_TMEM.format('float')}).get_slice(37)"
        f".partition_S({IN_TMEM.format('float')}).layout()"
        for single in ("32dp32b1x", "16dp32b1x", "16dp64b1x", "16dp128b1x", "16dp256b1x")
        for bits in (768, 2048)
    ),
    f"make_tiled_copy_C(Copy_Atom<SM90_U32x4_STSM_N,half_t>{{}}, {MMA}.get_slice(3))"
    f".get_slice(37).partition_D({TILE}).layout()",
    "make_tmem_copy(TMEM::tmem_load_to_store(SM100_TMEM_LOAD_16dp256b2x{}), "
    f"{IN_TMEM.format('float')}).get_slice(37).partition_D({IN_TMEM.format('float')}).layout()",
    "make_layout(make_shape(4, 8, 2), cutlass::make_cute_packed_stride("
    "cutlass::detail::TagToStrideA_t<typename cutlass::layout::LayoutTranspose<"
    "cutlass::layout::RowMajor>::type>{}, make_shape(4, 8, 2)))",
]


def answers(folder):
    prints = [f'print({layout}); puts("");' for layout in LAYOUTS]
    (folder / "cases.cpp").write_text(
        "\n".join([HEADERS, DEFINITIONS, "int main() {", *prints, "}"])
    )
    printed = subprocess.check_output([build([folder / "cases.cpp"], folder / "cases")], text=True)
    return dict(zip(LAYOUTS, printed.splitlines(), strict=True))


def test_each_layout_is_what_cute_prints(tmp_path):
    printed = answers(tmp_path)
    assert {source: read_as_printed(source) for source in printed} == printed


@pytest.mark.parametrize("target", [each for each in TARGETS if each.vendor == "nvidia"], ids=str)
def test_a_chip_has_the_macros_that_the_headers_give_it(target, tmp_path):
    headers = "config mma_sm75 mma_sm80 mma_sm90 copy_sm75 copy_sm80 cluster_sm90"
    text = "".join(f"#include <cute/arch/{name}.hpp>\n" for name in headers.split())
    given = {**reading_for(target).macros, "__CUDACC_VER_MAJOR__": 12, "__CUDACC_VER_MINOR__": 9}
    flags = [f"-D{name}={value}" for name, value in given.items() if name != "__CUDACC__"]
    command = ["g++", "-E", "-dM", "-xc++", "-", *flags, *include_flags(tmp_path)]
    defined = re.findall(r"#define (\w+)", subprocess.check_output(command, input=text, text=True))
    assert CHIPS.keys() & conditions_for(target).macros == CHIPS.keys() & defined


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        rows = ({"source": x, "printed": y} for x, y in answers(Path(scratch)).items())
        kept = [json.dumps(row) + "\n" for row in rows]
    Path(sys.argv[1]).write_text("".join(kept))
