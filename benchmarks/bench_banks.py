"""Bank checks and the search for a fix against tensor-layouts, and the linter's start-up."""

import sys
import time
from pathlib import Path

import tensor_layouts as peer
from tensor_layouts.analysis import bank_conflicts

import tilescope as ts
from benchmarks.harness import faster, process_cost, seconds, within

ROOT = Path(__file__).parent.parent
SHAPE = (128, 64)
# 16 bytes a lane: eight lanes along a row for the store, and down a column for the load.
STORE = "((8,16),(8,8)):((1024,1),(128,16))"
LOAD = "((128),(8,8)):((1),(128,1024))"
SWIZZLED = "Sw<3,3,3> o (128,64):(64,1)"


def peer_ways(swizzle, by_rows):
    """The worst conflict over all 128 phases of eight lanes, as tensor-layouts counts it."""
    worst = 0
    for phase in range(128):
        start = phase * 64 if by_rows else phase // 8 * 512 + phase % 8 * 8
        lanes = peer.Layout((8, 8), (8 if by_rows else 64, 1))
        layout = peer.ComposedLayout(swizzle, lanes, offset=start)
        worst = max(worst, bank_conflicts(layout, element_bytes=2, group_size=8)["max_ways"])
    return worst


def peer_swizzles():
    """Every swizzle of the tile's 13 offset bits that keeps 8-element vectors whole."""
    found = [(b, m, s) for b in range(1, 6) for m in range(3, 13) for s in range(b, 14 - b - m)]
    return [peer.Swizzle(0, 0, 0), *(peer.Swizzle(*parameters) for parameters in found)]


def peer_search():
    return min(peer_swizzles(), key=lambda s: peer_ways(s, True) + peer_ways(s, False))


def on_fresh_layouts(work, runs):
    """The least CPU time of `work`, given newly read layouts so that it finds nothing cached."""
    times = []
    for _ in range(runs):
        layouts = ts.parse(STORE, tile=SHAPE), ts.parse(LOAD, tile=SHAPE), ts.parse(SWIZZLED)
        start = time.process_time()
        result = work(*layouts)
        times.append(time.process_time() - start)
    return min(times), result


def check_row():
    ours, cost = on_fresh_layouts(lambda _, load, memory: ts.banks(load, memory, dtype="f16"), 200)
    swizzle = peer.Swizzle(3, 3, 3)
    assert (cost.vector, cost.wavefronts, cost.ways) == (8, 128, peer_ways(swizzle, False))
    theirs = seconds(lambda: peer_ways(swizzle, False), 3)
    return faster(
        "`banks` of a 128x64 f16 tile: times faster than tensor-layouts", ours, theirs, 200
    )


def fix_row():
    def search(store, load, _):
        return ts.fix([("store", store), ("load", load)], dtype="f16", target="sm_80")

    ours, fixed = on_fresh_layouts(search, 10)
    start = time.process_time()
    best = peer_search()
    theirs = time.process_time() - start
    assert fixed.wavefronts == 128 * (peer_ways(best, True) + peer_ways(best, False))
    return faster(
        "`fix` of that tile: times faster than every swizzle in tensor-layouts", ours, theirs, 300
    )


def lint_row():
    dumps = [*ROOT.glob("examples/*_sm80.ttgir"), *ROOT.glob("tests/**/data/*.ttgir")]
    numpy, _ = process_cost([sys.executable, "-c", "import numpy"])
    costs = {
        dump: process_cost([sys.executable, "-m", "tilescope", "check", dump], 3)[0]
        for dump in dumps
    }
    slowest = max(costs, key=costs.get)
    what = f"Cold `check`, the slowest of {len(dumps)} dumps: time over `import numpy`"
    return within(what, costs[slowest], numpy, 5)


def rows():
    yield check_row()
    yield fix_row()
    yield lint_row()
