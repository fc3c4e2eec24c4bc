"""The PTX machine against the same source run on the host."""

import os
import shutil
from collections import Counter
from pathlib import Path

import pytest
from support.host_oracle import (
    by_thread,
    compiled_module,
    host_requests,
    run_on_host,
    traced_requests,
)
from support.random_kernels import random_kernel

from tilescope import limits
from tilescope.kernels.compilers.installed import nvrtc_files
from tilescope.kernels.ptx.run import trace_kernel
from tilescope.kernels.trace import Launch

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not (shutil.which("g++") and nvrtc_files()), reason="needs g++ and NVRTC"),
]

N = 150
SEEDS = range(int(os.environ.get("TILESCOPE_FUZZ_ROUNDS", "300")) // 10)
WRITTEN = {
    "transpose": (16, 4, 1),
    "ring_of_three": (64, 1, 1),
    "one_odd_trip": (64, 1, 1),
    "counter_wraps": (64, 1, 1),
    "ragged_loop": (48, 1, 1),
    "halving": (128, 1, 1),
    "lanes_talk": (64, 1, 1),
    "indexes_through_memory": (64, 1, 1),
    "early_exit": (7, 5, 3),
}
BLOCKS = WRITTEN | {f"random_{seed}": (40, 1, 1) for seed in SEEDS}


@pytest.fixture(scope="module")
def run_both(tmp_path_factory):
    source = (Path(__file__).parent / "data" / "oracle_cases.cu").read_text()
    source += "".join(map(random_kernel, SEEDS))
    module = compiled_module(source)
    rows = run_on_host(source, BLOCKS, N, tmp_path_factory.mktemp("host"))

    def run(name):
        launch = Launch(BLOCKS[name], (1, 1, 1), {(2, 0): N}, names=("in", "out", "n"))
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(limits, "KEPT_EXECUTIONS", 1 << 20)
            return trace_kernel(module, name, launch), host_requests(rows[name])

    return run


@pytest.mark.parametrize("name", WRITTEN)
def test_every_request_is_the_hosts(run_both, name):
    trace, expected = run_both(name)
    assert traced_requests(trace) == (expected, set())
    assert not trace.bugs and not trace.assumed


@pytest.mark.parametrize("seed", SEEDS)
def test_whatever_is_counted_in_a_random_kernel_is_what_the_host_touches(run_both, seed):
    trace, expected = run_both(f"random_{seed}")
    lines, unknown = traced_requests(trace)
    assert not unknown or seed % 3 == 0
    if any(line == 0 for line, _ in [*lines, *unknown]):  # The compiler made one of several lines.
        whole = [sum(map(by_thread, side.values()), Counter()) for side in (lines, expected)]
        assert whole[0] <= whole[1] if unknown else whole[0] == whole[1]
        return
    for line in (set(expected) | set(lines)) - unknown:
        assert by_thread(lines.get(line, {})) == by_thread(expected.get(line, {})), line
