"""`check` names what it checked, and checks what will run."""

import json
from pathlib import Path

import pytest
from support.bank_counting import blocked

import tilescope as ts

EXAMPLES = Path(__file__).parents[2] / "examples"
TRANSPOSE = (EXAMPLES / "transpose_sm80.ttgir").read_text()
MATMUL = (EXAMPLES / "matmul_sm80.ttgir").read_text()
ROWS = "using Tile = Layout<Shape<_16,_32>,Stride<_32,_1>>;"
THREADS = "Layout<Shape<_16,_8>,Stride<_8,_1>>{}, Layout<Shape<_1,_4>>{}"
FRAGMENTS = """
using Tile = Layout<Shape<_32,_64,_2>,Stride<_64,_1,_2048>>;
using Mma = TiledMMA<MMA_Atom<SM80_16x8x16_F32F16F16F32_TN>, Layout<Shape<_2,_1,_1>>>;
using Copy = decltype(make_tiled_copy_A(Copy_Atom<SM75_U32x4_LDSM_N, half_t>{}, Mma{}));
"""
NAMES = ("--name", "Tile", "--store", "Copy")


def copy(atom, tile=ROWS):
    return (
        f"{tile} using Copy = decltype(make_tiled_copy(Copy_Atom<{atom}, float>{{}}, {THREADS}));"
    )


def answer(cli, *arguments):
    return json.loads(cli(*arguments, "--json").out)


def padded(padding):
    return f"#ttg.padded_shared<[{padding}] {{order = [1, 0], shape = [64, 32]}}>"


def kernel(shared, threads, target="cuda:90", dtype="f32"):
    tensor, buffer = f"tensor<64x32x{dtype}, {threads}>", f"<64x32x{dtype}, #shared, #smem>"
    return f"""#shared = {shared}
#smem = #ttg.shared_memory
module attributes {{ttg.target = "{target}"}} {{ tt.func public @k() {{
  %b = ttg.local_load %a : !ttg.memdesc{buffer} -> {tensor}
}} }}"""


@pytest.mark.parametrize(
    ("atom", "width", "ways"),
    [("UniversalCopy<float>", 4, 4), ("UniversalCopy<uint64_t>", 8, 2), ("DefaultCopy", 16, 1)],
)
def test_a_copy_atom_fixes_the_width(cli, atom, width, ways):
    found = answer(cli, "check", copy(atom), *NAMES)
    assert found["picked"] == {"memory": "Tile", "store": "Copy.D"}
    assert [(a["bytes_per_lane"], a["ways"]) for a in found["accesses"]] == [(width, ways)]
    after = answer(cli, "fix", copy(atom), *NAMES)["after"]["accesses"]
    assert [(a["bytes_per_lane"], a["ways"]) for a in after] == [(width, 1)]


def test_a_wide_atom_cannot_be_narrowed_to_suit_the_memory(cli):
    text = copy("UniversalCopy<uint128_t>", ROWS.replace("Stride<_32", "Stride<_33"))
    status, out, _ = cli("check", text, *NAMES)
    assert (status, "store: not possible" in out, "not aligned" in out) == (1, True, True)
    assert answer(cli, "fix", text, *NAMES)["after"]["accesses"][0]["bytes_per_lane"] == 16


def test_a_copy_of_matrices_is_one_and_covers_every_stage(cli):
    found = answer(cli, "check", FRAGMENTS, "--name", "Tile", "--load", "Copy")
    (access,) = found["accesses"]
    assert found["picked"]["ldmatrix"] == "Copy.S"
    assert (access["instruction"], access["ways"]) == ("ldmatrix.x4", 8)
    assert access["ideal"] == 32 * 64 * 2 * 2 // 128


def test_a_tile_is_not_its_own_access(cli):
    text = copy("DefaultCopy")
    for access in (text, "Tile"):
        status, _, err = cli("check", text, "--name", "Tile", "--store", access, "--dtype", "f32")
        assert (status, "cannot also be the store" in err) == (2, True)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--name", "Tile", "--ldmatrix", "Copy"), "UniversalCopy, which is no ldmatrix"),
        (("--name", "Copy"), "Copy is a copy, and not a memory layout"),
        (("--name", "Tyle", "--store", "Copy"), "no layout is called 'Tyle'"),
    ],
)
def test_a_copy_or_a_name_is_not_taken_for_what_it_is_not(cli, flags, words):
    status, _, err = cli("check", copy("UniversalCopy<float>"), *flags)
    assert (status, words in err) == (2, True)


