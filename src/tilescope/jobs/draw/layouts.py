"""A layout as a scene: its input space, its output space, and every space of a chain between.

>>> from tilescope.core.layout import linear
>>> scene = layout_scene(linear({"register": [[0, 1]], "lane": [[1, 0], [2, 0]]}, {"m": 4, "n": 2}))
>>> [panel.title for panel in scene.panels], scene.paint.fields
(['hardware', 'tensor'], {'H': 'lane', 'L': 'register'})

`scenes_data` makes scenes of arrays, and `scenes_pages` of documents and of `draw`'s arguments.
"""

import math
from collections.abc import Iterable, Sequence

from tilescope.core.axes import Axis, Role, flatten, shape_text
from tilescope.core.layout import Layout
from tilescope.core.story import Story
from tilescope.core.views import by_role, kind_of, tensor_shape
from tilescope.errors import Error, likely_notes
from tilescope.ir.bits import bit_count
from tilescope.ir.evaluate import at
from tilescope.ir.node import ONE, UOp, lookup
from tilescope.jobs.draw.style import Style, channels, selections, window_of
from tilescope.jobs.question import chain_prefixes
from tilescope.render.scene import Field, Label, Panel, Scene, Selection, axis_fields, identity

_LINE_BITS = 128 * 8
_LONGEST_LINE = 64
_RUNS_IN_A_LINE = 8
_COUNTABLE = ("register", "lane", "warp", "block", "thread", "value", "element", "offset")
_TITLES = {
    "distribution": ("hardware", "tensor"),
    "storage": ("tensor", "memory"),
    "memory": ("memory", "tensor"),
    "map": ("input", "output"),
}


class Fields(list[Field]):
    """The fields of a scene in the making, each under a name of its own."""

    def add(
        self, name: str, size: int, value: UOp, role: Role = Role.FREE, caption: str = ""
    ) -> str:
        while twin := next((field for field in self if field.name == name), None):
            if twin.value is value:
                return name
            name += "'"
        self.append(Field(name, size, value, role, caption))
        return name

    def add_owner(self, axes: Sequence[Axis]) -> tuple[Label, Label]:
        """Number the threads and registers of a distribution. Gives `T5:1` and `T5` as labels."""
        groups = by_role(axes)
        block = self._add_number(groups[Role.BLOCK], Role.BLOCK)
        threads = [*groups[Role.WARP], *groups[Role.LANE], *groups[Role.THREAD]]
        thread = self._add_number(threads, Role.THREAD)
        register = self._add_number(groups[Role.REGISTER], Role.REGISTER)
        parts = [(p, name) for p, name in (("B", block), ("T", thread), ("", register)) if name]
        label = tuple((":" + p if i else p or "R", name) for i, (p, name) in enumerate(parts))
        if not label:
            label = (("T", self.add("thread", 1, flatten([], []), Role.THREAD)),)
        return label, label[:-1] if register and len(label) > 1 else label

    def _add_number(self, axes: Sequence[Axis], role: Role) -> str | None:
        axes = [axis for axis in axes if axis.size > 1]
        if not axes:
            return None
        sizes = [axis.size for axis in axes]
        size, value = math.prod(sizes), flatten([axis.variable for axis in axes], sizes)
        if hardware := next((axis.threads for axis in axes if axis.threads), ()):
            return self.add("hardware thread", max(hardware) + 1, lookup(hardware, value), role)
        if len(axes) == 1 and axes[0].role is role:
            return axes[0].name
        taken = any(field.name == role.value for field in self)
        return self.add(f"{role.value} id" if taken else role.value, size, value, role)


def layout_scene(layout: Layout, style: Style | None = None) -> Scene:
    style = style or Style()
    if not layout.points or 0 in layout.out_sizes:
        raise Error("this layout has an axis of size 0, so there is nothing to draw")
    kind, story = kind_of(layout), layout.origin.story() if layout.origin else Story()
    fields = Fields(axis_fields(layout.in_axes))
    outputs = [
        fields.add(axis.name, axis.size, value, axis.role)
        for axis, value in zip(layout.out_axes, layout.expressions, strict=True)
    ]
    line, run = _line_and_run(layout)
    colored, repeats = _colored(layout, fields, line, run)
    owner = brief = _listed(layout.inputs, layout.in_axes) or _listed(outputs, layout.out_axes)
    if kind == "distribution":
        owner, brief = fields.add_owner(layout.in_axes)
        repeats = tuple(name for _, name in brief)
    first = input_panel(layout, line)._replace(label=_listed(outputs, layout.out_axes))
    if kind == "storage" and _offset(layout):
        first = _by_tiles(layout, first, window_of(style.window, first), story.fold)
    later = [
        space_panel(title, forward, line)._replace(label=owner, brief=brief)
        for title, forward in _spaces(layout, story, _TITLES[kind][1])
    ]
    panels = (first._replace(title=style.input_name or first.title), *later)
    main, notes = _main_panel(layout, panels)
    return Scene(
        style.name or layout.name,
        layout.in_axes,
        tuple(fields),
        panels,
        channels(fields, colored, style),
        main,
        describe(layout),
        (*likely_notes(layout.notes), *notes),
        highlights=selections(style.highlight, fields, panels[main]),
        layout=layout,
        diagram=story.diagram,
        repeats=repeats if main or kind != "distribution" else (),
        window=window_of(style.window, panels[main]),
        every_panel=style.spaces,
    )


