"""Source for the CuTe DSL, its MLIR types and its live objects."""

import itertools
import json
from pathlib import Path

import numpy as np
import pytest
from support.dsl_answers import HEADER, INDICES, check, check_types

import tilescope as ts
from tilescope.errors import CannotTell, Missing

CASES = list(map(json.loads, (Path(__file__).parent / "data/dsl.jsonl").read_text().splitlines()))
KERNEL = Path(__file__).parents[3] / "examples/cute_dsl_kernel.py"
MATRIX = "tensor(f16, (1024, 512))"


def read(code, **options):
    return ts.read(HEADER + INDICES + code, **options)


def cute_text(layout):
    return ts.convert(layout, "cute")


@pytest.mark.parametrize("case", CASES, ids=lambda case: "-".join(list(case["answers"])[:3]))
def test_source_and_types_have_the_dsls_layouts(case):
    check(case)
    check_types(case)


def test_a_kernel_is_read_as_its_class_launches_it():
    document = ts.read(KERNEL, defines={"mA": MATRIX, "rows": 128, "swizzled": True})
    assert document.pick("sA").in_sizes == (128, 64, 2)
    assert document.pick("sA").table()[0][1, 0, 0] == 64 + 8
    assert document.pick("gA").in_sizes == (128, 64, 8)
    assert document.pick("load.S").dtype.name == "f16"


def test_a_tensor_is_asked_for_whole():
    with pytest.raises(Missing, match=r"(?s)mA has no value.*-D 'mA=tensor\(f16"):
        ts.read(KERNEL).pick("tAsA")


@pytest.mark.parametrize(
    ("given", "layout"),
    [
        ("tensor(f32, (4, 8, 2))", "(4,8,2):(16,2,1)"),
        ("tensor(f32, (4, 8, 2), major=1)", "(4,8,2):(8,1,32)"),
        ("tensor(f32, (4, 8), stride=(9, 1))", "(4,8):(9,1)"),
        ("tensor(f32, (4, 8), order=(0, 1))", "(4,8):(1,4)"),
        ("tensor<ptr<f32, gmem> o (4,8):(10,1)>", "(4,8):(10,1)"),
    ],
)
def test_a_tensor_parameter(given, layout):
    assert cute_text(read("l = a.layout", defines={"a": given}).pick("l")) == layout


def test_a_parameter_does_not_replace_a_module():
    text = HEADER + (
        "@cute.jit\ndef host(arch):\n    l = cute.make_layout((arch, cute.arch.WARP_SIZE))"
    )
    assert ts.parse(text, defines={"arch": 90}).in_sizes == (90, 32)


def test_the_target_decides_what_depends_on_the_gpu():
    code = (
        "arch = BaseDSL._get_dsl().get_arch_enum()\n"
        "rows = 2 if arch.is_family_of(Arch.sm_100f) else 3\n"
        "l = cute.make_layout((rows, 4 + (arch < Arch.sm_100)))"
    )
    sizes = [read(code, target=name).pick("l").in_sizes for name in ("sm_90", "sm_100", "sm_120")]
    assert sizes == [(3, 5), (2, 4), (3, 4)]
    with pytest.raises(Missing, match="which NVIDIA GPU"):
        read(code).pick("l")


def test_a_struct_gives_its_fields_types_to_tensors():
    code = """
@cute.struct
class Storage:
    a: cute.struct.Align[cute.struct.MemRange[Float16, unknown()], 1024]
layout = sm90.make_smem_layout_a(LayoutEnum.ROW_MAJOR, (64, 8, 64), Float16, 1)
smem = cutlass.utils.SmemAllocator()
one = smem.allocate(Storage).a.get_tensor(layout.outer, swizzle=layout.inner)
other = Storage(smem.allocate(Storage.size_in_bytes())).a.get_tensor(layout.outer, layout.inner)
"""
    for name in ("one", "other"):
        assert read(code).pick(name).table()[0][1, 0, 0] == 64 + 8


