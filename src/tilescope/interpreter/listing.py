"""What a text binds: its variables, its functions and their locals, each under a name."""

from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

from tilescope import limits
from tilescope.errors import Error, ForNoChip, Span, TooLarge
from tilescope.interpreter.callers import Callers
from tilescope.interpreter.entries import Entry, entered
from tilescope.interpreter.instantiations import Instantiations
from tilescope.interpreter.launches import Launches, alike
from tilescope.interpreter.memory import deferred
from tilescope.interpreter.names import written
from tilescope.interpreter.objects import Closure, Instance
from tilescope.interpreter.paths import Frame
from tilescope.interpreter.reading import READING
from tilescope.interpreter.scopes import Binding, Place, attempt, settled
from tilescope.interpreter.statements import Machine
from tilescope.interpreter.tracing import entry_functions
from tilescope.syntax import tree
from tilescope.syntax.cpp.preprocess import Conditions
from tilescope.syntax.cpp.statements import parse_untaken
from tilescope.syntax.cpp.untaken import Branch, tests_chip

_NOTED = 4


class Listed(NamedTuple):
    """One stop of `Program.walk`."""

    kind: Literal["variable", "local", "function", "expression", "returned"]
    name: str
    """Empty for what has none: an expression, or what is returned."""
    binding: Binding
    function: str = ""
    """The function that a local belongs to."""


class Station(NamedTuple):
    """A statement that is reached, and what names mean just before it; or a function's end."""

    statement: tree.Node
    place: Place
    function: str = ""
    guard: Any = None
    """The condition under which it is reached: None for always, a value, or an `Error`."""


