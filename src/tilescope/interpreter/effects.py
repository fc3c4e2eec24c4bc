"""What can be told from the tree alone: where a statement may write, and which names are free."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property

from tilescope.interpreter.calls import ABSENT, Library
from tilescope.syntax import tree
from tilescope.syntax.tree import Node

WRITES = ("=", "after", "+=", "*=")
_UNEVALUATED = ("sizeof", "decltype")
_BY_VALUE = re.compile(
    r"print\w*|assert|isinstance|hasattr|str|repr|format|type|id|CUTE_STATIC_ASSERT\w*"
    r"|__(shfl|syncthreads|syncwarp|ballot|ldg|builtin_amdgcn|builtin_assume|cvta)\w*|atomic[A-Z]\w+"
)


class Effects:
    def __init__(self, statements: Sequence[Node], library: Library) -> None:
        self.statements, self.library = statements, library
        self.functions: list[tree.Function] = []
        self.callables: set[str] = set()
        """The names of the text's own functions, lambdas and structs."""
        self.bound: set[str] = set()
        for node in tree.walk(*statements):
            if isinstance(node, tree.Function):
                self.functions.append(node)
                self.bound.update(parameter.name for parameter in node.parameters or ())
            if isinstance(node, tree.Function | tree.Struct | tree.Bind):
                self.bound.add(node.name)
                if not isinstance(node, tree.Bind) or isinstance(node.value, tree.Function):
                    self.callables.add(node.name)
        self._writes: dict[Node, bool] = {}

    def is_harmless(self, call: tree.Call) -> bool:
        """Whether the callee is known to change no argument: it is a vocabulary's or a vendor's."""
        base = call.base.base if isinstance(call.base, tree.Template) else call.base
        name, library = tree.last_name(base), self.library
        if isinstance(base, tree.Derived):
            return True
        if isinstance(base, tree.Member) and base.separator == ".":
            if library.python and tree.root(base) in library.vendors - self.bound:
                return True
            if name in library.method_names and name not in self.callables:
                return True
            if tree.root(base) not in library.namespaces:
                return False
        elif name in self.bound:
            return False
        return bool(_BY_VALUE.fullmatch(name)) or library.find(name) is not ABSENT

    def may_write(self, expression: Node) -> bool:
        """Whether it must be evaluated in its turn, and not when its value is asked for."""
        if expression not in self._writes:
            self._writes[expression] = any(self.sites(expression))
        return self._writes[expression]

    def sites(self, *roots: Node) -> Iterator[Node]:
        """The nodes that may write. Functions that are only defined here do not."""
        stack = list(reversed(roots))
        while stack:
            match node := stack.pop():
                case tree.Function() | tree.Struct() | tree.Template():
                    continue
                case tree.Call(base=tree.Name(name=name)) if name in _UNEVALUATED:
                    continue
                case tree.Call() if not self.is_harmless(node) or self.hands_code(node):
                    yield node
                case tree.Operator() if node.symbol in WRITES or is_address(node):
                    yield node
                case tree.Bind() | tree.Store() | tree.Unknown():
                    yield node
            stack += reversed(tree.children(node))

    def hands_code(self, call: tree.Call) -> bool:
        """Whether an argument is a function of the text."""
        return any(
            isinstance(part, tree.Function) or tree.last_name(part) in self.callables
            for part in tree.children(call)[1:]
        )

    @cached_property
    def outside(self) -> list[tuple[Node, set[str]]]:
        """Each site in a function that may reach out of it, with the function's own names."""
        found = []
        for function in self.functions:
            own = self._own(function)
            for site in self.sites(*function.body):
                if isinstance(site, tree.Bind):
                    reached = {site.name}
                elif isinstance(site, tree.Unknown):
                    reached = {*(site.mentions or ()), *site.assigns}
                elif isinstance(site, tree.Call):
                    reached = {tree.root(part) for part in tree.children(site)} - self.callables
                else:
                    reached = {tree.root(tree.children(site)[0])}
                found += [(site, own)] if (reached - own) & self.bound else []
        return found

    @cached_property
    def assigned(self) -> set[str]:
        """The names that something in a function changes from outside their declaration."""
        found = set()
        for site in self.sites(*(node for f in self.functions for node in f.body)):
            if isinstance(site, tree.Bind):
                found |= set() if site.declares else {site.name}
            elif isinstance(site, tree.Unknown):
                found.update(site.mentions or ())
            else:
                found.update(
                    map(tree.root, tree.children(site)[: None if type(site) is tree.Call else 1])
                )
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
