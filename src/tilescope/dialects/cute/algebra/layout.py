"""CuTe's layouts as values: nested shape and stride, compositions, and tensors.

A layout maps a coordinate to an offset. Within a mode, the leftmost leaf is the fastest:

>>> tile = static_layout((2, (2, 2)), (2, (1, 4)))
>>> str(tile), [tile((1, column)) for column in range(4)]
('(_2,(_2,_2)):(_2,(_1,_4))', [2, 3, 6, 7])

The nesting is kept because the algebra depends on it: `(2,4):(1,2)` and `8:1` are one function,
but divide differently. `cute_lowering` turns these values into a `Layout`.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from tilescope import limits
from tilescope.core.axes import Role
from tilescope.core.dtypes import DType
from tilescope.core.motion import Motion
from tilescope.core.swizzle import Swizzle
from tilescope.dialects.cute.algebra import tuples
from tilescope.dialects.cute.algebra.tuples import (
    KEEP,
    ONE,
    ZERO,
    Basis,
    Nested,
    Tag,
    leaves,
    modes_of,
    text,
)
from tilescope.errors import Error, Missing, TooLarge
from tilescope.interpreter.values import Open


class Step(NamedTuple):
    """One operation of the algebra, with the operations that it was made of."""

    name: str
    operands: tuple[Any, ...]
    result: Any
    inner: tuple[Step, ...] = ()


@dataclass(frozen=True)
class CuteLayout:
    """`shape:stride`. `==` ignores static marks, as it does in C++."""

    shape: Nested
    stride: Nested
    made: Step | None = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        sizes, strides = leaves(self.shape), leaves(self.stride)
        if len(sizes) > limits.MODES or tuples.depth(self.shape) > limits.NESTING // 2:
            raise TooLarge(
                f"a shape may have {limits.MODES} integers, nested {limits.NESTING // 2} deep"
            )
        sizes = [size for size in sizes if not isinstance(size, Open)]
        if not all(isinstance(size, int) and size >= 0 for size in sizes):
            raise Error(f"the sizes in a shape are integers from 0 up, unlike {text(self.shape)}")
        scales = [stride.scale if isinstance(stride, Basis) else stride for stride in strides]
        scales = [scale for scale in scales if not isinstance(scale, Open)]
        if not all(isinstance(scale, int) for scale in scales):
            raise Error(f"strides are integers, unlike {text(self.stride)}")
        if any(number.bit_length() > limits.INTEGER_BITS for number in sizes + scales):
            raise TooLarge(f"a size or stride has more than {limits.INTEGER_BITS} bits")
        if not tuples.congruent(self.shape, self.stride):
            raise Error(
                f"the shape {text(self.shape)} and the stride {text(self.stride)} do not match",
                hint="each integer of the shape needs one stride, in the same brackets",
            )

    @property
    def as_template(self) -> dict[str, tuple[Any, ...]]:
        return {"Layout": (self.shape, self.stride)}

    @property
    def rank(self) -> int:
        return len(modes_of(self.shape))

    @property
    def size(self) -> int:
        return tuples.product(self.shape)

    @property
    def cosize(self) -> int:
        """The length of the range of offsets, whichever way the strides point."""
        return sum(((size - ONE) * abs(stride) for size, stride in self.integer_pairs), ONE)

    @property
    def modes(self) -> tuple[CuteLayout, ...]:
        return tuple(map(CuteLayout, modes_of(self.shape), modes_of(self.stride)))

    @property
    def pairs(self) -> list[tuple[int, Any]]:
        """(size, stride) of each leaf, from the fastest."""
        return list(zip(leaves(self.shape), leaves(self.stride), strict=True))

    @property
    def has_basis(self) -> bool:
        return any(isinstance(stride, Basis) for stride in leaves(self.stride))

    @property
    def integer_pairs(self) -> list[tuple[int, int]]:
        if self.has_basis:
            raise Error(f"this needs integer strides, but {self} gives coordinates")
        return self.pairs

    def __getitem__(self, path: int | tuple[int, ...]) -> CuteLayout:
        return CuteLayout(*(tuples.at_path(x, modes_of(path)) for x in (self.shape, self.stride)))

    def __iter__(self) -> Any:
        return iter(self.modes)

    def __call__(self, coordinate: Nested) -> int:
        """The offset. An index past the end runs on in the last leaf, as in C++."""
        offset: int = ZERO
        places = tuples.matched(coordinate, self.shape), tuples.matched(coordinate, self.stride)
        for (index, shape), (_, stride) in zip(*places, strict=True):
            if not isinstance(index, int):
                raise Error(f"a coordinate is made of integers, unlike {text(coordinate)}")
            pairs = CuteLayout(shape, stride).integer_pairs
            for position, (size, step) in enumerate(pairs, 1):
                rest = tuples.divided(index, size) if position < len(pairs) else ZERO
                offset, index = offset + (index - rest * size) * step, rest
        return offset

    def text(self, marks: bool = True) -> str:
        return f"{text(self.shape, marks)}:{text(self.stride, marks)}"

    __str__ = text


@dataclass(frozen=True)
class PointerFlag:
    """In place of an offset: the swizzle acts on the byte addresses of `bits`-wide elements."""

    bits: int
    dtype: DType | None = field(default=None, compare=False)
    """The elements' type, where the text names it."""

    def __post_init__(self) -> None:
        if not 0 < self.bits <= 1 << 16:
            raise Error(f"an element cannot be {self.bits} bits wide")

    def __str__(self) -> str:
        return f"smem_ptr[{self.bits}b](unset)"


