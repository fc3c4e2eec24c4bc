"""What a name cannot be, from its values, its declared type, its expression or its use.

Nothing here looks at how a variable is spelled. What is not understood may be anything, so a gap
in these rules costs a name too many in a listing, and never a layout.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from enum import IntEnum
from typing import Any, NamedTuple

from tilescope.dialects.variables import Assignment, Owner, Variable, owned, variables
from tilescope.errors import Error
from tilescope.interpreter.program import Binding, Program
from tilescope.syntax import tree
from tilescope.syntax.arithmetic import SCALARS, Scalar
from tilescope.syntax.tree import Steps

_PLAIN = {*SCALARS, "str", "len", "range", "sizeof", "isinstance", "hasattr", "void", "None"}
_PLAIN |= {"dim3", "threadIdx", "blockIdx", "blockDim", "gridDim"}
_PLAIN_PACKAGES = ("torch", "numpy", "math", "argparse", "os", "time", "cuda")
_CONTAINERS = ("tuple", "list", "dict", "zip", "enumerate", "partial", "Tuple", "List", "vector")
_SAME = ("const_expr", "constexpr", "Constexpr", "decltype", "Optional", "Union", "Type")
_ARITHMETIC = {"+", "-", "*", "/", "//", "%", "**", ">>", "^", "<", "<=", ">", ">=", "min", "max"}
_COMPUTED = {*_ARITHMETIC, "+=", "*=", "|=", "<<", "&", "|", "~", "!", "==", "!=", "abs"}
_MOST_LOOKUPS = 200_000
"""Past these, anything may be a layout. One name can have thousands of meanings and of uses."""
_LAST_NAME = re.compile(r"[A-Za-z_]\w*+(?![.\[])")


class Kind(IntEnum):
    PLAIN = 0
    """No layout, and no part or result of it is one: a number, a text, a shape."""
    HOLDER = 1
    """No layout itself: a list, an object, a function."""
    ANY = 2


class Facts(NamedTuple):
    """What a dialect knows. The names are of its vendor's functions, types, modules and members."""

    is_layout: Callable[[Any], bool]
    """Of a value. It may raise the reason why one has no table."""
    plain: str = ""
    """With spaces between. `f()` is `f` where it has no arguments."""
    holders: str = ""
    elementwise: bool = False
    """Whether arithmetic can take and give what has a layout."""