SHARE = """
atom = cute.make_copy_atom(cute.nvgpu.CopyUniversalOp(), Float16)
copy = cute.make_tiled_copy_tv(atom, cute.make_layout((8, 2)), cute.make_layout((1, 4)))
layout, swizzle = cute.make_ordered_layout((16, 64, 3), (1, 0, 2)), cute.make_swizzle(3, 4, 3)
pointer = cute.make_ptr(Float16, 0)
share = copy.get_slice(thread).partition_S(TENSOR)
"""
TENSORS = {
    "plain": "cute.make_tensor(pointer, layout)",
    "coordinates": "cute.make_identity_tensor(layout.shape)",
    "bytes": "cute.make_tensor(cute.recast_ptr(pointer, swizzle), layout)",
    "elements": "cute.make_tensor(pointer, cute.make_composed_layout(swizzle, 0, layout))",
}


@pytest.mark.parametrize(("kind", "mode"), list(itertools.product(TENSORS, (1, 2, 3))))
def test_a_slice_at_an_open_index_is_every_slice_but_for_its_start(kind, mode):
    at = ", ".join("k" if i == mode else "None" for i in range(4))
    code = SHARE.replace("TENSOR", TENSORS[kind]) + f"part = share[{at}]"
    if (kind, mode) in (("bytes", 2), ("elements", 1), ("elements", 2)):  # Inside the pattern.
        with pytest.raises(Missing, match="k has no value"):
            read(code).pick("part")
        return
    shown, second = read(code).pick("part"), read(code, defines={"k": 1}).pick("part")
    assert any("slice at 0 of what has no value here: k" in note for note in shown.notes)
    assert not any("slice at 0" in note for note in second.notes)
    moves = [np.unique(b - a) for a, b in zip(shown.table(), second.table(), strict=True)]
    assert all(len(move) == 1 for move in moves)
    assert any(move[0] for move in moves)


OPEN = "places = cute.make_identity_tensor((4, 8))\n"


@pytest.mark.parametrize("index", ["state.index", "block % 2 + 1", "work.next()[0] // 2"])
def test_any_number_may_be_open(index):
    assert read(f"{OPEN}at = (None, {index})\ntile = places[at]").pick("tile").in_sizes == (4,)


@pytest.mark.parametrize(
    "code",
    [
        "k = None if flag else 1\ntile = cute.slice_(places, (None, k))",
        "if flag:\n    k = None\nelse:\n    k = 1\ntile = cute.slice_(places, (None, k))",
        "tile = cute.slice_(places, (None, *unknown()))",
        "tile = cute.slice_(places, whole)",
        "tile = cute.local_tile(places, (2, 2), unknown())",
        "tile = cute.make_layout(places[None, block][3][1] + 1)",
    ],
)
def test_what_may_not_be_a_number_and_a_coordinates_value_are_not_guessed(code):
    with pytest.raises(ts.Error):
        read(OPEN + code).pick("tile")


TMA = """
op = cpasync.CopyBulkTensorTileG2SOp()
tile = cute.make_ordered_layout((8, 64), (1, 0))
atom, places = cpasync.make_tiled_tma_atom(op, g, tile, (8, 64), internal_type=unit)
s = cute.make_tensor(g.iterator, tile)
tiles = cute.local_tile(places, (8, 64), (0, 0, 0, 0))
tAsA, tAgA = cpasync.tma_partition(
    atom, 0, cute.make_layout(1), cute.group_modes(s, 0, 2), cute.group_modes(tiles, 0, 2))
"""


@pytest.mark.parametrize(
    ("shape", "unit", "reason"),
    [("(64, 128, 1, 2)", "None", "compiler knows"), ("(64, 128, 2, 2)", "f32", "fractions")],
)
def test_shared_memory_is_read_where_a_descriptors_coordinates_are_not(shape, unit, reason):
    document = read(TMA, defines={"g": f"tensor(f16, {shape}, major=1)", "unit": unit})
    assert document.pick("tAsA").in_sizes == (512,)
    for name in ("places", "tAgA"):
        with pytest.raises(CannotTell, match=reason):
            document.pick(name)


