"""What can be told from the tree alone: where a statement may write, and which names are free."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from enum import Enum, auto
from functools import cached_property
from itertools import chain

from tilescope.errors import Error
from tilescope.interpreter.calls import ABSENT, Library
from tilescope.interpreter.containers import MUTATORS
from tilescope.interpreter.implicit import changing_operators, patches
from tilescope.syntax import tree
from tilescope.syntax.tree import Node

IN_PLACE = ("+=", "*=", "|=")
"""Python's operators that change a list or dict, and replace any other value."""
WRITES = ("=", "after", *IN_PLACE)
_SURE_WRITERS = ("swap", "tie", "exchange", "setattr", "shuffle")
_CONSTRUCTORS = (tree.CONSTRUCTOR, "__post_init__")
_OPERATOR = re.compile(r"__(?!init__|call__|new__|setattr__)[a-z]+__")
_UNEVALUATED = ("sizeof", "decltype")
_BY_VALUE = re.compile(
    r"print\w*|assert|isinstance|hasattr|getattr|str|repr|format|type|id|CUTE_STATIC_ASSERT\w*"
    r"|cuTensorMapEncode\w+|CUTLASS_CUDA_DRIVER_WRAPPER_CALL|cublas\w?[gG]em[mv]\w*"
    r"|launch_kernel_on_cluster|cudaLaunchKernelEx"
    r"|__(shfl|syncthreads|syncwarp|ballot|ldg|builtin_amdgcn|builtin_assume|cvta)\w*|atomic[A-Z]\w+"
)


class Touch(Enum):
    ASSIGNED = auto()
    HANDED = auto()
    """To code that we do not follow, which may have taken it by reference."""
    CALLED = auto()
    LEAKED = auto()
    """From now on it can change at any time."""
    PART_LEAKED = auto()
    DECAYED = auto()
    """`PART_LEAKED` if it is an array. The tree tells one by its name, which others may have."""


_Summary = tuple[dict[tuple[str, Touch], Node], list[tree.Function]]


