"""One encoding: its kind and checked parameters, under the names that Triton 3.9 prints.

>>> swizzle = Encoding("swizzled_shared", {"vec": 8, "perPhase": 1, "maxPhase": 8, "order": [1, 0]})
>>> swizzle["order"], swizzle["CGALayout"], swizzle.rank, swizzle.family
((1, 0), (), 2, 'shared')
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal, NamedTuple

from tilescope import limits
from tilescope.errors import Error, Span, TooLarge, did_you_mean, quoted
from tilescope.ir.bits import is_power_of_two

Vector = tuple[int, ...]
Check = Callable[[Any], Any]
"""Gives a parameter's value in its normal form, or raises an `Error` that says what it must be."""


def checked(name: str, check: Check, value: Any, span: Span | None = None) -> Any:
    try:
        return check(value)
    except Error as error:
        raise type(error)(f"{name} {error.message}", span) from None


def _natural(value: Any) -> int:
    if type(value) is not int or not 0 <= value <= limits.POINTS:
        raise Error("must hold integers from 0 up")
    return value


def power_of_two(value: Any) -> int:
    if not is_power_of_two(_natural(value)):
        raise Error(f"holds {value}, which is no power of two")
    return int(value)


def _list_of(check: Check) -> Check:
    def verified(value: Any) -> tuple[Any, ...]:
        if not isinstance(value, list | tuple):
            raise Error("must be a list")
        if len(value) > limits.INTEGER_BITS:
            raise TooLarge(f"has more than {limits.INTEGER_BITS} entries")
        return tuple(map(check, value))

    return verified


def _one_of(*choices: int | str) -> Check:
    def verified(value: Any) -> Any:
        if type(value) not in (int, str) or value not in choices:
            raise Error(f"must be {', '.join(map(str, choices[:-1]))} or {choices[-1]}")
        return value

    return verified


def _flag(value: Any) -> bool:
    if not isinstance(value, int) or value not in (0, 1):
        raise Error("must be true or false")
    return bool(value)


naturals, sizes = _list_of(_natural), _list_of(power_of_two)


def vectors(value: Any) -> tuple[Vector, ...]:
    if not isinstance(value, list | tuple) or not all(isinstance(v, list | tuple) for v in value):
        raise Error("must be a list of lists, such as [[0, 1], [1, 0]]")
    return tuple(_list_of(naturals)(value))


def cluster_bases(value: Any) -> tuple[Vector, ...]:
    bases = vectors(value)
    steps = [[(dim, step) for dim, step in enumerate(vector) if step] for vector in bases]
    taken = sorted(pair for pairs in steps for pair in pairs)
    dims = [dim for dim, _ in taken]
    doubling = [(dim, 1 << at - dims.index(dim)) for at, dim in enumerate(dims)]
    if taken != doubling or any(len(pairs) > 1 for pairs in steps):
        raise Error("must step along one dimension a basis, by 1, 2, 4 and so on, each once")
    return bases


def permutation(value: Any) -> Vector:
    order: Vector = naturals(value)
    if sorted(order) != list(range(len(order))):
        raise Error(f"must name each dimension from 0 to {len(order) - 1} once")
    return order


def _padding(value: Any) -> tuple[Vector, ...]:
    pairs = tuple(map(sizes, vectors(value)))
    if not pairs or any(len(pair) != 2 for pair in pairs):
        raise Error("must be one or more pairs of an interval and its padding")
    if len({interval for interval, _ in pairs}) < len(pairs):
        raise Error("names an interval twice")
    return pairs


def _of_family(family: str) -> Check:
    def verified(value: Any) -> "Encoding":
        if not isinstance(value, Encoding) or value.family != family:
            raise Error(f"must be a {family} layout")
        return value

    return verified


class EncodingKind(NamedTuple):
    family: Literal["distributed", "shared", "tensor memory"]
    keys: Mapping[str, Check]
    """In the order that Triton prints them."""
    defaults: Mapping[str, Any] = {}


