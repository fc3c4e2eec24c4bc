"""Compare two tensors, then explain the mismatches, or say that nothing does.

>>> want = np.arange(64.0).reshape(8, 8)
>>> compare(Tensor(want.T), Tensor(want)).findings
('The right values are in the wrong places: it is transposed.',)
"""

from dataclasses import dataclass, field

import numpy as np

from tilescope.core.axes import shape_text
from tilescope.core.layout import Layout
from tilescope.errors import Error
from tilescope.ir.evaluate import require_table
from tilescope.tensors.diff.blame import tile_of
from tilescope.tensors.diff.explain import Inquiry
from tilescope.tensors.diff.finding import Cause
from tilescope.tensors.diff.scan import Progress, Scan
from tilescope.tensors.diff.tally import BlockMap, Tally, Worst
from tilescope.tensors.diff.tolerance import Tolerance
from tilescope.tensors.tensor import Tensor


@dataclass(frozen=True, repr=False)
class Diff:
    """`str()` gives the report."""

    mismatches: int
    elements: int
    rtol: float
    atol: float
    nans: int
    """Mismatches in which either side is NaN. These and `infinities` have no error."""
    infinities: int
    worst_absolute: Worst | None
    worst_relative: Worst | None
    bits: dict[str, int]
    """Input bits of the layout, or bits of the coordinates, that are alike in every fault."""
    source: Layout | None
    """A move with got[c] == want[source(c)], which holds for every element within the tolerance."""
    findings: tuple[str, ...]
    _map: BlockMap = field(compare=False)
    _layout: Layout | None = field(compare=False)
    _tolerance: Tolerance = field(compare=False)
    cause: Cause | None = None
    """The main finding."""
    unexplained: int = 0
    """Mismatches that neither the cause nor rounding accounts for."""
    _rounding: Tolerance | None = field(default=None, compare=False)

    def __str__(self) -> str:
        limits = f"rtol {self.rtol:g}, atol {self.atol:g}" if self.rtol or self.atol else "exactly"
        if not self.mismatches:
            return f"All {self.elements:,} elements match ({limits})."
        share = f"{100 * self.mismatches / self.elements:.3g}%"
        lines = [f"{self.mismatches:,} of {self.elements:,} elements differ ({share}; {limits})."]
        lines += self.findings
        if self.nans or self.infinities:
            verb = "involves" if self.nans == 1 else "involve"
            lines.append(f"  {self.nans:,} {verb} NaN, and {self.infinities:,} an infinity")
        for kind, worst in (("absolute", self.worst_absolute), ("relative", self.worst_relative)):
            if worst:
                got, want = (v if isinstance(v, int) else f"{v:.7g}" for v in worst[2:])
                place = f"({', '.join(map(str, worst.at))})"
                lines.append(
                    f"  worst {kind} error {worst.error:.4g} at {place}: got {got}, want {want}"
                )
        return "\n".join(lines)

    def __repr__(self) -> str:
        return str(self)


def compare(
    got: Tensor,
    want: Tensor,
    *,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = False,
    layout: Layout | None = None,
    progress: Progress | None = None,
) -> Diff:
    if got.shape != want.shape:
        turned = "one may be the transpose of the other" if got.shape == want.shape[::-1] else None
        shapes = f"got is {shape_text(got.shape)}, but want is {shape_text(want.shape)}"
        raise Error(f"the shapes differ: {shapes}", hint=turned)
    tolerance = Tolerance.of((got.dtype, want.dtype), rtol, atol, equal_nan)
    tile = None if layout is None else tile_of(layout, got.shape)
    require_table(int(np.prod(tile or (), dtype=object)))
    scan = Scan(got, want, tolerance, progress)
    with np.errstate(all="ignore"):
        tally = Tally(got.shape, scan)
        inquiry = Inquiry(scan, tally, layout, tile) if tally.count else None
        found = inquiry and inquiry.finding()
    return Diff(
        tally.count, tally.size, tolerance.rtol, tolerance.atol, tally.nans, tally.infinities,
        tally.worst_absolute, tally.worst_relative, inquiry.bits if inquiry else {},
        found.source if found else None, tuple(found.sentences if found else ()),
        (inquiry or tally).map, layout, tolerance, found.cause if found else None,
        found.unexplained if found else 0, inquiry.rounding if inquiry else None,
    )  # fmt: skip
