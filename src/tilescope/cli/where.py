"""`tilescope where`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from tilescope.cli.common import Reading, json_option, reading_options, say, say_json
from tilescope.cli.kernel_options import kernel_options
from tilescope.cli.lines import line_in, say_who_touches
from tilescope.wording import aligned

if TYPE_CHECKING:
    from tilescope.core.layout import Layout
    from tilescope.jobs.kernel.options import KernelOptions
    from tilescope.jobs.where import Answer, AxisValues

_HARDWARE_ORDER = ("block", "warp", "lane", "register")


@click.command()
@click.argument("source")
@click.argument("question", nargs=-1, required=True)
@kernel_options
@json_option
@reading_options
def command(
    source: str, question: tuple[str, ...], as_json: bool, reading: Reading, launch: KernelOptions
) -> int | None:
    """Say who holds an element (17,42), or what a thread or offset holds (lane=5 warp=3).

    A value may be a range (0:8), and T37:2 is register 2 of thread 37, as in the pictures.
    Of a kernel, or of its line FILE:LINE, ask for an element by name, or for a thread.

    \b
    Examples:
      tilescope where examples/transpose.cu:9 'tile[3][5]'
      tilescope where examples/matmul_sm80.ttgir --name '#mma' 17,42
      tilescope where examples/matmul_sm80.ttgir --name '#mma' thread=101
      tilescope where 'Sw<3,3,3> o (8,64):(64,1)' offset=72
    """
    if line := line_in(source, reading, launch, " ".join(question)):
        return say_who_touches(line, " ".join(question), as_json)
    from tilescope.core.axes import shape_text
    from tilescope.core.views import tensor_shape
    from tilescope.jobs.where import answer

    document = reading.document(source)
    layout = reading.picked(document, reading.name)
    found = answer(layout, " ".join(question))
    shape = tensor_shape(layout)
    if as_json:
        matches = [match._asdict() for match in found.matches]
        say_json({"name": layout.name, "shape": shape, "matches": matches})
        return None
    if len(document.layouts) > 1:
        say(f"{layout.name}" if "x" in layout.name else f"{layout.name} ({shape_text(shape)})")
    say("\n".join(_lines(found, layout)))
    return None


def _lines(found: Answer, layout: Layout) -> list[str]:
    places = [_place(match.place, layout) for match in found.matches]
    if found.element is None:
        elements = [_element(match.element) for match in found.matches]
        return aligned(list(zip(places, elements, strict=True))) or ["no element is stored there"]
    element = _element(found.element)
    if not places:
        return [f"{element} is masked, or nothing holds it"]
    if len(places) == 1:
        return [f"{element} is at {places[0]}"]
    return [f"{element} has {len(places)} owners:", *(f"  {place}" for place in places)]


def _element(element: tuple[int, ...] | None) -> str:
    return "masked" if element is None else f"({', '.join(map(str, element))})"


def _place(place: AxisValues, layout: Layout) -> str:
    """`warp 3, lane 5, register 8 (thread 101)`, without a block that is the only one."""
    if place.get("block") == 0 and {**layout.inputs, **layout.outputs}.get("block", 1) == 1:
        place = {name: value for name, value in place.items() if name != "block"}
    main = [name for name in _HARDWARE_ORDER if name in place] if "lane" in place else list(place)
    aside = [f"{name} {value}" for name, value in place.items() if name not in main]
    if "offset" in place and layout.dtype and place["offset"] * layout.dtype.bits % 8 == 0:
        aside.append(f"byte {place['offset'] * layout.dtype.bits // 8}")
    text = ", ".join(f"{name} {place[name]}" for name in main) or "padding"
    return f"{text} ({', '.join(aside)})" if aside else text
