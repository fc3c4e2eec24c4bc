"""The options of a picture, checked: which axes give the colours, and which cells are picked."""

import math
import operator
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from tilescope.core.positions import by_name, position, words
from tilescope.errors import Error, did_you_mean, quoted
from tilescope.render.color import CHANNELS, PALETTES, Channels
from tilescope.render.scene import Field, Panel, Selection, axis_fields


class Style(NamedTuple):
    name: str | None = None
    input_name: str | None = None
    """The title of the input space."""
    color_axes: Mapping[str, str] | None = None
    """An axis, or part of its name, to `H`, `S`, `L` or `none`."""
    color_ranges: Mapping[str, Any] | None = None
    palette: str | None = None
    """By default `soft`, or `hsv` if there are `color_ranges`."""
    highlight: Any = None
    """One choice of cells or a list of them, each as `selection` reads it."""
    window: Any = None
    spaces: bool = False
    """Draw the input space and every space of a chain, and not only the tensor."""


def field_named(name: str, fields: Sequence[Field]) -> Field:
    """The field with this name, role or part of a name, in any case."""
    word = str(name).strip().lower()
    for matches in (
        [field for field in fields if field.name == name],
        [field for field in fields if word in (field.name.lower(), field.caption or None)],
        [field for field in fields if word in field.name.lower()],
        [field for field in fields if word in field.role.value],
    ):
        # Fields derived from an axis, such as `offset % 64`, do not hide it.
        if matches and all(field.name.startswith(matches[0].name) for field in matches):
            return matches[0]
    names = [field.name for field in fields]
    raise Error(
        f"{quoted(str(name))} does not name one axis of: {', '.join(names)}",
        hint=did_you_mean(word, names),
    )


def channels(fields: Sequence[Field], ranked: Sequence[str], style: Style) -> Channels:
    """H, L and S go to the `ranked` fields in turn, and then the style has its way."""
    palette = style.palette or ("hsv" if style.color_ranges else "soft")
    if palette not in PALETTES:
        raise Error(f"{quoted(str(palette))} is no palette", hint=f"try {', '.join(PALETTES)}")
    chosen: dict[str, str] = {}
    named = []
    for name, channel in _items(style.color_axes, "color_axes", "{'warp': 'H'}"):
        named.append(field_named(name, fields).name)
        if named.count(named[-1]) > 1:
            raise Error(f"axis {quoted(named[-1])} can drive only one colour channel")
        if str(channel).lower() != "none":
            chosen[_channel(channel)] = named[-1]
    kept = {c: name for c, name in zip(CHANNELS, ranked, strict=False) if name not in named}
    ranges = dict(PALETTES[palette].ranges)
    for channel, ends in _items(style.color_ranges, "color_ranges", "{'H': (0, 0.8)}"):
        ranges[_channel(channel)] = _ends(ends)
    return Channels(kept | chosen, palette, ranges, bool(named))


def _items(option: Any, name: str, example: str) -> list[tuple[Any, Any]]:
    if option is not None and not isinstance(option, Mapping):
        raise Error(f"{name} must be a mapping, such as {example}")
    return list((option or {}).items())


def _channel(name: object) -> str:
    if (channel := str(name).strip().upper()) not in CHANNELS:
        raise Error(f"{quoted(str(name))} is no colour channel", hint="the channels are H, S and L")
    return channel


def _ends(ends: Any) -> tuple[float, float]:
    try:
        start, stop = map(float, re.split("[:,]", ends) if isinstance(ends, str) else ends)
    except (TypeError, ValueError, OverflowError):
        start = stop = math.nan
    if not math.isfinite(stop - start):
        raise Error(f"a colour range is two numbers, such as 0:0.8, not {quoted(str(ends))}")
    return start, stop


def selections(choices: Any, fields: Sequence[Field], panel: Panel) -> tuple[Selection, ...]:
    """One choice of cells, or a list of them."""
    if choices is None:
        return ()
    several = isinstance(choices, list | tuple) and all(
        isinstance(choice, str | list | tuple | Mapping) for choice in choices
    )
    return tuple(selection(choice, fields, panel) for choice in (choices if several else [choices]))


def window_of(choice: Any, panel: Panel) -> Selection:
    """A choice of cells by the panel's own axes."""
    return {} if choice is None else selection(choice, (), panel)


def selection(choice: Any, fields: Sequence[Field], panel: Panel) -> Selection:
    """Cells by position, as in `"0:8,42"` or `(17, 42)`, or by name: `"lane=5"`, `{"lane": 5}`."""
    own = axis_fields(panel.axes)
    known = [*own, *(field for field in fields if field.name not in panel.forward.outputs)]
    if isinstance(choice, str):
        parts = words(choice)
        choice = dict(by_name(choice)) if all("=" in part for part in parts) else parts
    if isinstance(choice, Mapping):
        pairs = [(field_named(name, known), part) for name, part in choice.items()]
    else:
        parts = list(choice) if hasattr(choice, "__iter__") else [choice]
        if len(parts) != len(own):
            raise Error(
                f"expected {len(own)} positions ({', '.join(panel.forward.outputs)}), "
                f"but got {len(parts)}",
                hint="write one for each axis, as in 0:8,42, or name some, as in lane=5",
            )
        pairs = list(zip(own, parts, strict=True))
    return {field.name: _positions(part, field) for field, part in pairs}


def _positions(part: Any, field: Field) -> range:
    """A position as text, an integer, a slice or a range."""
    text = part
    if isinstance(part, str):
        part = position(part)
    try:
        if not isinstance(part, slice | range):
            part = slice(operator.index(part), operator.index(part) + 1)
        positions = range(part.start or 0, field.size if part.stop is None else part.stop)
    except TypeError:
        raise Error(f"{quoted(str(text))} is no position", hint="write 5, 0:8 or 0-7") from None
    if part.step not in (None, 1):
        raise Error("a range of cells cannot have a step")
    if not positions or not 0 <= positions.start < field.size:
        raise Error(f"{field.name} = {text} selects nothing from 0 to {field.size - 1}")
    return range(positions.start, min(positions.stop, field.size))
