"""The first question about a text: its picture, and the list of what else it holds."""

from collections.abc import Sequence
from dataclasses import replace

from tilescope.core.axes import Role, shape_text
from tilescope.core.views import kind_of, tensor_shape
from tilescope.dialects.document import Document, Options
from tilescope.errors import Error, likely_in, quoted
from tilescope.jobs.draw.pages import is_product, listed_names
from tilescope.jobs.listing import entry, possible_by_cause
from tilescope.kernels.inputs.kinds import kind_of as kind_of_text
from tilescope.workbench.following import Gone, followed
from tilescope.workbench.page_data import page_json
from tilescope.workbench.sources import (
    Json,
    Reader,
    Subject,
    error_json,
    option_fields,
    picked_in,
    source_from,
)
from tilescope.workbench.switches import open_switches

_DESCRIBED = 100
"""Layouts of a list that are built in order to describe them."""
_EXCUSED = 3
_LONGEST_TITLE = 48
_BANK_QUESTIONS = ("banks", "steps", "fix")


def scene(reader: Reader, request: Json) -> Json:
    source = source_from(request.get("source"))
    if source.is_kernel:
        from tilescope.workbench.kernel.questions import overview

        return overview(reader, source)
    listed: Json = {"guessed": open_switches(source.text)}
    if kind_of_text(source.text):
        from tilescope.workbench.kernel.pasted import command_for

        listed["advice"] = command_for(source.text)
    try:
        document = reader.document(source)
        listed |= {"layouts": listing(document, source.reading.likely), "picked": source.name}
        name = followed(document, source.name, request.get("among"))
        listed["picked"] = picked = picked_in(document, name)
        subject = reader.subject(source._replace(name=name))
        is_scalar = [layout.points for layout in subject.layouts] == [1]
        if is_scalar and name is None and "advice" in listed and len(document.layouts) > 1:
            listed["picked"] = None
            raise Error("this kernel has no layout to open on", hint="pick one under Layouts")
        return {**_picture(subject, _passed_over(document, name, picked)), **listed}
    except Error as error:
        return {
            "error": error_json(error, source.text) | {"gone": isinstance(error, Gone)},
            **listed,
        }


def _passed_over(document: Document, wanted: str | None, picked: str | None) -> list[str]:
    """Why the page does not open on the layout that a link names, or on those before this one."""
    if wanted is not None:
        is_lost = picked is not None and not document.holds(wanted)
        return [f"{quoted(wanted)} is not a layout of this text, so this is {picked}."] * is_lost
    names = document.main_names
    before = names[: names.index(picked)] if picked in names else ()
    return [f"{name} is not drawn ({_summary(document, name)})." for name in before[:_EXCUSED]]


def _picture(subject: Subject, notes: Sequence[str] = ()) -> Json:
    document, layouts = subject.document, subject.layouts
    said = [note for scene in subject.page.scenes for note in scene.notes]
    warnings = [warning for layout in layouts for warning in layout.warnings if warning not in said]
    page = page_json(subject.page._replace(notes=(*notes, *subject.page.notes, *warnings)))
    layout = layouts[0] if len(layouts) == 1 else None
    roles = {axis.role for axis in (*layout.in_axes, *layout.out_axes)} if layout else set()
    kind = layout and kind_of(layout)
    found = Options(target=document.target, dialect=document.dialect)
    if layout:
        found = replace(found, shape=tensor_shape(layout), dtype=layout.dtype, target=layout.target)
    found = replace(found, defines={k: v.value for k, v in likely_in(said).items()})
    title = page["title"]
    if layout and len(document.layouts) <= 1 and title in ("", "layout"):
        title = page["title"] = f"{shape_text(tensor_shape(layout))} layout"
    if document.transfers:
        title = f"{document.target or document.dialect} kernel"
    title = title or (
        "Matrix product" if subject.page.matmul else "Tensor" if page["scenes"] else "Graph"
    )
    return {
        "title": title if len(title) <= _LONGEST_TITLE else title[: _LONGEST_TITLE - 1] + "…",
        "page": page,
        "found": option_fields(found),
        "kind": kind,
        "explains": bool(layouts or document.graph),
        "has_banks": bool(document.transfers) or kind == "distribution" or Role.OFFSET in roles,
        "about_whole_text": _BANK_QUESTIONS if document.transfers else (),
    }


def listing(document: Document, each_is_a_search: bool = False) -> list[Json]:
    """An entry for each layout, the main ones first. The name None is the whole of a product."""
    most = 0 if each_is_a_search else _DESCRIBED
    entries = [
        {"name": name, "title": name, "summary": _summary(document, name) if i < most else ""}
        for i, name in enumerate(listed_names(document))
    ]
    product = {"name": None, "title": "A, B and C", "summary": "the whole product"}
    return [product, *entries] if is_product(document) else [*entries]


def possible(reader: Reader, request: Json) -> Json:
    """The other names that may hold a layout. To judge them, more of the text has to be run."""
    return {"causes": possible_by_cause(reader.document(source_from(request.get("source"))))}


def _summary(document: Document, name: str) -> str:
    return entry(document, name).summary


def require_picture(reader: Reader, source: Json) -> None:
    """Raise the error that the page would show instead of a picture."""
    checked = source_from(source)
    if checked.is_kernel:
        from tilescope.workbench.kernel.questions import last_check

        if error := last_check(reader, checked).error:
            raise error
    else:
        _picture(reader.subject(checked))
