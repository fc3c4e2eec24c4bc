"""Run statements: bind names, follow branches, and enter the text's own functions and structs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from typing import Any

from tilescope import limits
from tilescope.errors import Error, Missing, Span, TooLarge
from tilescope.interpreter.calls import ABSENT, Library
from tilescope.interpreter.expressions import Closure, Evaluator, Instance, is_decided
from tilescope.interpreter.scopes import END_OF_TIME, Binding, Place, Scope, settled
from tilescope.interpreter.values import Free, merged, unknowns
from tilescope.syntax import tree
from tilescope.syntax.tree import Node, Steps

_STEPS_FOR_A_STRUCT = 100  # So that a template that instantiates itself for ever is soon stopped.


@dataclass
class Frame:
    """What running one body leaves behind."""

    bindings: list[Binding] = field(default_factory=list)
    expressions: list[Binding] = field(default_factory=list)
    result: Binding | None = None


class Machine(Evaluator):
    def __init__(self, library: Library, defines: Mapping[str, Any]) -> None:
        super().__init__(library, defines)
        self.assertions: list[tuple[tree.Assert, Place]] = []
        self.clock, self.depth = count(1), 0

    def call(
        self, closure: Closure, arguments: Sequence[Any], named: Mapping[str, Any], caller: Place
    ) -> Steps[Any]:
        given = len(closure.template)
        fitting = [f for f in closure.overloads if _fits(f, given, len(arguments), named)]
        if not arguments:
            fitting = [f for f in fitting if _is_complete(f, given)] or fitting
        name = closure.overloads[0].name or "the lambda"
        if not fitting:
            raise Error(f"wrong arguments for {name}")
        if len(fitting) > 1:
            raise Error(f"{name} has {len(fitting)} overloads that this call could mean")
        if self.depth >= limits.NESTING:
            if self.speculating:
                raise Error("a branch that may be dead does not end")
            raise TooLarge(f"calls nest more than {limits.NESTING} deep")
        self.depth += 1
        try:
            frame = yield self.enter(closure, fitting[0], arguments, named, caller)
            return (yield frame.result.steps()) if frame.result else None
        finally:
            self.depth -= 1

    def enter(
        self,
        closure: Closure,
        function: tree.Function,
        arguments: Sequence[Any],
        named: Mapping[str, Any],
        caller: Place,
    ) -> Steps[Frame]:
        """Run a function's statements. Parameters that are not given are free."""
        home = closure.place
        seen = next((outer for outer in caller.outwards() if outer.scope is home.scope), home)
        scope = Scope(home.scope, home.time if function.copies else seen.time)
        deduced = dict(_deduced(function, arguments))
        self._parameters(scope, function.template, closure.template, deduced)
        # Python works out a default where the function is defined.
        defaults_at = home if self.library.python else None
        self._parameters(scope, function.parameters or (), arguments, named, defaults_at)
        frame = Frame()
        yield self.run(function.body, scope, frame)
        return frame

    def _parameters(
        self,
        scope: Scope,
        parameters: Sequence[tree.Parameter],
        arguments: Sequence[Any],
        named: Mapping[str, Any],
        defaults_at: Place | None = None,
    ) -> None:
        rest = list(arguments)
        for parameter in parameters:
            name, span = parameter.name, parameter.span
            if parameter.variadic:
                value, rest = tuple(rest), []
            elif rest or name in named:
                value = rest.pop(0) if rest else named[name]
            else:
                place = defaults_at or Place(scope, next(self.clock))
                scope.add(self._lazy(name, span, parameter.default, place, True))
                continue
            scope.add(Binding(name, span, None, settled(value), next(self.clock)))

    def members(self, instance: Instance, frame: Frame | None = None) -> Steps[Scope]:
        if instance.scope is None or frame:
            self.library.spend(_STEPS_FOR_A_STRUCT)
            outer = Scope(instance.place.scope, instance.place.time)
            self._parameters(outer, instance.node.template, instance.template, {})
            instance.scope = scope = Scope(outer, is_struct=True)
            place = Place(outer, END_OF_TIME)
            scope.bases = [self._lazy("a base", b.span, b, place) for b in instance.node.bases]
            yield self.run(instance.node.body, scope, frame or Frame())
        return instance.scope

    def _lazy(
        self, name: str, span: Span, node: Node | None, place: Place, overridable: bool = False
    ) -> Binding:
        def compute() -> Steps[Any]:
            if overridable and name in self.defines and not _mentions(node, name):
                return self.defines.value(name)
            value = (yield self.evaluate(node, place)) if node else Free((name,), span)
            label = self.library.named if name.isidentifier() else None
            return label(value, name) if label else value

        return Binding(name, span, node, compute, place.time)

    def run(self, body: Sequence[Node], scope: Scope, frame: Frame) -> Steps[None]:
        """Bind the names of `body`, following branches, as far as the first `return`."""
        span, time = None, 0
        for position, node in enumerate(body):
            if frame.result:
                return
            self.library.spend(1)
            if node.span is not span:  # `a, b = b, a` is two bindings at one time.
                span, time = node.span, next(self.clock)
            place = Place(scope, time)
            match node:
                case tree.Bind():
                    frame.bindings.append(self._bind(node, node.value, place))
                case tree.Function() | tree.Struct() if node.name:
                    frame.bindings.append(self._declare(node, place))
                case tree.Namespace():
                    self.library.namespaces.add(node.name)
                    self.renamed[node.name] = node.original or node.name
                case tree.Return():
                    frame.result = self._lazy("the result", node.span, node.value, place)
                case tree.Assert():
                    self.assertions += [] if self.speculating else [(node, place)]
                case tree.If():
                    yield self._branch(node, body[position + 1 :], place, frame)
                case _:
                    frame.expressions.append(self._lazy("the result", node.span, node, place))

    def _bind(self, node: tree.Bind, value: Node | None, place: Place) -> Binding:
        owner = place.scope
        while owner.is_block and owner.parent and not (node.declares or node.name in owner.names):
            owner = owner.parent
        first = node.name not in owner.names or isinstance(value, tree.Unreadable)
        return owner.add(self._lazy(node.name, node.span, value, place, first))

    def _declare(self, node: tree.Function | tree.Struct, place: Place) -> Binding:
        value: Any
        if isinstance(node, tree.Struct):
            value = Instance(node, place)
        else:
            earlier = [] if self.python else place.scope.names.get(node.name, [])
            self.library.spend(len(earlier))
            overloads = [b.node for b in earlier if isinstance(b.node, tree.Function)]
            value = Closure(self, (*overloads, node), place)
        if node.name in self.defines and isinstance(node, tree.Function):
            binding = self._lazy(node.name, node.span, None, place, overridable=True)
            return place.scope.add(binding)
        return place.scope.add(Binding(node.name, node.span, node, settled(value), place.time))

    def _block(self, scope: Scope) -> Scope:
        return scope if self.python else Scope(scope, is_block=True)

    def _branch(
        self, node: tree.If, after: Sequence[Node], place: Place, frame: Frame
    ) -> Steps[None]:
        condition = yield from self._attempt(self.evaluate(node.condition, place))
        condition = next(iter(unknowns([condition])), condition)
        if is_decided(condition):
            taken = node.then if condition else node.otherwise
            yield self.run(taken, self._block(place.scope), frame)
            return
        statements = list(tree.statements([node]))
        self.library.spend(len(statements))
        binds = [inner for inner in statements if isinstance(inner, tree.Bind)]
        if any(isinstance(inner, tree.Return) for inner in statements):
            compute = partial(self._either_result, condition, node, after, place)
            frame.result = Binding("the result", node.span, node, compute)
        block = self._block(place.scope)
        sides = [Scope(place.scope, place.time) for _ in range(2)]
        for side, body in zip(sides, (node.then, node.otherwise), strict=True):
            if binds:
                yield from self._speculate(self.run(body, self._block(side), Frame()))
        for bind in binds:
            binding = self._bind(bind, bind.value, Place(block, next(self.clock)))
            binding.compute = partial(self._either_value, condition, bind, sides)
            frame.bindings.append(binding)

    def _either(self, condition: Any, then: Steps[Any], otherwise: Steps[Any]) -> Steps[Any]:
        """A choice on a condition that is missing, unreadable, or a value of the dialect's own."""
        if isinstance(condition, Missing):
            outcomes = [(yield from self._speculate(then)), (yield from self._speculate(otherwise))]
            wanted = [outcome for outcome in outcomes if isinstance(outcome, Missing)]
            raise merged([condition, *wanted, *unknowns(outcomes)])
        if isinstance(condition, Error):
            raise condition
        values = (yield then), (yield otherwise)
        if any(value is ABSENT for value in values):
            raise Error("a branch on a value that varies must lead to a return")
        return self.library.operate("?:", (condition, *values))

    def _either_value(self, condition: Any, bind: tree.Bind, sides: list[Scope]) -> Steps[Any]:
        if bind.name in self.defines and isinstance(condition, Error):
            return self.defines.value(bind.name)
        if bind.declares and not self.python:
            local = Error(f"{bind.name} exists only under a condition that varies", bind.span)
            raise condition if isinstance(condition, Error) else local
        name = tree.Name(bind.span, bind.name)
        then, otherwise = (self.evaluate(name, Place(side, END_OF_TIME)) for side in sides)
        return (yield from self._either(condition, then, otherwise))

    def _either_result(
        self, condition: Any, node: tree.If, after: Sequence[Node], place: Place
    ) -> Steps[Any]:
        # To find missing names, one visit to what follows is enough; two would be exponential.
        first = () if isinstance(condition, Missing) and _may_go_on(node.otherwise) else after
        then, otherwise = (
            self._aside(node.then, first, place),
            self._aside(node.otherwise, after, place),
        )
        return (yield from self._either(condition, then, otherwise))

    def _aside(self, body: Sequence[Node], after: Sequence[Node], place: Place) -> Steps[Any]:
        """What a branch and the statements after it return, run so as to change nothing."""
        frame, scope = Frame(), Scope(place.scope, place.time)
        yield self.run(body, self._block(scope), frame)
        yield self.run(after, scope, frame)
        return (yield frame.result.steps()) if frame.result else ABSENT


