"""Point questions, both ways: who holds this element, and what does this thread hold?"""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tilescope import limits
from tilescope.core.axes import Axis, Role
from tilescope.core.inverse import owners
from tilescope.core.layout import Layout, checked_index
from tilescope.core.positions import by_name, integers
from tilescope.core.views import distribution, kind_of, tensor_axes
from tilescope.errors import Error, TooLarge, did_you_mean, quoted

AxisValues = dict[str, int]

_SHORT_NAMES = {"reg": "register", "value": "register", "tid": "thread", "cta": "block"}


class Match(NamedTuple):
    """One element (None where masked), and one place that holds it."""

    element: tuple[int, ...] | None
    place: AxisValues


class Answer(NamedTuple):
    element: tuple[int, ...] | None
    """The element that was asked about, if the question was that way round."""
    matches: list[Match]


def answer(layout: Layout, question: str) -> Answer:
    """`question` is a coordinate (`17,42`) or values of axes (`lane=5 warp=3`)."""
    if "=" not in question:
        return _about_element(layout, integers(question))
    named = _named_values(question, layout)
    coordinates = layout.inputs if _starts_at_elements(layout) else layout.outputs
    if set(named) == set(coordinates):
        return _about_element(layout, [named[name] for name in coordinates])
    if _starts_at_elements(layout) and set(named) == set(layout.outputs):
        found = owners(layout, [named[name] for name in layout.outputs])
        return Answer(None, [Match(tuple(point.values()), named) for point in found])
    if kind_of(layout) == "distribution" and not set(named) <= set(layout.inputs):
        layout = distribution(layout)
        if "thread" in named:
            lanes, warps = layout.in_sizes[1:3]
            (thread,) = checked_index([named.pop("thread")], [Axis("thread", lanes * warps)])
            named |= {"lane": thread % lanes, "warp": thread // lanes}
    return Answer(None, _held_by(layout, named))


def _starts_at_elements(layout: Layout) -> bool:
    return kind_of(layout) != "distribution" and tensor_axes(layout) is layout.in_axes


def _named_values(question: str, layout: Layout) -> AxisValues:
    known = [*layout.inputs, *layout.outputs]
    if kind_of(layout) == "distribution":
        known += ["register", "lane", "warp", "block", "thread"]
    by_lower_case = {name.lower(): name for name in reversed(known)}
    named = {}
    for word, value in by_name(question):
        spellings = (word.lower(), _SHORT_NAMES.get(word.lower(), ""))
        name = (
            word if word in known else next(filter(None, map(by_lower_case.get, spellings)), None)
        )
        if name is None:
            hint = did_you_mean(word, known) or f"its axes are {', '.join(dict.fromkeys(known))}"
            raise Error(f"the layout has no axis {quoted(word)}", hint=hint)
        if name in named or not value:
            raise Error(f"give {name} one value, as in {name}=0")
        named[name] = integers(value)[0]
    are_own_axes = named.keys() <= layout.inputs.keys()
    if "thread" in named and named.keys() & {"lane", "warp"} and not are_own_axes:
        raise Error("give either thread, or lane and warp")
    return named


def _about_element(layout: Layout, coord: Sequence[int]) -> Answer:
    element = tuple(coord)
    if _starts_at_elements(layout):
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


def _held_by(layout: Layout, named: Mapping[str, int]) -> list[Match]:
    if stray := [name for name in named if name not in layout.inputs]:
        raise Error(
            f"{quoted(stray[0])} cannot be asked together with the other axes",
            hint=f"name some of {', '.join(layout.inputs)}; or all of {', '.join(layout.outputs)}",
        )
    checked_index([named.get(name, 0) for name in layout.inputs], layout.in_axes)
    choices = [[named[n]] if n in named else range(size) for n, size in layout.inputs.items()]
    if (count := math.prod(map(len, choices))) > limits.OWNERS:
        raise TooLarge(
            f"that is {count:,} points; the limit for one answer is {limits.OWNERS:,}",
            hint=f"fix more of the axes {', '.join(layout.inputs)}",
        )
    matches = []
    for backwards in itertools.product(*choices[::-1]):
        index, value = backwards[::-1], layout(*backwards[::-1])
        if _starts_at_elements(layout):
            matches.append(Match(index, dict(zip(layout.outputs, value or (), strict=False))))
        else:
            matches.append(Match(value, dict(zip(layout.inputs, index, strict=True))))
    return matches
