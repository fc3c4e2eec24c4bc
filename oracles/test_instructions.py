"""CuTe's headers judge NVIDIA's atoms and tilings; Triton and AMD's tables judge AMD's."""

import json
import random
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

import tilescope as ts
from benchmarks.cutlass_sources import build, source_root
from tilescope.dialects.amd import instructions as amd
from tilescope.dialects.cute.atoms import copy as copy_atoms
from tilescope.dialects.cute.atoms import mma as mma_atoms

PROGRAM = """
#define CUTE_SM90_EXTENDED_MMA_SHAPES_ENABLED
#include <cute/tensor.hpp>
#include <cute/atom/mma_traits_sm90_gmma_sparse.hpp>
#include <cute/atom/mma_traits_sm120_sparse.hpp>
using namespace cute;
template <class... L> void line(L... layouts) { ((print(layouts), printf(";")), ...); puts(""); }
template <class T> void traits() {
  line(typename T::ALayout{}, typename T::BLayout{}, typename T::CLayout{});
}
template <class T> void copy(T) { line(typename T::ValLayoutSrc{}, typename T::ValLayoutDst{}); }
template <class T> void tiled_mma(T t) {
  print(t); puts("#"); line(t.get_layoutA_TV(), t.get_layoutB_TV(), t.get_layoutC_TV());
}
template <class T> void tiled_copy(T t) {
  print(t); puts("#"); line(t.get_layoutS_TV(), t.get_layoutD_TV());
}
int main() { CALLS }
"""
K_MAJOR = "UMMA::Major::K,UMMA::Major::K"
# CUTLASS 4.2 has a wrong stride in B of the first, and stray brackets in A of the second.
FAULTY = {"SM80_16x8x32_S32[SU]4": "B", "SM80_16x8x128": "A"}


def run(tmp_path, calls):
    (tmp_path / "atoms.cpp").write_text(PROGRAM.replace("CALLS", ";\n".join([*calls, ""])))
    return subprocess.check_output([build([tmp_path / "atoms.cpp"], tmp_path / "atoms")], text=True)


def header_names(kind):
    headers = (source_root() / "include/cute/atom").glob(f"{kind.lower()}_traits*.hpp")
    pattern = rf"(?m)^struct {kind}_Traits<\s*(?:\w+::)*(\w+)"
    return {name for header in headers for name in re.findall(pattern, header.read_text())}


def agree(source, line, skipped=()):
    layouts = ts.read(source).layouts
    for (name, ours), printed in zip(layouts.items(), line.split(";")[:-1], strict=True):
        if name not in skipped:
            index = np.ravel_multi_index(ours.table(), ours.out_sizes, order="F")
            assert np.array_equal(index, ts.parse(printed).table()[0]), (source, name)


def test_the_mma_names_are_those_of_the_headers():
    wide = {
        f"{prefix}_64x{n}x{k * packing}_{form}"
        for form, (k, accumulator, *_) in mma_atoms.warpgroup_forms().items()
        for n in mma_atoms.warpgroup_widths(accumulator)
        for prefix, packing in (("SM90", 1), ("GMMA", 2))
    }
    tables = (mma_atoms.warp_names(), mma_atoms.tcgen05_names(), mma_atoms.SM120, mma_atoms.SCALAR)
    assert wide.union(*tables, ["UniversalFMA"]) == header_names("MMA")


def test_the_copy_names_are_those_of_the_headers():
    theirs = {
        n for n in header_names("Copy") if not re.search("TMA|TMEM|UTCCP|BULK|PREFETCH|Auto", n)
    }
    ours = {*copy_atoms.copies(), *copy_atoms.PER_THREAD} - {"DefaultCopy", "AutoVectorizingCopy"}
    assert ours == theirs


