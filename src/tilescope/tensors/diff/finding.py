"""What an explanation of the mismatches gives back."""

from typing import Literal, NamedTuple

from tilescope.core.layout import Layout
from tilescope.tensors.diff.noise import Noise

Cause = Literal["move", "factor", "offset", "region", "owners", "rounding"]

FEWEST_FAULTS = 8
"""With fewer, luck could make a move or a rule fit."""
MOST_LEFT = 0.1
"""The share of the faults that a cause may leave unexplained."""


class Finding(NamedTuple):
    cause: Cause | None
    sentences: list[str]
    noise: Noise
    rounded: int
    """Mismatches that are left once the cause is allowed for, and are within the noise."""
    unexplained: int
    source: Layout | None = None