def _may_go_on(body: Sequence[Node]) -> bool:
    return not any(isinstance(node, tree.Return) for node in body)


def _mentions(node: Node | None, name: str) -> bool:
    return any(
        isinstance(n, tree.Name) and n.name == name for n in tree.walk(*filter(None, [node]))
    )


def _fits(
    function: tree.Function, template: int, positional: int, named: Mapping[str, Any]
) -> bool:
    """Whether so many template arguments and arguments suit `function`."""
    parameters = function.parameters or ()
    for given, wanted in ((template, function.template), (positional, parameters)):
        if given > len(wanted) and not any(p.variadic for p in wanted):
            return False
    rest = [p for p in parameters[positional:] if not p.variadic]
    needed = {p.name for p in rest if not p.default}
    return needed <= set(named) <= {p.name for p in rest}


def _is_complete(function: tree.Function, template: int) -> bool:
    """Whether no template parameter is left to be deduced."""
    return all(p.default or p.variadic for p in function.template[template:])


def _deduced(function: tree.Function, arguments: Sequence[Any]) -> Iterator[tuple[str, Any]]:
    """Template arguments that a call implies: `T` from `T x`, and `I` from `number<I>`."""
    for parameter, value in zip(function.parameters or (), arguments, strict=False):
        kind = parameter.type
        if isinstance(kind, tree.Template) and len(kind.arguments) == 1 and isinstance(value, int):
            kind = kind.arguments[0]
        if isinstance(kind, tree.Name):
            yield kind.name, value
