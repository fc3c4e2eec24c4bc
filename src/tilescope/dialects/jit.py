"""What Triton and the CuTe DSL share: a loop that is compiled keeps its variables' types."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from types import UnionType

from tilescope.interpreter.functions import decorators
from tilescope.interpreter.values import Vocabulary
from tilescope.syntax import tree

Statements = tuple[tree.Node, ...]


def carrying(
    vocabulary: Vocabulary, linked: Callable[[Statements], Statements], kinds: UnionType
) -> Vocabulary:
    """`kinds` are the values that their type says all about, so that no such loop changes them."""
    compiled: set[tree.Node] = set()

    def noted(statements: Statements) -> Statements:
        compiled.update(_compiled_loops(whole := linked(statements)))
        return whole

    return replace(
        vocabulary,
        linked=noted,
        carried=lambda loop, value: loop in compiled and isinstance(value, kinds),
    )


def _compiled_loops(statements: Sequence[tree.Node]) -> Iterator[tree.Node]:
    """A kernel's `while` and `range` loops, which are not unrolled."""
    for function in tree.walk(*statements):
        if isinstance(function, tree.Function) and {"jit", "kernel"} & {*decorators(function)}:
            for loop in tree.statements(function.body):
                if isinstance(loop, tree.Loop):
                    head = tree.last_name(getattr(loop.items or loop.condition, "base", None))
                    if head == "range" if loop.items else head != "const_expr":
                        yield loop
