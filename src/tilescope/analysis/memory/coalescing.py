"""Global memory: the 32-byte sectors that each warp instruction touches, against its own ideal.

>>> sectors([4 * lane for lane in range(32)], 4), sectors([4 * lane + 4 for lane in range(32)], 4)
(4, 5)

The ideal is the fewest sectors that could hold the different bytes wanted. So 16 sectors for 16
bytes a lane is no fault, and 1 sector for one shared address is no better than 4 for a row.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from tilescope.analysis.memory.addresses import holdings, reach
from tilescope.analysis.memory.reasons import about_elements, numbered
from tilescope.analysis.memory.vectors import vectorized
from tilescope.analysis.memory.wavefronts import distinct, listed_lanes
from tilescope.core.dtypes import DType
from tilescope.core.gpus import Target
from tilescope.core.layout import Layout
from tilescope.errors import CannotTell
from tilescope.ir.evaluate import Array

SECTOR_BYTES = 32


class Request(NamedTuple):
    """One warp instruction."""

    warp: int
    addresses: tuple[int | None, ...]
    """In bytes, for each lane."""
    sectors: int
    ideal: int


@dataclass(frozen=True)
class SectorCost:
    """The cost of one access for one block: all its warps and instructions together."""

    vector: int
    """Elements that a lane moves in one instruction."""
    width: int
    """Bytes that a lane moves in one instruction."""
    sectors: int
    ideal: int
    instructions: int
    dtype: DType
    target: Target
    limit: str = field(repr=False)
    """Why the vector is no wider."""
    example: Request = field(repr=False)
    """The first of the requests that waste the most."""
    assumptions: tuple[str, ...] = field(repr=False)

    @property
    def excess(self) -> int:
        return self.sectors - self.ideal

    @property
    def reason(self) -> str:
        if not self.excess:
            return "no request touches more sectors than its bytes need"
        request = self.example
        active = {i: address for i, address in enumerate(request.addresses) if address is not None}
        starts = np.array(sorted(set(active.values())))
        steps = set(np.diff(starts).tolist())
        if steps == {self.width}:
            cause = f"they start {starts[0] % SECTOR_BYTES} bytes into a sector"
        elif len(steps) == 1:
            cause = f"they are {steps.pop()} bytes apart"
        else:
            runs = 1 + np.count_nonzero(np.diff(starts) != self.width)
            cause = f"they lie in {runs} separate runs"
        return (
            f"{numbered('lane', active)}{f' of warp {request.warp}' * bool(request.warp)} use "
            f"{len(starts) * self.width} of the {request.sectors * SECTOR_BYTES} bytes in the "
            f"{request.sectors} sectors that they touch: {cause}"
        )


def sectors(addresses: Iterable[Any], width: int) -> int:
    return int(request_sectors(*listed_lanes(addresses, width), width)[0][0])


def require_sectors(target: Target) -> None:
    if target.vendor != "nvidia" or not target.loads:
        raise CannotTell(
            f"there is no model of the global memory of {target.name}",
            hint="sectors are counted for NVIDIA GPUs only, from sm_70 to sm_121",
        )


def request_sectors(addresses: Array, active: Array | None, width: int) -> tuple[Array, Array]:
    """For each row of byte `addresses`: the sectors touched, and the ideal."""
    ideal = -(-distinct(addresses, active) * width // SECTOR_BYTES)
    if (addresses % width).any():
        addresses = np.hstack([addresses, addresses + width - 1])
        active = None if active is None else np.hstack([active, active])
    return distinct(addresses // SECTOR_BYTES, active), ideal


def sector_cost(
    threads: Layout, memory: Layout | None, dtype: DType, target: Target, most: int | None = None
) -> SectorCost:
    """`most` caps the vector. With no `memory`, the threads give offsets."""
    require_sectors(target)
    found = vectorized(reach(holdings(threads, target), memory), dtype.bits, most)
    touched, ideal = request_sectors(found.addresses, found.active, found.width)
    worst = int((touched - ideal).argmax())
    addresses = tuple(
        address if found.active is None or found.active[worst, lane] else None
        for lane, address in enumerate(found.addresses[worst].tolist())
    )
    example = Request(int(found.warps[worst]), addresses, int(touched[worst]), int(ideal[worst]))
    assumptions = (
        f"offset 0 is at a multiple of {SECTOR_BYTES} bytes",
        *about_elements(dtype, found.vector, "load"),
    )
    return SectorCost(
        found.vector, found.width, int(touched.sum()), int(ideal.sum()), len(touched), dtype,
        target, found.limit, example, assumptions,
    )  # fmt: skip