_ONE_CTA: dict[str, Any] = {"CGALayout": ()}
_LINEAR = EncodingKind(
    "distributed", dict.fromkeys(("register", "lane", "warp", "block"), vectors), {"block": ()}
)
_SWIZZLE = {
    **dict.fromkeys(("vec", "perPhase", "maxPhase"), power_of_two),
    "order": permutation,
    "CGALayout": cluster_bases,
}

# fmt: off
KINDS = {
    "blocked": EncodingKind("distributed", {
        "sizePerThread": sizes, "threadsPerWarp": sizes, "warpsPerCTA": sizes,
        "order": permutation, "CGALayout": cluster_bases,
    }, _ONE_CTA),
    "slice": EncodingKind("distributed", {"dim": _natural, "parent": _of_family("distributed")}),
    "linear": _LINEAR,
    "generic_linear": _LINEAR,
    "nvidia_mma": EncodingKind("distributed", {
        "versionMajor": _one_of(1, 2, 3), "versionMinor": _natural, "warpsPerCTA": sizes,
        "CGALayout": cluster_bases, "instrShape": sizes,
    }, _ONE_CTA),
    "amd_mfma": EncodingKind("distributed", {
        "version": _one_of(1, 2, 3, 4), "warpsPerCTA": sizes, "instrShape": sizes,
        "isTransposed": _flag, "CGALayout": cluster_bases, "tilesPerWarp": sizes,
        "elementBitWidth": _one_of(32, 64),
    }, {**_ONE_CTA, "tilesPerWarp": (), "elementBitWidth": 32}),
    # `register` and `warp` are printed inside `ctaLayout = {...}`.
    "amd_wmma": EncodingKind("distributed", {
        "version": _one_of(1, 2, 3), "isTranspose": _flag, "register": vectors, "warp": vectors,
        "CGALayout": cluster_bases, "instrShape": sizes,
    }, {**_ONE_CTA, "isTranspose": False, "register": (), "warp": (), "instrShape": (16, 16, 16)}),
    "dot_op": EncodingKind("distributed", {
        "opIdx": _one_of(0, 1), "parent": _of_family("distributed"),
        "kWidth": lambda width: 0 if width == 0 else power_of_two(width),
    }, {"kWidth": 0}),
    "swizzled_shared": EncodingKind("shared", _SWIZZLE, _ONE_CTA),
    "amd_rotating_shared": EncodingKind("shared", _SWIZZLE, _ONE_CTA),
    "shared": EncodingKind("shared", {**_SWIZZLE, "hasLeadingOffset": _flag},
                   {**_ONE_CTA, "hasLeadingOffset": False}),
    "nvmma_shared": EncodingKind("shared", {
        "swizzlingByteWidth": _one_of(0, 32, 64, 128), "transposed": _flag,
        "elementBitWidth": _one_of(8, 16, 32, 64), "fp4Padded": _flag, "rank": _natural,
        "CGALayout": cluster_bases,
    }, {**_ONE_CTA, "fp4Padded": False, "rank": 2}),
    # `padding` is the list `[interval:+padding, ...]`. Either `order` or `offset` follows it.
    "padded_shared": EncodingKind("shared", {
        "padding": _padding, "order": permutation, "shape": sizes, "offset": vectors,
        "block": vectors,
    }, dict.fromkeys(("order", "shape", "offset", "block"), ())),
    "shared_linear": EncodingKind("shared", {
        "offset": vectors, "block": vectors, "alignment": power_of_two,
    }, {"block": (), "alignment": 16}),
    "partitioned_shared": EncodingKind("shared", {
        "numPartitions": power_of_two, "numGroups": power_of_two, "partitionDim": _natural,
        "partitionLayout": _of_family("shared"),
    }),
    "tensor_memory_encoding": EncodingKind("tensor memory", {
        "blockM": _one_of(64, 128), "blockN": power_of_two, "colStride": power_of_two,
        "CGALayout": cluster_bases, "twoCTAs": _flag, "fp4Padded": _flag,
    }, {**_ONE_CTA, "twoCTAs": False, "fp4Padded": False}),
    "tensor_memory_scales_encoding": EncodingKind("tensor memory", {
        "CGALayout": cluster_bases, "blockRepOrder": _one_of("mnThenK", "kThenMn"),
    }, {**_ONE_CTA, "blockRepOrder": "mnThenK"}),
}
# fmt: on

