"""Find the layouts in Gluon text: one call, some assignments, a kernel, or a log that has them."""

import re
from collections.abc import Iterator
from functools import partial
from typing import NoReturn

from tilescope.core.axes import shape_text
from tilescope.core.layout import Layout
from tilescope.dialects.document import Document, LazyLayouts, Options
from tilescope.dialects.gluon.vocabulary import MAKERS, TRANSPARENT, Shaped, vocabulary
from tilescope.dialects.triton.encodings.constructors import CONSTRUCTORS
from tilescope.dialects.triton.encodings.encoding import Encoding
from tilescope.dialects.triton.encodings.lower import layout_of
from tilescope.errors import Error, Span, TooLarge, located
from tilescope.interpreter.program import Binding, Program, describe, run
from tilescope.syntax import tree
from tilescope.syntax.tokens import Cursor

_CALL = re.compile(r"\w++(?:\.\w++)*+")


def read(text: str, options: Options) -> Document:
    def run_python(source: str) -> Program:
        return run(source, vocabulary(options.dtype), "python", options.defines)

    try:
        program = run_python(text)
        found = dict(_candidates(program)) or _refuse(text, program)
    except TooLarge:
        raise
    except Error:
        # A log, or a call that is only an argument of something that makes no layout.
        if not (calls := _calls_alone(text)):
            raise
        program = run_python(calls)
        found = dict(_candidates(program)) or _refuse(text, program)
    layouts = LazyLayouts({name: partial(_layout, b, options) for name, b in found.items()})
    return Document(layouts, _main(found, program))


def _refuse(text: str, program: Program) -> NoReturn:
    if program.result:
        program.result.value()  # Its own fault, if it has one, says more than ours.
    start = len(text) - len(text.lstrip())
    hint = "paste a constructor, such as gl.BlockedLayout([1, 4], [4, 8], [4, 1], [1, 0])"
    raise Error("there is no Gluon layout here", Span(text, start, len(text)), hint)


def _calls_alone(text: str) -> str:
    """Only the outermost calls of layout classes, each on the line where it was."""
    pieces, copied, at = [], 0, 0
    while found := _CALL.search(text, at):
        at = found.end()
        if not text.startswith("(", at) or not re.search(r"Layout($|\.)", found[0]):
            continue
        cursor = Cursor(text, at, python=True)
        first = cursor.peek()
        cursor.skip()
        at = cursor.span(first).end
        if not re.match(
            r"\.\w|[(\[]", text[at : at + 2]
        ):  # Then it is not the layout that is meant.
            pieces += [
                "\n" * text.count("\n", copied, found.start()),
                text[found.start() : at],
                ";",
            ]
            copied = at
    return "".join(pieces)


def _candidates(program: Program) -> Iterator[tuple[str, Binding]]:
    """The bindings that make a layout, or rename one, under names that differ."""
    known: set[str] = set()
    loose = []
    for kind, name, binding, function in program.walk():
        if kind == "function":
            if name not in known and _returns_layout(binding, known):
                yield name, binding
                known.add(name)
        elif not _makes_layout(binding.node, known):
            continue
        elif name:
            yield f"{function}.{name}" if name in known else name, binding
            known.add(name)
        else:
            loose.append(binding)
    for number, binding in enumerate(loose, 1):
        if isinstance(binding.node, tree.Name):
            continue
        name = f"layout{number if len(loose) > 1 else ''}"
        yield name + "_" * (name in known), binding


def _makes_layout(node: tree.Node | None, known: set[str]) -> bool:
    match node:
        case tree.Bind(value=value) | tree.Return(value=value):
            return _makes_layout(value, known)
        case tree.Name(name=name):
            return name in known or name in CONSTRUCTORS
        case tree.Operator(symbol="?:", operands=operands):
            return any(_makes_layout(operand, known) for operand in operands[1:])
        case tree.Call(base=tree.Name(name=name) | tree.Member(name=name)):
            if name in TRANSPARENT:
                return any(_makes_layout(argument, known) for argument in node.arguments)
            if name in MAKERS:
                return any(_makes_layout(part, known) for part in tree.walk(*tree.children(node)))
            return name.endswith("Layout") or name in known
        case tree.Member(name=name):
            return name in CONSTRUCTORS
    return False


def _returns_layout(function: Binding, known: set[str]) -> bool:
    nodes = tree.walk(function.node) if function.node else ()
    returned = [node.value for node in nodes if isinstance(node, tree.Return)]
    return any(_makes_layout(value, known) for value in returned)


def _main(found: dict[str, Binding], program: Program) -> tuple[str, ...]:
    """A last line that is only a name picks it. Otherwise, those that no other is built from."""
    last = program.result and program.result.node
    if isinstance(last, tree.Name) and last.name in found:
        return (last.name,)
    parts = {
        node.name
        for name, binding in found.items()
        for node in (tree.walk(binding.node) if binding.node else ())
        if isinstance(node, tree.Name) and node.name != name
    }
    return tuple(name for name in found if name not in parts)


def _layout(binding: Binding, options: Options) -> Layout:
    value = binding.value()
    with located(binding.span):
        if isinstance(value, Encoding):
            return layout_of(value, options.shape, options.dtype)
        if not isinstance(value, Shaped):
            raise Error(f"this is {describe(value)}, not a layout", hint="call it with arguments")
        if options.shape not in (None, value.shape):
            own, asked = shape_text(value.shape), shape_text(options.shape or ())
            hint = "leave the shape out: this text has its own"
            raise Error(f"the text has the shape {own}, not {asked}", hint=hint)
        return layout_of(value.encoding, value.shape, value.dtype)