@dataclass(frozen=True)
class Composed:
    """`outer o offset o inner`, which maps c to outer(offset + inner(c))."""

    outer: Function
    offset: int | PointerFlag
    inner: Function
    made: Step | None = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        for part in (self.outer, self.inner):
            if not isinstance(part, CuteLayout | Composed | Swizzle):
                raise Error(f"only layouts and swizzles compose, unlike {text(part)}")
        if not isinstance(self.offset, int | PointerFlag):
            raise Error(f"the offset must be an integer, not {text(self.offset)}")
        if isinstance(self.offset, PointerFlag) and not isinstance(self.outer, Swizzle):
            raise Error(f"{self.offset} must come after a swizzle")
        if len(self.parts) > limits.NESTING:
            raise TooLarge(f"a composition may have {limits.NESTING} parts")

    @property
    def as_template(self) -> dict[str, tuple[Any, ...]]:
        return {"ComposedLayout": (self.outer, self.offset, self.inner)}

    @property
    def starts_at_zero(self) -> bool:
        """Whether C++ takes the offset for a static 0, as it does a pointer flag."""
        return isinstance(self.offset, PointerFlag) or tuples.is_constant(self.offset, 0)

    @property
    def parts(self) -> list[CuteLayout | Swizzle]:
        """The layouts and swizzles in it, as they are written."""
        sides = (self.outer, self.inner)
        return [p for side in sides for p in (side.parts if isinstance(side, Composed) else [side])]

    def text(self, marks: bool = True) -> str:
        return " o ".join(text(part, marks) for part in (self.outer, self.offset, self.inner))

    __str__ = text


class Threads(NamedTuple):
    """How far each thread's share of a tensor lies from thread 0's."""

    unknown: Missing
    """Asks for the thread's value."""
    spellings: tuple[str, ...]
    """The names of the thread; none if it is computed."""
    size: int
    parts: tuple[tuple[CuteLayout, CuteLayout], ...] = ()
    """For each mode that was shared out: its index to a thread, and its index to an offset."""
    swizzle: Swizzle | None = None
    """The distance is added inside this swizzle, which counts from the offset `start`."""
    start: int = ZERO
    role: Role = Role.THREAD


