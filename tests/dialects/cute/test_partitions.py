"""Partitions, slices and fragments. The tables are from CuTe's C++; see data/README.md."""

import json
from pathlib import Path

import pytest
from support.cute_partitions import mismatch, open_index_mismatch, printed_mismatch

import tilescope as ts
from tilescope.jobs.where import answer

CASES = (Path(__file__).parent / "data/partitions.jsonl").read_text().splitlines()
TMA_CASES = (Path(__file__).parent / "data/tma.jsonl").read_text().splitlines()
SLICES = (Path(__file__).parent / "data/slices.jsonl").read_text().splitlines()
MMA = "auto mma = make_tiled_mma(SM80_16x8x16_F32F16F16F32_TN{}, Layout<Shape<_2,_2>>{});\n"
COPY = """auto g2s = make_tiled_copy(Copy_Atom<UniversalCopy<uint128_t>, half_t>{},
    Layout<Shape<_16,_8>,Stride<_8,_1>>{}, Layout<Shape<_1,_8>>{});\n"""
ROWS = "Layout<Shape<_32,_64,_2>,Stride<_64,_1,_2048>>{}"
PLAIN = f"auto s = make_tensor(make_smem_ptr<half_t>(p), {ROWS});\n"
SWIZZLED = PLAIN.replace(ROWS, f"composition(Swizzle<3,3,3>{{}}, {ROWS})")
BY_WARP = "auto part = local_partition(s, Layout<_2>{}, warp);\n"
IDENTITY = "auto s = make_identity_tensor(Shape<_32,_64,_2>{});\n"


def read(*lines, **defines):
    return ts.read("".join(lines), defines=defines).layouts["t"]


@pytest.mark.parametrize("number", range(len(CASES)))
@pytest.mark.slow
def test_each_thread_gets_what_cpp_gives_it(number):
    assert not mismatch(json.loads(CASES[number]))


@pytest.mark.parametrize("number", range(len(TMA_CASES)))
def test_copies_by_tma_and_of_tensor_memory_are_what_cpp_makes(number):
    assert not printed_mismatch(json.loads(TMA_CASES[number]))


@pytest.mark.parametrize("number", range(len(SLICES)))
def test_a_slice_at_0_stands_for_the_others_or_its_index_is_asked_for(number):
    assert not open_index_mismatch(json.loads(SLICES[number]))


@pytest.mark.parametrize(
    ("tensor", "ending"),
    [
        (PLAIN, "only by where it starts."),
        (PLAIN.replace("_2048", "Int<2056>"), "alignment and its cost may differ."),
        (IDENTITY, "a constant to each coordinate."),
    ],
)
def test_a_slice_at_0_says_what_its_index_could_change(tensor, ending):
    source = COPY + tensor + "auto t = g2s.get_slice(tid).partition_D(s)(_,_,_,k);"
    (note,) = read(source).warnings
    assert "no value here: k." in note and note.endswith(ending)
    assert not read(source, k=1).warnings


def test_without_a_value_the_thread_is_the_first_input():
    layout = read(MMA, IDENTITY, "auto t = mma.get_slice(threadIdx.x).partition_C(s);")
    assert layout.inputs == {"thread": 128, "dim0": 4, "dim1": 1, "dim2": 4, "dim3": 2}
    assert layout(37, 3, 0, 1, 1) == (25, 19, 1)


def test_a_computed_thread_stands_for_all_and_says_so():
    layout = read(COPY, PLAIN, "auto t = g2s.get_slice(threadIdx.x % 128).partition_D(s);")
    assert layout(37, 0, 0, 0, 0) == (4 * 64 + 40,)
    assert "may not be threadIdx.x" in layout.notes[-1]


def test_the_dsl_shares_the_operations():
    python = """
op = cute.nvgpu.warp.MmaF16BF16Op(cutlass.Float16, cutlass.Float32, (16, 8, 16))
thr_mma = cute.make_tiled_mma(op, (2, 2, 1)).get_slice(tidx)
t = thr_mma.partition_C(cute.make_identity_tensor((32, 64, 2)))"""
    cpp = read(MMA, IDENTITY, "auto t = mma.get_slice(tid).partition_C(s);")
    assert ts.equal(read(python), cpp).status == "proved"


