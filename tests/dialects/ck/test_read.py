import json
from pathlib import Path

import numpy as np
import pytest

import tilescope as ts
from tilescope.errors import Missing

POLICY = (Path(__file__).parents[3] / "examples" / "ck_policy.hpp").read_text()
PROBLEM = {"Problem::kM": 64, "Problem::kK": 64, "Problem::ADataType": "half_t"}
ROWS = "constexpr auto rows = make_naive_tensor_descriptor(make_tuple(8, 4), make_tuple(4, 1));\n"


def rows(name):
    lines = (Path(__file__).parent / "data" / f"{name}.jsonl").read_text().splitlines()
    return [json.loads(line) for line in lines]


def cases(name):
    return pytest.mark.parametrize("case", rows(name), ids=lambda case: case["id"])


def hidden_ids(chain):
    return {
        "lower": chain.get_lower_dimension_hidden_idss(),
        "upper": chain.get_upper_dimension_hidden_idss(),
        "top": chain.get_top_dimension_hidden_ids(),
    }


@cases("descriptors")
def test_a_descriptor_has_the_offsets_and_hidden_ids_of_the_cpp(case):
    layout = ts.parse(case["source"], defines=case["defines"])
    chain, (table,), valid = layout.origin.chain, layout.table(), layout.valid()
    assert list(layout.inputs.values()) == case["sizes"]
    points = case.get("points") or zip(np.ndindex(*case["sizes"]), case["offsets"], strict=True)
    for index, offset in points:
        assert (table[tuple(index)] if valid[tuple(index)] else None) == offset
        assert offset is None or chain.calculate_offset(index) == offset
    assert hidden_ids(chain).items() <= case["hidden"].items()
    assert chain.get_element_space_size() == case["space"]
    collides = case["stats"]["distinct"] < case["stats"]["valid"]
    assert any("collide" in warning for warning in layout.warnings) == collides


@cases("distributions")
def test_a_distribution_has_the_coordinates_of_the_cpp(case):
    layout = ts.parse(case["source"], defines=case["defines"])
    assert list(layout.inputs.values()) == case["p_sizes"] + case["y_sizes"]
    assert [list(layout(*index)) for index, _ in case["points"]] == [x for _, x in case["points"]]
    assert json.loads(json.dumps(layout.origin.encoding.lists)) == list(case["encoding"].values())


@cases("composed")
def test_adaptors_views_and_patterns_agree_with_the_cpp(case):
    layout = ts.parse(case["source"])
    table = [layout(*index) for index in np.ndindex(*case["sizes"])]
    assert list(layout.inputs.values()) == case["sizes"]
    assert [outputs and list(outputs) for outputs in table] == case["table"]
    origin = layout.origin
    chain = origin.encoding.ps_ys_to_xs_adaptor if "raked" in case["id"] else origin.chain
    assert hidden_ids(chain).items() <= case.items()


@cases("rejects")
def test_what_does_not_compile_is_refused_with_its_place(case):
    with pytest.raises(ts.Error) as caught:
        ts.parse(case["source"], defines=case["defines"])
    assert caught.value.span and not isinstance(caught.value, Missing)


def encoding(ps, ys):
    return f"tile_distribution_encoding<sequence<>, tuple<sequence<2, 2, 2, 2>>, {ps}, {ys}>"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            encoding(
                "tuple<sequence<1>, sequence<1>, sequence<1>>, "
                "tuple<sequence<0>, sequence<1>, sequence<2>>",
                "sequence<1>, sequence<3>",
            ),
            "not 3",
        ),
        (encoding("tuple<sequence<1>>, tuple<sequence<0>>", "sequence<>, sequence<>"), "one Y"),
        (encoding("tuple<sequence<1>>, tuple<sequence<0>>", "sequence<1>, sequence<0>"), "once"),
        (
            encoding("tuple<sequence<1>>, tuple<sequence<4>>", "sequence<1>, sequence<0>"),
            "no entry",
        ),
        (ROWS + 'static_assert(rows.get_length(I0) == 4, "four rows");', "four rows"),
        (ROWS + "auto d = transform_tensor_descripter(rows, 1);", "did you mean"),
        (ROWS + "auto d = transform_tensor_descriptor(rows, make_tuple(make_", "cut short"),
        ("make_naive_tensor_descriptor_packed(make_tuple(4, -1))", "negative length"),
        ("make_naive_tensor_descriptor_packed(make_tuple(2.5))", "integer"),
    ],
)
def test_a_refusal_says_why(text, message):
    with pytest.raises(ts.Error, match=message):
        ts.parse(text)


@pytest.mark.parametrize(
    ("call", "sequence", "offset"),
    [
        ("make_xor_transform", "sequence", 21),
        ("make_xor_transform", "Sequence", 25),
        ("ck::make_xor_transform", "sequence", 25),
        ("make_xor_with_modulo_transform", "Sequence", 21),
    ],
)
def test_only_the_older_xor_lacks_the_modulo(call, sequence, offset):
    ids = f"make_tuple({sequence}<0, 1>{{}})"
    stage = f"transform_tensor_descriptor(rows, make_tuple({call}(make_tuple(8, 4))), {ids}, {ids})"
    assert ts.parse(ROWS + "// Sequence<> Number<> Number<>\n" + stage)(5, 0) == (offset,)


