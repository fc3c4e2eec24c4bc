"""Point questions, both ways: who holds this element, and what does this thread hold?"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tilescope import limits
from tilescope.core.axes import Role
from tilescope.core.inverse import owners
from tilescope.core.layout import Layout
from tilescope.core.views import distribution, kind_of
from tilescope.errors import TooLarge
from tilescope.jobs.question import Ranges, Space, spaces_of, starts_at_elements

AxisValues = dict[str, int]


class Match(NamedTuple):
    """One element (None where masked), and one place that holds it."""

    element: tuple[int, ...] | None
    place: AxisValues


class Answer(NamedTuple):
    element: tuple[int, ...] | None
    """The element that was asked about, if the question was that way round."""
    matches: list[Match]


def answer(layout: Layout, question: str) -> Answer:
    """`question` is a coordinate (`17,42`), values of axes (`lane=5 warp=3`) or a label (`T37:2`).

    Each value may be a range, and an axis that is left out takes all of its own.
    """
    spaces = spaces_of(layout)
    space, asked = spaces.read(question)
    ranges = space.bounds | asked
    if space is spaces.every[spaces.tensor] and _count(ranges) == 1:
        return _about_element(layout, [span.start for span in ranges.values()])
    elements = next((each.layout for each in spaces.every if each.kind == "between"), None)
    elements = elements if _is_access(layout, elements) else None
    if space.kind in ("lanes", "threads"):
        layout, elements = distribution(layout), elements and distribution(elements)
    points = _landing(space, asked) if space.kind in ("outputs", "between") else _every(ranges)
    if space.kind == "threads":
        lanes = layout.inputs["lane"]
        points = ((r, thread % lanes, thread // lanes, block) for r, thread, block in points)
    return Answer(None, [_match(layout, point, elements) for point in points])


def _about_element(layout: Layout, coord: Sequence[int]) -> Answer:
    element = tuple(coord)
    if starts_at_elements(layout):
        place = layout(*coord)
        places = [] if place is None else [dict(zip(layout.outputs, place, strict=True))]
    elif kind_of(layout) == "distribution":
        places = _with_threads(layout, owners(layout, coord), coord)
    else:
        places = owners(layout, coord)
    return Answer(element, [Match(element, place) for place in places])


def _with_threads(
    layout: Layout, native: list[AxisValues], coord: Sequence[int]
) -> list[AxisValues]:
    """The owners under the layout's own axis names, and under the hardware's where those differ."""
    held = distribution(layout)
    if any(axis.role is Role.BLOCK for axis in layout.in_axes) and held.in_sizes[1:3] == (1, 1):
        return native
    places = owners(held, coord)
    for place in places:
        place["thread"] = place["warp"] * held.inputs["lane"] + place["lane"]
    if len(places) == 1 and held is not layout:
        return [places[0] | {name: v for name, v in native[0].items() if name not in places[0]}]
    return places


def _count(ranges: Ranges) -> int:
    return math.prod(span.stop - span.start for span in ranges.values())


def _require_few(count: int, axes: Sequence[str], at_least: bool = False) -> None:
    if count > limits.OWNERS:
        raise TooLarge(
            f"that is {'at least ' * at_least}{count:,} points; "
            f"the limit for one answer is {limits.OWNERS:,}",
            hint=f"fix more of the axes {', '.join(axes)}",
        )


def _every(ranges: Ranges) -> Iterator[tuple[int, ...]]:
    """The points of a box, first axis fastest."""
    _require_few(_count(ranges), list(ranges))
    return (point[::-1] for point in itertools.product(*reversed(ranges.values())))


def _landing(space: Space, asked: Ranges) -> Iterator[tuple[int, ...]]:
    """The inputs that land in a box of a later space."""
    later = space.layout
    kept = [list(later.outputs).index(name) for name in asked]
    narrowed = later.derived(
        out_axes=tuple(later.out_axes[i] for i in kept),
        expressions=tuple(later.expressions[i] for i in kept),
    )
    count = 0
    for position in _every(asked):
        found = owners(narrowed, position)
        count += len(found)
        _require_few(count, list(later.outputs), at_least=True)
        yield from (tuple(point.values()) for point in found)


def _is_access(layout: Layout, between: Layout | None) -> bool:
    """Whether threads reach offsets by way of a tensor's coordinates."""
    roles = [{axis.role for axis in each.out_axes} for each in (between, layout) if each]
    return kind_of(layout) == "distribution" and roles == [{Role.COORD}, {Role.OFFSET}]


def _match(layout: Layout, point: tuple[int, ...], elements: Layout | None) -> Match:
    value = layout(*point)
    if elements and value:
        place = zip((*layout.inputs, *layout.outputs), (*point, *value), strict=True)
        return Match(elements(*point), dict(place))
    if starts_at_elements(layout):
        return Match(point, dict(zip(layout.outputs, value or (), strict=False)))
    return Match(value, dict(zip(layout.inputs, point, strict=True)))
