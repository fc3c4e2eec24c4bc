"""Is each wrong value the right one, scaled or shifted? By one number, or one for each line."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from tilescope.ir.evaluate import Array
from tilescope.tensors.diff.finding import FEWEST_FAULTS, MOST_LEFT, Cause, Finding
from tilescope.tensors.diff.noise import Gauge, Noise, live
from tilescope.tensors.diff.ranks import median, quantile
from tilescope.tensors.diff.scan import Pairs, Scan
from tilescope.tensors.diff.tally import Faults
from tilescope.tensors.diff.tolerance import Tolerance, widened
from tilescope.tensors.tensor import coordinates, gather

_PROBES = 64
_WITNESSES = 31
"""Elements of a row or a column from which its number is taken."""
_COARSE = 2**-4
_MOST_LINES = 1 << 16
_LINES_SHARE = 0.6
"""Less than for one number, since some lines' numbers are as small as the rounding."""


class _Rule(NamedTuple):
    cause: Cause
    words: str
    predict: Callable[[Pairs], Array]
    share: float = 1 - MOST_LEFT
    """Of the faults, how many it must bring much closer."""


def find_rule(
    scan: Scan, faults: Faults, gauge: Gauge, noise: Noise, total: int, by_line: bool
) -> Finding | None:
    """`faults` are the mismatches beyond `noise`, of `total` in all."""
    sample = faults.sample.only(faults.sample.finite)
    too_few = faults.finite < FEWEST_FAULTS and not 4 <= faults.finite == faults.size
    if too_few or len(sample.flat) < 4 or "c" in (sample.got.dtype.kind, sample.want.dtype.kind):
        return None
    sample = Pairs(sample.flat, widened(sample.got), widened(sample.want))
    for rule in _by_lines(scan, sample, faults.count) if by_line else _by_one_number(sample):
        expected = rule.predict(sample)
        if not _fits(sample, expected, rule.share, gauge.spacing):
            continue
        own = gauge.measure(sample.got, expected) if len(expected) >= _PROBES else None
        left = own or noise
        exact, strays = _checked(scan, rule, noise, left)
        if strays - (faults.count - faults.finite) <= faults.finite * MOST_LEFT:
            subject = "The wrong values are the right ones" if strays else (
                "Every wrong value is the right one"
            )  # fmt: skip
            rounded = total - exact - strays
            return Finding(rule.cause, [f"{subject} {rule.words}."], left, rounded, strays)
    return None


def _fits(sample: Pairs, expected: Array, share: float, spacing: float = 0) -> bool:
    """A rule must fit far better than no rule, or any small error would pass for a factor."""
    before, after = np.abs(sample.got - sample.want), np.abs(sample.got - expected)
    allowed = np.fmax(before, median(before)) / (4 if len(expected) >= _PROBES else 16)
    if spacing > _COARSE and len(expected) >= _PROBES and after.mean() * 2 <= before.mean():
        allowed = np.fmax(allowed, np.abs(expected) * spacing)  # In fp8, rounding alone is large.
    return bool((after <= allowed).mean() >= share)


def _checked(scan: Scan, rule: _Rule, before: Noise, after: Noise) -> tuple[int, int]:
    """Of the faults, how many follow the rule within the tolerance, and how many not at all."""
    # The fitted numbers carry the data's own rounding, so allow it twice.
    strict, loose = (
        Tolerance(2 * t.rtol + 1e-12, 2 * t.atol) for t in (scan.tolerance, after.tolerance)
    )
    exact = strays = 0
    for batch in scan:
        wrong = batch.only(~before.tolerance.close(batch.got, batch.want))
        expected = rule.predict(wrong)
        exact += int(strict.close(wrong.got, expected).sum())
        strays += int((~loose.close(wrong.got, expected)).sum())
    return exact, strays