def test_a_header_lists_its_functions_before_any_can_be_evaluated():
    document = ts.read(POLICY)
    names = ["MakeSwizzledDescriptor", "MakePaddedDescriptor", "MakeLoadDistribution"]
    assert list(document.layouts) == names
    with pytest.raises(Missing) as caught:
        document.layouts["MakeSwizzledDescriptor"]
    assert caught.value.names == ("Problem::kM", "Problem::kK", "sizeof(Problem::ADataType)")


def test_a_function_calls_its_neighbours_unless_a_define_overrides_them():
    assert ts.read(POLICY, defines=PROBLEM).layouts["MakePaddedDescriptor"](1, 0) == (72,)
    overridden = ts.read(POLICY, defines={"Problem::kM": 8, "Problem::kK": 64, "GetPack": 4})
    assert overridden.layouts["MakePaddedDescriptor"](1, 0) == (68,)


@pytest.mark.parametrize(("target", "lanes"), [(None, 64), ("gfx1100", 32)])
def test_the_wave_size_follows_the_target(target, lanes):
    held = ts.read(POLICY, defines=PROBLEM, target=target).layouts["MakeLoadDistribution"]
    assert ts.distribution(held).inputs["lane"] == lanes
    assert held.injective and held.surjective


def test_the_target_defines_its_macros_and_other_conditions_are_noted():
    text = """
    #if defined(__gfx950__) || WIDE
    constexpr index_t n = get_n_lds_banks();
    #else
    constexpr index_t n = 3;
    #endif
    return make_naive_tensor_descriptor_packed(make_tuple(n));"""
    assert ts.parse(text, target="gfx950").inputs == {"dim0": 64}
    assert ts.parse(text).inputs == {"dim0": 3}
    assert "WIDE" in ts.parse(text).warnings[0]


def test_a_kernels_views_are_read_without_their_pointers():
    text = """
    struct Kernel { CK_TILE_DEVICE void operator()(Kargs kargs) const {
        const auto* a_ptr = static_cast<const half_t*>(kargs.a_ptr) + blockIdx.x * kargs.step;
        const auto a = [&]() {
            const auto whole = make_naive_tensor_view<address_space_enum::global>(
                a_ptr, make_tuple(kargs.M, kargs.K), make_tuple(kargs.K, 1), number<8>{});
            return pad_tensor_view(whole, make_tuple(4, 4), sequence<true, false>{});
        }();
        auto window = make_tile_window(a, make_tuple(4, 4), {0, 0});
    } };"""
    layout = ts.parse(text, defines={"kargs.M": 5, "kargs.K": 6})
    assert (layout.inputs, layout(4, 1), layout(5, 0)) == ({"dim0": 8, "dim1": 6}, (25,), None)


def test_one_define_for_two_unknowns_is_pointed_out():
    text = """
    auto A() { using WG = Gemm<16>; return WG::kK; }
    auto B() { using WG = Gemm<32>; return WG::kK; }
    auto Make() { return make_naive_tensor_descriptor_packed(make_tuple(A(), B())); }"""
    (warning,) = ts.parse(text, defines={"WG::kK": 4}).warnings
    assert "Gemm<16>::kK" in warning and "Gemm<32>::kK" in warning
    assert ts.parse(text, defines={"Gemm<16>::kK": 2, "Gemm<32>::kK": 4}).in_sizes == (2, 4)


def test_pytensor_text_is_read_with_pythons_division():
    text = """
from pytensor.tensor_descriptor import make_naive_tensor_descriptor, make_xor_transform
rows = make_naive_tensor_descriptor([8, 9 // 2], strides=[4, 1])
tile = transform_tensor_descriptor(rows, transforms=[make_xor_transform([8, 4])],
    lower_dimension_hidden_idss=[[0, 1]], upper_dimension_hidden_idss=[[0, 1]])
print(tile.get_lengths())"""
    assert ts.parse(text)(5, 0) == (21,)
    assert ts.parse("make_naive_tensor_descriptor([4, 6], [8, 1])")(1, 1) == (9,)


def test_a_descriptor_is_found_among_the_lines_of_a_log():
    text = f"[12:00:01] it's step 3/4: building\n{ROWS.rstrip(';' + chr(10))}\nbuild done in 4 s\n"
    assert ts.parse(text)(1, 1) == (5,)


def length(expression, **defines):
    text = f"return make_naive_tensor_descriptor_packed(make_tuple({expression}));"
    return ts.parse(text, defines=defines).inputs["dim0"]


def test_the_traits_of_an_element_type():
    packed = "DS_READ_TR_SIZE() * numeric_traits<T>::PackedSize"
    assert [length(packed, T=kind) for kind in ("half_t", "pk_fp4_t", "pk_int4_t")] == [8, 16, 16]
    with pytest.raises(Missing, match="T has no value"):
        length(packed)
    with pytest.raises(ts.Error, match="expected an element type"):
        length(packed, T=3)


def test_an_operand_is_a_tuple_of_types_or_only_one():
    count = "is_detected<is_tuple, T>::value ? 2 : 1"
    kinds = ("half_t", "RowMajor", "tuple<half_t>", "tuple<RowMajor, ColumnMajor>")
    assert [length(count, T=kind) for kind in kinds] == [1, 1, 2, 2]
    with pytest.raises(ts.Error, match="followed only for"):
        length(count, T="sequence<1, 2>")


@pytest.mark.parametrize(("group", "sizes"), [("half_t", [4, 16]), ("fp8_t, 32", [8, 32])])
def test_the_sizes_of_a_transposing_lane_group_are_those_of_the_cpp(group, sizes):
    members = (f"LaneGroupTransposeTraits<{group}>::k{dim}Dim" for dim in ("second", "lead"))
    assert list(map(length, members)) == sizes
