"""Take a C++ kernel's parameters from its launches, and a launcher's or helper's from its calls.

A parameter has a value only if every launch that is reached gives it the same one. Otherwise the
user picks a launch by its line, or gives the value. A define always wins.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

from tilescope.errors import Error, Missing, Span
from tilescope.interpreter import effects, standard
from tilescope.interpreter.calls import ABSENT
from tilescope.interpreter.deduction import deduced_from
from tilescope.interpreter.memory import deferred
from tilescope.interpreter.paths import Frame
from tilescope.interpreter.scopes import Binding, Place, attempt
from tilescope.interpreter.statements import Machine
from tilescope.interpreter.values import ArrayOf, Free, PointerTo, merged
from tilescope.syntax import tree
from tilescope.syntax.arithmetic import Scalar
from tilescope.syntax.tree import Node, Steps

CHOICE = "launch.line"
"""The define that picks one launch of several."""

# Where the kernel stands among the arguments, and where its own begin.
_LAUNCHING = {
    "hipLaunchKernelGGL": (0, 5),
    "cudaLaunchKernelEx": (1, 2),
    "launch_kernel_on_cluster": (1, 2),
}
_LONGEST_CHAIN = 8
_NOTED = 4
_UNSEEN: Sequence[Node] = []


class _Site(NamedTuple):
    node: Node
    host: tree.Function | None
    template: Sequence[Node] = ()
    arguments: Sequence[Node] | None = None
    """None if the statement was not understood."""
    is_launch: bool = True
    """As opposed to a plain call of a function that launches."""
    block: Node | None = None
    shared_bytes: Node | None = None
    pointer: str = ""
    """The variable that holds the kernel. Which of that name it is shows only at the launch."""
    home: Place | None = None
    """Where `template` stands, if that is elsewhere."""


class Launches:
    def __init__(
        self,
        machine: Machine,
        statements: Sequence[Node],
        functions: Iterable[tree.Function],
        frames_of: Callable[[tree.Function | None], list[Frame]],
    ) -> None:
        """`frames_of` runs one of `functions`; for None it gives what stands outside them."""
        self._machine, self._statements = machine, statements
        self._functions, self._frames_of = functions, frames_of
        self._reached: dict[tree.Function, list[tuple[_Site, Place]]] = {}
        self._used: dict[str, None] = {}
        self._depth = 0

    def bind(self, function: tree.Function) -> None:
        """To be called before `function` is entered."""
        if function in self._reached or function not in self._sites or self._depth > _LONGEST_CHAIN:
            return
        self._reached[function], sites = [], self._sites[function]
        wanted = self._machine.defines.given.get(CHOICE)
        self._depth += 1
        reached = [
            (exact, place)
            for site in [site for site in sites if site.node.span.line == wanted] or sites
            for place in places_of(site.node, self._frames_of(site.host))
            if (exact := self._through_pointer(site, place, function))
        ]
        self._depth -= 1
        self._reached[function] = reached
        for parameter in (*function.template, *(function.parameters or ())) if reached else ():
            if not parameter.variadic:
                self._machine.launched[parameter] = deferred(
                    parameter.name, parameter.span, self._agreed, function, parameter
                )

    def block(self, kernel: Node | None) -> tuple[int, ...] | None:
        """The threads of a block along x, y and z, if all launches give the same."""
        found = {tree.finish(self._block(site.block, at)) for site, at in self._of(kernel)}
        return found.pop() if len(found) == 1 else None

    def shared_bytes(self, kernel: Node | None) -> int | None:
        """The dynamic shared memory that all launches give. None if they do not tell."""
        reached = self._of(kernel)
        nodes = [(site.shared_bytes, place) for site, place in reached if site.shared_bytes]
        if not nodes or len(nodes) < len(reached):
            return None
        sizes = [tree.finish(attempt(self._machine.evaluate(*each))) for each in nodes]
        if not all(isinstance(size, int) for size in sizes):
            return None
        assert isinstance(kernel, tree.Function)
        if len(set(sizes)) > 1:
            if len(_lines(reached)) == 1:
                return None
            raise _disagreement(kernel, reached, "its shared memory", kernel.span)
        self._used[f"{kernel.name} as launched on {_where(reached)}"] = None
        return int(sizes[0])

    def _of(self, kernel: Node | None) -> list[tuple[_Site, Place]]:
        return self._reached.get(kernel, []) if isinstance(kernel, tree.Function) else []

    def _block(self, node: Node | None, place: Place) -> Steps[tuple[int, ...] | None]:
        if node is None:
            return None
        sizes = [(yield from attempt(self._machine.evaluate(node, place))), 1, 1]
        for at, axis in enumerate("" if isinstance(sizes[0], int) else "xyz"):
            member = tree.Member(node.span, node, ".", axis)
            sizes[at] = yield from attempt(self._machine.evaluate(member, place))
        is_known = all(isinstance(size, int) and size > 0 for size in sizes)
        return tuple(map(int, sizes)) if is_known else None

    def choices(self) -> dict[int, str]:
        """The lines that `CHOICE` can name, each with what happens there."""
        return {
            site.node.span.line: f"{site.host.name if site.host else 'the file'} launches {f.name}"
            for f, reached in self._reached.items()
            for site, _ in reached
            if site.is_launch and len(reached) > 1
        }

    def notes(self) -> list[str]:
        return taken_from_the_file("Parameters", list(self._used))

    @cached_property
    def _sites(self) -> dict[tree.Function, list[_Site]]:
        if self._machine.python:
            return {}
        by_name, functions = defaultdict(list), list(self._functions)
        for function in functions:
            by_name[function.name].append(function)
        found: dict[tree.Function, list[_Site]] = defaultdict(list)
        for host in (None, *functions):
            body = host.body if host else self._statements
            for name, site in _sites_in(list(tree.walk(*body, functions=bool(host))), host):
                fitting = [f for f in by_name.get(name, ()) if _fits(f, site)]
                if len(fitting) > 1:  # A kernel may share its name with its launcher.
                    fitting = [f for f in fitting if _is_kernel(f) == site.is_launch]
                if len(fitting) == 1:
                    found[fitting[0]].append(site)
        for host in (None, *functions):
            for name, site in _addresses_in(host.body if host else self._statements, host):
                kernels = [f for f in by_name.get(name, ()) if _is_kernel(f)]
                if len(kernels) == 1 and all(s.arguments is _UNSEEN for s in found[kernels[0]]):
                    found[kernels[0]].append(site)
        wanted = [f for f, sites in found.items() if any(site.is_launch for site in sites)]
        for function in wanted:
            hosts = dict.fromkeys(site.host for site in found[function] if site.host in found)
            wanted += [host for host in hosts if host and host not in wanted]
        library = self._machine.library
        for function, sites in found.items() if library.binds_helpers else ():
            # Its name must mean nothing else, and a method's object may be of another type.
            is_unique = len(by_name[function.name]) == 1 and library.find(function.name) is ABSENT
            if is_unique and not any(s.host is function or _is_method(s.node) for s in sites):
                wanted.append(function)
        return {function: found[function] for function in wanted}

    def _through_pointer(self, site: _Site, place: Place, kernel: tree.Function) -> _Site | None:
        """None if the pointer holds another kernel here."""
        if not site.pointer or site.arguments is None:
            return site
        cell = tree.finish(self._machine.find(site.pointer, place))
        held = _assigned(cell.at(place.now) if cell else None)
        own = [each for each in held if tree.last_name(_bare(each.node)) == kernel.name]
        if not held or len(own) > 1:
            return site._replace(arguments=None)
        if not own:
            return None
        # If it may hold another kernel, the arguments may be meant for that one.
        arguments = site.arguments if len(held) == 1 else _UNSEEN
        template = _template_of(_bare(own[0].node))
        return site._replace(template=template, home=own[0].place, arguments=arguments)

    def _agreed(self, function: tree.Function, parameter: tree.Parameter) -> Steps[Any]:
        """The one value; or ABSENT for the default; or a `Free` if the launches do not tell."""
        reached, values = self._reached[function], []
        for site, place in reached:
            values.append((yield from attempt(self._passed(function, parameter, site, place))))
        known = [value for value in values if not isinstance(value, Error | Free)]
        if all(isinstance(value, Missing) for value in values):
            raise merged(values)
        is_launch = reached[0][0].is_launch
        if len(known) == len(values) and all(alike(known[0], value) for value in known):
            how = "launched" if is_launch else "called"
            self._used[f"{function.name} as {how} on {_where(reached)}"] = None
            return known[0]
        if known and is_launch and len(_lines(reached)) > 1:
            other = f", or give -D {parameter.name}=?"
            raise _disagreement(function, reached, parameter.name, parameter.span, other)
        return Free((parameter.name,), parameter.span)

    def _passed(
        self, function: tree.Function, parameter: tree.Parameter, site: _Site, place: Place
    ) -> Steps[Any]:
        machine, own, unknown = self._machine, function.parameters or (), Free((parameter.name,))
        listed, given = (
            (own, site.arguments) if parameter in own else (function.template, site.template)
        )
        if given is None or site.arguments is None or any(map(_is_pack, given)):
            return unknown
        at = listed.index(parameter)
        if any(earlier.variadic for earlier in listed[:at]):
            return unknown
        if at < len(given):
            return (yield machine.evaluate(given[at], (listed is not own and site.home) or place))
        if given is _UNSEEN:
            return unknown
        typed = [p for p in own if p.type and parameter.name in tree.names(p.type)]
        for p, argument in zip(own, site.arguments, strict=False):
            if p in typed and not any(map(_is_pack, site.arguments)):
                if _pointee(p.type) == parameter.name:
                    kind = yield machine.stated_type(argument, place)
                    if isinstance(kind, PointerTo) and isinstance(kind.element, Free):
                        return unknown  # Its other arguments are of that unknown type too.
                    value = kind.element if isinstance(kind, PointerTo | ArrayOf) else unknown
                    if not kind:
                        member = tree.Member(argument.span, argument, "::", "element_type")
                        value = yield from attempt(machine.evaluate(member, place))
                        value = value if isinstance(value, Scalar) else unknown
                elif not isinstance(value := (yield machine.evaluate(argument, place)), Free):
                    deduced = dict(deduced_from(replace(function, parameters=(p,)), [value]))
                    value = deduced.get(parameter.name, unknown)
                if not isinstance(value, Free):
                    return value
        return unknown if typed or not parameter.default else ABSENT


def taken_from_the_file(what: str, uses: Sequence[str]) -> list[str]:
    """The note that says so, if there are any uses."""
    listed = "; ".join(uses[:_NOTED]) + "; ..." * (len(uses) > _NOTED)
    return [f"{what} are taken from the file: {listed}."] if uses else []


def places_of(node: Node, frames: Iterable[Frame]) -> Iterator[Place]:
    """Each time that the statement with `node` in it is reached."""
    text, start, end = node.span
    for frame in frames:
        for statement, place in list(frame.places.items()):
            is_near = statement.span.text is text and statement.span.start <= start
            if is_near and end <= statement.span.end and node in tree.own_parts(statement):
                yield place


def _lines(reached: Sequence[tuple[_Site, Place]]) -> list[int]:
    return list(dict.fromkeys(site.node.span.line for site, _ in reached))


def _where(reached: Sequence[tuple[_Site, Place]]) -> str:
    lines = _lines(reached)
    files = " and ".join(dict.fromkeys(site.node.span.file or "the text" for site, _ in reached))
    listed = f"line{'s' * (len(lines) > 1)} {', '.join(map(str, lines[:6]))}"
    return listed if files == "the text" else f"{listed} of {files}"


def _disagreement(
    kernel: tree.Function,
    reached: Sequence[tuple[_Site, Place]],
    what: str,
    span: Span,
    other: str = "",
) -> Missing:
    return Missing(
        f"the launches of {kernel.name} ({_where(reached)}) do not agree on {what}",
        span,
        f"pick one with -D {CHOICE}={_lines(reached)[0]}{other}",
        option="defines",
        names=[CHOICE],
    )


def _sites_in(nodes: list[Node], host: tree.Function | None) -> Iterator[tuple[str, _Site]]:
    """Each launch and call, with the name of what it runs."""
    bound, launched = _bound_in(nodes), set()
    for node in nodes:
        sizes: Sequence[Node] = ()
        is_launch = True
        if isinstance(node, tree.Unknown):
            is_launch = "<<<" in node.span.text[node.span.start : node.span.end]
            for name in node.mentions or () if is_launch else ():
                yield name, _Site(node, host)
            continue
        if isinstance(node, tree.Operator) and node.symbol == "<<<":
            call, sizes = node.operands[0], node.operands[2:4]
            launched.add(call)
            callee, *arguments = tree.children(call)
        elif not isinstance(node, tree.Call) or node in launched:
            continue
        elif (at := _LAUNCHING.get(tree.last_name(node.base))) and node.arguments[at[0] :]:
            callee, arguments = node.arguments[at[0]], list(node.arguments[at[1] :])
            sizes = node.arguments[at[0] + 2 : at[1] - 1]
        else:
            callee, arguments, is_launch = node.base, list(node.arguments), False
        callee = _bare(callee)
        held = bound.get(callee.name, []) if isinstance(callee, tree.Name) else []
        kernels = (_bare(bind.value) for bind in held if bind.value)
        block, shared_bytes, *_ = (*sizes, None, None)
        site = _Site(node, host, _template_of(callee), arguments, is_launch, block, shared_bytes)
        site = site._replace(pointer=held[0].name) if held else site
        for name in dict.fromkeys(map(tree.last_name, kernels if held else [callee])):
            yield name, site


def _assigned(binding: Binding | None) -> list[Any]:
    """The assignments whose value a variable may hold; none if one of them is out of sight."""
    found, pending = [], [binding]
    for each in pending:
        if not each or not (each.place or each.doubtful or each.sources[1:]):
            return []
        pending += [source for source in each.sources if source not in pending]
        found += [] if each.sources else [each]
    return found if all(each.node and each.place for each in found) else []


def _template_of(kernel: Node) -> Sequence[Node]:
    return kernel.arguments if isinstance(kernel, tree.Template) else ()


def _addresses_in(body: Sequence[Node], host: tree.Function | None) -> Iterator[tuple[str, _Site]]:
    """`kernel<T>` tells the template's arguments, though the launch is out of sight."""
    for node in tree.walk(*body, functions=bool(host)):
        if isinstance(node, tree.Template):
            yield tree.last_name(node), _Site(node, host, node.arguments, _UNSEEN)


