"""Inputs that are compiled already, and telling inputs apart."""

import json
from collections import namedtuple
from types import SimpleNamespace

import pytest

from tilescope.errors import Error
from tilescope.kernels.compiled import LoadOptions, UnreadableKernel
from tilescope.kernels.compilers import installed
from tilescope.kernels.inputs.kinds import kind_of
from tilescope.kernels.inputs.load import units
from tilescope.kernels.inputs.names import plain_name
from tilescope.syntax.paste import decoded

PTX = """.version 8.0
.target sm_70
.address_size 64
.visible .entry _Z4fillILi2EEvv() // größe
{
  .shared .align 16 .b8 s[1024];
  .reg .b32 %r<4>;
  .loc 1 7 0
  mov.u32 %r1, %tid.x;
  mov.u32 %r2, s;
  mad.lo.s32 %r3, %r1, 8, %r2;
  st.shared.u32 [%r3], %r1;
  st.shared.u32 [%r3+4], %r1;
  ret;
}
.file 1 "größe.cu"
"""
TTGIR = """tt.func public @fill(%out: !tt.ptr<f16> {tt.divisibility = 16 : i32} loc("out"(#loc)), \
%n: i32 loc("n"(#loc))) attributes {noinline = false} {"""


def load(source, name="", **options):
    return [one for unit in units(source, name, LoadOptions(decoded, **options)) for one in unit()]


@pytest.mark.parametrize(
    ("text", "name", "kind"),
    [
        (PTX, "", "ptx"),
        ("cut off", "k.ptx", "ptx"),
        ('\t.amdgcn_target "amdgcn-amd-amdhsa--gfx942"', "k.s", "amdgcn"),
        ("__global__ void k() {}", "k.hip", "hip"),
        ('#include "hip/hip_runtime.h"\n__global__ void k() {}', "k.cpp", "hip"),
        ('#include "k.cuh"\nvoid f() { k<4>\n    <<<1, 2>>>(); }', "", "cuda"),
        ("// __global__ void k() {}\nLayout<Shape<_4>> a;", "k.cu", None),
        ("<<<<<<< HEAD\n(4,8):(1,4)\n>>>>>>> (x)", "", None),
        (
            "#ifdef USE_ROCM\n#include <hip/hip_runtime.h>\n#endif\n__global__ void k();",
            "k.cu",
            "cuda",
        ),
        ('#include "kernels.cuh"\nint main() { run(); }', "k.cu", "cuda"),
        ("@triton.jit\ndef k(x): pass", "", "triton source"),
    ],
)
def test_kinds(text, name, kind):
    assert kind_of(text, name) == kind


# The symbols are NVRTC 13.5's, and the names c++filt's, less the parameters and the suffixes.
@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        ("_Z2stPi", "st"),
        ("_Z1kILin4E6__halfLb0EEvPT0_", "k<-4, __half, false>"),
        ("_ZN36_GLOBAL__N__00000000_4_x_cu__Z2rdPfi2anEPi", "an"),
        ("_Z4gemmIN4cute5tupleIJiiEEEEvT_", "gemm<...>"),
        ("_Z99", "_Z99"),
    ],
)
def test_plain_names(symbol, name):
    assert plain_name(symbol) == name


@pytest.mark.parametrize("asked", ["fill", "fill< 2 >", "_Z4fillILi2EEvv"])
def test_a_kernel_answers_to_its_names(asked):
    assert [entry.name for entry in load(PTX, kernel=asked)[0].kernels] == ["fill<2>"]
    with pytest.raises(Error, match="the kernels are fill<2>"):
        load(PTX, kernel=asked[1:])


@pytest.mark.slow
@pytest.mark.skipif(not installed.cuda_tools("ptxas"), reason="needs ptxas")
def test_bare_ptx_gets_its_widths_from_ptxas():
    (access,) = load(PTX)[0].kernels[0].sass
    assert (access.op, access.width, access.frames) == ("store", 8, (("größe.cu", 7),))


def test_without_ptxas_there_is_a_reason(monkeypatch):
    monkeypatch.setattr(installed, "cuda_tools", lambda tool: [])
    (entry,) = load(PTX)[0].kernels
    assert entry.sass is None
    assert "no ptxas" in entry.machine_code().why_not


def test_a_cache_gives_launch_sizes_and_survives_a_bad_entry(tmp_path):
    metadata = json.dumps({"num_warps": 4, "shared": 512})
    for folder, ptx, text in (("A", PTX, metadata), ("B", PTX, "[1"), ("C", "", metadata)):
        (tmp_path / folder).mkdir()
        for suffix, content in ((".ptx", ptx), (".json", text), (".ttgir", TTGIR)):
            (tmp_path / folder / f"fill{suffix}").write_text(content, "utf-8")
    good, *bad = load(tmp_path)
    (entry,) = good.kernels
    assert (entry.launch.block, entry.launch.shared_bytes, good.ttgir) == ((128, 1, 1), 512, TTGIR)
    assert entry.parameters == (("out", "f16*"), ("n", "i32"))
    assert [type(one) for one in bad] == [UnreadableKernel] * 2
    for same in (load(tmp_path / "A"), load(PTX, str(tmp_path / "A" / "fill.ptx"))):
        assert same[0].kernels[0].launch == entry.launch
    with pytest.raises(Error, match="the kernels are fill"):
        load(tmp_path, kernel="other")


def test_a_compiled_kernel_of_amd_has_waves_of_its_own_size():
    metadata = namedtuple("Metadata", "name num_warps warp_size shared")("k", 4, 64, 0)
    text = '.amdgcn_target "amdgpu9.42-amd-amdhsa-unknown-gfx942"\n.amdhsa_kernel k\n'
    (compiled,) = load(SimpleNamespace(asm={"amdgcn": text}, metadata=metadata))
    assert (compiled.target, compiled.kernels[0].launch.block) == ("gfx942", (256, 1, 1))


def test_what_is_not_compiled_yet_is_told_how(tmp_path):
    with pytest.raises(Error, match=r"\.triton/cache"):
        load("@triton.jit\ndef k(x): pass")
    with pytest.raises(Error, match="no Triton cache"):
        load(tmp_path)