def test_a_copy_of_other_elements_is_a_finding(cli):
    status, out, _ = cli("check", copy("DefaultCopy"), *NAMES, "--dtype", "f16")
    assert (status, "copies f32 but the tile holds f16" in out) == (1, True)


def test_a_loop_of_a_graph_is_no_vector():
    loop = "UOp.special(32, 'lidx0') * 4 + UOp.range(4, 0)"
    assert (ts.banks(loop, dtype="f32").width, ts.banks(loop, dtype="f32").ways) == (4, 4)


def test_the_threads_variable_is_named(cli):
    ranges = ("--range", "i=32", "--range", "j=2", "--dtype", "f32")
    assert (
        "i is the thread; its elements are counted by j"
        in cli("check", "--load", "i + 32 * j", *ranges).out
    )
    assert (
        "threads are counted by tid; a thread's own elements are counted by j"
        in cli("check", "--load", "tid + 32 * j", *ranges[2:]).out
    )


def test_tx_and_ty_are_both_the_thread(cli):
    ranges = ("--range", "ty=8", "--range", "tx=32", "--dtype", "f32")
    status, out, _ = cli("check", "--load", "ty * 32 + tx", *ranges)
    assert (status, "threads are counted by tx, ty (first fastest)" in out) == (0, True)
    assert "32-way" in cli("check", "--load", "tx * 32 + ty", *ranges).out


def test_offsets_may_count_bytes(cli):
    load = ("check", "--dtype", "f32", "--load")
    assert [cli(*load, "tid * 4", *flag).status for flag in ((), ("--bytes",))] == [1, 0]
    assert "counts elements" in cli("fix", *load[1:], "0, tid", "(32,32):(128,4)", "--bytes").out
    assert "byte 2 is misaligned" in cli(*load, "tid * 2", "--bytes").err
    assert cli(*load, "0, tid", "(32,32):(128,4)", "--bytes").status == 0


@pytest.mark.parametrize(
    ("padding", "threads", "result"),
    [
        ("32:+1", blocked([1, 4], [4, 8], [4, 1]), "misaligned"),
        ("32:+4", blocked([1, 4], [4, 8], [4, 1]), "16-byte load"),
        ("32:+1", blocked([1, 1], [1, 32], [4, 1]), "4-byte load"),
    ],
)
def test_triton_keeps_its_vectors_whatever_the_padding(cli, padding, threads, result):
    """As in the PTX of Triton 3.9."""
    tile = (padded(padding), "--load", threads, "--dtype", "f32")
    for arguments in ([kernel(padded(padding), threads)], tile):
        status, out, _ = cli("check", *arguments)
        assert (status, result in out) == (result == "misaligned", True)
        fixed = answer(cli, "fix", *arguments)
        for buffer in fixed.get("buffers", [fixed]):
            assert cli("check", kernel(buffer["text"], threads)).status == 0


GLUON_PADDED = "gl.PaddedSharedLayout.with_identity_for([[32, 1]], [64, 32], [1, 0])"


@pytest.mark.parametrize("text", [padded("32:+1"), GLUON_PADDED])
def test_a_parsed_layout_keeps_its_compilers_way_with_padding(text):
    threads = blocked([1, 4], [4, 8], [4, 1])
    for memory in (text, ts.parse(text), ts.parse(text, dtype="f32")):
        with pytest.raises(ts.Error, match="byte 132 is misaligned"):
            ts.banks(threads, memory, dtype="f32")
    assert ts.banks(threads, "(64,32):(33,1)", dtype="f32").width == 4


def test_a_small_padding_alone_is_no_all_clear_for_tritons_vectors(cli):
    said = "no thread holds more than 1 adjacent element"
    assert said in cli("check", padded("32:+1"), "--dtype", "f32").out
    assert "no thread holds" not in cli("check", padded("32:+4"), "--dtype", "f32").out
    assert "no thread holds" not in cli("check", "(64,32):(33,1)", "--dtype", "f32").out


def test_what_only_the_compiled_kernel_can_tell_is_named(cli):
    assert "aligned enough" not in cli("check", MATMUL).out
    out = cli("check", MATMUL.replace("{contiguity = 8 : i32}", "")).out
    assert "aligned enough for copies of 16 bytes" in out
    assert "4-way conflict if alignment allows only 4 bytes" in out
    assert "not checked: 2 global-memory accesses" in cli("check", TRANSPOSE).out
    threads = blocked([1, 2], [32, 2], [1, 4])
    out = cli("check", kernel(padded("64:+4"), threads, "hip:gfx950")).out
    assert "fuses no 8-byte loads into ds_read2_b64" in out


