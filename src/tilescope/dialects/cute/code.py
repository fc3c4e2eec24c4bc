"""Find the layouts that a piece of C++ or Python builds, and which of them it is about."""

import re
from collections.abc import Callable, Container, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from tilescope import limits
from tilescope.dialects.cute import ATOM_SIGNS, CODE_SIGNS, cpp, messages
from tilescope.dialects.cute.features import conditions_for
from tilescope.dialects.cute.operations import LAYOUT_FUNCTIONS
from tilescope.dialects.document import Options
from tilescope.dialects.kinds import Facts
from tilescope.dialects.possible import offer_the_rest
from tilescope.errors import Error, Missing, Span, TooLarge, did_you_mean
from tilescope.interpreter.program import Binding, Language, Program, Vocabulary, describe, run
from tilescope.syntax import tree
from tilescope.syntax.arithmetic import SCALARS

_MAKERS = {*LAYOUT_FUNCTIONS, *cpp.LAYOUT_TYPES, "Layout", "make_tensor"}
_ALSO_FOR_TUPLES = ("get", "select", "take", "append", "prepend", "replace", "zip", "flatten")
_TRANSPARENT = ("decltype", "print", "print_layout", "print_latex")
_DECLARED = ("Tensor", "Layout", "ComposedLayout", "TiledCopy", "TiledMMA", "Copy_Atom", "MMA_Atom")
_OTHER_LIBRARIES = ("torch", "at", "stable", "ffi", "paddle", "tensorflow")
_LAYOUT_NAME = re.compile(  # By custom a tensor is sA, and a thread's share of it tCsA.
    r"(?i:layout|tiled_?(?:mma|copy|tmem))|^(?:[gs]|t[A-Z]\w{0,8}[gsrtc])d?[A-Z]"
)
_OTHER_MAKERS = re.compile(
    r"partition_(?:fragment_)?[A-DS]|make_fragment_\w+|retile(?:_[SD])?|recast"
    r"|(?:get|allocate|recast|make_rmem)_tensor\w*|group_modes|slice_"
    r"|\w*make_\w*(?:tiled|tmem|s2t)_(?:mma|copy)\w*"
)
_DECLARES_LAYOUT = re.compile(
    r"\bmake_(?:layout|tensor|tiled_\w+) ?\(|\bLayout ?<|\btile_to_shape\b"
)
_RUN_TIME_VALUE = re.compile(r"(?:shape|stride|start|offset)[\d_]*")
_PLAIN = """size cosize rank depth shape stride ceil_div round_up size_in_bytes product_each toint
    make_shape make_stride make_coord get_flat_coord get_hier_coord make_layout_image_mask tile_idx
    Shape Stride Coord Int element_type width Numeric Boolean Int32 Int64 Uint32 Float32 load()
    range_constexpr Align MemRange HardwareInfo arch pipeline testing llvm nvvm"""
_HOLDERS = """get_slice get_thread_slice ThrMma ThrCopy Pointer iterator data() make_tile compile
    SmemAllocator TmemAllocator StaticPersistentTileScheduler PersistentTileSchedulerParams
    initial_work_tile_info get_current_work get_grid_shape host_vector device_vector"""


class Found(NamedTuple):
    values: dict[str, Any]
    """Each layout or instruction by name, or the error that stands in its place."""
    main: tuple[str, ...]


def language_of(code: str) -> Language:
    if messages.is_message(code):
        return "cpp"
    python = r"\bcute\.(?!hpp)\w|(?m:^\s{0,80}(?:import|from|def) )"
    if re.search(python, code):
        return "python"
    tuples = re.search(r"[lL]ayout\(\s*\(|\bstride ?=|\bSwizzle\(", code)
    return "python" if tuples and not re.search(r"\{\}|::|\w<|make_shape", code) else "cpp"


def built_values(
    text: str,
    vocabulary: Vocabulary,
    language: Language,
    options: Options,
    wanted: Callable[[Any], bool],
) -> Found:
    """`wanted` tells a layout or an instruction from any other value."""
    if language == "cpp" and messages.is_message(text):
        types = _quoted_types(text, vocabulary, options, wanted)
        if types and (code := messages.code_beside(text)):
            with suppress(Error):
                found = _bound_values(code, vocabulary, language, options, wanted)
                if any(map(wanted, found.values.values())):
                    return Found({**found.values, **types}, found.main)
        if types:
            return Found(types, tuple(types))
        if messages.is_diagnostic(text) and not messages.code_beside(text):
            raise Error(
                "this message quotes no whole layout or tensor type",
                hint="paste it with the lines that follow it, which say what was instantiated",
            )
    return _bound_values(text, vocabulary, language, options, wanted)


def _bound_values(
    text: str,
    vocabulary: Vocabulary,
    language: Language,
    options: Options,
    wanted: Callable[[Any], bool],
) -> Found:
    program = run(text, vocabulary, language, options.defines, conditions_for(options.target))
    bindings = dict(_bindings(program))
    outcomes = {name: binding.outcome() for name, binding in bindings.items()}
    values: dict[str, Any] = {}
    for name, outcome in outcomes.items():
        failed = isinstance(outcome, Error)
        if _meant_as_layout(bindings[name], values, program.structs) if failed else wanted(outcome):
            values[name] = outcome
    offer_the_rest(
        program, {name: bindings[name] for name in values}, Facts(wanted, _PLAIN, _HOLDERS)
    )
    if not values:
        raise _nothing_found(text, bindings, outcomes, program)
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


