"""Accesses whose instruction has a stated width, which the memory layout must then allow."""

from tilescope.analysis.memory.addresses import Access, holdings, reach
from tilescope.analysis.memory.vectors import no_vector
from tilescope.core.dtypes import DType
from tilescope.core.gpus import Target
from tilescope.core.layout import Layout


def no_instruction(access: Access, memory: Layout | None, dtype: DType, target: Target) -> str:
    """Why the access's own instruction cannot be used on this memory; empty if it can."""
    if (vector := access.vector or 1) == 1:
        return ""
    obstacle = no_vector(reach(holdings(access.threads, target), memory), dtype.bits, vector)
    instruction = access.threads.motion.instruction
    return obstacle and f"{instruction} moves {vector} elements at once, but {obstacle}"
