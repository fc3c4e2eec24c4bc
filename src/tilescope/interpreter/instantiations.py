"""Take the parameters of a C++ struct's template from the uses of it in the same text.

A parameter has a value only if all uses give it the same one. A struct whose parameters all have
defaults keeps those. A define always wins.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

from tilescope.errors import Error
from tilescope.interpreter.calls import ABSENT
from tilescope.interpreter.launches import alike, places_of, taken_from_the_file
from tilescope.interpreter.memory import deferred
from tilescope.interpreter.objects import Instance
from tilescope.interpreter.paths import Frame
from tilescope.interpreter.scopes import Place, attempt
from tilescope.interpreter.statements import Machine
from tilescope.interpreter.values import Free
from tilescope.syntax import tree
from tilescope.syntax.tree import Node, Steps


class Instantiations:
    def __init__(
        self,
        machine: Machine,
        statements: Sequence[Node],
        functions: Iterable[tree.Function],
        frames_of: Callable[[tree.Function | None], list[Frame]],
    ) -> None:
        """`frames_of` runs one of `functions`; for None it gives what stands outside them."""
        self._machine, self._frames_of = machine, frames_of
        self._bodies = [(None, statements), *((each, each.body) for each in functions)]
        self._uses: dict[tree.Struct, list[tuple[tree.Template, Place]]] = {}
        self._noted: dict[str, None] = {}

    def bind(self, structs: Sequence[tree.Struct]) -> None:
        """A later struct may use an earlier one, so it gets its own values first."""
        wanted = [
            s for s in structs if s.pattern is None and not all(p.default for p in s.template)
        ]
        for struct in wanted:
            for at, p in enumerate(struct.template):
                if not any(earlier.variadic for earlier in struct.template[: at + 1]):
                    self._machine.launched[p] = deferred(p.name, p.span, self._agreed, struct, at)
        for struct in reversed(wanted):
            self._uses[struct] = list(self._found(struct))

    def notes(self) -> list[str]:
        return taken_from_the_file("Template arguments", list(self._noted))

    @cached_property
    def _mentions(self) -> dict[str, list[tuple[tree.Function | None, tree.Template]]]:
        """Each `name<...>` of the text, with the function that it stands in."""
        found = defaultdict(list)
        for host, body in self._bodies:
            for node in tree.walk(*body, functions=bool(host)):
                if isinstance(node, tree.Template):
                    found[tree.last_name(node)].append((host, node))
        return found

    def _found(self, struct: tree.Struct) -> Iterator[tuple[tree.Template, Place]]:
        own = set(tree.walk(struct))
        for host, node in self._mentions.get(struct.name, ()):
            if host not in own and node not in own:
                yield from ((node, at) for at in places_of(node, self._frames_of(host)))

    def _agreed(self, struct: tree.Struct, at: int) -> Steps[Any]:
        """The one value; or else ABSENT, for the default or for a value that is asked for."""
        values, uses = [], []
        for node, place in self._uses.get(struct, ()):
            made = yield from attempt(self._machine.evaluate(node, place))
            if not isinstance(made, Instance):
                return ABSENT
            if made.node is struct:  # Not a specialisation, nor another struct of the name.
                values.append(made.template[at] if made.template[at:] else ABSENT)
                uses.append(node.span.where)
        is_known = values and not any(isinstance(value, Error | Free) for value in values)
        if not is_known or not all(alike(values[0], value) for value in values):
            return ABSENT
        self._noted[f"{struct.name} as on {uses[0]}"] = None
        return values[0]
