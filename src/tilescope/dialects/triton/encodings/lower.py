"""An encoding at a shape, as a `Layout`.

>>> mma = Encoding("nvidia_mma", {
...     "versionMajor": 2, "versionMinor": 0, "warpsPerCTA": [2, 2], "instrShape": [16, 8]})
>>> layout_of(mma, (64, 64))(8, 5, 3, 0)  # Register 8 of lane 5 of warp 3.
(17, 42)

Padding is not linear and leaves offsets that hold nothing, so a padded layout is turned round:
it maps coordinates to offsets.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from tilescope import limits
from tilescope.core.axes import Axis, Role, coordinate_axes, shape_text
from tilescope.core.dtypes import DType
from tilescope.core.f2 import Subspace, pack
from tilescope.core.layout import Layout, from_bases
from tilescope.core.motion import Motion
from tilescope.core.story import Story
from tilescope.core.views import storage
from tilescope.dialects.triton.encodings.distributed import INPUTS, distributed_tile
from tilescope.dialects.triton.encodings.encoding import Encoding, Vector
from tilescope.dialects.triton.encodings.memory import memory_tile
from tilescope.dialects.triton.encodings.tile import extent
from tilescope.errors import Error, Missing, TooLarge, located
from tilescope.ir.bits import bit_count, is_power_of_two
from tilescope.ir.node import Index, total

BasisLists = dict[str, list[Vector]]


class Encoded(NamedTuple):
    """The origin of a layout that came from an encoding."""

    encoding: Encoding
    shape: Vector
    use: str = ""
    """Where a dump first uses it."""

    def story(self, index: Sequence[int] | None = None) -> Story:
        from tilescope.dialects.triton.encodings.words import story

        return story(self.encoding, self.shape, self.use)

    def warnings(self) -> Sequence[str]:
        return ()


def own_shape(encoding: Encoding) -> Vector | None:
    """The shape that the parameters alone give, if they do."""
    if encoding.kind == "slice" and (shape := own_shape(encoding["parent"])):
        return shape[: encoding["dim"]] + shape[encoding["dim"] + 1 :]
    if encoding.parameters.get("order"):
        return encoding.parameters.get("shape") or None
    if "block" in encoding.parameters and encoding.rank:
        listed = (encoding.parameters.get(name, ()) for name in (*INPUTS, "offset"))
        return extent((vector for vectors in listed for vector in vectors), encoding.rank)
    return None


def padding_of(encoding: Encoding) -> Sequence[Vector]:
    """The (interval, padding) pairs, if any."""
    pairs: Sequence[Vector] = (encoding.inner or encoding).parameters.get("padding", ())
    return pairs


def bases_of(encoding: Encoding, shape: Vector) -> BasisLists:
    """Triton's `toLinearLayout`, which leaves padding out."""
    if encoding.rank not in (None, len(shape)) or not shape:
        raise Error(
            f"the layout has rank {encoding.rank or '1 or more'}, "
            f"but the shape {shape_text(shape)} has rank {len(shape)}",
            encoding.span,
        )
    for size in shape:
        if not is_power_of_two(size):
            raise Error(
                f"the shape {shape_text(shape)} has the size {size}, which is no power of two",
                hint=f"Triton's tensors have power-of-two sizes: try {1 << bit_count(size)}",
            )
    build = distributed_tile if encoding.family == "distributed" else memory_tile
    return build(encoding, shape).bases


def layout_of(
    encoding: Encoding, shape: Vector | None, dtype: DType | None = None, use: str = ""
) -> Layout:
    if shape is None and (shape := own_shape(encoding)) is None:
        example = shape_text([64] * (encoding.rank or 2))
        raise Missing(
            f"a {encoding.kind} layout needs the tensor's shape",
            encoding.span,
            f"give it, for example --shape {example}, or paste the tensor's type as well",
            option="shape",
        )
    with located(encoding.span):
        bases = bases_of(encoding, shape)
        _require_cover(bases, shape)
    roles = {name: Role(name) if name in INPUTS else Role.OFFSET for name in bases}
    axes = [Axis(n, 1 << len(v), roles[n], n == "partition") for n, v in bases.items()]
    layout = from_bases(axes, coordinate_axes(shape), bases)
    if pairs := padding_of(encoding):
        layout = _padded(storage(layout), pairs)
    if dtype is None and encoding.kind == "nvmma_shared":
        dtype = DType(f"b{encoding['elementBitWidth']}", encoding["elementBitWidth"])
    motion = Motion(aligns_vectors=False)
    return replace(layout, dtype=dtype, origin=Encoded(encoding, shape, use), motion=motion)


def _require_cover(bases: BasisLists, shape: Vector) -> None:
    vectors = [vector for group in bases.values() for vector in group]
    if len(vectors) > bit_count(limits.POINTS):
        raise TooLarge(
            f"2^{len(vectors)} points are past the limit of 2^{bit_count(limits.POINTS)}"
        )
    reached = Subspace(pack(vector, shape) for vector in vectors).rank
    if missed := sum(map(bit_count, shape)) - reached:
        raise Error(
            f"these bases reach only 1 in {1 << missed} elements of a {shape_text(shape)} tensor",
            hint="Triton needs every element to be reached: is a basis missing or mistyped?",
        )


def padded_offset(offset: Index, pairs: Sequence[Vector]) -> Index:
    return total([offset, *(offset // interval * padding for interval, padding in pairs)])


def _padded(stored: Layout, pairs: Sequence[Vector]) -> Layout:
    (axis, *other_axes), (offset, *others) = stored.out_axes, stored.expressions
    pairs = [pair for pair in pairs if pair[0] < axis.size]
    size = axis.size + sum((axis.size - 1) // interval * padding for interval, padding in pairs)
    return stored.derived(
        out_axes=(axis._replace(size=size), *other_axes),
        expressions=(padded_offset(offset, pairs), *others),
    )
