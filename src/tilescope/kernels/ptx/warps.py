"""Instructions that pass values between the lanes of a warp."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tilescope.kernels.ptx.link import PtxInstruction
from tilescope.kernels.ptx.state import LANES, BlockState
from tilescope.kernels.ptx.values import RegisterValue, Words, low_bits, marked, unknown
from tilescope.kernels.trace import Lanes

WARP_INSTRUCTIONS = ("shfl", "vote", "elect", "activemask", "match", "redux")
_REDUCTIONS: dict[str, tuple[np.ufunc, int]] = {
    "add": (np.add, 0),
    "min": (np.minimum, 1 << 32),
    "max": (np.maximum, -1 << 32),
    "and": (np.bitwise_and, -1),
    "or": (np.bitwise_or, 0),
    "xor": (np.bitwise_xor, 0),
}
_LANE_BITS = 1 << np.arange(LANES, dtype=np.int64)


def across_lanes(state: BlockState, instruction: PtxInstruction) -> list[RegisterValue]:
    """Its results. Those left off are unknown."""
    guard, values = state.guard(instruction), [state.read(x) for x in instruction.ins]
    taint = guard.taint
    for value in values:
        taint |= value.taint
    if instruction.name == "shfl" and len(values) >= 4:
        return _shuffle(state, instruction, values, guard.threads, taint)
    columns = [state.each_thread(value, guard.threads) for value in values]
    known = [column for column in columns if column is not None]
    doubt = state.group.doubt_taint(guard.threads)
    if len(known) < len(values) or guard.unsure is not None or doubt is not None:
        return [unknown(taint | (doubt or 0))] * 2
    members = _peers(guard.threads)
    taint |= 0 if instruction.name == "elect" else state.block_taint
    if known and "sync" in instruction.modifiers:
        members = members & (known.pop()[:, None] & _LANE_BITS != 0)
    results = _collective(instruction, known, members, state.thread_ids % LANES)
    return [RegisterValue(result.astype(np.int64), None, taint) for result in results]


def _peers(column: Any) -> Any:
    """For each thread, the entries of its warp's lanes."""
    padded = np.pad(column, (0, -len(column) % LANES))
    return padded.reshape(-1, LANES).repeat(LANES, axis=0)[: len(column)]


def _collective(
    instruction: PtxInstruction, columns: list[Words], members: Lanes, lane: Words
) -> list[Any]:
    name, modes = instruction.name, instruction.modifiers
    if name == "activemask":
        return [members @ _LANE_BITS]
    if name == "elect":
        return [members.argmax(axis=1), members.argmax(axis=1) == lane]
    if len(columns) != 1 or not instruction.types or instruction.types[0][0] == "f":
        return []
    if name == "vote":
        ayes = members & _peers(columns[0] & 1 != 0)
        some, every = ayes.any(axis=1), (ayes == members).all(axis=1)
        votes = {"ballot": ayes @ _LANE_BITS, "any": some, "all": every, "uni": every | ~some}
        return [votes[mode] for mode in modes if mode in votes]
    kind = instruction.types[0]
    own = low_bits(columns[0], 64 if kind.endswith("64") else 32, kind[0] == "s")
    if name == "match":
        alike = members & (_peers(own) == own[:, None])
        every = (alike == members).all(axis=1)
        return [alike @ _LANE_BITS] if "any" in modes else [alike @ _LANE_BITS * every, every]
    reductions = [_REDUCTIONS[mode] for mode in modes if mode in _REDUCTIONS]
    return [how.reduce(np.where(members, _peers(own), idle), axis=1) for how, idle in reductions]


def _shuffle(
    state: BlockState,
    instruction: PtxInstruction,
    values: list[RegisterValue],
    threads: Lanes,
    taint: int,
) -> list[RegisterValue]:
    data, ids = values[0], state.thread_ids
    step, control = (state.each_thread(value, threads) for value in values[1:3])
    lane = ids % LANES
    if step is None or control is None:
        return [unknown(taint)] * 2
    step, segment = step & 31, control >> 8 & 31
    bound = lane & segment | control & 31 & ~segment
    sources: dict[str, Callable[[], Words]] = {
        "up": lambda: lane - step,
        "down": lambda: lane + step,
        "bfly": lambda: lane ^ step,
        "idx": lambda: lane & segment | step & ~segment,
    }
    mode = next((mode for mode in instruction.modifiers if mode in sources), None)
    if mode is None:
        return []
    wanted = sources[mode]()
    valid = wanted >= bound if mode == "up" else wanted <= bound
    source = ids - lane + np.where(valid, wanted, lane)
    absent = source >= len(ids)
    source = np.where(absent, ids, source)
    missing = absent | ~threads[source]
    if (missing & threads).any():
        taint |= state.unknown_result(instruction, "a shuffle from an idle lane").taint
    if data.unknown is not None:
        missing |= np.broadcast_to(data.unknown, ids.shape)[source]
    bits = data.bits[..., source] if data.bits.shape[-1] > 1 else data.bits
    moved = RegisterValue(bits, marked(missing), taint, data.drift)
    return [moved, RegisterValue(valid.astype(np.int64), None, values[1].taint | values[2].taint)]
