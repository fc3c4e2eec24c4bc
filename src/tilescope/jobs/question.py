"""What a point question means: which space of a layout it speaks of, and which positions in it.

>>> from tilescope.core.layout import linear
>>> tile = linear({"register": [[0, 1]], "lane": [[1, 0], [2, 0]]}, {"m": 4, "n": 2})
>>> [spaces_of(tile).read(text)[1] for text in ("3,0:2", "Lane 2", "T3:1")]
[{'m': range(3, 4), 'n': range(0, 2)}, {'lane': range(2, 3)}, {'thread': range(3, 4), ...}]

A saved page has no Python, so `web/model/query.js` reads questions by the same rules from the same
`Spaces`. A test holds the two together.
"""

import re
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from tilescope.core.axes import Axis, Role, flatten
from tilescope.core.layout import Layout
from tilescope.core.positions import by_name, position, words
from tilescope.core.story import Story
from tilescope.core.views import by_role, distribution, kind_of, tensor_axes
from tilescope.errors import Error, did_you_mean, quoted
from tilescope.ir.node import UOp, as_node, lookup

Ranges = dict[str, range]

_SHORT_NAMES = {"reg": "register", "value": "register", "tid": "thread", "t": "thread"}
_SHORT_NAMES |= {"cta": "block"}
_LABEL = re.compile(r"(?i)(?:B(?P<block>\d+):)?T(?P<thread>\d+)(?::(?P<register>\d+))?", re.ASCII)
_NAME_THEN_NUMBER = re.compile(r"(?<![\w.])([A-Za-z_][\w.']*)\s+(?=\d)", re.ASCII)


class Space(NamedTuple):
    layout: Layout
    """From the layout's inputs to the axes of this space."""
    kind: str
    """`inputs`, `outputs`, `between` two steps of a chain, or the hardware's `lanes` or `threads`.
    A page adds its `fields`."""

    @property
    def bounds(self) -> Ranges:
        """The positions that may be asked for. Offsets can be below zero."""
        pairs = zip(self.layout.out_axes, self.layout.expressions, strict=True)
        signed = self.kind == "outputs"
        return {a.name: range(min(v.lo, 0) if signed else 0, a.size) for a, v in pairs}

    @property
    def varying(self) -> list[str]:
        """The axes that have more than one position."""
        return [name for name, span in self.bounds.items() if span.stop - span.start > 1]


class Spaces(NamedTuple):
    """Where several spaces have the axes that a question names, it speaks of the first."""

    every: tuple[Space, ...]
    tensor: int
    """The space of a bare coordinate. It also comes first when all its axes are named."""

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(name for space in self.every for name in space.layout.outputs))

    @property
    def spellings(self) -> dict[str, str]:
        """Other words for the names, in lower case."""
        axes = [axis for space in self.every for axis in space.layout.out_axes]
        offsets = {axis.name for axis in axes if axis.role is Role.OFFSET}
        known = {"offset": offsets.pop()} if len(offsets) == 1 else {}
        known |= {word: name for word, name in _SHORT_NAMES.items() if name in self.names}
        return known | {name.lower(): name for name in reversed(self.names)}

    def read(self, question: str) -> tuple[Space, Ranges]:
        if label := _LABEL.fullmatch(question.strip()):
            space = next((space for space in self.every if space.kind == "threads"), None)
            if space is None:
                raise Error(f"{quoted(question)} names a thread, and this layout has none")
            named = {name: word for name, word in label.groupdict().items() if word}
        elif "=" in (spelled := _NAME_THEN_NUMBER.sub(r"\1=", question)):
            named = self._by_name(spelled)
            space = self._space_of(list(named))
        else:
            space, named = self._by_position(question)
        return space, {n: _positions(word, n, space.bounds[n]) for n, word in named.items()}

    def _by_position(self, question: str) -> tuple[Space, dict[str, str]]:
        parts, tensor = words(question), self.every[self.tensor]
        if question.strip("()[] ") == "":
            parts = []
        if any(position(part) is None for part in parts):
            raise Error(f"{quoted(question)} is not a list of integers or ranges, such as 17,0:8")
        for space in (tensor, *(space for space in self.every if space.kind == "between")):
            for names in (list(space.bounds), space.varying):
                if len(names) == len(parts):
                    return space, dict(zip(names, parts, strict=True))
        names = list(tensor.bounds)
        raise Error(
            f"expected {len(names)} values ({', '.join(names)}), but got {len(parts)}",
            hint=f"or name some of the axes {', '.join(self.names)}",
        )

    def _by_name(self, question: str) -> dict[str, str]:
        named = {}
        for word, value in by_name(question):
            name = self._name(word)
            if name in named or not value:
                raise Error(f"give {name} one value, as in {name}=0")
            named[name] = value
        return named

    def _name(self, word: str) -> str:
        names = self.names
        if name := word if word in names else self.spellings.get(word.lower()):
            return name
        own = {n for space in self.every if space.kind != "fields" for n in space.layout.outputs}
        if len(word) > 1 and len(longer := [n for n in own if word.lower() in n.lower()]) == 1:
            return longer[0]
        hint = did_you_mean(word, names) or f"its axes are {', '.join(names)}"
        raise Error(f"the layout has no axis {quoted(word)}", hint=hint)

    def _space_of(self, names: Sequence[str]) -> Space:
        def has_all(space: Space) -> bool:
            return space.bounds.keys() >= set(names)

        tensor = self.every[self.tensor]
        if has_all(tensor) and set(names) >= set(tensor.varying):
            return tensor
        if space := next(filter(has_all, self.every), None):
            return space
        if "thread" in names and {"lane", "warp"} & set(names):
            raise Error("give either thread, or lane and warp")
        groups = dict.fromkeys(", ".join(space.bounds) for space in self.every)
        raise Error(
            f"{' and '.join(names)} cannot be asked together",
            hint=f"name some of {'; or of '.join(groups)}",
        )


