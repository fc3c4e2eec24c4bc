"""What a dialect gives the interpreter, and the few kinds of value that the interpreter adds."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partialmethod
from typing import Any, TypeVar

from tilescope import limits
from tilescope.errors import Error, Missing, Span, TooLarge, UndeclaredValue, quoted
from tilescope.syntax.arithmetic import Scalar
from tilescope.syntax.tree import Call, Loop

Callback = Callable[..., Any]
F = TypeVar("F", bound=Callback)
T = TypeVar("T")

_CONSTANT = (str, tuple, list, dict)
_PLAIN_PATH = re.compile(r"(sizeof\()?[\w:.]+\)?|[\w:]+::(at|get)\(\d+\)")
_DATA = re.compile(r"\[(?!\d+\])|\b(?:block|thread)Idx\b")
_IGNORED_IN_KEYS = re.compile(r"\b(?:typename|template)\b|\s+")


@dataclass(frozen=True)
class Vocabulary:
    """Everything that text may call or name. See `tilescope.interpreter.program` for an example."""

    functions: Mapping[str, Callback] = field(default_factory=dict)
    """`f(a, key=b)` and `T{a}`. A key may be qualified: `UOp.range`.

    In C++, `f=` is given `x, v, i` and gives what `x` is after `f<i>(x) = v`.
    """
    templates: Mapping[str, Callback] = field(default_factory=dict)
    """`T<a, b>`. For `f<a>(b)`, return a function. A name may be in `functions` as well."""
    constants: Mapping[str, Any] = field(default_factory=dict)
    methods: Mapping[type, Mapping[str, Callback]] = field(default_factory=dict)
    """By type: `x.f<a>(b)` is `f(x, a, b)`. `x[i]`, `x(i)` and `X<i>` are `[]`, `()` and `<>`.

    In C++, `m=` gives what `x` is after `x.m` is set to any value, and `=` gives what a
    variable of some declared type makes of `x`. `{}` constructs a value of the type `x`, and `+`
    is for pointers.
    """
    attributes: Mapping[type, Mapping[str, Callback]] = field(default_factory=dict)
    """By type: `x.shape` and `X::value` are `f(x)`."""
    namespaces: Collection[str] = ()
    """Prefixes to ignore, such as `cute` and `gl`. Whatever the text imports is ignored too."""
    fallback: Callable[[str], Any] | None = None
    """The value of a name in no table (`_4`, `Ops.ADD`), or None."""
    operate: Callable[[str, tuple[Any, ...]], Any] | None = None
    """Asked first about an operator with an operand that is not a plain int, bool or float.

    It gets the symbol (C's spelling, or `//`, `**`, `?:`) and the operands, and may return
    `NotImplemented`. The symbol `cast` has a `Scalar` and a value for operands. If it is
    `tolerant`, it is also asked about operands that are `Free` or `Failed`.
    """
    named: Callable[[Any, str], Any] | None = None
    """Given a variable's value and name, the value to keep: a chance to label it."""
    unset: Callable[[Any, "Free"], Any] | None = None
    """Given a C++ type of its own and the unknown: a parameter or field that nothing has set."""
    of_same_type: Callable[[Any, Error], Any] | None = None
    """Given a C++ variable's value and why it is lost, what its type still says; or None."""
    takes_pointer: Collection[str] = ()
    """Functions whose template arguments and first argument are dropped without being evaluated."""
    inputs: Mapping[str, Any] = field(default_factory=dict)
    """Values for the parameters of a function that is listed, and not called."""
    linked: Callable[[tuple[Any, ...]], tuple[Any, ...]] | None = None
    """Given Python's statements, those to run: a chance to put modules in place of imports."""
    traces: bool = False
    """Whether a Python function that an entry calls is listed as called. See `tracing`."""
    partial_tuples: bool = False
    """Whether an item of a Python tuple may be the error of a number that could not be had."""
    calls: Callable[[Call], Iterable[Call]] | None = None
    """The calls that a Python call stands for, such as a launch. It turns `callers` on."""
    binds_helpers: bool = False
    """Whether any C++ function takes its parameters from its calls. See `launches`."""
    carried: Callable[[Loop, Any], bool] | None = None
    """Whether a variable has this value in and after a loop that assigns it: it is only a type."""
    pure: Collection[str] = ()
    """Decorators of Python functions that can change none of their arguments."""
    classes: Mapping[str, type] = field(default_factory=dict)
    """Its class templates that a parameter's type can name, each with the type of its values."""
    traits: Mapping[str, Callback] = field(default_factory=dict)
    """Templates that a text may specialise for a struct of its own. Given that struct's name, and
    a function from a member's name to its value, each makes the value to take for the struct.
    The empty name gives the specialisation itself."""
    takes_open: bool = False
    """Whether its functions get an `Open` for each C integer of a tuple that has no value."""
    typed: bool = False
    """Whether its functions see the C types of numbers. Otherwise they get plain ones."""


class SubstitutionFailure(Error):
    """A template's declaration is known not to hold, so that C++ passes over it."""


class UnknownFunction(Error):
    """A call of something that neither the text nor the vocabulary has."""


class OwnObject:
    """An object of one of the text's own structs or classes, which may define any operator."""


@dataclass(frozen=True)
class PointerTo:
    """A C++ pointer type. A cast to it is its method `()`, which by default changes nothing."""

    element: Any


@dataclass(frozen=True)
class ArrayOf:
    """A C++ array type, and the value of a `__shared__` array."""

    element: Any
    size: int | None
    is_copied: bool = False
    """A `std::array`, which does not turn into a pointer."""

    @staticmethod
    def of(element: Any, size: Any, is_copied: bool = False) -> "ArrayOf":
        require([size])
        if size is not None and integer(size, "the size of an array") < 0:
            raise Error(f"an array cannot have {size} items")
        return ArrayOf(element, None if size is None else int(size), is_copied)

    @property
    def count(self) -> int:
        return (self.size or 0) * (self.element.count if isinstance(self.element, ArrayOf) else 1)


@dataclass(frozen=True)
class Free:
    """A name that nothing defines. It is `Missing` only once its value is needed.

    Until then it can be aliased and have members, so one unknown has several `spellings`, any of
    which may be a key of `defines`. The first is the one to ask the user for.
    """

    spellings: tuple[str, ...]
    span: Span | None = field(default=None, compare=False)
    given: bool = False
    """Whether it came from the value of a define, as `RowMajor` does in `-D ALayout=RowMajor`."""
    is_absent: bool = field(default=False, compare=False)
    """It is a member that a struct of the text is known not to have."""
    kind: Any = field(default=None, compare=False)
    """Its declared type, if that is a pointer, an array, a number or a struct."""
    assigned: tuple[tuple[str, Error], ...] = field(default=(), compare=False)
    """Its members that the text has assigned, each with why it is not known."""

    @property
    def meaning(self) -> str:
        """The spelling that owes nothing to local names."""
        return max(self.spellings, key=len)

    @property
    def name(self) -> str:
        return self.spellings[0]

    @property
    def last(self) -> str:
        return self.name.rpartition("::")[2]

    def alias(self, name: str) -> "Free":
        """The same unknown, bound to a local name, which is asked for if the original is a call."""
        if _PLAIN_PATH.fullmatch(self.name) or self.given:
            spellings = (*self.spellings, name)
        else:
            spellings = (name, *self.spellings)
        return replace(self, spellings=tuple(dict.fromkeys(spellings))[:8], is_absent=False)


class Wanted(str):
    """The name that an unknown is asked for under."""

    meaning = ""

    @staticmethod
    def of(free: Free) -> "Wanted":
        name = Wanted(free.name)
        name.meaning = free.meaning
        return name


def symbolic(function: F) -> F:
    """Mark a function of a vocabulary as one that takes `Free` arguments as they are."""
    function.__dict__["symbolic"] = True
    return function


def tolerant(function: F) -> F:
    """Mark a function as `symbolic`, and as one that gets `Failed` for an argument that fails."""
    function.__dict__["tolerant"] = True
    return symbolic(function)


def is_tolerant(function: Any) -> bool:
    return "tolerant" in getattr(function, "__dict__", ())


@dataclass(frozen=True)
class Failed:
    """An argument that has no value, such as the side of a choice that is not taken."""

    error: Error
    base: Any = None
    """For `p + i - j`, the value of `p` if it has one: a pointer is of use without its address."""
    sources: Collection[str] | None = None
    """The names that it is made from, if it is a variable's or a number."""
    has_c_type: bool = False
    """Whether it is an `int` or the like, and so no static integer."""
    name: str = ""
    """As it is written, if it is a variable or a field."""


class Open:
    """A C integer without a value, which a vocabulary's functions carry until one needs it.

    Arithmetic gives another. Whatever else would look at the value raises the reason for its lack.

    >>> rows = Open(missing(["m"], None))
    >>> (rows + 127) * 0, bool(rows * 2)
    Traceback (most recent call last):
    tilescope.errors.Missing: m has no value
    hint: give it one: -D m=?
    """

    def __init__(self, *causes: Error) -> None:
        self.causes = tuple(dict.fromkeys(causes))

    @staticmethod
    def in_place_of(value: Any) -> Any:
        """`value`, with one for each C integer in it that is `Free` or `Failed`."""
        if type(value) is tuple:
            return tuple(map(Open.in_place_of, value))
        if isinstance(value, Failed) and value.has_c_type:
            # An item of memory, or what differs from block to block, is better given by its name.
            is_data = value.name and any(map(_DATA.search, getattr(value.error, "names", ())))
            return Open(missing([value.name], value.error.span) if is_data else value.error)
        if isinstance(value, Free) and isinstance(value.kind, Scalar) and not value.given:
            return Open(missing([Wanted.of(value)], value.span))
        return value

    @property
    def error(self) -> Error:
        wanted = [cause for cause in self.causes if isinstance(cause, Missing)]
        return next((cause for cause in self.causes if cause not in wanted), None) or merged(wanted)

    def _with(self, other: Any) -> Any:
        if not isinstance(other, int | Open):
            return NotImplemented
        return Open(*self.causes, *other.causes) if isinstance(other, Open) else Open(*self.causes)

    def __mul__(self, other: Any) -> Any:
        return other if isinstance(other, int) and not other else self._with(other)

    def _needed(self, *_: Any) -> Any:
        raise self.error

    def __eq__(self, other: object) -> bool:
        return other is self or (isinstance(other, int | Open | Scalar) and self._needed())

    def __str__(self) -> str:
        return "?"

    __hash__ = object.__hash__
    __rmul__ = __mul__
    __add__ = __radd__ = __sub__ = __rsub__ = __floordiv__ = __rfloordiv__ = _with
    __lt__ = __le__ = __gt__ = __ge__ = __bool__ = __int__ = __index__ = _needed
    __mod__ = __rmod__ = __and__ = __rand__ = _needed
    __abs__ = __neg__ = partialmethod(_with, 1)


def known(value: Any) -> Any:
    """An argument of a `tolerant` function that cannot be done without."""
    if isinstance(value, Failed):
        raise value.error
    require([value])
    return value


def is_decided(condition: Any) -> bool:
    return condition is None or isinstance(condition, int | float) or type(condition) in _CONSTANT


def is_number(value: Any) -> bool:
    """A C or Python number, or a dialect's value that has a `scalar`. A static integer is none."""
    return type(value) in (int, bool, float) or hasattr(value, "scalar")


def is_arithmetic(value: Any) -> bool:
    """A number, or a static integer, which converts to one."""
    return is_number(value) or isinstance(value, int)


def can_change(value: Any) -> bool:
    """Whether C++ could change it. A layout and a static integer are fixed by their types."""
    if isinstance(value, tuple):
        return any(map(can_change, value))
    return is_number(value) or isinstance(value, OwnObject)


def constants(value: T) -> T:
    """`value`, unless Python's own comparison of it could be wrong: a part of it varies."""
    require([value])
    pending: list[Any] = [value]
    while pending:
        if isinstance(part := pending.pop(), tuple | list | dict):
            pending += part.values() if isinstance(part, dict) else part
        elif is_number(part) and not isinstance(part, int | float):
            raise Error("this needs values that do not vary")
        elif isinstance(part, OwnObject):
            raise Error("the comparison of the text's own objects is not followed")
    return value


def key(text: str) -> str:
    """The spelling under which a name is looked up in `defines`."""
    return _IGNORED_IN_KEYS.sub("", text)


def missing(names: Iterable[str], span: Span | None) -> Missing:
    """One error for all of `names`, with a line of options ready to fill in."""
    names = list(dict.fromkeys(names))
    shown = names if len(names) <= 12 else [*names[:11], f"{len(names) - 11} more"]
    listed = " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))
    options = " ".join(
        f"-D {name}=?" if re.fullmatch(r"[\w:.]+", name) else f"-D '{name}=?'"
        for name in names[:99]
    )
    verb, them = ("has", "it one") if len(names) == 1 else ("have", "them values")
    hint = f"give {them}: {options}"
    return Missing(f"{listed} {verb} no value", span, hint, option="defines", names=names)


def merged(errors: list[Missing]) -> Missing:
    """All the missing defines in one error. Other missing options can wait their turn."""
    wanted = [error for error in errors if error.option == "defines"]
    if len(wanted) < 2:
        return (wanted or errors)[0]
    return missing((name for error in wanted for name in error.names), wanted[0].span)


def require(values: Iterable[Any], unless_open: bool = False) -> int:
    """Refuse `values` if anything in them has no value. Returns how many items there are in all.

    This also bounds them: `t = (t, t)`, a hundred times over, is small only until it is walked.
    """
    free: list[Free] = []
    wanted: list[Missing] = []
    count, stack = 0, [iter(values)]
    while stack:
        for value in stack[-1]:
            count += 1
            if isinstance(value, Open) and not unless_open:
                value = value.error
            if isinstance(value, Free):
                free.append(value)
            elif isinstance(value, Missing):
                wanted.append(value)
            elif isinstance(value, Error):  # An item of a tuple that failed alone.
                raise value
            elif isinstance(value, tuple | list | dict | slice):
                if isinstance(value, slice):
                    value = (value.start, value.stop, value.step)
                stack.append(iter(value.values() if isinstance(value, dict) else value))
                break
        else:
            stack.pop()
        if count > limits.ITEMS or len(stack) > limits.NESTING:
            raise TooLarge("this value has too many parts, or nests too deeply")
    for value in free:
        if value.given:
            raise UndeclaredValue(f"{value.name}, the value of a define, is not known", value.span)
    if free:
        wanted.append(missing(map(Wanted.of, free), free[0].span))
    if wanted:
        raise merged(wanted)
    return count


def unknowns(values: Iterable[Any]) -> list[Missing]:
    """The error that `require` would raise for missing names, if any. An `Open` can wait."""
    try:
        require(values, unless_open=True)
    except Missing as error:
        return [error]
    return []


def describe(value: Any) -> str:
    """A value in a few words, for a message."""
    if isinstance(value, Free | Scalar):
        return value.name
    if isinstance(value, str):
        return quoted(value)
    if value is None or isinstance(value, int | float):
        return str(value)
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", type(value).__name__.strip("_")).lower()
    return f"{'an' if words[0] in 'aeiou' else 'a'} {words}"


def integer(value: Any, what: str = "this") -> int:
    """`value` as a plain int, or an error that says `what` had to be one."""
    if not isinstance(value, int | Open):
        raise Error(f"{what} must be an integer, not {describe(value)}")
    return int(value)


def spread(values: Sequence[Any]) -> Sequence[Any]:
    """Arguments that are given one by one, or as one tuple or list."""
    return values[0] if len(values) == 1 and isinstance(values[0], tuple | list) else values


def integers(values: Any, what: str = "this") -> tuple[int, ...]:
    """A tuple or list as plain ints."""
    if not isinstance(values, tuple | list):
        raise Error(f"{what} must be a list of integers, not {describe(values)}")
    return tuple(integer(value, f"each of {what}") for value in values)
