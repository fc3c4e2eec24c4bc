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

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any, Literal, NamedTuple

from tilescope import limits
from tilescope.errors import Error, Span, TooLarge
from tilescope.interpreter.calls import Library
from tilescope.interpreter.expressions import Closure, Instance
from tilescope.interpreter.in_place import bound_in_place
from tilescope.interpreter.scopes import END_OF_TIME, Binding, Place
from tilescope.interpreter.statements import Frame, Machine
from tilescope.interpreter.values import Free, Vocabulary, describe, integer, integers, symbolic
from tilescope.syntax import python, tree
from tilescope.syntax.arithmetic import Scalar, compute
from tilescope.syntax.cpp import statements as cpp

__all__ = [
    "Binding",
    "Free",
    "Listed",
    "Program",
    "Scalar",
    "Vocabulary",
    "compute",
    "describe",
    "evaluate",
    "integer",
    "integers",
    "run",
    "symbolic",
]

Language = Literal["cpp", "python"]


class Listed(NamedTuple):
    """One stop of `Program.walk`."""

    kind: Literal["variable", "local", "function", "expression", "returned"]
    name: str
    """Empty for what has none: an expression, or what is returned."""
    binding: Binding
    function: str = ""
    """The function that a local belongs to."""


class Program:
    """The names that a text binds. Each is a `Binding`, with `.span`, `.node` and `.value()`."""

    def __init__(self, machine: Machine, statements: tuple[tree.Node, ...], assumed: list[str]):
        self._machine, frame = machine, Frame()
        tree.finish(machine.run(statements, machine.top, frame))
        self.statements = statements
        self.variables: dict[str, Binding] = {}
        """Variables and aliases, in the order last bound, with those of structs."""
        self.functions: dict[str, Binding] = {}
        """Each function, called with free parameters. A repeated name is qualified or numbered."""
        self.expressions = frame.expressions
        """Statements that are only an expression, or that could not be read."""
        self.returned = frame.result
        """What a `return` outside any function gives."""
        self.assumed = tuple(dict.fromkeys(assumed))
        """Names in `#if` that nothing defines, and so were taken as 0."""
        self._calls: dict[str, tuple[Closure, tree.Function]] = {}
        for owner, binding in self._flattened(frame, "", 0):
            self._list(owner, binding)

    @property
    def result(self) -> Binding | None:
        """What the text returns, or else its last bare expression."""
        return self.returned or (self.expressions[-1] if self.expressions else None)

    @property
    def ambiguous_defines(self) -> dict[str, list[str]]:
        """Defines that stood for several unknowns, as `WG::kK` can in two functions."""
        used = self._machine.defines.used.items()
        meanings = {name: [m for m in found if m not in ("", name)] for name, found in used}
        return {name: found for name, found in meanings.items() if len(found) > 1}

    def walk(self, enters: Callable[[str], bool] = lambda function: True) -> Iterator[Listed]:
        """Every binding: variables, each function after its locals, expressions, the return.

        A function that cannot be entered has no locals here; its own value says why.
        """
        for name, binding in self.variables.items():
            yield Listed("variable", name, binding)
        for function, result in self.functions.items():
            try:
                inside = self.locals(function) if enters(function) else {}
            except TooLarge:
                raise
            except Error:
                inside = {}
            for name, binding in inside.items():
                yield Listed("local", name, binding, function)
            yield Listed("function", function, result)
        for binding in self.expressions:
            yield Listed("expression", "", binding)
        if self.returned:
            yield Listed("returned", "", self.returned)

    def outermost(self) -> Iterator[Listed]:
        """The variables, and then the `result`."""
        for listed in self.walk(lambda function: False):
            if listed.kind == "variable" or listed.binding is self.result:
                yield listed

    def locals(self, function: str) -> dict[str, Binding]:
        """The variables of one of `functions`, in the order last bound."""
        variables: dict[str, Binding] = {}
        for binding in tree.finish(self._enter(function)).bindings:
            if not isinstance(binding.node, tree.Struct | tree.Function):
                variables.pop(binding.name, None)
                variables[binding.name] = binding
        return variables

    def in_place(self, expressions: Collection[tree.Node]) -> dict[tree.Node, Binding]:
        """Some nodes of `statements`, each bound where it stands, unless that is a dead branch."""
        return bound_in_place(self._machine, self.statements, expressions)

    def failed_assertions(self) -> list[Error]:
        """The assertions passed since this was last asked that are known to be false."""
        machine, failed = self._machine, []
        pending, machine.assertions = machine.assertions, []
        for node, place in pending:
            try:
                holds = tree.finish(machine.evaluate(node.condition, place))
            except Error:
                continue
            if isinstance(holds, int) and not holds:
                reason = f": {node.message}" if node.message else ""
                failed.append(Error(f"an assertion fails{reason}", node.span))
        machine.assertions = []
        return failed

    def _flattened(self, frame: Frame, owner: str, depth: int) -> Iterator[tuple[str, Binding]]:
        if depth > limits.NESTING:
            raise TooLarge(f"structs nest more than {limits.NESTING} deep")
        for binding in frame.bindings:
            if isinstance(binding.node, tree.Struct):
                instance: Instance = binding.value()
                inner = Frame()
                tree.finish(self._machine.members(instance, inner))
                yield from self._flattened(inner, f"{owner}{binding.name}::", depth + 1)
            else:
                yield owner, binding

    def _list(self, owner: str, binding: Binding) -> None:
        node, name = binding.node, binding.name
        if not isinstance(node, tree.Function) or not node.name:
            name = owner + name if name in self.variables else name
            self.variables.pop(name, None)
            self.variables[name] = binding
            return
        name = owner + name if name in self.functions else name
        if name in self.functions:
            name += f"#{sum(f.partition('#')[0] == name for f in self.functions) + 1}"
        self._calls[name] = binding.value(), node
        self.functions[name] = Binding(name, node.span, node, lambda: self._call(name))

    def _enter(self, name: str) -> tree.Steps[Frame]:
        closure, function = self._calls[name]
        return self._machine.enter(closure, function, (), {}, Place(self._machine.top, END_OF_TIME))

    def _call(self, name: str) -> tree.Steps[Any]:
        frame = yield self._enter(name)
        return (yield frame.result.steps()) if frame.result else None


def run(
    text: str, vocabulary: Vocabulary, language: Language, defines: Mapping[str, Any] | None = None
) -> Program:
    """Read `text` and bind its names. A define overrides a variable of the same name."""
    if len(text) > limits.CODE_CHARACTERS:
        raise TooLarge(
            f"the code has {len(text):,} characters; the limit is {limits.CODE_CHARACTERS:,}",
            hint="paste the header or the function that makes the layout",
        )
    library = Library(vocabulary, language == "python", len(text))
    assumed: list[str] = []
    if language == "python":
        statements = python.parse(text)
    else:
        statements = cpp.parse(text, defines, library.templates, assumed)
    return Program(Machine(library, defines or {}), statements, assumed)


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
