"""One XLA shape: its text, where each element lies, and how much room it takes.

>>> shape = parse_shape(Span("f32[3,5]{1,0:T(2,2)}", 0, 20))
>>> shape.layout()(2, 3), shape.room
((17,), 24)
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from tilescope import limits
from tilescope.core.axes import Axis, Role, coordinate_axes, flatten
from tilescope.core.dtypes import DType, find_dtype
from tilescope.core.layout import Layout
from tilescope.errors import CannotTell, Error, Span, TooLarge, quoted
from tilescope.ir.node import Index
from tilescope.ir.simplify import simplify_all
from tilescope.syntax.tokens import Cursor

MERGED = -1
"""A tile's `*`: this dimension joins the next minor one."""

Tile = tuple[int, ...]

_NOT_DENSE = {"D": "sparse", "P": "stored as another shape", "SC": "split between memories"}


@dataclass(frozen=True)
class TiledShape:
    element: str
    sizes: tuple[int, ...]
    minor_to_major: tuple[int, ...]
    tiles: tuple[Tile, ...] = ()
    bits: int = 8
    """What one element takes in memory."""
    alignment: int = 1
    """The whole is padded to a multiple of this many elements."""
    dynamic: bool = False

    def __str__(self) -> str:
        order = ",".join(map(str, self.minor_to_major))
        tiling = f":{self.tiling}" if self.tiles else ""
        return f"{self.element}[{','.join(map(str, self.sizes))}]{{{order}{tiling}}}"

    @property
    def tiling(self) -> str:
        return "T" + "".join(map(tile_text, self.tiles))

    @property
    def stages(self) -> list[list[int]]:
        """The sizes from major to minor: as they start, and after each tile."""
        stages = [[self.sizes[dimension] for dimension in reversed(self.minor_to_major)]]
        for tile in self.tiles:
            stages.append(_tiled([0] * len(stages[-1]), stages[-1], tile)[1])
        return stages

    @property
    def room(self) -> int:
        """In elements, with the padding."""
        return -(-math.prod(self.stages[-1]) // self.alignment) * self.alignment

    @property
    def padded_bytes(self) -> int:
        return -(-self.room * self.bits // 8)

    @property
    def data_bytes(self) -> int:
        return -(-math.prod(self.sizes) * self.bits // 8)

    def digits(self, index: Sequence[Index]) -> list[list[Index]]:
        """The place of one element in each of `stages`."""
        places = [[index[dimension] for dimension in reversed(self.minor_to_major)]]
        for tile, sizes in zip(self.tiles, self.stages, strict=False):
            places.append(_tiled(places[-1], sizes, tile)[0])
        return places

    def layout(self) -> Layout:
        if self.room > limits.POINTS:
            raise TooLarge(f"with its padding, the shape is past {limits.POINTS:,} elements")
        axes = coordinate_axes(self.sizes)
        offset = flatten(self.digits([axis.variable for axis in axes])[-1], self.stages[-1])
        memory = Axis("offset", max(self.room, 1), Role.OFFSET)
        return Layout(axes, (memory,), tuple(simplify_all([offset])), dtype=self._dtype())

    def _dtype(self) -> DType | None:
        own = _element_type(self.element)
        return own if own and own.bits == self.bits else find_dtype(f"u{self.bits}")


def tile_text(tile: Tile) -> str:
    return f"({','.join('*' if size == MERGED else str(size) for size in tile)})"


def _tiled(index: list[Index], sizes: list[int], tile: Tile) -> tuple[list[Index], list[int]]:
    """The trailing dimensions, split into which tile and where in it."""
    added = max(len(tile) - len(sizes), 0)
    index, sizes = [*[0] * added, *index], [*[1] * added, *sizes]
    kept = len(sizes) - len(tile)
    outer, inner = list(zip(index[:kept], sizes[:kept], strict=True)), []
    place: Index = 0
    extent = 1
    for value, size, side in zip(index[kept:], sizes[kept:], tile, strict=True):
        place, extent = place * size + value, extent * size
        if side != MERGED:
            outer.append((place // side, -(-extent // side)))
            inner.append((place % side, side))
            place, extent = 0, 1
    return [value for value, _ in outer + inner], [size for _, size in outer + inner]


def _element_type(name: str) -> DType | None:
    if name == "pred":
        return find_dtype("bool")
    narrow_float = re.match(r"f([468])e\dm\d", name)
    return find_dtype(name) or (narrow_float and DType(name, int(narrow_float[1])))


def parse_shape(span: Span) -> TiledShape:
    cursor = Cursor(*span)
    element = cursor.name()
    if not (dtype := _element_type(element)):
        raise Error(f"{quoted(element)} is not an element type of XLA", span)
    cursor.expect("[")
    sizes = tuple(cursor.separated(lambda: _size(cursor), "]"))
    if len(sizes) > limits.AXES:
        raise TooLarge(f"{len(sizes)} dimensions are past the limit of {limits.AXES}", span)
    order = list(reversed(range(len(sizes))))
    attributes: dict[str, list[Tile]] = {}
    if cursor.accept("{"):
        order = []
        while not cursor.at(":", "}"):
            order.append(cursor.integer())
            cursor.accept(",")
        attributes = _attributes(cursor) if cursor.accept(":") else {}
        cursor.expect("}")
    if sorted(order) != list(range(len(sizes))):
        wanted = f"each of the dimensions 0 to {len(sizes) - 1} once" if sizes else "no dimension"
        raise Error(f"the order in braces must name {wanted}", span)
    # Without E(n), even a 4-bit element takes a whole byte.
    (bits,), (alignment,) = attributes.get("E", [(0,)])[0], attributes.get("L", [(1,)])[0]
    tiles, dynamic = tuple(attributes.get("T", ())), "<=" in span.text[span.start : span.end]
    bits = bits or max(dtype.bits, 8)
    return TiledShape(element, sizes, tuple(order), tiles, bits, max(alignment, 1), dynamic)


def _size(cursor: Cursor) -> int:
    if cursor.at("?"):
        raise Error("a dimension without a bound has no place in memory", cursor.span())
    cursor.accept("<=")
    return _at_least(cursor, 0, "a size")


def _at_least(cursor: Cursor, least: int, what: str) -> int:
    first = cursor.peek()
    if (value := cursor.integer()) < least:
        raise Error(f"{what} must be at least {least}", cursor.span(first))
    return value


def _attributes(cursor: Cursor) -> dict[str, list[Tile]]:
    """What follows the colon: each letter with its lists."""
    found: dict[str, list[Tile]] = {}
    while not cursor.at("}"):
        place, letter = cursor.span(), cursor.peek().text
        if letter in _NOT_DENSE:
            raise CannotTell(f"the array is {_NOT_DENSE[letter]}, which is not modelled", place)
        if letter in found or not cursor.accept("T", "E", "L", "S", "M"):
            raise cursor.expected("'}', or one each of T(...), L(n), E(n) and S(n)")
        found[letter] = [_tile(cursor) if letter == "T" else _number(cursor, letter)]
        while letter == "T" and cursor.at("("):
            found[letter].append(_tile(cursor))
            if sum(map(len, found[letter])) > limits.AXES:
                raise TooLarge(f"the tiles have more than {limits.AXES} dimensions", place)
    return found


def _number(cursor: Cursor, letter: str) -> Tile:
    cursor.expect("(")
    value = _at_least(cursor, 0, f"{letter}(n)")
    cursor.expect(")")
    return (value,)


def _tile(cursor: Cursor) -> Tile:
    first = cursor.expect("(")
    tile = cursor.separated(
        lambda: MERGED if cursor.accept("*") else _at_least(cursor, 1, "a tile's size"), ")"
    )
    if not tile or tile[-1] == MERGED or len(tile) > limits.AXES:
        message = f"a tile has 1 to {limits.AXES} dimensions, and the last is a number"
        raise Error(message, cursor.span(first))
    return tuple(tile)