def _bound_in(nodes: Iterable[Node]) -> dict[str, list[tree.Bind]]:
    bound = defaultdict(list)
    for node in nodes:
        if isinstance(node, tree.Bind) and node.value:
            bound[node.name].append(node)
    return dict(bound)


def _bare(node: Node) -> Node:
    """A function's address, without `&` and casts."""
    while True:
        if isinstance(node, tree.Operator) and len(node.operands) == 1:
            node = node.operands[0]
        elif isinstance(node, tree.Call) and len(node.arguments) == 1 and _is_cast(node.base):
            node = node.arguments[0]
        else:
            return node


def _is_cast(node: Node) -> bool:
    return isinstance(node, tree.Derived) or tree.last_name(node) == "HIP_KERNEL_NAME"


def _is_method(call: Node) -> bool:
    return isinstance(call, tree.Call) and getattr(effects.callee(call), "separator", "") == "."


def _is_pack(node: Node) -> bool:
    return isinstance(node, tree.Operator) and node.symbol == "..."


def _pointee(kind: Node | None) -> str:
    """`T` of `const T*`."""
    symbols = []
    while isinstance(kind, tree.Derived):
        symbols.append(kind.symbol)
        kind = kind.base
    return kind.name if isinstance(kind, tree.Name) and symbols.count("*") == 1 else ""


def _is_kernel(function: tree.Function) -> bool:
    text, start, end = function.span
    return "__global__" in text[start:end].partition("{")[0]


def _fits(function: tree.Function, site: _Site) -> bool:
    own = function.parameters or ()
    if site.arguments is None or any(p.variadic for p in own) or any(map(_is_pack, site.arguments)):
        return True
    return sum(not p.default for p in own) <= len(site.arguments) <= len(own)


def alike(a: Any, b: Any) -> bool:
    try:
        return a is b or (ABSENT not in (a, b) and standard.same(a, b))
    except Error:
        return False
