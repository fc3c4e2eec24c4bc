"""How much rounding there is, measured on the elements that agree with an explanation.

An element's error is taken over |its value| + the size of a typical value, since a sum's rounding
follows its terms and not its result. Errors count as rounding only if their median is one that
some float type gives, and if they fall on both sides.
"""

from typing import NamedTuple

import numpy as np

from tilescope.core.dtypes import DType
from tilescope.ir.evaluate import Array
from tilescope.tensors.diff.ranks import median, quantile
from tilescope.tensors.diff.scan import Pairs
from tilescope.tensors.diff.tolerance import Tolerance, widened


class _Format(NamedTuple):
    name: str
    spacing: float
    """Of the floats at 1."""
    smallest: float
    level: float
    """The largest median error of a long sum in this type."""
    floor: float = 2**-19
    """What the widest accumulator behind it leaves anyway."""
    widest: float = 0.3
    """No larger error is rounding, however large the median is."""


_F32 = _Format("f32", 2**-23, 0, 2**-17)
_FORMATS = {
    "f64": _Format("f64", 2**-52, 0, 2**-42, 2**-48),
    "f32": _F32,
    "tf32": _Format("tf32", 2**-10, 0, 2**-10),
    "f16": _Format("f16", 2**-10, 2**-24, 2**-9),
    "bf16": _Format("bf16", 2**-7, 0, 2**-7),
    "f8e4m3": _Format("fp8", 2**-3, 2**-9, 2**-5, widest=2**-5),
    "f8e5m2": _Format("fp8", 2**-2, 2**-16, 2**-4, widest=2**-5),
}
_ALIKE = {"c128": "f64", "c64": "f32", "f8e4m3fnuz": "f8e4m3", "f8e5m2fnuz": "f8e5m2"}
# Inputs or intermediates narrower than the output, and the largest median error that they give.
_NARROWER = (("f32", _F32.level), ("tf32 or f16", 2**-11), ("bf16", 2**-8.5))
# Cutting both inputs to tf32 shrinks every product, by this much on average.
_TF32_SHRINKS = (4e-4, 9e-4)
_TAIL = 24
"""The largest rounding error among millions, over the median one."""
_ENOUGH = 32


class Noise(NamedTuple):
    name: str
    """The type whose rounding this looks like; empty if there is none."""
    tolerance: Tolerance
    """What this rounding can do to an element, and at least the comparison's own tolerance."""
    scale: float = 0.0
    level: float = 0.0
    narrower: bool = False
    """It is more than the tensors' own type would give."""
    shrinks: bool = False
    """It is tf32's truncation, which passes for a factor just below 1."""

    @property
    def words(self) -> str:
        return (
            f"rounding in a narrower type, {self.name}"
            if self.narrower
            else f"{self.name} rounding"
        )


class Gauge:
    """Measures rounding in one pair of tensors."""

    def __init__(self, dtypes: tuple[DType, DType], sample: Pairs, tolerance: Tolerance) -> None:
        self.silence = Noise("", tolerance)
        finite = sample.only(sample.finite)
        formats = [_format(*side) for side in zip(dtypes, finite[1:], strict=True)]
        self._format = max(filter(None, formats), key=lambda one: one.level, default=None)
        if self._format and self._format.spacing <= _F32.spacing and _are_counted(finite):
            self._format = None
        self.spacing = self._format.spacing if self._format else 0.0
        self._printed = _last_decimal(finite) if self._format is _FORMATS["f64"] else 0.0

    def measure(self, got: Array, expected: Array) -> Noise | None:
        """The rounding between the pairs that roughly agree, if there are some and it is that."""
        own, computed = self._format, live(got, expected)
        got, expected = widened(got[computed]), widened(expected[computed])
        if own is None or not expected.size:
            return None
        scale = median(np.abs(expected)) or 1.0
        if self._printed and median(np.abs(got - expected)) <= self._printed / 2:
            return Noise("the print's", self._allowing(0, self._printed * 1.01), scale)
        sizes = np.abs(expected) + scale
        errors = np.abs(got - expected) / sizes
        narrower = [kind for kind in _NARROWER if kind[1] > own.level and len(errors) >= _ENOUGH]
        for name, most in [(own.name, own.level), *narrower]:
            level, near = _settled(errors, most, own)
            if level > most or near.sum() < min(8, len(errors) / 2):
                continue
            # A narrower type would have touched nearly every element, and not only a few.
            if most > own.level and np.count_nonzero(errors[near]) < near.sum() / 2:
                continue
            signed = ((got - expected).real / sizes)[near], (expected.real / sizes)[near]
            cut = own.spacing <= _F32.spacing and _is_tf32(*signed)
            if not cut and _is_one_sided(*signed, own):
                return None
            reach = max(level * _TAIL, own.floor)
            rtol, atol = (min(x, own.widest) for x in (reach, reach * _unevenness(expected, scale)))
            allowed = self._allowing(rtol + own.spacing, atol * scale + own.smallest)
            return Noise("tf32" if cut else name, allowed, scale, level, most > own.level, cut)
        return None

    def guesses(self, expected: Array) -> list[Tolerance]:
        """Tolerances to try, from the tightest, where nothing agrees and so nothing is measured."""
        sizes = np.abs(widened(expected[live(expected, expected)]))
        if self._format is None or not sizes.size:
            return [self.silence.tolerance]
        reaches = [reach for reach in (2**-14, 2**-8, 2**-5) if reach > self._format.spacing]
        wider = (self._allowing(reach, reach * median(sizes)) for reach in reaches)
        return [self.silence.tolerance, *wider]

    def needs_narrow_sums(self, noise: Noise) -> bool:
        """Whether it is more than rounding the inputs and the output of a 16-bit type can give."""
        return not noise.narrower and self.spacing > _F32.spacing and noise.level > self.spacing / 3

    def _allowing(self, rtol: float, atol: float) -> Tolerance:
        given = self.silence.tolerance
        return Tolerance(max(rtol, given.rtol), max(atol, given.atol), given.equal_nan)


