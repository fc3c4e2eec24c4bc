"""When two values count as the same: |got - want| <= atol + rtol * |want|, as in torch.testing."""

import math
from typing import NamedTuple

import numpy as np

from tilescope.core.dtypes import DType
from tilescope.errors import Error
from tilescope.ir.evaluate import Array

# (rtol, atol) of torch.testing.assert_close. Every other type, fp8 included, must match exactly.
_DEFAULTS = {
    "f16": (1e-3, 1e-5),
    "bf16": (1.6e-2, 1e-5),
    "f32": (1.3e-6, 1e-5),
    "tf32": (1.3e-6, 1e-5),
    "f64": (1e-7, 1e-7),
    "c64": (1.3e-6, 1e-5),
    "c128": (1e-7, 1e-7),
}


class Tolerance(NamedTuple):
    rtol: float
    atol: float
    equal_nan: bool = False

    @staticmethod
    def of(
        dtypes: tuple[DType, DType], rtol: float | None, atol: float | None, equal_nan: bool
    ) -> "Tolerance":
        """Whatever is not given is the looser of the two types' defaults."""
        defaults = [_DEFAULTS.get(dtype.name, (0.0, 0.0)) for dtype in dtypes]
        chosen = []
        for name, given, own in zip(
            ("rtol", "atol"), (rtol, atol), zip(*defaults, strict=True), strict=True
        ):
            if given is not None and not (math.isfinite(given) and given >= 0):
                raise Error(f"{name} must be a finite number of at least 0, not {given}")
            chosen.append(max(own) if given is None else float(given))
        return Tolerance(chosen[0], chosen[1], equal_nan)

    def close(self, got: Array, want: Array) -> Array:
        """Judged in double precision, and exactly for integers."""
        with np.errstate(all="ignore"):
            allowed = self.atol + self.rtol * np.abs(widened(want))
            near: Array = (distance(got, want) <= allowed) & np.isfinite(want) | (got == want)
        if got.dtype.kind != want.dtype.kind and not (self.rtol or self.atol):
            near &= distance(got, want) == 0  # `==` rounds a 64-bit integer to meet a float.
        return near | np.isnan(got) & np.isnan(want) if self.equal_nan else near

    def mismatches(self, got: Array, want: Array) -> Array:
        """The positions at which two flat arrays are not close."""
        if got.dtype.kind == want.dtype.kind == "f" and (self.rtol or self.atol):
            # A pass in the arrays' own width clears all but a few, with room for its rounding.
            work = np.result_type(got, want, np.float32)
            with np.errstate(all="ignore"):
                error, allowed = np.subtract(got, want, dtype=work), np.abs(want, dtype=work)
                allowed *= self.rtol * 0.999
                allowed += self.atol * 0.999
                suspects = np.flatnonzero(~(np.abs(error, out=error) < allowed))
        elif got.dtype == want.dtype:
            suspects = np.flatnonzero(got != want)
        else:
            suspects = np.arange(len(got))
        if not suspects.size:
            return suspects
        wrong: Array = suspects[~self.close(got[suspects], want[suspects])]
        return wrong


def widened(values: Array) -> Array:
    return values.astype(np.complex128 if values.dtype.kind == "c" else np.float64, copy=False)


def distance(got: Array, want: Array) -> Array:
    """|got - want| as doubles. Integers are subtracted before they are rounded."""
    kinds = {got.dtype.kind, want.dtype.kind}
    if kinds <= set("biu"):
        a, b = got.astype(np.uint64), want.astype(np.uint64)
        opposite = (got < 0) != (want < 0)
        exact = np.where(got >= want, a - b, b - a).astype(np.float64)
        return np.where(opposite, np.abs(widened(got) - widened(want)), exact)
    if kinds & set("iu") and "c" not in kinds:
        return widened(np.abs(got.astype(np.longdouble) - want.astype(np.longdouble)))
    with np.errstate(all="ignore"):
        error: Array = np.abs(widened(got) - widened(want))
    return error
