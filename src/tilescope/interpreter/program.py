"""Evaluate pasted C++ or Python against a whitelist. Nothing in the text is ever executed.

A dialect lists what text may use in a `Vocabulary`. Values are ordinary Python objects, and a C++
type is the same thing as its one value, so `T{}` and `decltype(x)` change nothing.

>>> class Static(int): ...
>>> def operate(symbol, operands):  # Optional: our own values in operators.
...     if symbol == "*" and all(isinstance(x, Static) for x in operands):
...         return Static(compute(symbol, operands, python=False))
...     return NotImplemented
>>> vocabulary = Vocabulary(
...     functions={"make_tile": lambda rows, columns=1: (integer(rows, "rows"), columns)},
...     templates={"Int": Static, "scale": lambda n: lambda tile: (tile[0] * n, tile[1] * n)},
...     methods={tuple: {"size": lambda tile: tile[0] * tile[1]}},
...     attributes={tuple: {"rows": lambda tile: tile[0]}},
...     namespaces={"demo"},
...     fallback=lambda name: Static(name[1:]) if name[:1] == "_" and name[1:].isdigit() else None,
...     operate=operate,
... )
>>> text = '''
...     using Unused = Dispatcher<we, cannot, evaluate>;
...     using T = typename Problem::DataType;
...     constexpr auto tile = demo::make_tile(Int<kM>{} * _2{}, 16 / sizeof(T));
...     return scale<2>(tile).size();
... '''
>>> program = run(text, vocabulary, "cpp", {"kM": 4, "Problem::DataType": "half_t"})
>>> list(program.variables), program.variables["tile"].value(), program.result.value()
(['Unused', 'T', 'tile'], (8, 8), 256)

Bindings are lazy: `value()` is what evaluates, and what raises. It names all that is missing.

>>> run(text, vocabulary, "cpp").result.value()
Traceback (most recent call last):
tilescope.errors.Missing: kM and sizeof(Problem::DataType) have no value (line 4)
    constexpr auto tile = demo::make_tile(Int<kM>{} * _2{}, 16 / sizeof(T));
                                              ^^
hint: give them values: -D kM=? -D 'sizeof(Problem::DataType)=?'

Python works alike. A function is called with its parameters taken from `defines`, whose values may
be any object (a symbolic index, say); a string is read as an expression.

>>> program = run("def f(n):\\n  t = make_tile(n, columns=-7 // 2)\\n  return t.rows", vocabulary,
...               "python", {"n": 3})
>>> program.functions["f"].value(), program.locals("f")["t"].value()
(3, (3, -4))
>>> evaluate("-7 / 2", vocabulary, "cpp")
-3

A function of the vocabulary never sees a missing name, unless it is marked `symbolic`. An `Error`
that it raises gets the span of the call, and so does a call with the wrong arguments. Element types
such as `half_t` arrive as `Scalar`, with `.name` and `.bits`.
"""

from collections.abc import Iterable, Mapping
from typing import Any, Literal

from tilescope import limits
from tilescope.errors import Error, Span, TooLarge
from tilescope.interpreter.calls import ABSENT, Library
from tilescope.interpreter.listing import Listed, Program, Station
from tilescope.interpreter.reading import READING, SharedReading
from tilescope.interpreter.scopes import Binding
from tilescope.interpreter.statements import Machine
from tilescope.interpreter.values import Free, Vocabulary, describe, integer, integers, symbolic
from tilescope.syntax import tree
from tilescope.syntax.arithmetic import SHORT_SCALARS, Scalar, compute
from tilescope.syntax.cpp.headers import without_known
from tilescope.syntax.cpp.parses import Parses
from tilescope.syntax.cpp.preprocess import Conditions
from tilescope.syntax.python import statements as python

__all__ = [
    "Binding",
    "Free",
    "Listed",
    "Program",
    "Scalar",
    "Station",
    "Vocabulary",
    "compute",
    "describe",
    "evaluate",
    "integer",
    "integers",
    "run",
    "symbolic",
    "unknown_to",
]

Language = Literal["cpp", "python"]

_IMPORTED_FOR_A_STEP = 8
"""Characters of Python's modules. Most of them are in functions that are never called."""


def run(
    text: str,
    vocabulary: Vocabulary,
    language: Language,
    defines: Mapping[str, Any] | None = None,
    conditions: Conditions | None = None,
) -> Program:
    """Read `text` and bind its names. A define overrides a variable of the same name."""
    if len(text) > limits.CODE_CHARACTERS:
        raise TooLarge(
            f"the code has {len(text):,} characters; the limit is {limits.CODE_CHARACTERS:,}",
            hint="paste the header or the function that makes the layout",
        )
    library = Library(vocabulary, language == "python", len(text))
    reading = READING.get() or SharedReading()
    conditions = conditions or Conditions()
    conditions.macros = {**reading.macros, **conditions.macros}
    conditions.unset += f"|{reading.unset}"
    if language == "python":
        statements = python.parse(text)
        statements = vocabulary.linked(statements) if vocabulary.linked else statements
        modules = (each for each in statements if isinstance(each, tree.NamespaceBody))
        imported = sum(each.span.end - each.span.start for m in modules for each in m.body)
        library.most_steps += min(imported // _IMPORTED_FOR_A_STEP, limits.CODE_CHARACTERS)
    else:
        conditions.headers, reading.parses = reading.headers, reading.parses or Parses()
        statements = reading.parses.of(text, defines or {}, library.templates, conditions)
        if reading.headers:
            library.most_steps += len(reading.headers.code)
            statements = without_known(statements, lambda name: library.find(name) is not ABSENT)
    program = Program(Machine(library, defines or {}, statements), statements, conditions)
    reading.reports.append(program.notes)
    reading.programs.append(program)
    return program


def unknown_to(vocabulary: Vocabulary, names: Iterable[str]) -> list[str]:
    """Those of C++'s `names` that only a text can give a meaning."""
    library = Library(vocabulary, False, 0)
    return [name for name in names if library.find(name) is ABSENT and name not in SHORT_SCALARS]


def evaluate(
    text: str, vocabulary: Vocabulary, language: Language, defines: Mapping[str, Any] | None = None
) -> Any:
    """The value of `text`: its result, or else its last variable, or else its last function."""
    program = run(text, vocabulary, language, defines)
    candidates = [*program.functions.values(), *program.variables.values()]
    binding = program.result or (candidates[-1] if candidates else None)
    if binding is None:
        raise Error("there is no expression in the text", Span(text, 0, len(text)))
    return binding.value()