def test_quacks_views_of_an_accumulator():
    """The expected layouts are those of quack-kernels 0.6.5."""
    code = """from quack import layout_utils
acc = cute.make_rmem_tensor(shape, Float32)
rows = layout_utils.reshape_acc_to_mn(acc).layout
operand = layout_utils.reshape_acc_to_frgA(acc).layout
"""
    for shape, *expected in QUACK:
        document = read(code, defines={"shape": shape})
        assert [cute_text(document.pick(name)) for name in ("rows", "operand")] == expected


QUACK = [
    ("((2, 2), 2, 4)", "((2,2),(2,4)):((2,4),(1,8))", "((2,2,2),2,2):((1,2,8),4,16)"),
    (
        "((2, 2, 8), 2, 1)",
        "((2,2),(2,8,1)):((2,32),(1,4,0))",
        "((2,2,2),2,(4,1)):((1,2,4),32,(8,0))",
    ),
    (
        "((2, 2, 3), 1, 2)",
        "((2,1),(2,3,2)):((2,0),(1,4,12))",
        "((2,2,1),1,(3,2)):((1,2,0),0,(4,12))",
    ),
]
IMPORTER = "import cutlass.cute as cute\nfrom tiles import tile\nl = tile(4)"


def test_only_a_named_file_or_a_given_folder_has_modules(tmp_path, monkeypatch):
    (tmp_path / "tiles.py").write_text(
        "import cutlass.cute as cute\ndef tile(n):\n    return cute.make_layout((n, 2))"
    )
    (tmp_path / "kernel.py").write_text(IMPORTER)
    monkeypatch.chdir(tmp_path)
    assert ts.parse(tmp_path / "kernel.py").in_sizes == (4, 2)
    assert ts.parse(IMPORTER, include=[tmp_path]).in_sizes == (4, 2)
    with pytest.raises(ts.Error, match="not a known function"):
        ts.parse(IMPORTER)


def test_a_dump_names_each_type_after_its_first_value():
    dump = """
    %3 = cute.make_layout() : !cute.layout<"(4,8):(8,1)">
    %4 = cute.make_view(%p, %3) : !cute.memref<f16, smem, align<16>, "(4,8):(9,1)">
    %5 = cute.static : !cute.layout<"(4,8):(8,1)">
    %6 = cute.make_atom() : () -> !cute_nvgpu.atom.unheard_of<f16>
    """
    document = ts.read(dump)
    assert list(document.layouts) == ["%3", "%4", "%6"]
    assert document.pick("%4").table()[0][1, 0] == 9
    with pytest.raises(CannotTell, match="unheard_of"):
        document.pick("%6")


def live(printed, kind):
    members = {"__module__": "cutlass.cute.atom", "__str__": lambda _: printed, "type": kind}
    return type("Value", (), members)()


def test_live_objects_are_read_by_their_text():
    case = next(case for case in CASES if "fetch" in case["answers"])
    mma = live("Tiled MMA", case["types"]["mma"])
    assert list(ts.read(mma).layouts) == ["A", "B", "C"]
    assert "128 threads" in str(ts.draw(mma))
    assert ts.parse(live("(4,8):(8,1)", "")).in_sizes == (4, 8)
    copy = live("Tiled Copy", case["types"]["fetch"])
    assert ts.banks(copy, "(64,64):(64,1)", target="sm_80").ways == 8


def test_a_property_is_not_hidden_by_a_method_of_the_cpp():
    document = read(
        """
op = cute.nvgpu.warp.MmaF16BF16Op(cutlass.Float16, cutlass.Float32, (16, 8, 16))
mma = cute.make_tiled_mma(op, (2, 2, 1), permutation_mnk=(32, 64, 16))
whole = cute.make_layout(cute.size(mma.permutation_mnk[1]))
share = cute.make_layout(cute.size(mma.get_slice(0).permutation_mnk[0]))
"""
    )
    assert [document.layouts[name].in_sizes for name in ("whole", "share")] == [(64,), (32,)]