class Program:
    """The names that a text binds. Each is a `Binding`, with `.span`, `.node` and `.value()`."""

    def __init__(self, machine: Machine, statements: tuple[tree.Node, ...], conditions: Conditions):
        self._machine, self._top, frame = machine, Place(machine.top, ()), Frame(listed=True)
        span = statements[0].span if statements else Span("", 0, 0)
        tree.finish(machine.run_body(tree.Function(span, "", (), statements), self._top, frame))
        self._end = machine.memory.frozen(self._top)
        self.statements, self.is_python = statements, machine.python
        self.variables: dict[str, Binding] = {}
        """Variables and aliases, in the order last bound, with those of structs."""
        self.functions: dict[str, Binding] = {}
        """Each function, called with free parameters. A repeated name is qualified or numbered."""
        self.expressions = [
            self._shown(each, each.place or self._end)
            for each in frame.expressions
            if not each.span.file
        ]
        """Statements that are only an expression, or that could not be read."""
        returns = any(each.kind == "return" for each in frame.exits)
        self.returned = self._shown(frame.result, self._end) if frame.result and returns else None
        """What a `return` outside any function gives."""
        self.assumed = tuple(conditions.assumed)
        """Names in `#if` that nothing defines, and so were taken as 0."""
        self.untaken = conditions.untaken
        self._frames = [frame]
        self._structs: list[tree.Struct] = []
        self._entries: dict[str, Entry] = {}
        self._entered: dict[tree.Node, tuple[Frame, Place]] = {}
        # An assertion would ask for a struct's parameters before its uses can be found.
        machine.doubting += (is_bound := machine.library.binds_helpers)
        self._list(frame, "", None, 0)
        machine.doubting -= is_bound
        hosts = {entry.function: entry for entry in self._entries.values()}
        hosts |= {entry.function: entry for entry in self._launchers(frame, None, 0)}

        def frames_of(host: tree.Function | None) -> list[Frame]:
            return [each for each, _ in self._within(hosts[host])] if host else [frame]

        self.launches = Launches(machine, statements, hosts, frames_of)
        self.callers = Callers(machine, statements, hosts.values(), frames_of)
        self.instantiations = Instantiations(
            machine, statements, hosts, lambda host: frames_of(host) if host else self._frames
        )
        if is_bound:
            self.instantiations.bind(self._structs)
            for inside in self._frames[1:]:
                for node, place in inside.places.items():
                    if isinstance(node, tree.Assert):
                        tree.finish(machine.run([node], place, replace(inside, places={})))

    @property
    def result(self) -> Binding | None:
        """What the text returns, or else its last bare expression."""
        return self.returned or (self.expressions[-1] if self.expressions else None)

    @property
    def structs(self) -> Collection[str]:
        """The names of the text's own, and of its headers'."""
        return self._machine.effects.structs

    @cached_property
    def untaken_statements(self) -> dict[Branch, list[tree.Node]]:
        """Parsed only to be listed: they are never run."""
        return {each: parse_untaken(each, self._machine.library.templates) for each in self.untaken}

    @property
    def steps(self) -> int:
        """The work that evaluating has taken so far."""
        return self._machine.library.steps

    @property
    def remainders(self) -> int:
        """How many divisions have not been exact so far."""
        return self._machine.library.remainders

    @property
    def ambiguous_defines(self) -> dict[str, list[str]]:
        """Defines that stood for several unknowns, as `WG::kK` can in two functions."""
        used = self._machine.defines.used.items()
        meanings = {name: [m for m in found if m not in ("", name)] for name, found in used}
        return {name: found for name, found in meanings.items() if len(found) > 1}

    def walk(self, enters: Callable[[str], bool] = lambda function: True) -> Iterator[Listed]:
        """Every binding: variables, each function after its locals, expressions, the return.

        The locals of a function that cannot be entered all say why.
        """
        for name, binding in self.variables.items():
            yield Listed("variable", name, binding)
        for function, result in self.functions.items():
            try:
                inside = self.locals(function) if enters(function) else {}
            except TooLarge:
                raise
            except Error as error:
                body = tree.statements(self._entries[function].function.body)
                declared = (n for n in body if isinstance(n, tree.Bind) and n.declares)
                inside = {n.name: settled(n.name, n.span, error, n.value) for n in declared}
                inside = {name: binding for name, binding in inside.items() if "$" not in name}
            for name, binding in inside.items():
                yield Listed("local", name, binding, function)
            yield Listed("function", function, result)
        for binding in self.expressions:
            yield Listed("expression", "", binding)
        if self.returned:
            yield Listed("returned", "", self.returned)

    def assignments(self) -> Iterator[Binding]:
        """What each assignment gave, whenever it was run or passed over: not only the last."""
        frames = list(self._frames)
        for entry in self._entries.values():
            with suppress(Error):
                frames += [frame for _, frame, _ in self._calls(entry)]
        for frame in frames:
            yield from (each for each in (*frame.bindings, *frame.unreached) if not each.sources)

    def outermost(self) -> Iterator[Listed]:
        """The variables, and then the `result`."""
        for listed in self.walk(lambda function: False):
            if listed.kind == "variable" or listed.binding is self.result:
                yield listed

    def locals(self, function: str) -> dict[str, Binding]:
        """The variables of one of `functions`, and then those of the functions in it."""
        variables: dict[str, Binding] = {}
        for line, frame, end in self._calls(self._entries[function]):
            for name, binding in _by_name(frame, self._machine.python).items():
                name = f"{binding.name}@{line or binding.span.line}" if name in variables else name
                for each in self._alternatives(binding, frame):
                    variables[f"{each.name}@{each.span.line}"] = self._shown(each, end)
                variables[name] = self._shown(binding, end)
            for name, member in self._members_of_local_structs(frame):
                name += f"@{member.span.line}" * (name in variables)
                variables[name] = self._shown(member, end)
        return variables

    def _alternatives(self, binding: Binding, frame: Frame) -> list[Binding]:
        """What was assigned to a variable, if we cannot tell what it holds in the end."""
        is_python = self._machine.python
        if not binding.sources or (is_python and not isinstance(binding.outcome(), Error)):
            return []
        own = [b for b in frame.bindings if b.name == binding.name and b.node and not b.sources]
        if is_python:
            return own
        declared = [b for b in own if b.declaration][-1:]
        read = (b for b in declared if not isinstance(b.outcome(), Error))
        return [b for b in read if not alike(b.outcome(), binding.outcome())]

    def _members_of_local_structs(self, frame: Frame) -> Iterator[tuple[str, Binding]]:
        for binding in () if self._machine.python else frame.bindings:
            is_struct = isinstance(binding.node, tree.Struct) and not binding.node.is_enum
            if is_struct and isinstance(instance := binding.outcome(), Instance):
                for name, member in _by_name(self._opened(instance)[1], python=False).items():
                    yield f"{binding.name}::{name}", member

    def _opened(self, struct: Instance) -> tuple[Instance, Frame]:
        """A struct whose body has been run for listing, and what that left."""
        if struct.frame:
            return struct, struct.frame
        struct = replace(struct, scope=None, frame=(frame := Frame(listed=True)))
        tree.finish(self._machine.members(struct, frame))
        return struct, frame

    def in_place(self, expressions: Collection[tree.Node]) -> dict[tree.Node, Binding]:
        """Some nodes of `statements`, each bound where it stands, unless that is a dead branch.

        A function's parameters take their defaults or are free.
        """
        wanted, found = set(expressions), {}
        frames = [*self._frames, *(frame for frame, _ in self._nested(self._frames[0], self._end))]
        for entry in self._entries.values():
            if not wanted.isdisjoint(tree.walk(entry.function)):
                frames += [frame for frame, _ in self._within(entry)]
        for frame in frames:
            for statement, place in frame.places.items():
                for node in wanted.intersection(tree.own_parts(statement)):
                    value = deferred("the result", node.span, self._machine.evaluate, node, place)
                    found[node] = self._shown(replace(value, node=node), place)
        return found

    def stations(
        self, enters: Callable[[tree.Function], bool | tree.Node | None]
    ) -> Iterator[Station]:
        """Those outside functions, and those in the functions that it `enters`.

        If that gives a statement of the body, the function need be run no further.
        """
        for statement, place in self._frames[0].places.items():
            if is_listed(statement):
                yield Station(statement, place, "", self._frames[0].guards.get(statement))
        for name, entry in self._entries.items():
            function, last = entry.function, enters(entry.function)
            if isinstance(last, tree.Node) and function not in self._entered:
                self.launches.bind(function)
                body = function.body[: function.body.index(last) + 1]
                entry = entry._replace(function=replace(function, body=body))
            for at, (frame, end) in enumerate(self._within(entry) if last else ()):
                for statement, place in list(frame.places.items()):
                    yield Station(statement, place, name, frame.guards.get(statement))
                yield from [Station(function, end, name)] * (at == 0)

    def at(self, expression: tree.Node, station: Station) -> Binding:
        """Any expression, as if it stood there."""
        place = self._machine.memory.frozen(station.place)
        value = deferred("the result", expression.span, self._machine.evaluate, expression, place)
        return self._shown(value, place)

    def failed_assertions(self, binding: Binding | None = None) -> list[Error]:
        """Those known to be false, outside functions and in the functions around `binding`.

        A call of a function in which one fails has no value.
        """
        frames = [
            frame
            for node, (frame, _) in self._entered.items()
            if not binding or _holds(node, binding)
        ]
        return [failure for frame in (*self._frames, *frames) for failure in frame.failures]

    def notes(self) -> list[str]:
        """What every layout of this program must carry."""
        failures = self.failed_assertions()
        notes = [
            f"{e.message[0].upper()}{e.message[1:]} ({e.span.where})." for e in failures if e.span
        ]
        if self.assumed:
            names = ", ".join(self.assumed[:12]) + ", ..." * (len(self.assumed) > 12)
            lacks_chip = any(map(tests_chip, self.assumed))
            said = f"In #if, {names} had no value and counted as 0; see"
            notes.append(ForNoChip(f"{said} --target.") if lacks_chip else f"{said} -D.")
        taken = (self.launches, self.instantiations, self.callers)
        return notes + self._overridden_defaults() + [x for each in taken for x in each.notes()]

    def _overridden_defaults(self) -> list[str]:
        """A struct is listed with its template's defaults, whatever the text makes of it."""
        machine, notes = self._machine, dict[tree.Node, str]()
        structs = {s.name: s for s in self._structs if not machine.defaulted.isdisjoint(s.template)}
        for node in tree.walk(*self.statements) if structs else ():
            if isinstance(node, tree.Template) and (struct := structs.get(tree.last_name(node))):
                for p, given in zip(struct.template, node.arguments, strict=False):
                    if (
                        p in machine.defaulted
                        and p.default
                        and written(p.default) != written(given)
                    ):
                        notes.setdefault(
                            p,
                            f"{struct.name} is listed with its default for {p.name}, but "
                            f"{given.span.where} gives it {written(given)}; see -D {p.name}=?",
                        )
        return list(notes.values())[:_NOTED]

    def _shown(self, binding: Binding, place: Place) -> Binding:
        """`binding`, with its lists as they are at `place`."""

        def compute() -> tree.Steps[Any]:
            return (yield from self._machine.presented((yield binding.steps()), place))

        return replace(binding, compute=compute, _state="new")

    def _list(self, frame: Frame, prefix: str, struct: Instance | None, depth: int) -> None:
        if depth > limits.NESTING:
            raise TooLarge(f"structs nest more than {limits.NESTING} deep")
        spaces: dict[str, str] = {}
        for binding in filter(is_listed, frame.bindings):
            node, name, space = binding.node, binding.name, frame.owners.get(binding, "")
            owner = prefix or space
            is_declared = isinstance(node, tree.Struct | tree.Function) and node.name == name
            if is_declared and isinstance(tree.finish(attempt(binding.steps())), Error):
                continue  # Under a condition that is not decided. It was listed in its branch.
            if isinstance(node, tree.Struct):
                instance, inside = self._opened(tree.finish(binding.steps()))
                self._frames.append(inside)
                self._structs.append(node)
                if not node.is_enum:
                    separator = "." if self._machine.python else "::"
                    self._list(inside, f"{prefix}{name}{separator}", instance, depth + 1)
            elif isinstance(node, tree.Function) and node.name == name:
                if name == tree.CONSTRUCTOR and struct and not self._machine.python:
                    if not any(isinstance(n, tree.Bind) for n in tree.statements(node.body)):
                        continue
                    name = struct.node.name
                cell = self._machine.top.own(name) if self._machine.python and not struct else None
                last = cell.at(self._end.now) if cell else None
                if last and last.node is not node and _is_definition(last) and not last.sources:
                    continue  # A later definition has replaced it.
                name = owner + name if name in self.functions else name
                if name in self.functions:
                    name += f"#{sum(f.partition('#')[0] == name for f in self.functions) + 1}"
                self._entries[name] = entry = Entry(tree.finish(binding.steps()), node, struct)
                self.functions[name] = replace(
                    deferred(name, node.span, self._call, entry), node=node
                )
            elif "$" not in name:
                is_other = name in self.variables and (prefix or spaces.get(name) != space)
                spaces.setdefault(name, space)
                name = owner + name if is_other else name
                if prefix and name in self.variables and not self._machine.python:
                    name += f"@{binding.span.line}"  # Of another specialisation.
                self.variables.pop(name, None)
                self.variables[name] = self._shown(binding, self._end)

    def _launchers(self, frame: Frame, struct: Instance | None, depth: int) -> Iterator[Entry]:
        """The functions of the file that launches this one's kernels. They are run, not listed."""
        reading = READING.get()
        launcher = reading.headers.launcher if reading and reading.headers else None
        for binding in frame.bindings if launcher and depth < limits.NESTING else ():
            node = binding.node
            if not (launcher and node and node.span.file == launcher.file):
                continue
            value = binding.outcome() if isinstance(node, tree.Function | tree.Struct) else None
            if isinstance(node, tree.Function) and isinstance(value, Closure) and node.name:
                yield Entry(value, node, struct)
            elif isinstance(value, Instance):
                value, inside = self._opened(value)
                yield from self._launchers(inside, value, depth + 1)

    def _enter(self, entry: Entry, at: Place) -> tree.Steps[tuple[Frame, Place]]:
        self.launches.bind(entry.function)
        if self._machine.library.traces:
            yield from self._trace()
        if calls := self._machine.trace.calls.get(entry.function):
            self._entered.setdefault(entry.function, next(iter(calls.values())))
        if entry.function not in self._entered:
            self.callers.bind(entry.function, at)
            self._entered[entry.function] = yield entered(self._machine, entry, at)
        return self._entered[entry.function]

    def _trace(self) -> tree.Steps[None]:
        """Enter each entry, once, and keep the calls that it makes."""
        machine, listed = self._machine, {each.function: each for each in self._entries.values()}
        machine.library.traces = False
        methods = {function for function, each in listed.items() if each.struct}
        roots = [f for f in entry_functions(listed, methods) if not f.span.file]
        for function in (*roots, *(f for f in methods if roots and f.name == tree.CONSTRUCTOR)):
            names = {parameter.name for parameter in function.parameters or ()}
            machine.defines.inputs |= names & machine.defines.given.keys()
        for root in (root for root in roots if root not in machine.trace.calls):
            machine.trace.is_on = True
            try:
                self._entered[root] = yield entered(machine, listed[root], self._end)
            finally:
                machine.trace.is_on = False

    def _calls(self, entry: Entry) -> Iterator[tuple[int, Frame, Place]]:
        """As `_within`; and then each further call, with its line."""
        for frame, end in self._within(entry):
            yield 0, frame, end
        for site, call in list(self._machine.trace.calls.get(entry.function, {}).items())[1:]:
            yield site.span.line, *call

    def _within(self, entry: Entry, at: Place | None = None) -> Iterator[tuple[Frame, Place]]:
        frame, end = tree.finish(self._enter(entry, at or self._end))
        yield frame, end
        yield from self._nested(frame, end, named=True)

    def _nested(
        self, frame: Frame, end: Place, named: bool = False
    ) -> Iterator[tuple[Frame, Place]]:
        """The lambdas in a body, each where it stands; and its functions, as at its end."""
        for binding in frame.bindings if named else ():
            if isinstance(node := binding.node, tree.Function) and node.name == binding.name:
                yield from self._within(Entry(tree.finish(binding.steps()), node), end)
        for statement, place in list(frame.places.items()):
            for node in tree.own_parts(statement):
                if isinstance(node, tree.Function) and not node.name:
                    closure = tree.finish(self._machine.closure(node, place))
                    yield from self._within(Entry(closure, node), place)

    def _call(self, entry: Entry) -> tree.Steps[Any]:
        self._machine.require_plain(entry.function)
        if rebound := self._rebound(entry):
            raise Error(f"{entry.function.name} is given another value here", rebound.span)
        frame, end = yield self._enter(entry, self._end)
        value = (yield frame.result.steps()) if frame.result else None
        return (yield from self._machine.presented(value, end))

    def _rebound(self, entry: Entry) -> Binding | None:
        """What a Python name stands for in the end, if that is no longer this function."""
        is_global = self._machine.python and not entry.struct
        cell = self._machine.top.own(entry.function.name) if is_global else None
        last = cell.at(self._end.now) if cell else None
        return None if last and _is_definition(last) else last


