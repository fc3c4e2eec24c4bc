"""From a layout back to the encoding that an expert would write for it.

>>> from tilescope.core.layout import linear
>>> rows = linear({"offset": [[0, 1], [0, 2], [1, 1], [2, 2]]}, {"row": 4, "col": 4})
>>> encoding, shape = recognise(rows)
>>> encoding.kind, encoding["vec"], encoding["perPhase"], encoding["maxPhase"], shape
('swizzled_shared', 1, 1, 4, (4, 4))

`guesses` proposes parameters, and one is taken only if it builds exactly the layout's bases.
"""

import operator
from collections.abc import Collection, Iterable, Iterator
from functools import reduce
from itertools import chain, islice

from tilescope.core.axes import Role, shape_text
from tilescope.core.f2 import Subspace, pack, unpack
from tilescope.core.layout import Layout
from tilescope.core.views import distribution, kind_of, storage
from tilescope.dialects.triton.encodings.encoding import KINDS, Encoding, Vector
from tilescope.dialects.triton.encodings.guesses import distributed_guesses, memory_guesses
from tilescope.dialects.triton.encodings.lower import BasisLists, Encoded, bases_of, layout_of
from tilescope.dialects.triton.encodings.tile import Tile, extent
from tilescope.errors import CannotTell, Error, NotRepresentable
from tilescope.ir.bits import bit_count, is_power_of_two
from tilescope.ir.prove import prove_equal

_MOST_GUESSES = 4096


def recognise(layout: Layout, kinds: Collection[str] = KINDS) -> tuple[Encoding, Vector]:
    """An encoding of one of `kinds`, and the shape at which it is `layout`."""
    origin = layout.origin
    if isinstance(origin, Encoded) and _is_current(origin.encoding, kinds):
        return origin.encoding, origin.shape
    kind = kind_of(layout)
    if kind == "map":
        raise NotRepresentable(
            "a Triton layout says which thread holds each element or where it is stored, "
            "but this layout has neither threads nor offsets"
        )
    if kind == "distribution":
        return _distributed(distribution(layout), layout.motion.warpgroup)
    return _shared(layout)


def _is_current(encoding: Encoding, kinds: Collection[str]) -> bool:
    """Whether today's Triton reads this very encoding the same way."""
    if encoding.old or encoding.kind == "shared" or encoding.kind not in kinds:
        return False
    if encoding.kind == "amd_mfma" and len(encoding["instrShape"]) == 2:
        return False
    if encoding.kind == "padded_shared" and encoding["order"] and not encoding["shape"]:
        return False
    if encoding.kind in ("linear", "generic_linear"):
        return False  # A named encoding may fit.
    return encoding.inner is None or _is_current(encoding.inner, kinds)


def required_bases(layout: Layout, what: str) -> BasisLists:
    """The bases, or a refusal that says why there are none."""
    for axis in layout.in_axes:
        if not is_power_of_two(axis.size):
            raise NotRepresentable(
                f"{what} has power-of-two sizes, but {axis.name} has size {axis.size}"
            )
    if (bases := layout.bases) is not None:
        return {name: [tuple(vector) for vector in vectors] for name, vectors in bases.items()}
    start = layout(*[0] * len(layout.in_axes))
    why = "is not: its outputs are not the XOR of what each input bit gives alone"
    if start is not None and any(start):
        why = f"starts at {', '.join(map(str, start))} and not at 0"
    elif layout.mask.lo == 0:
        why = "has points that are masked or padded"
    raise NotRepresentable(f"{what} is linear over F2, but this layout {why}")


def _first_exact(guesses: Iterable[Encoding], bases: BasisLists, shape: Vector) -> Encoding | None:
    for guess in islice(guesses, _MOST_GUESSES):
        try:
            if bases_of(guess, shape) == bases:
                return guess
        except Error:
            continue
    return None


def _tensor_shape(sizes: Vector) -> Vector:
    if not sizes or not all(map(is_power_of_two, sizes)):
        raise NotRepresentable(
            f"Triton's tensors have power-of-two sizes, but this one is {shape_text(sizes)}"
        )
    return sizes


def _as_wgmma(guess: Encoding, instruction: Vector) -> Encoding | None:
    """`guess` with this (M, N, K) of a warp, if it is of version 3."""
    if guess.kind == "dot_op" and guess.inner:
        parent = _as_wgmma(guess.inner, instruction)
        return parent and Encoding("dot_op", {**guess.parameters, "parent": parent})
    if guess.kind != "nvidia_mma" or guess["versionMajor"] != 3:
        return None
    return Encoding(guess.kind, {**guess.parameters, "instrShape": instruction})


