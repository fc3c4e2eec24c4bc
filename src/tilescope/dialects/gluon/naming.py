"""Which of a program's names are layouts, and what each is called in a listing.

A name is listed if its value has a layout. One that has no value is listed, with the reason, if its
spelling or its statement shows that it would have.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from tilescope.dialects.gluon import buffers, layouts, tensors
from tilescope.dialects.gluon.values import Shaped, is_layout, known_sizes
from tilescope.dialects.gluon.vocabulary import DESCRIPTORS, TRANSPARENT
from tilescope.dialects.kinds import Facts
from tilescope.dialects.triton.encodings.constructors import CONSTRUCTORS
from tilescope.dialects.triton.encodings.encoding import Encoding
from tilescope.errors import Error
from tilescope.interpreter.program import Binding, Listed, Program
from tilescope.interpreter.scopes import settled
from tilescope.syntax import tree

_SAYS_LAYOUT = re.compile(r"(?i)(?!.*(cga|cta)_layout)(.*[._])?layout(_.*|\d*)")
_MAKE_A_LAYOUT = (*layouts.STATIC_METHODS, *layouts.HELPERS, "get_reg_layout")
_ALLOCATE = ("allocate_shared_memory", "allocate_tensor_memory", "allocate_mbarrier")
_ARE_TOLD_ONE = (*tensors.MAKERS, *DESCRIPTORS, "load", "make_tensor_descriptor", "from_tensor")
_VIEWS = (*tensors.VIEWS, *buffers.VIEWS)
_NOT_REACHED = "this line is not reached with the values given, or is in a class inside a function"


class NamedLayouts(NamedTuple):
    bindings: dict[str, Binding]
    main: tuple[str, ...]


class _Known(NamedTuple):
    """The names of one function, or of the file, that are listed so far."""

    layouts: set[str]
    holders: set[str]
    """Tensors, buffers and descriptors."""


def listing(program: Program, labels: Mapping[int, str]) -> NamedLayouts:
    """Layouts come first, with what is told one; then tensors that only inherit theirs.

    `labels` names the bare expressions that start at certain places.
    """
    found: dict[str, Binding] = {}
    outer = _Known(set(), set())
    scopes = defaultdict(lambda: _Known({*outer.layouts}, {*outer.holders}), {"": outer})
    loose, inherited = [], []
    for listed in program.walk():
        kind, name, binding, function = listed
        if not name and not isinstance(binding.node, tree.Name):
            loose += [binding] * _is_stated(listed, outer)
        elif name and _is_stated(listed, scopes[name if kind == "function" else function]):
            _add(found, name, function, binding)
            own, outcome = scopes[function], binding.outcome()
            is_one = is_layout(outcome) or kind == "function" or _is_layout(binding.node, own)
            (own.layouts if is_one else own.holders).add(name)
        elif kind in ("variable", "local") and _has_shape(binding.outcome()):
            inherited.append(listed)
            scopes[function].holders.add(name)
    for number, binding in enumerate(loose, 1):
        plain = f"layout{number if len(loose) > 1 else ''}"
        _add(found, labels.get(binding.span.start) or plain + "_" * (plain in found), "", binding)
    stated = dict(found)
    for _, name, binding, function in inherited:
        _add(found, name, function, binding)
    for name, function, binding in _passed_over(program, list(found.values()), scopes):
        _add(found, name, function, binding)
    return NamedLayouts(found, _main(stated or found, program))


def _add(found: dict[str, Binding], name: str, function: str, binding: Binding) -> None:
    name = f"{function}.{name}" if function and name in found else name
    name = f"{name.partition('@')[0]}@{binding.span.line}" if name in found else name
    found.setdefault(name, binding)


def _has_layout(value: Any) -> bool:
    if isinstance(value, Shaped) and not is_layout(value):
        known_sizes(value.laid_out)
    return isinstance(value, Shaped | Encoding)


FACTS = Facts(
    _has_layout,
    """shape block_shape dtype element_ty primitive_bitwidth nbytes numel program_id num_programs
    num_warps num_ctas next_power_of_2 static_range testing runtime""",
    elementwise=True,
)


def _has_shape(value: Any) -> bool:
    return isinstance(value, Shaped) and all(isinstance(size, int) for size in value.laid_out)


def _is_stated(listed: Listed, known: _Known) -> bool:
    outcome, node = listed.binding.outcome(), listed.binding.node
    if is_layout(outcome):
        return True
    is_cluster = "cga" in listed.name.lower()
    if is_cluster or not isinstance(outcome, Error | Shaped | layouts.LayoutClass):
        return False
    if listed.kind == "function" and node:
        returned = [n.value for n in tree.walk(node) if isinstance(n, tree.Return)]
        return any(_is_layout(value, known) or _holds_one(value, known) for value in returned)
    return _is_layout(node, known) or _holds_one(node, known) or _says_layout(listed.name)


def _says_layout(name: str) -> bool:
    return bool(_SAYS_LAYOUT.fullmatch(name))


def _alternatives(node: tree.Node | None) -> Iterator[tree.Node]:
    """The expressions whose value `node` may have."""
    pending = [node]
    while pending:
        match node := pending.pop():
            case tree.Bind(value=value) | tree.Return(value=value):
                pending.append(value)
            case tree.Operator(symbol="?:", operands=operands):
                pending += operands[1:]
            case tree.Call() if tree.last_name(node.base) in TRANSPARENT:
                pending += node.arguments
            case tree.Node():
                yield node


def _is_layout(node: tree.Node | None, known: _Known) -> bool:
    for each in _alternatives(node):
        is_call = isinstance(each, tree.Call)
        name = tree.last_name(each.base if isinstance(each, tree.Call) else each)
        is_maker = is_call and (name.endswith("Layout") or name in _MAKE_A_LAYOUT)
        is_known = name in known.layouts and not isinstance(each, tree.Member)
        if is_maker or is_known or name in CONSTRUCTORS or _says_layout(name):
            return name not in ("convert_layout", "set_auto_layout", "make_partitioned_dot_layouts")
    return False


def _holds_one(node: tree.Node | None, known: _Known) -> bool:
    """Whether it is a tensor or buffer that is told its layout, or a view of one."""
    pending = list(_alternatives(node))
    for each in pending:
        if isinstance(each, tree.Name) and each.name in known.holders:
            return True
        if isinstance(each, tree.Operator) and each.symbol == "[]":
            pending += [part for part in each.operands[:1] if isinstance(part, tree.Call)]
        if not isinstance(each, tree.Call):
            continue
        name, arguments = tree.last_name(each.base), tree.children(each)[1:]
        is_told = "layout" in dict(each.keywords) or any(_is_layout(a, known) for a in arguments)
        if name in _ALLOCATE or (name in _ARE_TOLD_ONE and is_told):
            return True
        if name in _VIEWS and isinstance(each.base, tree.Member):
            pending += [each.base.base, *each.arguments[:1]]
        elif name == "load" and isinstance(each.base, tree.Member):
            pending.append(each.base.base)
    return False


def _passed_over(
    program: Program, listed: Sequence[Binding], scopes: Mapping[str, _Known]
) -> Iterator[tuple[str, str, Binding]]:
    """Layouts that no variable is left holding: overwritten, stored, passed or never reached."""
    outcomes = {binding.node: binding.outcome() for binding in listed}
    functions = {binding.node: name for name, binding in program.functions.items()}
    wanted: list[tuple[str, str, tree.Node, bool]] = []
    bodies: list[tuple[str, Sequence[tree.Node]]] = [("", program.statements)]
    for function, body in bodies:
        nodes = list(tree.walk(*body, functions=False))
        inner = [node for node in nodes if isinstance(node, tree.Function)]
        bodies += [(functions.get(node, function), node.body) for node in inner]
        named = [pair for node in nodes for pair in _named_parts(node) if "$" not in pair[0]]
        times, known = Counter(name for name, _ in named), scopes[function]
        shown = {name for name, node in named if node in outcomes}
        for name, node in named:
            is_shown = node in outcomes and (
                times[name] == 1 or not isinstance(outcomes[node], Error)
            )
            is_made = any(isinstance(each, tree.Call) for each in _alternatives(node))
            if is_made and not is_shown and (_is_layout(node, known) or _holds_one(node, known)):
                wanted.append((name, function, node, name in shown))
    reached = program.in_place([node for _, _, node, _ in wanted]) if wanted else {}
    for name, function, node, has_twin in wanted:
        if node in reached:
            outcome = reached[node].outcome()
            if is_layout(outcome) or isinstance(outcome, Error | Shaped):
                yield name + f"@{node.span.line}" * has_twin, function, reached[node]
        elif not has_twin and _is_layout(node, scopes[function]):
            yield name, function, settled(name, node.span, Error(_NOT_REACHED, node.span), node)


def _named_parts(node: tree.Node) -> Iterator[tuple[str, tree.Node]]:
    match node:
        case tree.Bind(name=name, value=tree.Node() as value):
            yield name, value
        case tree.Store(target=target, value=value):
            text, start, end = target.span
            yield "".join(text[start:end].split()), value
        case tree.Display(kind="dict", items=items):
            for key, value in zip(items[::2], items[1::2], strict=False):
                if isinstance(key, tree.Constant) and isinstance(key.value, str):
                    yield key.value, value
        case tree.Call(keywords=keywords):
            yield from (pair for pair in keywords if pair[0] not in _PARTS_OF_ANOTHER)


_PARTS_OF_ANOTHER: Collection[str] = ("layout", "parent", "partition_layout", "value", "**")


def _main(found: Mapping[str, Binding], program: Program) -> tuple[str, ...]:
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
    names = [name for name in found if name not in parts]
    tiles = [name for name in names if not _is_a_row(found[name].outcome())]
    return tuple(tiles if len(tiles) > 1 else names)  # One alone would be taken for the answer.


def _is_a_row(value: Any) -> bool:
    """A barrier or a vector of indices makes a dull picture."""
    return isinstance(value, Shaped) and len(value.laid_out) == 1
