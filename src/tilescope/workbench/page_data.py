"""A page as the JSON that the browser draws: expressions, and never a table of cells.

>>> from tilescope.ir.node import var
>>> x = var("x", 8)
>>> program([x * 4], [x])
{'nodes': [['VAR', 0], ['CONST', 4], ['MUL', 0, 1]], 'roots': [2]}

`web/evaluate.js` runs the programs, and `web/model.js` says what each is for.
"""

import base64
import math
from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

import numpy as np

from tilescope import limits
from tilescope.core.axes import Axis, Role
from tilescope.core.f2 import unpack
from tilescope.core.inverse import Inverse
from tilescope.core.layout import Layout
from tilescope.core.story import Diagram
from tilescope.core.views import kind_of
from tilescope.errors import Error, TooLarge
from tilescope.ir.bits import bit_count
from tilescope.ir.evaluate import Array
from tilescope.ir.node import ONE, UOp, toposort, where
from tilescope.jobs.question import Space, Spaces
from tilescope.render.color import EMPTY, MUTED, PAPER, PLAIN, Channels, Classes, Paint
from tilescope.render.diagram import diagram_figure
from tilescope.render.scene import Page, Panel, Scene
from tilescope.render.shapes import Lines, Rect, Text
from tilescope.workbench.page_spaces import holders_of, scene_spaces

Json = dict[str, Any]

EXACT = 1 << 53
"""JavaScript's numbers hold every integer below this."""
_ARRAY_TYPES = ("uint8", "int16", "int32", "float32", "float64")
_CHECKED_CELLS = 1 << 22
_CHANNEL_OF = {
    Role.THREAD: "H", Role.LANE: "H", Role.WARP: "H", Role.REGISTER: "L", Role.BLOCK: "S"
}  # fmt: skip


def program(roots: Sequence[UOp], variables: Sequence[UOp]) -> Json:
    order = toposort(roots)
    places = {node: place for place, node in enumerate(order)}
    nodes: list[list[Any]] = []
    for node in order:
        _require_exact(max(node.hi, -node.lo))
        if node.op == "CONST":
            operands = [node.arg]
        elif node.op == "VAR":
            operands = [variables.index(node)]
        else:
            operands = [places[source] for source in node.src]
        if node.op == "TABLE":
            operands.append(_packed(node.arg.values))
        nodes.append([node.op, *operands])
    return {"nodes": nodes, "roots": [places[root] for root in roots]}


def _require_exact(magnitude: int) -> None:
    if magnitude >= EXACT:
        raise TooLarge(
            f"this layout needs numbers of {magnitude.bit_length()} bits, and a browser computes "
            f"exactly with {bit_count(EXACT)}",
            hint="`tilescope where` and `tilescope explain` work at any size",
        )


def _packed(array: Array) -> Json | list[str]:
    """In the narrowest type that changes no value, or else as text."""
    flat = np.ravel(array)
    if flat.dtype.kind == "V":  # bf16, fp8 and the other types of ml_dtypes.
        flat = flat.astype(np.float32)
    is_whole = flat.dtype.kind in "biu"
    if flat.dtype.kind == "f" or (is_whole and max(int(flat.max()), -int(flat.min())) < EXACT):
        for name in _ARRAY_TYPES if is_whole else _ARRAY_TYPES[-2:]:
            with np.errstate(over="ignore"):
                narrow = flat.astype(np.dtype(name).newbyteorder("<"))
            if name == "float64" or np.array_equal(narrow, flat, equal_nan=not is_whole):
                return {"type": name, "base64": base64.b64encode(narrow.tobytes()).decode()}
    return [str(value) for value in flat.tolist()]


def page_json(page: Page, *, twins: bool = False, spaces: Sequence[Spaces] = ()) -> Json:
    """`twins` says that the scenes are versions of one thing, to be inspected together.

    Where the scenes are views of other layouts, `spaces` are those layouts' own, one for each.
    """
    alone = page.scenes[0] if len(page.scenes) == 1 else None
    notes = [*page.notes, *(note for scene in page.scenes for note in scene.notes)]
    diagrams = [*(scene.diagram for scene in page.scenes if alone and scene.diagram)]
    return {
        "title": page.title or (alone.title if alone else ""),
        "subtitle": alone.subtitle if alone else "",
        "notes": list(dict.fromkeys(notes)),
        "scenes": [_scene(scene, own) for scene, own in zip_longest(page.scenes, spaces)],
        "diagrams": [_diagram(diagram) for diagram in (*diagrams, *page.diagrams)],
        "twins": twins,
    }


def _axis(axis: Axis) -> Json:
    return {"name": axis.name, "size": axis.size, "role": axis.role.value}


def _scene(scene: Scene, own: Spaces | None) -> Json:
    if scene.values is not None and scene.values.size > limits.PAGE_VALUES:
        raise TooLarge(
            f"{scene.values.size:,} values are past a page's limit of {limits.PAGE_VALUES:,}",
            hint="draw a slice of the tensor",
        )
    variables, by_thread = [axis.variable for axis in scene.axes], _by_thread(scene)
    return {
        "title": scene.title,
        "axes": list(map(_axis, scene.axes)),
        "fields": [
            {"name": f.name, "size": f.size, "role": f.role.value, "caption": f.caption or f.name}
            for f in scene.fields
        ],
        "program": program([field.value for field in scene.fields], variables),
        "panels": list(map(_panel, scene.panels)),
        "main": scene.main % len(scene.panels),
        "paint": _paint(by_thread or scene.paint),
        "by_thread": by_thread is not None,
        "readings": _readings(scene.values),
        "value_row": None if scene.value_row is None else program([scene.value_row], variables),
        "highlights": [
            [[name, chosen.start, chosen.stop - 1] for name, chosen in selection.items()]
            for selection in scene.highlights
        ],
        "holders": _holders(scene),
        "spaces": _spaces(scene, scene_spaces(scene, own)),
    }


