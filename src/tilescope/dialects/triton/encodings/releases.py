"""Parameters that earlier Triton releases spelled otherwise, put in today's terms.

>>> modern("nvidia_mma", {"CTAsPerCGA": [2, 2], "CTASplitNum": [2, 1], "CTAOrder": [1, 0]})
{'versionMinor': 0, 'CGALayout': [(0, 0), (1, 0)]}
"""

from collections.abc import Mapping
from typing import Any

from tilescope.core.dtypes import DType
from tilescope.dialects.triton.encodings.encoding import (
    KINDS,
    Check,
    Encoding,
    Vector,
    checked,
    permutation,
    power_of_two,
    sizes,
    vectors,
)
from tilescope.dialects.triton.encodings.tile import Tile, last_first
from tilescope.errors import Error, Missing, did_you_mean, quoted

CLUSTER_KEYS = ("CTAsPerCGA", "CTASplitNum", "CTAOrder")
_NEVER_PRINTED_WITHOUT: dict[str, dict[str, Any]] = {
    "nvidia_mma": {"versionMinor": 0},
    "nvmma_shared": {"transposed": False},
}
"""Keys that Triton always prints, and lets a hand-written attribute leave out."""


def modern(kind: str, given: Mapping[str, Any], dtype: DType | None = None) -> dict[str, Any]:
    now = {**_NEVER_PRINTED_WITHOUT.get(kind, {}), **given}
    if any(key in now for key in CLUSTER_KEYS):
        now["CGALayout"], rank = _cluster(now)
        if kind == "nvmma_shared":
            now.setdefault("rank", rank)
    if kind == "nvmma_shared" and now.get("CGALayout"):
        now.setdefault("rank", len(_required(now, "CGALayout", vectors)[0]))
    if kind == "amd_mfma":
        _mfma(now)
    elif kind == "amd_wmma":
        _wmma(now)
    elif kind.startswith("tensor_memory"):
        _tensor_memory(now, dtype)
    elif kind == "dot_op" and "kWidth" not in now and _is_wgmma(now.get("parent")):
        now["kWidth"] = max(32 // _bits(dtype, "this wgmma operand has no kWidth"), 1)
    return now


def _required(given: Mapping[str, Any], key: str, check: Check) -> Any:
    if key not in given:
        known = {*CLUSTER_KEYS, *(name for kind in KINDS.values() for name in kind.keys)}
        for other in given:
            if other not in known and (hint := did_you_mean(other, [key])):
                raise Error(f"{quoted(other)} is not a key", hint=hint)
        raise Error(f"this layout lacks {key}")
    return checked(key, check, given[key])


def _taken(now: dict[str, Any], key: str, check: Check) -> Any:
    value = _required(now, key, check)
    del now[key]
    return value


def _cluster(now: dict[str, Any]) -> tuple[list[Vector], int]:
    checks = (sizes, sizes, permutation)
    ctas, splits, order = map(_taken, [now] * 3, CLUSTER_KEYS, checks)
    if not len(ctas) == len(splits) == len(order):
        raise Error("CTAsPerCGA, CTASplitNum and CTAOrder must have the same length")
    tile = Tile(len(order), "block")
    for dim in order:
        if splits[dim] > ctas[dim]:
            raise Error("CTASplitNum must not exceed CTAsPerCGA")
        tile.spread("block", dim, splits[dim])
        tile.spread("block", None, ctas[dim] // splits[dim])
    return tile.bases["block"], len(order)


def _mfma(now: dict[str, Any]) -> None:
    if "versionMajor" in now:
        now["version"] = now.pop("versionMajor")
        now.pop("versionMinor", None)
    if "elementType" in now:
        now["elementBitWidth"] = 64 if now.pop("elementType") == "f64" else 32


def _wmma(now: dict[str, Any]) -> None:
    if "warpsPerCTA" in now:
        warps = _taken(now, "warpsPerCTA", sizes)
        tile = Tile(len(warps), "warp")
        tile.spread_all("warp", last_first(len(warps)), warps)
        now["warp"] = tile.bases["warp"]
    elif "warp" not in now:
        inner = _taken(now, "ctaLayout", lambda value: value)
        if not isinstance(inner, dict):
            raise Error("ctaLayout must be as in {warp = [[0, 1], [1, 0]]}")
        for key in inner.keys() - {"register", "warp"}:
            raise Error(f"ctaLayout has the keys register and warp, not {quoted(key)}")
        now.update(inner)
    if (rank := now.pop("rank", None)) is not None:  # The bases, or else the tensor, give it.
        for key in now.keys() & {"register", "warp"}:
            if any(len(vector) != rank for vector in checked(key, vectors, now[key])):
                raise Error(f"rank is {rank}, but the {key} bases are for another")


def _tensor_memory(now: dict[str, Any], dtype: DType | None) -> None:
    if "unpacked" in now:
        why = "an unpacked element takes a whole 32-bit column"
        now["colStride"] = max(32 // _bits(dtype, why), 1) if now.pop("unpacked") else 1
    tile = Tile(2, "block")
    for dim, key in enumerate(("CTASplitM", "CTASplitN")):
        if key in now:
            tile.spread("block", dim, _taken(now, key, power_of_two))
            now["CGALayout"] = tile.bases["block"]


def _is_wgmma(parent: Any) -> bool:
    is_mma = isinstance(parent, Encoding) and parent.kind == "nvidia_mma"
    return is_mma and parent["versionMajor"] == 3


def _bits(dtype: DType | None, why: str) -> int:
    if dtype is None:
        hint = "give it, for example --dtype f16"
        raise Missing(f"{why}, so the element type is needed", hint=hint, option="dtype")
    return dtype.bits
