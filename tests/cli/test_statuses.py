"""Exit statuses hold whatever the system does, and no option is dropped without a word."""

import json
import signal
import subprocess
import sys

import pytest

import tilescope as ts
from tilescope.core.dtypes import dtype_named
from tilescope.core.gpus import target_named

CONFLICT = "check '(64,64):(64,1)' --dtype f16"
TWO = "using A = Layout<Shape<_8,_8>,Stride<_8,_1>>; using B = Layout<Shape<_8,_8>>;"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        (f"ts {CONFLICT} | true", 1, ""),
        (f"PYTHONUNBUFFERED=1 ts {CONFLICT} | true", 1, ""),
        ("PYTHONUNBUFFERED=1 ts equal 8:1 8:2 | true", 1, ""),
        (f"ts {CONFLICT} >/dev/full", 2, "cannot write standard output"),
        (f"ts {CONFLICT} >&-", 2, "cannot write standard output"),
        ("ts show - <&-", 2, "cannot read standard input"),
        ("ts show '(8,8):(8' 2>/dev/full", 2, ""),
        ("ts show '(8,8):(8' 2>&-", 2, ""),
        ("ln -s a.svg a.svg; ts show 8:1 -o a.svg", 2, "symbolic links"),
        (f"ts show 8:1 -o {'a' * 300}.svg", 2, "too long"),
        (f"ts show {'a' * 300}/b.cu", 2, "too long"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_the_system_gives_no_traceback_and_hides_no_finding(line, status, words, tmp_path):
    script = f'set -o pipefail; ts() {{ "{sys.executable}" -m tilescope "$@"; }}; {line}'
    done = subprocess.run(["bash", "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, "Traceback" in done.stderr) == (status, False)
    assert words in done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("module", ["click", "numpy"])
def test_ctrl_c_during_an_import_ends_quietly(module):
    program = f"""
import os, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
def hook(event, arguments):
    if event == "import" and arguments[0] == {module!r}:
        os.kill(os.getpid(), {int(signal.SIGINT)})
sys.addaudithook(hook)
from tilescope.cli.main import run
sys.exit(run())
"""
    done = subprocess.run([sys.executable, "-c", program, "show", "8:1"], capture_output=True)
    assert (done.returncode, done.stderr.strip()) == (130, b"")


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (("equal", TWO, TWO, "--name", "A", "--name", "B"), 2, "--name-b"),
        (("equal", TWO, TWO, "--name", "A", "--name", "A"), 0, ""),
        (("equal", "8:1", "8:1", "--name", "A"), 0, "--name is not used"),
        (("show", "8:1", "--dtype", "f16", "--dtype", "f32"), 0, "the last, 'f32', is used"),
        (("convert", "8:1", "--to", "c", "--to=cute"), 0, "--to is given 2 times"),
        (("check", "8:1", "--dtype", "f32", "--vector", "1", "--vector", "2"), 0, "--vector is"),
        (("check", "8:1", "--block", "32", "--block", "64"), 2, "the last, '64', is used"),
        (("show", "i * N", "--range", "i=4", "-D", "N=2", "-D", "N=3"), 0, "-D N is given 2"),
        (("show", "i * 2", "--range", "i=4", "-D", "i=2"), 2, "both a value and a range"),
        (("show", "8:1", "--dtype", "int4"), 0, "16 bytes, give i32x4"),
        (("check", "--load", "tid", "--dtype", "f32", "--target", "gfx1250"), 3, "of gfx1250"),
        (("check", "--global", "--load", "tid", "--dtype", "f32", "--target", "6.1"), 3, "sm_61"),
    ],
)
def test_options_that_cannot_all_be_honoured_are_named(cli, arguments, status, words):
    ran = cli(*arguments)
    assert ran.status == status
    assert words in ran.err


def test_an_option_that_may_be_repeated_gets_no_warning(cli):
    ran = cli("check", "--load", "tid", "--load", "tid + 1", "--dtype", "f32", "--dtype", "f32")
    assert (ran.status, ran.err) == (0, "")


def test_explain_gives_all_of_an_instructions_operands_as_json(cli):
    answer = json.loads(cli("explain", "SM80_16x8x16_F32F16F16F32_TN", "--json").out)
    assert [operand["name"] for operand in answer["operands"]] == ["A", "B", "C"]


def test_a_near_miss_in_width_alone_says_so():
    operands = ts.read("SM80_16x8x8_F32F16F16F32_TN").layouts
    assert ts.equal(operands["C"], operands["A"]).near_miss.startswith("only the elements' width")


def test_cudas_vectors_are_dtypes():
    bits = {"float4": 128, "float3": 96, "half2": 32, "__nv_bfloat162": 32, "uchar4": 32}
    bits |= {"double2": 128, "i32x4": 128, "int3": 96, "int4": 4, "uint2": 2, "int4b_t": 4}
    assert {name: dtype_named(name).bits for name in bits} == bits
    assert ts.banks("tid", dtype="float4").instruction == "16-byte load"


def test_gpus_go_by_the_names_that_people_have():
    names = {
        "NVIDIA H100 80GB HBM3": "sm_90", "NVIDIA A100-SXM4-80GB": "sm_80", "9.0": "sm_90",
        "NVIDIA GeForce RTX 4080": "sm_89", "AMD Instinct MI325X": "gfx942", (8, 6): "sm_86",
        "AMD Radeon RX 9070 XT": "gfx1201", "compute_90": "sm_90", "10.3": "sm_103",
        "GPUTarget(backend='hip', arch='gfx950', warp_size=64)": "gfx950", "cuda:107": "sm_107",
        "GPUTarget(backend='cuda', arch=90, warp_size=32)": "sm_90", "orin": "sm_86",
    }  # fmt: skip
    assert {name: target_named(name).name for name in names} == names
    with pytest.raises(ts.Error, match="not a known GPU"):
        target_named("NVIDIA RTX PRO 6000 Blackwell")


def test_instructions_that_differ_only_in_operands_are_all_kept():
    copies = "; ".join(f"cp.async.ca.shared.global [%r1],[%rd0],{n}" for n in (4, 16, 4))
    assert [layout.points for layout in ts.read(copies).layouts.values()] == [4, 4, 16, 16]
    name = "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {a,b,c,d}, "
    assert len(ts.read(f"{name}{{e,f,g,h}}, %rd1; {name}%rd0, %rd1;").layouts) == 6


def test_ptx_spellings_are_taken_as_ptxas_takes_them():
    """ptxas 13.4."""
    for name, inputs in {
        "mma.sync.aligned.m8n8k4.row.col.f32.f16.f16.f16": (8, 4),
        "mma.sync.aligned.m16n8k16.row.col.kind::f8f6f4.f32.e4m3.e4m3.f32": (32, 8),
        "wgmma.mma_async.sync.aligned.m64n8k256.s32.b1.b1.and.popc": (128, 128),
    }.items():
        assert ts.read(name).pick("A").in_sizes == inputs
    for name, words in {
        "mma.sync.aligned.m16n8k32.row.col.kind::mxf8f6f4.f16.e4m3.e4m3.f16": "not an instruction",
        "ldmatrix.sync.aligned.m8n8.x4.shared.b8": "has no",
        "wmma.mma.sync.aligned.row.col.m16n16k16.f32.f32 {%f1}, {%r1};": "unspecified",
    }.items():
        with pytest.raises(ts.Error, match=words):
            ts.read(name)
