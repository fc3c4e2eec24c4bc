"""Assembly that is malformed, cut off or damaged."""

import os
import random
from pathlib import Path

import pytest
from support.assembly import assembly
from support.damage import damaged

import tilescope as ts
from tilescope import limits

STORED = sorted((Path(__file__).parent / "data").glob("*.amdgcn"))
ROUNDS = int(os.environ.get("TILESCOPE_FUZZ_ROUNDS", "300")) // 5


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("s_branch .LBB0_9", "no label"),
        ("ds_read_b32 v1", "takes 2 operands"),
        ("ds_read_b32 v1, v0 offset:x", "takes a number"),
        ("ds_read_b64 v[2:3, v0", "bracket"),
        ("ds_read_b64 v[3:2], v0", "no range of registers"),
        ("v_add_u32 v1, , v0", "is missing"),
        ("v_mov_b32 v1, v0 ::", "joins two"),
        ("42", "no instruction"),
    ],
)
def test_malformed_text_gets_its_line(code, message):
    with pytest.raises(ts.Error, match=message) as caught:
        ts.check(assembly(code))
    assert caught.value.span.line == 5


def test_text_that_is_cut_off_anywhere_is_refused():
    text = assembly("ds_write_b32 v0, v0").rstrip()
    for end in range(text.index("\n"), len(text), 3):
        with pytest.raises(ts.Error) as caught:
            ts.check(text[:end])
        assert caught.value.span, text[:end]


def test_too_many_instructions_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "KERNEL_INSTRUCTIONS", 10)
    with pytest.raises(ts.TooLarge, match="10 instructions"):
        ts.check(assembly(*["s_nop 0"] * 10))


@pytest.mark.parametrize("path", STORED, ids=lambda path: path.stem)
def test_tritons_assembly_is_counted_however_it_is_saved(path):
    text = path.read_text()
    plain, saved = (
        [(a.line, a.op, a.cost) for a in ts.check(source).accesses if a.space == "shared"]
        for source in (text, "\ufeff" + text.replace("\n", "\r\n"))
    )
    assert plain == saved
    assert {op for _, op, cost in plain if cost} == {"load", "store"}


@pytest.mark.slow
@pytest.mark.parametrize("path", STORED, ids=lambda path: path.stem)
def test_damaged_text_is_run_or_refused(path, monkeypatch):
    monkeypatch.setattr(limits, "WAVE_STEPS", 5000)
    rng, text, refused = random.Random(path.stem), path.read_text(), 0
    for _ in range(ROUNDS):
        lines = text.split("\n")
        for at in rng.sample([at for at, line in enumerate(lines) if line], 3):
            lines[at] = damaged(rng, lines[at])
        try:
            assert str(ts.check("\n".join(lines), block=64))
        except ts.Error:
            refused += 1
    assert 0 < refused < ROUNDS