def _positions(word: str, name: str, bounds: range) -> range:
    part = position(word)
    if part is None or (isinstance(part, slice) and part.step not in (None, 1)):
        raise Error(f"{quoted(word)} is no position", hint="write 5, 0:8 or 0-7")
    if isinstance(part, int):
        part = slice(part, part + 1)
    start = bounds.start if part.start is None else part.start
    stop = bounds.stop if part.stop is None else min(part.stop, bounds.stop)
    if start not in bounds:
        raise Error(f"{name} = {word} is outside {bounds.start} to {bounds.stop - 1}")
    if stop <= start:
        raise Error(f"{name} = {word} selects nothing", hint="a range such as 0:8 stops before 8")
    return range(start, stop)


def starts_at_elements(layout: Layout) -> bool:
    return kind_of(layout) != "distribution" and tensor_axes(layout) is layout.in_axes


def spaces_of(layout: Layout) -> Spaces:
    story = layout.origin.story() if layout.origin else Story()
    inputs = layout.derived(out_axes=layout.in_axes, expressions=layout.variables)
    first = [Space(inputs, "inputs"), *_hardware(layout)]
    between = [Space(prefix, "between") for _, prefix in chain_prefixes(layout, story)]
    every = (*first, Space(layout, "outputs"), *reversed(between))
    return Spaces(every, 0 if starts_at_elements(layout) else len(first))


def chain_prefixes(layout: Layout, story: Story) -> list[tuple[str, Layout]]:
    """(the step's name, the map from the inputs through it) for each step but the last."""
    prefixes = accumulate(story.chain[:-1], Layout.then)
    return [
        (step.name or f"step {i + 1}", prefix)
        for i, (step, prefix) in enumerate(zip(story.chain, prefixes, strict=False))
        if prefix.variables == layout.variables
    ]


def _hardware(layout: Layout) -> list[Space]:
    """Whatever a distribution calls its axes, it can be asked about in the hardware's words."""
    if kind_of(layout) != "distribution":
        return []
    sizes, groups = distribution(layout).inputs, by_role(layout.in_axes)
    values: dict[str, UOp] = {
        role.value: flatten([axis.variable for axis in axes], [axis.size for axis in axes])
        for role, axes in groups.items()
    }
    lanes = max(sizes["lane"], 1)
    if not groups[Role.THREAD]:
        values["thread"] = values["warp"] * lanes + values["lane"]
    else:
        if skipping := next((axis.threads for axis in layout.in_axes if axis.threads), ()):
            values["thread"] = lookup(skipping, values["thread"])
        values |= {"lane": values["thread"] % lanes, "warp": values["thread"] // lanes}
    sizes["thread"] = sizes["lane"] * sizes["warp"]

    def space(kind: str, *names: str) -> Space:
        axes = tuple(Axis(name, sizes[name], Role(name)) for name in names)
        expressions = tuple(as_node(values[name]) for name in names)
        return Space(layout.derived(out_axes=axes, expressions=expressions), kind)

    return [
        space("lanes", "register", "lane", "warp", "block"),
        space("threads", "register", "thread", "block"),
    ]