def live(got: Array, expected: Array) -> Array:
    """The pairs that were computed: not zero on both sides, not infinite, and no mask's fill."""
    kept: Array = np.isfinite(got) & np.isfinite(expected) & ((got != 0) | (expected != 0))
    sizes = np.abs(widened(expected))
    while kept.any():
        top = sizes[kept].max()
        rest = kept & (sizes < top * 0.75)
        is_common = rest.sum() <= kept.sum() * 0.95
        if not (is_common and rest.any() and median(sizes[rest]) < top / 16):
            break
        kept = rest
    return kept


def are_shared(errors: Array) -> bool:
    """Whether a matrix of errors has a part of low rank, as the missing terms of a product do.

    A running sum's rounding is each element's own. Scaled to 1, such errors have no singular value
    much above sqrt(rows) + sqrt(columns).
    """
    errors = np.nan_to_num(errors, posinf=0, neginf=0)
    errors = errors[errors.any(axis=1)][:, errors.any(axis=0)]
    if min(errors.shape) < _ENOUGH:
        return False
    for axis in (0, 1) * 3:
        errors = errors / np.sqrt(np.mean(errors**2, axis, keepdims=True))
    return bool(np.linalg.norm(errors, 2) > 1.4 * sum(np.sqrt(errors.shape)))


def _settled(errors: Array, most: float, own: _Format) -> tuple[float, Array]:
    """The typical error of the lowest cluster, found by narrowing, and that cluster's members."""
    reach, level = most * _TAIL, 0.0
    for _ in range(8):
        near = errors <= max(reach, own.floor) + own.spacing
        inexact = errors[near & (errors > 0)]
        # An output's own rounding hides most small errors, and makes the rest a whole step.
        level = float(median(inexact) * len(inexact) / near.sum()) if inexact.size else 0.0
        if level * _TAIL >= reach * 0.9:
            break
        reach = level * _TAIL
    return level, near


def _unevenness(values: Array, scale: float) -> float:
    """How much larger the large values are than in a normal sample. Their rows err more, too."""
    return float(np.clip(quantile(np.abs(values), 0.995) / scale / 4.2, 1, 4) ** 1.5)


def _is_tf32(errors: Array, values: Array) -> bool:
    """Whether the values have shrunk just as they do when both inputs are cut to tf32."""
    least, most = _TF32_SHRINKS
    if abs(np.sign(values).mean()) > 0.9:  # A positive sum shrinks evenly; one cut short does not.
        # By medians, since among such like values a misplaced one is nearly as close as the rest.
        shrink = -median(errors[values != 0] / values[values != 0])
        return least < shrink < most and bool(median(abs(errors + shrink * values)) < shrink / 24)
    shrink = -float(np.sum(errors * np.sign(values)) / np.abs(values).sum())
    rest = errors + shrink * values
    return least < shrink < most and bool(abs(rest.mean()) < rest.std() / 2)


def _is_one_sided(errors: Array, values: Array, own: _Format) -> bool:
    """Whether the errors lean up, down, or to or from zero, by more than truncation can."""
    lean = max(abs(errors.mean()), abs(np.mean(errors * np.sign(values))))
    # Tensor cores add with truncation, and some kernels cut their output instead of rounding it.
    allowed = own.level if own.spacing <= _F32.spacing else own.spacing / 4
    return bool(lean > max(allowed, np.abs(errors).mean() * (0.4 + 2 / len(errors) ** 0.5)))


def _format(dtype: DType, values: Array) -> _Format | None:
    """The type of the values, which is narrower than their array's after `x.float()`."""
    stated = _FORMATS.get(_ALIKE.get(dtype.name, dtype.name))
    if stated is None or values.dtype.kind != "f":
        return stated
    values = values[live(values, values)]
    fractions = np.frexp(widened(values[np.abs(values) >= 2**-14]))[0]
    for narrow in map(_FORMATS.__getitem__, ("bf16", "f16", "f32")):
        steps = fractions * (2 / narrow.spacing)
        if narrow.spacing > stated.spacing and len(steps) >= _ENOUGH and not (steps % 1).any():
            # Round numbers fit a narrow type too, but seldom need its last bit.
            return narrow if (steps % 2).mean() > 0.35 else stated
    return stated


def _are_counted(sample: Pairs) -> bool:
    """Small whole numbers, which f32 adds and multiplies exactly."""
    values = np.concatenate([widened(sample.got), widened(sample.want)])
    return bool(((values == np.round(values)) & (np.abs(values) < 2**24)).all())


def _last_decimal(sample: Pairs) -> float:
    """The unit of the last place, if the values were printed with three to six decimals."""
    values = np.concatenate([widened(sample.got), widened(sample.want)])
    places = next((n for n in range(7) if (np.round(values, n) == values).all()), 0)
    return 10.0**-places if places >= 3 else 0.0
