"""The small tree that C++ and Python are both read into.

Types are expressions too: `Shape<_4, _8>` is a `Template`, and `using X = ...` is a `Bind`.
What a reader cannot understand becomes `Unreadable`, which is an error only if it is evaluated.
As a statement it becomes `Unknown`, which lists all that it could touch.
"""

from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any, Literal, TypeAlias, TypeVar

from tilescope.errors import Error, Span

T = TypeVar("T")

GLOBAL = "::"
"""The name of the outermost namespace, as the base of `::W`."""
CONSTRUCTOR = "__init__"

_HIDDEN = count()


@dataclass(slots=True, eq=False)
class Node:
    span: Span


@dataclass(slots=True, eq=False)
class Constant(Node):
    value: object


@dataclass(slots=True, eq=False)
class Name(Node):
    name: str


@dataclass(slots=True, eq=False)
class Member(Node):
    base: Node
    separator: str
    """`.` or `::`."""
    name: str


@dataclass(slots=True, eq=False)
class Template(Node):
    base: Node
    arguments: tuple[Node, ...]


@dataclass(slots=True, eq=False)
class Call(Node):
    """`f(a, b=c)`, and also `T{a}` and casts."""

    base: Node
    arguments: tuple[Node, ...]
    keywords: tuple[tuple[str, Node], ...] = ()


@dataclass(slots=True, eq=False)
class Operator(Node):
    """An operator in C's spelling, or Python's own; `?:`; `[]`; or `...` to spread a list."""

    symbol: str
    operands: tuple[Node, ...]


@dataclass(slots=True, eq=False)
class Display(Node):
    kind: str
    """`tuple` (also C++ braces), `list`, `slice`, or `dict` (keys and values in turn).

    `fields` is C++'s `{.a = 1}`, with names and values in turn; in `T{.a = 1}`, `own fields`.
    """
    items: tuple[Node, ...]


@dataclass(slots=True, eq=False)
class Derived(Node):
    """A C++ type that is made from another."""

    symbol: Literal["*", "&", "const", "[]"]
    base: Node
    size: Node | None = None


@dataclass(slots=True, eq=False)
class Unreadable(Node):
    error: Error


@dataclass(slots=True, eq=False)
class Unknown(Unreadable):
    """A statement that is not understood."""

    mentions: tuple[str, ...] | None = ()
    """Names that it may hand to code that we do not see. None is every name, as at a label."""
    assigns: tuple[str, ...] = ()
    declares: tuple[str, ...] = ()
    leaves: tuple[str, ...] = ()
    """Which of `return`, `break` and `continue` it may do."""
    defines: str = ""
    """The function or template of which it may be an overload or a specialisation."""


@dataclass(slots=True, eq=False)
class Parameter(Node):
    name: str
    default: Node | None = None
    variadic: bool = False
    type: Node | None = None
    shared: bool = False
    """A reference, pointer or array through which the function can change its caller's value."""
    constant: bool = False
    constraints: tuple[Node, ...] = ()
    """Its C++ concept. The last parameter also has the `requires` clauses."""

    @property
    def is_read_only(self) -> bool:
        """A pointer or reference to what is constant."""
        return isinstance(self.type, Derived) and not self.shared


@dataclass(slots=True, eq=False)
class Function(Node):
    """A definition, or a lambda if it has no name. An alias template has no `parameters`."""

    name: str
    parameters: tuple[Parameter, ...] | None
    body: tuple[Node, ...]
    template: tuple[Parameter, ...] = ()
    result: Node | None = None
    """The type that it returns, unless that is `auto`."""
    pattern: tuple[Node, ...] | None = None
    """The template arguments that it is a specialisation for."""
    copies: tuple["Bind", ...] = ()
    """What a lambda captures by value."""
    decorators: tuple[Node, ...] = ()
    outer: tuple[tuple[str, str], ...] = ()
    """Each name that Python declares `global` or `nonlocal`, with that word."""


