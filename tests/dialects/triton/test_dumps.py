import json
from collections import Counter

import pytest
from support.triton_answers import BLOCKED, DATA, EXAMPLES, each_row, without_idle_registers

import tilescope as ts

PLAIN = "#ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [%d, %d]}>"
HEAD = f"#b = {BLOCKED}\n#rows = {PLAIN % (1, 0)}\n#columns = {PLAIN % (0, 1)}\n"


def dump(name):
    return ts.read((DATA / f"{name}.ttgir").read_text())


def offsets(transfer, *coordinates):
    stored = ts.storage(transfer.layouts()[1])
    return [stored(*coordinate)[0] for coordinate in coordinates]


@each_row("ttgir")
def test_each_type_of_a_dump_has_tritons_bases(row):
    document = ts.read((DATA / row["file"]).read_text())
    for entry in row["layouts"]:
        found = document.layouts[entry["type"]].bases
        assert without_idle_registers(found) == without_idle_registers(entry["bases"])
    assert len(document.conversions) == row["converts"]


def test_an_alias_means_its_largest_tensor_and_a_ring_means_one_buffer():
    document = dump("matmul_sm80")
    assert document.aliases["#mma"] == "tensor<128x128xf32, #mma>"
    assert document.aliases["#shared"] == "!ttg.memdesc<128x32xf16, #shared, #smem, mutable>"
    assert document.pick("!ttg.memdesc<2x128x32xf16,#shared,#smem,mutable>").out_sizes == (128, 32)
    assert (document.target.name, document.pick("#shared").dtype.name) == ("sm_80", "f16")
    assert "kernels.py:14:24" in " ".join(document.pick("#shared").origin.story().sections[0].lines)


def test_a_shape_picks_among_the_tensors_of_an_alias():
    document = ts.read((DATA / "matmul_sm80.ttgir").read_text(), shape=(32, 128))
    assert document.pick("#blocked1").out_sizes == (32, 128)


def test_a_whole_dump_has_a_few_main_layouts_and_parse_lists_them():
    assert dump("matmul_sm80").main[0] == "tensor<128x128xf32, #mma>"
    assert len(dump("matmul_sm80").main) == 4
    with pytest.raises(ts.Error, match="#mma = tensor<128x128xf32, #mma>"):
        ts.parse((DATA / "matmul_sm80.ttgir").read_text())


def test_types_that_differ_only_in_their_elements_are_one_main_layout():
    text = HEAD + "%2 = tt.load %0, %1 : tensor<16x32x!tt.ptr<f16>, #b>, tensor<16x32xi1, #b>"
    assert ts.parse(text).bases == ts.parse(BLOCKED, shape=(16, 32)).bases


def test_aliases_alone_mean_the_one_that_nothing_refers_to():
    text = f"#b = {BLOCKED}\n#row = #ttg.slice<{{dim = 0, parent = #b}}>"
    assert ts.parse(text, shape=[32]).name == "#row"
    assert ts.read(text, shape=(16, 32)).pick("#b").out_sizes == (16, 32)


def test_one_undefined_alias_does_not_hide_the_other_layouts():
    document = ts.read(
        HEAD + "%1 = ttg.convert_layout %0 : tensor<4x4xi8, #x> -> tensor<4x4xi8, #b>"
    )
    assert document.pick("#b").out_sizes == (4, 4)
    with pytest.raises(ts.Error, match="#x is not defined"):
        document.layouts[document.conversions[0].source]


@pytest.mark.parametrize("quote", [repr, json.dumps])
def test_a_dump_shown_as_one_quoted_string_is_read(quote):
    document = ts.read(quote((DATA / "matmul_sm80.ttgir").read_text()))
    assert document.conversions == dump("matmul_sm80").conversions
    assert document.target.name == "sm_80"


def test_comments_are_not_read():
    text = HEAD + "// CHECK: ttg.convert_layout %0 : tensor<8x8xi8, #x>\nfoo : tensor<4x4xi8, #b>"
    assert list(ts.read(text).aliases.values()) == ["tensor<4x4xi8, #b>"]
    assert not ts.read(text).conversions


