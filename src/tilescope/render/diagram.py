"""A diagram as a layered graph: sources above, and as few crossings as a few sweeps can find.

Arrows that skip layers share a trunk for each source, with a narrow place in each layer, so that
they pass between the boxes. In a graph with too many of those, the longest run behind the boxes.
"""

from collections.abc import Sequence
from itertools import accumulate, pairwise

from tilescope import limits
from tilescope.core.story import Box, Diagram
from tilescope.errors import TooLarge
from tilescope.render.color import INK, MUTED, PAPER, RULE
from tilescope.render.shapes import (
    ARROWHEAD,
    Figure,
    Lines,
    Mark,
    Point,
    Rect,
    Text,
    one_line,
    paragraph,
    stack,
    text_width,
)

_MOST_BENDS = 20_000
_LABEL, _DETAIL, _LONGEST = 12, 10, 44
_GAP, _DROP = 14, 30
_ARROW, _OPERATION, _OPERATION_EDGE = 0x8690A2, 0xE6F0FF, 0x7FA8E8


class _Graph:
    """Boxes, and after them the bends of long arrows, each in its layer."""

    def __init__(self, boxes: Sequence[Box]) -> None:
        self.layers = _layers(boxes)
        self.widths = [float(_width(box)) for box in boxes]
        self.above: list[list[int]] = [[] for _ in boxes]
        self.below: list[list[int]] = [[] for _ in boxes]
        edges = [(source, i) for i, box in enumerate(boxes) for source in box.sources]
        skips = dict.fromkeys(range(len(boxes)), 0)
        for source, target in edges:
            skips[source] = max(skips[source], self.layers[target] - self.layers[source] - 1)
        trunks, budget = {}, _MOST_BENDS
        for source in sorted(skips, key=skips.__getitem__):
            budget -= skips[source]
            trunks[source] = self._trunk(source, skips[source] if budget >= 0 else 0)
        self.arrivals: list[list[int]] = [[] for _ in boxes]
        for source, target in edges:
            trunk, drop = trunks[source], self.layers[target] - self.layers[source]
            self.arrivals[target].append(trunk[min(drop, len(trunk)) - 1])
            if drop <= len(trunk):
                self._link(trunk[drop - 1], target)

    def _trunk(self, source: int, length: int) -> list[int]:
        """The source and a bend in each of the next layers, which all its arrows share."""
        trunk = [source, *range(len(self.layers), len(self.layers) + length)]
        for upper, lower in pairwise(trunk):
            self.layers.append(self.layers[upper] + 1)
            self.widths.append(0.0)
            self.above.append([])
            self.below.append([])
            self._link(upper, lower)
        return trunk

    def _link(self, upper: int, lower: int) -> None:
        self.below[upper].append(lower)
        self.above[lower].append(upper)

    def placed(self) -> list[float]:
        """The centre of each. Sweeps down and up move it toward the mean of its neighbours."""
        rows: list[list[int]] = [[] for _ in range(max(self.layers) + 1)]
        for node, layer in enumerate(self.layers):
            rows[layer].append(node)
        xs = [0.0] * len(self.layers)
        # Without a bound, a deep graph would drift sideways a little with every layer.
        self.reach = 0.6 * max(sum(self.widths[node] + _GAP for node in row) for row in rows)
        for row in rows:
            self._spread(row, [0.0] * len(row), xs)
        both = [a + b for a, b in zip(self.above, self.below, strict=True)]
        for sweep, near in enumerate([self.above, self.below] * 3 + [both] * 2):
            for row in rows[::-1] if sweep % 2 else rows:
                wish = {
                    n: sum(xs[m] for m in others) / len(others)
                    if (others := near[n] or both[n])
                    else xs[n]
                    for n in row
                }
                row.sort(key=wish.__getitem__)
                self._spread(row, [wish[node] for node in row], xs)
        left = min(x - width / 2 for x, width in zip(xs, self.widths, strict=True))
        return [round(x - left) for x in xs]

    def _spread(self, row: Sequence[int], wishes: Sequence[float], xs: list[float]) -> None:
        """The places nearest to `wishes` that keep order and gaps: those that clash are pooled."""
        steps = ((self.widths[a] + self.widths[b]) / 2 + _GAP for a, b in pairwise(row))
        offsets = list(accumulate(steps, initial=0.0))
        pools: list[tuple[float, int]] = []
        for wish, offset in zip(wishes, offsets, strict=False):
            total, count = wish - offset, 1
            while pools and pools[-1][0] / pools[-1][1] > total / count:
                earlier, members = pools.pop()
                total, count = total + earlier, count + members
            pools.append((total, count))
        starts = (total / count for total, count in pools for _ in range(count))
        for node, start, offset in zip(row, starts, offsets, strict=False):
            xs[node] = max(min(start, self.reach - offsets[-1]), -self.reach) + offset


