"""A GPU's rules, put to use: whether there are any, and the groups of lanes that they make.

>>> from tilescope.core.gpus import target_named
>>> lane_groups(target_named("mi300").rule("load", 16).lanes, 64)[0].tolist()
[0, 1, 2, 3, 20, 21, 22, 23]
"""

from functools import cache
from typing import cast, get_args

import numpy as np

from tilescope.core.gpus import TARGETS, Op, Target
from tilescope.errors import CannotTell, Error, did_you_mean, quoted
from tilescope.ir.evaluate import Array, xor_span


def modelled(target: Target) -> Target:
    """`target`, if its shared memory has rules."""
    if not target.loads:
        near = [gpu.name for gpu in TARGETS if gpu.loads and gpu.vendor == target.vendor]
        raise CannotTell(
            f"there is no model of the shared memory of {target.name}"
            + f" ({target.family})" * bool(target.family),
            hint=f"there is one for {', '.join(near)}",
        )
    return target


def op_named(op: object) -> Op:
    names = get_args(Op)
    if not isinstance(op, str) or op not in names:
        hint = did_you_mean(str(op), names) or f"choose from {', '.join(names)}"
        raise Error(f"{quoted(str(op))} is not a memory operation", hint=hint)
    return cast(Op, op)


@cache
def lane_groups(lanes: tuple[int, ...], warp_size: int) -> Array:
    """One row of lane numbers for each group, in the order of their first lanes."""
    first = xor_span(lanes).tolist()
    groups = {tuple(sorted(lane ^ other for other in first)) for lane in range(warp_size)}
    return np.array(sorted(groups))


def require_lanes(count: int, target: Target) -> None:
    """Refuse more lanes than a warp of this GPU has."""
    if count <= target.warp_size:
        return
    if target.vendor == "amd" and count == 2 * target.warp_size == 64:
        raise CannotTell(f"there is no model of {target.name} in wave64 mode")
    raise Error(f"{count} lanes do not fit a warp of {target.name}, which has {target.warp_size}")
