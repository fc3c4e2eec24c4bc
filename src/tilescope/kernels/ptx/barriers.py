"""Parks threads at a barrier until as many as it waits for have come."""

from dataclasses import dataclass, field

import numpy as np

from tilescope.kernels.ptx.flow import BasicBlock
from tilescope.kernels.ptx.state import LANES, ThreadGroup
from tilescope.kernels.trace import Lanes


@dataclass
class OpenBarrier:
    count: int | None
    """Threads that it waits for, in whole warps. Without one, all that have not left the kernel."""
    arrived: Lanes
    parked: list[tuple[BasicBlock, ThreadGroup]] = field(default_factory=list)

    def whole_block(self, alive: Lanes) -> bool:
        return not (alive & ~self.arrived).any()

    def complete(self, alive: Lanes) -> bool:
        if self.whole_block(alive) or self.count is None:
            return self.whole_block(alive)
        starts = np.arange(0, len(alive), LANES)
        late = np.logical_or.reduceat(alive & ~self.arrived, starts)
        come = np.logical_or.reduceat(self.arrived, starts) & ~late
        return int(come.sum()) * LANES >= self.count
