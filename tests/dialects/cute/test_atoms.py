import json
import re
from pathlib import Path

import pytest

import tilescope as ts
from tilescope.errors import CannotTell

LINES = (Path(__file__).parent / "data/atoms.jsonl").read_text().splitlines()
CASES = [json.loads(line) for line in LINES]
ATOM = "SM80_16x8x16_F32F16F16F32_TN"
TILED = f"make_tiled_mma({ATOM}{{}}, Layout<Shape<_2,_2>>{{}}, Tile<_32,_32,_16>{{}})"
LDMATRIX = "Copy_Atom<SM75_U32x4_LDSM_N,half_t>{}"
DSL_LABELS = {
    "ThrLayoutVMNK": "Thr Layout VMNK",
    "PermutationMNK": "Permutation MNK",
    "Shape_MNK": "Shape MNK",
    "Tiler_MN": "Tiler MN",
    "TiledLayout_TV": "TV Layout tiled",
    "Layout(.)_TV": r"TV Layout \1",
    "  ValLayoutRef.*\n": "",
    "ValLayout": "TV Layout ",
    r"ValueType: *(\d+)b": r"Value type: i\1",
    r"_(?=\d)": "",
    "_Atom": " Atom",
    "Tiled(?=[MC])": "Tiled ",
}


def as_the_dsl_prints(printed):
    for pattern, replacement in DSL_LABELS.items():
        printed = re.sub(pattern, replacement, printed)
    return printed


def assert_same(text, other, **options):
    ours, theirs = ts.read(text, **options), ts.read(other)
    assert ours.main_names == theirs.main_names
    for name in theirs.main_names:
        assert ts.equal(ours.layouts[name], theirs.layouts[name]).status == "proved"


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["source"])
def test_code_and_prints_agree_with_cute(case):
    for text in (case["source"], case["printed"], as_the_dsl_prints(case["printed"])):
        document = ts.read(text)
        assert document.matmul == document.b_is_n_by_k == ("A" in document.layouts)
        for name, want in case["operands"].items():
            layout = document.layouts[name]
            assert (list(layout.in_sizes), list(layout.out_sizes)) == (want["sizes"], want["shape"])
            assert all(layout(*index) == tuple(place) for index, place in want["points"])


@pytest.mark.parametrize(
    ("ptx", "atom"),
    [
        ("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%f1}, {%r1}, {%r2}, {%f1};", ATOM),
        ("mma.sync.aligned.m16n8k16...", ATOM),
        ("mma.m16n8k8.tf32", "SM80_16x8x8_F32TF32TF32F32_TN"),
        ("mma.sync.aligned.m16n8k16.row.col.satfinite.s32.u8.s8.s32", "SM80_16x8x16_S32U8S8S32_TN"),
        ("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64", "SM80_8x8x4_F64F64F64F64_TN"),
        ("mma.sync.aligned.m8n8k4.col.row.f32.f16.f16.f32", "SM70_8x8x4_F32F16F16F32_NT"),
        ("mma.sync.aligned.m8n8k4.row.row.f16.f16.f16.f16", "SM70_8x8x4_F16F16F16F16_TT"),
        (
            "mma.sync.aligned.m8n8k128.row.col.s32.b1.b1.s32.and.popc",
            "SM80_8x8x128_S32U1U1S32_TN_ANDPOPC",
        ),
        (
            "mma.sync.aligned.kind::f8f6f4.m16n8k32.row.col.f32.e2m1.e3m2.f32",
            "SM120_16x8x32_TN<float_e2m1_t,float_e3m2_t,float>",
        ),
        ("wgmma.mma_async.sync.aligned.m64n40k16.f32.bf16.bf16", "SM90_64x40x16_F32BF16BF16_RS"),
        (
            "wgmma.mma_async.sync.aligned.m64n8k8.f32.tf32.tf32 {%f1,%f2,%f3,%f4}, %rd1, %rd2, p;",
            "SM90_64x8x8_F32TF32TF32_SS_TN<>",
        ),
        (
            '"wgmma.mma_async.sync.aligned.m64n8k32.s32.s8.u8 "\n"{%0,%1,%2,%3},"\n"{%4,%5}, %6;"',
            "SM90_64x8x32_S32S8U8_RS_TN",
        ),
        ("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16", "Copy_Atom<SM75_U16x8_LDSM_T,half_t>"),
        ("ldmatrix.sync.aligned.x2.m8n8.shared::cta.b16", "Copy_Atom<SM75_U32x2_LDSM_N,half_t>"),
        ("stmatrix.sync.aligned.m8n8.x1.trans.shared.b16", "Copy_Atom<SM90_U16x2_STSM_T,half_t>"),
        ("stmatrix.sync.aligned.m16n8.x2.trans.shared.b8", "Copy_Atom<SM100_U8x8_STSM_T,uint8_t>"),
        (
            "cp.async.ca.shared.global [%r1], [%rd1], 8;",
            "Copy_Atom<SM80_CP_ASYNC_CACHEALWAYS<uint64_t>,uint8_t>",
        ),
    ],
)
def test_ptx_finds_the_layouts_of_the_atom(ptx, atom):
    assert_same(ptx, atom)