@dataclass(slots=True, eq=False)
class Struct(Node):
    """A struct or class; or an enum, whose one base is its underlying type."""

    name: str
    bases: tuple[Node, ...]
    body: tuple[Node, ...]
    template: tuple[Parameter, ...] = ()
    pattern: tuple[Node, ...] | None = None
    is_enum: bool = False
    decorators: tuple[Node, ...] = ()
    overlaps: bool = False
    """It is a union, or has the members of one. Only their types are followed."""


@dataclass(slots=True, eq=False)
class Bind(Node):
    """A declaration, or an assignment to a name. `T x;` has its type for its value.

    Neighbours that share one `span` object are evaluated at one time, as `a, b = b, a` must be.
    """

    name: str
    value: Node | None
    declares: bool = True
    type: Node | None = None
    """The declared type, unless that is `auto`."""
    marks: frozenset[str] = frozenset()
    """`const`, `constexpr`, `static`, `&`, `*`, `__shared__`; `type` for an alias, `using` for a
    name that is brought in, `counter` for a loop's own; and Python's `annotation`."""


@dataclass(slots=True, eq=False)
class Store(Node):
    """An assignment to an item, to a member, or through a pointer."""

    target: Node
    value: Node


@dataclass(slots=True, eq=False)
class NamespaceBody(Node):
    """A C++ namespace. The names of an `open` one are seen from outside it."""

    name: str
    body: tuple[Node, ...]
    open: bool = False


@dataclass(slots=True, eq=False)
class Using(Node):
    """`using namespace target`."""

    target: Node


@dataclass(slots=True, eq=False)
class Loop(Node):
    """Each turn runs `head`, tests `condition`, and runs `body` and `step`.

    A loop over `items` has no condition, and its head takes each item from the name `item`.
    """

    body: tuple[Node, ...]
    condition: Node | None = None
    head: tuple[Node, ...] = ()
    step: tuple[Node, ...] = ()
    items: Node | None = None
    item: str = ""
    otherwise: tuple[Node, ...] = ()


@dataclass(slots=True, eq=False)
class Switch(Node):
    """Statements that `break` leaves. The cases have become a chain of `If`."""

    body: tuple[Node, ...]


@dataclass(slots=True, eq=False)
class Jump(Node):
    kind: Literal["break", "continue", "raise"]


@dataclass(slots=True, eq=False)
class Comprehension(Node):
    """The loops run outermost first, and the body of each holds its conditions."""

    kind: Literal["list", "dict"]
    element: Node
    loops: tuple[Loop, ...]


@dataclass(slots=True, eq=False)
class Namespace(Node):
    """A name that is only a prefix: an imported module."""

    name: str
    original: str = ""
    """What `from m import original as name` renames."""
    package: str = ""
    """The package that the name is imported from."""


@dataclass(slots=True, eq=False)
class Return(Node):
    value: Node


@dataclass(slots=True, eq=False)
class If(Node):
    """A branch. A bare block is one whose condition is true."""

    condition: Node
    then: tuple[Node, ...]
    otherwise: tuple[Node, ...] = ()


@dataclass(slots=True, eq=False)
class Assert(Node):
    condition: Node
    message: str = ""


STATEMENTS = (
    Bind,
    Store,
    NamespaceBody,
    Using,
    Loop,
    Switch,
    Jump,
    Namespace,
    Return,
    If,
    Assert,
    Struct,
)


def hidden_name() -> str:
    """A name for a value that the text does not name."""
    return f"${next(_HIDDEN)}"


def block(span: Span, body: Iterable[Node]) -> If:
    return If(span, Constant(span, True), tuple(body))


def as_statements(expression: Node) -> list[Node]:
    """An expression whose value is not used."""
    found: list[Node] = []
    pending = [expression]
    while pending:
        match node := pending.pop():
            case Operator(symbol=","):
                pending += reversed(node.operands)
            case Operator(symbol="=" | "after", operands=(Name(name=name), value)):
                found.append(Bind(node.span, name, value, declares=False))
            case Operator(symbol="=" | "after", operands=(target, value)):
                found.append(Store(node.span, target, value))
            case _:
                found.append(node)
    return found


