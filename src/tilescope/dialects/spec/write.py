"""Write a linear layout as a spec."""

import re

from tilescope.core.axes import Role
from tilescope.core.layout import Layout
from tilescope.core.views import distribution, kind_of
from tilescope.dialects.document import Options, Written
from tilescope.dialects.triton.encodings.recognise import required_bases
from tilescope.errors import NotRepresentable

_HARDWARE = {"lane": "T", "warp": "W", "register": "R", "block": "block"}
_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)


def write(layout: Layout, style: str | None) -> Written:
    name = layout.name if _NAME.fullmatch(layout.name) and layout.name != "inv" else "Layout"
    options = Options(dtype=layout.dtype, target=layout.target)
    if kind_of(layout) == "distribution":
        layout = distribution(layout)
        bases = required_bases(layout, "a spec")
        rows = {_HARDWARE[axis]: bases[axis] for axis in _HARDWARE}
    else:
        rows = dict(zip(_labels(layout, 0), required_bases(layout, "a spec").values(), strict=True))
    if rows.get("block") == []:
        del rows["block"]
    lines = [f"{name}: [{','.join(rows)}] -> [{','.join(_labels(layout, 1))}]"]
    for label, vectors in rows.items():
        lines.append(f"{label}: {str([list(vector) for vector in vectors]).replace(' ', '')}")
    return Written("\n".join(lines), options)


def _labels(layout: Layout, side: int) -> list[str]:
    """Names for the inputs (side 0) or outputs that read back with the same roles."""
    axes = layout.out_axes if side else layout.in_axes
    count = sum(axis.role not in (Role.OFFSET, Role.BLOCK) for axis in axes)
    letters = iter("ZYX"[3 - count :] if count <= 3 else [f"D{dim}" for dim in range(count)])
    labels = [
        axis.role.value if axis.role in (Role.OFFSET, Role.BLOCK) else next(letters)
        for axis in axes
    ]
    if len(set(labels)) < len(labels):
        raise NotRepresentable("a spec has one offset axis, but this layout has several")
    return labels
