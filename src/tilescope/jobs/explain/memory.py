"""How a tensor lies in memory: its strides, swizzle, contiguous run and footprint."""

from contextlib import suppress

from tilescope.core.fit import Swizzled, fit_strides
from tilescope.core.inverse import distinct_outputs, valid_points
from tilescope.core.layout import Layout
from tilescope.core.strides import Mode, divisors
from tilescope.core.swizzle import Swizzle
from tilescope.core.views import storage
from tilescope.errors import CannotTell, TooLarge
from tilescope.ir.node import ONE
from tilescope.ir.prove import prove_equal
from tilescope.ir.solve import maximum, minimum
from tilescope.wording import counted


def memory_words(layout: Layout) -> list[str]:
    stored = storage(layout)
    if len(stored.out_axes) != 1:
        return [f"An element's place is its ({', '.join(stored.outputs)})."]
    lines: list[str] = []
    for words in (_structure, _contiguous_run, _footprint):
        with suppress(CannotTell, TooLarge):
            lines += words(stored)
    if stored is not layout and (copies := layout.points // max(stored.points, 1)) > 1:
        lines.append(f"{copies} offsets map to each element; the smallest is the one that is used.")
    return lines


def _structure(stored: Layout) -> list[str]:
    fit: Swizzled | None = fit_strides(stored.expressions[0], stored.variables)
    if fit is None or len(fit.swizzles) > 2:
        return []
    lines = ["Before the swizzle, the strides are:" if fit.swizzles else "The strides are:"]
    for axis, modes in zip(stored.in_axes, fit.strides.modes, strict=True):
        if modes:
            lines.append(f"  {axis.name}: {_strides(modes)}")
    if len(lines) == 1:
        return []
    if fit.strides.base:
        lines.append(f"  starting from offset {fit.strides.base}")
    return lines + [_swizzle(swizzle) for swizzle in fit.swizzles]


def _strides(modes: tuple[Mode, ...]) -> str:
    if len(modes) == 1:
        return f"{modes[0].stride}" + ("" if modes[0].stride else " (broadcast)")
    groups = [f"{mode.size} groups {mode.stride} apart" for mode in modes[1:]]
    return ", in ".join([f"{modes[0].size} elements {modes[0].stride} apart", *groups])


def _swizzle(swizzle: Swizzle) -> str:
    def field(low: int) -> str:
        return f"bit {low}" if swizzle.bits == 1 else f"bits {low}-{low + swizzle.bits - 1}"

    return (
        f"The swizzle {swizzle} XORs {field(swizzle.source)} of the offset into "
        f"{field(swizzle.destination)}, so it moves runs of {1 << swizzle.base} whole."
    )


def _contiguous_run(stored: Layout) -> list[str]:
    """The longest aligned run along one axis that is consecutive in memory everywhere."""
    if stored.mask is not ONE:
        return []
    (offset,), best = stored.expressions, (1, "")
    for axis in stored.in_axes:
        x = axis.variable
        for run in divisors(axis.size)[1:]:
            start = [v - v % run if v is x else v for v in stored.variables]
            expected = stored.feed(start)[0][0] + x % run
            if prove_equal(offset, expected, stored.variables).status == "proved":
                best = max(best, (run, axis.name))
            elif run > 64 and run > 2 * best[0]:
                break
    if best[0] == 1:
        return ["No axis keeps its neighbours together in memory."] if stored.points > 1 else []
    bits = best[0] * stored.dtype.bits if stored.dtype else 1
    size = f" ({bits // 8:,} bytes)" if bits % 8 == 0 else ""
    return [f"{best[1]} is contiguous in runs of {best[0]:,} elements{size}."]


def _footprint(stored: Layout) -> list[str]:
    (offset,), valid = stored.expressions, valid_points(stored)
    lines = []
    if stored.mask is not ONE and valid < stored.points:
        lines.append(f"{stored.points - valid:,} of its {stored.points:,} points are padding.")
    if not valid:
        return lines
    lo, hi = minimum(offset, stored.mask), maximum(offset, stored.mask)
    used, span = distinct_outputs(stored), hi - lo + 1
    size = f" ({-(-span * stored.dtype.bits // 8):,} bytes)" if stored.dtype else ""
    holes = counted(span - used, "hole") if span > used else "no holes"
    lines.append(f"It spans offsets {lo:,} to {hi:,}{size}, with {holes}.")
    if used < valid:
        lines.append(f"Elements overlap: {valid:,} of them share {counted(used, 'offset')}.")
    return lines
