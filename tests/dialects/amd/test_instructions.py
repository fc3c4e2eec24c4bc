import json
from pathlib import Path

import numpy as np
import pytest

import tilescope as ts
from tilescope.dialects.amd import instructions as amd
from tilescope.errors import CannotTell, Missing

LINES = (Path(__file__).parent / "data/amd.jsonl").read_text().splitlines()


@pytest.mark.parametrize("case", list(map(json.loads, LINES)), ids=lambda case: case["instruction"])
def test_operands_agree_with_amds_calculator(case):
    document = ts.read(case["instruction"], target=case["arch"], defines={"wave": case["wave"]})
    layout, first = document.layouts[case["operand"]], case["shape"][0] == 1
    assert [*layout.in_sizes, *layout.out_sizes] == case["sizes"] + case["shape"][first:]
    assert all(layout(*index) == tuple(place[first:]) for index, place in case["points"])
    assert len(ts.owners(layout, [0] * len(layout.out_sizes))) == case["copies"]


def test_every_operand_holds_each_element_equally_often():
    for instruction in amd.INSTRUCTIONS:
        for wave in instruction.wave_sizes:
            for name in "ABD":
                layout = amd.operand(instruction, name, wave)
                held = [table[layout.valid()] for table in layout.table()]
                counts = np.bincount(np.ravel_multi_index(held, layout.out_sizes))
                repeats = name != "D" and amd.RDNA3 in instruction.targets
                assert counts.tolist() == [wave // 16 if repeats else 1] * np.prod(layout.out_sizes)


def test_the_blocks_of_a_double_precision_result_lie_side_by_side():
    # The calculator's rule: lane = 16 * row + 4 * block + column.
    assert ts.read("v_mfma_f64_4x4x4_4b_f64").layouts["D"](16 * 3 + 4 * 2 + 1, 0) == (2, 3, 1)


def test_four_bit_inputs_of_an_rdna4_wave64():
    # The ISA manual's lanes: {0, k[3], row} at K = 16, and {k[3], k[4], row} at K = 32.
    short, long = (
        ts.read(f"v_wmma_i32_16x16x{k}_iu4", target="rdna4", defines={"wave": 64}).layouts["A"]
        for k in (16, 32)
    )
    assert [short(lane, 7) for lane in (1, 17, 33)] == [(1, 7), (1, 15), None]
    assert [long(lane, 7) for lane in (1, 17, 33)] == [(1, 7), (1, 23), (1, 15)]


def test_cdna4_splits_a_lanes_eight_bit_floats_into_two_runs():
    # Triton's dot operand for a scaled product: kWidth = 16 bytes.
    layouts = ts.read("v_mfma_scale_f32_16x16x128_f8f6f4 v[0:3], v[4:11], v[12:15] blgp:4").layouts
    assert [layouts["A"](16, element) for element in (15, 16)] == [(0, 31), (0, 80)]
    assert [layouts["B"](16, element) for element in (15, 16)] == [(47, 0), (48, 0)]
    assert [layouts[name].dtype.name for name in "ABC"] == ["f8e4m3", "f4", "f32"]


@pytest.mark.parametrize(
    ("text", "name", "target", "wave"),
    [
        ("V_MFMA_F32_32X32X8_F16", "v_mfma_f32_32x32x8_f16", "gfx942", 64),
        ("v_mfma_f32_32x32x8f16 a[0:15], v[0:1], v[2:3], 0", "v_mfma_f32_32x32x8f16", "gfx90a", 64),
        (
            "c = __builtin_amdgcn_mfma_f32_16x16x4bf16_1k(a, b, c, 0, 0, 0);",
            *("v_mfma_f32_16x16x4_4b_bf16", "gfx942", 64),
        ),
        ("__builtin_amdgcn_wmma_f32_16x16x16_f16_w64", "v_wmma_f32_16x16x16_f16", "gfx1100", 64),
        (
            "__builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12",
            *("v_wmma_f32_16x16x16_f16", "gfx1201", 32),
        ),
        ("llvm.amdgcn.wmma.i32.16x16x32.iu4.v8i32.v2i32", "v_wmma_i32_16x16x32_iu4", "gfx1201", 32),
        ("rocdl.mfma.i32.16x16x64.i8", "v_mfma_i32_16x16x64_i8", "gfx950", 64),
        (
            '.amdgcn_target "amdgcn-amd-amdhsa--gfx1100"\n'
            "v_wmma_f32_16x16x16_f16 v[0:3], v[4:11], v[12:19], v[0:3]\n.wavefront_size: 64",
            *("v_wmma_f32_16x16x16_f16", "gfx1100", 64),
        ),
    ],
)
def test_spellings(text, name, target, wave):
    document, plain = ts.read(text), ts.read(name, target=target, defines={"wave": wave})
    assert (document.target.name, document.matmul, document.b_is_n_by_k) == (target, True, False)
    assert dict(document.layouts) == dict(plain.layouts)


def test_a_listing_gives_each_of_its_instructions():
    document = ts.read("v_mfma_f32_4x4x1_16b_f32\n" * 3 + "v_mfma_f32_16x16x4_f32")
    assert len(document.layouts) == 8
    assert document.pick("v_mfma_f32_16x16x4_f32.D").out_sizes == (16, 16)


def test_eight_bit_floats_have_no_negative_zero_on_cdna3_alone():
    def types(target):
        layouts = ts.read("v_mfma_f32_16x16x32_fp8_bf8", target=target).layouts
        return [layouts[name].dtype.name for name in "AB"]

    assert types("cdna3") == ["f8e4m3fnuz", "f8e5m2fnuz"]
    assert types("cdna4") == ["f8e4m3", "f8e5m2"]


@pytest.mark.parametrize(
    ("text", "options", "kind", "words"),
    [
        ("v_wmma_f32_16x16x16_f16", {}, Missing, "RDNA3 and RDNA4"),
        ("v_mfma_f32_32x32x9_f16", {}, ts.Error, "did you mean 'v_mfma_f32_32x32x8_f16'"),
        ("v_mfma_f32_16x16x8_xf32", {"target": "mi355"}, ts.Error, "exists on gfx942"),
        ("v_mfma_f32_16x16x4_f32", {"defines": {"wave": 32}}, ts.Error, "64 lanes"),
        ("v_smfmac_f32_16x16x32_f16", {}, CannotTell, "sparse"),
        ("v_mfma_f32_32x32x1f32 a[0:31], v0, v1, 0 cbsz:1", {}, CannotTell, "modifier"),
        ("__builtin_amdgcn_mfma_f32_4x4x1f32(f(a, 0), b, c, 2, 0, 0)", {}, CannotTell, "modifier"),
        ("v_mfma_f32_32x32x64_f8f6f4", {"defines": {"cbsz": 2}}, CannotTell, "6-bit"),
    ],
)
def test_refusals_say_why(text, options, kind, words):
    with pytest.raises(kind, match=words):
        ts.read(text, **options).layouts["A"]
