"""Choose the overload that a call means, or refuse if it cannot be told."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from operator import le
from typing import Any

from tilescope.errors import Error
from tilescope.interpreter.calls import ABSENT, Builtin
from tilescope.interpreter.deduction import deduced_from, deductions, has_class, unqualified
from tilescope.interpreter.effects import callee
from tilescope.interpreter.objects import Closure, Instance, Record
from tilescope.interpreter.scopes import Place, Scope, attempt
from tilescope.interpreter.specialisations import Arguments, Specialisations, constraints_of
from tilescope.interpreter.values import (
    SubstitutionFailure,
    is_number,
    require,
)
from tilescope.syntax import tree
from tilescope.syntax.arithmetic import INT, SCALARS, Scalar, scalar_of, working_type
from tilescope.syntax.tree import Steps


class Overloads(Specialisations):
    def overload(
        self, closure: Closure, given: Arguments, at: Place
    ) -> Steps[tuple[Closure, tree.Function]]:
        """The function that a call means, with the closure of the scope that it stands in."""
        template, name = len(closure.template), closure.overloads[0].name or "the lambda"
        self.require_all_read(name)
        others = [*closure.beside, *(yield from self._seen_beside(closure, given, at))]
        others = [replace(c, template=closure.template, receiver=closure.receiver) for c in others]
        scopes = [(c, fitting) for c in (closure, *others) if (fitting := self._fitting(c, given))]
        (closure, fitting), *rivals = scopes or [(closure, [])]
        if len(fitting) > 1:
            fitting = [f for f in fitting if _is_complete(f, template)] or fitting
        if len(fitting) > 1:
            fitting = yield from self._best(fitting, closure, given)
        if not fitting:
            raise Error(f"wrong arguments for {name}")
        if len(fitting) > 1 or rivals or self._has_rival(closure, given):
            require(given.values, unless_open=True)
            raise Error(f"{name} has {max(len(fitting), 2)} overloads that this call could mean")
        _pass_as_bases(fitting[0], given)
        return closure, fitting[0]

    def _fitting(self, closure: Closure, given: Arguments) -> list[tree.Function]:
        count = len(given.values) + (self.python and closure.receiver is not None)
        primaries = (f for f in closure.overloads if f.pattern is None)
        fitting = (f for f in primaries if _fits(f, len(closure.template), count, given.named))
        return [
            f
            for f in fitting
            if not self._is_of_other_class(f, len(closure.template), given.values)
        ]

    def library_overload(self, closure: Closure, values: Sequence[Any]) -> Any:
        """The library's function of the same name, if none of the text's own fits the call."""
        own = self.library.find(closure.overloads[0].name)
        if self.python or closure.place.scope.kind != "namespace" or not isinstance(own, Builtin):
            return None
        for each in (closure, *closure.beside):
            fitting = self._fitting(replace(each, template=closure.template), Arguments(values))
            if any(_is_complete(function, len(closure.template)) for function in fitting):
                return None
        return self.library.instantiate(own, closure.template) if closure.template else own

    def _is_of_other_class(
        self, function: tree.Function, given: int, values: Sequence[Any]
    ) -> bool:
        """Whether a parameter wants a `Layout<...>` and gets a tuple, or the like.

        `given` counts the template arguments that the call states.
        """
        classes = self.library.classes
        for p, value in zip(function.parameters or (), values if classes else (), strict=False):
            name = tree.last_name(kind := unqualified(p.type))
            own = {t.name for t in function.template}
            if p.variadic or name in own or not isinstance(value, (int, *classes.values())):
                continue
            if name in self.effects.structs and self.library.find(name) is ABSENT:
                # Numbers and braces can be converted to a struct, but nothing is deduced then.
                deduced = {t.name for t in function.template[given:] if not t.default}
                if not isinstance(value, int | tuple) or (kind and tree.names(kind) & deduced):
                    return True
            if name in self.effects.bound:
                continue
            if isinstance(kind, tree.Template) and not isinstance(value, classes.get(name, object)):
                return True
            if name in SCALARS and not isinstance(value, int | tuple):  # `{1}` is a tuple too.
                return True
        return False

    def _best(
        self, fitting: list[tree.Function], closure: Closure, given: Arguments
    ) -> Steps[list[tree.Function]]:
        enabled = []
        for function in fitting:
            enabled += [function] * (yield from self._is_enabled(function, closure, given))
        if any(map(has_class, given.values)) and not closure.template:
            return (yield from self._best_by_class(enabled, given, closure.place))
        if len(enabled) < 2 or not given.values or not all(map(is_number, given.values)):
            return enabled
        ranks = []
        for function in enabled:
            ranks.append((yield from self._ranks(function, given.values, closure.place)))
        if not all(ranks):
            return enabled
        best = [r for r in ranks if all(all(map(le, r[:-1], o[:-1])) for o in ranks)]
        chosen = [f for f, r in zip(enabled, ranks, strict=True) if best and r == min(best)]
        # One that is defined after the call counts only if it had a prototype.
        call = given.nodes[0].span if given.nodes else None
        is_late = call and any(f.span.start > call.start for f in chosen)
        return (
            enabled if not chosen or (is_late and closure.place.scope.kind != "struct") else chosen
        )

    def _best_by_class(
        self, functions: list[tree.Function], given: Arguments, home: Place
    ) -> Steps[list[tree.Function]]:
        """Those that deduction does not rule out; or one that is certain to beat the others."""
        left, values = dict[tree.Function, tuple[int, bool]](), given.values
        for function in functions:
            ranks: list[Any] = []
            for parameter, value in zip(function.parameters or (), values, strict=False):
                ranks.append((yield from self._class_rank(function, parameter, value, home)))
            if all(ranks):
                left[function] = ranks[0] if len(values) == len(ranks) == 1 else (0, False)
        for function, (rank, is_certain) in left.items():
            call, own = (given.site or function).span, function.span
            is_late = (
                own.file == call.file and own.start > call.start and home.scope.kind != "struct"
            )
            if (
                is_certain
                and not is_late
                and all(rank < left[f][0] for f in left if f is not function)
            ):
                return [function]
        return list(left)

    def _class_rank(
        self, function: tree.Function, parameter: tree.Parameter, value: Any, home: Place
    ) -> Steps[tuple[int, bool] | None]:
        """How well it may fit (0 as itself, 1 as a `T`, 2 as a base), and if it surely does."""
        kind, own = unqualified(parameter.type), {p.name for p in function.template}
        is_plain = not (parameter.shared or function.result or _is_constrained(function))
        if isinstance(kind, tree.Name) and kind.name in own and not parameter.shared:
            return 1, is_plain and [p.type for p in function.template] == [None]
        if parameter.variadic or not (isinstance(kind, tree.Template) and has_class(value)):
            return 0, False
        for node in tree.walk(kind):  # The text's own alias, or a member, can stand for anything.
            if isinstance(node, tree.Member) and tree.names(node) & own:
                return 0, False
            if isinstance(node, tree.Template) and tree.last_name(node) not in own:
                template = yield from attempt(self.evaluate(node.base, home))
                if isinstance(template, Closure | Instance | Error):
                    return 0, False
        for at, fit in deductions(function, parameter, value):
            for node, actual in fit.fixed:
                if not fit.may_equal((yield from attempt(self.evaluate(node, home))), actual):
                    break
            else:
                return 2 * bool(at), is_plain and fit.is_certain and own <= fit.found.keys()
        return None if tree.names(kind) & own else (0, False)  # It may be converted.

    def _is_enabled(
        self, function: tree.Function, closure: Closure, given: Arguments
    ) -> Steps[bool]:
        """False if an `enable_if` or a constraint rules it out."""
        deduced = dict(deduced_from(function, given.values))
        inner = yield from self.with_template(function, closure.template, deduced, closure.place)
        own = [
            node for parameter in function.template for node in (parameter.type, parameter.default)
        ]
        for node in filter(None, [function.result, *own]):
            if isinstance((yield from attempt(self.evaluate(node, inner))), SubstitutionFailure):
                return False
        return (yield from self.meets_constraints(function, inner)) is not False

    def _seen_beside(self, closure: Closure, given: Arguments, at: Place) -> Steps[list[Closure]]:
        """The functions that `using namespace` has put among its overloads."""
        called = callee(given.site) if isinstance(given.site, tree.Call) else None
        if self.python or not isinstance(called, tree.Name):
            return []
        name, usings = called.name, list[Scope]()
        if len(self.effects.functions.get(name, ())) <= len(closure.overloads):
            return []
        for scope in at.scope.outwards():
            usings += [used for _, used in scope.usings]
            spaces = (s for s in usings if scope.kind == "namespace" and scope in s.outwards())
            found = []
            for cell in filter(
                None, (scope.own(name), *(self.in_namespace(name, s) for s in spaces))
            ):
                found.append((yield from attempt(self.read(cell, name, at))))
            if found or scope.bases:
                seen = (c for f in found if isinstance(f, Closure) for c in (f, *f.beside))
                known = [c.overloads[0] for c in (closure, *closure.beside)]
                return [c for c in seen if c.overloads[0] not in known]
        return []

    def _has_rival(self, closure: Closure, given: Arguments) -> bool:
        """Whether the namespace of an argument's type has another function of this name."""
        kinds = (value.kind if isinstance(value, Record) else value for value in given.values)
        spaces = {kind.place.scope for kind in kinds if isinstance(kind, Instance)}
        name, home = closure.overloads[0].name, closure.place.scope
        is_free = not self.python and home.kind == "namespace"
        return is_free and any(s.kind == "namespace" and s.own(name) for s in spaces - {home})

    def _ranks(self, function: tree.Function, values: Sequence[Any], home: Place) -> Steps[Any]:
        """How well each number suits its parameter (0 is exactly), and whether it is a template."""
        ranks, own = [], {parameter.name for parameter in function.template}
        if _is_constrained(function):
            return None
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


