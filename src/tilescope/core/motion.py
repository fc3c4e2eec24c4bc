"""What a text says about the instructions that move its elements, beyond who holds which."""

from typing import Literal, NamedTuple

from tilescope.core.gpus import Op


class Motion(NamedTuple):
    instruction: str = ""
    """Such as a copy atom's name."""
    op: Op | None = None
    """Where the instruction can be only one."""
    side: Literal["source", "destination"] | None = None
    """Of a copy."""
    bits: int | None = None
    """What a lane moves at once; None where a compiler widens it as far as the layouts allow."""
    run_time_strides: tuple[int, ...] = ()
    """Of a memory layout: the strides that a compiler does not know."""
