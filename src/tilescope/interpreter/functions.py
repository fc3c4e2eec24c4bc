"""Call the text's own functions: overloads, templates and their specialisations, parameters."""

import re
from abc import abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from operator import le
from typing import Any, TypeVar

from tilescope import limits
from tilescope.errors import Error, Span, TooLarge, quoted
from tilescope.interpreter import standard
from tilescope.interpreter.calls import ABSENT
from tilescope.interpreter.conversions import type_of
from tilescope.interpreter.names import written
from tilescope.interpreter.objects import Closure, Instance, Object, Record
from tilescope.interpreter.paths import Frame
from tilescope.interpreter.scopes import Binding, Cell, Place, Scope, attempt, settled
from tilescope.interpreter.values import Free, is_number
from tilescope.interpreter.writes import Writes
from tilescope.syntax import tree
from tilescope.syntax.arithmetic import BOOL, INT, Scalar, scalar_of, working_type
from tilescope.syntax.tree import Node, Steps

D = TypeVar("D", tree.Function, tree.Struct)

_PLAIN_DECORATORS = re.compile(
    r"\w*jit|kernel|prim_func|macro|constexpr_function|builtin|dsl_user_op|autotune|heuristics"
    r"|(static|class|abstract)method|(cached_)?property|(lru_)?cache|dataclass|_?aggregate|final"
    r"|override|no_grad|parametrize|skipif"
)


@dataclass
class Arguments:
    values: Sequence[Any] = ()
    named: Mapping[str, Any] = field(default_factory=dict)
    nodes: Sequence[Node] = ()
    """What was written for each value, so that a reference can be bound to it."""
    alone: bool = False
    """Nobody calls the function: its parameters are what the defines say, or are free."""
    followed: bool = False
    """Set once the body has run, whatever became of its result."""