class Share(NamedTuple):
    """Where a partitioned tensor lies in the one that was partitioned."""

    whole: CuteTensor | None
    offset: int = ZERO
    threads: tuple[Threads, ...] = ()
    """One for each partition by a thread that has no value."""
    motion: Motion = Motion()


@dataclass(frozen=True)
class Pointer:
    """What a tensor's layout is added to."""

    printed: str = ""
    dtype: DType | None = None
    swizzle: Swizzle | None = None
    """It acts on the byte address."""
    bit_address: int = 0
    start: Nested = None
    """For a tensor of coordinates or of counted integers: its first element."""
    share: Share | None = None
    run_time: tuple[str, ...] = ()
    """Indices with no value, which stand at 0. Each would only move all offsets by one amount."""
    is_transformed: bool = False
    """The elements are computed from the coordinates, by a function that is not followed."""
    drift: int = field(default=0, compare=False)
    """That amount is a multiple of so many elements."""
    lacks: Missing | None = field(default=None, compare=False)
    """Asks for the elements' type, if the text names one that has no value."""
    space: str = field(default="", compare=False)
    """`gmem` or `rmem`, where the text says so."""

    @property
    def threads(self) -> tuple[Threads, ...]:
        return self.share.threads if self.share else ()

    @property
    def phase(self) -> int:
        """How many bits the address lies past the start of the swizzle's pattern."""
        return self.bit_address % (swizzle_period(self.swizzle) * 8) if self.swizzle else 0

    @property
    def moves_offsets(self) -> bool:
        return bool(self.phase or self.share or any(leaves(self.start)))

    def __str__(self) -> str:
        return self.printed or "a pointer"


@dataclass(frozen=True)
class CuteTensor:
    pointer: Pointer
    layout: CuteLayout | Composed
    made: Step | None = field(default=None, compare=False, repr=False)

    @property
    def as_template(self) -> dict[str, tuple[Any, ...]]:
        """Under a swizzle, each thread's share has a layout of its own."""
        varies = any(threads.swizzle for threads in self.pointer.threads)
        return {"Tensor": (self.pointer,) if varies else (self.pointer, self.layout)}

    def text(self, marks: bool = True) -> str:
        return " o ".join(filter(None, [self.pointer.printed, self.layout.text(marks)]))

    __str__ = text


Function: TypeAlias = CuteLayout | Composed | Swizzle
Form: TypeAlias = CuteLayout | Composed | CuteTensor

UNIT = CuteLayout(ONE, ZERO)


def swizzle_period(swizzle: Swizzle) -> int:
    """The pattern of a swizzle repeats after so many offsets."""
    return 1 << swizzle.bits + swizzle.base + abs(swizzle.shift) if swizzle.bits else 1


def make_layout(shape: Nested, stride: Nested = Tag.COLUMN_MAJOR) -> CuteLayout:
    if stride in (Tag.COLUMN_MAJOR, Tag.ROW_MAJOR):
        CuteLayout(shape, shape)  # Refuses a bad or huge shape before anything multiplies it out.
        stride = tuples.ordered_strides(shape, stride)
    return CuteLayout(shape, stride)


def static_layout(shape: Nested, stride: Nested = None) -> CuteLayout:
    """A layout from plain integers, all taken as static. It is column-major by default."""
    return make_layout(
        tuples.static(shape), Tag.COLUMN_MAJOR if stride is None else tuples.static(stride)
    )


def identity_layout(shape: Nested) -> CuteLayout:
    """The layout that gives back each coordinate."""
    bases = (Basis(ONE, path) if path else ONE for path in tuples.paths(shape))
    return CuteLayout(shape, tuples.nested_like(shape, bases))


def from_pairs(pairs: Iterable[tuple[int, Any]]) -> CuteLayout:
    """A flat layout. One pair is not put in brackets, and none gives `1:0`."""
    listed = list(pairs)
    if len(listed) < 2:
        return CuteLayout(*listed[0]) if listed else UNIT
    return CuteLayout(*zip(*listed, strict=True))


