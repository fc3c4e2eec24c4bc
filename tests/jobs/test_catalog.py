import json
import shlex

import pytest

import tilescope as ts
from tilescope.jobs.catalog import KINDS, entries, find


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "target"])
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
