"""Apply a vocabulary to values: its names, functions, methods and operators. No tree is walked."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from types import BuiltinFunctionType, FunctionType, MethodType
from typing import Any

from tilescope import limits
from tilescope.errors import Error, TooLarge, did_you_mean
from tilescope.interpreter import standard
from tilescope.interpreter.values import Callback, Free, Vocabulary, describe, require
from tilescope.syntax.arithmetic import Scalar, bounded, cast, compute

ABSENT: Any = object()
CALLABLE = (FunctionType, BuiltinFunctionType, MethodType, partial, type)

_PLAIN = (int, bool, float)
_MISUSE = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)


@dataclass(frozen=True)
class Builtin:
    """A function or template of the vocabulary, with any arguments that it already has."""

    name: str
    function: Callback | None
    template: Callback | None = None
    leading: tuple[Any, ...] = ()


class Library:
    def __init__(self, vocabulary: Vocabulary, python: bool, characters: int) -> None:
        self.python, self.hook, self.fallback = python, vocabulary.operate, vocabulary.fallback
        self.named, self.takes_pointer = vocabulary.named, vocabulary.takes_pointer
        self.layers = (vocabulary, standard.PYTHON if python else standard.CPP)
        self.namespaces = {name for layer in self.layers for name in layer.namespaces}
        self.templates = {name for layer in self.layers for name in layer.templates}
        self.steps, self.most_steps = 0, limits.STEPS + characters

    def spend(self, steps: int) -> None:
        self.steps += steps
        if self.steps > self.most_steps:
            raise TooLarge(f"the text takes more than {self.most_steps:,} steps to evaluate")

    def unqualified(self, path: str) -> list[str]:
        """`path`, then what is left as each leading namespace is dropped."""
        separator = "." if self.python else "::"
        paths = [path]
        while (parts := paths[-1].partition(separator))[2] and parts[0] in self.namespaces:
            paths.append(parts[2])
        return paths

    def find(self, path: str) -> Any:
        for layer in self.layers:
            for name in self.unqualified(path):
                if name in layer.constants:
                    return layer.constants[name]
                if name in layer.functions or name in layer.templates:
                    return Builtin(name, layer.functions.get(name), layer.templates.get(name))
            if layer.fallback and (value := layer.fallback(name)) is not None:
                return value
        return ABSENT

    def nearest(self, path: str) -> str | None:
        tables = [t for v in self.layers for t in (v.functions, v.templates, v.constants)]
        return did_you_mean(self.unqualified(path)[-1], [name for t in tables for name in t])

    def _members(self, value: Any, methods: bool) -> dict[str, Callback]:
        found: dict[str, Callback] = {}
        for layer in reversed(self.layers):
            table = layer.methods if methods else layer.attributes
            for kind in reversed(type(value).__mro__):
                found |= table.get(kind, {})
        return found

    def method(self, value: Any, name: str) -> Builtin | None:
        function = self._members(value, methods=True).get(name)
        return Builtin(name, function, leading=(value,)) if function else None

    def member(self, value: Any, name: str) -> Any:
        if method := self.method(value, name):
            return method
        attributes = self._members(value, methods=False)
        if name in attributes:
            return self.apply(name, attributes[name], [value], {})
        if name == "type" and not self.python:  # `std::conditional<...>::type` and its kin.
            return value
        hint = did_you_mean(name, [*attributes, *self._members(value, methods=True)])
        what = value.name if isinstance(value, Builtin) else describe(value)
        raise Error(f"{what} has no member {name!r}", hint=hint)

    def apply(
        self, name: str, function: Callback, arguments: Sequence[Any], keywords: Mapping[str, Any]
    ) -> Any:
        if not (isinstance(function, FunctionType) and "symbolic" in function.__dict__):
            self.spend(require([*arguments, *keywords.values()]))
        try:
            return bounded(function(*arguments, **keywords))
        except Error:
            raise
        except _MISUSE as error:
            raise _misuse(name, function, arguments, keywords) from error

    def call(self, callee: Any, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
        if isinstance(callee, Builtin):
            if not callee.function:
                raise Error(f"{callee.name} needs template arguments, as in {callee.name}<...>")
            return self.apply(callee.name, callee.function, [*callee.leading, *arguments], keywords)
        if isinstance(callee, CALLABLE):
            return self.apply("this function", callee, arguments, keywords)
        if not arguments and not keywords and not self.python:
            return callee  # `T{}`: a type and its one value are the same thing here.
        if method := self.method(callee, "()"):
            return self.call(method, arguments, keywords)
        if isinstance(callee, Scalar) and len(arguments) == 1:
            return self._cast(callee, arguments[0])
        raise Error(f"{describe(callee)} cannot be called")

    def _cast(self, scalar: Scalar, value: Any) -> Any:
        if isinstance(value, Free):
            return value
        if self.hook and type(value) not in _PLAIN:
            symbol, operands = ("!=", (value, 0)) if scalar.name == "bool" else ("cast", (value,))
            if (result := self.hook(symbol, operands)) is not NotImplemented:
                return result
        if isinstance(value, int | float):
            return self.apply("the cast", cast, [scalar, value], {})
        return value

    def instantiate(self, base: Any, arguments: Sequence[Any]) -> Any:
        if isinstance(base, Builtin) and base.template:
            return self.apply(base.name, base.template, arguments, {})
        if isinstance(base, Builtin) and base.leading:
            return Builtin(base.name, base.function, leading=(*base.leading, *arguments))
        if isinstance(base, CALLABLE):
            return self.apply("this template", base, arguments, {})
        what = base.name if isinstance(base, Builtin) else describe(base)
        raise Error(f"{what} takes no template arguments")

    def operate(self, symbol: str, operands: tuple[Any, ...]) -> Any:
        if all(type(value) in _PLAIN for value in operands) and symbol not in ("[]", "?:"):
            return compute(symbol, operands, python=self.python)
        if symbol == "[]":
            return self._index(*operands)
        if symbol in ("==", "!=") and any(isinstance(v, Free) and v.given for v in operands):
            return standard.same(*operands) == (symbol == "==")
        if symbol in ("==", "!=") and not self.python and all(type(v) is Free for v in operands):
            require(operands[:1])  # The other side is most likely an enumerator.
        self.spend(require(operands))
        if self.hook:
            result = self.apply(repr(symbol), self.hook, [symbol, operands], {})
            if result is not NotImplemented:
                return result
        if all(isinstance(value, int | float) for value in operands) and symbol != "?:":
            numbers = tuple(int(v) if isinstance(v, int) else v for v in operands)
            return compute(symbol, numbers, python=self.python)
        return self._on_objects(symbol, operands)

    def _on_objects(self, symbol: str, operands: tuple[Any, ...]) -> Any:
        a, b = operands[0], operands[-1]
        if symbol in ("==", "!="):
            return (a == b) == (symbol == "==")
        if symbol == "!" and (a is None or isinstance(a, str | tuple | list)):
            return not a
        if symbol in ("in", "not in") and isinstance(b, tuple | list):
            return (a in b) == (symbol == "in")
        if self.python and len(operands) == 2:
            if symbol == "+" and type(a) is type(b) and type(a) in (tuple, list):
                return a + b
            items, count = (b, a) if isinstance(a, int) else (a, b)
            if symbol == "*" and type(items) in (tuple, list) and isinstance(count, int):
                self.spend(max(len(items), 1) * max(count, 0))
                return items * max(count, 0)
        raise Error(f"{symbol!r} does not apply to {' and '.join(map(describe, operands))}")

    def _index(self, base: Any, index: Any) -> Any:
        if method := self.method(base, "[]"):
            return self.call(method, [index], {})
        require([base, index] if isinstance(base, Free) else [index])
        if not isinstance(base, tuple | list | dict):
            raise Error(f"{describe(base)} cannot be indexed")
        self.spend(len(base) if isinstance(index, slice) else 0)
        try:
            if self.python or index >= 0:
                return base[index]
        except _MISUSE:
            pass
        raise Error(f"{describe(base)} of {len(base)} items has no item {describe(index)}")


def _misuse(
    name: str, function: Callback, arguments: Sequence[Any], keywords: Mapping[str, Any]
) -> Error:
    """Why a function of the vocabulary failed on arguments that it did not check itself."""
    try:
        signature = inspect.signature(function)
        signature.bind(*arguments, **keywords)
    except TypeError as error:
        unknown = [word for word in keywords if word not in signature.parameters]
        hint = did_you_mean(unknown[0], signature.parameters) if unknown else None
        reason = f"it has no argument {unknown[0]!r}" if unknown else error
        takes = f"it takes ({', '.join(signature.parameters)})"
        return Error(f"wrong arguments for {name}: {reason}", hint=hint or takes)
    except ValueError:
        pass
    given = ", ".join(map(describe, [*arguments, *keywords.values()][:8]))
    return Error(f"{name} cannot take ({given})")