def test_a_dtype_completes_ptx_that_has_no_types():
    assert_same("mma.m16n8k16", "SM80_16x8x16_S32S8S8S32_TN", dtype="i8")
    assert "taken as f16" in ts.read("mma.m16n8k16").layouts["A"].warnings[0]


def test_a_ptx_listing_gives_each_instruction_and_one_failure_hides_no_other():
    document = ts.read("ldmatrix.x4 {a}, [b];\n" * 2 + "tcgen05.mma.cta_group::1 [a];")
    assert document.pick("ldmatrix.x4.D").in_sizes == (32, 8)
    with pytest.raises(CannotTell, match="descriptor"):
        document.pick("tcgen05.mma.cta_group::1.A")


def test_ptx_beside_cute_code_is_not_what_was_asked_about():
    text = 'using L = Layout<Shape<_4,_8>>;\nvoid f() { asm("ldmatrix.sync.aligned.x4"); }'
    assert ts.parse(text).in_sizes == (4, 8)


@pytest.mark.parametrize(
    ("text", "same"),
    [
        (f"cute::MMA_Atom<cute::MMA_Traits<{ATOM}>>{{}}", ATOM),
        (f"using M = TiledMMA<MMA_Atom<{ATOM}>, Layout<Shape<_2,_2,_1>>, Tile<_32,_32,X>>;", TILED),
        (f"make_tiled_mma({ATOM}{{}}, make_layout(make_shape(2, 2)), Tile<_32,_32>{{}})", TILED),
        (
            "cute::GMMA::rs_op_selector<half_t, half_t, float, Shape<_128,_192,_64>>()",
            "SM90_64x192x16_F32F16F16_RS",
        ),
        (
            "cute::SM90::GMMA::MMA_64x8x16_F32F16F16_SS<GMMA::Major::K, GMMA::Major::MN,"
            " GMMA::ScaleIn::One, GMMA::ScaleIn::Neg>",
            "SM90_64x8x16_F32F16F16_SS",
        ),
        (
            "op = cute.nvgpu.warp.MmaF16BF16Op(cutlass.Float16, cutlass.Float32, (16, 8, 16))\n"
            "mma = cute.make_tiled_mma(op, (2, 2, 1), permutation_mnk=(32, 32, 16))\n"
            "atom = cute.make_copy_atom(warp.LdMatrix8x8x16bOp(False, 4), cutlass.Float16)\n"
            "copy = cute.make_tiled_copy_B(atom, mma)",
            f"make_tiled_copy_B({LDMATRIX}, {TILED})",
        ),
        (
            "atom = cute.make_copy_atom(cute.nvgpu.CopyUniversalOp(), cutlass.Float32,"
            " num_bits_per_copy=64)\n"
            "cute.make_tiled_copy_tv(atom, cute.make_layout((8, 4)), cute.make_layout((2, 1)))",
            "make_tiled_copy(Copy_Atom<UniversalCopy<uint2>,float>{}, Layout<Shape<_8,_4>>{},"
            " Layout<Shape<_2,_1>>{})",
        ),
    ],
)
def test_spellings(text, same):
    assert_same(text, same)


def test_members_of_atoms_and_tilings_are_layouts():
    assert (
        ts.convert(f"MMA_Traits<{ATOM}>::BLayout", "cute")
        == "((_4,_8),(_2,_2)):((_16,_1),(_8,_64))"
    )
    assert ts.parse(f"{TILED}.get_layoutC_TV()").in_sizes == (128, 8)
    assert ts.parse(f"auto mma = {TILED};\nmake_layout(size(mma))").in_sizes == (128,)


def test_volta_threads_are_lanes_of_a_quad_pair():
    held = ts.distribution(ts.read("SM70_8x8x4_F16F16F16F16_TN").layouts["A"])
    assert [held(0, lane, 0, 0) for lane in (3, 4, 16)] == [(3, 0), None, (4, 0)]