def _distributed(layout: Layout, warpgroup: Vector) -> tuple[Encoding, Vector]:
    if any(axis.role is Role.OFFSET for axis in layout.out_axes):
        raise NotRepresentable("this layout maps threads to offsets, and Triton's map to elements")
    bases, shape = required_bases(layout, "a Triton layout"), _tensor_shape(layout.out_sizes)
    if layout.span is None or not layout.surjective:
        raise NotRepresentable(
            f"in Triton every element has an owner, but some of this {shape_text(shape)} tile's "
            "have none"
        )
    moving = [pack(v, shape) for vectors in bases.values() for v in vectors if any(v)]
    if all(map(is_power_of_two, moving)) and len(set(moving)) == len(moving):
        guesses = distributed_guesses(bases, shape, layout.target)
        if warpgroup:  # Version 2 often has the same owners, but would select mma.sync.
            every = distributed_guesses(bases, shape, layout.target)
            own = (_as_wgmma(guess, (16, *warpgroup[1:])) for guess in every)
            guesses = chain(filter(None, own), guesses)
        return _first_exact(guesses, bases, shape) or Encoding("linear", bases), shape
    for name in ("register", "lane", "block"):
        for bit, vector in enumerate(bases[name]):
            if pack(vector, shape).bit_count() > 1:
                raise NotRepresentable(
                    f"in Triton only a warp bit may change several bits of the coordinate, but "
                    f"{name} bit {bit} moves by {vector}"
                )
    return Encoding("generic_linear", bases), shape


def _shared(layout: Layout) -> tuple[Encoding, Vector]:
    stored = storage(layout)
    shape = _tensor_shape(stored.in_sizes)
    roles = [axis.role for axis in stored.out_axes]
    if roles not in ([Role.OFFSET], [Role.OFFSET, Role.BLOCK]):
        names = ", ".join(stored.outputs)
        raise NotRepresentable(f"a shared layout has one offset, but this layout has ({names})")
    if padded := _padded(stored):
        return padded, shape
    bases = _turned(stored)
    found = _first_exact(memory_guesses(bases, shape, layout.dtype), bases, shape)
    return found or Encoding("shared_linear", bases), shape


def _turned(stored: Layout) -> BasisLists:
    """Offset to coordinate. Offsets that hold nothing get copies, which are never the first."""
    try:
        bases = required_bases(stored, "unless it is padded, a shared layout")
    except NotRepresentable as error:
        error.hint = "padded_shared pads by powers of two only, and cannot also swizzle"
        raise
    vectors = [vector for group in bases.values() for vector in group]
    # The cluster's size is part of the layout, even if some CTAs only have copies.
    sizes = (extent(vectors, len(stored.out_axes))[0], *stored.out_sizes[1:])
    span = Subspace(packed := [pack(vector, sizes) for vector in vectors])
    if span.kernel:
        raise NotRepresentable("in Triton each element has its own offset, but here some share one")
    if reduce(operator.or_, packed, 0).bit_count() != span.rank:
        raise NotRepresentable("Triton's bases cannot leave these gaps between the offsets")
    solved = [span.solve(1 << bit) or 0 for bit in range(sum(map(bit_count, sizes)))]
    coordinates = [unpack(combination, stored.in_sizes) for combination in solved]
    return {
        "offset": coordinates[: bit_count(sizes[0])],
        "block": coordinates[bit_count(sizes[0]) :],
    }


def _padded(stored: Layout) -> Encoding | None:
    """Coordinate bits, sorted by offset, are the offset's bits; padding is what doubling misses."""
    shape, steps = stored.in_sizes, []
    blocks = [(0,) * len(shape)] * sum(map(bit_count, stored.out_sizes[1:]))
    for vector in _unit_vectors(shape):
        if (place := stored(*vector)) is None:
            return None
        if not any(place[1:]):
            steps.append((place[0], vector))
        elif any(blocks[bit := place[1].bit_length() - 1]):
            return None
        else:
            blocks[bit] = vector
    steps.sort()
    dense = [1, *(2 * offset for offset, _ in steps)]
    gaps = [(1 << bit, offset - dense[bit]) for bit, (offset, _) in enumerate(steps)]
    pairs = [(interval, gap) for interval, gap in gaps if gap]
    if not pairs or not all(is_power_of_two(gap) for _, gap in pairs):
        return None
    bases = {"offset": [v for _, v in steps], "block": blocks}
    seen = [next(dim for dim, v in enumerate(vector) if v) for vector in bases["offset"]]
    order = list(dict.fromkeys([*seen, *reversed(range(len(shape)))]))
    is_dense = Tile(len(shape), "offset", "block").fit(order, shape, ()).bases == bases
    body = {"order": order, "shape": shape} if is_dense else bases
    encoding = Encoding("padded_shared", {"padding": pairs, **body})
    outputs, _ = layout_of(encoding, shape).feed(stored.variables)
    for ours, theirs in zip(outputs, stored.expressions, strict=False):
        status = prove_equal(ours, theirs, stored.variables).status
        if status == "unknown":
            raise CannotTell("this layout looks padded, but that could not be proved")
        if status == "refuted":
            return None
    return encoding


def _unit_vectors(shape: Vector) -> Iterator[Vector]:
    return (unpack(1 << bit, shape) for bit in range(sum(map(bit_count, shape))))