def _by_lines(scan: Scan, sample: Pairs, count: int) -> Iterator[_Rule]:
    if count >= scan.size / 256:
        for axes in _line_axes(scan.shape):
            for cause in ("offset", "factor"):
                if rule := _by_line(scan, sample, axes, cause):
                    yield rule


def _by_one_number(sample: Pairs) -> Iterator[_Rule]:
    """Of a factor and an offset, the one that leaves less scatter comes first."""
    # Values near zero are mostly noise, and give wild ratios.
    sizes = np.abs(sample.want)
    large = sample.only((sizes >= median(sizes)) & (sizes != 0))
    factors = _estimated(large.got / large.want) if large.flat.size else [1.0]
    kinds = [
        [_constant("factor", number) for number in factors],
        [_constant("offset", number) for number in _estimated(sample.got - sample.want)],
    ]
    scatters = [_scatter(sample.got - kind[0].predict(sample)) for kind in kinds]
    closer, other = kinds[::-1] if scatters[1] < scatters[0] else kinds
    is_open = max(scatters) <= min(scatters) * 1.25 and _fits(sample, other[0].predict(sample), 0.9)
    doubt = f" (or {other[0].words}: the values are too alike to tell)" * is_open
    is_short = 0.75 < factors[0] < 1 and bool((sample.want > 0).all())
    hint = ", as if a sum lacked some terms" * is_short
    yield from (rule._replace(words=rule.words + doubt + hint) for rule in closer)
    yield from (rule._replace(words=rule.words + hint) for rule in other)


def _constant(cause: Cause, number: float) -> _Rule:
    if cause == "factor":
        return _Rule(cause, f"times {number:.6g}", lambda some: widened(some.want) * number)
    return _Rule(cause, f"plus {number:.6g}", lambda some: widened(some.want) + number)


def _scatter(errors: Array) -> float:
    return quantile(np.abs(errors - median(errors)), 0.75)


def _estimated(estimates: Array) -> list[float]:
    """The shortest number that these scattered estimates of it allow, and then the likeliest."""
    middle = median(estimates)
    near = estimates[np.abs(estimates - middle) <= 4 * quantile(abs(estimates - middle), 0.8)]
    if not near.size or not math.isfinite(spread := float(near.std())) or not spread:
        return [middle]
    # The mean, since in fp8 the estimates take only a few values. Truncation biases it a little.
    mean = float(near.mean())
    slack = max(4 * spread / len(near) ** 0.5, min(3 * spread, abs(mean) / 1000, abs(mean - 1) / 8))
    rounded = (float(f"{mean:.{digits}g}") for digits in range(1, 17))
    powers = [math.copysign(2.0 ** round(math.log2(abs(mean))), mean)] if mean else []
    return [next((x for x in (*powers, *rounded) if abs(x - mean) <= slack), mean), mean]


