"""Take a Python function's parameters from its calls in the same text, and a class's fields.

A parameter has a value only if every call that is reached gives it the same one. Objects of one
class are compared field by field, as they are at the call. A function that is also used in some
other way may have callers that we do not see, and gets nothing. Nor does it get a default that
the text may override. A define always wins.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from operator import itemgetter
from typing import Any, NamedTuple

from tilescope import limits
from tilescope.errors import Error, Missing, Span
from tilescope.interpreter.calls import ABSENT, Builtin
from tilescope.interpreter.entries import Entry
from tilescope.interpreter.functions import decorators
from tilescope.interpreter.memory import deferred
from tilescope.interpreter.objects import Closure, Instance, Object
from tilescope.interpreter.paths import Frame
from tilescope.interpreter.scopes import Binding, Cell, Place, Scope, Time, attempt, settled
from tilescope.interpreter.statements import Machine
from tilescope.interpreter.values import Free, merged
from tilescope.syntax import tree
from tilescope.syntax.tree import Node, Steps

SETTING = "$"
"""Starts a keyword that is no argument, but holds for the callee and all that it calls."""

_LONGEST_CHAIN = 16
_MAY_PASS_ARGUMENTS = ("autotune", "heuristics")
_UNKNOWN = Free(("?",))
_ELSEWHERE = object()
"""A call of something else by the same name."""

Definition = tree.Function | tree.Struct
Slot = tree.Parameter | tree.Bind
"""A parameter, or a field of a class that has no constructor."""
Seen = tuple[Any, Place]
"""A value, and the place as of which its lists and objects count."""


class _Site(NamedTuple):
    call: tree.Call
    statement: Node
    host: tree.Function | None


class Callers:
    def __init__(
        self,
        machine: Machine,
        statements: Sequence[Node],
        entries: Iterable[Entry],
        frames_of: Callable[[tree.Function | None], list[Frame]],
    ) -> None:
        """`frames_of` runs one of `entries`; for None it gives what stands outside them."""
        self._machine, self._statements, self._frames_of = machine, statements, frames_of
        self._entries = {entry.function: entry for entry in entries}
        self._reached: dict[Definition, list[tuple[_Site, Place]] | None] = {}
        self._running: dict[tree.Function, None] = {}
        self._starts: list[tuple[Time, tree.Function]] = []
        """All that a function does is after its start, and before the next one's."""
        self._noted: dict[str, None] = {}

    def bind(self, function: tree.Function, at: Place) -> None:
        """To be called just before `function` is entered. Its callers are entered first."""
        entry = self._entries.get(function)
        if not entry or not self._machine.library.calls:
            return
        self._running[function] = None
        if entry.struct and _takes_self(function):
            self._bind(entry.struct.node)
        if function.name != tree.CONSTRUCTOR:
            self._bind(function)
        del self._running[function]
        self._starts.append((self._machine.memory.tick(at), function))

    def notes(self) -> list[str]:
        names = ", ".join(list(self._noted)[:6]) + ", ..." * (len(self._noted) > 6)
        return [f"Parameters of {names} are taken from the file's own calls."] if names else []

    def setting(self, name: str) -> Any:
        """What the calls that lead to the code being evaluated set, or ABSENT."""
        earlier = bisect_left(self._starts, self._machine.site.line, key=itemgetter(0))
        function = self._starts[earlier - 1][1] if earlier else None
        found = tree.finish(self._settings(name, function, set()))
        if errors := [value for value in found if isinstance(value, Error)]:
            if _can_be_asked(errors):
                raise errors[0]
            return ABSENT
        return found[0] if found and all(value == found[0] for value in found) else ABSENT

    def _settings(self, name: str, function: Any, seen: set[Node]) -> Steps[list[Any]]:
        if function in seen:
            return []
        seen.add(function)
        found = []
        for site, place in self._reached.get(function) or ():
            if node := dict(site.call.keywords).get(SETTING + name):
                found.append((yield from attempt(self._machine.evaluate(node, place))))
            else:
                found += yield self._settings(name, site.host, seen)
        return found if self._reached.get(function) else [ABSENT]

    @cached_property
    def _uses(self) -> tuple[Mapping[str, list[_Site]], set[str]]:
        """The calls of each name, and the names that may be called where we cannot look."""
        sites, hidden, called = defaultdict(list), set[str](), set[Node]()
        calls = self._machine.library.calls
        bodies: list[tuple[tree.Function | None, Sequence[Node]]] = [(None, self._statements)]
        for host, body in bodies:
            is_listed = host is None or host in self._entries
            for statement in tree.statements(body):
                scoped = set[Node]()
                for node in tree.own_parts(statement):
                    if isinstance(node, tree.Function):
                        bodies.append((node, node.body))
                    elif isinstance(node, tree.Unknown):
                        hidden.update(node.mentions or ())
                    elif isinstance(node, tree.Comprehension):
                        scoped.update(tree.walk(node))
                    elif isinstance(node, tree.Call) and is_listed and node not in scoped:
                        for call in calls(node) if calls else ():
                            sites[tree.last_name(call.base)].append(_Site(call, statement, host))
                            called.add(call.base)
                    elif isinstance(node, tree.Name | tree.Member) and node not in called:
                        hidden.add(node.name)
                    if isinstance(node, tree.Member) and node in called:
                        called.add(node.base)  # `Config.create(...)` hands the class to nobody.
            for statement in tree.statements(body):
                hidden.update(map(tree.last_name, getattr(statement, "bases", ())))
        return sites, hidden

    def _bind(self, definition: Definition) -> None:
        if definition in self._reached:
            return
        self._reached[definition] = None
        sites, hidden = self._uses
        is_wrapped = not set(decorators(definition)).isdisjoint(_MAY_PASS_ARGUMENTS)
        own, parameters = sites.get(definition.name, []), _parameters(definition)
        # A method that rebuilds its object has no say in the fields that it copies.
        copies = [s for s in own if s.host in definition.body and _takes_self(s.host)]
        own = [site for site in own if site not in copies]
        is_cut = len(self._running) > _LONGEST_CHAIN or any(s.host in self._running for s in own)
        if definition.name in hidden or is_wrapped or is_cut:
            for p in self._overridden(definition, parameters, is_wrapped):
                self._machine.launched[p] = settled(p.name, p.span, Free((p.name,), p.span))
            return
        self._reached[definition] = reached = [
            (site, frame.places[site.statement])
            for site in own
            for frame in self._frames_of(site.host)
            if site.statement in frame.places
        ]
        for at, p in enumerate(parameters if reached else ()):
            if p.name in ("self", "cls") or p.name[0] == "*" or getattr(p, "variadic", False):
                continue
            if all(_is_copied(site.call, definition, parameters, at) for site in copies):
                agreed = deferred(p.name, p.span, self._agreed, definition, parameters, at)
                self._machine.launched[p] = agreed

    def _overridden(self, definition: Definition, own: Sequence[Slot], tuned: bool) -> list[Slot]:
        """Those with a default that some call, or an autotuner's table, may give a value."""
        if not any(map(_default, own)):
            return []
        mentioned, most, calls = set[object](), 0, self._machine.library.calls
        for node in self._nodes:
            if isinstance(node, tree.Constant) and tuned:
                mentioned.add(node.value)
            if not isinstance(node, tree.Call):
                continue
            for call in calls(node) if calls else ():
                is_handed = definition.name in map(tree.last_name, call.arguments)  # As to partial.
                if tuned or is_handed or tree.last_name(call.base) == definition.name:
                    mentioned.update(dict(call.keywords))
                if is_handed or tree.last_name(call.base) == definition.name:
                    is_spread = any(getattr(a, "symbol", "") == "..." for a in call.arguments)
                    is_open = is_spread or "**" in dict(call.keywords)
                    most = max(most, len(own) if is_open else len(call.arguments) - is_handed)
        most += bool(own) and own[0].name in ("self", "cls")
        return [p for at, p in enumerate(own) if _default(p) and (at < most or p.name in mentioned)]

    @cached_property
    def _nodes(self) -> list[Node]:
        return [n for n in tree.walk(*self._statements) if isinstance(n, tree.Call | tree.Constant)]

    def _agreed(self, definition: Definition, parameters: Sequence[Slot], at: int) -> Steps[Any]:
        """The one value; or ABSENT for the default; or a `Free` if the calls do not tell."""
        seen, own, memory = [], parameters[at], self._machine.memory
        for site, place in self._reached[definition] or ():
            start = memory.tick(place)
            value = yield from attempt(self._passed(definition, parameters, at, site.call, place))
            memory.restore(start, place)  # The call itself makes any change that is to last.
            seen += [] if value is _ELSEWHERE else [(value, memory.frozen(place))]
        if all(value is ABSENT for value, _ in seen):
            return ABSENT
        if isinstance(default := getattr(own, "default", None), tree.Constant):
            seen = [(default.value if value is ABSENT else value, place) for value, place in seen]
        value = yield from self._common(seen, own.name, own.span)
        if not isinstance(value, Free):
            self._noted[definition.name] = None
        return value

    def _passed(
        self, definition: Definition, own: Sequence[Slot], at: int, call: tree.Call, place: Place
    ) -> Steps[Any]:
        machine = self._machine
        callee = yield from attempt(machine.evaluate(call.base, place))
        if not isinstance(callee, Closure | Instance):
            return _ELSEWHERE if isinstance(callee, Builtin) else _UNKNOWN
        if definition not in (callee.overloads if isinstance(callee, Closure) else [callee.node]):
            return _ELSEWHERE
        keywords = dict(call.keywords)
        if node := keywords.get(own[at].name):
            return (yield machine.evaluate(node, place))
        position = at - (getattr(callee, "receiver", None) is not None)
        if position < 0 or any(getattr(earlier, "variadic", False) for earlier in own[:at]):
            return _UNKNOWN
        if any(getattr(node, "symbol", "") == "..." for node in call.arguments[: position + 1]):
            values = yield from machine.each(call.arguments, place, lazy=True)
            if position < len(values):
                return values[position]
        elif position < len(call.arguments):
            return (yield machine.evaluate(call.arguments[position], place))
        for table in (node for name, node in call.keywords if name == "**"):
            given = yield from machine.memory.items((yield machine.evaluate(table, place)), place)
            if not isinstance(given, dict) or own[at].name in given:
                return given[own[at].name] if isinstance(given, dict) else _UNKNOWN
        return ABSENT

    def _common(self, seen: Sequence[Seen], name: str, span: Span, depth: int = 0) -> Steps[Any]:
        """A copy of what they all are, which no later change reaches; or else a `Free`."""
        machine, unknown = self._machine, Free((name,), span)
        machine.library.spend(len(seen))
        values = []
        for value, place in seen:
            values.append((yield from attempt(machine.memory.items(value, place))))
        first, places = values[0], [place for _, place in seen]
        if wanted := [value for value in values if isinstance(value, Missing)]:
            if _can_be_asked(wanted):
                raise merged(wanted)
            return unknown
        if depth and isinstance(first, Free) and first.name.isidentifier():
            return first if all(value == first for value in values) else unknown
        if depth > limits.NESTING or first is ABSENT or isinstance(first, Error | Free):
            return unknown
        if any(type(value) is not type(first) for value in values):
            return unknown
        if isinstance(first, Object):
            is_alike = all(value.kind == first.kind for value in values)
            return self._common_object(seen, name, span, depth) if is_alike else unknown
        if type(first) not in (tuple, list, dict):
            equal = (machine.library.operate("==", (first, v)) for v in values if v is not first)
            try:
                return first if all(answer is True for answer in equal) else unknown
            except Error:
                return unknown
        keys = list(first) if type(first) is dict else list(range(len(first)))
        if any(len(v) != len(first) or (type(v) is dict and list(v) != keys) for v in values):
            return unknown
        items = []
        for key in keys:
            parts = [(value[key], place) for value, place in zip(values, places, strict=True)]
            items.append((yield self._common(parts, f"{name}[{key!r}]", span, depth + 1)))
        return dict(zip(keys, items, strict=True)) if type(first) is dict else type(first)(items)

    def _common_object(self, seen: Sequence[Seen], label: str, span: Span, depth: int) -> Object:
        def field(name: str) -> Steps[Any]:
            parts = []
            for value, place in seen:
                cell = value.scope.own(name)
                binding: Binding | None = cell and cell.at(place.now)
                parts.append(
                    ((yield from attempt(binding.steps())) if binding else _UNKNOWN, place)
                )
            errors = [part for part, _ in parts if isinstance(part, Error)]
            if len(errors) == len(parts) and all(_is_own(e, seen[0][0].kind.node) for e in errors):
                raise errors[0]
            return (yield self._common(parts, f"{label}.{name}", span, depth + 1))

        scope = Scope("object", None, ())
        for name in dict.fromkeys(name for value, _ in seen for name in value.scope.names):
            cell = Cell(f"{label}.{name}", ())
            cell.add((), deferred(name, span, field, name))
            scope.names[name] = [((), cell)]
        return Object(seen[0][0].kind, scope, label)


