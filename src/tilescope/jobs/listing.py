"""What does this file hold? Every named layout, read or with its reason."""

from typing import NamedTuple

from tilescope.dialects.document import Document
from tilescope.errors import Error, Missing
from tilescope.jobs.draw.layouts import describe


class ListedLayout(NamedTuple):
    name: str
    status: str
    """`read`, `needs values` or `not read`."""
    summary: str
    needs: tuple[str, ...] = ()


def entry(document: Document, name: str, *, placed: bool = False) -> ListedLayout:
    """With `placed`, a refusal says where its cause is."""
    try:
        return ListedLayout(name, "read", describe(document.layouts[name]))
    except Missing as missing:
        wanted = ", ".join(missing.names) or f"a {missing.option}"
        return ListedLayout(name, "needs values", f"needs {wanted}", missing.names)
    except Error as error:
        where = f" ({error.span.where})" if placed and error.span else ""
        return ListedLayout(name, "not read", f"not read: {error.message.splitlines()[0]}{where}")
