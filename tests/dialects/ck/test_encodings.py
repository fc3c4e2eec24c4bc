import json
from pathlib import Path

import pytest

import tilescope as ts

HEADER = "using namespace ck_tile;\n"


def cases(name):
    lines = (Path(__file__).parent / "data" / f"{name}.jsonl").read_text().splitlines()
    rows = [json.loads(line) for line in lines]
    return pytest.mark.parametrize("case", rows, ids=lambda case: case["id"])


def lists(layout):
    return json.loads(json.dumps(layout.origin.encoding.lists))


@cases("warp_gemms")
def test_a_warp_gemm_has_the_encodings_and_sizes_of_the_cpp(case):
    sizes = "G::kM, G::kN, G::kK, G::kKPerThread, G::get_num_of_access()"
    for spelling in case["spellings"]:
        text = f"using G = {spelling};"
        operands = ts.read(text, target=case["target"]).layouts
        assert [lists(operands[name]) for name in "ABC"] == case["encodings"], spelling
        text += f"return make_naive_tensor_descriptor_packed(make_tuple({sizes}));"
        found = list(ts.parse(text, target=case["target"]).inputs.values())
        assert found[:3] == case["mnk"], spelling
        if case["accesses"]:  # The older version has neither member.
            assert found[3:] == [case["k_per_thread"], case["accesses"]], spelling


@cases("encodings")
def test_a_derived_encoding_has_the_lists_of_the_cpp(case):
    text = f"{HEADER}using Encoding = {case['source']};"
    if case["encoding"] is None:
        with pytest.raises(ts.Error, match="does not suit a transposing load"):
            ts.parse(text, target="gfx950")
    else:
        assert lists(ts.parse(text, target="gfx950")) == case["encoding"]


@pytest.mark.parametrize(
    ("gemm", "message"),
    [
        ("WarpGemmMfma_i32_32x32x16_f16", "no such warp GEMM"),
        ("WarpGemmMfmaF16F16F32M32N32K4", "no such warp GEMM"),
        ("WarpGemmMfmaF16F16F32M16N16K32SwizzleBTransposedCDistribution", "no such warp GEMM"),
        ("WarpGemmMfmaF16F16F32M32N32K8SwizzleA<WGAttrNumAccessEnum::Double>", "takes no template"),
        ("WarpGemmDispatcher<half_t, half_t, float, 32, 32, 4, false>", "CK has 32x32x8, "),
        ("WarpGemmDispatcher<half_t, half_t, half_t, 32, 32, 8, false>", "sums in"),
        ("WarpGemmDispatcher<half_t, 3, float, 32, 32, 8, false>", "expected an element type"),
        ("WarpGemmAttributeMfma<WarpGemmAttributeMfmaImplF16F16F32M4N64K4>", "several blocks"),
        ("WarpGemmAttributeMfmaIterateK<WarpGemmAttributeMfmaImplF16F16F32M32N32K8>", "missing"),
    ],
)
def test_a_warp_gemm_that_ck_lacks_is_refused(gemm, message):
    with pytest.raises(ts.Error, match=message):
        ts.read(f"using G = WarpGemmImpl<{gemm}>;" if "Attribute" in gemm else f"using G = {gemm};")


def test_a_warp_gemms_result_lies_as_its_instruction_puts_it():
    result = ts.read("WarpGemmMfmaF16F16F32M32N32K8").layouts["C"]
    assert ts.equal(result, ts.read("v_mfma_f32_32x32x8_f16").layouts["D"]).status == "proved"


def test_a_tensor_needs_its_element_type_only_for_its_size():
    text = """
        using Gemm = WarpGemmMfmaF16F16F32M16N16K16;
        auto tile = make_static_distributed_tensor<Element>(Gemm::CWarpDstr{});
        auto sized = make_naive_tensor_descriptor_packed(make_tuple(tile.get_thread_buffer_size()));
    """
    assert ts.read(text).layouts["tile"].inputs == {"lane": 64, "y0": 1, "y1": 4}
    with pytest.raises(ts.Error, match="Element has no value"):
        ts.parse(text)
    assert ts.parse(text, defines={"Element": "float"}).inputs == {"dim0": 4}
