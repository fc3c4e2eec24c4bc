"""CK text as a document: its variables, what it returns, and the functions of a header."""

import re
from dataclasses import replace
from functools import cache, partial

from tilescope.core.axes import Role
from tilescope.core.gpus import Target, target_named
from tilescope.core.layout import Layout
from tilescope.dialects.ck.descriptor import TensorAdaptor
from tilescope.dialects.ck.discover import Finder, Names, bound_names
from tilescope.dialects.ck.distribution import TileDistribution
from tilescope.dialects.ck.vocabulary import PYTHON_VOCABULARY, cpp_vocabulary
from tilescope.dialects.document import Document, LazyLayouts, Options
from tilescope.dialects.macros import reading_for
from tilescope.errors import Error, Span, located
from tilescope.interpreter.program import Binding, Program, describe, run
from tilescope.syntax import tree
from tilescope.syntax.cpp.preprocess import Conditions

_DEFAULT_TARGET = "gfx942"
_RESULT = "result"
_PYTHON = re.compile(r"(?m)^[ \t]*(?:from [\w.]+ import|import \w|def \w)")
_PYTHON_ARGUMENTS = re.compile(r"[(,=]\s*\[|\(\s*\(|\(\s*\w+\s*=|\b(?:number|sequence)\(")
_CPP = re.compile(r"\{\}|::|\b(?:constexpr|auto|using)\b|\b(?:[sS]equence|[nN]umber)\s*<")
_SPELLING = re.compile(r"//.*|/\*(?s:.*?)(?:\*/|\Z)|\b(?:(Sequence|Number)|(sequence|number))\s*<")


def read(text: str, options: Options) -> Document:
    target = options.target or target_named(_DEFAULT_TARGET)
    if _PYTHON.search(text) or (_PYTHON_ARGUMENTS.search(text) and not _CPP.search(text)):
        program = run(text, PYTHON_VOCABULARY, "python", options.defines)
    else:
        vocabulary = cpp_vocabulary(target, _is_old(text))
        chip = reading_for(target)
        conditions = Conditions(chip.macros, chip.unset)
        program = run(text, vocabulary, "cpp", options.defines, conditions)
    bindings, main = _contents(program)
    if not bindings:
        raise _nothing_found(program, text)
    reader = _Reader(program, target, options.target is None)
    builders = {name: partial(reader.layout, binding) for name, binding in bindings.items()}
    return Document(LazyLayouts(builders), main)


def _is_old(text: str) -> bool:
    """Only the capitals of `Number` and `Sequence` tell namespace ck from ck_tile."""
    found = _SPELLING.findall(text)
    return sum(bool(old) - bool(new) for old, new in found) > 0


def _contents(program: Program) -> tuple[dict[str, Binding], tuple[str, ...]]:
    """Each layout by name, and the main ones: what is returned, else what comes last."""
    finder = Finder(program.statements)
    functions = {n: b for n, b in program.functions.items() if finder.is_layout(b.node)}
    inner, loose = _variables(program, finder, functions)
    bindings = {**inner, **functions, **loose}
    if program.returned:
        node = program.returned.node
        name = node.name if isinstance(node, tree.Name) and node.name in loose else _RESULT
        if finder.is_layout(node) or isinstance(node, tree.Unreadable | tree.Name) or not bindings:
            return bindings | {name: program.returned}, (name,)
    last = max(bindings, key=lambda name: bindings[name].span.end, default=None)
    if last is None or (functions and last not in loose):
        return bindings, tuple(functions)
    return bindings, (last,)


def _variables(
    program: Program, finder: Finder, makers: dict[str, Binding]
) -> tuple[dict[str, Binding], dict[str, Binding]]:
    """The layouts inside functions (a lone maker's stages, a kernel's own), and those outside."""

    @cache
    def names_in(function: str) -> Names:
        node = program.functions[function].node
        assert isinstance(node, tree.Function)
        return bound_names(node.body)

    def enters(function: str) -> bool:
        if function in makers and len(makers) > 1:
            return False
        names = names_in(function)
        return any(finder.is_layout(node, names) for nodes in names.values() for node in nodes)

    inner, loose = {}, {}
    for kind, name, binding, function in program.walk(enters):
        if kind == "local" and finder.is_layout(binding.node, names_in(function)):
            alone = len(program.functions) == 1 or function in makers
            inner[name if alone else f"{function}::{name}"] = binding
        elif kind in ("variable", "expression") and finder.is_layout(binding.node):
            echoed = binding.node.name if isinstance(binding.node, tree.Name) else ""
            loose[name or (echoed if echoed in loose else _RESULT)] = binding
    return inner, loose


def _nothing_found(program: Program, text: str) -> Error:
    for node in () if program.functions else tree.walk(*program.statements):
        if isinstance(node, tree.Unreadable):
            return node.error
    return Error(
        "this text makes no CK descriptor, adaptor or distribution",
        Span(text, len(text) - len(text.lstrip()), len(text)),
        "paste the statements from make_naive_tensor_descriptor or tile_distribution_encoding on",
    )


class _Reader:
    def __init__(self, program: Program, target: Target, target_assumed: bool) -> None:
        self.program, self.target, self.target_assumed = program, target, target_assumed

    def layout(self, binding: Binding) -> Layout:
        try:
            form = binding.value()
        finally:
            failed = self.program.failed_assertions(binding)
        if failed:
            failed[0].hint = "CK would not compile this with these values"
            raise failed[0]
        with located(binding.span):
            if not isinstance(form, TensorAdaptor | TileDistribution):
                raise Error(f"{binding.name} is {describe(form)}, not a descriptor or distribution")
            layout = form.layout()
        lanes = next((axis.size for axis in layout.in_axes if axis.role is Role.LANE), None)
        # An encoding for 32 lanes was not written for the chip that we assume.
        target = None if self.target_assumed and lanes == 32 else self.target
        notes = self._assumptions()
        if target and lanes not in (None, target.warp_size):
            notes.append(f"The last P has {lanes} values, but a wave has {target.warp_size} lanes.")
        return replace(layout, target=target, notes=tuple(notes))

    def _assumptions(self) -> list[str]:
        return [
            f"The one value of {name} was used for {' and for '.join(meanings[:3])}."
            for name, meanings in self.program.ambiguous_defines.items()
        ]
