"""What a text says about the instructions that move its elements, beyond who holds which."""

from typing import NamedTuple

from tilescope.core.dtypes import DType
from tilescope.core.gpus import Op


class Motion(NamedTuple):
    instruction: str = ""
    """Such as a copy atom's name."""
    op: Op | None = None
    """Where the text says which it is."""
    elements: int | None = None
    """What a lane moves at once; None where a compiler widens it as far as the layouts allow."""
    dtype: DType | None = None
    """The element type that the instruction was declared with."""
    repeats: bool = False
    """It is repeated until it covers the tile."""
    run_time_strides: tuple[int, ...] = ()
    """Of a memory layout: the strides that a compiler does not know."""
    aligns_vectors: bool = True
    """Of a memory layout: its compiler narrows a vector that padding would misalign."""