_ONE_A_DIMENSION = (
    "sizePerThread", "threadsPerWarp", "warpsPerCTA", "order", "tilesPerWarp", "shape",
)  # fmt: skip


class Spelling(NamedTuple):
    """How and where the user's text spells a parameter."""

    name: str
    span: Span | None = None


class Encoding:
    """`old` marks a spelling that only releases before 3.6 print, whose rules differ a little."""

    def __init__(
        self,
        kind: str,
        given: Mapping[str, Any],
        span: Span | None = None,
        places: Mapping[str, Spelling] | None = None,
        old: bool = False,
    ) -> None:
        self.kind, self.span, self.places, self.old = kind, span, places or {}, old
        self.family, keys, defaults = KINDS[kind]
        for key in given:
            if key not in keys:
                hint = did_you_mean(key, keys) or f"its keys are {', '.join(keys)}"
                raise Error(f"{quoted(key)} is not a key of {kind}", self._place(key).span, hint)
        if absent := [self._place(key).name for key in keys if key not in {**defaults, **given}]:
            raise Error(f"this {kind} layout lacks {', '.join(absent)}", span)
        self.parameters = {
            key: self._checked(key, check, given[key]) if key in given else defaults[key]
            for key, check in keys.items()
        }
        self.inner: Encoding | None = self.parameters.get("parent") or self.parameters.get(
            "partitionLayout"
        )
        self.depth: int = self.inner.depth + 1 if self.inner else 0
        if self.depth > limits.NESTING:
            raise TooLarge(f"layouts nest more than {limits.NESTING} deep", span)
        self.rank: int | None = self._rank()
        """None if no parameter shows it."""

    def __getitem__(self, key: str) -> Any:
        return self.parameters[key]

    def __repr__(self) -> str:
        return f"Encoding({self.kind!r}, {self.parameters})"

    def is_default(self, key: str) -> bool:
        if key == "tilesPerWarp":
            return set(self[key]) <= {1}
        return bool(KINDS[self.kind].defaults.get(key, ...) == self[key])

    def refusal(self, key: str, why: str, hint: str | None = None) -> Error:
        """An error about one parameter, in the user's spelling and at its place."""
        name, span = self._place(key)
        return Error(f"{name} {why}", span, hint)

    def _place(self, key: str) -> Spelling:
        name, span = self.places.get(key, Spelling(key))
        return Spelling(name, span or self.span)

    def _checked(self, key: str, check: Check, value: Any) -> Any:
        name, span = self._place(key)
        return checked(name, check, value, span)

    def _rank(self) -> int | None:
        if self.inner:
            return self.inner.rank and self.inner.rank - (self.kind == "slice")
        fixed = [("tensor memory", 2)] if self.family == "tensor memory" else []
        first, rank = next(iter([*fixed, *self._ranks()]), ("", None))
        for key, other in self._ranks():
            if other != rank:
                like = self._place(first).name
                raise self.refusal(key, f"is for rank {other}, but {like} is for rank {rank}")
        if rank is not None and not 1 <= rank <= limits.AXES:
            raise self.refusal(first, f"is for rank {rank}; ranks go from 1 to {limits.AXES}")
        return rank

    def _ranks(self) -> Iterable[tuple[str, Any]]:
        for key, value in self.parameters.items():
            if key == "rank":
                yield key, value
            elif key in _ONE_A_DIMENSION and (value or key not in KINDS[self.kind].defaults):
                yield key, len(value)
            elif KINDS[self.kind].keys[key] in (vectors, cluster_bases):
                yield from ((key, len(vector)) for vector in value)
