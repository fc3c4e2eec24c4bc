"""Input past each limit: how long the refusal takes, in a process capped at 1 GiB."""

import os
import resource
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import Row, process_cost
from tests.support.oversized import cases

CAP_BYTES = 1 << 30


def rows():
    costs = {}
    with tempfile.TemporaryDirectory() as folder:

        def capped():
            os.chdir(folder)
            resource.setrlimit(resource.RLIMIT_AS, (CAP_BYTES, CAP_BYTES))

        for what, text, (command, *rest) in cases():
            Path(folder, "source.txt").write_text(text, "utf-8")
            line = [sys.executable, "-m", "tilescope", command, "source.txt", *rest]
            costs[what] = process_cost(line, 3, statuses=[2], prepare=capped)
    slowest = max(costs, key=lambda what: costs[what][0])
    what = f"Refusing input past a limit, under a 1 GiB cap: seconds, the slowest of {len(costs)}"
    yield Row(what, costs[slowest][0], slowest, at_most=1)
