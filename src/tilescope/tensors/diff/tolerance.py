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
            near: Array = (distance(got, want) <= allowed) & np.isfinite(want)
        near |= np.isinf(want) & (got == want)
        return near | np.isnan(got) & np.isnan(want) if self.equal_nan else near

    def suspects(self, got: Array, want: Array) -> Array:
        """Positions in two flat arrays, among which are all that are not close. It is quick."""
        floats = got.dtype.kind == want.dtype.kind == "f"
        if not floats and got.dtype != want.dtype:  # `!=` rounds an integer to meet a float.
            return np.arange(len(got))
        unequal: Array = got != want
        if floats and (self.rtol or self.atol) and np.count_nonzero(unequal) > len(got) >> 5:
            # A pass in the arrays' own width clears all but a few, with room for its rounding.
            work = np.result_type(got, want, np.float32)
            with np.errstate(all="ignore"):
                error, allowed = np.subtract(got, want, dtype=work), np.abs(want, dtype=work)
                allowed *= self.rtol * 0.999
                allowed += self.atol * 0.999
                unequal &= ~(np.abs(error, out=error) < allowed)
        return unequal.nonzero()[0]


def widened(values: Array) -> Array:
    return values.astype(np.complex128 if values.dtype.kind == "c" else np.float64, copy=False)


def distance(got: Array, want: Array) -> Array:
    """|got - want| as doubles. Integers are subtracted before they are rounded.

    >>> distance(np.int64([2**62 + 1]), np.float64([2**62])).tolist()
    [1.0]
    """
    kinds = {got.dtype.kind, want.dtype.kind}
    if kinds <= set("biu"):
        a, b = got.astype(np.uint64), want.astype(np.uint64)
        opposite = (got < 0) != (want < 0)
        exact = np.where(got >= want, a - b, b - a).astype(np.float64)
        return np.where(opposite, np.abs(widened(got) - widened(want)), exact)
    whole, other = (want, got) if want.dtype.kind in "iu" else (got, want)
    with np.errstate(all="ignore"):
        if whole.dtype.kind in "iu" and whole.itemsize == 8:
            low = np.fmod(whole, 1 << 11)  # Without these bits, the rest fits a double.
            error: Array = np.abs(widened(whole - low) - widened(other) + widened(low))
        else:
            error = np.abs(widened(got) - widened(want))
    return error
