"""CuTe's `Swizzle<B,M,S>`, which is also what most other vendors' swizzles come down to."""

from dataclasses import dataclass
from typing import Any, TypeVar

from tilescope import limits
from tilescope.errors import Error, TooLarge

Offset = TypeVar("Offset", bound=Any)


@dataclass(frozen=True)
class Swizzle:
    """XOR the `bits`-wide field at bit `base + shift` into the field at bit `base`.

    With a negative shift, the field at `base` goes into the one at `base - shift`. It takes
    integers, arrays and index nodes alike.

    >>> [Swizzle(1, 0, 1)(x) for x in range(4)], str(Swizzle(3, 3, 3))
    ([0, 1, 3, 2], 'Sw<3,3,3>')
    """

    bits: int
    base: int
    shift: int

    def __post_init__(self) -> None:
        if self.bits < 0 or self.base < 0:
            raise Error(f"{self}: the bit count and the base must not be negative")
        if abs(self.shift) < self.bits:
            raise Error(f"{self}: the shift must be at least the bit count, or the fields overlap")
        if self.bits + self.base + abs(self.shift) >= limits.POINTS.bit_length():
            raise TooLarge(f"{self} reaches past the bits of any offset")

    @property
    def source(self) -> int:
        """The lowest bit that is read."""
        return self.base + max(self.shift, 0)

    @property
    def destination(self) -> int:
        """The lowest bit that is changed."""
        return self.base - min(self.shift, 0)

    def __call__(self, offset: Offset) -> Offset:
        if not self.bits:
            return offset
        field = offset // (1 << self.source) % (1 << self.bits)
        swizzled: Offset = offset ^ field * (1 << self.destination)
        return swizzled

    def __str__(self) -> str:
        return f"Sw<{self.bits},{self.base},{self.shift}>"
