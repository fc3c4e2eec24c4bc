"""A CK chain or distribution as a `Layout` that can explain itself and list its faults."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from tilescope import limits
from tilescope.core.axes import Axis, Role, coordinate_axes
from tilescope.core.inverse import distinct_outputs, valid_points
from tilescope.core.layout import Layout, output_axis
from tilescope.core.story import Box, Diagram, Section, Story
from tilescope.dialects.ck.transforms import XorTransform
from tilescope.errors import CannotTell, TooLarge
from tilescope.ir.bits import is_power_of_two
from tilescope.ir.node import UOp, all_of, as_node, var
from tilescope.ir.solve import maximum, minimum
from tilescope.wording import aligned

if TYPE_CHECKING:
    from tilescope.dialects.ck.descriptor import Stage, TensorAdaptor
    from tilescope.dialects.ck.distribution import TileDistribution


def _expressions(chain: TensorAdaptor, axes: Sequence[Axis]) -> tuple[tuple[UOp, ...], UOp]:
    values, conditions = chain.follow([axis.variable for axis in axes])
    return tuple(as_node(values[id]) for id in range(chain.bottom_rank)), all_of(conditions)


def _offset_bound(chain: TensorAdaptor) -> int:
    """No valid point's offset is above this. It takes intervals through the chain, not points."""
    bounds = {id: (0, chain.hidden_lengths[id] - 1) for id in chain.top}
    for transform, lower, upper in reversed(chain.steps):
        given = []
        for id in upper:
            low, high = bounds.get(id, (0, 0))
            low = low if transform.valid_from is None else max(low, transform.valid_from)
            high = high if transform.valid_below is None else min(high, transform.valid_below - 1)
            given.append(var(str(id), high - low + 1) + low)
        for id, value in zip(lower, map(as_node, transform.lower(given)), strict=True):
            bounds[id] = value.lo, value.hi
    return bounds[0][1]


def chain_layout(chain: TensorAdaptor) -> Layout:
    outputs, mask = _expressions(chain, chain.axes)
    if chain.is_descriptor:
        end = max(chain.start + chain.space, 1)
        if _offset_bound(chain) >= end:
            end = max(end, output_axis("offset", outputs[0], mask).size)
        layout = Layout(chain.axes, (Axis("offset", end, Role.OFFSET),), outputs, mask)
    else:
        prefix = "dim" if chain.top_role is Role.THREAD else "bottom"
        reached = [output_axis(f"{prefix}{i}", v, mask, Role.COORD) for i, v in enumerate(outputs)]
        axes = (
            a._replace(size=max(a.size, chain.hidden_lengths[i])) for i, a in enumerate(reached)
        )
        layout = Layout(chain.axes, tuple(axes), outputs, mask)
    return replace(layout, origin=Chain(chain, layout))


def distribution_layout(encoding: TileDistribution) -> Layout:
    outputs, _ = _expressions(encoding.ps_ys_to_xs_adaptor, encoding.axes)
    axes = coordinate_axes(encoding.get_lengths())
    return Layout(encoding.axes, axes, outputs, origin=Distribution(encoding))


def _stage_name(stage: Stage, number: int) -> str:
    return stage.name or f"stage {number}"