def _spaces(scene: Scene, spaces: Spaces) -> Json:
    every = [_space(scene, space) for space in spaces.every]
    return {"every": every, "tensor": spaces.tensor, "spellings": spaces.spellings}


def _space(scene: Scene, space: Space) -> Json:
    """A space that is on show points to its panel, which has the programs already."""
    layout = space.layout
    held = layout.in_axes != scene.axes
    alike = (i for i, p in enumerate(scene.panels) if p.forward.expressions == layout.expressions)
    index = None if held else next(alike, None)
    axes = [{"name": n, "low": r.start, "high": r.stop - 1} for n, r in space.bounds.items()]
    sent = {"kind": space.kind, "axes": axes, "panel": index, "held": held}
    if index is not None:
        return sent
    backward = None if space.kind == "fields" else Panel("", layout, None, None).backward
    return {**sent, "forward": _forward(layout), "backward": _backward(backward)}


def _forward(layout: Layout) -> Json:
    return program([layout.mask, *layout.expressions], layout.variables)


def _backward(inverse: Inverse | None) -> Json | None:
    if inverse is None:
        return None
    back = inverse.layout
    return program([where(back.mask, inverse.copies, 0), *back.expressions], back.variables)


def _by_thread(scene: Scene) -> Channels | None:
    """In the browser hue is the thread in every distribution, so that warps never look alike."""
    paint, layout = scene.paint, scene.layout
    if not isinstance(paint, Channels) or paint.chosen:
        return None
    if layout is None or kind_of(layout) != "distribution":
        return None
    by_size = sorted((f for f in scene.fields if f.size > 1), key=lambda field: field.size)
    fields = {_CHANNEL_OF[f.role]: f.name for f in by_size if f.role in _CHANNEL_OF}
    return paint._replace(fields=fields) if "H" in fields else None


def _readings(values: Array | None) -> list[tuple[str, Json | list[str]]]:
    """An array of records, such as (error, got, want), has a reading for each of its names."""
    if values is None:
        return []
    if values.dtype.names:
        return [(name, _packed(values[name])) for name in values.dtype.names]
    return [("value", _packed(values))]


def _paint(paint: Paint) -> Json:
    sent = {"kind": type(paint).__name__.lower(), **paint._asdict()}
    if isinstance(paint, Classes):  # The page has a grey of its own for each theme.
        sent["colors"] = [None if color in (PLAIN, EMPTY) else color for color in paint.colors]
    return sent


def _holders(scene: Scene) -> Json | None:
    if (layout := holders_of(scene)) is None:
        return None
    panel = _panel(Panel("", layout, None, None))
    return {"axes": list(map(_axis, layout.in_axes)), "panels": [panel]}


def _panel(panel: Panel) -> Json:
    forward, backward = panel.forward, panel.backward
    _require_exact(math.prod(forward.out_sizes))
    ticks = [*panel.ticks] or [None] * len(panel.axes)
    span = None if panel.is_root else forward.span
    return {
        "title": panel.title,
        "axes": [
            {**_axis(axis), "caption": panel.caption(i), "ticks": along and list(map(str, along))}
            for i, (axis, along) in enumerate(zip(panel.axes, ticks, strict=True))
        ],
        "down": panel.down,
        "across": panel.across,
        "wrap": panel.wrap,
        "label": panel.label,
        "brief": panel.brief,
        "absent": panel.absent,
        "rings": panel.rings,
        "is_root": panel.is_root,
        "forward": _forward(forward),
        "backward": _backward(backward),
        "kernel": span and [unpack(vector, forward.in_sizes) for vector in span.kernel],
        "bits": None if panel.is_root else _bit_sources(forward),
        "shared": backward is not None and backward.copies.hi > 1,
        "gappy": backward is not None and _has_gaps(backward.layout),
    }


def _has_gaps(backward: Layout) -> bool:
    if backward.mask is ONE or backward.points > _CHECKED_CELLS:
        return backward.mask is not ONE
    try:
        return not backward.valid().all()
    except Error:
        return True


def _bit_sources(layout: Layout) -> list[list[list[int]]] | None:
    """For each bit of each output of a linear map, the inputs that have a part in it."""
    if (bases := layout.bases) is None:
        return None
    return [
        [
            [i for i, vectors in enumerate(bases.values()) if any(v[o] >> bit & 1 for v in vectors)]
            for bit in range(bit_count(axis.size))
        ]
        for o, axis in enumerate(layout.out_axes)
    ]


def _diagram(diagram: Diagram) -> Json:
    """The shapes of the static figure, without their colours, which follow the page's theme."""
    figure = diagram_figure(diagram._replace(title=""))
    drawn: Json = {"arrows": [], "boxes": [], "texts": []}
    for x, y, shape in figure.shapes():
        if isinstance(shape, Lines):
            drawn["arrows"] += [[(x + dx, y + dy) for dx, dy in run] for run in shape.runs]
        elif isinstance(shape, Rect):
            drawn["boxes"].append([x, y, *shape[:2], shape.radius, shape.fill == PAPER])
        elif isinstance(shape, Text):
            drawn["texts"].append([x, y, shape.text, shape.size, shape.bold, shape.color == MUTED])
    size = {"width": max(figure.width, 1), "height": max(figure.height, 1)}
    return {"title": diagram.title, **size, **drawn}
