"""List a Python function as it is called, where a vocabulary `traces`.

A kernel's parameters, and what `self` holds by then, come from the code that launches it. So each
entry (a `__call__`, or a `@jit` function that only the host calls) is run with free parameters, and
the first call that each line makes is kept as the listing of the function that it calls.
"""

from collections.abc import Collection
from dataclasses import dataclass, field

from tilescope.interpreter.paths import Frame
from tilescope.interpreter.scopes import Place
from tilescope.syntax import tree

_MOST_CALLS = 8


@dataclass
class TracedCalls:
    is_on: bool = False
    calls: dict[tree.Function, dict[tree.Node, tuple[Frame, Place]]] = field(default_factory=dict)
    """By function and by the call's node: what it bound, and the place of its end."""

    def wants(self, function: tree.Function, site: tree.Node | None) -> bool:
        seen = self.calls.get(function, {})
        is_new = site is not None and site not in seen and len(seen) < _MOST_CALLS
        return self.is_on and bool(function.name) and is_new

    def add(
        self, function: tree.Function, site: tree.Node | None, frame: Frame, end: Place
    ) -> None:
        assert site
        self.calls.setdefault(function, {})[site] = frame, end


def entry_functions(
    functions: Collection[tree.Function], methods: Collection[tree.Function]
) -> list[tree.Function]:
    """Each `__call__`; and then the `@jit` functions that no method or decorated one names."""
    inner = [node for f in functions if f.decorators or f in methods for node in f.body]
    named = {tree.last_name(node) for node in tree.walk(*inner)}
    marks = {f: {tree.last_name(part) for part in tree.walk(*f.decorators)} for f in functions}
    others = [f for f in functions if "jit" in marks[f] and f.name not in {*named, "__call__"}]
    return [f for f in functions if f.name == "__call__"] + others
