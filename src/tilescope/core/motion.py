"""What a text says about the instructions that move its elements, beyond who holds which."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from tilescope.core.dtypes import DType
from tilescope.core.gpus import Op

if TYPE_CHECKING:
    from tilescope.core.layout import Layout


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
    over: Callable[[tuple[int, ...]], Layout] | None = None
    """Who holds what of a larger tile, once the instruction is repeated over all of it."""
    one_thread: bool = False
    """The layout lists the elements of a single thread, so it is neither a tile nor an access."""
    not_by_lanes: bool = False
    """The hardware moves the tile itself, as TMA does, so no lane has an address to cost."""
    in_global: bool = False
    """The text puts the tensor in global memory."""
    without_banks: str = ""
    """What the offsets are, if they are no places in shared or global memory."""
    warpgroup: tuple[int, ...] = ()
    """(M, N, K) of the wgmma that this is an operand of."""