def _layers(boxes: Sequence[Box]) -> list[int]:
    layers: list[int] = []
    for box in boxes:
        below_sources = max((layers[source] + 1 for source in box.sources), default=0)
        layers.append(max(below_sources, box.layer or 0))
    # A box moves down to just above its first use, if that shortens as many arrows as it lengthens.
    uses: list[list[int]] = [[] for _ in boxes]
    for i, box in reversed(list(enumerate(boxes))):
        if box.layer is None and uses[i] and len(box.sources) <= len(uses[i]):
            layers[i] = min(uses[i]) - 1
        for source in box.sources:
            uses[source].append(layers[i])
    ranks = {layer: rank for rank, layer in enumerate(sorted(set(layers)))}
    return [ranks[layer] for layer in layers]


def _width(box: Box) -> int:
    label, detail = one_line(box.label, _LONGEST), one_line(box.detail, _LONGEST)
    return (
        (max(text_width(label, _LABEL, box.operation), text_width(detail, _DETAIL)) + 21) // 2 * 2
    )


def _box(box: Box, width: float, height: int) -> Figure:
    fill, edge = (_OPERATION, _OPERATION_EDGE) if box.operation else (PAPER, RULE)
    label = Text(one_line(box.label, _LONGEST), _LABEL, INK, "middle", bold=box.operation)
    parts: list[tuple[float, float, Mark]] = [
        (0, 0, Rect(width, height, fill, edge, 9 if box.operation else 3)),
        (width / 2, 17 if box.detail else height / 2 + 4, label),
    ]
    if box.detail:
        parts.append(
            (width / 2, 31, Text(one_line(box.detail, _LONGEST), _DETAIL, MUTED, "middle"))
        )
    return Figure(width, height, parts)


def _arrows(
    boxes: Sequence[Box], graph: _Graph, xs: Sequence[float], tops: Sequence[int], height: int
) -> list[Mark]:
    """The trunks, each drawn once, and the last stretch of every arrow."""
    trunks: list[list[Point]] = []
    for bend in range(len(boxes), len(xs)):
        (upper,) = graph.above[bend]
        if upper < len(boxes):
            trunks.append([(xs[upper], tops[upper] + height)])
        trunks[-1] += [(xs[bend], tops[bend]), (xs[bend], tops[bend] + height)]
    ends: list[list[Point]] = []
    for target, starts in enumerate(graph.arrivals):
        step = min(16.0, (graph.widths[target] - 16) / max(len(starts), 1))
        # Spread over the box's top edge in the order in which they arrive.
        for slot, start in enumerate(sorted(starts, key=xs.__getitem__)):
            x = xs[target] + (slot - (len(starts) - 1) / 2) * step
            ends.append([(xs[start], tops[start] + height), (x, tops[target] - ARROWHEAD)])
    lines = [Lines(trunks, _ARROW, curved=True), Lines(ends, _ARROW, curved=True, pointed=True)]
    return [shape for shape in lines if shape.runs]


def diagram_figure(diagram: Diagram) -> Figure:
    boxes = diagram.boxes
    if len(boxes) > limits.DIAGRAM_BOXES:
        raise TooLarge(
            f"a diagram of {len(boxes):,} boxes is past the limit of {limits.DIAGRAM_BOXES:,}",
            hint="`tilescope tree` prints a graph of any size",
        )
    if not boxes:
        return paragraph(diagram.title, 13, INK, 600, bold=True)
    graph = _Graph(boxes)
    xs, height = graph.placed(), 39 if any(box.detail for box in boxes) else 26
    tops = [layer * (height + _DROP) for layer in graph.layers]
    arrows = _arrows(boxes, graph, xs, tops, height)
    parts: list[tuple[float, float, Mark | Figure]] = [(0, 0, shape) for shape in arrows]
    for box, x, width, top in zip(boxes, xs, graph.widths, tops, strict=False):
        parts.append((x - width / 2, top, _box(box, width, height)))
    right = max(x + width / 2 for x, width in zip(xs, graph.widths, strict=True))
    title = paragraph(diagram.title, 13, INK, max(right, 300), bold=True)
    return stack([title, Figure(right, max(tops) + height, parts)], 10)
