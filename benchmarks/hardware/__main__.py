"""Run address patterns on an NVIDIA GPU, and compare what it does with the model.

Nsight Compute's counters give wavefronts and sectors exactly. Without them the patterns are timed,
which cannot see sectors, and can overstate a store whose data takes longer than its banks do.
Exit status: 0 if all agree, 1 if any differs, 2 if nothing could be measured.
"""

import argparse
import csv
import json
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import tilescope as ts
from benchmarks.hardware.patterns import AS_STORES, Pattern, patterns
from benchmarks.hardware.tools import Unavailable, run
from tilescope.analysis.memory.chips import modelled
from tilescope.core.gpus import target_named

WAVEFRONTS = "l1tex__data_pipe_lsu_wavefronts_mem_shared.sum"
SECTORS = {
    "global": "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum",
    "global.store": "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum",
}
# A timed pattern is measured in thirty-seconds of this one, whose cost nobody disputes.
YARDSTICK = Pattern("", "one bank", "load", 4, tuple(range(0, 32 * 128, 128)))
TOLERANCE = 0.5


class Device(NamedTuple):
    target: str
    instructions: int
    """How many more the second launch of a pattern runs than the first."""
    name: str


def build(folder, arch):
    program, source = Path(folder, "probe"), Path(__file__).with_name("probe.cu")
    run(["nvcc", "-std=c++17", "-O2", f"-arch={arch}", "-o", program, source])
    return program


def device_of(program):
    _, target, instructions, name = run([program])[0].split(" ", 3)
    return Device(target, int(instructions), name)


def from_counters(log, chosen, instructions):
    """A reading for each pattern, from the CSV that ncu wrote for its two launches."""
    rows = csv.DictReader(line for line in log.splitlines() if line.startswith('"'))
    try:
        values = {(int(row["ID"]), row["Metric Name"]): row["Metric Value"] for row in rows}
        readings = []
        for number, pattern in enumerate(chosen):
            metric = SECTORS.get(pattern.kind, WAVEFRONTS)
            few, many = (float(values[2 * number + i, metric].replace(",", "")) for i in (0, 1))
            readings.append((many - few) / instructions)
    except (KeyError, ValueError):
        raise Unavailable(f"ncu gave no counters: {log.strip()[:300]}") from None
    return readings


def counted(program, chosen, device):
    log = program.with_name("counters.csv")
    metrics = WAVEFRONTS, *SECTORS.values()
    options = ["--csv", "--print-units", "base", "--metrics", ",".join(metrics)]
    options += ["--clock-control", "none"]
    try:
        run(["ncu", *options, "--log-file", log, program], chosen)
    except Unavailable:
        if not log.exists():
            raise
    return from_counters(log.read_text(), chosen, device.instructions)


def timed(program, chosen):
    # The first launch of each kernel also loads its code, so everything runs twice.
    given = [YARDSTICK, *chosen]
    lines = run([program], given * 2)[-len(given) :]
    unit, *cycles = (float(line.split()[1]) for line in lines)
    return [32 * count / unit for count in cycles]


def measure(program, device, timing):
    """(how, the patterns that could be measured, their readings)."""
    chip = modelled(target_named(device.target))
    has_copies = int(device.target.removeprefix("sm_")) >= 80
    chosen = [p for p in patterns() if p.is_global or chip.supports(p.op)]
    chosen = [p for p in chosen if has_copies or not p.kind.startswith("cp.async")]
    if not timing:
        try:
            return "counters", chosen, counted(program, chosen, device)
        except Unavailable as why:
            print(
                f"{why}\ntiming instead, which leaves out sectors, copies and atomics",
                file=sys.stderr,
            )
    chosen = [p for p in chosen if not p.is_global and p.kind not in AS_STORES]
    return "timing", chosen, timed(program, chosen)


def compare(chosen, readings, target):
    """Print each difference, and then the agreement on each topic. Gives the number that differ."""
    totals, agreed = Counter(pattern.topic for pattern in chosen), Counter()
    for pattern, reading in zip(chosen, readings, strict=True):
        model = pattern.predicted(target)
        if abs(reading - model) < TOLERANCE:
            agreed[pattern.topic] += 1
        else:
            what = f"{pattern.kind}, {pattern.width} bytes, {pattern.name}"
            print(f"differs: {what}: measured {reading:.2f}, model {model}")
    for topic, total in totals.items():
        print(f"{topic:20} {agreed[topic]:3} of {total} agree")
    print(f"do stores pair? {stores_pair(chosen, readings, target)}")
    return totals.total() - agreed.total()


def stores_pair(chosen, readings, target):
    """Judged on the stores that would cost less if they paired as loads do."""
    votes = Counter()
    for pattern, reading in zip(chosen, readings, strict=True):
        if pattern.kind == "store":
            alone, paired = (
                pattern.predicted(target),
                pattern._replace(kind="load").predicted(target),
            )
            if paired < alone:
                votes["yes" if abs(reading - paired) < abs(reading - alone) else "no"] += 1
    return ", ".join(f"{answer} in {count} patterns" for answer, count in votes.most_common())


def save(path, device, how, chosen, readings):
    rows = (
        {
            "device": device.name,
            "target": device.target,
            "how": how,
            **pattern._asdict(),
            "reading": reading,
        }
        for pattern, reading in zip(chosen, readings, strict=True)
    )
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def main(arguments=None):
    parser = argparse.ArgumentParser(prog="python -m benchmarks.hardware", description=__doc__)
    parser.add_argument("--arch", default="native", help="what nvcc compiles for, such as sm_90")
    parser.add_argument("--compile-only", action="store_true", help="needs no GPU, given --arch")
    parser.add_argument("--timing", action="store_true", help="do not try Nsight Compute")
    parser.add_argument("--save", type=Path, metavar="FILE", help="keep the readings as JSON lines")
    options = parser.parse_args(arguments)
    try:
        with tempfile.TemporaryDirectory() as folder:
            program = build(folder, options.arch)
            if options.compile_only:
                print(f"compiled for {options.arch}; there are {len(patterns())} patterns")
                return 0
            device = device_of(program)
            how, chosen, readings = measure(program, device, options.timing)
    except (Unavailable, ts.Error) as why:
        print(f"nothing was measured: {why}", file=sys.stderr)
        return 2
    print(f"{device.name} ({device.target}), {len(chosen)} patterns, by {how}")
    if options.save:
        save(options.save, device, how, chosen, readings)
    return int(compare(chosen, readings, device.target) > 0)


if __name__ == "__main__":
    sys.exit(main())
