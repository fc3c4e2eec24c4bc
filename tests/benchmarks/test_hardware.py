"""The hardware check's patterns and its comparison, with a script in place of the GPU's tools."""

import json
import re
from collections import Counter
from pathlib import Path

import pytest
from support.bank_counting import passes

from benchmarks.hardware import __main__ as hardware
from benchmarks.hardware.patterns import patterns

PATTERNS = patterns()
INSTRUCTIONS = 4096
NOT_TIMED = {"global", "global.store", "cp.async.ca", "cp.async.cg", "atomic"}


def test_patterns_are_varied_and_fit_the_probe():
    kinds = Counter((pattern.kind, pattern.width) for pattern in PATTERNS)
    assert {width for kind, width in kinds if kind == "store"} == {1, 2, 4, 8, 16}
    probe = Path(hardware.__file__).with_name("probe.cu").read_text()
    assert {kind for kind, _ in kinds} == set(re.findall(r'strcmp\(kind, "(\S+)"\)', probe))
    assert patterns() == PATTERNS
    assert len({(p.kind, p.width, p.name) for p in PATTERNS}) == len(PATTERNS) > 300
    for pattern in PATTERNS:
        room = 1 << 22 if pattern.is_global else 1 << 15
        numbers = list(map(int, str(pattern).split()[2:]))
        assert len(numbers) == (64 if pattern.kind.startswith("cp.async") else 32)
        assert all(n == -1 or (n % pattern.width == 0 and n + 16 <= room) for n in numbers)


def reading(pattern, stores_pair):
    if pattern.kind not in ("load", "store"):
        return pattern.predicted("sm_90")
    op = "load" if stores_pair else pattern.kind
    return sum(passes(pattern.addresses, pattern.width, op, "sm_80"))


def pretend(monkeypatch, target, counters, stores_pair=False):
    """Answer for nvcc, ncu and the probe, as a GPU would that obeys the plain count."""

    def run(command, given=()):
        if command[0] == "ncu":
            if not counters:
                raise hardware.Unavailable("cannot run ncu")
            lines = ["==PROF== Connected", '"ID","Kernel Name","Metric Name","Metric Value"']
            for launch in range(2 * len(given)):
                pattern = given[launch // 2]
                metric = hardware.SECTORS.get(pattern.kind, hardware.WAVEFRONTS)
                value = 17 + reading(pattern, stores_pair) * INSTRUCTIONS * (1 + launch % 2)
                lines.append(f'"{launch}","probe<0, 1>","{metric}","{value:,}"')
            command[command.index("--log-file") + 1].write_text("\n".join(lines))
        cycles = [f"cycles {1.7 * reading(pattern, stores_pair):.3f}" for pattern in given]
        return [f"device {target} {INSTRUCTIONS} Pretended GPU", *cycles]

    monkeypatch.setattr(hardware, "run", run)


@pytest.mark.parametrize(
    ("target", "counters", "left_out"),
    [("sm_90", True, set()), ("sm_80", False, NOT_TIMED | {"stmatrix", "stmatrix.trans"})],
)
def test_a_gpu_that_obeys_the_model_agrees(
    target, counters, left_out, monkeypatch, capsys, tmp_path
):
    pretend(monkeypatch, target, counters)
    assert hardware.main(["--save", str(tmp_path / "readings.jsonl")]) == 0
    out = capsys.readouterr().out
    assert ("by counters" if counters else "by timing") in out
    assert "do stores pair? no in" in out
    saved = map(json.loads, (tmp_path / "readings.jsonl").read_text().splitlines())
    assert {pattern.kind for pattern in PATTERNS} - {row["kind"] for row in saved} == left_out


def test_a_gpu_whose_stores_pair_is_found_out(monkeypatch, capsys):
    pretend(monkeypatch, "sm_90", counters=True, stores_pair=True)
    assert hardware.main([]) == 1
    out = capsys.readouterr().out
    assert "differs: store, 16 bytes, pairs by 1: measured 2.00, model 4" in out
    assert "differs: load" not in out
    assert "do stores pair? yes in" in out


def test_a_log_with_no_counters_is_no_reading():
    with pytest.raises(hardware.Unavailable, match="ERR_NVGPUCTRPERM"):
        hardware.from_counters("==ERROR== ERR_NVGPUCTRPERM", PATTERNS, INSTRUCTIONS)


def test_without_nvcc_nothing_is_measured(monkeypatch, capsys, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert hardware.main([]) == 2
    assert "cannot run nvcc" in capsys.readouterr().err