class Effects:
    def __init__(self, statements: Sequence[Node], library: Library) -> None:
        self.statements, self.library = statements, library
        self.functions: dict[str, list[tree.Function]] = defaultdict(list)
        self.callables: set[str] = set()
        """The names of the text's own functions, lambdas and structs."""
        self.bound: set[str] = set()
        self.parameters: set[str] = set()
        self.mutates = False
        """Whether the text may change a Python list or dict anywhere."""
        self._ranks: dict[str, int] = {}
        """The number of extents of each C array that can be changed."""
        self._runs: dict[str, list[tree.Function]] = defaultdict(list)
        """What a call of each name may run."""
        self.structs: set[str] = set()
        self.unread: dict[str, Error] = {}
        """Why a definition of each of these functions and templates was not understood."""
        self._summaries: dict[tree.Function, _Summary] = {}
        self._replaced: dict[tree.Function, set[str]] = {}
        self._aliases: set[str] = set()
        self._unseen: dict[tree.Struct, dict[str, Node]] = {}
        self._writes: dict[Node, bool] = {}
        self._changing = set() if library.python else changing_operators(statements)
        self.patched = patches(statements) if library.python else {}
        for node in tree.walk(*statements):
            if isinstance(node, tree.Function):
                self.functions[node.name].append(node)
                self.parameters.update(parameter.name for parameter in node.parameters or ())
            if isinstance(node, tree.Function | tree.Struct | tree.Bind):
                self.bound.add(node.name)
                if not isinstance(node, tree.Bind) or isinstance(node.value, tree.Function):
                    self._note_code(node)
                elif node.marks.isdisjoint(("const", "type")) and (rank := _depth(node.type)):
                    self._ranks[node.name] = rank
                elif "type" in node.marks and node.value:
                    is_ours = tree.last_name(node.value) in self.callables
                    (self.callables if is_ours else self._aliases).add(node.name)
            elif isinstance(node, tree.Unknown) and node.defines:
                self.unread[node.defines] = node.error
            elif library.python and not self.mutates:
                self.mutates = _mutates(node)
        self.bound |= self.parameters
        functors = chain(self.functions.get("", ()), self.functions.get("operator()", ()))
        self._functors_share = any(p.shared for f in functors for p in f.parameters or ())

    def _note_code(self, node: tree.Function | tree.Struct | tree.Bind) -> None:
        parts = [node] if isinstance(node, tree.Function) else tree.children(node)
        functions = [part for part in parts if isinstance(part, tree.Function)]
        if isinstance(node, tree.Struct):
            self.structs.add(node.name)
            functions = [function for function in functions if function.name in _CONSTRUCTORS]
        if node.name:
            self.callables.add(node.name)
            self._runs[node.name] += functions

    @cached_property
    def _pure(self) -> set[str]:
        """The functions whose decorator forbids changes, unless one of them makes one anyway."""
        marked = {
            name: overloads
            for name, overloads in (self.functions.items() if self.library.pure else ())
            if name != tree.CONSTRUCTOR and all(map(self._is_marked_pure, overloads))
        }
        inside = tree.walk(*chain(*marked.values()))
        return (
            set() if any(isinstance(n, tree.Store) or self.leaks(n) for n in inside) else {*marked}
        )

    def _is_marked_pure(self, function: tree.Function) -> bool:
        marks = (callee(d) if isinstance(d, tree.Call) else d for d in function.decorators)
        return any(tree.last_name(mark) in self.library.pure for mark in marks)

    def is_harmless(self, call: tree.Call) -> bool:
        """Whether the callee is known to change no argument: it is a vocabulary's or a vendor's."""
        base, library = callee(call), self.library
        name = tree.last_name(base.base if isinstance(base, tree.Call) else base)
        if name in _SURE_WRITERS:
            return False
        if name in self._pure:
            return True
        if isinstance(base, tree.Member) and base.separator == ".":
            owner = tree.root(base)
            if library.python and owner in library.vendors and owner not in self.bound:
                return True
            is_module = library.python and owner == name and owner not in self.bound  # copy.copy
            if name in library.method_names and name not in self.callables and not is_module:
                return True
            if owner not in library.namespaces:
                return False
        elif name in self.bound:
            return name in self._aliases and name not in self.callables
        return bool(_BY_VALUE.fullmatch(name)) or library.find(name) is not ABSENT

    def may_write(self, expression: Node) -> bool:
        """Whether it must be evaluated in its turn, and not when its value is asked for."""
        if expression not in self._writes:
            self._writes[expression] = any(self.sites(expression))
        return self._writes[expression]

    def runs_own_code(self, expression: Node) -> bool:
        return any(not isinstance(s, tree.Call) or self._run_by(s) for s in self.sites(expression))

    def sites(self, *roots: Node) -> Iterator[Node]:
        """The nodes that may write, or let something else write. Bodies of functions are none."""
        stack = [(node, False) for node in reversed(roots)]
        while stack:
            node, is_only_read = stack.pop()
            parts = tree.children(node)
            read: Collection[Node] = ()
            match node:
                case tree.Function() | tree.Struct() | tree.Template() | tree.Derived():
                    continue
                case tree.Call(base=tree.Name(name=name)) if name in _UNEVALUATED:
                    continue
                case tree.Operator(symbol="<<<"):  # A kernel takes its arguments by value.
                    parts = (*tree.children(parts[0])[1:], *parts[1:])
                case tree.Call():
                    harmless = self.is_harmless(node)
                    read = (
                        parts
                        if harmless and not self.library.python
                        else (node.base, *self.unshared(node))
                    )
                    if not harmless or self.hands_code(node):
                        yield node
                case tree.Bind() | tree.Store() | tree.Unknown():
                    yield node
                case tree.Loop():
                    read = parts
                case tree.Operator() if node.symbol in WRITES or is_address(node):
                    yield node
                case tree.Operator() if node.symbol in self._changing:
                    yield node
                case _ if self.leaks(node) and (
                    not is_only_read or tree.last_name(node) == "__dict__"
                ):
                    yield node
            if _is_item(node) or isinstance(node, tree.Member):
                read = parts[:1]
            elif is_only_read and isinstance(node, tree.Operator):
                read = parts
            stack += [(part, part in read) for part in reversed(parts)]

    def leaks(self, node: Node) -> bool:
        """Whether it lets others write: `&x`, an array as a pointer, or a bare `a.append`."""
        if self.library.python:
            return isinstance(node, tree.Member) and node.name in (*MUTATORS, "__dict__")
        if isinstance(node, tree.Call):
            return tree.last_name(node.base) in ("ref", "addressof")
        depth, inner = _depth(node), node
        for _ in range(depth):
            inner = tree.children(inner)[0]
        return is_address(node) or self._ranks.get(tree.last_name(inner), 0) > depth

    def unshared(self, call: tree.Call) -> list[Node]:
        """The arguments that the text's own C++ function cannot change."""
        own = self._overloads(call)
        is_variable = isinstance(call.base, tree.Name) and call.base.name in self.bound
        if is_variable and not (own or self.library.python or self._functors_share):
            return [argument for argument in call.arguments if not self.leaks(argument)]
        found = []
        for at, argument in enumerate(call.arguments):
            taken = [p for f in own for p in (f.parameters or ())[at : at + 1]]
            is_array = self.leaks(argument)
            if taken and not any(p.shared or (is_array and not p.is_read_only) for p in taken):
                found.append(argument)
        return found

    def _overloads(self, call: tree.Call) -> Sequence[tree.Function]:
        """The text's own C++ functions of the name that is called."""
        name = tree.last_name(call.base) or "?"
        return () if self.library.python else self.functions.get(name, ())

    def hands_code(self, call: tree.Call) -> bool:
        """Whether an argument is a function of the text."""
        return any(
            isinstance(part, tree.Function) or tree.last_name(part) in self.callables
            for part in tree.children(call)[1:]
        )

    def reach(self, site: Node) -> list[tuple[Node, Touch]]:
        """What the text's own functions could touch outside themselves, if `site` ran them."""
        found: dict[tuple[str, Touch], Node] = {}
        functions = self._run_by(site)
        seen = set(functions)
        for function in functions:
            touched, run = self._summary(function)
            self.library.spend(1 + len(touched) // 8)
            found |= touched
            functions += [other for other in run if other not in seen]
            seen.update(run)
        return [(node, touch) for (_, touch), node in found.items()]

    def writes_members(self, function: tree.Function) -> bool:
        """Whether it may write anything that is not its own, such as a field of its object."""
        touched, run = self._summary(function)
        return bool(touched or run)

    def stored_unseen(self, struct: tree.Struct) -> dict[str, Node]:
        """The attributes that a Python class's operators and properties assign, and where."""
        if struct not in self._unseen:
            methods = (m for m in struct.body if isinstance(m, tree.Function) and _is_implicit(m))
            sites = (site for m in methods for site in tree.walk(*m.body) if is_write(site))
            stores = (site for site in sites if isinstance(target(site), tree.Member))
            self._unseen[struct] = {tree.last_name(target(site)): site for site in stores}
        return self._unseen[struct]

    def _run_by(self, site: Node) -> list[tree.Function]:
        if isinstance(site, tree.Unknown):
            return [f for name in site.mentions or () for f in self._runs.get(name, ())]
        if not isinstance(site, tree.Call):
            return []
        found = []
        for part in tree.children(site):
            name = tree.last_name(part)
            found += [part] if isinstance(part, tree.Function) else self._runs.get(name, [])
        name = tree.last_name(site.base)
        is_value = name in self.bound and name not in self.callables and name not in self._aliases
        return found + self._values if is_value or not name else found

    def _summary(self, function: tree.Function) -> _Summary:
        if function not in self._summaries:
            own, sites = self._own(function), list(self.sites(*function.body))
            touched = {
                (name, touch): node
                for site in sites
                for node, touch in self.touched(site)
                if (name := tree.root(node)) not in own and name in self.bound
                if name not in self.callables and name not in self._aliases
            }
            run = dict.fromkeys(other for site in sites for other in self._run_by(site))
            self._summaries[function] = touched, list(run)
        return self._summaries[function]

    @cached_property
    def _values(self) -> list[tree.Function]:
        """The functions that a variable may hold: those that are named and not called."""
        nodes = list(tree.walk(*self.statements))
        used = {callee(n) for n in nodes if isinstance(n, tree.Call)}
        used.update(
            n.value for n in nodes if isinstance(n, tree.Bind) and type(n.value) is tree.Function
        )
        loose = (n for n in nodes if n not in used)
        found = [f for name in ("operator()", "__call__") for f in self._runs.get(name, ())]
        for node in loose:
            if isinstance(node, tree.Function) and not node.name:
                found.append(node)
            elif isinstance(node, tree.Name) and node.name not in self.structs:
                found += self._runs.get(node.name, ())
        return list(dict.fromkeys(found))

    def touched(self, site: Node) -> Iterator[tuple[Node, Touch]]:
        """What `site` itself may write."""
        python = self.library.python
        if isinstance(site, tree.Bind):
            if python or not site.declares:
                yield tree.Name(site.span, site.name), Touch.ASSIGNED
            elif site.value and "&" in site.marks and "const" not in site.marks:
                touch = Touch.ASSIGNED if site.name in self._ever_replaced else Touch.HANDED
                yield from ((part, touch) for part in referred(site.value))
        elif isinstance(site, tree.Unknown):
            yield from ((tree.Name(site.span, name), Touch.HANDED) for name in site.mentions or ())
            for name in site.assigns if site.mentions is not None else self.bound:
                yield tree.Name(site.span, name), Touch.ASSIGNED
        elif self.leaks(site):
            inner = python or isinstance(site, tree.Call)
            touch = Touch.LEAKED if inner or is_address(site) else Touch.DECAYED
            yield tree.children(site)[-1] if inner else target(site), touch
        elif isinstance(site, tree.Operator) and not is_write(site):
            yield from ((operand, Touch.HANDED) for operand in site.operands)
        elif not isinstance(site, tree.Call):
            in_place = isinstance(site, tree.Operator) and site.symbol in IN_PLACE
            yield target(site), Touch.HANDED if in_place else Touch.ASSIGNED
        elif not self.is_harmless(site):
            base, kept = callee(site), self.unshared(site)
            is_method = isinstance(base, tree.Member) and base.separator == "."
            yield tree.children(base)[0] if is_method else base, Touch.CALLED
            is_sure = tree.last_name(base) in _SURE_WRITERS and not python
            own = self._overloads(site)
            for at, argument in enumerate(tree.children(site)[1:]):
                taken = ((f, p) for f in own for p in (f.parameters or ())[at : at + 1] if p.shared)
                if argument not in kept:
                    is_replaced = is_sure or any(p.name in self.replaced_in(f) for f, p in taken)
                    yield argument, Touch.ASSIGNED if is_replaced else Touch.HANDED

    def replaced_in(self, function: tree.Function) -> set[str]:
        """The C++ names that it may assign as a whole, which changes even a layout's sizes."""
        if function not in self._replaced:
            self._replaced[function] = set()  # For a function that calls itself.
            sites = self.sites(*(n for f in _with_lambdas(function) for n in f.body))
            assigned = (n for s in sites for n, touch in self.touched(s) if touch is Touch.ASSIGNED)
            self._replaced[function] = set[str]().union(*map(_wholes_in, assigned))
        return self._replaced[function]

    @cached_property
    def _ever_replaced(self) -> set[str]:
        nodes = list(tree.walk(*self.statements))
        names = {n.name for n in nodes if isinstance(n, tree.Bind) and not n.declares}
        return names.union(*(_wholes_in(target(n)) for n in nodes if is_write(n)))

    @cached_property
    def assigned(self) -> set[str]:
        """The names that anything may change after their declaration."""
        found: set[str] = set()
        bodies = (node for f in chain(*self.functions.values()) for node in f.body)
        for site in self.sites(*self.statements, *bodies):
            if isinstance(site, tree.Bind):
                found.update([site.name] * (not site.declares))
            elif isinstance(site, tree.Unknown):
                found.update(site.mentions or ())
            elif isinstance(site, tree.Call):
                found.update(map(tree.root, {*site.arguments} - {*self.unshared(site)}))
            else:
                for node in [target(site)] if self.leaks(site) else dict(self.touched(site)):
                    found.update((tree.root(node), tree.last_name(node)))
        return found

    def _own(self, function: tree.Function) -> set[str]:
        inside = tree.walk(*function.body, functions=False)
        own = {n.name for n in inside if isinstance(n, tree.Bind) and n.declares}
        own.update(p.name for p in (*function.template, *(function.parameters or ())))
        return own - {name for name, _ in function.outer}

    @cached_property
    def free(self) -> set[str]:
        """Names that are used with no declaration, or are parameters that nothing fills."""
        nodes = list(tree.walk(*self.statements))
        called = {tree.last_name(n.base) for n in nodes if isinstance(n, tree.Call | tree.Template)}
        declared = (tree.Bind, tree.Function, tree.Struct)
        shared = {n.name for n in tree.statements(self.statements) if isinstance(n, declared)}
        found: set[str] = set()
        stack: list[tuple[Node, set[str]]] = [(node, shared) for node in self.statements]
        while stack:
            node, known = stack.pop()
            if isinstance(node, tree.Function | tree.Struct):
                given = (*node.template, *(getattr(node, "parameters", None) or ()))
                if node.name and node.name not in called:
                    found.update(parameter.name for parameter in given)
                own = {n.name for n in tree.statements(node.body) if isinstance(n, declared)}
                wanted = self.library.defined & {*own, *(parameter.name for parameter in given)}
                known = known | wanted if wanted else known
            elif isinstance(node, tree.Name) and node.name not in known:
                found.add(node.name)
            stack += [(child, known) for child in tree.children(node)]
        return found


def is_address(node: Node) -> bool:
    return isinstance(node, tree.Operator) and node.symbol == "&" and len(node.operands) == 1


def callee(call: tree.Call) -> Node:
    return call.base.base if isinstance(call.base, tree.Template) else call.base


def target(site: Node) -> Node:
    """What an assignment writes, or what a leak lets out."""
    return tree.children(site)[0] if is_write(site) or is_address(site) else site


def _with_lambdas(function: tree.Function) -> Iterator[tree.Function]:
    return (node for node in tree.walk(function) if isinstance(node, tree.Function))


def _wholes_in(written: Node) -> set[str]:
    """`x`, `this->x`, or `x` of `get<0>(x.shape())`; but nothing of an element, `x(i)`."""
    if isinstance(written, tree.Call):
        is_part = isinstance(callee(written), tree.Member) or tree.last_name(written.base) == "get"
        return tree.names(written) if is_part else set()
    is_whole = isinstance(written, tree.Name) or tree.root(written) == "this"
    return {tree.last_name(written)} if is_whole else set()


def referred(value: Node) -> list[Node]:
    """What a reference to `value` may be bound to."""
    if isinstance(value, tree.Call) and tree.last_name(value.base) in ("min", "max", "clamp"):
        return [part for each in value.arguments for part in referred(each)]
    if isinstance(value, tree.Operator) and value.symbol in ("?:", ","):
        return [part for each in value.operands[1:] for part in referred(each)]
    return [value]


def returns_this(overloads: Sequence[tree.Function]) -> bool:
    """Whether a C++ member function gives out a reference to its object."""
    returned = (n for f in overloads for n in tree.statements(f.body) if isinstance(n, tree.Return))
    return any(is_address(n) and "this" in tree.names(n) for n in tree.walk(*returned))


def _is_implicit(method: tree.Function) -> bool:
    is_property = any("property" in tree.last_name(mark) for mark in method.decorators)
    return is_property or bool(_OPERATOR.fullmatch(method.name))


def is_write(node: Node) -> bool:
    return type(node) is tree.Store or (isinstance(node, tree.Operator) and node.symbol in WRITES)


def _is_item(node: Node | None) -> bool:
    return isinstance(node, tree.Operator | tree.Derived) and node.symbol == "[]"


def _depth(node: Node | None) -> int:
    """How many pairs of square brackets a type or an expression ends with."""
    depth = 0
    while node and _is_item(node):
        depth, node = depth + 1, tree.children(node)[0]
    return depth


def _mutates(node: Node) -> bool:
    if isinstance(node, tree.Operator):
        return node.symbol in IN_PLACE and isinstance(node.operands[1], tree.Display)
    is_store = isinstance(node, tree.Store) and _is_item(node.target)
    return is_store or (isinstance(node, tree.Member) and node.name in MUTATORS)
