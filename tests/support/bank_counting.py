"""A slow count of wavefronts, lane by lane, that shares nothing with the product; and its cases."""

import json
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import tilescope as ts

DATA = Path(__file__).parents[1] / "analysis/data"
# ds_read_b128's groups within each 32 lanes, from the measurements of nod-ai/amd-shark-ai.
EIGHTS = [[*range(a, a + 4), *range(b, b + 4)] for a, b in ((0, 20), (4, 16), (8, 28), (12, 24))]
SIXTEENS = [sorted(EIGHTS[0] + EIGHTS[3]), sorted(EIGHTS[1] + EIGHTS[2])]
LANES = {"sm_80": 32, "gfx90a": 64, "gfx942": 64, "gfx950": 64, "gfx1100": 32, "gfx1201": 32}


def cases(name):
    rows = map(json.loads, (DATA / f"{name}.jsonl").read_text().splitlines())
    return pytest.mark.parametrize("case", list(rows), ids=lambda row: row["id"])


def banks_of(op, target):
    return 64 if (op, target) == ("load", "gfx950") else 32


def groups_of(addresses, width, op, target):
    lanes = len(addresses)
    if (op, width) == ("load", 16) and target not in ("sm_80", "gfx1201"):
        groups = SIXTEENS if target == "gfx950" else EIGHTS
        return [[half + n for n in group] for half in range(0, lanes, 32) for group in groups]
    size = 4 * banks_of(op, target) // max(width, 4)
    if (op, target) == ("load", "sm_80") and width > 4:
        pairs = ([(a, addresses[n ^ step]) for n, a in enumerate(addresses)] for step in (1, 2))
        size *= 1 + any(all(a == b or None in (a, b) for a, b in pair) for pair in pairs)
    return [range(first, first + size) for first in range(0, lanes, size)]


def passes(addresses, width, op, target):
    """Of each group of one instruction."""
    found = []
    for group in groups_of(addresses, width, op, target):
        starts = {addresses[lane] for lane in group} - {None}
        words = {(start + byte) // 4 for start in starts for byte in range(width)}
        depths = Counter(word % banks_of(op, target) for word in words)
        found.append(max(depths.values(), default=int(target != "sm_80")))
    return found


def vectors(offsets, most):
    """`offsets` is [thread, register]. Gives (the first offset of each vector, its length)."""
    length = 1
    while length < most:
        numbers = np.arange(offsets.shape[1])
        for bit in range(len(numbers).bit_length() - 1):
            low, high = (offsets[:, numbers >> bit & 1 == side] for side in (0, 1))
            if (high - low == length).all() and not (low % (2 * length)).any():
                offsets, length = low, 2 * length
                break
        else:
            break
    return offsets, length


def elements(threads):
    """The coordinates of a distribution, each as [thread, register]."""
    tables = ts.distribution(threads).table()
    return tuple(table[..., 0].T.reshape(-1, len(table)) for table in tables)


def cost(held, table, bits, op, target):
    """(vector, ways, wavefronts) for threads that hold `elements`, under a table of offsets."""
    starts, length = vectors(table[held], 128 // bits)
    instructions = (starts * bits // 8).T.reshape(-1, LANES[target]).tolist()
    width = max(length * bits // 8, 1)
    every = [n for addresses in instructions for n in passes(addresses, width, op, target)]
    return length, max(every), sum(every)


def random_threads(chance, shape, lanes):
    """The tile's bits dealt out to registers, lanes and warps; a lane bit may hold copies."""
    units = [[1 << b, 0] for b in range(shape[0].bit_length() - 1)]
    units += [[0, 1 << b] for b in range(shape[1].bit_length() - 1)]
    turn = chance.choice([0, shape[0].bit_length() - 1, chance.randrange(len(units))])
    units = units[turn:] + units[:turn]
    registers = chance.randint(0, min(3, len(units) - lanes.bit_length() + 1))
    rest = units[registers:]
    if chance.random() < 0.5:
        chance.shuffle(rest)
    if chance.random() < 0.25:
        rest.insert(chance.randrange(3), [0, 0])
    cut = lanes.bit_length() - 1
    bases = {"register": units[:registers], "lane": rest[:cut], "warp": rest[cut:]}
    return ts.linear(bases, {"dim0": shape[0], "dim1": shape[1]})


def blocked(per_thread, lanes, warps, order=(1, 0)):
    return (
        f"#ttg.blocked<{{sizePerThread = {per_thread}, threadsPerWarp = {lanes}, "
        f"warpsPerCTA = {warps}, order = {list(order)}}}>"
    )


def swizzled(vec, per_phase, phases):
    return (
        f"#ttg.swizzled_shared<{{vec = {vec}, perPhase = {per_phase}, maxPhase = {phases}, "
        "order = [1, 0]}>"
    )


def mma(warps):
    return (
        f"#ttg.nvidia_mma<{{versionMajor = 2, versionMinor = 0, warpsPerCTA = {warps}, "
        "instrShape = [16, 8]}>"
    )


def operand(index, warps):
    return f"#ttg.dot_op<{{opIdx = {index}, parent = {mma(warps)}, kWidth = 2}}>"