def _line_axes(shape: Sequence[int]) -> list[tuple[int, ...]]:
    """The axes on which a bias or a scale may depend: one of them, or all but one."""
    every = [axis for axis in reversed(range(len(shape))) if shape[axis] > 1]
    choices = [(a,) for a in every] + [tuple(sorted({*every} - {a})) for a in every[:2]]
    lines = {axes: math.prod(shape[a] for a in axes) for axes in choices if axes}
    return [axes for axes, n in lines.items() if n <= min(_MOST_LINES, math.prod(shape) // 4)]


def _by_line(scan: Scan, sample: Pairs, axes: tuple[int, ...], cause: Cause) -> _Rule | None:
    sizes = [scan.shape[axis] for axis in axes]
    combine: Any = np.add if cause == "offset" else np.multiply

    def line_of(flat: Array) -> Any:
        index = coordinates(flat, scan.shape)
        return np.ravel_multi_index([index[axis] for axis in axes], sizes)

    probes = sample.only(slice(None, None, len(sample.flat) // (2 * _PROBES) | 1))
    foretold = _line_numbers(scan, axes, line_of(probes.flat), cause, probes.flat[:, None])
    if not _fits(probes, combine(probes.want, foretold), _LINES_SHARE):
        return None
    by_line, by_one = (
        median(np.abs(probes.got - combine(probes.want, number)))
        for number in (foretold, median(foretold))
    )
    if by_line * 2 > by_one:  # The lines hardly differ, so this only follows the scatter.
        return None
    numbers = _line_numbers(scan, axes, np.arange(math.prod(sizes)), cause, -1)
    names: dict[tuple[int, ...], str] = {
        (len(scan.shape) - 1,): "column",
        (len(scan.shape) - 2,): "row",
    }
    line = names.get(axes) or "index of " + " and ".join(f"dim{axis}" for axis in axes)
    span = f"for each {line}, from {numbers.min():.3g} to {numbers.max():.3g}"
    is_short = bool((numbers < 0).all() and (sample.want > 0).all())
    words = (
        f"plus a number {span}: check the bias{', or whether a sum lacked some terms' * is_short}"
        if cause == "offset"
        else f"times a number {span}: check the scales"
    )
    return _Rule(
        cause,
        words,
        lambda some: combine(widened(some.want), numbers[line_of(some.flat)]),
        _LINES_SHARE,
    )


def _line_numbers(
    scan: Scan, axes: tuple[int, ...], lines: Array, cause: Cause, without: Any
) -> Array:
    """The median offset or factor of each line, from some elements other than `without`."""
    others = [axis for axis in range(len(scan.shape)) if axis not in axes]
    length = math.prod(scan.shape[axis] for axis in others)
    along = np.linspace(0, length - 1, min(_WITNESSES, length)).astype(np.int64)
    index = dict(zip(axes, coordinates(lines[:, None], [scan.shape[a] for a in axes]), strict=True))
    index |= zip(others, coordinates(along[None], [scan.shape[a] for a in others]), strict=True)
    places = np.broadcast_arrays(*(index[axis] for axis in sorted(index)))
    got, want = (widened(gather(tensor, places)[0]) for tensor in (scan.got, scan.want))
    each = got - want if cause == "offset" else got / want
    usable = live(got, want) & np.isfinite(each)
    usable &= np.ravel_multi_index(places, scan.shape) != without
    ordered, counts = np.sort(np.where(usable, each, np.inf)), usable.sum(axis=1)
    middles = ordered[np.arange(len(lines)), counts // 2]
    return np.where(counts > 0, middles, float(cause == "factor"))


def blank(faults: Faults, scan: Scan, noise: Noise) -> str | None:
    """Say so if every fault has the same value, whatever was wanted there."""
    if faults.count > 1 and faults.got_nan == faults.count:
        return "Every wrong value is NaN."
    if faults.count > 1 and faults.got_zero == faults.count:
        return "Every wrong value is zero, as if never written."
    value, wanted = faults.sample.got[0], faults.sample.want
    if faults.count < min(FEWEST_FAULTS, max(faults.size, 4)) or (wanted == wanted[0]).all():
        return None
    strays = sum(
        int(((some.got != value) & ~noise.tolerance.close(some.got, some.want)).sum())
        for some in (scan if (faults.sample.got == value).all() else [faults.sample])
    )
    return None if strays else f"Every wrong value is {value:.6g}."


def lean(faults: Faults) -> list[str]:
    """Small errors of one sign, which are what a sum with missing terms gives."""
    sample = faults.sample.only(faults.sample.finite & (faults.sample.want != 0))
    if faults.count < faults.size / 16 or len(sample.flat) < _PROBES:
        return []
    changes = (widened(sample.got) / widened(sample.want)).real - 1
    typical = median(changes)
    if abs(typical) > 0.25 or (changes * typical > 0).mean() < 0.9:
        return []
    size, terms = ("small", "lack some terms") if typical < 0 else ("large", "have extra terms")
    return [
        f"The errors are one-sided, so they are not rounding: the values are about "
        f"{100 * abs(typical):.2g}% too {size}. A sum may {terms}, such as a step of K."
    ]
