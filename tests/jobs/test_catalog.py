import json
import shlex

import pytest

import tilescope as ts
from tilescope.jobs.catalog import KINDS, entries, find


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "target"])
@pytest.mark.slow
def test_every_entry_opens_and_covers_its_tile(kind):
    for entry in find(kind):
        for layout in ts.read(entry.source, **entry.options).layouts.values():
            assert layout.surjective, entry


def test_no_entry_is_listed_twice():
    assert len({(entry.name, entry.architecture) for entry in entries()}) == len(entries())


@pytest.mark.parametrize(
    ("query", "names"),
    [
        ("mma rdna4 IU4", ["v_wmma_i32_16x16x16_iu4", "v_wmma_i32_16x16x32_iu4"]),
        ("xf32 mi300 32x32", ["v_mfma_f32_32x32x4_xf32"]),
        ("m16n8k16 bf16", ["SM80_16x8x16_F32BF16BF16F32_TN"]),
        ("64x96x16 bf16 registers", ["SM90_64x96x16_F32BF16BF16_RS"]),
        ("targets blackwell", ["sm_100", "sm_103", "sm_120"]),
    ],
)
def test_every_word_must_match(query, names):
    assert [entry.name for entry in find(query)] == names


def test_the_suggested_command_runs(cli):
    suggestion = cli("list", "cutlass", "volta").out.splitlines()[-1].partition("tilescope ")[2]
    assert cli(*shlex.split(suggestion)).status == 0


def test_json(cli):
    (entry,) = json.loads(cli("list", "v_mfma_f64_16x16x4_f64", "--json").out)["entries"]
    assert entry == {
        "kind": "mma",
        "name": "v_mfma_f64_16x16x4_f64",
        "architecture": "gfx942 gfx950",
        "description": "16x16x4, f64 x f64 -> f64",
        "source": "v_mfma_f64_16x16x4_f64",
        "options": {"target": "gfx942"},
    }


def test_a_word_that_matches_nothing_is_refused_with_a_hint(cli):
    ran = cli("list", "swizle")
    assert ran.status == 2
    assert "did you mean 'swizzle'" in ran.err


@pytest.mark.parametrize(
    ("name", "gpus"),
    [
        ("SM80_16x8x16_F32F16F16F32_TN", "80 86 89 90 100 103 120"),
        ("SM90_U32x4_STSM_N", "90 100 103 120"),
        ("SM90_64x128x16_F32F16F16_SS", "90"),
        ("SM100_MMA_F16BF16_SS", "100 103"),
        ("SM100_MMA_S8_SS", "100"),
        ("SM120_16x8x32_TN", "120"),
    ],
)
@pytest.mark.slow
def test_an_instruction_is_found_under_each_gpu_that_has_it(name, gpus):
    """The targets are those of the PTX ISA."""
    every = (70, 75, 80, 86, 89, 90, 100, 103, 120)
    having = [sm for sm in every if name in [entry.name for entry in find(f"sm_{sm} {name}")]]
    assert having == list(map(int, gpus.split()))


@pytest.mark.slow
@pytest.mark.parametrize("gpu", ["sm_75", "sm_90", "sm_103", "sm_120", "gfx950"])
def test_what_is_found_under_a_gpu_opens_for_it(gpu):
    for entry in find(gpu):
        if entry.kind == "mma":
            assert ts.read(entry.source, **entry.options).pick("C").target.name == gpu, entry


@pytest.mark.parametrize(
    ("query", "name"),
    [
        ("wgmma fp16", "SM90_64x128x16_F32F16F16_SS"),
        ("tcgen05 fp8", "SM100_MMA_F8F6F4_SS"),
        ("mfma int8", "v_mfma_i32_32x32x16_i8"),
        ("mma.sync.aligned.m16n8k16", "SM80_16x8x16_F32BF16BF16F32_TN"),
        ("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16", "SM75_U16x8_LDSM_T"),
        ("wgmma.mma_async.sync.aligned.m64n96k16", "SM90_64x96x16_F32BF16BF16_RS"),
        ("__builtin_amdgcn_mfma_f32_32x32", "v_mfma_f32_32x32x8_f16"),
        ("__builtin_amdgcn_mfma_f32_32x32x8f16", "__builtin_amdgcn_mfma_f32_32x32x8f16"),
    ],
)
def test_types_and_instructions_are_found_by_any_spelling(query, name):
    assert name in [entry.name for entry in find(query)]


def test_a_type_is_not_found_inside_another():
    assert not [entry for entry in find("wgmma fp16") if "BF16" in entry.name]
