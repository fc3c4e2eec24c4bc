"""A subscript as a layout: from threads to the coordinates of its array."""

from collections.abc import Callable
from dataclasses import replace

from tilescope.core.axes import Axis, Role
from tilescope.core.compare import same_function
from tilescope.core.layout import Layout, output_axes
from tilescope.dialects.expression.numbers import as_masked
from tilescope.dialects.expression.subscripts import Subscript, Use
from tilescope.errors import Error, Missing
from tilescope.interpreter.program import Binding
from tilescope.ir.masked import Masked, gated

LayoutOf = Callable[[Binding], Layout]


def access(subscript: Subscript, direction: str, line: int | None, layout_of: LayoutOf) -> Layout:
    """The one thing that all its uses mean."""
    uses = subscript.uses(direction, line)
    first, *others = (_at(subscript, use, direction, layout_of) for use in uses)
    for use, other in zip(uses[1:], others, strict=True):
        if other.in_sizes != first.in_sizes or same_function(first, other).status != "proved":
            raise Error(
                f"this subscript means something else on line {uses[0].line}",
                use.around[0].span,
                f"end it in @{uses[0].line} or @{use.line} to pick a line",
            )
    return first


def _at(subscript: Subscript, use: Use, direction: str, layout_of: LayoutOf) -> Layout:
    layout = layout_of(subscript.coordinates(use))
    notes, made = list(layout.notes), Masked(layout.expressions[0], layout.mask)
    for guard in subscript.guards(use):
        if isinstance(guard, Error):
            notes.append(f"every thread is taken to reach line {use.line}, {_doubt(guard)}")
        else:
            made = gated(made, as_masked(guard))
    inputs, values = layout.in_axes, list(layout.expressions)
    if (elements := subscript.elements(use)) > 1:
        inputs += (element := Axis("register", elements, Role.REGISTER, -1),)
        values[-1] += element.variable
        notes.append(f"line {use.line} moves {elements} elements at once")
    if not use.around:
        where = "its end" if use.station.statement is subscript.whole else f"line {use.line}"
        notes.append(f"the text has no such subscript; the names are read at {where}")
    elif use.direction == "address" != direction:
        notes.append(
            f"line {use.line} takes only the address. For N elements from there, add `+ reg` to "
            f"the last subscript, end it in @{use.line}, and give --range reg=N"
        )
    outputs = output_axes(values, made.valid)
    return replace(Layout(inputs, outputs, tuple(values), made.valid), notes=tuple(notes))


def _doubt(guard: Error) -> str:
    if isinstance(guard, Missing) and guard.names:
        return f"which depends on {', '.join(guard.names[:6])}; -D gives values"
    return f"since a condition is not followed: {guard.message}"