def _by_name(frame: Frame, python: bool) -> dict[str, Binding]:
    """The last value of each variable. An earlier one that had its name is `name@line`."""
    found: dict[str, Binding] = {}
    for binding in frame.bindings:
        if isinstance(binding.node, tree.Struct | tree.Function) or "$" in binding.name:
            continue
        earlier = found.pop(binding.name, None)
        is_another = bool(binding.declaration or binding.is_twin) and not python
        if earlier and is_another and not earlier.is_twin:
            found[f"{earlier.name}@{earlier.span.line}"] = earlier
        found[binding.name] = binding
    unreached: dict[str, Binding] = {}
    for binding in (each for each in reversed(frame.unreached) if "$" not in each.name):
        if binding.name not in found and binding.name not in unreached:
            unreached[binding.name] = binding
        elif not python:
            unreached[f"{binding.name}@{binding.span.line}"] = binding
    return dict(reversed(unreached.items())) | found


def _is_definition(binding: Binding) -> bool:
    return isinstance(binding.node, tree.Function) and binding.node.name == binding.name


def is_listed(part: Binding | tree.Node) -> bool:
    """A header's struct is, if the text defines one of its functions."""
    reading, node = READING.get(), getattr(part, "node", None)
    if isinstance(node, tree.Struct) and any(not member.span.file for member in node.body):
        return True
    return not part.span.file or bool(reading and reading.headers and reading.headers.are_listed)


def _holds(function: tree.Node, binding: Binding) -> bool:
    text, start, end = function.span
    return text is binding.span.text and start <= binding.span.start < end
