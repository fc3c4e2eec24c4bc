"""Apply a vocabulary to values: its names, functions, methods and operators. No tree is walked."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from types import BuiltinFunctionType, FunctionType, MethodType
from typing import Any

from tilescope import limits
from tilescope.errors import Error, Missing, TooLarge, did_you_mean
from tilescope.interpreter import standard
from tilescope.interpreter.values import (
    Callback,
    Failed,
    Free,
    Open,
    OwnObject,
    PointerTo,
    Vocabulary,
    constants,
    describe,
    is_decided,
    is_number,
    is_tolerant,
    merged,
    require,
    unknowns,
)
from tilescope.syntax.arithmetic import (
    COMPARISONS,
    INT,
    Scalar,
    Single,
    Typed,
    bounded,
    cast,
    compute,
    plain,
    scalar_of,
    working_type,
)

ABSENT: Any = object()
CALLABLE = (FunctionType, BuiltinFunctionType, MethodType, partial, type)

_PLAIN = (int, bool, float, Typed, Single)
_VENDORS = ("torch", "triton", "cutlass", "tilelang", "numpy", "typing", "pytest", "logging")
_MISUSE = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)


@dataclass(frozen=True)
class Builtin:
    """A function or template of the vocabulary, with any arguments that it already has."""

    name: str
    function: Callback | None
    template: Callback | None = None
    leading: tuple[Any, ...] = ()

    def __str__(self) -> str:
        return self.name


class Library:
    def __init__(self, vocabulary: Vocabulary, python: bool, characters: int) -> None:
        self.python, self.hook, self.fallback = python, vocabulary.operate, vocabulary.fallback
        self.named, self.takes_pointer = vocabulary.named, vocabulary.takes_pointer
        self.unset, self.takes_open = vocabulary.unset, vocabulary.takes_open
        self.of_same_type = vocabulary.of_same_type
        self.classes, self.traits = vocabulary.classes, vocabulary.traits
        self.layers = (vocabulary, standard.PYTHON if python else standard.CPP)
        self.namespaces = {name for layer in self.layers for name in layer.namespaces}
        self.templates = {name for layer in self.layers for name in layer.templates}
        self.traces, self.partial_tuples = vocabulary.traces, vocabulary.partial_tuples
        self.inputs, self.typed = vocabulary.inputs, vocabulary.typed
        self.calls, self.pure = vocabulary.calls, vocabulary.pure
        self.carried, self.binds_helpers = vocabulary.carried, vocabulary.binds_helpers
        self.tolerates = is_tolerant(self.hook)
        self.vendors = {*self.namespaces, *_VENDORS}
        """Modules whose functions change none of their arguments' lists."""
        self.method_names = {n for layer in self.layers for t in layer.methods.values() for n in t}
        tables = [] if python else vocabulary.methods.values()
        self.tolerant_methods = {n for t in tables for n, f in t.items() if is_tolerant(f)}
        self._hints: dict[str, str | None] = {}
        self.defined: set[str] = set()
        self.steps, self.most_steps = 0, limits.STEPS + characters
        self.remainders = 0
        """Divisions that were not exact, other than `(a + b - 1) / b` where b divides a."""

    @property
    def steps_left(self) -> int:
        return self.most_steps - self.steps

    def spend(self, steps: int) -> None:
        self.steps += steps
        if self.steps > self.most_steps:
            raise TooLarge(f"the text takes more than {self.most_steps:,} steps to evaluate")

    def imported(self, name: str, package: str) -> None:
        self.namespaces.add(name)
        if package in self.vendors:
            self.vendors.add(name)

    def what_is_left(self, value: Any, loss: Error) -> Any:
        """Of a C++ variable that had this value and is lost: no assignment changes its type."""
        if not self.of_same_type or (kept := self.of_same_type(value, loss)) is None:
            raise loss
        return kept

    def exported(self, value: Any) -> Any:
        """`value` as the vocabulary wants it."""
        return value if self.typed else plain(value)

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
        if (word := self.unqualified(path)[-1]) not in self._hints:
            tables = [t for v in self.layers for t in (v.functions, v.templates, v.constants)]
            self._hints[word] = did_you_mean(word, [name for t in tables for name in t])
        return self._hints[word]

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

    def has_member(self, value: Any, name: str) -> bool:
        return (
            name == "type"
            or name in self._members(value, methods=False)
            or bool(self.method(value, name))
        )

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
            if self.takes_open:
                require(value for value in arguments if not isinstance(value, tuple | Open))
                arguments = Open.in_place_of(tuple(arguments))
            self.spend(require([*arguments, *keywords.values()], unless_open=True))
        kinds = [scalar_of(value) or INT for value in arguments if isinstance(value, int)]
        wraps = len(kinds) == len(arguments) > 1 and any(kind.unsigned for kind in kinds)
        if not self.python and function not in standard.TYPED:
            arguments = self.exported(list(arguments))
        try:
            result = bounded(function(*arguments, **keywords))
            # As `gcd` and `ceil_div` do, a function of integers works in their common type.
            return (
                cast(working_type("+", kinds), result) if wraps and type(result) is int else result
            )
        except Error as error:
            if type(error) is Error:
                _blame_open(arguments)
            raise
        except _MISUSE as error:
            _blame_open(arguments)
            raise _misuse(name, function, arguments, keywords) from error

    def call(self, callee: Any, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
        if isinstance(callee, Builtin):
            if len(arguments) == 1 and not self.python and _is_a(arguments[0], callee.name):
                return arguments[0]  # `Layout copy{other}` deduces the type of `other`.
            if not callee.function:
                raise Error(f"{callee.name} needs template arguments, as in {callee.name}<...>")
            return self.apply(callee.name, callee.function, [*callee.leading, *arguments], keywords)
        if isinstance(callee, CALLABLE):
            return self.apply("this function", callee, arguments, keywords)
        if not arguments and not keywords and not self.python:
            return callee  # `T{}`: a type and its one value are the same thing here.
        if isinstance(callee, PointerTo):  # Where it points need not be known.
            arguments = [Free(("a pointer",)) if isinstance(a, Error) else a for a in arguments]
        if method := self.method(callee, "()"):
            return self.call(method, arguments, keywords)
        if isinstance(callee, PointerTo):
            return arguments[0]
        if isinstance(callee, Scalar) and len(arguments) == 1:
            return self.cast(callee, arguments[0])
        raise Error(f"{describe(callee)} cannot be called")

    def cast(self, scalar: Scalar, value: Any) -> Any:
        if isinstance(value, Scalar):
            if not scalar.integral:
                return value
            value = 0  # `int{}`
        if isinstance(value, int | float):
            return cast(scalar, value)
        if not self.hook or isinstance(value, Free):
            return value
        result = self.hook("cast", (scalar, value))
        return value if result is NotImplemented else result

    def balanced(self, value: Any, other: Scalar | None) -> Any:
        """`value` as one side of a `?:` whose other side has that type."""
        own = scalar_of(value) or INT
        common = working_type("?:", [own, other or own])
        return value if common == own else self.cast(common, value)

    def dict_key(self, value: Any) -> Any:
        try:
            hash(constants(value))
        except TypeError:
            raise Error(f"{describe(value)} cannot be the key of a dict") from None
        return value

    def instantiate(self, base: Any, arguments: Sequence[Any]) -> Any:
        if isinstance(base, Builtin) and base.template:
            return self.apply(base.name, base.template, arguments, {})
        if isinstance(base, Builtin) and base.leading:
            return Builtin(base.name, base.function, leading=(*base.leading, *arguments))
        if isinstance(base, Builtin) and base.name in ("min", "max", "clamp") and base.function:
            kind, function = arguments[0], base.function
            if not isinstance(kind, Scalar):
                return base
            return lambda *values: function(*(self.cast(kind, value) for value in values))
        if method := self.method(base, "<>"):
            return self.call(method, arguments, {})
        if isinstance(base, CALLABLE):
            return self.apply("this template", base, arguments, {})
        what = base.name if isinstance(base, Builtin) else describe(base)
        raise Error(f"{what} takes no template arguments")

    def operate(self, symbol: str, operands: tuple[Any, ...]) -> Any:
        if symbol in ("/", "//") and all(isinstance(value, int) for value in operands):
            a, b = map(int, operands)
            self.remainders += b > 0 and a % b > 0 and (a < b or (a + 1) % b > 0)
        if symbol in ("is", "is not"):
            return _identical(*operands) == (symbol == "is")
        if symbol == "?:" and is_decided(operands[0]):
            return operands[1 if operands[0] else 2]
        if symbol in ("==", "!=") and not self.python:
            operands = tuple(0 if value is None else value for value in operands)  # `nullptr`
        if all(type(value) in _PLAIN for value in operands) and symbol not in ("in", "not in"):
            return compute(symbol, operands, python=self.python)
        if self.hook and self.tolerates:
            result = self.apply(repr(symbol), self.hook, [symbol, operands], {})
            if result is not NotImplemented:
                return result
            if errors := [value.error for value in operands if isinstance(value, Failed)]:
                wanted = [error for error in errors if isinstance(error, Missing)]
                others = [error for error in errors if error not in wanted]
                raise others[0] if others else merged([*wanted, *unknowns(operands)])
        if symbol in ("==", "!=") and any(isinstance(v, Free) and v.given for v in operands):
            return standard.same(*operands) == (symbol == "==")
        if symbol in ("==", "!=") and not self.python and all(type(v) is Free for v in operands):
            require(operands[:1])  # The other side is most likely an enumerator.
        if symbol == "+" and self.python and {type(x) for x in operands} in ({list}, {tuple}):
            self.spend(sum(map(len, operands)) // 8)
            return operands[0] + operands[1] if operands[1:] else self._on_objects("+", operands)
        self.spend(require(operands))
        if any(isinstance(v, Scalar) for v in operands) and any(map(is_number, operands)):
            numbers = (self.cast(v, 0) if isinstance(v, Scalar) else v for v in operands)
            return (
                self.operate(symbol, tuple(numbers))
                if not self.python
                else self._on_objects(symbol, operands)
            )
        is_arithmetic = all(isinstance(value, int | float) for value in operands)
        wraps = is_arithmetic and any(type(v) is Typed and v.scalar.unsigned for v in operands)
        if self.hook and not (wraps or self.tolerates):
            result = self.apply(repr(symbol), self.hook, [symbol, operands], {})
            if result is not NotImplemented:
                return result
        if is_arithmetic:
            numbers = (v if type(v) in _PLAIN else int(v) for v in operands)
            return compute(symbol, tuple(numbers), python=self.python)
        return self._on_objects(symbol, operands)

    def _on_objects(self, symbol: str, operands: tuple[Any, ...]) -> Any:
        a, b = operands[0], operands[-1]
        if isinstance(a, OwnObject) or isinstance(b, OwnObject):
            raise Error(f"{symbol!r} on an object of the text's own is not followed")
        if symbol in ("!=", "not in"):
            return self.operate(
                "!", (self._on_objects("==" if symbol == "!=" else "in", operands),)
            )
        if symbol == "!" and is_decided(a):
            return not a
        if symbol == "in" and isinstance(b, tuple | list | dict):
            return self._folded("||", [self.operate("==", (a, item)) for item in b])
        are_sequences = len(operands) == 2 and type(a) is type(b) and type(a) in (tuple, list)
        if symbol == "==" and are_sequences and len(a) == len(b):
            return self._folded("&&", [self.operate("==", pair) for pair in zip(a, b, strict=True)])
        if symbol == "==":
            return (constants(a) == constants(b)) if isinstance(a, dict) else a == b
        if symbol in COMPARISONS and are_sequences:
            result = compute(symbol, (len(a), len(b)), python=True)
            for pair in reversed(list(zip(a, b, strict=False))):
                if (equal := self.operate("==", pair)) is not True:
                    result = self.operate("?:", (equal, result, self.operate(symbol, pair)))
            return result
        if self.python and len(operands) == 2:
            if type(a) is type(b) is str and symbol in ("+", "in"):
                self.spend(len(a) + len(b))
                return a + b if symbol == "+" else a in b
            items, count = (b, a) if isinstance(a, int) else (a, b)
            if symbol == "*" and type(items) in (tuple, list) and isinstance(count, int):
                self.spend(max(len(items), 1) * max(count, 0))
                return items * max(count, 0)
        raise Error(f"{symbol!r} does not apply to {' and '.join(map(describe, operands))}")

    def _folded(self, symbol: str, tests: list[Any]) -> Any:
        """All or any of `tests`, some of which may vary."""
        decides = symbol == "||"
        if any(is_decided(test) and bool(test) == decides for test in tests):
            return decides
        varying = [test for test in tests if not is_decided(test)]
        return reduce(lambda a, b: self.operate(symbol, (a, b)), varying or [not decides])

    def index(self, base: Any, index: Any) -> Any:
        is_plain = type(base) in (tuple, list, dict) and isinstance(index, int | str)
        if not is_plain and (method := self.method(base, "[]")):
            return self.call(method, [index], {})
        require([base, index] if isinstance(base, Free) else [index])
        if not isinstance(base, tuple | list | dict):
            raise Error(f"{describe(base)} cannot be indexed")
        self.spend(len(base) // 8 if isinstance(index, slice) else 0)
        try:
            if self.python or index >= 0:
                return base[constants(index)]
        except _MISUSE:
            pass
        raise Error(f"{describe(base)} of {len(base)} items has no item {describe(index)}")


def _identical(a: Any, b: Any) -> bool:
    """Python's `is`, where it does not depend on how Python keeps its objects."""
    require([value for value in (a, b) if isinstance(value, Free)])
    if a is None or b is None or (type(a) is bool and type(b) is bool):
        return a is b
    if isinstance(a, OwnObject):
        return a is b
    if is_number(a) or is_number(b) or type(a) in (str, tuple, list, dict):
        raise Error("'is' is followed only for None, types and objects; use ==")
    return bool(a == b)


def _blame_open(arguments: Sequence[Any]) -> None:
    """A function that refuses an `Open` may well take its value."""
    for value in arguments:
        if isinstance(value, Open):
            raise value.error
        _blame_open(value if type(value) is tuple else ())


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


def _is_a(value: Any, template: str) -> bool:
    own = [kind.name for kind in getattr(value, "cpp_types", ())[:1]]
    return template in (*own, *getattr(value, "as_template", ()))