def test_a_tcgen05_thread_is_a_cta():
    atom = ts.read("SM100_MMA_F16BF16_2x1SM_SS<half_t,half_t,float,256,64>")
    assert ts.distribution(atom.layouts["B"])(0, 0, 0, 1) == (32, 0)


def test_atoms_that_split_k_share_each_element_of_c():
    c = ts.read(f"make_tiled_mma({ATOM}{{}}, Layout<Shape<_1,_2,_2>>{{}})").layouts["C"]
    assert [owner["thread"] for owner in ts.owners(c, (0, 8))] == [32, 96]
    assert "partial sum" in c.warnings[0]


def test_a_tile_smaller_than_its_atoms_is_warned_of():
    tiled = f"make_tiled_mma({ATOM}{{}}, Layout<Shape<_2,_2>>{{}}, Tile<_16,_16,_16>{{}})"
    layouts = ts.read(tiled).layouts
    assert "no multiple of the 32x16x16" in layouts["A"].warnings[0]
    assert not layouts["B"].warnings


def test_operands_have_their_own_types_and_gpu():
    layouts = ts.read("SM89_16x8x32_F16E4M3E5M2F16_TN").layouts
    assert [layout.dtype.name for layout in layouts.values()] == ["f8e4m3", "f8e5m2", "f16"]
    assert layouts["A"].target.name == "sm_89"


def test_prints_are_found_in_a_log():
    mma, copy = CASES[0]["printed"], CASES[-1]["printed"]
    document = ts.read(f"step 1\nmma: {mma}{mma}loss 0.5\n{copy}done")
    assert list(document.layouts) == ["mma1.A", "mma1.B", "mma1.C", "copy2.S", "copy2.D"]
    assert_same(" ".join(copy.split()), copy)


def test_a_print_without_its_shape_line_is_still_read():
    printed = next(case["printed"] for case in CASES if case["source"] == ATOM)
    assert_same(re.sub(".*Shape_MNK.*\n", "", printed), ATOM)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("SM80_16x8x16_F32F16F16F32_NT", f"did you mean '{ATOM}'"),
        ("SM90_64x40x32_S32S8S8_SS_TN", "N is 8, 24 or a multiple of 16"),
        ("SM90_64x64x8_F32F16F16_SS", "K is 16"),
        ("SM90_TMA_LOAD_IM2COL", "not modelled"),
        ("SM100_MMA_F16BF16_SS", "needs its template arguments"),
        ("SM100_MMA_F16BF16_SS<half_t,half_t,float,32,64>", "M is 64 or 128"),
        ("SM100_MMA_TF32_SS<half_t,half_t,float,64,64>", "32 bits"),
        ("Copy_Atom<SM75_U16x8_LDSM_T,float>", "split elements"),
        ("Copy_Atom<SM80_CP_ASYNC_CACHEGLOBAL<float>,float>", "16 bytes"),
        (f"make_tiled_copy({LDMATRIX}, Layout<_16>{{}}, Layout<_8>{{}})", "16 threads"),
        (f"make_tiled_copy({LDMATRIX}, Layout<_32>{{}}, Layout<_4>{{}})", "4 values"),
        (f"make_tiled_copy({LDMATRIX}, Layout<_32,_0>{{}}, Layout<_8>{{}})", "no gap"),
        (f"make_tiled_copy_A({LDMATRIX}, {ATOM}{{}})", "expected a tiled MMA"),
        (f"make_tiled_mma({ATOM}{{}}, Layout<Shape<_2,_0>>{{}})", "at least one atom"),
        ("mma.sync.aligned.m16n8k16.row.col.f32.f16.bf16.f32", "this shape takes"),
        ("wgmma.mma_async.sync.aligned", "has no shape"),
        ("ldmatrix.sync.aligned.m8n8", "count of matrices"),
        ("ldmatrix.sync.aligned.m16n16.x1.trans.shared.b8", "byte shuffle"),
        ("MMA_Atom\n  ThrID: _32:_1\n  LayoutA_TV: (_32,_2):(_1,_32)", "no LayoutB_TV line"),
        ("Copy_Atom\n ThrID: _2:_1\n ValLayoutSrc: _4:_1\n ValLayoutDst: _4:_1", "for 2 threads"),
    ],
)
def test_refusals_say_why(text, words):
    with pytest.raises(ts.Error, match=re.escape(words)):
        dict(ts.read(text).layouts)