@pytest.mark.parametrize("tensor", [PLAIN, SWIZZLED])
def test_a_stage_needs_no_index(tensor):
    assert read(tensor, "auto t = s(_,_,k);") == read(tensor, "auto t = s(_,_,1);")


@pytest.mark.parametrize(
    ("lines", "name"),
    [
        ((SWIZZLED, "auto t = s(k,_,0);"), "k"),
        ((MMA, SWIZZLED, "auto t = mma.get_slice(tid).partition_A(s)(_,_,k,0);"), "k"),
        ((COPY, SWIZZLED, "auto t = layout(g2s.get_slice(tid).partition_D(s));"), "tid"),
        ((PLAIN, BY_WARP, "auto t = local_partition(part, Layout<_4>{}, lane);"), "warp"),
    ],
)
def test_an_index_that_changes_the_table_is_asked_for(lines, name):
    with pytest.raises(ts.Error, match=f"^{name} has no value"):
        read(*lines)


@pytest.mark.parametrize(
    ("lines", "reason"),
    [
        ((COPY, PLAIN, "auto t = g2s.get_slice(128).partition_D(s);"), "no thread 128"),
        ((COPY, PLAIN, "auto t = g2s.get_slice(-1).partition_D(s);"), "from 0 up"),
        ((COPY, f"auto t = g2s.get_slice(1).partition_D({ROWS});"), "expected a tensor"),
        ((MMA, PLAIN, "auto t = mma.get_slice(1).partition_A(s(_,0,0));"), "at least 2 modes"),
        ((MMA, PLAIN, "auto t = mma.make_fragment_A(s);"), "8 values a thread"),
    ],
)
def test_misuse_is_refused_with_its_reason(lines, reason):
    with pytest.raises(ts.Error, match=reason):
        read(*lines)


@pytest.mark.parametrize("tensor", [PLAIN, SWIZZLED])
def test_where_gives_a_thread_its_elements_and_their_offsets(tensor):
    layout = read(COPY, tensor, "auto t = g2s.get_slice(tid).partition_D(s);")
    stored = ts.read(tensor).layouts["s"]
    matches = answer(layout, "thread=37").matches
    assert [match.element for match in matches[:9:4]] == [(4, 40, 0), (4, 44, 0), (20, 40, 0)]
    assert all(stored(*match.element) == (match.place["offset"],) for match in matches)
    assert [m.place["thread"] for m in answer(layout, "20,41,1").matches] == [37]


def test_the_picture_is_of_the_tile_with_its_owners():
    text = str(ts.draw(read(COPY, SWIZZLED, "auto t = g2s.get_slice(tid).partition_D(s);")))
    assert "coord2 = 1" in text


def test_a_partition_converts_with_its_start():
    layout = read(COPY, PLAIN, "auto t = g2s.get_slice(37).partition_D(s);")
    assert ts.parse(ts.convert(layout, "cute"))(0, 0, 0, 0) == (296,)


@pytest.mark.parametrize(
    ("source", "name", "wanted"),
    [
        ("SM90_64x64x16_F32F16F16_SS", "C", "warpsPerCTA = [4, 1], instrShape = [16, 64, 16]"),
        ("SM90_64x8x32_F32E4M3E4M3_SS_TN", "C", "warpsPerCTA = [4, 1], instrShape = [16, 8, 32]"),
        (
            "make_tiled_mma(SM90_64x32x16_F32F16F16_SS{}, Layout<Shape<_2,_2>>{})",
            "C",
            "warpsPerCTA = [8, 2], instrShape = [16, 32, 16]",
        ),
        ("SM90_64x64x16_F32F16F16_RS", "A", "instrShape = [16, 64, 16]}>, kWidth = 2"),
    ],
)
def test_wgmma_operands_convert_to_version_3(source, name, wanted):
    text = ts.convert(ts.read(source).pick(name), "triton")
    assert "versionMajor = 3" in text and wanted in text