def test_a_log_of_passes_is_read_at_its_last_dump_with_layouts():
    bodies = [
        "tensor<16x32xf32>",
        f"#b = {BLOCKED.replace('[1, 4]', '[1, 1]')}\ntensor<16x32xf32, #b>",
        f"#b = {BLOCKED}\ntensor<16x32xf32, #b>",
        "llvm.return",
    ]
    log = "".join(
        f"// -----// IR Dump Before Pass{n} //----- //\n{b}\n" for n, b in enumerate(bodies)
    )
    layout = ts.parse(log)
    assert layout.bases == ts.parse(BLOCKED, shape=(16, 32)).bases
    assert "Pass2" in layout.notes[0]


def test_a_conversion_has_its_types_line_and_source_location():
    assert dump("matmul_sm80").conversions[0][:2] == (
        "tensor<128x128xf16, #mma>",
        "tensor<128x128xf16, #blocked1>",
    )
    (conversion,) = dump("matmul_sm80").conversions
    lines = (DATA / "matmul_sm80.ttgir").read_text().splitlines()
    assert "convert_layout" in lines[conversion.line - 1]
    assert conversion.location == "kernels.py:17:5"


@pytest.mark.parametrize(
    ("location", "wanted"),
    [
        ('loc("k.py":3:4)', "k.py:3:4"),
        ('loc("total"(#loc1))', "k.py:1:2"),
        ("loc(callsite(#loc2 at #loc1))", "k.py:1:2"),
        ("loc(#loc2)", "lib/triton/language/standard.py:9:9"),
        ("loc(fused[#loc3, #loc1])", "k.py:1:2"),
        ("loc(#loc4)", ""),
        ("", ""),
    ],
)
def test_a_location_is_the_users_own_line(location, wanted):
    text = f"""{HEAD}
    %1 = ttg.convert_layout %0 : tensor<4x4xi8, #b> -> tensor<4x4xi8, #b> {location}
    #loc1 = loc("k.py":1:2)
    #loc2 = loc("lib/triton/language/standard.py":9:9)
    #loc3 = loc(unknown)
    #loc4 = loc(callsite(#loc4 at #loc4))"""
    assert ts.read(text).conversions[0].location == wanted


@pytest.mark.parametrize("name", ["matmul_sm80", "v31_matmul_sm80"])
def test_slices_are_followed_through_a_pipelined_loop(name):
    transfers = dump(name).transfers
    kinds = Counter((t.operation, t.direction, t.asynchronous) for t in transfers)
    assert kinds == {
        ("async_copy_global_to_local", "store", True): 6,
        ("local_load", "load", False): 6,
    }
    # The second half of A's 128x32 buffer, whose rows 2 and 3 swap neighbouring 8-element chunks.
    second_half = [t for t in transfers if t.direction == "load"][2]
    assert second_half.layouts()[0].out_sizes == (128, 16)
    assert offsets(second_half, (0, 0), (1, 0), (2, 0)) == [16, 32 + 16, 64 + 24]


def test_a_slice_keeps_its_place_through_a_transpose_a_loop_and_a_partition():
    part = "!tt.memdesc<16x32xf32, #columns>"
    text = f"""{HEAD}
    %c32 = arith.constant 32 : i32
    %c16 = arith.constant 16 : i32
    %0 = triton_gpu.local_alloc : () -> !tt.memdesc<2x64x64xf32, #rows>
    %1 = triton_gpu.memdesc_subview %0[%i, %c32, %c16] : !tt.memdesc<2x64x64xf32, #rows>
        -> !tt.memdesc<32x16xf32, #rows>
    %2 = tt.trans %1 {{order = array<i32: 1, 0>}} : !tt.memdesc<32x16xf32, #rows> -> {part}
    %3:2 = scf.for %i = %a to %b step %c iter_args(%x = %c32, %y = %2) -> (i32, {part}) : i32 {{
      %4 = triton_gpu.local_load %y : {part} -> tensor<16x32xf32, #b>
    }}
    ttg.warp_specialize(%c32, %3#1)
    partition0(%p: i32, %q: {part}) num_warps(4) {{
      triton_gpu.local_store %4, %q : tensor<16x32xf32, #b> -> {part}
    }}"""
    transfers = ts.read(text).transfers
    assert [transfer.direction for transfer in transfers] == ["load", "store"]
    for transfer in transfers:
        start = 32 * 64 + 16
        assert offsets(transfer, (0, 0), (1, 0), (0, 1)) == [start, start + 1, start + 64]


