"""Layout to text. Nothing is shown that has not been read back and proved equal."""

from dataclasses import replace

from tilescope.core.compare import Verdict, equal, same_function
from tilescope.core.layout import Layout
from tilescope.dialects import part, read
from tilescope.dialects.document import Written
from tilescope.dialects.options import dialect_named
from tilescope.dialects.table import DIALECTS, WRITABLE
from tilescope.errors import CannotTell, Error, NotRepresentable


def convert(layout: Layout, dialect: str, style: str | None = None) -> Written:
    """`layout` in `dialect`. The one `style` is "cpp", for CuTe's C++ type."""
    dialect = dialect_named(dialect, WRITABLE)
    require_style(dialect, style)
    chosen = dialect if DIALECTS[dialect].folder else style
    written: Written = part(dialect, "write").write(layout, chosen)
    verdict = _read_back(layout, written, dialect)
    if verdict.status == "unknown":
        raise CannotTell(f"the {dialect} text for this layout could not be proved equal to it")
    if verdict.status == "refuted":
        where = f" at {verdict.witness}" if verdict.witness else f": {verdict.method}"
        raise NotRepresentable(f"{dialect} cannot say this layout; the nearest text differs{where}")
    return written


def require_style(dialect: str, style: str | None) -> None:
    if style is not None and style not in DIALECTS[dialect].styles:
        raise Error(f"{dialect} has no style {style!r}", hint="only cute has a style: cpp")


def _read_back(layout: Layout, written: Written, dialect: str) -> Verdict:
    try:
        back = read(written.text, replace(written.options, dialect=dialect)).pick()
        return (same_function if DIALECTS[dialect].plain else equal)(layout, back)
    except CannotTell:
        raise
    except Error as error:
        raise NotRepresentable(f"{dialect} cannot say this layout: {error.message}") from error