def mma_sources(rng):
    yield from [*mma_atoms.warp_names(), *mma_atoms.SCALAR, "UniversalFMA<float>"]
    for form, (k, accumulator, *_) in mma_atoms.warpgroup_forms().items():
        n = rng.choice(mma_atoms.warpgroup_widths(accumulator))
        arguments = "<>" if "_TN" in form else f"<{K_MAJOR.replace('UMMA', 'GMMA')}>"
        yield f"SM90_64x{n}x{k}_{form}{arguments * (accumulator != 'S32')}"
        yield f"SM90::GMMA::SPARSE::GMMA_64x{n}x{2 * k}_{form}{arguments}"
    f4, f8 = (f"float_{name}_t,float_e2m1_t,float" for name in ("e2m1", "e4m3"))
    for name, (_, bits) in mma_atoms.SM120.items():
        spaces = "SM120::" + "BLOCKSCALED::" * ("_VS" in name) + "SPARSE::" * ("SPARSE" in name)
        scale = f",float_ue8m0_t,{64 if 'SPARSE' in name else 32}" * ("_VS" in name)
        yield f"{spaces.removesuffix('SM120::')}{name}<{f4 if bits == 4 else f8}{scale}>"
    types = {"TF32": "tfloat32_t,tfloat32_t,float", "F16BF16": "half_t,half_t,float"}
    types["S8"] = "int8_t,int8_t,int32_t"
    for name, kind in mma_atoms.tcgen05_names().items():
        if not re.fullmatch("SM100_MMA_F8F6F4_(2x1SM_)?SS", name):
            inputs = types.get(kind, f4 if "MXF4" in kind else f8) + ",float_ue8m0_t" * (
                "MX" in kind
            )
            shape = f"{256 if '2x1' in name else 128},{rng.choice([64, 128, 256])}"
            vector = f",{64 if 'SPARSE' in name else 32}" * ("MXF4" in kind)
            scale = ",1" * ("SCALED" in name)
            space = "SM103::" * ("SM103" in name)
            yield f"{space}{name}<{inputs},{shape}{vector},{K_MAJOR}{scale}>"


def test_every_atom_has_the_layouts_of_its_traits(tmp_path):
    mmas = [f"MMA_Traits<{source}>" for source in mma_sources(random.Random(1))]
    ones = "integral_constant<UMMA::ScaleIn,UMMA::ScaleIn::One>"
    major = "integral_constant<UMMA::Major,UMMA::Major::K>"
    arguments = f"float_e4m3_t,float_e3m2_t,float,_128,_64,{major},{major},{ones},{ones}"
    mmas += [f"MMA_Traits<SM100_MMA_F8F6F4_{pair}SS,{arguments}>" for pair in ("", "2x1SM_")]
    operations = [*copy_atoms.copies().items()]
    copies = [f"Copy_Atom<{name},uint{copy.usual.bits}_t>" for name, copy in operations]
    copies += [f"Copy_Atom<{name},uint4_t>" for name, _ in operations]
    copies += [f"Copy_Atom<{name}<uint128_t>,double>" for name in copy_atoms.PER_THREAD]
    calls = [*(f"traits<{mma}>()" for mma in mmas), *(f"copy({copy}{{}})" for copy in copies)]
    for source, line in zip(mmas + copies, run(tmp_path, calls).splitlines(), strict=True):
        agree(source, line, [name for sign, name in FAULTY.items() if re.search(sign, source)])


def cpp_layout(rng, sizes):
    strides, step = [0] * len(sizes), 1
    for axis in rng.sample(range(len(sizes)), len(sizes)):
        strides[axis], step = step, step * sizes[axis]
    shape, stride = (",".join(f"Int<{n}>" for n in side) for side in (sizes, strides))
    return f"Layout<Shape<{shape}>,Stride<{stride}>>"


def random_tiled_mma(rng):
    name, m, n, k = rng.choice(
        [
            ("SM80_16x8x16_F32F16F16F32_TN", 16, 8, 16),
            ("SM80_16x8x8_F32TF32TF32F32_TN", 16, 8, 8),
            ("SM70_8x8x4_F32F16F16F32_NT", 8, 8, 4),
            ("SM90_64x24x16_F32F16F16_RS<GMMA::Major::K,GMMA::Major::K>", 64, 24, 16),
            ("UniversalFMA<float>", 1, 1, 1),
        ]
    )
    counts = [rng.choice([1, 2, 4]), rng.choice([1, 2]), rng.choice([1, 1, 2])]
    modes = [
        rng.choice(["X", f"Int<{2 * size * count}>", cpp_layout(rng, [size, count, 2])])
        for size, count in zip((m, n, k), counts, strict=True)
    ]
    source = (
        f"make_tiled_mma({name}{{}}, {cpp_layout(rng, counts)}{{}}, Tile<{','.join(modes)}>{{}})"
    )
    return source, ["C"] * (counts[2] > 1)


