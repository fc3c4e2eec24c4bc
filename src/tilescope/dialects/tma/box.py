"""The box of a descriptor as it lands in shared memory, and what to tell of the descriptor."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from tilescope.core.axes import coordinate_axes, flatten, shape_text
from tilescope.core.layout import Layout, offset_layout
from tilescope.core.story import Section, Story
from tilescope.core.swizzle import Swizzle
from tilescope.dialects.tma.descriptor import SWIZZLE_SPANS, TensorMap, broken_rules
from tilescope.errors import CannotTell, Error, Span
from tilescope.ir.bits import bit_count
from tilescope.wording import aligned, counted

# On the address in bytes.
_SWIZZLES = {
    "NONE": Swizzle(0, 4, 3),
    "32B": Swizzle(1, 4, 3),
    "64B": Swizzle(2, 4, 3),
    "128B": Swizzle(3, 4, 3),
    "128B_ATOM_32B": Swizzle(2, 5, 2),
}
_EARLIER_FAULT = "which an earlier kernel left behind: run under compute-sanitizer"
_DRIVER_ERRORS = {
    1: "an invalid value, though none that cuda.h rules out: see that the driver knows these modes",
    3: "a driver that is not initialised: call cuInit first",
    201: "a missing context: make a CUDA call on this thread first, such as cudaFree(0)",
    700: f"an illegal address, {_EARLIER_FAULT}",
    715: f"an illegal instruction, {_EARLIER_FAULT}",
    716: f"a misaligned address, {_EARLIER_FAULT}",
    719: f"a failed launch, {_EARLIER_FAULT}",
    801: "an operation that this GPU or driver does not support",
    999: "the driver's code for an unknown error",
}


@dataclass(frozen=True)
class TmaBox:
    tensor_map: TensorMap
    span: Span
    failed: bool = False
    """It comes from a dump, which is printed only when the driver refuses."""
    code: int | None = None

    def layout(self, slowest_first: bool = False) -> Layout:
        """With `slowest_first`, in the order of a row-major tile, less its leading 1s."""
        m = self.tensor_map
        if rules := broken_rules(m):
            listed = rules[0] if len(rules) == 1 else "".join(f"\n  {rule}" for rule in rules)
            count = "a rule" if len(rules) == 1 else f"{len(rules)} rules"
            raise Error(
                f"the TMA descriptor breaks {count}: {listed}".replace(" \n", "\n"), self.span
            )
        if mode := _without_source(m):
            message = f"cannot tell how the box lands in shared memory with {mode}"
            raise CannotTell(message, self.span, "; ".join(self._verdict()))
        sizes = list(m.box)
        while slowest_first and len(sizes) > 2 and sizes[-1] == 1:
            sizes.pop()
        axes = coordinate_axes(sizes[::-1] if slowest_first else sizes)
        major_first = axes if slowest_first else axes[::-1]
        packed = flatten([axis.variable for axis in major_first], sizes[::-1])
        in_bytes = _SWIZZLES[m.word("swizzle")]
        swizzle = replace(in_bytes, base=in_bytes.base - bit_count(m.dtype.bits // 8))
        return replace(offset_layout(axes, swizzle(packed)), dtype=m.dtype, origin=self)

    def warnings(self) -> Sequence[str]:
        return self._verdict() if self.failed or self.tensor_map.unchecked else ()

    def _verdict(self) -> list[str]:
        lines = ["the descriptor meets every rule of cuda.h"]
        if unchecked := self.tensor_map.unchecked:
            lines[0] = (
                "the descriptor meets the rules of cuda.h that could be checked; "
                f"the text does not give {' or '.join(unchecked)}"
            )
        elif self.failed:
            lines[0] += ", so the failure lies elsewhere"
        if self.code in _DRIVER_ERRORS:
            lines.append(f"error {self.code} is {_DRIVER_ERRORS[self.code]}")
        if self.tensor_map.address == 0:
            lines.append("the global address is null: was the tensor allocated?")
        return lines

    def story(self, index: Sequence[int] | None = None) -> Story:
        m = self.tensor_map
        columns = zip(m.sizes, (m.dtype.bits // 8, *m.strides), m.box, strict=True)
        rows = [
            [f"dim{i}", *("?" if value is None else f"{value:,}" for value in values)]
            for i, values in enumerate(columns)
        ]
        size = counted(math.prod(m.box) * m.dtype.bits // 8, "byte")
        lines = [
            *aligned([["", "tensor", "stride in bytes", "box"], *rows], right=[1, 2, 3]),
            f"One copy moves {shape_text(m.box)} {m.dtype}, {size}, with its dim0 the fastest.",
        ]
        if m.swizzle:
            swizzle = _SWIZZLES[m.word("swizzle")]
            period = 1 << swizzle.source + swizzle.bits
            lines.append(
                f"The {m.word('swizzle')} swizzle is {swizzle} on the address in bytes, so these "
                f"offsets hold for a buffer aligned to {period:,} bytes."
            )
        verdict = [
            f"{line[0].upper()}{line[1:]}" + "." * (line[-1] != "?") for line in self._verdict()
        ]
        return Story((Section("TMA descriptor", (*lines, *verdict)),))


def _without_source(m: TensorMap) -> str | None:
    """A mode for which neither NVIDIA's manuals nor CuTe give the addresses."""
    if m.interleave:
        return f"the {m.word('interleave')} interleave"
    if m.dtype.bits < 8:
        return f"the packed type {m.word('format')}"
    if max(m.element_strides) > 1:
        return "element strides above 1"
    if m.word("swizzle") not in _SWIZZLES:
        return f"the {m.word('swizzle')} swizzle"
    if m.row_bits < 8 * SWIZZLE_SPANS[m.word("swizzle")]:
        return f"rows of {m.row_bits // 8} bytes, narrower than the {m.word('swizzle')} swizzle"
    return None
