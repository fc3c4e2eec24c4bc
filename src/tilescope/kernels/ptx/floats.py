"""Float instructions whose result is exact, for branches on `beta` and sizes that pass as floats.

Approximations and narrow floats give no function, and so an unknown result.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from tilescope.kernels.ptx.values import RegisterValue, Words, apply, low_bits

_FLOATS: dict[str, tuple[type[np.floating[Any]], type[np.integer[Any]]]] = {
    "f32": (np.float32, np.int32),
    "f64": (np.float64, np.int64),
}
_TO_INTEGER: dict[str, Callable[..., Any]] = {
    "rni": np.rint,
    "rzi": np.trunc,
    "rmi": np.floor,
    "rpi": np.ceil,
}
_EXACT: dict[str, tuple[int, Callable[..., Any]]] = {
    "add": (2, np.add),
    "sub": (2, np.subtract),
    "mul": (2, np.multiply),
    "div": (2, np.divide),
    "min": (2, np.fmin),
    "max": (2, np.fmax),
    "neg": (1, np.negative),
    "abs": (1, np.abs),
    "sqrt": (1, np.sqrt),
    "rcp": (1, np.reciprocal),
    "copysign": (2, lambda sign, size: np.copysign(size, sign)),
}
_SUMS: dict[str, tuple[int, Callable[..., Any]]] = {
    "fma": (3, lambda a, b, c: (a * b, c)),
    "add": (2, lambda a, b: (a, b)),
    "sub": (2, lambda a, b: (a, -b)),
    "mul": (2, lambda a, b: (a * b, -0.0)),
}
"""Of float32 operands, two terms that are exact in float64."""


def float_operation(
    name: str, modifiers: list[str], types: tuple[str, ...]
) -> tuple[int, Callable[..., RegisterValue]] | None:
    """The number of operands, and the function."""
    options = set(modifiers) - {*types, "rn", "ftz"}
    source = types[-1]
    if not all(kind in _FLOATS or (kind[0] in "su" and kind[1:].isdigit()) for kind in types):
        return None
    if name == "setp":
        count, function, target = 2, _comparison(modifiers[0]), "pred"
    elif name == "cvt" and len(types) == 2 and options <= set(_TO_INTEGER):
        count, function, target = (
            1,
            _TO_INTEGER[options.pop()] if options else np.positive,
            types[0],
        )
    elif name in _SUMS and source == "f32" and options in ({"rz"}, {"rm"}, {"rp"}, set()):
        (count, terms), target = _SUMS[name], source
        function = partial(_rounded_sum, terms, "".join(options))
    elif name in _EXACT and not options:
        (count, function), target = _EXACT[name], source
    else:
        return None
    if function is None:
        return None

    def run(*operands: Words) -> Words:
        return _encoded(function(*[_decoded(bits, source) for bits in operands]), target)

    return count, lambda *values: apply(run, *values)


def _rounded_sum(terms: Callable[..., Any], mode: str, *operands: Any) -> Any:
    """Rounds once, to float32: an inexact float64 sum is first made odd, and so never a tie."""
    a, b = terms(*(operand.astype(np.float64) for operand in operands))
    total = a + b
    lost = np.nan_to_num((a - (total - (total - a))) + (b - (total - a)))
    nudged = (lost != 0) & (total.view(np.int64) & 1 == 0)
    total = np.where(nudged, np.nextafter(total, np.copysign(np.inf, lost)), total)
    nearest = total.astype(np.float32)
    if not mode:
        return nearest
    past = {"rz": abs(nearest) > abs(total), "rm": nearest > total, "rp": nearest < total}[mode]
    towards = np.float32({"rz": 0, "rm": -np.inf, "rp": np.inf}[mode])
    return np.where(past, np.nextafter(nearest, towards), nearest)


def _comparison(order: str) -> Callable[..., Any] | None:
    def compare(a: Any, b: Any) -> Any:
        unordered = np.isnan(a) | np.isnan(b)
        if order in ("nan", "num"):
            return unordered == (order == "nan")
        return np.where(unordered, order.endswith("u"), getattr(operator, order[:2])(a, b))

    known = ("eq", "ne", "lt", "le", "gt", "ge", "nan", "num")
    return compare if order.removesuffix("u") in known else None


def _decoded(bits: Words, kind: str) -> Any:
    if kind in _FLOATS:
        return bits.astype(_FLOATS[kind][1]).view(_FLOATS[kind][0])
    return bits.view(np.uint64) if kind == "u64" else low_bits(bits, int(kind[1:]), kind[0] == "s")


def _encoded(values: Any, kind: str) -> Words:
    if kind in _FLOATS:
        values = values.astype(_FLOATS[kind][0]).view(_FLOATS[kind][1])
    elif kind != "pred":
        width, signed = min(int(kind[1:]), 64), kind[0] == "s"
        low, past = -(2.0 ** (width - 1)) if signed else 0.0, 2.0 ** (width - signed)
        values = np.nan_to_num(values.astype(np.float64))
        exact = np.clip(values, low, np.nextafter(past, 0)).astype(
            np.int64 if signed else np.uint64
        )
        values = np.where(values >= past, exact.dtype.type(int(past) - 1), exact)
    words: Words = values.astype(np.int64)
    return words