class Kinds:
    def __init__(self, program: Program, facts: Facts) -> None:
        self.facts, self._python = facts, program.is_python
        self._vendors = dict.fromkeys([*_CONTAINERS, *facts.holders.split()], Kind.HOLDER)
        self._vendors |= dict.fromkeys([*_PLAIN, *facts.plain.split()], Kind.PLAIN)
        self.variables = variables(program)
        self._outer: dict[str, list[Variable]] = defaultdict(list)
        self._members: dict[str, list[Variable]] = defaultdict(list)
        for owner, name in self.variables:
            if "." in name or not isinstance(owner, tree.Function):
                self._members[name.rpartition(".")[2]].append((owner, name))
                self._outer[name] += [(owner, name)] * (not owner or not self._python)
        self._runs: dict[tuple[str, tree.Node | None], list[Binding]] = defaultdict(list)
        for binding in (*program.assignments(), *program.functions.values()):
            is_function = isinstance(binding.node, tree.Function)
            self._runs["" if is_function else binding.name, binding.node].append(binding)
        self._known: dict[Variable | tree.Function, Kind] = {}
        self._lookups = 0
        self._plain_imports: set[str] = set()
        self._operands: set[Variable] = set()
        for node, owner, _ in owned(program.statements):
            if isinstance(node, tree.Namespace) and node.package in _PLAIN_PACKAGES:
                is_relative = node.span.text.startswith("from .", node.span.start)
                self._plain_imports |= set() if is_relative else {node.name}
            elif isinstance(node, tree.Operator) and node.symbol in _ARITHMETIC:
                used = node.operands if len(node.operands) == 2 else ()
                self._operands |= {(owner, n.name) for n in used if isinstance(n, tree.Name)}

    def may_be_layout(self, each: Assignment, owner: Owner) -> bool:
        """A function is judged by what it returns."""
        if each.role == "definition" and isinstance(each.value, tree.Function):
            kind = tree.finish(self._returned(each.value, owner))
            return bool(_results(each.value)) and self._evaluated(each, kind) is Kind.ANY
        return tree.finish(self._assigned(each, owner)) is Kind.ANY

    def outcomes(self, each: Assignment) -> Iterator[Kind | Error]:
        """One for each time that the assignment was run or passed over."""
        for binding in self._runs["" if each.role == "definition" else each.name, each.value]:
            try:
                value = binding.value()
                is_plain = isinstance(value, int | float | str | Scalar | None)
                yield Kind.ANY if self.facts.is_layout(value) else Kind(not is_plain)
            except Error as error:
                yield error

    def _evaluated(self, each: Assignment, stated: Kind) -> Kind:
        outcomes = self.outcomes(each) if stated is Kind.ANY else ()
        return max((x if isinstance(x, Kind) else stated for x in outcomes), default=stated)

    def _assigned(self, each: Assignment, owner: Owner) -> Steps[Kind]:
        variable, (text, start, end) = (owner, each.name), each.span
        is_annotated = each.role == "parameter" and self._python
        words = _LAST_NAME.findall(text[start:end].partition(":")[2]) if is_annotated else []
        if words and not any(map(self._named, words)):
            return Kind.PLAIN
        is_operand = variable in self._operands and len(self.variables[variable]) == 1
        is_number = is_operand and (words == ["constexpr"] or not self.facts.elementwise)
        if each.role == "definition" or is_number:
            return Kind.HOLDER
        return self._evaluated(each, (yield self._kind(each.type or each.value, owner)))

    def _returned(self, function: tree.Function, owner: Owner) -> Steps[Kind]:
        self._lookups += 1
        if function not in self._known:
            self._known[function] = Kind.ANY
            if results := _results(function):  # One with none may be there to be overridden.
                is_inner = isinstance(owner, tree.Function) or not function.name
                self._known[function] = yield self._widest(results, owner if is_inner else function)
        return self._known[function]

    def _meanings(self, name: str, owner: Owner) -> list[Variable]:
        """A local may be hidden in an inner block, so it does not rule out the others."""
        return [(owner, name)] * ((owner, name) in self.variables) + self._outer[name]

    def _variable(self, variable: Variable) -> Steps[Kind]:
        self._lookups += 1
        if variable not in self._known:
            self._known[variable], kind = Kind.ANY, Kind.PLAIN  # If it rests on itself, it is any.
            for each in self.variables[variable]:
                kind = max(kind, (yield self._assigned(each, variable[0])))
            self._known[variable] = kind
        return self._known[variable]

    def _widest(self, nodes: Sequence[tree.Node], owner: Owner) -> Steps[Kind]:
        kind = Kind.PLAIN
        for node in nodes:
            kind = max(kind, (yield self._kind(node, owner)))
        return kind

    def _named(self, name: str) -> Kind:
        return self._vendors.get(name, Kind.ANY)

    def _kind(self, node: tree.Node, owner: Owner) -> Steps[Kind]:
        """Of an expression, or of what has this type."""
        kind = Kind.ANY
        match node:
            case _ if self._lookups > _MOST_LOOKUPS:
                pass
            case tree.Constant():
                kind = Kind.PLAIN
            case tree.Display(kind="tuple" | "results" | "text", items=items):
                kind = min(Kind.HOLDER, (yield self._widest(items, owner)))
            case tree.Display() | tree.Comprehension() | tree.Function():
                kind = Kind.HOLDER
            case tree.Derived(symbol=symbol, base=base):
                kind = yield self._kind(base, owner)
                kind = kind if symbol in ("const", "&") else min(Kind.HOLDER, kind)
            case tree.Name(name=name):
                meanings = self._meanings(name, owner)
                kind = Kind.PLAIN if meanings or name in self._plain_imports else self._named(name)
                for variable in meanings:
                    kind = max(kind, (yield self._variable(variable)))
            case tree.Member(base=base, name=name):
                if (yield self._kind(base, owner)) is Kind.PLAIN:
                    kind = Kind.PLAIN
                elif not self._members[name]:  # The text's own `load` need not be the vendor's.
                    kind = self._named(name)
            case tree.Call() | tree.Template():
                kind = yield self._applied(node, owner)
            case tree.Operator():
                kind = yield self._operated(node.symbol, node.operands, owner)
        return kind

    def _applied(self, node: tree.Call | tree.Template, owner: Owner) -> Steps[Kind]:
        base = node.base.base if isinstance(node.base, tree.Template) else node.base
        name = tree.last_name(base)
        meanings = self._meanings(name, owner) if isinstance(base, tree.Name) else []
        if name in _SAME and node.arguments:
            return Kind((yield self._widest(node.arguments, owner)))
        if name in _COMPUTED and isinstance(base, tree.Name) and not meanings:
            kind: Kind = yield self._operated(name, node.arguments, owner)
            return kind if node.arguments[1:] else kind and Kind.ANY  # `max(items)` is an item.
        if isinstance(base, tree.Member) and tree.last_name(base.base) == "self":
            meanings = self._members[name]
        if not meanings:
            kind = yield self._kind(base, owner)
            if not node.arguments and not self._members[name]:
                kind = min(kind, self._named(f"{name}()"))
            return Kind.ANY if kind and not name else kind
        kind = Kind.PLAIN
        for variable in meanings:
            for each in self.variables[variable]:
                if isinstance(each.value, tree.Function):
                    kind = max(kind, (yield self._returned(each.value, variable[0])))
                elif isinstance(each.value, tree.Struct):
                    kind = max(kind, Kind.HOLDER)
                else:  # It may be a type; or None for now, and a function later.
                    is_type = not self._python and not (yield self._variable(variable))
                    kind = kind if is_type else Kind.ANY
        return kind

    def _operated(self, symbol: str, operands: Sequence[tree.Node], owner: Owner) -> Steps[Kind]:
        if symbol in ("is", "is not", "in", "not in", "enumerator"):
            return Kind.PLAIN
        is_part = symbol == "[]" or (symbol == "*" and len(operands) == 1)
        kind: Kind = yield self._widest(operands[symbol == "?:" : 1 if is_part else None], owner)
        if symbol in ("?:", "&&", "||", "unpack", "..."):
            return kind
        if is_part or symbol not in _COMPUTED:
            return kind and Kind.ANY
        return kind if self.facts.elementwise else min(kind, Kind.HOLDER)


def _results(function: tree.Function) -> list[tree.Node]:
    """Its stated type; or what it returns, with the unread statements that may return."""
    nodes = list(tree.statements(function.body))
    unread = [n for n in nodes if isinstance(n, tree.Unknown) and "return" in n.leaves]
    returned = [node.value for node in nodes if isinstance(node, tree.Return)]
    return [function.result] if function.result else [*returned, *unread]
