"""Call the text's own functions: their captures, templates and parameters."""

from __future__ import annotations

import re
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from tilescope import limits
from tilescope.errors import Error, Span, TooLarge, quoted
from tilescope.interpreter.calls import ABSENT
from tilescope.interpreter.deduction import deduced_from
from tilescope.interpreter.effects import Touch
from tilescope.interpreter.objects import Closure, Object
from tilescope.interpreter.overloads import Overloads
from tilescope.interpreter.paths import Frame
from tilescope.interpreter.scopes import Binding, Cell, Place, Scope, Time, attempt, settled
from tilescope.interpreter.specialisations import Arguments
from tilescope.interpreter.values import Free, is_number, require
from tilescope.syntax import tree
from tilescope.syntax.arithmetic import INT, Scalar, scalar_of
from tilescope.syntax.tree import Node, Steps

_PLAIN_DECORATORS = re.compile(
    r"\w*jit|kernel|prim_func|macro|constexpr_function|builtin|dsl_user_op|autotune|heuristics"
    r"|(static|class|abstract)method|(cached_)?property|(lru_)?cache|dataclass|_?aggregate|final"
    r"|override|no_grad|parametrize|skipif|must_use_result|strip_annotate"
)


class Functions(Overloads):
    calling: list[tree.Function]
    listing = False
    """Whether a function is being entered only to show its variables."""
    reserved = 0
    """The steps that it must leave for the rest of the text."""

    @abstractmethod
    def run_body(self, function: tree.Function, place: Place, frame: Frame) -> Steps[None]: ...

    @abstractmethod
    def rejoin(self, kinds: Sequence[str], since: Time, place: Place, frame: Frame) -> Any: ...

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

    def call(self, closure: Closure, given: Arguments, caller: Place) -> Steps[Any]:
        given.values = (*closure.leading, *given.values)
        given.named = {**closure.named, **given.named}
        closure, function = yield from self.overload(closure, given, caller)
        self.require_plain(function)
        deduced = dict(deduced_from(function, given.values))
        if others := [f for f in closure.overloads if f.pattern is not None and f is not function]:
            chosen = yield self.specialised(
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
        if (self.speculating or self.doubting) and function in self.calling:
            require(given.values)
            raise Error("this recursion is under a condition that is not known")
        if function in self.calling and self.library.find(function.name) is not ABSENT:
            require(given.values)  # For an argument of unknown type, it may be the library's.
        is_spent = self.listing and self.library.steps_left < self.reserved
        if is_spent and not self.python and _gives_nothing(function):
            # A `main` that dispatches to every variant would use up the steps of the whole text.
            raise Error("the calls before this one took too many steps, so it is not followed")
        if len(self.calling) >= limits.NESTING:
            # In a listing, overloads that we do not see may be what ends it.
            raise (Error if self.listing else TooLarge)(
                f"calls nest more than {limits.NESTING} deep"
            )
        self.calling.append(function)
        try:
            listed = not self.speculating and self.trace.wants(function, given.site)
            frame, start = Frame(listed=listed), self.memory.tick(caller)
            self.library.most_steps += listed * (function.span.end - function.span.start)
            yield self.enter(closure, function, given, deduced, caller, frame)
            if listed:
                self.trace.add(function, given.site, frame, self.memory.frozen(caller))
                self.rejoin(["return"], start, caller, replace(frame, exits=list(frame.exits)))
            given.followed = True
            if frame.failures and not self.speculating:
                raise frame.failures[0]
            result = (yield frame.result.steps()) if frame.result else None
            is_kept = any("cache" in name for name in decorators(function))
            if is_kept and self.effects.mutates and type(result) in (list, dict):
                raise Error(f"{function.name} keeps the list that it returns, which may change")
            if is_kept and (name := (yield from self._changed_input(closure, function))):
                raise Error(f"{function.name} keeps its first result, and {name} has changed")
            return result
        finally:
            self.calling.pop()

    def _changed_input(self, closure: Closure, function: tree.Function) -> Steps[str]:
        """A global, or an attribute of its object, that it reads and that has had two values."""
        own = closure.receiver if isinstance(closure.receiver, Object) else None
        for node in tree.walk(*function.body):
            cells: list[Cell | None] = []
            if isinstance(node, tree.Name):
                cells = [(yield from self.find(node.name, closure.place))]
            elif isinstance(node, tree.Member) and own:
                cells = [own.scope.own(node.name), (yield from self.in_struct(node.name, own.kind))]
            if sum(len(cell.versions) for cell in cells if cell) > 1:
                return tree.last_name(node)
        return ""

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
        if given.alone and function.template:
            deduced = yield from self._deduced_from_defines(function, self.memory.frozen(place))
        yield self.bind_template(function.template, closure.template, deduced, place, given.alone)
        nodes = list(given.nodes) if len(given.nodes) == len(values) else []
        is_open = given.alone and not given.named
        for parameter in function.parameters or ():
            name, node = parameter.name, nodes.pop(0) if nodes else None
            value = given.named.get(name, ABSENT)
            if name.startswith("**"):
                known = {p.name for p in function.parameters or ()}
                rest = {k: v for k, v in given.named.items() if k not in known}
                value = Free((name[2:],)) if is_open else rest
            elif parameter.variadic:
                value, values = Free((name,)) if is_open and self.python else tuple(values), []
                value = (
                    next((v for v in value if isinstance(v, Error)), value)
                    if isinstance(value, tuple)
                    else value
                )
            elif values:
                value = values.pop(0)
            if not (node and (yield from self._by_reference(parameter, node, caller, place))):
                default = closure.defaults.get(name)
                cell = yield self._parameter(parameter, value, default, place, given.alone)
                if node and self._may_change_under(parameter, node, function, given):
                    cell.constant = False  # `const int&` only forbids writes through it.
                    self.escape(cell, Error("it is reached under another name", node.span), place)
        yield self.run_body(function, place, frame)

    def _may_change_under(
        self, p: tree.Parameter, node: Node, function: tree.Function, given: Arguments
    ) -> bool:
        """Whether `p` refers to a part of a variable that the call can also write another way."""
        is_part = isinstance(node, tree.Member) or getattr(node, "symbol", "") == "[]"
        if not (is_part and isinstance(p.type, tree.Derived) and p.type.symbol == "&"):
            return False
        pairs = zip(function.parameters or (), given.nodes, strict=False)
        ways = [argument for other, argument in pairs if other.shared and other is not p]
        if isinstance(site := given.site, tree.Call):
            ways += [outer for outer, _ in self.effects.reach(site)]
            ways += [site.base] * self.effects.writes_members(function)
        return tree.root(node) in map(tree.root, ways)

    def _deduced_from_defines(self, function: tree.Function, place: Place) -> Steps[Any]:
        """What the parameters that are given imply for the template parameters that are not."""
        wanted = {p.name for p in function.template if p.name not in self.defines}
        deduced: dict[str, Any] = {}
        for p in function.parameters or ():
            if p.type and p.name in self.defines and tree.names(p.type) & wanted:
                value = yield from attempt(self.name(p.name, p.span, place))
                if not isinstance(value, Error | Free | int | float):
                    deduced |= dict(deduced_from(replace(function, parameters=(p,)), [value]))
        return {name: value for name, value in deduced.items() if name in wanted}

    def _by_reference(self, p: tree.Parameter, node: Node, caller: Place, at: Place) -> Steps[bool]:
        """Let a parameter be another name for the caller's variable, or lose what it may change."""
        if self.python or not p.type:
            return False
        is_reference = isinstance(p.type, tree.Derived) and p.type.symbol == "&"
        cell = (yield from self.cell_of(node, self.memory.frozen(caller))) if is_reference else None
        if (
            cell
            and not cell.constant
            and (p.shared or (yield from self.same_type(cell, p.type, at)))
        ):
            self.memory.declare(p.name, at, cell)
            return True
        if p.shared:
            cause = Error(f"it is handed to {quoted(p.name)} by address", node.span)
            yield self.lose(node, Touch.HANDED, cause, caller)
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
        rest, unknown_pack = list(values), ABSENT if alone else ()
        for parameter in parameters:
            if parameter.variadic:
                value, rest = tuple(rest) or deduced.get(parameter.name, unknown_pack), []
            else:
                value = rest.pop(0) if rest else deduced.get(parameter.name, ABSENT)
            cell = yield self._parameter(parameter, value, None, place, alone)
            cell.constant, cell.is_type = True, parameter.type is None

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
                is_input = alone and name in self.defines.inputs
                if is_input or (
                    name in self.defines
                    and (alone or not p.default or name not in self.effects.free)
                ):
                    actual = self.defines.value(before, name)
                elif alone and name in self.library.inputs:
                    actual = self.library.inputs[name]
                elif (
                    alone
                    and p in self.launched
                    and ((actual := (yield self.launched[p].steps())) is not ABSENT)
                ):
                    if isinstance(actual, Free):
                        return (yield self.unset(name, p.span, kind, before))
                elif p.default:
                    self.defaulted.update([p] * alone)
                    actual = yield (
                        default.steps() if default else self.evaluate(p.default, before)
                    )
                else:
                    return (yield self.unset(name, p.span, kind, before))
            return (yield self.converted(actual, kind, before, before))

        cell = Cell(name, place.scope.born, kind, before, constant=p.constant, is_pack=p.variadic)
        self.memory.write(
            self.memory.declare(name, place, cell), Binding(name, p.span, None, compute), place
        )
        yield from ()
        return cell

    def require_plain(self, node: tree.Function | tree.Struct) -> None:
        """Refuse what a decorator may have replaced."""
        for decorator in self.unknown_decorators(node):
            raise Error(f"what this decorator makes of {node.name} is not followed", decorator.span)

    def unknown_decorators(self, node: tree.Function | tree.Struct) -> Iterator[Node]:
        for decorator, name in zip(node.decorators, decorators(node), strict=True):
            owner = tree.root(decorator)
            is_plain = _PLAIN_DECORATORS.fullmatch(name) or owner in self.library.vendors
            if not is_plain or owner in self.effects.callables:
                yield decorator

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


def _gives_nothing(function: tree.Function) -> bool:
    returned = (n.value for n in tree.statements(function.body) if isinstance(n, tree.Return))
    is_void = all(isinstance(value, tree.Constant) and value.value is None for value in returned)
    return is_void and function.name != tree.CONSTRUCTOR
