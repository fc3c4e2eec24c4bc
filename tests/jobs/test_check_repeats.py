"""Tiled copies and MMAs against tiles of another size."""

import pytest

import tilescope as ts
from tilescope.dialects.document import Options
from tilescope.jobs.check import Asked, check

TEXT = """
auto rows = Layout<Shape<_32,_64,_3>,Stride<_64,_1,_2048>>{};
auto odd = Layout<Shape<_40,_64>,Stride<_64,_1>>{};
auto front = Layout<Shape<_1,_32,_64>,Stride<_0,_64,_1>>{};
auto small = Layout<Shape<_8,_64>,Stride<_64,_1>>{};
auto sA = make_tensor(make_smem_ptr<half_t>(p), rows);
auto sB = make_tensor(make_smem_ptr<half_t>(p), composition(Swizzle<3,3,3>{}, rows));
auto stage = sB(_,_,k);
auto g2s = make_tiled_copy(Copy_Atom<SM80_CP_ASYNC_CACHEGLOBAL<uint128_t>, half_t>{},
    Layout<Shape<_16,_8>,Stride<_8,_1>>{}, Layout<Shape<_1,_8>>{});
auto mma = make_tiled_mma(SM80_16x8x16_F32F16F16F32_TN{}, Layout<Shape<_2,_2>>{},
    Tile<_32,_32,_16>{});
auto s2r = make_tiled_copy_A(Copy_Atom<SM75_U32x4_LDSM_N, half_t>{}, mma);
auto r2s = make_tiled_copy_C_atom(Copy_Atom<UniversalCopy<uint32_t>, half_t>{}, mma);
auto tAsA = g2s.get_slice(tid).partition_D(sA);
auto tXsA = s2r.get_slice(tid).partition_S(sA);
auto tXsB = s2r.get_slice(tid).partition_S(sB);
auto tCsB = r2s.get_slice(tid).partition_D(sB);
"""


def cost(name, *accesses, **defines):
    (found,) = check(Asked(TEXT, accesses, Options(defines=defines), name)).accesses
    return found.banks.wavefronts, found.banks.ideal


@pytest.mark.parametrize(
    ("name", "size"), [("sA", 3 * 32), ("stage", 32), ("odd", 40), ("front", 32)]
)
def test_every_repetition_is_counted(name, size):
    """A row is 128 bytes, and so one wavefront."""
    assert cost(name, ("store", "g2s")) == (size, size)


def test_a_tile_smaller_than_the_copy_is_refused():
    with pytest.raises(ts.Error, match="reach index 15"):
        cost("small", ("store", "g2s"))


@pytest.mark.parametrize(
    ("tile", "op", "copy", "partition"),
    [
        ("sA", "store", "g2s", "tAsA"),
        ("sA", "load", "s2r", "tXsA"),
        ("sB", "load", "s2r", "tXsB"),
        ("sB", "store", "r2s", "tCsB"),
    ],
)
@pytest.mark.slow
def test_a_partition_costs_what_its_copy_does(tile, op, copy, partition):
    assert cost(partition) == cost(tile, (op, partition)) == cost(tile, (op, copy))


def test_a_partition_can_be_tried_on_another_tile():
    assert cost("sA", ("load", "tXsA")) == (8 * 192, 192)
    assert cost("sB", ("load", "tXsA")) == (192, 192)


def test_one_thread_has_no_cost():
    with pytest.raises(ts.Error, match="what one thread gets"):
        cost("tXsA", tid=37)


def test_a_fix_keeps_the_stages_apart():
    layouts = ts.read(TEXT).layouts
    found = ts.fix([("store", layouts["tAsA"]), ("load", layouts["tXsA"])])
    assert ts.equal(found.layout, layouts["sB"]).status == "proved"


@pytest.mark.parametrize(
    ("atom", "atoms", "level"),
    [
        ("SM80_16x8x16_F32F16F16F32_TN", "_4,_1", "none"),
        ("SM80_16x8x16_F32F16F16F32_TN", "_2,_2", "shared"),
        ("SM80_16x8x8_F32TF32TF32F32_TN", "_4,_1", "warp"),
        ("SM90_64x64x16_F32F16F16_RS", "_2,_1", "none"),
        ("SM90_64x64x32_F32E4M3E4M3_RS_TN", "_1,_1", "warp"),
    ],
)
def test_an_accumulator_meets_the_next_operand_on_one_tile(atom, atoms, level):
    text = f"make_tiled_mma({atom}{{}}, Layout<Shape<{atoms}>>{{}})"
    assert check(Asked(text, name="C", destination="A")).cost.level == level
    layouts = ts.read(text).layouts
    assert ts.conversion(layouts["C"], layouts["A"]).level == level


def test_a_given_shape_is_the_tile():
    layouts = ts.read("SM80_16x8x16_F32F16F16F32_TN").layouts
    assert sum(ts.conversion(layouts["C"], layouts["A"], shape=(32, 64)).counts) == 32 * 64
    with pytest.raises(ts.Error, match="do not fill a 16x24 tile"):
        ts.conversion(layouts["C"], layouts["A"], shape=(16, 24))
    assert "repeated over a 16x16 tile" in ts.equal(layouts["C"], layouts["A"]).near_miss


@pytest.mark.parametrize(
    "pointer",
    [
        "make_gmem_ptr<half_t>(p)",
        "make_gmem_ptr((half_t*)p) + start",
        "recast_ptr<half_t>(make_gmem_ptr((float*)p))",
        "make_tensor(make_gmem_ptr<half_t>(p), rows)(_, _, k).data()",
    ],
)
def test_a_share_of_global_memory_has_sectors_and_no_banks(pointer, cli):
    text = f"""{TEXT} auto gA = make_tensor({pointer}, rows);
        auto tAgA = g2s.get_slice(tid).partition_S(gA(_, _, 0));"""
    for command in ("check", "fix"):
        status, out, err = cli(command, text, "--name", "tAgA")
        assert (status, out) == (2, "")
        assert "global memory, which has no banks" in err
    status, out, _ = cli("check", text, "--name", "tAgA", "--global")
    assert (status, out.splitlines()[0]) == (0, "32x64 f16 in global memory on sm_80")
    # Its elements can still be looked up in a shared tile.
    assert "global" not in cli("check", text, "--name", "stage", "--store", "tAgA")[1]


@pytest.mark.parametrize(("space", "is_noted"), [("gmem", True), ("smem", False)])
def test_the_banks_of_a_global_tensor_are_said_to_be_assumed(space, is_noted, cli):
    out = cli("check", f"{space}_ptr[32b](0x7f00) o (_32,_32):(_32,_1)")[1]
    assert ("assumed: the tile is in shared memory" in out) == is_noted