def _is_constrained(function: tree.Function) -> bool:
    """Whether its declaration may rule it out, though the arguments suit it."""
    own = (node for p in function.template for node in (p.type, p.default))
    words = map(tree.last_name, tree.walk(*filter(None, (function.result, *own))))
    has_test = any(word == "decltype" or word.startswith("enable_if") for word in words)
    has_concept = any(isinstance(p.type, tree.Member) for p in function.template)
    return bool(constraints_of(function) or has_concept or (function.template and has_test))


def _is_complete(function: tree.Function, template: int) -> bool:
    """Whether each template parameter is given, has a default, or may be deduced."""
    typed = tree.names(*(p.type for p in function.parameters or () if p.type))
    typed |= tree.names(*(p.type for p in function.template if p.type and p.name in typed))
    return all(p.default or p.variadic or p.name in typed for p in function.template[template:])


def _pass_as_bases(function: tree.Function, given: Arguments) -> None:
    """What is passed as its base has that type from then on, so it is not the caller's variable."""
    for at, (p, value) in enumerate(zip(function.parameters or (), given.values, strict=False)):
        if depth := next(deductions(function, p, value), (0,))[0]:
            base = replace(value, cpp_types=value.cpp_types[depth:])
            given.values = [base if i == at else v for i, v in enumerate(given.values)]
            given.nodes = [
                tree.Constant(n.span, base) if i == at else n for i, n in enumerate(given.nodes)
            ]