def describe(layout: Layout) -> str:
    """The tensor's shape and type, the sizes of the other side, and the target."""
    shape = layout.out_sizes if kind_of(layout) == "map" else tensor_shape(layout)
    tensor = f"{shape_text(shape)} {layout.dtype or ''}".strip()
    return "; ".join(filter(None, [tensor, other_side(layout), str(layout.target or "")]))


def other_side(layout: Layout) -> str:
    """Such as `32 lanes, 4 warps`, or `1024 offsets`."""
    axes = layout.in_axes
    if kind_of(layout) == "storage":  # An axis's size says nothing about offsets below zero.
        pairs = zip(layout.out_axes, layout.expressions, strict=True)
        axes = tuple(axis for axis, value in pairs if value.lo >= 0 or layout.mask is not ONE)
    return ", ".join(
        f"{a.size:,} {a.name}s" if a.name in _COUNTABLE else f"{a.name}: {a.size:,}"
        for a in axes
        if a.size > 1
    )


def _listed(names: Iterable[str], axes: Sequence[Axis]) -> Label:
    pairs = list(zip(names, axes, strict=True))
    shown = [name for name, axis in pairs if axis.size > 1] or [name for name, _ in pairs[:1]]
    return tuple(("," if i else "", name) for i, name in enumerate(shown))


def _offset(layout: Layout) -> tuple[Axis, UOp] | None:
    """The layout's offset axis and its value, if it has exactly one."""
    pairs = zip(
        (*layout.in_axes, *layout.out_axes), (*layout.variables, *layout.expressions), strict=True
    )
    found = [pair for pair in pairs if pair[0].role is Role.OFFSET]
    return found[0] if len(found) == 1 else None