def _meant_as_layout(binding: Binding, earlier: dict[str, Any], structs: Container[str]) -> bool:
    """Whether something that could not be evaluated would have been a layout."""
    node = _expression(binding)
    if isinstance(node, tree.Unreadable):
        text, start, end = binding.span
        return bool(re.search(f"{CODE_SIGNS}|{ATOM_SIGNS}", text[start:end]))
    kind = binding.declaration.type if binding.declaration else None
    while isinstance(kind, tree.Derived) and kind.symbol in ("const", "&"):
        kind = kind.base
    if isinstance(kind, tree.Derived) or "*" in getattr(binding.declaration, "marks", ()):
        return False  # A pointer or an array, whatever its name.
    match node:
        case tree.Operator(symbol="[]", operands=(_, tree.Display(kind="tuple", items=items))):
            if any(isinstance(item, tree.Constant) and item.value is None for item in items):
                return True  # The DSL's slice.
    head, declared = _head(node), _head(kind)
    if isinstance(node, tree.Call) and isinstance(node.base, tree.Call) and head == "layout":
        return "_" in _mentioned(node)  # Otherwise `t.layout()(i, j)` is an offset.
    if isinstance(kind, tree.Member) and tree.last_name(kind.base) in _OTHER_LIBRARIES:
        return False
    if declared.startswith(("cublas", "cudnn", "cusparse")):
        return False
    if declared in _DECLARED or declared in SCALARS:
        return declared in _DECLARED
    if _OTHER_MAKERS.fullmatch(head) or (declared and _LAYOUT_NAME.search(declared)):
        return True
    takes_layout = bool(node and _mentioned(node) & earlier.keys())
    if head in _MAKERS:
        return head not in _ALSO_FOR_TUPLES or takes_layout
    if head in earlier or re.search(ATOM_SIGNS, head):
        return True
    if takes_layout and head and did_you_mean(head, _MAKERS) and not head.startswith("make_t"):
        return True
    builds = isinstance(node, tree.Call | tree.Template | tree.Operator | tree.Member)
    is_other = head in structs or head.endswith(("Converter", "mma_desc"))
    return builds and not is_other and bool(_LAYOUT_NAME.search(binding.name))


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


def _nothing_found(
    text: str, bindings: dict[str, Binding], outcomes: dict[str, Any], program: Program
) -> Error:
    if untaken := _untaken_condition(text, program):
        return untaken
    errors = [outcome for outcome in outcomes.values() if isinstance(outcome, Error)]
    has_functions = any(isinstance(each.node, tree.Function) for each in bindings.values())
    if (has_functions or _DECLARES_LAYOUT.search(text)) and program.untaken:
        hint = "if its layouts are under an #if, give --target, or that macro with -D"
        return Error("no CuTe layout is built in what is read of this text", hint=hint)
    if errors:
        return errors[-1]
    hint = "a layout is written like Layout<Shape<_8,_64>,Stride<_64,_1>> or (8,64):(64,1)"
    if not outcomes:
        return Error("the text builds no CuTe layout", Span(text, 0, len(text)), hint)
    name = list(outcomes)[-1]
    return Error(f"this is {describe(outcomes[name])}, not a layout", bindings[name].span, hint)


def _untaken_condition(text: str, program: Program) -> Error | None:
    """The first branch with a sign of a layout, of those that test an undefined name."""
    for branch in program.untaken:
        names = branch.open_names(program.assumed)
        if names and any(_DECLARES_LAYOUT.search(text, *piece) for piece in branch.pieces):
            return Error(
                f"no CuTe layout is built in what is read, where {names[0]} counts as 0",
                branch.directive,
                f"if the layouts are under this condition, give {branch.flags(program.assumed)}",
            )
    return None


def _quoted_types(
    text: str, vocabulary: Vocabulary, options: Options, wanted: Callable[[Any], bool]
) -> dict[str, Any]:
    """Each different type in a message, under the first name that it has there."""
    values: dict[str, Any] = {}
    spellings: dict[str, str] = {}
    for name, spelling in messages.quoted_types(text):
        spellings[spelling] = spellings.get(spelling) or name
    if len(spellings) > limits.PRINTS:
        raise TooLarge(f"the text has more than {limits.PRINTS:,} different layouts")
    seen: set[str] = set()
    for spelling, name in spellings.items():
        result = run(spelling, vocabulary, "cpp", options.defines).result
        value = result.outcome() if result else None
        identity = spelling if isinstance(value, Error) else repr(value)
        if identity in seen or not (wanted(value) or _is_refusal(value)):
            continue
        seen.add(identity)
        number = len(values) + 1
        values[f"{name}#{number}" if name in values else name or f"type{number}"] = value
    return values


def _is_refusal(outcome: Any) -> bool:
    """An error, unless the type is only a template's own pattern, such as `Layout<S, D>`."""
    if isinstance(outcome, Missing):
        return not any(
            name.isidentifier() and not _RUN_TIME_VALUE.fullmatch(name) for name in outcome.names
        )
    return isinstance(outcome, Error)
