"""Hold the kernel checker's lines against Nsight Compute's Source page, on an NVIDIA GPU.

Each kernel of each file is checked, and then its block (0, 0, 0) is run with the same arguments, on
memory that is all zeros.
Exit status: 0 if all lines agree, 1 if any differs, 2 if nothing could be measured.
"""

import argparse
import csv
import json
import re
import struct
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import tilescope as ts
from benchmarks.hardware.tools import Unavailable, run
from tilescope.kernels.compilers.installed import cuda_tools
from tilescope.kernels.compilers.sass import cubin_from
from tilescope.kernels.ptx.read import read_module
from tilescope.kernels.trace import ASSUMED_GRID, SourceFrame

LAUNCHER = Path(__file__).with_name("launcher.py")
METRICS = (
    "inst_executed,memory_l1_wavefronts_shared,memory_l1_wavefronts_shared_ideal,"
    "memory_l2_theoretical_sectors_global,memory_l2_theoretical_sectors_global_ideal"
)
COLUMNS = {"shared": "L1 Wavefronts Shared", "global": "L2 Theoretical Sectors Global"}
OPS = {"LDSM": "ldmatrix", "STSM": "stmatrix", "LD": "load", "ST": "store"}
INSTRUCTION_BYTES = 16
UNSTATED_SHARED_BYTES = 48 * 1024
_SASS = re.compile(
    r'//## File "(?P<file>[^"\n]*)", line (?P<line>\d+)(?P<inlined> inlined)?'
    r"|^\s*/\*(?P<offset>[0-9a-f]{4,})\*/|^\s*\.section\s+\.text\.(?P<section>[^,\s]+)",
    re.MULTILINE,
)


def arguments_of(ran):
    """(each parameter's bytes, the fields that are pointers), as the checker took them."""
    launch = ran.trace.launch
    named = {region.name for region in ran.trace.regions if region.space == "global"}
    values, pointers = [], []
    for position, param in enumerate(
        read_module(ran.compiled.text).kernels[ran.entry.symbol].params
    ):
        value, name = bytearray(param.size), launch.name_of(position)
        assumed = 1.0 if param.kind[0] == "f" else launch.guess if param.size > 1 else 1
        given = {at: number for (own, at), number in launch.args.items() if own == position}
        for at, number in sorted((given or ({} if param.array else {0: assumed})).items()):
            size = min(8, param.size - at)
            if param.kind[0] == "f" or not float(number).is_integer():
                form = "f" if param.array else {2: "e", 4: "f", 8: "d"}[size]
                struct.pack_into(form, value, at, number)
            else:
                value[at : at + size] = (int(number) % 256**size).to_bytes(size, "little")
        fields = {f"{name}+{at}": at for at in range(param.size)} if param.array else {name: 0}
        pointers += [(position, at) for field, at in fields.items() if field in named]
        values.append(value.hex())
    return values, pointers


def places_in(sass, ran):
    """The line of each instruction, as the checker would name it."""
    places, frames, continued, inside = {}, [], False, False
    for found in _SASS.finditer(sass):
        if found["section"]:
            inside = found["section"] == ran.entry.symbol
        elif found["line"]:
            frame = SourceFrame(found["file"], int(found["line"]))
            frames, continued = [*frames, frame] if continued else [frame], bool(found["inlined"])
        elif inside:
            places[int(found["offset"], 16)] = ran.chain(tuple(frames), 0)[0].line
    return [places.get(offset, 0) for offset in range(0, max(places) + 1, INSTRUCTION_BYTES)]


def prepare(ran, accesses, file):
    """Write what the launcher needs, with the checker's answer."""
    launch, chip = ran.trace.launch, ran.target.name
    grid = dict(zip("xyz", launch.grid or ASSUMED_GRID, strict=True))
    # One block runs, and must believe that it is the first of the whole grid.
    ptx = re.sub(r"%nctaid\.([xyz])", lambda found: str(grid[found[1]]), ran.compiled.text)
    cubin = cubin_from(ptx, chip + "a" * (f".target {chip}a" in ptx), [])
    if isinstance(cubin, str):
        raise Unavailable(cubin)
    file.with_suffix(".cubin").write_bytes(cubin)
    nvdisasm = (*cuda_tools("nvdisasm"), "nvdisasm")[0]
    sass = "\n".join(run([nvdisasm, "-c", "-gi", "-ndf", file.with_suffix(".cubin")]))
    values, pointers = arguments_of(ran)
    dynamic = any(region.dynamic for region in ran.trace.regions)
    job = {
        "name": f"{Path(ran.compiled.file).name}: {ran.entry.name}",
        "symbol": ran.entry.symbol,
        "block": launch.block,
        "shared_bytes": launch.shared_bytes or UNSTATED_SHARED_BYTES * dynamic,
        "arguments": values,
        "pointers": pointers,
        "lines": places_in(sass, ran),
        "checked": [(a.line, a.space, a.op, a.cost, a.ideal) for a in accesses],
    }
    file.write_text(json.dumps(job))