def concatenate(*modes: CuteLayout) -> CuteLayout:
    return CuteLayout(tuple(mode.shape for mode in modes), tuple(mode.stride for mode in modes))


def append(layout: CuteLayout, x: CuteLayout = UNIT, rank: int | None = None) -> CuteLayout:
    """`layout` with the mode `x` after it: once, or until there are `rank` modes."""
    rank = layout.rank + 1 if rank is None else rank
    return CuteLayout(
        tuples.padded(layout.shape, rank, x.shape), tuples.padded(layout.stride, rank, x.stride)
    )


def zip_modes(*layouts: CuteLayout) -> CuteLayout:
    """Mode i of the result holds mode i of each layout."""
    if len({layout.rank for layout in layouts}) > 1:
        raise Error(f"only layouts of one rank can be zipped, unlike {text(layouts)}")
    return concatenate(*map(concatenate, *(layout.modes for layout in layouts)))


def sliced(layout: CuteLayout, coordinate: Nested) -> CuteLayout:
    """The modes where `coordinate` has `KEEP`, side by side."""
    if coordinate is KEEP:
        return layout
    shape, stride = (
        tuple(part for place, part in tuples.matched(coordinate, side) if place is KEEP)
        for side in (layout.shape, layout.stride)
    )
    return CuteLayout(shape, stride)


def flat_index(layout: CuteLayout, offset: Any) -> Any:
    """The index that `layout` sends to `offset`, a number or a node: CuTe's `get_flat_coord`."""
    index, below = ZERO, ONE
    for size, stride in layout.integer_pairs:
        if size > 1:
            if stride < 1:
                raise Error(f"{layout} has a stride of {stride}, so it does not number threads")
            index = offset // stride % size * below + index
        below = below * size
    return index


def domain_of(form: Any) -> CuteLayout:
    """The innermost layout, which gives a composition or a tensor its shape."""
    inner = form
    while isinstance(inner, Composed | CuteTensor):
        inner = inner.inner if isinstance(inner, Composed) else inner.layout
    if isinstance(inner, Swizzle):
        hint = "put a layout after the swizzle, as in Sw<3,3,3> o (8,64):(64,1)"
        raise Error(f"{form} has no shape, since it ends in a swizzle", hint=hint)
    if not isinstance(inner, CuteLayout):
        raise Error(f"expected a layout, not {text(form)}")
    return inner


def shape_of(value: Any) -> Nested:
    """The shape of a layout, or of each layout in a tiler."""
    return tuples.map_leaves(
        lambda x: x if isinstance(x, tuples.Integer) else domain_of(x).shape, value
    )


def require_known(form: Any) -> None:
    """Refuse a layout or a tensor whose offsets rest on an integer that is still open."""
    layouts, others = [form], []
    if isinstance(form, CuteTensor):
        share = form.pointer.share
        layouts = [form.layout, *(mode for each in form.pointer.threads for _, mode in each.parts)]
        others = [form.pointer.start, share.offset if share else ZERO]
    parts = [p for each in layouts for p in (each.parts if isinstance(each, Composed) else [each])]
    sides = [(part.shape, part.stride) for part in parts if isinstance(part, CuteLayout)]
    tuples.require_values(*sides, *others)


def with_domain(form: Any, layout: CuteLayout) -> Any:
    """`form` with another innermost layout."""
    if isinstance(form, CuteTensor):
        return CuteTensor(form.pointer, with_domain(form.layout, layout))
    if isinstance(form, Composed):
        return composed(form.outer, form.offset, with_domain(form.inner, layout))
    return layout


def composed(outer: Function, offset: int | PointerFlag, inner: Function) -> Any:
    """CuTe's three-part `composition`, in which a swizzle of no bits disappears."""
    idle = isinstance(outer, Swizzle) and not outer.bits and tuples.is_constant(offset, 0)
    return inner if idle and isinstance(inner, CuteLayout) else Composed(outer, offset, inner)
