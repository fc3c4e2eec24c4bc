"""Write a layout as the Python that builds its graph in tinygrad, in the manner of pyrender."""

import keyword
import re
from collections.abc import Sequence

from tilescope.core.axes import Axis, Role
from tilescope.core.code import code_roots, identifiers
from tilescope.core.layout import Layout
from tilescope.dialects.document import Options, Written
from tilescope.dialects.uop.variables import axis_named, axis_order
from tilescope.errors import NotRepresentable
from tilescope.ir.infix import listing
from tilescope.ir.node import ONE, var, variables_of, where

_OWN_NAMES = re.compile(r"ast|element|UOp|Ops|dtypes|Invalid|inf|nan|r\d[\d_]*")
_INVALID = var("", 2)
"""Stands for tinygrad's Invalid while the expressions are printed."""


def write(layout: Layout, style: str | None = None) -> Written:
    if not layout.points or not layout.out_axes:
        raise NotRepresentable("a UOp graph needs a value, and ranges that are not empty")
    mask, *outputs = code_roots(layout)
    axes = _renamed(layout.in_axes)
    names = {old: axis.name for old, axis in zip(layout.variables, axes, strict=True)}
    roots = outputs if mask is ONE else [where(mask, output, _INVALID) for output in outputs]
    statements, texts = listing(roots, "tinygrad", {**names, _INVALID: "UOp.invalid()"})
    values = [
        text if root.src or root.variables else f"UOp.const({text})"
        for root, text in zip(roots, texts, strict=True)
    ]
    result = values[0] if len(values) == 1 else f"UOp.stack({', '.join(values)})"
    all_used = set(layout.variables) <= set(variables_of(roots))
    if not all_used or axes != sorted(axes, key=axis_order):
        # END lists the axes, and so keeps their order and those that nothing uses.
        value = result if len(values) > 1 else f"({result})"
        result = f"{value}.end({', '.join(names.values())})"
    lines = [*(f"{axis.name} = {_declaration(axis)}" for axis in axes), *statements]
    options = Options(dtype=layout.dtype, target=layout.target)
    return Written("\n".join([*lines, f"ast = {result}"]), options)


def _renamed(axes: Sequence[Axis]) -> list[Axis]:
    """Coordinates and loops become ranges. Hardware axes get names that say their roles."""
    wanted = [_hardware_name(axis, axes) for axis in axes]
    names = identifiers(
        [name for name in wanted if name],
        lambda name: keyword.iskeyword(name) or bool(_OWN_NAMES.fullmatch(name)),
    )[::-1]
    return [
        axis._replace(name=names.pop() if name else f"r{at}")
        for at, (axis, name) in enumerate(zip(axes, wanted, strict=True))
    ]


def _hardware_name(axis: Axis, axes: Sequence[Axis]) -> str:
    if axis.role in (Role.COORD, Role.FREE) or axis.threads:
        return ""
    if axis_named(axis.name, axis.size) == axis:
        return axis.name
    places = [other.significance for other in axes if other.role is axis.role]
    if not any(places):
        return axis.role.value
    prefix = {Role.THREAD: "lidx", Role.BLOCK: "gidx"}.get(axis.role)
    is_grid = prefix and set(places) <= {0, 1, 2} and len(set(places)) == len(places)
    return f"{prefix}{axis.significance}" if is_grid else ""


def _declaration(axis: Axis) -> str:
    if re.fullmatch(r"r\d+", axis.name):
        return f"UOp.range({axis.size}, {axis.name[1:]})"
    if re.fullmatch(r"[lg]idx\d", axis.name):
        return f"UOp.special({axis.size}, {axis.name!r})"
    return f"UOp.variable({axis.name!r}, 0, {axis.size - 1})"
