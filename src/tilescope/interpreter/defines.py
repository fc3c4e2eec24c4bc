"""The values that the user gives for names, and a record of what each was used for."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from tilescope.errors import Error, Missing, UndeclaredValue, quoted
from tilescope.interpreter.calls import ABSENT, Library
from tilescope.interpreter.scopes import Place
from tilescope.interpreter.values import Free, key
from tilescope.syntax import tree
from tilescope.syntax.arithmetic import SHORT_SCALARS, bounded
from tilescope.syntax.cpp import statements as cpp
from tilescope.syntax.python import statements as python

_LONGEST_CHAIN = 8


class Defines:
    def __init__(
        self,
        given: Mapping[str, Any],
        library: Library,
        evaluate: Callable[[tree.Node, Place], Any],
    ) -> None:
        self.given = {key(name): value for name, value in given.items()}
        library.defined = set(self.given)
        self.used: dict[str, dict[str, None]] = {}
        """For each define that was asked for, the unknowns that it stood for."""
        self.inputs: set[str] = set()
        """Defines that are an entry's parameters, and so replace no variable of the same name."""
        self._library, self._evaluate = library, evaluate
        self._reading: list[str] = []

    def __contains__(self, name: str) -> bool:
        return name in self.given and name not in self._reading and name not in self.inputs

    @property
    def is_reading(self) -> bool:
        return bool(self._reading)

    def value(self, place: Place, *spellings: str, meaning: str = "") -> Any:
        """The value given for the first of `spellings` that has one, or ABSENT."""
        for name in spellings:
            if name in self.given and name not in self._reading:
                self.used.setdefault(name, {})[meaning] = None
                value = self.given[name]
                return self._read(name, value, place) if isinstance(value, str) else bounded(value)
        return ABSENT

    def _read(self, name: str, text: str, place: Place) -> Any:
        """A string is an expression, which may use other defines and the names at `place`."""
        library = self._library
        if text.lower() in ("true", "false"):
            return text.lower() == "true"
        if text in SHORT_SCALARS and not library.python:
            return SHORT_SCALARS[text]
        self._reading.append(name)
        try:
            library.spend(len(text))
            nodes = python.parse(text) if library.python else cpp.parse(text, {}, library.templates)
            if library.python and not nodes:  # A string alone is taken for a docstring.
                nodes = python.parse(f"[{text}][0]")
            if len(nodes) != 1 or len(self._reading) > _LONGEST_CHAIN:
                raise Error("it is not one plain expression")
            value = self._evaluate(nodes[0], place)
        except Missing as error:
            error.span = None  # It lies in the define, and the place that wants it is of more use.
            raise
        except Error as error:
            kind = UndeclaredValue if isinstance(error, UndeclaredValue) else Error
            raise kind(f"cannot read {name}={quoted(text)}: {error.message}") from None
        finally:
            self._reading.pop()
        return replace(value, given=True, span=None) if isinstance(value, Free) else value