def test_a_verdict_that_rests_on_disputed_banks_says_so():
    cost = ts.banks("64:1", dtype="f32", target="gfx950")
    assert not any("flips" in text for text in cost.assumptions)
    cost = ts.banks("tid % 2 * 32 + tid // 2", dtype="f32", target="gfx950")
    assert any("flips from conflict-free to 2-way" in text for text in cost.assumptions)


def test_an_unknown_chip_is_cannot_tell_under_its_own_name(cli):
    status, out, _ = cli("check", TRANSPOSE.replace("cuda:80", "cuda:107"))
    assert (status, "no model of the shared memory of sm_107" in out) == (3, True)
    assert "0 conversions, cannot tell for 2" in out


def test_each_kernel_of_a_log_is_read_from_its_last_whole_dump(cli):
    early = TRANSPOSE.replace("ttg.local_load", "ttg.other")
    lowered = TRANSPOSE.replace("tt.func", "llvm.func").replace("ttg.local_", "llvm.")
    dumps = [early, TRANSPOSE, lowered, MATMUL]
    log = "".join(f"// -----// IR Dump Before P{i} //----- //\n{d}" for i, d in enumerate(dumps))
    found = answer(cli, "check", log)
    assert found["conflicts"] == 1
    assert (
        len({operation["kernel"] for operation in found["operations"] if "kernel" in operation})
        == 2
    )
    assert [text.split("Before ")[1][:2] for text in found["assumptions"][:2]] == ["P1", "P3"]
    (buffer,) = answer(cli, "fix", log)["buffers"]
    assert buffer["name"].endswith(": #shared")


@pytest.mark.parametrize("between", ["llvm.func @transpose() {}", "tt.func public @transpose() {}"])
def test_each_compilation_of_one_kernel_in_a_log_is_checked(cli, between):
    """An autotuner's log. A compilation ends in LLVM's dialect, and the next starts in TTIR."""
    mended = TRANSPOSE.replace("maxPhase = 1,", "maxPhase = 32,")
    dumps = [TRANSPOSE, TRANSPOSE, between, mended, mended.replace("cuda:80", "cuda:90")]
    log = "".join(f"// -----// IR Dump Before P{i} //----- //\n{d}\n" for i, d in enumerate(dumps))
    status, out, _ = cli("check", log)
    assert (status, "sm_80, sm_90: 1 bank conflict in 4 shared" in out) == (1, True)
    assert "transpose (2), kernels.py:40:14" in out
    assert "transpose (2) is read from its last dump with layouts: IR Dump Before P4" in out
    assert [b["name"] for b in answer(cli, "fix", log)["buffers"]] == ["transpose: #shared"]


def test_a_triton_kernels_source_is_told_where_it_is_compiled(cli):
    source = "import triton\n@triton.jit\ndef k(p):\n    tl.store(p + tl.arange(0, 32), 0)\n"
    status, _, err = cli("check", source)
    assert (status, "triton/cache" in err) == (2, True)


@pytest.mark.parametrize("job", ["check", "fix"])
@pytest.mark.parametrize(
    "text",
    [
        "tmem_[32b](0x0000.0000) o (_128,_64):(_65536,_1)",
        "tensor<ptr<f32, tmem, align<1>> o (128,64):(65536,1)>",
        "make_tensor(make_tmem_ptr<float>(), Layout<Shape<_128,_64>,Stride<Int<65536>,_1>>{})",
        "rmem_ptr[32b](0x7f00) o (_8,_4):(_1,_8)",
        "recast<int>(make_tensor<float>(Shape<_8,_4,_2>{})(_, _, 1))",
        "make_tensor(make_tensor<float>(Shape<_8,_4>{}).data() + 8, Layout<Shape<_4,_4>>{})",
        "cute.make_rmem_tensor((8, 4), cutlass.Float32)",
        "GMMA::DescriptorIterator o (_1,_2,_4):(_0,_512,_2)",
    ],
)
def test_what_is_not_in_shared_or_global_memory_gets_no_verdict(cli, job, text):
    result = cli(job, text, "--dtype", "f32")
    assert result.status == 3
    assert "only shared and global memory are modelled" in result.out + result.err