def random_tiled_copy(rng):
    operation = rng.choice(["SM75_U32x4_LDSM_N", "SM75_U16x4_LDSM_T", "SM90_U16x8_STSM_T"])
    if rng.random() < 0.5:
        atom = f"Copy_Atom<{rng.choice([operation, 'UniversalCopy<uint64_t>'])},half_t>{{}}"
        sizes = rng.choice([[16, 4], [8, 4], [4, 32]]), rng.choice([[1, 8], [2, 8], [4, 2]])
        threads, values = (cpp_layout(rng, size) for size in sizes)
        return f"make_tiled_copy({atom}, {threads}{{}}, {values}{{}})"
    atoms = cpp_layout(rng, rng.choice([[2, 2], [4, 1], [1, 2]]))
    mma = f"make_tiled_mma(SM80_16x8x16_F32F16F16F32_TN{{}}, {atoms}{{}}, Tile<_64,_32,_32>{{}})"
    side = rng.choice(["A", "B", "C", "C_atom"])
    copy = f"make_tiled_copy_{side}(Copy_Atom<{operation},half_t>{{}}, {mma})"
    again = (
        f"make_tiled_copy_{rng.choice('SD')}(Copy_Atom<UniversalCopy<uint32_t>,half_t>{{}}, {copy})"
    )
    return rng.choice([copy, copy, again])


def test_random_tilings_and_their_prints_agree_with_cute(tmp_path):
    rng = random.Random(2)
    cases = [random_tiled_mma(rng) for _ in range(25)]
    cases += [(random_tiled_copy(rng), []) for _ in range(25)]
    calls = [f"{re.search('tiled_(mma|copy)', source)[0]}({source})" for source, _ in cases]
    answers = re.findall(r"(?s)(.*?)#\n(.*?)\n", run(tmp_path, calls))
    for (source, skipped), (printed, line) in zip(cases, answers, strict=True):
        agree(source, line, skipped)
        agree(printed, line, skipped)


@pytest.mark.parametrize(
    ("module", "gpus"),
    [("cdna", [amd.CDNA3, amd.CDNA4]), ("rdna3", [amd.RDNA3]), ("rdna4", [amd.RDNA4])],
)
def test_the_amd_names_are_those_of_the_isa(module, gpus):
    """tinygrad generates these tables from AMD's machine-readable ISA."""
    path = find_spec(f"tinygrad.runtime.autogen.amd.{module}.enum").origin
    theirs = set(re.findall(r"V_(?:MFMA|WMMA)_\w*\dX\d\w+", Path(path).read_text()))
    ours = {i.name(gpu).upper() for i in amd.INSTRUCTIONS for gpu in gpus if gpu in i.targets}
    assert ours == theirs


TRITON = """
import json, sys
from triton._C.libtriton import gluon_ir, ir
from triton.experimental.gluon import language as gl
context = ir.context()
ir.load_dialects(context)
builder = gluon_ir.GluonOpBuilder(context)
for operand, side, k, width, bits in json.load(sys.stdin):
    layout = gl.amd.AMDMFMALayout(4, [side, side, k], False, [1, 1], element_bitwidth=bits)
    shape = {"A": [side, k], "B": [k, side], "D": [side, side]}[operand]
    if operand != "D":
        layout = gl.DotOperandLayout("AB".index(operand), layout, width)
    linear = builder.to_linear_layout(layout._to_ir(builder), shape)
    print(json.dumps({"lane": linear.lane_bases, "element": linear.reg_bases}))
"""


def test_cdna4_agrees_with_tritons_mfma_layouts():
    """Triton gives a lane runs of K of its whole share, or of 16 bytes in a scaled product."""
    ours, asked = [], []
    for instruction in amd.INSTRUCTIONS:
        if amd.CDNA4 in instruction.targets and instruction.blocks == 1:
            side, k, bits = (
                instruction.side,
                instruction.k,
                64 if instruction.result == "f64" else 32,
            )
            for dtype, width in [("f8", 16), ("f4", 32)] * (instruction.inputs == amd.MIXED) or [
                (None, side * k // 64)
            ]:
                document = ts.read(instruction.name(amd.CDNA4), target=amd.CDNA4, dtype=dtype)
                ours += [document.layouts[operand].bases for operand in "ABD"]
                asked += [(operand, side, k, width, bits) for operand in "ABD"]
    lines = subprocess.check_output(
        [sys.executable, "-c", TRITON], input=json.dumps(asked), text=True
    )
    assert ours == [json.loads(line) for line in lines.splitlines()]
