"""The encodings that Triton infers for a tensor or buffer that is permuted, reshaped or split.

>>> rows = Encoding("linear", {"register": [[0, 1]], "lane": [[1, 0], [2, 0]], "warp": []})
>>> bases_of(reshaped(rows, (4, 2), (8,)), (8,))
{'register': [(1,)], 'lane': [(2,), (4,)], 'warp': [], 'block': []}
"""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress

from tilescope.core.axes import shape_text
from tilescope.core.f2 import pack, unpack
from tilescope.dialects.triton.encodings.encoding import Encoding, Vector
from tilescope.dialects.triton.encodings.lower import BasisLists, bases_of, own_shape
from tilescope.dialects.triton.encodings.tile import last_first
from tilescope.errors import CannotTell, Error


class Pinned(Encoding):
    """Bases that Triton may hold as a `blocked` layout, which would repeat in another order."""


def linear(bases: BasisLists, like: Encoding | None = None) -> Encoding:
    """The distributed encoding that lists `bases`, which an operation made of `like`'s."""
    is_plain = all(sum(map(int.bit_count, v)) < 2 for vectors in bases.values() for v in vectors)
    kind = Pinned if like and (isinstance(like, Pinned) or like.kind == "blocked") else Encoding
    return kind("linear" if is_plain else "generic_linear", bases)


def require_known(encoding: Encoding, shape: Vector) -> None:
    """Refuse a shape at which a `Pinned` layout would have to repeat."""
    while encoding.kind == "slice":
        dim, encoding = encoding["dim"], encoding["parent"]
        shape = (*shape[:dim], 1, *shape[dim:])
    own = own_shape(encoding) if isinstance(encoding, Pinned) else None
    if own and any(size > most for size, most in zip(shape, own, strict=False)):
        raise CannotTell(
            f"a reshaped tensor's layout is known up to its own shape, {shape_text(own)}"
        )


def _moved(encoding: Encoding, shape: Vector, move: Callable[[Vector], Vector]) -> Encoding:
    require_known(encoding, shape)
    bases = {name: list(map(move, vectors)) for name, vectors in bases_of(encoding, shape).items()}
    if encoding.family == "distributed":
        return linear(bases, encoding)
    if encoding.kind == "padded_shared":
        return Encoding(encoding.kind, {"padding": encoding["padding"], **bases})
    if encoding.kind == "partitioned_shared" or encoding.family != "shared":
        raise CannotTell(f"what this makes of a {encoding.kind} layout is not modelled")
    return Encoding("shared_linear", bases)


def permutes_by_parameters(encoding: Encoding, order: Vector) -> bool:
    """Whether `permuted` gives the same at every shape."""
    is_matrix = encoding.kind == "nvmma_shared" and order == (1, 0)
    return is_matrix or encoding.kind in ("blocked", "swizzled_shared")


def permuted(encoding: Encoding, shape: Vector, order: Vector) -> Encoding:
    def move(vector: Sequence[int]) -> Vector:
        return tuple(vector[dim] for dim in order)

    if order == tuple(range(len(order))):
        return encoding
    given = dict(encoding.parameters)
    if encoding.kind == "partitioned_shared":
        dim, pieces = given["partitionDim"], given["numPartitions"] * given["numGroups"]
        piece = (*shape[:dim], shape[dim] // pieces, *shape[dim + 1 :])
        given["partitionLayout"] = permuted(given["partitionLayout"], piece, order)
        return Encoding(encoding.kind, given | {"partitionDim": order.index(dim)})
    if not permutes_by_parameters(encoding, order):
        return _moved(encoding, shape, move)
    given["CGALayout"] = list(map(move, given["CGALayout"]))
    for key in given.keys() & {"sizePerThread", "threadsPerWarp", "warpsPerCTA"}:
        given[key] = move(given[key])
    if "order" in given:
        return Encoding(encoding.kind, given | {"order": list(map(order.index, given["order"]))})
    return Encoding(encoding.kind, given | {"transposed": not given["transposed"]})


def reshaped(encoding: Encoding, shape: Vector, new: Vector) -> Encoding:
    """Each element keeps its place in row-major order, and its owner or offset."""
    if math.prod(shape) != math.prod(new):
        raise Error(f"{shape_text(shape)} cannot be reshaped to {shape_text(new)}")
    if encoding.kind == "blocked" and shape == new:
        return encoding
    if encoding.kind == "blocked" and encoding["CGALayout"] and _may_be_default(encoding):
        raise CannotTell("Triton may choose this cluster's layout anew for the new shape")
    moved = _moved(encoding, shape, lambda v: unpack(pack(v[::-1], shape[::-1]), new[::-1])[::-1])
    if encoding.kind == "nvmma_shared" and not encoding["CGALayout"]:
        contiguous = 0 if encoding["transposed"] else -1
        alike = Encoding(encoding.kind, encoding.parameters | {"rank": len(new)})
        with suppress(Error):
            if shape[contiguous] == new[contiguous] and bases_of(alike, new) == bases_of(
                moved, new
            ):
                return alike
    return moved


def _may_be_default(blocked: Encoding) -> bool:
    is_row_major = list(blocked["order"]) == last_first(len(blocked["order"]))
    return is_row_major and set(blocked["sizePerThread"]) == {1}


def joined(encoding: Encoding, shape: Vector) -> Encoding:
    """Of two tensors side by side along a new last dimension, in one thread's registers."""
    rank = len(shape)
    pair = (*[0] * rank, 1)
    if encoding.kind == "blocked":
        return Encoding("blocked", {
            "sizePerThread": (*encoding["sizePerThread"], 2),
            "threadsPerWarp": (*encoding["threadsPerWarp"], 1),
            "warpsPerCTA": (*encoding["warpsPerCTA"], 1),
            "order": (rank, *encoding["order"]),
            "CGALayout": [(*vector, 0) for vector in encoding["CGALayout"]],
        })  # fmt: skip
    require_known(encoding, shape)
    if encoding.kind == "slice" and encoding["dim"] == rank:
        parent: Encoding = encoding["parent"]
        if pair in bases_of(parent, (*shape, 2))["register"]:
            return parent
    bases = {name: [(*v, 0) for v in vs] for name, vs in bases_of(encoding, shape).items()}
    return linear(bases | {"register": [pair, *bases["register"]]}, encoding)


def halved(encoding: Encoding, shape: Vector) -> Encoding:
    """Of either half of a tensor that is split along its last dimension."""
    require_known(encoding, shape)
    bases, last = bases_of(encoding, shape), len(shape) - 1
    if shape[last] != 2 or not any(vector[last] for vector in bases["register"]):
        raise Error("split needs a last dimension of 2 that lies in each thread's registers")
    counts = ("sizePerThread", "threadsPerWarp", "warpsPerCTA")
    if encoding.kind == "blocked" and [encoding[key][last] for key in counts] == [2, 1, 1]:
        given = {key: encoding[key][:last] for key in counts}
        given["order"] = [dim for dim in encoding["order"] if dim != last]
        return Encoding("blocked", given | {"CGALayout": [v[:last] for v in encoding["CGALayout"]]})
    bases["register"] = [vector for vector in bases["register"] if not vector[last]]
    halves = {name: [vector[:last] for vector in vectors] for name, vectors in bases.items()}
    return linear(halves, encoding if isinstance(encoding, Pinned) else None)
