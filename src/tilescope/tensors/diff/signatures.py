"""Faults known by their shape or their values: a ragged edge, a region, a factor, rounding."""

import math

import numpy as np

from tilescope.core.dtypes import DType
from tilescope.ir.evaluate import Array
from tilescope.tensors.diff.significance import is_significant
from tilescope.tensors.diff.tally import Tally, mismatches, tiled_axes
from tilescope.tensors.diff.tolerance import Tolerance, widened
from tilescope.tensors.tensor import Tensor, coordinates, gather, run

_FEWEST_FOR_A_RULE = 8
# The spacing of floats at 1, and by how many of those a long sum in that type plausibly drifts.
_ROUNDING = {
    "f64": (2**-52, 4096),
    "f32": (2**-23, 512),
    "tf32": (2**-10, 8),
    "f16": (2**-10, 8),
    "bf16": (2**-7, 4),
    "f8e4m3": (2**-3, 1),
    "f8e5m2": (2**-2, 1),
}


def region(tally: Tally) -> list[str]:
    """The ragged edge or the box that holds every mismatch, if luck cannot account for it."""
    spans = list(zip(tally.lowest, tally.highest, tally.shape, strict=True))
    narrow = {axis: span for axis, span in enumerate(spans) if span[1] - span[0] + 1 < span[2]}
    # One axis may fall short of its ends by luck, while another is truly confined.
    narrow = {
        axis: (low, high, size)
        for axis, (low, high, size) in narrow.items()
        if is_significant(tally.count, (high - low + 1) / size, size * size * len(spans))
    }
    volume = math.prod(
        narrow[a][1] - narrow[a][0] + 1 if a in narrow else s[2] for a, s in enumerate(spans)
    )
    findings = _ragged_edge(tally)
    if narrow and volume <= tally.size * 0.75:
        box = [
            ":" if a not in narrow else f"{lo}:{hi + 1}" if lo < hi else str(lo)
            for a, (lo, hi, _) in enumerate(spans)
        ]
        extent = "all" if volume == tally.count else f"{tally.count:,} of the"
        findings.append(
            f"The mismatches lie within [{', '.join(box)}], where {extent} {volume:,} elements "
            "are wrong."
        )
    return findings


def _ragged_edge(tally: Tally) -> list[str]:
    axes, block = tiled_axes(tally.shape), 1 << tally.edge_depth
    starts = {axis: tally.shape[axis] // block * block for axis in axes}
    inner = math.prod(start / tally.shape[axis] for axis, start in starts.items())
    if not inner or not is_significant(tally.count, 1 - inner, 64):
        return []
    edges = [
        f"dim{axis} from {start}"
        for axis, start in starts.items()
        if start < tally.shape[axis] and tally.highest[axis] >= start
    ]
    alone = [
        f"dim{axis} from {start}" for axis, start in starts.items() if tally.lowest[axis] >= start
    ]
    return [
        f"Only the ragged last tile is wrong ({' or '.join(alone[:1] or edges)}): "
        "check the mask or the bounds test."
    ]


def wrong_values(tally: Tally, got: Tensor, want: Tensor, tolerance: Tolerance) -> list[str]:
    """A rule that gives every wrong value: zero, NaN, or the right one scaled or shifted."""
    if tally.got_nan == tally.count:
        return ["Every wrong value is NaN."] if tally.count > 1 else []
    if tally.got_zero == tally.count:
        return ["Every wrong value is zero, as if never written."] if tally.count > 1 else []
    too_few = tally.count < _FEWEST_FOR_A_RULE and not 4 <= tally.count == tally.size
    if too_few or tally.nans or tally.infinities:
        return []
    index = coordinates(tally.sample, tally.shape)
    ours, theirs = (widened(gather(tensor, index)[0]) for tensor in (got, want))
    if ours.dtype.kind == "c" or theirs.dtype.kind == "c":
        return []
    usable = theirs != 0
    factor = float(np.median(ours[usable] / theirs[usable])) if usable.any() else 1.0
    shift, constant = float(np.median(ours - theirs)), float(np.median(ours))
    rules = (
        (0.0, constant, f"Every wrong value is {constant:.6g}."),
        (factor, 0.0, f"Every wrong value is the right one times {factor:.6g}."),
        (1.0, shift, f"Every wrong value is the right one plus {shift:.6g}."),
    )
    # The rule must fit far better than no rule, or any small error would pass for a factor.
    typical = float(np.median(np.abs(ours - theirs)))
    for scale, offset, sentence in rules:
        left = float(np.median(np.abs(ours - (theirs * scale + offset))))
        if left <= typical / 8 and _follows(ours, theirs, scale, offset, tolerance):
            batches = mismatches(got, want, tolerance)
            if all(_follows(b.got, b.want, scale, offset, tolerance) for b in batches):
                return [sentence]
    return []


def _follows(got: Array, want: Array, scale: float, offset: float, tolerance: Tolerance) -> bool:
    # The fitted numbers carry the data's own rounding, so allow it twice.
    slack = tolerance.atol * max(abs(scale), 1) + tolerance.rtol * abs(offset)
    looser = Tolerance(2 * tolerance.rtol + 1e-12, 2 * slack)
    return bool(looser.close(widened(got), widened(want) * scale + offset).all())


def rounding(tally: Tally, got: Tensor, want: Tensor) -> list[str]:
    """Errors no larger than the arithmetic's own, or than those of a narrower type."""
    if tally.nans or tally.infinities:
        return []
    size = f"at most {tally.worst_scaled:.2g} of the values' size, with no pattern"
    known = [dtype for dtype in (got.dtype, want.dtype) if dtype.name in _ROUNDING]
    if not known:
        return []
    own = max(known, key=_bound)
    if tally.worst_scaled <= _bound(own):
        return [f"This looks like {own} rounding alone: the errors are {size}."]
    # A narrower type would have touched nearly every element, and not only a few.
    ours, theirs = (run(tensor, 0, 1 << 16) for tensor in (got, want))
    if (ours != theirs).mean() > 0.5 and tally.count >= tally.size / 20:
        for name, words in (("f32", "f32"), ("f16", "tf32 or f16"), ("bf16", "bf16")):
            if tally.worst_scaled <= _bound(DType(name, 0)):
                return [
                    f"This looks like rounding in a narrower type, {words}: the errors are {size}."
                ]
    return []


def _bound(dtype: DType) -> float:
    return math.prod(_ROUNDING[dtype.name])
