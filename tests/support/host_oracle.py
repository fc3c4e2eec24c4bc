"""An oracle for the kernel checker that reads no PTX: g++ builds the same source, and we run it.

Kernels take `(const unsigned* in, unsigned* out, int n)`, and touch memory through LOAD and STORE.
Arrays are told apart by their first letters.
"""

import subprocess
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

from tilescope.kernels.compiled import LoadOptions
from tilescope.kernels.inputs.load import units
from tilescope.kernels.ptx.read import read_module

# Volatile, so that the compiler keeps each access as it is written.
_ON_DEVICE = """\
#ifndef LOAD
template <class T> __device__ volatile T* kept(T* array) { return array; }
#define LOAD(array, index) (kept(array)[index])
#define STORE(array, index, value) (kept(array)[index] = (value))
#endif
"""


def compiled_module(source):
    [unit] = units(_ON_DEVICE + source, "cases.cu", LoadOptions(bytes.decode, target="sm_80"))
    [compiled] = unit()
    return read_module(compiled.text)


def run_on_host(source, blocks, n, folder):
    """For each kernel, rows of (line, stores, array, thread, barriers passed, byte offset)."""
    launches = "".join(
        f'freopen("{name}", "wb", stdout);'
        f"run_block({{{x}, {y}, {z}}}, [] {{ {name}(data, results, {n}); }});\n"
        for name, (x, y, z) in blocks.items()
    )
    main = f"int main() {{ for (unsigned& word : data) word = rand();\n{launches}}}"
    (folder / "cases.cpp").write_text(_ON_DEVICE + source + main)
    hooks = Path(__file__).with_name("host_hooks.h")
    command = ["g++", "-w", "-fwrapv", "-include", hooks, "cases.cpp", "-o", "cases"]
    subprocess.run(command, cwd=folder, check=True)
    subprocess.run([folder / "cases"], cwd=folder, check=True, timeout=60)
    return {name: np.fromfile(folder / name, np.int64).reshape(-1, 6).tolist() for name in blocks}


def host_requests(rows):
    """By (line, stores). A warp's nth executions of a line between two barriers are one request."""
    executions, requests = Counter(), defaultdict(list)
    for line, stores, array, thread, barriers, offset in rows:
        nth = executions[line, stores, thread, barriers]
        executions[line, stores, thread, barriers] += 1
        requests[line, stores, thread // 32, barriers, nth].append((thread, chr(array), offset))
    lines = defaultdict(Counter)
    for key, lanes in requests.items():
        lines[key[:2]][tuple(sorted(lanes))] += 1
    return dict(lines)


def traced_requests(trace):
    """The same of a trace, and the lines that it could not count."""
    lines, unknown = defaultdict(Counter), set()
    for traced in trace.sites:
        frames = traced.site.frames
        key = frames[0].line if frames else 0, int(traced.site.op == "store")
        if traced.status != "counted":
            unknown.add(key)
            continue
        kept = Counter(index for index, _ in traced.sequence)
        assert kept == {index: pattern.repeats for index, pattern in enumerate(traced.patterns)}
        for nth in range(traced.executions):
            addresses, active = traced.execution(nth)
            region = trace.region_of(traced.site.space, int(addresses[active][0]))
            array = region.name.rpartition("E")[2].lstrip("0123456789")[0]
            for warp, offsets in enumerate((addresses - region.start).tolist()):
                lanes = np.flatnonzero(active[warp]).tolist()
                if lanes:
                    lines[key][tuple((32 * warp + i, array, offsets[i]) for i in lanes)] += 1
    return {key: requests for key, requests in lines.items() if key not in unknown}, unknown


def by_thread(requests):
    """What each thread touches, however the compiler has grouped the lanes."""
    touched = Counter()
    for lanes, repeats in requests.items():
        for lane in lanes:
            touched[lane] += repeats
    return touched
