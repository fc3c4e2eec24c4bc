"""CK text as a document: its variables, what it returns, and the functions of a header."""

import re
from dataclasses import replace
from functools import cache, partial

from tilescope.core.axes import Role
from tilescope.core.gpus import Target, target_named
from tilescope.core.layout import Layout
from tilescope.dialects.ck import warp_names
from tilescope.dialects.ck.descriptor import TensorAdaptor
from tilescope.dialects.ck.discover import Finder, Names, bound_names
from tilescope.dialects.ck.distribution import TileDistribution
from tilescope.dialects.ck.headers import configured
from tilescope.dialects.ck.tiles import DistributedTensor
from tilescope.dialects.ck.vocabulary import PYTHON_VOCABULARY, cpp_vocabulary
from tilescope.dialects.ck.warp_gemm import WarpGemm
from tilescope.dialects.document import Document, LazyLayouts, Options
from tilescope.dialects.kinds import Facts
from tilescope.dialects.possible import offer_the_rest
from tilescope.errors import Error, Missing, Span, located
from tilescope.interpreter.program import Binding, Program, describe, run
from tilescope.interpreter.values import missing
from tilescope.syntax import tree

_DEFAULT_TARGET = "gfx942"
_CHIP_MACRO = re.compile(r"__(gfx(?:1[12]|9[\da]{2}|1\d{3}))__")
_FAMILIES = {"gfx11": "gfx1100", "gfx12": "gfx1201"}
_RESULT = "result"
_PYTHON = re.compile(r"(?m)^[ \t]*(?:from [\w.]+ import|import \w|def \w)")
_PYTHON_ARGUMENTS = re.compile(r"[(,=]\s*\[|\(\s*\(|\(\s*\w+\s*=|\b(?:number|sequence)\(")
_CPP = re.compile(r"\{\}|::|\b(?:constexpr|auto|using)\b|\b(?:[sS]equence|[nN]umber)\s*<")
_SPELLING = re.compile(r"//.*|/\*(?s:.*?)(?:\*/|\Z)|\b(?:(Sequence|Number)|(sequence|number))\s*<")

_FORMS = TensorAdaptor | TileDistribution | DistributedTensor
_FACTS = Facts(
    lambda value: isinstance(value, _FORMS),
    """index_t long_index_t number Number sequence Sequence bool_constant get_length GetLength
    get_lengths get_element_space_size GetElementSpaceSize get_warp_size""",
)


def read(text: str, options: Options) -> Document:
    stated = options.target or _defined_target(options)
    target = stated or target_named(_DEFAULT_TARGET)
    if _PYTHON.search(text) or (_PYTHON_ARGUMENTS.search(text) and not _CPP.search(text)):
        program = run(text, PYTHON_VOCABULARY, "python", options.defines)
    else:
        vocabulary = cpp_vocabulary(target, _is_old(text))
        conditions, unsettled = configured(text, target, options.defines)
        program = run(text, vocabulary, "cpp", options.defines, conditions)
        if wanted := list(filter(unsettled, program.assumed)):
            error = missing(wanted, None)
            error.hint = f"{error.hint}; CK's own headers set {wanted[0]}, and 0 may be wrong"
            raise error
    bindings, main = _contents(program)
    offer_the_rest(program, bindings, _FACTS)
    reader = _Reader(program, target, stated is None)
    if gemm := _lone_warp_gemm(program, bindings, target):
        operands = {name: partial(reader.operand, gemm, name) for name in "ABC"}
        return Document(LazyLayouts(operands), matmul=True, b_is_n_by_k=True)
    if not bindings:
        raise _nothing_found(program, text)
    builders = {name: partial(reader.layout, binding) for name, binding in bindings.items()}
    return Document(LazyLayouts(builders), main)


def _defined_target(options: Options) -> Target | None:
    """`-D __gfx950__=1` is how a compiler would say it."""
    chips = (_CHIP_MACRO.fullmatch(name) for name, on in options.defines.items() if str(on) != "0")
    name = next((found[1] for found in chips if found), None)
    return target_named(_FAMILIES.get(name, name)) if name else None


def _lone_warp_gemm(
    program: Program, layouts: dict[str, Binding], target: Target
) -> WarpGemm | None:
    """What a text that makes no layout ends in, if that is a warp GEMM."""
    last = program.result or next(reversed(program.variables.values()), None)
    name = tree.last_name(_applied(last.node)) if last and last.node else ""
    if layouts or not last or not name.startswith("WarpGemm"):
        return None
    try:
        gemm = last.value()
    except Missing as error:
        if name not in error.names:
            raise
        gemm = None
    if not isinstance(gemm, WarpGemm):
        message = f"no such warp GEMM as {name} is known on {target.name}"
        raise Error(message, last.span, warp_names.nearest(target, name))
    return gemm


def _applied(node: tree.Node) -> tree.Node:
    while isinstance(node, tree.Call | tree.Template):
        node = node.base
    return node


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
            if not isinstance(form, _FORMS):
                raise Error(f"{binding.name} is {describe(form)}, not a descriptor or distribution")
            return self._placed(form.layout())

    def operand(self, gemm: WarpGemm, name: str) -> Layout:
        return self._placed(gemm.encoding(name).layout())

    def _placed(self, layout: Layout) -> Layout:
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