def prepared(report, folder):
    by_kernel = defaultdict(list)
    for access in report.accesses:
        by_kernel[access.run].append(access)
    for ran, accesses in by_kernel.items():
        file = Path(folder, f"{len(list(Path(folder).glob('*.cubin'))):04}.json")
        prepare(ran, accesses, file)
        yield file


def runs(file):
    """A kernel that faults would end the profile of all the others."""
    try:
        run([sys.executable, "-I", "-S", LAUNCHER, file], seconds=30)
    except Unavailable as why:
        print(f"left out: {json.loads(file.read_text())['name']}: {why}", file=sys.stderr)
        return False
    return True


def source_pages(files, report):
    options = ["--clock-control", "none", "--metrics", METRICS]
    run(["ncu", *options, "-f", "-o", report, sys.executable, "-I", "-S", LAUNCHER, *files])
    return pages_in(report)


def pages_in(report):
    """For each launch, a row for each instruction."""
    options = ["--page", "source", "--print-source", "sass", "--csv", "--metrics", METRICS]
    text = "\n".join(run(["ncu", "--import", report, *options]))
    pages = re.split(r'(?m)^"Kernel Name".*\n', text)[1:]
    return [list(csv.DictReader(page.splitlines())) for page in pages]


def op_in(instruction, space):
    opcode = re.sub(r"^\s*(@\S+\s+)?", "", instruction)
    if opcode.startswith("LDGSTS"):
        return "store" if space == "shared" else "load"
    return next((op for start, op in OPS.items() if opcode.startswith(start)), "atomic")


def measured_lines(job, page):
    """[cost, ideal] by (line, space, op)."""
    found = defaultdict(lambda: [0, 0])
    for line, row in zip(job["lines"], page, strict=False):
        for space, column in COLUMNS.items():
            if cost := int(row.get(column) or 0):
                counts = found[line, space, op_in(row["Source"], space)]
                counts[0] += cost
                counts[1] += int(row[f"{column} Ideal"])
    return dict(found)


def checked_lines(job):
    """The same from the checker, or None where it gave no count."""
    found = {}
    for line, space, op, cost, ideal in job["checked"]:
        before = found.get((line, space, op), [0, 0])
        counted = before is not None and cost is not None
        found[line, space, op] = [before[0] + cost, before[1] + ideal] if counted else None
    return found


def compare(job, page):
    """Print each line whose cost differs. Gives (lines compared, lines that differ)."""
    ours, theirs = checked_lines(job), measured_lines(job, page)
    keys = [key for key in sorted({*ours, *theirs}) if ours.get(key, ()) is not None]
    differ = 0
    for key in keys:
        checked, measured = (counts.get(key, [0, 0])[0] for counts in (ours, theirs))
        if checked != measured:
            differ += 1
            line, space, op = key
            print(f"{job['name']}, line {line}, {space} {op}: {measured:,}, checked {checked:,}")
    return len(keys), differ


def main(arguments=None):
    parser = argparse.ArgumentParser(prog=f"python -m {__spec__.name}", description=__doc__)
    parser.add_argument("files", nargs="+", type=Path, help="whatever `tilescope check` takes")
    parser.add_argument("--target", required=True, help="this machine's GPU, such as sm_90")
    options = parser.parse_args(arguments)
    try:
        with tempfile.TemporaryDirectory() as folder:
            reports = (ts.check(file, target=options.target) for file in options.files)
            files = [file for report in reports for file in prepared(report, folder) if runs(file)]
            if not files:
                raise Unavailable("no kernel ran")
            pages = source_pages(files, Path(folder, "profile.ncu-rep"))
            jobs = [json.loads(file.read_text()) for file in files]
    except (Unavailable, ts.Error) as why:
        print(f"nothing was measured: {why}", file=sys.stderr)
        return 2
    results = [compare(job, page) for job, page in zip(jobs, pages, strict=True)]
    lines, differ = map(sum, zip(*results, strict=True))
    print(f"{lines - differ} of {lines} lines agree, in {len(jobs)} kernels")
    return int(differ > 0)


if __name__ == "__main__":
    sys.exit(main())
