"""Find the layouts that a piece of C++ or Python builds, and which of them it is about."""

import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from tilescope.dialects.cute import ATOM_SIGNS, CODE_SIGNS, cpp
from tilescope.dialects.cute.algebra.layout import Form
from tilescope.dialects.cute.operations import LAYOUT_FUNCTIONS
from tilescope.dialects.document import Options
from tilescope.errors import Error, Span, did_you_mean
from tilescope.interpreter.program import Binding, Language, Program, Vocabulary, describe, run
from tilescope.syntax import tree

_MAKERS = {*LAYOUT_FUNCTIONS, *cpp.LAYOUT_TYPES, "Layout", "make_tensor"}
_ALSO_FOR_TUPLES = ("get", "select", "take", "append", "prepend", "replace", "zip", "flatten")
_TRANSPARENT = ("decltype", "print", "print_layout", "print_latex")
_TYPE = re.compile(r"\b(?:cute::)?(?:Composed)?Layout<")
_MOST_TYPES = 200


class Found(NamedTuple):
    values: dict[str, Any]
    """Each layout or instruction by name, or the error that stands in its place."""
    main: tuple[str, ...]


def language_of(code: str) -> Language:
    python = r"\bcute\.(?!hpp)\w|(?m:^\s{0,80}(?:import|from|def) )"
    if re.search(python, code):
        return "python"
    tuples = re.search(r"[lL]ayout\(\s*\(|\bstride ?=|\bSwizzle\(", code)
    return "python" if tuples and not re.search(r"\{\}|::|\w<|make_shape", code) else "cpp"


def vocabulary_for(language: Language, options: Options) -> Vocabulary:
    if language == "cpp":
        return cpp.cpp_vocabulary(options)
    from tilescope.dialects.cute.python import PYTHON

    return PYTHON


def built_values(
    text: str,
    vocabulary: Vocabulary,
    language: Language,
    options: Options,
    wanted: Callable[[Any], bool],
) -> Found:
    """`wanted` tells a layout or an instruction from any other value."""
    program = run(text, vocabulary, language, options.defines)
    bindings = dict(_bindings(program))
    outcomes = {name: binding.outcome() for name, binding in bindings.items()}
    values: dict[str, Any] = {}
    for name, outcome in outcomes.items():
        failed = isinstance(outcome, Error)
        if _meant_as_layout(bindings[name], values) if failed else wanted(outcome):
            values[name] = outcome
    if not any(map(wanted, values.values())) and language == "cpp" and _is_message(text):
        values = dict(_quoted_types(text, vocabulary, options))
        if values:
            return Found(values, tuple(values))
    if not values:
        raise _nothing_found(text, bindings, outcomes)
    return Found(*_without_echoes(values, bindings))


def _bindings(program: Program) -> Iterator[tuple[str, Binding]]:
    one_result = len(program.expressions) + bool(program.returned) == 1
    for kind, name, binding, function in program.walk():
        if kind == "local" and (len(program.functions) > 1 or name in program.variables):
            name = f"{function}::{name}"
        elif not name and one_result and "layout" not in program.variables:
            name = "layout"
        yield name or f"line {binding.span.line}:{binding.span.column}", binding


def _head(node: tree.Node | None) -> str:
    """The name of the outermost function, type or variable in an expression."""
    while isinstance(node, tree.Call | tree.Template):
        passes_through = node.arguments and _head_name(node.base) in _TRANSPARENT
        node = node.arguments[0] if passes_through else node.base
    return _head_name(node)


def _head_name(node: tree.Node | None) -> str:
    return node.name if isinstance(node, tree.Name | tree.Member) else ""


def _expression(binding: Binding) -> tree.Node | None:
    return binding.node.value if isinstance(binding.node, tree.Bind) else binding.node


def _meant_as_layout(binding: Binding, earlier: dict[str, Any]) -> bool:
    """Whether something that could not be evaluated would have been a layout."""
    node = _expression(binding)
    if isinstance(node, tree.Unreadable):
        text, start, end = binding.span
        return bool(re.search(f"{CODE_SIGNS}|{ATOM_SIGNS}", text[start:end]))
    head = _head(node)
    takes_layout = bool(node and _mentioned(node) & earlier.keys())
    if head in _MAKERS:
        return head not in _ALSO_FOR_TUPLES or takes_layout
    if head in earlier or re.search(ATOM_SIGNS, head):
        return True
    if takes_layout and head and did_you_mean(head, _MAKERS) and not head.startswith("make_t"):
        return True
    builds = isinstance(node, tree.Call | tree.Template | tree.Operator)
    return builds and "layout" in binding.name.lower()


def _mentioned(node: tree.Node) -> set[str]:
    return {part.name for part in tree.walk(node) if isinstance(part, tree.Name | tree.Member)}


def _without_echoes(
    values: dict[str, Any], bindings: dict[str, Binding]
) -> tuple[dict[str, Any], tuple[str, ...]]:
    """The values, without `print(x)` beside `x`; and those that no other is built from."""
    variables = {id(values[name]): name for name in values if bindings[name].name == name}
    echoes = {
        name: variables[id(value)]
        for name, value in values.items()
        if variables.get(id(value), name) != name and bindings[name].name == "the result"
    }
    kept = {name: value for name, value in values.items() if name not in echoes}
    used: set[str] = set()
    for name in kept:
        if node := _expression(bindings[name]):
            used |= _mentioned(node) - {bindings[name].name}
    main = [name for name in kept if bindings[name].name not in used]
    return kept, tuple(dict.fromkeys(echoes.values()) or main)


def _nothing_found(text: str, bindings: dict[str, Binding], outcomes: dict[str, Any]) -> Error:
    errors = [outcome for outcome in outcomes.values() if isinstance(outcome, Error)]
    if errors:
        return errors[-1]
    hint = "a layout is written like Layout<Shape<_8,_64>,Stride<_64,_1>> or (8,64):(64,1)"
    if not outcomes:
        return Error("the text builds no CuTe layout", Span(text, 0, len(text)), hint)
    name = list(outcomes)[-1]
    return Error(f"this is {describe(outcomes[name])}, not a layout", bindings[name].span, hint)


def _is_message(text: str) -> bool:
    """Whether the text is what a compiler or debugger said, with types quoted in it."""
    return bool(re.search(r"\b(?:error|note|warning)\b|\[with |instantiat|\btype = ", text))


def _quoted_types(text: str, vocabulary: Vocabulary, options: Options) -> Iterator[tuple[str, Any]]:
    seen: set[str] = set()
    position = 0
    while len(seen) < _MOST_TYPES and (start := _TYPE.search(text, position)):
        depth, position = 0, len(text)
        for bracket in re.compile("[<>\n]").finditer(text, start.start()):
            depth += (bracket[0] == "<") - (bracket[0] == ">")
            if depth == 0 or bracket[0] == "\n":
                position = bracket.end()
                break
        if (spelling := text[start.start() : position]) not in seen:
            seen.add(spelling)
            result = run(spelling, vocabulary, "cpp", options.defines).result
            if result and isinstance(outcome := result.outcome(), Form | Error):
                yield f"type{len(seen)}", outcome
