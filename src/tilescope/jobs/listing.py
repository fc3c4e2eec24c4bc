"""What does this file hold? Every named layout, read or with its reason."""

import re
from collections import Counter, defaultdict
from typing import NamedTuple

from tilescope.dialects.document import Document
from tilescope.errors import Error, Missing, NotTried
from tilescope.jobs.draw.layouts import describe

_MOST_WANTED = 6
_OWN_PART = re.compile(
    r"^.* may be changed here, [^:]*: |^\S+ is (?=not reached)|(?<=these values):.*"
)
"""What a message says of one variable, and not of the cause."""


class ListedLayout(NamedTuple):
    name: str
    status: str
    """`read`, `needs values` or `not read`."""
    summary: str
    needs: tuple[str, ...] = ()


def entry(document: Document, name: str, *, placed: bool = False) -> ListedLayout:
    """With `placed`, a refusal says where its cause is."""
    try:
        layout = document.layouts[name]
        likely = "; likely values" * bool(layout.likely)
        return ListedLayout(name, "read", describe(layout) + likely)
    except Error as error:
        return unread(name, error, placed=placed)


def unread(name: str, error: Error, *, placed: bool = False) -> ListedLayout:
    if isinstance(error, Missing):
        wanted = ", ".join(error.names) or f"a {error.option}"
        untried = "; for likely ones, give --name" * isinstance(error, NotTried)
        return ListedLayout(name, "needs values", f"needs {wanted}{untried}", error.names)
    where = f" ({error.span.where})" if placed and error.span else ""
    return ListedLayout(name, "not read", f"not read: {error.message.splitlines()[0]}{where}")


def possible_by_cause(document: Document) -> list[tuple[str, str]]:
    """The names that may be layouts, as `f::a, b; g::c`, with the cause that they share."""
    groups: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    wanted: Counter[str] = Counter()
    for key, error in document.possible_layouts.items():
        function, separator, name = key.rpartition("::")
        cause = "not read: " + _OWN_PART.sub("", error.message.splitlines()[0])
        if isinstance(error, Missing):
            wanted.update(error.names or [f"a {error.option}"])
            cause = ""
        groups[cause][function + separator].append(name)
    needs = "needs " + ", ".join(name for name, _ in wanted.most_common(_MOST_WANTED))
    needs += f" and {len(wanted) - _MOST_WANTED:,} more" * (len(wanted) > _MOST_WANTED)
    return [
        ("; ".join(owner + ", ".join(names) for owner, names in group.items()), cause or needs)
        for cause, group in groups.items()
    ]