def _present(*nodes: Node | None) -> tuple[Node, ...]:
    return tuple(filter(None, nodes))


_CHILDREN: dict[type, Callable[[Any], tuple[Node, ...]]] = {
    Member: lambda n: (n.base,),
    Template: lambda n: (n.base, *n.arguments),
    Call: lambda n: (n.base, *n.arguments, *(value for _, value in n.keywords)),
    Operator: lambda n: n.operands,
    Display: lambda n: n.items,
    Derived: lambda n: _present(n.base, n.size),
    Comprehension: lambda n: (*n.loops, n.element),
    Store: lambda n: (n.target, n.value),
    Assert: lambda n: (n.condition,),
    If: lambda n: (n.condition, *n.then, *n.otherwise),
    Loop: lambda n: _present(n.items, *n.head, n.condition, *n.body, *n.step, *n.otherwise),
    **dict.fromkeys([Function, Struct, NamespaceBody, Switch], lambda n: n.body),
    **dict.fromkeys([Bind, Return], lambda n: _present(n.value)),
}


def children(node: Node) -> tuple[Node, ...]:
    parts = _CHILDREN.get(type(node))
    return parts(node) if parts else ()


def walk(*roots: Node, functions: bool = True) -> Iterator[Node]:
    """Every node, parents first, in the order of the text; inside `functions` too, or not."""
    stack = list(reversed(roots))
    while stack:
        node = stack.pop()
        yield node
        if (parts := _CHILDREN.get(type(node))) and (functions or type(node) is not Function):
            stack += reversed(parts(node))


def own_parts(statement: Node) -> Iterator[Node]:
    """The expressions of one statement, without the statements and functions inside it."""
    if isinstance(statement, If | Loop):
        return walk(
            *_present(statement.condition, getattr(statement, "items", None)), functions=False
        )
    is_body = isinstance(statement, Struct | NamespaceBody | Switch)
    return walk(*() if is_body else (statement,), functions=False)


def names(*roots: Node) -> set[str]:
    return {node.name for node in walk(*roots) if isinstance(node, Name)}


def last_name(node: Node | None) -> str:
    """`f` of `f`, `a::f` and `a.f<T>`."""
    node = node.base if isinstance(node, Template) else node
    return node.name if isinstance(node, Name | Member) else ""


def root(node: Node) -> str:
    """The variable that `node` is a part of: `a` of `a.b[i]`, `*a` and `ns::a(i)`."""
    while True:
        if isinstance(node, Call) or (isinstance(node, Member) and node.separator == "."):
            node = node.base
        elif isinstance(node, Operator) and (node.symbol == "[]" or len(node.operands) == 1):
            node = node.operands[0]
        else:
            return last_name(node)


def statements(body: Iterable[Node]) -> Iterator[Node]:
    """The statements of `body` and of its blocks and structs, in the order of the text."""
    stack = list(body)[::-1]
    while stack:
        yield (node := stack.pop())
        if isinstance(node, If):
            stack += reversed(node.then + node.otherwise)
        elif isinstance(node, Loop):
            stack += reversed(node.head + node.body + node.step + node.otherwise)
        elif isinstance(node, Struct | NamespaceBody | Switch):
            stack += reversed(node.body)


Steps: TypeAlias = Generator[Any, Any, T]
"""A recursive function that writes `(yield f(x))` where it would call `f(x)`."""


def finish(steps: Steps[T]) -> T:
    """Run `steps` on a stack of our own: a sum of 10,000 terms is a tree 10,000 deep."""
    stack: list[Steps[Any]] = [steps]
    value: Any = None
    error: Error | None = None
    while stack:
        try:
            stack.append(stack[-1].throw(error) if error else stack[-1].send(value))
            value = error = None
        except StopIteration as stop:
            stack.pop()
            value, error = stop.value, None
        except Error as raised:
            stack.pop()
            error = raised.with_traceback(None)
    if error:
        raise error
    result: T = value
    return result