class Functions(Writes):
    depth = 0

    @abstractmethod
    def run_body(self, function: tree.Function, place: Place, frame: Frame) -> Steps[None]: ...

    @abstractmethod
    def lazy(self, name: str, span: Span, node: Node, place: Place) -> Steps[Binding]: ...

    @abstractmethod
    def unset(self, name: str, span: Span, kind: Node | None, place: Place) -> Steps[Any]: ...

    def closure(self, function: tree.Function, place: Place) -> Steps[Closure]:
        defaults = {}
        for parameter in (function.parameters or ()) if self.python else ():
            if default := parameter.default:
                defaults[parameter.name] = yield self.lazy(
                    parameter.name, default.span, default, place
                )
        if function.copies:
            inner = place.within(self.memory.scope("block", place.scope, place))
            for copy in function.copies:
                if copy.value:
                    cell = Cell(copy.name, inner.scope.born)
                    binding = yield self.lazy(copy.name, copy.span, copy.value, place)
                elif (old := (yield from self.find(copy.name, place))) and self._is_local(
                    copy.name, place
                ):
                    cell = replace(old, born=inner.scope.born, times=[], versions=[])
                    binding = self.binding(old, place)
                else:
                    continue
                self.memory.write(self.memory.declare(copy.name, inner, cell), binding, place)
                if (
                    copy.name in self.effects.assigned
                    and not cell.constant
                    and "mutable" in function.span.text[function.span.start : function.span.end]
                ):
                    self.escape(cell, Error("a mutable lambda keeps state", copy.span), place)
            place = inner
        return Closure(self._called_back, (function,), self.memory.frozen(place), defaults=defaults)

    def _is_local(self, name: str, place: Place) -> bool:
        """A lambda copies no global and no member, unless the text is only a function's body."""
        owner = next((scope for scope in place.scope.outwards() if scope.own(name)), None)
        in_function = any(scope.kind == "function" for scope in place.scope.outwards())
        return bool(owner) and (
            getattr(owner, "kind", "") in ("function", "block") or not in_function
        )

    def _called_back(self, closure: Closure, values: tuple[Any, ...]) -> Any:
        site = self.site
        try:
            result = tree.finish(self.call(closure, Arguments(values), site))
            return self.library.exported(tree.finish(self.memory.current(result, site)))
        finally:
            self.site = site

    def instantiate(self, base: Any, values: Sequence[Any], node: Node, at: Place) -> Steps[Any]:
        unknown = Free((written(node) or "this template",), node.span)
        if isinstance(base, Instance):
            if base.node.pattern is not None:
                return self.resolve(unknown, at)
            instance = Instance(base.node, base.place, tuple(values), base.others)
            if base.others:
                chosen = yield self._specialised(base.node, base.others, values, {}, base.place)
                if not chosen:
                    return self.resolve(unknown, at)
                instance.node, instance.deduced = chosen
            return instance
        if not isinstance(base, Closure):
            raise Error("this takes no template arguments")
        closure = replace(base, template=tuple(values))
        if closure.overloads[0].parameters is None:
            return (yield self.call(closure, Arguments(), at))
        return closure

    def _specialised(
        self, primary: D, others: Sequence[D], values: Sequence[Any], deduced: Any, home: Place
    ) -> Steps[tuple[D, dict[str, Any] | None] | None]:
        """The definition for these arguments, and its own parameters; or None if we cannot tell."""
        inner = home.within(self.memory.scope("block", home.scope, home))
        yield self.bind_template(primary.template, values, deduced, inner)
        actual: list[Any] = []
        for parameter in primary.template:
            cell = inner.scope.own(parameter.name)
            assert cell
            value = yield from attempt(self.read(cell, parameter.name, inner))
            actual += value if parameter.variadic else [value]
        matches: list[Any] = []
        for other in others:
            found = yield from attempt(self._match(other, actual, home))
            if isinstance(found, Error):
                return None
            matches += [(other, found[0], found[1])] if found else []
        best = [m for m in matches if all(m[2] >= rival[2] for rival in matches)]
        return (primary, None) if not matches else best[0][:2] if len(best) == 1 else None

    def _match(self, other: D, actual: Sequence[Any], home: Place) -> Steps[Any]:
        """The parameters of a specialisation that fits, and the places that it fixes; or None."""
        own, pattern = {parameter.name for parameter in other.template}, other.pattern or ()
        found: dict[str, Any] = {}
        fixed, doubt = set(), None
        if len(pattern) != len(actual) and (own or len(pattern) > len(actual)):
            raise Error("this specialisation is not matched")
        for at, (node, value) in enumerate(zip(pattern, actual, strict=False)):
            if isinstance(node, tree.Name) and node.name in own:
                if node.name not in found:
                    found[node.name] = value
                    continue
                wanted = found[node.name]
            elif tree.names(node) & own:
                doubt = Error("this specialisation is not matched")
                continue
            else:
                wanted = yield self.evaluate(node, home)
            if isinstance(value, Error):
                raise value
            if not standard.same(value, wanted):
                return None
            fixed.add(at)
        if doubt or len(pattern) != len(actual):
            raise doubt or Error("this specialisation is not matched")
        return found, fixed

    def call(self, closure: Closure, given: Arguments, caller: Place) -> Steps[Any]:
        function = yield from self._overload(closure, given)
        require_plain(function, self.library.vendors)
        deduced = dict(_deduced(function, given.values))
        if others := [f for f in closure.overloads if f.pattern is not None and f is not function]:
            chosen = yield self._specialised(
                function, others, closure.template, deduced, closure.place
            )
            if not chosen:
                inside = ",".join(str(getattr(v, "name", v)) for v in closure.template)
                called = "" if function.parameters is None else "()"
                if given.values:
                    raise Error(f"cannot tell which specialisation of {function.name} this is")
                return self.resolve(Free((f"{function.name}<{inside}>{called}",)), caller)
            if chosen[1] is not None:
                (function, deduced), closure = chosen, replace(closure, template=())
        unsure = self.speculating or self.doubting
        if self.depth >= limits.NESTING or (unsure and self.depth >= limits.NESTING // 4):
            if unsure:
                raise Error("a branch that may be dead does not end")
            raise TooLarge(f"calls nest more than {limits.NESTING} deep")
        self.depth += 1
        try:
            frame = Frame()
            yield self.enter(closure, function, given, deduced, caller, frame)
            given.followed = True
            if frame.failures and not self.speculating:
                raise frame.failures[0]
            return (yield frame.result.steps()) if frame.result else None
        finally:
            self.depth -= 1

    def _overload(self, closure: Closure, given: Arguments) -> Steps[tree.Function]:
        count = len(given.values) + (self.python and closure.receiver is not None)
        template, name = len(closure.template), closure.overloads[0].name or "the lambda"
        primaries = [f for f in closure.overloads if f.pattern is None]
        fitting = [f for f in primaries if _fits(f, template, count, given.named)]
        if not given.values:
            fitting = [f for f in fitting if _is_complete(f, template)] or fitting
        if not fitting:
            raise Error(f"wrong arguments for {name}")
        if len(fitting) > 1 and given.values and all(map(is_number, given.values)):
            ranks = []
            for function in fitting:
                ranks.append((yield from self._ranks(function, given.values, closure.place)))
            if all(ranks):
                best = [r for r in ranks if all(all(map(le, r[:-1], o[:-1])) for o in ranks)]
                fitting = [
                    f for f, r in zip(fitting, ranks, strict=True) if best and r == min(best)
                ] or fitting
        if len(fitting) > 1:
            raise Error(f"{name} has {len(fitting)} overloads that this call could mean")
        return fitting[0]

    def _ranks(self, function: tree.Function, values: Sequence[Any], home: Place) -> Steps[Any]:
        """How well each number suits its parameter (0 is exactly), and whether it is a template."""
        ranks, own = [], {parameter.name for parameter in function.template}
        for parameter, value in zip(function.parameters or (), values, strict=False):
            kind, actual = parameter.type, scalar_of(value) or INT
            if parameter.shared or parameter.variadic or not kind:
                return None
            if isinstance(kind, tree.Name) and kind.name in (*own, "auto"):
                ranks.append(0)
            elif isinstance(wanted := (yield from attempt(self.evaluate(kind, home))), Scalar):
                exact = wanted == actual and wanted.variant == actual.variant
                promoted = wanted == INT == working_type("+", [actual])
                ranks.append(0 if exact else 1 if promoted else 2)
            else:
                return None
        return (*ranks, bool(own))

    def enter(
        self,
        closure: Closure,
        function: tree.Function,
        given: Arguments,
        deduced: Mapping[str, Any],
        caller: Place,
        frame: Frame,
    ) -> Steps[None]:
        """Run a function's statements."""
        home, receiver = closure.place, closure.receiver
        parent = home.scope
        if isinstance(receiver, Object) and not self.python:
            parent = replace(receiver.scope, parent=parent)
        scope = Scope("function", parent, self.memory.tick(caller), outer=dict(function.outer))
        scope.horizon = scope.horizon if parent is not home.scope else home.line
        place, values = caller.within(scope), list(given.values)
        if self.python and receiver is not None:
            values.insert(0, receiver)
            self.define("$self", function.span, receiver, place)
        yield self.bind_template(function.template, closure.template, deduced, place, given.alone)
        nodes = list(given.nodes) if len(given.nodes) == len(values) else []
        for parameter in function.parameters or ():
            name, node = parameter.name, nodes.pop(0) if nodes else None
            value = given.named.get(name, ABSENT)
            if name.startswith("**"):
                known = {p.name for p in function.parameters or ()}
                rest = {k: v for k, v in given.named.items() if k not in known}
                value = Free((name[2:],)) if given.alone else rest
            elif parameter.variadic:
                value, values = Free((name,)) if given.alone and self.python else tuple(values), []
                value = (
                    next((v for v in value if isinstance(v, Error)), value)
                    if isinstance(value, tuple)
                    else value
                )
            elif values:
                value = values.pop(0)
            if not (node and (yield from self._by_reference(parameter, node, caller, place))):
                default = closure.defaults.get(name)
                yield self._parameter(parameter, value, default, place, given.alone)
        yield self.run_body(function, place, frame)

    def _by_reference(self, p: tree.Parameter, node: Node, caller: Place, at: Place) -> Steps[bool]:
        """Let a parameter be another name for the caller's variable, or lose what it may change."""
        if self.python or not isinstance(p.type, tree.Derived):
            return False
        cell = (
            (yield from self.cell_of(node, self.memory.frozen(caller)))
            if p.type.symbol == "&"
            else None
        )
        if (
            cell
            and not cell.constant
            and (p.shared or (yield from self.same_type(cell, p.type, at)))
        ):
            self.memory.declare(p.name, at, cell)
            return True
        if p.shared:
            cause = Error(f"it is handed to {quoted(p.name)} by address", node.span)
            yield self.lose(node, "given", cause, caller)
        return False

    def same_type(self, cell: Cell, kind: Node, place: Place) -> Steps[bool]:
        """Whether a constant reference binds to `cell` itself, and not to a converted copy."""
        binding = self.binding(cell, place)
        value = (yield from attempt(binding.steps())) if binding else None
        wanted = (yield from attempt(self.evaluate(kind, place))) if is_number(value) else None
        return not isinstance(wanted, Scalar) or wanted == (scalar_of(value) or INT)

    def bind_template(
        self,
        parameters: Sequence[tree.Parameter],
        values: Sequence[Any],
        deduced: Mapping[str, Any],
        place: Place,
        alone: bool = False,
    ) -> Steps[None]:
        rest = list(values)
        for parameter in parameters:
            if parameter.variadic:
                value, rest = tuple(rest) or deduced.get(parameter.name, ()), []
            else:
                value = rest.pop(0) if rest else deduced.get(parameter.name, ABSENT)
            cell = yield self._parameter(parameter, value, None, place, alone)
            cell.constant = True

    def _parameter(
        self, p: tree.Parameter, value: Any, default: Binding | None, place: Place, alone: bool
    ) -> Steps[Cell]:
        name, before = p.name.removeprefix("**"), self.memory.frozen(place)
        kind = None if p.variadic else p.type

        def compute() -> Steps[Any]:
            actual = value
            if isinstance(actual, Error):
                raise actual
            if actual is ABSENT:
                if name in self.defines and (
                    alone or not p.default or name not in self.effects.free
                ):
                    actual = self.defines.value(before, name)
                elif alone and name in self.library.inputs:
                    actual = self.library.inputs[name]
                elif p.default:
                    actual = yield (
                        default.steps() if default else self.evaluate(p.default, before)
                    )
                else:
                    return (yield self.unset(name, p.span, kind, before))
            return (yield self.converted(actual, kind, before, before))

        cell = Cell(name, place.scope.born, kind, before, constant=p.constant)
        self.memory.write(
            self.memory.declare(name, place, cell), Binding(name, p.span, None, compute), place
        )
        yield from ()
        return cell

    def define(
        self, name: str, span: Span, value: Any, place: Place, node: Node | None = None
    ) -> Binding:
        binding = settled(name, span, value, node)
        cell = (self.python and place.scope.own(name)) or self.memory.declare(name, place)
        cell.constant = not self.python
        self.memory.write(cell, binding, place)
        return binding


def decorators(node: tree.Function | tree.Struct) -> list[str]:
    return [tree.last_name(d.base if isinstance(d, tree.Call) else d) for d in node.decorators]


def require_plain(node: tree.Function | tree.Struct, vendors: Collection[str]) -> None:
    """Refuse what a decorator may have replaced."""
    for decorator, name in zip(node.decorators, decorators(node), strict=True):
        if not _PLAIN_DECORATORS.fullmatch(name) and tree.root(decorator) not in vendors:
            raise Error(f"what this decorator makes of {node.name} is not followed", decorator.span)


def _fits(
    function: tree.Function, template: int, positional: int, named: Mapping[str, Any]
) -> bool:
    """Whether so many template arguments and arguments suit `function`."""
    parameters = [p for p in function.parameters or () if not p.name.startswith("**")]
    takes_any = len(parameters) < len(function.parameters or ())
    for given, wanted in ((template, function.template), (positional, parameters)):
        if given > len(wanted) and not any(p.variadic for p in wanted):
            return False
    star = next((at for at, p in enumerate(parameters) if p.variadic), positional)
    rest = [p for p in parameters[min(star, positional) :] if not p.variadic]
    needed = {p.name for p in rest if not p.default}
    return needed <= set(named) and (takes_any or set(named) <= {p.name for p in rest})


def _is_complete(function: tree.Function, template: int) -> bool:
    """Whether no template parameter is left to be deduced."""
    return all(p.default or p.variadic for p in function.template[template:])


def _deduced(function: tree.Function, arguments: Sequence[Any]) -> Iterator[tuple[str, Any]]:
    """Template arguments that a call implies: `T` from `T x`, and `I` from `number<I>`."""
    for parameter, value in zip(function.parameters or (), arguments, strict=False):
        kind = parameter.type
        while isinstance(kind, tree.Derived) and kind.symbol in ("&", "const"):
            kind = kind.base
        if isinstance(kind, tree.Name) and not parameter.variadic:
            yield kind.name, BOOL if type(value) is bool else type_of(value)
        elif isinstance(kind, tree.Template):
            owner = value.kind if isinstance(value, Record) else value
            given = owner.template if isinstance(owner, Instance) else ()
            given = (value,) if isinstance(value, int) and len(kind.arguments) == 1 else given
            for argument, each in zip(kind.arguments, given, strict=False):
                if isinstance(argument, tree.Name):
                    yield argument.name, each
