"""What `explain` says about a strided view: its kind, and each movement in turn."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from tilescope.core.axes import coordinate_axes, row_major, shape_text
from tilescope.core.layout import Layout
from tilescope.core.story import Section, Story
from tilescope.dialects.strided.fit import fit_view, valid_box
from tilescope.dialects.strided.view import View, strided
from tilescope.errors import CannotTell, TooLarge
from tilescope.ir.node import ONE, all_of, substitute, within
from tilescope.ir.prove import prove_equal
from tilescope.ir.simplify import simplify_all
from tilescope.wording import aligned

_STAGES_SHOWN = 32


def story(view: View, index: Sequence[int] | None) -> Story:
    layout = view.layout()
    sections = [Section("Strided view", tuple(_kind(layout)))]
    if not view.movements or not layout.points or len(view.movements) > _STAGES_SHOWN:
        return Story(tuple(sections))
    chain = _chain(view)
    names = [view.first_text, *(movement.text for movement in view.movements)]
    steps = [replace(view.before(i).layout(), name=name) for i, name in enumerate(names)]
    point = tuple(index) if index is not None else tuple(size // 2 for size in view.shape)
    sections.append(Section("Movements", tuple(_movements(steps, _followed(chain, point)))))
    return Story(tuple(sections), tuple(steps), chain)


def _kind(layout: Layout) -> Iterator[str]:
    if not layout.points:
        yield "empty:         it has no elements"
        return
    fitted, repeated = fit_view(layout), _broadcast_axes(layout)
    names = ", ".join(layout.in_axes[axis].name for axis in repeated)
    yield f"contiguous:    {_contiguity(fitted)}"
    yield f"broadcast:     {f'yes, along {names}' if repeated else _hidden_broadcast(fitted)}"
    yield f"overlapping:   {_overlap(layout, repeated)}"
    yield f"plain strides: {_plain_strides(layout, fitted)}"


def _contiguity(fitted: View | None) -> str:
    if fitted is None or fitted.movements:
        return "no"
    shape, start = fitted.shape, f", from offset {fitted.offset}" * bool(fitted.offset)
    if fitted.strides == row_major(shape):
        return f"yes, row-major{start}"
    order = sorted((a for a in range(len(shape)) if shape[a] > 1), key=lambda a: -fitted.strides[a])
    if tuple(fitted.strides[a] for a in order) != row_major([shape[a] for a in order]):
        return "no"
    how = "column-major" if order == sorted(order, reverse=True) else "in another order of axes"
    return f"no, but dense: {how}{start}"


def _broadcast_axes(layout: Layout) -> list[int]:
    """The axes along which the offset never changes."""
    (offset,) = layout.expressions
    return [
        axis
        for axis, variable in enumerate(layout.variables)
        if variable.hi
        and prove_equal(offset, substitute([offset], {variable: 0})[0]).status == "proved"
        and _repeats_along(layout, axis)
    ]


def _repeats_along(layout: Layout, axis: int) -> bool:
    """Whether two neighbours are valid: padding an axis of size 1 is no broadcast."""
    variable = layout.variables[axis]
    (beside,) = substitute([layout.mask], {variable: variable + 1})
    both = all_of([layout.mask, beside, variable < variable.hi])
    return prove_equal(both, both * 0).status == "refuted"


def _hidden_broadcast(fitted: View | None) -> str:
    modes = zip(fitted.first_shape, fitted.strides, strict=True) if fitted else ()
    inside = any(size > 1 and not stride for size, stride in modes)
    return "yes, within an axis that was reshaped" if inside else "no"


def _overlap(layout: Layout, repeated: list[int]) -> str:
    try:
        if layout.injective:
            return "no"
        if repeated and layout.mask is ONE:
            kept = [0 if a in repeated else v for a, v in enumerate(layout.variables)]
            axes = [axis for a, axis in enumerate(layout.in_axes) if a not in repeated]
            if layout.reindexed(axes, kept).injective:
                return "only through the broadcast"
    except (CannotTell, TooLarge):
        return "not known: the view is too large to check"
    return "yes, some elements share an offset"


def _strides_text(view: View) -> str:
    return f"strides {view.strides}" + f", offset {view.offset}" * bool(view.offset)


def _plain_strides(layout: Layout, fitted: View | None) -> str:
    if fitted is None:
        if valid_box(layout) is None:
            return "no, the valid elements are not a box"
        return "no, only a copy would have them"
    if not fitted.movements:
        return f"yes, {_strides_text(fitted)}"
    if fitted.movements[0].pads:
        return f"only with a mask: {fitted.text}"
    return f"no, only with its axes split: {fitted.text}"


def _chain(view: View) -> tuple[Layout, ...]:
    """Each movement from its result to its source, last first, and then the first view."""
    chain = []
    for count, movement in reversed(list(enumerate(view.movements))):
        axes, source = coordinate_axes(movement.shape), view.before(count).shape
        index = simplify_all(movement.source([axis.variable for axis in axes]))
        mask = all_of(map(within, index, source)) if movement.pads else ONE
        chain.append(Layout(axes, coordinate_axes(source), index, mask, name=movement.text))
    first = strided(view.first_shape, view.strides, view.offset).layout()
    return (*chain, first.derived(name=view.first_text))


def _followed(chain: Sequence[Layout], point: tuple[int, ...]) -> list[str]:
    """Where `point` is after each movement, from the first view to the last."""
    places: list[str] = []
    at: tuple[int, ...] | None = point
    for stage in chain:
        places.append("padding" if at is None else str(at))
        at = None if at is None else stage(*at)
    places[-1] += "" if at is None else f" at offset {at[0]}"
    return places[::-1]


def _movements(steps: Sequence[Layout], places: Sequence[str]) -> Iterator[str]:
    rows = [("", "shape", "as one view", "one element")]
    for step, place in zip(steps, places, strict=True):
        fitted = fit_view(step)
        if fitted is None or (fitted.movements and not fitted.movements[0].pads):
            strides = "no plain strides"
        else:
            strides = f"strides {fitted.strides}, masked" if fitted.movements else ""
            strides = strides or _strides_text(fitted)
        rows.append((step.name, shape_text(step.in_sizes), strides, place))
    yield from aligned(rows)