def _line_and_run(layout: Layout) -> tuple[int, int]:
    """Elements in a line of memory, and in a run of them that stays together and shares a colour.

    A line is 128 bytes, or without a type one contiguous row of the tile. Both only arrange the
    picture, so a look at the one-bit coordinates is enough.
    """
    line, run, row = 0, 1, 32
    if layout.dtype and _LINE_BITS % layout.dtype.bits == 0:
        line = _LINE_BITS // layout.dtype.bits
    if kind_of(layout) in ("storage", "memory") and _offset(layout):
        stored = layout
        if kind_of(layout) == "memory" and (back := Panel("", layout, None, None).backward):
            stored = back.layout
        steps = _steps(stored)
        along = next((i for i, moves in steps.items() if moves[:1] in ([1], [-1])), None)
        if along is not None:
            row = min(stored.in_sizes[along], _LONGEST_LINE) if stored.in_sizes[along] > 3 else row
            jumps = [
                move
                for i, moves in steps.items()
                for bit, move in enumerate(moves)
                if i != along or move != 1 << bit
            ]
            run = math.gcd(*jumps, line or row)
            if run * 4 > (line or row):
                run = math.gcd(run, max((line or row) // _RUNS_IN_A_LINE, 1))
    return line or row, run if (line or row) > _RUNS_IN_A_LINE else 1


def _steps(stored: Layout) -> dict[int, list[int]]:
    """For each input, how far the offset moves at 1, 2, 4 and so on. Masks are ignored."""
    offsets = [
        v for v, a in zip(stored.expressions, stored.out_axes, strict=True) if a.role is Role.OFFSET
    ]
    origin = dict.fromkeys(stored.variables, 0)
    if not offsets:
        return {}
    (base,) = at(offsets, origin)
    return {
        i: [
            at(offsets, origin | {v: 1 << bit})[0] - base
            for bit in range(min(bit_count(a.size), 8))
        ]
        for i, (a, v) in enumerate(zip(stored.in_axes, stored.variables, strict=True))
    }


def _colored(
    layout: Layout, fields: Fields, line: int, run: int
) -> tuple[list[str], tuple[str, ...]]:
    """The fields that get colour channels unless the user chooses, and those that may repeat.

    Colouring a stored tensor by its own axes would paint every swizzle as the same stripes, so
    the place in a line of memory, which is what decides the bank, gets the hue instead.
    """
    has_lines = kind_of(layout) != "distribution" and not layout.motion.without_banks
    if has_lines and (found := _offset(layout)):
        axis, value = found
        if axis.size <= line and value.lo >= 0:
            return [fields.add(axis.name, axis.size, value)], ()
        place = f"{axis.name} % {line}" + f" // {run}" * (run > 1)
        caption = _place_in_words(layout, line, run)
        name = fields.add(place, line // run, value % line // run, caption=caption)
        return [name], (name,)
    ranked = sorted(layout.in_axes, key=lambda axis: axis.size)[::-1]  # The later wins a tie.
    return [axis.name for axis in ranked if axis.size > 1], ()


def _place_in_words(layout: Layout, line: int, run: int) -> str:
    bits = layout.dtype.bits if layout.dtype else 0
    if line * bits == _LINE_BITS and run * bits % 8 == 0:
        return f"{run * bits // 8}-byte chunk of a {_LINE_BITS // 8}-byte line"
    return f"{f'{run}-element chunk' if run > 1 else 'place'} in a line of {line}"


def _outer(axis: Axis) -> int:
    """Above 0 for a coordinate that counts tiles or stages, and so is drawn as slices."""
    return axis.significance if axis.role is Role.COORD else 0


def space_panel(title: str, forward: Layout, line: int = _LONGEST_LINE) -> Panel:
    """The panel of `forward`'s outputs: the last two axes down and across, the rest as slices."""
    axes = forward.out_axes
    offsets = [i for i, axis in enumerate(axes) if axis.role is Role.OFFSET]
    absent = "unused" if offsets else "held by nobody"
    if len(offsets) == 1 or len(axes) == 1:
        across = offsets[0] if offsets else 0
        width = line if offsets else _LONGEST_LINE
        wrap = width if axes[across].size > width else 0
        return Panel(title, forward, None, across, absent=absent, wrap=wrap)
    if [axis.name.lower() for axis in axes] == ["x", "y"]:
        return Panel(title, forward, 1, 0, absent=absent)
    shown = offsets or list(range(len(axes)))
    if len(shown) > 2:
        shown.sort(key=lambda i: (axes[i].size > 1, -_outer(axes[i])))
    return Panel(
        title, forward, min(shown[-2:], default=None), max(shown[-2:], default=None), absent=absent
    )


def _by_tiles(stored: Layout, panel: Panel, window: Selection, fold: int) -> Panel:
    """The two axes with the shortest steps are the tile. The others count stages or tiles."""
    if fold and stored.in_sizes[1:2] == (1,):
        return panel._replace(down=None, across=0, wrap=fold)
    steps = {i: min(filter(None, map(abs, s)), default=math.inf) for i, s in _steps(stored).items()}
    lengths = [len(window.get(axis.name, range(axis.size))) for axis in stored.in_axes]
    long = sorted((i for i in reversed(steps) if lengths[i] > 1), key=steps.__getitem__)
    if len(lengths) < 3 or len(long) < 2:
        return panel
    return panel._replace(down=min(long[:2]), across=max(long[:2]))


def input_panel(layout: Layout, line: int = _LONGEST_LINE) -> Panel:
    """The panel of a layout's inputs. Threads go down and registers across."""
    kind, itself = kind_of(layout), identity(layout.in_axes, layout.mask)
    panel = space_panel(_TITLES[kind][0], itself, line)
    if kind == "distribution":
        groups = by_role(layout.in_axes)
        threads, registers = groups[Role.LANE] + groups[Role.THREAD], groups[Role.REGISTER]
        if threads and registers:
            down, across = (layout.in_axes.index(axes[-1]) for axes in (threads, registers))
            panel = panel._replace(down=down, across=across)
    return panel._replace(absent="padding" if kind == "memory" else "masked")


def _spaces(layout: Layout, story: Story, last: str) -> list[tuple[str, Layout]]:
    """(title, the map from the root) of each space after the first."""
    between = [(f"through {name}", prefix) for name, prefix in chain_prefixes(layout, story)]
    offsets = any(axis.role is Role.OFFSET for axis in layout.out_axes)
    return [*between, ("memory" if offsets else last, layout)]


def _main_panel(layout: Layout, panels: Sequence[Panel]) -> tuple[int, tuple[str, ...]]:
    """The side that is not memory, if it can be drawn."""
    if any(axis.role is Role.OFFSET for axis in layout.out_axes) or not layout.out_axes:
        by_way_of_a_tile = kind_of(layout) == "distribution" and len(panels) > 2
        return int(by_way_of_a_tile and panels[1].backward is not None), ()
    if panels[-1].backward is None:
        return 0, ("No inverse was found, so this shows where each input goes.",)
    return len(panels) - 1, ()
