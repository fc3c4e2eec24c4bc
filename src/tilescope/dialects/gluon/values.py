"""What Gluon's names stand for, beyond an `Encoding`: anything that has a layout.

Only types are followed, never data. A size or an element type may be unknown and do no harm.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tilescope.core.dtypes import DType
from tilescope.dialects.triton.encodings.encoding import Encoding, Vector
from tilescope.errors import CannotTell, Error
from tilescope.interpreter.values import Failed, describe, integer, known, unknowns

Size = int | Error
"""An error says why it is not known."""

UNKNOWN_TYPE = "the element type of this tensor is not followed"


@dataclass(frozen=True, eq=False)
class Shaped:
    """A layout with the shape that it was made for, or taken from."""

    encoding: Encoding
    sizes: tuple[Size, ...]
    dtype: DType | Error | None = None

    @property
    def shape(self) -> Vector:
        return known_sizes(self.sizes)

    @property
    def laid_out(self) -> tuple[Size, ...]:
        """The sizes that the encoding is for: of a ring, one buffer."""
        is_ring = self.encoding.family != "distributed"
        return self.sizes[-(self.encoding.rank or 0) :] if is_ring else self.sizes

    @property
    def element(self) -> DType:
        if not isinstance(self.dtype, DType):
            raise self.dtype or CannotTell(UNKNOWN_TYPE)
        return self.dtype


class TakenLayout(Shaped):
    """`x.type.layout`, which may be applied to other shapes than x's."""


class MadeLayout(Shaped):
    """What a function computed for one shape."""


class Distributed(Shaped):
    """In registers. It stands for its own type too, as do buffers and descriptors."""


@dataclass(frozen=True, eq=False)
class Allocated(Shaped):
    whole: tuple[Size, ...] | None = None
    """The allocation, if this is a slice of it."""


class Descriptor(Shaped):
    """Of TMA or TDM copies. Its sizes are one block's."""


def known_sizes(sizes: Sequence[Size]) -> Vector:
    for size in sizes:
        if isinstance(size, Error):
            raise size
    return tuple(size for size in sizes if isinstance(size, int))


def why_unknown(value: Any) -> Error | None:
    return value.error if isinstance(value, Failed) else next(iter(unknowns([value])), None)


def sizes_of(shape: Any) -> tuple[Size, ...]:
    if not isinstance(shape, list | tuple):
        raise Error(f"the shape must be a list of integers, not {describe(known(shape))}")
    return tuple(why_unknown(size) or integer(size, "each of the shape") for size in shape)


def dtype_of(value: Any) -> DType | Error | None:
    if isinstance(value, DType):
        return value
    return None if getattr(value, "given", False) else why_unknown(value)


def is_layout(value: Any) -> bool:
    return isinstance(value, Encoding | TakenLayout | MadeLayout)


def encoding_of(layout: Any, family: str | None = None) -> Encoding:
    if layout is None:
        hint = "compile the kernel and read its TTGIR, in which the compiler has chosen one"
        raise CannotTell("with no layout given, the compiler chooses one", hint=hint)
    if not is_layout(known(layout)):
        raise Error(f"expected a layout, not {describe(layout)}")
    encoding: Encoding = layout.encoding if isinstance(layout, Shaped) else layout
    if family not in (None, encoding.family):
        raise Error(f"this needs a {family} layout, not a {encoding.kind} one")
    return encoding
