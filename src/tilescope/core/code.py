"""What the writers of generated code share: short expressions, and names that are safe in code."""

import re
from collections.abc import Callable, Iterable

from tilescope import limits
from tilescope.core.layout import Layout, from_bases
from tilescope.errors import NotRepresentable
from tilescope.ir.node import ONE, UOp, operation_count, toposort
from tilescope.ir.shorten import shortest


def shortest_expressions(layout: Layout) -> tuple[UOp, ...]:
    """The mask and each output, by the rules or through the bases, as is shorter."""
    forms = [shortest([layout.mask, *layout.expressions])]
    if (bases := layout.bases) is not None:
        forms.insert(0, (ONE, *from_bases(layout.in_axes, layout.out_axes, bases).expressions))
    return min(forms, key=operation_count)


def code_roots(layout: Layout) -> tuple[UOp, ...]:
    """`shortest_expressions`, unless their tables are too large to write out."""
    roots = shortest_expressions(layout)
    tables = {node.arg for node in toposort(roots) if node.op == "TABLE"}
    if (entries := sum(len(table.values) for table in tables)) > limits.CODE_TABLE_ENTRIES:
        raise NotRepresentable(
            f"this layout is a table of {entries:,} entries, and generated code holds at most "
            f"{limits.CODE_TABLE_ENTRIES:,}"
        )
    return roots


def identifiers(names: Iterable[str], is_reserved: Callable[[str], bool]) -> list[str]:
    """Distinct ASCII identifiers, as near to `names` as they can be.

    >>> identifiers(["threadIdx.x", "if", "a b", "a_b", "2"], lambda name: name == "if")
    ['threadIdx_x', 'if_', 'a_b', 'a_b_2', 'x2']
    """
    taken: list[str] = []
    for name in names:
        stem = re.sub(r"[^A-Za-z0-9]+", "_", name[:40]).strip("_")
        stem = stem if stem[:1].isalpha() else f"x{stem}"
        safe, count = stem + "_" * is_reserved(stem), 1
        while safe in taken:
            count += 1
            safe = f"{stem}_{count}"
        taken.append(safe)
    return taken