def _interesting(sizes: Sequence[int]) -> list[int]:
    """An index that exercises every digit: about two thirds along each dimension, and odd."""
    return [max(min(size * 2 // 3 | 1, size - 1), 0) for size in sizes]


@dataclass(frozen=True)
class Chain:
    chain: TensorAdaptor
    layout: Layout

    def story(self, index: Sequence[int] | None = None) -> Story:
        sections = [self._stages(), self._top()]
        if self.layout.points:
            sections.append(self._followed(self._example() if index is None else index))
        return Story(tuple(sections), diagram=self._diagram())

    def _stages(self) -> Section:
        rows: list[tuple[str, ...]] = []
        count = 0
        for number, stage in enumerate(self.chain.stages):
            lengths = [self.chain.hidden_lengths[id] for id in stage.top]
            rows.append(
                (f"{_stage_name(stage, number)}: lengths {lengths}, ids {list(stage.top)}",)
            )
            for transform, lower, upper in stage.steps:
                rows.append((f"  T{count} {transform}", f"lower {[*lower]}", f"upper {[*upper]}"))
                count += 1
        if self.chain.is_descriptor:
            start = f", from offset {self.chain.start}" if self.chain.start else ""
            rows.append((f"The element space, hidden id 0, is {self.chain.space}{start}.",))
        return Section("Stages and hidden ids, from the bottom up", tuple(aligned(rows)))

    def _top(self) -> Section:
        makers = {
            id: f"output {position} of T{count} {step.transform}"
            for count, step in enumerate(self.chain.steps)
            for position, id in enumerate(step.upper)
        }
        rows = [
            (axis.name, f"length {axis.size}", f"id {id}", makers[id])
            for axis, id in zip(self.layout.in_axes, self.chain.top, strict=True)
        ]
        return Section("Where each top dimension comes from", tuple(aligned(rows)))

    def _example(self) -> Sequence[int]:
        sizes = self.layout.in_sizes
        choices = (_interesting(sizes), [size // 2 for size in sizes], [0] * len(sizes))
        return next((index for index in choices if self.layout(*index) is not None), choices[0])

    def _followed(self, index: Sequence[int]) -> Section:
        values, _ = self.chain.follow(index)
        rows = []
        for number, stage in reversed(list(enumerate(self.chain.stages))):
            acts = []
            for transform, lower, upper in stage.steps:
                given = [values[id] for id in upper]
                if not all(transform.conditions(given)):
                    acts.append(f"{transform.kind}: {given[0]} is padding")
                elif transform.kind != "pass_through" and lower:
                    acts.append(f"{transform.kind} {given} -> {[values[id] for id in lower]}")
            here = str([values[id] for id in stage.top])
            rows.append((_stage_name(stage, number), here, "; ".join(acts)))
        bottom = [values[id] for id in range(self.chain.bottom_rank)]
        remark = "invalid: never read or written" if self.layout(*index) is None else ""
        if self.chain.is_descriptor:
            rows.append(("offset", str(bottom[0]), remark))
        else:
            rows.append(("bottom", str(bottom), remark))
        return Section(f"Index {list(index)}, from the top down", tuple(aligned(rows)))

    def _diagram(self) -> Diagram:
        chain, places = self.chain, {}
        boxes: list[Box] = []
        names = dict(zip(chain.top, self.layout.inputs, strict=True))
        names |= dict(enumerate(self.layout.outputs))

        def dimension(id: int, layer: int, sources: tuple[int, ...] = ()) -> None:
            places[id] = len(boxes)
            label = f"{names[id]} (id {id})" if id in names else f"id {id}"
            length = chain.hidden_lengths[id]
            if id == 0 and chain.is_descriptor:
                length = chain.space
            boxes.append(Box(label, f"length {length}", sources, layer=layer))

        for id in chain.top:
            dimension(id, 0)
        rows = [list(stage.steps) for stage in chain.stages]
        if chain.is_descriptor:  # The transforms of a base feed one another.
            rows[:1] = [[step] for step in rows[0]]
        for depth, steps in enumerate(reversed(rows)):
            made: dict[int, int] = {}
            for transform, lower, upper in steps:
                for id in upper:
                    if id not in places:
                        dimension(id, 2 * depth)
                made |= dict.fromkeys(lower, len(boxes))
                detail = repr(transform).removeprefix(transform.kind).replace("(", "", 1)
                sources = tuple(places[id] for id in upper)
                boxes.append(
                    Box(transform.kind, detail.replace(")", ""), sources, True, 2 * depth + 1)
                )
            for id, maker in made.items():
                dimension(id, 2 * depth + 2, (maker,))
        return Diagram("Transform chain", tuple(boxes))

    def warnings(self) -> Sequence[str]:
        return self._warnings

    @cached_property
    def _warnings(self) -> tuple[str, ...]:
        found = list(_structural_faults(self.chain))
        if not self.layout.points:
            return (*found, "A dimension has length 0, so there are no elements.")
        for check in (self._collisions, self._overruns):
            try:
                found += check()
            except (CannotTell, TooLarge):
                found.append(f"Too large to check for {check.__name__[1:]}.")
        return tuple(found)

    def _collisions(self) -> list[str]:
        valid, distinct = valid_points(self.layout), distinct_outputs(self.layout)
        if distinct == valid:
            return []
        text = f"Points collide: {valid} valid points have only {distinct} distinct offsets"
        if not self.chain.is_descriptor:
            text = text.replace("offsets", "bottom indices")
        elif self.layout.points <= limits.INVERSE_POINTS:
            text += f"; {_first_collision(self.layout)}"
        for transform in self.chain.get_transforms():
            repeats = math.prod(transform.upper_lengths) > math.prod(transform.lower_lengths)
            if repeats and transform.kind in ("replicate", "insert", "modulo"):
                return [f"{text}. {transform} repeats elements by design."]
            if isinstance(transform, XorTransform) and not is_power_of_two(transform.lengths[1]):
                reason = f"{transform.lengths[1]} is not a power of two"
                return [f"{text}. In {transform}, {reason}, so the XOR can leave its row."]
        return [f"{text}."]

    def _overruns(self) -> list[str]:
        if not self.chain.is_descriptor:
            return []
        (offset,), mask, space = self.layout.expressions, self.layout.mask, self.chain.space
        lowest, highest, faults = minimum(offset, mask), maximum(offset, mask), []
        if lowest > highest:
            return ["Every point is padding."]
        if highest >= self.chain.start + space:
            start = f" that starts at {self.chain.start}" if self.chain.start else ""
            faults.append(f"Offsets reach {highest}, past the element space of {space}{start}.")
        if lowest < 0:
            faults.append(f"Offsets go down to {lowest}, before the start of the buffer.")
        return faults


def _structural_faults(chain: TensorAdaptor) -> Iterator[str]:
    lengths = chain.hidden_lengths
    for number in range(1, len(chain.stages)):
        below, stage = chain.stages[number - 1 : number + 1]
        name, name_below = _stage_name(stage, number), _stage_name(below, number - 1)
        for transform, lower, _ in stage.steps:
            for id, wanted in zip(lower, transform.lower_lengths, strict=True):
                if wanted > lengths[id] or (transform.exact and wanted != lengths[id]):
                    verb = "takes" if transform.exact else "needs"
                    yield (
                        f"Lengths disagree: in {name}, {transform} {verb} dimension "
                        f"{below.top.index(id)} of {name_below} to be {wanted} long, "
                        f"but it is {lengths[id]}."
                    )
        used = {id for step in stage.steps for id in step.lower}
        for dim, id in enumerate(below.top):
            if id not in used and lengths[id] > 1:
                yield (
                    f"Dimension {dim} of {name_below} (length {lengths[id]}) is dropped: "
                    f"no transform of {name} takes it, so it always reads as 0."
                )


def _first_collision(layout: Layout) -> str:
    points = np.flatnonzero(layout.valid())
    offsets = layout.table()[0].ravel()[points]
    order = np.argsort(offsets, kind="stable")
    at = int(np.flatnonzero(np.diff(offsets[order]) == 0)[0])
    a, b = ([*map(int, np.unravel_index(p, layout.in_sizes))] for p in points[order[at : at + 2]])
    return f"{a} and {b} are both at {offsets[order[at]]}"


@dataclass(frozen=True)
class Distribution:
    encoding: TileDistribution

    def _owners(self) -> dict[object, str]:
        groups = [*self.encoding.ps, *([y] for y in self.encoding.ys)]
        pairs = zip(groups, self.encoding.axes, strict=True)
        return {factor: axis.name for factors, axis in pairs for factor in factors}

    def story(self, index: Sequence[int] | None = None) -> Story:
        encoding, owners = self.encoding, self._owners()
        index = _interesting([a.size for a in encoding.axes]) if index is None else index
        adaptor = encoding.ps_ys_to_xs_adaptor
        values, _ = adaptor.follow(index)
        rows = [("factor", "of", "length", "taken by", "value")]
        for id, factor in enumerate(encoding.every_factor, adaptor.bottom_rank):
            of = f"dim{factor.major - 1}" if factor.major else "copies"
            length, owner = str(encoding.length(factor)), owners.get(factor, "nothing")
            rows.append((str(factor), of, length, owner, str(values[id])))
        merges = [
            f"{axis.name} (P{i}) merges {', '.join(map(str, p)) or 'nothing'}; the last is fastest."
            for i, (axis, p) in enumerate(zip(encoding.axes, encoding.ps, strict=False))
        ]
        point = ", ".join(
            f"{a.name}={value}" for a, value in zip(encoding.axes, index, strict=True)
        )
        held = (
            f"The values are for {point}, which holds {[*adaptor.calculate_bottom_index(index)]}."
        )
        section = Section("Encoding, slowest factor first", (*aligned(rows), *merges, held))
        return Story((section,), diagram=self._diagram())

    def _diagram(self) -> Diagram:
        encoding, owners = self.encoding, self._owners()
        boxes = [Box(axis.name, f"length {axis.size}", layer=0) for axis in encoding.axes]
        places = {box.label: place for place, box in enumerate(boxes)}
        parts: list[list[int]] = [[] for _ in encoding.factors]
        for factor in encoding.every_factor:
            parts[factor.major].append(len(boxes))
            sources = (places[owners[factor]],) if factor in owners else ()
            boxes.append(Box(str(factor), f"length {encoding.length(factor)}", sources, True, 1))
        for dim, length in enumerate(encoding.get_lengths()):
            boxes.append(Box(f"dim{dim}", f"length {length}", tuple(parts[dim + 1]), layer=2))
        return Diagram("Tile distribution", tuple(boxes))

    def warnings(self) -> Sequence[str]:
        owners = self._owners()
        return [
            f"No P or Y names {factor} (length {self.encoding.length(factor)}), so it reads as 0 "
            "and part of the tile has no owner."
            for factor in self.encoding.every_factor
            if factor.major and factor not in owners and self.encoding.length(factor) > 1
        ]