def _can_be_asked(errors: Iterable[Error]) -> bool:
    """What the callers lack is asked for, if that is as plain as the parameter itself."""
    return all(isinstance(e, Missing) and all(map(str.isidentifier, e.names)) for e in errors)


def _is_own(error: Error, struct: tree.Struct) -> bool:
    """Whether it says more than "give this field": the fault is the class's, not a caller's."""
    text, start, end = struct.span
    is_inside = error.span and error.span.text is text and start <= error.span.start < end
    return isinstance(error, Missing) or bool(is_inside)


def _default(slot: Slot) -> Node | None:
    return slot.default if isinstance(slot, tree.Parameter) else slot.value


def _takes_self(function: tree.Function | None) -> bool:
    return bool(function and function.parameters and function.parameters[0].name == "self")


def _constructor(struct: tree.Struct) -> tree.Function | None:
    functions = (node for node in struct.body if isinstance(node, tree.Function))
    return next((each for each in functions if each.name == tree.CONSTRUCTOR), None)


def _parameters(definition: Definition) -> Sequence[Slot]:
    """What a call fills, in order."""
    if isinstance(definition, tree.Function):
        return definition.parameters or ()
    if constructor := _constructor(definition):
        return (constructor.parameters or ())[1:]
    if any(tree.last_name(base) != "NamedTuple" for base in definition.bases):
        return ()
    return [n for n in definition.body if isinstance(n, tree.Bind) and "annotation" in n.marks]


def _is_copied(call: tree.Call, struct: Definition, own: Sequence[Slot], at: int) -> bool:
    """Whether the argument is `self.x`, for a parameter x that is kept as `self.x`."""
    name = own[at].name
    node = dict(call.keywords).get(name) or next(iter(call.arguments[at:]), None)
    if not (isinstance(node, tree.Member) and (tree.root(node), node.name) == ("self", name)):
        return False
    stores = [n for n in tree.walk(struct) if isinstance(n, tree.Store)]
    kept = [n.value for n in stores if tree.last_name(n.target) == name]
    return isinstance(node.base, tree.Name) and all(tree.last_name(v) == name for v in kept)
