"""What a lane holds, and how lanes, warps and blocks tile the tensor."""

import math
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from typing import NamedTuple

from tilescope.core.axes import Axis, Role, shape_text
from tilescope.core.inverse import distinct_outputs, valid_points
from tilescope.core.layout import Layout
from tilescope.core.strides import find_strides
from tilescope.core.views import distribution
from tilescope.errors import CannotTell, TooLarge
from tilescope.ir.node import ONE
from tilescope.wording import counted

_ELEMENTS_SHOWN = 8


class Run(NamedTuple):
    """`size` neighbouring values of a hardware axis, `unit` apart, each `step` from the last."""

    unit: int
    size: int
    step: tuple[int, ...]


def thread_words(layout: Layout) -> list[str]:
    held = distribution(layout)
    registers, lanes, warps, blocks = held.in_sizes
    headings = (
        f"Each lane holds {counted(registers, 'register')}",
        f"A warp has {counted(lanes, 'lane')}",
        f"A block has {counted(warps, 'warp')}",
        f"The tensor spans {counted(blocks, 'block')}",
    )
    strided = _strided_moves(held)
    moves = strided or _xor_moves(held)
    names = axis_names(held.out_axes)
    lines = []
    for i, (axis, heading) in enumerate(zip(held.in_axes, headings, strict=True)):
        if axis.size > 1 or i < 2:
            own = moves[i] if moves else []
            lines.append(heading + (":" if own else "."))
            lines += [f"  {_described(move, axis.name, names)}" for move in own]
    if moves and not strided:
        lines.append("These steps combine by XOR, not by addition.")
    elif moves:
        lines += _repeating_unit(held, moves)
    return [*lines, _first_lane(held), *_coverage(held)]


def _strided_moves(held: Layout) -> list[list[Run]] | None:
    """The digits of each hardware axis, if every coordinate is a sum of digits times steps."""
    fits = [fit for value in held.expressions if (fit := find_strides(value, held.variables))]
    if len(fits) < len(held.expressions):
        return None
    moves = []
    for i, axis in enumerate(held.in_axes):
        digit_sizes = [[mode.size for mode in fit.modes[i]] for fit in fits]
        places = {math.prod(sizes[:n]) for sizes in digit_sizes for n in range(len(sizes))}
        spans = list(pairwise(sorted({1, *places, axis.size})))
        if any(end % start for start, end in spans):
            return None
        own = []
        for start, end in spans:
            index = [start * (other is axis) for other in held.in_axes]
            own.append(Run(start, end // start, tuple(fit.at(index) - fit.base for fit in fits)))
        moves.append(own)
    return moves


def _xor_moves(held: Layout) -> list[list[Run]] | None:
    if (bases := held.bases) is None:
        return None
    moves = []
    for vectors in bases.values():
        own: list[Run] = []
        for bit, vector in enumerate(vectors):
            if own and [x * own[-1].size for x in own[-1].step] == vector:
                own[-1] = own[-1]._replace(size=own[-1].size * 2)
            else:
                own.append(Run(1 << bit, 2, tuple(vector)))
        moves.append(own)
    return moves


def _described(move: Run, axis: str, names: Sequence[str]) -> str:
    values = [move.unit * i for i in range(move.size)]
    shown = values if len(values) <= 4 else [*values[:2], "...", values[-1]]
    who = f"{axis}s {', '.join(map(str, shown))}"
    moving = [(name, step) for name, step in zip(names, move.step, strict=True) if step]
    if not moving:
        return f"{who} hold copies of the same elements"
    if len(moving) == 1 and moving[0][1] == 1:
        return f"{who} take {move.size} neighbouring {moving[0][0]}"
    return f"{who} are " + " and ".join(f"{step} {name}" for name, step in moving) + " apart"


def _repeating_unit(held: Layout, moves: list[list[Run]]) -> list[str]:
    """The block that the warps cover before further registers repeat the pattern."""
    everything = [move for own in moves for move in own]
    if held.mask is not ONE or any(sum(map(bool, move.step)) > 1 for move in everything):
        return []
    unit = [
        max([1, *(move.size * move.step[d] for move in moves[1] + moves[2])])
        for d in range(len(held.out_axes))
    ]
    if any(size % part for size, part in zip(held.out_sizes, unit, strict=True)):
        return []
    outside = [
        move for move in moves[0] if any(s >= u for s, u in zip(move.step, unit, strict=True))
    ]
    if moves[3] or not outside or not held.surjective:
        return []
    repeats = [size // part for size, part in zip(held.out_sizes, unit, strict=True)]
    return [
        f"The threads cover a {shape_text(unit)} unit, and further registers repeat it "
        f"{shape_text(repeats)} times."
    ]


def _first_lane(held: Layout) -> str:
    count = held.in_sizes[0]
    elements = [held(register, 0, 0, 0) for register in range(min(count, _ELEMENTS_SHOWN))]
    texts = [f"({','.join(map(str, e))})" if e is not None else "nothing" for e in elements]
    return f"Lane 0 of warp 0 holds {' '.join(texts)}{' ...' if count > len(texts) else '.'}"


def _coverage(held: Layout) -> list[str]:
    with suppress(CannotTell, TooLarge):
        slots, elements = valid_points(held), distinct_outputs(held)
        lines = ["No element has more than one owner."]
        if slots > elements:
            lines = [f"{counted(slots, 'register')} hold {elements:,} different elements."]
            if held.span is not None:
                lines = [f"Each element that is held has {slots // elements:,} owners."]
        if (unheld := math.prod(held.out_sizes) - elements) > 0:
            lines.append(f"Nobody holds {unheld:,} of the {math.prod(held.out_sizes):,} elements.")
        if slots < held.points:
            lines.append(_idle(held, slots))
        return lines
    return []


def _idle(held: Layout, slots: int) -> str:
    if held.mask.variables <= set(held.variables[1:3]) and held.in_sizes[2] == 1:
        active = [lane for lane in range(held.in_sizes[1]) if held(0, lane, 0, 0) is not None]
        if 0 < len(active) <= _ELEMENTS_SHOWN:
            return f"Only lanes {', '.join(map(str, active))} take part."
    return f"{held.points - slots:,} of the {held.points:,} registers are masked off."


def axis_names(axes: Sequence[Axis]) -> list[str]:
    """Plural nouns for steps along each axis: rows and columns, where the names say no more."""
    if [axis.name for axis in axes] == ["dim0", "dim1"]:
        return ["rows", "columns"]
    return ["offsets" if axis.role is Role.OFFSET else f"along {axis.name}" for axis in axes]