def test_what_threads_do_not_address_is_listed_as_not_modelled():
    found = {t.operation: t for t in dump("matmul_tma_sm100_ws").transfers}
    assert {name for name, t in found.items() if t.layouts} == {"local_alloc"}
    assert "TMA" in found["async_tma_copy_global_to_local"].not_modelled
    assert "tcgen05" in found["tc_gen5_mma"].not_modelled
    assert "tensor memory" in found["tmem_load"].not_modelled
    found = {t.operation: t for t in dump("v34_matmul_sm90_2cta").transfers}
    assert "wgmma" in found["warp_group_dot"].not_modelled


def test_an_async_copy_is_modelled_on_nvidia_only():
    text = HEAD + (
        "%2 = ttg.async_copy_global_to_local %0, %1 : tensor<16x32x!tt.ptr<f16>, #b> "
        "-> <16x32xf16, #rows, #smem, mutable>"
    )
    threads, memory = ts.read(text, target="sm_80").transfers[0].layouts()
    assert (threads.dtype.name, memory.dtype.name) == ("f16", "f16")
    assert "direct-to-LDS" in ts.read(text, target="gfx950").transfers[0].not_modelled


def test_a_transfer_whose_types_disagree_is_refused():
    text = HEAD + "%1 = ttg.local_load %0 : !ttg.memdesc<8x8xf16, #rows> -> tensor<16x32xf16, #b>"
    with pytest.raises(ts.Error, match="does not fit"):
        ts.read(text).transfers[0].layouts()


def test_the_examples_answer_as_the_manual_says(cli):
    ran = cli("where", EXAMPLES / "matmul_sm80.ttgir", "--name", "#mma", "17,42")
    assert "tensor<128x128xf32, #mma>" in ran.out
    assert "warp 3, lane 5, register 8" in ran.out
    load = ts.read((EXAMPLES / "transpose_sm80.ttgir").read_text()).transfers[-1]
    assert offsets(load, (0, 1), (1, 0)) == [32, 1]


def lit_case(name, attribute, shape="16x32"):
    return f"#b = {attribute}\ntt.func @{name}(%x: tensor<{shape}xf32, #b>)\n"


def test_each_part_of_a_lit_file_has_its_own_aliases():
    other = BLOCKED.replace("[1, 4]", "[1, 1]")
    parts = [lit_case("a", BLOCKED), lit_case("b", other), lit_case("c", other, "8x8")]
    document = ts.read("// RUN: triton-opt %s\n" + "\n// -----\n".join(parts))
    shared = "tensor<16x32xf32, #b>"
    assert list(document.layouts) == [f"a: {shared}", f"b: {shared}", "tensor<8x8xf32, #b>"]
    assert document.pick("a: #b").bases == ts.parse(BLOCKED, shape=(16, 32)).bases
    assert document.pick("b: #b").bases == ts.parse(other, shape=(16, 32)).bases
    with pytest.raises(ts.Error, match="a: #b"):
        document.pick("#b")


def test_a_part_that_is_wrong_on_purpose_hides_no_other():
    document = ts.read(f"{lit_case('good', BLOCKED)}// -----\n{lit_case('bad', BLOCKED, '?x4')}")
    assert document.pick("#b").bases == ts.parse(BLOCKED, shape=(16, 32)).bases
    with pytest.raises(ts.Error, match=r"expected sizes.*line 5"):
        document.pick("bad: unread")


@pytest.mark.parametrize(
    ("text", "optional"),
    [
        ("nvidia_mma<{versionMajor = 2, @warpsPerCTA = [2, 2], instrShape = [16, 8]}>",
         "versionMinor = 0, "),
        ("nvmma_shared<{swizzlingByteWidth = 64, @elementBitWidth = 16}>", "transposed = false, "),
        ("amd_wmma<{version = 2, @ctaLayout = {warp = [[0, 1]]}}>", "rank = 2, "),
    ],
)  # fmt: skip
def test_a_key_that_triton_lets_one_omit_takes_its_default(text, optional):
    short, whole = (f"#ttg.{text.replace('@', key)}" for key in ("", optional))
    assert ts.parse(short, shape=(32, 32)) == ts.parse(whole, shape=(32, 32))


def test_angle_brackets_that_hold_no_shape_are_no_type():
    text = f"#b = {BLOCKED}\n%s = x.segment %t : tensor<8x4xf16, #b> -> <1024, #smem, warp>"
    assert list(ts.read(text).layouts) == ["tensor<8x4xf16, #b>"]
